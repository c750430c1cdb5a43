/* Checks a caller's values before the first of them is stored. */
#include "api.h"
#ifndef ZARR_NO_WRITE

/* Whether the caller's values reach a filter one by one, and it has a range to check. */
ZARRI_INLINE bool zarri_is_checked_ahead(const zarri_filter *filter) {
    return filter != NULL && !filter->is_unforeseen && filter->id != ZARRI_DELTA && filter->id != ZARRI_TRANSLATE;
}

#if ZARRI_FILTERS
/* Follows a value through the filters that treat each by itself. */
static zarr_status zarri_check_filtered(const zarri_job *job, const uint8_t *given) {
    const zarri_chain *chain = &zarri_chunk_level(job->meta)->chain;
    uint8_t value[ZARRI_MAX_NUMBER_SIZE], stored[ZARRI_MAX_NUMBER_SIZE];
    zarri_value_for_filters(job->meta, value, given);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_filter *filter = chain->codecs[i].filter;
        if (!zarri_is_checked_ahead(filter)) break;
        const bool packs = filter->id == ZARRI_PACKBITS;
        if (packs ? !zarri_packbits_holds(filter, value) : !zarri_filter_value(filter, stored, value, true)) {
            char what[32];
            zarri_text text = zarri_text_over(what, sizeof what);
            zarri_text_print(&text, "the %s filter", chain->codecs[i].kind->name);
            return zarri_does_not_fit(job->call, job->meta->dtype, given, what);
        }
        if (packs) break;
        memcpy(value, stored, filter->stored_size);
    }
    return ZARR_OK;
}
#else
#define zarri_check_filtered(job, given) ZARR_OK
#endif

#if ZARRI_TYPED_LOOPS
enum { ZARRI_CHECKED_AT_ONCE = 2 * ZARRI_STRIP, ZARRI_CONVERTED_BYTES = ZARRI_CHECKED_AT_ONCE * sizeof(double) };

/* Whether the typed loops take all of up to ZARRI_CHECKED_AT_ONCE values through those filters. */
static bool zarri_surely_fit(const zarri_job *job, const uint8_t *values, size_t count) {
    const zarri_level *level = zarri_chunk_level(job->meta);
    uint8_t stages[2][(size_t)ZARRI_CHECKED_AT_ONCE * ZARRI_MAX_NUMBER_SIZE];
    if (!zarri_uses_strips(job->call->store)) return false;
    if (level->big_endian) {
        zarri_copy_swapped(stages[1], values, count * job->meta->value_size, zarri_swap_width(job->meta));
        values = stages[1];
    }
    for (size_t i = 0; i < level->chain.count && zarri_is_checked_ahead(level->chain.codecs[i].filter); i++) {
        const zarri_filter *filter = level->chain.codecs[i].filter;
        if (filter->id == ZARRI_PACKBITS) return zarri_packbits_holds_all(filter, values, count);
        if (zarri_filter_strips(filter, stages[i % 2], values, count, true) < count) return false;
        values = stages[i % 2];
    }
    return true;
}

static bool zarri_filters_take_all(const zarri_job *job) {
    const zarri_chain *chain = &zarri_chunk_level(job->meta)->chain;
    for (size_t i = 0; i < chain->count && zarri_is_checked_ahead(chain->codecs[i].filter); i++)
        if (!zarri_filter_takes_all(chain->codecs[i].filter)) return false;
    return zarri_uses_strips(job->call->store);
}
#else
#define zarri_filters_take_all(job) false
enum { ZARRI_CHECKED_AT_ONCE = 1, ZARRI_CONVERTED_BYTES = 32 * ZARRI_MAX_NUMBER_SIZE };
#define zarri_surely_fit(job, values, count) false
#endif

static bool zarri_is_filtered(const zarri_job *job) {
    return zarri_is_checked_ahead(zarri_first_filter(job->meta)) && zarri_is_number(job->meta->dtype) &&
           !zarri_filters_take_all(job);
}

/* Values of the array's own type. */
static zarr_status zarri_check_own_values(const zarri_job *job, const uint8_t *values, size_t count) {
    const size_t size = job->meta->value_size;
    const char *fault = zarri_find_invalid(&job->meta->type, values, count, size);
    if (fault != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s", fault);
    for (size_t first = 0; zarri_is_filtered(job) && first < count; first += ZARRI_CHECKED_AT_ONCE) {
        const size_t end = ZARRI_MIN(first + ZARRI_CHECKED_AT_ONCE, count);
        if (zarri_surely_fit(job, values + first * size, end - first)) continue;
        for (size_t i = first; i < end; i++) ZARRI_TRY(zarri_check_filtered(job, values + i * size));
    }
    return ZARR_OK;
}

#if ZARRI_CONVERSION
static zarr_status zarri_check_run(const zarri_job *job, const uint8_t *values, size_t count) {
    const zarri_meta *meta = job->meta;
    uint8_t converted[ZARRI_CONVERTED_BYTES];
    if (job->as_dtype == 0) return zarri_check_own_values(job, values, count);
    ZARRI_TRY(zarri_check_convertible(job->call, job->as_dtype, values, count));
    for (size_t done = 0, some; done < count; done += some) {
        some = ZARRI_MIN(count - done, sizeof converted / meta->value_size);
        ZARRI_TRY(zarri_convert(job->call, meta->dtype, converted, job->as_dtype, values + done * job->user_size, some,
                                job->options->overflow));
        if (zarri_is_filtered(job)) ZARRI_TRY(zarri_check_own_values(job, converted, some));
    }
    return ZARR_OK;
}

static bool zarri_takes_all_given(const zarri_job *job) {
    if (job->as_dtype == 0) return zarri_takes_all_bits(&job->meta->type);
    return job->options->overflow == ZARR_OVERFLOW_CLAMP && !zarri_is_narrow(job->as_dtype);
}
#else
#define zarri_check_run zarri_check_own_values
#define zarri_takes_all_given(job) zarri_takes_all_bits(&(job)->meta->type)
#endif

ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job) {
    return !zarri_is_filtered(job) && zarri_takes_all_given(job);
}

#if ZARRI_MESSAGES
/* The fault is the caller's, so the message names the array and not its metadata. */
static zarr_status zarri_check_given(const zarri_job *job, const uint8_t *values, size_t count) {
    const char *blamed = job->call->blamed;
    job->call->blamed = job->array->path;
    const zarr_status status = zarri_check_run(job, values, count);
    job->call->blamed = blamed;
    return status;
}
#else
#define zarri_check_given zarri_check_run
#endif

ZARRI_PRIVATE zarr_status zarri_check_dense_values(const zarri_job *job, const uint8_t *values, size_t count) {
    return count == 0 || zarri_takes_all_values(job) ? ZARR_OK : zarri_check_given(job, values, count);
}

#if ZARRI_TYPED_LOOPS
enum { ZARRI_SLICE_VALUES = 1 << 18 };

typedef struct zarri_sliced_values {
    const zarri_job *job;
    size_t count;
    bool failed[ZARR_MAX_THREADS];
} zarri_sliced_values;

static void zarri_check_slice(void *argument, uint64_t index, uint32_t worker) {
    zarri_sliced_values *values = (zarri_sliced_values *)argument;
    const size_t first = (size_t)index * ZARRI_SLICE_VALUES;
    zarri_job job = *values->job;
    zarri_call silent = *job.call;
    silent.error = NULL;
    job.call = &silent;
    values->failed[worker] =
        values->failed[worker] || zarri_check_run(&job, job.box.user + first * job.user_size,
                                                  ZARRI_MIN(values->count - first, ZARRI_SLICE_VALUES)) != ZARR_OK;
}

/* Checks one long run of values on all threads. If any fails, a second pass finds the first and reports it. */
ZARRI_OWN_FRAME static bool zarri_passes_in_parallel(const zarri_job *job, const zarri_walk *walk) {
    zarri_sliced_values values = {job, walk->run / job->user_size, {false}};
    const uint32_t threads = zarri_threads_allowed(job->call->store, job->options);
    if (threads == 1 || walk->depth > 0 || values.count <= ZARRI_SLICE_VALUES) return false;
    zarr_store_run(job->call->store, threads, (values.count - 1) / ZARRI_SLICE_VALUES + 1, zarri_check_slice, &values);
    return memchr(values.failed, true, sizeof values.failed) == NULL;
}
#else
#define zarri_passes_in_parallel(job, walk) false
#endif

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job) {
    zarri_loop loops[ZARR_MAX_RANK];
    zarri_walk walk;
    if (zarri_takes_all_values(job) || zarri_job_values(job) == 0) return ZARR_OK;
    zarri_box_walk(job, &job->box, NULL, job->user_size, loops, &walk);
    if (zarri_passes_in_parallel(job, &walk)) return ZARR_OK;
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);)
        for (size_t i = 0; i < rows.count; i++)
            ZARRI_TRY(zarri_check_given(job, rows.user + i * rows.user_pitch, rows.size / job->user_size));
    return ZARR_OK;
}

#endif
