/* Turns two rows into one with NEON: for integers of 8 and 16 bits, and on AArch64 float32. 32-bit NEON would flush the
 * smallest floats to zero. */
#include "stream.h"
#ifdef ZARRI_STREAM_NEON
#include <arm_neon.h>

#define ZARRI_NEON_INLINE static inline __attribute__((always_inline))

/* Makes a vector of pixels from two of the top row, `a` and `c`, and the two below them. */
#define ZARRI_DEFINE_NEON(name, narrow, wide, n, w)                                                                    \
    ZARRI_NEON_INLINE wide name##_sum(narrow a, narrow b) {                                                            \
        const wide sum = vpadalq_##n(vpaddlq_##n(a), b);                                                               \
        /* The rounding shift takes halves up, so those that lie above an even number first lose one. */               \
        return vqsubq_##w(sum, vbicq_##w(vdupq_n_##w(1), vshrq_n_##w(sum, 2)));                                        \
    }                                                                                                                  \
    ZARRI_NEON_INLINE narrow name(narrow a, narrow b, narrow c, narrow d, uint32_t method) {                           \
        if (method == ZARR_STREAM_MEAN)                                                                                \
            return vcombine_##n(vrshrn_n_##w(name##_sum(a, b), 2), vrshrn_n_##w(name##_sum(c, d), 2));                 \
        if (method == ZARR_STREAM_MIN) a = vminq_##n(a, b), c = vminq_##n(c, d);                                       \
        if (method == ZARR_STREAM_MAX) a = vmaxq_##n(a, b), c = vmaxq_##n(c, d);                                       \
        const narrow even = vuzpq_##n(a, c).val[0], odd = vuzpq_##n(a, c).val[1];                                      \
        if (method == ZARR_STREAM_NEAREST) return even;                                                                \
        return method == ZARR_STREAM_MIN ? vminq_##n(even, odd) : vmaxq_##n(even, odd);                                \
    }

ZARRI_DEFINE_NEON(zarri_neon_bytes, uint8x16_t, uint16x8_t, u8, u16)
ZARRI_DEFINE_NEON(zarri_neon_words, uint16x8_t, uint32x4_t, u16, u32)

#ifdef __aarch64__
ZARRI_NEON_INLINE float32x4_t zarri_neon_floats(float32x4_t a, float32x4_t b, float32x4_t c, float32x4_t d,
                                                uint32_t method) {
    if (method == ZARR_STREAM_MEAN) return vmulq_n_f32(vpaddq_f32(vaddq_f32(a, b), vaddq_f32(c, d)), 0.25F);
    if (method == ZARR_STREAM_MIN) return vpminq_f32(vminq_f32(a, b), vminq_f32(c, d));
    if (method == ZARR_STREAM_MAX) return vpmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d));
    return vuzp1q_f32(a, c);
}
#endif

#define ZARRI_NEON_AS(kernel, type)                                                                                    \
    vreinterpretq_u8_##type(kernel(vreinterpretq_##type##_u8(a), vreinterpretq_##type##_u8(b),                         \
                                   vreinterpretq_##type##_u8(c), vreinterpretq_##type##_u8(d), method))

/* All but `rows` and `size` are constants once inlined. `flipped` has the sign bits of a signed type. */
ZARRI_NEON_INLINE size_t zarri_neon_rows(const zarri_row_pair *rows, size_t size, size_t width, uint16_t flipped,
                                         uint32_t method) {
    const uint8x16_t sign = vreinterpretq_u8_u16(vdupq_n_u16(flipped));
    const uint8_t *top = rows->top, *bottom = rows->bottom;
    size -= size % 16;
    for (uint8_t *out = rows->out, *end = out + size; out != end; out += 16, top += 32, bottom += 32) {
        const uint8x16_t a = veorq_u8(vld1q_u8(top), sign), c = veorq_u8(vld1q_u8(top + 16), sign);
        const uint8x16_t b = veorq_u8(vld1q_u8(bottom), sign), d = veorq_u8(vld1q_u8(bottom + 16), sign);
        uint8x16_t made = width == 1 ? zarri_neon_bytes(a, b, c, d, method) : ZARRI_NEON_AS(zarri_neon_words, u16);
#ifdef __aarch64__
        if (width == 4) made = ZARRI_NEON_AS(zarri_neon_floats, f32);
#endif
        vst1q_u8(out, veorq_u8(made, sign));
    }
    return size;
}

ZARRI_NEON_INLINE size_t zarri_neon_methods(const zarri_row_pair *rows, size_t size, size_t width, uint16_t flipped) {
    switch (rows->method) {
    case ZARR_STREAM_MEAN: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MEAN);
    case ZARR_STREAM_MIN: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MIN);
    case ZARR_STREAM_MAX: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MAX);
    default: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_NEAREST);
    }
}

ZARRI_STREAM_PRIVATE size_t zarri_reduce_vectors(const zarri_row_pair *rows, size_t size, uint32_t kernels) {
    (void)kernels;
    switch (rows->dtype) {
    case ZARR_UINT8: return zarri_neon_methods(rows, size, 1, 0);
    case ZARR_INT8: return zarri_neon_methods(rows, size, 1, 0x8080);
    case ZARR_UINT16: return zarri_neon_methods(rows, size, 2, 0);
    case ZARR_INT16: return zarri_neon_methods(rows, size, 2, 0x8000);
#ifdef __aarch64__
    case ZARR_FLOAT32: return zarri_neon_methods(rows, size, 4, 0);
#endif
    default: return 0;
    }
}

#endif
