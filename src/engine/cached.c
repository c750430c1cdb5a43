/* Reads through the store's cache. An entry is named by the array's layout, the unit's place in its object, and that
 * object's key and version. */
#include "engine.h"

/* While the workers share a shard, the first of them has it open. */
static const zarr_value *zarri_open_value(const zarri_worker *worker) {
    return (worker->job->within_shards ? worker->job->workers : worker)->cacheable;
}

ZARRI_PRIVATE bool zarri_uses_cache(const zarri_worker *worker) {
    return ZARRI_FULL && zarri_open_value(worker) != NULL;
}

static zarr_status zarri_name_unit(zarri_worker *worker, uint32_t depth, zarri_bytes *name) {
    zarri_call *call = &worker->work.call;
    const zarri_meta *meta = worker->job->meta;
    const zarr_value *value = zarri_open_value(worker);
    const uint64_t head[] = {meta->layout, depth, value->size};
    zarri_buffer *built = &worker->waiting;
    built->size = 0;
    ZARRI_TRY(zarri_buffer_append(call, built, head, sizeof head));
    for (uint32_t i = 1; i <= depth; i++)
        ZARRI_TRY(zarri_buffer_append(call, built, worker->tiers[i].cell, meta->rank * sizeof(uint64_t)));
    ZARRI_TRY(zarri_buffer_append(call, built, call->key, strlen(call->key) + 1));
    ZARRI_TRY(zarri_buffer_append(call, built, value->version, value->version_size));
    *name = zarri_bytes_of(built->data, built->size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_through_cache(zarri_worker *worker, uint32_t depth, size_t size, zarri_loader load,
                                              const void *context, zarri_walk *walk, bool *served) {
    const zarr_store *store = worker->work.call.store;
    zarr_status status = ZARR_OK;
    zarri_bytes name;
    ZARRI_TRY(zarri_name_unit(worker, depth, &name));
    zarri_cached *entry = zarri_cache_find(store, name);
    if (entry == NULL && (entry = zarri_cache_begin(store, name, size)) != NULL) {
        status = load(worker, context, zarri_cached_data(entry));
        zarri_cache_end(store, entry, status == ZARR_OK);
    }
    *served = entry != NULL;
    if (entry == NULL) return ZARR_OK;
    if (status == ZARR_OK) zarri_walk_to_user(walk, zarri_cached_data(entry), 0, size);
    zarri_cached_drop(store, entry);
    return status;
}
