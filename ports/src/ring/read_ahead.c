/* A flash that reads a block at a time. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

static zarr_status zarri_ring_read_through_block(void *context, uint32_t address, void *into, size_t size) {
    zarri_ring_read_ahead *ahead = (zarri_ring_read_ahead *)context;
    const zarr_flash *source = &ahead->source;
    const uint32_t start = address & ~(ahead->block_size - 1);
    const uint32_t length = ZARRI_RING_MIN(ahead->block_size, source->sector_size * source->sector_count - start);
    if (!ahead->is_loaded || start != ahead->start) {
        ahead->is_readable = source->read(source->context, start, ahead->block, length) == ZARR_OK;
        ahead->is_loaded = true;
        ahead->start = start;
    }
    /* One bad unit fails the whole block. */
    if (!ahead->is_readable || address - start + size > length)
        return source->read(source->context, address, into, size);
    memcpy(into, ahead->block + (address - start), size);
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_flash zarri_ring_reading_ahead(zarri_ring_read_ahead *ahead, const zarr_flash *source,
                                                       uint8_t *block, uint32_t block_size) {
    zarr_flash flash = *source;
    ahead->source = *source;
    ahead->block = block;
    ahead->block_size = block_size;
    ahead->is_loaded = false;
    flash.context = ahead;
    flash.read = zarri_ring_read_through_block;
    flash.program = NULL;
    flash.erase = NULL;
    return flash;
}

#endif
