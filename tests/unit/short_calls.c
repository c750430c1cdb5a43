/* Reading and writing by lists and by rows, appending on a condition, and setting several attributes. */
#include "unit.h"

static const zarr_store_options defaults;

static void test_lists_and_rows_select_what_a_region_does(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 2, .shape = {3, 4}, .chunks = {2, 3}};
    const uint64_t start[] = {0, 1}, count[] = {2, 2}, step[] = {2, 2};
    const zarr_options columns = {.axis = 1};
    zarr_store *store = open_memory(defaults);
    zarr_array *array;
    char got[13] = "";
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_OK("rows", zarr_write_rows(array, 0, 3, "abcdefghijkl", 12, NULL, &last_error));
    CHECK_OK("box", zarr_write_box(array, 2, start, count, step, "1234", 4, NULL, &last_error));
    CHECK_OK("a column", zarr_write_rows(array, 2, 1, "xyz", 3, &columns, &last_error));
    CHECK_OK("region", zarr_read(array, NULL, got, sizeof got, NULL, &last_error));
    CHECK_TEXT("all", got, "a1x2efyhi3z4");
    memset(got, 0, sizeof got);
    CHECK_OK("box", zarr_read_box(array, 2, start, count, NULL, got, sizeof got, NULL, &last_error));
    CHECK_TEXT("box", got, "1xfy");
    CHECK_OK("columns", zarr_read_rows(array, 2, ZARR_TO_END, got, sizeof got, &columns, &last_error));
    CHECK_TEXT("columns", got, "x2yhz4");
    CHECK_FAILS("rank", zarr_read_box(array, 1, start, count, NULL, got, sizeof got, NULL, &last_error),
                ZARR_ERR_ARGUMENT, "the box has 1 axes; the array has 2");
    CHECK_FAILS("no list", zarr_write_box(array, 2, NULL, count, NULL, got, 4, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "NULL");
    CHECK_FAILS("axis", zarr_read_rows(array, 0, 1, got, sizeof got, &(zarr_options){.axis = 2}, &last_error),
                ZARR_ERR_ARGUMENT, "no axis 2");
    CHECK_FAILS("beyond", zarr_read_rows(array, 2, 2, got, sizeof got, NULL, &last_error), ZARR_ERR_RANGE, "axis 0");
    CHECK_FAILS("size", zarr_write_rows(array, 0, 1, got, 5, NULL, &last_error), ZARR_ERR_BUFFER, "needs 4");
    zarr_array_close(array);
    close_store(store);
}

static void test_a_conditional_append_lands_once(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 1, .chunks = {4}};
    const uint64_t empty = 0;
    const zarr_options if_empty = {.if_length = &empty};
    zarr_store *store = open_memory(defaults);
    zarr_array *array, *other;
    uint64_t position = 9;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_array_open(&other, store, "", NULL, &last_error));
    CHECK_OK("first", zarr_append(other, "abc", 3, NULL, &if_empty, &last_error));
    const uint64_t before = digest(store);
    CHECK_FAILS("by the stored length", zarr_append(array, "abc", 3, &position, &if_empty, &last_error),
                ZARR_ERR_CONDITION, "zarr.json: the length is 3, not 0");
    CHECK("nothing changed", position == 3 && digest(store) == before);
    zarr_array_close(other);
    zarr_array_close(array);
    close_store(store);
}

static void test_several_attributes_are_one_change(void) {
    static const struct {
        const char *old, *changes, *want;
    } cases[] = {{"{}", "{'b': 1, 'a': [2]}", "{'b': 1, 'a': [2]}"},
                 {"{'a': 1.50, 'b': 2, 'c': 3}", "{'d': null, 'b': {}}", "{'a': 1.50, 'b': {}, 'c': 3, 'd': null}"},
                 {"{'\\u0061': 1, 'ab': 2}", "{'a': 3, 'a': 4}", "{'\\u0061': 4, 'ab': 2}"},
                 {"{'a': 1}", " {} ", "{'a': 1}"}};
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        const zarr_group_desc desc = {.attributes = json("%s", cases[i / 2].old), .format = 2 + i % 2};
        zarr_store *store = open_memory(defaults);
        zarr_node *node;
        REQUIRE(zarr_group_create(store, "", &desc, &last_error));
        CHECK_OK("set", zarr_attr_set_many(store, "", json("%s", cases[i / 2].changes), NULL, &last_error));
        CHECK_FAILS("a list", zarr_attr_set_many(store, "", "[1]", NULL, &last_error), ZARR_ERR_ARGUMENT, "attributes");
        REQUIRE(zarr_node_open(&node, store, "", NULL, &last_error));
        CHECK_TEXT(cases[i / 2].changes, zarr_node_attributes(node), json("%s", cases[i / 2].want));
        zarr_node_close(node);
        close_store(store);
    }
}

void run_short_call_tests(void) {
    RUN(test_lists_and_rows_select_what_a_region_does);
    RUN(test_a_conditional_append_lands_once);
    RUN(test_several_attributes_are_one_change);
}
