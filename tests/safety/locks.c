/* What the built-in locks promise: time-outs, fairness, and one lock however an array is reached. */
#include "fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHORT_MS = 5, MAX_ATTEMPTS = 60000 };

static const zarr_array_desc log_desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {4}, .chunks = {2}};
static const zarr_options impatient = {.lock_timeout_ms = SHORT_MS};

static zarr_status acquire(const zarr_store *store, const char *name, uint32_t mode, uint32_t timeout_ms, void **held) {
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    return locks->acquire(locks->context, name, mode, timeout_ms, held, NULL);
}

static void release(const zarr_store *store, void *held) {
    const zarr_locks *locks = &zarr_store_driver(store)->locks;
    locks->release(locks->context, held);
}

static void *hold(const zarr_store *store, const char *name, uint32_t mode) {
    void *held = NULL;
    REQUIRE(acquire(store, name, mode, 0, &held));
    return held;
}

static zarr_status append_one(zarr_array *array) {
    return zarr_append(array, "x", 1, NULL, &impatient, &last_error);
}

static zarr_status write_one(zarr_array *array, uint64_t index) {
    return zarr_write(array, &(zarr_region){.start = {index}, .count = {1}}, "y", 1, &impatient, &last_error);
}

static void test_changes_time_out_and_reads_never_wait(void) {
    for (store_kind kind = IN_DIRECTORY; kind <= IN_MEMORY; kind++) {
        const char *name = store_names[kind];
        fixture stores;
        zarr_array *array;
        uint8_t values[4];
        fixture_open(&stores, kind, &(zarr_store_options){.lock_timeout_ms = 7});
        REQUIRE(zarr_array_create(&array, stores.direct, "log", &log_desc, &last_error));
        void *held = hold(stores.direct, "log", ZARR_LOCK_NODE_EXCLUSIVE);
        CHECK_FAILS(name, append_one(array), ZARR_ERR_TIMEOUT, "within 5 ms");
        CHECK_FAILS(name, write_one(array, 0), ZARR_ERR_TIMEOUT, "log");
        CHECK_FAILS(name, zarr_delete(stores.direct, "log", NULL, &last_error), ZARR_ERR_TIMEOUT, "within 7 ms");
        CHECK_OK(name, zarr_refresh(array, NULL, &last_error));
        CHECK_OK(name, zarr_read(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK_OK(name, zarr_array_create(NULL, stores.direct, "other", &log_desc, &last_error));
        release(stores.direct, held);

        held = hold(stores.direct, "log", ZARR_LOCK_NODE_SHARED);
        CHECK_FAILS(name, append_one(array), ZARR_ERR_TIMEOUT, "log");
        CHECK_OK(name, write_one(array, 0));
        release(stores.direct, held);

        held = hold(stores.direct, "log/c/0", ZARR_LOCK_OBJECT);
        CHECK_FAILS(name, write_one(array, 1), ZARR_ERR_TIMEOUT, "log/c/0");
        CHECK_OK(name, write_one(array, 2));
        release(stores.direct, held);

        CHECK_OK(name, zarr_read(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK(name, memcmp(values, "y\0y\0", 4) == 0);
        CHECK_EQUAL(name, count_lock_files(&stores), 0);
        zarr_array_close(array);
        fixture_close(&stores);
    }
}

static void *take_exclusively(void *store) {
    void *held;
    if (acquire(store, "log", ZARR_LOCK_NODE_EXCLUSIVE, 0, &held) != ZARR_OK) abort();
    release(store, held);
    return NULL;
}

/* Whether, with a shared holder in place and an exclusive one waiting, newcomers are kept out. */
static bool newcomers_queue(store_kind kind, int attempts) {
    fixture stores;
    pthread_t waiter;
    zarr_status status = ZARR_OK;
    fixture_open(&stores, kind, NULL);
    void *first = hold(stores.direct, "log", ZARR_LOCK_NODE_SHARED), *newcomer;
    if (pthread_create(&waiter, NULL, take_exclusively, stores.direct) != 0) abort();
    while (status == ZARR_OK && attempts-- > 0) {
        usleep(1000);
        status = acquire(stores.direct, "log", ZARR_LOCK_NODE_SHARED, SHORT_MS, &newcomer);
        if (status == ZARR_OK) release(stores.direct, newcomer);
    }
    release(stores.direct, first);
    pthread_join(waiter, NULL);
    fixture_close(&stores);
    return status == ZARR_ERR_TIMEOUT;
}

static void test_shared_holders_cannot_starve_an_exclusive_one(void) {
    CHECK("directory", newcomers_queue(IN_DIRECTORY, MAX_ATTEMPTS));
    CHECK("memory", newcomers_queue(IN_MEMORY, MAX_ATTEMPTS));
    CHECK("control: locks without a queue", !newcomers_queue(IN_OWN_STORE, 50));
}

static void test_an_array_has_one_lock_however_it_is_reached(void) {
    static const struct {
        const char *root, *path;
    } routes[] = {{"", "group/log"}, {"/group", "log"}, {"/group/log", ""}, {"/link", ""}, {"", "link"}};
    fixture stores;
    char path[512];
    fixture_open(&stores, IN_DIRECTORY, NULL);
    REQUIRE(zarr_array_create(NULL, stores.direct, "group/log", &log_desc, &last_error));
    snprintf(path, sizeof path, "%s/link", stores.path);
    CHECK_EQUAL("link", symlink("group/log", path), 0);
    for (size_t i = 0; i < COUNT(routes); i++) {
        zarr_store *store;
        zarr_array *array;
        uint64_t position = 0;
        snprintf(path, sizeof path, "%s%s", stores.path, routes[i].root);
        REQUIRE(zarr_store_open_dir(&store, path, NULL, &last_error));
        REQUIRE(zarr_array_open(&array, store, routes[i].path, NULL, &last_error));
        void *held = hold(stores.direct, "group/log", ZARR_LOCK_NODE_SHARED);
        CHECK_FAILS(path, append_one(array), ZARR_ERR_TIMEOUT, "not free");
        release(stores.direct, held);
        CHECK_OK(path, zarr_append(array, "x", 1, &position, &impatient, &last_error));
        CHECK_EQUAL(path, position, 4 + i);
        zarr_array_close(array);
        REQUIRE(zarr_store_close(store, &last_error));
    }
    fixture_close(&stores);
}

typedef struct bystanders {
    char lock_path[512];
    int waiter; /* The lock's file, as someone who waits for it has it open. */
    pid_t child;
} bystanders;

static zarr_status fork_an_idle_child(void *context, store_call call, const char *key) {
    bystanders *self = context;
    (void)key;
    if (call != CALL_COMMIT || self->child != 0) return ZARR_OK;
    self->waiter = open(self->lock_path, O_RDWR);
    self->child = fork();
    while (self->child == 0) pause();
    return ZARR_OK;
}

/* As when another thread of the program starts a process. The child shares the open lock files. */
static void test_a_child_forked_during_a_change_keeps_no_lock(void) {
    fixture stores;
    zarr_array *array;
    bystanders others = {.waiter = -1};
    struct flock whole_file = {.l_type = F_WRLCK};
    fixture_open(&stores, IN_DIRECTORY, NULL);
    REQUIRE(zarr_array_create(&array, stores.spied, "log", &log_desc, &last_error));
    snprintf(others.lock_path, sizeof others.lock_path, "%s/log/.node.__lock", stores.path);
    stores.spy.context = &others;
    stores.spy.before = fork_an_idle_child;
    CHECK_OK("first append", append_one(array));
    CHECK("the waiter gets the lock", others.child > 0 && fcntl(others.waiter, F_OFD_SETLK, &whole_file) == 0);
    close(others.waiter);
    CHECK_OK("second append", append_one(array));
    if (others.child > 0 && kill(others.child, SIGKILL) == 0) waitpid(others.child, NULL, 0);
    zarr_array_close(array);
    fixture_close(&stores);
}

static void test_a_store_without_locks_refuses_changes(void) {
    fixture stores;
    zarr_store *store;
    fixture_open(&stores, IN_OWN_STORE, NULL);
    zarr_driver driver = *zarr_store_driver(stores.direct);
    const zarr_locks own_locks = driver.locks;
    driver.locks = (zarr_locks){0};
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver, NULL, &last_error));
    CHECK_FAILS("none", zarr_array_create(NULL, store, "log", &log_desc, &last_error), ZARR_ERR_UNSUPPORTED, "locks");
    REQUIRE(zarr_store_close(store, &last_error));
    REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.locks = &own_locks}, &last_error));
    CHECK_OK("from the options", zarr_array_create(NULL, store, "log", &log_desc, &last_error));
    REQUIRE(zarr_store_close(store, &last_error));
    fixture_close(&stores);
}

static void test_a_directory_can_use_the_callers_locks(void) {
    fixture lender, stores;
    zarr_array *array;
    fixture_open(&lender, IN_OWN_STORE, NULL);
    fixture_open(&stores, IN_DIRECTORY, &(zarr_store_options){.locks = &zarr_store_driver(lender.direct)->locks});
    REQUIRE(zarr_array_create(&array, stores.direct, "log", &log_desc, &last_error));
    void *held = hold(lender.direct, "log/c/0", ZARR_LOCK_OBJECT);
    CHECK_FAILS("object", write_one(array, 0), ZARR_ERR_TIMEOUT, "log/c/0");
    release(lender.direct, held);
    held = hold(lender.direct, "log", ZARR_LOCK_NODE_SHARED);
    CHECK_FAILS("node", append_one(array), ZARR_ERR_TIMEOUT, "log");
    release(lender.direct, held);
    CHECK_OK("free", append_one(array));
    zarr_array_close(array);
    fixture_close(&stores);
    fixture_close(&lender);
}

/* Such a node would be hidden from listings, and could block a key of its parent for good. */
static void test_a_node_cannot_take_the_name_of_a_lock_file(void) {
    static const char *const paths[] = {"zarr.json.__lock", ".node.__lock", "x.__lock/log"};
    fixture stores;
    fixture_open(&stores, IN_DIRECTORY, NULL);
    for (size_t i = 0; i < COUNT(paths); i++)
        CHECK_FAILS(paths[i], zarr_array_create(NULL, stores.direct, paths[i], &log_desc, &last_error),
                    ZARR_ERR_ARGUMENT, "cannot be named");
    CHECK_EQUAL("nothing is left", count_lock_files(&stores), 0);
    CHECK_OK("similar", zarr_array_create(NULL, stores.direct, "x.__locked", &log_desc, &last_error));
    fixture_close(&stores);
}

int main(void) {
    RUN(test_a_node_cannot_take_the_name_of_a_lock_file);
    RUN(test_changes_time_out_and_reads_never_wait);
    RUN(test_shared_holders_cannot_starve_an_exclusive_one);
    RUN(test_an_array_has_one_lock_however_it_is_reached);
    RUN(test_a_child_forked_during_a_change_keeps_no_lock);
    RUN(test_a_store_without_locks_refuses_changes);
    RUN(test_a_directory_can_use_the_callers_locks);
    return finish_tests();
}
