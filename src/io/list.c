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
    bool has_visited; /* Until then, a failure is the store's own. */
} zarri_listing;

ZARRI_PRIVATE const char *zarri_last_name(const char *path) {
    for (const char *slash; (slash = strchr(path, '/')) != NULL;) path = slash + 1; /* strrchr would cost flash. */
    return path;
}

ZARRI_OWN_FRAME static void zarri_warn_of_skipping(const zarri_call *call, const char *path) {
    const zarr_store_options *options = &call->store->options;
    zarr_error warning;
    zarr_error_set(&warning, ZARR_ERR_PERMISSION, path, "skipped, since it may not be read");
    options->warn(options->warn_context, warning.message);
}

ZARRI_PRIVATE zarr_status zarri_skip_lost_and_found(zarri_call *call, const char *path, zarr_status status) {
    if (!ZARRI_MORE_CHECKS || status != ZARR_ERR_PERMISSION || strcmp(zarri_last_name(path), "lost+found") != 0)
        return status;
    if (call->store->options.warn != NULL) zarri_warn_of_skipping(call, path);
    return zarri_forgive(call);
}

/* A store's own words, such as "access denied", need not say what was denied. */
ZARRI_OWN_FRAME static void zarri_blame_listing(zarri_call *call) {
    if (call->error == NULL || call->error->status != ZARR_ERR_PERMISSION) return;
    const zarr_error cause = *call->error;
    if (strstr(cause.message, "cannot list") != NULL) return;
    zarri_report(call, ZARR_ERR_PERMISSION, "cannot list: %s", cause.message);
}

#if ZARRI_MORE_CHECKS
static void zarri_note_visit(zarri_listing *listing, bool has_visited) {
    listing->has_visited = has_visited;
}

static bool zarri_was_denied(const zarri_listing *listing, zarr_status status) {
    return status == ZARR_ERR_PERMISSION && !listing->has_visited;
}
#else
#define zarri_note_visit(listing, has_visited) ((void)0)
#define zarri_was_denied(listing, status) false
#endif

static zarr_status zarri_list_path(zarri_listing *listing);

static zarr_status zarri_list_visit(void *context, const char *name, bool is_prefix) {
    zarri_listing inner = *(zarri_listing *)context;
    zarri_call *call = inner.call;
    zarri_note_visit((zarri_listing *)context, true);
    char *key = zarri_join(call, inner.path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const char *outer_key = call->blamed;
    call->blamed = inner.path = key;
    inner.depth++;
    zarri_note_visit(&inner, false);
    const bool descends = is_prefix && (inner.flags & ZARR_LIST_DEEP) != 0;
    zarr_status status =
        descends ? zarri_list_path(&inner) : inner.visit(call, inner.context, key, key + inner.listed_size, is_prefix);
    if (descends && zarri_was_denied(&inner, status)) status = zarri_skip_lost_and_found(call, key, status);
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
    if (zarri_was_denied(listing, status)) zarri_blame_listing(call);
    return zarri_called_back(call, status, "list");
}

ZARRI_PRIVATE zarr_status zarri_list(zarri_call *call, const char *path, uint32_t flags, zarri_visitor visit,
                                     void *context) {
    zarri_listing listing = {call, path, strlen(path) + (*path != '\0'), flags, 0, visit, context, false};
    call->blamed = path;
    if (call->store->driver.list == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    return zarri_list_path(&listing);
}
