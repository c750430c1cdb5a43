/* The built-in encoder for LZ4 blocks. */
#include "lz77.h"
#if !defined(ZARR_USE_LZ4) && !defined(ZARR_NO_WRITE)

/* The format keeps matches away from a block's end. */
enum { ZARRI_LZ4_LAST_LITERALS = 5, ZARRI_LZ4_LAST_MATCH = 12, ZARRI_LZ4_SKIP_SHIFT = 6 };
enum { ZARRI_LZ4_LOOK_EVERY = 512, ZARRI_LZ4_MAX_QUICK_MISSES = 64 };

static unsigned zarri_lz4_table_bits(size_t input_size) {
    unsigned bits = 7;
    while (bits < 13 && (size_t)4 << bits < input_size) bits++;
    return bits;
}

ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size) {
    (void)codec;
    return sizeof(uint16_t) << zarri_lz4_table_bits(input_size);
}

static uint8_t *zarri_lz4_put_length(uint8_t *out, size_t length) {
    if (length < ZARRI_LZ4_LONG) return out;
    for (length -= ZARRI_LZ4_LONG; length >= 255; length -= 255) *out++ = 255;
    *out++ = (uint8_t)length;
    return out;
}

/* `match` counts beyond the shortest match; the last sequence has a distance of 0. Returns NULL if it does not fit. */
ZARRI_INLINE uint8_t *zarri_lz4_put_sequence(uint8_t *out, const uint8_t *end, zarri_bytes literals, size_t distance,
                                             size_t match) {
    if ((size_t)(end - out) < literals.size + (literals.size + match) / 255 + 5) return NULL;
    *out++ = (uint8_t)(ZARRI_MIN(literals.size, 15) << 4 | ZARRI_MIN(match, 15));
    out = zarri_lz4_put_length(out, literals.size);
    memcpy(out, literals.data, literals.size);
    out += literals.size;
    if (distance == 0) return out;
    *out++ = (uint8_t)distance;
    *out++ = (uint8_t)(distance >> 8);
    return zarri_lz4_put_length(out, match);
}

/* Ends the block with the input from `anchor` on. */
static zarr_status zarri_lz4_finish(zarri_transfer *transfer, uint8_t *out, size_t anchor) {
    const zarri_bytes rest = {transfer->in.data + anchor, transfer->in.size - anchor};
    out = zarri_lz4_put_sequence(out, transfer->out + transfer->capacity, rest, 0, 0);
    if (out == NULL) return ZARR_ERR_BUFFER;
    transfer->size = (size_t)(out - transfer->out);
    return ZARR_OK;
}

/* Positions modulo 65536, which is as far as a match reaches. A stale one fails the comparison. */
static uint16_t *zarri_lz4_empty_table(zarri_work *work, const zarri_codec *codec, size_t input_size) {
    const size_t size = zarri_lz4_table_size(codec, input_size);
    if (zarri_buffer_reset(&work->call, &work->table, size) != ZARR_OK) return NULL;
    return (uint16_t *)memset(work->table.data, 0, size);
}

/* How far to go after the last `misses` positions had no match. Strides grow over noise. */
ZARRI_INLINE size_t zarri_lz4_stride(size_t acceleration, size_t misses) {
    return misses < 2 ? 1 : acceleration + (misses >> ZARRI_LZ4_SKIP_SHIFT);
}

#if !ZARRI_FOR_SPEED
ZARRI_INLINE uint32_t zarri_lz4_hash(const uint8_t *in) {
    return zarri_load32(in) * 2654435761U;
}

ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const uint8_t *in = transfer->in.data;
    const size_t size = transfer->in.size;
    const unsigned shift = 32 - zarri_lz4_table_bits(size);
    uint16_t *table = zarri_lz4_empty_table(work, codec, size);
    uint8_t *out = transfer->out;
    size_t anchor = 0;
    if (table == NULL) return ZARR_ERR_MEMORY;
    for (size_t at = 1, misses = 0; at + ZARRI_LZ4_LAST_MATCH <= size;) {
        uint16_t *slot = &table[zarri_lz4_hash(in + at) >> shift];
        const size_t distance = (uint16_t)(at - *slot);
        size_t end = at;
        *slot = (uint16_t)at;
        while (distance != 0 && end < size - ZARRI_LZ4_LAST_LITERALS && in[end] == in[end - distance]) end++;
        if (end - at < ZARRI_LZ4_MIN_MATCH) {
            at += zarri_lz4_stride(codec->high_compression ? 1 : (size_t)codec->level, misses++);
            continue;
        }
        while (at > anchor && at > distance && in[at - 1] == in[at - 1 - distance]) at--;
        out = zarri_lz4_put_sequence(out, transfer->out + transfer->capacity, zarri_bytes_of(in + anchor, at - anchor),
                                     distance, end - at - ZARRI_LZ4_MIN_MATCH);
        if (out == NULL) return ZARR_ERR_BUFFER;
        table[zarri_lz4_hash(in + end - 2) >> shift] = (uint16_t)(end - 2);
        at = anchor = end;
        misses = 0;
    }
    return zarri_lz4_finish(transfer, out, anchor);
}
#else

ZARRI_INLINE uint8_t *zarri_lz4_put_match(uint8_t *out, const uint8_t *end, zarri_bytes literals, size_t distance,
                                          size_t match) {
    if (literals.size <= 8 && match < ZARRI_LZ4_LONG + 255 && end - out >= 12) {
        /* The usual sequence, with no branch: a length byte that is not needed is overwritten by the next token. */
        *out++ = (uint8_t)(literals.size << 4 | ZARRI_MIN(match, 15));
        memcpy(out, literals.data, 8);
        out += literals.size;
        out[0] = (uint8_t)distance;
        out[1] = (uint8_t)(distance >> 8);
        out[2] = (uint8_t)(match - ZARRI_LZ4_LONG);
        return out + 2 + (match >= ZARRI_LZ4_LONG);
    }
    return zarri_lz4_put_sequence(out, end, literals, distance, match);
}

#ifdef ZARRI_X86
#include <emmintrin.h>

/* A bit for each of 16 bytes: whether it equals the one `distance` before it. */
ZARRI_INLINE uint32_t zarri_lz4_same_bytes(const uint8_t *in, size_t distance) {
    __m128i here, before;
    memcpy(&here, in, sizeof here);
    memcpy(&before, in - distance, sizeof before);
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(here, before));
}
#endif

ZARRI_INLINE size_t zarri_lz4_match_end(const uint8_t *in, size_t at, size_t distance, size_t limit) {
#ifdef ZARRI_X86
    for (; limit - at >= 32; at += 32) {
        const uint32_t same = zarri_lz4_same_bytes(in + at, distance) | zarri_lz4_same_bytes(in + at + 16, distance)
                                                                            << 16;
        if (same != UINT32_MAX) return at + (size_t)__builtin_ctz(~same);
    }
#endif
    for (uint64_t here, before; limit - at >= 8; at += 8) {
        memcpy(&here, in + at, 8);
        memcpy(&before, in + at - distance, 8);
#if defined(__GNUC__) && !defined(__TINYC__)
        if (here != before && !zarri_host_is_big_endian()) return at + (size_t)__builtin_ctzll(here ^ before) / 8;
#endif
        if (here != before) break;
    }
    while (at < limit && in[at] == in[at - distance]) at++;
    return at;
}

/* An odd number, shifted so that the hash takes in only the first `bytes` bytes. */
ZARRI_INLINE uint64_t zarri_lz4_multiplier(unsigned bytes) {
    return UINT64_C(0x9e3779b185ebca87) << (64 - 8 * bytes);
}

ZARRI_INLINE uint32_t zarri_lz4_hash(const uint8_t *in, uint64_t multiplier) {
    return (uint32_t)(((uint64_t)zarri_load32(in + 4) << 32 | zarri_load32(in)) * multiplier >> 32);
}

/* A short match costs as much time as a long one. Shuffled values mostly have long ones to find instead, so their
 * search passes over the short ones, until the output shows that it needs them. */
ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const uint8_t *in = transfer->in.data, *out_end = transfer->out + transfer->capacity;
    const size_t size = transfer->in.size;
    const size_t acceleration = codec->high_compression ? 1 : (size_t)codec->level;
    const unsigned shift = 32 - zarri_lz4_table_bits(size);
    const bool skips_short = codec->level > 1 && !codec->high_compression && codec->shuffle != ZARR_SHUFFLE_NONE;
    const bool bits = skips_short && codec->shuffle == ZARR_SHUFFLE_BITS;
    const uint64_t thorough = zarri_lz4_multiplier(bits ? 6 : 5);
    uint64_t multiplier = skips_short && !bits ? zarri_lz4_multiplier(8) : thorough;
    uint16_t *table = zarri_lz4_empty_table(work, codec, size);
    if (table == NULL) return ZARR_ERR_MEMORY;
    uint8_t *out = transfer->out;
    zarri_lookahead *const ahead = transfer->ahead;
    size_t anchor = 0, look_at = ZARRI_LZ4_LOOK_EVERY;
    for (size_t at = 1, misses = 0; at + ZARRI_LZ4_LAST_MATCH <= size;) {
        uint16_t *slot = &table[zarri_lz4_hash(in + at, multiplier) >> shift];
        const size_t distance = (uint16_t)(at - *slot);
        *slot = (uint16_t)at;
        if (distance == 0 || zarri_load32(in + at - distance) != zarri_load32(in + at)) {
            at += zarri_lz4_stride(acceleration, misses++);
            if (misses == ZARRI_LZ4_MAX_QUICK_MISSES) multiplier = thorough;
            continue;
        }
        const size_t end = zarri_lz4_match_end(in, at + ZARRI_LZ4_MIN_MATCH, distance, size - ZARRI_LZ4_LAST_LITERALS);
        while (at > anchor && at > distance && in[at - 1] == in[at - 1 - distance]) at--;
        out = zarri_lz4_put_match(out, out_end, zarri_bytes_of(in + anchor, at - anchor), distance,
                                  end - at - ZARRI_LZ4_MIN_MATCH);
        if (out == NULL) return ZARR_ERR_BUFFER;
        if (multiplier == thorough && end + ZARRI_LZ4_LAST_MATCH <= size)
            table[zarri_lz4_hash(in + end - 2, multiplier) >> shift] = (uint16_t)(end - 2);
        at = anchor = end;
        misses = 0;
        if (at < look_at) continue;
        if ((size_t)(out - transfer->out) > at / 3 + 64) multiplier = thorough;
        if (ahead != NULL) zarri_lookahead_step(ahead);
        look_at += ahead != NULL ? ahead->pace : (size_t)ZARRI_LZ4_LOOK_EVERY;
    }
    return zarri_lz4_finish(transfer, out, anchor);
}
#endif

#endif
