/* A program of release 1.0 that brings its own store, locks, codec, threads and memory. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static const int32_t values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
static int locks_held, locks_taken, tasks_run, chunks_inverted;

static zarr_status acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                           zarr_error *error) {
    *held = context;
    if (mode == ZARR_LOCK_NODE_EXCLUSIVE && timeout_ms == 1)
        return zarr_error_set(error, ZARR_ERR_TIMEOUT, name, "busy");
    locks_taken++;
    locks_held++;
    return ZARR_OK;
}

static void release(void *context, void *held) {
    locks_held -= held == context;
}

static zarr_status invert(void *context, zarr_codec_call *call, zarr_error *error) {
    if (call->output_capacity < call->input_size) return zarr_error_set(error, ZARR_ERR_BUFFER, NULL, "more room");
    for (size_t i = 0; i < call->input_size; i++)
        ((uint8_t *)call->output)[i] = (uint8_t) ~((const uint8_t *)call->input)[i];
    call->output_size = call->input_size;
    ++*(int *)context;
    return ZARR_OK;
}

static void run_in_turn(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    for (uint64_t i = 0; i < count; i++, ++*(int *)context) task(argument, i, (uint32_t)(i % workers));
}

static void check_values(zarr_store *store) {
    zarr_array *array;
    int32_t got[COUNT(values)];
    REQUIRE(zarr_array_open(&array, store, "a", NULL, &last_error));
    CHECK_OK("read", zarr_read(array, NULL, got, sizeof got, NULL, &last_error));
    CHECK("values", memcmp(got, values, sizeof got) == 0);
    zarr_array_close(array);
}

static void test_everything_of_our_own(void) {
    static uint8_t memory[1 << 20], image[1 << 14];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_codec codec = {.name = "invert", .context = &chunks_inverted, .decode = invert, .encode = invert};
    const zarr_store_options options = {.allocator = &pool,
                                        .locks = &(zarr_locks){.acquire = acquire, .release = release},
                                        .codecs = &codec,
                                        .codec_count = 1,
                                        .parallel_for = run_in_turn,
                                        .parallel_context = &tasks_run,
                                        .threads = 2,
                                        .kernels = ZARR_KERNELS_SCALAR};
    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 1,
                                  .shape = {COUNT(values)},
                                  .chunks = {1},
                                  .codecs_json = "[{\"name\": \"bytes\", \"configuration\": {\"endian\": \"little\"}},"
                                                 " {\"name\": \"invert\"}]"};
    zarr_store *backing, *store;
    zarr_array *array;
    size_t size;
    REQUIRE(zarr_store_open_memory(&backing, NULL, &last_error));
    zarr_driver driver = *zarr_store_driver(backing);
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    CHECK_EQUAL("kernels", zarr_store_kernels(store), ZARR_KERNELS_SCALAR);
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    CHECK_OK("write", zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    CHECK_FAILS("busy", zarr_resize(array, (uint64_t[]){9}, 1, &(zarr_options){.lock_timeout_ms = 1}, &last_error),
                ZARR_ERR_TIMEOUT, "busy");
    zarr_array_close(array);
    check_values(store);
    CHECK("all were used", locks_taken > 0 && locks_held == 0 && tasks_run > 0 && chunks_inverted >= 32);
    CHECK_OK("close", zarr_store_close(store, &last_error));

    CHECK_OK("pack", zarr_store_to_bytes(backing, image, sizeof image, &size, &last_error));
    CHECK_OK("close", zarr_store_close(backing, &last_error));
    REQUIRE(zarr_store_from_bytes(&store, image, size, &options, &last_error));
    check_values(store);
    const size_t used = zarr_pool_get_usage(&pool).used;
    CHECK_OK("close", zarr_store_close(store, &last_error));
    CHECK("the pool", zarr_pool_get_usage(&pool).used < used);
}

int main(void) {
    RUN(test_everything_of_our_own);
    return finish_tests();
}
