/* Allocation, and buffers that grow. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

#ifndef ZARR_NO_OS
#include <stdlib.h>

static void *zarri_ring_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_ring_free(void *context, void *memory) {
    (void)context;
    free(memory);
}
#endif

ZARRI_RING_PRIVATE zarr_status zarri_ring_choose_allocator(zarr_allocator *chosen, const zarr_allocator *given,
                                                           zarr_error *error) {
    memset(chosen, 0, sizeof *chosen);
#ifndef ZARR_NO_OS
    chosen->allocate = zarri_ring_malloc;
    chosen->release = zarri_ring_free;
#endif
    if (given != NULL) *chosen = *given;
    if (chosen->allocate != NULL && chosen->release != NULL) return zarri_ring_fail(error, ZARR_OK, "");
    zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an allocator is needed");
    return ZARR_ERR_ARGUMENT;
}

ZARRI_RING_PRIVATE void *zarri_ring_allocate(const zarr_allocator *allocator, size_t size, zarr_error *error) {
    void *memory = allocator->allocate(allocator->context, ZARRI_RING_MAX(size, (size_t)1));
    if (memory != NULL) return memory;
    zarri_ring_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (error != NULL) error->needed = size;
    return NULL;
}

ZARRI_RING_PRIVATE void zarri_ring_release(const zarr_allocator *allocator, void *memory) {
    if (memory != NULL) allocator->release(allocator->context, memory);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_reserve(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                                  size_t more, zarr_error *error) {
    if (buffer->bytes != NULL && more <= buffer->capacity - buffer->size) return ZARR_OK;
    const size_t wanted = more < SIZE_MAX - buffer->size ? buffer->size + more : SIZE_MAX;
    const size_t capacity = ZARRI_RING_MAX(wanted, buffer->size + buffer->size / 2);
    uint8_t *bytes = (uint8_t *)zarri_ring_allocate(allocator, capacity, error);
    if (bytes == NULL) return ZARR_ERR_MEMORY;
    if (buffer->bytes != NULL) memcpy(bytes, buffer->bytes, buffer->size);
    zarri_ring_release(allocator, buffer->bytes);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_add(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                              const void *bytes, size_t size, zarr_error *error) {
    ZARRI_RING_TRY(zarri_ring_reserve(allocator, buffer, size, error));
    if (size > 0) memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return ZARR_OK;
}

#endif
