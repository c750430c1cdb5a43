/* The built-in decoder for LZ4 blocks. A sequence is a token with two lengths, the literals, and a match's distance.
 *
 * Why it is fast: in real data most sequences have a few literals and a short match, so the time goes into
 * instructions and mispredicted branches, not into copying. Such a sequence is two copies of 16 bytes, whatever its
 * lengths. A byte shuffle repeats a match that overlaps itself, so no branch depends on its distance. The next token
 * is loaded before the branch on the match's length, and so is at hand after a misprediction. */
#include "lz77.h"

#if ZARRI_FOR_SPEED
enum {
    ZARRI_LZ4_SHORT_COPY = 16,
    ZARRI_LZ4_LITERAL_STEP = 64,
    /* What a sequence with short literals and one extra byte of match length can touch, of the input and the output. */
    ZARRI_LZ4_IN_MARGIN = 1 + ZARRI_LZ4_SHORT_COPY + 3,
    ZARRI_LZ4_OUT_MARGIN = ZARRI_LZ4_SHORT_COPY + 19 + 255 + ZARRI_MATCH_SPILL
};

/* Copies a match, and may overwrite ZARRI_MATCH_SPILL bytes after it. */
typedef void (*zarri_match_spiller)(uint8_t *out, size_t distance, size_t length);

ZARRI_ALWAYS_INLINE void zarri_copy_64(uint8_t *to, const uint8_t *from) {
    memcpy(to, from, 64);
}

/* Decodes the sequences that start below the offset `stop`, unless one is damaged, too long or near the input's end:
 * such a one is left whole for the careful loop. It never uses up the input. The output needs its margin beyond the
 * offset `safe`. The functions are constants, so each instruction set gets a loop of its own. `spill_short` may be
 * NULL. */
ZARRI_ALWAYS_INLINE void zarri_lz4_decode_fast_with(void (*copy_64)(uint8_t *to, const uint8_t *from),
                                                    zarri_match_spiller spill_short, zarri_match_spiller spill_long,
                                                    zarri_transfer *stream, size_t stop, size_t safe) {
    const uint8_t *sequence = stream->in.data, *const in_stop = sequence + (stream->in.size - ZARRI_LZ4_IN_MARGIN);
    uint8_t *const out = stream->out;
    size_t made = stream->size, token = *sequence;
    do {
        size_t literals = token >> 4;
        const uint8_t *match = sequence + literals + 1;
        if (ZARRI_LIKELY(literals < ZARRI_LZ4_LONG)) {
            memcpy(out + made, sequence + 1, ZARRI_LZ4_SHORT_COPY);
        } else {
            const size_t more = sequence[1];
            literals += more;
            if (more == 255 || literals + ZARRI_LZ4_LITERAL_STEP > (size_t)(in_stop - sequence) ||
                made + literals > safe)
                break;
            for (size_t done = 0; done < literals; done += ZARRI_LZ4_LITERAL_STEP)
                copy_64(out + made + done, sequence + 2 + done);
            match += more + 1;
        }
        const size_t distance = (size_t)match[0] | (size_t)match[1] << 8, at = made + literals;
        size_t length = (token & 15) + ZARRI_LZ4_MIN_MATCH;
        if (!ZARRI_LIKELY(distance - 1 < at)) break;
        token = match[2];
        if (spill_short != NULL && ZARRI_LIKELY(length <= ZARRI_LZ4_SHORT_COPY)) {
            sequence = match + 2;
            spill_short(out + at, distance, length);
        } else {
            const size_t extended = length == ZARRI_LZ4_LONG + ZARRI_LZ4_MIN_MATCH, more = token & (0 - extended);
            if (more == 255) break;
            length += more;
            sequence = match + 2 + extended;
            token = *sequence;
            spill_long(out + at, distance, length);
        }
        made = at + length;
    } while (made < stop && sequence < in_stop);
    stream->in = zarri_bytes_of(sequence, (size_t)(in_stop - sequence + ZARRI_LZ4_IN_MARGIN));
    stream->size = made;
}

#if defined(ZARRI_AVX2) || (defined(ZARRI_NEON) && defined(__aarch64__))
#define ZARRI_CYCLE4(n, at) (at) % (n), ((at) + 1) % (n), ((at) + 2) % (n), ((at) + 3) % (n)
#define ZARRI_CYCLE16(n, at)                                                                                           \
    ZARRI_CYCLE4(n, at), ZARRI_CYCLE4(n, (at) + 4), ZARRI_CYCLE4(n, (at) + 8), ZARRI_CYCLE4(n, (at) + 12)
#define ZARRI_CYCLE(n)                                                                                                 \
    { ZARRI_CYCLE16(n, 0), ZARRI_CYCLE16(n, 16), ZARRI_CYCLE16(n, 32), ZARRI_CYCLE16(n, 48) }

/* The 64 indices of a byte shuffle that repeats its first `distance` bytes, or all 16. */
ZARRI_ALWAYS_INLINE const uint8_t *zarri_cycle(size_t distance) {
    static const uint8_t cycles[17][64] = {{0},
                                           ZARRI_CYCLE(1),
                                           ZARRI_CYCLE(2),
                                           ZARRI_CYCLE(3),
                                           ZARRI_CYCLE(4),
                                           ZARRI_CYCLE(5),
                                           ZARRI_CYCLE(6),
                                           ZARRI_CYCLE(7),
                                           ZARRI_CYCLE(8),
                                           ZARRI_CYCLE(9),
                                           ZARRI_CYCLE(10),
                                           ZARRI_CYCLE(11),
                                           ZARRI_CYCLE(12),
                                           ZARRI_CYCLE(13),
                                           ZARRI_CYCLE(14),
                                           ZARRI_CYCLE(15),
                                           ZARRI_CYCLE(16)};
    return cycles[ZARRI_MIN(distance, 16)];
}
#endif

#if defined(ZARRI_NEON) && defined(__aarch64__)
#include <arm_neon.h>

ZARRI_ALWAYS_INLINE void zarri_spill_short_match(uint8_t *out, size_t distance, size_t length) {
    (void)length;
    vst1q_u8(out, vqtbl1q_u8(vld1q_u8(out - distance), vld1q_u8(zarri_cycle(distance))));
}
#elif !ZARRI_SHORTCUTS
#define zarri_spill_short_match NULL
#else
ZARRI_ALWAYS_INLINE void zarri_spill_short_match(uint8_t *out, size_t distance, size_t length) {
    if (distance >= ZARRI_LZ4_SHORT_COPY) memcpy(out, out - distance, ZARRI_LZ4_SHORT_COPY);
    else zarri_spill_match(out, distance, length);
}
#endif

#ifdef ZARRI_AVX2
ZARRI_WITH_AVX2 static inline void zarri_copy_64_avx2(uint8_t *to, const uint8_t *from) {
    zarri_store_avx2(to, zarri_load_avx2(from));
    zarri_store_avx2(to + 32, zarri_load_avx2(from + 32));
}

ZARRI_WITH_AVX2 static inline void zarri_spill_short_match_avx2(uint8_t *out, size_t distance, size_t length) {
    __m128i bytes, cycle;
    (void)length;
    memcpy(&bytes, out - distance, sizeof bytes);
    memcpy(&cycle, zarri_cycle(distance), sizeof cycle);
    bytes = _mm_shuffle_epi8(bytes, cycle);
    memcpy(out, &bytes, sizeof bytes);
}

/* zarri_spill_match in half as many stores. */
ZARRI_WITH_AVX2 static inline void zarri_spill_match_avx2(uint8_t *out, size_t distance, size_t length) {
    const uint8_t *from = out - distance;
    if (distance >= ZARRI_MIN(length, 32)) {
        size_t done = 0;
        do zarri_copy_64_avx2(out + done, from + done);
        while ((done += 64) < length);
    } else if (distance < 16) {
        const uint8_t *cycle = zarri_cycle(distance);
        const __m256i period = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(const void *)from));
        const __m256i first = _mm256_shuffle_epi8(period, zarri_load_avx2(cycle));
        const __m256i second = _mm256_shuffle_epi8(period, zarri_load_avx2(cycle + 32));
        size_t done = 0;
        do {
            zarri_store_avx2(out + done, first);
            zarri_store_avx2(out + done + 32, second);
        } while ((done += 63 - (size_t)cycle[63]) < length);
    } else {
        for (size_t done = 0; done < length; done += 32) zarri_repeat_32(out + done, distance);
    }
}

ZARRI_WITH_AVX2 static void zarri_lz4_decode_fast_avx2(zarri_transfer *stream, size_t stop, size_t safe) {
    zarri_lz4_decode_fast_with(zarri_copy_64_avx2, zarri_spill_short_match_avx2, zarri_spill_match_avx2, stream, stop,
                               safe);
}
#endif

static void zarri_lz4_decode_fast(const zarri_work *work, zarri_transfer *stream, size_t wanted) {
    if (stream->capacity - stream->size <= ZARRI_LZ4_OUT_MARGIN) return;
    if (stream->size >= wanted || stream->in.size <= ZARRI_LZ4_IN_MARGIN) return;
    const size_t safe = stream->capacity - ZARRI_LZ4_OUT_MARGIN, stop = ZARRI_MIN(wanted, safe);
#ifdef ZARRI_AVX2
    if (work->call.store->kernels.id == ZARR_KERNELS_AVX2) {
        zarri_lz4_decode_fast_avx2(stream, stop, safe);
        return;
    }
#endif
    (void)work;
    zarri_lz4_decode_fast_with(zarri_copy_64, zarri_spill_short_match, zarri_spill_match, stream, stop, safe);
}
#else
#define zarri_lz4_decode_fast(work, stream, wanted) ((void)(work))
#endif

ZARRI_PRIVATE bool zarri_lz4_resume(const zarri_work *work, zarri_transfer *stream, size_t wanted) {
    while (stream->in.size > 0) {
        zarri_lz4_decode_fast(work, stream, wanted);
        if (stream->size >= wanted && wanted < stream->capacity) return true;
        const uint8_t *in = stream->in.data, *const in_end = in + stream->in.size;
        const size_t token = *in++;
        size_t length = token >> 4, room = stream->capacity - stream->size;
        if (length == ZARRI_LZ4_LONG && !zarri_extend_length(&in, in_end, room, &length)) return false;
        if (length > room || length > (size_t)(in_end - in)) return false;
        memcpy(stream->out + stream->size, in, length);
        in += length;
        stream->size += length;
        stream->in.size = 0;
        if (in == in_end) break;
        if (in_end - in < 3) return false;
        const size_t distance = (size_t)in[0] | (size_t)in[1] << 8;
        in += 2;
        room -= length;
        length = token & 15;
        if (length == ZARRI_LZ4_LONG && !zarri_extend_length(&in, in_end, room, &length)) return false;
        length += ZARRI_LZ4_MIN_MATCH;
        if (distance - 1 >= stream->size || length > room || in == in_end) return false;
        zarri_copy_match(stream->out + stream->size, distance, length, room);
        stream->size += length;
        stream->in = zarri_bytes_of(in, (size_t)(in_end - in));
    }
    return stream->size >= wanted;
}

#if ZARRI_OWN_LZ4 && ZARRI_FOR_SPEED
ZARRI_PRIVATE bool zarri_own_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    zarri_lookahead *ahead = stream->ahead;
    while (ahead != NULL && stream->size + ahead->pace < stream->wanted) {
        zarri_lookahead_step(ahead);
        if (!zarri_lz4_resume(work, stream, stream->size + ahead->pace)) return false;
    }
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#elif ZARRI_OWN_LZ4
ZARRI_PRIVATE bool zarri_own_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#endif
