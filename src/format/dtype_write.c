/* Checks a caller's data type, and spells it as v3 or NumPy does. */
#include "dtype.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_field zarri_type_of_desc(const zarr_array_desc *desc) {
    zarr_field type = ZARR_ZERO_INIT;
    type.dtype = desc->dtype;
    type.value_size = desc->value_size;
    type.time_unit = desc->time_unit;
    type.fields = desc->fields;
    type.field_count = desc->field_count;
    return type;
}

static const char *zarri_find_field_fault(const zarr_field *field, uint32_t format) {
    if (field->name == NULL || !zarri_is_utf8(field->name, strlen(field->name))) return "a field needs a name in UTF-8";
    if (zarri_is_item(field->dtype)) return "a field must have a fixed size";
    uint64_t count = field->rank > 0 ? 1 : field->count;
    if (field->rank > 0 && (field->shape == NULL || field->rank > ZARR_MAX_RANK)) return "a field's shape is not valid";
    for (uint32_t axis = 0; axis < field->rank; axis++) count = zarri_multiply(count, field->shape[axis]);
    if (count != field->count) return "a field's count is not that of its shape";
    if (!ZARRI_IS_V2(format) && (field->count > 1 || *field->name == '\0'))
        return "a field that is an array, or has an empty name, needs format 2";
    return NULL;
}

/* What is wrong with the settings of a type that this build has, or NULL. */
static const char *zarri_find_type_fault(const zarr_field *type, unsigned depth) {
    const char *unit = type->time_unit;
    uint32_t scale;
    if (zarri_is_record(type->dtype)) {
        if (type->fields == NULL || type->field_count == 0) return "a record needs fields";
        return depth == ZARRI_MAX_RECORD_NESTING ? "records are nested too deeply" : NULL;
    }
    if (zarri_is_time(type->dtype) &&
        (unit == NULL || !zarri_parse_time_unit(unit, unit + strlen(unit), &scale, &unit)))
        return "a time needs a time_unit, such as \"s\" or \"10ms\"";
    if (!zarri_is_sized(type->dtype)) return NULL;
    const bool whole = type->value_size > 0 && type->value_size % zarri_swap_width_of(type->dtype) == 0;
    return whole && type->value_size <= INT32_MAX / 4
               ? NULL
               : "value_size must be that of one or more whole characters, below 512 MiB";
}

ZARRI_PRIVATE zarr_status zarri_check_type(zarri_call *call, const zarr_field *type, uint32_t format, unsigned depth) {
    if (type->dtype == 0 || type->dtype > ZARR_COMPLEX_FLOAT4_E2M1FN)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "dtype is not valid");
    if (zarri_dtype_of(type->dtype) == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY left data type %u out", (unsigned)type->dtype);
    const char *fault = zarri_find_type_fault(type, depth);
    for (size_t i = 0; zarri_is_record(type->dtype) && fault == NULL && i < type->field_count; i++) {
        ZARRI_TRY(zarri_check_type(call, &type->fields[i], format, depth + 1));
        fault = zarri_find_field_fault(&type->fields[i], format);
    }
    return fault == NULL ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
}

static void zarri_add_fields(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    const bool v2 = ZARRI_IS_V2(format);
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        zarri_text_print(text, "%s%s", i > 0 ? ", " : "[", v2 ? "[" : "{\"name\": ");
        zarri_json_add_string(text, field->name, strlen(field->name));
        zarri_text_print(text, v2 ? ", " : ", \"data_type\": ");
        zarri_add_type(text, field, format, big_endian || field->big_endian);
        if (v2 && field->count > 0) {
            const uint64_t flat = field->count;
            zarri_text_print(text, ", ");
            zarri_json_add_lengths(text, field->rank > 0 ? field->shape : &flat, ZARRI_MAX(field->rank, 1));
        }
        zarri_text_print(text, v2 ? "]" : "}");
    }
    zarri_text_print(text, "]");
}

static void zarri_add_numpy_type(zarri_text *text, const zarr_field *type, bool big_endian) {
    const zarri_dtype *row = zarri_dtype_of(type->dtype);
    const size_t width = zarri_swap_width_of(type->dtype);
    uint32_t scale = 1;
    const char *unit = "generic";
    zarri_text_print(text, "\"%c%c%zu",
                     width == 1   ? '|'
                     : big_endian ? '>'
                                  : '<',
                     row->kind, zarri_is_sized(type->dtype) ? type->value_size / width : row->size);
    if (zarri_is_time(type->dtype))
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
    if (scale > 1) zarri_text_print(text, "[%u%s]", (unsigned)scale, unit);
    else if (*unit != 'g') zarri_text_print(text, "[%s]", unit);
    zarri_text_print(text, "\"");
}

static void zarri_add_v3_settings(zarri_text *text, const zarr_field *type, bool big_endian) {
    if (zarri_is_record(type->dtype)) {
        zarri_text_print(text, "\"fields\": ");
        zarri_add_fields(text, type, 3, big_endian);
    } else if (zarri_is_sized(type->dtype)) {
        zarri_text_print(text, "\"length_bytes\": %zu", type->value_size);
    } else if (zarri_is_time(type->dtype)) {
        uint32_t scale;
        const char *unit;
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
        zarri_text_print(text, "\"unit\": \"%s\", \"scale_factor\": %u", unit, (unsigned)scale);
    }
}

ZARRI_PRIVATE void zarri_add_type(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    const char *name = zarr_dtype_name(type->dtype);
    if (ZARRI_IS_V2(format) && !zarri_is_small(type->dtype)) {
        if (zarri_is_record(type->dtype)) zarri_add_fields(text, type, format, big_endian);
        else if (zarri_is_item(type->dtype)) zarri_text_print(text, "\"|O\"");
        else zarri_add_numpy_type(text, type, big_endian);
    } else if (zarri_has_settings(type->dtype)) {
        zarri_text_print(text, "{\"name\": \"%s\", \"configuration\": {", name);
        zarri_add_v3_settings(text, type, big_endian);
        zarri_text_print(text, "}}");
    } else {
        zarri_text_print(text, "\"%s\"", name);
    }
}

#endif
