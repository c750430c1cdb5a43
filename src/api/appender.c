/* The streaming appender. It commits at the ends of chunks or shards, so that each is encoded once. */
#include "appender.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_refuse_null_appender(zarr_error *error) {
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the appender is NULL");
}

ZARRI_PRIVATE zarr_options zarri_options_of_appender(const zarr_appender_options *options) {
    zarr_options each_call = ZARR_ZERO_INIT;
    if (options == NULL) return each_call;
    each_call.threads = options->threads;
    each_call.lock_timeout_ms = options->lock_timeout_ms;
    each_call.no_sync = options->no_sync;
    each_call.defer_consolidated = options->defer_consolidated;
    each_call.as_dtype = options->as_dtype;
    each_call.overflow = options->overflow;
    each_call.store_fill = options->store_fill;
    return each_call;
}

ZARRI_PRIVATE zarr_status zarri_appender_make(zarri_call *call, const zarri_appender_plan *plan,
                                              const zarr_appender_options *options, zarr_appender **made) {
    const bool one_object = options == NULL || options->max_rows == 0;
    const uint64_t max_rows = one_object ? plan->array->meta.top.shape[plan->axis] : options->max_rows;
    ZARRI_TRY(zarri_check_writable(call));
    if (plan->row_size == 0) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the array's rows are empty");
    zarr_appender *appender = *made = (zarr_appender *)zarri_allocate_zeroed(
        call, zarri_add(zarri_multiply(max_rows, plan->row_size), plan->size), true);
    if (appender == NULL) return ZARR_ERR_MEMORY;
    appender->target = plan->target;
    appender->array = plan->array;
    appender->axis = plan->axis;
    appender->options = zarri_options_of_appender(options);
    appender->state.length = zarr_array_length(plan->array, plan->axis);
    appender->max_rows = max_rows;
    appender->row_size = (size_t)plan->row_size;
    appender->one_object = one_object;
    appender->rows = (uint8_t *)appender + plan->size;
    return ZARR_OK;
}

static uint64_t zarri_row_size(const zarri_job *job) {
    uint64_t size = job->user_size;
    for (uint32_t axis = 1; axis < job->rank; axis++) size = zarri_multiply(size, job->shape[axis]);
    return size;
}

/* One half of zarr_append: without `position` it checks the rows' values, and with it stores rows that have passed. */
static zarr_status zarri_store_array_rows(zarr_appender *appender, const uint8_t *rows, size_t size, uint64_t *position,
                                          zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, appender->array, &appender->options, error));
    zarr_status status = zarri_bind_new_rows(&job, rows, size);
    if (zarri_row_size(&job) != appender->row_size)
        status = ZARRI_FAIL(&call, ZARR_ERR_STALE, "the array was resized across its rows");
    if (status == ZARR_OK)
        status =
            position == NULL ? zarri_check_values(&job) : zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_job_end(&job);
    return status;
}

static zarr_status zarri_check_array_rows(zarr_appender *appender, const uint8_t *rows, size_t size,
                                          zarr_error *error) {
    return appender->takes_all_values ? ZARR_OK : zarri_store_array_rows(appender, rows, size, NULL, error);
}

ZARR_API zarr_status zarr_appender_open(zarr_appender **appender, zarr_array *array,
                                        const zarr_appender_options *options, zarr_error *error) {
    static const zarri_appender_target target = {zarri_check_array_rows, zarri_store_array_rows, NULL, NULL};
    const zarr_options each_call = zarri_options_of_appender(options);
    zarri_call call;
    zarri_job job;
    if (appender == NULL) return zarri_refuse_null_appender(error);
    *appender = NULL;
    ZARRI_TRY(zarr_refresh(array, NULL, error));
    ZARRI_TRY(zarri_job_begin(&job, &call, array, &each_call, error));
    zarr_status status = zarri_bind_new_rows(&job, NULL, 0);
    const zarri_appender_plan plan = {&target, sizeof **appender, array, 0, zarri_row_size(&job)};
    if (status == ZARR_OK) status = zarri_appender_make(&call, &plan, options, appender);
    if (status == ZARR_OK) (*appender)->takes_all_values = zarri_takes_all_values(&job);
    zarri_job_end(&job);
    return status;
}

static void zarri_drop_pending(zarr_appender *appender) {
    if (appender->target->let_go != NULL)
        appender->target->let_go(appender, appender->rows, (size_t)appender->state.pending * appender->row_size);
    appender->state.pending = 0;
}

static zarr_status zarri_add_pending(zarr_appender *appender, const uint8_t *rows, size_t count, zarr_error *error) {
    uint8_t *place = appender->rows + (size_t)appender->state.pending * appender->row_size;
    memcpy(place, rows, count * appender->row_size);
    if (appender->target->hold != NULL)
        ZARRI_TRY(appender->target->hold(appender, place, count * appender->row_size, error));
    appender->state.pending += count;
    return ZARR_OK;
}

/* `rows` are the pending ones if there are any, and else the caller's. */
static zarr_status zarri_appender_commit(zarr_appender *appender, const uint8_t *rows, uint64_t count,
                                         zarr_error *error) {
    uint64_t position = 0;
    const zarr_status status =
        appender->target->store(appender, rows, (size_t)count * appender->row_size, &position, error);
    if (status != ZARR_OK && status != ZARR_ERR_OUTCOME_UNKNOWN) return status;
    appender->state.length = position + count;
    appender->state.committed += count;
    zarri_drop_pending(appender);
    return status;
}

/* The most rows, up to `available`, that end where a chunk or shard does. `*to_next` ends the one after those. */
static uint64_t zarri_rows_to_boundary(const zarr_appender *appender, uint64_t available, uint64_t *to_next) {
    const zarri_level *top = &appender->array->meta.top;
    const uint64_t length = appender->state.length;
    const uint64_t edge =
        zarri_cell_origin(top, appender->axis, zarri_cell_at(top, appender->axis, length + available), to_next);
    *to_next += edge - length;
    return edge > length ? edge - length : 0;
}

/* How many rows the next commit of pending ones takes. */
static uint64_t zarri_appender_goal(const zarr_appender *appender) {
    uint64_t to_next;
    const uint64_t aligned = zarri_rows_to_boundary(appender, appender->one_object ? 0 : appender->max_rows, &to_next);
    return ZARRI_MAX(aligned > 0 ? aligned : ZARRI_MIN(to_next, appender->max_rows), appender->state.pending);
}

ZARR_API zarr_status zarr_appender_write(zarr_appender *appender, const void *rows, size_t size, zarr_error *error) {
    if (appender == NULL) return zarri_refuse_null_appender(error);
    zarr_appender_state *state = &appender->state;
    const uint8_t *next = (const uint8_t *)rows;
    zarri_error_clear(error);
    if (size % appender->row_size != 0 || (rows == NULL && size > 0))
        return zarr_error_set(error, ZARR_ERR_BUFFER, appender->array->key, "the size is no whole number of rows");
    /* Now, since a bad row that waited would block the good ones. */
    if (size > 0) ZARRI_TRY(appender->target->check(appender, next, size, error));
    for (size_t left = size / appender->row_size; left > 0;) {
        const uint64_t goal = zarri_appender_goal(appender);
        uint64_t unused;
        size_t taken =
            state->pending == 0 && left >= goal ? (size_t)zarri_rows_to_boundary(appender, left, &unused) : 0;
        if (taken > 0) { /* Whole chunks need no copy. */
            ZARRI_TRY(zarri_appender_commit(appender, next, taken, error));
        } else {
            taken = (size_t)ZARRI_MIN(left, goal - state->pending);
            if (taken > 0) ZARRI_TRY(zarri_add_pending(appender, next, taken, error));
            if (state->pending == goal) ZARRI_TRY(zarr_appender_flush(appender, error));
        }
        next += taken * appender->row_size;
        left -= taken;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_appender_flush(zarr_appender *appender, zarr_error *error) {
    if (appender == NULL) return zarri_refuse_null_appender(error);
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
    zarri_drop_pending(appender);
    zarri_release(&appender->array->store->allocator, appender);
    return status;
}

#endif
