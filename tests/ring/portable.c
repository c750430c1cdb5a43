/* Prints a ring's flash and its packets, which must be the same bytes on every CPU. It links nothing of zarr.h. */
#define ZARR_RING_NO_DATASETS
#define ZARR_RING_IMPLEMENTATION
#include "readings.h"
#include "zarr_ring.h"

#include <stdio.h>
#include <string.h>

static uint8_t bytes[4][1024];

static zarr_status read_bytes(void *context, uint32_t address, void *into, size_t size) {
    memcpy(into, (uint8_t *)context + address, size);
    return ZARR_OK;
}

static zarr_status program_bytes(void *context, uint32_t address, const void *data, size_t size) {
    memcpy((uint8_t *)context + address, data, size);
    return ZARR_OK;
}

static zarr_status erase_bytes(void *context, uint32_t address) {
    memset((uint8_t *)context + address, 0xff, sizeof bytes[0]);
    return ZARR_OK;
}

int main(void) {
    const zarr_flash flash = {bytes, read_bytes, program_bytes, erase_bytes, sizeof bytes[0], 4, 4, 0, false};
    zarr_ring ring;
    zarr_ring_cursor cursor;
    uint8_t packet[60];
    uint64_t first = 0;
    size_t size = 1;
    reading rows[3];
    zarr_status failed = zarr_ring_format(&ring, &flash, &readings, 0x0102030405060708, NULL, NULL);
    for (uint32_t next = 0, count = 1; next < 400; next += count, count = count % 3 + 1) {
        for (uint32_t i = 0; i < 3; i++) rows[i] = reading_at(next + i);
        failed |= zarr_ring_append(&ring, rows, count * sizeof *rows, NULL);
        if (next % 7 == 0) failed |= zarr_ring_acknowledge(&ring, next, NULL);
    }
    failed |= zarr_ring_mount(&ring, &flash, &readings, NULL, NULL) | zarr_ring_seek(&cursor, &ring, 0, NULL);
    while (size > 0 && (failed |= zarr_ring_next_packet(&cursor, packet, sizeof packet, &size, NULL)) == ZARR_OK)
        fwrite(packet, 1, size, stdout);
    fwrite(bytes, 1, sizeof bytes, stdout);
    failed |= zarr_ring_seek(&cursor, &ring, 390, NULL);
    failed |= zarr_ring_read(&cursor, rows, sizeof rows, &first, &size, NULL);
    return failed != ZARR_OK || size != 3 || !is_reading_at(&rows[2], 392);
}
