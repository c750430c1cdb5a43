/* Writes a batch: the engine replaces each object that has parts, and asks here what goes into each chunk. */
#include "batch.h"
#if ZARRI_BATCHES && !defined(ZARR_NO_WRITE)

static const zarri_batch *zarri_batch_of_worker(const zarri_worker *worker) {
    return (const zarri_batch *)worker->job->scatter->context;
}

/* Widens `around`, whose step is 1, to hold `axis` too. */
static void zarri_enclose(zarri_axis *around, const zarri_axis *axis) {
    const uint64_t end = ZARRI_MAX(around->start + around->count, axis->start + (axis->count - 1) * axis->step + 1);
    around->start = ZARRI_MIN(around->start, axis->start);
    around->count = end - around->start;
}

static void zarri_seek_scattered(zarri_worker *worker, uint64_t object) {
    const zarri_batch *batch = zarri_batch_of_worker(worker);
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_tier cut = *worker->tiers;
    cut.box.axes = axes;
    for (size_t part = (size_t)batch->objects[object]; part < batch->objects[object + 1]; part++) {
        zarri_cut_part(worker, batch, part, 0, &cut);
        for (uint32_t i = 0; i < batch->job.rank; i++) {
            const zarri_axis empty = {axes[i].start, 0, 1, axes[i].live, 0};
            if (part == batch->objects[object]) worker->tiers->box.axes[i] = empty;
            zarri_enclose(&worker->tiers->box.axes[i], &axes[i]);
        }
    }
    worker->tiers->box.user = cut.box.user; /* The engine only adds strides of 0 to it. */
}

static bool zarri_touches_chunk(const zarri_worker *worker) {
    const zarri_parts parts = zarri_parts_of_chunk(worker, zarri_batch_of_worker(worker));
    return parts.first < parts.end;
}

/* Parts of one chunk are in the order of their boxes, so the later of two values wins. */
static zarr_status zarri_overlay_parts(zarri_worker *worker) {
    const zarri_batch *batch = zarri_batch_of_worker(worker);
    const zarri_parts parts = zarri_parts_of_chunk(worker, batch);
    for (size_t part = parts.first; part < parts.end; part++) {
        const size_t box = zarri_cut_part(worker, batch, part, batch->job.meta->depth - 1, worker->chunk_tier);
        ZARRI_TRY(batch->collect(worker, batch, box, worker->chunk.data));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_batch_write(zarri_batch *batch, size_t boxes, const uint8_t *values, size_t size) {
    ZARRI_TRY(zarri_check_dense_values(&batch->job, values, size / batch->job.user_size));
    ZARRI_TRY(zarri_batch_plan(batch, boxes));
    const zarri_scatter scatter = {batch->object_count, zarri_seek_scattered, zarri_touches_chunk, zarri_overlay_parts,
                                   batch};
    batch->job.call->blamed = batch->job.array->key;
    batch->job.scatter = &scatter;
    const zarr_status status = zarri_write(&batch->job);
    batch->job.scatter = NULL;
    return status;
}

#endif
