/* Finds rows by their numbers. */
#include "ring.h"

ZARRI_RING_PRIVATE void zarri_ring_move(zarr_ring_cursor *cursor, uint64_t row) {
    /* A row outside the present sector is searched for. */
    if (row < cursor->row || row > cursor->scan.next_row) cursor->scan.sequence = 0;
    cursor->row = row;
    cursor->sent = 0;
}

ZARR_API zarr_status zarr_ring_seek(zarr_ring_cursor *cursor, zarr_ring *ring, uint64_t row, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL) memset(cursor, 0, sizeof *cursor);
    if (zarri_ring_begin(ring) && cursor != NULL) status = row > ring->next_row ? ZARR_ERR_RANGE : ZARR_OK;
    if (status == ZARR_OK) {
        cursor->ring = ring;
        cursor->row = row;
    }
    return zarri_ring_end(ring, status, error);
}

/* The first row of the last settled sector, which fixes the numbers before it. */
static uint64_t zarri_ring_settled_end(zarr_ring *ring) {
    zarri_ring_header header;
    for (uint32_t sequence = ring->head.sequence; sequence > ring->oldest_sequence; sequence--) {
        zarri_ring_header_from(ring, sequence, &header);
        if (header.sequence == sequence && zarri_ring_is_settled(ring, sequence)) return zarri_ring_first_row(&header);
    }
    return ring->first_row;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_confirm(zarr_ring_cursor *cursor, uint64_t *end) {
    zarr_ring *ring = cursor->ring;
    *end = ring->next_row;
    if (ring->confirmed || ring->flash.program == NULL || cursor->row == ring->next_row) return ZARR_OK;
    /* While there are older rows to send, none is dropped for the mark. */
    zarri_ring_limits limits = {0, ring->limits.keeps_unacknowledged};
    if (cursor->row < zarri_ring_first_row(&ring->head)) limits.keeps_unacknowledged = true;
    const zarr_status status = zarri_ring_finish(ring, zarri_ring_commit(ring, NULL, 0, &limits));
    if (status != ZARR_ERR_NO_SPACE) return status;
    *end = zarri_ring_settled_end(ring);
    return ZARR_OK;
}

static ZARRI_RING_SHARED void zarri_ring_enter(zarr_ring_cursor *cursor, uint32_t sequence, uint64_t first_row) {
    zarri_ring_scan_begin(cursor->ring, &cursor->scan, sequence, first_row);
    cursor->knows_end = false;
}

/* Bisects for the last sector that starts at or before the cursor's row. */
static void zarri_ring_find_sector(zarr_ring_cursor *cursor) {
    zarr_ring *ring = cursor->ring;
    zarri_ring_enter(cursor, ring->oldest_sequence, ring->first_row);
    for (uint32_t high = ring->head.sequence; cursor->scan.sequence < high;) {
        const uint32_t middle = high - (high - cursor->scan.sequence) / 2;
        zarri_ring_header header;
        zarri_ring_header_from(ring, middle, &header);
        if (header.sequence > high || zarri_ring_first_row(&header) > cursor->row) high = middle - 1;
        else zarri_ring_enter(cursor, header.sequence, zarri_ring_first_row(&header));
    }
}

/* A restart has lost its header, so any record of the scan's sector may be void. That happens when the sector cannot be
 * erased and the next one is. If only the header is damaged, the next sector's first record still tells the end. */
static uint32_t zarri_ring_count_certain_rows(zarr_ring *ring, const zarri_ring_scan *scan, uint32_t most) {
    zarri_ring_record first;
    if (!zarri_ring_read_record(ring, scan->sequence + 1, ring->records_offset, &first, NULL)) return 0;
    const uint32_t rows = (first.number - (uint32_t)scan->next_row) & ZARRI_RING_NUMBER_MASK;
    return (first.intact || first.kind == ZARRI_RING_SHORT) && rows <= most ? rows : 0;
}

/* The row at which the sectors after the scan's take over. A record that reaches beyond it was torn. A restart
 * that a later header leads to has its say even if it looks empty. */
static uint64_t zarri_ring_sector_end(zarr_ring *ring, const zarri_ring_scan *scan) {
    zarri_ring_header header;
    zarri_ring_header_from(ring, scan->sequence + 1, &header);
    for (uint32_t sequence = header.sequence;;) {
        const uint32_t left = header.restarts / 2U, back = ZARRI_RING_RESTART_REACH - left;
        const uint64_t end = zarri_ring_first_row(&header);
        if (left == 0 || back == 0 || back >= sequence - scan->sequence) return end;
        if (!zarri_ring_own_header(ring, sequence -= back, &header))
            return scan->next_row + zarri_ring_count_certain_rows(ring, scan, (uint32_t)(end - scan->next_row));
    }
}

static void zarri_ring_enter_next_sector(zarr_ring_cursor *cursor) {
    const uint32_t sequence = cursor->scan.sequence + 1;
    uint64_t first_row = zarri_ring_first_row(&cursor->ring->head);
    zarri_ring_header header;
    /* The records behind a damaged header are still read. */
    if (sequence != cursor->ring->head.sequence)
        first_row = zarri_ring_own_header(cursor->ring, sequence, &header)
                        ? zarri_ring_first_row(&header)
                        : ZARRI_RING_MIN(cursor->scan.next_row, cursor->sector_end);
    zarri_ring_enter(cursor, sequence, first_row);
}

/* An intact check does not show that we wrote the record. */
static bool zarri_ring_makes_sense(const zarr_ring *ring, const zarri_ring_record *record) {
    const uint32_t rows_size = record->count * ring->head.row_size;
    if (record->count > ring->flash.sector_size / ring->head.row_size) return false;
    return record->kind == ZARRI_RING_COLUMNS ? record->size - 1 < rows_size : record->size == rows_size;
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_locate(zarr_ring_cursor *cursor, uint64_t end) {
    zarr_ring *ring = cursor->ring;
    zarri_ring_scan *scan = &cursor->scan;
    if (cursor->row >= end) return cursor->row;
    if (scan->sequence < ring->oldest_sequence || scan->sequence > ring->head.sequence) zarri_ring_find_sector(cursor);
    while (!ring->halted) {
        const bool in_head = scan->sequence == ring->head.sequence;
        if (!cursor->knows_end) {
            const uint64_t sector_end = in_head ? ring->next_row : zarri_ring_sector_end(ring, scan);
            cursor->sector_end = ZARRI_RING_MIN(sector_end, ring->next_row);
            cursor->knows_end = !in_head;
        }
        const uint64_t limit = cursor->sector_end;
        const bool has_rows = scan->next_row > scan->first_row && scan->next_row > cursor->row;
        if (has_rows && scan->next_row <= limit && zarri_ring_makes_sense(ring, &scan->record))
            return scan->first_row > cursor->row ? ZARRI_RING_MIN(scan->first_row, end) : cursor->row;
        if (scan->next_row < limit && zarri_ring_scan_next(ring, scan)) continue;
        if (in_head) return end;
        zarri_ring_enter_next_sector(cursor);
    }
    scan->sequence = 0;
    return end;
}

/* What is checked is the very copy that is handed on, since a torn record may read differently each time. */
ZARRI_RING_PRIVATE bool zarri_ring_copy_payload(zarr_ring_cursor *cursor, zarri_ring_sink *sink) {
    zarri_ring_scan *scan = &cursor->scan;
    zarri_ring_record record;
    if (zarri_ring_read_record(cursor->ring, scan->sequence, scan->offset, &record, sink) &&
        record.check == scan->record.check && record.size == scan->record.size)
        return true;
    if (cursor->ring->halted) scan->sequence = 0;
    scan->first_row = scan->next_row;
    return false;
}
