/* Clears the area that a resize gains or loses. What a crashed append or another library's shrink left beyond the
 * shape would otherwise come back as data. */
#include "writing.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_clearing {
    zarri_job *job;
    const uint64_t *inner;
    const uint64_t *outer;
    zarri_step step;
    zarri_update update;
    uint64_t *cell;    /* NULL: everywhere. */
    uint64_t patience; /* How many more keys are worth listing, before asking for each object is cheaper after all. */
} zarri_clearing;

/* The area is one slab for each axis: beyond `inner` on that axis, and anywhere on the others. Slabs overlap, so that
 * an object in a corner is whole in at least one. */
static void zarri_select_slab(const zarri_clearing *area, uint32_t along) {
    const zarri_job *job = area->job;
    for (uint32_t i = 0; i < job->rank; i++) {
        uint64_t start = i == along ? area->inner[i] : 0, end = area->outer[i];
        if (area->cell != NULL) {
            uint64_t length;
            const uint64_t origin = zarri_cell_origin(&job->meta->top, i, area->cell[i], &length);
            start = ZARRI_MAX(start, origin);
            end = ZARRI_MIN(end, zarri_add(origin, length));
        }
        const zarri_axis axis = {start, end > start ? end - start : 0, 1, area->outer[i], 0};
        job->box.axes[i] = axis;
    }
}

static zarr_status zarri_clear_slabs(const zarri_clearing *area) {
    for (uint32_t along = 0; along < area->job->rank; along++) {
        zarri_select_slab(area, along);
        ZARRI_TRY(zarri_job_run(area->job, area->step, &area->update));
    }
    return ZARR_OK;
}

static zarr_status zarri_clear_listed(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    zarri_clearing *area = (zarri_clearing *)context;
    (void)call;
    (void)key;
    (void)is_prefix;
    if (--area->patience == 0) return ZARR_ERR_CANCELLED;
    return zarri_parse_chunk_key(area->job->meta, name, area->cell) ? zarri_clear_slabs(area) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_run_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer,
                                            zarri_step step) {
    zarri_clearing area = {job, inner, outer, step, zarri_own_update(job), NULL, 0};
    area.update.only_kept_units = true;
    job->box.user = zarri_unconst(job->fill);
    for (uint32_t along = 0; along < job->rank; along++) {
        zarri_select_slab(&area, along);
        area.patience = zarri_add(area.patience, zarri_box_cells(job, &job->box, &job->meta->top));
    }
    if (area.patience <= ZARRI_MAX_PROBES || job->call->store->driver.list == NULL) return zarri_clear_slabs(&area);
    area.cell = (uint64_t *)zarri_allocate(job->call, job->rank * sizeof *area.cell);
    if (area.cell == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zarri_list(job->call, job->array->path, ZARR_LIST_DEEP | ZARR_LIST_TIDY, zarri_clear_listed, &area);
    zarri_release(job->call->allocator, area.cell);
    if (area.patience > 0) return status;
    area.cell = NULL;
    zarri_error_clear(job->call->error);
    return zarri_clear_slabs(&area);
}

#endif
