/* Turns rows into packets, and takes the receiver's replies. */
#include "ring.h"

ZARRI_RING_PRIVATE ZARRI_RING_SHARED size_t zarri_ring_wrap(uint8_t *packet, size_t end, uint32_t kind, uint32_t tag,
                                                            uint64_t row) {
    const size_t size = end + ZARRI_RING_CHECK_SIZE;
    packet[0] = ZARRI_PACKET_SYNC;
    packet[1] = (uint8_t)(ZARRI_RING_VERSION << 4 | kind);
    packet[2] = (uint8_t)size;
    packet[3] = (uint8_t)(size >> 8);
    packet[4] = (uint8_t)zarri_ring_crc(0, packet, 4);
    zarri_ring_store(packet + ZARRI_PACKET_TAG, 4, tag);
    zarri_ring_store(packet + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE, row);
    zarri_ring_store(packet + end, ZARRI_RING_CHECK_SIZE, zarri_ring_crc(0, packet, end));
    return size;
}

ZARRI_RING_PRIVATE size_t zarri_ring_packet_size(const uint8_t *bytes) {
    if (bytes[0] != ZARRI_PACKET_SYNC || bytes[4] != (uint8_t)zarri_ring_crc(0, bytes, 4)) return 0;
    const size_t size = (size_t)zarri_ring_load(bytes + 2, 2);
    return size >= (size_t)ZARRI_PACKET_BODY + ZARRI_RING_CHECK_SIZE ? size : 0;
}

ZARRI_RING_PRIVATE bool zarri_ring_packet_is_intact(const uint8_t *packet, size_t size) {
    return zarri_ring_crc(0, packet, size) == ZARRI_RING_CHECK_OF_CHECKED;
}

ZARRI_RING_PRIVATE void zarri_ring_put_introduction(zarri_ring_sink *sink, const zarr_ring *ring) {
    (void)zarri_ring_put_declaration(sink, ring->desc);
    zarri_ring_put_values(sink, &ring->head.identity, sizeof(uint64_t), sizeof(uint64_t));
}

static ZARRI_RING_SHARED uint32_t zarri_ring_tag(const zarr_ring *ring) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, ring->head.declaration_check);
    zarri_ring_put_values(&sink, &ring->head.identity, sizeof(uint64_t), sizeof(uint64_t));
    return sink.check;
}

/* A packet in the making. Its body may reach up to `room`. */
typedef struct zarri_ring_packet {
    uint8_t *bytes;
    uint32_t room, end, kind;
    uint64_t row;
    zarri_ring_sink sink;
} zarri_ring_packet;

/* Prepares the sink for the next part of something of `total` bytes. Returns whether that is the last. */
static bool zarri_ring_begin_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint32_t total, uint32_t count) {
    if (cursor->sent >= total) cursor->sent = 0;
    const uint32_t size = ZARRI_RING_MIN(total - cursor->sent, packet->room - ZARRI_PACKET_PART);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE, cursor->sent);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_TOTAL, ZARRI_PACKET_LENGTH_SIZE, total);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_COUNT, ZARRI_PACKET_LENGTH_SIZE, count);
    zarri_ring_sink_window(&packet->sink, packet->bytes + ZARRI_PACKET_PART, cursor->sent, size);
    packet->end = ZARRI_PACKET_PART + size;
    cursor->sent += size;
    return cursor->sent == total;
}

static void zarri_ring_pack_declaration(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const uint32_t total = cursor->ring->head.declaration_size + (uint32_t)sizeof(uint64_t);
    packet->kind = ZARRI_PACKET_DECLARATION;
    cursor->declared = zarri_ring_begin_part(packet, cursor, total, 0);
    if (cursor->declared) cursor->sent = 0;
    zarri_ring_put_introduction(&packet->sink, cursor->ring);
}

/* A part of a compressed batch, or of a row that no packet holds. */
static void zarri_ring_pack_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const zarri_ring_scan *scan = &cursor->scan;
    const bool is_batch = scan->record.kind == ZARRI_RING_COLUMNS;
    const uint32_t count = is_batch ? (uint32_t)(scan->next_row - scan->first_row) : 1;
    const uint32_t total = is_batch ? scan->record.size : cursor->ring->head.row_size;
    const uint32_t kind = is_batch ? +ZARRI_PACKET_COLUMNS : +ZARRI_PACKET_LONG_ROW;
    if (is_batch) packet->row = scan->first_row;
    const bool is_last = zarri_ring_begin_part(packet, cursor, total, count);
    const uint32_t start = (uint32_t)(packet->row - scan->first_row) * total;
    packet->sink.from += start;
    packet->sink.to += start;
    if (!zarri_ring_copy_payload(cursor, &packet->sink)) {
        cursor->sent = 0;
        return;
    }
    packet->kind = kind;
    if (is_last) zarri_ring_move(cursor, packet->row + count);
}

/* As many whole rows as fit, out of consecutive records. */
static void zarri_ring_pack_rows(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint64_t end) {
    const zarri_ring_scan *scan = &cursor->scan;
    const uint32_t row_size = cursor->ring->head.row_size;
    packet->end = ZARRI_PACKET_BODY;
    cursor->sent = 0;
    do {
        const uint32_t left = (uint32_t)(ZARRI_RING_MIN(scan->next_row, end) - cursor->row);
        const uint32_t count = ZARRI_RING_MIN(left, (packet->room - packet->end) / row_size);
        zarri_ring_sink_window(&packet->sink, packet->bytes + packet->end,
                               (uint32_t)(cursor->row - scan->first_row) * row_size, count * row_size);
        if (!zarri_ring_copy_payload(cursor, &packet->sink)) return;
        packet->kind = ZARRI_PACKET_ROWS;
        packet->end += count * row_size;
        cursor->row += count;
    } while (packet->room - packet->end >= row_size && cursor->row < end &&
             zarri_ring_locate(cursor, end) == cursor->row && scan->record.kind != ZARRI_RING_COLUMNS);
}

static void zarri_ring_pack_gap(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint64_t next_row) {
    const uint64_t first_row = cursor->ring->first_row;
    packet->kind = ZARRI_PACKET_DAMAGED;
    if (cursor->row < first_row) {
        packet->kind = ZARRI_PACKET_DROPPED;
        packet->row = 0;
        next_row = first_row;
    }
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, ZARRI_PACKET_ROW_SIZE, next_row);
    packet->end = ZARRI_PACKET_BODY + ZARRI_PACKET_ROW_SIZE;
    zarri_ring_move(cursor, next_row);
}

static ZARRI_RING_SHARED zarr_status zarri_ring_pack(zarr_ring_cursor *cursor, uint8_t *bytes, size_t capacity,
                                                     size_t *size) {
    zarr_ring *ring = cursor->ring;
    uint64_t end = 0;
    *size = 0;
    if (capacity < ZARR_RING_MIN_PACKET) return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the packet is too small");
    const uint32_t room = (uint32_t)ZARRI_RING_MIN(capacity, (size_t)ZARR_RING_MAX_PACKET) - ZARRI_RING_CHECK_SIZE;
    zarri_ring_packet packet;
    packet.bytes = bytes;
    packet.room = room;
    packet.kind = 0;
    packet.row = 0;
    if (cursor->declared) ZARRI_RING_TRY(zarri_ring_confirm(cursor, &end));
    else zarri_ring_pack_declaration(&packet, cursor);
    while (packet.kind == 0) {
        const uint64_t row = zarri_ring_locate(cursor, end);
        const bool row_fits = ZARRI_PACKET_BODY + ring->head.row_size <= room;
        packet.row = cursor->row;
        if (packet.row >= end || ring->halted) return ZARR_OK;
        if (row > cursor->row) zarri_ring_pack_gap(&packet, cursor, row);
        else if (cursor->scan.record.kind == ZARRI_RING_COLUMNS || !row_fits) zarri_ring_pack_part(&packet, cursor);
        else zarri_ring_pack_rows(&packet, cursor, end);
    }
    *size = zarri_ring_wrap(bytes, packet.end, packet.kind, zarri_ring_tag(ring), packet.row);
    ring->halted = false; /* The rows so far are good, and the next call meets the failure again. */
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_next_packet(zarr_ring_cursor *cursor, void *packet, size_t capacity, size_t *size,
                                           zarr_error *error) {
    zarr_ring *ring = cursor != NULL ? cursor->ring : NULL;
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL && zarri_ring_begin(ring) && packet != NULL && size != NULL)
        status = zarri_ring_pack(cursor, (uint8_t *)packet, capacity, size);
    return zarri_ring_end_needing(ring, status, ZARR_RING_MIN_PACKET, error);
}

static bool zarri_ring_is_reply(const zarr_ring *ring, const uint8_t *reply, size_t size) {
    if (reply == NULL || size != ZARR_RING_REPLY_SIZE || reply[0] != ZARRI_PACKET_SYNC) return false;
    const uint32_t kind = reply[1] - ((uint32_t)ZARRI_RING_VERSION << 4);
    return (kind == ZARRI_PACKET_WANTS_ROW || kind == ZARRI_PACKET_WANTS_DECLARATION) &&
           zarri_ring_packet_is_intact(reply, size) &&
           (uint32_t)zarri_ring_load(reply + ZARRI_PACKET_TAG, 4) == zarri_ring_tag(ring);
}

static zarr_status zarri_ring_follow_reply(zarr_ring_cursor *cursor, const uint8_t *reply, size_t size) {
    zarr_ring *ring = cursor->ring;
    if (!zarri_ring_is_reply(ring, reply, size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_CORRUPT, "this is no reply to this ring");
    const uint64_t row = zarri_ring_load(reply + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE);
    if (row > ring->next_row) return ZARR_ERR_RANGE;
    cursor->declared = reply[1] == (ZARRI_RING_VERSION << 4 | ZARRI_PACKET_WANTS_ROW);
    zarri_ring_move(cursor, row);
    cursor->sent = (uint32_t)zarri_ring_load(reply + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE);
    return ring->flash.program != NULL ? zarri_ring_acknowledge(ring, row) : ZARR_OK;
}

ZARR_API zarr_status zarr_ring_take_reply(zarr_ring_cursor *cursor, const void *reply, size_t size, zarr_error *error) {
    zarr_ring *ring = cursor != NULL ? cursor->ring : NULL;
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL && zarri_ring_begin(ring))
        status = zarri_ring_follow_reply(cursor, (const uint8_t *)reply, size);
    return zarri_ring_end(ring, status, error);
}
