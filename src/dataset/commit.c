/* Adds rows, and attributes with them. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_rows {
    const char *attributes;
    uint64_t *position;
} zarri_new_rows;

static zarr_status zarri_check_against_stored(zarri_dataset_call *on) {
    const zarr_dataset *dataset = on->dataset;
    zarri_last_value last;
    if (!dataset->increasing) return ZARR_OK;
    zarri_job *job = &on->parts[dataset->coordinate - dataset->variables].job;
    ZARRI_TRY(zarri_read_last_value(&on->call, job->array, job->box.axes->start, &last));
    return zarri_check_increasing(job, &last);
}

/* A plain write spares what is staged past an array's end only if the array has a mark. With leases it always does. */
static zarr_status zarri_mark_present_rows(zarri_dataset_call *on, uint64_t length) {
    zarri_call *call = &on->call;
    zarr_status status = ZARR_OK;
    if (!ZARRI_MORE_CHECKS || length == 0 || zarri_has_leases(call->store)) return ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && i < on->dataset->count; i++) {
        const zarri_member *member = &on->transaction.members[i];
        if (on->parts[i].marked) continue;
        char *text = zarri_join(call, "", member->document.root);
        status = text != NULL ? zarri_put_commit_mark(call, &text, member->axis, length) : ZARR_ERR_MEMORY;
        if (status == ZARR_OK) status = zarri_put_text(call, member->job->array->key, text);
        zarri_release(call->allocator, text);
    }
    return status;
}

ZARRI_PRIVATE zarr_status zarri_announce_commit(zarri_dataset_call *on, uint64_t before, uint64_t length,
                                                const char *attributes) {
    ZARRI_TRY(zarri_mark_present_rows(on, before));
    return attributes != NULL ? zarri_put_intent(on, length, attributes) : ZARR_OK;
}

/* With a lease, the intent may be another's by now. */
ZARRI_PRIVATE zarr_status zarri_withdraw_intent(zarri_dataset_call *on, zarr_status status) {
    zarr_error *error = on->call.error;
    if (on->transaction.published || status == ZARR_ERR_OUTCOME_UNKNOWN || zarri_has_leases(on->call.store))
        return status;
    on->call.error = NULL;
    zarri_drop_intent(on);
    on->call.error = error;
    return status;
}

static zarr_status zarri_commit_rows(zarri_dataset_call *on, const void *context) {
    const zarri_new_rows *rows = (const zarri_new_rows *)context;
    zarri_transaction *transaction = &on->transaction;
    const uint64_t before = *zarri_length_of(on, 0);
    on->call.blamed = on->dataset->path;
    ZARRI_TRY(zarri_transaction_place_rows(transaction, rows->position));
    const uint64_t length = *zarri_length_of(on, 0);
    if (length == before) return rows->attributes != NULL ? zarri_publish_copy(on, length, rows->attributes) : ZARR_OK;
    ZARRI_TRY(zarri_check_against_stored(on));
    zarr_status status = zarri_announce_commit(on, before, length, rows->attributes);
    if (status != ZARR_OK) return zarri_transaction_barrier(transaction, status);
    status = zarri_transaction_add_rows(transaction);
    if (status != ZARR_OK)
        return ZARRI_MORE_CHECKS && rows->attributes != NULL ? zarri_withdraw_intent(on, status) : status;
    ZARRI_TRY(zarri_publish_copy(on, length, rows->attributes));
    return rows->attributes != NULL ? zarri_drop_intent(on) : ZARR_OK;
}

/* Commits what the jobs are tied to, if that gave ZARR_OK, and ends the call. */
static zarr_status zarri_finish_commit(zarri_dataset_call *on, zarr_status status, const char *attributes,
                                       uint64_t *position) {
    const zarri_new_rows rows = {attributes, position};
    return zarri_dataset_end(on, status == ZARR_OK ? zarri_change_dataset(on, zarri_commit_rows, &rows) : status);
}

static zarr_status zarri_bind_any_structs(zarri_dataset_call *on, const void *rows, size_t size) {
    if (size > 0) return zarri_bind_structs(on, rows, size);
    for (size_t i = 0; i < on->dataset->count; i++)
        ZARRI_TRY(zarri_select_rows(&on->parts[i].job, on->dataset->variables[i].axis, 0, 0));
    return ZARR_OK;
}

ZARR_API zarr_status zarr_dataset_append(zarr_dataset *dataset, const void *rows, size_t size, uint64_t *position,
                                         const zarr_options *options, zarr_error *error) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    if (status == ZARR_OK) status = zarri_bind_any_structs(&on, rows, size);
    return zarri_finish_commit(&on, status, NULL, position);
}

/* As deep as they lie in the copy of a group above. */
static void zarri_build_nested(zarri_text *text, const void *attributes) {
    zarri_text_print(text, "[[[[%s]]]]", zarri_json_root((const char *)attributes));
}

/* Attributes that the copy cannot take would be found only after the shapes, and then stop every later writer. */
ZARRI_PRIVATE zarr_status zarri_check_commit_attributes(zarri_dataset_call *on, const char *attributes) {
    const zarr_dataset *dataset = on->dataset;
    zarri_call *call = &on->call;
    ZARRI_TRY(zarri_json_check_argument(call, "attributes", attributes, '{'));
    char *nested = zarri_text_build(call, zarri_build_nested, attributes);
    const zarr_status status =
        nested != NULL ? zarri_json_check_argument(call, "attributes", nested, 0) : ZARR_ERR_MEMORY;
    zarri_release(call->allocator, nested);
    zarri_enter(dataset->store);
    const size_t size = dataset->copy_size;
    zarri_leave(dataset->store);
    return status == ZARR_OK ? zarri_check_metadata_size(call, zarri_add(size, strlen(attributes))) : status;
}

static zarr_status zarri_bind_commit(zarri_dataset_call *on, const zarr_commit *commit) {
    if (commit == NULL || (commit->column_count > 0 && commit->columns == NULL))
        return ZARRI_FAIL(&on->call, ZARR_ERR_ARGUMENT, "%s is NULL", "the commit, or its columns,");
    if (commit->column_count > 0 && commit->size > 0)
        return ZARRI_FAIL(&on->call, ZARR_ERR_ARGUMENT, "a commit has either structs or columns");
    if (commit->attributes != NULL) ZARRI_TRY(zarri_check_commit_attributes(on, commit->attributes));
    return commit->column_count > 0 ? zarri_bind_columns(on, commit->columns, commit->column_count)
                                    : zarri_bind_any_structs(on, commit->rows, commit->size);
}

ZARR_API zarr_status zarr_dataset_commit(zarr_dataset *dataset, const zarr_commit *commit, uint64_t *position,
                                         const zarr_options *options, zarr_error *error) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, dataset, options, error);
    if (status == ZARR_OK) status = zarri_bind_commit(&on, commit);
    const bool has_attributes = status == ZARR_OK && commit->attributes != NULL;
    return zarri_finish_commit(&on, status, has_attributes ? zarri_json_root(commit->attributes) : NULL, position);
}

/* All of the arrays' metadata is held while one of them is written; the copy, only before and after. On a remote
 * store all of them may be written at once, each by one thread. */
ZARR_API uint64_t zarr_dataset_memory(const zarr_dataset *dataset, const zarr_options *options) {
    const zarr_store *store = dataset->store;
    zarr_options each = ZARR_ZERO_INIT;
    each.threads = options != NULL ? options->threads : 0;
    uint64_t held = 2 * (uint64_t)ZARRI_ALLOCATION_OVERHEAD, largest = 0, together = 0;
    for (const zarri_variable *variable = dataset->variables; variable < dataset->variables + dataset->count;
         variable++) {
        const zarr_array *array = variable->array;
        each.as_dtype = variable->row_dtype != array->meta.dtype ? variable->row_dtype : 0;
        const uint64_t text = zarri_array_text_memory(array);
        const uint64_t write = zarri_add(zarr_array_memory(array, ZARR_TO_WRITE, &each), text);
        largest = ZARRI_MAX(largest, write);
        if (zarri_threads_for_members(store, options) > 1) {
            zarr_options alone = each;
            alone.threads = 1;
            together = zarri_add(together, zarri_add(zarr_array_memory(array, ZARR_TO_WRITE, &alone), text));
        }
        held += sizeof(zarri_part) + sizeof(zarri_member) + zarri_job_memory(array->meta.rank) +
                ZARRI_ALLOCATION_OVERHEAD + text + zarri_lock_memory(store, strlen(array->key));
    }
    largest = ZARRI_MAX(largest, together);
    zarri_enter(store);
    const uint64_t copy = dataset->copy_size + dataset->count * 2 * sizeof "9223372036854775807";
    zarri_leave(store);
    const uint64_t storing = zarri_driver_memory(store, strlen(dataset->copy_key) + 1, true);
    return zarri_add(held + zarri_lock_memory(store, strlen(dataset->copy_key)), ZARRI_MAX(largest, copy + storing));
}

#endif
