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
    zarri_ring_copy(to, from, sizeof *to);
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
           zarri_ring_same((const uint8_t *)header + ZARRI_RING_SHARED_OFFSET,
                           (const uint8_t *)&ring->head + ZARRI_RING_SHARED_OFFSET,
                           ZARRI_RING_CHECKED_SIZE - ZARRI_RING_SHARED_OFFSET);
}

ZARRI_RING_PRIVATE bool zarri_ring_was_opened(zarr_ring *ring, const zarri_ring_header *header) {
    const uint32_t rest = (uint32_t)header->declaration_size - header->piece_offset;
    zarri_ring_record piece;
    piece.size = ZARRI_RING_MIN(rest, header->piece_size) + ZARRI_RING_CHECK_SIZE;
    piece.check = 0;
    return !zarri_ring_is_blank(ring, header->sequence, ZARRI_RING_FIRST_WRITE) &&
           zarri_ring_read_payload(ring, zarri_ring_address(ring, header->sequence) + ZARRI_RING_HEADER_SIZE, &piece,
                                   NULL) &&
           piece.check == ZARRI_RING_CHECK_OF_CHECKED;
}

/* A sector with nothing but a header failed while it was opened. The sector before it may have taken more rows since,
 * so its first row means nothing. */
ZARRI_RING_PRIVATE void zarri_ring_header_from(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header) {
    for (; sequence < ring->head.sequence; sequence++)
        if (zarri_ring_own_header(ring, sequence, header) && zarri_ring_is_settled(ring, sequence)) return;
    zarri_ring_copy_header(header, &ring->head);
}

/* Writes ZARRI_RING_HALF_SEAL, and then the byte below it. A unit that looks blank may be torn and refuse a program,
 * so each goes to the first that takes it. */
static bool zarri_ring_seal_head(zarr_ring *ring) {
    uint8_t seal = ZARRI_RING_HALF_SEAL;
    ring->free_offset = ring->flash.sector_size; /* The mount may have seen a record here. None follows a seal. */
    for (uint32_t offset = ring->records_offset; offset < ring->flash.sector_size; offset += ring->flash.program_size) {
        zarri_ring_sink sink;
        uint8_t found;
        zarri_ring_write_begin(ring, &sink, ring->head.sequence, offset);
        if (zarri_ring_fetch(ring, ring->write_address, &found, 1) && found == ZARRI_RING_BLANK) {
            zarri_ring_put_byte(&sink, seal);
            seal = (uint8_t)(seal - zarri_ring_write_end(ring));
        }
        ring->write_is_good = false; /* A seal voids no torn record, so the next sector is still a restart. */
        if (seal < ZARRI_RING_HALF_SEAL - 1) return true;
    }
    return false;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_erase_next(zarr_ring *ring, bool keep) {
    const uint32_t count = ring->flash.sector_count;
    uint32_t next = ring->next_sequence;
    zarri_ring_header header;
    if (ring->flash.program == NULL) return ZARRI_RING_REFUSE(ring, ZARR_ERR_PERMISSION, "the ring is read-only");
    /* A head that is not settled fixes no numbers. Then a sector after it stays, and so does the last settled one. */
    uint32_t unsettled = 0; /* No sector has this number. */
    if (!ring->confirmed && !zarri_ring_is_settled(ring, ring->head.sequence) && !zarri_ring_seal_head(ring)) {
        unsettled = ring->head.sequence;
        next += zarri_ring_own_header(ring, next, &header);
    }
    for (; !ring->erased_ahead; next++) {
        /* The head is never erased. Sequence numbers outlast any flash, but must not wrap. */
        if (next - ring->head.sequence >= count || next == UINT32_MAX || !zarri_ring_sync(ring)) return ZARR_ERR_IO;
        const bool drops = next - ring->oldest_sequence >= count;
        header.sequence = ring->oldest_sequence; /* The oldest that is left after the erase. */
        if (drops) zarri_ring_header_from(ring, next - count + 1, &header);
        if (header.sequence == unsettled)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_IO,
                                     "the newest sector fails, and erasing another could repeat row numbers");
        if (drops && keep && ring->next_row - zarri_ring_first_row(&header) < ring->unacknowledged)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_NO_SPACE, "the ring is full of unacknowledged rows");
        if (!zarri_ring_erase(ring, next)) continue;
        ring->next_sequence = next;
        ring->erased_ahead = true;
        if (drops) {
            ring->oldest_sequence = header.sequence;
            ring->first_row = zarri_ring_first_row(&header);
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

/* Writes a sector's header and piece. */
static bool zarri_ring_write_start(zarr_ring *ring, zarri_ring_header *header) {
    zarri_ring_sink sink;
    zarri_ring_write_begin(ring, &sink, header->sequence, 0);
    zarri_ring_order_header(header);
    const uint32_t check = zarri_ring_crc(0, header, ZARRI_RING_CHECKED_SIZE);
    zarri_ring_order(&header->check, &check, sizeof check, sizeof check);
    zarri_ring_put(&sink, header, sizeof *header);
    zarri_ring_order_header(header);

    sink.size = sink.check = 0;
    sink.from = header->piece_offset;
    sink.to = sink.from + ring->head.piece_size;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    const uint32_t room_end = sink.to + ZARRI_RING_CHECK_SIZE;
    sink.to = UINT32_MAX;
    zarri_ring_put_check(&sink);
    /* A short last piece is padded with bytes that are not blank, so that another write follows the header's. */
    sink.to = room_end;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    return zarri_ring_write_end(ring);
}

/* Each sector carries the piece of the declaration that follows the head's, so the ring always holds all of them. */
ZARRI_RING_PRIVATE bool zarri_ring_open_sector(zarr_ring *ring) {
    zarri_ring_header header;
    zarri_ring_copy_header(&header, &ring->head);
    const uint32_t next_piece = (uint32_t)ring->head.piece_offset + ring->head.piece_size;
    header.restarts = zarri_ring_next_restarts(ring);
    const uint32_t sequence = header.sequence = ring->next_sequence++;
    zarri_ring_set_first_row(&header, ring->next_row);
    header.unacknowledged = ring->unacknowledged;
    header.piece_offset = (uint16_t)(next_piece < ring->head.declaration_size ? next_piece : 0);
    ring->erased_ahead = false;
    ring->free_offset = ring->flash.sector_size;
    if (zarri_ring_write_start(ring, &header)) {
        zarri_ring_copy_header(&ring->head, &header);
        ring->free_offset = ring->records_offset;
        ring->retry_sequence = ring->next_sequence;
        return true;
    }
    /* After a failed call the same sectors are tried again, but none before one that got its header. */
    if (!zarri_ring_is_blank(ring, sequence, ZARRI_RING_FIRST_WRITE) || zarri_ring_own_header(ring, sequence, &header))
        ring->retry_sequence = sequence;
    return false;
}
