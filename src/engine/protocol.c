/* Chooses between locks and leases, and holds the steps of a store with locks. Those for leases are in unlocked.c and
 * fence.c. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

/* The shared lock keeps the shape as it is, and each object has a lock of its own. Nothing is published. */
static zarr_status zarri_write_locked(zarri_job *job, bool seemed_within) {
    const zarri_update update = zarri_user_update(job);
    zarri_transaction transaction;
    zarri_member member;
    zarri_transaction_of_one(&transaction, &member, job);
    zarr_status status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_SHARED);
    if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
    zarri_transaction_unload(&transaction);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, seemed_within ? ZARR_ERR_STALE : ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_dry_run(job);
    if (status == ZARR_OK)
        status =
            zarri_barrier(job->call, zarri_job_staged(job, zarri_job_run_counted(job, zarri_replace_locked, &update)));
    zarri_transaction_release(&transaction, status);
    return status;
}

/* A lock has no earlier holder who is still at work. */
static zarr_status zarri_need_no_fence(zarri_member *member) {
    (void)member;
    return ZARR_OK;
}

static zarr_status zarri_put_locked(zarri_member *member, char **text) {
    return zarri_put_text(member->job->call, member->job->array->key, *text);
}

ZARRI_PRIVATE const zarri_protocol *zarri_protocol_of(const zarr_store *store) {
    static const zarri_protocol locks = {zarri_write_locked, zarri_replace_locked, zarri_need_no_fence,
                                         zarri_put_locked};
    static const zarri_protocol leases = {zarri_write_unlocked, zarri_replace_unlocked, zarri_raise_fence,
                                          zarri_put_fenced};
    return zarri_has_leases(store) ? &leases : &locks;
}

ZARRI_PRIVATE zarr_status zarri_write(zarri_job *job) {
    const bool seemed_within = zarri_job_check_bounds(job, ZARR_ERR_RANGE) == ZARR_OK;
    zarri_error_clear(job->call->error);
    return zarri_protocol_of(job->call->store)->write(job, seemed_within);
}

#endif
