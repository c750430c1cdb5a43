/* A caller's number that its type cannot hold is refused. Other writers' metadata still opens. */
#include "unit.h"

static zarr_status create_with_fill(zarr_array_desc desc, const char *fill) {
    zarr_store *store = open_memory((zarr_store_options){0});
    desc.fill_json = json("%s", fill);
    const zarr_status status = zarr_array_create(NULL, store, "a", &desc, &last_error);
    CHECK(fill, (status == ZARR_OK) == (has_key(store, "a/zarr.json") || has_key(store, "a/.zarray")));
    REQUIRE(zarr_store_close(store, NULL));
    return status;
}

static void test_a_fill_value_must_fit(void) {
    static const zarr_field field = {.name = "x", .dtype = ZARR_FLOAT32};
    static const struct {
        uint32_t dtype;
        const char *fits, *too_large;
    } cases[] = {
        {ZARR_FLOAT16, "65519", "65520"},
        {ZARR_FLOAT32, "3.4028235e38", "1e40"},
        {ZARR_FLOAT32, "'-Infinity'", "'-1e40'"},
        {ZARR_FLOAT64, "1e-999", "1e309"},
        {ZARR_COMPLEX64, "[0, 'Infinity']", "[0, 1e40]"},
        {ZARR_RECORD, "{'x': 1e38}", "{'x': 1e40}"},
        {ZARR_BFLOAT16, "'Infinity'", "1e40"},
        {ZARR_FLOAT8_E5M2, "57344", "1e400"},
        {ZARR_FLOAT8_E4M3FN, "448", "1000"},
        {ZARR_FLOAT8_E8M0FNU, "0", "-1"},
        {ZARR_FLOAT4_E2M1FN, "'0x0f'", "'0x1f'"},
        {ZARR_INT4, "-8", "9"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (zarr_dtype_name(cases[i].dtype) == NULL) continue;
        const zarr_array_desc desc = {.dtype = cases[i].dtype, .fields = &field, .field_count = 1};
        CHECK_OK(cases[i].fits, create_with_fill(desc, cases[i].fits));
        CHECK_FAILS(cases[i].too_large, create_with_fill(desc, cases[i].too_large), ZARR_ERR_METADATA,
                    "expected a value of type");
    }
}

static void test_a_stored_fill_value_may_overflow(void) {
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    uint32_t bits = 0;
    put_text(store, ".zarray",
             json("{'zarr_format': 2, 'shape': [], 'chunks': [], 'dtype': '<f4', 'order': 'C', 'fill_value': 1e40}"));
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    CHECK_OK("read", zarr_read(array, NULL, &bits, sizeof bits, NULL, &last_error));
    CHECK_EQUAL("infinity", bits, 0x7f800000);
    zarr_array_close(array);
    close_store(store);
}

static void test_a_small_value_must_fit_whatever_it_becomes(void) {
    static const uint32_t targets[] = {ZARR_INT4, ZARR_INT8, ZARR_FLOAT32};
    const int8_t values[] = {7, 9};
    float out[2];
    for (size_t i = 0; i < 2 * COUNT(targets); i++) {
        const zarr_options options = {.as_dtype = ZARR_INT4, .overflow = (uint32_t)i % 2};
        zarr_store *store = open_memory((zarr_store_options){0});
        zarr_array *array;
        REQUIRE(
            zarr_array_create(&array, store, "a", &(zarr_array_desc){.dtype = targets[i / 2], .rank = 1}, &last_error));
        CHECK_FAILS("append", zarr_append(array, values, 2, NULL, &options, &last_error), ZARR_ERR_ARGUMENT,
                    "a: a value has more bits");
        CHECK_OK("append", zarr_append(array, values, 1, NULL, &options, &last_error));
        CHECK_EQUAL("rows", zarr_array_length(array, 0), 1);
        CHECK_FAILS("convert",
                    zarr_convert(targets[i / 2], out, sizeof out, ZARR_INT4, values, 2, options.overflow, &last_error),
                    ZARR_ERR_ARGUMENT, "more bits");
        zarr_array_close(array);
        close_store(store);
    }
}

void run_range_tests(void) {
    RUN(test_a_fill_value_must_fit);
    RUN(test_a_stored_fill_value_may_overflow);
    RUN_UNLESS_TINY(test_a_small_value_must_fit_whatever_it_becomes);
}
