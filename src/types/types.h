/* Data types, and exact conversion between those that are numbers. */
#ifndef ZARRI_TYPES_H
#define ZARRI_TYPES_H
#include "../base/json.h"

/* Which values beyond the finite ones a float has. */
enum {
    ZARRI_IEEE,
    ZARRI_NAN_ON_TOP,      /* No infinity; all ones is NaN. */
    ZARRI_NAN_FOR_MINUS_0, /* No infinity. */
    ZARRI_ONLY_FINITE,
    ZARRI_POWERS_OF_2 /* No sign, zero or infinity; all ones is NaN. */
};

typedef struct zarri_dtype {
    const char *name;
    char kind;    /* NumPy's letter, but R for a record. */
    uint8_t size; /* 0: variable, or the array's to say. */
    uint8_t bits; /* Of a number, or of a complex number's part. 0: no number. */
    uint8_t fraction_bits;
    uint8_t specials;
    int16_t bias;
} zarri_dtype;

/* NULL if the number is no type's, or this build lacks that type. */
ZARRI_PRIVATE const zarri_dtype *zarri_dtype_of(uint32_t dtype);

/* The families of types. Each is false in a build without that family, so that the code behind it compiles away. */
#define zarri_is_item(dtype) (ZARRI_STRINGS && ((dtype) == ZARR_STRING || (dtype) == ZARR_BYTES))
#define zarri_is_time(dtype) (ZARRI_TIMES && ((dtype) == ZARR_DATETIME64 || (dtype) == ZARR_TIMEDELTA64))
#define zarri_is_record(dtype) (ZARRI_RECORDS && (dtype) == ZARR_RECORD)
/* Fixed strings and raw bytes, whose size is the array's to say. */
#define zarri_is_sized(dtype)                                                                                          \
    (ZARRI_RECORDS && ((dtype) == ZARR_FIXED_BYTES || (dtype) == ZARR_FIXED_UTF32 || (dtype) == ZARR_RAW))
#define zarri_is_small(dtype) (ZARRI_SMALL_TYPES && (dtype) >= ZARR_BFLOAT16)
#define zarri_is_small_complex(dtype) (ZARRI_SMALL_TYPES && (dtype) >= ZARR_COMPLEX_FLOAT16)
/* Those of fewer than 8 bits, or with such parts. */
#define zarri_is_narrow(dtype)                                                                                         \
    (zarri_is_small(dtype) &&                                                                                          \
     (dtype) >= (zarri_is_small_complex(dtype) ? ZARR_COMPLEX_FLOAT6_E2M3FN : ZARR_FLOAT6_E2M3FN))
#define zarri_has_settings(dtype) (zarri_is_time(dtype) || zarri_is_record(dtype) || zarri_is_sized(dtype))

enum { ZARRI_MAX_NUMBER_SIZE = 16 };

/* A type of number, as it lies in memory. */
typedef struct zarri_numeric {
    uint8_t dtype;
    bool big_endian;
} zarri_numeric;

enum { ZARRI_FINITE, ZARRI_INFINITE, ZARRI_NAN };

/* Holds any real number of any type exactly. */
typedef struct zarri_number {
    uint64_t significand;
    int32_t exponent;
    uint8_t sort;
    bool negative;
} zarri_number;

/* In the order of cast_value's words. */
enum { ZARRI_TO_EVEN, ZARRI_TO_ZERO, ZARRI_UP, ZARRI_DOWN, ZARRI_AWAY };
/* What is stored for a number beyond a type's range. */
enum {
    ZARRI_SATURATE, /* The nearest finite value. */
    ZARRI_SPILL,    /* The same, but an infinity where the type has one. */
    ZARRI_WRAP      /* As ZARRI_SPILL for a float; an integer's low bits. */
};
enum { ZARRI_FITS, ZARRI_OUT_OF_RANGE, ZARRI_NO_SUCH_VALUE /* NaN or an infinity, in a type without. */ };

typedef struct zarri_rules {
    uint8_t rounding;
    uint8_t beyond;
} zarri_rules;

ZARRI_INLINE zarri_numeric zarri_in_memory(uint32_t dtype) {
    const zarri_numeric type = {(uint8_t)dtype, zarri_host_is_big_endian()};
    return type;
}

ZARRI_INLINE bool zarri_is_number(uint32_t dtype) {
    return zarri_dtype_of(dtype) != NULL && zarri_dtype_of(dtype)->bits > 0;
}

ZARRI_INLINE bool zarri_is_integer(uint32_t dtype) {
    return strchr("iuMm", zarri_dtype_of(dtype)->kind) != NULL;
}

ZARRI_INLINE bool zarri_is_signed(const zarri_dtype *type) {
    return type->kind == 'i' || type->kind == 'M' || type->kind == 'm';
}

/* The type of a complex number's parts; any other type is its own. */
ZARRI_INLINE zarri_numeric zarri_part_of(zarri_numeric type) {
    static const uint8_t small_parts[] = {ZARR_FLOAT16,       ZARR_BFLOAT16,        ZARR_FLOAT8_E3M4,
                                          ZARR_FLOAT8_E4M3,   ZARR_FLOAT8_E4M3FNUZ, ZARR_FLOAT8_E4M3B11FNUZ,
                                          ZARR_FLOAT8_E5M2,   ZARR_FLOAT8_E5M2FNUZ, ZARR_FLOAT8_E8M0FNU,
                                          ZARR_FLOAT6_E2M3FN, ZARR_FLOAT6_E3M2FN,   ZARR_FLOAT4_E2M1FN};
    if (zarri_is_small_complex(type.dtype)) type.dtype = small_parts[type.dtype - ZARR_COMPLEX_FLOAT16];
    if (type.dtype == ZARR_COMPLEX64) type.dtype = ZARR_FLOAT32;
    if (type.dtype == ZARR_COMPLEX128) type.dtype = ZARR_FLOAT64;
    return type;
}

ZARRI_INLINE uint64_t zarri_low_bits(unsigned count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

ZARRI_PRIVATE unsigned zarri_bit_length(uint64_t value);
/* A real type's bits. A signed integer's are extended to all 64, or to the whole byte that holds them. */
ZARRI_PRIVATE uint64_t zarri_get_bits(zarri_numeric type, const uint8_t *from);
ZARRI_PRIVATE void zarri_put_bits(zarri_numeric type, uint8_t *to, uint64_t bits);
ZARRI_PRIVATE zarri_number zarri_get_number(zarri_numeric type, const uint8_t *from);
/* Always stores something, and returns ZARRI_FITS or why not. */
ZARRI_PRIVATE int zarri_put_number(zarri_numeric type, uint8_t *to, zarri_number number, zarri_rules rules);
/* Of two numbers of one type. All NaNs are the same, and so are the two zeros. */
ZARRI_PRIVATE bool zarri_same_number(zarri_number a, zarri_number b);
/* Divides by 2^shift. */
ZARRI_PRIVATE uint64_t zarri_round_off(uint64_t magnitude, uint64_t shift, bool negative, unsigned rounding);

/* The same through a double, which is quick for the types that C has, and rounds only the largest integers. */
ZARRI_PRIVATE double zarri_get_real(zarri_numeric type, const uint8_t *from);
ZARRI_PRIVATE int zarri_put_real(zarri_numeric type, uint8_t *to, double real, zarri_rules rules);
/* By its bits, so that no compiler option can take the answer for granted. */
ZARRI_PRIVATE bool zarri_is_finite(double real);
ZARRI_PRIVATE double zarri_nearest_whole(double real);

/* One value, which may be complex. */
ZARRI_PRIVATE int zarri_convert_value(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                      zarri_rules rules);
/* As zarr_convert, for types that zarri_check_conversion has passed. */
ZARRI_PRIVATE zarr_status zarri_convert(zarri_call *call, uint32_t to, uint8_t *out, uint32_t from, const uint8_t *in,
                                        size_t count, uint32_t overflow);
ZARRI_PRIVATE zarr_status zarri_check_conversion(zarri_call *call, uint32_t to, uint32_t from, uint32_t overflow);
/* Refuses a caller's values that have more bits than their type, such as 9 as an int4. */
ZARRI_PRIVATE zarr_status zarri_check_convertible(zarri_call *call, uint32_t dtype, const uint8_t *values,
                                                  size_t count);
/* Fails with ZARR_ERR_OVERFLOW: "`value` does not fit `what`". */
ZARRI_PRIVATE zarr_status zarri_does_not_fit(zarri_call *call, uint32_t dtype, const uint8_t *value, const char *what);

/* Reads a fill value of any type of number or time, into `out` in the host's byte order. A float beyond the type's
 * range becomes an infinity or the largest value, unless it `must_fit`. */
ZARRI_PRIVATE bool zarri_parse_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out);
#ifndef ZARR_NO_WRITE
/* v2 has no spelling for a NaN's payload. */
ZARRI_PRIVATE void zarri_add_scalar(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2);
#endif

/* The size of the parts of a value whose bytes change places with the byte order. 1 for a record. */
ZARRI_PRIVATE size_t zarri_swap_width_of(uint32_t dtype);
ZARRI_INLINE size_t zarri_field_size(const zarr_field *field) {
    return field->value_size * ZARRI_MAX(field->count, 1);
}
/* Whether the values of a record or of a type below 8 bits differ between disk and memory. */
ZARRI_PRIVATE bool zarri_differs_on_disk(const zarr_field *type, bool big_endian);
/* Brings `count` such values, `pitch` apart, from one form into the other. */
ZARRI_PRIVATE void zarri_translate_values(const zarr_field *type, bool big_endian, uint8_t *values, size_t count,
                                          size_t pitch, bool to_disk);
/* Whether any bytes make a valid value. */
ZARRI_PRIVATE bool zarri_takes_all_bits(const zarr_field *type);
ZARRI_PRIVATE bool zarri_holds_only_bools(const uint8_t *data, size_t size);
/* What other readers would refuse or misread in such values from a caller, or NULL. */
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count, size_t pitch);
ZARRI_PRIVATE uint64_t zarri_hash_type(uint64_t hash, const zarr_field *type, bool with_byte_order);

#endif
