/* Creates arrays and groups. All that can be refused is checked before the store is touched. */
#include "api.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_node {
    char *path;
    uint32_t if_exists;
    uint32_t enclosing_format;
    const zarr_options *options;
    zarri_document document; /* The metadata to be. */
    char *v2_attributes;
    zarr_array *array; /* NULL for a group. */
} zarri_new_node;

static const char *zarri_metadata_name(uint32_t format, uint32_t kind) {
    return !ZARRI_IS_V2(format) ? ZARRI_V3_NAME : kind == ZARR_NODE_ARRAY ? ZARRI_V2_ARRAY_NAME : ZARRI_V2_GROUP_NAME;
}

static bool zarri_overwrites(const zarri_new_node *node) {
    return ZARRI_MORE_OPTIONS && node->if_exists == ZARR_OVERWRITE;
}

static bool zarri_takes_any_name(const zarri_new_node *node) {
    return node->options != NULL && node->options->any_name;
}

/* Gives the format of the group at `path`, or 0 if no node is there. */
static zarr_status zarri_find_group(zarri_call *call, const zarri_new_node *node, const char *path, uint32_t *format) {
    zarri_document found;
    bool is_large_group = false;
    /* Unless its copy is to be refreshed, the cost of a create need not grow with it. */
    if (ZARRI_CONSOLIDATION && zarri_defers_consolidated(call, node->options))
        ZARRI_TRY(zarri_glance_at_group(call, path, &is_large_group));
    *format = 3;
    if (is_large_group) return ZARR_OK;
    zarr_status status = zarri_document_find_or_describe(call, &found, path);
    if (status == ZARR_OK && found.text != NULL) status = zarri_document_check(call, &found);
    const bool is_array = status == ZARR_OK && found.text != NULL && found.kind == ZARR_NODE_ARRAY;
    *format = found.text != NULL ? found.format : 0;
    zarri_document_free(call, &found);
    call->blamed = path;
    return is_array ? ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is an array, not a group") : status;
}

typedef zarr_status (*zarri_ancestor_step)(zarri_call *call, zarri_new_node *node, const char *path);

/* From the root down. The node's path is cut short for each and then mended. */
static zarr_status zarri_each_ancestor(zarri_call *call, zarri_new_node *node, zarri_ancestor_step step) {
    char *path = node->path;
    for (char *end = *path != '\0' ? path : NULL; end != NULL; end = strchr(end + 1, '/')) {
        const char kept = *end;
        *end = '\0';
        const zarr_status status = step(call, node, path);
        *end = kept;
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

#if ZARRI_MORE_CHECKS
/* The rules for new names do not bind a node that is there already. */
static zarr_status zarri_check_name(zarri_call *call, zarri_new_node *node, const char *path) {
    bool exists = false;
    if (zarri_takes_any_name(node) || zarri_check_new_name(call, path) == ZARR_OK) return ZARR_OK;
    zarri_forgive(call);
    if (zarri_has_metadata(call, path, &exists) == ZARR_ERR_MEMORY) return ZARR_ERR_MEMORY;
    return exists ? ZARR_OK : zarri_check_new_name(call, path);
}
#else
#define zarri_check_name(call, node, path) ZARR_OK /* zarri_clean_path has applied them. */
#endif

static zarr_status zarri_inspect_ancestor(zarri_call *call, zarri_new_node *node, const char *path) {
    uint32_t format;
    ZARRI_TRY(zarri_check_name(call, node, path));
    ZARRI_TRY(zarri_find_group(call, node, path, &format));
    if (format != 0) node->enclosing_format = format;
    return ZARR_OK;
}

static void zarri_build_group(zarri_text *text, const void *attributes) {
    zarri_text_print(text, "{\n  \"zarr_format\": 3,\n  \"node_type\": \"group\",\n  \"attributes\": ");
    zarri_json_add_value(text, (const char *)attributes);
    zarri_text_print(text, "\n}\n");
}

static char *zarri_group_metadata(zarri_call *call, uint32_t format, const char *attributes) {
    if (ZARRI_IS_V2(format)) return zarri_join(call, "", "{\n  \"zarr_format\": 2\n}\n");
    return zarri_text_build(call, zarri_build_group, attributes != NULL ? zarri_json_root(attributes) : "{}");
}

static zarr_status zarri_make_group(zarri_call *call, const zarri_new_node *node, const char *path, zarri_lock *lock) {
    const uint32_t format = node->document.format;
    uint32_t found;
    ZARRI_TRY(zarri_lock_take(call, lock, path, ZARR_LOCK_NODE_EXCLUSIVE));
    zarr_status status = zarri_find_group(call, node, path, &found);
    if (status == ZARR_OK && found == 0) {
        char *text = zarri_group_metadata(call, format, NULL);
        status = text != NULL ? zarri_put_below(call, path, zarri_metadata_name(format, ZARR_NODE_GROUP), text)
                              : ZARR_ERR_MEMORY;
        status = zarri_barrier(call, status);
        zarri_release(call->allocator, text);
    }
    zarri_lock_drop(call, lock);
    return status;
}

static zarr_status zarri_ensure_group(zarri_call *call, zarri_new_node *node, const char *path) {
    uint32_t found;
    zarri_lock lock;
    unsigned attempts = 0;
    zarr_status status = zarri_find_group(call, node, path, &found);
    if (status != ZARR_OK || found != 0) return status;
    do status = zarri_make_group(call, node, path, &lock);
    while (zarri_starts_over(call, &lock, status, &attempts));
    return status;
}

static zarr_status zarri_begin_node(zarri_call *call, zarri_new_node *node, const char *path, uint32_t format) {
    ZARRI_TRY(zarri_clean_path(call, path, true, &node->path));
    if (node->if_exists > ZARR_OPEN_ANY_SHAPE || (format != 0 && format != 2 && format != 3))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", "format or if_exists is not valid");
    if (format == 2 && !ZARRI_IS_V2(2)) return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_NO_V2 left Zarr v2 out");
    if (!ZARRI_MORE_OPTIONS && (node->if_exists == ZARR_OVERWRITE || zarri_takes_any_name(node)))
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY lacks ZARR_OVERWRITE and any_name");
    node->enclosing_format = 3;
    ZARRI_TRY(zarri_each_ancestor(call, node, zarri_inspect_ancestor));
    ZARRI_TRY(zarri_check_name(call, node, node->path));
    node->document.format = format != 0 ? format : node->enclosing_format;
    call->blamed = node->path;
    return ZARR_OK;
}

/* Parses the new metadata as if it had been stored. */
static zarr_status zarri_check_node(zarri_call *call, zarri_new_node *node, uint32_t kind) {
    zarri_document *document = &node->document;
    if (document->text == NULL) return ZARR_ERR_MEMORY;
    document->key = zarri_join(call, node->path, zarri_metadata_name(document->format, kind));
    if (document->key == NULL) return ZARR_ERR_MEMORY;
    call->blamed = document->key;
    ZARRI_TRY(zarri_json_make_ascii(call, &node->v2_attributes));
    document->size = strlen(document->text);
    document->kind = kind;
    const size_t largest = ZARRI_MAX(document->size, node->v2_attributes != NULL ? strlen(node->v2_attributes) : 0);
    ZARRI_TRY(zarri_check_metadata_size(call, largest));
    ZARRI_TRY(zarri_document_check(call, document));
    if (document->kind != kind) return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is a group, not an array");
    return kind == ZARR_NODE_ARRAY ? zarri_array_from(call, node->path, document, &node->array) : ZARR_OK;
}

/* Tells types with one number apart: by their sizes, units and fields. */
static uint64_t zarri_type_details(const zarri_meta *meta) {
    return zarri_has_settings(meta->dtype) ? zarri_hash_type(0, &meta->type, false) : 0;
}

/* Takes the node that is there in place of the new one, if that is allowed. */
static zarr_status zarri_accept_existing(zarri_call *call, zarri_new_node *node, zarri_document *existing) {
    if (node->if_exists == ZARR_FAIL_IF_EXISTS)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "an array or group already exists here");
    ZARRI_TRY(zarri_document_check(call, existing));
    if (existing->kind != node->document.kind)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "%s already exists here",
                          node->array != NULL ? "a group" : "an array");
    if (node->array == NULL) return ZARR_OK;
    const uint32_t dtype = node->array->meta.dtype, rank = node->array->meta.rank;
    const uint64_t details = zarri_type_details(&node->array->meta);
    uint64_t shape[ZARR_MAX_RANK];
    memcpy(shape, node->array->meta.shape, rank * sizeof *shape);
    zarr_array_close(node->array);
    ZARRI_TRY(zarri_array_open_document(call, node->path, existing, &node->array));
    const zarri_meta *meta = &node->array->meta;
    call->blamed = node->array->key;
    if (meta->dtype == dtype && zarri_type_details(meta) != details)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's %s has another size, unit or field",
                          zarr_dtype_name(dtype));
    if (meta->dtype != dtype || meta->rank != rank)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array is %s of rank %u, not %s of rank %u",
                          zarr_dtype_name(meta->dtype), (unsigned)meta->rank, zarr_dtype_name(dtype), (unsigned)rank);
    /* Appended rows of another width would be cut up silently. */
    for (uint32_t axis = 1; node->if_exists == ZARR_OPEN_EXISTING && axis < rank; axis++)
        if (shape[axis] != 0 && shape[axis] != meta->shape[axis])
            return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's axis %u has length %llu, not %llu",
                              (unsigned)axis, ZARRI_ULL(meta->shape[axis]), ZARRI_ULL(shape[axis]));
    return ZARR_OK;
}

/* Sets `*vacant` if no node is there. */
static zarr_status zarri_settle_existing(zarri_call *call, zarri_new_node *node, bool is_locked, bool *vacant) {
    zarri_document existing;
    /* Nobody who takes the lock makes a node that only consolidated metadata describes. */
    zarr_status status = ZARRI_DESCRIBED_NODES && !is_locked
                             ? zarri_document_find_or_describe(call, &existing, node->path)
                             : zarri_document_find(call, &existing, node->path);
    *vacant = existing.text == NULL;
    if (status == ZARR_OK && !*vacant) status = zarri_accept_existing(call, node, &existing);
    zarri_document_free(call, &existing);
    call->blamed = node->path;
    return status;
}

static zarri_site zarri_site_of(const zarri_new_node *node) {
    zarri_site site = ZARR_ZERO_INIT;
    site.path = node->path;
    site.array = node->array != NULL ? &node->array->meta : NULL;
    site.v2_attributes = node->v2_attributes;
    site.is_v2 = ZARRI_IS_V2(node->document.format);
    site.overwrites = zarri_overwrites(node);
    return site;
}

static zarr_status zarri_publish_node(zarri_call *call, zarri_new_node *node, const zarri_site *site) {
    zarr_status status = zarri_site_prepare(call, site);
    if (status == ZARR_OK && ZARRI_IS_V2(node->document.format) && node->array != NULL)
        status = zarri_complete_v2(call, &node->array->meta, node->path);
    call->blamed = node->document.key;
    ZARRI_TRY(zarri_barrier(call, status));
    status = zarri_put_text(call, node->document.key, node->document.text);
    const zarr_status synced = zarri_barrier(call, status);
    if (status != ZARR_OK) return status;
    return zarri_outcome_unknown(call, synced == ZARR_OK ? zarri_site_finish(call, site) : synced);
}

static zarr_status zarri_refresh_above(zarri_call *call, const zarri_new_node *node, zarr_status status) {
    return zarri_after_change(call, status, node->path, node->document.format, ZARRI_TREE_CHANGED, node->options);
}

static zarr_status zarri_add_node(zarri_call *call, zarri_new_node *node) {
    zarri_site site = zarri_site_of(node);
    zarri_lock lock;
    bool vacant;
    ZARRI_TRY(zarri_settle_existing(call, node, false, &vacant));
    if (!vacant) return ZARR_OK;
    if (ZARRI_LOCK_KEYS) ZARRI_TRY(zarri_site_inspect(call, &site));
    ZARRI_TRY(zarri_each_ancestor(call, node, zarri_ensure_group));
    zarr_status status;
    unsigned attempts = 0;
    do {
        ZARRI_TRY(zarri_lock_take(call, &lock, node->path, ZARR_LOCK_NODE_EXCLUSIVE));
        status = zarri_settle_existing(call, node, true, &vacant);
        if (status == ZARR_OK && vacant) status = zarri_publish_node(call, node, &site);
        zarri_lock_drop(call, &lock);
    } while (zarri_starts_over(call, &lock, status, &attempts));
    return vacant ? zarri_refresh_above(call, node, status) : status;
}

/* Metadata that is someone else's is no node to a deletion, but it is in a new node's way. */
static zarr_status zarri_as_obstacle(zarri_call *call, zarr_status status) {
    return status == ZARR_ERR_NOT_FOUND ? zarri_restate(call, ZARR_ERR_EXISTS) : status;
}

static zarr_status zarri_overwrite_locked(zarri_call *call, zarri_new_node *node, zarri_deletion *deletion) {
    zarri_site site = zarri_site_of(node);
    ZARRI_TRY(zarri_as_obstacle(call, zarri_delete_node(call, node->path, deletion)));
    site.was_node = deletion->was_node;
    return zarri_publish_node(call, node, &site);
}

static zarr_status zarri_overwrite_node(zarri_call *call, zarri_new_node *node) {
    zarri_deletion deletion;
    zarri_lock lock = ZARR_ZERO_INIT;
    ZARRI_TRY(zarri_as_obstacle(call, zarri_begin_deletion(call, node->path, node->options, &deletion)));
    zarr_status status = zarri_each_ancestor(call, node, zarri_ensure_group);
    if (status == ZARR_OK) status = zarri_lock_take(call, &lock, node->path, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_overwrite_locked(call, node, &deletion);
    zarri_lock_drop(call, &lock);
    if (deletion.format != 0) status = zarri_refresh_after_deletion(call, status, node->path, &deletion, node->options);
    return deletion.format != node->document.format ? zarri_refresh_above(call, node, status) : status;
}

static zarr_status zarri_store_node(zarri_call *call, zarri_new_node *node) {
    return zarri_overwrites(node) ? zarri_overwrite_node(call, node) : zarri_add_node(call, node);
}

static zarr_status zarri_end_node(zarri_call *call, zarri_new_node *node, zarr_status status, zarr_array **array) {
    if (status == ZARR_OK && array != NULL) *array = node->array;
    else zarr_array_close(node->array);
    zarri_release(call->allocator, node->v2_attributes);
    zarri_document_free(call, &node->document);
    zarri_release(call->allocator, node->path);
    return status;
}

static zarr_status zarri_take_metadata(zarri_call *call, zarri_new_node *node, const char *text) {
    const char *root;
    uint64_t format = 0;
    ZARRI_TRY(zarri_json_check(call, text, strlen(text), true, &root));
    node->document.format = zarri_json_unsigned(zarri_json_get(root, "zarr_format"), 3, &format) && format == 2 ? 2 : 3;
    node->document.text = zarri_join(call, "", root);
    return ZARR_OK;
}

static zarr_status zarri_make_array(zarr_array **array, zarr_store *store, const char *path,
                                    const zarr_array_desc *desc, bool stores, zarr_error *error) {
    zarri_call call;
    zarri_new_node node = ZARR_ZERO_INIT;
    zarri_call_begin(&call, store, desc != NULL ? desc->options : NULL, error);
    if (array != NULL) *array = NULL;
    if (desc == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "desc");
    node.if_exists = desc->if_exists;
    node.options = desc->options;
    zarr_status status = zarri_begin_node(&call, &node, path, desc->format);
    if (status == ZARR_OK && desc->metadata_json != NULL)
        status = zarri_take_metadata(&call, &node, desc->metadata_json);
    else if (status == ZARR_OK)
        status = zarri_describe(&call, desc, node.document.format, &node.document.text, &node.v2_attributes);
    if (status == ZARR_OK) status = zarri_check_node(&call, &node, ZARR_NODE_ARRAY);
    if (status == ZARR_OK && desc->metadata_json == NULL && desc->filters_json != NULL)
        status = zarri_check_filter_types(&call, desc->filters_json, node.document.format);
    if (status == ZARR_OK && stores) status = zarri_store_node(&call, &node);
    return zarri_end_node(&call, &node, status, array);
}

ZARR_API zarr_status zarr_array_create(zarr_array **array, zarr_store *store, const char *path,
                                       const zarr_array_desc *desc, zarr_error *error) {
    return zarri_make_array(array, store, path, desc, true, error);
}

ZARRI_PRIVATE zarr_status zarri_array_try(zarr_array **array, zarr_store *store, const char *path,
                                          const zarr_array_desc *desc, zarr_error *error) {
    return zarri_make_array(array, store, path, desc, false, error);
}

ZARRI_PRIVATE zarr_status zarri_group_format_to_be(zarri_call *call, const char *path, const zarr_group_desc *desc,
                                                   uint32_t *format) {
    zarri_new_node node = ZARR_ZERO_INIT;
    node.if_exists = desc->if_exists;
    node.options = desc->options;
    *format = 0;
    zarr_status status = zarri_begin_node(call, &node, path, desc->format);
    if (status == ZARR_OK && !zarri_overwrites(&node)) status = zarri_find_group(call, &node, path, format);
    if (*format == 0) *format = node.document.format;
    call->blamed = path;
    zarri_release(call->allocator, node.path);
    return status;
}

static zarr_status zarri_describe_group(zarri_call *call, zarri_new_node *node, const char *attributes) {
    if (attributes != NULL) ZARRI_TRY(zarri_json_check_argument(call, "attributes", attributes, '{'));
    if (attributes != NULL && ZARRI_IS_V2(node->document.format)) {
        node->v2_attributes = zarri_join(call, "", zarri_json_root(attributes));
        if (node->v2_attributes == NULL) return ZARR_ERR_MEMORY;
    }
    node->document.text = zarri_group_metadata(call, node->document.format, attributes);
    return zarri_check_node(call, node, ZARR_NODE_GROUP);
}

ZARR_API zarr_status zarr_group_create(zarr_store *store, const char *path, const zarr_group_desc *desc,
                                       zarr_error *error) {
    static const zarr_group_desc defaults = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_new_node node = ZARR_ZERO_INIT;
    if (desc == NULL) desc = &defaults;
    zarri_call_begin(&call, store, desc->options, error);
    node.if_exists = desc->if_exists;
    node.options = desc->options;
    zarr_status status = zarri_begin_node(&call, &node, path, desc->format);
    if (status == ZARR_OK) status = zarri_describe_group(&call, &node, desc->attributes);
    if (status == ZARR_OK) status = zarri_store_node(&call, &node);
    return zarri_end_node(&call, &node, status, NULL);
}

#endif
