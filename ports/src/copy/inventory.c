/* Finds all that is below a node: the arrays and groups, those in plain folders too, and every other file. */
#include "copier.h"

enum { ZARRI_COPIER_MAX_FOLDER_DEPTH = 64 };

/* The listing of one folder. */
typedef struct zarri_copier_scan {
    zarri_copier *copier;
    zarri_copier_tree *tree;
    zarri_copier_list known; /* The nodes of the walk that found the owner, in order. */
    const zarri_copier_node *owner;
    const char *folder; /* Its name. */
    unsigned depth;     /* Below the owner. */
    /* The link to a plain folder that this one lies behind. It becomes NULL once it has been named as left out. */
    const char **link;
    zarri_copier_list folders;
} zarri_copier_scan;

ZARRI_COPIER_PRIVATE void zarri_copier_omit(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                            const char *reason) {
    zarri_copier_omission *omission =
        (zarri_copier_omission *)zarri_copier_push(copier, &tree->omissions, 1, sizeof *omission);
    if (omission == NULL) return;
    omission->name = zarri_copier_print(copier, "%s", name);
    omission->reason = zarri_copier_print(copier, "%s", reason);
}

static zarr_status zarri_copier_open_array(zarri_copier *copier, zarri_copier_tree *tree, zarri_copier_node *node,
                                           const char *path) {
    const char *metadata = zarr_node_metadata(node->source);
    uint64_t shape[ZARR_MAX_RANK] = {0};
    zarr_array_info info;
    const bool has_shape = zarri_copier_read_lengths(zarr_json_member(metadata, "shape"), shape, &node->rank);
    const zarr_status status = zarr_array_open(&node->array, tree->store, path, NULL, copier->error);
    if (status != ZARR_OK && status != ZARR_ERR_UNSUPPORTED) return status;
    if (status != ZARR_OK) {
        node->unreadable = zarri_copier_print(copier, "%s", copier->error->message);
    } else { /* The array is opened second, so it is at least as long as the metadata that is copied. */
        zarr_array_get_info(node->array, &info);
        if (!has_shape) memcpy(shape, info.shape, sizeof shape);
        if (has_shape && node->rank != info.rank)
            return zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was replaced during the copy");
        node->rank = info.rank;
    }
    node->shape = zarri_copier_keep_lengths(copier, shape, node->rank);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    node->source_grid = zarri_copier_read_grid(copier, node, metadata, node->source_format);
    node->source_grid.is_known = node->source_grid.is_known && (has_shape || node->array != NULL);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_node(zarri_copier *copier, zarri_copier_tree *tree,
                                                        zarri_copier_node *node) {
    const char *path = zarri_copier_join(copier, tree->root, node->name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarr_array_close(node->array);
    zarr_node_close(node->source);
    node->array = NULL;
    node->source = NULL;
    if (node->kind == ZARR_NODE_ARRAY) { /* It has no key of its own if only consolidated metadata describes it. */
        const char *key = zarri_copier_join(copier, path, zarri_copier_document(node->source_format, node->kind));
        const zarr_status status = zarri_copier_version(tree->store, key, &node->version, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
    }
    ZARRI_COPIER_TRY(zarr_node_open(&node->source, tree->store, path, NULL, copier->error));
    node->kind = zarr_node_kind(node->source);
    node->source_format = zarr_node_format(node->source);
    node->is_in_dataset = zarr_node_in_dataset(node->source, NULL);
    return node->kind == ZARR_NODE_ARRAY ? zarri_copier_open_array(copier, tree, node, path) : ZARR_OK;
}

static bool zarri_copier_is_own_metadata(const zarri_copier_node *node, const char *name) {
    if (strcmp(name, zarri_copier_document(node->source_format, node->kind)) == 0) return true;
    if (node->source_format == 3) return false;
    return strcmp(name, ".zattrs") == 0 || (node->kind == ZARR_NODE_GROUP && strcmp(name, ".zmetadata") == 0);
}

/* Locks and the notes of a change in progress mean nothing in another place. Nor does a bucket's mark for a folder. */
static bool zarri_copier_is_bookkeeping(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return *last == '\0' || zarri_copier_ends_with(last, ".__lock") || strcmp(last, ".zcommit") == 0 ||
           strcmp(last, ZARRI_COPIER_UNFINISHED) == 0 || strcmp(last, ZARR_SYNC_MANIFEST) == 0;
}

static bool zarri_copier_is_marker(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return strcmp(last, ZARR_COPY_MARKER) == 0 || strcmp(last, ZARRI_COPIER_PLAN) == 0;
}

/* What lies beyond the shape is no part of an array. But a bare number could as well be someone's year or version. */
static bool zarri_copier_may_be_no_chunk(const zarri_copier_node *node, const uint64_t *cell) {
    const zarri_copier_grid *grid = &node->source_grid;
    return !grid->prefixed && grid->rank == 1 && cell[0] >= grid->cells[0] && !node->is_in_dataset;
}

static void zarri_copier_take_file(zarri_copier_scan *scan, const char *name) {
    zarri_copier *copier = scan->copier;
    const char *within = zarri_copier_below(name, scan->owner->name);
    uint64_t cell[ZARR_MAX_RANK] = {0};
    if (zarri_copier_is_own_metadata(scan->owner, within) || zarri_copier_is_bookkeeping(name)) return;
    if (zarri_copier_match(&scan->owner->source_grid, within, cell) == ZARRI_COPIER_CHUNK) {
        if (zarri_copier_may_be_no_chunk(scan->owner, cell))
            zarri_copier_omit(copier, scan->tree, name, "it is named like a chunk beyond the array's shape");
    } else if (scan->link != NULL) {
        if (*scan->link != NULL)
            zarri_copier_omit(copier, scan->tree, *scan->link,
                              "it is a link to a folder, of which only arrays and groups are copied");
        *scan->link = NULL;
    } else if (zarri_copier_is_marker(name)) {
        zarri_copier_omit(copier, scan->tree, name, "that name marks an unfinished copy");
    } else {
        zarri_copier_file *file = (zarri_copier_file *)zarri_copier_push(copier, &scan->tree->files, 1, sizeof *file);
        if (file != NULL) file->name = zarri_copier_print(copier, "%s", name);
    }
}

/* The name is the list's to release. */
static void zarri_copier_note_folder(zarri_copier *copier, zarri_copier_list *folders, char *name) {
    char **item = (char **)zarri_copier_push(copier, folders, 1, sizeof *item);
    if (item != NULL) *item = name;
    else zarri_copier_release(copier, name);
}

static void zarri_copier_release_folders(const zarri_copier *copier, zarri_copier_list *folders) {
    for (size_t i = 0; i < folders->count; i++) zarri_copier_release(copier, ((char **)folders->items)[i]);
    zarri_copier_release(copier, folders->items);
}

static zarr_status zarri_copier_take_entry(void *context, const char *part, bool is_prefix) {
    zarri_copier_scan *scan = (zarri_copier_scan *)context;
    char *name = *part != '\0' ? zarri_copier_new_key(scan->copier, scan->folder, part) : NULL;
    if (name != NULL && is_prefix) {
        zarri_copier_note_folder(scan->copier, &scan->folders, name);
    } else if (name != NULL) {
        zarri_copier_take_file(scan, name);
        zarri_copier_release(scan->copier, name);
    }
    return zarri_copier_check_memory(scan->copier);
}

static zarr_status zarri_copier_take_only_folder(void *scan, const char *part, bool is_prefix) {
    return is_prefix ? zarri_copier_take_entry(scan, part, true) : ZARR_OK;
}

static zarr_status zarri_copier_list_folder(zarri_copier_scan *scan, uint32_t flags, zarr_key_visitor visit) {
    zarri_copier *copier = scan->copier;
    const zarr_driver *driver = zarr_store_driver(scan->tree->store);
    const size_t capacity = strlen(scan->tree->root) + strlen(scan->folder) + 3;
    char *prefix = (char *)zarri_copier_allocate(copier, capacity);
    if (prefix == NULL) return zarri_copier_check_memory(copier);
    snprintf(prefix, capacity, "%s%s%s%s", scan->tree->root, *scan->tree->root != '\0' ? "/" : "", scan->folder,
             *scan->folder != '\0' ? "/" : "");
    zarr_error_set(copier->error, ZARR_ERR_IO, prefix, "it cannot be listed");
    const zarr_status status = driver->list(driver->context, prefix, flags, visit, scan, copier->error);
    zarri_copier_release(copier, prefix);
    zarri_copier_sort(scan->folders.items, scan->folders.count, sizeof(char *));
    return status;
}

static zarr_status zarri_copier_scan_folder(const zarri_copier_scan *parent, const char *name, const char **link);
static zarr_status zarri_copier_add_nodes(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                          bool is_behind_link, bool *found);

/* A folder that no walk has entered. One link on a path is followed, so that links in a circle end. */
static zarr_status zarri_copier_take_plain_folder(const zarri_copier_scan *scan, const char *name, bool is_link) {
    zarri_copier *copier = scan->copier;
    const bool is_behind_link = scan->link != NULL || scan->owner->is_behind_link;
    const char *link = name;
    bool is_node = false;
    if (zarri_copier_ends_with(name, ".__staged.partial")) {
        zarri_copier_omit(copier, scan->tree, name, "it holds unfinished changes to a zip archive");
        return ZARR_OK;
    }
    if (is_link && is_behind_link) {
        zarri_copier_omit(copier, scan->tree, name, "it is a link to a folder, behind another such link");
        return ZARR_OK;
    }
    zarr_status status = ZARR_OK;
    if (scan->owner->kind == ZARR_NODE_GROUP)
        status = zarri_copier_add_nodes(copier, scan->tree, name, is_link || is_behind_link, &is_node);
    if (is_node) return status;
    const size_t nodes_before = scan->tree->nodes.count;
    if (status == ZARR_OK) status = zarri_copier_scan_folder(scan, name, is_link ? &link : scan->link);
    const bool is_out_of_reach = status == ZARR_ERR_PERMISSION || (is_link && status != ZARR_ERR_MEMORY);
    if (status == ZARR_OK || !is_out_of_reach || scan->tree->nodes.count > nodes_before) return status;
    zarri_copier_omit(copier, scan->tree, name, copier->error->message);
    return ZARR_OK;
}

static zarr_status zarri_copier_take_folders(const zarri_copier_scan *scan) {
    zarri_copier_scan real = *scan; /* Its folders are those that are no links. */
    const bool may_have_links = zarri_copier_has_cheap_versions(scan->tree->store);
    bool knows_links = false;
    uint64_t cell[ZARR_MAX_RANK];
    zarr_status status = ZARR_OK;
    memset(&real.folders, 0, sizeof real.folders);
    for (size_t i = 0; status == ZARR_OK && i < scan->folders.count; i++) {
        const char *name = ((char **)scan->folders.items)[i], *within = zarri_copier_below(name, scan->owner->name);
        if (zarri_copier_find(&scan->known, sizeof(zarri_copier_node), name, strlen(name), '\0') != NULL) continue;
        if (zarri_copier_match(&scan->owner->source_grid, within, cell) == ZARRI_COPIER_FOLDER_OF_CHUNKS) {
            status = zarri_copier_scan_folder(scan, name, NULL);
            continue;
        }
        if (may_have_links && !knows_links)
            status = zarri_copier_list_folder(&real, ZARR_LIST_TO_DELETE, zarri_copier_take_only_folder);
        knows_links = true;
        const bool is_link =
            may_have_links && zarri_copier_find(&real.folders, sizeof name, name, strlen(name), '\0') == NULL;
        if (status == ZARR_OK) status = zarri_copier_take_plain_folder(scan, name, is_link);
    }
    zarri_copier_release_folders(scan->copier, &real.folders);
    return status;
}

static zarr_status zarri_copier_scan_folder(const zarri_copier_scan *parent, const char *name, const char **link) {
    zarri_copier_scan scan = *parent;
    memset(&scan.folders, 0, sizeof scan.folders);
    scan.folder = name;
    scan.link = link;
    if (++scan.depth > ZARRI_COPIER_MAX_FOLDER_DEPTH)
        return zarri_copier_fail(scan.copier, ZARR_ERR_LIMIT, scan.owner->name, "folders nest too deep");
    const uint32_t flags = scan.owner->kind == ZARR_NODE_ARRAY ? ZARR_LIST_DEEP : 0;
    zarr_status status = zarri_copier_list_folder(&scan, flags, zarri_copier_take_entry);
    if (status == ZARR_OK) status = zarri_copier_take_folders(&scan);
    zarri_copier_release_folders(scan.copier, &scan.folders);
    return status;
}

static zarr_status zarri_copier_scan_node(zarri_copier_scan *scan, const zarri_copier_node *node) {
    zarri_copier_tree *tree = scan->tree;
    scan->owner = node;
    const zarr_status status = tree->lists ? zarri_copier_scan_folder(scan, node->name, NULL) : ZARR_OK;
    if (status != ZARR_ERR_PERMISSION || !zarri_copier_is_remote(tree->store)) return status;
    tree->lists = false;
    zarri_copier_omit(scan->copier, tree, "", "any files that are no part of Zarr, since the store refuses a listing");
    return ZARR_OK;
}

static uint32_t zarri_copier_note_node(void *context, const zarr_walk_entry *entry) {
    zarri_copier_scan *scan = (zarri_copier_scan *)context;
    zarri_copier_node *node = (zarri_copier_node *)zarri_copier_push(scan->copier, &scan->known, 1, sizeof *node);
    if (node == NULL) return ZARR_WALK_STOP;
    node->name = zarri_copier_print(scan->copier, "%s", zarri_copier_below(entry->path, scan->tree->root));
    node->kind = entry->kind;
    node->source_format = entry->format;
    return ZARR_WALK_CONTINUE;
}

/* Adds the node `name`, if there is one, and all that is below it. */
static zarr_status zarri_copier_add_nodes(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                          bool is_behind_link, bool *found) {
    zarri_copier_scan scan = ZARR_ZERO_INIT;
    scan.copier = copier;
    scan.tree = tree;
    const char *path = zarri_copier_join(copier, tree->root, name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarr_status status = zarr_walk(tree->store, path, zarri_copier_note_node, &scan, NULL, copier->error);
    zarri_copier_node *nodes = (zarri_copier_node *)scan.known.items;
    const size_t count = scan.known.count;
    *found = count > 0;
    if (status == ZARR_OK) status = zarri_copier_check_memory(copier);
    if (count == 0) return status == ZARR_ERR_NOT_FOUND && *name != '\0' ? ZARR_OK : status;
    zarri_copier_sort(nodes, count, sizeof *nodes);
    /* The tree takes the handles, also after a failure. */
    const size_t first = tree->nodes.count;
    if (zarri_copier_push(copier, &tree->nodes, count, sizeof *nodes) == NULL)
        status = zarri_copier_check_memory(copier);
    for (size_t i = 0; status == ZARR_OK && i < count; i++) {
        nodes[i].is_behind_link = is_behind_link;
        status = zarri_copier_open_node(copier, tree, &nodes[i]);
        ((zarri_copier_node *)tree->nodes.items)[first + i] = nodes[i];
    }
    for (size_t i = 0; status == ZARR_OK && i < count; i++) status = zarri_copier_scan_node(&scan, &nodes[i]);
    zarri_copier_release(copier, nodes);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_inventory(zarri_copier *copier, zarri_copier_tree *tree) {
    bool found;
    tree->lists = zarr_store_driver(tree->store)->list != NULL;
    ZARRI_COPIER_TRY(zarri_copier_add_nodes(copier, tree, "", false, &found));
    zarri_copier_sort(tree->nodes.items, tree->nodes.count, sizeof(zarri_copier_node));
    zarri_copier_sort(tree->files.items, tree->files.count, sizeof(zarri_copier_file));
    return zarri_copier_check_memory(copier);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_tree(const zarri_copier *copier, zarri_copier_tree *tree) {
    for (size_t i = 0; i < tree->nodes.count; i++) {
        zarri_copier_node *node = (zarri_copier_node *)tree->nodes.items + i;
        zarr_array_close(node->array);
        zarr_node_close(node->source);
        zarr_node_close(node->commit);
    }
    zarri_copier_release(copier, tree->nodes.items);
    zarri_copier_release(copier, tree->files.items);
    zarri_copier_release(copier, tree->omissions.items);
}
