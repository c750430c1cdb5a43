/* A job's region and buffer. */
#include "engine.h"

ZARRI_PRIVATE size_t zarri_job_memory(uint32_t rank) {
    return rank * (sizeof(uint64_t) + sizeof(zarri_axis));
}

ZARRI_PRIVATE zarr_status zarri_job_join(zarri_job *job, zarri_call *call, zarr_array *array,
                                         const zarr_options *options) {
    static const zarr_options defaults = ZARR_ZERO_INIT;
    memset(job, 0, sizeof *job);
    job->call = call;
    if (array == NULL || call->store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array");
    const zarri_meta *meta = job->meta = &array->meta;
    call->blamed = array->key;
    job->array = array;
    job->options = options != NULL ? options : &defaults;
    job->rank = meta->rank;
    job->user_size = meta->value_size;
    job->fill = ZARRI_IS_VARIABLE(meta) ? (const uint8_t *)&meta->fill : meta->fill.data;
    job->shape = (uint64_t *)zarri_allocate_zeroed(call, zarri_job_memory(meta->rank), false);
    if (job->shape == NULL) return ZARR_ERR_MEMORY;
    job->box.axes = (zarri_axis *)(void *)(job->shape + meta->rank);
    zarri_enter(array->store);
    memcpy(job->shape, meta->shape, meta->rank * sizeof *job->shape);
    zarri_leave(array->store);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, zarr_array *array,
                                          const zarr_options *options, zarr_error *error) {
    zarri_call_begin(call, array != NULL ? array->store : NULL, options, error);
    return zarri_job_join(job, call, array, options);
}

ZARRI_PRIVATE void zarri_job_end(zarri_job *job) {
    zarri_job_stop_workers(job);
    zarri_release(job->call->allocator, job->shape);
}

ZARRI_PRIVATE void zarri_job_select_box(zarri_job *job, const uint64_t *start, const uint64_t *count,
                                        const uint64_t *step) {
    for (uint32_t i = 0; i < job->rank; i++) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t length = job->shape[i];
        axis->start = start != NULL ? start[i] : 0;
        axis->count = count != NULL ? count[i] : length;
        axis->step = step != NULL && step[i] > 0 ? step[i] : 1;
        if (ZARRI_MORE_OPTIONS && axis->count == ZARR_TO_END)
            axis->count = axis->start < length ? zarri_divide(length - axis->start - 1, axis->step) + 1 : 0;
        if (axis->count <= 1) axis->step = 1;
    }
}

ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region) {
    if (region != NULL) zarri_job_select_box(job, region->start, region->count, region->step);
    else zarri_job_select_box(job, NULL, NULL, NULL);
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
    uint64_t dense = job->user_size, needed = zarri_job_values(job) > 0 ? dense : 0;
    job->box.user = zarri_unconst(buffer);
    if (buffer == NULL) size = 0;
    for (uint32_t i = job->rank; needed > 0 && i-- > 0;) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t stride = strides != NULL ? strides[i] : dense;
        if ((reading || stride > 0) && axis->count > 1 && stride < job->user_size)
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the stride of axis %u makes values overlap", (unsigned)i);
        axis->stride = (size_t)stride;
        needed = zarri_add(needed, zarri_multiply(axis->count - 1, stride));
        dense = zarri_multiply(dense, axis->count);
    }
    /* Values to spare mean that the writer has another type or shape in mind. */
    if (needed == size || (needed < size && (reading || strides != NULL))) return ZARR_OK;
    (void)ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the region needs %llu", size,
                     ZARRI_ULL(needed));
    zarri_note_needed(job->call, needed);
    return ZARR_ERR_BUFFER;
}
