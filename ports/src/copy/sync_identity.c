/* Decides whether the target holds the source's data, before a sync changes any of it.
 *
 * Coordinates must always agree in the rows that both sides have. Other values may differ, since they can be changed in
 * place. But unless the manifest was written for this source, most of them must agree. The same holds where
 * someone else has changed the target, and for rows that have no coordinate. */
#include "sync.h"

/* The part of a chunk that both sides have. Returns false if there is none. */
static bool zarri_sync_shared_region(const zarri_copier_node *node, const uint64_t *target_shape, const char *name,
                                     zarr_region *region) {
    const uint64_t *lengths = node->source_grid.lengths;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    zarri_copier_match(&node->source_grid, zarri_copier_below(name, node->name), cell);
    memset(region, 0, sizeof *region);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t end = ZARRI_COPIER_MIN(node->shape[axis], target_shape[axis]);
        region->start[axis] = lengths != NULL ? cell[axis] * lengths[axis] : 0;
        if (region->start[axis] >= end) return false;
        region->count[axis] = ZARRI_COPIER_MIN(end - region->start[axis], lengths != NULL ? lengths[axis] : end);
    }
    return true;
}

/* Returns ZARR_ERR_EXISTS at a difference. */
static zarr_status zarri_sync_compare_values(zarri_sync *sync, const zarri_copier_node *node,
                                             const zarr_region *region) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    if (node->array == NULL || (node->source_grid.lengths == NULL && node->rank > 1)) return ZARR_ERR_EXISTS;
    if (notes->target_array == NULL)
        ZARRI_COPIER_TRY(zarr_array_open(&notes->target_array, copier->target,
                                         zarri_copier_join(copier, copier->root, node->name), NULL, copier->error));
    return zarri_copier_compare_region(copier, node->array, notes->target_array, region);
}

static zarr_status zarri_sync_weigh(zarri_sync *sync, const zarri_sync_object *object, zarri_sync_evidence *evidence) {
    const zarri_copier_node *node = zarri_sync_owner(sync, object);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *name = zarri_sync_name(object);
    const bool changes = zarri_sync_has(object, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
    const bool is_published = zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK) && notes->target_shape != NULL;
    const bool is_foreign =
        zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK) ? notes->is_foreign : !zarri_sync_has(object, ZARRI_SYNC_WAS_SENT);
    const bool is_trusted = sync->knows_source && !is_foreign && !zarri_sync_has(object, ZARRI_SYNC_WAS_CHANGED);
    zarr_region region;
    if (!changes && !zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return ZARR_OK;
    if (is_published && !zarri_sync_shared_region(node, notes->target_shape, name, &region)) return ZARR_OK;
    const bool is_coordinate = is_published && zarri_sync_is_coordinate(node);
    /* What the target lacks can be sent without loss. */
    if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    if (changes && is_trusted && !is_coordinate) return ZARR_OK;
    zarr_status status = changes ? ZARR_ERR_EXISTS : ZARR_OK;
    if (changes && is_published) status = zarri_sync_compare_values(sync, node, &region);
    if (status == ZARR_ERR_EXISTS && is_coordinate)
        return zarri_copier_fail(&sync->copier, status, zarri_copier_join(&sync->copier, sync->copier.root, name),
                                 "the target holds other data: its coordinate disagrees with the source's");
    if (status != ZARR_OK && status != ZARR_ERR_EXISTS && status != ZARR_ERR_CORRUPT) return status;
    if (status != ZARR_OK && is_foreign && sync->knows_source)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_EXISTS,
                                 zarri_copier_join(&sync->copier, sync->copier.root, name),
                                 "no sync has sent this, and it disagrees with the source's");
    if (status != ZARR_OK) evidence->example = name;
    evidence->differing += status != ZARR_OK;
    evidence->agreeing += status == ZARR_OK && !is_coordinate;
    return ZARR_OK;
}

static zarr_status zarri_sync_check_majority(zarri_copier *copier, const zarri_sync_evidence *evidence) {
    if (evidence->differing <= evidence->agreeing) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, evidence->example),
                             "the target holds other data: this and %" PRIu64 " more objects differ, and %" PRIu64
                             " agree",
                             evidence->differing - 1, evidence->agreeing);
}

/* The coordinate beside the array for this axis, or NULL. */
static const zarri_copier_node *zarri_sync_find_coordinate(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint32_t axis) {
    zarr_array_info info;
    zarr_array_get_info(node->array, &info);
    if (info.dims[axis] == NULL) return NULL;
    const char *name = zarri_copier_join(copier, zarri_copier_parent(copier, node->name), info.dims[axis]);
    const zarri_copier_node *coordinate = zarri_copier_node_named(copier, name);
    return coordinate != NULL && zarri_sync_is_coordinate(coordinate) ? coordinate : NULL;
}

/* A dataset's variables count together. Any other array is taken to have rows once it has grown. A coordinate with
 * other units proves nothing: xarray counts each new dataset's times from 0. */
static zarri_sync_evidence *zarri_sync_find_evidence(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    uint32_t row_axis = 0;
    if (node->array == NULL || notes->target_shape == NULL || zarri_sync_is_coordinate(node)) return NULL;
    const zarri_copier_node *group = zarri_copier_node_named(copier, zarri_copier_parent(copier, node->name));
    zarri_sync_evidence *together = group != NULL ? &zarri_sync_notes(sync, group)->rows : &notes->rows;
    const bool is_variable = zarr_node_in_dataset(node->source, &row_axis);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const zarri_copier_node *coordinate = zarri_sync_find_coordinate(copier, node, axis);
        if (coordinate != NULL && zarri_sync_notes(sync, coordinate)->has_other_units) return together;
        if (coordinate == NULL && is_variable && axis == row_axis) return together;
        if (coordinate == NULL && node->shape[axis] > notes->target_shape[axis]) return &notes->rows;
    }
    return NULL;
}

/* Where a chunk counts, and the part of it that both sides have. NULL if it does not count. */
static zarri_sync_evidence *zarri_sync_evidence_for(zarri_sync *sync, const zarri_sync_object *chunk,
                                                    zarr_region *region) {
    const zarri_copier_node *node = zarri_sync_owner(sync, chunk);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const bool is_in_both = zarri_sync_has(chunk, ZARRI_SYNC_IN_SOURCE) && zarri_sync_has(chunk, ZARRI_SYNC_IN_TARGET);
    if (notes->counts_in == NULL || !is_in_both) return NULL;
    return zarri_sync_shared_region(node, notes->target_shape, zarri_sync_name(chunk), region) ? notes->counts_in
                                                                                               : NULL;
}

/* A recording that was deleted and begun again has the old one's name and layout. Without a coordinate only its values
 * tell. A chunk that is to be sent may just have more rows, so those are compared until most chunks agree. */
static zarr_status zarri_sync_check_rows(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    const size_t count = sync->copier.source.nodes.count;
    const zarri_sync_object *chunk;
    zarr_region region;
    for (size_t i = 0; i < count; i++) sync->nodes[i].counts_in = zarri_sync_find_evidence(sync, &nodes[i]);
    ZARRI_SYNC_EACH(chunk, sync, ZARRI_SYNC_IS_CHUNK) {
        zarri_sync_evidence *evidence = zarri_sync_evidence_for(sync, chunk, &region);
        if (evidence == NULL) continue;
        evidence->differing += zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND);
        evidence->agreeing += !zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND);
    }
    ZARRI_SYNC_EACH(chunk, sync, ZARRI_SYNC_IS_CHUNK) {
        zarri_sync_evidence *evidence =
            zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND) ? zarri_sync_evidence_for(sync, chunk, &region) : NULL;
        if (evidence == NULL || evidence->differing <= evidence->agreeing) continue;
        const zarr_status status = zarri_sync_compare_values(sync, zarri_sync_owner(sync, chunk), &region);
        if (status != ZARR_OK && status != ZARR_ERR_EXISTS && status != ZARR_ERR_CORRUPT) return status;
        if (status != ZARR_OK) evidence->example = zarri_sync_name(chunk);
        evidence->differing -= status == ZARR_OK;
        evidence->agreeing += status == ZARR_OK;
    }
    for (size_t i = 0; i < count; i++) ZARRI_COPIER_TRY(zarri_sync_check_majority(&sync->copier, &sync->nodes[i].rows));
    return zarri_copier_check_memory(&sync->copier);
}

/* The same numbers from another start are other times. */
static zarr_status zarri_sync_check_units(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *attributes = zarr_json_member(notes->target_metadata, "attributes");
    const char *document = zarri_copier_join(copier, node->name, ".zattrs");
    if (node->format == 2 && zarri_sync_has(zarri_sync_find(sync, document), ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE))
        ZARRI_COPIER_TRY(zarri_sync_load_document(sync, document, &attributes, NULL));
    const char *units = zarr_json_member(attributes, "units");
    notes->has_other_units = units != NULL && !zarri_copier_is_same_json(
                                                  units, zarr_json_member(zarr_node_attributes(node->source), "units"));
    if (!notes->has_other_units || sync->knows_source) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, node->name),
                             "the target holds other data: its coordinate has other units");
}

/* A folder that is no node may hold only what an interrupted sync has sent. */
static zarr_status zarri_sync_check_folder(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_node *root = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_document(root->format, root->kind));
    if (zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK | ZARRI_SYNC_IS_TRIMMED))
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root,
                                     "this is not empty, and is no array or group: it holds %s",
                                     zarri_sync_name(object));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_identity(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    zarri_sync_evidence evidence = ZARR_ZERO_INIT;
    const zarri_sync_object *object;
    if (sync->options.adopt) return ZARR_OK;
    if (!sync->knows_source) ZARRI_COPIER_TRY(zarri_sync_check_folder(sync));
    for (size_t i = 0; i < copier->source.nodes.count; i++)
        if (sync->nodes[i].target_shape != NULL && zarri_sync_is_coordinate(&nodes[i]))
            ZARRI_COPIER_TRY(zarri_sync_check_units(sync, &nodes[i]));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT)) ZARRI_COPIER_TRY(zarri_sync_weigh(sync, object, &evidence));
    }
    ZARRI_COPIER_TRY(zarri_sync_check_majority(copier, &evidence));
    ZARRI_COPIER_TRY(zarri_sync_check_rows(sync));
    if (sync->knows_source || sync->extras.count == 0 || evidence.agreeing > 0) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS,
                             zarri_copier_join(copier, copier->root, *(const char **)sync->extras.items),
                             "the target holds other data: the source lacks this node, and they share no values");
}
