/* Creates arrays and groups. All that can be refused is checked before the store is touched. */
#include "api.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_node {
    char *path;
    uint32_t if_exists;
    const zarr_options *options;
    zarri_document document; /* The metadata to be. */
    char *v2_attributes;
    zarr_array *array; /* NULL for a group. */
#ifndef ZARR_TINY
    uint32_t replaced_format; /* Of the node that was overwritten, or 0. */
#endif
} zarri_new_node;

static const char *zarri_metadata_name(uint32_t format, uint32_t kind) {
    return !ZARRI_IS_V2(format) ? ZARRI_V3_NAME : kind == ZARR_NODE_ARRAY ? ZARRI_V2_ARRAY_NAME : ZARRI_V2_GROUP_NAME;
}

/* Gives the kind and format of the node at `path`, or 0 for both. */
static zarr_status zarri_probe(zarri_call *call, const char *path, uint32_t *kind, uint32_t *format) {
    zarri_document found;
    zarr_status status = zarri_document_find(call, &found, path);
    if (status == ZARR_OK && found.text != NULL) status = zarri_document_check(call, &found);
    *kind = found.text != NULL ? found.kind : 0;
    *format = found.text != NULL ? found.format : 0;
    zarri_document_free(call, &found);
    call->blamed = path;
    return status;
}

typedef zarr_status (*zarri_ancestor_step)(zarri_call *call, const char *path, uint32_t *format);

/* From the root down. `path` is cut short for each and then mended. */
static zarr_status zarri_each_ancestor(zarri_call *call, char *path, zarri_ancestor_step step, uint32_t *format) {
    for (char *end = *path != '\0' ? path : NULL; end != NULL; end = strchr(end + 1, '/')) {
        const char kept = *end;
        *end = '\0';
        const zarr_status status = step(call, path, format);
        *end = kept;
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

static zarr_status zarri_inspect_ancestor(zarri_call *call, const char *path, uint32_t *format) {
    uint32_t kind, own_format;
    ZARRI_TRY(zarri_probe(call, path, &kind, &own_format));
    if (kind == ZARR_NODE_ARRAY) return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is an array, not a group");
    if (kind != 0) *format = own_format;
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

static zarr_status zarri_make_group(zarri_call *call, const char *path, uint32_t format, zarri_lock *lock) {
    uint32_t found = 0;
    ZARRI_TRY(zarri_lock_take(call, lock, path, ZARR_LOCK_NODE_EXCLUSIVE));
    zarr_status status = zarri_inspect_ancestor(call, path, &found);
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

static zarr_status zarri_ensure_group(zarri_call *call, const char *path, uint32_t *format) {
    uint32_t found = 0;
    zarri_lock lock;
    unsigned attempts = 0;
    zarr_status status = zarri_inspect_ancestor(call, path, &found);
    if (status != ZARR_OK || found != 0) return status;
    do status = zarri_make_group(call, path, *format, &lock);
    while (ZARRI_FULL && zarri_starts_over(call, &lock, status, &attempts));
    return status;
}

static zarr_status zarri_begin_node(zarri_call *call, zarri_new_node *node, const char *path, uint32_t format) {
    uint32_t enclosing = 3;
    ZARRI_TRY(zarri_clean_path(call, path, true, &node->path));
    if (node->if_exists > ZARR_OPEN_ANY_SHAPE || (format != 0 && format != 3 && !ZARRI_IS_V2(format)))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", "format or if_exists is not valid");
    if (!ZARRI_FULL && node->if_exists == ZARR_OVERWRITE)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "use zarr_delete");
    ZARRI_TRY(zarri_each_ancestor(call, node->path, zarri_inspect_ancestor, &enclosing));
    node->document.format = format != 0 ? format : enclosing;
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
#ifndef ZARR_TINY
    const uint64_t details = zarri_hash_type(0, &node->array->meta.type, false);
#endif
    uint64_t shape[ZARR_MAX_RANK];
    memcpy(shape, node->array->meta.shape, rank * sizeof *shape);
    zarr_array_close(node->array);
    ZARRI_TRY(zarri_array_open_document(call, node->path, existing, &node->array));
    const zarri_meta *meta = &node->array->meta;
    call->blamed = node->array->key;
#ifndef ZARR_TINY
    if (meta->dtype == dtype && zarri_hash_type(0, &meta->type, false) != details)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's %s has another size, unit or field",
                          zarr_dtype_name(dtype));
#endif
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

/* Sets `*vacant` if the way is clear for the new node. */
static zarr_status zarri_settle_existing(zarri_call *call, zarri_new_node *node, bool *vacant) {
    zarri_document existing;
    zarr_status status = zarri_document_find(call, &existing, node->path);
    const bool found = existing.text != NULL;
    *vacant = !found || node->if_exists == ZARR_OVERWRITE;
#ifndef ZARR_TINY
    if (found) node->replaced_format = existing.format;
#endif
    if (status == ZARR_OK && !*vacant) status = zarri_accept_existing(call, node, &existing);
    zarri_document_free(call, &existing);
    call->blamed = node->path;
    return ZARRI_FULL && status == ZARR_OK && found && *vacant ? zarri_delete_node(call, node->path, 0) : status;
}

static zarr_status zarri_publish_node(zarri_call *call, zarri_new_node *node) {
    zarr_status status = node->array != NULL ? zarri_sweep_orphans(call, node->path, &node->array->meta) : ZARR_OK;
    const bool v2 = ZARRI_IS_V2(node->document.format);
    if (status == ZARR_OK && v2)
        status = zarri_put_below(call, node->path, ZARRI_V2_ATTRIBUTES_NAME, node->v2_attributes);
#ifndef ZARR_NO_V2
    if (status == ZARR_OK && v2 && node->array != NULL)
        status = zarri_complete_v2(call, &node->array->meta, node->path);
#endif
    call->blamed = node->document.key;
    ZARRI_TRY(zarri_barrier(call, status));
    status = zarri_put_text(call, node->document.key, node->document.text);
    const zarr_status synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

static zarr_status zarri_store_node(zarri_call *call, zarri_new_node *node) {
    zarri_lock lock;
    bool vacant = true;
    if (node->if_exists != ZARR_OVERWRITE) ZARRI_TRY(zarri_settle_existing(call, node, &vacant));
    if (!vacant) return ZARR_OK;
    ZARRI_TRY(zarri_each_ancestor(call, node->path, zarri_ensure_group, &node->document.format));
    zarr_status status;
    unsigned attempts = 0;
    do {
        ZARRI_TRY(zarri_lock_take(call, &lock, node->path, ZARR_LOCK_NODE_EXCLUSIVE));
        status = zarri_settle_existing(call, node, &vacant);
        if (status == ZARR_OK && vacant) status = zarri_publish_node(call, node);
        zarri_lock_drop(call, &lock);
    } while (ZARRI_FULL && node->if_exists != ZARR_OVERWRITE && zarri_starts_over(call, &lock, status, &attempts));
    if (!ZARRI_FULL || !vacant) return status;
#ifndef ZARR_TINY
    if (node->replaced_format != 0 && node->replaced_format != node->document.format)
        status = zarri_refresh_consolidated(call, status, node->path, node->replaced_format, ZARRI_TREE_CHANGED,
                                            node->options);
#endif
    return zarri_refresh_consolidated(call, status, node->path, node->document.format, ZARRI_TREE_CHANGED,
                                      node->options);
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

ZARR_API zarr_status zarr_array_create(zarr_array **array, zarr_store *store, const char *path,
                                       const zarr_array_desc *desc, zarr_error *error) {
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
#ifndef ZARR_TINY
    if (status == ZARR_OK && desc->metadata_json == NULL && desc->filters_json != NULL)
        status = zarri_check_filter_types(&call, desc->filters_json, node.document.format);
#endif
    if (status == ZARR_OK) status = zarri_store_node(&call, &node);
    return zarri_end_node(&call, &node, status, array);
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
