/* The cache: each chunk is decoded once, within a bound, and no read is stale. */
#include "unit.h"

enum { SIDE = 64, CHUNK = 16, CHUNKS = 16, CHUNK_BYTES = CHUNK * CHUNK * 4, ENTRY_BYTES = CHUNK_BYTES + 250 };

static int32_t values[SIDE][SIDE];
static int decoded;

static zarr_status copy(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    (void)error;
    call->output_size = call->input_size;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    memcpy(call->output, call->input, call->input_size);
    return ZARR_OK;
}

static zarr_status count_and_copy(void *context, zarr_codec_call *call, zarr_error *error) {
    decoded++;
    return copy(context, call, error);
}

static const zarr_codec counting = {.name = "counting", .decode = count_and_copy, .encode = copy};

static zarr_array *filled_array(zarr_store *store, uint64_t shard) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 2,
                                  .shape = {SIDE, SIDE},
                                  .chunks = {CHUNK, CHUNK},
                                  .shards = {shard, shard},
                                  .codecs_json =
                                      json("[{'name': 'bytes', 'configuration': {'endian': 'big'}}, 'counting']")};
    zarr_array *array;
    for (int i = 0; i < SIDE * SIDE; i++) values[i / SIDE][i % SIDE] = i;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    return array;
}

static int decodes_row_by_row(zarr_array *array) {
    decoded = 0;
    for (uint64_t y = 0; y < SIDE; y++) {
        int32_t row[SIDE];
        REQUIRE(zarr_read(array, &(zarr_region){.start = {y}, .count = {1, SIDE}}, row, sizeof row, NULL, &last_error));
        CHECK("values", memcmp(row, values[y], sizeof row) == 0);
    }
    return decoded;
}

static void test_reading_row_by_row_decodes_each_chunk_once(void) {
    static const struct {
        const char *name;
        size_t cache_bytes;
        int first, second;
    } cases[] = {{"no cache", 0, CHUNKS * CHUNK, CHUNKS * CHUNK},
                 {"less than a chunk", 500, CHUNKS * CHUNK, CHUNKS * CHUNK},
                 {"a row of chunks", 5 * ENTRY_BYTES, CHUNKS, CHUNKS},
                 {"everything", 20 * ENTRY_BYTES, CHUNKS, 0}};
    for (size_t i = 0; i < 4 * COUNT(cases); i++) {
        const zarr_store_options options = {
            .codecs = &counting, .codec_count = 1, .cache_bytes = cases[i / 4].cache_bytes};
        zarr_store *store = (i % 2 == 0 ? open_memory : open_scratch)(options);
        zarr_array *array = filled_array(store, i % 4 < 2 ? 0 : 2 * CHUNK);
        CHECK_EQUAL(cases[i / 4].name, decodes_row_by_row(array), cases[i / 4].first);
        CHECK_EQUAL(cases[i / 4].name, decodes_row_by_row(array), cases[i / 4].second);
        zarr_array_close(array);
        close_store(store);
    }
}

/* The writer is a store handle of its own, so only the versions can tell the cache. */
static void test_another_writer_is_seen_at_once(void) {
    for (int i = 0; i < 4; i++) {
        zarr_store_options options = {.codecs = &counting, .codec_count = 1};
        zarr_store *writing = (i % 2 == 0 ? open_memory : open_scratch)(options), *reading;
        zarr_array *writer = filled_array(writing, i < 2 ? 0 : SIDE), *reader;
        zarr_driver driver = *zarr_store_driver(writing);
        driver.destroy = NULL;
        options.allocator = heap_allocator();
        options.cache_bytes = 1 << 20;
        REQUIRE(zarr_store_open(&reading, &driver, &options, &last_error));
        REQUIRE(zarr_array_open(&reader, reading, "", NULL, &last_error));
        const zarr_region one = {.start = {20, 20}, .count = {1, 1}};
        for (int32_t want = 0, got; want < 100; want++) {
            REQUIRE(zarr_write(writer, &one, &(int32_t){-1}, 4, NULL, &last_error)); /* So that inode numbers recur. */
            REQUIRE(zarr_write(writer, &one, &want, 4, NULL, &last_error));
            REQUIRE(zarr_read(reader, &one, &got, 4, NULL, &last_error));
            CHECK_EQUAL("fresh", got, want);
        }
        zarr_array_close(reader);
        zarr_array_close(writer);
        close_store(reading);
        close_store(writing);
    }
}

void run_cache_tests(void) {
    RUN(test_reading_row_by_row_decodes_each_chunk_once);
    RUN(test_another_writer_is_seen_at_once);
}
