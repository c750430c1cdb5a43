/* Removes listed keys: those of a remote store in parallel, since each takes a round trip. */
#include "tree.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_REMOVALS_AT_ONCE = 512 };

typedef struct zarri_removal {
    zarri_call *call;
    zarri_key_filter pick;
    const void *context;
    char **keys; /* NULL: each is removed at once. */
    size_t count;
    zarr_error *first; /* The first failure among the collected keys. Under the store's mutex. */
} zarri_removal;

static void zarri_remove_one(void *argument, uint64_t index, uint32_t worker) {
    zarri_removal *removal = (zarri_removal *)argument;
    zarri_call call = *removal->call;
    zarr_error error = ZARR_ZERO_INIT;
    (void)worker;
    call.error = &error;
    call.batch.state = NULL;
    zarri_enter(call.store);
    const bool too_late = removal->first->status != ZARR_OK;
    zarri_leave(call.store);
    if (too_late || zarri_barrier(&call, zarri_remove(&call, removal->keys[index])) == ZARR_OK) return;
    zarri_enter(call.store);
    if (removal->first->status == ZARR_OK) *removal->first = error;
    zarri_leave(call.store);
}

/* Removes the collected keys if `status` is ZARR_OK, and frees them. */
static zarr_status zarri_remove_collected(zarri_removal *removal, zarr_status status) {
    zarri_call *call = removal->call;
    const zarr_store_options *options = &call->store->options;
    const uint32_t threads = (uint32_t)ZARRI_MIN(zarri_threads_allowed(call->store, NULL), removal->count);
    if (status == ZARR_OK && threads > 1)
        options->parallel_for(options->parallel_context, threads, removal->count, zarri_remove_one, removal);
    for (size_t i = 0; i < removal->count; i++) {
        if (status == ZARR_OK && threads == 1) zarri_remove_one(removal, i, 0);
        zarri_release(call->allocator, removal->keys[i]);
    }
    removal->count = 0;
    if (status != ZARR_OK || removal->first->status == ZARR_OK) return status;
    if (call->error != NULL) *call->error = *removal->first;
    return removal->first->status;
}

static zarr_status zarri_take_key(zarri_call *call, void *context, const char *key, const char *name, bool is_prefix) {
    zarri_removal *removal = (zarri_removal *)context;
    bool picked = false;
    if (!is_prefix) ZARRI_TRY(removal->pick(call, removal->context, key, name, &picked));
    if (!picked) return ZARR_OK;
    if (!ZARRI_REMOTE || removal->keys == NULL) return zarri_remove(call, key);
    removal->keys[removal->count] = zarri_join(call, "", key);
    if (removal->keys[removal->count] == NULL) return ZARR_ERR_MEMORY;
    return ++removal->count == ZARRI_REMOVALS_AT_ONCE ? zarri_remove_collected(removal, ZARR_OK) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_remove_keys(zarri_call *call, const char *path, uint32_t flags, zarri_key_filter pick,
                                            const void *context) {
    zarri_removal removal = {call, pick, context, NULL, 0, NULL};
    if (!zarri_is_remote(call->store)) return zarri_list(call, path, flags, zarri_take_key, &removal);
    zarr_error first = ZARR_ZERO_INIT;
    removal.first = &first;
    removal.keys = (char **)zarri_allocate(call, ZARRI_REMOVALS_AT_ONCE * sizeof *removal.keys);
    if (removal.keys == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zarri_remove_collected(&removal, zarri_list(call, path, flags, zarri_take_key, &removal));
    zarri_release(call->allocator, removal.keys);
    return status;
}

#endif
