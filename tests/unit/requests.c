/* What a call asks of the store and the allocator, which is the same however the library was optimised. */
#include "unit.h"

enum { SIDE = 64 };

static const zarr_driver *inner;
static int reads, writes;

/* A memory store lends its bytes. This one has to be asked for them, as a server has. */
static zarr_status open_unlent(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                               zarr_error *error) {
    const zarr_status status = inner->open(context, key, hint, value, error);
    memcpy(value->room, (const void *)&value->bytes, sizeof value->bytes);
    value->version_size = 0;
    value->bytes = NULL;
    return status;
}

static zarr_status read_counted(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                zarr_error *error) {
    const uint8_t *bytes;
    (void)context, (void)error;
    memcpy((void *)&bytes, value->room, sizeof bytes);
    for (size_t i = 0; i < count; i++, reads++) memcpy(ranges[i].into, bytes + ranges[i].offset, ranges[i].size);
    return ZARR_OK;
}

static zarr_status write_counted(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    writes++;
    return inner->write(context, writer, data, size, error);
}

static zarr_store *open_counted(zarr_store *values) {
    const zarr_store_options options = {.allocator = heap_allocator(), .single_writer = true, .unchanging = true};
    zarr_driver driver = *(inner = zarr_store_driver(values));
    zarr_store *store;
    driver.open = open_unlent;
    driver.read = read_counted;
    driver.write = write_counted;
    driver.destroy = NULL;
    driver.request_bytes = 1 << 20;
    driver.gap_bytes = 1 << 16;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static void test_neighbouring_chunks_of_a_shard_move_together(void) {
    static int16_t values[SIDE][SIDE], half[SIDE / 2][SIDE];
    const zarr_array_desc desc = {
        .dtype = ZARR_INT16, .rank = 2, .shape = {SIDE, SIDE}, .chunks = {4, 4}, .shards = {SIDE, SIDE}};
    zarr_store *memory = open_memory((zarr_store_options){0}), *store = open_counted(memory);
    zarr_array *array;
    for (int i = 0; i < SIDE * SIDE; i++) values[i / SIDE][i % SIDE] = (int16_t)(i + 1);
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    writes = 0;
    CHECK_OK("write", zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    CHECK_EQUAL("one piece for 256 chunks and their index", writes, 1);
    reads = 0;
    CHECK_OK("read", zarr_read_rows(array, SIDE / 2, SIDE / 2, half, sizeof half, NULL, &last_error));
    CHECK_EQUAL("the index, and one range for 128 chunks", reads, 2);
    CHECK("values", memcmp(half, values[SIDE / 2], sizeof half) == 0);
    zarr_array_close(array);
    close_store(store);
    close_store(memory);
}

static void test_the_blocks_of_a_small_blosc_chunk_move_together(void) {
    static int16_t values[SIDE][SIDE], out[SIDE][SIDE];
    const zarr_array_desc desc = {
        .dtype = ZARR_INT16, .rank = 2, .shape = {SIDE, SIDE}, .chunks = {SIDE, SIDE}, .block_size = 512};
    zarr_store *memory = open_memory((zarr_store_options){0}), *store = open_counted(memory);
    zarr_array *array;
    for (int i = 0; i < SIDE * SIDE; i++) values[i / SIDE][i % SIDE] = (int16_t)(i / 8);
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    reads = 0;
    CHECK_OK("read", zarr_read(array, NULL, out, sizeof out, NULL, &last_error));
    CHECK_EQUAL("one range for 16 blocks", reads, 1);
    CHECK("values", memcmp(out, values, sizeof out) == 0);
    zarr_array_close(array);
    close_store(store);
    close_store(memory);
}

static int allocations_of_a_read(zarr_array *array) {
    int8_t value;
    allocations_left = 1000;
    REQUIRE(zarr_read_rows(array, 0, 1, &value, 1, NULL, &last_error));
    const int made = 1000 - allocations_left;
    allocations_left = -1;
    return made;
}

/* Parsing shows in the allocations. */
static void test_changed_metadata_is_parsed_once(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT8, .rank = 1, .shape = {1}, .chunks = {1}};
    zarr_store *store = open_memory((zarr_store_options){.allocator = scarce_allocator()});
    zarr_array *reader, *writer;
    REQUIRE(zarr_array_create(&reader, store, "", &desc, &last_error));
    REQUIRE(zarr_array_open(&writer, store, "", NULL, &last_error));
    const int unchanged = allocations_of_a_read(reader);
    REQUIRE(zarr_append(writer, "x", 1, NULL, NULL, &last_error));
    CHECK("the first read parses", allocations_of_a_read(reader) > unchanged);
    CHECK_EQUAL("the next does not", allocations_of_a_read(reader), unchanged);
    CHECK_EQUAL("the handle keeps its shape", zarr_array_length(reader, 0), 1);
    CHECK_OK("refresh", zarr_refresh(reader, NULL, &last_error));
    CHECK_EQUAL("until it is refreshed", zarr_array_length(reader, 0), 2);
    zarr_array_close(writer);
    zarr_array_close(reader);
    close_store(store);
}

void run_request_tests(void) {
    RUN_UNLESS_TINY(test_neighbouring_chunks_of_a_shard_move_together);
    RUN_UNLESS_TINY(test_the_blocks_of_a_small_blosc_chunk_move_together);
    RUN(test_changed_metadata_is_parsed_once);
}
