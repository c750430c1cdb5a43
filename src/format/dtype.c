/* The data types. */
#include "format.h"

/* In the order of their public numbers. */
static const zarri_dtype zarri_dtypes[] = {
    {"bool", 'b', 1},    {"int8", 'i', 1},    {"int16", 'i', 2},     {"int32", 'i', 4},       {"int64", 'i', 8},
    {"uint8", 'u', 1},   {"uint16", 'u', 2},  {"uint32", 'u', 4},    {"uint64", 'u', 8},      {"float16", 'f', 2},
    {"float32", 'f', 4}, {"float64", 'f', 8}, {"complex64", 'c', 8}, {"complex128", 'c', 16},
#ifndef ZARR_TINY
    {"string", 'O', 0},  {"bytes", 'O', 0},
#endif
};

ZARRI_PRIVATE const zarri_dtype *zarri_dtype_of(uint32_t dtype) {
    return dtype >= 1 && dtype <= ZARRI_COUNT(zarri_dtypes) ? &zarri_dtypes[dtype - 1] : NULL;
}

ZARR_API const char *zarr_dtype_name(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->name : NULL;
}

ZARR_API size_t zarr_dtype_size(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->size : 0;
}

ZARR_API uint32_t zarr_dtype_from_name(const char *name) {
    for (uint32_t i = 0; name != NULL && i < ZARRI_COUNT(zarri_dtypes); i++)
        if (strcmp(name, zarri_dtypes[i].name) == 0) return i + 1;
    return ZARRI_FULL && name != NULL && strcmp(name, "variable_length_bytes") == 0 ? ZARR_BYTES : 0;
}

ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype) {
    meta->dtype = dtype;
    meta->variable = zarr_dtype_size(dtype) == 0;
    meta->value_size = ZARRI_IS_VARIABLE(meta) ? sizeof(zarri_bytes) : zarr_dtype_size(dtype);
}

ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta) {
    if (ZARRI_IS_VARIABLE(meta)) return 1;
    return zarri_dtype_of(meta->dtype)->kind == 'c' ? meta->value_size / 2 : meta->value_size;
}
