/* Says where an array's chunks lie, and which of them are stored. */
#include "api.h"
#ifndef ZARR_TINY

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

/* The options come first, so that a step can find the rest from its job. */
typedef struct zarri_chunk_listing {
    zarr_options options;
    zarri_job *job;
    const zarr_region *selected;
    zarr_chunk_visitor visit;
    void *context;
    uint32_t depth;    /* Of the units to visit. */
    bool known_stored; /* The object at hand has been listed. */
    bool stopped;
} zarri_chunk_listing;

static zarri_chunk_listing *zarri_listing_of(const zarri_worker *worker) {
    return (zarri_chunk_listing *)(void *)zarri_unconst(worker->job->options);
}

static zarr_status zarri_visit_unit(zarri_worker *worker, uint32_t depth) {
    zarri_chunk_listing *listing = zarri_listing_of(worker);
    zarr_region region = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < worker->job->rank; i++) {
        const zarri_level *level = &worker->job->array->meta.top;
        for (uint32_t tier = 0; tier <= depth; tier++, level = level->inner)
            region.start[i] += zarri_cell_origin(level, i, worker->tiers[tier].cell[i], &region.count[i]);
        region.count[i] = worker->tiers[depth].box.axes[i].live;
        region.step[i] = 1;
    }
    listing->stopped = !listing->visit(listing->context, worker->key, &region);
    return listing->stopped ? ZARR_ERR_CANCELLED : ZARR_OK;
}

static zarr_status zarri_visit_within(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                      const zarri_source *source) {
    zarri_shard shard;
    if (depth == zarri_listing_of(worker)->depth) return zarri_visit_unit(worker, depth);
    ZARRI_TRY(zarri_shard_open(worker, &shard, level, depth, source));
    for (uint64_t n = 0, touched = zarri_box_cells(worker->job, shard.box, level->inner); n < touched; n++) {
        zarri_source part;
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, n), &part, &found));
        if (found != NULL) ZARRI_TRY(zarri_visit_within(worker, level->inner, depth + 1, found));
    }
    return ZARR_OK;
}

static zarr_status zarri_visit_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_chunk_listing *listing = zarri_listing_of(worker);
    zarri_reader reader;
    (void)context;
    (void)index;
    if (listing->depth == 0) {
        bool stored = true;
        if (!listing->known_stored) ZARRI_TRY(zarri_exists(&worker->work.call, &stored));
        return stored ? zarri_visit_unit(worker, 0) : ZARR_OK;
    }
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    const zarr_status status =
        reader.found ? zarri_visit_within(worker, &worker->job->meta->top, 0, &reader.source) : ZARR_OK;
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

static zarr_status zarri_visit_listed(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    const zarri_chunk_listing *listing = (const zarri_chunk_listing *)context;
    zarri_job *job = listing->job;
    uint64_t cell[ZARR_MAX_RANK], length;
    (void)call;
    (void)key;
    (void)is_prefix;
    if (!zarri_parse_chunk_key(job->meta, name, cell)) return ZARR_OK;
    zarri_job_select(job, listing->selected);
    for (uint32_t i = 0; i < job->rank; i++) {
        const uint64_t origin = zarri_cell_origin(&job->meta->top, i, cell[i], &length);
        zarri_axis_cut(&job->box.axes[i], origin, length);
    }
    return zarri_job_run(job, zarri_visit_object);
}

static zarr_status zarri_visit_stored(zarri_chunk_listing *listing) {
    zarri_job *job = listing->job;
    const uint64_t objects = zarri_box_cells(job, &job->box, &job->meta->top);
    const bool everything = objects > 1 && zarri_box_is_whole(job, &job->box);
    listing->known_stored = job->call->store->driver.list != NULL && (everything || objects > ZARRI_MAX_PROBES);
    if (!listing->known_stored) return zarri_job_run(job, zarri_visit_object);
    const zarr_status status = zarri_list(job->call, job->array->path, ZARR_LIST_DEEP, zarri_visit_listed, listing);
    zarri_job_select(job, listing->selected);
    return status;
}

ZARR_API zarr_status zarr_list_chunks(zarr_array *array, const zarr_region *region, bool whole_shards,
                                      zarr_chunk_visitor visit, void *context, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_chunk_listing listing = ZARR_ZERO_INIT;
    (void)options;
    listing.options.threads = 1;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, &listing.options, error));
    listing.job = &job;
    listing.selected = region;
    listing.visit = visit;
    listing.context = context;
    listing.depth = whole_shards ? 0 : job.meta->depth - 1;
    job.box.user = zarri_unconst(job.fill);
    zarri_job_select(&job, region);
    zarr_status status = visit != NULL ? zarri_job_check_bounds(&job, ZARR_ERR_RANGE)
                                       : ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the visitor");
    if (status == ZARR_OK) status = zarri_check_current(&job, zarri_visit_stored(&listing));
    if (listing.stopped) zarri_error_clear(error);
    zarri_job_end(&job);
    return listing.stopped ? ZARR_OK : status;
}

#endif
