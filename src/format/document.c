/* Finds and loads a node's metadata. */
#include "consolidated.h"

ZARRI_PRIVATE zarr_status zarri_document_load(zarri_call *call, zarri_document *document, const char *path,
                                              const char *name) {
    zarri_release(call->allocator, document->key);
    call->blamed = path;
    document->key = zarri_join(call, path, name);
    if (document->key == NULL) return ZARR_ERR_MEMORY;
    call->blamed = document->key;
#ifndef ZARR_TINY
    if (call->catalog != NULL) return zarri_catalog_copy_out(call, document, path, name);
#endif
    return zarri_load_text(call, document->key, &document->text, &document->size);
}

ZARRI_PRIVATE zarr_status zarri_document_find(zarri_call *call, zarri_document *document, const char *path) {
    static const char names[][10] = {ZARRI_V3_NAME, ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};
    memset(document, 0, sizeof *document);
    for (uint32_t i = 0; i < ZARRI_COUNT(names); i++) {
        ZARRI_TRY(zarri_document_load(call, document, path, names[i]));
        document->format = i == 0 ? 3 : 2;
        document->kind = i == 2 ? ZARR_NODE_GROUP : ZARR_NODE_ARRAY;
        if (document->text != NULL) return ZARR_OK;
    }
    call->blamed = path;
    return ZARR_OK;
}

static zarr_status zarri_document_check_syntax(zarri_call *call, zarri_document *document) {
    ZARRI_TRY(zarri_json_check(call, document->text, document->size, true, &document->root));
    if (*document->root == '{') return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the document", document->root, "expected an object");
}

ZARRI_PRIVATE zarr_status zarri_document_check(zarri_call *call, zarri_document *document) {
    uint64_t format = 0;
    if (document->text == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "no array or group here (no zarr.json, .zarray or .zgroup)");
    if (document->format == 2 && !ZARRI_IS_V2(2))
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_NO_V2 left Zarr v2 out");
    ZARRI_TRY(zarri_document_check_syntax(call, document));
    const char *version = zarri_json_get(document->root, "zarr_format");
    if (!zarri_json_unsigned(version, 3, &format) || format != document->format)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "zarr_format", version,
                               document->format == 3 ? "expected 3" : "expected 2");
    if (format == 2) return ZARR_OK;
    const char *type = zarri_json_get(document->root, "node_type");
    const int kind = zarri_json_choice(type, "array\0group\0");
    if (kind < 0) return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "node_type", type, "that is not valid");
    document->kind = kind == 0 ? ZARR_NODE_ARRAY : ZARR_NODE_GROUP;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_document_open(zarri_call *call, zarri_document *document, const char *path,
                                              uint32_t kind) {
    ZARRI_TRY(zarri_document_find(call, document, path));
    ZARRI_TRY(zarri_document_check(call, document));
    if (kind != 0 && kind != document->kind)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE,
                          kind == ZARR_NODE_ARRAY ? "this is a group, not an array" : "this is an array, not a group");
    return document->kind == ZARR_NODE_GROUP && document->format == 3 ? zarri_check_v3_members(call, document->root, "")
                                                                      : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_document_open_attributes(zarri_call *call, zarri_document *document, const char *path) {
    memset(document, 0, sizeof *document);
    ZARRI_TRY(zarri_document_load(call, document, path, ZARRI_V2_ATTRIBUTES_NAME));
    return document->text != NULL ? zarri_document_check_syntax(call, document) : ZARR_OK;
}

ZARRI_PRIVATE void zarri_document_free(zarri_call *call, zarri_document *document) {
    if (call->blamed == document->key) call->blamed = NULL;
    zarri_release(call->allocator, document->text);
    zarri_release(call->allocator, document->key);
    memset(document, 0, sizeof *document);
}
