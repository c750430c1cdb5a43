/* Writes by index lists and by points, beside a plain array. */
#include "unit.h"

enum { ROWS = 24, COLUMNS = 10, FILL = -7, LISTED = 7 };

typedef struct subject {
    zarr_array *array;
    int16_t model[ROWS][COLUMNS];
    uint64_t seed;
} subject;

static void begin(subject *test, zarr_store *store, zarr_array_desc desc) {
    static const int16_t fill = FILL;
    desc.dtype = ZARR_INT16, desc.rank = 2, desc.shape[0] = ROWS, desc.shape[1] = COLUMNS;
    desc.fill = &fill, desc.fill_size = sizeof fill;
    for (unsigned i = 0; i < ROWS * COLUMNS; i++) test->model[i / COLUMNS][i % COLUMNS] = FILL;
    test->seed = 1;
    REQUIRE(zarr_array_create(&test->array, store, "a", &desc, &last_error));
}

static void check_model(subject *test) {
    int16_t got[ROWS][COLUMNS];
    CHECK_OK("read", zarr_read(test->array, NULL, got, sizeof got, NULL, &last_error));
    CHECK("values", memcmp(got, test->model, sizeof got) == 0);
}

/* Often the fill value, so that chunks come and go. */
static int32_t random_value(subject *test) {
    return next_random(&test->seed) % 2 == 0 ? FILL : (int32_t)(next_random(&test->seed) % 1000);
}

static zarr_status write_points(subject *test) {
    uint64_t points[LISTED][2];
    int16_t values[LISTED];
    for (size_t i = 0; i < LISTED; i++) {
        points[i][0] = next_random(&test->seed) % ROWS;
        points[i][1] = next_random(&test->seed) % COLUMNS;
        if (i == LISTED - 1) memcpy(points[i], points[0], sizeof points[i]);
        test->model[points[i][0]][points[i][1]] = values[i] = (int16_t)random_value(test);
    }
    return zarr_write_points(test->array, 2, points[0], LISTED, values, sizeof values, NULL, &last_error);
}

/* Each bit of `listed` gives an axis a list. The others have a range of 3 positions, 4 apart. */
static zarr_status write_lists(subject *test, unsigned listed) {
    static const uint64_t lengths[] = {ROWS, COLUMNS};
    uint64_t positions[2][LISTED];
    zarr_positions axes[2];
    int32_t values[LISTED * LISTED];
    size_t count = 0;
    for (unsigned axis = 0; axis < 2; axis++) {
        const bool has_list = (listed >> axis & 1) != 0;
        axes[axis] = has_list ? (zarr_positions){positions[axis], 0, LISTED, 0} : (zarr_positions){NULL, 1, 3, 4};
        for (size_t i = 0; i < LISTED; i++)
            positions[axis][i] = has_list ? next_random(&test->seed) % lengths[axis] : 1 + 4 * i;
    }
    for (size_t y = 0; y < axes[0].count; y++)
        for (size_t x = 0; x < axes[1].count; x++)
            test->model[positions[0][y]][positions[1][x]] = (int16_t)(values[count++] = random_value(test));
    return zarr_write_indexed(test->array, 2, axes, values, count * sizeof *values,
                              &(zarr_options){.as_dtype = ZARR_INT32}, &last_error);
}

static void test_every_layout_agrees_with_a_plain_array(void) {
    static const char nested[] = "[{'name': 'sharding_indexed', 'configuration': {'chunk_shape': [2, 2], 'codecs': "
                                 "['bytes', 'blosc'], 'index_codecs': ['bytes', 'crc32c']}}]";
    for (size_t i = 0; i < 7; i++) {
        const zarr_array_desc layouts[] = {{.chunks = {5, 3}},
                                           {.chunks = {2, 3}, .order_f = true, .big_endian = true, .format = 2},
                                           {.chunks = {2, 2}, .shards = {8, 4}, .index_first = true},
                                           {.chunks = {1, 2}, .shards = {ROWS, COLUMNS}, .codec = ZARR_CODEC_NONE},
                                           {.grid_json = "[[1, 5, [2, 2], 2, [4, 3]], 7]"},
                                           {.grid_json = "[[6, 2, [8, 2]], [4, 10]]", .chunks = {2, 2}},
                                           {.chunks = {4, 4}, .shards = {8, 8}, .codecs_json = json(nested)}};
        zarr_store *store = open_scratch((zarr_store_options){.threads = 3, .no_sync = true});
        subject test;
        begin(&test, store, layouts[i]);
        for (unsigned round = 0; round < 20; round++) {
            CHECK_OK("write", round % 5 == 4 ? write_points(&test) : write_lists(&test, round % 5));
            check_model(&test);
        }
        zarr_array_close(test.array);
        close_store(store);
    }
}

static void test_a_refusal_changes_nothing(void) {
    static const uint64_t points[] = {0, 0, 20, 9}, beyond[] = {0, 0, ROWS, 0};
    static const int32_t values[] = {1, 1 << 20};
    const zarr_positions axes[] = {{beyond + 1, 0, 2, 0}, {NULL, 0, 1, 1}};
    const zarr_options as_int32 = {.as_dtype = ZARR_INT32};
    zarr_store *store = open_memory((zarr_store_options){0});
    subject test;
    begin(&test, store, (zarr_array_desc){.chunks = {4, 4}});
    put_text(store, "a/c/5/2", "damaged");
    zarr_array *array = test.array;
    const uint64_t before = digest(store);
    CHECK_FAILS("point", zarr_write_points(array, 2, beyond, 2, values, 4, NULL, &last_error), ZARR_ERR_RANGE,
                "axis 0");
    CHECK_FAILS("list", zarr_write_indexed(array, 2, axes, values, 4, NULL, &last_error), ZARR_ERR_RANGE, "axis 0");
    CHECK_FAILS("spare bytes", zarr_write_points(array, 2, points, 2, values, 8, NULL, &last_error), ZARR_ERR_BUFFER,
                "needs 4");
    CHECK_FAILS("overflow", zarr_write_points(array, 2, points, 2, values, 8, &as_int32, &last_error),
                ZARR_ERR_OVERFLOW, "1048576");
    CHECK_FAILS("damage", zarr_write_points(array, 2, points, 2, values, 4, NULL, &last_error), ZARR_ERR_CORRUPT,
                "a/c/5/2");
    CHECK_OK("no points", zarr_write_points(array, 2, NULL, 0, NULL, 0, NULL, &last_error));
    CHECK("the store", digest(store) == before);
    zarr_array_close(array);
    close_store(store);
}

static void test_every_allocation_of_a_write_can_fail(void) {
    allocations_left = -1;
    zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
    subject test;
    begin(&test, store, (zarr_array_desc){.chunks = {2, 4}, .shards = {8, 8}});
    zarr_status status = ZARR_ERR_MEMORY;
    for (int allowed = 0; status == ZARR_ERR_MEMORY; allowed++) {
        test.seed = 2;
        allocations_left = allowed;
        status = write_lists(&test, 3);
    }
    CHECK("it ends once nothing fails", status == ZARR_OK && allocations_left >= 0);
    allocations_left = -1;
    check_model(&test);
    zarr_array_close(test.array);
    close_store(store);
    CHECK_EQUAL("freed", allocations_held, 0);
}

/* Only the objects with points are visited, or this would not end. */
static void test_points_far_apart(void) {
    const uint64_t side = UINT64_C(1) << 40, points[] = {1 << 24, 0, 0, 0, side - 1, side - 1};
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 2, .shape = {side, side}, .chunks = {2, 2}};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    char got[4] = "";
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_OK("write", zarr_write_points(array, 2, points, 3, "abc", 3, NULL, &last_error));
    CHECK_OK("read", zarr_read_points(array, 2, points, 3, got, 3, NULL, &last_error));
    CHECK_TEXT("values", got, "abc");
    zarr_array_close(array);
    close_store(store);
}

void run_scattered_tests(void) {
    RUN_UNLESS_TINY(test_every_layout_agrees_with_a_plain_array);
    RUN_UNLESS_TINY(test_a_refusal_changes_nothing);
    RUN_UNLESS_TINY(test_every_allocation_of_a_write_can_fail);
    RUN_UNLESS_TINY(test_points_far_apart);
}
