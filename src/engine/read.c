/* Reads objects and chunks. */
#include "../os/os.h"
#include "engine.h"

/* With a buffer this large, its start would be out of the CPU's caches by the end anyway. */
enum { ZARRI_CACHES_HOLD = 1 << 25 };
enum { ZARRI_WORTH_PREFAULTING = 1 << 20 };

ZARRI_PRIVATE bool zarri_needs_swap(const zarri_worker *worker) {
    return worker->chunk_tier->level->big_endian != zarri_host_is_big_endian() &&
           zarri_swap_width(worker->job->meta) > 1;
}

static zarr_status zarri_decode_into(zarri_worker *worker, const zarri_source *source, zarri_walk *walk) {
    const zarri_job *job = worker->job;
    const zarri_level *level = worker->chunk_tier->level;
    if (source == NULL) {
        zarri_walk_fill(walk, job->fill, job->meta->value_size);
        return ZARR_OK;
    }
    zarri_let_codec_swap(worker, walk);
    ZARRI_TRY(zarri_chain_read(&worker->work, &level->chain, source, level->size, walk));
    if (zarri_left_to_swap(worker, walk)) zarri_walk_swap(walk, zarri_swap_width(job->meta));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole) {
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->chunk, zarri_chunk_size(worker)));
    zarri_walk_begin(whole, worker->chunk.data, zarri_chunk_size(worker), NULL);
    const zarr_status status = zarri_decode_into(worker, source, whole);
    zarri_walk_rewind(whole);
    return status;
}

static zarr_status zarri_decode_for_cache(zarri_worker *worker, const void *source, uint8_t *into) {
    zarri_walk whole;
    zarri_walk_begin(&whole, into, zarri_chunk_size(worker), NULL);
    return zarri_decode_into(worker, (const zarri_source *)source, &whole);
}

/* Makes room for the chunk, and starts a walk that puts some of its bytes in their places there. */
ZARRI_INLINE zarr_status zarri_begin_span(zarri_worker *worker, size_t first, size_t end, zarri_walk *span,
                                          zarri_loop *loop) {
    const size_t value_size = worker->job->meta->value_size;
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->chunk, zarri_chunk_size(worker)));
    zarri_walk_begin(span, worker->chunk.data + first, value_size, loop);
    zarri_walk_add_axis(span, first, (end - first) / value_size, value_size, value_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_load_span(zarri_worker *worker, const zarri_source *source, size_t first, size_t end) {
    const size_t size = zarri_chunk_size(worker);
    zarri_walk span;
    zarri_loop loop;
    bool served = false;
    ZARRI_TRY(zarri_begin_span(worker, first, end, &span, &loop));
    if (zarri_uses_cache(worker))
        ZARRI_TRY(zarri_through_cache(worker, worker->job->meta->depth - 1, size, zarri_decode_for_cache, source, &span,
                                      &served));
    return served ? ZARR_OK : zarri_decode_into(worker, source, &span);
}

#if ZARRI_TYPED_LOOPS
ZARRI_PRIVATE bool zarri_may_buffer_reads(const zarr_array *array, const zarr_options *options) {
    const zarri_level *level = zarri_chunk_level(&array->meta);
    bool reorders = options != NULL && options->strides != NULL;
    for (uint32_t i = 0; i < array->meta.rank; i++) reorders = reorders || level->order[i] != i;
    return reorders && array->meta.rank > 1 && array->store->options.max_block_bytes == 0;
}

static bool zarri_is_worth_buffering(const zarri_job *job, const zarri_walk *walk) {
    const bool is_dense = walk->selected > (walk->end - walk->first) / 4;
    return is_dense && zarri_transposes_whole(job, walk) && zarri_may_buffer_reads(job->array, job->options);
}

static zarr_status zarri_decode_for_user(zarri_worker *worker, const zarri_source *source, zarri_walk *walk) {
    zarri_walk span;
    zarri_loop loop;
    if (source == NULL || !zarri_is_worth_buffering(worker->job, walk)) return zarri_decode_into(worker, source, walk);
    ZARRI_TRY(zarri_begin_span(worker, walk->first, walk->end, &span, &loop));
    ZARRI_TRY(zarri_decode_into(worker, source, &span));
    zarri_walk_to_user(walk, worker->chunk.data, 0, zarri_chunk_size(worker));
    return ZARR_OK;
}
#else
#define zarri_decode_for_user zarri_decode_into
#endif

/* Starts the walk over the box, and serves it from a decoded chunk if there is one. */
ZARRI_INLINE zarr_status zarri_begin_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box,
                                           zarri_walk *walk, bool *served) {
    const zarri_job *job = worker->job;
    zarri_box_walk(job, box, source != NULL ? worker->chunk_tier->level : NULL, job->meta->value_size, worker->loops,
                   walk);
    *served = ZARRI_BATCHES && worker->decoded != NULL;
    if (*served) zarri_walk_to_user(walk, worker->decoded, 0, zarri_chunk_size(worker));
    if (*served || source == NULL || !zarri_uses_cache(worker) || zarri_box_is_whole(job, box)) return ZARR_OK;
    return zarri_through_cache(worker, job->meta->depth - 1, zarri_chunk_size(worker), zarri_decode_for_cache, source,
                               walk, served);
}

ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_walk walk;
    bool served;
    ZARRI_TRY(zarri_begin_chunk(worker, source, box, &walk, &served));
    return served ? ZARR_OK : zarri_decode_for_user(worker, source, &walk);
}

static zarr_status zarri_read_chunk_past_caches(zarri_worker *worker, const zarri_source *source,
                                                const zarri_box *box) {
    zarri_walk walk;
    bool served;
    ZARRI_TRY(zarri_begin_chunk(worker, source, box, &walk, &served));
    if (served) return ZARR_OK;
    if (!zarri_needs_swap(worker)) zarri_walk_begin_streaming(&walk);
    const zarr_status status = zarri_decode_for_user(worker, source, &walk);
    zarri_walk_end_streaming(&walk);
    return status;
}

ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job) {
    return ZARRI_MORE_CHECKS && ZARRI_IS_V2(job->meta->format) && job->meta->separator_guessed;
}

ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker) {
    zarri_call *call = &worker->work.call;
    if (!zarri_keys_in_doubt(worker->job)) return ZARR_OK;
    char *const name = worker->own_key + strlen(worker->job->array->path) + 1;
    bool nested = false;
    for (char *dot = name; (dot = strchr(dot, '.')) != NULL;) *dot = '/';
    zarr_status status = zarri_exists(call, worker->own_key, &nested);
    if (status == ZARR_OK && nested)
        status =
            ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunks are nested, but .zarray has no dimension_separator to say so");
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) *slash = '.';
    return status;
}

ZARRI_PRIVATE zarr_status zarri_accept_absent(zarri_worker *worker, uint32_t depth) {
    ZARRI_TRY(zarri_confirm_absent(worker));
    if (ZARRI_MORE_OPTIONS && worker->job->options->fail_on_missing)
        return ZARRI_FAIL(&worker->work.call, ZARR_ERR_NOT_FOUND,
                          depth == 0 ? "nothing is stored here" : "a chunk of this shard is not stored");
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_fill_box(zarri_worker *worker, const zarri_box *box) {
    return zarri_converts(worker->job) ? zarri_fill_converted(worker, box) : zarri_read_chunk(worker, NULL, box);
}

ZARRI_PRIVATE zarr_status zarri_read_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    const zarri_tier *tier = &worker->tiers[depth];
    if (source == NULL) {
        ZARRI_TRY(zarri_accept_absent(worker, depth));
        return zarri_fill_box(worker, &tier->box);
    }
    return zarri_is_shard(tier->level) ? zarri_read_shard(worker, depth, source)
                                       : worker->job->read_chunk(worker, source, &tier->box);
}

ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole) {
    const zarri_level *top = worker->tiers->level;
    zarri_call *call = &worker->work.call;
    if (whole || top->chain.count > 0) return zarri_reader_open(call, reader, worker->key, UINT64_MAX, false);
    return zarri_reader_open(call, reader, worker->key, zarri_is_shard(top) ? top->size : 0,
                             zarri_is_shard(top) && !top->index_first);
}

ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader) {
    const bool versioned = reader->found && reader->value.version_size > 0 && !reader->value.weak_version;
    const bool cacheable = zarri_has_cache(worker->job->call->store) && versioned;
    worker->cacheable = cacheable ? &reader->value : NULL;
    const zarri_source *source = reader->found ? &reader->source : NULL;
    const zarri_object_reader *other = ZARRI_BATCHES ? worker->object_reader : NULL;
    const zarr_status status =
        other != NULL ? other->read(worker, other->context, source) : zarri_read_unit(worker, 0, source);
    worker->cacheable = NULL;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_read_object(zarri_worker *worker, const void *context, uint64_t index) {
    const bool whole = zarri_box_is_whole(worker->job, &worker->tiers->box);
    zarri_reader reader;
    (void)context;
    (void)index;
    if (zarri_is_remote(worker->job->call->store)) return zarri_read_remote(worker, whole);
    ZARRI_TRY(zarri_open_object(worker, &reader, whole && !zarri_is_shard(worker->tiers->level)));
    const zarr_status status = zarri_read_opened(worker, &reader);
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

#if ZARRI_PREFAULTS
static bool zarri_fills_buffer(const zarri_job *job) {
    const zarri_axis *first = job->box.axes;
    return job->rank > 0 && first->count * first->stride == zarri_job_values(job) * job->user_size;
}

/* The objects that share their place on the first axis fill one stretch of a dense buffer. The worker that has the
 * first of them maps it, while the others decode. */
static zarr_status zarri_prefault_and_read(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_job *job = worker->job;
    const zarri_box *box = &worker->tiers->box;
    if (zarri_fills_buffer(job) && !zarri_has_helpers(worker)) {
        const size_t stride = box->axes->stride, size = (size_t)box->axes->count * stride;
        if (size >= ZARRI_WORTH_PREFAULTING && (size_t)(box->user - job->box.user) % stride == 0)
            zarri_prefault(box->user, size);
    }
    return zarri_read_object(worker, context, index);
}
#else
#define zarri_prefault_and_read zarri_read_object
#endif

static zarri_chunk_reader zarri_choose_reader(const zarri_job *job) {
    if (ZARRI_IS_VARIABLE(job->meta)) return zarri_read_items;
    if (zarri_converts(job)) return zarri_read_converted;
    const bool large = ZARRI_FOR_SPEED && zarri_multiply(zarri_job_values(job), job->user_size) >= ZARRI_CACHES_HOLD;
    return large ? zarri_read_chunk_past_caches : zarri_read_chunk;
}

ZARRI_PRIVATE zarr_status zarri_read(zarri_job *job) {
    job->read_chunk = zarri_choose_reader(job);
    return zarri_job_run_counted(job, zarri_prefault_and_read, NULL);
}
