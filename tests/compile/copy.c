/* One of two private copies of the library in a program. The first writes an array, and the second reads it. */
#define ZARR_STATIC
#define ZARR_IMPLEMENTATION
#include "zarr.h"

int read_with_second_copy(const char *path);

#ifdef SECOND_COPY
int read_with_second_copy(const char *path) {
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    int32_t value = 0;
    if (!zarr_store_open_dir(&store, path, NULL, NULL) && !zarr_array_open(&array, store, "", NULL, NULL))
        zarr_read(array, NULL, &value, sizeof value, NULL, NULL);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return value;
}
#else
int main(int argc, char **argv) {
    zarr_array_desc desc = ZARR_ZERO_INIT;
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    const int32_t value = 42;
    desc.dtype = ZARR_INT32;
    if (argc == 2 && !zarr_store_open_dir(&store, argv[1], NULL, NULL) &&
        !zarr_array_create(&array, store, "", &desc, NULL))
        zarr_write(array, NULL, &value, sizeof value, NULL, NULL);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return argc != 2 || read_with_second_copy(argv[1]) != value;
}
#endif
