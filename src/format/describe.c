/* Writes the metadata of a new array, in the spelling that the most readers take. */
#include "format.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_description {
    const zarr_array_desc *desc;
    uint64_t *chunks;
    zarri_meta meta; /* Only its format, data type and fill value. */
} zarri_description;

/* Starts a codec's object, up to its first setting. */
static void zarri_open_codec(zarri_text *text, uint32_t format, const char *v3_prefix, const char *name) {
    if (ZARRI_IS_V2(format)) zarri_text_print(text, "{" ZARRI_KEY("id") "\"%s\"" ZARRI_COMMA, name);
    else zarri_text_print(text, "{" ZARRI_KEY("name") "\"%s%s\"" ZARRI_NEXT_KEY("configuration") "{", v3_prefix, name);
}

static size_t zarri_blosc_type_size(const zarri_description *array) {
    const zarri_chain *filters = &array->meta.top.chain;
    if (zarri_first_filter(&array->meta) != NULL) return filters->codecs[filters->count - 1].filter->stored_size;
    if (ZARRI_IS_VARIABLE(&array->meta) || array->meta.value_size > UINT8_MAX) return 1;
    return array->meta.value_size;
}

static void zarri_add_dtype(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const zarr_field type = zarri_type_of_desc(desc);
    zarri_add_type(text, &type, array->meta.format, desc->big_endian);
}

static void zarri_add_blosc(zarri_text *text, const zarri_description *array, const char *compressor) {
    static const char v3_shuffles[][11] = {"shuffle", "noshuffle", "bitshuffle"};
    const zarr_array_desc *desc = array->desc;
    zarri_open_codec(text, array->meta.format, "", "blosc");
    zarri_text_print(text, ZARRI_KEY("cname") "\"%s\"" ZARRI_NEXT_KEY("clevel") "%d" ZARRI_NEXT_KEY("shuffle"),
                     compressor, desc->level != 0 ? (int)desc->level : 5);
    if (ZARRI_IS_V2(array->meta.format)) zarri_text_print(text, "%c", "102"[desc->shuffle]);
    else
        zarri_text_print(text, "\"%s\"" ZARRI_NEXT_KEY("typesize") "%zu", v3_shuffles[desc->shuffle],
                         zarri_blosc_type_size(array));
    zarri_text_print(text, ZARRI_NEXT_KEY("blocksize") "%u", (unsigned)desc->block_size);
}

#if ZARRI_BEYOND_BLOSC
static void zarri_add_plain_compressor(zarri_text *text, const zarri_description *array, const char *name) {
    const uint32_t codec = array->desc->codec, format = array->meta.format;
    const int level = (int)array->desc->level;
    zarri_open_codec(text, format, codec >= ZARR_CODEC_ZLIB ? "numcodecs." : "", name);
    if (codec == ZARR_CODEC_LZ4) zarri_text_print(text, ZARRI_KEY("acceleration") "%d", level != 0 ? 10 - level : 1);
    else zarri_text_print(text, ZARRI_KEY("level") "%d", level != 0 ? level : codec == ZARR_CODEC_ZSTD ? 3 : 5);
    if (codec == ZARR_CODEC_ZSTD && format == 3) zarri_text_print(text, ZARRI_NEXT_KEY("checksum") "false");
}
#else
/* Its name is enough to have it refused when the metadata is read back. */
static void zarri_add_plain_compressor(zarri_text *text, const zarri_description *array, const char *name) {
    zarri_open_codec(text, array->meta.format, "", name);
    if (ZARRI_IS_V2(array->meta.format)) zarri_text_print(text, ZARRI_KEY("level") "1");
}
#endif

static void zarri_add_compressor(zarri_text *text, const zarri_description *array) {
    static const char names[][6] = {"lz4",   "",     "zstd", "gzip", "zstd",
                                    "lz4hc", "zlib", "zlib", "lz4"}; /* By ZARR_CODEC_. */
    const uint32_t codec = array->desc->codec;
    if (codec == ZARR_CODEC_BLOSC_LZ4 || (codec >= ZARR_CODEC_BLOSC_ZSTD && codec <= ZARR_CODEC_BLOSC_ZLIB))
        zarri_add_blosc(text, array, names[codec]);
    else zarri_add_plain_compressor(text, array, names[codec]);
    zarri_text_print(text, ZARRI_IS_V2(array->meta.format) ? "}" : "}}");
}

static void zarri_add_bytes_codec(zarri_text *text, bool big_endian) {
    zarri_open_codec(text, 3, "", "bytes");
    zarri_text_print(text, ZARRI_KEY("endian") "\"%s\"}}", big_endian ? "big" : "little");
}

#if ZARRI_FILTERS
static void zarri_add_given_codecs(zarri_text *text, const char *list) {
    zarri_text_put(text, "[");
    zarri_add_v3_codecs(text, list, "");
    zarri_text_put(text, "]");
}
#else
#define zarri_add_given_codecs(text, list) zarri_json_add_value(text, zarri_json_root(list))
#define zarri_add_v3_codecs(text, list, after_last) ((void)0)
#endif

static void zarri_add_chunk_codecs(zarri_text *text, const zarri_description *array) {
    const zarr_array_desc *desc = array->desc;
    if (desc->codecs_json != NULL) {
        zarri_add_given_codecs(text, desc->codecs_json);
        return;
    }
    zarri_text_put(text, "[");
    if (desc->order_f && desc->rank > 1) {
        zarri_open_codec(text, 3, "", "transpose");
        zarri_text_print(text, ZARRI_KEY("order") "[");
        for (uint32_t axis = desc->rank; axis-- > 0;)
            zarri_text_print(text, "%u%s", (unsigned)axis, axis > 0 ? ZARRI_COMMA : "]}}" ZARRI_COMMA);
    }
    zarri_add_v3_codecs(text, desc->filters_json, ZARRI_COMMA);
    if (ZARRI_IS_VARIABLE(&array->meta))
        zarri_text_print(text, "{" ZARRI_KEY("name") "\"vlen-%s\"" ZARRI_NEXT_KEY("configuration") "{}}",
                         desc->dtype == ZARR_STRING ? "utf8" : "bytes");
    else zarri_add_bytes_codec(text, desc->big_endian);
    if (desc->codec != ZARR_CODEC_NONE) {
        zarri_text_print(text, ZARRI_COMMA);
        zarri_add_compressor(text, array);
    }
    zarri_text_print(text, desc->checksum ? ZARRI_COMMA "{" ZARRI_KEY("name") "\"crc32c\"}]" : "]");
}

static void zarri_add_dims(zarri_text *text, const void *context) {
    const zarr_array_desc *desc = (const zarr_array_desc *)context;
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        zarri_text_print(text, axis > 0 ? ZARRI_COMMA : "[");
        if (name != NULL) zarri_json_add_string(text, name, strlen(name));
        else zarri_text_print(text, "null");
    }
    zarri_text_print(text, desc->rank > 0 ? "]" : "[]");
}

static bool zarri_has_dims(const zarr_array_desc *desc) {
    for (uint32_t axis = 0; axis < desc->rank; axis++)
        if (desc->dims[axis] != NULL) return true;
    return false;
}

static void zarri_build_v3(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const bool rectilinear = zarri_desc_has_grid(desc);
    const bool sharded = rectilinear ? zarri_any_length(desc->chunks, desc->rank) : zarri_desc_has_shards(desc);
    zarri_text_print(text, "{" ZARRI_SPACE("\n  ") ZARRI_KEY("zarr_format") "3" /* What readers look at first. */
                     ZARRI_NEXT_LINE("node_type") "\"array\"" ZARRI_NEXT_LINE("shape"));
    zarri_json_add_lengths(text, desc->shape, desc->rank);
    zarri_text_print(text, ZARRI_NEXT_LINE("data_type"));
    zarri_add_dtype(text, array);
    zarri_text_print(text, ZARRI_NEXT_LINE("chunk_grid"));
    zarri_open_codec(text, 3, "", rectilinear ? "rectilinear" : "regular");
    zarri_text_print(text, rectilinear ? ZARRI_KEY("kind") "\"inline\"" ZARRI_NEXT_KEY("chunk_shapes")
                                       : ZARRI_KEY("chunk_shape"));
    if (rectilinear) zarri_json_add_value(text, zarri_json_root(desc->grid_json));
    else zarri_json_add_lengths(text, sharded ? desc->shards : array->chunks, desc->rank);
    zarri_text_print(text, "}}" ZARRI_NEXT_LINE("chunk_key_encoding"));
    zarri_open_codec(text, 3, "", desc->v2_keys ? "v2" : "default");
    zarri_text_print(text, ZARRI_KEY("separator") "\"%c\"}}" ZARRI_NEXT_LINE("fill_value"),
                     desc->separator != 0 ? desc->separator
                     : desc->v2_keys      ? '.'
                                          : '/');
    zarri_add_fill(text, &array->meta);
    zarri_text_print(text, ZARRI_NEXT_LINE("codecs") "%s", sharded ? "[" : "");
    if (sharded) {
        zarri_open_codec(text, 3, "", "sharding_indexed");
        zarri_text_print(text, ZARRI_KEY("chunk_shape"));
        zarri_json_add_lengths(text, array->chunks, desc->rank);
        zarri_text_print(text,
                         ZARRI_NEXT_KEY("index_location") "\"%s\"," ZARRI_SPACE("\n    ") ZARRI_KEY("index_codecs") "[",
                         desc->index_first ? "start" : "end");
        zarri_add_bytes_codec(text, false);
        zarri_text_print(text, "%s," ZARRI_SPACE("\n    ") ZARRI_KEY("codecs"),
                         ZARRI_COMMA "{" ZARRI_KEY("name") "\"crc32c\"}]");
    }
    zarri_add_chunk_codecs(text, array);
    zarri_text_print(text, "%s%s", sharded ? "}}]" : "",
                     zarri_has_dims(desc) ? ZARRI_NEXT_LINE("dimension_names") : "");
    if (zarri_has_dims(desc)) zarri_add_dims(text, desc);
    zarri_text_print(text, ZARRI_NEXT_LINE("attributes"));
    zarri_json_add_value(text, desc->attributes != NULL ? zarri_json_root(desc->attributes) : "{}");
    zarri_text_print(text, ZARRI_SPACE("\n") "}\n");
}

static void zarri_build_v2(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const char *filters = zarri_desc_has_filters(desc) ? zarri_json_root(desc->filters_json) : NULL;
    zarri_text_print(text, "{" ZARRI_SPACE("\n  ") ZARRI_KEY("zarr_format") "2" ZARRI_NEXT_LINE("shape"));
    zarri_json_add_lengths(text, desc->shape, desc->rank);
    zarri_text_print(text, ZARRI_NEXT_LINE("chunks"));
    zarri_json_add_lengths(text, array->chunks, desc->rank);
    zarri_text_print(text, ZARRI_NEXT_LINE("dtype"));
    zarri_add_dtype(text, array);
    zarri_text_print(text, ZARRI_NEXT_LINE("filters"));
    if (ZARRI_IS_VARIABLE(&array->meta)) {
        zarri_text_print(text, "[{" ZARRI_KEY("id") "\"vlen-%s\"}", desc->dtype == ZARR_STRING ? "utf8" : "bytes");
        for (const char *filter = zarri_json_first(filters); filter != NULL; filter = zarri_json_next(filter)) {
            zarri_text_print(text, ZARRI_COMMA);
            zarri_json_add_value(text, filter);
        }
        zarri_text_print(text, "]");
    } else {
        zarri_json_add_value(text, zarri_json_first(filters) != NULL ? filters : "null");
    }
    zarri_text_print(text, ZARRI_NEXT_LINE("compressor"));
    if (desc->codecs_json != NULL) zarri_json_add_value(text, zarri_json_root(desc->codecs_json));
    else if (desc->codec != ZARR_CODEC_NONE) zarri_add_compressor(text, array);
    else zarri_text_print(text, "null");
    zarri_text_print(text, ZARRI_NEXT_LINE("fill_value"));
    zarri_add_fill(text, &array->meta);
    zarri_text_print(
        text, ZARRI_NEXT_LINE("order") "\"%c\"" ZARRI_NEXT_LINE("dimension_separator") "\"%c\"" ZARRI_SPACE("\n") "}\n",
        desc->order_f ? 'F' : 'C', desc->separator != 0 ? desc->separator : '.');
}

/* xarray wants the list of names on an array of rank 0 too. */
static zarr_status zarri_describe_v2_attributes(zarri_call *call, const zarr_array_desc *desc, char **attributes) {
    const char *given = desc->attributes != NULL ? zarri_json_root(desc->attributes) : NULL;
    if (desc->rank > 0 && !zarri_has_dims(desc)) {
        if (given == NULL) return ZARR_OK;
        *attributes = zarri_join(call, "", given);
    } else {
        char *dims = zarri_text_build(call, zarri_add_dims, desc);
        if (dims != NULL) *attributes = zarri_json_edit(call, given, ZARRI_V2_DIMS, dims);
        zarri_release(call->allocator, dims);
    }
    return *attributes != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

/* Reads back the type as it will be written, which lays a record out. */
static zarr_status zarri_resolve_type(zarri_call *call, zarri_description *array) {
    zarri_meta_set_dtype(&array->meta, array->desc->dtype);
    if (!zarri_has_settings(array->desc->dtype)) return ZARR_OK;
    char *text = zarri_text_build(call, zarri_add_dtype, array);
    const zarr_status status = text != NULL ? zarri_parse_dtype(call, &array->meta, text) : ZARR_ERR_MEMORY;
    zarri_release(call->allocator, text);
    return status;
}

#if ZARRI_FILTERS
/* v3's filters decide Blosc's type size. */
static zarr_status zarri_resolve_filters(zarri_call *call, zarri_meta *meta, const char *list) {
    if (list == NULL || meta->format == 2 || meta->variable) return ZARR_OK;
    for (const char *filter = zarri_json_first(zarri_json_root(list)); filter != NULL;
         filter = zarri_json_next(filter)) {
        const char *settings, *name = zarri_extension(filter, &settings);
        if (zarri_filter_named(name) >= 0) ZARRI_TRY(zarri_level_add_filter(call, meta, &meta->top, name, settings));
    }
    return ZARR_OK;
}

/* v2 spells a record's fill value as the bytes on disk. */
static zarr_status zarri_fill_to_disk(zarri_call *call, zarri_meta *meta) {
    if (!zarri_is_record(meta->dtype) || !ZARRI_IS_V2(meta->format)) return ZARR_OK;
    uint8_t *stored = (uint8_t *)zarri_meta_allocate(call, meta, meta->fill.size);
    if (stored == NULL) return ZARR_ERR_MEMORY;
    meta->fill.data = (const uint8_t *)memcpy(stored, meta->fill.data, meta->fill.size);
    zarri_translate_values(&meta->type, false, stored, 1, 0, true);
    return ZARR_OK;
}
#else
#define zarri_resolve_filters(call, meta, list) ZARR_OK
#define zarri_fill_to_disk(call, meta) ZARR_OK
#endif

static zarr_status zarri_resolve_fill(zarri_call *call, const zarr_array_desc *desc, zarri_meta *meta) {
    meta->fill = zarri_bytes_of(desc->fill, desc->fill_size);
    meta->has_fill = true;
    if (desc->fill == NULL)
        ZARRI_TRY(
            zarri_parse_fill(call, meta, desc->fill_json != NULL ? zarri_json_root(desc->fill_json) : "null", true));
    if (ZARRI_IS_VARIABLE(meta)) return ZARR_OK;
    const char *fault = meta->fill.size != meta->value_size
                            ? "fill_size is not the size of a value"
                            : zarri_find_invalid(&meta->type, meta->fill.data, 1, meta->value_size);
    return fault == NULL ? zarri_fill_to_disk(call, meta) : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
}

static zarr_status zarri_resolve(zarri_call *call, zarri_description *array) {
    const zarr_array_desc *desc = array->desc;
    zarri_meta *meta = &array->meta;
    ZARRI_TRY(zarri_resolve_type(call, array));
    ZARRI_TRY(zarri_resolve_filters(call, meta, desc->filters_json));
    array->chunks = (uint64_t *)zarri_meta_allocate(call, meta, desc->rank * sizeof *array->chunks);
    if (array->chunks == NULL) return ZARR_ERR_MEMORY;
    zarri_choose_chunks(desc, meta, array->chunks);
    return zarri_resolve_fill(call, desc, meta);
}

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_describe(zarri_call *call, const zarr_array_desc *desc, uint32_t format,
                                                         char **metadata, char **attributes) {
    zarri_description array;
    ZARRI_TRY(zarri_check_desc(call, desc, format));
    memset(&array, 0, sizeof array);
    array.desc = desc;
    array.meta.format = format;
    zarr_status status = zarri_resolve(call, &array);
    if (status == ZARR_OK)
        *metadata = zarri_text_build(call, ZARRI_IS_V2(format) ? zarri_build_v2 : zarri_build_v3, &array);
    if (status == ZARR_OK && *metadata == NULL) status = ZARR_ERR_MEMORY;
    if (status == ZARR_OK && ZARRI_IS_V2(format)) status = zarri_describe_v2_attributes(call, desc, attributes);
    if (status == ZARR_OK && ZARRI_IS_V2(format)) status = zarri_json_make_ascii(call, metadata);
    zarri_meta_free(call->allocator, &array.meta);
    return status;
}

#endif
