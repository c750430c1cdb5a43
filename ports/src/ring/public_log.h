#ifndef ZARR_RING_LOG_INCLUDED
#define ZARR_RING_LOG_INCLUDED
#include "zarr.h"

#define ZARR_RING_MIN_SECTOR 256
#define ZARR_RING_MAX_SECTOR 262144
#define ZARR_RING_MAX_DECLARATION 65535 /* The bytes of all of a declaration's names, units and attributes. */

/* The sectors that a ring may use. Addresses count from the first of them, and all must lie below 4 GiB.
 *
 * A callback returns ZARR_OK when its work is complete. ZARR_ERR_CANCELLED says that the chip does not answer, and ends
 * the ring's call. Any other status says that this place is bad, as after an ECC fault, and the ring skips it. */
typedef struct zarr_flash {
    void *context;
    /* Reads any number of bytes at any address. */
    zarr_status (*read)(void *context, uint32_t address, void *into, size_t size);
    /* Programs up to 64 bytes, in whole units and within one page. `data` lies in the zarr_ring, and is aligned to 8
     * bytes. NULL: the ring is read-only. */
    zarr_status (*program)(void *context, uint32_t address, const void *data, size_t size);
    /* Erases the sector that starts at `address`. */
    zarr_status (*erase)(void *context, uint32_t address);
    uint32_t sector_size;  /* A multiple of ZARR_RING_MIN_SECTOR, up to ZARR_RING_MAX_SECTOR. */
    uint32_t sector_count; /* 2 or more. */
    uint32_t program_size; /* The unit, which is written once between erases: 1, 2, 4, 8, 16 or 32. 0: 1. */
    uint32_t page_size;    /* No program crosses a multiple of this power of two. 0: there are no pages. */
    bool erases_to_zero;   /* An erased byte reads as 0x00, not 0xff. */
} zarr_flash;

typedef struct zarr_ring_options {
    /* A full ring returns ZARR_ERR_NO_SPACE, until its oldest sector's rows are acknowledged. Otherwise it drops them.
     */
    bool refuse_when_full;
    /* Memory in which batches are compressed, and read back by zarr_ring_read; see zarr_ring_work_size. It must outlive
     * the ring. NULL: rows are stored as they are. */
    void *work;
    size_t work_size;
} zarr_ring_options;

/* A sector's header, as it lies in the flash. Private. */
typedef struct zarri_ring_header {
    uint32_t magic;
    uint32_t sequence;
    uint32_t first_row_low;
    uint16_t first_row_high;
    uint16_t restarts;
    uint32_t unacknowledged;
    uint16_t piece_offset;
    /* From here up to the check, all sectors of a ring agree. */
    uint8_t version;
    uint8_t program_size;
    uint64_t identity;
    uint32_t sector_size;
    uint32_t sector_count;
    uint32_t row_size;
    uint32_t declaration_check;
    uint16_t declaration_size;
    uint16_t piece_size;
    uint32_t check;
} zarri_ring_header;

/* What a write must leave alone. Private. */
typedef struct zarri_ring_limits {
    uint8_t spare; /* Bytes at the end of a sector. */
    bool keeps_unacknowledged;
} zarri_ring_limits;

/* A mounted ring. It holds nothing unwritten, so there is no unmounting. Its fields are private. */
typedef struct zarr_ring {
    /* What is used most comes first, where a small CPU reaches it with short instructions. */
    uint8_t last_kind; /* Of the record that the mount found last, until this boot has written one. */
    bool halted, has_read, write_is_good, erased_ahead, confirmed;
    zarri_ring_limits limits;
    zarri_ring_header head; /* Of the newest sector that was opened. */
    uint32_t oldest_sequence, next_sequence;
    uint32_t records_offset, free_offset;
    uint32_t unacknowledged;
    const zarr_dataset_desc *desc;
    uint32_t write_address, staged;
    zarr_flash flash;
    uint32_t retry_sequence;
    uint64_t first_row, next_row;
    zarr_ring_options options;
    uint32_t batch_rows;
    uint32_t decoded_sequence, decoded_offset; /* Of the record in the work memory. */
    bool ends_torn, allocated;
    const char *cause;
    uint64_t staging[8];
} zarr_ring;

/* Finds the ring in `flash`, and changes nothing. `flash` and `options` are copied; `desc` must outlive the ring.
 *
 * `desc` declares the rows as for a dataset, with a `row_size`. Each variable has a fixed size and is no record, and
 * `increasing` is not set, since clocks jump. Offsets, chunks and codecs are not stored, so they may change.
 *
 * Returns ZARR_ERR_NOT_FOUND if there is no ring, ZARR_ERR_EXISTS if it has another geometry, ZARR_ERR_TYPE if it has
 * another declaration, and ZARR_ERR_UNSUPPORTED if it has a later format. Only the first is safe to answer by
 * formatting. After any failure the ring is not mounted. */
ZARR_API zarr_status zarr_ring_mount(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                     const zarr_ring_options *options, zarr_error *error);

/* Erases all that is in `flash`, and mounts an empty ring there. `identity` is not 0, and is new for each format of
 * each device: a random number will do. After a power cut, a mount finds the old ring, none or the new one. Returns
 * ZARR_ERR_LIMIT if a row or the declaration does not fit the sectors, and ZARR_ERR_IO if no sector works, as on a part
 * whose erased bytes are undefined. */
ZARR_API zarr_status zarr_ring_format(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                      uint64_t identity, const zarr_ring_options *options, zarr_error *error);

/* Logs `size` bytes of your row structs. After ZARR_OK they have been read back, and survive a power cut.
 *
 * Up to `batch_rows` (see zarr_ring_info) land whole or not at all, with one erase at most, unless a sector fails. More
 * land in several such parts, and after a failure `next_row` tells how far it came. Returns ZARR_ERR_NO_SPACE as the
 * options say, ZARR_ERR_BUFFER if the work memory is too small, ZARR_ERR_IO, or ZARR_ERR_OUTCOME_UNKNOWN if the flash
 * failed and the next mount may yet find the rows. The ring stays usable. */
ZARR_API zarr_status zarr_ring_append(zarr_ring *ring, const void *rows, size_t size, zarr_error *error);

/* Erases the next sector now, unless `rows` more rows fit the present one, however they are batched. Appends then erase
 * nothing until that next sector is full. A reset forgets this, since a half-erased sector can look blank. */
ZARR_API zarr_status zarr_ring_erase_ahead(zarr_ring *ring, size_t rows, zarr_error *error);

/* Notes that the rows before `next_row` have arrived, which lets a ring that refuses when full drop them. That costs 16
 * bytes of flash, or a program unit. Where there is no room for those, a reset forgets it, and the rows are sent again.
 * Returns ZARR_ERR_RANGE for rows that were never logged. */
ZARR_API zarr_status zarr_ring_acknowledge(zarr_ring *ring, uint64_t next_row, zarr_error *error);

typedef struct zarr_ring_info {
    uint64_t identity;
    uint64_t first_row;    /* The number of the oldest row. */
    uint64_t next_row;     /* The number that the next row gets. */
    uint64_t acknowledged; /* The first row that is not. */
    const zarr_dataset_desc *desc;
    uint32_t sector_size;
    uint32_t sector_count;
    uint32_t program_size;
    uint32_t batch_rows; /* The most rows that land as one. */
    bool ends_torn;      /* The mount found an unfinished or damaged record after the last row. */
} zarr_ring_info;

/* Describes a mounted ring, without reading the flash. */
ZARR_API void zarr_ring_get_info(const zarr_ring *ring, zarr_ring_info *info);

/* The work memory for batches of up to `batch_size` bytes; 0 in a build without Blosc. With the built-in LZ4 coder it
 * is at most 6 * `batch_size` + 1536, and at most 2 * `batch_size` + 5632. */
ZARR_API size_t zarr_ring_work_size(size_t batch_size);

#endif
