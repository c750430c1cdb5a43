/* Reads a batch's objects and chunks. */
#include "batch.h"
#if ZARRI_BATCHES

/* With more parts than this, finding the bytes that they span costs more than it is likely to save. */
enum { ZARRI_FEW_PARTS = 16 };

static zarr_status zarri_deliver_parts(zarri_worker *worker, const zarri_parts *parts, const zarri_source *source) {
    const zarri_batch *batch = parts->batch;
    for (size_t part = parts->first; part < parts->end; part++) {
        const size_t box = zarri_seek_part(worker, batch, part);
        const zarri_box *cut = &worker->chunk_tier->box;
        ZARRI_TRY(batch->deliver != NULL ? batch->deliver(worker, batch, box, worker->decoded)
                  : source != NULL       ? worker->job->read_chunk(worker, source, cut)
                                         : zarri_fill_box(worker, cut));
    }
    return ZARR_OK;
}

/* Decodes the chunk from the first byte that a part takes to the last. */
static zarr_status zarri_decode_for_parts(zarri_worker *worker, const zarri_parts *parts, const zarri_source *source) {
    const bool are_few = parts->end - parts->first <= ZARRI_FEW_PARTS;
    size_t first = are_few ? SIZE_MAX : 0, end = are_few ? 0 : zarri_chunk_size(worker);
    for (size_t part = parts->first; are_few && part < parts->end; part++) {
        zarri_walk walk;
        zarri_seek_part(worker, parts->batch, part);
        zarri_chunk_walk(worker, &worker->chunk_tier->box, &walk);
        first = ZARRI_MIN(first, walk.first);
        end = ZARRI_MAX(end, walk.end);
    }
    return zarri_load_span(worker, source, first, end);
}

/* A part that is alone goes straight to the user, and so do scattered ones that need no decoding. */
static bool zarri_reads_parts_apart(const zarri_worker *worker, const zarri_parts *parts, const zarri_source *source) {
    const size_t count = parts->end - parts->first;
    if (parts->batch->deliver != NULL) return false;
    if (count == 1 || worker->chunk_tier->level->chain.count > 0) return count == 1;
    const zarr_store *store = worker->work.call.store;
    return source->bytes != NULL || (!zarri_is_remote(store) && source->size / count > store->driver.gap_bytes);
}

ZARRI_PRIVATE zarr_status zarri_read_parts(zarri_worker *worker, const zarri_parts *parts, uint32_t depth,
                                           const zarri_source *source) {
    if (source == NULL) {
        ZARRI_TRY(zarri_accept_absent(worker, depth));
    } else if (zarri_is_shard(worker->tiers[depth].level)) {
        return zarri_read_parts_of_shard(worker, parts, depth, source);
    } else if (!zarri_reads_parts_apart(worker, parts, source)) {
        zarri_seek_part(worker, parts->batch, parts->first);
        ZARRI_TRY(zarri_decode_for_parts(worker, parts, source));
        worker->decoded = worker->chunk.data;
    }
    const zarr_status status = zarri_deliver_parts(worker, parts, source);
    worker->decoded = NULL;
    return status;
}

static zarr_status zarri_read_opened_parts(zarri_worker *worker, const void *parts, const zarri_source *source) {
    return zarri_read_parts(worker, (const zarri_parts *)parts, 0, source);
}

/* An object that changes under the read starts over. */
static zarr_status zarri_read_object_of_batch(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_batch *batch = (const zarri_batch *)context;
    const zarri_parts parts = {batch, (size_t)batch->objects[index], (size_t)batch->objects[index + 1]};
    const zarri_object_reader reader = {zarri_read_opened_parts, &parts};
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++) {
        zarri_seek_object_of_part(worker, batch, parts.first);
        worker->object_reader = &reader;
        status = zarri_read_object(worker, NULL, index);
        worker->object_reader = NULL;
    }
    return status;
}

ZARRI_PRIVATE zarr_status zarri_batch_read(zarri_batch *batch) {
    zarri_job *job = &batch->job;
    zarr_status status = ZARR_OK;
    job->call->blamed = job->array->key;
    job->read_chunk = zarri_converts(job) ? zarri_read_converted : zarri_read_chunk;
    if (batch->object_count > 0) {
        const uint64_t bytes = zarri_multiply(batch->chunk_count, zarri_chunk_level(job->meta)->size);
        const uint32_t workers = zarri_workers_worth(job, bytes, batch->chunk_count, batch->object_count);
        status = zarri_job_start_some_workers(job, workers);
    }
    if (batch->object_count > 0 && status == ZARR_OK)
        status = zarri_job_run_listed(job, batch->object_count, zarri_read_object_of_batch, batch);
    return zarri_check_current(job, status);
}

ZARRI_PRIVATE zarr_status zarri_batch_plan_and_read(zarri_batch *batch, size_t boxes) {
    ZARRI_TRY(zarri_batch_plan(batch, boxes));
    return zarri_batch_read(batch);
}

#endif
