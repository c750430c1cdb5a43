/* Raw keys and values, through a store's driver. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 23, MAX_ATTEMPTS = 4, MAX_KEY_DEPTH = 1024 };

/* A driver may leave the key, or all of the message, to its caller. */
static zarr_status name_key(zarr_status status, const char *key, zarr_error *error) {
    if (status == ZARR_OK || (error->status == status && error->names_key)) return status;
    const zarr_error cause = *error;
    return zarr_error_set(error, status, key, cause.status == status ? cause.message : zarr_status_name(status));
}

static zarr_status open_value(const zarr_driver *driver, const char *key, uint64_t wanted, zarr_value *value,
                              zarr_error *error) {
    *value = (zarr_value){0};
    error->status = ZARR_OK;
    return name_key(driver->open(driver->context, key, &(zarr_read_hint){wanted, false}, value, error), key, error);
}

static void close_value(const zarr_driver *driver, zarr_value *value) {
    if (driver->close != NULL) driver->close(driver->context, value);
}

static zarr_status read_value(const zarr_driver *driver, const zarr_value *value, zarr_range range, zarr_error *error) {
    if (range.size == 0) return ZARR_OK;
    if (value->bytes == NULL) return driver->read(driver->context, value, &range, 1, error);
    memcpy(range.into, (const uint8_t *)value->bytes + range.offset, range.size);
    return ZARR_OK;
}

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

zarr_status touch_key(zarr_store *store, const char *key, uint64_t size, uint64_t *sum, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    const zarr_status status = open_value(driver, key, size, &value, error);
    if (status != ZARR_OK) return status;
    if (sum != NULL) *sum += hash_bytes(value.size + 1, value.version, value.version_size);
    close_value(driver, &value);
    return ZARR_OK;
}

zarr_status has_key(zarr_store *store, const char *key, bool *found, zarr_error *error) {
    const zarr_status status = touch_key(store, key, 0, NULL, error);
    *found = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

zarr_status get_text(zarr_store *store, const char *key, char *text, size_t capacity, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    memset(text, 0, capacity);
    zarr_status status = open_value(driver, key, capacity, &value, error);
    if (status != ZARR_OK) return status;
    status = read_value(driver, &value,
                        (zarr_range){0, value.size < capacity ? (size_t)value.size : capacity - 1, text}, error);
    close_value(driver, &value);
    return name_key(status, key, error);
}

zarr_batch start_batch(const invocation *run) {
    return (zarr_batch){.lock_timeout_ms = (uint32_t)parse_number(run, OPTION_LOCK_TIMEOUT, 1, INT32_MAX, 0),
                        .durable = run->options[OPTION_NO_SYNC] == NULL};
}

zarr_status end_batch(zarr_store *store, zarr_batch *batch, zarr_status status, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    if (driver->barrier == NULL) return status;
    const zarr_status synced = driver->barrier(driver->context, batch, status == ZARR_OK ? error : NULL);
    return status != ZARR_OK ? status : synced;
}

/* Writes `value`, which belongs to `from` unless its bytes are lent. */
static zarr_status put_value(const zarr_driver *from, const zarr_value *value, const zarr_driver *to, const char *key,
                             zarr_batch *batch, zarr_error *error) {
    const size_t most = value->size < PIECE_BYTES ? (size_t)value->size : PIECE_BYTES;
    const uint8_t *lent = value->bytes;
    void *writer;
    zarr_status status = to->begin(to->context, batch, key, &writer, error);
    if (status != ZARR_OK) return name_key(status, key, error);
    uint8_t *piece = lent == NULL ? malloc(most + 1) : NULL;
    if (lent == NULL && piece == NULL) status = zarr_error_set(error, ZARR_ERR_MEMORY, key, "out of memory");
    for (uint64_t done = 0; status == ZARR_OK && done < value->size; done += most) {
        const size_t size = value->size - done < most ? (size_t)(value->size - done) : most;
        if (lent == NULL) status = from->read(from->context, value, &(zarr_range){done, size, piece}, 1, error);
        if (status == ZARR_OK) status = to->write(to->context, writer, lent != NULL ? lent + done : piece, size, error);
    }
    free(piece);
    if (status == ZARR_OK) status = to->commit(to->context, writer, NULL, error);
    else to->abort(to->context, writer);
    return name_key(status, key, error);
}

void put_text(invocation *run, zarr_store *store, const char *key, const char *text) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = start_batch(run);
    run->error.status = ZARR_OK;
    const zarr_status status = text != NULL ? put_value(driver, &(zarr_value){.size = strlen(text), .bytes = text},
                                                        driver, key, &batch, &run->error)
                                            : driver->remove(driver->context, &batch, key, NULL, &run->error);
    check(run, name_key(end_batch(store, &batch, status, &run->error), key, &run->error));
}

zarr_status copy_value(zarr_store *from, const char *from_key, zarr_store *to, const char *to_key, zarr_batch *batch,
                       zarr_error *error) {
    const zarr_driver *source = zarr_store_driver(from);
    /* A server would send all that the hint asks for at once. An archive checks a CRC only if asked for all. */
    const uint64_t wanted = (source->promises & ZARR_STORE_IN_PROCESS) != 0 ? UINT64_MAX : PIECE_BYTES;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < MAX_ATTEMPTS; attempt++) {
        zarr_value value;
        status = open_value(source, from_key, wanted, &value, error);
        if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
        status = put_value(source, &value, zarr_store_driver(to), to_key, batch, error);
        close_value(source, &value);
    }
    return status;
}

typedef struct key_walk {
    invocation *run;
    const zarr_driver *driver;
    const char *prefix;
    uint32_t flags;
    unsigned depth;
    key_visitor visit;
    void *context;
} key_walk;

static zarr_status visit_name(void *context, const char *name, bool is_prefix) {
    key_walk walk = *(key_walk *)context;
    zarr_error *error = &walk.run->error;
    char *key;
    if (++walk.depth > MAX_KEY_DEPTH) return zarr_error_set(error, ZARR_ERR_LIMIT, walk.prefix, "keys nest too deep");
    if (asprintf(&key, "%s%s%s", walk.prefix, name, is_prefix ? "/" : "") < 0) fail(walk.run, "out of memory");
    walk.prefix = key;
    const zarr_status status = is_prefix
                                   ? walk.driver->list(walk.driver->context, key, walk.flags, visit_name, &walk, error)
                               : walk.visit(walk.context, key) ? ZARR_OK
                                                               : ZARR_ERR_CANCELLED;
    free(key);
    return status;
}

void each_key(invocation *run, zarr_store *store, const char *path, uint32_t flags, key_visitor visit, void *context) {
    char *prefix;
    if (asprintf(&prefix, "%s%s", path, *path != '\0' ? "/" : "") < 0) fail(run, "out of memory");
    key_walk walk = {run, zarr_store_driver(store), prefix, flags | ZARR_LIST_DEEP, 0, visit, context};
    const zarr_status status =
        walk.driver->list(walk.driver->context, prefix, walk.flags, visit_name, &walk, &run->error);
    free(prefix);
    if (status != ZARR_ERR_CANCELLED) check(run, status);
}
