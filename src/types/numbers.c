/* Takes numbers of every type apart, and puts them together again, in whole-number arithmetic. */
#include "types.h"

ZARRI_PRIVATE unsigned zarri_bit_length(uint64_t value) {
    unsigned length = 0;
    for (unsigned step = 32; step > 0; step /= 2) {
        if (value >> step == 0) continue;
        value >>= step;
        length += step;
    }
    return length + (unsigned)value;
}

static uint64_t zarri_extend(const zarri_dtype *type, uint64_t bits) {
    const uint64_t sign = zarri_is_signed(type) ? UINT64_C(1) << (type->bits - 1) : 0;
    return ((bits & zarri_low_bits(type->bits)) ^ sign) - sign;
}

ZARRI_PRIVATE uint64_t zarri_get_bits(zarri_numeric type, const uint8_t *from) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    return zarri_extend(row, zarri_load(from, row->size, type.big_endian));
}

ZARRI_PRIVATE void zarri_put_bits(zarri_numeric type, uint8_t *to, uint64_t bits) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    zarri_store(to, row->size, type.big_endian, zarri_extend(row, bits));
}

/* 0 for a float without a sign. */
static uint64_t zarri_sign_bit(const zarri_dtype *type) {
    return type->specials == ZARRI_POWERS_OF_2 ? 0 : UINT64_C(1) << (type->bits - 1);
}

static uint64_t zarri_largest_finite(const zarri_dtype *type) {
    const uint64_t ones = zarri_low_bits(type->bits) - zarri_sign_bit(type);
    if (type->specials == ZARRI_IEEE) return ones - (UINT64_C(1) << type->fraction_bits);
    return type->specials == ZARRI_NAN_ON_TOP || type->specials == ZARRI_POWERS_OF_2 ? ones - 1 : ones;
}

static zarri_number zarri_split_float(const zarri_dtype *type, uint64_t bits) {
    const uint64_t magnitude = bits & ~zarri_sign_bit(type), largest = zarri_largest_finite(type);
    const uint64_t one = UINT64_C(1) << type->fraction_bits;
    const int32_t biased = (int32_t)(magnitude >> type->fraction_bits);
    const bool normal = biased > 0 || type->specials == ZARRI_POWERS_OF_2;
    zarri_number number = {(magnitude & (one - 1)) | (normal ? one : 0),
                           (normal ? biased : 1) - type->bias - type->fraction_bits, ZARRI_FINITE, bits != magnitude};
    if (magnitude > largest)
        number.sort = type->specials == ZARRI_IEEE && magnitude == largest + 1 ? ZARRI_INFINITE : ZARRI_NAN;
    if (type->specials == ZARRI_NAN_FOR_MINUS_0 && bits == zarri_sign_bit(type)) {
        number.sort = ZARRI_NAN;
        number.negative = false;
    }
    return number;
}

ZARRI_PRIVATE zarri_number zarri_get_number(zarri_numeric type, const uint8_t *from) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    const uint64_t bits = zarri_get_bits(type, from);
    if (row->kind == 'f') return zarri_split_float(row, bits);
    const bool negative = zarri_is_signed(row) && bits >> 63 != 0;
    const zarri_number number = {row->kind == 'b' ? bits != 0 : negative ? 0 - bits : bits, 0, ZARRI_FINITE, negative};
    return number;
}

ZARRI_PRIVATE bool zarri_same_number(zarri_number a, zarri_number b) {
    if (a.sort != b.sort || a.sort == ZARRI_NAN) return a.sort == b.sort;
    return a.significand == b.significand &&
           (a.significand == 0 || (a.exponent == b.exponent && a.negative == b.negative));
}

ZARRI_PRIVATE uint64_t zarri_round_off(uint64_t magnitude, uint64_t shift, bool negative, unsigned rounding) {
    if (shift == 0) return magnitude;
    const uint64_t whole = shift < 64 ? magnitude >> shift : 0;
    const bool half = shift <= 64 && (magnitude >> (shift - 1) & 1) != 0;
    const bool more = (magnitude & zarri_low_bits((unsigned)ZARRI_MIN(shift - 1, 64))) != 0;
    switch (rounding) {
    case ZARRI_TO_EVEN: return whole + (half && (more || whole % 2 == 1));
    case ZARRI_AWAY: return whole + half;
    case ZARRI_TO_ZERO: return whole;
    default: return whole + ((half || more) && negative == (rounding == ZARRI_DOWN));
    }
}

static int zarri_join_integer(const zarri_dtype *type, zarri_number number, zarri_rules rules, uint64_t *bits) {
    const uint64_t most = zarri_is_signed(type) ? zarri_low_bits(type->bits - 1U) + number.negative
                          : number.negative     ? 0
                                                : zarri_low_bits(type->bits);
    uint64_t magnitude = number.sort == ZARRI_NAN ? 0 : most;
    int fit = ZARRI_NO_SUCH_VALUE;
    if (number.sort == ZARRI_FINITE) {
        if (number.exponent < 0)
            magnitude =
                zarri_round_off(number.significand, (uint64_t)-number.exponent, number.negative, rules.rounding);
        else magnitude = number.exponent < 64 ? number.significand << number.exponent : 0;
        const bool huge =
            number.significand != 0 && (int32_t)zarri_bit_length(number.significand) + number.exponent > 64;
        fit = huge || magnitude > most ? ZARRI_OUT_OF_RANGE : ZARRI_FITS;
        if (fit != ZARRI_FITS && rules.beyond != ZARRI_WRAP) magnitude = most;
    }
    *bits = number.negative ? 0 - magnitude : magnitude;
    return fit;
}

/* As if the exponent had no upper bound. */
static uint64_t zarri_float_magnitude(const zarri_dtype *type, zarri_number number, unsigned rounding) {
    if (number.significand == 0) return 0;
    const bool powers = type->specials == ZARRI_POWERS_OF_2;
    const int32_t leading = (int32_t)zarri_bit_length(number.significand) - 1 + number.exponent;
    const int32_t exponent = ZARRI_MAX(leading, (powers ? 0 : 1) - type->bias);
    const int32_t shift = exponent - type->fraction_bits - number.exponent;
    const uint64_t significand = shift > 0
                                     ? zarri_round_off(number.significand, (uint64_t)shift, number.negative, rounding)
                                     : number.significand << -shift;
    /* The leading bit, and a carry out of it, add themselves to the exponent. */
    return ((uint64_t)(exponent + type->bias - 1) << type->fraction_bits) +
           (powers ? ZARRI_MAX(significand, 1) : significand);
}

static int zarri_join_float(const zarri_dtype *type, zarri_number number, zarri_rules rules, uint64_t *bits) {
    const uint64_t largest = zarri_largest_finite(type), sign = number.negative ? zarri_sign_bit(type) : 0;
    const bool ieee = type->specials == ZARRI_IEEE;
    *bits = 0;
    if (number.sort == ZARRI_NAN) {
        if (type->specials == ZARRI_ONLY_FINITE) return ZARRI_NO_SUCH_VALUE;
        *bits = sign | (largest + 1) | (ieee ? UINT64_C(1) << (type->fraction_bits - 1) : 0);
        return ZARRI_FITS;
    }
    const int beyond = number.sort == ZARRI_FINITE ? ZARRI_OUT_OF_RANGE : ZARRI_NO_SUCH_VALUE;
    if (type->specials == ZARRI_POWERS_OF_2 && (number.negative || number.significand == 0)) return beyond;
    const uint64_t magnitude =
        number.sort == ZARRI_FINITE ? zarri_float_magnitude(type, number, rules.rounding) : UINT64_MAX;
    if (magnitude <= largest) {
        *bits = magnitude == 0 && type->specials == ZARRI_NAN_FOR_MINUS_0 ? 0 : sign | magnitude;
        return ZARRI_FITS;
    }
    *bits = sign | (largest + (ieee && (number.sort == ZARRI_INFINITE || rules.beyond != ZARRI_SATURATE)));
    return ieee && number.sort == ZARRI_INFINITE ? +ZARRI_FITS : beyond;
}

ZARRI_PRIVATE int zarri_put_number(zarri_numeric type, uint8_t *to, zarri_number number, zarri_rules rules) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint64_t bits = number.sort != ZARRI_FINITE || number.significand != 0;
    int fit = ZARRI_FITS;
    if (row->kind != 'b') fit = (row->kind == 'f' ? zarri_join_float : zarri_join_integer)(row, number, rules, &bits);
    zarri_put_bits(type, to, bits);
    return fit;
}
