/* What 1.1 promised of creating and deleting: its options, and the marker of an unfinished change. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static void put(zarr_store *store, const char *key, const char *text) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    void *writer;
    REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
    REQUIRE(driver->write(driver->context, writer, text, strlen(text), &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
}

static void count_warning(void *count, const char *message) {
    (void)message;
    ++*(int *)count;
}

static void test_only_vouched_leftovers_go(void) {
    const zarr_options options = {.keep_foreign = true, .any_name = true};
    zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .options = &options};
    zarr_store *store;
    int warnings = 0;
    REQUIRE(zarr_store_open_memory(&store, &(zarr_store_options){.warn = count_warning, .warn_context = &warnings},
                                   &last_error));
    put(store, "__a/c/0", "a chunk");
    put(store, "__a/2023", "a note");
    CHECK_FAILS("no marker", zarr_array_create(NULL, store, "__a", &desc, &last_error), ZARR_ERR_EXISTS, "__a/c/0");
    put(store, "__a/.unfinished.1", "c\n");
    CHECK_OK("marker", zarr_array_create(NULL, store, "__a", &desc, &last_error));
    CHECK_OK("delete", zarr_delete(store, "__a", &options, &last_error));
    desc.format = 2;
    CHECK_FAILS("kept", zarr_array_create(NULL, store, "__a", &desc, &last_error), ZARR_ERR_EXISTS, "__a/2023");
    CHECK_EQUAL("warnings", warnings, 0);
    zarr_store_close(store, NULL);
}

int main(void) {
    RUN(test_only_vouched_leftovers_go);
    return finish_tests();
}
