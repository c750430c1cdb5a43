/* Shares the caller's memory among the buffers that encode an array anew. */
#include "copier.h"

enum { ZARRI_COPIER_DEFAULT_BOX_BYTES = 1 << 26, ZARRI_COPIER_LEAST_BOX_BYTES = 1 << 20 };
/* For the inventory, the lists of boxes, and the pieces of an intermediate with their workspace. */
enum { ZARRI_COPIER_FIXED_BYTES = 1 << 23 };
/* A box's values, and its encoded form: that is held twice in a buffer that grows, and once more while it does. */
enum { ZARRI_COPIER_BOXES_IN_MEMORY = 4 };

static double zarri_copier_bytes_of(const zarri_copier_node *node, const uint64_t *lengths) {
    return (double)zarri_copier_product(lengths, node->rank) * (double)node->value_size;
}

/* Where the data decides, each thread is taken to hold a few chunks. */
static double zarri_copier_working_bytes(const zarri_copier *copier, const zarri_copier_node *node,
                                         const zarr_array *array, uint32_t purpose) {
    zarr_options options = ZARR_ZERO_INIT;
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    options.as_dtype = purpose == ZARR_TO_READ ? node->dtype : 0;
    const uint64_t bytes = zarr_array_memory(array, purpose, &options);
    const uint32_t threads = copier->options.threads != ZARR_ALL_CORES ? copier->options.threads : 1;
    return bytes != UINT64_MAX ? (double)bytes : 3 * zarri_copier_bytes_of(node, info.chunks) * threads;
}

ZARRI_COPIER_PRIVATE void zarri_copier_share_memory(zarri_copier *copier, zarri_copier_node *node,
                                                    const zarr_array *drafted) {
    const uint64_t memory = copier->options.memory;
    zarr_array_info info;
    node->box_bytes = ZARRI_COPIER_DEFAULT_BOX_BYTES;
    if (memory == 0) return;
    zarr_array_get_info(drafted, &info);
    double box = zarri_copier_bytes_of(node, info.shards[0] != 0 ? info.shards : info.chunks);
    double working = zarri_copier_working_bytes(copier, node, drafted, ZARR_TO_WRITE);
    if (node->array != NULL) { /* Reading and encoding take turns. A first pass reads two boxes' worth at a time. */
        const double reading = zarri_copier_working_bytes(copier, node, node->array, ZARR_TO_READ);
        zarr_array_get_info(node->array, &info);
        working = ZARRI_COPIER_MAX(working, reading);
        box = ZARRI_COPIER_MAX(box, zarri_copier_bytes_of(node, info.chunks) / 2);
    }
    box = ZARRI_COPIER_MAX(box, (double)ZARRI_COPIER_LEAST_BOX_BYTES);
    working += (double)ZARRI_COPIER_FIXED_BYTES;
    const double needed = working + box * (double)ZARRI_COPIER_BOXES_IN_MEMORY;
    const uint64_t least = (uint64_t)ZARRI_COPIER_MIN(needed, 1e19);
    copier->result.least_memory = ZARRI_COPIER_MAX(copier->result.least_memory, least);
    if (least <= memory) node->box_bytes = (memory - (uint64_t)working) / ZARRI_COPIER_BOXES_IN_MEMORY;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_budget(zarri_copier *copier) {
    if (copier->result.least_memory <= copier->options.memory) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_LIMIT, NULL, "this copy needs at least %" PRIu64 " bytes of memory",
                             copier->result.least_memory);
}
