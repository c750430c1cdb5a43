/* The built-in encoder for LZ4 blocks.
 *
 * Why it is fast: each search waits for the end of the last match, so the time goes into that chain of loads and into
 * mispredicted branches. The table holds positions that need no arithmetic. One comparison finds the end of most
 * matches and another their start, and a sequence is written with copies of fixed sizes. */
#include "lz77.h"
#include "matches.h"
#if ZARRI_OWN_LZ4 && !defined(ZARR_NO_WRITE)

/* The format keeps matches away from a block's end. */
enum { ZARRI_LZ4_LAST_LITERALS = 5, ZARRI_LZ4_LAST_MATCH = 12, ZARRI_LZ4_SKIP_SHIFT = 6 };

static unsigned zarri_lz4_table_bits(size_t input_size) {
    unsigned bits = 7;
    while (bits < 13 && (size_t)4 << bits < input_size) bits++;
    return bits;
}

ZARRI_PRIVATE size_t zarri_own_lz4_table_size(const zarri_codec *codec, size_t input_size) {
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

/* Positions in 16 bits, which is as far as a match reaches. A stale one fails the comparison. */
static uint16_t *zarri_lz4_empty_table(zarri_work *work, const zarri_codec *codec, size_t input_size) {
    const size_t size = zarri_own_lz4_table_size(codec, input_size);
    if (zarri_buffer_reset(&work->call, &work->table, size) != ZARR_OK) return NULL;
    return (uint16_t *)memset(work->table.data, 0, size);
}

#if !ZARRI_FOR_SPEED
/* How far to go after the last `misses` positions had no match. Strides grow over noise. */
ZARRI_INLINE size_t zarri_lz4_stride(size_t acceleration, size_t misses) {
    return misses < 2 ? 1 : acceleration + (misses >> ZARRI_LZ4_SKIP_SHIFT);
}

ZARRI_INLINE uint32_t zarri_lz4_hash(const uint8_t *in) {
    return zarri_load32(in) * 2654435761U;
}

ZARRI_PRIVATE zarr_status zarri_own_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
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

enum {
    ZARRI_LZ4_SHORT_LITERALS = 16, /* They are copied whole, so the search ends this far before the input does. */
    ZARRI_LZ4_LITERAL_BURST = 64,
    ZARRI_LZ4_ONE_BYTE_MORE = ZARRI_LZ4_LONG + 255, /* Lengths below this take at most one byte beside the token. */
    ZARRI_LZ4_WINDOW = 65536 - ZARRI_LZ4_SHORT_LITERALS,
    ZARRI_LZ4_KEPT = 49152, /* How much of the window stays when it slides. */
    ZARRI_LZ4_REVIEW_EVERY = 2048,
    ZARRI_LZ4_SHORT_HASH = 5, /* In bytes of input. */
    ZARRI_LZ4_LONG_HASH = 7
};

/* zarri_lz4_put_sequence with few branches. It copies too many literals, and writes a length byte that may not be
 * needed: what comes next overwrites them. */
ZARRI_ALWAYS_INLINE uint8_t *zarri_lz4_put_match(uint8_t *out, const zarri_transfer *transfer, const uint8_t *out_end,
                                                 zarri_bytes literals, size_t distance, size_t match) {
    const size_t count = literals.size, room = (size_t)(out_end - out);
    const size_t left = (size_t)(transfer->in.data + transfer->in.size - literals.data);
    if (ZARRI_LIKELY(match < ZARRI_LZ4_ONE_BYTE_MORE) &&
        ZARRI_LIKELY(count < ZARRI_LZ4_LONG && room >= ZARRI_LZ4_SHORT_LITERALS + 2)) {
        *out++ = (uint8_t)(count << 4 | ZARRI_MIN(match, 15));
        memcpy(out, literals.data, ZARRI_LZ4_SHORT_LITERALS);
    } else if (ZARRI_SHORTCUTS && count - ZARRI_LZ4_LONG < 255 && match < ZARRI_LZ4_ONE_BYTE_MORE &&
               ZARRI_MIN(room, left) > count + ZARRI_LZ4_LITERAL_BURST) {
        *out++ = (uint8_t)(15 << 4 | ZARRI_MIN(match, 15));
        *out++ = (uint8_t)(count - ZARRI_LZ4_LONG);
        for (size_t done = 0; done < count; done += ZARRI_LZ4_LITERAL_BURST)
            memcpy(out + done, literals.data + done, ZARRI_LZ4_LITERAL_BURST);
    } else {
        return zarri_lz4_put_sequence(out, out_end, literals, distance, match);
    }
    out += count;
    out[0] = (uint8_t)distance;
    out[1] = (uint8_t)(distance >> 8);
    out[2] = (uint8_t)(match - ZARRI_LZ4_LONG);
    return out + 2 + (match >= ZARRI_LZ4_LONG);
}

/* The encoder's place. Positions count from the start of a window that slides over the input, so that they fit the
 * table as they are. */
typedef struct zarri_lz4_encoder {
    const uint8_t *window;
    uint16_t *table;
    uint64_t multiplier;
    unsigned shift;
    size_t acceleration;
    size_t at;
    const uint8_t *anchor; /* The first byte that is not written yet. */
    uint8_t *out;
    size_t reviewed_in, reviewed_out; /* How much was taken and made at the last review of the hash. */
    bool skips_match_ends;            /* The last byte of a match is not entered in the table. */
} zarri_lz4_encoder;

/* An odd number, shifted so that the hash takes in only the first `bytes` bytes. */
ZARRI_INLINE uint64_t zarri_lz4_multiplier(unsigned bytes) {
    return UINT64_C(0x9e3779b185ebca87) << (64 - 8 * bytes);
}

ZARRI_ALWAYS_INLINE uint16_t *zarri_lz4_slot(const zarri_lz4_encoder *encoder, size_t at) {
    return &encoder->table[zarri_load_word(encoder->window + at) * encoder->multiplier >> encoder->shift];
}

/* Enters `at` in the table. Returns whether the position that it replaces, `*earlier`, starts a match. */
ZARRI_ALWAYS_INLINE bool zarri_lz4_probe(const zarri_lz4_encoder *encoder, size_t at, size_t *earlier) {
    const uint32_t here = (uint32_t)zarri_load_word(encoder->window + at);
    uint16_t *slot = zarri_lz4_slot(encoder, at);
    *earlier = *slot;
    *slot = (uint16_t)at;
    return (uint32_t)zarri_load_word(encoder->window + *earlier) == here;
}

/* Moves on to a match, or to `stop` or beyond. It tries three neighbours, and then strides that grow over noise. */
ZARRI_ALWAYS_INLINE bool zarri_lz4_search(zarri_lz4_encoder *encoder, size_t stop, size_t *earlier) {
    if (zarri_lz4_probe(encoder, encoder->at, earlier) || zarri_lz4_probe(encoder, ++encoder->at, earlier)) return true;
    encoder->at++;
    size_t stride = encoder->acceleration << ZARRI_LZ4_SKIP_SHIFT; /* In 64ths of a byte. */
    for (; !zarri_lz4_probe(encoder, encoder->at, earlier); stride += encoder->acceleration)
        if ((encoder->at += stride >> ZARRI_LZ4_SKIP_SHIFT) >= stop) return false;
    return true;
}

/* Writes matches until it has passed `pause`, or finds none before `stop`. Returns false if one does not fit. */
ZARRI_OWN_FRAME static bool zarri_lz4_put_matches(zarri_lz4_encoder *given, const zarri_transfer *transfer,
                                                  size_t pause, size_t stop) {
    zarri_lz4_encoder encoder = *given; /* Byte stores could alias the original. */
    const uint8_t *in = encoder.window, *out_end = transfer->out + transfer->capacity;
    const size_t limit = (size_t)(transfer->in.data + transfer->in.size - in) - ZARRI_LZ4_LAST_LITERALS;
    for (size_t earlier; zarri_lz4_search(&encoder, stop, &earlier);) {
        const size_t at = encoder.at, passed = (size_t)(in + at - encoder.anchor);
        const size_t end = zarri_match_end(in, at + ZARRI_LZ4_MIN_MATCH, earlier + ZARRI_LZ4_MIN_MATCH, limit);
        const size_t back = zarri_match_before(in, at, earlier, passed);
        encoder.out = zarri_lz4_put_match(encoder.out, transfer, out_end, zarri_bytes_of(encoder.anchor, passed - back),
                                          at - earlier, end - at + back - ZARRI_LZ4_MIN_MATCH);
        if (encoder.out == NULL) return false;
        encoder.at = end;
        encoder.anchor = in + end;
        if (end >= stop) break;
        if (!encoder.skips_match_ends) *zarri_lz4_slot(&encoder, end - 1) = (uint16_t)(end - 1);
        if (end >= pause) break;
    }
    *given = encoder;
    return true;
}

/* Returns how far the window moved. Positions that leave it become its first. */
static size_t zarri_lz4_slide(zarri_lz4_encoder *encoder) {
    const size_t by = encoder->at - ZARRI_LZ4_KEPT;
    const uint16_t least = (uint16_t)ZARRI_MIN(by, UINT16_MAX);
    uint16_t *const end = encoder->table + ((size_t)1 << (64 - encoder->shift));
    for (uint16_t *slots = encoder->table; slots < end; slots += 64)
        for (size_t i = 0; i < 64; i++) slots[i] = slots[i] > least ? (uint16_t)(slots[i] - least) : 0;
    encoder->window += by;
    encoder->at -= by;
    return by;
}

/* A short match costs as much time as a long one. Where the input shrinks to a third there are long ones to find, so
 * a hash of seven bytes is faster and often stores less. Anywhere else, as in counts, it would lose up to a quarter. */
static void zarri_lz4_review_hash(zarri_lz4_encoder *encoder, const zarri_transfer *transfer, bool may_skip_short) {
    const size_t taken = (size_t)(encoder->anchor - transfer->in.data) - encoder->reviewed_in;
    const size_t made = (size_t)(encoder->out - transfer->out) - encoder->reviewed_out;
    if (taken < ZARRI_LZ4_REVIEW_EVERY) return;
    if (may_skip_short && made < taken / 3) encoder->multiplier = zarri_lz4_multiplier(ZARRI_LZ4_LONG_HASH);
    if (made > taken / 2) encoder->multiplier = zarri_lz4_multiplier(ZARRI_LZ4_SHORT_HASH);
    encoder->reviewed_in += taken;
    encoder->reviewed_out += made;
    /* With the long hash, only runs of a few labels gain from these entries, and they need no more than some. */
    encoder->skips_match_ends = encoder->multiplier == zarri_lz4_multiplier(ZARRI_LZ4_LONG_HASH) &&
                                encoder->reviewed_in / ZARRI_LZ4_REVIEW_EVERY % 4 != 0;
}

/* How far the encoder may go until the next review or the next step of the lookahead. The reviews fall in the same
 * places with a lookahead and without, so the output depends on the input alone. */
static size_t zarri_lz4_until_pause(const zarri_lz4_encoder *encoder, const zarri_transfer *transfer) {
    const size_t since_review = (size_t)(encoder->window + encoder->at - transfer->in.data) - encoder->reviewed_in;
    const size_t until_review = ZARRI_LZ4_REVIEW_EVERY - ZARRI_MIN(since_review, ZARRI_LZ4_REVIEW_EVERY);
    return transfer->ahead != NULL ? ZARRI_MIN(until_review, transfer->ahead->pace) : until_review;
}

ZARRI_PRIVATE zarr_status zarri_own_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const size_t acceleration = codec->high_compression ? 1 : (size_t)codec->level;
    const bool may_skip_short = acceleration > 1 && codec->shuffle == ZARR_SHUFFLE_BYTES;
    zarri_lz4_encoder encoder = ZARR_ZERO_INIT;
    encoder.window = encoder.anchor = transfer->in.data;
    encoder.table = zarri_lz4_empty_table(work, codec, transfer->in.size);
    encoder.multiplier = zarri_lz4_multiplier(ZARRI_LZ4_SHORT_HASH);
    encoder.shift = 64 - zarri_lz4_table_bits(transfer->in.size);
    encoder.acceleration = acceleration;
    encoder.at = 1;
    encoder.out = transfer->out;
    if (encoder.table == NULL) return ZARR_ERR_MEMORY;
    for (size_t left = transfer->in.size; encoder.at + ZARRI_LZ4_SHORT_LITERALS < left;) {
        if (encoder.at >= ZARRI_LZ4_WINDOW) left -= zarri_lz4_slide(&encoder);
        const size_t stop = ZARRI_MIN(left - ZARRI_LZ4_SHORT_LITERALS, ZARRI_LZ4_WINDOW);
        const size_t pause = ZARRI_SHORTCUTS ? encoder.at + zarri_lz4_until_pause(&encoder, transfer) : stop;
        if (!zarri_lz4_put_matches(&encoder, transfer, pause, stop)) return ZARR_ERR_BUFFER;
        if (!ZARRI_SHORTCUTS) continue;
        zarri_lz4_review_hash(&encoder, transfer, may_skip_short);
        if (transfer->ahead != NULL) zarri_lookahead_step(transfer->ahead);
    }
    return zarri_lz4_finish(transfer, encoder.out, (size_t)(encoder.anchor - transfer->in.data));
}
#endif

#endif
