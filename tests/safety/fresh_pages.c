/* On Linux a large read maps a fresh buffer ahead of its stores, and only pages that it is going to fill. */
#include "check.h"

#include <sys/mman.h>

enum { ROWS = 4, ROW_SIZE = 1 << 21, CHUNK_SIZE = ROW_SIZE / 8, SIZE = 2 * ROWS * ROW_SIZE, POPULATE_WRITE = 23 };

static uint8_t *buffer;
static bool was_mapped_early;

/* Huge pages would be mapped whole by any store. */
static void map_fresh_buffer(void) {
    buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) exit(EXIT_FAILURE);
    madvise(buffer, SIZE, MADV_NOHUGEPAGE);
}

static bool is_mapped(size_t offset) {
    unsigned char state = 0;
    CHECK_EQUAL("mincore", mincore(buffer + offset, 1, &state), 0);
    return (state & 1) != 0;
}

/* After the first chunk, it looks at the page that the first row's last chunk starts with. */
static bool look_ahead(void *context, uint64_t done, uint64_t total) {
    (void)context;
    (void)total;
    if (done == 1) was_mapped_early = is_mapped(ROW_SIZE - CHUNK_SIZE);
    return true;
}

static void read_rows(const uint64_t *strides) {
    const uint8_t fill = 7;
    const zarr_array_desc desc = {
        .dtype = ZARR_UINT8, .rank = 2, .shape = {ROWS, ROW_SIZE}, .chunks = {1, CHUNK_SIZE}, .fill_json = "7"};
    const zarr_options options = {.progress = look_ahead, .strides = strides};
    zarr_store *store;
    zarr_array *array;
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    map_fresh_buffer();
    REQUIRE(zarr_read(array, NULL, buffer, SIZE, &options, &last_error));
    CHECK("values", buffer[0] == fill && memcmp(buffer, buffer + 1, ROW_SIZE - 1) == 0);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

static void test_a_dense_read_maps_ahead_but_not_beyond(void) {
    map_fresh_buffer();
    const bool kernel_can = madvise(buffer, 1, POPULATE_WRITE) == 0;
    munmap(buffer, SIZE);
    read_rows(NULL);
    CHECK_EQUAL("ahead", was_mapped_early, kernel_can);
    CHECK("beyond", !is_mapped((size_t)ROWS * ROW_SIZE));
    munmap(buffer, SIZE);
}

static void test_gaps_between_rows_stay_unmapped(void) {
    read_rows((const uint64_t[]){(uint64_t)2 * ROW_SIZE, 1});
    for (size_t row = 0; row < ROWS; row++) CHECK("gap", !is_mapped((2 * row + 1) * ROW_SIZE));
    munmap(buffer, SIZE);
}

int main(void) {
    RUN(test_a_dense_read_maps_ahead_but_not_beyond);
    RUN(test_gaps_between_rows_stay_unmapped);
    return finish_tests();
}
