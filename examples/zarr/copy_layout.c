/* Finds an array's compressor in its metadata, which the library has checked to be JSON. */
#include "copy.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_between(const char *at) {
    return at + strspn(at, " \t\r\n,:");
}

/* Moves on to the next name or value of the same list or object, or to its end. */
static const char *skip_value(const char *at) {
    size_t depth = 0;
    do {
        if (*at == '"')
            for (at++; *at != '"'; at++) at += *at == '\\';
        else if (*at == '[' || *at == '{') depth++;
        else if (*at == ']' || *at == '}') depth--;
        else if (depth == 0) at += strcspn(at, ",]}") - 1;
        at++;
    } while (depth > 0);
    return skip_between(at);
}

static bool is_word(const char *value, const char *word) {
    return value != NULL && *value == '"' && strncmp(value + 1, word, strlen(word)) == 0 &&
           value[1 + strlen(word)] == '"';
}

const char *json_member(const char *object, const char *name) {
    if (object == NULL || *(object += strspn(object, "\xef\xbb\xbf \t\r\n")) != '{') return NULL;
    for (const char *at = skip_between(object + 1); *at != '}'; at = skip_value(skip_value(at)))
        if (is_word(at, name)) return skip_value(at);
    return NULL;
}

static int32_t setting(const char *settings, const char *name, int32_t otherwise) {
    const char *value = json_member(settings, name);
    return value != NULL ? (int32_t)strtol(value + (*value == '"'), NULL, 10) : otherwise;
}

static bool read_blosc(const char *settings, zarr_array_desc *desc) {
    const char *name = json_member(settings, "cname"), *shuffle = json_member(settings, "shuffle");
    desc->codec = is_word(name, "zstd")    ? ZARR_CODEC_BLOSC_ZSTD
                  : is_word(name, "lz4hc") ? ZARR_CODEC_BLOSC_LZ4HC
                  : is_word(name, "zlib")  ? ZARR_CODEC_BLOSC_ZLIB
                                           : ZARR_CODEC_BLOSC_LZ4;
    desc->level = setting(settings, "clevel", 0);
    if (shuffle != NULL && (is_word(shuffle, "noshuffle") || *shuffle == '0')) desc->shuffle = ZARR_SHUFFLE_NONE;
    if (shuffle != NULL && (is_word(shuffle, "bitshuffle") || *shuffle == '2')) desc->shuffle = ZARR_SHUFFLE_BITS;
    return desc->codec != ZARR_CODEC_BLOSC_LZ4 || is_word(name, "lz4");
}

static bool is_codec(const char *name, const char *word) {
    static const char prefix[] = "\"numcodecs.";
    if (name == NULL || strncmp(name, prefix, strlen(prefix)) != 0) return is_word(name, word);
    return strncmp(name + strlen(prefix), word, strlen(word)) == 0 && name[strlen(prefix) + strlen(word)] == '"';
}

static bool read_list(const char *list, zarr_array_desc *desc);

static bool read_codec(const char *name, const char *settings, zarr_array_desc *desc) {
    static const char *const plain[] = {
        [ZARR_CODEC_ZSTD] = "zstd", [ZARR_CODEC_GZIP] = "gzip", [ZARR_CODEC_ZLIB] = "zlib", [ZARR_CODEC_LZ4] = "lz4"};
    if (is_codec(name, "blosc")) return read_blosc(settings, desc);
    if (is_codec(name, "sharding_indexed")) return read_list(json_member(settings, "codecs"), desc);
    for (uint32_t codec = 0; codec < sizeof plain / sizeof plain[0]; codec++) {
        if (plain[codec] == NULL || !is_codec(name, plain[codec])) continue;
        desc->codec = codec;
        desc->level = setting(settings, "level", 0);
        if (desc->level < 0 && codec != ZARR_CODEC_ZSTD) desc->level = 0;
        return true;
    }
    desc->checksum = desc->checksum || is_codec(name, "crc32c");
    return is_codec(name, "crc32c") || is_word(name, "bytes") || is_word(name, "vlen-utf8") ||
           is_word(name, "vlen-bytes");
}

static bool read_list(const char *list, zarr_array_desc *desc) {
    bool known = true;
    if (list == NULL || *list != '[') return true;
    for (const char *at = skip_between(list + 1); *at != ']'; at = skip_value(at))
        known &= read_codec(*at == '"' ? at : json_member(at, "name"), json_member(at, "configuration"), desc);
    return known;
}

bool read_codecs(const zarr_node *node, zarr_array_desc *desc) {
    const char *metadata = zarr_node_metadata(node), *compressor = json_member(metadata, "compressor");
    desc->codec = ZARR_CODEC_NONE;
    if (zarr_node_format(node) == 3) return read_list(json_member(metadata, "codecs"), desc);
    return compressor == NULL || *compressor != '{' || read_codec(json_member(compressor, "id"), compressor, desc);
}
