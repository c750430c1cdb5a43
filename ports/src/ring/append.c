/* Writes records. */
#include "ring.h"

/* A driver that erases but cannot program must not wipe the whole ring. */
enum { ZARRI_RING_WRITE_TRIES = 4 };

/* The words of a long record's header. A short record has only the last. */
enum { ZARRI_RING_CHECK_WORD = 3, ZARRI_RING_HEADER_WORDS = 4 };

/* A record that is to be written. */
typedef struct zarri_ring_entry {
    uint32_t header[ZARRI_RING_HEADER_WORDS], first_word, count;
    const void *rows;
} zarri_ring_entry;

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_rows_at(const zarr_ring *ring, uint32_t offset) {
    offset += ZARRI_RING_RECORD_HEADER + (uint32_t)ring->limits.spare;
    return offset < ring->flash.sector_size ? (ring->flash.sector_size - offset) / ring->head.row_size : 0;
}

static bool zarri_ring_is_short(const zarr_ring *ring, uint32_t count) {
    return count == 1 && ring->head.row_size <= ZARRI_RING_MAX_SHORT_ROW;
}

static bool zarri_ring_compresses(const zarr_ring *ring, uint32_t count) {
    return ZARRI_RING_BLOSC && ring->options.work != NULL && count > 0 && !zarri_ring_is_short(ring, count);
}

/* Returns the bytes that the record takes. */
static uint32_t zarri_ring_prepare(zarr_ring *ring, zarri_ring_entry *entry, const void *rows, uint32_t count) {
    uint32_t size = count * ring->head.row_size, kind = count > 0 ? +ZARRI_RING_ROWS : +ZARRI_RING_MARK;
    entry->rows = rows;
    entry->count = count;
    entry->first_word = zarri_ring_is_short(ring, count) ? +ZARRI_RING_CHECK_WORD : 0;
    if (zarri_ring_compresses(ring, count)) {
        const uint32_t compressed = zarri_ring_compress(ring, rows, count);
        if (compressed > 0) kind = ZARRI_RING_COLUMNS;
        if (compressed > 0) size = compressed;
    }
    entry->header[0] = kind | size << 8;
    entry->header[1] = (uint32_t)ring->next_row;
    entry->header[2] = count > 0 ? count : ring->unacknowledged;
    return zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER - 4 * entry->first_word + size);
}

/* Puts the header up to `end_word`, and the payload. */
static ZARRI_RING_SHARED void zarri_ring_put_entry(zarri_ring_sink *sink, const zarr_ring *ring,
                                                   const zarri_ring_entry *entry, uint32_t end_word) {
    zarri_ring_put_values(sink, entry->header + entry->first_word, (end_word - entry->first_word) * 4, 4);
    if (ZARRI_RING_BLOSC && (entry->header[0] & 0xff) == ZARRI_RING_COLUMNS)
        zarri_ring_put(sink, ring->options.work, entry->header[0] >> 8);
    else zarri_ring_put_rows(sink, ring->desc, entry->rows, entry->count);
}

/* The check goes first, so that a record which has begun is not blank. */
static bool zarri_ring_write_record(zarr_ring *ring, zarri_ring_entry *entry) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, zarri_ring_seed(ring, ring->head.sequence, ring->free_offset));
    zarri_ring_put_entry(&sink, ring, entry, ZARRI_RING_CHECK_WORD);
    entry->header[ZARRI_RING_CHECK_WORD] = entry->first_word > 0 ? (sink.check + entry->header[1]) << 1 : sink.check;
    zarri_ring_write_begin(ring, &sink, ring->head.sequence, ring->free_offset);
    zarri_ring_put_entry(&sink, ring, entry, ZARRI_RING_HEADER_WORDS);
    return zarri_ring_write_end(ring);
}

/* Writes the record in the head if it fits there, and else in the next sector that works. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_commit(zarr_ring *ring, const void *rows, uint32_t count,
                                                 const zarri_ring_limits *limits) {
    zarri_ring_entry entry;
    const uint32_t length = zarri_ring_prepare(ring, &entry, rows, count);
    zarr_status status = ZARR_ERR_IO;
    uint32_t rows_in_doubt = 0;
    for (int tries = ZARRI_RING_WRITE_TRIES; tries > 0; tries--) {
        if (ring->free_offset + length + limits->spare > ring->flash.sector_size) {
            const zarr_status erased = zarri_ring_erase_next(ring, limits->keeps_unacknowledged);
            if (erased != ZARR_OK) {
                status = erased;
                break;
            }
            if (!zarri_ring_open_sector(ring)) continue;
        }
        if (zarri_ring_write_record(ring, &entry)) {
            ring->free_offset += length;
            ring->next_row += count;
            ring->unacknowledged = zarri_ring_add_counts(ring->unacknowledged, count);
            ring->confirmed = true;
            ring->last_kind = ZARRI_RING_SHORT;
            return ZARR_OK;
        }
        ring->free_offset = ring->flash.sector_size; /* Nothing follows a failure in its sector. */
        rows_in_doubt = count;
    }
    ring->next_sequence = ring->retry_sequence;
    return rows_in_doubt > 0 ? ZARR_ERR_OUTCOME_UNKNOWN : status;
}

/* What could not be synced may be torn, so nothing follows it in its sector. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_finish(zarr_ring *ring, zarr_status status) {
    if (zarri_ring_sync(ring)) return status;
    ring->confirmed = ring->write_is_good = false;
    ring->free_offset = ring->flash.sector_size;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

/* Sets `*needed` to the work memory that the rows need, if any. */
static zarr_status zarri_ring_log(zarr_ring *ring, const uint8_t *rows, size_t size, size_t *needed) {
    const size_t row_size = ring->desc->row_size;
    size_t left = size / row_size;
    if (size % row_size != 0) return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the buffer is not whole rows");
    const uint32_t most = (uint32_t)ZARRI_RING_MIN(left, ring->batch_rows);
    if (zarri_ring_compresses(ring, most)) {
        *needed = zarr_ring_work_size(most * ring->head.row_size);
        if (ring->options.work_size < *needed)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the work memory is too small");
    }
    const bool is_split = left > ring->batch_rows;
    while (left > 0) {
        const uint32_t room = is_split ? zarri_ring_rows_at(ring, ring->free_offset) : 0;
        uint32_t count = (uint32_t)ZARRI_RING_MIN(left, room > 0 ? room : ring->batch_rows);
        /* A short record has no number of its own. So a mark comes between it and a long one that may be torn. */
        if (ring->last_kind != ZARRI_RING_SHORT && zarri_ring_is_short(ring, count)) count = 0;
        ZARRI_RING_TRY(zarri_ring_commit(ring, rows, count, &ring->limits));
        rows += count * row_size;
        left -= count;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_append(zarr_ring *ring, const void *rows, size_t size, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    size_t needed = 0;
    if (zarri_ring_begin(ring) && rows != NULL)
        status = zarri_ring_finish(ring, zarri_ring_log(ring, (const uint8_t *)rows, size, &needed));
    return ZARRI_RING_BLOSC ? zarri_ring_end_needing(ring, status, needed, error) : zarri_ring_end(ring, status, error);
}

/* At worst each row has a long record of its own. A mark may come before them, and the spare room after. */
static bool zarri_ring_has_room(const zarr_ring *ring, size_t rows) {
    const uint32_t each = zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER + ring->head.row_size);
    const uint32_t records = (ring->flash.sector_size - ring->free_offset) / each;
    return records >= 2 && rows <= records - 2;
}

ZARR_API zarr_status zarr_ring_erase_ahead(zarr_ring *ring, size_t rows, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (zarri_ring_begin(ring))
        status =
            zarri_ring_has_room(ring, rows) ? ZARR_OK : zarri_ring_erase_next(ring, ring->limits.keeps_unacknowledged);
    return zarri_ring_end(ring, status, error);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_acknowledge(zarr_ring *ring, uint64_t next_row) {
    const zarri_ring_limits limits = {ring->limits.spare, true};
    if (ring->next_row - next_row >= ring->unacknowledged) return ZARR_OK;
    ring->unacknowledged = (uint32_t)(ring->next_row - next_row);
    const zarr_status status = zarri_ring_finish(ring, zarri_ring_commit(ring, NULL, 0, &limits));
    return status == ZARR_ERR_NO_SPACE ? ZARR_OK : status;
}

ZARR_API zarr_status zarr_ring_acknowledge(zarr_ring *ring, uint64_t next_row, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (zarri_ring_begin(ring))
        status = next_row > ring->next_row ? ZARR_ERR_RANGE : zarri_ring_acknowledge(ring, next_row);
    return zarri_ring_end(ring, status, error);
}
