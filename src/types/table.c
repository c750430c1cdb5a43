/* The table of data types. */
#include "types.h"

#define ZARRI_TYPE(...)                                                                                                \
    { __VA_ARGS__ }
#define ZARRI_WHOLE(name, kind, size, bits) ZARRI_TYPE(name, kind, size, bits, 0, 0, 0)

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
    ZARRI_TYPE("float16", 'f', 2, 16, 10, ZARRI_IEEE, 15),
    ZARRI_TYPE("float32", 'f', 4, 32, 23, ZARRI_IEEE, 127),
    ZARRI_TYPE("float64", 'f', 8, 64, 52, ZARRI_IEEE, 1023),
    ZARRI_TYPE("complex64", 'c', 8, 32, 23, ZARRI_IEEE, 127),
    ZARRI_TYPE("complex128", 'c', 16, 64, 52, ZARRI_IEEE, 1023),
#ifndef ZARR_TINY
    ZARRI_WHOLE("string", 'O', 0, 0),
    ZARRI_WHOLE("bytes", 'O', 0, 0),
    ZARRI_WHOLE("null_terminated_bytes", 'S', 0, 0),
    ZARRI_WHOLE("fixed_length_utf32", 'U', 0, 0),
    ZARRI_WHOLE("numpy.datetime64", 'M', 8, 64),
    ZARRI_WHOLE("numpy.timedelta64", 'm', 8, 64),
    ZARRI_WHOLE("struct", 'R', 0, 0),
    ZARRI_WHOLE("raw_bytes", 'V', 0, 0),
    ZARRI_TYPE("bfloat16", 'f', 2, 16, 7, ZARRI_IEEE, 127),
    ZARRI_TYPE("float8_e3m4", 'f', 1, 8, 4, ZARRI_IEEE, 3),
    ZARRI_TYPE("float8_e4m3", 'f', 1, 8, 3, ZARRI_IEEE, 7),
    ZARRI_TYPE("float8_e4m3fn", 'f', 1, 8, 3, ZARRI_NAN_ON_TOP, 7),
    ZARRI_TYPE("float8_e4m3fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 8),
    ZARRI_TYPE("float8_e4m3b11fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 11),
    ZARRI_TYPE("float8_e5m2", 'f', 1, 8, 2, ZARRI_IEEE, 15),
    ZARRI_TYPE("float8_e5m2fnuz", 'f', 1, 8, 2, ZARRI_NAN_FOR_MINUS_0, 16),
    ZARRI_TYPE("float8_e8m0fnu", 'f', 1, 8, 0, ZARRI_POWERS_OF_2, 127),
    ZARRI_TYPE("float6_e2m3fn", 'f', 1, 6, 3, ZARRI_ONLY_FINITE, 1),
    ZARRI_TYPE("float6_e3m2fn", 'f', 1, 6, 2, ZARRI_ONLY_FINITE, 3),
    ZARRI_TYPE("float4_e2m1fn", 'f', 1, 4, 1, ZARRI_ONLY_FINITE, 1),
    ZARRI_WHOLE("int2", 'i', 1, 2),
    ZARRI_WHOLE("int4", 'i', 1, 4),
    ZARRI_WHOLE("uint2", 'u', 1, 2),
    ZARRI_WHOLE("uint4", 'u', 1, 4),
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
    if (name == NULL) return 0;
    for (uint32_t i = 0; i < ZARRI_COUNT(zarri_dtypes); i++)
        if (strcmp(name, zarri_dtypes[i].name) == 0) return i + 1;
#ifndef ZARR_TINY
    static const struct {
        char name[23];
        uint8_t dtype;
    } aliases[] = {{"variable_length_bytes", ZARR_BYTES},
                   {"variable_length_utf8", ZARR_STRING},
                   {"structured", ZARR_RECORD},
                   {"complex_float32", ZARR_COMPLEX64},
                   {"complex_float64", ZARR_COMPLEX128}};
    for (size_t i = 0; i < ZARRI_COUNT(aliases); i++)
        if (strcmp(name, aliases[i].name) == 0) return aliases[i].dtype;
#endif
    return 0;
}
