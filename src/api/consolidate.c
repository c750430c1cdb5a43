/* Consolidated metadata: a group's copy of the metadata below it. No change trusts it, but xarray prefers it, so
 * every change refreshes it. That happens after the node's own lock is dropped, since locks are taken from the root
 * down, and it copies what is stored by then, so the last of several refreshes is right whichever that is.
 * The exception is a dataset, whose arrays may be in the midst of a commit: their shapes come from its own copy. */
#include "../format/trailer.h"
#include "api.h"
#ifndef ZARR_NO_WRITE

#define ZARRI_EMPTY_CONSOLIDATED "{\"kind\": \"inline\", \"must_understand\": false, \"metadata\": {}}"
#define ZARRI_EMPTY_ZMETADATA "{\"zarr_consolidated_format\": 1, \"metadata\": {}}\n"

/* Beside the changes of api.h. */
enum { ZARRI_ABOUT_TO_DELETE = ZARRI_TREE_CHANGED + 1, ZARRI_REQUESTED };

/* A part of the new document, whose text follows. The parts are joined once the old document has been freed. */
typedef struct zarri_piece {
    struct zarri_piece *next;
} zarri_piece;

typedef struct zarri_copy {
    zarri_call *call;
    const char *group;
    const char *changed; /* The path of the node that changed, or NULL. */
    uint32_t change;
    uint32_t format;
    zarri_document holder;        /* The group's zarr.json, or its .zmetadata. */
    const char *entries;          /* The object in it that holds them, or NULL. */
    zarri_catalog old;            /* Their index, while all are made anew. */
    const zarri_catalog *nearest; /* Then also the own copy of the group that is being copied, or NULL. */
    zarri_piece *pieces;
    zarri_piece **end; /* Where the next piece goes. NULL: entries are replaced within the holder. */
    bool is_locked;    /* By the caller. */
    bool is_torn;      /* A .zmetadata that is no JSON, and that a listing can make anew. */
    bool stays;        /* The copy needs no change, or its group is damaged, gone or of the other format. */
} zarri_copy;

/* Only a refresh does that. A request makes all entries anew. */
static bool zarri_edits_in_place(const zarri_copy *copy) {
    return ZARRI_CONSOLIDATION && copy->end == NULL;
}

static void zarri_copy_find_entries(zarri_copy *copy) {
    const char *root = copy->holder.root;
    const char *entries =
        zarri_json_get(ZARRI_IS_V2(copy->format) ? root : zarri_json_get(root, ZARRI_CONSOLIDATED), "metadata");
    copy->entries = zarri_json_opens(entries, '{') ? entries : NULL;
}

static zarr_status zarri_copy_load(zarri_copy *copy) {
    zarri_document *holder = &copy->holder;
    const bool v2 = ZARRI_IS_V2(copy->format);
    zarri_document_free(copy->call, holder);
    copy->entries = NULL;
    copy->is_torn = false;
    ZARRI_TRY(zarri_document_load(copy->call, holder, copy->group, v2 ? ZARRI_V2_CONSOLIDATED_NAME : ZARRI_V3_NAME));
    if (holder->text == NULL) return ZARR_OK;
    holder->root = zarri_json_root(holder->text);
    if (!v2 && strstr(holder->text, ZARRI_CONSOLIDATED) == NULL && strstr(holder->text, "\\u00") == NULL)
        return ZARR_OK; /* Its name is not there, not even with an escape. */
    const zarr_status status = zarri_json_check(copy->call, holder->text, holder->size, true, &holder->root);
    copy->is_torn = v2 && status == ZARR_ERR_METADATA && copy->call->store->driver.list != NULL;
    if (status == ZARR_OK) zarri_copy_find_entries(copy);
    return copy->is_torn ? zarri_forgive(copy->call) : status;
}

/* Gives the holder a new text, unless that is NULL for lack of memory. */
static zarr_status zarri_copy_replace_text(zarri_copy *copy, char *text) {
    if (text == NULL) return ZARR_ERR_MEMORY;
    zarri_release(copy->call->allocator, copy->holder.text);
    copy->holder.root = copy->holder.text = text;
    copy->holder.size = strlen(text);
    zarri_copy_find_entries(copy);
    return ZARR_OK;
}

typedef struct zarri_copy_entry {
    const zarri_copy *copy;
    const char *name;
    const char *value;
} zarri_copy_entry;

static void zarri_build_before_entries(zarri_text *text, const void *context) {
    const zarri_copy *copy = (const zarri_copy *)context;
    zarri_text_add(text, copy->holder.root, (size_t)(copy->entries - copy->holder.root));
}

static void zarri_build_edited_holder(zarri_text *text, const void *context) {
    const zarri_copy_entry *entry = (const zarri_copy_entry *)context;
    zarri_build_before_entries(text, entry->copy);
    zarri_json_add_edited(text, entry->copy->entries, entry->name, entry->value);
    zarri_text_print(text, "%s", zarri_json_end(entry->copy->entries));
}

static void zarri_build_entry(zarri_text *text, const void *context) {
    const zarri_copy_entry *entry = (const zarri_copy_entry *)context;
    zarri_text_print(text, "%c\n    ", entry->copy->pieces->next == NULL ? '{' : ',');
    zarri_json_add_string(text, entry->name, strlen(entry->name));
    zarri_text_add(text, ": ", 2);
    zarri_json_add_value(text, entry->value);
}

static void zarri_build_after_entries(zarri_text *text, const void *context) {
    const zarri_copy *copy = (const zarri_copy *)context;
    zarri_text_print(text, "%s\n  }%s", copy->pieces->next == NULL ? "{" : "", zarri_json_end(copy->entries));
}

static void zarri_build_joined(zarri_text *text, const void *first) {
    for (const zarri_piece *piece = (const zarri_piece *)first; piece != NULL; piece = piece->next)
        zarri_text_add(text, (const char *)(piece + 1), strlen((const char *)(piece + 1)));
}

/* In a pool, pieces take the far end, so that the joined text finds room where the old one was. */
static zarr_status zarri_copy_add_piece(zarri_copy *copy, zarri_text_builder build, const void *context) {
    zarri_text text = ZARR_ZERO_INIT;
    build(&text, context);
    zarri_piece *piece = (zarri_piece *)zarri_allocate_zeroed(copy->call, sizeof *piece + text.size + 1, true);
    if (piece == NULL) return ZARR_ERR_MEMORY;
    text = zarri_text_over((char *)(piece + 1), text.size + 1);
    build(&text, context);
    *copy->end = piece;
    copy->end = &piece->next;
    return ZARR_OK;
}

/* Enters `value` for the key or path `absolute`. */
static zarr_status zarri_copy_enter(zarri_copy *copy, const char *absolute, const char *value) {
    const zarri_copy_entry entry = {copy, absolute + strlen(copy->group) + (*copy->group != '\0'), value};
    if (!zarri_edits_in_place(copy)) return zarri_copy_add_piece(copy, zarri_build_entry, &entry);
    const char *old = zarri_json_member(copy->entries, entry.name);
    const size_t size = (size_t)(zarri_json_end(value) - value);
    if (old != NULL && strncmp(old, value, size) == 0 && zarri_json_end(old) == old + size) return ZARR_OK;
    return zarri_copy_replace_text(copy, zarri_text_build(copy->call, zarri_build_edited_holder, &entry));
}

/* They come from `source`, or from the store if that is NULL. */
static zarr_status zarri_copy_v2_attributes(zarri_copy *copy, const char *path, const zarri_catalog *source) {
    zarri_call *call = copy->call;
    zarri_document attributes = ZARR_ZERO_INIT;
    zarr_status status = source != NULL
                             ? zarri_catalog_load_key(call, source, &attributes, path, ZARRI_V2_ATTRIBUTES_NAME)
                             : zarri_document_open_attributes(call, &attributes, path);
    if (status == ZARR_OK && attributes.text != NULL)
        status = zarri_copy_enter(copy, attributes.key, zarri_json_root(attributes.text));
    zarri_document_free(call, &attributes);
    return status == ZARR_ERR_METADATA ? zarri_forgive(call) : status;
}

/* While a commit's intent is there, .zattrs may hold attributes whose rows no copy shows yet. */
static zarr_status zarri_copy_v2_group(zarri_copy *copy, const char *path) {
    const bool in_place = zarri_edits_in_place(copy);
    zarri_document intent = ZARR_ZERO_INIT;
    const zarr_status status =
        in_place || copy->nearest != NULL ? zarri_document_load(copy->call, &intent, path, ZARRI_INTENT_NAME) : ZARR_OK;
    const bool is_unfinished = intent.text != NULL;
    zarri_document_free(copy->call, &intent);
    if (status != ZARR_OK || (is_unfinished && in_place)) return status;
    return zarri_copy_v2_attributes(copy, path, is_unfinished ? copy->nearest : NULL);
}

/* The entry that shows an array as of its dataset's last whole commit, or NULL. A copy in which one entry is replaced
 * keeps the commit that it has. */
static const char *zarri_committed_entry(const zarri_copy *copy, const char *absolute) {
    if (zarri_edits_in_place(copy))
        return zarri_json_get(copy->entries, absolute + strlen(copy->group) + (*copy->group != '\0'));
    const zarri_catalog *nearest = copy->nearest;
    return nearest != NULL ? zarri_json_index_find(&nearest->index, absolute + nearest->prefix_size) : NULL;
}

static zarr_status zarri_copy_array(zarri_copy *copy, const char *absolute, const char *root) {
    uint32_t axis;
    uint64_t length;
    if (!zarri_is_marked(root, &axis)) return zarri_copy_enter(copy, absolute, root);
    const char *committed = zarri_json_element(zarri_json_get(zarri_committed_entry(copy, absolute), "shape"), axis);
    const char *own = zarri_json_element(zarri_json_get(root, "shape"), axis);
    zarri_json_unsigned(own, ZARRI_MAX_LENGTH, &length);
    if (!zarri_json_unsigned(committed, length, &length)) return zarri_copy_enter(copy, absolute, root);
    char *set_back = zarri_json_splice(copy->call, root, own, committed);
    const zarr_status status = set_back != NULL ? zarri_copy_enter(copy, absolute, set_back) : ZARR_ERR_MEMORY;
    zarri_release(copy->call->allocator, set_back);
    return status;
}

static zarr_status zarri_copy_document(zarri_copy *copy, const char *path, const zarri_document *node, bool from_old) {
    const bool is_array = node->kind == ZARR_NODE_ARRAY;
    if (ZARRI_IS_V2(copy->format)) {
        ZARRI_TRY(is_array ? zarri_copy_array(copy, node->key, node->root)
                           : zarri_copy_enter(copy, node->key, node->root));
        return is_array || from_old ? zarri_copy_v2_attributes(copy, path, from_old ? &copy->old : NULL)
                                    : zarri_copy_v2_group(copy, path);
    }
    if (is_array) return zarri_copy_array(copy, path, node->root);
    /* Its children have entries of their own. */
    char *childless = zarri_json_edit(copy->call, node->root, ZARRI_CONSOLIDATED, ZARRI_EMPTY_CONSOLIDATED);
    const zarr_status status = childless != NULL ? zarri_copy_enter(copy, path, childless) : ZARR_ERR_MEMORY;
    zarri_release(copy->call->allocator, childless);
    return status;
}

/* Whether the call deleted what was at `path`, or is about to. Creating a node also proves that nothing was there. */
static bool zarri_copy_drops(const zarri_copy *copy, const char *path) {
    const bool tree_changes = copy->change == ZARRI_TREE_CHANGED || copy->change == ZARRI_ABOUT_TO_DELETE;
    const char *rest = tree_changes ? zarri_after(path, copy->changed) : NULL;
    return rest != NULL && (*rest == '\0' || *rest == '/');
}

/* Whether the old entry of a node without metadata stays. It may be all that describes the node, so a refresh drops it
 * only on evidence of a deletion. */
static zarr_status zarri_copy_keeps(zarri_copy *copy, const char *path, const zarri_document *entry, bool *keeps) {
    bool unfinished = false;
    if (copy->change == ZARRI_REQUESTED) return zarri_entry_counts(copy->call, path, entry, keeps);
    if (copy->change != ZARRI_ABOUT_TO_DELETE) ZARRI_TRY(zarri_is_unfinished(copy->call, path, &unfinished));
    *keeps = !unfinished;
    return ZARR_OK;
}

/* Loads what the copy is to say of a node. What is damaged, or has a name that JSON cannot hold, is left out, or it
 * would fail every change near it. */
static zarr_status zarri_copy_find_node(zarri_copy *copy, const char *path, zarri_document *node, bool *from_old,
                                        bool *belongs) {
    zarri_call *call = copy->call;
    const char *name = path + strlen(copy->group);
    zarr_status status = copy->change != ZARRI_ABOUT_TO_DELETE ? zarri_document_find(call, node, path) : ZARR_OK;
    if (status != ZARR_OK) return zarri_skip_lost_and_found(call, path, status);
    *from_old =
        ZARRI_DESCRIBED_NODES && node->text == NULL && !zarri_edits_in_place(copy) && !zarri_copy_drops(copy, path);
    if (*from_old) ZARRI_TRY(zarri_catalog_node(call, &copy->old, node, path));
    *belongs = node->format == copy->format && zarri_is_utf8(name, strlen(name)) &&
               zarri_document_check(call, node) == ZARR_OK;
    zarri_forgive(call);
    return *belongs && *from_old ? zarri_copy_keeps(copy, path, node, belongs) : ZARR_OK;
}

static zarr_status zarri_copy_children(zarri_copy *copy, const char *path, unsigned depth);

/* A copy that is damaged or of an unknown kind is none here. */
static zarr_status zarri_load_own_copy(zarri_copy *copy, const char *path, zarri_document *group, zarri_catalog **own) {
    const zarr_status status = ZARRI_IS_V2(copy->format) ? zarri_catalog_load(copy->call, path, 2, own)
                                                         : zarri_catalog_make(copy->call, path, group, own);
    return status == ZARR_ERR_METADATA || status == ZARR_ERR_UNSUPPORTED ? zarri_forgive(copy->call) : status;
}

/* A group's own copy is read before its arrays, so none of them can be behind it. It takes the text of `node`, which
 * stays valid until it is freed. */
static zarr_status zarri_copy_subtree(zarri_copy *copy, const char *path, zarri_document *node, bool from_old,
                                      unsigned depth) {
    const zarri_catalog *outer = copy->nearest;
    zarri_catalog *own = NULL;
    zarr_status status = depth > 0 && !from_old ? zarri_load_own_copy(copy, path, node, &own) : ZARR_OK;
    if (depth > 0) copy->nearest = own;
    if (status == ZARR_OK) status = zarri_copy_document(copy, path, node, from_old);
    zarri_document_free(copy->call, node);
    if (status == ZARR_OK) status = zarri_copy_children(copy, path, depth);
    copy->nearest = outer;
    zarri_catalog_free(copy->call->allocator, own);
    return status;
}

static zarr_status zarri_copy_node(zarri_copy *copy, const char *path, unsigned depth) {
    zarri_document node = ZARR_ZERO_INIT;
    bool from_old = false, belongs = false;
    copy->call->blamed = path;
    ZARRI_TRY(zarri_check_group_depth(copy->call, depth));
    zarr_status status = zarri_copy_find_node(copy, path, &node, &from_old, &belongs);
    if (strcmp(path, copy->group) == 0) copy->stays = !belongs;
    if (status == ZARR_OK && belongs)
        status = node.kind == ZARR_NODE_GROUP && !zarri_edits_in_place(copy)
                     ? zarri_copy_subtree(copy, path, &node, from_old, depth)
                     : zarri_copy_document(copy, path, &node, from_old);
    zarri_document_free(copy->call, &node);
    return status;
}

static zarr_status zarri_copy_children(zarri_copy *copy, const char *path, unsigned depth) {
    zarri_child *children = NULL;
    zarr_status status =
        zarri_collect_children(copy->call, path, copy->change != ZARRI_ABOUT_TO_DELETE, &copy->old, &children);
    for (const zarri_child *child = children; status == ZARR_OK && child != NULL; child = child->next)
        status = zarri_copy_node(copy, zarri_child_path(child), depth + 1);
    copy->call->blamed = path;
    zarri_free_children(copy->call, children);
    return status;
}

static zarr_status zarri_copy_has_entry(zarri_copy *copy, const char *path, bool *has_entry) {
    const char *name = path + strlen(copy->group);
    name += *name == '/';
    *has_entry = zarri_json_get(copy->entries, name) != NULL;
    for (size_t i = 1; ZARRI_IS_V2(copy->format) && !*has_entry && i < ZARRI_COUNT(zarri_node_names); i++) {
        char *key = zarri_join(copy->call, name, zarri_node_names[i]);
        if (key == NULL) return ZARR_ERR_MEMORY;
        *has_entry = zarri_json_get(copy->entries, key) != NULL;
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

/* Gives the holder an object for the entries, if it has none. In v3 it is the group's own metadata, which must be
 * sound.
 */
static zarr_status zarri_copy_prepare_holder(zarri_copy *copy) {
    zarri_call *call = copy->call;
    zarri_document *holder = &copy->holder;
    if (ZARRI_IS_V2(copy->format))
        return copy->entries != NULL ? ZARR_OK
                                     : zarri_copy_replace_text(copy, zarri_join(call, "", ZARRI_EMPTY_ZMETADATA));
    holder->format = 3;
    copy->stays = zarri_document_check(call, holder) != ZARR_OK || holder->kind != ZARR_NODE_GROUP;
    if (copy->stays || copy->entries != NULL) return zarri_forgive(call);
    return zarri_copy_replace_text(copy,
                                   zarri_json_edit(call, holder->root, ZARRI_CONSOLIDATED, ZARRI_EMPTY_CONSOLIDATED));
}

static zarr_status zarri_copy_collect_pieces(zarri_copy *copy) {
    copy->old.format = copy->format;
    copy->old.prefix_size = strlen(copy->group) + (*copy->group != '\0');
    copy->nearest = &copy->old;
    copy->end = &copy->pieces;
    ZARRI_TRY(zarri_json_index_build(copy->call, &copy->old.index, copy->entries, false));
    ZARRI_TRY(zarri_copy_add_piece(copy, zarri_build_before_entries, copy));
    ZARRI_TRY(ZARRI_IS_V2(copy->format) ? zarri_copy_node(copy, copy->group, 0)
                                        : zarri_copy_children(copy, copy->group, 0));
    return zarri_copy_add_piece(copy, zarri_build_after_entries, copy);
}

/* Makes all entries anew. At no time does it hold more than two documents' worth of text. */
static zarr_status zarri_copy_rebuild(zarri_copy *copy) {
    const zarr_allocator *allocator = copy->call->allocator;
    ZARRI_TRY(zarri_copy_prepare_holder(copy));
    if (copy->stays) return ZARR_OK;
    const zarr_status status = zarri_copy_collect_pieces(copy);
    zarri_release(allocator, copy->old.index.entries);
    zarri_release(allocator, copy->holder.text);
    copy->holder.text = status == ZARR_OK ? zarri_text_build(copy->call, zarri_build_joined, copy->pieces) : NULL;
    for (zarri_piece *next; copy->pieces != NULL; copy->pieces = next) {
        next = copy->pieces->next;
        zarri_release(allocator, copy->pieces);
    }
    return status == ZARR_OK && copy->holder.text == NULL ? ZARR_ERR_MEMORY : status;
}

/* A dataset's attributes may come with its rows, so those of a group with a copy of its own are not taken alone. */
static zarr_status zarri_changed_has_own_copy(zarri_copy *copy, bool *has_copy) {
    zarri_document group = ZARR_ZERO_INIT;
    const bool v2 = ZARRI_IS_V2(copy->format);
    *has_copy = false;
    if (copy->change != ZARRI_GROUP_ATTRIBUTES_CHANGED || strcmp(copy->changed, copy->group) == 0) return ZARR_OK;
    const zarr_status status =
        zarri_document_load(copy->call, &group, copy->changed, v2 ? ZARRI_V2_CONSOLIDATED_NAME : ZARRI_V3_NAME);
    *has_copy = group.text != NULL && strstr(group.text, v2 ? ZARRI_V2_ARRAY_NAME : "\"chunk_grid\"") != NULL;
    zarri_document_free(copy->call, &group);
    return status;
}

/* Only the changed node's entries are replaced if the tree is as it was, or if the store cannot list. */
static zarr_status zarri_copy_update(zarri_copy *copy) {
    const bool lists = copy->call->store->driver.list != NULL;
    bool has_entry = false, has_own_copy = false;
    if (ZARRI_CONSOLIDATION && lists && copy->changed != NULL)
        ZARRI_TRY(zarri_changed_has_own_copy(copy, &has_own_copy));
    if (!ZARRI_CONSOLIDATION || copy->changed == NULL || has_own_copy || (copy->change == ZARRI_TREE_CHANGED && lists))
        return zarri_copy_rebuild(copy);
    ZARRI_TRY(zarri_copy_has_entry(copy, copy->changed, &has_entry));
    if (copy->change == ZARRI_ABOUT_TO_DELETE) {
        copy->stays = !has_entry;
        return has_entry ? zarri_copy_rebuild(copy) : ZARR_OK;
    }
    if (has_entry) return zarri_copy_node(copy, copy->changed, 0);
    return lists ? zarri_copy_rebuild(copy) : zarri_copy_with_parents(copy, copy->changed);
}

static zarr_status zarri_copy_publish(zarri_copy *copy) {
    zarri_call *call = copy->call;
    zarri_document *holder = &copy->holder;
    call->blamed = holder->key;
    if (ZARRI_IS_V2(copy->format)) ZARRI_TRY(zarri_json_make_ascii(call, &holder->text));
    /* The entries lie deeper than in their own documents. */
    ZARRI_TRY(zarri_json_check(call, holder->text, strlen(holder->text), true, &holder->root));
    return zarri_barrier(call, zarri_put_text(call, holder->key, holder->text));
}

/* Gives the format of the group at `path`. */
static zarr_status zarri_expect_group(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document group;
    const zarr_status status = zarri_document_open(call, &group, path, ZARR_NODE_GROUP);
    *format = group.format;
    zarri_document_free(call, &group);
    return status;
}

/* A refresh makes no copy where none is. */
static bool zarri_copy_is_due(const zarri_copy *copy) {
    return copy->change == ZARRI_REQUESTED || copy->entries != NULL || copy->is_torn;
}

/* Sets `*is_new` if it made a copy where none was. */
static zarr_status zarri_copy_write(zarri_copy *copy, zarri_lock *lock, bool *is_new) {
    if (copy->change != ZARRI_REQUESTED) ZARRI_TRY(zarri_copy_load(copy));
    if (!zarri_copy_is_due(copy)) return ZARR_OK;
    if (!copy->is_locked) ZARRI_TRY(zarri_lock_take(copy->call, lock, copy->group, ZARR_LOCK_NODE_EXCLUSIVE));
    if (copy->change == ZARRI_REQUESTED) ZARRI_TRY(zarri_expect_group(copy->call, copy->group, &copy->format));
    ZARRI_TRY(zarri_copy_load(copy));
    if (!zarri_copy_is_due(copy)) return ZARR_OK;
    const bool had_entries = copy->entries != NULL;
    ZARRI_TRY(zarri_copy_update(copy));
    if (copy->stays) return ZARR_OK;
    ZARRI_TRY(zarri_copy_publish(copy));
    *is_new = !had_entries;
    return ZARR_OK;
}

static zarr_status zarri_consolidate(zarri_call *call, const char *group, uint32_t format, uint32_t change,
                                     const char *changed, bool is_locked) {
    for (unsigned attempts = 0;;) {
        zarri_copy copy = ZARR_ZERO_INIT;
        zarri_lock lock = ZARR_ZERO_INIT;
        bool is_new = false;
        copy.call = call;
        copy.group = group;
        copy.changed = changed;
        copy.change = change;
        copy.format = format;
        copy.is_locked = is_locked;
        const zarr_status status = zarri_copy_write(&copy, &lock, &is_new);
        zarri_lock_drop(call, &lock);
        zarri_document_free(call, &copy.holder);
        if (is_new) changed = NULL; /* A change during the walk found no copy to refresh, so it is walked again. */
        else if (!zarri_starts_over(call, &lock, status, &attempts)) return status;
    }
}

ZARRI_PRIVATE zarr_status zarri_consolidate_locked(zarri_call *call, const char *group, uint32_t format) {
    return zarri_consolidate(call, group, format, ZARRI_REQUESTED, NULL, true);
}

ZARRI_PRIVATE zarr_status zarri_consolidate_root(zarri_call *call, uint32_t format) {
    uint32_t own_format = 0;
    const zarr_status status = zarri_expect_group(call, "", &own_format);
    if (status == ZARR_ERR_NOT_FOUND || (status == ZARR_OK && own_format != format)) return zarri_forgive(call);
    return status == ZARR_OK ? zarri_consolidate(call, "", format, ZARRI_REQUESTED, NULL, false) : status;
}

/* From the nearest group up. */
static zarr_status zarri_consolidate_above(zarri_call *call, const char *path, uint32_t format, uint32_t change) {
    if (*path == '\0') return ZARR_OK;
    char *group = zarri_join(call, "", path);
    zarr_status status = group != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
    while (status == ZARR_OK && zarri_go_up(group))
        status = zarri_consolidate(call, group, format, change, path, false);
    call->blamed = path;
    zarri_release(call->allocator, group);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options) {
    zarri_catalog_retire(call->store);
    if (status != ZARR_OK || zarri_defers_consolidated(call, options)) return status;
    /* In v2, a group's own attributes are in its copy. */
    if (change == ZARRI_GROUP_ATTRIBUTES_CHANGED && ZARRI_IS_V2(format))
        status = zarri_consolidate(call, path, format, change, path, false);
    if (status == ZARR_OK) status = zarri_consolidate_above(call, path, format, change);
    return zarri_outcome_unknown(call, status);
}

/* A copy that cannot be rewritten does not stop a deletion, which may be what makes room. */
static bool zarri_is_stuck_copy(zarr_status status) {
    return status == ZARR_ERR_NO_SPACE || status == ZARR_ERR_PERMISSION || status == ZARR_ERR_METADATA ||
           status == ZARR_ERR_LIMIT;
}

ZARRI_PRIVATE zarr_status zarri_withdraw_consolidated(zarri_call *call, const char *path, zarri_deletion *deletion,
                                                      const zarr_options *options) {
    bool entry_suffices = false; /* Then any node would live on in the copy alone, and this cannot be deferred. */
    if (ZARRI_IS_V2(deletion->format)) ZARRI_TRY(zarri_has_only_zmetadata(call, path, &entry_suffices));
    deletion->is_withdrawn = entry_suffices || (!deletion->is_array && !zarri_defers_consolidated(call, options));
    if (!deletion->is_withdrawn) return ZARR_OK;
    const zarr_status status = zarri_consolidate_above(call, path, deletion->format, ZARRI_ABOUT_TO_DELETE);
    if (status == ZARR_OK || (!entry_suffices && zarri_is_stuck_copy(status))) return zarri_forgive(call);
    return zarri_refresh_after_deletion(call, status, path, deletion, options);
}

ZARRI_PRIVATE zarr_status zarri_refresh_after_deletion(zarri_call *call, zarr_status status, const char *path,
                                                       const zarri_deletion *deletion, const zarr_options *options) {
    zarr_error *error = call->error;
    if (status != ZARR_OK) call->error = NULL;
    const zarr_status refreshed = zarri_refresh_consolidated(call, deletion->is_withdrawn ? ZARR_OK : status, path,
                                                             deletion->format, ZARRI_TREE_CHANGED, options);
    call->error = error;
    return status != ZARR_OK ? status : refreshed;
}

ZARR_API zarr_status zarr_consolidate(zarr_store *store, const char *path, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    uint32_t format = 0;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_expect_group(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_consolidate(&call, clean, format, ZARRI_REQUESTED, NULL, false);
    zarri_catalog_retire(store);
    zarri_release(call.allocator, clean);
    return status;
}

#endif
