/* Reads, writes and appends values of a fixed size. */
#include "api.h"

ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable) {
    const zarr_options *options = job->options;
    if (ZARRI_IS_VARIABLE(job->meta) != variable)
        return ZARRI_FAIL(job->call, ZARR_ERR_TYPE, "%s values need %s", zarr_dtype_name(job->meta->dtype),
                          variable ? "zarr_read, zarr_write or zarr_append" : "the functions that end in _items");
    if (!ZARRI_MORE_OPTIONS && (options->fail_on_missing || options->store_fill))
        return ZARRI_FAIL(job->call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY lacks fail_on_missing and store_fill");
    return zarri_job_convert(job, options->as_dtype);
}

ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, uint32_t axis, uint64_t first, uint64_t count) {
    if (axis >= job->rank)
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the array has no axis %u for rows", (unsigned)axis);
    zarri_job_select_box(job, NULL, NULL, NULL);
    job->box.axes[axis].start = first;
    job->box.axes[axis].count = count;
    return ZARR_OK;
}

/* For a caller's count, which may be ZARR_TO_END. */
static zarr_status zarri_select_given_rows(zarri_job *job, uint64_t first, uint64_t count) {
    const uint32_t axis = job->options->axis;
    if (count == ZARR_TO_END && axis < job->rank) count = job->shape[axis] - ZARRI_MIN(first, job->shape[axis]);
    return zarri_select_rows(job, axis, first, count);
}

static zarr_status zarri_select_given_box(zarri_job *job, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                          const uint64_t *step) {
    if (rank != job->rank)
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the box has %u axes; the array has %u", (unsigned)rank,
                          (unsigned)job->rank);
    if (rank > 0 && (start == NULL || count == NULL))
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "start or count");
    zarri_job_select_box(job, start, count, step);
    return ZARR_OK;
}

static bool zarri_blames_chunk(zarr_status status) {
    return status == ZARR_ERR_CORRUPT || status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_OVERFLOW;
}

/* The check comes last so that it covers the whole read. If it fails, it explains a damaged or missing chunk too. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status) {
    zarri_call *call = job->call;
    zarr_error *error = call->error;
    zarri_document document;
    if (!ZARRI_IS_VARIABLE(job->meta)) zarri_job_stop_workers(job);
    if (call->store->options.unchanging || (status != ZARR_OK && !zarri_blames_chunk(status))) return status;
    if (status != ZARR_OK) call->error = NULL;
    zarr_status current = zarri_job_reload_to_read(job, &document);
    zarri_document_free(call, &document);
    if (current == ZARR_OK) current = zarri_job_check_bounds(job, ZARR_ERR_STALE);
    call->error = error;
    if (status == ZARR_OK) return current;
    return current == ZARR_ERR_STALE
               ? ZARRI_FAIL(call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced")
               : status;
}

/* Reads the box, if selecting it gave ZARR_OK, and ends the job. */
static zarr_status zarri_finish_read(zarri_job *job, zarr_status status, void *out, size_t out_size) {
    if (status == ZARR_OK) status = zarri_expect_values(job, false);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_job_bind(job, out, out_size, job->options->strides, true);
    if (status == ZARR_OK) status = zarri_check_current(job, zarri_read(job));
    zarri_job_end(job);
    return status;
}

ZARR_API zarr_status zarr_read(zarr_array *array, const zarr_region *region, void *out, size_t out_size,
                               const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    return zarri_finish_read(&job, ZARR_OK, out, out_size);
}

ZARR_API zarr_status zarr_read_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                   const uint64_t *step, void *out, size_t out_size, const zarr_options *options,
                                   zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_read(&job, zarri_select_given_box(&job, rank, start, count, step), out, out_size);
}

ZARR_API zarr_status zarr_read_rows(zarr_array *array, uint64_t first, uint64_t count, void *out, size_t out_size,
                                    const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_read(&job, zarri_select_given_rows(&job, first, count), out, out_size);
}

#ifndef ZARR_NO_WRITE
/* Writes the box, if selecting it gave ZARR_OK, and ends the job. */
static zarr_status zarri_finish_write(zarri_job *job, zarr_status status, const void *data, size_t size) {
    if (status == ZARR_OK) status = zarri_expect_values(job, false);
    if (status == ZARR_OK) status = zarri_job_bind(job, data, size, job->options->strides, false);
    /* A region that is too large for the array is usually too large for the buffer as well. */
    if (status == ZARR_ERR_BUFFER && zarri_job_check_bounds(job, ZARR_ERR_RANGE) != ZARR_OK) status = ZARR_ERR_RANGE;
    if (status == ZARR_OK) status = zarri_check_values(job);
    if (status == ZARR_OK) status = zarri_write(job);
    zarri_job_end(job);
    return status;
}

ZARR_API zarr_status zarr_write(zarr_array *array, const zarr_region *region, const void *data, size_t size,
                                const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    return zarri_finish_write(&job, ZARR_OK, data, size);
}

ZARR_API zarr_status zarr_write_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                    const uint64_t *step, const void *data, size_t size, const zarr_options *options,
                                    zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_write(&job, zarri_select_given_box(&job, rank, start, count, step), data, size);
}

ZARR_API zarr_status zarr_write_rows(zarr_array *array, uint64_t first, uint64_t count, const void *data, size_t size,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_write(&job, zarri_select_given_rows(&job, first, count), data, size);
}

ZARRI_PRIVATE zarr_status zarri_select_new_rows(zarri_job *job, uint32_t axis, size_t size, size_t value_size) {
    const zarr_options *options = job->options;
    ZARRI_TRY(zarri_select_rows(job, axis, 0, 1));
    zarri_axis *rows = &job->box.axes[axis];
    const uint64_t row_size = zarri_multiply(zarri_job_values(job), value_size);
    rows->count = options->rows;
    if (options->rows != 0 || size == 0) return ZARR_OK;
    if (options->strides != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "an append with strides needs rows");
    if (row_size == 0 || row_size > size || size % (size_t)row_size != 0)
        return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "%zu %s are no whole number of rows of %llu", size,
                          ZARRI_IS_VARIABLE(job->meta) ? "items" : "bytes", ZARRI_ULL(row_size));
    rows->count = size / (size_t)row_size;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_bind_new_rows(zarri_job *job, const void *data, size_t size) {
    ZARRI_TRY(zarri_expect_values(job, false));
    ZARRI_TRY(zarri_select_new_rows(job, job->options->axis, size, job->user_size));
    return zarri_job_bind(job, data, size, job->options->strides, false);
}

ZARR_API zarr_status zarr_append(zarr_array *array, const void *data, size_t size, uint64_t *position,
                                 const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = zarri_bind_new_rows(&job, data, size);
    if (status == ZARR_OK) status = zarri_check_values(&job);
    if (status == ZARR_OK) status = zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_job_end(&job);
    return status;
}

ZARR_API zarr_status zarr_resize(zarr_array *array, const uint64_t *shape, uint32_t rank, const zarr_options *options,
                                 zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = ZARR_OK;
    if (rank != job.rank || (shape == NULL && rank > 0))
        status = ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "the new shape has %u axes; the array has %u",
                            shape != NULL ? (unsigned)rank : 0U, (unsigned)job.rank);
    else if (rank > 0) status = zarri_after_reshaping(&job, zarri_resize(&job, shape));
    zarri_job_end(&job);
    return status;
}
#endif
