/* Finds and loads a node's metadata. */
#include "consolidated.h"

enum { ZARRI_FIRST_GLANCE = 4096 };

ZARRI_PRIVATE zarr_status zarri_document_load(zarri_call *call, zarri_document *document, const char *path,
                                              const char *name) {
    if (zarri_catalog_in_use(call) != NULL) return zarri_catalog_load_key(call, call->catalog, document, path, name);
    ZARRI_TRY(zarri_document_name(call, document, path, name));
    return zarri_load_text(call, document->key, &document->text, &document->size);
}

ZARRI_PRIVATE zarr_status zarri_document_find(zarri_call *call, zarri_document *document, const char *path) {
    memset(document, 0, sizeof *document);
    for (uint32_t i = 0; i < ZARRI_COUNT(zarri_node_names); i++) {
        ZARRI_TRY(zarri_document_load(call, document, path, zarri_node_names[i]));
        zarri_document_presume(document, i);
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
    if (document->text == NULL) return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, ZARRI_NO_NODE_HERE);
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
    ZARRI_TRY(zarri_document_find_or_describe(call, document, path));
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
    if (zarri_is_described(document)) {
        zarri_catalog_free(call->allocator, document->catalogs);
        call->catalog = NULL;
    }
    zarri_release(call->allocator, document->text);
    zarri_release(call->allocator, document->key);
    memset(document, 0, sizeof *document);
}

/* Looks in the start of a zarr.json, which it changes, for a member that only groups have. Text that is
 * cut there and closed is JSON only if the member is the document's own. */
static bool zarri_shows_consolidated(zarri_call *call, char *text) {
    static const char closing[] = "\"\":0}";
    for (char *at = text; (at = strstr(at + 1, ZARRI_CONSOLIDATED)) != NULL;) {
        char kept[sizeof closing], *quote = at - 1;
        const char *root;
        if (*quote != '"' || at[sizeof ZARRI_CONSOLIDATED - 1] != '"') continue;
        memcpy(kept, quote, sizeof kept);
        memcpy(quote, closing, sizeof closing);
        const bool is_own = zarri_json_check(call, text, strlen(text), true, &root) == ZARR_OK;
        zarri_forgive(call);
        if (is_own) return !zarri_json_is(zarri_json_get(root, "node_type"), "array");
        memcpy(quote, kept, sizeof kept);
    }
    return false;
}

static zarr_status zarri_search_start(zarri_call *call, const zarri_source *source, bool *is_group) {
    for (uint64_t size = ZARRI_FIRST_GLANCE; !*is_group && size < source->size; size *= 4) {
        ZARRI_TRY(zarri_check_metadata_size(call, source->size));
        char *text = (char *)zarri_allocate_zeroed(call, size + 1, false);
        const zarr_status status =
            text != NULL ? zarri_source_read(call, source, 0, (size_t)size, text) : ZARR_ERR_MEMORY;
        *is_group = status == ZARR_OK && zarri_shows_consolidated(call, text);
        zarri_release(call->allocator, text);
        if (status != ZARR_OK) return status == ZARR_ERR_CONFLICT ? zarri_forgive(call) : status;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_glance_at_group(zarri_call *call, const char *path, bool *is_group) {
    zarri_document document = ZARR_ZERO_INIT;
    zarri_reader reader = ZARR_ZERO_INIT;
    *is_group = false;
    zarr_status status = zarri_document_name(call, &document, path, ZARRI_V3_NAME);
    if (status == ZARR_OK) status = zarri_reader_open(call, &reader, document.key, ZARRI_FIRST_GLANCE, false);
    if (reader.found) status = zarri_search_start(call, &reader.source, is_group);
    zarri_reader_close(call, &reader);
    zarri_document_free(call, &document);
    call->blamed = path;
    return status;
}
