/* The Snappy decoder. A block is its decoded size, then elements whose first byte's low bits tell their kind. */
#include "lz77.h"

enum { ZARRI_SNAPPY_LITERALS, ZARRI_SNAPPY_NEAR, ZARRI_SNAPPY_FAR, ZARRI_SNAPPY_FARTHEST, ZARRI_SNAPPY_LONG = 60 };

/* Seven bits to a byte, the lowest first. */
static bool zarri_snappy_declares(const uint8_t **in, const uint8_t *end, size_t size) {
    uint64_t declared = 0;
    for (unsigned shift = 0; *in < end && shift < 32; shift += 7) {
        declared |= (uint64_t)(**in & 0x7f) << shift;
        if (*(*in)++ < 0x80) return declared == size;
    }
    return false;
}

static size_t zarri_snappy_operand_size(size_t tag) {
    if (tag % 4 != ZARRI_SNAPPY_LITERALS) return tag % 4 == ZARRI_SNAPPY_FARTHEST ? 4 : tag % 4;
    return tag / 4 < ZARRI_SNAPPY_LONG ? 0 : tag / 4 - ZARRI_SNAPPY_LONG + 1;
}

ZARRI_PRIVATE bool zarri_snappy_decompress(const zarri_transfer *stream) {
    const uint8_t *in = stream->in.data, *end = in + stream->in.size;
    size_t made = 0;
    if (!zarri_snappy_declares(&in, end, stream->capacity)) return false;
    while (in < end && (made < stream->wanted || made == stream->capacity)) {
        const size_t tag = *in++, operand_size = zarri_snappy_operand_size(tag), room = stream->capacity - made;
        if (operand_size > (size_t)(end - in)) return false;
        const uint64_t operand = zarri_load(in, operand_size, false);
        in += operand_size;
        uint64_t length = tag / 4 + 1;
        if (tag % 4 == ZARRI_SNAPPY_LITERALS) {
            if (operand_size > 0) length = operand + 1;
            if (length > room || length > (size_t)(end - in)) return false;
            memcpy(stream->out + made, in, (size_t)length);
            in += length;
        } else {
            const uint64_t distance = tag % 4 == ZARRI_SNAPPY_NEAR ? tag >> 5 << 8 | operand : operand;
            if (tag % 4 == ZARRI_SNAPPY_NEAR) length = tag / 4 % 8 + 4;
            if (length > room || distance - 1 >= made) return false;
            zarri_copy_match(stream->out + made, (size_t)distance, (size_t)length, room);
        }
        made += (size_t)length;
    }
    return made >= stream->wanted;
}
