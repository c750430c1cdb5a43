/* Variable-length strings and bytes. */
#include "unit.h"

/* The items with a '|' after each. */
static const char *joined(zarr_array *array, const zarr_region *region) {
    static char text[256];
    zarr_items items;
    size_t size = 0;
    REQUIRE(zarr_read_items(array, region, &items, NULL, &last_error));
    text[0] = '\0';
    for (size_t i = 0; i < items.count; i++)
        size +=
            (size_t)snprintf(text + size, sizeof text - size, "%.*s|", (int)(items.offsets[i + 1] - items.offsets[i]),
                             (const char *)items.data + items.offsets[i]);
    zarr_items_free(array, &items);
    return text;
}

static void test_items_are_written_appended_and_resized(void) {
    static const zarr_array_desc layouts[] = {
        {.codec = ZARR_CODEC_NONE}, {.format = 2, .order_f = true}, {.shards = {4, 2}, .checksum = true}};
    const zarr_items two = {"one\xc3\xa9", 5, (uint64_t[]){0, 3, 5}, 2}, row = {"xyz", 3, (uint64_t[]){0, 0, 1, 3}, 3};
    for (size_t i = 0; i < 2 * COUNT(layouts); i++) {
        zarr_store *store = open_scratch((zarr_store_options){0});
        zarr_array_desc desc = layouts[i / 2];
        zarr_array *array;
        uint64_t position = 0;
        desc.dtype = i % 2 == 0 ? ZARR_STRING : ZARR_BYTES;
        desc.rank = 2;
        desc.shape[0] = desc.chunks[0] = desc.chunks[1] = 2;
        desc.shape[1] = 3;
        desc.fill = "n/a?";
        desc.fill_size = 4;
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        REQUIRE(zarr_write_items(array, &(zarr_region){.start = {1}, .count = {1, 2}, .step = {1, 2}}, &two, NULL,
                                 &last_error));
        REQUIRE(zarr_append_items(array, &row, &position, NULL, &last_error));
        CHECK_EQUAL("position", position, 2);
        CHECK_TEXT("all", joined(array, NULL), "n/a?|n/a?|n/a?|one|n/a?|\xc3\xa9||x|yz|");
        CHECK_TEXT("a column", joined(array, &(zarr_region){.start = {1, 2}, .count = {2, 1}}), "\xc3\xa9|yz|");
        CHECK_TEXT("nothing", joined(array, &(zarr_region){.count = {0, 1}}), "");
        REQUIRE(zarr_resize(array, (uint64_t[]){3, 1}, 2, NULL, &last_error));
        REQUIRE(zarr_resize(array, (uint64_t[]){3, 2}, 2, NULL, &last_error));
        CHECK_TEXT("regrown", joined(array, NULL), "n/a?|n/a?|one|n/a?||n/a?|");
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_bad_items_and_chunks_are_refused(void) {
    static const struct {
        const char *chunk;
        size_t size;
    } damaged[] = {{"", 0},
                   {"\3\0\0\0\0\0\0\0\0\0\0\0", 12},
                   {"\2\0\0\0\1\0\0\0a\0\0\0", 12},
                   {"\2\0\0\0\377\377\377\377\0\0\0\0", 12},
                   {"\2\0\0\0\0\0\0\0\0\0\0\0x", 13}};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    zarr_items items;
    char chunk[32];
    const zarr_array_desc desc = {.dtype = ZARR_STRING, .rank = 1, .shape = {2}, .codec = ZARR_CODEC_NONE};
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_FAILS("count", zarr_write_items(array, NULL, &(zarr_items){"a", 1, (uint64_t[]){0, 1}, 1}, NULL, &last_error),
                ZARR_ERR_BUFFER, "has 2");
    CHECK_FAILS("offsets",
                zarr_write_items(array, NULL, &(zarr_items){"a", 1, (uint64_t[]){0, 1, 2}, 2}, NULL, &last_error),
                ZARR_ERR_BUFFER, "item 1");
    CHECK_FAILS(
        "half a letter",
        zarr_append_items(array, &(zarr_items){"\xc3\xa9", 2, (uint64_t[]){0, 1, 2}, 2}, NULL, NULL, &last_error),
        ZARR_ERR_ARGUMENT, "item 0 is not UTF-8");
    CHECK_FAILS("not items", zarr_read(array, NULL, chunk, sizeof chunk, NULL, &last_error), ZARR_ERR_TYPE, "_items");
    CHECK("nothing was stored", !has_key(store, "c/0"));
    REQUIRE(zarr_write_items(array, NULL, &(zarr_items){"a", 1, (uint64_t[]){0, 1, 1}, 2}, NULL, &last_error));
    CHECK("as the specification has it",
          get_key(store, "c/0", chunk, sizeof chunk) == 13 && memcmp(chunk, "\2\0\0\0\1\0\0\0a\0\0\0\0", 13) == 0);
    for (size_t i = 0; i < COUNT(damaged); i++) {
        put_key(store, "c/0", damaged[i].chunk, damaged[i].size);
        CHECK_FAILS("damaged", zarr_read_items(array, NULL, &items, NULL, &last_error), ZARR_ERR_CORRUPT, "c/0: ");
        CHECK_EQUAL("empty after a failure", items.count, 0);
    }
    zarr_array_close(array);
    close_store(store);
}

void run_item_tests(void) {
    RUN(test_items_are_written_appended_and_resized);
    RUN(test_bad_items_and_chunks_are_refused);
}
