/* Locks, replaces and removes values. */
#include "io.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_check_writable(zarri_call *call) {
    const zarr_store *store = call->store;
    if (store->driver.begin == NULL) return ZARRI_FAIL(call, ZARR_ERR_PERMISSION, "the store is read-only");
    const bool usable = ZARRI_REMOTE || (store->driver.promises & ZARR_STORE_LEASES) == 0;
    if ((store->driver.locks.acquire == NULL || !usable) && !store->options.single_writer)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the store has no locks; give it some, or set single_writer");
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_lock_acquire(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode) {
    const zarr_locks *locks = &call->store->driver.locks;
    call->blamed = name;
    lock->taken = lock->leased = false;
    ZARRI_TRY(zarri_check_writable(call));
    if (call->store->options.single_writer) return ZARR_OK;
    const zarr_status status =
        locks->acquire(locks->context, name, mode, call->batch.lock_timeout_ms, &lock->held, call->error);
    lock->taken = status == ZARR_OK;
    return zarri_called_back(call, status, "lock");
}

ZARRI_PRIVATE zarr_status zarri_lock_take(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode) {
    ZARRI_TRY(zarri_lock_acquire(call, lock, name, mode));
    const bool is_lease = zarri_has_leases(call->store) && mode == ZARR_LOCK_NODE_EXCLUSIVE;
    return is_lease ? zarri_lease_begin(call, lock, name) : ZARR_OK;
}

ZARRI_PRIVATE void zarri_lock_drop(zarri_call *call, zarri_lock *lock) {
    if (!lock->taken) return;
    const zarr_locks *locks = &call->store->driver.locks;
    if (ZARRI_REMOTE && lock->leased) zarri_lease_end(call);
    locks->release(locks->context, lock->held);
    lock->taken = false;
}

static zarr_batch *zarri_batch_of(zarri_call *call) {
    return call->lent_batch != NULL ? call->lent_batch : &call->batch;
}

/* Only the parts of shards are collected in memory. */
#if ZARRI_SHARDS
#define zarri_sink_collects(sink) ((sink)->key == NULL)
#else
#define zarri_sink_collects(sink) false
#endif

static bool zarri_sink_gathers(const zarri_sink *sink) {
    return ZARRI_REMOTE && sink->buffer != NULL;
}

static zarr_status zarri_sink_begin(zarri_call *call, zarri_sink *sink) {
    const zarr_driver *driver = &call->store->driver;
    if (sink->begun) return ZARR_OK;
    const zarr_status status = driver->begin(driver->context, sink->batch, sink->key, &sink->writer, call->error);
    sink->begun = status == ZARR_OK;
    return zarri_called_back(call, status, "begin a write");
}

ZARRI_PRIVATE void zarri_sink_over(zarri_sink *sink, zarri_buffer *buffer) {
    memset(sink, 0, sizeof *sink);
    sink->buffer = buffer;
    if (buffer != NULL) buffer->size = 0;
}

ZARRI_PRIVATE zarr_status zarri_sink_open(zarri_call *call, zarri_sink *sink, const char *key, zarri_buffer *buffer) {
    zarri_sink_over(sink, buffer);
    call->blamed = sink->key = key;
    sink->batch = zarri_batch_of(call);
    if ((call->store->driver.promises & ZARR_STORE_BEGIN_LOCKS) != 0) return zarri_sink_begin(call, sink);
    return zarri_lock_take(call, &sink->lock, key, ZARR_LOCK_OBJECT);
}

ZARRI_PRIVATE void zarri_sink_stage(zarri_sink *sink, zarr_batch *batch, const char *key) {
    zarri_sink_over(sink, NULL);
    sink->key = key;
    sink->batch = batch;
}

ZARRI_PRIVATE zarr_status zarri_sink_pause(zarri_call *call, const zarri_sink *sink) {
    const zarr_driver *driver = &call->store->driver;
    if (!sink->begun) return ZARR_OK;
    return zarri_called_back(call, driver->write(driver->context, sink->writer, "", 0, call->error), "write");
}

static zarr_status zarri_sink_send(zarri_call *call, zarri_sink *sink, const uint8_t *data, size_t size) {
    const zarr_driver *driver = &call->store->driver;
    ZARRI_TRY(zarri_sink_begin(call, sink));
    if (size == 0) return ZARR_OK;
    return zarri_called_back(call, driver->write(driver->context, sink->writer, data, size, call->error), "write");
}

static zarr_status zarri_sink_flush(zarri_call *call, zarri_sink *sink) {
    if (!zarri_sink_gathers(sink)) return zarri_sink_begin(call, sink);
    const size_t size = sink->buffer->size;
    sink->buffer->size = 0;
    return zarri_sink_send(call, sink, sink->buffer->data, size);
}

ZARRI_PRIVATE zarr_status zarri_sink_write(zarri_call *call, zarri_sink *sink, zarri_bytes bytes) {
    sink->size += bytes.size;
    if (zarri_sink_collects(sink)) return zarri_buffer_append(call, sink->buffer, bytes.data, bytes.size);
    const size_t most = zarri_gather_size(&call->store->driver);
    const bool waits = zarri_sink_gathers(sink) && bytes.size < most / 4;
    if (zarri_sink_gathers(sink) && (!waits || sink->buffer->size + bytes.size > most))
        ZARRI_TRY(zarri_sink_flush(call, sink));
    if (!waits) return zarri_sink_send(call, sink, bytes.data, bytes.size);
    if (sink->buffer->size == 0) ZARRI_TRY(zarri_buffer_reset(call, sink->buffer, most));
    return zarri_buffer_append(call, sink->buffer, bytes.data, bytes.size);
}

ZARRI_PRIVATE zarr_status zarri_sink_patch_start(zarri_call *call, zarri_sink *sink, zarri_bytes bytes) {
    const zarr_driver *driver = &call->store->driver;
    if (zarri_sink_collects(sink)) {
        memcpy(sink->buffer->data, bytes.data, bytes.size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_sink_flush(call, sink));
    return zarri_called_back(call, driver->patch(driver->context, sink->writer, 0, bytes.data, bytes.size, call->error),
                             "write");
}

static zarr_status zarri_remove_if(zarri_call *call, const char *key, const zarr_condition *condition) {
    const zarr_driver *driver = &call->store->driver;
    call->blamed = key;
    return zarri_called_back(call, driver->remove(driver->context, zarri_batch_of(call), key, condition, call->error),
                             "remove");
}

ZARRI_PRIVATE zarr_status zarri_remove(zarri_call *call, const char *key) {
    return zarri_remove_if(call, key, NULL);
}

ZARRI_PRIVATE zarr_status zarri_sink_close(zarri_call *call, zarri_sink *sink, zarr_status status, bool keep,
                                           const zarri_reader *basis) {
    const zarr_driver *driver = &call->store->driver;
    zarr_condition unchanged = ZARR_ZERO_INIT;
    const zarr_condition *condition = basis != NULL && zarri_has_conditions(call->store) ? &unchanged : NULL;
    if (condition != NULL && basis->found) {
        unchanged.version = basis->value.version;
        unchanged.version_size = basis->value.version_size;
    }
    if (status == ZARR_OK) status = keep ? zarri_sink_flush(call, sink) : zarri_remove_if(call, sink->key, condition);
    if (status == ZARR_OK && keep)
        status =
            zarri_called_back(call, driver->commit(driver->context, sink->writer, condition, call->error), "commit");
    else if (sink->begun) driver->abort(driver->context, sink->writer);
    zarri_lock_drop(call, &sink->lock);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_put_text(zarri_call *call, const char *key, const char *text) {
    const size_t size = strlen(text);
    zarri_sink sink;
    call->blamed = key;
    ZARRI_TRY(zarri_check_metadata_size(call, size));
    if (zarri_holds_lease(call)) return zarri_lease_put(call, key, zarri_bytes_of(text, size));
    ZARRI_TRY(zarri_sink_open(call, &sink, key, NULL));
    return zarri_sink_close(call, &sink, zarri_sink_write(call, &sink, zarri_bytes_of(text, size)), true, NULL);
}

ZARRI_PRIVATE zarr_status zarri_barrier(zarri_call *call, zarr_status status) {
    const zarr_driver *driver = &call->store->driver;
    if (driver->barrier == NULL) return status;
    const zarr_status synced =
        driver->barrier(driver->context, zarri_batch_of(call), status == ZARR_OK ? call->error : NULL);
    zarri_batch_of(call)->state = NULL;
    return status != ZARR_OK ? status : zarri_called_back(call, synced, "sync");
}

ZARRI_PRIVATE zarr_status zarri_outcome_unknown(zarri_call *call, zarr_status status) {
    return status == ZARR_OK ? ZARR_OK : zarri_restate(call, ZARR_ERR_OUTCOME_UNKNOWN);
}

#endif
