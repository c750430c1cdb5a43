/* Lists a group's children. */
#include "api.h"

static zarr_status zarri_collect_child(zarri_call *call, void *context, const char *key, const char *name,
                                       bool is_prefix) {
    zarri_child **first = (zarri_child **)context;
    const size_t size = strlen(name);
    if (!is_prefix || zarri_after(name, "._") != NULL || (size > 8 && strcmp(name + size - 8, ".partial") == 0))
        return ZARR_OK;
    zarri_child *child = (zarri_child *)zarri_allocate(call, sizeof *child + strlen(key) + 1);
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

ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, zarri_child **children) {
    const zarr_status status = zarri_list(call, path, 0, zarri_collect_child, children);
    *children = zarri_sort_children(*children);
    return status;
}

ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children) {
    for (zarri_child *next; children != NULL; children = next) {
        next = children->next;
        zarri_release(call->allocator, children);
    }
}

static zarr_status zarri_visit_children(zarri_call *call, const zarri_child *child, zarr_child_visitor visit,
                                        void *context) {
    for (bool go_on = true; go_on && child != NULL; child = child->next) {
        const char *path = zarri_child_path(child), *slash = strrchr(path, '/');
        zarri_document document;
        const zarr_status status = zarri_document_find(call, &document, path);
        uint32_t kind = 0;
        if (document.text != NULL)
            kind = zarri_document_check(call, &document) == ZARR_OK ? document.kind : (uint32_t)ZARR_NODE_DAMAGED;
        zarri_document_free(call, &document);
        if (status != ZARR_OK) return status;
        zarri_error_clear(call->error);
        if (kind != 0) go_on = visit(context, slash != NULL ? slash + 1 : path, kind);
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_document group = ZARR_ZERO_INIT;
    zarri_child *children = NULL;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    if (visit == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_document_open(&call, &group, clean, ZARR_NODE_GROUP);
    zarri_document_free(&call, &group);
    if (status == ZARR_OK) status = zarri_collect_children(&call, clean, &children);
    if (status == ZARR_OK) status = zarri_visit_children(&call, children, visit, context);
    zarri_free_children(&call, children);
    zarri_release(call.allocator, clean);
    return status;
}
