/* A radix sort, whose time is linear whatever the caller's order. */
#include "batch.h"
#if ZARRI_BATCHES

enum { ZARRI_DIGITS = 256 };

static void zarri_sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, size_t width, size_t key,
                                unsigned shift, size_t *places) {
    memset(places, 0, ZARRI_DIGITS * sizeof *places);
    for (size_t row = 0; row < count; row++) places[from[row * width + key] >> shift & 0xff]++;
    for (size_t digit = 0, before = 0; digit < ZARRI_DIGITS; digit++) {
        before += places[digit];
        places[digit] = before - places[digit];
    }
    for (const uint64_t *row = from; row < from + count * width; row += width) {
        uint64_t *place = to + places[row[key] >> shift & 0xff]++ * width;
        for (size_t i = 0; i < width; i++) place[i] = row[i];
    }
}

static bool zarri_rows_are_sorted(const uint64_t *rows, size_t count, size_t width, size_t keys) {
    for (size_t row = 1; row < count; row++, rows += width) {
        size_t key = 0;
        while (key < keys && rows[key] == rows[width + key]) key++;
        if (key < keys && rows[key] > rows[width + key]) return false;
    }
    return true;
}

ZARRI_PRIVATE zarr_status zarri_sort_rows(zarri_call *call, uint64_t *rows, size_t count, size_t width, size_t keys) {
    if (zarri_rows_are_sorted(rows, count, width, keys)) return ZARR_OK;
    const size_t size = count * width * sizeof *rows;
    uint64_t *spare = (uint64_t *)zarri_allocate(call, (uint64_t)size + ZARRI_DIGITS * sizeof(size_t));
    if (spare == NULL) return ZARR_ERR_MEMORY;
    uint64_t *from = rows;
    for (size_t key = keys; key-- > 0;) {
        uint64_t differing = 0;
        for (size_t row = 1; row < count; row++) differing |= from[row * width + key] ^ from[key];
        for (unsigned shift = 0; shift < 64; shift += 8) {
            uint64_t *to = from == rows ? spare : rows;
            if ((differing >> shift & 0xff) == 0) continue;
            zarri_sort_by_digit(from, to, count, width, key, shift, (size_t *)(void *)(spare + count * width));
            from = to;
        }
    }
    if (from != rows) memcpy(rows, from, size);
    zarri_release(call->allocator, spare);
    return ZARR_OK;
}

#endif
