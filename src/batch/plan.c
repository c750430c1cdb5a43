/* Cuts boxes into parts, sorts those, and finds them again. */
#include "batch.h"
#if ZARRI_BATCHES

/* How many of a part's numbers name its unit at `depth`. */
static size_t zarri_key_width(const zarri_batch *batch, uint32_t depth) {
    return (size_t)batch->job.rank + depth;
}

static size_t zarri_part_width(const zarri_batch *batch) {
    return batch->job.rank + 2 * (size_t)batch->job.meta->depth;
}

static uint64_t *zarri_part_at(const zarri_batch *batch, size_t part) {
    return (uint64_t *)(void *)batch->parts.data + part * zarri_part_width(batch);
}

static uint64_t *zarri_cells_of_part(const zarri_batch *batch, uint64_t *part) {
    return part + zarri_key_width(batch, batch->job.meta->depth - 1);
}

ZARRI_PRIVATE zarr_status zarri_batch_begin(zarri_batch *batch, zarri_call *call, zarr_array *array,
                                            const zarr_options *options) {
    ZARRI_TRY(zarri_job_join(&batch->job, call, array, options));
    if (batch->job.options->strides != NULL)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a call with many selections takes no strides");
    return zarri_expect_values(&batch->job, false);
}

ZARRI_PRIVATE void zarri_batch_end(zarri_batch *batch) {
    if (batch->job.call == NULL) return;
    zarri_job_end(&batch->job);
    zarri_buffer_free(batch->job.call, &batch->parts);
    zarri_release(batch->job.call->allocator, batch->objects);
}

/* Adds a part for each chunk that `box` touches. `part` has the numbers of the levels above. */
static zarr_status zarri_plan_box(zarri_batch *batch, const zarri_box *box, uint32_t depth, uint64_t *part) {
    zarri_job *job = &batch->job;
    if (depth == job->meta->depth)
        return zarri_buffer_append(job->call, &batch->parts, part, zarri_part_width(batch) * sizeof *part);
    zarri_tier *tier = &job->workers->tiers[depth];
    const zarri_level *level = depth == 0 ? &job->meta->top : tier->level;
    const uint64_t cells = zarri_box_cells(job, box, level);
    for (uint64_t n = 0; n < cells; n++) {
        zarri_box_cell(job, box, level, n, tier);
        if (zarri_is_irregular(level) && !zarri_shape_own_level(job->workers)) continue;
        if (depth == 0) memcpy(part, tier->cell, job->rank * sizeof *part);
        else part[zarri_key_width(batch, depth) - 1] = zarri_number_in_shard(job, tier[-1].level, tier->cell);
        zarri_cells_of_part(batch, part)[depth] = n;
        ZARRI_TRY(zarri_plan_box(batch, &tier->box, depth + 1, part));
    }
    return ZARR_OK;
}

/* The check at the end then finds an array that has shrunk below any box. */
static void zarri_reach_box(zarri_job *job, const zarri_box *box) {
    for (uint32_t i = 0; i < job->rank; i++) {
        const zarri_axis *axis = &box->axes[i];
        const uint64_t end = axis->count > 0 ? axis->start + (axis->count - 1) * axis->step + 1 : 0;
        job->box.axes[i].count = ZARRI_MAX(job->box.axes[i].count, end);
    }
}

static zarr_status zarri_plan_boxes(zarri_batch *batch, size_t count, uint64_t *part) {
    zarri_job *job = &batch->job;
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box box = {axes, NULL};
    zarri_job_select_box(job, NULL, NULL, NULL);
    for (uint32_t i = 0; i < job->rank; i++) job->box.axes[i].count = 0;
    ZARRI_TRY(zarri_job_start_some_workers(job, 1));
    for (size_t number = 0; number < count; number++) {
        part[zarri_part_width(batch) - 1] = number;
        batch->get_box(batch, number, &box);
        zarri_reach_box(job, &box);
        ZARRI_TRY(zarri_plan_box(batch, &box, 0, part));
    }
    return ZARR_OK;
}

static uint64_t zarri_count_units(const zarri_batch *batch, uint32_t depth, uint64_t *firsts) {
    uint64_t count = 0;
    for (zarri_parts rest = {batch, 0, batch->part_count}; rest.first < rest.end; count++) {
        if (firsts != NULL) firsts[count] = rest.first;
        zarri_take_unit(&rest, depth);
    }
    return count;
}

ZARRI_PRIVATE zarr_status zarri_batch_plan(zarri_batch *batch, size_t count) {
    zarri_call *call = batch->job.call;
    const uint32_t chunk_depth = batch->job.meta->depth - 1;
    const size_t width = zarri_part_width(batch);
    uint64_t *part = (uint64_t *)zarri_allocate(call, width * sizeof *part);
    const zarr_status status = part != NULL ? zarri_plan_boxes(batch, count, part) : ZARR_ERR_MEMORY;
    zarri_release(call->allocator, part);
    zarri_job_stop_workers(&batch->job);
    batch->part_count = batch->parts.size / (width * sizeof *part);
    if (status != ZARR_OK || batch->part_count == 0) return status;
    ZARRI_TRY(
        zarri_sort_rows(call, zarri_part_at(batch, 0), batch->part_count, width, zarri_key_width(batch, chunk_depth)));
    batch->chunk_count = zarri_count_units(batch, chunk_depth, NULL);
    batch->objects = (uint64_t *)zarri_allocate(call, (batch->chunk_count + 1) * sizeof *batch->objects);
    if (batch->objects == NULL) return ZARR_ERR_MEMORY;
    batch->object_count = zarri_count_units(batch, 0, batch->objects);
    batch->objects[batch->object_count] = batch->part_count;
    return ZARR_OK;
}

ZARRI_PRIVATE size_t zarri_seek_part(zarri_worker *worker, const zarri_batch *batch, size_t part) {
    const zarri_job *job = worker->job;
    const uint64_t *cells = zarri_cells_of_part(batch, zarri_part_at(batch, part));
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box box = {axes, NULL};
    batch->get_box(batch, (size_t)cells[job->meta->depth], &box);
    zarri_box_cell(job, &box, &job->meta->top, *cells++, worker->tiers);
    for (zarri_tier *tier = worker->tiers; tier < worker->chunk_tier; tier++)
        zarri_box_cell(job, &tier->box, tier[1].level, *cells++, tier + 1);
    return (size_t)*cells;
}

ZARRI_PRIVATE size_t zarri_cut_part(const zarri_worker *worker, const zarri_batch *batch, size_t part, uint32_t depth,
                                    zarri_tier *tier) {
    const zarri_job *job = worker->job;
    const uint64_t *cells = zarri_cells_of_part(batch, zarri_part_at(batch, part));
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box box = {axes, NULL};
    batch->get_box(batch, (size_t)cells[job->meta->depth], &box);
    for (uint32_t level = 0; level <= depth; level++) {
        zarri_box_cell(job, &box, level == 0 ? &job->meta->top : worker->tiers[level].level, cells[level], tier);
        memcpy(axes, tier->box.axes, job->rank * sizeof *axes);
        box.user = tier->box.user;
    }
    return (size_t)cells[job->meta->depth];
}

/* Compares the place of a part's chunk with that of the worker's. */
static int zarri_compare_with_chunk(const zarri_worker *worker, const uint64_t *part) {
    const zarri_job *job = worker->job;
    for (uint32_t i = 0; i < job->rank; i++, part++)
        if (*part != worker->tiers->cell[i]) return *part < worker->tiers->cell[i] ? -1 : 1;
    for (const zarri_tier *tier = worker->tiers; tier < worker->chunk_tier; tier++, part++) {
        const size_t number = zarri_number_in_shard(job, tier->level, tier[1].cell);
        if (*part != number) return *part < number ? -1 : 1;
    }
    return 0;
}

ZARRI_PRIVATE zarri_parts zarri_parts_of_chunk(const zarri_worker *worker, const zarri_batch *batch) {
    zarri_parts rest = {batch, 0, batch->part_count};
    for (size_t end = rest.end; rest.first < end;) {
        const size_t middle = rest.first + (end - rest.first) / 2;
        if (zarri_compare_with_chunk(worker, zarri_part_at(batch, middle)) < 0) rest.first = middle + 1;
        else end = middle;
    }
    if (rest.first < rest.end && zarri_compare_with_chunk(worker, zarri_part_at(batch, rest.first)) == 0)
        return zarri_take_unit(&rest, batch->job.meta->depth - 1);
    rest.end = rest.first;
    return rest;
}

ZARRI_PRIVATE void zarri_seek_object_of_part(zarri_worker *worker, const zarri_batch *batch, size_t part) {
    zarri_seek_part(worker, batch, part);
    zarri_name_object(worker);
}

ZARRI_PRIVATE zarri_parts zarri_take_unit(zarri_parts *parts, uint32_t depth) {
    const zarri_batch *batch = parts->batch;
    const size_t key_size = zarri_key_width(batch, depth) * sizeof(uint64_t);
    zarri_parts unit = {batch, parts->first, parts->first + 1};
    while (unit.end < parts->end &&
           memcmp(zarri_part_at(batch, unit.first), zarri_part_at(batch, unit.end), key_size) == 0)
        unit.end++;
    parts->first = unit.end;
    return unit;
}

ZARRI_PRIVATE size_t zarri_unit_number(const zarri_parts *parts, uint32_t depth) {
    return (size_t)zarri_part_at(parts->batch, parts->first)[zarri_key_width(parts->batch, depth) - 1];
}

#endif
