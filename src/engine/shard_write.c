/* Streams a new shard: touched chunks are encoded, and the others are copied as they are. The old index becomes the
 * new one, entry by entry. Chunks that lie before the first replaced one keep their offsets, so that a reader who has
 * the old index and opens the new shard, as zarr-python may, still finds them. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_shard {
    zarri_shard old;
    const zarri_update *update;
    zarri_sink *sink;
    uint64_t kept_end; /* The old bytes up to here stay where they are. */
    size_t next;       /* The first chunk that has no new entry yet. */
    bool holds_chunks;
} zarri_new_shard;

/* Enters the next chunk in the index. A size of 0 means that it is absent. */
static void zarri_enter_chunk(const zarri_job *job, zarri_new_shard *shard, uint64_t offset, uint64_t size) {
    zarri_shard_enter(job, &shard->old, shard->next, offset, size);
    shard->holds_chunks |= size > 0;
    shard->next++;
}

ZARRI_PRIVATE zarr_status zarri_copy_bytes(zarri_worker *worker, const zarri_source *source, zarri_sink *sink) {
    zarri_call *call = &worker->work.call;
    const size_t most = zarri_buffer_size(call->store, worker->tiers->level, ZARRI_COPY_BUFFER);
    for (uint64_t done = 0; done < source->size;) {
        zarri_bytes piece;
        ZARRI_TRY(
            zarri_source_view(call, source, done, ZARRI_MIN(source->size - done, most), worker->work.stages, &piece));
        ZARRI_TRY(zarri_sink_write(call, sink, piece));
        done += piece.size;
    }
    return ZARR_OK;
}

/* Copies the old shard's start, as far as the last chunk that ends before any touched one begins. The offset of an
 * absent chunk is the largest there is, and a damaged entry is found when its turn comes. */
ZARRI_OWN_FRAME static zarr_status zarri_keep_start(zarri_worker *worker, zarri_new_shard *shard, uint64_t touched) {
    const zarri_shard *old = &shard->old;
    const uint64_t start = shard->sink->size;
    zarri_source kept;
    if (old->source.size == 0) return ZARR_OK;
    uint64_t limit = old->source.size - old->level->size + start;
    for (uint64_t n = 0; n < touched; n++) {
        const uint64_t offset = zarri_shard_get(worker->job, old, zarri_shard_seek(worker, old, n), 0);
        limit = ZARRI_MIN(limit, offset);
    }
    shard->kept_end = start;
    for (size_t number = 0; number < old->entries; number++) {
        const uint64_t end =
            zarri_add(zarri_shard_get(worker->job, old, number, 0), zarri_shard_get(worker->job, old, number, 1));
        if (end <= limit) shard->kept_end = ZARRI_MAX(shard->kept_end, end);
    }
    zarri_source_slice(&kept, &old->source, start, shard->kept_end - start);
    return zarri_copy_bytes(worker, &kept, shard->sink);
}

/* Copies the chunks before the one numbered `end`, and neighbours among them as one. */
ZARRI_OWN_FRAME static zarr_status zarri_copy_untouched(zarri_worker *worker, zarri_new_shard *shard, size_t end) {
    zarri_source run = ZARR_ZERO_INIT, part;
    while (shard->next < end) {
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, &shard->old, shard->next, &part, &found));
        if (found == NULL || part.offset - shard->old.source.offset + part.size <= shard->kept_end) {
            shard->holds_chunks |= found != NULL;
            shard->next++;
            continue;
        }
        if (run.size == 0 || run.offset + run.size != part.offset) {
            ZARRI_TRY(zarri_copy_bytes(worker, &run, shard->sink));
            run = part;
            run.size = 0;
        }
        zarri_enter_chunk(worker->job, shard, shard->sink->size + run.size, part.size);
        run.size += part.size;
    }
    return zarri_copy_bytes(worker, &run, shard->sink);
}

/* Encodes the chunk that the worker's next tier is set to. */
static zarr_status zarri_encode_touched(zarri_worker *worker, const zarri_new_shard *shard, size_t number,
                                        zarri_sink *sink) {
    const zarri_shard *old = &shard->old;
    zarri_source part;
    const zarri_source *found = NULL;
    bool stored;
    if (!zarri_box_is_whole(worker->job, &worker->tiers[old->depth + 1].box))
        ZARRI_TRY(zarri_shard_find(worker, old, number, &part, &found));
    return zarri_write_unit(worker, shard->update, old->depth + 1, found, sink, &stored);
}

typedef struct zarri_round {
    const zarri_new_shard *shard;
    zarri_buffer *encoded;
    uint64_t first;
} zarri_round;

static zarr_status zarri_encode_ahead(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_round *round = (const zarri_round *)context;
    zarri_sink sink;
    zarri_sink_over(&sink, &round->encoded[index]);
    return zarri_encode_touched(worker, round->shard,
                                zarri_shard_seek(worker, &round->shard->old, round->first + index), &sink);
}

/* Places the n-th touched chunk, which is encoded now unless `encoded` holds it. */
static zarr_status zarri_place_touched(zarri_worker *worker, zarri_new_shard *shard, uint64_t n,
                                       const zarri_buffer *encoded) {
    const size_t number = zarri_shard_seek(worker, &shard->old, n);
    ZARRI_TRY(zarri_copy_untouched(worker, shard, number));
    const uint64_t offset = shard->sink->size;
    ZARRI_TRY(encoded != NULL
                  ? zarri_sink_write(&worker->work.call, shard->sink, zarri_bytes_of(encoded->data, encoded->size))
                  : zarri_encode_touched(worker, shard, number, shard->sink));
    zarri_enter_chunk(worker->job, shard, offset, shard->sink->size - offset);
    return ZARR_OK;
}

static zarr_status zarri_place_in_rounds(zarri_worker *worker, zarri_new_shard *shard, uint64_t touched) {
    zarri_job *job = worker->job;
    const size_t each = zarri_round_chunks(zarri_chunk_size(worker));
    const size_t slots = (size_t)ZARRI_MIN(touched, (uint64_t)each * job->worker_count);
    zarri_round round = {
        shard, (zarri_buffer *)zarri_allocate_zeroed(&worker->work.call, slots * sizeof(zarri_buffer), false), 0};
    if (round.encoded == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = ZARR_OK;
    for (; status == ZARR_OK && round.first < touched; round.first += slots) {
        const size_t count = (size_t)ZARRI_MIN(slots, touched - round.first);
        status = zarri_share_object(worker, count, zarri_encode_ahead, &round);
        for (size_t i = 0; status == ZARR_OK && i < count; i++)
            status = zarri_place_touched(worker, shard, round.first + i, &round.encoded[i]);
    }
    for (size_t i = 0; i < slots; i++) zarri_buffer_free(&worker->work.call, &round.encoded[i]);
    zarri_release(worker->work.call.allocator, round.encoded);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_write_index(zarri_call *call, const zarri_shard *shard, zarri_sink *sink) {
    const zarri_bytes index = zarri_bytes_of(shard->index, shard->level->size);
    for (size_t size = shard->entries * ZARRI_INDEX_ENTRY; size < index.size; size += ZARRI_CRC_SIZE)
        zarri_store32(shard->index + size, call->store->kernels.crc32c(shard->index, size));
    return shard->level->index_first ? zarri_sink_patch_start(call, sink, index) : zarri_sink_write(call, sink, index);
}

static zarr_status zarri_build_shard(zarri_worker *worker, zarri_new_shard *shard) {
    zarri_call *call = &worker->work.call;
    const zarri_shard *old = &shard->old;
    const zarri_bytes index = zarri_bytes_of(old->index, old->level->size);
    const uint64_t touched = zarri_box_cells(worker->job, old->box, old->level->inner);
    if (old->level->index_first) ZARRI_TRY(zarri_sink_write(call, shard->sink, index));
    ZARRI_TRY(zarri_keep_start(worker, shard, touched));
    if (old->depth == 0 && zarri_has_helpers(worker)) ZARRI_TRY(zarri_place_in_rounds(worker, shard, touched));
    else
        for (uint64_t n = 0; n < touched; n++) ZARRI_TRY(zarri_place_touched(worker, shard, n, NULL));
    ZARRI_TRY(zarri_copy_untouched(worker, shard, old->entries));
    return shard->holds_chunks ? zarri_write_index(call, old, shard->sink) : ZARR_OK;
}

ZARRI_OWN_FRAME static zarr_status zarri_send_built(zarri_worker *worker, const zarri_level *level,
                                                    const zarri_buffer *built, zarri_sink *sink) {
    zarri_walk walk;
    zarri_walk_begin(&walk, built->data, built->size, NULL);
    return zarri_chain_write(&worker->work, &level->chain, &walk, sink);
}

ZARRI_PRIVATE zarr_status zarri_write_shard(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                            const zarri_source *old, zarri_sink *sink, bool *stored) {
    const zarri_level *level = worker->tiers[depth].level;
    zarri_buffer *built = &worker->tiers[depth].built;
    zarri_new_shard shard;
    zarri_sink in_memory;
    ZARRI_TRY(zarri_shard_open(worker, &shard.old, depth, old));
    zarri_sink_over(&in_memory, built);
    const bool streams = zarri_level_streams(worker->work.call.store, level, depth);
    shard.sink = streams ? sink : &in_memory;
    shard.update = update;
    shard.kept_end = 0;
    shard.next = 0;
    shard.holds_chunks = false;
    ZARRI_TRY(zarri_build_shard(worker, &shard));
    *stored = shard.holds_chunks;
    return *stored && !streams ? zarri_send_built(worker, level, built, sink) : ZARR_OK;
}

#endif
