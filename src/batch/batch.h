/* Reads or writes many boxes of an array together. A part is what one box takes from one chunk. Parts are sorted by
 * their place in the store, so those of an object, of a shard and of a chunk each lie side by side. */
#ifndef ZARRI_BATCH_H
#define ZARRI_BATCH_H
#include "../api/api.h"
#include "../public/batches.h"
#if ZARRI_BATCHES

typedef struct zarri_batch zarri_batch;
struct zarri_batch {
    zarri_job job; /* Its box reaches as far as any of the batch's. */
    /* Sets the axes and the buffer of a box, whose bounds were checked. */
    void (*get_box)(const zarri_batch *batch, size_t box, zarri_box *into);
    /* If set, it moves the values of the worker's part to the user. `chunk` is decoded, or NULL if none is stored. */
    zarr_status (*deliver)(zarri_worker *worker, const zarri_batch *batch, size_t box, const uint8_t *chunk);
    /* In a write: moves the user's values for the worker's part into the decoded chunk. */
    zarr_status (*collect)(zarri_worker *worker, const zarri_batch *batch, size_t box, uint8_t *chunk);
    const void *context;
    /* A part is a row of numbers: its object's cell, its number in each shard, which of its box's cells it is on each
     * level, and the number of its box. */
    zarri_buffer parts;
    size_t part_count;
    uint64_t *objects; /* The first part of each object, and then part_count. */
    uint64_t object_count, chunk_count;
};

/* The parts from `first` to the one before `end`. */
typedef struct zarri_parts {
    const zarri_batch *batch;
    size_t first, end;
} zarri_parts;

/* sort.c. Sorts rows of `width` numbers by the first `keys` of those. Equal rows keep their order. */
ZARRI_PRIVATE zarr_status zarri_sort_rows(zarri_call *call, uint64_t *rows, size_t count, size_t width, size_t keys);

/* plan.c. Begin a batch that is zeroed, and end it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_batch_begin(zarri_batch *batch, zarri_call *call, zarr_array *array,
                                            const zarr_options *options);
ZARRI_PRIVATE void zarri_batch_end(zarri_batch *batch);
/* Finds the parts of the boxes numbered below `count`. */
ZARRI_PRIVATE zarr_status zarri_batch_plan(zarri_batch *batch, size_t count);
/* Sets the worker to a part's object, with its key. */
ZARRI_PRIVATE void zarri_seek_object_of_part(zarri_worker *worker, const zarri_batch *batch, size_t part);
/* Sets the worker's boxes to a part, on every level. Returns the number of its box. */
ZARRI_PRIVATE size_t zarri_seek_part(zarri_worker *worker, const zarri_batch *batch, size_t part);
/* Sets `tier` to a part's share of its unit at `depth`, and leaves the worker as it is. Returns the number of its box.
 */
ZARRI_PRIVATE size_t zarri_cut_part(const zarri_worker *worker, const zarri_batch *batch, size_t part, uint32_t depth,
                                    zarri_tier *tier);
/* The parts of the chunk that the worker is at. There may be none. */
ZARRI_PRIVATE zarri_parts zarri_parts_of_chunk(const zarri_worker *worker, const zarri_batch *batch);
/* Takes from `parts` those that share the first one's unit at `depth`. */
ZARRI_PRIVATE zarri_parts zarri_take_unit(zarri_parts *parts, uint32_t depth);
/* The number in its shard of their unit at `depth`, which is not 0. */
ZARRI_PRIVATE size_t zarri_unit_number(const zarri_parts *parts, uint32_t depth);

/* Moves values between the user's buffer and a decoded chunk, and converts them if the job does. */
ZARRI_INLINE zarr_status zarri_move_values(zarri_worker *worker, uint8_t *user, uint8_t *own, size_t count,
                                           bool to_user) {
    const zarri_job *job = worker->job;
    uint8_t *to = to_user ? user : own;
    const uint8_t *from = to_user ? own : user;
    if (zarri_converts(job))
        return zarri_convert(&worker->work.call, to_user ? job->as_dtype : job->meta->dtype, to,
                             to_user ? job->meta->dtype : job->as_dtype, from, count, job->options->overflow);
    switch (count * job->user_size) {
    case 1: *to = *from; break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, count * job->user_size); break;
    }
    return ZARR_OK;
}

/* read.c */
ZARRI_PRIVATE zarr_status zarri_batch_plan_and_read(zarri_batch *batch, size_t boxes);
ZARRI_PRIVATE zarr_status zarri_batch_read(zarri_batch *batch);
/* The parts are those of one unit. `source` is NULL if nothing is stored. */
ZARRI_PRIVATE zarr_status zarri_read_parts(zarri_worker *worker, const zarri_parts *parts, uint32_t depth,
                                           const zarri_source *source);

/* write.c. Checks the user's values, plans the boxes, and writes them. */
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_batch_write(zarri_batch *batch, size_t boxes, const uint8_t *values, size_t size);
#else
#define zarri_batch_write(batch, boxes, values, size) ZARR_ERR_UNSUPPORTED
#endif

/* shards.c */
ZARRI_PRIVATE zarr_status zarri_read_parts_of_shard(zarri_worker *worker, const zarri_parts *parts, uint32_t depth,
                                                    const zarri_source *source);

/* checks.c */
ZARRI_PRIVATE zarr_status zarri_batch_check_rank(zarri_batch *batch, uint32_t rank);
/* Of a buffer for so many values. Only one that is read into may be larger. */
ZARRI_PRIVATE zarr_status zarri_batch_check_buffer(zarri_batch *batch, uint64_t values, const void *buffer, size_t size,
                                                   bool reading);
/* Checks the `number`-th of a caller's positions. */
ZARRI_PRIVATE zarr_status zarri_batch_check_position(zarri_batch *batch, uint32_t axis, uint64_t position,
                                                     uint64_t number);

#endif
#endif
