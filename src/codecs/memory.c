/* How much memory each codec works in. */
#include "blosc.h"

/* zlib documents 256 KiB to deflate and 32 KiB to inflate, and a few more for small objects. */
enum { ZARRI_DEFLATE_MEMORY = 272 << 10, ZARRI_INFLATE_MEMORY = 44 << 10 };

#ifdef ZARR_USE_ZSTD
/* libzstd changes its settings at 16, 128 and 256 KiB, so a smaller input can take more than a larger one. */
static uint64_t zarri_zstd_memory_up_to(int level, size_t size, bool writing) {
    uint64_t most = zarri_zstd_memory_needed(level, size, writing);
    for (size_t step = 16 << 10; step < size && step <= 256 << 10; step *= 2)
        most = ZARRI_MAX(most, zarri_zstd_memory_needed(level, step, writing));
    return most;
}
#endif

static uint64_t zarri_compressor_memory(const zarri_codec *codec, unsigned compressor, int level, size_t size,
                                        bool exact, bool writing) {
    if (compressor == ZARRI_BLOSC_ZLIB) return ZARRI_INFLATE_MEMORY + (writing ? (uint64_t)ZARRI_DEFLATE_MEMORY : 0U);
#ifdef ZARR_USE_ZSTD
    if (compressor == ZARRI_BLOSC_ZSTD && (exact || !writing)) return zarri_zstd_memory_needed(level, size, writing);
    /* The encoder replaces its workspace when inputs differ. */
    if (compressor == ZARRI_BLOSC_ZSTD) return 3 * zarri_zstd_memory_up_to(level, size, writing);
#endif
#ifndef ZARR_NO_WRITE
    if (writing) return (zarri_lz4_table_size(codec, size) + ZARRI_ALLOCATION_OVERHEAD) * (exact ? 1 : 2);
#endif
    (void)codec;
    (void)level;
    (void)size;
    (void)exact;
    return 0;
}

/* Encoding takes whole blocks, and then perhaps a shorter one. */
static uint64_t zarri_blosc_compressor_memory(const zarri_codec *codec, size_t size, size_t largest_block, bool exact,
                                              bool writing) {
    const int level = zarri_blosc_zstd_level(codec);
    size_t block_size = largest_block;
#ifndef ZARR_NO_WRITE
    if (exact) block_size = zarri_blosc_block_size(codec, largest_block);
#endif
    const uint64_t whole = zarri_compressor_memory(codec, codec->compressor, level, block_size, exact, writing);
    if (!exact || size % block_size == 0) return whole;
    const uint64_t last = zarri_compressor_memory(codec, codec->compressor, level, size % block_size, true, writing);
    return last > whole ? whole + last : whole;
}

ZARRI_PRIVATE uint64_t zarri_codec_memory(const zarr_store *store, const zarri_codec *codec, size_t size, bool exact,
                                          bool writing) {
    if (codec->custom != NULL) return UINT64_MAX;
    if (size == 0) return 0;
    if (!zarri_codec_is(codec, "blosc")) {
        const bool deflates = zarri_codec_is(codec, "gzip") || zarri_codec_is(codec, "zlib");
        if (!deflates && !zarri_codec_is(codec, "zstd") && !zarri_codec_is(codec, "lz4")) return 0;
        const unsigned compressor = deflates                       ? ZARRI_BLOSC_ZLIB
                                    : zarri_codec_is(codec, "lz4") ? ZARRI_BLOSC_LZ4
                                                                   : ZARRI_BLOSC_ZSTD;
        return zarri_compressor_memory(codec, compressor, codec->level, size, exact, writing);
    }
    const size_t block_size = zarri_blosc_largest_block(store, size);
    const uint64_t frame =
        zarri_frame_memory(block_size, ZARRI_MAX(codec->type_size, 16)) + 2 * ZARRI_ALLOCATION_OVERHEAD;
    return frame * zarri_blosc_block_sizes(store) +
           zarri_blosc_compressor_memory(codec, size, block_size, exact, writing);
}
