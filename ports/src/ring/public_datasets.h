#ifndef ZARR_RING_DATASETS_INCLUDED
#define ZARR_RING_DATASETS_INCLUDED
#include "public_packets.h"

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
