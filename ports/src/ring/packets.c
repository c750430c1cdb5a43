/* Turns rows into packets, and takes the receiver's replies. */
#include "ring.h"

ZARRI_RING_PRIVATE size_t zarri_ring_seal(uint8_t *packet, size_t end, uint32_t kind, uint32_t tag, uint64_t row) {
    packet[0] = ZARRI_PACKET_SYNC;
    packet[1] = (uint8_t)(ZARRI_RING_VERSION << 4 | kind);
    zarri_ring_store(packet + 2, end + ZARRI_RING_CHECK_SIZE, 2);
    packet[4] = (uint8_t)zarri_ring_crc(0, packet, 4);
    zarri_ring_store(packet + ZARRI_PACKET_TAG, tag, 4);
    zarri_ring_store(packet + ZARRI_PACKET_ROW, row, ZARRI_PACKET_ROW_SIZE);
    zarri_ring_store(packet + end, zarri_ring_crc(0, packet, end), ZARRI_RING_CHECK_SIZE);
    return end + ZARRI_RING_CHECK_SIZE;
}

ZARRI_RING_PRIVATE size_t zarri_ring_packet_size(const uint8_t *bytes) {
    if (bytes[0] != ZARRI_PACKET_SYNC || bytes[4] != (uint8_t)zarri_ring_crc(0, bytes, 4)) return 0;
    const size_t size = (size_t)zarri_ring_load(bytes + 2, 2);
    return size >= (size_t)ZARRI_PACKET_BODY + ZARRI_RING_CHECK_SIZE ? size : 0;
}

ZARRI_RING_PRIVATE bool zarri_ring_packet_is_intact(const uint8_t *packet, size_t size) {
    const size_t end = size - ZARRI_RING_CHECK_SIZE;
    return zarri_ring_crc(0, packet, end) == zarri_ring_load(packet + end, ZARRI_RING_CHECK_SIZE);
}

ZARRI_RING_PRIVATE void zarri_ring_put_introduction(zarri_ring_sink *sink, const zarr_ring *ring) {
    (void)zarri_ring_put_declaration(sink, ring->desc);
    zarri_ring_put_values(sink, &ring->head.identity, sizeof(uint64_t), sizeof(uint64_t));
}

static uint32_t zarri_ring_tag(const zarr_ring *ring) {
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
} zarri_ring_packet;

/* Prepares `sink` for the next part of something of `total` bytes. Returns whether that is the last. */
static bool zarri_ring_begin_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint32_t total, uint32_t count,
                                  zarri_ring_sink *sink) {
    if (cursor->sent >= total) cursor->sent = 0;
    const uint32_t size = ZARRI_RING_MIN(total - cursor->sent, packet->room - ZARRI_PACKET_PART);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, cursor->sent, ZARRI_PACKET_LENGTH_SIZE);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_TOTAL, total, ZARRI_PACKET_LENGTH_SIZE);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_COUNT, count, ZARRI_PACKET_LENGTH_SIZE);
    zarri_ring_sink_window(sink, packet->bytes + ZARRI_PACKET_PART, cursor->sent, size);
    packet->end = ZARRI_PACKET_PART + size;
    cursor->sent += size;
    return cursor->sent == total;
}

static void zarri_ring_pack_declaration(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const uint32_t total = cursor->ring->head.declaration_size + (uint32_t)sizeof(uint64_t);
    zarri_ring_sink sink;
    packet->kind = ZARRI_PACKET_DECLARATION;
    cursor->declared = zarri_ring_begin_part(packet, cursor, total, 0, &sink);
    if (cursor->declared) cursor->sent = 0;
    zarri_ring_put_introduction(&sink, cursor->ring);
}

/* A part of a compressed batch, or of a row that no packet holds. */
static void zarri_ring_pack_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const zarri_ring_scan *scan = &cursor->scan;
    const bool is_batch = scan->record.kind == ZARRI_RING_COLUMNS;
    const uint32_t count = is_batch ? (uint32_t)(scan->next_row - scan->first_row) : 1;
    const uint32_t total = is_batch ? scan->record.size : cursor->ring->head.row_size;
    zarri_ring_sink sink;
    if (is_batch) packet->row = scan->first_row;
    const bool is_last = zarri_ring_begin_part(packet, cursor, total, count, &sink);
    const uint32_t start = (uint32_t)(packet->row - scan->first_row) * total;
    sink.from += start;
    sink.to += start;
    if (!zarri_ring_copy_payload(cursor, &sink)) {
        cursor->sent = 0;
        return;
    }
    packet->kind = is_batch ? ZARRI_PACKET_COLUMNS : ZARRI_PACKET_LONG_ROW;
    if (is_last) zarri_ring_move(cursor, packet->row + count);
}

/* As many whole rows as fit, out of consecutive records. */
static void zarri_ring_pack_rows(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint64_t end) {
    const zarri_ring_scan *scan = &cursor->scan;
    const uint32_t row_size = cursor->ring->head.row_size;
    packet->end = ZARRI_PACKET_BODY;
    do {
        const uint32_t left = (uint32_t)(ZARRI_RING_MIN(scan->next_row, end) - cursor->row);
        const uint32_t count = ZARRI_RING_MIN(left, (packet->room - packet->end) / row_size);
        zarri_ring_sink sink;
        zarri_ring_sink_window(&sink, packet->bytes + packet->end, (uint32_t)(cursor->row - scan->first_row) * row_size,
                               count * row_size);
        if (!zarri_ring_copy_payload(cursor, &sink)) return;
        packet->kind = ZARRI_PACKET_ROWS;
        packet->end += count * row_size;
        zarri_ring_move(cursor, cursor->row + count);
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
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, next_row, ZARRI_PACKET_ROW_SIZE);
    packet->end = ZARRI_PACKET_BODY + ZARRI_PACKET_ROW_SIZE;
    zarri_ring_move(cursor, next_row);
}

ZARR_API zarr_status zarr_ring_next_packet(zarr_ring_cursor *cursor, void *packet, size_t capacity, size_t *size,
                                           zarr_error *error) {
    uint64_t end = 0;
    zarr_ring *ring = cursor != NULL && packet != NULL && size != NULL ? cursor->ring : NULL;
    if (ring == NULL || !zarri_ring_begin(ring)) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    zarr_status status = ZARR_OK;
    *size = 0;
    if (capacity < ZARR_RING_MIN_PACKET)
        return zarri_ring_end_needing(ring, ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the packet is too small"),
                                      ZARR_RING_MIN_PACKET, error);
    const uint32_t room = (uint32_t)ZARRI_RING_MIN(capacity, (size_t)ZARR_RING_MAX_PACKET) - ZARRI_RING_CHECK_SIZE;
    zarri_ring_packet made = {(uint8_t *)packet, room, 0, 0, 0};
    if (cursor->declared) status = zarri_ring_confirm(cursor, &end);
    else zarri_ring_pack_declaration(&made, cursor);
    while (status == ZARR_OK && made.kind == 0 && cursor->row < end) {
        const uint64_t row = zarri_ring_locate(cursor, end);
        const bool row_fits = ZARRI_PACKET_BODY + cursor->ring->head.row_size <= room;
        made.row = cursor->row;
        if (cursor->ring->halted) break;
        if (row > cursor->row) zarri_ring_pack_gap(&made, cursor, row);
        else if (cursor->scan.record.kind == ZARRI_RING_COLUMNS || !row_fits) zarri_ring_pack_part(&made, cursor);
        else zarri_ring_pack_rows(&made, cursor, end);
    }
    if (made.kind == 0) return zarri_ring_end(ring, status, error);
    *size = zarri_ring_seal(made.bytes, made.end, made.kind, zarri_ring_tag(ring), made.row);
    return zarri_ring_end(NULL, ZARR_OK, error);
}

static bool zarri_ring_is_reply(const zarr_ring *ring, const uint8_t *reply, size_t size) {
    if (reply == NULL || size != ZARR_RING_REPLY_SIZE || zarri_ring_packet_size(reply) != size) return false;
    const uint32_t kind = reply[1] ^ (uint32_t)ZARRI_RING_VERSION << 4;
    return (kind == ZARRI_PACKET_WANTS_ROW || kind == ZARRI_PACKET_WANTS_DECLARATION) &&
           zarri_ring_packet_is_intact(reply, size) &&
           zarri_ring_load(reply + ZARRI_PACKET_TAG, 4) == zarri_ring_tag(ring);
}

ZARR_API zarr_status zarr_ring_take_reply(zarr_ring_cursor *cursor, const void *reply, size_t size, zarr_error *error) {
    const uint8_t *bytes = (const uint8_t *)reply;
    zarr_ring *ring = cursor != NULL ? cursor->ring : NULL;
    if (ring == NULL || !zarri_ring_begin(ring)) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    if (!zarri_ring_is_reply(ring, bytes, size))
        return zarri_ring_end(ring, ZARRI_RING_REFUSE(ring, ZARR_ERR_CORRUPT, "this is no reply to this ring"), error);
    const uint64_t row = zarri_ring_load(bytes + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE);
    if (row > ring->next_row) return zarri_ring_end(ring, ZARR_ERR_RANGE, error);
    cursor->declared = (bytes[1] & 15) == ZARRI_PACKET_WANTS_ROW;
    zarri_ring_move(cursor, row);
    cursor->sent = (uint32_t)zarri_ring_load(bytes + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE);
    return zarr_ring_acknowledge(ring, ring->flash.program != NULL ? row : 0, error);
}
