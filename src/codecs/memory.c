/* How much memory a chain works in: the stages that chain.c passes bytes through, and what each codec's row states.
 * A buffer that is replaced by a larger one can leave a hole in a pool, so each size that it can have counts. */
#include "codecs.h"

ZARRI_PRIVATE uint64_t zarri_chain_room(const zarri_chain *chain, uint64_t size) {
    for (size_t i = 0; i < chain->count; i++) size = zarri_codec_room(&chain->codecs[i], size);
    return size;
}

#if ZARRI_CHAINS
/* What the stages take if the sizes in them are not known ahead; otherwise 0. */
static uint64_t zarri_guessed_stage_memory(const zarri_chain *chain, uint64_t size, bool is_chunk) {
    const uint64_t stored = zarri_chain_room(chain, size), usual = zarri_encoded_room(size);
    const bool expands = zarri_codec_room(chain->codecs, size) > usual;
    bool guesses = !is_chunk || (chain->count > 1 && expands);
    for (size_t i = 1; i < chain->count; i++) guesses |= !zarri_codec_can(&chain->codecs[i], ZARRI_IS_TRAILER);
    /* The guesses grow fourfold. */
    if (guesses) return zarri_multiply(zarri_growing_memory(stored), 4);
    /* Each stage may first have the usual size. */
    return expands ? zarri_multiply(zarri_allocation_memory(stored), 4) : 0;
}
#else
#define zarri_guessed_stage_memory(chain, size, is_chunk) 0
#endif

static uint64_t zarri_stage_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size, bool is_chunk,
                                   bool writing) {
    if (chain->count == 0) return is_chunk ? zarri_allocation_memory(ZARRI_MIN(size, store->driver.request_bytes)) : 0;
    const uint64_t guessed = zarri_guessed_stage_memory(chain, size, is_chunk);
    if (guessed != 0) return guessed;
    /* From here on it is a chunk, whose size is bounded. */
    const uint64_t stage = zarri_allocation_memory(zarri_chain_room(chain, size));
    if (!zarri_codec_can(chain->codecs, ZARRI_READS_RANGES)) return 2 * stage;
    return chain->count == 1 ? zarri_blosc_stage_memory(store, (size_t)size, writing) : stage;
}

#if ZARRI_CHAINS || ZARRI_BEYOND_BLOSC
static uint64_t zarri_codecs_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size, bool is_chunk,
                                    bool writing) {
    uint64_t total = 0;
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_codec *codec = &chain->codecs[i];
        const zarri_memory_case input = {(size_t)ZARRI_MIN(size, SIZE_MAX / 2), is_chunk && i == 0, writing};
        if (codec->kind->memory != NULL) total = zarri_add(total, codec->kind->memory(store, codec, &input));
        size = zarri_codec_room(codec, size);
    }
    return total;
}
#else
/* Only a chunk has codecs: perhaps Blosc, and then trailers. */
static uint64_t zarri_codecs_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size, bool is_chunk,
                                    bool writing) {
    const zarri_memory_case input = {(size_t)size, is_chunk, writing};
    if (chain->count == 0 || zarri_codec_can(chain->codecs, ZARRI_IS_TRAILER)) return 0;
    return zarri_blosc_memory(store, chain->codecs, &input);
}
#endif

ZARRI_PRIVATE uint64_t zarri_chain_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size,
                                          bool is_chunk, bool writing) {
    return zarri_add(zarri_stage_memory(store, chain, size, is_chunk, writing),
                     zarri_codecs_memory(store, chain, size, is_chunk, writing));
}
