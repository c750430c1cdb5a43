/* Opens and closes stores. */
#include "../io/catalog.h"
#include "stores.h"

ZARRI_PRIVATE zarri_call zarri_driver_call(const zarr_allocator *allocator, const char *key, zarr_error *error) {
    zarri_call call = ZARR_ZERO_INIT;
    call.allocator = allocator;
    call.blamed = key;
    call.error = error;
    return call;
}

ZARRI_PRIVATE zarr_status zarri_begin_opening(zarri_call *call, zarr_allocator *allocator, zarr_store **store,
                                              const zarr_store_options *options, zarr_error *error) {
    zarri_call_begin(call, NULL, NULL, error);
    call->allocator = allocator;
    if (store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the store");
    *store = NULL;
#ifdef ZARR_NO_OS
    memset(allocator, 0, sizeof *allocator);
#else
    *allocator = zarri_heap();
#endif
    if (options != NULL && options->allocator != NULL) *allocator = *options->allocator;
    return allocator->allocate != NULL && allocator->release != NULL
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the allocator");
}

static bool zarri_has_codec_callbacks(const zarr_store_options *options) {
    for (size_t i = 0; i < options->codec_count; i++)
        if (options->codecs == NULL || options->codecs[i].name == NULL || options->codecs[i].decode == NULL)
            return false;
    return true;
}

static bool zarri_has_callbacks(const zarr_store *store) {
    const zarr_driver *driver = &store->driver;
    const zarr_store_options *options = &store->options;
    if (!zarri_has_codec_callbacks(options)) return false;
    if (driver->begin != NULL &&
        (driver->write == NULL || driver->commit == NULL || driver->abort == NULL || driver->remove == NULL))
        return false;
    const bool guarded = store->mutex.enter != NULL ? store->mutex.leave != NULL : options->parallel_for == NULL;
    return driver->open != NULL && guarded && (driver->locks.acquire == NULL || driver->locks.release != NULL);
}

static zarr_status zarri_store_set_up(zarri_call *call, zarr_store *store) {
    zarr_store_options *options = &store->options;
    zarr_driver *driver = &store->driver;
    if (options->locks != NULL) driver->locks = *options->locks;
    if (options->read_only) driver->begin = NULL; /* Which a driver that wraps this one sees too. */
    store->mutex = driver->locks;
    store->cores = 1;
#ifndef ZARR_NO_OS
    zarr_locks built_in;
    ZARRI_TRY(zarri_thread_locks_create(call, &store->thread_locks, &built_in));
    if (driver->locks.acquire == NULL && (driver->promises & ZARR_STORE_IN_PROCESS) != 0) driver->locks = built_in;
    if (store->mutex.enter == NULL) store->mutex = built_in;
    if (options->parallel_for == NULL) {
        options->parallel_for = zarri_run_on_threads;
        options->parallel_context = options->should_stop != NULL ? options : NULL;
    }
    store->cores = zarri_core_count();
#endif
    if (ZARRI_THREADS && !zarri_serves_threads(&store->allocator)) options->parallel_for = NULL;
    if (options->max_metadata_bytes == 0) options->max_metadata_bytes = ZARR_DEFAULT_MAX_METADATA_BYTES;
    if (options->max_chunk_bytes == 0) options->max_chunk_bytes = ZARR_DEFAULT_MAX_CHUNK_BYTES;
    options->max_chunk_bytes = ZARRI_MIN(options->max_chunk_bytes, SIZE_MAX / 2);
    if (ZARRI_MORE_OPTIONS && options->max_json_depth > ZARR_MAX_JSON_DEPTH)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "max_json_depth can be at most %d", ZARR_MAX_JSON_DEPTH);
    driver->request_bytes = ZARRI_MAX(driver->request_bytes, ZARRI_MIN_REQUEST);
    if (!zarri_has_callbacks(store)) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a required callback");
    if (ZARRI_CACHE && options->cache_bytes > 0) ZARRI_TRY(zarri_cache_create(call, store));
    if (zarri_kernels_choose(&store->kernels, options->kernels)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this CPU or build lacks those kernels");
}

static void zarri_store_free(zarr_store *store) {
    const zarr_allocator allocator = store->allocator;
    if (zarri_has_cache(store)) zarri_cache_destroy(store);
    if (ZARRI_CONSOLIDATION) zarri_catalog_free(&allocator, store->catalog);
#ifndef ZARR_NO_OS
    zarri_thread_locks_destroy(store->thread_locks);
#endif
    zarri_release(&allocator, store);
}

ZARR_API zarr_status zarr_store_open(zarr_store **store, const zarr_driver *driver, const zarr_store_options *options,
                                     zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    zarr_store *opened = (zarr_store *)zarri_allocate_zeroed(&call, sizeof *opened, true);
    if (opened == NULL) return ZARR_ERR_MEMORY;
    opened->allocator = allocator;
    call.allocator = &opened->allocator;
    if (driver != NULL) opened->driver = *driver;
    if (options != NULL) opened->options = *options;
    const zarr_status status = zarri_store_set_up(&call, opened);
    if (status == ZARR_OK) *store = opened;
    else zarri_store_free(opened);
    return status;
}

ZARR_API zarr_status zarr_store_close(zarr_store *store, zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, store, NULL, error);
    if (store == NULL) return ZARR_OK;
    const zarr_status status =
        store->driver.destroy != NULL ? store->driver.destroy(store->driver.context, error) : ZARR_OK;
    zarri_store_free(store);
    return zarri_called_back(&call, status, "close the store");
}

ZARR_API const zarr_driver *zarr_store_driver(const zarr_store *store) {
    return &store->driver;
}

ZARR_API const zarr_allocator *zarr_store_allocator(const zarr_store *store) {
    return &store->allocator;
}

ZARR_API void zarr_store_get_options(const zarr_store *store, zarr_store_options *options) {
    *options = store->options;
    options->allocator = &store->allocator;
    options->locks = &store->driver.locks;
    if (options->threads == ZARR_ALL_CORES) options->threads = store->cores;
    if (options->threads == 0 || !ZARRI_THREADS) options->threads = 1;
}

ZARR_API uint32_t zarr_store_kernels(const zarr_store *store) {
    return store->kernels.id;
}
