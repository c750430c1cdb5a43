/* What bench.py calls. Each function returns NULL, or the message of its failure. */
#define ZARR_S3_IMPLEMENTATION
#include "zarr_s3.h"

static zarr_error error;

/* The array and its store last as long as the process. */
const char *bench_open(zarr_array **array, const char *url, size_t cache_bytes, int unchanging) {
    const zarr_store_options options = {.cache_bytes = cache_bytes, .unchanging = unchanging != 0};
    zarr_store *store;
    zarr_status status = zarr_store_open_s3(&store, url, NULL, &options, &error);
    if (status == ZARR_OK) status = zarr_array_open(array, store, "", NULL, &error);
    return status == ZARR_OK ? NULL : error.message;
}

/* `box` is the first row, the first column, the rows and the columns. */
const char *bench_move(zarr_array *array, const uint64_t *box, void *values, size_t size, int writing) {
    const zarr_region region = {.start = {box[0], box[1]}, .count = {box[2], box[3]}};
    const zarr_status status = writing ? zarr_write(array, &region, values, size, NULL, &error)
                                       : zarr_read(array, &region, values, size, NULL, &error);
    return status == ZARR_OK ? NULL : error.message;
}

const char *bench_read_rows(zarr_array *array, const uint64_t *rows, size_t rows_size, void *values, size_t size) {
    const zarr_positions axes[] = {{.list = rows, .count = rows_size / sizeof *rows}, {.count = ZARR_TO_END}};
    return zarr_read_indexed(array, 2, axes, values, size, NULL, &error) == ZARR_OK ? NULL : error.message;
}

/* A row is a time and 20 variables. */
const char *bench_open_dataset(zarr_dataset **dataset, const char *url, uint32_t threads) {
    enum { VARIABLES = 21 };
    char names[VARIABLES][8] = {"time"};
    zarr_variable variables[VARIABLES];
    const zarr_dataset_desc desc = {
        .variables = variables, .variable_count = VARIABLES, .row_size = sizeof(double[VARIABLES])};
    zarr_store *store;
    for (unsigned i = 0; i < VARIABLES; i++) {
        if (i > 0) snprintf(names[i], sizeof names[i], "v%u", i);
        variables[i] = (zarr_variable){.name = names[i], .offset = i * sizeof(double), .dtype = ZARR_FLOAT64};
    }
    zarr_status status = zarr_store_open_s3(&store, url, NULL, &(zarr_store_options){.threads = threads}, &error);
    if (status == ZARR_OK) status = zarr_dataset_create(dataset, store, "", &desc, &error);
    return status == ZARR_OK ? NULL : error.message;
}

const char *bench_commit(zarr_dataset *dataset, const void *rows, size_t size) {
    return zarr_dataset_append(dataset, rows, size, NULL, NULL, &error) == ZARR_OK ? NULL : error.message;
}
