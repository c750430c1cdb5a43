/* The filters that treat each value by itself. numcodecs' round as NumPy does, so that both store the same bits. */
#include "filters.h"

ZARRI_PRIVATE double zarri_round_real(zarri_numeric type, double real) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint8_t rounded[8];
    if (row->kind != 'f' || type.dtype == ZARR_FLOAT64) return real;
    type = zarri_in_memory(type.dtype);
    const bool fits = zarri_put_real(type, rounded, real, nearest) == ZARRI_FITS;
    return fits || row->specials == ZARRI_IEEE ? zarri_get_real(type, rounded) : real;
}

/* A float keeps its fraction's first bits, and an integer those from its highest. None is rounded out of range. */
static void zarri_round_bits(const zarri_filter *filter, zarri_numeric type, uint8_t *out, const uint8_t *in) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    const zarri_numeric stored = zarri_part_of(filter->stored);
    const zarri_number number = zarri_get_number(type, in);
    const uint64_t bits = zarri_get_bits(type, in), magnitude = row->kind == 'f' ? bits : number.significand;
    const unsigned length = row->kind == 'f' ? row->fraction_bits : zarri_bit_length(magnitude);
    const unsigned dropped = number.sort == ZARRI_FINITE && length > filter->bits ? length - filter->bits : 0;
    const unsigned roundings[] = {ZARRI_TO_EVEN, ZARRI_TO_ZERO};
    for (size_t i = 0; i < ZARRI_COUNT(roundings); i++) {
        const uint64_t rounded = zarri_round_off(magnitude, dropped, false, roundings[i]) << dropped;
        zarri_put_bits(stored, out, row->kind != 'f' && number.negative ? 0 - rounded : rounded);
        const zarri_number result = zarri_get_number(stored, out);
        if (result.sort == number.sort && result.negative == number.negative &&
            (row->kind == 'f' || result.significand != 0))
            return;
    }
}

static bool zarri_fixed_scale(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_rules as_numpy = {(uint8_t)(!encoding && zarri_is_integer(to.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN),
                                  ZARRI_WRAP};
    const double scale = zarri_round_real(from, filter->scale), offset = zarri_round_real(from, filter->offset);
    const double given = zarri_get_real(from, in);
    const double result =
        encoding ? zarri_nearest_whole(zarri_round_real(from, zarri_round_real(from, given - offset) * scale))
                 : zarri_round_real(from, zarri_round_real(from, given / scale) + offset);
    return zarri_put_real(to, out, result, as_numpy) == ZARRI_FITS && zarri_is_finite(result) == zarri_is_finite(given);
}

/* Whole numbers only. Returns false if the sum needs more than 64 bits. */
static bool zarri_add_to(zarri_number *sum, uint64_t magnitude, bool negative) {
    if (sum->negative == negative) return (sum->significand += magnitude) >= magnitude;
    if (magnitude > sum->significand) sum->negative = negative;
    sum->significand = magnitude > sum->significand ? magnitude - sum->significand : sum->significand - magnitude;
    return true;
}

static bool zarri_scale_whole(const zarri_filter *filter, zarri_number *number, bool encoding) {
    const bool is_signed = zarri_is_signed(zarri_dtype_of(filter->plain.dtype));
    const bool flips = is_signed && filter->whole_scale >> 63 != 0,
               lowers = is_signed && filter->whole_offset >> 63 != 0;
    const uint64_t scale = flips ? 0 - filter->whole_scale : filter->whole_scale;
    const uint64_t offset = lowers ? 0 - filter->whole_offset : filter->whole_offset;
    const bool exact =
        encoding ? zarri_add_to(number, offset, !lowers) && number->significand <= zarri_divide(UINT64_MAX, scale)
                 : zarri_remainder(number->significand, scale) == 0;
    number->significand = encoding ? number->significand * scale : zarri_divide(number->significand, scale);
    number->negative = number->negative != flips;
    return exact && (encoding || zarri_add_to(number, offset, lowers));
}

static bool zarri_scale_offset(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    if (zarri_is_integer(from.dtype)) {
        zarri_number number = zarri_get_number(from, in);
        const bool exact = zarri_scale_whole(filter, &number, encoding);
        return zarri_put_number(to, out, number, nearest) == ZARRI_FITS && exact;
    }
    const double given = zarri_get_real(from, in);
    const double result = encoding ? zarri_round_real(from, given - filter->offset) * filter->scale
                                   : zarri_round_real(from, given / filter->scale) + filter->offset;
    return zarri_put_real(to, out, result, nearest) == ZARRI_FITS && zarri_is_finite(result) == zarri_is_finite(given);
}

static bool zarri_cast_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_scalar_map *map = &filter->maps[encoding ? 0 : 1];
    const zarri_number number = zarri_get_number(from, in);
    for (size_t i = 0; i < map->count; i++) {
        if (!zarri_same_number(number, zarri_get_number(zarri_in_memory(from.dtype), map->pairs[i][0]))) continue;
        zarri_put_bits(to, out, zarri_get_bits(zarri_in_memory(to.dtype), map->pairs[i][1]));
        return true;
    }
    const int fit = zarri_put_number(to, out, number, filter->rules);
    return fit == ZARRI_FITS || (fit == ZARRI_OUT_OF_RANGE && !filter->checks_range);
}

static bool zarri_quantize(const zarri_filter *filter, uint8_t *out, const uint8_t *in) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const double given = zarri_get_real(filter->plain, in), scaled = given * filter->scale;
    const double result = zarri_is_finite(scaled) ? zarri_nearest_whole(scaled) / filter->scale : given;
    return zarri_put_real(filter->stored, out, result, nearest) == ZARRI_FITS;
}

static bool zarri_as_type(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in) {
    const zarri_rules as_numpy = {(uint8_t)(zarri_is_integer(to.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN), ZARRI_WRAP};
    return zarri_convert_value(to, out, from, in, as_numpy) == ZARRI_FITS;
}

ZARRI_PRIVATE bool zarri_filter_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric part = zarri_part_of(filter->plain);
    if (filter->id == ZARRI_FIXED_SCALE) return zarri_fixed_scale(filter, out, in, encoding);
    if (filter->id == ZARRI_SCALE_OFFSET) return zarri_scale_offset(filter, out, in, encoding);
    if (filter->id == ZARRI_CAST_VALUE) return zarri_cast_value(filter, out, in, encoding);
    if (!encoding) return zarri_as_type(filter->plain, out, filter->stored, in);
    if (filter->id == ZARRI_QUANTIZE) return zarri_quantize(filter, out, in);
    if (filter->id == ZARRI_ASTYPE) return zarri_as_type(filter->stored, out, filter->plain, in);
    for (size_t at = 0; at < filter->plain_size; at += zarr_dtype_size(part.dtype))
        zarri_round_bits(filter, part, out + at, in + at);
    return true;
}
