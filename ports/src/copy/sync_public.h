/* A sync brings a target up to date, and sends only what differs. It is an upload, not a mirror: rows that the source
 * has trimmed stay in the target, and so do nodes and files that it has lost. docs/sync.md has the details. */
#ifndef ZARR_SYNC_INCLUDED
#define ZARR_SYNC_INCLUDED
#include "public.h"

#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)

/* This key in the target's folder says what has been sent. Losing it costs a comparison. */
#define ZARR_SYNC_MANIFEST ".zsync"

/* Of one pass. Objects are chunks, shards, metadata and other files, but not the manifest. */
typedef struct zarr_sync_result {
    uint64_t sent;      /* Objects written to the target, */
    uint64_t bytes;     /* and their size. */
    uint64_t removed;   /* Objects removed from it. A whole node counts as one. */
    uint64_t compared;  /* Objects read from it, since the manifest did not know them. */
    bool source_failed; /* The error's key is one of the source, not of the target. */
} zarr_sync_result;

/* The callbacks run on the calling thread. */
typedef struct zarr_sync_options {
    void *context; /* For the callbacks. */
    /* As in zarr_copy_options. The second sees metadata and other files, but no chunks. */
    bool (*left_out)(void *context, const char *key, const char *reason);
    zarr_status (*check_source)(void *context, const char *key, zarr_error *error);
    /* `done` of `total` objects are compared, and then sent. Return false to stop with ZARR_ERR_CANCELLED. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
    /* Called after each pass, also one that failed. Wait, and return true for another. A pass that follows a good one
     * does not list the target, and asks nothing of it unless the source has changed. NULL: one pass. */
    bool (*again)(void *context, const zarr_sync_result *pass, const zarr_error *error);
    /* Says which source this is, such as its URL. A target that was last synced under another name, or never, must
     * prove by its values that it holds the same data. With NULL it must always do so. */
    const char *source_name;
    uint32_t transfers; /* The objects that are moved at once. 0: the target's threads. */
    bool delete_lost;   /* Also removes the rows and nodes that the source lacks, and files that a sync has sent. */
    bool adopt;         /* Takes the target for the same data even if its values or coordinates disagree. */
} zarr_sync_options;

/* Makes the node at `to_path` hold all that the one at `from_path` does, in the same layout. The target may be absent,
 * or the work of an earlier sync or copy. Chunks go before metadata, so the target opens at every moment, and a dataset
 * shows whole commits. After an interruption the same call goes on. `options` and `result` may be NULL. The status and
 * the result are the last pass's.
 * Returns ZARR_ERR_EXISTS, before anything is written, if the target holds other data: another layout, more rows, other
 * coordinates, or mostly other values. Returns ZARR_ERR_STALE if an array of the source was shrunk or replaced
 * meanwhile, and ZARR_ERR_CONFLICT if another sync got in between; then call it again. The target must be able to list,
 * and on S3 must honour conditions unless it has single_writer.
 * Memory, from the target's allocator, grows with the number of objects. */
ZARR_API zarr_status zarr_sync(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_sync_options *options, zarr_sync_result *result, zarr_error *error);

#endif
#endif
