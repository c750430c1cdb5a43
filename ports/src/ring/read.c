/* Reads rows into the caller's structs. */
#include "ring.h"

/* Leaves the record's columns in the work memory, after room for its frames. */
static zarr_status zarri_ring_decode(zarr_ring_cursor *cursor, uint32_t total, bool *intact) {
    zarr_ring *ring = cursor->ring;
    if (!ZARRI_RING_BLOSC)
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_UNSUPPORTED, "a batch is compressed; define ZARR_RING_WITH_BLOSC");
    const zarri_ring_scan *scan = &cursor->scan;
    const size_t rows_size = total * ring->head.row_size;
    uint8_t *work = (uint8_t *)ring->options.work;
    *intact = true;
    if (ring->decoded_sequence == scan->sequence && ring->decoded_offset == scan->offset) return ZARR_OK;
    if (work == NULL || ring->options.work_size < zarr_ring_work_size(rows_size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the work memory is too small");
    ring->decoded_offset = 0;
    zarri_ring_sink sink;
    zarri_ring_sink_window(&sink, work, 0, scan->record.size);
    *intact = zarri_ring_copy_payload(cursor, &sink);
    if (!*intact) return ZARR_OK;
    if (!zarri_ring_decompress(ring->desc, work, scan->record.size, total, work + rows_size,
                               ring->options.work_size - rows_size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_CORRUPT, "a compressed batch does not decode");
    ring->decoded_sequence = scan->sequence;
    ring->decoded_offset = scan->offset;
    return ZARR_OK;
}

/* Where the next stored byte belongs. */
typedef struct zarri_ring_place {
    const zarr_dataset_desc *desc;
    uint8_t *row;
    size_t variable, filled;
} zarri_ring_place;

static void zarri_ring_unpack(zarri_ring_sink *sink, const uint8_t *bytes, size_t size) {
    zarri_ring_place *place = (zarri_ring_place *)sink->target;
    while (size > 0) {
        const zarr_variable *variable = &place->desc->variables[place->variable];
        const size_t whole = zarri_ring_size_of(variable), part = ZARRI_RING_MIN(size, whole - place->filled);
        uint8_t *member = place->row + variable->offset;
        memcpy(member + place->filled, bytes, part);
        bytes += part;
        size -= part;
        if ((place->filled += part) < whole) return;
        zarri_ring_order(member, member, whole, zarri_ring_width(variable));
        place->filled = 0;
        if (++place->variable < place->desc->variable_count) continue;
        place->variable = 0;
        place->row += place->desc->row_size;
    }
}

/* Reads `count` rows of the cursor's record, from its row `first` on. */
static zarr_status zarri_ring_read_part(zarr_ring_cursor *cursor, uint32_t first, uint32_t count, uint8_t *rows,
                                        bool *intact) {
    zarr_ring *ring = cursor->ring;
    const uint32_t row_size = ring->head.row_size, total = (uint32_t)(cursor->scan.next_row - cursor->scan.first_row);
    if (cursor->scan.record.kind == ZARRI_RING_COLUMNS) {
        ZARRI_RING_TRY(zarri_ring_decode(cursor, total, intact));
        const uint8_t *columns = (const uint8_t *)ring->options.work + total * row_size;
        if (*intact) zarri_ring_rows_of_columns(ring->desc, columns, total, first, count, rows);
        return ZARR_OK;
    }
    zarri_ring_place place = {ring->desc, rows, 0, 0};
    zarri_ring_sink sink;
    zarri_ring_sink_window(&sink, &place, first * row_size, count * row_size);
    sink.take = zarri_ring_unpack;
    *intact = zarri_ring_copy_payload(cursor, &sink);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_read(zarr_ring_cursor *cursor, void *rows, size_t size, uint64_t *first_row,
                                    size_t *count, zarr_error *error) {
    uint64_t end = 0;
    zarr_ring *ring = cursor != NULL && rows != NULL && first_row != NULL && count != NULL ? cursor->ring : NULL;
    if (ring == NULL || !zarri_ring_begin(ring)) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    const size_t row_size = ring->desc->row_size, most = size / row_size;
    *count = 0;
    if (most == 0)
        return zarri_ring_end_needing(ring, ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the buffer holds no row"),
                                      row_size, error);
    zarr_status status = zarri_ring_confirm(cursor, &end);
    *first_row = cursor->row;
    while (status == ZARR_OK && *count < most) {
        const uint64_t row = zarri_ring_locate(cursor, end);
        if (cursor->ring->halted || (*count > 0 && row != cursor->row)) break;
        if (*count == 0) zarri_ring_move(cursor, *first_row = row);
        if (row >= end) break;
        const uint64_t left = ZARRI_RING_MIN(cursor->scan.next_row, end) - row;
        const uint32_t part = (uint32_t)ZARRI_RING_MIN(left, most - *count);
        bool intact = false;
        status = zarri_ring_read_part(cursor, (uint32_t)(row - cursor->scan.first_row), part,
                                      (uint8_t *)rows + *count * row_size, &intact);
        if (status != ZARR_OK || !intact) continue;
        zarri_ring_move(cursor, row + part);
        *count += part;
    }
    /* The rows so far are good, and the next call meets the failure again. */
    if (*count > 0) return zarri_ring_fail(error, ZARR_OK, "");
    const size_t batch_size = (size_t)cursor->scan.record.count * ring->head.row_size;
    return zarri_ring_end_needing(ring, status, zarr_ring_work_size(batch_size), error);
}
