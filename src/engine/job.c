/* A job's region and buffer. */
#include "engine.h"

enum { ZARRI_CACHES_HOLD = 1 << 25 };

ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, const zarr_array *array,
                                          const zarr_options *options, zarr_error *error) {
    static const zarr_options defaults = ZARR_ZERO_INIT;
    zarri_call_begin(call, array != NULL ? array->store : NULL, options, error);
    memset(job, 0, sizeof *job);
    job->call = call;
    if (array == NULL || call->store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array");
    const zarri_meta *meta = job->meta = &array->meta;
    call->blamed = array->key;
    job->array = array;
    job->options = options != NULL ? options : &defaults;
    job->rank = meta->rank;
    job->leaf = zarri_chunk_level(meta);
    job->chunk_size = job->leaf->size;
    job->fill = ZARRI_IS_VARIABLE(meta) ? (const uint8_t *)&meta->fill : meta->fill.data;
    job->read_chunk = zarri_read_chunk;
    job->shape = (uint64_t *)zarri_allocate_zeroed(call, meta->rank * (sizeof(uint64_t) + sizeof(zarri_axis)), false);
    if (job->shape == NULL) return ZARR_ERR_MEMORY;
    job->box.axes = (zarri_axis *)(void *)(job->shape + meta->rank);
    zarri_enter(array->store);
    memcpy(job->shape, meta->shape, meta->rank * sizeof *job->shape);
    zarri_leave(array->store);
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_job_end(zarri_job *job) {
    zarri_job_dismiss(job);
    zarri_release(job->call->allocator, job->shape);
}

ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region) {
    for (uint32_t i = 0; i < job->rank; i++) {
        zarri_axis *axis = &job->box.axes[i];
        axis->start = region != NULL ? region->start[i] : 0;
        axis->count = region != NULL ? region->count[i] : job->shape[i];
        if (ZARRI_FULL && region != NULL && axis->count == ZARR_TO_END)
            axis->count = axis->start < job->shape[i]
                              ? zarri_divide(job->shape[i] - axis->start - 1, ZARRI_MAX(region->step[i], 1)) + 1
                              : 0;
        axis->step = region != NULL && region->step[i] > 0 && axis->count > 1 ? region->step[i] : 1;
    }
}

ZARRI_PRIVATE zarr_status zarri_job_check_bounds(zarri_job *job, zarr_status status) {
    for (uint32_t i = 0; i < job->rank; i++) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t span = axis->count > 0 ? zarri_add(zarri_multiply(axis->count - 1, axis->step), 1) : 0;
        const uint64_t end = zarri_add(axis->start, span);
        axis->live = job->shape[i];
        if (end <= axis->live) continue;
        return ZARRI_FAIL(job->call, status,
                          "the region is out of bounds: it reaches %llu on axis %u, whose length is %s%llu",
                          ZARRI_ULL(end), (unsigned)i, status == ZARR_ERR_STALE ? "now " : "", ZARRI_ULL(axis->live));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE uint64_t zarri_job_values(const zarri_job *job) {
    uint64_t values = 1;
    for (uint32_t i = 0; i < job->rank; i++) values = zarri_multiply(values, job->box.axes[i].count);
    return values;
}

ZARRI_PRIVATE zarr_status zarri_job_bind(zarri_job *job, const void *buffer, size_t size, const uint64_t *strides,
                                         bool reading) {
    uint64_t dense = zarri_user_size(job), needed = zarri_job_values(job) > 0 ? dense : 0;
    job->box.user = zarri_unconst(buffer);
    if (buffer == NULL) size = 0;
    for (uint32_t i = job->rank; needed > 0 && i-- > 0;) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t stride = strides != NULL ? strides[i] : dense;
        if ((reading || stride > 0) && axis->count > 1 && stride < zarri_user_size(job))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the stride of axis %u makes values overlap", (unsigned)i);
        axis->stride = (size_t)stride;
        needed = zarri_add(needed, zarri_multiply(axis->count - 1, stride));
        dense = zarri_multiply(dense, axis->count);
    }
    if (ZARRI_FOR_SPEED) job->outgrows_caches = dense >= ZARRI_CACHES_HOLD && job->read_chunk == zarri_read_chunk;
    /* Values to spare mean that the writer has another type or shape in mind. */
    if (needed == size || (needed < size && (reading || strides != NULL))) return ZARR_OK;
    (void)ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the region needs %llu", size,
                     ZARRI_ULL(needed));
    zarri_note_needed(job->call, needed);
    return ZARR_ERR_BUFFER;
}
