/* Writes a caller's v3 codecs. The specification lets one be a bare name or lack its configuration, but other readers
 * refuse that, so such a one is spelt in full. The rest keeps its spelling. */
#include "format.h"
#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)

static const char *zarri_default_settings(const char *name) {
    switch (zarri_json_choice(name, "bytes\0blosc\0zstd\0gzip\0")) {
    case 0: return "{\"endian\": \"little\"}";
    case 1: return "{\"cname\": \"lz4\", \"clevel\": 5, \"shuffle\": \"noshuffle\", \"blocksize\": 0}";
    case 2: return "{\"level\": 3, \"checksum\": false}";
    case 3: return "{\"level\": 5}";
    default: return "{}";
    }
}

static void zarri_add_in_full(zarri_text *text, const char *codec, const char *name) {
    if (codec != name) {
        zarri_json_add_edited(text, codec, "configuration", zarri_default_settings(name));
        return;
    }
    zarri_text_print(text, "{\"name\": ");
    zarri_json_add_value(text, name);
    zarri_text_print(text, ", \"configuration\": %s}", zarri_default_settings(name));
}

/* Writes the text from `*copied` up to the last part of `codec` that needs spelling out. */
static void zarri_spell_out(zarri_text *text, const char **copied, const char *codec, unsigned depth) {
    const char *settings, *name = zarri_extension(codec, &settings);
    if (settings == NULL && zarri_json_opens(name, '"')) {
        zarri_text_add(text, *copied, (size_t)(codec - *copied));
        zarri_add_in_full(text, codec, name);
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

#endif
