/* Loads consolidated metadata, and serves documents and listings from it. */
#include "consolidated.h"

/* Finds the object of entries in a checked zarr.json or .zmetadata. `*entries` is NULL if a zarr.json has none. */
static zarr_status zarri_catalog_find_entries(zarri_call *call, const zarri_document *holder, const char **entries) {
    const bool v2 = ZARRI_IS_V2(holder->format);
    const char *copy = v2 ? holder->root : zarri_json_get(holder->root, ZARRI_CONSOLIDATED);
    const char *what = v2 ? "zarr_consolidated_format" : "kind", *version = zarri_json_get(copy, what);
    uint64_t number = 0;
    *entries = NULL;
    if (!v2 && (zarri_json_first(copy) == NULL || (version != NULL && !zarri_json_is(version, "inline"))))
        return ZARR_OK;
    if (v2 && (!zarri_json_unsigned(version, 1, &number) || number != 1))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, what, version, "expected 1");
    *entries = zarri_json_get(copy, "metadata");
    if (zarri_json_opens(*entries, '{')) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the consolidated metadata", *entries, "expected an object");
}

ZARRI_PRIVATE zarr_status zarri_catalog_make(zarri_call *call, const char *group, zarri_document *holder,
                                             zarri_catalog **loaded) {
    const char *entries;
    ZARRI_TRY(zarri_catalog_find_entries(call, holder, &entries));
    if (entries == NULL) return ZARR_OK;
    zarri_catalog *catalog = (zarri_catalog *)zarri_allocate_zeroed(call, sizeof *catalog + strlen(group) + 1, true);
    if (catalog == NULL) return ZARR_ERR_MEMORY;
    memcpy(catalog + 1, group, strlen(group) + 1);
    catalog->next = *loaded;
    catalog->text = holder->text;
    catalog->entries = zarri_bytes_of(entries, (size_t)(zarri_json_end(entries) - entries));
    catalog->format = holder->format;
    catalog->prefix_size = strlen(group) + (*group != '\0');
    holder->text = NULL;
    *loaded = catalog;
    return zarri_json_index_build(call, &catalog->index, entries, true);
}

ZARRI_PRIVATE zarr_status zarri_catalog_load(zarri_call *call, const char *group, uint32_t format,
                                             zarri_catalog **loaded) {
    zarri_document holder = ZARR_ZERO_INIT;
    zarr_status status = format != 2 ? zarri_document_load(call, &holder, group, ZARRI_V3_NAME) : ZARR_OK;
    holder.format = holder.text != NULL || format == 3 ? 3 : 2;
    if (status == ZARR_OK && ZARRI_IS_V2(holder.format))
        status = zarri_document_load(call, &holder, group, ZARRI_V2_CONSOLIDATED_NAME);
    if (status == ZARR_OK && holder.text != NULL) {
        status = zarri_json_check(call, holder.text, holder.size, true, &holder.root);
        if (status == ZARR_OK) status = zarri_catalog_make(call, group, &holder, loaded);
    }
    zarri_document_free(call, &holder);
    return status;
}

/* The part of a path or key that lies below the catalog's group. */
static const char *zarri_catalog_relative(const zarri_catalog *catalog, const char *path) {
    return path + ZARRI_MIN(catalog->prefix_size, strlen(path));
}

static const char *zarri_catalog_find(const zarri_catalog *catalog, const char *path, const char *name,
                                      const char *key) {
    if (catalog->format == 2) return zarri_json_index_find(&catalog->index, zarri_catalog_relative(catalog, key));
    if (strcmp(name, ZARRI_V3_NAME) != 0) return NULL;
    path = zarri_catalog_relative(catalog, path);
    return *path == '\0' ? catalog->text : zarri_json_index_find(&catalog->index, path);
}

/* Sets `*found` to `catalog`, which may be NULL, if that has the node at `path`. */
static zarr_status zarri_catalog_try(zarri_call *call, const zarri_catalog *catalog, const char *path,
                                     const zarri_catalog **found) {
    call->blamed = path;
    for (size_t i = 0; catalog != NULL && *found == NULL && i < ZARRI_COUNT(zarri_node_names); i++) {
        char *key = zarri_join(call, path, zarri_node_names[i]);
        if (key == NULL) return ZARR_ERR_MEMORY;
        if (zarri_catalog_find(catalog, path, zarri_node_names[i], key) != NULL) *found = catalog;
        zarri_release(call->allocator, key);
    }
    return ZARR_OK;
}

#if ZARRI_CONSOLIDATION
ZARRI_PRIVATE zarr_status zarri_catalog_consult(zarri_call *call, const char *path) {
    zarr_store *store = call->store;
    zarri_catalog *loaded = NULL;
    if (!store->options.use_consolidated) return ZARR_OK;
    zarri_enter(store);
    const bool loads = store->catalog == NULL && !store->catalog_ended;
    zarri_leave(store);
    const zarr_status status = loads ? zarri_catalog_load(call, "", 0, &loaded) : ZARR_OK;
    zarri_enter(store);
    if (loads && status == ZARR_OK && store->catalog == NULL) { /* Of threads that race, the first one's is kept. */
        store->catalog = loaded;
        store->catalog_ended |= loaded == NULL;
        loaded = NULL;
    }
    const zarri_catalog *kept = store->catalog_ended ? NULL : store->catalog;
    zarri_leave(store);
    zarri_catalog_free(call->allocator, loaded);
    return status == ZARR_OK ? zarri_catalog_try(call, kept, path, &call->catalog) : status;
}

/* Other threads may still be reading it, so it stays in memory until the store closes. */
ZARRI_PRIVATE void zarri_catalog_retire(zarr_store *store) {
    if (store == NULL || !store->options.use_consolidated) return;
    zarri_enter(store);
    store->catalog_ended = true;
    zarri_leave(store);
}
#endif

static const zarri_catalog *zarri_catalog_of(const zarri_catalog *loaded, const char *group) {
    while (loaded != NULL && strcmp((const char *)(loaded + 1), group) != 0) loaded = loaded->next;
    return loaded;
}

ZARRI_PRIVATE zarr_status zarri_catalog_nearest(zarri_call *call, const char *path, uint32_t format,
                                                zarri_catalog **loaded, const zarri_catalog **nearest) {
    char *group = zarri_join(call, "", path);
    zarr_status status = ZARR_OK;
    if (group == NULL) return ZARR_ERR_MEMORY;
    do {
        if (zarri_catalog_of(*loaded, group) == NULL) status = zarri_catalog_load(call, group, format, loaded);
        if (status == ZARR_OK) status = zarri_catalog_try(call, zarri_catalog_of(*loaded, group), path, nearest);
    } while (status == ZARR_OK && *nearest == NULL && zarri_go_up(group));
    call->blamed = path;
    zarri_release(call->allocator, group);
    return status;
}

static void zarri_build_copied_entry(zarri_text *text, const void *value) {
    zarri_text_add(text, (const char *)value, (size_t)(zarri_json_end((const char *)value) - (const char *)value));
}

/* A v3 group's own document, with no entries like those of the groups below it, so that opening it stays cheap. */
static void zarri_build_emptied_holder(zarri_text *text, const void *context) {
    const zarri_catalog *catalog = (const zarri_catalog *)context;
    const char *entries = (const char *)catalog->entries.data;
    zarri_text_add(text, catalog->text, (size_t)(entries - catalog->text));
    zarri_text_print(text, "{}%s", entries + catalog->entries.size);
}

ZARRI_PRIVATE zarr_status zarri_catalog_load_key(zarri_call *call, const zarri_catalog *catalog,
                                                 zarri_document *document, const char *path, const char *name) {
    ZARRI_TRY(zarri_document_name(call, document, path, name));
    const char *value = zarri_catalog_find(catalog, path, name, document->key);
    if (value == NULL) return ZARR_OK;
    document->text = value == catalog->text ? zarri_text_build(call, zarri_build_emptied_holder, catalog)
                                            : zarri_text_build(call, zarri_build_copied_entry, value);
    if (document->text == NULL) return ZARR_ERR_MEMORY;
    document->size = strlen(document->text);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_catalog_node(zarri_call *call, const zarri_catalog *catalog, zarri_document *document,
                                             const char *path) {
    for (uint32_t i = 0; document->text == NULL && i < ZARRI_COUNT(zarri_node_names); i++) {
        ZARRI_TRY(zarri_catalog_load_key(call, catalog, document, path, zarri_node_names[i]));
        zarri_document_presume(document, i);
    }
    return ZARR_OK;
}

/* Visits the child whose name is the first `size` bytes of `name`, unless no folder could be called that. */
static zarr_status zarri_catalog_visit(zarri_call *call, const char *path, const char *name, size_t size,
                                       zarri_visitor visit, void *context) {
    if (size <= 2 && strncmp(name, "..", size) == 0) return ZARR_OK;
    char *key = zarri_join(call, path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    char *own_name = key + strlen(key) - strlen(name);
    own_name[size] = '\0';
    const zarr_status status = visit(call, context, key, own_name, true);
    zarri_release(call->allocator, key);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_catalog_list(zarri_call *call, const zarri_catalog *catalog, const char *path,
                                             zarri_visitor visit, void *context) {
    const zarri_json_index *index = &catalog->index;
    call->blamed = path;
    char *prefix = zarri_join(call, zarri_catalog_relative(catalog, path), "");
    if (prefix == NULL) return ZARR_ERR_MEMORY;
    const size_t prefix_size = strlen(prefix), end = zarri_json_index_seek(index, prefix, prefix_size, true);
    zarr_status status = ZARR_OK;
    for (size_t at = zarri_json_index_seek(index, prefix, prefix_size, false); status == ZARR_OK && at < end;) {
        const char *whole = index->entries[at].name, *name = whole + prefix_size, *slash = strchr(name, '/');
        const size_t size = slash != NULL ? (size_t)(slash - name) : strlen(name);
        if ((slash != NULL) == (catalog->format == 2))
            status = zarri_catalog_visit(call, path, name, size, visit, context);
        /* Past all that is below this name or, with its NUL in place of a slash, past its repetitions. */
        at = zarri_json_index_seek(index, whole, prefix_size + size + 1, true);
    }
    zarri_release(call->allocator, prefix);
    return status;
}
