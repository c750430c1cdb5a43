/* The part of zarr check that compares the lengths of a group's arrays, and repairs them. */
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARRAYS_SHOWN = 8 };

/* One named axis of one array. */
typedef struct extent {
    const char *dim, *array;
    uint64_t length;
    uint32_t axis;
    bool is_coordinate, is_committed; /* The second: a dataset's commit gave it that length. */
} extent;

typedef struct extents {
    extent *list;
    size_t count;
    bool is_dataset;
} extents;

/* A dimension along which a group's arrays disagree. */
typedef struct mismatch {
    const char *group, *dim, *message;
    bool may_grow;       /* It is a dataset's dimension, or the first of each array that has it. */
    bool is_commit;      /* Only because a commit is half published. */
    uint64_t whole_rows; /* In that case: those of the last whole commit. */
} mismatch;

typedef struct mismatches {
    mismatch *list;
    size_t count;
} mismatches;

/* An array that cannot be opened is reported when its chunks are checked. */
static void add_extents(invocation *run, const zarr_walk_entry *entry, extents *all) {
    zarr_node *node;
    uint32_t committed_axis = 0;
    if (take_array(run, entry->path) != ZARR_OK ||
        zarr_node_open(&node, run->store, entry->path, NULL, NULL) != ZARR_OK)
        return;
    const bool in_dataset = zarr_node_in_dataset(node, &committed_axis);
    zarr_node_close(node);
    all->is_dataset |= in_dataset;
    for (uint32_t axis = 0; axis < run->info.rank; axis++) {
        const char *dim = run->info.dims[axis];
        if (dim == NULL) continue;
        all->list = grow_list(run, all->list, all->count, sizeof *all->list);
        all->list[all->count++] = (extent){format_text(run, "%s", dim),   entry->name,
                                           run->info.shape[axis],         axis,
                                           strcmp(dim, entry->name) == 0, in_dataset && axis == committed_axis};
    }
}

/* By dimension, with its coordinate first. */
static int compare_extents(const void *first, const void *second) {
    const extent *one = first, *other = second;
    const int order = strcmp(one->dim, other->dim);
    if (order != 0) return order;
    return one->is_coordinate != other->is_coordinate ? other->is_coordinate - one->is_coordinate
                                                      : strcmp(one->array, other->array);
}

static bool is_pyramid(invocation *run, const char *path) {
    zarr_node *node;
    if (zarr_node_open(&node, run->store, path, NULL, NULL) != ZARR_OK) return false;
    const char *attributes = zarr_node_attributes(node), *ome = zarr_json_member(attributes, "ome");
    const bool found = zarr_json_member(ome != NULL ? ome : attributes, "multiscales") != NULL;
    zarr_node_close(node);
    return found;
}

static const char *describe_lengths(const invocation *run, const char *group, const extent *first, const extent *end) {
    const char *text = format_text(run, "%s%sthe arrays disagree on the length of \"%s\": %s has %" PRIu64, group,
                                   *group != '\0' ? ": " : "", first->dim, first->array, first->length);
    size_t shown = 0;
    for (const extent *one = first; one < end && shown <= MAX_ARRAYS_SHOWN; one++) {
        if (one->length == first->length) continue;
        text = shown++ < MAX_ARRAYS_SHOWN ? format_text(run, "%s, %s has %" PRIu64, text, one->array, one->length)
                                          : format_text(run, "%s, ...", text);
    }
    return text;
}

static void compare_along(invocation *run, const char *group, const extents *all, const extent *first,
                          const extent *end, mismatches *found) {
    bool differ = false, is_committed = false, is_first_axis = true;
    zarr_dataset *dataset = NULL;
    for (const extent *one = first; one < end; one++) {
        differ |= one->length != first->length;
        is_committed |= one->is_committed;
        is_first_axis &= one->axis == 0;
    }
    if (!is_committed && (!differ || !(first->is_coordinate || all->is_dataset) || is_pyramid(run, group))) return;
    if (is_committed) zarr_dataset_open(&dataset, run->store, group, &(zarr_dataset_desc){.dim = first->dim}, NULL);
    const bool opens = dataset != NULL;
    const uint64_t whole_rows = opens ? zarr_dataset_length(dataset) : 0;
    zarr_dataset_close(dataset);
    /* Arrays that agree can still be ahead of the consolidated metadata, which a commit writes last. */
    if (!differ && (!opens || whole_rows >= first->length)) return;
    found->list = grow_list(run, found->list, found->count, sizeof *found->list);
    found->list[found->count++] = (mismatch){.group = group,
                                             .dim = first->dim,
                                             .message = describe_lengths(run, group, first, end),
                                             .may_grow = is_committed || is_first_axis,
                                             .is_commit = opens,
                                             .whole_rows = whole_rows};
}

static void compare_in_group(invocation *run, const tree *nodes, const zarr_walk_entry *group, mismatches *found) {
    extents all = {0};
    for (const zarr_walk_entry *entry = group + 1; entry < nodes->nodes + nodes->count && entry->depth > group->depth;
         entry++)
        if (entry->depth == group->depth + 1 && entry->kind == ZARR_NODE_ARRAY) add_extents(run, entry, &all);
    if (all.count > 0) qsort(all.list, all.count, sizeof *all.list, compare_extents);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && strcmp(all.list[end].dim, all.list[first].dim) == 0) end++;
        compare_along(run, group->path, &all, all.list + first, all.list + end, found);
    }
    free(all.list);
}

static void print_line(const char *text) {
    print_on_one_line(stdout, text);
    putchar('\n');
}

/* A commit without rows first completes the one before it. */
static zarr_status complete_commit(invocation *run, const mismatch *fault, uint64_t *length) {
    zarr_dataset *dataset;
    zarr_status status =
        zarr_dataset_open(&dataset, run->store, fault->group, &(zarr_dataset_desc){.dim = fault->dim}, &run->error);
    if (status == ZARR_OK) status = zarr_dataset_commit(dataset, &(zarr_commit){0}, NULL, NULL, &run->error);
    if (status == ZARR_OK) *length = zarr_dataset_length(dataset);
    zarr_dataset_close(dataset);
    return status;
}

static bool is_to_repair(const invocation *run, const mismatch *fault) {
    const char *dim = run->options[OPTION_DIM];
    return run->options[OPTION_REPAIR] != NULL && (dim != NULL ? strcmp(dim, fault->dim) == 0 : fault->may_grow);
}

static void repair(invocation *run, const mismatch *fault) {
    const uint64_t wanted = (uint64_t)parse_number(run, OPTION_LENGTH, 0, INT64_MAX, 0);
    uint64_t length = 0;
    const zarr_status status =
        fault->is_commit
            ? complete_commit(run, fault, &length)
            : zarr_dataset_repair(run->store, fault->group, fault->dim,
                                  run->options[OPTION_LENGTH] != NULL ? &wanted : NULL, &length, NULL, &run->error);
    if (status == ZARR_ERR_TYPE) run->hint = " (--length N)";
    check(run, status);
    print_line(fault->is_commit
                   ? format_text(run, "%s%san interrupted commit was completed; there are %" PRIu64 " rows",
                                 fault->group, *fault->group != '\0' ? ": " : "", length)
                   : format_text(run, "%s; repaired: all have %" PRIu64 " now", fault->message, length));
}

size_t check_lengths(invocation *run, const tree *nodes, const char **summary) {
    mismatches found = {0};
    size_t resized = 0, left = 0;
    for (const zarr_walk_entry *entry = nodes->nodes; entry < nodes->nodes + nodes->count; entry++)
        if (entry->kind == ZARR_NODE_GROUP) compare_in_group(run, nodes, entry, &found);
    for (size_t i = 0; i < found.count; i++) resized += is_to_repair(run, &found.list[i]) && !found.list[i].is_commit;
    if (resized > 1 && run->options[OPTION_LENGTH] != NULL)
        fail(run, "--length would apply to %zu dimensions; name one group, and its dimension with --dim", resized);
    for (size_t i = 0; i < found.count; i++) {
        const mismatch *fault = &found.list[i];
        if (is_to_repair(run, fault)) {
            repair(run, fault);
        } else if (fault->is_commit) {
            print_line(format_text(run,
                                   "%s%sa commit is under way or was interrupted; readers see %" PRIu64
                                   " rows, and the next writer completes it",
                                   fault->group, *fault->group != '\0' ? ": " : "", fault->whole_rows));
        } else {
            print_line(fault->message);
            if (left++ == 0)
                *summary = format_text(run, "%s; --repair%s%s resizes them", fault->message,
                                       fault->may_grow ? "" : " --dim ", fault->may_grow ? "" : fault->dim);
        }
    }
    free(found.list);
    return left;
}
