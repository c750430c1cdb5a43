/* The most working memory that a call takes: the sum of the buffers that the engine keeps until the call ends.
 * A buffer that is replaced by a larger one can leave a hole in a pool, so each size that it can have counts. */
#include "api.h"

/* What a level's unit can take before its own codecs. */
static uint64_t zarri_unencoded_size(const zarri_level *level) {
    if (!zarri_is_shard(level)) return level->size;
    const uint64_t unit = zarri_chain_room(&level->inner->chain, zarri_unencoded_size(level->inner));
    return zarri_add(level->size, zarri_multiply(level->size / ZARRI_INDEX_ENTRY, unit));
}

/* What a shard's bytes pass through, between the store and the codecs. */
static uint64_t zarri_transit_memory(const zarr_store *store, const zarri_level *level, uint64_t shard_size,
                                     bool writing) {
    while (zarri_is_shard(level)) level = level->inner;
    const uint64_t request = store->driver.request_bytes;
    const uint64_t gathered = zarri_allocation_memory(
        ZARRI_MAX(zarri_fetch_size(&store->driver, level->size), zarri_gather_size(&store->driver)));
    /* The stage that copies untouched chunks grows with their runs. */
    const uint64_t copied = zarri_multiply(zarri_allocation_memory(ZARRI_MIN(request, shard_size)), 3);
    return zarri_add(gathered, writing ? copied : 0);
}

static uint64_t zarri_level_memory(const zarr_store *store, const zarri_level *level, uint32_t depth, bool writing) {
    const uint64_t unencoded = zarri_unencoded_size(level);
    uint64_t total = zarri_add(zarri_chain_memory(store, &level->chain, unencoded, !zarri_is_shard(level), writing),
                               zarri_is_shard(level) || writing ? zarri_allocation_memory(level->size) : 0);
    if (!zarri_is_shard(level)) return total;
    total = zarri_add(total, zarri_transit_memory(store, level, unencoded, writing));
#ifndef ZARR_NO_WRITE
    if (writing && !zarri_level_streams(store, level, depth)) total = zarri_add(total, zarri_growing_memory(unencoded));
#endif
    return zarri_add(total, zarri_level_memory(store, level->inner, depth + 1, writing));
}

ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options) {
    const zarr_store *store = array->store;
    const zarri_meta *meta = &array->meta;
    const bool writing = purpose != ZARR_TO_READ;
    const uint32_t threads = zarri_threads_allowed(store, options);
    if (ZARRI_IS_VARIABLE(meta) || ZARRI_GRID(&meta->top) != NULL) return UINT64_MAX;
    zarri_enter(store);
    const uint64_t text = zarri_allocation_memory(array->text_size + meta->rank * sizeof ", 9223372036854775807");
    zarri_leave(store);
    /* Drivers and locks may copy keys: one for a value, two for a writer, and one for each lock and its hole. */
    const uint64_t key = zarri_allocation_memory(zarri_key_capacity(meta, array->path));
    const bool locks = writing && !store->options.single_writer;
    const uint64_t driver = store->driver.memory_bytes + (writing ? 3 : 1) * key + (locks ? 3 * (key + 32) : 0);
    uint64_t worker = zarri_allocation_memory(zarri_worker_memory(array, threads)) + driver;
    worker = zarri_add(worker, zarri_level_memory(store, &meta->top, 0, writing));
    if (options != NULL && options->as_dtype != 0)
        worker = zarri_add(worker, zarri_allocation_memory(zarri_chunk_level(meta)->size));
    if (threads > 1 && writing && zarri_is_shard(&meta->top)) {
        const size_t chunks = zarri_round_chunks(zarri_chunk_level(meta)->size);
        worker = zarri_add(worker, zarri_multiply(zarri_growing_memory(zarri_chain_room(
                                                      &meta->top.inner->chain, zarri_unencoded_size(meta->top.inner))),
                                                  chunks));
    }
    /* Workers are stopped before the metadata is parsed or rewritten. */
    uint64_t metadata = text + driver + meta->allocated;
    /* Parsing a record indexes its fields, and parsing a fill value of bytes copies its text. */
    if (zarri_is_record(meta->dtype) || zarri_is_sized(meta->dtype)) metadata += text + meta->allocated;
    const uint64_t job = zarri_allocation_memory(zarri_job_memory(meta->rank));
    return zarri_add(job + (writing ? text : 0), ZARRI_MAX(metadata, zarri_multiply(worker, threads)));
}
