/* A program of release 1.0, on the ports that need no board: ports check FOLDER */
#define CHECK_IMPLEMENTATION
#define ZARR_CONFORMANCE_IMPLEMENTATION
#define ZARR_ROM_IMPLEMENTATION
#define ZARR_S3_IMPLEMENTATION
#define ZARR_ZIP_IMPLEMENTATION
#include "check.h"
#include "zarr_conformance.h"
#include "zarr_rom.h"
#include "zarr_s3.h"
#include "zarr_zip.h"

static const char *folder;

static void check_node_and_close(zarr_store *store, const char *path) {
    zarr_node *node = NULL;
    CHECK_OK(path, zarr_node_open(&node, store, path, NULL, &last_error));
    zarr_node_close(node);
    CHECK_OK("close", zarr_store_close(store, &last_error));
}

static void test_rom(void) {
    static const char group[] = "{\"zarr_format\": 2}";
    static const zarr_rom_entry entries[] = {{.key = "g/.zgroup", .bytes = group, .size = sizeof group - 1}};
    static const zarr_rom rom = {.entries = entries, .count = 1};
    zarr_store *store;
    REQUIRE(zarr_store_open_rom(&store, &rom, NULL, &last_error));
    CHECK_OK("conformance", zarr_conformance_run(store, &(zarr_conformance_options){.folder = "unused"}, &last_error));
    check_node_and_close(store, "g");
}

static void test_zip(void) {
    static uint8_t archive[1 << 14];
    const zarr_zip_options update = {.mode = ZARR_ZIP_UPDATE};
    char path[1024];
    zarr_store *store, *outer;
    snprintf(path, sizeof path, "%s/v2.zip", folder);
    REQUIRE(zarr_store_open_zip(&store, path, &update, NULL, &last_error));
    CHECK_TEXT("root", zarr_zip_root(store), "");
    CHECK_OK("create", zarr_group_create(store, "g", NULL, &last_error));
    check_node_and_close(store, "log");

    REQUIRE(zarr_store_open_dir(&outer, folder, NULL, &last_error));
    REQUIRE(zarr_store_open_zip_in(&store, outer, "v2.zip", &update, NULL, &last_error));
    CHECK_OK("delete", zarr_delete(store, "g", NULL, &last_error));
    zarr_zip_discard(store);
    CHECK_OK("close", zarr_store_close(store, &last_error));
    CHECK_OK("close", zarr_store_close(outer, &last_error));

    FILE *file = fopen(path, "rb");
    const size_t size = file != NULL ? fread(archive, 1, sizeof archive, file) : 0;
    if (file != NULL) fclose(file);
    REQUIRE(zarr_store_open_zip_memory(&store, archive, size, NULL, NULL, &last_error));
    check_node_and_close(store, "g");
}

/* Opening makes no connection. */
static void test_remote(void) {
    const zarr_s3_options s3 = {.endpoint = "http://127.0.0.1", .anonymous = true, .http = {.attempts = 1}};
    zarr_store *store;
    REQUIRE(zarr_store_open_s3(&store, "s3://bucket/prefix", &s3, NULL, &last_error));
    CHECK("writable", zarr_store_driver(store)->begin != NULL);
    CHECK_OK("close", zarr_store_close(store, &last_error));
    REQUIRE(zarr_store_open_http(&store, "http://127.0.0.1/prefix", &s3.http, NULL, &last_error));
    CHECK("read-only", zarr_store_driver(store)->begin == NULL);
    CHECK_OK("close", zarr_store_close(store, &last_error));
}

int main(int argc, char **argv) {
    folder = argv[argc - 1];
    RUN(test_rom);
    RUN(test_zip);
    RUN(test_remote);
    return finish_tests();
}
