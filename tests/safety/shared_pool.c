/* Workers share a zarr_pool. ThreadSanitizer sees it if they do so without its lock. */
#include "fixture.h"

enum { SIDE = 512, ROUNDS = 4 };

static void test_workers_share_a_pool(void) {
    static uint8_t memory[1 << 22];
    static int32_t values[SIDE][SIDE], got[SIDE][SIDE];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_store_options options = {.allocator = &pool, .threads = 8, .no_sync = true};
    const zarr_array_desc desc = {.dtype = ZARR_INT32, .rank = 2, .shape = {SIDE, SIDE}, .chunks = {32, 64}};
    fixture stores;
    zarr_array *array;
    fixture_open(&stores, IN_DIRECTORY, &options);
    REQUIRE(zarr_array_create(&array, stores.direct, "", &desc, &last_error));
    const size_t at_rest = zarr_pool_get_usage(&pool).used;
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < SIDE * SIDE; i++) values[i / SIDE][i % SIDE] = i * round;
        CHECK_OK("write", zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK_OK("read", zarr_read(array, NULL, got, sizeof got, NULL, &last_error));
        CHECK("values", memcmp(got, values, sizeof got) == 0);
    }
    CHECK_EQUAL("all is given back", zarr_pool_get_usage(&pool).used, at_rest);
    zarr_array_close(array);
    fixture_close(&stores);
}

int main(void) {
    RUN(test_workers_share_a_pool);
    return finish_tests();
}
