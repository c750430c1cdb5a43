/* Reads a data type, as v3 or NumPy spells it. */
#include "dtype.h"

/* Takes up meta->type. */
static void zarri_meta_adopt_type(zarri_meta *meta) {
    meta->dtype = meta->type.dtype;
    meta->variable = zarri_is_item(meta->dtype);
    meta->value_size = meta->variable ? sizeof(zarri_bytes) : meta->type.value_size;
}

ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype) {
    meta->type.dtype = dtype;
    meta->type.value_size = zarr_dtype_size(dtype);
    meta->type.big_endian = false;
    zarri_meta_adopt_type(meta);
}

ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta) {
    return zarri_swap_width_of(meta->dtype);
}

ZARRI_PRIVATE void zarri_spell_type(const char *json, char spelt[ZARRI_MAX_TYPE_NAME]) {
    zarri_text text = zarri_text_over(spelt, ZARRI_MAX_TYPE_NAME);
    if (zarri_json_opens(json, '"')) zarri_json_unescape(&text, json);
    if (text.size != strlen(spelt)) *spelt = '\0';
}

ZARRI_PRIVATE bool zarri_take_count(const char **at, uint32_t *count) {
    const char *end = *at;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9' && value <= INT32_MAX; end++) value = value * 10 + (uint64_t)(*end - '0');
    if (value == 0 || value > INT32_MAX) return false;
    *count = (uint32_t)value;
    *at = end;
    return true;
}

static zarr_status zarri_unknown_type(const zarri_type_reader *reader, const char *json) {
    if (!zarri_json_opens(json, '"')) return ZARRI_BAD_TYPE(reader, json, "expected a name");
    return ZARRI_JSON_FAIL(reader->call, ZARR_ERR_UNSUPPORTED, reader->v3 ? "data_type" : "dtype", json,
                           "that is not supported");
}

#if ZARRI_RECORDS
/* v3's r8, r16 and so on. */
static bool zarri_read_raw_bits(const char *spelt, zarr_field *type) {
    const char *bits = zarri_after(spelt, "r");
    uint32_t count = 0;
    if (bits == NULL || !zarri_take_count(&bits, &count) || *bits != '\0' || count % 8 != 0) return false;
    type->dtype = ZARR_RAW;
    type->value_size = count / 8;
    return true;
}

/* NumPy's S, U and V with their lengths. Any other `code` changes nothing. */
ZARRI_INLINE void zarri_read_numpy_sized(const char *code, zarr_field *type) {
    const char *rest = code + 1;
    uint32_t count = 0;
    if (*code != 'S' && *code != 'U' && *code != 'V') return;
    if (!zarri_take_count(&rest, &count) || *rest != '\0' || count > INT32_MAX / 4) return;
    type->dtype = *code == 'S' ? ZARR_FIXED_BYTES : *code == 'U' ? ZARR_FIXED_UTF32 : ZARR_RAW;
    type->value_size = count * zarri_swap_width_of(type->dtype);
}
#else
#define zarri_read_raw_bits(spelt, type) false
#define zarri_read_numpy_sized(code, type) ((void)0)
#endif

static zarr_status zarri_read_v3_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    const char *settings, *name = zarri_extension(json, &settings);
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint64_t size;
    zarri_spell_type(name, spelt);
    if (zarri_read_raw_bits(spelt, type)) return ZARR_OK;
    type->dtype = zarr_dtype_from_name(spelt);
    if (type->dtype == 0) return zarri_unknown_type(reader, name);
    type->value_size = zarr_dtype_size(type->dtype);
    if (zarri_is_record(type->dtype)) return zarri_read_record(reader, zarri_json_get(settings, "fields"), type);
    if (zarri_is_time(type->dtype)) return zarri_read_v3_time(reader, settings, type);
    if (!zarri_is_sized(type->dtype)) return ZARR_OK;
    if (!zarri_json_unsigned(zarri_json_get(settings, "length_bytes"), INT32_MAX, &size) || size == 0 ||
        (size_t)size % zarri_swap_width_of(type->dtype) != 0)
        return ZARRI_BAD_TYPE(reader, json, "expected length_bytes, for at least one whole character");
    type->value_size = (size_t)size;
    return ZARR_OK;
}

#if !defined(ZARR_NO_V2) || ZARRI_FILTERS
/* NumPy's letter and size, for the types of v3's core. */
static uint32_t zarri_core_type_of(const char *code) {
    char known[8];
    for (uint32_t candidate = ZARR_BOOL; candidate <= ZARR_COMPLEX128; candidate++) {
        zarri_text text = zarri_text_over(known, sizeof known);
        zarri_text_print(&text, "%c%d", zarri_dtype_of(candidate)->kind, zarri_dtype_of(candidate)->size);
        if (strcmp(code, known) == 0) return candidate;
    }
    return 0;
}

/* Besides "<i4", it takes v3's names: numcodecs' settings have NumPy's, and tensorstore's v2 those that NumPy lacks. */
static zarr_status zarri_read_numpy_name(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    char spelt[ZARRI_MAX_TYPE_NAME];
    zarri_spell_type(json, spelt);
    const char *code = spelt + (spelt[0] != '\0' && strchr("<>|=", spelt[0]) != NULL);
    const uint32_t time = *code == 'M' ? ZARR_DATETIME64 : *code == 'm' ? ZARR_TIMEDELTA64 : 0;
    type->dtype = zarri_core_type_of(code);
    if (type->dtype == 0) type->dtype = zarr_dtype_from_name(code);
    type->value_size = zarr_dtype_size(type->dtype);
    zarri_read_numpy_sized(code, type);
    if (zarri_is_time(time)) {
        type->dtype = time;
        ZARRI_TRY(zarri_read_numpy_time(reader, code + 1, type));
    } else if (zarri_is_time(type->dtype)) {
        ZARRI_TRY(zarri_read_numpy_time(reader, "8", type));
    }
    if (type->value_size == 0) return zarri_unknown_type(reader, json);
    type->big_endian = *spelt == '>' && zarri_swap_width_of(type->dtype) > 1;
    return ZARR_OK;
}

static zarr_status zarri_read_numpy_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    return zarri_json_opens(json, '[') ? zarri_read_record(reader, json, type)
                                       : zarri_read_numpy_name(reader, json, type);
}

ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    return reader->v3 ? zarri_read_v3_type(reader, json, type) : zarri_read_numpy_type(reader, json, type);
}
#else
ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    return zarri_read_v3_type(reader, json, type);
}
#endif

ZARRI_PRIVATE zarr_status zarri_parse_type(zarri_call *call, zarri_meta *meta, const char *json, bool v3,
                                           zarr_field *type) {
    const zarri_type_reader reader = {call, meta, v3, 0};
    memset(type, 0, sizeof *type);
    return zarri_read_type(&reader, json, type);
}

ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype) {
    const size_t limit = call->store->options.max_chunk_bytes;
    ZARRI_TRY(zarri_parse_type(call, meta, dtype, !ZARRI_IS_V2(meta->format), &meta->type));
    zarri_meta_adopt_type(meta);
    if (ZARRI_IS_V2(meta->format)) meta->top.big_endian = meta->type.big_endian;
    /* Before a fill value of that size is allocated. */
    if (!zarri_has_settings(meta->dtype) || meta->value_size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a %s of %llu bytes exceeds max_chunk_bytes, %zu", "value",
                      ZARRI_ULL(meta->value_size), limit);
}
