/* The built-in decoder for LZ4 blocks. A sequence is a token with two lengths, the literals, and a match's distance. */
#include "lz77.h"

#if ZARRI_FOR_SPEED
/* What a sequence with short literals and one extra byte of match length can touch, of the input and the output. */
enum { ZARRI_LZ4_IN_MARGIN = 1 + 16 + 3, ZARRI_LZ4_OUT_MARGIN = 16 + 19 + 255 + ZARRI_MATCH_SPILL };

typedef void (*zarri_match_spiller)(uint8_t *out, size_t distance, size_t length);

/* Decodes the sequences that start below `stop`, unless one is damaged, too long or near the input's end: such a one
 * is left whole for the careful loop. It copies too much and picks by arithmetic, because wrong guesses at branches
 * cost more than all the rest. It never uses up the input. The output needs its margin beyond `safe`. */
ZARRI_ALWAYS_INLINE void zarri_lz4_decode_fast_with(zarri_match_spiller spill, zarri_transfer *stream,
                                                    const uint8_t *stop, const uint8_t *safe) {
    const uint8_t *sequence = stream->in.data, *const in_end = sequence + stream->in.size;
    uint8_t *const start = stream->out, *out = start + stream->size;
    while (out < stop && in_end - sequence >= ZARRI_LZ4_IN_MARGIN) {
        const uint8_t *in = sequence + 1;
        const size_t token = *sequence;
        size_t literals = token >> 4;
        if (ZARRI_LIKELY(literals < ZARRI_LZ4_LONG)) {
            memcpy(out, in, 16);
        } else {
            literals += *in++;
            if (literals == ZARRI_LZ4_LONG + 255 || literals + 32 > (size_t)(in_end - in) ||
                literals > (size_t)(safe - out))
                break;
            for (size_t done = 0; done < literals; done += 32) memcpy(out + done, in + done, 32);
        }
        in += literals;
        const size_t distance = (size_t)in[0] | (size_t)in[1] << 8;
        const size_t extended = ((token & 15) + 1) >> 4, more = in[2] & (0 - extended);
        const size_t length = (token & 15) + ZARRI_LZ4_MIN_MATCH + more;
        if (!ZARRI_LIKELY(more < 255 && distance - 1 < (size_t)(out - start) + literals)) break;
        spill(out + literals, distance, length);
        out += literals + length;
        sequence = in + 2 + extended;
    }
    stream->in = zarri_bytes_of(sequence, (size_t)(in_end - sequence));
    stream->size = (size_t)(out - start);
}

#ifdef ZARRI_AVX2

#define ZARRI_CYCLE4(n, at) (at) % (n), ((at) + 1) % (n), ((at) + 2) % (n), ((at) + 3) % (n)
#define ZARRI_CYCLE16(n, at)                                                                                           \
    ZARRI_CYCLE4(n, at), ZARRI_CYCLE4(n, (at) + 4), ZARRI_CYCLE4(n, (at) + 8), ZARRI_CYCLE4(n, (at) + 12)
#define ZARRI_CYCLE(n)                                                                                                 \
    { ZARRI_CYCLE16(n, 0), ZARRI_CYCLE16(n, 16), ZARRI_CYCLE16(n, 32), ZARRI_CYCLE16(n, 48) }

/* zarri_spill_match in half as many stores. */
ZARRI_WITH_AVX2 static inline void zarri_spill_match_avx2(uint8_t *out, size_t distance, size_t length) {
    static const uint8_t cycles[15][64] = {ZARRI_CYCLE(1),  ZARRI_CYCLE(2),  ZARRI_CYCLE(3),  ZARRI_CYCLE(4),
                                           ZARRI_CYCLE(5),  ZARRI_CYCLE(6),  ZARRI_CYCLE(7),  ZARRI_CYCLE(8),
                                           ZARRI_CYCLE(9),  ZARRI_CYCLE(10), ZARRI_CYCLE(11), ZARRI_CYCLE(12),
                                           ZARRI_CYCLE(13), ZARRI_CYCLE(14), ZARRI_CYCLE(15)};
    const uint8_t *from = out - distance;
    if (distance >= ZARRI_MIN(length, 32)) {
        zarri_store_avx2(out, zarri_load_avx2(from));
        for (size_t done = 32; done < length; done += 64) {
            zarri_store_avx2(out + done, zarri_load_avx2(from + done));
            zarri_store_avx2(out + done + 32, zarri_load_avx2(from + done + 32));
        }
    } else if (distance < 16) {
        const uint8_t *cycle = cycles[distance - 1];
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

ZARRI_WITH_AVX2 static void zarri_lz4_decode_fast_avx2(zarri_transfer *stream, const uint8_t *stop,
                                                       const uint8_t *safe) {
    zarri_lz4_decode_fast_with(zarri_spill_match_avx2, stream, stop, safe);
}
#endif

static void zarri_lz4_decode_fast(const zarri_work *work, zarri_transfer *stream, size_t wanted) {
    if (stream->capacity - stream->size <= ZARRI_LZ4_OUT_MARGIN) return;
    const size_t safe = stream->capacity - ZARRI_LZ4_OUT_MARGIN;
    const uint8_t *stop = stream->out + ZARRI_MIN(wanted, safe);
#ifdef ZARRI_AVX2
    if (work->call.store->kernels.id == ZARR_KERNELS_AVX2) {
        zarri_lz4_decode_fast_avx2(stream, stop, stream->out + safe);
        return;
    }
#endif
    (void)work;
    zarri_lz4_decode_fast_with(zarri_spill_match, stream, stop, stream->out + safe);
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

#if !defined(ZARR_USE_LZ4) && ZARRI_FOR_SPEED
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    zarri_lookahead *ahead = stream->ahead;
    while (ahead != NULL && stream->size + ahead->pace < stream->wanted) {
        zarri_lookahead_step(ahead);
        if (!zarri_lz4_resume(work, stream, stream->size + ahead->pace)) return false;
    }
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#elif !defined(ZARR_USE_LZ4)
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#endif
