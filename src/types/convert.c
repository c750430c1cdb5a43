/* Converts between types of number: through a double where that is exact and C has both types, or else exactly. */
#include "strips.h"

/* Whether a number's magnitude is below 2^exponent, which NaN's is not. */
ZARRI_INLINE bool zarri_is_below(double real, unsigned exponent) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return (bits >> 52 & 0x7ff) < 1023 + exponent;
}

ZARRI_PRIVATE bool zarri_is_finite(double real) {
    return zarri_is_below(real, 1024);
}

/* For a number below 2^52. */
ZARRI_INLINE int64_t zarri_round_small(double real) {
    const int64_t whole = (int64_t)real, odd = whole % 2 != 0;
    const double rest = real - (double)whole;
    return whole + ((rest > 0.5) | ((rest >= 0.5) & odd)) - ((rest < -0.5) | ((rest <= -0.5) & odd));
}

ZARRI_PRIVATE double zarri_nearest_whole(double real) {
    if (!zarri_is_below(real, 52)) return real;
    const int64_t whole = zarri_round_small(real);
    return whole != 0 ? (double)whole : real * 0; /* Zero keeps its sign. */
}

typedef union zarri_c_value {
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    uint16_t uint16;
    uint32_t uint32;
    float float32;
} zarri_c_value;

ZARRI_INLINE bool zarri_get_quickly(zarri_numeric type, const uint8_t *from, double *real) {
    zarri_c_value value;
    if (type.big_endian != zarri_host_is_big_endian()) return false;
    switch (type.dtype) {
    case ZARR_UINT8: *real = *from; return true;
    case ZARR_INT8: *real = ((zarri_c_value *)memcpy(&value, from, 1))->int8; return true;
    case ZARR_INT16: *real = ((zarri_c_value *)memcpy(&value, from, 2))->int16; return true;
    case ZARR_UINT16: *real = ((zarri_c_value *)memcpy(&value, from, 2))->uint16; return true;
    case ZARR_INT32: *real = ((zarri_c_value *)memcpy(&value, from, 4))->int32; return true;
    case ZARR_UINT32: *real = ((zarri_c_value *)memcpy(&value, from, 4))->uint32; return true;
    case ZARR_FLOAT32: *real = (double)((zarri_c_value *)memcpy(&value, from, 4))->float32; return true;
    case ZARR_FLOAT64: memcpy(real, from, 8); return true;
    case ZARR_INT64:
        *real = (double)((zarri_c_value *)memcpy(&value, from, 8))->int64;
        return zarri_is_below(*real, 52);
    default: return false;
    }
}

ZARRI_INLINE bool zarri_put_whole(uint8_t *to, size_t size, int64_t whole, int64_t least, int64_t most) {
    memcpy(to, (const uint8_t *)&whole + (zarri_host_is_big_endian() ? sizeof whole - size : 0), size);
    return whole >= least && whole <= most;
}

/* Only what is sure to fit. */
ZARRI_INLINE bool zarri_put_quickly(zarri_numeric type, uint8_t *to, double real, unsigned rounding) {
    if (type.big_endian != zarri_host_is_big_endian()) return false;
    if (type.dtype == ZARR_FLOAT64) {
        memcpy(to, &real, sizeof real);
        return true;
    }
    if (rounding != ZARRI_TO_EVEN || !zarri_is_below(real, 52)) return false;
    if (type.dtype == ZARR_FLOAT32) {
        const float narrow = (float)real;
        memcpy(to, &narrow, sizeof narrow);
        return true;
    }
    const int64_t whole = zarri_round_small(real);
    switch (type.dtype) {
    case ZARR_INT8: return zarri_put_whole(to, 1, whole, INT8_MIN, INT8_MAX);
    case ZARR_UINT8: return zarri_put_whole(to, 1, whole, 0, UINT8_MAX);
    case ZARR_INT16: return zarri_put_whole(to, 2, whole, INT16_MIN, INT16_MAX);
    case ZARR_UINT16: return zarri_put_whole(to, 2, whole, 0, UINT16_MAX);
    case ZARR_INT32: return zarri_put_whole(to, 4, whole, INT32_MIN, INT32_MAX);
    case ZARR_UINT32: return zarri_put_whole(to, 4, whole, 0, UINT32_MAX);
    case ZARR_INT64: return zarri_put_whole(to, 8, whole, INT64_MIN, INT64_MAX);
    default: return false;
    }
}

ZARRI_PRIVATE double zarri_get_real(zarri_numeric type, const uint8_t *from) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    double real = 0;
    if (!zarri_get_quickly(type, from, &real))
        zarri_put_number(zarri_in_memory(ZARR_FLOAT64), (uint8_t *)&real, zarri_get_number(type, from), nearest);
    return real;
}

ZARRI_PRIVATE int zarri_put_real(zarri_numeric type, uint8_t *to, double real, zarri_rules rules) {
    if (zarri_put_quickly(type, to, real, rules.rounding)) return ZARRI_FITS;
    return zarri_put_number(type, to, zarri_get_number(zarri_in_memory(ZARR_FLOAT64), (const uint8_t *)&real), rules);
}

ZARRI_PRIVATE int zarri_convert_value(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                      zarri_rules rules) {
    const zarri_numeric to_part = zarri_part_of(to), from_part = zarri_part_of(from);
    const int fit = zarri_put_number(to_part, out, zarri_get_number(from_part, in), rules);
    zarri_number imaginary = ZARR_ZERO_INIT;
    if (from.dtype != from_part.dtype) imaginary = zarri_get_number(from_part, in + zarr_dtype_size(from_part.dtype));
    int second_fit = imaginary.sort == ZARRI_FINITE && imaginary.significand == 0 ? ZARRI_FITS : ZARRI_OUT_OF_RANGE;
    if (to.dtype != to_part.dtype)
        second_fit = zarri_put_number(to_part, out + zarr_dtype_size(to_part.dtype), imaginary, rules);
    return ZARRI_MAX(fit, second_fit);
}

ZARRI_PRIVATE zarr_status zarri_does_not_fit(zarri_call *call, uint32_t dtype, const uint8_t *value, const char *what) {
    char shown[64];
    zarri_text text = zarri_text_over(shown, sizeof shown);
#ifdef ZARR_NO_WRITE
    (void)value;
    zarri_text_print(&text, "of type %s", zarr_dtype_name(dtype));
#else
    zarri_add_scalar(&text, dtype, value, true);
#endif
    return ZARRI_FAIL(call, ZARR_ERR_OVERFLOW, "the value %s does not fit %s", shown, what);
}

ZARRI_PRIVATE zarr_status zarri_convert(zarri_call *call, uint32_t to, uint8_t *out, uint32_t from, const uint8_t *in,
                                        size_t count, uint32_t overflow) {
    const zarri_numeric to_type = zarri_in_memory(to), from_type = zarri_in_memory(from);
    const size_t to_size = zarr_dtype_size(to), from_size = zarr_dtype_size(from);
    const zarri_rules rules = {ZARRI_TO_EVEN, ZARRI_SATURATE};
    for (size_t i = 0; i < count; i++) {
        if (i % ZARRI_STRIP == 0)
            i += zarri_convert_strips(to_type, out + i * to_size, from_type, in + i * from_size, count - i);
        if (i == count) break;
        uint8_t *result = out + i * to_size;
        const uint8_t *value = in + i * from_size;
        double real;
        if (zarri_get_quickly(from_type, value, &real) && zarri_put_quickly(to_type, result, real, ZARRI_TO_EVEN))
            continue;
        if (zarri_convert_value(to_type, result, from_type, value, rules) != ZARRI_FITS &&
            overflow == ZARR_OVERFLOW_FAIL)
            return zarri_does_not_fit(call, from, value, zarr_dtype_name(to));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_check_conversion(zarri_call *call, uint32_t to, uint32_t from, uint32_t overflow) {
    if (zarri_dtype_of(to) == NULL || zarri_dtype_of(from) == NULL || overflow > ZARR_OVERFLOW_CLAMP)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a data type or the rule for overflow is not valid");
    if (zarri_is_number(to) && zarri_is_number(from)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_TYPE, "there is no conversion between %s and %s", zarr_dtype_name(from),
                      zarr_dtype_name(to));
}

ZARRI_PRIVATE zarr_status zarri_check_convertible(zarri_call *call, uint32_t dtype, const uint8_t *values,
                                                  size_t count) {
    zarr_field type = ZARR_ZERO_INIT;
    type.dtype = dtype;
    type.value_size = 1;
    const char *fault =
        zarri_is_narrow(dtype) ? zarri_find_invalid(&type, values, count * zarr_dtype_size(dtype), 1) : NULL;
    return fault == NULL ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s, %s", fault, zarr_dtype_name(dtype));
}

#if ZARRI_CONVERSION
ZARR_API zarr_status zarr_convert(uint32_t to_dtype, void *out, size_t out_size, uint32_t from_dtype, const void *in,
                                  size_t in_size, uint32_t overflow, zarr_error *error) {
    zarri_call call = ZARR_ZERO_INIT;
    call.error = error;
    zarri_error_clear(error);
    ZARRI_TRY(zarri_check_conversion(&call, to_dtype, from_dtype, overflow));
    const size_t from_size = zarri_dtype_of(from_dtype)->size, count = in_size / from_size;
    const uint64_t needed = zarri_multiply(count, zarr_dtype_size(to_dtype));
    if (in_size > 0 && (in == NULL || out == NULL))
        return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "a buffer");
    if (in_size % from_size != 0)
        return ZARRI_FAIL(&call, ZARR_ERR_BUFFER, "%zu bytes are no whole number of values of %zu", in_size, from_size);
    ZARRI_TRY(zarri_check_convertible(&call, from_dtype, (const uint8_t *)in, count));
    if (needed <= out_size)
        return zarri_convert(&call, to_dtype, (uint8_t *)out, from_dtype, (const uint8_t *)in, count, overflow);
    (void)ZARRI_FAIL(&call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the values need %llu", out_size,
                     ZARRI_ULL(needed));
    zarri_note_needed(&call, needed);
    return ZARR_ERR_BUFFER;
}
#endif
