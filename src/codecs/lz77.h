/* What the built-in LZ4, BloscLZ and Snappy coders share. */
#ifndef ZARRI_LZ77_H
#define ZARRI_LZ77_H
#include "codecs.h"

enum { ZARRI_MATCH_SPILL = 64, ZARRI_LZ4_MIN_MATCH = 4, ZARRI_LZ4_LONG = 15 };

/* Repeats the last `period` bytes, at most 8, from a register: loading what was just stored in pieces would stall. */
ZARRI_INLINE void zarri_spill_pattern(uint8_t *out, size_t period, size_t length) {
    static const uint64_t repeater[8] = {UINT64_C(0x0101010101010101), UINT64_C(0x0001000100010001),
                                         UINT64_C(0x0001000001000001), UINT64_C(0x0000000100000001),
                                         UINT64_C(0x0000010000000001), UINT64_C(0x0001000000000001),
                                         UINT64_C(0x0100000000000001), UINT64_C(0x0000000000000001)};
    static const uint8_t whole_periods[8] = {8, 8, 6, 8, 5, 6, 7, 8};
    const size_t step = whole_periods[period - 1];
    const uint8_t *const end = out + length;
    uint64_t pattern;
    memcpy(&pattern, out - period, 8);
    pattern = (pattern & UINT64_MAX >> (64 - 8 * period)) * repeater[period - 1];
    do {
        for (size_t half = 0; half < 2; half++, out += 4 * step) {
            memcpy(out, &pattern, 8);
            memcpy(out + step, &pattern, 8);
            memcpy(out + 2 * step, &pattern, 8);
            memcpy(out + 3 * step, &pattern, 8);
        }
    } while (out < end);
}

ZARRI_INLINE void zarri_repeat_32(uint8_t *out, size_t distance) {
    memcpy(out, out - distance, 16);
    memcpy(out + 16, out + 16 - distance, 16);
}

/* zarri_copy_match for an `out` that has ZARRI_MATCH_SPILL bytes to spare, which it may overwrite. */
ZARRI_INLINE void zarri_spill_match(uint8_t *out, size_t distance, size_t length) {
    if (distance >= 16) {
        zarri_repeat_32(out, distance);
        for (size_t done = 32; done < length; done += 64) {
            zarri_repeat_32(out + done, distance);
            zarri_repeat_32(out + done + 32, distance);
        }
    } else if (distance > 8) {
        for (size_t done = 0; done < length; done += 16) {
            memcpy(out + done, out + done - distance, 8);
            memcpy(out + done + 8, out + done + 8 - distance, 8);
        }
    } else if (!zarri_host_is_big_endian()) {
        zarri_spill_pattern(out, distance, length);
    } else {
        for (size_t done = 0; done < length; done++) out[done] = *(out + done - distance);
    }
}

ZARRI_INLINE void zarri_copy_match_bytewise(uint8_t *out, size_t distance, size_t length) {
    for (size_t done = 0; done < length; done++) out[done] = *(out + done - distance);
}

#if ZARRI_FOR_SPEED
/* Copies `length` bytes from `distance` back, which may overlap what is written. `room` is the space at `out`. */
ZARRI_INLINE void zarri_copy_match(uint8_t *out, size_t distance, size_t length, size_t room) {
    size_t done = 0;
    if (room > ZARRI_MATCH_SPILL) {
        done = ZARRI_MIN(length, room - ZARRI_MATCH_SPILL);
        if (distance == 1 && done > ZARRI_MATCH_SPILL) memset(out, out[-1], done);
        else zarri_spill_match(out, distance, done);
    }
    zarri_copy_match_bytewise(out + done, distance, length - done);
}
#else
#define zarri_copy_match(out, distance, length, room) zarri_copy_match_bytewise(out, distance, length)
#endif

/* Adds a length's further bytes, each 255 but the last. Returns false if the input ends or the sum passes `limit`. */
ZARRI_INLINE bool zarri_extend_length(const uint8_t **in, const uint8_t *end, size_t limit, size_t *length) {
    for (uint8_t more = 255; more == 255;) {
        if (*in == end || *length > limit) return false;
        more = *(*in)++;
        *length += more;
    }
    return true;
}

#endif
