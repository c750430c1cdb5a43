/* Reads a data type, as v3 or NumPy spells it. */
#include "format.h"

enum { ZARRI_MAX_TYPE_NAME = 40 };

ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype) {
    meta->dtype = dtype;
    meta->variable = zarr_dtype_size(dtype) == 0;
    meta->value_size = ZARRI_IS_VARIABLE(meta) ? sizeof(zarri_bytes) : zarr_dtype_size(dtype);
#ifndef ZARR_TINY
    memset(&meta->type, 0, sizeof meta->type);
    meta->type.dtype = dtype;
#endif
}

ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta) {
#ifdef ZARR_TINY
    return zarri_dtype_of(meta->dtype)->kind == 'c' ? meta->value_size / 2 : meta->value_size;
#else
    return zarri_swap_width_of(meta->dtype);
#endif
}

/* What is no string, or too long to be a type's name, comes out empty. */
static void zarri_spell_type(const char *json, char spelt[ZARRI_MAX_TYPE_NAME]) {
    zarri_text text = zarri_text_over(spelt, ZARRI_MAX_TYPE_NAME);
    if (zarri_json_opens(json, '"')) zarri_json_unescape(&text, json);
    if (text.size != strlen(spelt)) *spelt = '\0';
}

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

static const char *zarri_after_byte_order(const char *spelt) {
    return spelt + (spelt[0] != '\0' && strchr("<>|=", spelt[0]) != NULL);
}

#ifdef ZARR_TINY
ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype) {
    const bool v2 = ZARRI_IS_V2(meta->format);
    const char *settings;
    char spelt[ZARRI_MAX_TYPE_NAME];
    zarri_spell_type(zarri_extension(dtype, &settings), spelt);
    if (v2) meta->top.big_endian = spelt[0] == '>';
    zarri_meta_set_dtype(meta, v2 ? zarri_core_type_of(zarri_after_byte_order(spelt)) : zarr_dtype_from_name(spelt));
    if (dtype == NULL) return ZARRI_FAIL(call, ZARR_ERR_METADATA, "the data type is missing");
    return meta->dtype != 0 ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the data type is not supported");
}
#else

/* Moves past the digits at `*at`, if there are any and they make a number from 1 to 2^31-1. */
static bool zarri_take_count(const char **at, uint32_t *count) {
    const char *end = *at;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9' && value <= INT32_MAX; end++) value = value * 10 + (uint64_t)(*end - '0');
    if (value == 0 || value > INT32_MAX) return false;
    *count = (uint32_t)value;
    *at = end;
    return true;
}

ZARRI_PRIVATE bool zarri_parse_time_unit(const char *text, const char *end, uint32_t *scale, const char **unit) {
    *scale = 1;
    zarri_take_count(&text, scale);
    if (zarri_after(text, "\xce\xbcs") == end) {
        *unit = "us";
        return true;
    }
    for (*unit = "generic\0Y\0M\0W\0D\0h\0m\0s\0ms\0us\0ns\0ps\0fs\0as\0"; **unit != '\0'; *unit += strlen(*unit) + 1)
        if (zarri_after(text, *unit) == end) return true;
    return false;
}

typedef struct zarri_typing {
    zarri_call *call;
    zarri_meta *meta;
    bool v3;
    unsigned depth;
} zarri_typing;

static zarr_status zarri_bad_type(const zarri_typing *typing, const char *json, const char *expected) {
    return ZARRI_JSON_FAIL(typing->call, ZARR_ERR_METADATA, typing->v3 ? "data_type" : "dtype", json, expected);
}

static zarr_status zarri_unknown_type(const zarri_typing *typing, const char *json) {
    if (json == NULL || *json != '"') return zarri_bad_type(typing, json, "expected a name");
    return ZARRI_JSON_FAIL(typing->call, ZARR_ERR_UNSUPPORTED, typing->v3 ? "data_type" : "dtype", json,
                           "that is not supported");
}

static zarr_status zarri_keep_time_unit(const zarri_typing *typing, uint64_t scale, const char *unit,
                                        zarr_field *type) {
    const size_t capacity = sizeof "2147483647generic";
    char *kept = (char *)zarri_meta_allocate(typing->call, typing->meta, capacity);
    if (kept == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(kept, capacity);
    if (scale > 1) zarri_text_print(&text, "%llu", ZARRI_ULL(scale));
    zarri_text_print(&text, "%s", unit);
    type->time_unit = kept;
    return ZARR_OK;
}

static zarr_status zarri_read_type(zarri_typing typing, const char *json, zarr_field *type);

static zarr_status zarri_read_field_shape(const zarri_typing *typing, const char *json, zarr_field *field) {
    const bool listed = *json == '[';
    const size_t rank = listed ? zarri_json_count(json) : 1;
    if (rank > ZARR_MAX_RANK) return ZARRI_FAIL(typing->call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes");
    uint64_t count = rank > 0,
             *shape = (uint64_t *)zarri_meta_allocate(typing->call, typing->meta, rank * sizeof *shape);
    if ((field->shape = shape) == NULL) return ZARR_ERR_MEMORY;
    for (const char *axis = listed ? zarri_json_first(json) : json; field->rank < rank; axis = zarri_json_next(axis)) {
        uint64_t *length = &shape[field->rank++];
        if (!zarri_json_unsigned(axis, INT32_MAX, length) || *length == 0)
            return zarri_bad_type(typing, json, "expected a field's shape, with no length of 0");
        count = zarri_multiply(count, *length);
    }
    field->count = (size_t)ZARRI_MIN(count, UINT32_MAX);
    return ZARR_OK;
}

/* A field is an object, or a list of its name, its type and in v2 perhaps a shape. NumPy may give a title with a name.
 */
static zarr_status zarri_read_field(const zarri_typing *typing, const char *json, zarr_field *field) {
    const bool listed = zarri_json_opens(json, '[');
    const char *name = listed ? zarri_json_first(json) : zarri_json_get(json, "name");
    const char *type = listed && name != NULL ? zarri_json_next(name) : zarri_json_get(json, "data_type");
    const char *shape = listed && type != NULL ? zarri_json_next(type) : NULL;
    zarri_bytes copy;
    if (zarri_json_opens(name, '[') && zarri_json_count(name) == 2) name = zarri_json_next(zarri_json_first(name));
    if (!zarri_json_opens(name, '"')) return zarri_bad_type(typing, json, "expected a field's name and type");
    ZARRI_TRY(zarri_meta_copy_string(typing->call, typing->meta, name, &copy));
    field->name = (const char *)copy.data;
    ZARRI_TRY(zarri_read_type(*typing, type, field));
    if (field->value_size == 0) return zarri_bad_type(typing, json, "a field must have a fixed size");
    return shape != NULL ? zarri_read_field_shape(typing, shape, field) : ZARR_OK;
}

/* By a hash table, since a record may have many fields. Padding has no name. */
static zarr_status zarri_check_field_names(const zarri_typing *typing, const zarr_field *fields, size_t count) {
    const char **seen = (const char **)zarri_allocate_zeroed(typing->call, 2 * (uint64_t)count * sizeof *seen, false);
    const char *repeated = NULL;
    if (seen == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < count && repeated == NULL; i++) {
        const char *name = fields[i].name;
        size_t slot = (size_t)(zarri_hash(0, name, strlen(name)) >> 32) % (2 * count);
        while (seen[slot] != NULL && strcmp(seen[slot], name) != 0) slot = (slot + 1) % (2 * count);
        if (*name != '\0') repeated = seen[slot];
        seen[slot] = name;
    }
    zarri_release(typing->call->allocator, (const void *)seen);
    return repeated == NULL ? ZARR_OK
                            : ZARRI_FAIL(typing->call, ZARR_ERR_METADATA, "two fields are named \"%s\"", repeated);
}

static zarr_status zarri_read_record(zarri_typing typing, const char *list, zarr_field *type) {
    const size_t count = zarri_json_opens(list, '[') ? zarri_json_count(list) : 0;
    if (count == 0) return zarri_bad_type(&typing, list, "expected a list of fields");
    if (++typing.depth > ZARRI_MAX_RECORD_NESTING)
        return ZARRI_FAIL(typing.call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_RECORD_NESTING, "nested records");
    zarr_field *fields = (zarr_field *)zarri_meta_allocate(typing.call, typing.meta, (uint64_t)count * sizeof *fields);
    if (fields == NULL) return ZARR_ERR_MEMORY;
    type->dtype = ZARR_RECORD;
    type->fields = fields;
    for (const char *json = zarri_json_first(list); json != NULL; json = zarri_json_next(json)) {
        zarr_field *field = &fields[type->field_count++];
        ZARRI_TRY(zarri_read_field(&typing, json, field));
        field->offset = type->value_size;
        if (field->offset + (uint64_t)field->value_size * ZARRI_MAX(field->count, 1) > INT32_MAX)
            return ZARRI_FAIL(typing.call, ZARR_ERR_LIMIT, "a record exceeds 2 GiB");
        type->value_size += zarri_field_size(field);
    }
    return zarri_check_field_names(&typing, fields, count);
}

static zarr_status zarri_read_v3_type(const zarri_typing *typing, const char *json, zarr_field *type) {
    const char *settings, *name = zarri_extension(json, &settings), *unit;
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint64_t number = 1;
    uint32_t count = 0;
    zarri_spell_type(name, spelt);
    const char *bits = zarri_after(spelt, "r");
    const bool raw = bits != NULL && zarri_take_count(&bits, &count) && *bits == '\0' && count % 8 == 0;
    type->dtype = raw ? +ZARR_RAW : zarr_dtype_from_name(spelt);
    if (type->dtype == 0) return zarri_unknown_type(typing, name);
    type->value_size = raw ? count / 8 : zarr_dtype_size(type->dtype);
    if (type->dtype == ZARR_RECORD) return zarri_read_record(*typing, zarri_json_get(settings, "fields"), type);
    if (type->dtype == ZARR_DATETIME64 || type->dtype == ZARR_TIMEDELTA64) {
        const char *scale = zarri_json_get(settings, "scale_factor");
        zarri_spell_type(zarri_json_get(settings, "unit"), spelt);
        if (!zarri_parse_time_unit(spelt, spelt + strlen(spelt), &count, &unit) || count != 1 ||
            (scale != NULL && !zarri_json_unsigned(scale, INT32_MAX, &number)))
            return zarri_bad_type(typing, settings, "expected a unit and a scale_factor");
        return zarri_keep_time_unit(typing, number, unit, type);
    }
    if (type->value_size > 0 || zarri_dtype_of(type->dtype)->kind == 'O') return ZARR_OK;
    if (!zarri_json_unsigned(zarri_json_get(settings, "length_bytes"), INT32_MAX, &number) || number == 0 ||
        number % zarri_swap_width_of(type->dtype) != 0)
        return zarri_bad_type(typing, json, "expected length_bytes, for at least one whole character");
    type->value_size = (size_t)number;
    return ZARR_OK;
}

/* Besides "<i4", it takes v3's names: numcodecs' settings have NumPy's, and tensorstore's v2 those that NumPy lacks. */
static zarr_status zarri_read_numpy_type(const zarri_typing *typing, const char *json, zarr_field *type) {
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint32_t count = 1;
    zarri_spell_type(json, spelt);
    const char *code = zarri_after_byte_order(spelt), *rest = code + (*code != '\0'), *unit = "generic";
    type->dtype = zarri_core_type_of(code) != 0 ? zarri_core_type_of(code) : zarr_dtype_from_name(code);
    type->value_size = zarr_dtype_size(type->dtype);
    if ((*code == 'M' || *code == 'm') && *rest == '8') {
        const char *end = rest + strlen(rest) - 1;
        if (end != rest && (rest[1] != '[' || *end != ']' || !zarri_parse_time_unit(rest + 2, end, &count, &unit)))
            return zarri_unknown_type(typing, json);
        type->dtype = *code == 'M' ? ZARR_DATETIME64 : ZARR_TIMEDELTA64;
        type->value_size = 8;
    } else if ((*code == 'S' || *code == 'U' || *code == 'V') && zarri_take_count(&rest, &count) && *rest == '\0' &&
               count <= INT32_MAX / 4) {
        type->dtype = *code == 'S' ? ZARR_FIXED_BYTES : *code == 'U' ? ZARR_FIXED_UTF32 : ZARR_RAW;
        type->value_size = count * zarri_swap_width_of(type->dtype);
    }
    if (type->value_size == 0) return zarri_unknown_type(typing, json);
    type->big_endian = *spelt == '>' && zarri_swap_width_of(type->dtype) > 1;
    const bool is_time = type->dtype == ZARR_DATETIME64 || type->dtype == ZARR_TIMEDELTA64;
    return is_time ? zarri_keep_time_unit(typing, count, unit, type) : ZARR_OK;
}

static zarr_status zarri_read_type(zarri_typing typing, const char *json, zarr_field *type) {
    if (typing.v3) return zarri_read_v3_type(&typing, json, type);
    return zarri_json_opens(json, '[') ? zarri_read_record(typing, json, type)
                                       : zarri_read_numpy_type(&typing, json, type);
}

ZARRI_PRIVATE zarr_status zarri_parse_type(zarri_call *call, zarri_meta *meta, const char *json, bool v3,
                                           zarr_field *type) {
    const zarri_typing typing = {call, meta, v3, 0};
    memset(type, 0, sizeof *type);
    return zarri_read_type(typing, json, type);
}

ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype) {
    ZARRI_TRY(zarri_parse_type(call, meta, dtype, meta->format == 3, &meta->type));
    meta->dtype = meta->type.dtype;
    meta->variable = meta->type.value_size == 0;
    meta->value_size = meta->variable ? sizeof(zarri_bytes) : meta->type.value_size;
    meta->top.big_endian = meta->type.big_endian;
    if (meta->value_size <= call->store->options.max_chunk_bytes) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a %s of %llu bytes exceeds max_chunk_bytes, %zu", "value",
                      ZARRI_ULL(meta->value_size), call->store->options.max_chunk_bytes);
}

#endif
