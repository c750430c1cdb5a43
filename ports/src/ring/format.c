/* Makes an empty ring. */
#include "ring.h"

/* A piece of the declaration takes a 32nd of a sector, or more if all of them would not fit a quarter of the ring. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_plan(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                               const zarr_ring_options *options) {
    ZARRI_RING_TRY(zarri_ring_configure(ring, flash, desc, options));
    flash = &ring->flash;
    zarri_ring_header *head = &ring->head;
    const uint32_t total = head->declaration_size, small = ZARRI_RING_MIN(total, flash->sector_size / 32);
    const uint32_t needed = (total - 1) / ((flash->sector_count + 3) / 4) + 1;
    head->magic = ZARRI_RING_MAGIC;
    head->version = ZARRI_RING_VERSION;
    head->program_size = (uint8_t)ring->flash.program_size;
    head->sector_size = flash->sector_size;
    head->sector_count = flash->sector_count;
    const uint32_t piece_size = ZARRI_RING_MAX(needed, small);
    head->piece_size = (uint16_t)piece_size;
    head->piece_offset = head->declaration_size; /* So that the first sector gets the first piece. */
    return zarri_ring_place_records(ring);
}

/* The new ring's numbers start more than a lap after the old one's, so that its first header supersedes all of that.
 * It starts in the first sector, or in the second if the first is the old head: the old ring must never be found
 * without its newest rows. The new one exists once its first mark does. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_start(zarr_ring *ring, uint64_t identity, bool wipes) {
    const uint32_t count = ring->flash.sector_count;
    zarri_ring_header old;
    if (identity == 0) return ZARRI_RING_REFUSE(ring, ZARR_ERR_ARGUMENT, "the identity is 0");
    const uint32_t old_head = zarri_ring_find_newest(ring, ring->flash.sector_size, &old);
    const uint32_t first = (old.sequence % (UINT32_MAX / 2 + 1) / count + 2) * count + (old_head == 0);
    ring->head.identity = identity;
    ring->oldest_sequence = ring->next_sequence = ring->head.sequence = first;
    ring->confirmed = true; /* There are no numbers to fix. */
    do {
        ZARRI_RING_TRY(zarri_ring_erase_next(ring, true));
        if (ring->next_sequence - first >= count) return ZARR_ERR_IO;
    } while (!zarri_ring_open_sector(ring) ||
             ring->head.piece_offset + ring->head.piece_size < ring->head.declaration_size);
    for (uint32_t sequence = ring->next_sequence; wipes && sequence != first + count; sequence++)
        if (!zarri_ring_is_blank(ring, sequence, 0)) zarri_ring_erase(ring, sequence);
    return zarri_ring_finish(ring, zarri_ring_commit(ring, NULL, 0, &ring->limits));
}

ZARR_API zarr_status zarr_ring_format(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                      uint64_t identity, const zarr_ring_options *options, zarr_error *error) {
    zarr_status status = zarri_ring_plan(ring, flash, desc, options);
#if !defined(ZARR_NO_OS) && !defined(ZARR_RING_NO_DATASETS)
    if (status == ZARR_OK && (status = zarri_ring_try_dataset(desc, error)) != ZARR_OK) {
        ring->desc = NULL;
        return status;
    }
#endif
    return zarri_ring_conclude(ring, status == ZARR_OK ? zarri_ring_start(ring, identity, true) : status, error);
}
