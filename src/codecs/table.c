/* The table of codecs. A new codec is one file and one row. */
#include "filters.h"

/* Without ZARRI_CHAINS, Blosc is only ever first, where `read` and `gather` do its work. */
#if ZARRI_CHAINS
#define ZARRI_IN_CHAINS(function) function
#else
#define ZARRI_IN_CHAINS(function) NULL
#endif

/* With Blosc alone, memory.c calls it directly, so that a program which never asks for its memory does not link it. */
#if ZARRI_CHAINS || ZARRI_BEYOND_BLOSC
#define ZARRI_IN_TABLE(function) function
#else
#define ZARRI_IN_TABLE(function) NULL
#endif

/* A codec with the functions zarri_FAMILY_decode and zarri_FAMILY_encode, which work on whole values. */
#define ZARRI_WHOLE_CODEC(name, variant, parse, family, send, memory, room)                                            \
    {                                                                                                                  \
        name, 0, variant, parse, zarri_##family##_decode, ZARRI_ENCODER(zarri_##family##_encode),                      \
            zarri_read_by_decoding, NULL, send, memory, room                                                           \
    }
#define ZARRI_CHECKSUM(name, variant) ZARRI_WHOLE_CODEC(name, variant, zarri_checksum_parse, checksum, NULL, NULL, NULL)
#define ZARRI_FILTER(name, family) ZARRI_WHOLE_CODEC(name, 0, NULL, family, NULL, NULL, zarri_filter_room)

static const zarri_codec_kind zarri_codec_kinds[] = {
    {"crc32c", ZARRI_IS_TRAILER, 0, zarri_crc32c_parse, zarri_crc32c_decode, ZARRI_ENCODER(zarri_crc32c_encode), NULL,
     NULL, NULL, NULL, NULL},
    {"blosc", ZARRI_READS_RANGES | ZARRI_HAS_COMPRESSOR | ZARRI_FLIPS_BYTES, 0, zarri_blosc_parse,
     ZARRI_IN_CHAINS(zarri_blosc_decode), ZARRI_IN_CHAINS(ZARRI_ENCODER(zarri_blosc_encode)), zarri_blosc_read,
     ZARRI_ENCODER(zarri_blosc_write), NULL, ZARRI_IN_TABLE(zarri_blosc_memory), NULL},
#ifdef ZARR_USE_ZSTD
    ZARRI_WHOLE_CODEC("zstd", 0, zarri_zstd_parse, zstd, ZARRI_ENCODER(zarri_zstd_write), zarri_zstd_memory, NULL),
#endif
#ifdef ZARR_USE_ZLIB
    ZARRI_WHOLE_CODEC("gzip", ZARRI_GZIP, zarri_zlib_parse, zlib, NULL, zarri_zlib_memory, NULL),
    ZARRI_WHOLE_CODEC("zlib", 0, zarri_zlib_parse, zlib, NULL, zarri_zlib_memory, NULL),
#endif
#if ZARRI_MORE_CODECS
    ZARRI_WHOLE_CODEC("lz4", 0, zarri_lz4_parse, lz4, NULL, zarri_lz4_memory, NULL),
    ZARRI_CHECKSUM("fletcher32", ZARRI_FLETCHER32),
#endif
#if ZARRI_MORE_CODECS && defined(ZARR_USE_ZLIB)
    ZARRI_CHECKSUM("crc32", ZARRI_CRC32),
    ZARRI_CHECKSUM("adler32", ZARRI_ADLER32),
#endif
#if ZARRI_FILTERS
    ZARRI_WHOLE_CODEC("shuffle", 0, zarri_shuffle_parse, shuffle, NULL, NULL, NULL),
#endif
};

ZARRI_PRIVATE const zarri_codec_kind *zarri_filter_kind(unsigned id) {
    static const zarri_codec_kind kinds[] = {
        ZARRI_FILTER("astype", filter),       ZARRI_FILTER("bitround", filter),
        ZARRI_FILTER("quantize", filter),     ZARRI_FILTER("fixedscaleoffset", filter),
        ZARRI_FILTER("scale_offset", filter), ZARRI_FILTER("cast_value", filter),
        ZARRI_FILTER("delta", filter),        ZARRI_FILTER("packbits", packbits),
        ZARRI_FILTER("bytes", filter),
    };
    return &kinds[id];
}

ZARRI_PRIVATE const zarri_codec_kind *zarri_leading_crc32c_kind(void) {
    static const zarri_codec_kind kind = ZARRI_CHECKSUM("crc32c", 0);
    return &kind;
}

ZARRI_PRIVATE bool zarri_names_codec(const char *json_name, const char *name) {
    char spelt[80];
    zarri_text text = zarri_text_over(spelt, sizeof spelt);
    zarri_text_put(&text, "numcodecs.");
    zarri_text_put(&text, name);
    return zarri_json_is(json_name, name) || zarri_json_is(json_name, spelt);
}

#if ZARRI_MESSAGES
/* For a codec that the table lacks: what would add it, or else that nothing does. */
static const char *zarri_remedy_for_codec(const char *name) {
    if (zarri_names_codec(name, "zstd")) return ZARRI_NEEDS_ZSTD;
    for (const char *known = "gzip\0zlib\0crc32\0adler32\0"; *known != '\0'; known += strlen(known) + 1)
        if (zarri_names_codec(name, known)) return ZARRI_NEEDS_ZLIB;
    return "that is not supported";
}
#else
#define zarri_remedy_for_codec(name) ""
#endif

ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size) {
    codec->type_size = (uint8_t)(value_size <= UINT8_MAX ? value_size : 1);
    for (codec->kind = zarri_codec_kinds; codec->kind < zarri_codec_kinds + ZARRI_COUNT(zarri_codec_kinds);
         codec->kind++)
        if (zarri_names_codec(name, codec->kind->name)) return codec->kind->parse(call, codec, settings);
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, zarri_remedy_for_codec(name));
}

ZARRI_PRIVATE zarr_status zarri_codec_setting(zarri_call *call, const char *settings, const char *name, int32_t least,
                                              int32_t most, int32_t *value) {
    const char *json = zarri_json_get(settings, name);
    uint64_t magnitude = 0;
    bool negative = false;
    if (json == NULL) return ZARR_OK;
    if (!zarri_json_integer(json, &magnitude, &negative))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, name, json, "expected a whole number");
    const int32_t given = (int32_t)ZARRI_MIN(magnitude, INT32_MAX) * (negative ? -1 : 1);
    *value = ZARRI_MAX(least, ZARRI_MIN(given, most));
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_add_codec_name(zarri_text *text, const zarri_codec *codec) {
    zarri_text_print(text, "%s", codec->kind->name);
    if (zarri_codec_can(codec, ZARRI_HAS_COMPRESSOR))
        zarri_text_print(text, "(%s%s)", zarri_compressor_name(codec->compressor), codec->high_compression ? "hc" : "");
}

ZARRI_PRIVATE void zarri_work_free(zarri_work *work) {
    const zarr_allocator *allocator = work->call.allocator;
    zarri_release(allocator, work->stages[0].data);
    zarri_release(allocator, work->stages[1].data);
    zarri_release(allocator, work->block.data);
    zarri_release(allocator, work->tiles.data);
    zarri_release(allocator, work->table.data);
    zarri_zstd_free(work);
    zarri_zlib_free(work);
}
