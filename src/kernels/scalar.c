/* The portable kernels. They define the result of the vector ones. */
#include "kernels.h"

ZARRI_PRIVATE void zarri_unshuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    const size_t count = rows->size / width, first = rows->offset / width, pitch = rows->pitch / width;
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t b = 0; b < width; b++) {
            uint8_t *to = rows->user + row * rows->user_pitch + b;
            const uint8_t *from = planes[b] + first + row * pitch;
            for (size_t i = 0; i < count; i++) to[i * width] = from[i];
        }
    }
}

ZARRI_PRIVATE void zarri_shuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    const size_t count = rows->size / width, first = rows->offset / width, pitch = rows->pitch / width;
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t b = 0; b < width; b++) {
            const uint8_t *from = rows->user + row * rows->user_pitch + b;
            uint8_t *to = planes[b] + first + row * pitch;
            for (size_t i = 0; i < count; i++) to[i] = from[i * width];
        }
    }
}

#if ZARRI_FOR_SPEED
/* Transposes a matrix of 8 x 8 bits, a byte to a row, by swapping ever larger squares across the diagonal. */
static void zarri_transpose_bits(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride) {
    uint64_t matrix = 0;
    for (size_t k = 8; k-- > 0;) matrix = matrix << 8 | from[k * from_stride];
    uint64_t moved = (matrix ^ matrix >> 7) & UINT64_C(0x00aa00aa00aa00aa);
    matrix ^= moved ^ moved << 7;
    moved = (matrix ^ matrix >> 14) & UINT64_C(0x0000cccc0000cccc);
    matrix ^= moved ^ moved << 14;
    moved = (matrix ^ matrix >> 28) & UINT64_C(0x00000000f0f0f0f0);
    matrix ^= moved ^ moved << 28;
    for (size_t k = 0; k < 8; k++, matrix >>= 8) to[k * to_stride] = (uint8_t)matrix;
}
#else
static void zarri_transpose_bits(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride) {
    for (size_t k = 0; k < 8; k++) {
        unsigned row = 0;
        for (size_t e = 8; e-- > 0;) row = row << 1 | (from[e * from_stride] >> k & 1U);
        to[k * to_stride] = (uint8_t)row;
    }
}
#endif

ZARRI_PRIVATE void zarri_unpack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    for (size_t j = 0; j < count; j++) zarri_transpose_bits(bytes + 8 * j, 1, bits + j, stride);
}

ZARRI_PRIVATE void zarri_pack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    for (size_t j = 0; j < count; j++) zarri_transpose_bits(bits + j, stride, bytes + 8 * j, 1);
}

#if ZARRI_FOR_SPEED
/* The usual table of 256 is linear in its index, so its low and high nibbles can be looked up apart. */
ZARRI_PRIVATE uint32_t zarri_crc32c_scalar(const uint8_t *data, size_t size) {
    static const uint32_t low[16] = {0x00000000, 0xf26b8303, 0xe13b70f7, 0x1350f3f4, 0xc79a971f, 0x35f1141c,
                                     0x26a1e7e8, 0xd4ca64eb, 0x8ad958cf, 0x78b2dbcc, 0x6be22838, 0x9989ab3b,
                                     0x4d43cfd0, 0xbf284cd3, 0xac78bf27, 0x5e133c24};
    static const uint32_t high[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                      0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                      0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        crc = crc >> 8 ^ low[crc & 15] ^ high[crc >> 4 & 15];
    }
    return ~crc;
}
#else
ZARRI_PRIVATE uint32_t zarri_crc32c_scalar(const uint8_t *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0x82f63b78 & (0 - (crc & 1)));
    }
    return ~crc;
}
#endif

ZARRI_PRIVATE void zarri_kernels_scalar_to_write(zarri_kernels *kernels) {
    kernels->id = ZARR_KERNELS_SCALAR;
#ifndef ZARR_NO_WRITE
    kernels->shuffle = zarri_shuffle_scalar;
    kernels->pack_bits = zarri_pack_bits_scalar;
#endif
}

ZARRI_PRIVATE void zarri_kernels_scalar(zarri_kernels *kernels) {
    kernels->unshuffle = zarri_unshuffle_scalar;
    kernels->unpack_bits = zarri_unpack_bits_scalar;
    zarri_kernels_scalar_to_write(kernels);
}

ZARRI_PRIVATE bool zarri_kernels_choose(zarri_kernels *kernels, uint32_t wanted) {
    zarri_kernels_scalar(kernels);
    kernels->crc32c = zarri_crc32c_scalar;
    if (wanted != ZARR_KERNELS_SCALAR) zarri_kernels_vectorise(kernels, wanted);
    return wanted == ZARR_KERNELS_BEST || wanted == kernels->id;
}
