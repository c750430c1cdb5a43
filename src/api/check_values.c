/* Checks a caller's values before the first of them is stored. */
#include "api.h"
#ifndef ZARR_NO_WRITE

#ifdef ZARR_TINY
/* Other readers refuse a chunk in which a bool is neither 0 nor 1. */
ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job) {
    return job->meta->dtype != ZARR_BOOL;
}

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job) {
    zarri_walk walk;
    unsigned seen = 0;
    if (zarri_takes_all_values(job) || zarri_job_values(job) == 0) return ZARR_OK;
    zarri_loop *loops = (zarri_loop *)zarri_allocate(job->call, job->rank * sizeof *loops);
    if (loops == NULL) return ZARR_ERR_MEMORY;
    zarri_box_walk(job, &job->box, NULL, 1, loops, &walk);
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);)
        for (size_t row = 0; row < rows.count; row++)
            for (size_t i = 0; i < rows.size; i++) seen |= rows.user[row * rows.user_pitch + i];
    zarri_release(job->call->allocator, loops);
    return seen <= 1 ? ZARR_OK : ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "a bool must be 0 or 1");
}
#else

/* Follows a value through the filters that treat each by itself. */
static zarr_status zarri_check_filtered(const zarri_job *job, const uint8_t *given) {
    const zarri_chain *chain = &zarri_chunk_level(job->meta)->chain;
    uint8_t value[ZARRI_MAX_NUMBER_SIZE], stored[ZARRI_MAX_NUMBER_SIZE];
    zarri_value_for_filters(job->meta, value, given);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_filter *filter = chain->codecs[i].filter;
        if (filter == NULL || filter->is_unforeseen || filter->id == ZARRI_DELTA || filter->id == ZARRI_SETTLE) break;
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

static zarr_status zarri_check_run(const zarri_job *job, const uint8_t *values, size_t count, bool filtered) {
    const zarri_meta *meta = job->meta;
    uint8_t converted[32 * ZARRI_MAX_NUMBER_SIZE];
    const char *fault = job->as_dtype == 0 ? zarri_find_invalid(&meta->type, values, count, meta->value_size) : NULL;
    if (fault != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s", fault);
    if (job->as_dtype == 0 && !filtered) return ZARR_OK;
    for (size_t done = 0, some; done < count; done += some) {
        const uint8_t *own = values + done * job->user_size;
        some = ZARRI_MIN(count - done, sizeof converted / meta->value_size);
        if (job->as_dtype != 0) {
            ZARRI_TRY(
                zarri_convert(job->call, meta->dtype, converted, job->as_dtype, own, some, job->options->overflow));
            own = converted;
        }
        for (size_t i = 0; filtered && i < some; i++) ZARRI_TRY(zarri_check_filtered(job, own + i * meta->value_size));
    }
    return ZARR_OK;
}

static bool zarri_is_filtered(const zarri_job *job) {
    return zarri_is_number(job->meta->dtype) && zarri_chunk_level(job->meta)->chain.count > 0 &&
           zarri_chunk_level(job->meta)->chain.codecs->filter != NULL;
}

ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job) {
    if (zarri_is_filtered(job)) return false;
    return job->as_dtype != 0 ? job->options->overflow == ZARR_OVERFLOW_CLAMP : zarri_takes_all_bits(&job->meta->type);
}

ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job) {
    const bool filtered = zarri_is_filtered(job);
    zarri_loop loops[ZARR_MAX_RANK];
    zarri_walk walk;
    if (zarri_takes_all_values(job) || zarri_job_values(job) == 0) return ZARR_OK;
    zarri_box_walk(job, &job->box, NULL, job->user_size, loops, &walk);
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);)
        for (size_t i = 0; i < rows.count; i++)
            ZARRI_TRY(zarri_check_run(job, rows.user + i * rows.user_pitch, rows.size / job->user_size, filtered));
    return ZARR_OK;
}

#endif
#endif
