/* The streaming appender with another type than the array's, with values that it must refuse, and on uneven grids. */
#include "fixture.h"

static fixture stores;
static zarr_array *array;
static zarr_appender *appender;

static void begin(zarr_array_desc desc, zarr_appender_options options) {
    desc.rank = 1;
    fixture_open(&stores, IN_MEMORY, NULL);
    REQUIRE(zarr_array_create(&array, stores.direct, "log", &desc, &last_error));
    REQUIRE(zarr_appender_open(&appender, array, &options, &last_error));
}

static void end(const char *name, const void *want, size_t size) {
    uint8_t got[64];
    CHECK_OK(name, zarr_appender_close(appender, &last_error));
    CHECK_EQUAL(name, zarr_array_length(array, 0), size);
    CHECK_OK(name, zarr_read(array, NULL, got, size, &(zarr_options){.fail_on_missing = true}, &last_error));
    CHECK(name, memcmp(got, want, size) == 0);
    zarr_array_close(array);
    fixture_close(&stores);
}

static void test_rows_are_converted_whether_they_wait_or_not(void) {
    const double given[] = {1.5, 2.5, -300, 4, 5, 6, 7, 8, 1e9, 10};
    begin((zarr_array_desc){.dtype = ZARR_INT8, .chunks = {4}},
          (zarr_appender_options){.as_dtype = ZARR_FLOAT64, .overflow = ZARR_OVERFLOW_CLAMP});
    CHECK_FAILS("half a value", zarr_appender_write(appender, given, 4, &last_error), ZARR_ERR_BUFFER, "whole number");
    CHECK_OK("one", zarr_appender_write(appender, given, sizeof *given, &last_error));
    CHECK_OK("nine", zarr_appender_write(appender, given + 1, 9 * sizeof *given, &last_error));
    CHECK_EQUAL("pending", zarr_appender_get_state(appender).pending, 2);
    end("clamped", (int8_t[]){2, 2, -128, 4, 5, 6, 7, 8, 127, 10}, 10);
}

static void test_a_bad_value_refuses_its_whole_call_and_blocks_no_other_row(void) {
    static const struct {
        const char *name;
        uint32_t dtype, as_dtype;
        const char *filters;
        zarr_status status;
    } cases[] = {
        {"bool", ZARR_BOOL, 0, NULL, ZARR_ERR_ARGUMENT},
        {"uint4", ZARR_UINT4, 0, NULL, ZARR_ERR_ARGUMENT},
        {"overflow", ZARR_INT8, ZARR_UINT8, NULL, ZARR_ERR_OVERFLOW},
        {"filter", ZARR_UINT8, 0, "[{\"name\": \"cast_value\", \"configuration\": {\"data_type\": \"int8\"}}]",
         ZARR_ERR_OVERFLOW},
    };
    const uint8_t given[] = {1, 0, 1, 1, 1, 200};
    for (size_t i = 0; i < COUNT(cases); i++) {
        begin((zarr_array_desc){.dtype = cases[i].dtype, .chunks = {4}, .filters_json = cases[i].filters},
              (zarr_appender_options){.as_dtype = cases[i].as_dtype});
        CHECK_OK(cases[i].name, zarr_appender_write(appender, given, 2, &last_error));
        CHECK_FAILS(cases[i].name, zarr_appender_write(appender, given, 6, &last_error), cases[i].status, "log");
        CHECK_FAILS(cases[i].name, zarr_appender_write(appender, given + 5, 1, &last_error), cases[i].status, "log");
        CHECK_OK(cases[i].name, zarr_appender_write(appender, given + 2, 3, &last_error));
        end(cases[i].name, given, 5);
    }
}

static void test_a_type_that_does_not_convert_is_refused_at_once(void) {
    zarr_appender *refused;
    begin((zarr_array_desc){.dtype = ZARR_UINT8}, (zarr_appender_options){.store_fill = true});
    CHECK_FAILS("open",
                zarr_appender_open(&refused, array, &(zarr_appender_options){.as_dtype = ZARR_STRING}, &last_error),
                ZARR_ERR_TYPE, "");
    CHECK_OK("fill", zarr_appender_write(appender, "", 1, &last_error));
    end("store_fill", "", 1);
}

/* Fed row by row, and then 5 at a time. */
static void test_commits_fall_on_the_edges_of_an_uneven_grid(void) {
    static const struct {
        uint64_t max_rows;
        size_t at_once;
        uint64_t commits[8];
    } cases[] = {
        {0, 1, {2, 9, 10, 13, 16, 19}},
        {0, 5, {2, 10, 13, 19}},
        {4, 1, {2, 6, 10, 13, 16, 19}},
        {12, 1, {10}},
    };
    const char given[] = "abcdefghijklmnopqrst";
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint64_t seen[21] = {0};
        size_t count = 0;
        begin((zarr_array_desc){.dtype = ZARR_UINT8, .grid_json = "[[2, 7, 1, 3]]"},
              (zarr_appender_options){.max_rows = cases[i].max_rows});
        for (size_t row = 0; row < 20; row += cases[i].at_once) {
            CHECK_OK("write", zarr_appender_write(appender, given + row, cases[i].at_once, &last_error));
            if (zarr_array_length(array, 0) > (count > 0 ? seen[count - 1] : 0))
                seen[count++] = zarr_array_length(array, 0);
        }
        for (size_t k = 0; k < COUNT(cases[i].commits); k++) CHECK_EQUAL("commit", seen[k], cases[i].commits[k]);
        end("uneven", given, 20);
    }
}

int main(void) {
    RUN(test_rows_are_converted_whether_they_wait_or_not);
    RUN(test_a_bad_value_refuses_its_whole_call_and_blocks_no_other_row);
    RUN(test_a_type_that_does_not_convert_is_refused_at_once);
    RUN(test_commits_fall_on_the_edges_of_an_uneven_grid);
    return finish_tests();
}
