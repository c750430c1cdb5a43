/* Turns two rows into one with SSE2 or AVX2: for integers of 8 and 16 bits, and float32. One text serves both. */
#include "stream.h"
#ifdef ZARRI_STREAM_X86
#include <immintrin.h>

/* Each of these makes a pixel from each pair of neighbours in `a` and `b`, in a lane of twice the pixel's size. SSE2
 * compares bytes as unsigned and words as signed, so `sign` flips the others. */
#define ZARRI_DEFINE_LANES(set, target, vector, mm, si)                                                                \
    static inline target vector zarri_bytes_##set(vector a, vector b, uint32_t method) {                               \
        const vector low = mm##_set1_epi16(0xff), one = mm##_set1_epi16(1);                                            \
        if (method == ZARR_STREAM_MEAN) {                                                                              \
            const vector sum = mm##_add_epi16(mm##_add_epi16(mm##_and_##si(a, low), mm##_srli_epi16(a, 8)),            \
                                              mm##_add_epi16(mm##_and_##si(b, low), mm##_srli_epi16(b, 8)));           \
            const vector odd = mm##_and_##si(mm##_srli_epi16(sum, 2), one);                                            \
            return mm##_srli_epi16(mm##_add_epi16(mm##_add_epi16(sum, one), odd), 2);                                  \
        }                                                                                                              \
        if (method == ZARR_STREAM_MIN) a = mm##_min_epu8(a, b), a = mm##_min_epu8(a, mm##_srli_epi16(a, 8));           \
        if (method == ZARR_STREAM_MAX) a = mm##_max_epu8(a, b), a = mm##_max_epu8(a, mm##_srli_epi16(a, 8));           \
        return mm##_and_##si(a, low);                                                                                  \
    }                                                                                                                  \
    static inline target vector zarri_words_##set(vector a, vector b, uint32_t method) {                               \
        const vector ones = mm##_set1_epi16(1), one = mm##_set1_epi32(1);                                              \
        if (method == ZARR_STREAM_MEAN) {                                                                              \
            const vector sum = mm##_add_epi32(mm##_madd_epi16(a, ones), mm##_madd_epi16(b, ones));                     \
            const vector odd = mm##_and_##si(mm##_srai_epi32(sum, 2), one);                                            \
            return mm##_srai_epi32(mm##_add_epi32(mm##_add_epi32(sum, one), odd), 2);                                  \
        }                                                                                                              \
        if (method == ZARR_STREAM_MIN) a = mm##_min_epi16(a, b), a = mm##_min_epi16(a, mm##_srli_epi32(a, 16));        \
        if (method == ZARR_STREAM_MAX) a = mm##_max_epi16(a, b), a = mm##_max_epi16(a, mm##_srli_epi32(a, 16));        \
        return mm##_madd_epi16(a, one);                                                                                \
    }

/* Combines floats lane by lane. A mean is still to be divided, and the bare minimum and maximum would lose NaN. */
#define ZARRI_DEFINE_FLOATS(set, target, floats, mm, unordered)                                                        \
    static inline target floats zarri_floats_##set(floats a, floats b, uint32_t method) {                              \
        if (method == ZARR_STREAM_MEAN) return mm##_add_ps(a, b);                                                      \
        if (method == ZARR_STREAM_NEAREST) return a;                                                                   \
        return mm##_or_ps(method == ZARR_STREAM_MIN ? mm##_min_ps(a, b) : mm##_max_ps(a, b), unordered(a, b));         \
    }

/* `order` undoes how AVX2's packing mixes a vector's halves. `width` and `method` are constants once inlined. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and attributes. */
#define ZARRI_DEFINE_ROWS(set, target, vector, floats, mm, si, order)                                                  \
    static inline target __attribute__((always_inline))                                                                \
    size_t zarri_rows_##set(const zarri_row_pair *rows, size_t size, size_t width, short flipped, uint32_t method) {   \
        const vector *top = (const vector *)(const void *)rows->top, sign = mm##_set1_epi16(flipped);                  \
        const vector *bottom = (const vector *)(const void *)rows->bottom;                                             \
        vector *out = (vector *)(void *)rows->out, made;                                                               \
        for (size_t i = 0; i < size / sizeof made; i++) {                                                              \
            const vector a = mm##_xor_##si(mm##_loadu_##si(top + 2 * i), sign);                                        \
            const vector b = mm##_xor_##si(mm##_loadu_##si(bottom + 2 * i), sign);                                     \
            const vector c = mm##_xor_##si(mm##_loadu_##si(top + 2 * i + 1), sign);                                    \
            const vector d = mm##_xor_##si(mm##_loadu_##si(bottom + 2 * i + 1), sign);                                 \
            if (width == 1)                                                                                            \
                made = mm##_packus_epi16(zarri_bytes_##set(a, b, method), zarri_bytes_##set(c, d, method));            \
            if (width == 2) made = mm##_packs_epi32(zarri_words_##set(a, b, method), zarri_words_##set(c, d, method)); \
            if (width == 4) {                                                                                          \
                const floats left = zarri_floats_##set(mm##_cast##si##_ps(a), mm##_cast##si##_ps(b), method);          \
                const floats right = zarri_floats_##set(mm##_cast##si##_ps(c), mm##_cast##si##_ps(d), method);         \
                const floats both = zarri_floats_##set(mm##_shuffle_ps(left, right, 0x88),                             \
                                                       mm##_shuffle_ps(left, right, 0xdd), method);                    \
                made = mm##_castps_##si(method == ZARR_STREAM_MEAN ? mm##_mul_ps(both, mm##_set1_ps(0.25F)) : both);   \
            }                                                                                                          \
            mm##_storeu_##si(out + i, mm##_xor_##si(order(made), sign));                                               \
        }                                                                                                              \
        return size / sizeof made * sizeof made;                                                                       \
    }                                                                                                                  \
    static inline target __attribute__((always_inline))                                                                \
    size_t zarri_methods_##set(const zarri_row_pair *rows, size_t size, size_t width, short flipped) {                 \
        switch (rows->method) {                                                                                        \
        case ZARR_STREAM_MEAN: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MEAN);                  \
        case ZARR_STREAM_MIN: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MIN);                    \
        case ZARR_STREAM_MAX: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MAX);                    \
        default: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_NEAREST);                             \
        }                                                                                                              \
    }                                                                                                                  \
    static target size_t zarri_reduce_##set(const zarri_row_pair *rows, size_t size) {                                 \
        const uint32_t dtype = rows->dtype;                                                                            \
        if (dtype == ZARR_UINT8 || dtype == ZARR_INT8)                                                                 \
            return zarri_methods_##set(rows, size, 1, dtype == ZARR_INT8 ? INT16_MIN + 0x80 : 0);                      \
        if (dtype == ZARR_UINT16 || dtype == ZARR_INT16)                                                               \
            return zarri_methods_##set(rows, size, 2, dtype == ZARR_UINT16 ? INT16_MIN : 0);                           \
        return dtype == ZARR_FLOAT32 ? zarri_methods_##set(rows, size, 4, 0) : 0;                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define ZARRI_STREAM_SSE2 __attribute__((target("sse2")))
#define ZARRI_SSE2_ORDER(made) (made)
ZARRI_DEFINE_LANES(sse2, ZARRI_STREAM_SSE2, __m128i, _mm, si128)
ZARRI_DEFINE_FLOATS(sse2, ZARRI_STREAM_SSE2, __m128, _mm, _mm_cmpunord_ps)
ZARRI_DEFINE_ROWS(sse2, ZARRI_STREAM_SSE2, __m128i, __m128, _mm, si128, ZARRI_SSE2_ORDER)

/* Unoptimised, AVX2 would crash on the unaligned stack of GCC for Windows. */
#ifdef __OPTIMIZE__
#define ZARRI_STREAM_AVX2 __attribute__((target("avx2")))
#define ZARRI_AVX2_ORDER(made) _mm256_permute4x64_epi64(made, 0xd8)
#define ZARRI_AVX2_UNORDERED(a, b) _mm256_cmp_ps(a, b, _CMP_UNORD_Q)
ZARRI_DEFINE_LANES(avx2, ZARRI_STREAM_AVX2, __m256i, _mm256, si256)
ZARRI_DEFINE_FLOATS(avx2, ZARRI_STREAM_AVX2, __m256, _mm256, ZARRI_AVX2_UNORDERED)
ZARRI_DEFINE_ROWS(avx2, ZARRI_STREAM_AVX2, __m256i, __m256, _mm256, si256, ZARRI_AVX2_ORDER)
#endif

ZARRI_STREAM_PRIVATE size_t zarri_reduce_vectors(const zarri_row_pair *rows, size_t size, uint32_t kernels) {
#ifdef __OPTIMIZE__
    if (kernels == ZARR_KERNELS_AVX2) return zarri_reduce_avx2(rows, size);
#endif
    (void)kernels;
    return zarri_reduce_sse2(rows, size);
}

#endif
