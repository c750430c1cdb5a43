/* The geometry of selections on a grid. */
#include "engine.h"

/* With a step of a cell or more, each position has a cell of its own and some cells have none. */
static uint64_t zarri_axis_cells(const zarri_axis *axis, uint64_t length) {
    if (axis->step >= length || axis->count <= 1) return axis->count;
    return zarri_divide(zarri_remainder(axis->start, length) + (axis->count - 1) * axis->step, length) + 1;
}

static uint64_t zarri_cells_along(const zarri_axis *axis, const zarri_level *level, uint32_t which) {
    if (zarri_is_irregular(level)) return zarri_irregular_cells(axis, level, which);
    return zarri_axis_cells(axis, level->shape[which]);
}

ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level) {
    uint64_t cells = 1;
    for (uint32_t i = 0; i < job->rank; i++) cells = zarri_multiply(cells, zarri_cells_along(&box->axes[i], level, i));
    return cells;
}

/* Narrows a selection to the k-th cell that it touches. Returns how many of its positions lie before that cell. */
static uint64_t zarri_axis_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                  uint64_t *cell) {
    if (zarri_is_irregular(level)) return zarri_irregular_narrow(axis, level, which, k, cell);
    const uint64_t length = level->shape[which];
    if (axis->step < length && k > 0)
        k = zarri_divide(k * length - zarri_remainder(axis->start, length) - 1, axis->step) + 1;
    axis->count -= k;
    axis->start += k * axis->step;
    *cell = zarri_divide(axis->start, length);
    const uint64_t origin = *cell * length;
    axis->start -= origin;
    axis->live = ZARRI_MIN(axis->live - origin, length);
    const uint64_t fitting = zarri_divide(length - 1 - axis->start, axis->step) + 1;
    axis->count = ZARRI_MIN(axis->count, fitting);
    return k;
}

ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier) {
    tier->box.user = box->user;
    memcpy(tier->box.axes, box->axes, job->rank * sizeof *box->axes);
    for (uint32_t i = job->rank; i-- > 0;) {
        zarri_axis *axis = &tier->box.axes[i];
        const uint64_t cells = zarri_cells_along(axis, level, i), rest = zarri_divide(n, cells);
        tier->box.user += (size_t)zarri_axis_narrow(axis, level, i, n - rest * cells, &tier->cell[i]) * axis->stride;
        n = rest;
    }
}

ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box) {
    if (ZARRI_SCATTER(job) != NULL) return false;
    for (uint32_t i = 0; i < job->rank; i++)
        if (box->axes[i].count != box->axes[i].live) return false;
    return true;
}

ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level, size_t size,
                                  zarri_loop *loops, zarri_walk *walk) {
    size_t pitch = size;
    zarri_walk_begin(walk, box->user, size, loops);
    for (uint32_t i = job->rank; i-- > 0;) {
        const uint32_t which = level != NULL ? level->order[i] : i;
        const zarri_axis *axis = &box->axes[which];
        const size_t count = (size_t)axis->count;
        if (level != NULL)
            zarri_walk_add_axis(walk, (size_t)axis->start * pitch, count, (size_t)axis->step * pitch, axis->stride);
        else if (axis->stride != 0) zarri_walk_add_axis(walk, 0, count, pitch, axis->stride);
        pitch *= level != NULL ? (size_t)level->shape[which] : axis->stride != 0 ? count : 1;
    }
}
