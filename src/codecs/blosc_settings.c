/* Blosc's settings. They steer encoding only, since a frame's own header says how to decode it. */
#include "blosc.h"

#ifdef ZARR_NO_OS
enum { ZARRI_PLANE_BYTES = 1024, ZARRI_STREAM_BYTES = 4096, ZARRI_BLOCK_BYTES = 4096 };
enum { ZARRI_LONG_PLANE_BYTES = 1024, ZARRI_LZ4_BLOCK_BYTES = 4096 };
#else
enum { ZARRI_PLANE_BYTES = 32768, ZARRI_STREAM_BYTES = 65536, ZARRI_BLOCK_BYTES = 262144 };
enum { ZARRI_LONG_PLANE_BYTES = 65536, ZARRI_LZ4_BLOCK_BYTES = 524288 };
#endif

/* A bit for each compressor that this build decodes. */
enum {
    ZARRI_BLOSC_COMPRESSORS = 1 << ZARRI_BLOSCLZ | 1 << ZARRI_BLOSC_LZ4 | ZARRI_MORE_CODECS << ZARRI_BLOSC_SNAPPY
#ifdef ZARR_USE_ZLIB
                              | 1 << ZARRI_BLOSC_ZLIB
#endif
#ifdef ZARR_USE_ZSTD
                              | 1 << ZARRI_BLOSC_ZSTD
#endif
};

ZARRI_PRIVATE zarr_status zarri_blosc_check_compressor(zarri_call *call, unsigned compressor) {
    if ((ZARRI_BLOSC_COMPRESSORS >> compressor & 1) != 0) return ZARR_OK;
    if (compressor > ZARRI_BLOSC_ZSTD)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "blosc's compressor %u is unknown", compressor);
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this build lacks blosc's %s compressor; %s",
                      zarri_compressor_name(compressor),
                      compressor == ZARRI_BLOSC_ZSTD   ? ZARRI_NEEDS_ZSTD
                      : compressor == ZARRI_BLOSC_ZLIB ? ZARRI_NEEDS_ZLIB
                                                       : "ZARR_TINY left it out");
}

/* Blosc's levels, 1 to 9, are spread over zstd's, and turned into LZ4's acceleration. */
ZARRI_PRIVATE zarri_codec zarri_blosc_inner_codec(const zarri_codec *codec) {
    zarri_codec inner = *codec;
    if (codec->compressor < ZARRI_BLOSC_ZLIB && !codec->high_compression) inner.level = 10 - codec->level;
#ifdef ZARR_USE_ZSTD
    if (codec->compressor == ZARRI_BLOSC_ZSTD) inner.level = codec->level < 9 ? 2 * codec->level - 1 : 22;
    /* At the usual level c-blosc takes zstd's 9. Level 8 needs about a sixth less time, and stores up to 2% more. */
    if (ZARRI_FOR_SPEED && codec->compressor == ZARRI_BLOSC_ZSTD && codec->level == 5) inner.level = 8;
#endif
    return inner;
}

#if ZARRI_MORE_CODECS
/* Streams shorter than LZ4's reach store up to 5% more. But with byte shuffle a block is at most half of a chunk, so
 * that it and the encoded chunk take less memory than two chunks. */
static size_t zarri_lz4_block_size(const zarri_codec *codec, size_t size) {
    const size_t width = codec->type_size;
    if (width == 1 || codec->shuffle != ZARR_SHUFFLE_BYTES) return ZARRI_STREAM_BYTES * width;
    return ZARRI_MIN(ZARRI_LONG_PLANE_BYTES * width, ZARRI_MAX(size / 2, ZARRI_PLANE_BYTES));
}
#else
#define zarri_lz4_block_size(codec, size) ((size_t)ZARRI_PLANE_BYTES * (codec)->type_size)
#endif

ZARRI_PRIVATE size_t zarri_blosc_block_limit(const zarri_codec *codec, size_t size) {
    size_t limit = ZARRI_BLOCK_BYTES;
    if (codec->block_size != 0) limit = ZARRI_MAX(codec->block_size, ZARRI_MIN_BLOCK);
    else if (codec->compressor < ZARRI_BLOSC_ZLIB && !codec->high_compression)
        limit = ZARRI_MIN(ZARRI_LZ4_BLOCK_BYTES, zarri_lz4_block_size(codec, size));
    return ZARRI_MAX(ZARRI_MIN(limit, size), 1);
}

ZARRI_PRIVATE size_t zarri_blosc_block_size(const zarri_codec *codec, size_t size) {
    const size_t width = codec->type_size, limit = zarri_blosc_block_limit(codec, size);
    const size_t unit = codec->shuffle == ZARR_SHUFFLE_BITS && limit >= 8 * width ? 8 * width : width;
    return unit > 1 && limit >= unit ? limit / unit * unit : limit;
}

/* v3's words, in the order of v2's numbers; and GDAL's. */
#if ZARRI_MORE_CHECKS
#define ZARRI_SHUFFLE_WORDS "noshuffle\0shuffle\0bitshuffle\0NONE\0BYTE\0BIT\0"
#else
#define ZARRI_SHUFFLE_WORDS "noshuffle\0shuffle\0bitshuffle\0"
#endif

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *name = zarri_json_get(settings, "cname");
    const int named =
        name == NULL ? ZARRI_BLOSC_LZ4 : zarri_json_choice(name, "blosclz\0lz4\0snappy\0zlib\0zstd\0lz4hc\0");
    if (named < 0) return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "cname", name, "that is not supported");
    codec->high_compression = named > ZARRI_BLOSC_ZSTD;
    codec->compressor = (uint8_t)(codec->high_compression ? ZARRI_BLOSC_LZ4 : named);
#ifndef ZARR_NO_WRITE
    /* v2's -1 means bits for one-byte values and else bytes. */
    int32_t shuffle = zarri_json_choice(zarri_json_get(settings, "shuffle"), ZARRI_SHUFFLE_WORDS) % 3;
    int32_t type_size = codec->type_size, block_size = 0;
    if (shuffle < 0) ZARRI_TRY(zarri_codec_setting(call, settings, "shuffle", -1, 2, &shuffle));
    codec->level = 5;
    ZARRI_TRY(zarri_codec_setting(call, settings, "clevel", 0, 9, &codec->level));
    ZARRI_TRY(zarri_codec_setting(call, settings, "typesize", 1, 256, &type_size));
    ZARRI_TRY(zarri_codec_setting(call, settings, "blocksize", 0, 1 << 28, &block_size));
    codec->type_size = (uint8_t)(type_size > UINT8_MAX ? 1 : type_size);
    codec->block_size = (uint32_t)block_size;
    if (shuffle < 0) shuffle = codec->type_size == 1 ? 2 : 1;
    codec->shuffle = shuffle == 0 ? ZARR_SHUFFLE_NONE : shuffle == 1 ? ZARR_SHUFFLE_BYTES : ZARR_SHUFFLE_BITS;
#endif
    return zarri_blosc_check_compressor(call, codec->compressor);
}
