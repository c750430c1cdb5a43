/* Rectilinear grids: along each axis, runs of cells of one length. */
#include "format.h"
#if ZARRI_GRIDS

ZARRI_PRIVATE bool zarri_parse_run(const char *entry, uint64_t *length, uint64_t *count) {
    const bool repeats = zarri_json_opens(entry, '[');
    const char *first = repeats ? zarri_json_first(entry) : entry;
    *count = 1;
    if (repeats &&
        (zarri_json_count(entry) != 2 || !zarri_json_unsigned(zarri_json_next(first), ZARRI_MAX_LENGTH, count)))
        return false;
    return zarri_json_unsigned(first, ZARRI_MAX_LENGTH, length) && *length > 0 && *count > 0;
}

static zarr_status zarri_parse_edges(zarri_call *call, zarri_meta *meta, uint32_t axis, const char *given) {
    zarri_edges *edges = &meta->top.grid[axis];
    const bool listed = zarri_json_opens(given, '[');
    zarri_run run = ZARR_ZERO_INIT;
    edges->runs = (zarri_run *)zarri_meta_allocate(call, meta, ((uint64_t)zarri_json_count(given) + 1) * sizeof run);
    if (edges->runs == NULL) return ZARR_ERR_MEMORY;
    for (const char *entry = listed ? zarri_json_first(given) : given; entry != NULL;
         entry = listed ? zarri_json_next(entry) : NULL) {
        uint64_t count;
        if (!zarri_parse_run(entry, &run.length, &count))
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "an entry of chunk_shapes", entry,
                                   "expected a length or [length, count], from 1 up");
        const bool begins = edges->count == 0 || edges->runs[edges->count - 1].length != run.length;
        if (begins && run.origin <= ZARRI_MAX_LENGTH) edges->runs[edges->count++] = run;
        meta->top.shape[axis] = ZARRI_MAX(meta->top.shape[axis], run.length);
        run.origin = zarri_add(run.origin, zarri_multiply(run.length, count));
        run.first_cell += count;
    }
    if (listed && run.origin < meta->shape[axis])
        return ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunk_shapes reach %llu on axis %u, whose length is %llu",
                          ZARRI_ULL(run.origin), (unsigned)axis, ZARRI_ULL(meta->shape[axis]));
    if (edges->count > 0) return ZARR_OK;
    meta->chunkless_axes |= 1U << axis;
    edges->runs[edges->count++].length = meta->top.shape[axis] = 1;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_grid(zarri_call *call, zarri_meta *meta, const char *settings) {
    const char *kind = zarri_json_get(settings, "kind"), *list = zarri_json_get(settings, "chunk_shapes");
    if (kind != NULL && !zarri_json_is(kind, "inline"))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "the grid's kind", kind, "that is not supported");
    if (!zarri_json_opens(list, '[') || zarri_json_count(list) != meta->rank)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "chunk_shapes", list, "expected an entry for each axis");
    meta->top.grid = (zarri_edges *)zarri_meta_allocate(call, meta, meta->rank * sizeof(zarri_edges));
    if (meta->top.grid == NULL) return ZARR_ERR_MEMORY;
    const char *given = zarri_json_first(list);
    for (uint32_t axis = 0; axis < meta->rank; axis++, given = zarri_json_next(given))
        ZARRI_TRY(zarri_parse_edges(call, meta, axis, given));
    return ZARR_OK;
}

ZARRI_PRIVATE bool zarri_divides_cells(const zarri_level *level, uint32_t axis, uint64_t length) {
    for (size_t i = 0; level->grid != NULL && i < level->grid[axis].count; i++)
        if (zarri_remainder(level->grid[axis].runs[i].length, length) != 0) return false;
    return true;
}

/* The run that holds a cell, or else a position. */
static zarri_run zarri_find_run(const zarri_level *level, uint32_t axis, uint64_t wanted, bool is_cell) {
    const zarri_run regular = {0, 0, level->shape[axis]};
    if (level->grid == NULL) return regular;
    const zarri_run *run = level->grid[axis].runs;
    for (size_t count = level->grid[axis].count; count > 1; count -= count / 2)
        if ((is_cell ? run[count / 2].first_cell : run[count / 2].origin) <= wanted) run += count / 2;
    return *run;
}

ZARRI_PRIVATE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length) {
    const zarri_run run = zarri_find_run(level, axis, cell, true);
    *length = run.length;
    return zarri_add(run.origin, zarri_multiply(cell - run.first_cell, run.length));
}

ZARRI_PRIVATE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position) {
    const zarri_run run = zarri_find_run(level, axis, position, false);
    return run.first_cell + zarri_divide(position - run.origin, run.length);
}

#endif
