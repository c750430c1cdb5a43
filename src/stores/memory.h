/* The memory store: a search tree of immutable entries, under the store's mutex. */
#ifndef ZARRI_MEMORY_STORE_H
#define ZARRI_MEMORY_STORE_H
#include "stores.h"

/* Its key follows. */
typedef struct zarri_entry {
    struct zarri_entry *children[2];
    uint64_t priority; /* A hash of the key. Higher ones lie nearer the root, which keeps the tree balanced. */
    uint64_t version;
    size_t users; /* The tree, and each reader. */
    zarri_buffer value;
} zarri_entry;

typedef struct zarri_memory {
    zarr_store *store;
    zarri_entry *root;
    uint64_t commits;
} zarri_memory;

ZARRI_INLINE const char *zarri_entry_key(const zarri_entry *entry) {
    return (const char *)(entry + 1);
}

/* NULL for another kind of store. */
ZARRI_PRIVATE zarri_memory *zarri_memory_of(const zarr_store *store);
/* The first entry whose key, cut to `size` bytes, comes after `key`; or with `or_same`, does not come before it. */
ZARRI_PRIVATE zarri_entry *zarri_memory_after(const zarri_memory *memory, const char *key, size_t size, bool or_same);
ZARRI_PRIVATE zarr_status zarri_memory_put(zarri_call *call, zarri_memory *memory, const char *key, zarri_bytes value);

#endif
