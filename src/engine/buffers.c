/* The size of each buffer that a worker keeps. The engine asks here how much to take, and zarr_array_memory
 * adds the same sizes up. */
#include "engine.h"

/* The most that a level's unit takes before its own codecs. */
static uint64_t zarri_unencoded_size(const zarri_level *level) {
    if (!zarri_is_shard(level)) return level->size;
    const uint64_t unit = zarri_chain_room(&level->inner->chain, zarri_unencoded_size(level->inner));
    return zarri_add(level->size, zarri_multiply(level->size / ZARRI_INDEX_ENTRY, unit));
}

static const zarri_level *zarri_innermost(const zarri_level *level) {
    while (zarri_is_shard(level)) level = level->inner;
    return level;
}

ZARRI_PRIVATE size_t zarri_buffer_size(const zarr_store *store, const zarri_level *level, unsigned which) {
    const zarr_driver *driver = &store->driver;
    const size_t chunk_size = zarri_innermost(level)->size;
    if (which == ZARRI_UNIT_BUFFER) return level->size;
    if (which == ZARRI_CONVERTED_BUFFER) return chunk_size;
    if (which == ZARRI_COPY_BUFFER) return (size_t)ZARRI_MIN(driver->request_bytes, zarri_unencoded_size(level));
    if (!ZARRI_REMOTE || driver->request_bytes <= ZARRI_MIN_REQUEST) return 0;
    /* As much as keeps a worker within two chunks' worth of memory, or as makes up for the cost of a request. */
    return ZARRI_MIN(driver->request_bytes, ZARRI_MAX(chunk_size / 4, 2 * driver->gap_bytes));
}

static uint64_t zarri_buffer_memory(const zarr_store *store, const zarri_level *level, unsigned which) {
    return zarri_allocation_memory(zarri_buffer_size(store, level, which));
}

/* The buffer for copying is a stage of the codecs, which may have had two smaller sizes before. */
static uint64_t zarri_shard_write_memory(const zarr_store *store, const zarri_level *level, uint32_t depth) {
    const uint64_t passing = zarri_add(zarri_allocation_memory(zarri_gather_size(&store->driver)),
                                       zarri_multiply(zarri_buffer_memory(store, level, ZARRI_COPY_BUFFER), 3));
    return zarri_level_streams(store, level, depth)
               ? passing
               : zarri_add(passing, zarri_growing_memory(zarri_unencoded_size(level)));
}

static uint64_t zarri_level_memory(const zarr_store *store, const zarri_level *level, uint32_t depth, bool writing) {
    const bool is_shard = zarri_is_shard(level);
    uint64_t total = zarri_chain_memory(store, &level->chain, zarri_unencoded_size(level), !is_shard, writing);
    if (is_shard || writing) total = zarri_add(total, zarri_buffer_memory(store, level, ZARRI_UNIT_BUFFER));
    if (!is_shard) return total;
    total = zarri_add(total, writing ? zarri_shard_write_memory(store, level, depth)
                                     : zarri_buffer_memory(store, level, ZARRI_FETCH_BUFFER));
    return zarri_add(total, zarri_level_memory(store, level->inner, depth + 1, writing));
}

/* The chunks that a worker encodes in one round, when several share a shard. */
static uint64_t zarri_round_memory(const zarri_level *inner) {
    const uint64_t each = zarri_growing_memory(zarri_chain_room(&inner->chain, zarri_unencoded_size(inner)));
    return zarri_multiply(each, zarri_round_chunks(zarri_innermost(inner)->size));
}

ZARRI_PRIVATE uint64_t zarri_worker_peak(const zarr_array *array, uint32_t workers, bool writing, bool converts) {
    const zarri_level *top = &array->meta.top;
    uint64_t total = zarri_add(zarri_allocation_memory(zarri_worker_memory(array, workers)),
                               zarri_level_memory(array->store, top, 0, writing));
    if (converts) total = zarri_add(total, zarri_buffer_memory(array->store, top, ZARRI_CONVERTED_BUFFER));
    return workers > 1 && writing && zarri_is_shard(top) ? zarri_add(total, zarri_round_memory(top->inner)) : total;
}

ZARRI_PRIVATE bool zarri_level_streams(const zarr_store *store, const zarri_level *level, uint32_t depth) {
    return depth == 0 && level->chain.count == 0 && (!level->index_first || store->driver.patch != NULL);
}
