/* Reads fill values. */
#include "format.h"

#ifdef ZARR_TINY
ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value) {
    const char kind = zarri_dtype_of(meta->dtype)->kind;
    const bool listed = kind == 'c' && zarri_json_opens(value, '[');
    const char *part = listed ? zarri_json_first(value) : value;
    uint8_t *fill = (uint8_t *)zarri_meta_allocate(call, meta, meta->fill.size = meta->value_size);
    if ((meta->fill.data = fill) == NULL) return ZARR_ERR_MEMORY;
    meta->has_fill = value != NULL && *value != 'n';
    bool valid = value != NULL || ZARRI_IS_V2(meta->format);
    if (meta->has_fill) valid = zarri_parse_core_scalar(part, kind, zarri_swap_width(meta), fill);
    if (valid && listed)
        valid = zarri_json_count(value) == 2 &&
                zarri_parse_core_scalar(zarri_json_next(part), kind, meta->value_size / 2, fill + meta->value_size / 2);
    return valid ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_METADATA, "fill_value is not valid");
}
#else

/* A byte string may be a list of bytes. */
static bool zarri_parse_byte_list(const char *list, uint8_t *out, size_t size) {
    const char *byte = zarri_json_first(list);
    for (size_t at = 0; at < size; at++, byte = zarri_json_next(byte))
        if (!zarri_parse_core_scalar(byte, 'u', 1, out + at)) return false;
    return byte == NULL;
}

static bool zarri_to_utf32(zarri_bytes text, uint8_t *out, size_t size) {
    const char *at = (const char *)text.data, *end = at + text.size;
    for (size_t made = 0; made < size && at < end; made += 4)
        zarri_store(out + made, 4, zarri_host_is_big_endian(), zarri_take_character(&at));
    return at == end;
}

typedef struct zarri_filling {
    zarri_call *call;
    const zarri_meta *meta;
    bool valid;
} zarri_filling;

static const zarri_filter *zarri_first_filter(const zarri_meta *meta) {
    const zarri_chain *chain = &zarri_chunk_level(meta)->chain;
    return chain->count > 0 ? chain->codecs->filter : NULL;
}

/* In v3 the order of all fields is the chunk's, which the first filter has taken over if it matters. */
static bool zarri_record_is_big_endian(const zarri_meta *meta) {
    const zarri_filter *first = zarri_first_filter(meta);
    if (first != NULL && first->id == ZARRI_SETTLE) return first->stored.big_endian;
    return meta->format == 3 && zarri_chunk_level(meta)->big_endian;
}

/* Bytes are base64, but netCDF writes a character as itself. */
static zarr_status zarri_parse_text(zarri_filling *filling, const zarr_field *type, const char *value, uint8_t *out) {
    const size_t capacity = (size_t)(zarri_json_end(value) - value);
    char *copy = (char *)zarri_allocate(filling->call, capacity);
    if (copy == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(copy, capacity);
    zarri_json_unescape(&text, value);
    zarri_bytes bytes = zarri_bytes_of(copy, text.size);
    if (type->dtype == ZARR_FIXED_UTF32) {
        filling->valid = zarri_to_utf32(bytes, out, type->value_size);
    } else {
        const bool padded = type->dtype == ZARR_FIXED_BYTES, decoded = zarri_decode_base64(&bytes);
        filling->valid = (decoded || (padded && ZARRI_IS_V2(filling->meta->format))) &&
                         (padded || bytes.size == 0 ? bytes.size <= type->value_size : bytes.size == type->value_size);
        if (filling->valid) memcpy(out, bytes.data, bytes.size);
        if (type->dtype == ZARR_RECORD) zarri_settle(type, zarri_record_is_big_endian(filling->meta), out, 1, 0, false);
    }
    zarri_release(filling->call->allocator, copy);
    return ZARR_OK;
}

static zarr_status zarri_parse_fixed(zarri_filling *filling, const zarr_field *type, const char *value, uint8_t *out);

static zarr_status zarri_parse_record(zarri_filling *filling, const zarr_field *type, const char *object,
                                      uint8_t *out) {
    zarri_json_index members = ZARR_ZERO_INIT;
    zarr_status status = zarri_json_index_build(filling->call, &members, object, false);
    for (size_t i = 0; status == ZARR_OK && filling->valid && i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        status = zarri_parse_fixed(filling, field, zarri_json_index_find(&members, field->name), out + field->offset);
        filling->valid = filling->valid && field->count <= 1;
    }
    zarri_release(filling->call->allocator, members.entries);
    return status;
}

/* `out` starts as zeros, which v2 writers spell as 0 for any type. */
static zarr_status zarri_parse_fixed(zarri_filling *filling, const zarr_field *type, const char *value, uint8_t *out) {
    uint64_t zero;
    if (zarri_is_number(type->dtype)) filling->valid = zarri_parse_scalar(value, type->dtype, out);
    else if (zarri_json_opens(value, '"')) return zarri_parse_text(filling, type, value, out);
    else if (zarri_json_opens(value, '{') && type->dtype == ZARR_RECORD)
        return zarri_parse_record(filling, type, value, out);
    else if (zarri_json_opens(value, '[') && type->dtype == ZARR_RAW)
        filling->valid = zarri_parse_byte_list(value, out, type->value_size);
    else filling->valid = zarri_json_unsigned(value, 0, &zero);
    return ZARR_OK;
}

/* Without a fill value, zarr-python leaves out chunks of NaT. A filter that narrows times could not hold that. */
static bool zarri_defaults_to_nat(const zarri_meta *meta) {
    const zarri_filter *first = zarri_first_filter(meta);
    return ZARRI_IS_V2(meta->format) && meta->type.time_unit != NULL && (first == NULL || first->stored_size == 8);
}

static zarr_status zarri_parse_any_fill(zarri_filling *filling, zarri_meta *meta, const char *value) {
    if (meta->variable && zarri_json_opens(value, '"')) {
        ZARRI_TRY(zarri_meta_copy_string(filling->call, meta, value, &meta->fill));
        if (meta->dtype == ZARR_BYTES) filling->valid = zarri_decode_base64(&meta->fill) || ZARRI_IS_V2(meta->format);
        return ZARR_OK;
    }
    const bool listed = meta->dtype == ZARR_BYTES && zarri_json_opens(value, '[');
    meta->fill.size = listed ? zarri_json_count(value) : meta->type.value_size;
    uint8_t *fill = (uint8_t *)zarri_meta_allocate(filling->call, meta, meta->fill.size);
    if ((meta->fill.data = fill) == NULL) return ZARR_ERR_MEMORY;
    if (listed) filling->valid = zarri_parse_byte_list(value, fill, meta->fill.size);
    else if (meta->has_fill) return zarri_parse_fixed(filling, &meta->type, value, fill);
    else if (zarri_defaults_to_nat(meta)) zarri_parse_scalar("\"NaT\"", meta->dtype, fill);
    return ZARR_OK;
}

/* v2 writers give strings a number, which some readers spell out. As with null, no chunk may then be left out. */
static bool zarri_declares_fill(const zarri_meta *meta, const char *value) {
    if (value == NULL || *value == 'n') return false;
    if (!ZARRI_IS_V2(meta->format)) return true;
    if (meta->variable) return strchr("\"[{", *value) != NULL;
    return *value != '0' || (meta->dtype != ZARR_FIXED_BYTES && meta->dtype != ZARR_FIXED_UTF32);
}

ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value) {
    zarri_filling filling = {call, meta, value != NULL || ZARRI_IS_V2(meta->format)};
    char expected[48];
    meta->has_fill = zarri_declares_fill(meta, value);
    ZARRI_TRY(zarri_parse_any_fill(&filling, meta, value));
    if (filling.valid) return ZARR_OK;
    zarri_text text = zarri_text_over(expected, sizeof expected);
    zarri_text_print(&text, "expected a value of type %s", zarr_dtype_name(meta->dtype));
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "fill_value", value, expected);
}

#endif
