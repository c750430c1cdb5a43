/* Index lists. Each list is sorted into groups that share a chunk. A box is one group of each list, with the
 * other axes' ranges, so the plan grows with the chunks and not with the values. */
#include "batch.h"
#if ZARRI_BATCHES

/* It is sorted as a row of numbers. */
typedef struct zarri_list_entry {
    uint64_t cell;
    uint64_t position;
    uint64_t place; /* In bytes, in the user's buffer. */
} zarri_list_entry;

typedef struct zarri_list_group {
    const zarri_list_entry *first, *end;
    uint64_t least, greatest;
} zarri_list_group;

typedef struct zarri_listed_axis {
    zarri_axis range; /* With a list, only `live` and `stride` count. */
    zarri_list_entry *entries;
    zarri_list_group *groups; /* NULL without a list. */
    size_t group_count;
} zarri_listed_axis;

typedef struct zarri_lists {
    zarri_listed_axis *axes;
    uint8_t *user;
    bool reading;
} zarri_lists;

/* Boxes are numbered through the groups in C order. Call this for the last axis first. */
static const zarri_list_group *zarri_take_group(const zarri_listed_axis *axis, size_t *box) {
    if (axis->groups == NULL) return NULL;
    const zarri_list_group *group = &axis->groups[*box % axis->group_count];
    *box /= axis->group_count;
    return group;
}

static void zarri_get_listed_box(const zarri_batch *batch, size_t number, zarri_box *box) {
    const zarri_lists *lists = (const zarri_lists *)batch->context;
    box->user = lists->user;
    for (uint32_t i = batch->job.rank; i-- > 0;) {
        const zarri_list_group *group = zarri_take_group(&lists->axes[i], &number);
        box->axes[i] = lists->axes[i].range;
        if (group == NULL) continue;
        box->axes[i].start = group->least;
        box->axes[i].count = group->greatest - group->least + 1;
    }
}

/* One part on its way between a decoded chunk and the user. */
typedef struct zarri_gathering {
    zarri_worker *worker;
    bool to_user;
    const zarri_list_group *groups[ZARR_MAX_RANK];
    size_t pitches[ZARR_MAX_RANK]; /* In the chunk. All 0 for a fill value. */
} zarri_gathering;

static zarr_status zarri_gather_axis(const zarri_gathering *gathering, uint32_t which, uint8_t *user, uint8_t *own) {
    zarri_worker *worker = gathering->worker;
    const zarri_axis *axis = &worker->chunk_tier->box.axes[which];
    const zarri_list_group *group = gathering->groups[which];
    const size_t pitch = gathering->pitches[which];
    const size_t count = group != NULL ? (size_t)(group->end - group->first) : (size_t)axis->count;
    const bool is_last = which + 1 == worker->job->rank;
    own += (size_t)axis->start * pitch;
    if (is_last && group == NULL && axis->step * pitch == worker->job->meta->value_size)
        return zarri_move_values(worker, user, own, count, gathering->to_user);
    for (size_t i = 0; i < count; i++) {
        uint8_t *place = user + (group != NULL ? (size_t)group->first[i].place : i * axis->stride);
        uint8_t *value =
            own + (size_t)(group != NULL ? group->first[i].position - group->least : i * axis->step) * pitch;
        ZARRI_TRY(is_last ? zarri_move_values(worker, place, value, 1, gathering->to_user)
                          : zarri_gather_axis(gathering, which + 1, place, value));
    }
    return ZARR_OK;
}

static zarr_status zarri_move_listed(zarri_worker *worker, const zarri_batch *batch, size_t box, uint8_t *chunk) {
    const zarri_lists *lists = (const zarri_lists *)batch->context;
    const zarri_level *level = worker->chunk_tier->level;
    zarri_gathering gathering = ZARR_ZERO_INIT;
    size_t pitch = chunk != NULL ? batch->job.meta->value_size : 0;
    gathering.worker = worker;
    gathering.to_user = lists->reading;
    for (uint32_t i = batch->job.rank; i-- > 0;) {
        gathering.groups[i] = zarri_take_group(&lists->axes[i], &box);
        gathering.pitches[level->order[i]] = pitch;
        pitch *= (size_t)level->shape[level->order[i]];
    }
    return zarri_gather_axis(&gathering, 0, worker->chunk_tier->box.user,
                             chunk != NULL ? chunk : zarri_unconst(batch->job.fill));
}

static zarr_status zarri_deliver_listed(zarri_worker *worker, const zarri_batch *batch, size_t box,
                                        const uint8_t *chunk) {
    return zarri_move_listed(worker, batch, box, zarri_unconst(chunk));
}

static zarr_status zarri_group_entries(zarri_call *call, zarri_listed_axis *axis, size_t count) {
    const zarri_list_entry *const end = axis->entries + count;
    size_t groups = 1;
    ZARRI_TRY(zarri_sort_rows(call, &axis->entries->cell, count, sizeof *axis->entries / 8, 1));
    for (const zarri_list_entry *entry = axis->entries + 1; entry < end; entry++)
        groups += entry->cell != entry[-1].cell;
    axis->groups = (zarri_list_group *)zarri_allocate(call, (uint64_t)groups * sizeof *axis->groups);
    if (axis->groups == NULL) return ZARR_ERR_MEMORY;
    for (const zarri_list_entry *entry = axis->entries; entry < end;) {
        zarri_list_group group = {entry, entry, UINT64_MAX, 0};
        for (; entry < end && entry->cell == group.first->cell; group.end = ++entry) {
            group.least = ZARRI_MIN(group.least, entry->position);
            group.greatest = ZARRI_MAX(group.greatest, entry->position);
        }
        axis->groups[axis->group_count++] = group;
    }
    return ZARR_OK;
}

static zarr_status zarri_sort_list(zarri_batch *batch, zarri_listed_axis *axis, uint32_t which,
                                   const zarr_positions *given) {
    const zarri_level *chunks = zarri_chunk_level(batch->job.meta);
    axis->entries =
        (zarri_list_entry *)zarri_allocate(batch->job.call, zarri_multiply(given->count, sizeof *axis->entries));
    if (axis->entries == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < given->count; i++) {
        const zarri_list_entry entry = {zarri_cell_at(chunks, which, given->list[i]), given->list[i],
                                        (uint64_t)i * axis->range.stride};
        axis->entries[i] = entry;
    }
    return zarri_group_entries(batch->job.call, axis, (size_t)given->count);
}

/* Sets the job's box to the ranges, and to as many positions as each list has. */
static zarr_status zarri_select_listed(zarri_batch *batch, const zarr_positions *given) {
    zarri_job *job = &batch->job;
    zarr_region region;
    for (uint32_t i = 0; i < job->rank; i++) {
        region.start[i] = given[i].list == NULL ? given[i].start : 0;
        region.count[i] = given[i].list == NULL ? given[i].count : 0;
        region.step[i] = given[i].step;
    }
    zarri_job_select(job, &region);
    ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
    for (uint32_t i = 0; i < job->rank; i++) {
        if (given[i].list == NULL) continue;
        job->box.axes[i].count = given[i].count;
        job->box.axes[i].step = 1;
    }
    return ZARR_OK;
}

static zarr_status zarri_run_listed(zarri_batch *batch, zarri_lists *lists, const zarr_positions *given, size_t size) {
    zarri_job *job = &batch->job;
    if (given == NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "axes");
    ZARRI_TRY(zarri_select_listed(batch, given));
    ZARRI_TRY(zarri_job_bind(job, lists->user, size, NULL, lists->reading));
    size_t boxes = zarri_job_values(job) > 0;
    for (uint32_t i = 0; i < job->rank; i++) {
        lists->axes[i].range = job->box.axes[i];
        for (size_t n = 0; given[i].list != NULL && n < given[i].count; n++)
            ZARRI_TRY(zarri_batch_check_position(batch, i, given[i].list[n], n));
        if (given[i].list == NULL || boxes == 0) continue;
        ZARRI_TRY(zarri_sort_list(batch, &lists->axes[i], i, &given[i]));
        boxes *= lists->axes[i].group_count;
        batch->deliver = zarri_deliver_listed;
    }
    batch->get_box = zarri_get_listed_box;
    batch->context = lists;
    batch->collect = zarri_move_listed;
    return lists->reading ? zarri_batch_plan_and_read(batch, boxes)
                          : zarri_batch_write(batch, boxes, lists->user, size);
}

static zarr_status zarri_call_with_lists(zarr_array *array, uint32_t rank, const zarr_positions *axes, const void *user,
                                         size_t size, bool reading, const zarr_options *options, zarr_error *error) {
    zarri_lists lists = {NULL, zarri_unconst(user), reading};
    zarri_batch batch = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_call_begin(&call, array != NULL ? array->store : NULL, options, error);
    zarr_status status = zarri_batch_begin(&batch, &call, array, options);
    if (status == ZARR_OK) status = zarri_batch_check_rank(&batch, rank);
    if (status == ZARR_OK) {
        lists.axes = (zarri_listed_axis *)zarri_allocate_zeroed(&call, (rank + 1) * sizeof *lists.axes, false);
        status = lists.axes != NULL ? zarri_run_listed(&batch, &lists, axes, size) : ZARR_ERR_MEMORY;
    }
    for (uint32_t i = 0; lists.axes != NULL && i < rank; i++) {
        zarri_release(call.allocator, lists.axes[i].entries);
        zarri_release(call.allocator, lists.axes[i].groups);
    }
    if (lists.axes != NULL) zarri_release(call.allocator, lists.axes);
    zarri_batch_end(&batch);
    return status;
}

ZARR_API zarr_status zarr_read_indexed(zarr_array *array, uint32_t rank, const zarr_positions *axes, void *out,
                                       size_t out_size, const zarr_options *options, zarr_error *error) {
    return zarri_call_with_lists(array, rank, axes, out, out_size, true, options, error);
}

#ifndef ZARR_NO_WRITE
ZARR_API zarr_status zarr_write_indexed(zarr_array *array, uint32_t rank, const zarr_positions *axes, const void *data,
                                        size_t size, const zarr_options *options, zarr_error *error) {
    /* Without an axis there is nothing to list. */
    if (rank == 0) return zarr_write_box(array, 0, NULL, NULL, NULL, data, size, options, error);
    return zarri_call_with_lists(array, rank, axes, data, size, false, options, error);
}
#endif

#endif
