/* From values to their stored form, a block at a time. What was stored is read back, to see that nothing was lost. */
#include "private.h"

typedef struct zarri_cf_encoder {
    const zarr_cf *cf;
    uint32_t as_dtype;
    const uint8_t *values;
    size_t total;
    zarr_error *error;
} zarri_cf_encoder;

/* One of the caller's values. */
typedef struct zarri_cf_given {
    bool is_missing;
    double real;
    zarr_cf_time time;
} zarri_cf_given;

static zarr_status zarri_cf_refuse(const zarri_cf_encoder *job, size_t index, const char *cause, const char *name) {
    return zarri_cf_fail_value(job->cf, job->error, index, job->total, cause, name);
}

static zarr_status zarri_cf_refuse_range(const zarri_cf_encoder *job, size_t index) {
    const zarr_cf *cf = job->cf;
    const char *cause = cf->info.packed          ? "packs to a number beyond the range of "
                        : zarri_cf_has_times(cf) ? "is a count beyond the range of "
                                                 : "is beyond the range of ";
    return zarri_cf_refuse(job, index, cause, zarr_dtype_name(cf->info.dtype));
}

static zarr_status zarri_cf_take_given(const zarri_cf_encoder *job, size_t index, zarri_cf_given *given) {
    const uint8_t *value = job->values + index * zarri_cf_form_size(job->as_dtype);
    memset(given, 0, sizeof *given);
    if (!zarri_cf_has_times(job->cf)) memcpy(&given->real, value, sizeof given->real);
    else if (!zarri_cf_take_time(value, job->as_dtype, &given->time))
        return zarri_cf_refuse(job, index, "is no time", "");
    given->is_missing = zarri_cf_is_nan(given->real) || given->time.seconds == INT64_MIN;
    return ZARR_OK;
}

/* To the nearest whole number, and of two the even one. From 2^52 on, all doubles are whole. */
static double zarri_cf_round(double number) {
    if (!(number > -1 / DBL_EPSILON && number < 1 / DBL_EPSILON)) return number;
    const int64_t whole = (int64_t)number, away = number < 0 ? -1 : 1;
    const double rest = (number - (double)whole) * (double)away;
    return (double)(whole + (rest > 0.5 || (rest == 0.5 && whole % 2 != 0) ? away : 0));
}

static zarr_status zarri_cf_encode_real(const zarri_cf_encoder *job, size_t index, double real, zarri_cf_number *out) {
    const zarr_cf *cf = job->cf;
    const bool was_finite = real >= -DBL_MAX && real <= DBL_MAX, is_signed = cf->wide_dtype == ZARR_INT64;
    if (cf->info.kind == ZARR_CF_BOOLS && real != 0 && real != 1)
        return zarri_cf_refuse(job, index, "is not 0 or 1", "");
    if (cf->info.packed) real = (real - cf->offset) / cf->scale;
    out->real = real;
    if (was_finite && !(real >= -DBL_MAX && real <= DBL_MAX)) return zarri_cf_refuse_range(job, index);
    if (cf->wide_dtype == ZARR_FLOAT64) return ZARR_OK;
    const double whole = zarri_cf_round(real), least = is_signed ? -ZARRI_CF_TWO_TO_63 : 0;
    if (!(whole >= least && whole < least + 2 * ZARRI_CF_TWO_TO_63)) return zarri_cf_refuse_range(job, index);
    if (whole != real && !cf->info.packed)
        return zarri_cf_refuse(job, index, "is not whole, and the type is ", zarr_dtype_name(cf->info.dtype));
    out->bits = is_signed ? (uint64_t)(int64_t)whole : (uint64_t)whole;
    return ZARR_OK;
}

static zarr_status zarri_cf_encode_one(const zarri_cf_encoder *job, size_t index, zarri_cf_number *out) {
    const zarr_cf *cf = job->cf;
    zarri_cf_given given;
    ZARRI_CF_TRY(zarri_cf_take_given(job, index, &given));
    if (given.is_missing) {
        if (cf->mark_count > 0) *out = cf->marks[0];
        else if (cf->wide_dtype == ZARR_FLOAT64) out->real = zarri_cf_nan();
        else return zarri_cf_refuse(job, index, "is missing, and the array has no _FillValue to mark that", "");
        return ZARR_OK;
    }
    if (!zarri_cf_has_times(cf)) return zarri_cf_encode_real(job, index, given.real, out);
    if (!zarri_cf_is_whole(cf))
        return zarri_cf_encode_real(job, index, zarri_cf_real_of_time(given.time, cf->unit, cf->epoch), out);
    if (!zarri_cf_count_of_time(given.time, cf->unit, cf->epoch, &out->whole))
        return zarri_cf_refuse(job, index, "is no whole 64-bit count of the units, ", cf->units);
    return cf->wide_dtype == ZARR_UINT64 && out->whole < 0 ? zarri_cf_refuse_range(job, index) : (zarr_status)ZARR_OK;
}

static zarr_status zarri_cf_narrow(const zarri_cf_encoder *job, size_t first, const zarri_cf_number *block,
                                   size_t count, uint8_t *stored) {
    const zarr_cf *cf = job->cf;
    const size_t size = cf->value_size;
    if (zarr_convert(cf->info.dtype, stored, count * size, cf->wide_dtype, block, count * sizeof *block,
                     ZARR_OVERFLOW_FAIL, NULL) == ZARR_OK)
        return ZARR_OK;
    for (size_t i = 0; count > 1 && i < count; i++)
        ZARRI_CF_TRY(zarri_cf_narrow(job, first + i, block + i, 1, stored + i * size));
    return zarri_cf_refuse_range(job, first);
}

/* A float may be a little off, but a time must not move by a millisecond. */
static bool zarri_cf_reads_back(const zarr_cf *cf, zarri_cf_number number, zarr_cf_time time) {
    zarr_cf_time back;
    if (!zarri_cf_decode_time(cf, number, &back)) return false;
    const double off = zarri_cf_real_of_time(back, 1000000, time);
    return off > -1 && off < 1;
}

static zarr_status zarri_cf_verify(const zarri_cf_encoder *job, size_t index, zarri_cf_number number) {
    const zarr_cf *cf = job->cf;
    const bool is_rounded_time = zarri_cf_has_times(cf) && !zarri_cf_is_whole(cf);
    const bool is_marked = zarri_cf_marks_missing(cf, number);
    zarri_cf_given given;
    if (!is_marked && !is_rounded_time) return ZARR_OK;
    ZARRI_CF_TRY(zarri_cf_take_given(job, index, &given));
    if (given.is_missing) return ZARR_OK;
    if (is_marked) return zarri_cf_refuse(job, index, "would be stored as the _FillValue, and read as missing", "");
    if (zarri_cf_reads_back(cf, number, given.time)) return ZARR_OK;
    return zarri_cf_refuse(job, index, "would be rounded: the type is too coarse for it in ", cf->units);
}

ZARR_API zarr_status zarr_cf_encode(const zarr_cf *cf, void *stored, size_t stored_size, uint32_t as_dtype,
                                    const void *values, size_t size, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    const size_t form_size = zarri_cf_form_size(as_dtype);
    const zarri_cf_encoder job = {cf, as_dtype, (const uint8_t *)values, size / form_size, error};
    zarri_cf_number block[ZARRI_CF_BLOCK];
    if (size % form_size != 0 || (values == NULL && size > 0))
        return zarri_cf_fail_size(cf, error, job.total * form_size);
    if (job.total * cf->value_size > (stored != NULL ? stored_size : 0))
        return zarri_cf_fail_size(cf, error, job.total * cf->value_size);
    for (size_t done = 0, count; done < job.total; done += count) {
        uint8_t *out = (uint8_t *)stored + done * cf->value_size;
        count = zarri_cf_block_size(job.total - done);
        for (size_t i = 0; i < count; i++) ZARRI_CF_TRY(zarri_cf_encode_one(&job, done + i, &block[i]));
        ZARRI_CF_TRY(zarri_cf_narrow(&job, done, block, count, out));
        /* A plain number that equals the mark is the caller's way to say "missing". */
        if (!cf->info.packed && !zarri_cf_has_times(cf)) continue;
        zarri_cf_widen(cf, block, out, count);
        for (size_t i = 0; i < count; i++) ZARRI_CF_TRY(zarri_cf_verify(&job, done + i, block[i]));
    }
    return zarri_cf_succeed(error);
}
