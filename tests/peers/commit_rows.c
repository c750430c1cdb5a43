/* commit_rows PATH FORMAT COUNT: makes that many commits to the dataset "log", three rows each. A row holds its own
 * number, and the attribute "rows" comes with each commit. */
#define CHECK_IMPLEMENTATION
#include "check.h"

typedef struct row {
    int32_t time, a, b;
} row;

int main(int argc, char **argv) {
    const zarr_variable variables[] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT32},
                                       {ZARR_MEMBER(row, a), .dtype = ZARR_INT32},
                                       {ZARR_MEMBER(row, b), .dtype = ZARR_INT32}};
    if (argc != 4) return EXIT_FAILURE;
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = COUNT(variables),
                                    .row_size = sizeof(row),
                                    .chunk_rows = 4,
                                    .format = (uint32_t)strtol(argv[2], NULL, 10),
                                    .if_exists = ZARR_OPEN_EXISTING};
    zarr_store *store;
    zarr_dataset *dataset;
    REQUIRE(zarr_store_open_dir(&store, argv[1], &(zarr_store_options){.no_sync = true}, &last_error));
    REQUIRE(zarr_dataset_create(&dataset, store, "log", &desc, &last_error));
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        const int32_t n = (int32_t)zarr_dataset_length(dataset);
        const row rows[] = {{n, n, n}, {n + 1, n + 1, n + 1}, {n + 2, n + 2, n + 2}};
        char attributes[32];
        snprintf(attributes, sizeof attributes, "{\"rows\": %d}", (int)n + 3);
        const zarr_commit commit = {.rows = rows, .size = sizeof rows, .attributes = attributes};
        REQUIRE(zarr_dataset_commit(dataset, &commit, NULL, NULL, &last_error));
    }
    zarr_dataset_close(dataset);
    REQUIRE(zarr_store_close(store, &last_error));
    return EXIT_SUCCESS;
}
