/* Collects the nodes of a tree. */
#include "command.h"

#include <string.h>

static tree found;

static uint32_t add_node(void *run, const zarr_walk_entry *entry) {
    found.nodes = grow_list(run, found.nodes, found.count, sizeof *entry);
    zarr_walk_entry *kept = &found.nodes[found.count++];
    *kept = *entry;
    kept->path = format_text(run, "%s", entry->path);
    kept->name = kept->path + strlen(entry->path) - strlen(entry->name);
    return ZARR_WALK_CONTINUE;
}

tree collect_tree(invocation *run) {
    check(run, zarr_walk(run->store, run->node, add_node, run, NULL, &run->error));
    return found;
}
