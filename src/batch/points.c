/* Reads and writes single values, each as a box. */
#include "batch.h"
#if ZARRI_BATCHES

typedef struct zarri_points {
    const uint64_t *positions;
    uint8_t *user;
} zarri_points;

static void zarri_get_point(const zarri_batch *batch, size_t number, zarri_box *box) {
    const zarri_points *points = (const zarri_points *)batch->context;
    const zarri_job *job = &batch->job;
    box->user = points->user + number * job->user_size;
    for (uint32_t i = 0; i < job->rank; i++) {
        const zarri_axis axis = {points->positions[number * job->rank + i], 1, 1, job->shape[i], job->user_size};
        box->axes[i] = axis;
    }
}

static zarr_status zarri_collect_point(zarri_worker *worker, const zarri_batch *batch, size_t box, uint8_t *chunk) {
    zarri_walk walk;
    (void)batch, (void)box;
    zarri_chunk_walk(worker, &worker->chunk_tier->box, &walk);
    return zarri_move_values(worker, worker->chunk_tier->box.user, chunk + walk.first, 1, false);
}

static zarr_status zarri_run_points(zarri_batch *batch, const zarri_points *points, size_t count, size_t size,
                                    bool reading) {
    const uint32_t rank = batch->job.rank;
    ZARRI_TRY(zarri_batch_check_buffer(batch, count, points->user, size, reading));
    if (points->positions == NULL && rank > 0 && count > 0)
        return ZARRI_FAIL(batch->job.call, ZARR_ERR_ARGUMENT, "%s is NULL", "points");
    for (size_t number = 0; number < count; number++)
        for (uint32_t i = 0; i < rank; i++)
            ZARRI_TRY(zarri_batch_check_position(batch, i, points->positions[number * rank + i], number));
    batch->get_box = zarri_get_point;
    batch->collect = zarri_collect_point;
    batch->context = points;
    return reading ? zarri_batch_plan_and_read(batch, count) : zarri_batch_write(batch, count, points->user, size);
}

static zarr_status zarri_call_with_points(zarr_array *array, uint32_t rank, const zarri_points *points, size_t count,
                                          size_t size, bool reading, const zarr_options *options, zarr_error *error) {
    zarri_batch batch = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_call_begin(&call, array != NULL ? array->store : NULL, options, error);
    zarr_status status = zarri_batch_begin(&batch, &call, array, options);
    if (status == ZARR_OK) status = zarri_batch_check_rank(&batch, rank);
    if (status == ZARR_OK) status = zarri_run_points(&batch, points, count, size, reading);
    zarri_batch_end(&batch);
    return status;
}

ZARR_API zarr_status zarr_read_points(zarr_array *array, uint32_t rank, const uint64_t *points, size_t count, void *out,
                                      size_t out_size, const zarr_options *options, zarr_error *error) {
    const zarri_points given = {points, (uint8_t *)out};
    return zarri_call_with_points(array, rank, &given, count, out_size, true, options, error);
}

#ifndef ZARR_NO_WRITE
ZARR_API zarr_status zarr_write_points(zarr_array *array, uint32_t rank, const uint64_t *points, size_t count,
                                       const void *data, size_t size, const zarr_options *options, zarr_error *error) {
    const zarri_points given = {points, zarri_unconst(data)};
    return zarri_call_with_points(array, rank, &given, count, size, false, options, error);
}
#endif

#endif
