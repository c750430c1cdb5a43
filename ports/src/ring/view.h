/* A ring as a read-only store. */
#ifndef ZARRI_RING_VIEW_H
#define ZARRI_RING_VIEW_H
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

/* Consecutive intact rows. */
typedef struct zarri_ring_run {
    uint64_t first_row, count;
} zarri_ring_run;

typedef struct zarri_ring_view {
    zarr_allocator allocator;
    zarr_ring *ring;
    zarr_store *metadata; /* The dataset without its chunks. */
    zarri_ring_buffer runs;
    uint64_t first_row, next_row, length, chunk_rows;
    size_t batch_size; /* Of the largest compressed batch. */
} zarri_ring_view;

/* view_chunks.c */
/* Reads the ring once, and sets the view's runs and rows. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_find_runs(zarri_ring_view *view, const zarr_ring_view_options *options,
                                                    zarr_error *error);
/* Makes one chunk, whose bytes are the caller's to release. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_make_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                                     uint64_t index, zarri_ring_buffer *chunk, zarr_error *error);

#endif
#endif
