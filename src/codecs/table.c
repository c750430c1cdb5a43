/* The table of codecs. One that is left out of the build keeps its row, so that the error can name the switch. */
#include "filters.h"

#ifdef ZARR_NO_WRITE
#define ZARRI_ENCODER(function) NULL
#else
#define ZARRI_ENCODER(function) function
#endif

#define ZARRI_FILTER(name)                                                                                             \
    { name, NULL, NULL, zarri_filter_decode, ZARRI_ENCODER(zarri_filter_encode), false }
#define ZARRI_CHECKSUM(name)                                                                                           \
    { name, NULL, zarri_checksum_parse, zarri_checksum_decode, ZARRI_ENCODER(zarri_checksum_encode), false }

static const zarri_codec_kind zarri_codec_kinds[] = {
    {"crc32c", NULL, zarri_crc32c_parse, zarri_crc32c_decode, ZARRI_ENCODER(zarri_crc32c_encode), true},
#ifdef ZARR_TINY
    {"blosc", NULL, zarri_blosc_parse, NULL, NULL, false}, /* First in its chain, it works on the walk itself. */
#else
    {"blosc", NULL, zarri_blosc_parse, zarri_blosc_decode, ZARRI_ENCODER(zarri_blosc_encode), false},
    {"lz4", NULL, zarri_lz4_parse, zarri_lz4_decode, ZARRI_ENCODER(zarri_lz4_encode), false},
#endif
#ifdef ZARR_USE_ZSTD
    {"zstd", NULL, zarri_zstd_parse, zarri_zstd_decode, ZARRI_ENCODER(zarri_zstd_encode), false},
#elif !defined(ZARR_TINY)
    {"zstd", ZARRI_NEEDS_ZSTD, NULL, NULL, NULL, false},
#endif
#ifdef ZARR_USE_ZLIB
    {"gzip", NULL, zarri_zlib_parse, zarri_zlib_decode, ZARRI_ENCODER(zarri_zlib_encode), false},
    {"zlib", NULL, zarri_zlib_parse, zarri_zlib_decode, ZARRI_ENCODER(zarri_zlib_encode), false},
#elif !defined(ZARR_TINY)
    {"gzip", ZARRI_NEEDS_ZLIB, NULL, NULL, NULL, false},
    {"zlib", ZARRI_NEEDS_ZLIB, NULL, NULL, NULL, false},
    {"crc32", ZARRI_NEEDS_ZLIB, NULL, NULL, NULL, false},
    {"adler32", ZARRI_NEEDS_ZLIB, NULL, NULL, NULL, false},
#endif
#ifndef ZARR_TINY
#ifdef ZARR_USE_ZLIB
    ZARRI_CHECKSUM("crc32"),
    ZARRI_CHECKSUM("adler32"),
#endif
    ZARRI_CHECKSUM("fletcher32"),
    {"shuffle", NULL, zarri_shuffle_parse, zarri_shuffle_decode, ZARRI_ENCODER(zarri_shuffle_encode), false},
#endif
};

#ifndef ZARR_TINY
static const zarri_codec_kind zarri_leading_crc32c = ZARRI_CHECKSUM("crc32c");

ZARRI_PRIVATE const zarri_codec_kind *zarri_filter_kind(unsigned id) {
    static const zarri_codec_kind kinds[] = {
        ZARRI_FILTER("astype"),
        ZARRI_FILTER("bitround"),
        ZARRI_FILTER("quantize"),
        ZARRI_FILTER("fixedscaleoffset"),
        ZARRI_FILTER("scale_offset"),
        ZARRI_FILTER("cast_value"),
        ZARRI_FILTER("delta"),
        {"packbits", NULL, NULL, zarri_packbits_decode, ZARRI_ENCODER(zarri_packbits_encode), false},
        ZARRI_FILTER("bytes"),
    };
    return &kinds[id];
}
#endif

static const zarri_codec_kind zarri_custom_kind = {
    "", NULL, NULL, zarri_custom_decode, ZARRI_ENCODER(zarri_custom_encode), false};

static bool zarri_names_codec(const char *json_name, const char *name) {
    char spelt[80];
    zarri_text text = zarri_text_over(spelt, sizeof spelt);
    zarri_text_print(&text, "numcodecs.%s", name);
    return zarri_json_is(json_name, name) || zarri_json_is(json_name, spelt);
}

ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size) {
    const zarr_store_options *options = &call->store->options;
    codec->type_size = (uint8_t)(value_size <= UINT8_MAX ? value_size : 1);
    for (size_t i = 0; ZARRI_FULL && i < options->codec_count; i++) {
        if (!zarri_names_codec(name, options->codecs[i].name)) continue;
        codec->kind = &zarri_custom_kind;
        codec->custom = &options->codecs[i];
        codec->settings = settings != NULL ? settings : "{}";
        return ZARR_OK;
    }
    for (size_t i = 0; i < ZARRI_COUNT(zarri_codec_kinds); i++) {
        const zarri_codec_kind *kind = codec->kind = &zarri_codec_kinds[i];
        if (!zarri_names_codec(name, kind->name)) continue;
        if (kind->missing != NULL) return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, kind->missing);
#ifndef ZARR_TINY
        if (kind->is_trailer && zarri_json_is(zarri_json_get(settings, "location"), "start"))
            kind = codec->kind = &zarri_leading_crc32c;
#endif
        return kind->parse(call, codec, settings);
    }
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, "that is not supported");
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

ZARRI_PRIVATE bool zarri_codec_is(const zarri_codec *codec, const char *name) {
    return codec != NULL && codec->kind != NULL && strcmp(codec->kind->name, name) == 0;
}

ZARRI_PRIVATE void zarri_work_free(zarri_work *work) {
    zarri_buffer_free(&work->call, &work->stages[0]);
    zarri_buffer_free(&work->call, &work->stages[1]);
    zarri_buffer_free(&work->call, &work->block);
    zarri_buffer_free(&work->call, &work->tiles);
    zarri_buffer_free(&work->call, &work->table);
#ifdef ZARR_USE_ZSTD
    zarri_zstd_free(work);
#endif
#ifdef ZARR_USE_ZLIB
    zarri_zlib_free(work);
#endif
}
