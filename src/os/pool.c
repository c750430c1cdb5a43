/* The allocator over a fixed buffer. Blocks lie end to end, each behind its size, whose lowest bit marks it as taken.
 * Working memory takes the first free block and handles take the end of the last one. */
#include "os.h"

enum { ZARRI_POOL_UNIT = 8 };

typedef struct zarri_pool {
    size_t size;      /* Of the blocks, which follow this struct. */
    size_t low_peak;  /* How far working memory has reached. */
    size_t high_peak; /* How far handles have reached, from the other end. */
    uint8_t overhead; /* This struct and the alignment around it. */
    uint8_t busy;
} zarri_pool;

/* A flag rather than a mutex, because a pool is never closed. It is held for one search of the blocks. */
#if ZARRI_POOL_LOCKS
static void zarri_pool_enter(zarri_pool *pool) {
    while (__atomic_test_and_set(&pool->busy, __ATOMIC_ACQUIRE)) zarri_sleep_us(1);
}

static void zarri_pool_leave(zarri_pool *pool) {
    __atomic_clear(&pool->busy, __ATOMIC_RELEASE);
}
#else
#define zarri_pool_enter(pool) ((void)(pool))
#define zarri_pool_leave(pool) ((void)(pool))
#endif

static size_t *zarri_pool_block(zarri_pool *pool, size_t offset) {
    return (size_t *)(void *)((uint8_t *)(pool + 1) + offset);
}

/* The size word of the block at `offset`, once the free blocks after a free one have joined it. */
static size_t zarri_pool_merge(zarri_pool *pool, size_t offset) {
    size_t *block = zarri_pool_block(pool, offset);
    while ((*block & 1) == 0 && offset + *block < pool->size && (*zarri_pool_block(pool, offset + *block) & 1) == 0)
        *block += *zarri_pool_block(pool, offset + *block);
    return *block;
}

static void *zarri_pool_carve(zarri_pool *pool, size_t size, bool from_top) {
    size = (size + 2 * (size_t)ZARRI_POOL_UNIT - 1) / ZARRI_POOL_UNIT * ZARRI_POOL_UNIT;
    size_t found = SIZE_MAX;
    for (size_t offset = 0; offset < pool->size && (from_top || found == SIZE_MAX);) {
        const size_t word = zarri_pool_merge(pool, offset);
        if ((word & 1) == 0 && word >= size) found = offset;
        offset += word & ~(size_t)1;
    }
    if (found == SIZE_MAX) return NULL;
    const size_t rest = *zarri_pool_block(pool, found) - size;
    if (rest > 0) *zarri_pool_block(pool, from_top ? found : found + size) = rest;
    if (from_top) {
        found += rest;
        pool->high_peak = ZARRI_MAX(pool->high_peak, pool->size - found);
    } else {
        pool->low_peak = ZARRI_MAX(pool->low_peak, found + size);
    }
    *zarri_pool_block(pool, found) = size | 1;
    return zarri_pool_block(pool, found + ZARRI_POOL_UNIT);
}

static void *zarri_pool_take(zarri_pool *pool, size_t size, bool from_top) {
    if (pool == NULL || size > pool->size) return NULL;
    zarri_pool_enter(pool);
    void *memory = zarri_pool_carve(pool, size, from_top);
    zarri_pool_leave(pool);
    return memory;
}

static void *zarri_pool_allocate(void *context, size_t size) {
    return zarri_pool_take((zarri_pool *)context, size, false);
}

static void *zarri_pool_allocate_lasting(void *context, size_t size) {
    return zarri_pool_take((zarri_pool *)context, size, true);
}

static void zarri_pool_release(void *context, void *memory) {
    zarri_pool_enter((zarri_pool *)context);
    *(size_t *)(void *)((uint8_t *)memory - ZARRI_POOL_UNIT) &= ~(size_t)1;
    zarri_pool_leave((zarri_pool *)context);
}

ZARRI_PRIVATE bool zarri_serves_threads(const zarr_allocator *allocator) {
    return ZARRI_POOL_LOCKS || allocator->release != zarri_pool_release;
}

ZARR_API zarr_allocator zarr_pool(void *buffer, size_t size) {
    zarr_allocator allocator = {NULL, zarri_pool_allocate, zarri_pool_release, zarri_pool_allocate_lasting};
    const size_t padding = (size_t)(0 - (uintptr_t)buffer) % ZARRI_POOL_UNIT;
    if (buffer == NULL || size < padding + sizeof(zarri_pool) + ZARRI_POOL_UNIT) return allocator;
    zarri_pool *pool = (zarri_pool *)(void *)((uint8_t *)buffer + padding);
    memset(pool, 0, sizeof *pool);
    pool->overhead = (uint8_t)(padding + sizeof *pool);
    pool->size = (size - pool->overhead) / ZARRI_POOL_UNIT * ZARRI_POOL_UNIT;
    *zarri_pool_block(pool, 0) = pool->size;
    allocator.context = pool;
    return allocator;
}

ZARR_API zarr_pool_usage zarr_pool_get_usage(const zarr_allocator *allocator) {
    zarr_pool_usage usage = ZARR_ZERO_INIT;
    zarri_pool *pool = (zarri_pool *)allocator->context;
    if (pool == NULL) return usage;
    zarri_pool_enter(pool);
    usage.used = pool->overhead;
    usage.peak = pool->overhead + ZARRI_MIN(pool->low_peak + pool->high_peak, pool->size);
    for (size_t offset = 0; offset < pool->size;) {
        const size_t word = zarri_pool_merge(pool, offset);
        if ((word & 1) != 0) usage.used += word - 1;
        else usage.largest_free = ZARRI_MAX(usage.largest_free, word - ZARRI_POOL_UNIT);
        offset += word & ~(size_t)1;
    }
    zarri_pool_leave(pool);
    return usage;
}
