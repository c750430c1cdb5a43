/* The least that a store needs, on stdio: for one writer, and with no promise about crashes. */
#ifndef ZARR_TESTS_STDIO_STORE_H
#define ZARR_TESTS_STDIO_STORE_H
#include "check.h"

#include <sys/stat.h>

static char stdio_root[512], stdio_target[1024], stdio_temporary[1040];

static char *stdio_path(char *path, const char *key) {
    snprintf(path, sizeof stdio_target, "%s/%s", stdio_root, key);
    return path;
}

static zarr_status stdio_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                              zarr_error *error) {
    char path[sizeof stdio_target];
    (void)context, (void)hint, (void)error;
    value->handle = fopen(stdio_path(path, key), "rb");
    if (value->handle == NULL) return ZARR_ERR_NOT_FOUND;
    fseek(value->handle, 0, SEEK_END);
    value->size = (uint64_t)ftell(value->handle);
    return ZARR_OK;
}

static zarr_status stdio_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                              zarr_error *error) {
    (void)context, (void)error;
    for (const zarr_range *range = ranges; range < ranges + count; range++)
        if (fseek(value->handle, (long)range->offset, SEEK_SET) != 0 ||
            fread(range->into, 1, range->size, value->handle) != range->size)
            return ZARR_ERR_IO;
    return ZARR_OK;
}

static void stdio_close(void *context, zarr_value *value) {
    (void)context;
    fclose(value->handle);
}

static zarr_status stdio_begin(void *context, zarr_batch *batch, const char *key, void **writer, zarr_error *error) {
    (void)context, (void)batch, (void)error;
    for (char *slash = stdio_path(stdio_target, key); (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(stdio_target, 0777);
    }
    snprintf(stdio_temporary, sizeof stdio_temporary, "%s.new", stdio_target);
    *writer = fopen(stdio_temporary, "wb");
    return *writer != NULL ? ZARR_OK : ZARR_ERR_IO;
}

static zarr_status stdio_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    (void)context, (void)error;
    return fwrite(data, 1, size, writer) == size ? ZARR_OK : ZARR_ERR_IO;
}

static zarr_status stdio_commit(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    (void)context, (void)condition, (void)error;
    return fclose(writer) == 0 && rename(stdio_temporary, stdio_target) == 0 ? ZARR_OK : ZARR_ERR_IO;
}

static void stdio_abort(void *context, void *writer) {
    (void)context;
    fclose(writer);
    remove(stdio_temporary);
}

static zarr_status stdio_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                zarr_error *error) {
    char path[sizeof stdio_target];
    (void)context, (void)batch, (void)condition, (void)error;
    remove(stdio_path(path, key));
    return ZARR_OK;
}

static zarr_store *open_folder(const char *folder) {
    static uint8_t memory[1 << 17];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    const zarr_driver driver = {.open = stdio_open,
                                .read = stdio_read,
                                .close = stdio_close,
                                .begin = stdio_begin,
                                .write = stdio_write,
                                .commit = stdio_commit,
                                .abort = stdio_abort,
                                .remove = stdio_remove};
    zarr_store *store = NULL;
    snprintf(stdio_root, sizeof stdio_root, "%s", folder);
    REQUIRE(zarr_store_open(&store, &driver, &(zarr_store_options){.allocator = &pool, .single_writer = true},
                            &last_error));
    return store;
}

#endif
