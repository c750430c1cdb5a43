/* MPI ranks write one array, in a directory or on S3, and heat.py reads it with xarray and Dask.
 *
 *     mpicc -I. -Iports examples/mpi/heat.c -o heat -lcurl -lexpat -pthread
 *     mpiexec -n 3 ./heat s3://bucket/heat.zarr
 *
 * Each rank owns a band of rows. The bands need not line up with the chunks: writes to one chunk all survive. Lining
 * them up is faster, though, since a rank then has nothing to read. */
#define ZARR_IMPLEMENTATION
#define ZARR_S3_IMPLEMENTATION
#include "zarr_s3.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { STEPS = 4, ROWS = 200, COLUMNS = 300 };

static zarr_error error;

static void check(zarr_status status) {
    if (status == ZARR_OK) return;
    fprintf(stderr, "%s\n", error.message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
    static float band[ROWS][COLUMNS];
    const zarr_array_desc desc = {.dtype = ZARR_FLOAT32,
                                  .rank = 3,
                                  .shape = {STEPS, ROWS, COLUMNS},
                                  .chunks = {1, 50, COLUMNS},
                                  .dims = {"step", "y", "x"},
                                  .if_exists = ZARR_OPEN_EXISTING};
    int rank, ranks;
    zarr_store *store;
    zarr_array *temperature;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char *location = argc > 1 ? argv[1] : "heat.zarr";
    check(strncmp(location, "s3://", 5) == 0 ? zarr_store_open_s3(&store, location, NULL, NULL, &error)
                                             : zarr_store_open_dir(&store, location, NULL, &error));

    /* All ranks ask: one creates the array, and the others get it. */
    check(zarr_array_create(&temperature, store, "temperature", &desc, &error));
    const int top = ROWS * rank / ranks, rows = ROWS * (rank + 1) / ranks - top;
    for (int step = 0; step < STEPS; step++) {
        const zarr_region region = {.start = {(uint64_t)step, (uint64_t)top}, .count = {1, (uint64_t)rows, COLUMNS}};
        for (int y = 0; y < rows; y++)
            for (int x = 0; x < COLUMNS; x++) band[y][x] = (float)(step * 1000 + top + y) + (float)x / 512;
        check(zarr_write(temperature, &region, band, (size_t)rows * sizeof *band, NULL, &error));
    }

    /* With consolidated metadata, xarray opens the dataset in one request. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) check(zarr_consolidate(store, "", NULL, &error));
    zarr_array_close(temperature);
    check(zarr_store_close(store, &error));
    return MPI_Finalize();
}
