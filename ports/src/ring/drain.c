/* A ring's rows into a dataset: the way of packets, without the link. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

/* Sends the declaration, or else all the rows that may leave, and takes the reply. */
static zarr_status zarri_ring_exchange(zarr_ring_cursor *cursor, zarr_receiver *receiver, uint8_t *packet,
                                       size_t capacity, zarr_error *error) {
    const bool was_declared = cursor->declared;
    for (size_t size = 1; size > 0 && cursor->declared == was_declared;) {
        ZARRI_RING_TRY(zarr_ring_next_packet(cursor, packet, capacity, &size, error));
        ZARRI_RING_TRY(zarr_receiver_write(receiver, packet, size, error));
    }
    ZARRI_RING_TRY(zarr_receiver_flush(receiver, error));
    zarr_receiver_reply(receiver, packet);
    const zarr_status status = zarr_ring_take_reply(cursor, packet, ZARR_RING_REPLY_SIZE, error);
    if (status != ZARR_ERR_RANGE) return status;
    return zarri_ring_fail(error, status, "the dataset has rows of this ring that are newer than the ring's last");
}

ZARR_API zarr_status zarr_ring_drain(zarr_ring *ring, zarr_store *store, const char *path,
                                     const zarr_receiver_options *options, zarr_receiver_info *info,
                                     zarr_error *error) {
    const size_t capacity = ZARRI_RING_BY_HOST(ZARR_RING_MAX_PACKET, 256);
    zarr_receiver *receiver = NULL;
    zarr_ring_cursor cursor;
    if (info != NULL) memset(info, 0, sizeof *info);
    ZARRI_RING_TRY(zarr_ring_seek(&cursor, ring, 0, error));
    ZARRI_RING_TRY(zarr_receiver_open(&receiver, store, path, options, error));
    uint8_t *packet = (uint8_t *)zarri_ring_allocate(zarr_store_allocator(store), capacity, error);
    zarr_status status =
        packet != NULL ? zarri_ring_exchange(&cursor, receiver, packet, capacity, error) : ZARR_ERR_MEMORY;
    /* A full ring may hold its newest rows back until the others are acknowledged. */
    while (status == ZARR_OK && cursor.row < ring->next_row) {
        const uint64_t row = cursor.row;
        status = zarri_ring_exchange(&cursor, receiver, packet, capacity, error);
        if (status == ZARR_OK && cursor.row == row)
            status =
                zarri_ring_fail(error, ZARR_ERR_NO_SPACE, "the ring has no room for the mark that lets rows leave");
    }
    if (info != NULL) zarr_receiver_get_info(receiver, info);
    zarri_ring_release(zarr_store_allocator(store), packet);
    zarr_receiver_close(receiver);
    return status;
}

#endif
