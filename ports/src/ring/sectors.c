/* Sectors' headers, and moving on to the next sector. */
#include "ring.h"

enum {
    ZARRI_RING_SHARED_OFFSET = offsetof(zarri_ring_header, version),
    ZARRI_RING_CHECKED_SIZE = offsetof(zarri_ring_header, check)
};
typedef char zarri_ring_header_has_no_padding[sizeof(zarri_ring_header) == ZARRI_RING_HEADER_SIZE ? 1 : -1];

/* Between the host's byte order and the flash's. */
static void zarri_ring_order_header(zarri_ring_header *header) {
    static const uint8_t widths[] = {4, 4, 4, 2, 2, 4, 2, 1, 1, 8, 4, 4, 4, 4, 2, 2, 4};
    uint8_t *field = (uint8_t *)header;
    for (size_t i = 0; i < sizeof widths; field += widths[i++]) zarri_ring_order(field, field, widths[i], widths[i]);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_copy_header(zarri_ring_header *to, const zarri_ring_header *from) {
    *to = *from;
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_first_row(const zarri_ring_header *header) {
    return (uint64_t)header->first_row_high << 32 | header->first_row_low;
}

ZARRI_RING_PRIVATE void zarri_ring_set_first_row(zarri_ring_header *header, uint64_t row) {
    header->first_row_low = (uint32_t)row;
    header->first_row_high = (uint16_t)(row >> 32);
}

/* Reading the start alone keeps a search through many sectors short. */
ZARRI_RING_PRIVATE bool zarri_ring_header_at(zarr_ring *ring, uint32_t address, uint32_t least,
                                             zarri_ring_header *header) {
    if (!zarri_ring_fetch(ring, address, header, 2 * sizeof(uint32_t))) return false;
    zarri_ring_order(header, header, 2 * sizeof(uint32_t), sizeof(uint32_t));
    if (header->magic != ZARRI_RING_MAGIC || header->sequence < least) return false;
    if (!zarri_ring_fetch(ring, address, header, sizeof *header)) return false;
    const uint32_t check = zarri_ring_crc(0, header, ZARRI_RING_CHECKED_SIZE);
    zarri_ring_order_header(header);
    return header->check == check;
}

ZARRI_RING_PRIVATE bool zarri_ring_own_header(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header) {
    return zarri_ring_header_at(ring, zarri_ring_address(ring, sequence), sequence, header) &&
           header->sequence == sequence &&
           memcmp((const uint8_t *)header + ZARRI_RING_SHARED_OFFSET,
                  (const uint8_t *)&ring->head + ZARRI_RING_SHARED_OFFSET,
                  ZARRI_RING_CHECKED_SIZE - ZARRI_RING_SHARED_OFFSET) == 0;
}

/* A sector with nothing but a header failed while it was opened. The sector before it may have taken more rows since,
 * so its first row means nothing. */
ZARRI_RING_PRIVATE void zarri_ring_header_from(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header) {
    for (; sequence < ring->head.sequence; sequence++)
        if (zarri_ring_own_header(ring, sequence, header) &&
            zarri_ring_skip_blank(ring, sequence, ring->records_offset) < ring->flash.sector_size)
            return;
    zarri_ring_copy_header(header, &ring->head);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_erase_next(zarr_ring *ring, bool keep) {
    const uint32_t count = ring->flash.sector_count;
    if (ring->flash.program == NULL) return ZARRI_RING_REFUSE(ring, ZARR_ERR_PERMISSION, "the ring is read-only");
    zarri_ring_mark_empty_head(ring);
    for (uint32_t next = ring->next_sequence; !ring->erased_ahead; next++) {
        zarri_ring_header oldest;
        /* The head holds the newest rows, and is never erased. Sequence numbers outlast any flash, but must not wrap.
         */
        if (next - ring->head.sequence >= count || next == UINT32_MAX || !zarri_ring_sync(ring)) return ZARR_ERR_IO;
        const bool drops = next - ring->oldest_sequence >= count;
        if (drops) zarri_ring_header_from(ring, next - count + 1, &oldest);
        if (drops && keep && ring->next_row - zarri_ring_first_row(&oldest) < ring->unacknowledged)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_NO_SPACE, "the ring is full of unacknowledged rows");
        if (!zarri_ring_erase(ring, next)) continue;
        ring->next_sequence = next;
        ring->erased_ahead = true;
        if (drops) {
            ring->oldest_sequence = oldest.sequence;
            ring->first_row = zarri_ring_first_row(&oldest);
        }
        break;
    }
    return ZARR_OK;
}

static void zarri_ring_put_check(zarri_ring_sink *sink) {
    const uint32_t check = sink->check;
    zarri_ring_put_values(sink, &check, sizeof check, sizeof check);
}

/* The `restarts` of the sector that is opened next. A failed or missing write in this boot makes it a restart. */
static uint16_t zarri_ring_next_restarts(const zarr_ring *ring) {
    const uint32_t last = ring->head.restarts, passed = ring->next_sequence - ring->head.sequence;
    const uint32_t left = last & ZARRI_RING_IS_RESTART ? ZARRI_RING_RESTART_REACH * 2 : last;
    const int32_t counted = (int32_t)left - (int32_t)passed * 2;
    return (uint16_t)(ZARRI_RING_MAX(counted, 0) + !ring->write_is_good);
}

/* Each sector carries the piece of the declaration that follows the head's, so the ring always holds all of them. */
ZARRI_RING_PRIVATE bool zarri_ring_open_sector(zarr_ring *ring, zarri_ring_header *header) {
    const uint32_t next_piece = (uint32_t)ring->head.piece_offset + ring->head.piece_size;
    zarri_ring_sink sink;
    header->restarts = zarri_ring_next_restarts(ring);
    header->sequence = ring->next_sequence++;
    zarri_ring_set_first_row(header, ring->next_row);
    header->unacknowledged = ring->unacknowledged;
    header->piece_offset = (uint16_t)(next_piece < header->declaration_size ? next_piece : 0);
    ring->erased_ahead = false;

    zarri_ring_sink_begin(&sink, 0);
    zarri_ring_write_begin(ring, &sink, header->sequence, 0);
    zarri_ring_order_header(header);
    zarri_ring_put(&sink, header, ZARRI_RING_CHECKED_SIZE);
    zarri_ring_order_header(header);
    zarri_ring_put_check(&sink);

    sink.size = sink.check = 0;
    sink.from = header->piece_offset;
    sink.to = sink.from + header->piece_size;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    const uint32_t room_end = sink.to + ZARRI_RING_CHECK_SIZE;
    sink.to = UINT32_MAX;
    zarri_ring_put_check(&sink);
    /* A short last piece is padded with bytes that are not blank, so that another write follows the header's. */
    sink.to = room_end;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    return zarri_ring_write_end(ring);
}
