/* Numbers in JSON. The C library's strtod is the judge. */
#include "unit.h"

#include <math.h>

static zarr_store *store;

static long long bits_of(double value) {
    long long bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static zarr_node *node_with(const char *number) {
    zarr_node *node;
    put_text(store, "zarr.json", json("{'zarr_format': 3, 'node_type': 'group', 'attributes': {'x': %s}}", number));
    REQUIRE(zarr_node_open(&node, store, "", NULL, &last_error));
    return node;
}

static void check_reads_as_strtod(const char *number) {
    zarr_node *node = node_with(number);
    double value = 0;
    CHECK_OK(number, zarr_attr_get_double(node, "x", &value, &last_error));
    CHECK_EQUAL(number, bits_of(value), bits_of(strtod(number, NULL)));
    zarr_node_close(node);
}

static void test_doubles_are_rounded_correctly(void) {
    static const char *const cases[] = {"0",
                                        "-0.0",
                                        "1",
                                        "0.1",
                                        "1e23",
                                        "8.5e-324",
                                        "4.9e-324",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "2.2250738585072011e-308",
                                        "2.2250738585072014e-308",
                                        "1.7976931348623157e308",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "1e400",
                                        "-1e-400",
                                        "9007199254740993",
                                        "9007199254740995",
                                        "9007199254740993.000000000000000000000000001",
                                        "0.000000000000000000000000000001E+30",
                                        "1e99999999999999999999999",
                                        "0e99999999",
                                        "Infinity",
                                        "-Infinity"};
    char number[1200];
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT(cases); i++) check_reads_as_strtod(cases[i]);
    snprintf(number, sizeof number, "9007199254740993.%01000d", 1);
    check_reads_as_strtod(number);
    for (int i = 0; i < 1000; i++) {
        const unsigned whole = next_random(&seed), part = next_random(&seed), more = next_random(&seed);
        snprintf(number, sizeof number, "%u.%u%ue%d", whole, part, more, (int)(next_random(&seed) % 660) - 340);
        check_reads_as_strtod(number);
    }
}

static const char *written(double value) {
    static char text[64];
    zarr_node *node;
    const char *number;
    size_t size;
    REQUIRE(zarr_attr_set_double(store, "", "x", value, NULL, &last_error));
    REQUIRE(zarr_node_open(&node, store, "", NULL, &last_error));
    REQUIRE(zarr_attr_get_json(node, "x", &number, &size, &last_error));
    snprintf(text, sizeof text, "%.*s", (int)size, number);
    zarr_node_close(node);
    return text;
}

static void test_doubles_are_written_short_and_exact(void) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.1, "0.1"},         {-0.0, "-0.0"},
                 {100, "100.0"},       {1e23, "1e23"},
                 {0.00025, "0.00025"}, {1.5e-7, "1.5e-7"},
                 {5e-324, "5e-324"},   {1e15, "1000000000000000.0"},
                 {-273.15, "-273.15"}, {1.7976931348623157e308, "1.7976931348623157e308"},
                 {NAN, "\"NaN\""},     {-INFINITY, "\"-Infinity\""}};
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT(cases); i++) CHECK_TEXT("spelling", written(cases[i].value), cases[i].text);
    for (int i = 0; i < 200; i++) {
        double value;
        next_random(&seed);
        memcpy(&value, &seed, sizeof value);
        if (isfinite(value)) CHECK_EQUAL("round trip", bits_of(strtod(written(value), NULL)), bits_of(value));
    }
}

static void test_whole_numbers_are_exact(void) {
    static const struct {
        const char *text;
        bool fits;
        int64_t value;
    } cases[] = {{"9223372036854775807", true, INT64_MAX},
                 {"-9223372036854775808", true, INT64_MIN},
                 {"9223372036854775808", false, 0},
                 {"-9223372036854775809", false, 0},
                 {"9007199254740993.0", true, 9007199254740993},
                 {"0.7e1", true, 7},
                 {"1200e-2", true, 12},
                 {"-0", true, 0},
                 {"7.5", false, 0},
                 {"1e-1", false, 0},
                 {"1e20", false, 0},
                 {"'7'", false, 0},
                 {"true", false, 0}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_node *node = node_with(cases[i].text);
        int64_t value = 0;
        CHECK_FAILS(cases[i].text, zarr_attr_get_int(node, "x", &value, &last_error),
                    cases[i].fits ? ZARR_OK : ZARR_ERR_TYPE, "x is");
        CHECK_EQUAL(cases[i].text, value, cases[i].value);
        zarr_node_close(node);
    }
}

void run_number_tests(void) {
    store = open_memory((zarr_store_options){0});
    RUN(test_doubles_are_rounded_correctly);
    RUN(test_doubles_are_written_short_and_exact);
    RUN(test_whole_numbers_are_exact);
    close_store(store);
}
