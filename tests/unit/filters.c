/* Filters store what numcodecs 0.16 stores, or where it lacks them what zarr-extensions specifies. */
#include "unit.h"

#include <math.h>

#define V3(name, settings) "{'name': '" name "', 'configuration': {" settings "}}"
#define TO_INT8(settings) V3("cast_value", "'data_type': 'int8', " settings)
#define BYTES V3("bytes", "'endian': 'little'")

/* `codecs` are v2's filters if they have an id, and else all of v3's codecs. */
typedef struct layout {
    uint32_t dtype;
    const char *codecs;
    const char *fill;
} layout;

static zarr_store *store;
static zarr_array *array;
static const zarr_options as_doubles = {.as_dtype = ZARR_FLOAT64};

static zarr_status create(layout given) {
    zarr_array_desc desc = {.dtype = given.dtype,
                            .rank = 1,
                            .shape = {4},
                            .chunks = {4},
                            .codec = ZARR_CODEC_NONE,
                            .v2_keys = true,
                            .fill_json = given.fill};
    desc.format = strstr(given.codecs, "'id'") != NULL ? 2 : 3;
    desc.big_endian = strstr(given.codecs, "'dtype': '>") != NULL;
    *(desc.format == 2 ? &desc.filters_json : &desc.codecs_json) = json("[%s]", given.codecs);
    store = open_memory((zarr_store_options){0});
    return zarr_array_create(&array, store, "", &desc, &last_error);
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

static const struct {
    layout layout;
    double given[4];
    const char *stored;
    double read[4]; /* All 0: as given. */
} encodings[] = {
    {{ZARR_INT16, "{'id': 'delta', 'dtype': '<i2', 'astype': '|i1'}", NULL}, {100, 102, 99, -20}, "6402fd89", {0}},
    {{ZARR_UINT16, "{'id': 'delta', 'dtype': '>u2'}", NULL}, {1, 65535, 0, 256}, "0001fffe00010100", {0}},
    {{ZARR_FLOAT32, "{'id': 'delta', 'dtype': '<f4'}", NULL},
     {0.5, 2, -1, -1},
     "0000003f0000c03f000040c000000000",
     {0}},
    {{ZARR_FLOAT32, "{'id': 'delta', 'dtype': '<f4', 'astype': '<f8'}", NULL},
     {0.5, 2, -1, -1},
     "000000000000e03f000000000000f83f00000000000008c00000000000000000",
     {0}},
    {{ZARR_FLOAT64, "{'id': 'delta', 'dtype': '<f8', 'astype': '<i2'}", NULL}, {1, 3, -4, 0}, "01000200f9ff0400", {0}},
    {{ZARR_FLOAT64, "{'id': 'fixedscaleoffset', 'dtype': '<f8', 'astype': '|u1', 'scale': 4, 'offset': 1000}", NULL},
     {1000, 1000.125, 1000.375, 1063.75},
     "000002ff",
     {1000, 1000, 1000.5, 1063.75}},
    {{ZARR_INT32, "{'id': 'fixedscaleoffset', 'dtype': '<i4', 'astype': '>i2', 'scale': 0.1, 'offset': -5}", NULL},
     {0, 10, 26, -1000},
     "000000020003ff9c",
     {-5, 15, 25, -1005}},
    {{ZARR_FLOAT32, "{'id': 'quantize', 'dtype': '<f4', 'digits': 1}", NULL},
     {0.1, 1.03, -2.5, 1000},
     "0000003e0000803f000020c000007a44",
     {0.125, 1, -2.5, 1000}},
    {{ZARR_FLOAT64, "{'id': 'quantize', 'dtype': '<f8', 'astype': '<f2', 'digits': -1}", NULL},
     {3, 5, 12, -100},
     "00000048004c00d6",
     {0, 8, 16, -96}},
    {{ZARR_FLOAT32, "{'id': 'bitround', 'keepbits': 2}", NULL},
     {1.125, 1.375, -1.9, 0},
     "0000803f0000c03f000000c000000000",
     {1, 1.5, -2, 0}},
    {{ZARR_FLOAT64, "{'id': 'astype', 'decode_dtype': '<f8', 'encode_dtype': '>i2'}", NULL},
     {1.9, -1.9, 256, 0},
     "0001ffff01000000",
     {1, -1, 256, 0}},
    {{ZARR_INT32, "{'id': 'astype', 'decode_dtype': '<i4', 'encode_dtype': '<f2'}", NULL},
     {1, 2049, -3, 0},
     "003c006800c20000",
     {1, 2048, -3, 0}},
    {{ZARR_BOOL, "{'id': 'packbits'}", NULL}, {1, 0, 1, 1}, "04b0", {0}},
    {{ZARR_INT8, "{'id': 'packbits'}", NULL}, {1, 0, 1, 1}, "04b0", {0}},
    {{ZARR_BOOL, V3("numcodecs.packbits", "") ", " BYTES, NULL}, {1, 0, 1, 1}, "04b0", {0}},
    {{ZARR_UINT16, "{'id': 'shuffle', 'elementsize': 2}", NULL}, {258, 772, 1286, 1800}, "0204060801030507", {0}},
    {{ZARR_UINT16, "{'id': 'shuffle'}", NULL}, {258, 772, 1286, 1800}, "0206010504080307", {0}},
    {{ZARR_UINT16, BYTES ", " V3("numcodecs.shuffle", ""), NULL}, {258, 772, 1286, 1800}, "0204060801030507", {0}},
    {{ZARR_UINT64, "{'id': 'shuffle', 'elementsize': 32}", NULL},
     {1, 2, 3, 4},
     "0100000000000000020000000000000003000000000000000400000000000000",
     {0}},
    {{ZARR_UINT8, "{'id': 'fletcher32'}", NULL}, {255, 255, 3, 4}, "ffff030404030403", {0}},
    {{ZARR_UINT8, "{'id': 'crc32c', 'location': 'start'}", NULL}, {1, 2, 3, 4}, "f48c302901020304", {0}},
#ifdef ZARR_USE_ZLIB
    {{ZARR_UINT8, "{'id': 'crc32'}", NULL}, {1, 2, 3, 4}, "cdfb3cb601020304", {0}},
    {{ZARR_UINT8, "{'id': 'adler32', 'location': 'end'}", NULL}, {1, 2, 3, 4}, "010203040b001800", {0}},
#endif

    {{ZARR_FLOAT64, TO_INT8("'rounding': 'nearest-even'") ", " BYTES, NULL},
     {0.5, 1.5, -2.5, 2.75},
     "0002fe03",
     {0, 2, -2, 3}},
    {{ZARR_FLOAT64, TO_INT8("'rounding': 'towards-zero'") ", " BYTES, NULL},
     {0.5, 1.5, -2.5, 2.75},
     "0001fe02",
     {0, 1, -2, 2}},
    {{ZARR_FLOAT64, TO_INT8("'rounding': 'towards-positive'") ", " BYTES, NULL},
     {1e-300, 1.5, -2.5, 2},
     "0102fe02",
     {1, 2, -2, 2}},
    {{ZARR_FLOAT64, TO_INT8("'rounding': 'towards-negative'") ", " BYTES, NULL},
     {0.5, 1.5, -2.25, -2},
     "0001fdfe",
     {0, 1, -3, -2}},
    {{ZARR_FLOAT64, TO_INT8("'rounding': 'nearest-away'") ", " BYTES, NULL},
     {0.5, 1.25, -2.5, 2.75},
     "0101fd03",
     {1, 1, -3, 3}},
    {{ZARR_FLOAT64, TO_INT8("'out_of_range': 'clamp'") ", " BYTES, NULL},
     {128, -129, 1e300, 5},
     "7f807f05",
     {127, -128, 127, 5}},
    {{ZARR_FLOAT64, TO_INT8("'out_of_range': 'wrap'") ", " BYTES, NULL},
     {128, -129, 1e300, 261},
     "807f0005",
     {-128, 127, 0, 5}},
    {{ZARR_FLOAT64,
      V3("cast_value", "'data_type': 'float16', 'out_of_range': 'clamp'") ", " V3("bytes", "'endian': 'big'"), NULL},
     {1e9, -1e9, NAN, 1},
     "7c00fc007e003c00",
     {INFINITY, -INFINITY, NAN, 1}},
    {{ZARR_FLOAT64,
      V3("scale_offset", "'offset': -10, 'scale': 0.5") ", " V3(
          "cast_value",
          "'data_type': 'uint8', 'scalar_map': {'encode': "
          "[['NaN', 0], ['+Infinity', 255], [5, 6], [5, 7]], 'decode': [[0, 'NaN'], [255, 'Infinity']]}") ", " BYTES,
      "\"NaN\""},
     {NAN, -8, INFINITY, 0},
     "0001ff06",
     {NAN, -8, INFINITY, 2}},
    {{ZARR_UINT16, V3("scale_offset", "'offset': 1000") ", " V3("cast_value", "'data_type': 'uint8'") ", " BYTES,
      "1000"},
     {1000, 1001, 1255, 1016},
     "0001ff10",
     {0}},
    {{ZARR_INT8, V3("scale_offset", "'offset': -3, 'scale': -2") ", " BYTES, NULL}, {-3, 0, -10, 61}, "00fa0e80", {0}},
    {{ZARR_INT8, V3("scale_offset", "") ", " BYTES, NULL}, {-128, 0, 1, 127}, "8000017f", {0}},
    {{ZARR_INT8, V3("bitround", "'keepbits': 2") ", " BYTES, NULL}, {5, -7, 3, 127}, "04f80360", {4, -8, 3, 96}},
    {{ZARR_COMPLEX64, V3("bitround", "'keepbits': 1") ", " BYTES, NULL},
     {1.25, INFINITY, 0, 0},
     "0000803f000000000000807f0000000000000000000000000000000000000000",
     {1, INFINITY, 0, 0}},
    {{ZARR_BOOL, V3("packbits", ""), NULL}, {1, 0, 1, 1}, "0d", {0}},
    {{ZARR_INT4, V3("packbits", "'padding_encoding': 'first_byte'"), NULL}, {1, -1, -8, 7}, "00f178", {0}},
    {{ZARR_INT16, V3("packbits", "'first_bit': 1, 'last_bit': 3, 'padding_encoding': 'last_byte'"), NULL},
     {2, -2, 7, -8},
     "f90804",
     {2, -2, 6, -8}},
    {{ZARR_INT4, BYTES, NULL}, {1, -1, -8, 7}, "010f0807", {0}},
};

static void test_filters_store_what_their_references_do(void) {
    for (size_t i = 0; i < COUNT(encodings); i++) {
        const char *name = encodings[i].layout.codecs;
        const double *want =
            encodings[i].read[0] != 0 || encodings[i].read[1] != 0 ? encodings[i].read : encodings[i].given;
        double got[4] = {0};
        if (CHECK_OK(name, create(encodings[i].layout))) {
            CHECK_OK(name, zarr_write(array, NULL, encodings[i].given, sizeof got, &as_doubles, &last_error));
            CHECK_TEXT(name, hex_of_key(store, "0"), encodings[i].stored);
            CHECK_OK(name, zarr_read(array, NULL, got, sizeof got, &as_doubles, &last_error));
            for (size_t k = 0; k < 4; k++) CHECK(name, got[k] == want[k] || (isnan(got[k]) && isnan(want[k])));
            CHECK_OK(name,
                     zarr_read(array, &(zarr_region){.start = {3}, .count = {1}}, got, 8, &as_doubles, &last_error));
            CHECK(name, got[0] == want[3]);
        }
        tear_down();
    }
}

static void test_a_filtered_chunk_of_another_length_is_damaged(void) {
    for (size_t i = 0; i < COUNT(encodings); i++) {
        uint8_t stored[80] = {0};
        double got[4];
        REQUIRE(create(encodings[i].layout));
        REQUIRE(zarr_write(array, NULL, encodings[i].given, sizeof got, &as_doubles, &last_error));
        const size_t size = (size_t)get_key(store, "0", stored, sizeof stored),
                     sizes[] = {0, size - 1, size + 1, 2 * size};
        for (size_t k = 0; k < COUNT(sizes); k++) {
            put_key(store, "0", stored, sizes[k]);
            CHECK_FAILS(encodings[i].layout.codecs, zarr_read(array, NULL, got, sizeof got, &as_doubles, &last_error),
                        ZARR_ERR_CORRUPT, "0: ");
        }
        tear_down();
    }
}

static void test_a_value_that_a_filter_cannot_hold_is_refused(void) {
    static const struct {
        layout layout;
        double value;
    } cases[] = {
        {{ZARR_FLOAT64, TO_INT8("'rounding': 'nearest-even'") ", " BYTES, NULL}, 127.5},
        {{ZARR_FLOAT64, TO_INT8("'out_of_range': 'clamp'") ", " BYTES, NULL}, NAN},
        {{ZARR_FLOAT64, TO_INT8("'out_of_range': 'wrap'") ", " BYTES, NULL}, INFINITY},
        {{ZARR_UINT8, V3("scale_offset", "'offset': 1") ", " BYTES, "1"}, 0},
        {{ZARR_UINT64, V3("scale_offset", "'scale': 4") ", " BYTES, NULL}, 0x1p62},
        {{ZARR_FLOAT16, V3("scale_offset", "'scale': 4") ", " BYTES, NULL}, 60000},
        {{ZARR_INT16, V3("packbits", "'last_bit': 3"), NULL}, 8},
        {{ZARR_FLOAT64, "{'id': 'fixedscaleoffset', 'dtype': '<f8', 'astype': '|u1', 'scale': 1, 'offset': 0}", NULL},
         256},
        {{ZARR_FLOAT64, "{'id': 'fixedscaleoffset', 'dtype': '<f8', 'astype': '|u1', 'scale': 1, 'offset': 0}", NULL},
         NAN},
        {{ZARR_INT32, "{'id': 'astype', 'decode_dtype': '<i4', 'encode_dtype': '|u1'}", NULL}, -1},
        {{ZARR_INT16, "{'id': 'delta', 'dtype': '<i2', 'astype': '|i1'}", NULL}, 200},
        {{ZARR_FLOAT64, "{'id': 'delta', 'dtype': '<f8', 'astype': '|i1'}", NULL}, 200},
        {{ZARR_INT16, "{'id': 'delta', 'dtype': '<i2'}, {'id': 'astype', 'decode_dtype': '<i2', 'encode_dtype': '|i1'}",
          NULL},
         200},
        {{ZARR_INT16, "{'id': 'shuffle'}, {'id': 'packbits'}", NULL}, 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const double values[4] = {1, 1, cases[i].value, 1};
        REQUIRE(create(cases[i].layout));
        CHECK_FAILS(cases[i].layout.codecs, zarr_write(array, NULL, values, sizeof values, &as_doubles, &last_error),
                    ZARR_ERR_OVERFLOW, "does not fit the");
        CHECK("nothing is stored", !has_key(store, "0"));
        tear_down();
    }
}

static void test_what_cannot_be_decoded_is_damaged(void) {
    static const struct {
        layout layout;
        const char *stored;
    } cases[] = {{{ZARR_INT8, V3("scale_offset", "'scale': 2") ", " BYTES, NULL}, "\2\4\5\6"},
                 {{ZARR_UINT8, TO_INT8("'rounding': 'towards-zero'") ", " BYTES, NULL}, "\1\1\377\1"},
                 {{ZARR_BOOL, V3("packbits", "'padding_encoding': 'last_byte'"), NULL}, "\1\3"},
                 {{ZARR_UINT8, "{'id': 'fletcher32'}", NULL}, "abcdefgh"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint8_t got[4];
        REQUIRE(create(cases[i].layout));
        put_text(store, "0", cases[i].stored);
        CHECK_FAILS(cases[i].layout.codecs, zarr_read(array, NULL, got, 4, NULL, &last_error), ZARR_ERR_CORRUPT, "0: ");
        tear_down();
    }
}

static void test_wrong_settings_are_refused_by_name(void) {
    enum { WRONG = ZARR_ERR_METADATA, BEYOND = ZARR_ERR_UNSUPPORTED };
    static const struct {
        layout layout;
        zarr_status status;
        const char *words;
    } cases[] = {
        {{ZARR_INT8, "{'id': 'delta', 'dtype': '<i3'}", NULL}, BEYOND, "<i3"},
        {{ZARR_INT8, "{'id': 'delta', 'astype': '<f4'}", NULL}, BEYOND, "delta filter does not take float32"},
        {{ZARR_INT8, "{'id': 'quantize', 'digits': 1}", NULL}, BEYOND, "does not take int8"},
        {{ZARR_INT8, "{'id': 'quantize', 'dtype': 3}", NULL}, WRONG, "dtype is 3"},
        {{ZARR_FLOAT32, "{'id': 'quantize'}", NULL}, WRONG, "digits is missing"},
        {{ZARR_FLOAT32, "{'id': 'quantize', 'digits': 0.5}", NULL}, WRONG, "digits is 0.5"},
        {{ZARR_FLOAT32, "{'id': 'fixedscaleoffset', 'scale': 1}", NULL}, WRONG, "offset is missing"},
        {{ZARR_FLOAT32, "{'id': 'fixedscaleoffset', 'scale': 0, 'offset': 0}", NULL}, WRONG, "must not be 0"},
        {{ZARR_FLOAT32, "{'id': 'fixedscaleoffset', 'scale': 'NaN', 'offset': 0}", NULL}, WRONG, "finite"},
        {{ZARR_FLOAT32, "{'id': 'fixedscaleoffset', 'astype': '<c8'}", NULL}, BEYOND, "complex64"},
        {{ZARR_FLOAT32, "{'id': 'fixedscaleoffset', 'astype': 'x'}", NULL}, BEYOND, "\"x\""},
        {{ZARR_FLOAT32, "{'id': 'bitround', 'keepbits': -1}", NULL}, WRONG, "keepbits is -1"},
        {{ZARR_INT32, "{'id': 'bitround', 'keepbits': 0}", NULL}, WRONG, "keepbits is 0"},
        {{ZARR_BOOL, "{'id': 'bitround', 'keepbits': 1}", NULL}, BEYOND, "bool"},
        {{ZARR_INT64, "{'id': 'astype', 'decode_dtype': '<M8[s]', 'encode_dtype': '<M8[D]'}", NULL}, BEYOND, "unit"},
        {{ZARR_INT64, "{'id': 'astype', 'encode_dtype': '|S4'}", NULL}, BEYOND, "does not take"},
        {{ZARR_INT16, "{'id': 'packbits'}", NULL}, BEYOND, "int16"},
        {{ZARR_INT16, "{'id': 'fletcher32', 'location': 'middle'}", NULL}, WRONG, "location"},
        {{ZARR_INT16, V3("packbits", "'first_bit': 3, 'last_bit': 2"), NULL}, WRONG, "bits that the type has"},
        {{ZARR_INT16, V3("packbits", "'first_bit': -1"), NULL}, WRONG, "bits that the type has"},
        {{ZARR_INT16, V3("packbits", "'start_bit': 1"), NULL}, BEYOND, "\"start_bit\""},
        {{ZARR_INT16, V3("packbits", "'last_bit': 16"), NULL}, WRONG, "bits that the type has"},
        {{ZARR_INT16, V3("packbits", "'first_bit': 'x'"), NULL}, WRONG, "first_bit"},
        {{ZARR_INT16, V3("packbits", "'last_bit': []"), NULL}, WRONG, "last_bit"},
        {{ZARR_INT16, V3("packbits", "'padding_encoding': 'both'"), NULL}, WRONG, "padding_encoding"},
        {{ZARR_INT8, V3("scale_offset", "'offset': 0.5") ", " BYTES, NULL}, WRONG, "offset is 0.5"},
        {{ZARR_INT8, V3("scale_offset", "'dtype': 'int8'") ", " BYTES, NULL}, BEYOND, "\"dtype\""},
        {{ZARR_BOOL, V3("scale_offset", "") ", " BYTES, NULL}, BEYOND, "bool"},
        {{ZARR_STRING, V3("scale_offset", "") ", 'vlen-utf8'", NULL}, BEYOND, "fixed size"},
        {{ZARR_INT8, V3("cast_value", "") ", " BYTES, NULL}, WRONG, "data_type is missing"},
        {{ZARR_INT8, V3("cast_value", "'data_type': 'int7'") ", " BYTES, NULL}, BEYOND, "int7"},
        {{ZARR_INT8, V3("cast_value", "'data_type': 'bool'") ", " BYTES, NULL}, BEYOND, "bool"},
        {{ZARR_INT8, V3("cast_value", "'data_type': 'float32', 'out_of_range': 'wrap'") ", " BYTES, NULL},
         WRONG,
         "integer"},
        {{ZARR_INT16, TO_INT8("'mode': 1") ", " BYTES, NULL}, BEYOND, "\"mode\""},
        {{ZARR_INT16, TO_INT8("'rounding': 'up'") ", " BYTES, NULL}, WRONG, "rounding is \"up\""},
        {{ZARR_INT16, TO_INT8("'out_of_range': 'fail'") ", " BYTES, NULL}, WRONG, "out_of_range"},
        {{ZARR_INT16, TO_INT8("'scalar_map': {'encode': [1]}") ", " BYTES, NULL}, WRONG, "scalar_map is 1"},
        {{ZARR_INT16, TO_INT8("'scalar_map': {'encode': [[1]]}") ", " BYTES, NULL}, WRONG, "scalar_map is [1]"},
        {{ZARR_INT16, TO_INT8("'scalar_map': {'encode': [[1, 200]]}") ", " BYTES, NULL}, WRONG, "each type"},
        {{ZARR_INT16, TO_INT8("'scalar_map': {'decode': [[200, 1]]}") ", " BYTES, NULL}, WRONG, "each type"},
        {{ZARR_INT16, TO_INT8("'out_of_range': 'clamp'") ", " BYTES, "200"}, WRONG, "fill_value does not come back"},
        {{ZARR_FLOAT32, TO_INT8("'out_of_range': 'clamp'") ", " BYTES, "\"NaN\""}, WRONG, "fill_value"},
        {{ZARR_INT16, BYTES ", " TO_INT8("'rounding': 'towards-zero'"), NULL}, WRONG, "cast_value"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK_FAILS(cases[i].layout.codecs, create(cases[i].layout), cases[i].status, cases[i].words);
        tear_down();
    }
}

void run_filter_tests(void) {
    RUN(test_filters_store_what_their_references_do);
    RUN(test_a_filtered_chunk_of_another_length_is_damaged);
    RUN(test_a_value_that_a_filter_cannot_hold_is_refused);
    RUN(test_what_cannot_be_decoded_is_damaged);
    RUN(test_wrong_settings_are_refused_by_name);
}
