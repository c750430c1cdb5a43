#ifndef ZARRI_PUBLIC_DTYPES_H
#define ZARRI_PUBLIC_DTYPES_H
#include "errors.h"

enum {
    ZARR_BOOL = 1, /* One byte, 0 or 1. */
    ZARR_INT8 = 2,
    ZARR_INT16 = 3,
    ZARR_INT32 = 4,
    ZARR_INT64 = 5,
    ZARR_UINT8 = 6,
    ZARR_UINT16 = 7,
    ZARR_UINT32 = 8,
    ZARR_UINT64 = 9,
    ZARR_FLOAT16 = 10, /* IEEE binary16, as its bits. */
    ZARR_FLOAT32 = 11,
    ZARR_FLOAT64 = 12,
    ZARR_COMPLEX64 = 13, /* The real part, then the imaginary one. */
    ZARR_COMPLEX128 = 14,
    ZARR_STRING = 15, /* Variable-length UTF-8; see zarr_items. */
    ZARR_BYTES = 16,  /* Variable-length bytes; see zarr_items. */

    /* These need more than their number: see zarr_array_desc. */
    ZARR_FIXED_BYTES = 17, /* NumPy's S: padded with zeros, and not ended by one if it is full. */
    ZARR_FIXED_UTF32 = 18, /* NumPy's U: a uint32_t for each character, padded likewise. */
    ZARR_DATETIME64 = 19,  /* An int64_t count of time units since 1970. INT64_MIN is "not a time". */
    ZARR_TIMEDELTA64 = 20, /* An int64_t count of time units, likewise. */
    ZARR_RECORD = 21,      /* Fields without padding; see zarr_field. */
    ZARR_RAW = 22,         /* Bytes with no meaning to Zarr. */

    /* Small floats travel as their bits, the lowest of a byte if they are fewer than 8; as_dtype and zarr_convert turn
       them into numbers that C has. A small integer travels as an int8_t or a uint8_t. A value with more bits
       than its type is ZARR_ERR_ARGUMENT. */
    ZARR_BFLOAT16 = 23,
    ZARR_FLOAT8_E3M4 = 24,
    ZARR_FLOAT8_E4M3 = 25,
    ZARR_FLOAT8_E4M3FN = 26,
    ZARR_FLOAT8_E4M3FNUZ = 27,
    ZARR_FLOAT8_E4M3B11FNUZ = 28,
    ZARR_FLOAT8_E5M2 = 29,
    ZARR_FLOAT8_E5M2FNUZ = 30,
    ZARR_FLOAT8_E8M0FNU = 31,
    ZARR_FLOAT6_E2M3FN = 32,
    ZARR_FLOAT6_E3M2FN = 33,
    ZARR_FLOAT4_E2M1FN = 34,
    ZARR_INT2 = 35,
    ZARR_INT4 = 36,
    ZARR_UINT2 = 37,
    ZARR_UINT4 = 38,

    /* Two small floats: the real part, then the imaginary one. */
    ZARR_COMPLEX_FLOAT16 = 39,
    ZARR_COMPLEX_BFLOAT16 = 40,
    ZARR_COMPLEX_FLOAT8_E3M4 = 41,
    ZARR_COMPLEX_FLOAT8_E4M3 = 42,
    ZARR_COMPLEX_FLOAT8_E4M3FNUZ = 43,
    ZARR_COMPLEX_FLOAT8_E4M3B11FNUZ = 44,
    ZARR_COMPLEX_FLOAT8_E5M2 = 45,
    ZARR_COMPLEX_FLOAT8_E5M2FNUZ = 46,
    ZARR_COMPLEX_FLOAT8_E8M0FNU = 47,
    ZARR_COMPLEX_FLOAT6_E2M3FN = 48,
    ZARR_COMPLEX_FLOAT6_E3M2FN = 49,
    ZARR_COMPLEX_FLOAT4_E2M1FN = 50
};

/* A data type's v3 name, or NULL. The text is static. ZARR_RAW gives "raw_bytes". */
ZARR_API const char *zarr_dtype_name(uint32_t dtype);
/* The data type with that v3 name, or 0. */
ZARR_API uint32_t zarr_dtype_from_name(const char *name);
/* The bytes in one value; 0 for an unknown type, and for one whose size varies or is the array's to say. */
ZARR_API size_t zarr_dtype_size(uint32_t dtype);
/* The type of a complex number's two parts. Any other type is returned as it is. */
ZARR_API uint32_t zarr_dtype_part(uint32_t dtype);

/* One field of a record. */
typedef struct zarr_field {
    const char *name;
    uint32_t dtype;        /* Any of a fixed size. */
    size_t value_size;     /* As in zarr_array_desc. */
    const char *time_unit; /* As in zarr_array_desc. */
    size_t count;          /* The values in a field that is an array, which only v2 has. 0: it is none. */
    uint32_t rank;         /* Optional: the shape that those values have. */
    const uint64_t *shape;
    size_t offset;                   /* In the record. The library sets it, and ignores yours. */
    bool big_endian;                 /* On disk. Only v2 has an order for each field. */
    const struct zarr_field *fields; /* Of a record within the record. */
    size_t field_count;
} zarr_field;

/* What becomes of a number that the other type cannot hold. */
enum {
    ZARR_OVERFLOW_FAIL = 0, /* ZARR_ERR_OVERFLOW. */
    ZARR_OVERFLOW_CLAMP = 1 /* The nearest that it can hold. NaN becomes 0 in a type without it. */
};

#if !defined(ZARR_TINY) || defined(ZARR_WITH_CONVERSION)
/* Converts the values in `in` between two of the bool, integer, float and complex types. Times count as int64. The
 * result is the nearest value, and of two the even one. NaN and the infinities stay so where the type has them; a bool
 * is whether the number is not 0. A complex number whose imaginary part is not 0 overflows a real type. Returns
 * ZARR_ERR_TYPE, ZARR_ERR_BUFFER or ZARR_ERR_OVERFLOW. The buffers must not overlap. */
ZARR_API zarr_status zarr_convert(uint32_t to_dtype, void *out, size_t out_size, uint32_t from_dtype, const void *in,
                                  size_t in_size, uint32_t overflow, zarr_error *error);
#endif

#endif
