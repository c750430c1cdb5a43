/* Finds the folders below a group, which may be its children. */
#include "api.h"

/* Where zarr_zip.h keeps an archive's changes, which may include a zarr.json. */
static bool zarri_is_staging_folder(const char *name) {
    static const char suffix[] = ".__staged.partial";
    const size_t size = strlen(name);
    return size >= sizeof suffix && strcmp(name + size - (sizeof suffix - 1), suffix) == 0;
}

static zarr_status zarri_collect_child(zarri_call *call, void *context, const char *key, const char *name,
                                       bool is_prefix) {
    zarri_child **first = (zarri_child **)context;
    if (!is_prefix || zarri_is_staging_folder(name)) return ZARR_OK;
    zarri_child *child = (zarri_child *)zarri_allocate_zeroed(call, sizeof *child + strlen(key) + 1, false);
    if (child == NULL) return ZARR_ERR_MEMORY;
    memcpy(child + 1, key, strlen(key) + 1);
    child->next = *first;
    *first = child;
    return ZARR_OK;
}

static zarri_child *zarri_merge_children(zarri_child *a, zarri_child *b) {
    zarri_child *merged = NULL, **end = &merged;
    while (a != NULL && b != NULL) {
        zarri_child **smaller = strcmp(zarri_child_path(a), zarri_child_path(b)) <= 0 ? &a : &b;
        *end = *smaller;
        end = &(*smaller)->next;
        *smaller = *end;
    }
    *end = a != NULL ? a : b;
    return merged;
}

/* A merge sort: runs[i] is empty or holds 2^i children. */
static zarri_child *zarri_sort_children(zarri_child *rest) {
    zarri_child *runs[8 * sizeof(size_t)] = {NULL}, *sorted = NULL;
    while (rest != NULL) {
        zarri_child *run = rest, **slot = runs;
        rest = rest->next;
        for (run->next = NULL; *slot != NULL; *slot++ = NULL) run = zarri_merge_children(*slot, run);
        *slot = run;
    }
    for (size_t i = 0; i < ZARRI_COUNT(runs); i++) sorted = zarri_merge_children(runs[i], sorted);
    return sorted;
}

#if ZARRI_CONSOLIDATION
/* A child may be both listed and in the catalog. */
static void zarri_drop_repeats(zarri_call *call, zarri_child *child) {
    while (child != NULL && child->next != NULL) {
        zarri_child *next = child->next;
        if (strcmp(zarri_child_path(child), zarri_child_path(next)) == 0) {
            child->next = next->next;
            zarri_release(call->allocator, next);
        } else {
            child = next;
        }
    }
}

static zarr_status zarri_collect_described(zarri_call *call, const zarri_catalog *catalog, const char *path,
                                           zarri_child **children) {
    return catalog != NULL ? zarri_catalog_list(call, catalog, path, zarri_collect_child, children) : ZARR_OK;
}
#else
#define zarri_drop_repeats(call, child) ((void)0)
#define zarri_collect_described(call, catalog, path, children) ((void)(catalog), ZARR_OK)
#endif

ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, bool lists,
                                                 const zarri_catalog *catalog, zarri_child **children) {
    zarr_status status = lists ? zarri_list(call, path, 0, zarri_collect_child, children) : ZARR_OK;
    if (status == ZARR_OK) status = zarri_collect_described(call, catalog, path, children);
    *children = zarri_sort_children(*children);
    zarri_drop_repeats(call, *children);
    return status;
}

ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children) {
    for (zarri_child *next; children != NULL; children = next) {
        next = children->next;
        zarri_release(call->allocator, children);
    }
}
