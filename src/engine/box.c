/* The geometry of selections on a grid. */
#include "engine.h"

/* With a step of a cell or more, each position has a cell of its own and some cells have none. */
static uint64_t zarri_axis_cells(const zarri_axis *axis, uint64_t length) {
    if (axis->step >= length || axis->count <= 1) return axis->count;
    return (axis->start % length + (axis->count - 1) * axis->step) / length + 1;
}

ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level) {
    uint64_t cells = 1;
    for (uint32_t i = 0; i < job->rank; i++)
        cells = zarri_multiply(cells, zarri_axis_cells(&box->axes[i], level->shape[i]));
    return cells;
}

ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier) {
    tier->box.user = box->user;
    for (uint32_t i = job->rank; i-- > 0;) {
        const zarri_axis *outer = &box->axes[i];
        zarri_axis *inner = &tier->box.axes[i];
        const uint64_t length = level->shape[i], cells = zarri_axis_cells(outer, length), step = outer->step;
        uint64_t before = n % cells; /* Positions in earlier cells. */
        n /= cells;
        if (step < length && before > 0) before = (before * length - outer->start % length + step - 1) / step;
        const uint64_t position = outer->start + before * step;
        tier->cell[i] = position / length;
        *inner = *outer;
        inner->start = position % length;
        inner->count = ZARRI_MIN(outer->count - before, (length - 1 - inner->start) / step + 1);
        inner->live = ZARRI_MIN(outer->live - (position - inner->start), length);
        tier->box.user += (size_t)before * outer->stride;
    }
}

ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box) {
    for (uint32_t i = 0; i < job->rank; i++)
        if (box->axes[i].count != box->axes[i].live) return false;
    return true;
}

ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level,
                                  zarri_loop *loops, zarri_walk *walk) {
    size_t pitch = job->meta->value_size;
    zarri_walk_begin(walk, box->user, pitch, loops);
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
