/* Copies between a chunk and a user's buffer whose axes are in different orders. Value by value, each access to one of
 * them would touch another cache line. So squares of values are transposed in registers, into a tile that stays in the
 * nearest cache, and both sides see only whole lines. */
#include "walk.h"
#if ZARRI_TYPED_LOOPS

enum { ZARRI_REGISTER = 16, ZARRI_TILE_ROWS = 128, ZARRI_FEWEST_TRANSPOSED = 64 };

#ifdef ZARRI_X86
#include <emmintrin.h>
typedef __m128i zarri_register;

/* Interleaves the values of the low or of the high halves. */
ZARRI_ALWAYS_INLINE __m128i zarri_interleave(__m128i a, __m128i b, bool high, size_t width) {
    if (width == 1) return high ? _mm_unpackhi_epi8(a, b) : _mm_unpacklo_epi8(a, b);
    if (width == 2) return high ? _mm_unpackhi_epi16(a, b) : _mm_unpacklo_epi16(a, b);
    if (width == 4) return high ? _mm_unpackhi_epi32(a, b) : _mm_unpacklo_epi32(a, b);
    return high ? _mm_unpackhi_epi64(a, b) : _mm_unpacklo_epi64(a, b);
}
#else
#include <arm_neon.h>
typedef uint8x16_t zarri_register;
#define ZARRI_ZIP_AS(type, zip, a, b)                                                                                  \
    vreinterpretq_u8_##type(zip##_##type(vreinterpretq_##type##_u8(a), vreinterpretq_##type##_u8(b)))

ZARRI_ALWAYS_INLINE uint8x16_t zarri_interleave(uint8x16_t a, uint8x16_t b, bool high, size_t width) {
    if (width == 1) return high ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
    if (width == 2) return high ? ZARRI_ZIP_AS(u16, vzip2q, a, b) : ZARRI_ZIP_AS(u16, vzip1q, a, b);
    if (width == 4) return high ? ZARRI_ZIP_AS(u32, vzip2q, a, b) : ZARRI_ZIP_AS(u32, vzip1q, a, b);
    return high ? ZARRI_ZIP_AS(u64, vzip2q, a, b) : ZARRI_ZIP_AS(u64, vzip1q, a, b);
}
#endif

/* `from` has `rows` rows of `columns` values, and `to` has a row for each of those columns. */
typedef struct zarri_transposition {
    uint8_t *to;
    size_t to_pitch;
    const uint8_t *from;
    size_t from_pitch;
    size_t rows;
    size_t columns;
    size_t width;
} zarri_transposition;

/* A square of 2^n registers is transposed by interleaving its halves n times. */
ZARRI_ALWAYS_INLINE void zarri_transpose_square(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                                                size_t width) {
    const size_t side = ZARRI_REGISTER / width, rounds = width == 1 ? 4 : width == 2 ? 3 : side / 2;
    zarri_register rows[ZARRI_REGISTER], next[ZARRI_REGISTER];
    ZARRI_UNROLL
    for (size_t i = 0; i < side; i++) memcpy(&rows[i], from + i * from_pitch, ZARRI_REGISTER);
    ZARRI_UNROLL
    for (size_t round = 0; round < rounds; round++) {
        ZARRI_UNROLL
        for (size_t i = 0; i < side; i++) next[i] = zarri_interleave(rows[i / 2], rows[(side + i) / 2], i % 2, width);
        ZARRI_UNROLL
        for (size_t i = 0; i < side; i++) rows[i] = next[i];
    }
    ZARRI_UNROLL
    for (size_t i = 0; i < side; i++) memcpy(to + i * to_pitch, &rows[i], ZARRI_REGISTER);
}

/* Where a side is no multiple of a square's, the last square overlaps the one before. */
ZARRI_ALWAYS_INLINE void zarri_transpose_squares(zarri_transposition part, size_t width) {
    const size_t side = ZARRI_REGISTER / width;
    for (size_t r = 0; r < part.rows; r += side) {
        const size_t row = ZARRI_MIN(r, part.rows - side);
        for (size_t c = 0; c < part.columns; c += side) {
            const size_t column = ZARRI_MIN(c, part.columns - side);
            zarri_transpose_square(part.to + column * part.to_pitch + row * width, part.to_pitch,
                                   part.from + row * part.from_pitch + column * width, part.from_pitch, width);
        }
    }
}

static void zarri_fill_tile(const zarri_transposition *part) {
    switch (part->width) {
    case 1: zarri_transpose_squares(*part, 1); break;
    case 2: zarri_transpose_squares(*part, 2); break;
    case 4: zarri_transpose_squares(*part, 4); break;
    case 8: zarri_transpose_squares(*part, 8); break;
    default: zarri_transpose_squares(*part, ZARRI_REGISTER);
    }
}

/* One cache line of each of up to ZARRI_TILE_ROWS rows, at `row` and `column` or just before. */
static void zarri_transpose_tile(const zarri_transposition *whole, size_t row, size_t column, bool to_user) {
    uint8_t tile[(size_t)ZARRI_TILE_ROWS * ZARRI_CACHE_LINE];
    const size_t width = whole->width, side = ZARRI_REGISTER / width;
    row = ZARRI_MIN(row, whole->rows - side);
    column = ZARRI_MIN(column, whole->columns - side);
    const zarri_transposition part = {tile,
                                      ZARRI_TILE_ROWS * width,
                                      whole->from + row * whole->from_pitch + column * width,
                                      whole->from_pitch,
                                      ZARRI_MIN(whole->rows - row, ZARRI_TILE_ROWS),
                                      ZARRI_MIN(whole->columns - column, ZARRI_CACHE_LINE / width),
                                      width};
    uint8_t *to = whole->to + column * whole->to_pitch + row * width;
    for (size_t i = 0; to_user && i < part.columns; i++)
        zarri_prefetch((uintptr_t)to + i * whole->to_pitch, part.rows * width);
    for (size_t i = 0; !to_user && i < part.rows; i++)
        zarri_prefetch((uintptr_t)part.from + i * part.from_pitch + 2 * ZARRI_CACHE_LINE, 1);
    zarri_fill_tile(&part);
    for (size_t i = 0; i < part.columns; i++)
        memcpy(to + i * whole->to_pitch, tile + i * part.to_pitch, part.rows * width);
}

/* For a side that is shorter than a square's, such as the colours of a pixel. Values go along the other side. */
static void zarri_transpose_narrow(const zarri_transposition *whole) {
    const size_t width = whole->width;
    const bool by_rows = whole->rows < whole->columns;
    const size_t lines = by_rows ? whole->rows : whole->columns, length = by_rows ? whole->columns : whole->rows;
    const zarri_rows values = {NULL, 0, 0, 0, width, length};
    for (size_t i = 0; i < lines; i++) {
        if (by_rows)
            zarri_copy_rows(whole->to + i * width, whole->to_pitch, whole->from + i * whole->from_pitch, width,
                            &values);
        else
            zarri_copy_rows(whole->to + i * whole->to_pitch, width, whole->from + i * width, whole->from_pitch,
                            &values);
    }
}

/* Tiles follow the rows of the user's buffer, which is the side that is less likely to be in a cache. */
static void zarri_transpose(const zarri_transposition *whole, bool to_user) {
    const size_t columns = ZARRI_CACHE_LINE / whole->width;
    if (ZARRI_MIN(whole->rows, whole->columns) * whole->width < ZARRI_REGISTER) {
        zarri_transpose_narrow(whole);
    } else if (to_user) {
        for (size_t column = 0; column < whole->columns; column += columns)
            for (size_t row = 0; row < whole->rows; row += ZARRI_TILE_ROWS)
                zarri_transpose_tile(whole, row, column, true);
    } else {
        for (size_t row = 0; row < whole->rows; row += ZARRI_TILE_ROWS)
            for (size_t column = 0; column < whole->columns; column += columns)
                zarri_transpose_tile(whole, row, column, false);
    }
}

ZARRI_PRIVATE const zarri_loop *zarri_transposed_loop(const zarri_walk *walk) {
    const size_t width = walk->run;
    if (walk->depth < 2 || ZARRI_REGISTER % width != 0 || walk->loops->pitch != width) return NULL;
    for (const zarri_loop *loop = walk->loops + 1; loop < walk->loops + walk->depth; loop++)
        if (loop->user_pitch == width && loop->count * walk->loops->count >= ZARRI_FEWEST_TRANSPOSED) return loop;
    return NULL;
}

/* Repeats a transposition along the loops from `loop` inwards, but for the two that it spans. */
static void zarri_transpose_along(const zarri_walk *walk, const zarri_loop *loop, const zarri_loop *across,
                                  zarri_transposition whole, bool to_user) {
    if (loop == across) loop--;
    if (loop == walk->loops) {
        zarri_transpose(&whole, to_user);
        return;
    }
    for (size_t i = 0; i < loop->count; i++) {
        zarri_transposition part = whole;
        part.to += i * (to_user ? loop->user_pitch : loop->pitch);
        part.from += i * (to_user ? loop->pitch : loop->user_pitch);
        zarri_transpose_along(walk, loop - 1, across, part, to_user);
    }
}

ZARRI_PRIVATE bool zarri_walk_transpose(zarri_walk *walk, uint8_t *window, size_t base, size_t size, bool to_user) {
    const bool covers_all = walk->offset == walk->first && walk->end <= base + size;
    const zarri_loop *along = walk->loops, *across = covers_all ? zarri_transposed_loop(walk) : NULL;
    if (across == NULL) return false;
    uint8_t *chunk = window + (walk->first - base);
    const zarri_transposition out = {walk->user,    along->user_pitch, chunk,    across->pitch,
                                     across->count, along->count,      walk->run};
    const zarri_transposition in = {chunk,        across->pitch, walk->user, along->user_pitch,
                                    along->count, across->count, walk->run};
    zarri_transpose_along(walk, walk->loops + walk->depth - 1, across, to_user ? out : in, to_user);
    walk->offset = ZARRI_WALK_DONE;
    return true;
}

#endif
