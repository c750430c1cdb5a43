/* Stages, against a plain array of values. */
#include "unit.h"

enum { ROWS = 23, HEIGHT = 5, WIDTH = 7, ROUNDS = 40 };

static uint16_t values[ROWS][HEIGHT][WIDTH];
static const uint64_t strides[] = {sizeof values[0], sizeof values[0][0], sizeof values[0][0][0]};
static const zarr_store_options defaults;

/* Every fifth row is all fill. */
static void make_values(unsigned round) {
    for (unsigned i = 0; i < ROWS * HEIGHT * WIDTH; i++)
        values[i / (HEIGHT * WIDTH)][i / WIDTH % HEIGHT][i % WIDTH] =
            (uint16_t)(i / (HEIGHT * WIDTH) % 5 == 4 ? 0 : i + round + 1);
}

static zarr_status stage_rows(zarr_stage *stage, zarr_array *array, uint64_t first, uint64_t end, uint64_t y,
                              uint64_t height) {
    const uint64_t start[] = {first, y, 0}, count[] = {end - first, height, WIDTH};
    const size_t before = (size_t)(first * strides[0] + y * strides[1]);
    return zarr_stage_write(stage, array, start, count, strides, (const char *)values + before, sizeof values - before,
                            &last_error);
}

static bool holds_rows(zarr_store *store, const char *path, uint64_t length) {
    static uint16_t got[ROWS][HEIGHT][WIDTH];
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    const bool holds = zarr_array_length(array, 0) == length &&
                       CHECK_OK("read", zarr_read(array, NULL, got, sizeof got, NULL, &last_error)) &&
                       memcmp(got, values, (size_t)length * sizeof got[0]) == 0;
    zarr_array_close(array);
    return holds;
}

static zarr_array *make_array(zarr_store *store, const char *path, uint64_t depth, uint64_t shard_depth) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT16,
                                  .rank = 3,
                                  .shape = {0, HEIGHT, WIDTH},
                                  .chunks = {depth, 2, 4},
                                  .shards = {shard_depth, shard_depth > 0 ? 4 : 0, shard_depth > 0 ? 8 : 0},
                                  .dims = {"t", "y", "x"},
                                  .index_first = shard_depth % 2 == 1};
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, path, &desc, &last_error));
    return array;
}

/* It publishes some of what is staged, or drops the stage as a crash would, at random. */
static void run_random_stream(zarr_store *store, uint64_t *seed) {
    const uint64_t depth = 1 + next_random(seed) % 3;
    zarr_array *array = make_array(store, "", depth, depth * (next_random(seed) % 4));
    zarr_stage *stage;
    REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
    for (uint64_t staged = 0, length = 0; length < ROWS;) {
        const uint64_t first = staged / depth * depth, more = staged + 1 + next_random(seed) % 4,
                       choice = next_random(seed) % 6;
        staged = more < ROWS ? more : ROWS;
        REQUIRE(stage_rows(stage, array, first, staged, 2, HEIGHT - 2));
        REQUIRE(stage_rows(stage, array, first, staged, 0, 2));
        if (choice < 3) length += next_random(seed) % (staged - length + 1);
        if (choice < 3) REQUIRE(zarr_stage_publish(stage, length, NULL, &last_error));
        if (choice == 3) {
            zarr_stage_close(stage);
            REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
            staged = length;
        }
        CHECK("published rows", zarr_stage_length(stage) == length && holds_rows(store, "", length));
    }
    zarr_stage_close(stage);
    zarr_array_close(array);
}

static void test_random_streams_hold_what_was_published(void) {
    uint64_t seed = 16;
    for (unsigned round = 0; round < ROUNDS; round++) {
        zarr_store *store =
            (round % 2 == 0 ? open_memory : open_scratch)((zarr_store_options){.threads = 1 + round % 3});
        make_values(round);
        run_random_stream(store, &seed);
        close_store(store);
    }
}

static void test_a_shard_that_is_published_often_keeps_its_full_chunks_and_no_gaps(void) {
    static uint8_t before[4096], after[4096];
    zarr_store *store = open_memory(defaults);
    zarr_array *often = make_array(store, "often", 2, 8), *once = make_array(store, "once", 2, 8);
    zarr_stage *stage;
    long full_size = 0;
    make_values(0);
    REQUIRE(zarr_stage_open(&stage, often, NULL, &last_error));
    for (uint64_t length = 1; length <= 8; length++) {
        REQUIRE(stage_rows(stage, often, (length - 1) / 2 * 2, length, 0, HEIGHT));
        REQUIRE(zarr_stage_publish(stage, length, NULL, &last_error));
        const long size = get_key(store, "often/c/0/0/0", after, sizeof after), index_size = 16 * 16 + 4;
        CHECK("full chunks stay", memcmp(before, after, (size_t)full_size) == 0);
        if (length % 2 == 0) memcpy(before, after, (size_t)(full_size = size - index_size));
    }
    REQUIRE(zarr_append(once, values, 8 * sizeof values[0], NULL, NULL, &last_error));
    CHECK_EQUAL("size", get_key(store, "often/c/0/0/0", after, sizeof after),
                get_key(store, "once/c/0/0/0", before, sizeof before));
    zarr_stage_close(stage);
    zarr_array_close(once);
    zarr_array_close(often);
    close_store(store);
}

static void test_mistakes_change_nothing_and_leave_the_stage_usable(void) {
    zarr_store *store = open_memory(defaults);
    zarr_array *array = make_array(store, "a", 2, 4), *other = make_array(store, "b", 2, 4);
    zarr_stage *stage;
    make_values(0);
    REQUIRE(zarr_append(array, values, 3 * sizeof values[0], NULL, NULL, &last_error));
    REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
    const uint64_t before = digest(store);
    CHECK_FAILS("a cut row", stage_rows(stage, array, 3, 4, 0, HEIGHT), ZARR_ERR_ARGUMENT, "axis 0 the box cuts");
    CHECK_FAILS("a cut line", stage_rows(stage, array, 2, 4, 0, 3), ZARR_ERR_ARGUMENT, "axis 1 the box cuts");
    CHECK_FAILS("published", stage_rows(stage, array, 0, 4, 0, HEIGHT), ZARR_ERR_RANGE, "published length, 3");
    CHECK_FAILS("another array", stage_rows(stage, other, 2, 4, 0, HEIGHT), ZARR_ERR_ARGUMENT, "not one of");
    CHECK_OK("some", stage_rows(stage, array, 2, 5, 0, 4));
    CHECK_FAILS("lines lack", zarr_stage_publish(stage, 5, NULL, &last_error), ZARR_ERR_ARGUMENT, "from 3 to 5");
    CHECK_OK("the rest", stage_rows(stage, array, 2, 5, 4, 1));
    CHECK_FAILS("rows lack", zarr_stage_publish(stage, 6, NULL, &last_error), ZARR_ERR_ARGUMENT, "from 3 to 6");
    CHECK_FAILS("fewer", zarr_stage_publish(stage, 2, NULL, &last_error), ZARR_ERR_ARGUMENT, "already");
    CHECK("nothing changed", digest(store) == before);
    CHECK_OK("publish", zarr_stage_publish(stage, 5, NULL, &last_error));
    CHECK("rows", holds_rows(store, "a", 5));
    zarr_stage_close(stage);
    zarr_array_close(other);
    zarr_array_close(array);
    close_store(store);
}

static void test_another_writer_wins_without_waiting(void) {
    for (int i = 0; i < 4; i++) {
        const bool appends = i < 2;
        zarr_store *store = (i % 2 == 0 ? open_memory : open_scratch)((zarr_store_options){.lock_timeout_ms = 1});
        zarr_array *array = make_array(store, "", 1, 4);
        zarr_stage *stage;
        make_values(0);
        REQUIRE(zarr_append(array, values, sizeof values[0], NULL, NULL, &last_error));
        REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
        REQUIRE(stage_rows(stage, array, 1, 3, 0, HEIGHT));
        for (int y = 0; y < HEIGHT; y++) values[appends][y][0] += 999;
        REQUIRE(appends ? zarr_append(array, values[1], sizeof values[1], NULL, NULL, &last_error)
                        : zarr_write_rows(array, 0, 1, values[0], sizeof values[0], NULL, &last_error));
        CHECK_FAILS("publish", zarr_stage_publish(stage, 3, NULL, &last_error),
                    appends ? ZARR_ERR_CONDITION : ZARR_ERR_CONFLICT, "");
        zarr_stage_close(stage);
        CHECK("its rows", holds_rows(store, "", 1 + (uint64_t)appends));
        zarr_array_close(array);
        close_store(store);
    }
}

/* The object is committed with four rows, of which two are published. A write of those two drops the others. */
static void test_a_write_over_rows_that_wait_in_a_committed_object_fails_the_stage(void) {
    for (int i = 0; i < 6; i++) {
        const bool sharded = i >= 2, stages_more = i >= 4;
        zarr_store *store = (i % 2 == 0 ? open_memory : open_scratch)(defaults);
        zarr_array *array = make_array(store, "", sharded ? 1 : 6, sharded ? 6 : 0);
        zarr_stage *stage;
        make_values(0);
        REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
        REQUIRE(stage_rows(stage, array, 0, 4, 0, HEIGHT));
        REQUIRE(zarr_stage_publish(stage, 2, NULL, &last_error));
        REQUIRE(zarr_write_rows(array, 0, 2, values, 2 * sizeof values[0], NULL, &last_error));
        if (stages_more) CHECK_FAILS("more", stage_rows(stage, array, 4, 5, 0, HEIGHT), ZARR_ERR_CONFLICT, "c/0/");
        CHECK_FAILS("publish", zarr_stage_publish(stage, 4, NULL, &last_error), ZARR_ERR_CONFLICT, "c/0/");
        zarr_stage_close(stage);
        CHECK("what was published", holds_rows(store, "", zarr_array_length(array, 0)));
        zarr_array_close(array);
        close_store(store);
    }
}

static void test_a_dataset_is_published_as_one(void) {
    zarr_store *store = open_scratch(defaults);
    zarr_dataset *dataset;
    zarr_stage *stage;
    zarr_node *group;
    make_values(0);
    zarr_array_close(make_array(store, "a", 1, 0));
    zarr_array_close(make_array(store, "b", 2, 4));
    REQUIRE(zarr_dataset_open(&dataset, store, "", NULL, &last_error));
    REQUIRE(zarr_stage_open_dataset(&stage, dataset, NULL, &last_error));
    CHECK_OK("a", stage_rows(stage, zarr_dataset_variable(dataset, 0, NULL, NULL), 0, 6, 0, HEIGHT));
    CHECK_FAILS("b lacks", zarr_stage_publish(stage, 5, NULL, &last_error), ZARR_ERR_ARGUMENT, "b/zarr.json: ");
    CHECK_OK("b", stage_rows(stage, zarr_dataset_variable(dataset, 1, NULL, NULL), 0, 6, 0, HEIGHT));
    CHECK_OK("publish", zarr_stage_publish(stage, 5, "{\"frames\": 5}", &last_error));
    CHECK("both", holds_rows(store, "a", 5) && holds_rows(store, "b", 5) && !has_key(store, "a/c/5/0/0"));
    REQUIRE(zarr_dataset_snapshot(dataset, &group, NULL, &last_error));
    CHECK_TEXT("attributes", zarr_node_attributes(group), "{\"frames\": 5}");
    CHECK_OK("the rest", zarr_stage_publish(stage, 6, NULL, &last_error));
    CHECK("both again", holds_rows(store, "a", 6) && holds_rows(store, "b", 6));
    zarr_node_close(group);
    zarr_stage_close(stage);
    zarr_dataset_close(dataset);
    close_store(store);
}

/* The arrays have three rows from plain appends. The stage has three more, whose first shares a chunk with those. */
static zarr_stage *stage_first_commit(zarr_store *store, zarr_dataset **dataset) {
    zarr_stage *stage;
    for (const char *const *name = (const char *const[]){"a", "b", NULL}; *name != NULL; name++) {
        zarr_array *array = make_array(store, *name, 2, 0);
        REQUIRE(zarr_append(array, values, 3 * sizeof values[0], NULL, NULL, &last_error));
        zarr_array_close(array);
    }
    REQUIRE(zarr_dataset_open(dataset, store, "", NULL, &last_error));
    REQUIRE(zarr_stage_open_dataset(&stage, *dataset, NULL, &last_error));
    for (size_t i = 0; i < 2; i++)
        REQUIRE(stage_rows(stage, zarr_dataset_variable(*dataset, i, NULL, NULL), 2, 6, 0, HEIGHT));
    return stage;
}

static void test_an_interrupted_first_commit_keeps_its_rows_through_a_plain_write(void) {
    make_values(0);
    for (int number = 0;; number++) {
        zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
        zarr_dataset *dataset;
        zarr_stage *stage = stage_first_commit(store, &dataset);
        allocations_left = number;
        const zarr_status status = zarr_stage_publish(stage, 6, NULL, &last_error);
        allocations_left = -1;
        zarr_stage_close(stage);
        zarr_array *last = zarr_dataset_variable(dataset, 1, NULL, NULL);
        REQUIRE(zarr_write_rows(last, 0, 3, values, 3 * sizeof values[0], NULL, &last_error));
        REQUIRE(zarr_dataset_append(dataset, NULL, 0, NULL, NULL, &last_error));
        CHECK("rows", holds_rows(store, "b", zarr_dataset_length(dataset)));
        zarr_dataset_close(dataset);
        close_store(store);
        if (status == ZARR_OK) return;
    }
}

static void test_a_refused_commit_leaves_no_attributes_behind(void) {
    zarr_store *store = open_memory(defaults);
    zarr_dataset *dataset;
    make_values(0);
    zarr_stage *stage = stage_first_commit(store, &dataset);
    const zarr_column columns[] = {{.name = "a", .data = values[3], .size = sizeof values[3]},
                                   {.name = "b", .data = values[3], .size = sizeof values[3]}};
    REQUIRE(
        zarr_dataset_commit(dataset, &(zarr_commit){.columns = columns, .column_count = 2}, NULL, NULL, &last_error));
    const uint64_t before = digest(store);
    CHECK_FAILS("publish", zarr_stage_publish(stage, 6, "{\"frames\": 6}", &last_error), ZARR_ERR_CONDITION, "is 4");
    CHECK("nothing changed", digest(store) == before);
    zarr_stage_close(stage);
    zarr_dataset_close(dataset);
    close_store(store);
}

static void test_every_allocation_can_fail(void) {
    make_values(0);
    for (int number = 0;; number++) {
        zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
        zarr_array *array = make_array(store, "", 2, 4);
        zarr_stage *stage = NULL;
        REQUIRE(zarr_append(array, values, 3 * sizeof values[0], NULL, NULL, &last_error));
        allocations_left = number;
        const bool failed = zarr_stage_open(&stage, array, NULL, &last_error) ||
                            stage_rows(stage, array, 2, 6, 0, HEIGHT) ||
                            zarr_stage_publish(stage, 6, NULL, &last_error);
        const bool struck = allocations_left < 0, unknown = last_error.status == ZARR_ERR_OUTCOME_UNKNOWN;
        allocations_left = -1;
        CHECK_EQUAL("reported", failed, struck);
        zarr_stage_close(stage);
        CHECK("whole", holds_rows(store, "", failed && !unknown ? 3 : 6));
        zarr_array_close(array);
        close_store(store);
        CHECK_EQUAL("freed", allocations_held, 0);
        if (!struck) return;
    }
}

void run_stage_tests(void) {
    RUN(test_random_streams_hold_what_was_published);
    RUN(test_a_shard_that_is_published_often_keeps_its_full_chunks_and_no_gaps);
    RUN(test_mistakes_change_nothing_and_leave_the_stage_usable);
    RUN(test_another_writer_wins_without_waiting);
    RUN(test_a_write_over_rows_that_wait_in_a_committed_object_fails_the_stage);
    RUN(test_a_dataset_is_published_as_one);
    RUN_UNLESS_TINY(test_an_interrupted_first_commit_keeps_its_rows_through_a_plain_write);
    RUN(test_a_refused_commit_leaves_no_attributes_behind);
    RUN(test_every_allocation_can_fail);
}
