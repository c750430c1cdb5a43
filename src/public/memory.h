#ifndef ZARRI_PUBLIC_MEMORY_H
#define ZARRI_PUBLIC_MEMORY_H
#include "errors.h"

/* Called from every thread that uses the store, worker threads included. The compression libraries use it too. */
typedef struct zarr_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size); /* Aligned to 8 bytes, or NULL. `size` is never 0. */
    void (*release)(void *context, void *memory);  /* `memory` is never NULL. */
    /* Optional: used for handles, which outlive the call, so that they can be kept apart from working memory. */
    void *(*allocate_lasting)(void *context, size_t size);
} zarr_allocator;

/* An allocator over `buffer`, which holds all of its state and must outlive its use. Handles are packed at one end
 * and working memory at the other, and a call frees all that it took, so calls never fragment the buffer.
 * Threads may share it, if it is built with an OS by GCC or Clang. In other builds it serves one thread at a time:
 * calls then start no workers, and each thread of yours needs a pool and a store handle of its own. There is nothing to
 * close. A buffer that is too small shows as ZARR_ERR_MEMORY in the calls that use it. */
ZARR_API zarr_allocator zarr_pool(void *buffer, size_t size);

typedef struct zarr_pool_usage {
    size_t used;         /* Bytes taken now, bookkeeping included. */
    size_t peak;         /* The smallest buffer that would have served every request so far. */
    size_t largest_free; /* The largest request that would succeed now. */
} zarr_pool_usage;

/* How full a pool is. `pool` must have come from zarr_pool. */
ZARR_API zarr_pool_usage zarr_pool_get_usage(const zarr_allocator *pool);

#endif
