/* Compares and sends objects, in rounds of several at a time. */
#include "sync.h"

enum { ZARRI_SYNC_FIRST_READ_BYTES = 1 << 23, ZARRI_SYNC_ATTEMPTS = 4 };

typedef struct zarri_sync_job {
    zarri_sync_object *object;
    zarr_store *from;
    char *from_key, *to_key;
    uint64_t sent_bytes;
    bool was_sent;
    bool was_tried; /* The target may have changed since it was listed. */
} zarri_sync_job;

typedef zarr_status (*zarri_sync_action)(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker);

typedef struct zarri_sync_round {
    const zarri_copier *copier;
    zarri_sync_action act;
    zarri_sync_job *jobs;
    zarri_copier_worker *workers;
} zarri_sync_round;

/* It equals the hash of a value of up to one piece, which is all that metadata needs. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_text(const char *text, size_t size) {
    return (size > 0 ? zarri_copier_hash(0, text, size) : 0) | 1;
}

static zarr_status zarri_sync_hash_value(const zarri_copier *copier, const zarr_driver *driver, const zarr_value *value,
                                         uint64_t *content, zarr_error *error) {
    bool read_failed;
    uint64_t hash = 0;
    ZARRI_COPIER_TRY(zarri_copier_stream(copier, driver, value, value->size, zarri_copier_take_into_hash, &hash,
                                         &read_failed, error));
    *content = hash | 1;
    return ZARR_OK;
}

/* A store in this process counts its versions from the start. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_version(const zarr_driver *driver, const zarr_value *value) {
    if (value->weak_version || value->version_size == 0 || (driver->promises & ZARR_STORE_IN_PROCESS) != 0) return 0;
    return zarri_copier_hash(value->size, value->version, value->version_size) | 1;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_get_target_version(const zarri_copier *copier, const char *key,
                                                               uint64_t *version, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    zarr_value value;
    *version = 0;
    if (driver->list_versions == NULL && !zarri_copier_has_cheap_versions(copier->target)) return ZARR_OK;
    const zarr_status status = zarri_copier_open_value(driver, key, 0, &value, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    value.weak_version = false; /* It only has to show what others have done, as far as it can. */
    *version = zarri_sync_hash_version(driver, &value);
    zarri_copier_close_value(driver, &value);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_versions(zarri_sync *sync, zarr_store *store, const char *path,
                                                          zarr_version_visitor visit) {
    zarri_copier *copier = &sync->copier;
    const zarr_driver *driver = zarr_store_driver(store);
    const char *prefix = zarri_copier_print(copier, "%s%s", path, *path != '\0' ? "/" : "");
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    return driver->list_versions(driver->context, prefix, visit, sync, copier->error);
}

/* An archive checks a CRC only if it is asked for all of a value. */
static zarr_status zarri_sync_open(const zarr_driver *driver, const char *key, bool will_read, zarr_value *value,
                                   zarr_error *error) {
    const uint64_t wanted = will_read ? ZARRI_SYNC_FIRST_READ_BYTES : 0;
    return zarri_copier_open_value(driver, key, (driver->promises & ZARR_STORE_IN_PROCESS) != 0 ? UINT64_MAX : wanted,
                                   value, error);
}

static zarr_status zarri_sync_hash_target(const zarri_copier *copier, const zarri_sync_job *job, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    zarr_value value;
    zarr_status status = zarri_sync_open(driver, job->to_key, true, &value, error);
    if (status == ZARR_ERR_NOT_FOUND) job->object->flags &= ~(uint32_t)ZARRI_SYNC_IN_TARGET;
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_sync_hash_value(copier, driver, &value, &job->object->content, error);
    value.weak_version = false;
    /* Metadata may replace only the version from before the source was read. */
    if (job->object->target_version == 0 || !zarri_sync_has(job->object, ZARRI_SYNC_IN_DRAFT))
        job->object->target_version = zarri_sync_hash_version(driver, &value);
    zarri_copier_close_value(driver, &value);
    job->object->flags |= ZARRI_SYNC_WAS_COMPARED;
    job->object->version = 0;
    return status;
}

static zarr_status zarri_sync_examine_one(const zarri_copier *copier, zarri_sync_job *job,
                                          zarri_copier_worker *worker) {
    const zarr_driver *driver = zarr_store_driver(job->from);
    zarri_sync_object *object = job->object;
    const bool is_in_target = zarri_sync_has(object, ZARRI_SYNC_IN_TARGET);
    zarr_value value;
    if (!is_in_target && zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE) && copier->source.lists) {
        object->flags |= ZARRI_SYNC_TO_SEND;
        return ZARR_OK;
    }
    if (zarri_sync_has(object, ZARRI_SYNC_IS_UNCHANGED) && object->content != 0) return ZARR_OK;
    zarr_status status =
        zarri_sync_open(driver, job->from_key, is_in_target && object->version == 0, &value, &worker->error);
    if (status == ZARR_ERR_NOT_FOUND) object->flags &= ~(uint32_t)ZARRI_SYNC_IN_SOURCE;
    worker->source_failed = status != ZARR_OK && status != ZARR_ERR_NOT_FOUND;
    if (status != ZARR_OK) return worker->source_failed ? status : ZARR_OK;
    const uint64_t version = zarri_sync_hash_version(driver, &value);
    uint64_t content = version != 0 && version == object->version ? object->content : 0;
    if (is_in_target && content == 0) status = zarri_sync_hash_value(copier, driver, &value, &content, &worker->error);
    zarri_copier_close_value(driver, &value);
    worker->source_failed = status != ZARR_OK;
    ZARRI_COPIER_TRY(status);
    if (is_in_target && object->content == 0) ZARRI_COPIER_TRY(zarri_sync_hash_target(copier, job, &worker->error));
    const bool is_equal = zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) && content == object->content;
    if (is_equal) object->version = version;
    if (is_equal) object->flags &= ~(uint32_t)ZARRI_SYNC_WAS_CHANGED;
    object->flags |= ZARRI_SYNC_IN_SOURCE | (is_equal ? ZARRI_SYNC_WAS_SENT : ZARRI_SYNC_TO_SEND);
    return ZARR_OK;
}

/* What has vanished since the listing is left to the next pass, which can tell a trim from a change. */
static zarr_status zarri_sync_send_one(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker) {
    const zarr_driver *driver = zarr_store_driver(job->from);
    zarri_sync_object *object = job->object;
    zarr_value value;
    zarr_status status = zarri_sync_open(driver, job->from_key, true, &value, &worker->error);
    worker->source_failed = status != ZARR_OK && status != ZARR_ERR_NOT_FOUND;
    if (status != ZARR_OK) return worker->source_failed ? status : ZARR_OK;
    status = zarri_sync_hash_value(copier, driver, &value, &object->content, &worker->error);
    worker->source_failed = status != ZARR_OK;
    if (status == ZARR_OK)
        status = zarri_copier_write_value(copier, worker, driver, &value, copier->target, job->to_key);
    object->version = zarri_sync_hash_version(driver, &value);
    job->sent_bytes = value.size;
    job->was_sent = status == ZARR_OK;
    zarri_copier_close_value(driver, &value);
    ZARRI_COPIER_TRY(status);
    return zarri_sync_get_target_version(copier, job->to_key, &object->target_version, &worker->error);
}

ZARRI_COPIER_PRIVATE bool zarri_sync_uses_conditions(const zarri_copier *copier) {
    return !copier->settings.single_writer && (zarr_store_driver(copier->target)->promises & ZARR_STORE_LEASES) != 0;
}

ZARRI_COPIER_PRIVATE void zarri_sync_keep_version(zarri_copier *copier, zarri_sync_object *object,
                                                  const zarr_value *value) {
    if (!zarri_sync_uses_conditions(copier) || object->condition != NULL) return;
    if (zarri_sync_hash_version(zarr_store_driver(copier->target), value) != object->target_version) return;
    zarr_condition *kept = (zarr_condition *)zarri_copier_keep(copier, (uint64_t)sizeof *kept + value->version_size);
    if (kept == NULL || value->version_size == 0) return;
    kept->version = memcpy(kept + 1, value->version, value->version_size);
    kept->version_size = value->version_size;
    object->condition = kept;
}

/* A write whose answer was lost is tried again, as one that met a conflict is. */
static zarr_status zarri_sync_send_if(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker,
                                      const void *version, size_t version_size) {
    const zarr_condition condition = {version, version_size};
    worker->condition = &condition;
    const zarr_status status = zarri_sync_send_one(copier, job, worker);
    worker->condition = NULL;
    job->was_tried = true;
    if (status != ZARR_ERR_OUTCOME_UNKNOWN) return status;
    worker->error.status = ZARR_ERR_CONFLICT;
    return ZARR_ERR_CONFLICT;
}

/* Metadata that has changed in the target since the source was read may be newer than the draft. */
static zarr_status zarri_sync_check_draft_is_current(const zarri_copier *copier, const zarri_sync_job *job,
                                                     const zarr_value *there, zarr_error *error) {
    const zarr_driver *target = zarr_store_driver(copier->target), *draft = zarr_store_driver(job->from);
    uint64_t content = 0, drafted_content = 0;
    zarr_value drafted;
    if (zarri_sync_has(job->object, ZARRI_SYNC_IN_TARGET) &&
        zarri_sync_hash_version(target, there) == job->object->target_version)
        return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_hash_value(copier, target, there, &content, error));
    ZARRI_COPIER_TRY(zarri_sync_open(draft, job->from_key, true, &drafted, error));
    const zarr_status status = zarri_sync_hash_value(copier, draft, &drafted, &drafted_content, error);
    zarri_copier_close_value(draft, &drafted);
    if (status != ZARR_OK || content == drafted_content) return status;
    return zarr_error_set(error, ZARR_ERR_CONFLICT, job->to_key,
                          "someone else has changed it meanwhile; is another sync running?");
}

/* The condition is a version that the target had before the source's value was read. So a write that is held up on its
 * way cannot undo what another sync has sent since. */
static zarr_status zarri_sync_send_conditionally(const zarri_copier *copier, zarri_sync_job *job,
                                                 zarri_copier_worker *worker) {
    const zarr_driver *target = zarr_store_driver(copier->target);
    const zarri_sync_object *object = job->object;
    zarr_value there;
    worker->source_failed = false;
    if (!job->was_tried && !zarri_sync_has(object, ZARRI_SYNC_IN_TARGET))
        return zarri_sync_send_if(copier, job, worker, NULL, 0);
    if (!job->was_tried && object->condition != NULL)
        return zarri_sync_send_if(copier, job, worker, object->condition->version, object->condition->version_size);
    zarr_status status = zarri_copier_open_value(target, job->to_key, 0, &there, &worker->error);
    if (status == ZARR_ERR_NOT_FOUND) return zarri_sync_send_if(copier, job, worker, NULL, 0);
    ZARRI_COPIER_TRY(status);
    if (zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT))
        status = zarri_sync_check_draft_is_current(copier, job, &there, &worker->error);
    if (status == ZARR_OK) status = zarri_sync_send_if(copier, job, worker, there.version, there.version_size);
    zarri_copier_close_value(target, &there);
    return status;
}

static zarr_status zarri_sync_apply_one(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker) {
    if (zarri_sync_has(job->object, ZARRI_SYNC_TO_REMOVE))
        return zarri_copier_write_value(copier, worker, NULL, NULL, copier->target, job->to_key);
    return zarri_sync_uses_conditions(copier) ? zarri_sync_send_conditionally(copier, job, worker)
                                              : zarri_sync_send_one(copier, job, worker);
}

/* A worker that has failed passes over the jobs that it is given, which soon ends the round. */
static void zarri_sync_run_task(void *argument, uint64_t index, uint32_t worker_index) {
    const zarri_sync_round *round = (const zarri_sync_round *)argument;
    zarri_copier_worker *worker = &round->workers[worker_index];
    zarri_sync_job *job = &round->jobs[index];
    if (worker->status != ZARR_OK) return;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_SYNC_ATTEMPTS; attempt++)
        status = round->act(round->copier, job, worker);
    worker->status = zarri_copier_name_key(status, worker->source_failed ? job->from_key : job->to_key, &worker->error);
}

static zarr_status zarri_sync_run_jobs(zarri_copier *copier, zarri_sync_round *round, size_t jobs, uint32_t threads) {
    zarr_status status = ZARR_OK;
    memset(round->workers, 0, threads * sizeof *round->workers);
    for (uint32_t i = 0; i < threads; i++) round->workers[i].batch = zarri_copier_new_batch(copier);
    if (threads > 1)
        copier->settings.parallel_for(copier->settings.parallel_context, threads, jobs, zarri_sync_run_task, round);
    for (size_t i = 0; threads == 1 && i < jobs; i++) zarri_sync_run_task(round, i, 0);
    for (zarri_copier_worker *worker = round->workers; worker < round->workers + threads; worker++) {
        worker->status = zarri_copier_end_batch(copier->target, &worker->batch, worker->status, &worker->error);
        if (worker->status == ZARR_OK || status != ZARR_OK) continue;
        status = worker->status;
        *copier->error = worker->error;
        copier->result.source_failed = worker->source_failed;
    }
    return status;
}

static void zarri_sync_account_for(zarri_sync *sync, const zarri_sync_job *job) {
    zarri_sync_object *object = job->object;
    if (zarri_sync_has(object, ZARRI_SYNC_TO_REMOVE)) {
        memset(object, 0, sizeof *object);
        sync->result.removed++;
    } else if (job->was_sent) {
        object->flags |= ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_WAS_SENT;
        object->flags &= ~(uint32_t)ZARRI_SYNC_WAS_CHANGED;
        sync->result.sent++;
        sync->result.bytes += job->sent_bytes;
    }
    object->flags &= ~(uint32_t)ZARRI_SYNC_TO_SEND;
}

static zarr_status zarri_sync_run_round(zarri_sync *sync, zarri_sync_action act, zarri_sync_object **objects,
                                        size_t count) {
    zarri_copier *copier = &sync->copier;
    const uint32_t threads = (uint32_t)ZARRI_COPIER_MIN(copier->options.transfers, count);
    zarri_sync_round round = {copier, act, NULL, NULL};
    if (count == 0) return ZARR_OK;
    round.jobs = (zarri_sync_job *)zarri_copier_allocate(copier, (uint64_t)count * sizeof *round.jobs);
    if (round.jobs == NULL) return zarri_copier_check_memory(copier);
    round.workers = (zarri_copier_worker *)zarri_copier_allocate(copier, threads * sizeof *round.workers);
    memset(round.jobs, 0, count * sizeof *round.jobs);
    for (size_t i = 0; i < count; i++) {
        zarri_sync_job *job = &round.jobs[i];
        const bool is_drafted = zarri_sync_has(objects[i], ZARRI_SYNC_IN_DRAFT);
        job->object = objects[i];
        job->from = is_drafted ? copier->draft : copier->source.store;
        job->from_key =
            zarri_copier_new_key(copier, is_drafted ? "" : copier->source.root, zarri_sync_name(objects[i]));
        job->to_key = zarri_copier_new_key(copier, copier->root, zarri_sync_name(objects[i]));
    }
    zarr_status status = zarri_copier_check_memory(copier);
    if (status == ZARR_OK && round.workers != NULL) status = zarri_sync_run_jobs(copier, &round, count, threads);
    for (size_t i = 0; i < count; i++) {
        if (status == ZARR_OK && act == zarri_sync_apply_one) zarri_sync_account_for(sync, &round.jobs[i]);
        zarri_copier_release(copier, round.jobs[i].from_key);
        zarri_copier_release(copier, round.jobs[i].to_key);
    }
    zarri_copier_release(copier, round.jobs);
    zarri_copier_release(copier, round.workers);
    return status;
}

static zarr_status zarri_sync_report(zarri_sync *sync) {
    const zarr_sync_options *options = &sync->options;
    if (options->progress == NULL || options->progress(options->context, sync->done, sync->total)) return ZARR_OK;
    return zarri_copier_fail(&sync->copier, ZARR_ERR_CANCELLED, sync->copier.root, "the sync was cancelled");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_examine(zarri_sync *sync, uint32_t flags) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    sync->done = 0;
    sync->total = zarri_sync_count(sync, flags);
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        bool has_compared = false;
        while (count < ZARRI_SYNC_ROUND && (objects[count] = zarri_sync_next(sync, &at, flags)) != NULL) count++;
        ZARRI_COPIER_TRY(zarri_sync_run_round(sync, zarri_sync_examine_one, objects, count));
        for (size_t i = 0; i < count; i++) {
            has_compared = has_compared || zarri_sync_has(objects[i], ZARRI_SYNC_WAS_COMPARED);
            sync->result.compared += zarri_sync_has(objects[i], ZARRI_SYNC_WAS_COMPARED);
        }
        sync->done += count;
        if (has_compared) ZARRI_COPIER_TRY(zarri_sync_report(sync));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_apply(zarri_sync *sync, zarri_sync_object **objects, size_t count) {
    if (count == 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_run_round(sync, zarri_sync_apply_one, objects, count));
    sync->done += count;
    return zarri_sync_report(sync);
}
