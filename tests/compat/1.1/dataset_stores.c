/* The datasets of release 1.1. "dataset_stores write FOLDER" made them, once; "dataset_stores check FOLDER" reads and
 * changes a copy. Row i has the time i + 1, and ten times that as its level. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 3 };

typedef struct row {
    int32_t time, level;
} row;

static const row rows[3 * BATCH] = {{1, 10}, {2, 20}, {3, 30}, {4, 40}, {5, 50}, {6, 60}, {7, 70}, {8, 80}, {9, 90}};

/* Each has one whole commit, which set "label" to 1. A second one, which may set it to 2, was killed when it came to
 * write `killed_at`. */
static const struct {
    const char *folder, *killed_at, *attributes;
    uint32_t format;
    bool is_completed;
} stores[] = {
    {"dataset-v3", NULL, "{\"label\": 2}", 3, true},
    {"dataset-v2", NULL, "{\"label\": 2}", 2, true},
    {"dataset-killed-between-shapes", "time/zarr.json", NULL, 3, true},
    {"dataset-killed-with-intent", "time/zarr.json", "{\"label\": 2}", 3, true},
    {"dataset-killed-at-the-copy-v2", ".zmetadata", "{\"label\": 2}", 2, true},
    {"dataset-killed-before-shapes", "level/zarr.json", "{\"label\": 2}", 3, false},
};
static zarr_driver directory;
static const char *fatal_key;

static zarr_dataset_desc describe(uint32_t format) {
    static const zarr_variable variables[] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT32},
                                              {ZARR_MEMBER(row, level), .dtype = ZARR_INT32, .missing = "-1"}};
    return (zarr_dataset_desc){variables, 2, sizeof(row), .chunk_rows = 4, .format = format, .increasing = true};
}

static zarr_store *open_store(const char *path) {
    zarr_store *store;
    REQUIRE(zarr_store_open_dir(&store, path, &(zarr_store_options){.no_sync = true}, &last_error));
    return store;
}

static zarr_status commit(zarr_dataset *dataset, size_t first, const char *attributes) {
    const zarr_commit batch = {rows + first, BATCH * sizeof *rows, .attributes = attributes};
    return zarr_dataset_commit(dataset, &batch, NULL, NULL, &last_error);
}

static zarr_status begin_or_die(void *context, zarr_batch *batch, const char *key, void **writer, zarr_error *error) {
    if (fatal_key != NULL && strcmp(key, fatal_key) == 0) raise(SIGKILL);
    return directory.begin(context, batch, key, writer, error);
}

static void write_stores(void) {
    for (size_t i = 0; i < COUNT(stores); i++) {
        const zarr_dataset_desc desc = describe(stores[i].format);
        int status = 0;
        if (fork() == 0) {
            zarr_driver driver = directory = *zarr_store_driver(open_store(stores[i].folder));
            zarr_store *store;
            zarr_dataset *dataset;
            driver.begin = begin_or_die;
            REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.no_sync = true}, &last_error));
            REQUIRE(zarr_dataset_create(&dataset, store, "", &desc, &last_error));
            REQUIRE(commit(dataset, 0, "{\"label\": 1}"));
            fatal_key = stores[i].killed_at;
            _exit(commit(dataset, BATCH, stores[i].attributes));
        }
        CHECK(stores[i].folder, wait(&status) > 0 && (stores[i].killed_at != NULL ? WIFSIGNALED(status) : status == 0));
    }
}

static void expect_commit(const char *name, zarr_dataset *dataset, size_t length, int64_t label) {
    row got[COUNT(rows)];
    zarr_node *group;
    int64_t found = 0;
    REQUIRE(zarr_dataset_snapshot(dataset, &group, NULL, &last_error));
    CHECK_OK(name, zarr_attr_get_int(group, "label", &found, &last_error));
    CHECK_EQUAL(name, found, label);
    CHECK_EQUAL(name, zarr_dataset_length(dataset), length);
    REQUIRE(zarr_dataset_read(dataset, 0, length, got, sizeof got, NULL, &last_error));
    CHECK(name, memcmp(got, rows, length * sizeof *rows) == 0);
    zarr_node_close(group);
}

static void test_datasets_open_and_go_on(void) {
    for (size_t i = 0; i < COUNT(stores); i++) {
        const char *name = stores[i].folder;
        const size_t batches = stores[i].is_completed ? 2 : 1, shown = stores[i].killed_at == NULL ? 2 : 1;
        zarr_dataset_desc desc = describe(0);
        zarr_store *store = open_store(name);
        zarr_dataset *dataset;
        desc.increasing = false;
        REQUIRE(zarr_dataset_open(&dataset, store, "", &desc, &last_error));
        expect_commit(name, dataset, shown * BATCH, (int64_t)shown);
        CHECK_OK(name, commit(dataset, batches * BATCH, NULL));
        expect_commit(name, dataset, (batches + 1) * BATCH, stores[i].attributes != NULL ? (int64_t)batches : 1);
        CHECK_FAILS(name, commit(dataset, 0, NULL), ZARR_ERR_ARGUMENT, "must increase");
        zarr_dataset_close(dataset);
        zarr_store_close(store, NULL);
    }
}

int main(int argc, char **argv) {
    if (argc != 3 || chdir(argv[2]) != 0) return 2;
    if (strcmp(argv[1], "write") == 0) RUN(write_stores);
    else RUN(test_datasets_open_and_go_on);
    return finish_tests();
}
