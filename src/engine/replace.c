/* Replaces one stored object, a chunk or a shard, under that object's lock. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_replace_locked(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_update *update = (const zarri_update *)context;
    zarri_call *call = &worker->work.call;
    const bool whole = zarri_box_is_whole(worker->job, &worker->tiers->box);
    zarri_reader old;
    zarri_sink sink;
    bool stored = true;
    (void)index;
    if (update->only_kept_units) ZARRI_TRY(zarri_exists(call, worker->key, &stored));
    if (!stored) return ZARR_OK;
    ZARRI_TRY(
        zarri_sink_open(call, &sink, worker->key, zarri_is_shard(worker->tiers->level) ? &worker->waiting : NULL));
    old.found = false;
    zarr_status status = whole ? ZARR_OK : zarri_open_object(worker, &old, true);
    if (status == ZARR_OK) status = zarri_write_unit(worker, update, 0, old.found ? &old.source : NULL, &sink, &stored);
    /* Not every file system can replace an open file, but a condition points into the open value. */
    const bool conditional = !whole && zarri_has_conditions(call->store);
    if (!conditional) zarri_reader_close(call, &old);
    status = zarri_sink_close(call, &sink, status, stored, conditional ? &old : NULL);
    if (conditional) zarri_reader_close(call, &old);
    return status;
}

#endif
