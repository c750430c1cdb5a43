/* Calls the main functions and links no store: for the flash of reading alone, and for the stack. */
#include "zarr.h"

int size_probe(const zarr_driver *driver, const zarr_store_options *options, const zarr_array_desc *desc,
               const zarr_region *region, void *values, size_t size, zarr_error *error);

int size_probe(const zarr_driver *driver, const zarr_store_options *options, const zarr_array_desc *desc,
               const zarr_region *region, void *values, size_t size, zarr_error *error) {
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_allocator pool = zarr_pool(values, size);
    zarr_status status = zarr_store_open(&store, driver, options, error);
#ifdef ZARR_NO_WRITE
    (void)desc;
#else
    status |= zarr_array_create(NULL, store, "log", desc, error);
#endif
    status |= zarr_array_open(&array, store, "log", NULL, error);
#ifndef ZARR_NO_WRITE
    status |= zarr_write(array, region, values, size, NULL, error);
    status |= zarr_append(array, values, size, NULL, NULL, error);
#endif
    status |= zarr_read(array, region, values, size, NULL, error);
    zarr_array_close(array);
    return status | zarr_store_close(store, error) | (pool.context == NULL);
}
