/* How much memory each codec works in. */
#include "blosc.h"

/* zlib documents 256 KiB to deflate and 32 KiB to inflate, and a few more for small objects. */
enum { ZARRI_DEFLATE_MEMORY = 272 << 10, ZARRI_INFLATE_MEMORY = 44 << 10 };

static uint64_t zarri_compressor_memory(const zarri_codec *codec, unsigned compressor, int level, size_t size,
                                        bool writing) {
    if (compressor == ZARRI_BLOSC_ZLIB) return ZARRI_INFLATE_MEMORY + (writing ? (uint64_t)ZARRI_DEFLATE_MEMORY : 0U);
#ifdef ZARR_USE_ZSTD
    if (compressor == ZARRI_BLOSC_ZSTD) return zarri_zstd_memory_needed(level, size, writing);
#endif
#ifndef ZARR_NO_WRITE
    if (writing) return zarri_lz4_table_size(codec, size) + ZARRI_ALLOCATION_OVERHEAD;
#endif
    (void)codec;
    (void)level;
    (void)size;
    return 0;
}

ZARRI_PRIVATE uint64_t zarri_codec_memory(const zarr_store *store, const zarri_codec *codec, size_t size,
                                          bool writing) {
    if (codec->custom != NULL) return UINT64_MAX;
    if (codec->kind->is_trailer) return 0;
    if (!zarri_codec_is(codec, "blosc")) {
        const unsigned compressor = zarri_codec_is(codec, "zstd")  ? ZARRI_BLOSC_ZSTD
                                    : zarri_codec_is(codec, "lz4") ? ZARRI_BLOSC_LZ4
                                                                   : ZARRI_BLOSC_ZLIB;
        return zarri_compressor_memory(codec, compressor, codec->level, size, writing);
    }
    const size_t block_size = zarri_blosc_largest_block(store, size);
    return zarri_frame_memory(block_size, ZARRI_MAX(codec->type_size, 16)) + ZARRI_ALLOCATION_OVERHEAD +
           zarri_compressor_memory(codec, codec->compressor, zarri_blosc_zstd_level(codec), block_size, writing);
}
