/* Points at the values of an uncompressed chunk, where a store in ROM lends them. */
#include "api.h"

typedef struct zarri_chunk_view {
    const void **values;
    size_t *size;
} zarri_chunk_view;

/* What keeps a stored chunk from being a C array of its values, or NULL. */
static const char *zarri_find_encoding(const zarri_meta *meta) {
    const zarri_level *chunk = zarri_chunk_level(meta);
    if (ZARRI_IS_VARIABLE(meta)) return "its values vary in length";
    for (const zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level))
        if (level->chain.count > 0) return "it has a compressor, a filter or a checksum";
    for (uint32_t axis = 0; axis < meta->rank; axis++)
        if (chunk->order[axis] != axis) return "it is not in C order";
    const bool is_swapped = zarri_swap_width(meta) > 1 && chunk->big_endian != zarri_host_is_big_endian();
    return is_swapped ? "it is not in this CPU's byte order" : NULL;
}

/* The struct's padding is the alignment that the widest numbers need. */
static size_t zarri_value_alignment(const zarri_meta *meta) {
    struct zarri_padded {
        char first;
        uint64_t number;
    };
    const size_t widest = sizeof(struct zarri_padded) - sizeof(uint64_t);
    size_t alignment = zarri_is_record(meta->dtype) ? widest : ZARRI_MIN(zarri_swap_width(meta), widest);
    while (alignment > 1 && meta->value_size % alignment != 0) alignment /= 2;
    return ZARRI_MAX(alignment, 1);
}

static zarr_status zarri_view_unit(zarri_worker *worker, const zarri_chunk_view *view, uint32_t depth,
                                   const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    if (source == NULL) return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "the chunk is not stored; it holds the fill value");
    if (zarri_is_shard(worker->tiers[depth].level)) {
        zarri_shard shard;
        zarri_source part;
        ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, 0), &part, &source));
        return zarri_view_unit(worker, view, depth + 1, source);
    }
    if (source->bytes == NULL) return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store does not lend its values");
    if (source->size != zarri_chunk_size(worker))
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the chunk has %llu bytes; this array's chunks have %zu",
                          ZARRI_ULL(source->size), zarri_chunk_size(worker));
    if ((uintptr_t)source->bytes % zarri_value_alignment(worker->job->meta) != 0)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the chunk is not aligned for its values; %s",
                          "make the table with zarr_rom_table.py, and keep a shard's index at its end");
    *view->values = source->bytes;
    *view->size = (size_t)source->size;
    return ZARR_OK;
}

static zarr_status zarri_view_object(zarri_worker *worker, const void *view, uint64_t index) {
    zarri_reader reader;
    (void)index;
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    return zarri_view_unit(worker, (const zarri_chunk_view *)view, 0, reader.found ? &reader.source : NULL);
}

static zarr_status zarri_view_at(zarri_job *job, uint32_t rank, const uint64_t *position,
                                 const zarri_chunk_view *view) {
    zarri_call *call = job->call;
    const char *encoding = zarri_find_encoding(job->meta);
    if (view->values == NULL || view->size == NULL || rank != job->rank || (position == NULL && rank > 0))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "values, size and a position on %u axes are needed",
                          (unsigned)job->rank);
    if (call->store->driver.close != NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store does not lend its values");
    if (encoding != NULL) return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this array must be decoded: %s", encoding);
    zarri_job_select_box(job, position, NULL, NULL);
    for (uint32_t axis = 0; axis < rank; axis++) job->box.axes[axis].count = 1;
    job->box.user = zarri_unconst(job->fill);
    ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
    return zarri_job_run(job, zarri_view_object, view);
}

ZARR_API zarr_status zarr_view_chunk(zarr_array *array, uint32_t rank, const uint64_t *position, const void **values,
                                     size_t *size, zarr_error *error) {
    const zarri_chunk_view view = {values, size};
    zarri_call call;
    zarri_job job;
    if (values != NULL) *values = NULL;
    if (size != NULL) *size = 0;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, NULL, error));
    const zarr_status status = zarri_view_at(&job, rank, position, &view);
    zarri_job_end(&job);
    return status;
}
