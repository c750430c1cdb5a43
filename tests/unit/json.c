/* The public JSON reader. */
#include "unit.h"

static const char *checked(const char *text) {
    const char *value;
    REQUIRE(zarr_json_check(text, strlen(text), ZARR_JSON_ALLOW_NAN, &value, &last_error));
    return value;
}

static void test_json_is_checked(void) {
    const char *value = "";
    CHECK_FAILS("comma", zarr_json_check("[1,\n2,]", 7, 0, &value, &last_error), ZARR_ERR_METADATA, "line 2, column 3");
    CHECK("no value", value == NULL);
    CHECK_FAILS("strict", zarr_json_check("NaN", 3, 0, NULL, &last_error), ZARR_ERR_METADATA, "not valid JSON");
    CHECK_FAILS("inner NUL", zarr_json_check("1\0 ", 3, 0, NULL, &last_error), ZARR_ERR_METADATA, "JSON");
    CHECK_FAILS("no NUL", zarr_json_check("12", 1, 0, NULL, &last_error), ZARR_ERR_ARGUMENT, "NUL");
    CHECK_FAILS("NULL", zarr_json_check(NULL, 0, 0, NULL, &last_error), ZARR_ERR_ARGUMENT, "NUL");
    CHECK_TEXT("marked", checked("\xef\xbb\xbf\r\n 7"), "7");
}

static void test_json_lists_and_objects_are_visited(void) {
    uint32_t want = ZARR_JSON_NULL;
    const char *list = checked(json("[null, false, true, NaN, 'a:', [1, 2], {'k': 'v'} ] "));
    for (const char *item = zarr_json_first(list); item != NULL; item = zarr_json_next(item))
        CHECK_EQUAL("type", zarr_json_type(item), want++);
    CHECK_EQUAL("all", want, ZARR_JSON_OBJECT + 1);
    CHECK_EQUAL("size", zarr_json_size(list), strlen(list) - 1);

    const char *object = checked(json("{'a' : 'b', '\\u0062': {'a': 0}, 'a': 33}"));
    const char *second = zarr_json_next(zarr_json_first(object));
    CHECK("name", zarr_json_equals(second, "b"));
    CHECK("value", zarr_json_value_of(second) == zarr_json_member(object, "b"));
    CHECK("end", zarr_json_next(zarr_json_next(second)) == NULL);
    CHECK_TEXT("the last wins", zarr_json_member(object, "a"), "33}");
    CHECK_EQUAL("chained", zarr_json_type(zarr_json_first(zarr_json_member(zarr_json_member(object, "z"), "a"))), 0);
    CHECK("absent", zarr_json_size(NULL) == 0 && zarr_json_next(NULL) == NULL && !zarr_json_equals(NULL, ""));
}

static void test_json_scalars_are_read(void) {
    int64_t whole = 5;
    uint64_t natural = 5;
    double real = 0;
    size_t length = 0;
    char text[4];
    CHECK("too large", !zarr_json_get_int("9223372036854775808", &whole) && whole == 5);
    CHECK("quoted", !zarr_json_get_int("\"1\"", &whole) && !zarr_json_get_uint("\"1\"", &natural));
    CHECK("least", zarr_json_get_int("-9223372036854775808", &whole) && whole == INT64_MIN);
    CHECK("negative", !zarr_json_get_uint("-1", &natural) && natural == 5);
    CHECK("exponent", zarr_json_get_uint("0.7e1", &natural) && natural == 7);
    CHECK("double", zarr_json_get_double("-0.25", &real) && real == -0.25);
    CHECK("infinity", zarr_json_get_double("\"Infinity\"", &real) && real > 1e308);
    CHECK("no number", !zarr_json_get_double("null", &real) && !zarr_json_get_double("\"1\"", &real));
    CHECK("absent", !zarr_json_get_int(NULL, &whole) && !zarr_json_get_uint(NULL, &natural) &&
                        !zarr_json_get_double(NULL, &real));
    CHECK("string", zarr_json_get_string("\"\\u00e9\\n\"", text, sizeof text, NULL));
    CHECK_TEXT("string", text, "\xc3\xa9\n");
    CHECK("too long", !zarr_json_get_string("\"abcd\"", text, sizeof text, &length) && length == 4);
    CHECK("no string", !zarr_json_get_string("1", text, sizeof text, &length));
}

static void test_json_is_written(void) {
    char out[64];
    CHECK_EQUAL("measured", zarr_json_write_string(NULL, 0, "a\"\0", 3), 11);
    zarr_json_write_string(out, sizeof out, "a\"\0", 3);
    CHECK_TEXT("string", out, "\"a\\\"\\u0000\"");
    zarr_json_write_double(out, sizeof out, 0.1);
    CHECK_TEXT("double", out, "0.1");
    zarr_json_write_edited(out, sizeof out, json("{'a': 1.50, 'b': 2}"), "b", "[3], 4");
    CHECK_TEXT("set", out, json("{'a': 1.50, 'b': [3]}"));
    zarr_json_write_edited(out, sizeof out, json("{'a': 1.50, 'b': 2}"), "a", NULL);
    CHECK_TEXT("removed", out, json("{'b': 2}"));
    CHECK_EQUAL("cut", zarr_json_write_edited(out, 4, NULL, "a", "1"), 8);
    CHECK_TEXT("cut", out, "{\"a");
}

void run_json_tests(void) {
    RUN(test_json_is_checked);
    RUN(test_json_lists_and_objects_are_visited);
    RUN(test_json_scalars_are_read);
    RUN(test_json_is_written);
}
