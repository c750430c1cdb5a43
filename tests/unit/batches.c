/* Reads of many selections: what they ask of the store, their refusals, and layouts that the model does not make. */
#include "unit.h"

enum { ROWS = 24, COLUMNS = 10, FILL = -7, WRITTEN = 15 };

static const zarr_store_options defaults;
static const zarr_driver *inner;
static int opens, reads, ranges_read, decodes;

static int16_t value_at(uint64_t row, uint64_t column) {
    return (int16_t)(row < WRITTEN ? (int)(row * 100 + column) : FILL);
}

static zarr_array *make_array(zarr_store *store, const char *path, zarr_array_desc desc) {
    static const int16_t fill = FILL;
    int16_t values[WRITTEN][COLUMNS];
    zarr_array *array;
    desc.dtype = ZARR_INT16, desc.rank = 2, desc.shape[0] = ROWS, desc.shape[1] = COLUMNS;
    desc.fill = &fill, desc.fill_size = sizeof fill;
    for (unsigned i = 0; i < WRITTEN * COLUMNS; i++)
        values[i / COLUMNS][i % COLUMNS] = value_at(i / COLUMNS, i % COLUMNS);
    REQUIRE(zarr_array_create(&array, store, path, &desc, &last_error));
    REQUIRE(zarr_write_rows(array, 0, WRITTEN, values, sizeof values, NULL, &last_error));
    return array;
}

static zarr_status open_unlent(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                               zarr_error *error) {
    const zarr_status status = inner->open(context, key, hint, value, error);
    opens++;
    memcpy(value->room, (const void *)&value->bytes, sizeof value->bytes);
    value->version_size = 0;
    value->bytes = NULL;
    return status;
}

static zarr_status read_counted(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                zarr_error *error) {
    const uint8_t *bytes;
    (void)context, (void)error;
    reads++;
    memcpy((void *)&bytes, value->room, sizeof bytes);
    for (size_t i = 0; i < count; i++, ranges_read++) memcpy(ranges[i].into, bytes + ranges[i].offset, ranges[i].size);
    return ZARR_OK;
}

static zarr_status copy_bytes(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context, (void)error;
    decodes++;
    if (call->input_size > call->output_capacity) return ZARR_ERR_BUFFER;
    memcpy(call->output, call->input, call->output_size = call->input_size);
    return ZARR_OK;
}

static zarr_store *open_counted(zarr_store *memory) {
    static const zarr_codec codec = {.name = "counted", .encode = copy_bytes, .decode = copy_bytes};
    const zarr_store_options options = {
        .allocator = heap_allocator(), .single_writer = true, .codecs = &codec, .codec_count = 1};
    zarr_driver driver = *(inner = zarr_store_driver(memory));
    zarr_store *store;
    driver.open = open_unlent;
    driver.read = read_counted;
    driver.destroy = NULL;
    driver.request_bytes = 1 << 20;
    driver.gap_bytes = 1 << 16;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static uint64_t progress_calls, progress_total;

static bool note_progress(void *context, uint64_t done, uint64_t total) {
    CHECK_EQUAL("in order", done, ++progress_calls);
    progress_total = total;
    return context == NULL;
}

static void test_each_object_is_opened_once_and_each_chunk_decoded_once(void) {
    static const uint64_t rows[] = {11, 0, 6, 9, 1, 0, 2, 8}, count[] = {1, COLUMNS};
    const zarr_array_desc desc = {
        .chunks = {2, COLUMNS}, .shards = {8, COLUMNS}, .codecs_json = "[\"bytes\", \"counted\"]"};
    zarr_store *memory = open_memory(defaults), *store = open_counted(memory);
    zarr_array *arrays[] = {make_array(store, "x", desc), make_array(store, "y", desc)};
    uint64_t starts[2 * COUNT(rows)][2] = {{0}};
    int16_t got[2 * COUNT(rows)][COLUMNS];
    zarr_request requests[2 * COUNT(rows)];
    for (size_t i = 0; i < COUNT(requests); i++) {
        starts[i][0] = rows[i / 2];
        requests[i] = (zarr_request){arrays[i % 2], starts[i], count, NULL, got[i], sizeof got[i]};
    }
    opens = reads = ranges_read = decodes = 0;
    progress_calls = 0;
    CHECK_OK("read",
             zarr_read_many(requests, COUNT(requests), &(zarr_options){.progress = note_progress}, &last_error));
    for (size_t i = 0; i < COUNT(requests); i++) CHECK_EQUAL("values", got[i][3], value_at(rows[i / 2], 3));
    CHECK_EQUAL("for each array, two shards and the metadata", opens, 2 * 3);
    CHECK_EQUAL("an index and the chunks of each, and the metadata", reads, 2 * 5);
    CHECK_EQUAL("only chunk 3 lies apart from its neighbours", ranges_read, 2 * 6);
    CHECK_EQUAL("chunks 0, 1, 3, 4 and 5", decodes, 2 * 5);
    CHECK("progress counts all shards", progress_calls == 4 && progress_total == 4);
    progress_calls = 0;
    CHECK_FAILS(
        "cancelled",
        zarr_read_many(requests, 4, &(zarr_options){.progress = note_progress, .progress_context = got}, &last_error),
        ZARR_ERR_CANCELLED, "");
    zarr_array_close(arrays[0]);
    zarr_array_close(arrays[1]);
    close_store(store);
    close_store(memory);
}

static zarr_status read_in_every_way(zarr_array *array, uint64_t *seed) {
    enum { LENGTH = 9 };
    const zarr_options options = {.as_dtype = ZARR_FLOAT64, .threads = 2};
    static const uint64_t count[] = {1, ZARR_TO_END}, step[] = {1, 4};
    uint64_t rows[LENGTH], points[LENGTH][2], starts[LENGTH][2];
    const zarr_positions axes[] = {{rows, 0, LENGTH, 0}, {NULL, 1, ZARR_TO_END, 4}};
    double many[LENGTH][3], indexed[LENGTH][3], single[LENGTH];
    zarr_request requests[LENGTH];
    for (size_t i = 0; i < LENGTH; i++) {
        rows[i] = points[i][0] = starts[i][0] = next_random(seed) % ROWS;
        points[i][1] = next_random(seed) % COLUMNS;
        starts[i][1] = 1;
        requests[i] = (zarr_request){array, starts[i], count, step, many[i], sizeof many[i]};
    }
    zarr_status status = zarr_read_many(requests, LENGTH, &options, &last_error);
    if (status == ZARR_OK) status = zarr_read_indexed(array, 2, axes, indexed, sizeof indexed, &options, &last_error);
    if (status == ZARR_OK)
        status = zarr_read_points(array, 2, points[0], LENGTH, single, sizeof single, &options, &last_error);
    for (size_t i = 0; status == ZARR_OK && i < LENGTH; i++) {
        CHECK_EQUAL("a point", single[i], value_at(rows[i], points[i][1]));
        for (size_t n = 0; n < 3; n++) {
            CHECK_EQUAL("a request", many[i][n], value_at(rows[i], 1 + 4 * n));
            CHECK_EQUAL("a list", indexed[i][n], value_at(rows[i], 1 + 4 * n));
        }
    }
    return status;
}

static const char nested[] = "[{'name': 'sharding_indexed', 'configuration': {'chunk_shape': [2, 2], 'codecs': "
                             "['bytes', 'blosc'], 'index_codecs': ['bytes', 'crc32c']}}]";

static void test_grids_nested_shards_and_conversion(void) {
    const zarr_array_desc layouts[] = {{.grid_json = "[[1, 5, [2, 2], 2, [4, 3]], 7]"},
                                       {.grid_json = "[[6, 2, [8, 2]], [4, 10]]", .chunks = {2, 2}},
                                       {.chunks = {4, 4}, .shards = {8, 8}, .codecs_json = json(nested)}};
    uint64_t seed = 1;
    for (size_t i = 0; i < 2 * COUNT(layouts); i++) {
        zarr_store *store = open_scratch((zarr_store_options){.cache_bytes = i % 2 * 100000});
        zarr_array *array = make_array(store, "a", layouts[i / 2]);
        for (int round = 0; round < 10; round++) CHECK_OK("read", read_in_every_way(array, &seed));
        zarr_array_close(array);
        close_store(store);
    }
}

/* Two workers each take whole shards, and share the one that an odd number leaves over. */
static void test_threads_read_every_one_of_a_few_shards(void) {
    enum { LONG = 40000, MOST_SHARDS = 7 };
    static int32_t values[MOST_SHARDS * LONG];
    for (size_t i = 0; i < COUNT(values); i++) values[i] = (int32_t)i + 1;
    const zarr_array_desc desc = {
        .dtype = ZARR_INT32, .rank = 1, .shape = {COUNT(values)}, .chunks = {LONG / 4}, .shards = {LONG}};
    zarr_store *store = open_memory((zarr_store_options){.threads = 2});
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    for (size_t shards = 3; shards <= MOST_SHARDS; shards++) {
        uint64_t points[MOST_SHARDS * 4];
        int32_t got[COUNT(points)] = {0};
        const size_t count = shards * 4;
        for (size_t i = 0; i < count; i++) points[i] = (count - 1 - i) * (LONG / 4) + i;
        CHECK_OK("read", zarr_read_points(array, 1, points, count, got, count * sizeof *got, NULL, &last_error));
        for (size_t i = 0; i < count; i++) CHECK_EQUAL("a point", got[i], points[i] + 1);
    }
    zarr_array_close(array);
    close_store(store);
}

static void test_every_allocation_can_fail(void) {
    allocations_left = -1;
    zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
    zarr_array *array = make_array(store, "a", (zarr_array_desc){.chunks = {2, 4}, .shards = {8, 8}});
    const int held = allocations_held;
    zarr_status status = ZARR_ERR_MEMORY;
    for (int allowed = 0; status == ZARR_ERR_MEMORY; allowed++) {
        uint64_t seed = 2;
        allocations_left = allowed;
        status = read_in_every_way(array, &seed);
        CHECK_EQUAL("freed", allocations_held, held);
    }
    CHECK("it ends once nothing fails", status == ZARR_OK && allocations_left >= 0);
    allocations_left = -1;
    zarr_array_close(array);
    close_store(store);
}

static void test_a_refusal_names_the_selection_and_touches_no_buffer(void) {
    static const uint64_t origin[] = {0, 0}, beyond[] = {ROWS, 0}, one[] = {1, 1}, list[] = {3, COLUMNS};
    zarr_store *store = open_memory(defaults), *other = open_memory(defaults);
    const zarr_array_desc desc = {.chunks = {4, 4}};
    zarr_array *array = make_array(store, "a", desc), *second = make_array(store, "b", desc);
    zarr_array *stranger = make_array(other, "a", desc);
    int16_t got[2] = {77, 77};
    zarr_request requests[] = {{array, origin, one, NULL, got, 2}, {second, beyond, one, NULL, got + 1, 2}};
    const zarr_positions axes[] = {{NULL, 0, 1, 1}, {list, 0, 2, 0}};
    CHECK_FAILS("beyond", zarr_read_many(requests, 2, NULL, &last_error), ZARR_ERR_RANGE, "is 24 (request 1)");
    requests[1].start = origin, requests[1].out_size = 1;
    CHECK_FAILS("short", zarr_read_many(requests, 2, NULL, &last_error), ZARR_ERR_BUFFER, "b/zarr.json: ");
    requests[1].out_size = 2, requests[1].array = stranger;
    CHECK_FAILS("stores", zarr_read_many(requests, 2, NULL, &last_error), ZARR_ERR_ARGUMENT, "another store");
    requests[1].array = NULL;
    CHECK_FAILS("no array", zarr_read_many(requests, 2, NULL, &last_error), ZARR_ERR_ARGUMENT, "(request 1)");
    CHECK_FAILS("strides", zarr_read_many(requests, 1, &(zarr_options){.strides = one}, &last_error), ZARR_ERR_ARGUMENT,
                "strides");
    CHECK_FAILS("list", zarr_read_indexed(array, 2, axes, got, 4, NULL, &last_error), ZARR_ERR_RANGE, "position 1 ");
    CHECK_FAILS("its buffer", zarr_read_indexed(array, 2, axes, got, 3, NULL, &last_error), ZARR_ERR_BUFFER, "needs 4");
    CHECK_FAILS("rank", zarr_read_indexed(array, 1, axes, got, 4, NULL, &last_error), ZARR_ERR_ARGUMENT, "1 axes");
    CHECK_FAILS("point", zarr_read_points(array, 2, list, 1, got, 4, NULL, &last_error), ZARR_ERR_RANGE, "on axis 1");
    CHECK_FAILS("its buffer", zarr_read_points(array, 2, one, 1, NULL, 4, NULL, &last_error), ZARR_ERR_BUFFER,
                "needs 2");
    CHECK_OK("no requests", zarr_read_many(NULL, 0, NULL, &last_error));
    CHECK_OK("no points", zarr_read_points(array, 2, NULL, 0, NULL, 0, NULL, &last_error));
    CHECK("untouched", got[0] == 77 && got[1] == 77);
    zarr_array_close(array);
    zarr_array_close(second);
    zarr_array_close(stranger);
    close_store(store);
    close_store(other);
}

static void test_missing_damaged_and_cut_chunks_are_reported(void) {
    static const uint64_t points[] = {1, 1, 9, 0, ROWS - 1, 0}, shorter[] = {5, COLUMNS};
    zarr_store *store = open_memory(defaults);
    zarr_array *array = make_array(store, "a", (zarr_array_desc){.chunks = {4, COLUMNS}}), *writer;
    int16_t got[3];
    CHECK_FAILS("missing",
                zarr_read_points(array, 2, points, 3, got, 6, &(zarr_options){.fail_on_missing = true}, &last_error),
                ZARR_ERR_NOT_FOUND, "a/c/5/0: ");
    put_text(store, "a/c/2/0", "no chunk");
    CHECK_FAILS("damaged", zarr_read_points(array, 2, points, 3, got, 6, NULL, &last_error), ZARR_ERR_CORRUPT,
                "a/c/2/0: ");
    REQUIRE(zarr_array_open(&writer, store, "a", NULL, &last_error));
    REQUIRE(zarr_resize(writer, shorter, 2, NULL, &last_error));
    CHECK_OK("still there", zarr_read_points(array, 2, points, 1, got, 6, NULL, &last_error));
    CHECK_FAILS("cut off", zarr_read_points(array, 2, points, 2, got, 6, NULL, &last_error), ZARR_ERR_STALE,
                "is now 5");
    zarr_array_close(writer);
    zarr_array_close(array);
    close_store(store);
}

/* Its chunks could not be numbered in 64 bits. */
static void test_points_of_a_huge_sparse_array(void) {
    const uint64_t side = UINT64_C(1) << 40, one[] = {1, 1}, points[] = {1 << 24, 0, 0, 0, side - 1, side - 1};
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 2, .shape = {side, side}, .chunks = {1, 1}};
    zarr_store *store = open_memory(defaults);
    zarr_array *array;
    char got[4] = "";
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    for (size_t i = 0; i < 3; i++)
        REQUIRE(zarr_write_box(array, 2, points + 2 * i, one, NULL, &"abc"[i], 1, NULL, &last_error));
    CHECK_OK("read", zarr_read_points(array, 2, points, 3, got, 3, NULL, &last_error));
    CHECK_TEXT("values", got, "abc");
    zarr_array_close(array);
    close_store(store);
}

void run_batch_tests(void) {
    RUN_UNLESS_TINY(test_each_object_is_opened_once_and_each_chunk_decoded_once);
    RUN_UNLESS_TINY(test_grids_nested_shards_and_conversion);
    RUN_UNLESS_TINY(test_threads_read_every_one_of_a_few_shards);
    RUN_UNLESS_TINY(test_every_allocation_can_fail);
    RUN_UNLESS_TINY(test_a_refusal_names_the_selection_and_touches_no_buffer);
    RUN_UNLESS_TINY(test_missing_damaged_and_cut_chunks_are_reported);
    RUN_UNLESS_TINY(test_points_of_a_huge_sparse_array);
}
