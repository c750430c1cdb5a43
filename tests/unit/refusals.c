/* Bad arguments get a status and a message, and change nothing. */
#include "unit.h"

static zarr_store *store;
static zarr_array *array;
static int16_t values[4][6];

static void set_up(void) {
    store = open_memory((zarr_store_options){0});
    const zarr_array_desc desc = {.dtype = ZARR_INT16, .rank = 2, .shape = {4, 6}, .chunks = {2, 2}};
    memset(values, 7, sizeof values);
    REQUIRE(zarr_array_create(&array, store, "g/a", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

static void test_regions_and_buffers_are_checked(void) {
    static const struct {
        zarr_region region;
        size_t size;
        zarr_status status;
        const char *words;
    } cases[] = {
        {{.start = {0, 5}, .count = {1, 2}},
         48,
         ZARR_ERR_RANGE,
         "g/a/zarr.json: the region is out of bounds: it reaches 7 on axis 1"},
        {{.count = {3, 1}, .step = {2, 1}}, 48, ZARR_ERR_RANGE, "reaches 5 on axis 0"},
        {{.start = {UINT64_MAX, 0}, .count = {2, 1}}, 48, ZARR_ERR_RANGE, "out of bounds"},
        {{.count = {3, 1}, .step = {UINT64_C(1) << 63, 1}}, 48, ZARR_ERR_RANGE, "out of bounds"},
        {{.count = {UINT64_MAX, UINT64_MAX}}, 48, ZARR_ERR_RANGE, "out of bounds"},
        {{.start = {5, 0}, .count = {0, 1}}, 48, ZARR_ERR_RANGE, "out of bounds"},
        {{.count = {4, 6}}, 47, ZARR_ERR_BUFFER, "the buffer has 47 bytes; the region needs 48"},
        {{.start = {4, 0}, .count = {0, 6}}, 0, ZARR_OK, ""},
    };
    set_up();
    const uint64_t before = digest(store);
    memset(values, 1, sizeof values);
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK_FAILS("read", zarr_read(array, &cases[i].region, values, cases[i].size, NULL, &last_error),
                    cases[i].status, cases[i].words);
        CHECK_FAILS("write", zarr_write(array, &cases[i].region, values, cases[i].size, NULL, &last_error),
                    cases[i].status, cases[i].words);
        CHECK_EQUAL("with no error struct", zarr_read(array, &cases[i].region, values, cases[i].size, NULL, NULL),
                    cases[i].status);
    }
    const zarr_options padded = {.strides = (uint64_t[]){14, 2}}, overlapping = {.strides = (uint64_t[]){12, 0}};
    CHECK_FAILS("padding", zarr_read(array, NULL, values, 48, &padded, &last_error), ZARR_ERR_BUFFER, "needs 54");
    CHECK_EQUAL("needed", last_error.needed, 54);
    CHECK_FAILS("overlap", zarr_read(array, NULL, values, 48, &overlapping, &last_error), ZARR_ERR_ARGUMENT, "axis 1");
    CHECK_FAILS("no buffer", zarr_write(array, NULL, NULL, 48, NULL, &last_error), ZARR_ERR_BUFFER, "has 0 bytes");
    CHECK_FAILS("a wider type", zarr_write(array, &(zarr_region){.count = {2, 6}}, values, 48, NULL, &last_error),
                ZARR_ERR_BUFFER, "has 48 bytes; the region needs 24");
    CHECK_FAILS("a count left out", zarr_write(array, &(zarr_region){.count = {4}}, values, 48, NULL, &last_error),
                ZARR_ERR_BUFFER, "needs 0");
    CHECK_FAILS("more rows than stated", zarr_append(array, values, 24, NULL, &(zarr_options){.rows = 1}, &last_error),
                ZARR_ERR_BUFFER, "needs 12");
    CHECK_FAILS("strides in values",
                zarr_write(array, NULL, values, 48, &(zarr_options){.strides = (uint64_t[]){6, 1}}, &last_error),
                ZARR_ERR_ARGUMENT, "axis 1 makes values overlap");
    CHECK_FAILS("no appender", zarr_appender_write(NULL, values, 12, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("no appender", zarr_appender_flush(NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("no store", zarr_delete(NULL, "a", NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("no array", zarr_read(NULL, NULL, values, 48, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("part of a row", zarr_append(array, values, 13, NULL, NULL, &last_error), ZARR_ERR_BUFFER,
                "rows of 12");
    CHECK_FAILS("axis", zarr_append(array, values, 12, NULL, &(zarr_options){.axis = 2}, &last_error),
                ZARR_ERR_ARGUMENT, "no axis 2");
    CHECK_FAILS("strides", zarr_append(array, values, 14, NULL, &padded, &last_error), ZARR_ERR_ARGUMENT, "needs rows");
    CHECK_FAILS("rank", zarr_resize(array, (uint64_t[]){1}, 1, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "the array has 2");
    CHECK_FAILS("length", zarr_resize(array, (uint64_t[]){1, UINT64_MAX}, 2, NULL, &last_error), ZARR_ERR_LIMIT,
                "axis 1");
    CHECK_FAILS("items", zarr_read_items(array, NULL, &(zarr_items){0}, NULL, &last_error), ZARR_ERR_TYPE, "int16");
    CHECK_EQUAL("the buffer is untouched", values[0][0], 0x0101);
    CHECK_EQUAL("the store is untouched", digest(store), before);
    tear_down();
}

static void test_a_bad_description_spares_the_array_it_would_overwrite(void) {
    static const struct {
        zarr_array_desc desc;
        const char *words;
    } cases[] = {
        {{.dtype = 99}, "dtype"},
        {{.dtype = ZARR_INT8, .rank = 33}, "rank"},
        {{.dtype = ZARR_INT8, .shape = {2, 3}}, "more axes than rank"},
        {{.dtype = ZARR_INT8, .rank = 1, .shape = {2, 3}}, "more axes than rank"},
        {{.dtype = ZARR_INT8, .shape = {0, 3}}, "more axes than rank"},
        {{.dtype = ZARR_INT8, .rank = 1, .chunks = {2, 3}}, "more axes than rank"},
        {{.dtype = ZARR_INT8, .rank = 1, .dims = {"t", "x"}}, "more axes than rank"},
        {{.dtype = ZARR_INT8, .fill = "x", .fill_size = 1, .fill_json = "1"}, "fill_json"},
        {{.dtype = ZARR_INT64, .time_unit = "s"}, "time_unit"},
        {{.dtype = ZARR_INT8, .format = 4}, "format"},
        {{.dtype = ZARR_INT8, .codec = 99}, "codec"},
        {{.dtype = ZARR_INT8, .level = 10}, "level"},
        {{.dtype = ZARR_INT8, .separator = '-'}, "separator"},
        {{.dtype = ZARR_INT8, .rank = 2, .chunks = {1, 0}}, "length is 0"},
        {{.dtype = ZARR_INT8, .rank = 1, .chunks = {2}, .shards = {5}}, "each chunk length must divide"},
        {{.dtype = ZARR_INT8, .rank = 1, .shards = {4}, .format = 2}, "format 3"},
        {{.dtype = ZARR_INT8, .rank = 2, .dims = {"x"}, .format = 2}, "dimension names"},
        {{.dtype = ZARR_INT8, .rank = 1, .dims = {"\xc3"}}, "UTF-8"},
        {{.dtype = ZARR_INT8, .rank = 1, .shape = {UINT64_MAX}}, "shape"},
        {{.dtype = ZARR_INT16, .rank = 1, .chunks = {UINT64_C(1) << 31}}, "max_chunk_bytes"},
        {{.dtype = ZARR_INT16, .fill = "x", .fill_size = 1}, "fill_size"},
        {{.dtype = ZARR_INT8, .fill_json = "128"}, "fill_value is 128"},
        {{.dtype = ZARR_INT8, .attributes = "[]"}, "expected an object"},
        {{.dtype = ZARR_INT8, .attributes = "{}, \"shape\": 1"}, "not valid JSON"},
        {{.dtype = ZARR_INT8, .codecs_json = "[\"bytes\", \"squeeze\"]"}, "squeeze"},
        {{.metadata_json = "{\"zarr_format\": 3, \"node_type\": \"group\"}"}, "a group"},
    };
    set_up();
    const uint64_t before = digest(store);
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_array_desc desc = cases[i].desc;
        /* ZARR_TINY does not look for fields that it would ignore. */
        if (library_is_tiny && strstr("more axes than rank, fill_json, time_unit", cases[i].words) != NULL) continue;
        if (!library_is_tiny) desc.if_exists = ZARR_OVERWRITE;
        CHECK(cases[i].words,
              zarr_array_create(NULL, store, i % 2 == 0 ? "g/a" : "new/a", &desc, &last_error) != ZARR_OK);
        CHECK(last_error.message, library_is_tiny || strstr(last_error.message, cases[i].words) != NULL);
        CHECK_EQUAL(cases[i].words, digest(store), before);
    }
    tear_down();
}

static void test_a_bool_is_zero_or_one(void) {
    zarr_array *flags;
    set_up();
    REQUIRE(zarr_array_create(&flags, store, "flags", &(zarr_array_desc){.dtype = ZARR_BOOL, .rank = 1, .shape = {2}},
                              &last_error));
    CHECK_FAILS("write", zarr_write(flags, NULL, "\1\2", 2, NULL, &last_error), ZARR_ERR_ARGUMENT, "0 or 1");
    CHECK_FAILS("append", zarr_append(flags, "\377", 1, NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "0 or 1");
    CHECK_OK("padding is no value",
             zarr_write(flags, NULL, "\1\2\1", 3, &(zarr_options){.strides = (uint64_t[]){2}}, &last_error));
    zarr_appender *appender;
    REQUIRE(zarr_appender_open(&appender, flags, &(zarr_appender_options){.max_rows = 1}, &last_error));
    CHECK_FAILS("appender", zarr_appender_write(appender, "\1\2", 2, &last_error), ZARR_ERR_ARGUMENT, "0 or 1");
    CHECK_OK("it goes on", zarr_appender_write(appender, "\1", 1, &last_error));
    CHECK_OK("close", zarr_appender_close(appender, &last_error));
    CHECK_EQUAL("only the good row", zarr_array_length(flags, 0), 3);
    zarr_array_close(flags);
    tear_down();
}

static void test_a_stale_handle_says_so(void) {
    zarr_array *other;
    zarr_appender *appender;
    set_up();
    REQUIRE(zarr_appender_open(&appender, array, NULL, &last_error));
    REQUIRE(zarr_array_open(&other, store, "/g//a/", NULL, &last_error));
    REQUIRE(zarr_resize(other, (uint64_t[]){3, 5}, 2, NULL, &last_error));
    zarr_array_close(other);
    CHECK_OK("within the new shape", zarr_read(array, &(zarr_region){.count = {3, 5}}, values, 48, NULL, &last_error));
    CHECK_FAILS("read", zarr_read(array, NULL, values, 48, NULL, &last_error), ZARR_ERR_STALE, "is now 3");
    CHECK_FAILS("write", zarr_write(array, NULL, values, 48, NULL, &last_error), ZARR_ERR_STALE, "is now 3");
    CHECK_FAILS("append", zarr_append(array, values, 12, NULL, NULL, &last_error), ZARR_ERR_STALE, "resized");
    CHECK_OK("refresh", zarr_refresh(array, NULL, &last_error));
    CHECK_EQUAL("refreshed", zarr_array_length(array, 1), 5);
    CHECK_OK("a pending row", zarr_appender_write(appender, values, 12, &last_error));
    CHECK_FAILS("of the old width", zarr_appender_close(appender, &last_error), ZARR_ERR_STALE, "resized");
    const zarr_array_desc desc = {.dtype = ZARR_UINT16, .rank = 2, .shape = {4, 6}, .chunks = {2, 2}};
    REQUIRE(create_anew(NULL, store, "g/a", desc));
    CHECK_FAILS("replaced", zarr_read(array, NULL, values, 48, NULL, &last_error), ZARR_ERR_STALE, "replaced");
    CHECK_FAILS("replaced", zarr_refresh(array, NULL, &last_error), ZARR_ERR_STALE, "replaced");
    REQUIRE(zarr_delete(store, "g", NULL, &last_error));
    CHECK_FAILS("deleted", zarr_write(array, NULL, values, 30, NULL, &last_error), ZARR_ERR_STALE, "deleted");
    CHECK("nothing was written", !has_key(store, "g/a/c/0/0"));
    tear_down();
}

static void test_a_read_only_store_refuses_every_change(void) {
    zarr_store *writable = open_memory((zarr_store_options){0});
    store = open_view(writable, true, (zarr_store_options){.read_only = true});
    CHECK("nor does its driver write", zarr_store_driver(store)->begin == NULL);
    put_text(writable, ".zarray",
             json("{'zarr_format': 2, 'shape': [1], 'chunks': [1], 'dtype': '|u1', 'order': 'C'}"));
    const uint64_t before = digest(writable);
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .if_exists = ZARR_OPEN_EXISTING};
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_FAILS("write", zarr_write(array, NULL, "x", 1, NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    CHECK_FAILS("append", zarr_append(array, "x", 1, NULL, NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    CHECK_FAILS("appender", zarr_appender_open(&(zarr_appender *){NULL}, array, NULL, &last_error), ZARR_ERR_PERMISSION,
                "read-only");
    CHECK_FAILS("resize", zarr_resize(array, (uint64_t[]){0}, 1, NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    CHECK_FAILS("attribute", zarr_attr_set_int(store, "", "a", 1, NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    CHECK_FAILS("delete", zarr_delete(store, "", NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    CHECK_EQUAL("unchanged", digest(writable), before);
    tear_down();
    close_store(writable);
}

static void test_a_message_is_one_line_that_keeps_its_cause(void) {
    char path[600];
    set_up();
    memset(path, 'p', sizeof path - 1);
    path[sizeof path - 1] = '\0';
    path[sizeof path - 4] = '\n';
    zarr_array *absent;
    CHECK_FAILS("a long key", zarr_array_open(&absent, store, path, NULL, &last_error), ZARR_ERR_NOT_FOUND,
                "p pp: no array or group");
    CHECK_TEXT("status", zarr_status_name(ZARR_ERR_CANCELLED), "ZARR_ERR_CANCELLED");
    tear_down();
}

void run_refusal_tests(void) {
    RUN(test_regions_and_buffers_are_checked);
    RUN(test_a_bad_description_spares_the_array_it_would_overwrite);
    RUN(test_a_bool_is_zero_or_one);
    RUN(test_a_stale_handle_says_so);
    RUN(test_a_read_only_store_refuses_every_change);
    RUN(test_a_message_is_one_line_that_keeps_its_cause);
}
