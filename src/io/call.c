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

ZARRI_PRIVATE void zarri_enter(const zarr_store *store) {
    if (store->mutex.enter != NULL) store->mutex.enter(store->mutex.context);
}

ZARRI_PRIVATE void zarri_leave(const zarr_store *store) {
    if (store->mutex.leave != NULL) store->mutex.leave(store->mutex.context);
}
