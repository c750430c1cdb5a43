/* NEON operations for the vector kernels, and Armv8's CRC32C instructions. */
#include "kernels.h"
#ifdef ZARRI_NEON
#include <arm_neon.h>

typedef uint8x16_t zarri_vector_neon;

ZARRI_ALWAYS_INLINE uint8x16_t zarri_load_neon(const uint8_t *from) {
    return vld1q_u8(from);
}

ZARRI_ALWAYS_INLINE void zarri_store_neon(uint8_t *to, uint8x16_t value) {
    vst1q_u8(to, value);
}

ZARRI_ALWAYS_INLINE void zarri_load_two_neon(const uint8_t *from, size_t next_lane, uint8x16_t *a, uint8x16_t *b) {
    (void)next_lane;
    *a = vld1q_u8(from);
    *b = vld1q_u8(from + 16);
}

ZARRI_ALWAYS_INLINE void zarri_store_two_neon(uint8_t *to, size_t next_lane, uint8x16_t a, uint8x16_t b) {
    (void)next_lane;
    vst1q_u8(to, a);
    vst1q_u8(to + 16, b);
}

ZARRI_ALWAYS_INLINE void zarri_zip_neon(uint8x16_t a, uint8x16_t b, uint8x16_t *low, uint8x16_t *high) {
    const uint8x16x2_t zipped = vzipq_u8(a, b);
    *low = zipped.val[0];
    *high = zipped.val[1];
}

ZARRI_ALWAYS_INLINE void zarri_unzip_neon(uint8x16_t a, uint8x16_t b, uint8x16_t *even, uint8x16_t *odd) {
    const uint8x16x2_t unzipped = vuzpq_u8(a, b);
    *even = unzipped.val[0];
    *odd = unzipped.val[1];
}

/* Swaps the bits `mask << shift` of a with the bits `mask` of b. The shifts must be literal constants. */
ZARRI_ALWAYS_INLINE void zarri_swap_bits_neon(uint8x16_t *a, uint8x16_t *b, int shift, uint8_t mask) {
    const uint8x16_t old_a = *a, old_b = *b, low_bits = vdupq_n_u8(mask);
    if (shift == 4) {
        *a = vsliq_n_u8(old_a, old_b, 4);
        *b = vsriq_n_u8(old_b, old_a, 4);
    } else {
        *a = vbslq_u8(low_bits, old_a, shift == 1 ? vshlq_n_u8(old_b, 1) : vshlq_n_u8(old_b, 2));
        *b = vbslq_u8(low_bits, shift == 1 ? vshrq_n_u8(old_a, 1) : vshrq_n_u8(old_a, 2), old_b);
    }
}

#define ZARRI_V(name) zarri_##name##_neon
#define ZARRI_NARROWER(name) zarri_##name##_scalar
#define ZARRI_TARGET
#define ZARRI_UNZIP_WIDTH 16
#include "vector.inc"

#if defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || (defined(__linux__) && !defined(ZARR_NO_OS)))
#define ZARRI_ARM_CRC
#ifdef __ARM_FEATURE_CRC32
#define ZARRI_CRC_TARGET
#define ZARRI_CPU_HAS_CRC() true
#else
#include <sys/auxv.h>
#ifdef __clang__
#define ZARRI_CRC_TARGET __attribute__((target("crc")))
#else
#define ZARRI_CRC_TARGET __attribute__((target("+crc")))
#endif
#define ZARRI_CPU_HAS_CRC() ((getauxval(AT_HWCAP) & 1U << 7) != 0)
#endif

/* In assembly, because some compilers hide these intrinsics unless the whole file is built for them. */
ZARRI_CRC_TARGET static uint32_t zarri_crc32c_arm(const uint8_t *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; size - at >= 8; at += 8) {
        memcpy(&word, data + at, 8);
        __asm__("crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    }
    for (; at < size; at++) __asm__("crc32cb %w0, %w0, %w1" : "+r"(crc) : "r"((uint32_t)data[at]));
    return ~crc;
}
#endif

ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted) {
    (void)wanted;
    zarri_install_neon(kernels, ZARR_KERNELS_NEON);
#ifdef ZARRI_ARM_CRC
    if (ZARRI_CPU_HAS_CRC()) kernels->crc32c = zarri_crc32c_arm;
#endif
}

ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size) {
    (void)size;
    zarri_install_neon(kernels, ZARR_KERNELS_NEON);
}

#endif
