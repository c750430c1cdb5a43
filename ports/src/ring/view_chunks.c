/* The rows behind a ring's store. */
#include "view.h"
#ifndef ZARR_RING_NO_DATASETS

/* A copy of the ring that only reads, and has memory of its own. So threads share nothing but the flash. */
typedef struct zarri_ring_reader {
    zarr_ring ring;
    zarr_ring_cursor cursor;
    zarri_ring_read_ahead ahead;
    uint8_t block[ZARRI_RING_BY_HOST(16384, 256)];
} zarri_ring_reader;

static zarri_ring_reader *zarri_ring_new_reader(const zarri_ring_view *view, size_t work_size, zarr_error *error) {
    zarri_ring_reader *reader =
        (zarri_ring_reader *)zarri_ring_allocate(&view->allocator, sizeof *reader + work_size, error);
    if (reader == NULL) return NULL;
    reader->ring = *view->ring;
    reader->ring.flash =
        zarri_ring_reading_ahead(&reader->ahead, &view->ring->flash, reader->block, sizeof reader->block);
    reader->ring.options.work = reader + 1;
    reader->ring.options.work_size = work_size;
    reader->ring.decoded_offset = 0;
    memset(&reader->cursor, 0, sizeof reader->cursor);
    reader->cursor.ring = &reader->ring;
    reader->cursor.row = view->first_row;
    return reader;
}

static zarr_status zarri_ring_scan_runs(zarri_ring_view *view, zarr_ring_cursor *cursor,
                                        const zarr_ring_view_options *options, zarr_error *error) {
    while (cursor->row < view->next_row) {
        zarri_ring_run run = {zarri_ring_locate(cursor, view->next_row), 0};
        const zarr_ring_gap gap = {cursor->row, run.first_row - cursor->row, true};
        zarri_ring_move(cursor, run.first_row);
        while (cursor->row < view->next_row && zarri_ring_locate(cursor, view->next_row) == cursor->row) {
            const size_t size = (size_t)cursor->scan.record.count * cursor->ring->head.row_size;
            if (cursor->scan.record.kind == ZARRI_RING_COLUMNS)
                view->batch_size = ZARRI_RING_MAX(view->batch_size, size);
            zarri_ring_move(cursor, ZARRI_RING_MIN(cursor->scan.next_row, view->next_row));
        }
        ZARRI_RING_TRY(zarri_ring_end(cursor->ring, ZARR_OK, error));
        if (gap.count > 0 && options->on_gap != NULL) options->on_gap(options->gap_context, &gap);
        view->length += run.count = cursor->row - run.first_row;
        ZARRI_RING_TRY(zarri_ring_add(&view->allocator, &view->runs, &run, sizeof run, error));
    }
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_find_runs(zarri_ring_view *view, const zarr_ring_view_options *options,
                                                    zarr_error *error) {
    zarr_ring_cursor cursor;
    ZARRI_RING_TRY(zarr_ring_seek(&cursor, view->ring, options->first_row, error));
    ZARRI_RING_TRY(zarri_ring_end(view->ring, zarri_ring_confirm(&cursor, &view->next_row), error));
    view->next_row = view->ring->next_row; /* Even without room for the mark, a store has all the rows. */
    view->first_row = ZARRI_RING_MAX(view->ring->first_row, options->first_row);
    zarri_ring_reader *reader = zarri_ring_new_reader(view, 0, error);
    if (reader == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_ring_scan_runs(view, &reader->cursor, options, error);
    zarri_ring_release(&view->allocator, reader);
    return status;
}

static zarr_status zarri_ring_gone(zarr_error *error) {
    return zarri_ring_fail(error, ZARR_ERR_STALE, "the ring has lost rows since its store was opened");
}

/* Reads a chunk's rows as structs. */
static zarr_status zarri_ring_read_runs(const zarri_ring_view *view, zarri_ring_reader *reader, uint64_t skip,
                                        size_t count, uint8_t *rows, zarr_error *error) {
    const size_t row_size = view->ring->desc->row_size;
    for (const zarri_ring_run *run = (const zarri_ring_run *)(const void *)view->runs.bytes; count > 0; run++) {
        const uint64_t skipped = ZARRI_RING_MIN(skip, run->count), wanted_row = run->first_row + skipped;
        const size_t wanted = (size_t)ZARRI_RING_MIN(run->count - skipped, count);
        uint64_t first_row = 0;
        size_t got = 0;
        skip -= skipped;
        if (wanted == 0) continue;
        zarri_ring_move(&reader->cursor, wanted_row);
        ZARRI_RING_TRY(zarr_ring_read(&reader->cursor, rows, wanted * row_size, &first_row, &got, error));
        if (got != wanted || first_row != wanted_row) {
            ZARRI_RING_TRY(zarr_ring_read(&reader->cursor, rows, row_size, &first_row, &got, error));
            return zarri_ring_gone(error);
        }
        rows += wanted * row_size;
        count -= wanted;
    }
    return ZARR_OK;
}

/* With Blosc the chunks are compressed, so that a copy of the store is too. */
static zarr_status zarri_ring_encode_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                           zarri_ring_buffer *chunk, zarr_error *error) {
    zarr_status status = ZARR_OK;
#if ZARRI_RING_BLOSC
    zarr_blosc_options options = ZARR_ZERO_INIT;
    zarri_ring_buffer frame = ZARR_ZERO_INIT, workspace = ZARR_ZERO_INIT;
    options.value_size = zarri_ring_width(variable);
    const size_t workspace_size = (size_t)zarr_blosc_memory(chunk->size, ZARR_TO_WRITE, &options);
    status = zarri_ring_reserve(&view->allocator, &frame, chunk->size + ZARR_BLOSC_OVERHEAD, error);
    if (status == ZARR_OK) status = zarri_ring_reserve(&view->allocator, &workspace, workspace_size, error);
    if (status == ZARR_OK)
        status = zarr_blosc_compress(frame.bytes, frame.capacity, &frame.size, chunk->bytes, chunk->size, &options,
                                     workspace.bytes, workspace_size, error);
    zarri_ring_release(&view->allocator, workspace.bytes);
    zarri_ring_release(&view->allocator, chunk->bytes);
    *chunk = frame;
#endif
    (void)view, (void)variable, (void)chunk, (void)error;
    return status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_make_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                                     uint64_t index, zarri_ring_buffer *chunk, zarr_error *error) {
    const uint64_t start = index * view->chunk_rows;
    const size_t count = (size_t)ZARRI_RING_MIN(view->chunk_rows, view->length - start);
    const size_t row_size = view->ring->desc->row_size, size = zarri_ring_size_of(variable);
    if (view->ring->first_row > view->first_row) return zarri_ring_gone(error);
    ZARRI_RING_TRY(zarri_ring_reserve(&view->allocator, chunk, (size_t)view->chunk_rows * size, error));
    chunk->size = (size_t)view->chunk_rows * size;
    memset(chunk->bytes, 0, chunk->size);
    zarri_ring_reader *reader =
        zarri_ring_new_reader(view, view->batch_size > 0 ? zarr_ring_work_size(view->batch_size) : 0, error);
    uint8_t *rows = reader != NULL ? (uint8_t *)zarri_ring_allocate(&view->allocator, count * row_size, error) : NULL;
    const zarr_status status =
        rows != NULL ? zarri_ring_read_runs(view, reader, start, count, rows, error) : ZARR_ERR_MEMORY;
    for (size_t row = 0; status == ZARR_OK && row < count; row++)
        zarri_ring_order(chunk->bytes + row * size, rows + row * row_size + variable->offset, size,
                         zarri_ring_width(variable));
    zarri_ring_release(&view->allocator, rows);
    zarri_ring_release(&view->allocator, reader);
    return status == ZARR_OK ? zarri_ring_encode_chunk(view, variable, chunk, error) : status;
}

#endif
