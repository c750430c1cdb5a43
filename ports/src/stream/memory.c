/* Memory from the store's allocator. */
#include "stream.h"

ZARRI_STREAM_PRIVATE uint64_t zarri_stream_multiply(uint64_t left, uint64_t right) {
    return right != 0 && left > UINT64_MAX / right ? UINT64_MAX : left * right;
}

ZARRI_STREAM_PRIVATE void *zarri_stream_allocate(const zarr_stream *stream, uint64_t size, zarr_error *error) {
    const zarr_allocator *allocator = &stream->allocator;
    void *(*allocate)(void *, size_t) = allocator->allocate_lasting ? allocator->allocate_lasting : allocator->allocate;
    void *memory = size <= SIZE_MAX / 2 ? allocate(allocator->context, (size_t)size) : NULL;
    if (memory != NULL) return memory;
    zarri_stream_explain(stream, error, ZARR_ERR_MEMORY, "out of memory for %llu bytes", (unsigned long long)size);
    if (error != NULL) error->needed = size;
    return NULL;
}

ZARRI_STREAM_PRIVATE void zarri_stream_release(const zarr_stream *stream, void *memory) {
    if (memory != NULL) stream->allocator.release(stream->allocator.context, memory);
}
