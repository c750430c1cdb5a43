/* Reads one value of what examples/hello.c wrote, in a build that leaves parts out. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdio.h>

int main(int argc, char **argv) {
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_error error = {0};
    int32_t value = 0;
    if (argc == 2 && !zarr_store_open_dir(&store, argv[1], NULL, &error) &&
        !zarr_array_open(&array, store, "image", NULL, &error))
        zarr_read(array, &(zarr_region){.start = {200, 7}, .count = {1, 1}}, &value, sizeof value, NULL, &error);
    printf("%d %s\n", (int)value, error.message);
    zarr_array_close(array);
    return zarr_store_close(store, NULL);
}
