/* Finds the rows whose coordinate lies in a range. */
#include "private.h"

/* The most rows that a scan holds, and the fewest that it asks for. */
enum { ZARRI_CF_SCAN_ROWS = 1 << 20, ZARRI_CF_LEAST_SCAN_ROWS = 1 << 14 };

/* Values of every kind are compared as these. Integers have a `minor` of 1, which leaves room for a bound between two
 * of them, or beyond all. */
typedef struct zarri_cf_key {
    int64_t major;
    uint32_t minor;
} zarri_cf_key;

typedef struct zarri_cf_search {
    const zarr_cf *cf;
    zarri_cf_key from, to;
    uint64_t length, chunk_rows;
    const zarr_options *options;
    zarr_error *error;
} zarri_cf_search;

enum { ZARRI_CF_BELOW, ZARRI_CF_WITHIN, ZARRI_CF_ABOVE, ZARRI_CF_MISSING };

static zarri_cf_key zarri_cf_make_key(int64_t major, uint32_t minor) {
    const zarri_cf_key key = {major, minor};
    return key;
}

static bool zarri_cf_precedes(zarri_cf_key one, zarri_cf_key other) {
    return one.major < other.major || (one.major == other.major && one.minor < other.minor);
}

/* Apart from the sign, doubles sort as their bits do. */
static zarri_cf_key zarri_cf_key_of_real(zarri_cf_number number) {
    return zarri_cf_make_key(number.whole < 0 ? -(number.whole & INT64_MAX) : number.whole, 0);
}

static zarri_cf_key zarri_cf_key_of_whole(const zarr_cf *cf, zarri_cf_number number, uint32_t minor) {
    if (cf->wide_dtype == ZARR_UINT64) number.bits ^= UINT64_C(1) << 63;
    return zarri_cf_make_key(number.whole, minor);
}

static zarri_cf_key zarri_cf_bound_among_integers(const zarr_cf *cf, uint32_t dtype, zarri_cf_number given) {
    zarri_cf_number nearest;
    double back = 0;
    if (zarr_convert(cf->wide_dtype, &nearest, sizeof nearest, dtype, &given, sizeof given, 0, NULL) != ZARR_OK) {
        const bool is_negative = dtype != ZARR_UINT64 && given.whole < 0;
        return is_negative ? zarri_cf_make_key(INT64_MIN, 0) : zarri_cf_make_key(INT64_MAX, 2);
    }
    if (dtype != ZARR_FLOAT64) return zarri_cf_key_of_whole(cf, nearest, 1);
    zarr_convert(ZARR_FLOAT64, &back, sizeof back, cf->wide_dtype, &nearest, sizeof nearest, 0, NULL);
    return zarri_cf_key_of_whole(cf, nearest, given.real < back ? 0 : given.real > back ? 2 : 1);
}

/* The bound is rounded as the values were, so that 0.1 finds the float32 that prints as 0.1. */
static zarri_cf_key zarri_cf_bound_among_reals(const zarr_cf *cf, uint32_t dtype, zarri_cf_number given) {
    zarri_cf_number real, stored;
    zarr_convert(ZARR_FLOAT64, &real, sizeof real, dtype, &given, sizeof given, 0, NULL);
    if (!cf->info.packed &&
        zarr_convert(cf->info.dtype, &stored, cf->value_size, ZARR_FLOAT64, &real, sizeof real, 0, NULL) == ZARR_OK)
        zarri_cf_widen(cf, &real, &stored, 1);
    return zarri_cf_key_of_real(real);
}

static zarr_status zarri_cf_take_bound(const zarr_cf *cf, const zarr_cf_bound *bound, zarri_cf_key *key,
                                       zarr_error *error) {
    static const char fault[] = "a bound is NULL, missing or out of range";
    zarri_cf_number given;
    zarr_cf_time time;
    if (bound == NULL) return ZARR_OK;
    const bool is_integer = bound->as_dtype == ZARR_INT64 || bound->as_dtype == ZARR_UINT64;
    if (!is_integer || zarri_cf_has_times(cf)) ZARRI_CF_TRY(zarri_cf_check_form(cf, bound->as_dtype, error));
    if (bound->value == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
    if (zarri_cf_has_times(cf)) {
        if (!zarri_cf_take_time(bound->value, bound->as_dtype, &time) || time.seconds == INT64_MIN)
            return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
        *key = zarri_cf_make_key(time.seconds, time.nanoseconds);
        return ZARR_OK;
    }
    memcpy(&given, bound->value, sizeof given);
    if (!is_integer && zarri_cf_is_nan(given.real)) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
    *key = zarri_cf_is_whole(cf) ? zarri_cf_bound_among_integers(cf, bound->as_dtype, given)
                                 : zarri_cf_bound_among_reals(cf, bound->as_dtype, given);
    return ZARR_OK;
}

static int zarri_cf_place(const zarri_cf_search *search, zarri_cf_number number) {
    const zarr_cf *cf = search->cf;
    zarri_cf_key key;
    zarr_cf_time time;
    if (zarri_cf_marks_missing(cf, number)) return ZARRI_CF_MISSING;
    if (zarri_cf_has_times(cf)) {
        if (!zarri_cf_decode_time(cf, number, &time)) return ZARRI_CF_MISSING; /* No bound reaches that far. */
        key = zarri_cf_make_key(time.seconds, time.nanoseconds);
    } else if (zarri_cf_is_whole(cf)) {
        key = zarri_cf_key_of_whole(cf, number, 1);
    } else {
        zarri_cf_unpack(cf, &number, 1);
        key = zarri_cf_key_of_real(number);
    }
    if (zarri_cf_precedes(key, search->from)) return ZARRI_CF_BELOW;
    return zarri_cf_precedes(search->to, key) ? ZARRI_CF_ABOVE : ZARRI_CF_WITHIN;
}

static zarr_status zarri_cf_read_rows(const zarri_cf_search *search, uint64_t first, size_t count, void *out) {
    zarr_region region = ZARR_ZERO_INIT;
    region.start[0] = first;
    region.count[0] = count;
    return zarr_read(search->cf->array, &region, out, count * search->cf->value_size, search->options, search->error);
}

/* Narrows the rows from `*low` to `*high` to two chunks' worth, around the first row whose place is at least `place`.
 * `*is_sound` becomes false if it meets a missing value, which says nothing of its neighbours. */
static zarr_status zarri_cf_bisect(const zarri_cf_search *search, int place, uint64_t *low, uint64_t *high,
                                   bool *is_sound) {
    while (*is_sound && (*high - *low) / 2 > search->chunk_rows) {
        const uint64_t middle = *low + (*high - *low) / 2;
        zarri_cf_number stored, number;
        ZARRI_CF_TRY(zarri_cf_read_rows(search, middle, 1, &stored));
        zarri_cf_widen(search->cf, &number, &stored, 1);
        const int found = zarri_cf_place(search, number);
        *is_sound = found != ZARRI_CF_MISSING;
        if (found < place) *low = middle + 1;
        else *high = middle;
    }
    return ZARR_OK;
}

/* Joins neighbouring rows into runs. */
typedef struct zarri_cf_runs {
    zarr_cf_run_visitor visit;
    void *context;
    uint64_t first, count;
    bool stopped;
} zarri_cf_runs;

static void zarri_cf_end_run(zarri_cf_runs *runs) {
    if (runs->count > 0 && !runs->stopped) runs->stopped = !runs->visit(runs->context, runs->first, runs->count);
    runs->count = 0;
}

static void zarri_cf_add_rows(zarri_cf_runs *runs, uint64_t first, uint64_t count) {
    if (first != runs->first + runs->count) zarri_cf_end_run(runs);
    if (runs->count == 0) runs->first = first;
    runs->count += count;
}

static void zarri_cf_sift(const zarri_cf_search *search, uint64_t first, const uint8_t *stored, size_t total,
                          zarri_cf_runs *runs) {
    zarri_cf_number block[ZARRI_CF_BLOCK];
    for (size_t done = 0, count; done < total; done += count) {
        count = zarri_cf_block_size(total - done);
        zarri_cf_widen(search->cf, block, stored + done * search->cf->value_size, count);
        for (size_t i = 0; i < count; i++)
            if (zarri_cf_place(search, block[i]) == ZARRI_CF_WITHIN) zarri_cf_add_rows(runs, first + done + i, 1);
    }
}

/* Short chunks are read several at a time, so that threads can fetch them; but a pool gets by with one. */
static zarr_status zarri_cf_scan(const zarri_cf_search *search, uint64_t first, uint64_t end, zarri_cf_runs *runs) {
    const zarr_allocator *heap = &search->cf->allocator;
    const uint64_t chunks =
        heap->allocate_lasting != NULL ? 1 : (ZARRI_CF_LEAST_SCAN_ROWS - 1) / search->chunk_rows + 1;
    const size_t most = (size_t)(chunks * search->chunk_rows);
    zarr_status status = ZARR_OK;
    if (first == end) return ZARR_OK;
    uint8_t *stored = (uint8_t *)heap->allocate(heap->context, most * search->cf->value_size);
    if (stored == NULL) return zarri_cf_fail(search->cf, search->error, ZARR_ERR_MEMORY, "out of memory", "", "");
    for (size_t count; status == ZARR_OK && !runs->stopped && first < end; first += count) {
        count = most - (size_t)(first % most);
        if (count > end - first) count = (size_t)(end - first);
        status = zarri_cf_read_rows(search, first, count, stored);
        if (status == ZARR_OK) zarri_cf_sift(search, first, stored, count, runs);
    }
    heap->release(heap->context, stored);
    return status;
}

/* Bisection leaves a few rows at each end of the range to scan. Those between are not read. */
static zarr_status zarri_cf_find_runs(const zarri_cf_search *search, zarri_cf_runs *runs) {
    uint64_t start_low = 0, start_high = search->length, end_high = search->length;
    bool is_sound = search->cf->info.increasing;
    ZARRI_CF_TRY(zarri_cf_bisect(search, ZARRI_CF_WITHIN, &start_low, &start_high, &is_sound));
    uint64_t end_low = start_high;
    ZARRI_CF_TRY(zarri_cf_bisect(search, ZARRI_CF_ABOVE, &end_low, &end_high, &is_sound));
    if (!is_sound) return zarri_cf_scan(search, 0, search->length, runs);
    ZARRI_CF_TRY(zarri_cf_scan(search, start_low, start_high, runs));
    zarri_cf_add_rows(runs, start_high, end_low - start_high);
    return zarri_cf_scan(search, end_low, end_high, runs);
}

ZARR_API zarr_status zarr_cf_select(const zarr_cf *cf, const zarr_cf_bound *from, const zarr_cf_bound *to,
                                    zarr_cf_run_visitor visit, void *context, const zarr_options *options,
                                    zarr_error *error) {
    zarri_cf_search search = {cf, {INT64_MIN, 0}, {INT64_MAX, UINT32_MAX}, 0, 0, options, error};
    zarri_cf_runs runs = {visit, context, 0, 0, false};
    zarr_array_info info;
    ZARRI_CF_TRY(zarri_cf_check_form(cf, ZARR_FLOAT64, error));
    ZARRI_CF_TRY(zarri_cf_check_options(cf, options, error));
    if (visit == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "the visitor is NULL", "", "");
    zarr_array_get_info(cf->array, &info);
    if (info.rank != 1) return zarri_cf_fail(cf, error, ZARR_ERR_TYPE, "a coordinate must have one axis", "", "");
    ZARRI_CF_TRY(zarri_cf_take_bound(cf, from, &search.from, error));
    ZARRI_CF_TRY(zarri_cf_take_bound(cf, to, &search.to, error));
    if (info.shape[0] == 0) return zarri_cf_succeed(error);
    search.length = info.shape[0];
    search.chunk_rows = info.chunks[0] < ZARRI_CF_SCAN_ROWS ? info.chunks[0] : (uint64_t)ZARRI_CF_SCAN_ROWS;
    ZARRI_CF_TRY(zarri_cf_find_runs(&search, &runs));
    zarri_cf_end_run(&runs);
    return zarri_cf_succeed(error);
}
