/* A port on its file system: the contract, a full or failing device, and memory. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "log.h"
#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"

static sensor_log the_log;

/* AddressSanitizer sees overruns and leaks on the heap, but not in a pool. */
static zarr_store *open_on_heap(const char *root) {
    zarr_store *store = NULL;
    medium_mount(root, NULL);
    REQUIRE(
        medium_open(&store, &(zarr_store_options){.allocator = heap_allocator(), .single_writer = true}, &last_error));
    return store;
}

static zarr_status count_name(void *count, const char *name, bool is_prefix) {
    (void)name;
    (void)is_prefix;
    ++*(int *)count;
    return ZARR_OK;
}

static int names_at_root(zarr_store *store) {
    const zarr_driver *driver = zarr_store_driver(store);
    int count = 0;
    REQUIRE(driver->list(driver->context, "", 0, count_name, &count, &last_error));
    return count;
}

static void test_the_store_conforms_at_any_root(void) {
    static const char *const roots[] = {NULL, "/", "log.zarr", "/deep/er/log.zarr/"};
    for (size_t i = 0; i < COUNT(roots); i++) {
        medium_format(128 << 10);
        zarr_store *store = open_on_heap(roots[i]);
        CHECK_OK("conformance", zarr_conformance_run(store, NULL, &last_error));
        CHECK_EQUAL("what it leaves", names_at_root(store), 0);
        zarr_store_close(store, NULL);
    }
}

static void test_deleting_leaves_no_folder_or_temporary(void) {
    zarr_array_desc layout = log_layout();
    zarr_batch batch = ZARR_ZERO_INIT;
    void *writer;
    layout.separator = '/';
    medium_format(SIZE_MAX);
    REQUIRE(log_open(&the_log, &layout, &last_error));
    for (int i = 0; i < 12; i++) REQUIRE(log_append(&the_log, MAX_BATCH, &last_error));
    const zarr_driver *driver = zarr_store_driver(the_log.store);
    REQUIRE(driver->begin(driver->context, &batch, "samples/c/999/0", &writer, &last_error));
    REQUIRE(log_append(&the_log, 1, &last_error)); /* Takes the abandoned temporary to the device. */
    zarr_store *store = open_on_heap("log.zarr");
    CHECK_OK("delete", zarr_delete(store, "", NULL, &last_error));
    CHECK_EQUAL("what it leaves", names_at_root(store), 0);
    zarr_store_close(store, NULL);
}

static void test_a_deep_tree_is_deleted_whole(void) {
    zarr_array_desc layout = log_layout();
    zarr_array *array;
    const int16_t row[CHANNELS] = {1};
    layout.separator = '/';
    medium_format(SIZE_MAX);
    zarr_store *store = open_on_heap("log.zarr");
    REQUIRE(zarr_array_create(&array, store, "site/mast/samples", &layout, &last_error));
    CHECK_OK("append", zarr_append(array, row, sizeof row, NULL, NULL, &last_error));
    zarr_array_close(array);
    CHECK_OK("delete", zarr_delete(store, "", NULL, &last_error));
    CHECK_EQUAL("what it leaves", names_at_root(store), 0);
    zarr_store_close(store, NULL);
}

/* As a logger does that drops its oldest rows. Their folder is then empty at its start, but not as a whole. */
static void test_removing_the_first_chunks_keeps_the_later_ones(void) {
    enum { CHUNKS = 40, DROPPED = 30 };
    zarr_array_desc layout = log_layout();
    zarr_batch batch = ZARR_ZERO_INIT;
    layout.separator = '/';
    medium_format(SIZE_MAX);
    REQUIRE(log_open(&the_log, &layout, &last_error));
    for (int i = 0; i < CHUNKS; i++) REQUIRE(log_append(&the_log, CHUNK_ROWS, &last_error));
    const zarr_driver *driver = zarr_store_driver(the_log.store);
    for (int i = 0; i < CHUNKS; i++) {
        char key[32];
        zarr_value value = ZARR_ZERO_INIT;
        snprintf(key, sizeof key, "samples/c/%d/0", i);
        if (i < DROPPED) REQUIRE(driver->remove(driver->context, &batch, key, NULL, &last_error));
        else if (CHECK_OK(key, driver->open(driver->context, key, &(zarr_read_hint){0}, &value, &last_error)))
            driver->close(driver->context, &value);
    }
}

static void test_a_resize_spares_a_file_that_looks_temporary(void) {
    const zarr_array_desc layout = log_layout();
    const char *key = "samples/notes.__new";
    zarr_batch batch = ZARR_ZERO_INIT;
    zarr_value value = ZARR_ZERO_INIT;
    void *writer;
    medium_format(SIZE_MAX);
    REQUIRE(log_open(&the_log, &layout, &last_error));
    const zarr_driver *driver = zarr_store_driver(the_log.store);
    REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
    REQUIRE(zarr_resize(the_log.array, (uint64_t[]){1000000, CHANNELS}, 2, NULL, &last_error));
    if (CHECK_OK("it stays", driver->open(driver->context, key, &(zarr_read_hint){0}, &value, &last_error)))
        driver->close(driver->context, &value);
}

/* Returns the rows that fitted. */
static uint32_t fill_up(const zarr_array_desc *layout, uint32_t batch) {
    uint32_t acknowledged = 0;
    REQUIRE(log_open(&the_log, layout, &last_error));
    while (log_append(&the_log, batch, &last_error) == ZARR_OK) acknowledged += batch;
    CHECK_TEXT("first refusal", zarr_status_name(last_error.status), "ZARR_ERR_NO_SPACE");
    CHECK_FAILS("again", log_append(&the_log, batch, &last_error), ZARR_ERR_NO_SPACE, "is full");
    REQUIRE(log_open(&the_log, NULL, &last_error));
    CHECK_EQUAL("rows after a restart", log_length(&the_log), acknowledged);
    CHECK("rows after a restart", log_is_right(&the_log, &last_error));
    return acknowledged;
}

static void test_a_full_device_is_a_clean_error(void) {
    for (uint32_t variant = 0; variant < 12; variant++) {
        zarr_array_desc layout = log_layout();
        const uint32_t batch = variant % 3 == 0 ? 50 : variant % 3 == 1 ? 128 : 300;
        if (variant % 2 != 0) layout.separator = '/';
        medium_format((96 + 4 * (size_t)variant) << 10);
        const uint32_t first = fill_up(&layout, batch);
        CHECK("rows that fit", first > 0);
        CHECK_OK("delete", zarr_delete(the_log.store, "samples", NULL, &last_error));
        CHECK_EQUAL("rows that fit after deleting", fill_up(&layout, batch), first);
    }
}

static void test_a_failed_write_is_reported_truthfully(void) {
    const zarr_array_desc layout = log_layout();
    zarr_status status = ZARR_ERR_IO;
    for (unsigned attempt = 2; status != ZARR_OK || medium_failing_write == 0; attempt++) {
        medium_failing_write = 0;
        medium_failure_lands = attempt % 2 != 0;
        medium_format(128 << 10);
        REQUIRE(log_open(&the_log, &layout, &last_error));
        REQUIRE(log_append(&the_log, 100, &last_error));
        medium_failing_write = attempt / 2;
        status = log_append(&the_log, 100, &last_error);
        REQUIRE(log_open(&the_log, NULL, &last_error));
        if (status == ZARR_ERR_OUTCOME_UNKNOWN) CHECK("whole or absent", log_length(&the_log) % 100 == 0);
        else CHECK_EQUAL(zarr_status_name(status), log_length(&the_log), status == ZARR_OK ? 200 : 100);
        CHECK("values", log_is_right(&the_log, &last_error));
    }
    medium_failing_write = 0;
}

static void test_the_query_suffices_and_less_is_a_clean_error(void) {
    const zarr_array_desc layout = log_layout();
    medium_format(SIZE_MAX);
    REQUIRE(log_open(&the_log, &layout, &last_error));
    const size_t query = (size_t)zarr_array_memory(the_log.array, ZARR_TO_WRITE, NULL);
    const zarr_pool_usage idle = zarr_pool_get_usage(&the_log.pool);
    if (!CHECK("the query fits the pool", query + 16 < idle.largest_free)) return;
    for (size_t room = 8; room < query + 8; room += 8) {
        void *rest = the_log.pool.allocate_lasting(the_log.pool.context, idle.largest_free - room - 8);
        const zarr_status status = log_append(&the_log, 3, &last_error);
        if (status != ZARR_OK) CHECK("refusal", status == ZARR_ERR_MEMORY && last_error.needed > 0 && room < query);
        the_log.pool.release(the_log.pool.context, rest);
        CHECK_EQUAL("nothing is kept", zarr_pool_get_usage(&the_log.pool).used, idle.used);
    }
    CHECK("values", log_length(&the_log) > 0 && log_is_right(&the_log, &last_error));
}

int main(void) {
    RUN(test_the_store_conforms_at_any_root);
    RUN(test_deleting_leaves_no_folder_or_temporary);
    RUN(test_a_deep_tree_is_deleted_whole);
    RUN(test_removing_the_first_chunks_keeps_the_later_ones);
    RUN(test_a_resize_spares_a_file_that_looks_temporary);
    RUN(test_a_full_device_is_a_clean_error);
    RUN(test_a_failed_write_is_reported_truthfully);
    RUN(test_the_query_suffices_and_less_is_a_clean_error);
    return finish_tests();
}
