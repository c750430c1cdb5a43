/* Many selections in one call. Each object is opened once, neighbouring ranges are merged, and each chunk is decoded
 * once. These calls fail as zarr_read does, and take its options but `strides`. Beyond a read's memory they need about
 * 16 * (rank + 4) bytes for each chunk of each selection. Not with ZARR_TINY. */
#ifndef ZARRI_PUBLIC_BATCHES_H
#define ZARRI_PUBLIC_BATCHES_H
#include "values.h"
#ifndef ZARR_TINY

typedef struct zarr_request {
    zarr_array *array;                    /* All of one store. */
    const uint64_t *start, *count, *step; /* One number for each axis. `step` may be NULL. */
    void *out;
    size_t out_size;
} zarr_request;

/* Reads each request's box into its own buffer. Boxes may overlap or repeat, but buffers must not. All requests are
 * checked before any buffer is touched, and a message gives the number of the one at fault. */
ZARR_API zarr_status zarr_read_many(const zarr_request *requests, size_t count, const zarr_options *options,
                                    zarr_error *error);

/* Positions along one axis: the `count` in `list`, which may repeat and be in any order. Without a list, they are as in
 * a zarr_region. */
typedef struct zarr_positions {
    const uint64_t *list;
    uint64_t start, count, step;
} zarr_positions;

/* Reads every combination of the axes' positions, in C order, as zarr-python's oindex does. `rank` must be the array's,
 * and `axes` must not be NULL. */
ZARR_API zarr_status zarr_read_indexed(zarr_array *array, uint32_t rank, const zarr_positions *axes, void *out,
                                       size_t out_size, const zarr_options *options, zarr_error *error);

/* Reads one value for each of `count` points, as zarr-python's vindex does. `points` has `rank` numbers for each. */
ZARR_API zarr_status zarr_read_points(zarr_array *array, uint32_t rank, const uint64_t *points, size_t count, void *out,
                                      size_t out_size, const zarr_options *options, zarr_error *error);

#ifndef ZARR_NO_WRITE
/* These two write what the two above select, and each object once. They fail as zarr_write does, and keep concurrent
 * writes to other elements as it does. Of two values for one element, the later is stored. */
ZARR_API zarr_status zarr_write_indexed(zarr_array *array, uint32_t rank, const zarr_positions *axes, const void *data,
                                        size_t size, const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_write_points(zarr_array *array, uint32_t rank, const uint64_t *points, size_t count,
                                       const void *data, size_t size, const zarr_options *options, zarr_error *error);
#endif

#endif
#endif
