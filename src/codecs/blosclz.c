/* The BloscLZ decoder. A control byte holds a length in its top three bits and the top of a distance in the others;
 * with a length of 0 it announces literals. */
#include "lz77.h"

enum { ZARRI_BLOSCLZ_FAR = 8191 };

ZARRI_PRIVATE bool zarri_blosclz_decompress(const zarri_transfer *stream) {
    const uint8_t *in = stream->in.data, *end = in + stream->in.size;
    size_t made = 0;
    while (in < end && (made < stream->wanted || made == stream->capacity)) {
        const size_t control = *in++ & (made == 0 ? 31U : 255U), room = stream->capacity - made;
        size_t length = control >> 5;
        if (length == 0) {
            length = control + 1;
            if (length > room || length > (size_t)(end - in)) return false;
            memcpy(stream->out + made, in, length);
            in += length;
        } else {
            if ((length == 7 && !zarri_extend_length(&in, end, room, &length)) || in == end) return false;
            size_t distance = (control & 31) << 8 | *in++;
            if (distance == ZARRI_BLOSCLZ_FAR) {
                if (end - in < 2) return false;
                distance += (size_t)in[0] << 8 | in[1];
                in += 2;
            }
            length += 2;
            if (length > room || distance >= made) return false;
            zarri_copy_match(stream->out + made, distance + 1, length, room);
        }
        made += length;
    }
    return made >= stream->wanted;
}
