/* Writes records. */
#include "ring.h"

/* A driver that erases but cannot program must not wipe the whole ring. */
enum { ZARRI_RING_WRITE_TRIES = 4 };

/* A record that is to be written. */
typedef struct zarri_ring_entry {
    uint32_t kind, size, count;
    const void *rows;
} zarri_ring_entry;

static const zarri_ring_entry zarri_ring_mark_entry = {ZARRI_RING_MARK, 0, 0, NULL};

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_rows_at(const zarr_ring *ring, uint32_t offset) {
    offset += ZARRI_RING_RECORD_HEADER + ring->spare;
    return offset < ring->flash.sector_size ? (ring->flash.sector_size - offset) / ring->head.row_size : 0;
}

static ZARRI_RING_SHARED void zarri_ring_put_payload(zarri_ring_sink *sink, const zarr_ring *ring,
                                                     const zarri_ring_entry *entry) {
    if (ZARRI_RING_BLOSC && entry->kind == ZARRI_RING_COLUMNS) zarri_ring_put(sink, ring->options.work, entry->size);
    else zarri_ring_put_rows(sink, ring->desc, entry->rows, entry->count);
}

/* The check goes first, so that a record which has begun is not blank. */
static bool zarri_ring_write_record(zarr_ring *ring, uint32_t sequence, uint32_t offset,
                                    const zarri_ring_entry *entry) {
    const bool is_short = entry->kind == ZARRI_RING_SHORT;
    const size_t checked_size = is_short ? 0 : ZARRI_RING_RECORD_HEADER - ZARRI_RING_CHECK_SIZE;
    uint32_t words[4];
    zarri_ring_sink sink;
    words[0] = entry->kind | entry->size << 8;
    words[1] = (uint32_t)ring->next_row;
    words[2] = entry->count > 0 ? entry->count : ring->unacknowledged;
    zarri_ring_sink_begin(&sink, zarri_ring_seed(ring, sequence, offset));
    zarri_ring_put_values(&sink, words, checked_size, sizeof words[0]);
    zarri_ring_put_payload(&sink, ring, entry);
    words[3] = sink.check;
    if (is_short) words[0] = (sink.check + words[1]) << 1;
    zarri_ring_write_begin(ring, &sink, sequence, offset);
    zarri_ring_put_values(&sink, words, checked_size + ZARRI_RING_CHECK_SIZE, sizeof words[0]);
    zarri_ring_put_payload(&sink, ring, entry);
    return zarri_ring_write_end(ring);
}

/* Writes the record in the head if it fits there, and else in the next sector that works. */
static zarr_status zarri_ring_commit(zarr_ring *ring, const zarri_ring_entry *entry, bool keep, uint32_t spare) {
    const uint32_t header_size = entry->kind == ZARRI_RING_SHORT ? +ZARRI_RING_CHECK_SIZE : +ZARRI_RING_RECORD_HEADER;
    const uint32_t length = zarri_ring_align(ring, header_size + entry->size);
    uint32_t retry_sequence = ring->next_sequence;
    zarr_status status = ZARR_OK;
    uint32_t rows_in_doubt = 0;
    zarri_ring_header header;
    for (int tries = ZARRI_RING_WRITE_TRIES; tries > 0; tries--) {
        zarri_ring_copy_header(&header, &ring->head);
        uint32_t offset = ring->free_offset;
        const bool fits = offset + length + spare <= ring->flash.sector_size;
        if (!fits && (status = zarri_ring_erase_next(ring, keep)) != ZARR_OK) break;
        ring->free_offset = ring->flash.sector_size; /* Nothing follows a failure in its sector. */
        if (!fits) {
            const uint32_t sequence = ring->next_sequence;
            const bool is_open = zarri_ring_open_sector(ring, &header);
            if (ring->write_address % ring->flash.sector_size > ZARRI_RING_FIRST_WRITE ||
                zarri_ring_own_header(ring, sequence, &header))
                retry_sequence = sequence;
            if (!is_open) continue;
            offset = ring->records_offset;
        }
        rows_in_doubt = entry->count;
        if (!zarri_ring_write_record(ring, header.sequence, offset, entry)) continue;
        zarri_ring_copy_header(&ring->head, &header);
        ring->free_offset = offset + length;
        ring->next_row += entry->count;
        ring->unacknowledged = zarri_ring_add_counts(ring->unacknowledged, entry->count);
        ring->confirmed = true;
        ring->needs_mark = ring->head_is_empty = false;
        return ZARR_OK;
    }
    /* The next call tries the same sectors again, but none before one that got its header. */
    ring->next_sequence = retry_sequence;
    if (rows_in_doubt > 0) return ZARR_ERR_OUTCOME_UNKNOWN;
    return status != ZARR_OK ? status : ZARR_ERR_IO;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED zarr_status zarri_ring_mark(zarr_ring *ring, bool keep, uint32_t spare) {
    return zarri_ring_commit(ring, &zarri_ring_mark_entry, keep, spare);
}

/* What could not be synced may be torn, so nothing follows it in its sector. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_finish(zarr_ring *ring, zarr_status status) {
    if (zarri_ring_sync(ring)) return status;
    ring->confirmed = ring->write_is_good = false;
    ring->free_offset = ring->flash.sector_size;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

static ZARRI_RING_SHARED zarr_status zarri_ring_log(zarr_ring *ring, const void *rows, uint32_t count) {
    const bool keep = ring->options.refuse_when_full;
    zarri_ring_entry entry = {ZARRI_RING_ROWS, count * ring->head.row_size, count, rows};
    if (count == 1 && entry.size <= ZARRI_RING_MAX_SHORT_ROW) {
        /* A short record has no number of its own, so it must not rest on a long one that may be torn. */
        if (ring->needs_mark) ZARRI_RING_TRY(zarri_ring_mark(ring, keep, ring->spare));
        entry.kind = ZARRI_RING_SHORT;
    } else if (ZARRI_RING_BLOSC && ring->options.work != NULL) {
        const uint32_t size = zarri_ring_compress(ring, rows, count);
        if (size > 0) entry.kind = ZARRI_RING_COLUMNS;
        if (size > 0) entry.size = size;
    }
    return zarri_ring_commit(ring, &entry, keep, ring->spare);
}

ZARR_API zarr_status zarr_ring_append(zarr_ring *ring, const void *rows, size_t size, zarr_error *error) {
    if (!zarri_ring_begin(ring) || rows == NULL) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    const size_t row_size = ring->desc->row_size;
    size_t left = size / row_size;
    zarr_status status = ZARR_OK;
    if (size % row_size != 0) status = ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the buffer is not whole rows");
    if (ZARRI_RING_BLOSC && ring->options.work != NULL && left > 1) {
        const size_t needed = zarr_ring_work_size(ZARRI_RING_MIN(left, ring->batch_rows) * ring->head.row_size);
        if (ring->options.work_size < needed)
            return zarri_ring_end_needing(
                ring, ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the work memory is too small"), needed, error);
    }
    const bool is_split = left > ring->batch_rows;
    while (left > 0 && status == ZARR_OK) {
        const uint32_t room = is_split ? zarri_ring_rows_at(ring, ring->free_offset) : 0;
        const size_t count = ZARRI_RING_MIN(left, room > 0 ? room : ring->batch_rows);
        status = zarri_ring_log(ring, rows, (uint32_t)count);
        rows = (const uint8_t *)rows + count * row_size;
        left -= count;
    }
    return zarri_ring_end(ring, zarri_ring_finish(ring, status), error);
}

ZARR_API zarr_status zarr_ring_erase_ahead(zarr_ring *ring, size_t rows, zarr_error *error) {
    if (!zarri_ring_begin(ring)) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    /* At worst each row has a long record of its own. A mark may come before them, and the spare room after. */
    const uint32_t each = zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER + ring->head.row_size);
    const uint32_t records = (ring->flash.sector_size - ring->free_offset) / each;
    const bool fit = records >= 2 && rows <= records - 2;
    return zarri_ring_end(ring, fit ? ZARR_OK : zarri_ring_erase_next(ring, ring->options.refuse_when_full), error);
}

ZARR_API zarr_status zarr_ring_acknowledge(zarr_ring *ring, uint64_t next_row, zarr_error *error) {
    zarr_status status = ZARR_OK;
    if (!zarri_ring_begin(ring)) {
        status = ZARR_ERR_ARGUMENT;
    } else if (next_row > ring->next_row) {
        status = ZARR_ERR_RANGE;
    } else if (ring->next_row - next_row < ring->unacknowledged) {
        ring->unacknowledged = (uint32_t)(ring->next_row - next_row);
        status = zarri_ring_finish(ring, zarri_ring_mark(ring, true, ring->spare));
    }
    return zarri_ring_end(ring, status == ZARR_ERR_NO_SPACE ? ZARR_OK : status, error);
}
