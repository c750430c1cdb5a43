/* What 1.1 promised of the CF port. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_CF_IMPLEMENTATION
#include "zarr_cf.h"

static zarr_store *store;
static zarr_array *array;
static zarr_cf *cf;

static void start(zarr_array_desc desc) {
    static uint64_t memory[1 << 17];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    desc.rank = 1;
    desc.chunks[0] = 4;
    REQUIRE(zarr_store_open_memory(&store, &(zarr_store_options){.allocator = &pool}, &last_error));
    CHECK("allocator", zarr_store_allocator(store)->context == pool.context);
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    REQUIRE(zarr_cf_open(&cf, store, array, &(zarr_cf_options){.no_times = false}, &last_error));
}

static void finish(void) {
    zarr_cf_close(cf);
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, &last_error));
}

static void test_packed_numbers(void) {
    const double given[] = {11.5, 10};
    const int16_t mark = -1;
    int16_t stored[2];
    double back[2];
    zarr_cf_info info;
    start((zarr_array_desc){.dtype = ZARR_INT16,
                            .attributes = "{\"scale_factor\": 0.5, \"add_offset\": 10, \"_FillValue\": -1}"});
    zarr_cf_get_info(cf, &info);
    CHECK("info", info.kind == ZARR_CF_NUMBERS && info.packed && info.dtype == ZARR_INT16);
    REQUIRE(zarr_cf_encode(cf, stored, sizeof stored, ZARR_FLOAT64, given, sizeof given, &last_error));
    CHECK("packed", stored[0] == 3 && !zarr_cf_is_missing(cf, stored) && zarr_cf_is_missing(cf, &mark));
    REQUIRE(zarr_cf_decode(cf, ZARR_FLOAT64, back, sizeof back, stored, sizeof stored, &last_error));
    CHECK("unpacked", back[0] == given[0] && back[1] == given[1]);
    CHECK_FAILS("short", zarr_cf_decode(cf, ZARR_FLOAT64, back, 15, stored, sizeof stored, &last_error),
                ZARR_ERR_BUFFER, "16");
    CHECK_FAILS("short", zarr_cf_encode(cf, stored, 3, ZARR_FLOAT64, given, sizeof given, &last_error), ZARR_ERR_BUFFER,
                "4");
    CHECK_FAILS("form", zarr_cf_read(cf, NULL, ZARR_CF_TIME, back, sizeof back, NULL, &last_error), ZARR_ERR_TYPE,
                "a: ");
    finish();
}

static bool note_run(void *context, uint64_t first, uint64_t count) {
    *(zarr_region *)context = (zarr_region){.start = {first}, .count = {count}};
    return true;
}

static void test_times(void) {
    const int32_t hours[] = {0, 23, 24, 47, 48};
    char text[ZARR_CF_TIME_TEXT_SIZE];
    zarr_cf_time first, last, found[2];
    zarr_region rows = {0};
    start((zarr_array_desc){.dtype = ZARR_INT32, .attributes = "{\"units\": \"hours since 2024-02-28\"}"});
    REQUIRE(zarr_append(array, hours, sizeof hours, NULL, NULL, &last_error));
    REQUIRE(zarr_cf_parse_time("2024-02-29", ZARR_CF_STANDARD, &first, &last, &last_error));
    REQUIRE(zarr_cf_select(cf, &(zarr_cf_bound){ZARR_CF_TIME, &first}, &(zarr_cf_bound){ZARR_CF_TIME, &last}, note_run,
                           &rows, NULL, &last_error));
    CHECK("rows", rows.start[0] == 2 && rows.count[0] == 2);
    REQUIRE(zarr_cf_read(cf, &rows, ZARR_CF_TIME, found, sizeof found, NULL, &last_error));
    CHECK_EQUAL("length", zarr_cf_format_time(text, sizeof text, found[1], ZARR_CF_PROLEPTIC), 19);
    CHECK_TEXT("text", text, "2024-02-29T23:00:00");
    CHECK_EQUAL("length", zarr_cf_format_time(text, 5, found[1], ZARR_CF_PROLEPTIC), 19);
    CHECK_TEXT("cut", text, "2024");
    finish();
}

static void test_fixed_strings(void) {
    uint32_t stored[2];
    start((zarr_array_desc){.dtype = ZARR_FIXED_UTF32, .value_size = sizeof stored});
    REQUIRE(zarr_cf_encode_text(cf, stored, sizeof stored, "\xc3\xa9", 2, &last_error));
    CHECK("padded", stored[0] == 0xe9 && stored[1] == 0);
    CHECK_FAILS("long", zarr_cf_encode_text(cf, stored, sizeof stored, "abc", 3, &last_error), ZARR_ERR_OVERFLOW, "2");
    finish();
}

int main(void) {
    RUN(test_packed_numbers);
    RUN(test_times);
    RUN(test_fixed_strings);
    return finish_tests();
}
