/* Runs a filter over a chunk's values. */
#include "filters.h"

/* Integers wrap, as NumPy's do, so a difference fits if it comes back the same. */
static bool zarri_store_difference(const zarri_filter *filter, uint8_t *out, const uint8_t *in, const uint8_t *before) {
    const zarri_rules as_numpy = {(uint8_t)(zarri_is_integer(filter->stored.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN),
                                  ZARRI_WRAP};
    if (!zarri_is_integer(filter->plain.dtype)) {
        const double value = zarri_get_real(filter->plain, in),
                     last = before != NULL ? zarri_get_real(filter->plain, before) : 0;
        const double difference = zarri_round_real(filter->plain, value - last);
        /* No sum leaves an infinity again, but for NaN. */
        const bool comes_back = zarri_is_finite(difference) || (zarri_is_finite(last) && !zarri_is_finite(value)) ||
                                zarri_get_number(filter->plain, in).sort == ZARRI_NAN;
        return zarri_put_real(filter->stored, out, difference, as_numpy) == ZARRI_FITS && comes_back;
    }
    const uint64_t difference =
        zarri_get_bits(filter->plain, in) - (before != NULL ? zarri_get_bits(filter->plain, before) : 0);
    zarri_put_bits(filter->stored, out, difference);
    return ((zarri_get_bits(filter->stored, out) ^ difference) &
            zarri_low_bits(zarri_dtype_of(filter->plain.dtype)->bits)) == 0;
}

#if ZARRI_TYPED_LOOPS
/* A sum that is NaN stays that NaN, so it is repeated for the values that are `left`. */
static bool zarri_ends_in_nan(double sum, uint8_t *value, size_t size, size_t left) {
    if (zarri_magnitude_bits(sum) <= ZARRI_INFINITY_BITS) return false;
    zarri_repeat_last(value + size, size, left);
    return true;
}
#else
#define zarri_ends_in_nan(sum, value, size, left) false
#endif

/* The values before `first` are there already. */
static void zarri_add_up(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t first, size_t count) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const bool whole = zarri_is_integer(filter->plain.dtype);
    /* NumPy adds in the wider of the two types. */
    const bool in_stored = !zarri_is_integer(filter->stored.dtype) && filter->stored_size > filter->plain_size;
    out += first * filter->plain_size;
    in += first * filter->stored_size;
    uint64_t whole_sum = first > 0 ? zarri_get_bits(filter->plain, out - filter->plain_size) : 0;
    double sum = first > 0 ? zarri_get_real(filter->plain, out - filter->plain_size) : 0;
    for (size_t i = first; i < count; i++, out += filter->plain_size, in += filter->stored_size) {
        if (whole) {
            zarri_put_bits(filter->plain, out, whole_sum += zarri_get_bits(filter->stored, in));
        } else {
            const double difference = zarri_get_real(filter->stored, in);
            sum = zarri_round_real(in_stored ? filter->stored : filter->plain, i > 0 ? sum + difference : difference);
            zarri_put_real(filter->plain, out, sum, nearest);
            if (i > 0 && zarri_ends_in_nan(sum, out, filter->plain_size, count - 1 - i)) return;
        }
    }
}

/* The two of v3 define a value that does not fit as an error. numcodecs' store what NumPy would, if the caller's
 * values were checked before, since that is then only ever a fill value. */
static bool zarri_filter_is_strict(const zarri_filter *filter, bool encoding) {
    return filter->id == ZARRI_SCALE_OFFSET || filter->id == ZARRI_CAST_VALUE || (encoding && filter->is_unforeseen);
}

/* These three return the number of the first value that failed, or `count`. */
static size_t zarri_store_differences(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                      bool in_strips) {
    const size_t in_size = filter->plain_size, out_size = filter->stored_size;
    for (size_t i = 0; i < count; i++) {
        if (in_strips && i % ZARRI_STRIP == 1) i = zarri_difference_strips(filter, out, in, i, count);
        const uint8_t *value = in + i * in_size;
        if (i < count && !zarri_store_difference(filter, out + i * out_size, value, i > 0 ? value - in_size : NULL))
            return i;
    }
    return count;
}

static size_t zarri_filter_each(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                bool encoding, bool in_strips) {
    const size_t in_size = encoding ? filter->plain_size : filter->stored_size;
    const size_t out_size = encoding ? filter->stored_size : filter->plain_size;
    for (size_t i = 0; i < count; i++) {
        if (in_strips && i % ZARRI_STRIP == 0)
            i += zarri_filter_strips(filter, out + i * out_size, in + i * in_size, count - i, encoding);
        if (i < count && !zarri_filter_value(filter, out + i * out_size, in + i * in_size, encoding) &&
            zarri_filter_is_strict(filter, encoding))
            return i;
    }
    return count;
}

static size_t zarri_filter_values(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                  bool encoding, bool in_strips) {
    const size_t in_size = encoding ? filter->plain_size : filter->stored_size;
    const bool only_rounds = (filter->id == ZARRI_BITROUND || filter->id == ZARRI_QUANTIZE) &&
                             zarri_dtype_of(filter->plain.dtype)->bits >= 8 &&
                             memcmp(&filter->plain, &filter->stored, sizeof filter->plain) == 0;
    if (filter->id == ZARRI_TRANSLATE || (only_rounds && !encoding)) {
        memcpy(out, in, count * in_size);
        if (filter->id == ZARRI_TRANSLATE)
            zarri_translate_values(&filter->type, filter->stored.big_endian, out, count, in_size, encoding);
    } else if (filter->id != ZARRI_DELTA) {
        return zarri_filter_each(filter, out, in, count, encoding, in_strips);
    } else if (encoding) {
        return zarri_store_differences(filter, out, in, count, in_strips);
    } else {
        const size_t done = in_strips ? zarri_add_up_strips(filter, out, in, count) : 0;
        zarri_add_up(filter, out, in, done, count);
    }
    return count;
}

static zarr_status zarri_filter_run(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                    bool encoding) {
    const zarri_filter *filter = codec->filter;
    const size_t in_size = encoding ? filter->plain_size : filter->stored_size, count = transfer->in.size / in_size;
    const uint64_t size = zarri_multiply(count, encoding ? filter->stored_size : filter->plain_size);
    if (transfer->in.size % in_size != 0)
        return ZARRI_FAIL(&work->call, encoding ? ZARR_ERR_METADATA : ZARR_ERR_CORRUPT,
                          "the %s filter takes values of %zu bytes, and got %zu bytes", codec->kind->name, in_size,
                          transfer->in.size);
    transfer->size = (size_t)ZARRI_MIN(size, SIZE_MAX);
    if (size > transfer->capacity) return ZARR_ERR_BUFFER;
    const size_t done = zarri_filter_values(filter, transfer->out, transfer->in.data, count, encoding,
                                            zarri_uses_strips(work->call.store));
    if (done == count) return ZARR_OK;
    return ZARRI_FAIL(&work->call, encoding ? ZARR_ERR_OVERFLOW : ZARR_ERR_CORRUPT,
                      "value %zu of the chunk does not fit the %s filter", done, codec->kind->name);
}

ZARRI_PRIVATE uint64_t zarri_filter_room(const zarri_codec *codec, uint64_t size) {
    return zarri_encoded_room(
        zarri_multiply(size, ZARRI_MAX(codec->filter->stored_size / codec->filter->plain_size, 1)));
}

ZARRI_PRIVATE zarr_status zarri_filter_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_filter_run(work, codec, transfer, false);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_filter_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_filter_run(work, codec, transfer, true);
}
#endif
