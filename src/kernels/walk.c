/* Strided copies between chunks and the user's buffer. */
#include "walk.h"

ZARRI_PRIVATE void zarri_walk_begin(zarri_walk *walk, const void *user, size_t size, zarri_loop *loops) {
    memset(walk, 0, sizeof *walk);
    walk->user = zarri_unconst(user);
    walk->loops = loops;
    walk->run = walk->unit = walk->end = walk->selected = size;
    zarri_walk_rewind(walk);
}

ZARRI_PRIVATE void zarri_walk_add_axis(zarri_walk *walk, size_t skip, size_t count, size_t pitch, size_t user_pitch) {
    walk->offset = walk->first += skip;
    walk->end += skip + (count - 1) * pitch;
    walk->selected *= count;
    if (count == 1) return;
    zarri_loop *inner = &walk->loops[walk->depth > 0 ? walk->depth - 1 : 0];
    if (walk->depth == 0 && pitch == walk->run && user_pitch == walk->run) {
        walk->run *= count;
    } else if (walk->depth > 0 && pitch == inner->count * inner->pitch &&
               user_pitch == inner->count * inner->user_pitch) {
        inner->count *= count;
    } else {
        const zarri_loop loop = {count, 0, pitch, user_pitch};
        walk->loops[walk->depth++] = loop;
    }
}

ZARRI_PRIVATE void zarri_walk_rewind(zarri_walk *walk) {
    for (size_t i = 0; i < walk->depth; i++) walk->loops[i].at = 0;
    walk->offset = walk->run > 0 ? walk->first : ZARRI_WALK_DONE;
    walk->user_offset = walk->into_run = 0;
}

static void zarri_walk_pass_runs(zarri_walk *walk, size_t runs) {
    for (size_t i = 0; i < walk->depth; i++, runs = 1) {
        zarri_loop *loop = &walk->loops[i];
        const bool wraps = loop->at + runs == loop->count;
        const size_t moved = wraps ? 0 - loop->at : runs;
        loop->at += moved;
        walk->offset += moved * loop->pitch;
        walk->user_offset += moved * loop->user_pitch;
        if (!wraps) return;
    }
    walk->offset = ZARRI_WALK_DONE;
}

ZARRI_PRIVATE bool zarri_walk_next(zarri_walk *walk, size_t limit, zarri_rows *rows) {
    if (walk->offset >= limit) return false;
    rows->user = walk->user + walk->user_offset + walk->into_run;
    rows->offset = walk->offset;
    rows->size = ZARRI_MIN(walk->run - walk->into_run, limit - walk->offset);
    rows->pitch = rows->user_pitch = 0;
    rows->count = 1;
    if (rows->size < walk->run) {
        walk->into_run += rows->size;
        walk->offset += rows->size;
        if (walk->into_run < walk->run) return true;
        walk->offset -= walk->run;
        walk->into_run = 0;
    } else if (walk->depth > 0) {
        const zarri_loop *loop = walk->loops;
        const size_t room = limit - walk->offset - walk->run;
        rows->pitch = loop->pitch;
        rows->user_pitch = loop->user_pitch;
        rows->count = loop->count - loop->at;
        if ((rows->count - 1) * loop->pitch > room) rows->count = room / loop->pitch + 1;
    }
    zarri_walk_pass_runs(walk, rows->count);
    return true;
}

ZARRI_INLINE void zarri_copy_sized(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, size_t size,
                                   size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * to_pitch, from + i * from_pitch, size);
}

#if ZARRI_FOR_SPEED
/* For steps and transposes, where counting would cost as much as copying. */
ZARRI_ALWAYS_INLINE void zarri_copy_values(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                                           size_t size, size_t count) {
    for (; count > 4; count -= 4, to += 4 * to_pitch, from += 4 * from_pitch) {
        memcpy(to, from, size);
        memcpy(to + to_pitch, from + from_pitch, size);
        memcpy(to + 2 * to_pitch, from + 2 * from_pitch, size);
        memcpy(to + 3 * to_pitch, from + 3 * from_pitch, size);
    }
    zarri_copy_sized(to, to_pitch, from, from_pitch, size, count);
}

/* For rows of 16 bytes or more, where a call of memcpy would cost more than the copy. The last move overlaps. */
static void zarri_copy_short_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                                  const zarri_rows *rows) {
    const size_t last = rows->size - 16, count = rows->count, user_pitch = rows->user_pitch;
    uintptr_t later = (uintptr_t)rows->user + 2 * (size_t)ZARRI_ROWS_AHEAD * user_pitch;
    for (size_t i = 0; i < count; i++, later += user_pitch) {
        ZARRI_PREFETCH((const void *)later);
        ZARRI_PREFETCH((const void *)(later + last + 15));
        for (size_t at = 0; at < last; at += 16) memcpy(to + i * to_pitch + at, from + i * from_pitch + at, 16);
        memcpy(to + i * to_pitch + last, from + i * from_pitch + last, 16);
    }
}

/* Constant sizes turn each memcpy into a move or two. */
ZARRI_PRIVATE void zarri_copy_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                                   const zarri_rows *rows) {
    switch (rows->size) {
    case 1: zarri_copy_values(to, to_pitch, from, from_pitch, 1, rows->count); break;
    case 2: zarri_copy_values(to, to_pitch, from, from_pitch, 2, rows->count); break;
    case 4: zarri_copy_values(to, to_pitch, from, from_pitch, 4, rows->count); break;
    case 8: zarri_copy_values(to, to_pitch, from, from_pitch, 8, rows->count); break;
    case 16: zarri_copy_sized(to, to_pitch, from, from_pitch, 16, rows->count); break;
    default:
        if (ZARRI_SHORTCUTS && rows->size > 16 && rows->size <= 2 * ZARRI_CACHE_LINE) {
            zarri_copy_short_rows(to, to_pitch, from, from_pitch, rows);
            break;
        }
        for (size_t i = 0; i < rows->count; i++) {
            zarri_prefetch_later_row(rows->user + i * rows->user_pitch, rows);
            memcpy(to + i * to_pitch, from + i * from_pitch, rows->size);
        }
    }
}
#else
static void zarri_copy_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                            const zarri_rows *rows) {
    zarri_copy_sized(to, to_pitch, from, from_pitch, rows->size, rows->count);
}
#endif

ZARRI_PRIVATE void zarri_walk_to_user(zarri_walk *walk, const uint8_t *window, size_t base, size_t size) {
    if (zarri_walk_transpose(walk, zarri_unconst(window), base, size, true)) return;
    for (zarri_rows rows; zarri_walk_next(walk, base + size, &rows);) {
#ifdef ZARRI_STREAMING_STORES
        if (walk->streaming) {
            zarri_stream_rows(&rows, window + (rows.offset - base));
            continue;
        }
#endif
        zarri_copy_rows(rows.user, rows.user_pitch, window + (rows.offset - base), rows.pitch, &rows);
    }
}

ZARRI_PRIVATE void zarri_walk_from_user(zarri_walk *walk, uint8_t *window, size_t base, size_t size) {
    if (zarri_walk_transpose(walk, window, base, size, false)) return;
    for (zarri_rows rows; zarri_walk_next(walk, base + size, &rows);)
        zarri_copy_rows(window + (rows.offset - base), rows.pitch, rows.user, rows.user_pitch, &rows);
}

#if ZARRI_FOR_SPEED
/* Fills the first row by doubling, and copies it to the others. */
static void zarri_fill_rows(zarri_rows *rows, const uint8_t *value, size_t size) {
    if (memcmp(value, value + 1, size - 1) == 0) {
        memset(rows->user, *value, rows->size);
    } else {
        memcpy(rows->user, value, size);
        for (size_t done = size; done < rows->size; done *= 2)
            memcpy(rows->user + done, rows->user, ZARRI_MIN(done, rows->size - done));
    }
    if (--rows->count > 0) zarri_copy_rows(rows->user + rows->user_pitch, rows->user_pitch, rows->user, 0, rows);
}
#else
static void zarri_fill_rows(zarri_rows *rows, const uint8_t *value, size_t size) {
    for (size_t i = 0; i < rows->count; i++)
        for (size_t at = 0; at < rows->size; at += size) memcpy(rows->user + i * rows->user_pitch + at, value, size);
}
#endif

ZARRI_PRIVATE void zarri_walk_fill(zarri_walk *walk, const uint8_t *value, size_t size) {
    zarri_walk_rewind(walk);
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) zarri_fill_rows(&rows, value, size);
    zarri_walk_rewind(walk);
}

ZARRI_PRIVATE bool zarri_walk_holds_only(zarri_walk *walk, const uint8_t *value, size_t size) {
    bool same = true;
    zarri_walk_rewind(walk);
    for (zarri_rows rows; same && zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) {
        for (size_t i = 0; same && i < rows.count; i++) {
            const uint8_t *row = rows.user + i * rows.user_pitch;
            same = memcmp(row, value, size) == 0 && memcmp(row, row + size, rows.size - size) == 0;
        }
    }
    zarri_walk_rewind(walk);
    return same;
}

ZARRI_PRIVATE void zarri_walk_swap(zarri_walk *walk, size_t width) {
    zarri_walk_rewind(walk);
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);)
        for (size_t i = 0; i < rows.count; i++) zarri_swap_bytes(rows.user + i * rows.user_pitch, rows.size, width);
    zarri_walk_rewind(walk);
}
