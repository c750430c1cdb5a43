/* Typed loops over strips of numbers. A strip has a fixed length and its loops have no branch, so that GCC 12 and Clang
 * vectorise them at -O2, for SSE2 and NEON alike. They take only what is plain: a value that overflows, a NaN with a
 * payload or an integer that a step would round makes them refuse the strip. The caller then goes through it value by
 * value, with the exact code that defines the result. */
#ifndef ZARRI_STRIPS_H
#define ZARRI_STRIPS_H
#include "types.h"

enum { ZARRI_STRIP = 128 };

#if ZARRI_TYPED_LOOPS
/* Runs the statement that follows for each value of a strip. */
#define ZARRI_EACH_OF_STRIP(i) for (size_t i = 0; (i) < ZARRI_STRIP; (i)++)
/* Declares a type through which numbers are read or written at any address. */
#define ZARRI_UNALIGNED(name, type) typedef type name __attribute__((may_alias, aligned(1)))

/* Turns one strip into another, or returns false. */
typedef bool (*zarri_strip_step)(const void *context, uint8_t *out, const uint8_t *in);

/* Returns how many of the values are done: all, or those before the first strip that `step` refuses. */
ZARRI_PRIVATE size_t zarri_run_strips(zarri_strip_step step, const void *context, uint8_t *out, size_t out_size,
                                      const uint8_t *in, size_t in_size, size_t count);

/* Every number that these take is exact as a double. Storing rounds to the nearest, and of two to the even one. */
ZARRI_PRIVATE bool zarri_load_strip(double *reals, zarri_numeric type, const uint8_t *in);
ZARRI_PRIVATE bool zarri_store_strip(zarri_numeric type, uint8_t *out, const double *reals);
/* zarri_nearest_whole, and the same towards zero. */
ZARRI_PRIVATE void zarri_round_strip(double *reals);
ZARRI_PRIVATE bool zarri_truncate_strip(double *reals);
/* The low 64 bits of integers of 8 bits or more. A signed one's are extended. */
ZARRI_PRIVATE void zarri_load_bits_strip(uint64_t *bits, zarri_numeric type, const uint8_t *in);
ZARRI_PRIVATE void zarri_store_bits_strip(zarri_numeric type, uint8_t *out, const uint64_t *bits);

/* If both types are complex, turns them into those of their parts. Returns how many of those a value has: 1 or 2. */
ZARRI_PRIVATE size_t zarri_split_complex(zarri_numeric *to, zarri_numeric *from);
/* Converts values as zarr_convert does, and returns as zarri_run_strips does. */
ZARRI_PRIVATE size_t zarri_convert_strips(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                          size_t count);
ZARRI_PRIVATE bool zarri_convert_strip(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in);

#define ZARRI_SIGN_BIT (UINT64_C(1) << 63)
#define ZARRI_INFINITY_BITS (UINT64_C(0x7ff) << 52)
#define ZARRI_FLOAT_INFINITY_BITS (UINT32_C(0xff) << 23)
#define ZARRI_QUIET_BIT (UINT64_C(1) << 51)

ZARRI_INLINE uint64_t zarri_bits_of(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

ZARRI_INLINE double zarri_real_of(uint64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

ZARRI_INLINE uint64_t zarri_magnitude_bits(double real) {
    return zarri_bits_of(real) & ~ZARRI_SIGN_BIT;
}

/* All ones if a < b, for numbers below 2^63. SSE2 cannot compare 64 bits, but it can subtract and shift them. */
ZARRI_INLINE uint64_t zarri_mask_below(uint64_t a, uint64_t b) {
    return 0 - ((a - b) >> 63);
}

ZARRI_INLINE uint64_t zarri_pick(uint64_t mask, uint64_t if_set, uint64_t if_clear) {
    return (if_set & mask) | (if_clear & ~mask);
}
#else
#define zarri_convert_strips(to, out, from, in, count) ((size_t)0)
#endif

#endif
