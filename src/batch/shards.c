/* Reads a batch's chunks of one shard in the order in which they are stored, many to a request. */
#include "batch.h"
#if ZARRI_BATCHES

enum { ZARRI_BATCH_RANGES = 1024, ZARRI_BATCH_SLICES_PER_WORKER = 8 };

/* A stored unit of the shard, and its parts. It is sorted as a row of numbers. */
typedef struct zarri_wanted {
    uint64_t offset, size;
    uint64_t first, end;
} zarri_wanted;

typedef struct zarri_shard_plan {
    const zarri_batch *batch;
    zarri_shard shard;
    zarri_wanted *units;
    size_t count;
    size_t slice; /* The units that a worker takes at a time. */
} zarri_shard_plan;

/* A larger unit is left to its codecs, which may need only some of it. So is one that a near store's cache may hold. */
static bool zarri_is_worth_fetching(const zarri_worker *worker, const zarri_shard_plan *plan, const zarri_wanted *unit,
                                    size_t room) {
    const zarr_store *store = worker->work.call.store;
    if (plan->shard.source.bytes != NULL || (zarri_uses_cache(worker) && !zarri_is_remote(store))) return false;
    return unit->size <= room && unit->size <= store->driver.gap_bytes;
}

/* Fetches units from the `first` on into the tier's buffer, end to end, and gives the first that it did not fetch. */
static zarr_status zarri_fetch_units(zarri_worker *worker, const zarri_shard_plan *plan, size_t first, size_t end,
                                     size_t *fetched_end) {
    zarri_call *call = &worker->work.call;
    zarri_buffer *buffer = &worker->tiers[plan->shard.depth].fetched;
    const size_t most = zarri_buffer_size(call->store, worker->tiers->level, ZARRI_FETCH_BUFFER);
    size_t size = 0, count = 0, next = first;
    end = ZARRI_MIN(end, first + ZARRI_BATCH_RANGES);
    while (next < end && zarri_is_worth_fetching(worker, plan, &plan->units[next], most - size))
        size += (size_t)plan->units[next++].size;
    *fetched_end = next;
    if (next == first) return ZARR_OK;
    const size_t list_size = (next - first) * sizeof(zarr_range);
    ZARRI_TRY(zarri_buffer_reset(call, buffer, list_size + size));
    zarr_range *ranges = (zarr_range *)(void *)buffer->data;
    uint8_t *into = buffer->data + list_size;
    buffer->size = list_size;
    for (const zarri_wanted *unit = plan->units + first; unit < plan->units + next; into += (size_t)unit++->size) {
        const zarr_range range = {plan->shard.source.offset + unit->offset, (size_t)unit->size, into};
        if (count > 0 && ranges[count - 1].offset + ranges[count - 1].size == range.offset)
            ranges[count - 1].size += range.size;
        else ranges[count++] = range;
    }
    return zarri_read_ranges(call, plan->shard.source.value, ranges, count);
}

static zarr_status zarri_read_units(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_shard_plan *plan = (const zarri_shard_plan *)context;
    zarri_buffer *fetched = &worker->tiers[plan->shard.depth].fetched;
    const size_t first = (size_t)index * plan->slice, end = ZARRI_MIN(first + plan->slice, plan->count);
    for (size_t i = first, fetched_end = first; i < end; i++) {
        const zarri_wanted *unit = &plan->units[i];
        const zarri_parts parts = {plan->batch, (size_t)unit->first, (size_t)unit->end};
        zarri_source source;
        if (i >= fetched_end) ZARRI_TRY(zarri_fetch_units(worker, plan, i, end, &fetched_end));
        zarri_source_slice(&source, &plan->shard.source, unit->offset, unit->size);
        if (i < fetched_end) {
            source.bytes = fetched->data + fetched->size;
            fetched->size += (size_t)unit->size;
        }
        ZARRI_TRY(zarri_read_parts(worker, &parts, plan->shard.depth + 1, &source));
    }
    return ZARR_OK;
}

/* Lists the stored units, and serves the parts of the others. */
static zarr_status zarri_list_units(zarri_worker *worker, zarri_shard_plan *plan, zarri_parts rest) {
    const uint32_t depth = plan->shard.depth + 1;
    while (rest.first < rest.end) {
        const zarri_parts parts = zarri_take_unit(&rest, depth);
        const zarri_source *found;
        zarri_source source;
        ZARRI_TRY(zarri_shard_find(worker, &plan->shard, zarri_unit_number(&parts, depth), &source, &found));
        if (found == NULL) {
            ZARRI_TRY(zarri_read_parts(worker, &parts, depth, NULL));
            continue;
        }
        const zarri_wanted unit = {source.offset - plan->shard.source.offset, source.size, parts.first, parts.end};
        plan->units[plan->count++] = unit;
    }
    return zarri_sort_rows(&worker->work.call, &plan->units->offset, plan->count, sizeof(zarri_wanted) / 8, 1);
}

static zarr_status zarri_read_listed_units(zarri_worker *worker, zarri_shard_plan *plan) {
    const zarri_job *job = worker->job;
    plan->slice = plan->count;
    if (plan->count == 0 || plan->shard.depth > 0 || !zarri_has_helpers(worker))
        return zarri_read_units(worker, plan, 0);
    const size_t each_worker = zarri_is_remote(job->call->store) ? 1 : +ZARRI_BATCH_SLICES_PER_WORKER;
    plan->slice = (plan->count - 1) / (each_worker * job->worker_count) + 1;
    return zarri_share_object(worker, (plan->count - 1) / plan->slice + 1, zarri_read_units, plan);
}

ZARRI_PRIVATE zarr_status zarri_read_parts_of_shard(zarri_worker *worker, const zarri_parts *parts, uint32_t depth,
                                                    const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    zarri_shard_plan plan;
    plan.batch = parts->batch;
    plan.count = 0;
    zarri_seek_part(worker, parts->batch, parts->first);
    ZARRI_TRY(zarri_shard_open(worker, &plan.shard, depth, source));
    const uint64_t most = ZARRI_MIN(parts->end - parts->first, plan.shard.entries);
    plan.units = (zarri_wanted *)zarri_allocate(call, most * sizeof *plan.units);
    if (plan.units == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = zarri_list_units(worker, &plan, *parts);
    if (status == ZARR_OK) status = zarri_read_listed_units(worker, &plan);
    zarri_release(call->allocator, plan.units);
    return status;
}

#endif
