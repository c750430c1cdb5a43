/* Writes fill values. */
#include "format.h"
#ifndef ZARR_NO_WRITE

static void zarri_add_utf32(zarri_text *text, zarri_bytes bytes) {
    zarri_text_add(text, "\"", 1);
    for (size_t at = 0; at < bytes.size; at += 4) {
        const uint32_t code = (uint32_t)zarri_load(bytes.data + at, 4, zarri_host_is_big_endian());
        if (code >= ' ' && code <= '~' && code != '"' && code != '\\') zarri_text_print(text, "%c", (char)code);
        else zarri_json_add_escaped(text, code);
    }
    zarri_text_add(text, "\"", 1);
}

static zarri_bytes zarri_without_padding(zarri_bytes bytes, size_t width) {
    while (bytes.size > 0 && zarri_load(bytes.data + bytes.size - width, width, false) == 0) bytes.size -= width;
    return bytes;
}

static void zarri_add_fixed(zarri_text *text, const zarr_field *type, const uint8_t *value, uint32_t format) {
    const bool v2 = ZARRI_IS_V2(format);
    const zarri_bytes bytes = {value, type->value_size};
    if (!zarri_is_record(type->dtype) && !zarri_is_sized(type->dtype)) {
        zarri_add_scalar(text, type->dtype, value, v2);
    } else if (type->dtype == ZARR_FIXED_UTF32) {
        zarri_add_utf32(text, zarri_without_padding(bytes, 4));
    } else if (type->dtype != ZARR_RECORD || v2) {
        zarri_add_base64(text, type->dtype == ZARR_FIXED_BYTES ? zarri_without_padding(bytes, 1) : bytes);
    } else {
        for (const zarr_field *field = type->fields; field < type->fields + type->field_count; field++) {
            zarri_text_print(text, field == type->fields ? "{" : ", ");
            zarri_json_add_string(text, field->name, strlen(field->name));
            zarri_text_print(text, ": ");
            zarri_add_fixed(text, field, value + field->offset, format);
        }
        zarri_text_print(text, "}");
    }
}

ZARRI_PRIVATE void zarri_add_fill(zarri_text *text, const zarri_meta *meta) {
    if (ZARRI_IS_V2(meta->format) && !meta->has_fill) zarri_text_print(text, "null");
    else if (ZARRI_IS_VARIABLE(meta) && meta->dtype == ZARR_STRING)
        zarri_json_add_string(text, (const char *)meta->fill.data, meta->fill.size);
    else if (ZARRI_IS_VARIABLE(meta)) zarri_add_base64(text, meta->fill);
    else zarri_add_fixed(text, &meta->type, meta->fill.data, meta->format);
}

#endif
