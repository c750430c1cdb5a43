/* Decodes all that one chunk or shard stores, in boxes of a bounded size. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

/* Below the second size, asking a shard what it stores costs more than reading its fill values. */
enum { BOX_BYTES = 1 << 24, SMALL_SHARD_BYTES = 1 << 20 };

typedef struct span {
    uint64_t start, end; /* An end of 0: nothing yet. */
} span;

/* A grid of boxes over the object. Each read of a shard fetches its index, so chunks are not read one by one. */
typedef struct boxes {
    const zarr_region *whole;
    uint32_t rank;
    uint64_t lengths[ZARR_MAX_RANK], counts[ZARR_MAX_RANK];
    span *stored; /* For each box in C order, and each axis: the bounds of its stored chunks. NULL: all is read. */
} boxes;

static bool note_chunk(void *context, const char *key, const zarr_region *chunk) {
    boxes *grid = context;
    uint64_t box = 0;
    (void)key;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        box = box * grid->counts[axis] + (chunk->start[axis] - grid->whole->start[axis]) / grid->lengths[axis];
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        span *bounds = &grid->stored[box * grid->rank + axis];
        const uint64_t start = chunk->start[axis], end = start + chunk->count[axis];
        if (bounds->end == 0 || start < bounds->start) bounds->start = start;
        if (end > bounds->end) bounds->end = end;
    }
    return true;
}

static zarr_status find_stored(const invocation *run, const char *key, boxes *grid, zarr_error *error) {
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        grid->counts[axis] = (grid->whole->count[axis] - 1) / grid->lengths[axis] + 1;
    const uint64_t count = product_of(grid->counts, grid->rank);
    grid->stored = count < SIZE_MAX ? calloc((size_t)count, grid->rank * sizeof(span)) : NULL;
    if (grid->stored == NULL) return zarr_error_set(error, ZARR_ERR_MEMORY, key, "out of memory");
    return zarr_list_chunks(run->array, grid->whole, 0, note_chunk, grid, &(zarr_options){.threads = 1}, error);
}

static zarr_status decode_box(const invocation *run, const char *key, const zarr_region *box, zarr_error *error) {
    const zarr_options alone = {.threads = 1};
    zarr_status status;
    if (run->info.value_size == 0) {
        zarr_items items;
        status = zarr_read_items(run->array, box, &items, &alone, error);
        zarr_items_free(run->array, &items);
        return status;
    }
    const size_t size = (size_t)zarr_region_values(run->array, box) * run->info.value_size;
    void *buffer = malloc(size);
    if (buffer == NULL) return zarr_error_set(error, ZARR_ERR_MEMORY, key, "out of memory");
    status = zarr_read(run->array, box, buffer, size, &alone, error);
    free(buffer);
    return status;
}

/* Returns false if the box stores nothing. */
static bool narrow_to_stored(const boxes *grid, uint64_t index, zarr_region *box) {
    for (uint32_t axis = 0; grid->stored != NULL && axis < grid->rank; axis++) {
        const span bounds = grid->stored[index * grid->rank + axis];
        if (bounds.end == 0) return false;
        box->start[axis] = bounds.start;
        box->count[axis] = bounds.end - bounds.start;
    }
    return true;
}

zarr_status decode_object(const invocation *run, const char *key, const zarr_region *region, zarr_error *error) {
    const zarr_array_info *info = &run->info;
    const size_t value_size = planned_size(info->value_size);
    const bool is_shard = info->shards[0] != 0;
    boxes grid = {.whole = region, .rank = info->rank};
    zarr_status status = ZARR_OK;
    zarr_region box;
    memcpy(grid.lengths, is_shard ? info->chunks : region->count, sizeof grid.lengths);
    grow_box(grid.lengths, region->count, info->rank, BOX_BYTES / value_size, false);
    if (is_shard && grid.rank > 0 && zarr_region_values(run->array, region) > SMALL_SHARD_BYTES / value_size)
        status = find_stored(run, key, &grid, error);
    for (uint64_t i = 0; status == ZARR_OK && next_box(region, grid.lengths, info->rank, &box, i == 0); i++) {
        zarr_region part = box;
        if (narrow_to_stored(&grid, i, &part)) status = decode_box(run, key, &part, error);
    }
    free(grid.stored);
    return status;
}
