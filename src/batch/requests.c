/* zarr_read_many: a batch for each array. */
#include "batch.h"
#if ZARRI_BATCHES

/* It is sorted as a row of numbers. */
typedef struct zarri_listed_request {
    uint64_t array;
    uint64_t number;
} zarri_listed_request;

typedef struct zarri_array_requests {
    zarri_batch batch;
    const zarr_request *all;
    const zarri_listed_request *own;
} zarri_array_requests;

typedef struct zarri_many {
    zarri_call call;
    const zarr_request *requests;
    zarri_listed_request *listed;
    zarri_array_requests *arrays;
    size_t count, array_count;
    const zarr_options *given;
    zarr_options options; /* Their progress counts the objects of all arrays. */
    uint64_t objects_done, object_count;
} zarri_many;

static zarr_status zarri_select_request(zarri_job *job, const zarr_request *request) {
    if (job->rank > 0 && (request->start == NULL || request->count == NULL))
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "start or count");
    zarri_job_select_box(job, request->start, request->count, request->step);
    ZARRI_TRY(zarri_job_check_bounds(job, ZARR_ERR_RANGE));
    return zarri_job_bind(job, request->out, request->out_size, NULL, true);
}

static void zarri_get_request(const zarri_batch *batch, size_t number, zarri_box *box) {
    const zarri_array_requests *requests = (const zarri_array_requests *)batch->context;
    zarri_job job = batch->job;
    job.box = *box;
    (void)zarri_select_request(&job, &requests->all[requests->own[number].number]);
    *box = job.box;
}

static zarr_status zarri_blame_request(zarri_call *call, zarr_status status, uint64_t number) {
    if (status == ZARR_OK || call->error == NULL) return status;
    const size_t length = strlen(call->error->message);
    zarri_text rest = zarri_text_over(call->error->message + length, sizeof call->error->message - length);
    zarri_text_print(&rest, " (request %llu)", ZARRI_ULL(number));
    return status;
}

static zarr_status zarri_plan_requests(zarri_many *many, zarri_array_requests *requests, size_t count) {
    zarri_batch *batch = &requests->batch;
    zarri_call *call = &many->call;
    const uint64_t first = requests->own->number;
    zarr_array *array = many->requests[first].array;
    zarr_status status = zarri_batch_begin(batch, call, array, &many->options);
    if (status == ZARR_OK && array->store != call->store)
        status = ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the array is of another store than the first");
    ZARRI_TRY(zarri_blame_request(call, status, first));
    for (const zarri_listed_request *own = requests->own; own < requests->own + count; own++)
        ZARRI_TRY(
            zarri_blame_request(call, zarri_select_request(&batch->job, &many->requests[own->number]), own->number));
    requests->all = many->requests;
    batch->get_box = zarri_get_request;
    batch->context = requests;
    ZARRI_TRY(zarri_batch_plan(batch, count));
    many->object_count += batch->object_count;
    return ZARR_OK;
}

static zarr_status zarri_plan_many(zarri_many *many) {
    zarri_call *call = &many->call;
    size_t arrays = 1;
    zarri_listed_request *listed = many->listed =
        (zarri_listed_request *)zarri_allocate(call, zarri_multiply(many->count, sizeof *listed));
    if (listed == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < many->count; i++) {
        listed[i].array = (uintptr_t)many->requests[i].array;
        listed[i].number = i;
    }
    ZARRI_TRY(zarri_sort_rows(call, &listed->array, many->count, sizeof *listed / 8, 1));
    for (size_t i = 1; i < many->count; i++) arrays += listed[i].array != listed[i - 1].array;
    many->arrays = (zarri_array_requests *)zarri_allocate_zeroed(call, (uint64_t)arrays * sizeof *many->arrays, false);
    if (many->arrays == NULL) return ZARR_ERR_MEMORY;
    for (size_t first = 0, end = 0; first < many->count; first = end) {
        zarri_array_requests *requests = &many->arrays[many->array_count++];
        while (end < many->count && listed[end].array == listed[first].array) end++;
        requests->own = &listed[first];
        ZARRI_TRY(zarri_plan_requests(many, requests, end - first));
    }
    return ZARR_OK;
}

static bool zarri_report_many(void *context, uint64_t done, uint64_t total) {
    const zarri_many *many = (const zarri_many *)context;
    (void)total;
    return many->given->progress(many->given->progress_context, many->objects_done + done, many->object_count);
}

ZARR_API zarr_status zarr_read_many(const zarr_request *requests, size_t count, const zarr_options *options,
                                    zarr_error *error) {
    const zarr_array *first = count > 0 && requests != NULL ? requests->array : NULL;
    zarri_many many = ZARR_ZERO_INIT;
    zarri_call_begin(&many.call, first != NULL ? first->store : NULL, options, error);
    if (count == 0) return ZARR_OK;
    if (first == NULL) return ZARRI_FAIL(&many.call, ZARR_ERR_ARGUMENT, "%s is NULL", "the first request or its array");
    many.requests = requests;
    many.count = count;
    many.given = options;
    if (options != NULL) many.options = *options;
    if (many.options.progress != NULL) many.options.progress = zarri_report_many;
    many.options.progress_context = &many;
    zarr_status status = zarri_plan_many(&many);
    for (size_t i = 0; i < many.array_count; i++) {
        zarri_batch *batch = &many.arrays[i].batch;
        if (status == ZARR_OK) status = zarri_batch_read(batch);
        many.objects_done += batch->object_count;
        zarri_batch_end(batch);
    }
    zarri_release(many.call.allocator, many.arrays);
    zarri_release(many.call.allocator, many.listed);
    return status;
}

#endif
