/* Data types beyond the core: their spellings in NumPy and zarr-extensions, their fill values and their byte order. */
#include "unit.h"

#define V3(name, settings) "{'name': '" name "', 'configuration': {" settings "}}"
#define PAIR V3("struct", "'fields': [{'name': 'a', 'data_type': 'uint16'}, {'name': 'b', 'data_type': 'int8'}]")

static zarr_store *store;
static zarr_array *array;

/* An array of one value, stored little-endian in v3. */
static zarr_status open_type(int format, const char *dtype, const char *fill) {
    store = open_memory((zarr_store_options){0});
    if (format == 2)
        put_text(store, ".zarray",
                 json("{'zarr_format': 2, 'shape': [], 'chunks': [], 'order': 'C', 'dtype': %s, 'fill_value': %s}",
                      dtype, fill));
    else
        put_text(store, "zarr.json",
                 json("{'zarr_format': 3, 'node_type': 'array', 'shape': [], 'chunk_key_encoding': 'v2', 'codecs': "
                      "['bytes'], "
                      "'chunk_grid': " V3("regular", "'chunk_shape': []") ", 'data_type': %s, 'fill_value': %s}",
                      dtype, fill));
    return zarr_array_open(&array, store, "", NULL, &last_error);
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

/* What an array of this type and fill stores for that value, whatever the host's byte order. */
static const char *stored_fill(const zarr_array_info *info, bool big_endian) {
    const zarr_array_desc desc = {.dtype = info->dtype,
                                  .value_size = info->value_size,
                                  .time_unit = info->time_unit,
                                  .fields = info->fields,
                                  .field_count = info->field_count,
                                  .format = 2,
                                  .codec = ZARR_CODEC_NONE,
                                  .big_endian = big_endian};
    zarr_store *other = open_memory((zarr_store_options){0});
    zarr_array *copy;
    REQUIRE(zarr_array_create(&copy, other, "", &desc, &last_error));
    REQUIRE(zarr_write(copy, NULL, info->fill, info->fill_size, NULL, &last_error));
    const char *hex = hex_of_key(other, "0");
    zarr_array_close(copy);
    close_store(other);
    return hex;
}

/* A new array of the same type and fill value must give them back. */
static void check_recreated(const char *name, const zarr_array_info *info, uint32_t format, bool big_endian) {
    const zarr_array_desc desc = {.dtype = info->dtype,
                                  .value_size = info->value_size,
                                  .time_unit = info->time_unit,
                                  .fields = info->fields,
                                  .field_count = info->field_count,
                                  .format = format,
                                  .fill = info->fill,
                                  .fill_size = info->fill_size,
                                  .big_endian = big_endian};
    zarr_store *other = open_memory((zarr_store_options){0});
    zarr_array *copy;
    zarr_array_info again;
    if (CHECK_OK(name, zarr_array_create(&copy, other, "", &desc, &last_error))) {
        zarr_array_get_info(copy, &again);
        CHECK(name, again.dtype == info->dtype && again.value_size == info->value_size &&
                        again.field_count == info->field_count);
        CHECK(name, again.fill_size == info->fill_size && memcmp(again.fill, info->fill, info->fill_size) == 0);
        if (info->time_unit != NULL) CHECK_TEXT(name, again.time_unit, info->time_unit);
    }
    zarr_array_close(copy);
    close_store(other);
}

static void test_types_and_fill_values_are_read_as_spelt(void) {
    static const struct {
        int format;
        uint32_t dtype;
        const char *spelt, *fill, *stored, *unit;
    } cases[] = {
        {2, ZARR_FIXED_BYTES, "'|S3'", "'YWI='", "616200", NULL},
        {2, ZARR_FIXED_BYTES, "'>S1'", "'x'", "78", NULL},
        {2, ZARR_FIXED_BYTES, "'|S2'", "0", "0000", NULL},
        {3, ZARR_FIXED_BYTES, V3("null_terminated_bytes", "'length_bytes': 4"), "'+/8Z'", "fbff1900", NULL},
        {2, ZARR_FIXED_UTF32, "'>U3'", "'\\u00e9\\''", "e90000002200000000000000", NULL},
        {3, ZARR_FIXED_UTF32, V3("fixed_length_utf32", "'length_bytes': 20"), "'a\\ud83c\\udf0d\\u20ac\\\\\\n'",
         "610000000df30100ac2000005c0000000a000000", NULL},
        {2, ZARR_DATETIME64, "'<M8[10ms]'", "'NaT'", "0000000000000080", "10ms"},
        {2, ZARR_TIMEDELTA64, "'>m8'", "-2", "feffffffffffffff", "generic"},
        {2, ZARR_TIMEDELTA64, "'<m8[\\u03bcs]'", "258", "0201000000000000", "us"},
        {3, ZARR_DATETIME64, V3("numpy.datetime64", "'unit': 'D', 'scale_factor': 7"), "1", "0100000000000000", "7D"},
        {3, ZARR_TIMEDELTA64, V3("numpy.timedelta64", "'unit': 'ns'"), "'NaT'", "0000000000000080", "ns"},
        {2, ZARR_RAW, "'|V2'", "'AQI='", "0102", NULL},
        {2, ZARR_RAW, "'|V2'", "''", "0000", NULL},
        {3, ZARR_RAW, "'r24'", "[1, 2, 255]", "0102ff", NULL},
        {3, ZARR_RAW, V3("raw_bytes", "'length_bytes': 1"), "'Bw=='", "07", NULL},
        {3, ZARR_RECORD, PAIR, "{'b': -1, 'a': 258}", "0201ff", NULL},
        {3, ZARR_RECORD, V3("structured", "'fields': [['a', 'uint16'], ['b', 'int8']]"), "'AgH/'", "0201ff", NULL},
        {3, ZARR_RECORD,
         V3("struct", "'fields': [{'name': 'p', 'data_type': " PAIR "}, {'name': 'f', 'data_type': 'bool'}]"),
         "{'p': {'a': 1, 'b': 2}, 'f': true}", "01000201", NULL},
        {2, ZARR_RECORD, "[['a', '>u2'], [['title', 'b'], '<u2']]", "'AQIDBA=='", "01020304", NULL},
        {2, ZARR_RECORD, "[['a', '>u2', [2, 1]], ['', '|V1'], ['', '|V1'], ['r', [['x', '|u1']], 2]]", "'AQIDBAUGBwg='",
         "0102030405060708", NULL},
        {3, ZARR_COMPLEX64, "'complex_float32'", "[1, '-Infinity']", "0000803f000080ff", NULL},
        {2, ZARR_COMPLEX64, "'<c8'", "1", "0000803f00000000", NULL},
        {3, ZARR_BFLOAT16, "'bfloat16'", "1.5", "c03f", NULL},
        {2, ZARR_BFLOAT16, "'bfloat16'", "'NaN'", "c07f", NULL},
        {3, ZARR_FLOAT8_E4M3FN, "'float8_e4m3fn'", "'NaN'", "7f", NULL},
        {3, ZARR_FLOAT8_E5M2, "'float8_e5m2'", "'-Infinity'", "fc", NULL},
        {3, ZARR_FLOAT4_E2M1FN, "'float4_e2m1fn'", "'0x0f'", "0f", NULL},
        {3, ZARR_INT4, "'int4'", "-8", "08", NULL},
        {3, ZARR_UINT2, "'uint2'", "3", "03", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *name = cases[i].spelt;
        zarr_array_info info;
        if (CHECK_OK(name, open_type(cases[i].format, name, cases[i].fill))) {
            zarr_array_get_info(array, &info);
            CHECK_EQUAL(name, info.dtype, cases[i].dtype);
            CHECK_TEXT(name, info.time_unit != NULL ? info.time_unit : "", cases[i].unit != NULL ? cases[i].unit : "");
            CHECK_TEXT(name, stored_fill(&info, false), cases[i].stored);
            for (uint32_t way = 0; way < 4; way++) {
                const bool only_v2 = strstr(name, "[2, 1]") != NULL,
                           only_v3 = info.dtype == ZARR_BFLOAT16 && way % 2 == 1;
                if (!(way / 2 == 0 ? only_v3 : only_v2)) check_recreated(name, &info, 2 + way / 2, way % 2 == 1);
            }
        }
        tear_down();
    }
}

static void test_byte_order_applies_to_each_part(void) {
    static const zarr_field fields[] = {{.name = "a", .dtype = ZARR_UINT16}, {.name = "b", .dtype = ZARR_INT16}};
    static const zarr_field nested[] = {{.name = "r", .dtype = ZARR_RECORD, .fields = fields, .field_count = 2},
                                        {.name = "c", .dtype = ZARR_FIXED_BYTES, .value_size = 2}};
    const struct {
        uint16_t numbers[2];
        char letters[2];
    } record = {{0x102, 0x304}, {'a', 'b'}};
    const struct {
        zarr_array_desc desc;
        const void *value;
        const char *stored;
    } cases[] = {{{.dtype = ZARR_COMPLEX64}, (float[]){1, -2}, "3f800000c0000000"},
                 {{.dtype = ZARR_FIXED_UTF32, .value_size = 8}, (uint32_t[]){'a', 0x1f30d}, "000000610001f30d"},
                 {{.dtype = ZARR_FIXED_BYTES, .value_size = 2}, "ab", "6162"},
                 {{.dtype = ZARR_DATETIME64, .time_unit = "s"}, (int64_t[]){258}, "0000000000000102"},
                 {{.dtype = ZARR_RECORD, .fields = nested, .field_count = 2}, &record, "010203046162"}};
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        zarr_array_desc desc = cases[i / 2].desc;
        const size_t size = strlen(cases[i / 2].stored) / 2;
        uint8_t got[8];
        desc.format = 2 + i % 2;
        desc.big_endian = desc.v2_keys = true;
        desc.codec = ZARR_CODEC_NONE;
        store = open_memory((zarr_store_options){0});
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        CHECK_OK("write", zarr_write(array, NULL, cases[i / 2].value, size, NULL, &last_error));
        CHECK_TEXT("stored", hex_of_key(store, "0"), cases[i / 2].stored);
        CHECK_OK("read", zarr_read(array, NULL, got, size, NULL, &last_error));
        CHECK("value", memcmp(got, cases[i / 2].value, size) == 0);
        tear_down();
    }
}

static void test_wrong_types_and_fill_values_are_refused(void) {
    enum { WRONG = ZARR_ERR_METADATA, BEYOND = ZARR_ERR_UNSUPPORTED, LIMIT = ZARR_ERR_LIMIT };
    static const struct {
        int format;
        zarr_status status;
        const char *dtype, *fill, *words;
    } cases[] = {
        {2, WRONG, "7", "0", "dtype is 7"},
        {2, BEYOND, "''", "0", "dtype is \"\""},
        {2, BEYOND, "'<M8[x]'", "0", "M8[x]"},
        {2, BEYOND, "'<M8s'", "0", "M8s"},
        {2, BEYOND, "'<m8[s'", "0", "m8[s"},
        {2, BEYOND, "'<M4'", "0", "M4"},
        {2, BEYOND, "'|S3x'", "0", "S3x"},
        {2, BEYOND, "'|V0'", "0", "V0"},
        {2, BEYOND, "'<U99999999999'", "0", "U9"},
        {2, BEYOND, "'<U1073741825'", "0", "U1"},
        {2, WRONG, "[]", "0", "list of fields"},
        {2, WRONG, "[[]]", "0", "name and type"},
        {2, WRONG, "[['a']]", "0", "dtype is missing"},
        {2, WRONG, "[['a', '|u1'], ['b', '|u1'], ['a', '|u1']]", "0", "two fields are named \"a\""},
        {2, WRONG, "[['a', '|u1', [2, 0]]]", "0", "field's shape"},
        {2, WRONG, "[['a', '|u1', 'x']]", "0", "field's shape"},
        {2, LIMIT, "[['a', '<u8', [65536, 65536, 65536]]]", "0", "2 GiB"},
        {2, LIMIT, "[['a', '|u1', [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]]]", "0",
         "32 axes"},
#define IN(type) "[['a', " type "]]"
#define IN4(type) IN(IN(IN(IN(type))))
        {2, LIMIT, IN(IN4(IN4(IN4(IN4("'|u1'"))))), "0", "nested records"},
        {2, WRONG, "'|S1'", "'YWI='", "fill_value"},
        {2, WRONG, "'|V2'", "'AQ=='", "fill_value"},
        {2, WRONG, "'|V2'", "'A==='", "fill_value"},
        {2, WRONG, "'|V2'", "'AQ=I'", "fill_value"},
        {2, WRONG, "'<U1'", "'ab'", "fill_value"},
        {2, WRONG, "'<U1'", "1", "fill_value"},
        {2, WRONG, "'<c8'", "[1, 2, 3]", "fill_value"},
        {2, WRONG, "'<c8'", "['x', 2]", "fill_value"},
        {2, WRONG, "[['a', '|u1', 2]]", "{'a': 1}", "fill_value"},
        {3, WRONG, "{}", "0", "data_type is missing"},
        {3, BEYOND, "'r12'", "0", "r12"},
        {3, BEYOND, "'r8x'", "0", "r8x"},
        {3, BEYOND, "'r'", "0", "\"r\""},
        {3, WRONG, "'raw_bytes'", "0", "length_bytes"},
        {3, WRONG, V3("raw_bytes", "'length_bytes': 0"), "0", "length_bytes"},
        {3, WRONG, V3("fixed_length_utf32", "'length_bytes': 6"), "''", "whole character"},
        {3, WRONG, V3("numpy.datetime64", "'unit': 'weeks'"), "0", "unit"},
        {3, WRONG, V3("numpy.datetime64", "'unit': '2s'"), "0", "unit"},
        {3, WRONG, V3("numpy.datetime64", "'unit': 's', 'scale_factor': -1"), "0", "scale_factor"},
        {3, WRONG, V3("struct", "'fields': [{'name': 'a', 'data_type': 'string'}]"), "0", "fixed size"},
        {3, WRONG, V3("struct", ""), "0", "list of fields"},
        {3, WRONG, PAIR, "{'a': 1}", "fill_value"},
        {3, WRONG, PAIR, "{'a': -1, 'b': 1}", "fill_value"},
        {3, WRONG, PAIR, "[1, 1]", "fill_value"},
        {3, WRONG, "'r16'", "[1]", "fill_value"},
        {3, WRONG, "'r16'", "[1, 2, 3]", "fill_value"},
        {3, WRONG, "'r16'", "{}", "fill_value"},
        {3, WRONG, V3("null_terminated_bytes", "'length_bytes': 1"), "'x'", "fill_value"},
        {3, WRONG, "'int4'", "8", "fill_value is 8"},
        {3, WRONG, "'uint2'", "-1", "fill_value"},
        {3, WRONG, "'float4_e2m1fn'", "'NaN'", "fill_value"},
        {3, WRONG, "'bfloat16'", "'0x7g00'", "fill_value"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK_FAILS(cases[i].dtype, open_type(cases[i].format, cases[i].dtype, cases[i].fill), cases[i].status,
                    cases[i].words);
        tear_down();
    }
}

static void test_wrong_descriptions_are_refused(void) {
    static const uint64_t shape[] = {2, 3};
    static const zarr_field loop = {.name = "a", .dtype = ZARR_RECORD, .fields = &loop, .field_count = 1};
    static const struct {
        zarr_field field;
        const char *words;
    } fields[] = {{{.dtype = ZARR_INT8}, "needs a name"},
                  {{.name = "\xff", .dtype = ZARR_INT8}, "UTF-8"},
                  {{.name = "a", .dtype = ZARR_STRING}, "fixed size"},
                  {{.name = "a", .dtype = ZARR_INT8, .rank = 1}, "shape is not valid"},
                  {{.name = "a", .dtype = ZARR_INT8, .rank = 33, .shape = shape}, "shape is not valid"},
                  {{.name = "a", .dtype = ZARR_INT8, .count = 5, .rank = 2, .shape = shape}, "count"},
                  {{.name = "a", .dtype = ZARR_INT8, .count = 2}, "needs format 2"},
                  {{.name = "", .dtype = ZARR_INT8}, "needs format 2"},
                  {{.name = "a", .dtype = ZARR_RECORD}, "needs fields"},
                  {{.name = "a", .dtype = ZARR_RECORD, .fields = &loop}, "needs fields"},
                  {{.name = "a", .dtype = ZARR_RECORD, .fields = &loop, .field_count = 1}, "nested too deeply"},
                  {{.name = "a", .dtype = ZARR_DATETIME64}, "time_unit"},
                  {{.name = "a", .dtype = ZARR_TIMEDELTA64, .time_unit = "0s"}, "time_unit"},
                  {{.name = "a", .dtype = ZARR_RAW}, "value_size"},
                  {{.name = "a", .dtype = ZARR_RAW, .value_size = (size_t)1 << 30}, "value_size"},
                  {{.name = "a", .dtype = ZARR_FIXED_UTF32, .value_size = 6}, "value_size"}};
    store = open_memory((zarr_store_options){0});
    for (size_t i = 0; i < COUNT(fields); i++) {
        const zarr_array_desc desc = {.dtype = ZARR_RECORD, .fields = &fields[i].field, .field_count = 1};
        CHECK_FAILS(fields[i].words, zarr_array_create(&array, store, "", &desc, &last_error), ZARR_ERR_ARGUMENT,
                    fields[i].words);
    }
    tear_down();
}

static void test_values_that_the_type_lacks_are_refused(void) {
    static const struct {
        const char *dtype, *good, *bad, *words;
        size_t size;
    } cases[] = {{"'int4'", "\xf8", "\x08", "more bits", 1},
                 {"'float6_e2m3fn'", "\x3f", "\x40", "more bits", 1},
                 {"'<U1'", "\0\1\1\0", "\1\0\0\1", "beyond Unicode", 4},
                 {"[['a', '|u1'], ['b', '|b1', 2]]", "\7\1\0", "\7\1\2", "0 or 1", 3},
                 {"[['a', '|u1'], ['b', 'uint2']]", "\7\3", "\7\4", "more bits", 2}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char got[4];
        REQUIRE(open_type(2, cases[i].dtype, "null"));
        CHECK_OK(cases[i].dtype, zarr_write(array, NULL, cases[i].good, cases[i].size, NULL, &last_error));
        CHECK_FAILS(cases[i].dtype, zarr_write(array, NULL, cases[i].bad, cases[i].size, NULL, &last_error),
                    ZARR_ERR_ARGUMENT, cases[i].words);
        CHECK(cases[i].dtype,
              zarr_read(array, NULL, got, 4, NULL, NULL) == ZARR_OK && memcmp(got, cases[i].good, cases[i].size) == 0);
        tear_down();
    }
}

void run_type_tests(void) {
    RUN_UNLESS_TINY(test_types_and_fill_values_are_read_as_spelt);
    RUN_UNLESS_TINY(test_byte_order_applies_to_each_part);
    RUN_UNLESS_TINY(test_wrong_types_and_fill_values_are_refused);
    RUN_UNLESS_TINY(test_wrong_descriptions_are_refused);
    RUN_UNLESS_TINY(test_values_that_the_type_lacks_are_refused);
}
