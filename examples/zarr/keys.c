/* Raw keys and values, through a store's driver. */
#include "command.h"

#include <stdlib.h>

enum { MAX_KEY_DEPTH = 1024 };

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

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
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

zarr_status measure_key(zarr_store *store, const char *key, uint64_t *size, zarr_error *error) {
    zarr_value value;
    const zarr_status status = open_value(zarr_store_driver(store), key, 0, &value, error);
    if (status != ZARR_OK) return status;
    *size = value.size;
    close_value(zarr_store_driver(store), &value);
    return ZARR_OK;
}

bool read_key_range(zarr_store *store, const char *key, zarr_range range) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    zarr_error error;
    if (open_value(driver, key, 0, &value, &error) != ZARR_OK) return false;
    const bool read =
        range.offset + range.size <= value.size && driver->read(driver->context, &value, &range, 1, &error) == ZARR_OK;
    close_value(driver, &value);
    return read;
}

zarr_status has_key(zarr_store *store, const char *key, bool *found, zarr_error *error) {
    const zarr_status status = touch_key(store, key, 0, NULL, error);
    *found = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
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
