/* Checks, byte order and streams of bytes. Logging must not link zarr.h's own. */
#include "ring.h"

#ifdef ZARR_TINY
ZARRI_RING_PRIVATE uint32_t zarri_ring_crc(uint32_t crc, const void *bytes, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bits = 8; bits > 0; bits--) crc = crc >> 1 ^ (crc % 2 * 0x82f63b78);
    }
    return ~crc;
}
#else
/* Four bits at a time, which takes a table of 64 bytes. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_crc(uint32_t crc, const void *bytes, size_t size) {
    static const uint32_t table[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                       0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                       0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}
#endif

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_sink_begin(zarri_ring_sink *sink, uint32_t check) {
    sink->size = sink->from = 0;
    sink->to = UINT32_MAX;
    sink->check = check;
    sink->take = NULL;
}

static void zarri_ring_copy_out(zarri_ring_sink *sink, const uint8_t *bytes, size_t size) {
    uint8_t *out = (uint8_t *)sink->target;
    sink->target = out + size;
    memcpy(out, bytes, size);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_sink_window(zarri_ring_sink *sink, void *out, uint32_t from,
                                                                 uint32_t size) {
    sink->size = sink->check = 0;
    sink->from = from;
    sink->to = from + size;
    sink->take = zarri_ring_copy_out;
    sink->target = out;
}

ZARRI_RING_PRIVATE void zarri_ring_put(zarri_ring_sink *sink, const void *bytes, size_t size) {
    const uint32_t at = sink->size, start = ZARRI_RING_MAX(at, sink->from);
    sink->size += (uint32_t)size;
    const uint32_t end = ZARRI_RING_MIN(sink->size, sink->to);
    if (start >= end) return;
    const uint8_t *kept = (const uint8_t *)bytes + (start - at);
    sink->check = zarri_ring_crc(sink->check, kept, end - start);
    if (sink->take != NULL) sink->take(sink, kept, end - start);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_put_byte(zarri_ring_sink *sink, uint8_t byte) {
    zarri_ring_put(sink, &byte, 1);
}

static bool zarri_ring_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

ZARRI_RING_PRIVATE void zarri_ring_order(void *to, const void *from, size_t size, size_t width) {
    uint8_t *bytes = (uint8_t *)to;
    if (to != from) memcpy(to, from, size);
    for (size_t at = 0; zarri_ring_is_big_endian() && at < size; at += width) {
        for (size_t low = at, high = at + width - 1; low < high; low++, high--) {
            const uint8_t kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
    }
}

ZARRI_RING_PRIVATE void zarri_ring_put_values(zarri_ring_sink *sink, const void *values, size_t size, size_t width) {
    if (!zarri_ring_is_big_endian()) zarri_ring_put(sink, values, size);
    else
        for (size_t i = 0; i < size; i++) zarri_ring_put(sink, (const uint8_t *)values + (i ^ (width - 1)), 1);
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_load(const uint8_t *bytes, size_t size) {
    uint64_t number = 0;
    while (size > 0) number = number << 8 | bytes[--size];
    return number;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_store(uint8_t *bytes, size_t size, uint64_t number) {
    for (size_t i = 0; i < size; i++, number >>= 8) bytes[i] = (uint8_t)number;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED bool zarri_ring_same(const void *one, const void *other, size_t size) {
    while (size > 0 && ((const uint8_t *)one)[size - 1] == ((const uint8_t *)other)[size - 1]) size--;
    return size == 0;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_copy(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_add_counts(uint32_t one, uint32_t other) {
    return one + other >= one ? one + other : UINT32_MAX;
}
