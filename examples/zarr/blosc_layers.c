/* Finds how thin a slab may be. Blosc compresses a chunk in blocks, and a read decodes only those that it needs. */
#include "command.h"

#include <string.h>

enum { BLOCK_SIZE_AT = 8, BLOCKS_TO_HIDE_A_SHARED_ONE = 8 };

static bool is_json_text(const char *json, const char *wanted) {
    char text[8];
    return zarr_json_get_string(json, text, sizeof text, NULL) && strcmp(text, wanted) == 0;
}

/* Whether each stored object is one Blosc frame of values in C order. */
static bool is_plain_blosc(const zarr_node *array) {
    const char *metadata = zarr_node_metadata(array);
    if (zarr_node_format(array) == 2)
        return is_codec_named(zarr_json_member(metadata, "compressor"), "blosc") &&
               zarr_json_first(zarr_json_member(metadata, "filters")) == NULL &&
               is_json_text(zarr_json_member(metadata, "order"), "C");
    const char *first = zarr_json_first(zarr_json_member(metadata, "codecs")), *second = zarr_json_next(first);
    return is_codec_named(first, "bytes") && is_codec_named(second, "blosc") && zarr_json_next(second) == NULL;
}

typedef struct block_search {
    zarr_store *store;
    uint32_t size;
} block_search;

static bool note_block_size(void *context, const char *key, const zarr_region *region) {
    block_search *search = context;
    (void)region;
    if (read_key_range(search->store, key, (zarr_range){BLOCK_SIZE_AT, sizeof search->size, &search->size}))
        swap_if_big_endian(&(zarr_field){.dtype = ZARR_UINT32}, &search->size, sizeof search->size);
    else search->size = 0;
    return false;
}

/* One chunk stands for all. If others differ, or if this one is damaged, slabs are only slower than they could be. */
uint32_t find_blosc_block_size(const invocation *run, const zarr_region *region) {
    block_search search = {run->store, 0};
    zarr_region first = *region;
    zarr_node *node;
    /* On a server, or in an archive, each part of a chunk may cost as much as the whole. */
    if (run->is_remote || run->file != NULL || run->info.rectilinear || run->info.value_size == 0) return 0;
    if (zarr_node_open(&node, run->store, run->info.path, NULL, NULL) != ZARR_OK) return 0;
    for (uint32_t axis = 0; axis < run->info.rank; axis++) first.count[axis] = 1;
    if (is_plain_blosc(node)) (void)zarr_list_chunks(run->array, &first, 0, note_block_size, &search, NULL, NULL);
    zarr_node_close(node);
    return search.size;
}

uint64_t layers_decoded_together(const zarr_array_info *info, uint32_t axis, uint32_t block_size) {
    const uint64_t length = info->chunks[axis];
    if (block_size == 0) return length;
    const uint64_t layer = product_of(info->chunks + axis + 1, info->rank - axis - 1) * info->value_size;
    if (layer % block_size == 0) return 1;
    const bool ends_with_a_layer =
        block_size % layer == 0 && (length * layer % block_size == 0 || product_of(info->chunks, axis) == 1);
    const uint64_t layers =
        ends_with_a_layer ? block_size / layer : (uint64_t)BLOCKS_TO_HIDE_A_SHARED_ONE * block_size / layer + 1;
    return layers < length ? layers : length;
}
