/* What 1.1 promised of the JSON reader. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static void test_json_is_read(void) {
    static const char text[] = "{\"units\": \"K\", \"range\": [-1, 2, NaN]}";
    const char *root;
    char units[8];
    int64_t low = 0;
    uint64_t high = 0;
    double missing = 0;
    REQUIRE(zarr_json_check(text, strlen(text), ZARR_JSON_ALLOW_NAN, &root, &last_error));
    CHECK("object", zarr_json_type(root) == ZARR_JSON_OBJECT && zarr_json_size(root) == strlen(text));
    CHECK("name", zarr_json_equals(zarr_json_first(root), "units"));
    CHECK("string", zarr_json_get_string(zarr_json_value_of(zarr_json_first(root)), units, sizeof units, NULL));
    CHECK_TEXT("string", units, "K");
    const char *first = zarr_json_first(zarr_json_member(root, "range")), *second = zarr_json_next(first);
    CHECK("whole", zarr_json_get_int(first, &low) && low == -1 && zarr_json_get_uint(second, &high) && high == 2);
    CHECK("double", zarr_json_get_double(zarr_json_next(second), &missing) && missing != missing);
}

static void test_json_is_written(void) {
    char value[16], once[32], twice[32];
    zarr_json_write_string(value, sizeof value, "K", 1);
    zarr_json_write_edited(once, sizeof once, NULL, "units", value);
    zarr_json_write_double(value, sizeof value, 0.5);
    zarr_json_write_edited(twice, sizeof twice, once, "scale", value);
    CHECK_TEXT("object", twice, "{\"units\": \"K\", \"scale\": 0.5}");
}

int main(void) {
    RUN(test_json_is_read);
    RUN(test_json_is_written);
    return finish_tests();
}
