/* Looks values up in a compressed table in ROM, decoding one small block for each. calibration.py writes the table,
 * and ports/zarr_rom_table.py turns it into C. Build with library.c, ZARR_NO_OS, ZARR_TINY and ZARR_NO_WRITE. */
#include "zarr.h"
#define ZARR_ROM_IMPLEMENTATION
#include "zarr_rom.h"

#include <stdio.h>

extern const zarr_rom calibration;

static uint8_t memory[4096];
static zarr_region cell = {.count = {1, 1}};
static zarr_error error;

static zarr_status print_microvolts(zarr_array *table, unsigned temperature, unsigned code) {
    int32_t microvolts = 0;
    cell.start[0] = temperature;
    cell.start[1] = code;
    const zarr_status status = zarr_read(table, &cell, &microvolts, sizeof microvolts, NULL, &error);
    if (status == ZARR_OK) printf("microvolts[%u][%u] = %ld\n", temperature, code, (long)microvolts);
    return status;
}

/* An uncompressed chunk is used where it lies. */
static zarr_status print_gain(zarr_store *store, unsigned temperature) {
    const uint64_t first = 0;
    const void *values = NULL;
    size_t size = 0;
    zarr_array *gain = NULL;
    zarr_status status = zarr_array_open(&gain, store, "gain", NULL, &error);
    if (status == ZARR_OK) status = zarr_view_chunk(gain, 1, &first, &values, &size, &error);
    zarr_array_close(gain);
    if (temperature < size / sizeof(int64_t))
        printf("gain[%u] = %ld\n", temperature, (long)((const int64_t *)values)[temperature]);
    return status;
}

int main(void) {
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_store_options options = {.allocator = &pool, .max_block_bytes = 1024};
    zarr_store *store = NULL;
    zarr_array *table = NULL;
    const bool failed = zarr_store_open_rom(&store, &calibration, &options, &error) || print_gain(store, 9) ||
                        zarr_array_open(&table, store, "microvolts", NULL, &error) || print_microvolts(table, 0, 1) ||
                        print_microvolts(table, 9, 500) || print_microvolts(table, 15, 1023);
    if (failed) puts(error.message);
    else
        printf("pool peak %lu of %lu bytes\n", (unsigned long)zarr_pool_get_usage(&pool).peak,
               (unsigned long)sizeof memory);
    zarr_array_close(table);
    zarr_store_close(store, NULL);
    return failed;
}
