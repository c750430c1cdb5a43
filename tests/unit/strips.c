/* The typed loops give the same bits and refusals as the code that takes one value at a time. */
#include "unit.h"

#include <math.h>

/* Other builds have no typed loops. */
#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(ZARR_NO_SIMD)
enum { LENGTH = 5 * 128 + 37, WIDEST = 16, ROUNDS = 6 };

static const uint32_t numbers[] = {ZARR_BOOL,     ZARR_INT8,        ZARR_INT16,     ZARR_INT32,
                                   ZARR_INT64,    ZARR_UINT8,       ZARR_UINT16,    ZARR_UINT32,
                                   ZARR_UINT64,   ZARR_FLOAT16,     ZARR_FLOAT32,   ZARR_FLOAT64,
                                   ZARR_BFLOAT16, ZARR_FLOAT8_E5M2, ZARR_COMPLEX64, ZARR_COMPLEX128};

static uint64_t draw(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state ^ state >> 29;
}

/* Around the limits of each type, and of the loops. */
static double draw_edge(void) {
    static const int powers[] = {-150, -149, -134, -126, -25, -24, -14, -1, 7, 8, 15, 16, 31, 32, 50, 51, 52, 63, 128};
    static const double nudges[] = {1, 1.5, 1 - 0x1p-8, 1 - 0x1p-9, 1 - 0x1p-12, 1 - 0x1p-25, 1 - 0x1p-53, 1 + 0x1p-11};
    static const double specials[] = {0, INFINITY, NAN, 1.7e308};
    const double sign = draw() % 2 != 0 ? -1 : 1;
    if (draw() % 4 == 0) return sign < 0 ? -specials[draw() % 4] : specials[draw() % 4];
    const uint64_t bits = (uint64_t)(1023 + powers[draw() % COUNT(powers)]) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return sign * nudges[draw() % 8] * power;
}

/* Most values are small, so that a loop takes their strip unless its one odd value stops it. Later rounds have more. */
static void draw_values(uint32_t dtype, uint8_t *values, int round) {
    const size_t parts = dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128 ? 2 : 1;
    if (parts == 2) dtype = dtype == ZARR_COMPLEX64 ? ZARR_FLOAT32 : ZARR_FLOAT64;
    const size_t size = zarr_dtype_size(dtype);
    for (size_t i = 0; i < LENGTH * parts; i++) {
        const bool is_odd = round > 1 && draw() % (round > 3 ? 100 : LENGTH) == 0;
        const double real = is_odd ? draw_edge() : (double)(draw() % 400) / 4 - (round % 2 != 0 ? 50 : 0);
        REQUIRE(zarr_convert(dtype, values + i * size, size, ZARR_FLOAT64, &real, sizeof real, ZARR_OVERFLOW_CLAMP,
                             &last_error));
        const uint64_t noise = draw();
        if (is_odd && dtype != ZARR_BOOL && draw() % 4 == 0) memcpy(values + i * size, &noise, size);
    }
}

static void check_conversion(uint32_t to, uint32_t from, const uint8_t *in, size_t count) {
    static uint8_t together[LENGTH * WIDEST + 1], apart[LENGTH * WIDEST];
    const size_t to_size = zarr_dtype_size(to), from_size = zarr_dtype_size(from);
    bool all_fit = true;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *value = in + i * from_size;
        all_fit &= zarr_convert(to, apart + i * to_size, to_size, from, value, from_size, 0, NULL) == ZARR_OK;
        zarr_convert(to, apart + i * to_size, to_size, from, value, from_size, ZARR_OVERFLOW_CLAMP, NULL);
    }
    const zarr_status status = zarr_convert(to, together + 1, count * to_size, from, in, count * from_size, 0, NULL);
    zarr_convert(to, together + 1, count * to_size, from, in, count * from_size, ZARR_OVERFLOW_CLAMP, NULL);
    char name[64];
    snprintf(name, sizeof name, "%s to %s", zarr_dtype_name(from), zarr_dtype_name(to));
    CHECK_EQUAL(name, status, all_fit ? ZARR_OK : ZARR_ERR_OVERFLOW);
    CHECK(name, memcmp(together + 1, apart, count * to_size) == 0);
}

static void test_conversions_match_those_of_single_values(void) {
    static uint8_t in[LENGTH * WIDEST + 1];
    for (size_t from = 0; from < COUNT(numbers); from++) {
        for (int round = 0; round < ROUNDS; round++) {
            draw_values(numbers[from], in + 1, round);
            for (size_t to = 0; to < COUNT(numbers); to++) check_conversion(numbers[to], numbers[from], in + 1, LENGTH);
        }
    }
}

/* A strip of one value is refused only for that value. */
static void test_edges_convert_as_single_values(void) {
    for (int i = 0; i < 600; i++) {
        double same[16];
        same[0] = draw_edge();
        for (size_t at = 1; at < 16; at++) same[at] = same[0];
        for (size_t to = 0; to < COUNT(numbers); to++) {
            uint8_t narrow[16 * WIDEST];
            check_conversion(numbers[to], ZARR_FLOAT64, (const uint8_t *)same, 16);
            zarr_convert(numbers[to], narrow, sizeof narrow, ZARR_FLOAT64, same, sizeof same, ZARR_OVERFLOW_CLAMP,
                         NULL);
            check_conversion(ZARR_FLOAT64, numbers[to], narrow, 16);
            check_conversion(numbers[draw() % COUNT(numbers)], numbers[to], narrow, 16);
        }
    }
}

#define V3(name, settings) "{'name': '" name "', 'configuration': {" settings "}}, "
#define V2(name, settings) V3("numcodecs." name, settings)
#define CAST(type, settings) V3("cast_value", "'data_type': '" type "'" settings)

static const struct {
    uint32_t dtype;
    const char *filters;
} layouts[] = {
    {ZARR_UINT8, V2("delta", "'dtype': '|u1'")},
    {ZARR_INT16, V2("delta", "'dtype': '<i2'")},
    {ZARR_UINT32, V2("delta", "'dtype': '<u4'")},
    {ZARR_INT64, V2("delta", "'dtype': '<i8'")},
    {ZARR_INT32, V2("delta", "'dtype': '<i4', 'astype': '|i1'")},
    {ZARR_UINT16, V2("delta", "'dtype': '<u2', 'astype': '<i8'")},
    {ZARR_FLOAT32, V2("delta", "'dtype': '<f4'")},
    {ZARR_FLOAT64, V2("delta", "'dtype': '<f8'")},
    {ZARR_FLOAT16, V2("delta", "'dtype': '<f2'")},
    {ZARR_FLOAT16, V2("delta", "'dtype': '<f2', 'astype': '<i4'")},
    {ZARR_FLOAT32, V2("delta", "'dtype': '<f4', 'astype': '<f2'")},
    {ZARR_FLOAT32, V2("delta", "'dtype': '<f4', 'astype': '<f8'")},
    {ZARR_FLOAT32, V2("delta", "'dtype': '<f4', 'astype': '<i2'")},
    {ZARR_FLOAT32, V2("delta", "'dtype': '<f4', 'astype': '<i4'")},
    {ZARR_FLOAT64, V2("delta", "'dtype': '<f8', 'astype': '<f4'")},
    {ZARR_FLOAT64, V2("delta", "'dtype': '<f8', 'astype': '<i8'")},
    {ZARR_FLOAT64, V2("astype", "'decode_dtype': '<f8', 'encode_dtype': '<i8'")},
    {ZARR_INT64, V2("astype", "'decode_dtype': '<i8', 'encode_dtype': '<f8'")},
    {ZARR_BOOL, V2("astype", "'decode_dtype': '|b1', 'encode_dtype': '|u1'")},
    {ZARR_FLOAT32, V2("astype", "'decode_dtype': '<f4', 'encode_dtype': '|b1'")},
    {ZARR_FLOAT64, V2("astype", "'decode_dtype': '<f8', 'encode_dtype': '<f4'")},
    {ZARR_FLOAT32, V2("astype", "'decode_dtype': '<f4', 'encode_dtype': '<i2'")},
    {ZARR_FLOAT32, V2("astype", "'decode_dtype': '<f4', 'encode_dtype': '<f2'")},
    {ZARR_INT64, V2("astype", "'decode_dtype': '<i8', 'encode_dtype': '<i4'")},
    {ZARR_INT64, V2("astype", "'decode_dtype': '<i8', 'encode_dtype': '<u8'")},
    {ZARR_UINT64, V2("astype", "'decode_dtype': '<u8', 'encode_dtype': '<i8'")},
    {ZARR_COMPLEX128, V2("astype", "'decode_dtype': '<c16', 'encode_dtype': '<c8'")},
    {ZARR_COMPLEX64, V3("bitround", "'keepbits': 3")},
    {ZARR_FLOAT16, V2("bitround", "'keepbits': 3")},
    {ZARR_BFLOAT16, V3("bitround", "'keepbits': 2")},
    {ZARR_FLOAT32, V2("bitround", "'keepbits': 3")},
    {ZARR_FLOAT32, V2("bitround", "'keepbits': 0")},
    {ZARR_FLOAT64, V2("bitround", "'keepbits': 4")},
    {ZARR_FLOAT32, V2("quantize", "'dtype': '<f4', 'digits': 0")},
    {ZARR_FLOAT32, V2("quantize", "'dtype': '<f4', 'digits': -1")},
    {ZARR_FLOAT32, V2("quantize", "'dtype': '<f4', 'digits': 14")},
    {ZARR_FLOAT32, V2("quantize", "'dtype': '<f4', 'digits': 40")},
    {ZARR_FLOAT64, V2("quantize", "'dtype': '<f8', 'digits': 0")},
    {ZARR_FLOAT32,
     V2("quantize", "'dtype': '<f4', 'digits': 0") V2("astype", "'decode_dtype': '<f4', 'encode_dtype': '<f2'")},
    {ZARR_FLOAT64, V2("quantize", "'dtype': '<f8', 'astype': '<f2', 'digits': 2")},
    {ZARR_FLOAT32, V2("fixedscaleoffset", "'dtype': '<f4', 'astype': '<i2', 'scale': 10.1, 'offset': 0.3")},
    {ZARR_FLOAT32, V2("fixedscaleoffset", "'dtype': '<f4', 'scale': 2, 'offset': 1")},
    {ZARR_FLOAT64, V2("fixedscaleoffset", "'dtype': '<f8', 'astype': '<i4', 'scale': 2, 'offset': -7")},
    {ZARR_INT32, V2("fixedscaleoffset", "'dtype': '<i4', 'astype': '|i1', 'scale': 0.3, 'offset': 5")},
    {ZARR_INT16, V3("scale_offset", "'scale': -3, 'offset': 5")},
    {ZARR_INT32, V3("scale_offset", "'scale': 1000, 'offset': -5")},
    {ZARR_FLOAT32, V3("scale_offset", "'scale': 0.1, 'offset': 5")},
    {ZARR_FLOAT32, V3("scale_offset", "'scale': 1e30, 'offset': -3.3")},
    {ZARR_FLOAT64, V3("scale_offset", "'scale': 7, 'offset': 0") CAST("int16", ", 'out_of_range': 'clamp'")},
    {ZARR_FLOAT64, CAST("float32", ", 'rounding': 'towards-zero'")},
    {ZARR_FLOAT32, CAST("int8", ", 'rounding': 'towards-zero', 'out_of_range': 'wrap'")},
    {ZARR_FLOAT32, CAST("int8", ", 'out_of_range': 'clamp', 'scalar_map': {'encode': [['NaN', -128], [0, 7], [0, 8]],"
                                " 'decode': [[-128, 'NaN'], [7, 0]]}")},
    {ZARR_FLOAT64,
     CAST("int64", ", 'scalar_map': {'encode': [[1, 9007199254740993]], 'decode': [[9007199254740993, 1]]}")},
    {ZARR_BOOL, V2("packbits", "")},
};

typedef struct outcome {
    zarr_status status;
    char message[sizeof last_error.message];
    long stored_size;
    uint8_t stored[LENGTH * WIDEST + 1];
    uint8_t read[LENGTH * WIDEST];
} outcome;

static void write_and_read(size_t layout, const char *endian, uint32_t kernels, const uint8_t *values, outcome *got) {
    zarr_array_desc desc = {.dtype = layouts[layout].dtype, .rank = 1, .shape = {LENGTH}, .chunks = {LENGTH}};
    const size_t size = LENGTH * zarr_dtype_size(desc.dtype);
    zarr_store *store = open_memory((zarr_store_options){.kernels = kernels});
    zarr_array *array;
    desc.codecs_json =
        json("[%s{'name': 'bytes', 'configuration': {'endian': '%s'}}]", layouts[layout].filters, endian);
    memset(got, 0, sizeof *got);
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    got->status = zarr_write(array, NULL, values, size, NULL, &last_error);
    got->stored_size = get_key(store, "c/0", got->stored, sizeof got->stored);
    if (got->status == ZARR_OK) got->status = zarr_read(array, NULL, got->read, size, NULL, &last_error);
    if (got->status != ZARR_OK) snprintf(got->message, sizeof got->message, "%s", last_error.message);
    zarr_array_close(array);
    close_store(store);
}

static void test_filters_match_the_scalar_ones(void) {
    static uint8_t values[LENGTH * WIDEST];
    static outcome typed, scalar;
    for (size_t layout = 0; layout < COUNT(layouts); layout++) {
        for (int round = 0; round < 4 * ROUNDS; round++) {
            const char *endian = round / ROUNDS == 1 ? "big" : "little";
            draw_values(layouts[layout].dtype, values, round % ROUNDS);
            write_and_read(layout, endian, ZARR_KERNELS_BEST, values, &typed);
            write_and_read(layout, endian, ZARR_KERNELS_SCALAR, values, &scalar);
            if (round % ROUNDS == 0) CHECK_EQUAL(layouts[layout].filters, scalar.status, ZARR_OK);
            const char *name = layouts[layout].filters;
            CHECK_EQUAL(name, typed.status, scalar.status);
            CHECK_TEXT(name, typed.message, scalar.message);
            CHECK_EQUAL(name, typed.stored_size, scalar.stored_size);
            CHECK(name, memcmp(typed.stored, scalar.stored, sizeof typed.stored) == 0);
            CHECK(name, memcmp(typed.read, scalar.read, sizeof typed.read) == 0);
        }
    }
}

static void test_float_differences_may_end_in_nan(void) {
    static const size_t starts[] = {0, 1, 2, 127, 129, 300, LENGTH - 1};
    static float values[LENGTH], read[LENGTH];
    static outcome got;
    size_t layout = 0;
    while (layouts[layout].dtype != ZARR_FLOAT32) layout++;
    for (size_t i = 0; i < COUNT(starts); i++) {
        size_t wrong = 0;
        for (size_t at = 0; at < LENGTH; at++) values[at] = at < starts[i] ? (float)(at >> 8) : NAN;
        write_and_read(layout, "little", ZARR_KERNELS_BEST, (const uint8_t *)values, &got);
        memcpy(read, got.read, sizeof read);
        for (size_t at = 0; at < LENGTH; at++) wrong += at < starts[i] ? read[at] != values[at] : !isnan(read[at]);
        CHECK_EQUAL("the write", got.status, ZARR_OK);
        CHECK_EQUAL("wrong values", wrong, 0);
        values[LENGTH - 1] = 1;
        write_and_read(layout, "little", ZARR_KERNELS_BEST, (const uint8_t *)values, &got);
        CHECK_EQUAL("a number after NaN", got.status, starts[i] < LENGTH - 1 ? ZARR_ERR_OVERFLOW : ZARR_OK);
    }
}

static void test_a_long_write_names_its_first_misfit_and_stores_nothing(void) {
    enum { LONG = 600000 };
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 1, .shape = {LONG}, .chunks = {LONG / 4}};
    const zarr_options options = {.as_dtype = ZARR_INT16, .threads = 2};
    int16_t *values = calloc(LONG, sizeof *values);
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    if (values == NULL) exit(EXIT_FAILURE);
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    values[0] = 1;
    for (int16_t misfit = 200; misfit < 202; misfit++) {
        values[LONG - 1 - (misfit - 200) * LONG / 2] = misfit;
        CHECK_FAILS("a misfit", zarr_write(array, NULL, values, LONG * sizeof *values, &options, &last_error),
                    ZARR_ERR_OVERFLOW, misfit == 200 ? "200" : "201");
    }
    CHECK("nothing stored", !has_key(store, "c/0"));
    zarr_array_close(array);
    close_store(store);
    free(values);
}

void run_strip_tests(void) {
    RUN(test_a_long_write_names_its_first_misfit_and_stores_nothing);
    RUN(test_conversions_match_those_of_single_values);
    RUN(test_edges_convert_as_single_values);
    RUN(test_filters_match_the_scalar_ones);
    RUN(test_float_differences_may_end_in_nan);
}
#else
void run_strip_tests(void) {
}
#endif
