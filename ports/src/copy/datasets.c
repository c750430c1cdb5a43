/* A dataset is copied as of its last whole commit. Its arrays may be ahead of that, during a commit or after a crash.
 */
#include "copier.h"

ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_copier_node_named(const zarri_copier *copier, const char *name) {
    return (zarri_copier_node *)zarri_copier_find(&copier->source.nodes, sizeof(zarri_copier_node), name, strlen(name),
                                                  '\0');
}

/* The array is opened again, since the commit may be newer than the inventory. */
static zarr_status zarri_copier_set_length(zarri_copier *copier, zarri_copier_node *node, uint32_t axis,
                                           uint64_t length) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    if (node->kind == ZARR_NODE_ARRAY && axis < node->rank && node->shape[axis] < length)
        ZARRI_COPIER_TRY(zarri_copier_open_node(copier, &copier->source, node));
    if (node->kind != ZARR_NODE_ARRAY || axis >= node->rank || node->shape[axis] < length)
        return zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the copy");
    node->is_in_dataset = true;
    node->has_other_shape = node->has_other_shape || node->shape[axis] != length;
    node->shape[axis] = length;
    node->source_grid = zarri_copier_read_grid(copier, node, zarr_node_metadata(node->source), node->source_format);
    return ZARR_OK;
}

static zarr_status zarri_copier_take_snapshot(zarri_copier *copier, zarri_copier_node *group, zarr_dataset *dataset) {
    const char *name;
    uint32_t axis;
    zarr_node_close(group->commit);
    group->commit = NULL;
    ZARRI_COPIER_TRY(zarr_dataset_snapshot(dataset, &group->commit, NULL, copier->error));
    for (size_t i = 0; zarr_dataset_variable(dataset, i, &name, &axis) != NULL; i++) {
        zarri_copier_node *node = zarri_copier_node_named(copier, zarri_copier_join(copier, group->name, name));
        if (node != NULL) ZARRI_COPIER_TRY(zarri_copier_set_length(copier, node, axis, zarr_dataset_length(dataset)));
    }
    return ZARR_OK;
}

/* Arrays that another library has left unequal have no last commit, and are copied as they are. */
static zarr_status zarri_copier_take_commit(zarri_copier *copier, zarri_copier_node *group, const char *dim) {
    zarr_dataset_desc desc = ZARR_ZERO_INIT;
    zarr_dataset *dataset;
    desc.dim = dim;
    zarr_status status =
        zarr_dataset_open(&dataset, copier->source.store, zarri_copier_join(copier, copier->source.root, group->name),
                          &desc, copier->error);
    if (status == ZARR_OK) status = zarri_copier_take_snapshot(copier, group, dataset);
    zarr_dataset_close(dataset);
    if (status == ZARR_ERR_UNSUPPORTED)
        zarri_copier_omit(copier, &copier->source, group->name,
                          "the search for the last whole commit, since a variable cannot be decoded");
    return status == ZARR_ERR_UNEQUAL || status == ZARR_ERR_UNSUPPORTED ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_commits(zarri_copier *copier) {
    for (size_t i = 1; i < copier->source.nodes.count; i++) {
        const zarri_copier_node *node = (const zarri_copier_node *)copier->source.nodes.items + i;
        zarr_array_info info;
        uint32_t axis;
        if (node->array == NULL || !zarr_node_in_dataset(node->source, &axis)) continue;
        zarri_copier_node *group = zarri_copier_node_named(copier, zarri_copier_parent(copier, node->name));
        zarr_array_get_info(node->array, &info);
        if (group == NULL || axis >= info.rank || info.dims[axis] == NULL) continue;
        if (group->tried_dim != NULL && strcmp(group->tried_dim, info.dims[axis]) == 0) continue;
        group->tried_dim = zarri_copier_print(copier, "%s", info.dims[axis]);
        ZARRI_COPIER_TRY(zarri_copier_take_commit(copier, group, group->tried_dim));
    }
    return zarri_copier_check_memory(copier);
}
