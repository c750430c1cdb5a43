/* From stored values to what they mean, a block at a time. */
#include "private.h"

ZARRI_CF_PRIVATE zarr_status zarri_cf_check_form(const zarr_cf *cf, uint32_t as_dtype, zarr_error *error) {
    static const char *const forms[] = {"no numbers, so CF does not code them", "numbers, which need ZARR_FLOAT64",
                                        "bools, which need ZARR_FLOAT64",
                                        "times, which need ZARR_CF_TIME, ZARR_DATETIME64 or ZARR_FLOAT64",
                                        "durations, which need ZARR_CF_TIME, ZARR_TIMEDELTA64 or ZARR_FLOAT64"};
    if (cf == NULL) return zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "the handle is NULL", "", "");
    if (as_dtype == ZARR_FLOAT64 && cf->info.kind != ZARR_CF_OTHER) return ZARR_OK;
    if (as_dtype == ZARR_CF_TIME && zarri_cf_has_times(cf)) return ZARR_OK;
    if (as_dtype == ZARR_DATETIME64 && cf->info.kind == ZARR_CF_TIMES) return ZARR_OK;
    if (as_dtype == ZARR_TIMEDELTA64 && cf->info.kind == ZARR_CF_DURATIONS) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_TYPE, "the values are ", forms[cf->info.kind], "");
}

ZARRI_CF_PRIVATE void zarri_cf_widen(const zarr_cf *cf, zarri_cf_number *block, const void *stored, size_t count) {
    if (cf->value_size == sizeof *block) memcpy(block, stored, count * sizeof *block);
    else
        zarr_convert(cf->wide_dtype, block, count * sizeof *block, cf->info.dtype, stored, count * cf->value_size,
                     ZARR_OVERFLOW_CLAMP, NULL);
}

ZARRI_CF_PRIVATE void zarri_cf_unpack(const zarr_cf *cf, zarri_cf_number *block, size_t count) {
    const double nan = zarri_cf_nan(), scale = cf->scale, offset = cf->offset;
    const uint32_t wide_dtype = cf->wide_dtype;
    for (size_t i = 0; i < count; i++) {
        if (zarri_cf_marks_missing(cf, block[i])) block[i].real = nan;
        else if (wide_dtype == ZARR_INT64) block[i].real = (double)block[i].whole;
        else if (wide_dtype == ZARR_UINT64) block[i].real = (double)block[i].bits;
    }
    for (size_t i = 0; cf->info.kind == ZARR_CF_BOOLS && i < count; i++)
        if (!zarri_cf_is_nan(block[i].real)) block[i].real = block[i].real != 0;
    if (!cf->info.packed) return;
    /* Two loops, because a fused multiply-add would round otherwise than NumPy does. */
    for (size_t i = 0; i < count; i++) block[i].real *= scale;
    for (size_t i = 0; offset != 0 && i < count; i++) block[i].real += offset;
}

ZARRI_CF_PRIVATE bool zarri_cf_decode_time(const zarr_cf *cf, zarri_cf_number number, zarr_cf_time *time) {
    *time = zarri_cf_at(INT64_MIN, 0);
    if (zarri_cf_marks_missing(cf, number)) return true;
    if (zarri_cf_is_whole(cf))
        return (cf->wide_dtype == ZARR_INT64 || number.whole >= 0) &&
               zarri_cf_time_of_count(number.whole, cf->unit, cf->epoch, time);
    const bool is_single = cf->info.dtype == ZARR_FLOAT32;
    zarri_cf_unpack(cf, &number, 1);
    return zarri_cf_time_of_real(number.real, is_single ? (double)FLT_EPSILON : DBL_EPSILON, cf->unit, cf->epoch, time);
}

/* Whole counts become nanoseconds in one multiply-add, which may wrap on the way. That is right if the block's least
 * and greatest times fit. */
static bool zarri_cf_decode_counts(const zarr_cf *cf, zarri_cf_number *block, size_t count) {
    const uint64_t unit = (uint64_t)cf->unit;
    const uint64_t epoch = (uint64_t)cf->epoch.seconds * (uint64_t)ZARRI_CF_BILLION + cf->epoch.nanoseconds;
    int64_t ends[2] = {INT64_MAX, INT64_MIN}, nanoseconds;
    zarr_cf_time time;
    if (!zarri_cf_is_whole(cf) || cf->wide_dtype != ZARR_INT64) return false;
    for (size_t i = 0; i < count; i++) {
        ends[0] = block[i].whole < ends[0] ? block[i].whole : ends[0];
        ends[1] = block[i].whole > ends[1] ? block[i].whole : ends[1];
    }
    for (size_t i = 0; i < cf->mark_count; i++)
        if (cf->marks[i].whole >= ends[0] && cf->marks[i].whole <= ends[1]) return false;
    for (size_t i = 0; i < 2; i++)
        if (!zarri_cf_time_of_count(ends[i], cf->unit, cf->epoch, &time) ||
            !zarri_cf_give_time(time, ZARR_DATETIME64, &nanoseconds))
            return false;
    for (size_t i = 0; i < count; i++) block[i].bits = block[i].bits * unit + epoch;
    return true;
}

/* Each block is copied before it is decoded, so `stored` may also lie at the very end of `out`. */
static zarr_status zarri_cf_decode_all(const zarr_cf *cf, uint32_t as_dtype, uint8_t *out, const uint8_t *stored,
                                       size_t total, zarr_error *error) {
    const bool as_nanoseconds = as_dtype == ZARR_DATETIME64 || as_dtype == ZARR_TIMEDELTA64;
    const size_t size = zarri_cf_form_size(as_dtype);
    zarri_cf_number block[ZARRI_CF_BLOCK];
    for (size_t done = 0, count; done < total; done += count) {
        count = zarri_cf_block_size(total - done);
        zarri_cf_widen(cf, block, stored + done * cf->value_size, count);
        if (!zarri_cf_has_times(cf)) zarri_cf_unpack(cf, block, count);
        if (!zarri_cf_has_times(cf) || (as_nanoseconds && zarri_cf_decode_counts(cf, block, count))) {
            memcpy(out + done * size, block, count * size);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            zarr_cf_time time;
            if (!zarri_cf_decode_time(cf, block[i], &time))
                return zarri_cf_fail_value(cf, error, done + i, total, "is too large for a count of ", cf->units);
            if (!zarri_cf_give_time(time, as_dtype, out + (done + i) * size))
                return zarri_cf_fail_value(cf, error, done + i, total,
                                           "is too far off for 64 bits of nanoseconds; use ", "ZARR_CF_TIME");
        }
    }
    return zarri_cf_succeed(error);
}

static zarr_status zarri_cf_check_room(const zarr_cf *cf, uint64_t count, uint32_t as_dtype, const void *out,
                                       size_t out_size, zarr_error *error) {
    const size_t size = zarri_cf_form_size(as_dtype);
    if (count <= (out != NULL ? out_size / size : 0)) return ZARR_OK;
    return zarri_cf_fail_size(cf, error, count < UINT64_MAX / size ? count * size : UINT64_MAX);
}

ZARR_API zarr_status zarr_cf_decode(const zarr_cf *cf, uint32_t as_dtype, void *out, size_t out_size,
                                    const void *stored, size_t stored_size, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    const size_t count = stored_size / cf->value_size;
    if (stored_size % cf->value_size != 0 || (stored == NULL && count > 0))
        return zarri_cf_fail_size(cf, error, count * cf->value_size);
    ZARRI_CF_TRY(zarri_cf_check_room(cf, count, as_dtype, out, out_size, error));
    return zarri_cf_decode_all(cf, as_dtype, (uint8_t *)out, (const uint8_t *)stored, count, error);
}

ZARR_API zarr_status zarr_cf_read(const zarr_cf *cf, const zarr_region *region, uint32_t as_dtype, void *out,
                                  size_t out_size, const zarr_options *options, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    ZARRI_CF_TRY(zarri_cf_check_options(cf, options, error));
    const uint64_t values = zarr_region_values(cf->array, region);
    ZARRI_CF_TRY(zarri_cf_check_room(cf, values, as_dtype, out, out_size, error));
    const size_t count = (size_t)values;
    if (count == 0) return zarr_read(cf->array, region, out, 0, options, error);
    uint8_t *stored = (uint8_t *)out + count * (zarri_cf_form_size(as_dtype) - cf->value_size);
    ZARRI_CF_TRY(zarr_read(cf->array, region, stored, count * cf->value_size, options, error));
    return zarri_cf_decode_all(cf, as_dtype, (uint8_t *)out, stored, count, error);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_check_options(const zarr_cf *cf, const zarr_options *options, zarr_error *error) {
    if (options == NULL || (options->strides == NULL && options->as_dtype == 0)) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "decoding takes neither the option strides nor as_dtype", "",
                         "");
}

ZARR_API bool zarr_cf_is_missing(const zarr_cf *cf, const void *stored) {
    zarri_cf_number number;
    if (cf->info.kind == ZARR_CF_OTHER) return false;
    zarri_cf_widen(cf, &number, stored, 1);
    return zarri_cf_marks_missing(cf, number);
}
