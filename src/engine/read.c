/* Reads objects and chunks. */
#include "remote.h"

ZARRI_PRIVATE bool zarri_needs_swap(const zarri_job *job) {
    return job->leaf->big_endian != zarri_host_is_big_endian() && zarri_swap_width(job->meta) > 1;
}

static zarr_status zarri_decode_into(zarri_worker *worker, const zarri_source *source, zarri_walk *walk) {
    const zarri_job *job = worker->job;
    if (source == NULL) {
        zarri_walk_fill(walk, job->fill, job->meta->value_size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_chain_read(&worker->work, &job->leaf->chain, source, job->chunk_size, walk));
    if (zarri_needs_swap(job)) zarri_walk_swap(walk, zarri_swap_width(job->meta));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole) {
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->chunk, worker->job->chunk_size));
    zarri_walk_begin(whole, worker->chunk.data, worker->job->chunk_size, NULL);
    const zarr_status status = zarri_decode_into(worker, source, whole);
    zarri_walk_rewind(whole);
    return status;
}

static zarr_status zarri_decode_for_cache(zarri_worker *worker, const void *source, uint8_t *into) {
    zarri_walk whole;
    zarri_walk_begin(&whole, into, worker->job->chunk_size, NULL);
    return zarri_decode_into(worker, (const zarri_source *)source, &whole);
}

ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_walk walk;
    if (worker->job->rehearsing) return zarri_load_chunk(worker, source, &walk);
    zarri_box_walk(worker->job, box, source != NULL ? worker->job->leaf : NULL, worker->loops, &walk);
    bool served = false;
    if (ZARRI_FULL && source != NULL && zarri_uses_cache(worker) && !zarri_box_is_whole(worker->job, box))
        ZARRI_TRY(zarri_through_cache(worker, worker->job->meta->depth - 1, worker->job->chunk_size,
                                      zarri_decode_for_cache, source, &walk, &served));
    if (served) return ZARR_OK;
    if (ZARRI_FOR_SPEED && worker->job->outgrows_caches && !zarri_needs_swap(worker->job))
        zarri_walk_begin_streaming(&walk);
    const zarr_status status = zarri_decode_into(worker, source, &walk);
    if (ZARRI_FOR_SPEED) zarri_walk_end_streaming(&walk);
    return status;
}

#ifndef ZARR_TINY
ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job) {
    const zarri_meta *meta = job->meta;
    return ZARRI_IS_V2(meta->format) && !meta->separator_declared && meta->separator != '/' && meta->rank >= 2 &&
           job->call->store->driver.list == NULL;
}

ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker) {
    zarri_call *call = &worker->work.call;
    if (!zarri_keys_in_doubt(worker->job)) return ZARR_OK;
    char *const name = worker->key + strlen(worker->job->array->path) + 1;
    bool nested = false;
    for (char *dot = name; (dot = strchr(dot, '.')) != NULL;) *dot = '/';
    zarr_status status = zarri_exists(call, worker->key, &nested);
    if (status == ZARR_OK && nested)
        status =
            ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunks are nested, but .zarray has no dimension_separator to say so");
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) *slash = '.';
    return status;
}
#endif

static zarr_status zarri_read_absent(zarri_worker *worker, uint32_t depth) {
    const zarri_box *box = &worker->tiers[depth].box;
#ifndef ZARR_TINY
    ZARRI_TRY(zarri_confirm_absent(worker));
    if (worker->job->options->fail_on_missing)
        return ZARRI_FAIL(&worker->work.call, ZARR_ERR_NOT_FOUND,
                          depth == 0 ? "nothing is stored here" : "a chunk of this shard is not stored");
    if (worker->job->as_dtype != 0) return zarri_fill_converted(worker, box);
#endif
    return zarri_read_chunk(worker, NULL, box);
}

ZARRI_PRIVATE zarr_status zarri_read_box(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                         const zarri_source *source) {
    const zarri_job *job = worker->job;
    const zarri_box *box = &worker->tiers[depth].box;
    if (job->rehearsing && (source == NULL || zarri_box_is_whole(job, box))) return ZARR_OK;
    if (source == NULL) return zarri_read_absent(worker, depth);
    return level->inner != NULL ? zarri_read_shard(worker, level, depth, source) : job->read_chunk(worker, source, box);
}

ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole) {
    const zarri_level *top = &worker->job->meta->top;
    if (whole || top->chain.count > 0)
        return zarri_reader_open(&worker->work.call, reader, worker->key, UINT64_MAX, false);
    return zarri_reader_open(&worker->work.call, reader, worker->key, top->inner != NULL ? top->size : 0,
                             top->inner != NULL && !top->index_first);
}

ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader) {
    const zarri_job *job = worker->job;
    const bool cacheable = ZARRI_FULL && job->call->store->cache != NULL && reader->found &&
                           reader->value.version_size > 0 && !job->rehearsing;
    if (cacheable) worker->cacheable = &reader->value;
    const zarr_status status = zarri_read_box(worker, &job->meta->top, 0, reader->found ? &reader->source : NULL);
    if (cacheable) worker->cacheable = NULL;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_read_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_job *job = worker->job;
    const bool whole = zarri_box_is_whole(job, &worker->tiers->box);
    zarri_reader reader;
    (void)context;
    (void)index;
    if (whole && job->rehearsing) return ZARR_OK;
    if (zarri_is_remote(job->call->store) && !job->rehearsing) return zarri_read_remote(worker, whole);
    ZARRI_TRY(zarri_open_object(worker, &reader, whole && job->meta->depth == 1));
    const zarr_status status = zarri_read_opened(worker, &reader);
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}
