/* Reads fill values. */
#include "format.h"

/* A byte string may be a list of bytes. */
static bool zarri_parse_byte_list(const char *list, uint8_t *out, size_t size) {
    const char *byte = zarri_json_first(list);
    for (size_t at = 0; at < size; at++, byte = zarri_json_next(byte))
        if (!zarri_parse_scalar(byte, ZARR_UINT8, true, out + at)) return false;
    return byte == NULL;
}

static bool zarri_to_utf32(zarri_bytes text, uint8_t *out, size_t size) {
    const char *at = (const char *)text.data, *end = at + text.size;
    for (size_t made = 0; made < size && at < end; made += 4)
        zarri_store(out + made, 4, zarri_host_is_big_endian(), zarri_take_character(&at));
    return at == end;
}

typedef struct zarri_fill_reader {
    zarri_call *call;
    const zarri_meta *meta;
    bool must_fit;
    bool valid;
} zarri_fill_reader;

#if ZARRI_FILTERS
/* In v3 the order of all fields is the chunk's, which the first filter has taken over if it matters. */
static void zarri_record_from_disk(const zarri_meta *meta, const zarr_field *type, uint8_t *value) {
    const zarri_filter *first = zarri_first_filter(meta);
    bool big_endian = meta->format == 3 && zarri_chunk_level(meta)->big_endian;
    if (first != NULL && first->id == ZARRI_TRANSLATE) big_endian = first->stored.big_endian;
    zarri_translate_values(type, big_endian, value, 1, 0, false);
}
#else
#define zarri_record_from_disk(meta, type, value) ((void)0)
#endif

/* Bytes are base64, but netCDF writes a character as itself. */
static zarr_status zarri_parse_text(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                    uint8_t *out) {
    const size_t capacity = (size_t)(zarri_json_end(value) - value);
    char *copy = (char *)zarri_allocate(reader->call, capacity);
    if (copy == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(copy, capacity);
    zarri_json_unescape(&text, value);
    zarri_bytes bytes = zarri_bytes_of(copy, text.size);
    if (type->dtype == ZARR_FIXED_UTF32) {
        reader->valid = zarri_to_utf32(bytes, out, type->value_size);
    } else {
        const bool padded = type->dtype == ZARR_FIXED_BYTES, decoded = zarri_decode_base64(&bytes);
        reader->valid = (decoded || (padded && ZARRI_IS_V2(reader->meta->format))) &&
                        (padded || bytes.size == 0 ? bytes.size <= type->value_size : bytes.size == type->value_size);
        if (reader->valid) memcpy(out, bytes.data, bytes.size);
        if (type->dtype == ZARR_RECORD) zarri_record_from_disk(reader->meta, type, out);
    }
    zarri_release(reader->call->allocator, copy);
    return ZARR_OK;
}

static zarr_status zarri_parse_fixed(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                     uint8_t *out);

#if ZARRI_MORE_CHECKS
/* A record may have thousands of fields. */
#define zarri_index_fields(call, members, object) zarri_json_index_build(call, members, object, false)
#define zarri_find_field(members, object, name) zarri_json_index_find(members, name)
#else
#define zarri_index_fields(call, members, object) ZARR_OK
#define zarri_find_field(members, object, name) zarri_json_member(object, name)
#endif

static zarr_status zarri_parse_record(zarri_fill_reader *reader, const zarr_field *type, const char *object,
                                      uint8_t *out) {
    zarri_json_index members = ZARR_ZERO_INIT;
    zarr_status status = zarri_index_fields(reader->call, &members, object);
    for (size_t i = 0; status == ZARR_OK && reader->valid && i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        status = zarri_parse_fixed(reader, field, zarri_find_field(&members, object, field->name), out + field->offset);
        reader->valid = reader->valid && field->count <= 1;
    }
    zarri_release(reader->call->allocator, members.entries);
    return status;
}

/* `out` starts as zeros, which v2 writers spell as 0 for any type. */
static zarr_status zarri_parse_fixed(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                     uint8_t *out) {
    uint64_t zero;
    if (!zarri_is_record(type->dtype) && !zarri_is_sized(type->dtype))
        reader->valid = zarri_parse_scalar(value, type->dtype, reader->must_fit, out);
    else if (zarri_json_opens(value, '"')) return zarri_parse_text(reader, type, value, out);
    else if (zarri_json_opens(value, '{') && type->dtype == ZARR_RECORD)
        return zarri_parse_record(reader, type, value, out);
    else if (zarri_json_opens(value, '[') && type->dtype == ZARR_RAW)
        reader->valid = zarri_parse_byte_list(value, out, type->value_size);
    else reader->valid = zarri_json_unsigned(value, 0, &zero);
    return ZARR_OK;
}

/* Without a fill value, zarr-python leaves out chunks of NaT. A filter that narrows times could not hold that. */
static bool zarri_defaults_to_nat(const zarri_meta *meta) {
    const zarri_filter *first = zarri_first_filter(meta);
    return ZARRI_IS_V2(meta->format) && zarri_is_time(meta->dtype) && (first == NULL || first->stored_size == 8);
}

static uint8_t *zarri_allocate_fill(zarri_call *call, zarri_meta *meta, size_t size) {
    uint8_t *fill = (uint8_t *)zarri_meta_allocate(call, meta, size);
    meta->fill = zarri_bytes_of(fill, size);
    return fill;
}

static zarr_status zarri_parse_item_fill(zarri_fill_reader *reader, zarri_meta *meta, const char *value) {
    uint64_t zero;
    if (zarri_json_opens(value, '"')) {
        ZARRI_TRY(zarri_meta_copy_string(reader->call, meta, value, &meta->fill));
        if (meta->dtype == ZARR_BYTES) reader->valid = zarri_decode_base64(&meta->fill) || ZARRI_IS_V2(meta->format);
        return ZARR_OK;
    }
    const bool listed = meta->dtype == ZARR_BYTES && zarri_json_opens(value, '[');
    uint8_t *fill = zarri_allocate_fill(reader->call, meta, listed ? zarri_json_count(value) : 0);
    if (fill == NULL) return ZARR_ERR_MEMORY;
    if (listed) reader->valid = zarri_parse_byte_list(value, fill, meta->fill.size);
    else if (meta->has_fill) reader->valid = zarri_json_unsigned(value, 0, &zero);
    return ZARR_OK;
}

static zarr_status zarri_parse_fixed_fill(zarri_fill_reader *reader, zarri_meta *meta, const char *value) {
    uint8_t *fill = zarri_allocate_fill(reader->call, meta, meta->value_size);
    if (fill == NULL) return ZARR_ERR_MEMORY;
    if (meta->has_fill) return zarri_parse_fixed(reader, &meta->type, value, fill);
    if (zarri_defaults_to_nat(meta)) zarri_parse_scalar("\"NaT\"", meta->dtype, false, fill);
    return ZARR_OK;
}

/* v2 writers give strings a number, which some readers spell out. As with null, no chunk may then be left out. */
static bool zarri_declares_fill(const zarri_meta *meta, const char *value) {
    if (value == NULL || *value == 'n') return false;
    if (!ZARRI_IS_V2(meta->format)) return true;
    if (ZARRI_IS_VARIABLE(meta)) return strchr("\"[{", *value) != NULL;
    return *value != '0' || !zarri_is_sized(meta->dtype) || meta->dtype == ZARR_RAW;
}

#if ZARRI_MESSAGES
static zarr_status zarri_bad_fill(zarri_call *call, uint32_t dtype, const char *value) {
    char expected[48];
    zarri_text text = zarri_text_over(expected, sizeof expected);
    zarri_text_print(&text, "expected a value of type %s", zarr_dtype_name(dtype));
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "fill_value", value, expected);
}
#else
#define zarri_bad_fill(call, dtype, value) ZARRI_FAIL(call, ZARR_ERR_METADATA, "fill_value is not valid")
#endif

ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value, bool must_fit) {
    zarri_fill_reader reader = {call, meta, must_fit, value != NULL || ZARRI_IS_V2(meta->format)};
    meta->has_fill = zarri_declares_fill(meta, value);
    ZARRI_TRY(ZARRI_IS_VARIABLE(meta) ? zarri_parse_item_fill(&reader, meta, value)
                                      : zarri_parse_fixed_fill(&reader, meta, value));
    return reader.valid ? ZARR_OK : zarri_bad_fill(call, meta->dtype, value);
}
