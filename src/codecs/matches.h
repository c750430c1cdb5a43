/* Finds where a match starts and ends, many bytes at a time. */
#ifndef ZARRI_MATCHES_H
#define ZARRI_MATCHES_H
#include "codecs.h"
#if ZARRI_OWN_LZ4 && ZARRI_FOR_SPEED && !defined(ZARR_NO_WRITE)

/* Eight bytes, the first one lowest. Clang does not always make one load of zarri_load32's four. */
ZARRI_ALWAYS_INLINE uint64_t zarri_load_word(const uint8_t *in) {
    uint64_t word;
    memcpy(&word, in, sizeof word);
    return zarri_host_is_big_endian() ? (uint64_t)zarri_load32(in + 4) << 32 | zarri_load32(in) : word;
}

/* How many of a word's low bytes are zero. Not all may be. */
ZARRI_INLINE size_t zarri_zero_bytes(uint64_t word) {
#if defined(__GNUC__) && !defined(__TINYC__)
    return (unsigned)__builtin_ctzll(word) / 8;
#else
    size_t count = 0;
    for (; (word & 255) == 0; word >>= 8) count++;
    return count;
#endif
}

/* zarri_find_difference finds the first of ZARRI_COMPARED bytes that differs, or returns false. */
#ifdef ZARRI_X86
#include <emmintrin.h>
enum { ZARRI_COMPARED = 32 };

ZARRI_ALWAYS_INLINE uint32_t zarri_same_bytes(const uint8_t *a, const uint8_t *b) {
    __m128i of_a, of_b;
    memcpy(&of_a, a, sizeof of_a);
    memcpy(&of_b, b, sizeof of_b);
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(of_a, of_b));
}

ZARRI_ALWAYS_INLINE bool zarri_find_difference(const uint8_t *a, const uint8_t *b, size_t *place) {
    const uint32_t differing = ~(zarri_same_bytes(a, b) | zarri_same_bytes(a + 16, b + 16) << 16);
    if (differing != 0) *place = (size_t)__builtin_ctzll(differing);
    return differing != 0;
}
#elif defined(ZARRI_NEON) && defined(__aarch64__)
#include <arm_neon.h>
enum { ZARRI_COMPARED = 16 };

/* The narrowing shift leaves four bits of each byte's comparison. */
ZARRI_ALWAYS_INLINE bool zarri_find_difference(const uint8_t *a, const uint8_t *b, size_t *place) {
    const uint8x8_t same = vshrn_n_u16(vreinterpretq_u16_u8(vceqq_u8(vld1q_u8(a), vld1q_u8(b))), 4);
    const uint64_t differing = ~vget_lane_u64(vreinterpret_u64_u8(same), 0);
    if (differing != 0) *place = (unsigned)__builtin_ctzll(differing) / 4;
    return differing != 0;
}
#else
enum { ZARRI_COMPARED = 8 };

ZARRI_ALWAYS_INLINE bool zarri_find_difference(const uint8_t *a, const uint8_t *b, size_t *place) {
    const uint64_t differing = zarri_load_word(a) ^ zarri_load_word(b);
    if (differing != 0) *place = zarri_zero_bytes(differing);
    return differing != 0;
}
#endif

/* Where the bytes from `at` on stop repeating those from `earlier` on, or `limit`. */
ZARRI_ALWAYS_INLINE size_t zarri_match_end(const uint8_t *in, size_t at, size_t earlier, size_t limit) {
    size_t place = 0;
    /* The next search waits for this result, so the usual case is kept out of the loop. */
    if (ZARRI_SHORTCUTS && ZARRI_LIKELY(at + ZARRI_COMPARED <= limit)) {
        if (ZARRI_LIKELY(zarri_find_difference(in + at, in + earlier, &place))) return at + place;
        at += ZARRI_COMPARED;
        earlier += ZARRI_COMPARED;
    }
    for (; at + ZARRI_COMPARED <= limit; at += ZARRI_COMPARED, earlier += ZARRI_COMPARED)
        if (zarri_find_difference(in + at, in + earlier, &place)) return at + place;
    while (at < limit && in[at] == in[earlier++]) at++;
    return at;
}

/* How many bytes before `at` repeat those before `earlier`, up to `most`. */
ZARRI_ALWAYS_INLINE size_t zarri_match_before(const uint8_t *in, size_t at, size_t earlier, size_t most) {
    size_t back = 0;
#if ZARRI_SHORTCUTS && defined(__GNUC__) && !defined(__TINYC__)
    if (ZARRI_LIKELY(earlier >= 8)) {
        const uint64_t differing = zarri_load_word(in + at - 8) ^ zarri_load_word(in + earlier - 8);
        back = zarri_zero_bytes(__builtin_bswap64(differing | 1));
        back = ZARRI_MIN(back, most);
        if (ZARRI_LIKELY(back < 7)) return back;
    }
#endif
    while (back < most && back < earlier && in[at - back - 1] == in[earlier - back - 1]) back++;
    return back;
}

#endif
#endif
