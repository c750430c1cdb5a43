/* What bench.py calls. A failure ends the process. */
#define ZARR_S3_IMPLEMENTATION
#include "zarr_s3.h"

static zarr_error error;

static void must(zarr_status status) {
    if (status == ZARR_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

/* The array and its store last as long as the process. */
zarr_array *bench_open(const char *url, size_t cache_bytes, int unchanging) {
    const zarr_store_options options = {.cache_bytes = cache_bytes, .unchanging = unchanging != 0};
    zarr_store *store;
    zarr_array *array;
    must(zarr_store_open_s3(&store, url, NULL, &options, &error));
    must(zarr_array_open(&array, store, "", NULL, &error));
    return array;
}

/* `box` is the first row, the first column, the rows and the columns. */
void bench_move(zarr_array *array, const uint64_t *box, void *values, size_t size, int writing) {
    const zarr_region region = {.start = {box[0], box[1]}, .count = {box[2], box[3]}};
    must(writing ? zarr_write(array, &region, values, size, NULL, &error)
                 : zarr_read(array, &region, values, size, NULL, &error));
}
