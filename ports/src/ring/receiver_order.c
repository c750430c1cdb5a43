/* Puts packets in order, and turns them into rows. */
#include "receiver.h"
#ifndef ZARR_RING_NO_DATASETS

/* An intact packet, taken apart. A gap has the rows that it passes over, and the declaration has none. */
typedef struct zarri_ring_parcel {
    uint64_t row, count;
    uint32_t kind, offset, total, size;
    uint8_t *body;
} zarri_ring_parcel;

static bool zarri_ring_is_gap(const zarri_ring_parcel *parcel) {
    return parcel->kind == ZARRI_PACKET_DROPPED || parcel->kind == ZARRI_PACKET_DAMAGED;
}

/* Returns false for a reply, as a link that echoes would bring, and for what no sender makes. */
static bool zarri_ring_take_apart(zarri_ring_parcel *parcel, const uint8_t *packet, size_t size) {
    uint32_t start = ZARRI_PACKET_BODY;
    const uint32_t end = (uint32_t)size - ZARRI_RING_CHECK_SIZE;
    memset(parcel, 0, sizeof *parcel);
    parcel->kind = packet[1] & 15U;
    parcel->row = zarri_ring_load(packet + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE);
    if (parcel->kind == 0 || parcel->kind > ZARRI_PACKET_DAMAGED) return false;
    if (zarri_ring_is_gap(parcel)) {
        if (end != (start += ZARRI_PACKET_ROW_SIZE)) return false;
        const uint64_t next_row = zarri_ring_load(packet + ZARRI_PACKET_BODY, ZARRI_PACKET_ROW_SIZE);
        parcel->count = next_row - ZARRI_RING_MIN(parcel->row, next_row);
    } else if (parcel->kind != ZARRI_PACKET_ROWS) {
        if (end <= (start = ZARRI_PACKET_PART)) return false;
        parcel->offset = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE);
        parcel->total = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_TOTAL, ZARRI_PACKET_LENGTH_SIZE);
        parcel->count = zarri_ring_load(packet + ZARRI_PACKET_COUNT, ZARRI_PACKET_LENGTH_SIZE);
        if (parcel->offset + (end - start) > parcel->total || parcel->total > ZARR_RING_MAX_SECTOR) return false;
    }
    parcel->body = (uint8_t *)(uintptr_t)(packet + start);
    parcel->size = end - start;
    return true;
}

/* The heap's order. A gap follows what could start its first row, and comes before the parts that could not. */
static bool zarri_ring_comes_before(const zarri_ring_parcel *one, const zarri_ring_parcel *other) {
    const bool declares = one->kind == ZARRI_PACKET_DECLARATION;
    if (declares != (other->kind == ZARRI_PACKET_DECLARATION)) return declares;
    if (one->row != other->row) return one->row < other->row;
    return 2 * one->offset + zarri_ring_is_gap(one) < 2 * other->offset + zarri_ring_is_gap(other);
}

static zarri_ring_parcel *zarri_ring_heap(const zarr_receiver *receiver) {
    return (zarri_ring_parcel *)(void *)receiver->early.bytes;
}

ZARRI_RING_PRIVATE size_t zarri_ring_count_early(const zarr_receiver *receiver) {
    return receiver->early.size / sizeof(zarri_ring_parcel);
}

/* Keeps a copy if there is memory for it. Otherwise the ring sends it again. */
static void zarri_ring_hold(zarr_receiver *receiver, zarri_ring_parcel parcel) {
    const size_t cost = sizeof parcel + parcel.size;
    const bool has_room = receiver->early_bytes + cost <= receiver->options.reorder_bytes &&
                          zarri_ring_reserve(receiver->allocator, &receiver->early, sizeof parcel, NULL) == ZARR_OK;
    void *copy = has_room ? zarri_ring_allocate(receiver->allocator, parcel.size, NULL) : NULL;
    if (copy == NULL) {
        receiver->dropped_packets++;
        return;
    }
    parcel.body = (uint8_t *)memcpy(copy, parcel.body, parcel.size);
    zarri_ring_parcel *heap = zarri_ring_heap(receiver);
    size_t at = zarri_ring_count_early(receiver);
    for (; at > 0 && zarri_ring_comes_before(&parcel, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = parcel;
    receiver->early.size += sizeof parcel;
    receiver->early_bytes += cost;
}

/* Its body is the caller's to release. */
static zarri_ring_parcel zarri_ring_take_first(zarr_receiver *receiver) {
    zarri_ring_parcel *heap = zarri_ring_heap(receiver);
    const size_t count = zarri_ring_count_early(receiver) - 1;
    const zarri_ring_parcel first = heap[0], last = heap[count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && zarri_ring_comes_before(&heap[child + 1], &heap[child])) child++;
        if (!zarri_ring_comes_before(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    receiver->early.size -= sizeof first;
    receiver->early_bytes -= sizeof first + first.size;
    return first;
}

ZARRI_RING_PRIVATE void zarri_ring_drop_early(zarr_receiver *receiver) {
    while (receiver->early.size > 0) zarri_ring_release(receiver->allocator, zarri_ring_take_first(receiver).body);
}

static zarr_status zarri_ring_misfit(zarr_error *error) {
    return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "an intact packet does not fit its ring's declaration");
}

/* Makes room for those of `count` rows from `row` on that are new, and sets `*skipped` to the others. */
static zarr_status zarri_ring_room_for_rows(zarr_receiver *receiver, uint64_t row, size_t count, size_t *skipped,
                                            zarr_error *error) {
    *skipped = (size_t)(receiver->next_row - row);
    return zarri_ring_reserve(receiver->allocator, &receiver->rows, (count - *skipped) * receiver->desc->row_size,
                              error);
}

static zarr_status zarri_ring_advance(zarr_receiver *receiver, size_t count, zarr_error *error) {
    receiver->rows.size += count * receiver->desc->row_size;
    receiver->next_row += count;
    receiver->whole.kind = 0;
    return receiver->rows.size >= receiver->options.commit_bytes ? zarri_ring_commit_rows(receiver, error) : ZARR_OK;
}

static zarr_status zarri_ring_take_rows(zarr_receiver *receiver, uint64_t row, const uint8_t *bytes, size_t size,
                                        zarr_error *error) {
    const zarr_dataset_desc *desc = receiver->desc;
    const size_t count = size / desc->row_size;
    size_t skipped = 0;
    if (size % desc->row_size != 0 || count == 0) return zarri_ring_misfit(error);
    ZARRI_RING_TRY(zarri_ring_room_for_rows(receiver, row, count, &skipped, error));
    uint8_t *to = receiver->rows.bytes + receiver->rows.size;
    for (size_t at = skipped * desc->row_size; at < size; at += desc->row_size, to += desc->row_size)
        zarri_ring_rows_of_columns(desc, bytes + at, 1, 0, 1, to);
    return zarri_ring_advance(receiver, count - skipped, error);
}

static zarr_status zarri_ring_take_columns(zarr_receiver *receiver, const zarri_ring_whole *whole, zarr_error *error) {
    const zarr_dataset_desc *desc = receiver->desc;
    size_t skipped = 0;
    if (!ZARRI_RING_BLOSC)
        return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "a batch is compressed; define ZARR_RING_WITH_BLOSC");
    if (whole->count > ZARR_RING_MAX_SECTOR / desc->row_size) return zarri_ring_misfit(error);
    ZARRI_RING_TRY(zarri_ring_room_for_rows(receiver, whole->row, whole->count, &skipped, error));
    const size_t work_size = zarr_ring_work_size(whole->count * desc->row_size);
    const uint32_t count = whole->count - (uint32_t)skipped;
    uint8_t *work = (uint8_t *)zarri_ring_allocate(receiver->allocator, work_size, error);
    if (work == NULL) return ZARR_ERR_MEMORY;
    const bool decodes = zarri_ring_decompress(desc, whole->bytes.bytes, whole->total, whole->count, work, work_size);
    if (decodes)
        zarri_ring_rows_of_columns(desc, work, whole->count, (uint32_t)skipped, count,
                                   receiver->rows.bytes + receiver->rows.size);
    zarri_ring_release(receiver->allocator, work);
    return decodes ? zarri_ring_advance(receiver, count, error) : zarri_ring_misfit(error);
}

/* How much of the whole that `part` belongs to is here. */
static size_t zarri_ring_gathered(const zarri_ring_whole *whole, const zarri_ring_parcel *part) {
    const bool is_same = whole->kind == part->kind && whole->row == part->row && whole->total == part->total &&
                         whole->count == part->count;
    return is_same ? whole->bytes.size : 0;
}

static zarr_status zarri_ring_take_part(zarr_receiver *receiver, const zarri_ring_parcel *part, zarr_error *error) {
    zarri_ring_whole *whole = &receiver->whole;
    const size_t known = (whole->bytes.size = zarri_ring_gathered(whole, part)) - part->offset;
    whole->kind = part->kind;
    whole->row = part->row;
    whole->total = part->total;
    whole->count = (uint32_t)part->count;
    if (known >= part->size) return ZARR_OK;
    ZARRI_RING_TRY(zarri_ring_add(receiver->allocator, &whole->bytes, part->body + known, part->size - known, error));
    if (whole->bytes.size < whole->total) return ZARR_OK;
    whole->kind = 0;
    if (part->kind == ZARRI_PACKET_COLUMNS) return zarri_ring_take_columns(receiver, whole, error);
    if (part->kind == ZARRI_PACKET_LONG_ROW)
        return whole->count == 1 && whole->total == receiver->desc->row_size
                   ? zarri_ring_take_rows(receiver, whole->row, whole->bytes.bytes, whole->total, error)
                   : zarri_ring_misfit(error);
    if (whole->total <= sizeof(uint64_t) || zarri_ring_crc(0, whole->bytes.bytes, whole->total) != receiver->tag)
        return zarri_ring_misfit(error);
    receiver->introduction.size = 0;
    ZARRI_RING_TRY(
        zarri_ring_add(receiver->allocator, &receiver->introduction, whole->bytes.bytes, whole->total, error));
    return zarri_ring_adopt(receiver, error);
}

static bool zarri_ring_is_past(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    if (receiver->desc == NULL || parcel->kind == ZARRI_PACKET_DECLARATION) return receiver->desc != NULL;
    const size_t row_size = receiver->desc->row_size;
    const uint64_t count = parcel->kind == ZARRI_PACKET_ROWS ? (parcel->size + row_size - 1) / row_size : parcel->count;
    return parcel->row + count <= receiver->next_row;
}

static bool zarri_ring_is_due(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    const bool has_turn =
        parcel->kind == ZARRI_PACKET_DECLARATION || (receiver->desc != NULL && parcel->row <= receiver->next_row);
    return has_turn && parcel->offset <= zarri_ring_gathered(&receiver->whole, parcel);
}

/* Rows that left before the ring lost them may be waiting here. The gap then stops short of them, and waits itself. */
static zarr_status zarri_ring_take_gap(zarr_receiver *receiver, zarri_ring_parcel gap, zarr_error *error) {
    const bool is_damage = gap.kind == ZARRI_PACKET_DAMAGED;
    if (receiver->rows.size > 0 || receiver->gap_is_damage != is_damage)
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
    if (zarri_ring_is_past(receiver, &gap) || !zarri_ring_is_due(receiver, &gap)) return ZARR_OK;
    uint64_t next_row = gap.row + gap.count;
    const uint64_t waiting = receiver->early.size > 0 ? zarri_ring_heap(receiver)->row : 0;
    if (waiting > receiver->next_row && waiting < next_row) {
        gap.count = next_row - waiting;
        next_row = gap.row = waiting;
        zarri_ring_hold(receiver, gap);
    }
    receiver->gap_is_damage = is_damage;
    receiver->next_row = next_row;
    receiver->whole.kind = 0;
    return ZARR_OK;
}

static zarr_status zarri_ring_take_due(zarr_receiver *receiver, const zarri_ring_parcel *parcel, zarr_error *error) {
    if (zarri_ring_is_past(receiver, parcel)) return ZARR_OK;
    if (zarri_ring_is_gap(parcel)) return zarri_ring_take_gap(receiver, *parcel, error);
    if (parcel->kind != ZARRI_PACKET_ROWS) return zarri_ring_take_part(receiver, parcel, error);
    return zarri_ring_take_rows(receiver, parcel->row, parcel->body, parcel->size, error);
}

static bool zarri_ring_is_early(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    return !zarri_ring_is_past(receiver, parcel) && !zarri_ring_is_due(receiver, parcel);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_take_early(zarr_receiver *receiver, zarr_error *error) {
    zarr_status status = ZARR_OK;
    while (status == ZARR_OK && receiver->early.size > 0 && !zarri_ring_is_early(receiver, zarri_ring_heap(receiver))) {
        zarri_ring_parcel first = zarri_ring_take_first(receiver);
        const zarri_ring_parcel *next = receiver->early.size > 0 ? zarri_ring_heap(receiver) : NULL;
        /* What starts within a gap, and is due too, goes first. */
        if (zarri_ring_is_gap(&first) && !zarri_ring_is_past(receiver, &first) && first.row < receiver->next_row &&
            next != NULL) {
            first.count -= receiver->next_row - first.row;
            first.row = receiver->next_row;
            if (zarri_ring_comes_before(next, &first) && !zarri_ring_is_early(receiver, next)) {
                zarri_ring_hold(receiver, first);
                first.count = 0;
            }
        }
        status = zarri_ring_take_due(receiver, &first, error);
        zarri_ring_release(receiver->allocator, first.body);
    }
    return status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_take_packet(zarr_receiver *receiver, const uint8_t *packet, size_t size,
                                                      zarr_error *error) {
    zarri_ring_parcel parcel;
    if (!zarri_ring_take_apart(&parcel, packet, size)) return ZARR_OK;
    if (zarri_ring_is_early(receiver, &parcel)) {
        zarri_ring_hold(receiver, parcel);
        return ZARR_OK;
    }
    ZARRI_RING_TRY(zarri_ring_take_due(receiver, &parcel, error));
    return zarri_ring_take_early(receiver, error);
}

#endif
