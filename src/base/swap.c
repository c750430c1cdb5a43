/* Reverses the bytes of values. */
#include "base.h"

ZARRI_INLINE void zarri_swap_bytewise(uint8_t *data, size_t size, size_t width) {
    for (uint8_t *value = data; value < data + size; value += width) {
        for (size_t b = 0; b < width / 2; b++) {
            const uint8_t kept = value[b];
            value[b] = value[width - 1 - b];
            value[width - 1 - b] = kept;
        }
    }
}

#if !ZARRI_TYPED_LOOPS
ZARRI_PRIVATE void zarri_swap_bytes(uint8_t *data, size_t size, size_t width) {
    zarri_swap_bytewise(data, size, width);
}
#else
#ifdef __x86_64__
#include <emmintrin.h>

ZARRI_INLINE void zarri_swap_register(uint8_t *to, const uint8_t *from, size_t width) {
    __m128i v = _mm_loadu_si128((const __m128i *)(const void *)from);
    if (width == 4) v = _mm_shufflehi_epi16(_mm_shufflelo_epi16(v, 0xb1), 0xb1);
    if (width == 8) v = _mm_shufflehi_epi16(_mm_shufflelo_epi16(v, 0x1b), 0x1b);
    _mm_storeu_si128((__m128i *)(void *)to, _mm_or_si128(_mm_slli_epi16(v, 8), _mm_srli_epi16(v, 8)));
}
#else
#include <arm_neon.h>

ZARRI_INLINE void zarri_swap_register(uint8_t *to, const uint8_t *from, size_t width) {
    const uint8x16_t v = vld1q_u8(from);
    vst1q_u8(to, width == 2 ? vrev16q_u8(v) : width == 4 ? vrev32q_u8(v) : vrev64q_u8(v));
}
#endif

/* Returns how many bytes it took. */
ZARRI_INLINE size_t zarri_swap_registers(uint8_t *to, const uint8_t *from, size_t size, size_t width) {
    size_t at = 0;
    for (; size - at >= 32; at += 32) {
        zarri_swap_register(to + at, from + at, width);
        zarri_swap_register(to + at + 16, from + at + 16, width);
    }
    return at;
}

ZARRI_PRIVATE void zarri_copy_swapped(uint8_t *to, const uint8_t *from, size_t size, size_t width) {
    size_t done = 0;
    if (width == 2) done = zarri_swap_registers(to, from, size, 2);
    if (width == 4) done = zarri_swap_registers(to, from, size, 4);
    if (width == 8) done = zarri_swap_registers(to, from, size, 8);
    if (to != from && done < size) memcpy(to + done, from + done, size - done);
    zarri_swap_bytewise(to + done, size - done, width);
}

ZARRI_PRIVATE void zarri_swap_bytes(uint8_t *data, size_t size, size_t width) {
    zarri_copy_swapped(data, data, size, width);
}
#endif
