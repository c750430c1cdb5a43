/* The filters of filter_value.c over strips, step for step the same arithmetic. See types/strips.h. */
#include "filters.h"
#if ZARRI_TYPED_LOOPS

/* A filter in one direction. */
typedef struct zarri_filter_pass {
    const zarri_filter *filter;
    zarri_numeric from;
    zarri_numeric to;
    bool encoding;
    double scale;
    double offset;
    unsigned rounding; /* Of a cast. */
} zarri_filter_pass;

/* Returns false for a float type that C lacks. */
static bool zarri_round_to_type(double *reals, zarri_numeric type) {
    if (type.dtype == ZARR_FLOAT32) ZARRI_EACH_OF_STRIP(i) reals[i] = (double)(float)reals[i];
    return zarri_dtype_of(type.dtype)->kind != 'f' || zarri_dtype_of(type.dtype)->size >= sizeof(float);
}

static bool zarri_apply_scaling(double *reals, const zarri_filter_pass *pass) {
    const double scale = pass->scale, offset = pass->offset;
    if (pass->encoding) ZARRI_EACH_OF_STRIP(i) reals[i] -= offset;
    else ZARRI_EACH_OF_STRIP(i) reals[i] /= scale;
    if (!zarri_round_to_type(reals, pass->from)) return false;
    if (pass->encoding) ZARRI_EACH_OF_STRIP(i) reals[i] *= scale;
    else ZARRI_EACH_OF_STRIP(i) reals[i] += offset;
    return true;
}

/* Arithmetic never makes a number finite here, so an equal count shows that none overflowed. */
static uint64_t zarri_count_finite(const double *reals) {
    uint64_t count = 0;
    ZARRI_EACH_OF_STRIP(i) count += (zarri_magnitude_bits(reals[i]) - ZARRI_INFINITY_BITS) >> 63;
    return count;
}

static bool zarri_strip_is_whole(const double *reals) {
    double rounded[ZARRI_STRIP];
    uint64_t differing = 0;
    memcpy(rounded, reals, sizeof rounded);
    zarri_round_strip(rounded);
    ZARRI_EACH_OF_STRIP(i) differing |= zarri_bits_of(rounded[i]) ^ zarri_bits_of(reals[i]);
    return differing == 0;
}

static bool zarri_scale_strip(double *reals, const zarri_filter_pass *pass) {
    const bool from_integers = zarri_is_integer(pass->from.dtype);
    if (pass->filter->id == ZARRI_QUANTIZE) {
        const double scale = pass->scale;
        ZARRI_EACH_OF_STRIP(i) reals[i] *= scale;
        zarri_round_strip(reals);
        ZARRI_EACH_OF_STRIP(i) reals[i] /= scale;
        return true;
    }
    if (!zarri_apply_scaling(reals, pass)) return false;
    if (pass->filter->id == ZARRI_SCALE_OFFSET) {
        /* Beyond 16 bits, adding the offset could round away the fraction of a quotient. */
        const size_t widest = pass->encoding ? 4 : 2;
        return !from_integers || (pass->filter->plain_size <= widest && zarri_strip_is_whole(reals));
    }
    (void)zarri_round_to_type(reals, pass->from);
    if (pass->encoding && !zarri_is_integer(pass->to.dtype)) zarri_round_strip(reals);
    return pass->encoding || !zarri_is_integer(pass->to.dtype) || zarri_truncate_strip(reals);
}

static bool zarri_scaling_step(const void *context, uint8_t *out, const uint8_t *in) {
    const zarri_filter_pass *pass = (const zarri_filter_pass *)context;
    double reals[ZARRI_STRIP];
    if (!zarri_load_strip(reals, pass->from, in)) return false;
    /* An integer type refuses what is not finite by itself. */
    const bool may_overflow = !zarri_is_integer(pass->to.dtype);
    const uint64_t finite = may_overflow ? zarri_count_finite(reals) : 0;
    if (!zarri_scale_strip(reals, pass) || (may_overflow && zarri_count_finite(reals) != finite)) return false;
    return zarri_store_strip(pass->to, out, reals);
}

/* An integer that a double might round becomes an infinity, for which the strip is then refused. */
static uint64_t zarri_replacement_bits(uint32_t dtype, const uint8_t *number) {
    const double real = zarri_get_real(zarri_in_memory(dtype), number);
    const bool may_be_rounded = zarri_is_integer(dtype) && zarri_magnitude_bits(real) >= zarri_bits_of(9e15);
    return may_be_rounded ? ZARRI_INFINITY_BITS : zarri_bits_of(real);
}

/* Both zeros match a key of zero, and both plain NaNs a key of NaN. The first pair that matches wins. */
static void zarri_map_strip(double *reals, const zarri_filter_pass *pass) {
    const zarri_scalar_map *map = &pass->filter->maps[pass->encoding ? 0 : 1];
    uint64_t given[ZARRI_STRIP];
    if (map->count > 0) memcpy(given, reals, sizeof given);
    for (size_t pair = map->count; pair-- > 0;) {
        const double key = zarri_get_real(zarri_in_memory(pass->from.dtype), map->pairs[pair][0]);
        const uint64_t value = zarri_replacement_bits(pass->to.dtype, map->pairs[pair][1]);
        const bool is_nan = zarri_magnitude_bits(key) > ZARRI_INFINITY_BITS;
        const uint64_t compared = is_nan || zarri_magnitude_bits(key) == 0 ? ~ZARRI_SIGN_BIT : UINT64_MAX;
        const uint64_t wanted = is_nan ? ZARRI_INFINITY_BITS | ZARRI_QUIET_BIT : zarri_bits_of(key);
        ZARRI_EACH_OF_STRIP(i) {
            const uint64_t differing = (given[i] ^ wanted) & compared;
            const uint64_t same = ((differing | (0 - differing)) >> 63) - 1;
            reals[i] = zarri_real_of(zarri_pick(same, value, zarri_bits_of(reals[i])));
        }
    }
}

static unsigned zarri_rounding_of_cast(const zarri_filter_pass *pass) {
    const bool to_integers = zarri_is_integer(pass->to.dtype);
    const bool is_exact = (zarri_is_integer(pass->from.dtype) || pass->from.dtype == ZARR_BOOL) &&
                          (to_integers || zarri_dtype_of(pass->from.dtype)->bits <= 16) &&
                          (to_integers || zarri_dtype_of(pass->to.dtype)->bits >= 32);
    if (is_exact) return ZARRI_TO_EVEN;
    if (pass->filter->id == ZARRI_CAST_VALUE) return pass->filter->rules.rounding;
    return to_integers ? ZARRI_TO_ZERO : ZARRI_TO_EVEN;
}

static bool zarri_cast_step(const void *context, uint8_t *out, const uint8_t *in) {
    const zarri_filter_pass *pass = (const zarri_filter_pass *)context;
    const unsigned rounding = pass->rounding;
    double reals[ZARRI_STRIP];
    if (pass->filter->id != ZARRI_CAST_VALUE && rounding == ZARRI_TO_EVEN)
        return zarri_convert_strip(pass->to, out, pass->from, in);
    const bool to_integers = zarri_is_integer(pass->to.dtype);
    const bool can_round = rounding == ZARRI_TO_EVEN || (rounding == ZARRI_TO_ZERO && to_integers);
    if (!can_round || !zarri_load_strip(reals, pass->from, in)) return false;
    /* A double would lose the payload of a short float's NaN in the map. */
    if (pass->filter->maps[!pass->encoding].count > 0 && !to_integers && zarr_dtype_size(pass->to.dtype) <= 2)
        return false;
    zarri_map_strip(reals, pass);
    return (rounding == ZARRI_TO_EVEN || zarri_truncate_strip(reals)) && zarri_store_strip(pass->to, out, reals);
}

/* Whatever is or would round to an infinity keeps its bits, or loses only the dropped ones. */
#define ZARRI_DEFINE_BITROUND(name, type)                                                                              \
    static void name(void *__restrict out, const void *__restrict in, unsigned fraction_bits, unsigned dropped) {      \
        ZARRI_UNALIGNED(zarri_word, type);                                                                             \
        const unsigned top = 8 * sizeof(type) - 1;                                                                     \
        const type ones = (type) ~(type)0, infinity = (type)(ones >> 1 >> fraction_bits << fraction_bits);             \
        const type kept = (type)(ones << dropped), below_half = (type)~kept >> 1;                                      \
        ZARRI_EACH_OF_STRIP(i) {                                                                                       \
            const type bits = ((const zarri_word *)in)[i], magnitude = bits & ones >> 1;                               \
            const type increase = (type)(below_half + (bits >> dropped & 1));                                          \
            const type is_special = (type)(((type)(magnitude - infinity) >> top) - 1);                                 \
            const type stays_finite = (type)(0 - ((type)(magnitude + increase - infinity) >> top));                    \
            ((zarri_word *)out)[i] = (type)((bits + (increase & stays_finite)) & (kept | is_special));                 \
        }                                                                                                              \
    }

ZARRI_DEFINE_BITROUND(zarri_bitround_shorts, uint16_t)
ZARRI_DEFINE_BITROUND(zarri_bitround_floats, uint32_t)
ZARRI_DEFINE_BITROUND(zarri_bitround_doubles, uint64_t)

static bool zarri_bitround_step(const void *context, uint8_t *out, const uint8_t *in) {
    const zarri_filter_pass *pass = (const zarri_filter_pass *)context;
    const zarri_dtype *type = zarri_dtype_of(pass->from.dtype);
    const unsigned all = type->fraction_bits, kept = pass->filter->bits;
    const size_t size = type->size;
    if (type->kind != 'f' || size == 1 || pass->from.big_endian) return false;
    if (kept >= all) memcpy(out, in, ZARRI_STRIP * size);
    else if (size == 2) zarri_bitround_shorts(out, in, all, all - kept);
    else (size == 4 ? zarri_bitround_floats : zarri_bitround_doubles)(out, in, all, all - kept);
    if (pass->to.big_endian) zarri_swap_bytes(out, ZARRI_STRIP * size, size);
    return true;
}

/* The scale is a power of two. Adding the `rounder`, whose last bit is worth its inverse, rounds a smaller number; a
 * larger one has no finer bits. Returns false for a NaN with a payload. */
#define ZARRI_DEFINE_QUANTIZE(name, real, word, infinity, fraction_bits)                                               \
    static bool name(const void *context, uint8_t *__restrict out, const uint8_t *__restrict in) {                     \
        ZARRI_UNALIGNED(zarri_word, word);                                                                             \
        typedef union {                                                                                                \
            real number;                                                                                               \
            word bits;                                                                                                 \
        } zarri_both;                                                                                                  \
        const zarri_both rounder = {                                                                                   \
            (real)((double)((word)1 << (fraction_bits)) / ((const zarri_filter_pass *)context)->scale)};               \
        const word all_but_sign = ~(word)0 >> 1, quiet = (word)1 << ((fraction_bits)-1);                               \
        const unsigned top = 8 * sizeof(word) - 1;                                                                     \
        word payloads = 0;                                                                                             \
        ZARRI_EACH_OF_STRIP(i) {                                                                                       \
            const word bits = ((const zarri_word *)in)[i], magnitude = bits & all_but_sign;                            \
            const word is_small = 0 - ((magnitude - rounder.bits) >> top);                                             \
            zarri_both value;                                                                                          \
            value.bits = magnitude;                                                                                    \
            value.number += rounder.number;                                                                            \
            value.bits &= all_but_sign; /* As in zarri_round_strip. */                                                 \
            value.number -= rounder.number;                                                                            \
            ((zarri_word *)out)[i] = bits ^ ((magnitude ^ value.bits) & is_small);                                     \
            payloads |= (infinity) - (magnitude & ~quiet);                                                             \
        }                                                                                                              \
        return payloads >> top == 0;                                                                                   \
    }

ZARRI_DEFINE_QUANTIZE(zarri_quantize_floats, float, uint32_t, ZARRI_FLOAT_INFINITY_BITS, 23)
ZARRI_DEFINE_QUANTIZE(zarri_quantize_doubles, double, uint64_t, ZARRI_INFINITY_BITS, 52)

static bool zarri_keeps_type(const zarri_filter *filter, uint32_t dtype) {
    return filter->plain.dtype == dtype && filter->stored.dtype == dtype && !filter->plain.big_endian &&
           !filter->stored.big_endian;
}

/* With such a scale, no rounder overflows or is subnormal. */
static bool zarri_quantizes_directly(const zarri_filter *filter) {
    const bool is_usual = filter->scale >= 1.0 / 65536 / 65536 && filter->scale <= 65536.0 * 65536 * 65536;
    return filter->id == ZARRI_QUANTIZE && is_usual &&
           (zarri_keeps_type(filter, ZARR_FLOAT32) || zarri_keeps_type(filter, ZARR_FLOAT64));
}

static bool zarri_always_converts(uint32_t to, uint32_t from) {
    if (from == ZARR_BOOL) return to == ZARR_INT8 || to == ZARR_UINT8;
    return zarri_is_integer(from) && !zarri_is_time(from) && (to == ZARR_FLOAT32 || to == ZARR_FLOAT64);
}

ZARRI_PRIVATE bool zarri_filter_takes_all(const zarri_filter *filter) {
    if (filter->id == ZARRI_ASTYPE) return zarri_always_converts(filter->stored.dtype, filter->plain.dtype);
    return filter->id == ZARRI_BITROUND || zarri_quantizes_directly(filter);
}

/* One operation on two floats gives the same as in doubles and rounded. Infinities and plain NaNs stay what they are.
 */
static bool zarri_scale_floats(const void *context, uint8_t *__restrict out, const uint8_t *__restrict in) {
    ZARRI_UNALIGNED(zarri_float, float);
    ZARRI_UNALIGNED(zarri_word, uint32_t);
    const zarri_filter_pass *pass = (const zarri_filter_pass *)context;
    const float scale = (float)pass->scale, offset = (float)pass->offset;
    const uint32_t infinity = ZARRI_FLOAT_INFINITY_BITS, all_but_sign_and_quiet = UINT32_C(0x7fbfffff);
    uint32_t faults = 0;
    if (pass->encoding) ZARRI_EACH_OF_STRIP(i)((zarri_float *)out)[i] = (((const zarri_float *)in)[i] - offset) * scale;
    else ZARRI_EACH_OF_STRIP(i)((zarri_float *)out)[i] = ((const zarri_float *)in)[i] / scale + offset;
    ZARRI_EACH_OF_STRIP(i) {
        const uint32_t given = ((const zarri_word *)in)[i], result = ((const zarri_word *)out)[i];
        const uint32_t overflows = ((given & infinity) - infinity) ^ ((result & infinity) - infinity);
        faults |= overflows | (infinity - (given & all_but_sign_and_quiet));
    }
    return faults >> 31 == 0;
}

static zarri_strip_step zarri_choose_step(const zarri_filter *filter, bool encoding) {
    switch (filter->id) {
    case ZARRI_FIXED_SCALE: return zarri_scaling_step;
    case ZARRI_SCALE_OFFSET: return zarri_keeps_type(filter, ZARR_FLOAT32) ? zarri_scale_floats : zarri_scaling_step;
    case ZARRI_BITROUND: return encoding ? zarri_bitround_step : zarri_cast_step;
    case ZARRI_QUANTIZE:
        if (!encoding) return zarri_cast_step;
        if (!zarri_quantizes_directly(filter)) return zarri_scaling_step;
        return filter->plain.dtype == ZARR_FLOAT32 ? zarri_quantize_floats : zarri_quantize_doubles;
    default: return zarri_cast_step;
    }
}

ZARRI_PRIVATE size_t zarri_filter_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                         bool encoding) {
    zarri_filter_pass pass = {filter,
                              encoding ? filter->plain : filter->stored,
                              encoding ? filter->stored : filter->plain,
                              encoding,
                              filter->scale,
                              filter->offset,
                              ZARRI_TO_EVEN};
    const bool takes_parts = filter->id == ZARRI_ASTYPE || filter->id == ZARRI_BITROUND;
    const size_t parts = takes_parts ? zarri_split_complex(&pass.to, &pass.from) : 1;
    pass.rounding = zarri_rounding_of_cast(&pass);
    if (filter->id == ZARRI_FIXED_SCALE) {
        pass.scale = zarri_round_real(pass.from, pass.scale);
        pass.offset = zarri_round_real(pass.from, pass.offset);
    }
    return zarri_run_strips(zarri_choose_step(filter, encoding), &pass, out, zarr_dtype_size(pass.to.dtype), in,
                            zarr_dtype_size(pass.from.dtype), count * parts) /
           parts;
}

#endif
