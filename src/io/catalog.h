/* A group's consolidated metadata in memory, which a store may keep. It never changes, so threads share it freely. */
#ifndef ZARRI_CATALOG_H
#define ZARRI_CATALOG_H
#include "../base/json.h"

/* The group's path follows. */
typedef struct zarri_catalog {
    struct zarri_catalog *next; /* In a list of those that one call has read. */
    char *text;                 /* The group's zarr.json, or its .zmetadata. */
    zarri_bytes entries;        /* The object in it that holds them. */
    /* Named from the group down: in v3 by the nodes' paths, in v2 by the keys of their documents. */
    zarri_json_index index;
    size_t prefix_size; /* Of the group's path with its slash, which those names lack. */
    uint32_t format;
} zarri_catalog;

/* Frees the whole list. */
ZARRI_INLINE void zarri_catalog_free(const zarr_allocator *allocator, zarri_catalog *catalog) {
    for (zarri_catalog *next; catalog != NULL; catalog = next) {
        next = catalog->next;
        zarri_release(allocator, catalog->index.entries);
        zarri_release(allocator, catalog->text);
        zarri_release(allocator, catalog);
    }
}

#endif
