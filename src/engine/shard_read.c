/* Reads the chunks of a shard, several to a request. */
#include "engine.h"

enum { ZARRI_MAX_RANGES = 32, ZARRI_SLICES_PER_WORKER = 8 };

typedef struct zarri_fetch {
    zarr_range ranges[ZARRI_MAX_RANGES];
    size_t count;
    size_t size;
    uint64_t end; /* The first of the touched chunks that is not in this fetch. */
} zarri_fetch;

static size_t zarri_fetch_size(const zarri_worker *worker) {
    return ZARRI_REMOTE ? zarri_buffer_size(worker->work.call.store, worker->tiers->level, ZARRI_FETCH_BUFFER) : 0;
}

/* Plans a fetch of the chunks from the n-th on. It stops at one that is better read in parts. */
static zarr_status zarri_plan_fetch(zarri_worker *worker, const zarri_shard *shard, uint64_t n, uint64_t end,
                                    zarri_fetch *fetch) {
    const zarr_driver *driver = &worker->work.call.store->driver;
    const size_t most = zarri_fetch_size(worker);
    fetch->count = fetch->size = 0;
    for (fetch->end = n; fetch->end < end; fetch->end++) {
        zarri_source part;
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, shard, zarri_shard_seek(worker, shard, fetch->end), &part, &found));
        if (found == NULL) continue;
        const bool whole = zarri_box_is_whole(worker->job, &worker->tiers[shard->depth + 1].box);
        if (!whole && zarri_uses_cache(worker)) break;
        if (part.size > most / 2 || part.size > most - fetch->size || (!whole && part.size > driver->gap_bytes)) break;
        zarr_range *last = fetch->count > 0 ? &fetch->ranges[fetch->count - 1] : NULL;
        if (last == NULL || last->offset + last->size != part.offset) {
            if (fetch->count == ZARRI_MAX_RANGES) break;
            last = &fetch->ranges[fetch->count++];
            last->offset = part.offset;
            last->size = 0;
        }
        last->size += (size_t)part.size;
        fetch->size += (size_t)part.size;
    }
    return ZARR_OK;
}

/* Afterwards the tier's `fetched` holds the chunks from the n-th to the one before `*fetched_end`, end to end. */
ZARRI_OWN_FRAME static zarr_status zarri_fetch_chunks(zarri_worker *worker, const zarri_shard *shard, uint64_t n,
                                                      uint64_t end, uint64_t *fetched_end) {
    zarri_buffer *buffer = &worker->tiers[shard->depth].fetched;
    zarri_fetch fetch;
    ZARRI_TRY(zarri_plan_fetch(worker, shard, n, end, &fetch));
    *fetched_end = fetch.end;
    if (fetch.count == 0) return ZARR_OK;
    const size_t most = zarri_fetch_size(worker);
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, buffer, most));
    for (size_t i = 0, at = 0; i < fetch.count; at += fetch.ranges[i++].size) fetch.ranges[i].into = buffer->data + at;
    return zarri_read_ranges(&worker->work.call, shard->source.value, fetch.ranges, fetch.count);
}

static zarr_status zarri_read_chunks(zarri_worker *worker, const zarri_shard *shard, uint64_t n, uint64_t end) {
    const bool fetches = shard->source.bytes == NULL && zarri_fetch_size(worker) > 0;
    zarri_buffer *fetched = &worker->tiers[shard->depth].fetched;
    for (uint64_t fetched_end = n; n < end; n++) {
        zarri_source part;
        const zarri_source *found;
        if (fetches && n >= fetched_end) ZARRI_TRY(zarri_fetch_chunks(worker, shard, n, end, &fetched_end));
        ZARRI_TRY(zarri_shard_find(worker, shard, zarri_shard_seek(worker, shard, n), &part, &found));
        if (found != NULL && n < fetched_end) {
            part.bytes = fetched->data + fetched->size;
            fetched->size += (size_t)part.size;
        }
        ZARRI_TRY(zarri_read_unit(worker, shard->depth + 1, found));
    }
    return ZARR_OK;
}

typedef struct zarri_slices {
    const zarri_shard *shard;
    uint64_t chunks;
    uint64_t each;
} zarri_slices;

static zarr_status zarri_read_slice(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_slices *slices = (const zarri_slices *)context;
    return zarri_read_chunks(worker, slices->shard, index * slices->each,
                             ZARRI_MIN((index + 1) * slices->each, slices->chunks));
}

ZARRI_PRIVATE zarr_status zarri_read_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    zarri_job *job = worker->job;
    zarri_shard shard;
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    const uint64_t chunks = zarri_box_cells(job, shard.box, shard.level->inner);
    if (depth > 0 || !zarri_has_helpers(worker)) return zarri_read_chunks(worker, &shard, 0, chunks);
    const uint64_t each_worker = zarri_is_remote(job->call->store) ? 1 : +ZARRI_SLICES_PER_WORKER;
    const zarri_slices slices = {&shard, chunks, (chunks - 1) / (each_worker * job->worker_count) + 1};
    return zarri_share_object(worker, (chunks - 1) / slices.each + 1, zarri_read_slice, &slices);
}
