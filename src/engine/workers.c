/* A job's workers, and the spreading of steps over them. */
#include "engine.h"

/* Below this much for each, another thread costs more than it saves. */
enum { ZARRI_BYTES_PER_WORKER = 1 << 16, ZARRI_LEAST_SHARE_DECODED = 32 };

#if ZARRI_SHARDS
#define zarri_depth(meta) ((meta)->depth)
#else
#define zarri_depth(meta) 1U
#endif

static size_t zarri_round_up8(size_t size) {
    return (size + 7) / 8 * 8;
}

/* The parts of a worker's memory, in their order. What holds 64-bit numbers comes first, for their alignment. */
static size_t zarri_tier_lists_size(const zarri_meta *meta) {
    return meta->rank * (sizeof(zarri_axis) + sizeof(uint64_t));
}

static size_t zarri_own_level_room(const zarri_meta *meta) {
    return zarri_is_irregular(&meta->top) ? zarri_own_level_size(meta->rank) : 0;
}

static size_t zarri_own_error_room(uint32_t workers) {
    return workers > 1 ? sizeof(zarr_error) : 0;
}

ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array, uint32_t workers) {
    const zarri_meta *meta = &array->meta;
    return zarri_round_up8(sizeof(zarri_worker)) +
           zarri_round_up8(zarri_own_error_room(workers) + zarri_own_level_room(meta) +
                           zarri_depth(meta) * (zarri_tier_lists_size(meta) + sizeof(zarri_tier)) +
                           meta->rank * sizeof(zarri_loop) + zarri_key_capacity(meta, array->path));
}

/* The first worker stands for the caller: it has the caller's error and batch. The others have their own. */
static void zarri_worker_init(zarri_job *job, uint32_t number, uint8_t *memory) {
    const zarri_meta *meta = job->meta;
    zarri_worker *worker = &job->workers[number];
    zarri_call *call = &worker->work.call;
    worker->job = job;
    *call = *job->call;
    call->batch.state = NULL;
    if (number == 0) call->lent_batch = &job->call->batch;
    else call->error = (zarr_error *)(void *)memory;
    memory += zarri_own_error_room(job->worker_count);
    worker->own_level = (zarri_level *)(void *)memory;
    memory += zarri_own_level_room(meta);
    zarri_tier *tier = worker->tiers = (zarri_tier *)(void *)(memory + zarri_depth(meta) * zarri_tier_lists_size(meta));
    for (const zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level), tier++) {
        tier->level = level;
        tier->cell = (uint64_t *)(void *)memory;
        tier->box.axes = (zarri_axis *)(void *)(tier->cell + job->rank);
        memory += zarri_tier_lists_size(meta);
    }
    worker->chunk_tier = tier - 1;
    worker->loops = (zarri_loop *)(void *)tier;
    worker->own_key = (char *)(worker->loops + job->rank);
}

#if ZARRI_THREADS
ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options) {
    uint32_t threads = options != NULL && options->threads != 0 ? options->threads : store->options.threads;
    if (threads == ZARR_ALL_CORES) threads = store->cores;
    if (threads <= 1 || store->options.parallel_for == NULL) return 1;
    return ZARRI_MIN(threads, ZARR_MAX_THREADS);
}
#endif

ZARRI_PRIVATE uint32_t zarri_workers_worth(const zarri_job *job, uint64_t bytes, uint64_t chunks, uint64_t objects) {
    const uint32_t threads = zarri_threads_allowed(job->call->store, job->options);
    const uint64_t worth = bytes / ZARRI_BYTES_PER_WORKER + objects / (job->read_chunk != NULL ? 8 : 4);
    uint64_t wanted = ZARRI_MIN(chunks, worth);
    if (zarri_is_remote(job->call->store)) wanted = objects > 1 ? objects : ZARRI_MIN(wanted, job->call->store->cores);
    return (uint32_t)ZARRI_MAX(ZARRI_MIN(wanted, threads), 1);
}

static uint32_t zarri_workers_wanted(const zarri_job *job) {
    if (zarri_threads_allowed(job->call->store, job->options) == 1) return 1;
    const zarri_level *leaf = zarri_chunk_level(job->meta);
    const uint64_t chunks = zarri_box_cells(job, &job->box, leaf);
    uint64_t bytes = zarri_multiply(chunks, leaf->size);
    /* A read decodes little more than it selects, so a small box that straddles chunks is done before a thread starts.
     */
    if (job->read_chunk != NULL)
        bytes = ZARRI_MAX(bytes / ZARRI_LEAST_SHARE_DECODED, zarri_multiply(zarri_job_values(job), job->user_size));
    return zarri_workers_worth(job, bytes, chunks, zarri_job_objects(job));
}

ZARRI_PRIVATE zarr_status zarri_job_start_some_workers(zarri_job *job, uint32_t count) {
    const size_t each = zarri_worker_memory(job->array, count), head = zarri_round_up8(sizeof(zarri_worker));
    uint8_t *memory = (uint8_t *)zarri_allocate_zeroed(job->call, (uint64_t)count * each, false);
    if (memory == NULL) return ZARR_ERR_MEMORY;
    job->workers = (zarri_worker *)(void *)memory;
    job->worker_count = count;
    for (uint32_t i = 0; i < count; i++) zarri_worker_init(job, i, memory + count * head + i * (each - head));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_job_start_workers(zarri_job *job) {
    return job->workers == NULL ? zarri_job_start_some_workers(job, zarri_workers_wanted(job)) : ZARR_OK;
}

static void zarri_worker_free(zarri_worker *worker) {
    const zarr_allocator *allocator = worker->work.call.allocator;
    zarri_work_free(&worker->work);
    zarri_release(allocator, worker->chunk.data);
    zarri_release(allocator, worker->converted.data);
    zarri_release(allocator, worker->waiting.data);
    for (const zarri_tier *tier = worker->tiers; tier < worker->tiers + zarri_depth(worker->job->meta); tier++) {
        zarri_release(allocator, tier->decoded.data);
        zarri_release(allocator, tier->built.data);
        if (!zarri_is_shard(tier->level)) continue;
        zarri_release(allocator, tier->index.data);
        zarri_release(allocator, tier->fetched.data);
    }
}

ZARRI_PRIVATE void zarri_job_stop_workers(zarri_job *job) {
    if (job->workers == NULL) return;
    zarri_worker_free(job->workers);
    for (uint32_t i = 1; zarri_has_several_workers(job) && i < job->worker_count; i++)
        zarri_worker_free(&job->workers[i]);
    zarri_release(job->call->allocator, job->workers);
    job->workers = NULL;
    job->worker_count = 0;
}

#if ZARRI_MORE_OPTIONS
ZARRI_PRIVATE zarr_status zarri_run_step(zarri_step step, zarri_worker *worker, const void *context, uint64_t index) {
    const zarr_store_options *store = &worker->work.call.store->options;
    if (store->should_stop == NULL || !store->should_stop(store->stop_context)) return step(worker, context, index);
    worker->work.call.blamed = worker->job->array->key;
    return ZARRI_FAIL(&worker->work.call, ZARR_ERR_CANCELLED, "cancelled");
}
#endif

typedef struct zarri_steps {
    zarri_job *job;
    zarri_step step;
    const void *context;
    bool failed; /* Under the store's mutex. */
} zarri_steps;

static void zarri_run_task(void *argument, uint64_t index, uint32_t number) {
    zarri_steps *steps = (zarri_steps *)argument;
    const zarr_store *store = steps->job->call->store;
    zarri_worker *worker = &steps->job->workers[number];
    zarri_enter(store);
    const bool too_late = steps->failed;
    zarri_leave(store);
    if (too_late || (worker->status = zarri_run_step(steps->step, worker, steps->context, index)) == ZARR_OK) return;
    zarri_enter(store);
    steps->failed = true;
    zarri_leave(store);
}

static zarr_status zarri_run_in_parallel(zarri_job *job, uint64_t count, zarri_step step, const void *context) {
    const zarr_store_options *store = &job->call->store->options;
    zarri_steps steps = {job, step, context, false};
    zarr_status status = ZARR_OK;
    store->parallel_for(store->parallel_context, (uint32_t)ZARRI_MIN(job->worker_count, count), count, zarri_run_task,
                        &steps);
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_worker *worker = &job->workers[i];
        if (status == ZARR_OK && worker->status != ZARR_OK && i > 0 && job->call->error != NULL)
            *job->call->error = *worker->work.call.error;
        if (status == ZARR_OK) status = worker->status;
        worker->status = ZARR_OK;
    }
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context) {
    if (parallel && zarri_has_several_workers(job) && count > 1)
        return zarri_run_in_parallel(job, count, step, context);
    for (uint64_t index = 0; index < count; index++) ZARRI_TRY(zarri_run_step(step, job->workers, context, index));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_share_object(zarri_worker *worker, uint64_t count, zarri_step step,
                                             const void *context) {
    for (zarri_worker *helper = worker + 1; helper <= worker + worker->helpers; helper++) {
        helper->work.call.blamed = helper->key = worker->key;
        helper->cacheable = worker->cacheable;
    }
    return zarri_job_spread(worker->job, true, count, step, context);
}
