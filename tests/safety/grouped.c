/* A grouped batch in the directory store: the order of its syncs and renames, its bounds, and its failures. */
#include "files.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { KEYS = 5, MANY_KEYS = 300 };

/* A letter for each call: f syncs a file, d syncs a directory, and r renames. */
static char calls[4 * MANY_KEYS];
static size_t call_count, failing_call = SIZE_MAX;
static pthread_mutex_t calls_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool note_call(char letter) {
    pthread_mutex_lock(&calls_mutex);
    const bool fails = call_count == failing_call;
    calls[call_count++ % (sizeof calls - 1)] = letter;
    pthread_mutex_unlock(&calls_mutex);
    errno = EIO;
    return !fails;
}

static void forget_calls(void) {
    memset(calls, 0, sizeof calls);
    call_count = 0;
}

int fsync(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !note_call(S_ISDIR(status.st_mode) ? 'd' : 'f')) return -1;
    return (int)syscall(SYS_fsync, fd);
}

int rename(const char *old, const char *new) {
    return note_call('r') ? renameat(AT_FDCWD, old, AT_FDCWD, new) : -1;
}

/* The text lasts until the next call. */
static const char *key_of(int number, const char *suffix) {
    static char key[40];
    snprintf(key, sizeof key, "v%d/c/0%s", number, suffix);
    return key;
}

static zarr_status put(const zarr_driver *driver, zarr_batch *batch, const char *key, const char *text) {
    void *writer;
    const zarr_status status = driver->begin(driver->context, batch, key, &writer, &last_error);
    if (status != ZARR_OK) return status;
    REQUIRE(driver->write(driver->context, writer, text, strlen(text), &last_error));
    return driver->commit(driver->context, writer, NULL, &last_error);
}

static zarr_status put_group(const zarr_driver *driver, int count, const char *text) {
    zarr_batch batch = {.durable = true, .grouped = true};
    forget_calls();
    for (int i = 0; i < count; i++) put(driver, &batch, key_of(i, ""), text);
    return driver->barrier(driver->context, &batch, &last_error);
}

/* Also checks that no temporary is left. */
static int keys_that_hold(int count, const char *text) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        found += strcmp(text_of(key_of(i, "")), text) == 0;
        CHECK("a temporary", !exists(key_of(i, ".__lock")));
    }
    return found;
}

static void test_files_are_synced_then_renamed_then_their_folders_synced(void) {
    zarr_store *store = enter_new_store((zarr_store_options){0});
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {.durable = true, .grouped = true};
    CHECK_OK("new", put_group(driver, KEYS, "old"));
    /* Before the renames: each file, each array's folder, and once the root and the folder above it. */
    CHECK_TEXT("new", calls + KEYS + KEYS + KEYS + 1, "rrrrrddddd");
    CHECK_OK("replaced", put_group(driver, KEYS, "new"));
    CHECK_TEXT("replaced", calls, "fffffrrrrrddddd");
    CHECK_EQUAL("replaced", keys_that_hold(KEYS, "new"), KEYS);
    forget_calls();
    CHECK_OK("one folder", put(driver, &batch, "v0/c/0", "x"));
    CHECK_OK("one folder", put(driver, &batch, "v0/c/1", "y"));
    CHECK_TEXT("nothing yet", calls, "");
    CHECK_OK("one folder", driver->barrier(driver->context, &batch, &last_error));
    CHECK_TEXT("one folder", strchr(calls, 'r'), "rrd");
    close_both(store, NULL);
}

static void test_a_key_may_come_twice(void) {
    for (int single = 0; single < 2; single++) {
        zarr_store *store = enter_new_store((zarr_store_options){.single_writer = single != 0});
        const zarr_driver *driver = zarr_store_driver(store);
        zarr_batch batch = {.durable = true, .grouped = true};
        CHECK_OK("first", put(driver, &batch, "a/x", "first"));
        CHECK_OK("second", put(driver, &batch, "a/x", "second"));
        CHECK_OK("put", put(driver, &batch, "a/y", "gone"));
        CHECK_OK("remove", driver->remove(driver->context, &batch, "a/y", NULL, &last_error));
        CHECK("made", symlink("a", "link") == 0);
        CHECK_OK("one name", put(driver, &batch, "a/z", "first"));
        if (!single) CHECK_OK("another name", put(driver, &batch, "link/z", "second"));
        CHECK_OK("barrier", driver->barrier(driver->context, &batch, &last_error));
        CHECK_TEXT("twice", text_of("a/x"), "second");
        CHECK_TEXT("removed", text_of("a/y"), "absent");
        CHECK_TEXT("two names", text_of("a/z"), single ? "first" : "second");
        close_both(store, NULL);
    }
}

static void test_a_large_batch_needs_few_files_and_little_memory(void) {
    static uint64_t memory[1 << 13];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    zarr_store *store = enter_new_store((zarr_store_options){.allocator = &pool});
    const zarr_driver *driver = zarr_store_driver(store);
    const size_t at_rest = zarr_pool_get_usage(&pool).used;
    struct rlimit usual;
    CHECK("limit", getrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK("limit", setrlimit(RLIMIT_NOFILE, &(struct rlimit){80, usual.rlim_max}) == 0);
    CHECK_OK("new", put_group(driver, MANY_KEYS, "old"));
    CHECK_OK("replaced", put_group(driver, MANY_KEYS, "new"));
    CHECK("limit", setrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK_EQUAL("values", keys_that_hold(MANY_KEYS, "new"), MANY_KEYS);
    CHECK("within memory_bytes", zarr_pool_get_usage(&pool).peak - at_rest <= driver->memory_bytes);
    CHECK_EQUAL("all freed", zarr_pool_get_usage(&pool).used, at_rest);
    close_both(store, NULL);
}

static void test_any_failure_fails_the_barrier(void) {
    zarr_store *store = enter_new_store((zarr_store_options){0});
    const zarr_driver *driver = zarr_store_driver(store);
    for (int call = 0; call < 3 * KEYS; call++) {
        REQUIRE(put_group(driver, KEYS, "old"));
        failing_call = (size_t)call;
        CHECK_FAILS("it names a key", put_group(driver, KEYS, "new"), ZARR_ERR_IO, "/c/0: cannot");
        failing_call = SIZE_MAX;
        const int renamed = call < KEYS ? 0 : call < 2 * KEYS ? call - KEYS : KEYS;
        CHECK_EQUAL("new", keys_that_hold(KEYS, "new"), renamed);
        CHECK_EQUAL("old", keys_that_hold(KEYS, "old"), KEYS - renamed);
    }
    failing_call = 0;
    CHECK_FAILS("in a group that was full", put_group(driver, MANY_KEYS, "new"), ZARR_ERR_IO, "earlier commit");
    failing_call = SIZE_MAX;
    CHECK_EQUAL("nothing is left", keys_that_hold(MANY_KEYS, "absent"), MANY_KEYS - KEYS);
    close_both(store, NULL);
}

int main(void) {
    RUN(test_files_are_synced_then_renamed_then_their_folders_synced);
    RUN(test_a_key_may_come_twice);
    RUN(test_a_large_batch_needs_few_files_and_little_memory);
    RUN(test_any_failure_fails_the_barrier);
    return finish_tests();
}
