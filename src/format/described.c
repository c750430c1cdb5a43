/* Nodes that only consolidated metadata describes: their own metadata was stripped, or never written. The entry of a
 * deleted node looks the same, and must not come back as an array of fill values. So an entry counts only if some of
 * the node's data is still stored, or if its writer kept no other metadata at all. */
#include "consolidated.h"
#include "leftovers.h"

static zarr_status zarri_exists_below(zarri_call *call, const char *path, const char *name, bool *exists) {
    char *key = zarri_join(call, path, name);
    const zarr_status status = key != NULL ? zarri_exists(call, key, exists) : ZARR_ERR_MEMORY;
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_has_metadata(zarri_call *call, const char *path, bool *found) {
    *found = false;
    for (size_t i = 0; !*found && i < ZARRI_COUNT(zarri_node_names); i++)
        ZARRI_TRY(zarri_exists_below(call, path, zarri_node_names[i], found));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_has_only_zmetadata(zarri_call *call, const char *path, bool *only) {
    char *above = zarri_join(call, "", path);
    bool has_own = false;
    *only = false;
    if (above == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = ZARR_OK;
    while (status == ZARR_OK && !has_own && !*only && zarri_go_up(above)) {
        status = zarri_has_metadata(call, above, &has_own);
        if (status == ZARR_OK && !has_own) status = zarri_exists_below(call, above, ZARRI_V2_CONSOLIDATED_NAME, only);
    }
    call->blamed = path;
    zarri_release(call->allocator, above);
    return status;
}

static zarr_status zarri_note_any_key(zarri_call *call, void *found, const char *key, const char *name,
                                      bool is_prefix) {
    (void)call;
    (void)key;
    (void)name;
    (void)is_prefix;
    *(bool *)found = true;
    return ZARR_ERR_CANCELLED;
}

ZARRI_PRIVATE zarr_status zarri_holds_keys(zarri_call *call, const char *path, bool *found) {
    *found = false;
    const zarr_status status = zarri_list(call, path, 0, zarri_note_any_key, found);
    return *found ? zarri_forgive(call) : status;
}

/* Without a listing, only an array's first chunk can be asked for. */
static zarr_status zarri_has_first_chunk(zarri_call *call, const char *path, const zarri_document *entry, uint32_t form,
                                         bool *found) {
    const size_t rank = zarri_json_count(zarri_json_get(entry->root, "shape"));
    char name[2 * ZARR_MAX_RANK + 2];
    if (form == ZARRI_FORM_NONE || rank > ZARR_MAX_RANK) return ZARR_OK;
    for (const char *separator = "/."; !*found && *separator != '\0'; separator++) {
        zarri_text text = zarri_text_over(name, sizeof name);
        zarri_text_add(&text, form == ZARRI_FORM_PREFIXED ? "c" : "0", 1);
        for (size_t axis = form != ZARRI_FORM_PREFIXED; axis < rank; axis++) zarri_text_print(&text, "%c0", *separator);
        ZARRI_TRY(zarri_exists_below(call, path, name, found));
    }
    return ZARR_OK;
}

/* A group's data is its own .zmetadata, a node below it, or any key that ends like a chunk's. */
static zarr_status zarri_note_group_data(zarri_call *call, void *found, const char *key, const char *name,
                                         bool is_prefix) {
    const char *last = zarri_last_name(name);
    if (last == name || !(zarri_has_form(last, ZARRI_FORM_ANY) || zarri_is_metadata_name(last, strlen(last))))
        return ZARR_OK;
    return zarri_note_any_key(call, found, key, name, is_prefix);
}

static zarr_status zarri_has_data(zarri_call *call, const char *path, const zarri_document *entry, bool *found) {
    const uint32_t form = zarri_form_of(entry, true);
    uint32_t held = 0;
    zarr_status status;
    if (form != ZARRI_FORM_NONE) {
        status = zarri_survey(call, path, form, ZARRI_HOLDS_CHUNKS, &held);
        *found = (held & ZARRI_HOLDS_CHUNKS) != 0;
    } else {
        status = zarri_exists_below(call, path, ZARRI_V2_CONSOLIDATED_NAME, found);
        if (status == ZARR_OK && !*found) status = zarri_list(call, path, ZARR_LIST_DEEP, zarri_note_group_data, found);
    }
    if (!*found && !zarri_cannot_list(call, status)) return status;
    zarri_forgive(call);
    return zarri_has_first_chunk(call, path, entry, form, found);
}

ZARRI_PRIVATE zarr_status zarri_entry_counts(zarri_call *call, const char *path, const zarri_document *entry,
                                             bool *counts) {
    bool unfinished = false, has_own = false;
    *counts = false;
    /* In this order: a deletion keeps its marker until the last chunk is gone. */
    ZARRI_TRY(zarri_is_unfinished(call, path, &unfinished));
    if (unfinished) return ZARR_OK;
    ZARRI_TRY(zarri_has_only_zmetadata(call, path, counts));
    if (!*counts) ZARRI_TRY(zarri_has_data(call, path, entry, counts));
    /* The data may be that of a node which was created meanwhile. */
    if (*counts) ZARRI_TRY(zarri_has_metadata(call, path, &has_own));
    *counts &= !has_own;
    return ZARR_OK;
}

/* Spares most paths where nothing is the cost of loading a copy. */
static zarr_status zarri_may_be_described(zarri_call *call, const char *path, bool *may) {
    const zarr_status status = zarri_holds_keys(call, path, may);
    if (status == ZARR_OK) return *may ? ZARR_OK : zarri_has_only_zmetadata(call, path, may);
    *may = zarri_cannot_list(call, status);
    return *may ? zarri_forgive(call) : status;
}

/* A copy that is damaged or out of reach describes nothing. */
static bool zarri_is_unusable_copy(zarr_status status) {
    return status == ZARR_ERR_METADATA || status == ZARR_ERR_UNSUPPORTED || status == ZARR_ERR_LIMIT ||
           status == ZARR_ERR_PERMISSION;
}

ZARRI_PRIVATE zarr_status zarri_find_entry(zarri_call *call, zarri_document *entry, const char *path,
                                           zarri_catalog **loaded, const zarri_catalog **catalog) {
    bool may = false, counts = false;
    *catalog = NULL;
    zarr_status status = zarri_may_be_described(call, path, &may);
    if (status == ZARR_OK && may) status = zarri_catalog_nearest(call, path, 0, loaded, catalog);
    if (status == ZARR_OK && *catalog != NULL) {
        status = zarri_catalog_node(call, *catalog, entry, path);
        if (status == ZARR_OK) status = zarri_document_check(call, entry);
        if (status == ZARR_OK) status = zarri_entry_counts(call, path, entry, &counts);
    }
    if (status != ZARR_OK || !counts) {
        zarri_document_free(call, entry);
        *catalog = NULL;
    }
    call->blamed = entry->key != NULL ? entry->key : path;
    return zarri_is_unusable_copy(status) ? zarri_forgive(call) : status;
}

ZARRI_PRIVATE zarr_status zarri_document_describe(zarri_call *call, zarri_document *document, const char *path) {
    zarri_catalog *loaded = NULL;
    const zarri_catalog *catalog;
    zarri_document_free(call, document);
    const zarr_status status = zarri_find_entry(call, document, path, &loaded, &catalog);
    if (catalog != NULL) document->catalogs = loaded;
    else zarri_catalog_free(call->allocator, loaded);
    call->catalog = catalog;
    return status;
}
