/* The program that a dataset logger's flash budget is measured on. It links nothing of a store's own. */
#include "zarr.h"

int size_probe(const zarr_driver *driver, const zarr_store_options *options, const zarr_dataset_desc *desc, void *rows,
               size_t size, zarr_error *error);

int size_probe(const zarr_driver *driver, const zarr_store_options *options, const zarr_dataset_desc *desc, void *rows,
               size_t size, zarr_error *error) {
    zarr_store *store = NULL;
    zarr_dataset *dataset = NULL;
    zarr_allocator pool = zarr_pool(rows, size);
    zarr_status status = zarr_store_open(&store, driver, options, error);
    status |= zarr_dataset_create(&dataset, store, "", desc, error);
    status |= zarr_dataset_append(dataset, rows, size, NULL, NULL, error);
    status |= zarr_dataset_length(dataset) == 0;
    zarr_dataset_close(dataset);
    return status | zarr_store_close(store, error) | (pool.context == NULL);
}
