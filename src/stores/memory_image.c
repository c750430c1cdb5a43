/* A memory store as bytes: "zarr.h/1"; for each key in order, the key, a NUL, the value's size in 8 little-endian
 * bytes, and the value; then a CRC32C of all that. */
#include "memory.h"

#define ZARRI_IMAGE_MAGIC "zarr.h/1"
enum { ZARRI_IMAGE_MAGIC_SIZE = 8, ZARRI_IMAGE_CRC_SIZE = 4 };

/* Writes all but the checksum, unless `out` is NULL. Returns the size. */
static size_t zarri_image_write(const zarri_memory *memory, uint8_t *out) {
    size_t size = ZARRI_IMAGE_MAGIC_SIZE;
    for (size_t i = 0; out != NULL && i < size; i++) out[i] = (uint8_t)ZARRI_IMAGE_MAGIC[i];
    for (const zarri_entry *entry = zarri_memory_after(memory, "", 0, true); entry != NULL;) {
        const char *key = zarri_entry_key(entry);
        const size_t key_size = strlen(key) + 1;
        if (out != NULL) {
            memcpy(out + size, key, key_size);
            zarri_store(out + size + key_size, 8, false, entry->value.size);
            if (entry->value.size > 0) memcpy(out + size + key_size + 8, entry->value.data, entry->value.size);
        }
        size += key_size + 8 + entry->value.size;
        entry = zarri_memory_after(memory, key, key_size, false);
    }
    return size;
}

ZARR_API zarr_status zarr_store_to_bytes(zarr_store *store, void *out, size_t capacity, size_t *size,
                                         zarr_error *error) {
    const zarri_memory *memory = zarri_memory_of(store);
    zarri_call call;
    zarri_call_begin(&call, store, NULL, error);
    if (memory == NULL) return ZARRI_FAIL(&call, ZARR_ERR_TYPE, "only a memory store can be turned into bytes");
    if (size == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "size");
    zarri_enter(store);
    const size_t body = zarri_image_write(memory, NULL);
    *size = body + ZARRI_IMAGE_CRC_SIZE;
    const bool fits = out != NULL && *size <= capacity;
    if (fits) zarri_image_write(memory, (uint8_t *)out);
    zarri_leave(store);
    if (fits) {
        zarri_store32((uint8_t *)out + body, store->kernels.crc32c((const uint8_t *)out, body));
        return ZARR_OK;
    }
    zarri_report(&call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the store needs %zu", capacity, *size);
    zarri_note_needed(&call, *size);
    return ZARR_ERR_BUFFER;
}

static zarr_status zarri_image_read(zarri_call *call, const uint8_t *image, size_t size) {
    if (image == NULL || size < ZARRI_IMAGE_MAGIC_SIZE + ZARRI_IMAGE_CRC_SIZE ||
        memcmp(image, ZARRI_IMAGE_MAGIC, ZARRI_IMAGE_MAGIC_SIZE) != 0)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "these bytes did not come from zarr_store_to_bytes");
    size -= ZARRI_IMAGE_CRC_SIZE;
    if (call->store->kernels.crc32c(image, size) != zarri_load32(image + size))
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the store's bytes are damaged or cut short");
    for (size_t at = ZARRI_IMAGE_MAGIC_SIZE; at < size;) {
        const uint8_t *key = image + at, *key_end = (const uint8_t *)memchr(key, 0, size - at);
        at = key_end != NULL ? (size_t)(key_end - image) + 1 + 8 : SIZE_MAX;
        if (at > size || zarri_load(image + at - 8, 8, false) > size - at)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the store's bytes are damaged or cut short");
        const zarri_bytes value = zarri_bytes_of(image + at, (size_t)zarri_load(image + at - 8, 8, false));
        call->blamed = (const char *)key;
        ZARRI_TRY(zarri_memory_put(call, zarri_memory_of(call->store), (const char *)key, value));
        at += value.size;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_store_from_bytes(zarr_store **store, const void *bytes, size_t size,
                                           const zarr_store_options *options, zarr_error *error) {
    zarri_call call;
    ZARRI_TRY(zarr_store_open_memory(store, options, error));
    zarri_call_begin(&call, *store, NULL, error);
    const zarr_status status = zarri_image_read(&call, (const uint8_t *)bytes, size);
    if (status == ZARR_OK) return ZARR_OK;
    zarr_store_close(*store, NULL);
    *store = NULL;
    return status;
}
