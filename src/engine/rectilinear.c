/* Selections on a rectilinear grid, whose objects each have a shape of their own. */
#include "engine.h"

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

/* Its shape and its sides follow it. */
ZARRI_PRIVATE size_t zarri_own_level_size(uint32_t rank) {
    return (sizeof(zarri_level) + 7) / 8 * 8 + 2 * sizeof(uint64_t) * rank;
}

ZARRI_PRIVATE bool zarri_shape_own_level(zarri_worker *worker) {
    const zarri_meta *meta = worker->job->meta;
    const zarri_level *largest = &meta->top;
    zarri_level *own = worker->own_level;
    *own = *largest;
    own->shape = (uint64_t *)(void *)((uint8_t *)own + zarri_own_level_size(0));
    own->sides = own->shape + meta->rank;
    own->size = zarri_is_shard(own) ? (size_t)ZARRI_INDEX_ENTRY : meta->value_size;
    worker->tiers->level = own;
    for (uint32_t i = 0; i < meta->rank; i++) {
        if (worker->tiers->box.axes[i].count == 0) return false;
        zarri_cell_origin(largest, i, worker->tiers->cell[i], &own->shape[i]);
        own->sides[i] = zarri_is_shard(own) ? zarri_divide(own->shape[i], own->inner->shape[i]) : own->shape[i];
        own->size *= (size_t)own->sides[i];
    }
    own->size += (size_t)ZARRI_CRC_SIZE * own->index_checksums;
    return true;
}
