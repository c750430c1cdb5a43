/* The delta filter over strips. See types/strips.h. */
#include "filters.h"
#if ZARRI_TYPED_LOOPS

/* Running sums of a register's integers: it is added to itself shifted by 1, 2, 4 and 8 of them. `before` holds the
 * sum so far in each place, and is brought up to date apart from the result, so that the next register need not wait.
 */
#ifdef ZARRI_X86
#include <emmintrin.h>
typedef __m128i zarri_sums;
#define zarri_shift_up(v, bytes) _mm_slli_si128(v, bytes)

ZARRI_ALWAYS_INLINE __m128i zarri_add_lanes(__m128i a, __m128i b, size_t width) {
    if (width <= 2) return width == 1 ? _mm_add_epi8(a, b) : _mm_add_epi16(a, b);
    return width == 4 ? _mm_add_epi32(a, b) : _mm_add_epi64(a, b);
}

ZARRI_ALWAYS_INLINE __m128i zarri_spread_last(__m128i v, size_t width) {
    if (width == 1) v = _mm_unpackhi_epi8(v, v);
    if (width <= 2) v = _mm_shufflehi_epi16(v, 0xff);
    return width == 8 ? _mm_shuffle_epi32(v, 0xee) : _mm_shuffle_epi32(v, 0xff);
}
#else
#include <arm_neon.h>
typedef uint8x16_t zarri_sums;
#define zarri_shift_up(v, bytes) vextq_u8(vdupq_n_u8(0), v, 16 - (bytes))

ZARRI_ALWAYS_INLINE uint8x16_t zarri_add_lanes(uint8x16_t a, uint8x16_t b, size_t width) {
    if (width == 1) return vaddq_u8(a, b);
    if (width == 2) return vreinterpretq_u8_u16(vaddq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)));
    if (width == 4) return vreinterpretq_u8_u32(vaddq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
    return vreinterpretq_u8_u64(vaddq_u64(vreinterpretq_u64_u8(a), vreinterpretq_u64_u8(b)));
}

ZARRI_ALWAYS_INLINE uint8x16_t zarri_spread_last(uint8x16_t v, size_t width) {
    if (width == 1) return vdupq_laneq_u8(v, 15);
    if (width == 2) return vreinterpretq_u8_u16(vdupq_laneq_u16(vreinterpretq_u16_u8(v), 7));
    if (width == 4) return vreinterpretq_u8_u32(vdupq_laneq_u32(vreinterpretq_u32_u8(v), 3));
    return vreinterpretq_u8_u64(vdupq_laneq_u64(vreinterpretq_u64_u8(v), 1));
}
#endif

ZARRI_ALWAYS_INLINE void zarri_add_up_registers(uint8_t *out, const uint8_t *in, size_t size, size_t width) {
    zarri_sums before, v;
    memset(&before, 0, sizeof before);
    for (size_t at = 0; at < size; at += sizeof v) {
        memcpy(&v, in + at, sizeof v);
        if (width <= 1) v = zarri_add_lanes(v, zarri_shift_up(v, 1), width);
        if (width <= 2) v = zarri_add_lanes(v, zarri_shift_up(v, 2), width);
        if (width <= 4) v = zarri_add_lanes(v, zarri_shift_up(v, 4), width);
        v = zarri_add_lanes(v, zarri_shift_up(v, 8), width);
        const zarri_sums sums = zarri_add_lanes(v, before, width);
        memcpy(out + at, &sums, sizeof sums);
        before = zarri_add_lanes(before, zarri_spread_last(v, width), width);
    }
}

ZARRI_PRIVATE void zarri_repeat_last(uint8_t *out, size_t size, size_t count) {
    uint8_t *last = out - size;
    for (size_t done = size, end = (count + 1) * size; done < end; done *= 2)
        memcpy(last + done, last, ZARRI_MIN(done, end - done));
}

static bool zarri_is_wide_integer(zarri_numeric type) {
    return zarri_is_integer(type.dtype) && !zarri_is_narrow(type.dtype);
}

/* Whether differences are integers of the values' own size and byte order, which always fit. */
static bool zarri_delta_wraps(const zarri_filter *filter) {
    return zarri_is_wide_integer(filter->plain) && zarri_is_wide_integer(filter->stored) &&
           filter->plain_size == filter->stored_size && !filter->plain.big_endian && !filter->stored.big_endian;
}

static bool zarri_delta_keeps_floats(const zarri_filter *filter) {
    return filter->plain.dtype == filter->stored.dtype && !filter->plain.big_endian && !filter->stored.big_endian &&
           (filter->plain.dtype == ZARR_FLOAT32 || filter->plain.dtype == ZARR_FLOAT64);
}

/* Whether NumPy would add in the values' own float type. For float32, that must hold each difference exactly. */
static bool zarri_adds_in_plain_floats(const zarri_filter *filter) {
    const bool from_integers = zarri_is_integer(filter->stored.dtype);
    if (zarri_is_integer(filter->plain.dtype) || zarri_dtype_of(filter->plain.dtype)->specials != ZARRI_IEEE)
        return false;
    if (!from_integers) return filter->stored_size <= filter->plain_size;
    return filter->plain.dtype != ZARR_FLOAT32 || filter->stored_size <= 2;
}

/* Rounds each sum to a float type that C lacks, by adding a power of two whose last bit is worth that type's. */
static void zarri_add_up_shorts(double *reals, double sum, const zarri_dtype *type) {
    const uint64_t least_normal = (uint64_t)(1024 - type->bias) << 52, finer = (uint64_t)(52 - type->fraction_bits)
                                                                               << 52;
    ZARRI_EACH_OF_STRIP(i) {
        const uint64_t bits = zarri_bits_of(sum + reals[i]), magnitude = bits & ~ZARRI_SIGN_BIT;
        const double rounder = zarri_real_of(ZARRI_MAX(bits & ZARRI_INFINITY_BITS, least_normal) + finer);
        const double raised = zarri_real_of(zarri_magnitude_bits(zarri_real_of(magnitude) + rounder));
        reals[i] = sum = zarri_real_of(zarri_bits_of(raised - rounder) | (bits & ZARRI_SIGN_BIT));
    }
}

/* A sum that is not finite stays so, and the exact code decides which NaN it is. */
static bool zarri_add_up_reals(double *reals, double *sum, const zarri_dtype *type) {
    float narrow = (float)*sum;
    double wide = *sum;
    if (type->size == sizeof narrow) ZARRI_EACH_OF_STRIP(i) reals[i] = (double)(narrow += (float)reals[i]);
    else if (type->size == sizeof wide) ZARRI_EACH_OF_STRIP(i) reals[i] = wide += reals[i];
    else zarri_add_up_shorts(reals, wide, type);
    *sum = reals[ZARRI_STRIP - 1];
    return zarri_is_finite(*sum);
}

ZARRI_PRIVATE size_t zarri_add_up_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count) {
    const size_t size = filter->plain_size;
    size_t done = 0;
    count -= count % ZARRI_STRIP;
    if (zarri_delta_wraps(filter)) {
        if (size == 1) zarri_add_up_registers(out, in, count, 1);
        if (size == 2) zarri_add_up_registers(out, in, count * 2, 2);
        if (size == 4) zarri_add_up_registers(out, in, count * 4, 4);
        if (size == 8) zarri_add_up_registers(out, in, count * 8, 8);
        return count;
    }
    const bool wholes = zarri_is_wide_integer(filter->plain) && zarri_is_wide_integer(filter->stored);
    for (uint64_t bits[ZARRI_STRIP], sum = 0; wholes && done < count; done += ZARRI_STRIP) {
        zarri_load_bits_strip(bits, filter->stored, in + done * filter->stored_size);
        ZARRI_EACH_OF_STRIP(i) bits[i] = sum += bits[i];
        zarri_store_bits_strip(filter->plain, out + done * size, bits);
    }
    /* Minus zero is the number whose sum with any other is that other. */
    double reals[ZARRI_STRIP], sum = zarri_real_of(ZARRI_SIGN_BIT);
    while (zarri_adds_in_plain_floats(filter) && done < count &&
           zarri_load_strip(reals, filter->stored, in + done * filter->stored_size) &&
           zarri_add_up_reals(reals, &sum, zarri_dtype_of(filter->plain.dtype)) &&
           zarri_store_strip(filter->plain, out + done * size, reals))
        done += ZARRI_STRIP;
    return done;
}

#define ZARRI_DEFINE_DIFFERENCES(name, type)                                                                           \
    static void name(void *__restrict out, const void *__restrict in) {                                                \
        ZARRI_UNALIGNED(zarri_value, type);                                                                            \
        const zarri_value *values = (const zarri_value *)in, *before = values - 1;                                     \
        ZARRI_EACH_OF_STRIP(i)((zarri_value *)out)[i] = (type)(values[i] - before[i]);                                 \
    }

ZARRI_DEFINE_DIFFERENCES(zarri_differences8, uint8_t)
ZARRI_DEFINE_DIFFERENCES(zarri_differences16, uint16_t)
ZARRI_DEFINE_DIFFERENCES(zarri_differences32, uint32_t)
ZARRI_DEFINE_DIFFERENCES(zarri_differences64, uint64_t)

static bool zarri_store_whole_differences(const zarri_filter *filter, uint8_t *out, const uint8_t *in) {
    uint64_t differences[ZARRI_STRIP], other[ZARRI_STRIP], differing = 0;
    zarri_load_bits_strip(differences, filter->plain, in);
    zarri_load_bits_strip(other, filter->plain, in - filter->plain_size);
    ZARRI_EACH_OF_STRIP(i) differences[i] -= other[i];
    zarri_store_bits_strip(filter->stored, out, differences);
    zarri_load_bits_strip(other, filter->stored, out);
    ZARRI_EACH_OF_STRIP(i) differing |= other[i] ^ differences[i];
    return (differing & zarri_low_bits(8 * (unsigned)filter->plain_size)) == 0;
}

/* Returns whether all differences are finite. */
#define ZARRI_DEFINE_REAL_DIFFERENCES(name, real, word, infinity)                                                      \
    static bool name(void *__restrict out, const void *__restrict in) {                                                \
        ZARRI_UNALIGNED(zarri_value, real);                                                                            \
        ZARRI_UNALIGNED(zarri_word, word);                                                                             \
        const zarri_value *values = (const zarri_value *)in, *before = values - 1;                                     \
        word finite = ~(word)0;                                                                                        \
        ZARRI_EACH_OF_STRIP(i)((zarri_value *)out)[i] = values[i] - before[i];                                         \
        ZARRI_EACH_OF_STRIP(i) finite &= (((const zarri_word *)out)[i] & (infinity)) - (infinity);                     \
        return finite >> (8 * sizeof finite - 1) != 0;                                                                 \
    }

ZARRI_DEFINE_REAL_DIFFERENCES(zarri_float_differences, float, uint32_t, ZARRI_FLOAT_INFINITY_BITS)
ZARRI_DEFINE_REAL_DIFFERENCES(zarri_double_differences, double, uint64_t, ZARRI_INFINITY_BITS)

/* Nothing but NaN may follow a NaN, and then a chunk ends in one difference, repeated. */
static bool zarri_repeat_difference(const zarri_filter *filter, uint8_t *out, const uint8_t *in) {
    const size_t size = filter->plain_size;
    if (memcmp(in - size, in - 2 * size, (ZARRI_STRIP + 1) * size) != 0) return false;
    zarri_repeat_last(out, filter->stored_size, ZARRI_STRIP);
    return true;
}

/* A difference is rounded to the values' type first, and then cast to the stored one. */
static bool zarri_store_real_differences(const zarri_filter *filter, uint8_t *out, const uint8_t *in) {
    const zarri_numeric own = zarri_in_memory(filter->plain.dtype);
    double differences[ZARRI_STRIP], other[ZARRI_STRIP];
    uint64_t finite = UINT64_MAX;
    if (zarri_delta_keeps_floats(filter))
        return (own.dtype == ZARR_FLOAT32 ? zarri_float_differences : zarri_double_differences)(out, in);
    if (!zarri_load_strip(differences, filter->plain, in) ||
        !zarri_load_strip(other, filter->plain, in - filter->plain_size))
        return false;
    ZARRI_EACH_OF_STRIP(i) {
        differences[i] -= other[i];
        finite &= zarri_magnitude_bits(differences[i]) - ZARRI_INFINITY_BITS;
    }
    if (finite >> 63 == 0) return false;
    if (own.dtype != ZARR_FLOAT64 && !(zarri_store_strip(own, (uint8_t *)other, differences) &&
                                       zarri_load_strip(differences, own, (const uint8_t *)other)))
        return false;
    return (!zarri_is_integer(filter->stored.dtype) || zarri_truncate_strip(differences)) &&
           zarri_store_strip(filter->stored, out, differences);
}

ZARRI_PRIVATE size_t zarri_difference_strips(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t first,
                                             size_t count) {
    const bool wraps = zarri_delta_wraps(filter);
    const bool wholes = zarri_is_wide_integer(filter->plain) && zarri_is_wide_integer(filter->stored);
    const size_t size = filter->plain_size;
    size_t done = first;
    if (!wholes && zarri_is_integer(filter->plain.dtype)) return first;
    for (; count - done >= ZARRI_STRIP; done += ZARRI_STRIP) {
        uint8_t *to = out + done * filter->stored_size;
        const uint8_t *from = in + done * size;
        if (wraps && size <= 2) (size == 1 ? zarri_differences8 : zarri_differences16)(to, from);
        else if (wraps) (size == 4 ? zarri_differences32 : zarri_differences64)(to, from);
        else if (!wholes && done > 1 && zarri_repeat_difference(filter, to, from)) continue;
        else if (!(wholes ? zarri_store_whole_differences : zarri_store_real_differences)(filter, to, from)) break;
    }
    return done;
}

#endif
