/* Reads a selection from an uncompressed chunk, fetching only the ranges that hold it. */
#include "codecs.h"

/* How far the next request should reach: over the rows of each loop whose gaps cost less than a request. */
static size_t zarri_worth_fetching(const zarri_walk *walk, size_t gap_bytes) {
    size_t reach = walk->run - walk->into_run, span = walk->run;
    for (size_t i = 0; i < walk->depth && walk->loops[i].pitch - span <= gap_bytes; i++) {
        const zarri_loop *loop = &walk->loops[i];
        reach += (loop->count - 1 - loop->at) * loop->pitch;
        span += (loop->count - 1) * loop->pitch;
    }
    return reach;
}

ZARRI_PRIVATE zarr_status zarri_uncompressed_read(zarri_work *work, const zarri_source *source, size_t size,
                                                  zarri_walk *walk) {
    zarri_call *call = &work->call;
    const zarr_driver *driver = &call->store->driver;
    if (source->size != size) return zarri_wrong_size(work, source->size, size);
    if (source->bytes != NULL) zarri_walk_to_user(walk, source->bytes, 0, size);
    while (walk->offset != ZARRI_WALK_DONE) {
        const size_t base = walk->offset;
        if (walk->depth == 0 || walk->run > driver->gap_bytes) {
            zarri_rows row;
            zarri_walk_next(walk, base + walk->run, &row);
            ZARRI_TRY(zarri_source_read(call, source, base, row.size, row.user));
        } else {
            const size_t reach = zarri_worth_fetching(walk, driver->gap_bytes);
            zarri_bytes window;
            ZARRI_TRY(zarri_buffer_reset(call, work->stages, ZARRI_MIN(size, driver->request_bytes)));
            ZARRI_TRY(zarri_source_view(call, source, base, ZARRI_MIN(reach, driver->request_bytes), &work->stages[0],
                                        &window));
            zarri_walk_to_user(walk, window.data, base, window.size);
        }
    }
    return ZARR_OK;
}
