/* What Blosc takes of a zarri_work: a frame's scratch memory, and the state of the compressor inside. */
#include "blosc.h"

#if defined(ZARRI_TWO_LZ4_CODERS) && !defined(ZARR_NO_WRITE)
static uint64_t zarri_blosc_lz4_memory(const zarr_store *store, const zarri_codec *codec,
                                       const zarri_memory_case *block) {
    if (!block->writing || codec->high_compression) return zarri_lz4_memory(store, codec, block);
    return zarri_lz4_table_memory(zarri_own_lz4_table_size(codec, block->size), block);
}
#else
#define zarri_blosc_lz4_memory zarri_lz4_memory
#endif

static uint64_t zarri_compressor_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *block) {
    const zarri_codec inner = zarri_blosc_inner_codec(codec);
    switch (codec->compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_zstd_memory(store, &inner, block);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_zlib_memory(store, &inner, block);
#endif
    default: return zarri_blosc_lz4_memory(store, &inner, block);
    }
}

#ifdef ZARR_NO_WRITE
#define zarri_compressor_memory_for_blocks(store, codec, input, block) zarri_compressor_memory(store, codec, &(block))
#else
/* Encoding takes whole blocks, and then perhaps a shorter one. */
static uint64_t zarri_compressor_memory_for_blocks(const zarr_store *store, const zarri_codec *codec,
                                                   const zarri_memory_case *input, zarri_memory_case block) {
    if (input->exact) block.size = zarri_blosc_block_size(codec, block.size);
    const uint64_t whole = zarri_compressor_memory(store, codec, &block);
    block.size = input->size % block.size;
    const uint64_t last = input->exact && block.size > 0 ? zarri_compressor_memory(store, codec, &block) : 0;
    return last > whole ? whole + last : whole;
}
#endif

ZARRI_PRIVATE uint64_t zarri_blosc_memory(const zarr_store *store, const zarri_codec *codec,
                                          const zarri_memory_case *input) {
    const zarri_memory_case block = {zarri_blosc_largest_block(store, input->size), input->exact, input->writing};
    if (input->size == 0) return 0;
    const uint64_t frame =
        zarri_frame_memory(block.size, ZARRI_MAX(codec->type_size, 16)) + 2 * ZARRI_ALLOCATION_OVERHEAD;
    return frame * zarri_blosc_block_sizes(store) + zarri_compressor_memory_for_blocks(store, codec, input, block);
}
