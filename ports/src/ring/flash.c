/* The only code that calls the flash's driver. It believes no change until it has read it back. */
#include "ring.h"

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_address(const zarr_ring *ring, uint32_t sequence) {
    return sequence % ring->flash.sector_count * ring->flash.sector_size;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_align(const zarr_ring *ring, uint32_t size) {
    return (size + ring->flash.program_size - 1) & ~(ring->flash.program_size - 1);
}

static bool zarri_ring_succeeded(zarr_ring *ring, zarr_status status) {
    if (status == ZARR_ERR_CANCELLED) ring->halted = true;
    return status == ZARR_OK;
}

static ZARRI_RING_SHARED void *zarri_ring_invert(const zarr_ring *ring, void *bytes, size_t size) {
    while (ring->flash.erases_to_zero && size > 0) ((uint8_t *)bytes)[--size] ^= ZARRI_RING_BLANK;
    return bytes;
}

/* A read that fails is tried once more, since what cannot be read counts as torn. */
ZARRI_RING_PRIVATE bool zarri_ring_fetch(zarr_ring *ring, uint32_t address, void *into, size_t size) {
    for (int tries = 0; !ring->halted && tries++ < 2;) {
        if (!zarri_ring_succeeded(ring, ring->flash.read(ring->flash.context, address, into, size))) continue;
        zarri_ring_invert(ring, into, size);
        return ring->has_read = true;
    }
    return false;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_left_after(zarr_ring *ring, uint32_t sequence, uint32_t offset, uint32_t least) {
    const uint32_t end = zarri_ring_address(ring, sequence) + ring->flash.sector_size;
    uint32_t left = ring->flash.sector_size - offset;
    uint8_t bytes[64];
    while (left > 0) {
        const uint32_t size = (left - 1) % (uint32_t)sizeof bytes + 1;
        if (!zarri_ring_fetch(ring, end - left, bytes, size)) break;
        for (uint32_t i = 0; i < size; i++, left--)
            if (bytes[i] < least) return left;
    }
    return left;
}

ZARRI_RING_PRIVATE bool zarri_ring_erase(zarr_ring *ring, uint32_t sequence) {
    return !ring->halted &&
           zarri_ring_succeeded(ring, ring->flash.erase(ring->flash.context, zarri_ring_address(ring, sequence))) &&
           zarri_ring_is_blank(ring, sequence, 0);
}

/* Programs what is staged, padded to whole units. */
ZARRI_RING_PRIVATE bool zarri_ring_write_end(zarr_ring *ring) {
    const uint32_t address = ring->write_address;
    uint8_t *staging = (uint8_t *)ring->staging, found[sizeof ring->staging];
    uint32_t size = ring->staged;
    while ((size & (ring->flash.program_size - 1)) != 0) staging[size++] = ZARRI_RING_BLANK;
    ring->staged = 0;
    if (!ring->write_is_good || size == 0) return ring->write_is_good;
    ring->write_address = address + size;
    zarri_ring_invert(ring, staging, size);
    return ring->write_is_good =
               zarri_ring_succeeded(ring, ring->flash.program(ring->flash.context, address, staging, size)) &&
               zarri_ring_fetch(ring, address, found, size) &&
               zarri_ring_same(zarri_ring_invert(ring, found, size), staging, size);
}

static void zarri_ring_write(zarri_ring_sink *sink, const uint8_t *bytes, size_t size) {
    zarr_ring *ring = (zarr_ring *)sink->target;
    for (const uint8_t *end = bytes + size; bytes < end; bytes++) {
        uint32_t staged = ring->staged;
        ((uint8_t *)ring->staging)[staged++] = *bytes;
        ring->staged = staged;
        const bool ends_page = ((ring->write_address + staged) & (ring->flash.page_size - 1)) == 0;
        if (ends_page || staged == sizeof ring->staging) zarri_ring_write_end(ring);
    }
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_write_begin(zarr_ring *ring, zarri_ring_sink *sink,
                                                                 uint32_t sequence, uint32_t offset) {
    ring->write_address = zarri_ring_address(ring, sequence) + offset;
    ring->write_is_good = !ring->halted;
    zarri_ring_sink_begin(sink, 0);
    sink->take = zarri_ring_write;
    sink->target = ring;
}
