/* The stores of release 1.0. "stores write FOLDER" made them, once; "stores check FOLDER" reads and changes a copy.
 * Value i of each array is i + 1. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 6, COLUMNS = 4, VALUES = ROWS * COLUMNS };

static const struct {
    const char *path;
    zarr_array_desc desc;
} layouts[] = {
    {"plain", {.dtype = ZARR_FLOAT32, .dims = {"y", "x"}, .attributes = "{\"units\": \"m\"}"}},
    {"raw", {.dtype = ZARR_INT16, .codec = ZARR_CODEC_NONE, .big_endian = true, .order_f = true, .v2_keys = true}},
    {"shards", {.dtype = ZARR_UINT8, .chunks = {2, 2}, .shards = {6, 4}, .checksum = true, .index_first = true}},
    {"bits", {.dtype = ZARR_INT64, .chunks = {64, 4}, .codec = ZARR_CODEC_BLOSC_ZSTD, .shuffle = ZARR_SHUFFLE_BITS}},
    {"blosc", {.dtype = ZARR_FLOAT64, .chunks = {64, 4}, .fill_json = "\"NaN\""}},
    {"deep/zstd", {.dtype = ZARR_BFLOAT16, .codec = ZARR_CODEC_ZSTD}},
    {"deep/gzip", {.dtype = ZARR_COMPLEX64, .codec = ZARR_CODEC_GZIP}},
    {"uneven", {.dtype = ZARR_INT32, .grid_json = "[[1, 5], 4]"}},
    {"delta",
     {.dtype = ZARR_INT32,
      .filters_json = "[{\"name\": \"numcodecs.delta\", \"configuration\": {\"dtype\": \"<i4\"}}]"}},
};
static const zarr_array_desc log_desc = {
    .dtype = ZARR_INT32, .rank = 2, .shape = {0, COLUMNS}, .chunks = {4, COLUMNS}, .if_exists = ZARR_OPEN_EXISTING};
static const zarr_options as_int32 = {.as_dtype = ZARR_INT32};
static int32_t values[2 * VALUES];
static zarr_driver directory;
static int calls_left;

static zarr_store *open_store(const char *path) {
    zarr_store *store;
    REQUIRE(zarr_store_open_dir(&store, path, &(zarr_store_options){.lock_timeout_ms = 10000}, &last_error));
    return store;
}

static void write_log(zarr_store *store) {
    zarr_array *log;
    REQUIRE(zarr_array_create(&log, store, "log", &log_desc, &last_error));
    REQUIRE(zarr_append(log, values, VALUES * sizeof *values, NULL, NULL, &last_error));
    zarr_array_close(log);
}

static zarr_status commit_or_die(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    if (--calls_left == 0) raise(SIGKILL);
    return directory.commit(context, writer, condition, error);
}

static zarr_status remove_or_die(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                 zarr_error *error) {
    if (strstr(key, "/c/") != NULL) raise(SIGKILL);
    return directory.remove(context, batch, key, condition, error);
}

/* A process is killed at that commit of an append of -1s, or with 0 at the first chunk that a deletion removes. */
static void crash(const char *path, int commit) {
    zarr_store *store = open_store(path), *doomed;
    zarr_array *log;
    int status = 0;
    write_log(store);
    if (fork() == 0) {
        zarr_driver driver = directory = *zarr_store_driver(store);
        driver.commit = commit_or_die;
        if (commit == 0) driver.remove = remove_or_die;
        calls_left = commit;
        memset(values, 0xff, sizeof values);
        REQUIRE(zarr_store_open(&doomed, &driver, NULL, &last_error));
        REQUIRE(zarr_array_open(&log, doomed, "log", NULL, &last_error));
        _exit(commit > 0 ? zarr_append(log, values, VALUES * sizeof *values, NULL, NULL, NULL)
                         : zarr_delete(doomed, "log", NULL, NULL));
    }
    CHECK(path, wait(&status) > 0 && WIFSIGNALED(status));
    zarr_store_close(store, NULL);
}

static void write_stores(void) {
    static uint8_t image[1 << 14];
    size_t size;
    zarr_store *store = open_store("v3");
    for (size_t i = 0; i < COUNT(layouts); i++) {
        zarr_array_desc desc = layouts[i].desc;
        zarr_array *array;
        desc.rank = 2;
        desc.shape[0] = ROWS;
        desc.shape[1] = COLUMNS;
        REQUIRE(zarr_array_create(&array, store, layouts[i].path, &desc, &last_error));
        REQUIRE(zarr_write(array, NULL, values, VALUES * sizeof *values, &as_int32, &last_error));
        zarr_array_close(array);
    }
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    zarr_store_close(store, NULL);

    store = open_store("v2");
    REQUIRE(zarr_group_create(store, "", &(zarr_group_desc){.format = 2}, &last_error));
    write_log(store);
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    zarr_store_close(store, NULL);

    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    write_log(store);
    REQUIRE(zarr_store_to_bytes(store, image, sizeof image, &size, &last_error));
    zarr_store_close(store, NULL);
    FILE *file = fopen("memory.image", "wb");
    CHECK("image", file != NULL && fwrite(image, 1, size, file) == size);
    if (file != NULL) fclose(file);

    crash("killed-at-a-chunk", 2);
    crash("killed-at-the-shape", 3);
    crash("killed-deleting", 0);
}

/* The first `known` values are the usual ones, and the rest of `rows` is 0. */
static void check_array(zarr_store *store, const char *path, uint64_t rows, size_t known) {
    int32_t got[2 * VALUES] = {0};
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    CHECK_EQUAL(path, zarr_array_length(array, 0), rows);
    CHECK_OK(path, zarr_read(array, NULL, got, sizeof got, &as_int32, &last_error));
    for (size_t i = 0; i < COUNT(got); i++) CHECK_EQUAL(path, got[i], i < known ? i + 1 : 0);
    zarr_array_close(array);
}

/* Growing must not show what a killed process left beyond the shape. */
static void check_growing(zarr_store *store, size_t known) {
    zarr_array *log;
    REQUIRE(zarr_array_create(&log, store, "log", &log_desc, &last_error));
    CHECK_OK("grow", zarr_resize(log, (uint64_t[]){2 * ROWS, COLUMNS}, 2, NULL, &last_error));
    check_array(store, "log", 2 * ROWS, known);
    CHECK_OK("write", zarr_write(log, NULL, values, sizeof values, NULL, &last_error));
    check_array(store, "log", 2 * ROWS, 2 * VALUES);
    zarr_array_close(log);
    zarr_store_close(store, NULL);
}

static void test_every_layout_reads(void) {
    for (int copy = 0; copy < 2; copy++) {
        zarr_store *store;
        REQUIRE(zarr_store_open_dir(&store, "v3", &(zarr_store_options){.use_consolidated = copy}, &last_error));
        for (size_t i = 0; i < COUNT(layouts); i++) check_array(store, layouts[i].path, ROWS, VALUES);
        zarr_store_close(store, NULL);
    }
}

static void test_logs_go_on(void) {
    static const char *const paths[] = {"v2", "killed-at-a-chunk", "killed-at-the-shape"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        zarr_store *store = open_store(paths[i]);
        check_array(store, "log", ROWS, VALUES);
        check_growing(store, VALUES);
    }
}

static void test_a_half_deleted_array_is_gone(void) {
    zarr_store *store = open_store("killed-deleting");
    zarr_array *log;
    CHECK_FAILS("open", zarr_array_open(&log, store, "log", NULL, &last_error), ZARR_ERR_NOT_FOUND, "");
    check_growing(store, 0);
}

static void test_a_memory_image_opens(void) {
    static uint8_t image[1 << 14];
    zarr_store *store;
    FILE *file = fopen("memory.image", "rb");
    const size_t size = file != NULL ? fread(image, 1, sizeof image, file) : 0;
    if (file != NULL) fclose(file);
    REQUIRE(zarr_store_from_bytes(&store, image, size, NULL, &last_error));
    check_growing(store, VALUES);
}

int main(int argc, char **argv) {
    if (argc != 3 || chdir(argv[2]) != 0) return 2;
    for (size_t i = 0; i < COUNT(values); i++) values[i] = (int32_t)i + 1;
    if (strcmp(argv[1], "write") == 0) {
        RUN(write_stores);
    } else {
        RUN(test_every_layout_reads);
        RUN(test_logs_go_on);
        RUN(test_a_half_deleted_array_is_gone);
        RUN(test_a_memory_image_opens);
    }
    return finish_tests();
}
