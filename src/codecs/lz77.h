/* What the built-in LZ4 and BloscLZ decoders share. */
#ifndef ZARRI_LZ77_H
#define ZARRI_LZ77_H
#include "codecs.h"

/* Copies `length` bytes from `distance` back, which may overlap what is written. `room` is the space at `out`. */
ZARRI_INLINE void zarri_copy_match(uint8_t *out, size_t distance, size_t length, size_t room) {
    size_t done = 0;
    if (ZARRI_FOR_SPEED && room - length >= 32) {
        if (distance == 1) {
            uint8_t run[32];
            memset(run, out[-1], sizeof run);
            for (; done < length; done += 32) memcpy(out + done, run, 32);
        } else if (distance >= 16) {
            for (; done < length; done += 32) {
                memcpy(out + done, out + done - distance, 16);
                memcpy(out + done + 16, out + done + 16 - distance, 16);
            }
        } else {
            /* After eight bytes, a whole number of periods lies at least a word back. */
            static const uint8_t stride[16] = {0, 8, 8, 9, 8, 10, 12, 14, 8, 9, 10, 11, 12, 13, 14, 15};
            if (distance < 8)
                for (; done < 8; done++) out[done] = *(out + done - distance);
            for (; done < length; done += 8) memcpy(out + done, out + done - stride[distance], 8);
        }
    }
    for (; done < length; done++) out[done] = *(out + done - distance);
}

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
