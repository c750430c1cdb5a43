/* Carries xarray's two conventions from one format to the other. v2 has the axes' names in _ARRAY_DIMENSIONS and the
 * value that means "missing" as its fill value; v3 has the names in its metadata and that value in _FillValue. */
#include "copy.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char dimensions_name[] = "_ARRAY_DIMENSIONS", missing_name[] = "_FillValue";
static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
static const zarr_field double_type = {.dtype = ZARR_FLOAT64};

typedef struct rewriter {
    FILE *out;
    const char *separator;
    bool drops_dimensions, drops_missing;
} rewriter;

static FILE *start_member(rewriter *text, const char *name) {
    fprintf(text->out, "%s\n  ", text->separator);
    print_quoted(text->out, name, strlen(name), true);
    fputs(": ", text->out);
    text->separator = ",";
    return text->out;
}

static bool keep_member(void *context, const char *name, const char *json, size_t size) {
    rewriter *text = context;
    if ((text->drops_dimensions && strcmp(name, dimensions_name) == 0) ||
        (text->drops_missing && strcmp(name, missing_name) == 0))
        return true;
    fwrite(json, 1, size, start_member(text, name));
    return true;
}

static bool is_float(uint32_t dtype) {
    return dtype >= ZARR_FLOAT16 && dtype <= ZARR_FLOAT64;
}

static bool is_integer(uint32_t dtype) {
    return dtype >= ZARR_INT8 && dtype <= ZARR_UINT64;
}

/* In v3, a float's _FillValue is the base64 of a little-endian double. NaN means missing without being declared. */
static void add_missing(rewriter *text, const zarr_array_info *info) {
    const zarr_field type = type_of(info);
    uint8_t bytes[9] = {0};
    double value = NAN;
    if (is_integer(info->dtype)) print_value(start_member(text, missing_name), &type, info->fill, info->fill_size);
    if (is_float(info->dtype))
        zarr_convert(ZARR_FLOAT64, &value, sizeof value, info->dtype, info->fill, info->fill_size, ZARR_OVERFLOW_FAIL,
                     NULL);
    if (isnan(value)) return;
    swap_if_big_endian(&double_type, memcpy(bytes, &value, sizeof value), sizeof value);
    fputc('"', start_member(text, missing_name));
    for (size_t bit = 0; bit < 64; bit += 6)
        fputc(base64[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63], text->out);
    fputs("=\"", text->out);
}

static bool get_missing_float(const zarr_node *node, double *value) {
    char text[13];
    uint8_t bytes[9] = {0};
    if (zarr_attr_get_double(node, missing_name, value, NULL) == ZARR_OK) return true;
    if (zarr_attr_get_string(node, missing_name, text, sizeof text, NULL, NULL) != ZARR_OK ||
        strspn(text, base64) != 11)
        return false;
    for (size_t bit = 0; bit < 64; bit += 6) {
        const unsigned bits = (unsigned)(strchr(base64, text[bit / 6]) - base64) << (10 - bit % 8);
        bytes[bit / 8] |= (uint8_t)(bits >> 8);
        bytes[bit / 8 + 1] |= (uint8_t)bits;
    }
    swap_if_big_endian(&double_type, bytes, sizeof *value);
    memcpy(value, bytes, sizeof *value);
    return true;
}

/* Returns the attribute as a value of the array's type, or NULL. */
static const void *get_missing(const invocation *run, const zarr_node *node) {
    const zarr_array_info *info = &run->info;
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    } number;
    uint32_t dtype = 0;
    if (is_float(info->dtype) && get_missing_float(node, &number.real)) dtype = ZARR_FLOAT64;
    else if (!is_integer(info->dtype)) return NULL;
    else if (zarr_attr_get_int(node, missing_name, &number.integer, NULL) == ZARR_OK) dtype = ZARR_INT64;
    else if (zarr_attr_get_uint(node, missing_name, &number.natural, NULL) == ZARR_OK) dtype = ZARR_UINT64;
    void *value = allocate_zeroed(run, info->value_size, 1);
    if (dtype == 0 || zarr_convert(info->dtype, value, info->value_size, dtype, &number, sizeof number,
                                   ZARR_OVERFLOW_FAIL, NULL) != ZARR_OK)
        return NULL;
    return memcmp(value, info->fill, info->value_size) == 0 ? info->fill : value;
}

static bool is_all_zero(const uint8_t *bytes, size_t size) {
    while (size > 0 && bytes[size - 1] == 0) size--;
    return size == 0;
}

const char *translate_attributes(invocation *from, const zarr_node *node, zarr_array_desc *desc) {
    const zarr_array_info *info = &from->info;
    const char *given = zarr_node_attributes(node);
    const bool had_names = info->rank > 0 && info->dims[0] != NULL, has_names = desc->rank > 0 && desc->dims[0] != NULL;
    const bool to_v2 = info->format == 3 && desc->format == 2, to_v3 = info->format == 2 && desc->format == 3;
    const bool is_xarrays = had_names || (info->rank == 0 && json_member(given, dimensions_name) != NULL);
    text_builder builder;
    if (!to_v2 && !to_v3 && (desc->format == 3 || from->options[OPTION_DIMS] == NULL)) return given;
    rewriter text = {start_text(from, &builder), "{", is_xarrays || has_names, false};
    if (to_v2 && (had_names || info->rank == 0)) {
        const void *missing = get_missing(from, node);
        text.drops_missing = missing != NULL;
        if (missing != NULL) desc->fill = missing;
        else if (is_all_zero(info->fill, info->fill_size)) desc->fill = NULL, desc->fill_size = 0;
    }
    check(from, zarr_attr_each(node, keep_member, &text, &from->error));
    if (to_v3 && is_xarrays && info->has_fill && json_member(given, missing_name) == NULL) add_missing(&text, info);
    /* xarray needs the list even for a single value. */
    if (desc->format == 2 && (has_names || (desc->rank == 0 && json_member(given, dimensions_name) == NULL))) {
        fputc('[', start_member(&text, dimensions_name));
        for (uint32_t axis = 0; axis < desc->rank && desc->dims[axis] != NULL; axis++) {
            fputs(axis > 0 ? ", " : "", text.out);
            print_quoted(text.out, desc->dims[axis], strlen(desc->dims[axis]), true);
        }
        fputc(']', text.out);
    }
    fputs(*text.separator == '{' ? "{}" : "\n}", text.out);
    return finish_text(from, &builder);
}
