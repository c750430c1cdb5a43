/* Commits staged objects and publishes their rows: the transaction's steps, with the staging done before the lock. */
#include "stage.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_publishing {
    zarr_stage *stage;
    uint64_t length;
    const char *attributes;
    bool *has_begun; /* Staged objects have been given up. */
} zarri_publishing;

typedef struct zarri_committing {
    zarr_stage *stage;
    zarri_staged_array *staged;
    uint64_t length; /* Objects that begin before it are due. 0: those that are whole. */
} zarri_committing;

static zarr_status zarri_commit_staged(zarri_worker *worker, zarri_staged_object *object) {
    zarri_call *call = &worker->work.call;
    call->blamed = object->key;
    object->is_open = false;
    object->was_stored = true;
    object->kept = 0;
    if (zarri_is_shard(object->shard.level)) return zarri_commit_staged_shard(worker, object);
    return zarri_sink_close(call, &object->sink, ZARR_OK, object->sink.size > 0, NULL);
}

static bool zarri_is_due(const zarri_committing *committing, const zarri_object_row *row,
                         const zarri_staged_object *object) {
    const zarri_staged_array *staged = committing->staged;
    if (committing->length == 0) return object->unfilled == 0 && object->basis == 0;
    return row->cell * staged->array->meta.top.shape[staged->axis] < committing->length;
}

/* Each batch is one task, since a batch is for one thread at a time. A commit may keep its file open until the
 * barrier, so the batches share the limit on those. */
static zarr_status zarri_commit_batch(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_committing *committing = (const zarri_committing *)context;
    const zarri_staged_array *staged = committing->staged;
    zarri_call *call = &worker->work.call;
    zarr_status status = ZARR_OK;
    const uint32_t most_waiting = ZARRI_OPEN_OBJECTS / committing->stage->batch_count;
    uint32_t waiting = 0;
    call->lent_batch = &committing->stage->batches[index];
    call->lent_batch->lease = call->batch.lease;
    call->batch.lease = NULL; /* Its notes are for one thread. */
    for (zarri_object_row *row = staged->rows; row != NULL; row = row->next) {
        for (size_t i = 0; status == ZARR_OK && i < staged->row_objects; i++) {
            zarri_staged_object *object = zarri_objects_of(row)[i];
            if (object == NULL || object->batch != index || !object->is_open || !zarri_is_due(committing, row, object))
                continue;
            status = zarri_commit_staged(worker, object);
            if (++waiting < most_waiting) continue;
            status = zarri_barrier(call, status);
            waiting = 0;
        }
    }
    if (waiting > 0) status = zarri_barrier(call, status);
    call->batch.lease = call->lent_batch->lease;
    call->lent_batch->lease = NULL;
    return status;
}

static zarr_status zarri_commit_objects(const zarri_committing *committing, zarri_job *job) {
    const uint32_t batches = committing->stage->batch_count;
    zarri_job_stop_workers(job);
    ZARRI_TRY(zarri_job_start_some_workers(job, batches));
    const zarr_status status = zarri_job_spread(job, true, batches, zarri_commit_batch, committing);
    zarri_job_stop_workers(job);
    job->call->blamed = job->array->key;
    committing->staged->finished_bytes = 0;
    /* They lie beyond the shape. */
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(job->call, ZARR_ERR_IO) : status;
}

/* Objects that were committed early lie beyond the shape, where another appender may have written since. Under leases
 * that one has then raised a fence of its own. */
static zarr_status zarri_check_unchanged(const zarr_stage *stage, zarri_staged_array *staged,
                                         const zarri_member *member) {
    const zarri_job *job = member->job;
    uint64_t token;
    job->call->blamed = job->array->key;
    for (uint32_t i = 0; i < job->rank; i++)
        if (i != staged->axis && job->shape[i] != staged->shape[i])
            return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened",
                              "resized across its rows");
    if (job->shape[staged->axis] != stage->length)
        return ZARRI_FAIL(job->call, ZARR_ERR_CONDITION, "the length is %llu, not %llu",
                          ZARRI_ULL(job->shape[staged->axis]), ZARRI_ULL(stage->length));
    if (!zarri_holds_lease(job->call)) return ZARR_OK;
    const bool is_fenced = staged->has_early && zarri_find_token(member->document.root, &token);
    if (is_fenced && token != staged->tokens[0] && token != staged->tokens[1])
        return ZARRI_FAIL(job->call, ZARR_ERR_CONFLICT, "someone else began to append while rows were staged");
    staged->tokens[0] = is_fenced ? token : 0;
    staged->tokens[1] = job->call->batch.lease->token;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_commit_early(zarr_stage *stage, zarri_staged_array *staged, zarri_job *job) {
    const zarri_committing committing = {stage, staged, 0};
    zarri_transaction transaction;
    zarri_member member;
    zarr_status status;
    bool has_begun = false;
    zarri_transaction_of_one(&transaction, &member, job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_check_unchanged(stage, staged, &member);
        if (status == ZARR_OK) status = zarri_transaction_fence(&transaction);
        has_begun = status == ZARR_OK;
        if (has_begun) status = zarri_commit_objects(&committing, job);
    } while (zarri_transaction_release(&transaction, has_begun ? ZARR_OK : status));
    staged->has_early = true;
    return status;
}

/* A step for an object that is committed, though its rows go beyond the published length. */
typedef zarr_status (*zarri_kept_step)(zarri_call *call, zarri_staged_object *object, const zarri_reader *stored);

static zarr_status zarri_note_kept(zarri_call *call, zarri_staged_object *object, const zarri_reader *stored) {
    (void)call;
    object->kept = zarri_basis_of(stored);
    return ZARR_OK;
}

static zarr_status zarri_check_kept(zarri_call *call, zarri_staged_object *object, const zarri_reader *stored) {
    return zarri_expect_basis(call, object->kept, stored);
}

/* Another writer of such an object may drop the rows beyond the shape. Under leases none does. */
static zarr_status zarri_each_kept(zarri_call *call, const zarri_staged_array *staged, uint64_t length,
                                   zarri_kept_step step) {
    const uint64_t side = staged->array->meta.top.shape[staged->axis];
    for (zarri_object_row *row = staged->rows; row != NULL && !zarri_has_leases(call->store); row = row->next) {
        for (size_t i = 0; i < staged->row_objects; i++) {
            zarri_staged_object *object = zarri_objects_of(row)[i];
            zarri_reader stored;
            if (object == NULL || object->is_open) continue;
            if (ZARRI_MIN(object->reach, zarri_multiply(row->cell + 1, side)) <= length) {
                object->kept = 0;
                continue;
            }
            ZARRI_TRY(zarri_reader_open(call, &stored, object->key, 0, false));
            const zarr_status status = step(call, object, &stored);
            zarri_reader_close(call, &stored);
            ZARRI_TRY(status);
        }
    }
    return ZARR_OK;
}

/* A lease that is lost once objects are given up cannot be made good by starting over. */
static zarr_status zarri_without_retry(zarri_call *call, zarr_status status) {
    return status == ZARR_ERR_TIMEOUT ? zarri_restate(call, ZARR_ERR_CONFLICT) : status;
}

static zarr_status zarri_publish_staged(const zarri_publishing *publishing, zarri_transaction *transaction) {
    zarr_stage *stage = publishing->stage;
    for (size_t i = 0; i < stage->count; i++) {
        ZARRI_TRY(zarri_check_unchanged(stage, &stage->arrays[i], &transaction->members[i]));
        ZARRI_TRY(zarri_each_kept(transaction->call, &stage->arrays[i], stage->length, zarri_check_kept));
    }
    ZARRI_TRY(zarri_transaction_fence(transaction));
    *publishing->has_begun = true;
    zarr_status status = ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && i < stage->count; i++) {
        const zarri_committing committing = {stage, &stage->arrays[i], publishing->length};
        zarri_job *job = transaction->members[i].job;
        status = zarri_commit_objects(&committing, job);
        if (status == ZARR_OK)
            status = zarri_each_kept(job->call, &stage->arrays[i], publishing->length, zarri_note_kept);
        job->shape[stage->arrays[i].axis] = publishing->length;
    }
    if (status == ZARR_OK) status = zarri_transaction_publish(transaction);
    return zarri_without_retry(transaction->call, status);
}

static zarr_status zarri_publish_staged_array(const zarri_publishing *publishing, zarr_error *error) {
    zarri_transaction transaction;
    zarri_member member;
    zarri_call call;
    zarri_job job;
    zarr_status status;
    ZARRI_TRY(zarri_job_begin(&job, &call, publishing->stage->arrays->array, &publishing->stage->options, error));
    zarri_transaction_of_one(&transaction, &member, &job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_publish_staged(publishing, &transaction);
    } while (zarri_transaction_release(&transaction, status));
    status = zarri_after_reshaping(&job, status);
    zarri_job_end(&job);
    return status;
}

static zarr_status zarri_publish_staged_commit(zarri_dataset_call *on, const void *context) {
    const zarri_publishing *publishing = (const zarri_publishing *)context;
    const char *attributes = publishing->attributes;
    ZARRI_TRY(zarri_transaction_barrier(
        &on->transaction, zarri_announce_commit(on, *zarri_length_of(on, 0), publishing->length, attributes)));
    const zarr_status status = zarri_publish_staged(publishing, &on->transaction);
    if (status != ZARR_OK) return attributes != NULL ? zarri_withdraw_intent(on, status) : status;
    ZARRI_TRY(zarri_publish_copy(on, publishing->length, attributes));
    return attributes != NULL ? zarri_drop_intent(on) : ZARR_OK;
}

static zarr_status zarri_publish_staged_dataset(zarri_publishing *publishing, zarr_error *error) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, publishing->stage->dataset, &publishing->stage->options, error);
    if (status == ZARR_OK && publishing->attributes != NULL) {
        status = zarri_check_commit_attributes(&on, publishing->attributes);
        publishing->attributes = zarri_json_root(publishing->attributes);
    }
    if (status == ZARR_OK) status = zarri_change_dataset(&on, zarri_publish_staged_commit, publishing);
    return zarri_dataset_end(&on, status);
}

/* Without this, what a crash left beyond the shape could pass for rows. */
static zarr_status zarri_check_all_staged(zarri_job *job, const zarri_staged_array *staged, uint64_t from,
                                          uint64_t length) {
    const zarri_level *level = zarri_staged_level(staged);
    memcpy(job->shape, staged->shape, job->rank * sizeof *job->shape);
    job->shape[staged->axis] = length;
    ZARRI_TRY(zarri_check_length(job, staged->axis, length));
    ZARRI_TRY(zarri_select_rows(job, staged->axis, from, length - from));
    ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
    ZARRI_TRY(zarri_job_start_some_workers(job, 1));
    zarri_tier *tier = job->workers->chunk_tier;
    for (uint64_t n = 0, chunks = zarri_box_cells(job, &job->box, level); n < chunks; n++) {
        size_t number;
        zarri_box_cell(job, &job->box, level, n, tier);
        const zarri_staged_object *object = zarri_locate_chunk(staged, tier->cell, &number);
        const zarri_axis *rows = &tier->box.axes[staged->axis];
        if (object == NULL || object->chunks[number].rows < rows->start + rows->count)
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "not all of the rows from %llu to %llu are staged",
                              ZARRI_ULL(from), ZARRI_ULL(length));
    }
    return ZARR_OK;
}

static zarr_status zarri_check_publishing(const zarri_publishing *publishing, zarr_error *error) {
    const zarr_stage *stage = publishing->stage;
    if (publishing->length < stage->length)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, stage->arrays->array->key, "more rows are published already");
    if (publishing->attributes != NULL && stage->dataset == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, stage->arrays->array->key, "attributes need a dataset");
    for (size_t i = 0; i < stage->count; i++) {
        zarri_call call;
        zarri_job job;
        zarr_status status = zarri_job_begin(&job, &call, stage->arrays[i].array, NULL, error);
        job.box.user = zarri_unconst(job.fill);
        if (status == ZARR_OK)
            status = zarri_check_all_staged(&job, &stage->arrays[i], stage->length, publishing->length);
        zarri_job_end(&job);
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

static zarr_status zarri_publish_only_attributes(const zarr_stage *stage, const char *attributes, zarr_error *error) {
    zarr_commit commit = ZARR_ZERO_INIT;
    commit.attributes = attributes;
    return attributes != NULL ? zarr_dataset_commit(stage->dataset, &commit, NULL, &stage->options, error) : ZARR_OK;
}

ZARR_API zarr_status zarr_stage_publish(zarr_stage *stage, uint64_t length, const char *attributes, zarr_error *error) {
    bool has_begun = false;
    zarri_publishing publishing = {stage, length, attributes, &has_begun};
    zarr_error cause;
    zarri_call call;
    ZARRI_TRY(zarri_stage_check(stage, error));
    ZARRI_TRY(zarri_check_publishing(&publishing, error));
    if (length == stage->length) return zarri_publish_only_attributes(stage, attributes, error);
    const zarr_status status = stage->dataset != NULL ? zarri_publish_staged_dataset(&publishing, &cause)
                                                      : zarri_publish_staged_array(&publishing, &cause);
    zarri_call_begin(&call, stage->store, NULL, NULL);
    if (status == ZARR_OK) stage->length = length;
    for (size_t i = 0; status == ZARR_OK && i < stage->count; i++)
        zarri_free_object_rows(&call, &stage->arrays[i], length);
    return zarri_stage_end(stage, status, has_begun, &cause, error);
}

#endif
