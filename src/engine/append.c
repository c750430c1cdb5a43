/* Adds rows at the end of each array of a transaction. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_check_length(zarri_job *job, uint32_t axis, uint64_t length) {
    if (length > ZARRI_MAX_LENGTH)
        return ZARRI_FAIL(job->call, ZARR_ERR_LIMIT, "axis %u cannot grow: %s", (unsigned)axis,
                          "its length would pass 2^63-1");
    if (length == 0 || (job->meta->chunkless_axes >> axis & 1) == 0) return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_METADATA, "axis %u cannot grow: %s", (unsigned)axis, "its chunk length is 0");
}

static zarr_status zarri_place_rows(zarri_job *job, uint32_t along) {
    zarri_axis *axes = job->box.axes;
    job->call->blamed = job->array->key;
    for (uint32_t i = 0; i < job->rank; i++)
        if (i != along && job->shape[i] != axes[i].count)
            return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened",
                              "resized across its rows");
    axes[along].start = job->shape[along];
    job->shape[along] = zarri_add(job->shape[along], axes[along].count);
    ZARRI_TRY(zarri_check_length(job, along, job->shape[along]));
    return zarri_job_check_bounds(job, ZARR_ERR_RANGE);
}

ZARRI_PRIVATE zarr_status zarri_transaction_place_rows(zarri_transaction *transaction, uint64_t *position) {
    const zarri_member *first = transaction->members;
    const uint64_t length = first->job->shape[first->axis], *wanted = first->job->options->if_length;
    const bool refused = wanted != NULL && *wanted != length;
    if (refused)
        (void)ZARRI_FAIL(transaction->call, ZARR_ERR_CONDITION, "the length is %llu, not %llu", ZARRI_ULL(length),
                         ZARRI_ULL(*wanted));
    if (position != NULL) *position = length; /* Which `wanted` may point to. */
    if (refused) return ZARR_ERR_CONDITION;
    for (const zarri_member *member = first; member < first + transaction->count; member++)
        ZARRI_TRY(zarri_place_rows(member->job, member->axis));
    return ZARR_OK;
}

static zarr_status zarri_stage_rows(const zarri_transaction *transaction, zarri_member *member) {
    zarri_job *job = member->job;
    const zarri_update update = zarri_user_update(job);
    const zarri_step replace = zarri_protocol_of(transaction->call->store)->replace;
    return zarri_job_staged(job, zarri_job_run_counted(job, replace, &update));
}

#if ZARRI_THREADS
/* An array with more objects than this keeps the threads busy by itself. */
enum { ZARRI_FEW_OBJECTS = 4 };

static zarr_status zarri_stage_rows_on_one_thread(const zarri_transaction *transaction, zarri_member *member) {
    ZARRI_TRY(zarri_job_start_some_workers(member->job, 1));
    return zarri_stage_rows(transaction, member);
}

/* A progress callback is never called by two threads at once. */
static zarr_status zarri_stage_all_rows(const zarri_transaction *transaction) {
    const zarr_options *options = transaction->members->job->options;
    bool shares_arrays = transaction->count > 1 && options->progress == NULL &&
                         zarri_threads_for_members(transaction->call->store, options) > 1;
    for (size_t i = 0; shares_arrays && i < transaction->count; i++) {
        const zarri_job *job = transaction->members[i].job;
        shares_arrays = zarri_box_cells(job, &job->box, &job->meta->top) <= ZARRI_FEW_OBJECTS;
    }
    return shares_arrays ? zarri_step_members(transaction, 0, zarri_stage_rows_on_one_thread)
                         : zarri_step_members_in_turn(transaction, 0, zarri_stage_rows);
}
#else
#define zarri_stage_all_rows(transaction) zarri_step_members_in_turn(transaction, 0, zarri_stage_rows)
#endif

ZARRI_PRIVATE zarr_status zarri_transaction_add_rows(zarri_transaction *transaction) {
    zarr_status status = zarri_transaction_fence(transaction);
    if (status == ZARR_OK) status = zarri_stage_all_rows(transaction);
    ZARRI_TRY(zarri_transaction_barrier(transaction, status));
    return zarri_transaction_publish(transaction);
}

ZARRI_PRIVATE zarr_status zarri_append(zarri_job *job, uint64_t *position) {
    zarri_transaction transaction;
    zarri_member member;
    zarr_status status;
    zarri_transaction_of_one(&transaction, &member, job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_transaction_place_rows(&transaction, position);
        if (status == ZARR_OK && job->box.axes[member.axis].count > 0)
            status = zarri_transaction_add_rows(&transaction);
    } while (zarri_transaction_release(&transaction, status));
    return status;
}

#endif
