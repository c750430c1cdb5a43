/* Carries xarray's two conventions from one format to the other. v2 has the axes' names in _ARRAY_DIMENSIONS and the
 * value that means "missing" as its fill value; v3 has the names in its metadata and that value in _FillValue. */
#include "copy.h"

#include <math.h>
#include <string.h>

static const char dimensions_name[] = "_ARRAY_DIMENSIONS", missing_name[] = "_FillValue";

static bool has_attribute(const zarr_node *node, const char *name) {
    const char *json;
    size_t size;
    return zarr_attr_get_json(node, name, &json, &size, NULL) == ZARR_OK;
}

static bool is_float(uint32_t dtype) {
    return dtype >= ZARR_FLOAT16 && dtype <= ZARR_FLOAT64;
}

static bool is_integer(uint32_t dtype) {
    return dtype >= ZARR_INT8 && dtype <= ZARR_UINT64;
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
    if (is_float(info->dtype) && zarr_attr_get_double(node, missing_name, &number.real, NULL) == ZARR_OK)
        dtype = ZARR_FLOAT64;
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

bool translate_fill(const invocation *from, const zarr_node *source, zarr_array_desc *desc) {
    const zarr_array_info *info = &from->info;
    if (info->format != 3 || desc->format != 2 || (info->rank > 0 && info->dims[0] == NULL)) return false;
    const void *missing = get_missing(from, source);
    if (missing != NULL) desc->fill = missing;
    else if (is_all_zero(info->fill, info->fill_size)) desc->fill = NULL, desc->fill_size = 0;
    return missing != NULL;
}

/* NaN means missing without being declared. */
static zarr_status declare_missing(const copier *copy, const char *path) {
    const zarr_array_info *info = &copy->from->info;
    const zarr_field type = type_of(info);
    zarr_error *error = &copy->to->error;
    text_builder builder;
    double value = NAN;
    if (is_integer(info->dtype)) {
        print_value(start_text(copy->to, &builder), &type, info->fill, info->fill_size);
        return zarr_attr_set_json(copy->draft, path, missing_name, finish_text(copy->to, &builder), NULL, error);
    }
    if (is_float(info->dtype))
        zarr_convert(ZARR_FLOAT64, &value, sizeof value, info->dtype, info->fill, info->fill_size, ZARR_OVERFLOW_FAIL,
                     NULL);
    return isnan(value) ? ZARR_OK : zarr_attr_set_double(copy->draft, path, missing_name, value, NULL, error);
}

static const char *spell_dimensions(const invocation *run, const zarr_array_desc *desc) {
    text_builder builder;
    print_dims(start_text(run, &builder), "", desc->dims, desc->rank);
    return finish_text(run, &builder);
}

void translate_attributes(const copier *copy, const char *path, const zarr_node *source, const zarr_array_desc *desc,
                          bool fill_is_missing) {
    invocation *to = copy->to;
    const zarr_array_info *info = &copy->from->info;
    const bool is_listed = has_attribute(source, dimensions_name), has_names = desc->dims[0] != NULL;
    const bool is_xarrays = info->rank > 0 ? info->dims[0] != NULL : is_listed;
    if (info->format == desc->format && (desc->format == 3 || to->options[OPTION_DIMS] == NULL)) return;
    if (fill_is_missing) check(to, zarr_attr_delete(copy->draft, path, missing_name, NULL, &to->error));
    /* xarray needs the list even for a single value. */
    if (desc->format == 2 && (has_names || desc->rank == 0))
        check(to, zarr_attr_set_json(copy->draft, path, dimensions_name, spell_dimensions(to, desc), NULL, &to->error));
    else if (is_listed && (is_xarrays || has_names))
        check(to, zarr_attr_delete(copy->draft, path, dimensions_name, NULL, &to->error));
    if (desc->format == 3 && is_xarrays && info->has_fill && !has_attribute(source, missing_name))
        check(to, declare_missing(copy, path));
}
