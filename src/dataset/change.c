/* The frame around every change of a dataset: lock, complete what is unfinished, change, release, tell the groups
 * above. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

/* Completing a commit, and then mending the copy, each need one more look. */
enum { ZARRI_MAX_LOOKS = 3 };

static zarr_status zarri_load_dataset(zarri_dataset_call *on) {
    zarri_transaction_unload(&on->transaction);
    ZARRI_TRY(zarri_read_copy(on, NULL));
    ZARRI_TRY(zarri_transaction_load(&on->transaction));
    for (size_t i = 0; i < on->dataset->count; i++) zarri_note_mark(on, i, on->transaction.members[i].document.root);
    return ZARR_OK;
}

/* Gives the jobs the shapes of an unfinished commit, if there is one. All of its chunks were durable before its first
 * shape, and a reader may have seen that shape, so it is completed and never taken back. */
static bool zarri_roll_forward(zarri_dataset_call *on) {
    size_t ahead = 0;
    while (ahead < on->dataset->count && !zarri_is_ahead(on, ahead)) ahead++;
    if (ahead == on->dataset->count) return false;
    for (size_t i = 0; i < on->dataset->count; i++)
        if (*zarri_length_of(on, i) == on->parts[ahead].in_copy) *zarri_length_of(on, i) = *zarri_length_of(on, ahead);
    return true;
}

static bool zarri_copy_agrees(const zarri_dataset_call *on) {
    for (size_t i = 0; i < on->dataset->count; i++)
        if (on->parts[i].in_copy != *zarri_length_of(on, i)) return false;
    return on->stranger == NULL;
}

/* An intent whose commit is not unfinished has either been published in the copy, or never got a shape. In v2 it has
 * kept other changes of the group's attributes out of the copy, so those are published now. */
static zarr_status zarri_recover(zarri_dataset_call *on, bool unfinished) {
    const uint64_t length = *zarri_length_of(on, 0);
    zarri_document intent = ZARR_ZERO_INIT;
    const char *attributes;
    zarr_status status = zarri_load_intent(on, &intent, length, &attributes);
    if (status == ZARR_OK && unfinished) status = zarri_transaction_fence(&on->transaction);
    if (status == ZARR_OK && unfinished) status = zarri_transaction_publish(&on->transaction);
    if (status == ZARR_OK && unfinished) status = zarri_publish_copy(on, length, attributes);
    const bool held_back =
        !unfinished && intent.text != NULL && ZARRI_IS_V2(on->dataset->format) && zarri_copy_agrees(on);
    if (status == ZARR_OK && held_back) status = zarri_publish_copy(on, length, "{}");
    if (status == ZARR_OK && intent.text != NULL) status = zarri_drop_intent(on);
    zarri_document_free(&on->call, &intent);
    on->transaction.published = false; /* What was, was another call's. */
    return status;
}

/* Afterwards the arrays are loaded and of one length, and the copy shows just that. */
static zarr_status zarri_reach_whole_commit(zarri_dataset_call *on) {
    const zarr_dataset *dataset = on->dataset;
    for (unsigned looks = 1; looks <= ZARRI_MAX_LOOKS; looks++) {
        ZARRI_TRY(zarri_load_dataset(on));
        const bool unfinished = zarri_roll_forward(on);
        ZARRI_TRY(zarri_expect_equal(on));
        ZARRI_TRY(zarri_recover(on, unfinished));
        if (unfinished) continue;
        if (zarri_copy_agrees(on)) return ZARR_OK;
        zarri_transaction_unload(&on->transaction);
        if (looks < ZARRI_MAX_LOOKS) ZARRI_TRY(zarri_consolidate_locked(&on->call, dataset->path, dataset->format));
    }
    on->call.blamed = dataset->path;
    if (on->stranger == NULL)
        return ZARRI_FAIL(&on->call, ZARR_ERR_STALE, "the group was replaced since it was opened");
    return ZARRI_FAIL(&on->call, ZARR_ERR_STALE, "the variable \"%s\" was added since the dataset was opened",
                      on->stranger);
}

static zarr_status zarri_change_locked(zarri_dataset_call *on, zarri_dataset_body body, const void *context) {
    ZARRI_TRY(zarri_transaction_lock(&on->transaction, ZARR_LOCK_NODE_EXCLUSIVE));
    zarr_status status = zarri_reach_whole_commit(on);
    if (status == ZARR_ERR_OUTCOME_UNKNOWN) /* Not of this call's own rows, which have not been touched. */
        return zarri_restate(&on->call, zarri_has_leases(on->call.store) ? ZARR_ERR_TIMEOUT : ZARR_ERR_IO);
    if (status != ZARR_OK) return status;
    for (size_t i = 0; i < on->dataset->count; i++) zarri_job_adopt_shape(&on->parts[i].job, NULL);
    if (body != NULL) status = body(on, context);
    return on->transaction.published ? zarri_outcome_unknown(&on->call, status) : status;
}

static zarr_status zarri_change_until_done(zarri_dataset_call *on, zarri_dataset_body body, const void *context) {
    zarr_status status;
    do status = zarri_change_locked(on, body, context);
    while (zarri_transaction_release(&on->transaction, status));
    return status;
}

/* A commit that has published a shape will be completed by someone. If only its lease was lost, this call sees to it.
 */
static zarr_status zarri_change_and_complete(zarri_dataset_call *on, zarri_dataset_body body, const void *context) {
    const zarr_status status = zarri_change_until_done(on, body, context);
    if (status == ZARR_OK || !on->transaction.published || !zarri_has_leases(on->call.store)) return status;
    on->transaction.attempts = 0;
    zarri_error_clear(on->call.error);
    return zarri_outcome_unknown(&on->call, zarri_change_until_done(on, NULL, NULL));
}

static zarr_status zarri_join_transaction(zarri_dataset_call *on) {
    const zarr_dataset *dataset = on->dataset;
    zarri_transaction *transaction = &on->transaction;
    memset(transaction, 0, sizeof *transaction);
    transaction->members =
        (zarri_member *)zarri_allocate_zeroed(&on->call, (uint64_t)dataset->count * sizeof(zarri_member), false);
    if (transaction->members == NULL) return ZARR_ERR_MEMORY;
    on->call.batch.grouped = true;
    transaction->call = &on->call;
    transaction->count = dataset->count;
    transaction->group = dataset->path;
    transaction->mark = zarri_put_commit_mark;
    for (size_t i = 0; i < dataset->count; i++) {
        transaction->members[i].job = &on->parts[i].job;
        transaction->members[i].axis = dataset->variables[i].axis;
        on->call.blamed = dataset->variables[i].array->path;
        if (zarri_is_irregular(&on->parts[i].job.meta->top))
            return ZARRI_FAIL(&on->call, ZARR_ERR_UNSUPPORTED, "a dataset cannot grow on a rectilinear grid");
    }
    return ZARR_OK;
}

/* A refused condition tells a caller who repeats a commit that it has landed. The groups above must then show it. */
static zarr_status zarri_publish_above_after_refusal(zarri_dataset_call *on) {
    zarr_error *error = on->call.error, cause = ZARR_ZERO_INIT;
    on->call.error = &cause;
    const zarr_status status = zarri_outcome_unknown(&on->call, zarri_publish_above(on));
    on->call.error = error;
    if (status != ZARR_OK && error != NULL) *error = cause;
    return status != ZARR_OK ? status : ZARR_ERR_CONDITION;
}

ZARRI_PRIVATE zarr_status zarri_change_dataset(zarri_dataset_call *on, zarri_dataset_body body, const void *context) {
    zarr_status status = zarri_join_transaction(on);
    if (status == ZARR_OK) status = zarri_change_and_complete(on, body, context);
    zarri_release(on->call.allocator, on->transaction.members);
    on->call.batch.grouped = false;
    if (ZARRI_CONSOLIDATION && status == ZARR_ERR_CONDITION) return zarri_publish_above_after_refusal(on);
    return status != ZARR_OK ? status : zarri_outcome_unknown(&on->call, zarri_publish_above(on));
}

ZARRI_PRIVATE zarr_status zarri_resume_dataset(zarr_dataset *dataset, const zarr_options *options, zarr_error *error) {
    zarri_dataset_call on;
    const zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    return zarri_dataset_end(&on, status == ZARR_OK ? zarri_change_dataset(&on, NULL, NULL) : status);
}

#endif
