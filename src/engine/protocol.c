/* The order of locks, writes and barriers that keeps an array whole through races and crashes. */
#include "remote.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_change {
    zarri_lock lock;
    zarri_document document;
} zarri_change;

/* A handle's shape may be old, and with it the belief that a write covers a whole edge chunk. */
static zarr_status zarri_change_begin(zarri_job *job, zarri_change *change, uint32_t mode) {
    memset(change, 0, sizeof *change);
    if (job->write_chunk == NULL) job->write_chunk = zarri_write_chunk;
    ZARRI_TRY(zarri_lock_take(job->call, &change->lock, job->array->path, mode));
    return zarri_job_reload(job, &change->document);
}

static zarr_status zarri_change_end(zarri_job *job, zarri_change *change, zarr_status status) {
    zarri_lock_drop(job->call, &change->lock);
    zarri_document_free(job->call, &change->document);
    return status;
}

/* Whether a change of shape lost its lease before it published anything, and is now set to start over. */
static bool zarri_reshapes_again(zarri_job *job, const zarri_change *change, zarr_status status, unsigned *attempts) {
    if (!ZARRI_FULL || !zarri_starts_over(job->call, &change->lock, status, attempts)) return false;
    zarri_job_dismiss(job); /* The workers know the old lease. */
    job->done = 0;
    return true;
}

/* Stores the job's shape. Once that is visible it cannot be taken back, so a failed sync leaves the outcome open. */
static zarr_status zarri_publish(zarri_job *job, zarr_array *array, const zarri_change *change) {
    zarri_call *call = job->call;
    zarri_job_dismiss(job);
    call->blamed = array->key;
    char *text = zarri_with_shape(call, change->document.root, job->shape, job->rank);
    if (text == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zarri_holds_lease(call) ? zarri_put_fenced(call, &text) : zarri_put_text(call, array->key, text);
    if (status == ZARR_OK) zarri_array_adopt(array, job, text, NULL);
    zarri_release(call->allocator, text);
    const zarr_status synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

static zarr_status zarri_check_length(zarri_job *job, uint32_t axis, uint64_t length) {
    if (length > ZARRI_MAX_LENGTH)
        return ZARRI_FAIL(job->call, ZARR_ERR_LIMIT, "axis %u cannot grow: %s", (unsigned)axis,
                          "its length would pass 2^63-1");
    if (length == 0 || (job->meta->chunkless_axes >> axis & 1) == 0) return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_METADATA, "axis %u cannot grow: %s", (unsigned)axis, "its chunk length is 0");
}

/* Finds a damaged chunk before the first object is replaced, so that a refusal changes nothing. */
ZARRI_PRIVATE zarr_status zarri_rehearse(zarri_job *job) {
    if (zarri_box_cells(job, &job->box, &job->meta->top) <= 1 || zarri_box_is_whole(job, &job->box)) return ZARR_OK;
    job->rehearsing = true;
    const zarr_status status = zarri_job_run(job, zarri_read_object);
    job->rehearsing = false;
    zarri_job_dismiss(job);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_locked_write(zarri_job *job) {
    zarri_change change;
    const bool seemed_within = zarri_job_check_bounds(job, ZARR_ERR_RANGE) == ZARR_OK;
    zarri_error_clear(job->call->error);
#ifndef ZARR_TINY
    if (zarri_has_leases(job->call->store)) return zarri_write_unlocked(job, seemed_within);
#endif
    zarr_status status = zarri_change_begin(job, &change, ZARR_LOCK_NODE_SHARED);
    zarri_document_free(job->call, &change.document);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, seemed_within ? ZARR_ERR_STALE : ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_rehearse(job);
    if (status == ZARR_OK) status = zarri_job_barrier(job, zarri_job_run(job, zarri_write_object));
    return zarri_change_end(job, &change, status);
}

/* Moves the box to the stored end of the axis, and the job's shape past it. */
static zarr_status zarri_place_rows(zarri_job *job, uint32_t along) {
    zarri_axis *axes = job->box.axes;
    for (uint32_t i = 0; i < job->rank; i++)
        if (i != along && job->shape[i] != axes[i].count)
            return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened",
                              "resized across its rows");
    axes[along].start = job->shape[along];
    job->shape[along] = zarri_add(job->shape[along], axes[along].count);
    ZARRI_TRY(zarri_check_length(job, along, job->shape[along]));
    return zarri_job_check_bounds(job, ZARR_ERR_RANGE);
}

static zarr_status zarri_append(zarri_job *job, zarr_array *array, zarri_change *change, uint64_t *position) {
    const zarri_axis *rows = &job->box.axes[job->options->axis];
    zarr_status status = zarri_change_begin(job, change, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_place_rows(job, job->options->axis);
    if (status == ZARR_OK && position != NULL) *position = rows->start;
    if (status == ZARR_OK && rows->count > 0) {
        if (zarri_holds_lease(job->call)) status = zarri_raise_fence(job, change->document.root);
        if (status == ZARR_OK) status = zarri_job_barrier(job, zarri_job_run(job, zarri_write_object));
        /* Whatever became of the chunks, no reader sees them without the shape. */
        if (status == ZARR_ERR_OUTCOME_UNKNOWN) status = zarri_restate(job->call, ZARR_ERR_IO);
        if (status == ZARR_OK) status = zarri_publish(job, array, change);
    }
    return zarri_change_end(job, change, status);
}

ZARRI_PRIVATE zarr_status zarri_locked_append(zarri_job *job, zarr_array *array, uint64_t *position) {
    zarri_change change;
    zarr_status status;
    unsigned attempts = 0;
    do status = zarri_append(job, array, &change, position);
    while (zarri_reshapes_again(job, &change, status, &attempts));
    return status;
}

/* `old` and `both` have room for a shape each. `both` becomes the smallest shape that holds the old and the new. */
static zarr_status zarri_resize(zarri_job *job, zarr_array *array, const zarri_change *change, const uint64_t *shape,
                                uint64_t *old, uint64_t *both) {
    const size_t size = job->rank * sizeof *shape;
    memcpy(old, job->shape, size);
    if (memcmp(old, shape, size) == 0) {
        zarri_array_adopt(array, job, change->document.text, NULL);
        return ZARR_OK;
    }
    for (uint32_t i = 0; i < job->rank; i++) {
        ZARRI_TRY(zarri_check_length(job, i, shape[i]));
        both[i] = ZARRI_MAX(old[i], shape[i]);
    }
    job->rehearsing = true;
    ZARRI_TRY(zarri_clear_between(job, shape, both));
    job->rehearsing = false;
    if (zarri_holds_lease(job->call)) ZARRI_TRY(zarri_raise_fence(job, change->document.root));
    const zarr_status cleared = zarri_job_barrier(job, zarri_clear_between(job, old, both));
    if (ZARRI_FULL && cleared == ZARR_ERR_OUTCOME_UNKNOWN) return zarri_restate(job->call, ZARR_ERR_IO);
    if (cleared != ZARR_OK) return cleared;
    memcpy(job->shape, shape, size);
    ZARRI_TRY(zarri_publish(job, array, change));
    return zarri_outcome_unknown(job->call, zarri_job_barrier(job, zarri_clear_between(job, shape, both)));
}

ZARRI_PRIVATE zarr_status zarri_locked_resize(zarri_job *job, zarr_array *array, const uint64_t *shape) {
    zarri_change change;
    uint64_t *shapes = (uint64_t *)zarri_allocate(job->call, 2 * sizeof *shape * job->rank);
    if (shapes == NULL) return ZARR_ERR_MEMORY;
    zarr_status status;
    unsigned attempts = 0;
    do {
        status = zarri_change_begin(job, &change, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_resize(job, array, &change, shape, shapes, shapes + job->rank);
    } while (zarri_reshapes_again(job, &change, zarri_change_end(job, &change, status), &attempts));
    zarri_release(job->call->allocator, shapes);
    return status;
}

#endif
