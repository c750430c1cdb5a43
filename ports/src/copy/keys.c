/* Raw keys and values, through a store's driver. */
#include "copier.h"

enum { ZARRI_COPIER_ATTEMPTS = 4, ZARRI_COPIER_MAX_KEY_DEPTH = 256 };

ZARRI_COPIER_PRIVATE bool zarri_copier_is_remote(const zarr_store *store) {
    return (zarr_store_driver(store)->promises & ZARR_STORE_REMOTE) != 0;
}

/* A server's versions cost a request each, and an archive inflates what is opened. */
ZARRI_COPIER_PRIVATE bool zarri_copier_has_cheap_versions(const zarr_store *store) {
    return (zarr_store_driver(store)->promises & (ZARR_STORE_REMOTE | ZARR_STORE_IN_PROCESS)) == 0;
}

/* A driver may leave the key, or all of the message, to its caller. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_name_key(zarr_status status, const char *key, zarr_error *error) {
    if (status == ZARR_OK || (error->status == status && error->names_key)) return status;
    const zarr_error cause = *error;
    zarr_error_set(error, status, key, cause.status == status ? cause.message : zarr_status_name(status));
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_value(const zarr_driver *driver, const char *key, uint64_t wanted,
                                                         zarr_value *value, zarr_error *error) {
    const zarr_read_hint hint = {wanted, false};
    memset(value, 0, sizeof *value);
    error->status = ZARR_OK;
    return zarri_copier_name_key(driver->open(driver->context, key, &hint, value, error), key, error);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_value(const zarr_driver *driver, zarr_value *value) {
    if (driver->close != NULL) driver->close(driver->context, value);
}

/* Hands the first `size` bytes of a value to `take`, piece by piece. Sets `*read_failed` if the fault is not its. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_stream(const zarri_copier *copier, const zarr_driver *driver,
                                                     const zarr_value *value, uint64_t size, zarri_copier_taker take,
                                                     void *context, bool *read_failed, zarr_error *error) {
    const zarr_allocator *allocator = copier->settings.allocator;
    const size_t most = (size_t)ZARRI_COPIER_MIN(size, (uint64_t)ZARRI_COPIER_PIECE_BYTES);
    const bool is_lent = value->bytes != NULL || size == 0;
    void *buffer = is_lent ? NULL : allocator->allocate(allocator->context, most);
    if (!is_lent && buffer == NULL) return zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    zarr_status status = ZARR_OK;
    for (uint64_t done = 0; status == ZARR_OK && done < size; done += most) {
        const zarr_range range = {done, (size_t)ZARRI_COPIER_MIN(size - done, most), buffer};
        if (!is_lent) status = driver->read(driver->context, value, &range, 1, error);
        *read_failed = status != ZARR_OK;
        if (status == ZARR_OK)
            status = take(context, is_lent ? (const char *)value->bytes + done : (char *)buffer, range.size, error);
    }
    zarri_copier_release(copier, buffer);
    return status;
}

/* As text, so that a marker means the same on a machine of the other byte order. */
static uint64_t zarri_copier_hash_size(uint64_t size) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, size);
    return zarri_copier_hash_text(0, digits);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_version(zarr_store *store, const char *key, uint64_t *version,
                                                      zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    *version = 0;
    ZARRI_COPIER_TRY(zarri_copier_open_value(driver, key, 0, &value, error));
    *version = zarri_copier_hash(zarri_copier_hash_size(value.size), value.version, value.version_size);
    zarri_copier_close_value(driver, &value);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_key(zarr_store *store, const char *key, bool *found,
                                                      zarr_error *error) {
    uint64_t version;
    const zarr_status status = zarri_copier_version(store, key, &version, error);
    *found = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_into_hash(void *hash, const void *bytes, size_t size,
                                                             zarr_error *error) {
    (void)error;
    *(uint64_t *)hash = zarri_copier_hash(*(uint64_t *)hash, bytes, size);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_sample(const zarri_copier *copier, zarr_store *store, const char *key,
                                                     uint64_t most, uint64_t *sample, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    bool read_failed;
    ZARRI_COPIER_TRY(zarri_copier_open_value(driver, key, most, &value, error));
    *sample = zarri_copier_hash_size(value.size);
    const zarr_status status = zarri_copier_stream(copier, driver, &value, ZARRI_COPIER_MIN(value.size, most),
                                                   zarri_copier_take_into_hash, sample, &read_failed, error);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, error);
}

static zarr_status zarri_copier_take_into_memory(void *end, const void *bytes, size_t size, zarr_error *error) {
    (void)error;
    memcpy(*(char **)end, bytes, size);
    *(char **)end += size;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_value(zarri_copier *copier, const zarr_driver *driver,
                                                         const zarr_value *value, size_t most, const char **text,
                                                         size_t *size) {
    bool read_failed;
    *size = (size_t)ZARRI_COPIER_MIN(value->size, most);
    char *end = (char *)zarri_copier_keep(copier, (uint64_t)*size + 1);
    *text = end;
    if (end == NULL) return zarri_copier_check_memory(copier);
    return zarri_copier_stream(copier, driver, value, *size, zarri_copier_take_into_memory, &end, &read_failed,
                               copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load(zarri_copier *copier, zarr_store *store, const char *key,
                                                   size_t most, const char **text, size_t *size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    *text = NULL;
    *size = 0;
    zarr_status status = zarri_copier_open_value(driver, key, most, &value, copier->error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_copier_load_value(copier, driver, &value, most, text, size);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_batch zarri_copier_new_batch(const zarri_copier *copier) {
    zarr_batch batch = ZARR_ZERO_INIT;
    batch.lock_timeout_ms = copier->settings.lock_timeout_ms;
    batch.durable = !copier->settings.no_sync;
    return batch;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_end_batch(zarr_store *store, zarr_batch *batch, zarr_status status,
                                                        zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_error ignored;
    if (driver->barrier == NULL) return status;
    const zarr_status synced = driver->barrier(driver->context, batch, status == ZARR_OK ? error : &ignored);
    return status != ZARR_OK ? status : synced;
}

typedef struct zarri_copier_sink {
    const zarr_driver *driver;
    void *writer;
} zarri_copier_sink;

static zarr_status zarri_copier_take_into_sink(void *context, const void *bytes, size_t size, zarr_error *error) {
    const zarri_copier_sink *sink = (const zarri_copier_sink *)context;
    return sink->driver->write(sink->driver->context, sink->writer, bytes, size, error);
}

/* `value` belongs to `from`, unless its bytes are lent. NULL removes the key. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_write_value(const zarri_copier *copier, zarri_copier_worker *worker,
                                                          const zarr_driver *from, const zarr_value *value,
                                                          zarr_store *store, const char *key) {
    const zarr_driver *to = zarr_store_driver(store);
    zarr_error *error = &worker->error;
    zarri_copier_sink sink = {to, NULL};
    error->status = ZARR_OK;
    if (value == NULL) return to->remove(to->context, &worker->batch, key, NULL, error);
    ZARRI_COPIER_TRY(to->begin(to->context, &worker->batch, key, &sink.writer, error));
    const zarr_status status = zarri_copier_stream(copier, from, value, value->size, zarri_copier_take_into_sink, &sink,
                                                   &worker->source_failed, error);
    if (status == ZARR_OK) return to->commit(to->context, sink.writer, worker->condition, error);
    to->abort(to->context, sink.writer);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put(zarri_copier *copier, zarr_store *store, const char *key,
                                                  const char *bytes, size_t size) {
    zarri_copier_worker worker = ZARR_ZERO_INIT;
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    worker.batch = zarri_copier_new_batch(copier);
    value.bytes = bytes;
    value.size = size;
    zarr_status status = zarri_copier_write_value(copier, &worker, NULL, bytes != NULL ? &value : NULL, store, key);
    status = zarri_copier_end_batch(store, &worker.batch, status, &worker.error);
    *copier->error = worker.error;
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put_text(zarri_copier *copier, zarr_store *store, const char *key,
                                                       const char *text) {
    return zarri_copier_put(copier, store, key, text, text != NULL ? strlen(text) : 0);
}

static zarr_status zarri_copier_transfer_once(const zarri_copier *copier, zarri_copier_worker *worker,
                                              const zarr_driver *from, const char *from_key, const char *to_key) {
    /* A server would send all that the hint asks for at once. An archive checks a CRC only if asked for all. */
    const uint64_t wanted =
        (from->promises & ZARR_STORE_IN_PROCESS) != 0 ? UINT64_MAX : (uint64_t)ZARRI_COPIER_PIECE_BYTES;
    zarr_value value;
    zarr_status status = zarri_copier_open_value(from, from_key, wanted, &value, &worker->error);
    worker->source_failed = status != ZARR_OK;
    if (status != ZARR_OK) return status;
    status = zarri_copier_write_value(copier, worker, from, &value, copier->target, to_key);
    zarri_copier_close_value(from, &value);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_transfer(const zarri_copier *copier, zarri_copier_worker *worker,
                                                       zarr_store *from, const char *from_key, const char *to_key) {
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_COPIER_ATTEMPTS; attempt++)
        status = from != NULL ? zarri_copier_transfer_once(copier, worker, zarr_store_driver(from), from_key, to_key)
                              : zarri_copier_write_value(copier, worker, NULL, NULL, copier->target, to_key);
    return zarri_copier_name_key(status, worker->source_failed ? from_key : to_key, &worker->error);
}

typedef struct zarri_copier_key_walk {
    zarri_copier *copier;
    const zarr_driver *driver;
    const char *path, *prefix;
    uint32_t flags;
    unsigned depth;
    zarri_copier_visitor visit;
    void *context;
} zarri_copier_key_walk;

static zarr_status zarri_copier_visit_name(void *context, const char *name, bool is_prefix) {
    zarri_copier_key_walk walk = *(const zarri_copier_key_walk *)context;
    zarri_copier *copier = walk.copier;
    if (++walk.depth > ZARRI_COPIER_MAX_KEY_DEPTH)
        return zarri_copier_fail(copier, ZARR_ERR_LIMIT, walk.path, "folders nest too deep");
    const size_t capacity = strlen(walk.prefix) + strlen(name) + 2;
    char *key = (char *)zarri_copier_allocate(copier, capacity);
    if (key == NULL) return zarri_copier_check_memory(copier);
    snprintf(key, capacity, "%s%s%s", walk.prefix, name, is_prefix && *name != '\0' ? "/" : "");
    walk.prefix = key;
    const zarr_status status = is_prefix ? walk.driver->list(walk.driver->context, key, walk.flags,
                                                             zarri_copier_visit_name, &walk, copier->error)
                                         : walk.visit(walk.context, zarri_copier_below(key, walk.path));
    zarri_copier_release(copier, key);
    /* The root of a file system has one, which holds nothing of ours. */
    return status == ZARR_ERR_PERMISSION && is_prefix && strcmp(name, "lost+found") == 0 ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_key(zarri_copier *copier, zarr_store *store, const char *path,
                                                       uint32_t flags, zarri_copier_visitor visit, void *context) {
    zarri_copier_key_walk walk = {copier, zarr_store_driver(store), path, "", flags | ZARR_LIST_DEEP, 0, visit,
                                  context};
    return zarri_copier_name_key(zarri_copier_visit_name(&walk, path, true), path, copier->error);
}
