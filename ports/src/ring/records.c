/* Reads a sector's records, and finds the intact ones after damage. */
#include "ring.h"

/* The tests turn this off, to show that they notice. */
#ifndef ZARRI_RING_CHECKS
#define ZARRI_RING_CHECKS 1
#endif

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_seed(const zarr_ring *ring, uint32_t sequence,
                                                              uint32_t offset) {
    uint32_t words[4] = {(uint32_t)ring->head.identity, (uint32_t)(ring->head.identity >> 32), sequence, offset};
    zarri_ring_order(words, words, sizeof words, sizeof words[0]);
    return zarri_ring_crc(0, words, sizeof words);
}

ZARRI_RING_PRIVATE bool zarri_ring_read_payload(zarr_ring *ring, uint32_t address, zarri_ring_record *record,
                                                zarri_ring_sink *sink) {
    uint8_t bytes[64];
    for (uint32_t left = record->size, size; left > 0; left -= size, address += size) {
        size = ZARRI_RING_MIN(left, (uint32_t)sizeof bytes);
        if (!zarri_ring_fetch(ring, address, bytes, size)) return false;
        record->check = zarri_ring_crc(record->check, bytes, size);
        if (sink != NULL) zarri_ring_put(sink, bytes, size);
    }
    return true;
}

ZARRI_RING_PRIVATE bool zarri_ring_read_record(zarr_ring *ring, uint32_t sequence, uint32_t offset,
                                               zarri_ring_record *record, zarri_ring_sink *sink) {
    const uint32_t room = ring->flash.sector_size - offset, address = zarri_ring_address(ring, sequence) + offset;
    const uint32_t seed = zarri_ring_seed(ring, sequence, offset);
    uint32_t header_size = ZARRI_RING_CHECK_SIZE;
    /* No read goes beyond the record, where a torn unit might fail it. */
    if (room < header_size || !zarri_ring_fetch(ring, address, record, header_size)) return false;
    const bool is_long = *(const uint8_t *)record % 2 != 0;
    if (is_long &&
        (room < (header_size = ZARRI_RING_RECORD_HEADER) || !zarri_ring_fetch(ring, address, record, header_size)))
        return false;
    record->check = zarri_ring_crc(seed, record, header_size - ZARRI_RING_CHECK_SIZE);
    zarri_ring_order(record, record, header_size, sizeof(uint32_t));
    if (is_long) {
        record->kind = record->start & 0xff;
        record->size = record->start >> 8;
        if (record->kind - ZARRI_RING_MARK > ZARRI_RING_COLUMNS - ZARRI_RING_MARK) return false;
    } else {
        record->kind = ZARRI_RING_SHORT;
        record->size = ring->head.row_size;
        record->count = 1;
        if (record->size > ZARRI_RING_MAX_SHORT_ROW) return false;
    }
    record->length = zarri_ring_align(ring, header_size + record->size);
    if (record->length > room || !zarri_ring_read_payload(ring, address + header_size, record, sink)) return false;
    record->intact = record->kind != ZARRI_RING_SHORT && (record->check == record->stored_check || !ZARRI_RING_CHECKS);
    if (record->kind == ZARRI_RING_SHORT) record->number = (record->start >> 1) - record->check;
    return true;
}

ZARRI_RING_PRIVATE void zarri_ring_scan_begin(const zarr_ring *ring, zarri_ring_scan *scan, uint32_t sequence,
                                              uint64_t first_row) {
    scan->sequence = sequence;
    scan->next_offset = ring->records_offset;
    scan->first_row = scan->next_row = first_row;
}

/* After damage, the expected number may be wrong. A short record then counts if the next one has the next number. */
static void zarri_ring_judge_again(zarr_ring *ring, zarri_ring_scan *scan, uint32_t offset, uint32_t ahead) {
    zarri_ring_record *record = &scan->record, next;
    if (ahead > ZARRI_RING_NUMBER_MASK / 2) record->intact = false;
    if (record->intact || record->kind != ZARRI_RING_SHORT || ahead >= ZARRI_RING_PAIR_REACH) return;
    record->intact = zarri_ring_read_record(ring, scan->sequence, offset + record->length, &next, NULL) &&
                     next.kind == ZARRI_RING_SHORT && ((next.number - record->number) & ZARRI_RING_NUMBER_MASK) == 1;
}

/* A short record's check yields a number whatever its bytes are. So it counts only if it has the place and the number
 * that follow from the records before it, damaged ones too. */
ZARRI_RING_PRIVATE bool zarri_ring_scan_next(zarr_ring *ring, zarri_ring_scan *scan) {
    zarri_ring_record *record = &scan->record;
    uint32_t offset = scan->next_offset, due_offset = offset, due_ahead = 0;
    scan->passed_damage = false;
    while (!ring->halted) {
        for (; due_offset < offset; due_ahead++)
            due_offset += zarri_ring_align(ring, ZARRI_RING_CHECK_SIZE + ring->head.row_size);
        if (zarri_ring_read_record(ring, scan->sequence, offset, record, NULL)) {
            const uint32_t rows = record->kind == ZARRI_RING_MARK ? 0 : record->count;
            const uint32_t ahead =
                ZARRI_RING_CHECKS ? (record->number - (uint32_t)scan->next_row) & ZARRI_RING_NUMBER_MASK : 0;
            const bool is_due = offset == due_offset && ahead == due_ahead;
            if (record->kind == ZARRI_RING_SHORT) record->intact = is_due;
            if (ZARRI_RING_SALVAGE) zarri_ring_judge_again(ring, scan, offset, ahead);
            if (record->intact) {
                scan->first_row = scan->next_row + ahead;
                scan->next_row = scan->first_row + rows;
                scan->offset = offset;
                scan->next_offset = offset + record->length;
                return true;
            }
            if (ZARRI_RING_SALVAGE && is_due) { /* A long record of which only the payload seems damaged. */
                due_offset = offset + record->length;
                due_ahead += rows;
            }
        }
        const uint32_t left = zarri_ring_left_after(ring, scan->sequence, offset, ZARRI_RING_BLANK);
        if (left == 0) break;
        scan->passed_damage = true;
        const uint32_t used = ring->flash.sector_size - zarri_ring_align(ring, left);
        offset = used > offset ? used : offset + ring->flash.program_size;
    }
    return false;
}
