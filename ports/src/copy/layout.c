/* Finds an array's layout in its metadata, and settles that of its copy. */
#include "copier.h"

static int32_t zarri_copier_level(const char *settings, const char *name) {
    const char *value = zarr_json_member(settings, name);
    char digits[16];
    int64_t level = 0;
    const bool is_quoted = zarr_json_get_string(value, digits, sizeof digits, NULL);
    if (is_quoted) level = strtol(digits, NULL, 10);
    else zarr_json_get_int(value, &level);
    return level >= INT32_MIN && level <= INT32_MAX ? (int32_t)level : 0;
}

static bool zarri_copier_read_blosc(const char *settings, zarr_copy_layout *layout) {
    const char *name = zarr_json_member(settings, "cname"), *shuffle = zarr_json_member(settings, "shuffle");
    int64_t number = -1;
    layout->codec = zarr_json_equals(name, "zstd")    ? ZARR_CODEC_BLOSC_ZSTD
                    : zarr_json_equals(name, "lz4hc") ? ZARR_CODEC_BLOSC_LZ4HC
                    : zarr_json_equals(name, "zlib")  ? ZARR_CODEC_BLOSC_ZLIB
                                                      : ZARR_CODEC_BLOSC_LZ4;
    layout->level = zarri_copier_level(settings, "clevel");
    zarr_json_get_int(shuffle, &number);
    if (zarr_json_equals(shuffle, "noshuffle") || number == 0) layout->shuffle = ZARR_SHUFFLE_NONE;
    if (zarr_json_equals(shuffle, "bitshuffle") || number == 2) layout->shuffle = ZARR_SHUFFLE_BITS;
    return layout->codec != ZARR_CODEC_BLOSC_LZ4 || zarr_json_equals(name, "lz4");
}

static bool zarri_copier_read_codecs(const char *list, zarr_copy_layout *layout);

/* Returns false if there is more to the codec than a layout can say. */
static bool zarri_copier_read_codec(const char *quoted, const char *settings, zarr_copy_layout *layout) {
    static const struct {
        const char *name;
        uint32_t codec;
    } compressors[] = {
        {"zstd", ZARR_CODEC_ZSTD}, {"gzip", ZARR_CODEC_GZIP}, {"zlib", ZARR_CODEC_ZLIB}, {"lz4", ZARR_CODEC_LZ4}};
    static const char prefix[] = "numcodecs.";
    char spelt[32];
    if (!zarr_json_get_string(quoted, spelt, sizeof spelt, NULL)) return false;
    const char *name = spelt + (strncmp(spelt, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    if (strcmp(name, "blosc") == 0) return zarri_copier_read_blosc(settings, layout);
    if (strcmp(name, "sharding_indexed") == 0)
        return zarri_copier_read_codecs(zarr_json_member(settings, "codecs"), layout);
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(compressors); i++) {
        if (strcmp(name, compressors[i].name) != 0) continue;
        layout->codec = compressors[i].codec;
        layout->level = zarri_copier_level(settings, "level");
        if (layout->level < 0 && layout->codec != ZARR_CODEC_ZSTD) layout->level = 0;
        return true;
    }
    if (strcmp(name, "crc32c") == 0) return layout->checksum = true;
    return strcmp(name, "bytes") == 0 || strcmp(name, "vlen-utf8") == 0 || strcmp(name, "vlen-bytes") == 0;
}

static bool zarri_copier_read_codecs(const char *list, zarr_copy_layout *layout) {
    bool is_plain = true;
    for (const char *codec = zarr_json_first(list); codec != NULL; codec = zarr_json_next(codec)) {
        const char *name = zarr_json_type(codec) == ZARR_JSON_STRING ? codec : zarr_json_member(codec, "name");
        if (!zarri_copier_read_codec(name, zarr_json_member(codec, "configuration"), layout)) is_plain = false;
    }
    return is_plain;
}

static bool zarri_copier_read_layout(const zarri_copier_node *node, const zarr_array_info *info,
                                     zarr_copy_layout *layout) {
    const char *metadata = zarr_node_metadata(node->source), *compressor = zarr_json_member(metadata, "compressor");
    memset(layout, 0, sizeof *layout);
    memcpy((void *)layout->dims, (const void *)info->dims, sizeof layout->dims);
    if (!info->rectilinear) memcpy(layout->chunks, info->chunks, sizeof layout->chunks);
    if (!info->rectilinear) memcpy(layout->shards, info->shards, sizeof layout->shards);
    layout->codec = ZARR_CODEC_NONE;
    if (info->format == 3) return zarri_copier_read_codecs(zarr_json_member(metadata, "codecs"), layout);
    return zarr_json_type(compressor) != ZARR_JSON_OBJECT ||
           zarri_copier_read_codec(zarr_json_member(compressor, "id"), compressor, layout);
}

static bool zarri_copier_is_same_layout(const zarr_copy_layout *a, const zarr_copy_layout *b, uint32_t rank) {
    for (uint32_t axis = 0; axis < rank; axis++) {
        const char *name = a->dims[axis], *other = b->dims[axis];
        if (name != NULL && other != NULL ? strcmp(name, other) != 0 : name != other) return false;
        if (a->chunks[axis] != b->chunks[axis] || a->shards[axis] != b->shards[axis]) return false;
    }
    return a->codec == b->codec && a->level == b->level && a->shuffle == b->shuffle && a->checksum == b->checksum;
}

/* What was kept from the source gives way to what was asked for. */
static void zarri_copier_reconcile(const zarri_copier_node *node, const zarr_copy_layout *old,
                                   zarr_copy_layout *layout) {
    const bool kept_shards = !layout->exact_shards && memcmp(layout->shards, old->shards, sizeof old->shards) == 0;
    bool shards_fit = node->format == 3;
    for (uint32_t axis = 0; axis < node->rank; axis++)
        shards_fit = shards_fit && layout->chunks[axis] != 0 && layout->shards[axis] % layout->chunks[axis] == 0;
    if (kept_shards && !shards_fit) memset(layout->shards, 0, sizeof layout->shards);
    if (old->checksum && node->format == 2) layout->checksum = false;
    if (node->format == 2 || layout->exact_codec || layout->codec != old->codec) return;
    if (layout->codec == ZARR_CODEC_ZLIB) layout->codec = ZARR_CODEC_GZIP;
    if (layout->codec == ZARR_CODEC_LZ4) layout->codec = ZARR_CODEC_BLOSC_LZ4;
}

/* v3 has no byte order for each field. */
static const zarr_field *zarri_copier_little_endian(zarri_copier *copier, const zarr_field *fields, size_t count) {
    zarr_field *changed = count > 0 ? (zarr_field *)zarri_copier_keep(copier, count * sizeof *fields) : NULL;
    for (size_t i = 0; changed != NULL && i < count; i++) {
        changed[i] = fields[i];
        changed[i].big_endian = false;
        changed[i].fields = zarri_copier_little_endian(copier, fields[i].fields, fields[i].field_count);
    }
    return changed;
}

static void zarri_copier_describe(zarri_copier *copier, const zarri_copier_node *node, const zarr_array_info *info,
                                  const zarr_copy_layout *layout, zarr_array_desc *desc) {
    const bool has_own_size =
        info->dtype == ZARR_FIXED_BYTES || info->dtype == ZARR_FIXED_UTF32 || info->dtype == ZARR_RAW;
    memset(desc, 0, sizeof *desc);
    desc->format = node->format;
    desc->attributes = "{}"; /* Their place in the text. */
    desc->dtype = info->dtype;
    desc->value_size = has_own_size ? info->value_size : 0;
    desc->time_unit = info->time_unit;
    desc->fields = zarri_copier_little_endian(copier, info->fields, info->field_count);
    desc->field_count = info->field_count;
    desc->rank = node->rank;
    memcpy(desc->shape, node->shape, node->rank * sizeof *desc->shape);
    memcpy(desc->chunks, layout->chunks, sizeof desc->chunks);
    memcpy(desc->shards, layout->shards, sizeof desc->shards);
    memcpy((void *)desc->dims, (const void *)layout->dims, sizeof desc->dims);
    desc->codec = layout->codec;
    desc->level = layout->level;
    desc->shuffle = layout->shuffle;
    desc->checksum = layout->checksum;
    /* v3 always has a fill value: where v2 has none, it is what an absent chunk reads as. */
    if (!info->has_fill && node->format == 2) return;
    desc->fill = info->fill_size > 0 ? info->fill : "";
    desc->fill_size = info->fill_size;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_layout(zarri_copier *copier, zarri_copier_node *node,
                                                            zarr_array_info *info, zarr_array_desc *desc) {
    const zarr_copy_options *options = &copier->options;
    zarr_copy_layout old;
    const bool is_plain = zarri_copier_read_layout(node, info, &old);
    const bool is_blosc =
        old.codec == ZARR_CODEC_BLOSC_LZ4 || (old.codec >= ZARR_CODEC_BLOSC_ZSTD && old.codec <= ZARR_CODEC_BLOSC_ZLIB);
    zarr_copy_layout layout = old;
    layout.region = zarri_copier_whole(node->shape, node->rank);
    node->source_codec = old.codec;
    node->source_shuffle = is_blosc || old.codec == ZARR_CODEC_NONE ? old.shuffle : (uint32_t)ZARR_SHUFFLE_NONE;
    if (options->choose_layout != NULL)
        ZARRI_COPIER_TRY(options->choose_layout(options->context, info->path, info, &layout, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_select(copier, node, &layout, info));
    const bool has_other_values = node->window != NULL || node->dtype != 0;
    node->is_recoded = has_other_values || node->format != info->format ||
                       !zarri_copier_is_same_layout(&layout, &old, node->rank) || (layout.exact_codec && !is_plain);
    zarri_copier_reconcile(node, &old, &layout);
    zarri_copier_describe(copier, node, info, &layout, desc);
    return zarri_copier_check_memory(copier);
}
