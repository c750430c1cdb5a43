/* Keeps the CPU from waiting for the user's buffer: by fetching its lines early, or by not fetching them at all. */
#include "walk.h"

enum { ZARRI_LOOKAHEAD_STEP = 2048, ZARRI_MIN_STREAMED_RUN = 4 * ZARRI_CACHE_LINE };

/* The lines that a row shares with its neighbours, and which so cannot be streamed. */
ZARRI_INLINE void zarri_prefetch_ends(uintptr_t row, size_t size) {
    if (row % ZARRI_CACHE_LINE != 0) ZARRI_PREFETCH((const void *)row);
    if ((row + size) % ZARRI_CACHE_LINE != 0) ZARRI_PREFETCH((const void *)(row + size));
}

#if ZARRI_SHORTCUTS
ZARRI_PRIVATE zarri_lookahead *zarri_lookahead_begin(zarri_lookahead *ahead, const zarri_walk *walk, size_t limit,
                                                     size_t streams) {
    if (walk->depth > ZARRI_COUNT(ahead->loops) || walk->run < ZARRI_CACHE_LINE) return NULL;
    ahead->walk = *walk;
    ahead->walk.loops = ahead->loops;
    for (size_t i = 0; i < walk->depth; i++) ahead->loops[i] = walk->loops[i];
    ahead->limit = limit;
    ahead->shift = 0;
    ahead->step = (size_t)ZARRI_LOOKAHEAD_STEP * (walk->streaming ? 2 : 1);
    ahead->pace = ahead->step / streams;
    return ahead;
}

ZARRI_PRIVATE void zarri_lookahead_to_neighbour(zarri_lookahead *ahead, size_t limit) {
    if (ahead->walk.depth == 0 || ahead->loops[0].user_pitch / 2 < ahead->walk.run) return;
    zarri_walk_rewind(&ahead->walk);
    ahead->limit = limit;
    ahead->shift = ahead->walk.run;
}
#endif

ZARRI_PRIVATE void zarri_lookahead_reach(zarri_lookahead *ahead, size_t offset) {
    for (zarri_rows rows; zarri_walk_next(&ahead->walk, offset, &rows);) {
        for (size_t i = 0; i < rows.count; i++) {
            const uintptr_t row = (uintptr_t)rows.user + ahead->shift + i * rows.user_pitch;
            if (ahead->walk.streaming) zarri_prefetch_ends(row, rows.size);
            else zarri_prefetch(row, rows.size);
        }
    }
}

ZARRI_PRIVATE void zarri_lookahead_step(zarri_lookahead *ahead) {
    if (ahead->walk.offset < ahead->limit) zarri_lookahead_reach(ahead, ahead->walk.offset + ahead->step);
}

#ifdef ZARRI_STREAMING_STORES
#include <emmintrin.h>

ZARRI_INLINE void zarri_copy_within_line(uint8_t *to, const uint8_t *from, size_t size) {
    if (size < 16) {
        if (size > 0) memcpy(to, from, size);
        return;
    }
    memcpy(to, from, 16);
    if (size > 32) memcpy(to + 16, from + 16, 16);
    if (size > 48) memcpy(to + 32, from + 32, 16);
    if (size > 16) memcpy(to + size - 16, from + size - 16, 16);
}

ZARRI_PRIVATE void zarri_stream_rows(const zarri_rows *rows, const uint8_t *window) {
    const size_t size = rows->size, count = rows->count, pitch = rows->pitch, user_pitch = rows->user_pitch;
    uint8_t *const user = rows->user;
    for (size_t i = 0; i < count; i++) {
        uint8_t *to = user + i * user_pitch;
        const uint8_t *from = window + i * pitch;
        size_t at = ZARRI_MIN((0 - (uintptr_t)to) % ZARRI_CACHE_LINE, size);
        if (count > ZARRI_ROWS_AHEAD) zarri_prefetch_ends((uintptr_t)to + ZARRI_ROWS_AHEAD * user_pitch, size);
        zarri_copy_within_line(to, from, at);
        for (; size - at >= ZARRI_CACHE_LINE; at += ZARRI_CACHE_LINE) {
            ZARRI_UNROLL
            for (size_t part = 0; part < ZARRI_CACHE_LINE; part += 16)
                _mm_stream_si128((__m128i *)(void *)(to + at + part),
                                 _mm_loadu_si128((const __m128i *)(const void *)(from + at + part)));
        }
        zarri_copy_within_line(to + at, from + at, size - at);
    }
}

ZARRI_PRIVATE void zarri_walk_begin_streaming(zarri_walk *walk) {
    walk->streaming = walk->run >= ZARRI_MIN_STREAMED_RUN;
}

ZARRI_PRIVATE void zarri_walk_end_streaming(const zarri_walk *walk) {
    if (walk->streaming) _mm_sfence();
}
#endif
