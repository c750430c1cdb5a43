/* zarr check. Each stored object is read whole, some at a time. */
#include "command.h"
#include "zarr_zip.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { ROUND = 256, NAMED_BYTES = 3000 };

typedef struct object {
    char *key;
    zarr_region region;
    zarr_error error;
} object;

typedef struct checker {
    invocation *run;
    bool decodes; /* Otherwise it only opens an archive's entries, which checks their headers and CRCs. */
    object objects[ROUND];
    size_t count, next;
    uint64_t checked, absent, total, damaged;
    uint64_t only_decoded; /* Stored objects that have no checksum. */
    void *reported;        /* The keys, as a search tree. */
    const char *summary;
} checker;

static void *check_objects(void *context) {
    checker *all = context;
    for (size_t i; (i = __atomic_fetch_add(&all->next, 1, __ATOMIC_RELAXED)) < all->count;) {
        object *one = &all->objects[i];
        zarr_store *store = all->run->store;
        if (!all->decodes || zarr_store_driver(store)->list == NULL)
            one->error.status = touch_key(store, one->key, all->decodes ? 0 : UINT64_MAX, NULL, &one->error);
        if (all->decodes && one->error.status == ZARR_OK)
            one->error.status = decode_object(all->run, one->key, &one->region, &one->error);
    }
    return NULL;
}

/* The last line has the first fault in full, and as many of the other keys as fit. */
static void report(checker *all, const char *key, const char *message) {
    if (tfind(key, &all->reported, compare_texts) != NULL) return;
    if (tsearch(format_text(all->run, "%s", key), &all->reported, compare_texts) == NULL)
        fail(all->run, "out of memory");
    end_progress(false);
    print_on_one_line(stdout, message);
    putchar('\n');
    if (all->damaged++ == 0) all->summary = format_text(all->run, "%s", message);
    else if (strlen(all->summary) < NAMED_BYTES)
        all->summary = format_text(all->run, "%s%s%s", all->summary, all->damaged == 2 ? "; also " : ", ", key);
}

static void finish_round(checker *all) {
    const size_t threads = count_threads(all->run, all->run->is_remote ? 16 : 1);
    all->next = 0;
    run_on_threads(all->count < threads ? all->count : threads, check_objects, all);
    for (size_t i = 0; i < all->count; i++) {
        object *one = &all->objects[i];
        if (one->error.status == ZARR_ERR_STALE || one->error.status == ZARR_ERR_MEMORY)
            fail(all->run, "%s", one->error.message);
        if (one->error.status == ZARR_ERR_NOT_FOUND) all->absent++;
        else if (one->error.status != ZARR_OK) report(all, one->key, one->error.message);
        free(one->key);
    }
    all->checked += all->decodes ? all->count : 0;
    all->count = 0;
    if (all->decodes) report_progress(NULL, all->checked, all->total);
}

/* Rounds are short where objects are few, so that the bar moves. */
static bool add_object(void *context, const char *key, const zarr_region *region) {
    checker *all = context;
    object *one = &all->objects[all->count++];
    *one = (object){.key = strdup(key), .region = *region};
    if (one->key == NULL) fail(all->run, "out of memory");
    if (all->count == ROUND || (all->count > all->total / 50 && all->count >= count_threads(all->run, 16)))
        finish_round(all);
    return true;
}

static bool add_entry(void *context, const char *key) {
    return add_object(context, key, &(zarr_region){0});
}

static bool count_object(void *context, const char *key, const zarr_region *region) {
    (void)key;
    (void)region;
    ((checker *)context)->total++;
    return true;
}

/* An archive has a CRC for each of its entries. */
static bool has_checksums(invocation *run, const char *path) {
    zarr_node *node;
    if (zarr_zip_root(run->store) != NULL) return true;
    const bool found = zarr_node_open(&node, run->store, path, NULL, NULL) == ZARR_OK && values_have_checksums(node);
    zarr_node_close(node);
    return found;
}

static void each_array(checker *all, const tree *nodes, zarr_chunk_visitor visit) {
    invocation *run = all->run;
    for (size_t i = 0; i < nodes->count; i++) {
        const char *path = nodes->nodes[i].path;
        if (nodes->nodes[i].kind == ZARR_NODE_GROUP) continue;
        const uint64_t stored_before = all->checked - all->absent;
        zarr_status status = take_array(run, path);
        if (i == 0) check(run, status);
        if (status == ZARR_OK) status = list_objects(run, visit, all);
        if (status != ZARR_OK) report(all, path, run->error.message);
        if (all->count > 0) finish_round(all);
        if (all->decodes && !has_checksums(run, path)) all->only_decoded += all->checked - all->absent - stored_before;
    }
}

static bool stop_listing(void *context, const char *name, uint32_t kind) {
    (void)context, (void)name, (void)kind;
    return false;
}

/* A store that cannot list finds a group's children in its consolidated metadata. */
static zarr_status check_zmetadata(invocation *run, const char *path) {
    zarr_driver driver = *zarr_store_driver(run->store);
    zarr_store *blind = NULL;
    bool found = false;
    driver.list = NULL;
    driver.destroy = NULL;
    zarr_status status = has_key(run->store, join_path(run, path, ".zmetadata"), &found, &run->error);
    if (found) status = zarr_store_open(&blind, &driver, NULL, &run->error);
    if (blind != NULL) status = zarr_list(blind, path, stop_listing, NULL, NULL, &run->error);
    zarr_store_close(blind, NULL);
    return status;
}

/* Values stay readable beside damaged attributes, so opening the arrays does not find those. */
static void check_metadata(checker *all, const tree *nodes) {
    invocation *run = all->run;
    for (const zarr_walk_entry *entry = nodes->nodes; entry < nodes->nodes + nodes->count; entry++) {
        zarr_node *node;
        zarr_status status = zarr_node_open(&node, run->store, entry->path, NULL, &run->error);
        zarr_node_close(node);
        if (status == ZARR_OK && entry->format == 2 && entry->kind == ZARR_NODE_GROUP)
            status = check_zmetadata(run, entry->path);
        if (status != ZARR_OK) report(all, *entry->path != '\0' ? entry->path : ".", run->error.message);
    }
}

void run_check(invocation *run) {
    static checker all;
    all.run = run;
    refuse_without(run, OPTION_DIM, OPTION_REPAIR);
    parse_number(run, OPTION_LENGTH, 0, INT64_MAX, 0);
    run->changes = run->options[OPTION_REPAIR] != NULL;
    open_tree(run);
    if (run->ring != NULL) check_ring(run);
    const tree nodes = collect_with_strays(run);
    const char *first_unequal = NULL;
    const size_t unequal = check_lengths(run, &nodes, &first_unequal);
    start_progress(run, false);
    each_array(&all, &nodes, count_object);
    check_metadata(&all, &nodes);
    if (zarr_zip_root(run->store) != NULL) each_key(run, run->store, run->node, 0, add_entry, &all);
    finish_round(&all);
    all.decodes = true;
    each_array(&all, &nodes, add_object);
    finish_output(run);
    if (all.damaged > 0) fail(run, "%" PRIu64 " cannot be read: %s", all.damaged, all.summary);
    if (unequal > 0) fail(run, "%s", first_unequal);
    end_progress(true);
    const uint64_t stored = all.checked - all.absent;
    printf("no damage in %" PRIu64 " stored %s\n", stored, stored == 1 ? "chunk or shard" : "chunks or shards");
    if (all.only_decoded > 0 && run->ring == NULL)
        printf("%" PRIu64 " could only be decoded: without a checksum, changed values may not show\n",
               all.only_decoded);
}
