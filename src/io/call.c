/* The start of a call on a store, and the store's mutex. */
#include "io.h"

ZARRI_PRIVATE void zarri_call_begin(zarri_call *call, zarr_store *store, const zarr_options *options,
                                    zarr_error *error) {
    memset(call, 0, sizeof *call);
    zarri_error_clear(error);
    call->error = error;
    if (store == NULL) return;
    call->store = store;
    call->allocator = &store->allocator;
    call->batch.durable = !store->options.no_sync && (options == NULL || !options->no_sync);
    const bool own_timeout = options != NULL && options->lock_timeout_ms != 0;
    call->batch.lock_timeout_ms = own_timeout ? options->lock_timeout_ms : store->options.lock_timeout_ms;
#if ZARRI_MORE_OPTIONS
    call->max_json_depth = store->options.max_json_depth;
#endif
}

ZARRI_PRIVATE zarr_status zarri_blame(zarri_call *call, zarr_status status, const char *action) {
    if (status == ZARR_OK || call->error == NULL) zarri_error_clear(call->error);
    else if (call->error->status != status)
        return ZARRI_FAIL(call, status, "cannot %s: %s", action, zarr_status_name(status));
    else zarri_name_key(call);
    return status;
}

/* A lock may copy its name, and leave a hole. */
static uint64_t zarri_lock_name_memory(const zarr_store *store, size_t key_size) {
    return store->options.single_writer ? 0 : zarri_allocation_memory(key_size) + 32;
}

/* A driver may copy keys: one for a value, and two for a writer. */
ZARRI_PRIVATE uint64_t zarri_driver_memory(const zarr_store *store, size_t key_size, bool writing) {
    const uint64_t reading = store->driver.memory_bytes + zarri_allocation_memory(key_size);
    return writing ? reading + 2 * zarri_allocation_memory(key_size) + 3 * zarri_lock_name_memory(store, key_size)
                   : reading;
}

/* Only a store with locks between processes keeps more than the name, and that is among its memory_bytes. */
ZARRI_PRIVATE uint64_t zarri_lock_memory(const zarr_store *store, size_t key_size) {
    const bool is_own = (store->driver.promises & (ZARR_STORE_BEGIN_LOCKS | ZARR_STORE_LEASES)) != 0;
    return zarri_lock_name_memory(store, key_size) + (is_own ? store->driver.memory_bytes : 0);
}

ZARRI_PRIVATE void zarri_enter(const zarr_store *store) {
    if (store->mutex.enter != NULL) store->mutex.enter(store->mutex.context);
}

ZARRI_PRIVATE void zarri_leave(const zarr_store *store) {
    if (store->mutex.leave != NULL) store->mutex.leave(store->mutex.context);
}
