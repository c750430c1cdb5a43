/* Makes a handle from an array's type and attributes. */
#include "private.h"

/* The type that holds all values of `dtype`, or 0 if those are no real numbers. */
static uint32_t zarri_cf_wide_dtype(uint32_t dtype) {
    if (dtype == ZARR_UINT64) return ZARR_UINT64;
    if ((dtype >= ZARR_BOOL && dtype <= ZARR_UINT32) || (dtype >= ZARR_INT2 && dtype <= ZARR_UINT4)) return ZARR_INT64;
    if (dtype == ZARR_DATETIME64 || dtype == ZARR_TIMEDELTA64) return ZARR_INT64;
    if (dtype >= ZARR_FLOAT16 && dtype <= ZARR_FLOAT64) return ZARR_FLOAT64;
    return dtype >= ZARR_BFLOAT16 && dtype <= ZARR_FLOAT4_E2M1FN ? (uint32_t)ZARR_FLOAT64 : 0;
}

/* Classic netCDF has only signed integers, and OPeNDAP only unsigned bytes. */
static uint32_t zarri_cf_apply_sign(uint32_t dtype, const char *is_unsigned) {
    const uint32_t distance = ZARR_UINT8 - ZARR_INT8;
    if (dtype >= ZARR_INT8 && dtype <= ZARR_INT64 && zarr_json_equals(is_unsigned, "true")) return dtype + distance;
    if (dtype >= ZARR_UINT8 && dtype <= ZARR_UINT64 && zarr_json_equals(is_unsigned, "false")) return dtype - distance;
    return dtype;
}

static zarr_status zarri_cf_add_stored_mark(zarr_cf *cf, const void *stored, zarr_error *error) {
    zarri_cf_number mark;
    zarri_cf_widen(cf, &mark, stored, 1);
    if (zarri_cf_marks_missing(cf, mark)) return ZARR_OK;
    if (cf->mark_count == ZARRI_CF_MAX_MARKS)
        return zarri_cf_fail(cf, error, ZARR_ERR_LIMIT, "more than 16 values stand for \"missing\"", "", "");
    cf->marks[cf->mark_count++] = mark;
    return ZARR_OK;
}

static bool zarri_cf_narrows_exactly(uint32_t dtype, zarri_cf_number *stored, uint32_t wide_dtype,
                                     zarri_cf_number number) {
    const size_t size = zarr_dtype_size(dtype);
    zarri_cf_number back;
    return zarr_convert(dtype, stored, size, wide_dtype, &number, sizeof number, 0, NULL) == ZARR_OK &&
           zarr_convert(wide_dtype, &back, sizeof back, dtype, stored, size, 0, NULL) == ZARR_OK &&
           (wide_dtype == ZARR_FLOAT64 ? back.real == number.real : back.bits == number.bits);
}

/* As in xarray, a number that the type cannot hold exactly marks nothing. With _Unsigned it may have either sign. */
static zarr_status zarri_cf_add_mark(zarr_cf *cf, uint32_t own_dtype, uint32_t wide_dtype, zarri_cf_number number,
                                     zarr_error *error) {
    zarri_cf_number stored;
    const bool fits = zarri_cf_narrows_exactly(own_dtype, &stored, wide_dtype, number) ||
                      zarri_cf_narrows_exactly(cf->info.dtype, &stored, wide_dtype, number);
    return fits ? zarri_cf_add_stored_mark(cf, &stored, error) : (zarr_status)ZARR_OK;
}

static zarr_status zarri_cf_add_json_mark(zarr_cf *cf, uint32_t own_dtype, const char *value, zarr_error *error) {
    const bool is_integer = cf->wide_dtype != ZARR_FLOAT64;
    zarri_cf_number number;
    if (is_integer && zarr_json_get_int(value, &number.whole))
        return zarri_cf_add_mark(cf, own_dtype, ZARR_INT64, number, error);
    if (is_integer && zarr_json_get_uint(value, &number.bits))
        return zarri_cf_add_mark(cf, own_dtype, ZARR_UINT64, number, error);
    if (zarr_json_get_double(value, &number.real)) return zarri_cf_add_mark(cf, own_dtype, ZARR_FLOAT64, number, error);
    return ZARR_OK;
}

/* In v2 the array's fill value, if it has one, takes the place of _FillValue. */
static zarr_status zarri_cf_read_marks(zarr_cf *cf, const zarr_array_info *array, const zarr_node *node,
                                       zarr_error *error) {
    const char *fill = zarr_json_member(zarr_node_attributes(node), "_FillValue");
    const char *missing = zarr_json_member(zarr_node_attributes(node), "missing_value");
    zarri_cf_number coded;
    if (array->format == 2 && array->has_fill) {
        ZARRI_CF_TRY(zarri_cf_add_stored_mark(cf, array->fill, error));
    } else if (zarr_json_type(fill) == ZARR_JSON_STRING && cf->wide_dtype == ZARR_FLOAT64) {
        if (zarr_attr_get_double(node, "_FillValue", &coded.real, NULL) != ZARR_OK)
            return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute _FillValue is not a number", "", "");
        ZARRI_CF_TRY(zarri_cf_add_mark(cf, array->dtype, ZARR_FLOAT64, coded, error));
    } else {
        ZARRI_CF_TRY(zarri_cf_add_json_mark(cf, array->dtype, fill, error));
    }
    if (zarr_json_type(missing) != ZARR_JSON_LIST) return zarri_cf_add_json_mark(cf, array->dtype, missing, error);
    for (const char *one = zarr_json_first(missing); one != NULL; one = zarr_json_next(one))
        ZARRI_CF_TRY(zarri_cf_add_json_mark(cf, array->dtype, one, error));
    return ZARR_OK;
}

/* netCDF's attributes are lists, and some writers keep that for a single number. */
static zarr_status zarri_cf_read_packing(zarr_cf *cf, const char *attributes, const char *name, double *number,
                                         zarr_error *error) {
    const char *value = zarr_json_member(attributes, name);
    if (zarr_json_type(value) <= ZARR_JSON_NULL) return ZARR_OK;
    if (zarr_json_type(value) == ZARR_JSON_LIST && zarr_json_next(zarr_json_first(value)) == NULL)
        value = zarr_json_first(value);
    if (!zarr_json_get_double(value, number) || !(*number >= -DBL_MAX && *number <= DBL_MAX))
        return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute ", name, " is not a finite number");
    cf->info.packed = true;
    return ZARR_OK;
}

/* An array of a time's bounds has that time's units. It lies beside the time, and its last axis is the two ends. */
static zarr_status zarri_cf_open_bounded(const zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                         const zarr_options *options, zarr_node **bounded, zarr_error *error) {
    if (array->rank != 2 || array->shape[1] != 2 || array->dims[0] == NULL || *array->path == '\0') return ZARR_OK;
    const char *slash = strrchr(array->path, '/'), *name = slash != NULL ? slash + 1 : array->path;
    const size_t folder_size = (size_t)(name - array->path), dim_size = strlen(array->dims[0]) + 1;
    char *path = (char *)cf->allocator.allocate(cf->allocator.context, folder_size + dim_size);
    if (path == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_MEMORY, "out of memory", "", "");
    memcpy(path, array->path, folder_size);
    memcpy(path + folder_size, array->dims[0], dim_size);
    const zarr_status status = zarr_node_open(bounded, store, path, options, error);
    cf->allocator.release(cf->allocator.context, path);
    if (status != ZARR_OK)
        return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_ARGUMENT ? (zarr_status)ZARR_OK : status;
    if (zarr_json_equals(zarr_json_member(zarr_node_attributes(*bounded), "bounds"), name)) return ZARR_OK;
    zarr_node_close(*bounded);
    *bounded = NULL;
    return ZARR_OK;
}

static zarr_status zarri_cf_read_times(zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                       const char *attributes, const zarr_options *options, zarr_error *error) {
    zarr_node *bounded = NULL;
    ZARRI_CF_TRY(zarri_cf_open_bounded(cf, store, array, options, &bounded, error));
    const zarr_status status =
        zarri_cf_read_units(cf, attributes, bounded != NULL ? zarr_node_attributes(bounded) : NULL, error);
    zarr_node_close(bounded);
    return status;
}

static zarr_status zarri_cf_describe(zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                     const zarr_node *node, const zarr_cf_options *options, zarr_error *error) {
    const char *attributes = zarr_node_attributes(node);
    cf->info.increasing = zarr_json_equals(zarr_json_member(attributes, "monotonic"), "increasing");
    cf->info.dtype = zarri_cf_apply_sign(array->dtype, zarr_json_member(attributes, "_Unsigned"));
    cf->wide_dtype = zarri_cf_wide_dtype(cf->info.dtype);
    if (cf->wide_dtype == 0) return ZARR_OK;
    cf->info.kind = ZARR_CF_NUMBERS;
    if (array->time_unit != NULL) { /* NumPy's own times take no attributes. */
        cf->marks[cf->mark_count++].whole = INT64_MIN;
        if (options->no_times) return ZARR_OK;
        cf->info.kind = array->dtype == ZARR_DATETIME64 ? ZARR_CF_TIMES : ZARR_CF_DURATIONS;
        return zarri_cf_read_numpy_unit(cf, array->time_unit, error);
    }
    ZARRI_CF_TRY(zarri_cf_read_marks(cf, array, node, error));
    if (array->dtype == ZARR_BOOL || zarr_json_equals(zarr_json_member(attributes, "dtype"), "bool")) {
        cf->info.kind = ZARR_CF_BOOLS;
        return ZARR_OK;
    }
    if (!options->no_unpacking) {
        ZARRI_CF_TRY(zarri_cf_read_packing(cf, attributes, "scale_factor", &cf->scale, error));
        ZARRI_CF_TRY(zarri_cf_read_packing(cf, attributes, "add_offset", &cf->offset, error));
    }
    if (!options->no_times) ZARRI_CF_TRY(zarri_cf_read_times(cf, store, array, attributes, options->options, error));
    if (zarri_cf_has_times(cf) && cf->info.dtype == ZARR_INT64) cf->marks[cf->mark_count++].whole = INT64_MIN;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_cf_open(zarr_cf **cf, zarr_store *store, zarr_array *array, const zarr_cf_options *options,
                                  zarr_error *error) {
    const zarr_cf_options defaults = ZARR_ZERO_INIT;
    zarr_array_info info;
    zarr_node *node;
    if (cf != NULL) *cf = NULL;
    if (cf == NULL || store == NULL || array == NULL)
        return zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "an argument is NULL", "", "");
    if (options == NULL) options = &defaults;
    const zarr_allocator *heap = zarr_store_allocator(store);
    zarr_cf *made = (zarr_cf *)(heap->allocate_lasting != NULL ? heap->allocate_lasting : heap->allocate)(heap->context,
                                                                                                          sizeof *made);
    if (made == NULL) return zarri_cf_fail(NULL, error, ZARR_ERR_MEMORY, "out of memory", "", "");
    zarr_array_get_info(array, &info);
    memset(made, 0, sizeof *made);
    made->allocator = *heap;
    made->array = array;
    made->path = info.path;
    made->value_size = info.value_size;
    made->scale = 1;
    zarr_status status = zarr_node_open(&node, store, info.path, options->options, error);
    if (status == ZARR_OK) status = zarri_cf_describe(made, store, &info, node, options, error);
    zarr_node_close(node);
    if (status != ZARR_OK) {
        zarr_cf_close(made);
        return status;
    }
    *cf = made;
    return zarri_cf_succeed(error);
}

ZARR_API void zarr_cf_close(zarr_cf *cf) {
    if (cf != NULL) cf->allocator.release(cf->allocator.context, cf);
}

ZARR_API void zarr_cf_get_info(const zarr_cf *cf, zarr_cf_info *info) {
    *info = cf->info;
}
