/* Drains a ring into a dataset on the real FatFs, with no OS and no heap, while the card fails at each write in turn.
 */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "medium.h"
#include "nor.h"
#include "readings.h"

enum { ROWS_EACH_TIME = 7, MOST_ROWS = 4000 };

static uint8_t memory[32768];
static size_t peak;

static zarr_status drain(zarr_ring *ring) {
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    zarr_store *store;
    medium_mount("log.zarr", NULL);
    REQUIRE(medium_open(&store, &(zarr_store_options){.allocator = &pool}, &last_error));
    const zarr_status status =
        zarr_ring_drain(ring, store, "", &(zarr_receiver_options){.chunk_rows = 256}, NULL, &last_error);
    zarr_store_close(store, NULL);
    if (zarr_pool_get_usage(&pool).peak > peak) peak = zarr_pool_get_usage(&pool).peak;
    return status;
}

static void test_each_row_reaches_the_card_once(void) {
    static reading rows[MOST_ROWS];
    uint32_t logged = 0, failures = 0;
    nor chip;
    zarr_ring ring;
    zarr_store *store;
    zarr_dataset *dataset;
    nor_open(&chip, 1024, 4, 4, 0);
    medium_format(medium_usual_size);
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, 1, &(zarr_ring_options){.refuse_when_full = true},
                             &last_error));
    CHECK_OK("an empty ring", drain(&ring));
    for (unsigned write = 1, unused = 0; unused == 0 && logged + ROWS_EACH_TIME <= MOST_ROWS; write++) {
        for (int i = 0; i < ROWS_EACH_TIME; i++, logged++) {
            const reading row = reading_at(logged);
            REQUIRE(zarr_ring_append(&ring, &row, sizeof row, &last_error));
        }
        medium_failing_write = write;
        medium_failure_lands = write % 2;
        failures += drain(&ring) != ZARR_OK;
        unused = medium_failing_write;
        medium_failing_write = 0;
        CHECK_OK("a second try", drain(&ring));
    }
    REQUIRE(medium_open(&store, &(zarr_store_options){.allocator = heap_allocator()}, &last_error));
    REQUIRE(zarr_dataset_open(&dataset, store, "", &readings, &last_error));
    CHECK_EQUAL("rows", zarr_dataset_length(dataset), logged);
    REQUIRE(zarr_dataset_read(dataset, 0, logged, rows, sizeof rows, NULL, &last_error));
    for (uint32_t row = 0; row < logged; row++) CHECK("a true row", is_reading_at(&rows[row], row));
    CHECK("the card failed", failures > 20);
    printf("%u rows, %u drains met a failure; pool peak %zu bytes\n", (unsigned)logged, (unsigned)failures, peak);
    zarr_dataset_close(dataset);
    zarr_store_close(store, NULL);
    nor_close(&chip);
}

int main(void) {
    RUN(test_each_row_reaches_the_card_once);
    return finish_tests();
}
