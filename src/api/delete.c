/* Deletes arrays and groups. */
#include "api.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document found;
    zarr_status status = zarri_document_find(call, &found, path);
    if (status == ZARR_OK && found.text == NULL) status = zarri_document_check(call, &found);
    *format = found.format;
    zarri_document_free(call, &found);
    call->blamed = path;
    return status;
}

ZARR_API zarr_status zarr_delete(zarr_store *store, const char *path, const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_lock lock = ZARR_ZERO_INIT;
    uint32_t format = 0;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_expect_node(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_lock_take(&call, &lock, clean, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_expect_node(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_delete_node(&call, clean, 0);
    zarri_lock_drop(&call, &lock);
    if (ZARRI_FULL) status = zarri_refresh_consolidated(&call, status, clean, format, ZARRI_TREE_CHANGED, options);
    zarri_release(call.allocator, clean);
    return status;
}

#endif
