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
#include "public_datasets.h"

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
