/* Attributes, in both formats. */
#include "unit.h"

static zarr_store *store;
static zarr_node *node;
static uint32_t format;

static void set_up(const char *attributes) {
    store = open_scratch((zarr_store_options){0});
    REQUIRE(zarr_group_create(store, "g", &(zarr_group_desc){.format = format, .attributes = attributes}, &last_error));
}

static const char *reload(void) {
    zarr_node_close(node);
    REQUIRE(zarr_node_open(&node, store, "g", NULL, &last_error));
    return zarr_node_attributes(node);
}

static void tear_down(void) {
    zarr_node_close(node);
    node = NULL;
    close_store(store);
}

static void test_typed_values_come_back(void) {
    int64_t whole = 0;
    uint64_t natural = 0;
    double list[3] = {0};
    size_t count = 0;
    bool flag = false;
    char text[4];
    set_up(NULL);
    CHECK_TEXT("none", reload(), "{}");
    REQUIRE(zarr_attr_set_int(store, "g", "i", INT64_MIN, NULL, &last_error));
    REQUIRE(zarr_attr_set_uint(store, "g", "u", UINT64_MAX, NULL, &last_error));
    REQUIRE(zarr_attr_set_bool(store, "g", "b", true, NULL, &last_error));
    REQUIRE(zarr_attr_set_doubles(store, "g", "l", (double[]){0.5, -3}, 2, NULL, &last_error));
    REQUIRE(zarr_attr_set_string(store, "g", "s", "abcd", NULL, &last_error));
    CHECK_TEXT(
        "text", reload(),
        json("{'i': -9223372036854775808, 'u': 18446744073709551615, 'b': true, 'l': [0.5, -3.0], 's': 'abcd'}"));
    CHECK_EQUAL("format", zarr_node_format(node), format);
    CHECK("int", zarr_attr_get_int(node, "i", &whole, NULL) == ZARR_OK && whole == INT64_MIN);
    CHECK("uint", zarr_attr_get_uint(node, "u", &natural, NULL) == ZARR_OK && natural == UINT64_MAX);
    CHECK("bool", zarr_attr_get_bool(node, "b", &flag, NULL) == ZARR_OK && flag);
    CHECK("list", zarr_attr_get_doubles(node, "l", list, 3, &count, NULL) == ZARR_OK && count == 2 && list[1] == -3);
    CHECK_FAILS("short list", zarr_attr_get_doubles(node, "l", list, 1, &count, &last_error), ZARR_ERR_BUFFER,
                "needs 16");
    CHECK_FAILS("short text", zarr_attr_get_string(node, "s", text, sizeof text, &count, &last_error), ZARR_ERR_BUFFER,
                "needs 5");
    CHECK_EQUAL("length", count, 4);
    CHECK_FAILS("negative", zarr_attr_get_uint(node, "i", &natural, &last_error), ZARR_ERR_TYPE, "uint64");
    CHECK_FAILS("type", zarr_attr_get_double(node, "s", list, &last_error), ZARR_ERR_TYPE, "s is \"abcd\"");
    CHECK_FAILS("absent", zarr_attr_get_bool(node, "z", &flag, &last_error), ZARR_ERR_NOT_FOUND, "no attribute \"z\"");
    tear_down();
}

static bool copy_first_name(void *context, const char *name, const char *value, size_t size) {
    snprintf(context, 64, "%s=%.*s", name, (int)size, value);
    return false;
}

static void test_text_stays_text(void) {
    const char *awkward = "\"}, \"shape\": \\ \n\t\x01 %s \xc3\xa9 \xf0\x9f\x8c\x8d";
    char text[64];
    set_up(json("{'\\u00e9': '\\ud83c\\udf0d\\/\\b'}"));
    REQUIRE(zarr_attr_set_string(store, "g", awkward, awkward, NULL, &last_error));
    reload();
    CHECK_OK("get", zarr_attr_get_string(node, awkward, text, sizeof text, NULL, &last_error));
    CHECK_TEXT("ours", text, awkward);
    CHECK_OK("get", zarr_attr_get_string(node, "\xc3\xa9", text, sizeof text, NULL, &last_error));
    CHECK_TEXT("escapes", text, "\xf0\x9f\x8c\x8d/\b");
    CHECK_OK("each", zarr_attr_each(node, copy_first_name, text, &last_error));
    CHECK_TEXT("each stops when asked", text, json("\xc3\xa9='\\ud83c\\udf0d\\/\\b'"));
    tear_down();
}

static void test_an_edit_touches_one_member(void) {
    static const struct {
        const char *before, *name, *value, *after;
    } cases[] = {
        {"{'a': 1.50, 'b': 2}", "b", " [3] ", "{'a': 1.50, 'b': [3]}"},
        {"{'a': 1, 'b': 2}", "a", NULL, "{'b': 2}"},
        {"{'a': 1, 'b': 2}", "b", NULL, "{'a': 1}"},
        {"{'a': 1}", "a", NULL, "{}"},
        {"{'a': 1, 'b': 2, 'a': 3}", "a", NULL, "{'b': 2}"},
        {"{'a': 1, 'b': 2, '\\u0061': 3}", "a", "null", "{'a': null, 'b': 2}"},
        {"{'b': {'a': 1}}", "a", "2", "{'b': {'a': 1}, 'a': 2}"},
        {"{\n  'a': 1\n}", "", "2", "{\n  'a': 1,\n  '': 2\n}"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        set_up(json(cases[i].before));
        if (cases[i].value != NULL)
            REQUIRE(zarr_attr_set_json(store, "g", cases[i].name, cases[i].value, NULL, &last_error));
        else REQUIRE(zarr_attr_delete(store, "g", cases[i].name, NULL, &last_error));
        CHECK_TEXT(cases[i].before, reload(), json(cases[i].after));
        REQUIRE(zarr_attr_replace_all(store, "g", json("{'z': 0}"), NULL, &last_error));
        CHECK_TEXT("replaced", reload(), json("{'z': 0}"));
        tear_down();
    }
}

static void test_bad_edits_change_nothing(void) {
    static const char *const not_json[] = {"",
                                           "NaN",
                                           "1, \"b\": 2",
                                           "{\"a\"}",
                                           "'a'",
                                           "\"\xff\"",
                                           "\"\xed\xa0\x80\"",
                                           "\"\xc0\xaf\"",
                                           "\"\xe0\x9f\xbf\"",
                                           "\"\n\""};
    char deep[2 * 512 + 1] = "";
    set_up(json("{'a': 1}"));
    for (size_t i = 0; i < COUNT(not_json); i++)
        CHECK_FAILS(not_json[i], zarr_attr_set_json(store, "g", "a", not_json[i], NULL, &last_error), ZARR_ERR_ARGUMENT,
                    "g: ");
    memset(deep, '[', 512);
    memset(deep + 512, ']', 512);
    CHECK_FAILS("too deep once stored", zarr_attr_set_json(store, "g", "a", deep, NULL, &last_error), ZARR_ERR_LIMIT,
                "deeper");
    CHECK_FAILS("name", zarr_attr_set_int(store, "g", "\x80", 1, NULL, &last_error), ZARR_ERR_ARGUMENT, "UTF-8");
    CHECK_FAILS("no node", zarr_attr_set_int(store, "h", "a", 1, NULL, &last_error), ZARR_ERR_NOT_FOUND, "h: ");
    CHECK_FAILS("no attribute", zarr_attr_delete(store, "g", "b", NULL, &last_error), ZARR_ERR_NOT_FOUND, "\"b\"");
    CHECK_TEXT("unchanged", reload(), json("{'a': 1}"));
    tear_down();
}

static void test_dimension_names_come_back(void) {
    const zarr_array_desc desc = {
        .dtype = ZARR_INT8, .rank = 2, .dims = {"t\"ime", "\xc3\xa5"}, .attributes = "{\"a\": 1}"};
    zarr_array *array;
    zarr_array_info info;
    set_up(NULL);
    REQUIRE(zarr_array_create(NULL, store, "g/a", &desc, &last_error));
    REQUIRE(zarr_attr_set_int(store, "g/a", "a", 2, NULL, &last_error));
    REQUIRE(zarr_array_open(&array, store, "g/a", NULL, &last_error));
    zarr_array_get_info(array, &info);
    CHECK_EQUAL("the group's format", info.format, format);
    CHECK_TEXT("first", info.dims[0], desc.dims[0]);
    CHECK_TEXT("second", info.dims[1], desc.dims[1]);
    zarr_array_close(array);
    tear_down();
}

/* The base64 is Python's, of struct.pack("<d", -9999). */
static void test_a_v3_float_array_has_its_fill_attribute_in_base64(void) {
    static const struct {
        uint32_t dtype;
        const char *name, *in_v3;
    } cases[] = {{ZARR_FLOAT32, "_FillValue", "\"AAAAAICHw8A=\""},
                 {ZARR_FLOAT32, "missing_value", "-9999.0"},
                 {ZARR_INT16, "_FillValue", "-9999.0"}};
    static const char *const others[] = {"-1", "\"-Infinity\"", "\"AAAAAICHw8A\"", "\"AAAAAICHw8AA\"",
                                         "\"AAAAAICHw8!=\""};
    double value = 0;
    set_up(NULL);
    for (size_t i = COUNT(cases); i-- > 0;) {
        const zarr_array_desc desc = {.dtype = cases[i].dtype, .format = format, .if_exists = ZARR_OVERWRITE};
        REQUIRE(zarr_array_create(NULL, store, "g", &desc, &last_error));
        REQUIRE(zarr_attr_set_double(store, "g", cases[i].name, -9999, NULL, &last_error));
        CHECK(cases[i].name, strstr(reload(), format == 3 ? cases[i].in_v3 : "-9999.0") != NULL);
        CHECK(cases[i].name, zarr_attr_get_double(node, cases[i].name, &value, NULL) == ZARR_OK && value == -9999);
    }
    for (size_t i = 0; i < COUNT(others); i++) {
        REQUIRE(zarr_attr_set_json(store, "g", "_FillValue", others[i], NULL, &last_error));
        CHECK("JSON is stored as it is", strstr(reload(), others[i]) != NULL);
        CHECK_FAILS(others[i], zarr_attr_get_double(node, "_FillValue", &value, &last_error),
                    i < 2 ? ZARR_OK : ZARR_ERR_TYPE, "expected a number");
    }
    tear_down();
}

void run_attribute_tests(void) {
    for (format = 2; format <= 3; format++) {
        RUN(test_typed_values_come_back);
        RUN(test_text_stays_text);
        RUN(test_an_edit_touches_one_member);
        RUN(test_bad_edits_change_nothing);
        RUN(test_dimension_names_come_back);
        RUN_UNLESS_TINY(test_a_v3_float_array_has_its_fill_attribute_in_base64);
    }
}
