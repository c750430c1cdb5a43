/* Blosc's settings. They steer encoding only: a frame's own header says how to decode it. */
#include "blosc.h"

ZARRI_PRIVATE zarr_status zarri_blosc_check_compressor(zarri_call *call, unsigned compressor) {
    const char *remedy = "it is unknown";
    if (compressor <= (ZARRI_FULL ? ZARRI_BLOSC_SNAPPY : ZARRI_BLOSC_LZ4)) return ZARR_OK;
#ifdef ZARR_USE_ZLIB
    if (compressor == ZARRI_BLOSC_ZLIB) return ZARR_OK;
#endif
#ifdef ZARR_USE_ZSTD
    if (compressor == ZARRI_BLOSC_ZSTD) return ZARR_OK;
#endif
    if (compressor == ZARRI_BLOSC_ZLIB) remedy = ZARRI_NEEDS_ZLIB;
    if (compressor == ZARRI_BLOSC_ZSTD) remedy = ZARRI_NEEDS_ZSTD;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this build lacks blosc's compressor %u; %s", compressor, remedy);
}

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *name = zarri_json_get(settings, "cname");
    const int named =
        name == NULL ? ZARRI_BLOSC_LZ4 : zarri_json_choice(name, "blosclz\0lz4\0snappy\0zlib\0zstd\0lz4hc\0");
    if (named < 0) return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "cname", name, "that is not supported");
    codec->high_compression = named > ZARRI_BLOSC_ZSTD;
    codec->compressor = (uint8_t)(codec->high_compression ? ZARRI_BLOSC_LZ4 : named);
#ifndef ZARR_NO_WRITE
    /* v3's words and GDAL's, in the order of v2's numbers. Its -1 means bits for one-byte values and else bytes. */
    const char *word = zarri_json_get(settings, "shuffle");
    int32_t shuffle = zarri_json_choice(word, "noshuffle\0shuffle\0bitshuffle\0");
    int32_t type_size = codec->type_size, block_size = 0;
    if (ZARRI_FULL && shuffle < 0) shuffle = zarri_json_choice(word, "NONE\0BYTE\0BIT\0");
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
