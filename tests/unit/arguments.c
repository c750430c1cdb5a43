/* Missing and mismatched arguments are refused by name, and messages stay one line of whole characters. */
#include "unit.h"

#define REFUSED(call, words) CHECK_FAILS(#call, call, ZARR_ERR_ARGUMENT, words)
#define MISTYPED(call, words) CHECK_FAILS(#call, call, ZARR_ERR_TYPE, words)

static bool count_attribute(void *count, const char *name, const char *value, size_t size) {
    *(size_t *)count += strlen(name) + size + (size_t)(*value == '[');
    return true;
}

static void test_getters(void) {
    const char *attributes = json("{'s': '7', 'f': false, 'l': [1, 'x'], 'n': '-Infinity', 'o': {}}"), *text;
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_node *node;
    size_t size = 0;
    uint64_t natural;
    double numbers[2];
    bool flag = true;
    REQUIRE(zarr_group_create(store, "", &(zarr_group_desc){.attributes = attributes}, &last_error));
    REFUSED(zarr_node_open(NULL, store, "", NULL, &last_error), "node is NULL");
    REQUIRE(zarr_node_open(&node, store, "", NULL, &last_error));
    CHECK("metadata", strstr(zarr_node_metadata(node), attributes) != NULL);
    CHECK_OK("each", zarr_attr_each(node, count_attribute, &size, &last_error));
    CHECK_EQUAL("every name and value", size, 5 + (3 + 5 + 8 + 11 + 2) + 1);
    CHECK("false", zarr_attr_get_bool(node, "f", &flag, NULL) == ZARR_OK && !flag);
    CHECK("infinity", zarr_attr_get_double(node, "n", numbers, NULL) == ZARR_OK && numbers[0] < -1.79e308);
    CHECK("json", zarr_attr_get_json(node, "o", &text, &size, NULL) == ZARR_OK && size == 2 && *text == '{');
    CHECK_FAILS("length", zarr_attr_get_string(node, "s", NULL, 0, &size, &last_error), ZARR_ERR_BUFFER, "needs 2");
    CHECK_FAILS("count", zarr_attr_get_doubles(node, "l", NULL, 0, &size, &last_error), ZARR_ERR_BUFFER, "needs 16");
    REFUSED(zarr_attr_get_uint(NULL, "s", &natural, &last_error), "NULL");
    REFUSED(zarr_attr_get_double(node, NULL, numbers, &last_error), "NULL");
    REFUSED(zarr_attr_get_json(node, "s", &text, NULL, &last_error), "NULL");
    REFUSED(zarr_attr_get_string(node, "s", NULL, 9, NULL, &last_error), "NULL");
    REFUSED(zarr_attr_get_doubles(node, "l", NULL, 2, &size, &last_error), "NULL");
    REFUSED(zarr_attr_each(NULL, count_attribute, NULL, &last_error), "NULL");
    REFUSED(zarr_attr_each(node, NULL, NULL, &last_error), "NULL");
    REFUSED(zarr_list(store, "", NULL, NULL, NULL, &last_error), "visit is NULL");
    MISTYPED(zarr_attr_get_string(node, "f", (char[9]){0}, 9, NULL, &last_error), "f is false; expected a string");
    MISTYPED(zarr_attr_get_bool(node, "s", &flag, &last_error), "true or false");
    MISTYPED(zarr_attr_get_uint(node, "s", &natural, &last_error), "whole number");
    MISTYPED(zarr_attr_get_double(node, "o", numbers, &last_error), "a number");
    MISTYPED(zarr_attr_get_doubles(node, "s", numbers, 2, &size, &last_error), "list of numbers");
    MISTYPED(zarr_attr_get_doubles(node, "l", numbers, 2, &size, &last_error), "list of numbers");
    zarr_node_close(node);
    put_text(store, "zarr.json", json("{'zarr_format': 3, 'node_type': 'group', 'attributes': [1]}"));
    CHECK_FAILS("a list", zarr_node_open(&node, store, "", NULL, &last_error), ZARR_ERR_METADATA, "attributes is [1]");
    close_store(store);
}

static void test_setters_and_handles(void) {
    const zarr_array_desc desc = {.dtype = ZARR_STRING, .rank = 2, .shape = {1, 2}};
    const zarr_items two = {"ab", 2, (uint64_t[]){0, 1, 2}, 2};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    zarr_appender *appender;
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    const uint64_t before = digest(store);
    REFUSED(zarr_attr_set_bool(store, "a", NULL, false, NULL, &last_error), "name must be UTF-8");
    REFUSED(zarr_attr_set_string(store, "a", "k", NULL, NULL, &last_error), "value must be UTF-8");
    REFUSED(zarr_attr_set_string(store, "a", "k", "\xb0", NULL, &last_error), "value must be UTF-8");
    REFUSED(zarr_attr_set_string(store, "..", "k", "", NULL, &last_error), "cannot be named");
    REFUSED(zarr_attr_set_json(store, "a", "k", NULL, NULL, &last_error), "must be UTF-8");
    REFUSED(zarr_attr_set_doubles(store, "a", "k", NULL, 1, NULL, &last_error), "values is NULL");
    REFUSED(zarr_attr_set_doubles(NULL, "a", "k", NULL, 0, NULL, &last_error), "store is NULL");
    REFUSED(zarr_attr_replace_all(NULL, "a", "{}", NULL, &last_error), "store is NULL");
    REFUSED(zarr_consolidate(NULL, "", NULL, &last_error), "store is NULL");
    MISTYPED(zarr_consolidate(store, "a", NULL, &last_error), "not a group");
    REFUSED(zarr_array_open(NULL, store, "a", NULL, &last_error), "array is NULL");
    REFUSED(zarr_array_create(NULL, store, "b", NULL, &last_error), "desc is NULL");
    REFUSED(zarr_resize(array, NULL, 2, NULL, &last_error), "shape");
    REFUSED(zarr_appender_open(NULL, array, NULL, &last_error), "appender is NULL");
    MISTYPED(zarr_appender_open(&appender, array, NULL, &last_error), "string");
    REFUSED(zarr_read_items(array, NULL, NULL, NULL, &last_error), "items is NULL");
    REFUSED(zarr_write_items(array, NULL, NULL, NULL, &last_error), "NULL");
    REFUSED(zarr_write_items(array, NULL, &(zarr_items){"ab", 2, NULL, 2}, NULL, &last_error), "NULL");
    REFUSED(zarr_append_items(array, &(zarr_items){NULL, 2, two.offsets, 2}, NULL, NULL, &last_error), "NULL");
    REFUSED(zarr_write_items(array, NULL, &two, &(zarr_options){.strides = two.offsets}, &last_error), "strides");
    CHECK_FAILS("half a row", zarr_append_items(array, &(zarr_items){"a", 1, two.offsets, 1}, NULL, NULL, &last_error),
                ZARR_ERR_BUFFER, "rows of 2");
    CHECK_FAILS("offsets fall",
                zarr_write_items(array, NULL, &(zarr_items){"ab", 2, (uint64_t[]){0, 2, 1}, 2}, NULL, &last_error),
                ZARR_ERR_BUFFER, "item 1");
    CHECK_OK("empty items need no data",
             zarr_write_items(array, NULL, &(zarr_items){NULL, 0, (uint64_t[]){0, 0, 0}, 2}, NULL, &last_error));
    CHECK_EQUAL("no such axis", zarr_array_length(array, 2), 0);
    zarr_items_free(NULL, NULL);
    zarr_items_free(array, NULL);
    CHECK_EQUAL("unchanged", digest(store), before);
    zarr_array_close(array);
    close_store(store);
}

static void do_nothing(void *context) {
    (void)context;
}

static void test_a_store_needs_its_callbacks(void) {
    zarr_store *inner = open_memory((zarr_store_options){0}), *store;
    const zarr_allocator half = {.allocate = heap_allocator()->allocate};
    const zarr_codec codecs[] = {{.name = "x"}, {.name = NULL}};
    const zarr_locks no_way_out = {.enter = do_nothing};
    const zarr_store_options usual = {.allocator = heap_allocator()};
    zarr_store_options options[] = {usual, usual, usual, usual, {.allocator = &half}};
    zarr_driver whole = *zarr_store_driver(inner);
    whole.destroy = NULL;
    zarr_driver drivers[] = {whole, whole, whole, whole, whole};
    drivers[0].open = NULL;
    drivers[1].write = NULL;
    drivers[2].commit = NULL;
    drivers[3].abort = NULL;
    drivers[4].remove = NULL;
    options[0].codec_count = options[1].codec_count = options[2].codec_count = 1;
    options[1].codecs = &codecs[0];
    options[2].codecs = &codecs[1];
    options[3].locks = &no_way_out;
    for (size_t i = 0; i < COUNT(drivers); i++)
        REFUSED(zarr_store_open(&store, &drivers[i], &usual, &last_error), "a required callback is NULL");
    for (size_t i = 0; i < COUNT(options); i++)
        REFUSED(zarr_store_open(&store, &whole, &options[i], &last_error), "NULL");
    REFUSED(zarr_store_open(&store, NULL, &usual, &last_error), "callback");
    REFUSED(zarr_store_open(NULL, &whole, &usual, &last_error), "store is NULL");
    CHECK_OK("NULL may be closed", zarr_store_close(NULL, &last_error));
    close_store(inner);
}

static void test_a_long_message_is_cut_between_characters(void) {
    char text[601] = "";
    for (size_t i = 0; i < 600; i++) text[i] = "\xe2\x82\xac"[i % 3];
    for (size_t shift = 0; shift < 3; shift++) {
        char cause[700];
        snprintf(cause, sizeof cause, "%.*s\n%s", (int)shift, "ab", text);
        CHECK_EQUAL("status", zarr_error_set(&last_error, ZARR_ERR_IO, text, cause), ZARR_ERR_IO);
        size_t bytes = 0, characters = 0;
        for (const char *at = last_error.message; *at != '\0'; at++) {
            bytes += (uint8_t)*at >= 0x80;
            characters += *at == '\xe2';
        }
        CHECK(last_error.message, bytes == 3 * characters && strchr(last_error.message, '\n') == NULL);
        CHECK(last_error.message, strncmp(last_error.message, "...\xe2", 4) == 0 && last_error.names_key);
    }
    zarr_error_set(&last_error, ZARR_ERR_IO, NULL, NULL);
    CHECK_TEXT("no cause", last_error.message, "failed");
    CHECK_TEXT("the last", zarr_status_name(ZARR_ERR_OVERFLOW), "ZARR_ERR_OVERFLOW");
    CHECK_TEXT("below", zarr_status_name(-1), "UNKNOWN");
    CHECK_TEXT("above", zarr_status_name(99), "UNKNOWN");
}

static void test_codecs_are_described(void) {
    static const struct {
        zarr_array_desc desc;
        const char *want;
    } cases[] = {
        {{.dtype = ZARR_INT16, .order_f = true, .big_endian = true, .codec = ZARR_CODEC_NONE}, "transpose, bytes(big)"},
        {{.dtype = ZARR_STRING, .codec = ZARR_CODEC_BLOSC_LZ4HC}, "vlen-utf8, blosc(lz4hc)"},
        {{.dtype = ZARR_BYTES, .shards = {2, 2}, .checksum = true}, "sharding_indexed(vlen-bytes, blosc(lz4), crc32c)"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        zarr_store *store = open_memory((zarr_store_options){0});
        zarr_array_desc desc = cases[i].desc;
        zarr_array *array;
        zarr_array_info info;
        char text[64];
        desc.rank = 2;
        desc.chunks[0] = desc.chunks[1] = 1;
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        CHECK_EQUAL("length", zarr_array_describe_codecs(array, NULL, 0), strlen(cases[i].want));
        zarr_array_describe_codecs(array, text, sizeof text);
        CHECK_TEXT("text", text, cases[i].want);
        zarr_array_get_info(array, &info);
        CHECK("info", info.shards[1] == desc.shards[1] && info.value_size == (i == 0 ? 2U : 0U));
        zarr_array_close(array);
        close_store(store);
    }
}

void run_argument_tests(void) {
    RUN(test_getters);
    RUN_UNLESS_TINY(test_setters_and_handles);
    RUN(test_a_store_needs_its_callbacks);
    RUN_UNLESS_TINY(test_a_long_message_is_cut_between_characters);
    RUN_UNLESS_TINY(test_codecs_are_described);
}
