/* Chooses between locks and leases, and holds the steps of a store with locks. Those for leases are in unlocked.c and
 * fence.c. */
#include "../format/trailer.h"
#include "writing.h"
#ifndef ZARR_NO_WRITE

static zarr_status zarri_replace_objects(zarri_job *job) {
    const zarri_update update = zarri_user_update(job);
    return zarri_barrier(job->call, zarri_job_staged(job, zarri_job_run_counted(job, zarri_replace_locked, &update)));
}

/* Past the end of a dataset's array may lie the rows of a commit that the next writer will complete. So an object at
 * that end does not count as covered, unless it is damaged and there is nothing to keep. */
static zarr_status zarri_replace_before_staged_rows(zarri_job *job, uint32_t axis) {
    job->box.axes[axis].live = UINT64_MAX;
    const zarr_status status = zarri_replace_objects(job);
    if (status != ZARR_ERR_CORRUPT) return status;
    zarri_forgive(job->call);
    job->box.axes[axis].live = job->shape[axis];
    return zarri_replace_objects(job);
}

/* The shared lock keeps the shape as it is, and each object has a lock of its own. Nothing is published. */
static zarr_status zarri_write_locked(zarri_job *job, bool seemed_within) {
    zarri_transaction transaction;
    zarri_member member;
    uint32_t axis = 0;
    zarri_transaction_of_one(&transaction, &member, job);
    zarr_status status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_SHARED);
    if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
    const bool in_dataset = status == ZARR_OK && zarri_is_marked(member.document.root, &axis);
    zarri_transaction_unload(&transaction);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, seemed_within ? ZARR_ERR_STALE : ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_dry_run(job);
    if (status == ZARR_OK)
        status = in_dataset ? zarri_replace_before_staged_rows(job, axis) : zarri_replace_objects(job);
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
