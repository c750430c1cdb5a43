/* Gives an array another shape. What it gains is cleared before the shape is published, and what it loses after. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

static zarr_status zarri_clear_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer) {
    return zarri_job_staged(job, zarri_run_between(job, inner, outer, zarri_protocol_of(job->call->store)->replace));
}

/* `old` and `both` have room for a shape each. `both` becomes the smallest shape that holds the old and the new. */
static zarr_status zarri_resize_loaded(zarri_transaction *transaction, const uint64_t *shape, uint64_t *old,
                                       uint64_t *both) {
    zarri_job *job = transaction->members->job;
    const size_t size = job->rank * sizeof *shape;
    memcpy(old, job->shape, size);
    if (memcmp(old, shape, size) == 0) {
        zarri_job_adopt_shape(job, NULL);
        return ZARR_OK;
    }
    for (uint32_t i = 0; i < job->rank; i++) {
        ZARRI_TRY(zarri_check_length(job, i, shape[i]));
        both[i] = ZARRI_MAX(old[i], shape[i]);
    }
    ZARRI_TRY(zarri_run_between(job, shape, both, zarri_try_object));
    ZARRI_TRY(zarri_transaction_fence(transaction));
    ZARRI_TRY(zarri_transaction_barrier(transaction, zarri_clear_between(job, old, both)));
    memcpy(job->shape, shape, size);
    ZARRI_TRY(zarri_transaction_publish(transaction));
    return zarri_outcome_unknown(job->call, zarri_barrier(job->call, zarri_clear_between(job, shape, both)));
}

ZARRI_PRIVATE zarr_status zarri_resize(zarri_job *job, const uint64_t *shape) {
    zarri_transaction transaction;
    zarri_member member;
    zarr_status status;
    uint64_t *shapes = (uint64_t *)zarri_allocate(job->call, 2 * sizeof *shape * job->rank);
    if (shapes == NULL) return ZARR_ERR_MEMORY;
    zarri_transaction_of_one(&transaction, &member, job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_resize_loaded(&transaction, shape, shapes, shapes + job->rank);
    } while (zarri_transaction_release(&transaction, status));
    zarri_release(job->call->allocator, shapes);
    return status;
}

#endif
