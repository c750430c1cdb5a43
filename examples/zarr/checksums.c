/* Tells from an array's metadata whether damage to its values would show. */
#include "command.h"

#include <string.h>

/* v3 nests a codec's settings, and v2 has them beside its name. */
const char *codec_name(const char *codec) {
    const char *name = zarr_json_member(codec, "name"), *id = zarr_json_member(codec, "id");
    return zarr_json_type(codec) == ZARR_JSON_STRING ? codec : name != NULL ? name : id;
}

const char *codec_setting(const char *codec, const char *name) {
    const char *settings = zarr_json_member(codec, "configuration");
    return zarr_json_member(settings != NULL ? settings : codec, name);
}

bool is_codec_named(const char *codec, const char *wanted) {
    static const char prefix[] = "numcodecs.";
    char name[64];
    if (!zarr_json_get_string(codec_name(codec), name, sizeof name, NULL)) return false;
    return strcmp(name + (strncmp(name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0), wanted) == 0;
}

static bool any_has_checksum(const char *codecs);

/* The checksum of a shard's index says nothing of its values. Blosc has none, even over zlib: it stores what does not
 * shrink as it is. */
static bool has_checksum(const char *codec) {
    static const char *const names[] = {"crc32c",          "crc32", "adler32", "fletcher32",
                                        "jenkins_lookup3", "gzip",  "zlib",    "bz2"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (is_codec_named(codec, names[i])) return true;
    if (is_codec_named(codec, "zstd")) return zarr_json_type(codec_setting(codec, "checksum")) == ZARR_JSON_TRUE;
    return is_codec_named(codec, "sharding_indexed") && any_has_checksum(codec_setting(codec, "codecs"));
}

static bool any_has_checksum(const char *codecs) {
    for (const char *codec = zarr_json_first(codecs); codec != NULL; codec = zarr_json_next(codec))
        if (has_checksum(codec)) return true;
    return false;
}

bool values_have_checksums(const zarr_node *array) {
    const char *metadata = zarr_node_metadata(array);
    if (zarr_node_format(array) == 3) return any_has_checksum(zarr_json_member(metadata, "codecs"));
    return has_checksum(zarr_json_member(metadata, "compressor")) ||
           any_has_checksum(zarr_json_member(metadata, "filters"));
}
