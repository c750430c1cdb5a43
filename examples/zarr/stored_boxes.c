/* Finds the parts of arrays that are worth reading, so that the work follows what is stored. */
#include "inspect.h"

#include <search.h>
#include <stdlib.h>

/* A box grows past the first size only to hold chunks of both arrays. */
enum { BOX_BYTES = 1 << 23, MAX_BOX_BYTES = 1 << 27 };
/* Each absent chunk in a box is asked for. */
enum { BOX_CHUNKS = 256 };

typedef struct finder {
    const invocation *run;
    uint64_t lengths[ZARR_MAX_RANK];
    box_list found;
    void *known; /* The same, as a search tree. */
} finder;

int compare_positions(const uint64_t *one, const uint64_t *other) {
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++)
        if (one[axis] != other[axis]) return one[axis] < other[axis] ? -1 : 1;
    return 0;
}

static int compare_boxes(const void *one, const void *other) {
    return compare_positions(((const zarr_region *)one)->start, ((const zarr_region *)other)->start);
}

static int compare_listed_boxes(const void *one, const void *other) {
    return compare_boxes(*(const zarr_region *const *)one, *(const zarr_region *const *)other);
}

/* Returns false if it was known. */
static bool add_box(finder *find, const zarr_region *box) {
    if (tfind(box, &find->known, compare_boxes) != NULL) return false;
    zarr_region *kept = resize_or_fail(find->run, NULL, 1, sizeof *box);
    *kept = *box;
    if (tsearch(kept, &find->known, compare_boxes) == NULL) fail(find->run, "out of memory");
    find->found.boxes = grow_list(find->run, find->found.boxes, find->found.count, sizeof(zarr_region *));
    find->found.boxes[find->found.count++] = kept;
    return true;
}

static bool add_boxes_of_chunk(void *context, const char *key, const zarr_region *chunk) {
    finder *find = context;
    const zarr_array_info *info = &find->run->info;
    zarr_region touched = {0}, box;
    (void)key;
    for (uint32_t axis = 0; axis < info->rank; axis++) {
        const uint64_t length = find->lengths[axis], last = chunk->start[axis] + chunk->count[axis] - 1;
        const uint64_t end = last - last % length + length;
        touched.start[axis] = chunk->start[axis] - chunk->start[axis] % length;
        touched.count[axis] = (end < info->shape[axis] ? end : info->shape[axis]) - touched.start[axis];
    }
    for (bool first = true; next_box(&touched, find->lengths, info->rank, &box, first); first = false)
        add_box(find, &box);
    return true;
}

static void add_stored(finder *find, invocation *run) {
    check(run, zarr_list_chunks(run->array, NULL, ZARR_CHUNKS_PRESUMED, add_boxes_of_chunk, find, NULL, &run->error));
}

box_list find_stored_boxes(invocation *one, invocation *other) {
    const zarr_array_info *info = &one->info;
    finder find = {.run = one};
    zarr_region whole = {0}, box;
    uint64_t covered[ZARR_MAX_RANK] = {0};
    if (product_of(info->shape, info->rank) == 0) return find.found;
    for (uint32_t axis = 0; axis < info->rank; axis++) {
        whole.count[axis] = info->shape[axis];
        find.lengths[axis] = count_in_chunk(one, &whole, axis);
        covered[axis] = count_in_chunk(other != NULL ? other : one, &whole, axis);
    }
    const size_t value_size = sampled_size(one, &whole);
    grow_box(find.lengths, covered, info->rank, MAX_BOX_BYTES / value_size, false);
    const uint64_t chunk = product_of(covered, info->rank), usual = BOX_BYTES / value_size;
    grow_box(find.lengths, info->shape, info->rank, chunk < usual / BOX_CHUNKS ? chunk * BOX_CHUNKS : usual, false);
    add_stored(&find, one);
    if (other != NULL) add_stored(&find, other);
    for (bool first = true; next_box(&whole, find.lengths, info->rank, &box, first); first = false)
        if (add_box(&find, &box)) break;
    for (size_t i = 0; i < find.found.count; i++) tdelete(find.found.boxes[i], &find.known, compare_boxes);
    if (find.found.count > 1) qsort(find.found.boxes, find.found.count, sizeof(zarr_region *), compare_listed_boxes);
    return find.found;
}

void free_boxes(const box_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->boxes[i]);
    free(list->boxes);
}

slab read_box_values(invocation *run, const zarr_region *box) {
    slab got = {.count = (size_t)zarr_region_values(run->array, box)};
    if (run->info.value_size == 0) {
        check(run, zarr_read_items(run->array, box, &got.items, NULL, &run->error));
        return got;
    }
    got.values = resize_or_fail(run, NULL, got.count, run->info.value_size);
    check(run, zarr_read(run->array, box, got.values, got.count * run->info.value_size, NULL, &run->error));
    return got;
}

void free_box_values(const invocation *run, slab *values) {
    if (values->values == NULL) zarr_items_free(run->array, &values->items);
    free(values->values);
}
