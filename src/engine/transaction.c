/* The order of locks, barriers and shapes that keeps arrays whole through races and crashes. */
#include "../format/trailer.h"
#include "writing.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE void zarri_transaction_of_one(zarri_transaction *transaction, zarri_member *member, zarri_job *job) {
    memset(transaction, 0, sizeof *transaction);
    memset(member, 0, sizeof *member);
    transaction->call = job->call;
    transaction->members = member;
    transaction->count = 1;
    member->job = job;
    member->axis = job->options->axis;
}

#ifndef ZARR_NO_OS
/* An array under two names would wait for its own lock, and get two sets of rows. */
static zarr_status zarri_refuse_aliases(const zarri_transaction *transaction) {
    zarri_call *call = transaction->call;
    const zarr_store *store = call->store;
    uint64_t link[2], other[2];
    for (size_t i = 0; store->identify != NULL && i < transaction->count; i++) {
        const char *path = transaction->members[i].job->array->path;
        if (!store->identify(store, path, true, link)) continue;
        for (size_t n = 0; n < transaction->count; n++) {
            const char *twin = transaction->members[n].job->array->path;
            if (n == i || !store->identify(store, twin, false, other) || memcmp(link, other, sizeof link) != 0)
                continue;
            call->blamed = path;
            return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this is a link to the variable \"%s\"; remove the link",
                              twin);
        }
    }
    return ZARR_OK;
}
#else
#define zarri_refuse_aliases(transaction) ZARR_OK /* Only the directory store has links. */
#endif

/* Every change is made under the first lock's lease, if the store has leases. */
ZARRI_PRIVATE zarr_status zarri_transaction_lock(zarri_transaction *transaction, uint32_t mode) {
    zarri_call *call = transaction->call;
    zarri_member *member = transaction->members;
    if (transaction->group == NULL) return zarri_lock_take(call, &member->lock, member->job->array->path, mode);
    ZARRI_TRY(zarri_refuse_aliases(transaction));
    ZARRI_TRY(zarri_lock_take(call, &transaction->group_lock, transaction->group, mode));
    zarri_lease_cover_children(call);
    for (; member < transaction->members + transaction->count; member++)
        ZARRI_TRY(zarri_lock_acquire(call, &member->lock, member->job->array->path, mode));
    return ZARR_OK;
}

static zarr_status zarri_load_member(const zarri_transaction *transaction, zarri_member *member) {
    (void)transaction;
    return zarri_job_reload(member->job, &member->document);
}

ZARRI_PRIVATE zarr_status zarri_transaction_load(zarri_transaction *transaction) {
    return zarri_step_members(transaction, 0, zarri_load_member);
}

static zarr_status zarri_fence_member(const zarri_transaction *transaction, zarri_member *member) {
    return zarri_protocol_of(transaction->call->store)->fence(member);
}

/* The first goes alone, so that of two rivals one wins, rather than each for some of the arrays. */
ZARRI_PRIVATE zarr_status zarri_transaction_fence(zarri_transaction *transaction) {
    ZARRI_TRY(zarri_fence_member(transaction, transaction->members));
    return zarri_step_members(transaction, 1, zarri_fence_member);
}

/* The first worker's changes are in the batch of the job's own call. Each of the others has a batch to end. */
ZARRI_PRIVATE zarr_status zarri_job_staged(zarri_job *job, zarr_status status) {
    for (uint32_t i = 1; zarri_has_several_workers(job) && i < job->worker_count; i++) {
        zarri_call *call = &job->workers[i].work.call;
        call->error = job->call->error;
        call->blamed = job->array->path;
        status = zarri_barrier(call, status);
    }
    zarri_job_stop_workers(job);
    job->call->blamed = job->array->path;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_transaction_barrier(zarri_transaction *transaction, zarr_status status) {
    status = zarri_barrier(transaction->call, status);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(transaction->call, ZARR_ERR_IO) : status;
}

static zarr_status zarri_publish_shape(const zarri_transaction *transaction, zarri_member *member) {
    const zarri_job *job = member->job;
    zarri_call *call = job->call;
    call->blamed = job->array->key;
    char *text = zarri_with_shape(call, member->document.root, job->shape, job->rank);
    if (text == NULL) return ZARR_ERR_MEMORY;
    zarri_document_free(call, &member->document);
    zarri_drop_commit_mark(text);
    zarr_status status =
        transaction->mark != NULL ? transaction->mark(call, &text, member->axis, job->shape[member->axis]) : ZARR_OK;
    if (status == ZARR_OK) status = zarri_protocol_of(call->store)->put_metadata(member, &text);
    if (status == ZARR_OK) {
        zarri_job_note_text(job, text, strlen(text));
        zarri_job_adopt_shape(job, NULL);
    }
    zarri_release(call->allocator, text);
    return status;
}

/* A shape that is visible cannot be taken back, so any failure after the first leaves the outcome open. */
ZARRI_PRIVATE zarr_status zarri_transaction_publish(zarri_transaction *transaction) {
    zarr_status status = zarri_publish_shape(transaction, transaction->members);
    if (status == ZARR_OK) {
        transaction->published = true;
        status = zarri_step_members(transaction, 1, zarri_publish_shape);
    }
    status = zarri_barrier(transaction->call, status);
    return transaction->published ? zarri_outcome_unknown(transaction->call, status) : status;
}

ZARRI_PRIVATE void zarri_transaction_unload(zarri_transaction *transaction) {
    for (size_t i = 0; i < transaction->count; i++) {
        zarri_job_stop_workers(transaction->members[i].job); /* They know the lease. */
        zarri_document_free(transaction->call, &transaction->members[i].document);
    }
}

ZARRI_PRIVATE bool zarri_transaction_release(zarri_transaction *transaction, zarr_status status) {
    zarri_call *call = transaction->call;
    const zarri_lock *first = transaction->group != NULL ? &transaction->group_lock : &transaction->members->lock;
    zarri_transaction_unload(transaction);
    for (size_t i = transaction->count; i > 0; i--) zarri_lock_drop(call, &transaction->members[i - 1].lock);
    zarri_lock_drop(call, &transaction->group_lock);
    return zarri_starts_over(call, first, status, &transaction->attempts);
}

#endif
