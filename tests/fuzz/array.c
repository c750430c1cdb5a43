/* A libFuzzer target for everything that parses stored bytes. An input is an array's metadata, a NUL, and the value of
 * its first chunk or shard. Beyond surviving, a part must equal the whole, and what is written must read back. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdlib.h>

enum { MAX_BYTES = 1 << 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put(zarr_store *store, const char *key, const uint8_t *data, size_t size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    void *writer;
    if (driver->begin(driver->context, &batch, key, &writer, NULL) ||
        driver->write(driver->context, writer, data, size, NULL) || driver->commit(driver->context, writer, NULL, NULL))
        abort();
}

static void exercise_numbers(zarr_array *array, const zarr_array_info *info, const zarr_region *region) {
    static uint8_t whole[MAX_BYTES];
    uint8_t first[16], again[16], ones[16];
    zarr_region corner = {0};
    for (uint32_t axis = 0; axis < info->rank; axis++) corner.count[axis] = 1;
    memset(ones, 1, sizeof ones);
    const bool readable = zarr_read(array, region, whole, sizeof whole, NULL, NULL) == ZARR_OK;
    const zarr_status status = zarr_read(array, &corner, first, sizeof first, NULL, NULL);
    if (readable && (status != ZARR_OK || memcmp(first, whole, info->value_size) != 0)) abort();
    if (zarr_write(array, &corner, ones, sizeof ones, NULL, NULL) != ZARR_OK) return;
    const zarr_status reread = zarr_read(array, &corner, again, sizeof again, NULL, NULL);
    if (reread != ZARR_ERR_LIMIT && (reread != ZARR_OK || memcmp(again, ones, info->value_size) != 0)) abort();
}

static void exercise(zarr_store *store, zarr_array *array, const uint8_t *chunk, size_t size) {
    zarr_array_info info;
    zarr_region region = {0};
    zarr_items items;
    char key[2 * ZARR_MAX_RANK + 2] = "c";
    zarr_array_get_info(array, &info);
    uint64_t room = MAX_BYTES / 16;
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        if (info.shape[axis] == 0) return;
        region.count[axis] = info.shape[axis] < room ? info.shape[axis] : room;
        room /= region.count[axis];
        key[1 + 2 * axis] = info.format == 3 ? '/' : '.';
        key[2 + 2 * axis] = '0';
    }
    put(store, info.format == 3 ? key : info.rank > 0 ? key + 2 : "0", chunk, size);
    if (info.value_size > 0) {
        exercise_numbers(array, &info, &region);
    } else if (zarr_read_items(array, &region, &items, NULL, NULL) == ZARR_OK) {
        zarr_write_items(array, &region, &items, NULL, NULL);
        zarr_items_free(array, &items);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, 0, size);
    const size_t text_size = end != NULL ? (size_t)(end - data) : size;
    for (int format = 2; format <= 3; format++) {
        zarr_store *store;
        zarr_array *array;
        zarr_error error;
        if (zarr_store_open_memory(&store, &(zarr_store_options){.max_chunk_bytes = MAX_BYTES}, NULL) != ZARR_OK)
            abort();
        put(store, format == 3 ? "zarr.json" : ".zarray", data, text_size);
        if (zarr_array_open(&array, store, "", NULL, &error) == ZARR_OK) {
            exercise(store, array, end != NULL ? end + 1 : data, end != NULL ? size - text_size - 1 : 0);
            if (zarr_attr_set_int(store, "", "a", 1, NULL, NULL) == ZARR_OK &&
                zarr_refresh(array, NULL, NULL) != ZARR_OK)
                abort();
        } else if (error.message[0] == '\0') {
            abort();
        }
        zarr_array_close(array);
        zarr_store_close(store, NULL);
    }
    return 0;
}
