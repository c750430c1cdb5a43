#ifndef ZARR_RING_PACKETS_INCLUDED
#define ZARR_RING_PACKETS_INCLUDED
#include "public_log.h"

#define ZARR_RING_MIN_PACKET 32
#define ZARR_RING_MAX_PACKET 65535
#define ZARR_RING_REPLY_SIZE 22

/* A record's header. Private. */
typedef struct zarri_ring_record {
    /* These four are a long record's header as it lies in the flash. */
    uint32_t start;  /* Its kind and size, or all of a short record's header. */
    uint32_t number; /* The low 31 bits of its first row's number. */
    uint32_t count;  /* Its rows. In a mark, those before it that are not acknowledged. */
    uint32_t stored_check;
    bool intact; /* For a short record only its number can tell. */
    uint32_t kind, size, check;
    uint32_t length; /* In the flash, with header and padding. */
} zarri_ring_record;

/* A walk over one sector's records, and the record that it has reached. Private. */
typedef struct zarri_ring_scan {
    zarri_ring_record record;
    uint32_t sequence, offset, next_offset;
    bool passed_damage;
    uint64_t first_row, next_row;
} zarri_ring_scan;

/* A place in a ring. It follows the ring as that grows, and there is nothing to close. Its fields are private. */
typedef struct zarr_ring_cursor {
    zarr_ring *ring;
    bool declared, knows_end;
    zarri_ring_scan scan;
    uint64_t row;
    uint64_t sector_end; /* The first row of the next sector. It is not known while the scan is in the head. */
    uint32_t sent;       /* The bytes that have left, of what takes several packets. */
} zarr_ring_cursor;

/* Puts the cursor before `row`, and makes its next packets carry the declaration. A row that has been dropped stands
 * for the oldest. Returns ZARR_ERR_RANGE beyond the ring's next row.
 *
 * The last record before a reset may be torn, and read as whole on one boot only. So unless something has been logged
 * since the mount, a cursor first writes a 16-byte mark, which keeps the numbers that it gives from being used again.
 * A full ring that has no room even for that holds back its newest sector, until older rows are acknowledged. */
ZARR_API zarr_status zarr_ring_seek(zarr_ring_cursor *cursor, zarr_ring *ring, uint64_t row, zarr_error *error);

/* Reads consecutive rows into your structs, as many as fit `size` bytes, and sets `*count`: 0 at the end. `*first_row`
 * is the number of the first; if it is beyond the last row read, those between were dropped or are damaged.
 * A compressed batch needs the ring's work memory: without enough, it is ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_ring_read(zarr_ring_cursor *cursor, void *rows, size_t size, uint64_t *first_row,
                                    size_t *count, zarr_error *error);

/* Makes the next packet, of at most `capacity` bytes, and sets `*size`: 0 if there is nothing to send. `capacity` is
 * ZARR_RING_MIN_PACKET or more, and may differ from call to call. Compressed batches leave as they are stored. */
ZARR_API zarr_status zarr_ring_next_packet(zarr_ring_cursor *cursor, void *packet, size_t capacity, size_t *size,
                                           zarr_error *error);

/* Takes what zarr_receiver_reply made: acknowledges the rows that have arrived, and moves the cursor to what is wanted
 * next. On a stream of bytes, offer the last ZARR_RING_REPLY_SIZE after each one. Returns ZARR_ERR_CORRUPT, and changes
 * nothing, for what is not an intact reply to this ring. */
ZARR_API zarr_status zarr_ring_take_reply(zarr_ring_cursor *cursor, const void *reply, size_t size, zarr_error *error);

#endif
