/* Deletes arrays and groups. */
#include "api.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document found;
    zarr_status status = zarri_document_find_or_describe(call, &found, path);
    if (status == ZARR_OK && found.text == NULL) status = zarri_document_check(call, &found);
    if (status == ZARR_OK && zarri_is_described(&found))
        status = ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "only consolidated metadata describes this node; %s",
                            "it can be read, but not changed");
    *format = found.format;
    zarri_document_free(call, &found);
    call->blamed = path;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_begin_deletion(zarri_call *call, const char *path, const zarr_options *options,
                                               zarri_deletion *deletion) {
    zarri_document found;
    memset(deletion, 0, sizeof *deletion);
    deletion->keep_foreign = options != NULL && options->keep_foreign;
    zarr_status status = zarri_document_find_or_describe(call, &found, path);
    if (status == ZARR_OK && found.text != NULL) status = zarri_inspect_doomed(call, path, &found, deletion);
    deletion->is_described = zarri_is_described(&found);
    zarri_document_free(call, &found);
    call->blamed = path;
    if (status != ZARR_OK || deletion->format == 0) return status;
    ZARRI_TRY(zarri_check_writable(call));
    bool holds_keys; /* A store that cannot list must say so before the metadata is gone. */
    ZARRI_TRY(zarri_holds_keys(call, path, &holds_keys));
    return ZARRI_CONSOLIDATION ? zarri_withdraw_consolidated(call, path, deletion, options) : ZARR_OK;
}

static zarr_status zarri_delete_locked(zarri_call *call, const char *path, zarri_deletion *deletion) {
    zarri_lock lock;
    ZARRI_TRY(zarri_lock_take(call, &lock, path, ZARR_LOCK_NODE_EXCLUSIVE));
    const zarr_status status = zarri_delete_node(call, path, deletion);
    zarri_lock_drop(call, &lock);
    return status == ZARR_OK && !deletion->was_node ? ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, ZARRI_NO_NODE_HERE) : status;
}

#if ZARRI_CONSOLIDATION
/* A node that was created meanwhile has cleared the place for itself. */
static zarr_status zarri_remove_chunks(zarri_call *call, const char *path, const zarri_deletion *deletion) {
    zarri_lock lock;
    bool is_taken = false;
    ZARRI_TRY(zarri_lock_take(call, &lock, path, ZARR_LOCK_NODE_EXCLUSIVE));
    zarr_status status = zarri_has_metadata(call, path, &is_taken);
    if (status == ZARR_OK && !is_taken) status = zarri_remove_remains(call, path, deletion);
    zarri_lock_drop(call, &lock);
    return status;
}

/* An array leaves the consolidated copies before its chunks go, so that their readers never find fill in their place.
 * The copies' locks come before the array's, so that one is dropped in between. */
static zarr_status zarri_finish_deletion(zarri_call *call, const char *path, zarri_deletion *deletion,
                                         const zarr_options *options) {
    zarr_error *error = call->error;
    deletion->leaves_chunks = *path != '\0' && !zarri_defers_consolidated(call, options);
    const zarr_status deleted = zarri_delete_locked(call, path, deletion);
    const zarr_status refreshed = zarri_refresh_after_deletion(call, deleted, path, deletion, options);
    if (deleted != ZARR_OK || !deletion->leaves_chunks || !deletion->is_array) return refreshed;
    if (refreshed != ZARR_OK) call->error = NULL;
    const zarr_status cleared = zarri_remove_chunks(call, path, deletion);
    call->error = error;
    return refreshed != ZARR_OK ? refreshed : cleared;
}
#else
#define zarri_finish_deletion(call, path, deletion, options) zarri_delete_locked(call, path, deletion)
#endif

static zarr_status zarri_delete_path(zarri_call *call, const char *path, const zarr_options *options) {
    zarri_deletion deletion;
    ZARRI_TRY(zarri_begin_deletion(call, path, options, &deletion));
    if (deletion.format == 0) return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, ZARRI_NO_NODE_HERE);
    return zarri_finish_deletion(call, path, &deletion, options);
}

ZARR_API zarr_status zarr_delete(zarr_store *store, const char *path, const zarr_options *options, zarr_error *error) {
    zarri_call call;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_delete_path(&call, clean, options);
    zarri_release(call.allocator, clean);
    return status;
}

#endif
