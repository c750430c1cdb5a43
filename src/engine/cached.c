/* Reads through the store's cache. An entry is named by the array's layout, the unit's place in its object, and that
 * object's key and version. */
#include "engine.h"

static zarr_status zarri_name_unit(zarri_worker *worker, uint32_t depth, zarri_bytes *name) {
    zarri_call *call = &worker->work.call;
    const zarri_meta *meta = worker->job->meta;
    const zarr_value *value = worker->cacheable;
    const uint64_t head[] = {meta->layout, depth, value->size};
    zarri_buffer *built = &worker->waiting;
    built->size = 0;
    ZARRI_TRY(zarri_buffer_append(call, built, head, sizeof head));
    for (uint32_t i = 1; i <= depth; i++)
        ZARRI_TRY(zarri_buffer_append(call, built, worker->tiers[i].cell, meta->rank * sizeof(uint64_t)));
    ZARRI_TRY(zarri_buffer_append(call, built, worker->key, strlen(worker->key) + 1));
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

/* A remote object's size and version, as they were last seen. The entry's name is its key alone; no unit's name is, for
 * those hold a NUL. */
typedef struct zarri_last_seen {
    uint64_t size;
    size_t version_size; /* 0: it was absent, or its version does not fit. */
    uint8_t version[112];
} zarri_last_seen;

static void zarri_recall(const zarri_call *call, const char *key, zarri_last_seen *seen) {
    zarri_cached *entry = zarri_cache_find(call->store, zarri_bytes_of(key, strlen(key)));
    if (entry == NULL) return;
    memcpy(seen, zarri_cached_data(entry), sizeof *seen);
    zarri_cached_drop(call->store, entry);
}

/* A newer entry hides the older ones of its name. */
static void zarri_remember(const zarri_call *call, const char *key, const zarri_reader *reader,
                           const zarri_last_seen *before) {
    zarri_last_seen seen;
    memset(&seen, 0, sizeof seen);
    if (reader->found && reader->value.version_size > 0 && reader->value.version_size <= sizeof seen.version) {
        seen.size = reader->value.size;
        seen.version_size = reader->value.version_size;
        memcpy(seen.version, reader->value.version, seen.version_size);
    }
    if (seen.version_size == 0 && before->version_size == 0) return;
    zarri_cached *entry = zarri_cache_begin(call->store, zarri_bytes_of(key, strlen(key)), sizeof seen);
    if (entry == NULL) return;
    memcpy(zarri_cached_data(entry), &seen, sizeof seen);
    zarri_cache_end(call->store, entry, true);
    zarri_cached_drop(call->store, entry);
}

/* Any range that is read shows whether the object is still what was last seen. If the cache held all, one asks. */
static zarr_status zarri_read_presumed(zarri_worker *worker, const zarri_last_seen *seen) {
    zarri_call *call = &worker->work.call;
    zarri_reader reader;
    ZARRI_TRY(zarri_reader_presume(call, &reader, worker->key, seen->size,
                                   zarri_bytes_of(seen->version, seen->version_size)));
    zarr_status status = zarri_read_opened(worker, &reader);
    if (status == ZARR_OK && reader.found && reader.value.bytes == NULL)
        status = zarri_read_ranges(call, &reader.value, NULL, 0);
    zarri_reader_close(call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_read_remote(zarri_worker *worker, bool whole) {
    zarri_call *call = &worker->work.call;
    const bool remembers = call->store->cache != NULL && !whole;
    zarri_last_seen seen = ZARR_ZERO_INIT;
    zarri_reader reader;
    if (remembers) zarri_recall(call, worker->key, &seen);
    if (seen.version_size > 0) {
        const zarr_status status = zarri_read_presumed(worker, &seen);
        /* A damaged or missing chunk, too, may belong to a version that is gone. */
        if (status != ZARR_ERR_CONFLICT && status != ZARR_ERR_CORRUPT && status != ZARR_ERR_NOT_FOUND) return status;
    }
    const bool cheap = worker->job->meta->depth == 1 && zarri_chunk_size(worker) <= call->store->driver.gap_bytes;
    ZARRI_TRY(zarri_open_object(worker, &reader, whole || cheap));
    if (remembers) zarri_remember(call, worker->key, &reader, &seen);
    const zarr_status status = zarri_read_opened(worker, &reader);
    zarri_reader_close(call, &reader);
    return status;
}
