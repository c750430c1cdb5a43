/* Moves values to the target as they are, in rounds of several at a time. */
#include "copier.h"

enum { ZARRI_COPIER_MAX_ROUND = 1024, ZARRI_COPIER_ROUNDS = 100 };

typedef struct zarri_copier_job {
    zarr_store *from;
    char *from_key, *to_key;
    uint32_t flags;
    bool was_absent, was_there;
    zarri_copier_tally tally;
} zarri_copier_job;

typedef struct zarri_copier_round {
    const zarri_copier *copier;
    zarri_copier_worker *workers;
} zarri_copier_round;

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_add_to_tally(const zarri_copier *copier, zarri_copier_tally *tally,
                                                           const char *key, zarr_error *error) {
    const uint64_t name = zarri_copier_hash_text(0, zarri_copier_below(key, copier->root));
    uint64_t version = 0;
    if (zarri_copier_has_cheap_versions(copier->target))
        ZARRI_COPIER_TRY(zarri_copier_version(copier->target, key, &version, error));
    tally->count++;
    tally->names += name;
    tally->versions += version;
    return ZARR_OK;
}

/* Fetching an object to compare it would cost as much as sending it, so across a network its size must do. */
static zarr_status zarri_copier_has_arrived(const zarri_copier *copier, zarri_copier_job *job, bool *has_arrived,
                                            zarr_error *error) {
    const uint64_t most = zarri_copier_is_remote(job->from) || zarri_copier_is_remote(copier->target) ? 0 : UINT64_MAX;
    uint64_t there = 0, here = 0;
    const zarr_status status = zarri_copier_sample(copier, copier->target, job->to_key, most, &there, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    job->was_there = true;
    *has_arrived =
        zarri_copier_sample(copier, job->from, job->from_key, most, &here, error) == ZARR_OK && here == there;
    return ZARR_OK;
}

static zarr_status zarri_copier_run_job(const zarri_copier *copier, zarri_copier_job *job,
                                        zarri_copier_worker *worker) {
    bool has_arrived = false;
    if ((job->flags & ZARRI_COPIER_MAY_BE_THERE) != 0)
        ZARRI_COPIER_TRY(zarri_copier_has_arrived(copier, job, &has_arrived, &worker->error));
    const zarr_status status =
        has_arrived ? ZARR_OK : zarri_copier_transfer(copier, worker, job->from, job->from_key, job->to_key);
    job->was_absent = status == ZARR_ERR_NOT_FOUND && worker->source_failed;
    if (job->was_absent && (job->flags & (ZARRI_COPIER_MAY_BE_ABSENT | ZARRI_COPIER_MAY_VANISH)) != 0) {
        worker->source_failed = job->was_there = false;
        return ZARR_OK;
    }
    if (job->was_absent)
        return zarr_error_set(&worker->error, ZARR_ERR_STALE, job->from_key,
                              "it is gone: the array was shrunk, replaced or cleared during the copy");
    if (status != ZARR_OK || (job->flags & ZARRI_COPIER_IS_OBJECT) == 0) return status;
    return zarri_copier_add_to_tally(copier, &job->tally, job->to_key, &worker->error);
}

/* A worker that has failed passes over the jobs that it is given, which soon ends the round. */
static void zarri_copier_run_task(void *argument, uint64_t index, uint32_t worker_index) {
    const zarri_copier_round *round = (const zarri_copier_round *)argument;
    zarri_copier_worker *worker = &round->workers[worker_index];
    zarri_copier_job *job = (zarri_copier_job *)round->copier->moves.items + index;
    if (worker->status == ZARR_OK) worker->status = zarri_copier_run_job(round->copier, job, worker);
}

static zarr_status zarri_copier_run_round(zarri_copier *copier) {
    const size_t jobs = copier->moves.count;
    const uint32_t count = (uint32_t)ZARRI_COPIER_MIN(copier->options.transfers, jobs);
    zarri_copier_round round = {copier, NULL};
    round.workers = (zarri_copier_worker *)zarri_copier_allocate(copier, count * sizeof *round.workers);
    if (round.workers == NULL) return zarri_copier_check_memory(copier);
    memset(round.workers, 0, count * sizeof *round.workers);
    for (uint32_t i = 0; i < count; i++) round.workers[i].batch = zarri_copier_new_batch(copier);
    if (count > 1)
        copier->settings.parallel_for(copier->settings.parallel_context, count, jobs, zarri_copier_run_task, &round);
    for (size_t i = 0; count == 1 && i < jobs; i++) zarri_copier_run_task(&round, i, 0);
    zarr_status status = ZARR_OK;
    for (uint32_t i = 0; i < count; i++) {
        zarri_copier_worker *worker = &round.workers[i];
        worker->status = zarri_copier_end_batch(copier->target, &worker->batch, worker->status, &worker->error);
        if (worker->status == ZARR_OK || status != ZARR_OK) continue;
        status = worker->status;
        *copier->error = worker->error;
        copier->result.source_failed = worker->source_failed;
    }
    zarri_copier_release(copier, round.workers);
    return status;
}

static zarr_status zarri_copier_account_for(zarri_copier *copier, const zarri_copier_job *job) {
    copier->written.count += job->tally.count;
    copier->written.names += job->tally.names;
    copier->written.versions += job->tally.versions;
    copier->already_there += job->was_there;
    if (job->was_absent && (job->flags & ZARRI_COPIER_MAY_VANISH) != 0) {
        zarri_copier_omit(copier, &copier->source, zarri_copier_below(job->to_key, copier->root), "it is gone");
        return zarri_copier_report_omissions(copier);
    }
    const bool frees_draft = job->from == copier->draft && (job->flags & ZARRI_COPIER_IS_OBJECT) != 0;
    return frees_draft ? zarri_copier_put_text(copier, copier->draft, job->from_key, NULL) : ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_flush(zarri_copier *copier, zarr_status status) {
    if (status == ZARR_OK) status = zarri_copier_check_memory(copier);
    if (status == ZARR_OK && copier->moves.count > 0) status = zarri_copier_run_round(copier);
    for (size_t i = 0; i < copier->moves.count; i++) {
        const zarri_copier_job *job = (const zarri_copier_job *)copier->moves.items + i;
        if (status == ZARR_OK) status = zarri_copier_account_for(copier, job);
        zarri_copier_release(copier, job->from_key);
        zarri_copier_release(copier, job->to_key);
    }
    copier->moves.count = 0;
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move(zarri_copier *copier, zarr_store *from, const char *name,
                                                   uint32_t flags) {
    zarri_copier_job *job = (zarri_copier_job *)zarri_copier_push(copier, &copier->moves, 1, sizeof *job);
    if (job == NULL) return zarri_copier_check_memory(copier);
    job->from = from;
    job->flags = flags;
    job->from_key =
        zarri_copier_new_key(copier, from == copier->draft || from == NULL ? "" : copier->source.root, name);
    job->to_key = zarri_copier_new_key(copier, copier->root, name);
    return copier->moves.count == ZARRI_COPIER_MAX_ROUND ? zarri_copier_flush(copier, ZARR_OK) : ZARR_OK;
}

typedef struct zarri_copier_mover {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint32_t flags;
    uint64_t queued;
} zarri_copier_mover;

/* Rounds are short where objects are few, so that progress shows. */
static zarr_status zarri_copier_move_object(void *context, const char *key, const zarr_region *region) {
    zarri_copier_mover *mover = (zarri_copier_mover *)context;
    zarri_copier *copier = mover->copier;
    const uint64_t total = mover->node->survey.count;
    const uint64_t round = ZARRI_COPIER_MAX(total / ZARRI_COPIER_ROUNDS, 2 * (uint64_t)copier->options.transfers);
    (void)region;
    ZARRI_COPIER_TRY(
        zarri_copier_move(copier, copier->source.store, zarri_copier_below(key, copier->source.root), mover->flags));
    if (++mover->queued % round != 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    return zarri_copier_report_progress(copier, mover->node, mover->queued, total);
}

static zarr_status zarri_copier_refuse_extra_chunk(void *context, const char *within) {
    const zarri_copier_mover *mover = (const zarri_copier_mover *)context;
    zarri_copier *copier = mover->copier;
    uint64_t cell[ZARR_MAX_RANK];
    bool is_in_source = false;
    if (!zarri_copier_is_in_grid(&mover->node->grid, within, cell)) return ZARR_OK;
    const char *name = zarri_copier_join(copier, mover->node->name, within);
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->source.store, zarri_copier_join(copier, copier->source.root, name),
                                          &is_in_source, copier->error));
    return is_in_source ? ZARR_OK : zarri_copier_check_spared(copier, name);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move_array(zarri_copier *copier, const zarri_copier_node *node) {
    const bool resumes = copier->result.resumed && node->found > 0;
    zarri_copier_mover mover = {copier, node, ZARRI_COPIER_IS_OBJECT, 0};
    if (!copier->source.lists) mover.flags |= ZARRI_COPIER_MAY_BE_ABSENT;
    if (resumes) mover.flags |= ZARRI_COPIER_MAY_BE_THERE;
    copier->already_there = 0;
    ZARRI_COPIER_TRY(
        zarri_copier_flush(copier, zarri_copier_each_object(copier, node, zarri_copier_move_object, &mover)));
    if (!resumes || copier->already_there >= node->found) return ZARR_OK;
    /* The target has a chunk that the source lacks, so the interrupted copy did not write it. */
    return zarri_copier_each_key(copier, copier->target, zarri_copier_join(copier, copier->root, node->name),
                                 ZARR_LIST_TO_DELETE, zarri_copier_refuse_extra_chunk, &mover);
}
