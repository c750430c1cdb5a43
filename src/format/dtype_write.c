/* Checks a caller's data type, and spells it as v3 or NumPy does. */
#include "format.h"
#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)

ZARRI_PRIVATE zarr_field zarri_type_of_desc(const zarr_array_desc *desc) {
    zarr_field type = ZARR_ZERO_INIT;
    type.dtype = desc->dtype;
    type.value_size = desc->value_size;
    type.time_unit = desc->time_unit;
    type.fields = desc->fields;
    type.field_count = desc->field_count;
    return type;
}

static const char *zarri_find_record_fault(const zarr_field *type, uint32_t format, unsigned depth) {
    if (type->fields == NULL || type->field_count == 0) return "a record needs fields";
    if (depth == ZARRI_MAX_RECORD_NESTING) return "records are nested too deeply";
    for (const zarr_field *field = type->fields; field < type->fields + type->field_count; field++) {
        const char *fault = zarri_find_type_fault(field, format, depth + 1);
        if (fault != NULL) return fault;
        if (field->name == NULL || !zarri_is_utf8(field->name, strlen(field->name)))
            return "a field needs a name in UTF-8";
        if (zarri_dtype_of(field->dtype)->kind == 'O') return "a field must have a fixed size";
        uint64_t count = field->rank > 0 ? 1 : field->count;
        if (field->rank > 0 && (field->shape == NULL || field->rank > ZARR_MAX_RANK))
            return "a field's shape is not valid";
        for (uint32_t axis = 0; axis < field->rank; axis++) count = zarri_multiply(count, field->shape[axis]);
        if (count != field->count) return "a field's count is not that of its shape";
        if (format == 3 && (field->count > 1 || *field->name == '\0'))
            return "a field that is an array, or has an empty name, needs format 2";
    }
    return NULL;
}

ZARRI_PRIVATE const char *zarri_find_type_fault(const zarr_field *type, uint32_t format, unsigned depth) {
    const zarri_dtype *row = zarri_dtype_of(type->dtype);
    const char *unit = type->time_unit;
    uint32_t scale;
    if (row == NULL) return "dtype is not valid";
    if (row->kind == 'R') return zarri_find_record_fault(type, format, depth);
    if ((row->kind == 'M' || row->kind == 'm') &&
        (unit == NULL || !zarri_parse_time_unit(unit, unit + strlen(unit), &scale, &unit)))
        return "a time needs a time_unit, such as \"s\" or \"10ms\"";
    if (row->size > 0 || row->kind == 'O') return NULL;
    const bool whole = type->value_size > 0 && type->value_size % zarri_swap_width_of(type->dtype) == 0;
    return whole && type->value_size <= INT32_MAX / 4
               ? NULL
               : "value_size must be that of one or more whole characters, below 512 MiB";
}

static void zarri_add_fields(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        zarri_text_print(text, "%s%s", i > 0 ? ", " : "[", format == 3 ? "{\"name\": " : "[");
        zarri_json_add_string(text, field->name, strlen(field->name));
        zarri_text_print(text, format == 3 ? ", \"data_type\": " : ", ");
        zarri_add_type(text, field, format, big_endian || field->big_endian);
        if (format == 2 && field->count > 0) {
            const uint64_t flat = field->count;
            zarri_text_print(text, ", ");
            zarri_json_add_lengths(text, field->rank > 0 ? field->shape : &flat, ZARRI_MAX(field->rank, 1));
        }
        zarri_text_print(text, format == 3 ? "}" : "]");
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
                     row->kind, row->size > 0 ? row->size : type->value_size / width);
    if (row->kind == 'M' || row->kind == 'm')
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
    if (scale > 1) zarri_text_print(text, "[%u%s]", (unsigned)scale, unit);
    else if (*unit != 'g') zarri_text_print(text, "[%s]", unit);
    zarri_text_print(text, "\"");
}

ZARRI_PRIVATE void zarri_add_type(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    const zarri_dtype *row = zarri_dtype_of(type->dtype);
    const bool configured = type->dtype >= ZARR_FIXED_BYTES && type->dtype <= ZARR_RAW;
    if (type->dtype > ZARR_RAW || (format == 3 && !configured)) {
        zarri_text_print(text, "\"%s\"", row->name);
        return;
    }
    if (format == 3)
        zarri_text_print(text, "{\"name\": \"%s\", \"configuration\": {%s", row->name,
                         row->kind == 'R' ? "\"fields\": " : "");
    if (row->kind == 'R') {
        zarri_add_fields(text, type, format, big_endian);
    } else if (format == 2) {
        zarri_add_numpy_type(text, type, big_endian);
    } else if (row->size == 0) {
        zarri_text_print(text, "\"length_bytes\": %zu", type->value_size);
    } else {
        uint32_t scale;
        const char *unit;
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
        zarri_text_print(text, "\"unit\": \"%s\", \"scale_factor\": %u", unit, (unsigned)scale);
    }
    if (format == 3) zarri_text_print(text, "}}");
}

#endif
