/* Built with any switches but ZARR_NO_WRITE: each feature that they ask for works, and each other one is refused.
 * The expected bytes and metadata follow the specifications. */
#define ZARR_IMPLEMENTATION
#define CHECK_IMPLEMENTATION
#include "check.h"

enum { MESSAGES = 1, TIMES = 2, RECORDS = 4, STRINGS = 8, FILTERS = 16, CONVERSION = 32, CONSOLIDATION = 64 };
enum { THE_REST = 128, SHARDS = 256, V2 = 512 };

/* From the public switches, and not from the library's own constants. */
static const unsigned wanted = 0
#ifndef ZARR_TINY
                               | (SHARDS - 1)
#endif
#ifdef ZARR_WITH_MESSAGES
                               | MESSAGES
#endif
#ifdef ZARR_WITH_TIMES
                               | TIMES
#endif
#ifdef ZARR_WITH_RECORDS
                               | RECORDS
#endif
#ifdef ZARR_WITH_STRINGS
                               | STRINGS
#endif
#ifdef ZARR_WITH_FILTERS
                               | FILTERS
#endif
#ifdef ZARR_WITH_CONVERSION
                               | CONVERSION
#endif
#ifdef ZARR_WITH_CONSOLIDATION
                               | CONSOLIDATION
#endif
#ifndef ZARR_NO_SHARDS
                               | SHARDS
#endif
#ifndef ZARR_NO_V2
                               | V2
#endif
    ;

static zarr_store *store;
static zarr_array *array;
static char stored[2048];

static bool has(unsigned features) {
    return (wanted & features) == features;
}

static void start_over(void) {
    const zarr_store_options options = {.allocator = heap_allocator(), .single_writer = true};
    zarr_array_close(array);
    array = NULL;
    zarr_store_close(store, NULL);
    REQUIRE(zarr_store_open_memory(&store, &options, &last_error));
}

/* Copies a value into `stored`, and returns its size. */
static size_t fetch(const char *key) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value = {0};
    memset(stored, 0, sizeof stored);
    if (driver->open(driver->context, key, &(zarr_read_hint){0}, &value, NULL) != ZARR_OK) return 0;
    const size_t size = value.size < sizeof stored ? (size_t)value.size : 0;
    memcpy(stored, value.bytes, size);
    driver->close(driver->context, &value);
    return size;
}

/* Checks that the call worked if the build has the features, and was refused if not. Returns whether it worked. */
static bool expect(const char *name, unsigned features, zarr_status status) {
    return CHECK_FAILS(name, status, has(features) ? ZARR_OK : ZARR_ERR_UNSUPPORTED, "") && status == ZARR_OK;
}

static bool create(const char *name, unsigned features, zarr_array_desc desc) {
    start_over();
    desc.rank = 1;
    if (desc.grid_json == NULL) desc.chunks[0] = 2;
    const bool created = expect(name, features, zarr_array_create(&array, store, "a", &desc, &last_error));
    CHECK(name, created == (fetch(desc.format == 2 ? "a/.zarray" : "a/zarr.json") > 0));
    return created;
}

#define DELTA_V3 "[{\"name\": \"numcodecs.delta\", \"configuration\": {\"dtype\": \"|u1\"}}]"
#define GIVEN(values) values, sizeof(values) - 1

static const zarr_field reading[] = {{.name = "t", .dtype = ZARR_DATETIME64, .time_unit = "ms"},
                                     {.name = "id", .dtype = ZARR_FIXED_BYTES, .value_size = 1}};
static const zarr_field pair[] = {{.name = "n", .dtype = ZARR_UINT16}, {.name = "ok", .dtype = ZARR_BOOL}};

/* Two values each, for a little-endian CPU. */
static const struct {
    const char *in_metadata;
    unsigned features;
    zarr_array_desc desc;
    const char *values;
    size_t size;
    const char *on_disk; /* NULL: the same. */
} layouts[] = {
    {"\"uint8\"", 0, {.dtype = ZARR_UINT8}, GIVEN("ab"), NULL},
    {"\"|u1\"", V2, {.dtype = ZARR_UINT8, .format = 2}, GIVEN("ab"), NULL},
    {"sharding_indexed", SHARDS, {.dtype = ZARR_UINT8, .shards = {4}}, GIVEN("ab"), NULL},
    {"\"unit\": \"s\", \"scale_factor\": 10",
     TIMES,
     {.dtype = ZARR_DATETIME64, .time_unit = "10s", .fill_json = "\"NaT\""},
     GIVEN("0123456789abcdef"),
     NULL},
    {"\"<m8[ns]\"",
     TIMES | V2,
     {.dtype = ZARR_TIMEDELTA64, .time_unit = "ns", .format = 2},
     GIVEN("0123456789abcdef"),
     NULL},
    {"\"eHk=\"",
     RECORDS,
     {.dtype = ZARR_FIXED_BYTES, .value_size = 3, .fill = "xy", .fill_size = 3},
     GIVEN("abcdef"),
     NULL},
    {"\"<U1\"", RECORDS | V2, {.dtype = ZARR_FIXED_UTF32, .value_size = 4, .format = 2}, GIVEN("a\0\0\0b\0\0\0"), NULL},
    {"{\"n\": 7, \"ok\": true}",
     RECORDS,
     {.dtype = ZARR_RECORD, .fields = pair, .field_count = 2, .fill = "\7\0\1", .fill_size = 3},
     GIVEN("ab\1cd\1"),
     NULL},
    {"[\"n\", \"<u2\"]",
     RECORDS | V2,
     {.dtype = ZARR_RECORD, .fields = pair, .field_count = 2, .format = 2},
     GIVEN("ab\1cd\1"),
     NULL},
    {"\"big\"",
     RECORDS | FILTERS,
     {.dtype = ZARR_RECORD, .fields = pair, .field_count = 2, .big_endian = true},
     GIVEN("ab\1cd\1"),
     "ba\1dc\1"},
    {"numpy.datetime64",
     RECORDS | TIMES,
     {.dtype = ZARR_RECORD, .fields = reading, .field_count = 2},
     GIVEN("01234567a89abcdefb"),
     NULL},
    {"numcodecs.delta", FILTERS, {.dtype = ZARR_UINT8, .filters_json = DELTA_V3}, GIVEN("ad"), "a\3"},
    {"\"shuffle\"",
     FILTERS | V2,
     {.dtype = ZARR_UINT16, .format = 2, .filters_json = "[{\"id\": \"shuffle\", \"elementsize\": 2}]"},
     GIVEN("abcd"),
     "acbd"},
    {"int4", THE_REST, {.dtype = ZARR_INT4}, GIVEN("\1\2"), NULL},
    {"rectilinear", THE_REST, {.dtype = ZARR_UINT8, .grid_json = "[[2, 3]]"}, GIVEN("ab"), NULL},
};

static void test_layouts(void) {
    for (size_t i = 0; i < 2 * COUNT(layouts); i++) {
        const char *name = layouts[i / 2].in_metadata, *values = layouts[i / 2].values,
                   *on_disk = layouts[i / 2].on_disk;
        const size_t size = layouts[i / 2].size;
        zarr_array_desc desc = layouts[i / 2].desc;
        char out[32] = "";
        desc.codec = i % 2 == 0 ? ZARR_CODEC_NONE : ZARR_CODEC_BLOSC_LZ4;
        if (!create(name, layouts[i / 2].features, desc)) continue;
        CHECK(name, strstr(stored, name) != NULL);
        CHECK_OK(name, zarr_append(array, values, size, NULL, NULL, &last_error));
        const size_t header = i % 2 * ZARR_BLOSC_OVERHEAD; /* Blosc copies so short a chunk. */
        CHECK(name, fetch(desc.format == 2 ? "a/0" : "a/c/0") >= header + size);
        CHECK(name, memcmp(stored + header, on_disk != NULL ? on_disk : values, size) == 0);
        zarr_array_close(array);
        REQUIRE(zarr_array_open(&array, store, "a", NULL, &last_error));
        CHECK_OK(name, zarr_read(array, NULL, out, size, NULL, &last_error));
        CHECK(name, memcmp(out, values, size) == 0);
    }
}

static void test_a_record_is_checked(void) {
    zarr_array_desc desc = {
        .dtype = ZARR_RECORD, .rank = 1, .fields = pair, .field_count = 2, .if_exists = ZARR_OPEN_EXISTING};
    if (!create("record", RECORDS, desc)) return;
    CHECK_FAILS("a bool of 2", zarr_append(array, "ab\2", 3, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "");
    desc.field_count = 1;
    CHECK_FAILS("other fields", zarr_array_create(NULL, store, "a", &desc, &last_error), ZARR_ERR_EXISTS, "");
}

static void test_strings(void) {
    const zarr_items words = {"onesix", 6, (const uint64_t[]){0, 3, 6}, 2};
    for (uint32_t format = 2; format <= 3; format++) {
        zarr_items got = {0};
        const zarr_array_desc desc = {.dtype = ZARR_STRING, .format = format, .fill = "-", .fill_size = 1};
        if (!create("strings", format == 2 ? STRINGS | V2 : STRINGS, desc)) continue;
        CHECK_OK("append", zarr_append_items(array, &words, NULL, NULL, &last_error));
        CHECK("stored", fetch(format == 2 ? "a/0" : "a/c/0") == 34 &&
                            memcmp(stored + 16, "\2\0\0\0\3\0\0\0one\3\0\0\0six", 18) == 0);
        CHECK_OK("grow", zarr_resize(array, (const uint64_t[]){3}, 1, NULL, &last_error));
        CHECK_OK("read", zarr_read_items(array, NULL, &got, NULL, &last_error));
        CHECK("read", got.count == 3 && memcmp(got.data, "onesix-", 7) == 0);
        zarr_items_free(array, &got);
    }
}

static void test_conversion(void) {
    const zarr_options as_double = {.as_dtype = ZARR_FLOAT64};
    double values[] = {97, 98.4}, too_large = 256;
    create("plain", 0, (zarr_array_desc){.dtype = ZARR_UINT8, .codec = ZARR_CODEC_NONE});
    if (!expect("append", CONVERSION, zarr_append(array, values, sizeof values, NULL, &as_double, &last_error))) return;
    CHECK("stored", fetch("a/c/0") == 2 && strcmp(stored, "ab") == 0);
    CHECK_FAILS("overflow", zarr_append(array, &too_large, sizeof too_large, NULL, &as_double, &last_error),
                ZARR_ERR_OVERFLOW, "");
    CHECK_OK("read", zarr_read(array, NULL, values, sizeof values, &as_double, &last_error));
    CHECK_EQUAL("read", 10 * values[1], 980);
#if !defined(ZARR_TINY) || defined(ZARR_WITH_CONVERSION)
    CHECK_OK("convert", zarr_convert(ZARR_INT8, stored, 2, ZARR_FLOAT64, values, sizeof values, 0, &last_error));
    CHECK_TEXT("convert", stored, "ab");
#endif
}

/* Without the feature, the copy keeps the shape that zarr_consolidate found. */
static void test_consolidation(void) {
    create("plain", 0, (zarr_array_desc){.dtype = ZARR_UINT8});
    CHECK_OK("consolidate", zarr_consolidate(store, "", NULL, &last_error));
    CHECK_OK("append", zarr_append(array, "abc", 3, NULL, NULL, &last_error));
    fetch("zarr.json");
    CHECK(stored, strstr(stored, has(CONSOLIDATION) ? "[3]" : "[0]") != NULL);
}

static void test_messages(void) {
    create("plain", 0, (zarr_array_desc){.dtype = ZARR_UINT8});
    const zarr_status status = zarr_read(array, &(zarr_region){.count = {1}}, stored, 1, NULL, &last_error);
    CHECK_FAILS("range", status, ZARR_ERR_RANGE,
                has(MESSAGES) ? "a/zarr.json: the region is out of bounds" : "a/zarr.json: ZARR_ERR_RANGE");
}

static void test_the_rest(void) {
    const zarr_array_desc again = {.dtype = ZARR_INT8, .if_exists = ZARR_OVERWRITE};
    create("lz4", THE_REST, (zarr_array_desc){.dtype = ZARR_UINT8, .codec = ZARR_CODEC_LZ4});
    create("v2's lz4", THE_REST | V2, (zarr_array_desc){.dtype = ZARR_UINT8, .codec = ZARR_CODEC_LZ4, .format = 2});
    create("plain", 0, (zarr_array_desc){.dtype = ZARR_UINT8});
    expect("store_fill", THE_REST, zarr_append(array, "a", 1, NULL, &(zarr_options){.store_fill = true}, &last_error));
    expect("overwrite", THE_REST, zarr_array_create(NULL, store, "a", &again, &last_error));
}

int main(void) {
    RUN(test_layouts);
    RUN(test_a_record_is_checked);
    RUN(test_strings);
    RUN(test_conversion);
    RUN(test_consolidation);
    RUN(test_messages);
    RUN(test_the_rest);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return finish_tests();
}
