/* zarr info for an array whose codecs or data type this build lacks. All comes from the text of its metadata. */
#include "command.h"

#include <inttypes.h>

/* JSON values, NULL where there is none. */
typedef struct outline {
    const char *dtype, *shape, *chunks, *shards, *dims, *fill;
} outline;

static outline outline_of(const zarr_node *node) {
    const char *metadata = zarr_node_metadata(node);
    outline found = {.shape = zarr_json_member(metadata, "shape"), .fill = zarr_json_member(metadata, "fill_value")};
    if (zarr_node_format(node) == 2) {
        found.dtype = zarr_json_member(metadata, "dtype");
        found.chunks = zarr_json_member(metadata, "chunks");
        found.dims = zarr_json_member(zarr_node_attributes(node), "_ARRAY_DIMENSIONS");
        return found;
    }
    found.dtype = zarr_json_member(metadata, "data_type");
    found.dims = zarr_json_member(metadata, "dimension_names");
    found.chunks = codec_setting(zarr_json_member(metadata, "chunk_grid"), "chunk_shape");
    const char *first = zarr_json_first(zarr_json_member(metadata, "codecs"));
    if (is_codec_named(first, "sharding_indexed")) {
        found.shards = found.chunks;
        found.chunks = codec_setting(first, "chunk_shape");
    }
    return found;
}

/* On one line, however the writer laid it out. */
static void print_compact(FILE *out, const char *label, const char *value) {
    const uint32_t type = zarr_json_type(value);
    fputs(label, out);
    if (type != ZARR_JSON_LIST && type != ZARR_JSON_OBJECT) {
        if (value != NULL) print_json(out, value, zarr_json_size(value));
        else fputs("null", out);
        return;
    }
    fputc(type == ZARR_JSON_LIST ? '[' : '{', out);
    for (const char *first = zarr_json_first(value), *item = first; item != NULL; item = zarr_json_next(item)) {
        print_compact(out, item != first ? ", " : "", item);
        if (type == ZARR_JSON_OBJECT) print_compact(out, ": ", zarr_json_value_of(item));
    }
    fputc(type == ZARR_JSON_LIST ? ']' : '}', out);
}

static void print_name(FILE *out, const char *label, const char *value) {
    if (zarr_json_type(value) != ZARR_JSON_STRING) {
        print_compact(out, label, value);
        return;
    }
    fputs(label, out);
    print_json(out, value + 1, zarr_json_size(value) - 2);
}

/* Returns what to print before a further name. */
static const char *print_codecs(FILE *out, const char *codecs) {
    const char *between = "";
    for (const char *codec = zarr_json_first(codecs); codec != NULL; codec = zarr_json_next(codec), between = ", ") {
        print_name(out, between, codec_name(codec));
        if (!is_codec_named(codec, "sharding_indexed")) continue;
        fputc('(', out);
        print_codecs(out, codec_setting(codec, "codecs"));
        fputc(')', out);
    }
    return between;
}

void describe_unreadable(FILE *out, const zarr_node *node, const char *reason) {
    const outline found = outline_of(node);
    const char *metadata = zarr_node_metadata(node), *attributes = zarr_node_attributes(node);
    const char *compressor = codec_name(zarr_json_member(metadata, "compressor"));
    fprintf(out, "format      %" PRIu32, zarr_node_format(node));
    print_name(out, "\ndtype       ", found.dtype);
    print_compact(out, "\nshape       ", found.shape);
    if (found.chunks != NULL) print_compact(out, "\nchunks      ", found.chunks);
    if (found.shards != NULL) print_compact(out, "\nshards      ", found.shards);
    if (found.dims != NULL) print_compact(out, "\ndims        ", found.dims);
    fputs("\ncodecs      ", out);
    const char *between =
        print_codecs(out, zarr_json_member(metadata, zarr_node_format(node) == 2 ? "filters" : "codecs"));
    if (compressor != NULL) print_name(out, between, compressor);
    print_compact(out, "\nfill        ", found.fill);
    fputs("\nattributes  ", out);
    print_json(out, attributes, zarr_json_size(attributes));
    fputs("\nunreadable  ", out);
    print_on_one_line(out, reason);
    fputc('\n', out);
}

void describe_unreadable_briefly(FILE *out, const zarr_node *node) {
    const outline found = outline_of(node);
    print_name(out, "  ", found.dtype);
    print_compact(out, " ", found.shape);
    if (zarr_json_type(found.dims) == ZARR_JSON_LIST) print_compact(out, " ", found.dims);
}

void describe_unreadable_as_json(FILE *out, const zarr_node *node) {
    const outline found = outline_of(node);
    print_compact(out, ", \"dtype\": ", found.dtype);
    print_compact(out, ", \"shape\": ", found.shape);
    print_compact(out, ", \"chunks\": ", found.chunks);
    print_compact(out, ", \"shards\": ", found.shards);
    print_compact(out, ", \"dims\": ", found.dims);
}
