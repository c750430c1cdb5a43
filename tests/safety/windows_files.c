/* The directory store on Windows, in the working directory: grouped batches, versions and temporaries. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#include <windows.h>

/* In place, and with the time that unzip gives a file that has none. */
static void write_bytes_as_of_1980(const char *path, const void *data, size_t size) {
    const FILETIME year_1980 = {0xe1d58000, 0x01a8e79f};
    DWORD written = 0;
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS, 0, NULL);
    CHECK(path, WriteFile(file, data, (DWORD)size, &written, NULL) && SetFileTime(file, NULL, NULL, &year_1980));
    CloseHandle(file);
}

static void write_as_of_1980(const char *path, const char *text) {
    write_bytes_as_of_1980(path, text, strlen(text));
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

/* Wine has no FAT. While this is set, files have no time of change, and their volume has this name. */
static const WCHAR *pretended_volume;

typedef BOOL(WINAPI *file_query)(HANDLE, FILE_INFO_BY_HANDLE_CLASS, void *, DWORD);
typedef BOOL(WINAPI *volume_query)(HANDLE, WCHAR *, DWORD, DWORD *, DWORD *, DWORD *, WCHAR *, DWORD);
#define FROM_KERNEL(type, name) ((type)(void (*)(void))GetProcAddress(GetModuleHandleA("kernel32"), name))

static BOOL WINAPI query_file(HANDLE file, FILE_INFO_BY_HANDLE_CLASS kind, void *info, DWORD size) {
    const BOOL found = FROM_KERNEL(file_query, "GetFileInformationByHandleEx")(file, kind, info, size);
    if (pretended_volume != NULL && kind == FileBasicInfo) ((FILE_BASIC_INFO *)info)->ChangeTime.QuadPart = 0;
    return found;
}

static BOOL WINAPI query_volume(HANDLE file, WCHAR *label, DWORD label_size, DWORD *serial, DWORD *longest,
                                DWORD *flags, WCHAR *name, DWORD name_size) {
    if (pretended_volume != NULL) return lstrcpynW(name, pretended_volume, (int)name_size) != NULL;
    return FROM_KERNEL(volume_query, "GetVolumeInformationByHandleW")(file, label, label_size, serial, longest, flags,
                                                                      name, name_size);
}

/* The library calls Windows through these pointers, which take the place of the import table's. */
file_query imported_file_query __asm__("__imp_GetFileInformationByHandleEx") = query_file;
volume_query imported_volume_query __asm__("__imp_GetVolumeInformationByHandleW") = query_volume;

/* What a handle with a cache reads of a chunk that held 'a', and was then filled with 'b' in place. */
static char read_after_a_rewrite_on(const WCHAR *volume) {
    const zarr_array_desc desc = {
        .dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .chunks = {4}, .format = 2, .if_exists = ZARR_OVERWRITE};
    uint8_t frame[4 + ZARR_BLOSC_OVERHEAD], workspace[20000];
    zarr_store *store;
    zarr_array *array;
    char value = 0;
    size_t size;
    REQUIRE(zarr_store_open_dir(&store, "card", &(zarr_store_options){.cache_bytes = 1 << 20}, &last_error));
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    pretended_volume = volume;
    for (int edition = 0; edition < 2; edition++) {
        REQUIRE(zarr_blosc_compress(frame, sizeof frame, &size, edition == 0 ? "aaaa" : "bbbb", 4, NULL, workspace,
                                    sizeof workspace, &last_error));
        write_bytes_as_of_1980("card/0", frame, size);
        CHECK_OK("read", zarr_read(array, &(zarr_region){.count = {1}}, &value, 1, NULL, &last_error));
    }
    pretended_volume = NULL;
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return value;
}

static void test_the_cache_trusts_no_file_on_fat(void) {
    CHECK_EQUAL("FAT32", read_after_a_rewrite_on(L"FAT32"), 'b');
    CHECK_EQUAL("exFAT", read_after_a_rewrite_on(L"exFAT"), 'b');
    CHECK_EQUAL("control: only the volume's name tells", read_after_a_rewrite_on(L"NTFS"), 'a');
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
    RUN(test_the_cache_trusts_no_file_on_fat);
    RUN(test_a_hard_link_at_a_temporary_name_is_not_written_through);
    return finish_tests();
}
