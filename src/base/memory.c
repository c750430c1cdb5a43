/* Allocation through the user's allocator, and growing buffers. */
#include "base.h"

static void *zarri_allocate_with(zarri_call *call, void *(*allocate)(void *, size_t), uint64_t size) {
    void *memory = size <= SIZE_MAX / 2 ? allocate(call->allocator->context, size > 0 ? (size_t)size : 1) : NULL;
    if (memory != NULL) return memory;
    (void)ZARRI_FAIL(call, ZARR_ERR_MEMORY, "out of memory: no block of %llu bytes", ZARRI_ULL(size));
    zarri_note_needed(call, size);
    return NULL;
}

ZARRI_PRIVATE void *zarri_allocate(zarri_call *call, uint64_t size) {
    return zarri_allocate_with(call, call->allocator->allocate, size);
}

ZARRI_PRIVATE void *zarri_allocate_zeroed(zarri_call *call, uint64_t size, bool lasting) {
    const zarr_allocator *allocator = call->allocator;
    const bool apart = lasting && allocator->allocate_lasting != NULL;
    void *memory = zarri_allocate_with(call, apart ? allocator->allocate_lasting : allocator->allocate, size);
    if (memory != NULL) memset(memory, 0, (size_t)size);
    return memory;
}

ZARRI_PRIVATE uint64_t zarri_allocation_memory(uint64_t size) {
    return zarri_add(size, ZARRI_ALLOCATION_OVERHEAD);
}

ZARRI_PRIVATE uint64_t zarri_growing_memory(uint64_t size) {
    return zarri_multiply(zarri_add(size, 16 * ZARRI_ALLOCATION_OVERHEAD), 4);
}

ZARRI_PRIVATE void zarri_release(const zarr_allocator *allocator, const void *memory) {
    if (memory != NULL) allocator->release(allocator->context, zarri_unconst(memory));
}

ZARRI_PRIVATE void zarri_buffer_free(zarri_call *call, zarri_buffer *buffer) {
    zarri_release(call->allocator, buffer->data);
    memset(buffer, 0, sizeof *buffer);
}

ZARRI_PRIVATE zarr_status zarri_buffer_reset(zarri_call *call, zarri_buffer *buffer, uint64_t capacity) {
    buffer->size = 0;
    if (buffer->data != NULL && capacity <= buffer->capacity) return ZARR_OK;
    zarri_buffer_free(call, buffer);
    buffer->data = (uint8_t *)zarri_allocate(call, capacity);
    if (buffer->data == NULL) return ZARR_ERR_MEMORY;
    buffer->capacity = (size_t)capacity;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_buffer_append(zarri_call *call, zarri_buffer *buffer, const void *data, size_t size) {
    if (size == 0) return ZARR_OK;
    if (buffer->data == NULL || size > buffer->capacity - buffer->size) {
        const uint64_t capacity = zarri_add(buffer->size, ZARRI_MAX(size, buffer->size));
        uint8_t *larger = (uint8_t *)zarri_allocate(call, capacity);
        if (larger == NULL) return ZARR_ERR_MEMORY;
        if (buffer->data != NULL) memcpy(larger, buffer->data, buffer->size);
        zarri_release(call->allocator, buffer->data);
        buffer->data = larger;
        buffer->capacity = (size_t)capacity;
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return ZARR_OK;
}
