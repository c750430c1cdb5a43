/* The nodes that only the target has. They stay in it, and in its consolidated metadata, unless they are to be deleted.
 */
#include "sync.h"

static bool zarri_sync_makes_a_node(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return strcmp(last, "zarr.json") == 0 || strcmp(last, ".zarray") == 0 || strcmp(last, ".zgroup") == 0;
}

static zarr_status zarri_sync_find_extras(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        const char *name = zarri_sync_name(object);
        if (!zarri_sync_makes_a_node(name) || zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) continue;
        const zarri_copier_node *owner = zarri_sync_owner(sync, object);
        const char *within = zarri_copier_below(name, owner->name);
        if (strcmp(within, zarri_copier_document(owner->format, owner->kind)) == 0) continue;
        if (strchr(within, '/') == NULL || owner->kind == ZARR_NODE_ARRAY)
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                                     "the target holds other data: the source has a v%u %s here",
                                     (unsigned)owner->format, owner->kind == ZARR_NODE_ARRAY ? "array" : "group");
        const char **extra = (const char **)zarri_copier_push(copier, &sync->extras, 1, sizeof *extra);
        if (extra != NULL) *extra = name;
    }
    zarri_copier_sort(sync->extras.items, sync->extras.count, sizeof(const char *));
    return zarri_copier_check_memory(copier);
}

/* The length of the dimension in the source's datasets within `group`, or 0. */
static uint64_t zarri_sync_length_of_dim(zarri_sync *sync, const char *group, const char *dim) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    for (size_t i = 0; dim != NULL && i < sync->copier.source.nodes.count; i++) {
        zarr_array_info info;
        if (nodes[i].array == NULL || strcmp(zarri_copier_parent(&sync->copier, nodes[i].name), group) != 0) continue;
        zarr_array_get_info(nodes[i].array, &info);
        for (uint32_t axis = 0; axis < info.rank; axis++)
            if (info.dims[axis] != NULL && strcmp(info.dims[axis], dim) == 0) return nodes[i].shape[axis];
    }
    return 0;
}

static bool zarri_sync_fill_reads_as_missing(const char *metadata) {
    const char *fill = zarr_json_member(metadata, "fill_value"), *attributes = zarr_json_member(metadata, "attributes");
    if (zarr_json_member(metadata, "node_type") == NULL) return zarr_json_type(fill) > ZARR_JSON_NULL;
    return zarr_json_equals(fill, "NaN") || zarr_json_equals(fill, "NaT") ||
           zarri_copier_is_same_json(fill, zarr_json_member(attributes, "_FillValue")) ||
           zarri_copier_is_same_json(fill, zarr_json_member(attributes, "missing_value"));
}

/* xarray refuses a group whose arrays disagree on a dimension, so a variable that the source has dropped grows on. */
static zarr_status zarri_sync_grow_extra(zarri_sync *sync, const char *name, const char *json,
                                         const zarr_array *array) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_parent(copier, name), *shape = "";
    uint32_t grown = ZARR_MAX_RANK;
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        const uint64_t length = zarri_sync_length_of_dim(sync, zarri_copier_parent(copier, path), info.dims[axis]);
        if (length > info.shape[axis]) grown = axis;
        info.shape[axis] = ZARRI_COPIER_MAX(info.shape[axis], length);
        shape = zarri_copier_print(copier, "%s%s%" PRIu64, shape, axis > 0 ? ", " : "", info.shape[axis]);
    }
    if (grown == ZARR_MAX_RANK) return ZARR_OK;
    if (!zarri_sync_fill_reads_as_missing(json))
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, path),
                                 "the source lacks this variable, and it has no missing value to fill new rows with; "
                                 "move or delete it");
    json = zarri_copier_edit(copier, json, "shape", zarri_copier_print(copier, "[%s]", shape));
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, json));
    return zarri_sync_mark_commit(sync, name, grown, info.shape[grown]);
}

static zarr_status zarri_sync_draft_extra(zarri_sync *sync, const char *name) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_parent(copier, name), *attributes = zarri_copier_join(copier, path, ".zattrs");
    const char *json, *text, *ignored;
    zarr_array *array;
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, name, &json, &text));
    if (zarr_json_member(json, "zarr_format") == NULL) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, text));
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, attributes, &ignored, &text));
    if (text != NULL) ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, attributes, text));
    if (zarr_json_member(json, "shape") == NULL) return ZARR_OK;
    zarr_status status = zarr_array_open(&array, copier->draft, path, NULL, copier->error);
    if (status == ZARR_OK) status = zarri_sync_grow_extra(sync, name, json, array);
    zarr_array_close(array);
    return status == ZARR_ERR_UNSUPPORTED ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft_extras(zarri_sync *sync) {
    ZARRI_COPIER_TRY(zarri_sync_find_extras(sync));
    for (size_t i = 0; i < sync->extras.count && !sync->options.delete_lost; i++)
        ZARRI_COPIER_TRY(zarri_sync_draft_extra(sync, ((const char **)sync->extras.items)[i]));
    return ZARR_OK;
}

/* The library decides which keys are Zarr's, and all others stay. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_delete_extras(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarr_options options = ZARR_ZERO_INIT;
    options.keep_foreign = options.defer_consolidated = true;
    for (size_t i = 0; i < sync->extras.count; i++) {
        const char *name = zarri_copier_parent(copier, ((const char **)sync->extras.items)[i]);
        const char *path = zarri_copier_join(copier, copier->root, name);
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
        const zarr_status status = zarr_delete(copier->target, path, &options, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
        sync->result.removed += status == ZARR_OK;
    }
    return ZARR_OK;
}
