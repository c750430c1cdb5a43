/* Loads and stores strips of each type of number. */
#include "strips.h"
#if ZARRI_TYPED_LOOPS

/* For fewer values, padding a strip costs more than it gains. */
enum { ZARRI_SHORTEST_STRIP = 12 };

/* 1.5 * 2^52. Adding it rounds a number below 2^51, and leaves that in the sum's low bits. */
#define ZARRI_ROUNDER UINT64_C(0x4338000000000000)
#define ZARRI_POWER_BITS(exponent) ((uint64_t)(1023 + (exponent)) << 52)

ZARRI_PRIVATE size_t zarri_run_strips(zarri_strip_step step, const void *context, uint8_t *out, size_t out_size,
                                      const uint8_t *in, size_t in_size, size_t count) {
    uint8_t padded[ZARRI_STRIP * sizeof(double)], result[sizeof padded];
    size_t done = 0;
    if (in_size > sizeof(double) || out_size > sizeof(double)) return 0;
    for (; count - done >= ZARRI_STRIP; done += ZARRI_STRIP)
        if (!step(context, out + done * out_size, in + done * in_size)) return done;
    if (count - done < ZARRI_SHORTEST_STRIP) return done;
    /* The last values are repeated to fill a strip, since a filter may not take zeros. */
    const size_t size = (count - done) * in_size, whole = ZARRI_STRIP * in_size;
    memcpy(padded, in + done * in_size, size);
    for (size_t at = size; at < whole; at += size) memcpy(padded + at, padded, ZARRI_MIN(size, whole - at));
    if (!step(context, result, padded)) return done;
    memcpy(out + done * out_size, result, (count - done) * out_size);
    return count;
}

#define ZARRI_DEFINE_LOOP(name, to, from, expression)                                                                  \
    static void name(void *__restrict out, const void *__restrict in) {                                                \
        ZARRI_UNALIGNED(zarri_to, to);                                                                                 \
        ZARRI_UNALIGNED(zarri_from, from);                                                                             \
        ZARRI_EACH_OF_STRIP(i) {                                                                                       \
            const from value = ((const zarri_from *)in)[i];                                                            \
            ((zarri_to *)out)[i] = (to)(expression);                                                                   \
        }                                                                                                              \
    }

ZARRI_DEFINE_LOOP(zarri_int8_to_floats, float, int8_t, value)
ZARRI_DEFINE_LOOP(zarri_uint8_to_floats, float, uint8_t, value)
ZARRI_DEFINE_LOOP(zarri_int16_to_floats, float, int16_t, value)
ZARRI_DEFINE_LOOP(zarri_uint16_to_floats, float, uint16_t, value)
ZARRI_DEFINE_LOOP(zarri_bools_to_floats, float, uint8_t, (value + 255) >> 8)
ZARRI_DEFINE_LOOP(zarri_floats_to_reals, double, float, value)
ZARRI_DEFINE_LOOP(zarri_int32_to_reals, double, int32_t, value)
ZARRI_DEFINE_LOOP(zarri_int64_to_reals, double, int64_t, value)
ZARRI_DEFINE_LOOP(zarri_uint64_to_reals, double, uint64_t, value)
ZARRI_DEFINE_LOOP(zarri_reals_to_int64, int64_t, double, value)
ZARRI_DEFINE_LOOP(zarri_bytes_to_bools, uint8_t, uint8_t, value != 0)
ZARRI_DEFINE_LOOP(zarri_widen8, uint64_t, uint8_t, value)
ZARRI_DEFINE_LOOP(zarri_widen16, uint64_t, uint16_t, value)
ZARRI_DEFINE_LOOP(zarri_widen32, uint64_t, uint32_t, value)
ZARRI_DEFINE_LOOP(zarri_narrow8, uint8_t, uint64_t, value)
ZARRI_DEFINE_LOOP(zarri_narrow16, uint16_t, uint64_t, value)
ZARRI_DEFINE_LOOP(zarri_narrow32, uint32_t, uint64_t, value)
ZARRI_DEFINE_LOOP(zarri_narrow_reals, float, double, value)

/* For the types whose every value is exact as a float. Returns false for the others. */
static bool zarri_load_floats(void *floats, uint32_t dtype, const uint8_t *in) {
    switch (dtype) {
    case ZARR_BOOL: zarri_bools_to_floats(floats, in); return true;
    case ZARR_INT8: zarri_int8_to_floats(floats, in); return true;
    case ZARR_UINT8: zarri_uint8_to_floats(floats, in); return true;
    case ZARR_INT16: zarri_int16_to_floats(floats, in); return true;
    case ZARR_UINT16: zarri_uint16_to_floats(floats, in); return true;
    default: return false;
    }
}

/* Returns `in`, or its copy in the host's byte order. */
static const uint8_t *zarri_native_strip(zarri_numeric type, size_t size, const uint8_t *in, uint8_t *copy) {
    if (!type.big_endian) return in;
    zarri_copy_swapped(copy, in, ZARRI_STRIP * size, size);
    return copy;
}

ZARRI_PRIVATE void zarri_load_bits_strip(uint64_t *bits, zarri_numeric type, const uint8_t *in) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint8_t swapped[ZARRI_STRIP * sizeof *bits];
    in = zarri_native_strip(type, row->size, in, swapped);
    if (row->size == sizeof *bits) memcpy(bits, in, sizeof swapped);
    else (row->size == 1 ? zarri_widen8 : row->size == 2 ? zarri_widen16 : zarri_widen32)(bits, in);
    if (row->size == sizeof *bits || !zarri_is_signed(row)) return;
    const uint64_t sign = UINT64_C(1) << (row->bits - 1);
    ZARRI_EACH_OF_STRIP(i) bits[i] = (bits[i] ^ sign) - sign;
}

ZARRI_PRIVATE void zarri_store_bits_strip(zarri_numeric type, uint8_t *out, const uint64_t *bits) {
    const size_t size = zarri_dtype_of(type.dtype)->size;
    if (size == sizeof *bits) memcpy(out, bits, ZARRI_STRIP * size);
    else (size == 1 ? zarri_narrow8 : size == 2 ? zarri_narrow16 : zarri_narrow32)(out, bits);
    if (type.big_endian) zarri_swap_bytes(out, ZARRI_STRIP * size, size);
}

static bool zarri_is_plain_integer(const zarri_dtype *type) {
    return (type->kind == 'i' || type->kind == 'u') && type->bits >= 8;
}

/* float16, bfloat16, and the floats of 8 bits that have infinities. */
static bool zarri_is_short_ieee(const zarri_dtype *type) {
    return type->kind == 'f' && type->specials == ZARRI_IEEE && type->size <= 2;
}

/* The integers that strips take of a type are those that have at most `bits` bits once `shift` is added. */
typedef struct zarri_whole_range {
    uint64_t shift;
    unsigned bits;
} zarri_whole_range;

static zarri_whole_range zarri_range_of(const zarri_dtype *type) {
    const unsigned bits = ZARRI_MIN(type->bits, 51U);
    const zarri_whole_range range = {zarri_is_signed(type) ? UINT64_C(1) << (bits - 1) : 0, bits};
    return range;
}

static bool zarri_wholes_to_reals(double *__restrict reals, const uint64_t *__restrict bits, zarri_whole_range range) {
    uint64_t seen = 0;
    ZARRI_EACH_OF_STRIP(i) {
        seen |= bits[i] + range.shift;
        reals[i] = zarri_real_of(ZARRI_ROUNDER + bits[i]) - zarri_real_of(ZARRI_ROUNDER);
    }
    return seen >> range.bits == 0;
}

static bool zarri_reals_to_wholes(uint64_t *__restrict bits, const double *__restrict reals, zarri_whole_range range) {
    uint64_t seen = 0;
    ZARRI_EACH_OF_STRIP(i) {
        bits[i] = zarri_bits_of(reals[i] + zarri_real_of(ZARRI_ROUNDER)) - ZARRI_ROUNDER;
        seen |= bits[i] + range.shift;
    }
    return seen >> range.bits == 0;
}

static bool zarri_strip_is_below(const double *reals, int exponent) {
    uint64_t fits = UINT64_MAX;
    ZARRI_EACH_OF_STRIP(i) fits &= zarri_magnitude_bits(reals[i]) - ZARRI_POWER_BITS(exponent);
    return fits >> 63 != 0;
}

/* Slower than zarri_reals_to_wholes, but it reaches 2^63. */
static bool zarri_reals_to_large_wholes(uint64_t *bits, const double *reals, const zarri_dtype *type) {
    double rounded[ZARRI_STRIP];
    uint64_t seen = 0;
    if (type->bits < 64 || !zarri_strip_is_below(reals, 63)) return false;
    memcpy(rounded, reals, sizeof rounded);
    zarri_round_strip(rounded);
    zarri_reals_to_int64(bits, rounded);
    ZARRI_EACH_OF_STRIP(i) seen |= bits[i];
    return zarri_is_signed(type) || seen >> 63 == 0;
}

/* The power of two whose last bit is worth the type's least subnormal number. */
static uint64_t zarri_subnormal_rounder(const zarri_dtype *type) {
    return ZARRI_POWER_BITS(52 + 1 - type->bias - type->fraction_bits);
}

static void zarri_shorts_to_reals(double *__restrict reals, const uint64_t *__restrict bits, const zarri_dtype *type) {
    const unsigned sign_at = type->bits - 1U, shift = 52U - type->fraction_bits;
    const uint64_t one = UINT64_C(1) << type->fraction_bits, sign = UINT64_C(1) << sign_at;
    const uint64_t rounder = zarri_subnormal_rounder(type), rebias = ZARRI_POWER_BITS(-type->bias);
    ZARRI_EACH_OF_STRIP(i) {
        const uint64_t magnitude = bits[i] & (sign - 1);
        const uint64_t tiny = zarri_bits_of(zarri_real_of(rounder + magnitude) - zarri_real_of(rounder));
        const uint64_t finite = zarri_pick(zarri_mask_below(magnitude, one), tiny, (magnitude << shift) + rebias);
        const uint64_t special = ~zarri_mask_below(magnitude, sign - one) & ZARRI_INFINITY_BITS;
        reals[i] = zarri_real_of(finite | special | bits[i] >> sign_at << 63);
    }
}

static void zarri_reals_to_shorts(uint64_t *__restrict bits, const double *__restrict reals, const zarri_dtype *type) {
    const unsigned sign_at = type->bits - 1U, shift = 52U - type->fraction_bits;
    const uint64_t rounder = zarri_subnormal_rounder(type), rebias = ZARRI_POWER_BITS(-type->bias);
    const uint64_t least_normal = ZARRI_POWER_BITS(1 - type->bias), below_half = (UINT64_C(1) << (shift - 1)) - 1;
    const uint64_t ones = (UINT64_C(1) << sign_at) - 1;
    ZARRI_EACH_OF_STRIP(i) {
        const uint64_t magnitude = zarri_magnitude_bits(reals[i]);
        const uint64_t tiny = zarri_bits_of(zarri_real_of(magnitude) + zarri_real_of(rounder)) - rounder;
        const uint64_t normal = (magnitude - rebias + below_half + (magnitude >> shift & 1)) >> shift;
        const uint64_t finite = zarri_pick(zarri_mask_below(magnitude, least_normal), tiny, normal);
        bits[i] = zarri_pick(zarri_mask_below(magnitude, ZARRI_INFINITY_BITS), finite, magnitude >> shift & ones) |
                  zarri_bits_of(reals[i]) >> 63 << sign_at;
    }
}

/* Whether each is within the float type's range, an infinity, or a NaN without a payload. */
static bool zarri_strip_fits_float(const double *reals, const zarri_dtype *type) {
    /* Half a step above the largest finite value. */
    const uint64_t limit = ZARRI_POWER_BITS(type->bias + 1) - (UINT64_C(1) << (52 - type->fraction_bits) >> 1);
    uint64_t fits = UINT64_MAX;
    ZARRI_EACH_OF_STRIP(i) {
        const uint64_t magnitude = zarri_magnitude_bits(reals[i]);
        fits &= (magnitude - limit) | (((magnitude & ~ZARRI_QUIET_BIT) ^ ZARRI_INFINITY_BITS) - 1);
    }
    return fits >> 63 != 0;
}

ZARRI_PRIVATE bool zarri_load_strip(double *reals, zarri_numeric type, const uint8_t *in) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint64_t bits[ZARRI_STRIP];
    uint8_t swapped[sizeof bits];
    in = zarri_native_strip(type, row->size, in, swapped);
    type.big_endian = false;
    if (zarri_load_floats(bits, type.dtype, in)) zarri_floats_to_reals(reals, bits);
    else if (type.dtype == ZARR_FLOAT32) zarri_floats_to_reals(reals, in);
    else if (type.dtype == ZARR_FLOAT64) memcpy(reals, in, sizeof bits);
    else if (type.dtype == ZARR_INT32) zarri_int32_to_reals(reals, in);
    else if (zarri_is_plain_integer(row) || zarri_is_short_ieee(row)) {
        zarri_load_bits_strip(bits, type, in);
        if (row->kind != 'f') return zarri_wholes_to_reals(reals, bits, zarri_range_of(row));
        zarri_shorts_to_reals(reals, bits, row);
    } else {
        return false;
    }
    return true;
}

ZARRI_PRIVATE bool zarri_store_strip(zarri_numeric type, uint8_t *out, const double *reals) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint64_t bits[ZARRI_STRIP];
    if (zarri_is_plain_integer(row)) {
        if (!zarri_reals_to_wholes(bits, reals, zarri_range_of(row)) && !zarri_reals_to_large_wholes(bits, reals, row))
            return false;
    } else if (type.dtype == ZARR_BOOL) {
        ZARRI_EACH_OF_STRIP(i) bits[i] = (0 - zarri_magnitude_bits(reals[i])) >> 63;
    } else if (row->kind != 'f' || row->specials != ZARRI_IEEE || !zarri_strip_fits_float(reals, row)) {
        return false;
    } else if (zarri_is_short_ieee(row)) {
        zarri_reals_to_shorts(bits, reals, row);
    } else {
        if (type.dtype == ZARR_FLOAT32) zarri_narrow_reals(out, reals);
        else memcpy(out, reals, sizeof bits);
        if (type.big_endian) zarri_swap_bytes(out, (size_t)ZARRI_STRIP * row->size, row->size);
        return true;
    }
    zarri_store_bits_strip(type, out, bits);
    return true;
}

ZARRI_PRIVATE void zarri_round_strip(double *reals) {
    const uint64_t rounder = ZARRI_POWER_BITS(52);
    ZARRI_EACH_OF_STRIP(i) {
        const uint64_t magnitude = zarri_magnitude_bits(reals[i]), sign = zarri_bits_of(reals[i]) ^ magnitude;
        /* Clearing a sign that is clear keeps -ffast-math from cancelling the sum against the difference. */
        const uint64_t sum = zarri_magnitude_bits(zarri_real_of(magnitude) + zarri_real_of(rounder));
        const uint64_t whole = zarri_bits_of(zarri_real_of(sum) - zarri_real_of(rounder));
        reals[i] = zarri_real_of(zarri_pick(zarri_mask_below(magnitude, rounder), whole, magnitude) | sign);
    }
}

ZARRI_PRIVATE bool zarri_truncate_strip(double *reals) {
    if (zarri_strip_is_below(reals, 31)) ZARRI_EACH_OF_STRIP(i) reals[i] = (int32_t)reals[i];
    else if (zarri_strip_is_below(reals, 63)) ZARRI_EACH_OF_STRIP(i) reals[i] = (double)(int64_t)reals[i];
    else return false;
    return true;
}

/* Between signed and unsigned, only what has no sign bit in 64 bits is common to both. */
static bool zarri_convert_integers(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in) {
    const zarri_dtype *target = zarri_dtype_of(to.dtype);
    const bool from_signed = zarri_is_signed(zarri_dtype_of(from.dtype)), to_signed = zarri_is_signed(target);
    const bool keeps_sign = from_signed && to_signed;
    const unsigned fitting =
        from_signed == to_signed ? target->bits : ZARRI_MIN(target->bits - (to_signed ? 1U : 0U), 63U);
    const uint64_t shift = keeps_sign ? UINT64_C(1) << (target->bits - 1) : 0;
    uint64_t bits[ZARRI_STRIP], seen = 0;
    zarri_load_bits_strip(bits, from, in);
    ZARRI_EACH_OF_STRIP(i) seen |= bits[i] + shift;
    if (fitting < 64 && seen >> fitting != 0) return false;
    zarri_store_bits_strip(to, out, bits);
    return true;
}

static bool zarri_is_byte(uint32_t dtype) {
    return dtype == ZARR_INT8 || dtype == ZARR_UINT8;
}

/* For pairs of types between which every value fits, and C's cast does the job. Returns false for other pairs. */
static bool zarri_convert_directly(uint32_t to, uint8_t *out, uint32_t from, const uint8_t *in) {
    if (to == ZARR_FLOAT32) return zarri_load_floats(out, from, in);
    if (to == ZARR_FLOAT64 && from == ZARR_INT64) zarri_int64_to_reals(out, in);
    else if (to == ZARR_FLOAT64 && from == ZARR_UINT64) zarri_uint64_to_reals(out, in);
    else if ((to == ZARR_BOOL && zarri_is_byte(from)) || (from == ZARR_BOOL && zarri_is_byte(to)))
        zarri_bytes_to_bools(out, in);
    else return false;
    return true;
}

ZARRI_PRIVATE bool zarri_convert_strip(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in) {
    double reals[ZARRI_STRIP];
    if (zarri_is_plain_integer(zarri_dtype_of(to.dtype)) && zarri_is_plain_integer(zarri_dtype_of(from.dtype)))
        return zarri_convert_integers(to, out, from, in);
    if (!to.big_endian && !from.big_endian && zarri_convert_directly(to.dtype, out, from.dtype, in)) return true;
    return zarri_load_strip(reals, from, in) && zarri_store_strip(to, out, reals);
}

ZARRI_PRIVATE size_t zarri_split_complex(zarri_numeric *to, zarri_numeric *from) {
    if (zarri_dtype_of(to->dtype)->kind != 'c' || zarri_dtype_of(from->dtype)->kind != 'c') return 1;
    *to = zarri_part_of(*to);
    *from = zarri_part_of(*from);
    return 2;
}

static bool zarri_conversion_step(const void *context, uint8_t *out, const uint8_t *in) {
    const zarri_numeric *types = (const zarri_numeric *)context;
    return zarri_convert_strip(types[0], out, types[1], in);
}

ZARRI_PRIVATE size_t zarri_convert_strips(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                          size_t count) {
    const size_t parts = zarri_split_complex(&to, &from);
    const zarri_numeric types[] = {to, from};
    return zarri_run_strips(zarri_conversion_step, types, out, zarr_dtype_size(to.dtype), in,
                            zarr_dtype_size(from.dtype), count * parts) /
           parts;
}

#endif
