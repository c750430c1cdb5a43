/* Logs a weather station to littlefs as a dataset, with no OS and no heap. After a reset or a power cut it carries on
 * behind the last commit, and xarray opens what the flash holds at any moment. Build with library.c, a board,
 * ZARR_NO_OS and ZARR_TINY. */
#include "zarr.h"
#define ZARR_LITTLEFS_IMPLEMENTATION
#include "zarr_littlefs.h"

#include "board.h"

#include <stdio.h>

enum { ROWS_PER_COMMIT = 60, COMMITS_PER_RUN = 5 };

typedef struct reading {
    uint32_t time;
    float temperature;
    int16_t pressure, wind, rain;
    uint8_t humidity;
} reading;

static const zarr_variable variables[] = {
    {ZARR_MEMBER(reading, time), .dtype = ZARR_UINT32, .units = "minutes since 2026-01-01"},
    {ZARR_MEMBER(reading, temperature), .dtype = ZARR_FLOAT32, .units = "degC"},
    {ZARR_MEMBER(reading, pressure), .dtype = ZARR_INT16, .units = "hPa", .missing = "-1"},
    {ZARR_MEMBER(reading, wind), .dtype = ZARR_INT16, .units = "cm/s", .missing = "-1"},
    {ZARR_MEMBER(reading, rain), .dtype = ZARR_INT16, .units = "mm", .missing = "-1"},
    {ZARR_MEMBER(reading, humidity), .dtype = ZARR_UINT8, .units = "%", .missing = "255"},
};
static const zarr_dataset_desc station = {variables, sizeof variables / sizeof *variables, sizeof(reading),
                                          .if_exists = ZARR_OPEN_EXISTING};

static uint8_t memory[16384];
static lfs_t lfs;
static zarr_error error;

/* Stands in for a clock and the sensors. */
static reading measure(uint32_t time) {
    const uint32_t phase = time % 50;
    return (reading){.time = time,
                     .temperature = time % 2 ? 20.5F : -3.25F,
                     .pressure = (int16_t)(990 + phase),
                     .wind = (int16_t)(7 * phase),
                     .rain = (int16_t)(phase % 3),
                     .humidity = (uint8_t)(40 + phase)};
}

/* A power cut loses the rows that have been measured since the last commit. */
static zarr_status log_rows(zarr_dataset *dataset) {
    static reading rows[ROWS_PER_COMMIT];
    zarr_status status = ZARR_OK;
    for (int commit = 0; status == ZARR_OK && commit < COMMITS_PER_RUN; commit++) {
        const uint32_t first = (uint32_t)zarr_dataset_length(dataset);
        for (uint32_t i = 0; i < ROWS_PER_COMMIT; i++) rows[i] = measure(first + i);
        status = zarr_dataset_append(dataset, rows, sizeof rows, NULL, NULL, &error);
    }
    return status;
}

int main(void) {
    if (lfs_mount(&lfs, &board_flash) != 0 &&
        (lfs_format(&lfs, &board_flash) != 0 || lfs_mount(&lfs, &board_flash) != 0))
        return 1;
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_store_options options = {.allocator = &pool, .max_block_bytes = 1024};
    zarr_littlefs volume = {.lfs = &lfs, .root = "log.zarr"};
    zarr_store *store = NULL;
    zarr_dataset *dataset = NULL;
    const bool failed = zarr_store_open_littlefs(&store, &volume, &options, &error) ||
                        zarr_dataset_create(&dataset, store, "", &station, &error) || log_rows(dataset);
    if (failed) puts(error.message);
    else
        printf("%lu rows; pool peak %lu of %lu bytes\n", (unsigned long)zarr_dataset_length(dataset),
               (unsigned long)zarr_pool_get_usage(&pool).peak, (unsigned long)sizeof memory);
    zarr_dataset_close(dataset);
    zarr_store_close(store, NULL);
    return failed;
}
