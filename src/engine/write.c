/* Encodes chunks. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarri_update zarri_own_update(const zarri_job *job) {
    const zarri_update update = {ZARRI_IS_VARIABLE(job->meta) ? zarri_write_items : zarri_write_chunk,
                                 !job->meta->has_fill, false, NULL};
    return update;
}

/* Encodes a whole chunk's values, unless they are all fill. It swaps their bytes where they lie, if need be. */
ZARRI_INLINE zarr_status zarri_encode_values(zarri_worker *worker, const zarri_update *update, zarri_walk *values,
                                             zarri_sink *sink) {
    const zarri_job *job = worker->job;
    if (!update->keeps_fill && zarri_walk_holds_only(values, job->fill, job->meta->value_size)) return ZARR_OK;
    zarri_let_codec_swap(worker, values);
    if (zarri_left_to_swap(worker, values)) zarri_walk_swap(values, zarri_swap_width(job->meta));
    return zarri_chain_write(&worker->work, &worker->chunk_tier->level->chain, values, sink);
}

static zarr_status zarri_write_scattered(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                         const zarri_box *box, zarri_sink *sink) {
    const zarri_scatter *scatter = ZARRI_SCATTER(worker->job);
    zarri_walk whole;
    (void)box;
    if (scatter == NULL || !scatter->touches_chunk(worker))
        return old != NULL ? zarri_copy_bytes(worker, old, sink) : ZARR_OK;
    ZARRI_TRY(zarri_load_chunk(worker, old, &whole));
    ZARRI_TRY(scatter->overlay(worker));
    return zarri_encode_values(worker, update, &whole, sink);
}

ZARRI_PRIVATE zarri_update zarri_user_update(const zarri_job *job) {
    zarri_update update = zarri_own_update(job);
    if (zarri_converts(job)) update.write_chunk = zarri_write_converted;
    if (ZARRI_SCATTER(job) != NULL) update.write_chunk = zarri_write_scattered;
    update.keeps_fill |= job->options->store_fill;
    return update;
}

ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink) {
    const zarri_chain *chain = &worker->chunk_tier->level->chain;
    const size_t size = zarri_chunk_size(worker);
    zarri_walk walk, whole, *values = &walk;
    zarri_chunk_walk(worker, box, &walk);
    zarri_let_codec_swap(worker, &walk);
    if (walk.selected < size || zarri_left_to_swap(worker, &walk) || zarri_transposes_whole(worker->job, &walk)) {
        /* Decoding takes less of this stage than encoding will. */
        if (chain->count > 0)
            ZARRI_TRY(zarri_buffer_reset(&worker->work.call, worker->work.stages, zarri_encoded_room(size)));
        ZARRI_TRY(zarri_load_chunk(worker, old, &whole));
        zarri_walk_from_user(&walk, worker->chunk.data, 0, size);
        values = &whole;
    }
    return zarri_encode_values(worker, update, values, sink);
}

ZARRI_PRIVATE zarr_status zarri_write_unit(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                           const zarri_source *old, zarri_sink *sink, bool *stored) {
    const zarri_tier *tier = &worker->tiers[depth];
    const uint64_t before = sink->size;
    if (zarri_box_is_whole(worker->job, &tier->box)) old = NULL;
    *stored = false;
    if (update->only_kept_units && old == NULL) return ZARR_OK;
    if (zarri_is_shard(tier->level)) return zarri_write_shard(worker, update, depth, old, sink, stored);
    const zarr_status status = update->write_chunk(worker, update, old, &tier->box, sink);
    *stored = sink->size > before;
    return status;
}

#endif
