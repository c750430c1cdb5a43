/* Collects the nodes of a tree. */
#include "command.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FOLDER_DEPTH = 64 };

static tree found;
static void *found_paths; /* As a search tree. */

int compare_texts(const void *one, const void *other) {
    return strcmp(one, other);
}

static uint32_t add_node(void *run, const zarr_walk_entry *entry) {
    found.nodes = grow_list(run, found.nodes, found.count, sizeof *entry);
    zarr_walk_entry *kept = &found.nodes[found.count++];
    *kept = *entry;
    kept->path = format_text(run, "%s", entry->path);
    kept->name = kept->path + strlen(entry->path) - strlen(entry->name);
    if (tsearch(kept->path, &found_paths, compare_texts) == NULL) fail(run, "out of memory");
    return ZARR_WALK_CONTINUE;
}

const char *name_below(const invocation *run, const char *path) {
    path += strlen(run->node);
    return path + (*path == '/');
}

tree collect_tree(invocation *run) {
    for (size_t i = 0; i < found.count; i++) tdelete(found.nodes[i].path, &found_paths, compare_texts);
    found = (tree){0};
    check(run, zarr_walk(run->store, run->node, add_node, run, NULL, &run->error));
    return found;
}

typedef struct folders {
    invocation *run;
    const char *parent;
    const char **paths;
    size_t count;
} folders;

static zarr_status note_folder(void *context, const char *name, bool is_prefix) {
    folders *unknown = context;
    if (!is_prefix || ends_with(name, strlen(name), ".__staged.partial")) return ZARR_OK;
    const char *path = join_path(unknown->run, unknown->parent, name);
    if (tfind(path, &found_paths, compare_texts) != NULL) return ZARR_OK;
    unknown->paths = grow_list(unknown->run, unknown->paths, unknown->count, sizeof path);
    unknown->paths[unknown->count++] = path;
    return ZARR_OK;
}

static int compare_paths(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* A file system's own folder, which only root may enter. */
static bool is_lost_and_found(const char *path) {
    const char *slash = strrchr(path, '/');
    return strcmp(slash != NULL ? slash + 1 : path, "lost+found") == 0;
}

static void add_strays(invocation *run, const char *path, unsigned depth) {
    const zarr_driver *driver = zarr_store_driver(run->store);
    const char *prefix = format_text(run, "%s%s", path, *path != '\0' ? "/" : "");
    folders unknown = {run, path, NULL, 0};
    if (depth > MAX_FOLDER_DEPTH) fail(run, "%s: folders nest too deep", path);
    check(run, driver->list(driver->context, prefix, 0, note_folder, &unknown, &run->error));
    if (unknown.count > 0) qsort(unknown.paths, unknown.count, sizeof *unknown.paths, compare_paths);
    for (size_t i = 0; i < unknown.count; i++) {
        const zarr_status status = zarr_walk(run->store, unknown.paths[i], add_node, run, NULL, &run->error);
        if (status == ZARR_ERR_NOT_FOUND) add_strays(run, unknown.paths[i], depth + 1);
        else if (status == ZARR_ERR_PERMISSION && is_lost_and_found(unknown.paths[i]))
            warn_once(run, format_text(run, "%s: skipped, since it may not be read", unknown.paths[i]));
        else check(run, status);
    }
    free(unknown.paths);
}

tree collect_with_strays(invocation *run) {
    collect_tree(run);
    for (size_t i = 0; zarr_store_driver(run->store)->list != NULL && i < found.count; i++)
        if (found.nodes[i].kind == ZARR_NODE_GROUP) add_strays(run, found.nodes[i].path, 0);
    return found;
}
