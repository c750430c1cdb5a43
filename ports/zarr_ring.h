/* A log of a dataset's rows on raw flash, which survives power cuts and leaves the device as Zarr. In one file, define
 * ZARR_RING_IMPLEMENTATION before including this header.
 *
 *     static zarr_ring ring;
 *     zarr_status status = zarr_ring_mount(&ring, &flash, &declaration, NULL, &error);
 *     if (status == ZARR_ERR_NOT_FOUND) status = zarr_ring_format(&ring, &flash, &declaration, identity, NULL, &error);
 *     zarr_ring_append(&ring, &row, sizeof row, &error);
 *
 * Rows are numbered from 0. A cursor turns them into packets for any link, and a receiver appends those to a dataset,
 * each row once. A ring also opens as a read-only store. See docs/ring.md, and docs/ring-format.md for the formats.
 *
 * BUILD SWITCHES, defined where ZARR_RING_IMPLEMENTATION is
 *     ZARR_RING_NO_DATASETS  leaves out dumps, files, the store and the receiver. What is left needs no allocator, and
 *                            nothing of zarr.h's implementation but Blosc, if it has that. ZARR_NO_WRITE sets it.
 *     ZARR_RING_WITH_BLOSC   compresses batches in a build with ZARR_NO_OS or ZARR_RING_NO_DATASETS. Others always can.
 *     ZARR_TINY              as in zarr.h. Logging and cursors then give no messages, unless ZARR_WITH_MESSAGES is set.
 *                            Power cuts lose nothing more, but bits that decay later can cost the rest of their sector.
 *
 * A ring, with its cursors, is for one thread at a time, and so is a receiver. */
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

/* ---- ports/src/ring/public_packets.h ---- */
#ifndef ZARR_RING_PACKETS_INCLUDED
#define ZARR_RING_PACKETS_INCLUDED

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

/* ---- ports/src/ring/public_datasets.h ---- */
#ifndef ZARR_RING_DATASETS_INCLUDED
#define ZARR_RING_DATASETS_INCLUDED

#if defined(ZARR_NO_WRITE) && !defined(ZARR_RING_NO_DATASETS)
#define ZARR_RING_NO_DATASETS /* Even the store makes its metadata by creating a dataset. */
#endif
#ifndef ZARR_RING_NO_DATASETS

/* Opens a copy of a device's flash, read-only, with the geometry and the declaration that it holds. Rows are then
 * packed: see the `desc` of zarr_ring_info. The ring may start at any multiple of 256 within `bytes`, which must
 * outlive it. `allocator` may be NULL for malloc. Returns ZARR_ERR_NOT_FOUND if there is no ring, and ZARR_ERR_CORRUPT
 * if the dump is cut short or has lost its declaration. */
ZARR_API zarr_status zarr_ring_open_dump(zarr_ring **ring, const void *bytes, size_t size,
                                         const zarr_allocator *allocator, zarr_error *error);

#if !defined(ZARR_NO_OS) && !defined(_WIN32)
typedef struct zarr_ring_file_options {
    const zarr_allocator *allocator; /* Copied. NULL: malloc. */
    uint32_t sector_size;            /* Of a new ring. 0: 4096. */
    uint64_t identity;               /* Of a new ring. 0: a random one. */
    uint32_t lock_timeout_ms;        /* 0: no limit. */
    bool read_only;
    bool refuse_when_full; /* As in zarr_ring_options. */
    bool no_sync;          /* Rows survive a killed process, but not a power cut. */
} zarr_ring_file_options;

/* Makes a file of `size` bytes that holds an empty ring, and opens it as below. `desc->if_exists` may be
 * ZARR_OPEN_EXISTING, or ZARR_OVERWRITE, which replaces only a ring. Otherwise a file that is not empty is
 * ZARR_ERR_EXISTS. */
ZARR_API zarr_status zarr_ring_create_file(zarr_ring **ring, const char *path, uint64_t size,
                                           const zarr_dataset_desc *desc, const zarr_ring_file_options *options,
                                           zarr_error *error);

/* Opens such a file, or a dump. With a NULL `desc` it uses the stored declaration, as zarr_ring_open_dump does. An
 * append is one write and one sync, and a new sector adds one or two writes. A writer holds a lock until it closes the
 * ring, and must not share it across a fork. Readers take no lock. */
ZARR_API zarr_status zarr_ring_open_file(zarr_ring **ring, const char *path, const zarr_dataset_desc *desc,
                                         const zarr_ring_file_options *options, zarr_error *error);
#endif

/* Mounts one of those rings again, to find what another process has logged. Its cursors stay valid. Returns
 * ZARR_ERR_STALE if it was formatted meanwhile. */
ZARR_API zarr_status zarr_ring_refresh(zarr_ring *ring, zarr_error *error);

/* Frees a ring that one of the functions above opened. NULL is allowed. */
ZARR_API void zarr_ring_close(zarr_ring *ring);

/* Rows that cannot be had: `count` of them, from `first_row` on. */
typedef struct zarr_ring_gap {
    uint64_t first_row;
    uint64_t count;
    bool damaged; /* Otherwise the ring dropped them to make room. */
} zarr_ring_gap;

typedef void (*zarr_ring_gap_visitor)(void *context, const zarr_ring_gap *gap);

typedef struct zarr_ring_view_options {
    uint64_t first_row;           /* Leaves out the rows before this one. */
    uint64_t chunk_rows;          /* 0: about 256 KiB of rows, or 1 KiB with ZARR_NO_OS. A read holds one chunk. */
    zarr_ring_gap_visitor on_gap; /* Optional: called for each run of damaged rows, while the store is opened. */
    void *gap_context;
} zarr_ring_view_options;

/* Opens the rows that the ring holds now as a read-only store, whose root is the dataset. It reads them all once,
 * and leaves out the damaged ones. The group has a receiver's attributes, so a receiver can go on with a
 * copy of it.
 *
 * `ring` must outlive the store, and may log between its calls. Once it has dropped the store's first row, reading
 * values is ZARR_ERR_STALE. With several threads, the flash's `read` is called from all of them. */
ZARR_API zarr_status zarr_store_open_ring(zarr_store **store, zarr_ring *ring,
                                          const zarr_ring_view_options *view_options, const zarr_store_options *options,
                                          zarr_error *error);

/* Appends a ring's packets to a dataset. With each commit it sets the group's attributes ring_identity, ring_next_row,
 * ring_lost_rows and ring_declaration. So each row lands once, whatever is sent twice, and however many receivers run
 * or are killed. */
typedef struct zarr_receiver zarr_receiver;

typedef struct zarr_receiver_options {
    /* Goes on with a ring other than the one that has filled the dataset, if it has the same variables. */
    bool new_ring;
    size_t commit_bytes;          /* Commits when it has this much of rows. 0: 4 MiB, or 1 KiB with ZARR_NO_OS. */
    size_t reorder_bytes;         /* For packets that come early; more are dropped. 0: 64 MiB, or 1 KiB likewise. */
    zarr_ring_gap_visitor on_gap; /* Optional: called after the commit that passes over lost rows. */
    void *gap_context;
    /* For a new dataset, as in zarr_dataset_desc. `layout` must outlive the receiver. */
    uint64_t chunk_rows;
    uint32_t format;
    const zarr_array_desc *layout;
} zarr_receiver_options;

typedef struct zarr_receiver_info {
    uint64_t identity; /* 0 until a declaration has come, now or earlier. */
    uint64_t next_row; /* The row that is wanted next. All before it are committed, or lost. */
    /* Since the receiver was opened: */
    uint64_t appended_rows;
    uint64_t lost_rows;
    uint64_t packets;       /* Intact ones. */
    uint64_t damaged_bytes; /* Those that belong to no intact packet. */
    uint64_t early_packets; /* Those that wait for an earlier one, or were dropped for want of memory. */
} zarr_receiver_info;

/* Opens a receiver for the dataset at `path`, which the first declaration creates if need be. `store` must outlive it,
 * and its allocator serves it. */
ZARR_API zarr_status zarr_receiver_open(zarr_receiver **receiver, zarr_store *store, const char *path,
                                        const zarr_receiver_options *options, zarr_error *error);

/* Takes what the link delivered: packets, or a stream of them in pieces of any size. Damage is skipped, and is no
 * failure. Returns ZARR_ERR_EXISTS, after taking the rest, if some packets are another ring's; ZARR_ERR_TYPE if the
 * dataset has other variables; and ZARR_ERR_UNSUPPORTED for a later format. After a failure it can go on. */
ZARR_API zarr_status zarr_receiver_write(zarr_receiver *receiver, const void *bytes, size_t size, zarr_error *error);

/* Commits the rows that have come in order. Call it before each reply. After a failure it may be repeated. */
ZARR_API zarr_status zarr_receiver_flush(zarr_receiver *receiver, zarr_error *error);

/* Writes the ZARR_RING_REPLY_SIZE bytes for zarr_ring_take_reply. Returns false if it has heard of no ring yet. */
ZARR_API bool zarr_receiver_reply(const zarr_receiver *receiver, void *reply);

/* Tells how far it has come. Cannot fail. */
ZARR_API void zarr_receiver_get_info(const zarr_receiver *receiver, zarr_receiver_info *info);

/* Frees the receiver, without a flush: the ring sends again what was not committed. NULL is allowed. */
ZARR_API void zarr_receiver_close(zarr_receiver *receiver);

/* Appends the rows that the dataset at `path` lacks, as a receiver would, and acknowledges them unless the ring is
 * read-only. `info` may be NULL. Returns ZARR_ERR_RANGE if the dataset is ahead of the ring. */
ZARR_API zarr_status zarr_ring_drain(zarr_ring *ring, zarr_store *store, const char *path,
                                     const zarr_receiver_options *options, zarr_receiver_info *info, zarr_error *error);

#endif
#endif

#if defined(ZARR_RING_IMPLEMENTATION) && !defined(ZARR_RING_IMPLEMENTED)
#define ZARR_RING_IMPLEMENTED
#if defined(ZARRI_BARE_METAL) && !defined(ZARR_NO_OS)
#define ZARR_NO_OS
#endif
#define ZARRI_RING_PRIVATE static ZARRI_MAYBE_UNUSED

/* ---- ports/src/ring/ring.h ---- */
/* What the ring's sources share. docs/ring-format.md describes the bytes.
 *
 * The sector with the sequence number S lies at the index S % sector_count. It holds a header, a piece of the
 * declaration, and records. A torn write may read differently each time, so seeing a write does not show that it is
 * complete. It shows only that the earlier writes of the same boot are. These rules follow:
 *
 *   - No record is written after a torn one. The next sector's header then says which row comes next, and so voids
 *     the torn record, should it ever read as whole. Later headers name that sector, so its loss does not go unseen.
 *     That sector counts even if it looks empty, since its own first record may be torn and read as blank.
 *   - A sector takes records only if this boot erased it, or if it holds an intact one.
 *   - A sector is settled if every later mount will see that it was opened. Anything where its records go shows
 *     that, except the first write of a seal. A seal is two writes, which settle a sector that looks empty.
 *   - A row leaves only if its number is fixed: by a record that this boot completed, or by a later settled sector.
 *   - A sector that may fix numbers is erased only if a settled sector fixes them too. */
#ifndef ZARRI_RING_H
#define ZARRI_RING_H

#include <string.h>

#ifndef ZARRI_RING_PRIVATE
#define ZARRI_RING_PRIVATE extern
#endif

#if defined(ZARR_RING_WITH_BLOSC) || !(defined(ZARR_NO_OS) || defined(ZARR_RING_NO_DATASETS))
#define ZARRI_RING_BLOSC 1
#else
#define ZARRI_RING_BLOSC 0
#endif

#if defined(ZARR_RING_NO_DATASETS) || defined(ZARR_NO_OS) || defined(_WIN32)
#define ZARRI_RING_FILES 0
#else
#define ZARRI_RING_FILES 1
#endif

#if defined(ZARR_TINY) && !defined(ZARR_WITH_MESSAGES)
#define ZARRI_RING_MESSAGES 0
#else
#define ZARRI_RING_MESSAGES 1
#endif

/* Finds records behind damage that no power cut can cause. */
#ifdef ZARR_TINY
#define ZARRI_RING_SALVAGE 0
#else
#define ZARRI_RING_SALVAGE 1
#endif

/* For small functions that a build for size would inline, at a loss. */
#if defined(__GNUC__) && defined(__OPTIMIZE_SIZE__)
#define ZARRI_RING_SHARED __attribute__((noinline))
#else
#define ZARRI_RING_SHARED
#endif

#define ZARRI_RING_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ZARRI_RING_MAX(a, b) ((a) > (b) ? (a) : (b))
#define ZARRI_RING_TRY(call)                                                                                           \
    do {                                                                                                               \
        const zarr_status zarri_ring_tried = (call);                                                                   \
        if (zarri_ring_tried != ZARR_OK) return zarri_ring_tried;                                                      \
    } while (0)

enum {
    ZARRI_RING_MAGIC = 0x676e727a, /* "zrng" */
    ZARRI_RING_VERSION = 1,
    ZARRI_RING_HEADER_SIZE = 56,
    ZARRI_RING_FIRST_WRITE = 64, /* Nothing beyond these bytes of a sector is written until they have been read back. */
    ZARRI_RING_BLANK = 0xff,
    ZARRI_RING_HALF_SEAL =
        0xfe, /* A seal's first byte. With one bit to program, a torn one reads as this or as blank. */
    ZARRI_RING_CHECK_SIZE = 4,
    ZARRI_RING_CHECK_OF_CHECKED = 0x48674bc7, /* The CRC32C of any bytes that end with their own. */
    ZARRI_RING_RECORD_HEADER = 16,
    ZARRI_RING_NUMBER_MASK = 0x7fffffff, /* The bits of a row's number that every record has. */
    ZARRI_RING_PAIR_REACH = 1 << 20,     /* How far ahead two short records may be, if each vouches for the other. */
    ZARRI_RING_MAX_SHORT_ROW = 256       /* Bounds the cost of searching for short records after damage. */
};

/* A record's first byte. It is never blank, and is even in a short record: one row, behind nothing but its check. */
enum { ZARRI_RING_SHORT = 0, ZARRI_RING_MARK = 0xa1, ZARRI_RING_ROWS = 0xa3, ZARRI_RING_COLUMNS = 0xa5 };

/* A sector is a restart if it was opened after a reset or a failed write. Only a restart can void records.
 * The lowest bit of a header's `restarts` says whether its sector is one. The other bits lead to the last restart
 * before it: they count down from ZARRI_RING_RESTART_REACH, by one for each sector since, and stop at 0. */
enum { ZARRI_RING_IS_RESTART = 1, ZARRI_RING_RESTART_REACH = 0x7fff };

/* Takes a stream of bytes, and keeps those from `from` up to `to`. It adds them to `check`, and hands them to `take`,
 * unless that is NULL. */
typedef struct zarri_ring_sink {
    uint32_t size, from, to, check;
    void (*take)(struct zarri_ring_sink *sink, const uint8_t *bytes, size_t size);
    void *target;
} zarri_ring_sink;

/* bytes.c */
/* Continues a CRC32C, which starts at 0. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_crc(uint32_t crc, const void *bytes, size_t size);
ZARRI_RING_PRIVATE void zarri_ring_sink_begin(zarri_ring_sink *sink, uint32_t check);
/* A sink that copies `size` bytes, from `from` on, to `out`. */
ZARRI_RING_PRIVATE void zarri_ring_sink_window(zarri_ring_sink *sink, void *out, uint32_t from, uint32_t size);
ZARRI_RING_PRIVATE void zarri_ring_put(zarri_ring_sink *sink, const void *bytes, size_t size);
ZARRI_RING_PRIVATE void zarri_ring_put_byte(zarri_ring_sink *sink, uint8_t byte);
/* Copies values of `width` bytes between the host's order and little-endian. `to` may be `from`. */
ZARRI_RING_PRIVATE void zarri_ring_order(void *to, const void *from, size_t size, size_t width);
ZARRI_RING_PRIVATE void zarri_ring_put_values(zarri_ring_sink *sink, const void *values, size_t size, size_t width);
ZARRI_RING_PRIVATE uint64_t zarri_ring_load(const uint8_t *bytes, size_t size);
ZARRI_RING_PRIVATE void zarri_ring_store(uint8_t *bytes, size_t size, uint64_t number);
/* memcpy and memcmp, in less code than a build for size makes of those. */
ZARRI_RING_PRIVATE void zarri_ring_copy(void *to, const void *from, size_t size);
ZARRI_RING_PRIVATE bool zarri_ring_same(const void *one, const void *other, size_t size);
/* Stops at UINT32_MAX. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_add_counts(uint32_t one, uint32_t other);

/* errors.c. Within a call on a ring, a failure leaves its cause there, and zarri_ring_end reports it. */
#define ZARRI_RING_REFUSE(ring, status, text) (ZARRI_RING_MESSAGES ? (void)((ring)->cause = (text)) : (void)0, (status))
/* `cause` is a short text of our own. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_fail(zarr_error *error, zarr_status status, const char *cause);
/* Returns false for a ring that is not mounted, which zarri_ring_end then reports as ZARR_ERR_ARGUMENT. */
ZARRI_RING_PRIVATE bool zarri_ring_begin(zarr_ring *ring);
/* Reports `status`, or ZARR_ERR_IO if the flash halted the call. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_end(const zarr_ring *ring, zarr_status status, zarr_error *error);
/* The same, with the size that a buffer needs. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_end_needing(const zarr_ring *ring, zarr_status status, size_t needed,
                                                      zarr_error *error);

/* flash.c. Erased bytes are 0xff here, whatever the part. Once the ring is `halted`, every operation fails. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_address(const zarr_ring *ring, uint32_t sequence);
ZARRI_RING_PRIVATE uint32_t zarri_ring_align(const zarr_ring *ring, uint32_t size);
ZARRI_RING_PRIVATE bool zarri_ring_fetch(zarr_ring *ring, uint32_t address, void *into, size_t size);
/* Passes over the bytes from `offset` on that are `least` or more. Returns how many of the sector's bytes are left. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_left_after(zarr_ring *ring, uint32_t sequence, uint32_t offset, uint32_t least);
#define zarri_ring_is_blank(ring, sequence, offset)                                                                    \
    (zarri_ring_left_after(ring, sequence, offset, ZARRI_RING_BLANK) == 0)
ZARRI_RING_PRIVATE bool zarri_ring_erase(zarr_ring *ring, uint32_t sequence);
/* Begins a sink that programs all that it keeps. */
ZARRI_RING_PRIVATE void zarri_ring_write_begin(zarr_ring *ring, zarri_ring_sink *sink, uint32_t sequence,
                                               uint32_t offset);
ZARRI_RING_PRIVATE bool zarri_ring_write_end(zarr_ring *ring);
/* Only a file has anything to sync. */
#if ZARRI_RING_FILES
ZARRI_RING_PRIVATE bool zarri_ring_sync(zarr_ring *ring);
/* Why a ring's file last failed to be written, or NULL. */
ZARRI_RING_PRIVATE const char *zarri_ring_file_failure(const zarr_ring *ring);
#else
#define zarri_ring_sync(ring) true
#define zarri_ring_file_failure(ring) ((const char *)NULL)
#endif

/* declare.c */
/* The bytes that a change of order reverses at a time. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_width(const zarr_variable *variable);
/* A variable's bytes in a row, or 0 if a ring cannot hold it. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_size_of(const zarr_variable *variable);
/* Returns the size of a stored row, or 0 if a ring cannot hold these variables. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_put_declaration(zarri_ring_sink *sink, const zarr_dataset_desc *desc);
/* Packs row structs. */
ZARRI_RING_PRIVATE void zarri_ring_put_rows(zarri_ring_sink *sink, const zarr_dataset_desc *desc, const void *rows,
                                            uint32_t count);

/* sectors.c */
ZARRI_RING_PRIVATE uint64_t zarri_ring_first_row(const zarri_ring_header *header);
ZARRI_RING_PRIVATE void zarri_ring_set_first_row(zarri_ring_header *header, uint64_t row);
ZARRI_RING_PRIVATE void zarri_ring_copy_header(zarri_ring_header *to, const zarri_ring_header *from);
/* Reads the header of any ring, if its sequence number is `least` or more. */
ZARRI_RING_PRIVATE bool zarri_ring_header_at(zarr_ring *ring, uint32_t address, uint32_t least,
                                             zarri_ring_header *header);
/* Fails unless that sector has this ring's header, with this number. */
ZARRI_RING_PRIVATE bool zarri_ring_own_header(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header);
/* Whether the sector's piece is intact, and another write followed its header's. That header is then complete. */
ZARRI_RING_PRIVATE bool zarri_ring_was_opened(zarr_ring *ring, const zarri_ring_header *header);
#define zarri_ring_is_settled(ring, sequence)                                                                          \
    (zarri_ring_left_after(ring, sequence, (ring)->records_offset, ZARRI_RING_HALF_SEAL) > 0)
/* The header of the first settled sector from `sequence` on, or else the head's. */
ZARRI_RING_PRIVATE void zarri_ring_header_from(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header);
/* Leaves the sector of `next_sequence` erased, and passes over those that fail. `keep` spares unacknowledged rows. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_erase_next(zarr_ring *ring, bool keep);
/* Writes the header and the piece of that sector, and makes it the head. */
ZARRI_RING_PRIVATE bool zarri_ring_open_sector(zarr_ring *ring);

/* records.c */
/* What every record's check starts from. It ties the record to its ring, its lap and its place. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_seed(const zarr_ring *ring, uint32_t sequence, uint32_t offset);
/* Adds `record->size` bytes at `address` to `record->check`, and puts them into `sink`, unless NULL. */
ZARRI_RING_PRIVATE bool zarri_ring_read_payload(zarr_ring *ring, uint32_t address, zarri_ring_record *record,
                                                zarri_ring_sink *sink);
/* Reads a record, and puts its payload into `sink`, unless NULL. Returns false if it has no known kind, or no end. */
ZARRI_RING_PRIVATE bool zarri_ring_read_record(zarr_ring *ring, uint32_t sequence, uint32_t offset,
                                               zarri_ring_record *record, zarri_ring_sink *sink);
ZARRI_RING_PRIVATE void zarri_ring_scan_begin(const zarr_ring *ring, zarri_ring_scan *scan, uint32_t sequence,
                                              uint64_t first_row);
/* Moves to the next intact record. If there is none, its offsets and rows stay. */
ZARRI_RING_PRIVATE bool zarri_ring_scan_next(zarr_ring *ring, zarri_ring_scan *scan);

/* append.c */
/* Writes one record of rows, or a mark if there are none. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_commit(zarr_ring *ring, const void *rows, uint32_t count,
                                                 const zarri_ring_limits *limits);
/* What zarr_ring_acknowledge does, for a row that has been logged. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_acknowledge(zarr_ring *ring, uint64_t next_row);
/* Makes a change durable. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_finish(zarr_ring *ring, zarr_status status);
/* How many rows fit one long record at `offset`. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_rows_at(const zarr_ring *ring, uint32_t offset);

/* mount.c */
/* Takes the arguments, and leaves in `head` what all of the ring's headers must say. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_configure(zarr_ring *ring, const zarr_flash *flash,
                                                    const zarr_dataset_desc *desc, const zarr_ring_options *options);
ZARRI_RING_PRIVATE zarr_status zarri_ring_place_records(zarr_ring *ring);
/* Looks at every multiple of `step` for the header with the highest sequence number, which is 0 if there is none.
 * Returns its address. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_find_newest(zarr_ring *ring, uint32_t step, zarri_ring_header *newest);
/* Ends a mount or a format. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_conclude(zarr_ring *ring, zarr_status status, zarr_error *error);

/* format.c. A format's two halves. The first does not touch the flash. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_plan(zarr_ring *ring, const zarr_flash *flash, const zarr_dataset_desc *desc,
                                               const zarr_ring_options *options);
/* `wipes` is false where the flash is known to be blank. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_start(zarr_ring *ring, uint64_t identity, bool wipes);

/* columns.c */
/* Leaves a frame for each variable at the start of the work memory. Returns their size, or 0 unless that is smaller. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count);
/* Turns those frames into one column after the other. `work` holds them, and then Blosc's own memory. */
ZARRI_RING_PRIVATE bool zarri_ring_decompress(const zarr_dataset_desc *desc, const uint8_t *frames, size_t size,
                                              uint32_t count, uint8_t *work, size_t work_size);
/* Copies `count` rows from `first` on, out of such columns of `total` rows, into row structs. */
ZARRI_RING_PRIVATE void zarri_ring_rows_of_columns(const zarr_dataset_desc *desc, const uint8_t *columns,
                                                   uint32_t total, uint32_t first, uint32_t count, uint8_t *rows);

/* cursor.c */
/* Writes the mark that fixes the rows' numbers, if need be, and gives the row at which reading must stop. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_confirm(zarr_ring_cursor *cursor, uint64_t *end);
/* Moves the scan to the first record with a row from the cursor's on, and returns that row's number, or `end`. */
ZARRI_RING_PRIVATE uint64_t zarri_ring_locate(zarr_ring_cursor *cursor, uint64_t end);
/* Puts that record's payload into `sink`. If it is no longer intact, the cursor will pass over it. */
ZARRI_RING_PRIVATE bool zarri_ring_copy_payload(zarr_ring_cursor *cursor, zarri_ring_sink *sink);
ZARRI_RING_PRIVATE void zarri_ring_move(zarr_ring_cursor *cursor, uint64_t row);

/* packets.c */
enum {
    ZARRI_PACKET_DECLARATION = 1,
    ZARRI_PACKET_ROWS = 2,
    ZARRI_PACKET_LONG_ROW = 3,
    ZARRI_PACKET_COLUMNS = 4,
    ZARRI_PACKET_DROPPED = 5,
    ZARRI_PACKET_DAMAGED = 6,
    ZARRI_PACKET_WANTS_DECLARATION = 7,
    ZARRI_PACKET_WANTS_ROW = 8
};
/* Offsets in a packet. Whole rows start at BODY. A part of something longer has three more numbers before it. */
enum {
    ZARRI_PACKET_SYNC = 0xd7,
    ZARRI_PACKET_PREFIX = 5,
    ZARRI_PACKET_TAG = 5,
    ZARRI_PACKET_ROW = 9,
    ZARRI_PACKET_BODY = 15,
    ZARRI_PACKET_TOTAL = 18,
    ZARRI_PACKET_COUNT = 21,
    ZARRI_PACKET_PART = 24,
    ZARRI_PACKET_ROW_SIZE = 6,
    ZARRI_PACKET_LENGTH_SIZE = 3
};
/* Puts the header before a body that ends at `end`, and the check after it. Returns the packet's size. */
ZARRI_RING_PRIVATE size_t zarri_ring_wrap(uint8_t *packet, size_t end, uint32_t kind, uint32_t tag, uint64_t row);
/* The size that the first ZARRI_PACKET_PREFIX bytes announce, or 0 if they start no packet. */
ZARRI_RING_PRIVATE size_t zarri_ring_packet_size(const uint8_t *bytes);
ZARRI_RING_PRIVATE bool zarri_ring_packet_is_intact(const uint8_t *packet, size_t size);
/* The declaration, then the identity. Its CRC32C is the tag of the ring's packets. */
ZARRI_RING_PRIVATE void zarri_ring_put_introduction(zarri_ring_sink *sink, const zarr_ring *ring);

#if !defined(ZARR_NO_OS) && !defined(ZARR_RING_NO_DATASETS)
/* declaration.c */
/* Refuses what no dataset could be made from, such as attributes that are not JSON. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_try_dataset(const zarr_dataset_desc *desc, zarr_error *error);
#endif

#endif

/* ---- ports/src/ring/append.c ---- */
/* Writes records. */

/* A driver that erases but cannot program must not wipe the whole ring. */
enum { ZARRI_RING_WRITE_TRIES = 4 };

/* The words of a long record's header. A short record has only the last. */
enum { ZARRI_RING_CHECK_WORD = 3, ZARRI_RING_HEADER_WORDS = 4 };

/* A record that is to be written. */
typedef struct zarri_ring_entry {
    uint32_t header[ZARRI_RING_HEADER_WORDS], first_word, count;
    const void *rows;
} zarri_ring_entry;

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_rows_at(const zarr_ring *ring, uint32_t offset) {
    offset += ZARRI_RING_RECORD_HEADER + (uint32_t)ring->limits.spare;
    return offset < ring->flash.sector_size ? (ring->flash.sector_size - offset) / ring->head.row_size : 0;
}

static bool zarri_ring_is_short(const zarr_ring *ring, uint32_t count) {
    return count == 1 && ring->head.row_size <= ZARRI_RING_MAX_SHORT_ROW;
}

static bool zarri_ring_compresses(const zarr_ring *ring, uint32_t count) {
    return ZARRI_RING_BLOSC && ring->options.work != NULL && count > 0 && !zarri_ring_is_short(ring, count);
}

/* Returns the bytes that the record takes. */
static uint32_t zarri_ring_prepare(zarr_ring *ring, zarri_ring_entry *entry, const void *rows, uint32_t count) {
    uint32_t size = count * ring->head.row_size, kind = count > 0 ? +ZARRI_RING_ROWS : +ZARRI_RING_MARK;
    entry->rows = rows;
    entry->count = count;
    entry->first_word = zarri_ring_is_short(ring, count) ? +ZARRI_RING_CHECK_WORD : 0;
    if (zarri_ring_compresses(ring, count)) {
        const uint32_t compressed = zarri_ring_compress(ring, rows, count);
        if (compressed > 0) kind = ZARRI_RING_COLUMNS;
        if (compressed > 0) size = compressed;
    }
    entry->header[0] = kind | size << 8;
    entry->header[1] = (uint32_t)ring->next_row;
    entry->header[2] = count > 0 ? count : ring->unacknowledged;
    return zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER - 4 * entry->first_word + size);
}

/* Puts the header up to `end_word`, and the payload. */
static ZARRI_RING_SHARED void zarri_ring_put_entry(zarri_ring_sink *sink, const zarr_ring *ring,
                                                   const zarri_ring_entry *entry, uint32_t end_word) {
    zarri_ring_put_values(sink, entry->header + entry->first_word, (end_word - entry->first_word) * 4, 4);
    if (ZARRI_RING_BLOSC && (entry->header[0] & 0xff) == ZARRI_RING_COLUMNS)
        zarri_ring_put(sink, ring->options.work, entry->header[0] >> 8);
    else zarri_ring_put_rows(sink, ring->desc, entry->rows, entry->count);
}

/* The check goes first, so that a record which has begun is not blank. */
static bool zarri_ring_write_record(zarr_ring *ring, zarri_ring_entry *entry) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, zarri_ring_seed(ring, ring->head.sequence, ring->free_offset));
    zarri_ring_put_entry(&sink, ring, entry, ZARRI_RING_CHECK_WORD);
    entry->header[ZARRI_RING_CHECK_WORD] = entry->first_word > 0 ? (sink.check + entry->header[1]) << 1 : sink.check;
    zarri_ring_write_begin(ring, &sink, ring->head.sequence, ring->free_offset);
    zarri_ring_put_entry(&sink, ring, entry, ZARRI_RING_HEADER_WORDS);
    return zarri_ring_write_end(ring);
}

/* Writes the record in the head if it fits there, and else in the next sector that works. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_commit(zarr_ring *ring, const void *rows, uint32_t count,
                                                 const zarri_ring_limits *limits) {
    zarri_ring_entry entry;
    const uint32_t length = zarri_ring_prepare(ring, &entry, rows, count);
    zarr_status status = ZARR_ERR_IO;
    uint32_t rows_in_doubt = 0;
    for (int tries = ZARRI_RING_WRITE_TRIES; tries > 0; tries--) {
        if (ring->free_offset + length + limits->spare > ring->flash.sector_size) {
            const zarr_status erased = zarri_ring_erase_next(ring, limits->keeps_unacknowledged);
            if (erased != ZARR_OK) {
                status = erased;
                break;
            }
            if (!zarri_ring_open_sector(ring)) continue;
        }
        if (zarri_ring_write_record(ring, &entry)) {
            ring->free_offset += length;
            ring->next_row += count;
            ring->unacknowledged = zarri_ring_add_counts(ring->unacknowledged, count);
            ring->confirmed = true;
            ring->last_kind = ZARRI_RING_SHORT;
            return ZARR_OK;
        }
        ring->free_offset = ring->flash.sector_size; /* Nothing follows a failure in its sector. */
        rows_in_doubt = count;
    }
    ring->next_sequence = ring->retry_sequence;
    return rows_in_doubt > 0 ? ZARR_ERR_OUTCOME_UNKNOWN : status;
}

/* What could not be synced may be torn, so nothing follows it in its sector. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_finish(zarr_ring *ring, zarr_status status) {
    if (zarri_ring_sync(ring)) return status;
    ring->confirmed = ring->write_is_good = false;
    ring->free_offset = ring->flash.sector_size;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

/* Sets `*needed` to the work memory that the rows need, if any. */
static zarr_status zarri_ring_log(zarr_ring *ring, const uint8_t *rows, size_t size, size_t *needed) {
    const size_t row_size = ring->desc->row_size;
    size_t left = size / row_size;
    if (size % row_size != 0) return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the buffer is not whole rows");
    const uint32_t most = (uint32_t)ZARRI_RING_MIN(left, ring->batch_rows);
    if (zarri_ring_compresses(ring, most)) {
        *needed = zarr_ring_work_size(most * ring->head.row_size);
        if (ring->options.work_size < *needed)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the work memory is too small");
    }
    const bool is_split = left > ring->batch_rows;
    while (left > 0) {
        const uint32_t room = is_split ? zarri_ring_rows_at(ring, ring->free_offset) : 0;
        uint32_t count = (uint32_t)ZARRI_RING_MIN(left, room > 0 ? room : ring->batch_rows);
        /* A short record has no number of its own. So a mark comes between it and a long one that may be torn. */
        if (ring->last_kind != ZARRI_RING_SHORT && zarri_ring_is_short(ring, count)) count = 0;
        ZARRI_RING_TRY(zarri_ring_commit(ring, rows, count, &ring->limits));
        rows += count * row_size;
        left -= count;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_append(zarr_ring *ring, const void *rows, size_t size, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    size_t needed = 0;
    if (zarri_ring_begin(ring) && rows != NULL)
        status = zarri_ring_finish(ring, zarri_ring_log(ring, (const uint8_t *)rows, size, &needed));
    return ZARRI_RING_BLOSC ? zarri_ring_end_needing(ring, status, needed, error) : zarri_ring_end(ring, status, error);
}

/* At worst each row has a long record of its own. A mark may come before them, and the spare room after. */
static bool zarri_ring_has_room(const zarr_ring *ring, size_t rows) {
    const uint32_t each = zarri_ring_align(ring, ZARRI_RING_RECORD_HEADER + ring->head.row_size);
    const uint32_t records = (ring->flash.sector_size - ring->free_offset) / each;
    return records >= 2 && rows <= records - 2;
}

ZARR_API zarr_status zarr_ring_erase_ahead(zarr_ring *ring, size_t rows, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (zarri_ring_begin(ring))
        status =
            zarri_ring_has_room(ring, rows) ? ZARR_OK : zarri_ring_erase_next(ring, ring->limits.keeps_unacknowledged);
    return zarri_ring_end(ring, status, error);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_acknowledge(zarr_ring *ring, uint64_t next_row) {
    const zarri_ring_limits limits = {ring->limits.spare, true};
    if (ring->next_row - next_row >= ring->unacknowledged) return ZARR_OK;
    ring->unacknowledged = (uint32_t)(ring->next_row - next_row);
    const zarr_status status = zarri_ring_finish(ring, zarri_ring_commit(ring, NULL, 0, &limits));
    return status == ZARR_ERR_NO_SPACE ? ZARR_OK : status;
}

ZARR_API zarr_status zarr_ring_acknowledge(zarr_ring *ring, uint64_t next_row, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (zarri_ring_begin(ring))
        status = next_row > ring->next_row ? ZARR_ERR_RANGE : zarri_ring_acknowledge(ring, next_row);
    return zarri_ring_end(ring, status, error);
}

/* ---- ports/src/ring/bytes.c ---- */
/* Checks, byte order and streams of bytes. Logging must not link zarr.h's own. */

#ifdef ZARR_TINY
ZARRI_RING_PRIVATE uint32_t zarri_ring_crc(uint32_t crc, const void *bytes, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bits = 8; bits > 0; bits--) crc = crc >> 1 ^ (crc % 2 * 0x82f63b78);
    }
    return ~crc;
}
#else
/* Four bits at a time, which takes a table of 64 bytes. */
ZARRI_RING_PRIVATE uint32_t zarri_ring_crc(uint32_t crc, const void *bytes, size_t size) {
    static const uint32_t table[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                       0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                       0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}
#endif

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_sink_begin(zarri_ring_sink *sink, uint32_t check) {
    sink->size = sink->from = 0;
    sink->to = UINT32_MAX;
    sink->check = check;
    sink->take = NULL;
}

static void zarri_ring_copy_out(zarri_ring_sink *sink, const uint8_t *bytes, size_t size) {
    uint8_t *out = (uint8_t *)sink->target;
    sink->target = out + size;
    memcpy(out, bytes, size);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_sink_window(zarri_ring_sink *sink, void *out, uint32_t from,
                                                                 uint32_t size) {
    sink->size = sink->check = 0;
    sink->from = from;
    sink->to = from + size;
    sink->take = zarri_ring_copy_out;
    sink->target = out;
}

ZARRI_RING_PRIVATE void zarri_ring_put(zarri_ring_sink *sink, const void *bytes, size_t size) {
    const uint32_t at = sink->size, start = ZARRI_RING_MAX(at, sink->from);
    sink->size += (uint32_t)size;
    const uint32_t end = ZARRI_RING_MIN(sink->size, sink->to);
    if (start >= end) return;
    const uint8_t *kept = (const uint8_t *)bytes + (start - at);
    sink->check = zarri_ring_crc(sink->check, kept, end - start);
    if (sink->take != NULL) sink->take(sink, kept, end - start);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_put_byte(zarri_ring_sink *sink, uint8_t byte) {
    zarri_ring_put(sink, &byte, 1);
}

static bool zarri_ring_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

ZARRI_RING_PRIVATE void zarri_ring_order(void *to, const void *from, size_t size, size_t width) {
    uint8_t *bytes = (uint8_t *)to;
    if (to != from) memcpy(to, from, size);
    for (size_t at = 0; zarri_ring_is_big_endian() && at < size; at += width) {
        for (size_t low = at, high = at + width - 1; low < high; low++, high--) {
            const uint8_t kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
    }
}

ZARRI_RING_PRIVATE void zarri_ring_put_values(zarri_ring_sink *sink, const void *values, size_t size, size_t width) {
    if (!zarri_ring_is_big_endian()) zarri_ring_put(sink, values, size);
    else
        for (size_t i = 0; i < size; i++) zarri_ring_put(sink, (const uint8_t *)values + (i ^ (width - 1)), 1);
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_load(const uint8_t *bytes, size_t size) {
    uint64_t number = 0;
    while (size > 0) number = number << 8 | bytes[--size];
    return number;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_store(uint8_t *bytes, size_t size, uint64_t number) {
    for (size_t i = 0; i < size; i++, number >>= 8) bytes[i] = (uint8_t)number;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED bool zarri_ring_same(const void *one, const void *other, size_t size) {
    while (size > 0 && ((const uint8_t *)one)[size - 1] == ((const uint8_t *)other)[size - 1]) size--;
    return size == 0;
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_copy(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_add_counts(uint32_t one, uint32_t other) {
    return one + other >= one ? one + other : UINT32_MAX;
}

/* ---- ports/src/ring/columns.c ---- */
/* A batch as Blosc frames, one for each variable. The work memory holds the frames, then the columns, then Blosc's. */

ZARRI_RING_PRIVATE void zarri_ring_rows_of_columns(const zarr_dataset_desc *desc, const uint8_t *columns,
                                                   uint32_t total, uint32_t first, uint32_t count, uint8_t *rows) {
    for (size_t i = 0; i < desc->variable_count; i++) {
        const zarr_variable *variable = &desc->variables[i];
        const size_t size = zarri_ring_size_of(variable), width = zarri_ring_width(variable);
        for (size_t row = 0; row < count; row++)
            zarri_ring_order(rows + row * desc->row_size + variable->offset, columns + (first + row) * size, size,
                             width);
        columns += total * size;
    }
}

#if ZARRI_RING_BLOSC
enum { ZARRI_RING_BLOCK_SIZE = 1024, ZARRI_RING_FRAME_SIZE_OFFSET = 12 };

static void zarri_ring_blosc_options(zarr_blosc_options *options, uint32_t shuffle, uint32_t width) {
    memset(options, 0, sizeof *options);
    options->level = 9;
    options->shuffle = shuffle;
    options->value_size = width;
    options->block_size = ZARRI_RING_BLOCK_SIZE;
}

ZARR_API size_t zarr_ring_work_size(size_t batch_size) {
    batch_size = ZARRI_RING_MIN(batch_size, (size_t)ZARR_RING_MAX_SECTOR);
#ifdef ZARR_TINY /* A bound for the built-in coder, which the tests hold to. Asking Blosc would take more code. */
    return 2 * batch_size + 4 * ZARRI_RING_MIN(batch_size, (size_t)ZARRI_RING_BLOCK_SIZE) + 1536;
#else
    zarr_blosc_options options;
    zarri_ring_blosc_options(&options, ZARR_SHUFFLE_BITS, 1);
    return 2 * batch_size + (size_t)zarr_blosc_memory(batch_size, ZARR_TO_WRITE, &options);
#endif
}

/* A variable's values, in the work memory. The room for frames ends where they start, and Blosc's memory follows. */
typedef struct zarri_ring_column {
    uint8_t *values;
    uint32_t size, width;
} zarri_ring_column;

/* Puts a column's frame at `out`. It tries both shuffles, since which is better depends on the signal. Returns the
 * frame's size, or 0 if none fits. */
static size_t zarri_ring_compress_column(const zarr_ring *ring, uint8_t *out, const zarri_ring_column *column) {
    uint8_t *workspace = column->values + column->size;
    const size_t workspace_size = ring->options.work_size - (size_t)(workspace - (uint8_t *)ring->options.work);
    const size_t capacity = (size_t)(column->values - out) - 1;
    size_t best = 0, room = capacity;
    zarr_blosc_options options;
    zarri_ring_blosc_options(&options, ZARR_SHUFFLE_BYTES, column->width);
    for (; options.shuffle <= ZARR_SHUFFLE_BITS; options.shuffle += ZARR_SHUFFLE_BITS) {
        size_t made;
        if (zarr_blosc_compress(out + best, room, &made, column->values, column->size, &options, workspace,
                                workspace_size, NULL) != ZARR_OK)
            continue;
        memmove(out, out + best, made);
        best = made;
        room = ZARRI_RING_MIN(best - 1, capacity - best);
    }
    return best;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count) {
    const zarr_variable *variable = ring->desc->variables;
    uint8_t *frames = (uint8_t *)ring->options.work;
    zarri_ring_column column;
    size_t used = 0;
    column.values = frames + count * ring->head.row_size;
    ring->decoded_offset = 0;
    for (size_t left = ring->desc->variable_count; left > 0; left--, variable++) {
        const uint8_t *value = (const uint8_t *)rows + variable->offset;
        const uint32_t value_size = zarri_ring_size_of(variable);
        column.width = zarri_ring_width(variable);
        for (column.size = 0; column.size < count * value_size;
             column.size += value_size, value += ring->desc->row_size)
            zarri_ring_order(column.values + column.size, value, value_size, column.width);
        const size_t made = zarri_ring_compress_column(ring, frames + used, &column);
        if (made == 0) return 0;
        used += made;
    }
    return (uint32_t)used;
}

ZARRI_RING_PRIVATE bool zarri_ring_decompress(const zarr_dataset_desc *desc, const uint8_t *frames, size_t size,
                                              uint32_t count, uint8_t *work, size_t work_size) {
    for (size_t i = 0; i < desc->variable_count; i++) {
        const size_t wanted = count * zarri_ring_size_of(&desc->variables[i]);
        const size_t length =
            size >= ZARR_BLOSC_OVERHEAD ? (size_t)zarri_ring_load(frames + ZARRI_RING_FRAME_SIZE_OFFSET, 4) : SIZE_MAX;
        size_t made = 0;
        if (length > size ||
            zarr_blosc_decompress(work, wanted, &made, frames, length, work + wanted, work_size - wanted, NULL) !=
                ZARR_OK ||
            made != wanted)
            return false;
        frames += length;
        size -= length;
        work += wanted;
        work_size -= wanted;
    }
    return true;
}

#else
ZARR_API size_t zarr_ring_work_size(size_t batch_size) {
    (void)batch_size;
    return 0;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_compress(zarr_ring *ring, const void *rows, uint32_t count) {
    (void)ring, (void)rows, (void)count;
    return 0;
}

ZARRI_RING_PRIVATE bool zarri_ring_decompress(const zarr_dataset_desc *desc, const uint8_t *frames, size_t size,
                                              uint32_t count, uint8_t *work, size_t work_size) {
    (void)desc, (void)frames, (void)size, (void)count, (void)work, (void)work_size;
    return false;
}
#endif

/* ---- ports/src/ring/cursor.c ---- */
/* Finds rows by their numbers. */

ZARRI_RING_PRIVATE void zarri_ring_move(zarr_ring_cursor *cursor, uint64_t row) {
    /* A row outside the present sector is searched for. */
    if (row < cursor->row || row > cursor->scan.next_row) cursor->scan.sequence = 0;
    cursor->row = row;
    cursor->sent = 0;
}

ZARR_API zarr_status zarr_ring_seek(zarr_ring_cursor *cursor, zarr_ring *ring, uint64_t row, zarr_error *error) {
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL) memset(cursor, 0, sizeof *cursor);
    if (zarri_ring_begin(ring) && cursor != NULL) status = row > ring->next_row ? ZARR_ERR_RANGE : ZARR_OK;
    if (status == ZARR_OK) {
        cursor->ring = ring;
        cursor->row = row;
    }
    return zarri_ring_end(ring, status, error);
}

/* The first row of the last settled sector, which fixes the numbers before it. */
static uint64_t zarri_ring_settled_end(zarr_ring *ring) {
    zarri_ring_header header;
    for (uint32_t sequence = ring->head.sequence; sequence > ring->oldest_sequence; sequence--) {
        zarri_ring_header_from(ring, sequence, &header);
        if (header.sequence == sequence && zarri_ring_is_settled(ring, sequence)) return zarri_ring_first_row(&header);
    }
    return ring->first_row;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_confirm(zarr_ring_cursor *cursor, uint64_t *end) {
    zarr_ring *ring = cursor->ring;
    *end = ring->next_row;
    if (ring->confirmed || ring->flash.program == NULL || cursor->row == ring->next_row) return ZARR_OK;
    /* While there are older rows to send, none is dropped for the mark. */
    zarri_ring_limits limits = {0, ring->limits.keeps_unacknowledged};
    if (cursor->row < zarri_ring_first_row(&ring->head)) limits.keeps_unacknowledged = true;
    const zarr_status status = zarri_ring_finish(ring, zarri_ring_commit(ring, NULL, 0, &limits));
    if (status != ZARR_ERR_NO_SPACE) return status;
    *end = zarri_ring_settled_end(ring);
    return ZARR_OK;
}

static ZARRI_RING_SHARED void zarri_ring_enter(zarr_ring_cursor *cursor, uint32_t sequence, uint64_t first_row) {
    zarri_ring_scan_begin(cursor->ring, &cursor->scan, sequence, first_row);
    cursor->knows_end = false;
}

/* Bisects for the last sector that starts at or before the cursor's row. */
static void zarri_ring_find_sector(zarr_ring_cursor *cursor) {
    zarr_ring *ring = cursor->ring;
    zarri_ring_enter(cursor, ring->oldest_sequence, ring->first_row);
    for (uint32_t high = ring->head.sequence; cursor->scan.sequence < high;) {
        const uint32_t middle = high - (high - cursor->scan.sequence) / 2;
        zarri_ring_header header;
        zarri_ring_header_from(ring, middle, &header);
        if (header.sequence > high || zarri_ring_first_row(&header) > cursor->row) high = middle - 1;
        else zarri_ring_enter(cursor, header.sequence, zarri_ring_first_row(&header));
    }
}

/* A restart has lost its header, so any record of the scan's sector may be void. That happens when the sector cannot be
 * erased and the next one is. If only the header is damaged, the next sector's first record still tells the end. */
static uint32_t zarri_ring_count_certain_rows(zarr_ring *ring, const zarri_ring_scan *scan, uint32_t most) {
    zarri_ring_record first;
    if (!zarri_ring_read_record(ring, scan->sequence + 1, ring->records_offset, &first, NULL)) return 0;
    const uint32_t rows = (first.number - (uint32_t)scan->next_row) & ZARRI_RING_NUMBER_MASK;
    return (first.intact || first.kind == ZARRI_RING_SHORT) && rows <= most ? rows : 0;
}

/* The row at which the sectors after the scan's take over. A record that reaches beyond it was torn. A restart
 * that a later header leads to has its say even if it looks empty. */
static uint64_t zarri_ring_sector_end(zarr_ring *ring, const zarri_ring_scan *scan) {
    zarri_ring_header header;
    zarri_ring_header_from(ring, scan->sequence + 1, &header);
    for (uint32_t sequence = header.sequence;;) {
        const uint32_t left = header.restarts / 2U, back = ZARRI_RING_RESTART_REACH - left;
        const uint64_t end = zarri_ring_first_row(&header);
        if (left == 0 || back == 0 || back >= sequence - scan->sequence) return end;
        if (!zarri_ring_own_header(ring, sequence -= back, &header))
            return scan->next_row + zarri_ring_count_certain_rows(ring, scan, (uint32_t)(end - scan->next_row));
    }
}

static void zarri_ring_enter_next_sector(zarr_ring_cursor *cursor) {
    const uint32_t sequence = cursor->scan.sequence + 1;
    uint64_t first_row = zarri_ring_first_row(&cursor->ring->head);
    zarri_ring_header header;
    /* The records behind a damaged header are still read. */
    if (sequence != cursor->ring->head.sequence)
        first_row = zarri_ring_own_header(cursor->ring, sequence, &header)
                        ? zarri_ring_first_row(&header)
                        : ZARRI_RING_MIN(cursor->scan.next_row, cursor->sector_end);
    zarri_ring_enter(cursor, sequence, first_row);
}

/* An intact check does not show that we wrote the record. */
static bool zarri_ring_makes_sense(const zarr_ring *ring, const zarri_ring_record *record) {
    const uint32_t rows_size = record->count * ring->head.row_size;
    if (record->count > ring->flash.sector_size / ring->head.row_size) return false;
    return record->kind == ZARRI_RING_COLUMNS ? record->size - 1 < rows_size : record->size == rows_size;
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_locate(zarr_ring_cursor *cursor, uint64_t end) {
    zarr_ring *ring = cursor->ring;
    zarri_ring_scan *scan = &cursor->scan;
    if (cursor->row >= end) return cursor->row;
    if (scan->sequence < ring->oldest_sequence || scan->sequence > ring->head.sequence) zarri_ring_find_sector(cursor);
    while (!ring->halted) {
        const bool in_head = scan->sequence == ring->head.sequence;
        if (!cursor->knows_end) {
            const uint64_t sector_end = in_head ? ring->next_row : zarri_ring_sector_end(ring, scan);
            cursor->sector_end = ZARRI_RING_MIN(sector_end, ring->next_row);
            cursor->knows_end = !in_head;
        }
        const uint64_t limit = cursor->sector_end;
        const bool has_rows = scan->next_row > scan->first_row && scan->next_row > cursor->row;
        if (has_rows && scan->next_row <= limit && zarri_ring_makes_sense(ring, &scan->record))
            return scan->first_row > cursor->row ? ZARRI_RING_MIN(scan->first_row, end) : cursor->row;
        if (scan->next_row < limit && zarri_ring_scan_next(ring, scan)) continue;
        if (in_head) return end;
        zarri_ring_enter_next_sector(cursor);
    }
    scan->sequence = 0;
    return end;
}

/* What is checked is the very copy that is handed on, since a torn record may read differently each time. */
ZARRI_RING_PRIVATE bool zarri_ring_copy_payload(zarr_ring_cursor *cursor, zarri_ring_sink *sink) {
    zarri_ring_scan *scan = &cursor->scan;
    zarri_ring_record record;
    if (zarri_ring_read_record(cursor->ring, scan->sequence, scan->offset, &record, sink) &&
        record.check == scan->record.check && record.size == scan->record.size)
        return true;
    if (cursor->ring->halted) scan->sequence = 0;
    scan->first_row = scan->next_row;
    return false;
}

/* ---- ports/src/ring/declaration.c ---- */
/* Turns a stored declaration back into a dataset's description. */

/* ---- ports/src/ring/datasets.h ---- */
/* What the sources share that need an allocator and zarr.h's implementation. */
#ifndef ZARRI_RING_DATASETS_H
#define ZARRI_RING_DATASETS_H
#ifndef ZARR_RING_NO_DATASETS

/* Defaults that suit a PC, or a microcontroller. */
#ifdef ZARR_NO_OS
#define ZARRI_RING_BY_HOST(hosted, bare) ((size_t)(bare))
#else
#define ZARRI_RING_BY_HOST(hosted, bare) ((size_t)(hosted))
#endif

/* memory.c */
/* `given` may be NULL for malloc. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_choose_allocator(zarr_allocator *chosen, const zarr_allocator *given,
                                                           zarr_error *error);
/* Returns NULL with ZARR_ERR_MEMORY in `error`. */
ZARRI_RING_PRIVATE void *zarri_ring_allocate(const zarr_allocator *allocator, size_t size, zarr_error *error);
ZARRI_RING_PRIVATE void zarri_ring_release(const zarr_allocator *allocator, void *memory);
typedef struct zarri_ring_buffer {
    uint8_t *bytes;
    size_t size, capacity;
} zarri_ring_buffer;
/* Makes room for `more` bytes after the present ones. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_reserve(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                                  size_t more, zarr_error *error);
ZARRI_RING_PRIVATE zarr_status zarri_ring_add(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                              const void *bytes, size_t size, zarr_error *error);

/* text.c. The first two write a NUL too, and return where that is. */
ZARRI_RING_PRIVATE char *zarri_ring_spell_text(char *out, const char *text);
ZARRI_RING_PRIVATE char *zarri_ring_spell_number(char *out, uint64_t number);
/* The lowest `digits` of them. */
ZARRI_RING_PRIVATE char *zarri_ring_spell_hex(char *out, uint64_t number, unsigned digits);
/* The group's attributes that say how far a ring has come, as JSON with a NUL. `extra` is more members, each with a
 * comma before it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_spell_attributes(const zarr_allocator *allocator, zarri_ring_buffer *json,
                                                           const zarri_ring_buffer *introduction, uint64_t next_row,
                                                           uint64_t lost_rows, const char *extra, zarr_error *error);
/* The identity that ends an introduction. */
ZARRI_RING_PRIVATE uint64_t zarri_ring_identity_of(const zarri_ring_buffer *introduction);

/* declaration.c */
/* Makes a description with packed rows, in one allocation that holds its texts too. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_parse(zarr_dataset_desc **desc, const uint8_t *bytes, size_t size,
                                                const zarr_allocator *allocator, zarr_error *error);

/* Copies a ring's declaration and identity into `introduction`. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_introduce(const zarr_allocator *allocator, zarri_ring_buffer *introduction,
                                                    const zarr_ring *ring, zarr_error *error);

/* read_ahead.c. Serves many small reads from one large one, for a flash that does not change meanwhile. */
typedef struct zarri_ring_read_ahead {
    zarr_flash source;
    uint8_t *block;
    uint32_t block_size, start;
    bool is_loaded, is_readable;
} zarri_ring_read_ahead;
/* Returns a read-only flash like `source`. `block_size` is a power of two. */
ZARRI_RING_PRIVATE zarr_flash zarri_ring_reading_ahead(zarri_ring_read_ahead *ahead, const zarr_flash *source,
                                                       uint8_t *block, uint32_t block_size);

/* dump.c. A ring that we allocated, within `size` bytes of which only `read` and `size` are known at first. */
typedef struct zarri_ring_image {
    zarr_ring ring; /* First, so that each is the other. */
    zarr_allocator allocator;
    zarr_flash flash; /* Its context is this image. */
    zarr_ring_options options;
    zarr_dataset_desc *stored_desc;
    uint32_t size, start; /* The ring lies at `start`, which the callbacks add. */
    const uint8_t *bytes;
    void (*close)(struct zarri_ring_image *image);
    zarr_status (*settle)(struct zarri_ring_image *image, zarr_error *error); /* Optional: runs after each mount. */
} zarri_ring_image;
/* `size` is that of a struct which starts with an image. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_new_image(zarri_ring_image **image, size_t size,
                                                    const zarr_allocator *allocator, zarr_error *error);
ZARRI_RING_PRIVATE zarr_status zarri_ring_allocate_work(zarri_ring_image *image, zarr_error *error);
/* Sets the geometry and the start from the first intact header. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_find_geometry(zarri_ring_image *image, zarri_ring_header *header,
                                                        zarr_error *error);
/* Finds the ring and mounts it. A NULL `desc` is read from it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_mount_image(zarri_ring_image *image, const zarr_dataset_desc *desc,
                                                      zarr_error *error);
/* Gives the ring to the caller, or closes it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_hand_over(zarr_ring **ring, zarri_ring_image *image, zarr_status status);

#endif
#endif
#ifndef ZARR_RING_NO_DATASETS

typedef struct zarri_ring_parser {
    const uint8_t *at, *end;
    bool failed;
} zarri_ring_parser;

static uint32_t zarri_ring_take_number(zarri_ring_parser *parser) {
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 28 && parser->at < parser->end; shift += 7) {
        number |= (uint32_t)(*parser->at & 127) << shift;
        if (*parser->at++ < 128) return number;
    }
    parser->failed = true;
    return 0;
}

/* The empty text stands for NULL. */
static const char *zarri_ring_take_text(zarri_ring_parser *parser) {
    const uint8_t *text = parser->at, *end = (const uint8_t *)memchr(text, 0, (size_t)(parser->end - text));
    if (end == NULL) parser->failed = true;
    else parser->at = end + 1;
    return end != NULL && end > text ? (const char *)text : NULL;
}

/* Without `lengths` and `dims`, it passes over the axes. */
static void zarri_ring_take_variable(zarri_ring_parser *parser, zarr_variable *variable, uint64_t *lengths,
                                     const char **dims) {
    memset(variable, 0, sizeof *variable);
    variable->name = zarri_ring_take_text(parser);
    variable->dtype = zarri_ring_take_number(parser);
    variable->value_size = zarri_ring_take_number(parser);
    if (zarr_dtype_size(variable->dtype) != 0 || variable->dtype == ZARR_DATETIME64 ||
        variable->dtype == ZARR_TIMEDELTA64)
        variable->value_size = 0;
    variable->time_unit = zarri_ring_take_text(parser);
    variable->units = zarri_ring_take_text(parser);
    variable->missing = zarri_ring_take_text(parser);
    variable->attributes = zarri_ring_take_text(parser);
    variable->rank = zarri_ring_take_number(parser);
    if (variable->rank >= ZARR_MAX_RANK) parser->failed = true;
    for (uint32_t axis = 0; axis < variable->rank && !parser->failed; axis++) {
        const uint32_t length = zarri_ring_take_number(parser);
        const char *name = zarri_ring_take_text(parser);
        if (lengths == NULL) continue;
        lengths[axis] = length;
        dims[axis] = name;
        variable->shape = lengths;
        if (name != NULL) variable->dims = dims;
    }
}

static size_t zarri_ring_take_group(zarri_ring_parser *parser, zarr_dataset_desc *desc) {
    memset(desc, 0, sizeof *desc);
    desc->variable_count = zarri_ring_take_number(parser);
    desc->dim = zarri_ring_take_text(parser);
    desc->attributes = zarri_ring_take_text(parser);
    return desc->variable_count;
}

/* Whether writing `desc` gives those bytes again, which vouches for all that is in it. */
static bool zarri_ring_is_declared_as(const zarr_dataset_desc *desc, const uint8_t *bytes, size_t size) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, 0);
    return zarri_ring_put_declaration(&sink, desc) > 0 && desc->row_size <= ZARR_RING_MAX_SECTOR && sink.size == size &&
           sink.check == zarri_ring_crc(0, bytes, size);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_parse(zarr_dataset_desc **parsed, const uint8_t *bytes, size_t size,
                                                const zarr_allocator *allocator, zarr_error *error) {
    zarri_ring_parser parser = {bytes, bytes + size, size > ZARR_RING_MAX_DECLARATION};
    zarr_dataset_desc counted;
    zarr_variable skipped;
    size_t axes = 0;
    *parsed = NULL;
    const size_t count = zarri_ring_take_group(&parser, &counted);
    for (size_t i = 0; i < count && !parser.failed; i++) {
        zarri_ring_take_variable(&parser, &skipped, NULL, NULL);
        axes += skipped.rank;
    }
    if (!parser.failed) {
        const size_t tables = axes * (sizeof(uint64_t) + sizeof(char *)) + count * sizeof(zarr_variable);
        zarr_dataset_desc *desc =
            (zarr_dataset_desc *)zarri_ring_allocate(allocator, sizeof *desc + tables + size, error);
        if (desc == NULL) return ZARR_ERR_MEMORY;
        uint64_t *lengths = (uint64_t *)(void *)(desc + 1);
        zarr_variable *variables = (zarr_variable *)(void *)(lengths + axes);
        const char **dims = (const char **)(void *)(variables + count);
        parser.at = (const uint8_t *)memcpy((void *)(dims + axes), bytes, size);
        parser.end = parser.at + size;
        zarri_ring_take_group(&parser, desc);
        desc->variables = variables;
        for (zarr_variable *variable = variables; variable < variables + count; variable++) {
            zarri_ring_take_variable(&parser, variable, lengths, dims);
            lengths += variable->rank;
            dims += variable->rank;
            variable->offset = desc->row_size;
            variable->size = zarri_ring_size_of(variable);
            desc->row_size = ZARRI_RING_MIN(desc->row_size + variable->size, ZARR_RING_MAX_SECTOR + (size_t)1);
        }
        if (zarri_ring_is_declared_as(desc, bytes, size)) *parsed = desc;
        else zarri_ring_release(allocator, desc);
    }
    if (*parsed != NULL) return ZARR_OK;
    zarri_ring_fail(error, ZARR_ERR_CORRUPT, "the ring's declaration makes no sense");
    return ZARR_ERR_CORRUPT;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_introduce(const zarr_allocator *allocator, zarri_ring_buffer *introduction,
                                                    const zarr_ring *ring, zarr_error *error) {
    const uint32_t size = ring->head.declaration_size + (uint32_t)sizeof(uint64_t);
    zarri_ring_sink sink;
    ZARRI_RING_TRY(zarri_ring_reserve(allocator, introduction, size, error));
    zarri_ring_sink_window(&sink, introduction->bytes, 0, size);
    zarri_ring_put_introduction(&sink, ring);
    introduction->size = size;
    return ZARR_OK;
}

#ifndef ZARR_NO_OS
ZARRI_RING_PRIVATE zarr_status zarri_ring_try_dataset(const zarr_dataset_desc *desc, zarr_error *error) {
    zarr_store *store = NULL;
    zarr_dataset *dataset = NULL;
    ZARRI_RING_TRY(zarr_store_open_memory(&store, NULL, error));
    zarr_dataset_desc tried = *desc;
    tried.if_exists = ZARR_FAIL_IF_EXISTS;
    const zarr_status status = zarr_dataset_create(&dataset, store, "", &tried, error);
    zarr_dataset_close(dataset);
    zarr_store_close(store, NULL);
    return status;
}
#endif

#endif

/* ---- ports/src/ring/declare.c ---- */
/* A dataset's declaration, and its rows, as the ring stores them. */

/* The bytes in a value. It is 0 where that varies, and -1 where it is the variable's to say. The types after these, up
 * to ZARR_UINT4, take one byte. */
static const int8_t zarri_ring_sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16, 0, 0, -1, -1, 8, 8, 0, -1, 2};
typedef char zarri_ring_sizes_are_complete[sizeof zarri_ring_sizes == ZARR_BFLOAT16 + 1 ? 1 : -1];

static bool zarri_ring_has_value_size(uint32_t dtype) {
    return dtype < sizeof zarri_ring_sizes && zarri_ring_sizes[dtype] < 0;
}

static size_t zarri_ring_value_size(const zarr_variable *variable) {
    const uint32_t dtype = variable->dtype;
    if (zarri_ring_has_value_size(dtype)) return variable->value_size;
    return dtype < sizeof zarri_ring_sizes ? (size_t)zarri_ring_sizes[dtype] : dtype <= ZARR_UINT4;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_width(const zarr_variable *variable) {
    const uint32_t dtype = variable->dtype, size = (uint32_t)zarri_ring_value_size(variable);
    if (zarri_ring_has_value_size(dtype)) return dtype == ZARR_FIXED_UTF32 && size % 4 == 0 ? 4 : 1;
    return dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128 ? size / 2 : size;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_size_of(const zarr_variable *variable) {
    size_t size = zarri_ring_value_size(variable);
    for (uint32_t axis = 0; axis < variable->rank; axis++) {
        if (size == 0 || variable->shape == NULL || variable->shape[axis] > ZARR_RING_MAX_SECTOR / size) return 0;
        size *= (size_t)variable->shape[axis];
    }
    return size <= ZARR_RING_MAX_SECTOR ? (uint32_t)size : 0;
}

/* Seven bits in each byte, the lowest first. */
static void zarri_ring_put_number(zarri_ring_sink *sink, size_t number) {
    do {
        const size_t rest = number >> 7;
        zarri_ring_put_byte(sink, (uint8_t)(rest != 0 ? number | 128 : number));
        number = rest;
    } while (number != 0);
}

static void zarri_ring_put_text(zarri_ring_sink *sink, const char *text) {
    uint8_t next;
    do {
        next = text != NULL ? (uint8_t)*text++ : 0;
        zarri_ring_put_byte(sink, next);
    } while (next != 0);
}

static bool zarri_ring_fits_struct(const zarr_variable *variable, size_t size, size_t row_size) {
    return (variable->size == 0 || variable->size == size) && size <= row_size && variable->offset <= row_size - size;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_put_declaration(zarri_ring_sink *sink, const zarr_dataset_desc *desc) {
    const zarr_variable *variable = desc->variables;
    uint32_t row_size = 0;
    if (variable == NULL || desc->variable_count == 0 || desc->increasing) return 0;
    zarri_ring_put_number(sink, desc->variable_count);
    zarri_ring_put_text(sink, desc->dim != NULL ? desc->dim : variable->name);
    zarri_ring_put_text(sink, desc->attributes);
    for (size_t left = desc->variable_count; left > 0; left--, variable++) {
        const uint32_t size = zarri_ring_size_of(variable);
        if (size == 0 || variable->name == NULL || !zarri_ring_fits_struct(variable, size, desc->row_size)) return 0;
        if ((row_size += size) > ZARR_RING_MAX_SECTOR) break;
        zarri_ring_put_text(sink, variable->name);
        zarri_ring_put_number(sink, variable->dtype);
        zarri_ring_put_number(sink, zarri_ring_value_size(variable));
        zarri_ring_put_text(sink, variable->time_unit);
        zarri_ring_put_text(sink, variable->units);
        zarri_ring_put_text(sink, variable->missing);
        zarri_ring_put_text(sink, variable->attributes);
        zarri_ring_put_number(sink, variable->rank);
        for (uint32_t axis = 0; axis < variable->rank; axis++) {
            zarri_ring_put_number(sink, (size_t)variable->shape[axis]);
            zarri_ring_put_text(sink, variable->dims != NULL ? variable->dims[axis] : NULL);
        }
    }
    return row_size;
}

ZARRI_RING_PRIVATE void zarri_ring_put_rows(zarri_ring_sink *sink, const zarr_dataset_desc *desc, const void *rows,
                                            uint32_t count) {
    for (const uint8_t *row = (const uint8_t *)rows; count > 0; count--, row += desc->row_size) {
        const zarr_variable *variable = desc->variables;
        for (size_t left = desc->variable_count; left > 0; left--, variable++) {
            const uint32_t size = zarri_ring_size_of(variable);
            zarri_ring_put_values(sink, row + variable->offset, size, zarri_ring_width(variable));
        }
    }
}

/* ---- ports/src/ring/drain.c ---- */
/* A ring's rows into a dataset: the way of packets, without the link. */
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

/* ---- ports/src/ring/dump.c ---- */
/* Opens a ring of which nothing is known beforehand. */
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

/* ---- ports/src/ring/errors.c ---- */
/* How a call on a ring begins and ends. Logging must not link zarr.h's own errors. */

ZARRI_RING_PRIVATE zarr_status zarri_ring_fail(zarr_error *error, zarr_status status, const char *cause) {
    if (error == NULL) return status;
    memset(error, 0, offsetof(zarr_error, message));
    error->status = status;
    for (char *at = error->message; (*at++ = *cause++) != '\0';) continue;
    return status;
}

ZARRI_RING_PRIVATE bool zarri_ring_begin(zarr_ring *ring) {
    if (ring == NULL) return false;
    ring->halted = false;
    if (ZARRI_RING_MESSAGES) ring->cause = NULL;
    return ring->desc != NULL;
}

static const char *zarri_ring_explain(const zarr_ring *ring, zarr_status status) {
    const bool failed = status == ZARR_ERR_IO || status == ZARR_ERR_OUTCOME_UNKNOWN;
    if (failed && ring != NULL && zarri_ring_file_failure(ring) != NULL) return zarri_ring_file_failure(ring);
    if (status == ZARR_ERR_IO && (ring == NULL || ring->halted || ring->cause == NULL)) return "the flash fails";
    if (status == ZARR_ERR_OUTCOME_UNKNOWN) return "the flash fails, and may or may not hold the rows";
    if (status == ZARR_ERR_RANGE) return "the ring has not logged that row";
    return ring != NULL && ring->cause != NULL ? ring->cause : "an argument is NULL, or the ring is not mounted";
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_end(const zarr_ring *ring, zarr_status status, zarr_error *error) {
    if (ring != NULL && ring->halted && status != ZARR_ERR_OUTCOME_UNKNOWN) status = ZARR_ERR_IO;
    if (ZARRI_RING_MESSAGES && status != ZARR_OK)
        return zarri_ring_fail(error, status, zarri_ring_explain(ring, status));
    if (error == NULL) return status;
    memset(error, 0, offsetof(zarr_error, message) + 1);
    return error->status = status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_end_needing(const zarr_ring *ring, zarr_status status, size_t needed,
                                                      zarr_error *error) {
    status = zarri_ring_end(ring, status, error);
    if (status == ZARR_ERR_BUFFER && error != NULL) error->needed = needed;
    return status;
}

/* ---- ports/src/ring/file.c ---- */
/* A file as a ring's flash. Programs gather in memory, and a sync writes them at once. */

/* ---- ports/src/ring/file.h ---- */
/* A ring in an ordinary file, on POSIX. */
#ifndef ZARRI_RING_FILE_H
#define ZARRI_RING_FILE_H
#if ZARRI_RING_FILES

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* In strict C glibc hides these, and on a 32-bit CPU it would give them 32-bit offsets. */
#ifdef __GLIBC__
#define ZARRI_RING_OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_ring_pread(int, void *, size_t, int64_t) __asm__("pread64");
extern ssize_t zarri_ring_pwrite(int, const void *, size_t, int64_t) __asm__("pwrite64");
extern int64_t zarri_ring_lseek(int, int64_t, int) __asm__("lseek64");
extern int zarri_ring_ftruncate(int, int64_t) __asm__("ftruncate64");
extern int zarri_ring_fdatasync(int) __asm__("fdatasync");
#ifdef __cplusplus
}
#endif
#else
#define ZARRI_RING_OPEN_FLAGS O_CLOEXEC
#define zarri_ring_pread(file, into, size, at) pread(file, into, size, (off_t)(at))
#define zarri_ring_pwrite(file, data, size, at) pwrite(file, data, size, (off_t)(at))
#define zarri_ring_lseek lseek
#define zarri_ring_ftruncate(file, size) ftruncate(file, (off_t)(size))
#ifdef F_FULLFSYNC
#define zarri_ring_fdatasync(file) (fcntl(file, F_FULLFSYNC) == 0 ? 0 : fsync(file))
#else
#define zarri_ring_fdatasync fsync
#endif
#endif

enum { ZARRI_RING_FILE_SECTOR = 4096, ZARRI_RING_LOCK_PAUSE_MS = 5 };

typedef struct zarri_ring_file {
    zarri_ring_image image;
    int descriptor;
    int write_failure; /* An errno, until a sync succeeds. */
    bool no_sync, is_unsynced;
    uint8_t *pending; /* Room for a sector. */
    uint32_t pending_address, pending_size;
} zarri_ring_file;

/* file.c */
ZARRI_RING_PRIVATE zarr_status zarri_ring_system_failure(const char *path, zarr_error *error);
ZARRI_RING_PRIVATE int zarri_ring_open_path(const char *path, int flags);
ZARRI_RING_PRIVATE bool zarri_ring_write_all(int descriptor, const uint8_t *bytes, size_t size, int64_t at);
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_read(void *context, uint32_t address, void *into, size_t size);
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_open(zarri_ring_file *file, const char *path, int flags,
                                                    const zarr_ring_file_options *options, zarr_error *error);

#endif
#endif
#if ZARRI_RING_FILES

ZARRI_RING_PRIVATE zarr_status zarri_ring_system_failure(const char *path, zarr_error *error) {
    const int number = errno;
    const bool is_denied = number == EACCES || number == EPERM || number == EROFS;
    const zarr_status status = number == ENOENT                      ? ZARR_ERR_NOT_FOUND
                               : number == ENOSPC || number == EFBIG ? ZARR_ERR_NO_SPACE
                               : is_denied                           ? ZARR_ERR_PERMISSION
                                                                     : ZARR_ERR_IO;
    return zarr_error_set(error, status, path, strerror(number));
}

ZARRI_RING_PRIVATE int zarri_ring_open_path(const char *path, int flags) {
    return open(path, flags | ZARRI_RING_OPEN_FLAGS, 0666);
}

ZARRI_RING_PRIVATE bool zarri_ring_write_all(int descriptor, const uint8_t *bytes, size_t size, int64_t at) {
    while (size > 0) {
        const ssize_t written = zarri_ring_pwrite(descriptor, bytes, size, at);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return false;
        bytes += written;
        size -= (size_t)written;
        at += written;
    }
    return true;
}

static bool zarri_ring_write_pending(zarri_ring_file *file) {
    const uint32_t size = file->pending_size;
    file->pending_size = 0;
    file->is_unsynced |= size > 0;
    const int64_t at = (int64_t)file->image.start + file->pending_address;
    if (zarri_ring_write_all(file->descriptor, file->pending, size, at)) return true;
    file->write_failure = errno;
    return false;
}

/* A failure of the file is never that of one place, so all of them cancel the call. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_read(void *context, uint32_t address, void *into, size_t size) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    const uint32_t start = file->pending_address, end = start + file->pending_size;
    if (address >= start && address + size <= end) {
        memcpy(into, file->pending + (address - start), size);
        return ZARR_OK;
    }
    if (file->pending_size > 0 && address < end && address + size > start && !zarri_ring_write_pending(file))
        return ZARR_ERR_CANCELLED;
    ssize_t got;
    do got = zarri_ring_pread(file->descriptor, into, size, (int64_t)file->image.start + address);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)size ? ZARR_OK : ZARR_ERR_CANCELLED;
}

static zarr_status zarri_ring_file_program(void *context, uint32_t address, const void *data, size_t size) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    const uint32_t sector_size = file->image.flash.sector_size, start = file->pending_address;
    const bool joins =
        address >= start && address <= start + file->pending_size && address / sector_size == start / sector_size;
    if (file->pending_size == 0 || !joins) {
        if (!zarri_ring_write_pending(file)) return ZARR_ERR_CANCELLED;
        file->pending_address = address;
    }
    const uint32_t offset = address - file->pending_address;
    memcpy(file->pending + offset, data, size);
    file->pending_size = ZARRI_RING_MAX(file->pending_size, offset + (uint32_t)size);
    return ZARR_OK;
}

static zarr_status zarri_ring_file_erase(void *context, uint32_t address) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    if (!zarri_ring_write_pending(file)) return ZARR_ERR_CANCELLED;
    file->pending_address = address;
    file->pending_size = file->image.flash.sector_size;
    memset(file->pending, file->image.flash.erases_to_zero ? 0 : 0xff, file->pending_size);
    /* It is written at once, so that no reader finds the new header over old records. */
    return zarri_ring_write_pending(file) ? ZARR_OK : ZARR_ERR_CANCELLED;
}

ZARRI_RING_PRIVATE bool zarri_ring_sync(zarr_ring *ring) {
    if (ring->flash.program != zarri_ring_file_program) return true;
    zarri_ring_file *file = (zarri_ring_file *)ring->flash.context;
    const bool synced = zarri_ring_write_pending(file) &&
                        (!file->is_unsynced || file->no_sync || zarri_ring_fdatasync(file->descriptor) == 0);
    file->is_unsynced = !synced;
    if (!synced || !ring->halted) file->write_failure = synced ? 0 : errno;
    ring->halted |= !synced;
    return synced;
}

ZARRI_RING_PRIVATE const char *zarri_ring_file_failure(const zarr_ring *ring) {
    if (ring->flash.program != zarri_ring_file_program) return NULL;
    const int number = ((const zarri_ring_file *)ring->flash.context)->write_failure;
    return number != 0 ? strerror(number) : NULL;
}

/* A reader may have seen a row that its writer has not synced yet. Once it is durable, its number cannot recur. */
static zarr_status zarri_ring_file_settle(zarri_ring_image *image, zarr_error *error) {
    const zarri_ring_file *file = (const zarri_ring_file *)image;
    if (file->no_sync || zarri_ring_fdatasync(file->descriptor) == 0 || errno != EIO) return ZARR_OK;
    return zarri_ring_system_failure(NULL, error);
}

static void zarri_ring_file_close(zarri_ring_image *image) {
    zarri_ring_file *file = (zarri_ring_file *)image;
    if (file->descriptor >= 0) close(file->descriptor);
    zarri_ring_release(&image->allocator, file->pending);
}

static zarr_status zarri_ring_file_lock(int descriptor, const char *path, uint32_t timeout_ms, zarr_error *error) {
    for (uint64_t waited = 0; flock(descriptor, timeout_ms > 0 ? LOCK_EX | LOCK_NB : LOCK_EX) != 0;) {
        if (errno == EINTR) continue;
        if (errno != EWOULDBLOCK) return zarri_ring_system_failure(path, error);
        if (waited >= timeout_ms)
            return zarr_error_set(error, ZARR_ERR_TIMEOUT, path, "another writer has the ring open");
        poll(NULL, 0, ZARRI_RING_LOCK_PAUSE_MS);
        waited += ZARRI_RING_LOCK_PAUSE_MS;
    }
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_file_open(zarri_ring_file *file, const char *path, int flags,
                                                    const zarr_ring_file_options *options, zarr_error *error) {
    zarri_ring_image *image = &file->image;
    image->close = zarri_ring_file_close;
    image->flash.read = zarri_ring_file_read;
    image->options.refuse_when_full = options->refuse_when_full;
    file->no_sync = options->no_sync;
    flags |= options->read_only ? O_RDONLY : O_RDWR;
    if ((file->descriptor = zarri_ring_open_path(path, flags)) < 0) return zarri_ring_system_failure(path, error);
    if (options->read_only) {
        image->settle = zarri_ring_file_settle;
    } else {
        image->flash.program = zarri_ring_file_program;
        image->flash.erase = zarri_ring_file_erase;
        ZARRI_RING_TRY(zarri_ring_file_lock(file->descriptor, path, options->lock_timeout_ms, error));
        file->pending = (uint8_t *)zarri_ring_allocate(&image->allocator, ZARR_RING_MAX_SECTOR, error);
        if (file->pending == NULL) return ZARR_ERR_MEMORY;
    }
    const int64_t size = zarri_ring_lseek(file->descriptor, 0, SEEK_END);
    if (size < 0) return zarri_ring_system_failure(path, error);
    image->size = (uint32_t)ZARRI_RING_MIN(size, (int64_t)UINT32_MAX);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_open_file(zarr_ring **ring, const char *path, const zarr_dataset_desc *desc,
                                         const zarr_ring_file_options *options, zarr_error *error) {
    const zarr_ring_file_options defaults = ZARR_ZERO_INIT;
    zarri_ring_image *image = NULL;
    if (ring != NULL) *ring = NULL;
    if (ring == NULL || path == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (options == NULL) options = &defaults;
    ZARRI_RING_TRY(zarri_ring_new_image(&image, sizeof(zarri_ring_file), options->allocator, error));
    zarr_status status = zarri_ring_file_open((zarri_ring_file *)image, path, 0, options, error);
    if (status == ZARR_OK) status = zarri_ring_mount_image(image, desc, error);
    return zarri_ring_hand_over(ring, image, status);
}

#endif

/* ---- ports/src/ring/file_create.c ---- */
/* Makes a file that holds an empty ring. */
#if ZARRI_RING_FILES

static zarr_status zarri_ring_random_identity(uint64_t *identity, zarr_error *error) {
    const char *const source = "/dev/urandom";
    const int descriptor = zarri_ring_open_path(source, O_RDONLY);
    const bool got = descriptor >= 0 && read(descriptor, identity, sizeof *identity) == (ssize_t)sizeof *identity;
    const zarr_status status = got ? ZARR_OK : zarri_ring_system_failure(source, error);
    if (descriptor >= 0) close(descriptor);
    return status;
}

/* Makes the file's name durable. `pending` is free to hold its folder's. */
static bool zarri_ring_sync_folder(zarri_ring_file *file, const char *path) {
    const char *slash = strrchr(path, '/');
    const size_t size = slash != NULL ? (size_t)(slash - path) + 1 : 0;
    zarri_ring_spell_text((char *)memcpy(file->pending, path, size) + size, ".");
    const int folder = zarri_ring_open_path((const char *)file->pending, O_RDONLY);
    const bool synced = folder < 0 || fsync(folder) == 0 || errno != EIO;
    if (folder >= 0) close(folder);
    return synced;
}

/* Every byte is written now, so that a later append needs no space, and its sync no change to the inode. */
static zarr_status zarri_ring_file_format(zarri_ring_file *file, const char *path, const zarr_dataset_desc *desc,
                                          uint64_t identity, zarr_error *error) {
    zarri_ring_image *image = &file->image;
    const uint32_t size = image->size = image->flash.sector_size * image->flash.sector_count;
    if (identity == 0) ZARRI_RING_TRY(zarri_ring_random_identity(&identity, error));
    ZARRI_RING_TRY(zarri_ring_allocate_work(image, error));
    if (zarri_ring_ftruncate(file->descriptor, 0) != 0) return zarri_ring_system_failure(path, error);
    memset(file->pending, 0xff, ZARR_RING_MAX_SECTOR);
    for (uint64_t at = 0; at < size; at += ZARR_RING_MAX_SECTOR) {
        const size_t part = (size_t)ZARRI_RING_MIN(size - at, (uint64_t)ZARR_RING_MAX_SECTOR);
        if (!zarri_ring_write_all(file->descriptor, file->pending, part, (int64_t)at))
            return zarri_ring_system_failure(path, error);
    }
    if (!file->no_sync && !zarri_ring_sync_folder(file, path)) return zarri_ring_system_failure(path, error);
    zarr_ring *ring = &image->ring;
    const zarr_status status = zarri_ring_plan(ring, &image->flash, desc, &image->options);
    ring->allocated = true;
    return zarri_ring_conclude(ring, status == ZARR_OK ? zarri_ring_start(ring, identity, false) : status, error);
}

/* Refuses what a format would, before there is a file. */
static zarr_status zarri_ring_plan_file(zarr_flash *flash, uint64_t size, const zarr_dataset_desc *desc,
                                        const zarr_ring_file_options *options, zarr_error *error) {
    flash->sector_size = options->sector_size != 0 ? options->sector_size : (uint32_t)ZARRI_RING_FILE_SECTOR;
    if (flash->sector_size % ZARR_RING_MIN_SECTOR != 0 || flash->sector_size > ZARR_RING_MAX_SECTOR)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "a sector must be a multiple of 256 bytes, up to 256 KiB");
    if (size % flash->sector_size != 0 || size / flash->sector_size < 2 || size > UINT32_MAX)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT,
                               "a ring must be two or more whole sectors, and less than 4 GiB");
    if (options->read_only) return zarri_ring_fail(error, ZARR_ERR_PERMISSION, "the ring is read-only");
    flash->sector_count = (uint32_t)(size / flash->sector_size);
    flash->read = zarri_ring_file_read;
    zarr_ring ring;
    zarr_ring_options ring_options = ZARR_ZERO_INIT;
    ring_options.refuse_when_full = options->refuse_when_full;
    ZARRI_RING_TRY(zarri_ring_end(&ring, zarri_ring_plan(&ring, flash, desc, &ring_options), error));
    return zarri_ring_try_dataset(desc, error);
}

static zarr_status zarri_ring_file_create(zarri_ring_file *file, const char *path, const zarr_flash *geometry,
                                          const zarr_dataset_desc *desc, const zarr_ring_file_options *options,
                                          zarr_error *error) {
    zarri_ring_image *image = &file->image;
    zarri_ring_header header;
    ZARRI_RING_TRY(zarri_ring_file_open(file, path, O_CREAT, options, error));
    if (image->size > 0) {
        const zarr_status found = zarri_ring_find_geometry(image, &header, error);
        if (found == ZARR_ERR_NOT_FOUND)
            return zarr_error_set(error, ZARR_ERR_EXISTS, path, "a file that holds no ring is there");
        if (found != ZARR_OK) return found;
        const bool is_embedded = image->size != image->flash.sector_size * image->flash.sector_count;
        if (desc->if_exists == ZARR_OVERWRITE && is_embedded)
            return zarr_error_set(error, ZARR_ERR_EXISTS, path, "the file holds more than a ring");
        image->start = 0;
        if (desc->if_exists == ZARR_OPEN_EXISTING) return zarri_ring_mount_image(image, desc, error);
        if (desc->if_exists != ZARR_OVERWRITE) return zarr_error_set(error, ZARR_ERR_EXISTS, path, "a ring is there");
    }
    image->flash.sector_size = geometry->sector_size;
    image->flash.sector_count = geometry->sector_count;
    image->flash.program_size = 1;
    image->flash.erases_to_zero = false;
    const zarr_status status = zarri_ring_file_format(file, path, desc, options->identity, error);
    /* It is emptied, not removed: another creator may have it open. An empty file is in nobody's way. */
    if (status != ZARR_OK && zarri_ring_ftruncate(file->descriptor, 0) != 0)
        return zarri_ring_system_failure(path, error);
    return status;
}

ZARR_API zarr_status zarr_ring_create_file(zarr_ring **ring, const char *path, uint64_t size,
                                           const zarr_dataset_desc *desc, const zarr_ring_file_options *options,
                                           zarr_error *error) {
    const zarr_ring_file_options defaults = ZARR_ZERO_INIT;
    zarr_flash geometry = ZARR_ZERO_INIT;
    zarri_ring_image *image = NULL;
    if (ring != NULL) *ring = NULL;
    if (ring == NULL || path == NULL || desc == NULL)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (options == NULL) options = &defaults;
    ZARRI_RING_TRY(zarri_ring_plan_file(&geometry, size, desc, options, error));
    ZARRI_RING_TRY(zarri_ring_new_image(&image, sizeof(zarri_ring_file), options->allocator, error));
    return zarri_ring_hand_over(
        ring, image, zarri_ring_file_create((zarri_ring_file *)image, path, &geometry, desc, options, error));
}

#endif

/* ---- ports/src/ring/flash.c ---- */
/* The only code that calls the flash's driver. It believes no change until it has read it back. */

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

/* ---- ports/src/ring/format.c ---- */
/* Makes an empty ring. */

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

/* ---- ports/src/ring/memory.c ---- */
/* Allocation, and buffers that grow. */
#ifndef ZARR_RING_NO_DATASETS

#ifndef ZARR_NO_OS
#include <stdlib.h>

static void *zarri_ring_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_ring_free(void *context, void *memory) {
    (void)context;
    free(memory);
}
#endif

ZARRI_RING_PRIVATE zarr_status zarri_ring_choose_allocator(zarr_allocator *chosen, const zarr_allocator *given,
                                                           zarr_error *error) {
    memset(chosen, 0, sizeof *chosen);
#ifndef ZARR_NO_OS
    chosen->allocate = zarri_ring_malloc;
    chosen->release = zarri_ring_free;
#endif
    if (given != NULL) *chosen = *given;
    if (chosen->allocate != NULL && chosen->release != NULL) return zarri_ring_fail(error, ZARR_OK, "");
    zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an allocator is needed");
    return ZARR_ERR_ARGUMENT;
}

ZARRI_RING_PRIVATE void *zarri_ring_allocate(const zarr_allocator *allocator, size_t size, zarr_error *error) {
    void *memory = allocator->allocate(allocator->context, ZARRI_RING_MAX(size, (size_t)1));
    if (memory != NULL) return memory;
    zarri_ring_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (error != NULL) error->needed = size;
    return NULL;
}

ZARRI_RING_PRIVATE void zarri_ring_release(const zarr_allocator *allocator, void *memory) {
    if (memory != NULL) allocator->release(allocator->context, memory);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_reserve(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                                  size_t more, zarr_error *error) {
    if (buffer->bytes != NULL && more <= buffer->capacity - buffer->size) return ZARR_OK;
    const size_t wanted = more < SIZE_MAX - buffer->size ? buffer->size + more : SIZE_MAX;
    const size_t capacity = ZARRI_RING_MAX(wanted, buffer->size + buffer->size / 2);
    uint8_t *bytes = (uint8_t *)zarri_ring_allocate(allocator, capacity, error);
    if (bytes == NULL) return ZARR_ERR_MEMORY;
    if (buffer->bytes != NULL) memcpy(bytes, buffer->bytes, buffer->size);
    zarri_ring_release(allocator, buffer->bytes);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_add(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                              const void *bytes, size_t size, zarr_error *error) {
    ZARRI_RING_TRY(zarri_ring_reserve(allocator, buffer, size, error));
    if (size > 0) memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return ZARR_OK;
}

#endif

/* ---- ports/src/ring/mount.c ---- */
/* Finds a ring, and where it ends. */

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

/* ---- ports/src/ring/packets.c ---- */
/* Turns rows into packets, and takes the receiver's replies. */

ZARRI_RING_PRIVATE ZARRI_RING_SHARED size_t zarri_ring_wrap(uint8_t *packet, size_t end, uint32_t kind, uint32_t tag,
                                                            uint64_t row) {
    const size_t size = end + ZARRI_RING_CHECK_SIZE;
    packet[0] = ZARRI_PACKET_SYNC;
    packet[1] = (uint8_t)(ZARRI_RING_VERSION << 4 | kind);
    packet[2] = (uint8_t)size;
    packet[3] = (uint8_t)(size >> 8);
    packet[4] = (uint8_t)zarri_ring_crc(0, packet, 4);
    zarri_ring_store(packet + ZARRI_PACKET_TAG, 4, tag);
    zarri_ring_store(packet + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE, row);
    zarri_ring_store(packet + end, ZARRI_RING_CHECK_SIZE, zarri_ring_crc(0, packet, end));
    return size;
}

ZARRI_RING_PRIVATE size_t zarri_ring_packet_size(const uint8_t *bytes) {
    if (bytes[0] != ZARRI_PACKET_SYNC || bytes[4] != (uint8_t)zarri_ring_crc(0, bytes, 4)) return 0;
    const size_t size = (size_t)zarri_ring_load(bytes + 2, 2);
    return size >= (size_t)ZARRI_PACKET_BODY + ZARRI_RING_CHECK_SIZE ? size : 0;
}

ZARRI_RING_PRIVATE bool zarri_ring_packet_is_intact(const uint8_t *packet, size_t size) {
    return zarri_ring_crc(0, packet, size) == ZARRI_RING_CHECK_OF_CHECKED;
}

ZARRI_RING_PRIVATE void zarri_ring_put_introduction(zarri_ring_sink *sink, const zarr_ring *ring) {
    (void)zarri_ring_put_declaration(sink, ring->desc);
    zarri_ring_put_values(sink, &ring->head.identity, sizeof(uint64_t), sizeof(uint64_t));
}

static ZARRI_RING_SHARED uint32_t zarri_ring_tag(const zarr_ring *ring) {
    zarri_ring_sink sink;
    zarri_ring_sink_begin(&sink, ring->head.declaration_check);
    zarri_ring_put_values(&sink, &ring->head.identity, sizeof(uint64_t), sizeof(uint64_t));
    return sink.check;
}

/* A packet in the making. Its body may reach up to `room`. */
typedef struct zarri_ring_packet {
    uint8_t *bytes;
    uint32_t room, end, kind;
    uint64_t row;
    zarri_ring_sink sink;
} zarri_ring_packet;

/* Prepares the sink for the next part of something of `total` bytes. Returns whether that is the last. */
static bool zarri_ring_begin_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint32_t total, uint32_t count) {
    if (cursor->sent >= total) cursor->sent = 0;
    const uint32_t size = ZARRI_RING_MIN(total - cursor->sent, packet->room - ZARRI_PACKET_PART);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE, cursor->sent);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_TOTAL, ZARRI_PACKET_LENGTH_SIZE, total);
    zarri_ring_store(packet->bytes + ZARRI_PACKET_COUNT, ZARRI_PACKET_LENGTH_SIZE, count);
    zarri_ring_sink_window(&packet->sink, packet->bytes + ZARRI_PACKET_PART, cursor->sent, size);
    packet->end = ZARRI_PACKET_PART + size;
    cursor->sent += size;
    return cursor->sent == total;
}

static void zarri_ring_pack_declaration(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const uint32_t total = cursor->ring->head.declaration_size + (uint32_t)sizeof(uint64_t);
    packet->kind = ZARRI_PACKET_DECLARATION;
    cursor->declared = zarri_ring_begin_part(packet, cursor, total, 0);
    if (cursor->declared) cursor->sent = 0;
    zarri_ring_put_introduction(&packet->sink, cursor->ring);
}

/* A part of a compressed batch, or of a row that no packet holds. */
static void zarri_ring_pack_part(zarri_ring_packet *packet, zarr_ring_cursor *cursor) {
    const zarri_ring_scan *scan = &cursor->scan;
    const bool is_batch = scan->record.kind == ZARRI_RING_COLUMNS;
    const uint32_t count = is_batch ? (uint32_t)(scan->next_row - scan->first_row) : 1;
    const uint32_t total = is_batch ? scan->record.size : cursor->ring->head.row_size;
    const uint32_t kind = is_batch ? +ZARRI_PACKET_COLUMNS : +ZARRI_PACKET_LONG_ROW;
    if (is_batch) packet->row = scan->first_row;
    const bool is_last = zarri_ring_begin_part(packet, cursor, total, count);
    const uint32_t start = (uint32_t)(packet->row - scan->first_row) * total;
    packet->sink.from += start;
    packet->sink.to += start;
    if (!zarri_ring_copy_payload(cursor, &packet->sink)) {
        cursor->sent = 0;
        return;
    }
    packet->kind = kind;
    if (is_last) zarri_ring_move(cursor, packet->row + count);
}

/* As many whole rows as fit, out of consecutive records. */
static void zarri_ring_pack_rows(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint64_t end) {
    const zarri_ring_scan *scan = &cursor->scan;
    const uint32_t row_size = cursor->ring->head.row_size;
    packet->end = ZARRI_PACKET_BODY;
    cursor->sent = 0;
    do {
        const uint32_t left = (uint32_t)(ZARRI_RING_MIN(scan->next_row, end) - cursor->row);
        const uint32_t count = ZARRI_RING_MIN(left, (packet->room - packet->end) / row_size);
        zarri_ring_sink_window(&packet->sink, packet->bytes + packet->end,
                               (uint32_t)(cursor->row - scan->first_row) * row_size, count * row_size);
        if (!zarri_ring_copy_payload(cursor, &packet->sink)) return;
        packet->kind = ZARRI_PACKET_ROWS;
        packet->end += count * row_size;
        cursor->row += count;
    } while (packet->room - packet->end >= row_size && cursor->row < end &&
             zarri_ring_locate(cursor, end) == cursor->row && scan->record.kind != ZARRI_RING_COLUMNS);
}

static void zarri_ring_pack_gap(zarri_ring_packet *packet, zarr_ring_cursor *cursor, uint64_t next_row) {
    const uint64_t first_row = cursor->ring->first_row;
    packet->kind = ZARRI_PACKET_DAMAGED;
    if (cursor->row < first_row) {
        packet->kind = ZARRI_PACKET_DROPPED;
        packet->row = 0;
        next_row = first_row;
    }
    zarri_ring_store(packet->bytes + ZARRI_PACKET_BODY, ZARRI_PACKET_ROW_SIZE, next_row);
    packet->end = ZARRI_PACKET_BODY + ZARRI_PACKET_ROW_SIZE;
    zarri_ring_move(cursor, next_row);
}

static ZARRI_RING_SHARED zarr_status zarri_ring_pack(zarr_ring_cursor *cursor, uint8_t *bytes, size_t capacity,
                                                     size_t *size) {
    zarr_ring *ring = cursor->ring;
    uint64_t end = 0;
    *size = 0;
    if (capacity < ZARR_RING_MIN_PACKET) return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the packet is too small");
    const uint32_t room = (uint32_t)ZARRI_RING_MIN(capacity, (size_t)ZARR_RING_MAX_PACKET) - ZARRI_RING_CHECK_SIZE;
    zarri_ring_packet packet;
    packet.bytes = bytes;
    packet.room = room;
    packet.kind = 0;
    packet.row = 0;
    if (cursor->declared) ZARRI_RING_TRY(zarri_ring_confirm(cursor, &end));
    else zarri_ring_pack_declaration(&packet, cursor);
    while (packet.kind == 0) {
        const uint64_t row = zarri_ring_locate(cursor, end);
        const bool row_fits = ZARRI_PACKET_BODY + ring->head.row_size <= room;
        packet.row = cursor->row;
        if (packet.row >= end || ring->halted) return ZARR_OK;
        if (row > cursor->row) zarri_ring_pack_gap(&packet, cursor, row);
        else if (cursor->scan.record.kind == ZARRI_RING_COLUMNS || !row_fits) zarri_ring_pack_part(&packet, cursor);
        else zarri_ring_pack_rows(&packet, cursor, end);
    }
    *size = zarri_ring_wrap(bytes, packet.end, packet.kind, zarri_ring_tag(ring), packet.row);
    ring->halted = false; /* The rows so far are good, and the next call meets the failure again. */
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_next_packet(zarr_ring_cursor *cursor, void *packet, size_t capacity, size_t *size,
                                           zarr_error *error) {
    zarr_ring *ring = cursor != NULL ? cursor->ring : NULL;
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL && zarri_ring_begin(ring) && packet != NULL && size != NULL)
        status = zarri_ring_pack(cursor, (uint8_t *)packet, capacity, size);
    return zarri_ring_end_needing(ring, status, ZARR_RING_MIN_PACKET, error);
}

static bool zarri_ring_is_reply(const zarr_ring *ring, const uint8_t *reply, size_t size) {
    if (reply == NULL || size != ZARR_RING_REPLY_SIZE || reply[0] != ZARRI_PACKET_SYNC) return false;
    const uint32_t kind = reply[1] - ((uint32_t)ZARRI_RING_VERSION << 4);
    return (kind == ZARRI_PACKET_WANTS_ROW || kind == ZARRI_PACKET_WANTS_DECLARATION) &&
           zarri_ring_packet_is_intact(reply, size) &&
           (uint32_t)zarri_ring_load(reply + ZARRI_PACKET_TAG, 4) == zarri_ring_tag(ring);
}

static zarr_status zarri_ring_follow_reply(zarr_ring_cursor *cursor, const uint8_t *reply, size_t size) {
    zarr_ring *ring = cursor->ring;
    if (!zarri_ring_is_reply(ring, reply, size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_CORRUPT, "this is no reply to this ring");
    const uint64_t row = zarri_ring_load(reply + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE);
    if (row > ring->next_row) return ZARR_ERR_RANGE;
    cursor->declared = reply[1] == (ZARRI_RING_VERSION << 4 | ZARRI_PACKET_WANTS_ROW);
    zarri_ring_move(cursor, row);
    cursor->sent = (uint32_t)zarri_ring_load(reply + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE);
    return ring->flash.program != NULL ? zarri_ring_acknowledge(ring, row) : ZARR_OK;
}

ZARR_API zarr_status zarr_ring_take_reply(zarr_ring_cursor *cursor, const void *reply, size_t size, zarr_error *error) {
    zarr_ring *ring = cursor != NULL ? cursor->ring : NULL;
    zarr_status status = ZARR_ERR_ARGUMENT;
    if (cursor != NULL && zarri_ring_begin(ring))
        status = zarri_ring_follow_reply(cursor, (const uint8_t *)reply, size);
    return zarri_ring_end(ring, status, error);
}

/* ---- ports/src/ring/read.c ---- */
/* Reads rows into the caller's structs. */

/* Leaves the record's columns in the work memory, after room for its frames. */
static zarr_status zarri_ring_decode(zarr_ring_cursor *cursor, uint32_t total, bool *intact) {
    zarr_ring *ring = cursor->ring;
    if (!ZARRI_RING_BLOSC)
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_UNSUPPORTED, "a batch is compressed; define ZARR_RING_WITH_BLOSC");
    const zarri_ring_scan *scan = &cursor->scan;
    const size_t rows_size = total * ring->head.row_size;
    uint8_t *work = (uint8_t *)ring->options.work;
    *intact = true;
    if (ring->decoded_sequence == scan->sequence && ring->decoded_offset == scan->offset) return ZARR_OK;
    if (work == NULL || ring->options.work_size < zarr_ring_work_size(rows_size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the work memory is too small");
    ring->decoded_offset = 0;
    zarri_ring_sink sink;
    zarri_ring_sink_window(&sink, work, 0, scan->record.size);
    *intact = zarri_ring_copy_payload(cursor, &sink);
    if (!*intact) return ZARR_OK;
    if (!zarri_ring_decompress(ring->desc, work, scan->record.size, total, work + rows_size,
                               ring->options.work_size - rows_size))
        return ZARRI_RING_REFUSE(ring, ZARR_ERR_CORRUPT, "a compressed batch does not decode");
    ring->decoded_sequence = scan->sequence;
    ring->decoded_offset = scan->offset;
    return ZARR_OK;
}

/* Where the next stored byte belongs. */
typedef struct zarri_ring_place {
    const zarr_dataset_desc *desc;
    uint8_t *row;
    size_t variable, filled;
} zarri_ring_place;

static void zarri_ring_unpack(zarri_ring_sink *sink, const uint8_t *bytes, size_t size) {
    zarri_ring_place *place = (zarri_ring_place *)sink->target;
    while (size > 0) {
        const zarr_variable *variable = &place->desc->variables[place->variable];
        const size_t whole = zarri_ring_size_of(variable), part = ZARRI_RING_MIN(size, whole - place->filled);
        uint8_t *member = place->row + variable->offset;
        memcpy(member + place->filled, bytes, part);
        bytes += part;
        size -= part;
        if ((place->filled += part) < whole) return;
        zarri_ring_order(member, member, whole, zarri_ring_width(variable));
        place->filled = 0;
        if (++place->variable < place->desc->variable_count) continue;
        place->variable = 0;
        place->row += place->desc->row_size;
    }
}

/* Reads `count` rows of the cursor's record, from its row `first` on. */
static zarr_status zarri_ring_read_part(zarr_ring_cursor *cursor, uint32_t first, uint32_t count, uint8_t *rows,
                                        bool *intact) {
    zarr_ring *ring = cursor->ring;
    const uint32_t row_size = ring->head.row_size, total = (uint32_t)(cursor->scan.next_row - cursor->scan.first_row);
    if (cursor->scan.record.kind == ZARRI_RING_COLUMNS) {
        ZARRI_RING_TRY(zarri_ring_decode(cursor, total, intact));
        const uint8_t *columns = (const uint8_t *)ring->options.work + total * row_size;
        if (*intact) zarri_ring_rows_of_columns(ring->desc, columns, total, first, count, rows);
        return ZARR_OK;
    }
    zarri_ring_place place = {ring->desc, rows, 0, 0};
    zarri_ring_sink sink;
    zarri_ring_sink_window(&sink, &place, first * row_size, count * row_size);
    sink.take = zarri_ring_unpack;
    *intact = zarri_ring_copy_payload(cursor, &sink);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_read(zarr_ring_cursor *cursor, void *rows, size_t size, uint64_t *first_row,
                                    size_t *count, zarr_error *error) {
    uint64_t end = 0;
    zarr_ring *ring = cursor != NULL && rows != NULL && first_row != NULL && count != NULL ? cursor->ring : NULL;
    if (ring == NULL || !zarri_ring_begin(ring)) return zarri_ring_end(ring, ZARR_ERR_ARGUMENT, error);
    const size_t row_size = ring->desc->row_size, most = size / row_size;
    *count = 0;
    if (most == 0)
        return zarri_ring_end_needing(ring, ZARRI_RING_REFUSE(ring, ZARR_ERR_BUFFER, "the buffer holds no row"),
                                      row_size, error);
    zarr_status status = zarri_ring_confirm(cursor, &end);
    *first_row = cursor->row;
    while (status == ZARR_OK && *count < most) {
        const uint64_t row = zarri_ring_locate(cursor, end);
        if (cursor->ring->halted || (*count > 0 && row != cursor->row)) break;
        if (*count == 0) zarri_ring_move(cursor, *first_row = row);
        if (row >= end) break;
        const uint64_t left = ZARRI_RING_MIN(cursor->scan.next_row, end) - row;
        const uint32_t part = (uint32_t)ZARRI_RING_MIN(left, most - *count);
        bool intact = false;
        status = zarri_ring_read_part(cursor, (uint32_t)(row - cursor->scan.first_row), part,
                                      (uint8_t *)rows + *count * row_size, &intact);
        if (status != ZARR_OK || !intact) continue;
        zarri_ring_move(cursor, row + part);
        *count += part;
    }
    /* The rows so far are good, and the next call meets the failure again. */
    if (*count > 0) return zarri_ring_fail(error, ZARR_OK, "");
    const size_t batch_size = (size_t)cursor->scan.record.count * ring->head.row_size;
    return zarri_ring_end_needing(ring, status, zarr_ring_work_size(batch_size), error);
}

/* ---- ports/src/ring/read_ahead.c ---- */
/* A flash that reads a block at a time. */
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

/* ---- ports/src/ring/receiver.c ---- */
/* The receiver's public functions, and finding packets in a stream of bytes. */

/* ---- ports/src/ring/receiver.h ---- */
/* The receiver. Bytes become packets (receiver.c), packets become rows in order (receiver_order.c), and rows become
 * commits (receiver_commit.c). */
#ifndef ZARRI_RING_RECEIVER_H
#define ZARRI_RING_RECEIVER_H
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
#ifndef ZARR_RING_NO_DATASETS

ZARR_API zarr_status zarr_receiver_open(zarr_receiver **receiver, zarr_store *store, const char *path,
                                        const zarr_receiver_options *options, zarr_error *error) {
    if (receiver != NULL) *receiver = NULL;
    if (receiver == NULL || store == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (path == NULL) path = "";
    const zarr_allocator *allocator = zarr_store_allocator(store);
    zarr_receiver *made = (zarr_receiver *)zarri_ring_allocate(allocator, sizeof *made + strlen(path) + 1, error);
    if (made == NULL) return ZARR_ERR_MEMORY;
    memset(made, 0, sizeof *made);
    made->store = store;
    made->allocator = allocator;
    made->path = (const char *)memcpy(made + 1, path, strlen(path) + 1);
    if (options != NULL) made->options = *options;
    if (made->options.commit_bytes == 0) made->options.commit_bytes = ZARRI_RING_BY_HOST(1 << 22, 1024);
    if (made->options.reorder_bytes == 0) made->options.reorder_bytes = ZARRI_RING_BY_HOST(1 << 26, 1024);
    const zarr_status status = zarri_ring_resume(made, error);
    if (status == ZARR_OK) *receiver = made;
    else zarr_receiver_close(made);
    return status;
}

/* The packets that the receiver passed over without failing. */
typedef struct zarri_ring_refusals {
    bool other_ring, later_format;
} zarri_ring_refusals;

static zarr_status zarri_ring_route(zarr_receiver *receiver, const uint8_t *packet, size_t size,
                                    zarri_ring_refusals *refused, zarr_error *error) {
    const uint32_t tag = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_TAG, 4);
    const bool is_other = receiver->has_tag && tag != receiver->tag;
    if (packet[1] >> 4 != ZARRI_RING_VERSION) {
        refused->later_format = true;
        return ZARR_OK;
    }
    if (is_other && !receiver->options.new_ring) {
        refused->other_ring = true;
        return ZARR_OK;
    }
    if (is_other) {
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
        zarri_ring_drop_early(receiver);
        zarri_ring_forget(receiver);
    }
    receiver->has_tag = true;
    receiver->tag = tag;
    receiver->info.packets++;
    return zarri_ring_take_packet(receiver, packet, size, error);
}

/* Takes the stream's packets, and keeps its end if that may become one. A packet that lost its end makes those behind
 * it wait, until its announced size has come. `looks_past` takes them now. */
static zarr_status zarri_ring_find_packets(zarr_receiver *receiver, bool looks_past, zarri_ring_refusals *refused,
                                           zarr_error *error) {
    zarri_ring_buffer *stream = &receiver->stream;
    zarr_status status = ZARR_OK;
    size_t done = 0, kept = SIZE_MAX, at = 0;
    while (status == ZARR_OK && stream->size - at >= ZARRI_PACKET_PREFIX) {
        const size_t size = zarri_ring_packet_size(stream->bytes + at);
        if (size > stream->size - at) {
            kept = ZARRI_RING_MIN(kept, at);
            if (!looks_past) break;
        } else if (size > 0 && zarri_ring_packet_is_intact(stream->bytes + at, size)) {
            receiver->info.damaged_bytes += at - done;
            status = zarri_ring_route(receiver, stream->bytes + at, size, refused, error);
            at = done = at + size;
            kept = SIZE_MAX;
            continue;
        }
        at++;
    }
    kept = ZARRI_RING_MIN(kept, at);
    receiver->info.damaged_bytes += kept - done;
    stream->size -= kept;
    if (kept > 0) memmove(stream->bytes, stream->bytes + kept, stream->size);
    return status;
}

static zarr_status zarri_ring_report(const zarr_receiver *receiver, const zarri_ring_refusals *refused,
                                     zarr_error *error) {
    if (refused->later_format) return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "a packet has a later format");
    return refused->other_ring ? zarri_ring_refuse_other(receiver, error) : zarri_ring_fail(error, ZARR_OK, "");
}

ZARR_API zarr_status zarr_receiver_write(zarr_receiver *receiver, const void *bytes, size_t size, zarr_error *error) {
    zarri_ring_refusals refused = {false, false};
    if (receiver == NULL || (bytes == NULL && size > 0))
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    for (size_t at = 0, part; at < size; at += part) {
        part = ZARRI_RING_MIN(size - at, ZARRI_RING_BY_HOST(1 << 16, 256));
        ZARRI_RING_TRY(
            zarri_ring_add(receiver->allocator, &receiver->stream, (const uint8_t *)bytes + at, part, error));
        ZARRI_RING_TRY(zarri_ring_find_packets(receiver, false, &refused, error));
    }
    return zarri_ring_report(receiver, &refused, error);
}

ZARR_API zarr_status zarr_receiver_flush(zarr_receiver *receiver, zarr_error *error) {
    zarri_ring_refusals refused = {false, false};
    if (receiver == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    ZARRI_RING_TRY(zarri_ring_find_packets(receiver, true, &refused, error));
    /* A commit may find that another receiver has moved on, to where packets wait. */
    do {
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
        ZARRI_RING_TRY(zarri_ring_take_early(receiver, error));
    } while (receiver->next_row != receiver->info.next_row);
    return zarri_ring_report(receiver, &refused, error);
}

ZARR_API bool zarr_receiver_reply(const zarr_receiver *receiver, void *reply) {
    const bool has_part = receiver->whole.kind != 0 && receiver->next_row == receiver->info.next_row;
    if (!receiver->has_tag) return false;
    zarri_ring_store((uint8_t *)reply + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE,
                     has_part ? receiver->whole.bytes.size : 0);
    zarri_ring_wrap((uint8_t *)reply, ZARR_RING_REPLY_SIZE - ZARRI_RING_CHECK_SIZE,
                    receiver->desc != NULL ? ZARRI_PACKET_WANTS_ROW : ZARRI_PACKET_WANTS_DECLARATION, receiver->tag,
                    receiver->info.next_row);
    return true;
}

ZARR_API void zarr_receiver_get_info(const zarr_receiver *receiver, zarr_receiver_info *info) {
    *info = receiver->info;
    info->damaged_bytes += receiver->stream.size;
    info->early_packets = zarri_ring_count_early(receiver) + receiver->dropped_packets;
}

ZARR_API void zarr_receiver_close(zarr_receiver *receiver) {
    if (receiver == NULL) return;
    const zarr_allocator *allocator = receiver->allocator;
    zarri_ring_drop_early(receiver);
    zarri_ring_forget(receiver);
    zarri_ring_release(allocator, receiver->stream.bytes);
    zarri_ring_release(allocator, receiver->introduction.bytes);
    zarri_ring_release(allocator, receiver->early.bytes);
    zarri_ring_release(allocator, receiver->whole.bytes.bytes);
    zarri_ring_release(allocator, receiver->rows.bytes);
    zarri_ring_release(allocator, receiver);
}

#endif

/* ---- ports/src/ring/receiver_commit.c ---- */
/* The receiver's side of the dataset. A commit holds the rows and the number of the next, and depends on the length at
 * which the last such number was read. So it can be repeated, or raced, without doubling a row. */
#ifndef ZARR_RING_NO_DATASETS

enum { ZARRI_RING_NAME_SIZE = 48, ZARRI_RING_COMMIT_TRIES = 1000 };

/* What the dataset's attributes say. */
typedef struct zarri_ring_progress {
    uint64_t length, next_row, lost_rows;
    bool names_this_ring, names_other_ring;
    char other_ring[ZARRI_RING_NAME_SIZE + 32]; /* The member that keeps that one's next row, after a comma. */
} zarri_ring_progress;

ZARRI_RING_PRIVATE zarr_status zarri_ring_refuse_other(const zarr_receiver *receiver, zarr_error *error) {
    return zarr_error_set(error, ZARR_ERR_EXISTS, *receiver->path != '\0' ? receiver->path : NULL,
                          "the dataset is filled from another ring; set new_ring to go on with this one");
}

static int zarri_ring_hex_digit(char digit) {
    return digit >= '0' && digit <= '9' ? digit - '0' : digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* Leaves `introduction` empty if the group names no ring. */
static zarr_status zarri_ring_load_introduction(const zarr_receiver *receiver, const zarr_node *group,
                                                zarri_ring_buffer *introduction, zarr_error *error) {
    const char *json = zarr_json_member(zarr_node_attributes(group), "ring_declaration");
    size_t length = 0;
    introduction->size = 0;
    if (json == NULL) return ZARR_OK;
    ZARRI_RING_TRY(zarri_ring_reserve(receiver->allocator, introduction, zarr_json_size(json), error));
    char *text = (char *)introduction->bytes;
    if (zarr_json_get_string(json, text, introduction->capacity, &length) && length > 2 && text[1] == ':') {
        if (text[0] != '0' + ZARRI_RING_VERSION)
            return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "the attribute ring_declaration has a later format");
        size_t size = 0;
        for (text += 2; zarri_ring_hex_digit(text[0]) >= 0 && zarri_ring_hex_digit(text[1]) >= 0; text += 2)
            introduction->bytes[size++] = (uint8_t)(16 * zarri_ring_hex_digit(text[0]) + zarri_ring_hex_digit(text[1]));
        if (*text == '\0' && size > sizeof(uint64_t)) introduction->size = size;
    }
    if (introduction->size > 0) return ZARR_OK;
    return zarri_ring_fail(error, ZARR_ERR_METADATA, "the attribute ring_declaration is damaged");
}

/* The attribute that keeps a ring's next row after another has taken over. */
static char *zarri_ring_spell_earlier(char *out, const zarri_ring_buffer *introduction) {
    out = zarri_ring_spell_hex(zarri_ring_spell_text(out, "ring_next_row_"), zarri_ring_identity_of(introduction), 16);
    return zarri_ring_spell_hex(zarri_ring_spell_text(out, "_"),
                                zarri_ring_crc(0, introduction->bytes, introduction->size), 8);
}

static zarr_status zarri_ring_read_attributes(const zarr_receiver *receiver, const zarr_node *group,
                                              const zarri_ring_buffer *named, zarri_ring_progress *progress,
                                              zarr_error *error) {
    const zarri_ring_buffer *own = &receiver->introduction;
    char name[ZARRI_RING_NAME_SIZE];
    if (named->size == 0) return ZARR_OK;
    ZARRI_RING_TRY(zarr_attr_get_uint(group, "ring_next_row", &progress->next_row, error));
    ZARRI_RING_TRY(zarr_attr_get_uint(group, "ring_lost_rows", &progress->lost_rows, error));
    progress->names_this_ring = named->size == own->size && memcmp(named->bytes, own->bytes, own->size) == 0;
    progress->names_other_ring = !progress->names_this_ring;
    if (progress->names_this_ring) return ZARR_OK;
    char *at = zarri_ring_spell_earlier(zarri_ring_spell_text(progress->other_ring, ",\""), named);
    zarri_ring_spell_number(zarri_ring_spell_text(at, "\":"), progress->next_row);
    zarri_ring_spell_earlier(name, own);
    progress->next_row = 0;
    if (zarr_json_member(zarr_node_attributes(group), name) == NULL) return ZARR_OK;
    return zarr_attr_get_uint(group, name, &progress->next_row, error);
}

static zarr_status zarri_ring_read_progress(zarr_receiver *receiver, zarri_ring_progress *progress, zarr_error *error) {
    zarri_ring_buffer named = ZARR_ZERO_INIT;
    zarr_node *group = NULL;
    memset(progress, 0, sizeof *progress);
    ZARRI_RING_TRY(zarr_dataset_snapshot(receiver->dataset, &group, NULL, error));
    progress->length = zarr_dataset_length(receiver->dataset);
    zarr_status status = zarri_ring_load_introduction(receiver, group, &named, error);
    if (status == ZARR_OK) status = zarri_ring_read_attributes(receiver, group, &named, progress, error);
    zarri_ring_release(receiver->allocator, named.bytes);
    zarr_node_close(group);
    if (status == ZARR_OK && progress->names_other_ring && !receiver->options.new_ring)
        return zarri_ring_refuse_other(receiver, error);
    return status;
}

/* Leaves nothing uncommitted, and wants `next_row`. */
static void zarri_ring_settle_at(zarr_receiver *receiver, uint64_t next_row) {
    if (next_row != receiver->next_row) receiver->whole.kind = 0;
    receiver->info.next_row = receiver->next_row = next_row;
    receiver->rows.size = 0;
}

ZARRI_RING_PRIVATE void zarri_ring_forget(zarr_receiver *receiver) {
    zarr_dataset_close(receiver->dataset);
    zarri_ring_release(receiver->allocator, receiver->desc);
    receiver->dataset = NULL;
    receiver->desc = NULL;
    receiver->info.identity = 0;
    receiver->whole.kind = 0;
    zarri_ring_settle_at(receiver, 0);
}

static zarr_status zarri_ring_open_dataset(zarr_receiver *receiver, zarr_error *error) {
    zarr_dataset_desc *desc = receiver->desc;
    desc->if_exists = ZARR_OPEN_EXISTING;
    desc->chunk_rows = receiver->options.chunk_rows;
    desc->format = receiver->options.format;
    desc->layout = receiver->options.layout;
    const zarr_status status = zarr_dataset_create(&receiver->dataset, receiver->store, receiver->path, desc, error);
    /* Firmware cannot check its attributes. If they are not valid, a dataset that was made by hand takes the rows. */
    if (status == ZARR_ERR_ARGUMENT &&
        zarr_dataset_open(&receiver->dataset, receiver->store, receiver->path, desc, NULL) == ZARR_OK)
        return zarri_ring_fail(error, ZARR_OK, "");
    if (status != ZARR_ERR_EXISTS) return status;
    if (error != NULL) error->status = ZARR_ERR_TYPE;
    return ZARR_ERR_TYPE;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_adopt(zarr_receiver *receiver, zarr_error *error) {
    const zarri_ring_buffer *introduction = &receiver->introduction;
    zarri_ring_progress progress;
    ZARRI_RING_TRY(zarri_ring_parse(&receiver->desc, introduction->bytes, introduction->size - sizeof(uint64_t),
                                    receiver->allocator, error));
    zarr_status status = zarri_ring_open_dataset(receiver, error);
    if (status == ZARR_OK) status = zarri_ring_read_progress(receiver, &progress, error);
    if (status != ZARR_OK) {
        zarri_ring_forget(receiver);
        return status;
    }
    receiver->info.identity = zarri_ring_identity_of(introduction);
    receiver->is_recorded = progress.names_this_ring;
    zarri_ring_settle_at(receiver, progress.next_row);
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_resume(zarr_receiver *receiver, zarr_error *error) {
    zarri_ring_buffer *introduction = &receiver->introduction;
    zarr_node *group = NULL;
    zarr_status status = zarr_node_open(&group, receiver->store, receiver->path, NULL, error);
    if (status == ZARR_ERR_NOT_FOUND) return zarri_ring_fail(error, ZARR_OK, "");
    if (status == ZARR_OK) status = zarri_ring_load_introduction(receiver, group, introduction, error);
    zarr_node_close(group);
    if (status != ZARR_OK || introduction->size == 0) return status;
    receiver->has_tag = true;
    receiver->tag = zarri_ring_crc(0, introduction->bytes, introduction->size);
    return zarri_ring_adopt(receiver, error);
}

/* Commits what lies beyond the dataset's next row, which another receiver may have moved. */
static zarr_status zarri_ring_try_commit(zarr_receiver *receiver, const zarri_ring_progress *progress,
                                         zarr_error *error) {
    const size_t row_size = receiver->desc->row_size, held = receiver->rows.size / row_size;
    const size_t count = (size_t)ZARRI_RING_MIN(receiver->next_row - progress->next_row, held);
    const zarr_ring_gap gap = {progress->next_row, receiver->next_row - progress->next_row - count,
                               receiver->gap_is_damage};
    zarri_ring_buffer json = ZARR_ZERO_INIT;
    zarr_commit commit = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    ZARRI_RING_TRY(zarri_ring_spell_attributes(receiver->allocator, &json, &receiver->introduction, receiver->next_row,
                                               progress->lost_rows + gap.count, progress->other_ring, error));
    commit.rows = count > 0 ? receiver->rows.bytes + (held - count) * row_size : NULL;
    commit.size = count * row_size;
    commit.attributes = (const char *)json.bytes;
    options.if_length = &progress->length;
    const zarr_status status = zarr_dataset_commit(receiver->dataset, &commit, NULL, &options, error);
    zarri_ring_release(receiver->allocator, json.bytes);
    if (status != ZARR_OK) return status;
    receiver->is_recorded = true;
    receiver->info.appended_rows += count;
    receiver->info.lost_rows += gap.count;
    zarri_ring_settle_at(receiver, receiver->next_row);
    if (gap.count > 0 && receiver->options.on_gap != NULL)
        receiver->options.on_gap(receiver->options.gap_context, &gap);
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_commit_rows(zarr_receiver *receiver, zarr_error *error) {
    zarr_status status = ZARR_ERR_CONDITION;
    if (receiver->desc == NULL || (receiver->is_recorded && receiver->next_row == receiver->info.next_row))
        return ZARR_OK;
    for (int tries = 0; status == ZARR_ERR_CONDITION && tries < ZARRI_RING_COMMIT_TRIES; tries++) {
        zarri_ring_progress progress;
        ZARRI_RING_TRY(zarri_ring_read_progress(receiver, &progress, error));
        /* The dataset has all of it already, or was put back to an older state. */
        if (progress.next_row >= receiver->next_row || progress.next_row < receiver->info.next_row) {
            zarri_ring_settle_at(receiver, progress.next_row);
            receiver->is_recorded = progress.names_this_ring;
            if (receiver->is_recorded) return ZARR_OK;
        }
        status = zarri_ring_try_commit(receiver, &progress, error);
    }
    return status;
}

#endif

/* ---- ports/src/ring/receiver_order.c ---- */
/* Puts packets in order, and turns them into rows. */
#ifndef ZARR_RING_NO_DATASETS

/* An intact packet, taken apart. A gap has the rows that it passes over, and the declaration has none. */
typedef struct zarri_ring_parcel {
    uint64_t row, count;
    uint32_t kind, offset, total, size;
    uint8_t *body;
} zarri_ring_parcel;

static bool zarri_ring_is_gap(const zarri_ring_parcel *parcel) {
    return parcel->kind == ZARRI_PACKET_DROPPED || parcel->kind == ZARRI_PACKET_DAMAGED;
}

/* Returns false for a reply, as a link that echoes would bring, and for what no sender makes. */
static bool zarri_ring_take_apart(zarri_ring_parcel *parcel, const uint8_t *packet, size_t size) {
    uint32_t start = ZARRI_PACKET_BODY;
    const uint32_t end = (uint32_t)size - ZARRI_RING_CHECK_SIZE;
    memset(parcel, 0, sizeof *parcel);
    parcel->kind = packet[1] & 15U;
    parcel->row = zarri_ring_load(packet + ZARRI_PACKET_ROW, ZARRI_PACKET_ROW_SIZE);
    if (parcel->kind == 0 || parcel->kind > ZARRI_PACKET_DAMAGED) return false;
    if (zarri_ring_is_gap(parcel)) {
        if (end != (start += ZARRI_PACKET_ROW_SIZE)) return false;
        const uint64_t next_row = zarri_ring_load(packet + ZARRI_PACKET_BODY, ZARRI_PACKET_ROW_SIZE);
        parcel->count = next_row - ZARRI_RING_MIN(parcel->row, next_row);
    } else if (parcel->kind != ZARRI_PACKET_ROWS) {
        if (end <= (start = ZARRI_PACKET_PART)) return false;
        parcel->offset = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_BODY, ZARRI_PACKET_LENGTH_SIZE);
        parcel->total = (uint32_t)zarri_ring_load(packet + ZARRI_PACKET_TOTAL, ZARRI_PACKET_LENGTH_SIZE);
        parcel->count = zarri_ring_load(packet + ZARRI_PACKET_COUNT, ZARRI_PACKET_LENGTH_SIZE);
        if (parcel->offset + (end - start) > parcel->total || parcel->total > ZARR_RING_MAX_SECTOR) return false;
    }
    parcel->body = (uint8_t *)(uintptr_t)(packet + start);
    parcel->size = end - start;
    return true;
}

/* The heap's order. A gap follows what could start its first row, and comes before the parts that could not. */
static bool zarri_ring_comes_before(const zarri_ring_parcel *one, const zarri_ring_parcel *other) {
    const bool declares = one->kind == ZARRI_PACKET_DECLARATION;
    if (declares != (other->kind == ZARRI_PACKET_DECLARATION)) return declares;
    if (one->row != other->row) return one->row < other->row;
    return 2 * one->offset + zarri_ring_is_gap(one) < 2 * other->offset + zarri_ring_is_gap(other);
}

static zarri_ring_parcel *zarri_ring_heap(const zarr_receiver *receiver) {
    return (zarri_ring_parcel *)(void *)receiver->early.bytes;
}

ZARRI_RING_PRIVATE size_t zarri_ring_count_early(const zarr_receiver *receiver) {
    return receiver->early.size / sizeof(zarri_ring_parcel);
}

/* Keeps a copy if there is memory for it. Otherwise the ring sends it again. */
static void zarri_ring_hold(zarr_receiver *receiver, zarri_ring_parcel parcel) {
    const size_t cost = sizeof parcel + parcel.size;
    const bool has_room = receiver->early_bytes + cost <= receiver->options.reorder_bytes &&
                          zarri_ring_reserve(receiver->allocator, &receiver->early, sizeof parcel, NULL) == ZARR_OK;
    void *copy = has_room ? zarri_ring_allocate(receiver->allocator, parcel.size, NULL) : NULL;
    if (copy == NULL) {
        receiver->dropped_packets++;
        return;
    }
    parcel.body = (uint8_t *)memcpy(copy, parcel.body, parcel.size);
    zarri_ring_parcel *heap = zarri_ring_heap(receiver);
    size_t at = zarri_ring_count_early(receiver);
    for (; at > 0 && zarri_ring_comes_before(&parcel, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = parcel;
    receiver->early.size += sizeof parcel;
    receiver->early_bytes += cost;
}

/* Its body is the caller's to release. */
static zarri_ring_parcel zarri_ring_take_first(zarr_receiver *receiver) {
    zarri_ring_parcel *heap = zarri_ring_heap(receiver);
    const size_t count = zarri_ring_count_early(receiver) - 1;
    const zarri_ring_parcel first = heap[0], last = heap[count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && zarri_ring_comes_before(&heap[child + 1], &heap[child])) child++;
        if (!zarri_ring_comes_before(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    receiver->early.size -= sizeof first;
    receiver->early_bytes -= sizeof first + first.size;
    return first;
}

ZARRI_RING_PRIVATE void zarri_ring_drop_early(zarr_receiver *receiver) {
    while (receiver->early.size > 0) zarri_ring_release(receiver->allocator, zarri_ring_take_first(receiver).body);
}

static zarr_status zarri_ring_misfit(zarr_error *error) {
    return zarri_ring_fail(error, ZARR_ERR_CORRUPT, "an intact packet does not fit its ring's declaration");
}

/* Makes room for those of `count` rows from `row` on that are new, and sets `*skipped` to the others. */
static zarr_status zarri_ring_room_for_rows(zarr_receiver *receiver, uint64_t row, size_t count, size_t *skipped,
                                            zarr_error *error) {
    *skipped = (size_t)(receiver->next_row - row);
    return zarri_ring_reserve(receiver->allocator, &receiver->rows, (count - *skipped) * receiver->desc->row_size,
                              error);
}

static zarr_status zarri_ring_advance(zarr_receiver *receiver, size_t count, zarr_error *error) {
    receiver->rows.size += count * receiver->desc->row_size;
    receiver->next_row += count;
    receiver->whole.kind = 0;
    return receiver->rows.size >= receiver->options.commit_bytes ? zarri_ring_commit_rows(receiver, error) : ZARR_OK;
}

static zarr_status zarri_ring_take_rows(zarr_receiver *receiver, uint64_t row, const uint8_t *bytes, size_t size,
                                        zarr_error *error) {
    const zarr_dataset_desc *desc = receiver->desc;
    const size_t count = size / desc->row_size;
    size_t skipped = 0;
    if (size % desc->row_size != 0 || count == 0) return zarri_ring_misfit(error);
    ZARRI_RING_TRY(zarri_ring_room_for_rows(receiver, row, count, &skipped, error));
    uint8_t *to = receiver->rows.bytes + receiver->rows.size;
    for (size_t at = skipped * desc->row_size; at < size; at += desc->row_size, to += desc->row_size)
        zarri_ring_rows_of_columns(desc, bytes + at, 1, 0, 1, to);
    return zarri_ring_advance(receiver, count - skipped, error);
}

static zarr_status zarri_ring_take_columns(zarr_receiver *receiver, const zarri_ring_whole *whole, zarr_error *error) {
    const zarr_dataset_desc *desc = receiver->desc;
    size_t skipped = 0;
    if (!ZARRI_RING_BLOSC)
        return zarri_ring_fail(error, ZARR_ERR_UNSUPPORTED, "a batch is compressed; define ZARR_RING_WITH_BLOSC");
    if (whole->count > ZARR_RING_MAX_SECTOR / desc->row_size) return zarri_ring_misfit(error);
    ZARRI_RING_TRY(zarri_ring_room_for_rows(receiver, whole->row, whole->count, &skipped, error));
    const size_t work_size = zarr_ring_work_size(whole->count * desc->row_size);
    const uint32_t count = whole->count - (uint32_t)skipped;
    uint8_t *work = (uint8_t *)zarri_ring_allocate(receiver->allocator, work_size, error);
    if (work == NULL) return ZARR_ERR_MEMORY;
    const bool decodes = zarri_ring_decompress(desc, whole->bytes.bytes, whole->total, whole->count, work, work_size);
    if (decodes)
        zarri_ring_rows_of_columns(desc, work, whole->count, (uint32_t)skipped, count,
                                   receiver->rows.bytes + receiver->rows.size);
    zarri_ring_release(receiver->allocator, work);
    return decodes ? zarri_ring_advance(receiver, count, error) : zarri_ring_misfit(error);
}

/* How much of the whole that `part` belongs to is here. */
static size_t zarri_ring_gathered(const zarri_ring_whole *whole, const zarri_ring_parcel *part) {
    const bool is_same = whole->kind == part->kind && whole->row == part->row && whole->total == part->total &&
                         whole->count == part->count;
    return is_same ? whole->bytes.size : 0;
}

static zarr_status zarri_ring_take_part(zarr_receiver *receiver, const zarri_ring_parcel *part, zarr_error *error) {
    zarri_ring_whole *whole = &receiver->whole;
    const size_t known = (whole->bytes.size = zarri_ring_gathered(whole, part)) - part->offset;
    whole->kind = part->kind;
    whole->row = part->row;
    whole->total = part->total;
    whole->count = (uint32_t)part->count;
    if (known >= part->size) return ZARR_OK;
    ZARRI_RING_TRY(zarri_ring_add(receiver->allocator, &whole->bytes, part->body + known, part->size - known, error));
    if (whole->bytes.size < whole->total) return ZARR_OK;
    whole->kind = 0;
    if (part->kind == ZARRI_PACKET_COLUMNS) return zarri_ring_take_columns(receiver, whole, error);
    if (part->kind == ZARRI_PACKET_LONG_ROW)
        return whole->count == 1 && whole->total == receiver->desc->row_size
                   ? zarri_ring_take_rows(receiver, whole->row, whole->bytes.bytes, whole->total, error)
                   : zarri_ring_misfit(error);
    if (whole->total <= sizeof(uint64_t) || zarri_ring_crc(0, whole->bytes.bytes, whole->total) != receiver->tag)
        return zarri_ring_misfit(error);
    receiver->introduction.size = 0;
    ZARRI_RING_TRY(
        zarri_ring_add(receiver->allocator, &receiver->introduction, whole->bytes.bytes, whole->total, error));
    return zarri_ring_adopt(receiver, error);
}

static bool zarri_ring_is_past(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    if (receiver->desc == NULL || parcel->kind == ZARRI_PACKET_DECLARATION) return receiver->desc != NULL;
    const size_t row_size = receiver->desc->row_size;
    const uint64_t count = parcel->kind == ZARRI_PACKET_ROWS ? (parcel->size + row_size - 1) / row_size : parcel->count;
    return parcel->row + count <= receiver->next_row;
}

static bool zarri_ring_is_due(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    const bool has_turn =
        parcel->kind == ZARRI_PACKET_DECLARATION || (receiver->desc != NULL && parcel->row <= receiver->next_row);
    return has_turn && parcel->offset <= zarri_ring_gathered(&receiver->whole, parcel);
}

/* Rows that left before the ring lost them may be waiting here. The gap then stops short of them, and waits itself. */
static zarr_status zarri_ring_take_gap(zarr_receiver *receiver, zarri_ring_parcel gap, zarr_error *error) {
    const bool is_damage = gap.kind == ZARRI_PACKET_DAMAGED;
    if (receiver->rows.size > 0 || receiver->gap_is_damage != is_damage)
        ZARRI_RING_TRY(zarri_ring_commit_rows(receiver, error));
    if (zarri_ring_is_past(receiver, &gap) || !zarri_ring_is_due(receiver, &gap)) return ZARR_OK;
    uint64_t next_row = gap.row + gap.count;
    const uint64_t waiting = receiver->early.size > 0 ? zarri_ring_heap(receiver)->row : 0;
    if (waiting > receiver->next_row && waiting < next_row) {
        gap.count = next_row - waiting;
        next_row = gap.row = waiting;
        zarri_ring_hold(receiver, gap);
    }
    receiver->gap_is_damage = is_damage;
    receiver->next_row = next_row;
    receiver->whole.kind = 0;
    return ZARR_OK;
}

static zarr_status zarri_ring_take_due(zarr_receiver *receiver, const zarri_ring_parcel *parcel, zarr_error *error) {
    if (zarri_ring_is_past(receiver, parcel)) return ZARR_OK;
    if (zarri_ring_is_gap(parcel)) return zarri_ring_take_gap(receiver, *parcel, error);
    if (parcel->kind != ZARRI_PACKET_ROWS) return zarri_ring_take_part(receiver, parcel, error);
    return zarri_ring_take_rows(receiver, parcel->row, parcel->body, parcel->size, error);
}

static bool zarri_ring_is_early(const zarr_receiver *receiver, const zarri_ring_parcel *parcel) {
    return !zarri_ring_is_past(receiver, parcel) && !zarri_ring_is_due(receiver, parcel);
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_take_early(zarr_receiver *receiver, zarr_error *error) {
    zarr_status status = ZARR_OK;
    while (status == ZARR_OK && receiver->early.size > 0 && !zarri_ring_is_early(receiver, zarri_ring_heap(receiver))) {
        zarri_ring_parcel first = zarri_ring_take_first(receiver);
        const zarri_ring_parcel *next = receiver->early.size > 0 ? zarri_ring_heap(receiver) : NULL;
        /* What starts within a gap, and is due too, goes first. */
        if (zarri_ring_is_gap(&first) && !zarri_ring_is_past(receiver, &first) && first.row < receiver->next_row &&
            next != NULL) {
            first.count -= receiver->next_row - first.row;
            first.row = receiver->next_row;
            if (zarri_ring_comes_before(next, &first) && !zarri_ring_is_early(receiver, next)) {
                zarri_ring_hold(receiver, first);
                first.count = 0;
            }
        }
        status = zarri_ring_take_due(receiver, &first, error);
        zarri_ring_release(receiver->allocator, first.body);
    }
    return status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_take_packet(zarr_receiver *receiver, const uint8_t *packet, size_t size,
                                                      zarr_error *error) {
    zarri_ring_parcel parcel;
    if (!zarri_ring_take_apart(&parcel, packet, size)) return ZARR_OK;
    if (zarri_ring_is_early(receiver, &parcel)) {
        zarri_ring_hold(receiver, parcel);
        return ZARR_OK;
    }
    ZARRI_RING_TRY(zarri_ring_take_due(receiver, &parcel, error));
    return zarri_ring_take_early(receiver, error);
}

#endif

/* ---- ports/src/ring/records.c ---- */
/* Reads a sector's records, and finds the intact ones after damage. */

/* The tests turn this off, to show that they notice. */
#ifndef ZARRI_RING_CHECKS
#define ZARRI_RING_CHECKS 1
#endif

ZARRI_RING_PRIVATE ZARRI_RING_SHARED uint32_t zarri_ring_seed(const zarr_ring *ring, uint32_t sequence,
                                                              uint32_t offset) {
    uint32_t words[4] = {(uint32_t)ring->head.identity, (uint32_t)(ring->head.identity >> 32), sequence, offset};
    zarri_ring_order(words, words, sizeof words, sizeof words[0]);
    return zarri_ring_crc(0, words, sizeof words);
}

ZARRI_RING_PRIVATE bool zarri_ring_read_payload(zarr_ring *ring, uint32_t address, zarri_ring_record *record,
                                                zarri_ring_sink *sink) {
    uint8_t bytes[64];
    for (uint32_t left = record->size, size; left > 0; left -= size, address += size) {
        size = ZARRI_RING_MIN(left, (uint32_t)sizeof bytes);
        if (!zarri_ring_fetch(ring, address, bytes, size)) return false;
        record->check = zarri_ring_crc(record->check, bytes, size);
        if (sink != NULL) zarri_ring_put(sink, bytes, size);
    }
    return true;
}

ZARRI_RING_PRIVATE bool zarri_ring_read_record(zarr_ring *ring, uint32_t sequence, uint32_t offset,
                                               zarri_ring_record *record, zarri_ring_sink *sink) {
    const uint32_t room = ring->flash.sector_size - offset, address = zarri_ring_address(ring, sequence) + offset;
    const uint32_t seed = zarri_ring_seed(ring, sequence, offset);
    uint32_t header_size = ZARRI_RING_CHECK_SIZE;
    /* No read goes beyond the record, where a torn unit might fail it. */
    if (room < header_size || !zarri_ring_fetch(ring, address, record, header_size)) return false;
    const bool is_long = *(const uint8_t *)record % 2 != 0;
    if (is_long &&
        (room < (header_size = ZARRI_RING_RECORD_HEADER) || !zarri_ring_fetch(ring, address, record, header_size)))
        return false;
    record->check = zarri_ring_crc(seed, record, header_size - ZARRI_RING_CHECK_SIZE);
    zarri_ring_order(record, record, header_size, sizeof(uint32_t));
    if (is_long) {
        record->kind = record->start & 0xff;
        record->size = record->start >> 8;
        if (record->kind - ZARRI_RING_MARK > ZARRI_RING_COLUMNS - ZARRI_RING_MARK) return false;
    } else {
        record->kind = ZARRI_RING_SHORT;
        record->size = ring->head.row_size;
        record->count = 1;
        if (record->size > ZARRI_RING_MAX_SHORT_ROW) return false;
    }
    record->length = zarri_ring_align(ring, header_size + record->size);
    if (record->length > room || !zarri_ring_read_payload(ring, address + header_size, record, sink)) return false;
    record->intact = record->kind != ZARRI_RING_SHORT && (record->check == record->stored_check || !ZARRI_RING_CHECKS);
    if (record->kind == ZARRI_RING_SHORT) record->number = (record->start >> 1) - record->check;
    return true;
}

ZARRI_RING_PRIVATE void zarri_ring_scan_begin(const zarr_ring *ring, zarri_ring_scan *scan, uint32_t sequence,
                                              uint64_t first_row) {
    scan->sequence = sequence;
    scan->next_offset = ring->records_offset;
    scan->first_row = scan->next_row = first_row;
}

/* After damage, the expected number may be wrong. A short record then counts if the next one has the next number. */
static void zarri_ring_judge_again(zarr_ring *ring, zarri_ring_scan *scan, uint32_t offset, uint32_t ahead) {
    zarri_ring_record *record = &scan->record, next;
    if (ahead > ZARRI_RING_NUMBER_MASK / 2) record->intact = false;
    if (record->intact || record->kind != ZARRI_RING_SHORT || ahead >= ZARRI_RING_PAIR_REACH) return;
    record->intact = zarri_ring_read_record(ring, scan->sequence, offset + record->length, &next, NULL) &&
                     next.kind == ZARRI_RING_SHORT && ((next.number - record->number) & ZARRI_RING_NUMBER_MASK) == 1;
}

/* A short record's check yields a number whatever its bytes are. So it counts only if it has the place and the number
 * that follow from the records before it, damaged ones too. */
ZARRI_RING_PRIVATE bool zarri_ring_scan_next(zarr_ring *ring, zarri_ring_scan *scan) {
    zarri_ring_record *record = &scan->record;
    uint32_t offset = scan->next_offset, due_offset = offset, due_ahead = 0;
    scan->passed_damage = false;
    while (!ring->halted) {
        for (; due_offset < offset; due_ahead++)
            due_offset += zarri_ring_align(ring, ZARRI_RING_CHECK_SIZE + ring->head.row_size);
        if (zarri_ring_read_record(ring, scan->sequence, offset, record, NULL)) {
            const uint32_t rows = record->kind == ZARRI_RING_MARK ? 0 : record->count;
            const uint32_t ahead =
                ZARRI_RING_CHECKS ? (record->number - (uint32_t)scan->next_row) & ZARRI_RING_NUMBER_MASK : 0;
            const bool is_due = offset == due_offset && ahead == due_ahead;
            if (record->kind == ZARRI_RING_SHORT) record->intact = is_due;
            if (ZARRI_RING_SALVAGE) zarri_ring_judge_again(ring, scan, offset, ahead);
            if (record->intact) {
                scan->first_row = scan->next_row + ahead;
                scan->next_row = scan->first_row + rows;
                scan->offset = offset;
                scan->next_offset = offset + record->length;
                return true;
            }
            if (ZARRI_RING_SALVAGE && is_due) { /* A long record of which only the payload seems damaged. */
                due_offset = offset + record->length;
                due_ahead += rows;
            }
        }
        const uint32_t left = zarri_ring_left_after(ring, scan->sequence, offset, ZARRI_RING_BLANK);
        if (left == 0) break;
        scan->passed_damage = true;
        const uint32_t used = ring->flash.sector_size - zarri_ring_align(ring, left);
        offset = used > offset ? used : offset + ring->flash.program_size;
    }
    return false;
}

/* ---- ports/src/ring/sectors.c ---- */
/* Sectors' headers, and moving on to the next sector. */

enum {
    ZARRI_RING_SHARED_OFFSET = offsetof(zarri_ring_header, version),
    ZARRI_RING_CHECKED_SIZE = offsetof(zarri_ring_header, check)
};
typedef char zarri_ring_header_has_no_padding[sizeof(zarri_ring_header) == ZARRI_RING_HEADER_SIZE ? 1 : -1];

/* Between the host's byte order and the flash's. */
static void zarri_ring_order_header(zarri_ring_header *header) {
    static const uint8_t widths[] = {4, 4, 4, 2, 2, 4, 2, 1, 1, 8, 4, 4, 4, 4, 2, 2, 4};
    uint8_t *field = (uint8_t *)header;
    for (size_t i = 0; i < sizeof widths; field += widths[i++]) zarri_ring_order(field, field, widths[i], widths[i]);
}

ZARRI_RING_PRIVATE ZARRI_RING_SHARED void zarri_ring_copy_header(zarri_ring_header *to, const zarri_ring_header *from) {
    zarri_ring_copy(to, from, sizeof *to);
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_first_row(const zarri_ring_header *header) {
    return (uint64_t)header->first_row_high << 32 | header->first_row_low;
}

ZARRI_RING_PRIVATE void zarri_ring_set_first_row(zarri_ring_header *header, uint64_t row) {
    header->first_row_low = (uint32_t)row;
    header->first_row_high = (uint16_t)(row >> 32);
}

/* Reading the start alone keeps a search through many sectors short. */
ZARRI_RING_PRIVATE bool zarri_ring_header_at(zarr_ring *ring, uint32_t address, uint32_t least,
                                             zarri_ring_header *header) {
    if (!zarri_ring_fetch(ring, address, header, 2 * sizeof(uint32_t))) return false;
    zarri_ring_order(header, header, 2 * sizeof(uint32_t), sizeof(uint32_t));
    if (header->magic != ZARRI_RING_MAGIC || header->sequence < least) return false;
    if (!zarri_ring_fetch(ring, address, header, sizeof *header)) return false;
    const uint32_t check = zarri_ring_crc(0, header, ZARRI_RING_CHECKED_SIZE);
    zarri_ring_order_header(header);
    return header->check == check;
}

ZARRI_RING_PRIVATE bool zarri_ring_own_header(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header) {
    return zarri_ring_header_at(ring, zarri_ring_address(ring, sequence), sequence, header) &&
           header->sequence == sequence &&
           zarri_ring_same((const uint8_t *)header + ZARRI_RING_SHARED_OFFSET,
                           (const uint8_t *)&ring->head + ZARRI_RING_SHARED_OFFSET,
                           ZARRI_RING_CHECKED_SIZE - ZARRI_RING_SHARED_OFFSET);
}

ZARRI_RING_PRIVATE bool zarri_ring_was_opened(zarr_ring *ring, const zarri_ring_header *header) {
    const uint32_t rest = (uint32_t)header->declaration_size - header->piece_offset;
    zarri_ring_record piece;
    piece.size = ZARRI_RING_MIN(rest, header->piece_size) + ZARRI_RING_CHECK_SIZE;
    piece.check = 0;
    return !zarri_ring_is_blank(ring, header->sequence, ZARRI_RING_FIRST_WRITE) &&
           zarri_ring_read_payload(ring, zarri_ring_address(ring, header->sequence) + ZARRI_RING_HEADER_SIZE, &piece,
                                   NULL) &&
           piece.check == ZARRI_RING_CHECK_OF_CHECKED;
}

/* A sector with nothing but a header failed while it was opened. The sector before it may have taken more rows since,
 * so its first row means nothing. */
ZARRI_RING_PRIVATE void zarri_ring_header_from(zarr_ring *ring, uint32_t sequence, zarri_ring_header *header) {
    for (; sequence < ring->head.sequence; sequence++)
        if (zarri_ring_own_header(ring, sequence, header) && zarri_ring_is_settled(ring, sequence)) return;
    zarri_ring_copy_header(header, &ring->head);
}

/* Writes ZARRI_RING_HALF_SEAL, and then the byte below it. A unit that looks blank may be torn and refuse a program,
 * so each goes to the first that takes it. */
static bool zarri_ring_seal_head(zarr_ring *ring) {
    uint8_t seal = ZARRI_RING_HALF_SEAL;
    ring->free_offset = ring->flash.sector_size; /* The mount may have seen a record here. None follows a seal. */
    for (uint32_t offset = ring->records_offset; offset < ring->flash.sector_size; offset += ring->flash.program_size) {
        zarri_ring_sink sink;
        uint8_t found;
        zarri_ring_write_begin(ring, &sink, ring->head.sequence, offset);
        if (zarri_ring_fetch(ring, ring->write_address, &found, 1) && found == ZARRI_RING_BLANK) {
            zarri_ring_put_byte(&sink, seal);
            seal = (uint8_t)(seal - zarri_ring_write_end(ring));
        }
        ring->write_is_good = false; /* A seal voids no torn record, so the next sector is still a restart. */
        if (seal < ZARRI_RING_HALF_SEAL - 1) return true;
    }
    return false;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_erase_next(zarr_ring *ring, bool keep) {
    const uint32_t count = ring->flash.sector_count;
    uint32_t next = ring->next_sequence;
    zarri_ring_header header;
    if (ring->flash.program == NULL) return ZARRI_RING_REFUSE(ring, ZARR_ERR_PERMISSION, "the ring is read-only");
    /* A head that is not settled fixes no numbers. Then a sector after it stays, and so does the last settled one. */
    uint32_t unsettled = 0; /* No sector has this number. */
    if (!ring->confirmed && !zarri_ring_is_settled(ring, ring->head.sequence) && !zarri_ring_seal_head(ring)) {
        unsettled = ring->head.sequence;
        next += zarri_ring_own_header(ring, next, &header);
    }
    for (; !ring->erased_ahead; next++) {
        /* The head is never erased. Sequence numbers outlast any flash, but must not wrap. */
        if (next - ring->head.sequence >= count || next == UINT32_MAX || !zarri_ring_sync(ring)) return ZARR_ERR_IO;
        const bool drops = next - ring->oldest_sequence >= count;
        header.sequence = ring->oldest_sequence; /* The oldest that is left after the erase. */
        if (drops) zarri_ring_header_from(ring, next - count + 1, &header);
        if (header.sequence == unsettled)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_IO,
                                     "the newest sector fails, and erasing another could repeat row numbers");
        if (drops && keep && ring->next_row - zarri_ring_first_row(&header) < ring->unacknowledged)
            return ZARRI_RING_REFUSE(ring, ZARR_ERR_NO_SPACE, "the ring is full of unacknowledged rows");
        if (!zarri_ring_erase(ring, next)) continue;
        ring->next_sequence = next;
        ring->erased_ahead = true;
        if (drops) {
            ring->oldest_sequence = header.sequence;
            ring->first_row = zarri_ring_first_row(&header);
        }
        break;
    }
    return ZARR_OK;
}

static void zarri_ring_put_check(zarri_ring_sink *sink) {
    const uint32_t check = sink->check;
    zarri_ring_put_values(sink, &check, sizeof check, sizeof check);
}

/* The `restarts` of the sector that is opened next. A failed or missing write in this boot makes it a restart. */
static uint16_t zarri_ring_next_restarts(const zarr_ring *ring) {
    const uint32_t last = ring->head.restarts, passed = ring->next_sequence - ring->head.sequence;
    const uint32_t left = last & ZARRI_RING_IS_RESTART ? ZARRI_RING_RESTART_REACH * 2 : last;
    const int32_t counted = (int32_t)left - (int32_t)passed * 2;
    return (uint16_t)(ZARRI_RING_MAX(counted, 0) + !ring->write_is_good);
}

/* Writes a sector's header and piece. */
static bool zarri_ring_write_start(zarr_ring *ring, zarri_ring_header *header) {
    zarri_ring_sink sink;
    zarri_ring_write_begin(ring, &sink, header->sequence, 0);
    zarri_ring_order_header(header);
    const uint32_t check = zarri_ring_crc(0, header, ZARRI_RING_CHECKED_SIZE);
    zarri_ring_order(&header->check, &check, sizeof check, sizeof check);
    zarri_ring_put(&sink, header, sizeof *header);
    zarri_ring_order_header(header);

    sink.size = sink.check = 0;
    sink.from = header->piece_offset;
    sink.to = sink.from + ring->head.piece_size;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    const uint32_t room_end = sink.to + ZARRI_RING_CHECK_SIZE;
    sink.to = UINT32_MAX;
    zarri_ring_put_check(&sink);
    /* A short last piece is padded with bytes that are not blank, so that another write follows the header's. */
    sink.to = room_end;
    (void)zarri_ring_put_declaration(&sink, ring->desc);
    return zarri_ring_write_end(ring);
}

/* Each sector carries the piece of the declaration that follows the head's, so the ring always holds all of them. */
ZARRI_RING_PRIVATE bool zarri_ring_open_sector(zarr_ring *ring) {
    zarri_ring_header header;
    zarri_ring_copy_header(&header, &ring->head);
    const uint32_t next_piece = (uint32_t)ring->head.piece_offset + ring->head.piece_size;
    header.restarts = zarri_ring_next_restarts(ring);
    const uint32_t sequence = header.sequence = ring->next_sequence++;
    zarri_ring_set_first_row(&header, ring->next_row);
    header.unacknowledged = ring->unacknowledged;
    header.piece_offset = (uint16_t)(next_piece < ring->head.declaration_size ? next_piece : 0);
    ring->erased_ahead = false;
    ring->free_offset = ring->flash.sector_size;
    if (zarri_ring_write_start(ring, &header)) {
        zarri_ring_copy_header(&ring->head, &header);
        ring->free_offset = ring->records_offset;
        ring->retry_sequence = ring->next_sequence;
        return true;
    }
    /* After a failed call the same sectors are tried again, but none before one that got its header. */
    if (!zarri_ring_is_blank(ring, sequence, ZARRI_RING_FIRST_WRITE) || zarri_ring_own_header(ring, sequence, &header))
        ring->retry_sequence = sequence;
    return false;
}

/* ---- ports/src/ring/text.c ---- */
/* Numbers as text, without printf, and the attributes that record a ring's progress. */
#ifndef ZARR_RING_NO_DATASETS

ZARRI_RING_PRIVATE char *zarri_ring_spell_text(char *out, const char *text) {
    const size_t size = strlen(text);
    memcpy(out, text, size + 1);
    return out + size;
}

ZARRI_RING_PRIVATE char *zarri_ring_spell_number(char *out, uint64_t number) {
    char digits[21], *first = digits + sizeof digits - 1;
    *first = '\0';
    do *--first = (char)('0' + number % 10);
    while ((number /= 10) != 0);
    return zarri_ring_spell_text(out, first);
}

ZARRI_RING_PRIVATE char *zarri_ring_spell_hex(char *out, uint64_t number, unsigned digits) {
    while (digits-- > 0) *out++ = "0123456789abcdef"[number >> 4 * digits & 15];
    *out = '\0';
    return out;
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_identity_of(const zarri_ring_buffer *introduction) {
    return zarri_ring_load(introduction->bytes + introduction->size - sizeof(uint64_t), sizeof(uint64_t));
}

/* They are flat, since netCDF has no nested attributes. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_spell_attributes(const zarr_allocator *allocator, zarri_ring_buffer *json,
                                                           const zarri_ring_buffer *introduction, uint64_t next_row,
                                                           uint64_t lost_rows, const char *extra, zarr_error *error) {
    enum { NAMES_AND_NUMBERS = 192 };
    json->size = 0;
    ZARRI_RING_TRY(
        zarri_ring_reserve(allocator, json, NAMES_AND_NUMBERS + 2 * introduction->size + strlen(extra), error));
    char *at = zarri_ring_spell_text((char *)json->bytes, "{\"ring_identity\":\"");
    at = zarri_ring_spell_hex(at, zarri_ring_identity_of(introduction), 16);
    at = zarri_ring_spell_number(zarri_ring_spell_text(at, "\",\"ring_next_row\":"), next_row);
    at = zarri_ring_spell_number(zarri_ring_spell_text(at, ",\"ring_lost_rows\":"), lost_rows);
    at = zarri_ring_spell_text(at, ",\"ring_declaration\":\"1:");
    for (size_t i = 0; i < introduction->size; i++) at = zarri_ring_spell_hex(at, introduction->bytes[i], 2);
    zarri_ring_spell_text(zarri_ring_spell_text(zarri_ring_spell_text(at, "\""), extra), "}");
    return ZARR_OK;
}

#endif

/* ---- ports/src/ring/view.c ---- */
/* A ring as a read-only store. Its metadata is that of a dataset made in memory; its chunks are made when opened. */

/* ---- ports/src/ring/view.h ---- */
/* A ring as a read-only store. */
#ifndef ZARRI_RING_VIEW_H
#define ZARRI_RING_VIEW_H
#ifndef ZARR_RING_NO_DATASETS

/* Consecutive intact rows. */
typedef struct zarri_ring_run {
    uint64_t first_row, count;
} zarri_ring_run;

typedef struct zarri_ring_view {
    zarr_allocator allocator;
    zarr_ring *ring;
    zarr_store *metadata; /* The dataset without its chunks. */
    zarri_ring_buffer runs;
    uint64_t first_row, next_row, length, chunk_rows;
    size_t batch_size; /* Of the largest compressed batch. */
} zarri_ring_view;

/* view_chunks.c */
/* Reads the ring once, and sets the view's runs and rows. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_find_runs(zarri_ring_view *view, const zarr_ring_view_options *options,
                                                    zarr_error *error);
/* Makes one chunk, whose bytes are the caller's to release. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_make_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                                     uint64_t index, zarri_ring_buffer *chunk, zarr_error *error);

#endif
#endif
#ifndef ZARR_RING_NO_DATASETS

enum { ZARRI_RING_MAX_CHUNK = 1 << 30 };

/* How much of a chunk's key, NAME/c/INDEX and a /0 for each further axis, a key or a prefix has. */
typedef struct zarri_ring_key {
    const zarr_variable *variable;
    uint32_t depth; /* Its segments after the name. */
    uint64_t index;
} zarri_ring_key;

static uint64_t zarri_ring_chunk_count(const zarri_ring_view *view) {
    return (view->length + view->chunk_rows - 1) / view->chunk_rows;
}

/* Takes a number as a writer would spell it, and returns its length, or 0. */
static size_t zarri_ring_parse_index(const char *text, uint64_t *index) {
    const size_t digits = strspn(text, "0123456789");
    *index = 0;
    if (digits > 18 || (digits > 1 && *text == '0')) return 0;
    for (size_t i = 0; i < digits; i++) *index = *index * 10 + (uint64_t)(text[i] - '0');
    return digits;
}

static bool zarri_ring_parse_key(const zarri_ring_view *view, const char *text, zarri_ring_key *key) {
    const zarr_dataset_desc *desc = view->ring->desc;
    size_t size = strcspn(text, "/");
    memset(key, 0, sizeof *key);
    for (size_t i = 0; i < desc->variable_count; i++)
        if (strncmp(desc->variables[i].name, text, size) == 0 && desc->variables[i].name[size] == '\0')
            key->variable = &desc->variables[i];
    if (key->variable == NULL || view->length == 0) return false;
    for (text += size; text[0] == '/' && text[1] != '\0'; text += size, key->depth++) {
        text++;
        size = key->depth == 1 ? zarri_ring_parse_index(text, &key->index) : *text == (key->depth == 0 ? 'c' : '0');
        if (size == 0) return false;
    }
    return (*text == '\0' || *text == '/') && key->index < zarri_ring_chunk_count(view);
}

static zarr_status zarri_ring_copy_metadata(const zarri_ring_view *view, const char *key, const zarr_read_hint *hint,
                                            zarri_ring_buffer *copy, zarr_error *error) {
    const zarr_driver *inner = zarr_store_driver(view->metadata);
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_RING_TRY(inner->open(inner->context, key, hint, &value, error));
    const zarr_status status = zarri_ring_add(&view->allocator, copy, value.bytes, (size_t)value.size, error);
    if (inner->close != NULL) inner->close(inner->context, &value);
    return status;
}

static zarr_status zarri_ring_view_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                        zarr_error *error) {
    const zarri_ring_view *view = (const zarri_ring_view *)context;
    zarri_ring_buffer made = ZARR_ZERO_INIT;
    zarri_ring_key parsed;
    const bool is_chunk = zarri_ring_parse_key(view, key, &parsed) && parsed.depth == 2 + parsed.variable->rank;
    const zarr_status status = is_chunk ? zarri_ring_make_chunk(view, parsed.variable, parsed.index, &made, error)
                                        : zarri_ring_copy_metadata(view, key, hint, &made, error);
    if (status != ZARR_OK) {
        zarri_ring_release(&view->allocator, made.bytes);
        return status;
    }
    value->bytes = value->handle = made.bytes;
    value->size = made.size;
    return ZARR_OK;
}

static void zarri_ring_view_close(void *context, zarr_value *value) {
    zarri_ring_release(&((const zarri_ring_view *)context)->allocator, value->handle);
}

static zarr_status zarri_ring_view_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                        void *visit_context, zarr_error *error) {
    const zarri_ring_view *view = (const zarri_ring_view *)context;
    const zarr_driver *inner = zarr_store_driver(view->metadata);
    zarri_ring_key key;
    char name[24];
    ZARRI_RING_TRY(inner->list(inner->context, prefix, flags & ~(uint32_t)ZARR_LIST_DEEP, visit, visit_context, error));
    if (!zarri_ring_parse_key(view, prefix, &key) || key.depth > 1 + key.variable->rank) return ZARR_OK;
    const bool is_prefix = key.depth < 1 + key.variable->rank;
    if (key.depth != 1) return visit(visit_context, key.depth == 0 ? "c" : "0", is_prefix);
    for (uint64_t index = 0; index < zarri_ring_chunk_count(view); index++) {
        zarri_ring_spell_number(name, index);
        ZARRI_RING_TRY(visit(visit_context, name, is_prefix));
    }
    return ZARR_OK;
}

static zarr_status zarri_ring_view_destroy(void *context, zarr_error *error) {
    zarri_ring_view *view = (zarri_ring_view *)context;
    const zarr_allocator allocator = view->allocator;
    const zarr_status status = zarr_store_close(view->metadata, error);
    zarri_ring_release(&allocator, view->runs.bytes);
    zarri_ring_release(&allocator, view);
    return status;
}

/* Gives each variable the view's chunks, whatever the declaration says. */
static zarr_status zarri_ring_create_in_memory(zarri_ring_view *view, zarr_dataset **dataset, zarr_error *error) {
    zarr_dataset_desc desc = *view->ring->desc;
    const size_t count = desc.variable_count;
    zarr_array_desc *layouts = (zarr_array_desc *)zarri_ring_allocate(
        &view->allocator, count * (sizeof(zarr_array_desc) + sizeof(zarr_variable)), error);
    if (layouts == NULL) return ZARR_ERR_MEMORY;
    zarr_variable *variables = (zarr_variable *)(void *)(layouts + count);
    memset(layouts, 0, count * sizeof *layouts);
    for (size_t i = 0; i < count; i++) {
        variables[i] = desc.variables[i];
        variables[i].layout = &layouts[i];
        layouts[i].codec = ZARRI_RING_BLOSC ? ZARR_CODEC_BLOSC_LZ4 : ZARR_CODEC_NONE;
        layouts[i].chunks[0] = view->chunk_rows;
        for (uint32_t axis = 0; axis < variables[i].rank && axis + 1 < ZARR_MAX_RANK; axis++)
            layouts[i].chunks[axis + 1] = variables[i].shape[axis];
    }
    desc.variables = variables;
    desc.format = 3;
    desc.if_exists = ZARR_FAIL_IF_EXISTS;
    desc.layout = NULL;
    desc.options = NULL;
    const zarr_status status = zarr_dataset_create(dataset, view->metadata, "", &desc, error);
    zarri_ring_release(&view->allocator, layouts);
    return status;
}

static zarr_status zarri_ring_fill_in_metadata(zarri_ring_view *view, zarr_dataset *dataset, zarr_error *error) {
    zarri_ring_buffer introduction = ZARR_ZERO_INIT, json = ZARR_ZERO_INIT;
    zarr_commit commit = ZARR_ZERO_INIT;
    zarr_status status = zarri_ring_introduce(&view->allocator, &introduction, view->ring, error);
    if (status == ZARR_OK)
        status = zarri_ring_spell_attributes(&view->allocator, &json, &introduction, view->next_row,
                                             view->next_row - view->length, "", error);
    commit.attributes = (const char *)json.bytes;
    if (status == ZARR_OK) status = zarr_dataset_commit(dataset, &commit, NULL, NULL, error);
    zarri_ring_release(&view->allocator, json.bytes);
    zarri_ring_release(&view->allocator, introduction.bytes);
    zarr_array *array = NULL;
    for (size_t i = 0; status == ZARR_OK && (array = zarr_dataset_variable(dataset, i, NULL, NULL)) != NULL; i++) {
        zarr_array_info info;
        zarr_array_get_info(array, &info);
        info.shape[0] = view->length;
        status = zarr_resize(array, info.shape, info.rank, NULL, error);
    }
    return status;
}

static zarr_status zarri_ring_build_view(zarri_ring_view *view, const zarr_ring_view_options *options,
                                         zarr_error *error) {
    zarr_store_options in_memory = ZARR_ZERO_INIT;
    zarr_dataset *dataset = NULL;
    ZARRI_RING_TRY(zarri_ring_find_runs(view, options, error));
    const size_t row_size = ZARRI_RING_MAX(view->ring->desc->row_size, view->ring->head.row_size);
    view->chunk_rows = options->chunk_rows;
    if (view->chunk_rows == 0)
        for (view->chunk_rows = 1; 2 * view->chunk_rows * row_size <= ZARRI_RING_BY_HOST(1 << 18, 1024);)
            view->chunk_rows *= 2;
    if (view->chunk_rows > ZARRI_RING_MAX_CHUNK / row_size)
        return zarri_ring_fail(error, ZARR_ERR_LIMIT, "chunk_rows is more than 1 GiB of rows");
    in_memory.allocator = &view->allocator;
    ZARRI_RING_TRY(zarr_store_open_memory(&view->metadata, &in_memory, error));
    ZARRI_RING_TRY(zarri_ring_create_in_memory(view, &dataset, error));
    const zarr_status status = zarri_ring_fill_in_metadata(view, dataset, error);
    zarr_dataset_close(dataset);
    return status;
}

ZARR_API zarr_status zarr_store_open_ring(zarr_store **store, zarr_ring *ring,
                                          const zarr_ring_view_options *view_options, const zarr_store_options *options,
                                          zarr_error *error) {
    const zarr_ring_view_options defaults = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarr_allocator allocator;
    if (store == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    *store = NULL;
    ZARRI_RING_TRY(zarri_ring_choose_allocator(&allocator, options != NULL ? options->allocator : NULL, error));
    zarri_ring_view *view = (zarri_ring_view *)zarri_ring_allocate(&allocator, sizeof *view, error);
    if (view == NULL) return ZARR_ERR_MEMORY;
    memset(view, 0, sizeof *view);
    view->allocator = allocator;
    view->ring = ring;
    driver.context = view;
    driver.open = zarri_ring_view_open;
    driver.close = zarri_ring_view_close;
    driver.list = zarri_ring_view_list;
    driver.destroy = zarri_ring_view_destroy;
    zarr_status status = zarri_ring_build_view(view, view_options != NULL ? view_options : &defaults, error);
    if (status == ZARR_OK) status = zarr_store_open(store, &driver, options, error);
    if (status != ZARR_OK) zarri_ring_view_destroy(view, NULL);
    return status;
}

#endif

/* ---- ports/src/ring/view_chunks.c ---- */
/* The rows behind a ring's store. */
#ifndef ZARR_RING_NO_DATASETS

/* A copy of the ring that only reads, and has memory of its own. So threads share nothing but the flash. */
typedef struct zarri_ring_reader {
    zarr_ring ring;
    zarr_ring_cursor cursor;
    zarri_ring_read_ahead ahead;
    uint8_t block[ZARRI_RING_BY_HOST(16384, 256)];
} zarri_ring_reader;

static zarri_ring_reader *zarri_ring_new_reader(const zarri_ring_view *view, size_t work_size, zarr_error *error) {
    zarri_ring_reader *reader =
        (zarri_ring_reader *)zarri_ring_allocate(&view->allocator, sizeof *reader + work_size, error);
    if (reader == NULL) return NULL;
    reader->ring = *view->ring;
    reader->ring.flash =
        zarri_ring_reading_ahead(&reader->ahead, &view->ring->flash, reader->block, sizeof reader->block);
    reader->ring.options.work = reader + 1;
    reader->ring.options.work_size = work_size;
    reader->ring.decoded_offset = 0;
    memset(&reader->cursor, 0, sizeof reader->cursor);
    reader->cursor.ring = &reader->ring;
    reader->cursor.row = view->first_row;
    return reader;
}

static zarr_status zarri_ring_scan_runs(zarri_ring_view *view, zarr_ring_cursor *cursor,
                                        const zarr_ring_view_options *options, zarr_error *error) {
    while (cursor->row < view->next_row) {
        zarri_ring_run run = {zarri_ring_locate(cursor, view->next_row), 0};
        const zarr_ring_gap gap = {cursor->row, run.first_row - cursor->row, true};
        zarri_ring_move(cursor, run.first_row);
        while (cursor->row < view->next_row && zarri_ring_locate(cursor, view->next_row) == cursor->row) {
            const size_t size = (size_t)cursor->scan.record.count * cursor->ring->head.row_size;
            if (cursor->scan.record.kind == ZARRI_RING_COLUMNS)
                view->batch_size = ZARRI_RING_MAX(view->batch_size, size);
            zarri_ring_move(cursor, ZARRI_RING_MIN(cursor->scan.next_row, view->next_row));
        }
        ZARRI_RING_TRY(zarri_ring_end(cursor->ring, ZARR_OK, error));
        if (gap.count > 0 && options->on_gap != NULL) options->on_gap(options->gap_context, &gap);
        view->length += run.count = cursor->row - run.first_row;
        ZARRI_RING_TRY(zarri_ring_add(&view->allocator, &view->runs, &run, sizeof run, error));
    }
    return ZARR_OK;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_find_runs(zarri_ring_view *view, const zarr_ring_view_options *options,
                                                    zarr_error *error) {
    zarr_ring_cursor cursor;
    ZARRI_RING_TRY(zarr_ring_seek(&cursor, view->ring, options->first_row, error));
    ZARRI_RING_TRY(zarri_ring_end(view->ring, zarri_ring_confirm(&cursor, &view->next_row), error));
    view->next_row = view->ring->next_row; /* Even without room for the mark, a store has all the rows. */
    view->first_row = ZARRI_RING_MAX(view->ring->first_row, options->first_row);
    zarri_ring_reader *reader = zarri_ring_new_reader(view, 0, error);
    if (reader == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_ring_scan_runs(view, &reader->cursor, options, error);
    zarri_ring_release(&view->allocator, reader);
    return status;
}

static zarr_status zarri_ring_gone(zarr_error *error) {
    return zarri_ring_fail(error, ZARR_ERR_STALE, "the ring has lost rows since its store was opened");
}

/* Reads a chunk's rows as structs. */
static zarr_status zarri_ring_read_runs(const zarri_ring_view *view, zarri_ring_reader *reader, uint64_t skip,
                                        size_t count, uint8_t *rows, zarr_error *error) {
    const size_t row_size = view->ring->desc->row_size;
    for (const zarri_ring_run *run = (const zarri_ring_run *)(const void *)view->runs.bytes; count > 0; run++) {
        const uint64_t skipped = ZARRI_RING_MIN(skip, run->count), wanted_row = run->first_row + skipped;
        const size_t wanted = (size_t)ZARRI_RING_MIN(run->count - skipped, count);
        uint64_t first_row = 0;
        size_t got = 0;
        skip -= skipped;
        if (wanted == 0) continue;
        zarri_ring_move(&reader->cursor, wanted_row);
        ZARRI_RING_TRY(zarr_ring_read(&reader->cursor, rows, wanted * row_size, &first_row, &got, error));
        if (got != wanted || first_row != wanted_row) {
            ZARRI_RING_TRY(zarr_ring_read(&reader->cursor, rows, row_size, &first_row, &got, error));
            return zarri_ring_gone(error);
        }
        rows += wanted * row_size;
        count -= wanted;
    }
    return ZARR_OK;
}

/* With Blosc the chunks are compressed, so that a copy of the store is too. */
static zarr_status zarri_ring_encode_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                           zarri_ring_buffer *chunk, zarr_error *error) {
    zarr_status status = ZARR_OK;
#if ZARRI_RING_BLOSC
    zarr_blosc_options options = ZARR_ZERO_INIT;
    zarri_ring_buffer frame = ZARR_ZERO_INIT, workspace = ZARR_ZERO_INIT;
    options.value_size = zarri_ring_width(variable);
    const size_t workspace_size = (size_t)zarr_blosc_memory(chunk->size, ZARR_TO_WRITE, &options);
    status = zarri_ring_reserve(&view->allocator, &frame, chunk->size + ZARR_BLOSC_OVERHEAD, error);
    if (status == ZARR_OK) status = zarri_ring_reserve(&view->allocator, &workspace, workspace_size, error);
    if (status == ZARR_OK)
        status = zarr_blosc_compress(frame.bytes, frame.capacity, &frame.size, chunk->bytes, chunk->size, &options,
                                     workspace.bytes, workspace_size, error);
    zarri_ring_release(&view->allocator, workspace.bytes);
    zarri_ring_release(&view->allocator, chunk->bytes);
    *chunk = frame;
#endif
    (void)view, (void)variable, (void)chunk, (void)error;
    return status;
}

ZARRI_RING_PRIVATE zarr_status zarri_ring_make_chunk(const zarri_ring_view *view, const zarr_variable *variable,
                                                     uint64_t index, zarri_ring_buffer *chunk, zarr_error *error) {
    const uint64_t start = index * view->chunk_rows;
    const size_t count = (size_t)ZARRI_RING_MIN(view->chunk_rows, view->length - start);
    const size_t row_size = view->ring->desc->row_size, size = zarri_ring_size_of(variable);
    if (view->ring->first_row > view->first_row) return zarri_ring_gone(error);
    ZARRI_RING_TRY(zarri_ring_reserve(&view->allocator, chunk, (size_t)view->chunk_rows * size, error));
    chunk->size = (size_t)view->chunk_rows * size;
    memset(chunk->bytes, 0, chunk->size);
    zarri_ring_reader *reader =
        zarri_ring_new_reader(view, view->batch_size > 0 ? zarr_ring_work_size(view->batch_size) : 0, error);
    uint8_t *rows = reader != NULL ? (uint8_t *)zarri_ring_allocate(&view->allocator, count * row_size, error) : NULL;
    const zarr_status status =
        rows != NULL ? zarri_ring_read_runs(view, reader, start, count, rows, error) : ZARR_ERR_MEMORY;
    for (size_t row = 0; status == ZARR_OK && row < count; row++)
        zarri_ring_order(chunk->bytes + row * size, rows + row * row_size + variable->offset, size,
                         zarri_ring_width(variable));
    zarri_ring_release(&view->allocator, rows);
    zarri_ring_release(&view->allocator, reader);
    return status == ZARR_OK ? zarri_ring_encode_chunk(view, variable, chunk, error) : status;
}

#endif
#endif
