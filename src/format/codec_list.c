/* Writes a caller's codecs. We read one that is a bare name, lacks its configuration or its prefix, or has its old
 * name, but other readers refuse that, so such a one is spelt in full. The rest keeps its spelling. */
#include "format.h"
#if ZARRI_FILTERS && !defined(ZARR_NO_WRITE)

static const char *zarri_default_settings(const char *name) {
    switch (zarri_json_choice(name, "bytes\0blosc\0zstd\0gzip\0")) {
    case 0: return "{\"endian\": \"little\"}";
    case 1: return "{\"cname\": \"lz4\", \"clevel\": 5, \"shuffle\": \"noshuffle\", \"blocksize\": 0}";
    case 2: return "{\"level\": 3, \"checksum\": false}";
    case 3: return "{\"level\": 5}";
    default: return "{}";
    }
}

static bool zarri_lacks_prefix(const char *name) {
    return zarri_json_choice(name, "astype\0delta\0fixedscaleoffset\0quantize\0shuffle\0crc32\0adler32\0fletcher32\0"
                                   "zlib\0lz4\0") >= 0;
}

static void zarri_add_in_full(zarri_text *text, const char *name, const char *settings) {
    zarri_text_print(text, "{\"name\": \"%s", zarri_lacks_prefix(name) ? "numcodecs." : "");
    zarri_text_add(text, name + 1, (size_t)(zarri_json_end(name) - name - 1));
    zarri_text_print(text, ", \"configuration\": ");
    zarri_json_add_value(text, settings != NULL ? settings : zarri_default_settings(name));
    zarri_text_print(text, "}");
}

/* Writes the text from `*copied` up to the last part of `codec` that needs spelling out. */
static void zarri_spell_out(zarri_text *text, const char **copied, const char *codec, unsigned depth) {
    const char *settings, *name = zarri_extension(codec, &settings);
    const bool is_old = zarri_json_is(name, "endian");
    if (zarri_json_opens(name, '"') && (settings == NULL || zarri_lacks_prefix(name) || is_old)) {
        zarri_text_add(text, *copied, (size_t)(codec - *copied));
        zarri_add_in_full(text, is_old ? "\"bytes\"" : name, settings);
        *copied = zarri_json_end(codec);
    }
    if (!zarri_json_is(name, "sharding_indexed") || depth > ZARRI_MAX_SHARD_NESTING) return;
    for (const char *member = zarri_json_first(settings); member != NULL; member = zarri_json_next(member)) {
        const char *list = zarri_json_choice(member, "codecs\0index_codecs\0") >= 0 ? zarri_json_next(member) : NULL;
        for (const char *inner = zarri_json_opens(list, '[') ? zarri_json_first(list) : NULL; inner != NULL;
             inner = zarri_json_next(inner))
            zarri_spell_out(text, copied, inner, depth + 1);
    }
}

ZARRI_PRIVATE void zarri_add_v3_codecs(zarri_text *text, const char *list, const char *after_last) {
    for (const char *codec = list != NULL ? zarri_json_first(zarri_json_root(list)) : NULL; codec != NULL;) {
        const char *copied = codec;
        zarri_spell_out(text, &copied, codec, 0);
        zarri_text_add(text, copied, (size_t)(zarri_json_end(codec) - copied));
        codec = zarri_json_next(codec);
        zarri_text_print(text, "%s", codec != NULL ? ", " : after_last);
    }
}

ZARRI_PRIVATE zarr_status zarri_check_filter_types(zarri_call *call, const char *list, uint32_t format) {
    for (const char *filter = zarri_json_first(zarri_json_root(list)); filter != NULL;
         filter = zarri_json_next(filter)) {
        const char *settings = filter;
        const int id =
            zarri_filter_named(format == 2 ? zarri_json_get(filter, "id") : zarri_extension(filter, &settings));
        const bool typed = id == ZARRI_DELTA || (format == 2 && (id == ZARRI_QUANTIZE || id == ZARRI_FIXED_SCALE));
        const char *needed[] = {typed ? "dtype" : NULL, id == ZARRI_ASTYPE ? "encode_dtype" : NULL,
                                id == ZARRI_ASTYPE && format == 2 ? "decode_dtype" : NULL};
        for (size_t i = 0; i < ZARRI_COUNT(needed); i++)
            if (needed[i] != NULL && zarri_json_get(settings, needed[i]) == NULL)
                return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the %s filter needs %s, or numcodecs would refuse it",
                                  zarri_filter_kind((unsigned)id)->name, needed[i]);
    }
    return ZARR_OK;
}

#endif
