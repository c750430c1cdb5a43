/* Encodes a box's chunks into the staged objects. */
#include "stage.h"
#ifndef ZARR_NO_WRITE

enum {
    ZARRI_RUN_BYTES = 1 << 17, /* Smaller chunks are encoded, and written, several at a time. */
    ZARRI_RUN_CHUNKS = 64,
    ZARRI_EARLY_BYTES = 1 << 24
};

typedef struct zarri_staging {
    zarr_stage *stage;
    zarri_staged_array *staged;
    zarri_update update;
    uint64_t chunks;
    uint64_t each; /* In one task. */
    bool begins;   /* Some of its objects are not open yet. */
    bool always_pauses;
} zarri_staging;

static zarri_staging *zarri_staging_of(const void *context) {
    return (zarri_staging *)(void *)zarri_unconst(context);
}

/* Sets the worker to the n-th chunk of the box. */
static zarri_staged_object *zarri_seek_staged(zarri_worker *worker, const zarri_staging *staging, uint64_t n,
                                              size_t *number) {
    zarri_box_cell(worker->job, &worker->job->box, worker->chunk_tier->level, n, worker->chunk_tier);
    return zarri_locate_chunk(staging->staged, worker->chunk_tier->cell, number);
}

static zarr_status zarri_encode_staged(zarri_worker *worker, zarri_staging *staging, zarri_staged_object *object,
                                       size_t number, zarri_sink *sink) {
    const zarri_tier *tier = worker->chunk_tier;
    const uint64_t rows = tier->box.axes[staging->staged->axis].count,
                   whole = tier->level->shape[staging->staged->axis];
    zarri_staged_chunk *chunk = &object->chunks[number];
    zarri_call *call = &worker->work.call;
    call->blamed = object->key;
    ZARRI_TRY(staging->update.write_chunk(worker, &staging->update, NULL, &tier->box, sink));
    zarri_enter(call->store);
    object->unfilled += (uint64_t)(chunk->rows == whole) - (rows == whole);
    zarri_leave(call->store);
    chunk->rows = (uint32_t)rows;
    chunk->in_old = false;
    return ZARR_OK;
}

/* Without shards, a chunk goes straight to its own temporary. */
static zarr_status zarri_stage_chunk(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_staging *staging = zarri_staging_of(context);
    size_t number;
    zarri_staged_object *object = zarri_seek_staged(worker, staging, index, &number);
    zarri_drop_staged(&worker->work.call, object);
    zarri_open_staged(staging->stage, worker, object);
    ZARRI_TRY(zarri_encode_staged(worker, staging, object, number, &object->sink));
    return zarri_sink_pause(&worker->work.call, &object->sink);
}

static zarri_chunk_run *zarri_take_run(zarri_call *call, zarri_staging *staging) {
    zarri_enter(call->store);
    zarri_chunk_run *run = staging->stage->spare;
    if (run != NULL) staging->stage->spare = run->next;
    zarri_leave(call->store);
    return run != NULL ? run : (zarri_chunk_run *)zarri_allocate_zeroed(call, sizeof *run, false);
}

/* Under the store's mutex. */
static void zarri_spare_run(zarri_staging *staging, zarri_chunk_run *run) {
    run->next = staging->stage->spare;
    staging->stage->spare = run;
}

ZARRI_PRIVATE void zarri_free_spare_runs(zarri_call *call, zarr_stage *stage) {
    for (zarri_chunk_run *run; (run = stage->spare) != NULL; zarri_release(call->allocator, run)) {
        stage->spare = run->next;
        zarri_buffer_free(call, &run->bytes);
    }
}

/* Writes the shard's waiting runs until there are none. The other workers go on encoding meanwhile. After a failure it
 * stays busy, so that nobody writes behind the gap. */
static zarr_status zarri_write_runs(zarri_call *call, zarri_staging *staging, zarri_staged_object *object) {
    for (bool paused = false;;) {
        zarri_enter(call->store);
        zarri_chunk_run *run = object->waiting;
        const bool pauses = run == NULL && !paused && (object->chunks_due == 0 || staging->always_pauses);
        object->is_busy = run != NULL || pauses;
        zarri_leave(call->store);
        if (run == NULL && !pauses) return ZARR_OK;
        paused = pauses;
        ZARRI_TRY(pauses ? zarri_sink_pause(call, &object->sink)
                         : zarri_sink_write(call, &object->sink, zarri_bytes_of(run->bytes.data, run->bytes.size)));
        if (pauses) continue;
        zarri_enter(call->store);
        object->waiting = run->next;
        zarri_spare_run(staging, run);
        zarri_leave(call->store);
    }
}

/* The chunks of one run, with their ends in it. */
typedef struct zarri_run_entries {
    size_t numbers[ZARRI_RUN_CHUNKS];
    size_t ends[ZARRI_RUN_CHUNKS];
    size_t count;
} zarri_run_entries;

/* Gives a run its place at the end of the shard, and writes it unless another worker is writing there. */
static zarr_status zarri_queue_run(zarri_worker *worker, zarri_staging *staging, zarri_staged_object *object,
                                   zarri_chunk_run *run, const zarri_run_entries *entries) {
    zarri_call *call = &worker->work.call;
    zarri_enter(call->store);
    const uint64_t offset = object->end;
    const bool writes = !object->is_busy;
    zarri_chunk_run **link = &object->waiting;
    while (*link != NULL) link = &(*link)->next;
    *link = run;
    run->next = NULL;
    object->end += run->bytes.size;
    object->chunks_due -= entries->count;
    object->is_busy = true;
    zarri_leave(call->store);
    for (size_t i = 0, start = 0; i < entries->count; start = entries->ends[i++])
        zarri_shard_enter(worker->job, &object->shard, entries->numbers[i], offset + start, entries->ends[i] - start);
    return writes ? zarri_write_runs(call, staging, object) : ZARR_OK;
}

/* Encodes the chunks from `*n` on that lie in one shard, short of `end`. */
static zarr_status zarri_stage_run(zarri_worker *worker, zarri_staging *staging, uint64_t *n, uint64_t end) {
    zarri_call *call = &worker->work.call;
    zarri_chunk_run *run = zarri_take_run(call, staging);
    zarri_run_entries entries;
    zarri_sink sink;
    size_t number;
    if (run == NULL) return ZARR_ERR_MEMORY;
    zarri_staged_object *object = zarri_seek_staged(worker, staging, *n, &number);
    zarr_status status;
    zarri_sink_over(&sink, &run->bytes);
    entries.count = 0;
    do {
        status = zarri_encode_staged(worker, staging, object, number, &sink);
        entries.numbers[entries.count] = number;
        entries.ends[entries.count++] = run->bytes.size;
    } while (status == ZARR_OK && ++*n < end && zarri_seek_staged(worker, staging, *n, &number) == object);
    if (status == ZARR_OK) return zarri_queue_run(worker, staging, object, run, &entries);
    zarri_enter(call->store);
    zarri_spare_run(staging, run);
    zarri_leave(call->store);
    return status;
}

static zarr_status zarri_stage_runs(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_staging *staging = zarri_staging_of(context);
    const uint64_t end = ZARRI_MIN((index + 1) * staging->each, staging->chunks);
    for (uint64_t n = index * staging->each; n < end;) ZARRI_TRY(zarri_stage_run(worker, staging, &n, end));
    return ZARR_OK;
}

static zarr_status zarri_note_object(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_staging *staging = zarri_staging_of(context);
    zarri_staged_object *object;
    (void)index;
    ZARRI_TRY(zarri_add_staged_object(&worker->work.call, staging->staged, worker->tiers->cell, &object));
    const zarri_axis *rows = &worker->job->box.axes[staging->staged->axis];
    object->reach = ZARRI_MAX(object->reach, rows->start + rows->count);
    staging->begins |= !object->is_open;
    object->chunks_due = zarri_box_cells(worker->job, &worker->tiers->box, worker->chunk_tier->level);
    return ZARR_OK;
}

static zarr_status zarri_begin_shard_once(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_staging *staging = zarri_staging_of(context);
    zarri_seek_object(worker, index);
    zarri_staged_object *object = zarri_staged_object_at(staging->staged, worker->tiers->cell);
    return object->is_open ? ZARR_OK : zarri_begin_staged_shard(worker, staging->stage, staging->staged, object);
}

/* Frees the runs that a failure left, and counts the bytes of the objects that are now whole. */
static zarr_status zarri_leave_object(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_staging *staging = zarri_staging_of(context);
    zarri_staged_object *object = zarri_staged_object_at(staging->staged, worker->tiers->cell);
    (void)index;
    for (zarri_chunk_run *run; object != NULL && (run = object->waiting) != NULL;) {
        object->waiting = run->next;
        zarri_spare_run(staging, run);
    }
    if (object != NULL && object->unfilled == 0) staging->staged->finished_bytes += object->sink.size;
    return ZARR_OK;
}

static zarr_status zarri_stage_shards(zarri_job *job, zarri_staging *staging, uint64_t objects) {
    staging->each = ZARRI_MIN((ZARRI_RUN_BYTES - 1) / zarri_staged_level(staging->staged)->size + 1, ZARRI_RUN_CHUNKS);
    staging->always_pauses = objects > ZARRI_OPEN_OBJECTS;
    ZARRI_TRY(zarri_job_spread(job, staging->begins, objects, zarri_begin_shard_once, staging));
    return zarri_job_spread(job, true, (staging->chunks - 1) / staging->each + 1, zarri_stage_runs, staging);
}

static zarr_status zarri_stage_box(zarr_stage *stage, zarri_staged_array *staged, zarri_job *job) {
    zarri_staging staging = ZARR_ZERO_INIT;
    zarri_objects objects = {zarri_note_object, &staging, 0, zarri_box_cells(job, &job->box, &job->meta->top)};
    staging.stage = stage;
    staging.staged = staged;
    staging.update = zarri_user_update(job);
    staging.chunks = zarri_box_cells(job, &job->box, zarri_staged_level(staged));
    if (staging.chunks == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_run_some(job, &objects, false));
    const zarr_status status = zarri_is_shard(&job->meta->top)
                                   ? zarri_stage_shards(job, &staging, objects.count)
                                   : zarri_job_spread(job, true, staging.chunks, zarri_stage_chunk, &staging);
    objects.step = zarri_leave_object;
    zarri_job_run_some(job, &objects, false);
    /* Fresh pages for every frame are slow, but a pool wants its working memory back. */
    if (job->call->allocator->allocate_lasting != NULL) zarri_free_spare_runs(job->call, stage);
    const bool holds_much = zarri_is_remote(stage->store) && staged->finished_bytes >= ZARRI_EARLY_BYTES;
    return status == ZARR_OK && holds_much ? zarri_commit_early(stage, staged, job) : status;
}

static zarr_status zarri_select_staged(const zarr_stage *stage, const zarri_staged_array *staged, zarri_job *job,
                                       const uint64_t *start, const uint64_t *count) {
    const uint32_t along = staged->axis;
    if (start == NULL || count == NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "start or count");
    memcpy(job->shape, staged->shape, job->rank * sizeof *job->shape);
    job->shape[along] = zarri_add(start[along], count[along]);
    ZARRI_TRY(zarri_check_length(job, along, job->shape[along]));
    zarri_job_select_box(job, start, count, NULL);
    ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
    for (uint32_t i = 0; i < job->rank; i++) {
        const uint64_t side = zarri_staged_level(staged)->shape[i], end = start[i] + job->box.axes[i].count;
        if (zarri_remainder(start[i], side) != 0 || (zarri_remainder(end, side) != 0 && end != job->shape[i]))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "on axis %u the box cuts a chunk", (unsigned)i);
    }
    if (job->shape[along] >= stage->length && start[along] + zarri_staged_level(staged)->shape[along] > stage->length)
        return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_RANGE, "the box would replace rows before the published length, %llu",
                      ZARRI_ULL(stage->length));
}

ZARR_API zarr_status zarr_stage_write(zarr_stage *stage, zarr_array *array, const uint64_t *start,
                                      const uint64_t *count, const uint64_t *strides, const void *data, size_t size,
                                      zarr_error *error) {
    zarr_error cause;
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_stage_check(stage, error));
    zarri_staged_array *staged = stage->arrays;
    while (staged < stage->arrays + stage->count && staged->array != array) staged++;
    if (staged == stage->arrays + stage->count)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the array is not one of the stage's");
    zarr_status status = zarri_job_begin(&job, &call, array, &stage->options, &cause);
    if (status == ZARR_OK) status = zarri_expect_values(&job, false);
    if (status == ZARR_OK) status = zarri_select_staged(stage, staged, &job, start, count);
    if (status == ZARR_OK) status = zarri_job_bind(&job, data, size, strides, false);
    if (status == ZARR_OK) status = zarri_check_values(&job);
    const bool was_accepted = status == ZARR_OK;
    if (was_accepted) status = zarri_stage_box(stage, staged, &job);
    zarri_job_end(&job);
    return zarri_stage_end(stage, status, was_accepted, &cause, error);
}

#endif
