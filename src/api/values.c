/* Reads, writes and appends values of a fixed size. */
#include "api.h"

ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable) {
    if (ZARRI_IS_VARIABLE(job->meta) != variable)
        return ZARRI_FAIL(job->call, ZARR_ERR_TYPE, "%s values need %s", zarr_dtype_name(job->meta->dtype),
                          variable ? "zarr_read, zarr_write or zarr_append" : "the functions that end in _items");
#ifdef ZARR_TINY
    const zarr_options *options = job->options;
    if (options->fail_on_missing || options->store_fill ||
        (options->as_dtype != 0 && options->as_dtype != job->meta->dtype))
        return ZARRI_FAIL(job->call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY lacks an option");
    return ZARR_OK;
#else
    return zarri_job_convert(job);
#endif
}

/* The check comes last so that it covers the whole read. If it fails, it explains a damaged or missing chunk too. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status) {
    zarri_call *call = job->call;
    zarr_error *error = call->error;
    const bool blames_chunk =
        status == ZARR_ERR_CORRUPT || (ZARRI_FULL && (status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_OVERFLOW));
    zarri_document document;
    if (!ZARRI_IS_VARIABLE(job->meta)) zarri_job_dismiss(job);
    if (call->store->options.unchanging || (status != ZARR_OK && !blames_chunk)) return status;
    if (status != ZARR_OK) call->error = NULL;
    zarr_status current = zarri_job_reload(job, &document);
    zarri_document_free(call, &document);
    if (current == ZARR_OK) current = zarri_job_check_bounds(job, ZARR_ERR_STALE);
    call->error = error;
    if (status == ZARR_OK) return current;
    return current == ZARR_ERR_STALE
               ? ZARRI_FAIL(call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced")
               : status;
}

ZARR_API zarr_status zarr_read(zarr_array *array, const zarr_region *region, void *out, size_t out_size,
                               const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_status status = zarri_job_begin(&job, &call, array, options, error);
    if (status != ZARR_OK) return status;
    zarri_job_select(&job, region);
    status = zarri_expect_values(&job, false);
    if (status == ZARR_OK) status = zarri_job_check_bounds(&job, ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_job_bind(&job, out, out_size, job.options->strides, true);
    if (status == ZARR_OK) status = zarri_checked_read(&job);
    zarri_job_end(&job);
    return status;
}

#ifndef ZARR_NO_WRITE
ZARR_API zarr_status zarr_write(zarr_array *array, const zarr_region *region, const void *data, size_t size,
                                const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_status status = zarri_job_begin(&job, &call, array, options, error);
    if (status != ZARR_OK) return status;
    zarri_job_select(&job, region);
    status = zarri_expect_values(&job, false);
    if (status == ZARR_OK) status = zarri_job_bind(&job, data, size, job.options->strides, false);
    /* A region that is too large for the array is usually too large for the buffer as well. */
    if (status == ZARR_ERR_BUFFER && zarri_job_check_bounds(&job, ZARR_ERR_RANGE) != ZARR_OK) status = ZARR_ERR_RANGE;
    if (status == ZARR_OK) status = zarri_check_values(&job);
    if (status == ZARR_OK) status = zarri_locked_write(&job);
    zarri_job_end(&job);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, size_t size, size_t value_size) {
    const zarr_options *options = job->options;
    if (options->axis >= job->rank)
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the array has no axis %u to append along",
                          (unsigned)options->axis);
    zarri_job_select(job, NULL);
    zarri_axis *rows = &job->box.axes[options->axis];
    rows->count = 1;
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

ZARR_API zarr_status zarr_append(zarr_array *array, const void *data, size_t size, uint64_t *position,
                                 const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_status status = zarri_job_begin(&job, &call, array, options, error);
    if (status != ZARR_OK) return status;
    status = zarri_expect_values(&job, false);
    if (status == ZARR_OK) status = zarri_select_rows(&job, size, zarri_user_size(&job));
    if (status == ZARR_OK) status = zarri_job_bind(&job, data, size, job.options->strides, false);
    if (status == ZARR_OK) status = zarri_check_values(&job);
    if (status == ZARR_OK) status = zarri_after_reshaping(&job, zarri_locked_append(&job, array, position));
    zarri_job_end(&job);
    return status;
}

ZARR_API zarr_status zarr_resize(zarr_array *array, const uint64_t *shape, uint32_t rank, const zarr_options *options,
                                 zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = ZARR_OK;
    if (ZARRI_IS_VARIABLE(job.meta)) zarri_job_use_items(&job);
    if (rank != job.rank || (shape == NULL && rank > 0))
        status = ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "the new shape has %u axes; the array has %u",
                            shape != NULL ? (unsigned)rank : 0U, (unsigned)job.rank);
    else if (rank > 0) status = zarri_after_reshaping(&job, zarri_locked_resize(&job, array, shape));
    zarri_job_end(&job);
    return status;
}
#endif
