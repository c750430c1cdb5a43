/* Lists a group's children, and walks trees. */
#include "api.h"

/* Gives the kind and format of what is at `path`. The kind is 0 if that is no node. */
static zarr_status zarri_classify(zarri_call *call, const char *path, uint32_t *kind, uint32_t *format) {
    zarri_document document;
    const zarr_status status = zarri_document_find(call, &document, path);
    *kind = 0;
    *format = document.format;
    if (document.text != NULL) {
        const bool sound = zarri_document_check(call, &document) == ZARR_OK &&
                           (document.kind != ZARR_NODE_GROUP || document.format != 3 ||
                            zarri_check_v3_members(call, document.root, "") == ZARR_OK);
        *kind = sound ? document.kind : (uint32_t)ZARR_NODE_DAMAGED;
        zarri_error_clear(call->error);
    }
    zarri_document_free(call, &document);
    return status;
}

static const char *zarri_last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

typedef struct zarri_tour {
    zarri_call call;
    char *path;
    zarri_document start;
    zarri_catalog *catalog; /* One that was read for this call alone. */
    zarri_child *pending;
} zarri_tour;

/* Opens the node where it starts, which must be of `kind` unless that is 0. End it also after a failure. */
static zarr_status zarri_tour_begin(zarri_tour *tour, const char *path, uint32_t kind) {
    ZARRI_TRY(zarri_clean_path(&tour->call, path, false, &tour->path));
    ZARRI_TRY(zarri_catalog_consult(&tour->call, tour->path));
    return zarri_document_open(&tour->call, &tour->start, tour->path, kind);
}

/* Makes the children of the group where it starts pending. */
static zarr_status zarri_tour_enter(zarri_tour *tour) {
    zarri_call *call = &tour->call;
#ifndef ZARR_TINY
    if (call->catalog == NULL && call->store->driver.list == NULL)
        ZARRI_TRY(zarri_catalog_search(call, tour->path, &tour->start, &tour->catalog));
#endif
    zarri_document_free(call, &tour->start);
    return zarri_collect_children(call, tour->path, &tour->pending);
}

static zarr_status zarri_tour_end(zarri_tour *tour, zarr_status status) {
    zarri_free_children(&tour->call, tour->pending);
    zarri_document_free(&tour->call, &tour->start);
    if (ZARRI_FULL) zarri_catalog_free(tour->call.allocator, tour->catalog);
    zarri_release(tour->call.allocator, tour->path);
    return status;
}

ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_tour tour = ZARR_ZERO_INIT;
    zarri_call_begin(&tour.call, store, options, error);
    if (visit == NULL) return ZARRI_FAIL(&tour.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_tour_begin(&tour, path, ZARR_NODE_GROUP);
    if (status == ZARR_OK) status = zarri_tour_enter(&tour);
    for (const zarri_child *child = tour.pending; status == ZARR_OK && child != NULL; child = child->next) {
        uint32_t kind, format;
        status = zarri_classify(&tour.call, zarri_child_path(child), &kind, &format);
        if (kind != 0 && !visit(context, zarri_last_name(zarri_child_path(child)), kind)) break;
    }
    return zarri_tour_end(&tour, status);
}

#ifndef ZARR_TINY
/* Visits the first pending child. Its own children take its place, so the walk needs no recursion. */
static zarr_status zarri_tour_step(zarri_tour *tour, zarr_walk_visitor visit, void *context, uint32_t *answer) {
    zarri_call *call = &tour->call;
    zarri_child *child = tour->pending, *below = NULL, **end = &below;
    const char *path = zarri_child_path(child);
    const size_t depth = zarri_path_depth(path) - zarri_path_depth(tour->path);
    zarr_walk_entry entry = {path, zarri_last_name(path), 0, 0, (uint32_t)depth};
    ZARRI_TRY(zarri_classify(call, path, &entry.kind, &entry.format));
    call->key = path;
    if (entry.kind != 0) ZARRI_TRY(zarri_check_group_depth(call, depth));
    *answer = entry.kind != 0 ? visit(context, &entry) : (uint32_t)ZARR_WALK_SKIP;
    const bool descends = entry.kind == ZARR_NODE_GROUP && *answer == ZARR_WALK_CONTINUE;
    const zarr_status status = descends ? zarri_collect_children(call, path, &below) : ZARR_OK;
    while (*end != NULL) end = &(*end)->next;
    *end = child->next;
    tour->pending = below;
    call->key = NULL;
    zarri_release(call->allocator, child);
    return status;
}

ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_tour tour = ZARR_ZERO_INIT;
    zarri_call_begin(&tour.call, store, options, error);
    if (visit == NULL) return ZARRI_FAIL(&tour.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_tour_begin(&tour, path, 0);
    if (status != ZARR_OK) return zarri_tour_end(&tour, status);
    const zarr_walk_entry start = {tour.path, zarri_last_name(tour.path), tour.start.kind, tour.start.format, 0};
    uint32_t answer = visit(context, &start);
    if (start.kind == ZARR_NODE_GROUP && answer == ZARR_WALK_CONTINUE) status = zarri_tour_enter(&tour);
    while (status == ZARR_OK && answer != ZARR_WALK_STOP && tour.pending != NULL)
        status = zarri_tour_step(&tour, visit, context, &answer);
    return zarri_tour_end(&tour, status);
}
#endif
