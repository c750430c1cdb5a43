/* What a sync finds in its source: which chunks are there, and why others are not. */
#include "sync.h"

ZARRI_COPIER_PRIVATE bool zarri_sync_is_coordinate(const zarri_copier_node *node) {
    zarr_array_info info;
    if (node->array == NULL || node->rank != 1) return false;
    zarr_array_get_info(node->array, &info);
    return info.dims[0] != NULL && strcmp(info.dims[0], zarri_copier_last_part(info.path)) == 0;
}

/* Members may come in any order, and numbers in any spelling, since another library may have rewritten one side. */
static bool zarri_sync_means_the_same(const char *one, const char *other) {
    const uint32_t type = zarr_json_type(one);
    double numbers[2];
    if (type <= ZARR_JSON_NULL && zarr_json_type(other) <= ZARR_JSON_NULL) return true;
    if (zarri_copier_is_same_json(one, other)) return true;
    if (type != zarr_json_type(other)) return false;
    if (type == ZARR_JSON_NUMBER) {
        const double exact_below = 9007199254740992.0;
        return zarr_json_get_double(one, &numbers[0]) && zarr_json_get_double(other, &numbers[1]) &&
               numbers[0] >= numbers[1] && numbers[0] <= numbers[1] &&
               numbers[0] * numbers[0] < exact_below * exact_below;
    }
    const char *item = zarr_json_first(one), *paired = zarr_json_first(other);
    for (; item != NULL && paired != NULL; item = zarr_json_next(item), paired = zarr_json_next(paired)) {
        char name[64];
        const bool is_same = type == ZARR_JSON_LIST ? zarri_sync_means_the_same(item, paired)
                                                    : zarr_json_get_string(item, name, sizeof name, NULL) &&
                                                          zarri_sync_means_the_same(zarr_json_value_of(item),
                                                                                    zarr_json_member(other, name));
        if (!is_same) return false;
    }
    return type >= ZARR_JSON_LIST && item == NULL && paired == NULL;
}

static bool zarri_sync_nests_chunks(const char *metadata) {
    return zarr_json_equals(zarr_json_member(metadata, "dimension_separator"), "/");
}

ZARRI_COPIER_PRIVATE bool zarri_sync_has_same_layout(const char *metadata, const char *other) {
    static const char *const members[] = {"node_type",  "data_type",          "dtype",     "chunks",
                                          "chunk_grid", "compressor",         "codecs",    "filters",
                                          "order",      "chunk_key_encoding", "fill_value"};
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(members); i++)
        if (!zarri_sync_means_the_same(zarr_json_member(metadata, members[i]), zarr_json_member(other, members[i])))
            return false;
    return zarri_sync_nests_chunks(metadata) == zarri_sync_nests_chunks(other);
}

static zarr_status zarri_sync_note_chunk(void *context, const char *key, const zarr_region *region) {
    zarri_sync *sync = (zarri_sync *)context;
    (void)region;
    zarri_sync_note(sync, zarri_copier_below(key, sync->copier.source.root),
                    ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK);
    return zarri_copier_check_memory(&sync->copier);
}

static zarr_status zarri_sync_confirm_array(zarri_copier *copier, const zarri_copier_node *node, bool *is_busy) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    const char *before = zarr_node_metadata(node->source);
    uint64_t shape[ZARR_MAX_RANK];
    uint32_t rank;
    zarr_node *now;
    ZARRI_COPIER_TRY(
        zarri_copier_from_source(copier, zarr_node_open(&now, copier->source.store, path, NULL, copier->error)));
    const bool has_shape = zarri_copier_read_lengths(zarr_json_member(zarr_node_metadata(now), "shape"), shape, &rank);
    *is_busy = strcmp(before, zarr_node_metadata(now)) != 0;
    bool is_intact = has_shape && rank == node->rank && zarri_sync_has_same_layout(before, zarr_node_metadata(now));
    for (uint32_t axis = 0; is_intact && axis < rank; axis++) is_intact = shape[axis] >= node->shape[axis];
    zarr_node_close(now);
    if (is_intact || !*is_busy) return ZARR_OK;
    return zarri_copier_from_source(
        copier, zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the sync"));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_confirm_source(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    bool is_busy;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY)
            ZARRI_COPIER_TRY(zarri_sync_confirm_array(&sync->copier, &nodes[i], &is_busy));
    return ZARR_OK;
}

/* A listing may miss a key that is replaced meanwhile, as an append replaces the last chunks. So an array that
 * is in use is listed twice. */
static zarr_status zarri_sync_list_array(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    bool is_busy;
    ZARRI_COPIER_TRY(zarri_copier_each_object(copier, node, zarri_sync_note_chunk, sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_array(copier, node, &is_busy));
    return is_busy || node->is_in_dataset ? zarri_copier_each_object(copier, node, zarri_sync_note_chunk, sync)
                                          : ZARR_OK;
}

/* For an array that another library wrote, and that no commit has marked. In doubt, any axis may be the one. */
static uint32_t zarri_sync_find_trimmed_axes(zarri_copier *copier, const zarri_copier_node *node, const char *group) {
    zarr_dataset *dataset;
    const char *name;
    uint32_t axis, axes = UINT32_MAX;
    if (zarr_dataset_open(&dataset, copier->source.store, group, NULL, NULL) != ZARR_OK) return axes;
    for (size_t i = 0; zarr_dataset_variable(dataset, i, &name, &axis) != NULL; i++)
        if (strcmp(name, zarri_copier_last_part(node->name)) == 0) axes = UINT32_C(1) << axis;
    zarr_dataset_close(dataset);
    return axes;
}

/* A trim raises the attribute before it removes a chunk, so this is read after the chunks were found to be absent. A
 * variable whose group is out of reach may have been trimmed to any row. */
static zarr_status zarri_sync_read_first_kept(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    const char *parent = zarri_copier_parent(copier, path);
    uint32_t axis = 0;
    const bool is_marked = zarr_node_in_dataset(node->source, &axis);
    zarr_node *group = NULL;
    const zarr_status status =
        *path != '\0' ? zarr_node_open(&group, copier->source.store, parent, NULL, copier->error) : +ZARR_ERR_NOT_FOUND;
    if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(zarri_copier_from_source(copier, status));
    if (group != NULL)
        zarr_json_get_uint(zarr_json_member(zarr_node_attributes(group), ZARRI_SYNC_FIRST_KEPT), &notes->first_kept);
    else if (is_marked) notes->first_kept = node->shape[axis];
    notes->is_in_group = group != NULL;
    zarr_node_close(group);
    notes->trimmed_axes = UINT32_C(1) << axis;
    if (!is_marked && notes->first_kept > 0) notes->trimmed_axes = zarri_sync_find_trimmed_axes(copier, node, parent);
    return ZARR_OK;
}

/* Whether the chunk ends at or before `row`. Where chunks vary in length, any that starts before it may. */
static bool zarri_sync_ends_before(const zarri_copier_grid *grid, const uint64_t *cell, uint32_t axis, uint64_t row) {
    return cell[axis] < (grid->lengths != NULL ? row / grid->lengths[axis] : row);
}

/* A version can miss a change: a web server's may count whole seconds, and a logger without a clock gives all its files
 * one time. The new rows would then be published without their values. */
ZARRI_COPIER_PRIVATE void zarri_sync_doubt_last_chunks(zarri_sync *sync) {
    zarri_sync_object *object;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IS_CHUNK) {
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        const uint64_t *before = zarri_sync_notes(sync, node)->target_shape;
        if (before == NULL || node->source_grid.lengths == NULL) continue;
        zarri_copier_match(&node->source_grid, zarri_copier_below(zarri_sync_name(object), node->name), cell);
        for (uint32_t axis = 0; axis < node->rank; axis++) {
            if (node->shape[axis] <= before[axis] || cell[axis] != before[axis] / node->source_grid.lengths[axis])
                continue;
            object->version = 0;
            object->flags &= ~(uint32_t)ZARRI_SYNC_IS_UNCHANGED;
        }
    }
}

/* A write to a trimmed row makes its chunk anew, without the other rows. That must not replace the target's. */
static bool zarri_sync_holds_trimmed_rows(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *node = zarri_sync_owner(sync, object);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const zarri_copier_grid *grid = &node->source_grid;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    zarri_copier_match(grid, zarri_copier_below(zarri_sync_name(object), node->name), cell);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        if ((notes->trimmed_axes >> axis & 1) == 0 || !zarri_sync_ends_before(grid, cell, axis, notes->first_kept))
            continue;
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return true;
        const bool is_whole_in_target = notes->target_shape != NULL && grid->lengths != NULL &&
                                        zarri_sync_ends_before(grid, cell, axis, notes->target_shape[axis]);
        if (is_whole_in_target && notes->is_in_group && !zarri_sync_is_coordinate(node)) return true;
    }
    return false;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_spare_trimmed(zarri_sync *sync) {
    zarri_sync_object *object;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++) sync->nodes[i].trimmed_axes = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IS_CHUNK) {
        const bool is_in_source = zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE);
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) continue;
        if (is_in_source && !zarri_sync_has(object, ZARRI_SYNC_TO_SEND)) continue;
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        if (zarri_sync_notes(sync, node)->trimmed_axes == 0) ZARRI_COPIER_TRY(zarri_sync_read_first_kept(sync, node));
        if (!zarri_sync_holds_trimmed_rows(sync, object)) {
            if (!is_in_source) object->flags |= ZARRI_SYNC_TO_REMOVE;
        } else if (!sync->options.delete_lost) {
            object->flags &= ~(uint32_t)ZARRI_SYNC_TO_SEND;
        }
    }
    return ZARR_OK;
}

/* Those that are trimmed need not be asked for. */
static zarr_status zarri_sync_note_unlisted_chunks(zarri_sync *sync) {
    zarri_sync_object *object;
    uint64_t cell[ZARR_MAX_RANK];
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) continue;
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        if (!zarri_copier_is_in_grid(&node->source_grid, zarri_copier_below(zarri_sync_name(object), node->name), cell))
            continue;
        if (zarri_sync_notes(sync, node)->trimmed_axes == 0) ZARRI_COPIER_TRY(zarri_sync_read_first_kept(sync, node));
        const bool is_trimmed = !sync->options.delete_lost && zarri_sync_holds_trimmed_rows(sync, object);
        object->flags |= is_trimmed ? ZARRI_SYNC_IS_TRIMMED : ZARRI_SYNC_IS_CHUNK;
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_note_source_version(void *context, const char *name, const zarr_value *value) {
    const zarri_sync *sync = (const zarri_sync *)context;
    zarri_sync_object *object = zarri_sync_find(sync, name);
    const uint64_t version = zarri_sync_hash_version(zarr_store_driver(sync->copier.source.store), value);
    if (zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE) && version != 0 && version == object->version)
        object->flags |= ZARRI_SYNC_IS_UNCHANGED;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_source(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_tree *source = &copier->source;
    const zarri_copier_node *nodes = (const zarri_copier_node *)source->nodes.items;
    for (size_t i = 0; i < source->nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY) ZARRI_COPIER_TRY(zarri_sync_list_array(sync, &nodes[i]));
    for (size_t i = 0; i < source->files.count; i++)
        zarri_sync_note(sync, ((const zarri_copier_file *)source->files.items)[i].name, ZARRI_SYNC_IN_SOURCE);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    if (source->lists && zarr_store_driver(source->store)->list_versions != NULL)
        ZARRI_COPIER_TRY(zarri_copier_from_source(
            copier, zarri_sync_list_versions(sync, source->store, source->root, zarri_sync_note_source_version)));
    return zarri_sync_note_unlisted_chunks(sync);
}
