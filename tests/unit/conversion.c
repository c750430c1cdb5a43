/* Conversion between types of number, against the definitions of the small floats and C's own arithmetic. */
#include "unit.h"

#include <math.h>

/* Which bit patterns are no finite number, in the manner of each name's suffix. */
enum { IEEE, FN, FNUZ, FINITE, FNU };

static const struct small_float {
    uint32_t dtype;
    int exponent_bits, fraction_bits, bias, manner;
    double largest;
} small_floats[] = {
    {ZARR_FLOAT16, 5, 10, 15, IEEE, 65504},        {ZARR_BFLOAT16, 8, 7, 127, IEEE, 0x1.fep127},
    {ZARR_FLOAT8_E3M4, 3, 4, 3, IEEE, 15.5},       {ZARR_FLOAT8_E4M3, 4, 3, 7, IEEE, 240},
    {ZARR_FLOAT8_E4M3FN, 4, 3, 7, FN, 448},        {ZARR_FLOAT8_E4M3FNUZ, 4, 3, 8, FNUZ, 240},
    {ZARR_FLOAT8_E4M3B11FNUZ, 4, 3, 11, FNUZ, 30}, {ZARR_FLOAT8_E5M2, 5, 2, 15, IEEE, 57344},
    {ZARR_FLOAT8_E5M2FNUZ, 5, 2, 16, FNUZ, 57344}, {ZARR_FLOAT8_E8M0FNU, 8, 0, 127, FNU, 0x1p127},
    {ZARR_FLOAT6_E2M3FN, 2, 3, 1, FINITE, 7.5},    {ZARR_FLOAT6_E3M2FN, 3, 2, 3, FINITE, 28},
    {ZARR_FLOAT4_E2M1FN, 2, 1, 1, FINITE, 6},
};

static double value_of(const struct small_float *type, unsigned bits) {
    const unsigned sign = 1U << (type->exponent_bits + type->fraction_bits), one = 1U << type->fraction_bits;
    const unsigned fraction = bits % one, exponent = bits % sign / one;
    const double signum = bits >= sign ? -1 : 1;
    if (type->manner == FNU) return bits == 255 ? NAN : ldexp(1, (int)bits - type->bias);
    if ((type->manner == FN && bits % sign == sign - 1) || (type->manner == FNUZ && bits == sign)) return NAN;
    if (type->manner == IEEE && exponent == sign / one - 1) return fraction != 0 ? NAN : signum * INFINITY;
    return signum * ldexp(fraction + (exponent > 0 ? one : 0),
                          (exponent > 0 ? (int)exponent : 1) - type->bias - type->fraction_bits);
}

/* The bits, or -1 for an overflow. */
static long bits_of(uint32_t dtype, double value, uint32_t overflow) {
    uint16_t wide = 0;
    uint8_t narrow = 0;
    const size_t size = zarr_dtype_size(dtype);
    const zarr_status status =
        zarr_convert(dtype, size == 2 ? (void *)&wide : &narrow, size, ZARR_FLOAT64, &value, 8, overflow, NULL);
    return status == ZARR_OK ? wide + narrow : status == ZARR_ERR_OVERFLOW ? -1 : -2;
}

static void check_pattern(const struct small_float *type, unsigned bits) {
    const char *name = zarr_dtype_name(type->dtype);
    const size_t size = zarr_dtype_size(type->dtype);
    const double want = value_of(type, bits), next = value_of(type, bits + 1), middle = (want + next) / 2;
    double got = 0;
    CHECK_OK(name, zarr_convert(ZARR_FLOAT64, &got, 8, type->dtype,
                                size == 2 ? (void *)&(uint16_t){(uint16_t)bits} : &(uint8_t){(uint8_t)bits}, size, 0,
                                &last_error));
    CHECK(name, isnan(want) ? isnan(got) : got == want && !signbit(got) == !signbit(want));
    if (!isnan(want)) CHECK_EQUAL(name, bits_of(type->dtype, want, ZARR_OVERFLOW_FAIL), bits);
    if (!(fabs(want) < type->largest)) return;
    CHECK_EQUAL(name, bits_of(type->dtype, nextafter(middle, want), ZARR_OVERFLOW_FAIL), bits);
    CHECK_EQUAL(name, bits_of(type->dtype, nextafter(middle, next), ZARR_OVERFLOW_FAIL), bits + 1);
    if (type->fraction_bits > 0) CHECK_EQUAL(name, bits_of(type->dtype, middle, ZARR_OVERFLOW_FAIL), bits + bits % 2);
}

static void test_small_floats_are_exact_and_round_to_even(void) {
    for (const struct small_float *type = small_floats; type < small_floats + COUNT(small_floats); type++) {
        const char *name = zarr_dtype_name(type->dtype);
        const unsigned count = 1U << (type->exponent_bits + type->fraction_bits + (type->manner != FNU));
        for (unsigned bits = 0; bits<count; bits += count> 256 && bits % 128 == 2 ? 123 : 1) check_pattern(type, bits);
        const long nan = bits_of(type->dtype, NAN, ZARR_OVERFLOW_FAIL);
        CHECK(name, type->manner == FINITE ? nan == -1 : isnan(value_of(type, (unsigned)nan)));
        CHECK_EQUAL(name, bits_of(type->dtype, 2 * type->largest, ZARR_OVERFLOW_FAIL), -1);
        CHECK_EQUAL(name, bits_of(type->dtype, INFINITY, ZARR_OVERFLOW_FAIL) == -1, type->manner != IEEE);
        CHECK(name, value_of(type, (unsigned)bits_of(type->dtype, 1e300, ZARR_OVERFLOW_CLAMP)) == type->largest);
        CHECK(name, value_of(type, (unsigned)bits_of(type->dtype, -1e300, ZARR_OVERFLOW_CLAMP)) ==
                        (type->manner == FNU ? 0x1p-127 : -type->largest));
        if (type->manner == FNUZ) CHECK_EQUAL(name, bits_of(type->dtype, -1e-300, ZARR_OVERFLOW_FAIL), 0);
    }
}

static const struct whole_type {
    uint32_t dtype;
    int64_t least;
    uint64_t most;
} whole_types[] = {{ZARR_INT2, -2, 1},
                   {ZARR_UINT2, 0, 3},
                   {ZARR_INT4, -8, 7},
                   {ZARR_UINT4, 0, 15},
                   {ZARR_INT8, INT8_MIN, INT8_MAX},
                   {ZARR_UINT8, 0, UINT8_MAX},
                   {ZARR_INT16, INT16_MIN, INT16_MAX},
                   {ZARR_UINT16, 0, UINT16_MAX},
                   {ZARR_INT32, INT32_MIN, INT32_MAX},
                   {ZARR_UINT32, 0, UINT32_MAX},
                   {ZARR_INT64, INT64_MIN, INT64_MAX},
                   {ZARR_UINT64, 0, UINT64_MAX},
                   {ZARR_DATETIME64, INT64_MIN, INT64_MAX}};

typedef union whole {
    uint8_t one;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
} whole;

static whole whole_of(uint32_t dtype, uint64_t bits) {
    whole value = {.eight = 0};
    const size_t size = zarr_dtype_size(dtype);
    if (size == 1) value.one = (uint8_t)bits;
    else if (size == 2) value.two = (uint16_t)bits;
    else if (size == 4) value.four = (uint32_t)bits;
    else value.eight = bits;
    return value;
}

static void test_the_ends_of_each_integer_type_in_each_other(void) {
    for (size_t i = 0; i < 2 * COUNT(whole_types) * COUNT(whole_types); i++) {
        const struct whole_type *from = &whole_types[i / 2 % COUNT(whole_types)],
                                *to = &whole_types[i / 2 / COUNT(whole_types)];
        const uint64_t given = i % 2 == 0 ? (uint64_t)from->least : from->most,
                       end = i % 2 == 0 ? (uint64_t)to->least : to->most;
        const bool fits = i % 2 == 0 ? from->least >= to->least : from->most <= to->most;
        const whole in = whole_of(from->dtype, given), want = whole_of(to->dtype, fits ? given : end);
        const size_t size = zarr_dtype_size(from->dtype);
        whole out = {.eight = 0};
        const char *name = json("%s to %s", zarr_dtype_name(from->dtype), zarr_dtype_name(to->dtype));
        CHECK_FAILS(name, zarr_convert(to->dtype, &out, 8, from->dtype, &in, size, ZARR_OVERFLOW_FAIL, &last_error),
                    fits ? ZARR_OK : ZARR_ERR_OVERFLOW, "does not fit");
        CHECK_OK(name, zarr_convert(to->dtype, &out, 8, from->dtype, &in, size, ZARR_OVERFLOW_CLAMP, &last_error));
        CHECK_EQUAL(name, out.eight, want.eight);
    }
}

static void test_floats_bools_and_complex_numbers(void) {
    const double reals[] = {0.5, 1.5, -2.5, -0.75, 0x1p62, NAN, -INFINITY, 1e19}, pairs[] = {3, 0, 1e300, -1};
    const int64_t nearest[] = {0, 2, -2, -1, INT64_C(1) << 62, 0, INT64_MIN, INT64_MAX};
    int64_t wholes[8];
    float floats[4];
    uint8_t flags[4];
    CHECK_OK("clamp", zarr_convert(ZARR_INT64, wholes, 64, ZARR_FLOAT64, reals, 64, ZARR_OVERFLOW_CLAMP, &last_error));
    CHECK("nearest", memcmp(wholes, nearest, sizeof nearest) == 0);
    CHECK_FAILS("NaN", zarr_convert(ZARR_INT64, wholes, 64, ZARR_FLOAT64, reals, 64, 0, &last_error), ZARR_ERR_OVERFLOW,
                "NaN");
    /* Just above the tie between two floats, which a detour through a double would hide. */
    CHECK_OK("once",
             zarr_convert(ZARR_FLOAT32, floats, 4, ZARR_INT64, &(int64_t){0x4000004000000001}, 8, 0, &last_error));
    CHECK("rounded once", floats[0] == 0x1.000002p62F);
    CHECK_OK("bool",
             zarr_convert(ZARR_BOOL, flags, 4, ZARR_FLOAT32, (float[]){-0.0F, 0.25F, NAN, -3}, 16, 0, &last_error));
    CHECK("not 0", memcmp(flags, "\0\1\1\1", 4) == 0);
    CHECK_OK("complex", zarr_convert(ZARR_COMPLEX64, floats, 16, ZARR_BOOL, "\1\0", 2, 0, &last_error));
    CHECK("real parts", floats[0] == 1 && floats[1] == 0 && floats[2] == 0 && floats[3] == 0);
    CHECK("no imaginary part",
          zarr_convert(ZARR_UINT8, flags, 1, ZARR_COMPLEX128, pairs, 16, 0, NULL) == ZARR_OK && flags[0] == 3);
    CHECK_FAILS("one", zarr_convert(ZARR_FLOAT32, floats, 4, ZARR_COMPLEX64, (float[]){1, 2}, 8, 0, &last_error),
                ZARR_ERR_OVERFLOW, "[1.0, 2.0] does not fit float32");
    CHECK_OK("parts",
             zarr_convert(ZARR_COMPLEX64, floats, 16, ZARR_COMPLEX128, pairs, 32, ZARR_OVERFLOW_CLAMP, &last_error));
    CHECK("clamped apart", floats[2] == 0x1.fffffep127F && floats[3] == -1);

    CHECK_FAILS("text", zarr_convert(ZARR_STRING, flags, 4, ZARR_INT8, "a", 1, 0, &last_error), ZARR_ERR_TYPE,
                "string");
    CHECK_FAILS("raw", zarr_convert(ZARR_INT8, flags, 4, ZARR_RAW, "a", 1, 0, &last_error), ZARR_ERR_TYPE, "raw_bytes");
    CHECK_FAILS("to", zarr_convert(99, flags, 4, ZARR_INT8, "a", 1, 0, &last_error), ZARR_ERR_ARGUMENT, "not valid");
    CHECK_FAILS("from", zarr_convert(ZARR_INT8, flags, 4, 0, "a", 1, 0, &last_error), ZARR_ERR_ARGUMENT, "not valid");
    CHECK_FAILS("rule", zarr_convert(ZARR_INT8, flags, 4, ZARR_INT8, "a", 1, 2, &last_error), ZARR_ERR_ARGUMENT,
                "rule");
    CHECK_FAILS("in", zarr_convert(ZARR_INT8, flags, 4, ZARR_INT8, NULL, 1, 0, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("out", zarr_convert(ZARR_INT8, NULL, 4, ZARR_INT8, "a", 1, 0, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("odd", zarr_convert(ZARR_INT8, flags, 4, ZARR_INT16, "abc", 3, 0, &last_error), ZARR_ERR_BUFFER,
                "whole");
    CHECK_FAILS("short", zarr_convert(ZARR_INT32, flags, 4, ZARR_INT8, "ab", 2, 0, &last_error), ZARR_ERR_BUFFER,
                "need 8");
    CHECK_OK("nothing", zarr_convert(ZARR_INT8, NULL, 0, ZARR_INT16, NULL, 0, 0, &last_error));
}

static void test_an_array_is_read_and_written_as_another_type(void) {
    const zarr_options floats = {.as_dtype = ZARR_FLOAT32}, bytes = {.as_dtype = ZARR_UINT8};
    const zarr_options by_columns = {
        .as_dtype = ZARR_UINT8, .overflow = ZARR_OVERFLOW_CLAMP, .strides = (uint64_t[]){1, 4}};
    for (uint64_t shard = 0; shard <= 4; shard += 4) {
        const zarr_array_desc desc = {.dtype = ZARR_INT16,
                                      .rank = 2,
                                      .shape = {3, 3},
                                      .chunks = {2, 2},
                                      .shards = {shard, shard},
                                      .fill_json = "-7",
                                      .big_endian = true};
        zarr_store *store = open_memory((zarr_store_options){0});
        zarr_array *array;
        uint8_t got[12];
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        CHECK_FAILS("the fill value", zarr_read(array, NULL, got, 9, &bytes, &last_error), ZARR_ERR_OVERFLOW, "-7");
        CHECK_OK("write", zarr_write(array, &(zarr_region){.count = {1, 3}}, (float[]){1.5F, 300, 2.5F}, 12, &floats,
                                     &last_error));
        CHECK_OK("repeat",
                 zarr_write(array, &(zarr_region){.start = {1, 0}, .count = {2, 2}}, (float[]){5, 6}, 8,
                            &(zarr_options){.as_dtype = ZARR_FLOAT32, .strides = (uint64_t[]){0, 4}}, &last_error));
        CHECK_OK("append", zarr_append(array, "\7\10\11", 3, NULL, &bytes, &last_error));
        const uint64_t before = digest(store);
        CHECK_FAILS("overflow",
                    zarr_write(array, &(zarr_region){.count = {1, 3}}, (float[]){0, 0, 4e4F}, 12, &floats, &last_error),
                    ZARR_ERR_OVERFLOW, "40000.0 does not fit int16");
        CHECK_FAILS("overflow", zarr_append(array, (float[]){0, 0, NAN}, 12, NULL, &floats, &last_error),
                    ZARR_ERR_OVERFLOW, "NaN");
        CHECK_FAILS("no number", zarr_read(array, NULL, got, 12, &(zarr_options){.as_dtype = ZARR_RAW}, &last_error),
                    ZARR_ERR_TYPE, "no conversion");
        CHECK_EQUAL("unchanged", digest(store), before);
        CHECK_FAILS("a value", zarr_read(array, &(zarr_region){.count = {1, 2}}, got, 2, &bytes, &last_error),
                    ZARR_ERR_OVERFLOW, "300");
        CHECK_OK("read", zarr_read(array, NULL, got, 12, &by_columns, &last_error));
        CHECK("values", memcmp(got, (uint8_t[]){2, 5, 5, 7, 255, 6, 6, 8, 2, 0, 0, 9}, 12) == 0);
        zarr_array_close(array);
        close_store(store);
    }
}

void run_conversion_tests(void) {
    RUN(test_small_floats_are_exact_and_round_to_even);
    RUN(test_the_ends_of_each_integer_type_in_each_other);
    RUN(test_floats_bools_and_complex_numbers);
    RUN(test_an_array_is_read_and_written_as_another_type);
}
