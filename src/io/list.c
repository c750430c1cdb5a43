/* Lists keys. */
#include "io.h"

enum { ZARRI_MAX_LIST_DEPTH = 4 * ZARR_MAX_RANK };

typedef struct zarri_listing {
    zarri_call *call;
    const char *path;
    size_t listed_size; /* Of the prefix that the caller asked for. */
    uint32_t flags;
    unsigned depth;
    zarri_visitor visit;
    void *context;
} zarri_listing;

static zarr_status zarri_list_path(zarri_listing *listing);

static zarr_status zarri_list_visit(void *context, const char *name, bool is_prefix) {
    zarri_listing inner = *(zarri_listing *)context;
    zarri_call *call = inner.call;
    char *key = zarri_join(call, inner.path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const char *outer_key = call->blamed;
    call->blamed = inner.path = key;
    inner.depth++;
    const bool descends = is_prefix && (inner.flags & ZARR_LIST_DEEP) != 0;
    const zarr_status status =
        descends ? zarri_list_path(&inner) : inner.visit(call, inner.context, key, key + inner.listed_size, is_prefix);
    call->blamed = outer_key;
    zarri_release(call->allocator, key);
    return status;
}

static zarr_status zarri_list_path(zarri_listing *listing) {
    zarri_call *call = listing->call;
    const zarr_driver *driver = &call->store->driver;
    if (listing->depth > ZARRI_MAX_LIST_DEPTH)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "keys nest deeper than %d levels", ZARRI_MAX_LIST_DEPTH);
    char *prefix = zarri_join(call, listing->path, "");
    if (prefix == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        driver->list(driver->context, prefix, listing->flags, zarri_list_visit, listing, call->error);
    zarri_release(call->allocator, prefix);
    return zarri_called_back(call, status, "list");
}

ZARRI_PRIVATE zarr_status zarri_list(zarri_call *call, const char *path, uint32_t flags, zarri_visitor visit,
                                     void *context) {
    zarri_listing listing = {call, path, strlen(path) + (*path != '\0'), flags, 0, visit, context};
    call->blamed = path;
    if (call->store->driver.list == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    return zarri_list_path(&listing);
}
