/* The zip store through the library's API: store SCRATCH_FOLDER. Other programs' archives are in test_zip.py. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"
#include "zarr_zip.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 64, COLUMNS = 8192, CHILDREN = 4 };
static int32_t values[ROWS][COLUMNS], got[ROWS][COLUMNS];

static zarr_status try_zip(zarr_store **store, uint32_t mode, zarr_store_options options) {
    options.no_sync = true;
    return zarr_store_open_zip(store, "a.zip", &(zarr_zip_options){.mode = mode}, &options, &last_error);
}

static zarr_store *open_zip(uint32_t mode) {
    zarr_store *store;
    REQUIRE(try_zip(&store, mode, (zarr_store_options){.threads = 4}));
    return store;
}

/* Two shards, each above the size up to which an entry is always read whole. */
static zarr_status add_array(zarr_store *store, const char *path) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 2,
                                  .shape = {ROWS, COLUMNS},
                                  .chunks = {4, 1024},
                                  .shards = {ROWS / 2, COLUMNS},
                                  .codec = ZARR_CODEC_NONE,
                                  .index_first = true};
    zarr_array *array;
    zarr_status status = zarr_array_create(&array, store, path, &desc, &last_error);
    if (status == ZARR_OK) status = zarr_write(array, NULL, values, sizeof values, NULL, &last_error);
    zarr_array_close(array);
    return status;
}

static void make_archive(void) {
    zarr_store *store = open_zip(ZARR_ZIP_REPLACE);
    REQUIRE(add_array(store, "g/a"));
    REQUIRE(zarr_store_close(store, &last_error));
}

static zarr_status compare_array(zarr_store *store, const char *path) {
    zarr_array *array;
    memset(got, 0, sizeof got);
    zarr_status status = zarr_array_open(&array, store, path, NULL, &last_error);
    if (status == ZARR_OK) status = zarr_read(array, NULL, got, sizeof got, NULL, &last_error);
    zarr_array_close(array);
    return status == ZARR_OK && memcmp(got, values, sizeof got) != 0 ? ZARR_ERR_RANGE : status;
}

static zarr_status compare_archived(const char *path) {
    zarr_store *store = open_zip(ZARR_ZIP_READ);
    const zarr_status status = compare_array(store, path);
    zarr_store_close(store, NULL);
    return status;
}

static int count_files(void) {
    DIR *folder = opendir(".");
    int count = -2;
    while (folder != NULL && readdir(folder) != NULL) count++;
    if (folder != NULL) closedir(folder);
    return count;
}

static uint8_t *load_archive(size_t *size) {
    static uint8_t bytes[2 * sizeof values];
    FILE *file = fopen("a.zip", "rb");
    if (file == NULL) exit(EXIT_FAILURE);
    *size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return bytes;
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

typedef struct errand {
    void (*task)(void *argument);
    void *argument;
} errand;

static void *run_errand(void *given) {
    ((errand *)given)->task(((errand *)given)->argument);
    return NULL;
}

static void on_another_thread(void *context, void (*task)(void *argument), void *argument) {
    pthread_t thread;
    errand given = {task, argument};
    (void)context;
    if (pthread_create(&thread, NULL, run_errand, &given) != 0 || pthread_join(thread, NULL) != 0) exit(EXIT_FAILURE);
}

static void test_the_store_conforms(void) {
    size_t size;
    zarr_store *store;
    for (uint32_t mode = ZARR_ZIP_READ; mode <= ZARR_ZIP_REPLACE; mode++) {
        make_archive();
        store = open_zip(mode);
        const zarr_conformance_options options = {.on_another_thread = on_another_thread};
        CHECK_OK("file", zarr_conformance_run(store, &options, &last_error));
        CHECK_OK("close", zarr_store_close(store, &last_error));
    }
    make_archive();
    const uint8_t *bytes = load_archive(&size);
    REQUIRE(zarr_store_open_zip_memory(&store, bytes, size, NULL, NULL, &last_error));
    CHECK_OK("memory", zarr_conformance_run(store, NULL, &last_error));
    CHECK_OK("values", compare_array(store, "g/a"));
    CHECK_FAILS("change", add_array(store, "b"), ZARR_ERR_PERMISSION, "read-only");
    zarr_store_close(store, NULL);
    CHECK_FAILS("update",
                zarr_store_open_zip_memory(&store, bytes, size, &(zarr_zip_options){.mode = ZARR_ZIP_UPDATE}, NULL,
                                           &last_error),
                ZARR_ERR_UNSUPPORTED, "only in a directory");
}

static bool add_name(void *names, const char *name, uint32_t kind) {
    (void)kind;
    strncat(names, name, 1);
    return true;
}

static void test_an_update_appears_at_close(void) {
    char names[8] = "";
    make_archive();
    zarr_store *store = open_zip(ZARR_ZIP_UPDATE), *before = open_zip(ZARR_ZIP_READ);
    CHECK_OK("add", add_array(store, "g/b"));
    CHECK_OK("list", zarr_list(store, "", add_name, names, NULL, &last_error));
    CHECK_OK("delete", zarr_delete(store, "g/a", NULL, &last_error));
    CHECK_OK("list", zarr_list(store, "g", add_name, names, NULL, &last_error));
    CHECK_TEXT("names", names, "gb");
    CHECK_OK("own changes", compare_array(store, "g/b"));
    CHECK_FAILS("not yet", compare_archived("g/b"), ZARR_ERR_NOT_FOUND, "g/b");
    CHECK_OK("close", zarr_store_close(store, &last_error));
    CHECK_OK("added", compare_archived("g/b"));
    CHECK_FAILS("deleted", compare_archived("g/a"), ZARR_ERR_NOT_FOUND, "g/a");
    CHECK_OK("an earlier reader", compare_array(before, "g/a"));
    zarr_store_close(before, NULL);
    CHECK_EQUAL("nothing is left", count_files(), 1);
}

static void test_an_interrupted_write_leaves_the_archive(void) {
    enum { DISCARDED, KILLED, KILLED_IN_CLOSE, OUT_OF_SPACE, WAYS };
    for (int way = 0; way < WAYS; way++) {
        make_archive();
        const pid_t child = fork();
        if (child == 0) {
            zarr_store *store = open_zip(way % 2 ? ZARR_ZIP_UPDATE : ZARR_ZIP_REPLACE);
            REQUIRE(add_array(store, "b"));
            if (way == DISCARDED) zarr_zip_discard(store);
            if (way == KILLED) raise(SIGKILL);
            if (way == OUT_OF_SPACE) signal(SIGXFSZ, SIG_IGN);
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof values * 3 / 4, sizeof values * 3 / 4});
            _exit(zarr_store_close(store, NULL) != ZARR_OK);
        }
        const int want[] = {0, SIGKILL, SIGXFSZ, 1 << 8};
        CHECK_EQUAL("how it ended", status_of(child), want[way]);
        CHECK_OK("old", compare_archived("g/a"));
        CHECK_EQUAL("leftovers", count_files(), way == KILLED || way == KILLED_IN_CLOSE ? 3 : 1);
        zarr_store *next = open_zip(ZARR_ZIP_UPDATE);
        CHECK_FAILS("new", compare_array(next, "b"), ZARR_ERR_NOT_FOUND, "b");
        CHECK_OK("close", zarr_store_close(next, &last_error));
        CHECK_EQUAL("the next writer tidies up", count_files(), 1);
    }
}

static void test_a_read_only_folder_keeps_its_archive(void) {
    zarr_store *folder, *store;
    make_archive();
    REQUIRE(zarr_store_open_dir(&folder, ".", &(zarr_store_options){.read_only = true}, &last_error));
    CHECK_FAILS("replace",
                zarr_store_open_zip_in(&store, folder, "a.zip", &(zarr_zip_options){.mode = ZARR_ZIP_REPLACE}, NULL,
                                       &last_error),
                ZARR_ERR_UNSUPPORTED, "read_only");
    REQUIRE(zarr_store_close(folder, &last_error));
    store = open_zip(ZARR_ZIP_READ);
    CHECK_OK("read", compare_array(store, "g/a"));
    REQUIRE(zarr_store_close(store, &last_error));
}

static void test_writers_take_turns(void) {
    pid_t children[CHILDREN];
    zarr_store *store = open_zip(ZARR_ZIP_REPLACE), *second;
    CHECK_FAILS("waits", try_zip(&second, ZARR_ZIP_UPDATE, (zarr_store_options){.lock_timeout_ms = 10}),
                ZARR_ERR_TIMEOUT, "a.zip");
    for (int i = 0; i < CHILDREN; i++) {
        if ((children[i] = fork()) != 0) continue;
        const bool refused = add_array(store, "x") == ZARR_ERR_PERMISSION && zarr_store_close(store, NULL) == ZARR_OK;
        store = open_zip(ZARR_ZIP_UPDATE);
        _exit(!refused || add_array(store, &"wxyz"[i]) != ZARR_OK || zarr_store_close(store, NULL) != ZARR_OK);
    }
    CHECK_OK("parent", add_array(store, "parent"));
    CHECK_OK("close", zarr_store_close(store, &last_error));
    for (int i = 0; i < CHILDREN; i++) CHECK_EQUAL("child", status_of(children[i]), 0);
    for (int i = 0; i < CHILDREN; i++) CHECK_OK("child's array", compare_archived(&"wxyz"[i]));
    CHECK_OK("parent's array", compare_archived("parent"));
}

static void test_forked_readers_share_a_store(void) {
    pid_t children[CHILDREN];
    make_archive();
    zarr_store *store = open_zip(ZARR_ZIP_READ);
    for (int i = 0; i < CHILDREN; i++)
        if ((children[i] = fork()) == 0) _exit(compare_array(store, "g/a") != ZARR_OK);
    CHECK_OK("parent", compare_array(store, "g/a"));
    for (int i = 0; i < CHILDREN; i++) CHECK_EQUAL("child", status_of(children[i]), 0);
    zarr_store_close(store, NULL);
}

static const zarr_driver *counted;
static size_t bytes_read;

static zarr_status read_counting(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                 zarr_error *error) {
    for (size_t i = 0; i < count; i++) bytes_read += ranges[i].size;
    return counted->read(context, value, ranges, count, error);
}

static void test_a_part_of_a_shard_is_read_by_ranges(void) {
    zarr_store *folder, *outer, *store;
    zarr_array *array;
    int32_t value = 0;
    make_archive();
    REQUIRE(zarr_store_open_dir(&folder, ".", NULL, &last_error));
    zarr_driver driver = *(counted = zarr_store_driver(folder));
    driver.read = read_counting;
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&outer, &driver, NULL, &last_error));
    REQUIRE(zarr_store_open_zip_in(&store, outer, "a.zip", &(zarr_zip_options){.root = "/g"}, NULL, &last_error));
    CHECK_TEXT("root", zarr_zip_root(store), "g/");
    CHECK("not a zip", zarr_zip_root(outer) == NULL);
    REQUIRE(zarr_array_open(&array, store, "a", NULL, &last_error));
    bytes_read = 0;
    CHECK_OK("read",
             zarr_read(array, &(zarr_region){.start = {40, 5000}, .count = {1, 1}}, &value, 4, NULL, &last_error));
    CHECK_EQUAL("value", value, values[40][5000]);
    CHECK("at most an index and a chunk", bytes_read > 0 && bytes_read < 20000);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    zarr_store_close(outer, NULL);
    zarr_store_close(folder, NULL);
}

static void *allocate_until(void *left, size_t size) {
    return --*(int *)left == 0 ? NULL : malloc(size);
}

static void release(void *left, void *memory) {
    (void)left;
    free(memory);
}

static void test_every_allocation_may_fail(void) {
    int left = 0;
    const zarr_allocator allocator = {.context = &left, .allocate = allocate_until, .release = release};
    for (int failing = 1; left <= 0; failing++) {
        zarr_store *store = open_zip(ZARR_ZIP_REPLACE);
        zarr_node *node;
        REQUIRE(zarr_group_create(store, "g", NULL, &last_error));
        REQUIRE(zarr_store_close(store, &last_error));
        left = failing;
        zarr_status status = try_zip(&store, ZARR_ZIP_UPDATE, (zarr_store_options){.allocator = &allocator});
        if (status == ZARR_OK) status = zarr_attr_set_int(store, "g", "n", 1, NULL, NULL);
        if (status != ZARR_OK) zarr_zip_discard(store);
        const zarr_status closed = zarr_store_close(store, NULL);
        store = open_zip(ZARR_ZIP_READ);
        REQUIRE(zarr_node_open(&node, store, "g", NULL, &last_error));
        CHECK_EQUAL("changed", strstr(zarr_node_attributes(node), "\"n\"") != NULL, !status && !closed);
        zarr_node_close(node);
        zarr_store_close(store, NULL);
    }
}

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) abort();
}

static void set_version(int version) {
    zarr_store *store = open_zip(ZARR_ZIP_UPDATE);
    REQUIRE(zarr_attr_set_int(store, "g", "version", version, NULL, &last_error));
    REQUIRE(zarr_store_close(store, &last_error));
}

static void test_an_update_spares_what_another_program_wrote_meanwhile(void) {
    static const char *const before[] = {"an archive of the same size", "an archive of another size", "no archive"};
    for (size_t i = 0; i < COUNT(before); i++) {
        size_t size, size_after;
        make_archive();
        set_version(2);
        const uint8_t *loaded = load_archive(&size);
        uint8_t *theirs = malloc(size + 1);
        if (theirs == NULL) abort();
        memcpy(theirs, loaded, size);
        set_version(i == 0 ? 1 : 1000);
        if (i == 2) remove("a.zip");
        zarr_store *store = open_zip(ZARR_ZIP_UPDATE);
        REQUIRE(add_array(store, "ours"));
        write_file("theirs", theirs, size);
        CHECK_EQUAL(before[i], rename("theirs", "a.zip"), 0);
        CHECK_FAILS(before[i], zarr_store_close(store, &last_error), ZARR_ERR_STALE, "a.zip: another program changed");
        const uint8_t *after = load_archive(&size_after);
        CHECK(before[i], size_after == size && memcmp(after, theirs, size) == 0);
        CHECK_EQUAL(before[i], count_files(), 1);

        free(theirs);
    }
}

static void test_an_update_ignores_a_change_of_mode(void) {
    make_archive();
    zarr_store *store = open_zip(ZARR_ZIP_UPDATE);
    REQUIRE(add_array(store, "ours"));
    CHECK_EQUAL("chmod", chmod("a.zip", 0640), 0);
    CHECK_OK("close", zarr_store_close(store, &last_error));
    CHECK_OK("ours", compare_archived("ours"));
}

int main(int argc, char **argv) {
    uint64_t seed = 1;
    if (argc != 2 || chdir(argv[1]) != 0) return EXIT_FAILURE;
    for (size_t i = 0; i < COUNT(values) * COLUMNS; i++) values[i / COLUMNS][i % COLUMNS] = (int32_t)next_random(&seed);
    RUN(test_the_store_conforms);
    RUN(test_an_update_appears_at_close);
    RUN(test_an_interrupted_write_leaves_the_archive);
    RUN(test_a_read_only_folder_keeps_its_archive);
    RUN(test_writers_take_turns);
    RUN(test_forked_readers_share_a_store);
    RUN(test_a_part_of_a_shard_is_read_by_ranges);
    RUN(test_every_allocation_may_fail);
    RUN(test_an_update_spares_what_another_program_wrote_meanwhile);
    RUN(test_an_update_ignores_a_change_of_mode);
    return finish_tests();
}
