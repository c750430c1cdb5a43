/* Turns two rows into one of half the width, a pixel at a time. */
#include "stream.h"

/* Quarters and remainders are summed apart, so nothing overflows. */
static inline uint64_t zarri_mean_of_wide(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    const uint64_t remainders = (a & 3) + (b & 3) + (c & 3) + (d & 3);
    const uint64_t mean = (a >> 2) + (b >> 2) + (c >> 2) + (d >> 2) + (remainders >> 2);
    return mean + (((remainders & 3) + 1 + (mean & 1)) >> 2);
}

static inline uint32_t zarri_mean_of_narrow(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t sum = a + b + c + d;
    return (sum + 1 + (sum >> 2 & 1)) >> 2;
}

#define ZARRI_MEAN_OF_REAL(a, b, c, d) ((((a) + (c)) + ((b) + (d))) / 4)
#define ZARRI_FIRST_OF(a, b, c, d) (a)
#define ZARRI_LESSER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define ZARRI_GREATER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define ZARRI_LEAST_OF(a, b, c, d) ZARRI_LESSER(ZARRI_LESSER(a, c), ZARRI_LESSER(b, d))
#define ZARRI_GREATEST_OF(a, b, c, d) ZARRI_GREATER(ZARRI_GREATER(a, c), ZARRI_GREATER(b, d))

/* With their sign bit flipped, signed integers have the order and the means of unsigned ones. */
#define ZARRI_FLIPPED(type, value) ((type)((value) ^ sign))
#define ZARRI_UNCHANGED(type, value) (value)

#define ZARRI_REDUCE_LOOP(type, view, combine)                                                                         \
    for (size_t x = first; x < end; x++) {                                                                             \
        type upper[2], lower[2];                                                                                       \
        memcpy(upper, top + x * sizeof upper, sizeof upper);                                                           \
        memcpy(lower, bottom + x * sizeof lower, sizeof lower);                                                        \
        const type made = view(type, (type)combine(view(type, upper[0]), view(type, upper[1]), view(type, lower[0]),   \
                                                   view(type, lower[1])));                                             \
        memcpy(out + x * sizeof made, &made, sizeof made);                                                             \
    }

#define ZARRI_DEFINE_REDUCER(name, type, view, mean)                                                                   \
    static void name(const zarri_row_pair *rows, size_t first, size_t end, type sign) {                                \
        const uint8_t *top = rows->top, *bottom = rows->bottom;                                                        \
        uint8_t *out = rows->out;                                                                                      \
        (void)sign;                                                                                                    \
        switch (rows->method) {                                                                                        \
        case ZARR_STREAM_MEAN: ZARRI_REDUCE_LOOP(type, view, mean) break;                                              \
        case ZARR_STREAM_MIN: ZARRI_REDUCE_LOOP(type, view, ZARRI_LEAST_OF) break;                                     \
        case ZARR_STREAM_MAX: ZARRI_REDUCE_LOOP(type, view, ZARRI_GREATEST_OF) break;                                  \
        default: ZARRI_REDUCE_LOOP(type, view, ZARRI_FIRST_OF) break;                                                  \
        }                                                                                                              \
    }

/* NOLINTBEGIN(readability-function-cognitive-complexity, misc-redundant-expression): it counts the expanded macros. */
ZARRI_DEFINE_REDUCER(zarri_reduce_8, uint8_t, ZARRI_FLIPPED, zarri_mean_of_narrow)
ZARRI_DEFINE_REDUCER(zarri_reduce_16, uint16_t, ZARRI_FLIPPED, zarri_mean_of_narrow)
ZARRI_DEFINE_REDUCER(zarri_reduce_32, uint32_t, ZARRI_FLIPPED, zarri_mean_of_wide)
ZARRI_DEFINE_REDUCER(zarri_reduce_64, uint64_t, ZARRI_FLIPPED, zarri_mean_of_wide)
ZARRI_DEFINE_REDUCER(zarri_reduce_floats, float, ZARRI_UNCHANGED, ZARRI_MEAN_OF_REAL)
ZARRI_DEFINE_REDUCER(zarri_reduce_doubles, double, ZARRI_UNCHANGED, ZARRI_MEAN_OF_REAL)
/* NOLINTEND(readability-function-cognitive-complexity, misc-redundant-expression) */

static void zarri_reduce_pixels(const zarri_row_pair *rows, size_t first, size_t end) {
    switch (rows->dtype) {
    case ZARR_UINT8: zarri_reduce_8(rows, first, end, 0); break;
    case ZARR_INT8: zarri_reduce_8(rows, first, end, 0x80); break;
    case ZARR_UINT16: zarri_reduce_16(rows, first, end, 0); break;
    case ZARR_INT16: zarri_reduce_16(rows, first, end, 0x8000); break;
    case ZARR_UINT32: zarri_reduce_32(rows, first, end, 0); break;
    case ZARR_INT32: zarri_reduce_32(rows, first, end, UINT32_C(1) << 31); break;
    case ZARR_UINT64: zarri_reduce_64(rows, first, end, 0); break;
    case ZARR_INT64: zarri_reduce_64(rows, first, end, UINT64_C(1) << 63); break;
    case ZARR_FLOAT32: zarri_reduce_floats(rows, first, end, 0); break;
    default: zarri_reduce_doubles(rows, first, end, 0); break;
    }
}

/* The last column of an odd width is taken twice. */
static void zarri_reduce_last_column(const zarri_row_pair *rows, size_t size) {
    uint8_t top[16], bottom[16];
    const size_t at = (rows->width - 1) * size;
    const zarri_row_pair doubled = {top, bottom, rows->out + at / 2, 2, rows->dtype, rows->method};
    for (size_t i = 0; i < 2; i++) {
        memcpy(top + i * size, rows->top + at, size);
        memcpy(bottom + i * size, rows->bottom + at, size);
    }
    zarri_reduce_pixels(&doubled, 0, 1);
}

ZARRI_STREAM_PRIVATE void zarri_reduce_rows(const zarri_row_pair *rows, uint32_t kernels) {
    const size_t size = zarr_dtype_size(rows->dtype), pairs = rows->width / 2;
    size_t done = 0;
#if defined(ZARRI_STREAM_X86) || defined(ZARRI_STREAM_NEON)
    if (kernels != ZARR_KERNELS_SCALAR) done = zarri_reduce_vectors(rows, pairs * size, kernels) / size;
#else
    (void)kernels;
#endif
    zarri_reduce_pixels(rows, done, pairs);
    if (rows->width % 2 == 1) zarri_reduce_last_column(rows, size);
}
