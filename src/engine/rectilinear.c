/* Selections on a rectilinear grid, whose objects each have a shape of their own. */
#include "engine.h"
#ifndef ZARR_TINY

ZARRI_PRIVATE uint64_t zarri_axis_cut(zarri_axis *axis, uint64_t origin, uint64_t length) {
    const uint64_t end = zarri_add(origin, length);
    const uint64_t before = origin > axis->start ? zarri_divide(origin - axis->start - 1, axis->step) + 1 : 0;
    const uint64_t below_end = end > axis->start ? zarri_divide(end - axis->start - 1, axis->step) + 1 : 0;
    if (before >= ZARRI_MIN(below_end, axis->count)) return axis->count = 0;
    axis->count = ZARRI_MIN(below_end, axis->count) - before;
    axis->start += before * axis->step;
    return before;
}

/* A part for each cell from the first to the last or, if they are fewer, for each position. */
ZARRI_PRIVATE uint64_t zarri_irregular_cells(const zarri_axis *axis, const zarri_level *level, uint32_t which) {
    if (axis->count <= 1) return axis->count;
    const uint64_t last = zarri_cell_at(level, which, axis->start + (axis->count - 1) * axis->step);
    return ZARRI_MIN(last - zarri_cell_at(level, which, axis->start) + 1, axis->count);
}

ZARRI_PRIVATE uint64_t zarri_irregular_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                              uint64_t *cell) {
    const bool by_position = zarri_irregular_cells(axis, level, which) == axis->count;
    uint64_t length;
    *cell = by_position ? zarri_cell_at(level, which, axis->start + k * axis->step)
                        : zarri_cell_at(level, which, axis->start) + k;
    const uint64_t origin = zarri_cell_origin(level, which, *cell, &length),
                   before = zarri_axis_cut(axis, origin, length);
    if (by_position && before != k) axis->count = 0; /* The cell's first position stands for it. */
    axis->start -= origin;
    axis->live = ZARRI_MIN(axis->live - origin, length);
    return before;
}

ZARRI_PRIVATE zarr_status zarri_step_irregular(zarri_worker *worker, const zarri_objects *objects, uint64_t index) {
    zarri_job *const shared = worker->job;
    uint64_t shape[ZARR_MAX_RANK], sides[ZARR_MAX_RANK];
    zarri_enter(shared->call->store);
    zarri_job job = *shared;
    zarri_meta meta = *shared->meta;
    zarri_leave(shared->call->store);
    zarri_level *top = &meta.top;
    top->size = top->inner != NULL ? (size_t)ZARRI_INDEX_ENTRY : meta.value_size;
    for (uint32_t i = 0; i < job.rank; i++) {
        if (worker->tiers->box.axes[i].count == 0) return ZARR_OK;
        zarri_cell_origin(&shared->meta->top, i, worker->tiers->cell[i], &shape[i]);
        sides[i] = top->inner != NULL ? zarri_divide(shape[i], top->inner->shape[i]) : shape[i];
        top->size *= (size_t)sides[i];
    }
    top->size += (size_t)ZARRI_CRC_SIZE * top->index_checksums;
    top->shape = shape;
    top->sides = sides;
    top->grid = NULL;
    job.meta = &meta;
    job.leaf = zarri_chunk_level(&meta);
    job.chunk_size = job.leaf->size;
    worker->job = &job;
    const zarr_status status = objects->step(worker, objects->context, index);
    worker->job = shared;
    return status;
}

#endif
