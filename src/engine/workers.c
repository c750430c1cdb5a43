/* A job's workers, and the spreading of steps over them. */
#include "engine.h"

/* Below this much for each, another thread costs more than it saves. */
enum { ZARRI_BYTES_PER_WORKER = 1 << 16 };

typedef struct zarri_steps {
    zarri_job *job;
    zarri_step step;
    const void *context;
} zarri_steps;

static size_t zarri_round_up8(size_t size) {
    return (size + 7) / 8 * 8;
}

ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array) {
    const zarri_meta *meta = &array->meta;
    return meta->depth * (meta->rank * (sizeof(zarri_axis) + sizeof(uint64_t)) + sizeof(zarri_tier)) +
           meta->rank * sizeof(zarri_loop) + zarri_key_capacity(meta, array->path);
}

/* `memory` has zarri_worker_memory's size. What holds 64-bit numbers comes first, for their alignment. */
static void zarri_worker_init(zarri_worker *worker, zarri_job *job, uint8_t *memory) {
    const size_t per_tier = job->rank * (sizeof(zarri_axis) + sizeof(uint64_t)), depth = job->meta->depth;
    worker->job = job;
    worker->work.call = *job->call;
    worker->tiers = (zarri_tier *)(void *)(memory + depth * per_tier);
    worker->loops = (zarri_loop *)(void *)(worker->tiers + depth);
    worker->key = (char *)(worker->loops + job->rank);
    for (size_t i = 0; i < depth; i++) {
        worker->tiers[i].cell = (uint64_t *)(void *)(memory + i * per_tier);
        worker->tiers[i].box.axes = (zarri_axis *)(void *)(worker->tiers[i].cell + job->rank);
    }
}

ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options) {
    uint32_t threads = options != NULL && options->threads != 0 ? options->threads : store->options.threads;
    if (threads == ZARR_ALL_CORES) threads = store->cores;
    return !ZARRI_FULL || threads <= 1 || store->options.parallel_for == NULL ? 1
                                                                              : ZARRI_MIN(threads, ZARR_MAX_THREADS);
}

static uint32_t zarri_workers_wanted(const zarri_job *job) {
    const uint32_t threads = zarri_threads_allowed(job->call->store, job->options);
    if (threads == 1) return 1;
    const uint64_t chunks = zarri_box_cells(job, &job->box, job->leaf);
    const uint64_t objects = zarri_box_cells(job, &job->box, &job->meta->top);
    const uint64_t worth = zarri_multiply(chunks, job->chunk_size) / ZARRI_BYTES_PER_WORKER + objects / 4;
    uint64_t wanted = ZARRI_MIN(chunks, worth);
    if (zarri_is_remote(job->call->store)) wanted = objects > 1 ? objects : ZARRI_MIN(wanted, job->call->store->cores);
    return (uint32_t)ZARRI_MAX(ZARRI_MIN(wanted, threads), 1);
}

static zarr_status zarri_job_hire(zarri_job *job) {
    const uint32_t count = ZARRI_FULL ? zarri_workers_wanted(job) : 1;
    const size_t head = zarri_round_up8(count * sizeof(zarri_worker));
    const size_t own = zarri_round_up8(zarri_worker_memory(job->array)),
                 each = own + (count > 1 ? sizeof(zarr_error) : 0);
    uint8_t *memory = (uint8_t *)zarri_allocate_zeroed(job->call, head + (uint64_t)count * each, false);
    if (memory == NULL) return ZARR_ERR_MEMORY;
    job->workers = (zarri_worker *)(void *)memory;
    job->worker_count = count;
    for (uint32_t i = 0; i < count; i++) {
        zarri_worker_init(&job->workers[i], job, memory + head + i * each);
        if (i > 0) job->workers[i].work.call.error = (zarr_error *)(void *)(memory + head + i * each + own);
    }
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_job_dismiss(zarri_job *job) {
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_worker *worker = &job->workers[i];
        zarri_work_free(&worker->work);
        zarri_buffer_free(job->call, &worker->chunk);
#ifndef ZARR_TINY
        zarri_buffer_free(job->call, &worker->converted);
#endif
        zarri_buffer_free(job->call, &worker->waiting);
        for (zarri_tier *tier = worker->tiers; tier < worker->tiers + job->meta->depth; tier++) {
            zarri_buffer_free(job->call, &tier->index);
            zarri_buffer_free(job->call, &tier->decoded);
            zarri_buffer_free(job->call, &tier->fetched);
            zarri_buffer_free(job->call, &tier->built);
        }
    }
    zarri_release(job->call->allocator, job->workers);
    job->workers = NULL;
    job->worker_count = 0;
}

static void zarri_run_task(void *argument, uint64_t index, uint32_t number) {
    const zarri_steps *steps = (const zarri_steps *)argument;
    zarri_job *job = steps->job;
    zarri_worker *worker = &job->workers[number];
    zarri_enter(job->call->store);
    const bool too_late = job->failed;
    zarri_leave(job->call->store);
    if (too_late || (worker->status = steps->step(worker, steps->context, index)) == ZARR_OK) return;
    zarri_enter(job->call->store);
    job->failed = true;
    zarri_leave(job->call->store);
}

/* The first worker writes to the caller's error, and the others to their own. */
static zarr_status zarri_first_failure(zarri_job *job) {
    zarr_status status = ZARR_OK;
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_worker *worker = &job->workers[i];
        if (status == ZARR_OK && worker->status != ZARR_OK && i > 0 && job->call->error != NULL)
            *job->call->error = *worker->work.call.error;
        if (status == ZARR_OK) status = worker->status;
        worker->status = ZARR_OK;
    }
    job->failed = false;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context) {
    const zarr_store_options *store = &job->call->store->options;
    zarri_steps steps = {job, step, context};
    if (ZARRI_FULL && parallel && job->worker_count > 1 && count > 1) {
        store->parallel_for(store->parallel_context, (uint32_t)ZARRI_MIN(job->worker_count, count), count,
                            zarri_run_task, &steps);
        return zarri_first_failure(job);
    }
    for (uint64_t index = 0; index < count; index++) ZARRI_TRY(step(job->workers, context, index));
    return ZARR_OK;
}

/* Whichever worker finds the callback free reports; it runs outside the mutex, so that it may call the library. */
static zarr_status zarri_report_progress(zarri_worker *worker, uint64_t finished, uint64_t total) {
    zarri_job *job = worker->job;
    if (!ZARRI_FULL || job->options->progress == NULL || job->rehearsing || job->clearing) return ZARR_OK;
    zarri_enter(job->call->store);
    const uint64_t done = job->done += finished;
    const bool reports = !job->reporting && (done < total || finished == 0);
    job->reporting |= reports;
    zarri_leave(job->call->store);
    if (!reports) return ZARR_OK;
    const bool go_on = job->options->progress(job->options->progress_context, done, total);
    zarri_enter(job->call->store);
    job->reporting = false;
    zarri_leave(job->call->store);
    return go_on ? ZARR_OK : ZARRI_FAIL(&worker->work.call, ZARR_ERR_CANCELLED, "cancelled");
}

ZARRI_INLINE zarr_status zarri_step_object(zarri_worker *worker, const zarri_objects *objects, uint64_t index) {
#ifndef ZARR_TINY
    if (worker->job->meta->top.grid != NULL) return zarri_step_irregular(worker, objects, index);
#endif
    return objects->step(worker, ZARRI_FULL ? objects->context : NULL, index);
}

static zarr_status zarri_run_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_objects *objects = (const zarri_objects *)context;
    const zarri_job *job = worker->job;
    zarri_text key = zarri_text_over(worker->key, zarri_key_capacity(job->meta, job->array->path));
    zarri_box_cell(job, &job->box, &job->meta->top, (ZARRI_FULL ? objects->first : 0) + index, worker->tiers);
    zarri_chunk_key(&key, job->meta, job->array->path, worker->tiers->cell);
    worker->work.call.blamed = worker->key;
    for (uint32_t i = 1; ZARRI_FOR_SPEED && job->within_shards && i < job->worker_count; i++)
        job->workers[i].work.call.blamed = worker->key;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++)
        status = zarri_step_object(worker, objects, index);
    return status != ZARR_OK ? status : zarri_report_progress(worker, 1, objects->count);
}

#ifndef ZARR_TINY
ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel) {
    if (job->workers == NULL) ZARRI_TRY(zarri_job_hire(job));
    return zarri_job_spread(job, parallel, objects->count, zarri_run_object, objects);
}
#endif

ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step) {
    const zarri_objects objects = {step, NULL, 0, zarri_box_cells(job, &job->box, &job->meta->top)};
    if (objects.count == 0) return ZARR_OK;
    if (job->workers == NULL) ZARRI_TRY(zarri_job_hire(job));
    job->within_shards = ZARRI_FOR_SPEED && ZARRI_GRID(&job->meta->top) == NULL && job->meta->depth > 1 &&
                         job->worker_count > 1 && objects.count < 4 * (uint64_t)job->worker_count &&
                         objects.count % job->worker_count != 0;
    if (zarri_is_remote(job->call->store) && objects.count > 1) job->within_shards = false;
    ZARRI_TRY(zarri_job_spread(job, !job->within_shards, objects.count, zarri_run_object, &objects));
    return zarri_report_progress(job->workers, 0, objects.count);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_job_barrier(zarri_job *job, zarr_status status) {
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_call *call = &job->workers[i].work.call;
        zarr_error *own = call->error;
        call->error = job->call->error;
        call->blamed = job->array->path;
        status = zarri_barrier(call, status);
        call->error = own;
    }
    return status;
}
#endif
