/* What the built-in stores share. */
#ifndef ZARRI_STORES_H
#define ZARRI_STORES_H
#include "../io/io.h"
#include "../os/os.h"

/* Starts a call that opens a store, with the allocator that the options ask for. */
ZARRI_PRIVATE zarr_status zarri_begin_opening(zarri_call *call, zarr_allocator *allocator, zarr_store **store,
                                              const zarr_store_options *options, zarr_error *error);
/* A call for one of a driver's callbacks. */
ZARRI_PRIVATE zarri_call zarri_driver_call(const zarr_allocator *allocator, const char *key, zarr_error *error);

#ifndef ZARR_NO_OS
/* Locks among the threads of one process. */
ZARRI_PRIVATE zarr_status zarri_thread_locks_create(zarri_call *call, struct zarri_thread_locks **table,
                                                    zarr_locks *locks);
ZARRI_PRIVATE void zarri_thread_locks_destroy(struct zarri_thread_locks *table);
#endif

#endif
