/* Lists a group's children, and walks trees. */
#include "api.h"

typedef struct zarri_traversal {
    zarri_call call;
    const zarr_options *options;
    char *path;
    zarri_document start;
    zarri_catalog *catalogs; /* Those that were read for this call alone. */
    zarri_child *pending;
    zarr_status refusal; /* Why the store did not list, if no copy stands in for that either. */
} zarri_traversal;

static void zarri_classify_document(zarri_call *call, zarri_child *child, zarri_document *document) {
    const bool sound = zarri_document_check(call, document) == ZARR_OK &&
                       (document->kind != ZARR_NODE_GROUP || document->format != 3 ||
                        zarri_check_v3_members(call, document->root, "") == ZARR_OK);
    const char *name = zarri_last_name(zarri_child_path(child));
    zarri_forgive(call);
    child->format = (uint8_t)document->format;
    if (sound) child->kind = (uint8_t)document->kind;
    else if (!zarri_is_scratch_name(name, strlen(name))) child->kind = ZARR_NODE_DAMAGED;
}

static zarr_status zarri_classify(zarri_call *call, zarri_child *child) {
    zarri_document document;
    const zarr_status status = zarri_document_find(call, &document, zarri_child_path(child));
    child->is_known = status == ZARR_OK;
    if (document.text != NULL) zarri_classify_document(call, child, &document);
    zarri_document_free(call, &document);
    return status;
}

/* For a child without metadata of its own. */
static zarr_status zarri_classify_entry(zarri_traversal *traversal, zarri_child *child) {
    zarri_document entry = ZARR_ZERO_INIT;
    const zarr_status status =
        zarri_find_entry(&traversal->call, &entry, zarri_child_path(child), &traversal->catalogs, &child->catalog);
    if (entry.text != NULL) zarri_classify_document(&traversal->call, child, &entry);
    zarri_document_free(&traversal->call, &entry);
    return status;
}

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

/* Opens the node where it starts, which must be of `kind` unless that is 0. End it also after a failure. */
static zarr_status zarri_traversal_begin(zarri_traversal *traversal, const char *path, uint32_t kind) {
    ZARRI_TRY(zarri_clean_path(&traversal->call, path, false, &traversal->path));
    ZARRI_TRY(zarri_catalog_consult(&traversal->call, traversal->path));
    return zarri_document_open(&traversal->call, &traversal->start, traversal->path, kind);
}

/* Collects a group's children: from the copy that the call reads from, or else from a listing and from `describing`. */
static zarr_status zarri_find_children(zarri_call *call, const char *path, const zarri_catalog *describing,
                                       zarri_child **children) {
    const zarri_catalog *in_use = zarri_catalog_in_use(call);
    return zarri_collect_children(call, path, in_use == NULL, in_use != NULL ? in_use : describing, children);
}

/* The last resort in a store that cannot list. `refusal` is the listing's status. */
static zarr_status zarri_find_named_children(zarri_call *call, const char *path, zarr_status refusal,
                                             zarri_child **children) {
    const char *blamed = call->blamed;
    zarri_forgive(call);
    const zarr_status status = zarri_collect_ome_children(call, path, children);
    if (ZARRI_REMOTE && (status == ZARR_OK ? *children != NULL : status != ZARR_ERR_PERMISSION)) return status;
    zarri_forgive(call);
    call->blamed = blamed;
    return ZARRI_FAIL(call, refusal, "%s, and no consolidated metadata has this group",
                      refusal == ZARR_ERR_PERMISSION ? "listing was denied" : "this store cannot list its keys");
}

/* Goes on from the nearest copy that has the group, in a store that cannot list. */
static zarr_status zarri_traversal_use_copy(zarri_traversal *traversal, zarr_status refusal) {
    zarri_call *call = &traversal->call;
    const zarri_catalog *catalog = NULL;
    zarri_document *start = &traversal->start;
    zarri_forgive(call);
    call->blamed = start->key;
    if (start->format == 3 && start->catalogs == NULL && traversal->catalogs == NULL)
        ZARRI_TRY(zarri_catalog_make(call, traversal->path, start, &traversal->catalogs));
    ZARRI_TRY(zarri_catalog_nearest(call, traversal->path, start->format, &traversal->catalogs, &catalog));
    traversal->refusal = catalog == NULL ? refusal : ZARR_OK;
    if (catalog == NULL) return zarri_find_named_children(call, traversal->path, refusal, &traversal->pending);
    call->catalog = catalog;
    return zarri_find_children(call, traversal->path, NULL, &traversal->pending);
}

/* Makes the children of the group where it starts pending. */
static zarr_status zarri_traversal_enter(zarri_traversal *traversal) {
    zarri_call *call = &traversal->call;
    const zarri_catalog *describing = NULL;
    if (zarri_is_described(&traversal->start)) { /* Its children may still have metadata of their own. */
        describing = call->catalog;
        traversal->catalogs = traversal->start.catalogs;
        traversal->start.catalogs = NULL;
        call->catalog = NULL;
    }
    zarr_status status = zarri_find_children(call, traversal->path, describing, &traversal->pending);
    if (ZARRI_CONSOLIDATION && traversal->pending == NULL && zarri_cannot_list(call, status))
        status = zarri_traversal_use_copy(traversal, status);
    zarri_document_free(call, &traversal->start);
    return status;
}

/* Finds out what a pending child is. */
static zarr_status zarri_traversal_identify(zarri_traversal *traversal, zarri_child *child) {
    zarri_call *call = &traversal->call;
    const bool asks_store = zarri_catalog_in_use(call) == NULL;
    if (zarri_is_remote(call->store) && asks_store) zarri_classify_ahead(call, traversal->options, child);
    const zarr_status status = child->is_known ? ZARR_OK : zarri_classify(call, child);
    if (status != ZARR_OK) return zarri_skip_lost_and_found(call, zarri_child_path(child), status);
    return ZARRI_DESCRIBED_NODES && asks_store && child->format == 0 ? zarri_classify_entry(traversal, child) : ZARR_OK;
}

static zarr_status zarri_traversal_end(zarri_traversal *traversal, zarr_status status) {
    zarri_free_children(&traversal->call, traversal->pending);
    zarri_document_free(&traversal->call, &traversal->start);
    zarri_catalog_free(traversal->call.allocator, traversal->catalogs);
    zarri_release(traversal->call.allocator, traversal->path);
    return status;
}

ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_traversal traversal = ZARR_ZERO_INIT;
    zarri_call_begin(&traversal.call, store, options, error);
    traversal.options = options;
    if (visit == NULL) return ZARRI_FAIL(&traversal.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_traversal_begin(&traversal, path, ZARR_NODE_GROUP);
    if (status == ZARR_OK) status = zarri_traversal_enter(&traversal);
    for (zarri_child *child = traversal.pending; status == ZARR_OK && child != NULL; child = child->next) {
        status = zarri_traversal_identify(&traversal, child);
        if (child->kind != 0 && !visit(context, zarri_last_name(zarri_child_path(child)), child->kind)) break;
    }
    return zarri_traversal_end(&traversal, status);
}

#if ZARRI_WALKS
/* Visits the first pending child. Its own children take its place, so the walk needs no recursion. */
static zarr_status zarri_walk_step(zarri_traversal *traversal, zarr_walk_visitor visit, void *context,
                                   uint32_t *answer) {
    zarri_call *call = &traversal->call;
    zarri_child *child = traversal->pending, *below = NULL, **end = &below;
    const char *path = zarri_child_path(child);
    const size_t depth = zarri_path_depth(path) - zarri_path_depth(traversal->path);
    ZARRI_TRY(zarri_traversal_identify(traversal, child));
    const zarr_walk_entry entry = {path, zarri_last_name(path), child->kind, child->format, (uint32_t)depth};
    call->blamed = path;
    if (entry.kind != 0) ZARRI_TRY(zarri_check_group_depth(call, depth));
    *answer = entry.kind != 0 ? visit(context, &entry) : (uint32_t)ZARR_WALK_SKIP;
    const bool descends = entry.kind == ZARR_NODE_GROUP && *answer == ZARR_WALK_CONTINUE;
    const zarr_status status = !descends ? ZARR_OK
                               : traversal->refusal != ZARR_OK
                                   ? zarri_find_named_children(call, path, traversal->refusal, &below)
                                   : zarri_find_children(call, path, child->catalog, &below);
    while (*end != NULL) end = &(*end)->next;
    *end = child->next;
    traversal->pending = below;
    call->blamed = NULL;
    zarri_release(call->allocator, child);
    return status;
}

ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_traversal traversal = ZARR_ZERO_INIT;
    const zarri_document *first = &traversal.start;
    zarri_call_begin(&traversal.call, store, options, error);
    traversal.options = options;
    if (visit == NULL) return ZARRI_FAIL(&traversal.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_traversal_begin(&traversal, path, 0);
    if (status != ZARR_OK) return zarri_traversal_end(&traversal, status);
    const zarr_walk_entry start = {traversal.path, zarri_last_name(traversal.path), first->kind, first->format, 0};
    uint32_t answer = visit(context, &start);
    if (start.kind == ZARR_NODE_GROUP && answer == ZARR_WALK_CONTINUE) status = zarri_traversal_enter(&traversal);
    while (status == ZARR_OK && answer != ZARR_WALK_STOP && traversal.pending != NULL)
        status = zarri_walk_step(&traversal, visit, context, &answer);
    return zarri_traversal_end(&traversal, status);
}
#endif
