/* Copies a frame and makes its smaller levels. Threads take bands of rows through all levels while those are cached. */
#include "stream.h"

/* A band has whole rows of the levels below ZARRI_BAND_LEVELS. The rest are tiny, and are made afterwards. */
enum { ZARRI_BAND_LEVELS = 6, ZARRI_BAND_ROWS = 1 << (ZARRI_BAND_LEVELS - 1), ZARRI_BAND_BYTES = 1 << 18 };

typedef struct zarri_pyramid_work {
    const zarr_stream *stream;
    zarri_picture frame;
    uint8_t *copy;
    size_t band_rows;
} zarri_pyramid_work;

static void zarri_stream_make_rows(const zarri_pyramid_work *work, size_t level, size_t first, size_t end) {
    const zarr_stream *stream = work->stream;
    const zarri_track *track = &stream->tracks[level], *larger = track - 1;
    const zarri_picture from =
        level == 1 ? work->frame : zarri_picture_of(zarri_track_place(stream, larger), larger->row_size);
    uint8_t *place = zarri_track_place(stream, track);
    const uint32_t kernels = zarr_store_kernels(stream->store);
    zarri_row_pair pair = {NULL,          NULL, NULL, larger->row_size / larger->info.value_size, track->info.dtype,
                           stream->method};
    for (size_t row = first; row < end && row < track->rows; row++) {
        pair.top = from.data + 2 * row * from.stride;
        /* A last row that is taken twice has its own mean, minimum and maximum. */
        pair.bottom = 2 * row + 1 < larger->rows ? pair.top + from.stride : pair.top;
        pair.out = place + row * track->row_size;
        zarri_reduce_rows(&pair, kernels);
    }
}

static void zarri_stream_make_band(void *argument, uint64_t band, uint32_t worker) {
    const zarri_pyramid_work *work = (const zarri_pyramid_work *)argument;
    const zarri_track *track = work->stream->tracks;
    const size_t first = (size_t)band * work->band_rows, end = first + work->band_rows;
    (void)worker;
    if (work->copy != NULL) zarri_track_copy_rows(track, work->copy, work->frame, first, end);
    for (size_t level = 1; level < work->stream->level_count && level < ZARRI_BAND_LEVELS; level++)
        zarri_stream_make_rows(work, level, first >> level, end >> level);
}

ZARRI_STREAM_PRIVATE void zarri_stream_make_levels(const zarr_stream *stream, zarri_picture frame, uint8_t *copy) {
    const zarri_track *track = stream->tracks;
    const size_t band_rows = (ZARRI_BAND_BYTES / ZARRI_BAND_ROWS / track->row_size + 1) * ZARRI_BAND_ROWS;
    zarri_pyramid_work work = {stream, frame, copy, band_rows};
    if (copy == NULL && stream->level_count == 1) return;
    zarr_store_run(stream->store, stream->options.threads, zarri_stream_divide_up(track->rows, band_rows),
                   zarri_stream_make_band, &work);
    for (size_t level = ZARRI_BAND_LEVELS; level < stream->level_count; level++)
        zarri_stream_make_rows(&work, level, 0, SIZE_MAX);
}
