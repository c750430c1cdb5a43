/* Finds a ring, and where it ends. */
#include "ring.h"

static bool zarri_ring_has_valid_sectors(const zarr_flash *flash) {
    return flash->sector_size % ZARR_RING_MIN_SECTOR == 0 && flash->sector_size - 1 < ZARR_RING_MAX_SECTOR &&
           flash->sector_count >= 2 && flash->sector_count <= UINT32_MAX / flash->sector_size;
}

/* Both are powers of two, and a page is whole units. */
static bool zarri_ring_has_valid_units(const zarr_flash *flash) {
    const uint32_t unit = flash->program_size, page = flash->page_size;
    return unit <= 32 && ((unit | page) & (unit - 1)) == 0 && (page & (page - 1)) == 0;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_configure(zarr_ring *ring, const zarr_flash *flash,
                                                    const zarr_dataset_desc *desc, const zarr_ring_options *options) {
    zarri_ring_sink sink;
    if (ring == NULL) return ZARR_ERR_ARGUMENT;
    memset(ring, 0, sizeof *ring);
    if (flash == NULL || desc == NULL) return ZARR_ERR_ARGUMENT;
    zarri_ring_copy(&ring->flash, flash, sizeof *flash);
    if (options != NULL) ring->options = *options;
    if (flash->program_size == 0) ring->flash.program_size = 1;
    flash = &ring->flash;
    const bool has_callbacks = flash->read != NULL && (flash->program == NULL || flash->erase != NULL);
    if (!has_callbacks || !zarri_ring_has_valid_sectors(flash) || !zarri_ring_has_valid_units(flash))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_ARGUMENT, "the flash's callbacks or sizes are wrong");
    if (!ZARRI_RING_BLOSC && ring->options.work != NULL)
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_UNSUPPORTED, "to compress, define ZARR_RING_WITH_BLOSC");
    ring->desc = desc;
    ring->free_offset = flash->sector_size;
    /* Room in each sector for the mark that lets the rows of a full ring leave after a reset. */
    if (ring->options.refuse_when_full) ring->limits.spare = (uint8_t)zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER);
    ring->limits.keeps_unacknowledged = ring->options.refuse_when_full;
    zarri_ring_sink_begin(&sink, 0);
    ring->head.row_size = zarri_ring_put_declaration(&sink, desc);
    ring->head.declaration_size = (uint16_t)sink.size;
    ring->head.declaration_check = sink.check;
    if (ring->head.row_size == 0)
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_ARGUMENT,
                                 "a ring needs named variables of a fixed size within row_size, and no increasing");
    if (sink.size <= ZARR_RING_MAX_DECLARATION) return ZARR_OK;
    return ZARRI_RING_REFUSE(ring, ZARR_ERR_LIMIT, "the declaration is too long");
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_place_records(zarr_ring *ring) {
    ring->records_offset =
        zarri_ring_align(ring, ZARRI_RING_HEADER_SIZE + (uint32_t)ring->head.piece_size + ZARRI_RING_CHECK_SIZE);
    if ((ring->batch_rows = zarri_ring_rows_at(ring, ring->records_offset)) > 0) return ZARR_OK;
    return ZARRI_RING_REFUSE(ring, ZARR_ERR_LIMIT, "a row and the declaration need larger sectors, or more of them");
}

/* Going backwards, the first 8 bytes rule out nearly every header. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_find_newest(zarr_ring *ring, uint32_t step, zarri_ring_header *newest) {
    uint32_t found = UINT32_MAX;
    newest->sequence = 0;
    for (uint32_t address = ring->flash.sector_size * ring->flash.sector_count; address > 0;) {
        zarri_ring_header header;
        if (!zarri_ring_header_at(ring, address -= step, newest->sequence, &header)) continue;
        zarri_ring_copy_header(newest, &header);
        found = address;
    }
    return found;
}

/* Reads all of a sector, and makes it the head. Returns whether it has an intact record. */
static bool zarri_ring_take_head(zarr_ring *ring, const zarri_ring_header *header) {
    uint32_t unacknowledged = header->unacknowledged;
    zarri_ring_scan scan;
    zarri_ring_scan_begin(ring, &scan, header->sequence, zarri_ring_first_row(header));
    for (uint32_t counted = (uint32_t)scan.next_row; zarri_ring_scan_next(ring, &scan);
         counted = (uint32_t)scan.next_row) {
        ring->last_kind = (uint8_t)scan.record.kind;
        unacknowledged = zarri_ring_add_counts(unacknowledged, (uint32_t)scan.next_row - counted);
        if (scan.record.kind == ZARRI_RING_MARK) unacknowledged = scan.record.count;
    }
    if (scan.next_row >= ring->next_row) {
        ring->next_row = scan.next_row;
        ring->unacknowledged = unacknowledged;
    }
    ring->ends_torn = scan.passed_damage;
    zarri_ring_copy_header(&ring->head, header);
    if (scan.next_offset == ring->records_offset) return false;
    ring->free_offset = scan.next_offset;
    return true;
}

/* The newest sector of all may have lost its header. Its records vouch for themselves. */
static void zarri_ring_salvage_head(zarr_ring *ring, uint32_t sequence) {
    zarri_ring_header header = ring->head;
    zarri_ring_record first;
    if (!zarri_ring_read_record(ring, sequence, ring->records_offset, &first, NULL)) return;
    const bool is_due = (first.number - (uint32_t)ring->next_row) << 1 == 0;
    if (first.kind == ZARRI_RING_SHORT ? !is_due : !first.intact) return;
    const zarri_ring_header head = header;
    header.sequence = sequence;
    zarri_ring_set_first_row(&header, ring->next_row);
    header.restarts = ZARRI_RING_IS_RESTART; /* It may have been one. */
    header.unacknowledged = ring->unacknowledged;
    if (zarri_ring_take_head(ring, &header)) return;
    ring->head = head;
    ring->ends_torn = true;
}

/* The head is the last sector that was opened, or else the oldest. Even if it looks empty, it may hold a torn record,
 * and its header may be all that tells which row comes next. So the sector before it becomes the head only if
 * that starts at the next row, which voids all records of both. That keeps a run of power cuts from using up the ring,
 * since the empty sector can then be erased again. */
static bool zarri_ring_find_head(zarr_ring *ring) {
    const uint32_t newest = ring->head.sequence, count = ring->flash.sector_count;
    zarri_ring_header header;
    for (uint32_t sequence = newest; newest - sequence < count; sequence--) {
        if (!zarri_ring_own_header(ring, sequence, &header)) continue;
        if (zarri_ring_take_head(ring, &header)) break;
        if (!ring->ends_torn && !zarri_ring_was_opened(ring, &header)) continue;
        if (zarri_ring_own_header(ring, sequence - 1, &header) && header.first_row_low == (uint32_t)ring->next_row &&
            zarri_ring_was_opened(ring, &header))
            zarri_ring_copy_header(&ring->head, &header);
        break;
    }
    if (ZARRI_RING_SALVAGE) zarri_ring_salvage_head(ring, newest + 1);
    if (ring->head.sequence != newest || ring->ends_torn || ring->flash.program == NULL)
        ring->free_offset = ring->flash.sector_size;
    ring->retry_sequence = ring->next_sequence = ZARRI_RING_MAX(newest, ring->head.sequence + 1);
    zarri_ring_header_from(ring, newest - count + 1, &header);
    ring->oldest_sequence = header.sequence;
    ring->first_row = zarri_ring_first_row(&header);
    /* A format ends with a mark, which is the first thing to settle a sector. */
    return ring->next_row > 0 || zarri_ring_is_settled(ring, header.sequence);
}

static bool zarri_ring_has_geometry(const zarr_ring *ring, const zarri_ring_header *header, uint32_t address) {
    return header->sector_size == ring->flash.sector_size && header->sector_count == ring->flash.sector_count &&
           header->program_size == ring->flash.program_size && address == zarri_ring_address(ring, header->sequence);
}

static zarr_status zarri_ring_mount(zarr_ring *ring) {
    zarri_ring_header newest;
    uint32_t address = zarri_ring_find_newest(ring, ring->flash.sector_size, &newest);
    /* Neither a ring with smaller sectors nor flash that cannot be read must pass for blank. */
    if (newest.sequence == 0) address = zarri_ring_find_newest(ring, ZARR_RING_MIN_SECTOR, &newest);
    if (!ring->has_read) return ZARR_ERR_IO;
    if (newest.sequence != 0) {
        if (newest.version != ZARRI_RING_VERSION)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_UNSUPPORTED, "the ring has a later format");
        if (!zarri_ring_has_geometry(ring, &newest, address))
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_EXISTS, "the ring has other sectors or program units");
        const size_t declared = offsetof(zarri_ring_header, piece_size) - offsetof(zarri_ring_header, row_size);
        if (!zarri_ring_same((const uint8_t *)&newest + offsetof(zarri_ring_header, row_size),
                             (const uint8_t *)&ring->head + offsetof(zarri_ring_header, row_size), declared))
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_TYPE, "the ring has another declaration");
        zarri_ring_copy_header(&ring->head, &newest);
        ZARRI_RING_TRY(zarri_ring_place_records(ring));
        if (zarri_ring_find_head(ring)) return ZARR_OK;
    }
    return ZARRI_RING_REFUSE(ring, ZARR_ERR_NOT_FOUND, "there is no ring");
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_conclude(zarr_ring *ring, zarr_status status, zarr_error *error) {
    status = zarri_ring_end(ring, status, error);
    if (status != ZARR_OK && ring != NULL) ring->desc = NULL;
    return status;
}

ZARR_API zarr_status zarr_ring_mount(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                     const zarr_ring_options *options, zarr_error *error) {
    const zarr_status status = zarri_ring_configure(ring, flash, desc, options);
    return zarri_ring_conclude(ring, status == ZARR_OK ? zarri_ring_mount(ring) : status, error);
}

ZARR_API void zarr_ring_get_info(const zarr_ring *ring, zarr_ring_info *info) {
    memset(info, 0, sizeof *info);
    info->identity = ring->head.identity;
    info->first_row = ring->first_row;
    info->next_row = ring->next_row;
    if (ring->unacknowledged < ZARRI_RING_MIN(ring->next_row, UINT32_MAX))
        info->acknowledged = ring->next_row - ring->unacknowledged;
    info->desc = ring->desc;
    info->sector_size = ring->flash.sector_size;
    info->sector_count = ring->flash.sector_count;
    info->program_size = ring->flash.program_size;
    info->batch_rows = ring->batch_rows;
    info->ends_torn = ring->ends_torn;
}
