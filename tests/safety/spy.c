#include "spy.h"

#include <stdlib.h>

typedef struct named_writer {
    void *inner;
    const char *key;
} named_writer;

static zarr_status announce(const spy *self, store_call call, const char *key, zarr_error *error) {
    const zarr_status status = self->before != NULL ? self->before(self->context, call, key) : ZARR_OK;
    return status == ZARR_OK ? status : zarr_error_set(error, status, NULL, "injected failure");
}

static zarr_status spy_open_value(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const spy *self = context;
    zarr_status status = announce(self, CALL_OPEN, key, error);
    if (status == ZARR_OK) status = self->inner.open(self->inner.context, key, hint, value, error);
    value->bytes = NULL; /* Or the hook would see no reads. */
    return status;
}

static zarr_status spy_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                            zarr_error *error) {
    const spy *self = context;
    const zarr_status status = announce(self, CALL_READ, "", error);
    return status != ZARR_OK ? status : self->inner.read(self->inner.context, value, ranges, count, error);
}

static void spy_close(void *context, zarr_value *value) {
    const spy *self = context;
    if (self->inner.close != NULL) self->inner.close(self->inner.context, value);
}

static zarr_status spy_begin(void *context, zarr_batch *batch, const char *key, void **handle, zarr_error *error) {
    const spy *self = context;
    named_writer begun = {NULL, key};
    zarr_status status = announce(self, CALL_BEGIN, key, error);
    if (status == ZARR_OK) status = self->inner.begin(self->inner.context, batch, key, &begun.inner, error);
    if (status != ZARR_OK) return status;
    named_writer *writer = *handle = malloc(sizeof *writer);
    if (writer == NULL) abort();
    *writer = begun;
    return ZARR_OK;
}

static zarr_status spy_write(void *context, void *handle, const void *data, size_t size, zarr_error *error) {
    const spy *self = context;
    const named_writer *writer = handle;
    const zarr_status status = announce(self, CALL_WRITE, writer->key, error);
    return status != ZARR_OK ? status : self->inner.write(self->inner.context, writer->inner, data, size, error);
}

static zarr_status spy_patch(void *context, void *handle, uint64_t offset, const void *data, size_t size,
                             zarr_error *error) {
    const spy *self = context;
    const named_writer *writer = handle;
    const zarr_status status = announce(self, CALL_PATCH, writer->key, error);
    return status != ZARR_OK ? status
                             : self->inner.patch(self->inner.context, writer->inner, offset, data, size, error);
}

static void spy_abort(void *context, void *handle) {
    const spy *self = context;
    self->inner.abort(self->inner.context, ((named_writer *)handle)->inner);
    free(handle);
}

static zarr_status spy_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    const spy *self = context;
    named_writer *writer = handle;
    zarr_status status = announce(self, CALL_COMMIT, writer->key, error);
    if (status == ZARR_OK) status = self->inner.commit(self->inner.context, writer->inner, condition, error);
    else self->inner.abort(self->inner.context, writer->inner);
    free(writer);
    return status;
}

static zarr_status spy_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                              zarr_error *error) {
    const spy *self = context;
    const zarr_status status = announce(self, CALL_REMOVE, key, error);
    return status != ZARR_OK ? status : self->inner.remove(self->inner.context, batch, key, condition, error);
}

/* The inner barrier runs even after a failure, since it frees the batch. */
static zarr_status spy_barrier(void *context, zarr_batch *batch, zarr_error *error) {
    const spy *self = context;
    const zarr_status status = announce(self, CALL_BARRIER, "", error);
    if (self->inner.barrier == NULL) return status;
    const zarr_status synced = self->inner.barrier(self->inner.context, batch, status == ZARR_OK ? error : NULL);
    return status != ZARR_OK ? status : synced;
}

static zarr_status spy_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                            void *visit_context, zarr_error *error) {
    const spy *self = context;
    const zarr_status status = announce(self, CALL_LIST, prefix, error);
    return status != ZARR_OK ? status
                             : self->inner.list(self->inner.context, prefix, flags, visit, visit_context, error);
}

static zarr_status spy_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                               zarr_error *error) {
    const spy *self = context;
    const zarr_locks *locks = &self->inner.locks;
    zarr_status status = announce(self, CALL_LOCK, name, error);
    if (status == ZARR_OK) status = locks->acquire(locks->context, name, mode, timeout_ms, held, error);
    if (status == ZARR_OK && mode != ZARR_LOCK_OBJECT && self->node_locked != NULL) self->node_locked();
    return status;
}

static void spy_release(void *context, void *held) {
    const spy *self = context;
    self->inner.locks.release(self->inner.locks.context, held);
}

zarr_status spy_open(zarr_store **store, spy *self, const zarr_store *inner, const zarr_store_options *options,
                     zarr_error *error) {
    self->inner = *zarr_store_driver(inner);
    const zarr_driver driver = {.context = self,
                                .promises = self->inner.promises,
                                .request_bytes = self->inner.request_bytes,
                                .gap_bytes = self->inner.gap_bytes,
                                .open = spy_open_value,
                                .read = spy_read,
                                .close = spy_close,
                                .begin = spy_begin,
                                .write = spy_write,
                                .patch = self->inner.patch != NULL ? spy_patch : NULL,
                                .commit = spy_commit,
                                .abort = spy_abort,
                                .remove = spy_remove,
                                .barrier = spy_barrier,
                                .list = spy_list,
                                .locks = {.context = self, .acquire = spy_acquire, .release = spy_release}};
    return zarr_store_open(store, &driver, options, error);
}
