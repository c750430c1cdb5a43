/* Deletes the node at the target. The library decides which keys are Zarr's, and all others stay. */
#include "copier.h"

typedef struct zarri_copier_old_node {
    zarri_copier *copier;
    zarri_copier_tree tree;
    zarri_copier_list strays; /* The names of nodes that are no children of a group. */
} zarri_copier_old_node;

static zarr_status zarri_copier_delete(zarri_copier *copier, const char *path, bool *was_there) {
    zarr_options options = ZARR_ZERO_INIT;
    options.keep_foreign = true;
    options.defer_consolidated = path != copier->root;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    const zarr_status status = zarr_delete(copier->target, path, &options, copier->error);
    *was_there = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

/* An inventory that fails, for a damaged child say, leaves more to the checks that follow the deletion. */
static zarr_status zarri_copier_check_old_node(zarri_copier_old_node *old) {
    zarri_copier *copier = old->copier;
    if (zarri_copier_take_inventory(copier, &old->tree) == ZARR_ERR_MEMORY) return ZARR_ERR_MEMORY;
    ZARRI_COPIER_TRY(zarri_copier_check_distinct(copier, &old->tree));
    for (size_t i = 0; copier->marker.version == 0 && i < old->tree.files.count; i++) {
        const char *name = ((const zarri_copier_file *)old->tree.files.items)[i].name;
        if (!zarri_copier_is_metadata(name)) ZARRI_COPIER_TRY(zarri_copier_check_spared(copier, name));
    }
    return zarri_copier_report_omissions(copier);
}

static zarr_status zarri_copier_note_stray(void *context, const char *name) {
    zarri_copier_old_node *old = (zarri_copier_old_node *)context;
    if (!zarri_copier_is_metadata(name) || strchr(name, '/') == NULL) return ZARR_OK;
    const char *folder = zarri_copier_parent(old->copier, name);
    const zarri_copier_node *parent = (const zarri_copier_node *)zarri_copier_find(
        &old->tree.nodes, sizeof *parent, folder, zarri_copier_folder_length(folder), '\0');
    if (parent != NULL && parent->kind == ZARR_NODE_GROUP) return ZARR_OK;
    const char **stray = (const char **)zarri_copier_push(old->copier, &old->strays, 1, sizeof *stray);
    if (stray != NULL) *stray = folder;
    return zarri_copier_check_memory(old->copier);
}

/* A copy takes arrays in plain folders for a part of their group, so it replaces them too. This listing follows no
 * link, unlike the inventory. */
static zarr_status zarri_copier_delete_strays(zarri_copier_old_node *old) {
    zarri_copier *copier = old->copier;
    bool was_there;
    ZARRI_COPIER_TRY(
        zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE, zarri_copier_note_stray, old));
    for (size_t i = 0; i < old->strays.count; i++) {
        const char *path = zarri_copier_join(copier, copier->root, ((const char **)old->strays.items)[i]);
        ZARRI_COPIER_TRY(zarri_copier_delete(copier, path, &was_there));
    }
    return ZARR_OK;
}

/* With a marker, the copy can go on among the files that a deletion spares, also after an interruption. */
static zarr_status zarri_copier_mark_clearing(zarri_copier *copier) {
    copier->marker.is_clearing = true;
    return copier->marker.version != ZARRI_COPIER_MARKER_OF_1_0 ? zarri_copier_store_marker(copier) : ZARR_OK;
}

/* No marker may be left in a folder that turns out to be someone else's. */
static zarr_status zarri_copier_delete_old_node(zarri_copier_old_node *old, uint32_t kind) {
    zarri_copier *copier = old->copier;
    bool was_there;
    ZARRI_COPIER_TRY(zarri_copier_check_old_node(old));
    if (zarri_copier_is_sound(kind)) {
        ZARRI_COPIER_TRY(zarri_copier_mark_clearing(copier));
        ZARRI_COPIER_TRY(zarri_copier_delete_strays(old));
    }
    ZARRI_COPIER_TRY(zarri_copier_delete(copier, copier->root, &was_there));
    return was_there && !zarri_copier_is_sound(kind) ? zarri_copier_mark_clearing(copier) : ZARR_OK;
}

/* Creating an array removes what an interrupted deletion has left in its place. */
static zarr_status zarri_copier_finish_deletion(zarri_copier *copier) {
    zarr_array_desc desc = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    bool found;
    const char *key = zarri_copier_join(copier, copier->root, ZARRI_COPIER_UNFINISHED);
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->target, key, &found, copier->error));
    if (!found) return ZARR_OK;
    options.any_name = options.defer_consolidated = true;
    desc.options = &options;
    desc.dtype = ZARR_UINT8;
    desc.format = 3;
    ZARRI_COPIER_TRY(zarri_copier_mark_clearing(copier));
    ZARRI_COPIER_TRY(zarr_array_create(NULL, copier->target, copier->root, &desc, copier->error));
    return zarri_copier_delete(copier, copier->root, &found);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_overwrite(zarri_copier *copier, uint32_t kind) {
    zarri_copier_old_node old = ZARR_ZERO_INIT;
    if (kind == 0) return zarri_copier_finish_deletion(copier);
    old.copier = copier;
    old.tree.store = copier->target;
    old.tree.root = copier->root;
    const zarr_status status = zarri_copier_delete_old_node(&old, kind);
    zarri_copier_close_tree(copier, &old.tree);
    zarri_copier_release(copier, old.strays.items);
    return status;
}
