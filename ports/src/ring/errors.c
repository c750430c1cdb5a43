/* How a call on a ring begins and ends. Logging must not link zarr.h's own errors. */
#include "ring.h"

ZARRI_RING_PRIVATE zarr_status zarri_ring_fail(zarr_error *error, zarr_status status, const char *cause) {
    if (error == NULL) return status;
    memset(error, 0, offsetof(zarr_error, message));
    error->status = status;
    for (char *at = error->message; (*at++ = *cause++) != '\0';) continue;
    return status;
}

ZARRI_RING_PRIVATE bool zarri_ring_begin(zarr_ring *ring) {
    if (ring == NULL) return false;
    ring->halted = false;
    if (ZARRI_RING_MESSAGES) ring->cause = NULL;
    return ring->desc != NULL;
}

static const char *zarri_ring_explain(const zarr_ring *ring, zarr_status status) {
    const bool failed = status == ZARR_ERR_IO || status == ZARR_ERR_OUTCOME_UNKNOWN;
    if (failed && ring != NULL && zarri_ring_file_failure(ring) != NULL) return zarri_ring_file_failure(ring);
    if (status == ZARR_ERR_IO && (ring == NULL || ring->halted || ring->cause == NULL)) return "the flash fails";
    if (status == ZARR_ERR_OUTCOME_UNKNOWN) return "the flash fails, and may or may not hold the rows";
    if (status == ZARR_ERR_RANGE) return "the ring has not logged that row";
    return ring != NULL && ring->cause != NULL ? ring->cause : "an argument is NULL, or the ring is not mounted";
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_end(const zarr_ring *ring, zarr_status status, zarr_error *error) {
    if (ring != NULL && ring->halted && status != ZARR_ERR_OUTCOME_UNKNOWN) status = ZARR_ERR_IO;
    if (ZARRI_RING_MESSAGES && status != ZARR_OK)
        return zarri_ring_fail(error, status, zarri_ring_explain(ring, status));
    if (error == NULL) return status;
    memset(error, 0, offsetof(zarr_error, message) + 1);
    return error->status = status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_end_needing(const zarr_ring *ring, zarr_status status, size_t needed,
                                                      zarr_error *error) {
    status = zarri_ring_end(ring, status, error);
    if (status == ZARR_ERR_BUFFER && error != NULL) error->needed = needed;
    return status;
}
