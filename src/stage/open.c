/* Opens and closes stages, and keeps the failure that ends one. */
#include "stage.h"
#ifndef ZARR_NO_WRITE

static zarr_status zarri_check_stageable(zarri_call *call, const zarr_array *array, uint32_t axis) {
    const zarri_meta *meta = &array->meta;
    call->blamed = array->key;
    if (axis >= meta->rank)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the array has no axis %u for rows", (unsigned)axis);
    if (ZARRI_IS_VARIABLE(meta)) return ZARRI_FAIL(call, ZARR_ERR_TYPE, "values of variable length cannot be staged");
    if (zarri_is_irregular(&meta->top) || meta->depth > 2)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "rectilinear grids and nested shards cannot be staged");
    if (zarri_is_shard(&meta->top) && !zarri_level_streams(call->store, &meta->top, 0))
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED,
                          "to be staged here, a shard needs its index last and no outer codec");
    if ((meta->chunkless_axes >> axis & 1) == 0) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_METADATA, "axis %u cannot grow: %s", (unsigned)axis, "its chunk length is 0");
}

static zarr_status zarri_stage_array(zarri_call *call, zarri_staged_array *staged, zarr_array *array, uint32_t axis) {
    const zarri_meta *meta = &array->meta;
    uint64_t objects = 1;
    ZARRI_TRY(zarri_check_stageable(call, array, axis));
    staged->array = array;
    staged->axis = axis;
    staged->shape = (uint64_t *)zarri_allocate_zeroed(call, meta->rank * sizeof *staged->shape, true);
    if (staged->shape == NULL) return ZARR_ERR_MEMORY;
    for (uint32_t i = 0; i < meta->rank; i++) {
        staged->shape[i] = zarr_array_length(array, i);
        if (i != axis) objects = zarri_multiply(objects, zarri_cells_covering(staged->shape[i], meta->top.shape[i]));
    }
    staged->row_objects = (size_t)objects;
    return objects <= SIZE_MAX / 16 ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a row has too many objects to stage");
}

static zarr_status zarri_stage_make(zarri_call *call, size_t count, const zarr_options *options, zarr_stage **made) {
    const uint32_t batches = zarri_threads_allowed(call->store, options);
    ZARRI_TRY(zarri_check_writable(call));
    if (options != NULL && (options->strides != NULL || options->rows != 0 || options->if_length != NULL))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "strides, rows and if_length are not for a whole stage");
    zarr_stage *stage = *made = (zarr_stage *)zarri_allocate_zeroed(
        call, sizeof *stage + (uint64_t)count * sizeof *stage->arrays + batches * sizeof *stage->batches, true);
    if (stage == NULL) return ZARR_ERR_MEMORY;
    stage->store = call->store;
    if (options != NULL) stage->options = *options;
    stage->arrays = (zarri_staged_array *)(void *)(stage + 1);
    stage->count = count;
    stage->batches = (zarr_batch *)(void *)(stage->arrays + count);
    stage->batch_count = batches;
    for (uint32_t i = 0; i < batches; i++) {
        stage->batches[i] = call->batch;
        stage->batches[i].staging = stage->batches[i].grouped = true;
    }
    return ZARR_OK;
}

static zarr_status zarri_stage_opened(zarr_stage **stage, zarr_status status) {
    if (status == ZARR_OK) {
        (*stage)->length = (*stage)->arrays->shape[(*stage)->arrays->axis];
        return ZARR_OK;
    }
    zarr_stage_close(*stage);
    *stage = NULL;
    return status;
}

ZARR_API zarr_status zarr_stage_open(zarr_stage **stage, zarr_array *array, const zarr_options *options,
                                     zarr_error *error) {
    zarri_call call;
    if (stage == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the stage is NULL");
    *stage = NULL;
    ZARRI_TRY(zarr_refresh(array, NULL, error));
    zarri_call_begin(&call, array->store, options, error);
    call.blamed = array->key;
    ZARRI_TRY(zarri_stage_make(&call, 1, options, stage));
    return zarri_stage_opened(stage, zarri_stage_array(&call, (*stage)->arrays, array, (*stage)->options.axis));
}

/* An unfinished commit is completed first, since its rows would otherwise be taken for free. */
ZARR_API zarr_status zarr_stage_open_dataset(zarr_stage **stage, zarr_dataset *dataset, const zarr_options *options,
                                             zarr_error *error) {
    zarri_call call;
    zarr_status status = ZARR_OK;
    if (stage == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the stage is NULL");
    *stage = NULL;
    ZARRI_TRY(zarr_dataset_append(dataset, NULL, 0, NULL, options, error));
    zarri_call_begin(&call, dataset->store, options, error);
    call.blamed = dataset->path;
    if (dataset->increasing)
        return ZARRI_FAIL(&call, ZARR_ERR_UNSUPPORTED, "a stage cannot keep a coordinate increasing");
    ZARRI_TRY(zarri_stage_make(&call, dataset->count, options, stage));
    (*stage)->dataset = dataset;
    for (size_t i = 0; status == ZARR_OK && i < dataset->count; i++)
        status =
            zarri_stage_array(&call, &(*stage)->arrays[i], dataset->variables[i].array, dataset->variables[i].axis);
    return zarri_stage_opened(stage, status);
}

ZARR_API uint64_t zarr_stage_length(const zarr_stage *stage) {
    return stage->length;
}

ZARR_API void zarr_stage_close(zarr_stage *stage) {
    zarri_call call;
    if (stage == NULL) return;
    zarri_call_begin(&call, stage->store, NULL, NULL);
    for (size_t i = 0; i < stage->count; i++) {
        zarri_free_object_rows(&call, &stage->arrays[i], UINT64_MAX);
        zarri_release(call.allocator, stage->arrays[i].shape);
    }
    for (uint32_t i = 0; i < stage->batch_count; i++) {
        call.lent_batch = &stage->batches[i];
        if (call.lent_batch->state != NULL) zarri_barrier(&call, ZARR_OK);
    }
    zarri_free_spare_runs(&call, stage);
    zarri_release(call.allocator, stage);
}

ZARRI_PRIVATE zarr_status zarri_stage_check(const zarr_stage *stage, zarr_error *error) {
    if (stage == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the stage is NULL");
    if (error != NULL && stage->failure.status != ZARR_OK) *error = stage->failure;
    return stage->failure.status;
}

ZARRI_PRIVATE zarr_status zarri_stage_end(zarr_stage *stage, zarr_status status, bool is_lasting,
                                          const zarr_error *cause, zarr_error *error) {
    if (status != ZARR_OK && is_lasting) {
        stage->failure = *cause;
        stage->failure.status = status;
    }
    if (status != ZARR_OK && error != NULL) *error = *cause;
    else zarri_error_clear(error);
    return status;
}

#endif
