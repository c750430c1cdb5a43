/* The public face of the JSON reader. */
#include "../public/json.h"
#include "api.h"

ZARR_API zarr_status zarr_json_check(const char *text, size_t size, uint32_t flags, const char **value,
                                     zarr_error *error) {
    zarri_call call;
    const char *root = NULL;
    zarri_call_begin(&call, NULL, NULL, error);
    if (value != NULL) *value = NULL;
    if (text == NULL || text[size] != '\0') return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "a NUL must follow the text");
    const zarr_status status = zarri_json_check(&call, text, size, (flags & ZARR_JSON_ALLOW_NAN) != 0, &root);
    if (status == ZARR_OK && value != NULL) *value = root;
    return status == ZARR_ERR_ARGUMENT ? zarri_restate(&call, ZARR_ERR_METADATA) : status;
}

ZARR_API uint32_t zarr_json_type(const char *value) {
    if (value == NULL) return ZARR_JSON_ABSENT;
    switch (*value) {
    case 'n': return ZARR_JSON_NULL;
    case 'f': return ZARR_JSON_FALSE;
    case 't': return ZARR_JSON_TRUE;
    case '"': return ZARR_JSON_STRING;
    case '[': return ZARR_JSON_LIST;
    case '{': return ZARR_JSON_OBJECT;
    default: return ZARR_JSON_NUMBER;
    }
}

ZARR_API size_t zarr_json_size(const char *value) {
    return value != NULL ? (size_t)(zarri_json_end(value) - value) : 0;
}

ZARR_API const char *zarr_json_member(const char *object, const char *name) {
    return name != NULL ? zarri_json_member(object, name) : NULL;
}

ZARR_API const char *zarr_json_first(const char *container) {
    return zarri_json_first(container);
}

ZARR_API const char *zarr_json_value_of(const char *name) {
    if (!zarri_json_opens(name, '"')) return NULL;
    const char *after = zarri_json_skip_space(zarri_json_end(name));
    return *after == ':' ? zarri_json_skip_space(after + 1) : NULL;
}

ZARR_API const char *zarr_json_next(const char *item) {
    const char *value = zarr_json_value_of(item);
    return zarri_json_next(value != NULL ? value : item);
}

ZARR_API bool zarr_json_equals(const char *value, const char *text) {
    return text != NULL && zarri_json_is(value, text);
}

ZARR_API bool zarr_json_get_string(const char *value, char *out, size_t capacity, size_t *length) {
    if (!zarri_json_opens(value, '"')) return false;
    zarri_text text = zarri_text_over(out, capacity);
    zarri_json_unescape(&text, value);
    if (length != NULL) *length = text.size;
    return text.size < capacity;
}

ZARR_API bool zarr_json_get_int(const char *value, int64_t *out) {
    uint64_t magnitude = 0;
    bool negative = false;
    if (value == NULL || *value == '"' || !zarri_json_integer(value, &magnitude, &negative)) return false;
    if (magnitude - negative > INT64_MAX) return false;
    *out = negative ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

ZARR_API bool zarr_json_get_uint(const char *value, uint64_t *out) {
    uint64_t number = 0;
    if (value == NULL || *value == '"' || !zarri_json_unsigned(value, UINT64_MAX, &number)) return false;
    *out = number;
    return true;
}

ZARR_API bool zarr_json_get_double(const char *value, double *out) {
    uint64_t bits = 0;
    if (value == NULL || (*value == '"' && zarri_json_choice(value, "NaN\0Infinity\0-Infinity\0") < 0)) return false;
    if (!zarri_json_float(value, zarri_float_format_of(sizeof bits), &bits)) return false;
    memcpy(out, &bits, sizeof *out);
    return true;
}

#ifndef ZARR_NO_WRITE
ZARR_API size_t zarr_json_write_string(char *out, size_t capacity, const char *text, size_t size) {
    zarri_text json = zarri_text_over(out, capacity);
    zarri_json_add_string(&json, text, text != NULL ? size : 0);
    return json.size;
}

ZARR_API size_t zarr_json_write_double(char *out, size_t capacity, double number) {
    zarri_text json = zarri_text_over(out, capacity);
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof number);
    zarri_json_add_float(&json, zarri_float_format_of(sizeof number), bits);
    return json.size;
}

ZARR_API size_t zarr_json_write_edited(char *out, size_t capacity, const char *object, const char *name,
                                       const char *value) {
    zarri_text json = zarri_text_over(out, capacity);
    if (!zarri_json_opens(object, '{')) object = "{}";
    if (name != NULL) zarri_json_add_edited(&json, object, name, value);
    else zarri_json_add_value(&json, object);
    return json.size;
}
#endif
