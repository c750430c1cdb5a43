/* Each limit lets through what reaches it, refuses what passes it by name, and can be moved. */
#include "unit.h"

/* Attributes whose JSON nests so deep, with lists and objects in turn. */
static void put_nested_attributes(zarr_store *store, size_t depth) {
    char *text = malloc(5 * depth + 2), *at = text;
    for (size_t i = 0; i < depth; i++) at += sprintf(at, i % 2 == 0 ? "{\"\":" : "[");
    *at++ = '0';
    for (size_t i = depth; i > 0; i--) *at++ = i % 2 == 1 ? '}' : ']';
    put_key(store, ".zattrs", text, (size_t)(at - text));
    free(text);
}

static void test_the_depth_of_json(void) {
    static const uint32_t limits[] = {0, 4, 513, ZARR_MAX_JSON_DEPTH};
    zarr_store *store;
    zarr_node *node;
    for (size_t i = 0; i < COUNT(limits); i++) {
        const size_t depth = limits[i] != 0 ? limits[i] : 512;
        store = open_memory((zarr_store_options){.max_json_depth = limits[i]});
        REQUIRE(zarr_group_create(store, "", &(zarr_group_desc){.format = 2}, &last_error));
        put_nested_attributes(store, depth);
        CHECK_OK("at the limit", zarr_node_open(&node, store, "", NULL, &last_error));
        zarr_node_close(node);
        put_nested_attributes(store, depth + 1);
        CHECK_FAILS("past it", zarr_node_open(&node, store, "", NULL, &last_error), ZARR_ERR_LIMIT,
                    json(".zattrs: JSON nests deeper than max_json_depth, %d", (int)depth));
        close_store(store);
    }
    const zarr_store_options beyond = {.allocator = heap_allocator(), .max_json_depth = ZARR_MAX_JSON_DEPTH + 1};
    CHECK_FAILS("the most", zarr_store_open_memory(&store, &beyond, &last_error), ZARR_ERR_ARGUMENT, "at most 32768");
}

static uint32_t note_depth(void *deepest, const zarr_walk_entry *entry) {
    *(uint32_t *)deepest = entry->depth;
    return ZARR_WALK_CONTINUE;
}

static void test_the_depth_of_groups(void) {
    enum { DEPTH = 129 };
    char path[2 * DEPTH] = "";
    uint32_t deepest = 0;
    for (size_t i = 0; i < sizeof path - 1; i++) path[i] = i % 2 == 0 ? 'g' : '/';
    zarr_store *store = open_memory((zarr_store_options){.max_group_depth = DEPTH});
    zarr_store *usual = open_view(store, true, (zarr_store_options){0});
    const char *words = "groups nest deeper than max_group_depth, 128";
    CHECK_FAILS("create", zarr_group_create(usual, path, NULL, &last_error), ZARR_ERR_LIMIT, words);
    CHECK("nothing was made", !has_key(store, "zarr.json"));
    CHECK_OK("at the limit", zarr_group_create(usual, path + 2, NULL, &last_error));
    CHECK_OK("at the limit", zarr_walk(usual, "", note_depth, &deepest, NULL, &last_error));
    CHECK_EQUAL("depth", deepest, DEPTH - 1);
    CHECK_OK("raised", zarr_group_create(store, path, NULL, &last_error));
    CHECK_FAILS("walk", zarr_walk(usual, "", note_depth, &deepest, NULL, &last_error), ZARR_ERR_LIMIT, words);
    CHECK_FAILS("consolidate", zarr_consolidate(usual, "", NULL, &last_error), ZARR_ERR_LIMIT, words);
    CHECK_FAILS("delete", zarr_delete(usual, "", NULL, &last_error), ZARR_ERR_LIMIT, words);
    CHECK_OK("raised", zarr_walk(store, "", note_depth, &deepest, NULL, &last_error));
    CHECK_EQUAL("depth", deepest, DEPTH);
    CHECK_OK("raised", zarr_delete(store, "", NULL, &last_error));
    close_store(usual);
    close_store(store);
}

static void test_the_size_of_metadata(void) {
    char text[400] = "";
    memset(text, 'x', sizeof text - 1);
    zarr_store *store = open_memory((zarr_store_options){.max_metadata_bytes = sizeof text});
    REQUIRE(zarr_group_create(store, "a", NULL, &last_error));
    REQUIRE(zarr_attr_set_string(store, "a", "k", text + 150, NULL, &last_error));
    const uint64_t before = digest(store);
    CHECK_FAILS("an attribute", zarr_attr_set_string(store, "a", "k", text, NULL, &last_error), ZARR_ERR_LIMIT,
                "exceed max_metadata_bytes, 400");
    CHECK_FAILS("a copy", zarr_consolidate(store, "", NULL, &last_error), ZARR_ERR_LIMIT, "max_metadata_bytes");
    CHECK_EQUAL("what could not be read again is not written", digest(store), before);
    close_store(store);
}

static void test_the_fixed_limits_on_codecs(void) {
    static const struct {
        const char *before, *middle, *after, *words;
        int most;
    } cases[] = {
        {"{'name': 'sharding_indexed', 'configuration': {'chunk_shape': [], 'index_codecs': ['bytes'], 'codecs': [",
         "'bytes'", "]}}", "more than 8 nested shards", 8},
        {"", "'bytes'", ", 'crc32c'", "more than 16 codecs", 16},
        {"'scale_offset', ", "'bytes'", "", "more than 16 codecs", 16}};
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        const int count = cases[i / 2].most + (int)(i % 2);
        zarr_store *store = open_memory((zarr_store_options){0});
        char text[2048], *at = text;
        for (int n = 0; n <= 2 * count; n++)
            at += sprintf(at, "%s",
                          n < count    ? cases[i / 2].before
                          : n == count ? cases[i / 2].middle
                                       : cases[i / 2].after);
        const zarr_array_desc desc = {.dtype = ZARR_UINT8, .codecs_json = json("[%s]", text)};
        CHECK_FAILS(text, zarr_array_create(NULL, store, "", &desc, &last_error), i % 2 == 0 ? ZARR_OK : ZARR_ERR_LIMIT,
                    cases[i / 2].words);
        close_store(store);
    }
}

static void test_the_size_of_a_blosc_block(void) {
    static uint8_t values[4096] = {1};
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {sizeof values}, .block_size = 1024};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    zarr_array_close(array);
    for (size_t limit = 1023; limit <= 1024; limit++) {
        zarr_store *view = open_view(store, true, (zarr_store_options){.max_block_bytes = limit});
        REQUIRE(zarr_array_open(&array, view, "", NULL, &last_error));
        CHECK_FAILS("read", zarr_read(array, NULL, values, sizeof values, NULL, &last_error),
                    limit == 1024 ? ZARR_OK : ZARR_ERR_LIMIT, "c/0: blosc blocks of 1024 bytes exceed max_block_bytes");
        zarr_array_close(array);
        close_store(view);
    }
    close_store(store);
}

static void test_each_of_many_attributes_is_found(void) {
    enum { MANY = 500 };
    static const char *const absent[] = {"", "07", "500", "b"};
    static char text[MANY * 20];
    char *at = text + sprintf(text, "%s", json("{'7': 'hidden by the later one', 'a\\u0000': 1, '\\u0061': -1"));
    zarr_node *node;
    int64_t value = 0;
    for (int i = 0; i < MANY; i++) at += sprintf(at, ", \"%d\": %d", i * 37 % MANY, i * 37 % MANY);
    sprintf(at, "}");
    zarr_store *store = open_memory((zarr_store_options){0});
    REQUIRE(zarr_group_create(store, "", &(zarr_group_desc){.attributes = text}, &last_error));
    REQUIRE(zarr_node_open(&node, store, "", NULL, &last_error));
    for (int i = 0; i < MANY; i++)
        CHECK("number", zarr_attr_get_int(node, json("%d", i), &value, NULL) == ZARR_OK && value == i);
    CHECK("escaped", zarr_attr_get_int(node, "a", &value, NULL) == ZARR_OK && value == -1);
    for (size_t i = 0; i < COUNT(absent); i++)
        CHECK_FAILS(absent[i], zarr_attr_get_int(node, absent[i], &value, &last_error), ZARR_ERR_NOT_FOUND,
                    "no attribute");
    zarr_node_close(node);
    close_store(store);
}

void run_limit_tests(void) {
    RUN_UNLESS_TINY(test_the_depth_of_json);
    RUN_UNLESS_TINY(test_the_depth_of_groups);
    RUN(test_the_size_of_metadata);
    RUN_UNLESS_TINY(test_the_fixed_limits_on_codecs);
    RUN(test_the_size_of_a_blosc_block);
    RUN(test_each_of_many_attributes_is_found);
}
