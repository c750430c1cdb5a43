/* The most working memory that a call takes: the sum of the buffers that the engine keeps until the call ends. */
#include "api.h"

static uint64_t zarri_allocation(uint64_t size) {
    return zarri_add(size, ZARRI_ALLOCATION_OVERHEAD);
}

/* What a level's unit can take when stored. */
static uint64_t zarri_stored_size(const zarri_meta *meta, const zarri_level *level, bool with_codecs) {
    uint64_t size = zarri_level_size(meta, level);
    if (level->inner != NULL)
        size = zarri_add(size, zarri_multiply(size / ZARRI_INDEX_ENTRY, zarri_stored_size(meta, level->inner, true)));
    for (size_t i = 0; with_codecs && i < level->chain.count; i++) size = zarri_encoded_room(size);
    return size;
}

/* A buffer that doubles as it fills leaves its earlier selves behind, as holes. */
static uint64_t zarri_growing(uint64_t size) {
    return zarri_multiply(zarri_add(size, 16 * ZARRI_ALLOCATION_OVERHEAD), 4);
}

static uint64_t zarri_stage_memory(const zarr_store *store, const zarri_meta *meta, const zarri_level *level,
                                   bool writing) {
    const zarri_chain *chain = &level->chain;
    const uint64_t size = zarri_stored_size(meta, level, true);
    const uint64_t request = store->driver.request_bytes;
    size_t compressors = 0;
    for (size_t i = 0; i < chain->count; i++) compressors += !chain->codecs[i].kind->is_trailer;
    if (level->inner != NULL && chain->count == 0) return 0;
    /* Sizes between codecs are guessed, and the guesses grow fourfold. */
    if (level->inner != NULL || compressors > 1 || (compressors == 1 && chain->codecs->kind->is_trailer))
        return zarri_multiply(zarri_growing(size), 4);
    if (chain->count == 0) return zarri_allocation(ZARRI_MIN(size, request));
    const bool blosc = zarri_codec_is(chain->codecs, "blosc");
    if (blosc && chain->count == 1 && !writing) {
        const uint64_t block =
            zarri_encoded_room(zarri_blosc_largest_block(store, (size_t)zarri_level_size(meta, level)));
        return zarri_allocation(ZARRI_MAX(block, ZARRI_MIN(size, ZARRI_MAX(request, store->driver.gap_bytes))));
    }
    return zarri_multiply(zarri_allocation(size), blosc ? 1 : 2);
}

static uint64_t zarri_level_memory(const zarr_store *store, const zarri_meta *meta, const zarri_level *level,
                                   uint32_t depth, bool writing) {
    const uint64_t size = zarri_level_size(meta, level), unencoded = zarri_stored_size(meta, level, false);
    const uint64_t request = zarri_allocation(store->driver.request_bytes);
    uint64_t total = zarri_add(zarri_stage_memory(store, meta, level, writing),
                               level->inner != NULL || writing ? zarri_allocation(size) : 0);
    for (size_t i = 0; i < level->chain.count; i++)
        total = zarri_add(total, zarri_codec_memory(store, &level->chain.codecs[i],
                                                    (size_t)ZARRI_MIN(unencoded, SIZE_MAX / 2), writing));
    if (level->inner == NULL) return total;
    total = zarri_add(total, (writing ? 2U : ZARRI_FOR_SPEED) * request);
#ifndef ZARR_NO_WRITE
    if (writing && !zarri_level_streams(store, level, depth)) total = zarri_add(total, zarri_growing(unencoded));
#endif
    return zarri_add(total, zarri_level_memory(store, meta, level->inner, depth + 1, writing));
}

ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options) {
    const zarr_store *store = array->store;
    const zarri_meta *meta = &array->meta;
    const bool writing = purpose != ZARR_TO_READ;
    const uint32_t threads = zarri_threads_allowed(store, options);
    if (meta->variable) return UINT64_MAX;
    zarri_enter(store);
    const uint64_t text = zarri_allocation(array->text_size + meta->rank * sizeof ", 9223372036854775807");
    zarri_leave(store);
    uint64_t worker =
        zarri_allocation(sizeof(zarri_worker) + zarri_worker_memory(array) + 16) + store->driver.memory_bytes;
    worker = zarri_add(worker, zarri_level_memory(store, meta, &meta->top, 0, writing));
    if (threads > 1) worker = zarri_add(worker, sizeof(zarr_error));
    if (threads > 1 && writing && meta->top.inner != NULL) {
        const size_t chunks = zarri_round_chunks((size_t)zarri_level_size(meta, zarri_chunk_level(meta)));
        worker =
            zarri_add(worker, zarri_multiply(zarri_growing(zarri_stored_size(meta, meta->top.inner, true)), chunks));
    }
    /* Workers are dismissed before the metadata is parsed or rewritten. */
    const uint64_t metadata = text + store->driver.memory_bytes + meta->allocated;
    const uint64_t job = zarri_allocation(meta->rank * (sizeof(uint64_t) + sizeof(zarri_axis))) +
                         2 * zarri_allocation(zarri_key_capacity(meta, array->path) + 32);
    return zarri_add(job + (writing ? text : 0), ZARRI_MAX(metadata, zarri_multiply(worker, threads)));
}
