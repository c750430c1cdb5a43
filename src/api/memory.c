/* The most working memory that a call takes: the sum of the buffers that the engine keeps until the call ends.
 * A buffer that is replaced by a larger one can leave a hole in a pool, so each size that it can have counts. */
#include "api.h"

static uint64_t zarri_allocation(uint64_t size) {
    return zarri_add(size, ZARRI_ALLOCATION_OVERHEAD);
}

/* How many times larger a filter makes the values, and at least 1. */
static size_t zarri_widening(const zarri_codec *codec) {
#ifndef ZARR_TINY
    if (codec->filter != NULL) return ZARRI_MAX(codec->filter->stored_size / codec->filter->plain_size, 1);
#endif
    (void)codec;
    return 1;
}

static uint64_t zarri_room_after(const zarri_codec *codec, uint64_t size) {
    return zarri_encoded_room(ZARRI_FULL ? zarri_multiply(size, zarri_widening(codec)) : size);
}

/* What a level's unit can take when stored. */
static uint64_t zarri_stored_size(const zarri_level *level, bool with_codecs) {
    uint64_t size = level->size;
    if (level->inner != NULL)
        size = zarri_add(size, zarri_multiply(size / ZARRI_INDEX_ENTRY, zarri_stored_size(level->inner, true)));
    for (size_t i = 0; with_codecs && i < level->chain.count; i++)
        size = zarri_room_after(&level->chain.codecs[i], size);
    return size;
}

/* A buffer that doubles as it fills leaves its earlier selves behind, as holes. */
static uint64_t zarri_growing(uint64_t size) {
    return zarri_multiply(zarri_add(size, 16 * ZARRI_ALLOCATION_OVERHEAD), 4);
}

/* A lone Blosc codec's stage holds a block, a whole small chunk, or a window on a chunk that was left uncompressed. */
static uint64_t zarri_blosc_stage_memory(const zarr_store *store, size_t chunk_size, bool writing) {
    const zarr_driver *driver = &store->driver;
    const uint64_t whole = zarri_encoded_room(chunk_size);
    const uint64_t block = zarri_encoded_room(zarri_blosc_largest_block(store, chunk_size));
    const uint64_t at_once = ZARRI_MIN(whole, ZARRI_MAX(driver->request_bytes, driver->gap_bytes));
    uint64_t total = zarri_allocation(block) * zarri_blosc_block_sizes(store);
    if (ZARRI_FOR_SPEED && at_once != block) total += zarri_allocation(at_once);
    /* A write first reads what it must keep, in a pass of its own that takes whole chunks. */
    if (writing) return ZARRI_MAX(total, zarri_allocation(whole));
    return total + (driver->gap_bytes > 0 ? zarri_allocation(ZARRI_MIN(chunk_size, driver->request_bytes)) : 0);
}

static uint64_t zarri_stage_memory(const zarr_store *store, const zarri_level *level, bool writing) {
    const zarri_chain *chain = &level->chain;
    const uint64_t size = zarri_stored_size(level, true);
    size_t compressors = 0;
    for (size_t i = 0; i < chain->count; i++) compressors += !chain->codecs[i].kind->is_trailer;
    if (chain->count == 0)
        return level->inner != NULL ? 0 : zarri_allocation(ZARRI_MIN(size, store->driver.request_bytes));
    /* Sizes between codecs are guessed, and the guesses grow fourfold. */
    if (level->inner != NULL || compressors > 1 || (compressors == 1 && chain->codecs->kind->is_trailer) ||
        zarri_widening(chain->codecs) > 1 || size > 2 * zarri_encoded_room(level->size))
        return zarri_multiply(zarri_growing(size), 4);
    const bool blosc = zarri_codec_is(chain->codecs, "blosc");
    if (blosc && chain->count == 1) return zarri_blosc_stage_memory(store, level->size, writing);
    return zarri_multiply(zarri_allocation(size), blosc ? 1 : 2);
}

/* What a shard's bytes pass through, between the store and the codecs. */
static uint64_t zarri_transit_memory(const zarr_store *store, const zarri_level *level, uint64_t shard_size,
                                     bool writing) {
    while (level->inner != NULL) level = level->inner;
    const uint64_t request = store->driver.request_bytes;
    const uint64_t gathered =
        zarri_allocation(ZARRI_MAX(zarri_fetch_size(&store->driver, level->size), zarri_gather_size(&store->driver)));
    /* The stage that copies untouched chunks grows with their runs. */
    const uint64_t copied = zarri_multiply(zarri_allocation(ZARRI_MIN(request, shard_size)), 3);
    return zarri_add(gathered, writing ? copied : 0);
}

static uint64_t zarri_level_memory(const zarr_store *store, const zarri_level *level, uint32_t depth, bool writing) {
    const uint64_t size = level->size, unencoded = zarri_stored_size(level, false);
    uint64_t total = zarri_add(zarri_stage_memory(store, level, writing),
                               level->inner != NULL || writing ? zarri_allocation(size) : 0);
    uint64_t input = unencoded;
    for (size_t i = 0; i < level->chain.count; input = zarri_room_after(&level->chain.codecs[i++], input)) {
        const bool exact = level->inner == NULL && i == 0;
        total = zarri_add(total, zarri_codec_memory(store, &level->chain.codecs[i],
                                                    (size_t)ZARRI_MIN(input, SIZE_MAX / 2), exact, writing));
    }
    if (level->inner == NULL) return total;
    total = zarri_add(total, zarri_transit_memory(store, level, unencoded, writing));
#ifndef ZARR_NO_WRITE
    if (writing && !zarri_level_streams(store, level, depth)) total = zarri_add(total, zarri_growing(unencoded));
#endif
    return zarri_add(total, zarri_level_memory(store, level->inner, depth + 1, writing));
}

ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options) {
    const zarr_store *store = array->store;
    const zarri_meta *meta = &array->meta;
    const bool writing = purpose != ZARR_TO_READ;
    const uint32_t threads = zarri_threads_allowed(store, options);
    if (meta->variable || ZARRI_GRID(&meta->top) != NULL) return UINT64_MAX;
    zarri_enter(store);
    const uint64_t text = zarri_allocation(array->text_size + meta->rank * sizeof ", 9223372036854775807");
    zarri_leave(store);
    /* Drivers and locks may copy keys: one for a value, two for a writer, and one for each lock and its hole. */
    const uint64_t key = zarri_allocation(zarri_key_capacity(meta, array->path));
    const bool locks = writing && !store->options.single_writer;
    const uint64_t driver = store->driver.memory_bytes + (writing ? 3 : 1) * key + (locks ? 3 * (key + 32) : 0);
    uint64_t worker = zarri_allocation(zarri_worker_memory(array, threads)) + driver;
    worker = zarri_add(worker, zarri_level_memory(store, &meta->top, 0, writing));
    if (options != NULL && options->as_dtype != 0)
        worker = zarri_add(worker, zarri_allocation(zarri_chunk_level(meta)->size));
    if (threads > 1 && writing && meta->top.inner != NULL) {
        const size_t chunks = zarri_round_chunks(zarri_chunk_level(meta)->size);
        worker = zarri_add(worker, zarri_multiply(zarri_growing(zarri_stored_size(meta->top.inner, true)), chunks));
    }
    /* Workers are stopped before the metadata is parsed or rewritten. */
    uint64_t metadata = text + driver + meta->allocated;
    /* Parsing a record indexes its fields, and parsing a fill value of bytes copies its text. */
    if (ZARRI_FULL && zarr_dtype_size(meta->dtype) == 0) metadata += text + meta->allocated;
    const uint64_t job = zarri_allocation(zarri_job_memory(meta->rank));
    return zarri_add(job + (writing ? text : 0), ZARRI_MAX(metadata, zarri_multiply(worker, threads)));
}
