/* The store's allocator and mutex. */
#include "zip.h"

ZARRI_ZIP_PRIVATE void *zarri_zip_allocate(const zarri_zip *zip, uint64_t size, zarr_error *error) {
    void *memory = size < SIZE_MAX ? zip->allocator.allocate(zip->allocator.context, (size_t)size + (size == 0)) : NULL;
    if (memory == NULL) zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    if (memory == NULL && error != NULL) error->needed = size;
    return memory;
}

ZARRI_ZIP_PRIVATE void zarri_zip_release(const zarri_zip *zip, void *memory) {
    if (memory != NULL) zip->allocator.release(zip->allocator.context, memory);
}

ZARRI_ZIP_PRIVATE char *zarri_zip_join(const zarri_zip *zip, const char *a, size_t size, const char *b, const char *c,
                                       zarr_error *error) {
    char *joined = (char *)zarri_zip_allocate(zip, (uint64_t)size + strlen(b) + strlen(c) + 1, error);
    if (joined == NULL) return NULL;
    memcpy(joined, a, size);
    memcpy(joined + size, b, strlen(b) + 1);
    memcpy(joined + size + strlen(b), c, strlen(c) + 1);
    return joined;
}

ZARRI_ZIP_PRIVATE void zarri_zip_enter(const zarri_zip *zip) {
    if (zip->mutex.enter != NULL) zip->mutex.enter(zip->mutex.context);
}

ZARRI_ZIP_PRIVATE void zarri_zip_leave(const zarri_zip *zip) {
    if (zip->mutex.enter != NULL) zip->mutex.leave(zip->mutex.context);
}
