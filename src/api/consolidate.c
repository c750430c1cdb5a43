/* Consolidated metadata: a group's copy of the metadata below it. No change trusts it, but xarray prefers it, so
 * every change refreshes it. That happens after the node's own lock is dropped, since locks are taken from the root
 * down, and it copies what is stored by then, so the last of several refreshes is right whichever that is. */
#include "api.h"
#ifndef ZARR_NO_WRITE

#define ZARRI_EMPTY_CONSOLIDATED "{\"kind\": \"inline\", \"must_understand\": false, \"metadata\": {}}"

typedef struct zarri_copy {
    zarri_call *call;
    const char *group;
    uint32_t format;
    zarri_document holder; /* The group's zarr.json, or its .zmetadata. */
    const char *old;       /* The object in it whose "metadata" holds the entries, or NULL. */
    zarri_buffer entries;  /* The new entries' text, with a NUL after it once it is complete. */
    bool in_place;         /* Entries replace those of their name, rather than follow each other. */
    bool is_torn;          /* A .zmetadata that is no JSON, and that a listing can make anew. */
    bool is_unowned;       /* The group itself is damaged, gone or of the other format, so its copy stays as it is. */
} zarri_copy;

static zarr_status zarri_copy_load(zarri_copy *copy) {
    zarri_document *holder = &copy->holder;
    const bool v2 = ZARRI_IS_V2(copy->format);
    zarri_document_free(copy->call, holder);
    copy->old = NULL;
    copy->is_torn = false;
    ZARRI_TRY(zarri_document_load(copy->call, holder, copy->group, v2 ? ZARRI_V2_CONSOLIDATED_NAME : ZARRI_V3_NAME));
    if (holder->text == NULL) return ZARR_OK;
    holder->root = zarri_json_root(holder->text);
    if (!v2 && strstr(holder->text, ZARRI_CONSOLIDATED) == NULL && strstr(holder->text, "\\u00") == NULL)
        return ZARR_OK; /* Its name is not there, not even with an escape. */
    const zarr_status status = zarri_json_check(copy->call, holder->text, holder->size, true, &holder->root);
    copy->is_torn = v2 && status == ZARR_ERR_METADATA && copy->call->store->driver.list != NULL;
    if (status != ZARR_OK) return copy->is_torn ? zarri_called_back(copy->call, ZARR_OK, "") : status;
    const char *old = v2 ? holder->root : zarri_json_get(holder->root, ZARRI_CONSOLIDATED);
    if (zarri_json_opens(zarri_json_get(old, "metadata"), '{')) copy->old = old;
    return ZARR_OK;
}

static void zarri_build_entry(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_text_print(text, "%s\n    ", parts[0]);
    zarri_json_add_string(text, parts[1], strlen(parts[1]));
    zarri_text_add(text, ": ", 2);
    zarri_json_add_value(text, parts[2]);
}

/* Enters `value` for the key or path `absolute`. */
static zarr_status zarri_copy_enter(zarri_copy *copy, const char *absolute, const char *value) {
    zarri_buffer *entries = &copy->entries;
    const char *name = absolute + strlen(copy->group) + (*copy->group != '\0');
    const char *parts[] = {entries->size > 1 ? "," : "", name, value};
    char *text = copy->in_place ? zarri_json_edit(copy->call, (const char *)entries->data, name, value)
                                : zarri_text_build(copy->call, zarri_build_entry, parts);
    if (text == NULL) return ZARR_ERR_MEMORY;
    if (copy->in_place) entries->size = 0;
    const zarr_status status = zarri_buffer_append(copy->call, entries, text, strlen(text) + copy->in_place);
    zarri_release(copy->call->allocator, text);
    return status;
}

static zarr_status zarri_copy_document(zarri_copy *copy, const char *path, const zarri_document *node) {
    zarri_call *call = copy->call;
    zarr_status status = ZARR_OK;
    if (ZARRI_IS_V2(copy->format)) {
        zarri_document attributes;
        ZARRI_TRY(zarri_copy_enter(copy, node->key, node->root));
        status = zarri_document_open_attributes(call, &attributes, path);
        if (status == ZARR_OK && attributes.root != NULL)
            status = zarri_copy_enter(copy, attributes.key, attributes.root);
        if (status == ZARR_ERR_METADATA) status = zarri_called_back(call, ZARR_OK, "");
        zarri_document_free(call, &attributes);
    } else if (node->kind == ZARR_NODE_ARRAY) {
        status = zarri_copy_enter(copy, path, node->root);
    } else if (strcmp(path, copy->group) != 0) { /* Its children have entries of their own. */
        char *childless = zarri_json_edit(call, node->root, ZARRI_CONSOLIDATED, ZARRI_EMPTY_CONSOLIDATED);
        status = childless != NULL ? zarri_copy_enter(copy, path, childless) : ZARR_ERR_MEMORY;
        zarri_release(call->allocator, childless);
    }
    return status;
}

static zarr_status zarri_copy_node(zarri_copy *copy, const char *path, unsigned depth) {
    zarri_call *call = copy->call;
    zarri_document node;
    zarri_child *children = NULL;
    call->blamed = path;
    ZARRI_TRY(zarri_check_group_depth(call, depth));
    zarr_status status = zarri_document_find(call, &node, path);
    /* What is damaged, or has a name that JSON cannot hold, is left out, or it would fail every change near it. */
    const char *name = path + strlen(copy->group);
    const bool belongs = status == ZARR_OK && node.format == copy->format && zarri_is_utf8(name, strlen(name)) &&
                         zarri_document_check(call, &node) == ZARR_OK;
    if (*name == '\0') copy->is_unowned = !belongs;
    if (status == ZARR_OK) zarri_error_clear(call->error);
    if (belongs) status = zarri_copy_document(copy, path, &node);
    const bool descends = belongs && node.kind == ZARR_NODE_GROUP && !copy->in_place;
    zarri_document_free(call, &node);
    if (status == ZARR_OK && descends) status = zarri_collect_children(call, path, &children);
    for (const zarri_child *child = children; status == ZARR_OK && child != NULL; child = child->next)
        status = zarri_copy_node(copy, zarri_child_path(child), depth + 1);
    call->blamed = path;
    zarri_free_children(call, children);
    return status;
}

static zarr_status zarri_copy_has_entry(zarri_copy *copy, const char *path, bool *has_entry) {
    static const char v2_names[][8] = {ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};
    const char *entries = zarri_json_get(copy->old, "metadata"), *name = path + strlen(copy->group);
    name += *name == '/';
    *has_entry = zarri_json_get(entries, name) != NULL;
    for (size_t i = 0; ZARRI_IS_V2(copy->format) && !*has_entry && i < ZARRI_COUNT(v2_names); i++) {
        char *key = zarri_join(copy->call, name, v2_names[i]);
        if (key == NULL) return ZARR_ERR_MEMORY;
        *has_entry = zarri_json_get(entries, key) != NULL;
        zarri_release(copy->call->allocator, key);
    }
    return ZARR_OK;
}

/* An entry is of no use to other readers unless the groups above it have theirs. */
static zarr_status zarri_copy_with_parents(zarri_copy *copy, const char *path) {
    char *parent = zarri_join(copy->call, "", path);
    zarr_status status = parent != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
    for (size_t at = strlen(copy->group) + 1; status == ZARR_OK && at < strlen(path); at++) {
        if (path[at] != '/') continue;
        parent[at] = '\0';
        status = zarri_copy_node(copy, parent, 0);
        parent[at] = '/';
    }
    zarri_release(copy->call->allocator, parent);
    return status == ZARR_OK ? zarri_copy_node(copy, path, 0) : status;
}

/* With `changed`, if that is in the copy already or the store cannot list, only that node's entries are made anew. */
static zarr_status zarri_copy_make_entries(zarri_copy *copy, const char *changed) {
    const char *old = zarri_json_get(copy->old, "metadata");
    bool has_entry = false;
    if (changed != NULL) ZARRI_TRY(zarri_copy_has_entry(copy, changed, &has_entry));
    copy->in_place = changed != NULL && (has_entry || copy->call->store->driver.list == NULL);
    if (copy->in_place) {
        ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, old, (size_t)(zarri_json_end(old) - old)));
        ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, "", 1));
        return has_entry ? zarri_copy_node(copy, changed, 0) : zarri_copy_with_parents(copy, changed);
    }
    ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, "{", 1));
    ZARRI_TRY(zarri_copy_node(copy, copy->group, 0));
    return zarri_buffer_append(copy->call, &copy->entries, "\n  }", sizeof "\n  }");
}

static zarr_status zarri_copy_publish(zarri_copy *copy) {
    zarri_call *call = copy->call;
    const bool v2 = ZARRI_IS_V2(copy->format);
    const char *empty = v2 ? "{\"zarr_consolidated_format\": 1}" : ZARRI_EMPTY_CONSOLIDATED, *root;
    char *made =
        zarri_json_edit(call, copy->old != NULL ? copy->old : empty, "metadata", (const char *)copy->entries.data);
    char *group = made != NULL && !v2 ? zarri_json_edit(call, copy->holder.root, ZARRI_CONSOLIDATED, made) : NULL;
    call->blamed = copy->holder.key;
    zarr_status status = v2 ? zarri_json_make_ascii(call, &made) : ZARR_OK;
    const char *text = v2 ? made : group;
    if (status == ZARR_OK)
        status = text != NULL ? zarri_json_check(call, text, strlen(text), true, &root) : ZARR_ERR_MEMORY;
    if (status == ZARR_OK) status = zarri_put_text(call, copy->holder.key, text);
    zarri_release(call->allocator, group);
    zarri_release(call->allocator, made);
    return zarri_barrier(call, status);
}

/* Gives the format of the group at `path`. */
static zarr_status zarri_expect_group(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document group;
    const zarr_status status = zarri_document_open(call, &group, path, ZARR_NODE_GROUP);
    *format = group.format;
    zarri_document_free(call, &group);
    return status;
}

/* A `format` of 0 makes the copy; otherwise one that is there in that format is refreshed. */
static zarr_status zarri_consolidate_from(zarri_call *call, const char *group, uint32_t format, const char *changed,
                                          unsigned attempts) {
    zarri_copy copy = {call, group, format, ZARR_ZERO_INIT, NULL, ZARR_ZERO_INIT, false, false, false};
    zarri_lock lock = ZARR_ZERO_INIT;
    bool is_new = false;
    zarr_status status = format != 0 ? zarri_copy_load(&copy) : ZARR_OK;
    if (status == ZARR_OK && (format == 0 || copy.old != NULL || copy.is_torn)) {
        status = zarri_lock_take(call, &lock, group, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK && format == 0) status = zarri_expect_group(call, group, &copy.format);
        if (status == ZARR_OK) status = zarri_copy_load(&copy);
    }
    if (status == ZARR_OK && (format == 0 || copy.old != NULL || copy.is_torn)) {
        status = zarri_copy_make_entries(&copy, changed);
        if (status == ZARR_OK && !copy.is_unowned) status = zarri_copy_publish(&copy);
        is_new = status == ZARR_OK && copy.old == NULL;
    }
    zarri_lock_drop(call, &lock);
    zarri_buffer_free(call, &copy.entries);
    zarri_document_free(call, &copy.holder);
    if (zarri_starts_over(call, &lock, status, &attempts))
        return zarri_consolidate_from(call, group, format, changed, attempts);
    /* A change during the walk found no copy to refresh. */
    return is_new ? zarri_consolidate_from(call, group, copy.format, NULL, 0) : status;
}

static zarr_status zarri_consolidate(zarri_call *call, const char *group, uint32_t format, const char *changed) {
    return zarri_consolidate_from(call, group, format, changed, 0);
}

ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options) {
    zarri_catalog_retire(call->store);
    if (status != ZARR_OK || call->store->options.defer_consolidated ||
        (options != NULL && options->defer_consolidated))
        return status;
    const char *changed = change != ZARRI_TREE_CHANGED || call->store->driver.list == NULL ? path : NULL;
    /* In v2, a group's own attributes are in its copy. */
    if (change == ZARRI_ATTRIBUTES_CHANGED && ZARRI_IS_V2(format)) status = zarri_consolidate(call, path, format, path);
    if (*path == '\0' || status != ZARR_OK) return zarri_outcome_unknown(call, status);
    char *group = zarri_join(call, "", path);
    if (group == NULL) return zarri_outcome_unknown(call, ZARR_ERR_MEMORY);
    while (status == ZARR_OK && *group != '\0') {
        char *slash = strrchr(group, '/');
        *(slash != NULL ? slash : group) = '\0';
        status = zarri_consolidate(call, group, format, changed);
    }
    zarri_release(call->allocator, group);
    return zarri_outcome_unknown(call, status);
}

ZARR_API zarr_status zarr_consolidate(zarr_store *store, const char *path, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    uint32_t format;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_expect_group(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_consolidate(&call, clean, 0, NULL);
    zarri_catalog_retire(store);
    zarri_release(call.allocator, clean);
    return status;
}

#endif
