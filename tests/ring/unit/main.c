/* usage: unit SCRATCH_FOLDER */
#define CHECK_IMPLEMENTATION
#include "unit.h"

static uint8_t work[40000];
const char *scratch_folder;
const zarr_ring_options refusing = {.refuse_when_full = true}, compressing = {.work = work, .work_size = sizeof work};

zarr_ring_info info_of(const zarr_ring *ring) {
    zarr_ring_info info;
    zarr_ring_get_info(ring, &info);
    return info;
}

void start_ring(nor *chip, zarr_ring *ring, uint32_t sector_size, uint32_t sector_count,
                const zarr_ring_options *options) {
    nor_open(chip, sector_size, sector_count, 1, 256);
    REQUIRE(zarr_ring_format(ring, &chip->flash, &readings, 0x1122334455667788, options, &last_error));
}

zarr_status log_batch(zarr_ring *ring, uint32_t count) {
    static reading rows[2000];
    for (uint32_t i = 0; i < count; i++) rows[i] = reading_at((uint32_t)info_of(ring).next_row + i);
    return zarr_ring_append(ring, rows, count * sizeof *rows, &last_error);
}

void log_singly(zarr_ring *ring, uint32_t count) {
    while (count-- > 0) REQUIRE(log_batch(ring, 1));
}

uint64_t count_true_rows(zarr_ring *ring) {
    zarr_ring_cursor cursor;
    reading rows[7];
    uint64_t first = 0, total = 0;
    REQUIRE(zarr_ring_seek(&cursor, ring, 0, &last_error));
    for (size_t count = 1; count > 0; total += count) {
        REQUIRE(zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, &last_error));
        for (size_t i = 0; i < count; i++) CHECK("a true row", is_reading_at(&rows[i], (uint32_t)(first + i)));
    }
    return total;
}

void check_dataset(zarr_store *store, const char *path, uint32_t first, uint32_t end) {
    zarr_dataset *dataset;
    reading *rows = calloc(end - first + 1, sizeof *rows);
    REQUIRE(zarr_dataset_open(&dataset, store, path, &readings, &last_error));
    if (CHECK_EQUAL("the dataset's length", zarr_dataset_length(dataset), end - first) &&
        CHECK_OK("read",
                 zarr_dataset_read(dataset, 0, end - first, rows, (end - first) * sizeof *rows, NULL, &last_error)))
        for (uint32_t row = first; row < end; row++) CHECK("a true row", is_reading_at(&rows[row - first], row));
    zarr_dataset_close(dataset);
    free(rows);
}

int main(int argc, char **argv) {
    if (argc != 2) return EXIT_FAILURE;
    scratch_folder = argv[1];
    run_log_tests();
    run_dump_tests();
    run_link_tests();
    return finish_tests();
}
