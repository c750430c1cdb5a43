/* Reads, writes and appends values of variable length. The engine gets a list of where each item is. */
#include "api.h"

/* Ties the job's box to a new list, which the caller frees. */
static zarr_status zarri_bind_item_list(zarri_job *job, zarri_bytes **list) {
    const uint64_t size = zarri_multiply(zarri_job_values(job), sizeof **list);
    if (job->options->strides != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "items cannot have strides");
    *list = (zarri_bytes *)zarri_allocate(job->call, size);
    if (*list == NULL) return ZARR_ERR_MEMORY;
    return zarri_job_bind(job, *list, (size_t)size, NULL, false);
}

/* The offsets and the bytes share one allocation. */
static zarr_status zarri_pack_items(zarri_call *call, const zarri_bytes *list, size_t count, zarr_items *items) {
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) size = zarri_add(size, list[i].size);
    uint64_t *offsets = (uint64_t *)zarri_allocate(call, zarri_add(size, ((uint64_t)count + 1) * sizeof *offsets));
    if (offsets == NULL) return ZARR_ERR_MEMORY;
    uint8_t *data = (uint8_t *)(offsets + count + 1);
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(data + (size_t)offsets[i], list[i].data, list[i].size);
        offsets[i + 1] = offsets[i] + list[i].size;
    }
    const zarr_items packed = {data, (size_t)size, offsets, count};
    *items = packed;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_read_items(zarr_array *array, const zarr_region *region, zarr_items *items,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    if (items != NULL) memset(items, 0, sizeof *items);
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    zarr_status status =
        items != NULL ? zarri_expect_values(&job, true) : ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "items");
    if (status == ZARR_OK) status = zarri_job_check_bounds(&job, ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_bind_item_list(&job, &list);
    if (status == ZARR_OK) status = zarri_check_current(&job, zarri_read(&job));
    if (status == ZARR_OK) status = zarri_pack_items(&call, list, (size_t)zarri_job_values(&job), items);
    zarri_free_item_blocks(&job);
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}

ZARR_API void zarr_items_free(zarr_array *array, zarr_items *items) {
    if (array == NULL || items == NULL) return;
    zarri_release(&array->store->allocator, items->offsets);
    memset(items, 0, sizeof *items);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_expect_items(zarri_job *job, const zarr_items *items) {
    if (items == NULL || (items->count > 0 && items->offsets == NULL) || (items->data_size > 0 && items->data == NULL))
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "items, or a pointer in it,");
    return zarri_expect_values(job, true);
}

ZARRI_PRIVATE zarr_status zarri_unpack_items(zarri_job *job, const zarr_items *items, zarri_bytes **list) {
    const uint8_t *data = items->data != NULL ? (const uint8_t *)items->data : (const uint8_t *)"";
    if (items->count != zarri_job_values(job))
        return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "there are %zu items; the region has %llu", items->count,
                          ZARRI_ULL(zarri_job_values(job)));
    ZARRI_TRY(zarri_bind_item_list(job, list));
    for (size_t i = 0; i < items->count; i++) {
        const uint64_t start = items->offsets[i], end = items->offsets[i + 1];
        if (start > end || end > items->data_size)
            return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "item %zu lies outside the data", i);
        (*list)[i] = zarri_bytes_of(data + (size_t)start, (size_t)(end - start));
        if (job->meta->dtype == ZARR_STRING && !zarri_is_utf8((*list)[i].data, (*list)[i].size))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "item %zu is not UTF-8", i);
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_write_items(zarr_array *array, const zarr_region *region, const zarr_items *items,
                                      const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    zarr_status status = zarri_expect_items(&job, items);
    if (status == ZARR_OK) status = zarri_unpack_items(&job, items, &list);
    if (status == ZARR_OK) status = zarri_write(&job);
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}

ZARR_API zarr_status zarr_append_items(zarr_array *array, const zarr_items *items, uint64_t *position,
                                       const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = zarri_expect_items(&job, items);
    if (status == ZARR_OK) status = zarri_select_new_rows(&job, job.options->axis, items->count, 1);
    if (status == ZARR_OK) status = zarri_unpack_items(&job, items, &list);
    if (status == ZARR_OK) status = zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}
#endif
