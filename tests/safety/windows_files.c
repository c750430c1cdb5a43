/* The directory store on Windows, in the working directory: grouped batches, versions and temporaries. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#include <windows.h>

/* In place, and with the time that unzip gives a file that has none. */
static void write_as_of_1980(const char *path, const char *text) {
    const FILETIME year_1980 = {0xe1d58000, 0x01a8e79f};
    DWORD written = 0;
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS, 0, NULL);
    CHECK(path,
          WriteFile(file, text, (DWORD)strlen(text), &written, NULL) && SetFileTime(file, NULL, NULL, &year_1980));
    CloseHandle(file);
}

static zarr_value closed_value(const zarr_driver *driver, const char *key) {
    zarr_value value = {0};
    REQUIRE(driver->open(driver->context, key, &(zarr_read_hint){0}, &value, &last_error));
    driver->close(driver->context, &value);
    return value;
}

static void test_a_grouped_batch_keeps_the_last_value_of_each_key(void) {
    enum { KEYS = 40 };
    static const char text[2 * KEYS + 1] = "";
    zarr_batch batch = {.durable = true, .grouped = true};
    zarr_store *store;
    char key[32];
    REQUIRE(zarr_store_open_dir(&store, "grouped", NULL, &last_error));
    const zarr_driver *driver = zarr_store_driver(store);
    for (unsigned i = 0; i <= 2 * KEYS; i++) {
        void *writer;
        snprintf(key, sizeof key, "v%u/c/0",
                 (i < 2 * KEYS ? i : i - 1) % KEYS); /* The last one comes twice in a row. */
        REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
        REQUIRE(driver->write(driver->context, writer, text, i, &last_error));
        REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
    }
    CHECK_OK("barrier", driver->barrier(driver->context, &batch, &last_error));
    for (unsigned i = 0; i < KEYS; i++) {
        snprintf(key, sizeof key, "v%u/c/0", i);
        CHECK_EQUAL(key, closed_value(driver, key).size, i + 1 < KEYS ? KEYS + i : 2 * KEYS);
    }
    zarr_store_close(store, NULL);
}

static void test_a_file_that_kept_its_number_size_and_time_has_a_new_version(void) {
    zarr_store *store;
    REQUIRE(zarr_store_open_dir(&store, ".", NULL, &last_error));
    write_as_of_1980("key", "old");
    const zarr_value before = closed_value(zarr_store_driver(store), "key");
    Sleep(30);
    write_as_of_1980("key", "new");
    const zarr_value after = closed_value(zarr_store_driver(store), "key");
    CHECK("versions", memcmp(before.room, after.room, sizeof after.room) != 0);
    zarr_store_close(store, NULL);
}

static void test_a_hard_link_at_a_temporary_name_is_not_written_through(void) {
    zarr_store *store;
    REQUIRE(zarr_store_open_dir(&store, ".", NULL, &last_error));
    write_as_of_1980("notes", "mine");
    CHECK("link", CreateHardLinkA("zarr.json.__lock", "notes", NULL));
    CHECK_OK("create", zarr_group_create(store, "", NULL, &last_error));
    CHECK_EQUAL("notes", closed_value(zarr_store_driver(store), "notes").size, 4);
    zarr_store_close(store, NULL);
}

int main(void) {
    RUN(test_a_grouped_batch_keeps_the_last_value_of_each_key);
    RUN(test_a_file_that_kept_its_number_size_and_time_has_a_new_version);
    RUN(test_a_hard_link_at_a_temporary_name_is_not_written_through);
    return finish_tests();
}
