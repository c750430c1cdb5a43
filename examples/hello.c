/* Writes a compressed, sharded array and reads a part of it back. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdio.h>

int main(int argc, char **argv) {
    static int32_t image[256][256], patch[2][3];
    for (int y = 0; y < 256; y++)
        for (int x = 0; x < 256; x++) image[y][x] = 1000 * y + x;

    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 2,
                                  .shape = {256, 256},
                                  .chunks = {32, 32},
                                  .shards = {128, 128},
                                  .dims = {"y", "x"},
                                  .if_exists = ZARR_OVERWRITE};
    const zarr_region corner = {.start = {100, 200}, .count = {2, 3}};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_error error;
    const bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "hello.zarr", NULL, &error) ||
                        zarr_array_create(&array, store, "image", &desc, &error) ||
                        zarr_write(array, NULL, image, sizeof image, NULL, &error) ||
                        zarr_read(array, &corner, patch, sizeof patch, NULL, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    else printf("image[101][202] = %d\n", (int)patch[1][2]);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return failed;
}
