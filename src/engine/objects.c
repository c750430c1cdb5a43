/* Runs a step over the objects that a job's box touches, and reports progress. */
#include "engine.h"

ZARRI_PRIVATE bool zarri_name_object(zarri_worker *worker) {
    const zarri_job *job = worker->job;
    zarri_text key = zarri_text_over(worker->own_key, zarri_key_capacity(job->meta, job->array->path));
    zarri_chunk_key(&key, job->meta, job->array->path, worker->tiers->cell);
    worker->work.call.blamed = worker->key = worker->own_key;
    return !zarri_is_irregular(&job->meta->top) || zarri_shape_own_level(worker);
}

ZARRI_PRIVATE bool zarri_seek_object(zarri_worker *worker, uint64_t n) {
    const zarri_scatter *scatter = ZARRI_SCATTER(worker->job);
    if (scatter != NULL) scatter->seek(worker, n);
    else zarri_box_cell(worker->job, &worker->job->box, &worker->job->meta->top, n, worker->tiers);
    return zarri_name_object(worker);
}

/* An object that changes under a step starts over. */
static zarr_status zarri_run_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_objects *objects = (const zarri_objects *)context;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++)
        status = zarri_seek_object(worker, objects->first + index) ? objects->step(worker, objects->context, index)
                                                                   : ZARR_OK;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel) {
    ZARRI_TRY(zarri_job_start_workers(job));
    return zarri_job_spread(job, parallel, objects->count, zarri_run_object, objects);
}

/* Few shards would leave some workers idle, so all of them then work on the chunks of one shard at a time. */
static bool zarri_shares_shards(const zarri_job *job, uint64_t objects) {
    if (!zarri_has_several_workers(job) || !zarri_is_shard(&job->meta->top)) return false;
    if (ZARRI_SCATTER(job) != NULL || (zarri_is_remote(job->call->store) && objects > 1)) return false;
    return objects < 4 * (uint64_t)job->worker_count && objects % job->worker_count != 0;
}

static zarr_status zarri_spread_objects(zarri_job *job, uint64_t count, zarri_step step, const void *context) {
    job->workers->helpers = zarri_shares_shards(job, count) ? job->worker_count - 1 : 0;
    return zarri_job_spread(job, !zarri_has_helpers(job->workers), count, step, context);
}

ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step, const void *context) {
    const zarri_objects objects = {step, context, 0, zarri_job_objects(job)};
    if (objects.count == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_start_workers(job));
    return zarri_spread_objects(job, objects.count, zarri_run_object, &objects);
}

#if ZARRI_MORE_OPTIONS
/* Under the store's mutex. */
typedef struct zarri_progress {
    uint64_t done;
    bool reporting;
} zarri_progress;

typedef struct zarri_counted_step {
    zarri_step step;
    const void *context;
    uint64_t total;
    zarri_progress *progress;
} zarri_counted_step;

static zarr_status zarri_report_progress(zarri_call *call, const zarr_options *options, uint64_t done, uint64_t total) {
    return options->progress(options->progress_context, done, total)
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_CANCELLED, "cancelled");
}

/* Whichever worker finds the callback free reports; it runs outside the mutex, so that it may call the library. The
 * end is reported once all have finished. */
static zarr_status zarri_step_and_count(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_counted_step *counted = (const zarri_counted_step *)context;
    zarri_progress *progress = counted->progress;
    zarri_call *call = &worker->work.call;
    ZARRI_TRY(counted->step(worker, counted->context, index));
    zarri_enter(call->store);
    const uint64_t done = ++progress->done;
    const bool reports = !progress->reporting && done < counted->total;
    progress->reporting |= reports;
    zarri_leave(call->store);
    if (!reports) return ZARR_OK;
    const zarr_status status = zarri_report_progress(call, worker->job->options, done, counted->total);
    zarri_enter(call->store);
    progress->reporting = false;
    zarri_leave(call->store);
    return status;
}

static zarr_status zarri_job_run_reporting(zarri_job *job, zarri_step step, const void *context) {
    zarri_progress progress = {0, false};
    const zarri_counted_step counted = {step, context, zarri_job_objects(job), &progress};
    if (counted.total == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_run(job, zarri_step_and_count, &counted));
    return zarri_report_progress(job->call, job->options, counted.total, counted.total);
}

ZARRI_PRIVATE zarr_status zarri_job_run_counted(zarri_job *job, zarri_step step, const void *context) {
    return (job->options->progress != NULL ? zarri_job_run_reporting : zarri_job_run)(job, step, context);
}
#endif

#if ZARRI_BATCHES
/* Sharing a shard starts threads for it alone. So if each worker can have two or more of its own, only those that are
 * left over are shared. */
static zarr_status zarri_spread_listed(zarri_job *job, uint64_t count, zarri_step step, const void *context) {
    if (!zarri_shares_shards(job, count) || count < 2 * (uint64_t)job->worker_count)
        return zarri_spread_objects(job, count, step, context);
    uint64_t index = count - count % job->worker_count;
    ZARRI_TRY(zarri_spread_objects(job, index, step, context));
    job->workers->helpers = job->worker_count - 1;
    for (; index < count; index++) ZARRI_TRY(zarri_run_step(step, job->workers, context, index));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_job_run_listed(zarri_job *job, uint64_t count, zarri_step step, const void *context) {
    zarri_progress progress = {0, false};
    const zarri_counted_step counted = {step, context, count, &progress};
    if (job->options->progress == NULL) return zarri_spread_listed(job, count, step, context);
    ZARRI_TRY(zarri_spread_listed(job, count, zarri_step_and_count, &counted));
    return zarri_report_progress(job->call, job->options, count, count);
}
#endif
