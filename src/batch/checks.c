/* Checks the lists and the buffer of a call with points or index lists. */
#include "batch.h"
#if ZARRI_BATCHES

ZARRI_PRIVATE zarr_status zarri_batch_check_rank(zarri_batch *batch, uint32_t rank) {
    if (rank == batch->job.rank) return ZARR_OK;
    return ZARRI_FAIL(batch->job.call, ZARR_ERR_ARGUMENT, "the selection has %u axes; the array has %u", (unsigned)rank,
                      (unsigned)batch->job.rank);
}

ZARRI_PRIVATE zarr_status zarri_batch_check_buffer(zarri_batch *batch, uint64_t values, const void *buffer, size_t size,
                                                   bool reading) {
    const uint64_t needed = zarri_multiply(values, batch->job.user_size);
    if (buffer == NULL) size = 0;
    if (needed == size || (reading && needed < size)) return ZARR_OK;
    (void)ZARRI_FAIL(batch->job.call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the selection needs %llu", size,
                     ZARRI_ULL(needed));
    zarri_note_needed(batch->job.call, needed);
    return ZARR_ERR_BUFFER;
}

ZARRI_PRIVATE zarr_status zarri_batch_check_position(zarri_batch *batch, uint32_t axis, uint64_t position,
                                                     uint64_t number) {
    if (position < batch->job.shape[axis]) return ZARR_OK;
    return ZARRI_FAIL(batch->job.call, ZARR_ERR_RANGE,
                      "position %llu is out of bounds: it is %llu on axis %u, whose length is %llu", ZARRI_ULL(number),
                      ZARRI_ULL(position), (unsigned)axis, ZARRI_ULL(batch->job.shape[axis]));
}

#endif
