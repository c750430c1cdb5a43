/* Replaces one stored object: a chunk, or a shard. */
#include "remote.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_write_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_job *job = worker->job;
    zarri_call *call = &worker->work.call;
    const bool whole = zarri_box_is_whole(job, &worker->tiers->box);
    zarri_reader old;
    zarri_sink sink;
    bool stored = true;
    (void)context;
    (void)index;
#ifndef ZARR_TINY
    if (zarri_has_leases(call->store)) return zarri_replace_unlocked(worker, index);
#endif
    if (job->clearing) ZARRI_TRY(zarri_exists(call, worker->key, &stored));
    if (!stored) return ZARR_OK;
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, job->meta->depth > 1 ? &worker->waiting : NULL));
    old.found = false;
    zarr_status status = whole ? ZARR_OK : zarri_open_object(worker, &old, true);
    if (status == ZARR_OK)
        status = zarri_write_box(worker, &job->meta->top, 0, old.found ? &old.source : NULL, &sink, &stored);
    /* Not every file system can replace an open file, but a condition points into the open value. */
    const bool conditional = ZARRI_FULL && !whole && (call->store->driver.promises & ZARR_STORE_CONDITIONS) != 0;
    if (!conditional) zarri_reader_close(call, &old);
    status = zarri_sink_close(call, &sink, status, stored, conditional ? &old : NULL);
    if (conditional) zarri_reader_close(call, &old);
    return status;
}

#endif
