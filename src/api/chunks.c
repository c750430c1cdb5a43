/* Says where an array's chunks lie, and which of them are stored. */
#include "api.h"
#if ZARRI_WALKS

ZARR_API uint64_t zarr_region_values(const zarr_array *array, const zarr_region *region) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_job job = ZARR_ZERO_INIT;
    job.rank = array->meta.rank;
    job.shape = array->meta.shape;
    job.box.axes = axes;
    zarri_enter(array->store);
    zarri_job_select(&job, region);
    zarri_leave(array->store);
    return zarri_job_values(&job);
}

ZARR_API zarr_status zarr_array_object_at(const zarr_array *array, const uint64_t *position, zarr_region *region,
                                          zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, array != NULL ? array->store : NULL, NULL, error);
    if (array == NULL || region == NULL || (position == NULL && array->meta.rank > 0))
        return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array, the position or the region");
    const zarri_level *top = &array->meta.top;
    zarr_region found = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < array->meta.rank; i++) {
        found.start[i] = zarri_cell_origin(top, i, zarri_cell_at(top, i, position[i]), &found.count[i]);
        found.step[i] = 1;
    }
    *region = found;
    return ZARR_OK;
}

enum { ZARRI_PROBES_AT_ONCE = 256 };

typedef struct zarri_chunk_listing {
    zarri_job *job;
    const zarr_region *selected;
    zarr_chunk_visitor visit;
    void *context;
    uint32_t depth; /* Of the units to visit. */
    bool *stored;   /* For each object of the round at hand. NULL: all are visited. */
    bool *stopped;
    bool has_listed; /* The store has given a key. */
} zarri_chunk_listing;

static zarr_status zarri_visit_unit(zarri_worker *worker, const zarri_chunk_listing *listing, uint32_t depth) {
    zarr_region region = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < worker->job->rank; i++) {
        const zarri_level *level = &worker->job->array->meta.top;
        for (uint32_t tier = 0; tier <= depth; tier++, level = level->inner)
            region.start[i] += zarri_cell_origin(level, i, worker->tiers[tier].cell[i], &region.count[i]);
        region.count[i] = worker->tiers[depth].box.axes[i].live;
        region.step[i] = 1;
    }
    *listing->stopped = !listing->visit(listing->context, worker->key, &region);
    return *listing->stopped ? ZARR_ERR_CANCELLED : ZARR_OK;
}

static zarr_status zarri_visit_within(zarri_worker *worker, const zarri_chunk_listing *listing, uint32_t depth,
                                      const zarri_source *source) {
    zarri_shard shard;
    if (depth == listing->depth) return zarri_visit_unit(worker, listing, depth);
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    for (uint64_t n = 0, touched = zarri_box_cells(worker->job, shard.box, shard.level->inner); n < touched; n++) {
        zarri_source part;
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, n), &part, &found));
        if (found != NULL) ZARRI_TRY(zarri_visit_within(worker, listing, depth + 1, found));
    }
    return ZARR_OK;
}

static zarr_status zarri_visit_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_chunk_listing *listing = (const zarri_chunk_listing *)context;
    zarri_reader reader;
    if (listing->stored != NULL && !listing->stored[index]) return ZARR_OK;
    if (listing->depth == 0) return zarri_visit_unit(worker, listing, 0);
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    const zarr_status status = reader.found ? zarri_visit_within(worker, listing, 0, &reader.source) : ZARR_OK;
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

/* Visits `count` of the objects that the box touches. */
static zarr_status zarri_visit_objects(const zarri_chunk_listing *listing, uint64_t first, uint64_t count) {
    const zarri_objects objects = {zarri_visit_object, listing, first, count};
    return zarri_job_run_some(listing->job, &objects, false);
}

static zarr_status zarri_probe_object(zarri_worker *worker, const void *context, uint64_t index) {
    bool *stored = &((const zarri_chunk_listing *)context)->stored[index];
    ZARRI_TRY(zarri_exists(&worker->work.call, worker->key, stored));
    return *stored ? ZARR_OK : zarri_confirm_absent(worker);
}

/* Rounds start small, for a visitor that stops at the first. With `presumes`, they end when one has found an object,
 * which shows how the keys are spelled. */
static zarr_status zarri_visit_probed(zarri_chunk_listing listing, uint64_t objects, bool presumes) {
    bool stored[ZARRI_PROBES_AT_ONCE];
    zarri_objects round = {zarri_probe_object, &listing, 0, 0};
    listing.stored = stored;
    for (bool found = false; !(presumes && found) && round.first < objects; round.first += round.count) {
        round.count = ZARRI_MIN(ZARRI_MIN(3 * round.first + 1, ZARRI_PROBES_AT_ONCE), objects - round.first);
        memset(stored, 0, sizeof stored);
        ZARRI_TRY(zarri_job_run_some(listing.job, &round, true));
        ZARRI_TRY(zarri_visit_objects(&listing, round.first, round.count));
        found = memchr(stored, true, sizeof stored) != NULL;
    }
    listing.stored = NULL;
    return zarri_visit_objects(&listing, round.first, objects - round.first);
}

/* A key where a folder of chunks should be: the store knows whether it hides them. */
static zarr_status zarri_look_below(zarri_call *call, const char *key) {
    char *below = zarri_join(call, key, "0");
    bool exists;
    if (below == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_exists(call, below, &exists);
    call->blamed = key;
    zarri_release(call->allocator, below);
    return status;
}

static zarr_status zarri_visit_listed(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    zarri_chunk_listing *listing = (zarri_chunk_listing *)context;
    zarri_job *job = listing->job;
    uint64_t cell[ZARR_MAX_RANK], length;
    (void)is_prefix;
    listing->has_listed = true;
    if (!zarri_parse_chunk_key(job->meta, name, cell))
        return job->meta->separator == '/' && zarri_is_chunk_key(name, job->meta->prefixed_keys, '/', 0)
                   ? zarri_look_below(call, key)
                   : ZARR_OK;
    zarri_job_select(job, listing->selected);
    for (uint32_t i = 0; i < job->rank; i++) {
        const uint64_t origin = zarri_cell_origin(&job->meta->top, i, cell[i], &length);
        zarri_axis_cut(&job->box.axes[i], origin, length);
    }
    return zarri_visit_objects(listing, 0, zarri_box_cells(job, &job->box, &job->meta->top));
}

static zarr_status zarri_visit_stored(zarri_chunk_listing *listing, uint32_t flags) {
    zarri_job *job = listing->job;
    const uint64_t objects = zarri_box_cells(job, &job->box, &job->meta->top);
    bool lists = job->call->store->driver.list != NULL;
    if (lists && (objects > ZARRI_MAX_PROBES || (objects > 1 && zarri_box_is_whole(job, &job->box)))) {
        const zarr_status status = zarri_list(job->call, job->array->path, ZARR_LIST_DEEP, zarri_visit_listed, listing);
        zarri_job_select(job, listing->selected);
        if (listing->has_listed || !zarri_cannot_list(job->call, status)) return status;
        zarri_forgive(job->call);
        lists = false;
    }
    const bool presumes = !lists && (flags & ZARR_CHUNKS_PRESUMED) != 0;
    if (listing->depth > 0 || (presumes && !zarri_keys_in_doubt(job))) return zarri_visit_objects(listing, 0, objects);
    return zarri_visit_probed(*listing, objects, presumes);
}

ZARR_API zarr_status zarr_list_chunks(zarr_array *array, const zarr_region *region, uint32_t flags,
                                      zarr_chunk_visitor visit, void *context, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_options only_threads = ZARR_ZERO_INIT;
    bool stopped = false;
    if (options != NULL) only_threads.threads = options->threads;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, &only_threads, error));
    const uint32_t depth = (flags & ZARR_CHUNKS_WHOLE_SHARDS) != 0 ? 0 : job.meta->depth - 1;
    zarri_chunk_listing listing = {&job, region, visit, context, depth, NULL, &stopped, false};
    job.box.user = zarri_unconst(job.fill);
    zarri_job_select(&job, region);
    zarr_status status = visit != NULL ? zarri_job_check_bounds(&job, ZARR_ERR_RANGE)
                                       : ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the visitor");
    if (status == ZARR_OK) status = zarri_check_current(&job, zarri_visit_stored(&listing, flags));
    if (stopped) zarri_error_clear(error);
    zarri_job_end(&job);
    return stopped ? ZARR_OK : status;
}

#endif
