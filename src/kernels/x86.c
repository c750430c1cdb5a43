/* SSE2 and AVX2 operations for the vector kernels, and the choice between them at run time. */
#include "kernels.h"
#ifdef ZARRI_X86
#include <emmintrin.h>

typedef __m128i zarri_vector_sse2;

ZARRI_ALWAYS_INLINE __m128i zarri_load_sse2(const void *from) {
    return _mm_loadu_si128((const __m128i *)from);
}

ZARRI_ALWAYS_INLINE void zarri_store_sse2(void *to, __m128i value) {
    _mm_storeu_si128((__m128i *)to, value);
}

ZARRI_ALWAYS_INLINE void zarri_load_two_sse2(const uint8_t *from, size_t next_lane, __m128i *a, __m128i *b) {
    (void)next_lane;
    *a = zarri_load_sse2(from);
    *b = zarri_load_sse2(from + 16);
}

ZARRI_ALWAYS_INLINE void zarri_store_two_sse2(uint8_t *to, size_t next_lane, __m128i a, __m128i b) {
    (void)next_lane;
    zarri_store_sse2(to, a);
    zarri_store_sse2(to + 16, b);
}

ZARRI_ALWAYS_INLINE void zarri_zip_sse2(__m128i a, __m128i b, __m128i *low, __m128i *high) {
    *low = _mm_unpacklo_epi8(a, b);
    *high = _mm_unpackhi_epi8(a, b);
}

ZARRI_ALWAYS_INLINE void zarri_unzip_sse2(__m128i a, __m128i b, __m128i *even, __m128i *odd) {
    const __m128i low_bytes = _mm_set1_epi16(0xff);
    *even = _mm_packus_epi16(_mm_and_si128(a, low_bytes), _mm_and_si128(b, low_bytes));
    *odd = _mm_packus_epi16(_mm_srli_epi16(a, 8), _mm_srli_epi16(b, 8));
}

/* Swaps the bits `mask << shift` of a with the bits `mask` of b. */
ZARRI_ALWAYS_INLINE void zarri_swap_bits_sse2(__m128i *a, __m128i *b, int shift, uint8_t mask) {
    const __m128i moved = _mm_and_si128(_mm_xor_si128(_mm_srli_epi16(*a, shift), *b), _mm_set1_epi8((char)mask));
    *a = _mm_xor_si128(*a, _mm_slli_epi16(moved, shift));
    *b = _mm_xor_si128(*b, moved);
}

#define ZARRI_V(name) zarri_##name##_sse2
#define ZARRI_NARROWER(name) zarri_##name##_scalar
#define ZARRI_TARGET
#define ZARRI_UNZIP_WIDTH 2
#include "vector.inc"

#ifdef ZARRI_AVX2
#define ZARRI_TARGET ZARRI_WITH_AVX2
typedef __m256i zarri_vector_avx2;

/* A register is two of SSE2's side by side; the elements of the upper one lie `next_lane` bytes further on. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_load_two_avx2(const uint8_t *from, size_t next_lane, __m256i *a,
                                                          __m256i *b) {
    *a = _mm256_inserti128_si256(_mm256_castsi128_si256(zarri_load_sse2(from)), zarri_load_sse2(from + next_lane), 1);
    *b = _mm256_inserti128_si256(_mm256_castsi128_si256(zarri_load_sse2(from + 16)),
                                 zarri_load_sse2(from + next_lane + 16), 1);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_store_two_avx2(uint8_t *to, size_t next_lane, __m256i a, __m256i b) {
    zarri_store_avx2(to, _mm256_permute2x128_si256(a, b, 0x20));
    zarri_store_avx2(to + next_lane, _mm256_permute2x128_si256(a, b, 0x31));
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_zip_avx2(__m256i a, __m256i b, __m256i *low, __m256i *high) {
    *low = _mm256_unpacklo_epi8(a, b);
    *high = _mm256_unpackhi_epi8(a, b);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_unzip_avx2(__m256i a, __m256i b, __m256i *even, __m256i *odd) {
    const __m256i evens_first =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
    a = _mm256_shuffle_epi8(a, evens_first);
    b = _mm256_shuffle_epi8(b, evens_first);
    *even = _mm256_unpacklo_epi64(a, b);
    *odd = _mm256_unpackhi_epi64(a, b);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_swap_bits_avx2(__m256i *a, __m256i *b, int shift, uint8_t mask) {
    const __m256i differing = _mm256_xor_si256(_mm256_srli_epi16(*a, shift), *b);
    const __m256i moved = _mm256_and_si256(differing, _mm256_set1_epi8((char)mask));
    *a = _mm256_xor_si256(*a, _mm256_slli_epi16(moved, shift));
    *b = _mm256_xor_si256(*b, moved);
}

#define ZARRI_V(name) zarri_##name##_avx2
#define ZARRI_NARROWER(name) zarri_##name##_sse2
#define ZARRI_UNZIP_WIDTH 2
#include "vector.inc"
#endif

/* In assembly, because compilers differ on which target these intrinsics need. */
static uint32_t zarri_crc32c_sse42(const uint8_t *data, size_t size) {
    uint64_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; size - at >= 8; at += 8) {
        memcpy(&word, data + at, 8);
        __asm__("crc32 {%1, %0|%0, %1}" : "+r"(crc) : "r"(word));
    }
    for (; at < size; at++) __asm__("crc32 {%1, %k0|%k0, %1}" : "+r"(crc) : "q"(data[at]));
    return ~(uint32_t)crc;
}

typedef struct zarri_registers {
    uint32_t a, b, c, d;
} zarri_registers;

static zarri_registers zarri_cpuid(uint32_t leaf) {
    zarri_registers out;
    __asm__("cpuid" : "=a"(out.a), "=b"(out.b), "=c"(out.c), "=d"(out.d) : "a"(leaf), "c"(0));
    return out;
}

ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted) {
    const uint32_t features = zarri_cpuid(1).c, sse42 = 1U << 20;
    zarri_install_sse2(kernels, ZARR_KERNELS_SSE2);
    if ((features & sse42) != 0) kernels->crc32c = zarri_crc32c_sse42;
#ifdef ZARRI_AVX2
    const uint32_t avx_and_xgetbv = 3U << 27, wide_registers = 6, avx2 = 1U << 5;
    if (wanted == ZARR_KERNELS_SSE2 || (features & avx_and_xgetbv) != avx_and_xgetbv) return;
    zarri_registers saved_by_os;
    __asm__ volatile("xgetbv" : "=a"(saved_by_os.a), "=d"(saved_by_os.d) : "c"(0));
    if ((saved_by_os.a & wide_registers) == wide_registers && (zarri_cpuid(7).b & avx2) != 0)
        zarri_install_avx2(kernels, ZARR_KERNELS_AVX2);
#else
    (void)wanted;
#endif
}

/* In a virtual machine, asking the CPU what it has takes longer than shuffling a small buffer. */
ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size) {
    if (size >= 1 << 20) zarri_kernels_vectorise(kernels, ZARR_KERNELS_BEST);
    else zarri_install_sse2(kernels, ZARR_KERNELS_SSE2);
}

#endif
