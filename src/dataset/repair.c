/* Gives the arrays of a dataset one length again, on request. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

static zarr_status zarri_reload_all(zarri_dataset_call *on) {
    for (size_t i = 0; i < on->dataset->count; i++) {
        zarri_document document;
        const zarr_status status = zarri_job_reload(&on->parts[i].job, &document);
        zarri_document_free(&on->call, &document);
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

/* Rows without a coordinate mean nothing, and rows that a variable lacks can be missing. That cuts no row that xarray
 * could have shown, and invents no value. */
static zarr_status zarri_choose_length(zarri_dataset_call *on, uint64_t *length) {
    const zarr_dataset *dataset = on->dataset;
    *length = 0;
    for (size_t i = 0; i < dataset->count; i++)
        if (dataset->coordinate == NULL || dataset->coordinate == &dataset->variables[i])
            *length = ZARRI_MAX(*length, *zarri_length_of(on, i));
    for (size_t i = 0; i < dataset->count; i++) {
        const uint64_t own = *zarri_length_of(on, i);
        const zarr_status status =
            own < *length ? zarri_expect_masked_fill(&on->call, dataset->variables[i].array) : ZARR_OK;
        if (status == ZARR_ERR_TYPE)
            return ZARRI_FAIL(&on->call, ZARR_ERR_TYPE,
                              "it has %llu of %llu rows, and no missing value for the rest; give the length to use",
                              ZARRI_ULL(own), ZARRI_ULL(*length));
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

/* Each resize takes its array's lock, under the group's. Before that one was taken, another repair may have come, and
 * commits after it. */
static zarr_status zarri_resize_all(zarri_dataset_call *on, const uint64_t *wanted) {
    uint64_t shape[ZARR_MAX_RANK], length = wanted != NULL ? *wanted : 0;
    ZARRI_TRY(zarri_reload_all(on));
    if (zarri_expect_equal(on) == ZARR_OK) return ZARR_OK;
    zarri_forgive(&on->call);
    if (wanted == NULL) ZARRI_TRY(zarri_choose_length(on, &length));
    for (size_t i = 0; i < on->dataset->count; i++) {
        zarri_job *job = &on->parts[i].job;
        memcpy(shape, job->shape, job->rank * sizeof *shape);
        shape[on->dataset->variables[i].axis] = length;
        ZARRI_TRY(zarri_resize(job, shape));
    }
    return ZARR_OK;
}

/* A change with no body completes an unfinished commit, and brings the copies up to date. */
static zarr_status zarri_repair(zarri_dataset_call *on, const uint64_t *wanted) {
    zarri_lock lock;
    zarr_status status = zarri_change_dataset(on, NULL, NULL);
    if (status != ZARR_ERR_UNEQUAL) return status;
    zarri_error_clear(on->call.error);
    ZARRI_TRY(zarri_lock_take(&on->call, &lock, on->dataset->path, ZARR_LOCK_NODE_EXCLUSIVE));
    status = zarri_resize_all(on, wanted);
    zarri_lock_drop(&on->call, &lock);
    return status == ZARR_OK ? zarri_change_dataset(on, NULL, NULL) : status;
}

ZARR_API zarr_status zarr_dataset_repair(zarr_store *store, const char *path, const char *dim, const uint64_t *wanted,
                                         uint64_t *length, const zarr_options *options, zarr_error *error) {
    zarr_dataset_desc desc = ZARR_ZERO_INIT;
    zarr_dataset *dataset;
    desc.dim = dim;
    desc.options = options;
    zarr_status status = zarri_dataset_find(&dataset, store, path, &desc, error);
    if (status == ZARR_OK) {
        zarri_dataset_call on;
        status = zarri_dataset_begin(&on, dataset, options, error);
        status = zarri_dataset_end(&on, status == ZARR_OK ? zarri_repair(&on, wanted) : status);
    }
    if (status == ZARR_OK && length != NULL) *length = zarr_dataset_length(dataset);
    zarr_dataset_close(dataset);
    return status;
}

#endif
