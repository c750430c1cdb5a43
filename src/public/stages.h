/* A stage takes the chunks of new rows over many calls, and publishes those rows when you say so. Chunks are encoded at
 * once and go into open temporaries, so each byte is written once and no shard is held in memory. It is what
 * zarr_stream.h is built on.
 *
 * It holds no lock, thread or open file between calls, but unlike other handles it owns temporaries (on S3, uploads).
 * So it is for one thread at a time, and after a fork only one side may use or close it. Nobody else should append
 * meanwhile, or write to its last, unfinished objects: the stage then fails, and loses what it has not published. Only
 * a chunk that is staged again may instead replace what others wrote to it. */
#ifndef ZARRI_PUBLIC_STAGES_H
#define ZARRI_PUBLIC_STAGES_H
#include "datasets.h"
#ifndef ZARR_NO_WRITE

typedef struct zarr_stage zarr_stage;

/* Refreshes `array`, which must outlive the stage, and opens a stage at its end along options->axis. The options hold
 * for all of its calls. Returns ZARR_ERR_TYPE for values of variable length, and ZARR_ERR_UNSUPPORTED for a rectilinear
 * grid, nested shards, and shards that cannot be written front to back in this store. */
ZARR_API zarr_status zarr_stage_open(zarr_stage **stage, zarr_array *array, const zarr_options *options,
                                     zarr_error *error);
/* The same for all arrays of a dataset, whose rows are then published as commits. It cannot be `increasing`. */
ZARR_API zarr_status zarr_stage_open_dataset(zarr_stage **stage, zarr_dataset *dataset, const zarr_options *options,
                                             zarr_error *error);

/* Stages the chunks of a box of `array`, which is the stage's or one of its dataset's. `strides` may be NULL. The box
 * starts where chunks do. It ends where they or the array do, but along the growing axis anywhere from the published
 * length on. Each chunk is replaced whole, so one that holds published rows needs their values again, and one that is
 * not full yet can be staged again later. ZARR_ERR_ARGUMENT, ZARR_ERR_RANGE and ZARR_ERR_BUFFER change nothing. After a
 * failure of the store, every later call but the closing fails in the same way. */
ZARR_API zarr_status zarr_stage_write(zarr_stage *stage, zarr_array *array, const uint64_t *start,
                                      const uint64_t *count, const uint64_t *strides, const void *data, size_t size,
                                      zarr_error *error);

/* Makes the rows up to `length` durable and visible, as an append does. Chunks beyond them stay staged. A shard that is
 * not full is copied when it next gets a chunk; its full chunks keep their offsets. `attributes` are as in zarr_commit,
 * for a dataset only. Returns ZARR_ERR_ARGUMENT if a chunk of those rows is not staged, and ZARR_ERR_CONDITION or
 * ZARR_ERR_CONFLICT if someone else has appended or written there. What was published before stays whole. */
ZARR_API zarr_status zarr_stage_publish(zarr_stage *stage, uint64_t length, const char *attributes, zarr_error *error);

/* The published length. */
ZARR_API uint64_t zarr_stage_length(const zarr_stage *stage);

/* Drops what is not published, and frees the stage. NULL is allowed. */
ZARR_API void zarr_stage_close(zarr_stage *stage);

#endif
#endif
