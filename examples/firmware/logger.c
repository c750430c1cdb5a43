/* Logs a four-channel sensor to littlefs, with no OS and no heap. After a reset or a power cut it carries on behind
 * the last stored row. Build with library.c, a board, ZARR_NO_OS, ZARR_TINY, ZARR_NO_V2 and ZARR_NO_SHARDS. */
#include "zarr.h"
#define ZARR_LITTLEFS_IMPLEMENTATION
#include "zarr_littlefs.h"

#include "board.h"

#include <stdio.h>

enum { CHANNELS = 4, CHUNK_ROWS = 128, ROWS_PER_RUN = 1000 };

/* It is large, and const keeps it in flash. With '.' in chunk keys, no chunk needs a folder of its own. */
static const zarr_array_desc layout = {.dtype = ZARR_INT16,
                                       .rank = 2,
                                       .shape = {0, CHANNELS},
                                       .chunks = {CHUNK_ROWS, CHANNELS},
                                       .dims = {"time", "channel"},
                                       .separator = '.',
                                       .if_exists = ZARR_OPEN_EXISTING};

static uint8_t memory[8192];
static lfs_t lfs;
static zarr_error error;

/* Stands in for a sensor. */
static void measure(uint32_t time, int16_t row[CHANNELS]) {
    for (uint32_t channel = 0; channel < CHANNELS; channel++)
        row[channel] = (int16_t)(1 + 1000 * channel + time % 500 + time * time % 13);
}

/* The appender stores each chunk when it is full, so a power cut loses less than CHUNK_ROWS rows. */
static zarr_status log_rows(zarr_array *array, const zarr_allocator *pool) {
    zarr_appender *appender = NULL;
    zarr_status status = zarr_appender_open(&appender, array, NULL, &error);
    printf("%lu bytes are free; an append needs at most %lu\n", (unsigned long)zarr_pool_get_usage(pool).largest_free,
           (unsigned long)zarr_array_memory(array, ZARR_TO_WRITE, NULL));
    const uint32_t first = (uint32_t)zarr_array_length(array, 0);
    for (uint32_t time = first; status == ZARR_OK && time < first + ROWS_PER_RUN; time++) {
        int16_t row[CHANNELS];
        measure(time, row);
        status = zarr_appender_write(appender, row, sizeof row, &error);
    }
    const zarr_status closed = zarr_appender_close(appender, status == ZARR_OK ? &error : NULL);
    return status != ZARR_OK ? status : closed;
}

int main(void) {
    if (lfs_mount(&lfs, &board_flash) != 0 &&
        (lfs_format(&lfs, &board_flash) != 0 || lfs_mount(&lfs, &board_flash) != 0))
        return 1;
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_store_options options = {.allocator = &pool, .max_block_bytes = 1024};
    zarr_littlefs volume = {.lfs = &lfs, .root = "log.zarr"};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    const bool failed = zarr_store_open_littlefs(&store, &volume, &options, &error) ||
                        zarr_array_create(&array, store, "samples", &layout, &error) || log_rows(array, &pool);
    if (failed) puts(error.message);
    else
        printf("%lu rows; pool peak %lu of %lu bytes\n", (unsigned long)zarr_array_length(array, 0),
               (unsigned long)zarr_pool_get_usage(&pool).peak, (unsigned long)sizeof memory);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return failed;
}
