/* The store's cache: a hash table of immutable entries, which drops the least recently used. An entry's name holds
 * the version of the value that it came from, so nothing ever has to be invalidated. */
#include "io.h"

enum { ZARRI_BYTES_PER_BUCKET = 4096 };

/* Its data follows, and then its name. */
struct zarri_cached {
    uint64_t hash;
    zarri_cached *next_in_bucket;
    zarri_cached *neighbours[2]; /* Older and newer. */
    size_t users;                /* The table, and each reader. */
    size_t size;
    size_t name_size;
};

/* Its buckets follow. */
typedef struct zarri_cache {
    zarri_cached *ends[2]; /* The oldest and the newest. */
    size_t free_bytes;
    size_t bucket_count;
} zarri_cache;

static size_t zarri_cached_cost(const zarri_cached *entry) {
    return sizeof *entry + entry->size + entry->name_size;
}

static zarri_cached **zarri_bucket(zarri_cache *cache, uint64_t hash) {
    return (zarri_cached **)(void *)(cache + 1) + (size_t)hash % cache->bucket_count;
}

static void zarri_cache_unlink(zarri_cache *cache, const zarri_cached *entry) {
    for (int side = 0; side < 2; side++) {
        zarri_cached *neighbour = entry->neighbours[side];
        *(neighbour != NULL ? &neighbour->neighbours[!side] : &cache->ends[side]) = entry->neighbours[!side];
    }
}

static void zarri_cache_link_newest(zarri_cache *cache, zarri_cached *entry) {
    entry->neighbours[0] = cache->ends[1];
    entry->neighbours[1] = NULL;
    *(cache->ends[1] != NULL ? &cache->ends[1]->neighbours[1] : &cache->ends[0]) = entry;
    cache->ends[1] = entry;
}

ZARRI_PRIVATE uint8_t *zarri_cached_data(zarri_cached *entry) {
    return (uint8_t *)(entry + 1);
}

ZARRI_PRIVATE void zarri_cached_drop(const zarr_store *store, zarri_cached *entry) {
    zarri_enter(store);
    const bool last = --entry->users == 0;
    zarri_leave(store);
    if (last) zarri_release(&store->allocator, entry);
}

/* Drops the oldest entries until `bytes` are free, and takes those. Fails if entries in the making hold them. */
static bool zarri_cache_reserve(const zarr_store *store, size_t bytes) {
    zarri_cache *cache = store->cache;
    for (;;) {
        zarri_enter(store);
        const bool fits = cache->free_bytes >= bytes;
        zarri_cached *oldest = fits ? NULL : cache->ends[0];
        if (fits) cache->free_bytes -= bytes;
        if (oldest != NULL) {
            zarri_cached **link = zarri_bucket(cache, oldest->hash);
            while (*link != oldest) link = &(*link)->next_in_bucket;
            *link = oldest->next_in_bucket;
            zarri_cache_unlink(cache, oldest);
            cache->free_bytes += zarri_cached_cost(oldest);
        }
        zarri_leave(store);
        if (oldest == NULL) return fits;
        zarri_cached_drop(store, oldest);
    }
}

static void zarri_cache_unreserve(const zarr_store *store, size_t bytes) {
    zarri_enter(store);
    store->cache->free_bytes += bytes;
    zarri_leave(store);
}

ZARRI_PRIVATE zarri_cached *zarri_cache_find(const zarr_store *store, zarri_bytes name) {
    const uint64_t hash = zarri_hash(0, name.data, name.size);
    zarri_enter(store);
    zarri_cached *entry = *zarri_bucket(store->cache, hash);
    while (entry != NULL && (entry->hash != hash || entry->name_size != name.size ||
                             memcmp(zarri_cached_data(entry) + entry->size, name.data, name.size) != 0))
        entry = entry->next_in_bucket;
    if (entry != NULL) {
        entry->users++;
        zarri_cache_unlink(store->cache, entry);
        zarri_cache_link_newest(store->cache, entry);
    }
    zarri_leave(store);
    return entry;
}

ZARRI_PRIVATE zarri_cached *zarri_cache_begin(const zarr_store *store, zarri_bytes name, size_t size) {
    const zarri_cached head = {zarri_hash(0, name.data, name.size), NULL, {NULL, NULL}, 1, size, name.size};
    const size_t cost = zarri_cached_cost(&head);
    if (cost > store->options.cache_bytes || !zarri_cache_reserve(store, cost)) return NULL;
    zarri_cached *entry = (zarri_cached *)store->allocator.allocate(store->allocator.context, cost);
    if (entry == NULL) {
        zarri_cache_unreserve(store, cost);
        return NULL;
    }
    *entry = head;
    memcpy(zarri_cached_data(entry) + size, name.data, name.size);
    return entry;
}

ZARRI_PRIVATE void zarri_cache_end(const zarr_store *store, zarri_cached *entry, bool filled) {
    if (!filled) {
        zarri_cache_unreserve(store, zarri_cached_cost(entry));
        return;
    }
    zarri_enter(store);
    zarri_cached **bucket = zarri_bucket(store->cache, entry->hash);
    entry->users++;
    entry->next_in_bucket = *bucket;
    *bucket = entry;
    zarri_cache_link_newest(store->cache, entry);
    zarri_leave(store);
}

ZARRI_PRIVATE zarr_status zarri_cache_create(zarri_call *call, zarr_store *store) {
    const size_t buckets = ZARRI_MIN(store->options.cache_bytes / ZARRI_BYTES_PER_BUCKET + 1, (size_t)1 << 20);
    store->cache =
        (zarri_cache *)zarri_allocate_zeroed(call, sizeof(zarri_cache) + buckets * sizeof(zarri_cached *), true);
    if (store->cache == NULL) return ZARR_ERR_MEMORY;
    store->cache->free_bytes = store->options.cache_bytes;
    store->cache->bucket_count = buckets;
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_cache_destroy(zarr_store *store) {
    if (store->cache == NULL) return;
    for (zarri_cached *entry = store->cache->ends[0], *newer; entry != NULL; entry = newer) {
        newer = entry->neighbours[1];
        zarri_release(&store->allocator, entry);
    }
    zarri_release(&store->allocator, store->cache);
}
