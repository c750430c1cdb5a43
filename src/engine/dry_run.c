/* Reads what a write would have to keep, and changes nothing. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

static zarr_status zarri_try_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source);

/* A write copies every chunk, so every entry of the index must be valid. */
static zarr_status zarri_try_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    zarri_shard shard;
    zarri_source part;
    const zarri_source *found;
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    for (size_t number = 0; number < shard.entries; number++)
        ZARRI_TRY(zarri_shard_find(worker, &shard, number, &part, &found));
    for (uint64_t n = zarri_box_cells(worker->job, shard.box, shard.level->inner); n > 0; n--) {
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, n - 1), &part, &found));
        if (found != NULL) ZARRI_TRY(zarri_try_unit(worker, depth + 1, found));
    }
    return ZARR_OK;
}

static zarr_status zarri_try_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    const zarri_tier *tier = &worker->tiers[depth];
    zarri_walk whole;
    if (zarri_box_is_whole(worker->job, &tier->box)) return ZARR_OK;
    if (zarri_is_shard(tier->level)) return zarri_try_shard(worker, depth, source);
    const zarri_scatter *scatter = ZARRI_SCATTER(worker->job);
    if (scatter != NULL && !scatter->touches_chunk(worker)) return ZARR_OK;
    return ZARRI_IS_VARIABLE(worker->job->meta) ? zarri_load_items(worker, source)
                                                : zarri_load_chunk(worker, source, &whole);
}

ZARRI_PRIVATE zarr_status zarri_try_object(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_reader reader;
    (void)context;
    (void)index;
    if (zarri_box_is_whole(worker->job, &worker->tiers->box)) return ZARR_OK;
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    const zarr_status status = reader.found ? zarri_try_unit(worker, 0, &reader.source) : ZARR_OK;
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_dry_run(zarri_job *job) {
    if (zarri_job_objects(job) <= 1 || zarri_box_is_whole(job, &job->box)) return ZARR_OK;
    const zarr_status status = zarri_job_run(job, zarri_try_object, NULL);
    zarri_job_stop_workers(job);
    return status;
}

#endif
