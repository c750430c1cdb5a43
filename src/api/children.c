/* Finds the folders below a group, which may be its children. */
#include "api.h"

static zarr_status zarri_collect_child(zarri_call *call, void *context, const char *key, const char *name,
                                       bool is_prefix) {
    zarri_child **first = (zarri_child **)context;
    if (!is_prefix || zarri_is_hidden_name(name, strlen(name))) return ZARR_OK;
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

static zarr_status zarri_list_folders(zarri_call *call, const char *path, zarri_child **children) {
#ifndef ZARR_TINY
    if (call->catalog != NULL) return zarri_catalog_list(call, path, zarri_collect_child, children);
#endif
    return zarri_list(call, path, 0, zarri_collect_child, children);
}

ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, zarri_child **children) {
    const zarr_status status = zarri_list_folders(call, path, children);
    *children = zarri_sort_children(*children);
    return status;
}

ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children) {
    for (zarri_child *next; children != NULL; children = next) {
        next = children->next;
        zarri_release(call->allocator, children);
    }
}
