/* Checked arithmetic, byte order and hashing. */
#include "base.h"

ZARRI_PRIVATE uint64_t zarri_multiply(uint64_t a, uint64_t b) {
    if ((a | b) >> 32 != 0 && b != 0 && a > zarri_divide(UINT64_MAX, b)) return UINT64_MAX;
    return a * b;
}

#if ZARRI_FOR_SPEED
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b) {
    return (a | b) >> 32 == 0 ? (uint32_t)a / (uint32_t)b : a / b;
}
#else
/* Long division: the compiler's own routine for a 32-bit CPU is ten times as large. */
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b) {
    if ((a | b) >> 32 == 0) return (uint32_t)a / (uint32_t)b;
    uint64_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        const bool carries = rest >> 63 != 0;
        rest = rest << 1 | a >> 63;
        a <<= 1;
        if (!carries && rest < b) continue;
        rest -= b;
        a |= 1;
    }
    return a;
}
#endif

ZARRI_PRIVATE uint64_t zarri_remainder(uint64_t a, uint64_t b) {
    return a - zarri_divide(a, b) * b;
}

ZARRI_ONE_COPY ZARRI_PRIVATE uint64_t zarri_add(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

ZARRI_PRIVATE uint64_t zarri_load(const uint8_t *from, size_t size, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | from[big_endian ? i : size - 1 - i];
    return value;
}

ZARRI_PRIVATE void zarri_store(uint8_t *to, size_t size, bool big_endian, uint64_t value) {
    for (size_t i = 0; i < size; i++, value >>= 8) to[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

#if ZARRI_FOR_SPEED
ZARRI_PRIVATE uint64_t zarri_hash(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = (const uint8_t *)data;
    hash += size;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= 8) memcpy(&word, bytes + at, 8);
        else word = zarri_load(bytes + at, size - at, false);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}
#else
ZARRI_PRIVATE uint64_t zarri_hash(uint64_t hash, const void *data, size_t size) {
    hash += size;
    for (size_t at = 0; at < size; at++) {
        hash = (hash ^ ((const uint8_t *)data)[at]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}
#endif
