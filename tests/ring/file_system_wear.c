/* What the rows of wear.c cost as a dataset on a file system, for the comparison in docs/firmware.md. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "medium.h"
#include "readings.h"

enum { ROWS = 6000, MOST_ROWS = 600 };

static void measure(uint32_t batch) {
    static reading rows[MOST_ROWS];
    const zarr_array_desc layout = {.codec = ZARR_CODEC_NONE, .separator = '.'};
    zarr_dataset_desc desc = readings;
    zarr_store *store;
    zarr_dataset *dataset;
    medium_counts worst = {0, 0};
    desc.layout = &layout;
    desc.chunk_rows = MOST_ROWS;
    medium_format(SIZE_MAX);
    medium_mount("log.zarr", NULL);
    REQUIRE(medium_open(&store, &(zarr_store_options){.allocator = heap_allocator()}, &last_error));
    REQUIRE(zarr_dataset_create(&dataset, store, "", &desc, &last_error));
    medium_wear = worst;
    for (uint32_t next = 0; next < ROWS; next += batch) {
        const medium_counts before = medium_wear;
        for (uint32_t i = 0; i < batch; i++) rows[i] = reading_at(next + i);
        REQUIRE(zarr_dataset_append(dataset, rows, batch * sizeof *rows, NULL, NULL, &last_error));
        if (medium_wear.written - before.written > worst.written) worst.written = medium_wear.written - before.written;
        if (medium_wear.erased - before.erased > worst.erased) worst.erased = medium_wear.erased - before.erased;
    }
    printf("%3u rows a commit: for each byte %.1f written and %.1f erased; at worst %llu and %llu in one\n",
           (unsigned)batch, (double)medium_wear.written / (ROWS * READING_BYTES),
           (double)medium_wear.erased / (ROWS * READING_BYTES), (unsigned long long)worst.written,
           (unsigned long long)worst.erased);
    zarr_dataset_close(dataset);
    zarr_store_close(store, NULL);
}

int main(void) {
    measure(1);
    measure(MOST_ROWS);
    return 0;
}
