/* Replaces objects on a store with leases, where nothing locks an object and a plain write locks nothing at all.
 * For each object: read it, check the metadata again, and commit onto the version that was read. */
#include "../os/os.h"
#include "tree.h"
#include "writing.h"
#ifndef ZARR_NO_WRITE

enum { ZARRI_OBJECTS_PER_CHECK = 64, ZARRI_MAX_LOST_ANSWERS = 4, ZARRI_CHECK_POLL_US = 2000 };
enum { ZARRI_UNCHECKED, ZARRI_CHECKING, ZARRI_CHECKED };

/* Checks that the array is still the job's. With `bounds`, also that the job's box lies within it. */
static zarr_status zarri_check_again(const zarri_job *job, zarr_error *error, bool bounds) {
    zarri_call call;
    zarri_job now;
    zarri_document document;
    if (job->array->store->options.unchanging) return ZARR_OK;
    ZARRI_TRY(zarri_job_begin(&now, &call, job->array, NULL, error));
    zarr_status status = zarri_job_reload(&now, &document);
    zarri_document_free(&call, &document);
    memcpy(now.box.axes, job->box.axes, job->rank * sizeof *job->box.axes);
    if (status == ZARR_OK && bounds) status = zarri_job_check_bounds(&now, ZARR_ERR_STALE);
    zarri_job_end(&now);
    return status;
}

static zarr_status zarri_check_before_commit(zarri_worker *worker) {
    zarri_call look = worker->work.call;
    const zarr_lease *lease = look.batch.lease;
    look.batch.lease = NULL; /* Its notes are for one thread. */
    return lease != NULL ? zarri_check_fence(&look, worker->job->array->key, lease)
                         : zarri_check_again(worker->job, look.error, true);
}

static void zarri_note_check(const zarr_store *store, uint32_t *progress, uint32_t reached) {
    zarri_enter(store);
    if (*progress != ZARRI_CHECKED) *progress = reached;
    zarri_leave(store);
}

/* A plain write commits nothing before one check has passed. The first worker to come makes it, while the others
 * encode. With `waits`, this returns when it has. */
static zarr_status zarri_share_first_check(zarri_worker *worker, uint32_t *progress, bool waits) {
    const zarr_store *store = worker->work.call.store;
    for (;;) {
        zarri_enter(store);
        const uint32_t found = *progress;
        if (found == ZARRI_UNCHECKED) *progress = ZARRI_CHECKING;
        zarri_leave(store);
        if (found == ZARRI_CHECKED || (found == ZARRI_CHECKING && !waits)) return ZARR_OK;
        if (found == ZARRI_UNCHECKED) break;
#ifdef ZARR_NO_OS
        return zarri_check_before_commit(worker);
#else
        zarri_sleep_us(ZARRI_CHECK_POLL_US);
#endif
    }
    const zarr_status status = zarri_check_before_commit(worker);
    zarri_note_check(store, progress, status == ZARR_OK ? +ZARRI_CHECKED : +ZARRI_UNCHECKED);
    return status;
}

/* Stores an object that reads as nothing but fill: one fill value written to an absent object, and kept. */
static zarr_status zarri_store_fill(zarri_worker *worker, const zarri_reader *old) {
    const zarri_axis first_value = {0, 1, 1, 1, 0};
    zarri_update update = zarri_own_update(worker->job);
    zarri_call *call = &worker->work.call;
    zarri_box *box = &worker->tiers->box;
    zarri_sink sink;
    bool stored;
    update.keeps_fill = true;
    box->user = zarri_unconst(worker->job->fill);
    for (uint32_t i = 0; i < worker->job->rank; i++) box->axes[i] = first_value;
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    return zarri_sink_close(call, &sink, zarri_write_unit(worker, &update, 0, NULL, &sink, &stored), true, old);
}

/* Where a removal cannot be made safely, an object of fill values takes the old one's place. */
static zarr_status zarri_make_absent(zarri_worker *worker, const zarri_reader *old) {
    zarri_call *call = &worker->work.call;
    zarri_sink sink;
    if (!old->found) return ZARR_OK;
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    const zarr_status status = zarri_sink_close(call, &sink, ZARR_OK, false, old);
    return status != ZARR_ERR_UNSUPPORTED ? status : zarri_store_fill(worker, old);
}

static zarr_status zarri_replace_once(zarri_worker *worker, const zarri_update *update, uint64_t index,
                                      zarri_reader *old) {
    const zarri_job *job = worker->job;
    zarri_call *call = &worker->work.call;
    const bool whole = zarri_box_is_whole(job, &worker->tiers->box);
    /* What a plain write covers wholly depends on nothing. An occasional check stops it if the array has gone. */
    const bool blind = whole && call->batch.lease == NULL;
    zarri_sink sink;
    bool stored = true;
    if (!blind) ZARRI_TRY(zarri_reader_open(call, old, worker->key, whole ? 0 : UINT64_MAX, false));
    if (update->only_kept_units && !old->found) return ZARR_OK;
    if (!blind || (index > 0 && index % ZARRI_OBJECTS_PER_CHECK == 0)) ZARRI_TRY(zarri_check_before_commit(worker));
    if (blind) ZARRI_TRY(zarri_share_first_check(worker, update->first_check, false));
    else if (call->batch.lease == NULL) zarri_note_check(call->store, update->first_check, ZARRI_CHECKED);
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    zarr_status status = zarri_write_unit(worker, update, 0, old->found ? &old->source : NULL, &sink, &stored);
    if (status == ZARR_OK && blind) status = zarri_share_first_check(worker, update->first_check, true);
    if (status != ZARR_OK || stored) return zarri_sink_close(call, &sink, status, true, blind ? NULL : old);
    zarri_sink_close(call, &sink, ZARR_ERR_CANCELLED, true, NULL);
    if (blind) ZARRI_TRY(zarri_reader_open(call, old, worker->key, 0, false));
    return zarri_make_absent(worker, old);
}

/* Writing the same values again does no harm, so a lost answer needs no finding out. */
ZARRI_PRIVATE zarr_status zarri_replace_unlocked(zarri_worker *worker, const void *update, uint64_t index) {
    zarr_status status = ZARR_ERR_OUTCOME_UNKNOWN;
    for (int attempt = 0; status == ZARR_ERR_OUTCOME_UNKNOWN && attempt < ZARRI_MAX_LOST_ANSWERS; attempt++) {
        zarri_reader old;
        old.found = false;
        if (attempt > 0) zarri_seek_object(worker, index);
        status = zarri_replace_once(worker, (const zarri_update *)update, index, &old);
        zarri_reader_close(&worker->work.call, &old);
    }
    return status;
}

/* Takes up the stored shape, in which the region may lie after all. */
static zarr_status zarri_look_for_room(zarri_job *job) {
    zarri_document document;
    const zarr_status status = zarri_job_reload(job, &document);
    zarri_document_free(job->call, &document);
    return status == ZARR_OK ? zarri_job_check_bounds(job, ZARR_ERR_RANGE) : status;
}

static zarr_status zarri_write_objects(zarri_job *job, bool seemed_within, uint32_t *first_check) {
    if (!seemed_within) {
        ZARRI_TRY(zarri_look_for_room(job));
        *first_check = ZARRI_CHECKED;
    }
    const zarr_status status = zarri_dry_run(job);
    /* What looks like damage may be another array's object. */
    if (status == ZARR_ERR_CORRUPT && zarri_check_again(job, NULL, true) == ZARR_ERR_STALE)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced");
    if (status != ZARR_OK) return status;
    /* An append may be filling the rest of an edge object, so none counts as whole. */
    for (uint32_t i = 0; i < job->rank; i++) job->box.axes[i].live = UINT64_MAX;
    zarri_update update = zarri_user_update(job);
    update.first_check = first_check;
    return zarri_barrier(job->call, zarri_job_staged(job, zarri_job_run_counted(job, zarri_replace_unlocked, &update)));
}

/* The lock excludes nobody, but the store may refuse it. Since nothing kept the array from being replaced meanwhile,
 * the last check says if it was. */
ZARRI_PRIVATE zarr_status zarri_write_unlocked(zarri_job *job, bool seemed_within) {
    zarri_lock lock;
    ZARRI_TRY(zarri_lock_take(job->call, &lock, job->array->path, ZARR_LOCK_NODE_SHARED));
    uint32_t first_check = ZARRI_UNCHECKED;
    zarr_status status = zarri_write_objects(job, seemed_within, &first_check);
    zarri_lock_drop(job->call, &lock);
    if (status == ZARR_OK) status = zarri_check_again(job, job->call->error, false);
    if (status == ZARR_ERR_STALE && first_check == ZARRI_CHECKED)
        zarri_mark_orphans(*job->call, job->array->path, job->meta);
    return status;
}

#endif
