/* The streaming appender. It commits at the ends of chunks or shards, so that each is encoded once. */
#include "api.h"
#ifndef ZARR_NO_WRITE

struct zarr_appender {
    zarr_array *array;
    zarr_options options;
    zarr_appender_state state;
    uint64_t max_rows;
    size_t row_size;
    uint8_t *rows;
};

static uint64_t zarri_row_size(const zarr_array *array) {
    uint64_t size = array->meta.value_size;
    for (uint32_t axis = 1; axis < array->meta.rank; axis++)
        size = zarri_multiply(size, zarr_array_length(array, axis));
    return size;
}

static zarr_status zarri_appender_make(zarri_job *job, zarr_array *array, const zarr_appender_options *options,
                                       zarr_appender **made) {
    ZARRI_TRY(zarri_expect_values(job, false));
    ZARRI_TRY(zarri_select_rows(job, 0, 1));
    const uint64_t row_size = zarri_row_size(array);
    const uint64_t object_rows = job->meta->top.shape[0];
    const uint64_t max_rows = options != NULL && options->max_rows != 0 ? options->max_rows : object_rows;
    if (row_size == 0) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the array's rows are empty");
    zarr_appender *appender = (zarr_appender *)zarri_allocate_zeroed(
        job->call, zarri_add(zarri_multiply(max_rows, row_size), sizeof *appender), true);
    if (appender == NULL) return ZARR_ERR_MEMORY;
    appender->array = array;
    appender->state.length = job->shape[0];
    appender->max_rows = max_rows;
    appender->row_size = (size_t)row_size;
    appender->rows = (uint8_t *)(appender + 1);
    if (options != NULL) {
        appender->options.threads = options->threads;
        appender->options.lock_timeout_ms = options->lock_timeout_ms;
        appender->options.no_sync = options->no_sync;
        appender->options.defer_consolidated = options->defer_consolidated;
    }
    *made = appender;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_appender_open(zarr_appender **appender, zarr_array *array,
                                        const zarr_appender_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    if (appender == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the appender is NULL");
    *appender = NULL;
    ZARRI_TRY(zarr_refresh(array, NULL, error));
    ZARRI_TRY(zarri_job_begin(&job, &call, array, NULL, error));
    const zarr_status status = zarri_appender_make(&job, array, options, appender);
    zarri_job_end(&job);
    return status;
}

/* `rows` are the pending ones if there are any, and else the caller's. */
static zarr_status zarri_appender_commit(zarr_appender *appender, const uint8_t *rows, uint64_t count,
                                         zarr_error *error) {
    zarr_options options = appender->options;
    uint64_t position = 0;
    if (zarri_row_size(appender->array) != appender->row_size)
        return zarr_error_set(error, ZARR_ERR_STALE, appender->array->key, "the array was resized across its rows");
    options.rows = count;
    const size_t size = (size_t)count * appender->row_size;
    const zarr_status status = zarr_append(appender->array, rows, size, &position, &options, error);
    if (status != ZARR_OK && status != ZARR_ERR_OUTCOME_UNKNOWN) return status;
    appender->state.length = position + count;
    appender->state.committed += count;
    appender->state.pending = 0;
    return status;
}

/* The most rows, up to `available`, that end where a chunk or shard does. */
static uint64_t zarri_rows_to_boundary(const zarr_appender *appender, uint64_t available) {
    const uint64_t past = zarri_remainder(appender->state.length + available, appender->array->meta.top.shape[0]);
    return available > past ? available - past : 0;
}

ZARR_API zarr_status zarr_appender_write(zarr_appender *appender, const void *rows, size_t size, zarr_error *error) {
    zarr_appender_state *state = &appender->state;
    const uint8_t *next = (const uint8_t *)rows;
    zarri_error_clear(error);
    if (size % appender->row_size != 0 || (rows == NULL && size > 0))
        return zarr_error_set(error, ZARR_ERR_BUFFER, appender->array->key, "the size is no whole number of rows");
    for (size_t i = 0; appender->array->meta.dtype == ZARR_BOOL && i < size; i++) /* Or it would block the good rows. */
        if (next[i] > 1) return zarr_error_set(error, ZARR_ERR_ARGUMENT, appender->array->key, "a bool must be 0 or 1");
    for (size_t left = size / appender->row_size; left > 0;) {
        const uint64_t aligned = zarri_rows_to_boundary(appender, appender->max_rows);
        const uint64_t goal = ZARRI_MAX(aligned > 0 ? aligned : appender->max_rows, state->pending);
        size_t taken = state->pending == 0 && left >= goal ? (size_t)zarri_rows_to_boundary(appender, left) : 0;
        if (taken > 0) { /* Whole chunks need no copy. */
            ZARRI_TRY(zarri_appender_commit(appender, next, taken, error));
        } else {
            taken = (size_t)ZARRI_MIN(left, goal - state->pending);
            memcpy(appender->rows + (size_t)state->pending * appender->row_size, next, taken * appender->row_size);
            state->pending += taken;
            if (state->pending == goal) ZARRI_TRY(zarr_appender_flush(appender, error));
        }
        next += taken * appender->row_size;
        left -= taken;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_appender_flush(zarr_appender *appender, zarr_error *error) {
    zarri_error_clear(error);
    return appender->state.pending > 0 ? zarri_appender_commit(appender, appender->rows, appender->state.pending, error)
                                       : ZARR_OK;
}

ZARR_API zarr_appender_state zarr_appender_get_state(const zarr_appender *appender) {
    return appender->state;
}

ZARR_API zarr_status zarr_appender_close(zarr_appender *appender, zarr_error *error) {
    zarri_error_clear(error);
    if (appender == NULL) return ZARR_OK;
    const zarr_status status = zarr_appender_flush(appender, error);
    zarri_release(&appender->array->store->allocator, appender);
    return status;
}

#endif
