/* The start and the end of a staged shard, which may continue one that is stored. */
#include "stage.h"
#ifndef ZARR_NO_WRITE

/* How many rows of a chunk of the worker's object are published or staged. The rest of a stored one is a crash's. */
static uint64_t zarri_valid_rows(const zarri_worker *worker, const zarr_stage *stage, uint32_t axis,
                                 const zarri_staged_object *object, size_t number) {
    const zarri_level *top = object->shard.level;
    size_t place = number;
    for (uint32_t i = worker->job->rank - 1; i > axis; i--) place /= (size_t)top->sides[i];
    const uint64_t origin =
        worker->tiers->cell[axis] * top->shape[axis] + place % (size_t)top->sides[axis] * top->inner->shape[axis];
    const uint64_t published = stage->length - ZARRI_MIN(origin, stage->length);
    return ZARRI_MAX(ZARRI_MIN(published, top->inner->shape[axis]), object->chunks[number].rows);
}

/* Takes over the stored index, and copies the stored bytes up to the first chunk that is not full. So the full chunks
 * before it keep their offsets, and those that will be staged again leave no gap. */
static zarr_status zarri_continue_shard(zarri_worker *worker, const zarr_stage *stage, uint32_t axis,
                                        zarri_staged_object *object, const zarri_source *stored) {
    const uint64_t start = object->sink.size, whole = object->shard.level->inner->shape[axis];
    uint64_t limit = UINT64_MAX, kept_end = start;
    zarri_shard old;
    zarri_source part;
    const zarri_source *found;
    ZARRI_TRY(zarri_shard_open(worker, &old, 0, stored));
    for (size_t number = 0; number < old.entries; number++) {
        const uint64_t rows = zarri_valid_rows(worker, stage, axis, object, number);
        if (rows == 0) zarri_shard_enter(worker->job, &old, number, 0, 0);
        ZARRI_TRY(zarri_shard_find(worker, &old, number, &part, &found));
        if (found != NULL && rows < whole) limit = ZARRI_MIN(limit, part.offset);
    }
    for (size_t number = 0; number < old.entries; number++) {
        ZARRI_TRY(zarri_shard_find(worker, &old, number, &part, &found));
        object->chunks[number].in_old = found != NULL && part.offset + part.size > limit;
        if (found != NULL && !object->chunks[number].in_old) kept_end = ZARRI_MAX(kept_end, part.offset + part.size);
    }
    memcpy(object->shard.index, old.index, old.level->size);
    zarri_source_slice(&part, stored, start, kept_end - start);
    return zarri_copy_bytes(worker, &part, &object->sink);
}

ZARRI_PRIVATE zarr_status zarri_begin_staged_shard(zarri_worker *worker, zarr_stage *stage,
                                                   const zarri_staged_array *staged, zarri_staged_object *object) {
    const zarri_level *top = object->shard.level;
    const bool continues =
        object->was_stored || worker->tiers->cell[staged->axis] * top->shape[staged->axis] < stage->length;
    zarri_call *call = &worker->work.call;
    zarri_reader stored;
    zarri_open_staged(stage, worker, object);
    memset(object->shard.index, 0xff, top->size);
    if (top->index_first)
        ZARRI_TRY(zarri_sink_write(call, &object->sink, zarri_bytes_of(object->shard.index, top->size)));
    if (continues) {
        ZARRI_TRY(zarri_open_object(worker, &stored, false));
        object->basis = zarri_basis_of(&stored);
        zarr_status status = zarri_expect_basis(call, object->kept, &stored);
        if (status == ZARR_OK && stored.found)
            status = zarri_continue_shard(worker, stage, staged->axis, object, &stored.source);
        zarri_reader_close(call, &stored);
        if (status != ZARR_OK) return status;
    }
    object->end = object->sink.size;
    return zarri_sink_pause(call, &object->sink);
}

/* Sets `*holds_chunks` unless all is fill. */
static zarr_status zarri_end_shard(zarri_worker *worker, zarri_staged_object *object, const zarri_reader *stored,
                                   bool *holds_chunks) {
    const zarri_shard *shard = &object->shard;
    for (size_t number = 0; number < shard->entries; number++) {
        const uint64_t offset = zarri_shard_get(worker->job, shard, number, 0);
        const uint64_t size = zarri_shard_get(worker->job, shard, number, 1);
        zarri_source part;
        *holds_chunks |= size != UINT64_MAX;
        if (!object->chunks[number].in_old) continue;
        object->chunks[number].in_old = false;
        zarri_shard_enter(worker->job, shard, number, object->sink.size, size);
        zarri_source_slice(&part, &stored->source, offset, size);
        ZARRI_TRY(zarri_copy_bytes(worker, &part, &object->sink));
    }
    return *holds_chunks ? zarri_write_index(&worker->work.call, shard, &object->sink) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_commit_staged_shard(zarri_worker *worker, zarri_staged_object *object) {
    zarri_call *call = &worker->work.call;
    zarri_reader stored = ZARR_ZERO_INIT;
    bool holds_chunks = false;
    zarr_status status = object->basis != 0 ? zarri_reader_open(call, &stored, object->key, 0, false) : ZARR_OK;
    if (status == ZARR_OK) status = zarri_expect_basis(call, object->basis, &stored);
    if (status == ZARR_OK) status = zarri_end_shard(worker, object, &stored, &holds_chunks);
    /* Not every file system can replace an open file, but a condition points into the open value. */
    const bool conditional = object->basis != 0 && holds_chunks && zarri_has_conditions(call->store);
    if (!conditional) zarri_reader_close(call, &stored);
    status = zarri_sink_close(call, &object->sink, status, holds_chunks, conditional ? &stored : NULL);
    if (conditional) zarri_reader_close(call, &stored);
    return status;
}

#endif
