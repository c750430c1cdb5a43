/* A program of release 1.0, on arrays and their values. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static zarr_store *store;

static zarr_array *create(const char *path, zarr_array_desc desc) {
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, path, &desc, &last_error));
    return array;
}

static bool count_chunk(void *count, const char *key, const zarr_region *region) {
    *(int *)count += strncmp(key, "grid/c/", 7) == 0 && region->count[1] == 2;
    return true;
}

static bool refuse(void *context, uint64_t done, uint64_t total) {
    (void)context;
    return done > total;
}

static void test_names(void) {
    CHECK("version", strncmp(zarr_version(), "1.", 2) == 0 && ZARR_VERSION_NUMBER >= 10000);
    CHECK_TEXT("status", zarr_status_name(ZARR_ERR_RANGE), "ZARR_ERR_RANGE");
    CHECK_TEXT("type", zarr_dtype_name(ZARR_BFLOAT16), "bfloat16");
    CHECK_EQUAL("type", zarr_dtype_from_name("complex64"), ZARR_COMPLEX64);
    CHECK_EQUAL("size", zarr_dtype_size(ZARR_COMPLEX64), 8);
}

static void test_regions(void) {
    const int16_t values[2][4] = {{1, 2, 3, 4}, {5, 6, 7, -300}}, fill = 9;
    const zarr_region odd = {.start = {1, 1}, .count = {ZARR_TO_END, 2}, .step = {1, 2}};
    int16_t got[4];
    zarr_array *array = create(
        "grid", (zarr_array_desc){
                    .dtype = ZARR_INT16, .rank = 2, .shape = {3, 4}, .chunks = {2, 2}, .fill = &fill, .fill_size = 2});
    CHECK_OK("write", zarr_write(array, &(zarr_region){.count = {2, 4}}, values, sizeof values, NULL, &last_error));
    CHECK_EQUAL("values", zarr_region_values(array, &odd), 4);
    CHECK_OK("read", zarr_read(array, &odd, got, sizeof got, NULL, &last_error));
    CHECK("read", memcmp(got, (int16_t[]){6, -300, 9, 9}, sizeof got) == 0);
    CHECK_FAILS("small", zarr_read(array, NULL, got, sizeof got, NULL, &last_error), ZARR_ERR_BUFFER, "");
    CHECK_EQUAL("needed", last_error.needed, 24);
    CHECK_FAILS("absent",
                zarr_read(array, &odd, got, sizeof got, &(zarr_options){.fail_on_missing = true}, &last_error),
                ZARR_ERR_NOT_FOUND, "");
    CHECK_FAILS("stop", zarr_read(array, &odd, got, sizeof got, &(zarr_options){.progress = refuse}, &last_error),
                ZARR_ERR_CANCELLED, "");
    int8_t narrow[4];
    const zarr_options clamped = {.as_dtype = ZARR_INT8, .overflow = ZARR_OVERFLOW_CLAMP};
    CHECK_OK("convert", zarr_read(array, &odd, narrow, sizeof narrow, &clamped, &last_error));
    CHECK_EQUAL("clamped", narrow[1], -128);
    CHECK_FAILS("overflow",
                zarr_convert(ZARR_INT8, narrow, 4, ZARR_INT16, values[1], 8, ZARR_OVERFLOW_FAIL, &last_error),
                ZARR_ERR_OVERFLOW, "");
    zarr_array_close(array);
}

static void test_layout(void) {
    zarr_array *array;
    zarr_array_info info;
    zarr_region object;
    char codecs[64];
    int chunks = 0;
    REQUIRE(zarr_array_open(&array, store, "grid", NULL, &last_error));
    zarr_array_get_info(array, &info);
    CHECK("info", info.format == 3 && info.dtype == ZARR_INT16 && info.shape[1] == 4 && info.has_fill);
    CHECK("codecs", zarr_array_describe_codecs(array, codecs, sizeof codecs) > 0 && strstr(codecs, "blosc") != NULL);
    CHECK("memory", zarr_array_memory(array, ZARR_TO_READ, NULL) <= zarr_array_memory(array, ZARR_TO_WRITE, NULL));
    CHECK_OK("object", zarr_array_object_at(array, (uint64_t[]){1, 3}, &object, &last_error));
    CHECK("object", object.start[0] == 0 && object.start[1] == 2 && object.count[1] == 2);
    CHECK_OK("chunks", zarr_list_chunks(array, NULL, 0, count_chunk, &chunks, NULL, &last_error));
    CHECK_EQUAL("chunks", chunks, 2);
    zarr_array_close(array);
}

static void test_growing(void) {
    const double rows[] = {1, 2, 3, 4, 5};
    zarr_array *log = create("log", (zarr_array_desc){.dtype = ZARR_FLOAT64, .rank = 1, .chunks = {4}});
    zarr_array *follower =
        create("log", (zarr_array_desc){.dtype = ZARR_FLOAT64, .rank = 1, .if_exists = ZARR_OPEN_ANY_SHAPE});
    zarr_appender *appender;
    uint64_t position = 0;
    CHECK_OK("resize", zarr_resize(log, (uint64_t[]){3}, 1, NULL, &last_error));
    CHECK_OK("append", zarr_append(log, rows, sizeof rows, &position, NULL, &last_error));
    CHECK_EQUAL("position", position, 3);
    REQUIRE(zarr_appender_open(&appender, log, &(zarr_appender_options){.no_sync = true}, &last_error));
    CHECK_OK("write", zarr_appender_write(appender, rows, sizeof rows, &last_error));
    CHECK_EQUAL("pending", zarr_appender_get_state(appender).pending, 1);
    CHECK_OK("flush", zarr_appender_flush(appender, &last_error));
    CHECK_OK("close", zarr_appender_close(appender, &last_error));
    CHECK_EQUAL("before", zarr_array_length(follower, 0), 0);
    CHECK_OK("refresh", zarr_refresh(follower, NULL, &last_error));
    CHECK_EQUAL("after", zarr_array_length(follower, 0), 13);
    zarr_array_close(follower);
    zarr_array_close(log);
}

static void test_items(void) {
    const zarr_items two = {.data = "abc", .data_size = 3, .offsets = (uint64_t[]){0, 1, 3}, .count = 2};
    zarr_array *names = create("names", (zarr_array_desc){.dtype = ZARR_STRING, .rank = 1, .shape = {2}});
    zarr_items got;
    CHECK_OK("write", zarr_write_items(names, NULL, &two, NULL, &last_error));
    CHECK_OK("append", zarr_append_items(names, &two, NULL, NULL, &last_error));
    REQUIRE(zarr_read_items(names, NULL, &got, NULL, &last_error));
    CHECK("items", got.count == 4 && got.offsets[3] == 4 && memcmp(got.data, "abcabc", 6) == 0);
    zarr_items_free(names, &got);
    zarr_array_close(names);
}

int main(int argc, char **argv) {
    REQUIRE(zarr_store_open_dir(&store, argv[argc - 1], NULL, &last_error));
    RUN(test_names);
    RUN(test_regions);
    RUN(test_layout);
    RUN(test_growing);
    RUN(test_items);
    REQUIRE(zarr_store_close(store, &last_error));
    return finish_tests();
}
