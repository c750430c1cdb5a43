/* Encodes chunks. */
#include "engine.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_source *old, const zarri_box *box,
                                            zarri_sink *sink) {
    const zarri_job *job = worker->job;
    const zarri_chain *chain = &job->leaf->chain;
    zarri_walk walk, whole, *values = &walk;
    zarri_box_walk(job, box, job->leaf, worker->loops, &walk);
    if (walk.selected < job->chunk_size || zarri_needs_swap(job)) {
        /* Decoding takes less of this stage than encoding will. */
        if (chain->count > 0)
            ZARRI_TRY(zarri_buffer_reset(&worker->work.call, worker->work.stages, zarri_encoded_room(job->chunk_size)));
        ZARRI_TRY(zarri_load_chunk(worker, old, &whole));
        zarri_walk_from_user(&walk, worker->chunk.data, 0, job->chunk_size);
        values = &whole;
    }
    if (zarri_drops_fill(job) && zarri_walk_holds_only(values, job->fill, job->meta->value_size)) return ZARR_OK;
    if (zarri_needs_swap(job)) zarri_walk_swap(values, zarri_swap_width(job->meta));
    return zarri_chain_write(&worker->work, chain, values, sink);
}

ZARRI_PRIVATE zarr_status zarri_write_box(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                          const zarri_source *old, zarri_sink *sink, bool *stored) {
    const zarri_job *job = worker->job;
    const zarri_box *box = &worker->tiers[depth].box;
    const uint64_t before = sink->size;
    if (zarri_box_is_whole(job, box)) old = NULL;
    *stored = false;
    if (job->clearing && old == NULL) return ZARR_OK;
    if (level->inner != NULL) return zarri_write_shard(worker, level, depth, old, sink, stored);
    const zarr_status status = job->write_chunk(worker, old, box, sink);
    *stored = sink->size > before;
    return status;
}

#endif
