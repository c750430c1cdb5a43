/* The receiver. Bytes become packets (receiver.c), packets become rows in order (receiver_order.c), and rows become
 * commits (receiver_commit.c). */
#ifndef ZARRI_RING_RECEIVER_H
#define ZARRI_RING_RECEIVER_H
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

/* The declaration, a long row or a compressed batch, while its parts come in. */
typedef struct zarri_ring_whole {
    uint64_t row;
    uint32_t kind, total, count;
    zarri_ring_buffer bytes;
} zarri_ring_whole;

struct zarr_receiver {
    zarr_store *store;
    const zarr_allocator *allocator;
    const char *path;
    zarr_receiver_options options;
    zarr_receiver_info info;  /* Its next_row is the committed one. */
    zarri_ring_buffer stream; /* What may yet become a packet. */

    bool has_tag;
    uint32_t tag;
    zarri_ring_buffer introduction;
    zarr_dataset_desc *desc; /* NULL until the declaration is known. */
    zarr_dataset *dataset;
    bool is_recorded; /* Whether the dataset names this ring. */

    zarri_ring_buffer early; /* A heap of the packets that came too soon. */
    size_t early_bytes;
    uint64_t dropped_packets;
    zarri_ring_whole whole;

    /* What is not committed yet: first a gap, then rows. `next_row` follows them. */
    bool gap_is_damage;
    zarri_ring_buffer rows;
    uint64_t next_row;
};

/* receiver_order.c */
/* Takes an intact packet of the receiver's ring. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_take_packet(zarr_receiver *receiver, const uint8_t *packet, size_t size,
                                                      zarr_error *error);
/* Takes those that waited, as far as they are due. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_take_early(zarr_receiver *receiver, zarr_error *error);
ZARRI_RING_PRIVATE void zarri_ring_drop_early(zarr_receiver *receiver);
ZARRI_RING_PRIVATE size_t zarri_ring_count_early(const zarr_receiver *receiver);

/* receiver_commit.c */
/* Takes the ring that the dataset names, if there is one. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_resume(zarr_receiver *receiver, zarr_error *error);
/* Opens or makes the dataset for the receiver's introduction, and finds how far that ring has come. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_adopt(zarr_receiver *receiver, zarr_error *error);
ZARRI_RING_PRIVATE zarr_status zarri_ring_commit_rows(zarr_receiver *receiver, zarr_error *error);
/* Forgets the ring, and what is not committed. */
ZARRI_RING_PRIVATE void zarri_ring_forget(zarr_receiver *receiver);
ZARRI_RING_PRIVATE zarr_status zarri_ring_refuse_other(const zarr_receiver *receiver, zarr_error *error);

#endif
#endif
