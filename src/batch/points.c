/* Reads single values, each as a box. */
#include "batch.h"
#if ZARRI_BATCHES

typedef struct zarri_points {
    const uint64_t *positions;
    uint8_t *out;
} zarri_points;

static void zarri_get_point(const zarri_batch *batch, size_t number, zarri_box *box) {
    const zarri_points *points = (const zarri_points *)batch->context;
    const zarri_job *job = &batch->job;
    box->user = points->out + number * job->user_size;
    for (uint32_t i = 0; i < job->rank; i++) {
        const zarri_axis axis = {points->positions[number * job->rank + i], 1, 1, job->shape[i], job->user_size};
        box->axes[i] = axis;
    }
}

static zarr_status zarri_read_points(zarri_batch *batch, const zarri_points *points, size_t count) {
    const uint32_t rank = batch->job.rank;
    if (points->positions == NULL && rank > 0 && count > 0)
        return ZARRI_FAIL(batch->job.call, ZARR_ERR_ARGUMENT, "%s is NULL", "points");
    for (size_t number = 0; number < count; number++)
        for (uint32_t i = 0; i < rank; i++)
            ZARRI_TRY(zarri_batch_check_position(batch, i, points->positions[number * rank + i], number));
    batch->get_box = zarri_get_point;
    batch->context = points;
    ZARRI_TRY(zarri_batch_plan(batch, count));
    return zarri_batch_read(batch);
}

ZARR_API zarr_status zarr_read_points(zarr_array *array, uint32_t rank, const uint64_t *points, size_t count, void *out,
                                      size_t out_size, const zarr_options *options, zarr_error *error) {
    const zarri_points given = {points, (uint8_t *)out};
    zarri_batch batch = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_call_begin(&call, array != NULL ? array->store : NULL, options, error);
    zarr_status status = zarri_batch_begin(&batch, &call, array, options);
    if (status == ZARR_OK) status = zarri_batch_check_rank(&batch, rank);
    if (status == ZARR_OK) status = zarri_batch_check_buffer(&batch, count, out, out_size);
    if (status == ZARR_OK) status = zarri_read_points(&batch, &given, count);
    zarri_batch_end(&batch);
    return status;
}

#endif
