/* Lends a store's threads to the caller's own work. */
#include "api.h"

ZARR_API void zarr_store_run(const zarr_store *store, uint32_t threads, uint64_t count, zarr_task task,
                             void *argument) {
    zarr_options options = ZARR_ZERO_INIT;
    options.threads = threads;
    const uint32_t allowed = zarri_threads_allowed(store, &options), workers = (uint32_t)ZARRI_MIN(allowed, count);
    if (workers > 1) store->options.parallel_for(store->options.parallel_context, workers, count, task, argument);
    for (uint64_t index = 0; workers == 1 && index < count; index++) task(argument, index, 0);
}
