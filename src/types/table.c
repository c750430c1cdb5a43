/* The table of data types. */
#include "types.h"

#define ZARRI_WHOLE(name, kind, size, bits)                                                                            \
    { name, kind, size, bits, 0, 0, 0 }
/* A type that the build lacks has a row without a name, or none if no later type needs one. */
#define ZARRI_WHOLE_IF(feature, name, kind, size, bits) ZARRI_WHOLE((feature) ? (name) : NULL, kind, size, bits)

/* In the order of their public numbers. */
static const zarri_dtype zarri_dtypes[] = {
    ZARRI_WHOLE("bool", 'b', 1, 8),
    ZARRI_WHOLE("int8", 'i', 1, 8),
    ZARRI_WHOLE("int16", 'i', 2, 16),
    ZARRI_WHOLE("int32", 'i', 4, 32),
    ZARRI_WHOLE("int64", 'i', 8, 64),
    ZARRI_WHOLE("uint8", 'u', 1, 8),
    ZARRI_WHOLE("uint16", 'u', 2, 16),
    ZARRI_WHOLE("uint32", 'u', 4, 32),
    ZARRI_WHOLE("uint64", 'u', 8, 64),
    {"float16", 'f', 2, 16, 10, ZARRI_IEEE, 15},
    {"float32", 'f', 4, 32, 23, ZARRI_IEEE, 127},
    {"float64", 'f', 8, 64, 52, ZARRI_IEEE, 1023},
    {"complex64", 'c', 8, 32, 23, ZARRI_IEEE, 127},
    {"complex128", 'c', 16, 64, 52, ZARRI_IEEE, 1023},
#if ZARRI_STRINGS || ZARRI_TYPE_SETTINGS
    ZARRI_WHOLE_IF(ZARRI_STRINGS, "string", 'O', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_STRINGS, "bytes", 'O', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "null_terminated_bytes", 'S', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "fixed_length_utf32", 'U', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_TIMES, "numpy.datetime64", 'M', 8, 64),
    ZARRI_WHOLE_IF(ZARRI_TIMES, "numpy.timedelta64", 'm', 8, 64),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "struct", 'R', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "raw_bytes", 'V', 0, 0),
#endif
#if ZARRI_SMALL_TYPES
    {"bfloat16", 'f', 2, 16, 7, ZARRI_IEEE, 127},
    {"float8_e3m4", 'f', 1, 8, 4, ZARRI_IEEE, 3},
    {"float8_e4m3", 'f', 1, 8, 3, ZARRI_IEEE, 7},
    {"float8_e4m3fn", 'f', 1, 8, 3, ZARRI_NAN_ON_TOP, 7},
    {"float8_e4m3fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 8},
    {"float8_e4m3b11fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 11},
    {"float8_e5m2", 'f', 1, 8, 2, ZARRI_IEEE, 15},
    {"float8_e5m2fnuz", 'f', 1, 8, 2, ZARRI_NAN_FOR_MINUS_0, 16},
    {"float8_e8m0fnu", 'f', 1, 8, 0, ZARRI_POWERS_OF_2, 127},
    {"float6_e2m3fn", 'f', 1, 6, 3, ZARRI_ONLY_FINITE, 1},
    {"float6_e3m2fn", 'f', 1, 6, 2, ZARRI_ONLY_FINITE, 3},
    {"float4_e2m1fn", 'f', 1, 4, 1, ZARRI_ONLY_FINITE, 1},
    ZARRI_WHOLE("int2", 'i', 1, 2),
    ZARRI_WHOLE("int4", 'i', 1, 4),
    ZARRI_WHOLE("uint2", 'u', 1, 2),
    ZARRI_WHOLE("uint4", 'u', 1, 4),
    {"complex_float16", 'c', 4, 16, 10, ZARRI_IEEE, 15},
    {"complex_bfloat16", 'c', 4, 16, 7, ZARRI_IEEE, 127},
    {"complex_float8_e3m4", 'c', 2, 8, 4, ZARRI_IEEE, 3},
    {"complex_float8_e4m3", 'c', 2, 8, 3, ZARRI_IEEE, 7},
    {"complex_float8_e4m3fnuz", 'c', 2, 8, 3, ZARRI_NAN_FOR_MINUS_0, 8},
    {"complex_float8_e4m3b11fnuz", 'c', 2, 8, 3, ZARRI_NAN_FOR_MINUS_0, 11},
    {"complex_float8_e5m2", 'c', 2, 8, 2, ZARRI_IEEE, 15},
    {"complex_float8_e5m2fnuz", 'c', 2, 8, 2, ZARRI_NAN_FOR_MINUS_0, 16},
    {"complex_float8_e8m0fnu", 'c', 2, 8, 0, ZARRI_POWERS_OF_2, 127},
    {"complex_float6_e2m3fn", 'c', 2, 6, 3, ZARRI_ONLY_FINITE, 1},
    {"complex_float6_e3m2fn", 'c', 2, 6, 2, ZARRI_ONLY_FINITE, 3},
    {"complex_float4_e2m1fn", 'c', 2, 4, 1, ZARRI_ONLY_FINITE, 1},
#endif
};

ZARRI_PRIVATE const zarri_dtype *zarri_dtype_of(uint32_t dtype) {
    return dtype - 1 < ZARRI_COUNT(zarri_dtypes) && zarri_dtypes[dtype - 1].name != NULL ? &zarri_dtypes[dtype - 1]
                                                                                         : NULL;
}

ZARR_API const char *zarr_dtype_name(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->name : NULL;
}

ZARR_API size_t zarr_dtype_size(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->size : 0;
}

ZARR_API uint32_t zarr_dtype_part(uint32_t dtype) {
    return zarri_dtype_of(dtype) != NULL ? zarri_part_of(zarri_in_memory(dtype)).dtype : dtype;
}

#if ZARRI_STRINGS || ZARRI_RECORDS
static const struct {
    const char *name;
    uint8_t dtype;
} zarri_dtype_aliases[] = {
#if ZARRI_STRINGS
    {"variable_length_bytes", ZARR_BYTES}, {"variable_length_utf8", ZARR_STRING},
#endif
#if ZARRI_RECORDS
    {"structured", ZARR_RECORD},
#endif
#if ZARRI_MORE_CHECKS
    {"complex_float32", ZARR_COMPLEX64},   {"complex_float64", ZARR_COMPLEX128},
#endif
};

static uint32_t zarri_dtype_from_alias(const char *name) {
    for (size_t i = 0; i < ZARRI_COUNT(zarri_dtype_aliases); i++)
        if (strcmp(name, zarri_dtype_aliases[i].name) == 0) return zarri_dtype_aliases[i].dtype;
    return 0;
}
#else
#define zarri_dtype_from_alias(name) 0
#endif

ZARR_API uint32_t zarr_dtype_from_name(const char *name) {
    if (name == NULL) return 0;
    for (uint32_t i = 0; i < ZARRI_COUNT(zarri_dtypes); i++)
        if (zarri_dtypes[i].name != NULL && strcmp(name, zarri_dtypes[i].name) == 0) return i + 1;
    return zarri_dtype_from_alias(name);
}
