/* The streaming appender, and zarr_refresh for those who follow it. Row N holds N and -N. */
#include "fixture.h"

enum { CHUNK = 4, SHARD = 12, MAX_ROWS = 3000 };

typedef struct logger {
    fixture stores;
    metered_heap heap;
    zarr_array *array;
    zarr_appender *appender;
    int object_commits;
    bool shape_committed;
    store_call failing_call;
    zarr_status failure; /* ZARR_OK: none. */
} logger;

static int32_t rows[MAX_ROWS][2];

/* A failing barrier spares the one before the shape, which makes the outcome unknown. */
static zarr_status watch(void *context, store_call call, const char *key) {
    logger *self = context;
    if (call == CALL_COMMIT) self->shape_committed = strstr(key, "zarr.json") != NULL;
    if (call == self->failing_call && self->failure != ZARR_OK && (call != CALL_BARRIER || self->shape_committed))
        return self->failure;
    self->object_commits += call == CALL_COMMIT && !self->shape_committed;
    return ZARR_OK;
}

static void logger_open(logger *self, bool sharded, uint64_t max_rows) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 2,
                                  .shape = {0, 2},
                                  .chunks = {CHUNK, 2},
                                  .shards = {sharded ? SHARD : 0, sharded ? 2 : 0}};
    memset(self, 0, sizeof *self);
    const zarr_allocator allocator = metered_allocator(&self->heap);
    fixture_open(&self->stores, IN_DIRECTORY, &(zarr_store_options){.allocator = &allocator});
    REQUIRE(zarr_array_create(&self->array, self->stores.spied, "log", &desc, &last_error));
    REQUIRE(
        zarr_appender_open(&self->appender, self->array, &(zarr_appender_options){.max_rows = max_rows}, &last_error));
    self->stores.spy.context = self;
    self->stores.spy.before = watch;
    self->shape_committed = false;
}

static zarr_status feed(logger *self, uint64_t first, uint64_t count) {
    return zarr_appender_write(self->appender, rows[first], count * sizeof *rows, &last_error);
}

static void check_stored(const char *name, logger *self, uint64_t length) {
    static int32_t stored[MAX_ROWS][2];
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, self->stores.direct, "log", NULL, &last_error));
    if (CHECK_EQUAL(name, zarr_array_length(array, 0), length)) {
        CHECK_OK(name, zarr_read(array, NULL, stored, length * sizeof *stored, NULL, &last_error));
        CHECK(name, memcmp(stored, rows, length * sizeof *stored) == 0);
    }
    zarr_array_close(array);
}

static void check_state(const char *name, const logger *self, uint64_t length, uint64_t committed, uint64_t pending) {
    const zarr_appender_state state = zarr_appender_get_state(self->appender);
    CHECK_EQUAL(name, state.length, length);
    CHECK_EQUAL(name, state.committed, committed);
    CHECK_EQUAL(name, state.pending, pending);
}

static void logger_close(logger *self, uint64_t length) {
    CHECK_OK("close", zarr_appender_close(self->appender, &last_error));
    check_stored("closed", self, length);
    zarr_array_close(self->array);
    fixture_close(&self->stores);
    CHECK_EQUAL("leaked bytes", self->heap.live_bytes, 0);
}

static void test_commits_fall_on_the_ends_of_objects_and_each_is_written_once(void) {
    for (uint64_t sharded = 0, seed = 1; sharded < 2; sharded++) {
        const uint64_t object = sharded ? SHARD : CHUNK;
        logger log;
        uint64_t fed = 0;
        logger_open(&log, sharded, 0);
        for (int i = 0; i < 100; i++) {
            const uint64_t count = next_random(&seed) % (i % 5 == 0 ? 40 : 4);
            CHECK_OK("write", feed(&log, fed, count));
            fed += count;
            check_state("write", &log, fed - fed % object, fed - fed % object, fed % object);
            check_stored("write", &log, fed - fed % object);
        }
        CHECK_EQUAL("commits", log.object_commits, fed / object);
        logger_close(&log, fed);
    }
}

static void test_after_a_flush_or_a_restart_commits_are_aligned_again(void) {
    logger log;
    logger_open(&log, true, 0);
    CHECK_OK("write", feed(&log, 0, 5));
    CHECK_OK("flush", zarr_appender_flush(log.appender, &last_error));
    CHECK_OK("empty flush", zarr_appender_flush(log.appender, &last_error));
    CHECK_EQUAL("flush", log.object_commits, 1);
    check_stored("flush", &log, 5);
    CHECK_OK("write", feed(&log, 5, 9));
    check_state("past the shard's end", &log, SHARD, SHARD, 2);
    CHECK_OK("close", zarr_appender_close(log.appender, &last_error));
    zarr_array_close(log.array);

    REQUIRE(zarr_array_open(&log.array, log.stores.spied, "log", NULL, &last_error));
    REQUIRE(zarr_appender_open(&log.appender, log.array, NULL, &last_error));
    check_state("restart", &log, 14, 0, 0);
    CHECK_OK("write", feed(&log, 14, 11));
    check_state("resumed", &log, 24, 10, 1);
    logger_close(&log, 25);
}

static void test_memory_does_not_grow_with_the_stream(void) {
    logger log;
    size_t early_peak = 0;
    logger_open(&log, true, 5);
    for (uint64_t row = 0; row < MAX_ROWS; row++) {
        if (row == MAX_ROWS / 2) early_peak = log.heap.peak_bytes;
        CHECK_OK("write", feed(&log, row, 1));
        CHECK("at most max_rows wait", zarr_appender_get_state(log.appender).pending < 5);
    }
    CHECK_EQUAL("peak", log.heap.peak_bytes, early_peak);
    logger_close(&log, MAX_ROWS);
}

static void test_a_failure_keeps_the_pending_rows(void) {
    logger log;
    logger_open(&log, false, 0);
    CHECK_OK("write", feed(&log, 0, 3));
    log.failing_call = CALL_WRITE;
    log.failure = ZARR_ERR_NO_SPACE;
    CHECK_FAILS("write", feed(&log, 3, 6), ZARR_ERR_NO_SPACE, "log/c/0/0");
    check_state("one row was taken", &log, 0, 0, CHUNK);
    CHECK_FAILS("again", feed(&log, 4, 5), ZARR_ERR_NO_SPACE, "log/c/0/0");
    CHECK_FAILS("flush", zarr_appender_flush(log.appender, &last_error), ZARR_ERR_NO_SPACE, "log/c/0/0");
    check_state("none was taken", &log, 0, 0, CHUNK);
    check_stored("failed", &log, 0);
    log.failure = ZARR_OK;
    CHECK_OK("with room again", feed(&log, 4, 5));
    logger_close(&log, 9);
}

static void test_rows_of_unknown_outcome_do_not_land_twice(void) {
    logger log;
    logger_open(&log, false, 0);
    CHECK_OK("write", feed(&log, 0, 3));
    log.failing_call = CALL_BARRIER;
    log.failure = ZARR_ERR_IO;
    CHECK_FAILS("flush", zarr_appender_flush(log.appender, &last_error), ZARR_ERR_OUTCOME_UNKNOWN, "injected");
    check_state("flush", &log, 3, 3, 0);
    log.failure = ZARR_OK;
    CHECK_OK("write", feed(&log, 3, 3));
    logger_close(&log, 6);
}

static void test_part_of_a_row_is_refused(void) {
    logger log;
    logger_open(&log, false, 0);
    CHECK_FAILS("write", zarr_appender_write(log.appender, rows, 12, &last_error), ZARR_ERR_BUFFER, "whole number");
    logger_close(&log, 0);
}

static void test_an_appender_goes_on_behind_another_writers_rows(void) {
    logger log;
    zarr_array *other;
    logger_open(&log, false, 0);
    REQUIRE(zarr_array_open(&other, log.stores.direct, "log", NULL, &last_error));
    CHECK_OK("write", feed(&log, 3, 2));
    CHECK_OK("other", zarr_append(other, rows, 3 * sizeof *rows, NULL, NULL, &last_error));
    CHECK_OK("write", feed(&log, 5, 6));
    check_state("aligned again", &log, 8, 5, 3);
    zarr_array_close(other);
    logger_close(&log, 11);
}

static void test_a_readers_shape_moves_only_on_refresh(void) {
    const zarr_region row_3 = {.start = {3}, .count = {1, 2}};
    const zarr_array_desc another = {.dtype = ZARR_INT8, .rank = 2, .shape = {9, 2}, .if_exists = ZARR_OVERWRITE};
    logger log;
    zarr_array *reader;
    int32_t row[2] = {0};
    logger_open(&log, false, 0);
    REQUIRE(zarr_array_open(&reader, log.stores.direct, "log", NULL, &last_error));
    CHECK_OK("write", feed(&log, 0, CHUNK));
    CHECK_FAILS("before", zarr_read(reader, &row_3, row, sizeof row, NULL, &last_error), ZARR_ERR_RANGE, "log");
    CHECK_OK("refresh", zarr_refresh(reader, NULL, &last_error));
    CHECK_OK("after", zarr_read(reader, &row_3, row, sizeof row, NULL, &last_error));
    CHECK("after", row[0] == 3 && row[1] == -3);
    CHECK_OK("shrink", zarr_resize(log.array, (const uint64_t[]){1, 2}, 2, NULL, &last_error));
    CHECK_FAILS("shrunk", zarr_read(reader, &row_3, row, sizeof row, NULL, &last_error), ZARR_ERR_STALE, "log");
    CHECK_OK("refresh", zarr_refresh(reader, NULL, &last_error));
    CHECK_EQUAL("shrunk", zarr_array_length(reader, 0), 1);
    CHECK_OK("overwrite", zarr_array_create(NULL, log.stores.direct, "log", &another, &last_error));
    CHECK_FAILS("replaced", zarr_read(reader, NULL, row, sizeof row, NULL, &last_error), ZARR_ERR_STALE, "replaced");
    CHECK_FAILS("replaced", zarr_refresh(reader, NULL, &last_error), ZARR_ERR_STALE, "replaced");
    CHECK_OK("delete", zarr_delete(log.stores.direct, "log", NULL, &last_error));
    CHECK_FAILS("deleted", zarr_refresh(reader, NULL, &last_error), ZARR_ERR_STALE, "deleted");
    CHECK_OK("pending", feed(&log, 0, 1));
    CHECK_FAILS("close", zarr_appender_close(log.appender, &last_error), ZARR_ERR_STALE, "deleted");
    zarr_array_close(reader);
    zarr_array_close(log.array);
    fixture_close(&log.stores);
    CHECK_EQUAL("leaked bytes", log.heap.live_bytes, 0);
}

int main(void) {
    for (int32_t row = 0; row < MAX_ROWS; row++) memcpy(rows[row], (int32_t[]){row, -row}, sizeof *rows);
    RUN(test_commits_fall_on_the_ends_of_objects_and_each_is_written_once);
    RUN(test_after_a_flush_or_a_restart_commits_are_aligned_again);
    RUN(test_memory_does_not_grow_with_the_stream);
    RUN(test_a_failure_keeps_the_pending_rows);
    RUN(test_rows_of_unknown_outcome_do_not_land_twice);
    RUN(test_part_of_a_row_is_refused);
    RUN(test_an_appender_goes_on_behind_another_writers_rows);
    RUN(test_a_readers_shape_moves_only_on_refresh);
    return finish_tests();
}
