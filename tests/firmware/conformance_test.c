/* usage: conformance_test SCRATCH. The conformance test passes on good stores, and names the fault of broken ones. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"
#define ZARR_ROM_IMPLEMENTATION
#include "zarr_rom.h"

#include <pthread.h>

extern const zarr_rom calibration;
static const char *scratch;

typedef struct errand {
    void (*task)(void *);
    void *argument;
} errand;

static void *run_errand(void *argument) {
    ((errand *)argument)->task(((errand *)argument)->argument);
    return NULL;
}

static void on_another_thread(void *context, void (*task)(void *), void *argument) {
    errand work = {task, argument};
    pthread_t thread;
    (void)context;
    if (pthread_create(&thread, NULL, run_errand, &work) != 0 || pthread_join(thread, NULL) != 0) abort();
}

static void note_skip(void *skipped, const char *check, uint32_t outcome, const char *detail) {
    (void)detail;
    if (outcome == ZARR_CONFORMANCE_SKIPPED) snprintf((char *)skipped + strlen(skipped), 32, "%s;", check);
}

static void expect_conformance(zarr_store *store, const char *skips) {
    char skipped[512] = "";
    const zarr_conformance_options options = {NULL, skipped, note_skip, on_another_thread};
    CHECK_OK("conformance", zarr_conformance_run(store, &options, &last_error));
    CHECK_TEXT("checks left out", skipped, skips);
    zarr_store_close(store, NULL);
}

static void test_the_built_in_stores_and_rom_conform(void) {
    zarr_store *store;
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    expect_conformance(store, "conditions;");
    REQUIRE(zarr_store_open_dir(&store, scratch, NULL, &last_error));
    expect_conformance(store, "conditions;");
    REQUIRE(zarr_store_open_rom(&store, &calibration, NULL, &last_error));
    expect_conformance(store, "");
}

static zarr_status note_name(void *names, const char *name, bool is_prefix) {
    snprintf((char *)names + strlen(names), 32, "%s%s ", name, is_prefix ? "/" : "");
    return ZARR_OK;
}

static void test_rom_lists_and_refuses(void) {
    static const zarr_rom_entry entries[] = {{"a", NULL, 0},  {"b.x", "1", 1},  {"b/c/d", "2", 1},
                                             {"b/e", "3", 1}, {"b0/f", "4", 1}, {"a", "5", 1}};
    const zarr_rom sorted = {entries, COUNT(entries) - 1}, unsorted = {entries, COUNT(entries)};
    zarr_store *store;
    char names[256] = "";
    CHECK_FAILS("order", zarr_store_open_rom(&store, &unsorted, NULL, &last_error), ZARR_ERR_ARGUMENT, "a: ");
    REQUIRE(zarr_store_open_rom(&store, &sorted, NULL, &last_error));
    const zarr_driver *driver = zarr_store_driver(store);
    REQUIRE(driver->list(driver->context, "", 0, note_name, names, &last_error));
    REQUIRE(driver->list(driver->context, "b/", ZARR_LIST_DEEP, note_name, names, &last_error));
    CHECK_TEXT("names", names, "a b.x b/ b0/ c/d e ");
    CHECK_FAILS("change", zarr_group_create(store, "g", NULL, &last_error), ZARR_ERR_PERMISSION, "read-only");
    expect_conformance(store, "");
}

/* Each broken store is a memory store with one callback swapped. */
static zarr_driver sound;

static zarr_status open_calls_absence_a_failure(void *context, const char *key, const zarr_read_hint *hint,
                                                zarr_value *value, zarr_error *error) {
    const zarr_status status = sound.open(context, key, hint, value, error);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_ERR_IO : status;
}

static zarr_status open_cuts_to_the_hint(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                         zarr_error *error) {
    const zarr_status status = sound.open(context, key, hint, value, error);
    if (hint->size > 0 && hint->size < value->size) value->size = hint->size;
    return status;
}

static zarr_status open_without_lending(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                        zarr_error *error) {
    const zarr_status status = sound.open(context, key, hint, value, error);
    value->bytes = NULL;
    return status;
}

static zarr_status read_only_the_first_range(void *context, const zarr_value *value, const zarr_range *ranges,
                                             size_t count, zarr_error *error) {
    (void)count;
    return sound.read(context, value, ranges, 1, error);
}

static zarr_status read_the_newest_version(void *context, const zarr_value *value, const zarr_range *ranges,
                                           size_t count, zarr_error *error) {
    const zarr_read_hint hint = {0, false};
    zarr_value newest = ZARR_ZERO_INIT;
    const bool found = sound.open(context, "zarr-conformance/a", &hint, &newest, error) == ZARR_OK;
    const bool instead = found && newest.size == value->size;
    const zarr_status status = sound.read(context, instead ? &newest : value, ranges, count, error);
    if (found) sound.close(context, &newest);
    return status;
}

static zarr_status begin_drops_the_old_value(void *context, zarr_batch *batch, const char *key, void **writer,
                                             zarr_error *error) {
    sound.remove(context, batch, key, NULL, error);
    return sound.begin(context, batch, key, writer, error);
}

static void abort_commits(void *context, void *writer) {
    sound.commit(context, writer, NULL, NULL);
}

static zarr_status patch_from_the_start(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                        zarr_error *error) {
    (void)offset;
    return sound.patch(context, writer, 0, data, size, error);
}

static zarr_status remove_needs_the_key(void *context, zarr_batch *batch, const char *key,
                                        const zarr_condition *condition, zarr_error *error) {
    const zarr_read_hint hint = {0, false};
    zarr_value value = ZARR_ZERO_INIT;
    if (sound.open(context, key, &hint, &value, error) != ZARR_OK) return ZARR_ERR_NOT_FOUND;
    sound.close(context, &value);
    return sound.remove(context, batch, key, condition, error);
}

static zarr_status list_hides_failure(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                      void *visit_context, zarr_error *error) {
    sound.list(context, prefix, flags, visit, visit_context, error);
    return ZARR_OK;
}

static zarr_status acquire_always_shares(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                         void **held, zarr_error *error) {
    return sound.locks.acquire(context, name, mode == ZARR_LOCK_OBJECT ? mode : ZARR_LOCK_NODE_SHARED, timeout_ms, held,
                               error);
}

static zarr_status acquire_shares_objects(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                          void **held, zarr_error *error) {
    return sound.locks.acquire(context, name, mode == ZARR_LOCK_OBJECT ? ZARR_LOCK_NODE_SHARED : mode, timeout_ms, held,
                               error);
}

static zarr_status acquire_one_plain_mutex(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                           void **held, zarr_error *error) {
    (void)name;
    (void)mode;
    (void)timeout_ms;
    return sound.locks.acquire(context, "", ZARR_LOCK_NODE_EXCLUSIVE, 10, held, error);
}

static void note_failure(void *failures, const char *check, uint32_t outcome, const char *detail) {
    if (outcome == ZARR_CONFORMANCE_FAILED)
        snprintf((char *)failures + strlen(failures), 128, "%s: %s\n", check, detail);
}

#define TAKE(field) (driver.field = cases[i].fault.field != NULL ? cases[i].fault.field : driver.field)

static void test_broken_stores_are_caught(void) {
    static const struct {
        const char *finding;
        zarr_driver fault;
    } cases[] = {
        {"missing keys: an absent key", {.open = open_calls_absence_a_failure}},
        {"hints: a hint changes", {.open = open_cuts_to_the_hint}},
        {"round trip: a value does not read", {.open = open_without_lending, .read = read_only_the_first_range}},
        {"one version: a replaced value", {.open = open_without_lending, .read = read_the_newest_version}},
        {"atomic commit: the old value is gone", {.begin = begin_drops_the_old_value}},
        {"abort: abort changes", {.abort = abort_commits}},
        {"patch: a patched value", {.patch = patch_from_the_start}},
        {"remove: removing an absent key", {.remove = remove_needs_the_key}},
        {"list: the visitor's status", {.list = list_hides_failure}},
        {"conditions: a key is created twice", {.promises = ZARR_STORE_CONDITIONS}},
        {"node locks: a held node lock", {.locks.acquire = acquire_always_shares}},
        {"object locks: a held object lock", {.locks.acquire = acquire_shares_objects}},
        {"nested locks: a free lock", {.locks.acquire = acquire_one_plain_mutex}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char failures[4096] = "";
        const zarr_conformance_options options = {NULL, failures, note_failure, on_another_thread};
        zarr_store *memory, *broken;
        REQUIRE(zarr_store_open_memory(&memory, NULL, &last_error));
        zarr_driver driver = sound = *zarr_store_driver(memory);
        driver.destroy = NULL;
        driver.promises |= cases[i].fault.promises;
        TAKE(open), TAKE(read), TAKE(begin), TAKE(abort), TAKE(patch), TAKE(remove), TAKE(list), TAKE(locks.acquire);
        REQUIRE(zarr_store_open(&broken, &driver, NULL, &last_error));
        CHECK_FAILS(cases[i].finding, zarr_conformance_run(broken, &options, &last_error), ZARR_ERR_IO, ": ");
        CHECK(cases[i].finding, strstr(failures, cases[i].finding) != NULL);
        zarr_store_close(broken, NULL);
        zarr_store_close(memory, NULL);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    scratch = argv[1];
    RUN(test_the_built_in_stores_and_rom_conform);
    RUN(test_rom_lists_and_refuses);
    RUN(test_broken_stores_are_caught);
    return finish_tests();
}
