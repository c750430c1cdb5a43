/* The loops that touch every byte: shuffle, bit shuffle and CRC32C, once for each instruction set. */
#ifndef ZARRI_KERNELS_H
#define ZARRI_KERNELS_H
#include "../base/base.h"

#if !defined(ZARR_NO_SIMD) && (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#if defined(__x86_64__) && defined(__SSE2__)
#define ZARRI_X86
/* Unoptimised, AVX2 would take a third of the compile time, and crash on the unaligned stack of GCC for Windows. */
#ifdef __OPTIMIZE__
#define ZARRI_AVX2
#endif
#elif defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)
#define ZARRI_NEON
#endif
#endif

#ifdef __clang__
#define ZARRI_UNROLL _Pragma("unroll")
#else
#define ZARRI_UNROLL _Pragma("GCC unroll 16")
#endif
/* Vector helpers take widths that must become constants. Without optimisation, inlining them only costs time. */
#if defined(__OPTIMIZE__) && !defined(__TINYC__)
#define ZARRI_ALWAYS_INLINE static inline __attribute__((always_inline))
#else
#define ZARRI_ALWAYS_INLINE static inline
#endif

#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define ZARRI_PREFETCH(address) __builtin_prefetch(address)
#define ZARRI_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define ZARRI_PREFETCH(address) ((void)(address))
#define ZARRI_LIKELY(condition) (condition)
#endif

enum { ZARRI_CACHE_LINE = 64, ZARRI_ROWS_AHEAD = 8 };

/* An address beyond the buffer is harmless. */
ZARRI_INLINE void zarri_prefetch(uintptr_t start, size_t size) {
    for (uintptr_t at = start / ZARRI_CACHE_LINE * ZARRI_CACHE_LINE; at < start + size; at += ZARRI_CACHE_LINE)
        ZARRI_PREFETCH((const void *)at);
}

/* `count` runs of `size` bytes, each at one place in a chunk and at another in the user's buffer. */
typedef struct zarri_rows {
    uint8_t *user;
    size_t user_pitch;
    size_t offset;
    size_t pitch;
    size_t size;
    size_t count;
} zarri_rows;

#if ZARRI_FOR_SPEED
/* Short rows that lie apart defeat the CPU's own prefetching. */
ZARRI_INLINE void zarri_prefetch_later_row(const uint8_t *user, const zarri_rows *rows) {
    if (rows->count > ZARRI_ROWS_AHEAD && rows->size >= 2 * ZARRI_CACHE_LINE && rows->size <= 16 * ZARRI_CACHE_LINE)
        zarri_prefetch((uintptr_t)user + ZARRI_ROWS_AHEAD * rows->user_pitch, rows->size);
}
#else
#define zarri_prefetch_later_row(user, rows) ((void)(user), (void)(rows))
#endif

/* Byte b of the element at chunk offset o is planes[b][o / width]. The rows hold whole elements. */
typedef void (*zarri_shuffle_kernel)(const zarri_rows *rows, uint8_t *const *planes, size_t width);
/* Bit k of bytes[8 * j + e] is bit e of bits[k * stride + j], for each j below `count`. */
typedef void (*zarri_bit_kernel)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);

typedef struct zarri_kernels {
    uint32_t id;
    zarri_shuffle_kernel unshuffle; /* Planes to user. */
    zarri_bit_kernel unpack_bits;   /* Bits to bytes. */
    zarri_shuffle_kernel shuffle;
    zarri_bit_kernel pack_bits;
    uint32_t (*crc32c)(const uint8_t *data, size_t size);
} zarri_kernels;

/* Returns false if this build or this CPU lacks the set. */
ZARRI_PRIVATE bool zarri_kernels_choose(zarri_kernels *kernels, uint32_t wanted);
/* Sets all but `crc32c`. */
ZARRI_PRIVATE void zarri_kernels_scalar(zarri_kernels *kernels);
/* Only those that encoding needs, so that a program which never decodes links no others. */
ZARRI_PRIVATE void zarri_kernels_scalar_to_write(zarri_kernels *kernels);

ZARRI_PRIVATE void zarri_unshuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width);
ZARRI_PRIVATE void zarri_shuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width);
ZARRI_PRIVATE void zarri_unpack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);
ZARRI_PRIVATE void zarri_pack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);
ZARRI_PRIVATE uint32_t zarri_crc32c_scalar(const uint8_t *data, size_t size);

#ifdef ZARRI_AVX2
#include <immintrin.h>
#ifdef _MSC_VER /* For that target, Clang's immintrin.h leaves out whatever the command line does not enable. */
#include <smmintrin.h>

#include <avxintrin.h>

#include <avx2intrin.h>
#endif
#define ZARRI_WITH_AVX2 __attribute__((target("avx2")))

ZARRI_WITH_AVX2 ZARRI_ALWAYS_INLINE __m256i zarri_load_avx2(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

ZARRI_WITH_AVX2 ZARRI_ALWAYS_INLINE void zarri_store_avx2(void *to, __m256i value) {
    _mm256_storeu_si256((__m256i *)to, value);
}
#endif

#if defined(ZARRI_X86) || defined(ZARRI_NEON)
/* Replaces the scalar kernels with those of the set `wanted`, or of the best one, if the CPU has it. */
ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted);
/* Replaces the scalar shuffles with the quickest for a single job of `size` bytes. */
ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size);
#else
#define zarri_kernels_vectorise(kernels, wanted) ((void)0)
#define zarri_kernels_vectorise_for(kernels, size) ((void)(size))
#endif

#endif
