/* The most working memory that a call takes. Each part of the engine states its own, beside the code that takes it. */
#include "api.h"

ZARRI_PRIVATE uint64_t zarri_array_text_memory(const zarr_array *array) {
    zarri_enter(array->store);
    const size_t size = array->text_size;
    zarri_leave(array->store);
    return zarri_allocation_memory(size + array->meta.rank * sizeof ", 9223372036854775807");
}

/* Metadata that has changed is parsed again. A record's fields are indexed for that, and a fill value's text copied. */
static uint64_t zarri_reload_memory(const zarr_array *array) {
    const uint64_t once = zarri_array_text_memory(array) + array->meta.allocated;
    return zarri_is_record(array->meta.dtype) || zarri_is_sized(array->meta.dtype) ? 2 * once : once;
}

/* Workers are stopped before the metadata is parsed or rewritten, so only the larger of the two counts. */
ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options) {
    const zarri_meta *meta = &array->meta;
    const bool writing = purpose != ZARR_TO_READ, converts = options != NULL && options->as_dtype != 0;
    const uint32_t threads = zarri_threads_allowed(array->store, options);
    if (ZARRI_IS_VARIABLE(meta) || zarri_is_irregular(&meta->top)) return UINT64_MAX;
    const uint64_t driver = zarri_driver_memory(array->store, zarri_key_capacity(meta, array->path), writing);
    uint64_t worker = zarri_add(zarri_worker_peak(array, threads, writing, converts), driver);
    if (!writing && zarri_may_buffer_reads(array, options))
        worker = zarri_add(worker, zarri_allocation_memory(zarri_chunk_level(meta)->size));
    const uint64_t workers = zarri_multiply(worker, threads), metadata = zarri_reload_memory(array) + driver;
    const uint64_t job = zarri_allocation_memory(zarri_job_memory(meta->rank));
    return zarri_add(job + (writing ? zarri_array_text_memory(array) : 0), ZARRI_MAX(metadata, workers));
}
