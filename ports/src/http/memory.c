/* The store's allocator. */
#include "http.h"

ZARRI_HTTP_PRIVATE void *zarri_http_allocate(const zarri_http *http, size_t size) {
    void *memory = http->allocator.allocate(http->allocator.context, size);
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

ZARRI_HTTP_PRIVATE void zarri_http_release(const zarri_http *http, void *memory) {
    http->allocator.release(http->allocator.context, memory);
}
