#ifndef ZARRI_PUBLIC_STORES_H
#define ZARRI_PUBLIC_STORES_H
#include "drivers.h"
#include "extensions.h"

typedef struct zarr_store zarr_store;

#define ZARR_ALL_CORES UINT32_MAX /* As a number of threads: one for each core. */
#define ZARR_MAX_THREADS 256      /* A call uses no more, whatever is asked for. */
#define ZARR_DEFAULT_MAX_METADATA_BYTES ((size_t)1 << 28)
#define ZARR_DEFAULT_MAX_CHUNK_BYTES ((size_t)0x7fffffe0)
#define ZARR_DEFAULT_MAX_JSON_DEPTH 512
#define ZARR_MAX_JSON_DEPTH 32768
#define ZARR_DEFAULT_MAX_GROUP_DEPTH 128

/* The instructions that shuffles and checksums use. All give the same bytes. */
enum {
    ZARR_KERNELS_BEST = 0,
    ZARR_KERNELS_SCALAR = 1,
    ZARR_KERNELS_SSE2 = 2,
    ZARR_KERNELS_AVX2 = 3,
    ZARR_KERNELS_NEON = 4
};

typedef struct zarr_store_options {
    const zarr_allocator *allocator; /* Copied. NULL: malloc, which ZARR_NO_OS lacks. */
    const zarr_locks *locks;         /* Copied. NULL: the store's own. All writers must use the same kind. */
    const zarr_codec *codecs;        /* Extra codecs. They must outlive the store. */
    size_t codec_count;
    zarr_parallel_for parallel_for; /* NULL: threads that start and end with each call. */
    void *parallel_context;
    uint32_t threads;          /* For each call. 0: one. Or ZARR_ALL_CORES. */
    uint32_t lock_timeout_ms;  /* For each lock. 0: no limit. */
    uint32_t kernels;          /* A ZARR_KERNELS_ value. One that the CPU lacks is ZARR_ERR_UNSUPPORTED. */
    size_t max_metadata_bytes; /* 0: ZARR_DEFAULT_MAX_METADATA_BYTES. */
    size_t max_chunk_bytes;    /* For a decoded chunk and for a shard's index. 0: ZARR_DEFAULT_MAX_CHUNK_BYTES. */
    size_t max_block_bytes;    /* Refuses Blosc blocks above this size, which bounds a read's memory. 0: no limit. */
    bool read_only;            /* Every change is ZARR_ERR_PERMISSION. */
    bool no_sync;              /* Changes survive a killed process, but a power cut can damage older data too. */
    bool single_writer;        /* Takes no locks: you promise that only one thread anywhere changes the store. */
    bool unchanging;           /* Reads, and writes to S3, skip the check that the array is still the one opened. */
    /* Keeps up to this many bytes of shard indexes and of chunks that were read in part. 0: no cache. Every read still
     * opens its objects and compares their versions, so it is as fresh as without. Needs a store that gives versions.
     */
    size_t cache_bytes;
    /* Changes leave consolidated metadata as it is, until zarr_consolidate publishes them all at once. */
    bool defer_consolidated;
    /* Opens, lists and walks nodes from the root's consolidated metadata, which the first such call reads and the store
     * then keeps. It is used until this store handle changes a shape, an attribute or the tree; for a newer copy, open
     * the store again. A node that it lacks is opened as usual. Reads, refreshes and changes still check the node's own
     * metadata. */
    bool use_consolidated;
    uint32_t max_json_depth; /* Up to ZARR_MAX_JSON_DEPTH. 0: ZARR_DEFAULT_MAX_JSON_DEPTH. */
    /* The names in a new node's path, and the levels that a walk, a deletion or consolidating descends. The last two
     * take stack for each level. 0: ZARR_DEFAULT_MAX_GROUP_DEPTH. */
    uint32_t max_group_depth;
    /* Told of what a call passes over, such as a folder named lost+found that may not be read. The message starts
     * with the path, and may repeat. It is called by the thread that made the call, and must not use the store. */
    void (*warn)(void *context, const char *message);
    void *warn_context;
    /* For Ctrl-C or a shutdown. Any thread of a call may ask it: before each chunk or shard, and while it waits for a
     * lock file, a server or the call's other threads. Once true it should stay so. The call then ends with
     * ZARR_ERR_CANCELLED as after any failure of the store, so a change that was sent may be ZARR_ERR_OUTCOME_UNKNOWN.
     * It must be quick, and must not use the store. */
    bool (*should_stop)(void *context);
    void *stop_context;
} zarr_store_options;

/* Opens a store over your callbacks. `driver` is copied. If this fails, its `destroy` is not called.
 * Changing the store needs locks (the driver's, the options', or ZARR_STORE_IN_PROCESS) or `single_writer`. */
ZARR_API zarr_status zarr_store_open(zarr_store **store, const zarr_driver *driver, const zarr_store_options *options,
                                     zarr_error *error);

#ifndef ZARR_NO_OS
/* Opens the directory at `path`, which the first change creates. A later change of working directory does not
 * move the store. On NuttX its locks exclude only those who use this handle, so tasks must share it. */
ZARR_API zarr_status zarr_store_open_dir(zarr_store **store, const char *path, const zarr_store_options *options,
                                         zarr_error *error);
#endif

/* Opens an empty store in memory. After a fork, each process has a copy of its own. */
ZARR_API zarr_status zarr_store_open_memory(zarr_store **store, const zarr_store_options *options, zarr_error *error);

/* Opens a memory store with a copy of what zarr_store_to_bytes gave. Damage is ZARR_ERR_CORRUPT. */
ZARR_API zarr_status zarr_store_from_bytes(zarr_store **store, const void *bytes, size_t size,
                                           const zarr_store_options *options, zarr_error *error);

/* Packs a memory store, as it is at one moment, into `out`, and sets `*size`. If `capacity` is too small, sets
 * `*size` to what is needed and returns ZARR_ERR_BUFFER. Any other kind of store is ZARR_ERR_TYPE. */
ZARR_API zarr_status zarr_store_to_bytes(zarr_store *store, void *out, size_t capacity, size_t *size,
                                         zarr_error *error);

/* Frees the store, even if it reports its driver's failure. NULL is allowed. */
ZARR_API zarr_status zarr_store_close(zarr_store *store, zarr_error *error);

/* The store's callbacks, to reach raw keys or to wrap them in a driver of your own. Valid until the store closes.
 * With read_only, `begin` is NULL. */
ZARR_API const zarr_driver *zarr_store_driver(const zarr_store *store);

/* The allocator in use, for code that builds on the store. Valid until the store closes. */
ZARR_API const zarr_allocator *zarr_store_allocator(const zarr_store *store);

/* The options in force, likewise: the defaults are filled in, `threads` is a number, and `parallel_for` is NULL only if
 * the store must stay on one thread. The pointers are valid until the store closes. */
ZARR_API void zarr_store_get_options(const zarr_store *store, zarr_store_options *options);

/* Runs `task` once for each index below `count`, on the threads that a call would use, and returns when all have
 * finished. `threads` is as in zarr_options. Tasks must not call the library on several threads themselves. */
ZARR_API void zarr_store_run(const zarr_store *store, uint32_t threads, uint64_t count, zarr_task task, void *argument);

/* The ZARR_KERNELS_ value in use. */
ZARR_API uint32_t zarr_store_kernels(const zarr_store *store);

/* Options of one call. A function ignores the fields that do not concern it. */
typedef struct zarr_options {
    /* Bytes between neighbours in the caller's buffer, for each axis. NULL: dense, in C order.
     * A write may use 0 to repeat values along an axis. */
    const uint64_t *strides;
    uint32_t axis;            /* The axis along which to append. */
    uint64_t rows;            /* How far to append. 0: as far as the buffer goes, which needs a dense buffer. */
    uint32_t threads;         /* 0: the store's setting. */
    uint32_t lock_timeout_ms; /* 0: the store's setting. */
    bool no_sync;             /* As the store's setting, for this call. */
    /* Counts stored objects. Called by one thread at a time. Return false to stop with ZARR_ERR_CANCELLED. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
    bool defer_consolidated; /* As the store's setting, for this call. */
    bool fail_on_missing;    /* A read returns ZARR_ERR_NOT_FOUND for an absent chunk, in place of the fill value. */
    bool store_fill; /* A write stores even the chunks that hold only the fill value, so that they are not absent. */
    /* The type of the values in the caller's buffer, which are converted as by zarr_convert. 0: the array's own. A
     * write that overflows changes nothing. */
    uint32_t as_dtype;
    uint32_t overflow; /* A ZARR_OVERFLOW_ value. */
    /* An append fails with ZARR_ERR_CONDITION unless this is the stored length, so that repeating one whose outcome is
     * unknown never doubles its rows. Its `position` receives the length that was found. NULL: any length. */
    const uint64_t *if_length;
    /* zarr_delete and ZARR_OVERWRITE remove only metadata, chunks and child nodes. Other files and folders stay. */
    bool keep_foreign;
    /* A create accepts the names that only other writers give, such as "__x" or "x.partial". This is for copying. */
    bool any_name;
} zarr_options;

#endif
