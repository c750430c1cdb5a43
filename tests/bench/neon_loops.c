/* Each NEON kernel at one element size, as a function of its own whose inner loop llvm-mca can be given. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#ifdef ZARRI_NEON
#define BYTE_LOOP(name, width, to_planes)                                                                              \
    void loop_##name##_##width(const zarri_rows *rows, uint8_t *const *planes) {                                       \
        zarri_move_rows_neon(rows, planes, width, to_planes);                                                          \
    }
#define BIT_LOOP(name, kernel)                                                                                         \
    __attribute__((flatten)) void loop_##name(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {            \
        kernel(bytes, bits, stride, count * 16);                                                                       \
    }

BYTE_LOOP(unshuffle, 2, false)
BYTE_LOOP(unshuffle, 4, false)
BYTE_LOOP(unshuffle, 8, false)
BYTE_LOOP(shuffle, 2, true)
BYTE_LOOP(shuffle, 4, true)
BYTE_LOOP(shuffle, 8, true)
BIT_LOOP(unpack_bits, zarri_unpack_bits_neon)
BIT_LOOP(pack_bits, zarri_pack_bits_neon)
#endif
