/* Deletes nodes. An array loses its metadata first, so that nobody reads its missing chunks as fill. A group loses its
 * metadata last, so that an interrupted deletion can be repeated. */
#include "engine.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_DELETING = ZARR_LIST_TIDY | ZARR_LIST_TO_DELETE };

ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text) {
    call->blamed = path;
    char *key = zarri_join(call, path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = text != NULL ? zarri_put_text(call, key, text) : zarri_remove(call, key);
    if (zarri_holds_lease(call) && text == NULL) zarri_lease_note_removal(call, key);
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

/* v2's first: zarr.json hides it, and must not uncover it for a moment. */
static zarr_status zarri_remove_metadata(zarri_call *call, const char *path) {
    zarr_status status = zarri_put_below(call, path, ZARRI_V2_ARRAY_NAME, NULL);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V2_GROUP_NAME, NULL);
    status = zarri_barrier(call, status);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V3_NAME, NULL);
    return zarri_barrier(call, status);
}

static zarr_status zarri_delete_child(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    zarri_lock lock;
    (void)name;
    if (!is_prefix) return ZARR_OK;
    ZARRI_TRY(zarri_lock_take(call, &lock, key, ZARR_LOCK_NODE_EXCLUSIVE));
    const zarr_status status = zarri_delete_node(call, key, *(const unsigned *)context + 1);
    zarri_lock_drop(call, &lock);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, unsigned depth) {
    zarri_document document;
    if (call->store->driver.list == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    ZARRI_TRY(zarri_check_group_depth(call, depth));
    zarr_status status = zarri_document_find(call, &document, path);
    /* A folder with no metadata, or with damaged metadata, may still hold arrays that are in use. */
    const bool is_array =
        status == ZARR_OK && zarri_document_check(call, &document) == ZARR_OK && document.kind == ZARR_NODE_ARRAY;
    const bool is_node = document.text != NULL;
    zarri_document_free(call, &document);
    if (status != ZARR_OK) return status;
    zarri_error_clear(call->error);
    if (!is_array) status = zarri_list(call, path, ZARRI_DELETING, zarri_delete_child, &depth);
    if (status == ZARR_OK && is_node) status = zarri_remove_metadata(call, path);
    /* A child that was created meanwhile is not locked, so it stays whole. */
    const uint32_t flags = is_array ? +ZARRI_DELETING | ZARR_LIST_DEEP : +ZARRI_DELETING;
    if (status == ZARR_OK) status = zarri_remove_keys(call, path, flags, NULL, NULL);
    return zarri_barrier(call, status);
}

static zarr_status zarri_refuse_nodes(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    const char *last = name;
    (void)key;
    (void)is_prefix;
    *(bool *)context = true;
    for (const char *slash; (slash = strchr(last, '/')) != NULL;) last = slash + 1; /* strrchr would cost flash. */
    if (last == name || !zarri_is_metadata_name(last, strlen(last))) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "this node would lie inside the new array");
}

/* Chunks of another rank would be in the way too. But without the "c", numbers could be someone's dates or versions. */
static bool zarri_is_orphan(const void *context, const char *name) {
    const zarri_meta *meta = (const zarri_meta *)context;
    return zarri_is_chunk_key(name, meta->prefixed_keys, meta->separator,
                              meta->prefixed_keys ? 0 : ZARRI_MAX(meta->rank, 1));
}

ZARRI_PRIVATE zarr_status zarri_sweep_orphans(zarri_call *call, const char *path, const zarri_meta *meta) {
    const uint32_t flags = ZARR_LIST_DEEP | ZARR_LIST_TO_DELETE;
    bool holds_keys = false;
    if (call->store->driver.list != NULL) ZARRI_TRY(zarri_list(call, path, flags, zarri_refuse_nodes, &holds_keys));
    return holds_keys ? zarri_remove_keys(call, path, flags, zarri_is_orphan, meta) : ZARR_OK;
}

#endif
