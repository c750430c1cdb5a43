/* zarr_view_chunk, on a store that lends one stored object from a buffer, as ROM does. */
#include "unit.h"

enum { ROWS = 5, COLUMNS = 6 };

static char metadata[1024];
static uint64_t object[64];
static size_t object_size, object_offset;

static zarr_status lend(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                        zarr_error *error) {
    const bool is_metadata = strcmp(key, "zarr.json") == 0;
    (void)hint;
    (void)error;
    if (!is_metadata && strcmp(key, (const char *)context) != 0) return ZARR_ERR_NOT_FOUND;
    value->bytes = is_metadata ? metadata : (char *)object + object_offset;
    value->size = is_metadata ? strlen(metadata) : object_size;
    return ZARR_OK;
}

static bool host_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

static zarr_array_desc plain_layout(void) {
    return (zarr_array_desc){.dtype = ZARR_INT32,
                             .rank = 2,
                             .shape = {ROWS, COLUMNS},
                             .chunks = {2, 3},
                             .codec = ZARR_CODEC_NONE,
                             .big_endian = host_is_big_endian()};
}

/* Writes 10 * row + column, keeps the object at `key`, and views the chunk that holds the position. */
static zarr_status view(zarr_array_desc desc, const char *key, uint64_t row, uint64_t column, const int32_t **found) {
    static char kept_key[16];
    const zarr_driver driver = {.context = memcpy(kept_key, key, strlen(key) + 1), .open = lend};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    int32_t values[ROWS * COLUMNS];
    const void *chunk = values;
    size_t size = 1;
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i] = 10 * (i / COLUMNS) + i % COLUMNS;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    CHECK_FAILS("a store whose values can go",
                zarr_view_chunk(array, 2, (uint64_t[]){0, 0}, &chunk, &size, &last_error), ZARR_ERR_UNSUPPORTED,
                "does not lend");
    get_key(store, "zarr.json", metadata, sizeof metadata);
    object_size = (size_t)get_key(store, key, (char *)object + object_offset, sizeof object - object_offset);
    zarr_array_close(array);
    close_store(store);

    REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.allocator = heap_allocator()}, &last_error));
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    CHECK_FAILS("rank", zarr_view_chunk(array, 1, &row, &chunk, &size, &last_error), ZARR_ERR_ARGUMENT, "2 axes");
    object_size--;
    CHECK("a short object", zarr_view_chunk(array, 2, (uint64_t[]){row, column}, &chunk, &size, NULL) != ZARR_OK);
    object_size++;
    const zarr_status status = zarr_view_chunk(array, 2, (uint64_t[]){row, column}, &chunk, &size, &last_error);
    CHECK("size", status == ZARR_OK ? size == 6 * sizeof(int32_t) : chunk == NULL && size == 0);
    *found = (const int32_t *)chunk;
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return status;
}

static void test_a_chunk_is_viewed_where_it_lies(void) {
    static const int32_t want[] = {23, 24, 25, 33, 34, 35};
    zarr_array_desc sharded = plain_layout();
    const int32_t *found;
    sharded.shards[0] = 4;
    sharded.shards[1] = 6;
    if (CHECK_OK("chunk", view(plain_layout(), "c/1/1", 3, 4, &found)))
        CHECK("chunk", (const void *)found == object && memcmp(found, want, sizeof want) == 0);
    if (CHECK_OK("in a shard", view(sharded, "c/0/0", 2, 5, &found)))
        CHECK("in a shard", (const void *)found == object + 9 && memcmp(found, want, sizeof want) == 0);
    CHECK_FAILS("absent", view(plain_layout(), "c/1/1", 0, 0, &found), ZARR_ERR_NOT_FOUND, "c/0/0");
    CHECK_FAILS("beyond the shape", view(plain_layout(), "c/2/0", ROWS, 0, &found), ZARR_ERR_RANGE, "");
}

static void test_what_is_no_c_array_is_refused(void) {
    zarr_array_desc descs[] = {plain_layout(), plain_layout(), plain_layout(), plain_layout()};
    static const char *const words[] = {"compressor", "checksum", "C order", "byte order"};
    const int32_t *found;
    descs[0].codec = ZARR_CODEC_BLOSC_LZ4;
    descs[1].checksum = true;
    descs[2].order_f = true;
    descs[3].big_endian = !host_is_big_endian();
    for (size_t i = 0; i < COUNT(descs); i++)
        CHECK_FAILS(words[i], view(descs[i], "c/0/0", 0, 0, &found), ZARR_ERR_UNSUPPORTED, words[i]);
    object_offset = 2;
    CHECK_FAILS("unaligned", view(plain_layout(), "c/0/0", 0, 0, &found), ZARR_ERR_UNSUPPORTED, "not aligned");
    object_offset = 0;
}

void run_view_tests(void) {
    RUN(test_a_chunk_is_viewed_where_it_lies);
    RUN(test_what_is_no_c_array_is_refused);
}
