/* Reads into and writes from another type of number, a chunk's selection at a time. */
#include "writing.h"
#if ZARRI_CONVERSION

/* Gives the box's selection a dense place of the array's type. An axis along which a write repeats values stays so. */
static zarr_status zarri_box_in_own_type(zarri_worker *worker, const zarri_box *box, zarri_box *own) {
    size_t size = worker->job->meta->value_size;
    for (uint32_t i = worker->job->rank; i-- > 0;) {
        own->axes[i] = box->axes[i];
        if (box->axes[i].stride == 0) continue;
        own->axes[i].stride = size;
        size *= (size_t)box->axes[i].count;
    }
    const size_t most = zarri_buffer_size(worker->work.call.store, &worker->job->meta->top, ZARRI_CONVERTED_BUFFER);
    ZARRI_TRY(zarri_buffer_presize(&worker->work.call, &worker->converted, most));
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->converted, size));
    own->user = worker->converted.data;
    return ZARR_OK;
}

static zarr_status zarri_convert_box(zarri_worker *worker, const zarri_box *box, bool to_user) {
    const zarri_job *job = worker->job;
    const uint32_t own_type = job->meta->dtype, overflow = job->options->overflow;
    uint8_t *own = worker->converted.data;
    zarri_walk walk;
    zarri_box_walk(job, box, NULL, job->user_size, worker->loops, &walk);
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);) {
        const size_t count = rows.size / job->user_size;
        for (size_t i = 0; i < rows.count; i++, own += count * job->meta->value_size) {
            uint8_t *user = rows.user + i * rows.user_pitch;
            ZARRI_TRY(to_user ? zarri_convert(&worker->work.call, job->as_dtype, user, own_type, own, count, overflow)
                              : zarri_convert(&worker->work.call, own_type, own, job->as_dtype, user, count, overflow));
        }
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_convert_one(const zarri_job *job, uint8_t *own, const uint8_t *user) {
    return zarri_convert(job->call, job->meta->dtype, own, job->as_dtype, user, 1, job->options->overflow);
}

ZARRI_PRIVATE zarr_status zarri_fill_converted(zarri_worker *worker, const zarri_box *box) {
    const zarri_job *job = worker->job;
    uint8_t fill[ZARRI_MAX_NUMBER_SIZE];
    zarri_walk walk;
    ZARRI_TRY(
        zarri_convert(&worker->work.call, job->as_dtype, fill, job->meta->dtype, job->fill, 1, job->options->overflow));
    zarri_box_walk(job, box, NULL, job->user_size, worker->loops, &walk);
    zarri_walk_fill(&walk, fill, job->user_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_read_converted(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box own = {axes, NULL};
    ZARRI_TRY(zarri_box_in_own_type(worker, box, &own));
    ZARRI_TRY(zarri_read_chunk(worker, source, &own));
    return zarri_convert_box(worker, box, true);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_write_converted(zarri_worker *worker, const zarri_update *update,
                                                const zarri_source *old, const zarri_box *box, zarri_sink *sink) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box own = {axes, NULL};
    ZARRI_TRY(zarri_box_in_own_type(worker, box, &own));
    ZARRI_TRY(zarri_convert_box(worker, box, false));
    return zarri_write_chunk(worker, update, old, &own, sink);
}
#endif

ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype) {
    if (dtype == 0 || dtype == job->meta->dtype) return ZARR_OK;
    ZARRI_TRY(zarri_check_conversion(job->call, dtype, job->meta->dtype, job->options->overflow));
    job->as_dtype = dtype;
    job->user_size = zarr_dtype_size(dtype);
    return ZARR_OK;
}

#else
ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype) {
    if (dtype == 0 || dtype == job->meta->dtype) return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_UNSUPPORTED, "as_dtype needs ZARR_WITH_CONVERSION");
}
#endif
