/* Lists a group's children, and walks trees. */
#include "api.h"

static zarr_status zarri_classify(zarri_call *call, zarri_child *child) {
    zarri_document document;
    const zarr_status status = zarri_document_find(call, &document, zarri_child_path(child));
    child->is_known = status == ZARR_OK;
    child->format = (uint8_t)document.format;
    if (document.text != NULL) {
        const bool sound = zarri_document_check(call, &document) == ZARR_OK &&
                           (document.kind != ZARR_NODE_GROUP || document.format != 3 ||
                            zarri_check_v3_members(call, document.root, "") == ZARR_OK);
        child->kind = (uint8_t)(sound ? document.kind : (uint32_t)ZARR_NODE_DAMAGED);
        zarri_error_clear(call->error);
    }
    zarri_document_free(call, &document);
    return status;
}

#ifndef ZARR_TINY
enum { ZARRI_CHILDREN_AT_ONCE = 64 };

typedef struct zarri_siblings {
    const zarri_call *call;
    zarri_child *children[ZARRI_CHILDREN_AT_ONCE];
} zarri_siblings;

static void zarri_classify_quietly(void *argument, uint64_t index, uint32_t worker) {
    const zarri_siblings *siblings = (const zarri_siblings *)argument;
    zarri_call call = *siblings->call;
    (void)worker;
    call.error = NULL;
    zarri_classify(&call, siblings->children[index]);
}

/* On a remote store each child takes a round trip, so those next in line are asked for together. One that fails stays
 * unknown, and fails again with a message when its turn comes. */
ZARRI_OWN_FRAME static void zarri_classify_ahead(const zarri_call *call, const zarr_options *options,
                                                 zarri_child *child) {
    const zarr_store_options *settings = &call->store->options;
    zarri_siblings siblings = {call, {NULL}};
    uint32_t count = 0;
    for (; child != NULL && !child->is_known && count < ZARRI_CHILDREN_AT_ONCE; child = child->next)
        siblings.children[count++] = child;
    const uint32_t threads = ZARRI_MIN(zarri_threads_allowed(call->store, options), count);
    if (threads > 1)
        settings->parallel_for(settings->parallel_context, threads, count, zarri_classify_quietly, &siblings);
}
#endif

static const char *zarri_last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

typedef struct zarri_tour {
    zarri_call call;
    const zarr_options *options;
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

/* Finds out what a pending child is. */
static zarr_status zarri_tour_meet(zarri_tour *tour, zarri_child *child) {
#ifndef ZARR_TINY
    if (zarri_is_remote(tour->call.store) && tour->call.catalog == NULL)
        zarri_classify_ahead(&tour->call, tour->options, child);
#endif
    return child->is_known ? ZARR_OK : zarri_classify(&tour->call, child);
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
    tour.options = options;
    if (visit == NULL) return ZARRI_FAIL(&tour.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_tour_begin(&tour, path, ZARR_NODE_GROUP);
    if (status == ZARR_OK) status = zarri_tour_enter(&tour);
    for (zarri_child *child = tour.pending; status == ZARR_OK && child != NULL; child = child->next) {
        status = zarri_tour_meet(&tour, child);
        if (child->kind != 0 && !visit(context, zarri_last_name(zarri_child_path(child)), child->kind)) break;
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
    ZARRI_TRY(zarri_tour_meet(tour, child));
    const zarr_walk_entry entry = {path, zarri_last_name(path), child->kind, child->format, (uint32_t)depth};
    call->blamed = path;
    if (entry.kind != 0) ZARRI_TRY(zarri_check_group_depth(call, depth));
    *answer = entry.kind != 0 ? visit(context, &entry) : (uint32_t)ZARR_WALK_SKIP;
    const bool descends = entry.kind == ZARR_NODE_GROUP && *answer == ZARR_WALK_CONTINUE;
    const zarr_status status = descends ? zarri_collect_children(call, path, &below) : ZARR_OK;
    while (*end != NULL) end = &(*end)->next;
    *end = child->next;
    tour->pending = below;
    call->blamed = NULL;
    zarri_release(call->allocator, child);
    return status;
}

ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_tour tour = ZARR_ZERO_INIT;
    zarri_call_begin(&tour.call, store, options, error);
    tour.options = options;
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
