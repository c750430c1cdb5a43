/* Opens a ring of which nothing is known beforehand. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

ZARRI_RING_PRIVATE zarr_status zarri_ring_new_image(zarri_ring_image **image, size_t size,
                                                    const zarr_allocator *allocator, zarr_error *error) {
    zarr_allocator chosen;
    ZARRI_RING_TRY(zarri_ring_choose_allocator(&chosen, allocator, error));
    if ((*image = (zarri_ring_image *)zarri_ring_allocate(&chosen, size, error)) == NULL) return ZARR_ERR_MEMORY;
    memset(*image, 0, size);
    (*image)->allocator = chosen;
    (*image)->flash.context = *image;
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_allocate_work(zarri_ring_image *image, zarr_error *error) {
    zarr_ring_options *options = &image->options;
    if (!ZARRI_RING_BLOSC) return ZARR_OK;
    options->work_size = zarr_ring_work_size(image->flash.sector_size);
    options->work = zarri_ring_allocate(&image->allocator, options->work_size, error);
    return options->work != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

static bool zarri_ring_has_sane_sizes(const zarri_ring_header *header) {
    const bool has_sectors = header->sector_size >= ZARR_RING_MIN_SECTOR && header->sector_count >= 2;
    return has_sectors &&
           (uint32_t)header->piece_size + ZARRI_RING_HEADER_SIZE + ZARRI_RING_CHECK_SIZE < header->sector_size;
}

/* Looks at every place where a sector could start, as either kind of part would hold it. */
static bool zarri_ring_find_any_header(zarr_ring *whole, uint32_t *address, zarri_ring_header *header) {
    for (uint32_t place = 0; place < whole->flash.sector_count && !whole->halted; place++) {
        uint8_t first = 0;
        *address = place * ZARR_RING_MIN_SECTOR;
        whole->flash.erases_to_zero = false;
        if (!zarri_ring_fetch(whole, *address, &first, 1)) continue;
        whole->flash.erases_to_zero = first == (uint8_t)~ZARRI_RING_MAGIC;
        if ((first == (uint8_t)ZARRI_RING_MAGIC || whole->flash.erases_to_zero) &&
            zarri_ring_header_at(whole, *address, 1, header))
            return true;
    }
    return false;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_find_geometry(zarri_ring_image *image, zarri_ring_header *header,
                                                        zarr_error *error) {
    const uint32_t block_size = (uint32_t)ZARRI_RING_BY_HOST(16384, 256);
    zarr_flash *flash = &image->flash;
    zarri_ring_read_ahead ahead;
    uint32_t address = 0;
    uint8_t *block = (uint8_t *)zarri_ring_allocate(&image->allocator, block_size, error);
    if (block == NULL) return ZARR_ERR_MEMORY;
    flash->sector_size = ZARR_RING_MIN_SECTOR;
    flash->sector_count = image->size / ZARR_RING_MIN_SECTOR;
    image->ring.flash = zarri_ring_reading_ahead(&ahead, flash, block, block_size);
    const bool found = zarri_ring_find_any_header(&image->ring, &address, header);
    flash->erases_to_zero = image->ring.flash.erases_to_zero;
    image->ring.flash = *flash;
    zarri_ring_release(&image->allocator, block);
    if (!found)
        return zarri_ring_end(&image->ring, ZARRI_RING_REFUSE(&image->ring, ZARR_ERR_NOT_FOUND, "there is no ring"),
                              error);
    if (header->version != ZARRI_RING_VERSION)
        return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "the ring has a later format");
    if (!zarri_ring_has_sane_sizes(header))
        return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's geometry makes no sense");
    const uint64_t before = (uint64_t)(header->sequence % header->sector_count) * header->sector_size;
    const uint64_t size = (uint64_t)header->sector_count * header->sector_size;
    if (before > address || address - before + size > image->size) {
        char text[96];
        zarri_ring_spell_text(
            zarri_ring_spell_number(zarri_ring_spell_text(text, "the dump lacks a part of the ring, which has "), size),
            " bytes");
        return zarri_ring_fail(error, ZARR_ERR_CORRUPT, text);
    }
    image->start = address - (uint32_t)before;
    flash->sector_size = header->sector_size;
    flash->sector_count = header->sector_count;
    flash->program_size = header->program_size;
    return ZARR_OK;
}

/* Reads the piece in the sector at `address` into its place, if it is intact and not `found` yet. */
static bool zarri_ring_take_piece(zarr_ring *ring, uint32_t address, const zarri_ring_header *wanted,
                                  uint8_t *declaration, uint8_t *found) {
    zarri_ring_header header;
    uint8_t check[ZARRI_RING_CHECK_SIZE];
    uint32_t size = wanted->piece_size;
    if (!zarri_ring_header_at(ring, address, 1, &header) || header.declaration_check != wanted->declaration_check)
        return false;
    const uint32_t offset = header.piece_offset;
    const bool is_placed = header.piece_size == size && offset % size == 0 && offset < wanted->declaration_size;
    if (!is_placed || found[offset / size]) return false;
    found += offset / size;
    size = ZARRI_RING_MIN(size, wanted->declaration_size - offset);
    address += ZARRI_RING_HEADER_SIZE;
    *found = zarri_ring_fetch(ring, address, declaration + offset, size) &&
             zarri_ring_fetch(ring, address + size, check, sizeof check) &&
             zarri_ring_crc(0, declaration + offset, size) == zarri_ring_load(check, sizeof check);
    return *found;
}

static zarr_status zarri_ring_load_declaration(zarri_ring_image *image, const zarri_ring_header *header,
                                               zarr_error *error) {
    if (header->piece_size == 0) return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's geometry makes no sense");
    const size_t size = header->declaration_size, pieces = (size + header->piece_size - 1) / header->piece_size;
    uint8_t *declaration = (uint8_t *)zarri_ring_allocate(&image->allocator, pieces * (header->piece_size + 1U), error);
    if (declaration == NULL) return ZARR_ERR_MEMORY;
    uint8_t *found = (uint8_t *)memset(declaration + pieces * header->piece_size, 0, pieces);
    size_t missing = pieces;
    for (uint32_t i = 0; i < header->sector_count && missing > 0; i++)
        missing -= zarri_ring_take_piece(&image->ring, i * header->sector_size, header, declaration, found);
    zarr_status status =
        missing == 0 && zarri_ring_crc(0, declaration, size) == header->declaration_check
            ? zarri_ring_parse(&image->stored_desc, declaration, size, &image->allocator, error)
            : zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring has no intact copy of its declaration");
    zarri_ring_release(&image->allocator, declaration);
    return image->ring.halted ? zarri_ring_end(&image->ring, status, error) : status;
}

/* A mount takes sectors before the oldest intact header for dropped. Their records may be intact all the same. */
static void zarri_ring_recover_oldest(zarr_ring *ring) {
    const uint64_t reach = ZARRI_RING_PAIR_REACH - 1;
    zarri_ring_scan scan;
    while (ring->first_row > 0 && ring->next_sequence - ring->oldest_sequence < ring->flash.sector_count) {
        zarri_ring_scan_begin(ring, &scan, ring->oldest_sequence - 1,
                              ring->first_row - ZARRI_RING_MIN(ring->first_row, reach));
        if (!zarri_ring_scan_next(ring, &scan) || scan.first_row >= ring->first_row) return;
        ring->oldest_sequence--;
        ring->first_row = scan.first_row;
    }
}

static zarr_status zarri_ring_remount(zarri_ring_image *image, const zarr_dataset_desc *desc, zarr_error *error) {
    ZARRI_RING_TRY(zarr_ring_mount(&image->ring, &image->flash, desc, &image->options, error));
    if (image->ring.first_row > image->ring.next_row)
        return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's row numbers make no sense");
    zarri_ring_recover_oldest(&image->ring);
    image->ring.allocated = true;
    return image->settle != NULL ? image->settle(image, error) : ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_mount_image(zarri_ring_image *image, const zarr_dataset_desc *desc,
                                                      zarr_error *error) {
    zarri_ring_header header = ZARR_ZERO_INIT;
    ZARRI_RING_TRY(zarri_ring_find_geometry(image, &header, error));
    if (desc == NULL) ZARRI_RING_TRY(zarri_ring_load_declaration(image, &header, error));
    ZARRI_RING_TRY(zarri_ring_allocate_work(image, error));
    const zarr_status status = zarri_ring_remount(image, desc != NULL ? desc : image->stored_desc, error);
    const bool is_refused = status == ZARR_ERR_ARGUMENT || status == ZARR_ERR_TYPE || status == ZARR_ERR_LIMIT;
    if (status == ZARR_ERR_EXISTS || (is_refused && desc == NULL))
        return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's sectors disagree, as after an unfinished format");
    return status;
}

static void zarri_ring_free_image(zarri_ring_image *image) {
    const zarr_allocator allocator = image->allocator;
    if (image->close != NULL) image->close(image);
    zarri_ring_release(&allocator, image->options.work);
    zarri_ring_release(&allocator, image->stored_desc);
    zarri_ring_release(&allocator, image);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_hand_over(zarr_ring **ring, zarri_ring_image *image, zarr_status status) {
    if (status == ZARR_OK) *ring = &image->ring;
    else zarri_ring_free_image(image);
    return status;
}

static zarr_status zarri_ring_read_dump(void *context, uint32_t address, void *into, size_t size) {
    const zarri_ring_image *image = (const zarri_ring_image *)context;
    memcpy(into, image->bytes + image->start + address, size);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_open_dump(zarr_ring **ring, const void *bytes, size_t size,
                                         const zarr_allocator *allocator, zarr_error *error) {
    zarri_ring_image *image = NULL;
    if (ring != NULL) *ring = NULL;
    if (ring == NULL || bytes == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    ZARRI_RING_TRY(zarri_ring_new_image(&image, sizeof *image, allocator, error));
    image->bytes = (const uint8_t *)bytes;
    image->size = (uint32_t)ZARRI_RING_MIN(size, (size_t)UINT32_MAX);
    image->flash.read = zarri_ring_read_dump;
    return zarri_ring_hand_over(ring, image, zarri_ring_mount_image(image, NULL, error));
}

ZARR_API zarr_status zarr_ring_refresh(zarr_ring *ring, zarr_error *error) {
    if (ring == NULL || !ring->allocated)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "the ring is neither a file nor a dump");
    const zarr_ring before = *ring;
    zarr_status status = zarri_ring_remount((zarri_ring_image *)ring, before.desc, error);
    const bool is_another = status == ZARR_OK
                                ? ring->head.identity != before.head.identity || ring->next_row < before.next_row
                                : status != ZARR_ERR_IO;
    if (is_another) status = zarri_ring_fail(error, ZARR_ERR_STALE, "the ring was formatted again");
    if (status != ZARR_OK) *ring = before;
    return status;
}

ZARR_API void zarr_ring_close(zarr_ring *ring) {
    if (ring != NULL && ring->allocated) zarri_ring_free_image((zarri_ring_image *)ring);
}

#endif
