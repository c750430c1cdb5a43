/* Copies a region of an array, or its values in another type. */
#include "copier.h"

ZARRI_COPIER_PRIVATE const uint64_t *zarri_copier_source_shape(const zarri_copier_node *node) {
    return node->window != NULL ? node->window->source_shape : node->shape;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_source(const zarri_copier_node *node, const zarr_region *box) {
    zarr_region region = *box;
    for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
        region.step[axis] = node->window->step[axis];
        region.start[axis] = node->window->start[axis] + box->start[axis] * region.step[axis];
    }
    return region;
}

/* How many of the window's positions come before one of the source. */
static uint64_t zarri_copier_count_before(const zarri_copier_node *node, uint32_t axis, uint64_t position) {
    const uint64_t start = node->window->start[axis];
    const uint64_t count = position > start ? (position - start - 1) / node->window->step[axis] + 1 : 0;
    return ZARRI_COPIER_MIN(count, node->shape[axis]);
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_target(const zarri_copier_node *node, const zarr_region *stored) {
    zarr_region box = *stored;
    for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
        box.start[axis] = zarri_copier_count_before(node, axis, stored->start[axis]);
        box.count[axis] = zarri_copier_count_before(node, axis, stored->start[axis] + stored->count[axis]);
        box.count[axis] -= box.start[axis];
    }
    return box;
}

ZARRI_COPIER_PRIVATE void zarri_copier_source_chunk(const zarri_copier_node *node, uint64_t *lengths) {
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t length = (source.chunks[axis] - 1) / (node->window != NULL ? node->window->step[axis] : 1) + 1;
        lengths[axis] = ZARRI_COPIER_MAX(ZARRI_COPIER_MIN(length, node->shape[axis]), 1);
    }
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const zarr_region *box, void *out, size_t size) {
    const zarr_region region = zarri_copier_in_source(node, box);
    zarr_options options = ZARR_ZERO_INIT;
    options.as_dtype = node->dtype;
    return zarri_copier_from_source(copier, zarr_read(node->array, &region, out, size, &options, copier->error));
}

/* The number of a trimmed dataset's first kept row would be wrong if rows were numbered anew. */
static bool zarri_copier_counts_trimmed_rows(zarri_copier *copier, const zarri_copier_node *node) {
    const zarri_copier_node *group =
        (const zarri_copier_node *)zarri_copier_find_owner(&copier->source.nodes, sizeof *group, node->name);
    return node->is_in_dataset && node->rank == 1 && group != NULL &&
           zarr_json_member(zarr_node_attributes(group->source), "first_kept_row") != NULL;
}

static zarr_status zarri_copier_select_region(zarri_copier *copier, zarri_copier_node *node, const zarr_region *region,
                                              zarr_array_info *info) {
    zarri_copier_window window = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t start = region->start[axis], count = region->count[axis], length = node->shape[axis];
        window.start[axis] = start;
        window.step[axis] = ZARRI_COPIER_MAX(region->step[axis], 1);
        if (start > length || (count > 0 && (start == length || count - 1 > (length - start - 1) / window.step[axis])))
            return zarri_copier_fail(copier, ZARR_ERR_RANGE, info->path, "the region leaves the array");
    }
    if (memcmp(region->count, node->shape, node->rank * sizeof *node->shape) == 0) return ZARR_OK;
    if ((window.start[0] > 0 || window.step[0] > 1) && zarri_copier_counts_trimmed_rows(copier, node))
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, info->path,
                                 "the rows of a trimmed dataset cannot be numbered anew");
    window.source_shape = zarri_copier_keep_lengths(copier, node->shape, node->rank);
    void *kept = zarri_copier_keep(copier, sizeof window);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    node->window = (const zarri_copier_window *)memcpy(kept, &window, sizeof window);
    memcpy(node->shape, region->count, node->rank * sizeof *node->shape);
    memcpy(info->shape, region->count, node->rank * sizeof *node->shape);
    return ZARR_OK;
}

static zarr_status zarri_copier_select_type(zarri_copier *copier, zarri_copier_node *node, uint32_t dtype,
                                            zarr_array_info *info) {
    const size_t size = zarr_dtype_size(dtype);
    if (size == 0 || zarr_dtype_size(info->dtype) == 0 || info->time_unit != NULL)
        return zarri_copier_fail(copier, ZARR_ERR_TYPE, info->path, "only numbers can get another type");
    void *fill = zarri_copier_keep(copier, size);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    const zarr_status status = zarr_convert(dtype, fill, size, info->dtype, info->fill, info->fill_size, 0, NULL);
    if (status != ZARR_OK)
        return zarri_copier_fail(copier, status, info->path, "its fill value is no %s", zarr_dtype_name(dtype));
    node->dtype = info->dtype = dtype;
    info->value_size = info->fill_size = size;
    info->fill = fill;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_select(zarri_copier *copier, zarri_copier_node *node,
                                                     const zarr_copy_layout *layout, zarr_array_info *info) {
    node->source_dtype = info->dtype;
    if (layout->dtype != 0 && layout->dtype != info->dtype)
        ZARRI_COPIER_TRY(zarri_copier_select_type(copier, node, layout->dtype, info));
    node->source_fill = info->fill;
    return zarri_copier_select_region(copier, node, &layout->region, info);
}
