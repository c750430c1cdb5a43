/* Takes one step of a transaction for all of its arrays. On a remote store a step is mostly waiting, so the arrays take
 * it in parallel. A step ends for all of them before the next begins. */
#include "writing.h"
#if !defined(ZARR_NO_WRITE) && ZARRI_THREADS

typedef struct zarri_member_tasks {
    const zarri_transaction *transaction;
    zarri_member *members;
    zarri_member_step step;
    zarr_status status; /* The first failure. It and its error are under the store's mutex. */
    zarr_error error;
} zarri_member_tasks;

/* As a worker does, the member's job gets a call of its own, with an error and a batch. */
static void zarri_run_member_task(void *argument, uint64_t index, uint32_t thread) {
    zarri_member_tasks *tasks = (zarri_member_tasks *)argument;
    zarri_member *member = &tasks->members[index];
    zarri_call call = *tasks->transaction->call;
    zarr_error error = ZARR_ZERO_INIT;
    (void)thread;
    zarri_enter(call.store);
    const bool too_late = tasks->status != ZARR_OK;
    zarri_leave(call.store);
    if (too_late) return;
    call.error = &error;
    call.batch.state = NULL;
    member->job->call = &call;
    const zarr_status status = zarri_barrier(&call, tasks->step(tasks->transaction, member));
    member->job->call = tasks->transaction->call;
    zarri_enter(call.store);
    if (status != ZARR_OK && tasks->status == ZARR_OK) {
        tasks->status = status;
        tasks->error = error;
    }
    zarri_leave(call.store);
}

ZARRI_PRIVATE uint32_t zarri_threads_for_members(const zarr_store *store, const zarr_options *options) {
    return zarri_is_remote(store) ? zarri_threads_allowed(store, options) : 1;
}

ZARRI_OWN_FRAME static zarr_status zarri_run_members(const zarri_transaction *transaction, size_t first,
                                                     zarri_member_step step, uint32_t threads) {
    const zarri_call *call = transaction->call;
    const zarr_store_options *store = &call->store->options;
    zarri_member_tasks tasks = {transaction, transaction->members + first, step, ZARR_OK, ZARR_ZERO_INIT};
    store->parallel_for(store->parallel_context, threads, transaction->count - first, zarri_run_member_task, &tasks);
    if (tasks.status != ZARR_OK && call->error != NULL) *call->error = tasks.error;
    return tasks.status;
}

ZARRI_PRIVATE zarr_status zarri_step_members(const zarri_transaction *transaction, size_t first,
                                             zarri_member_step step) {
    const uint32_t allowed = zarri_threads_for_members(transaction->call->store, transaction->members->job->options);
    const uint32_t threads = (uint32_t)ZARRI_MIN(allowed, transaction->count - first);
    return threads > 1 ? zarri_run_members(transaction, first, step, threads)
                       : zarri_step_members_in_turn(transaction, first, step);
}

#endif
