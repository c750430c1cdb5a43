/* Checks that a coordinate increases. Values are compared by sort keys, which need no floating-point arithmetic. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

/* A number that grows with the value. NaN and NaT are missing. */
static uint64_t zarri_sort_key(const zarri_meta *meta, const uint8_t *value, bool *is_missing) {
    const char kind = zarri_dtype_of(meta->dtype)->kind;
    const uint64_t bits = zarri_load(value, meta->value_size, zarri_host_is_big_endian());
    const uint64_t sign = UINT64_C(1) << (8 * meta->value_size - 1), magnitude = bits & (sign - 1);
    if (kind == 'f') {
        const unsigned fraction_bits = zarri_float_format_of(meta->value_size).fraction_bits;
        *is_missing = magnitude > (sign - 1) >> fraction_bits << fraction_bits;
        return bits == magnitude ? sign + magnitude : sign - magnitude;
    }
    *is_missing = (kind == 'M' || kind == 'm') && bits == sign;
    return kind == 'u' ? bits : bits ^ sign;
}

ZARRI_PRIVATE zarr_status zarri_take_last_value(zarri_job *job, const uint8_t *value, zarri_last_value *last) {
    uint8_t own[sizeof last->key];
    bool is_missing;
    if (zarri_converts(job)) ZARRI_TRY(zarri_convert_one(job, own, value));
    last->key = zarri_sort_key(job->meta, zarri_converts(job) ? own : value, &is_missing);
    last->exists = !is_missing;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_check_increasing(zarri_job *job, zarri_last_value *last) {
    const zarri_axis *rows = job->box.axes;
    job->call->blamed = job->array->path;
    for (size_t row = 0; row < rows->count; row++) {
        const zarri_last_value before = *last;
        ZARRI_TRY(zarri_take_last_value(job, job->box.user + row * rows->stride, last));
        if (!last->exists || (before.exists && last->key <= before.key))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the coordinate must increase, but new row %zu is %s", row,
                              last->exists ? "not greater than the one before" : "missing");
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_read_last_value(zarri_call *call, zarr_array *array, uint64_t length,
                                                zarri_last_value *last) {
    const zarri_axis row = {length - 1, 1, 1, length, 0};
    uint8_t value[sizeof last->key] = {0};
    zarri_job job;
    last->exists = false;
    if (length == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_join(&job, call, array, NULL));
    *job.box.axes = row;
    job.box.user = value;
    zarr_status status = zarri_read(&job);
    if (status == ZARR_OK) status = zarri_take_last_value(&job, value, last);
    zarri_job_end(&job);
    return status;
}

#endif
