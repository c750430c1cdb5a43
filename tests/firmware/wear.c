/* Prints the bytes that the device writes and erases for each byte that is logged. */
#include "log.h"

#include <stdio.h>

enum { ROWS = 8192 };

int main(void) {
    static const struct {
        const char *name;
        uint32_t batch, chunk_rows, shard_rows;
        char separator;
    } cases[] = {
        {"1 row, 1 KiB chunks", 1, 128, 0, '.'},
        {"16 rows, 1 KiB chunks", 16, 128, 0, '.'},
        {"128 rows, 1 KiB chunks", 128, 128, 0, '.'},
        {"128 rows, 1 KiB chunks, keys with '/'", 128, 128, 0, '/'},
        {"128 rows, 1 KiB chunks in 8 KiB shards", 128, 128, 1024, '.'},
        {"1024 rows, 1 KiB chunks", 1024, 128, 0, '.'},
        {"1024 rows, 1 KiB chunks in 8 KiB shards", 1024, 128, 1024, '.'},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        static sensor_log log;
        zarr_error error;
        zarr_array_desc layout = log_layout();
        layout.chunks[0] = cases[i].chunk_rows;
        layout.shards[0] = cases[i].shard_rows;
        layout.shards[1] = cases[i].shard_rows > 0 ? CHANNELS : 0;
        layout.separator = cases[i].separator;
        layout.codec = ZARR_CODEC_NONE; /* So that the figures do not depend on the data. */
        medium_format(SIZE_MAX);
        zarr_status status = log_open(&log, &layout, &error);
        medium_wear = (medium_counts){0, 0};
        while (status == ZARR_OK && log_length(&log) < ROWS) status = log_append(&log, cases[i].batch, &error);
        if (status != ZARR_OK) return puts(error.message), 1;
        printf("%-42s written %6.1f  erased %6.1f\n", cases[i].name, (double)medium_wear.written / (ROWS * ROW_BYTES),
               (double)medium_wear.erased / (ROWS * ROW_BYTES));
    }
    return 0;
}
