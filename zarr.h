/* zarr.h: reads and writes Zarr v3 and v2. One C99 header. MIT or Unlicense, at your choice.
 *
 * In one C or C++ file, define ZARR_IMPLEMENTATION before including this header.
 *
 *     zarr_error error;
 *     zarr_store *store;
 *     zarr_array *wind;
 *     zarr_store_open_dir(&store, "station.zarr", NULL, &error);
 *     zarr_array_create(&wind, store, "wind", &(zarr_array_desc){
 *         .dtype = ZARR_FLOAT32, .rank = 2, .shape = {0, 3}, .if_exists = ZARR_OPEN_EXISTING}, &error);
 *     zarr_append(wind, rows, sizeof rows, NULL, NULL, &error);
 *     zarr_read(wind, &(zarr_region){.start = {100, 0}, .count = {10, 3}}, out, sizeof out, NULL, &error);
 *     zarr_array_close(wind);
 *     zarr_store_close(store, &error);
 *
 * BUILD SWITCHES, defined where ZARR_IMPLEMENTATION is. None changes a struct; other files need them only to hide the
 * functions that are left out.
 *     ZARR_USE_ZSTD   the zstd codec and Blosc-zstd; link libzstd 1.4.7 or later
 *     ZARR_USE_LZ4    liblz4 encodes, with LZ4HC too, and decodes all but byte-shuffled Blosc; link liblz4
 *     ZARR_USE_ZLIB   the gzip and zlib codecs and Blosc-zlib; link zlib
 *     ZARR_NO_OS      no files, threads or malloc; needs only mem* and str* functions
 *     ZARR_NO_WRITE   leaves out every function that changes a store
 *     ZARR_NO_V2      leaves out Zarr v2
 *     ZARR_NO_SHARDS  leaves out shards
 *     ZARR_NO_SIMD    scalar kernels only
 *     ZARR_STATIC     makes every function static, so that a program can hold several copies
 *     ZARR_TINY       for the least flash; see below
 *
 * ZARR_TINY has the types from ZARR_BOOL to ZARR_COMPLEX128, regular grids, and one compressor with crc32c after it.
 * What a build lacks is refused with ZARR_ERR_UNSUPPORTED. Each of these switches adds one feature back:
 *     ZARR_WITH_MESSAGES       messages that name the cause; without, one is the key and the status's name
 *     ZARR_WITH_TIMES          ZARR_DATETIME64 and ZARR_TIMEDELTA64
 *     ZARR_WITH_RECORDS        ZARR_RECORD in the CPU's byte order, ZARR_FIXED_BYTES, ZARR_FIXED_UTF32 and ZARR_RAW
 *     ZARR_WITH_STRINGS        ZARR_STRING and ZARR_BYTES
 *     ZARR_WITH_FILTERS        filters, several compressors in a row, and records in the other byte order
 *     ZARR_WITH_CONVERSION     as_dtype and zarr_convert
 *     ZARR_WITH_CONSOLIDATION  use_consolidated, and changes that keep consolidated metadata current
 * The rest has no switch. ZARR_TINY ignores threads, progress, the cache, max_json_depth and max_group_depth, and does
 * not merge small requests. It refuses the types from ZARR_BFLOAT16 on, rectilinear grids, Snappy, fail_on_missing,
 * store_fill, ZARR_OVERWRITE, extra codecs, lz4 outside Blosc, and codecs over a whole shard. It lacks the functions
 * under #ifndef ZARR_TINY, such as zarr_walk.
 *
 * CONVENTIONS
 *     A function that can fail returns a zarr_status and takes a zarr_error last, which may be NULL.
 *     An options pointer may be NULL, and a zero field means the default. Structs grow at their end: start from
 *     ZARR_ZERO_INIT or a designated initialiser. Text is UTF-8. Values are in host byte order.
 *     Unless a comment says otherwise, a function keeps no pointer that it was given. A handle that it opens is yours
 *     until you pass it to its _close function, and is NULL after a failure. Closing NULL does nothing. A function that
 *     returns a status refuses it, and the others must not be given it.
 *
 * FAILURES
 *     A comment names the statuses that are particular to its function. Besides, any call may return ZARR_ERR_ARGUMENT,
 *     ZARR_ERR_MEMORY or ZARR_ERR_LIMIT. One that reaches the store may return ZARR_ERR_IO, ZARR_ERR_PERMISSION,
 *     ZARR_ERR_CONFLICT, ZARR_ERR_METADATA or ZARR_ERR_UNSUPPORTED, and ZARR_ERR_NOT_FOUND if its path names no node.
 *     A change may also return ZARR_ERR_NO_SPACE, ZARR_ERR_TIMEOUT or ZARR_ERR_OUTCOME_UNKNOWN. Handles stay usable.
 *
 * MEMORY
 *     All of it comes from the store's allocator. There is no global state. Close a store's handles before the store.
 *
 * THREADS AND FORK
 *     Any number of threads may use a store, an array or a node at once; an appender is for one thread at a time.
 *     No thread, lock or open file outlives the call that started it, so a process may fork with open handles and
 *     use them on both sides, as long as no other thread is inside a call on that store.
 *
 * VERSIONS
 *     A program that builds with one 1.x release builds with the later ones, and they open what it stored. Structs
 *     grow between minor releases, so compile all of a program with one header; the shared library's name holds the
 *     minor version. Names that start with zarri_ or ZARRI_ are private.
 */
#ifndef ZARR_SINGLE_HEADER_PREAMBLE_INCLUDED
#define ZARR_SINGLE_HEADER_PREAMBLE_INCLUDED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ZARR_VERSION_MAJOR 1
#define ZARR_VERSION_MINOR 1
#define ZARR_VERSION_PATCH 0
#define ZARR_VERSION "1.1.0"
/* For #if: version 1.2.3 is 10203. */
#define ZARR_VERSION_NUMBER (ZARR_VERSION_MAJOR * 10000 + ZARR_VERSION_MINOR * 100 + ZARR_VERSION_PATCH)

/* The most axes that an array may have. One with more is ZARR_ERR_LIMIT. */
#define ZARR_MAX_RANK 32

#if defined(__GNUC__) || defined(__clang__)
#define ZARRI_MAYBE_UNUSED __attribute__((unused))
#else
#define ZARRI_MAYBE_UNUSED
#endif

/* Stands before every public function. Define it to add a calling convention or dllexport. */
#ifndef ZARR_API
#if defined(ZARR_STATIC)
#define ZARR_API static ZARRI_MAYBE_UNUSED
#elif defined(__cplusplus)
#define ZARR_API extern "C"
#else
#define ZARR_API extern
#endif
#endif

/* Zeroes a struct without a warning, in C and in C++. */
/* clang-format off */
#ifdef __cplusplus
#define ZARR_ZERO_INIT {}
#else
#define ZARR_ZERO_INIT {0}
#endif
/* clang-format on */

/* The ZARR_VERSION that the library was built from. The text is static. */
ZARR_API const char *zarr_version(void);

#endif

#ifndef ZARR_SINGLE_HEADER_API_INCLUDED
#define ZARR_SINGLE_HEADER_API_INCLUDED

/* ---- src/public/errors.h ---- */
#ifndef ZARRI_PUBLIC_ERRORS_H
#define ZARRI_PUBLIC_ERRORS_H

typedef int32_t zarr_status;
enum {
    ZARR_OK = 0,
    ZARR_ERR_ARGUMENT = 1,         /* The call makes no sense as written. */
    ZARR_ERR_RANGE = 2,            /* A region leaves the array. */
    ZARR_ERR_BUFFER = 3,           /* The caller's buffer has the wrong size; see zarr_error.needed. */
    ZARR_ERR_NOT_FOUND = 4,        /* No such node, key or attribute. Never stands for a failure to look. */
    ZARR_ERR_EXISTS = 5,           /* Something else is at that path. */
    ZARR_ERR_TYPE = 6,             /* The node, array or attribute is of another kind than the call needs. */
    ZARR_ERR_METADATA = 7,         /* The metadata is not valid Zarr. */
    ZARR_ERR_CORRUPT = 8,          /* A chunk or shard is damaged. */
    ZARR_ERR_UNSUPPORTED = 9,      /* Valid, but beyond this library, this build or this store. */
    ZARR_ERR_LIMIT = 10,           /* Past a stated limit. */
    ZARR_ERR_MEMORY = 11,          /* The allocator returned NULL; see zarr_error.needed. */
    ZARR_ERR_IO = 12,              /* The store failed. */
    ZARR_ERR_NO_SPACE = 13,        /* The store is full. */
    ZARR_ERR_PERMISSION = 14,      /* The store is read-only, or access was denied. */
    ZARR_ERR_TIMEOUT = 15,         /* A lock was not free in time. */
    ZARR_ERR_CONFLICT = 16,        /* A value kept changing under the call. */
    ZARR_ERR_OUTCOME_UNKNOWN = 17, /* The change may or may not have landed: look before you repeat an append. */
    ZARR_ERR_STALE = 18,           /* The array was deleted, replaced, or shrunk below the region. */
    ZARR_ERR_CANCELLED = 19,       /* A callback asked to stop. */
    ZARR_ERR_OVERFLOW = 20,        /* A number does not fit the type that it is converted to. */
    ZARR_ERR_CONDITION = 21        /* The length is not the if_length of an append, which has changed nothing. */
};

/* Filled by every call that takes one. Branch on the status, never on the text. */
typedef struct zarr_error {
    zarr_status status;
    bool names_key;    /* Whether the message starts with a key. */
    uint64_t needed;   /* The bytes that the buffer needs, or with ZARR_ERR_MEMORY those of the refused request. */
    char message[256]; /* One line, "key: cause". Empty after success. */
} zarr_error;

/* The name of a status, such as "ZARR_ERR_RANGE". The text is static. */
ZARR_API const char *zarr_status_name(zarr_status status);

/* For callbacks: writes "key: cause" into `error` and returns `status`. `error` may be NULL.
 * With a NULL `key` the library adds the one that it is working on. */
ZARR_API zarr_status zarr_error_set(zarr_error *error, zarr_status status, const char *key, const char *cause);

#endif

/* ---- src/public/memory.h ---- */
#ifndef ZARRI_PUBLIC_MEMORY_H
#define ZARRI_PUBLIC_MEMORY_H

/* Called from every thread that uses the store, worker threads included. The compression libraries use it too. */
typedef struct zarr_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size); /* Aligned to 8 bytes, or NULL. `size` is never 0. */
    void (*release)(void *context, void *memory);  /* `memory` is never NULL. */
    /* Optional: used for handles, which outlive the call, so that they can be kept apart from working memory. */
    void *(*allocate_lasting)(void *context, size_t size);
} zarr_allocator;

/* An allocator over `buffer`, which holds all of its state and must outlive its use. Handles are packed at one end
 * and working memory at the other, and a call frees all that it took, so calls never fragment the buffer.
 * Threads may share it, if it is built with an OS by GCC or Clang. In other builds it serves one thread at a time:
 * calls then start no workers, and each thread of yours needs a pool and a store handle of its own. There is nothing to
 * close. A buffer that is too small shows as ZARR_ERR_MEMORY in the calls that use it. */
ZARR_API zarr_allocator zarr_pool(void *buffer, size_t size);

typedef struct zarr_pool_usage {
    size_t used;         /* Bytes taken now, bookkeeping included. */
    size_t peak;         /* The smallest buffer that would have served every request so far. */
    size_t largest_free; /* The largest request that would succeed now. */
} zarr_pool_usage;

/* How full a pool is. `pool` must have come from zarr_pool. */
ZARR_API zarr_pool_usage zarr_pool_get_usage(const zarr_allocator *pool);

#endif

/* ---- src/public/drivers.h ---- */
/* The store contract. Only someone who writes a store or locks of their own needs this section.
 *
 * A store maps keys (UTF-8, with '/' between segments) to immutable values. Callbacks may be called from several
 * threads at once. They report a failure through zarr_error_set, or by their status alone. */
#ifndef ZARRI_PUBLIC_DRIVERS_H
#define ZARRI_PUBLIC_DRIVERS_H

/* One version of a value, open for reading. The store fills it, and it stays valid until `close`. */
typedef struct zarr_value {
    void *handle; /* The store's own. */
    uint64_t size;
    const void *bytes; /* Optional: the whole value, lent from RAM or ROM. `read` is then never called. */
    /* Opaque bytes that tell this version of the key from others. The cache and ZARR_STORE_CONDITIONS need them. */
    const void *version;
    size_t version_size;
    uint64_t room[2]; /* The store's own; `version` may point here. */
    bool
        weak_version; /* A later value may get the same `version`, as on FAT, so the cache keeps nothing of this one. */
} zarr_value;

/* What will be read first. A remote store can fetch it with the request that opens the value. */
typedef struct zarr_read_hint {
    uint64_t size; /* 0: nothing. UINT64_MAX: the whole value. May exceed the value's size. */
    bool from_end; /* A suffix rather than a prefix. */
} zarr_read_hint;

typedef struct zarr_range {
    uint64_t offset;
    size_t size;
    void *into;
} zarr_range;

/* Makes a commit or a removal depend on what the key holds. If that is something else: ZARR_ERR_CONFLICT. */
typedef struct zarr_condition {
    const void *version; /* The version that must be there. NULL: the key must be absent. */
    size_t version_size;
} zarr_condition;

/* With ZARR_STORE_LEASES, the `*held` of an exclusive lock points to one of these. */
typedef struct zarr_lease {
    uint64_t token; /* Random, and new for each acquisition. */
    void *library;  /* The library's own. */
} zarr_lease;

/* The changes that one thread makes during one call, up to the next barrier. */
typedef struct zarr_batch {
    void *state;              /* The store's own; NULL at first. `barrier` must free it. */
    uint32_t lock_timeout_ms; /* For a `begin` that waits. 0: no limit. */
    bool durable;             /* False if the caller has switched syncing off. */
    /* What the changes are made under, or NULL. Unless half of its time is left, `commit` and `remove` send nothing;
     * if it cannot be renewed, they return ZARR_ERR_TIMEOUT. */
    zarr_lease *lease;
    /* Commits may take effect as late as the barrier, in any order, so that their syncs can go together. Until then
     * their object locks are held, and reads may find the old values. If the barrier fails, any of them may be missing.
     * The library sets this only under exclusive node locks. A store may ignore it. */
    bool grouped;
} zarr_batch;

enum {
    ZARR_LOCK_NODE_SHARED = 1,    /* Named by a node's path ("" for the root). Taken by writes. */
    ZARR_LOCK_NODE_EXCLUSIVE = 2, /* The same lock, for append, resize, attributes, create and delete. */
    ZARR_LOCK_OBJECT = 3          /* Named by a key; exclusive. Taken under a node's lock, one for each thread. */
};

typedef struct zarr_locks {
    void *context;
    /* Waits up to `timeout_ms` (0: no limit), then returns ZARR_ERR_TIMEOUT. A lock must exclude other threads as
     * well as other processes, and die with its holder. `*held` is handed to `release`, by the same thread.
     * Treating shared as exclusive is allowed. Deleting a group holds its lock while it takes its children's. */
    zarr_status (*acquire)(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                           zarr_error *error);
    void (*release)(void *context, void *held);
    /* Optional: a plain mutex for the handles' own memory. The library holds it briefly, and calls no callback
     * meanwhile, so a driver may use it too. Needed only with ZARR_NO_OS, when tasks share a handle. */
    void (*enter)(void *context);
    void (*leave)(void *context);
} zarr_locks;

enum {
    ZARR_STORE_CONDITIONS = 1, /* Values have versions; `commit` and `remove` honour conditions. ZARR_TINY sets none. */
    ZARR_STORE_BEGIN_LOCKS = 2, /* `begin` takes the key's object lock, until `commit` or `abort`. */
    ZARR_STORE_IN_PROCESS = 4,  /* Only this store handle reaches the values, so built-in thread locks suffice. */
    /* The store's exclusive node locks are leases, which a stalled holder can lose, and its other locks exclude nobody.
     * The library makes up for that with conditions, so it needs ZARR_STORE_CONDITIONS too. ZARR_TINY lacks it. */
    ZARR_STORE_LEASES = 8,
    /* Requests mostly wait, so each object gets a thread, and as few requests as can be. With the cache, `open` may
     * find `size` and `version` set from an earlier time. It may then take them on trust and ask nothing, since `read`
     * will tell. A `read` of no ranges asks, unless an answer has shown that version to be current. */
    ZARR_STORE_REMOTE = 16
};

enum {
    ZARR_LIST_DEEP = 1,     /* The caller wants every key below the prefix. The store may report them at once. */
    ZARR_LIST_TIDY = 2,     /* The caller holds the node exclusively: temporaries that a crash left may be removed. */
    ZARR_LIST_TO_DELETE = 4 /* Report a link as a key, so that what it points to is not deleted. */
};

/* Receives a name relative to the listed prefix. `is_prefix` marks a folder; its name has no final '/'.
 * It may call the store. Any status but ZARR_OK ends the listing and becomes its result. */
typedef zarr_status (*zarr_key_visitor)(void *context, const char *name, bool is_prefix);

typedef struct zarr_driver {
    void *context;
    uint32_t promises;    /* ZARR_STORE_ flags. */
    size_t request_bytes; /* The most that is worth moving in one request; each thread may buffer as much. */
    size_t gap_bytes;     /* Moving this much in vain is cheaper than one more request. */
    size_t memory_bytes;  /* What a value, a writer and a lock take from the allocator, beside three keys. */

    /* Returns ZARR_ERR_NOT_FOUND only if the key is known to hold no value. `*value` starts zeroed, but see
     * ZARR_STORE_REMOTE. */
    zarr_status (*open)(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                        zarr_error *error);
    /* Fills every range, all from the version that was opened, or returns ZARR_ERR_CONFLICT if that is gone.
     * Ranges lie within the value. Threads may read one value at once. */
    zarr_status (*read)(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                        zarr_error *error);
    void (*close)(void *context, zarr_value *value); /* Optional. */

    /* Starts a new value for `key`; the old one stays readable. NULL in a read-only store. `key` and `batch` stay
     * valid until the writer ends, which it does by exactly one call of `commit` or `abort`. */
    zarr_status (*begin)(void *context, zarr_batch *batch, const char *key, void **writer, zarr_error *error);
    zarr_status (*write)(void *context, void *writer, const void *data, size_t size, zarr_error *error);
    /* Optional: overwrites bytes already written. Without it, a shard whose index comes first is built in memory. */
    zarr_status (*patch)(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                         zarr_error *error);
    /* Replaces the value atomically: readers, and whoever comes after a crash, find the old one or the new one.
     * After a failure other than ZARR_ERR_OUTCOME_UNKNOWN the old one stays. `condition` may be NULL. */
    zarr_status (*commit)(void *context, void *writer, const zarr_condition *condition, zarr_error *error);
    void (*abort)(void *context, void *writer);
    /* Succeeds if the key is already absent. May be called while a writer of that key is open. A store with leases may
     * refuse any condition with ZARR_ERR_UNSUPPORTED, and must if `commit` takes a removed key for any version. */
    zarr_status (*remove)(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                          zarr_error *error);
    /* Makes the batch's commits and removals durable, if it asks for that. NULL if they are when they return. */
    zarr_status (*barrier)(void *context, zarr_batch *batch, zarr_error *error);

    /* Optional: visits, in any order, what is directly below `prefix`, which is "" or ends with '/'. Keys that
     * change meanwhile may be missed or repeated. A prefix that holds nothing is empty, not an error. */
    zarr_status (*list)(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit, void *visit_context,
                        zarr_error *error);
    /* Optional: called once, by zarr_store_close. */
    zarr_status (*destroy)(void *context, zarr_error *error);

    zarr_locks locks; /* The store's own, if it has any. */
} zarr_driver;

#endif

/* ---- src/public/extensions.h ---- */
#ifndef ZARRI_PUBLIC_EXTENSIONS_H
#define ZARRI_PUBLIC_EXTENSIONS_H

/* One run of a codec over one chunk. Its pointers belong to the library, and last for that run. */
typedef struct zarr_codec_call {
    const char *settings;            /* The codec's configuration object, as JSON text. */
    const zarr_allocator *allocator; /* For working memory, which the codec releases before it returns. */
    const void *input;
    size_t input_size;
    void *output;
    size_t output_capacity;
    size_t output_size; /* Set by the codec. */
    /* The rest describes the decoded bytes, if they are a chunk's values. It is all 0 if they are not: after another
     * compressor, packbits or strings, over a whole shard, and for the chunks of a rectilinear grid. */
    uint32_t dtype; /* After the filters. */
    size_t value_size;
    bool big_endian;
    uint32_t rank;
    const uint64_t *shape; /* As the values are stored, after transposes: the last axis varies fastest. */
} zarr_codec_call;

/* The most that a codec needs for one chunk. It starts zeroed. */
typedef struct zarr_codec_bounds {
    uint64_t encoded_size;  /* The output that encoding can make. */
    uint64_t decode_memory; /* What a run holds from the allocator, counting 16 more bytes for each allocation. */
    uint64_t encode_memory;
} zarr_codec_bounds;

/* A codec of your own. It may run on several threads at once. If the output does not fit, return
 * ZARR_ERR_BUFFER, and the call is repeated with more room. The library adds the key to your messages. */
typedef struct zarr_codec {
    /* The v3 name or v2 id; "numcodecs." before it matches too. Wins over a built-in bytes-to-bytes codec. */
    const char *name;
    void *context;
    zarr_status (*decode)(void *context, zarr_codec_call *call, zarr_error *error);
    zarr_status (*encode)(void *context, zarr_codec_call *call, zarr_error *error); /* NULL: read-only. */
    /* Optional: fills `bounds` for any input of up to call->input_size decoded bytes. The call has no buffers and no
     * allocator. With this, zarr_array_memory has an answer, and encoding is never repeated. */
    void (*get_bounds)(void *context, const zarr_codec_call *call, zarr_codec_bounds *bounds);
    /* It turns an array into bytes, as zfp does. In v3 it then stands in the place of "bytes", and gets values in the
     * host's byte order. An array in which it would get no values is ZARR_ERR_UNSUPPORTED. */
    bool encodes_arrays;
} zarr_codec;

/* A piece of the library's work. It reports its own failures. */
typedef void (*zarr_task)(void *argument, uint64_t index, uint32_t worker);

/* Runs `task` once for each index below `count`, and returns when all have finished. Tasks that overlap in time must
 * get different values of `worker`, below `workers`. Calls are never nested. */
typedef void (*zarr_parallel_for)(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument);

#endif

/* ---- src/public/stores.h ---- */
#ifndef ZARRI_PUBLIC_STORES_H
#define ZARRI_PUBLIC_STORES_H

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
} zarr_store_options;

/* Opens a store over your callbacks. `driver` is copied. If this fails, its `destroy` is not called.
 * Changing the store needs locks (the driver's, the options', or ZARR_STORE_IN_PROCESS) or `single_writer`. */
ZARR_API zarr_status zarr_store_open(zarr_store **store, const zarr_driver *driver, const zarr_store_options *options,
                                     zarr_error *error);

#ifndef ZARR_NO_OS
/* Opens the directory at `path`, which the first change creates. A later change of working directory does not
 * move the store. */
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
} zarr_options;

#endif

/* ---- src/public/dtypes.h ---- */
#ifndef ZARRI_PUBLIC_DTYPES_H
#define ZARRI_PUBLIC_DTYPES_H

enum {
    ZARR_BOOL = 1, /* One byte, 0 or 1. */
    ZARR_INT8 = 2,
    ZARR_INT16 = 3,
    ZARR_INT32 = 4,
    ZARR_INT64 = 5,
    ZARR_UINT8 = 6,
    ZARR_UINT16 = 7,
    ZARR_UINT32 = 8,
    ZARR_UINT64 = 9,
    ZARR_FLOAT16 = 10, /* IEEE binary16, as its bits. */
    ZARR_FLOAT32 = 11,
    ZARR_FLOAT64 = 12,
    ZARR_COMPLEX64 = 13, /* The real part, then the imaginary one. */
    ZARR_COMPLEX128 = 14,
    ZARR_STRING = 15, /* Variable-length UTF-8; see zarr_items. */
    ZARR_BYTES = 16,  /* Variable-length bytes; see zarr_items. */

    /* These need more than their number: see zarr_array_desc. */
    ZARR_FIXED_BYTES = 17, /* NumPy's S: padded with zeros, and not ended by one if it is full. */
    ZARR_FIXED_UTF32 = 18, /* NumPy's U: a uint32_t for each character, padded likewise. */
    ZARR_DATETIME64 = 19,  /* An int64_t count of time units since 1970. INT64_MIN is "not a time". */
    ZARR_TIMEDELTA64 = 20, /* An int64_t count of time units, likewise. */
    ZARR_RECORD = 21,      /* Fields without padding; see zarr_field. */
    ZARR_RAW = 22,         /* Bytes with no meaning to Zarr. */

    /* Small floats travel as their bits, the lowest of a byte if they are fewer than 8; as_dtype and zarr_convert turn
       them into numbers that C has. A small integer travels as an int8_t or a uint8_t. A value with more bits
       than its type is ZARR_ERR_ARGUMENT. */
    ZARR_BFLOAT16 = 23,
    ZARR_FLOAT8_E3M4 = 24,
    ZARR_FLOAT8_E4M3 = 25,
    ZARR_FLOAT8_E4M3FN = 26,
    ZARR_FLOAT8_E4M3FNUZ = 27,
    ZARR_FLOAT8_E4M3B11FNUZ = 28,
    ZARR_FLOAT8_E5M2 = 29,
    ZARR_FLOAT8_E5M2FNUZ = 30,
    ZARR_FLOAT8_E8M0FNU = 31,
    ZARR_FLOAT6_E2M3FN = 32,
    ZARR_FLOAT6_E3M2FN = 33,
    ZARR_FLOAT4_E2M1FN = 34,
    ZARR_INT2 = 35,
    ZARR_INT4 = 36,
    ZARR_UINT2 = 37,
    ZARR_UINT4 = 38
};

/* A data type's v3 name, or NULL. The text is static. ZARR_RAW gives "raw_bytes". */
ZARR_API const char *zarr_dtype_name(uint32_t dtype);
/* The data type with that v3 name, or 0. */
ZARR_API uint32_t zarr_dtype_from_name(const char *name);
/* The bytes in one value; 0 for an unknown type, and for one whose size varies or is the array's to say. */
ZARR_API size_t zarr_dtype_size(uint32_t dtype);

/* One field of a record. */
typedef struct zarr_field {
    const char *name;
    uint32_t dtype;        /* Any of a fixed size. */
    size_t value_size;     /* As in zarr_array_desc. */
    const char *time_unit; /* As in zarr_array_desc. */
    size_t count;          /* The values in a field that is an array, which only v2 has. 0: it is none. */
    uint32_t rank;         /* Optional: the shape that those values have. */
    const uint64_t *shape;
    size_t offset;                   /* In the record. The library sets it, and ignores yours. */
    bool big_endian;                 /* On disk. Only v2 has an order for each field. */
    const struct zarr_field *fields; /* Of a record within the record. */
    size_t field_count;
} zarr_field;

/* What becomes of a number that the other type cannot hold. */
enum {
    ZARR_OVERFLOW_FAIL = 0, /* ZARR_ERR_OVERFLOW. */
    ZARR_OVERFLOW_CLAMP = 1 /* The nearest that it can hold. NaN becomes 0 in a type without it. */
};

#if !defined(ZARR_TINY) || defined(ZARR_WITH_CONVERSION)
/* Converts the values in `in` between two of the bool, integer, float and complex types. Times count as int64. The
 * result is the nearest value, and of two the even one. NaN and the infinities stay so where the type has them; a bool
 * is whether the number is not 0. A complex number whose imaginary part is not 0 overflows a real type. Returns
 * ZARR_ERR_TYPE, ZARR_ERR_BUFFER or ZARR_ERR_OVERFLOW. The buffers must not overlap. */
ZARR_API zarr_status zarr_convert(uint32_t to_dtype, void *out, size_t out_size, uint32_t from_dtype, const void *in,
                                  size_t in_size, uint32_t overflow, zarr_error *error);
#endif

#endif

/* ---- src/public/arrays.h ---- */
/* A path names a node from the store's root, with '/' between names. "" and NULL are the root. */
#ifndef ZARRI_PUBLIC_ARRAYS_H
#define ZARRI_PUBLIC_ARRAYS_H

typedef struct zarr_array zarr_array;

enum {
    ZARR_CODEC_BLOSC_LZ4 = 0,
    ZARR_CODEC_NONE = 1,
    ZARR_CODEC_ZSTD = 2,        /* Needs ZARR_USE_ZSTD. */
    ZARR_CODEC_GZIP = 3,        /* Needs ZARR_USE_ZLIB. */
    ZARR_CODEC_BLOSC_ZSTD = 4,  /* Needs ZARR_USE_ZSTD. */
    ZARR_CODEC_BLOSC_LZ4HC = 5, /* Without ZARR_USE_LZ4 it compresses as plain LZ4. */
    ZARR_CODEC_BLOSC_ZLIB = 6,  /* Needs ZARR_USE_ZLIB. */
    ZARR_CODEC_ZLIB = 7,        /* Needs ZARR_USE_ZLIB. In v3 it is numcodecs.zlib, which not every reader has. */
    ZARR_CODEC_LZ4 = 8          /* In v3 it is numcodecs.lz4, which not every reader has. */
};
enum { ZARR_SHUFFLE_BYTES = 0, ZARR_SHUFFLE_NONE = 1, ZARR_SHUFFLE_BITS = 2 };
enum {
    ZARR_FAIL_IF_EXISTS = 0,
    ZARR_OPEN_EXISTING = 1, /* Of processes that race, one creates the node and all get that one. */
    ZARR_OVERWRITE = 2,     /* Deletes the array or group at that path first, as zarr_delete does. */
    ZARR_OPEN_ANY_SHAPE = 3 /* ZARR_OPEN_EXISTING for an array whose other axes are resized too. */
};

typedef struct zarr_array_desc {
    uint32_t dtype;
    uint32_t rank;
    uint64_t shape[ZARR_MAX_RANK];
    uint64_t chunks[ZARR_MAX_RANK];  /* All 0: chosen from the shape; a length of 0 is taken to grow. */
    uint64_t shards[ZARR_MAX_RANK];  /* All 0: none. Otherwise multiples of `chunks`. v3 only. */
    const char *dims[ZARR_MAX_RANK]; /* Dimension names, which xarray needs. In v2, all or none. */
    const void *fill;                /* One value. NULL: zero or empty, which v2 declares as no fill value. */
    size_t fill_size;                /* In bytes, for a string too. */
    const char *attributes;          /* A JSON object. NULL: none. */
    uint32_t if_exists;
    uint32_t format;       /* 2 or 3. 0: the enclosing group's, or else 3. Other readers list only that one. */
    uint32_t codec;        /* A ZARR_CODEC_ value. */
    int32_t level;         /* The compression level. 0: the codec's default. */
    uint32_t shuffle;      /* For Blosc: a ZARR_SHUFFLE_ value. */
    uint32_t block_size;   /* For Blosc: the bytes in a block, the least that a read decodes. 0: automatic. */
    char separator;        /* In chunk keys: '/' or '.'. 0: the usual one of the key encoding. */
    bool v2_keys;          /* In v3: keys such as "0.1" rather than "c/0/1". */
    bool checksum;         /* Ends each chunk with a CRC32C. v3 only. */
    bool big_endian;       /* On disk. */
    bool order_f;          /* On disk, the first axis varies fastest. */
    bool index_first;      /* A shard's index comes before its chunks. */
    const char *fill_json; /* In place of `fill`: the value as v3 metadata spells it, such as "\"NaN\"". */
    /* In place of the fields from `codec` to `block_size`, and in v3 of `checksum` to `order_f`: a JSON list of v3
     * codecs for each chunk, or a v2 compressor object. This is how extra codecs, transposes and nested shards are
     * asked for. */
    const char *codecs_json;
    /* In place of everything but `if_exists`: a whole zarr.json or .zarray, stored as it is. */
    const char *metadata_json;
    const zarr_options *options; /* Of this call, or NULL. */
    size_t value_size;     /* In bytes: for ZARR_FIXED_BYTES, ZARR_FIXED_UTF32 (4 for each character) and ZARR_RAW. */
    const char *time_unit; /* For the two times, as NumPy spells it: "s", "ns", "D", "10ms". */
    const zarr_field *fields; /* For ZARR_RECORD. */
    size_t field_count;
    /* A JSON list of filters, which come before the other codecs: v3's array-to-array codecs, or v2's filters. */
    const char *filters_json;
    /* A rectilinear grid, as the JSON list of its chunk_shapes: "[[31, 28, [31, 2]], 100]". An axis is a list of
     * lengths and [length, count] runs, or one length. The last length repeats as the array grows. Its cells are chunks
     * or, if `chunks` is set, shards of those. v3 only. */
    const char *grid_json;
} zarr_array_desc;

#ifndef ZARR_NO_WRITE
/* Creates an array, and the groups above it. `array` may be NULL if no handle is wanted.
 * Returns ZARR_ERR_EXISTS if a node is in the way; with ZARR_OPEN_EXISTING, only if that is not an array of this
 * data type and rank, with the described lengths after the first. There 0 matches any length. A description
 * that is refused changes nothing. */
ZARR_API zarr_status zarr_array_create(zarr_array **array, zarr_store *store, const char *path,
                                       const zarr_array_desc *desc, zarr_error *error);
#endif

/* Opens a v3 or v2 array; if both are there, v3 wins. Returns ZARR_ERR_NOT_FOUND, ZARR_ERR_TYPE for a group,
 * ZARR_ERR_METADATA or ZARR_ERR_UNSUPPORTED, and then sets `*array` to NULL. */
ZARR_API zarr_status zarr_array_open(zarr_array **array, zarr_store *store, const char *path,
                                     const zarr_options *options, zarr_error *error);

/* Frees the handle. It holds nothing unwritten, so this cannot fail. NULL is allowed. */
ZARR_API void zarr_array_close(zarr_array *array);

/* Takes up the shape that is stored now. Otherwise a handle's shape moves only with its own appends and resizes.
 * Returns ZARR_ERR_STALE if the array was deleted, or replaced by one of another layout: open it again. */
ZARR_API zarr_status zarr_refresh(zarr_array *array, const zarr_options *options, zarr_error *error);

/* Its pointers belong to the array. */
typedef struct zarr_array_info {
    const char *path;
    uint32_t format;
    uint32_t dtype;
    uint32_t rank;
    size_t value_size; /* 0 for a variable-length type. */
    uint64_t shape[ZARR_MAX_RANK];
    uint64_t chunks[ZARR_MAX_RANK];  /* The first chunk's shape; with shards, that of the chunks inside them. */
    uint64_t shards[ZARR_MAX_RANK];  /* The first shard's shape; all 0 without shards. */
    const char *dims[ZARR_MAX_RANK]; /* NULL where an axis has no name. */
    const void *fill;                /* What an absent chunk reads as. */
    size_t fill_size;
    bool has_fill;            /* False for v2's null, or a number for strings. Those read as zeros, times as NaT. */
    bool rectilinear;         /* The stored objects differ in shape; see zarr_array_object_at. */
    const char *time_unit;    /* NULL unless the type is one of the two times. */
    const zarr_field *fields; /* NULL unless the type is ZARR_RECORD. */
    size_t field_count;
} zarr_array_info;

/* Describes the array, in the handle's shape. Cannot fail. */
ZARR_API void zarr_array_get_info(const zarr_array *array, zarr_array_info *info);

/* The handle's length along one axis; 0 if there is no such axis. */
ZARR_API uint64_t zarr_array_length(const zarr_array *array, uint32_t axis);

enum { ZARR_TO_READ = 1, ZARR_TO_WRITE = 2 };

/* The most working memory that one call on this array takes from the allocator: zarr_read and zarr_refresh, or with
 * ZARR_TO_WRITE also zarr_write and zarr_append. A zarr_pool whose largest_free is this much suffices, for metadata of
 * the present size. Another library's Blosc blocks count as large as the store's max_block_bytes, or else as a whole
 * chunk. Returns UINT64_MAX where the data decides: for variable-length values, rectilinear grids, and extra codecs
 * that have no get_bounds. The cache comes on top, and so does the metadata of the groups above an append, unless
 * defer_consolidated is set. */
ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options);

/* Writes the codecs' names in encoding order, such as "bytes, blosc(lz4)", as snprintf would: cut to `capacity`,
 * and returning the full length. The text is for people; zarr_node_metadata has the exact settings. */
ZARR_API size_t zarr_array_describe_codecs(const zarr_array *array, char *out, size_t capacity);

#endif

/* ---- src/public/blosc.h ---- */
/* Blosc frames in plain buffers, as c-blosc 1.x makes and reads them. These functions need no store and no allocator:
 * they work in `workspace`, which may have any alignment and holds nothing between calls. No buffers may overlap. */
#ifndef ZARRI_PUBLIC_BLOSC_H
#define ZARRI_PUBLIC_BLOSC_H

/* A frame is never longer than its input by more than this, the size of its header. */
#define ZARR_BLOSC_OVERHEAD 16

typedef struct zarr_blosc_options {
    uint32_t codec;      /* One of the ZARR_CODEC_BLOSC_ values. */
    int32_t level;       /* From 1 to 9. 0: 5. */
    uint32_t shuffle;    /* A ZARR_SHUFFLE_ value. */
    uint32_t value_size; /* The bytes in each value that is shuffled. 0, or more than 255: 1. */
    uint32_t block_size; /* The bytes that are compressed at a time, which bounds the workspace. 0: automatic. */
} zarr_blosc_options;

/* The workspace that is enough to decompress any frame of up to `size` decoded bytes with these options, or with
 * ZARR_TO_WRITE also to compress one. */
ZARR_API uint64_t zarr_blosc_memory(size_t size, uint32_t purpose, const zarr_blosc_options *options);

#ifndef ZARR_NO_WRITE
/* Compresses `in` into one frame, and sets `*size` to its length. Returns ZARR_ERR_BUFFER if the frame would not fit
 * `capacity`; `in_size` + ZARR_BLOSC_OVERHEAD is always enough. A workspace that is too small is ZARR_ERR_MEMORY, and
 * an input of 2 GiB is ZARR_ERR_LIMIT. */
ZARR_API zarr_status zarr_blosc_compress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                         const zarr_blosc_options *options, void *workspace, size_t workspace_size,
                                         zarr_error *error);
#endif

/* Reads the header of the frame in `in`. Sets `*size` to its decoded size, and `*options` to what zarr_blosc_memory
 * needs to know of it. Returns ZARR_ERR_CORRUPT, or ZARR_ERR_UNSUPPORTED for a compressor that this build lacks. */
ZARR_API zarr_status zarr_blosc_describe(size_t *size, zarr_blosc_options *options, const void *in, size_t in_size,
                                         zarr_error *error);

/* Decompresses the frame at the start of `in`, and sets `*size` to the decoded size. Fails as zarr_blosc_describe does,
 * with ZARR_ERR_BUFFER if that size exceeds `capacity`, or with ZARR_ERR_MEMORY if the workspace is too small. A frame
 * has no checksum, so damage can also give wrong bytes; it never leads outside the buffers. */
ZARR_API zarr_status zarr_blosc_decompress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                           void *workspace, size_t workspace_size, zarr_error *error);

#endif

/* ---- src/public/values.h ---- */
#ifndef ZARRI_PUBLIC_VALUES_H
#define ZARRI_PUBLIC_VALUES_H

/* As a count: up to the end of the axis, in the handle's shape. Not with ZARR_TINY. */
#define ZARR_TO_END (UINT64_C(1) << 63)

/* Along each axis, `count` positions from `start`, `step` apart. A count of 0 is empty; a step of 0 means 1.
 * Axes beyond the array's rank are ignored. A NULL region is the whole array, in the handle's shape. */
typedef struct zarr_region {
    uint64_t start[ZARR_MAX_RANK];
    uint64_t count[ZARR_MAX_RANK];
    uint64_t step[ZARR_MAX_RANK];
} zarr_region;

#ifndef ZARR_TINY
/* How many values a region holds, whether or not it lies within the array. At most UINT64_MAX. */
ZARR_API uint64_t zarr_region_values(const zarr_array *array, const zarr_region *region);

/* Sets `*region` to what the stored object that holds `position` covers: a shard, or without shards a chunk. Neither
 * need lie within the array's shape. Fails only for a NULL argument. */
ZARR_API zarr_status zarr_array_object_at(const zarr_array *array, const uint64_t *position, zarr_region *region,
                                          zarr_error *error);

/* Receives a key in the store, and the part of the array that lies there; both last for the call. It may call the
 * library. Return false to stop early. */
typedef bool (*zarr_chunk_visitor)(void *context, const char *key, const zarr_region *region);

enum {
    ZARR_CHUNKS_WHOLE_SHARDS = 1, /* Visits shards, rather than the chunks inside them. */
    /* Where the store cannot list, visits absent objects too rather than ask for each, which suits a visitor that
     * fetches them anyway. Shards whose chunks are visited are still opened. */
    ZARR_CHUNKS_PRESUMED = 2
};

/* Visits the stored chunks that touch `region`, in no set order and on the calling thread. The rest reads as the fill
 * value. A chunk inside a shard comes with the shard's key. `flags` are ZARR_CHUNKS_ values. It lists the store where
 * that is possible and cheaper than asking for each key, which it does on the call's threads. Fails as zarr_read does.
 */
ZARR_API zarr_status zarr_list_chunks(zarr_array *array, const zarr_region *region, uint32_t flags,
                                      zarr_chunk_visitor visit, void *context, const zarr_options *options,
                                      zarr_error *error);
#endif

/* Variable-length values in C order: item i is the bytes of `data` from offsets[i] to offsets[i + 1]. */
typedef struct zarr_items {
    const void *data;
    size_t data_size;
    const uint64_t *offsets; /* count + 1 of them. */
    size_t count;
} zarr_items;

/* Reads a region into `out`, which may be larger than it needs to be. Absent chunks read as the fill value. Takes no
 * lock and needs no write permission. Returns ZARR_ERR_RANGE or ZARR_ERR_BUFFER before touching `out`, ZARR_ERR_CORRUPT
 * for a damaged chunk, ZARR_ERR_STALE if the array changed under the handle, ZARR_ERR_NOT_FOUND with fail_on_missing,
 * and ZARR_ERR_OVERFLOW with as_dtype. After those four, `out` is unspecified. */
ZARR_API zarr_status zarr_read(zarr_array *array, const zarr_region *region, void *out, size_t out_size,
                               const zarr_options *options, zarr_error *error);

/* zarr_read without a zarr_region, which is large for a small stack. The lists have `rank` numbers each, and that must
 * be the array's rank. `step` may be NULL. */
ZARR_API zarr_status zarr_read_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                   const uint64_t *step, void *out, size_t out_size, const zarr_options *options,
                                   zarr_error *error);
/* zarr_read for `count` whole rows from `first` on, along options->axis. */
ZARR_API zarr_status zarr_read_rows(zarr_array *array, uint64_t first, uint64_t count, void *out, size_t out_size,
                                    const zarr_options *options, zarr_error *error);

/* zarr_read for ZARR_STRING and ZARR_BYTES. Free `*items` with zarr_items_free; after a failure it is empty. */
ZARR_API zarr_status zarr_read_items(zarr_array *array, const zarr_region *region, zarr_items *items,
                                     const zarr_options *options, zarr_error *error);
/* Frees what zarr_read_items gave for that array, which must still be open, and empties `*items`. */
ZARR_API void zarr_items_free(zarr_array *array, zarr_items *items);

#ifndef ZARR_NO_WRITE
/* Writes a region, which must lie within the shape that is stored now: else ZARR_ERR_RANGE or, if the array has shrunk
 * or been replaced, ZARR_ERR_STALE. Without strides, `size` must be exactly the region's: else ZARR_ERR_BUFFER.
 * Concurrent writes to other elements survive, in the same chunk too. When it returns ZARR_OK the values are durable.
 * Bad arguments, and a damaged chunk that the write would have to keep a part of, change nothing. Nor does
 * ZARR_ERR_OVERFLOW, for a value that as_dtype or a filter would lose, unless it arises in or after delta or a filter
 * that views the values as another type. After that, a failure of the store or a cancellation, each chunk or shard is
 * wholly old or wholly new. */
ZARR_API zarr_status zarr_write(zarr_array *array, const zarr_region *region, const void *data, size_t size,
                                const zarr_options *options, zarr_error *error);

/* zarr_write for what zarr_read_box and zarr_read_rows select. */
ZARR_API zarr_status zarr_write_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                    const uint64_t *step, const void *data, size_t size, const zarr_options *options,
                                    zarr_error *error);
ZARR_API zarr_status zarr_write_rows(zarr_array *array, uint64_t first, uint64_t count, const void *data, size_t size,
                                     const zarr_options *options, zarr_error *error);

/* zarr_write for ZARR_STRING, whose items must be valid UTF-8, and ZARR_BYTES. */
ZARR_API zarr_status zarr_write_items(zarr_array *array, const zarr_region *region, const zarr_items *items,
                                      const zarr_options *options, zarr_error *error);

/* Adds whole rows at the stored end of options->axis. They land once, whole and contiguous, whoever else appends.
 * `position`, unless NULL, receives the index of the first. After any failure but ZARR_ERR_OUTCOME_UNKNOWN the array
 * is as it was. Returns ZARR_ERR_BUFFER if `size` is no whole number of rows, or not that of options->rows,
 * ZARR_ERR_STALE if another axis no longer has the handle's length, and ZARR_ERR_CONDITION with if_length. */
ZARR_API zarr_status zarr_append(zarr_array *array, const void *data, size_t size, uint64_t *position,
                                 const zarr_options *options, zarr_error *error);

/* zarr_append for ZARR_STRING and ZARR_BYTES. */
ZARR_API zarr_status zarr_append_items(zarr_array *array, const zarr_items *items, uint64_t *position,
                                       const zarr_options *options, zarr_error *error);

/* Gives the array a new shape; `rank` must be the array's. What is gained reads as the fill value, and what is cut
 * off is deleted. After ZARR_ERR_OUTCOME_UNKNOWN the new shape may stand; after any other failure the old one does.
 * Returns ZARR_ERR_STALE if the array was deleted or replaced. */
ZARR_API zarr_status zarr_resize(zarr_array *array, const uint64_t *shape, uint32_t rank, const zarr_options *options,
                                 zarr_error *error);
#endif

#endif

/* ---- src/public/appender.h ---- */
#ifndef ZARRI_PUBLIC_APPENDER_H
#define ZARRI_PUBLIC_APPENDER_H
#ifndef ZARR_NO_WRITE

/* Collects rows or frames, and appends them along the first axis a whole chunk or shard at a time.
 * Rows that are still pending are not acknowledged: a crash loses them, and nothing else. */
typedef struct zarr_appender zarr_appender;

typedef struct zarr_appender_options {
    /* The most rows that it holds, which sets its memory. 0: the length of a shard, or else of a chunk; on a
     * rectilinear grid the longest one's, and each is stored as soon as it is full. */
    uint64_t max_rows;
    uint32_t threads; /* These and the rest are as in zarr_options. */
    uint32_t lock_timeout_ms;
    bool no_sync;
    bool defer_consolidated;
    uint32_t as_dtype;
    uint32_t overflow;
    bool store_fill;
} zarr_appender_options;

typedef struct zarr_appender_state {
    uint64_t length;    /* The array's length when last seen. After a restart, this is where logging resumes. */
    uint64_t committed; /* Rows that this appender has stored. */
    uint64_t pending;   /* Rows that it holds. */
} zarr_appender_state;

/* Refreshes `array`, which must outlive the appender, and takes the memory for the rows. Returns ZARR_ERR_TYPE for a
 * variable-length type or an `as_dtype` that does not convert, and ZARR_ERR_ARGUMENT if the rows hold no values. */
ZARR_API zarr_status zarr_appender_open(zarr_appender **appender, zarr_array *array,
                                        const zarr_appender_options *options, zarr_error *error);

/* Takes whole rows, or returns ZARR_ERR_BUFFER. If one of their values cannot be stored, it fails as zarr_append does
 * and takes none. After a failure of the store the pending rows are kept for another try, and the state tells how many
 * of these rows were taken. After ZARR_ERR_OUTCOME_UNKNOWN the rows in question count as committed, so none lands
 * twice. */
ZARR_API zarr_status zarr_appender_write(zarr_appender *appender, const void *rows, size_t size, zarr_error *error);

/* Stores the pending rows, and fails as zarr_appender_write does. */
ZARR_API zarr_status zarr_appender_flush(zarr_appender *appender, zarr_error *error);

/* Reaches no store, and cannot fail. */
ZARR_API zarr_appender_state zarr_appender_get_state(const zarr_appender *appender);

/* Flushes, then frees the appender even if that failed. NULL is allowed. */
ZARR_API zarr_status zarr_appender_close(zarr_appender *appender, zarr_error *error);

#endif
#endif

/* ---- src/public/groups.h ---- */
#ifndef ZARRI_PUBLIC_GROUPS_H
#define ZARRI_PUBLIC_GROUPS_H

enum {
    ZARR_NODE_ARRAY = 1,
    ZARR_NODE_GROUP = 2,
    ZARR_NODE_DAMAGED = 3 /* Only in a listing or a walk: opening it says what is wrong with its metadata. */
};

typedef struct zarr_group_desc {
    const char *attributes; /* A JSON object. NULL: none. */
    uint32_t if_exists;
    uint32_t format;             /* 2 or 3. 0: that of the enclosing group, or else 3. */
    const zarr_options *options; /* Of this call, or NULL. */
} zarr_group_desc;

#ifndef ZARR_NO_WRITE
/* Creates a group, and the groups above it. Returns ZARR_ERR_EXISTS as zarr_array_create does. With
 * ZARR_OPEN_EXISTING a group keeps its attributes, even one that was made only as a parent. */
ZARR_API zarr_status zarr_group_create(zarr_store *store, const char *path, const zarr_group_desc *desc,
                                       zarr_error *error);

/* Deletes an array or a group with all that is below it, other files too. Where there is no node, it returns
 * ZARR_ERR_NOT_FOUND and touches nothing. If it is interrupted, each array is whole or gone. The store must be able to
 * list. */
ZARR_API zarr_status zarr_delete(zarr_store *store, const char *path, const zarr_options *options, zarr_error *error);

/* Gives a group consolidated metadata: a copy of all the metadata below it, which xarray reads in its place. Every
 * later change refreshes the copies above it; if only that part fails, the change returns ZARR_ERR_OUTCOME_UNKNOWN. The
 * store must be able to list. */
ZARR_API zarr_status zarr_consolidate(zarr_store *store, const char *path, const zarr_options *options,
                                      zarr_error *error);
#endif

/* Receives a child's name and its ZARR_NODE_ kind. It may call the library. Return false to stop early. */
typedef bool (*zarr_child_visitor)(void *context, const char *name, uint32_t kind);

/* Visits a group's children in the order of their names' bytes. What is not a Zarr node is skipped. In a store that
 * cannot list, such as a web server, it reads the nearest consolidated metadata at or above the group, anew in each
 * call; without any it returns ZARR_ERR_UNSUPPORTED. */
ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error);

#ifndef ZARR_TINY
/* A node that a walk has reached. Its pointers last for the visit. */
typedef struct zarr_walk_entry {
    const char *path; /* From the store's root. */
    const char *name; /* The path's last part; "" for the root. */
    uint32_t kind;    /* A ZARR_NODE_ value. */
    uint32_t format;  /* 2 or 3. */
    uint32_t depth;   /* 0 for the node where the walk began. */
} zarr_walk_entry;

enum {
    ZARR_WALK_STOP = 0, /* The walk returns ZARR_OK. */
    ZARR_WALK_CONTINUE = 1,
    ZARR_WALK_SKIP = 2 /* Goes on, but not below this node. */
};

/* Returns a ZARR_WALK_ value; false and true mean what they do for other visitors. It may call the library. */
typedef uint32_t (*zarr_walk_visitor)(void *context, const zarr_walk_entry *entry);

/* Visits the array or group at `path` and every node below it: a group, then each child's tree in zarr_list's order.
 * It finds children as zarr_list does, and reads consolidated metadata at most once. It takes no lock, so a node that
 * comes or goes meanwhile may be missed. */
ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error);
#endif

#endif

/* ---- src/public/attributes.h ---- */
#ifndef ZARRI_PUBLIC_ATTRIBUTES_H
#define ZARRI_PUBLIC_ATTRIBUTES_H

/* The metadata and attributes of an array or a group, as they were when it was opened. */
typedef struct zarr_node zarr_node;

/* Reads the node at `path`. Works on arrays whose codecs or data type this build cannot read, too. */
ZARR_API zarr_status zarr_node_open(zarr_node **node, zarr_store *store, const char *path, const zarr_options *options,
                                    zarr_error *error);
ZARR_API void zarr_node_close(zarr_node *node); /* NULL is allowed. */

ZARR_API uint32_t zarr_node_kind(const zarr_node *node);   /* A ZARR_NODE_ value. */
ZARR_API uint32_t zarr_node_format(const zarr_node *node); /* 2 or 3. */
/* The text of zarr.json, .zarray or .zgroup. It belongs to the node. With use_consolidated it is the copy's text, in
 * which no group has consolidated entries of its own. */
ZARR_API const char *zarr_node_metadata(const zarr_node *node);
/* The attributes as one JSON object, "{}" if there are none. The text belongs to the node. */
ZARR_API const char *zarr_node_attributes(const zarr_node *node);

/* Getters return ZARR_ERR_NOT_FOUND, or ZARR_ERR_TYPE if the value is of another type or does not fit. */

/* `*json` belongs to the node, and does not end with a NUL. */
ZARR_API zarr_status zarr_attr_get_json(const zarr_node *node, const char *name, const char **json, size_t *size,
                                        zarr_error *error);
/* Copies the text and a NUL. `length` may be NULL; it is set also when the result is ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_attr_get_string(const zarr_node *node, const char *name, char *out, size_t capacity,
                                          size_t *length, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_bool(const zarr_node *node, const char *name, bool *value, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_int(const zarr_node *node, const char *name, int64_t *value, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_uint(const zarr_node *node, const char *name, uint64_t *value, zarr_error *error);
/* Takes NaN, Infinity and -Infinity too, bare or as strings; and _FillValue as zarr_attr_set_double writes it. */
ZARR_API zarr_status zarr_attr_get_double(const zarr_node *node, const char *name, double *value, zarr_error *error);
/* Reads a list of numbers. `*count` is set also when the result is ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_attr_get_doubles(const zarr_node *node, const char *name, double *values, size_t capacity,
                                           size_t *count, zarr_error *error);

/* Receives an attribute's name and its value as JSON, both valid during the call. Return false to stop early. */
typedef bool (*zarr_attr_visitor)(void *context, const char *name, const char *json, size_t size);
/* Visits the attributes in the order in which they are stored. */
ZARR_API zarr_status zarr_attr_each(const zarr_node *node, zarr_attr_visitor visit, void *context, zarr_error *error);

#ifndef ZARR_NO_WRITE
/* Setters change one attribute atomically. Concurrent changes to others survive, and the rest of the metadata keeps
 * its spelling. Text that is not valid UTF-8, or not strict JSON where JSON is due, is ZARR_ERR_ARGUMENT. */
ZARR_API zarr_status zarr_attr_set_json(zarr_store *store, const char *path, const char *name, const char *json,
                                        const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_string(zarr_store *store, const char *path, const char *name, const char *value,
                                          const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_bool(zarr_store *store, const char *path, const char *name, bool value,
                                        const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_int(zarr_store *store, const char *path, const char *name, int64_t value,
                                       const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_uint(zarr_store *store, const char *path, const char *name, uint64_t value,
                                        const zarr_options *options, zarr_error *error);
/* JSON has no NaN or infinity, so those are written as the strings "NaN", "Infinity" and "-Infinity". The
 * _FillValue of a v3 float array is written as xarray needs it, in base64, by the two setters above as well. */
ZARR_API zarr_status zarr_attr_set_double(zarr_store *store, const char *path, const char *name, double value,
                                          const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_doubles(zarr_store *store, const char *path, const char *name, const double *values,
                                           size_t count, const zarr_options *options, zarr_error *error);
/* Returns ZARR_ERR_NOT_FOUND if there is no such attribute. */
ZARR_API zarr_status zarr_attr_delete(zarr_store *store, const char *path, const char *name,
                                      const zarr_options *options, zarr_error *error);
/* Sets each member of the JSON object `json` as an attribute, all in one change. The others stay. */
ZARR_API zarr_status zarr_attr_set_many(zarr_store *store, const char *path, const char *json,
                                        const zarr_options *options, zarr_error *error);
/* Replaces all attributes with the JSON object `json`. In v2 the dimension names are among them. */
ZARR_API zarr_status zarr_attr_replace_all(zarr_store *store, const char *path, const char *json,
                                           const zarr_options *options, zarr_error *error);
#endif

#endif

/* ---- src/public/json.h ---- */
/* JSON, read in place. A value is a pointer to its first character in a checked text, and NULL is a value that is
 * absent. Every function takes NULL, so calls can be chained. Nothing is allocated.
 *
 *     const char *codecs = zarr_json_member(zarr_node_metadata(node), "codecs");
 *     for (const char *codec = zarr_json_first(codecs); codec != NULL; codec = zarr_json_next(codec))
 *         if (zarr_json_equals(zarr_json_member(codec, "name"), "crc32c")) puts("has checksums");
 *
 * The metadata and attributes that a node gives are values. Any other text must pass zarr_json_check first. */
#ifndef ZARRI_PUBLIC_JSON_H
#define ZARRI_PUBLIC_JSON_H

enum { ZARR_JSON_ALLOW_NAN = 1 /* Takes the bare NaN, Infinity and -Infinity that Python writes. */ };

/* Checks the `size` bytes of `text`, which a NUL must follow, and sets `*value`, unless that is NULL. A byte-order mark
 * and space around the value are skipped. `flags` is 0 or ZARR_JSON_ALLOW_NAN. Returns ZARR_ERR_METADATA with the line
 * and column of a fault, and ZARR_ERR_LIMIT for nesting deeper than ZARR_DEFAULT_MAX_JSON_DEPTH. */
ZARR_API zarr_status zarr_json_check(const char *text, size_t size, uint32_t flags, const char **value,
                                     zarr_error *error);

enum {
    ZARR_JSON_ABSENT = 0,
    ZARR_JSON_NULL = 1,
    ZARR_JSON_FALSE = 2,
    ZARR_JSON_TRUE = 3,
    ZARR_JSON_NUMBER = 4,
    ZARR_JSON_STRING = 5,
    ZARR_JSON_LIST = 6,
    ZARR_JSON_OBJECT = 7
};
/* One of the values above. */
ZARR_API uint32_t zarr_json_type(const char *value);
/* The bytes of the value's text. No NUL need follow them. */
ZARR_API size_t zarr_json_size(const char *value);

/* The value of an object's member; of two with one name, the last. It reads the whole object, so visit the members of
 * a large one in turn. */
ZARR_API const char *zarr_json_member(const char *object, const char *name);
/* A list's first element, or the name of an object's first member, which is a string value. */
ZARR_API const char *zarr_json_first(const char *container);
/* The element or the name after one that zarr_json_first or zarr_json_next gave. NULL after the last. */
ZARR_API const char *zarr_json_next(const char *item);
/* The value of the member that has this name. */
ZARR_API const char *zarr_json_value_of(const char *name);

/* Whether the value is a string that holds `text`, however it is escaped. */
ZARR_API bool zarr_json_equals(const char *value, const char *text);
/* Copies a string's text and a NUL. Returns false if the value is no string, or needs more than `capacity` bytes.
 * `length` may be NULL; for a string it is set even then. zarr_json_size(value) bytes always suffice. */
ZARR_API bool zarr_json_get_string(const char *value, char *out, size_t capacity, size_t *length);
/* These return false, and leave `*out` alone, unless the value is a whole number that fits. 7.0 and 0.7e1 are whole. */
ZARR_API bool zarr_json_get_int(const char *value, int64_t *out);
ZARR_API bool zarr_json_get_uint(const char *value, uint64_t *out);
/* Gives the nearest double, in any locale. Takes NaN, Infinity and -Infinity too, bare or as strings. */
ZARR_API bool zarr_json_get_double(const char *value, double *out);

#ifndef ZARR_NO_WRITE
/* These write a value as snprintf would: cut to `capacity`, which may be 0, and returning the full length. */

/* The string that holds `size` bytes of UTF-8. */
ZARR_API size_t zarr_json_write_string(char *out, size_t capacity, const char *text, size_t size);
/* The shortest number that reads back the same, or the string "NaN", "Infinity" or "-Infinity". */
ZARR_API size_t zarr_json_write_double(char *out, size_t capacity, double number);
/* `object` with its member `name` set to `value`, or left out if that is NULL. The rest keeps its order and spelling.
 * What is no object counts as an empty one. `out` must not overlap the others. */
ZARR_API size_t zarr_json_write_edited(char *out, size_t capacity, const char *object, const char *name,
                                       const char *value);
#endif

#endif

/* ---- src/public/datasets.h ---- */
/* A dataset is a group whose arrays share one growing dimension: usually a time and the variables measured at it. A row
 * is one step along that dimension, in all of those arrays. A commit adds rows to all of them or to none, and xarray
 * opens the group at any moment and sees whole commits. */
#ifndef ZARRI_PUBLIC_DATASETS_H
#define ZARRI_PUBLIC_DATASETS_H

/* One array of a dataset, and its place in your struct for a row. */
typedef struct zarr_variable {
    const char *name;
    size_t offset;     /* Of its member in the row. */
    size_t size;       /* Of that member, to catch a wrong type or shape. 0: not checked. */
    uint32_t dtype;    /* Of the member. A ZARR_STRING is a `const char *`, ended by a NUL. */
    const char *units; /* Text for the attribute of that name, such as "K" or "seconds since 1970-01-01". */
    /* As JSON, the value that stands for "missing", such as "-32768". It becomes the fill value, and is declared so
     * that xarray masks it. NULL: NaN for a float and NaT for a time. Other types then have none. */
    const char *missing;
    const char *attributes; /* More of them, as a JSON object. */
    /* The axes after the growing one, if a row holds an array: how many, their lengths and their names. */
    uint32_t rank;
    const uint64_t *shape;
    const char *const *dims;
    size_t value_size;     /* As in zarr_array_desc. */
    const char *time_unit; /* As in zarr_array_desc. */
    /* For a new array: its chunks, shards, codecs, filters and fields, in place of the dataset's `layout`. What the
     * fields above say wins. */
    const zarr_array_desc *layout;
} zarr_variable;

/* Names a variable after a member of your struct, in C or C++20: {ZARR_MEMBER(reading, wind), .dtype = ZARR_FLOAT32} */
#define ZARR_MEMBER(type, member) .name = #member, .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

typedef struct zarr_dataset_desc {
    const zarr_variable *variables;
    size_t variable_count;
    size_t row_size; /* The size of your struct. 0: rows come as columns only. */
    /* The growing dimension. The variable of that name, if there is one, is its coordinate. NULL: the first variable's
     * name. */
    const char *dim;
    const char *attributes; /* Of a new group, as a JSON object. */
    uint64_t chunk_rows;    /* The rows in a chunk, unless a layout gives chunks. 0: automatic. */
    uint32_t format;        /* 2 or 3. 0: the enclosing group's, or else 3. */
    uint32_t if_exists;     /* ZARR_FAIL_IF_EXISTS, ZARR_OPEN_EXISTING or ZARR_ADD_VARIABLES. */
    /* Refuses rows whose coordinate is not greater than the one before. A new dataset records this, for all writers. */
    bool increasing;
    const zarr_array_desc *layout; /* For new arrays: their codec, separator and so on. NULL: the defaults. */
    const zarr_options *options;   /* Of this call, or NULL. */
} zarr_dataset_desc;

#endif
#endif

#if defined(ZARR_IMPLEMENTATION) && !defined(ZARR_SINGLE_HEADER_IMPLEMENTED)
#define ZARR_SINGLE_HEADER_IMPLEMENTED
#define ZARRI_PRIVATE static ZARRI_MAYBE_UNUSED

/* ---- src/base/base64.c ---- */
/* Base64, in which metadata holds bytes. */

/* ---- src/base/base.h ---- */
/* What every layer uses: the state of a call, errors, memory, text and checked arithmetic. */
#ifndef ZARRI_BASE_H
#define ZARRI_BASE_H

/* ---- src/base/features.h ---- */
/* One constant for each feature: 1 if this build has it, and 0 if not. Test them with a plain `if`, which compiles
 * away, and switch whole functions and files with #if. The public switches are explained at the top of zarr.h. */
#ifndef ZARRI_FEATURES_H
#define ZARRI_FEATURES_H

/* ZARR_TINY is a preset: it turns off every feature that defaults to this. */
#ifdef ZARR_TINY
#define ZARRI_BY_DEFAULT 0
#else
#define ZARRI_BY_DEFAULT 1
#endif

/* Error messages that name the cause. */
#ifdef ZARR_WITH_MESSAGES
#define ZARRI_MESSAGES 1
#else
#define ZARRI_MESSAGES ZARRI_BY_DEFAULT
#endif

/* datetime64 and timedelta64. */
#ifdef ZARR_WITH_TIMES
#define ZARRI_TIMES 1
#else
#define ZARRI_TIMES ZARRI_BY_DEFAULT
#endif

/* Records, and the strings and raw bytes of a fixed size that their fields may be. */
#ifdef ZARR_WITH_RECORDS
#define ZARRI_RECORDS 1
#else
#define ZARRI_RECORDS ZARRI_BY_DEFAULT
#endif

/* Strings and bytes of variable length. */
#ifdef ZARR_WITH_STRINGS
#define ZARRI_STRINGS 1
#else
#define ZARRI_STRINGS ZARRI_BY_DEFAULT
#endif

/* Filters, such as delta. */
#ifdef ZARR_WITH_FILTERS
#define ZARRI_FILTERS 1
#else
#define ZARRI_FILTERS ZARRI_BY_DEFAULT
#endif

/* as_dtype and zarr_convert. */
#ifdef ZARR_WITH_CONVERSION
#define ZARRI_CONVERSION 1
#else
#define ZARRI_CONVERSION ZARRI_BY_DEFAULT
#endif

/* Reading consolidated metadata, and refreshing it after every change. */
#ifdef ZARR_WITH_CONSOLIDATION
#define ZARRI_CONSOLIDATION 1
#else
#define ZARRI_CONSOLIDATION ZARRI_BY_DEFAULT
#endif

#ifdef ZARR_NO_SHARDS
#define ZARRI_SHARDS 0
#else
#define ZARRI_SHARDS 1
#endif

/* These have no switch of their own. */
#define ZARRI_THREADS ZARRI_BY_DEFAULT       /* Several workers in one call. */
#define ZARRI_CACHE ZARRI_BY_DEFAULT         /* cache_bytes. */
#define ZARRI_REMOTE ZARRI_BY_DEFAULT        /* Stores with conditions, leases or slow requests. */
#define ZARRI_GRIDS ZARRI_BY_DEFAULT         /* Rectilinear grids. */
#define ZARRI_SMALL_TYPES ZARRI_BY_DEFAULT   /* bfloat16, and floats and integers of 8 bits or fewer. */
#define ZARRI_MORE_CODECS ZARRI_BY_DEFAULT   /* Extra codecs, Snappy, plain LZ4, more checksums, coded shards. */
#define ZARRI_MORE_OPTIONS ZARRI_BY_DEFAULT  /* Progress, ZARR_OVERWRITE, store_fill, the limits on depth and so on. */
#define ZARRI_MORE_CHECKS ZARRI_BY_DEFAULT   /* Refusals of what is only unwise, and other writers' rarer spellings. */
#define ZARRI_READABLE_JSON ZARRI_BY_DEFAULT /* Floats as decimals, and v2 in ASCII for old readers. */
#define ZARRI_WALKS ZARRI_BY_DEFAULT         /* zarr_walk and zarr_list_chunks. */

/* What several features need. */
#define ZARRI_CHAINS (ZARRI_MORE_CODECS || ZARRI_FILTERS || ZARRI_STRINGS) /* More than a compressor and checksums. */
#define ZARRI_TYPE_SETTINGS (ZARRI_TIMES || ZARRI_RECORDS)                 /* Types that are more than a number. */

/* Builds for size leave out code that only buys speed. They make the same requests of a store. */
#ifdef __OPTIMIZE_SIZE__
#define ZARRI_FOR_SPEED 0
#else
#define ZARRI_FOR_SPEED 1
#endif

#endif

#include <stdarg.h>
#include <string.h>

#ifndef ZARRI_PRIVATE
#define ZARRI_PRIVATE extern
#endif

#if defined(__GNUC__) && !defined(__clang__) && defined(_WIN32)
#define ZARRI_FORMAT(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#elif defined(__GNUC__) || defined(__clang__)
#define ZARRI_FORMAT(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define ZARRI_FORMAT(at)
#endif

/* ZARRI_OWN_FRAME keeps a function's locals off its caller's stack, where they would stay under deeper calls. */
#if defined(__GNUC__) || defined(__clang__)
#define ZARRI_OWN_FRAME __attribute__((noinline))
#else
#define ZARRI_OWN_FRAME
#endif
#define ZARRI_INLINE static inline ZARRI_MAYBE_UNUSED

#define ZARRI_FULL ZARRI_BY_DEFAULT

#define ZARRI_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ZARRI_ULL(value) ((unsigned long long)(value))
/* The plus makes an int of an enum, which C++ would warn of here. */
#define ZARRI_MIN(a, b) ((a) < (b) ? +(a) : +(b))
#define ZARRI_MAX(a, b) ((a) > (b) ? +(a) : +(b))

/* Passes a failure up. For functions that hold nothing to release. */
#define ZARRI_TRY(expression)                                                                                          \
    do {                                                                                                               \
        const zarr_status zarri_tried = (expression);                                                                  \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)

/* One thread's part of one public call. */
typedef struct zarri_call {
    const zarr_allocator *allocator;
    zarr_error *error;  /* May be NULL. */
    const char *blamed; /* The key that a failure's message starts with. May be NULL. */
    zarr_store *store;
    zarr_batch batch;
    zarr_batch *lent_batch; /* Unless NULL, objects are replaced in this one, which is another call's. */
#if ZARRI_CONSOLIDATION
    const struct zarri_catalog *catalog; /* Consolidated metadata that stands in for the nodes' own, or NULL. */
#endif
#if ZARRI_MORE_OPTIONS
    uint32_t max_json_depth; /* 0: the default. */
#endif
} zarri_call;

typedef struct zarri_bytes {
    const uint8_t *data;
    size_t size;
} zarri_bytes;

/* Text that counts what does not fit, so that building it twice, to measure and then to write, cannot fail. */
typedef struct zarri_text {
    char *data;
    size_t capacity; /* The final NUL included. */
    size_t size;
} zarri_text;

ZARRI_PRIVATE zarri_text zarri_text_over(char *data, size_t capacity);
ZARRI_PRIVATE void zarri_text_add(zarri_text *text, const char *data, size_t size);
/* Knows %s, %.*s, %c, %d, %u, %zu and %llu. */
ZARRI_PRIVATE void zarri_text_print(zarri_text *text, const char *format, ...) ZARRI_FORMAT(2);
ZARRI_PRIVATE void zarri_text_vprint(zarri_text *text, const char *format, va_list arguments);
ZARRI_PRIVATE bool zarri_is_utf8(const void *data, size_t size);
/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
ZARRI_PRIVATE const char *zarri_after(const char *text, const char *prefix);

/* Decodes a character of UTF-8 text that ends with a NUL, and moves past it. */
ZARRI_PRIVATE uint32_t zarri_take_character(const char **at);
/* Decodes in place, unless the text is not base64. */
ZARRI_PRIVATE bool zarri_decode_base64(zarri_bytes *text);
#ifndef ZARR_NO_WRITE
/* As a JSON string. */
ZARRI_PRIVATE void zarri_add_base64(zarri_text *text, zarri_bytes bytes);
#endif

ZARRI_PRIVATE void zarri_error_clear(zarr_error *error);
ZARRI_PRIVATE void zarri_report(zarri_call *call, zarr_status status, const char *format, ...) ZARRI_FORMAT(3);
/* Writes "key: cause" and yields `status`. A macro, so that compilers and analysers see which value that is. */
#if ZARRI_MESSAGES
#define ZARRI_FAIL(call, status, ...) (zarri_report(call, status, __VA_ARGS__), (zarr_status)(status))
#else
#define ZARRI_FAIL(call, status, ...)                                                                                  \
    ((void)sizeof(zarri_report(call, status, __VA_ARGS__), 0), zarri_report_briefly(call, status),                     \
     (zarr_status)(status))
#endif
/* Writes "key: " and the status's name. */
ZARRI_PRIVATE void zarri_report_briefly(zarri_call *call, zarr_status status);
/* Puts the key before a message that lacks one. */
ZARRI_PRIVATE void zarri_name_key(zarri_call *call);
/* Gives a reported failure another status, and returns that. */
ZARRI_PRIVATE zarr_status zarri_restate(zarri_call *call, zarr_status status);
ZARRI_PRIVATE void zarri_note_needed(zarri_call *call, uint64_t bytes);

/* The most that zarr_pool adds to a request. */
enum { ZARRI_ALLOCATION_OVERHEAD = 16 };
/* What a request takes of a pool. */
ZARRI_PRIVATE uint64_t zarri_allocation_memory(uint64_t size);
/* The same for a buffer that doubles as it fills to `size`, and leaves its earlier selves behind as holes. */
ZARRI_PRIVATE uint64_t zarri_growing_memory(uint64_t size);

/* These return NULL after reporting ZARR_ERR_MEMORY. A size that does not fit size_t fails like any other. */
ZARRI_PRIVATE void *zarri_allocate(zarri_call *call, uint64_t size);
ZARRI_PRIVATE void *zarri_allocate_zeroed(zarri_call *call, uint64_t size, bool lasting);
ZARRI_PRIVATE char *zarri_join(zarri_call *call, const char *path, const char *name);
ZARRI_PRIVATE void zarri_release(const zarr_allocator *allocator, const void *memory);

typedef void (*zarri_text_builder)(zarri_text *text, const void *context);
/* Returns what `build` writes, in memory of just that size. */
ZARRI_PRIVATE char *zarri_text_build(zarri_call *call, zarri_text_builder build, const void *context);

typedef struct zarri_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} zarri_buffer;

/* Empties the buffer and makes room for `capacity` bytes. */
ZARRI_PRIVATE zarr_status zarri_buffer_reset(zarri_call *call, zarri_buffer *buffer, uint64_t capacity);
#if ZARRI_FOR_SPEED
/* In a pool, gives the buffer the most that it will need at once, since growing it later would leave a hole. */
ZARRI_INLINE zarr_status zarri_buffer_presize(zarri_call *call, zarri_buffer *buffer, uint64_t most) {
    return call->allocator->allocate_lasting == NULL ? ZARR_OK : zarri_buffer_reset(call, buffer, most);
}
#else
#define zarri_buffer_presize zarri_buffer_reset
#endif
ZARRI_PRIVATE zarr_status zarri_buffer_append(zarri_call *call, zarri_buffer *buffer, const void *data, size_t size);
ZARRI_PRIVATE void zarri_buffer_free(zarri_call *call, zarri_buffer *buffer);

/* These stick at UINT64_MAX, which no limit or allocation accepts. */
ZARRI_PRIVATE uint64_t zarri_multiply(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_add(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b);
ZARRI_PRIVATE uint64_t zarri_remainder(uint64_t a, uint64_t b);
/* Tells versions of a document apart; no defence against an adversary. */
ZARRI_PRIVATE uint64_t zarri_hash(uint64_t hash, const void *data, size_t size);
ZARRI_PRIVATE uint64_t zarri_load(const uint8_t *from, size_t size, bool big_endian);
ZARRI_PRIVATE void zarri_store(uint8_t *to, size_t size, bool big_endian, uint64_t value);

/* Reverses each group of `width` bytes. */
ZARRI_PRIVATE void zarri_swap_bytes(uint8_t *data, size_t size, size_t width);

ZARRI_INLINE bool zarri_host_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

ZARRI_INLINE uint32_t zarri_load32(const uint8_t *from) {
    return (uint32_t)from[0] | (uint32_t)from[1] << 8 | (uint32_t)from[2] << 16 | (uint32_t)from[3] << 24;
}

ZARRI_INLINE void zarri_store32(uint8_t *to, size_t value) {
    zarri_store(to, 4, false, value);
}

ZARRI_INLINE zarri_bytes zarri_bytes_of(const void *data, size_t size) {
    const zarri_bytes bytes = {(const uint8_t *)data, size};
    return bytes;
}

/* For structures that serve both directions, and only write through the pointer in one of them. */
ZARRI_INLINE uint8_t *zarri_unconst(const void *pointer) {
    uint8_t *result;
    memcpy(&result, &pointer, sizeof result);
    return result;
}

#endif

static int zarri_base64_digit(char letter) {
    if (letter >= 'A' && letter <= 'Z') return letter - 'A';
    if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9') return letter - '0' + 52;
    return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

ZARRI_PRIVATE bool zarri_decode_base64(zarri_bytes *text) {
    uint8_t *data = zarri_unconst(text->data);
    size_t digits = 0, size = 0;
    while (digits < text->size && zarri_base64_digit((char)data[digits]) >= 0) digits++;
    if (text->size % 4 != 0 || text->size - digits > 2 || memcmp(data + digits, "==", text->size - digits) != 0)
        return false;
    for (uint32_t i = 0, bits = 0; i < digits; i++) {
        bits = bits << 6 | (uint32_t)zarri_base64_digit((char)data[i]);
        if (i % 4 != 0) data[size++] = (uint8_t)(bits >> (6 - i % 4 * 2));
    }
    text->size = size;
    return true;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE void zarri_add_base64(zarri_text *text, zarri_bytes bytes) {
    zarri_text_add(text, "\"", 1);
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t count = ZARRI_MIN(bytes.size - at, 3);
        const uint32_t bits = (uint32_t)zarri_load(bytes.data + at, count, true) << 8 * (3 - count);
        for (size_t i = 0; i < 4; i++) {
            char letter = '+';
            while (zarri_base64_digit(letter) != (int)(bits >> (18 - 6 * i) & 63)) letter++;
            zarri_text_add(text, i <= count ? &letter : "=", 1);
        }
    }
    zarri_text_add(text, "\"", 1);
}
#endif

/* ---- src/base/error.c ---- */
/* Statuses and their messages. */

enum { ZARRI_MAX_KEY_IN_MESSAGE = 100 };

/* In the order of their numbers. */
#define ZARRI_STATUS_NAMES(prefix)                                                                                     \
    "ZARR_OK\0" prefix "ARGUMENT\0" prefix "RANGE\0" prefix "BUFFER\0" prefix "NOT_FOUND\0" prefix "EXISTS\0" prefix   \
    "TYPE\0" prefix "METADATA\0" prefix "CORRUPT\0" prefix "UNSUPPORTED\0" prefix "LIMIT\0" prefix "MEMORY\0" prefix   \
    "IO\0" prefix "NO_SPACE\0" prefix "PERMISSION\0" prefix "TIMEOUT\0" prefix "CONFLICT\0" prefix                     \
    "OUTCOME_UNKNOWN\0" prefix "STALE\0" prefix "CANCELLED\0" prefix "OVERFLOW\0" prefix "CONDITION"

static const char *zarri_nth_name(const char *names, zarr_status status) {
    if (status < ZARR_OK || status > ZARR_ERR_CONDITION) return "UNKNOWN";
    for (; status > 0; status--) names += strlen(names) + 1;
    return names;
}

ZARR_API const char *zarr_status_name(zarr_status status) {
    static const char names[] = ZARRI_STATUS_NAMES("ZARR_ERR_");
    return zarri_nth_name(names, status);
}

ZARRI_PRIVATE void zarri_error_clear(zarr_error *error) {
    if (error != NULL) memset(error, 0, offsetof(zarr_error, message) + 1);
}

#if ZARRI_MESSAGES
/* A message that was cut must not end within a character. */
static void zarri_end_at_character(zarr_error *error, char *end) {
    if (end < error->message + sizeof error->message - 1) return;
    while (end > error->message && (uint8_t)end[-1] >= 0x80) *--end = '\0';
}
#else
#define zarri_end_at_character(error, end) ((void)0)
#endif

/* Puts `start` before the message, and keeps that to one line. */
static void zarri_prepend(zarr_error *error, const char *start) {
    const size_t most = sizeof error->message - 1, whole = strlen(start), size = ZARRI_MIN(whole, most);
    char *end = error->message;
    memmove(end + size, end, ZARRI_MIN(strlen(end) + 1, most - size));
    memcpy(end, start, size);
    for (end[most] = '\0'; *end != '\0'; end++)
        if ((uint8_t)*end < ' ') *end = ' ';
    zarri_end_at_character(error, end);
}

/* A long key loses its start, so that the cause still fits. */
ZARRI_PRIVATE void zarri_name_key(zarri_call *call) {
    zarr_error *error = call->error;
    const char *key = call->blamed;
    if (error->names_key || key == NULL) return;
    const size_t size = strlen(key);
    const bool cut = size > ZARRI_MAX_KEY_IN_MESSAGE;
    if (cut) key += size - ZARRI_MAX_KEY_IN_MESSAGE;
    while (cut && (*key & 0xc0) == 0x80) key++;
    zarri_prepend(error, size > 0 ? ": " : "/: ");
    zarri_prepend(error, key);
    if (cut) zarri_prepend(error, "...");
    error->names_key = true;
}

/* The message is `kind` and then `cause`. */
static void zarri_report_text(zarri_call *call, zarr_status status, const char *kind, const char *cause) {
    zarr_error *error = call->error;
    if (error == NULL) return;
    zarri_error_clear(error);
    error->status = status;
    zarri_prepend(error, cause);
    zarri_prepend(error, kind);
    zarri_name_key(call);
}

ZARRI_PRIVATE void zarri_report(zarri_call *call, zarr_status status, const char *format, ...) {
    zarr_error *error = call->error;
    if (error == NULL) return;
    zarri_error_clear(error);
    error->status = status;
    zarri_text text = zarri_text_over(error->message, sizeof error->message);
    va_list arguments;
    va_start(arguments, format);
    zarri_text_vprint(&text, format, arguments);
    va_end(arguments);
    zarri_prepend(error, "");
    zarri_name_key(call);
}

ZARRI_PRIVATE void zarri_report_briefly(zarri_call *call, zarr_status status) {
    static const char names[] = ZARRI_STATUS_NAMES("");
    zarri_report_text(call, status, "ZARR_ERR_", zarri_nth_name(names, status));
}

ZARRI_PRIVATE zarr_status zarri_restate(zarri_call *call, zarr_status status) {
    if (call->error != NULL) call->error->status = status;
    return status;
}

ZARRI_PRIVATE void zarri_note_needed(zarri_call *call, uint64_t bytes) {
    if (call->error != NULL) call->error->needed = bytes;
}

ZARR_API zarr_status zarr_error_set(zarr_error *error, zarr_status status, const char *key, const char *cause) {
    zarri_call call = ZARR_ZERO_INIT;
    call.error = error;
    call.blamed = key;
    zarri_report_text(&call, status, "", cause != NULL ? cause : "failed");
    return status;
}

/* ---- src/base/integers.c ---- */
/* Checked arithmetic, byte order and hashing. */

ZARRI_PRIVATE uint64_t zarri_multiply(uint64_t a, uint64_t b) {
    if ((a | b) >> 32 != 0 && b != 0 && a > zarri_divide(UINT64_MAX, b)) return UINT64_MAX;
    return a * b;
}

#if ZARRI_FOR_SPEED
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b) {
    return (a | b) >> 32 == 0 ? (uint32_t)a / (uint32_t)b : a / b;
}
#else
/* Long division: the compiler's own routine for a 32-bit CPU is ten times as large. */
ZARRI_PRIVATE uint64_t zarri_divide(uint64_t a, uint64_t b) {
    if ((a | b) >> 32 == 0) return (uint32_t)a / (uint32_t)b;
    uint64_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        const bool carries = rest >> 63 != 0;
        rest = rest << 1 | a >> 63;
        a <<= 1;
        if (!carries && rest < b) continue;
        rest -= b;
        a |= 1;
    }
    return a;
}
#endif

ZARRI_PRIVATE uint64_t zarri_remainder(uint64_t a, uint64_t b) {
    return a - zarri_divide(a, b) * b;
}

ZARRI_PRIVATE uint64_t zarri_add(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

ZARRI_PRIVATE uint64_t zarri_load(const uint8_t *from, size_t size, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | from[big_endian ? i : size - 1 - i];
    return value;
}

ZARRI_PRIVATE void zarri_store(uint8_t *to, size_t size, bool big_endian, uint64_t value) {
    for (size_t i = 0; i < size; i++, value >>= 8) to[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

#if ZARRI_FOR_SPEED
/* Up to 8 of `size` bytes. */
ZARRI_INLINE uint64_t zarri_load_word(const uint8_t *from, size_t size) {
    uint64_t word;
    if (size < sizeof word) return zarri_load(from, size, false);
    memcpy(&word, from, sizeof word);
    return word;
}
#else
#define zarri_load_word(from, size) zarri_load(from, ZARRI_MIN(size, 8), false)
#endif

ZARRI_PRIVATE uint64_t zarri_hash(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = (const uint8_t *)data;
    hash += size;
    for (size_t at = 0; at < size; at += 8) {
        const uint64_t word = zarri_load_word(bytes + at, size - at);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

ZARRI_PRIVATE void zarri_swap_bytes(uint8_t *data, size_t size, size_t width) {
    for (uint8_t *value = data; value < data + size; value += width) {
        for (size_t b = 0; b < width / 2; b++) {
            const uint8_t kept = value[b];
            value[b] = value[width - 1 - b];
            value[width - 1 - b] = kept;
        }
    }
}

/* ---- src/base/json_check.c ---- */
/* Checks JSON's grammar, without recursion. */

/* ---- src/base/json.h ---- */
/* JSON without a tree. A document is checked once; after that a value is a pointer to its first character, and NULL
 * is a value that is absent. Changes splice the text, so everything else keeps its spelling. */
#ifndef ZARRI_JSON_H
#define ZARRI_JSON_H

/* Checks `size` bytes, which a NUL follows, and finds their value. Stored text may hold what Python writes (bare NaN
 * and Infinity) and fails as ZARR_ERR_METADATA. A caller's text must be strict and fails as ZARR_ERR_ARGUMENT. */
ZARRI_PRIVATE zarr_status zarri_json_check(zarri_call *call, const char *text, size_t size, bool stored,
                                           const char **root);
/* Checks a caller's strict JSON, whose first character must be `opener` unless that is 0. */
ZARRI_PRIVATE zarr_status zarri_json_check_argument(zarri_call *call, const char *what, const char *text, char opener);
/* The value of a checked document. */
ZARRI_PRIVATE const char *zarri_json_root(const char *text);
ZARRI_PRIVATE const char *zarri_json_skip_space(const char *at);
ZARRI_PRIVATE const char *zarri_json_end(const char *value);
/* A list's first element or an object's first name. */
ZARRI_PRIVATE const char *zarri_json_first(const char *container);
/* The next element; in an object, names and values alternate. */
ZARRI_PRIVATE const char *zarri_json_next(const char *value);
ZARRI_PRIVATE size_t zarri_json_count(const char *list);
/* A member's value; of two with one name, the last. */
ZARRI_PRIVATE const char *zarri_json_member(const char *object, const char *name);
/* The same, with null taken as absent. */
ZARRI_PRIVATE const char *zarri_json_get(const char *object, const char *name);
ZARRI_PRIVATE bool zarri_json_is(const char *value, const char *string);
/* The position of a string among `choices`, which each end with a NUL, or -1. */
ZARRI_PRIVATE int zarri_json_choice(const char *value, const char *choices);
ZARRI_PRIVATE void zarri_json_unescape(zarri_text *text, const char *string);
/* Fails with "`what` is `value`; `expected`". */
ZARRI_PRIVATE void zarri_json_report(zarri_call *call, zarr_status status, const char *what, const char *value,
                                     const char *expected);
#if ZARRI_MESSAGES
#define ZARRI_JSON_FAIL(call, status, what, value, expected)                                                           \
    (zarri_json_report(call, status, what, value, expected), (zarr_status)(status))
#else
#define ZARRI_JSON_FAIL(call, status, what, value, expected)                                                           \
    ZARRI_FAIL(call, status, "%s%c%s", what, *(value), expected)
#endif

ZARRI_INLINE bool zarri_json_opens(const char *value, char opener) {
    return value != NULL && *value == opener;
}

typedef struct zarri_json_entry {
    const char *name; /* Unescaped. */
    const char *value;
} zarri_json_entry;

/* An object's members in the order of their names' bytes, for objects too large to search from the start each time.
 * Of two with one name, the object's last comes first. A name that holds a NUL is left out. */
typedef struct zarri_json_index {
    zarri_json_entry *entries; /* One allocation, with the names. The values stay in the document. */
    size_t count;
} zarri_json_index;

ZARRI_PRIVATE zarr_status zarri_json_index_build(zarri_call *call, zarri_json_index *index, const char *object,
                                                 bool lasting);
/* Counts the entries that come before all names that start with these `size` bytes, and if `past` those names too. */
ZARRI_PRIVATE size_t zarri_json_index_seek(const zarri_json_index *index, const char *start, size_t size, bool past);
ZARRI_PRIVATE const char *zarri_json_index_find(const zarri_json_index *index, const char *name);

/* The widths of an IEEE binary format's fields. */
typedef struct zarri_float_format {
    uint8_t exponent_bits;
    uint8_t fraction_bits;
} zarri_float_format;

ZARRI_PRIVATE zarri_float_format zarri_float_format_of(size_t size);
/* These take a number or a string that holds one. A whole number is exact however it is spelt: 7, 7.0, 0.7e1. */
ZARRI_PRIVATE bool zarri_json_integer(const char *value, uint64_t *magnitude, bool *negative);
ZARRI_PRIVATE bool zarri_json_unsigned(const char *value, uint64_t limit, uint64_t *result);
/* Rounds to nearest, ties to even. Takes NaN and the infinities. A finite number that is too large becomes an
 * infinity, unless it `must_fit`. */
ZARRI_PRIVATE bool zarri_json_float_within(const char *value, zarri_float_format format, bool must_fit, uint64_t *bits);
#define zarri_json_float(value, format, bits) zarri_json_float_within(value, format, false, bits)

#ifndef ZARR_NO_WRITE
/* Writes the shortest decimal that reads back as the same double, or the string for NaN or an infinity. */
ZARRI_PRIVATE void zarri_json_add_float(zarri_text *text, zarri_float_format format, uint64_t bits);
ZARRI_PRIVATE void zarri_json_add_string(zarri_text *text, const char *string, size_t size);
ZARRI_PRIVATE void zarri_json_add_value(zarri_text *text, const char *value);
ZARRI_PRIVATE void zarri_json_add_lengths(zarri_text *text, const uint64_t *lengths, uint32_t count);
/* Writes `object` (NULL: an empty one) with the member `name` set to `value`, or left out if that is NULL. */
ZARRI_PRIVATE void zarri_json_add_edited(zarri_text *text, const char *object, const char *name, const char *value);
/* Returns a whole document made of `object` (NULL: an empty one) with every member of the object `changes` set. */
ZARRI_PRIVATE char *zarri_json_merge(zarri_call *call, const char *object, const char *changes);
/* Returns a whole document made of what zarri_json_add_edited writes. */
ZARRI_PRIVATE char *zarri_json_edit(zarri_call *call, const char *object, const char *name, const char *value);
/* Writes one character of a string as an escape, or as two beyond 16 bits. */
ZARRI_PRIVATE void zarri_json_add_escaped(zarri_text *text, uint32_t code);
#if ZARRI_READABLE_JSON
/* Replaces a document of ours, which may be NULL, with one in which all beyond ASCII is escaped. zarr-python 2.13 reads
 * no other metadata. */
ZARRI_PRIVATE zarr_status zarri_json_make_ascii(zarri_call *call, char **document);
#else
#define zarri_json_make_ascii(call, document) ZARR_OK
#endif
#endif

#endif

static bool zarri_json_scan_digits(const char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9') ++*at;
    return *at > start;
}

static bool zarri_json_scan_number(const char **at) {
    if (**at == '-') ++*at;
    if (**at == '0') ++*at;
    else if (!zarri_json_scan_digits(at)) return false;
    if (**at == '.') {
        ++*at;
        if (!zarri_json_scan_digits(at)) return false;
    }
    if ((**at | 0x20) != 'e') return true;
    ++*at;
    if (**at == '+' || **at == '-') ++*at;
    return zarri_json_scan_digits(at);
}

static bool zarri_json_scan_string(const char **at) {
    if (**at != '"') return false;
    for (++*at; **at != '"'; ++*at) {
        if ((uint8_t) * *at < ' ') return false;
        if (**at != '\\') continue;
        if (*++*at == '\0' || strchr("\"\\/bfnrtu", **at) == NULL) return false;
        for (int digits = **at == 'u' ? 4 : 0; digits > 0; digits--)
            if (*++*at == '\0' || strchr("0123456789abcdefABCDEF", **at) == NULL) return false;
    }
    ++*at;
    return true;
}

static bool zarri_json_scan_scalar(const char **at, bool stored) {
    if (**at == '"') return zarri_json_scan_string(at);
    const char *word = stored ? "NaN\0Infinity\0-Infinity\0true\0false\0null\0" : "true\0false\0null\0";
    for (; *word != '\0'; word += strlen(word) + 1) {
        const char *rest = **at == *word ? zarri_after(*at, word) : NULL;
        if (rest == NULL) continue;
        *at = rest;
        return true;
    }
    return zarri_json_scan_number(at);
}

static bool zarri_json_scan_name(const char **at) {
    if (!zarri_json_scan_string(at)) return false;
    *at = zarri_json_skip_space(*at);
    if (**at != ':') return false;
    *at = zarri_json_skip_space(*at + 1);
    return true;
}

/* Moves past one value and the space after it, or stops at the fault. Sets `*depth` to the nesting there.
 * `in_object` has a zeroed bit for each depth up to `limit`. */
static bool zarri_json_scan(const char **at, bool stored, size_t *depth, size_t limit, uint8_t *in_object) {
    bool wants_value = true;
    for (;;) {
        *at = zarri_json_skip_space(*at);
        const bool object = (in_object[*depth / 8] >> *depth % 8 & 1) != 0;
        if (!wants_value) {
            if (*depth == 0) return true;
            if (**at == ',') wants_value = true;
            else if (**at == (object ? '}' : ']')) --*depth;
            else return false;
            ++*at;
        } else if (object && !zarri_json_scan_name(at)) {
            return false;
        } else if (**at == '{' || **at == '[') {
            if (++*depth > limit) return false;
            const unsigned bit = 1U << *depth % 8;
            in_object[*depth / 8] = (uint8_t)((in_object[*depth / 8] & ~bit) | (**at == '{' ? bit : 0));
            const char closer = **at == '{' ? '}' : ']';
            wants_value = *zarri_json_skip_space(++*at) != closer;
        } else {
            if (!zarri_json_scan_scalar(at, stored)) return false;
            wants_value = false;
        }
    }
}

static bool zarri_json_scan_shallow(const char **at, bool stored, size_t *depth, size_t limit) {
    uint8_t in_object[ZARR_DEFAULT_MAX_JSON_DEPTH / 8 + 1] = {0};
    return zarri_json_scan(at, stored, depth, limit, in_object);
}

#if ZARRI_MORE_OPTIONS
static size_t zarri_json_depth_limit(const zarri_call *call) {
    return call->max_json_depth != 0 ? call->max_json_depth : ZARR_DEFAULT_MAX_JSON_DEPTH;
}

ZARRI_OWN_FRAME static bool zarri_json_scan_deep(const char **at, bool stored, size_t *depth, size_t limit) {
    uint8_t in_object[ZARR_MAX_JSON_DEPTH / 8 + 1] = {0};
    return zarri_json_scan(at, stored, depth, limit, in_object);
}
#else
#define zarri_json_depth_limit(call) ((size_t)ZARR_DEFAULT_MAX_JSON_DEPTH)
#define zarri_json_scan_deep(at, stored, depth, limit) false
#endif

#if ZARRI_MESSAGES
static zarr_status zarri_json_fail_at(zarri_call *call, zarr_status failure, const char *text, const char *at,
                                      const char *cause) {
    size_t line = 1;
    const char *line_start = text;
    for (const char *letter = text; letter < at; letter++) {
        if (*letter != '\n') continue;
        line++;
        line_start = letter + 1;
    }
    return ZARRI_FAIL(call, failure, "not valid JSON: %s at line %zu, column %zu", cause, line,
                      (size_t)(at - line_start) + 1);
}

static zarr_status zarri_json_fail_syntax(zarri_call *call, zarr_status failure, const char *text, size_t size,
                                          const char *at) {
    if (size >= 2 && ((uint8_t)text[0] >= 0xfe || (text[0] == '\0') != (text[1] == '\0')))
        return ZARRI_FAIL(call, failure, "not JSON: it looks like UTF-16; save it as UTF-8");
    return zarri_json_fail_at(call, failure, text, at, at == text + size ? "unexpected end" : "unexpected character");
}
#else
#define zarri_json_fail_syntax(call, failure, text, size, at) ZARRI_FAIL(call, failure, "not valid JSON")
#endif

#if ZARRI_MORE_CHECKS
/* The first character that is not UTF-8, in a text that has one. */
static const char *zarri_find_bad_character(const char *at, const char *end) {
    for (size_t size = 1; size <= 4 && size <= (size_t)(end - at); size++) {
        if (!zarri_is_utf8(at, size)) continue;
        at += size;
        size = 0;
    }
    return at;
}

static zarr_status zarri_json_check_encoding(zarri_call *call, zarr_status failure, const char *text, size_t size) {
    if (zarri_is_utf8(text, size)) return ZARR_OK;
    return zarri_json_fail_at(call, failure, text, zarri_find_bad_character(text, text + size),
                              "text that is not UTF-8");
}
#else
#define zarri_json_check_encoding(call, failure, text, size) ZARR_OK
#endif

ZARRI_PRIVATE zarr_status zarri_json_check(zarri_call *call, const char *text, size_t size, bool stored,
                                           const char **root) {
    const zarr_status failure = stored ? ZARR_ERR_METADATA : ZARR_ERR_ARGUMENT;
    const char *at = *root = zarri_json_root(text);
    const size_t limit = zarri_json_depth_limit(call);
    size_t depth = 0;
    const bool scanned = limit > ZARR_DEFAULT_MAX_JSON_DEPTH ? zarri_json_scan_deep(&at, stored, &depth, limit)
                                                             : zarri_json_scan_shallow(&at, stored, &depth, limit);
    if (scanned && at == text + size) return zarri_json_check_encoding(call, failure, text, size);
    if (depth > limit) return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "JSON nests deeper than max_json_depth, %zu", limit);
    return zarri_json_fail_syntax(call, failure, text, size, at);
}

ZARRI_PRIVATE zarr_status zarri_json_check_argument(zarri_call *call, const char *what, const char *text, char opener) {
    const char *root = NULL;
    if (text == NULL || !zarri_is_utf8(text, strlen(text)))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", what);
    ZARRI_TRY(zarri_json_check(call, text, strlen(text), false, &root));
    if (opener == 0 || *root == opener) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_ARGUMENT, what, root,
                           opener == '{' ? "expected an object" : "expected a list");
}

/* ---- src/base/json_index.c ---- */
/* Finds the members of a large object by their names. */

static bool zarri_json_entry_precedes(const zarri_json_entry *a, const zarri_json_entry *b) {
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order < 0 : a->value > b->value;
}

static void zarri_json_sift_down(zarri_json_entry *heap, size_t count, size_t at) {
    const zarri_json_entry sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && zarri_json_entry_precedes(&heap[child], &heap[child + 1])) child++;
        if (!zarri_json_entry_precedes(&sinking, &heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* A heap sort: no input makes it slow, and unlike qsort it is there without an OS and never allocates. */
static void zarri_json_sort_entries(zarri_json_entry *entries, size_t count) {
    for (size_t at = count / 2; at > 0; at--) zarri_json_sift_down(entries, count, at - 1);
    while (count > 1) {
        const zarri_json_entry largest = entries[0];
        entries[0] = entries[--count];
        entries[count] = largest;
        zarri_json_sift_down(entries, count, 0);
    }
}

ZARRI_PRIVATE zarr_status zarri_json_index_build(zarri_call *call, zarri_json_index *index, const char *object,
                                                 bool lasting) {
    size_t count = 0, names_size = 0; /* A name is no longer unescaped, and its quotes make room for a NUL. */
    for (const char *name = zarri_json_first(object); name != NULL; name = zarri_json_next(zarri_json_next(name))) {
        names_size += (size_t)(zarri_json_end(name) - name);
        count++;
    }
    index->count = 0;
    index->entries =
        (zarri_json_entry *)zarri_allocate_zeroed(call, (uint64_t)count * sizeof *index->entries + names_size, lasting);
    if (index->entries == NULL) return ZARR_ERR_MEMORY;
    char *names = (char *)(index->entries + count);
    for (const char *name = zarri_json_first(object); name != NULL;) {
        const zarri_json_entry entry = {names, zarri_json_next(name)};
        zarri_text text = zarri_text_over(names, (size_t)(zarri_json_end(name) - name));
        zarri_json_unescape(&text, name);
        if (strlen(names) == text.size) index->entries[index->count++] = entry;
        names += text.size + 1;
        name = zarri_json_next(entry.value);
    }
    zarri_json_sort_entries(index->entries, index->count);
    return ZARR_OK;
}

ZARRI_PRIVATE size_t zarri_json_index_seek(const zarri_json_index *index, const char *start, size_t size, bool past) {
    size_t low = 0, high = index->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const int order = strncmp(index->entries[middle].name, start, size);
        if (order < 0 || (order == 0 && past)) low = middle + 1;
        else high = middle;
    }
    return low;
}

ZARRI_PRIVATE const char *zarri_json_index_find(const zarri_json_index *index, const char *name) {
    const size_t at = zarri_json_index_seek(index, name, strlen(name), false);
    return at < index->count && strcmp(index->entries[at].name, name) == 0 ? index->entries[at].value : NULL;
}

/* ---- src/base/json_merge.c ---- */
/* Sets several members of an object at once. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_merge {
    const char *objects[2]; /* The old one, and the changes. */
    zarri_json_index changes;
    bool *placed; /* For each of those. */
    char *name;   /* Room for the longest name. */
} zarri_merge;

/* The number of the change that has a member's name, or else the number of changes. */
static size_t zarri_find_change(const zarri_merge *merge, const char *member) {
    const zarri_json_index *changes = &merge->changes;
    zarri_text name = zarri_text_over(merge->name, (size_t)(zarri_json_end(member) - member));
    zarri_json_unescape(&name, member);
    const size_t at = zarri_json_index_seek(changes, merge->name, name.size, false);
    const bool found =
        at < changes->count && strlen(merge->name) == name.size && strcmp(changes->entries[at].name, merge->name) == 0;
    return found ? at : changes->count;
}

/* A member that is replaced keeps its place. Every member gets the space that the old object has before its first. */
static void zarri_build_merged(zarri_text *text, const void *context) {
    const zarri_merge *merge = (const zarri_merge *)context;
    const char *old = merge->objects[0], *separator = "";
    const int indent = (int)(zarri_json_skip_space(old + 1) - old - 1);
    memset(merge->placed, 0, merge->changes.count);
    zarri_text_add(text, "{", 1);
    for (size_t i = 0; i < ZARRI_COUNT(merge->objects); i++) {
        for (const char *member = zarri_json_first(merge->objects[i]), *value; member != NULL;
             member = zarri_json_next(value)) {
            const size_t change = zarri_find_change(merge, member);
            const bool changed = change < merge->changes.count;
            value = zarri_json_next(member);
            if (changed && merge->placed[change]) continue;
            merge->placed[change] = true;
            zarri_text_print(text, "%s%.*s", separator, indent, old + 1);
            zarri_text_add(text, member, (size_t)(value - member));
            zarri_json_add_value(text, changed ? merge->changes.entries[change].value : value);
            separator = indent > 0 ? "," : ", ";
        }
    }
    zarri_text_print(text, indent > 0 ? "\n}\n" : "}\n");
}

ZARRI_PRIVATE char *zarri_json_merge(zarri_call *call, const char *object, const char *changes) {
    zarri_merge merge = {{object != NULL ? object : "{}", changes}, ZARR_ZERO_INIT, NULL, NULL};
    if (zarri_json_index_build(call, &merge.changes, changes, false) != ZARR_OK) return NULL;
    const size_t old_size = (size_t)(zarri_json_end(merge.objects[0]) - merge.objects[0]);
    const size_t flags_size = merge.changes.count + 1;
    merge.placed = (bool *)zarri_allocate(call, flags_size + ZARRI_MAX(old_size, strlen(changes)));
    char *merged = NULL;
    if (merge.placed != NULL) {
        merge.name = (char *)merge.placed + flags_size;
        merged = zarri_text_build(call, zarri_build_merged, &merge);
    }
    zarri_release(call->allocator, merge.placed);
    zarri_release(call->allocator, merge.changes.entries);
    return merged;
}

#endif

/* ---- src/base/json_number.c ---- */
/* Exact conversion between JSON numbers and binary ones, with no floating-point arithmetic: a decimal number is
 * halved or doubled, digit by digit, until its bits can be read off. */

/* The tie between two neighbouring doubles has at most 768 significant digits. */
enum { ZARRI_DECIMAL_DIGITS = 784, ZARRI_MAX_SHIFT = 27, ZARRI_MAX_DECIMAL_EXPONENT = 400 };

/* A number as it is spelt: 0.DIGITS x 10^point. */
typedef struct zarri_numeral {
    const char *digits; /* From the first that is not zero; a '.' may be among them. */
    size_t count;       /* Up to the last that is not zero. */
    int point;
    bool negative;
} zarri_numeral;

typedef struct zarri_decimal {
    int count;
    int point;
    bool inexact; /* Digits that were not zero fell off the end. */
    uint8_t digits[ZARRI_DECIMAL_DIGITS];
} zarri_decimal;

static bool zarri_is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool zarri_numeral_parse(const char *value, zarri_numeral *numeral) {
    if (value == NULL) return false;
    const bool quoted = *value == '"';
    const char *at = value + quoted;
    int64_t point = 0;
    size_t seen = 0;
    bool fraction = false;
    memset(numeral, 0, sizeof *numeral);
    numeral->negative = *at == '-';
    at += numeral->negative;
    if (!zarri_is_digit(*at)) return false;
    for (; zarri_is_digit(*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
        } else if (seen == 0 && *at == '0') {
            point -= fraction;
        } else {
            if (seen++ == 0) numeral->digits = at;
            if (*at != '0') numeral->count = seen;
            point += !fraction;
        }
    }
    if ((*at | 0x20) == 'e') {
        const bool downwards = *++at == '-';
        int64_t exponent = 0;
        if (*at == '-' || *at == '+') at++;
        if (!zarri_is_digit(*at)) return false;
        for (; zarri_is_digit(*at); at++)
            if (exponent < INT64_MAX / 100) exponent = exponent * 10 + (*at - '0');
        point += downwards ? -exponent : exponent;
    }
    if (numeral->count > 0)
        numeral->point = (int)ZARRI_MAX(ZARRI_MIN(point, ZARRI_MAX_DECIMAL_EXPONENT), -ZARRI_MAX_DECIMAL_EXPONENT);
    return !quoted || *at == '"';
}

static uint8_t zarri_numeral_take(zarri_numeral *numeral) {
    if (numeral->count == 0) return 0;
    numeral->count--;
    if (*numeral->digits == '.') numeral->digits++;
    return (uint8_t)(*numeral->digits++ - '0');
}

ZARRI_PRIVATE bool zarri_json_integer(const char *value, uint64_t *magnitude, bool *negative) {
    zarri_numeral numeral;
    if (!zarri_numeral_parse(value, &numeral)) return false;
    *magnitude = 0;
    *negative = numeral.negative && numeral.count > 0;
    for (int i = 0; i < numeral.point; i++) {
        const uint8_t digit = zarri_numeral_take(&numeral);
        if (*magnitude > UINT64_MAX / 10 || *magnitude * 10 > UINT64_MAX - digit) return false;
        *magnitude = *magnitude * 10 + digit;
    }
    return numeral.count == 0;
}

ZARRI_PRIVATE bool zarri_json_unsigned(const char *value, uint64_t limit, uint64_t *result) {
    bool negative = false;
    return zarri_json_integer(value, result, &negative) && !negative && *result <= limit;
}

/* Multiplies by 2^bits. */
static void zarri_decimal_double(zarri_decimal *number, int bits) {
    uint32_t carry = 0;
    for (int i = number->count - 1; i >= 0; i--) {
        carry += (uint32_t)number->digits[i] << bits;
        number->digits[i] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    for (; carry > 0; carry /= 10, number->point++) {
        if (number->count == ZARRI_DECIMAL_DIGITS) number->inexact |= number->digits[--number->count] != 0;
        memmove(number->digits + 1, number->digits, (size_t)number->count++);
        number->digits[0] = (uint8_t)(carry % 10);
    }
}

/* Divides by 2^bits. */
static void zarri_decimal_halve(zarri_decimal *number, int bits) {
    uint32_t rest = 0;
    int written = 0;
    for (int i = 0; (i < number->count || rest > 0) && written < ZARRI_DECIMAL_DIGITS; i++) {
        rest = rest * 10 + (i < number->count ? number->digits[i] : 0U);
        if (written == 0 && rest >> bits == 0) number->point--;
        else number->digits[written++] = (uint8_t)(rest >> bits);
        rest &= (1U << bits) - 1;
    }
    number->inexact |= rest > 0;
    number->count = written;
}

static void zarri_decimal_shift(zarri_decimal *number, int bits) {
    for (; bits > 0; bits -= ZARRI_MIN(bits, ZARRI_MAX_SHIFT))
        zarri_decimal_double(number, ZARRI_MIN(bits, ZARRI_MAX_SHIFT));
    for (; bits < 0; bits += ZARRI_MIN(-bits, ZARRI_MAX_SHIFT))
        zarri_decimal_halve(number, ZARRI_MIN(-bits, ZARRI_MAX_SHIFT));
    while (number->count > 0 && number->digits[number->count - 1] == 0) number->count--;
}

/* The first `places` digits as a whole number, rounded to nearest and ties to even. */
static uint64_t zarri_decimal_round(const zarri_decimal *number, int places) {
    uint64_t whole = 0;
    for (int i = 0; i < places; i++) whole = whole * 10 + (i < number->count ? number->digits[i] : 0U);
    if (places < 0 || places >= number->count) return whole;
    const bool tie = number->digits[places] == 5 && places + 1 == number->count && !number->inexact;
    return whole + (tie ? whole & 1 : number->digits[places] >= 5);
}

ZARRI_PRIVATE zarri_float_format zarri_float_format_of(size_t size) {
    zarri_float_format format;
    format.exponent_bits = size == 2 ? 5 : size == 4 ? 8 : 11;
    format.fraction_bits = (uint8_t)(8 * size - 1 - format.exponent_bits);
    return format;
}

static uint64_t zarri_float_infinity(zarri_float_format format) {
    return (uint64_t)((1U << format.exponent_bits) - 1) << format.fraction_bits;
}

ZARRI_OWN_FRAME static uint64_t zarri_numeral_to_float(zarri_numeral *numeral, zarri_float_format format) {
    const int bias = (1 << (format.exponent_bits - 1)) - 1;
    zarri_decimal number;
    if (numeral->count == 0) return 0;
    number.point = numeral->point;
    for (number.count = 0; numeral->count > 0 && number.count < ZARRI_DECIMAL_DIGITS; number.count++)
        number.digits[number.count] = zarri_numeral_take(numeral);
    number.inexact = numeral->count > 0;
    int exponent = 0; /* Brings the number into [1, 2). */
    while (number.point != 1 || number.digits[0] != 1) {
        const int step = number.point == 1 || number.point == 0
                             ? 1 - 2 * number.point
                             : 3 * (number.point < 0 ? -number.point : 1 - number.point);
        zarri_decimal_shift(&number, step);
        exponent -= step;
    }
    if (exponent > bias) return zarri_float_infinity(format);
    const int normal = ZARRI_MAX(exponent, 1 - bias);
    zarri_decimal_shift(&number, format.fraction_bits + exponent - normal);
    /* The leading bit, and a carry out of it, add themselves to the exponent. */
    return ((uint64_t)(normal + bias - 1) << format.fraction_bits) + zarri_decimal_round(&number, number.point);
}

ZARRI_PRIVATE bool zarri_json_float_within(const char *value, zarri_float_format format, bool must_fit,
                                           uint64_t *bits) {
    zarri_numeral numeral;
    if (value == NULL) return false;
    const int word = zarri_json_choice(value, "NaN\0Infinity\0+Infinity\0-Infinity\0");
    if (word >= 0 || *value == 'N' || *value == 'I' || zarri_after(value, "-I") != NULL) {
        numeral.negative = word == 3 || *value == '-';
        *bits = zarri_float_infinity(format);
        if (word == 0 || *value == 'N') *bits |= *bits >> 1;
    } else {
        if (!zarri_numeral_parse(value, &numeral)) return false;
        *bits = zarri_numeral_to_float(&numeral, format);
        if (must_fit && *bits == zarri_float_infinity(format)) return false;
    }
    *bits |= (uint64_t)numeral.negative << (format.exponent_bits + format.fraction_bits);
    return true;
}

#ifndef ZARR_NO_WRITE
/* Gives the first 18 digits of significand x 2^exponent, rounded, and where the point stands. */
ZARRI_OWN_FRAME static uint64_t zarri_leading_digits(uint64_t significand, int exponent, int *point) {
    zarri_decimal number;
    zarri_text text = zarri_text_over((char *)number.digits, sizeof number.digits);
    zarri_text_print(&text, "%llu", ZARRI_ULL(significand));
    number.count = number.point = (int)text.size;
    number.inexact = false;
    for (int i = 0; i < number.count; i++) number.digits[i] &= 15;
    zarri_decimal_shift(&number, exponent);
    *point = number.point;
    return zarri_decimal_round(&number, 18);
}

/* Spells digits x 10^exponent as a person would, and so that Python takes it for a float. */
static void zarri_add_decimal(zarri_text *text, uint64_t digits, int exponent) {
    char spelt[24];
    for (; digits % 10 == 0; digits /= 10) exponent++;
    zarri_text inner = zarri_text_over(spelt, sizeof spelt);
    zarri_text_print(&inner, "%llu", ZARRI_ULL(digits));
    const int count = (int)inner.size, point = count + exponent;
    if (point > 16 || point < -3)
        zarri_text_print(text, "%c%s%se%d", spelt[0], count > 1 ? "." : "", spelt + 1, point - 1);
    else if (point <= 0) zarri_text_print(text, "0.%.*s%s", -point, "000", spelt);
    else if (point < count) zarri_text_print(text, "%.*s.%s", point, spelt, spelt + point);
    else zarri_text_print(text, "%s%.*s.0", spelt, exponent, "000000000000000");
}

static uint64_t zarri_parse_double(const char *spelt) {
    uint64_t bits = 0;
    zarri_json_float(spelt, zarri_float_format_of(8), &bits);
    return bits;
}

ZARRI_PRIVATE void zarri_json_add_float(zarri_text *text, zarri_float_format format, uint64_t bits) {
    const uint64_t one = UINT64_C(1) << format.fraction_bits, infinity = zarri_float_infinity(format);
    const uint64_t magnitude = bits & (infinity | (one - 1));
    const char *sign = bits != magnitude ? "-" : "";
    if (magnitude >= infinity || magnitude == 0) {
        if (magnitude > infinity) zarri_text_print(text, "\"NaN\"");
        else zarri_text_print(text, magnitude == 0 ? "%s0.0" : "\"%sInfinity\"", sign);
        return;
    }
    const int biased = (int)(magnitude >> format.fraction_bits);
    const int exponent = ZARRI_MAX(biased, 1) - ((1 << (format.exponent_bits - 1)) - 1) - format.fraction_bits;
    int point = 0;
    const uint64_t digits = zarri_leading_digits((magnitude & (one - 1)) | (biased > 0 ? one : 0), exponent, &point);
    char spelt[32];
    zarri_text attempt = zarri_text_over(spelt, sizeof spelt);
    zarri_add_decimal(&attempt, digits, point - 18);
    const uint64_t wanted = zarri_parse_double(spelt);
    for (uint64_t unit = UINT64_C(100000000000000000); unit > 0; unit /= 10) {
        attempt = zarri_text_over(spelt, sizeof spelt);
        zarri_add_decimal(&attempt, (digits + unit / 2) / unit * unit, point - 18);
        if (zarri_parse_double(spelt) == wanted) break;
    }
    zarri_text_print(text, "%s%s", sign, spelt);
}
#endif

/* ---- src/base/json_read.c ---- */
/* Moves through checked JSON, and reads its strings. */

enum { ZARRI_MAX_VALUE_IN_MESSAGE = 60 };

ZARRI_PRIVATE const char *zarri_json_skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
    return at;
}

ZARRI_PRIVATE const char *zarri_json_root(const char *text) {
    const char *unmarked = zarri_after(text, "\xef\xbb\xbf");
    return zarri_json_skip_space(unmarked != NULL ? unmarked : text);
}

#if ZARRI_FOR_SPEED
/* Most of the time of reading metadata goes into passing over strings, and strchr is the quickest way. */
static const char *zarri_json_closing_quote(const char *quote) {
    for (;;) {
        const char *escapes = quote = strchr(quote + 1, '"');
        while (escapes[-1] == '\\') escapes--;
        if ((quote - escapes) % 2 == 0) return quote;
    }
}
#else
static const char *zarri_json_closing_quote(const char *quote) {
    for (quote++; *quote != '"'; quote++)
        if (*quote == '\\') quote++;
    return quote;
}
#endif

ZARRI_PRIVATE const char *zarri_json_end(const char *value) {
    if (*value != '"' && *value != '{' && *value != '[') {
        while (*value > ' ' && *value != ',' && *value != ']' && *value != '}') value++;
        return value;
    }
    size_t depth = 0;
    do {
        if (*value == '"') value = zarri_json_closing_quote(value);
        else if (*value == '{' || *value == '[') depth++;
        else if (*value == '}' || *value == ']') depth--;
        value++;
    } while (depth > 0);
    return value;
}

ZARRI_PRIVATE const char *zarri_json_first(const char *container) {
    if (!zarri_json_opens(container, '{') && !zarri_json_opens(container, '[')) return NULL;
    const char *first = zarri_json_skip_space(container + 1);
    return *first == '}' || *first == ']' ? NULL : first;
}

ZARRI_PRIVATE const char *zarri_json_next(const char *value) {
    if (value == NULL) return NULL;
    const char *after = zarri_json_skip_space(zarri_json_end(value));
    return *after == ',' || *after == ':' ? zarri_json_skip_space(after + 1) : NULL;
}

ZARRI_PRIVATE size_t zarri_json_count(const char *list) {
    size_t count = 0;
    for (const char *element = zarri_json_first(list); element != NULL; element = zarri_json_next(element)) count++;
    return count;
}

ZARRI_PRIVATE const char *zarri_json_member(const char *object, const char *name) {
    const char *found = NULL;
    if (!zarri_json_opens(object, '{')) return NULL;
    for (const char *member = zarri_json_first(object); member != NULL;) {
        const char *value = zarri_json_next(member);
        if (zarri_json_is(member, name)) found = value;
        member = zarri_json_next(value);
    }
    return found;
}

ZARRI_PRIVATE const char *zarri_json_get(const char *object, const char *name) {
    const char *value = zarri_json_member(object, name);
    return zarri_json_opens(value, 'n') ? NULL : value;
}

static uint32_t zarri_json_hex4(const char *at) {
    uint32_t code = 0;
    for (int i = 0; i < 4; i++) code = code << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return code;
}

/* Decodes the byte or the escape at `*at` into UTF-8, moves past it, and returns its size. */
static size_t zarri_json_decode(const char **at, char out[4]) {
    static const char escapes[] = "b\bf\fn\nr\rt\t\"\"\\\\//";
    out[0] = *(*at)++;
    if (out[0] != '\\') return 1;
    const char escape = *(*at)++;
    if (escape != 'u') {
        out[0] = strchr(escapes, escape)[1];
        return 1;
    }
    uint32_t code = zarri_json_hex4(*at);
    *at += 4;
    if (code >> 10 == 0x36 && zarri_after(*at, "\\u") != NULL && zarri_json_hex4(*at + 2) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (zarri_json_hex4(*at + 2) & 0x3ff));
        *at += 6;
    }
    const size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(size > 1 ? (0xf00U >> size | code) & 0xff : code);
    return size;
}

ZARRI_PRIVATE bool zarri_json_is(const char *value, const char *string) {
    if (!zarri_json_opens(value, '"')) return false;
    for (value++; *value != '"';) {
        char bytes[4];
        const size_t size = zarri_json_decode(&value, bytes);
        for (size_t i = 0; i < size; i++)
            if (*string == '\0' || *string++ != bytes[i]) return false;
    }
    return *string == '\0';
}

ZARRI_PRIVATE int zarri_json_choice(const char *value, const char *choices) {
    for (int position = 0; *choices != '\0'; position++, choices += strlen(choices) + 1)
        if (zarri_json_is(value, choices)) return position;
    return -1;
}

ZARRI_PRIVATE void zarri_json_unescape(zarri_text *text, const char *string) {
    for (string++; *string != '"';) {
        char bytes[4];
        const size_t size = zarri_json_decode(&string, bytes);
        zarri_text_add(text, bytes, size);
    }
}

ZARRI_PRIVATE void zarri_json_report(zarri_call *call, zarr_status status, const char *what, const char *value,
                                     const char *expected) {
    char shown[ZARRI_MAX_VALUE_IN_MESSAGE + 4];
    zarri_text text = zarri_text_over(shown, sizeof shown);
    const char *end = value != NULL ? zarri_json_end(value) : NULL;
    if (value == NULL) zarri_text_print(&text, "missing");
    for (; value != end && text.size < ZARRI_MAX_VALUE_IN_MESSAGE; value++)
        if ((uint8_t)*value > ' ' || (uint8_t)value[-1] > ' ') zarri_text_add(&text, value, 1);
    while (value != end && (*value & 0xc0) == 0x80 && text.size < sizeof shown - 1) zarri_text_add(&text, value++, 1);
    zarri_report(call, status, "%s is %s%s; %s", what, shown, value != end ? "..." : "", expected);
}

/* ---- src/base/json_write.c ---- */
/* Writes JSON strings, and objects with one member changed. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE void zarri_json_add_string(zarri_text *text, const char *string, size_t size) {
    zarri_text_add(text, "\"", 1);
    for (size_t i = 0; i < size; i++) {
        const uint8_t letter = (uint8_t)string[i];
        if (letter < ' ') zarri_text_print(text, "\\u00%c%c", '0' + letter / 16, "0123456789abcdef"[letter % 16]);
        else zarri_text_print(text, letter == '"' || letter == '\\' ? "\\%c" : "%c", letter);
    }
    zarri_text_add(text, "\"", 1);
}

ZARRI_PRIVATE void zarri_json_add_value(zarri_text *text, const char *value) {
    zarri_text_add(text, value, (size_t)(zarri_json_end(value) - value));
}

ZARRI_PRIVATE void zarri_json_add_lengths(zarri_text *text, const uint64_t *lengths, uint32_t count) {
    zarri_text_add(text, "[", 1);
    for (uint32_t i = 0; i < count; i++) zarri_text_print(text, "%s%llu", i > 0 ? ", " : "", ZARRI_ULL(lengths[i]));
    zarri_text_add(text, "]", 1);
}

static void zarri_json_add_space(zarri_text *text, const char *at) {
    zarri_text_add(text, at, (size_t)(zarri_json_skip_space(at) - at));
}

ZARRI_PRIVATE void zarri_json_add_edited(zarri_text *text, const char *object, const char *name, const char *value) {
    if (object == NULL) object = "{}";
    const char *separator = "";
    const char *after = object + 1; /* The space before the next member, or before the closing brace. */
    zarri_text_add(text, "{", 1);
    bool placed = value == NULL;
    for (const char *member = zarri_json_first(object); member != NULL;) {
        const char *old = zarri_json_next(member);
        const bool matches = zarri_json_is(member, name);
        if (!matches || !placed) {
            zarri_text_print(text, "%s", separator);
            zarri_json_add_space(text, *separator != '\0' ? after : object + 1);
            zarri_text_add(text, member, (size_t)(old - member));
            zarri_json_add_value(text, matches ? value : old);
            separator = ",";
            placed |= matches;
        }
        after = zarri_json_end(old);
        member = *zarri_json_skip_space(after) == ',' ? zarri_json_skip_space(after) + 1 : NULL;
        if (member == NULL) break;
        after = member;
        member = zarri_json_skip_space(member);
    }
    if (!placed) {
        zarri_text_print(text, "%s%s", separator, *separator != '\0' && object[1] == '"' ? " " : "");
        zarri_json_add_space(text, object + 1);
        zarri_json_add_string(text, name, strlen(name));
        zarri_text_add(text, ": ", 2);
        zarri_json_add_value(text, value);
    }
    zarri_json_add_space(text, after);
    zarri_text_add(text, "}", 1);
}

static void zarri_json_build_edited(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_json_add_edited(text, parts[0], parts[1], parts[2]);
    zarri_text_add(text, "\n", 1);
}

ZARRI_PRIVATE char *zarri_json_edit(zarri_call *call, const char *object, const char *name, const char *value) {
    const char *parts[3] = {object, name, value};
    return zarri_text_build(call, zarri_json_build_edited, parts);
}

ZARRI_PRIVATE void zarri_json_add_escaped(zarri_text *text, uint32_t code) {
    const uint32_t units[] = {code > 0xffff ? 0xd7c0 + (code >> 10) : code, 0xdc00 | (code & 0x3ff)};
    for (size_t i = 0; i < (code > 0xffff ? 2U : 1U); i++) {
        zarri_text_add(text, "\\u", 2);
        for (unsigned digit = 4; digit-- > 0;) zarri_text_add(text, &"0123456789abcdef"[units[i] >> 4 * digit & 15], 1);
    }
}

#if ZARRI_READABLE_JSON
static size_t zarri_ascii_span(const char *text) {
    size_t size = 0;
    while (text[size] != '\0' && (uint8_t)text[size] < 0x80) size++;
    return size;
}

static void zarri_json_build_ascii(zarri_text *text, const void *document) {
    for (const char *at = (const char *)document;;) {
        const size_t plain = zarri_ascii_span(at);
        zarri_text_add(text, at, plain);
        at += plain;
        if (*at == '\0') return;
        zarri_json_add_escaped(text, zarri_take_character(&at));
    }
}

ZARRI_PRIVATE zarr_status zarri_json_make_ascii(zarri_call *call, char **document) {
    if (*document == NULL || (*document)[zarri_ascii_span(*document)] == '\0') return ZARR_OK;
    char *escaped = zarri_text_build(call, zarri_json_build_ascii, *document);
    if (escaped == NULL) return ZARR_ERR_MEMORY;
    zarri_release(call->allocator, *document);
    *document = escaped;
    return ZARR_OK;
}
#endif

#endif

/* ---- src/base/memory.c ---- */
/* Allocation through the user's allocator, and growing buffers. */

static void *zarri_allocate_with(zarri_call *call, void *(*allocate)(void *, size_t), uint64_t size) {
    void *memory = size <= SIZE_MAX / 2 ? allocate(call->allocator->context, size > 0 ? (size_t)size : 1) : NULL;
    if (memory != NULL) return memory;
    (void)ZARRI_FAIL(call, ZARR_ERR_MEMORY, "out of memory: no block of %llu bytes", ZARRI_ULL(size));
    zarri_note_needed(call, size);
    return NULL;
}

ZARRI_PRIVATE void *zarri_allocate(zarri_call *call, uint64_t size) {
    return zarri_allocate_with(call, call->allocator->allocate, size);
}

ZARRI_PRIVATE void *zarri_allocate_zeroed(zarri_call *call, uint64_t size, bool lasting) {
    const zarr_allocator *allocator = call->allocator;
    const bool apart = lasting && allocator->allocate_lasting != NULL;
    void *memory = zarri_allocate_with(call, apart ? allocator->allocate_lasting : allocator->allocate, size);
    if (memory != NULL) memset(memory, 0, (size_t)size);
    return memory;
}

ZARRI_PRIVATE uint64_t zarri_allocation_memory(uint64_t size) {
    return zarri_add(size, ZARRI_ALLOCATION_OVERHEAD);
}

ZARRI_PRIVATE uint64_t zarri_growing_memory(uint64_t size) {
    return zarri_multiply(zarri_add(size, 16 * ZARRI_ALLOCATION_OVERHEAD), 4);
}

ZARRI_PRIVATE void zarri_release(const zarr_allocator *allocator, const void *memory) {
    if (memory != NULL) allocator->release(allocator->context, zarri_unconst(memory));
}

ZARRI_PRIVATE void zarri_buffer_free(zarri_call *call, zarri_buffer *buffer) {
    zarri_release(call->allocator, buffer->data);
    memset(buffer, 0, sizeof *buffer);
}

ZARRI_PRIVATE zarr_status zarri_buffer_reset(zarri_call *call, zarri_buffer *buffer, uint64_t capacity) {
    buffer->size = 0;
    if (buffer->data != NULL && capacity <= buffer->capacity) return ZARR_OK;
    zarri_buffer_free(call, buffer);
    buffer->data = (uint8_t *)zarri_allocate(call, capacity);
    if (buffer->data == NULL) return ZARR_ERR_MEMORY;
    buffer->capacity = (size_t)capacity;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_buffer_append(zarri_call *call, zarri_buffer *buffer, const void *data, size_t size) {
    if (size == 0) return ZARR_OK;
    if (buffer->data == NULL || size > buffer->capacity - buffer->size) {
        const uint64_t capacity = zarri_add(buffer->size, ZARRI_MAX(size, buffer->size));
        uint8_t *larger = (uint8_t *)zarri_allocate(call, capacity);
        if (larger == NULL) return ZARR_ERR_MEMORY;
        if (buffer->data != NULL) memcpy(larger, buffer->data, buffer->size);
        zarri_release(call->allocator, buffer->data);
        buffer->data = larger;
        buffer->capacity = (size_t)capacity;
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return ZARR_OK;
}

/* ---- src/base/text.c ---- */
/* Builds text without printf or a locale. */

ZARRI_PRIVATE zarri_text zarri_text_over(char *data, size_t capacity) {
    const zarri_text text = {data, capacity, 0};
    if (capacity > 0) data[0] = '\0';
    return text;
}

ZARRI_PRIVATE void zarri_text_add(zarri_text *text, const char *data, size_t size) {
    if (text->size + 1 < text->capacity) {
        const size_t fits = ZARRI_MIN(size, text->capacity - 1 - text->size);
        memcpy(text->data + text->size, data, fits);
        text->data[text->size + fits] = '\0';
    }
    text->size += size;
}

static void zarri_text_add_number(zarri_text *text, uint64_t value) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        const uint64_t higher = zarri_divide(value, 10);
        digits[--first] = (char)('0' + (value - 10 * higher));
        value = higher;
    } while (value != 0);
    zarri_text_add(text, digits + first, sizeof digits - first);
}

ZARRI_PRIVATE void zarri_text_vprint(zarri_text *text, const char *format, va_list arguments) {
    for (; *format != '\0'; format++) {
        if (*format != '%') {
            zarri_text_add(text, format, 1);
        } else if (*++format == 's') {
            const char *string = va_arg(arguments, const char *);
            zarri_text_add(text, string, strlen(string));
        } else if (*format == '.') {
            const int size = va_arg(arguments, int);
            zarri_text_add(text, va_arg(arguments, const char *), (size_t)size);
            format += 2;
        } else if (*format == 'c') {
            const char letter = (char)va_arg(arguments, int);
            zarri_text_add(text, &letter, 1);
        } else if (*format == 'd') {
            const int value = va_arg(arguments, int);
            if (value < 0) zarri_text_add(text, "-", 1);
            zarri_text_add_number(text, value < 0 ? 0U - (unsigned)value : (unsigned)value);
        } else if (*format == 'u') {
            zarri_text_add_number(text, va_arg(arguments, unsigned));
        } else if (*format == 'z') {
            zarri_text_add_number(text, va_arg(arguments, size_t));
            format += 1;
        } else {
            zarri_text_add_number(text, va_arg(arguments, unsigned long long));
            format += 2;
        }
    }
}

ZARRI_PRIVATE void zarri_text_print(zarri_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    zarri_text_vprint(text, format, arguments);
    va_end(arguments);
}

ZARRI_PRIVATE char *zarri_text_build(zarri_call *call, zarri_text_builder build, const void *context) {
    zarri_text text = ZARR_ZERO_INIT;
    build(&text, context);
    char *data = (char *)zarri_allocate(call, (uint64_t)text.size + 1);
    if (data == NULL) return NULL;
    text = zarri_text_over(data, text.size + 1);
    build(&text, context);
    return data;
}

ZARRI_PRIVATE char *zarri_join(zarri_call *call, const char *path, const char *name) {
    const size_t capacity = strlen(path) + strlen(name) + 2;
    char *data = (char *)zarri_allocate(call, capacity);
    if (data == NULL) return NULL;
    zarri_text text = zarri_text_over(data, capacity);
    zarri_text_print(&text, "%s%s%s", path, *path != '\0' ? "/" : "", name);
    return data;
}

ZARRI_PRIVATE const char *zarri_after(const char *text, const char *prefix) {
    while (*prefix != '\0')
        if (*text++ != *prefix++) return NULL;
    return text;
}

ZARRI_PRIVATE bool zarri_is_utf8(const void *data, size_t size) {
    const uint8_t *bytes = (const uint8_t *)data;
    for (size_t at = 0; at < size;) {
        uint32_t code = bytes[at++];
        if (code < 0x80) continue;
        if (code < 0xc2 || code > 0xf4) return false;
        const unsigned more = code < 0xe0 ? 1 : code < 0xf0 ? 2 : 3;
        code &= 0x3fU >> more;
        for (unsigned i = 0; i < more; i++) {
            if (at == size || (bytes[at] & 0xc0) != 0x80) return false;
            code = code << 6 | (bytes[at++] & 0x3fU);
        }
        const bool overlong = code < 1U << (5 * more + 1);
        if (overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return false;
    }
    return true;
}

ZARRI_PRIVATE uint32_t zarri_take_character(const char **at) {
    const unsigned lead = (uint8_t)(*at)[0];
    unsigned more = lead < 0xc0 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    uint32_t code = more > 0 ? lead & 0x3fU >> more : lead;
    for (++*at; more > 0 && **at != '\0'; more--, ++*at) code = code << 6 | ((uint8_t)(*at)[0] & 0x3fU);
    return code;
}

/* ---- src/types/convert.c ---- */
/* Converts between types of number: through a double where that is exact and C has both types, or else exactly. */

/* ---- src/types/types.h ---- */
/* Data types, and exact conversion between those that are numbers. */
#ifndef ZARRI_TYPES_H
#define ZARRI_TYPES_H

/* Which values beyond the finite ones a float has. */
enum {
    ZARRI_IEEE,
    ZARRI_NAN_ON_TOP,      /* No infinity; all ones is NaN. */
    ZARRI_NAN_FOR_MINUS_0, /* No infinity. */
    ZARRI_ONLY_FINITE,
    ZARRI_POWERS_OF_2 /* No sign, zero or infinity; all ones is NaN. */
};

typedef struct zarri_dtype {
    const char *name;
    char kind;    /* NumPy's letter, but R for a record. */
    uint8_t size; /* 0: variable, or the array's to say. */
    uint8_t bits; /* Of a number, or of a complex number's part. 0: no number. */
    uint8_t fraction_bits;
    uint8_t specials;
    int16_t bias;
} zarri_dtype;

/* NULL if the number is no type's, or this build lacks that type. */
ZARRI_PRIVATE const zarri_dtype *zarri_dtype_of(uint32_t dtype);

/* The families of types. Each is false in a build without that family, so that the code behind it compiles away. */
#define zarri_is_item(dtype) (ZARRI_STRINGS && ((dtype) == ZARR_STRING || (dtype) == ZARR_BYTES))
#define zarri_is_time(dtype) (ZARRI_TIMES && ((dtype) == ZARR_DATETIME64 || (dtype) == ZARR_TIMEDELTA64))
#define zarri_is_record(dtype) (ZARRI_RECORDS && (dtype) == ZARR_RECORD)
/* Fixed strings and raw bytes, whose size is the array's to say. */
#define zarri_is_sized(dtype)                                                                                          \
    (ZARRI_RECORDS && ((dtype) == ZARR_FIXED_BYTES || (dtype) == ZARR_FIXED_UTF32 || (dtype) == ZARR_RAW))
#define zarri_is_small(dtype) (ZARRI_SMALL_TYPES && (dtype) >= ZARR_BFLOAT16)
/* Those of fewer than 8 bits. */
#define zarri_is_narrow(dtype) (zarri_is_small(dtype) && (dtype) >= ZARR_FLOAT6_E2M3FN)
#define zarri_has_settings(dtype) (zarri_is_time(dtype) || zarri_is_record(dtype) || zarri_is_sized(dtype))

enum { ZARRI_MAX_NUMBER_SIZE = 16 };

/* A type of number, as it lies in memory. */
typedef struct zarri_numeric {
    uint8_t dtype;
    bool big_endian;
} zarri_numeric;

enum { ZARRI_FINITE, ZARRI_INFINITE, ZARRI_NAN };

/* Holds any real number of any type exactly. */
typedef struct zarri_number {
    uint64_t significand;
    int32_t exponent;
    uint8_t sort;
    bool negative;
} zarri_number;

/* In the order of cast_value's words. */
enum { ZARRI_TO_EVEN, ZARRI_TO_ZERO, ZARRI_UP, ZARRI_DOWN, ZARRI_AWAY };
/* What is stored for a number beyond a type's range. */
enum {
    ZARRI_SATURATE, /* The nearest finite value. */
    ZARRI_SPILL,    /* The same, but an infinity where the type has one. */
    ZARRI_WRAP      /* As ZARRI_SPILL for a float; an integer's low bits. */
};
enum { ZARRI_FITS, ZARRI_OUT_OF_RANGE, ZARRI_NO_SUCH_VALUE /* NaN or an infinity, in a type without. */ };

typedef struct zarri_rules {
    uint8_t rounding;
    uint8_t beyond;
} zarri_rules;

ZARRI_INLINE zarri_numeric zarri_in_memory(uint32_t dtype) {
    const zarri_numeric type = {(uint8_t)dtype, zarri_host_is_big_endian()};
    return type;
}

ZARRI_INLINE bool zarri_is_number(uint32_t dtype) {
    return zarri_dtype_of(dtype) != NULL && zarri_dtype_of(dtype)->bits > 0;
}

ZARRI_INLINE bool zarri_is_integer(uint32_t dtype) {
    return strchr("iuMm", zarri_dtype_of(dtype)->kind) != NULL;
}

ZARRI_INLINE bool zarri_is_signed(const zarri_dtype *type) {
    return type->kind == 'i' || type->kind == 'M' || type->kind == 'm';
}

/* The type of a complex number's parts; any other type is its own. */
ZARRI_INLINE zarri_numeric zarri_part_of(zarri_numeric type) {
    if (type.dtype == ZARR_COMPLEX64) type.dtype = ZARR_FLOAT32;
    if (type.dtype == ZARR_COMPLEX128) type.dtype = ZARR_FLOAT64;
    return type;
}

ZARRI_INLINE uint64_t zarri_low_bits(unsigned count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

ZARRI_PRIVATE unsigned zarri_bit_length(uint64_t value);
/* A real type's bits. A signed integer's are extended to all 64, or to the whole byte that holds them. */
ZARRI_PRIVATE uint64_t zarri_get_bits(zarri_numeric type, const uint8_t *from);
ZARRI_PRIVATE void zarri_put_bits(zarri_numeric type, uint8_t *to, uint64_t bits);
ZARRI_PRIVATE zarri_number zarri_get_number(zarri_numeric type, const uint8_t *from);
/* Always stores something, and returns ZARRI_FITS or why not. */
ZARRI_PRIVATE int zarri_put_number(zarri_numeric type, uint8_t *to, zarri_number number, zarri_rules rules);
/* Of two numbers of one type. All NaNs are the same, and so are the two zeros. */
ZARRI_PRIVATE bool zarri_same_number(zarri_number a, zarri_number b);
/* Divides by 2^shift. */
ZARRI_PRIVATE uint64_t zarri_round_off(uint64_t magnitude, uint64_t shift, bool negative, unsigned rounding);

/* The same through a double, which is quick for the types that C has, and rounds only the largest integers. */
ZARRI_PRIVATE double zarri_get_real(zarri_numeric type, const uint8_t *from);
ZARRI_PRIVATE int zarri_put_real(zarri_numeric type, uint8_t *to, double real, zarri_rules rules);
/* By its bits, so that no compiler option can take the answer for granted. */
ZARRI_PRIVATE bool zarri_is_finite(double real);
ZARRI_PRIVATE double zarri_nearest_whole(double real);

/* One value, which may be complex. */
ZARRI_PRIVATE int zarri_convert_value(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                      zarri_rules rules);
/* As zarr_convert, for types that zarri_check_conversion has passed. */
ZARRI_PRIVATE zarr_status zarri_convert(zarri_call *call, uint32_t to, uint8_t *out, uint32_t from, const uint8_t *in,
                                        size_t count, uint32_t overflow);
ZARRI_PRIVATE zarr_status zarri_check_conversion(zarri_call *call, uint32_t to, uint32_t from, uint32_t overflow);
/* Refuses a caller's values that have more bits than their type, such as 9 as an int4. */
ZARRI_PRIVATE zarr_status zarri_check_convertible(zarri_call *call, uint32_t dtype, const uint8_t *values,
                                                  size_t count);
/* Fails with ZARR_ERR_OVERFLOW: "`value` does not fit `what`". */
ZARRI_PRIVATE zarr_status zarri_does_not_fit(zarri_call *call, uint32_t dtype, const uint8_t *value, const char *what);

/* Reads a fill value of any type of number or time, into `out` in the host's byte order. A float beyond the type's
 * range becomes an infinity or the largest value, unless it `must_fit`. */
ZARRI_PRIVATE bool zarri_parse_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out);
#ifndef ZARR_NO_WRITE
/* v2 has no spelling for a NaN's payload. */
ZARRI_PRIVATE void zarri_add_scalar(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2);
#endif

/* The size of the parts of a value whose bytes change places with the byte order. 1 for a record. */
ZARRI_PRIVATE size_t zarri_swap_width_of(uint32_t dtype);
ZARRI_INLINE size_t zarri_field_size(const zarr_field *field) {
    return field->value_size * ZARRI_MAX(field->count, 1);
}
/* Whether the values of a record or of a type below 8 bits differ between disk and memory. */
ZARRI_PRIVATE bool zarri_differs_on_disk(const zarr_field *type, bool big_endian);
/* Brings `count` such values, `pitch` apart, from one form into the other. */
ZARRI_PRIVATE void zarri_translate_values(const zarr_field *type, bool big_endian, uint8_t *values, size_t count,
                                          size_t pitch, bool to_disk);
/* Whether any bytes make a valid value. */
ZARRI_PRIVATE bool zarri_takes_all_bits(const zarr_field *type);
/* What other readers would refuse or misread in such values from a caller, or NULL. */
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count, size_t pitch);
ZARRI_PRIVATE uint64_t zarri_hash_type(uint64_t hash, const zarr_field *type, bool with_byte_order);

#endif

/* Whether a number's magnitude is below 2^exponent, which NaN's is not. */
ZARRI_INLINE bool zarri_is_below(double real, unsigned exponent) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return (bits >> 52 & 0x7ff) < 1023 + exponent;
}

ZARRI_PRIVATE bool zarri_is_finite(double real) {
    return zarri_is_below(real, 1024);
}

/* For a number below 2^52. */
ZARRI_INLINE int64_t zarri_round_small(double real) {
    const int64_t whole = (int64_t)real, odd = whole % 2 != 0;
    const double rest = real - (double)whole;
    return whole + ((rest > 0.5) | ((rest >= 0.5) & odd)) - ((rest < -0.5) | ((rest <= -0.5) & odd));
}

ZARRI_PRIVATE double zarri_nearest_whole(double real) {
    if (!zarri_is_below(real, 52)) return real;
    const int64_t whole = zarri_round_small(real);
    return whole != 0 ? (double)whole : real * 0; /* Zero keeps its sign. */
}

typedef union zarri_c_value {
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    uint16_t uint16;
    uint32_t uint32;
    float float32;
} zarri_c_value;

ZARRI_INLINE bool zarri_get_quickly(zarri_numeric type, const uint8_t *from, double *real) {
    zarri_c_value value;
    if (type.big_endian != zarri_host_is_big_endian()) return false;
    switch (type.dtype) {
    case ZARR_UINT8: *real = *from; return true;
    case ZARR_INT8: *real = ((zarri_c_value *)memcpy(&value, from, 1))->int8; return true;
    case ZARR_INT16: *real = ((zarri_c_value *)memcpy(&value, from, 2))->int16; return true;
    case ZARR_UINT16: *real = ((zarri_c_value *)memcpy(&value, from, 2))->uint16; return true;
    case ZARR_INT32: *real = ((zarri_c_value *)memcpy(&value, from, 4))->int32; return true;
    case ZARR_UINT32: *real = ((zarri_c_value *)memcpy(&value, from, 4))->uint32; return true;
    case ZARR_FLOAT32: *real = (double)((zarri_c_value *)memcpy(&value, from, 4))->float32; return true;
    case ZARR_FLOAT64: memcpy(real, from, 8); return true;
    case ZARR_INT64:
        *real = (double)((zarri_c_value *)memcpy(&value, from, 8))->int64;
        return zarri_is_below(*real, 52);
    default: return false;
    }
}

ZARRI_INLINE bool zarri_put_whole(uint8_t *to, size_t size, int64_t whole, int64_t least, int64_t most) {
    memcpy(to, (const uint8_t *)&whole + (zarri_host_is_big_endian() ? sizeof whole - size : 0), size);
    return whole >= least && whole <= most;
}

/* Only what is sure to fit. */
ZARRI_INLINE bool zarri_put_quickly(zarri_numeric type, uint8_t *to, double real, unsigned rounding) {
    if (type.big_endian != zarri_host_is_big_endian()) return false;
    if (type.dtype == ZARR_FLOAT64) {
        memcpy(to, &real, sizeof real);
        return true;
    }
    if (rounding != ZARRI_TO_EVEN || !zarri_is_below(real, 52)) return false;
    if (type.dtype == ZARR_FLOAT32) {
        const float narrow = (float)real;
        memcpy(to, &narrow, sizeof narrow);
        return true;
    }
    const int64_t whole = zarri_round_small(real);
    switch (type.dtype) {
    case ZARR_INT8: return zarri_put_whole(to, 1, whole, INT8_MIN, INT8_MAX);
    case ZARR_UINT8: return zarri_put_whole(to, 1, whole, 0, UINT8_MAX);
    case ZARR_INT16: return zarri_put_whole(to, 2, whole, INT16_MIN, INT16_MAX);
    case ZARR_UINT16: return zarri_put_whole(to, 2, whole, 0, UINT16_MAX);
    case ZARR_INT32: return zarri_put_whole(to, 4, whole, INT32_MIN, INT32_MAX);
    case ZARR_UINT32: return zarri_put_whole(to, 4, whole, 0, UINT32_MAX);
    case ZARR_INT64: return zarri_put_whole(to, 8, whole, INT64_MIN, INT64_MAX);
    default: return false;
    }
}

ZARRI_PRIVATE double zarri_get_real(zarri_numeric type, const uint8_t *from) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    double real = 0;
    if (!zarri_get_quickly(type, from, &real))
        zarri_put_number(zarri_in_memory(ZARR_FLOAT64), (uint8_t *)&real, zarri_get_number(type, from), nearest);
    return real;
}

ZARRI_PRIVATE int zarri_put_real(zarri_numeric type, uint8_t *to, double real, zarri_rules rules) {
    if (zarri_put_quickly(type, to, real, rules.rounding)) return ZARRI_FITS;
    return zarri_put_number(type, to, zarri_get_number(zarri_in_memory(ZARR_FLOAT64), (const uint8_t *)&real), rules);
}

ZARRI_PRIVATE int zarri_convert_value(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in,
                                      zarri_rules rules) {
    const zarri_numeric to_part = zarri_part_of(to), from_part = zarri_part_of(from);
    const int fit = zarri_put_number(to_part, out, zarri_get_number(from_part, in), rules);
    zarri_number imaginary = ZARR_ZERO_INIT;
    if (from.dtype != from_part.dtype) imaginary = zarri_get_number(from_part, in + zarr_dtype_size(from_part.dtype));
    int second_fit = imaginary.sort == ZARRI_FINITE && imaginary.significand == 0 ? ZARRI_FITS : ZARRI_OUT_OF_RANGE;
    if (to.dtype != to_part.dtype)
        second_fit = zarri_put_number(to_part, out + zarr_dtype_size(to_part.dtype), imaginary, rules);
    return ZARRI_MAX(fit, second_fit);
}

ZARRI_PRIVATE zarr_status zarri_does_not_fit(zarri_call *call, uint32_t dtype, const uint8_t *value, const char *what) {
    char shown[64];
    zarri_text text = zarri_text_over(shown, sizeof shown);
#ifdef ZARR_NO_WRITE
    (void)value;
    zarri_text_print(&text, "of type %s", zarr_dtype_name(dtype));
#else
    zarri_add_scalar(&text, dtype, value, true);
#endif
    return ZARRI_FAIL(call, ZARR_ERR_OVERFLOW, "the value %s does not fit %s", shown, what);
}

ZARRI_PRIVATE zarr_status zarri_convert(zarri_call *call, uint32_t to, uint8_t *out, uint32_t from, const uint8_t *in,
                                        size_t count, uint32_t overflow) {
    const zarri_numeric to_type = zarri_in_memory(to), from_type = zarri_in_memory(from);
    const size_t to_size = zarr_dtype_size(to), from_size = zarr_dtype_size(from);
    const zarri_rules rules = {ZARRI_TO_EVEN, ZARRI_SATURATE};
    for (; count > 0; count--, out += to_size, in += from_size) {
        double real;
        if (zarri_get_quickly(from_type, in, &real) && zarri_put_quickly(to_type, out, real, ZARRI_TO_EVEN)) continue;
        if (zarri_convert_value(to_type, out, from_type, in, rules) != ZARRI_FITS && overflow == ZARR_OVERFLOW_FAIL)
            return zarri_does_not_fit(call, from, in, zarr_dtype_name(to));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_check_conversion(zarri_call *call, uint32_t to, uint32_t from, uint32_t overflow) {
    if (zarri_dtype_of(to) == NULL || zarri_dtype_of(from) == NULL || overflow > ZARR_OVERFLOW_CLAMP)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a data type or the rule for overflow is not valid");
    if (zarri_is_number(to) && zarri_is_number(from)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_TYPE, "there is no conversion between %s and %s", zarr_dtype_name(from),
                      zarr_dtype_name(to));
}

ZARRI_PRIVATE zarr_status zarri_check_convertible(zarri_call *call, uint32_t dtype, const uint8_t *values,
                                                  size_t count) {
    zarr_field type = ZARR_ZERO_INIT;
    type.dtype = dtype;
    type.value_size = 1;
    const char *fault = zarri_is_narrow(dtype) ? zarri_find_invalid(&type, values, count, 1) : NULL;
    return fault == NULL ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s, %s", fault, zarr_dtype_name(dtype));
}

#if ZARRI_CONVERSION
ZARR_API zarr_status zarr_convert(uint32_t to_dtype, void *out, size_t out_size, uint32_t from_dtype, const void *in,
                                  size_t in_size, uint32_t overflow, zarr_error *error) {
    zarri_call call = ZARR_ZERO_INIT;
    call.error = error;
    zarri_error_clear(error);
    ZARRI_TRY(zarri_check_conversion(&call, to_dtype, from_dtype, overflow));
    const size_t from_size = zarri_dtype_of(from_dtype)->size, count = in_size / from_size;
    const uint64_t needed = zarri_multiply(count, zarr_dtype_size(to_dtype));
    if (in_size > 0 && (in == NULL || out == NULL))
        return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "a buffer");
    if (in_size % from_size != 0)
        return ZARRI_FAIL(&call, ZARR_ERR_BUFFER, "%zu bytes are no whole number of values of %zu", in_size, from_size);
    ZARRI_TRY(zarri_check_convertible(&call, from_dtype, (const uint8_t *)in, count));
    if (needed <= out_size)
        return zarri_convert(&call, to_dtype, (uint8_t *)out, from_dtype, (const uint8_t *)in, count, overflow);
    (void)ZARRI_FAIL(&call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the values need %llu", out_size,
                     ZARRI_ULL(needed));
    zarri_note_needed(&call, needed);
    return ZARR_ERR_BUFFER;
}
#endif

/* ---- src/types/fields.c ---- */
/* Goes through the parts of values: a record's fields, a string's characters. */

#define zarri_is_utf32(dtype) (zarri_is_sized(dtype) && (dtype) == ZARR_FIXED_UTF32)
#define zarri_field_count(type) (zarri_is_record((type)->dtype) ? (type)->field_count : 0)

ZARRI_PRIVATE size_t zarri_swap_width_of(uint32_t dtype) {
    return zarri_is_utf32(dtype) ? 4 : ZARRI_MAX(zarri_dtype_of(dtype)->bits / 8U, 1);
}

static bool zarri_field_swaps(const zarr_field *field, bool big_endian) {
    return zarri_swap_width_of(field->dtype) > 1 && (big_endian || field->big_endian) != zarri_host_is_big_endian();
}

ZARRI_PRIVATE bool zarri_differs_on_disk(const zarr_field *type, bool big_endian) {
    for (size_t i = 0; i < type->field_count; i++)
        if (zarri_field_swaps(&type->fields[i], big_endian) || zarri_differs_on_disk(&type->fields[i], big_endian))
            return true;
    return zarri_is_narrow(type->dtype);
}

static void zarri_translate_field(const zarr_field *type, bool big_endian, uint8_t *value, bool to_disk) {
    const zarri_numeric native = zarri_in_memory(type->dtype);
    if (type->field_count > 0) {
        zarri_translate_values(type, big_endian, value, ZARRI_MAX(type->count, 1), type->value_size, to_disk);
    } else if (!zarri_is_narrow(type->dtype)) {
        zarri_swap_bytes(value, zarri_field_size(type), zarri_swap_width_of(type->dtype));
    } else {
        const uint64_t kept = to_disk ? zarri_low_bits(zarri_dtype_of(type->dtype)->bits) : UINT8_MAX;
        for (size_t i = 0; i < zarri_field_size(type); i++)
            value[i] = (uint8_t)(zarri_get_bits(native, value + i) & kept);
    }
}

ZARRI_PRIVATE void zarri_translate_values(const zarr_field *type, bool big_endian, uint8_t *values, size_t count,
                                          size_t pitch, bool to_disk) {
    const bool record = type->field_count > 0;
    for (size_t i = 0; i < ZARRI_MAX(type->field_count, 1); i++) {
        const zarr_field *field = record ? &type->fields[i] : type;
        if (!zarri_field_swaps(field, big_endian) && !zarri_differs_on_disk(field, big_endian)) continue;
        for (size_t n = 0; n < count; n++)
            zarri_translate_field(field, big_endian, values + n * pitch + field->offset, to_disk);
    }
}

ZARRI_PRIVATE bool zarri_takes_all_bits(const zarr_field *type) {
    for (size_t i = 0; i < zarri_field_count(type); i++)
        if (!zarri_takes_all_bits(&type->fields[i])) return false;
    return type->dtype != ZARR_BOOL && !zarri_is_utf32(type->dtype) && !zarri_is_narrow(type->dtype);
}

static const char *zarri_find_invalid_in(uint32_t dtype, const uint8_t *data, size_t size) {
    for (size_t at = 0; dtype == ZARR_BOOL && at < size; at++)
        if (data[at] > 1) return "a bool must be 0 or 1";
    for (size_t at = 0; zarri_is_utf32(dtype) && at < size; at += 4)
        if (zarri_load(data + at, 4, zarri_host_is_big_endian()) > 0x10ffff) return "a character lies beyond Unicode";
    for (size_t at = 0; zarri_is_narrow(dtype) && at < size; at++)
        if ((uint8_t)zarri_get_bits(zarri_in_memory(dtype), data + at) != data[at])
            return "a value has more bits than its type";
    return NULL;
}

#if ZARRI_RECORDS
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count,
                                             size_t pitch) {
    const char *fault = NULL;
    if (!zarri_is_record(type->dtype)) {
        if (pitch == type->value_size) return zarri_find_invalid_in(type->dtype, values, count * pitch);
        for (size_t n = 0; n < count && fault == NULL; n++)
            fault = zarri_find_invalid_in(type->dtype, values + n * pitch, type->value_size);
    }
    for (size_t i = 0; fault == NULL && i < zarri_field_count(type); i++) {
        const zarr_field *field = &type->fields[i];
        if (zarri_takes_all_bits(field)) continue;
        for (size_t at = 0; fault == NULL && at < zarri_field_size(field); at += field->value_size)
            fault = zarri_find_invalid(field, values + field->offset + at, count, pitch);
    }
    return fault;
}
#else
/* Only records make values lie apart. */
ZARRI_PRIVATE const char *zarri_find_invalid(const zarr_field *type, const uint8_t *values, size_t count,
                                             size_t pitch) {
    return zarri_find_invalid_in(type->dtype, values, count * pitch);
}
#endif

ZARRI_PRIVATE uint64_t zarri_hash_type(uint64_t hash, const zarr_field *type, bool with_byte_order) {
    const size_t facts[] = {type->dtype, type->value_size, type->count, type->field_count,
                            with_byte_order && type->big_endian};
    hash = zarri_hash(hash, facts, sizeof facts);
    if (type->name != NULL) hash = zarri_hash(hash, type->name, strlen(type->name) + 1);
    if (type->time_unit != NULL) hash = zarri_hash(hash, type->time_unit, strlen(type->time_unit) + 1);
    for (size_t i = 0; i < zarri_field_count(type); i++)
        hash = zarri_hash_type(hash, &type->fields[i], with_byte_order);
    return hash;
}

/* ---- src/types/numbers.c ---- */
/* Takes numbers of every type apart, and puts them together again, in whole-number arithmetic. */

ZARRI_PRIVATE unsigned zarri_bit_length(uint64_t value) {
    unsigned length = 0;
    for (unsigned step = 32; step > 0; step /= 2) {
        if (value >> step == 0) continue;
        value >>= step;
        length += step;
    }
    return length + (unsigned)value;
}

static uint64_t zarri_extend(const zarri_dtype *type, uint64_t bits) {
    const uint64_t sign = zarri_is_signed(type) ? UINT64_C(1) << (type->bits - 1) : 0;
    return ((bits & zarri_low_bits(type->bits)) ^ sign) - sign;
}

ZARRI_PRIVATE uint64_t zarri_get_bits(zarri_numeric type, const uint8_t *from) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    return zarri_extend(row, zarri_load(from, row->size, type.big_endian));
}

ZARRI_PRIVATE void zarri_put_bits(zarri_numeric type, uint8_t *to, uint64_t bits) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    zarri_store(to, row->size, type.big_endian, zarri_extend(row, bits));
}

/* 0 for a float without a sign. */
static uint64_t zarri_sign_bit(const zarri_dtype *type) {
    return type->specials == ZARRI_POWERS_OF_2 ? 0 : UINT64_C(1) << (type->bits - 1);
}

static uint64_t zarri_largest_finite(const zarri_dtype *type) {
    const uint64_t ones = zarri_low_bits(type->bits) - zarri_sign_bit(type);
    if (type->specials == ZARRI_IEEE) return ones - (UINT64_C(1) << type->fraction_bits);
    return type->specials == ZARRI_NAN_ON_TOP || type->specials == ZARRI_POWERS_OF_2 ? ones - 1 : ones;
}

static zarri_number zarri_split_float(const zarri_dtype *type, uint64_t bits) {
    const uint64_t magnitude = bits & ~zarri_sign_bit(type), largest = zarri_largest_finite(type);
    const uint64_t one = UINT64_C(1) << type->fraction_bits;
    const int32_t biased = (int32_t)(magnitude >> type->fraction_bits);
    const bool normal = biased > 0 || type->specials == ZARRI_POWERS_OF_2;
    zarri_number number = {(magnitude & (one - 1)) | (normal ? one : 0),
                           (normal ? biased : 1) - type->bias - type->fraction_bits, ZARRI_FINITE, bits != magnitude};
    if (magnitude > largest)
        number.sort = type->specials == ZARRI_IEEE && magnitude == largest + 1 ? ZARRI_INFINITE : ZARRI_NAN;
    if (type->specials == ZARRI_NAN_FOR_MINUS_0 && bits == zarri_sign_bit(type)) {
        number.sort = ZARRI_NAN;
        number.negative = false;
    }
    return number;
}

ZARRI_PRIVATE zarri_number zarri_get_number(zarri_numeric type, const uint8_t *from) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    const uint64_t bits = zarri_get_bits(type, from);
    if (row->kind == 'f') return zarri_split_float(row, bits);
    const bool negative = zarri_is_signed(row) && bits >> 63 != 0;
    const zarri_number number = {row->kind == 'b' ? bits != 0 : negative ? 0 - bits : bits, 0, ZARRI_FINITE, negative};
    return number;
}

ZARRI_PRIVATE bool zarri_same_number(zarri_number a, zarri_number b) {
    if (a.sort != b.sort || a.sort == ZARRI_NAN) return a.sort == b.sort;
    return a.significand == b.significand &&
           (a.significand == 0 || (a.exponent == b.exponent && a.negative == b.negative));
}

ZARRI_PRIVATE uint64_t zarri_round_off(uint64_t magnitude, uint64_t shift, bool negative, unsigned rounding) {
    if (shift == 0) return magnitude;
    const uint64_t whole = shift < 64 ? magnitude >> shift : 0;
    const bool half = shift <= 64 && (magnitude >> (shift - 1) & 1) != 0;
    const bool more = (magnitude & zarri_low_bits((unsigned)ZARRI_MIN(shift - 1, 64))) != 0;
    switch (rounding) {
    case ZARRI_TO_EVEN: return whole + (half && (more || whole % 2 == 1));
    case ZARRI_AWAY: return whole + half;
    case ZARRI_TO_ZERO: return whole;
    default: return whole + ((half || more) && negative == (rounding == ZARRI_DOWN));
    }
}

static int zarri_join_integer(const zarri_dtype *type, zarri_number number, zarri_rules rules, uint64_t *bits) {
    const uint64_t most = zarri_is_signed(type) ? zarri_low_bits(type->bits - 1U) + number.negative
                          : number.negative     ? 0
                                                : zarri_low_bits(type->bits);
    uint64_t magnitude = number.sort == ZARRI_NAN ? 0 : most;
    int fit = ZARRI_NO_SUCH_VALUE;
    if (number.sort == ZARRI_FINITE) {
        if (number.exponent < 0)
            magnitude =
                zarri_round_off(number.significand, (uint64_t)-number.exponent, number.negative, rules.rounding);
        else magnitude = number.exponent < 64 ? number.significand << number.exponent : 0;
        const bool huge =
            number.significand != 0 && (int32_t)zarri_bit_length(number.significand) + number.exponent > 64;
        fit = huge || magnitude > most ? ZARRI_OUT_OF_RANGE : ZARRI_FITS;
        if (fit != ZARRI_FITS && rules.beyond != ZARRI_WRAP) magnitude = most;
    }
    *bits = number.negative ? 0 - magnitude : magnitude;
    return fit;
}

/* As if the exponent had no upper bound. */
static uint64_t zarri_float_magnitude(const zarri_dtype *type, zarri_number number, unsigned rounding) {
    if (number.significand == 0) return 0;
    const bool powers = type->specials == ZARRI_POWERS_OF_2;
    const int32_t leading = (int32_t)zarri_bit_length(number.significand) - 1 + number.exponent;
    const int32_t exponent = ZARRI_MAX(leading, (powers ? 0 : 1) - type->bias);
    const int32_t shift = exponent - type->fraction_bits - number.exponent;
    const uint64_t significand = shift > 0
                                     ? zarri_round_off(number.significand, (uint64_t)shift, number.negative, rounding)
                                     : number.significand << -shift;
    /* The leading bit, and a carry out of it, add themselves to the exponent. */
    return ((uint64_t)(exponent + type->bias - 1) << type->fraction_bits) +
           (powers ? ZARRI_MAX(significand, 1) : significand);
}

static int zarri_join_float(const zarri_dtype *type, zarri_number number, zarri_rules rules, uint64_t *bits) {
    const uint64_t largest = zarri_largest_finite(type), sign = number.negative ? zarri_sign_bit(type) : 0;
    const bool ieee = type->specials == ZARRI_IEEE;
    *bits = 0;
    if (number.sort == ZARRI_NAN) {
        if (type->specials == ZARRI_ONLY_FINITE) return ZARRI_NO_SUCH_VALUE;
        *bits = sign | (largest + 1) | (ieee ? UINT64_C(1) << (type->fraction_bits - 1) : 0);
        return ZARRI_FITS;
    }
    const int beyond = number.sort == ZARRI_FINITE ? ZARRI_OUT_OF_RANGE : ZARRI_NO_SUCH_VALUE;
    if (type->specials == ZARRI_POWERS_OF_2 && (number.negative || number.significand == 0)) return beyond;
    const uint64_t magnitude =
        number.sort == ZARRI_FINITE ? zarri_float_magnitude(type, number, rules.rounding) : UINT64_MAX;
    if (magnitude <= largest) {
        *bits = magnitude == 0 && type->specials == ZARRI_NAN_FOR_MINUS_0 ? 0 : sign | magnitude;
        return ZARRI_FITS;
    }
    *bits = sign | (largest + (ieee && (number.sort == ZARRI_INFINITE || rules.beyond != ZARRI_SATURATE)));
    return ieee && number.sort == ZARRI_INFINITE ? +ZARRI_FITS : beyond;
}

ZARRI_PRIVATE int zarri_put_number(zarri_numeric type, uint8_t *to, zarri_number number, zarri_rules rules) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint64_t bits = number.sort != ZARRI_FINITE || number.significand != 0;
    int fit = ZARRI_FITS;
    if (row->kind != 'b') fit = (row->kind == 'f' ? zarri_join_float : zarri_join_integer)(row, number, rules, &bits);
    zarri_put_bits(type, to, bits);
    return fit;
}

/* ---- src/types/scalars.c ---- */
/* Single numbers, as fill values spell them in JSON. */

static bool zarri_parse_hex(const char *value, size_t size, uint64_t *bits) {
    static const char digits[] = "0123456789abcdef";
    const char *at = zarri_after(value, "\"0x");
    *bits = 0;
    for (size_t i = 0; at != NULL && i < 2 * size; i++) {
        const char *digit = strchr(digits, *at++ | 0x20);
        if (digit == NULL) return false;
        *bits = *bits << 4 | (uint64_t)(digit - digits);
    }
    return at != NULL && *at == '"';
}

/* A bool, an integer, or an IEEE float of `size` bytes. */
static bool zarri_parse_core_scalar(const char *value, char kind, size_t size, bool must_fit, uint8_t *out) {
    uint64_t bits = zarri_json_opens(value, 't');
    bool negative = false;
    if (value == NULL) return false;
    if (kind == 'f' || kind == 'c') {
        if (!zarri_parse_hex(value, size, &bits) &&
            !zarri_json_float_within(value, zarri_float_format_of(size), must_fit, &bits))
            return false;
    } else if (kind != 'b' || (*value != 't' && *value != 'f')) {
        const uint64_t most = kind == 'b' ? 1 : UINT64_MAX >> (64 - 8 * size + (kind == 'i'));
        if (!zarri_json_integer(value, &bits, &negative) || bits - negative > most || (negative && kind != 'i'))
            return false;
    }
    zarri_store(out, size, zarri_host_is_big_endian(), negative ? 0 - bits : bits);
    return true;
}

static bool zarri_parse_small_float(const char *value, zarri_numeric type, bool must_fit, uint8_t *out) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    uint64_t bits;
    double real;
    if (value != NULL && zarri_parse_hex(value, zarr_dtype_size(type.dtype), &bits)) {
        zarri_put_bits(type, out, bits);
        return !must_fit || bits >> zarri_dtype_of(type.dtype)->bits == 0;
    }
    if (!zarri_parse_core_scalar(value, 'f', sizeof real, must_fit, (uint8_t *)&real)) return false;
    const int fit = zarri_put_real(type, out, real, nearest);
    /* Writers give 0 as every type's default, even where there is none. */
    if (fit == ZARRI_OUT_OF_RANGE) return !must_fit || !(real > 0 || real < 0);
    return fit == ZARRI_FITS;
}

static bool zarri_parse_small_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out) {
    const char kind = zarri_dtype_of(dtype)->kind;
    if (kind == 'f') return zarri_parse_small_float(value, zarri_in_memory(dtype), must_fit, out);
    return zarri_parse_core_scalar(value, kind, 1, must_fit, out) &&
           (uint8_t)zarri_get_bits(zarri_in_memory(dtype), out) == *out;
}

ZARRI_PRIVATE bool zarri_parse_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out) {
    if (zarri_is_small(dtype)) return zarri_parse_small_scalar(value, dtype, must_fit, out);
    if (zarri_is_time(dtype) && zarri_json_is(value, "NaT")) value = "-9223372036854775808";
    const zarri_dtype *type = zarri_dtype_of(zarri_is_time(dtype) ? +ZARR_INT64 : dtype);
    const size_t size = type->bits / 8U;
    const char *imaginary = "0";
    if (type->kind == 'c' && zarri_json_opens(value, '[')) {
        if (zarri_json_count(value) != 2) return false;
        value = zarri_json_first(value);
        imaginary = zarri_json_next(value);
    }
    return zarri_parse_core_scalar(value, type->kind, size, must_fit, out) &&
           (type->kind != 'c' || zarri_parse_core_scalar(imaginary, 'f', size, must_fit, out + size));
}

#ifndef ZARR_NO_WRITE
static void zarri_add_hex(zarri_text *text, size_t size, uint64_t bits) {
    zarri_text_add(text, "\"0x", 3);
    for (size_t digit = 2 * size; digit-- > 0;) zarri_text_add(text, &"0123456789abcdef"[bits >> 4 * digit & 15], 1);
    zarri_text_add(text, "\"", 1);
}

#if ZARRI_READABLE_JSON
/* Only a NaN with a payload is spelt as its bits. */
static bool zarri_add_float_as_number(zarri_text *text, size_t size, uint64_t bits, uint64_t usual_nan) {
    const zarri_float_format format = zarri_float_format_of(size);
    const uint64_t magnitude = bits & zarri_low_bits(8 * (unsigned)size - 1), infinity = usual_nan & (usual_nan - 1);
    if (magnitude > infinity && bits != usual_nan) return false;
    zarri_json_add_float(text, format, bits);
    return true;
}
#else
/* For less flash, all but two values are spelt as their bits. */
static bool zarri_add_float_as_number(zarri_text *text, size_t size, uint64_t bits, uint64_t usual_nan) {
    (void)size;
    if (bits != 0 && bits != usual_nan) return false;
    zarri_text_print(text, bits == 0 ? "0.0" : "\"NaN\"");
    return true;
}
#endif

static void zarri_add_core_scalar(zarri_text *text, char kind, size_t size, const uint8_t *value, bool v2) {
    const uint64_t bits = zarri_load(value, size, zarri_host_is_big_endian()), sign = UINT64_C(1) << (8 * size - 1);
    if (kind == 'b') {
        zarri_text_print(text, bits != 0 ? "true" : "false");
    } else if (kind == 'i' || kind == 'u') {
        const bool negative = kind == 'i' && bits >= sign;
        zarri_text_print(text, "%s%llu", negative ? "-" : "", ZARRI_ULL(negative ? 2 * sign - bits : bits));
    } else {
        const zarri_float_format format = zarri_float_format_of(size);
        const uint64_t usual_nan = sign - (UINT64_C(1) << (format.fraction_bits - 1));
        if (v2) zarri_json_add_float(text, format, bits);
        else if (!zarri_add_float_as_number(text, size, bits, usual_nan)) zarri_add_hex(text, size, bits);
    }
}

static void zarri_add_small_float(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2) {
    const zarri_numeric type = zarri_in_memory(dtype);
    const double real = zarri_get_real(type, value);
    const size_t size = zarr_dtype_size(dtype);
    const bool is_nan = zarri_get_number(type, value).sort == ZARRI_NAN;
    uint8_t usual_nan[2];
    if (is_nan && !v2 && zarri_parse_small_float("NaN", type, false, usual_nan) && memcmp(value, usual_nan, size) != 0)
        zarri_add_hex(text, size, zarri_get_bits(type, value));
    else zarri_add_core_scalar(text, 'f', sizeof real, (const uint8_t *)&real, true);
}

ZARRI_PRIVATE void zarri_add_scalar(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2) {
    const zarri_dtype *type = zarri_dtype_of(zarri_is_time(dtype) ? +ZARR_INT64 : dtype);
    const bool is_complex = type->kind == 'c';
    const size_t size = is_complex ? type->size / 2U : type->size;
    if (zarri_is_small(dtype) && type->kind == 'f') {
        zarri_add_small_float(text, dtype, value, v2);
        return;
    }
    for (size_t at = 0; at < type->size; at += size) {
        if (is_complex) zarri_text_print(text, at == 0 ? "[" : ", ");
        zarri_add_core_scalar(text, type->kind, size, value + at, v2);
    }
    if (is_complex) zarri_text_print(text, "]");
}
#endif

/* ---- src/types/table.c ---- */
/* The table of data types. */

#define ZARRI_WHOLE(name, kind, size, bits)                                                                            \
    { name, kind, size, bits, 0, 0, 0 }
/* A type that the build lacks has a row without a name, or none if no later type needs one. */
#define ZARRI_WHOLE_IF(feature, name, kind, size, bits) ZARRI_WHOLE((feature) ? (name) : NULL, kind, size, bits)

/* In the order of their public numbers. */
static const zarri_dtype zarri_dtypes[] = {
    ZARRI_WHOLE("bool", 'b', 1, 8),
    ZARRI_WHOLE("int8", 'i', 1, 8),
    ZARRI_WHOLE("int16", 'i', 2, 16),
    ZARRI_WHOLE("int32", 'i', 4, 32),
    ZARRI_WHOLE("int64", 'i', 8, 64),
    ZARRI_WHOLE("uint8", 'u', 1, 8),
    ZARRI_WHOLE("uint16", 'u', 2, 16),
    ZARRI_WHOLE("uint32", 'u', 4, 32),
    ZARRI_WHOLE("uint64", 'u', 8, 64),
    {"float16", 'f', 2, 16, 10, ZARRI_IEEE, 15},
    {"float32", 'f', 4, 32, 23, ZARRI_IEEE, 127},
    {"float64", 'f', 8, 64, 52, ZARRI_IEEE, 1023},
    {"complex64", 'c', 8, 32, 23, ZARRI_IEEE, 127},
    {"complex128", 'c', 16, 64, 52, ZARRI_IEEE, 1023},
#if ZARRI_STRINGS || ZARRI_TYPE_SETTINGS
    ZARRI_WHOLE_IF(ZARRI_STRINGS, "string", 'O', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_STRINGS, "bytes", 'O', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "null_terminated_bytes", 'S', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "fixed_length_utf32", 'U', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_TIMES, "numpy.datetime64", 'M', 8, 64),
    ZARRI_WHOLE_IF(ZARRI_TIMES, "numpy.timedelta64", 'm', 8, 64),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "struct", 'R', 0, 0),
    ZARRI_WHOLE_IF(ZARRI_RECORDS, "raw_bytes", 'V', 0, 0),
#endif
#if ZARRI_SMALL_TYPES
    {"bfloat16", 'f', 2, 16, 7, ZARRI_IEEE, 127},
    {"float8_e3m4", 'f', 1, 8, 4, ZARRI_IEEE, 3},
    {"float8_e4m3", 'f', 1, 8, 3, ZARRI_IEEE, 7},
    {"float8_e4m3fn", 'f', 1, 8, 3, ZARRI_NAN_ON_TOP, 7},
    {"float8_e4m3fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 8},
    {"float8_e4m3b11fnuz", 'f', 1, 8, 3, ZARRI_NAN_FOR_MINUS_0, 11},
    {"float8_e5m2", 'f', 1, 8, 2, ZARRI_IEEE, 15},
    {"float8_e5m2fnuz", 'f', 1, 8, 2, ZARRI_NAN_FOR_MINUS_0, 16},
    {"float8_e8m0fnu", 'f', 1, 8, 0, ZARRI_POWERS_OF_2, 127},
    {"float6_e2m3fn", 'f', 1, 6, 3, ZARRI_ONLY_FINITE, 1},
    {"float6_e3m2fn", 'f', 1, 6, 2, ZARRI_ONLY_FINITE, 3},
    {"float4_e2m1fn", 'f', 1, 4, 1, ZARRI_ONLY_FINITE, 1},
    ZARRI_WHOLE("int2", 'i', 1, 2),
    ZARRI_WHOLE("int4", 'i', 1, 4),
    ZARRI_WHOLE("uint2", 'u', 1, 2),
    ZARRI_WHOLE("uint4", 'u', 1, 4),
#endif
};

ZARRI_PRIVATE const zarri_dtype *zarri_dtype_of(uint32_t dtype) {
    return dtype - 1 < ZARRI_COUNT(zarri_dtypes) && zarri_dtypes[dtype - 1].name != NULL ? &zarri_dtypes[dtype - 1]
                                                                                         : NULL;
}

ZARR_API const char *zarr_dtype_name(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->name : NULL;
}

ZARR_API size_t zarr_dtype_size(uint32_t dtype) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    return type != NULL ? type->size : 0;
}

#if ZARRI_STRINGS || ZARRI_RECORDS
static uint32_t zarri_dtype_from_alias(const char *name) {
    static const struct {
        const char *name;
        uint8_t dtype;
    } aliases[] = {
#if ZARRI_STRINGS
        {"variable_length_bytes", ZARR_BYTES},
        {"variable_length_utf8", ZARR_STRING},
#endif
#if ZARRI_RECORDS
        {"structured", ZARR_RECORD},
#endif
#if ZARRI_MORE_CHECKS
        {"complex_float32", ZARR_COMPLEX64},
        {"complex_float64", ZARR_COMPLEX128},
#endif
    };
    for (size_t i = 0; i < ZARRI_COUNT(aliases); i++)
        if (strcmp(name, aliases[i].name) == 0) return aliases[i].dtype;
    return 0;
}
#else
#define zarri_dtype_from_alias(name) 0
#endif

ZARR_API uint32_t zarr_dtype_from_name(const char *name) {
    if (name == NULL) return 0;
    for (uint32_t i = 0; i < ZARRI_COUNT(zarri_dtypes); i++)
        if (zarri_dtypes[i].name != NULL && strcmp(name, zarri_dtypes[i].name) == 0) return i + 1;
    return zarri_dtype_from_alias(name);
}

/* ---- src/kernels/caches.c ---- */
/* Keeps the CPU from waiting for the user's buffer: by fetching its lines early, or by not fetching them at all. */

/* ---- src/kernels/walk.h ---- */
/* A walk visits the selected bytes of a decoded chunk in the order in which they are stored, and knows where each
 * belongs in the user's buffer. A codec can so serve a selection window by window, and skip what lies between. */
#ifndef ZARRI_WALK_H
#define ZARRI_WALK_H

/* ---- src/kernels/kernels.h ---- */
/* The loops that touch every byte: shuffle, bit shuffle and CRC32C, once for each instruction set. */
#ifndef ZARRI_KERNELS_H
#define ZARRI_KERNELS_H

#if !defined(ZARR_NO_SIMD) && (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#if defined(__x86_64__) && defined(__SSE2__)
#define ZARRI_X86
/* Unoptimised, AVX2 would take a third of the compile time, and crash on the unaligned stack of GCC for Windows. */
#ifdef __OPTIMIZE__
#define ZARRI_AVX2
#endif
#elif defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)
#define ZARRI_NEON
#endif
#endif

#ifdef __clang__
#define ZARRI_UNROLL _Pragma("unroll")
#else
#define ZARRI_UNROLL _Pragma("GCC unroll 16")
#endif
/* Vector helpers take widths that must become constants. Without optimisation, inlining them only costs time. */
#if defined(__OPTIMIZE__) && !defined(__TINYC__)
#define ZARRI_ALWAYS_INLINE static inline __attribute__((always_inline))
#else
#define ZARRI_ALWAYS_INLINE static inline
#endif

#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define ZARRI_PREFETCH(address) __builtin_prefetch(address)
#define ZARRI_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define ZARRI_PREFETCH(address) ((void)(address))
#define ZARRI_LIKELY(condition) (condition)
#endif

enum { ZARRI_CACHE_LINE = 64, ZARRI_ROWS_AHEAD = 8 };

/* An address beyond the buffer is harmless. */
ZARRI_INLINE void zarri_prefetch(uintptr_t start, size_t size) {
    for (uintptr_t at = start / ZARRI_CACHE_LINE * ZARRI_CACHE_LINE; at < start + size; at += ZARRI_CACHE_LINE)
        ZARRI_PREFETCH((const void *)at);
}

/* `count` runs of `size` bytes, each at one place in a chunk and at another in the user's buffer. */
typedef struct zarri_rows {
    uint8_t *user;
    size_t user_pitch;
    size_t offset;
    size_t pitch;
    size_t size;
    size_t count;
} zarri_rows;

#if ZARRI_FOR_SPEED
/* Short rows that lie apart defeat the CPU's own prefetching. */
ZARRI_INLINE void zarri_prefetch_later_row(const uint8_t *user, const zarri_rows *rows) {
    if (rows->count > ZARRI_ROWS_AHEAD && rows->size >= 2 * ZARRI_CACHE_LINE && rows->size <= 16 * ZARRI_CACHE_LINE)
        zarri_prefetch((uintptr_t)user + ZARRI_ROWS_AHEAD * rows->user_pitch, rows->size);
}
#else
#define zarri_prefetch_later_row(user, rows) ((void)(user), (void)(rows))
#endif

/* Byte b of the element at chunk offset o is planes[b][o / width]. The rows hold whole elements. */
typedef void (*zarri_shuffle_kernel)(const zarri_rows *rows, uint8_t *const *planes, size_t width);
/* Bit k of bytes[8 * j + e] is bit e of bits[k * stride + j], for each j below `count`. */
typedef void (*zarri_bit_kernel)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);

typedef struct zarri_kernels {
    uint32_t id;
    zarri_shuffle_kernel unshuffle; /* Planes to user. */
    zarri_bit_kernel unpack_bits;   /* Bits to bytes. */
    zarri_shuffle_kernel shuffle;
    zarri_bit_kernel pack_bits;
    uint32_t (*crc32c)(const uint8_t *data, size_t size);
} zarri_kernels;

/* Returns false if this build or this CPU lacks the set. */
ZARRI_PRIVATE bool zarri_kernels_choose(zarri_kernels *kernels, uint32_t wanted);
/* Sets all but `crc32c`. */
ZARRI_PRIVATE void zarri_kernels_scalar(zarri_kernels *kernels);

ZARRI_PRIVATE void zarri_unshuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width);
ZARRI_PRIVATE void zarri_shuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width);
ZARRI_PRIVATE void zarri_unpack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);
ZARRI_PRIVATE void zarri_pack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count);
ZARRI_PRIVATE uint32_t zarri_crc32c_scalar(const uint8_t *data, size_t size);

#ifdef ZARRI_AVX2
#include <immintrin.h>
#define ZARRI_WITH_AVX2 __attribute__((target("avx2")))

ZARRI_WITH_AVX2 ZARRI_ALWAYS_INLINE __m256i zarri_load_avx2(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

ZARRI_WITH_AVX2 ZARRI_ALWAYS_INLINE void zarri_store_avx2(void *to, __m256i value) {
    _mm256_storeu_si256((__m256i *)to, value);
}
#endif

#if defined(ZARRI_X86) || defined(ZARRI_NEON)
/* Replaces the scalar kernels with those of the set `wanted`, or of the best one, if the CPU has it. */
ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted);
/* Replaces the scalar shuffles with the quickest for a single job of `size` bytes. */
ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size);
#else
#define zarri_kernels_vectorise(kernels, wanted) ((void)0)
#define zarri_kernels_vectorise_for(kernels, size) ((void)(size))
#endif

#endif

#define ZARRI_WALK_DONE SIZE_MAX

typedef struct zarri_loop {
    size_t count;
    size_t at;
    size_t pitch;
    size_t user_pitch;
} zarri_loop;

typedef struct zarri_walk {
    uint8_t *user;
    zarri_loop *loops; /* Innermost first. */
    size_t depth;
    size_t run;      /* Bytes that are contiguous on both sides. */
    size_t unit;     /* Runs start and end at multiples of this. */
    size_t first;    /* The first selected byte, */
    size_t end;      /* the one after the last, */
    size_t selected; /* and how many there are. */
    size_t offset;   /* The next byte, or ZARRI_WALK_DONE. */
    size_t user_offset;
    size_t into_run;
    bool streaming; /* Whole cache lines go to the user past the caches. */
} zarri_walk;

/* A second walk that brings the user's bytes into the cache, a little at a time while a codec computes. Otherwise the
 * memory idles during LZ4, and the CPU during the shuffle. */
typedef struct zarri_lookahead {
    zarri_walk walk;
    zarri_loop loops[4];
    size_t limit; /* The chunk offset at which its steps stop. */
    size_t step;
    size_t pace; /* The codec calls zarri_lookahead_step after each so many bytes. */
} zarri_lookahead;

#if ZARRI_FOR_SPEED
/* Covers the walk up to the offset `limit`, during `streams` streams. Returns NULL if that is of no use. */
ZARRI_PRIVATE zarri_lookahead *zarri_lookahead_begin(zarri_lookahead *ahead, const zarri_walk *walk, size_t limit,
                                                     size_t streams);
#else
#define zarri_lookahead_begin(ahead, walk, limit, streams) ((void)(ahead), (void)(walk), (zarri_lookahead *)NULL)
#endif
ZARRI_PRIVATE void zarri_lookahead_step(zarri_lookahead *ahead);
ZARRI_PRIVATE void zarri_lookahead_reach(zarri_lookahead *ahead, size_t offset);

/* Starts a walk over one value of `size` bytes. `loops` needs room for every axis to be added. */
ZARRI_PRIVATE void zarri_walk_begin(zarri_walk *walk, const void *user, size_t size, zarri_loop *loops);
/* Repeats the walk `count` times, from `skip` bytes further into the chunk. Axes are added innermost first. */
ZARRI_PRIVATE void zarri_walk_add_axis(zarri_walk *walk, size_t skip, size_t count, size_t pitch, size_t user_pitch);
ZARRI_PRIVATE void zarri_walk_rewind(zarri_walk *walk);
/* Takes the next rows that lie below the chunk offset `limit`, if there are any. */
ZARRI_PRIVATE bool zarri_walk_next(zarri_walk *walk, size_t limit, zarri_rows *rows);

/* These move the walk through a window that holds the chunk's bytes from `base` to `base + size`. */
ZARRI_PRIVATE void zarri_walk_to_user(zarri_walk *walk, const uint8_t *window, size_t base, size_t size);
ZARRI_PRIVATE void zarri_walk_from_user(zarri_walk *walk, uint8_t *window, size_t base, size_t size);

#if defined(ZARRI_X86) && ZARRI_FOR_SPEED
#define ZARRI_STREAMING_STORES
/* Lets a walk stream if its runs are long enough. That saves fetching lines only to overwrite them, but the user
 * must fetch them afterwards. End it before another thread looks at the values. */
ZARRI_PRIVATE void zarri_walk_begin_streaming(zarri_walk *walk);
ZARRI_PRIVATE void zarri_walk_end_streaming(const zarri_walk *walk);
ZARRI_PRIVATE void zarri_stream_rows(const zarri_rows *rows, const uint8_t *window);
#else
#define zarri_walk_begin_streaming(walk) ((void)(walk))
#define zarri_walk_end_streaming(walk) ((void)(walk))
#endif

/* These cover all of the user's side, and leave the walk at its start. `value` has the size of one value. */
ZARRI_PRIVATE void zarri_walk_fill(zarri_walk *walk, const uint8_t *value, size_t size);
ZARRI_PRIVATE bool zarri_walk_holds_only(zarri_walk *walk, const uint8_t *value, size_t size);
/* Reverses each group of `width` bytes. */
ZARRI_PRIVATE void zarri_walk_swap(zarri_walk *walk, size_t width);

#endif

enum { ZARRI_LOOKAHEAD_STEP = 1024, ZARRI_MIN_STREAMED_RUN = 4 * ZARRI_CACHE_LINE };

/* The lines that a row shares with its neighbours, and which so cannot be streamed. */
ZARRI_INLINE void zarri_prefetch_ends(uintptr_t row, size_t size) {
    if (row % ZARRI_CACHE_LINE != 0) ZARRI_PREFETCH((const void *)row);
    if ((row + size) % ZARRI_CACHE_LINE != 0) ZARRI_PREFETCH((const void *)(row + size));
}

#if ZARRI_FOR_SPEED
ZARRI_PRIVATE zarri_lookahead *zarri_lookahead_begin(zarri_lookahead *ahead, const zarri_walk *walk, size_t limit,
                                                     size_t streams) {
    if (walk->depth > ZARRI_COUNT(ahead->loops) || walk->run < ZARRI_CACHE_LINE) return NULL;
    ahead->walk = *walk;
    ahead->walk.loops = ahead->loops;
    for (size_t i = 0; i < walk->depth; i++) ahead->loops[i] = walk->loops[i];
    ahead->limit = limit;
    ahead->step = (size_t)ZARRI_LOOKAHEAD_STEP * (walk->streaming ? 4 : 1);
    ahead->pace = ahead->step / streams;
    return ahead;
}
#endif

ZARRI_PRIVATE void zarri_lookahead_reach(zarri_lookahead *ahead, size_t offset) {
    for (zarri_rows rows; zarri_walk_next(&ahead->walk, offset, &rows);) {
        for (size_t i = 0; i < rows.count; i++) {
            const uintptr_t row = (uintptr_t)rows.user + i * rows.user_pitch;
            if (ahead->walk.streaming) zarri_prefetch_ends(row, rows.size);
            else zarri_prefetch(row, rows.size);
        }
    }
}

ZARRI_PRIVATE void zarri_lookahead_step(zarri_lookahead *ahead) {
    if (ahead->walk.offset < ahead->limit) zarri_lookahead_reach(ahead, ahead->walk.offset + ahead->step);
}

#ifdef ZARRI_STREAMING_STORES
#include <emmintrin.h>

ZARRI_INLINE void zarri_copy_within_line(uint8_t *to, const uint8_t *from, size_t size) {
    if (size < 16) {
        if (size > 0) memcpy(to, from, size);
        return;
    }
    memcpy(to, from, 16);
    if (size > 32) memcpy(to + 16, from + 16, 16);
    if (size > 48) memcpy(to + 32, from + 32, 16);
    if (size > 16) memcpy(to + size - 16, from + size - 16, 16);
}

ZARRI_PRIVATE void zarri_stream_rows(const zarri_rows *rows, const uint8_t *window) {
    const size_t size = rows->size, count = rows->count, pitch = rows->pitch, user_pitch = rows->user_pitch;
    uint8_t *const user = rows->user;
    for (size_t i = 0; i < count; i++) {
        uint8_t *to = user + i * user_pitch;
        const uint8_t *from = window + i * pitch;
        size_t at = ZARRI_MIN((0 - (uintptr_t)to) % ZARRI_CACHE_LINE, size);
        if (count > ZARRI_ROWS_AHEAD) zarri_prefetch_ends((uintptr_t)to + ZARRI_ROWS_AHEAD * user_pitch, size);
        zarri_copy_within_line(to, from, at);
        for (; size - at >= ZARRI_CACHE_LINE; at += ZARRI_CACHE_LINE) {
            ZARRI_UNROLL
            for (size_t part = 0; part < ZARRI_CACHE_LINE; part += 16)
                _mm_stream_si128((__m128i *)(void *)(to + at + part),
                                 _mm_loadu_si128((const __m128i *)(const void *)(from + at + part)));
        }
        zarri_copy_within_line(to + at, from + at, size - at);
    }
}

ZARRI_PRIVATE void zarri_walk_begin_streaming(zarri_walk *walk) {
    walk->streaming = walk->run >= ZARRI_MIN_STREAMED_RUN;
}

ZARRI_PRIVATE void zarri_walk_end_streaming(const zarri_walk *walk) {
    if (walk->streaming) _mm_sfence();
}
#endif

/* ---- src/kernels/neon.c ---- */
/* NEON operations for the vector kernels, and Armv8's CRC32C instructions. */
#ifdef ZARRI_NEON
#include <arm_neon.h>

typedef uint8x16_t zarri_vector_neon;

ZARRI_ALWAYS_INLINE uint8x16_t zarri_load_neon(const uint8_t *from) {
    return vld1q_u8(from);
}

ZARRI_ALWAYS_INLINE void zarri_store_neon(uint8_t *to, uint8x16_t value) {
    vst1q_u8(to, value);
}

ZARRI_ALWAYS_INLINE void zarri_load_two_neon(const uint8_t *from, size_t next_lane, uint8x16_t *a, uint8x16_t *b) {
    (void)next_lane;
    *a = vld1q_u8(from);
    *b = vld1q_u8(from + 16);
}

ZARRI_ALWAYS_INLINE void zarri_store_two_neon(uint8_t *to, size_t next_lane, uint8x16_t a, uint8x16_t b) {
    (void)next_lane;
    vst1q_u8(to, a);
    vst1q_u8(to + 16, b);
}

ZARRI_ALWAYS_INLINE void zarri_zip_neon(uint8x16_t a, uint8x16_t b, uint8x16_t *low, uint8x16_t *high) {
    const uint8x16x2_t zipped = vzipq_u8(a, b);
    *low = zipped.val[0];
    *high = zipped.val[1];
}

ZARRI_ALWAYS_INLINE void zarri_unzip_neon(uint8x16_t a, uint8x16_t b, uint8x16_t *even, uint8x16_t *odd) {
    const uint8x16x2_t unzipped = vuzpq_u8(a, b);
    *even = unzipped.val[0];
    *odd = unzipped.val[1];
}

/* Swaps the bits `mask << shift` of a with the bits `mask` of b. The shifts must be literal constants. */
ZARRI_ALWAYS_INLINE void zarri_swap_bits_neon(uint8x16_t *a, uint8x16_t *b, int shift, uint8_t mask) {
    const uint8x16_t old_a = *a, old_b = *b, low_bits = vdupq_n_u8(mask);
    if (shift == 4) {
        *a = vsliq_n_u8(old_a, old_b, 4);
        *b = vsriq_n_u8(old_b, old_a, 4);
    } else {
        *a = vbslq_u8(low_bits, old_a, shift == 1 ? vshlq_n_u8(old_b, 1) : vshlq_n_u8(old_b, 2));
        *b = vbslq_u8(low_bits, shift == 1 ? vshrq_n_u8(old_a, 1) : vshrq_n_u8(old_a, 2), old_b);
    }
}

#define ZARRI_V(name) zarri_##name##_neon
#define ZARRI_NARROWER(name) zarri_##name##_scalar
#define ZARRI_TARGET
#define ZARRI_UNZIP_WIDTH 16

/* ---- src/kernels/vector.inc ---- */
/* The vector kernels, included once for each instruction set. The includer defines:
 *   ZARRI_V(name)        the name with the set's suffix; ZARRI_V(vector) is the register type
 *   ZARRI_NARROWER(name) the same for the set that takes what is too short for this one
 *   ZARRI_TARGET         function attributes
 *   ZARRI_UNZIP_WIDTH    the widest element that is split faster by unzipping than by zipping
 * and the operations load, store, load_two, store_two, zip, unzip and swap_bits. Zips work within 16-byte lanes. */

/* A round of zips rotates each byte's index left by one bit, so log2(width) rounds turn planes into elements, and
 * four rounds turn elements into planes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(zip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) zipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++) ZARRI_V(zip)(v[i], v[i + width / 2], &zipped[2 * i], &zipped[2 * i + 1]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = zipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(unzip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) unzipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++)
        ZARRI_V(unzip)(v[2 * i], v[2 * i + 1], &unzipped[i], &unzipped[i + width / 2]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = unzipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(join)(uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(zip_round)(v, width);
    if (width > 2) ZARRI_V(zip_round)(v, width);
    if (width > 4) ZARRI_V(zip_round)(v, width);
    if (width > 8) ZARRI_V(zip_round)(v, width);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(store_two)(elements + 16 * i, 16 * width, v[i], v[i + 1]);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(split)(const uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(load_two)(elements + 16 * i, 16 * width, &v[i], &v[i + 1]);
    ZARRI_UNROLL
    for (size_t round = 0; round < 4; round++) {
        if (width > ZARRI_UNZIP_WIDTH) ZARRI_V(zip_round)(v, width);
        else if (width >> round > 1) ZARRI_V(unzip_round)(v, width);
    }
}

/* Moves as many elements as a register has bytes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_step)(uint8_t *elements, uint8_t *const *planes, size_t at,
                                                         size_t width, bool to_planes) {
    ZARRI_V(vector) v[16];
    if (to_planes) {
        ZARRI_V(split)(elements, v, width);
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) ZARRI_V(store)(planes[b] + at, v[b]);
    } else {
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) v[b] = ZARRI_V(load)(planes[b] + at);
        ZARRI_V(join)(elements, v, width);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_rows)(const zarri_rows *given, uint8_t *const *planes, size_t width,
                                                         bool to_planes) {
    const zarri_rows rows = *given; /* Byte stores could alias the originals, which would be loaded again each time. */
    const size_t lanes = sizeof(ZARRI_V(vector)), last = rows.size / width - lanes;
    uint8_t *plane[16];
    ZARRI_UNROLL
    for (size_t b = 0; b < width; b++) plane[b] = planes[b];
    for (size_t row = 0; row < rows.count; row++) {
        uint8_t *user = rows.user + row * rows.user_pitch;
        const size_t first = (rows.offset + row * rows.pitch) / width;
        size_t i = 0;
        zarri_prefetch_later_row(user, &rows);
        for (; ZARRI_FOR_SPEED && i < last; i += lanes)
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
        do { /* The last step overlaps the one before. */
            i = ZARRI_MIN(i, last);
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
            i += lanes;
        } while (i < last + lanes);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE bool ZARRI_V(move)(const zarri_rows *rows, uint8_t *const *planes, size_t width,
                                                    bool to_planes) {
    if (rows->size < sizeof(ZARRI_V(vector)) * width) return false;
    switch (width) {
    case 2: ZARRI_V(move_rows)(rows, planes, 2, to_planes); return true;
    case 4: ZARRI_V(move_rows)(rows, planes, 4, to_planes); return true;
    case 8: ZARRI_V(move_rows)(rows, planes, 8, to_planes); return true;
    case 16: ZARRI_V(move_rows)(rows, planes, 16, to_planes); return true;
    default: return false;
    }
}

ZARRI_TARGET static void ZARRI_V(unshuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, false)) ZARRI_NARROWER(unshuffle)(rows, planes, width);
}

ZARRI_TARGET static void ZARRI_V(shuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, true)) ZARRI_NARROWER(shuffle)(rows, planes, width);
}

/* Transposes, in every byte position at once, the 8 x 8 bits that eight registers hold there. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(transpose_bits)(ZARRI_V(vector) * v) {
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[2 * k], &v[2 * k + 1], 1, 0x55);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k + (k & 2)], &v[k + (k & 2) + 2], 2, 0x33);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k], &v[k + 4], 4, 0x0f);
}

ZARRI_TARGET static void ZARRI_V(unpack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) v[k] = ZARRI_V(load)(bits + k * stride + j);
        ZARRI_V(transpose_bits)(v);
        ZARRI_V(join)(bytes + 8 * j, v, 8);
    }
    if (j < count) ZARRI_NARROWER(unpack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

ZARRI_TARGET static void ZARRI_V(pack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_V(split)(bytes + 8 * j, v, 8);
        ZARRI_V(transpose_bits)(v);
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) ZARRI_V(store)(bits + k * stride + j, v[k]);
    }
    if (j < count) ZARRI_NARROWER(pack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

static void ZARRI_V(install)(zarri_kernels *kernels, uint32_t id) {
    kernels->id = id;
    kernels->unshuffle = ZARRI_V(unshuffle);
    kernels->shuffle = ZARRI_V(shuffle);
    kernels->unpack_bits = ZARRI_V(unpack_bits);
    kernels->pack_bits = ZARRI_V(pack_bits);
}

#undef ZARRI_V
#undef ZARRI_NARROWER
#undef ZARRI_TARGET
#undef ZARRI_UNZIP_WIDTH

#if defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || (defined(__linux__) && !defined(ZARR_NO_OS)))
#define ZARRI_ARM_CRC
#ifdef __ARM_FEATURE_CRC32
#define ZARRI_CRC_TARGET
#define ZARRI_CPU_HAS_CRC() true
#else
#include <sys/auxv.h>
#ifdef __clang__
#define ZARRI_CRC_TARGET __attribute__((target("crc")))
#else
#define ZARRI_CRC_TARGET __attribute__((target("+crc")))
#endif
#define ZARRI_CPU_HAS_CRC() ((getauxval(AT_HWCAP) & 1U << 7) != 0)
#endif

/* In assembly, because some compilers hide these intrinsics unless the whole file is built for them. */
ZARRI_CRC_TARGET static uint32_t zarri_crc32c_arm(const uint8_t *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; size - at >= 8; at += 8) {
        memcpy(&word, data + at, 8);
        __asm__("crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    }
    for (; at < size; at++) __asm__("crc32cb %w0, %w0, %w1" : "+r"(crc) : "r"((uint32_t)data[at]));
    return ~crc;
}
#endif

ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted) {
    (void)wanted;
    zarri_install_neon(kernels, ZARR_KERNELS_NEON);
#ifdef ZARRI_ARM_CRC
    if (ZARRI_CPU_HAS_CRC()) kernels->crc32c = zarri_crc32c_arm;
#endif
}

ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size) {
    (void)size;
    zarri_install_neon(kernels, ZARR_KERNELS_NEON);
}

#endif

/* ---- src/kernels/scalar.c ---- */
/* The portable kernels. They define the result of the vector ones. */

ZARRI_PRIVATE void zarri_unshuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    const size_t count = rows->size / width, first = rows->offset / width, pitch = rows->pitch / width;
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t b = 0; b < width; b++) {
            uint8_t *to = rows->user + row * rows->user_pitch + b;
            const uint8_t *from = planes[b] + first + row * pitch;
            for (size_t i = 0; i < count; i++) to[i * width] = from[i];
        }
    }
}

ZARRI_PRIVATE void zarri_shuffle_scalar(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    const size_t count = rows->size / width, first = rows->offset / width, pitch = rows->pitch / width;
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t b = 0; b < width; b++) {
            const uint8_t *from = rows->user + row * rows->user_pitch + b;
            uint8_t *to = planes[b] + first + row * pitch;
            for (size_t i = 0; i < count; i++) to[i] = from[i * width];
        }
    }
}

/* Transposes a matrix of 8 x 8 bits, a byte to a row, by swapping ever larger squares across the diagonal. */
static void zarri_transpose_bits(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride) {
    uint64_t matrix = 0;
    for (size_t k = 8; k-- > 0;) matrix = matrix << 8 | from[k * from_stride];
    uint64_t moved = (matrix ^ matrix >> 7) & UINT64_C(0x00aa00aa00aa00aa);
    matrix ^= moved ^ moved << 7;
    moved = (matrix ^ matrix >> 14) & UINT64_C(0x0000cccc0000cccc);
    matrix ^= moved ^ moved << 14;
    moved = (matrix ^ matrix >> 28) & UINT64_C(0x00000000f0f0f0f0);
    matrix ^= moved ^ moved << 28;
    for (size_t k = 0; k < 8; k++, matrix >>= 8) to[k * to_stride] = (uint8_t)matrix;
}

ZARRI_PRIVATE void zarri_unpack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    for (size_t j = 0; j < count; j++) zarri_transpose_bits(bytes + 8 * j, 1, bits + j, stride);
}

ZARRI_PRIVATE void zarri_pack_bits_scalar(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    for (size_t j = 0; j < count; j++) zarri_transpose_bits(bits + j, stride, bytes + 8 * j, 1);
}

/* The usual table of 256 is linear in its index, so its low and high nibbles can be looked up apart. */
ZARRI_PRIVATE uint32_t zarri_crc32c_scalar(const uint8_t *data, size_t size) {
    static const uint32_t low[16] = {0x00000000, 0xf26b8303, 0xe13b70f7, 0x1350f3f4, 0xc79a971f, 0x35f1141c,
                                     0x26a1e7e8, 0xd4ca64eb, 0x8ad958cf, 0x78b2dbcc, 0x6be22838, 0x9989ab3b,
                                     0x4d43cfd0, 0xbf284cd3, 0xac78bf27, 0x5e133c24};
    static const uint32_t high[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                      0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                      0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        crc = crc >> 8 ^ low[crc & 15] ^ high[crc >> 4 & 15];
    }
    return ~crc;
}

ZARRI_PRIVATE void zarri_kernels_scalar(zarri_kernels *kernels) {
    kernels->id = ZARR_KERNELS_SCALAR;
    kernels->unshuffle = zarri_unshuffle_scalar;
    kernels->unpack_bits = zarri_unpack_bits_scalar;
#ifndef ZARR_NO_WRITE
    kernels->shuffle = zarri_shuffle_scalar;
    kernels->pack_bits = zarri_pack_bits_scalar;
#endif
}

ZARRI_PRIVATE bool zarri_kernels_choose(zarri_kernels *kernels, uint32_t wanted) {
    zarri_kernels_scalar(kernels);
    kernels->crc32c = zarri_crc32c_scalar;
    if (wanted != ZARR_KERNELS_SCALAR) zarri_kernels_vectorise(kernels, wanted);
    return wanted == ZARR_KERNELS_BEST || wanted == kernels->id;
}

/* ---- src/kernels/walk.c ---- */
/* Strided copies between chunks and the user's buffer. */

ZARRI_PRIVATE void zarri_walk_begin(zarri_walk *walk, const void *user, size_t size, zarri_loop *loops) {
    memset(walk, 0, sizeof *walk);
    walk->user = zarri_unconst(user);
    walk->loops = loops;
    walk->run = walk->unit = walk->end = walk->selected = size;
    zarri_walk_rewind(walk);
}

ZARRI_PRIVATE void zarri_walk_add_axis(zarri_walk *walk, size_t skip, size_t count, size_t pitch, size_t user_pitch) {
    walk->offset = walk->first += skip;
    walk->end += skip + (count - 1) * pitch;
    walk->selected *= count;
    if (count == 1) return;
    zarri_loop *inner = &walk->loops[walk->depth > 0 ? walk->depth - 1 : 0];
    if (walk->depth == 0 && pitch == walk->run && user_pitch == walk->run) {
        walk->run *= count;
    } else if (walk->depth > 0 && pitch == inner->count * inner->pitch &&
               user_pitch == inner->count * inner->user_pitch) {
        inner->count *= count;
    } else {
        const zarri_loop loop = {count, 0, pitch, user_pitch};
        walk->loops[walk->depth++] = loop;
    }
}

ZARRI_PRIVATE void zarri_walk_rewind(zarri_walk *walk) {
    for (size_t i = 0; i < walk->depth; i++) walk->loops[i].at = 0;
    walk->offset = walk->run > 0 ? walk->first : ZARRI_WALK_DONE;
    walk->user_offset = walk->into_run = 0;
}

static void zarri_walk_pass_runs(zarri_walk *walk, size_t runs) {
    for (size_t i = 0; i < walk->depth; i++, runs = 1) {
        zarri_loop *loop = &walk->loops[i];
        const bool wraps = loop->at + runs == loop->count;
        const size_t moved = wraps ? 0 - loop->at : runs;
        loop->at += moved;
        walk->offset += moved * loop->pitch;
        walk->user_offset += moved * loop->user_pitch;
        if (!wraps) return;
    }
    walk->offset = ZARRI_WALK_DONE;
}

ZARRI_PRIVATE bool zarri_walk_next(zarri_walk *walk, size_t limit, zarri_rows *rows) {
    if (walk->offset >= limit) return false;
    rows->user = walk->user + walk->user_offset + walk->into_run;
    rows->offset = walk->offset;
    rows->size = ZARRI_MIN(walk->run - walk->into_run, limit - walk->offset);
    rows->pitch = rows->user_pitch = 0;
    rows->count = 1;
    if (rows->size < walk->run) {
        walk->into_run += rows->size;
        walk->offset += rows->size;
        if (walk->into_run < walk->run) return true;
        walk->offset -= walk->run;
        walk->into_run = 0;
    } else if (walk->depth > 0) {
        const zarri_loop *loop = walk->loops;
        const size_t room = limit - walk->offset - walk->run;
        rows->pitch = loop->pitch;
        rows->user_pitch = loop->user_pitch;
        rows->count = loop->count - loop->at;
        if ((rows->count - 1) * loop->pitch > room) rows->count = room / loop->pitch + 1;
    }
    zarri_walk_pass_runs(walk, rows->count);
    return true;
}

ZARRI_INLINE void zarri_copy_sized(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, size_t size,
                                   size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * to_pitch, from + i * from_pitch, size);
}

#if ZARRI_FOR_SPEED
/* Constant sizes turn each memcpy into a move or two. */
static void zarri_copy_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                            const zarri_rows *rows) {
    switch (rows->size) {
    case 1: zarri_copy_sized(to, to_pitch, from, from_pitch, 1, rows->count); break;
    case 2: zarri_copy_sized(to, to_pitch, from, from_pitch, 2, rows->count); break;
    case 4: zarri_copy_sized(to, to_pitch, from, from_pitch, 4, rows->count); break;
    case 8: zarri_copy_sized(to, to_pitch, from, from_pitch, 8, rows->count); break;
    case 16: zarri_copy_sized(to, to_pitch, from, from_pitch, 16, rows->count); break;
    default:
        for (size_t i = 0; i < rows->count; i++) {
            zarri_prefetch_later_row(rows->user + i * rows->user_pitch, rows);
            memcpy(to + i * to_pitch, from + i * from_pitch, rows->size);
        }
    }
}
#else
static void zarri_copy_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                            const zarri_rows *rows) {
    zarri_copy_sized(to, to_pitch, from, from_pitch, rows->size, rows->count);
}
#endif

ZARRI_PRIVATE void zarri_walk_to_user(zarri_walk *walk, const uint8_t *window, size_t base, size_t size) {
    for (zarri_rows rows; zarri_walk_next(walk, base + size, &rows);) {
#ifdef ZARRI_STREAMING_STORES
        if (walk->streaming) {
            zarri_stream_rows(&rows, window + (rows.offset - base));
            continue;
        }
#endif
        zarri_copy_rows(rows.user, rows.user_pitch, window + (rows.offset - base), rows.pitch, &rows);
    }
}

ZARRI_PRIVATE void zarri_walk_from_user(zarri_walk *walk, uint8_t *window, size_t base, size_t size) {
    for (zarri_rows rows; zarri_walk_next(walk, base + size, &rows);)
        zarri_copy_rows(window + (rows.offset - base), rows.pitch, rows.user, rows.user_pitch, &rows);
}

ZARRI_PRIVATE void zarri_walk_fill(zarri_walk *walk, const uint8_t *value, size_t size) {
    const bool one_byte = memcmp(value, value + 1, size - 1) == 0;
    zarri_walk_rewind(walk);
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) {
        if (one_byte) {
            memset(rows.user, *value, rows.size);
        } else {
            memcpy(rows.user, value, size);
            for (size_t done = size; done < rows.size; done *= 2)
                memcpy(rows.user + done, rows.user, ZARRI_MIN(done, rows.size - done));
        }
        if (--rows.count > 0) zarri_copy_rows(rows.user + rows.user_pitch, rows.user_pitch, rows.user, 0, &rows);
    }
    zarri_walk_rewind(walk);
}

ZARRI_PRIVATE bool zarri_walk_holds_only(zarri_walk *walk, const uint8_t *value, size_t size) {
    bool same = true;
    zarri_walk_rewind(walk);
    for (zarri_rows rows; same && zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) {
        for (size_t i = 0; same && i < rows.count; i++) {
            const uint8_t *row = rows.user + i * rows.user_pitch;
            same = memcmp(row, value, size) == 0 && memcmp(row, row + size, rows.size - size) == 0;
        }
    }
    zarri_walk_rewind(walk);
    return same;
}

ZARRI_PRIVATE void zarri_walk_swap(zarri_walk *walk, size_t width) {
    zarri_walk_rewind(walk);
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);)
        for (size_t i = 0; i < rows.count; i++) zarri_swap_bytes(rows.user + i * rows.user_pitch, rows.size, width);
    zarri_walk_rewind(walk);
}

/* ---- src/kernels/x86.c ---- */
/* SSE2 and AVX2 operations for the vector kernels, and the choice between them at run time. */
#ifdef ZARRI_X86
#include <emmintrin.h>

typedef __m128i zarri_vector_sse2;

ZARRI_ALWAYS_INLINE __m128i zarri_load_sse2(const void *from) {
    return _mm_loadu_si128((const __m128i *)from);
}

ZARRI_ALWAYS_INLINE void zarri_store_sse2(void *to, __m128i value) {
    _mm_storeu_si128((__m128i *)to, value);
}

ZARRI_ALWAYS_INLINE void zarri_load_two_sse2(const uint8_t *from, size_t next_lane, __m128i *a, __m128i *b) {
    (void)next_lane;
    *a = zarri_load_sse2(from);
    *b = zarri_load_sse2(from + 16);
}

ZARRI_ALWAYS_INLINE void zarri_store_two_sse2(uint8_t *to, size_t next_lane, __m128i a, __m128i b) {
    (void)next_lane;
    zarri_store_sse2(to, a);
    zarri_store_sse2(to + 16, b);
}

ZARRI_ALWAYS_INLINE void zarri_zip_sse2(__m128i a, __m128i b, __m128i *low, __m128i *high) {
    *low = _mm_unpacklo_epi8(a, b);
    *high = _mm_unpackhi_epi8(a, b);
}

ZARRI_ALWAYS_INLINE void zarri_unzip_sse2(__m128i a, __m128i b, __m128i *even, __m128i *odd) {
    const __m128i low_bytes = _mm_set1_epi16(0xff);
    *even = _mm_packus_epi16(_mm_and_si128(a, low_bytes), _mm_and_si128(b, low_bytes));
    *odd = _mm_packus_epi16(_mm_srli_epi16(a, 8), _mm_srli_epi16(b, 8));
}

/* Swaps the bits `mask << shift` of a with the bits `mask` of b. */
ZARRI_ALWAYS_INLINE void zarri_swap_bits_sse2(__m128i *a, __m128i *b, int shift, uint8_t mask) {
    const __m128i moved = _mm_and_si128(_mm_xor_si128(_mm_srli_epi16(*a, shift), *b), _mm_set1_epi8((char)mask));
    *a = _mm_xor_si128(*a, _mm_slli_epi16(moved, shift));
    *b = _mm_xor_si128(*b, moved);
}

#define ZARRI_V(name) zarri_##name##_sse2
#define ZARRI_NARROWER(name) zarri_##name##_scalar
#define ZARRI_TARGET
#define ZARRI_UNZIP_WIDTH 2

/* ---- src/kernels/vector.inc ---- */
/* The vector kernels, included once for each instruction set. The includer defines:
 *   ZARRI_V(name)        the name with the set's suffix; ZARRI_V(vector) is the register type
 *   ZARRI_NARROWER(name) the same for the set that takes what is too short for this one
 *   ZARRI_TARGET         function attributes
 *   ZARRI_UNZIP_WIDTH    the widest element that is split faster by unzipping than by zipping
 * and the operations load, store, load_two, store_two, zip, unzip and swap_bits. Zips work within 16-byte lanes. */

/* A round of zips rotates each byte's index left by one bit, so log2(width) rounds turn planes into elements, and
 * four rounds turn elements into planes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(zip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) zipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++) ZARRI_V(zip)(v[i], v[i + width / 2], &zipped[2 * i], &zipped[2 * i + 1]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = zipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(unzip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) unzipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++)
        ZARRI_V(unzip)(v[2 * i], v[2 * i + 1], &unzipped[i], &unzipped[i + width / 2]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = unzipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(join)(uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(zip_round)(v, width);
    if (width > 2) ZARRI_V(zip_round)(v, width);
    if (width > 4) ZARRI_V(zip_round)(v, width);
    if (width > 8) ZARRI_V(zip_round)(v, width);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(store_two)(elements + 16 * i, 16 * width, v[i], v[i + 1]);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(split)(const uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(load_two)(elements + 16 * i, 16 * width, &v[i], &v[i + 1]);
    ZARRI_UNROLL
    for (size_t round = 0; round < 4; round++) {
        if (width > ZARRI_UNZIP_WIDTH) ZARRI_V(zip_round)(v, width);
        else if (width >> round > 1) ZARRI_V(unzip_round)(v, width);
    }
}

/* Moves as many elements as a register has bytes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_step)(uint8_t *elements, uint8_t *const *planes, size_t at,
                                                         size_t width, bool to_planes) {
    ZARRI_V(vector) v[16];
    if (to_planes) {
        ZARRI_V(split)(elements, v, width);
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) ZARRI_V(store)(planes[b] + at, v[b]);
    } else {
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) v[b] = ZARRI_V(load)(planes[b] + at);
        ZARRI_V(join)(elements, v, width);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_rows)(const zarri_rows *given, uint8_t *const *planes, size_t width,
                                                         bool to_planes) {
    const zarri_rows rows = *given; /* Byte stores could alias the originals, which would be loaded again each time. */
    const size_t lanes = sizeof(ZARRI_V(vector)), last = rows.size / width - lanes;
    uint8_t *plane[16];
    ZARRI_UNROLL
    for (size_t b = 0; b < width; b++) plane[b] = planes[b];
    for (size_t row = 0; row < rows.count; row++) {
        uint8_t *user = rows.user + row * rows.user_pitch;
        const size_t first = (rows.offset + row * rows.pitch) / width;
        size_t i = 0;
        zarri_prefetch_later_row(user, &rows);
        for (; ZARRI_FOR_SPEED && i < last; i += lanes)
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
        do { /* The last step overlaps the one before. */
            i = ZARRI_MIN(i, last);
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
            i += lanes;
        } while (i < last + lanes);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE bool ZARRI_V(move)(const zarri_rows *rows, uint8_t *const *planes, size_t width,
                                                    bool to_planes) {
    if (rows->size < sizeof(ZARRI_V(vector)) * width) return false;
    switch (width) {
    case 2: ZARRI_V(move_rows)(rows, planes, 2, to_planes); return true;
    case 4: ZARRI_V(move_rows)(rows, planes, 4, to_planes); return true;
    case 8: ZARRI_V(move_rows)(rows, planes, 8, to_planes); return true;
    case 16: ZARRI_V(move_rows)(rows, planes, 16, to_planes); return true;
    default: return false;
    }
}

ZARRI_TARGET static void ZARRI_V(unshuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, false)) ZARRI_NARROWER(unshuffle)(rows, planes, width);
}

ZARRI_TARGET static void ZARRI_V(shuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, true)) ZARRI_NARROWER(shuffle)(rows, planes, width);
}

/* Transposes, in every byte position at once, the 8 x 8 bits that eight registers hold there. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(transpose_bits)(ZARRI_V(vector) * v) {
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[2 * k], &v[2 * k + 1], 1, 0x55);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k + (k & 2)], &v[k + (k & 2) + 2], 2, 0x33);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k], &v[k + 4], 4, 0x0f);
}

ZARRI_TARGET static void ZARRI_V(unpack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) v[k] = ZARRI_V(load)(bits + k * stride + j);
        ZARRI_V(transpose_bits)(v);
        ZARRI_V(join)(bytes + 8 * j, v, 8);
    }
    if (j < count) ZARRI_NARROWER(unpack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

ZARRI_TARGET static void ZARRI_V(pack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_V(split)(bytes + 8 * j, v, 8);
        ZARRI_V(transpose_bits)(v);
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) ZARRI_V(store)(bits + k * stride + j, v[k]);
    }
    if (j < count) ZARRI_NARROWER(pack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

static void ZARRI_V(install)(zarri_kernels *kernels, uint32_t id) {
    kernels->id = id;
    kernels->unshuffle = ZARRI_V(unshuffle);
    kernels->shuffle = ZARRI_V(shuffle);
    kernels->unpack_bits = ZARRI_V(unpack_bits);
    kernels->pack_bits = ZARRI_V(pack_bits);
}

#undef ZARRI_V
#undef ZARRI_NARROWER
#undef ZARRI_TARGET
#undef ZARRI_UNZIP_WIDTH

#ifdef ZARRI_AVX2
#define ZARRI_TARGET ZARRI_WITH_AVX2
typedef __m256i zarri_vector_avx2;

/* A register is two of SSE2's side by side; the elements of the upper one lie `next_lane` bytes further on. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_load_two_avx2(const uint8_t *from, size_t next_lane, __m256i *a,
                                                          __m256i *b) {
    *a = _mm256_inserti128_si256(_mm256_castsi128_si256(zarri_load_sse2(from)), zarri_load_sse2(from + next_lane), 1);
    *b = _mm256_inserti128_si256(_mm256_castsi128_si256(zarri_load_sse2(from + 16)),
                                 zarri_load_sse2(from + next_lane + 16), 1);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_store_two_avx2(uint8_t *to, size_t next_lane, __m256i a, __m256i b) {
    zarri_store_avx2(to, _mm256_permute2x128_si256(a, b, 0x20));
    zarri_store_avx2(to + next_lane, _mm256_permute2x128_si256(a, b, 0x31));
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_zip_avx2(__m256i a, __m256i b, __m256i *low, __m256i *high) {
    *low = _mm256_unpacklo_epi8(a, b);
    *high = _mm256_unpackhi_epi8(a, b);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_unzip_avx2(__m256i a, __m256i b, __m256i *even, __m256i *odd) {
    const __m256i evens_first =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
    a = _mm256_shuffle_epi8(a, evens_first);
    b = _mm256_shuffle_epi8(b, evens_first);
    *even = _mm256_unpacklo_epi64(a, b);
    *odd = _mm256_unpackhi_epi64(a, b);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void zarri_swap_bits_avx2(__m256i *a, __m256i *b, int shift, uint8_t mask) {
    const __m256i differing = _mm256_xor_si256(_mm256_srli_epi16(*a, shift), *b);
    const __m256i moved = _mm256_and_si256(differing, _mm256_set1_epi8((char)mask));
    *a = _mm256_xor_si256(*a, _mm256_slli_epi16(moved, shift));
    *b = _mm256_xor_si256(*b, moved);
}

#define ZARRI_V(name) zarri_##name##_avx2
#define ZARRI_NARROWER(name) zarri_##name##_sse2
#define ZARRI_UNZIP_WIDTH 2

/* ---- src/kernels/vector.inc ---- */
/* The vector kernels, included once for each instruction set. The includer defines:
 *   ZARRI_V(name)        the name with the set's suffix; ZARRI_V(vector) is the register type
 *   ZARRI_NARROWER(name) the same for the set that takes what is too short for this one
 *   ZARRI_TARGET         function attributes
 *   ZARRI_UNZIP_WIDTH    the widest element that is split faster by unzipping than by zipping
 * and the operations load, store, load_two, store_two, zip, unzip and swap_bits. Zips work within 16-byte lanes. */

/* A round of zips rotates each byte's index left by one bit, so log2(width) rounds turn planes into elements, and
 * four rounds turn elements into planes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(zip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) zipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++) ZARRI_V(zip)(v[i], v[i + width / 2], &zipped[2 * i], &zipped[2 * i + 1]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = zipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(unzip_round)(ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(vector) unzipped[16];
    ZARRI_UNROLL
    for (size_t i = 0; i < width / 2; i++)
        ZARRI_V(unzip)(v[2 * i], v[2 * i + 1], &unzipped[i], &unzipped[i + width / 2]);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i++) v[i] = unzipped[i];
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(join)(uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_V(zip_round)(v, width);
    if (width > 2) ZARRI_V(zip_round)(v, width);
    if (width > 4) ZARRI_V(zip_round)(v, width);
    if (width > 8) ZARRI_V(zip_round)(v, width);
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(store_two)(elements + 16 * i, 16 * width, v[i], v[i + 1]);
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(split)(const uint8_t *elements, ZARRI_V(vector) * v, size_t width) {
    ZARRI_UNROLL
    for (size_t i = 0; i < width; i += 2) ZARRI_V(load_two)(elements + 16 * i, 16 * width, &v[i], &v[i + 1]);
    ZARRI_UNROLL
    for (size_t round = 0; round < 4; round++) {
        if (width > ZARRI_UNZIP_WIDTH) ZARRI_V(zip_round)(v, width);
        else if (width >> round > 1) ZARRI_V(unzip_round)(v, width);
    }
}

/* Moves as many elements as a register has bytes. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_step)(uint8_t *elements, uint8_t *const *planes, size_t at,
                                                         size_t width, bool to_planes) {
    ZARRI_V(vector) v[16];
    if (to_planes) {
        ZARRI_V(split)(elements, v, width);
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) ZARRI_V(store)(planes[b] + at, v[b]);
    } else {
        ZARRI_UNROLL
        for (size_t b = 0; b < width; b++) v[b] = ZARRI_V(load)(planes[b] + at);
        ZARRI_V(join)(elements, v, width);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(move_rows)(const zarri_rows *given, uint8_t *const *planes, size_t width,
                                                         bool to_planes) {
    const zarri_rows rows = *given; /* Byte stores could alias the originals, which would be loaded again each time. */
    const size_t lanes = sizeof(ZARRI_V(vector)), last = rows.size / width - lanes;
    uint8_t *plane[16];
    ZARRI_UNROLL
    for (size_t b = 0; b < width; b++) plane[b] = planes[b];
    for (size_t row = 0; row < rows.count; row++) {
        uint8_t *user = rows.user + row * rows.user_pitch;
        const size_t first = (rows.offset + row * rows.pitch) / width;
        size_t i = 0;
        zarri_prefetch_later_row(user, &rows);
        for (; ZARRI_FOR_SPEED && i < last; i += lanes)
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
        do { /* The last step overlaps the one before. */
            i = ZARRI_MIN(i, last);
            ZARRI_V(move_step)(user + i * width, plane, first + i, width, to_planes);
            i += lanes;
        } while (i < last + lanes);
    }
}

ZARRI_TARGET ZARRI_ALWAYS_INLINE bool ZARRI_V(move)(const zarri_rows *rows, uint8_t *const *planes, size_t width,
                                                    bool to_planes) {
    if (rows->size < sizeof(ZARRI_V(vector)) * width) return false;
    switch (width) {
    case 2: ZARRI_V(move_rows)(rows, planes, 2, to_planes); return true;
    case 4: ZARRI_V(move_rows)(rows, planes, 4, to_planes); return true;
    case 8: ZARRI_V(move_rows)(rows, planes, 8, to_planes); return true;
    case 16: ZARRI_V(move_rows)(rows, planes, 16, to_planes); return true;
    default: return false;
    }
}

ZARRI_TARGET static void ZARRI_V(unshuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, false)) ZARRI_NARROWER(unshuffle)(rows, planes, width);
}

ZARRI_TARGET static void ZARRI_V(shuffle)(const zarri_rows *rows, uint8_t *const *planes, size_t width) {
    if (!ZARRI_V(move)(rows, planes, width, true)) ZARRI_NARROWER(shuffle)(rows, planes, width);
}

/* Transposes, in every byte position at once, the 8 x 8 bits that eight registers hold there. */
ZARRI_TARGET ZARRI_ALWAYS_INLINE void ZARRI_V(transpose_bits)(ZARRI_V(vector) * v) {
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[2 * k], &v[2 * k + 1], 1, 0x55);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k + (k & 2)], &v[k + (k & 2) + 2], 2, 0x33);
    ZARRI_UNROLL
    for (size_t k = 0; k < 4; k++) ZARRI_V(swap_bits)(&v[k], &v[k + 4], 4, 0x0f);
}

ZARRI_TARGET static void ZARRI_V(unpack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) v[k] = ZARRI_V(load)(bits + k * stride + j);
        ZARRI_V(transpose_bits)(v);
        ZARRI_V(join)(bytes + 8 * j, v, 8);
    }
    if (j < count) ZARRI_NARROWER(unpack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

ZARRI_TARGET static void ZARRI_V(pack_bits)(uint8_t *bytes, uint8_t *bits, size_t stride, size_t count) {
    size_t j = 0;
    for (; count - j >= sizeof(ZARRI_V(vector)); j += sizeof(ZARRI_V(vector))) {
        ZARRI_V(vector) v[8];
        ZARRI_V(split)(bytes + 8 * j, v, 8);
        ZARRI_V(transpose_bits)(v);
        ZARRI_UNROLL
        for (size_t k = 0; k < 8; k++) ZARRI_V(store)(bits + k * stride + j, v[k]);
    }
    if (j < count) ZARRI_NARROWER(pack_bits)(bytes + 8 * j, bits + j, stride, count - j);
}

static void ZARRI_V(install)(zarri_kernels *kernels, uint32_t id) {
    kernels->id = id;
    kernels->unshuffle = ZARRI_V(unshuffle);
    kernels->shuffle = ZARRI_V(shuffle);
    kernels->unpack_bits = ZARRI_V(unpack_bits);
    kernels->pack_bits = ZARRI_V(pack_bits);
}

#undef ZARRI_V
#undef ZARRI_NARROWER
#undef ZARRI_TARGET
#undef ZARRI_UNZIP_WIDTH
#endif

/* In assembly, because compilers differ on which target these intrinsics need. */
static uint32_t zarri_crc32c_sse42(const uint8_t *data, size_t size) {
    uint64_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; size - at >= 8; at += 8) {
        memcpy(&word, data + at, 8);
        __asm__("crc32 {%1, %0|%0, %1}" : "+r"(crc) : "r"(word));
    }
    for (; at < size; at++) __asm__("crc32 {%1, %k0|%k0, %1}" : "+r"(crc) : "q"(data[at]));
    return ~(uint32_t)crc;
}

typedef struct zarri_registers {
    uint32_t a, b, c, d;
} zarri_registers;

static zarri_registers zarri_cpuid(uint32_t leaf) {
    zarri_registers out;
    __asm__("cpuid" : "=a"(out.a), "=b"(out.b), "=c"(out.c), "=d"(out.d) : "a"(leaf), "c"(0));
    return out;
}

ZARRI_PRIVATE void zarri_kernels_vectorise(zarri_kernels *kernels, uint32_t wanted) {
    const uint32_t features = zarri_cpuid(1).c, sse42 = 1U << 20;
    zarri_install_sse2(kernels, ZARR_KERNELS_SSE2);
    if ((features & sse42) != 0) kernels->crc32c = zarri_crc32c_sse42;
#ifdef ZARRI_AVX2
    const uint32_t avx_and_xgetbv = 3U << 27, wide_registers = 6, avx2 = 1U << 5;
    if (wanted == ZARR_KERNELS_SSE2 || (features & avx_and_xgetbv) != avx_and_xgetbv) return;
    zarri_registers saved_by_os;
    __asm__ volatile("xgetbv" : "=a"(saved_by_os.a), "=d"(saved_by_os.d) : "c"(0));
    if ((saved_by_os.a & wide_registers) == wide_registers && (zarri_cpuid(7).b & avx2) != 0)
        zarri_install_avx2(kernels, ZARR_KERNELS_AVX2);
#else
    (void)wanted;
#endif
}

/* In a virtual machine, asking the CPU what it has takes longer than shuffling a small buffer. */
ZARRI_PRIVATE void zarri_kernels_vectorise_for(zarri_kernels *kernels, size_t size) {
    if (size >= 1 << 20) zarri_kernels_vectorise(kernels, ZARR_KERNELS_BEST);
    else zarri_install_sse2(kernels, ZARR_KERNELS_SSE2);
}

#endif

/* ---- src/os/defaults.c ---- */
/* The allocator and the parallel-for that a store has unless it is given others. */

/* ---- src/os/os.h ---- */
/* All that the library asks of an operating system. */
#ifndef ZARRI_OS_H
#define ZARRI_OS_H

#if !defined(ZARR_NO_OS) && defined(__ATOMIC_ACQUIRE) && !defined(__TINYC__)
#define ZARRI_POOL_LOCKS 1
#else
#define ZARRI_POOL_LOCKS 0
#endif
/* False for a zarr_pool in a build that cannot lock it. Calls then use one thread, whatever is asked for. */
ZARRI_PRIVATE bool zarri_serves_threads(const zarr_allocator *allocator);

#ifndef ZARR_NO_OS

#if !defined(_WIN32) && !defined(__unix__) && !defined(__APPLE__) && !defined(__NuttX__)
#error "zarr.h knows POSIX and Windows; define ZARR_NO_OS for any other target"
#endif

/* A mutex and a condition. Each platform's fits this storage. */
typedef union zarri_monitor {
    uint8_t bytes[128];
    uint64_t aligned;
} zarri_monitor;

typedef struct zarri_thread {
    void (*run)(void *argument);
    void *argument;
    uint64_t handle[2];
} zarri_thread;

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor);
ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor);
/* Waits to be woken, at most until zarri_now_us reaches `deadline`. 0: no limit. */
ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline);
ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor);
ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread);
ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread);
ZARRI_PRIVATE uint32_t zarri_core_count(void);
ZARRI_PRIVATE uint64_t zarri_now_us(void);
ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds);

/* The default zarr_parallel_for and allocator. */
ZARRI_PRIVATE void zarri_run_on_threads(void *context, uint32_t workers, uint64_t count, zarr_task task,
                                        void *argument);
ZARRI_PRIVATE zarr_allocator zarri_heap(void);

/* Files. Paths are absolute and UTF-8, with '/' between names. Functions return 0 or the system's error code. */
enum { ZARRI_PATH_SIZE = 4096, ZARRI_NAME_SIZE = 1024 };
enum { ZARRI_FS_BUSY = -1, ZARRI_FS_SHORT = -2, ZARRI_FS_NOT_A_FILE = -3, ZARRI_FS_BROKEN_LINK = -4 };
/* Two locks on one file. The second is the one that tensorstore takes. */
enum { ZARRI_SLOT_GATE, ZARRI_SLOT_HOLD };
enum { ZARRI_UNLOCKED, ZARRI_SHARED, ZARRI_EXCLUSIVE };
enum { ZARRI_ENTRY_END, ZARRI_ENTRY_FILE, ZARRI_ENTRY_FOLDER, ZARRI_ENTRY_UNKNOWN };

typedef intptr_t zarri_file;

/* Who may use a file. All zero on Windows, where a new file inherits that from its folder. */
typedef struct zarri_access {
    uint32_t mode;
    uint32_t owner;
    uint32_t group;
} zarri_access;

typedef struct zarri_file_info {
    uint64_t size;
    zarri_access access;
    bool is_linked; /* Its bytes have another name too. */
} zarri_file_info;

typedef struct zarri_folder {
    void *handle;
    bool has_entry;
    int kind; /* ZARRI_ENTRY_UNKNOWN stands for a link too. */
    char name[ZARRI_NAME_SIZE];
} zarri_folder;

ZARRI_PRIVATE zarr_status zarri_fs_status(int code);
ZARRI_PRIVATE void zarri_fs_describe(zarri_text *text, int code);
/* Whether the system would take the key for something other than a name below the root. */
ZARRI_PRIVATE bool zarri_fs_misreads(const char *key);
/* `out` has ZARRI_PATH_SIZE bytes. */
ZARRI_PRIVATE int zarri_fs_absolute(const char *path, char *out);
/* Opens for reading. Sets the value's size and version. */
ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, zarr_value *value);
ZARRI_PRIVATE void zarri_fs_close(zarri_file file);
ZARRI_PRIVATE int zarri_fs_read(zarri_file file, uint64_t offset, void *into, size_t size);
/* ZARRI_ENTRY_FILE or ZARRI_ENTRY_FOLDER. A link that is not followed is a file. */
ZARRI_PRIVATE int zarri_fs_kind(const char *path, bool follow, int *kind);
/* Returns ZARRI_FS_NOT_A_FILE for anything but a plain file. */
ZARRI_PRIVATE int zarri_fs_inspect(const char *path, zarri_file_info *info);
ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path);
ZARRI_PRIVATE int zarri_folder_next(zarri_folder *folder);
ZARRI_PRIVATE void zarri_folder_close(zarri_folder *folder);

#ifndef ZARR_NO_WRITE
/* Whether a failure to create something may mean that its folder is not there. */
ZARRI_PRIVATE bool zarri_fs_lacks_folder(int code);
/* Opens for writing, creating the file if need be. Never follows a link at `path`. */
ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file);
ZARRI_PRIVATE int zarri_fs_write(zarri_file file, uint64_t offset, const void *data, size_t size);
ZARRI_PRIVATE int zarri_fs_resize(zarri_file file, uint32_t size);
/* As zarri_fs_inspect. */
ZARRI_PRIVATE int zarri_fs_inspect_open(zarri_file file, zarri_file_info *info);
/* Changes what differs from `*access`, as far as this user may, and updates that. */
ZARRI_PRIVATE void zarri_fs_set_access(zarri_file file, zarri_access *access, zarri_access wanted);
/* The lock belongs to the open file, not to the process. Without `waits` it may be ZARRI_FS_BUSY. */
ZARRI_PRIVATE int zarri_fs_lock(zarri_file file, int slot, int mode, bool waits);
/* Whether `path` still names the open file. */
ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, zarri_file_info *info);
/* Gives the file a modification time finer than the system's own. */
ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file);
/* Starts to write the file to the disk, where the system can, and does not wait. */
ZARRI_PRIVATE void zarri_fs_start_sync(zarri_file file);
ZARRI_PRIVATE int zarri_fs_sync(zarri_file file);
ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path);
/* Puts off freeing the file's blocks until `*pin` is closed, which makes a rename onto it quick. False if it cannot. */
ZARRI_PRIVATE bool zarri_fs_pin(const char *path, zarri_file *pin);
/* Renames the open file at `from` onto `to`. Tries again for a while if another open file may be in the way. */
ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to);
ZARRI_PRIVATE int zarri_fs_remove(const char *path);
/* Succeeds if the folder is there already. */
ZARRI_PRIVATE int zarri_fs_make_folder(const char *path);
ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path);
#endif

#endif
#endif
#ifndef ZARR_NO_OS
#include <stdlib.h>

static void *zarri_heap_allocate(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_heap_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

ZARRI_PRIVATE zarr_allocator zarri_heap(void) {
    const zarr_allocator heap = {NULL, zarri_heap_allocate, zarri_heap_release, NULL};
    return heap;
}

typedef struct zarri_task_list {
    zarr_task task;
    void *argument;
    uint64_t count;
    uint32_t workers;
    zarri_monitor monitor;
    uint64_t next_task;
    uint32_t next_worker;
} zarri_task_list;

enum { ZARRI_RUNS_PER_WORKER = 8, ZARRI_LONGEST_RUN = 64 };

/* Neighbouring chunks share cache lines of the user's buffer and a folder, so a worker takes a run of them. Runs shrink
 * as the work runs out, so that all finish together. */
static void zarri_take_tasks(void *argument) {
    zarri_task_list *list = (zarri_task_list *)argument;
    zarri_monitor_enter(&list->monitor);
    const uint32_t worker = list->next_worker++;
    while (list->next_task < list->count) {
        const uint64_t first = list->next_task, share = (list->count - first) / ZARRI_RUNS_PER_WORKER / list->workers;
        const uint64_t end = list->next_task += ZARRI_MIN(share + 1, ZARRI_LONGEST_RUN);
        zarri_monitor_leave(&list->monitor);
        for (uint64_t index = first; index < end; index++) list->task(list->argument, index, worker);
        zarri_monitor_enter(&list->monitor);
    }
    zarri_monitor_leave(&list->monitor);
}

/* The caller is a worker too, so the work gets done even if no thread can be started. */
ZARRI_PRIVATE void zarri_run_on_threads(void *context, uint32_t workers, uint64_t count, zarr_task task,
                                        void *argument) {
    zarri_task_list list = {task, argument, count, workers, {{0}}, 0, 0};
    zarri_thread threads[ZARR_MAX_THREADS - 1];
    uint32_t started = 0;
    (void)context;
    if (!zarri_monitor_init(&list.monitor)) {
        for (uint64_t index = 0; index < count; index++) task(argument, index, 0);
        return;
    }
    for (; started + 1 < workers; started++) {
        threads[started].run = zarri_take_tasks;
        threads[started].argument = &list;
        if (!zarri_thread_start(&threads[started])) break;
    }
    zarri_take_tasks(&list);
    while (started > 0) zarri_thread_join(&threads[--started]);
    zarri_monitor_destroy(&list.monitor);
}

#endif

/* ---- src/os/pool.c ---- */
/* The allocator over a fixed buffer. Blocks lie end to end, each behind its size, whose lowest bit marks it as taken.
 * Working memory takes the first free block and handles take the end of the last one. */

enum { ZARRI_POOL_UNIT = 8 };

typedef struct zarri_pool {
    size_t size;      /* Of the blocks, which follow this struct. */
    size_t low_peak;  /* How far working memory has reached. */
    size_t high_peak; /* How far handles have reached, from the other end. */
    uint8_t overhead; /* This struct and the alignment around it. */
    uint8_t busy;
} zarri_pool;

/* A flag rather than a mutex, because a pool is never closed. It is held for one search of the blocks. */
#if ZARRI_POOL_LOCKS
static void zarri_pool_enter(zarri_pool *pool) {
    while (__atomic_test_and_set(&pool->busy, __ATOMIC_ACQUIRE)) zarri_sleep_us(1);
}

static void zarri_pool_leave(zarri_pool *pool) {
    __atomic_clear(&pool->busy, __ATOMIC_RELEASE);
}
#else
#define zarri_pool_enter(pool) ((void)(pool))
#define zarri_pool_leave(pool) ((void)(pool))
#endif

static size_t *zarri_pool_block(zarri_pool *pool, size_t offset) {
    return (size_t *)(void *)((uint8_t *)(pool + 1) + offset);
}

/* The size word of the block at `offset`, once the free blocks after a free one have joined it. */
static size_t zarri_pool_merge(zarri_pool *pool, size_t offset) {
    size_t *block = zarri_pool_block(pool, offset);
    while ((*block & 1) == 0 && offset + *block < pool->size && (*zarri_pool_block(pool, offset + *block) & 1) == 0)
        *block += *zarri_pool_block(pool, offset + *block);
    return *block;
}

static void *zarri_pool_carve(zarri_pool *pool, size_t size, bool from_top) {
    size = (size + 2 * (size_t)ZARRI_POOL_UNIT - 1) / ZARRI_POOL_UNIT * ZARRI_POOL_UNIT;
    size_t found = SIZE_MAX;
    for (size_t offset = 0; offset < pool->size && (from_top || found == SIZE_MAX);) {
        const size_t word = zarri_pool_merge(pool, offset);
        if ((word & 1) == 0 && word >= size) found = offset;
        offset += word & ~(size_t)1;
    }
    if (found == SIZE_MAX) return NULL;
    const size_t rest = *zarri_pool_block(pool, found) - size;
    if (rest > 0) *zarri_pool_block(pool, from_top ? found : found + size) = rest;
    if (from_top) {
        found += rest;
        pool->high_peak = ZARRI_MAX(pool->high_peak, pool->size - found);
    } else {
        pool->low_peak = ZARRI_MAX(pool->low_peak, found + size);
    }
    *zarri_pool_block(pool, found) = size | 1;
    return zarri_pool_block(pool, found + ZARRI_POOL_UNIT);
}

static void *zarri_pool_take(zarri_pool *pool, size_t size, bool from_top) {
    if (pool == NULL || size > pool->size) return NULL;
    zarri_pool_enter(pool);
    void *memory = zarri_pool_carve(pool, size, from_top);
    zarri_pool_leave(pool);
    return memory;
}

static void *zarri_pool_allocate(void *context, size_t size) {
    return zarri_pool_take((zarri_pool *)context, size, false);
}

static void *zarri_pool_allocate_lasting(void *context, size_t size) {
    return zarri_pool_take((zarri_pool *)context, size, true);
}

static void zarri_pool_release(void *context, void *memory) {
    zarri_pool_enter((zarri_pool *)context);
    *(size_t *)(void *)((uint8_t *)memory - ZARRI_POOL_UNIT) &= ~(size_t)1;
    zarri_pool_leave((zarri_pool *)context);
}

ZARRI_PRIVATE bool zarri_serves_threads(const zarr_allocator *allocator) {
    return ZARRI_POOL_LOCKS || allocator->release != zarri_pool_release;
}

ZARR_API zarr_allocator zarr_pool(void *buffer, size_t size) {
    zarr_allocator allocator = {NULL, zarri_pool_allocate, zarri_pool_release, zarri_pool_allocate_lasting};
    const size_t padding = (size_t)(0 - (uintptr_t)buffer) % ZARRI_POOL_UNIT;
    if (buffer == NULL || size < padding + sizeof(zarri_pool) + ZARRI_POOL_UNIT) return allocator;
    zarri_pool *pool = (zarri_pool *)(void *)((uint8_t *)buffer + padding);
    memset(pool, 0, sizeof *pool);
    pool->overhead = (uint8_t)(padding + sizeof *pool);
    pool->size = (size - pool->overhead) / ZARRI_POOL_UNIT * ZARRI_POOL_UNIT;
    *zarri_pool_block(pool, 0) = pool->size;
    allocator.context = pool;
    return allocator;
}

ZARR_API zarr_pool_usage zarr_pool_get_usage(const zarr_allocator *allocator) {
    zarr_pool_usage usage = ZARR_ZERO_INIT;
    zarri_pool *pool = (zarri_pool *)allocator->context;
    if (pool == NULL) return usage;
    zarri_pool_enter(pool);
    usage.used = pool->overhead;
    usage.peak = pool->overhead + ZARRI_MIN(pool->low_peak + pool->high_peak, pool->size);
    for (size_t offset = 0; offset < pool->size;) {
        const size_t word = zarri_pool_merge(pool, offset);
        if ((word & 1) != 0) usage.used += word - 1;
        else usage.largest_free = ZARRI_MAX(usage.largest_free, word - ZARRI_POOL_UNIT);
        offset += word & ~(size_t)1;
    }
    zarri_pool_leave(pool);
    return usage;
}

/* ---- src/os/posix_files.c ---- */
/* Files on POSIX. */

/* ---- src/os/posix.h ---- */
/* POSIX's declarations. A feature macro would come too late if the user has included a system header already, so where
 * glibc hides a function in strict C, or would give it 32-bit offsets, it is declared here under a name of ours. */
#ifndef ZARRI_POSIX_H
#define ZARRI_POSIX_H
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __GLIBC__
#define ZARRI_OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#define ZARRI_NO_FOLLOW __O_NOFOLLOW
#define ZARRI_NAME_ONLY __O_PATH

typedef struct zarri_time {
    long seconds;
    long nanoseconds;
} zarri_time;

typedef struct zarri_dirent {
    uint64_t inode;
    int64_t offset;
    unsigned short size;
    unsigned char d_type;
    char d_name[256];
} zarri_dirent;

typedef struct zarri_statx_time {
    uint64_t seconds;
    uint32_t nanoseconds;
    uint32_t reserved;
} zarri_statx_time;

/* The kernel's struct statx, which is the same on every CPU. */
typedef struct zarri_statx {
    uint32_t before_links[4];
    uint32_t links;
    uint32_t owner;
    uint32_t group;
    uint16_t mode;
    uint64_t inode;
    uint64_t size;
    uint64_t before_changed[6];
    zarri_statx_time changed;
    zarri_statx_time modified;
    uint64_t before_device;
    uint64_t device;
    uint64_t after_device[14];
} zarri_statx;

#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_pread(int, void *, size_t, int64_t) __asm__("pread64");
extern ssize_t zarri_pwrite(int, const void *, size_t, int64_t) __asm__("pwrite64");
extern int zarri_ftruncate(int, int64_t) __asm__("ftruncate64");
extern int zarri_futimens(int, const zarri_time *) __asm__("futimens");
extern int zarri_fchmod(int, unsigned) __asm__("fchmod");
extern int zarri_fchown(int, unsigned, unsigned) __asm__("fchown");
extern int zarri_sync_file_range(int, int64_t, int64_t, unsigned) __asm__("sync_file_range");
extern ssize_t zarri_readlink(const char *, char *, size_t) __asm__("readlink");
extern zarri_dirent *zarri_readdir(DIR *) __asm__("readdir64");
#if UINTPTR_MAX == UINT32_MAX
#define ZARRI_STATX /* Plain stat would fail on a large file or inode number. */
extern int zarri_call_statx(int, const char *, int, unsigned, zarri_statx *) __asm__("statx");
#endif
#ifdef __cplusplus
}
#endif

#else
#define ZARRI_OPEN_FLAGS O_CLOEXEC
#define ZARRI_NO_FOLLOW O_NOFOLLOW
typedef struct timespec zarri_time;
typedef struct dirent zarri_dirent;
#define zarri_pread pread
#define zarri_pwrite pwrite
#define zarri_ftruncate ftruncate
#define zarri_futimens futimens
#define zarri_fchmod(file, mode) fchmod(file, (mode_t)(mode))
#define zarri_fchown(file, owner, group) fchown(file, (uid_t)(owner), (gid_t)(group))
#define zarri_readlink readlink
#define zarri_readdir readdir
#endif

/* Of a struct stat's time: `which` is st_m or st_c. Where that is a struct, st_mtime is a macro. */
#if (defined(__APPLE__) || defined(__GLIBC__)) && !defined(st_mtime)
#define ZARRI_NANOSECONDS(status, which) (status).which##timensec
#elif defined(__APPLE__)
#define ZARRI_NANOSECONDS(status, which) (status).which##timespec.tv_nsec
#else
#define ZARRI_NANOSECONDS(status, which) (status).which##tim.tv_nsec
#endif

/* The commands for locks that belong to an open file. */
#if defined(__linux__)
enum { ZARRI_TRY_FILE_LOCK = 37, ZARRI_AWAIT_FILE_LOCK = 38 };
#elif defined(__APPLE__)
enum { ZARRI_TRY_FILE_LOCK = 90, ZARRI_AWAIT_FILE_LOCK = 91 };
#else
#define ZARRI_FLOCK_ONLY
#endif

enum { ZARRI_DIRENT_FOLDER = 4, ZARRI_DIRENT_FILE = 8 };

#endif
#endif
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

enum { ZARRI_MAX_TRANSFER = 1 << 30, ZARRI_PATH_ATTEMPTS = 8, ZARRI_REPLACE_PATIENCE_US = 2000000 };

typedef struct zarri_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* Seconds in the upper half, and nanoseconds in the lower. */
    uint64_t changed;  /* The same. No program can set this one. */
    uint32_t links;
    zarri_access access; /* With the file's type in its mode. */
} zarri_identity;

ZARRI_PRIVATE zarr_status zarri_fs_status(int code) {
    switch (code) {
    case 0: return ZARR_OK;
    case ENOENT:
    case ENOTDIR: return ZARR_ERR_NOT_FOUND;
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return ZARR_ERR_NO_SPACE;
    case EACCES:
    case EPERM:
    case EROFS: return ZARR_ERR_PERMISSION;
    case ESTALE: return ZARR_ERR_CONFLICT; /* NFS's word for a file that was replaced while it was open. */
    default: return ZARR_ERR_IO;
    }
}

ZARRI_PRIVATE void zarri_fs_describe(zarri_text *text, int code) {
    zarri_text_print(text, "%s", strerror(code));
}

ZARRI_PRIVATE bool zarri_fs_misreads(const char *key) {
    (void)key;
    return false;
}

ZARRI_PRIVATE int zarri_fs_absolute(const char *path, char *out) {
    out[0] = '\0';
    if (*path != '/' && getcwd(out, ZARRI_PATH_SIZE) == NULL) return errno;
    zarri_text text = {out, ZARRI_PATH_SIZE, strlen(out)};
    zarri_text_print(&text, "%s%s", text.size > 1 ? "/" : "", path);
    return text.size < ZARRI_PATH_SIZE ? 0 : ENAMETOOLONG;
}

/* After a call on a path has failed. While a folder on it is being removed, APFS can say EINVAL in place of ENOENT. */
static bool zarri_worth_retrying(int *attempts) {
    return errno == EINTR || (errno == EINVAL && ++*attempts < ZARRI_PATH_ATTEMPTS);
}

/* Of `path`, or without one of the open file. */
static int zarri_identify(int file, const char *path, zarri_identity *identity) {
#ifdef ZARRI_STATX
    const int empty_path = 0x1000;
    const unsigned basic_fields = 0x7ff;
    zarri_statx found;
    if (zarri_call_statx(file, path != NULL ? path : "", empty_path, basic_fields, &found) != 0) return errno;
    const zarri_identity result = {found.device,
                                   found.inode,
                                   found.size,
                                   found.modified.seconds << 32 | found.modified.nanoseconds,
                                   found.changed.seconds << 32 | found.changed.nanoseconds,
                                   found.links,
                                   {found.mode, found.owner, found.group}};
#else
    struct stat found;
    for (int attempts = 0; (path != NULL ? stat(path, &found) : fstat(file, &found)) != 0;)
        if (!zarri_worth_retrying(&attempts)) return errno;
    const zarri_identity result = {(uint64_t)found.st_dev,
                                   (uint64_t)found.st_ino,
                                   (uint64_t)found.st_size,
                                   (uint64_t)found.st_mtime << 32 | (uint64_t)ZARRI_NANOSECONDS(found, st_m),
                                   (uint64_t)found.st_ctime << 32 | (uint64_t)ZARRI_NANOSECONDS(found, st_c),
                                   (uint32_t)found.st_nlink,
                                   {(uint32_t)found.st_mode, (uint32_t)found.st_uid, (uint32_t)found.st_gid}};
#endif
    *identity = result;
    return 0;
}

static int zarri_open_path(const char *path, int flags, zarri_file *file) {
    for (int attempts = 0; (*file = open(path, flags | ZARRI_OPEN_FLAGS, 0666)) < 0;)
        if (!zarri_worth_retrying(&attempts)) return errno;
    return 0;
}

/* What O_NOFOLLOW makes of a link. */
static bool zarri_met_link(int code) {
    return code == ELOOP || code == EMLINK;
}

/* Inodes recur at once, and unzip or rsync gives a new file an old time of modification. The time of change tells such
 * files apart. Where it has steps of up to two seconds, as on FAT, it does so only once the step is over. */
static void zarri_set_version(zarr_value *value, const zarri_identity *identity) {
    const uint32_t finest_coarse_step_ns = 10000000, coarsest_step_s = 2;
    const bool coarse = (uint32_t)identity->changed % finest_coarse_step_ns == 0;
    value->weak_version = coarse && (uint32_t)(zarri_now_us() / 1000000 - (identity->changed >> 32)) <= coarsest_step_s;
    value->room[0] = zarri_hash(identity->inode, &identity->modified, sizeof identity->modified);
    value->room[1] = identity->changed;
    value->version = value->room;
    value->version_size = sizeof value->room;
}

/* A link to nothing is data that is out of reach, not a chunk that was never written. A pipe must not hang us. */
ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, zarr_value *value) {
    zarri_identity identity = ZARR_ZERO_INIT;
    int code = zarri_open_path(path, O_RDONLY | O_NONBLOCK | ZARRI_NO_FOLLOW, file);
    if (zarri_met_link(code)) {
        code = zarri_open_path(path, O_RDONLY | O_NONBLOCK, file);
        if (code == ENOENT) return ZARRI_FS_BROKEN_LINK;
    }
    if (code != 0) return code;
    code = zarri_identify((int)*file, NULL, &identity);
    if (code == 0 && !S_ISREG(identity.access.mode)) code = ZARRI_FS_NOT_A_FILE;
    if (code != 0) zarri_fs_close(*file);
    value->size = identity.size;
    zarri_set_version(value, &identity);
    return code;
}

ZARRI_PRIVATE void zarri_fs_close(zarri_file file) {
    close((int)file);
}

ZARRI_PRIVATE int zarri_fs_read(zarri_file file, uint64_t offset, void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = zarri_pread((int)file, (uint8_t *)into + done, ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER),
                                        (int64_t)(offset + done));
        if (got == 0) return ZARRI_FS_SHORT;
        if (got > 0) done += (size_t)got;
        else if (errno != EINTR) return errno;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_kind(const char *path, bool follow, int *kind) {
    zarri_identity identity = ZARR_ZERO_INIT;
    char target;
    const int code = !follow && zarri_readlink(path, &target, 1) > 0 ? 0 : zarri_identify(-1, path, &identity);
    *kind = S_ISDIR(identity.access.mode) ? ZARRI_ENTRY_FOLDER : ZARRI_ENTRY_FILE;
    return code;
}

static int zarri_summarize(const zarri_identity *identity, zarri_file_info *info) {
    info->size = identity->size;
    info->access = identity->access;
    info->access.mode &= 0777;
    info->is_linked = identity->links > 1;
    return S_ISREG(identity->access.mode) ? 0 : ZARRI_FS_NOT_A_FILE;
}

ZARRI_PRIVATE int zarri_fs_inspect(const char *path, zarri_file_info *info) {
    zarri_identity identity = ZARR_ZERO_INIT;
    const int code = zarri_identify(-1, path, &identity);
    return code != 0 ? code : zarri_summarize(&identity, info);
}

ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path) {
    for (int attempts = 0; (folder->handle = opendir(path)) == NULL;)
        if (!zarri_worth_retrying(&attempts)) return errno;
    return 0;
}

ZARRI_PRIVATE int zarri_folder_next(zarri_folder *folder) {
    errno = 0;
    const zarri_dirent *entry = zarri_readdir((DIR *)folder->handle);
    folder->kind = ZARRI_ENTRY_END;
    if (entry == NULL) return errno;
    zarri_text name = zarri_text_over(folder->name, sizeof folder->name);
    zarri_text_print(&name, "%s", entry->d_name);
    folder->kind = entry->d_type == ZARRI_DIRENT_FOLDER ? ZARRI_ENTRY_FOLDER
                   : entry->d_type == ZARRI_DIRENT_FILE ? ZARRI_ENTRY_FILE
                                                        : ZARRI_ENTRY_UNKNOWN;
    return 0;
}

ZARRI_PRIVATE void zarri_folder_close(zarri_folder *folder) {
    closedir((DIR *)folder->handle);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE bool zarri_fs_lacks_folder(int code) {
    return code == ENOENT || code == ENOTDIR || code == EINVAL;
}

ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file) {
    const int code = zarri_open_path(path, O_RDWR | O_CREAT | ZARRI_NO_FOLLOW, file);
    return zarri_met_link(code) || code == EISDIR ? ZARRI_FS_NOT_A_FILE : code;
}

ZARRI_PRIVATE int zarri_fs_write(zarri_file file, uint64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t put = zarri_pwrite((int)file, (const uint8_t *)data + done,
                                         ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER), (int64_t)(offset + done));
        if (put == 0) return ENOSPC;
        if (put > 0) done += (size_t)put;
        else if (errno != EINTR) return errno;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_resize(zarri_file file, uint32_t size) {
    return zarri_ftruncate((int)file, (int32_t)size) != 0 ? errno : 0;
}

ZARRI_PRIVATE int zarri_fs_inspect_open(zarri_file file, zarri_file_info *info) {
    zarri_identity identity = ZARR_ZERO_INIT;
    const int code = zarri_identify((int)file, NULL, &identity);
    return code != 0 ? code : zarri_summarize(&identity, info);
}

/* Only root may give a file away, but its owner may give it to a group of their own. */
ZARRI_PRIVATE void zarri_fs_set_access(zarri_file file, zarri_access *access, zarri_access wanted) {
    if (wanted.owner != access->owner && zarri_fchown((int)file, wanted.owner, access->group) == 0)
        access->owner = wanted.owner;
    if (wanted.group != access->group && zarri_fchown((int)file, access->owner, wanted.group) == 0)
        access->group = wanted.group;
    if (wanted.mode != access->mode && zarri_fchmod((int)file, wanted.mode) == 0) access->mode = wanted.mode;
}

ZARRI_PRIVATE int zarri_fs_lock(zarri_file file, int slot, int mode, bool waits) {
#ifdef ZARRI_FLOCK_ONLY
    if (slot == ZARRI_SLOT_GATE) return 0; /* A file has one such lock. */
    while (flock((int)file, (mode == ZARRI_SHARED      ? LOCK_SH
                             : mode == ZARRI_EXCLUSIVE ? LOCK_EX
                                                       : LOCK_UN) |
                                (waits ? 0 : LOCK_NB)) != 0)
        if (errno != EINTR) return errno == EWOULDBLOCK ? ZARRI_FS_BUSY : errno;
#else
    struct flock range;
    memset(&range, 0, sizeof range);
    range.l_type = (short)(mode == ZARRI_SHARED ? F_RDLCK : mode == ZARRI_EXCLUSIVE ? F_WRLCK : F_UNLCK);
    range.l_start = slot;
    range.l_len = 1;
    while (fcntl((int)file, waits ? ZARRI_AWAIT_FILE_LOCK : ZARRI_TRY_FILE_LOCK, &range) != 0)
        if (errno != EINTR) return errno == EAGAIN || errno == EACCES ? ZARRI_FS_BUSY : errno;
#endif
    return 0;
}

ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, zarri_file_info *info) {
    zarri_identity opened = ZARR_ZERO_INIT, named = ZARR_ZERO_INIT;
    int code = zarri_identify((int)file, NULL, &opened);
    if (code == 0) code = zarri_summarize(&opened, info);
    if (code == 0) code = zarri_identify(-1, path, &named);
    *is_at = code == 0 && opened.device == named.device && opened.inode == named.inode;
    return code == ENOENT || code == ESTALE ? 0 : code;
}

ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file) {
    const uint64_t now = zarri_now_us();
    const zarri_time time = {(long)(now / 1000000), (long)(now % 1000000 * 1000)}, both[2] = {time, time};
    zarri_futimens((int)file, both);
}

ZARRI_PRIVATE void zarri_fs_start_sync(zarri_file file) {
#ifdef __GLIBC__
    const unsigned start_writing = 2;
    zarri_sync_file_range((int)file, 0, 0, start_writing);
#else
    (void)file;
#endif
}

ZARRI_PRIVATE int zarri_fs_sync(zarri_file file) {
#ifdef __APPLE__
    /* There fsync stops at the drive's cache. Some file systems have nothing better. */
    if (fcntl((int)file, F_FULLFSYNC) == 0) return 0;
    if (errno != ENOTSUP && errno != EINVAL && errno != ENOTTY) return errno;
#endif
    while (fsync((int)file) != 0)
        if (errno != EINTR) return errno;
    return 0;
}

ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path) {
    zarri_file folder;
    int code = zarri_open_path(path, O_RDONLY, &folder);
    if (code != 0) return code;
    code = zarri_fs_sync(folder);
    zarri_fs_close(folder);
    return code == EINVAL ? 0 : code; /* The file system has no such thing. */
}

/* A file that is really open would be in the way of a rename on SMB. */
ZARRI_PRIVATE bool zarri_fs_pin(const char *path, zarri_file *pin) {
#ifdef ZARRI_NAME_ONLY
    return zarri_open_path(path, ZARRI_NAME_ONLY | ZARRI_NO_FOLLOW, pin) == 0;
#else
    (void)path;
    *pin = -1;
    return false;
#endif
}

/* An SMB server refuses to replace a file that someone has open. */
ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to) {
    (void)file;
    for (uint32_t pause = 100; rename(from, to) != 0; pause *= 2) {
        const int code = errno;
        const bool in_use = code == EACCES || code == EBUSY || code == EEXIST || code == ETXTBSY || code == EINTR;
        if (!in_use || 2 * pause > ZARRI_REPLACE_PATIENCE_US) return code;
        zarri_sleep_us(pause);
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_remove(const char *path) {
    for (int attempts = 0; unlink(path) != 0;)
        if (!zarri_worth_retrying(&attempts)) return errno;
    return 0;
}

ZARRI_PRIVATE int zarri_fs_make_folder(const char *path) {
    return mkdir(path, 0777) != 0 && errno != EEXIST ? errno : 0;
}

ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path) {
    return rmdir(path) != 0 ? errno : 0;
}
#endif

#endif

/* ---- src/os/posix_threads.c ---- */
/* Threads and time on POSIX. */
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

typedef struct zarri_posix_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} zarri_posix_monitor;

typedef char
    zarri_posix_types_fit[sizeof(zarri_posix_monitor) <= sizeof(zarri_monitor) && sizeof(pthread_t) <= 16 ? 1 : -1];

static zarri_posix_monitor *zarri_native(zarri_monitor *monitor) {
    return (zarri_posix_monitor *)(void *)monitor;
}

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor) {
    if (pthread_mutex_init(&zarri_native(monitor)->mutex, NULL) != 0) return false;
    if (pthread_cond_init(&zarri_native(monitor)->condition, NULL) == 0) return true;
    pthread_mutex_destroy(&zarri_native(monitor)->mutex);
    return false;
}

ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor) {
    pthread_cond_destroy(&zarri_native(monitor)->condition);
    pthread_mutex_destroy(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor) {
    pthread_mutex_lock(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor) {
    pthread_mutex_unlock(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline) {
    struct timespec until = ZARR_ZERO_INIT;
    until.tv_sec = (time_t)(deadline / 1000000);
    until.tv_nsec = (long)(deadline % 1000000 * 1000);
    if (deadline == 0) pthread_cond_wait(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex);
    else pthread_cond_timedwait(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex, &until);
}

ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor) {
    pthread_cond_broadcast(&zarri_native(monitor)->condition);
}

static void *zarri_thread_main(void *argument) {
    const zarri_thread *thread = (const zarri_thread *)argument;
    thread->run(thread->argument);
    return NULL;
}

ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread) {
    pthread_t native;
    if (pthread_create(&native, NULL, zarri_thread_main, thread) != 0) return false;
    memcpy(thread->handle, &native, sizeof(pthread_t));
    return true;
}

ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread) {
    pthread_t native;
    memcpy(&native, thread->handle, sizeof(pthread_t));
    pthread_join(native, NULL);
}

ZARRI_PRIVATE uint32_t zarri_core_count(void) {
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (uint32_t)cores : 1;
}

ZARRI_PRIVATE uint64_t zarri_now_us(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec;
}

ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds) {
    struct timeval pause = ZARR_ZERO_INIT;
    pause.tv_usec = (int)ZARRI_MIN(microseconds, 999999);
    select(0, NULL, NULL, NULL, &pause);
}

#endif

/* ---- src/os/win32_files.c ---- */
/* Files on Windows. Every file is opened with all three kinds of sharing, so that it can be replaced while it is read.
 * Where that needs a rename that the system lacks, or another program is in the way, the call tries again. */

/* ---- src/os/win32.h ---- */
/* Windows' declarations. */
#ifndef ZARRI_WIN32_H
#define ZARRI_WIN32_H
#if !defined(ZARR_NO_OS) && defined(_WIN32)

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <process.h>
#include <wchar.h>
#include <windows.h>

#endif
#endif
#if !defined(ZARR_NO_OS) && defined(_WIN32)

enum {
    ZARRI_MAX_TRANSFER = 1 << 30,
    ZARRI_WIDE_SIZE = ZARRI_PATH_SIZE + 64,
    ZARRI_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
    ZARRI_OPEN_PATIENCE_MS = 2000,
    ZARRI_REPLACE_PATIENCE_MS = 60000,
    ZARRI_RENAME_INFO_EX = 22,
    ZARRI_RENAME_LIKE_POSIX = 3
};

/* FILE_RENAME_INFO, whose flags older headers lack. */
typedef struct zarri_rename_info {
    DWORD flags;
    HANDLE root;
    DWORD name_size;
    WCHAR name[ZARRI_WIDE_SIZE];
} zarri_rename_info;

static int zarri_result(BOOL succeeded) {
    return succeeded ? 0 : (int)GetLastError();
}

ZARRI_PRIVATE zarr_status zarri_fs_status(int code) {
    switch (code) {
    case 0: return ZARR_OK;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_DIRECTORY: return ZARR_ERR_NOT_FOUND;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ZARR_ERR_NO_SPACE;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: return ZARR_ERR_PERMISSION;
    default: return ZARR_ERR_IO;
    }
}

static int zarri_narrow(const WCHAR *wide, char *out, int capacity) {
    return zarri_result(WideCharToMultiByte(CP_UTF8, 0, wide, -1, out, capacity, NULL, NULL));
}

ZARRI_PRIVATE void zarri_fs_describe(zarri_text *text, int code) {
    const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    WCHAR wide[200];
    char words[600];
    if (FormatMessageW(flags, NULL, (DWORD)code, 0, wide, ZARRI_COUNT(wide), NULL) != 0 &&
        zarri_narrow(wide, words, sizeof words) == 0)
        zarri_text_print(text, "%s", words);
    zarri_text_print(text, "(error %d)", code);
}

ZARRI_PRIVATE bool zarri_fs_misreads(const char *key) {
    return strchr(key, '\\') != NULL || strchr(key, ':') != NULL;
}

/* The prefix lifts the limit of 260 characters, and switches off names such as NUL. */
static int zarri_widen(const char *path, const char *suffix, WCHAR *wide) {
    char whole[ZARRI_WIDE_SIZE];
    zarri_text text = zarri_text_over(whole, sizeof whole);
    zarri_text_print(&text, "//?/%s%s%s", *path == '/' ? "UNC" : "", path + (*path == '/'), suffix);
    if (whole[text.size - 1] == ':') zarri_text_add(&text, "/", 1);
    for (char *letter = whole; *letter != '\0'; letter++)
        if (*letter == '/') *letter = '\\';
    return zarri_result(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, whole, -1, wide, ZARRI_WIDE_SIZE));
}

ZARRI_PRIVATE int zarri_fs_absolute(const char *path, char *out) {
    WCHAR given[ZARRI_PATH_SIZE], full[ZARRI_PATH_SIZE];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, ZARRI_PATH_SIZE))
        return (int)GetLastError();
    const DWORD size = GetFullPathNameW(given, ZARRI_PATH_SIZE, full, NULL);
    if (size == 0 || size >= ZARRI_PATH_SIZE) return size == 0 ? (int)GetLastError() : ERROR_FILENAME_EXCED_RANGE;
    const int code = zarri_narrow(full, out, ZARRI_PATH_SIZE);
    if (code != 0) return code;
    for (char *letter = out; *letter != '\0'; letter++)
        if (*letter == '\\') *letter = '/';
    if (zarri_after(out, "//?/UNC/") != NULL) memmove(out + 2, out + 8, strlen(out + 8) + 1);
    else if (zarri_after(out, "//?/") != NULL) memmove(out, out + 4, strlen(out + 4) + 1);
    return 0;
}

/* Pauses and returns true if the failure is of the kind that another open handle causes. */
static bool zarri_worth_retrying(int code, uint64_t *started, uint64_t patience_ms) {
    if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION && code != ERROR_DELETE_PENDING) return false;
    const uint64_t now = GetTickCount64();
    if (*started == 0) *started = now;
    if (now - *started > patience_ms) return false;
    Sleep(now - *started < 20 ? 0 : 1);
    return true;
}

static int zarri_open_path(const char *path, DWORD access, DWORD creation, DWORD flags, zarri_file *file) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    uint64_t started = 0;
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    do {
        HANDLE handle = CreateFileW(wide, access, ZARRI_SHARE_ALL, NULL, creation, flags, NULL);
        code = zarri_result(handle != INVALID_HANDLE_VALUE);
        *file = (zarri_file)handle;
    } while (zarri_worth_retrying(code, &started, ZARRI_OPEN_PATIENCE_MS));
    return code;
}

static uint64_t zarri_file_size(const BY_HANDLE_FILE_INFORMATION *info) {
    return (uint64_t)info->nFileSizeHigh << 32 | info->nFileSizeLow;
}

static uint64_t zarri_file_number(const BY_HANDLE_FILE_INFORMATION *info) {
    return (uint64_t)info->nFileIndexHigh << 32 | info->nFileIndexLow;
}

/* Asks only if the file's time is as coarse as FAT's or exFAT's. */
static bool zarri_is_on_fat(zarri_file file, const FILE_BASIC_INFO *times) {
    const LONGLONG ten_milliseconds = 100000;
    WCHAR name[MAX_PATH + 1];
    if (times->LastWriteTime.QuadPart % ten_milliseconds != 0) return false;
    return GetVolumeInformationByHandleW((HANDLE)file, NULL, 0, NULL, NULL, NULL, name, ZARRI_COUNT(name)) &&
           wcsstr(name, L"FAT") != NULL;
}

/* A file can be rewritten in place and given its old time, so the time of change counts too. FAT has no such time, and
 * numbers a file by its place in the folder, so there nothing tells versions apart. */
static void zarri_set_version(zarr_value *value, zarri_file file, const BY_HANDLE_FILE_INFORMATION *info) {
    FILE_BASIC_INFO times;
    const bool has_times = GetFileInformationByHandleEx((HANDLE)file, FileBasicInfo, &times, sizeof times) != 0;
    value->weak_version = !has_times || zarri_is_on_fat(file, &times);
    value->room[0] = zarri_hash(zarri_file_number(info), &info->ftLastWriteTime, sizeof info->ftLastWriteTime);
    value->room[1] = has_times ? (uint64_t)times.ChangeTime.QuadPart : 0;
    value->version = value->room;
    value->version_size = sizeof value->room;
}

ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, zarr_value *value) {
    BY_HANDLE_FILE_INFORMATION info;
    int code = zarri_open_path(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, file);
    if (code != 0) return code;
    code = zarri_result(GetFileInformationByHandle((HANDLE)*file, &info));
    if (code == 0 && (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) code = ZARRI_FS_NOT_A_FILE;
    if (code != 0) {
        zarri_fs_close(*file);
        return code;
    }
    value->size = zarri_file_size(&info);
    zarri_set_version(value, *file, &info);
    return 0;
}

ZARRI_PRIVATE void zarri_fs_close(zarri_file file) {
    CloseHandle((HANDLE)file);
}

static OVERLAPPED zarri_position(uint64_t offset) {
    OVERLAPPED position;
    memset(&position, 0, sizeof position);
    position.Offset = (DWORD)offset;
    position.OffsetHigh = (DWORD)(offset >> 32);
    return position;
}

ZARRI_PRIVATE int zarri_fs_read(zarri_file file, uint64_t offset, void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED position = zarri_position(offset + done);
        DWORD got = 0;
        if (!ReadFile((HANDLE)file, (uint8_t *)into + done, (DWORD)ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER), &got,
                      &position))
            return (int)GetLastError();
        if (got == 0) return ZARRI_FS_SHORT;
        done += got;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_kind(const char *path, bool follow, int *kind) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    const int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    const DWORD attributes = GetFileAttributesW(wide);
    const bool folder =
        (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 && (follow || (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0);
    *kind = folder ? ZARRI_ENTRY_FOLDER : ZARRI_ENTRY_FILE;
    return zarri_result(attributes != INVALID_FILE_ATTRIBUTES);
}

static int zarri_summarize(DWORD attributes, uint64_t size, DWORD links, zarri_file_info *info) {
    memset(info, 0, sizeof *info);
    info->size = size;
    info->is_linked = links > 1;
    return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? ZARRI_FS_NOT_A_FILE : 0;
}

/* It opens nothing, since an open file can be in the way of a rename. So it cannot count links. */
ZARRI_PRIVATE int zarri_fs_inspect(const char *path, zarri_file_info *info) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    WIN32_FILE_ATTRIBUTE_DATA found;
    const int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    if (!GetFileAttributesExW(wide, GetFileExInfoStandard, &found)) return (int)GetLastError();
    return zarri_summarize(found.dwFileAttributes, (uint64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow, 1, info);
}

static int zarri_folder_take(zarri_folder *folder, const WIN32_FIND_DATAW *entry) {
    folder->kind = (entry->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0 ? ZARRI_ENTRY_FILE : ZARRI_ENTRY_FOLDER;
    if ((entry->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0) folder->kind = ZARRI_ENTRY_UNKNOWN;
    return zarri_narrow(entry->cFileName, folder->name, sizeof folder->name);
}

ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path) {
    WCHAR pattern[ZARRI_WIDE_SIZE];
    WIN32_FIND_DATAW entry;
    const int code = zarri_widen(path, "/*", pattern);
    if (code != 0) return code;
    folder->handle = FindFirstFileW(pattern, &entry);
    if (folder->handle == INVALID_HANDLE_VALUE) return (int)GetLastError();
    folder->has_entry = zarri_folder_take(folder, &entry) == 0;
    return 0;
}

ZARRI_PRIVATE int zarri_folder_next(zarri_folder *folder) {
    WIN32_FIND_DATAW entry;
    const bool had_entry = folder->has_entry;
    folder->has_entry = false;
    if (had_entry) return 0;
    const int code = zarri_result(FindNextFileW(folder->handle, &entry));
    folder->kind = ZARRI_ENTRY_END;
    return code == 0 ? zarri_folder_take(folder, &entry) : code == ERROR_NO_MORE_FILES ? 0 : code;
}

ZARRI_PRIVATE void zarri_folder_close(zarri_folder *folder) {
    FindClose(folder->handle);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE bool zarri_fs_lacks_folder(int code) {
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND;
}

ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file) {
    return zarri_open_path(path, GENERIC_READ | GENERIC_WRITE | DELETE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT,
                           file);
}

ZARRI_PRIVATE int zarri_fs_write(zarri_file file, uint64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED position = zarri_position(offset + done);
        DWORD put = 0;
        if (!WriteFile((HANDLE)file, (const uint8_t *)data + done, (DWORD)ZARRI_MIN(size - done, ZARRI_MAX_TRANSFER),
                       &put, &position))
            return (int)GetLastError();
        if (put == 0) return ERROR_DISK_FULL;
        done += put;
    }
    return 0;
}

ZARRI_PRIVATE int zarri_fs_resize(zarri_file file, uint32_t size) {
    return zarri_result(SetFilePointer((HANDLE)file, (LONG)size, NULL, FILE_BEGIN) == size &&
                        SetEndOfFile((HANDLE)file));
}

static bool zarri_is_symbolic_link(zarri_file file, const BY_HANDLE_FILE_INFORMATION *info) {
    FILE_ATTRIBUTE_TAG_INFO tag;
    return (info->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
           GetFileInformationByHandleEx((HANDLE)file, FileAttributeTagInfo, &tag, sizeof tag) &&
           IsReparseTagNameSurrogate(tag.ReparseTag) != 0;
}

ZARRI_PRIVATE int zarri_fs_inspect_open(zarri_file file, zarri_file_info *info) {
    BY_HANDLE_FILE_INFORMATION found;
    if (!GetFileInformationByHandle((HANDLE)file, &found)) return (int)GetLastError();
    if (zarri_is_symbolic_link(file, &found)) return ZARRI_FS_NOT_A_FILE;
    return zarri_summarize(found.dwFileAttributes, zarri_file_size(&found), found.nNumberOfLinks, info);
}

ZARRI_PRIVATE void zarri_fs_set_access(zarri_file file, zarri_access *access, zarri_access wanted) {
    (void)file;
    *access = wanted;
}

/* These locks bar reads, so they lie beyond any data. */
ZARRI_PRIVATE int zarri_fs_lock(zarri_file file, int slot, int mode, bool waits) {
    OVERLAPPED position = zarri_position(UINT64_MAX - 2 + (unsigned)slot);
    const DWORD flags =
        (mode == ZARRI_EXCLUSIVE ? LOCKFILE_EXCLUSIVE_LOCK : 0U) | (waits ? 0U : LOCKFILE_FAIL_IMMEDIATELY);
    const int code = zarri_result(mode == ZARRI_UNLOCKED ? UnlockFileEx((HANDLE)file, 0, 1, 0, &position)
                                                         : LockFileEx((HANDLE)file, flags, 0, 1, 0, &position));
    return code == ERROR_LOCK_VIOLATION ? ZARRI_FS_BUSY : code;
}

ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, zarri_file_info *info) {
    BY_HANDLE_FILE_INFORMATION opened, named;
    zarri_file other;
    *is_at = false;
    int code = zarri_open_path(path, 0, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, &other);
    if (code != 0) return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? 0 : code;
    if (GetFileInformationByHandle((HANDLE)file, &opened) && GetFileInformationByHandle((HANDLE)other, &named)) {
        code = zarri_fs_inspect_open(file, info);
        *is_at = code == 0 && zarri_file_number(&opened) == zarri_file_number(&named);
    } else {
        code = (int)GetLastError();
    }
    zarri_fs_close(other);
    return code;
}

/* NTFS's file numbers do not recur, so versions differ without it. */
ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file) {
    (void)file;
}

ZARRI_PRIVATE void zarri_fs_start_sync(zarri_file file) {
    (void)file;
}

ZARRI_PRIVATE int zarri_fs_sync(zarri_file file) {
    return zarri_result(FlushFileBuffers((HANDLE)file));
}

/* Not every file system lets a folder be flushed. */
ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    HANDLE folder =
        CreateFileW(wide, GENERIC_WRITE, ZARRI_SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    code = zarri_result(folder != INVALID_HANDLE_VALUE && FlushFileBuffers(folder));
    if (folder != INVALID_HANDLE_VALUE) CloseHandle(folder);
    const bool refused = code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION ||
                         code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED;
    return refused ? 0 : code;
}

static int zarri_rename(zarri_file file, const char *to, const char *suffix) {
    zarri_rename_info info;
    uint64_t started = 0;
    int code = zarri_widen(to, suffix, info.name);
    if (code != 0) return code;
    info.root = NULL;
    info.name_size = (DWORD)((size_t)lstrlenW(info.name) * sizeof(WCHAR));
    do {
        info.flags = ZARRI_RENAME_LIKE_POSIX;
        code = zarri_result(SetFileInformationByHandle((HANDLE)file, (FILE_INFO_BY_HANDLE_CLASS)ZARRI_RENAME_INFO_EX,
                                                       &info, sizeof info));
        if (code != ERROR_INVALID_PARAMETER && code != ERROR_INVALID_FUNCTION && code != ERROR_NOT_SUPPORTED) continue;
        info.flags = TRUE;
        code = zarri_result(SetFileInformationByHandle((HANDLE)file, FileRenameInfo, &info, sizeof info));
    } while (zarri_worth_retrying(code, &started, ZARRI_REPLACE_PATIENCE_MS));
    return code;
}

/* An open file would be in the way of the rename. */
ZARRI_PRIVATE bool zarri_fs_pin(const char *path, zarri_file *pin) {
    (void)path;
    *pin = 0;
    return false;
}

ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to) {
    (void)from;
    return zarri_rename(file, to, "");
}

/* A deleted file keeps its name, unusable, until its last handle closes. So it first gets a name that nobody wants. */
ZARRI_PRIVATE int zarri_fs_remove(const char *path) {
    BY_HANDLE_FILE_INFORMATION info;
    FILE_DISPOSITION_INFO disposition = {TRUE};
    char suffix[48];
    zarri_text text = zarri_text_over(suffix, sizeof suffix);
    zarri_file file;
    int code = zarri_open_path(path, DELETE | FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                               FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, &file);
    if (code != 0) return code;
    code = zarri_result(GetFileInformationByHandle((HANDLE)file, &info));
    if (code == 0) {
        zarri_text_print(&text, ".%llu.__lock", ZARRI_ULL(zarri_file_number(&info)));
        code = zarri_rename(file, path, suffix);
    }
    if (code == 0) SetFileInformationByHandle((HANDLE)file, FileDispositionInfo, &disposition, sizeof disposition);
    zarri_fs_close(file);
    return code;
}

ZARRI_PRIVATE int zarri_fs_make_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    uint64_t started = 0;
    int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    do code = zarri_result(CreateDirectoryW(wide, NULL));
    while (zarri_worth_retrying(code, &started, ZARRI_OPEN_PATIENCE_MS));
    return code == ERROR_ALREADY_EXISTS ? 0 : code;
}

/* RemoveDirectory would take a junction away whatever it holds. */
ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path) {
    WCHAR wide[ZARRI_WIDE_SIZE];
    const int code = zarri_widen(path, "", wide);
    if (code != 0) return code;
    return (GetFileAttributesW(wide) & FILE_ATTRIBUTE_REPARSE_POINT) != 0 ? ERROR_DIR_NOT_EMPTY
                                                                          : zarri_result(RemoveDirectoryW(wide));
}
#endif

#endif

/* ---- src/os/win32_threads.c ---- */
/* Threads and time on Windows. */
#if !defined(ZARR_NO_OS) && defined(_WIN32)

typedef struct zarri_win32_monitor {
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
} zarri_win32_monitor;

static zarri_win32_monitor *zarri_native(zarri_monitor *monitor) {
    return (zarri_win32_monitor *)(void *)monitor;
}

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor) {
    InitializeSRWLock(&zarri_native(monitor)->mutex);
    InitializeConditionVariable(&zarri_native(monitor)->condition);
    return true;
}

ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor) {
    (void)monitor;
}

ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor) {
    AcquireSRWLockExclusive(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor) {
    ReleaseSRWLockExclusive(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline) {
    const uint64_t now = zarri_now_us(), left = deadline > now ? (deadline - now) / 1000 : 0;
    SleepConditionVariableSRW(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex,
                              deadline == 0 ? INFINITE : (DWORD)ZARRI_MIN(left + 1, INT32_MAX), 0);
}

ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor) {
    WakeAllConditionVariable(&zarri_native(monitor)->condition);
}

static unsigned __stdcall zarri_thread_main(void *argument) {
    const zarri_thread *thread = (const zarri_thread *)argument;
    thread->run(thread->argument);
    return 0;
}

ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread) {
    thread->handle[0] = _beginthreadex(NULL, 0, zarri_thread_main, thread, 0, NULL);
    return thread->handle[0] != 0;
}

ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread) {
    WaitForSingleObject((HANDLE)(uintptr_t)thread->handle[0], INFINITE);
    CloseHandle((HANDLE)(uintptr_t)thread->handle[0]);
}

ZARRI_PRIVATE uint32_t zarri_core_count(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

ZARRI_PRIVATE uint64_t zarri_now_us(void) {
    return GetTickCount64() * 1000;
}

ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds) {
    Sleep((microseconds + 999) / 1000);
}

#endif

/* ---- src/io/cache.c ---- */
/* The store's cache: a hash table of immutable entries, which drops the least recently used. An entry's name holds
 * the version of the value that it came from, so nothing ever has to be invalidated. */

/* ---- src/io/io.h ---- */
/* The library's side of the store contract: every callback of a driver is called from this layer. A function that
 * takes a key blames failures on it from then on. */
#ifndef ZARRI_IO_H
#define ZARRI_IO_H

/* The least that is moved in one request, however little the driver wants buffered. */
enum { ZARRI_MIN_REQUEST = 256, ZARRI_MAX_CONFLICTS = 1000 };

struct zarr_store {
    zarr_allocator allocator;
    zarr_driver driver;         /* With the locks that are in force: the options', its own or built-in ones. */
    zarr_locks mutex;           /* Whichever locks have `enter` and `leave`. */
    zarr_store_options options; /* With defaults filled in. */
    zarri_kernels kernels;
    uint32_t cores;
    struct zarri_cache *cache; /* NULL without one. */
    struct zarri_thread_locks *thread_locks;
    struct zarri_catalog *catalog; /* With use_consolidated: the root's copy. These two are under the mutex. */
    bool catalog_ended;            /* There is none, or this handle has changed the store. */
};

#define zarri_promises(store, promise) (ZARRI_REMOTE && ((store)->driver.promises & (promise)) != 0)
#define zarri_is_remote(store) zarri_promises(store, ZARR_STORE_REMOTE)
#define zarri_has_conditions(store) zarri_promises(store, ZARR_STORE_CONDITIONS)
#define zarri_has_cache(store) (ZARRI_CACHE && (store)->cache != NULL)

/* Starts a public call: clears the error, and resolves the options that the batch carries. */
ZARRI_PRIVATE void zarri_call_begin(zarri_call *call, zarr_store *store, const zarr_options *options,
                                    zarr_error *error);
/* Completes the message of a callback's failure, and returns `status`. */
#define zarri_called_back(call, status, action) zarri_blame(call, status, ZARRI_MESSAGES ? (action) : NULL)
ZARRI_PRIVATE zarr_status zarri_blame(zarri_call *call, zarr_status status, const char *action);

/* The store's mutex, for the memory of its handles. */
ZARRI_PRIVATE void zarri_enter(const zarr_store *store);
ZARRI_PRIVATE void zarri_leave(const zarr_store *store);

typedef struct zarri_cached zarri_cached;

ZARRI_PRIVATE zarr_status zarri_cache_create(zarri_call *call, zarr_store *store);
ZARRI_PRIVATE void zarri_cache_destroy(zarr_store *store);
/* These two return an entry that the caller must drop, or NULL. A new one needs zarri_cache_end first. */
ZARRI_PRIVATE zarri_cached *zarri_cache_find(const zarr_store *store, zarri_bytes name);
ZARRI_PRIVATE zarri_cached *zarri_cache_begin(const zarr_store *store, zarri_bytes name, size_t size);
ZARRI_PRIVATE void zarri_cache_end(const zarr_store *store, zarri_cached *entry, bool filled);
ZARRI_PRIVATE uint8_t *zarri_cached_data(zarri_cached *entry);
ZARRI_PRIVATE void zarri_cached_drop(const zarr_store *store, zarri_cached *entry);

/* A stretch of bytes, in memory or in an open value. */
typedef struct zarri_source {
    const uint8_t *bytes; /* NULL: read `value`, from `offset` on. */
    const zarr_value *value;
    uint64_t offset;
    uint64_t size;
} zarri_source;

/* A key's value, if it has one. */
typedef struct zarri_reader {
    zarr_value value;
    zarri_source source;
    bool found;
} zarri_reader;

/* An absent key is no failure here. */
ZARRI_PRIVATE zarr_status zarri_reader_open(zarri_call *call, zarri_reader *reader, const char *key,
                                            uint64_t first_bytes, bool from_end);
/* Opens a remote value as it was last seen, perhaps without asking whether it still is. */
ZARRI_PRIVATE zarr_status zarri_reader_presume(zarri_call *call, zarri_reader *reader, const char *key, uint64_t size,
                                               zarri_bytes version);
ZARRI_PRIVATE void zarri_reader_close(zarri_call *call, zarri_reader *reader);
ZARRI_PRIVATE zarr_status zarri_exists(zarri_call *call, const char *key, bool *exists);
ZARRI_PRIVATE zarr_status zarri_check_metadata_size(zarri_call *call, uint64_t size);
/* Reads all of a value into new memory, with a NUL after it. `*text` is NULL if the key is absent. */
ZARRI_PRIVATE zarr_status zarri_load_text(zarri_call *call, const char *key, char **text, size_t *size);

ZARRI_PRIVATE void zarri_source_over(zarri_source *source, zarri_bytes bytes);
ZARRI_PRIVATE void zarri_source_slice(zarri_source *slice, const zarri_source *source, uint64_t offset, uint64_t size);
ZARRI_PRIVATE zarr_status zarri_read_ranges(zarri_call *call, const zarr_value *value, const zarr_range *ranges,
                                            size_t count);
ZARRI_PRIVATE zarr_status zarri_source_read(zarri_call *call, const zarri_source *source, uint64_t offset, size_t size,
                                            void *into);
/* Points `*bytes` at a part of the source, which is read into `buffer` only if it is not in memory. */
ZARRI_PRIVATE zarr_status zarri_source_view(zarri_call *call, const zarri_source *source, uint64_t offset,
                                            uint64_t size, zarri_buffer *buffer, zarri_bytes *bytes);

/* Receives a whole key, or a prefix without its final '/', and the part of it below the listed path. */
typedef zarr_status (*zarri_visitor)(zarri_call *call, void *context, const char *key, const char *name,
                                     bool is_prefix);
/* With ZARR_LIST_DEEP it descends into each prefix by itself, and visits keys alone. */
ZARRI_PRIVATE zarr_status zarri_list(zarri_call *call, const char *path, uint32_t flags, zarri_visitor visit,
                                     void *context);

typedef struct zarri_sink zarri_sink;

/* The size of the buffer in which a store's sink gathers small writes. */
ZARRI_INLINE size_t zarri_gather_size(const zarr_driver *driver) {
    return ZARRI_REMOTE ? ZARRI_MIN(driver->request_bytes, 2 * driver->gap_bytes) : 0;
}

#if ZARRI_REMOTE && !defined(ZARR_NO_WRITE)
/* Under a lease, notes the version of `key`, which zarri_lease_put will make its condition. */
ZARRI_PRIVATE zarr_status zarri_lease_note(zarri_call *call, const char *key, const zarri_reader *reader);
#else
#define zarri_lease_note(call, key, reader) ZARR_OK
#endif

#ifndef ZARR_NO_WRITE
typedef struct zarri_lock {
    void *held;
    bool taken;
    bool leased; /* Stays set after the lock is dropped. */
} zarri_lock;

/* Fails if the store may not be changed, or not safely. */
ZARRI_PRIVATE zarr_status zarri_check_writable(zarri_call *call);
ZARRI_PRIVATE zarr_status zarri_lock_acquire(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode);
/* The same; and if the lock is a lease, the call's changes are made under it from now on. */
ZARRI_PRIVATE zarr_status zarri_lock_take(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode);
ZARRI_PRIVATE void zarri_lock_drop(zarri_call *call, zarri_lock *lock);

/* lease.c */
#define zarri_has_leases(store)                                                                                        \
    (zarri_promises(store, ZARR_STORE_LEASES) && !(store)->options.single_writer && (store)->options.locks == NULL)
#define zarri_holds_lease(call) (ZARRI_REMOTE && (call)->batch.lease != NULL)
/* Puts the call's changes under a lock that was just taken, or else drops it. `name` must outlive the lock. */
ZARRI_PRIVATE zarr_status zarri_lease_begin(zarri_call *call, zarri_lock *lock, const char *name);
ZARRI_PRIVATE void zarri_lease_end(zarri_call *call);
/* Lets a group's lease, if the call holds one, guard the metadata of its children too. */
ZARRI_PRIVATE void zarri_lease_cover_children(zarri_call *call);
ZARRI_PRIVATE void zarri_lease_note_removal(zarri_call *call, const char *key);
ZARRI_PRIVATE zarr_status zarri_lease_put(zarri_call *call, const char *key, zarri_bytes text);
/* Reports ZARR_ERR_TIMEOUT: someone else has changed the node, and this call has published nothing. */
ZARRI_PRIVATE zarr_status zarri_lease_lost(zarri_call *call);
/* Whether a change that ended with `status` lost its lease, and should start over. `*attempts` starts at 0. */
ZARRI_PRIVATE bool zarri_starts_over(zarri_call *call, const zarri_lock *lock, zarr_status status, unsigned *attempts);

/* The replacement of a key, under its object lock. Without zarri_sink_open it collects bytes in `buffer`. */
struct zarri_sink {
    zarri_buffer *buffer; /* In a store's sink: small writes that wait for company. May be NULL there. */
    const char *key;      /* NULL if the bytes go to `buffer`. */
    uint64_t size;
    void *writer;
    zarri_lock lock;
    bool begun;
};

ZARRI_PRIVATE void zarri_sink_over(zarri_sink *sink, zarri_buffer *buffer);
ZARRI_PRIVATE zarr_status zarri_sink_open(zarri_call *call, zarri_sink *sink, const char *key, zarri_buffer *buffer);
ZARRI_PRIVATE zarr_status zarri_sink_write(zarri_call *call, zarri_sink *sink, zarri_bytes bytes);
ZARRI_PRIVATE zarr_status zarri_sink_patch_start(zarri_call *call, zarri_sink *sink, zarri_bytes bytes);
/* If `status` is ZARR_OK, commits what was written, or removes the key unless `keep`. Then unlocks.
 * `basis` is the version that the new value was made from, or NULL. */
ZARRI_PRIVATE zarr_status zarri_sink_close(zarri_call *call, zarri_sink *sink, zarr_status status, bool keep,
                                           const zarri_reader *basis);
ZARRI_PRIVATE zarr_status zarri_put_text(zarri_call *call, const char *key, const char *text);
/* Removes a key, without its lock. */
ZARRI_PRIVATE zarr_status zarri_remove(zarri_call *call, const char *key);
/* Ends the batch, whatever `status` is. An earlier failure keeps its message. */
ZARRI_PRIVATE zarr_status zarri_barrier(zarri_call *call, zarr_status status);
/* For a failure after a change has become visible. */
ZARRI_PRIVATE zarr_status zarri_outcome_unknown(zarri_call *call, zarr_status status);
#endif

#endif

enum { ZARRI_BYTES_PER_BUCKET = 4096 };

/* Its data follows, and then its name. */
struct zarri_cached {
    uint64_t hash;
    zarri_cached *next_in_bucket;
    zarri_cached *neighbours[2]; /* Older and newer. */
    size_t users;                /* The table, and each reader. */
    size_t size;
    size_t name_size;
};

/* Its buckets follow. */
typedef struct zarri_cache {
    zarri_cached *ends[2]; /* The oldest and the newest. */
    size_t free_bytes;
    size_t bucket_count;
} zarri_cache;

static size_t zarri_cached_cost(const zarri_cached *entry) {
    return sizeof *entry + entry->size + entry->name_size;
}

static zarri_cached **zarri_bucket(zarri_cache *cache, uint64_t hash) {
    return (zarri_cached **)(void *)(cache + 1) + (size_t)hash % cache->bucket_count;
}

static void zarri_cache_unlink(zarri_cache *cache, const zarri_cached *entry) {
    for (int side = 0; side < 2; side++) {
        zarri_cached *neighbour = entry->neighbours[side];
        *(neighbour != NULL ? &neighbour->neighbours[!side] : &cache->ends[side]) = entry->neighbours[!side];
    }
}

static void zarri_cache_link_newest(zarri_cache *cache, zarri_cached *entry) {
    entry->neighbours[0] = cache->ends[1];
    entry->neighbours[1] = NULL;
    *(cache->ends[1] != NULL ? &cache->ends[1]->neighbours[1] : &cache->ends[0]) = entry;
    cache->ends[1] = entry;
}

ZARRI_PRIVATE uint8_t *zarri_cached_data(zarri_cached *entry) {
    return (uint8_t *)(entry + 1);
}

ZARRI_PRIVATE void zarri_cached_drop(const zarr_store *store, zarri_cached *entry) {
    zarri_enter(store);
    const bool last = --entry->users == 0;
    zarri_leave(store);
    if (last) zarri_release(&store->allocator, entry);
}

/* Drops the oldest entries until `bytes` are free, and takes those. Fails if entries in the making hold them. */
static bool zarri_cache_reserve(const zarr_store *store, size_t bytes) {
    zarri_cache *cache = store->cache;
    for (;;) {
        zarri_enter(store);
        const bool fits = cache->free_bytes >= bytes;
        zarri_cached *oldest = fits ? NULL : cache->ends[0];
        if (fits) cache->free_bytes -= bytes;
        if (oldest != NULL) {
            zarri_cached **link = zarri_bucket(cache, oldest->hash);
            while (*link != oldest) link = &(*link)->next_in_bucket;
            *link = oldest->next_in_bucket;
            zarri_cache_unlink(cache, oldest);
            cache->free_bytes += zarri_cached_cost(oldest);
        }
        zarri_leave(store);
        if (oldest == NULL) return fits;
        zarri_cached_drop(store, oldest);
    }
}

static void zarri_cache_unreserve(const zarr_store *store, size_t bytes) {
    zarri_enter(store);
    store->cache->free_bytes += bytes;
    zarri_leave(store);
}

ZARRI_PRIVATE zarri_cached *zarri_cache_find(const zarr_store *store, zarri_bytes name) {
    const uint64_t hash = zarri_hash(0, name.data, name.size);
    zarri_enter(store);
    zarri_cached *entry = *zarri_bucket(store->cache, hash);
    while (entry != NULL && (entry->hash != hash || entry->name_size != name.size ||
                             memcmp(zarri_cached_data(entry) + entry->size, name.data, name.size) != 0))
        entry = entry->next_in_bucket;
    if (entry != NULL) {
        entry->users++;
        zarri_cache_unlink(store->cache, entry);
        zarri_cache_link_newest(store->cache, entry);
    }
    zarri_leave(store);
    return entry;
}

ZARRI_PRIVATE zarri_cached *zarri_cache_begin(const zarr_store *store, zarri_bytes name, size_t size) {
    const zarri_cached head = {zarri_hash(0, name.data, name.size), NULL, {NULL, NULL}, 1, size, name.size};
    const size_t cost = zarri_cached_cost(&head);
    if (cost > store->options.cache_bytes || !zarri_cache_reserve(store, cost)) return NULL;
    zarri_cached *entry = (zarri_cached *)store->allocator.allocate(store->allocator.context, cost);
    if (entry == NULL) {
        zarri_cache_unreserve(store, cost);
        return NULL;
    }
    *entry = head;
    memcpy(zarri_cached_data(entry) + size, name.data, name.size);
    return entry;
}

ZARRI_PRIVATE void zarri_cache_end(const zarr_store *store, zarri_cached *entry, bool filled) {
    if (!filled) {
        zarri_cache_unreserve(store, zarri_cached_cost(entry));
        return;
    }
    zarri_enter(store);
    zarri_cached **bucket = zarri_bucket(store->cache, entry->hash);
    entry->users++;
    entry->next_in_bucket = *bucket;
    *bucket = entry;
    zarri_cache_link_newest(store->cache, entry);
    zarri_leave(store);
}

ZARRI_PRIVATE zarr_status zarri_cache_create(zarri_call *call, zarr_store *store) {
    const size_t buckets = ZARRI_MIN(store->options.cache_bytes / ZARRI_BYTES_PER_BUCKET + 1, (size_t)1 << 20);
    store->cache =
        (zarri_cache *)zarri_allocate_zeroed(call, sizeof(zarri_cache) + buckets * sizeof(zarri_cached *), true);
    if (store->cache == NULL) return ZARR_ERR_MEMORY;
    store->cache->free_bytes = store->options.cache_bytes;
    store->cache->bucket_count = buckets;
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_cache_destroy(zarr_store *store) {
    if (store->cache == NULL) return;
    for (zarri_cached *entry = store->cache->ends[0], *newer; entry != NULL; entry = newer) {
        newer = entry->neighbours[1];
        zarri_release(&store->allocator, entry);
    }
    zarri_release(&store->allocator, store->cache);
}

/* ---- src/io/call.c ---- */
/* The start of a call on a store, and the store's mutex. */

ZARRI_PRIVATE void zarri_call_begin(zarri_call *call, zarr_store *store, const zarr_options *options,
                                    zarr_error *error) {
    memset(call, 0, sizeof *call);
    zarri_error_clear(error);
    call->error = error;
    if (store == NULL) return;
    call->store = store;
    call->allocator = &store->allocator;
    call->batch.durable = !store->options.no_sync && (options == NULL || !options->no_sync);
    const bool own_timeout = options != NULL && options->lock_timeout_ms != 0;
    call->batch.lock_timeout_ms = own_timeout ? options->lock_timeout_ms : store->options.lock_timeout_ms;
#if ZARRI_MORE_OPTIONS
    call->max_json_depth = store->options.max_json_depth;
#endif
}

ZARRI_PRIVATE zarr_status zarri_blame(zarri_call *call, zarr_status status, const char *action) {
    if (status == ZARR_OK || call->error == NULL) zarri_error_clear(call->error);
    else if (call->error->status != status)
        return ZARRI_FAIL(call, status, "cannot %s: %s", action, zarr_status_name(status));
    else zarri_name_key(call);
    return status;
}

ZARRI_PRIVATE void zarri_enter(const zarr_store *store) {
    if (store->mutex.enter != NULL) store->mutex.enter(store->mutex.context);
}

ZARRI_PRIVATE void zarri_leave(const zarr_store *store) {
    if (store->mutex.leave != NULL) store->mutex.leave(store->mutex.context);
}

/* ---- src/io/lease.c ---- */
/* Changes metadata under a lease. Since a lease can be lost at any moment, each key of the node is replaced only on the
 * condition that it still is what the holder first read. */
#ifndef ZARR_NO_WRITE

enum { ZARRI_MAX_LOST_LEASES = 8 };

/* The key follows, and then the version. */
typedef struct zarri_seen {
    struct zarri_seen *next;
    size_t version_size;
    bool found;
} zarri_seen;

typedef struct zarri_leased_node {
    const char *path;
    zarr_lease *outer; /* The lease that was in force before. */
    zarri_seen *seen;
    bool covers_children;
} zarri_leased_node;

static zarri_leased_node *zarri_leased_node_of(const zarri_call *call) {
    return (zarri_leased_node *)call->batch.lease->library;
}

ZARRI_PRIVATE zarr_status zarri_lease_begin(zarri_call *call, zarri_lock *lock, const char *name) {
    zarr_lease *lease = (zarr_lease *)lock->held;
    zarri_leased_node *node = (zarri_leased_node *)zarri_allocate_zeroed(call, sizeof *node, false);
    if (node == NULL) {
        zarri_lock_drop(call, lock);
        return ZARR_ERR_MEMORY;
    }
    node->path = name;
    node->outer = call->batch.lease;
    lease->library = node;
    call->batch.lease = lease;
    lock->leased = true;
    return zarri_called_back(call, ZARR_OK, "");
}

static void zarri_forget(zarri_call *call, zarri_seen **link) {
    const zarri_seen *seen = *link;
    *link = seen->next;
    zarri_release(call->allocator, seen);
}

ZARRI_PRIVATE void zarri_lease_end(zarri_call *call) {
    zarri_leased_node *node = zarri_leased_node_of(call);
    while (node->seen != NULL) zarri_forget(call, &node->seen);
    call->batch.lease = node->outer;
    zarri_release(call->allocator, node);
}

ZARRI_PRIVATE void zarri_lease_cover_children(zarri_call *call) {
    if (zarri_holds_lease(call)) zarri_leased_node_of(call)->covers_children = true;
}

/* The link to the note of key, or else the end of the list. */
static zarri_seen **zarri_find_seen(const zarri_call *call, const char *key) {
    zarri_seen **link = &zarri_leased_node_of(call)->seen;
    while (*link != NULL && strcmp((const char *)(*link + 1), key) != 0) link = &(*link)->next;
    return link;
}

static zarr_status zarri_add_seen(zarri_call *call, zarri_seen **link, const char *key, const zarri_reader *reader) {
    const size_t key_size = strlen(key) + 1, version_size = reader->found ? reader->value.version_size : 0;
    zarri_seen *seen = (zarri_seen *)zarri_allocate_zeroed(call, sizeof *seen + key_size + version_size, false);
    if (seen == NULL) return ZARR_ERR_MEMORY;
    seen->found = reader->found;
    seen->version_size = version_size;
    memcpy(seen + 1, key, key_size);
    if (version_size > 0) memcpy((char *)(seen + 1) + key_size, reader->value.version, version_size);
    *link = seen;
    return ZARR_OK;
}

#if ZARRI_REMOTE
ZARRI_PRIVATE zarr_status zarri_lease_note(zarri_call *call, const char *key, const zarri_reader *reader) {
    if (!zarri_holds_lease(call)) return ZARR_OK;
    const zarri_leased_node *node = zarri_leased_node_of(call);
    const char *name = zarri_after(key, node->path);
    if (name == NULL) return ZARR_OK;
    if (!node->covers_children && strchr(name + (*name == '/'), '/') != NULL) return ZARR_OK;
    zarri_seen **link = zarri_find_seen(call, key);
    return *link == NULL ? zarri_add_seen(call, link, key, reader) : ZARR_OK;
}
#endif

ZARRI_PRIVATE void zarri_lease_note_removal(zarri_call *call, const char *key) {
    zarri_seen *seen = *zarri_find_seen(call, key);
    if (seen != NULL) seen->found = false;
}

ZARRI_PRIVATE zarr_status zarri_lease_lost(zarri_call *call) {
    return ZARRI_FAIL(call, ZARR_ERR_TIMEOUT,
                      "another writer changed this while its lease was held; the lease is lost");
}

/* Finds out whether a commit whose answer was lost has landed. If that cannot be shown, it stays unknown. */
static zarr_status zarri_find_outcome(zarri_call *call, const char *key, zarri_bytes text) {
    zarri_call look = *call;
    char *stored;
    size_t size = 0;
    look.error = NULL;
    look.batch.lease = NULL;
    const bool landed = zarri_load_text(&look, key, &stored, &size) == ZARR_OK && stored != NULL && size == text.size &&
                        memcmp(stored, text.data, size) == 0;
    zarri_release(call->allocator, stored);
    return landed ? zarri_called_back(call, ZARR_OK, "") : +ZARR_ERR_OUTCOME_UNKNOWN;
}

static zarr_status zarri_put_as_seen(zarri_call *call, const char *key, const zarri_seen *seen, zarri_bytes text) {
    zarri_reader basis;
    zarri_sink sink;
    memset(&basis, 0, sizeof basis);
    basis.found = seen->found;
    basis.value.version = (const char *)(seen + 1) + strlen(key) + 1;
    basis.value.version_size = seen->version_size;
    ZARRI_TRY(zarri_sink_open(call, &sink, key, NULL));
    return zarri_sink_close(call, &sink, zarri_sink_write(call, &sink, text), true, &basis);
}

ZARRI_PRIVATE zarr_status zarri_lease_put(zarri_call *call, const char *key, zarri_bytes text) {
    zarri_seen **link = zarri_find_seen(call, key);
    if (*link == NULL) {
        zarri_reader reader;
        zarr_status status = zarri_reader_open(call, &reader, key, 0, false);
        if (status == ZARR_OK) status = zarri_add_seen(call, link, key, &reader);
        zarri_reader_close(call, &reader);
        if (status != ZARR_OK) return status;
    }
    const zarr_status status = zarri_put_as_seen(call, key, *link, text);
    zarri_forget(call, link);
    if (status == ZARR_ERR_CONFLICT) return zarri_lease_lost(call);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_find_outcome(call, key, text) : status;
}

ZARRI_PRIVATE bool zarri_starts_over(zarri_call *call, const zarri_lock *lock, zarr_status status, unsigned *attempts) {
    if (!ZARRI_REMOTE || status != ZARR_ERR_TIMEOUT || !lock->leased) return false;
    if (++*attempts == ZARRI_MAX_LOST_LEASES) return false;
    zarri_error_clear(call->error);
    return true;
}

#endif

/* ---- src/io/list.c ---- */
/* Lists keys. */

enum { ZARRI_MAX_LIST_DEPTH = 4 * ZARR_MAX_RANK };

typedef struct zarri_listing {
    zarri_call *call;
    const char *path;
    size_t listed_size; /* Of the prefix that the caller asked for. */
    uint32_t flags;
    unsigned depth;
    zarri_visitor visit;
    void *context;
} zarri_listing;

static zarr_status zarri_list_path(zarri_listing *listing);

static zarr_status zarri_list_visit(void *context, const char *name, bool is_prefix) {
    zarri_listing inner = *(zarri_listing *)context;
    zarri_call *call = inner.call;
    char *key = zarri_join(call, inner.path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const char *outer_key = call->blamed;
    call->blamed = inner.path = key;
    inner.depth++;
    const bool descends = is_prefix && (inner.flags & ZARR_LIST_DEEP) != 0;
    const zarr_status status =
        descends ? zarri_list_path(&inner) : inner.visit(call, inner.context, key, key + inner.listed_size, is_prefix);
    call->blamed = outer_key;
    zarri_release(call->allocator, key);
    return status;
}

static zarr_status zarri_list_path(zarri_listing *listing) {
    zarri_call *call = listing->call;
    const zarr_driver *driver = &call->store->driver;
    if (listing->depth > ZARRI_MAX_LIST_DEPTH)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "keys nest deeper than %d levels", ZARRI_MAX_LIST_DEPTH);
    char *prefix = zarri_join(call, listing->path, "");
    if (prefix == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        driver->list(driver->context, prefix, listing->flags, zarri_list_visit, listing, call->error);
    zarri_release(call->allocator, prefix);
    return zarri_called_back(call, status, "list");
}

ZARRI_PRIVATE zarr_status zarri_list(zarri_call *call, const char *path, uint32_t flags, zarri_visitor visit,
                                     void *context) {
    zarri_listing listing = {call, path, strlen(path) + (*path != '\0'), flags, 0, visit, context};
    call->blamed = path;
    if (call->store->driver.list == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    return zarri_list_path(&listing);
}

/* ---- src/io/sink.c ---- */
/* Locks, replaces and removes values. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_check_writable(zarri_call *call) {
    const zarr_store *store = call->store;
    if (store->driver.begin == NULL) return ZARRI_FAIL(call, ZARR_ERR_PERMISSION, "the store is read-only");
    const bool usable = ZARRI_REMOTE || (store->driver.promises & ZARR_STORE_LEASES) == 0;
    if ((store->driver.locks.acquire == NULL || !usable) && !store->options.single_writer)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the store has no locks; give it some, or set single_writer");
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_lock_acquire(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode) {
    const zarr_locks *locks = &call->store->driver.locks;
    call->blamed = name;
    lock->taken = lock->leased = false;
    ZARRI_TRY(zarri_check_writable(call));
    if (call->store->options.single_writer) return ZARR_OK;
    const zarr_status status =
        locks->acquire(locks->context, name, mode, call->batch.lock_timeout_ms, &lock->held, call->error);
    lock->taken = status == ZARR_OK;
    return zarri_called_back(call, status, "lock");
}

ZARRI_PRIVATE zarr_status zarri_lock_take(zarri_call *call, zarri_lock *lock, const char *name, uint32_t mode) {
    ZARRI_TRY(zarri_lock_acquire(call, lock, name, mode));
    const bool is_lease = zarri_has_leases(call->store) && mode == ZARR_LOCK_NODE_EXCLUSIVE;
    return is_lease ? zarri_lease_begin(call, lock, name) : ZARR_OK;
}

ZARRI_PRIVATE void zarri_lock_drop(zarri_call *call, zarri_lock *lock) {
    if (!lock->taken) return;
    const zarr_locks *locks = &call->store->driver.locks;
    if (ZARRI_REMOTE && lock->leased) zarri_lease_end(call);
    locks->release(locks->context, lock->held);
    lock->taken = false;
}

static zarr_batch *zarri_batch_of(zarri_call *call) {
    return call->lent_batch != NULL ? call->lent_batch : &call->batch;
}

static bool zarri_sink_gathers(const zarri_sink *sink) {
    return ZARRI_REMOTE && sink->buffer != NULL;
}

static zarr_status zarri_sink_begin(zarri_call *call, zarri_sink *sink) {
    const zarr_driver *driver = &call->store->driver;
    if (sink->begun) return ZARR_OK;
    const zarr_status status =
        driver->begin(driver->context, zarri_batch_of(call), sink->key, &sink->writer, call->error);
    sink->begun = status == ZARR_OK;
    return zarri_called_back(call, status, "begin a write");
}

ZARRI_PRIVATE void zarri_sink_over(zarri_sink *sink, zarri_buffer *buffer) {
    memset(sink, 0, sizeof *sink);
    sink->buffer = buffer;
    if (buffer != NULL) buffer->size = 0;
}

ZARRI_PRIVATE zarr_status zarri_sink_open(zarri_call *call, zarri_sink *sink, const char *key, zarri_buffer *buffer) {
    zarri_sink_over(sink, buffer);
    call->blamed = sink->key = key;
    if ((call->store->driver.promises & ZARR_STORE_BEGIN_LOCKS) != 0) return zarri_sink_begin(call, sink);
    return zarri_lock_take(call, &sink->lock, key, ZARR_LOCK_OBJECT);
}

static zarr_status zarri_sink_send(zarri_call *call, zarri_sink *sink, const uint8_t *data, size_t size) {
    const zarr_driver *driver = &call->store->driver;
    ZARRI_TRY(zarri_sink_begin(call, sink));
    if (size == 0) return ZARR_OK;
    return zarri_called_back(call, driver->write(driver->context, sink->writer, data, size, call->error), "write");
}

static zarr_status zarri_sink_flush(zarri_call *call, zarri_sink *sink) {
    if (!zarri_sink_gathers(sink)) return zarri_sink_begin(call, sink);
    const size_t size = sink->buffer->size;
    sink->buffer->size = 0;
    return zarri_sink_send(call, sink, sink->buffer->data, size);
}

ZARRI_PRIVATE zarr_status zarri_sink_write(zarri_call *call, zarri_sink *sink, zarri_bytes bytes) {
    sink->size += bytes.size;
    if (sink->key == NULL) return zarri_buffer_append(call, sink->buffer, bytes.data, bytes.size);
    const size_t most = zarri_gather_size(&call->store->driver);
    const bool waits = sink->buffer != NULL && bytes.size < most / 4;
    if (!waits || sink->buffer->size + bytes.size > most) ZARRI_TRY(zarri_sink_flush(call, sink));
    if (!waits) return zarri_sink_send(call, sink, bytes.data, bytes.size);
    if (sink->buffer->size == 0) ZARRI_TRY(zarri_buffer_reset(call, sink->buffer, most));
    return zarri_buffer_append(call, sink->buffer, bytes.data, bytes.size);
}

ZARRI_PRIVATE zarr_status zarri_sink_patch_start(zarri_call *call, zarri_sink *sink, zarri_bytes bytes) {
    const zarr_driver *driver = &call->store->driver;
    if (sink->key == NULL) {
        memcpy(sink->buffer->data, bytes.data, bytes.size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_sink_flush(call, sink));
    return zarri_called_back(call, driver->patch(driver->context, sink->writer, 0, bytes.data, bytes.size, call->error),
                             "write");
}

static zarr_status zarri_remove_if(zarri_call *call, const char *key, const zarr_condition *condition) {
    const zarr_driver *driver = &call->store->driver;
    call->blamed = key;
    return zarri_called_back(call, driver->remove(driver->context, zarri_batch_of(call), key, condition, call->error),
                             "remove");
}

ZARRI_PRIVATE zarr_status zarri_remove(zarri_call *call, const char *key) {
    return zarri_remove_if(call, key, NULL);
}

ZARRI_PRIVATE zarr_status zarri_sink_close(zarri_call *call, zarri_sink *sink, zarr_status status, bool keep,
                                           const zarri_reader *basis) {
    const zarr_driver *driver = &call->store->driver;
    zarr_condition unchanged = ZARR_ZERO_INIT;
    const zarr_condition *condition = basis != NULL && zarri_has_conditions(call->store) ? &unchanged : NULL;
    if (condition != NULL && basis->found) {
        unchanged.version = basis->value.version;
        unchanged.version_size = basis->value.version_size;
    }
    if (status == ZARR_OK) status = keep ? zarri_sink_flush(call, sink) : zarri_remove_if(call, sink->key, condition);
    if (status == ZARR_OK && keep)
        status =
            zarri_called_back(call, driver->commit(driver->context, sink->writer, condition, call->error), "commit");
    else if (sink->begun) driver->abort(driver->context, sink->writer);
    zarri_lock_drop(call, &sink->lock);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_put_text(zarri_call *call, const char *key, const char *text) {
    const size_t size = strlen(text);
    zarri_sink sink;
    call->blamed = key;
    ZARRI_TRY(zarri_check_metadata_size(call, size));
    if (zarri_holds_lease(call)) return zarri_lease_put(call, key, zarri_bytes_of(text, size));
    ZARRI_TRY(zarri_sink_open(call, &sink, key, NULL));
    return zarri_sink_close(call, &sink, zarri_sink_write(call, &sink, zarri_bytes_of(text, size)), true, NULL);
}

ZARRI_PRIVATE zarr_status zarri_barrier(zarri_call *call, zarr_status status) {
    const zarr_driver *driver = &call->store->driver;
    if (driver->barrier == NULL) return status;
    const zarr_status synced = driver->barrier(driver->context, &call->batch, status == ZARR_OK ? call->error : NULL);
    call->batch.state = NULL;
    return status != ZARR_OK ? status : zarri_called_back(call, synced, "sync");
}

ZARRI_PRIVATE zarr_status zarri_outcome_unknown(zarri_call *call, zarr_status status) {
    return status == ZARR_OK ? ZARR_OK : zarri_restate(call, ZARR_ERR_OUTCOME_UNKNOWN);
}

#endif

/* ---- src/io/source.c ---- */
/* Reads values. */

static zarr_status zarri_reader_start(zarri_call *call, zarri_reader *reader, const char *key, uint64_t first_bytes,
                                      bool from_end) {
    const zarr_driver *driver = &call->store->driver;
    const zarr_read_hint hint = {first_bytes, from_end};
    call->blamed = key;
    const zarr_status status = driver->open(driver->context, key, &hint, &reader->value, call->error);
    reader->found = status == ZARR_OK;
    reader->source.bytes = (const uint8_t *)reader->value.bytes;
    reader->source.value = &reader->value;
    reader->source.size = reader->value.size;
    return zarri_called_back(call, status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status, "open");
}

ZARRI_PRIVATE zarr_status zarri_reader_open(zarri_call *call, zarri_reader *reader, const char *key,
                                            uint64_t first_bytes, bool from_end) {
    memset(reader, 0, sizeof *reader);
    return zarri_reader_start(call, reader, key, first_bytes, from_end);
}

ZARRI_PRIVATE zarr_status zarri_reader_presume(zarri_call *call, zarri_reader *reader, const char *key, uint64_t size,
                                               zarri_bytes version) {
    memset(reader, 0, sizeof *reader);
    reader->value.size = size;
    reader->value.version = version.data;
    reader->value.version_size = version.size;
    return zarri_reader_start(call, reader, key, 0, false);
}

ZARRI_PRIVATE void zarri_reader_close(zarri_call *call, zarri_reader *reader) {
    const zarr_driver *driver = &call->store->driver;
    if (reader->found && driver->close != NULL) driver->close(driver->context, &reader->value);
}

ZARRI_PRIVATE zarr_status zarri_exists(zarri_call *call, const char *key, bool *exists) {
    zarri_reader reader;
    const zarr_status status = zarri_reader_open(call, &reader, key, 0, false);
    *exists = reader.found;
    zarri_reader_close(call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_check_metadata_size(zarri_call *call, uint64_t size) {
    const size_t limit = call->store->options.max_metadata_bytes;
    if (size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "%llu bytes exceed max_metadata_bytes, %zu", ZARRI_ULL(size), limit);
}

static zarr_status zarri_read_text(zarri_call *call, const zarri_source *source, char **text, size_t *size) {
    ZARRI_TRY(zarri_check_metadata_size(call, source->size));
    *text = (char *)zarri_allocate(call, source->size + 1);
    if (*text == NULL) return ZARR_ERR_MEMORY;
    *size = (size_t)source->size;
    (*text)[*size] = '\0';
    const zarr_status status = zarri_source_read(call, source, 0, *size, *text);
    if (status == ZARR_OK) return ZARR_OK;
    zarri_release(call->allocator, *text);
    *text = NULL;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_load_text(zarri_call *call, const char *key, char **text, size_t *size) {
    zarr_status status = ZARR_ERR_CONFLICT;
    *text = NULL;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++) {
        zarri_reader reader;
        status = zarri_reader_open(call, &reader, key, UINT64_MAX, false);
        if (status == ZARR_OK) status = zarri_lease_note(call, key, &reader);
        if (status == ZARR_OK && reader.found) status = zarri_read_text(call, &reader.source, text, size);
        zarri_reader_close(call, &reader);
    }
    return status;
}

ZARRI_PRIVATE void zarri_source_over(zarri_source *source, zarri_bytes bytes) {
    memset(source, 0, sizeof *source);
    source->bytes = bytes.data;
    source->size = bytes.size;
}

ZARRI_PRIVATE void zarri_source_slice(zarri_source *slice, const zarri_source *source, uint64_t offset, uint64_t size) {
    *slice = *source;
    if (slice->bytes != NULL) slice->bytes += (size_t)offset;
    slice->offset += offset;
    slice->size = size;
}

ZARRI_PRIVATE zarr_status zarri_read_ranges(zarri_call *call, const zarr_value *value, const zarr_range *ranges,
                                            size_t count) {
    const zarr_driver *driver = &call->store->driver;
    return zarri_called_back(call, driver->read(driver->context, value, ranges, count, call->error), "read");
}

ZARRI_PRIVATE zarr_status zarri_source_read(zarri_call *call, const zarri_source *source, uint64_t offset, size_t size,
                                            void *into) {
    const zarr_range range = {source->offset + offset, size, into};
    if (size == 0) return ZARR_OK;
    if (source->bytes == NULL) return zarri_read_ranges(call, source->value, &range, 1);
    memcpy(into, source->bytes + (size_t)offset, size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_source_view(zarri_call *call, const zarri_source *source, uint64_t offset,
                                            uint64_t size, zarri_buffer *buffer, zarri_bytes *bytes) {
    if (source->bytes != NULL) {
        *bytes = zarri_bytes_of(source->bytes + (size_t)offset, (size_t)size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_buffer_reset(call, buffer, size));
    *bytes = zarri_bytes_of(buffer->data, (size_t)size);
    return zarri_source_read(call, source, offset, bytes->size, buffer->data);
}

/* ---- src/stores/dir.c ---- */
/* Opens, reads and lists the directory store. */

/* ---- src/stores/dir.h ---- */
/* The directory store. A key is a file. It is replaced by locking KEY.__lock, filling that, and renaming it onto KEY,
 * as tensorstore does. A node's lock is a file in its folder, which the last holder removes. */
#ifndef ZARRI_DIR_H
#define ZARRI_DIR_H

/* ---- src/stores/stores.h ---- */
/* What the built-in stores share. */
#ifndef ZARRI_STORES_H
#define ZARRI_STORES_H

/* Starts a call that opens a store, with the allocator that the options ask for. */
ZARRI_PRIVATE zarr_status zarri_begin_opening(zarri_call *call, zarr_allocator *allocator, zarr_store **store,
                                              const zarr_store_options *options, zarr_error *error);
/* A call for one of a driver's callbacks. */
ZARRI_PRIVATE zarri_call zarri_driver_call(const zarr_allocator *allocator, const char *key, zarr_error *error);

#ifndef ZARR_NO_OS
/* Locks among the threads of one process. */
ZARRI_PRIVATE zarr_status zarri_thread_locks_create(zarri_call *call, struct zarri_thread_locks **table,
                                                    zarr_locks *locks);
ZARRI_PRIVATE void zarri_thread_locks_destroy(struct zarri_thread_locks *table);
#endif

#endif
#ifndef ZARR_NO_OS

#define ZARRI_LOCK_SUFFIX ".__lock"
#define ZARRI_KEPT_SUFFIX ".__kept" /* A new value whose rename failed, and removed the old one. */
#define ZARRI_NODE_LOCK ".node" ZARRI_LOCK_SUFFIX

typedef struct zarri_dir {
    zarr_allocator allocator;
    const char *root; /* With no final '/'. */
    size_t root_size;
    size_t settled_size; /* Of the nearest folder above the root that was there at the start. */
    bool locking;
} zarri_dir;

typedef struct zarri_path {
    char text[ZARRI_PATH_SIZE];
} zarri_path;

ZARRI_PRIVATE zarr_status zarri_dir_path(zarri_call *call, const zarri_dir *dir, const char *key, const char *suffix,
                                         zarri_path *path);
/* Cuts the last name off. Returns the size that is left. */
ZARRI_PRIVATE size_t zarri_path_up(char *path);
ZARRI_PRIVATE bool zarri_has_suffix(const char *name, const char *suffix);
/* Turns a system's error code into a failure, in which nothing counts as merely missing. */
ZARRI_PRIVATE zarr_status zarri_dir_check(zarri_call *call, const char *action, int code);
/* Says where the value is that a failed rename left: `moved` to its own name, or still in the temporary. */
ZARRI_PRIVATE zarr_status zarri_dir_report_kept(zarri_call *call, zarr_status status, bool moved);

#ifndef ZARR_NO_WRITE
/* dir_locks.c */
typedef struct zarri_lock_file {
    zarri_file file;
    zarri_file_info info; /* When it was taken. */
    int mode;
    uint32_t folders_made; /* How many of the folders above it were made for it. */
    char *path;
} zarri_lock_file;

/* Allocates `size` zeroed bytes that start with the lock file of `key` and `suffix`. Its path follows them. */
ZARRI_PRIVATE zarr_status zarri_lock_file_make(zarri_call *call, const zarri_dir *dir, const char *key,
                                               const char *suffix, size_t size, zarri_lock_file **lock);
/* Opens the file at lock->path and takes it in lock->mode, past the gate if `gated`. */
ZARRI_PRIVATE zarr_status zarri_lock_file_take(zarri_call *call, zarri_lock_file *lock, bool gated,
                                               uint32_t timeout_ms);
ZARRI_PRIVATE void zarri_lock_file_close(const zarri_lock_file *lock);
/* Closes a key's lock file and fails, if it holds the only value of that key. */
ZARRI_PRIVATE zarr_status zarri_refuse_kept(zarri_call *call, const zarri_lock_file *lock);
/* Removes the lock file at `path` if nobody holds it. A node's that is held for `deleting` takes its folder along
 * when it is released. */
ZARRI_PRIVATE void zarri_lock_file_reap(const char *path, bool deleting);
ZARRI_PRIVATE void zarri_dir_add_locks(zarr_driver *driver);

/* dir_tidy.c */
enum { ZARRI_ALL_LEVELS = 200 };

/* How many of the folders above `path` are named as in a chunk's key. */
ZARRI_PRIVATE uint32_t zarri_chunk_levels(const char *path);
/* Removes up to `levels` empty folders above `path`, short of the root. It cuts `path` as it goes. */
ZARRI_PRIVATE void zarri_dir_prune(const zarri_dir *dir, char *path, uint32_t levels);
/* Gives the path of a temporary's key, with `suffix`, which is no longer than the temporary's own. */
ZARRI_PRIVATE void zarri_path_beside(const char *temporary, const char *suffix, zarri_path *path);
/* Whether a failed rename has left the only value of its key in this temporary. */
ZARRI_PRIVATE bool zarri_is_kept(const char *temporary);
/* Removes the lock file at `path` if it is a leftover of ours. Any is, in a node that the caller is `deleting`. */
ZARRI_PRIVATE void zarri_dir_tidy_file(const zarri_dir *dir, const char *path, bool deleting);

/* dir_replace.c */
typedef struct zarri_dir_writer {
    zarri_lock_file temporary;
    const char *key;               /* Within the same allocation. */
    struct zarri_dir_batch *batch; /* NULL without syncing. */
    uint64_t size;
    bool replaces;       /* The key had a file when the writer began. */
    zarri_access access; /* Of that file. */
    bool grouped;
} zarri_dir_writer;

/* Locks a new, empty temporary for `key`. */
ZARRI_PRIVATE zarr_status zarri_writer_open(zarri_call *call, const zarri_dir *dir, const char *key,
                                            uint32_t timeout_ms, zarri_dir_writer **writer);
/* Renames the temporary onto its key, and unlocks it whether or not that works. */
ZARRI_PRIVATE zarr_status zarri_writer_rename(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer);
/* Removes the temporary, unlocks it, and frees the writer. */
ZARRI_PRIVATE void zarri_writer_discard(const zarri_dir *dir, zarri_dir_writer *writer);

/* dir_sync.c */
enum { ZARRI_GROUP_FILES = 32, ZARRI_GROUP_BYTES = 1 << 14 };

/* A committed file, on its way to the disk and to its key. */
typedef struct zarri_pending {
    zarri_dir_writer *writer;
    zarri_file pin; /* On the file that it replaces. */
    bool pinned;
    bool syncs_folder;    /* It is the first of its group in that folder. */
    size_t anchored_size; /* The folders on its path are durable up to this length. */
    int code;             /* Of its last sync. */
} zarri_pending;

typedef struct zarri_dir_batch {
    const zarri_dir *dir;
    zarri_path unsynced; /* A file whose folder has changes that no sync covers yet. */
    zarri_path anchored; /* A file whose folders are all known to be durable. */
    zarri_pending group[ZARRI_GROUP_FILES];
    size_t group_size;
    size_t group_bytes; /* What its writers take from the allocator. */
    zarr_status lost;   /* Why an earlier group of this batch failed. */
} zarri_dir_batch;

/* Notes that the file at `path` is about to change. */
ZARRI_PRIVATE zarr_status zarri_batch_will_change(zarri_call *call, zarri_dir_batch *batch, const char *path);
/* Takes the writer over. Syncs and renames its file: now or, if it is grouped, with the rest of its group. */
ZARRI_PRIVATE zarr_status zarri_batch_commit(zarri_call *call, zarri_dir_batch *batch, zarri_dir_writer *writer);
ZARRI_PRIVATE bool zarri_batch_holds(const zarri_dir_batch *batch, const char *key);
/* Puts the waiting group in place, durably. */
ZARRI_PRIVATE zarr_status zarri_batch_flush(zarri_call *call, zarri_dir_batch *batch);
/* Makes all of the batch durable. */
ZARRI_PRIVATE zarr_status zarri_batch_finish(zarri_call *call, zarri_dir_batch *batch);

/* dir_write.c */
ZARRI_PRIVATE void zarri_dir_add_writing(zarr_driver *driver);
#endif

#endif
#endif
#ifndef ZARR_NO_OS

enum { ZARRI_DIR_REQUEST = 1 << 18, ZARRI_DIR_GAP = 1 << 13 };

ZARRI_PRIVATE zarr_status zarri_dir_check(zarri_call *call, const char *action, int code) {
    char cause[160];
    zarri_text text = zarri_text_over(cause, sizeof cause);
    if (code == 0) return ZARR_OK;
    if (code == ZARRI_FS_SHORT) zarri_text_print(&text, "the file shrank while it was read");
    else if (code == ZARRI_FS_NOT_A_FILE) zarri_text_print(&text, "it is not a plain file");
    else if (code == ZARRI_FS_BROKEN_LINK) zarri_text_print(&text, "it or its folder is a link to nothing");
    else zarri_fs_describe(&text, code);
    const zarr_status status = zarri_fs_status(code);
    return ZARRI_FAIL(call, status == ZARR_ERR_NOT_FOUND || status == ZARR_OK ? ZARR_ERR_IO : status, "cannot %s: %s",
                      action, cause);
}

ZARRI_PRIVATE zarr_status zarri_dir_path(zarri_call *call, const zarri_dir *dir, const char *key, const char *suffix,
                                         zarri_path *path) {
    zarri_text text = zarri_text_over(path->text, sizeof path->text);
    bool escapes = zarri_fs_misreads(key);
    for (const char *at = key; !escapes && (at = strstr(at, "..")) != NULL; at++)
        escapes = (at == key || at[-1] == '/') && (at[2] == '\0' || at[2] == '/');
    if (escapes) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "this key would not name a file within the store");
    zarri_text_print(&text, "%s/%s%s", dir->root, key, suffix + (*key == '\0' && *suffix == '/'));
    return text.size < sizeof path->text
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the path exceeds %d bytes", ZARRI_PATH_SIZE - 1);
}

ZARRI_PRIVATE size_t zarri_path_up(char *path) {
    const char *slash = strrchr(path, '/');
    const size_t size = slash != NULL ? (size_t)(slash - path) : 0;
    path[size] = '\0';
    return size;
}

ZARRI_PRIVATE bool zarri_has_suffix(const char *name, const char *suffix) {
    const size_t size = strlen(name), suffix_size = strlen(suffix);
    return size > suffix_size && strcmp(name + size - suffix_size, suffix) == 0;
}

/* Whether an absent file's folder is a link to nothing, as when its disk is not mounted. Shortens `path`. */
static bool zarri_behind_broken_link(char *path) {
    int kind;
    while (zarri_path_up(path) > 0 && zarri_fs_kind(path, true, &kind) != 0)
        if (zarri_fs_kind(path, false, &kind) == 0)
            return kind == ZARRI_ENTRY_FILE && zarri_fs_kind(path, true, &kind) != 0;
    return false;
}

ZARRI_PRIVATE zarr_status zarri_dir_report_kept(zarri_call *call, zarr_status status, bool moved) {
    if (moved)
        return ZARRI_FAIL(call, status, "a failed rename removed this file; its new value has the suffix %s: %s",
                          ZARRI_KEPT_SUFFIX, "rename that back");
    return ZARRI_FAIL(call, status, "a failed rename removed this file; its new value has the suffix %s: %s",
                      ZARRI_LOCK_SUFFIX, "rename that back, and delete the empty " ZARRI_KEPT_SUFFIX " file");
}

/* ZARR_ERR_NOT_FOUND, unless the key has a value that is out of reach. */
static zarr_status zarri_dir_explain_absence(zarri_call *call, const zarri_dir *dir, const char *key,
                                             zarri_path *path) {
    zarri_file_info kept;
    if (zarri_behind_broken_link(path->text)) return zarri_dir_check(call, "open", ZARRI_FS_BROKEN_LINK);
    ZARRI_TRY(zarri_dir_path(call, dir, key, ZARRI_KEPT_SUFFIX, path));
    if (zarri_fs_inspect(path->text, &kept) != 0) return ZARR_ERR_NOT_FOUND;
    return zarri_dir_report_kept(call, ZARR_ERR_IO, kept.size > 0);
}

static zarr_status zarri_dir_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(NULL, key, error);
    zarri_path path;
    zarri_file file = 0;
    (void)hint;
    ZARRI_TRY(zarri_dir_path(&call, dir, key, "", &path));
    const int code = zarri_fs_open(path.text, &file, value);
    memcpy(&value->handle, &file, sizeof file);
    if (zarri_fs_status(code) != ZARR_ERR_NOT_FOUND) return zarri_dir_check(&call, "open", code);
    return zarri_dir_explain_absence(&call, dir, key, &path);
}

static zarr_status zarri_dir_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                  zarr_error *error) {
    zarri_call call = zarri_driver_call(NULL, NULL, error);
    (void)context;
    for (size_t i = 0; i < count; i++)
        ZARRI_TRY(zarri_dir_check(
            &call, "read", zarri_fs_read((zarri_file)value->handle, ranges[i].offset, ranges[i].into, ranges[i].size)));
    return ZARR_OK;
}

static void zarri_dir_close(void *context, zarr_value *value) {
    (void)context;
    zarri_fs_close((zarri_file)value->handle);
}

/* Settles the kind of the folder's entry. A lock file, which is no key, becomes ZARRI_ENTRY_END. A kept value is
 * listed as its key, so that whoever reads all keys learns of it. */
ZARRI_OWN_FRAME static zarr_status zarri_dir_inspect(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                     zarri_folder *folder, uint32_t flags) {
    const bool is_lock = zarri_has_suffix(folder->name, ZARRI_LOCK_SUFFIX);
    zarri_path path;
    if (strcmp(folder->name, ".") == 0 || strcmp(folder->name, "..") == 0) folder->kind = ZARRI_ENTRY_END;
    if (is_lock || folder->kind == ZARRI_ENTRY_UNKNOWN)
        ZARRI_TRY(zarri_dir_path(call, dir, prefix, folder->name, &path));
    if (is_lock) {
#ifndef ZARR_NO_WRITE
        if ((flags & ZARR_LIST_TIDY) != 0 && folder->kind != ZARRI_ENTRY_FOLDER)
            zarri_dir_tidy_file(dir, path.text, (flags & ZARR_LIST_TO_DELETE) != 0);
#endif
        folder->kind = ZARRI_ENTRY_END;
    }
    if (folder->kind == ZARRI_ENTRY_UNKNOWN &&
        zarri_fs_kind(path.text, (flags & ZARR_LIST_TO_DELETE) == 0, &folder->kind) != 0)
        folder->kind = ZARRI_ENTRY_FILE;
    if (folder->kind == ZARRI_ENTRY_FILE && zarri_has_suffix(folder->name, ZARRI_KEPT_SUFFIX))
        folder->name[strlen(folder->name) - strlen(ZARRI_KEPT_SUFFIX)] = '\0';
    return ZARR_OK;
}

ZARRI_OWN_FRAME static zarr_status zarri_dir_open_folder(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                         zarri_folder *folder) {
    zarri_path path;
    ZARRI_TRY(zarri_dir_path(call, dir, prefix, "", &path));
    if (strlen(path.text) > 1) zarri_path_up(path.text);
    const int code = zarri_folder_open(folder, path.text);
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? ZARR_ERR_NOT_FOUND : zarri_dir_check(call, "list", code);
}

#ifndef ZARR_NO_WRITE
ZARRI_OWN_FRAME static void zarri_dir_prune_listed(zarri_call *call, const zarri_dir *dir, const char *prefix,
                                                   uint32_t flags) {
    zarri_path path;
    if (zarri_dir_path(call, dir, prefix, "", &path) != ZARR_OK) return;
    zarri_dir_prune(dir, path.text,
                    (flags & ZARR_LIST_TO_DELETE) != 0 ? +ZARRI_ALL_LEVELS : zarri_chunk_levels(path.text));
}
#endif

static zarr_status zarri_dir_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                  void *visit_context, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(NULL, prefix, error);
    zarri_folder folder;
    zarr_status status = zarri_dir_open_folder(&call, dir, prefix, &folder);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    while (status == ZARR_OK) {
        const int code = zarri_folder_next(&folder);
        if (zarri_fs_status(code) != ZARR_ERR_NOT_FOUND) status = zarri_dir_check(&call, "list", code);
        if (code != 0 || folder.kind == ZARRI_ENTRY_END) break;
        status = zarri_dir_inspect(&call, dir, prefix, &folder, flags);
        if (status == ZARR_OK && folder.kind != ZARRI_ENTRY_END)
            status = visit(visit_context, folder.name, folder.kind == ZARRI_ENTRY_FOLDER);
    }
    zarri_folder_close(&folder);
#ifndef ZARR_NO_WRITE
    if (status == ZARR_OK && (flags & ZARR_LIST_TIDY) != 0) zarri_dir_prune_listed(&call, dir, prefix, flags);
#endif
    return status;
}

static zarr_status zarri_dir_destroy(void *context, zarr_error *error) {
    const zarr_allocator allocator = ((const zarri_dir *)context)->allocator;
    (void)error;
    zarri_release(&allocator, context);
    return ZARR_OK;
}

static zarr_status zarri_dir_make(zarri_call *call, const char *given, zarri_dir **made) {
    zarri_path path;
    int kind = ZARRI_ENTRY_FOLDER;
    if (given == NULL || *given == '\0') return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the directory's path is empty");
    call->blamed = given;
    if (strspn(given, "abcdefghijklmnopqrstuvwxyz0123456789") > 1 &&
        strncmp(given + strcspn(given, ":/"), "://", 3) == 0)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "this is a URL, not a directory; see zarr_s3.h and zarr_http.h");
    ZARRI_TRY(zarri_dir_check(call, "resolve the path", zarri_fs_absolute(given, path.text)));
    if (zarri_fs_kind(path.text, true, &kind) == 0 && kind != ZARRI_ENTRY_FOLDER)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is a file, not a directory");
    size_t size = strlen(path.text);
    while (size > 0 && path.text[size - 1] == '/') path.text[--size] = '\0';
    zarri_dir *dir = *made = (zarri_dir *)zarri_allocate_zeroed(call, sizeof *dir + size + 1, true);
    if (dir == NULL) return ZARR_ERR_MEMORY;
    dir->allocator = *call->allocator;
    dir->root = (const char *)memcpy(dir + 1, path.text, size);
    dir->root_size = size;
    do dir->settled_size = zarri_path_up(path.text);
    while (dir->settled_size > 0 && zarri_fs_kind(path.text, true, &kind) != 0);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_store_open_dir(zarr_store **store, const char *path, const zarr_store_options *options,
                                         zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    zarri_dir *dir = NULL;
    zarr_driver driver = ZARR_ZERO_INIT;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    ZARRI_TRY(zarri_dir_make(&call, path, &dir));
    dir->locking = options == NULL || (options->locks == NULL && !options->single_writer);
    driver.context = dir;
    driver.request_bytes = ZARRI_DIR_REQUEST;
    driver.gap_bytes = ZARRI_DIR_GAP;
    driver.open = zarri_dir_open;
    driver.read = zarri_dir_read;
    driver.close = zarri_dir_close;
    driver.list = zarri_dir_list;
    driver.destroy = zarri_dir_destroy;
#ifndef ZARR_NO_WRITE
    zarri_dir_add_writing(&driver);
    if (dir->locking) zarri_dir_add_locks(&driver);
#endif
    const zarr_status status = zarr_store_open(store, &driver, options, error);
    if (status != ZARR_OK) zarri_dir_destroy(dir, NULL);
    return status;
}

#endif

/* ---- src/stores/dir_locks.c ---- */
/* The directory store's lock files. Each acquisition opens its own, so a lock excludes threads as it does processes,
 * and dies with its holder. A node's has a gate that all must pass, or shared holders would starve an exclusive one. */
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_FOLDER_ATTEMPTS = 200, ZARRI_FIRST_PAUSE_US = 50, ZARRI_LONGEST_PAUSE_US = 2000 };

static int zarri_make_folders(zarri_lock_file *lock) {
    zarri_path path;
    uint32_t made = 1;
    memcpy(path.text, lock->path, strlen(lock->path) + 1);
    const size_t wanted = zarri_path_up(path.text);
    int code = zarri_fs_make_folder(path.text);
    for (; zarri_fs_lacks_folder(code) && zarri_path_up(path.text) > 0; made++) code = zarri_fs_make_folder(path.text);
    if (code == 0) lock->folders_made = ZARRI_MAX(lock->folders_made, made);
    for (size_t size = strlen(path.text); code == 0 && size < wanted; size = strlen(path.text)) {
        path.text[size] = '/';
        code = zarri_fs_make_folder(path.text);
    }
    return code;
}

/* Someone else may prune a new folder before the file is in it. */
static int zarri_create_with_folders(zarri_lock_file *lock) {
    int code = zarri_fs_create(lock->path, &lock->file);
    for (int attempt = 0; zarri_fs_lacks_folder(code) && attempt < ZARRI_FOLDER_ATTEMPTS; attempt++) {
        code = zarri_make_folders(lock);
        if (code == 0) code = zarri_fs_create(lock->path, &lock->file);
    }
    return code;
}

/* Whoever removes a node's lock file removes an empty folder above it for each of its bytes after the first. So a
 * folder that was made for the lock goes again, whoever holds that last, and an empty folder of the user's stays. */
static void zarri_ask_to_prune(zarri_file file, uint32_t levels) {
    zarri_file_info info;
    if (zarri_fs_inspect_open(file, &info) == 0 && info.size <= levels && !info.is_linked)
        zarri_fs_resize(file, 1 + levels);
}

/* The system's wait has no time-out, so with a deadline it polls. */
static int zarri_lock_by(zarri_file file, int slot, int mode, uint64_t deadline) {
    for (uint32_t pause = ZARRI_FIRST_PAUSE_US;; pause = ZARRI_MIN(2 * pause, ZARRI_LONGEST_PAUSE_US)) {
        const int code = zarri_fs_lock(file, slot, mode, deadline == 0);
        if (code != ZARRI_FS_BUSY || zarri_now_us() >= deadline) return code;
        zarri_sleep_us(pause);
    }
}

/* Closing would not do: a child that was forked meanwhile may share the open file. */
ZARRI_PRIVATE void zarri_lock_file_close(const zarri_lock_file *lock) {
    if (lock->mode != ZARRI_UNLOCKED) zarri_fs_lock(lock->file, ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    zarri_fs_close(lock->file);
}

ZARRI_PRIVATE zarr_status zarri_lock_file_make(zarri_call *call, const zarri_dir *dir, const char *key,
                                               const char *suffix, size_t size, zarri_lock_file **lock) {
    zarri_path path;
    ZARRI_TRY(zarri_dir_path(call, dir, key, suffix, &path));
    const size_t path_size = strlen(path.text) + 1;
    *lock = (zarri_lock_file *)zarri_allocate_zeroed(call, size + path_size, false);
    if (*lock == NULL) return ZARR_ERR_MEMORY;
    (*lock)->path = (char *)memcpy((char *)*lock + size, path.text, path_size);
    return ZARR_OK;
}

static zarr_status zarri_check_lock_file(zarri_call *call, const char *action, int code) {
    if (code != ZARRI_FS_NOT_A_FILE) return zarri_dir_check(call, action, code);
    return ZARRI_FAIL(call, ZARR_ERR_IO, "cannot %s: its %s file is a link, or no plain file; move that away", action,
                      ZARRI_LOCK_SUFFIX);
}

ZARRI_PRIVATE zarr_status zarri_lock_file_take(zarri_call *call, zarri_lock_file *lock, bool gated,
                                               uint32_t timeout_ms) {
    const uint64_t deadline = timeout_ms != 0 ? zarri_now_us() + (uint64_t)timeout_ms * 1000 : 0;
    for (;;) { /* The holder before us may have renamed or removed the file that we waited on. */
        bool is_current = false;
        ZARRI_TRY(zarri_check_lock_file(call, "write", zarri_create_with_folders(lock)));
        if (gated && lock->folders_made > 0) zarri_ask_to_prune(lock->file, lock->folders_made);
        int code = gated ? zarri_lock_by(lock->file, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, deadline) : 0;
        if (code == 0 && lock->mode != ZARRI_UNLOCKED)
            code = zarri_lock_by(lock->file, ZARRI_SLOT_HOLD, lock->mode, deadline);
        if (gated) zarri_fs_lock(lock->file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
        const int checked = code == 0 ? zarri_fs_is_at(lock->file, lock->path, &is_current, &lock->info) : 0;
        if (is_current) return ZARR_OK;
        zarri_lock_file_close(lock);
        if (code == ZARRI_FS_BUSY)
            return ZARRI_FAIL(call, ZARR_ERR_TIMEOUT, "the lock was not free within %u ms", (unsigned)timeout_ms);
        ZARRI_TRY(zarri_dir_check(call, "lock (a file system without locks needs single_writer)", code));
        ZARRI_TRY(zarri_check_lock_file(call, "lock", checked));
    }
}

ZARRI_PRIVATE zarr_status zarri_refuse_kept(zarri_call *call, const zarri_lock_file *lock) {
    if (lock->info.size == 0 || !zarri_is_kept(lock->path)) return ZARR_OK;
    zarri_lock_file_close(lock);
    return zarri_dir_report_kept(call, ZARR_ERR_IO, false);
}

/* Removes a lock file that nobody else holds or waits at the gate of. `holds` says that it is ours alone already. */
static bool zarri_remove_if_idle(zarri_file file, const char *path, bool holds) {
    zarri_file_info info;
    if (!holds && zarri_fs_lock(file, ZARRI_SLOT_HOLD, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (!holds) zarri_fs_is_at(file, path, &holds, &info);
    const bool removed = holds && zarri_fs_remove(path) == 0;
    zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
    return removed;
}

ZARRI_PRIVATE void zarri_lock_file_reap(const char *path, bool deleting) {
    zarri_file file;
    if (zarri_fs_create(path, &file) != 0) return;
    if (!zarri_remove_if_idle(file, path, false) && deleting && zarri_has_suffix(path, "/" ZARRI_NODE_LOCK))
        zarri_ask_to_prune(file, ZARRI_ALL_LEVELS);
    zarri_fs_lock(file, ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    zarri_fs_close(file);
}

static zarr_status zarri_dir_lock(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                  zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, name, error);
    zarri_lock_file *lock;
    ZARRI_TRY(zarri_lock_file_make(&call, dir, name, mode == ZARR_LOCK_OBJECT ? ZARRI_LOCK_SUFFIX : "/" ZARRI_NODE_LOCK,
                                   sizeof *lock, &lock));
    lock->mode = mode == ZARR_LOCK_NODE_SHARED ? ZARRI_SHARED : ZARRI_EXCLUSIVE;
    zarr_status status = zarri_lock_file_take(&call, lock, mode != ZARR_LOCK_OBJECT, timeout_ms);
    if (status == ZARR_OK && mode == ZARR_LOCK_OBJECT) status = zarri_refuse_kept(&call, lock);
    if (status == ZARR_OK) *held = lock;
    else zarri_release(&dir->allocator, lock);
    return status;
}

static void zarri_dir_unlock(void *context, void *held) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_lock_file *lock = (zarri_lock_file *)held;
    if (lock->mode == ZARRI_SHARED) zarri_fs_lock(lock->file, ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    const bool removed = zarri_remove_if_idle(lock->file, lock->path, lock->mode == ZARRI_EXCLUSIVE);
    if (removed) zarri_fs_inspect_open(lock->file, &lock->info);
    zarri_lock_file_close(lock);
    const uint32_t asked = lock->info.size > 0 ? (uint32_t)ZARRI_MIN(lock->info.size - 1, ZARRI_ALL_LEVELS) : 0;
    if (removed) zarri_dir_prune(dir, lock->path, ZARRI_MAX(asked, lock->folders_made));
    zarri_release(&dir->allocator, lock);
}

ZARRI_PRIVATE void zarri_dir_add_locks(zarr_driver *driver) {
    driver->promises |= ZARR_STORE_BEGIN_LOCKS;
    driver->memory_bytes += sizeof(zarri_lock_file) + sizeof(zarri_path);
    driver->locks.context = driver->context;
    driver->locks.acquire = zarri_dir_lock;
    driver->locks.release = zarri_dir_unlock;
}

#endif

/* ---- src/stores/dir_replace.c ---- */
/* The temporary file through which the directory store replaces one key. */
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_RESCUE_ATTEMPTS = 3, ZARRI_RESCUE_PAUSE_US = 100000 };

/* What a crash left is removed, not emptied: a backup made of hard links may share its bytes. */
static zarr_status zarri_take_new_temporary(zarri_call *call, zarri_lock_file *temporary, uint32_t timeout_ms) {
    for (;;) {
        ZARRI_TRY(zarri_lock_file_take(call, temporary, false, timeout_ms));
        if (temporary->info.size == 0 && !temporary->info.is_linked) return ZARR_OK;
        ZARRI_TRY(zarri_refuse_kept(call, temporary));
        const int code = zarri_fs_remove(temporary->path);
        zarri_lock_file_close(temporary);
        ZARRI_TRY(zarri_dir_check(call, "remove its old temporary", code));
    }
}

/* The temporary is as private as the old file from the start. But it is also the key's lock, which is opened for
 * writing, so until the rename those who may read it keep the right to write that the umask gave them. */
static void zarri_inherit_access(zarri_dir_writer *writer) {
    zarri_path path;
    zarri_file_info old;
    zarri_path_beside(writer->temporary.path, "", &path);
    writer->replaces = zarri_fs_inspect(path.text, &old) == 0;
    if (!writer->replaces) return;
    writer->access = old.access;
    old.access.mode |= writer->temporary.info.access.mode & (0600 | (old.access.mode & 0044) >> 1);
    zarri_fs_set_access(writer->temporary.file, &writer->temporary.info.access, old.access);
}

ZARRI_PRIVATE zarr_status zarri_writer_open(zarri_call *call, const zarri_dir *dir, const char *key,
                                            uint32_t timeout_ms, zarri_dir_writer **writer) {
    const size_t key_size = strlen(key) + 1;
    zarri_lock_file *temporary;
    ZARRI_TRY(zarri_lock_file_make(call, dir, key, ZARRI_LOCK_SUFFIX, sizeof **writer + key_size, &temporary));
    temporary->mode = dir->locking ? ZARRI_EXCLUSIVE : ZARRI_UNLOCKED;
    const zarr_status status = zarri_take_new_temporary(call, temporary, timeout_ms);
    if (status != ZARR_OK) {
        zarri_release(&dir->allocator, temporary);
        return status;
    }
    *writer = (zarri_dir_writer *)(void *)temporary;
    (*writer)->key = (const char *)memcpy(*writer + 1, key, key_size);
    zarri_inherit_access(*writer);
    return ZARR_OK;
}

/* The folders of a key that was there held our data. So do those of chunks, whichever writer made them. */
static void zarri_remove_temporary(const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_lock_file *temporary = &writer->temporary;
    const uint32_t own_levels = ZARRI_MAX(temporary->folders_made, zarri_chunk_levels(temporary->path));
    zarri_fs_remove(temporary->path);
    zarri_lock_file_close(temporary);
    zarri_dir_prune(dir, temporary->path, writer->replaces ? +ZARRI_ALL_LEVELS : own_levels);
}

ZARRI_PRIVATE void zarri_writer_discard(const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_remove_temporary(dir, writer);
    zarri_release(&dir->allocator, writer);
}

/* Linux's SMB client answers a refused rename by deleting the target and renaming again, which can fail too. */
static bool zarri_target_is_lost(const zarri_dir_writer *writer, const zarri_path *target) {
    zarri_file_info info;
    return writer->replaces && zarri_fs_inspect(target->text, &info) != 0;
}

/* The temporary is all that is left of the key, so it moves out of the next writer's way. If even that rename fails,
 * an empty file of the new name says that the temporary must stay. */
static zarr_status zarri_keep_temporary(zarri_call *call, const zarri_lock_file *temporary) {
    zarri_path kept;
    zarri_file marker;
    zarri_path_beside(temporary->path, ZARRI_KEPT_SUFFIX, &kept);
    const bool moved = zarri_fs_replace(temporary->file, temporary->path, kept.text) == 0;
    if (!moved && zarri_fs_create(kept.text, &marker) == 0) zarri_fs_close(marker);
    zarri_lock_file_close(temporary);
    return zarri_dir_report_kept(call, ZARR_ERR_OUTCOME_UNKNOWN, moved);
}

ZARRI_PRIVATE zarr_status zarri_writer_rename(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_lock_file *temporary = &writer->temporary;
    zarri_path target;
    zarri_path_beside(temporary->path, "", &target);
    int code = zarri_fs_replace(temporary->file, temporary->path, target.text);
    for (int attempt = 0; code != 0 && zarri_target_is_lost(writer, &target); attempt++) {
        if (attempt == ZARRI_RESCUE_ATTEMPTS) return zarri_keep_temporary(call, temporary);
        zarri_sleep_us(ZARRI_RESCUE_PAUSE_US);
        code = zarri_fs_replace(temporary->file, temporary->path, target.text);
    }
    if (code != 0) {
        zarri_remove_temporary(dir, writer);
        return zarri_dir_check(call, "replace", code);
    }
    if (writer->replaces) zarri_fs_set_access(temporary->file, &temporary->info.access, writer->access);
    zarri_lock_file_close(temporary);
    return ZARR_OK;
}

#endif

/* ---- src/stores/dir_sync.c ---- */
/* Makes the directory store's changes durable. A replacement is: sync the file, rename it, and sync its folder.
 *
 * For a lone file, the folder's sync waits for the barrier or for a change in another folder. A group of files takes
 * each of the three steps together, with its syncs on several threads: a journal then commits them as one, and the disk
 * empties its cache once for many. */
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_SYNC_THREADS = 8 };

/* Syncs the folder above `path`, and cuts `path` to it. A folder that was pruned has become a change in the one above
 * it. Above the root we may have no rights. */
static int zarri_sync_parent(const zarri_dir *dir, char *path) {
    int code = zarri_fs_sync_folder(zarri_path_up(path) > 0 ? path : "/");
    while (zarri_fs_status(code) == ZARR_ERR_NOT_FOUND && zarri_path_up(path) > 0) code = zarri_fs_sync_folder(path);
    const bool out_of_bounds = strlen(path) < dir->root_size && zarri_fs_status(code) == ZARR_ERR_PERMISSION;
    return out_of_bounds ? 0 : code;
}

static bool zarri_share_folder(const char *path, const char *other) {
    const size_t size = (size_t)(strrchr(path, '/') - path) + 1;
    return strncmp(path, other, size) == 0 && strchr(other + size, '/') == NULL;
}

static zarr_status zarri_sync_unsynced(zarri_call *call, zarri_dir_batch *batch) {
    zarri_path path = batch->unsynced;
    return path.text[0] != '\0' ? zarri_dir_check(call, "sync a directory", zarri_sync_parent(batch->dir, path.text))
                                : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_batch_will_change(zarri_call *call, zarri_dir_batch *batch, const char *path) {
    if (zarri_share_folder(path, batch->unsynced.text)) return ZARR_OK;
    ZARRI_TRY(zarri_sync_unsynced(call, batch));
    memcpy(batch->unsynced.text, path, strlen(path) + 1);
    return ZARR_OK;
}

/* Whoever made a folder may not have synced it yet. So the folders above a new file are synced before it appears, and
 * a file that is there already vouches for them. So does the batch's last new file, for the folders that they share. */
static zarri_pending zarri_plan_sync(zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const char *path = writer->temporary.path;
    zarri_pending pending = ZARR_ZERO_INIT;
    pending.writer = writer;
    pending.anchored_size = writer->replaces ? SIZE_MAX : batch->dir->settled_size;
    if (writer->replaces) return pending;
    for (size_t i = 0; path[i] != '\0' && path[i] == batch->anchored.text[i]; i++)
        if (path[i] == '/') pending.anchored_size = ZARRI_MAX(pending.anchored_size, i);
    memcpy(batch->anchored.text, path, strlen(path) + 1);
    return pending;
}

static int zarri_sync_file(const zarri_dir *dir, const zarri_pending *pending) {
    zarri_path path;
    int code = zarri_fs_sync(pending->writer->temporary.file);
    zarri_path_beside(pending->writer->temporary.path, "", &path);
    zarri_path_up(path.text);
    while (code == 0 && strlen(path.text) > pending->anchored_size) code = zarri_sync_parent(dir, path.text);
    return code;
}

static zarr_status zarri_commit_alone(zarri_call *call, zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const zarri_pending pending = zarri_plan_sync(batch, writer);
    zarr_status status = zarri_dir_check(call, "sync", zarri_sync_file(batch->dir, &pending));
    if (status == ZARR_OK) status = zarri_batch_will_change(call, batch, writer->temporary.path);
    if (status != ZARR_OK) {
        batch->anchored.text[0] = '\0';
        zarri_writer_discard(batch->dir, writer);
        return status;
    }
    status = zarri_writer_rename(call, batch->dir, writer);
    zarri_release(&batch->dir->allocator, writer);
    return status;
}

static void zarri_sync_file_task(void *argument, uint64_t index, uint32_t worker) {
    zarri_dir_batch *batch = (zarri_dir_batch *)argument;
    zarri_pending *pending = &batch->group[index];
    (void)worker;
    pending->code = zarri_sync_file(batch->dir, pending);
}

/* Freeing the old file can wait for the disk too, so that is done here, off the burst of renames. */
static void zarri_sync_folder_task(void *argument, uint64_t index, uint32_t worker) {
    zarri_dir_batch *batch = (zarri_dir_batch *)argument;
    zarri_pending *pending = &batch->group[index];
    zarri_path path;
    (void)worker;
    if (pending->pinned) zarri_fs_close(pending->pin);
    if (!pending->syncs_folder) return;
    zarri_path_beside(pending->writer->temporary.path, "", &path);
    pending->code = zarri_sync_parent(batch->dir, path.text);
}

/* Runs a task for the first `count` of the group. Returns `status` if that is a failure, and else the tasks' first. */
static zarr_status zarri_sync_together(zarri_call *call, zarri_dir_batch *batch, size_t count, zarr_task task,
                                       zarr_status status) {
    zarri_run_on_threads(NULL, ZARRI_THREADS ? (uint32_t)ZARRI_MIN(count, ZARRI_SYNC_THREADS) : 1, count, task, batch);
    for (size_t i = 0; status == ZARR_OK && i < count; i++) {
        zarri_call own = zarri_driver_call(NULL, batch->group[i].writer->key, call->error);
        status = zarri_dir_check(&own, "sync", batch->group[i].code);
    }
    return status;
}

static zarr_status zarri_rename_pending(zarri_call *call, zarri_dir_batch *batch, size_t index) {
    zarri_pending *pending = &batch->group[index];
    zarri_call own = zarri_driver_call(NULL, pending->writer->key, call->error);
    zarri_path target;
    zarri_path_beside(pending->writer->temporary.path, "", &target);
    pending->pinned = pending->writer->replaces && zarri_fs_pin(target.text, &pending->pin);
    pending->syncs_folder = true;
    for (size_t i = 0; i < index; i++)
        if (zarri_share_folder(target.text, batch->group[i].writer->temporary.path)) pending->syncs_folder = false;
    const zarr_status status = zarri_writer_rename(&own, batch->dir, pending->writer);
    if (status != ZARR_OK) pending->syncs_folder = false;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_batch_flush(zarri_call *call, zarri_dir_batch *batch) {
    const size_t count = batch->group_size;
    size_t renamed = 0;
    if (batch->lost != ZARR_OK) return ZARRI_FAIL(call, batch->lost, "an earlier commit of this batch has failed");
    if (count == 0) return ZARR_OK;
    for (size_t i = 0; count > 1 && i < count; i++) zarri_fs_start_sync(batch->group[i].writer->temporary.file);
    zarr_status status = zarri_sync_together(call, batch, count, zarri_sync_file_task, ZARR_OK);
    while (status == ZARR_OK && renamed < count) status = zarri_rename_pending(call, batch, renamed++);
    status = zarri_sync_together(call, batch, renamed, zarri_sync_folder_task, status);
    for (size_t i = 0; i < count; i++) {
        if (i < renamed) zarri_release(&batch->dir->allocator, batch->group[i].writer);
        else zarri_writer_discard(batch->dir, batch->group[i].writer);
    }
    batch->group_size = batch->group_bytes = 0;
    batch->lost = status;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_batch_commit(zarri_call *call, zarri_dir_batch *batch, zarri_dir_writer *writer) {
    const size_t bytes = sizeof *writer + 2 * strlen(writer->temporary.path) + ZARRI_ALLOCATION_OVERHEAD;
    const bool fits = batch->group_size < ZARRI_GROUP_FILES && batch->group_bytes + bytes <= ZARRI_GROUP_BYTES;
    const bool joins = writer->grouped && fits && batch->lost == ZARR_OK;
    const zarr_status status = joins ? ZARR_OK : zarri_batch_flush(call, batch);
    if (status != ZARR_OK) {
        zarri_writer_discard(batch->dir, writer);
        return status;
    }
    if (!writer->grouped) return zarri_commit_alone(call, batch, writer);
    batch->group[batch->group_size++] = zarri_plan_sync(batch, writer);
    batch->group_bytes += bytes;
    return ZARR_OK;
}

ZARRI_PRIVATE bool zarri_batch_holds(const zarri_dir_batch *batch, const char *key) {
    for (size_t i = 0; i < batch->group_size; i++)
        if (strcmp(batch->group[i].writer->key, key) == 0) return true;
    return false;
}

ZARRI_PRIVATE zarr_status zarri_batch_finish(zarri_call *call, zarri_dir_batch *batch) {
    ZARRI_TRY(zarri_batch_flush(call, batch));
    return zarri_sync_unsynced(call, batch);
}

#endif

/* ---- src/stores/dir_tidy.c ---- */
/* What the directory store removes without being told to: the temporaries that a crash left, and empty folders. */
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

/* Whether the `size` bytes at `name` could be in a chunk's key: "c", "7" or "c.7.0". */
static bool zarri_is_chunk_name(const char *name, size_t size) {
    const size_t prefix = *name == 'c' && (size == 1 || name[1] == '.') ? 1 : 0;
    return size > 0 && prefix + strspn(name + prefix, "0123456789.") >= size;
}

ZARRI_PRIVATE uint32_t zarri_chunk_levels(const char *path) {
    uint32_t levels = 0;
    for (const char *slash; (slash = strchr(path, '/')) != NULL; path = slash + 1)
        levels = zarri_is_chunk_name(path, (size_t)(slash - path)) ? levels + 1 : 0;
    return levels;
}

ZARRI_PRIVATE void zarri_dir_prune(const zarri_dir *dir, char *path, uint32_t levels) {
    while (levels-- > 0 && zarri_path_up(path) > dir->root_size && zarri_fs_remove_folder(path) == 0) continue;
}

ZARRI_PRIVATE void zarri_path_beside(const char *temporary, const char *suffix, zarri_path *path) {
    zarri_text text = zarri_text_over(path->text, sizeof path->text);
    zarri_text_print(&text, "%.*s%s", (int)(strlen(temporary) - strlen(ZARRI_LOCK_SUFFIX)), temporary, suffix);
}

ZARRI_PRIVATE bool zarri_is_kept(const char *temporary) {
    zarri_path path;
    zarri_file_info info;
    zarri_path_beside(temporary, ZARRI_KEPT_SUFFIX, &path);
    if (zarri_fs_inspect(path.text, &info) != 0 || info.size > 0) return false;
    zarri_path_beside(temporary, "", &path);
    return zarri_fs_inspect(path.text, &info) != 0;
}

/* Whether it is the lock file of a node, of metadata or of a chunk. On Windows a number may follow their names. */
static bool zarri_is_own_lock(const char *path) {
    static const char *const names[] = {".node.", "zarr.json.", ".zarray.", ".zgroup.", ".zattrs.", ".zmetadata."};
    const char *name = strrchr(path, '/') + 1;
    for (size_t i = 0; i < ZARRI_COUNT(names); i++)
        if (zarri_after(name, names[i]) != NULL) return true;
    return zarri_is_chunk_name(name, strlen(name) - strlen(ZARRI_LOCK_SUFFIX));
}

ZARRI_PRIVATE void zarri_dir_tidy_file(const zarri_dir *dir, const char *path, bool deleting) {
    if (!deleting && (!zarri_is_own_lock(path) || zarri_is_kept(path))) return;
    if (dir->locking) zarri_lock_file_reap(path, deleting);
    else zarri_fs_remove(path);
}

#endif

/* ---- src/stores/dir_write.c ---- */
/* The directory store's callbacks that change it. */
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_GROUP_PATIENCE_MS = 1 };

/* Gives the batch's state, or NULL without syncing. An earlier commit of `key` takes effect first. */
static zarr_status zarri_dir_join_batch(zarri_call *call, const zarri_dir *dir, zarr_batch *batch, const char *key,
                                        zarri_dir_batch **state) {
    if (batch->durable && batch->state == NULL) {
        batch->state = zarri_allocate_zeroed(call, sizeof **state, false);
        if (batch->state == NULL) return ZARR_ERR_MEMORY;
        ((zarri_dir_batch *)batch->state)->dir = dir;
    }
    *state = (zarri_dir_batch *)batch->state;
    return *state != NULL && zarri_batch_holds(*state, key) ? zarri_batch_flush(call, *state) : ZARR_OK;
}

/* A waiting group holds locks, open files and memory. So if a writer cannot be had at once, the group goes first. */
static zarr_status zarri_dir_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                   zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state;
    zarri_dir_writer *writer = NULL;
    ZARRI_TRY(zarri_dir_join_batch(&call, dir, batch, key, &state));
    if (state != NULL && state->group_size > 0) {
        zarri_call quiet = zarri_driver_call(&dir->allocator, key, NULL);
        if (zarri_writer_open(&quiet, dir, key, ZARRI_GROUP_PATIENCE_MS, &writer) != ZARR_OK)
            ZARRI_TRY(zarri_batch_flush(&call, state));
    }
    if (writer == NULL) ZARRI_TRY(zarri_writer_open(&call, dir, key, batch->lock_timeout_ms, &writer));
    writer->batch = state;
    writer->grouped = batch->grouped;
    *handle = writer;
    return ZARR_OK;
}

static zarr_status zarri_dir_patch(void *context, void *handle, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarri_dir_writer *writer = (const zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(NULL, writer->key, error);
    (void)context;
    return zarri_dir_check(&call, "write", zarri_fs_write(writer->temporary.file, offset, data, size));
}

static zarr_status zarri_dir_write(void *context, void *handle, const void *data, size_t size, zarr_error *error) {
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    writer->size += size;
    return zarri_dir_patch(context, handle, writer->size - size, data, size, error);
}

static zarr_status zarri_dir_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_dir_writer *writer = (zarri_dir_writer *)handle;
    zarri_call call = zarri_driver_call(NULL, writer->key, error);
    (void)condition;
    zarri_fs_stamp(writer->temporary.file); /* tensorstore knows a version by its inode and time, and inodes recur. */
    if (writer->batch != NULL) return zarri_batch_commit(&call, writer->batch, writer);
    const zarr_status status = zarri_writer_rename(&call, dir, writer);
    zarri_release(&dir->allocator, writer);
    return status;
}

static void zarri_dir_abort(void *context, void *handle) {
    zarri_writer_discard((const zarri_dir *)context, (zarri_dir_writer *)handle);
}

/* An absent key still needs the sync: whoever removed it may not have got that far. */
static zarr_status zarri_dir_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, key, error);
    zarri_dir_batch *state;
    zarri_path path, kept;
    (void)condition;
    ZARRI_TRY(zarri_dir_path(&call, dir, key, "", &path));
    ZARRI_TRY(zarri_dir_path(&call, dir, key, ZARRI_KEPT_SUFFIX, &kept));
    ZARRI_TRY(zarri_dir_join_batch(&call, dir, batch, key, &state));
    if (state != NULL) ZARRI_TRY(zarri_batch_will_change(&call, state, path.text));
    const bool was_kept = zarri_fs_remove(kept.text) == 0;
    const int code = zarri_fs_remove(path.text);
    if (code == 0 || was_kept) zarri_dir_prune(dir, path.text, ZARRI_ALL_LEVELS);
    return zarri_fs_status(code) == ZARR_ERR_NOT_FOUND ? ZARR_OK : zarri_dir_check(&call, "remove", code);
}

static zarr_status zarri_dir_barrier(void *context, zarr_batch *batch, zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_dir_batch *state = (zarri_dir_batch *)batch->state;
    zarri_call call = zarri_driver_call(NULL, NULL, error);
    const zarr_status status = state != NULL ? zarri_batch_finish(&call, state) : ZARR_OK;
    zarri_release(&dir->allocator, state);
    batch->state = NULL;
    return status;
}

ZARRI_PRIVATE void zarri_dir_add_writing(zarr_driver *driver) {
    driver->memory_bytes += sizeof(zarri_dir_writer) + sizeof(zarri_path) + sizeof(zarri_dir_batch) + ZARRI_GROUP_BYTES;
    driver->begin = zarri_dir_begin;
    driver->write = zarri_dir_write;
    driver->patch = zarri_dir_patch;
    driver->commit = zarri_dir_commit;
    driver->abort = zarri_dir_abort;
    driver->remove = zarri_dir_remove;
    driver->barrier = zarri_dir_barrier;
}

#endif

/* ---- src/stores/memory.c ---- */
/* The memory store's callbacks. */

/* ---- src/stores/memory.h ---- */
/* The memory store: a search tree of immutable entries, under the store's mutex. */
#ifndef ZARRI_MEMORY_STORE_H
#define ZARRI_MEMORY_STORE_H

/* Its key follows. */
typedef struct zarri_entry {
    struct zarri_entry *children[2];
    uint64_t priority; /* A hash of the key. Higher ones lie nearer the root, which keeps the tree balanced. */
    uint64_t version;
    size_t users; /* The tree, and each reader. */
    zarri_buffer value;
} zarri_entry;

typedef struct zarri_memory {
    zarr_store *store;
    zarri_entry *root;
    uint64_t commits;
} zarri_memory;

ZARRI_INLINE const char *zarri_entry_key(const zarri_entry *entry) {
    return (const char *)(entry + 1);
}

/* NULL for another kind of store. */
ZARRI_PRIVATE zarri_memory *zarri_memory_of(const zarr_store *store);
/* The first entry whose key, cut to `size` bytes, comes after `key`; or with `or_same`, does not come before it. */
ZARRI_PRIVATE zarri_entry *zarri_memory_after(const zarri_memory *memory, const char *key, size_t size, bool or_same);
ZARRI_PRIVATE zarr_status zarri_memory_put(zarri_call *call, zarri_memory *memory, zarri_bytes value);

#endif

enum { ZARRI_MEMORY_REQUEST = ZARRI_FOR_SPEED ? 1 << 18 : 0 };

ZARRI_PRIVATE zarri_entry *zarri_memory_after(const zarri_memory *memory, const char *key, size_t size, bool or_same) {
    zarri_entry *best = NULL;
    for (zarri_entry *entry = memory->root; entry != NULL;) {
        const int order = strncmp(zarri_entry_key(entry), key, size);
        const bool qualifies = order > 0 || (or_same && order == 0);
        if (qualifies) best = entry;
        entry = entry->children[!qualifies];
    }
    return best;
}

/* Takes the entry with that key out of the tree, and returns it. */
static zarri_entry *zarri_tree_remove(zarri_entry **link, const char *key) {
    int order = 0;
    while (*link != NULL && (order = strcmp(key, zarri_entry_key(*link))) != 0) link = &(*link)->children[order > 0];
    zarri_entry *found = *link;
    if (found == NULL) return NULL;
    zarri_entry *sides[2] = {found->children[0], found->children[1]};
    while (sides[0] != NULL && sides[1] != NULL) {
        const bool right = sides[1]->priority > sides[0]->priority;
        *link = sides[right];
        link = &sides[right]->children[!right];
        sides[right] = *link;
    }
    *link = sides[sides[0] == NULL];
    return found;
}

static void zarri_tree_insert(zarri_entry **link, zarri_entry *entry) {
    const char *key = zarri_entry_key(entry);
    while (*link != NULL && (*link)->priority > entry->priority)
        link = &(*link)->children[strcmp(key, zarri_entry_key(*link)) > 0];
    zarri_entry *rest = *link, **ends[2] = {&entry->children[0], &entry->children[1]};
    *link = entry;
    while (rest != NULL) {
        const bool right = strcmp(zarri_entry_key(rest), key) > 0;
        *ends[right] = rest;
        ends[right] = &rest->children[!right];
        rest = *ends[right];
    }
    *ends[0] = *ends[1] = NULL;
}

static void zarri_entry_drop(void *context, void *handle) {
    const zarr_store *store = ((zarri_memory *)context)->store;
    zarri_entry *entry = (zarri_entry *)handle;
    if (entry == NULL) return;
    zarri_enter(store);
    const bool last = --entry->users == 0;
    zarri_leave(store);
    if (!last) return;
    zarri_release(&store->allocator, entry->value.data);
    zarri_release(&store->allocator, entry);
}

/* zarri_memory_after, with the entry kept alive until it is dropped. */
static zarri_entry *zarri_entry_hold(zarri_memory *memory, const char *key, size_t size, bool or_same) {
    zarri_enter(memory->store);
    zarri_entry *entry = zarri_memory_after(memory, key, size, or_same);
    if (entry != NULL) entry->users++;
    zarri_leave(memory->store);
    return entry;
}

static void zarri_memory_replace(zarri_memory *memory, const char *key, zarri_entry *entry) {
    zarri_enter(memory->store);
    zarri_entry *old = zarri_tree_remove(&memory->root, key);
    if (entry != NULL) {
        entry->version = ++memory->commits;
        zarri_tree_insert(&memory->root, entry);
    }
    zarri_leave(memory->store);
    zarri_entry_drop(memory, old);
}

static zarr_status zarri_memory_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                     zarr_error *error) {
    zarri_entry *entry = zarri_entry_hold((zarri_memory *)context, key, strlen(key) + 1, true);
    (void)hint;
    (void)error;
    if (entry == NULL || strcmp(zarri_entry_key(entry), key) != 0) {
        zarri_entry_drop(context, entry);
        return ZARR_ERR_NOT_FOUND;
    }
    value->handle = entry;
    value->version = &entry->version;
    value->version_size = sizeof entry->version;
    value->size = entry->value.size;
    value->bytes = entry->value.size > 0 ? (const void *)entry->value.data : "";
    return ZARR_OK;
}

/* The library takes the lent bytes; this is for drivers that wrap this one. */
static zarr_status zarri_memory_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                     zarr_error *error) {
    const zarri_entry *entry = (const zarri_entry *)value->handle;
    (void)context;
    (void)error;
    for (size_t i = 0; i < count; i++)
        if (ranges[i].size > 0) memcpy(ranges[i].into, entry->value.data + (size_t)ranges[i].offset, ranges[i].size);
    return ZARR_OK;
}

static void zarri_memory_close(void *context, zarr_value *value) {
    zarri_entry_drop(context, value->handle);
}

static zarr_status zarri_memory_begin(void *context, zarr_batch *batch, const char *key, void **writer,
                                      zarr_error *error) {
    zarri_call call = zarri_driver_call(&((zarri_memory *)context)->store->allocator, key, error);
    zarri_entry *entry = (zarri_entry *)zarri_allocate_zeroed(&call, sizeof *entry + strlen(key) + 1, false);
    (void)batch;
    if (entry == NULL) return ZARR_ERR_MEMORY;
    memcpy(entry + 1, key, strlen(key) + 1);
    entry->priority = zarri_hash(0, key, strlen(key));
    entry->users = 1;
    *writer = entry;
    return ZARR_OK;
}

static zarr_status zarri_memory_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    zarri_entry *entry = (zarri_entry *)writer;
    zarri_call call = zarri_driver_call(&((zarri_memory *)context)->store->allocator, zarri_entry_key(entry), error);
    return zarri_buffer_append(&call, &entry->value, data, size);
}

static zarr_status zarri_memory_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                      zarr_error *error) {
    (void)context;
    (void)error;
    memcpy(((zarri_entry *)writer)->value.data + (size_t)offset, data, size);
    return ZARR_OK;
}

static zarr_status zarri_memory_commit(void *context, void *writer, const zarr_condition *condition,
                                       zarr_error *error) {
    (void)condition;
    (void)error;
    zarri_memory_replace((zarri_memory *)context, zarri_entry_key((zarri_entry *)writer), (zarri_entry *)writer);
    return ZARR_OK;
}

static zarr_status zarri_memory_remove(void *context, zarr_batch *batch, const char *key,
                                       const zarr_condition *condition, zarr_error *error) {
    (void)batch;
    (void)condition;
    (void)error;
    zarri_memory_replace((zarri_memory *)context, key, NULL);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_memory_put(zarri_call *call, zarri_memory *memory, zarri_bytes value) {
    void *writer;
    ZARRI_TRY(zarri_memory_begin(memory, NULL, call->blamed, &writer, call->error));
    const zarr_status status = zarri_memory_write(memory, writer, value.data, value.size, call->error);
    if (status == ZARR_OK) return zarri_memory_commit(memory, writer, NULL, NULL);
    zarri_entry_drop(memory, writer);
    return status;
}

/* Looks each key up afresh from the one before, so the visitor is free to change the tree. */
static zarr_status zarri_memory_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                     void *visit_context, zarr_error *error) {
    zarri_memory *memory = (zarri_memory *)context;
    zarri_call call = zarri_driver_call(&memory->store->allocator, prefix, error);
    zarri_entry *entry = zarri_entry_hold(memory, prefix, strlen(prefix), true);
    zarr_status status = ZARR_OK;
    (void)flags;
    for (const char *name;
         status == ZARR_OK && entry != NULL && (name = zarri_after(zarri_entry_key(entry), prefix)) != NULL;) {
        const char *slash = strchr(name, '/');
        const size_t size = slash != NULL ? (size_t)(slash - name) : strlen(name);
        char *copy = zarri_join(&call, "", name);
        if (copy != NULL) copy[size] = '\0';
        status = copy != NULL ? visit(visit_context, copy, slash != NULL) : ZARR_ERR_MEMORY;
        zarri_release(call.allocator, copy);
        zarri_entry *next = zarri_entry_hold(memory, zarri_entry_key(entry), strlen(prefix) + size + 1, false);
        zarri_entry_drop(memory, entry);
        entry = next;
    }
    zarri_entry_drop(memory, entry);
    return status;
}

static zarr_status zarri_memory_destroy(void *context, zarr_error *error) {
    zarri_memory *memory = (zarri_memory *)context;
    (void)error;
    while (memory->root != NULL) zarri_memory_replace(memory, zarri_entry_key(memory->root), NULL);
    zarri_release(&memory->store->allocator, memory);
    return ZARR_OK;
}

ZARRI_PRIVATE zarri_memory *zarri_memory_of(const zarr_store *store) {
    return store != NULL && store->driver.open == zarri_memory_open ? (zarri_memory *)store->driver.context : NULL;
}

ZARR_API zarr_status zarr_store_open_memory(zarr_store **store, const zarr_store_options *options, zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    zarri_memory *memory = (zarri_memory *)zarri_allocate_zeroed(&call, sizeof *memory, true);
    if (memory == NULL) return ZARR_ERR_MEMORY;
    const zarr_driver driver = {memory,
                                ZARR_STORE_IN_PROCESS,
                                ZARRI_MEMORY_REQUEST,
                                0,
                                0,
                                zarri_memory_open,
                                zarri_memory_read,
                                zarri_memory_close,
                                zarri_memory_begin,
                                zarri_memory_write,
                                zarri_memory_patch,
                                zarri_memory_commit,
                                zarri_entry_drop,
                                zarri_memory_remove,
                                NULL,
                                zarri_memory_list,
                                zarri_memory_destroy,
                                ZARR_ZERO_INIT};
    const zarr_status status = zarr_store_open(store, &driver, options, error);
    if (status == ZARR_OK) memory->store = *store;
    else zarri_release(&allocator, memory);
    return status;
}

/* ---- src/stores/memory_image.c ---- */
/* A memory store as bytes: "zarr.h/1"; for each key in order, the key, a NUL, the value's size in 8 little-endian
 * bytes, and the value; then a CRC32C of all that. */

#define ZARRI_IMAGE_MAGIC "zarr.h/1"
enum { ZARRI_IMAGE_MAGIC_SIZE = 8, ZARRI_IMAGE_CRC_SIZE = 4 };

/* Writes all but the checksum, unless `out` is NULL. Returns the size. */
static size_t zarri_image_write(const zarri_memory *memory, uint8_t *out) {
    size_t size = ZARRI_IMAGE_MAGIC_SIZE;
    for (size_t i = 0; out != NULL && i < size; i++) out[i] = (uint8_t)ZARRI_IMAGE_MAGIC[i];
    for (const zarri_entry *entry = zarri_memory_after(memory, "", 0, true); entry != NULL;) {
        const char *key = zarri_entry_key(entry);
        const size_t key_size = strlen(key) + 1;
        if (out != NULL) {
            memcpy(out + size, key, key_size);
            zarri_store(out + size + key_size, 8, false, entry->value.size);
            if (entry->value.size > 0) memcpy(out + size + key_size + 8, entry->value.data, entry->value.size);
        }
        size += key_size + 8 + entry->value.size;
        entry = zarri_memory_after(memory, key, key_size, false);
    }
    return size;
}

ZARR_API zarr_status zarr_store_to_bytes(zarr_store *store, void *out, size_t capacity, size_t *size,
                                         zarr_error *error) {
    const zarri_memory *memory = zarri_memory_of(store);
    zarri_call call;
    zarri_call_begin(&call, store, NULL, error);
    if (memory == NULL) return ZARRI_FAIL(&call, ZARR_ERR_TYPE, "only a memory store can be turned into bytes");
    if (size == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "size");
    zarri_enter(store);
    const size_t body = zarri_image_write(memory, NULL);
    *size = body + ZARRI_IMAGE_CRC_SIZE;
    const bool fits = out != NULL && *size <= capacity;
    if (fits) zarri_image_write(memory, (uint8_t *)out);
    zarri_leave(store);
    if (fits) {
        zarri_store32((uint8_t *)out + body, store->kernels.crc32c((const uint8_t *)out, body));
        return ZARR_OK;
    }
    zarri_report(&call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the store needs %zu", capacity, *size);
    zarri_note_needed(&call, *size);
    return ZARR_ERR_BUFFER;
}

static zarr_status zarri_image_read(zarri_call *call, const uint8_t *image, size_t size) {
    if (image == NULL || size < ZARRI_IMAGE_MAGIC_SIZE + ZARRI_IMAGE_CRC_SIZE ||
        memcmp(image, ZARRI_IMAGE_MAGIC, ZARRI_IMAGE_MAGIC_SIZE) != 0)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "these bytes did not come from zarr_store_to_bytes");
    size -= ZARRI_IMAGE_CRC_SIZE;
    if (call->store->kernels.crc32c(image, size) != zarri_load32(image + size))
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the store's bytes are damaged or cut short");
    for (size_t at = ZARRI_IMAGE_MAGIC_SIZE; at < size;) {
        const uint8_t *key = image + at, *key_end = (const uint8_t *)memchr(key, 0, size - at);
        at = key_end != NULL ? (size_t)(key_end - image) + 1 + 8 : SIZE_MAX;
        if (at > size || zarri_load(image + at - 8, 8, false) > size - at)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the store's bytes are damaged or cut short");
        const zarri_bytes value = zarri_bytes_of(image + at, (size_t)zarri_load(image + at - 8, 8, false));
        call->blamed = (const char *)key;
        ZARRI_TRY(zarri_memory_put(call, zarri_memory_of(call->store), value));
        at += value.size;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_store_from_bytes(zarr_store **store, const void *bytes, size_t size,
                                           const zarr_store_options *options, zarr_error *error) {
    zarri_call call;
    ZARRI_TRY(zarr_store_open_memory(store, options, error));
    zarri_call_begin(&call, *store, NULL, error);
    const zarr_status status = zarri_image_read(&call, (const uint8_t *)bytes, size);
    if (status == ZARR_OK) return ZARR_OK;
    zarr_store_close(*store, NULL);
    *store = NULL;
    return status;
}

/* ---- src/stores/store.c ---- */
/* Opens and closes stores. */

/* ---- src/io/catalog.h ---- */
/* A group's consolidated metadata in memory, which a store may keep. It never changes, so threads share it freely. */
#ifndef ZARRI_CATALOG_H
#define ZARRI_CATALOG_H

typedef struct zarri_catalog {
    char *text;          /* The group's zarr.json, or its .zmetadata. */
    zarri_bytes entries; /* The object in it that holds them. */
    /* Named from the group down: in v3 by the nodes' paths, in v2 by the keys of their documents. */
    zarri_json_index index;
    size_t prefix_size; /* Of the group's path with its slash, which those names lack. */
    uint32_t format;
} zarri_catalog;

ZARRI_INLINE void zarri_catalog_free(const zarr_allocator *allocator, zarri_catalog *catalog) {
    if (catalog == NULL) return;
    zarri_release(allocator, catalog->index.entries);
    zarri_release(allocator, catalog->text);
    zarri_release(allocator, catalog);
}

#endif

ZARRI_PRIVATE zarri_call zarri_driver_call(const zarr_allocator *allocator, const char *key, zarr_error *error) {
    zarri_call call = ZARR_ZERO_INIT;
    call.allocator = allocator;
    call.blamed = key;
    call.error = error;
    return call;
}

ZARRI_PRIVATE zarr_status zarri_begin_opening(zarri_call *call, zarr_allocator *allocator, zarr_store **store,
                                              const zarr_store_options *options, zarr_error *error) {
    zarri_call_begin(call, NULL, NULL, error);
    call->allocator = allocator;
    if (store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the store");
    *store = NULL;
#ifdef ZARR_NO_OS
    memset(allocator, 0, sizeof *allocator);
#else
    *allocator = zarri_heap();
#endif
    if (options != NULL && options->allocator != NULL) *allocator = *options->allocator;
    return allocator->allocate != NULL && allocator->release != NULL
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the allocator");
}

static bool zarri_has_callbacks(const zarr_store *store) {
    const zarr_driver *driver = &store->driver;
    const zarr_store_options *options = &store->options;
    for (size_t i = 0; i < options->codec_count; i++)
        if (options->codecs == NULL || options->codecs[i].name == NULL || options->codecs[i].decode == NULL)
            return false;
    if (driver->begin != NULL &&
        (driver->write == NULL || driver->commit == NULL || driver->abort == NULL || driver->remove == NULL))
        return false;
    const bool guarded = store->mutex.enter != NULL ? store->mutex.leave != NULL : options->parallel_for == NULL;
    return driver->open != NULL && guarded && (driver->locks.acquire == NULL || driver->locks.release != NULL);
}

static zarr_status zarri_store_set_up(zarri_call *call, zarr_store *store) {
    zarr_store_options *options = &store->options;
    zarr_driver *driver = &store->driver;
    if (options->locks != NULL) driver->locks = *options->locks;
    if (options->read_only) driver->begin = NULL; /* Which a driver that wraps this one sees too. */
    store->mutex = driver->locks;
    store->cores = 1;
#ifndef ZARR_NO_OS
    zarr_locks built_in;
    ZARRI_TRY(zarri_thread_locks_create(call, &store->thread_locks, &built_in));
    if (driver->locks.acquire == NULL && (driver->promises & ZARR_STORE_IN_PROCESS) != 0) driver->locks = built_in;
    if (store->mutex.enter == NULL) store->mutex = built_in;
    if (options->parallel_for == NULL) options->parallel_for = zarri_run_on_threads;
    store->cores = zarri_core_count();
#endif
    if (ZARRI_THREADS && !zarri_serves_threads(&store->allocator)) options->parallel_for = NULL;
    if (options->max_metadata_bytes == 0) options->max_metadata_bytes = ZARR_DEFAULT_MAX_METADATA_BYTES;
    if (options->max_chunk_bytes == 0) options->max_chunk_bytes = ZARR_DEFAULT_MAX_CHUNK_BYTES;
    options->max_chunk_bytes = ZARRI_MIN(options->max_chunk_bytes, SIZE_MAX / 2);
    if (ZARRI_MORE_OPTIONS && options->max_json_depth > ZARR_MAX_JSON_DEPTH)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "max_json_depth can be at most %d", ZARR_MAX_JSON_DEPTH);
    driver->request_bytes = ZARRI_MAX(driver->request_bytes, ZARRI_MIN_REQUEST);
    if (!zarri_has_callbacks(store)) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a required callback");
    if (ZARRI_CACHE && options->cache_bytes > 0) ZARRI_TRY(zarri_cache_create(call, store));
    if (zarri_kernels_choose(&store->kernels, options->kernels)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this CPU or build lacks those kernels");
}

static void zarri_store_free(zarr_store *store) {
    const zarr_allocator allocator = store->allocator;
    if (ZARRI_CACHE) zarri_cache_destroy(store);
#ifndef ZARR_TINY
    zarri_catalog_free(&allocator, store->catalog);
#endif
#ifndef ZARR_NO_OS
    zarri_thread_locks_destroy(store->thread_locks);
#endif
    zarri_release(&allocator, store);
}

ZARR_API zarr_status zarr_store_open(zarr_store **store, const zarr_driver *driver, const zarr_store_options *options,
                                     zarr_error *error) {
    zarri_call call;
    zarr_allocator allocator;
    ZARRI_TRY(zarri_begin_opening(&call, &allocator, store, options, error));
    zarr_store *opened = (zarr_store *)zarri_allocate_zeroed(&call, sizeof *opened, true);
    if (opened == NULL) return ZARR_ERR_MEMORY;
    opened->allocator = allocator;
    call.allocator = &opened->allocator;
    if (driver != NULL) opened->driver = *driver;
    if (options != NULL) opened->options = *options;
    const zarr_status status = zarri_store_set_up(&call, opened);
    if (status == ZARR_OK) *store = opened;
    else zarri_store_free(opened);
    return status;
}

ZARR_API zarr_status zarr_store_close(zarr_store *store, zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, store, NULL, error);
    if (store == NULL) return ZARR_OK;
    const zarr_status status =
        store->driver.destroy != NULL ? store->driver.destroy(store->driver.context, error) : ZARR_OK;
    zarri_store_free(store);
    return zarri_called_back(&call, status, "close the store");
}

ZARR_API const zarr_driver *zarr_store_driver(const zarr_store *store) {
    return &store->driver;
}

ZARR_API const zarr_allocator *zarr_store_allocator(const zarr_store *store) {
    return &store->allocator;
}

ZARR_API uint32_t zarr_store_kernels(const zarr_store *store) {
    return store->kernels.id;
}

/* ---- src/stores/thread_locks.c ---- */
/* Named locks among threads. Requests queue in the order of their arrival, and one is granted once nothing before it
 * conflicts with it, so nobody starves. */
#ifndef ZARR_NO_OS

typedef struct zarri_request {
    struct zarri_request *next;
    uint32_t mode;
} zarri_request; /* Its name follows. */

typedef struct zarri_thread_locks {
    zarri_monitor queue;
    zarri_monitor handles;
    const zarr_allocator *allocator;
    zarri_request *first;
} zarri_thread_locks;

static bool zarri_must_wait(const zarri_thread_locks *table, const zarri_request *request) {
    for (const zarri_request *earlier = table->first; earlier != request; earlier = earlier->next) {
        if ((earlier->mode == ZARR_LOCK_OBJECT) != (request->mode == ZARR_LOCK_OBJECT)) continue;
        if (earlier->mode == ZARR_LOCK_NODE_SHARED && request->mode == ZARR_LOCK_NODE_SHARED) continue;
        if (strcmp((const char *)(earlier + 1), (const char *)(request + 1)) == 0) return true;
    }
    return false;
}

/* The link that points to `request`; for NULL, the end of the queue. */
static zarri_request **zarri_link_to(zarri_thread_locks *table, const zarri_request *request) {
    zarri_request **link = &table->first;
    while (*link != request) link = &(*link)->next;
    return link;
}

static void zarri_thread_unlock(void *context, void *held) {
    zarri_thread_locks *table = (zarri_thread_locks *)context;
    const zarri_request *request = (const zarri_request *)held;
    zarri_monitor_enter(&table->queue);
    *zarri_link_to(table, request) = request->next;
    zarri_monitor_wake_all(&table->queue);
    zarri_monitor_leave(&table->queue);
    zarri_release(table->allocator, request);
}

static zarr_status zarri_thread_lock(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                     zarr_error *error) {
    zarri_thread_locks *table = (zarri_thread_locks *)context;
    zarri_call call = zarri_driver_call(table->allocator, name, error);
    const uint64_t deadline = timeout_ms != 0 ? zarri_now_us() + (uint64_t)timeout_ms * 1000 : 0;
    zarri_request *request = (zarri_request *)zarri_allocate_zeroed(&call, sizeof *request + strlen(name) + 1, false);
    if (request == NULL) return ZARR_ERR_MEMORY;
    request->mode = mode;
    memcpy(request + 1, name, strlen(name) + 1);
    zarri_monitor_enter(&table->queue);
    *zarri_link_to(table, NULL) = request;
    while (zarri_must_wait(table, request) && (deadline == 0 || zarri_now_us() < deadline))
        zarri_monitor_wait(&table->queue, deadline);
    const bool granted = !zarri_must_wait(table, request);
    zarri_monitor_leave(&table->queue);
    *held = request;
    if (granted) return ZARR_OK;
    zarri_thread_unlock(table, request);
    return ZARRI_FAIL(&call, ZARR_ERR_TIMEOUT, "the lock was not free within %u ms", (unsigned)timeout_ms);
}

static void zarri_thread_enter(void *context) {
    zarri_monitor_enter(&((zarri_thread_locks *)context)->handles);
}

static void zarri_thread_leave(void *context) {
    zarri_monitor_leave(&((zarri_thread_locks *)context)->handles);
}

ZARRI_PRIVATE zarr_status zarri_thread_locks_create(zarri_call *call, zarri_thread_locks **table, zarr_locks *locks) {
    zarri_thread_locks *made = (zarri_thread_locks *)zarri_allocate_zeroed(call, sizeof *made, true);
    if (made == NULL) return ZARR_ERR_MEMORY;
    const zarr_locks callbacks = {made, zarri_thread_lock, zarri_thread_unlock, zarri_thread_enter, zarri_thread_leave};
    made->allocator = call->allocator;
    if (zarri_monitor_init(&made->queue)) {
        if (zarri_monitor_init(&made->handles)) {
            *table = made;
            *locks = callbacks;
            return ZARR_OK;
        }
        zarri_monitor_destroy(&made->queue);
    }
    zarri_release(call->allocator, made);
    return ZARRI_FAIL(call, ZARR_ERR_MEMORY, "cannot make a mutex");
}

ZARRI_PRIVATE void zarri_thread_locks_destroy(zarri_thread_locks *table) {
    if (table == NULL) return;
    zarri_monitor_destroy(&table->handles);
    zarri_monitor_destroy(&table->queue);
    zarri_release(table->allocator, table);
}

#endif

/* ---- src/codecs/blosc_block.c ---- */
/* Shuffles and unshuffles Blosc's blocks, straight between their planes and the user's buffer where it can. */

/* ---- src/codecs/blosc.h ---- */
/* A Blosc frame: a header, each block's offset, then the blocks. A block is shuffled, then cut into one stream or
 * into one for each byte of a value. A stream is its size, then its bytes: as they were if the size is unchanged. */
#ifndef ZARRI_BLOSC_H
#define ZARRI_BLOSC_H

/* ---- src/codecs/codecs.h ---- */
/* Bytes-to-bytes codecs, and chains of them. */
#ifndef ZARRI_CODECS_H
#define ZARRI_CODECS_H


enum { ZARRI_MAX_CODECS = 16, ZARRI_CRC_SIZE = 4, ZARRI_LARGE_INPUT = 3 << 17 };

/* Whether the build has a compressor other than Blosc. */
#if ZARRI_MORE_CODECS || defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
#define ZARRI_BEYOND_BLOSC 1
#else
#define ZARRI_BEYOND_BLOSC 0
#endif

/* The compressors inside Blosc, by their number in a frame's header. */
enum { ZARRI_BLOSCLZ, ZARRI_BLOSC_LZ4, ZARRI_BLOSC_SNAPPY, ZARRI_BLOSC_ZLIB, ZARRI_BLOSC_ZSTD };

ZARRI_INLINE const char *zarri_compressor_name(unsigned compressor) {
    static const char names[][8] = {"blosclz", "lz4", "snappy", "zlib", "zstd", "unknown"};
    return names[ZARRI_MIN(compressor, ZARRI_BLOSC_ZSTD + 1U)];
}

/* A codec with its settings. */
typedef struct zarri_codec {
    const struct zarri_codec_kind *kind;
    const struct zarri_filter *filter; /* For a codec that works on values. */
    int32_t level;
    uint32_t block_size;
    uint32_t element_size; /* numcodecs' shuffle. */
    uint8_t compressor;
    uint8_t shuffle; /* A ZARR_SHUFFLE_ value. */
    uint8_t type_size;
    bool high_compression;
    bool checksum;
    bool checksum_first;
} zarri_codec;

typedef struct zarri_chain {
    zarri_codec *codecs; /* In encoding order. */
    uint8_t count;
    bool may_be_netcdf_characters; /* Explains a chunk that has a quarter of its size. */
} zarri_chain;

/* One thread's scratch memory. It grows to what the first chunk needs, and then serves the others. */
typedef struct zarri_work {
    zarri_call call;
    zarri_buffer stages[2]; /* Codecs read one and write the other. */
    unsigned turn;
    zarri_buffer block; /* Blosc's planes. */
    zarri_buffer tiles;
    zarri_buffer table;       /* LZ4's. */
    const zarri_chain *chain; /* Of the chunk that is being read, */
    size_t chunk_size;        /* and its decoded size. */
#ifdef ZARR_USE_ZSTD
    void *zstd_decoder;
    void *zstd_encoder;
#endif
#ifdef ZARR_USE_ZLIB
    void *inflater;
    void *deflater;
#endif
} zarri_work;

/* One run of a codec. If the output does not fit it returns ZARR_ERR_BUFFER, with no message, and sets `size` to what
 * it needs if it knows that. */
typedef struct zarri_transfer {
    zarri_bytes in;
    uint8_t *out;
    size_t capacity;
    size_t wanted; /* A decoder may stop once it has made this much. */
    size_t size;
    zarri_lookahead *ahead; /* May be NULL. */
} zarri_transfer;

typedef zarr_status (*zarri_coder)(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

/* The input of a codec whose memory is asked for. */
typedef struct zarri_memory_case {
    size_t size; /* Decoded. */
    bool exact;  /* Otherwise any size up to that. */
    bool writing;
} zarri_memory_case;

enum {
    ZARRI_IS_TRAILER = 1,     /* It only adds bytes at the end, so it can work in place. */
    ZARRI_READS_RANGES = 2,   /* Its `read` fetches only the parts of a stored value that it needs. */
    ZARRI_HAS_COMPRESSOR = 4, /* `codec->compressor` is a choice of its settings. */
    ZARRI_ENCODES_ARRAYS = 8  /* In v3 it stands in the place of "bytes". */
};
/* Tells apart codecs that share their functions. */
enum { ZARRI_ONLY_VARIANT, ZARRI_GZIP, ZARRI_CRC32, ZARRI_ADLER32, ZARRI_FLETCHER32 };

/* A row of the table of codecs: what one can do. The functions from `gather` on may be NULL. */
typedef struct zarri_codec_kind {
    const char *name;
    uint8_t abilities;
    uint8_t variant;
    /* `codec->type_size` starts as the size of a value. NULL for a filter, whose settings depend on its neighbours. */
    zarr_status (*parse)(zarri_call *call, zarri_codec *codec, const char *settings);
    zarri_coder decode;
    zarri_coder encode;
    /* First in a chain, it decodes what `walk` selects of a chunk of `size` bytes. NULL for a trailer. */
    zarr_status (*read)(zarri_work *work, const zarri_codec *codec, const zarri_source *source, size_t size,
                        zarri_walk *walk);
    /* First in a chain, it encodes straight from `walk`. Of the transfer's input it takes only the size. */
    zarr_status (*gather)(zarri_work *work, const zarri_codec *codec, zarri_walk *walk, zarri_transfer *transfer);
    /* Alone in a chain, it encodes ZARRI_LARGE_INPUT bytes or more piece by piece, with no room for all the output. */
    zarr_status (*send)(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes, zarri_sink *sink);
    /* The most that it takes of a zarri_work, beside the stages. UINT64_MAX: unknown. */
    uint64_t (*memory)(const zarr_store *store, const zarri_codec *codec, const zarri_memory_case *input);
    /* The most that it makes of `size` bytes, if that can be more than zarri_encoded_room. */
    uint64_t (*room)(const zarri_codec *codec, uint64_t size);
} zarri_codec_kind;

ZARRI_INLINE bool zarri_codec_can(const zarri_codec *codec, unsigned ability) {
    return (codec->kind->abilities & ability) != 0;
}

/* One use of a codec from the store's options. */
typedef struct zarri_extra_codec {
    zarri_codec_kind kind; /* First, so that a zarri_codec's row leads here. */
    const zarr_codec *callbacks;
    zarr_codec_call constants; /* The fields that are the same in every run. */
} zarri_extra_codec;

/* For a row's functions that a build leaves out. */
#ifdef ZARR_NO_WRITE
#define ZARRI_ENCODER(function) NULL
#else
#define ZARRI_ENCODER(function) function
#endif

#define ZARRI_NEEDS_ZSTD "define ZARR_USE_ZSTD and link libzstd"
#define ZARRI_NEEDS_ZLIB "define ZARR_USE_ZLIB and link zlib"

/* Whether a JSON string is `name`, with or without numcodecs' prefix. */
ZARRI_PRIVATE bool zarri_names_codec(const char *json_name, const char *name);
/* Looks `name` up among the built-in codecs, and reads the codec's settings. */
ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size);
/* Fills all of `*extra` but its constants. */
ZARRI_PRIVATE void zarri_extra_codec_init(zarri_extra_codec *extra, const zarr_codec *callbacks);
/* Reads an optional whole number, and brings it within bounds. */
ZARRI_PRIVATE zarr_status zarri_codec_setting(zarri_call *call, const char *settings, const char *name, int32_t least,
                                              int32_t most, int32_t *value);
/* Writes a name for people, such as "blosc(lz4)". */
ZARRI_PRIVATE void zarri_add_codec_name(zarri_text *text, const zarri_codec *codec);
ZARRI_PRIVATE void zarri_work_free(zarri_work *work);

/* The room that encoding `size` bytes takes, with any built-in compressor and checksums. */
ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size);
/* The same with one codec, and with a whole chain. */
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size);
ZARRI_PRIVATE uint64_t zarri_chain_room(const zarri_chain *chain, uint64_t size);
/* The most that a zarri_work takes from the allocator to run a chain: over a chunk of `size` bytes, or unless
 * `is_chunk` over a shard of up to that. UINT64_MAX: unknown. */
ZARRI_PRIVATE uint64_t zarri_chain_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size,
                                          bool is_chunk, bool writing);
/* The stage of a chain that is one codec with ZARRI_READS_RANGES. */
ZARRI_PRIVATE uint64_t zarri_blosc_stage_memory(const zarr_store *store, size_t chunk_size, bool writing);

/* Makes the next stage ready, which leaves the previous one intact. */
ZARRI_PRIVATE zarr_status zarri_next_stage(zarri_work *work, uint64_t capacity, uint8_t **data);
/* Moves the stage that holds `bytes`, if one does, into `keeper`, out of the reach of later chunks. */
ZARRI_PRIVATE void zarri_keep_stage(zarri_work *work, zarri_bytes bytes, zarri_buffer *keeper);

/* Decodes a value of unknown size, leaving the first `skip` codecs undone. `*out` lasts until the next chunk. */
ZARRI_PRIVATE zarr_status zarri_chain_decode(zarri_work *work, const zarri_chain *chain, size_t skip,
                                             const zarri_source *source, zarri_bytes *out);
/* Decodes what `walk` selects of a chunk of `size` bytes into the user's side, fetching as little as it can. */
ZARRI_PRIVATE zarr_status zarri_chain_read(zarri_work *work, const zarri_chain *chain, const zarri_source *source,
                                           size_t size, zarri_walk *walk);
/* The `read` of a codec that makes the chunk from its first byte on. */
ZARRI_PRIVATE zarr_status zarri_read_by_decoding(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                                 size_t size, zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_work *work, uint64_t found, size_t expected);
ZARRI_PRIVATE zarr_status zarri_uncompressed_read(zarri_work *work, const zarri_source *source, size_t size,
                                                  zarri_walk *walk);
ZARRI_PRIVATE zarr_status zarri_crc32c_parse(zarri_call *call, zarri_codec *codec, const char *settings);
/* Checks the CRC32C at the end of `*bytes`, and takes it off. */
ZARRI_PRIVATE zarr_status zarri_crc32c_check(zarri_call *call, zarri_bytes *bytes);
ZARRI_PRIVATE zarr_status zarri_crc32c_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                           size_t size, zarri_walk *walk);
ZARRI_PRIVATE uint64_t zarri_blosc_memory(const zarr_store *store, const zarri_codec *codec,
                                          const zarri_memory_case *input);
/* These make at least the `wanted` bytes of a bare block, or return false: it is damaged, short or too long. */
ZARRI_PRIVATE bool zarri_blosclz_decompress(const zarri_transfer *stream);
ZARRI_PRIVATE bool zarri_snappy_decompress(const zarri_transfer *stream);
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream);
/* The built-in decoder, which goes on from where it stopped: `in` is what is left, and `size` what is made. */
ZARRI_PRIVATE bool zarri_lz4_resume(const zarri_work *work, zarri_transfer *stream, size_t wanted);
ZARRI_PRIVATE zarr_status zarri_lz4_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_lz4_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE uint64_t zarri_lz4_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *input);

#ifndef ZARR_NO_WRITE
/* Encodes a whole chunk, which is the user's side of `walk`, into `sink`. */
ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_crc32c_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer);
/* A bare LZ4 block. `level` is the acceleration, or with `high_compression` LZ4HC's level. */
ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size);
ZARRI_PRIVATE zarr_status zarri_lz4_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif

#ifdef ZARR_USE_ZSTD
ZARRI_PRIVATE zarr_status zarri_zstd_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zstd_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zstd_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_zstd_write(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes,
                                           zarri_sink *sink);
#endif
ZARRI_PRIVATE uint64_t zarri_zstd_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input);
ZARRI_PRIVATE void zarri_zstd_free(zarri_work *work);
#else
#define zarri_zstd_free(work) ((void)0)
#endif

#ifdef ZARR_USE_ZLIB
ZARRI_PRIVATE zarr_status zarri_zlib_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_zlib_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zlib_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif
ZARRI_PRIVATE uint64_t zarri_zlib_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input);
ZARRI_PRIVATE void zarri_zlib_free(zarri_work *work);
#else
#define zarri_zlib_free(work) ((void)0)
#endif

#endif

enum {
    ZARRI_BLOSC_HEADER = ZARR_BLOSC_OVERHEAD,
    ZARRI_MIN_BLOCK = 128,
    ZARRI_MAX_STREAMS = 16,
    ZARRI_BLOSC_VERSION = 2,
    ZARRI_BLOSC_MAX_SIZE = INT32_MAX - ZARRI_BLOSC_HEADER,
    ZARRI_BLOSC_BYTE_SHUFFLE = 0x01,
    ZARRI_BLOSC_PLAIN_COPY = 0x02,
    ZARRI_BLOSC_BIT_SHUFFLE = 0x04,
    ZARRI_BLOSC_RESERVED = 0x08,
    ZARRI_BLOSC_UNSPLIT = 0x10,
    ZARRI_BLOSC_COMPRESSOR_SHIFT = 5
};

/* A frame's geometry, the block at hand, and scratch memory for it. */
typedef struct zarri_frame {
    size_t size; /* Decoded. */
    size_t encoded_size;
    size_t block_size;
    size_t width;
    unsigned flags;

    size_t base;     /* Where the block starts in the chunk, */
    size_t length;   /* its size, */
    size_t shuffled; /* how many of its values are shuffled, */
    size_t streams;  /* and into how many streams it is cut. */

    size_t room; /* The block size that buffers are made for. With a limit it is that, so that they never regrow. */
    uint8_t *block;
    uint8_t **planes; /* Where each byte of the shuffled values lies: in `block`, or among the encoded bytes. */
    /* A few values at a time pass through tiles, if their bits are shuffled or the selection is too fine. */
    uint8_t **tile_planes;
    uint8_t *bit_tile;
    uint8_t *value_tile; /* NULL if values go straight between the planes and the user's buffer. */
    size_t tile_values;
} zarri_frame;

ZARRI_PRIVATE bool zarri_blosc_can_split(size_t block_size, size_t width);
/* The largest block that a frame of `size` bytes may have in this store. */
ZARRI_PRIVATE size_t zarri_blosc_largest_block(const zarr_store *store, size_t size);
/* Without a cap, buffers follow each frame's own block size, and a smaller one may leave its hole. */
ZARRI_INLINE unsigned zarri_blosc_block_sizes(const zarr_store *store) {
    return store->options.max_block_bytes != 0 ? 1 : 2;
}
/* The scratch memory of a frame, at most. */
ZARRI_PRIVATE uint64_t zarri_frame_memory(size_t block_size, size_t width);
/* Fills the geometry from a header, of which `stored` bytes are there, and checks it. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_header(zarri_call *call, const uint8_t *header, uint64_t stored,
                                                   zarri_frame *frame);
/* Sets up scratch memory, once the geometry is known. Without a walk, it is for zarri_frame_shuffle. */
ZARRI_PRIVATE zarr_status zarri_frame_prepare(zarri_work *work, zarri_frame *frame, const zarri_walk *walk);
ZARRI_PRIVATE void zarri_frame_seek(zarri_frame *frame, size_t block);
/* Moves what `walk` selects of the block at hand from the user's side into the block, or the other way. */
ZARRI_PRIVATE void zarri_frame_exchange(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                        bool from_user);
/* Fills the block at hand from a plain buffer that holds the whole chunk. */
ZARRI_PRIVATE void zarri_frame_shuffle(const zarri_kernels *kernels, const zarri_frame *frame, const uint8_t *chunk);
/* Moves values between the user's side and `tile_planes`, which hold the chunk's bytes from `base` to `base + size`. */
ZARRI_PRIVATE void zarri_exchange_values(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                         size_t base, size_t size, bool from_user);
/* Fails if this build cannot decode the compressor. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_compressor(zarri_call *call, unsigned compressor);
/* The settings for the compressor inside. */
ZARRI_PRIVATE zarri_codec zarri_blosc_inner_codec(const zarri_codec *codec);
/* The size of our own blocks for an input of `size` bytes: at most, and then cut to whole values. */
ZARRI_PRIVATE size_t zarri_blosc_block_limit(const zarri_codec *codec, size_t size);
ZARRI_PRIVATE size_t zarri_blosc_block_size(const zarri_codec *codec, size_t size);

#if ZARRI_FOR_SPEED
/* Decodes the block at hand and unshuffles it in one pass. */
ZARRI_PRIVATE zarr_status zarri_blosc_read_interleaved(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                                       zarri_walk *walk, zarri_lookahead *ahead);
ZARRI_PRIVATE bool zarri_blosc_can_interleave(const zarri_frame *frame);
#else
#define zarri_blosc_read_interleaved(work, frame, in, walk, ahead) ((void)(ahead), ZARR_OK)
#define zarri_blosc_can_interleave(frame) false
#endif

ZARRI_INLINE zarr_status zarri_blosc_damaged(zarri_call *call, const char *part) {
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "damaged blosc data: bad %s", part);
}

/* Takes the i-th stream of the block at hand off the start of `*in`. */
ZARRI_INLINE bool zarri_blosc_next_stream(const zarri_frame *frame, size_t i, zarri_bytes *in, zarri_transfer *stream) {
    if (in->size < 4 || zarri_load32(in->data) > in->size - 4) return false;
    stream->in = zarri_bytes_of(in->data + 4, zarri_load32(in->data));
    stream->capacity = frame->length / frame->streams;
    stream->out = frame->block + i * stream->capacity;
    stream->size = 0;
    *in = zarri_bytes_of(stream->in.data + stream->in.size, in->size - 4 - stream->in.size);
    return true;
}

#endif

enum { ZARRI_MIN_STREAM = 128, ZARRI_TILE_BYTES = ZARRI_FOR_SPEED ? 8192 : 128 };

ZARRI_PRIVATE bool zarri_blosc_can_split(size_t block_size, size_t width) {
    return width <= ZARRI_MAX_STREAMS && block_size / width >= ZARRI_MIN_STREAM;
}

/* A multiple of 8, so that a tile starts at a whole byte of shuffled bits. */
static size_t zarri_tile_values(size_t block_size, size_t width) {
    return (ZARRI_MIN(block_size, ZARRI_TILE_BYTES) + 8 * width - 1) / (8 * width) * 8;
}

ZARRI_PRIVATE uint64_t zarri_frame_memory(size_t block_size, size_t width) {
    return 2 * width * (sizeof(uint8_t *) + 8) + 2 * ZARRI_MIN(block_size, ZARRI_TILE_BYTES) + (uint64_t)block_size;
}

ZARRI_PRIVATE size_t zarri_blosc_largest_block(const zarr_store *store, size_t size) {
    return store->options.max_block_bytes != 0 ? ZARRI_MIN(store->options.max_block_bytes, size) : size;
}

#if ZARRI_FOR_SPEED
/* Vector kernels are slow on short runs, and only a plain copy can write past the caches. */
static bool zarri_tiles_are_quicker(const zarri_kernels *kernels, const zarri_walk *walk, size_t width) {
    const bool too_fine = walk->run < 16 * width && walk->selected > (walk->end - walk->first) / 8;
    return (too_fine && kernels->id != ZARR_KERNELS_SCALAR) || walk->streaming;
}
#else
#define zarri_tiles_are_quicker(kernels, walk, width) ((void)(kernels), false)
#endif

/* Whether values can go between the planes and the user's buffer without a tile. */
static bool zarri_goes_straight(const zarri_work *work, const zarri_frame *frame, const zarri_walk *walk) {
    const size_t width = frame->width;
    if (walk->unit % width != 0 || zarri_tiles_are_quicker(&work->call.store->kernels, walk, width)) return false;
    return frame->block_size % width == 0 || frame->block_size == frame->size;
}

ZARRI_PRIVATE zarr_status zarri_frame_prepare(zarri_work *work, zarri_frame *frame, const zarri_walk *walk) {
    const size_t width = frame->width;
    const bool straight = walk == NULL || zarri_goes_straight(work, frame, walk);
    const zarr_store *store = work->call.store;
    frame->room =
        store->options.max_block_bytes != 0 ? zarri_blosc_largest_block(store, frame->size) : frame->block_size;
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->block, 2 * width * sizeof(uint8_t *) + frame->room));
    frame->planes = (uint8_t **)(void *)work->block.data;
    frame->tile_planes = frame->planes + width;
    frame->block = (uint8_t *)(frame->tile_planes + width);
    frame->tile_values = zarri_tile_values(frame->block_size, width);
    frame->bit_tile = frame->value_tile = NULL;
    if (straight && (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) == 0) return ZARR_OK;
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->tiles, 2 * width * zarri_tile_values(frame->room, width)));
    frame->bit_tile = work->tiles.data;
    if (!straight) frame->value_tile = frame->bit_tile + frame->tile_values * width;
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_frame_seek(zarri_frame *frame, size_t block) {
    frame->base = block * frame->block_size;
    frame->length = ZARRI_MIN(frame->block_size, frame->size - frame->base);
    const size_t values = frame->length / frame->width;
    const bool bit_shuffled = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0 && values % 8 == 0;
    frame->shuffled = bit_shuffled || ((frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->width > 1) ? values : 0;
    const bool split = (frame->flags & ZARRI_BLOSC_UNSPLIT) == 0 && frame->length == frame->block_size &&
                       zarri_blosc_can_split(frame->length, frame->width);
    frame->streams = split ? frame->width : 1;
    for (size_t b = 0; b < frame->width; b++) frame->planes[b] = frame->block + b * values;
}

static void zarri_exchange_plain(zarri_walk *walk, uint8_t *window, size_t base, size_t size, bool from_user) {
#ifndef ZARR_NO_WRITE
    if (from_user) zarri_walk_from_user(walk, window, base, size);
#endif
    if (!from_user) zarri_walk_to_user(walk, window, base, size);
}

ZARRI_PRIVATE void zarri_exchange_values(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                         size_t base, size_t size, bool from_user) {
    const zarri_shuffle_kernel kernel = from_user ? kernels->shuffle : kernels->unshuffle;
    zarri_rows rows = {frame->value_tile, 0, 0, 0, size, 1};
    if (frame->width == 1) {
        zarri_exchange_plain(walk, frame->tile_planes[0], base, size, from_user);
    } else if (frame->value_tile != NULL) {
        if (!from_user) kernel(&rows, frame->tile_planes, frame->width);
        zarri_exchange_plain(walk, frame->value_tile, base, size, from_user);
        if (from_user) kernel(&rows, frame->tile_planes, frame->width);
    } else {
        while (zarri_walk_next(walk, base + size, &rows)) {
            rows.offset -= base;
            kernel(&rows, frame->tile_planes, frame->width);
        }
    }
}

static void zarri_exchange_bits(zarri_bit_kernel kernel, const zarri_frame *frame, size_t first, size_t count) {
    for (size_t b = 0; b < frame->width; b++)
        kernel(frame->tile_planes[b], frame->planes[b] + first / 8, frame->shuffled / 8, count / 8);
}

ZARRI_PRIVATE void zarri_frame_exchange(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                        bool from_user) {
    const size_t width = frame->width;
    const bool bits = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0;
    while (walk->offset < frame->base + frame->shuffled * width) {
        const size_t first = (walk->offset - frame->base) / width / 8 * 8, left = frame->shuffled - first;
        const size_t count = bits || frame->value_tile != NULL ? ZARRI_MIN(left, frame->tile_values) : left;
        for (size_t b = 0; b < width; b++)
            frame->tile_planes[b] = bits ? frame->bit_tile + b * frame->tile_values : frame->planes[b] + first;
        if (bits && !from_user) zarri_exchange_bits(kernels->unpack_bits, frame, first, count);
        zarri_exchange_values(kernels, frame, walk, frame->base + first * width, count * width, from_user);
        if (bits && from_user) zarri_exchange_bits(kernels->pack_bits, frame, first, count);
    }
    zarri_exchange_plain(walk, frame->block, frame->base, frame->length, from_user);
}

ZARRI_PRIVATE void zarri_frame_shuffle(const zarri_kernels *kernels, const zarri_frame *frame, const uint8_t *chunk) {
    const size_t width = frame->width, shuffled_bytes = frame->shuffled * width;
    const bool bits = (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0;
    const uint8_t *values = chunk + frame->base;
    for (size_t first = 0, count; first < frame->shuffled; first += count) {
        count = bits ? ZARRI_MIN(frame->shuffled - first, frame->tile_values) : frame->shuffled;
        const zarri_rows rows = {zarri_unconst(values + first * width), 0, 0, 0, count * width, 1};
        for (size_t b = 0; bits && b < width; b++) frame->tile_planes[b] = frame->bit_tile + b * frame->tile_values;
        kernels->shuffle(&rows, bits ? frame->tile_planes : frame->planes, width);
        if (bits) zarri_exchange_bits(kernels->pack_bits, frame, first, count);
    }
    memcpy(frame->block + shuffled_bytes, values + shuffled_bytes, frame->length - shuffled_bytes);
}

/* ---- src/codecs/blosc_buffers.c ---- */
/* The public Blosc functions on plain buffers. They run the codec that arrays use, with the workspace as its allocator.
 */

enum { ZARRI_WORKSPACE_OVERHEAD = 128 }; /* For the pool's own state, and alignment. */

/* Of a store, Blosc needs only the kernels and the limit on blocks. */
typedef struct zarri_buffer_job {
    zarr_store store;
    zarri_work work;
    uint8_t *unused; /* Of the workspace. */
    size_t unused_size;
} zarri_buffer_job;

#if defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
/* These libraries free memory and take it again. */
static void zarri_use_workspace(zarri_buffer_job *job, void *workspace, size_t size) {
    job->store.allocator = zarr_pool(workspace, size);
}
#else
static void *zarri_take_workspace(void *context, size_t size) {
    zarri_buffer_job *job = (zarri_buffer_job *)context;
    const size_t padding = (size_t)(0 - (uintptr_t)job->unused) % 8;
    if (job->unused == NULL || padding + size > job->unused_size) return NULL;
    job->unused += padding + size;
    job->unused_size -= padding + size;
    return job->unused - size;
}

static void zarri_leave_workspace(void *context, void *memory) {
    (void)context;
    (void)memory;
}

/* LZ4 takes each buffer once or twice, so nothing needs to be reused, and a pool's code stays out of the program. */
static void zarri_use_workspace(zarri_buffer_job *job, void *workspace, size_t size) {
    job->unused = (uint8_t *)workspace;
    job->unused_size = size;
    job->store.allocator.context = job;
    job->store.allocator.allocate = zarri_take_workspace;
    job->store.allocator.release = zarri_leave_workspace;
}
#endif

static zarri_call *zarri_buffer_job_begin(zarri_buffer_job *job, size_t size, void *workspace, size_t workspace_size,
                                          zarr_error *error) {
    zarri_call *call = &job->work.call;
    memset(job, 0, sizeof *job);
    zarri_use_workspace(job, workspace, workspace_size);
    zarri_kernels_scalar(&job->store.kernels);
    zarri_kernels_vectorise_for(&job->store.kernels, size);
    call->allocator = &job->store.allocator;
    call->store = &job->store;
    call->error = error;
    zarri_error_clear(error);
    return call;
}

/* Passes a codec's result on. There is nothing to free, since all that it took lies in the workspace. */
static zarr_status zarri_buffer_job_end(zarri_call *call, zarr_status status, const zarri_transfer *transfer,
                                        size_t *size) {
    if (status == ZARR_OK) *size = transfer->size;
    if (status != ZARR_ERR_BUFFER) return status;
    (void)ZARRI_FAIL(call, ZARR_ERR_BUFFER, "the output does not fit %zu bytes", transfer->capacity);
    zarri_note_needed(call, transfer->size);
    return ZARR_ERR_BUFFER;
}

static zarr_status zarri_check_buffers(zarri_call *call, const zarri_transfer *transfer, const size_t *size) {
    const bool lacks_input = transfer->in.data == NULL && transfer->in.size > 0;
    const bool lacks_output = transfer->out == NULL && transfer->capacity > 0;
    if (size != NULL && !lacks_input && !lacks_output) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a buffer or the size");
}

/* Returns false if the options are not valid. */
static bool zarri_codec_of_options(zarri_codec *codec, const zarr_blosc_options *options) {
    memset(codec, 0, sizeof *codec);
    codec->compressor = ZARRI_BLOSC_LZ4;
    codec->level = 5;
    codec->type_size = 1;
    if (options == NULL) return true;
    if (options->level != 0) codec->level = options->level;
    if (options->value_size - 1 < UINT8_MAX) codec->type_size = (uint8_t)options->value_size;
    if (options->codec == ZARR_CODEC_BLOSC_ZSTD) codec->compressor = ZARRI_BLOSC_ZSTD;
    if (options->codec == ZARR_CODEC_BLOSC_ZLIB) codec->compressor = ZARRI_BLOSC_ZLIB;
    codec->high_compression = options->codec == ZARR_CODEC_BLOSC_LZ4HC;
    codec->shuffle = (uint8_t)options->shuffle;
    codec->block_size = options->block_size;
    const bool is_blosc = options->codec == ZARR_CODEC_BLOSC_LZ4 || options->codec - ZARR_CODEC_BLOSC_ZSTD <= 2;
    return is_blosc && (uint32_t)options->level <= 9 && options->shuffle <= ZARR_SHUFFLE_BITS;
}

ZARR_API uint64_t zarr_blosc_memory(size_t size, uint32_t purpose, const zarr_blosc_options *options) {
    const zarri_memory_case input = {size, false, purpose != ZARR_TO_READ};
    zarr_store store;
    zarri_codec codec;
    if (!zarri_codec_of_options(&codec, options)) return 0;
    memset(&store, 0, sizeof store);
    store.options.max_block_bytes = zarri_blosc_block_limit(&codec, size);
    return zarri_blosc_memory(&store, &codec, &input) + ZARRI_WORKSPACE_OVERHEAD;
}

#ifndef ZARR_NO_WRITE
ZARR_API zarr_status zarr_blosc_compress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                         const zarr_blosc_options *options, void *workspace, size_t workspace_size,
                                         zarr_error *error) {
    zarri_transfer transfer = {{(const uint8_t *)in, in_size}, (uint8_t *)out, capacity, SIZE_MAX, 0, NULL};
    zarri_buffer_job job;
    zarri_codec codec;
    zarri_call *call = zarri_buffer_job_begin(&job, in_size, workspace, workspace_size, error);
    ZARRI_TRY(zarri_check_buffers(call, &transfer, size));
    if (!zarri_codec_of_options(&codec, options))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "Blosc's codec, level or shuffle is not valid");
    ZARRI_TRY(zarri_blosc_check_compressor(call, codec.compressor));
    return zarri_buffer_job_end(call, zarri_blosc_encode(&job.work, &codec, &transfer), &transfer, size);
}
#endif

ZARR_API zarr_status zarr_blosc_describe(size_t *size, zarr_blosc_options *options, const void *in, size_t in_size,
                                         zarr_error *error) {
    zarri_buffer_job job;
    zarri_frame frame;
    zarri_call *call = zarri_buffer_job_begin(&job, 0, NULL, 0, error);
    if (size == NULL || options == NULL || (in == NULL && in_size > 0))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a pointer");
    ZARRI_TRY(zarri_blosc_check_header(call, (const uint8_t *)in, in_size, &frame));
    const bool is_copy = frame.size == 0 || (frame.flags & ZARRI_BLOSC_PLAIN_COPY) != 0;
    const unsigned compressor = is_copy ? +ZARRI_BLOSC_LZ4 : frame.flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT;
    memset(options, 0, sizeof *options);
    if (compressor == ZARRI_BLOSC_ZSTD) options->codec = ZARR_CODEC_BLOSC_ZSTD;
    if (compressor == ZARRI_BLOSC_ZLIB) options->codec = ZARR_CODEC_BLOSC_ZLIB;
    if ((frame.flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0) options->shuffle = ZARR_SHUFFLE_BITS;
    else if ((frame.flags & ZARRI_BLOSC_BYTE_SHUFFLE) == 0) options->shuffle = ZARR_SHUFFLE_NONE;
    options->value_size = (uint32_t)frame.width;
    options->block_size = (uint32_t)frame.block_size;
    *size = frame.size;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_blosc_decompress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                           void *workspace, size_t workspace_size, zarr_error *error) {
    zarri_transfer transfer = {{(const uint8_t *)in, in_size}, (uint8_t *)out, capacity, SIZE_MAX, 0, NULL};
    zarri_buffer_job job;
    zarri_frame frame;
    zarri_call *call = zarri_buffer_job_begin(&job, capacity, workspace, workspace_size, error);
    ZARRI_TRY(zarri_check_buffers(call, &transfer, size));
    /* First, so that a damaged header is not taken for a lack of room. */
    ZARRI_TRY(zarri_blosc_check_header(call, transfer.in.data, in_size, &frame));
    return zarri_buffer_job_end(call, zarri_blosc_decode(&job.work, NULL, &transfer), &transfer, size);
}

/* ---- src/codecs/blosc_interleaved.c ---- */
/* The quickest way to read the usual Blosc block, LZ4 over shuffled bytes. It decodes all planes a little at a time,
 * and unshuffles each piece while it is in the nearest cache. The wait for the user's memory then passes during LZ4.
 * liblz4 cannot stop and go on, so this is always the built-in decoder. */
#if ZARRI_FOR_SPEED

enum { ZARRI_PIECE_BYTES = 4096 };

ZARRI_PRIVATE bool zarri_blosc_can_interleave(const zarri_frame *frame) {
    return frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT == ZARRI_BLOSC_LZ4 && frame->streams > 1 &&
           (frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->length % frame->width == 0;
}

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_blosc_read_interleaved(zarri_work *work, const zarri_frame *frame,
                                                                       zarri_bytes in, zarri_walk *walk,
                                                                       zarri_lookahead *ahead) {
    zarri_transfer streams[ZARRI_MAX_STREAMS];
    const size_t width = frame->width, values = frame->length / width, step = ZARRI_PIECE_BYTES / width;
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &streams[count])) return zarri_blosc_damaged(&work->call, "block");
        if (streams[count].in.size == values) frame->planes[i] = zarri_unconst(streams[count].in.data);
        else count++;
    }
    for (size_t done = 0; walk->offset < frame->base + frame->length;) {
        if (walk->offset != frame->base + done * width) done = (walk->offset - frame->base) / width;
        const size_t first = done;
        done = ZARRI_MIN(done + step, values);
        if (ahead != NULL) zarri_lookahead_reach(ahead, frame->base + done * width);
        for (size_t i = 0; i < count; i++)
            if (!zarri_lz4_resume(work, &streams[i], done)) return zarri_blosc_damaged(&work->call, "block");
        for (size_t b = 0; b < width; b++) frame->tile_planes[b] = frame->planes[b] + first;
        zarri_exchange_values(&work->call.store->kernels, frame, walk, frame->base + first * width,
                              (done - first) * width, false);
    }
    return ZARR_OK;
}

#endif

/* ---- src/codecs/blosc_memory.c ---- */
/* What Blosc takes of a zarri_work: a frame's scratch memory, and the state of the compressor inside. */

static uint64_t zarri_compressor_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *block) {
    const zarri_codec inner = zarri_blosc_inner_codec(codec);
    switch (codec->compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_zstd_memory(store, &inner, block);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_zlib_memory(store, &inner, block);
#endif
    default: return zarri_lz4_memory(store, &inner, block);
    }
}

#ifdef ZARR_NO_WRITE
#define zarri_compressor_memory_for_blocks(store, codec, input, block) zarri_compressor_memory(store, codec, &(block))
#else
/* Encoding takes whole blocks, and then perhaps a shorter one. */
static uint64_t zarri_compressor_memory_for_blocks(const zarr_store *store, const zarri_codec *codec,
                                                   const zarri_memory_case *input, zarri_memory_case block) {
    if (input->exact) block.size = zarri_blosc_block_size(codec, block.size);
    const uint64_t whole = zarri_compressor_memory(store, codec, &block);
    block.size = input->size % block.size;
    const uint64_t last = input->exact && block.size > 0 ? zarri_compressor_memory(store, codec, &block) : 0;
    return last > whole ? whole + last : whole;
}
#endif

ZARRI_PRIVATE uint64_t zarri_blosc_memory(const zarr_store *store, const zarri_codec *codec,
                                          const zarri_memory_case *input) {
    const zarri_memory_case block = {zarri_blosc_largest_block(store, input->size), input->exact, input->writing};
    if (input->size == 0) return 0;
    const uint64_t frame =
        zarri_frame_memory(block.size, ZARRI_MAX(codec->type_size, 16)) + 2 * ZARRI_ALLOCATION_OVERHEAD;
    return frame * zarri_blosc_block_sizes(store) + zarri_compressor_memory_for_blocks(store, codec, input, block);
}

/* ---- src/codecs/blosc_read.c ---- */
/* Decodes Blosc frames, fetching only the blocks that a selection touches. */

/* The start of a frame: its header and the first blocks' offsets. */
enum { ZARRI_BLOSC_HEAD = ZARRI_REMOTE ? 1024 : 32 };

/* As c-blosc does, it ignores what follows the frame. Old versions of z5py left 16 more bytes. */
ZARRI_PRIVATE zarr_status zarri_blosc_check_header(zarri_call *call, const uint8_t *header, uint64_t stored,
                                                   zarri_frame *frame) {
    if (stored < ZARRI_BLOSC_HEADER || zarri_load32(header + 12) > stored) return zarri_blosc_damaged(call, "length");
    frame->encoded_size = zarri_load32(header + 12);
    frame->flags = header[2];
    frame->width = header[3];
    frame->size = zarri_load32(header + 4);
    frame->block_size = zarri_load32(header + 8);
    if (header[0] == 0 || header[0] > ZARRI_BLOSC_VERSION || (frame->flags & ZARRI_BLOSC_RESERVED) != 0 ||
        frame->width == 0 || frame->encoded_size < ZARRI_BLOSC_HEADER)
        return zarri_blosc_damaged(call, "header");
    if ((frame->flags & ZARRI_BLOSC_BYTE_SHUFFLE) != 0 && frame->width > 1)
        frame->flags &= ~(unsigned)ZARRI_BLOSC_BIT_SHUFFLE;
    if (frame->size == 0 || (frame->flags & ZARRI_BLOSC_PLAIN_COPY) != 0)
        return frame->encoded_size - ZARRI_BLOSC_HEADER == frame->size ? ZARR_OK : zarri_blosc_damaged(call, "length");
    if (frame->block_size == 0 || frame->size > ZARRI_BLOSC_MAX_SIZE ||
        (frame->size - 1) / frame->block_size >= (frame->encoded_size - ZARRI_BLOSC_HEADER) / 8)
        return zarri_blosc_damaged(call, "header");
    if (frame->block_size > frame->size) { /* Then the one block is a short last one. */
        frame->block_size = frame->size;
        frame->flags |= ZARRI_BLOSC_UNSPLIT;
    }
    const size_t limit = call->store->options.max_block_bytes;
    if (limit != 0 && frame->block_size > limit)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "blosc blocks of %zu bytes exceed max_block_bytes, %zu",
                          frame->block_size, limit);
    return zarri_blosc_check_compressor(call, frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT);
}

#if defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
static zarr_status zarri_blosc_through_library(zarri_work *work, zarri_coder decode, zarri_transfer *stream) {
    const zarr_status status = decode(work, NULL, stream);
    if (status != ZARR_OK && status != ZARR_ERR_BUFFER) return status;
    return status == ZARR_OK && stream->size >= stream->wanted ? ZARR_OK : zarri_blosc_damaged(&work->call, "block");
}
#endif

#if ZARRI_MORE_CODECS
static bool zarri_blosc_decompress_rare(unsigned compressor, const zarri_transfer *stream) {
    return compressor == ZARRI_BLOSC_SNAPPY ? zarri_snappy_decompress(stream) : zarri_blosclz_decompress(stream);
}
#else
#define zarri_blosc_decompress_rare(compressor, stream) zarri_blosclz_decompress(stream)
#endif

static zarr_status zarri_blosc_decompress(zarri_work *work, const zarri_frame *frame, zarri_transfer *stream) {
    bool sound;
    const unsigned compressor = frame->flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT;
    switch (compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_blosc_through_library(work, zarri_zstd_decode, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_blosc_through_library(work, zarri_zlib_decode, stream);
#endif
    case ZARRI_BLOSC_LZ4: sound = zarri_lz4_decompress(work, stream); break;
    default: sound = zarri_blosc_decompress_rare(compressor, stream);
    }
    return sound ? ZARR_OK : zarri_blosc_damaged(&work->call, "block");
}

/* Decodes as much of the block at hand as `walk` needs. */
static zarr_status zarri_blosc_decode_block(zarri_work *work, const zarri_frame *frame, zarri_bytes in,
                                            const zarri_walk *walk) {
    zarri_lookahead ahead;
    zarri_transfer stream;
    const size_t length = frame->length / frame->streams;
    const bool streams_are_planes = frame->streams == frame->width && frame->shuffled > 0;
    if (length * frame->streams != frame->length) return zarri_blosc_damaged(&work->call, "header");
    stream.ahead = zarri_lookahead_begin(&ahead, walk, frame->base + frame->length, frame->streams);
    stream.wanted = ZARRI_MIN(frame->length, walk->end - frame->base);
    if (streams_are_planes && (frame->flags & ZARRI_BLOSC_BIT_SHUFFLE) == 0)
        stream.wanted = (stream.wanted + frame->width - 1) / frame->width;
    else if (frame->shuffled > 0 || frame->streams > 1) stream.wanted = length;
    for (size_t i = 0; i < frame->streams; i++) {
        if (!zarri_blosc_next_stream(frame, i, &in, &stream)) return zarri_blosc_damaged(&work->call, "block");
        if (stream.in.size != length) ZARRI_TRY(zarri_blosc_decompress(work, frame, &stream));
        else if (streams_are_planes) frame->planes[i] = zarri_unconst(stream.in.data);
        else memcpy(stream.out, stream.in.data, length);
    }
    return ZARR_OK;
}

#if ZARRI_FOR_SPEED
/* In quarters of `most`, or on a heap the stage would be made anew for each block that is larger than the last. */
static zarr_status zarri_blosc_make_room(zarri_work *work, size_t size, size_t most) {
    const size_t quarter = most / 4 + 1, rounded = ZARRI_MIN((size / quarter + 1) * quarter, most);
    return zarri_buffer_reset(&work->call, work->stages, ZARRI_MAX(rounded, size));
}
#else
#define zarri_blosc_make_room(work, size, most) ZARR_OK
#endif

#if ZARRI_REMOTE
/* The largest frame that is worth fetching whole, for some selection. */
static size_t zarri_blosc_most_at_once(const zarr_driver *driver, size_t chunk_size) {
    return (size_t)ZARRI_MIN(zarri_encoded_room(chunk_size), ZARRI_MAX(driver->request_bytes, driver->gap_bytes));
}

/* Where one request costs less than several, fetches the whole frame and makes `*source` stand for that copy. */
static zarr_status zarri_blosc_fetch_whole(zarri_work *work, const zarri_source **source, size_t size,
                                           const zarri_walk *walk, zarri_source *copy) {
    zarri_call *call = &work->call;
    const zarr_driver *driver = &call->store->driver;
    const size_t at_once = walk->end - walk->first > size / 2 ? driver->request_bytes : driver->gap_bytes;
    const uint64_t stored = (*source)->size;
    zarri_bytes whole;
    if ((*source)->bytes != NULL || (stored > at_once && !zarri_is_remote(call->store))) return ZARR_OK;
    const size_t most = zarri_blosc_most_at_once(driver, size);
    ZARRI_TRY(zarri_buffer_presize(call, work->stages, most));
    ZARRI_TRY(zarri_blosc_make_room(work, (size_t)stored, ZARRI_MIN(size, most)));
    ZARRI_TRY(zarri_source_view(call, *source, 0, stored, &work->stages[0], &whole));
    zarri_source_over(copy, whole);
    *source = copy;
    return ZARR_OK;
}
#else
#define zarri_blosc_most_at_once(driver, chunk_size) 0
#define zarri_blosc_fetch_whole(work, source, size, walk, copy) ZARR_OK
#endif

/* The stage holds a block, a whole small frame, or a window on a chunk that was left uncompressed. */
ZARRI_PRIVATE uint64_t zarri_blosc_stage_memory(const zarr_store *store, size_t chunk_size, bool writing) {
    const zarr_driver *driver = &store->driver;
    const uint64_t block = zarri_encoded_room(zarri_blosc_largest_block(store, chunk_size));
    const size_t at_once = zarri_blosc_most_at_once(driver, chunk_size);
    uint64_t total = (block + ZARRI_ALLOCATION_OVERHEAD) * zarri_blosc_block_sizes(store);
    if (at_once != 0 && at_once != block) total += at_once + ZARRI_ALLOCATION_OVERHEAD;
    /* A write first reads what it must keep, in a pass of its own that takes whole chunks. */
    const uint64_t whole = zarri_encoded_room(chunk_size) + ZARRI_ALLOCATION_OVERHEAD;
    if (writing) return ZARRI_MAX(total, whole);
    return total +
           (driver->gap_bytes > 0 ? ZARRI_MIN(chunk_size, driver->request_bytes) + ZARRI_ALLOCATION_OVERHEAD : 0);
}

/* Blocks may lie in any order, so the next one's offset bounds this one only if it is larger. */
static zarr_status zarri_blosc_fetch_block(zarri_work *work, const zarri_frame *frame, const zarri_source *source,
                                           const uint8_t *head, zarri_bytes *encoded) {
    const size_t entry = ZARRI_BLOSC_HEADER + 4 * (frame->base / frame->block_size);
    const bool last = frame->base + frame->length == frame->size;
    uint8_t offsets[8];
    if (entry + sizeof offsets <= ZARRI_BLOSC_HEAD) memcpy(offsets, head + entry, sizeof offsets);
    else ZARRI_TRY(zarri_source_read(&work->call, source, entry, sizeof offsets, offsets));
    const size_t start = zarri_load32(offsets), next = zarri_load32(offsets + 4);
    if (start <= entry || start >= frame->encoded_size) return zarri_blosc_damaged(&work->call, "block offset");
    size_t size = frame->encoded_size - start;
    if (!last && next > start) size = ZARRI_MIN(size, next - start);
    if (source->bytes == NULL) {
        const size_t most = (size_t)zarri_encoded_room(frame->room);
        size = ZARRI_MIN(size, most);
        ZARRI_TRY(zarri_buffer_presize(&work->call, &work->stages[0], most));
        ZARRI_TRY(zarri_blosc_make_room(work, size, most));
    }
    return zarri_source_view(&work->call, source, start, size, &work->stages[0], encoded);
}

static zarr_status zarri_blosc_read_blocks(zarri_work *work, zarri_frame *frame, const zarri_source *source,
                                           const uint8_t *head, zarri_walk *walk) {
    zarri_lookahead room, *ahead = zarri_lookahead_begin(&room, walk, walk->end, 1);
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    while (walk->offset != ZARRI_WALK_DONE) {
        zarri_bytes encoded;
        zarri_frame_seek(frame, walk->offset / frame->block_size);
        ZARRI_TRY(zarri_blosc_fetch_block(work, frame, source, head, &encoded));
        if (zarri_blosc_can_interleave(frame)) {
            ZARRI_TRY(zarri_blosc_read_interleaved(work, frame, encoded, walk, ahead));
            continue;
        }
        ZARRI_TRY(zarri_blosc_decode_block(work, frame, encoded, walk));
        zarri_frame_exchange(&work->call.store->kernels, frame, walk, false);
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_blosc_read(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                           size_t size, zarri_walk *walk) {
    zarri_call *call = &work->call;
    zarri_source part;
    uint8_t head[ZARRI_BLOSC_HEAD];
    zarri_frame frame;
    (void)codec;
    ZARRI_TRY(zarri_blosc_fetch_whole(work, &source, size, walk, &part));
    ZARRI_TRY(zarri_source_read(call, source, 0, (size_t)ZARRI_MIN(source->size, sizeof head), head));
    ZARRI_TRY(zarri_blosc_check_header(call, head, source->size, &frame));
    if (frame.size != size) return zarri_wrong_size(work, frame.size, size);
    if (size > 0 && (frame.flags & ZARRI_BLOSC_PLAIN_COPY) == 0)
        return zarri_blosc_read_blocks(work, &frame, source, head, walk);
    zarri_source_slice(&part, source, ZARRI_BLOSC_HEADER, size);
    return zarri_uncompressed_read(work, &part, size, walk);
}

ZARRI_PRIVATE zarr_status zarri_blosc_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_source source;
    zarri_walk walk;
    transfer->size = transfer->in.size >= ZARRI_BLOSC_HEADER ? zarri_load32(transfer->in.data + 4) : 0;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    zarri_source_over(&source, transfer->in);
    zarri_walk_begin(&walk, transfer->out, transfer->size, NULL);
    return zarri_blosc_read(work, codec, &source, transfer->size, &walk);
}

/* ---- src/codecs/blosc_settings.c ---- */
/* Blosc's settings. They steer encoding only, since a frame's own header says how to decode it. */

#ifdef ZARR_NO_OS
enum { ZARRI_PLANE_BYTES = 1024, ZARRI_STREAM_BYTES = 4096, ZARRI_BLOCK_BYTES = 4096 };
#else
enum { ZARRI_PLANE_BYTES = 32768, ZARRI_STREAM_BYTES = 65536, ZARRI_BLOCK_BYTES = 262144 };
#endif

/* A bit for each compressor that this build decodes. */
enum {
    ZARRI_BLOSC_COMPRESSORS = 1 << ZARRI_BLOSCLZ | 1 << ZARRI_BLOSC_LZ4 | ZARRI_MORE_CODECS << ZARRI_BLOSC_SNAPPY
#ifdef ZARR_USE_ZLIB
                              | 1 << ZARRI_BLOSC_ZLIB
#endif
#ifdef ZARR_USE_ZSTD
                              | 1 << ZARRI_BLOSC_ZSTD
#endif
};

ZARRI_PRIVATE zarr_status zarri_blosc_check_compressor(zarri_call *call, unsigned compressor) {
    if ((ZARRI_BLOSC_COMPRESSORS >> compressor & 1) != 0) return ZARR_OK;
    if (compressor > ZARRI_BLOSC_ZSTD)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "blosc's compressor %u is unknown", compressor);
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this build lacks blosc's %s compressor; %s",
                      zarri_compressor_name(compressor),
                      compressor == ZARRI_BLOSC_ZSTD   ? ZARRI_NEEDS_ZSTD
                      : compressor == ZARRI_BLOSC_ZLIB ? ZARRI_NEEDS_ZLIB
                                                       : "ZARR_TINY left it out");
}

/* Blosc's levels, 1 to 9, are spread over zstd's, and turned into LZ4's acceleration. */
ZARRI_PRIVATE zarri_codec zarri_blosc_inner_codec(const zarri_codec *codec) {
    zarri_codec inner = *codec;
    if (codec->compressor < ZARRI_BLOSC_ZLIB && !codec->high_compression) inner.level = 10 - codec->level;
#ifdef ZARR_USE_ZSTD
    if (codec->compressor == ZARRI_BLOSC_ZSTD) inner.level = codec->level < 9 ? 2 * codec->level - 1 : 22;
#endif
    return inner;
}

#if ZARRI_MORE_CODECS
/* Short planes of bytes stay in the near caches, and a block and an encoded chunk then take less memory than two
 * chunks. Anything else would lose too much without LZ4's whole reach. */
static size_t zarri_lz4_block_size(const zarri_codec *codec, size_t size) {
    const size_t width = codec->type_size;
    if (width == 1 || codec->shuffle != ZARR_SHUFFLE_BYTES) return ZARRI_STREAM_BYTES * width;
    return ZARRI_MIN(ZARRI_PLANE_BYTES * width, ZARRI_MAX(size / 2, ZARRI_PLANE_BYTES));
}
#else
#define zarri_lz4_block_size(codec, size) ((size_t)ZARRI_PLANE_BYTES * (codec)->type_size)
#endif

ZARRI_PRIVATE size_t zarri_blosc_block_limit(const zarri_codec *codec, size_t size) {
    size_t limit = ZARRI_BLOCK_BYTES;
    if (codec->block_size != 0) limit = ZARRI_MAX(codec->block_size, ZARRI_MIN_BLOCK);
    else if (codec->compressor < ZARRI_BLOSC_ZLIB && !codec->high_compression)
        limit = ZARRI_MIN(limit, zarri_lz4_block_size(codec, size));
    return ZARRI_MAX(ZARRI_MIN(limit, size), 1);
}

ZARRI_PRIVATE size_t zarri_blosc_block_size(const zarri_codec *codec, size_t size) {
    const size_t width = codec->type_size, limit = zarri_blosc_block_limit(codec, size);
    const size_t unit = codec->shuffle == ZARR_SHUFFLE_BITS && limit >= 8 * width ? 8 * width : width;
    return limit >= unit ? limit / unit * unit : limit;
}

/* v3's words, in the order of v2's numbers; and GDAL's. */
#if ZARRI_MORE_CHECKS
#define ZARRI_SHUFFLE_WORDS "noshuffle\0shuffle\0bitshuffle\0NONE\0BYTE\0BIT\0"
#else
#define ZARRI_SHUFFLE_WORDS "noshuffle\0shuffle\0bitshuffle\0"
#endif

ZARRI_PRIVATE zarr_status zarri_blosc_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *name = zarri_json_get(settings, "cname");
    const int named =
        name == NULL ? ZARRI_BLOSC_LZ4 : zarri_json_choice(name, "blosclz\0lz4\0snappy\0zlib\0zstd\0lz4hc\0");
    if (named < 0) return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "cname", name, "that is not supported");
    codec->high_compression = named > ZARRI_BLOSC_ZSTD;
    codec->compressor = (uint8_t)(codec->high_compression ? ZARRI_BLOSC_LZ4 : named);
#ifndef ZARR_NO_WRITE
    /* v2's -1 means bits for one-byte values and else bytes. */
    int32_t shuffle = zarri_json_choice(zarri_json_get(settings, "shuffle"), ZARRI_SHUFFLE_WORDS) % 3;
    int32_t type_size = codec->type_size, block_size = 0;
    if (shuffle < 0) ZARRI_TRY(zarri_codec_setting(call, settings, "shuffle", -1, 2, &shuffle));
    codec->level = 5;
    ZARRI_TRY(zarri_codec_setting(call, settings, "clevel", 0, 9, &codec->level));
    ZARRI_TRY(zarri_codec_setting(call, settings, "typesize", 1, 256, &type_size));
    ZARRI_TRY(zarri_codec_setting(call, settings, "blocksize", 0, 1 << 28, &block_size));
    codec->type_size = (uint8_t)(type_size > UINT8_MAX ? 1 : type_size);
    codec->block_size = (uint32_t)block_size;
    if (shuffle < 0) shuffle = codec->type_size == 1 ? 2 : 1;
    codec->shuffle = shuffle == 0 ? ZARR_SHUFFLE_NONE : shuffle == 1 ? ZARR_SHUFFLE_BYTES : ZARR_SHUFFLE_BITS;
#endif
    return zarri_blosc_check_compressor(call, codec->compressor);
}

/* ---- src/codecs/blosc_write.c ---- */
/* Encodes Blosc frames. A frame names its own compressor, so arrays set to BloscLZ or Snappy get LZ4 frames. */
#ifndef ZARR_NO_WRITE

static zarr_status zarri_blosc_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *stream) {
    const zarri_codec inner = zarri_blosc_inner_codec(codec);
    switch (codec->compressor) {
#ifdef ZARR_USE_ZSTD
    case ZARRI_BLOSC_ZSTD: return zarri_zstd_encode(work, &inner, stream);
#endif
#ifdef ZARR_USE_ZLIB
    case ZARRI_BLOSC_ZLIB: return zarri_zlib_encode(work, &inner, stream);
#endif
    default: return zarri_lz4_compress(work, &inner, stream);
    }
}

/* Adds the block at hand to `out`, or returns ZARR_ERR_BUFFER once the frame exceeds `encoded_size`. */
static zarr_status zarri_blosc_encode_block(zarri_work *work, const zarri_codec *codec, const zarri_frame *frame,
                                            const zarri_walk *walk, zarri_transfer *out) {
    zarri_lookahead next_block;
    zarri_lookahead *ahead =
        walk != NULL ? zarri_lookahead_begin(&next_block, walk, frame->base + 2 * frame->length, frame->streams) : NULL;
    const size_t length = frame->length / frame->streams, limit = frame->encoded_size;
    for (size_t i = 0; i < frame->streams; i++) {
        if (out->size + 4 >= limit) return ZARR_ERR_BUFFER;
        const size_t room = limit - out->size - 4;
        zarri_transfer stream = {{frame->block + i * length, length},
                                 out->out + out->size + 4,
                                 ZARRI_MIN(room, length - 1),
                                 SIZE_MAX,
                                 0,
                                 ahead};
        const zarr_status status = zarri_blosc_compress(work, codec, &stream);
        if (status == ZARR_ERR_BUFFER && length <= room) memcpy(stream.out, stream.in.data, stream.size = length);
        else if (status != ZARR_OK) return status;
        zarri_store32(out->out + out->size, stream.size);
        out->size += 4 + stream.size;
    }
    return ZARR_OK;
}

/* Fills the block at hand: from `walk`, or else from the transfer's input. A program links only the one that it uses.
 */
typedef void (*zarri_block_filler)(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                   const zarri_transfer *transfer);

static zarr_status zarri_blosc_encode_blocks(zarri_work *work, const zarri_codec *codec, zarri_frame *frame,
                                             zarri_block_filler fill, zarri_walk *walk, zarri_transfer *out) {
    if (codec->level == 0 || frame->size < ZARRI_MIN_BLOCK) return ZARR_ERR_BUFFER;
    const size_t blocks = (frame->size - 1) / frame->block_size + 1;
    out->size = ZARRI_BLOSC_HEADER + 4 * blocks;
    if (out->size > frame->encoded_size) return ZARR_ERR_BUFFER;
    ZARRI_TRY(zarri_frame_prepare(work, frame, walk));
    for (size_t block = 0; block < blocks; block++) {
        zarri_store32(out->out + ZARRI_BLOSC_HEADER + 4 * block, out->size);
        zarri_frame_seek(frame, block);
        fill(&work->call.store->kernels, frame, walk, out);
        ZARRI_TRY(zarri_blosc_encode_block(work, codec, frame, walk, out));
    }
    return ZARR_OK;
}

static zarr_status zarri_blosc_encode_frame(zarri_work *work, const zarri_codec *codec, zarri_block_filler fill,
                                            zarri_walk *walk, zarri_transfer *transfer) {
    zarri_frame frame;
    frame.size = transfer->in.size;
    if (frame.size > ZARRI_BLOSC_MAX_SIZE)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk is too large for %s", "blosc");
    /* Blocks are worth it only while they take less than a plain copy. */
    frame.encoded_size = ZARRI_MIN(ZARRI_BLOSC_HEADER + frame.size, transfer->capacity);
    frame.width = codec->type_size;
    frame.block_size = zarri_blosc_block_size(codec, zarri_blosc_largest_block(work->call.store, frame.size));
    frame.flags = (unsigned)(codec->compressor < ZARRI_BLOSC_ZLIB ? +ZARRI_BLOSC_LZ4 : codec->compressor)
                  << ZARRI_BLOSC_COMPRESSOR_SHIFT;
    if (codec->shuffle != ZARR_SHUFFLE_NONE)
        frame.flags |= codec->shuffle == ZARR_SHUFFLE_BITS ? ZARRI_BLOSC_BIT_SHUFFLE : ZARRI_BLOSC_BYTE_SHUFFLE;
    if (codec->compressor == ZARRI_BLOSC_ZSTD || !zarri_blosc_can_split(frame.block_size, frame.width))
        frame.flags |= ZARRI_BLOSC_UNSPLIT;
    const zarr_status status = zarri_blosc_encode_blocks(work, codec, &frame, fill, walk, transfer);
    if (status == ZARR_ERR_BUFFER) {
        frame.flags |= ZARRI_BLOSC_PLAIN_COPY;
        transfer->size = ZARRI_BLOSC_HEADER + frame.size;
        if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
        frame.block = transfer->out + ZARRI_BLOSC_HEADER;
        frame.base = frame.shuffled = 0;
        frame.length = frame.size;
        if (frame.size > 0) fill(NULL, &frame, walk, transfer);
    } else if (status != ZARR_OK) {
        return status;
    }
    const size_t compressor_version = 1;
    zarri_store32(transfer->out, ZARRI_BLOSC_VERSION | compressor_version << 8 | frame.flags << 16 | frame.width << 24);
    zarri_store32(transfer->out + 4, frame.size);
    zarri_store32(transfer->out + 8, frame.block_size);
    zarri_store32(transfer->out + 12, transfer->size);
    return ZARR_OK;
}

static void zarri_fill_from_walk(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                 const zarri_transfer *transfer) {
    (void)transfer;
    if (frame->base == 0) zarri_walk_rewind(walk);
    zarri_frame_exchange(kernels, frame, walk, true);
}

ZARRI_PRIVATE zarr_status zarri_blosc_write(zarri_work *work, const zarri_codec *codec, zarri_walk *walk,
                                            zarri_transfer *transfer) {
    return zarri_blosc_encode_frame(work, codec, zarri_fill_from_walk, walk, transfer);
}

static void zarri_fill_from_input(const zarri_kernels *kernels, const zarri_frame *frame, zarri_walk *walk,
                                  const zarri_transfer *transfer) {
    (void)walk;
    zarri_frame_shuffle(kernels, frame, transfer->in.data);
}

ZARRI_PRIVATE zarr_status zarri_blosc_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_blosc_encode_frame(work, codec, zarri_fill_from_input, NULL, transfer);
}

#endif

/* ---- src/codecs/blosclz.c ---- */
/* The BloscLZ decoder. A control byte holds a length in its top three bits and the top of a distance in the others;
 * with a length of 0 it announces literals. */

/* ---- src/codecs/lz77.h ---- */
/* What the built-in LZ4, BloscLZ and Snappy coders share. */
#ifndef ZARRI_LZ77_H
#define ZARRI_LZ77_H

enum { ZARRI_MATCH_SPILL = 64, ZARRI_LZ4_MIN_MATCH = 4, ZARRI_LZ4_LONG = 15 };

/* Repeats the last `period` bytes, at most 8, from a register: loading what was just stored in pieces would stall. */
ZARRI_INLINE void zarri_spill_pattern(uint8_t *out, size_t period, size_t length) {
    static const uint64_t repeater[8] = {UINT64_C(0x0101010101010101), UINT64_C(0x0001000100010001),
                                         UINT64_C(0x0001000001000001), UINT64_C(0x0000000100000001),
                                         UINT64_C(0x0000010000000001), UINT64_C(0x0001000000000001),
                                         UINT64_C(0x0100000000000001), UINT64_C(0x0000000000000001)};
    static const uint8_t whole_periods[8] = {8, 8, 6, 8, 5, 6, 7, 8};
    const size_t step = whole_periods[period - 1];
    const uint8_t *const end = out + length;
    uint64_t pattern;
    memcpy(&pattern, out - period, 8);
    pattern = (pattern & UINT64_MAX >> (64 - 8 * period)) * repeater[period - 1];
    do {
        for (size_t half = 0; half < 2; half++, out += 4 * step) {
            memcpy(out, &pattern, 8);
            memcpy(out + step, &pattern, 8);
            memcpy(out + 2 * step, &pattern, 8);
            memcpy(out + 3 * step, &pattern, 8);
        }
    } while (out < end);
}

ZARRI_INLINE void zarri_repeat_32(uint8_t *out, size_t distance) {
    memcpy(out, out - distance, 16);
    memcpy(out + 16, out + 16 - distance, 16);
}

/* zarri_copy_match for an `out` that has ZARRI_MATCH_SPILL bytes to spare, which it may overwrite. */
ZARRI_INLINE void zarri_spill_match(uint8_t *out, size_t distance, size_t length) {
    if (distance >= 16) {
        zarri_repeat_32(out, distance);
        for (size_t done = 32; done < length; done += 64) {
            zarri_repeat_32(out + done, distance);
            zarri_repeat_32(out + done + 32, distance);
        }
    } else if (distance > 8) {
        for (size_t done = 0; done < length; done += 16) {
            memcpy(out + done, out + done - distance, 8);
            memcpy(out + done + 8, out + done + 8 - distance, 8);
        }
    } else if (!zarri_host_is_big_endian()) {
        zarri_spill_pattern(out, distance, length);
    } else {
        for (size_t done = 0; done < length; done++) out[done] = *(out + done - distance);
    }
}

ZARRI_INLINE void zarri_copy_match_bytewise(uint8_t *out, size_t distance, size_t length) {
    for (size_t done = 0; done < length; done++) out[done] = *(out + done - distance);
}

#if ZARRI_FOR_SPEED
/* Copies `length` bytes from `distance` back, which may overlap what is written. `room` is the space at `out`. */
ZARRI_INLINE void zarri_copy_match(uint8_t *out, size_t distance, size_t length, size_t room) {
    size_t done = 0;
    if (room > ZARRI_MATCH_SPILL) {
        done = ZARRI_MIN(length, room - ZARRI_MATCH_SPILL);
        if (distance == 1 && done > ZARRI_MATCH_SPILL) memset(out, out[-1], done);
        else zarri_spill_match(out, distance, done);
    }
    zarri_copy_match_bytewise(out + done, distance, length - done);
}
#else
#define zarri_copy_match(out, distance, length, room) zarri_copy_match_bytewise(out, distance, length)
#endif

/* Adds a length's further bytes, each 255 but the last. Returns false if the input ends or the sum passes `limit`. */
ZARRI_INLINE bool zarri_extend_length(const uint8_t **in, const uint8_t *end, size_t limit, size_t *length) {
    for (uint8_t more = 255; more == 255;) {
        if (*in == end || *length > limit) return false;
        more = *(*in)++;
        *length += more;
    }
    return true;
}

#endif

enum { ZARRI_BLOSCLZ_FAR = 8191 };

ZARRI_PRIVATE bool zarri_blosclz_decompress(const zarri_transfer *stream) {
    const uint8_t *in = stream->in.data, *end = in + stream->in.size;
    size_t made = 0;
    while (in < end && (made < stream->wanted || made == stream->capacity)) {
        const size_t control = *in++ & (made == 0 ? 31U : 255U), room = stream->capacity - made;
        size_t length = control >> 5;
        if (length == 0) {
            length = control + 1;
            if (length > room || length > (size_t)(end - in)) return false;
            memcpy(stream->out + made, in, length);
            in += length;
        } else {
            if ((length == 7 && !zarri_extend_length(&in, end, room, &length)) || in == end) return false;
            size_t distance = (control & 31) << 8 | *in++;
            if (distance == ZARRI_BLOSCLZ_FAR) {
                if (end - in < 2) return false;
                distance += (size_t)in[0] << 8 | in[1];
                in += 2;
            }
            length += 2;
            if (length > room || distance >= made) return false;
            zarri_copy_match(stream->out + made, distance + 1, length, room);
        }
        made += length;
    }
    return made >= stream->wanted;
}

/* ---- src/codecs/chain.c ---- */
/* Runs a chain of codecs over one chunk. */

/* ---- src/codecs/filters.h ---- */
/* Codecs that work on values, and the small ones on bytes that numcodecs calls filters too. */
#ifndef ZARRI_FILTERS_H
#define ZARRI_FILTERS_H

/* In the order of ZARRI_FILTER_NAMES. Those before delta treat each value by itself. */
enum {
    ZARRI_ASTYPE,
    ZARRI_BITROUND,
    ZARRI_QUANTIZE,
    ZARRI_FIXED_SCALE,
    ZARRI_SCALE_OFFSET,
    ZARRI_CAST_VALUE,
    ZARRI_DELTA,
    ZARRI_PACKBITS,
    ZARRI_TRANSLATE /* Ours: see zarri_translate_values. */
};
#define ZARRI_FILTER_NAMES(prefix)                                                                                     \
    prefix "astype\0" prefix "bitround\0" prefix "quantize\0" prefix "fixedscaleoffset\0" prefix                       \
           "scale_offset\0" prefix "cast_value\0" prefix "delta\0" prefix "packbits\0"

/* In the order of packbits' words. */
enum { ZARRI_NO_PADDING_BYTE, ZARRI_PADDING_BYTE_FIRST, ZARRI_PADDING_BYTE_LAST };

/* Numbers in the host's byte order, with their replacements. */
typedef struct zarri_scalar_map {
    uint8_t (*pairs)[2][8];
    size_t count;
} zarri_scalar_map;

/* All that comes before `maps` is hashed as it lies. */
typedef struct zarri_filter {
    uint8_t id;
    zarri_numeric plain;
    zarri_numeric stored;
    zarri_rules rules;
    bool checks_range; /* cast_value without out_of_range. */
    uint8_t first_bit;
    uint8_t bits; /* Those that bitround or packbits keeps. */
    uint8_t padding;
    bool highest_bit_first; /* numcodecs' packbits. */
    bool is_unforeseen;     /* It does not get the caller's values one by one, so they cannot be checked ahead. */
    size_t plain_size;
    size_t stored_size;
    size_t first_plain_size; /* Of the first filter in its chain, which counts a chunk's values. */
    double scale;
    double offset;
    uint64_t whole_scale; /* These two are scale_offset's, for integers: their bits. */
    uint64_t whole_offset;
    zarri_scalar_map maps[2]; /* To encode, and to decode. */
    zarr_field type;          /* For ZARRI_TRANSLATE, whose byte order is stored.big_endian. */
} zarri_filter;

/* Encodes or decodes one value with a filter that treats each by itself. It always stores something, and returns
 * whether that stands for the value. */
ZARRI_PRIVATE bool zarri_filter_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding);
/* Rounds to what a float type holds, as NumPy does after each operation. Integers take part in those as doubles. */
ZARRI_PRIVATE double zarri_round_real(zarri_numeric type, double real);
ZARRI_PRIVATE zarr_status zarri_filter_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_packbits_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_shuffle_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_shuffle_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_checksum_parse(zarri_call *call, zarri_codec *codec, const char *settings);
ZARRI_PRIVATE zarr_status zarri_checksum_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);

ZARRI_PRIVATE uint64_t zarri_filter_room(const zarri_codec *codec, uint64_t size);

ZARRI_PRIVATE const zarri_codec_kind *zarri_filter_kind(unsigned id);
/* numcodecs can put a CRC32C first, and it is then no trailer. */
ZARRI_PRIVATE const zarri_codec_kind *zarri_leading_crc32c_kind(void);

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_filter_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_packbits_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
/* Whether packbits' bits include the value's highest. */
ZARRI_PRIVATE bool zarri_packbits_holds(const zarri_filter *filter, const uint8_t *value);
ZARRI_PRIVATE zarr_status zarri_shuffle_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
ZARRI_PRIVATE zarr_status zarri_checksum_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer);
#endif

#endif

ZARRI_PRIVATE uint64_t zarri_encoded_room(uint64_t size) {
    return zarri_add(size, size / 128 + 96);
}

#if ZARRI_CHAINS
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size) {
    return codec->kind->room != NULL ? codec->kind->room(codec, size) : zarri_encoded_room(size);
}
#else
ZARRI_PRIVATE uint64_t zarri_codec_room(const zarri_codec *codec, uint64_t size) {
    (void)codec;
    return zarri_encoded_room(size);
}
#endif

ZARRI_PRIVATE zarr_status zarri_next_stage(zarri_work *work, uint64_t capacity, uint8_t **data) {
    zarri_buffer *stage = &work->stages[work->turn++ % 2];
    const zarr_status status = zarri_buffer_reset(&work->call, stage, capacity);
    *data = stage->data;
    return status;
}

ZARRI_PRIVATE void zarri_keep_stage(zarri_work *work, zarri_bytes bytes, zarri_buffer *keeper) {
    for (zarri_buffer *stage = work->stages; stage < work->stages + 2; stage++) {
        if (stage->data != bytes.data) continue;
        const zarri_buffer spare = *keeper;
        *keeper = *stage;
        *stage = spare;
        return;
    }
}

/* Runs `coder` from `*bytes` into the next stage. After ZARR_ERR_BUFFER, `*needed` is the room that it asks for. */
static zarr_status zarri_run_codec(zarri_work *work, const zarri_codec *codec, zarri_coder coder, uint64_t room,
                                   zarri_bytes *bytes, size_t *needed) {
    zarri_transfer transfer = {*bytes, NULL, (size_t)room, SIZE_MAX, 0, NULL};
    ZARRI_TRY(zarri_next_stage(work, room, &transfer.out));
    const zarr_status status = coder(work, codec, &transfer);
    if (status == ZARR_OK) *bytes = zarri_bytes_of(transfer.out, transfer.size);
    *needed = transfer.size;
    return status;
}

static zarr_status zarri_strip_trailer(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    zarri_transfer transfer = {*bytes, NULL, 0, SIZE_MAX, 0, NULL};
    ZARRI_TRY(codec->kind->decode(work, codec, &transfer));
    bytes->size = transfer.size;
    return ZARR_OK;
}

#if ZARRI_CHAINS
static zarr_status zarri_chunk_too_large(zarri_call *call, uint64_t limit) {
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
}

static zarr_status zarri_check_stored_size(zarri_call *call, uint64_t size) {
    const size_t limit = call->store->options.max_chunk_bytes;
    return size <= zarri_encoded_room(limit) ? ZARR_OK : zarri_chunk_too_large(call, limit);
}

/* Runs `coder` with ever more room until the output fits. */
static zarr_status zarri_run_growing(zarri_work *work, const zarri_codec *codec, zarri_coder coder, uint64_t room,
                                     uint64_t limit, zarri_bytes *bytes) {
    for (size_t needed = 0;; work->turn--) {
        room = ZARRI_MIN(room, limit);
        const zarr_status status = zarri_run_codec(work, codec, coder, room, bytes, &needed);
        if (status != ZARR_ERR_BUFFER) return status;
        if (room == limit || needed > limit) return zarri_chunk_too_large(&work->call, limit);
        room = needed > room ? needed : 4 * room;
    }
}

static zarr_status zarri_decode_step(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    if (zarri_codec_can(codec, ZARRI_IS_TRAILER)) return zarri_strip_trailer(work, codec, bytes);
    const uint64_t guess = ZARRI_MAX(work->stages[work->turn % 2].capacity, 2 * zarri_encoded_room(bytes->size));
    return zarri_run_growing(work, codec, codec->kind->decode, guess, work->call.store->options.max_chunk_bytes, bytes);
}

ZARRI_INLINE zarr_status zarri_encode_into_stage(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    const uint64_t limit = zarri_encoded_room(work->call.store->options.max_chunk_bytes);
    return zarri_run_growing(work, codec, codec->kind->encode, zarri_codec_room(codec, bytes->size), limit, bytes);
}
#else
/* Only trailers follow the first codec, and no output is larger than expected. */
#define zarri_check_stored_size(call, size) ZARR_OK
#define zarri_decode_step zarri_strip_trailer

ZARRI_INLINE zarr_status zarri_encode_into_stage(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    size_t needed;
    return zarri_run_codec(work, codec, codec->kind->encode, zarri_encoded_room(bytes->size), bytes, &needed);
}
#endif

ZARRI_PRIVATE zarr_status zarri_chain_decode(zarri_work *work, const zarri_chain *chain, size_t skip,
                                             const zarri_source *source, zarri_bytes *out) {
    ZARRI_TRY(zarri_check_stored_size(&work->call, source->size));
    work->turn = 1;
    ZARRI_TRY(zarri_source_view(&work->call, source, 0, source->size, &work->stages[0], out));
    for (size_t i = chain->count; i > skip; i--) ZARRI_TRY(zarri_decode_step(work, &chain->codecs[i - 1], out));
    return ZARR_OK;
}

#if ZARRI_MORE_CHECKS
static const char *zarri_explain_size(const zarri_chain *chain, uint64_t found, size_t expected) {
    if (chain == NULL || !chain->may_be_netcdf_characters || found != expected / 4) return "";
    return "; netCDF 4.9.0 stored characters so: change the dtype from <U1 to |S1";
}
#else
#define zarri_explain_size(chain, found, expected) ""
#endif

ZARRI_PRIVATE zarr_status zarri_wrong_size(zarri_work *work, uint64_t found, size_t expected) {
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT,
                      "the chunk holds %llu bytes of values; this array's chunks have %zu%s", ZARRI_ULL(found),
                      expected, zarri_explain_size(work->chain, found, expected));
}

ZARRI_PRIVATE zarr_status zarri_read_by_decoding(zarri_work *work, const zarri_codec *codec, const zarri_source *source,
                                                 size_t size, zarri_walk *walk) {
    zarri_transfer transfer = {{source->bytes, (size_t)source->size}, walk->user, size, walk->end, 0, NULL};
    const bool straight = walk->run == size;
    if (!straight) ZARRI_TRY(zarri_next_stage(work, zarri_encoded_room(size), &transfer.out));
    const zarr_status status = codec->kind->decode(work, codec, &transfer);
    if (status == ZARR_ERR_BUFFER)
        return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "the chunk decodes to more than this array's %zu bytes", size);
    if (status != ZARR_OK) return status;
    if (transfer.size != size) return zarri_wrong_size(work, transfer.size, size);
    if (!straight) zarri_walk_to_user(walk, transfer.out, 0, size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_chain_read(zarri_work *work, const zarri_chain *chain, const zarri_source *source,
                                           size_t size, zarri_walk *walk) {
    const zarri_codec *first = chain->count > 0 && chain->codecs->kind->read != NULL ? chain->codecs : NULL;
    const bool in_ranges = chain->count == (first != NULL && zarri_codec_can(first, ZARRI_READS_RANGES) ? 1U : 0U);
    zarri_source decoded;
    work->turn = 0;
    work->chain = chain;
    work->chunk_size = size;
    if (!in_ranges) {
        zarri_bytes bytes;
        if (source->bytes == NULL)
            ZARRI_TRY(zarri_buffer_presize(&work->call, work->stages, zarri_codec_room(chain->codecs, size)));
        ZARRI_TRY(zarri_chain_decode(work, chain, first != NULL, source, &bytes));
        zarri_source_over(&decoded, bytes);
        source = &decoded;
    }
    return first != NULL ? first->kind->read(work, first, source, size, walk)
                         : zarri_uncompressed_read(work, source, size, walk);
}

#ifndef ZARR_NO_WRITE
static zarr_status zarri_encode_step(zarri_work *work, const zarri_codec *codec, zarri_bytes *bytes) {
    const zarri_buffer *last = &work->stages[(work->turn + 1) % 2];
    if (zarri_codec_can(codec, ZARRI_IS_TRAILER) && bytes->data == last->data &&
        last->capacity - bytes->size >= ZARRI_CRC_SIZE) {
        zarri_transfer transfer = {*bytes, last->data, last->capacity, SIZE_MAX, 0, NULL};
        ZARRI_TRY(codec->kind->encode(work, codec, &transfer));
        bytes->size = transfer.size;
        return ZARR_OK;
    }
    return zarri_encode_into_stage(work, codec, bytes);
}

/* Sends a scattered chunk window by window, so that it needs no copy of its own. */
static zarr_status zarri_uncompressed_write(zarri_work *work, zarri_walk *walk, zarri_sink *sink) {
    const size_t most = ZARRI_MIN(walk->end, work->call.store->driver.request_bytes);
    uint8_t *window;
    ZARRI_TRY(zarri_next_stage(work, most, &window));
    for (size_t base = 0; base < walk->end; base += most) {
        const size_t size = ZARRI_MIN(most, walk->end - base);
        zarri_walk_from_user(walk, window, base, size);
        ZARRI_TRY(zarri_sink_write(&work->call, sink, zarri_bytes_of(window, size)));
    }
    return ZARR_OK;
}

#if ZARRI_BEYOND_BLOSC
static bool zarri_chain_sends(const zarri_chain *chain, size_t size) {
    return chain->count == 1 && chain->codecs->kind->send != NULL && size >= ZARRI_LARGE_INPUT;
}
#else
#define zarri_chain_sends(chain, size) false
#endif

ZARRI_PRIVATE zarr_status zarri_chain_write(zarri_work *work, const zarri_chain *chain, zarri_walk *walk,
                                            zarri_sink *sink) {
    zarri_bytes bytes = zarri_bytes_of(walk->user, walk->end);
    const bool gathers = chain->count > 0 && chain->codecs->kind->gather != NULL;
    const bool scattered = walk->run < walk->end;
    work->turn = 0;
    if (chain->count == 0 && scattered) return zarri_uncompressed_write(work, walk, sink);
    if (gathers || scattered) {
        zarri_transfer transfer = {bytes, NULL, (size_t)zarri_encoded_room(bytes.size), SIZE_MAX, bytes.size, NULL};
        ZARRI_TRY(zarri_next_stage(work, transfer.capacity, &transfer.out));
        if (gathers) ZARRI_TRY(chain->codecs->kind->gather(work, chain->codecs, walk, &transfer));
        else zarri_walk_from_user(walk, transfer.out, 0, bytes.size);
        bytes = zarri_bytes_of(transfer.out, transfer.size);
    }
    if (zarri_chain_sends(chain, bytes.size)) return chain->codecs->kind->send(work, chain->codecs, bytes, sink);
    for (size_t i = gathers; i < chain->count; i++) ZARRI_TRY(zarri_encode_step(work, &chain->codecs[i], &bytes));
    return zarri_sink_write(&work->call, sink, bytes);
}
#endif

/* ---- src/codecs/checksums.c ---- */
/* numcodecs' checksums: four little-endian bytes before or after the data. */
#ifdef ZARR_USE_ZLIB
#include <zlib.h>
#endif

/* HDF5's: over big-endian words, and with 65535 in place of 0 for any sum that is not 0 itself. */
static uint32_t zarri_fletcher32(zarri_bytes bytes) {
    uint32_t sum = 0, sum_of_sums = 0;
    for (size_t at = 0; at < bytes.size; at += 2) {
        sum += (uint32_t)bytes.data[at] << 8 | (at + 1 < bytes.size ? bytes.data[at + 1] : 0U);
        sum = (sum & 0xffff) + (sum >> 16);
        sum_of_sums += sum;
        sum_of_sums = (sum_of_sums & 0xffff) + (sum_of_sums >> 16);
    }
    return sum_of_sums << 16 | sum;
}

static uint32_t zarri_checksum(const zarri_work *work, const zarri_codec *codec, zarri_bytes bytes) {
    switch (codec->kind->variant) {
#ifdef ZARR_USE_ZLIB
    case ZARRI_CRC32: return (uint32_t)crc32_z(0, bytes.data, bytes.size);
    case ZARRI_ADLER32: return (uint32_t)adler32_z(1, bytes.data, bytes.size);
#endif
    case ZARRI_FLETCHER32: return zarri_fletcher32(bytes);
    default: return work->call.store->kernels.crc32c(bytes.data, bytes.size);
    }
}

ZARRI_PRIVATE zarr_status zarri_checksum_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *location = zarri_json_get(settings, "location");
    codec->checksum_first =
        location != NULL ? zarri_json_is(location, "start") : codec->kind->variant != ZARRI_FLETCHER32;
    if (location == NULL || codec->checksum_first || zarri_json_is(location, "end")) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a checksum's location", location, "expected \"start\" or \"end\"");
}

ZARRI_PRIVATE zarr_status zarri_checksum_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    if (in.size >= ZARRI_CRC_SIZE) {
        const zarri_bytes data = {in.data + (codec->checksum_first ? ZARRI_CRC_SIZE : 0), in.size - ZARRI_CRC_SIZE};
        transfer->size = data.size;
        if (data.size > transfer->capacity) return ZARR_ERR_BUFFER;
        memcpy(transfer->out, data.data, data.size);
        if (zarri_checksum(work, codec, data) == zarri_load32(in.data + (codec->checksum_first ? 0 : data.size)))
            return ZARR_OK;
    }
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "the %s checksum does not match", codec->kind->name);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_checksum_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    transfer->size = in.size + ZARRI_CRC_SIZE;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memcpy(transfer->out + (codec->checksum_first ? ZARRI_CRC_SIZE : 0), in.data, in.size);
    zarri_store32(transfer->out + (codec->checksum_first ? 0 : in.size), zarri_checksum(work, codec, in));
    return ZARR_OK;
}
#endif

/* ---- src/codecs/crc32c.c ---- */
/* The crc32c codec. */

static zarr_status zarri_refuse_location(zarri_call *call, const char *location) {
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "crc32c's location", location, "that is not supported");
}

#if ZARRI_MORE_CODECS
static zarr_status zarri_crc32c_relocate(zarri_call *call, zarri_codec *codec, const char *location) {
    if (!zarri_json_is(location, "start")) return zarri_refuse_location(call, location);
    codec->kind = zarri_leading_crc32c_kind();
    codec->checksum_first = true;
    return ZARR_OK;
}
#else
#define zarri_crc32c_relocate(call, codec, location) ((void)(codec), zarri_refuse_location(call, location))
#endif

ZARRI_PRIVATE zarr_status zarri_crc32c_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const char *location = zarri_json_get(settings, "location");
    return location == NULL || zarri_json_is(location, "end") ? ZARR_OK : zarri_crc32c_relocate(call, codec, location);
}

ZARRI_PRIVATE zarr_status zarri_crc32c_check(zarri_call *call, zarri_bytes *bytes) {
    if (bytes->size >= ZARRI_CRC_SIZE) {
        bytes->size -= ZARRI_CRC_SIZE;
        if (call->store->kernels.crc32c(bytes->data, bytes->size) == zarri_load32(bytes->data + bytes->size))
            return ZARR_OK;
    }
    return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the crc32c checksum does not match");
}

ZARRI_PRIVATE zarr_status zarri_crc32c_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    (void)codec;
    const zarr_status status = zarri_crc32c_check(&work->call, &transfer->in);
    transfer->size = transfer->in.size;
    return status;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_crc32c_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    transfer->size = in.size + ZARRI_CRC_SIZE;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    if (transfer->out != in.data) memcpy(transfer->out, in.data, in.size);
    zarri_store32(transfer->out + in.size, work->call.store->kernels.crc32c(in.data, in.size));
    return ZARR_OK;
}
#endif

/* ---- src/codecs/custom.c ---- */
/* Runs the extra codecs of a store's options. */

static const zarri_extra_codec *zarri_extra_of(const zarri_codec *codec) {
    return (const zarri_extra_codec *)(const void *)codec->kind;
}

ZARRI_OWN_FRAME static zarr_status zarri_extra_run(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                                   bool encoding) {
    const zarr_codec *callbacks = zarri_extra_of(codec)->callbacks;
    zarr_codec_call run = zarri_extra_of(codec)->constants;
    zarr_error cause;
    run.allocator = work->call.allocator;
    run.input = transfer->in.data;
    run.input_size = transfer->in.size;
    run.output = transfer->out;
    run.output_capacity = transfer->capacity;
    zarr_error_set(&cause, ZARR_OK, NULL, "failed");
    if (encoding && callbacks->encode == NULL)
        return ZARRI_FAIL(&work->call, ZARR_ERR_UNSUPPORTED, "%s: %s", callbacks->name, "cannot encode");
    const zarr_status status = (encoding ? callbacks->encode : callbacks->decode)(callbacks->context, &run, &cause);
    transfer->size = run.output_size;
    if (status == ZARR_ERR_BUFFER || (status == ZARR_OK && run.output_size > transfer->capacity))
        return ZARR_ERR_BUFFER;
    return status == ZARR_OK ? ZARR_OK : ZARRI_FAIL(&work->call, status, "%s: %s", callbacks->name, cause.message);
}

static zarr_status zarri_extra_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_extra_run(work, codec, transfer, false);
}

static zarr_status zarri_extra_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_extra_run(work, codec, transfer, true);
}

static zarr_codec_bounds zarri_extra_bounds(const zarri_codec *codec, uint64_t size) {
    const zarr_codec *callbacks = zarri_extra_of(codec)->callbacks;
    zarr_codec_call call = zarri_extra_of(codec)->constants;
    zarr_codec_bounds bounds = ZARR_ZERO_INIT;
    call.input_size = (size_t)ZARRI_MIN(size, SIZE_MAX / 2);
    if (callbacks->get_bounds != NULL) callbacks->get_bounds(callbacks->context, &call, &bounds);
    else bounds.decode_memory = UINT64_MAX;
    return bounds;
}

/* A write also decodes what it keeps of a chunk. */
static uint64_t zarri_extra_memory(const zarr_store *store, const zarri_codec *codec, const zarri_memory_case *input) {
    const zarr_codec_bounds bounds = zarri_extra_bounds(codec, input->size);
    (void)store;
    return zarri_add(bounds.decode_memory, input->writing ? bounds.encode_memory : 0);
}

static uint64_t zarri_extra_room(const zarri_codec *codec, uint64_t size) {
    const uint64_t declared = zarri_extra_bounds(codec, size).encoded_size;
    return ZARRI_MAX(declared, zarri_encoded_room(size));
}

ZARRI_PRIVATE void zarri_extra_codec_init(zarri_extra_codec *extra, const zarr_codec *callbacks) {
    zarri_codec_kind *kind = &extra->kind;
    extra->callbacks = callbacks;
    kind->name = callbacks->name;
    kind->abilities = callbacks->encodes_arrays ? ZARRI_ENCODES_ARRAYS : 0;
    kind->decode = zarri_extra_decode;
    kind->encode = zarri_extra_encode;
    kind->read = zarri_read_by_decoding;
    kind->memory = zarri_extra_memory;
    kind->room = zarri_extra_room;
}

/* ---- src/codecs/filter_chunk.c ---- */
/* Runs a filter over a chunk's values. */

/* Integers wrap, as NumPy's do, so a difference fits if it comes back the same. */
static bool zarri_store_difference(const zarri_filter *filter, uint8_t *out, const uint8_t *in, const uint8_t *before) {
    const zarri_rules as_numpy = {(uint8_t)(zarri_is_integer(filter->stored.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN),
                                  ZARRI_WRAP};
    if (!zarri_is_integer(filter->plain.dtype)) {
        const double value = zarri_get_real(filter->plain, in),
                     last = before != NULL ? zarri_get_real(filter->plain, before) : 0;
        const double difference = zarri_round_real(filter->plain, value - last);
        /* No sum leaves an infinity again, but for NaN. */
        const bool comes_back = zarri_is_finite(difference) || (zarri_is_finite(last) && !zarri_is_finite(value)) ||
                                zarri_get_number(filter->plain, in).sort == ZARRI_NAN;
        return zarri_put_real(filter->stored, out, difference, as_numpy) == ZARRI_FITS && comes_back;
    }
    const uint64_t difference =
        zarri_get_bits(filter->plain, in) - (before != NULL ? zarri_get_bits(filter->plain, before) : 0);
    zarri_put_bits(filter->stored, out, difference);
    return ((zarri_get_bits(filter->stored, out) ^ difference) &
            zarri_low_bits(zarri_dtype_of(filter->plain.dtype)->bits)) == 0;
}

static void zarri_add_up(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const bool whole = zarri_is_integer(filter->plain.dtype);
    /* NumPy adds in the wider of the two types. */
    const bool in_stored = !zarri_is_integer(filter->stored.dtype) && filter->stored_size > filter->plain_size;
    uint64_t whole_sum = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++, out += filter->plain_size, in += filter->stored_size) {
        if (whole) {
            zarri_put_bits(filter->plain, out, whole_sum += zarri_get_bits(filter->stored, in));
        } else {
            const double difference = zarri_get_real(filter->stored, in);
            sum = zarri_round_real(in_stored ? filter->stored : filter->plain, i > 0 ? sum + difference : difference);
            zarri_put_real(filter->plain, out, sum, nearest);
        }
    }
}

/* The two of v3 define a value that does not fit as an error. numcodecs' store what NumPy would, if the caller's
 * values were checked before, since that is then only ever a fill value. */
static bool zarri_filter_is_strict(const zarri_filter *filter, bool encoding) {
    return filter->id == ZARRI_SCALE_OFFSET || filter->id == ZARRI_CAST_VALUE || filter->id == ZARRI_DELTA ||
           (encoding && filter->is_unforeseen);
}

/* Returns the number of the first value that failed, or `count`. */
static size_t zarri_filter_values(const zarri_filter *filter, uint8_t *out, const uint8_t *in, size_t count,
                                  bool encoding) {
    const size_t in_size = encoding ? filter->plain_size : filter->stored_size;
    const size_t out_size = encoding ? filter->stored_size : filter->plain_size;
    const bool only_rounds = (filter->id == ZARRI_BITROUND || filter->id == ZARRI_QUANTIZE) &&
                             zarri_dtype_of(filter->plain.dtype)->bits >= 8 &&
                             memcmp(&filter->plain, &filter->stored, sizeof filter->plain) == 0;
    if (filter->id == ZARRI_TRANSLATE || (only_rounds && !encoding)) {
        memcpy(out, in, count * in_size);
        if (filter->id == ZARRI_TRANSLATE)
            zarri_translate_values(&filter->type, filter->stored.big_endian, out, count, in_size, encoding);
    } else if (filter->id == ZARRI_DELTA && !encoding) {
        zarri_add_up(filter, out, in, count);
    } else {
        for (size_t i = 0; i < count; i++, out += out_size, in += in_size) {
            const bool fits = filter->id == ZARRI_DELTA
                                  ? zarri_store_difference(filter, out, in, i > 0 ? in - in_size : NULL)
                                  : zarri_filter_value(filter, out, in, encoding);
            if (!fits && zarri_filter_is_strict(filter, encoding)) return i;
        }
    }
    return count;
}

static zarr_status zarri_filter_run(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                    bool encoding) {
    const zarri_filter *filter = codec->filter;
    const size_t in_size = encoding ? filter->plain_size : filter->stored_size, count = transfer->in.size / in_size;
    const uint64_t size = zarri_multiply(count, encoding ? filter->stored_size : filter->plain_size);
    if (transfer->in.size % in_size != 0)
        return ZARRI_FAIL(&work->call, encoding ? ZARR_ERR_METADATA : ZARR_ERR_CORRUPT,
                          "the %s filter takes values of %zu bytes, and got %zu bytes", codec->kind->name, in_size,
                          transfer->in.size);
    transfer->size = (size_t)ZARRI_MIN(size, SIZE_MAX);
    if (size > transfer->capacity) return ZARR_ERR_BUFFER;
    const size_t done = zarri_filter_values(filter, transfer->out, transfer->in.data, count, encoding);
    if (done == count) return ZARR_OK;
    return ZARRI_FAIL(&work->call, encoding ? ZARR_ERR_OVERFLOW : ZARR_ERR_CORRUPT,
                      "value %zu of the chunk does not fit the %s filter", done, codec->kind->name);
}

ZARRI_PRIVATE uint64_t zarri_filter_room(const zarri_codec *codec, uint64_t size) {
    return zarri_encoded_room(
        zarri_multiply(size, ZARRI_MAX(codec->filter->stored_size / codec->filter->plain_size, 1)));
}

ZARRI_PRIVATE zarr_status zarri_filter_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_filter_run(work, codec, transfer, false);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_filter_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_filter_run(work, codec, transfer, true);
}
#endif

/* ---- src/codecs/filter_value.c ---- */
/* The filters that treat each value by itself. numcodecs' round as NumPy does, so that both store the same bits. */

ZARRI_PRIVATE double zarri_round_real(zarri_numeric type, double real) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    uint8_t rounded[8];
    if (row->kind != 'f' || type.dtype == ZARR_FLOAT64) return real;
    type = zarri_in_memory(type.dtype);
    const bool fits = zarri_put_real(type, rounded, real, nearest) == ZARRI_FITS;
    return fits || row->specials == ZARRI_IEEE ? zarri_get_real(type, rounded) : real;
}

/* A float keeps its fraction's first bits, and an integer those from its highest. None is rounded out of range. */
static void zarri_round_bits(const zarri_filter *filter, zarri_numeric type, uint8_t *out, const uint8_t *in) {
    const zarri_dtype *row = zarri_dtype_of(type.dtype);
    const zarri_numeric stored = zarri_part_of(filter->stored);
    const zarri_number number = zarri_get_number(type, in);
    const uint64_t bits = zarri_get_bits(type, in), magnitude = row->kind == 'f' ? bits : number.significand;
    const unsigned length = row->kind == 'f' ? row->fraction_bits : zarri_bit_length(magnitude);
    const unsigned dropped = number.sort == ZARRI_FINITE && length > filter->bits ? length - filter->bits : 0;
    const unsigned roundings[] = {ZARRI_TO_EVEN, ZARRI_TO_ZERO};
    for (size_t i = 0; i < ZARRI_COUNT(roundings); i++) {
        const uint64_t rounded = zarri_round_off(magnitude, dropped, false, roundings[i]) << dropped;
        zarri_put_bits(stored, out, row->kind != 'f' && number.negative ? 0 - rounded : rounded);
        const zarri_number result = zarri_get_number(stored, out);
        if (result.sort == number.sort && result.negative == number.negative &&
            (row->kind == 'f' || result.significand != 0))
            return;
    }
}

static bool zarri_fixed_scale(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_rules as_numpy = {(uint8_t)(!encoding && zarri_is_integer(to.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN),
                                  ZARRI_WRAP};
    const double scale = zarri_round_real(from, filter->scale), offset = zarri_round_real(from, filter->offset);
    const double given = zarri_get_real(from, in);
    const double result =
        encoding ? zarri_nearest_whole(zarri_round_real(from, zarri_round_real(from, given - offset) * scale))
                 : zarri_round_real(from, zarri_round_real(from, given / scale) + offset);
    return zarri_put_real(to, out, result, as_numpy) == ZARRI_FITS && zarri_is_finite(result) == zarri_is_finite(given);
}

/* Whole numbers only. Returns false if the sum needs more than 64 bits. */
static bool zarri_add_to(zarri_number *sum, uint64_t magnitude, bool negative) {
    if (sum->negative == negative) return (sum->significand += magnitude) >= magnitude;
    if (magnitude > sum->significand) sum->negative = negative;
    sum->significand = magnitude > sum->significand ? magnitude - sum->significand : sum->significand - magnitude;
    return true;
}

static bool zarri_scale_whole(const zarri_filter *filter, zarri_number *number, bool encoding) {
    const bool is_signed = zarri_is_signed(zarri_dtype_of(filter->plain.dtype));
    const bool flips = is_signed && filter->whole_scale >> 63 != 0,
               lowers = is_signed && filter->whole_offset >> 63 != 0;
    const uint64_t scale = flips ? 0 - filter->whole_scale : filter->whole_scale;
    const uint64_t offset = lowers ? 0 - filter->whole_offset : filter->whole_offset;
    const bool exact =
        encoding ? zarri_add_to(number, offset, !lowers) && number->significand <= zarri_divide(UINT64_MAX, scale)
                 : zarri_remainder(number->significand, scale) == 0;
    number->significand = encoding ? number->significand * scale : zarri_divide(number->significand, scale);
    number->negative = number->negative != flips;
    return exact && (encoding || zarri_add_to(number, offset, lowers));
}

static bool zarri_scale_offset(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    if (zarri_is_integer(from.dtype)) {
        zarri_number number = zarri_get_number(from, in);
        const bool exact = zarri_scale_whole(filter, &number, encoding);
        return zarri_put_number(to, out, number, nearest) == ZARRI_FITS && exact;
    }
    const double given = zarri_get_real(from, in);
    const double result = encoding ? zarri_round_real(from, given - filter->offset) * filter->scale
                                   : zarri_round_real(from, given / filter->scale) + filter->offset;
    return zarri_put_real(to, out, result, nearest) == ZARRI_FITS && zarri_is_finite(result) == zarri_is_finite(given);
}

static bool zarri_cast_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric from = encoding ? filter->plain : filter->stored,
                        to = encoding ? filter->stored : filter->plain;
    const zarri_scalar_map *map = &filter->maps[encoding ? 0 : 1];
    const zarri_number number = zarri_get_number(from, in);
    for (size_t i = 0; i < map->count; i++) {
        if (!zarri_same_number(number, zarri_get_number(zarri_in_memory(from.dtype), map->pairs[i][0]))) continue;
        zarri_put_bits(to, out, zarri_get_bits(zarri_in_memory(to.dtype), map->pairs[i][1]));
        return true;
    }
    const int fit = zarri_put_number(to, out, number, filter->rules);
    return fit == ZARRI_FITS || (fit == ZARRI_OUT_OF_RANGE && !filter->checks_range);
}

static bool zarri_quantize(const zarri_filter *filter, uint8_t *out, const uint8_t *in) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    const double given = zarri_get_real(filter->plain, in), scaled = given * filter->scale;
    const double result = zarri_is_finite(scaled) ? zarri_nearest_whole(scaled) / filter->scale : given;
    return zarri_put_real(filter->stored, out, result, nearest) == ZARRI_FITS;
}

static bool zarri_as_type(zarri_numeric to, uint8_t *out, zarri_numeric from, const uint8_t *in) {
    const zarri_rules as_numpy = {(uint8_t)(zarri_is_integer(to.dtype) ? ZARRI_TO_ZERO : ZARRI_TO_EVEN), ZARRI_WRAP};
    return zarri_convert_value(to, out, from, in, as_numpy) == ZARRI_FITS;
}

ZARRI_PRIVATE bool zarri_filter_value(const zarri_filter *filter, uint8_t *out, const uint8_t *in, bool encoding) {
    const zarri_numeric part = zarri_part_of(filter->plain);
    if (filter->id == ZARRI_FIXED_SCALE) return zarri_fixed_scale(filter, out, in, encoding);
    if (filter->id == ZARRI_SCALE_OFFSET) return zarri_scale_offset(filter, out, in, encoding);
    if (filter->id == ZARRI_CAST_VALUE) return zarri_cast_value(filter, out, in, encoding);
    if (!encoding) return zarri_as_type(filter->plain, out, filter->stored, in);
    if (filter->id == ZARRI_QUANTIZE) return zarri_quantize(filter, out, in);
    if (filter->id == ZARRI_ASTYPE) return zarri_as_type(filter->stored, out, filter->plain, in);
    for (size_t at = 0; at < filter->plain_size; at += zarr_dtype_size(part.dtype))
        zarri_round_bits(filter, part, out + at, in + at);
    return true;
}

/* ---- src/codecs/lz4.c ---- */
/* The lz4 codec: the decoded size in four bytes, then one LZ4 block. With ZARR_USE_LZ4, blocks are liblz4's work. */

enum { ZARRI_LZ4_HEADER = 4, ZARRI_LZ4_MAX_RATIO = 255, ZARRI_LZ4_MAX_INPUT = 0x7e000000 };

#ifdef ZARR_USE_LZ4
#include <lz4.h>

ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    const char *in = (const char *)stream->in.data;
    char *out = (char *)stream->out;
    (void)work;
    if (stream->in.size > INT32_MAX || stream->capacity > INT32_MAX) return false;
    const int size = (int)stream->in.size, capacity = (int)stream->capacity;
    return (stream->wanted < stream->capacity
                ? LZ4_decompress_safe_partial(in, out, size, (int)stream->wanted, capacity)
                : LZ4_decompress_safe(in, out, size, capacity)) >= (int)stream->wanted;
}

#ifndef ZARR_NO_WRITE
#include <lz4hc.h>

ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size) {
    (void)input_size;
    return (size_t)(codec->high_compression ? LZ4_sizeofStateHC() : LZ4_sizeofState());
}

ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    ZARRI_TRY(zarri_buffer_reset(&work->call, &work->table, zarri_lz4_table_size(codec, transfer->in.size)));
    const int made = (codec->high_compression ? LZ4_compress_HC_extStateHC : LZ4_compress_fast_extState)(
        work->table.data, (const char *)transfer->in.data, (char *)transfer->out, (int)transfer->in.size,
        (int)ZARRI_MIN(transfer->capacity, INT32_MAX), codec->level);
    transfer->size = (size_t)made;
    return made > 0 ? ZARR_OK : ZARR_ERR_BUFFER;
}
#endif
#endif

ZARRI_PRIVATE zarr_status zarri_lz4_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->level = 1;
    return zarri_codec_setting(call, settings, "acceleration", 1, 65537, &codec->level);
}

ZARRI_PRIVATE zarr_status zarri_lz4_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    if (in.size > ZARRI_LZ4_HEADER && zarri_load32(in.data) / ZARRI_LZ4_MAX_RATIO <= in.size) {
        transfer->size = zarri_load32(in.data);
        if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
        const size_t wanted = ZARRI_MIN(transfer->wanted, transfer->size);
        zarri_transfer block = {
            {in.data + ZARRI_LZ4_HEADER, in.size - ZARRI_LZ4_HEADER}, transfer->out, transfer->size, wanted, 0, NULL};
        if (zarri_lz4_decompress(work, &block)) return ZARR_OK;
    }
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged lz4 data");
}

#ifdef ZARR_NO_WRITE
#define zarri_lz4_table_size(codec, input_size) ((void)(codec), (size_t)0)
#endif

/* The encoder's table is replaced by a larger one when inputs differ. */
ZARRI_PRIVATE uint64_t zarri_lz4_memory(const zarr_store *store, const zarri_codec *codec,
                                        const zarri_memory_case *input) {
    (void)store;
    if (!input->writing) return 0;
    return (zarri_lz4_table_size(codec, input->size) + ZARRI_ALLOCATION_OVERHEAD) * (input->exact ? 1 : 2);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_lz4_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    zarri_transfer block = {
        transfer->in, transfer->out + ZARRI_LZ4_HEADER, transfer->capacity - ZARRI_LZ4_HEADER, SIZE_MAX, 0, NULL};
    if (transfer->in.size > ZARRI_LZ4_MAX_INPUT)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "the chunk is too large for %s", "lz4");
    ZARRI_TRY(zarri_lz4_compress(work, codec, &block));
    zarri_store32(transfer->out, transfer->in.size);
    transfer->size = ZARRI_LZ4_HEADER + block.size;
    return ZARR_OK;
}
#endif

/* ---- src/codecs/lz4_decode.c ---- */
/* The built-in decoder for LZ4 blocks. A sequence is a token with two lengths, the literals, and a match's distance. */

#if ZARRI_FOR_SPEED
/* What a sequence with short literals and one extra byte of match length can touch, of the input and the output. */
enum { ZARRI_LZ4_IN_MARGIN = 1 + 16 + 3, ZARRI_LZ4_OUT_MARGIN = 16 + 19 + 255 + ZARRI_MATCH_SPILL };

typedef void (*zarri_match_spiller)(uint8_t *out, size_t distance, size_t length);

/* Decodes the sequences that start below `stop`, unless one is damaged, too long or near the input's end: such a one
 * is left whole for the careful loop. It copies too much and picks by arithmetic, because wrong guesses at branches
 * cost more than all the rest. It never uses up the input. The output needs its margin beyond `safe`. */
ZARRI_ALWAYS_INLINE void zarri_lz4_decode_fast_with(zarri_match_spiller spill, zarri_transfer *stream,
                                                    const uint8_t *stop, const uint8_t *safe) {
    const uint8_t *sequence = stream->in.data, *const in_end = sequence + stream->in.size;
    uint8_t *const start = stream->out, *out = start + stream->size;
    while (out < stop && in_end - sequence >= ZARRI_LZ4_IN_MARGIN) {
        const uint8_t *in = sequence + 1;
        const size_t token = *sequence;
        size_t literals = token >> 4;
        if (ZARRI_LIKELY(literals < ZARRI_LZ4_LONG)) {
            memcpy(out, in, 16);
        } else {
            literals += *in++;
            if (literals == ZARRI_LZ4_LONG + 255 || literals + 32 > (size_t)(in_end - in) ||
                literals > (size_t)(safe - out))
                break;
            for (size_t done = 0; done < literals; done += 32) memcpy(out + done, in + done, 32);
        }
        in += literals;
        const size_t distance = (size_t)in[0] | (size_t)in[1] << 8;
        const size_t extended = ((token & 15) + 1) >> 4, more = in[2] & (0 - extended);
        const size_t length = (token & 15) + ZARRI_LZ4_MIN_MATCH + more;
        if (!ZARRI_LIKELY(more < 255 && distance - 1 < (size_t)(out - start) + literals)) break;
        spill(out + literals, distance, length);
        out += literals + length;
        sequence = in + 2 + extended;
    }
    stream->in = zarri_bytes_of(sequence, (size_t)(in_end - sequence));
    stream->size = (size_t)(out - start);
}

#ifdef ZARRI_AVX2

#define ZARRI_CYCLE4(n, at) (at) % (n), ((at) + 1) % (n), ((at) + 2) % (n), ((at) + 3) % (n)
#define ZARRI_CYCLE16(n, at)                                                                                           \
    ZARRI_CYCLE4(n, at), ZARRI_CYCLE4(n, (at) + 4), ZARRI_CYCLE4(n, (at) + 8), ZARRI_CYCLE4(n, (at) + 12)
#define ZARRI_CYCLE(n)                                                                                                 \
    { ZARRI_CYCLE16(n, 0), ZARRI_CYCLE16(n, 16), ZARRI_CYCLE16(n, 32), ZARRI_CYCLE16(n, 48) }

/* zarri_spill_match in half as many stores. */
ZARRI_WITH_AVX2 static inline void zarri_spill_match_avx2(uint8_t *out, size_t distance, size_t length) {
    static const uint8_t cycles[15][64] = {ZARRI_CYCLE(1),  ZARRI_CYCLE(2),  ZARRI_CYCLE(3),  ZARRI_CYCLE(4),
                                           ZARRI_CYCLE(5),  ZARRI_CYCLE(6),  ZARRI_CYCLE(7),  ZARRI_CYCLE(8),
                                           ZARRI_CYCLE(9),  ZARRI_CYCLE(10), ZARRI_CYCLE(11), ZARRI_CYCLE(12),
                                           ZARRI_CYCLE(13), ZARRI_CYCLE(14), ZARRI_CYCLE(15)};
    const uint8_t *from = out - distance;
    if (distance >= ZARRI_MIN(length, 32)) {
        zarri_store_avx2(out, zarri_load_avx2(from));
        for (size_t done = 32; done < length; done += 64) {
            zarri_store_avx2(out + done, zarri_load_avx2(from + done));
            zarri_store_avx2(out + done + 32, zarri_load_avx2(from + done + 32));
        }
    } else if (distance < 16) {
        const uint8_t *cycle = cycles[distance - 1];
        const __m256i period = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(const void *)from));
        const __m256i first = _mm256_shuffle_epi8(period, zarri_load_avx2(cycle));
        const __m256i second = _mm256_shuffle_epi8(period, zarri_load_avx2(cycle + 32));
        size_t done = 0;
        do {
            zarri_store_avx2(out + done, first);
            zarri_store_avx2(out + done + 32, second);
        } while ((done += 63 - (size_t)cycle[63]) < length);
    } else {
        for (size_t done = 0; done < length; done += 32) zarri_repeat_32(out + done, distance);
    }
}

ZARRI_WITH_AVX2 static void zarri_lz4_decode_fast_avx2(zarri_transfer *stream, const uint8_t *stop,
                                                       const uint8_t *safe) {
    zarri_lz4_decode_fast_with(zarri_spill_match_avx2, stream, stop, safe);
}
#endif

static void zarri_lz4_decode_fast(const zarri_work *work, zarri_transfer *stream, size_t wanted) {
    if (stream->capacity - stream->size <= ZARRI_LZ4_OUT_MARGIN) return;
    const size_t safe = stream->capacity - ZARRI_LZ4_OUT_MARGIN;
    const uint8_t *stop = stream->out + ZARRI_MIN(wanted, safe);
#ifdef ZARRI_AVX2
    if (work->call.store->kernels.id == ZARR_KERNELS_AVX2) {
        zarri_lz4_decode_fast_avx2(stream, stop, stream->out + safe);
        return;
    }
#endif
    (void)work;
    zarri_lz4_decode_fast_with(zarri_spill_match, stream, stop, stream->out + safe);
}
#else
#define zarri_lz4_decode_fast(work, stream, wanted) ((void)(work))
#endif

ZARRI_PRIVATE bool zarri_lz4_resume(const zarri_work *work, zarri_transfer *stream, size_t wanted) {
    while (stream->in.size > 0) {
        zarri_lz4_decode_fast(work, stream, wanted);
        if (stream->size >= wanted && wanted < stream->capacity) return true;
        const uint8_t *in = stream->in.data, *const in_end = in + stream->in.size;
        const size_t token = *in++;
        size_t length = token >> 4, room = stream->capacity - stream->size;
        if (length == ZARRI_LZ4_LONG && !zarri_extend_length(&in, in_end, room, &length)) return false;
        if (length > room || length > (size_t)(in_end - in)) return false;
        memcpy(stream->out + stream->size, in, length);
        in += length;
        stream->size += length;
        stream->in.size = 0;
        if (in == in_end) break;
        if (in_end - in < 3) return false;
        const size_t distance = (size_t)in[0] | (size_t)in[1] << 8;
        in += 2;
        room -= length;
        length = token & 15;
        if (length == ZARRI_LZ4_LONG && !zarri_extend_length(&in, in_end, room, &length)) return false;
        length += ZARRI_LZ4_MIN_MATCH;
        if (distance - 1 >= stream->size || length > room || in == in_end) return false;
        zarri_copy_match(stream->out + stream->size, distance, length, room);
        stream->size += length;
        stream->in = zarri_bytes_of(in, (size_t)(in_end - in));
    }
    return stream->size >= wanted;
}

#if !defined(ZARR_USE_LZ4) && ZARRI_FOR_SPEED
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    zarri_lookahead *ahead = stream->ahead;
    while (ahead != NULL && stream->size + ahead->pace < stream->wanted) {
        zarri_lookahead_step(ahead);
        if (!zarri_lz4_resume(work, stream, stream->size + ahead->pace)) return false;
    }
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#elif !defined(ZARR_USE_LZ4)
ZARRI_PRIVATE bool zarri_lz4_decompress(const zarri_work *work, zarri_transfer *stream) {
    return zarri_lz4_resume(work, stream, stream->wanted);
}
#endif

/* ---- src/codecs/lz4_encode.c ---- */
/* The built-in encoder for LZ4 blocks. */
#if !defined(ZARR_USE_LZ4) && !defined(ZARR_NO_WRITE)

/* The format keeps matches away from a block's end. */
enum { ZARRI_LZ4_LAST_LITERALS = 5, ZARRI_LZ4_LAST_MATCH = 12, ZARRI_LZ4_SKIP_SHIFT = 6 };
enum { ZARRI_LZ4_LOOK_EVERY = 512, ZARRI_LZ4_MAX_QUICK_MISSES = 64 };

static unsigned zarri_lz4_table_bits(size_t input_size) {
    unsigned bits = 7;
    while (bits < 13 && (size_t)4 << bits < input_size) bits++;
    return bits;
}

ZARRI_PRIVATE size_t zarri_lz4_table_size(const zarri_codec *codec, size_t input_size) {
    (void)codec;
    return sizeof(uint16_t) << zarri_lz4_table_bits(input_size);
}

static uint8_t *zarri_lz4_put_length(uint8_t *out, size_t length) {
    if (length < ZARRI_LZ4_LONG) return out;
    for (length -= ZARRI_LZ4_LONG; length >= 255; length -= 255) *out++ = 255;
    *out++ = (uint8_t)length;
    return out;
}

/* `match` counts beyond the shortest match; the last sequence has a distance of 0. Returns NULL if it does not fit. */
ZARRI_INLINE uint8_t *zarri_lz4_put_sequence(uint8_t *out, const uint8_t *end, zarri_bytes literals, size_t distance,
                                             size_t match) {
    if ((size_t)(end - out) < literals.size + (literals.size + match) / 255 + 5) return NULL;
    *out++ = (uint8_t)(ZARRI_MIN(literals.size, 15) << 4 | ZARRI_MIN(match, 15));
    out = zarri_lz4_put_length(out, literals.size);
    memcpy(out, literals.data, literals.size);
    out += literals.size;
    if (distance == 0) return out;
    *out++ = (uint8_t)distance;
    *out++ = (uint8_t)(distance >> 8);
    return zarri_lz4_put_length(out, match);
}

/* Ends the block with the input from `anchor` on. */
static zarr_status zarri_lz4_finish(zarri_transfer *transfer, uint8_t *out, size_t anchor) {
    const zarri_bytes rest = {transfer->in.data + anchor, transfer->in.size - anchor};
    out = zarri_lz4_put_sequence(out, transfer->out + transfer->capacity, rest, 0, 0);
    if (out == NULL) return ZARR_ERR_BUFFER;
    transfer->size = (size_t)(out - transfer->out);
    return ZARR_OK;
}

/* Positions modulo 65536, which is as far as a match reaches. A stale one fails the comparison. */
static uint16_t *zarri_lz4_empty_table(zarri_work *work, const zarri_codec *codec, size_t input_size) {
    const size_t size = zarri_lz4_table_size(codec, input_size);
    if (zarri_buffer_reset(&work->call, &work->table, size) != ZARR_OK) return NULL;
    return (uint16_t *)memset(work->table.data, 0, size);
}

/* How far to go after the last `misses` positions had no match. Strides grow over noise. */
ZARRI_INLINE size_t zarri_lz4_stride(size_t acceleration, size_t misses) {
    return misses < 2 ? 1 : acceleration + (misses >> ZARRI_LZ4_SKIP_SHIFT);
}

#if !ZARRI_FOR_SPEED
ZARRI_INLINE uint32_t zarri_lz4_hash(const uint8_t *in) {
    return zarri_load32(in) * 2654435761U;
}

ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const uint8_t *in = transfer->in.data;
    const size_t size = transfer->in.size;
    const unsigned shift = 32 - zarri_lz4_table_bits(size);
    uint16_t *table = zarri_lz4_empty_table(work, codec, size);
    uint8_t *out = transfer->out;
    size_t anchor = 0;
    if (table == NULL) return ZARR_ERR_MEMORY;
    for (size_t at = 1, misses = 0; at + ZARRI_LZ4_LAST_MATCH <= size;) {
        uint16_t *slot = &table[zarri_lz4_hash(in + at) >> shift];
        const size_t distance = (uint16_t)(at - *slot);
        size_t end = at;
        *slot = (uint16_t)at;
        while (distance != 0 && end < size - ZARRI_LZ4_LAST_LITERALS && in[end] == in[end - distance]) end++;
        if (end - at < ZARRI_LZ4_MIN_MATCH) {
            at += zarri_lz4_stride(codec->high_compression ? 1 : (size_t)codec->level, misses++);
            continue;
        }
        while (at > anchor && at > distance && in[at - 1] == in[at - 1 - distance]) at--;
        out = zarri_lz4_put_sequence(out, transfer->out + transfer->capacity, zarri_bytes_of(in + anchor, at - anchor),
                                     distance, end - at - ZARRI_LZ4_MIN_MATCH);
        if (out == NULL) return ZARR_ERR_BUFFER;
        table[zarri_lz4_hash(in + end - 2) >> shift] = (uint16_t)(end - 2);
        at = anchor = end;
        misses = 0;
    }
    return zarri_lz4_finish(transfer, out, anchor);
}
#else

ZARRI_INLINE uint8_t *zarri_lz4_put_match(uint8_t *out, const uint8_t *end, zarri_bytes literals, size_t distance,
                                          size_t match) {
    if (literals.size <= 8 && match < ZARRI_LZ4_LONG + 255 && end - out >= 12) {
        /* The usual sequence, with no branch: a length byte that is not needed is overwritten by the next token. */
        *out++ = (uint8_t)(literals.size << 4 | ZARRI_MIN(match, 15));
        memcpy(out, literals.data, 8);
        out += literals.size;
        out[0] = (uint8_t)distance;
        out[1] = (uint8_t)(distance >> 8);
        out[2] = (uint8_t)(match - ZARRI_LZ4_LONG);
        return out + 2 + (match >= ZARRI_LZ4_LONG);
    }
    return zarri_lz4_put_sequence(out, end, literals, distance, match);
}

#ifdef ZARRI_X86
#include <emmintrin.h>

/* A bit for each of 16 bytes: whether it equals the one `distance` before it. */
ZARRI_INLINE uint32_t zarri_lz4_same_bytes(const uint8_t *in, size_t distance) {
    __m128i here, before;
    memcpy(&here, in, sizeof here);
    memcpy(&before, in - distance, sizeof before);
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(here, before));
}
#endif

ZARRI_INLINE size_t zarri_lz4_match_end(const uint8_t *in, size_t at, size_t distance, size_t limit) {
#ifdef ZARRI_X86
    for (; limit - at >= 32; at += 32) {
        const uint32_t same = zarri_lz4_same_bytes(in + at, distance) | zarri_lz4_same_bytes(in + at + 16, distance)
                                                                            << 16;
        if (same != UINT32_MAX) return at + (size_t)__builtin_ctz(~same);
    }
#endif
    for (uint64_t here, before; limit - at >= 8; at += 8) {
        memcpy(&here, in + at, 8);
        memcpy(&before, in + at - distance, 8);
#if defined(__GNUC__) && !defined(__TINYC__)
        if (here != before && !zarri_host_is_big_endian()) return at + (size_t)__builtin_ctzll(here ^ before) / 8;
#endif
        if (here != before) break;
    }
    while (at < limit && in[at] == in[at - distance]) at++;
    return at;
}

/* An odd number, shifted so that the hash takes in only the first `bytes` bytes. */
ZARRI_INLINE uint64_t zarri_lz4_multiplier(unsigned bytes) {
    return UINT64_C(0x9e3779b185ebca87) << (64 - 8 * bytes);
}

ZARRI_INLINE uint32_t zarri_lz4_hash(const uint8_t *in, uint64_t multiplier) {
    return (uint32_t)(((uint64_t)zarri_load32(in + 4) << 32 | zarri_load32(in)) * multiplier >> 32);
}

/* A short match costs as much time as a long one. Shuffled values mostly have long ones to find instead, so their
 * search passes over the short ones, until the output shows that it needs them. */
ZARRI_PRIVATE zarr_status zarri_lz4_compress(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const uint8_t *in = transfer->in.data, *out_end = transfer->out + transfer->capacity;
    const size_t size = transfer->in.size;
    const size_t acceleration = codec->high_compression ? 1 : (size_t)codec->level;
    const unsigned shift = 32 - zarri_lz4_table_bits(size);
    const bool skips_short = codec->level > 1 && !codec->high_compression && codec->shuffle != ZARR_SHUFFLE_NONE;
    const bool bits = skips_short && codec->shuffle == ZARR_SHUFFLE_BITS;
    const uint64_t thorough = zarri_lz4_multiplier(bits ? 6 : 5);
    uint64_t multiplier = skips_short && !bits ? zarri_lz4_multiplier(8) : thorough;
    uint16_t *table = zarri_lz4_empty_table(work, codec, size);
    if (table == NULL) return ZARR_ERR_MEMORY;
    uint8_t *out = transfer->out;
    zarri_lookahead *const ahead = transfer->ahead;
    size_t anchor = 0, look_at = ZARRI_LZ4_LOOK_EVERY;
    for (size_t at = 1, misses = 0; at + ZARRI_LZ4_LAST_MATCH <= size;) {
        uint16_t *slot = &table[zarri_lz4_hash(in + at, multiplier) >> shift];
        const size_t distance = (uint16_t)(at - *slot);
        *slot = (uint16_t)at;
        if (distance == 0 || zarri_load32(in + at - distance) != zarri_load32(in + at)) {
            at += zarri_lz4_stride(acceleration, misses++);
            if (misses == ZARRI_LZ4_MAX_QUICK_MISSES) multiplier = thorough;
            continue;
        }
        const size_t end = zarri_lz4_match_end(in, at + ZARRI_LZ4_MIN_MATCH, distance, size - ZARRI_LZ4_LAST_LITERALS);
        while (at > anchor && at > distance && in[at - 1] == in[at - 1 - distance]) at--;
        out = zarri_lz4_put_match(out, out_end, zarri_bytes_of(in + anchor, at - anchor), distance,
                                  end - at - ZARRI_LZ4_MIN_MATCH);
        if (out == NULL) return ZARR_ERR_BUFFER;
        if (multiplier == thorough && end + ZARRI_LZ4_LAST_MATCH <= size)
            table[zarri_lz4_hash(in + end - 2, multiplier) >> shift] = (uint16_t)(end - 2);
        at = anchor = end;
        misses = 0;
        if (at < look_at) continue;
        if ((size_t)(out - transfer->out) > at / 3 + 64) multiplier = thorough;
        if (ahead != NULL) zarri_lookahead_step(ahead);
        look_at += ahead != NULL ? ahead->pace : (size_t)ZARRI_LZ4_LOOK_EVERY;
    }
    return zarri_lz4_finish(transfer, out, anchor);
}
#endif

#endif

/* ---- src/codecs/memory.c ---- */
/* How much memory a chain works in: the stages that chain.c passes bytes through, and what each codec's row states.
 * A buffer that is replaced by a larger one can leave a hole in a pool, so each size that it can have counts. */

ZARRI_PRIVATE uint64_t zarri_chain_room(const zarri_chain *chain, uint64_t size) {
    for (size_t i = 0; i < chain->count; i++) size = zarri_codec_room(&chain->codecs[i], size);
    return size;
}

#if ZARRI_CHAINS
/* What the stages take if the sizes in them are not known ahead; otherwise 0. */
static uint64_t zarri_guessed_stage_memory(const zarri_chain *chain, uint64_t size, bool is_chunk) {
    const uint64_t stored = zarri_chain_room(chain, size), usual = zarri_encoded_room(size);
    const bool expands = zarri_codec_room(chain->codecs, size) > usual;
    bool guesses = !is_chunk || (chain->count > 1 && expands);
    for (size_t i = 1; i < chain->count; i++) guesses |= !zarri_codec_can(&chain->codecs[i], ZARRI_IS_TRAILER);
    /* The guesses grow fourfold. */
    if (guesses) return zarri_multiply(zarri_growing_memory(stored), 4);
    /* Each stage may first have the usual size. */
    return expands ? zarri_multiply(zarri_allocation_memory(stored), 4) : 0;
}
#else
#define zarri_guessed_stage_memory(chain, size, is_chunk) 0
#endif

static uint64_t zarri_stage_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size, bool is_chunk,
                                   bool writing) {
    if (chain->count == 0) return is_chunk ? zarri_allocation_memory(ZARRI_MIN(size, store->driver.request_bytes)) : 0;
    const uint64_t guessed = zarri_guessed_stage_memory(chain, size, is_chunk);
    if (guessed != 0) return guessed;
    /* From here on it is a chunk, whose size is bounded. */
    const uint64_t stage = zarri_allocation_memory(zarri_chain_room(chain, size));
    if (!zarri_codec_can(chain->codecs, ZARRI_READS_RANGES)) return 2 * stage;
    return chain->count == 1 ? zarri_blosc_stage_memory(store, (size_t)size, writing) : stage;
}

ZARRI_PRIVATE uint64_t zarri_chain_memory(const zarr_store *store, const zarri_chain *chain, uint64_t size,
                                          bool is_chunk, bool writing) {
    uint64_t total = zarri_stage_memory(store, chain, size, is_chunk, writing);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_codec *codec = &chain->codecs[i];
        const zarri_memory_case input = {(size_t)ZARRI_MIN(size, SIZE_MAX / 2), is_chunk && i == 0, writing};
        if (codec->kind->memory != NULL) total = zarri_add(total, codec->kind->memory(store, codec, &input));
        size = zarri_codec_room(codec, size);
    }
    return total;
}

/* ---- src/codecs/packbits.c ---- */
/* Two codecs named packbits. v3's packs some bits of any number, the lowest first; numcodecs' packs bools, the highest
 * first. A byte may count the bits of padding. */

static size_t zarri_packed_part_size(const zarri_filter *filter) {
    return zarri_dtype_of(zarri_part_of(filter->plain).dtype)->size;
}

static unsigned zarri_place_in_byte(const zarri_filter *filter, uint64_t position) {
    return (unsigned)(filter->highest_bit_first ? 7 - position % 8 : position % 8);
}

/* From the bits that are kept, a signed integer's with their sign. numcodecs' are bools, whatever the type. */
static uint64_t zarri_unpacked(const zarri_filter *filter, uint64_t bits) {
    const bool is_signed = !filter->highest_bit_first && zarri_is_signed(zarri_dtype_of(filter->plain.dtype));
    const uint64_t sign = is_signed ? zarri_low_bits(filter->bits) / 2 + 1 : 0;
    return (((bits & zarri_low_bits(filter->bits)) ^ sign) - sign) << filter->first_bit;
}

ZARRI_PRIVATE zarr_status zarri_packbits_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_filter *filter = codec->filter;
    const zarri_bytes in = transfer->in;
    const size_t part_size = zarri_packed_part_size(filter), counted = filter->padding != ZARRI_NO_PADDING_BYTE;
    const uint8_t *packed = in.data + (filter->padding == ZARRI_PADDING_BYTE_FIRST && in.size > 0);
    uint64_t parts = (uint64_t)(work->chunk_size / filter->first_plain_size) * (filter->plain_size / part_size);
    const unsigned padding = counted == 0 || in.size == 0 ? 0 : in.data[packed == in.data ? in.size - 1 : 0];
    if (filter->highest_bit_first && in.size > 1) parts = 8 * (uint64_t)(in.size - 1) - padding % 8;
    const uint64_t bits = parts * filter->bits;
    if (in.size != (bits + 7) / 8 + counted || (counted != 0 && padding != (0 - bits) % 8))
        return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged packbits data: bad length");
    transfer->size = (size_t)ZARRI_MIN(parts * part_size, SIZE_MAX);
    if (parts * part_size > transfer->capacity) return ZARR_ERR_BUFFER;
    uint64_t position = 0;
    for (size_t at = 0; at < transfer->size; at += part_size) {
        uint64_t value = 0;
        for (unsigned bit = 0; bit < filter->bits; bit++, position++)
            value |= (uint64_t)(packed[position / 8] >> zarri_place_in_byte(filter, position) & 1) << bit;
        zarri_put_bits(zarri_part_of(filter->plain), transfer->out + at, zarri_unpacked(filter, value));
    }
    return ZARR_OK;
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE bool zarri_packbits_holds(const zarri_filter *filter, const uint8_t *value) {
    for (size_t at = 0; at < filter->plain_size; at += zarri_packed_part_size(filter)) {
        const uint64_t bits = zarri_get_bits(zarri_part_of(filter->plain), value + at);
        if ((zarri_unpacked(filter, bits >> filter->first_bit) ^ bits) >> filter->first_bit != 0) return false;
    }
    return true;
}

ZARRI_PRIVATE zarr_status zarri_packbits_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_filter *filter = codec->filter;
    const size_t part_size = zarri_packed_part_size(filter), parts = transfer->in.size / part_size;
    uint8_t *packed = transfer->out + (filter->padding == ZARRI_PADDING_BYTE_FIRST);
    for (size_t at = 0; filter->is_unforeseen && at < transfer->in.size; at += filter->plain_size)
        if (!zarri_packbits_holds(filter, transfer->in.data + at))
            return ZARRI_FAIL(&work->call, ZARR_ERR_OVERFLOW, "value %zu of the chunk does not fit the %s filter",
                              at / filter->plain_size, codec->kind->name);
    transfer->size = (size_t)(((uint64_t)parts * filter->bits + 7) / 8) + (filter->padding != ZARRI_NO_PADDING_BYTE);
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memset(transfer->out, 0, transfer->size);
    uint64_t position = 0;
    for (size_t i = 0; i < parts; i++) {
        const uint64_t value =
            zarri_get_bits(zarri_part_of(filter->plain), transfer->in.data + i * part_size) >> filter->first_bit;
        for (unsigned bit = 0; bit < filter->bits; bit++, position++)
            packed[position / 8] |= (uint8_t)((value >> bit & 1) << zarri_place_in_byte(filter, position));
    }
    if (filter->padding != ZARRI_NO_PADDING_BYTE)
        transfer->out[packed == transfer->out ? transfer->size - 1 : 0] = (uint8_t)((0 - position) % 8);
    return ZARR_OK;
}
#endif

/* ---- src/codecs/shuffle.c ---- */
/* numcodecs' shuffle, which is HDF5's: the first byte of every element, then the second, and so on. */

/* `element_size` starts as what the format means by a size of 0. */
ZARRI_PRIVATE zarr_status zarri_shuffle_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    const bool v2 = zarri_json_get(settings, "id") != NULL;
    int32_t size = v2 ? 4 : codec->type_size;
    ZARRI_TRY(zarri_codec_setting(call, settings, "elementsize", 0, INT32_MAX, &size));
    if (size != 0) codec->element_size = (uint32_t)size;
    return ZARR_OK;
}

/* Bytes after the last whole element stay as they are. */
static zarr_status zarri_shuffle_run(const zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer,
                                     bool encoding) {
    const zarri_kernels *kernels = &work->call.store->kernels;
    const size_t width = codec->element_size, count = transfer->in.size / width;
    uint8_t *planes[16], *const in = zarri_unconst(transfer->in.data), *const out = transfer->out;
    transfer->size = transfer->in.size;
    if (transfer->size > transfer->capacity) return ZARR_ERR_BUFFER;
    memcpy(out + count * width, in + count * width, transfer->size % width);
    if (width <= ZARRI_COUNT(planes)) {
        const zarri_rows rows = {encoding ? in : out, 0, 0, 0, count * width, 1};
        for (size_t b = 0; b < width; b++) planes[b] = (encoding ? out : in) + b * count;
        (encoding ? kernels->shuffle : kernels->unshuffle)(&rows, planes, width);
        return ZARR_OK;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t b = 0; b < width; b++)
            out[encoding ? b * count + i : i * width + b] = in[encoding ? i * width + b : b * count + i];
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_shuffle_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_shuffle_run(work, codec, transfer, false);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_shuffle_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    return zarri_shuffle_run(work, codec, transfer, true);
}
#endif

/* ---- src/codecs/snappy.c ---- */
/* The Snappy decoder. A block is its decoded size, then elements whose first byte's low bits tell their kind. */

enum { ZARRI_SNAPPY_LITERALS, ZARRI_SNAPPY_NEAR, ZARRI_SNAPPY_FAR, ZARRI_SNAPPY_FARTHEST, ZARRI_SNAPPY_LONG = 60 };

/* Seven bits to a byte, the lowest first. */
static bool zarri_snappy_declares(const uint8_t **in, const uint8_t *end, size_t size) {
    uint64_t declared = 0;
    for (unsigned shift = 0; *in < end && shift < 32; shift += 7) {
        declared |= (uint64_t)(**in & 0x7f) << shift;
        if (*(*in)++ < 0x80) return declared == size;
    }
    return false;
}

static size_t zarri_snappy_operand_size(size_t tag) {
    if (tag % 4 != ZARRI_SNAPPY_LITERALS) return tag % 4 == ZARRI_SNAPPY_FARTHEST ? 4 : tag % 4;
    return tag / 4 < ZARRI_SNAPPY_LONG ? 0 : tag / 4 - ZARRI_SNAPPY_LONG + 1;
}

ZARRI_PRIVATE bool zarri_snappy_decompress(const zarri_transfer *stream) {
    const uint8_t *in = stream->in.data, *end = in + stream->in.size;
    size_t made = 0;
    if (!zarri_snappy_declares(&in, end, stream->capacity)) return false;
    while (in < end && (made < stream->wanted || made == stream->capacity)) {
        const size_t tag = *in++, operand_size = zarri_snappy_operand_size(tag), room = stream->capacity - made;
        if (operand_size > (size_t)(end - in)) return false;
        const uint64_t operand = zarri_load(in, operand_size, false);
        in += operand_size;
        uint64_t length = tag / 4 + 1;
        if (tag % 4 == ZARRI_SNAPPY_LITERALS) {
            if (operand_size > 0) length = operand + 1;
            if (length > room || length > (size_t)(end - in)) return false;
            memcpy(stream->out + made, in, (size_t)length);
            in += length;
        } else {
            const uint64_t distance = tag % 4 == ZARRI_SNAPPY_NEAR ? tag >> 5 << 8 | operand : operand;
            if (tag % 4 == ZARRI_SNAPPY_NEAR) length = tag / 4 % 8 + 4;
            if (length > room || distance - 1 >= made) return false;
            zarri_copy_match(stream->out + made, (size_t)distance, (size_t)length, room);
        }
        made += (size_t)length;
    }
    return made >= stream->wanted;
}

/* ---- src/codecs/table.c ---- */
/* The table of codecs. A new codec is one file and one row. */

/* Without ZARRI_CHAINS, Blosc is only ever first, where `read` and `gather` do its work. */
#if ZARRI_CHAINS
#define ZARRI_IN_CHAINS(function) function
#else
#define ZARRI_IN_CHAINS(function) NULL
#endif

/* A codec with the functions zarri_FAMILY_decode and zarri_FAMILY_encode, which work on whole values. */
#define ZARRI_WHOLE_CODEC(name, variant, parse, family, send, memory, room)                                            \
    {                                                                                                                  \
        name, 0, variant, parse, zarri_##family##_decode, ZARRI_ENCODER(zarri_##family##_encode),                      \
            zarri_read_by_decoding, NULL, send, memory, room                                                           \
    }
#define ZARRI_CHECKSUM(name, variant) ZARRI_WHOLE_CODEC(name, variant, zarri_checksum_parse, checksum, NULL, NULL, NULL)
#define ZARRI_FILTER(name, family) ZARRI_WHOLE_CODEC(name, 0, NULL, family, NULL, NULL, zarri_filter_room)

static const zarri_codec_kind zarri_codec_kinds[] = {
    {"crc32c", ZARRI_IS_TRAILER, 0, zarri_crc32c_parse, zarri_crc32c_decode, ZARRI_ENCODER(zarri_crc32c_encode), NULL,
     NULL, NULL, NULL, NULL},
    {"blosc", ZARRI_READS_RANGES | ZARRI_HAS_COMPRESSOR, 0, zarri_blosc_parse, ZARRI_IN_CHAINS(zarri_blosc_decode),
     ZARRI_IN_CHAINS(ZARRI_ENCODER(zarri_blosc_encode)), zarri_blosc_read, ZARRI_ENCODER(zarri_blosc_write), NULL,
     zarri_blosc_memory, NULL},
#ifdef ZARR_USE_ZSTD
    ZARRI_WHOLE_CODEC("zstd", 0, zarri_zstd_parse, zstd, ZARRI_ENCODER(zarri_zstd_write), zarri_zstd_memory, NULL),
#endif
#ifdef ZARR_USE_ZLIB
    ZARRI_WHOLE_CODEC("gzip", ZARRI_GZIP, zarri_zlib_parse, zlib, NULL, zarri_zlib_memory, NULL),
    ZARRI_WHOLE_CODEC("zlib", 0, zarri_zlib_parse, zlib, NULL, zarri_zlib_memory, NULL),
#endif
#if ZARRI_MORE_CODECS
    ZARRI_WHOLE_CODEC("lz4", 0, zarri_lz4_parse, lz4, NULL, zarri_lz4_memory, NULL),
    ZARRI_CHECKSUM("fletcher32", ZARRI_FLETCHER32),
#endif
#if ZARRI_MORE_CODECS && defined(ZARR_USE_ZLIB)
    ZARRI_CHECKSUM("crc32", ZARRI_CRC32),
    ZARRI_CHECKSUM("adler32", ZARRI_ADLER32),
#endif
#if ZARRI_FILTERS
    ZARRI_WHOLE_CODEC("shuffle", 0, zarri_shuffle_parse, shuffle, NULL, NULL, NULL),
#endif
};

ZARRI_PRIVATE const zarri_codec_kind *zarri_filter_kind(unsigned id) {
    static const zarri_codec_kind kinds[] = {
        ZARRI_FILTER("astype", filter),       ZARRI_FILTER("bitround", filter),
        ZARRI_FILTER("quantize", filter),     ZARRI_FILTER("fixedscaleoffset", filter),
        ZARRI_FILTER("scale_offset", filter), ZARRI_FILTER("cast_value", filter),
        ZARRI_FILTER("delta", filter),        ZARRI_FILTER("packbits", packbits),
        ZARRI_FILTER("bytes", filter),
    };
    return &kinds[id];
}

ZARRI_PRIVATE const zarri_codec_kind *zarri_leading_crc32c_kind(void) {
    static const zarri_codec_kind kind = ZARRI_CHECKSUM("crc32c", 0);
    return &kind;
}

ZARRI_PRIVATE bool zarri_names_codec(const char *json_name, const char *name) {
    char spelt[80];
    zarri_text text = zarri_text_over(spelt, sizeof spelt);
    zarri_text_print(&text, "numcodecs.%s", name);
    return zarri_json_is(json_name, name) || zarri_json_is(json_name, spelt);
}

#if ZARRI_MESSAGES
/* For a codec that the table lacks: what would add it, or else that nothing does. */
static const char *zarri_remedy_for_codec(const char *name) {
    if (zarri_names_codec(name, "zstd")) return ZARRI_NEEDS_ZSTD;
    for (const char *known = "gzip\0zlib\0crc32\0adler32\0"; *known != '\0'; known += strlen(known) + 1)
        if (zarri_names_codec(name, known)) return ZARRI_NEEDS_ZLIB;
    return "that is not supported";
}
#else
#define zarri_remedy_for_codec(name) ""
#endif

ZARRI_PRIVATE zarr_status zarri_codec_parse(zarri_call *call, zarri_codec *codec, const char *name,
                                            const char *settings, size_t value_size) {
    codec->type_size = (uint8_t)(value_size <= UINT8_MAX ? value_size : 1);
    for (codec->kind = zarri_codec_kinds; codec->kind < zarri_codec_kinds + ZARRI_COUNT(zarri_codec_kinds);
         codec->kind++)
        if (zarri_names_codec(name, codec->kind->name)) return codec->kind->parse(call, codec, settings);
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, zarri_remedy_for_codec(name));
}

ZARRI_PRIVATE zarr_status zarri_codec_setting(zarri_call *call, const char *settings, const char *name, int32_t least,
                                              int32_t most, int32_t *value) {
    const char *json = zarri_json_get(settings, name);
    uint64_t magnitude = 0;
    bool negative = false;
    if (json == NULL) return ZARR_OK;
    if (!zarri_json_integer(json, &magnitude, &negative))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, name, json, "expected a whole number");
    const int32_t given = (int32_t)ZARRI_MIN(magnitude, INT32_MAX) * (negative ? -1 : 1);
    *value = ZARRI_MAX(least, ZARRI_MIN(given, most));
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_add_codec_name(zarri_text *text, const zarri_codec *codec) {
    zarri_text_print(text, "%s", codec->kind->name);
    if (zarri_codec_can(codec, ZARRI_HAS_COMPRESSOR))
        zarri_text_print(text, "(%s%s)", zarri_compressor_name(codec->compressor), codec->high_compression ? "hc" : "");
}

ZARRI_PRIVATE void zarri_work_free(zarri_work *work) {
    zarri_buffer_free(&work->call, &work->stages[0]);
    zarri_buffer_free(&work->call, &work->stages[1]);
    zarri_buffer_free(&work->call, &work->block);
    zarri_buffer_free(&work->call, &work->tiles);
    zarri_buffer_free(&work->call, &work->table);
    zarri_zstd_free(work);
    zarri_zlib_free(work);
}

/* ---- src/codecs/uncompressed.c ---- */
/* Reads a selection from an uncompressed chunk, fetching only the ranges that hold it. */

/* How far the next request should reach: over the rows of each loop whose gaps cost less than a request. */
static size_t zarri_worth_fetching(const zarri_walk *walk, size_t gap_bytes) {
    size_t reach = walk->run - walk->into_run, span = walk->run;
    for (size_t i = 0; i < walk->depth && walk->loops[i].pitch - span <= gap_bytes; i++) {
        const zarri_loop *loop = &walk->loops[i];
        reach += (loop->count - 1 - loop->at) * loop->pitch;
        span += (loop->count - 1) * loop->pitch;
    }
    return reach;
}

ZARRI_PRIVATE zarr_status zarri_uncompressed_read(zarri_work *work, const zarri_source *source, size_t size,
                                                  zarri_walk *walk) {
    zarri_call *call = &work->call;
    const zarr_driver *driver = &call->store->driver;
    if (source->size != size) return zarri_wrong_size(work, source->size, size);
    if (source->bytes != NULL) zarri_walk_to_user(walk, source->bytes, 0, size);
    while (walk->offset != ZARRI_WALK_DONE) {
        const size_t base = walk->offset;
        if (walk->depth == 0 || walk->run > driver->gap_bytes) {
            zarri_rows row;
            zarri_walk_next(walk, base + walk->run, &row);
            ZARRI_TRY(zarri_source_read(call, source, base, row.size, row.user));
        } else {
            const size_t reach = zarri_worth_fetching(walk, driver->gap_bytes);
            zarri_bytes window;
            ZARRI_TRY(zarri_buffer_reset(call, work->stages, ZARRI_MIN(size, driver->request_bytes)));
            ZARRI_TRY(zarri_source_view(call, source, base, ZARRI_MIN(reach, driver->request_bytes), &work->stages[0],
                                        &window));
            zarri_walk_to_user(walk, window.data, base, window.size);
        }
    }
    return ZARR_OK;
}

/* ---- src/codecs/zlib.c ---- */
/* The gzip and zlib codecs, on zlib. */
#ifdef ZARR_USE_ZLIB
#include <zlib.h>

enum { ZARRI_ZLIB_WINDOW = 15, ZARRI_GZIP_WRAPPER = 16, ZARRI_EITHER_WRAPPER = 32, ZARRI_ZLIB_MEMORY_LEVEL = 8 };

typedef struct zarri_zlib_stream {
    z_stream stream;
    int window; /* With the wrapper's flag. */
    int level;
} zarri_zlib_stream;

/* Inside Blosc, the decoder gets no codec. */
static bool zarri_is_gzip(const zarri_codec *codec) {
    return codec != NULL && codec->kind != NULL && codec->kind->variant == ZARRI_GZIP;
}

/* zlib documents 256 KiB to deflate and 32 KiB to inflate, and a few more for small objects. */
ZARRI_PRIVATE uint64_t zarri_zlib_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input) {
    const uint64_t to_inflate = 44 << 10, to_deflate = 272 << 10;
    (void)store;
    (void)codec;
    return to_inflate + (input->writing ? to_deflate : 0);
}

static voidpf zarri_zlib_allocate(voidpf context, uInt count, uInt size) {
    return zarri_allocate((zarri_call *)context, (uint64_t)count * size);
}

static void zarri_zlib_release(voidpf context, voidpf memory) {
    zarri_release(((zarri_call *)context)->allocator, memory);
}

static void zarri_zlib_end(zarri_work *work, void **slot, int (*end)(z_streamp)) {
    if (*slot != NULL) end(&((zarri_zlib_stream *)*slot)->stream);
    zarri_release(work->call.allocator, *slot);
    *slot = NULL;
}

ZARRI_PRIVATE void zarri_zlib_free(zarri_work *work) {
    zarri_zlib_end(work, &work->inflater, inflateEnd);
#ifndef ZARR_NO_WRITE
    zarri_zlib_end(work, &work->deflater, deflateEnd);
#endif
}

ZARRI_PRIVATE zarr_status zarri_zlib_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->level = 1;
    return zarri_codec_setting(call, settings, "level", Z_DEFAULT_COMPRESSION, Z_BEST_COMPRESSION, &codec->level);
}

/* Points the stream in `*slot` at the transfer. A new stream has no state yet. */
static zarr_status zarri_zlib_aim(zarri_work *work, void **slot, const zarri_transfer *transfer) {
    if ((uInt)transfer->in.size != transfer->in.size || (uInt)transfer->capacity != transfer->capacity)
        return ZARRI_FAIL(&work->call, ZARR_ERR_LIMIT, "gzip and zlib chunks must be under 4 GiB");
    if (*slot == NULL) *slot = zarri_allocate_zeroed(&work->call, sizeof(zarri_zlib_stream), false);
    if (*slot == NULL) return ZARR_ERR_MEMORY;
    z_stream *stream = &((zarri_zlib_stream *)*slot)->stream;
    stream->zalloc = zarri_zlib_allocate;
    stream->zfree = zarri_zlib_release;
    stream->opaque = &work->call;
    stream->next_in = zarri_unconst(transfer->in.data);
    stream->avail_in = (uInt)transfer->in.size;
    stream->next_out = transfer->out;
    stream->avail_out = (uInt)transfer->capacity;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_zlib_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    ZARRI_TRY(zarri_zlib_aim(work, &work->inflater, transfer));
    z_stream *stream = &((zarri_zlib_stream *)work->inflater)->stream;
    int result =
        stream->state == NULL ? inflateInit2(stream, ZARRI_ZLIB_WINDOW + ZARRI_EITHER_WRAPPER) : inflateReset(stream);
    while (result == Z_OK) {
        result = inflate(stream, Z_FINISH);
        if (result == Z_STREAM_END && stream->avail_in > 0) result = inflateReset(stream); /* gzip's next member. */
    }
    if (result == Z_STREAM_END) transfer->size = transfer->capacity - stream->avail_out;
    if (result == Z_STREAM_END) return ZARR_OK;
    if (result == Z_MEM_ERROR) return ZARR_ERR_MEMORY;
    if (result == Z_BUF_ERROR && stream->avail_out == 0 && stream->avail_in > 0) return ZARR_ERR_BUFFER;
    return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged %s data: %s", zarri_is_gzip(codec) ? "gzip" : "zlib",
                      stream->msg != NULL ? stream->msg : "it ends early");
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_zlib_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const int window = ZARRI_ZLIB_WINDOW + (zarri_is_gzip(codec) ? ZARRI_GZIP_WRAPPER : 0);
    zarri_zlib_stream *deflater = (zarri_zlib_stream *)work->deflater;
    if (deflater != NULL && (deflater->window != window || deflater->level != codec->level))
        zarri_zlib_end(work, &work->deflater, deflateEnd);
    ZARRI_TRY(zarri_zlib_aim(work, &work->deflater, transfer));
    deflater = (zarri_zlib_stream *)work->deflater;
    deflater->window = window;
    deflater->level = codec->level;
    z_stream *stream = &deflater->stream;
    const int ready = stream->state != NULL ? deflateReset(stream)
                                            : deflateInit2(stream, codec->level, Z_DEFLATED, window,
                                                           ZARRI_ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (ready == Z_MEM_ERROR) return ZARR_ERR_MEMORY;
    if (ready != Z_OK) return ZARRI_FAIL(&work->call, ZARR_ERR_UNSUPPORTED, "zlib does not start (code %d)", ready);
    if (deflate(stream, Z_FINISH) != Z_STREAM_END) return ZARR_ERR_BUFFER;
    transfer->size = transfer->capacity - stream->avail_out;
    return ZARR_OK;
}
#endif

#endif

/* ---- src/codecs/zstd.c ---- */
/* The zstd codec, on libzstd. */
#ifdef ZARR_USE_ZSTD
#ifndef ZSTD_STATIC_LINKING_ONLY
#define ZSTD_STATIC_LINKING_ONLY /* For custom allocators. */
#endif
#include <zstd.h>
#include <zstd_errors.h>
#if ZSTD_VERSION_NUMBER < 10407
#error "ZARR_USE_ZSTD needs zstd 1.4.7 or later"
#endif

static void *zarri_zstd_allocate(void *context, size_t size) {
    return zarri_allocate((zarri_call *)context, size);
}

static void zarri_zstd_release(void *context, void *memory) {
    zarri_release(((zarri_call *)context)->allocator, memory);
}

static ZSTD_customMem zarri_zstd_allocator(zarri_work *work) {
    const ZSTD_customMem memory = {zarri_zstd_allocate, zarri_zstd_release, &work->call};
    return memory;
}

ZARRI_PRIVATE void zarri_zstd_free(zarri_work *work) {
    ZSTD_freeDCtx((ZSTD_DCtx *)work->zstd_decoder);
#ifndef ZARR_NO_WRITE
    ZSTD_freeCCtx((ZSTD_CCtx *)work->zstd_encoder);
#endif
}

static uint64_t zarri_zstd_memory_needed(int level, uint64_t size, bool writing) {
    const size_t streamed = size >= ZARRI_LARGE_INPUT ? ZSTD_CStreamOutSize() + 64 : 0;
    const uint64_t to_encode =
        writing ? ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, size, 0)) + streamed : 0;
    return to_encode + ZSTD_estimateDCtxSize() + 3 * ZARRI_ALLOCATION_OVERHEAD;
}

ZARRI_PRIVATE uint64_t zarri_zstd_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input) {
    uint64_t most = zarri_zstd_memory_needed(codec->level, input->size, input->writing);
    (void)store;
    if (input->exact || !input->writing) return most;
    /* libzstd changes its settings at 16, 128 and 256 KiB, so a smaller input can take more than a larger one. */
    for (size_t step = 16 << 10; step < input->size && step <= 256 << 10; step *= 2)
        most = ZARRI_MAX(most, zarri_zstd_memory_needed(codec->level, step, true));
    return 3 * most; /* The encoder replaces its workspace when inputs differ. */
}

ZARRI_PRIVATE zarr_status zarri_zstd_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->checksum = zarri_json_opens(zarri_json_get(settings, "checksum"), 't');
    return zarri_codec_setting(call, settings, "level", -131072, 22, &codec->level);
}

static zarr_status zarri_zstd_result(zarri_work *work, size_t result, zarri_transfer *transfer) {
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error: transfer->size = result; return ZARR_OK;
    case ZSTD_error_dstSize_tooSmall: return ZARR_ERR_BUFFER;
    case ZSTD_error_memory_allocation: return ZARR_ERR_MEMORY;
    default: return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged zstd data: %s", ZSTD_getErrorName(result));
    }
}

/* Stopping early skips no check if the value is one whole frame of the right size, with no checksum. */
static bool zarri_zstd_can_stop_early(const zarri_transfer *transfer) {
    ZSTD_frameHeader header;
    const zarri_bytes in = transfer->in;
    return transfer->wanted < transfer->capacity && ZSTD_getFrameHeader(&header, in.data, in.size) == 0 &&
           header.frameType == ZSTD_frame && header.checksumFlag == 0 &&
           header.frameContentSize == transfer->capacity && ZSTD_findFrameCompressedSize(in.data, in.size) == in.size;
}

static size_t zarri_zstd_decode_start(ZSTD_DCtx *decoder, const zarri_transfer *transfer) {
    size_t result = ZSTD_decompressBegin(decoder), taken = 0, made = 0;
    while (!ZSTD_isError(result) && made < transfer->wanted) {
        const size_t next = ZSTD_nextSrcSizeToDecompress(decoder);
        if (next == 0 || next > transfer->in.size - taken) return made;
        result = ZSTD_decompressContinue(decoder, transfer->out + made, transfer->capacity - made,
                                         transfer->in.data + taken, next);
        taken += next;
        made += result;
    }
    return ZSTD_isError(result) ? result : transfer->capacity;
}

ZARRI_PRIVATE zarr_status zarri_zstd_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    if (in.size == 0) return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged zstd data: %s", "it is empty");
    if (work->zstd_decoder == NULL) work->zstd_decoder = ZSTD_createDCtx_advanced(zarri_zstd_allocator(work));
    ZSTD_DCtx *decoder = (ZSTD_DCtx *)work->zstd_decoder;
    if (decoder == NULL) return ZARR_ERR_MEMORY;
    if (zarri_zstd_can_stop_early(transfer))
        return zarri_zstd_result(work, zarri_zstd_decode_start(decoder, transfer), transfer);
    const unsigned long long declared = ZSTD_getFrameContentSize(in.data, in.size);
    if (declared < ZSTD_CONTENTSIZE_ERROR && declared > transfer->capacity) {
        transfer->size = (size_t)ZARRI_MIN(declared, SIZE_MAX);
        return ZARR_ERR_BUFFER;
    }
    return zarri_zstd_result(work, ZSTD_decompressDCtx(decoder, transfer->out, transfer->capacity, in.data, in.size),
                             transfer);
}

#ifndef ZARR_NO_WRITE
/* A new context compresses a large input faster than one whose tables hold an earlier input's positions. */
static ZSTD_CCtx *zarri_zstd_encoder(zarri_work *work, const zarri_codec *codec, size_t size) {
    if (size >= ZARRI_LARGE_INPUT) {
        ZSTD_freeCCtx((ZSTD_CCtx *)work->zstd_encoder);
        work->zstd_encoder = NULL;
    }
    if (work->zstd_encoder == NULL) work->zstd_encoder = ZSTD_createCCtx_advanced(zarri_zstd_allocator(work));
    ZSTD_CCtx *encoder = (ZSTD_CCtx *)work->zstd_encoder;
    if (encoder == NULL) return NULL;
    ZSTD_CCtx_reset(encoder, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, codec->level);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, codec->checksum);
    return encoder;
}

ZARRI_PRIVATE zarr_status zarri_zstd_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    ZSTD_CCtx *encoder = zarri_zstd_encoder(work, codec, transfer->in.size);
    if (encoder == NULL) return ZARR_ERR_MEMORY;
    return zarri_zstd_result(
        work, ZSTD_compress2(encoder, transfer->out, transfer->capacity, transfer->in.data, transfer->in.size),
        transfer);
}

ZARRI_PRIVATE zarr_status zarri_zstd_write(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes,
                                           zarri_sink *sink) {
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    zarri_transfer left = ZARR_ZERO_INIT;
    const size_t room = ZSTD_CStreamOutSize();
    uint8_t *window;
    ZARRI_TRY(zarri_next_stage(work, room, &window));
    ZSTD_CCtx *encoder = zarri_zstd_encoder(work, codec, bytes.size);
    if (encoder == NULL) return ZARR_ERR_MEMORY;
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_stableInBuffer, 1);
    do {
        ZSTD_outBuffer out = {window, room, 0};
        ZARRI_TRY(zarri_zstd_result(work, ZSTD_compressStream2(encoder, &out, &in, ZSTD_e_end), &left));
        ZARRI_TRY(zarri_sink_write(&work->call, sink, zarri_bytes_of(window, out.pos)));
    } while (left.size > 0);
    return ZARR_OK;
}
#endif

#endif

/* ---- src/format/codec_list.c ---- */
/* Writes a caller's codecs. We read one that is a bare name, lacks its configuration or its prefix, or has its old
 * name, but other readers refuse that, so such a one is spelt in full. The rest keeps its spelling. */

/* ---- src/format/format.h ---- */
/* Zarr's metadata, v3 and v2, and the one description of an array that both become. */
#ifndef ZARRI_FORMAT_H
#define ZARRI_FORMAT_H

#define ZARRI_V3_NAME "zarr.json"
#define ZARRI_V2_ARRAY_NAME ".zarray"
#define ZARRI_V2_GROUP_NAME ".zgroup"
#define ZARRI_V2_ATTRIBUTES_NAME ".zattrs"
#define ZARRI_V2_DIMS "_ARRAY_DIMENSIONS"
#define ZARRI_MAX_LENGTH ((uint64_t)INT64_MAX)

#ifdef ZARR_NO_V2
#define ZARRI_IS_V2(format) ((void)(format), false)
#else
#define ZARRI_IS_V2(format) ((format) == 2)
#endif

#define ZARRI_IS_VARIABLE(meta) (ZARRI_STRINGS && (meta)->variable)

enum { ZARRI_MAX_SHARD_NESTING = 8, ZARRI_MAX_RECORD_NESTING = 16, ZARRI_MAX_SCALAR_MAP = 256, ZARRI_INDEX_ENTRY = 16 };

/* Cells of one length along an axis of a rectilinear grid. */
typedef struct zarri_run {
    uint64_t origin;
    uint64_t first_cell;
    uint64_t length;
} zarri_run;

/* The last run goes on for ever, so an array that we grow keeps its geometry. */
typedef struct zarri_edges {
    zarri_run *runs;
    size_t count;
} zarri_edges;

/* One way of storing a box of values: as a chunk, or as a shard of smaller boxes. Transposes are folded in, so shapes
 * are always in the array's own order of axes. */
typedef struct zarri_level {
    uint64_t *shape;
    uint64_t *sides;   /* How many inner units, or in a chunk values, lie along each axis. */
    size_t size;       /* The bytes of a decoded chunk, or of a shard's index. */
    uint8_t *order;    /* Axes as stored, outermost first. In a shard: the index's, where `rank` is offset or size. */
    zarri_chain chain; /* Applied to the chunk's values, or to the whole shard. */
    struct zarri_level *inner; /* NULL for a chunk. */
    bool big_endian;           /* Of the values, or of the index. */
    bool index_first;
    uint8_t index_checksums;
#if ZARRI_GRIDS
    zarri_edges *grid; /* For each axis, if the units differ in shape. The fields above are then the largest's. */
#endif
} zarri_level;

#if ZARRI_GRIDS
#define ZARRI_GRID(level) ((level)->grid)
#else
#define ZARRI_GRID(level) ((void)(level), (const zarri_edges *)NULL)
#endif
/* The level inside a shard; NULL for a chunk. */
#define ZARRI_INNER(level) (ZARRI_SHARDS ? (level)->inner : NULL)

typedef struct zarri_meta {
    void *allocations; /* A list of everything that the fields below point to. */
    size_t allocated;
    bool lasting; /* For a handle. */
    uint32_t format;
    uint32_t rank;
    uint32_t dtype;
    uint64_t *shape;
    const char **dims;
    size_t value_size; /* In memory: a variable-length value is a zarri_bytes there. */
    zarri_bytes fill;
    bool has_fill;
    bool variable;
    bool prefixed_keys;
    bool separator_declared;
    char separator;
    uint32_t chunkless_axes; /* A bit for each axis whose chunk length is 0, and which so cannot grow. */
    uint32_t depth;          /* The number of levels. */
    zarri_level top;
    uint64_t layout; /* A hash of all that decoding depends on. */
    zarr_field type; /* All of the data type. */
} zarri_meta;

/* A node's metadata, as stored. */
typedef struct zarri_document {
    char *key;
    char *text; /* NULL if there is no node. */
    size_t size;
    const char *root;
    uint32_t format;
    uint32_t kind;
} zarri_document;

/* For a type that needs no more than its number. */
ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype);
/* Reads the data type as meta->format spells it. */
ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype);
/* The size of the parts of a value whose bytes change places with the byte order. */
ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta);

/* Fills `*meta`, which starts zeroed but for `lasting`. Free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_meta_parse(zarri_call *call, zarri_meta *meta, uint32_t format, const char *root);
ZARRI_PRIVATE uint64_t zarri_hash_layout(const zarri_meta *meta);
ZARRI_PRIVATE void zarri_meta_free(const zarr_allocator *allocator, zarri_meta *meta);
/* Zeroed memory that lives as long as `meta`. */
ZARRI_PRIVATE void *zarri_meta_allocate(zarri_call *call, zarri_meta *meta, uint64_t size);
/* Copies a JSON string's text. */
ZARRI_PRIVATE zarr_status zarri_meta_copy_string(zarri_call *call, zarri_meta *meta, const char *string,
                                                 zarri_bytes *copy);
ZARRI_PRIVATE zarr_status zarri_parse_lengths(zarri_call *call, const char *what, const char *list, uint32_t rank,
                                              uint64_t *lengths);
ZARRI_PRIVATE zarr_status zarri_parse_chunk_shape(zarri_call *call, zarri_meta *meta, const char *what,
                                                  const char *list);
ZARRI_PRIVATE zarr_status zarri_parse_separator(zarri_call *call, zarri_meta *meta, const char *separator);
ZARRI_PRIVATE zarr_status zarri_parse_dims(zarri_call *call, zarri_meta *meta, const char *list);
/* A caller's value `must_fit` its type. Other writers store floats that do not, and mean an infinity. */
ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value, bool must_fit);
/* Gives a level room for its shape and order, and the order of C. */
ZARRI_PRIVATE zarr_status zarri_level_init(zarri_call *call, zarri_meta *meta, zarri_level *level);
/* Adds an empty codec to a level, which has no more than `most`. */
ZARRI_PRIVATE zarr_status zarri_level_grow(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                           zarri_codec **codec);
/* The same with a bytes-to-bytes codec. */
ZARRI_PRIVATE zarr_status zarri_level_add_codec(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                                const char *name, const char *settings);
#if ZARRI_SHARDS
ZARRI_PRIVATE const zarri_level *zarri_chunk_level(const zarri_meta *meta);
#else
ZARRI_INLINE const zarri_level *zarri_chunk_level(const zarri_meta *meta) {
    return &meta->top;
}
#endif

#if ZARRI_MORE_CODECS
/* The codec of the store's options that `name` names, or NULL. */
ZARRI_PRIVATE const zarr_codec *zarri_find_extra_codec(const zarr_store *store, const char *name);
/* Makes that the last codec of a level, which is still empty. */
ZARRI_PRIVATE zarr_status zarri_bind_extra_codec(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const zarr_codec *callbacks, const char *settings);
#else
#define zarri_find_extra_codec(store, name) ((const zarr_codec *)NULL)
#define zarri_bind_extra_codec(call, meta, level, callbacks, settings) ZARR_OK
#endif

/* Reads a type as NumPy or, if `v3`, as v3 spells it. */
ZARRI_PRIVATE zarr_status zarri_parse_type(zarri_call *call, zarri_meta *meta, const char *json, bool v3,
                                           zarr_field *type);

#if ZARRI_FILTERS
/* The ZARRI_ number of the filter that `name` names, or -1. */
ZARRI_PRIVATE int zarri_filter_named(const char *name);
/* Adds a filter to a level. v3's own packbits is one too. */
ZARRI_PRIVATE zarr_status zarri_level_add_filter(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const char *name, const char *settings);
/* Once a chunk's byte order is known, hands that to its last filter, or adds the one that records need. */
ZARRI_PRIVATE zarr_status zarri_level_fix_byte_order(zarri_call *call, zarri_meta *meta, zarri_level *level);
/* cast_value must give the fill value back. */
ZARRI_PRIVATE zarr_status zarri_check_filtered_fill(zarri_call *call, const zarri_meta *meta);
/* Puts a value into the byte order that the chunk's first filter takes. */
ZARRI_PRIVATE void zarri_value_for_filters(const zarri_meta *meta, uint8_t *out, const uint8_t *value);
/* That filter, or NULL. */
ZARRI_PRIVATE const zarri_filter *zarri_first_filter(const zarri_meta *meta);
#else
#define zarri_filter_named(name) (-1)
#define zarri_level_add_filter(call, meta, level, name, settings) ZARR_ERR_UNSUPPORTED
#define zarri_check_filtered_fill(call, meta) ZARR_OK
#define zarri_first_filter(meta) ((void)(meta), (const zarri_filter *)NULL)

ZARRI_INLINE zarr_status zarri_level_fix_byte_order(zarri_call *call, const zarri_meta *meta,
                                                    const zarri_level *level) {
    if (!zarri_is_record(meta->dtype) || !zarri_differs_on_disk(&meta->type, level->big_endian)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "a record in the other byte order needs ZARR_WITH_FILTERS");
}
#endif

#if ZARRI_GRIDS
ZARRI_PRIVATE zarr_status zarri_parse_grid(zarri_call *call, zarri_meta *meta, const char *settings);
/* An entry of chunk_shapes is a length, or a list of a length and how often it repeats. */
ZARRI_PRIVATE bool zarri_parse_run(const char *entry, uint64_t *length, uint64_t *count);
/* Whether `length` divides every cell of a rectilinear grid along the axis. */
ZARRI_PRIVATE bool zarri_divides_cells(const zarri_level *level, uint32_t axis, uint64_t length);
/* Where the cell numbered `cell` starts along an axis, and how long it is. */
ZARRI_PRIVATE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length);
ZARRI_PRIVATE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position);
#else
#define zarri_divides_cells(level, axis, length) true
#define zarri_parse_grid(call, meta, settings) ZARR_OK

ZARRI_INLINE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length) {
    return zarri_multiply(cell, *length = level->shape[axis]);
}

ZARRI_INLINE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position) {
    return zarri_divide(position, level->shape[axis]);
}
#endif

ZARRI_PRIVATE zarr_status zarri_parse_v3(zarri_call *call, zarri_meta *meta, const char *root);
ZARRI_PRIVATE zarr_status zarri_parse_v3_codecs(zarri_call *call, zarri_meta *meta, const char *list);
/* Refuses a member that is not among `known` and does not say that it may be ignored. */
ZARRI_PRIVATE zarr_status zarri_check_v3_members(zarri_call *call, const char *root, const char *known);
/* The name and the settings of an extension, which is an object or a bare name. */
ZARRI_PRIVATE const char *zarri_extension(const char *extension, const char **settings);
#ifndef ZARR_NO_V2
ZARRI_PRIVATE zarr_status zarri_parse_v2(zarri_call *call, zarri_meta *meta, const char *root);
/* Takes up what v2 keeps outside .zarray: the dimension names, and a separator that is not declared. */
ZARRI_PRIVATE zarr_status zarri_complete_v2(zarri_call *call, zarri_meta *meta, const char *path);
#endif

/* Loads the key `name` below `path` into a document that holds no text yet. */
ZARRI_PRIVATE zarr_status zarri_document_load(zarri_call *call, zarri_document *document, const char *path,
                                              const char *name);
/* Loads whichever metadata is at `path`, unchecked. Free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_document_find(zarri_call *call, zarri_document *document, const char *path);
/* Checks its syntax and version, and finds its kind. Without a node: ZARR_ERR_NOT_FOUND. */
ZARRI_PRIVATE zarr_status zarri_document_check(zarri_call *call, zarri_document *document);
/* Both; and unless `kind` is 0, the node must be of that kind. */
ZARRI_PRIVATE zarr_status zarri_document_open(zarri_call *call, zarri_document *document, const char *path,
                                              uint32_t kind);
ZARRI_PRIVATE void zarri_document_free(zarri_call *call, zarri_document *document);
/* Loads v2's .zattrs as a document, whose root is NULL if there is none. */
ZARRI_PRIVATE zarr_status zarri_document_open_attributes(zarri_call *call, zarri_document *document, const char *path);

/* Gives `path` without needless slashes, in new memory. `creating` applies the rules for new names. */
ZARRI_PRIVATE zarr_status zarri_clean_path(zarri_call *call, const char *path, bool creating, char **clean);
/* Counts the names in a clean path. */
ZARRI_PRIVATE size_t zarri_path_depth(const char *path);
ZARRI_PRIVATE zarr_status zarri_check_group_depth(zarri_call *call, size_t depth);
ZARRI_PRIVATE size_t zarri_key_capacity(const zarri_meta *meta, const char *path);
ZARRI_PRIVATE void zarri_chunk_key(zarri_text *key, const zarri_meta *meta, const char *path, const uint64_t *cell);
/* Whether `name` is a chunk's key within its array, and if so of which cell. */
ZARRI_PRIVATE bool zarri_parse_chunk_key(const zarri_meta *meta, const char *name, uint64_t *cell);
/* Whether it has the form of one, with so many parts between separators; 0 is any number. */
ZARRI_PRIVATE bool zarri_is_chunk_key(const char *name, bool prefixed, char separator, uint32_t parts);
ZARRI_PRIVATE bool zarri_is_metadata_name(const char *name, size_t size);
/* What macOS and unfinished copies leave in a group, and listings skip. */
ZARRI_PRIVATE bool zarri_is_hidden_name(const char *name, size_t size);

#ifndef ZARR_NO_WRITE
/* Writes the metadata for `desc`, and for v2 its attributes, into new memory. `*attributes` may stay NULL. */
ZARRI_PRIVATE zarr_status zarri_describe(zarri_call *call, const zarr_array_desc *desc, uint32_t format,
                                         char **metadata, char **attributes);
#if ZARRI_FILTERS
/* Writes the elements of a caller's checked list, which may be NULL. */
ZARRI_PRIVATE void zarri_add_v3_codecs(zarri_text *text, const char *list, const char *after_last);
/* Refuses a caller's filter that leaves out a type which we could infer, but numcodecs cannot. */
ZARRI_PRIVATE zarr_status zarri_check_filter_types(zarri_call *call, const char *list, uint32_t format);
#else
#define zarri_check_filter_types(call, list, format) ZARR_OK
#endif
ZARRI_PRIVATE zarr_status zarri_check_desc(zarri_call *call, const zarr_array_desc *desc, uint32_t format);
ZARRI_PRIVATE void zarri_choose_chunks(const zarr_array_desc *desc, const zarri_meta *meta, uint64_t *chunks);
ZARRI_PRIVATE bool zarri_any_length(const uint64_t *lengths, uint32_t rank);
/* For a description that zarri_check_desc has passed. */
#define zarri_desc_has_shards(desc) (ZARRI_SHARDS && zarri_any_length((desc)->shards, (desc)->rank))
#define zarri_desc_has_grid(desc) (ZARRI_GRIDS && (desc)->grid_json != NULL)
#define zarri_desc_has_filters(desc) (ZARRI_FILTERS && (desc)->filters_json != NULL)
ZARRI_PRIVATE void zarri_add_fill(zarri_text *text, const zarri_meta *meta);
ZARRI_PRIVATE zarr_field zarri_type_of_desc(const zarr_array_desc *desc);
/* Checks a caller's type. */
ZARRI_PRIVATE zarr_status zarri_check_type(zarri_call *call, const zarr_field *type, uint32_t format, unsigned depth);
ZARRI_PRIVATE void zarri_add_type(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian);
/* Returns the document with another shape. */
ZARRI_PRIVATE char *zarri_with_shape(zarri_call *call, const char *root, const uint64_t *shape, uint32_t rank);
#endif

#endif
#if ZARRI_FILTERS && !defined(ZARR_NO_WRITE)

static const char *zarri_default_settings(const char *name) {
    switch (zarri_json_choice(name, "bytes\0blosc\0zstd\0gzip\0")) {
    case 0: return "{\"endian\": \"little\"}";
    case 1: return "{\"cname\": \"lz4\", \"clevel\": 5, \"shuffle\": \"noshuffle\", \"blocksize\": 0}";
    case 2: return "{\"level\": 3, \"checksum\": false}";
    case 3: return "{\"level\": 5}";
    default: return "{}";
    }
}

static bool zarri_lacks_prefix(const char *name) {
    return zarri_json_choice(name, "astype\0delta\0fixedscaleoffset\0quantize\0shuffle\0crc32\0adler32\0fletcher32\0"
                                   "zlib\0lz4\0") >= 0;
}

static void zarri_add_in_full(zarri_text *text, const char *name, const char *settings) {
    zarri_text_print(text, "{\"name\": \"%s", zarri_lacks_prefix(name) ? "numcodecs." : "");
    zarri_text_add(text, name + 1, (size_t)(zarri_json_end(name) - name - 1));
    zarri_text_print(text, ", \"configuration\": ");
    zarri_json_add_value(text, settings != NULL ? settings : zarri_default_settings(name));
    zarri_text_print(text, "}");
}

/* Writes the text from `*copied` up to the last part of `codec` that needs spelling out. */
static void zarri_spell_out(zarri_text *text, const char **copied, const char *codec, unsigned depth) {
    const char *settings, *name = zarri_extension(codec, &settings);
    const bool is_old = zarri_json_is(name, "endian");
    if (zarri_json_opens(name, '"') && (settings == NULL || zarri_lacks_prefix(name) || is_old)) {
        zarri_text_add(text, *copied, (size_t)(codec - *copied));
        zarri_add_in_full(text, is_old ? "\"bytes\"" : name, settings);
        *copied = zarri_json_end(codec);
    }
    if (!zarri_json_is(name, "sharding_indexed") || depth > ZARRI_MAX_SHARD_NESTING) return;
    for (const char *member = zarri_json_first(settings); member != NULL; member = zarri_json_next(member)) {
        const char *list = zarri_json_choice(member, "codecs\0index_codecs\0") >= 0 ? zarri_json_next(member) : NULL;
        for (const char *inner = zarri_json_opens(list, '[') ? zarri_json_first(list) : NULL; inner != NULL;
             inner = zarri_json_next(inner))
            zarri_spell_out(text, copied, inner, depth + 1);
    }
}

ZARRI_PRIVATE void zarri_add_v3_codecs(zarri_text *text, const char *list, const char *after_last) {
    for (const char *codec = list != NULL ? zarri_json_first(zarri_json_root(list)) : NULL; codec != NULL;) {
        const char *copied = codec;
        zarri_spell_out(text, &copied, codec, 0);
        zarri_text_add(text, copied, (size_t)(zarri_json_end(codec) - copied));
        codec = zarri_json_next(codec);
        zarri_text_print(text, "%s", codec != NULL ? ", " : after_last);
    }
}

ZARRI_PRIVATE zarr_status zarri_check_filter_types(zarri_call *call, const char *list, uint32_t format) {
    for (const char *filter = zarri_json_first(zarri_json_root(list)); filter != NULL;
         filter = zarri_json_next(filter)) {
        const char *settings = filter;
        const int id =
            zarri_filter_named(format == 2 ? zarri_json_get(filter, "id") : zarri_extension(filter, &settings));
        const bool typed = id == ZARRI_DELTA || (format == 2 && (id == ZARRI_QUANTIZE || id == ZARRI_FIXED_SCALE));
        const char *needed[] = {typed ? "dtype" : NULL, id == ZARRI_ASTYPE ? "encode_dtype" : NULL,
                                id == ZARRI_ASTYPE && format == 2 ? "decode_dtype" : NULL};
        for (size_t i = 0; i < ZARRI_COUNT(needed); i++)
            if (needed[i] != NULL && zarri_json_get(settings, needed[i]) == NULL)
                return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the %s filter needs %s, or numcodecs would refuse it",
                                  zarri_filter_kind((unsigned)id)->name, needed[i]);
    }
    return ZARR_OK;
}

#endif

/* ---- src/format/consolidated.c ---- */
/* Loads consolidated metadata, and serves documents and listings from it. */

/* ---- src/format/consolidated.h ---- */
/* Reading from consolidated metadata. While call->catalog is set, documents and children come from it and not from the
 * store. Only the calls that open, list and walk ever set it. */
#ifndef ZARRI_CONSOLIDATED_H
#define ZARRI_CONSOLIDATED_H

#define ZARRI_V2_CONSOLIDATED_NAME ".zmetadata"
/* Not a literal, which would share a section with others that firmware links. */
static const char ZARRI_CONSOLIDATED[] ZARRI_MAYBE_UNUSED = "consolidated_metadata";

#ifdef ZARR_TINY
#define zarri_catalog_consult(call, path) ZARR_OK
#define zarri_catalog_retire(store) ((void)0)
#else
/* With use_consolidated, sets call->catalog to the store's if that has the node at `path`. */
ZARRI_PRIVATE zarr_status zarri_catalog_consult(zarri_call *call, const char *path);
/* Ends the use of the store's catalog, which a change has outdated. `store` may be NULL. */
ZARRI_PRIVATE void zarri_catalog_retire(zarr_store *store);
/* Sets call->catalog and `*catalog`, which the caller frees, to the nearest one that has the group at `path`. It may
 * take the text of `group`, that group's document. */
ZARRI_PRIVATE zarr_status zarri_catalog_search(zarri_call *call, const char *path, zarri_document *group,
                                               zarri_catalog **catalog);
/* Gives a document, whose key is set, the catalog's text for `name` below `path`, if there is any. */
ZARRI_PRIVATE zarr_status zarri_catalog_copy_out(zarri_call *call, zarri_document *document, const char *path,
                                                 const char *name);
/* Visits the folders directly below `path`, as zarri_list would. */
ZARRI_PRIVATE zarr_status zarri_catalog_list(zarri_call *call, const char *path, zarri_visitor visit, void *context);
#endif

#endif
#ifndef ZARR_TINY

/* Finds the object of entries in a checked zarr.json or .zmetadata. `*entries` is NULL if a zarr.json has none. */
static zarr_status zarri_catalog_find_entries(zarri_call *call, const zarri_document *holder, const char **entries) {
    const bool v2 = ZARRI_IS_V2(holder->format);
    const char *copy = v2 ? holder->root : zarri_json_get(holder->root, ZARRI_CONSOLIDATED);
    const char *what = v2 ? "zarr_consolidated_format" : "kind", *version = zarri_json_get(copy, what);
    uint64_t number = 0;
    *entries = NULL;
    if (!v2 && (zarri_json_first(copy) == NULL || (version != NULL && !zarri_json_is(version, "inline"))))
        return ZARR_OK;
    if (v2 && (!zarri_json_unsigned(version, 1, &number) || number != 1))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, what, version, "expected 1");
    *entries = zarri_json_get(copy, "metadata");
    if (zarri_json_opens(*entries, '{')) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the consolidated metadata", *entries, "expected an object");
}

/* Takes the holder's text, if it has entries. */
static zarr_status zarri_catalog_make(zarri_call *call, const char *group, zarri_document *holder,
                                      zarri_catalog **catalog) {
    const char *entries;
    ZARRI_TRY(zarri_catalog_find_entries(call, holder, &entries));
    if (entries == NULL) return ZARR_OK;
    *catalog = (zarri_catalog *)zarri_allocate_zeroed(call, sizeof **catalog, true);
    if (*catalog == NULL) return ZARR_ERR_MEMORY;
    (*catalog)->text = holder->text;
    (*catalog)->entries = zarri_bytes_of(entries, (size_t)(zarri_json_end(entries) - entries));
    (*catalog)->format = holder->format;
    (*catalog)->prefix_size = strlen(group) + (*group != '\0');
    holder->text = NULL;
    return zarri_json_index_build(call, &(*catalog)->index, entries, true);
}

/* `*catalog` starts as NULL, and stays so if the group has no copy. Free it also after a failure. */
static zarr_status zarri_catalog_load(zarri_call *call, const char *group, uint32_t format, zarri_catalog **catalog) {
    zarri_document holder = ZARR_ZERO_INIT;
    zarr_status status = format != 2 ? zarri_document_load(call, &holder, group, ZARRI_V3_NAME) : ZARR_OK;
    holder.format = holder.text != NULL || format == 3 ? 3 : 2;
    if (status == ZARR_OK && ZARRI_IS_V2(holder.format))
        status = zarri_document_load(call, &holder, group, ZARRI_V2_CONSOLIDATED_NAME);
    if (status == ZARR_OK && holder.text != NULL) {
        status = zarri_json_check(call, holder.text, holder.size, true, &holder.root);
        if (status == ZARR_OK) status = zarri_catalog_make(call, group, &holder, catalog);
    }
    zarri_document_free(call, &holder);
    return status;
}

/* The part of a path or key that lies below the catalog's group. */
static const char *zarri_catalog_relative(const zarri_catalog *catalog, const char *path) {
    return path + ZARRI_MIN(catalog->prefix_size, strlen(path));
}

static const char *zarri_catalog_find(const zarri_catalog *catalog, const char *path, const char *name,
                                      const char *key) {
    if (catalog->format == 2) return zarri_json_index_find(&catalog->index, zarri_catalog_relative(catalog, key));
    if (strcmp(name, ZARRI_V3_NAME) != 0) return NULL;
    path = zarri_catalog_relative(catalog, path);
    return *path == '\0' ? catalog->text : zarri_json_index_find(&catalog->index, path);
}

/* Sets call->catalog if `catalog`, which may be NULL, has the node at `path`. */
static zarr_status zarri_catalog_use(zarri_call *call, const zarri_catalog *catalog, const char *path) {
    static const char names[][10] = {ZARRI_V3_NAME, ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};
    call->blamed = path;
    for (size_t i = 0; catalog != NULL && call->catalog == NULL && i < ZARRI_COUNT(names); i++) {
        char *key = zarri_join(call, path, names[i]);
        if (key == NULL) return ZARR_ERR_MEMORY;
        if (zarri_catalog_find(catalog, path, names[i], key) != NULL) call->catalog = catalog;
        zarri_release(call->allocator, key);
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_catalog_consult(zarri_call *call, const char *path) {
    zarr_store *store = call->store;
    zarri_catalog *loaded = NULL;
    if (!store->options.use_consolidated) return ZARR_OK;
    zarri_enter(store);
    const bool loads = store->catalog == NULL && !store->catalog_ended;
    zarri_leave(store);
    const zarr_status status = loads ? zarri_catalog_load(call, "", 0, &loaded) : ZARR_OK;
    zarri_enter(store);
    if (loads && status == ZARR_OK && store->catalog == NULL) { /* Of threads that race, the first one's is kept. */
        store->catalog = loaded;
        store->catalog_ended |= loaded == NULL;
        loaded = NULL;
    }
    const zarri_catalog *kept = store->catalog_ended ? NULL : store->catalog;
    zarri_leave(store);
    zarri_catalog_free(call->allocator, loaded);
    return status == ZARR_OK ? zarri_catalog_use(call, kept, path) : status;
}

/* Other threads may still be reading it, so it stays in memory until the store closes. */
ZARRI_PRIVATE void zarri_catalog_retire(zarr_store *store) {
    if (store == NULL || !store->options.use_consolidated) return;
    zarri_enter(store);
    store->catalog_ended = true;
    zarri_leave(store);
}

ZARRI_PRIVATE zarr_status zarri_catalog_search(zarri_call *call, const char *path, zarri_document *group,
                                               zarri_catalog **catalog) {
    char *above = zarri_join(call, "", path);
    if (above == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = group->format == 3 ? zarri_catalog_make(call, path, group, catalog)
                                            : zarri_catalog_load(call, path, group->format, catalog);
    while (status == ZARR_OK) {
        status = zarri_catalog_use(call, *catalog, path);
        if (status != ZARR_OK || call->catalog != NULL || *above == '\0') break;
        zarri_catalog_free(call->allocator, *catalog);
        *catalog = NULL;
        char *slash = strrchr(above, '/');
        *(slash != NULL ? slash : above) = '\0';
        status = zarri_catalog_load(call, above, group->format, catalog);
    }
    call->blamed = path;
    zarri_release(call->allocator, above);
    if (status != ZARR_OK || call->catalog != NULL) return status;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED,
                      "this store cannot list its keys, and no consolidated metadata has this group");
}

static void zarri_build_copied_entry(zarri_text *text, const void *value) {
    zarri_text_add(text, (const char *)value, (size_t)(zarri_json_end((const char *)value) - (const char *)value));
}

/* A v3 group's own document, with no entries like those of the groups below it, so that opening it stays cheap. */
static void zarri_build_emptied_holder(zarri_text *text, const void *context) {
    const zarri_catalog *catalog = (const zarri_catalog *)context;
    const char *entries = (const char *)catalog->entries.data;
    zarri_text_add(text, catalog->text, (size_t)(entries - catalog->text));
    zarri_text_print(text, "{}%s", entries + catalog->entries.size);
}

ZARRI_PRIVATE zarr_status zarri_catalog_copy_out(zarri_call *call, zarri_document *document, const char *path,
                                                 const char *name) {
    const char *value = zarri_catalog_find(call->catalog, path, name, document->key);
    if (value == NULL) return ZARR_OK;
    document->text = value == call->catalog->text ? zarri_text_build(call, zarri_build_emptied_holder, call->catalog)
                                                  : zarri_text_build(call, zarri_build_copied_entry, value);
    if (document->text == NULL) return ZARR_ERR_MEMORY;
    document->size = strlen(document->text);
    return ZARR_OK;
}

/* Visits the child whose name is the first `size` bytes of `name`, unless no folder could be called that. */
static zarr_status zarri_catalog_visit(zarri_call *call, const char *path, const char *name, size_t size,
                                       zarri_visitor visit, void *context) {
    if (size <= 2 && strncmp(name, "..", size) == 0) return ZARR_OK;
    char *key = zarri_join(call, path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    char *own_name = key + strlen(key) - strlen(name);
    own_name[size] = '\0';
    const zarr_status status = visit(call, context, key, own_name, true);
    zarri_release(call->allocator, key);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_catalog_list(zarri_call *call, const char *path, zarri_visitor visit, void *context) {
    const zarri_catalog *catalog = call->catalog;
    const zarri_json_index *index = &catalog->index;
    call->blamed = path;
    char *prefix = zarri_join(call, zarri_catalog_relative(catalog, path), "");
    if (prefix == NULL) return ZARR_ERR_MEMORY;
    const size_t prefix_size = strlen(prefix), end = zarri_json_index_seek(index, prefix, prefix_size, true);
    zarr_status status = ZARR_OK;
    for (size_t at = zarri_json_index_seek(index, prefix, prefix_size, false); status == ZARR_OK && at < end;) {
        const char *whole = index->entries[at].name, *name = whole + prefix_size, *slash = strchr(name, '/');
        const size_t size = slash != NULL ? (size_t)(slash - name) : strlen(name);
        if ((slash != NULL) == (catalog->format == 2))
            status = zarri_catalog_visit(call, path, name, size, visit, context);
        /* Past all that is below this name or, with its NUL in place of a slash, past its repetitions. */
        at = zarri_json_index_seek(index, whole, prefix_size + size + 1, true);
    }
    zarri_release(call->allocator, prefix);
    return status;
}

#endif

/* ---- src/format/desc.c ---- */
/* Checks the description of a new array, and chooses its chunks. */
#ifndef ZARR_NO_WRITE

/* An append rewrites the last chunk, so an axis that grows is given less than one that is there already. */
#ifdef ZARR_NO_OS
enum { ZARRI_CHUNK_BYTES = 1024, ZARRI_GROWING_CHUNK_BYTES = 1024 };
#else
enum { ZARRI_CHUNK_BYTES = 1 << 20, ZARRI_GROWING_CHUNK_BYTES = 1 << 16 };
#endif

ZARRI_PRIVATE bool zarri_any_length(const uint64_t *lengths, uint32_t rank) {
    for (uint32_t axis = 0; axis < rank; axis++)
        if (lengths[axis] != 0) return true;
    return false;
}

static uint64_t zarri_chunk_bytes(const zarr_array_desc *desc, const zarri_meta *meta, const uint64_t *chunks) {
    const size_t typical_item = 32;
    uint64_t bytes = ZARRI_IS_VARIABLE(meta) ? typical_item : meta->value_size;
    for (uint32_t axis = 0; axis < desc->rank; axis++) bytes = zarri_multiply(bytes, chunks[axis]);
    return bytes;
}

ZARRI_PRIVATE void zarri_choose_chunks(const zarr_array_desc *desc, const zarri_meta *meta, uint64_t *chunks) {
    const bool given = zarri_any_length(desc->chunks, desc->rank), sharded = zarri_desc_has_shards(desc);
    const uint64_t *start = given ? desc->chunks : sharded ? desc->shards : desc->shape;
    for (uint32_t axis = 0; axis < desc->rank; axis++) chunks[axis] = ZARRI_MAX(start[axis], 1);
    while (!given && zarri_chunk_bytes(desc, meta, chunks) > ZARRI_CHUNK_BYTES) {
        uint64_t *longest = NULL;
        for (uint64_t *length = chunks; length < chunks + desc->rank; length++)
            if ((!sharded || *length % 2 == 0) && (longest == NULL || *length > *longest)) longest = length;
        if (longest == NULL || *longest == 1) break;
        *longest -= *longest / 2;
    }
    for (uint32_t axis = 0;
         zarri_chunk_bytes(desc, meta, chunks) <= ZARRI_GROWING_CHUNK_BYTES / 2 && axis < 16 * desc->rank; axis++)
        if (start[axis % desc->rank] == 0) chunks[axis % desc->rank] *= 2;
}

static const char *zarri_check_axes(const zarr_array_desc *desc, uint32_t format) {
    const bool chunked = zarri_any_length(desc->chunks, desc->rank), sharded = zarri_desc_has_shards(desc);
    if (ZARRI_IS_V2(format) && (sharded || desc->checksum)) return "shards and checksums need format 3";
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        if ((chunked && desc->chunks[axis] == 0) || (sharded && desc->shards[axis] == 0))
            return "a chunk or shard length is 0";
        if (name != NULL && !zarri_is_utf8(name, strlen(name))) return "a dimension name is not UTF-8";
        if (ZARRI_IS_V2(format) && (name == NULL) != (desc->dims[0] == NULL))
            return "format 2 needs all dimension names or none";
    }
    return NULL;
}

#if ZARRI_MORE_CHECKS
/* Fields that contradict each other or would be ignored, and faults that reading the metadata names less well. */
static const char *zarri_find_contradiction(const zarr_array_desc *desc, uint32_t format) {
    if (format == 2 && desc->dtype == ZARR_BFLOAT16 && desc->big_endian) return "a big-endian bfloat16 needs format 3";
    if (desc->grid_json != NULL && (format == 2 || zarri_any_length(desc->shards, ZARR_MAX_RANK)))
        return "grid_json needs format 3, and takes the place of shards";
    if (desc->fill != NULL && desc->fill_json != NULL) return "fill_json takes the place of fill";
    if (desc->time_unit != NULL && !zarri_is_time(desc->dtype)) return "time_unit needs one of the two times as dtype";
    for (uint32_t axis = desc->rank; axis < ZARR_MAX_RANK; axis++)
        if (desc->shape[axis] != 0 || desc->chunks[axis] != 0 || desc->shards[axis] != 0 || desc->dims[axis] != NULL)
            return "shape, chunks, shards or dims has more axes than rank says";
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++)
        if (desc->chunks[axis] != 0 && desc->shards[axis] % desc->chunks[axis] != 0)
            return "each chunk length must divide the shard's";
    return NULL;
}
#else
#define zarri_find_contradiction(desc, format) ((const char *)NULL)
#endif

/* What the description asks for and this build lacks, or NULL. */
static const char *zarri_find_left_out(const zarr_array_desc *desc) {
    if (desc->filters_json != NULL && !zarri_desc_has_filters(desc)) return "filters need ZARR_WITH_FILTERS";
    if (desc->grid_json != NULL && !zarri_desc_has_grid(desc)) return "ZARR_TINY left rectilinear grids out";
    if (zarri_any_length(desc->shards, desc->rank) && !zarri_desc_has_shards(desc))
        return "ZARR_NO_SHARDS left shards out";
    return NULL;
}

static const char *zarri_find_fault(const zarr_array_desc *desc, uint32_t format) {
    const char *fault = zarri_find_contradiction(desc, format);
    if (fault != NULL) return fault;
    if (zarri_desc_has_filters(desc) && desc->codecs_json != NULL && format == 3)
        return "codecs_json must hold the filters itself";
    if (desc->rank > ZARR_MAX_RANK) return "rank exceeds 32";
    if (desc->codec > ZARR_CODEC_LZ4 || desc->shuffle > ZARR_SHUFFLE_BITS) return "codec or shuffle is not valid";
    if (desc->codec == ZARR_CODEC_ZSTD ? desc->level > 22 || desc->level < -131072 : desc->level > 9 || desc->level < 0)
        return "level is out of the codec's range";
    if (desc->block_size > 1 << 28) return "block_size exceeds 256 MiB";
    if (desc->separator != 0 && desc->separator != '/' && desc->separator != '.') return "separator is not valid";
    if (zarri_is_item(desc->dtype) && desc->dtype == ZARR_STRING && desc->fill != NULL &&
        !zarri_is_utf8(desc->fill, desc->fill_size))
        return "fill is not UTF-8";
    return zarri_check_axes(desc, format);
}

ZARRI_PRIVATE zarr_status zarri_check_desc(zarri_call *call, const zarr_array_desc *desc, uint32_t format) {
    const zarr_field type = zarri_type_of_desc(desc);
    ZARRI_TRY(zarri_check_type(call, &type, format, 0));
    const char *fault = zarri_find_fault(desc, format);
    if (fault != NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
    fault = zarri_find_left_out(desc);
    if (fault != NULL) return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "%s", fault);
    if (desc->attributes != NULL) ZARRI_TRY(zarri_json_check_argument(call, "attributes", desc->attributes, '{'));
    if (desc->fill_json != NULL) ZARRI_TRY(zarri_json_check_argument(call, "fill_json", desc->fill_json, 0));
    if (zarri_desc_has_filters(desc))
        ZARRI_TRY(zarri_json_check_argument(call, "filters_json", desc->filters_json, '['));
    if (zarri_desc_has_grid(desc)) ZARRI_TRY(zarri_json_check_argument(call, "grid_json", desc->grid_json, '['));
    if (desc->codecs_json == NULL) return ZARR_OK;
    return zarri_json_check_argument(call, "codecs_json", desc->codecs_json, ZARRI_IS_V2(format) ? '{' : '[');
}

#endif

/* ---- src/format/describe.c ---- */
/* Writes the metadata of a new array, in the spelling that the most readers take. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_description {
    const zarr_array_desc *desc;
    uint64_t *chunks;
    zarri_meta meta; /* Only its format, data type and fill value. */
} zarri_description;

/* Starts a codec's object, up to its first setting. */
static void zarri_open_codec(zarri_text *text, uint32_t format, const char *v3_prefix, const char *name) {
    if (ZARRI_IS_V2(format)) zarri_text_print(text, "{\"id\": \"%s\", ", name);
    else zarri_text_print(text, "{\"name\": \"%s%s\", \"configuration\": {", v3_prefix, name);
}

static size_t zarri_blosc_type_size(const zarri_description *array) {
    const zarri_chain *filters = &array->meta.top.chain;
    if (zarri_first_filter(&array->meta) != NULL) return filters->codecs[filters->count - 1].filter->stored_size;
    if (ZARRI_IS_VARIABLE(&array->meta) || array->meta.value_size > UINT8_MAX) return 1;
    return array->meta.value_size;
}

static void zarri_add_dtype(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const zarr_field type = zarri_type_of_desc(desc);
    zarri_add_type(text, &type, array->meta.format, desc->big_endian);
}

static void zarri_add_blosc(zarri_text *text, const zarri_description *array, const char *compressor) {
    static const char v3_shuffles[][11] = {"shuffle", "noshuffle", "bitshuffle"};
    const zarr_array_desc *desc = array->desc;
    zarri_open_codec(text, array->meta.format, "", "blosc");
    zarri_text_print(text, "\"cname\": \"%s\", \"clevel\": %d, \"shuffle\": ", compressor,
                     desc->level != 0 ? (int)desc->level : 5);
    if (ZARRI_IS_V2(array->meta.format)) zarri_text_print(text, "%c", "102"[desc->shuffle]);
    else zarri_text_print(text, "\"%s\", \"typesize\": %zu", v3_shuffles[desc->shuffle], zarri_blosc_type_size(array));
    zarri_text_print(text, ", \"blocksize\": %u", (unsigned)desc->block_size);
}

#if ZARRI_BEYOND_BLOSC
static void zarri_add_plain_compressor(zarri_text *text, const zarri_description *array, const char *name) {
    const uint32_t codec = array->desc->codec, format = array->meta.format;
    const int level = (int)array->desc->level;
    zarri_open_codec(text, format, codec >= ZARR_CODEC_ZLIB ? "numcodecs." : "", name);
    if (codec == ZARR_CODEC_LZ4) zarri_text_print(text, "\"acceleration\": %d", level != 0 ? 10 - level : 1);
    else zarri_text_print(text, "\"level\": %d", level != 0 ? level : codec == ZARR_CODEC_ZSTD ? 3 : 5);
    if (codec == ZARR_CODEC_ZSTD && format == 3) zarri_text_print(text, ", \"checksum\": false");
}
#else
/* Its name is enough to have it refused when the metadata is read back. */
static void zarri_add_plain_compressor(zarri_text *text, const zarri_description *array, const char *name) {
    zarri_open_codec(text, array->meta.format, "", name);
    if (ZARRI_IS_V2(array->meta.format)) zarri_text_print(text, "\"level\": 1");
}
#endif

static void zarri_add_compressor(zarri_text *text, const zarri_description *array) {
    static const char names[][6] = {"lz4",   "",     "zstd", "gzip", "zstd",
                                    "lz4hc", "zlib", "zlib", "lz4"}; /* By ZARR_CODEC_. */
    const uint32_t codec = array->desc->codec;
    if (codec == ZARR_CODEC_BLOSC_LZ4 || (codec >= ZARR_CODEC_BLOSC_ZSTD && codec <= ZARR_CODEC_BLOSC_ZLIB))
        zarri_add_blosc(text, array, names[codec]);
    else zarri_add_plain_compressor(text, array, names[codec]);
    zarri_text_print(text, ZARRI_IS_V2(array->meta.format) ? "}" : "}}");
}

static void zarri_add_bytes_codec(zarri_text *text, bool big_endian) {
    zarri_open_codec(text, 3, "", "bytes");
    zarri_text_print(text, "\"endian\": \"%s\"}}", big_endian ? "big" : "little");
}

#if ZARRI_FILTERS
static void zarri_add_given_codecs(zarri_text *text, const char *list) {
    zarri_text_add(text, "[", 1);
    zarri_add_v3_codecs(text, list, "");
    zarri_text_add(text, "]", 1);
}
#else
#define zarri_add_given_codecs(text, list) zarri_json_add_value(text, zarri_json_root(list))
#define zarri_add_v3_codecs(text, list, after_last) ((void)0)
#endif

static void zarri_add_chunk_codecs(zarri_text *text, const zarri_description *array) {
    const zarr_array_desc *desc = array->desc;
    if (desc->codecs_json != NULL) {
        zarri_add_given_codecs(text, desc->codecs_json);
        return;
    }
    zarri_text_add(text, "[", 1);
    if (desc->order_f && desc->rank > 1) {
        zarri_open_codec(text, 3, "", "transpose");
        zarri_text_print(text, "\"order\": [");
        for (uint32_t axis = desc->rank; axis-- > 0;)
            zarri_text_print(text, "%u%s", (unsigned)axis, axis > 0 ? ", " : "]}}, ");
    }
    zarri_add_v3_codecs(text, desc->filters_json, ", ");
    if (ZARRI_IS_VARIABLE(&array->meta))
        zarri_text_print(text, "{\"name\": \"vlen-%s\", \"configuration\": {}}",
                         desc->dtype == ZARR_STRING ? "utf8" : "bytes");
    else zarri_add_bytes_codec(text, desc->big_endian);
    if (desc->codec != ZARR_CODEC_NONE) {
        zarri_text_add(text, ", ", 2);
        zarri_add_compressor(text, array);
    }
    zarri_text_print(text, desc->checksum ? ", {\"name\": \"crc32c\"}]" : "]");
}

static void zarri_add_dims(zarri_text *text, const void *context) {
    const zarr_array_desc *desc = (const zarr_array_desc *)context;
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        zarri_text_print(text, axis > 0 ? ", " : "[");
        if (name != NULL) zarri_json_add_string(text, name, strlen(name));
        else zarri_text_print(text, "null");
    }
    zarri_text_print(text, desc->rank > 0 ? "]" : "[]");
}

static bool zarri_has_dims(const zarr_array_desc *desc) {
    for (uint32_t axis = 0; axis < desc->rank; axis++)
        if (desc->dims[axis] != NULL) return true;
    return false;
}

static void zarri_build_v3(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const bool rectilinear = zarri_desc_has_grid(desc);
    const bool sharded = rectilinear ? zarri_any_length(desc->chunks, desc->rank) : zarri_desc_has_shards(desc);
    zarri_text_print(text, "{\n  \"zarr_format\": 3,\n  \"node_type\": \"array\",\n  \"shape\": ");
    zarri_json_add_lengths(text, desc->shape, desc->rank);
    zarri_text_print(text, ",\n  \"data_type\": ");
    zarri_add_dtype(text, array);
    zarri_text_print(text, ",\n  \"chunk_grid\": ");
    zarri_open_codec(text, 3, "", rectilinear ? "rectilinear" : "regular");
    zarri_text_print(text, rectilinear ? "\"kind\": \"inline\", \"chunk_shapes\": " : "\"chunk_shape\": ");
    if (rectilinear) zarri_json_add_value(text, zarri_json_root(desc->grid_json));
    else zarri_json_add_lengths(text, sharded ? desc->shards : array->chunks, desc->rank);
    zarri_text_print(text, "}},\n  \"chunk_key_encoding\": ");
    zarri_open_codec(text, 3, "", desc->v2_keys ? "v2" : "default");
    zarri_text_print(text, "\"separator\": \"%c\"}},\n  \"fill_value\": ",
                     desc->separator != 0 ? desc->separator
                     : desc->v2_keys      ? '.'
                                          : '/');
    zarri_add_fill(text, &array->meta);
    zarri_text_print(text, ",\n  \"codecs\": %s", sharded ? "[" : "");
    if (sharded) {
        zarri_open_codec(text, 3, "", "sharding_indexed");
        zarri_text_print(text, "\"chunk_shape\": ");
        zarri_json_add_lengths(text, array->chunks, desc->rank);
        zarri_text_print(text, ", \"index_location\": \"%s\",\n    \"index_codecs\": [",
                         desc->index_first ? "start" : "end");
        zarri_add_bytes_codec(text, false);
        zarri_text_print(text, "%s,\n    \"codecs\": ", ", {\"name\": \"crc32c\"}]");
    }
    zarri_add_chunk_codecs(text, array);
    zarri_text_print(text, "%s%s", sharded ? "}}]" : "", zarri_has_dims(desc) ? ",\n  \"dimension_names\": " : "");
    if (zarri_has_dims(desc)) zarri_add_dims(text, desc);
    zarri_text_print(text, ",\n  \"attributes\": ");
    zarri_json_add_value(text, desc->attributes != NULL ? zarri_json_root(desc->attributes) : "{}");
    zarri_text_print(text, "\n}\n");
}

static void zarri_build_v2(zarri_text *text, const void *context) {
    const zarri_description *array = (const zarri_description *)context;
    const zarr_array_desc *desc = array->desc;
    const char *filters = zarri_desc_has_filters(desc) ? zarri_json_root(desc->filters_json) : NULL;
    zarri_text_print(text, "{\n  \"zarr_format\": 2,\n  \"shape\": ");
    zarri_json_add_lengths(text, desc->shape, desc->rank);
    zarri_text_print(text, ",\n  \"chunks\": ");
    zarri_json_add_lengths(text, array->chunks, desc->rank);
    zarri_text_print(text, ",\n  \"dtype\": ");
    zarri_add_dtype(text, array);
    zarri_text_print(text, ",\n  \"filters\": ");
    if (ZARRI_IS_VARIABLE(&array->meta)) {
        zarri_text_print(text, "[{\"id\": \"vlen-%s\"}", desc->dtype == ZARR_STRING ? "utf8" : "bytes");
        for (const char *filter = zarri_json_first(filters); filter != NULL; filter = zarri_json_next(filter)) {
            zarri_text_add(text, ", ", 2);
            zarri_json_add_value(text, filter);
        }
        zarri_text_print(text, "]");
    } else {
        zarri_json_add_value(text, zarri_json_first(filters) != NULL ? filters : "null");
    }
    zarri_text_print(text, ",\n  \"compressor\": ");
    if (desc->codecs_json != NULL) zarri_json_add_value(text, zarri_json_root(desc->codecs_json));
    else if (desc->codec != ZARR_CODEC_NONE) zarri_add_compressor(text, array);
    else zarri_text_print(text, "null");
    zarri_text_print(text, ",\n  \"fill_value\": ");
    zarri_add_fill(text, &array->meta);
    zarri_text_print(text, ",\n  \"order\": \"%c\",\n  \"dimension_separator\": \"%c\"\n}\n", desc->order_f ? 'F' : 'C',
                     desc->separator != 0 ? desc->separator : '.');
}

/* xarray wants the list of names on an array of rank 0 too. */
static zarr_status zarri_describe_v2_attributes(zarri_call *call, const zarr_array_desc *desc, char **attributes) {
    const char *given = desc->attributes != NULL ? zarri_json_root(desc->attributes) : NULL;
    if (desc->rank > 0 && !zarri_has_dims(desc)) {
        if (given == NULL) return ZARR_OK;
        *attributes = zarri_join(call, "", given);
    } else {
        char *dims = zarri_text_build(call, zarri_add_dims, desc);
        if (dims != NULL) *attributes = zarri_json_edit(call, given, ZARRI_V2_DIMS, dims);
        zarri_release(call->allocator, dims);
    }
    return *attributes != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

/* Reads back the type as it will be written, which lays a record out. */
static zarr_status zarri_resolve_type(zarri_call *call, zarri_description *array) {
    zarri_meta_set_dtype(&array->meta, array->desc->dtype);
    if (!zarri_has_settings(array->desc->dtype)) return ZARR_OK;
    char *text = zarri_text_build(call, zarri_add_dtype, array);
    const zarr_status status = text != NULL ? zarri_parse_dtype(call, &array->meta, text) : ZARR_ERR_MEMORY;
    zarri_release(call->allocator, text);
    return status;
}

#if ZARRI_FILTERS
/* v3's filters decide Blosc's type size. */
static zarr_status zarri_resolve_filters(zarri_call *call, zarri_meta *meta, const char *list) {
    if (list == NULL || meta->format == 2 || meta->variable) return ZARR_OK;
    for (const char *filter = zarri_json_first(zarri_json_root(list)); filter != NULL;
         filter = zarri_json_next(filter)) {
        const char *settings, *name = zarri_extension(filter, &settings);
        if (zarri_filter_named(name) >= 0) ZARRI_TRY(zarri_level_add_filter(call, meta, &meta->top, name, settings));
    }
    return ZARR_OK;
}

/* v2 spells a record's fill value as the bytes on disk. */
static zarr_status zarri_fill_to_disk(zarri_call *call, zarri_meta *meta) {
    if (!zarri_is_record(meta->dtype) || !ZARRI_IS_V2(meta->format)) return ZARR_OK;
    uint8_t *stored = (uint8_t *)zarri_meta_allocate(call, meta, meta->fill.size);
    if (stored == NULL) return ZARR_ERR_MEMORY;
    meta->fill.data = (const uint8_t *)memcpy(stored, meta->fill.data, meta->fill.size);
    zarri_translate_values(&meta->type, false, stored, 1, 0, true);
    return ZARR_OK;
}
#else
#define zarri_resolve_filters(call, meta, list) ZARR_OK
#define zarri_fill_to_disk(call, meta) ZARR_OK
#endif

static zarr_status zarri_resolve_fill(zarri_call *call, const zarr_array_desc *desc, zarri_meta *meta) {
    meta->fill = zarri_bytes_of(desc->fill, desc->fill_size);
    meta->has_fill = true;
    if (desc->fill == NULL)
        ZARRI_TRY(
            zarri_parse_fill(call, meta, desc->fill_json != NULL ? zarri_json_root(desc->fill_json) : "null", true));
    if (ZARRI_IS_VARIABLE(meta)) return ZARR_OK;
    const char *fault = meta->fill.size != meta->value_size
                            ? "fill_size is not the size of a value"
                            : zarri_find_invalid(&meta->type, meta->fill.data, 1, meta->value_size);
    return fault == NULL ? zarri_fill_to_disk(call, meta) : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
}

static zarr_status zarri_resolve(zarri_call *call, zarri_description *array) {
    const zarr_array_desc *desc = array->desc;
    zarri_meta *meta = &array->meta;
    ZARRI_TRY(zarri_resolve_type(call, array));
    ZARRI_TRY(zarri_resolve_filters(call, meta, desc->filters_json));
    array->chunks = (uint64_t *)zarri_meta_allocate(call, meta, desc->rank * sizeof *array->chunks);
    if (array->chunks == NULL) return ZARR_ERR_MEMORY;
    zarri_choose_chunks(desc, meta, array->chunks);
    return zarri_resolve_fill(call, desc, meta);
}

ZARRI_PRIVATE zarr_status zarri_describe(zarri_call *call, const zarr_array_desc *desc, uint32_t format,
                                         char **metadata, char **attributes) {
    zarri_description array;
    ZARRI_TRY(zarri_check_desc(call, desc, format));
    memset(&array, 0, sizeof array);
    array.desc = desc;
    array.meta.format = format;
    zarr_status status = zarri_resolve(call, &array);
    if (status == ZARR_OK)
        *metadata = zarri_text_build(call, ZARRI_IS_V2(format) ? zarri_build_v2 : zarri_build_v3, &array);
    if (status == ZARR_OK && *metadata == NULL) status = ZARR_ERR_MEMORY;
    if (status == ZARR_OK && ZARRI_IS_V2(format)) status = zarri_describe_v2_attributes(call, desc, attributes);
    if (status == ZARR_OK && ZARRI_IS_V2(format)) status = zarri_json_make_ascii(call, metadata);
    zarri_meta_free(call->allocator, &array.meta);
    return status;
}

#endif

/* ---- src/format/document.c ---- */
/* Finds and loads a node's metadata. */

ZARRI_PRIVATE zarr_status zarri_document_load(zarri_call *call, zarri_document *document, const char *path,
                                              const char *name) {
    zarri_release(call->allocator, document->key);
    call->blamed = path;
    document->key = zarri_join(call, path, name);
    if (document->key == NULL) return ZARR_ERR_MEMORY;
    call->blamed = document->key;
#ifndef ZARR_TINY
    if (call->catalog != NULL) return zarri_catalog_copy_out(call, document, path, name);
#endif
    return zarri_load_text(call, document->key, &document->text, &document->size);
}

ZARRI_PRIVATE zarr_status zarri_document_find(zarri_call *call, zarri_document *document, const char *path) {
    static const char names[][10] = {ZARRI_V3_NAME, ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};
    memset(document, 0, sizeof *document);
    for (uint32_t i = 0; i < ZARRI_COUNT(names); i++) {
        ZARRI_TRY(zarri_document_load(call, document, path, names[i]));
        document->format = i == 0 ? 3 : 2;
        document->kind = i == 2 ? ZARR_NODE_GROUP : ZARR_NODE_ARRAY;
        if (document->text != NULL) return ZARR_OK;
    }
    call->blamed = path;
    return ZARR_OK;
}

static zarr_status zarri_document_check_syntax(zarri_call *call, zarri_document *document) {
    ZARRI_TRY(zarri_json_check(call, document->text, document->size, true, &document->root));
    if (*document->root == '{') return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the document", document->root, "expected an object");
}

ZARRI_PRIVATE zarr_status zarri_document_check(zarri_call *call, zarri_document *document) {
    uint64_t format = 0;
    if (document->text == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "no array or group here (no zarr.json, .zarray or .zgroup)");
    if (document->format == 2 && !ZARRI_IS_V2(2))
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_NO_V2 left Zarr v2 out");
    ZARRI_TRY(zarri_document_check_syntax(call, document));
    const char *version = zarri_json_get(document->root, "zarr_format");
    if (!zarri_json_unsigned(version, 3, &format) || format != document->format)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "zarr_format", version,
                               document->format == 3 ? "expected 3" : "expected 2");
    if (format == 2) return ZARR_OK;
    const char *type = zarri_json_get(document->root, "node_type");
    const int kind = zarri_json_choice(type, "array\0group\0");
    if (kind < 0) return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "node_type", type, "that is not valid");
    document->kind = kind == 0 ? ZARR_NODE_ARRAY : ZARR_NODE_GROUP;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_document_open(zarri_call *call, zarri_document *document, const char *path,
                                              uint32_t kind) {
    ZARRI_TRY(zarri_document_find(call, document, path));
    ZARRI_TRY(zarri_document_check(call, document));
    if (kind != 0 && kind != document->kind)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE,
                          kind == ZARR_NODE_ARRAY ? "this is a group, not an array" : "this is an array, not a group");
    return document->kind == ZARR_NODE_GROUP && document->format == 3 ? zarri_check_v3_members(call, document->root, "")
                                                                      : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_document_open_attributes(zarri_call *call, zarri_document *document, const char *path) {
    memset(document, 0, sizeof *document);
    ZARRI_TRY(zarri_document_load(call, document, path, ZARRI_V2_ATTRIBUTES_NAME));
    return document->text != NULL ? zarri_document_check_syntax(call, document) : ZARR_OK;
}

ZARRI_PRIVATE void zarri_document_free(zarri_call *call, zarri_document *document) {
    if (call->blamed == document->key) call->blamed = NULL;
    zarri_release(call->allocator, document->text);
    zarri_release(call->allocator, document->key);
    memset(document, 0, sizeof *document);
}

/* ---- src/format/dtype.c ---- */
/* Reads a data type, as v3 or NumPy spells it. */

/* ---- src/format/dtype.h ---- */
/* What the readers of data types share. dtype.c reads the plain ones, and each other family has a file. */
#ifndef ZARRI_DTYPE_H
#define ZARRI_DTYPE_H

enum { ZARRI_MAX_TYPE_NAME = 40 };

typedef struct zarri_type_reader {
    zarri_call *call;
    zarri_meta *meta;
    bool v3;
    unsigned depth; /* Of records. */
} zarri_type_reader;

/* Fills `*type`, which starts zeroed. */
ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type);
/* What is no string, or too long to be a type's name, comes out empty. */
ZARRI_PRIVATE void zarri_spell_type(const char *json, char spelt[ZARRI_MAX_TYPE_NAME]);
/* Moves past the digits at `*at`, if there are any and they make a number from 1 to 2^31-1. */
ZARRI_PRIVATE bool zarri_take_count(const char **at, uint32_t *count);

#define ZARRI_BAD_TYPE(reader, json, expected)                                                                         \
    ZARRI_JSON_FAIL((reader)->call, ZARR_ERR_METADATA, (reader)->v3 ? "data_type" : "dtype", json, expected)

/* Reads a time's unit, such as "10ms", that ends at `end`. `*unit` is one of NumPy's, or "generic". */
ZARRI_PRIVATE bool zarri_parse_time_unit(const char *text, const char *end, uint32_t *scale, const char **unit);
ZARRI_PRIVATE zarr_status zarri_read_v3_time(const zarri_type_reader *reader, const char *settings, zarr_field *type);
/* `rest` is what follows "M" or "m". If that is no time's, it leaves `*type` without a size. */
ZARRI_PRIVATE zarr_status zarri_read_numpy_time(const zarri_type_reader *reader, const char *rest, zarr_field *type);

ZARRI_PRIVATE zarr_status zarri_read_record(const zarri_type_reader *reader, const char *list, zarr_field *type);

#endif

/* Takes up meta->type. */
static void zarri_meta_adopt_type(zarri_meta *meta) {
    meta->dtype = meta->type.dtype;
    meta->variable = zarri_is_item(meta->dtype);
    meta->value_size = meta->variable ? sizeof(zarri_bytes) : meta->type.value_size;
}

ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype) {
    meta->type.dtype = dtype;
    meta->type.value_size = zarr_dtype_size(dtype);
    meta->type.big_endian = false;
    zarri_meta_adopt_type(meta);
}

ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta) {
    return zarri_swap_width_of(meta->dtype);
}

ZARRI_PRIVATE void zarri_spell_type(const char *json, char spelt[ZARRI_MAX_TYPE_NAME]) {
    zarri_text text = zarri_text_over(spelt, ZARRI_MAX_TYPE_NAME);
    if (zarri_json_opens(json, '"')) zarri_json_unescape(&text, json);
    if (text.size != strlen(spelt)) *spelt = '\0';
}

ZARRI_PRIVATE bool zarri_take_count(const char **at, uint32_t *count) {
    const char *end = *at;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9' && value <= INT32_MAX; end++) value = value * 10 + (uint64_t)(*end - '0');
    if (value == 0 || value > INT32_MAX) return false;
    *count = (uint32_t)value;
    *at = end;
    return true;
}

static zarr_status zarri_unknown_type(const zarri_type_reader *reader, const char *json) {
    if (!zarri_json_opens(json, '"')) return ZARRI_BAD_TYPE(reader, json, "expected a name");
    return ZARRI_JSON_FAIL(reader->call, ZARR_ERR_UNSUPPORTED, reader->v3 ? "data_type" : "dtype", json,
                           "that is not supported");
}

#if ZARRI_RECORDS
/* v3's r8, r16 and so on. */
static bool zarri_read_raw_bits(const char *spelt, zarr_field *type) {
    const char *bits = zarri_after(spelt, "r");
    uint32_t count = 0;
    if (bits == NULL || !zarri_take_count(&bits, &count) || *bits != '\0' || count % 8 != 0) return false;
    type->dtype = ZARR_RAW;
    type->value_size = count / 8;
    return true;
}

/* NumPy's S, U and V with their lengths. Any other `code` changes nothing. */
static void zarri_read_numpy_sized(const char *code, zarr_field *type) {
    const char *rest = code + 1;
    uint32_t count = 0;
    if (*code != 'S' && *code != 'U' && *code != 'V') return;
    if (!zarri_take_count(&rest, &count) || *rest != '\0' || count > INT32_MAX / 4) return;
    type->dtype = *code == 'S' ? ZARR_FIXED_BYTES : *code == 'U' ? ZARR_FIXED_UTF32 : ZARR_RAW;
    type->value_size = count * zarri_swap_width_of(type->dtype);
}
#else
#define zarri_read_raw_bits(spelt, type) false
#define zarri_read_numpy_sized(code, type) ((void)0)
#endif

static zarr_status zarri_read_v3_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    const char *settings, *name = zarri_extension(json, &settings);
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint64_t size;
    zarri_spell_type(name, spelt);
    if (zarri_read_raw_bits(spelt, type)) return ZARR_OK;
    type->dtype = zarr_dtype_from_name(spelt);
    if (type->dtype == 0) return zarri_unknown_type(reader, name);
    type->value_size = zarr_dtype_size(type->dtype);
    if (zarri_is_record(type->dtype)) return zarri_read_record(reader, zarri_json_get(settings, "fields"), type);
    if (zarri_is_time(type->dtype)) return zarri_read_v3_time(reader, settings, type);
    if (!zarri_is_sized(type->dtype)) return ZARR_OK;
    if (!zarri_json_unsigned(zarri_json_get(settings, "length_bytes"), INT32_MAX, &size) || size == 0 ||
        (size_t)size % zarri_swap_width_of(type->dtype) != 0)
        return ZARRI_BAD_TYPE(reader, json, "expected length_bytes, for at least one whole character");
    type->value_size = (size_t)size;
    return ZARR_OK;
}

#if !defined(ZARR_NO_V2) || ZARRI_FILTERS
/* NumPy's letter and size, for the types of v3's core. */
static uint32_t zarri_core_type_of(const char *code) {
    char known[8];
    for (uint32_t candidate = ZARR_BOOL; candidate <= ZARR_COMPLEX128; candidate++) {
        zarri_text text = zarri_text_over(known, sizeof known);
        zarri_text_print(&text, "%c%d", zarri_dtype_of(candidate)->kind, zarri_dtype_of(candidate)->size);
        if (strcmp(code, known) == 0) return candidate;
    }
    return 0;
}

/* Besides "<i4", it takes v3's names: numcodecs' settings have NumPy's, and tensorstore's v2 those that NumPy lacks. */
static zarr_status zarri_read_numpy_name(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    char spelt[ZARRI_MAX_TYPE_NAME];
    zarri_spell_type(json, spelt);
    const char *code = spelt + (spelt[0] != '\0' && strchr("<>|=", spelt[0]) != NULL);
    const uint32_t time = *code == 'M' ? ZARR_DATETIME64 : *code == 'm' ? ZARR_TIMEDELTA64 : 0;
    type->dtype = zarri_core_type_of(code);
    if (type->dtype == 0) type->dtype = zarr_dtype_from_name(code);
    type->value_size = zarr_dtype_size(type->dtype);
    zarri_read_numpy_sized(code, type);
    if (zarri_is_time(time)) {
        type->dtype = time;
        ZARRI_TRY(zarri_read_numpy_time(reader, code + 1, type));
    } else if (zarri_is_time(type->dtype)) {
        ZARRI_TRY(zarri_read_numpy_time(reader, "8", type));
    }
    if (type->value_size == 0) return zarri_unknown_type(reader, json);
    type->big_endian = *spelt == '>' && zarri_swap_width_of(type->dtype) > 1;
    return ZARR_OK;
}

static zarr_status zarri_read_numpy_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    if (!zarri_json_opens(json, '[')) return zarri_read_numpy_name(reader, json, type);
    if (ZARRI_RECORDS) return zarri_read_record(reader, json, type);
    return ZARRI_FAIL(reader->call, ZARR_ERR_UNSUPPORTED, "records need ZARR_WITH_RECORDS");
}

ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    return reader->v3 ? zarri_read_v3_type(reader, json, type) : zarri_read_numpy_type(reader, json, type);
}
#else
ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type) {
    return zarri_read_v3_type(reader, json, type);
}
#endif

ZARRI_PRIVATE zarr_status zarri_parse_type(zarri_call *call, zarri_meta *meta, const char *json, bool v3,
                                           zarr_field *type) {
    const zarri_type_reader reader = {call, meta, v3, 0};
    memset(type, 0, sizeof *type);
    return zarri_read_type(&reader, json, type);
}

ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype) {
    const size_t limit = call->store->options.max_chunk_bytes;
    ZARRI_TRY(zarri_parse_type(call, meta, dtype, !ZARRI_IS_V2(meta->format), &meta->type));
    zarri_meta_adopt_type(meta);
    if (ZARRI_IS_V2(meta->format)) meta->top.big_endian = meta->type.big_endian;
    /* Before a fill value of that size is allocated. */
    if (!zarri_has_settings(meta->dtype) || meta->value_size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a %s of %llu bytes exceeds max_chunk_bytes, %zu", "value",
                      ZARRI_ULL(meta->value_size), limit);
}

/* ---- src/format/dtype_records.c ---- */
/* Reads the fields of a record, and lays them out. */

#ifdef ZARR_NO_V2
#define zarri_read_field_shape(reader, json, field) ZARRI_BAD_TYPE(reader, json, "only v2 gives a field a shape")
#else
static zarr_status zarri_read_field_shape(const zarri_type_reader *reader, const char *json, zarr_field *field) {
    const bool listed = *json == '[';
    const size_t rank = listed ? zarri_json_count(json) : 1;
    if (rank > ZARR_MAX_RANK) return ZARRI_FAIL(reader->call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes");
    uint64_t count = rank > 0,
             *shape = (uint64_t *)zarri_meta_allocate(reader->call, reader->meta, rank * sizeof *shape);
    if ((field->shape = shape) == NULL) return ZARR_ERR_MEMORY;
    for (const char *axis = listed ? zarri_json_first(json) : json; field->rank < rank; axis = zarri_json_next(axis)) {
        uint64_t *length = &shape[field->rank++];
        if (!zarri_json_unsigned(axis, INT32_MAX, length) || *length == 0)
            return ZARRI_BAD_TYPE(reader, json, "expected a field's shape, with no length of 0");
        count = zarri_multiply(count, *length);
    }
    field->count = (size_t)ZARRI_MIN(count, UINT32_MAX);
    return ZARR_OK;
}
#endif

/* A field is an object, or a list of its name, its type and in v2 perhaps a shape. NumPy may give a title with a name.
 */
static zarr_status zarri_read_field(const zarri_type_reader *reader, const char *json, zarr_field *field) {
    const bool listed = zarri_json_opens(json, '[');
    const char *name = listed ? zarri_json_first(json) : zarri_json_get(json, "name");
    const char *type = listed && name != NULL ? zarri_json_next(name) : zarri_json_get(json, "data_type");
    const char *shape = listed && type != NULL ? zarri_json_next(type) : NULL;
    zarri_bytes copy;
    if (zarri_json_opens(name, '[') && zarri_json_count(name) == 2) name = zarri_json_next(zarri_json_first(name));
    if (!zarri_json_opens(name, '"')) return ZARRI_BAD_TYPE(reader, json, "expected a field's name and type");
    ZARRI_TRY(zarri_meta_copy_string(reader->call, reader->meta, name, &copy));
    field->name = (const char *)copy.data;
    ZARRI_TRY(zarri_read_type(reader, type, field));
    if (field->value_size == 0) return ZARRI_BAD_TYPE(reader, json, "a field must have a fixed size");
    return shape != NULL ? zarri_read_field_shape(reader, shape, field) : ZARR_OK;
}

/* By a hash table, since a record may have many fields. Padding has no name. */
static zarr_status zarri_check_field_names(const zarri_type_reader *reader, const zarr_field *fields, size_t count) {
    const char **seen = (const char **)zarri_allocate_zeroed(reader->call, 2 * (uint64_t)count * sizeof *seen, false);
    const char *repeated = NULL;
    if (seen == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < count && repeated == NULL; i++) {
        const char *name = fields[i].name;
        size_t slot = (size_t)(zarri_hash(0, name, strlen(name)) >> 32) % (2 * count);
        while (seen[slot] != NULL && strcmp(seen[slot], name) != 0) slot = (slot + 1) % (2 * count);
        if (*name != '\0') repeated = seen[slot];
        seen[slot] = name;
    }
    zarri_release(reader->call->allocator, (const void *)seen);
    return repeated == NULL ? ZARR_OK
                            : ZARRI_FAIL(reader->call, ZARR_ERR_METADATA, "two fields are named \"%s\"", repeated);
}

ZARRI_PRIVATE zarr_status zarri_read_record(const zarri_type_reader *outer, const char *list, zarr_field *type) {
    zarri_type_reader reader = *outer;
    const size_t count = zarri_json_opens(list, '[') ? zarri_json_count(list) : 0;
    if (count == 0) return ZARRI_BAD_TYPE(&reader, list, "expected a list of fields");
    if (++reader.depth > ZARRI_MAX_RECORD_NESTING)
        return ZARRI_FAIL(reader.call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_RECORD_NESTING, "nested records");
    zarr_field *fields = (zarr_field *)zarri_meta_allocate(reader.call, reader.meta, (uint64_t)count * sizeof *fields);
    if (fields == NULL) return ZARR_ERR_MEMORY;
    type->dtype = ZARR_RECORD;
    type->fields = fields;
    for (const char *json = zarri_json_first(list); json != NULL; json = zarri_json_next(json)) {
        zarr_field *field = &fields[type->field_count++];
        ZARRI_TRY(zarri_read_field(&reader, json, field));
        field->offset = type->value_size;
        if (field->offset + (uint64_t)field->value_size * ZARRI_MAX(field->count, 1) > INT32_MAX)
            return ZARRI_FAIL(reader.call, ZARR_ERR_LIMIT, "a record exceeds 2 GiB");
        type->value_size += zarri_field_size(field);
    }
    return zarri_check_field_names(&reader, fields, count);
}

/* ---- src/format/dtype_times.c ---- */
/* Reads the units of datetime64 and timedelta64. */

ZARRI_PRIVATE bool zarri_parse_time_unit(const char *text, const char *end, uint32_t *scale, const char **unit) {
    *scale = 1;
    zarri_take_count(&text, scale);
    if (zarri_after(text, "\xce\xbcs") == end) {
        *unit = "us";
        return true;
    }
    for (*unit = "generic\0Y\0M\0W\0D\0h\0m\0s\0ms\0us\0ns\0ps\0fs\0as\0"; **unit != '\0'; *unit += strlen(*unit) + 1)
        if (zarri_after(text, *unit) == end) return true;
    return false;
}

static zarr_status zarri_keep_time_unit(const zarri_type_reader *reader, uint64_t scale, const char *unit,
                                        zarr_field *type) {
    const size_t capacity = sizeof "2147483647generic";
    char *kept = (char *)zarri_meta_allocate(reader->call, reader->meta, capacity);
    if (kept == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(kept, capacity);
    if (scale > 1) zarri_text_print(&text, "%llu", ZARRI_ULL(scale));
    zarri_text_print(&text, "%s", unit);
    type->time_unit = kept;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_read_v3_time(const zarri_type_reader *reader, const char *settings, zarr_field *type) {
    const char *given_scale = zarri_json_get(settings, "scale_factor"), *unit;
    char spelt[ZARRI_MAX_TYPE_NAME];
    uint64_t scale = 1;
    uint32_t in_unit;
    zarri_spell_type(zarri_json_get(settings, "unit"), spelt);
    if (!zarri_parse_time_unit(spelt, spelt + strlen(spelt), &in_unit, &unit) || in_unit != 1 ||
        (given_scale != NULL && !zarri_json_unsigned(given_scale, INT32_MAX, &scale)))
        return ZARRI_BAD_TYPE(reader, settings, "expected a unit and a scale_factor");
    return zarri_keep_time_unit(reader, scale, unit, type);
}

ZARRI_PRIVATE zarr_status zarri_read_numpy_time(const zarri_type_reader *reader, const char *rest, zarr_field *type) {
    const char *end = rest + strlen(rest) - 1, *unit = "generic";
    uint32_t scale = 1;
    if (*rest != '8') return ZARR_OK;
    if (end != rest && (rest[1] != '[' || *end != ']' || !zarri_parse_time_unit(rest + 2, end, &scale, &unit)))
        return ZARR_OK;
    type->value_size = 8;
    return zarri_keep_time_unit(reader, scale, unit, type);
}

/* ---- src/format/dtype_write.c ---- */
/* Checks a caller's data type, and spells it as v3 or NumPy does. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_field zarri_type_of_desc(const zarr_array_desc *desc) {
    zarr_field type = ZARR_ZERO_INIT;
    type.dtype = desc->dtype;
    type.value_size = desc->value_size;
    type.time_unit = desc->time_unit;
    type.fields = desc->fields;
    type.field_count = desc->field_count;
    return type;
}

static const char *zarri_find_field_fault(const zarr_field *field, uint32_t format) {
    if (field->name == NULL || !zarri_is_utf8(field->name, strlen(field->name))) return "a field needs a name in UTF-8";
    if (zarri_is_item(field->dtype)) return "a field must have a fixed size";
    uint64_t count = field->rank > 0 ? 1 : field->count;
    if (field->rank > 0 && (field->shape == NULL || field->rank > ZARR_MAX_RANK)) return "a field's shape is not valid";
    for (uint32_t axis = 0; axis < field->rank; axis++) count = zarri_multiply(count, field->shape[axis]);
    if (count != field->count) return "a field's count is not that of its shape";
    if (!ZARRI_IS_V2(format) && (field->count > 1 || *field->name == '\0'))
        return "a field that is an array, or has an empty name, needs format 2";
    return NULL;
}

/* What is wrong with the settings of a type that this build has, or NULL. */
static const char *zarri_find_type_fault(const zarr_field *type, unsigned depth) {
    const char *unit = type->time_unit;
    uint32_t scale;
    if (zarri_is_record(type->dtype)) {
        if (type->fields == NULL || type->field_count == 0) return "a record needs fields";
        return depth == ZARRI_MAX_RECORD_NESTING ? "records are nested too deeply" : NULL;
    }
    if (zarri_is_time(type->dtype) &&
        (unit == NULL || !zarri_parse_time_unit(unit, unit + strlen(unit), &scale, &unit)))
        return "a time needs a time_unit, such as \"s\" or \"10ms\"";
    if (!zarri_is_sized(type->dtype)) return NULL;
    const bool whole = type->value_size > 0 && type->value_size % zarri_swap_width_of(type->dtype) == 0;
    return whole && type->value_size <= INT32_MAX / 4
               ? NULL
               : "value_size must be that of one or more whole characters, below 512 MiB";
}

ZARRI_PRIVATE zarr_status zarri_check_type(zarri_call *call, const zarr_field *type, uint32_t format, unsigned depth) {
    if (type->dtype == 0 || type->dtype > ZARR_UINT4) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "dtype is not valid");
    if (zarri_dtype_of(type->dtype) == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY left data type %u out", (unsigned)type->dtype);
    const char *fault = zarri_find_type_fault(type, depth);
    for (size_t i = 0; zarri_is_record(type->dtype) && fault == NULL && i < type->field_count; i++) {
        ZARRI_TRY(zarri_check_type(call, &type->fields[i], format, depth + 1));
        fault = zarri_find_field_fault(&type->fields[i], format);
    }
    return fault == NULL ? ZARR_OK : ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
}

static void zarri_add_fields(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    const bool v2 = ZARRI_IS_V2(format);
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        zarri_text_print(text, "%s%s", i > 0 ? ", " : "[", v2 ? "[" : "{\"name\": ");
        zarri_json_add_string(text, field->name, strlen(field->name));
        zarri_text_print(text, v2 ? ", " : ", \"data_type\": ");
        zarri_add_type(text, field, format, big_endian || field->big_endian);
        if (v2 && field->count > 0) {
            const uint64_t flat = field->count;
            zarri_text_print(text, ", ");
            zarri_json_add_lengths(text, field->rank > 0 ? field->shape : &flat, ZARRI_MAX(field->rank, 1));
        }
        zarri_text_print(text, v2 ? "]" : "}");
    }
    zarri_text_print(text, "]");
}

static void zarri_add_numpy_type(zarri_text *text, const zarr_field *type, bool big_endian) {
    const zarri_dtype *row = zarri_dtype_of(type->dtype);
    const size_t width = zarri_swap_width_of(type->dtype);
    uint32_t scale = 1;
    const char *unit = "generic";
    zarri_text_print(text, "\"%c%c%zu",
                     width == 1   ? '|'
                     : big_endian ? '>'
                                  : '<',
                     row->kind, zarri_is_sized(type->dtype) ? type->value_size / width : row->size);
    if (zarri_is_time(type->dtype))
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
    if (scale > 1) zarri_text_print(text, "[%u%s]", (unsigned)scale, unit);
    else if (*unit != 'g') zarri_text_print(text, "[%s]", unit);
    zarri_text_print(text, "\"");
}

static void zarri_add_v3_settings(zarri_text *text, const zarr_field *type, bool big_endian) {
    if (zarri_is_record(type->dtype)) {
        zarri_text_print(text, "\"fields\": ");
        zarri_add_fields(text, type, 3, big_endian);
    } else if (zarri_is_sized(type->dtype)) {
        zarri_text_print(text, "\"length_bytes\": %zu", type->value_size);
    } else if (zarri_is_time(type->dtype)) {
        uint32_t scale;
        const char *unit;
        zarri_parse_time_unit(type->time_unit, strchr(type->time_unit, '\0'), &scale, &unit);
        zarri_text_print(text, "\"unit\": \"%s\", \"scale_factor\": %u", unit, (unsigned)scale);
    }
}

ZARRI_PRIVATE void zarri_add_type(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian) {
    const char *name = zarr_dtype_name(type->dtype);
    if (ZARRI_IS_V2(format) && !zarri_is_small(type->dtype)) {
        if (zarri_is_record(type->dtype)) zarri_add_fields(text, type, format, big_endian);
        else if (zarri_is_item(type->dtype)) zarri_text_print(text, "\"|O\"");
        else zarri_add_numpy_type(text, type, big_endian);
    } else if (zarri_has_settings(type->dtype)) {
        zarri_text_print(text, "{\"name\": \"%s\", \"configuration\": {", name);
        zarri_add_v3_settings(text, type, big_endian);
        zarri_text_print(text, "}}");
    } else {
        zarri_text_print(text, "\"%s\"", name);
    }
}

#endif

/* ---- src/format/extra_codecs.c ---- */
/* Finds the codecs of a store's options, and tells each what it will get. */
#if ZARRI_MORE_CODECS

ZARRI_PRIVATE const zarr_codec *zarri_find_extra_codec(const zarr_store *store, const char *name) {
    for (size_t i = 0; i < store->options.codec_count; i++)
        if (zarri_names_codec(name, store->options.codecs[i].name)) return &store->options.codecs[i];
    return NULL;
}

/* Whether the level's last codec gets a chunk of known shape, with one value for each of the caller's. */
static bool zarri_last_codec_gets_values(const zarri_meta *meta, const zarri_level *level) {
    size_t value_size = meta->value_size;
    for (size_t i = 0; i + 1 < level->chain.count; i++) {
        const zarri_filter *filter = level->chain.codecs[i].filter;
        if (filter == NULL || filter->id == ZARRI_PACKBITS || filter->plain_size != value_size) return false;
        value_size = filter->stored_size;
    }
    return level->inner == NULL && ZARRI_GRID(level) == NULL && !meta->variable;
}

static zarr_status zarri_describe_values(zarri_call *call, zarri_meta *meta, const zarri_level *level,
                                         zarr_codec_call *values) {
    const zarri_filter *filter = level->chain.count > 1 ? level->chain.codecs[level->chain.count - 2].filter : NULL;
    uint64_t *shape = (uint64_t *)zarri_meta_allocate(call, meta, meta->rank * sizeof *shape);
    if (shape == NULL) return ZARR_ERR_MEMORY;
    for (uint32_t i = 0; i < meta->rank; i++) shape[i] = level->shape[level->order[i]];
    values->rank = meta->rank;
    values->shape = shape;
    values->dtype = filter != NULL ? filter->stored.dtype : meta->dtype;
    values->value_size = filter != NULL ? filter->stored_size : meta->value_size;
    values->big_endian = filter != NULL ? filter->stored.big_endian : level->big_endian;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_bind_extra_codec(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const zarr_codec *callbacks, const char *settings) {
    if (settings == NULL) settings = "{}";
    const size_t size = (size_t)(zarri_json_end(settings) - settings);
    zarri_extra_codec *extra = (zarri_extra_codec *)zarri_meta_allocate(call, meta, (uint64_t)size + sizeof *extra + 1);
    if (extra == NULL) return ZARR_ERR_MEMORY;
    zarri_extra_codec_init(extra, callbacks);
    extra->constants.settings = (const char *)memcpy(extra + 1, settings, size);
    level->chain.codecs[level->chain.count - 1].kind = &extra->kind;
    if (zarri_last_codec_gets_values(meta, level)) return zarri_describe_values(call, meta, level, &extra->constants);
    if (!callbacks->encodes_arrays) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the %s codec needs chunks of values, all of one shape",
                      callbacks->name);
}

#endif

/* ---- src/format/fill.c ---- */
/* Reads fill values. */

/* A byte string may be a list of bytes. */
static bool zarri_parse_byte_list(const char *list, uint8_t *out, size_t size) {
    const char *byte = zarri_json_first(list);
    for (size_t at = 0; at < size; at++, byte = zarri_json_next(byte))
        if (!zarri_parse_scalar(byte, ZARR_UINT8, true, out + at)) return false;
    return byte == NULL;
}

static bool zarri_to_utf32(zarri_bytes text, uint8_t *out, size_t size) {
    const char *at = (const char *)text.data, *end = at + text.size;
    for (size_t made = 0; made < size && at < end; made += 4)
        zarri_store(out + made, 4, zarri_host_is_big_endian(), zarri_take_character(&at));
    return at == end;
}

typedef struct zarri_fill_reader {
    zarri_call *call;
    const zarri_meta *meta;
    bool must_fit;
    bool valid;
} zarri_fill_reader;

#if ZARRI_FILTERS
/* In v3 the order of all fields is the chunk's, which the first filter has taken over if it matters. */
static void zarri_record_from_disk(const zarri_meta *meta, const zarr_field *type, uint8_t *value) {
    const zarri_filter *first = zarri_first_filter(meta);
    bool big_endian = meta->format == 3 && zarri_chunk_level(meta)->big_endian;
    if (first != NULL && first->id == ZARRI_TRANSLATE) big_endian = first->stored.big_endian;
    zarri_translate_values(type, big_endian, value, 1, 0, false);
}
#else
#define zarri_record_from_disk(meta, type, value) ((void)0)
#endif

/* Bytes are base64, but netCDF writes a character as itself. */
static zarr_status zarri_parse_text(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                    uint8_t *out) {
    const size_t capacity = (size_t)(zarri_json_end(value) - value);
    char *copy = (char *)zarri_allocate(reader->call, capacity);
    if (copy == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(copy, capacity);
    zarri_json_unescape(&text, value);
    zarri_bytes bytes = zarri_bytes_of(copy, text.size);
    if (type->dtype == ZARR_FIXED_UTF32) {
        reader->valid = zarri_to_utf32(bytes, out, type->value_size);
    } else {
        const bool padded = type->dtype == ZARR_FIXED_BYTES, decoded = zarri_decode_base64(&bytes);
        reader->valid = (decoded || (padded && ZARRI_IS_V2(reader->meta->format))) &&
                        (padded || bytes.size == 0 ? bytes.size <= type->value_size : bytes.size == type->value_size);
        if (reader->valid) memcpy(out, bytes.data, bytes.size);
        if (type->dtype == ZARR_RECORD) zarri_record_from_disk(reader->meta, type, out);
    }
    zarri_release(reader->call->allocator, copy);
    return ZARR_OK;
}

static zarr_status zarri_parse_fixed(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                     uint8_t *out);

#if ZARRI_MORE_CHECKS
/* A record may have thousands of fields. */
#define zarri_index_fields(call, members, object) zarri_json_index_build(call, members, object, false)
#define zarri_find_field(members, object, name) zarri_json_index_find(members, name)
#else
#define zarri_index_fields(call, members, object) ZARR_OK
#define zarri_find_field(members, object, name) zarri_json_member(object, name)
#endif

static zarr_status zarri_parse_record(zarri_fill_reader *reader, const zarr_field *type, const char *object,
                                      uint8_t *out) {
    zarri_json_index members = ZARR_ZERO_INIT;
    zarr_status status = zarri_index_fields(reader->call, &members, object);
    for (size_t i = 0; status == ZARR_OK && reader->valid && i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        status = zarri_parse_fixed(reader, field, zarri_find_field(&members, object, field->name), out + field->offset);
        reader->valid = reader->valid && field->count <= 1;
    }
    zarri_release(reader->call->allocator, members.entries);
    return status;
}

/* `out` starts as zeros, which v2 writers spell as 0 for any type. */
static zarr_status zarri_parse_fixed(zarri_fill_reader *reader, const zarr_field *type, const char *value,
                                     uint8_t *out) {
    uint64_t zero;
    if (!zarri_is_record(type->dtype) && !zarri_is_sized(type->dtype))
        reader->valid = zarri_parse_scalar(value, type->dtype, reader->must_fit, out);
    else if (zarri_json_opens(value, '"')) return zarri_parse_text(reader, type, value, out);
    else if (zarri_json_opens(value, '{') && type->dtype == ZARR_RECORD)
        return zarri_parse_record(reader, type, value, out);
    else if (zarri_json_opens(value, '[') && type->dtype == ZARR_RAW)
        reader->valid = zarri_parse_byte_list(value, out, type->value_size);
    else reader->valid = zarri_json_unsigned(value, 0, &zero);
    return ZARR_OK;
}

/* Without a fill value, zarr-python leaves out chunks of NaT. A filter that narrows times could not hold that. */
static bool zarri_defaults_to_nat(const zarri_meta *meta) {
    const zarri_filter *first = zarri_first_filter(meta);
    return ZARRI_IS_V2(meta->format) && zarri_is_time(meta->dtype) && (first == NULL || first->stored_size == 8);
}

static uint8_t *zarri_allocate_fill(zarri_call *call, zarri_meta *meta, size_t size) {
    uint8_t *fill = (uint8_t *)zarri_meta_allocate(call, meta, size);
    meta->fill = zarri_bytes_of(fill, size);
    return fill;
}

static zarr_status zarri_parse_item_fill(zarri_fill_reader *reader, zarri_meta *meta, const char *value) {
    uint64_t zero;
    if (zarri_json_opens(value, '"')) {
        ZARRI_TRY(zarri_meta_copy_string(reader->call, meta, value, &meta->fill));
        if (meta->dtype == ZARR_BYTES) reader->valid = zarri_decode_base64(&meta->fill) || ZARRI_IS_V2(meta->format);
        return ZARR_OK;
    }
    const bool listed = meta->dtype == ZARR_BYTES && zarri_json_opens(value, '[');
    uint8_t *fill = zarri_allocate_fill(reader->call, meta, listed ? zarri_json_count(value) : 0);
    if (fill == NULL) return ZARR_ERR_MEMORY;
    if (listed) reader->valid = zarri_parse_byte_list(value, fill, meta->fill.size);
    else if (meta->has_fill) reader->valid = zarri_json_unsigned(value, 0, &zero);
    return ZARR_OK;
}

static zarr_status zarri_parse_fixed_fill(zarri_fill_reader *reader, zarri_meta *meta, const char *value) {
    uint8_t *fill = zarri_allocate_fill(reader->call, meta, meta->value_size);
    if (fill == NULL) return ZARR_ERR_MEMORY;
    if (meta->has_fill) return zarri_parse_fixed(reader, &meta->type, value, fill);
    if (zarri_defaults_to_nat(meta)) zarri_parse_scalar("\"NaT\"", meta->dtype, false, fill);
    return ZARR_OK;
}

/* v2 writers give strings a number, which some readers spell out. As with null, no chunk may then be left out. */
static bool zarri_declares_fill(const zarri_meta *meta, const char *value) {
    if (value == NULL || *value == 'n') return false;
    if (!ZARRI_IS_V2(meta->format)) return true;
    if (ZARRI_IS_VARIABLE(meta)) return strchr("\"[{", *value) != NULL;
    return *value != '0' || !zarri_is_sized(meta->dtype) || meta->dtype == ZARR_RAW;
}

#if ZARRI_MESSAGES
static zarr_status zarri_bad_fill(zarri_call *call, uint32_t dtype, const char *value) {
    char expected[48];
    zarri_text text = zarri_text_over(expected, sizeof expected);
    zarri_text_print(&text, "expected a value of type %s", zarr_dtype_name(dtype));
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "fill_value", value, expected);
}
#else
#define zarri_bad_fill(call, dtype, value) ZARRI_FAIL(call, ZARR_ERR_METADATA, "fill_value is not valid")
#endif

ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value, bool must_fit) {
    zarri_fill_reader reader = {call, meta, must_fit, value != NULL || ZARRI_IS_V2(meta->format)};
    meta->has_fill = zarri_declares_fill(meta, value);
    ZARRI_TRY(ZARRI_IS_VARIABLE(meta) ? zarri_parse_item_fill(&reader, meta, value)
                                      : zarri_parse_fixed_fill(&reader, meta, value));
    return reader.valid ? ZARR_OK : zarri_bad_fill(call, meta->dtype, value);
}

/* ---- src/format/fill_write.c ---- */
/* Writes fill values. */
#ifndef ZARR_NO_WRITE

static void zarri_add_utf32(zarri_text *text, zarri_bytes bytes) {
    zarri_text_add(text, "\"", 1);
    for (size_t at = 0; at < bytes.size; at += 4) {
        const uint32_t code = (uint32_t)zarri_load(bytes.data + at, 4, zarri_host_is_big_endian());
        if (code >= ' ' && code <= '~' && code != '"' && code != '\\') zarri_text_print(text, "%c", (char)code);
        else zarri_json_add_escaped(text, code);
    }
    zarri_text_add(text, "\"", 1);
}

static zarri_bytes zarri_without_padding(zarri_bytes bytes, size_t width) {
    while (bytes.size > 0 && zarri_load(bytes.data + bytes.size - width, width, false) == 0) bytes.size -= width;
    return bytes;
}

static void zarri_add_fixed(zarri_text *text, const zarr_field *type, const uint8_t *value, uint32_t format) {
    const bool v2 = ZARRI_IS_V2(format);
    const zarri_bytes bytes = {value, type->value_size};
    if (!zarri_is_record(type->dtype) && !zarri_is_sized(type->dtype)) {
        zarri_add_scalar(text, type->dtype, value, v2);
    } else if (type->dtype == ZARR_FIXED_UTF32) {
        zarri_add_utf32(text, zarri_without_padding(bytes, 4));
    } else if (type->dtype != ZARR_RECORD || v2) {
        zarri_add_base64(text, type->dtype == ZARR_FIXED_BYTES ? zarri_without_padding(bytes, 1) : bytes);
    } else {
        for (const zarr_field *field = type->fields; field < type->fields + type->field_count; field++) {
            zarri_text_print(text, field == type->fields ? "{" : ", ");
            zarri_json_add_string(text, field->name, strlen(field->name));
            zarri_text_print(text, ": ");
            zarri_add_fixed(text, field, value + field->offset, format);
        }
        zarri_text_print(text, "}");
    }
}

ZARRI_PRIVATE void zarri_add_fill(zarri_text *text, const zarri_meta *meta) {
    if (ZARRI_IS_V2(meta->format) && !meta->has_fill) zarri_text_print(text, "null");
    else if (ZARRI_IS_VARIABLE(meta) && meta->dtype == ZARR_STRING)
        zarri_json_add_string(text, (const char *)meta->fill.data, meta->fill.size);
    else if (ZARRI_IS_VARIABLE(meta)) zarri_add_base64(text, meta->fill);
    else zarri_add_fixed(text, &meta->type, meta->fill.data, meta->format);
}

#endif

/* ---- src/format/filters.c ---- */
/* Reads the settings of filters. Each takes the type that the one before it makes. */
#if ZARRI_FILTERS

typedef struct zarri_new_filter {
    zarri_call *call;
    zarri_meta *meta;
    const char *name;
    const char *settings;
    zarri_filter *filter;
} zarri_new_filter;

ZARRI_PRIVATE int zarri_filter_named(const char *name) {
    const int bare = zarri_json_choice(name, ZARRI_FILTER_NAMES(""));
    return bare >= 0 ? bare : zarri_json_choice(name, ZARRI_FILTER_NAMES("numcodecs."));
}

static zarr_status zarri_bad_setting(const zarri_new_filter *made, const char *what, const char *expected) {
    return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, what, zarri_json_get(made->settings, what), expected);
}

/* `kinds` has NumPy's letters. */
static zarr_status zarri_expect_kinds(const zarri_new_filter *made, const char *kinds) {
    const uint32_t both[] = {made->filter->plain.dtype, made->filter->stored.dtype};
    for (size_t i = 0; i < 2; i++)
        if (strchr(kinds, zarri_dtype_of(both[i])->kind) == NULL)
            return ZARRI_FAIL(made->call, ZARR_ERR_UNSUPPORTED, "the %s filter does not take %s",
                              zarri_filter_kind(made->filter->id)->name, zarr_dtype_name(both[i]));
    return ZARR_OK;
}

/* numcodecs names both types, and views the bytes as the first whatever they were. An absent one changes nothing. */
static zarr_status zarri_read_types(const zarri_new_filter *made, const char *plain_name, const char *stored_name) {
    const char *given[] = {zarri_json_get(made->settings, plain_name), zarri_json_get(made->settings, stored_name)};
    zarri_numeric *types[] = {&made->filter->plain, &made->filter->stored};
    const char *units[] = {NULL, NULL};
    for (size_t i = 0; i < 2; i++) {
        zarr_field type;
        *types[i] = *types[0];
        if (given[i] == NULL) continue;
        ZARRI_TRY(zarri_parse_type(made->call, made->meta, given[i], made->filter->id == ZARRI_CAST_VALUE, &type));
        types[i]->dtype = (uint8_t)type.dtype;
        types[i]->big_endian = type.big_endian;
        units[i] = type.time_unit;
    }
    if (units[0] == NULL || units[1] == NULL || strcmp(units[0], units[1]) == 0) return ZARR_OK;
    return ZARRI_JSON_FAIL(made->call, ZARR_ERR_UNSUPPORTED, stored_name, given[1],
                           "a change of unit is not supported");
}

/* An optional word; the first of `words` is the default. */
static zarr_status zarri_read_word(const zarri_new_filter *made, const char *what, const char *words, uint8_t *choice) {
    const char *word = zarri_json_get(made->settings, what);
    const int found = word != NULL ? zarri_json_choice(word, words) : 0;
    *choice = (uint8_t)found;
    return found >= 0 ? ZARR_OK : zarri_bad_setting(made, what, "that is not valid");
}

static zarr_status zarri_read_finite(const zarri_new_filter *made, const char *what, const char *absent, uint32_t dtype,
                                     double *real, uint64_t *bits) {
    const char *given = zarri_json_get(made->settings, what);
    uint8_t value[8];
    if (!zarri_parse_scalar(given != NULL ? given : absent, dtype, false, value) ||
        !zarri_is_finite(*real = zarri_get_real(zarri_in_memory(dtype), value)))
        return zarri_bad_setting(made, what, "expected a finite number of the values' type");
    *bits = zarri_get_bits(zarri_in_memory(dtype), value);
    return ZARR_OK;
}

static zarr_status zarri_read_scaling(const zarri_new_filter *made, bool optional, uint32_t dtype) {
    zarri_filter *filter = made->filter;
    ZARRI_TRY(zarri_read_finite(made, "offset", optional ? "0" : NULL, dtype, &filter->offset, &filter->whole_offset));
    ZARRI_TRY(zarri_read_finite(made, "scale", optional ? "1" : NULL, dtype, &filter->scale, &filter->whole_scale));
    return filter->scale > 0 || filter->scale < 0 ? ZARR_OK : zarri_bad_setting(made, "scale", "it must not be 0");
}

/* The scale is the least power of two that tells so many decimal digits apart. */
static zarr_status zarri_read_digits(const zarri_new_filter *made) {
    int32_t digits = 0;
    double decimal = 1, binary = 1;
    if (zarri_json_get(made->settings, "digits") == NULL)
        return zarri_bad_setting(made, "digits", "expected a whole number");
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "digits", -300, 300, &digits));
    for (int32_t i = 0; i < ZARRI_MAX(digits, -digits); i++) decimal *= 10;
    while (binary * (digits < 0 ? 2 : 1) < decimal) binary *= 2;
    made->filter->scale = digits < 0 ? 1 / binary : binary;
    return ZARR_OK;
}

static zarr_status zarri_read_keepbits(const zarri_new_filter *made) {
    uint64_t bits;
    if (!zarri_json_unsigned(zarri_json_get(made->settings, "keepbits"), UINT64_MAX, &bits) ||
        (bits == 0 && zarri_is_integer(made->filter->plain.dtype)))
        return zarri_bad_setting(made, "keepbits", "expected a number of bits");
    made->filter->bits = (uint8_t)ZARRI_MIN(bits, 64);
    return ZARR_OK;
}

static zarr_status zarri_read_scalar_map(const zarri_new_filter *made, bool decoding) {
    const char *list = zarri_json_get(zarri_json_get(made->settings, "scalar_map"), decoding ? "decode" : "encode");
    const uint32_t types[] = {made->filter->plain.dtype, made->filter->stored.dtype};
    const size_t count = zarri_json_count(list);
    zarri_scalar_map *map = &made->filter->maps[decoding];
    if (count > ZARRI_MAX_SCALAR_MAP)
        return ZARRI_FAIL(made->call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_SCALAR_MAP, "pairs in a scalar_map");
    map->pairs = (uint8_t(*)[2][8])zarri_meta_allocate(made->call, made->meta, count * sizeof *map->pairs);
    if (map->pairs == NULL) return ZARR_ERR_MEMORY;
    for (const char *pair = zarri_json_first(list); map->count < count; pair = zarri_json_next(pair), map->count++) {
        const char *from = zarri_json_first(pair);
        if (*pair != '[' || zarri_json_count(pair) != 2 ||
            !zarri_parse_scalar(from, types[decoding], false, map->pairs[map->count][0]) ||
            !zarri_parse_scalar(zarri_json_next(from), types[!decoding], false, map->pairs[map->count][1]))
            return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, "a pair in scalar_map", pair,
                                   "expected a value of each type");
    }
    return ZARR_OK;
}

/* The filters of v3 reserve all other settings. */
static zarr_status zarri_refuse_others(const zarri_new_filter *made, const char *known) {
    const char *name = zarri_json_opens(made->settings, '{') ? zarri_json_first(made->settings) : NULL;
    for (; name != NULL; name = zarri_json_next(zarri_json_next(name)))
        if (zarri_json_choice(name, known) < 0)
            return ZARRI_JSON_FAIL(made->call, ZARR_ERR_UNSUPPORTED, "a filter's setting", name,
                                   "that is not supported");
    return ZARR_OK;
}

static zarr_status zarri_read_cast_value(const zarri_new_filter *made) {
    zarri_filter *filter = made->filter;
    uint8_t wraps;
    ZARRI_TRY(zarri_refuse_others(made, "id\0data_type\0rounding\0out_of_range\0scalar_map\0"));
    if (zarri_json_get(made->settings, "data_type") == NULL)
        return zarri_bad_setting(made, "data_type", "expected a name");
    ZARRI_TRY(zarri_read_types(made, "", "data_type"));
    ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
    ZARRI_TRY(zarri_read_word(made, "rounding",
                              "nearest-even\0towards-zero\0towards-positive\0towards-negative\0nearest-away\0",
                              &filter->rules.rounding));
    ZARRI_TRY(zarri_read_word(made, "out_of_range", "clamp\0wrap\0", &wraps));
    if (wraps != 0 && !zarri_is_integer(filter->stored.dtype))
        return zarri_bad_setting(made, "out_of_range", "that needs an integer type");
    filter->rules.beyond = wraps != 0 ? ZARRI_WRAP : ZARRI_SPILL;
    filter->checks_range = zarri_json_get(made->settings, "out_of_range") == NULL;
    ZARRI_TRY(zarri_read_scalar_map(made, false));
    return zarri_read_scalar_map(made, true);
}

static zarr_status zarri_read_packbits(const zarri_new_filter *made) {
    zarri_filter *filter = made->filter;
    filter->highest_bit_first = made->meta->format == 2 || !zarri_json_is(made->name, "packbits");
    filter->stored.dtype = ZARR_UINT8;
    if (filter->highest_bit_first) {
        filter->padding = ZARRI_PADDING_BYTE_FIRST;
        filter->bits = 1;
        return zarr_dtype_size(filter->plain.dtype) == 1 ? ZARR_OK : zarri_expect_kinds(made, "b");
    }
    ZARRI_TRY(zarri_refuse_others(made, "first_bit\0last_bit\0padding_encoding\0"));
    ZARRI_TRY(zarri_expect_kinds(made, "biufcMm"));
    const int32_t all = filter->plain.dtype == ZARR_BOOL ? 1 : zarri_dtype_of(filter->plain.dtype)->bits;
    int32_t first = 0, last = all - 1;
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "first_bit", -1, all, &first));
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "last_bit", -1, all, &last));
    if (first < 0 || last < first || last >= all)
        return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, "packbits' configuration", made->settings,
                               "expected bits that the type has");
    filter->first_bit = (uint8_t)first;
    filter->bits = (uint8_t)(last - first + 1);
    return zarri_read_word(made, "padding_encoding", "none\0first_byte\0last_byte\0", &filter->padding);
}

static zarr_status zarri_read_filter(const zarri_new_filter *made) {
    switch (made->filter->id) {
    case ZARRI_ASTYPE:
        ZARRI_TRY(zarri_read_types(made, "decode_dtype", "encode_dtype"));
        return zarri_expect_kinds(made, "biufcMm");
    case ZARRI_BITROUND: ZARRI_TRY(zarri_expect_kinds(made, "iufcMm")); return zarri_read_keepbits(made);
    case ZARRI_QUANTIZE:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        ZARRI_TRY(zarri_expect_kinds(made, "f"));
        return zarri_read_digits(made);
    case ZARRI_FIXED_SCALE:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
        return zarri_read_scaling(made, false, ZARR_FLOAT64);
    case ZARRI_SCALE_OFFSET:
        ZARRI_TRY(zarri_refuse_others(made, "id\0offset\0scale\0"));
        ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
        return zarri_read_scaling(made, true, made->filter->plain.dtype);
    case ZARRI_CAST_VALUE: return zarri_read_cast_value(made);
    case ZARRI_DELTA:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        return zarri_expect_kinds(made, zarri_is_integer(made->filter->plain.dtype) ? "iuMm" : "iuf");
    default: return zarri_read_packbits(made);
    }
}

/* Adds a filter that so far changes nothing. */
static zarr_status zarri_begin_filter(zarri_call *call, zarri_meta *meta, zarri_level *level, int id,
                                      zarri_filter **filter) {
    const zarri_filter *before = level->chain.count > 0 ? level->chain.codecs[level->chain.count - 1].filter : NULL;
    zarri_numeric type = {(uint8_t)(level->chain.count == 0 && !meta->variable ? meta->dtype : +ZARR_UINT8),
                          level->big_endian};
    zarri_codec *codec;
    ZARRI_TRY(zarri_level_grow(call, meta, level, ZARRI_MAX_CODECS, &codec));
    if ((*filter = (zarri_filter *)zarri_meta_allocate(call, meta, sizeof **filter)) == NULL) return ZARR_ERR_MEMORY;
    codec->kind = zarri_filter_kind((unsigned)id);
    codec->filter = *filter;
    (*filter)->id = (uint8_t)id;
    (*filter)->plain = (*filter)->stored = before != NULL ? before->stored : type;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_add_filter(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const char *name, const char *settings) {
    zarri_new_filter made = {call, meta, name, settings, NULL};
    if (meta->variable && meta->format == 3)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, "it needs values of a fixed size");
    ZARRI_TRY(zarri_begin_filter(call, meta, level, zarri_filter_named(name), &made.filter));
    ZARRI_TRY(zarri_read_filter(&made));
    made.filter->plain_size = zarr_dtype_size(made.filter->plain.dtype);
    made.filter->stored_size = zarr_dtype_size(made.filter->stored.dtype);
    const bool first = level->chain.count == 1;
    const zarri_filter *before = first ? NULL : level->chain.codecs[level->chain.count - 2].filter;
    made.filter->first_plain_size = before != NULL ? before->first_plain_size : made.filter->plain_size;
    const bool follows_values = first ? zarri_is_number(meta->dtype) && meta->value_size == made.filter->plain_size
                                      : before != NULL && before->id < ZARRI_DELTA && !before->is_unforeseen &&
                                            before->stored_size == made.filter->plain_size;
    made.filter->is_unforeseen = !follows_values;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_fix_byte_order(zarri_call *call, zarri_meta *meta, zarri_level *level) {
    zarri_filter *filter;
    if (level->chain.count > 0) {
        filter = (zarri_filter *)(void *)zarri_unconst(level->chain.codecs[level->chain.count - 1].filter);
        filter->stored.big_endian = level->big_endian && filter->stored_size > 1;
        level->big_endian = false;
    } else if (zarri_differs_on_disk(&meta->type, level->big_endian)) {
        ZARRI_TRY(zarri_begin_filter(call, meta, level, ZARRI_TRANSLATE, &filter));
        filter->first_plain_size = filter->plain_size = filter->stored_size = meta->value_size;
        filter->type = meta->type;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE const zarri_filter *zarri_first_filter(const zarri_meta *meta) {
    const zarri_chain *chain = &zarri_chunk_level(meta)->chain;
    return chain->count > 0 ? chain->codecs->filter : NULL;
}

ZARRI_PRIVATE void zarri_value_for_filters(const zarri_meta *meta, uint8_t *out, const uint8_t *value) {
    memcpy(out, value, meta->value_size);
    if (zarri_chunk_level(meta)->big_endian != zarri_host_is_big_endian())
        zarri_swap_bytes(out, meta->value_size, zarri_swap_width(meta));
}

ZARRI_PRIVATE zarr_status zarri_check_filtered_fill(zarri_call *call, const zarri_meta *meta) {
    const zarri_chain *chain = &zarri_chunk_level(meta)->chain;
    uint8_t value[ZARRI_MAX_NUMBER_SIZE], stored[ZARRI_MAX_NUMBER_SIZE], back[ZARRI_MAX_NUMBER_SIZE];
    if (!zarri_is_number(meta->dtype)) return ZARR_OK;
    zarri_value_for_filters(meta, value, meta->fill.data);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_filter *filter = chain->codecs[i].filter;
        if (filter == NULL || filter->id >= ZARRI_DELTA || filter->is_unforeseen) break;
        const bool fits = zarri_filter_value(filter, stored, value, true);
        if (filter->id == ZARRI_CAST_VALUE &&
            !(fits && zarri_filter_value(filter, back, stored, false) &&
              zarri_same_number(zarri_get_number(filter->plain, value), zarri_get_number(filter->plain, back))))
            return ZARRI_FAIL(call, ZARR_ERR_METADATA,
                              "fill_value does not come back from the cast_value filter as it went in");
        memcpy(value, stored, filter->stored_size);
    }
    return ZARR_OK;
}

#endif

/* ---- src/format/grid.c ---- */
/* Rectilinear grids: along each axis, runs of cells of one length. */
#if ZARRI_GRIDS

ZARRI_PRIVATE bool zarri_parse_run(const char *entry, uint64_t *length, uint64_t *count) {
    const bool repeats = zarri_json_opens(entry, '[');
    const char *first = repeats ? zarri_json_first(entry) : entry;
    *count = 1;
    if (repeats &&
        (zarri_json_count(entry) != 2 || !zarri_json_unsigned(zarri_json_next(first), ZARRI_MAX_LENGTH, count)))
        return false;
    return zarri_json_unsigned(first, ZARRI_MAX_LENGTH, length) && *length > 0 && *count > 0;
}

static zarr_status zarri_parse_edges(zarri_call *call, zarri_meta *meta, uint32_t axis, const char *given) {
    zarri_edges *edges = &meta->top.grid[axis];
    const bool listed = zarri_json_opens(given, '[');
    zarri_run run = ZARR_ZERO_INIT;
    edges->runs = (zarri_run *)zarri_meta_allocate(call, meta, ((uint64_t)zarri_json_count(given) + 1) * sizeof run);
    if (edges->runs == NULL) return ZARR_ERR_MEMORY;
    for (const char *entry = listed ? zarri_json_first(given) : given; entry != NULL;
         entry = listed ? zarri_json_next(entry) : NULL) {
        uint64_t count;
        if (!zarri_parse_run(entry, &run.length, &count))
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "an entry of chunk_shapes", entry,
                                   "expected a length or [length, count], from 1 up");
        const bool begins = edges->count == 0 || edges->runs[edges->count - 1].length != run.length;
        if (begins && run.origin <= ZARRI_MAX_LENGTH) edges->runs[edges->count++] = run;
        meta->top.shape[axis] = ZARRI_MAX(meta->top.shape[axis], run.length);
        run.origin = zarri_add(run.origin, zarri_multiply(run.length, count));
        run.first_cell += count;
    }
    if (listed && run.origin < meta->shape[axis])
        return ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunk_shapes reach %llu on axis %u, whose length is %llu",
                          ZARRI_ULL(run.origin), (unsigned)axis, ZARRI_ULL(meta->shape[axis]));
    if (edges->count > 0) return ZARR_OK;
    meta->chunkless_axes |= 1U << axis;
    edges->runs[edges->count++].length = meta->top.shape[axis] = 1;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_grid(zarri_call *call, zarri_meta *meta, const char *settings) {
    const char *kind = zarri_json_get(settings, "kind"), *list = zarri_json_get(settings, "chunk_shapes");
    if (kind != NULL && !zarri_json_is(kind, "inline"))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "the grid's kind", kind, "that is not supported");
    if (!zarri_json_opens(list, '[') || zarri_json_count(list) != meta->rank)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "chunk_shapes", list, "expected an entry for each axis");
    meta->top.grid = (zarri_edges *)zarri_meta_allocate(call, meta, meta->rank * sizeof(zarri_edges));
    if (meta->top.grid == NULL) return ZARR_ERR_MEMORY;
    const char *given = zarri_json_first(list);
    for (uint32_t axis = 0; axis < meta->rank; axis++, given = zarri_json_next(given))
        ZARRI_TRY(zarri_parse_edges(call, meta, axis, given));
    return ZARR_OK;
}

ZARRI_PRIVATE bool zarri_divides_cells(const zarri_level *level, uint32_t axis, uint64_t length) {
    for (size_t i = 0; level->grid != NULL && i < level->grid[axis].count; i++)
        if (zarri_remainder(level->grid[axis].runs[i].length, length) != 0) return false;
    return true;
}

/* The run that holds a cell, or else a position. */
static zarri_run zarri_find_run(const zarri_level *level, uint32_t axis, uint64_t wanted, bool is_cell) {
    const zarri_run regular = {0, 0, level->shape[axis]};
    if (level->grid == NULL) return regular;
    const zarri_run *run = level->grid[axis].runs;
    for (size_t count = level->grid[axis].count; count > 1; count -= count / 2)
        if ((is_cell ? run[count / 2].first_cell : run[count / 2].origin) <= wanted) run += count / 2;
    return *run;
}

ZARRI_PRIVATE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length) {
    const zarri_run run = zarri_find_run(level, axis, cell, true);
    *length = run.length;
    return zarri_add(run.origin, zarri_multiply(cell - run.first_cell, run.length));
}

ZARRI_PRIVATE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position) {
    const zarri_run run = zarri_find_run(level, axis, position, false);
    return run.first_cell + zarri_divide(position - run.origin, run.length);
}

#endif

/* ---- src/format/keys.c ---- */
/* The paths of nodes and the keys of chunks. */

ZARRI_PRIVATE bool zarri_is_metadata_name(const char *name, size_t size) {
    const char *reserved =
        ZARRI_V3_NAME "\0" ZARRI_V2_ARRAY_NAME "\0" ZARRI_V2_GROUP_NAME "\0" ZARRI_V2_ATTRIBUTES_NAME "\0.zmetadata\0";
    for (; *reserved != '\0'; reserved += strlen(reserved) + 1)
        if (zarri_after(name, reserved) == name + size) return true;
    return false;
}

ZARRI_PRIVATE bool zarri_is_hidden_name(const char *name, size_t size) {
    return zarri_after(name, "._") != NULL || (size > 8 && zarri_after(name + size - 8, ".partial") != NULL);
}

/* zarr-python takes a backslash for a slash, and xarray then refuses the whole group. */
static bool zarri_is_reserved_name(const char *name, size_t size) {
    if (ZARRI_FULL && (zarri_is_hidden_name(name, size) || memchr(name, '\\', size) != NULL)) return true;
    return zarri_is_metadata_name(name, size) || zarri_after(name, "__") != NULL ||
           (size >= 7 && zarri_after(name + size - 7, ".__lock") != NULL) || !zarri_is_utf8(name, size);
}

ZARRI_PRIVATE size_t zarri_path_depth(const char *path) {
    size_t depth = *path != '\0';
    for (; *path != '\0'; path++) depth += *path == '/';
    return depth;
}

ZARRI_PRIVATE zarr_status zarri_check_group_depth(zarri_call *call, size_t depth) {
    const uint32_t asked = ZARRI_FULL ? call->store->options.max_group_depth : 0;
    const size_t limit = asked != 0 ? asked : ZARR_DEFAULT_MAX_GROUP_DEPTH;
    if (depth <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "groups nest deeper than max_group_depth, %zu", limit);
}

ZARRI_PRIVATE zarr_status zarri_clean_path(zarri_call *call, const char *path, bool creating, char **clean) {
    *clean = NULL;
    call->blamed = path = path != NULL ? path : "";
    if (call->store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the store");
    const size_t capacity = strlen(path) + 1;
    *clean = (char *)zarri_allocate(call, capacity);
    if (*clean == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(*clean, capacity);
    for (size_t size = 0; *path != '\0'; path += size + (path[size] == '/')) {
        size_t dots = 0;
        for (size = 0; path[size] != '\0' && path[size] != '/'; size++) dots += path[size] == '.';
        if (size == 0) continue;
        if ((dots == size && (creating || size <= 2)) || (creating && zarri_is_reserved_name(path, size)))
            return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a node cannot be named \"%.*s\"", (int)ZARRI_MIN(size, 64),
                              path);
        if (text.size > 0) zarri_text_add(&text, "/", 1);
        zarri_text_add(&text, path, size);
    }
    call->blamed = *clean;
    return ZARRI_FULL && creating ? zarri_check_group_depth(call, zarri_path_depth(*clean)) : ZARR_OK;
}

ZARRI_PRIVATE size_t zarri_key_capacity(const zarri_meta *meta, const char *path) {
    return strlen(path) + sizeof "/c" + meta->rank * sizeof "9223372036854775807";
}

ZARRI_PRIVATE void zarri_chunk_key(zarri_text *key, const zarri_meta *meta, const char *path, const uint64_t *cell) {
    zarri_text_print(key, "%s%s%s", path, *path != '\0' ? "/" : "",
                     meta->prefixed_keys ? "c"
                     : meta->rank == 0   ? "0"
                                         : "");
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if (axis > 0 || meta->prefixed_keys) zarri_text_add(key, &meta->separator, 1);
        zarri_text_print(key, "%llu", ZARRI_ULL(cell[axis]));
    }
}

/* Moves past a chunk's index, which has no leading zero. */
static const char *zarri_skip_index(const char *at) {
    if (*at < '0' || *at > '9') return NULL;
    if (*at == '0') return at + 1;
    while (*at >= '0' && *at <= '9') at++;
    return at;
}

ZARRI_PRIVATE bool zarri_is_chunk_key(const char *name, bool prefixed, char separator, uint32_t parts) {
    uint32_t found = 1;
    name = prefixed ? zarri_after(name, "c") : zarri_skip_index(name);
    for (; name != NULL && *name == separator; found++) name = zarri_skip_index(name + 1);
    return name != NULL && *name == '\0' && (parts == 0 || found == parts);
}

ZARRI_PRIVATE bool zarri_parse_chunk_key(const zarri_meta *meta, const char *name, uint64_t *cell) {
    if (meta->prefixed_keys && *name++ != 'c') return false;
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if ((axis > 0 || meta->prefixed_keys) && *name++ != meta->separator) return false;
        const char *end = zarri_skip_index(name);
        if (end == NULL) return false;
        for (cell[axis] = 0; name < end; name++)
            cell[axis] = zarri_add(zarri_multiply(cell[axis], 10), (uint64_t)(*name - '0'));
    }
    return *name == '\0';
}

/* ---- src/format/layout.c ---- */
/* Hashes all that decoding depends on, to tell whether an array is still the one that was opened. It hashes meaning
 * and not spelling, because other libraries respell the metadata whenever they change it. */

#if ZARRI_CHAINS
static uint64_t zarri_hash_codec_settings(uint64_t hash, const zarri_codec *codec) {
    const zarri_filter *filter = codec->filter;
    const uint32_t facts[] = {codec->checksum_first, codec->element_size};
    hash = zarri_hash(hash, facts, sizeof facts);
    if (filter != NULL) hash = zarri_hash(hash, filter, offsetof(zarri_filter, maps));
    for (size_t i = 0; filter != NULL && i < 2; i++)
        hash = zarri_hash(hash, filter->maps[i].pairs, filter->maps[i].count * sizeof *filter->maps[i].pairs);
    return hash;
}
#else
#define zarri_hash_codec_settings(hash, codec) (hash)
#endif

ZARRI_PRIVATE uint64_t zarri_hash_layout(const zarri_meta *meta) {
    const uint8_t facts[] = {(uint8_t)meta->dtype, meta->has_fill, meta->prefixed_keys, (uint8_t)meta->separator};
    const zarri_edges *grid = ZARRI_GRID(&meta->top);
    uint64_t hash = zarri_hash(zarri_hash(0, facts, sizeof facts), meta->fill.data, meta->fill.size);
    for (const zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level)) {
        const uint8_t flags[] = {level->big_endian, level->index_first, level->index_checksums};
        hash = zarri_hash(zarri_hash(hash, flags, sizeof flags), level->shape, meta->rank * (sizeof(uint64_t) + 1) + 1);
        for (size_t i = 0; i < level->chain.count; i++) {
            const zarri_codec *codec = &level->chain.codecs[i];
            hash = zarri_hash_codec_settings(zarri_hash(hash, codec->kind->name, strlen(codec->kind->name)), codec);
        }
    }
    for (uint32_t axis = 0; grid != NULL && axis < meta->rank; axis++)
        hash = zarri_hash(hash, grid[axis].runs, grid[axis].count * sizeof(zarri_run));
    return zarri_has_settings(meta->dtype) || zarri_first_filter(meta) != NULL
               ? zarri_hash_type(hash, &meta->type, true)
               : hash;
}

/* ---- src/format/meta.c ---- */
/* The description of an array: its memory, and the parts that v3 and v2 spell alike. */

typedef union zarri_link {
    void *next;
    uint64_t aligned;
} zarri_link;

ZARRI_PRIVATE void *zarri_meta_allocate(zarri_call *call, zarri_meta *meta, uint64_t size) {
    zarri_link *link = (zarri_link *)zarri_allocate_zeroed(call, zarri_add(size, sizeof *link), meta->lasting);
    if (link == NULL) return NULL;
    link->next = meta->allocations;
    meta->allocations = link;
    meta->allocated += (size_t)size + sizeof *link + ZARRI_ALLOCATION_OVERHEAD;
    return link + 1;
}

ZARRI_PRIVATE void zarri_meta_free(const zarr_allocator *allocator, zarri_meta *meta) {
    while (meta->allocations != NULL) {
        zarri_link *link = (zarri_link *)meta->allocations;
        meta->allocations = link->next;
        zarri_release(allocator, link);
    }
}

ZARRI_PRIVATE zarr_status zarri_meta_copy_string(zarri_call *call, zarri_meta *meta, const char *string,
                                                 zarri_bytes *copy) {
    const size_t capacity = (size_t)(zarri_json_end(string) - string);
    char *data = (char *)zarri_meta_allocate(call, meta, capacity);
    if (data == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(data, capacity);
    zarri_json_unescape(&text, string);
    *copy = zarri_bytes_of(data, text.size);
    return ZARR_OK;
}

#if ZARRI_MORE_CHECKS
/* R writes a list of one number as that number. */
static bool zarri_is_bare_length(const char *json) {
    return json != NULL && *json >= '0' && *json <= '9';
}
#else
#define zarri_is_bare_length(json) false
#endif

ZARRI_PRIVATE zarr_status zarri_parse_lengths(zarri_call *call, const char *what, const char *list, uint32_t rank,
                                              uint64_t *lengths) {
    const char *length = zarri_json_first(list);
    uint32_t axis = 0;
    if (rank == 1 && zarri_is_bare_length(list) && zarri_json_unsigned(list, ZARRI_MAX_LENGTH, lengths)) return ZARR_OK;
    for (; axis < rank && zarri_json_unsigned(length, ZARRI_MAX_LENGTH, &lengths[axis]); axis++)
        length = zarri_json_next(length);
    if (zarri_json_opens(list, '[') && axis == rank && length == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, list, "expected a number from 0 to 2^63-1 for each axis");
}

ZARRI_PRIVATE zarr_status zarri_parse_chunk_shape(zarri_call *call, zarri_meta *meta, const char *what,
                                                  const char *list) {
    ZARRI_TRY(zarri_parse_lengths(call, what, list, meta->rank, meta->top.shape));
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if (meta->top.shape[axis] != 0) continue;
        if (meta->shape[axis] != 0)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, list, "only an empty axis may have 0");
        meta->chunkless_axes |= 1U << axis;
        meta->top.shape[axis] = 1;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_separator(zarri_call *call, zarri_meta *meta, const char *separator) {
    const int choice = separator != NULL ? zarri_json_choice(separator, ".\0/\0") : meta->prefixed_keys;
    if (choice < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the separator", separator, "expected \"/\" or \".\"");
    meta->separator = choice == 0 ? '.' : '/';
    meta->separator_declared = separator != NULL;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_dims(zarri_call *call, zarri_meta *meta, const char *list) {
    const char *name = zarri_json_first(list);
    if (list == NULL || (*list == '[' && name == NULL)) return ZARR_OK;
    uint32_t axis = 0;
    for (; axis < meta->rank && name != NULL && (*name == '"' || *name == 'n'); axis++, name = zarri_json_next(name)) {
        zarri_bytes copy = ZARR_ZERO_INIT;
        if (*name == '"') ZARRI_TRY(zarri_meta_copy_string(call, meta, name, &copy));
        meta->dims[axis] = (const char *)copy.data;
    }
    if (*list == '[' && axis == meta->rank && name == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "dimension_names", list, "expected a name or null for each axis");
}

ZARRI_PRIVATE zarr_status zarri_level_init(zarri_call *call, zarri_meta *meta, zarri_level *level) {
    level->sides = level->shape = (uint64_t *)zarri_meta_allocate(call, meta, meta->rank * (sizeof(uint64_t) + 1) + 1);
    if (level->shape == NULL) return ZARR_ERR_MEMORY;
    level->order = (uint8_t *)(level->shape + meta->rank);
    for (uint32_t axis = 0; axis <= meta->rank; axis++) level->order[axis] = (uint8_t)axis;
    meta->depth++;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_grow(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                           zarri_codec **codec) {
    zarri_chain *chain = &level->chain;
    if (most > ZARRI_MAX_CODECS || chain->count == ZARRI_MAX_CODECS)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_CODECS, "codecs in a list");
    if (chain->codecs == NULL)
        chain->codecs = (zarri_codec *)zarri_meta_allocate(call, meta, most * sizeof(zarri_codec));
    if (chain->codecs == NULL) return ZARR_ERR_MEMORY;
    *codec = &chain->codecs[chain->count++];
    return ZARR_OK;
}

#if ZARRI_CHAINS
static zarr_status zarri_parse_last_codec(zarri_call *call, const zarri_meta *meta, const zarri_level *level,
                                          zarri_codec *codec, const char *name, const char *settings) {
    const bool gets_values = level->chain.count == 1 && level->inner == NULL && !meta->variable;
    size_t value_size = gets_values ? meta->value_size : 1;
    if (level->chain.count > 1 && codec[-1].filter != NULL) value_size = codec[-1].filter->stored_size;
    /* netCDF, which writes v2, shuffles whole values and gives their size as 0. To numcodecs that is no shuffle. */
    codec->element_size = ZARRI_IS_V2(meta->format) && !meta->variable ? (uint32_t)meta->value_size : 1;
    ZARRI_TRY(zarri_codec_parse(call, codec, name, settings, value_size));
    if (ZARRI_MORE_CODECS || level->inner == NULL) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY takes no codec over a whole shard");
}
#else
static zarr_status zarri_parse_last_codec(zarri_call *call, const zarri_meta *meta, const zarri_level *level,
                                          zarri_codec *codec, const char *name, const char *settings) {
    ZARRI_TRY(zarri_codec_parse(call, codec, name, settings, meta->value_size));
    if (ZARRI_INNER(level) == NULL && (level->chain.count == 1 || zarri_codec_can(codec, ZARRI_IS_TRAILER)))
        return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY takes one compressor, and checksums after it");
}
#endif

ZARRI_PRIVATE zarr_status zarri_level_add_codec(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                                const char *name, const char *settings) {
    const zarr_codec *extra = zarri_find_extra_codec(call->store, name);
    zarri_codec *codec;
    ZARRI_TRY(zarri_level_grow(call, meta, level, most, &codec));
    return extra != NULL ? zarri_bind_extra_codec(call, meta, level, extra, settings)
                         : zarri_parse_last_codec(call, meta, level, codec, name, settings);
}

#if ZARRI_SHARDS
ZARRI_PRIVATE const zarri_level *zarri_chunk_level(const zarri_meta *meta) {
    const zarri_level *level = &meta->top;
    while (level->inner != NULL) level = level->inner;
    return level;
}
#endif

static zarr_status zarri_level_measure(zarri_call *call, const zarri_meta *meta, zarri_level *level) {
    const size_t limit = call->store->options.max_chunk_bytes;
    const bool is_shard = ZARRI_INNER(level) != NULL;
    uint64_t size = is_shard ? (size_t)ZARRI_INDEX_ENTRY : meta->value_size;
    for (uint32_t axis = 0; axis < meta->rank; axis++) size = zarri_multiply(size, level->sides[axis]);
    level->size = (size_t)size + (is_shard ? (size_t)ZARRI_CRC_SIZE * level->index_checksums : 0);
    if (!is_shard && zarri_swap_width(meta) == 1) level->big_endian = false;
    if (size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a %s of %llu bytes exceeds max_chunk_bytes, %zu",
                      is_shard ? "shard index" : "chunk", ZARRI_ULL(size), limit);
}

ZARRI_PRIVATE zarr_status zarri_meta_parse(zarri_call *call, zarri_meta *meta, uint32_t format, const char *root) {
    const char *shape = zarri_json_get(root, "shape");
    const size_t rank = zarri_is_bare_length(shape) ? 1 : zarri_json_count(shape);
    if (rank > ZARR_MAX_RANK) return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes");
    meta->format = format;
    meta->rank = (uint32_t)rank;
    meta->shape = (uint64_t *)zarri_meta_allocate(call, meta, rank * (sizeof *meta->shape + sizeof *meta->dims));
    if (meta->shape == NULL) return ZARR_ERR_MEMORY;
    meta->dims = (const char **)(void *)(meta->shape + rank);
    ZARRI_TRY(zarri_parse_lengths(call, "shape", shape, meta->rank, meta->shape));
    ZARRI_TRY(zarri_level_init(call, meta, &meta->top));
#ifndef ZARR_NO_V2
    if (format == 2) ZARRI_TRY(zarri_parse_v2(call, meta, root));
#endif
    if (format == 3) ZARRI_TRY(zarri_parse_v3(call, meta, root));
    ZARRI_TRY(zarri_parse_fill(call, meta, zarri_json_member(root, "fill_value"), false));
    for (zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level))
        ZARRI_TRY(zarri_level_measure(call, meta, level));
    meta->layout = zarri_hash_layout(meta);
    return zarri_check_filtered_fill(call, meta);
}

/* ---- src/format/reshape.c ---- */
/* Gives stored metadata another shape. */
#ifndef ZARR_NO_WRITE

#if ZARRI_GRIDS
typedef struct zarri_growing_grid {
    const char *document;
    const char *list;
    const uint64_t *shape;
} zarri_growing_grid;

/* The last entry of each axis that falls short repeats more often. All else keeps its spelling. */
static void zarri_build_grown_grid(zarri_text *text, const void *context) {
    const zarri_growing_grid *grid = (const zarri_growing_grid *)context;
    const char *copied = grid->document;
    const uint64_t *wanted = grid->shape;
    for (const char *axis = zarri_json_first(grid->list); axis != NULL; axis = zarri_json_next(axis), wanted++) {
        const char *last = NULL;
        uint64_t reach = 0, length = 1, count = 0;
        for (const char *entry = zarri_json_first(axis); entry != NULL; entry = zarri_json_next(entry)) {
            zarri_parse_run(last = entry, &length, &count);
            reach = zarri_add(reach, zarri_multiply(length, count));
        }
        if (last == NULL || reach >= *wanted) continue;
        zarri_text_add(text, copied, (size_t)(last - copied));
        zarri_text_print(text, "[%llu, %llu]", ZARRI_ULL(length),
                         ZARRI_ULL(count + zarri_divide(*wanted - reach - 1, length) + 1));
        copied = zarri_json_end(last);
    }
    zarri_text_print(text, "%s", copied);
}

/* Takes a document, and returns it with a rectilinear grid that covers `shape`. */
static char *zarri_with_grid_over(zarri_call *call, char *document, const uint64_t *shape) {
    const char *settings;
    uint64_t format = 0;
    zarri_json_unsigned(zarri_json_get(document, "zarr_format"), 3, &format);
    if (format != 3 ||
        !zarri_json_is(zarri_extension(zarri_json_get(document, "chunk_grid"), &settings), "rectilinear"))
        return document;
    const zarri_growing_grid grid = {document, zarri_json_get(settings, "chunk_shapes"), shape};
    char *grown = zarri_text_build(call, zarri_build_grown_grid, &grid);
    zarri_release(call->allocator, document);
    return grown;
}
#else
#define zarri_with_grid_over(call, document, shape) (document)
#endif

typedef struct zarri_reshaping {
    const char *root;
    const char *old_shape;
    const uint64_t *shape;
    uint32_t rank;
} zarri_reshaping;

static void zarri_build_reshaped(zarri_text *text, const void *context) {
    const zarri_reshaping *change = (const zarri_reshaping *)context;
    zarri_text_add(text, change->root, (size_t)(change->old_shape - change->root));
    zarri_json_add_lengths(text, change->shape, change->rank);
    zarri_text_print(text, "%s", zarri_json_end(change->old_shape));
}

ZARRI_PRIVATE char *zarri_with_shape(zarri_call *call, const char *root, const uint64_t *shape, uint32_t rank) {
    const zarri_reshaping change = {root, zarri_json_get(root, "shape"), shape, rank};
    char *document = zarri_text_build(call, zarri_build_reshaped, &change);
    return document != NULL ? zarri_with_grid_over(call, document, shape) : NULL;
}

#endif

/* ---- src/format/trailer.c ---- */
/* Reads and writes the lines of white space after an array's metadata. */

/* ---- src/format/trailer.h ---- */
/* What we write after the JSON of an array's metadata, where other readers see only white space: lines in which a space
 * is a 0 and a tab a 1. A dataset's commit mark comes first, and then a lease's token. See docs/on-disk.md. */
#ifndef ZARRI_TRAILER_H
#define ZARRI_TRAILER_H

enum { ZARRI_MARK_BITS = 48, ZARRI_TOKEN_BITS = 64 };

/* The line of the mark after the JSON value `root`, or NULL. */
ZARRI_PRIVATE const char *zarri_find_commit_mark(const char *root);
/* Whether a dataset's commit set the array's present length, and along which axis. Any other change of that length
 * makes the mark void. */
ZARRI_PRIVATE bool zarri_is_marked(const char *root, uint32_t *axis);

#ifndef ZARR_NO_WRITE
/* Writes a line with the lowest `count` bits, the lowest first. */
ZARRI_PRIVATE void zarri_add_bit_line(zarri_text *text, uint64_t bits, unsigned count);
/* Writes the end of the line of `root`, and its mark if it has one. */
ZARRI_PRIVATE void zarri_add_commit_mark_of(zarri_text *text, const char *root);
/* Replaces a document of ours with one whose trailer is a mark. */
ZARRI_PRIVATE zarr_status zarri_put_commit_mark(zarri_call *call, char **document, uint32_t axis, uint64_t length);
/* Cuts the trailer off a document of ours, if it starts with a mark. */
ZARRI_PRIVATE void zarri_drop_commit_mark(char *document);
#endif

#endif

enum { ZARRI_MARK_VERSION = 1 };

/* From the lowest bit up: 8 for the version, 8 for the axis, and the lowest 32 of the length. */
static uint64_t zarri_mark_bits(uint32_t axis, uint64_t length) {
    return (length & UINT32_MAX) << 16 | axis << 8 | ZARRI_MARK_VERSION;
}

ZARRI_PRIVATE const char *zarri_find_commit_mark(const char *root) {
    const char *line = zarri_after(zarri_json_end(root), "\n");
    if (line == NULL) return NULL;
    size_t size = 0;
    while (line[size] == ' ' || line[size] == '\t') size++;
    return size == ZARRI_MARK_BITS && line[size] == '\n' ? line : NULL;
}

ZARRI_PRIVATE bool zarri_is_marked(const char *root, uint32_t *axis) {
    const char *line = zarri_find_commit_mark(root);
    uint64_t bits = 0, length = 0;
    if (line == NULL) return false;
    for (unsigned i = ZARRI_MARK_BITS; i > 0; i--) bits = bits << 1 | (line[i - 1] == '\t');
    *axis = (uint8_t)(bits >> 8);
    const char *number = zarri_json_first(zarri_json_get(root, "shape"));
    for (uint32_t i = 0; i < *axis; i++) number = zarri_json_next(number);
    return zarri_json_unsigned(number, ZARRI_MAX_LENGTH, &length) && bits == zarri_mark_bits(*axis, length);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE void zarri_add_bit_line(zarri_text *text, uint64_t bits, unsigned count) {
    for (; count > 0; count--, bits >>= 1) zarri_text_add(text, (bits & 1) != 0 ? "\t" : " ", 1);
    zarri_text_add(text, "\n", 1);
}

ZARRI_PRIVATE void zarri_add_commit_mark_of(zarri_text *text, const char *root) {
    const char *line = zarri_find_commit_mark(root);
    zarri_text_add(text, "\n", 1);
    if (line != NULL) zarri_text_add(text, line, ZARRI_MARK_BITS + 1);
}

ZARRI_PRIVATE zarr_status zarri_put_commit_mark(zarri_call *call, char **document, uint32_t axis, uint64_t length) {
    const size_t capacity = strlen(*document) + ZARRI_MARK_BITS + sizeof "\n\n";
    char *marked = (char *)zarri_allocate(call, capacity);
    if (marked == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(marked, capacity);
    zarri_json_add_value(&text, *document);
    zarri_text_add(&text, "\n", 1);
    zarri_add_bit_line(&text, zarri_mark_bits(axis, length), ZARRI_MARK_BITS);
    zarri_release(call->allocator, *document);
    *document = marked;
    return ZARR_OK;
}

/* A void mark would be valid again if the array came back to its length. It would then keep that length out of the
 * consolidated metadata, which a build that never refreshes that need not fear. */
ZARRI_PRIVATE void zarri_drop_commit_mark(char *document) {
    const char *line = ZARRI_CONSOLIDATION ? zarri_find_commit_mark(document) : NULL;
    if (line != NULL) document[line - document] = '\0';
}
#endif

/* ---- src/format/v2.c ---- */
/* Reads a v2 array, which from here on is a chain of codecs like any other. */
#ifndef ZARR_NO_V2

#if ZARRI_STRINGS
/* Takes an object codec off the front of the filters, since it is what says which type the objects have. Some writers
 * declare those as fixed strings: of length 0 or, in zarr-python 3.0, of any. */
static zarr_status zarri_parse_v2_dtype(zarri_call *call, zarri_meta *meta, const char *dtype, const char **filter) {
    const char *id = zarri_json_get(*filter, "id");
    const int codec = zarri_json_choice(id, "vlen-utf8\0vlen-bytes\0");
    if (zarri_json_choice(dtype, "|O\0O\0<O\0>O\0|S0\0<U0\0") < 0) {
        ZARRI_TRY(zarri_parse_dtype(call, meta, dtype));
        if (codec < 0 || (meta->dtype != ZARR_FIXED_BYTES && meta->dtype != ZARR_FIXED_UTF32)) return ZARR_OK;
        meta->top.big_endian = false;
    }
    if (codec < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "the object codec", id, "expected vlen-utf8 or vlen-bytes");
    zarri_meta_set_dtype(meta, codec == 0 ? ZARR_STRING : ZARR_BYTES);
    *filter = zarri_json_next(*filter);
    return ZARR_OK;
}
#else
#define zarri_parse_v2_dtype(call, meta, dtype, filter) zarri_parse_dtype(call, meta, dtype)
#endif

#if ZARRI_MORE_CHECKS
/* netCDF 4.9.0 declares its characters as "<U1", but stores one byte of each. Only in its own dialect does it leave
 * a member by which to know that. */
static void zarri_allow_for_netcdf(zarri_meta *meta, const char *root) {
    if (meta->dtype != ZARR_FIXED_UTF32 || meta->value_size != 4) return;
    if (zarri_json_get(root, "_NCZARR_ARRAY") != NULL) {
        meta->dtype = meta->type.dtype = ZARR_FIXED_BYTES;
        meta->value_size = meta->type.value_size = 1;
        meta->top.big_endian = meta->type.big_endian = false;
    } else {
        meta->top.chain.may_be_netcdf_characters = true;
    }
}
#else
#define zarri_allow_for_netcdf(meta, root) ((void)0)
#endif

/* Any codec may be a filter or the compressor. */
static zarr_status zarri_add_v2_codec(zarri_call *call, zarri_meta *meta, size_t most, const char *codec) {
    const char *id = zarri_json_get(codec, "id");
    if (zarri_filter_named(id) >= 0) return zarri_level_add_filter(call, meta, &meta->top, id, codec);
    return zarri_level_add_codec(call, meta, &meta->top, most, id, codec);
}

ZARRI_PRIVATE zarr_status zarri_parse_v2(zarri_call *call, zarri_meta *meta, const char *root) {
    const char *filters = zarri_json_get(root, "filters"), *filter = zarri_json_first(filters);
    const char *compressor = zarri_json_get(root, "compressor"), *order = zarri_json_get(root, "order");
    const size_t most = zarri_json_count(filters) + 1;
    if (filters != NULL && *filters != '[')
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "filters", filters, "expected a list");
    ZARRI_TRY(zarri_parse_v2_dtype(call, meta, zarri_json_get(root, "dtype"), &filter));
    zarri_allow_for_netcdf(meta, root);
    ZARRI_TRY(zarri_parse_chunk_shape(call, meta, "chunks", zarri_json_get(root, "chunks")));
    ZARRI_TRY(zarri_parse_separator(call, meta, zarri_json_get(root, "dimension_separator")));
    if (zarri_json_choice(order, "C\0F\0") < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "order", order, "expected \"C\" or \"F\"");
    for (uint32_t i = 0; i < meta->rank && zarri_json_is(order, "F"); i++)
        meta->top.order[i] = (uint8_t)(meta->rank - 1 - i);
    ZARRI_TRY(zarri_level_fix_byte_order(call, meta, &meta->top));
    for (; filter != NULL; filter = zarri_json_next(filter)) ZARRI_TRY(zarri_add_v2_codec(call, meta, most, filter));
    return compressor != NULL ? zarri_add_v2_codec(call, meta, most, compressor) : ZARR_OK;
}

/* Stops at the first key of a chunk with the description's separator. */
static zarr_status zarri_sniff_separator(zarri_call *call, void *context, const char *key, const char *name,
                                         bool is_prefix) {
    const zarri_meta *meta = (const zarri_meta *)context;
    (void)call;
    (void)key;
    return !is_prefix && zarri_is_chunk_key(name, false, meta->separator, meta->rank) ? ZARR_ERR_CANCELLED : ZARR_OK;
}

static zarr_status zarri_has_nested_origin(zarri_call *call, const zarri_meta *meta, const char *path, bool *nested) {
    char name[2 * ZARR_MAX_RANK];
    for (size_t i = 0; i < sizeof name; i++) name[i] = i % 2 == 0 ? '0' : '/';
    name[2 * meta->rank - 1] = '\0';
    char *key = zarri_join(call, path, name);
    const zarr_status status = key != NULL ? zarri_exists(call, key, nested) : ZARR_ERR_MEMORY;
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

/* Older writers nested their chunks without saying so, and a later one may have added flat chunks beside them. */
static zarr_status zarri_find_separator(zarri_call *call, zarri_meta *meta, const char *path) {
    const bool lists = call->store->driver.list != NULL;
    bool nested = false;
    zarr_status status = lists ? zarri_list(call, path, 0, zarri_sniff_separator, meta) : ZARR_OK;
    const bool flat = status == ZARR_ERR_CANCELLED;
    if (lists && status == ZARR_OK) {
        meta->separator = '/';
        status = zarri_list(call, path, ZARR_LIST_DEEP, zarri_sniff_separator, meta);
        if (status == ZARR_OK) meta->separator = '.';
    }
    ZARRI_TRY(status == ZARR_ERR_CANCELLED ? zarri_called_back(call, ZARR_OK, "list") : status);
    if (flat || !lists) ZARRI_TRY(zarri_has_nested_origin(call, meta, path, &nested));
    if (flat && nested)
        return ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunks are named both like 0.0 and like 0/0; %s",
                          "declare dimension_separator");
    if (nested) meta->separator = '/';
    return ZARR_OK;
}

/* Values stay readable when the attributes are damaged, or name the dimensions wrongly. */
ZARRI_PRIVATE zarr_status zarri_complete_v2(zarri_call *call, zarri_meta *meta, const char *path) {
    zarri_document attributes;
    zarr_status status = zarri_document_open_attributes(call, &attributes, path);
    if (status == ZARR_OK) status = zarri_parse_dims(call, meta, zarri_json_get(attributes.root, ZARRI_V2_DIMS));
    zarri_document_free(call, &attributes);
    if (status == ZARR_ERR_METADATA) {
        memset((void *)meta->dims, 0, meta->rank * sizeof *meta->dims);
        zarri_error_clear(call->error);
    } else if (status != ZARR_OK) {
        return status;
    }
    return meta->separator_declared || meta->rank < 2 ? ZARR_OK : zarri_find_separator(call, meta, path);
}

#endif

/* ---- src/format/v3.c ---- */
/* Reads an array's zarr.json. */

#if ZARRI_GRIDS
#define ZARRI_GRID_NAMES "regular\0rectilinear\0"
#else
#define ZARRI_GRID_NAMES "regular\0"
#endif

ZARRI_PRIVATE const char *zarri_extension(const char *extension, const char **settings) {
    *settings = zarri_json_get(extension, "configuration");
    return zarri_json_opens(extension, '{') ? zarri_json_get(extension, "name") : extension;
}

ZARRI_PRIVATE zarr_status zarri_check_v3_members(zarri_call *call, const char *root, const char *known) {
    for (const char *name = zarri_json_first(root); name != NULL; name = zarri_json_next(zarri_json_next(name))) {
        const char *value = zarri_json_next(name);
        if (zarri_json_choice(name, known) >= 0 ||
            zarri_json_choice(name, "zarr_format\0node_type\0attributes\0consolidated_metadata\0") >= 0 ||
            zarri_json_opens(zarri_json_get(value, "must_understand"), 'f'))
            continue;
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a member", name, "that is not supported");
    }
    return ZARR_OK;
}

/* Finds which of `choices` the extension in the member `what` is. */
static zarr_status zarri_choose_extension(zarri_call *call, const char *root, const char *what, const char *choices,
                                          int *choice, const char **settings) {
    const char *name = zarri_extension(zarri_json_get(root, what), settings);
    *choice = zarri_json_choice(name, choices);
    if (*choice >= 0) return ZARR_OK;
    if (!zarri_json_opens(name, '"')) return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, name, "expected a name");
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, what, name, "that is not supported");
}

ZARRI_PRIVATE zarr_status zarri_parse_v3(zarri_call *call, zarri_meta *meta, const char *root) {
    const char *settings, *transformers = zarri_json_get(root, "storage_transformers");
    int choice;
    ZARRI_TRY(zarri_check_v3_members(call, root,
                                     "shape\0data_type\0chunk_grid\0chunk_key_encoding\0fill_value\0codecs\0dimension_"
                                     "names\0storage_transformers\0"));
    if (zarri_json_first(transformers) != NULL)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "storage_transformers", transformers,
                               "that is not supported");
    ZARRI_TRY(zarri_parse_dtype(call, meta, zarri_json_get(root, "data_type")));
    ZARRI_TRY(zarri_choose_extension(call, root, "chunk_grid", ZARRI_GRID_NAMES, &choice, &settings));
    if (choice == 1) ZARRI_TRY(zarri_parse_grid(call, meta, settings));
    if (ZARRI_GRID(&meta->top) == NULL)
        ZARRI_TRY(zarri_parse_chunk_shape(call, meta, "chunk_shape", zarri_json_get(settings, "chunk_shape")));
    ZARRI_TRY(zarri_choose_extension(call, root, "chunk_key_encoding", "default\0v2\0", &choice, &settings));
    meta->prefixed_keys = choice == 0;
    ZARRI_TRY(zarri_parse_separator(call, meta, zarri_json_get(settings, "separator")));
    ZARRI_TRY(zarri_parse_dims(call, meta, zarri_json_get(root, "dimension_names")));
    return zarri_parse_v3_codecs(call, meta, zarri_json_get(root, "codecs"));
}

/* ---- src/format/v3_codecs.c ---- */
/* Turns v3's lists of codecs into levels. A list is transposes and filters, then one codec that makes bytes, then the
 * others. */

enum { ZARRI_BYTES, ZARRI_ENDIAN, ZARRI_VLEN_UTF8, ZARRI_VLEN_BYTES };
#define ZARRI_SERIALISERS "bytes\0endian\0vlen-utf8\0vlen-bytes\0"

static zarr_status zarri_parse_transpose(zarri_call *call, const char *list, uint8_t *order, uint32_t rank) {
    const int letter = zarri_json_choice(list, "C\0F\0");
    const char *element = zarri_json_first(list);
    uint8_t old[ZARR_MAX_RANK + 1];
    uint32_t i = 0;
    memcpy(old, order, rank);
    for (; i < rank; i++, element = zarri_json_next(element)) {
        uint64_t axis = letter == 0 ? i : rank - 1 - i;
        if ((letter < 0 && !zarri_json_unsigned(element, rank - 1, &axis)) || old[axis] == UINT8_MAX) break;
        order[i] = old[axis];
        old[axis] = UINT8_MAX;
    }
    if (i == rank && element == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a transpose's order", list, "expected each axis once");
}

/* Applies the transposes at the start of `list`, and finds the codec after them. */
static zarr_status zarri_parse_transposes(zarri_call *call, const char *list, uint8_t *order, uint32_t rank,
                                          const char **rest) {
    const char *settings;
    if (!zarri_json_opens(list, '['))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "codecs", list, "expected a list");
    for (*rest = zarri_json_first(list); zarri_json_is(zarri_extension(*rest, &settings), "transpose");
         *rest = zarri_json_next(*rest))
        ZARRI_TRY(zarri_parse_transpose(call, zarri_json_get(settings, "order"), order, rank));
    return ZARR_OK;
}

/* Reads a setting that is the first of two words unless it says otherwise. */
static zarr_status zarri_parse_either(zarri_call *call, const char *settings, const char *what, const char *words,
                                      bool *second) {
    const char *value = zarri_json_get(settings, what);
    const int choice = value != NULL ? zarri_json_choice(value, words) : 0;
    *second = choice == 1;
    return choice >= 0 ? ZARR_OK : ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, value, "that is not valid");
}

#if ZARRI_SHARDS
#define zarri_is_shard_codec(name) zarri_json_is(name, "sharding_indexed")

static zarr_status zarri_parse_index(zarri_call *call, uint32_t rank, zarri_level *level, const char *shard_settings) {
    const char *list = zarri_json_get(shard_settings, "index_codecs"), *codec, *settings;
    ZARRI_TRY(zarri_parse_either(call, shard_settings, "index_location", "end\0start\0", &level->index_first));
    ZARRI_TRY(zarri_parse_transposes(call, list, level->order, rank + 1, &codec));
    if (zarri_json_choice(zarri_extension(codec, &settings), "bytes\0endian\0") >= 0) {
        ZARRI_TRY(zarri_parse_either(call, settings, "endian", "little\0big\0", &level->big_endian));
        for (codec = zarri_json_next(codec);
             zarri_json_is(zarri_extension(codec, &settings), "crc32c") && level->index_checksums < ZARRI_MAX_CODECS;
             codec = zarri_json_next(codec))
            level->index_checksums++;
        if (codec == NULL) return ZARR_OK;
    }
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "index_codecs", list, "expected bytes, then crc32c or nothing");
}

/* Sets `*codecs` to the inner list. The filters so far move down to the chunks. */
static zarr_status zarri_parse_shard(zarri_call *call, zarri_meta *meta, zarri_level *level, const char *settings,
                                     const char **codecs) {
    if (meta->depth > ZARRI_MAX_SHARD_NESTING)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_SHARD_NESTING, "nested shards");
    zarri_level *inner = level->inner = (zarri_level *)zarri_meta_allocate(call, meta, sizeof *inner);
    if (inner == NULL) return ZARR_ERR_MEMORY;
    ZARRI_TRY(zarri_level_init(call, meta, inner));
    memcpy(inner->order, level->order, meta->rank);
    inner->chain = level->chain;
    memset(&level->chain, 0, sizeof level->chain);
    *codecs = zarri_json_get(settings, "codecs");
    const char *list = zarri_json_get(settings, "chunk_shape");
    uint64_t *sides = level->sides = (uint64_t *)zarri_meta_allocate(call, meta, meta->rank * sizeof *sides);
    if (sides == NULL) return ZARR_ERR_MEMORY;
    ZARRI_TRY(zarri_parse_lengths(call, "chunk_shape", list, meta->rank, sides));
    for (uint32_t i = 0; i < meta->rank; i++) inner->shape[level->order[i]] = sides[i];
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if ((meta->chunkless_axes >> axis & 1) != 0) inner->shape[axis] = 1;
        sides[axis] = inner->shape[axis] != 0 ? zarri_divide(level->shape[axis], inner->shape[axis]) : 0;
        if (sides[axis] * inner->shape[axis] != level->shape[axis] ||
            !zarri_divides_cells(level, axis, inner->shape[axis]))
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "chunk_shape", list, "it must divide the shard's shape");
    }
    return zarri_parse_index(call, meta->rank, level, settings);
}
#else
/* It is then refused like any other codec that the build lacks. */
#define zarri_is_shard_codec(name) false
#define zarri_parse_shard(call, meta, level, settings, codecs) ZARR_ERR_UNSUPPORTED
#endif

#if ZARRI_FILTERS
/* Transposes and shards are folded in ahead of all filters, which changes nothing for those that treat each value by
 * itself. */
static zarr_status zarri_check_reordering(zarri_call *call, const zarri_level *level, const char *name) {
    for (size_t i = 0; i < level->chain.count; i++)
        if (level->chain.codecs[i].filter->id >= ZARRI_DELTA)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec after delta or packbits", name,
                                   "that is not supported");
    return ZARR_OK;
}

/* Takes the filters from `*codec` on, and the transposes among them. */
static zarr_status zarri_parse_filters(zarri_call *call, zarri_meta *meta, zarri_level *level, const char **codec) {
    for (const char *settings;; *codec = zarri_json_next(*codec)) {
        const char *name = zarri_extension(*codec, &settings);
        const bool transposes = zarri_json_is(name, "transpose");
        if (transposes || zarri_json_is(name, "sharding_indexed")) ZARRI_TRY(zarri_check_reordering(call, level, name));
        if (transposes)
            ZARRI_TRY(zarri_parse_transpose(call, zarri_json_get(settings, "order"), level->order, meta->rank));
        else if (zarri_filter_named(name) < 0 || zarri_json_is(name, "packbits")) return ZARR_OK;
        else ZARRI_TRY(zarri_level_add_filter(call, meta, level, name, settings));
    }
}
#else
#define zarri_parse_filters(call, meta, level, codec) ZARR_OK
#endif

static bool zarri_encodes_arrays(const zarr_codec *extra) {
    return extra != NULL && extra->encodes_arrays;
}

/* Reports what stands where the codec that makes bytes should. */
static zarr_status zarri_bad_serialiser(zarri_call *call, const zarri_meta *meta, const char *name,
                                        const char *settings, bool is_known) {
    zarri_codec misplaced = ZARR_ZERO_INIT;
    if (name != NULL && !is_known && zarri_find_extra_codec(call->store, name) == NULL)
        ZARRI_TRY(zarri_codec_parse(call, &misplaced, name, settings, 1));
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the codec that makes bytes", name,
                           ZARRI_IS_VARIABLE(meta) ? "expected vlen-utf8 or vlen-bytes" : "expected bytes");
}

/* Reads the codec that makes a chunk's bytes. `most` counts the codecs after it. */
static zarr_status zarri_parse_serialiser(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                          const char *name, const char *settings) {
    const int serialiser = zarri_json_choice(name, ZARRI_SERIALISERS);
    if (zarri_filter_named(name) == ZARRI_PACKBITS) return zarri_level_add_filter(call, meta, level, name, settings);
    if (serialiser < 0 && zarri_encodes_arrays(zarri_find_extra_codec(call->store, name))) {
        level->big_endian = zarri_host_is_big_endian();
        ZARRI_TRY(zarri_level_fix_byte_order(call, meta, level));
        return zarri_level_add_codec(call, meta, level, most + 1, name, settings);
    }
    if (serialiser < 0 || (serialiser >= ZARRI_VLEN_UTF8) != ZARRI_IS_VARIABLE(meta))
        return zarri_bad_serialiser(call, meta, name, settings, serialiser >= 0);
    ZARRI_TRY(zarri_parse_either(call, settings, "endian", "little\0big\0", &level->big_endian));
    return zarri_level_fix_byte_order(call, meta, level);
}

/* Fills one level. For a shard, `*list` becomes the inner list. */
static zarr_status zarri_parse_level(zarri_call *call, zarri_meta *meta, zarri_level *level, const char **list) {
    const char *codec, *settings;
    size_t most = 0;
    ZARRI_TRY(zarri_parse_transposes(call, *list, level->order, meta->rank, &codec));
    ZARRI_TRY(zarri_parse_filters(call, meta, level, &codec));
    for (const char *later = zarri_json_next(codec); later != NULL; later = zarri_json_next(later)) most++;
    const char *name = zarri_extension(codec, &settings);
    if (zarri_is_shard_codec(name)) ZARRI_TRY(zarri_parse_shard(call, meta, level, settings, list));
    else ZARRI_TRY(zarri_parse_serialiser(call, meta, level, most, name, settings));
    while ((codec = zarri_json_next(codec)) != NULL) {
        name = zarri_extension(codec, &settings);
        if (zarri_json_choice(name, ZARRI_SERIALISERS "transpose\0") >= 0 || zarri_is_shard_codec(name) ||
            zarri_filter_named(name) >= 0)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a codec", name, "it comes after the one that makes bytes");
        ZARRI_TRY(zarri_level_add_codec(call, meta, level, most, name, settings));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_v3_codecs(zarri_call *call, zarri_meta *meta, const char *list) {
    for (zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level))
        ZARRI_TRY(zarri_parse_level(call, meta, level, &list));
    return ZARR_OK;
}

/* ---- src/engine/append.c ---- */
/* Adds rows at the end of each array of a transaction. */

/* ---- src/engine/writing.h ---- */
/* Changes arrays: how a unit is made anew, and the transaction that orders locks, objects and shapes. */
#ifndef ZARRI_WRITING_H
#define ZARRI_WRITING_H

/* ---- src/engine/engine.h ---- */
/* Turns a region into objects, shards and chunks, and moves their values. An object is what one key holds: a shard, or
 * without shards a chunk. A unit is an object, or a shard or chunk inside one. */
#ifndef ZARRI_ENGINE_H
#define ZARRI_ENGINE_H

/* Up to here it is cheaper to ask for each object than to list what is stored, however little that is. */
enum { ZARRI_MAX_PROBES = 1024 };

struct zarr_array {
    zarr_store *store;
    const char *path;
    const char *key; /* Of the metadata. */
    /* Nothing in it changes but `shape`, which with the fields below is under the store's mutex. */
    zarri_meta meta;
    uint64_t changes; /* Counts the times that the handle's shape was set. */
    /* The metadata that was last found to be this array's. While it stays the same, it needs no parsing. */
    uint64_t text_hash;
    size_t text_size;
    uint64_t *text_shape;
};

/* A selection along one axis of the array, a shard or a chunk, counted from that unit's start. */
typedef struct zarri_axis {
    uint64_t start;
    uint64_t count;
    uint64_t step;
    uint64_t live; /* How much of the unit lies within the array. */
    size_t stride; /* In the user's buffer. */
} zarri_axis;

typedef struct zarri_box {
    zarri_axis *axes;
    uint8_t *user;
} zarri_box;

/* The unit that a worker is at, on one level. The first tier holds the object, and the last one the chunk. */
typedef struct zarri_tier {
    const zarri_level *level;
    zarri_box box;
    uint64_t *cell; /* The unit's place in the grid of the level above. */
    zarri_buffer index;
    zarri_buffer decoded; /* A whole shard, if codecs apply to it; or a whole old chunk of items. */
    zarri_buffer fetched; /* Several chunks of a shard, read at once. */
    zarri_buffer built;   /* A new shard that cannot be streamed. */
} zarri_tier;

typedef struct zarri_worker {
    zarri_work work;
    struct zarri_job *job;
    zarri_tier *tiers;
    zarri_tier *chunk_tier;
    zarri_loop *loops;
    const char *key; /* Of the object. It is another worker's while they share that. */
    char *own_key;
    zarri_level *own_level;      /* On a rectilinear grid: the object's, whose shape no other need have. */
    const zarr_value *cacheable; /* The object being read, if the cache may serve it. */
    zarri_buffer chunk;          /* A whole decoded chunk, to change a part of. */
    zarri_buffer converted;      /* A chunk's selected values in the array's type, if the user's is another. */
    zarri_buffer waiting;        /* A write's small pieces; in a read, a cache entry's name. */
    void *item_blocks;           /* Copies of the items that were read. */
    uint32_t helpers;            /* The other workers, if they have no objects of their own and share this one's. */
    zarr_status status;
} zarri_worker;

/* `source` is NULL if nothing is stored. */
typedef zarr_status (*zarri_chunk_reader)(zarri_worker *worker, const zarri_source *source, const zarri_box *box);

/* One call's work on one array. */
typedef struct zarri_job {
    zarri_call *call;
    zarr_array *array;
    const zarri_meta *meta;
    const zarr_options *options; /* Never NULL. */
    zarri_box box;
    uint64_t *shape; /* The array's, as this call knows it. */
    uint32_t rank;
    uint32_t as_dtype; /* The type in the user's buffer, if it is not the array's. */
    size_t user_size;  /* Of a value there. */
    const uint8_t *fill;
    zarri_chunk_reader read_chunk; /* In a read. */
    zarri_worker *workers;
    uint32_t worker_count;
} zarri_job;

/* An open shard. */
typedef struct zarri_shard {
    const zarri_level *level;
    const zarri_box *box;
    uint32_t depth;
    zarri_source source;
    uint8_t *index;
    size_t entries;
} zarri_shard;

ZARRI_INLINE bool zarri_is_shard(const zarri_level *level) {
    return ZARRI_SHARDS && level->inner != NULL;
}

ZARRI_INLINE bool zarri_has_helpers(const zarri_worker *worker) {
    return ZARRI_THREADS && worker->helpers > 0;
}

/* The bytes of the worker's chunk, decoded. */
ZARRI_INLINE size_t zarri_chunk_size(const zarri_worker *worker) {
    return worker->chunk_tier->level->size;
}

/* box.c */
ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level);
/* Sets a tier to the part of `box` in the n-th of the cells that it touches, in C order. */
ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier);
/* Whether the box holds all of its unit that lies within the array. */
ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box);
/* A walk over a box of values of `size` bytes, within a chunk. With no `level`, only the user's side means anything. */
ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level, size_t size,
                                  zarri_loop *loops, zarri_walk *walk);

/* The same within the worker's chunk, in the array's own type. */
ZARRI_INLINE void zarri_chunk_walk(const zarri_worker *worker, const zarri_box *box, zarri_walk *walk) {
    zarri_box_walk(worker->job, box, worker->chunk_tier->level, worker->job->meta->value_size, worker->loops, walk);
}

/* job.c */
ZARRI_PRIVATE size_t zarri_job_memory(uint32_t rank);
/* Starts a job with the handle's shape, as a part of a call that has begun. End it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_job_join(zarri_job *job, zarri_call *call, zarr_array *array,
                                         const zarr_options *options);
/* Begins the call too. */
ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, zarr_array *array,
                                          const zarr_options *options, zarr_error *error);
ZARRI_PRIVATE void zarri_job_end(zarri_job *job);
/* Sets the box. Each list may be NULL, which stands for 0, job->shape and 1 on every axis. */
ZARRI_PRIVATE void zarri_job_select_box(zarri_job *job, const uint64_t *start, const uint64_t *count,
                                        const uint64_t *step);
/* Sets the box to a region, or to all of job->shape. */
ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region);
/* Fails with `status` if the box leaves job->shape. */
ZARRI_PRIVATE zarr_status zarri_job_check_bounds(zarri_job *job, zarr_status status);
ZARRI_PRIVATE uint64_t zarri_job_values(const zarri_job *job);
/* Ties the box to the user's buffer. */
ZARRI_PRIVATE zarr_status zarri_job_bind(zarri_job *job, const void *buffer, size_t size, const uint64_t *strides,
                                         bool reading);

/* workers.c */
typedef zarr_status (*zarri_step)(zarri_worker *worker, const void *context, uint64_t index);
ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options);
/* What each worker takes, beside its buffers. */
ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array, uint32_t workers);
/* Makes as many workers as the job's box is worth, unless it has some. They run on threads only in zarri_job_spread. */
ZARRI_PRIVATE zarr_status zarri_job_start_workers(zarri_job *job);
/* Frees the workers, and their memory with them. */
ZARRI_PRIVATE void zarri_job_stop_workers(zarri_job *job);
/* Runs `count` steps, on all workers if `parallel` and else on the first. The first failure stops them. */
ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context);
/* Runs steps on the object that `worker` has open, on it and its helpers. */
ZARRI_PRIVATE zarr_status zarri_share_object(zarri_worker *worker, uint64_t count, zarri_step step,
                                             const void *context);

/* objects.c. These run `step` for each object that the box touches, with the worker set to that object. */
ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step, const void *context);
/* The same, and it tells the caller's progress callback. */
ZARRI_PRIVATE zarr_status zarri_job_run_counted(zarri_job *job, zarri_step step, const void *context);
/* The same for `count` of those objects from the `first` on. Steps are numbered from 0. */
typedef struct zarri_objects {
    zarri_step step;
    const void *context;
    uint64_t first;
    uint64_t count;
} zarri_objects;
ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel);
/* Sets the worker to the n-th object that the box touches. Returns false if none of the box lies there after all. */
ZARRI_PRIVATE bool zarri_seek_object(zarri_worker *worker, uint64_t n);

/* read.c */
ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole);
ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader);
ZARRI_PRIVATE zarr_status zarri_read_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source);
ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Reads the job's box into the user's buffer. */
ZARRI_PRIVATE zarr_status zarri_read(zarri_job *job);
/* Decodes a whole chunk into worker->chunk, in the host's byte order. With no source, fills it. */
ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole);
ZARRI_PRIVATE bool zarri_needs_swap(const zarri_worker *worker);
/* Without a listing, only the first chunk tells how a v2 array that declares no separator names its chunks. If that one
 * is absent too, a chunk that seems so may lie under its nested key. */
ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job);
/* Fails if the worker's object, which seems absent, does. */
ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker);

/* shard_index.c. With no source, the shard is empty. */
ZARRI_PRIVATE zarr_status zarri_shard_open(zarri_worker *worker, zarri_shard *shard, uint32_t depth,
                                           const zarri_source *source);
/* Sets the worker's next tier to the n-th chunk that the box touches, and gives that chunk's number in the shard. */
ZARRI_PRIVATE size_t zarri_shard_seek(zarri_worker *worker, const zarri_shard *shard, uint64_t n);
/* Finds a chunk's bytes. `*found` is NULL, or `part`. */
ZARRI_PRIVATE zarr_status zarri_shard_find(zarri_worker *worker, const zarri_shard *shard, size_t number,
                                           zarri_source *part, const zarri_source **found);
/* Where the index holds a chunk's offset (field 0) or size (field 1). */
ZARRI_PRIVATE uint8_t *zarri_shard_field(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field);

/* shard_read.c */
ZARRI_PRIVATE zarr_status zarri_read_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source);
/* The size of a tier's `fetched`; 0 if chunks are read one by one. */
ZARRI_PRIVATE size_t zarri_fetch_size(const zarr_driver *driver, size_t chunk_size);

/* How many of a shard's chunks each worker encodes before they are written in order. */
ZARRI_INLINE size_t zarri_round_chunks(size_t chunk_size) {
    return ZARRI_MIN(((size_t)1 << 21) / chunk_size + 1, 256);
}

/* cached.c */
typedef zarr_status (*zarri_loader)(zarri_worker *worker, const void *context, uint8_t *into);
ZARRI_INLINE bool zarri_uses_cache(const zarri_worker *worker) {
    return ZARRI_CACHE && worker->cacheable != NULL;
}
/* Serves `walk` from the cached bytes of the unit at `depth`, which `load` makes the first time, unless they do not
 * fit. */
ZARRI_PRIVATE zarr_status zarri_through_cache(zarri_worker *worker, uint32_t depth, size_t size, zarri_loader load,
                                              const void *context, zarri_walk *walk, bool *served);
/* Reads the worker's object from a remote store, in as few requests as can be. */
ZARRI_PRIVATE zarr_status zarri_read_remote(zarri_worker *worker, bool whole);

/* converted.c. Takes the user's values to be of `dtype`; 0 is the array's own. */
ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype);
ZARRI_INLINE bool zarri_converts(const zarri_job *job) {
    return ZARRI_CONVERSION && job->as_dtype != 0;
}
#if ZARRI_CONVERSION
ZARRI_PRIVATE zarr_status zarri_read_converted(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
ZARRI_PRIVATE zarr_status zarri_fill_converted(zarri_worker *worker, const zarri_box *box);
#else
#define zarri_read_converted zarri_read_chunk
#define zarri_fill_converted(worker, box) ZARR_ERR_UNSUPPORTED
#endif

/* rectilinear.c */
ZARRI_INLINE bool zarri_is_irregular(const zarri_level *level) {
    return ZARRI_GRID(level) != NULL;
}
/* The size of worker->own_level, with its lists. */
ZARRI_PRIVATE size_t zarri_own_level_size(uint32_t rank);
/* Makes worker->own_level that of the object in its first tier. Returns false if none of the box lies there. */
ZARRI_PRIVATE bool zarri_shape_own_level(zarri_worker *worker);
/* As on a regular grid, but where steps leap over cells, some of the parts that these count and give are empty. */
ZARRI_PRIVATE uint64_t zarri_irregular_cells(const zarri_axis *axis, const zarri_level *level, uint32_t which);
ZARRI_PRIVATE uint64_t zarri_irregular_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                              uint64_t *cell);
/* Cuts a selection to the positions from `origin` to `origin + length`. Returns how many of them lay before. */
ZARRI_PRIVATE uint64_t zarri_axis_cut(zarri_axis *axis, uint64_t origin, uint64_t length);

/* items.c */
ZARRI_PRIVATE zarr_status zarri_read_items(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Fills worker->chunk with items that point into the decoded bytes. */
ZARRI_PRIVATE zarr_status zarri_load_items(zarri_worker *worker, const zarri_source *source);
ZARRI_PRIVATE void zarri_free_item_blocks(zarri_job *job);

/* handle.c */
/* Makes a handle from checked metadata. */
ZARRI_PRIVATE zarr_status zarri_array_from(zarri_call *call, const char *path, const zarri_document *document,
                                           zarr_array **array);
/* Loads the metadata that is stored now, checks that it is still this array's, and gives its shape to the job. */
ZARRI_PRIVATE zarr_status zarri_job_reload(zarri_job *job, zarri_document *document);
/* Notes that `text` is the array's metadata with the job's shape. */
ZARRI_PRIVATE void zarri_job_note_text(const zarri_job *job, const char *text, size_t size);
/* Gives the job's shape to the handle, unless that has changed since `*changes` was read. NULL: regardless. */
ZARRI_PRIVATE bool zarri_job_adopt_shape(const zarri_job *job, const uint64_t *changes);

#ifndef ZARR_NO_WRITE
/* removal.c. Removes the listed keys that `picks`, unless NULL, accepts. It gets their names below `path`. */
typedef bool (*zarri_key_filter)(const void *context, const char *name);
ZARRI_PRIVATE zarr_status zarri_remove_keys(zarri_call *call, const char *path, uint32_t flags, zarri_key_filter picks,
                                            const void *context);

/* tree.c. The caller holds the node's lock exclusively. */
ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, unsigned depth);
/* Removes chunks that an interrupted deletion left, and that a new array would take for its own. */
ZARRI_PRIVATE zarr_status zarri_sweep_orphans(zarri_call *call, const char *path, const zarri_meta *meta);
/* Replaces or, with no text, removes the key `name` below `path`. */
ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text);
#endif

#endif
#ifndef ZARR_NO_WRITE

typedef struct zarri_update zarri_update;

/* Writes nothing to `sink` if the chunk need not be stored. */
typedef zarr_status (*zarri_chunk_writer)(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                          const zarri_box *box, zarri_sink *sink);

/* How the values of a box are put into the units that it touches. */
struct zarri_update {
    zarri_chunk_writer write_chunk;
    bool keeps_fill;       /* Stores even a chunk that holds only the fill value. */
    bool only_kept_units;  /* Makes only units of which old values remain. The others end up absent. */
    uint32_t *first_check; /* For a write that holds no lock: how far its check of the metadata is. */
};

/* write.c. The update for the user's values, and the one for values of the array's own type. */
ZARRI_PRIVATE zarri_update zarri_user_update(const zarri_job *job);
ZARRI_PRIVATE zarri_update zarri_own_update(const zarri_job *job);
/* Sets `*stored` to false if all is fill. Then a shard may have written to a store's sink, which must be dropped. */
ZARRI_PRIVATE zarr_status zarri_write_unit(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                           const zarri_source *old, zarri_sink *sink, bool *stored);
ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_write_items(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink);
#if ZARRI_CONVERSION
ZARRI_PRIVATE zarr_status zarri_write_converted(zarri_worker *worker, const zarri_update *update,
                                                const zarri_source *old, const zarri_box *box, zarri_sink *sink);
#else
#define zarri_write_converted zarri_write_chunk
#endif

/* shard_write.c */
ZARRI_PRIVATE zarr_status zarri_write_shard(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                            const zarri_source *old, zarri_sink *sink, bool *stored);
/* Whether a new shard goes straight to the store, or must be built in memory. */
ZARRI_PRIVATE bool zarri_level_streams(const zarr_store *store, const zarri_level *level, uint32_t depth);

/* dry_run.c. A step that decodes what a write would have to keep of an object, and changes nothing. */
ZARRI_PRIVATE zarr_status zarri_try_object(zarri_worker *worker, const void *context, uint64_t index);
/* Finds a damaged chunk before the first object is replaced, so that a refusal changes nothing. */
ZARRI_PRIVATE zarr_status zarri_dry_run(zarri_job *job);

/* clear.c. Runs `step` over what lies within `outer` but not within `inner`, with the update that makes it fill. */
ZARRI_PRIVATE zarr_status zarri_run_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer,
                                            zarri_step step);

/* One array's part in a transaction. */
typedef struct zarri_member {
    zarri_job *job;
    zarri_lock lock;
    zarri_document document; /* As stored, once it is loaded. */
    uint32_t axis;           /* Along which rows are added. */
} zarri_member;

/* What differs between a store with locks and one with leases. */
typedef struct zarri_protocol {
    /* Changes values within the shape. `seemed_within`: the box lies within the handle's. */
    zarr_status (*write)(zarri_job *job, bool seemed_within);
    /* Replaces one object, under an exclusive lock. Its context is a zarri_update. */
    zarri_step replace;
    /* Makes sure that no earlier holder of the lock can still publish. */
    zarr_status (*fence)(zarri_member *member);
    /* Replaces the member's metadata. It may replace `*text` with what it stored. */
    zarr_status (*put_metadata)(zarri_member *member, char **text);
} zarri_protocol;

/* protocol.c. The one place where the two are told apart. */
ZARRI_PRIVATE const zarri_protocol *zarri_protocol_of(const zarr_store *store);
ZARRI_PRIVATE zarr_status zarri_write(zarri_job *job);

/* replace.c */
ZARRI_PRIVATE zarr_status zarri_replace_locked(zarri_worker *worker, const void *update, uint64_t index);

/* unlocked.c and fence.c, for leases. */
ZARRI_PRIVATE zarr_status zarri_write_unlocked(zarri_job *job, bool seemed_within);
ZARRI_PRIVATE zarr_status zarri_replace_unlocked(zarri_worker *worker, const void *update, uint64_t index);
ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_member *member);
/* Fails with ZARR_ERR_TIMEOUT unless `key` still ends with the token of `lease`. */
ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease);
ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_member *member, char **text);

/* A change of one or more arrays. Its steps are, in this order: lock; load; fence; stage objects, as often as need be;
 * one barrier; publish the shapes; release. No reader sees what is staged beyond a shape until that is published. */
typedef struct zarri_transaction {
    zarri_call *call;
    zarri_member *members; /* In the order of their paths, which is that of their locks. */
    size_t count;
    const char *group; /* The dataset that they make up, which is locked first. NULL for one array by itself. */
    zarri_lock group_lock;
    /* For a dataset: zarri_put_commit_mark, which other programs then need not link. */
    zarr_status (*mark)(zarri_call *call, char **document, uint32_t axis, uint64_t length);
    unsigned attempts;
    bool published; /* A shape is visible, so the change can no longer be taken back. */
} zarri_transaction;

/* transaction.c */
ZARRI_PRIVATE void zarri_transaction_of_one(zarri_transaction *transaction, zarri_member *member, zarri_job *job);
ZARRI_PRIVATE zarr_status zarri_transaction_lock(zarri_transaction *transaction, uint32_t mode);
/* Gives each job the stored shape. A handle's may be old, and with it the belief that a box covers an edge chunk. */
ZARRI_PRIVATE zarr_status zarri_transaction_load(zarri_transaction *transaction);
ZARRI_PRIVATE zarr_status zarri_transaction_fence(zarri_transaction *transaction);
/* Ends a job's run over objects, which gave `status`. The barrier of job->call then covers all that it changed. */
ZARRI_PRIVATE zarr_status zarri_job_staged(zarri_job *job, zarr_status status);
/* Makes the staged objects durable. They lie beyond the shapes, so no failure leaves the outcome open. */
ZARRI_PRIVATE zarr_status zarri_transaction_barrier(zarri_transaction *transaction, zarr_status status);
/* Stores each job's shape, and makes that durable. It frees the documents as it goes. */
ZARRI_PRIVATE zarr_status zarri_transaction_publish(zarri_transaction *transaction);
ZARRI_PRIVATE void zarri_transaction_unload(zarri_transaction *transaction);
/* Unloads and unlocks. Returns whether the change lost its lease, and should start over. */
ZARRI_PRIVATE bool zarri_transaction_release(zarri_transaction *transaction, zarr_status status);

/* append.c. Moves each box to the stored end of its axis, and each job's shape past it. With the option if_length,
 * that must be where the end is. */
ZARRI_PRIVATE zarr_status zarri_transaction_place_rows(zarri_transaction *transaction, uint64_t *position);
/* Stages the placed rows, and publishes them. */
ZARRI_PRIVATE zarr_status zarri_transaction_add_rows(zarri_transaction *transaction);
ZARRI_PRIVATE zarr_status zarri_check_length(zarri_job *job, uint32_t axis, uint64_t length);
/* The whole transaction for one array. The job's box is bound. */
ZARRI_PRIVATE zarr_status zarri_append(zarri_job *job, uint64_t *position);

/* resize.c */
ZARRI_PRIVATE zarr_status zarri_resize(zarri_job *job, const uint64_t *shape);

#endif
#endif
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_check_length(zarri_job *job, uint32_t axis, uint64_t length) {
    if (length > ZARRI_MAX_LENGTH)
        return ZARRI_FAIL(job->call, ZARR_ERR_LIMIT, "axis %u cannot grow: %s", (unsigned)axis,
                          "its length would pass 2^63-1");
    if (length == 0 || (job->meta->chunkless_axes >> axis & 1) == 0) return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_METADATA, "axis %u cannot grow: %s", (unsigned)axis, "its chunk length is 0");
}

static zarr_status zarri_place_rows(zarri_job *job, uint32_t along) {
    zarri_axis *axes = job->box.axes;
    job->call->blamed = job->array->key;
    for (uint32_t i = 0; i < job->rank; i++)
        if (i != along && job->shape[i] != axes[i].count)
            return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened",
                              "resized across its rows");
    axes[along].start = job->shape[along];
    job->shape[along] = zarri_add(job->shape[along], axes[along].count);
    ZARRI_TRY(zarri_check_length(job, along, job->shape[along]));
    return zarri_job_check_bounds(job, ZARR_ERR_RANGE);
}

ZARRI_PRIVATE zarr_status zarri_transaction_place_rows(zarri_transaction *transaction, uint64_t *position) {
    const zarri_member *first = transaction->members;
    const uint64_t length = first->job->shape[first->axis], *wanted = first->job->options->if_length;
    const bool refused = wanted != NULL && *wanted != length;
    if (refused)
        (void)ZARRI_FAIL(transaction->call, ZARR_ERR_CONDITION, "the length is %llu, not %llu", ZARRI_ULL(length),
                         ZARRI_ULL(*wanted));
    if (position != NULL) *position = length; /* Which `wanted` may point to. */
    if (refused) return ZARR_ERR_CONDITION;
    for (const zarri_member *member = first; member < first + transaction->count; member++)
        ZARRI_TRY(zarri_place_rows(member->job, member->axis));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_transaction_add_rows(zarri_transaction *transaction) {
    zarr_status status = zarri_transaction_fence(transaction);
    for (size_t i = 0; status == ZARR_OK && i < transaction->count; i++) {
        zarri_job *job = transaction->members[i].job;
        const zarri_update update = zarri_user_update(job);
        status =
            zarri_job_staged(job, zarri_job_run_counted(job, zarri_protocol_of(job->call->store)->replace, &update));
    }
    ZARRI_TRY(zarri_transaction_barrier(transaction, status));
    return zarri_transaction_publish(transaction);
}

ZARRI_PRIVATE zarr_status zarri_append(zarri_job *job, uint64_t *position) {
    zarri_transaction transaction;
    zarri_member member;
    zarr_status status;
    zarri_transaction_of_one(&transaction, &member, job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_transaction_place_rows(&transaction, position);
        if (status == ZARR_OK && job->box.axes[member.axis].count > 0)
            status = zarri_transaction_add_rows(&transaction);
    } while (zarri_transaction_release(&transaction, status));
    return status;
}

#endif

/* ---- src/engine/box.c ---- */
/* The geometry of selections on a grid. */

/* With a step of a cell or more, each position has a cell of its own and some cells have none. */
static uint64_t zarri_axis_cells(const zarri_axis *axis, uint64_t length) {
    if (axis->step >= length || axis->count <= 1) return axis->count;
    return zarri_divide(zarri_remainder(axis->start, length) + (axis->count - 1) * axis->step, length) + 1;
}

static uint64_t zarri_cells_along(const zarri_axis *axis, const zarri_level *level, uint32_t which) {
    if (zarri_is_irregular(level)) return zarri_irregular_cells(axis, level, which);
    return zarri_axis_cells(axis, level->shape[which]);
}

ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level) {
    uint64_t cells = 1;
    for (uint32_t i = 0; i < job->rank; i++) cells = zarri_multiply(cells, zarri_cells_along(&box->axes[i], level, i));
    return cells;
}

/* Narrows a selection to the k-th cell that it touches. Returns how many of its positions lie before that cell. */
static uint64_t zarri_axis_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                  uint64_t *cell) {
    if (zarri_is_irregular(level)) return zarri_irregular_narrow(axis, level, which, k, cell);
    const uint64_t length = level->shape[which];
    if (axis->step < length && k > 0)
        k = zarri_divide(k * length - zarri_remainder(axis->start, length) - 1, axis->step) + 1;
    axis->count -= k;
    axis->start += k * axis->step;
    *cell = zarri_divide(axis->start, length);
    const uint64_t origin = *cell * length;
    axis->start -= origin;
    axis->live = ZARRI_MIN(axis->live - origin, length);
    const uint64_t fitting = zarri_divide(length - 1 - axis->start, axis->step) + 1;
    axis->count = ZARRI_MIN(axis->count, fitting);
    return k;
}

ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier) {
    tier->box.user = box->user;
    memcpy(tier->box.axes, box->axes, job->rank * sizeof *box->axes);
    for (uint32_t i = job->rank; i-- > 0;) {
        zarri_axis *axis = &tier->box.axes[i];
        const uint64_t cells = zarri_cells_along(axis, level, i), rest = zarri_divide(n, cells);
        tier->box.user += (size_t)zarri_axis_narrow(axis, level, i, n - rest * cells, &tier->cell[i]) * axis->stride;
        n = rest;
    }
}

ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box) {
    for (uint32_t i = 0; i < job->rank; i++)
        if (box->axes[i].count != box->axes[i].live) return false;
    return true;
}

ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level, size_t size,
                                  zarri_loop *loops, zarri_walk *walk) {
    size_t pitch = size;
    zarri_walk_begin(walk, box->user, size, loops);
    for (uint32_t i = job->rank; i-- > 0;) {
        const uint32_t which = level != NULL ? level->order[i] : i;
        const zarri_axis *axis = &box->axes[which];
        const size_t count = (size_t)axis->count;
        if (level != NULL)
            zarri_walk_add_axis(walk, (size_t)axis->start * pitch, count, (size_t)axis->step * pitch, axis->stride);
        else if (axis->stride != 0) zarri_walk_add_axis(walk, 0, count, pitch, axis->stride);
        pitch *= level != NULL ? (size_t)level->shape[which] : axis->stride != 0 ? count : 1;
    }
}

/* ---- src/engine/cached.c ---- */
/* Reads through the store's cache. An entry is named by the array's layout, the unit's place in its object, and that
 * object's key and version. */

static zarr_status zarri_name_unit(zarri_worker *worker, uint32_t depth, zarri_bytes *name) {
    zarri_call *call = &worker->work.call;
    const zarri_meta *meta = worker->job->meta;
    const zarr_value *value = worker->cacheable;
    const uint64_t head[] = {meta->layout, depth, value->size};
    zarri_buffer *built = &worker->waiting;
    built->size = 0;
    ZARRI_TRY(zarri_buffer_append(call, built, head, sizeof head));
    for (uint32_t i = 1; i <= depth; i++)
        ZARRI_TRY(zarri_buffer_append(call, built, worker->tiers[i].cell, meta->rank * sizeof(uint64_t)));
    ZARRI_TRY(zarri_buffer_append(call, built, worker->key, strlen(worker->key) + 1));
    ZARRI_TRY(zarri_buffer_append(call, built, value->version, value->version_size));
    *name = zarri_bytes_of(built->data, built->size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_through_cache(zarri_worker *worker, uint32_t depth, size_t size, zarri_loader load,
                                              const void *context, zarri_walk *walk, bool *served) {
    const zarr_store *store = worker->work.call.store;
    zarr_status status = ZARR_OK;
    zarri_bytes name;
    ZARRI_TRY(zarri_name_unit(worker, depth, &name));
    zarri_cached *entry = zarri_cache_find(store, name);
    if (entry == NULL && (entry = zarri_cache_begin(store, name, size)) != NULL) {
        status = load(worker, context, zarri_cached_data(entry));
        zarri_cache_end(store, entry, status == ZARR_OK);
    }
    *served = entry != NULL;
    if (entry == NULL) return ZARR_OK;
    if (status == ZARR_OK) zarri_walk_to_user(walk, zarri_cached_data(entry), 0, size);
    zarri_cached_drop(store, entry);
    return status;
}

/* A remote object's size and version, as they were last seen. The entry's name is its key alone; no unit's name is, for
 * those hold a NUL. */
typedef struct zarri_last_seen {
    uint64_t size;
    size_t version_size; /* 0: it was absent, or its version does not fit. */
    uint8_t version[112];
} zarri_last_seen;

static void zarri_recall(const zarri_call *call, const char *key, zarri_last_seen *seen) {
    zarri_cached *entry = zarri_cache_find(call->store, zarri_bytes_of(key, strlen(key)));
    if (entry == NULL) return;
    memcpy(seen, zarri_cached_data(entry), sizeof *seen);
    zarri_cached_drop(call->store, entry);
}

/* A newer entry hides the older ones of its name. */
static void zarri_remember(const zarri_call *call, const char *key, const zarri_reader *reader,
                           const zarri_last_seen *before) {
    zarri_last_seen seen;
    memset(&seen, 0, sizeof seen);
    if (reader->found && reader->value.version_size > 0 && reader->value.version_size <= sizeof seen.version) {
        seen.size = reader->value.size;
        seen.version_size = reader->value.version_size;
        memcpy(seen.version, reader->value.version, seen.version_size);
    }
    if (seen.version_size == 0 && before->version_size == 0) return;
    zarri_cached *entry = zarri_cache_begin(call->store, zarri_bytes_of(key, strlen(key)), sizeof seen);
    if (entry == NULL) return;
    memcpy(zarri_cached_data(entry), &seen, sizeof seen);
    zarri_cache_end(call->store, entry, true);
    zarri_cached_drop(call->store, entry);
}

/* Any range that is read shows whether the object is still what was last seen. If the cache held all, one asks. */
static zarr_status zarri_read_presumed(zarri_worker *worker, const zarri_last_seen *seen) {
    zarri_call *call = &worker->work.call;
    zarri_reader reader;
    ZARRI_TRY(zarri_reader_presume(call, &reader, worker->key, seen->size,
                                   zarri_bytes_of(seen->version, seen->version_size)));
    zarr_status status = zarri_read_opened(worker, &reader);
    if (status == ZARR_OK && reader.found && reader.value.bytes == NULL)
        status = zarri_read_ranges(call, &reader.value, NULL, 0);
    zarri_reader_close(call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_read_remote(zarri_worker *worker, bool whole) {
    zarri_call *call = &worker->work.call;
    const bool remembers = call->store->cache != NULL && !whole;
    zarri_last_seen seen = ZARR_ZERO_INIT;
    zarri_reader reader;
    if (remembers) zarri_recall(call, worker->key, &seen);
    if (seen.version_size > 0) {
        const zarr_status status = zarri_read_presumed(worker, &seen);
        /* A damaged or missing chunk, too, may belong to a version that is gone. */
        if (status != ZARR_ERR_CONFLICT && status != ZARR_ERR_CORRUPT && status != ZARR_ERR_NOT_FOUND) return status;
    }
    const bool cheap = worker->job->meta->depth == 1 && zarri_chunk_size(worker) <= call->store->driver.gap_bytes;
    ZARRI_TRY(zarri_open_object(worker, &reader, whole || cheap));
    if (remembers) zarri_remember(call, worker->key, &reader, &seen);
    const zarr_status status = zarri_read_opened(worker, &reader);
    zarri_reader_close(call, &reader);
    return status;
}

/* ---- src/engine/clear.c ---- */
/* Clears the area that a resize gains or loses. What a crashed append or another library's shrink left beyond the
 * shape would otherwise come back as data. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_clearing {
    zarri_job *job;
    const uint64_t *inner;
    const uint64_t *outer;
    zarri_step step;
    zarri_update update;
    uint64_t *cell;    /* NULL: everywhere. */
    uint64_t patience; /* How many more keys are worth listing, before asking for each object is cheaper after all. */
} zarri_clearing;

/* The area is one slab for each axis: beyond `inner` on that axis, and anywhere on the others. Slabs overlap, so that
 * an object in a corner is whole in at least one. */
static void zarri_select_slab(const zarri_clearing *area, uint32_t along) {
    const zarri_job *job = area->job;
    for (uint32_t i = 0; i < job->rank; i++) {
        uint64_t start = i == along ? area->inner[i] : 0, end = area->outer[i];
        if (area->cell != NULL) {
            uint64_t length;
            const uint64_t origin = zarri_cell_origin(&job->meta->top, i, area->cell[i], &length);
            start = ZARRI_MAX(start, origin);
            end = ZARRI_MIN(end, zarri_add(origin, length));
        }
        const zarri_axis axis = {start, end > start ? end - start : 0, 1, area->outer[i], 0};
        job->box.axes[i] = axis;
    }
}

static zarr_status zarri_clear_slabs(const zarri_clearing *area) {
    for (uint32_t along = 0; along < area->job->rank; along++) {
        zarri_select_slab(area, along);
        ZARRI_TRY(zarri_job_run(area->job, area->step, &area->update));
    }
    return ZARR_OK;
}

static zarr_status zarri_clear_listed(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    zarri_clearing *area = (zarri_clearing *)context;
    (void)call;
    (void)key;
    (void)is_prefix;
    if (--area->patience == 0) return ZARR_ERR_CANCELLED;
    return zarri_parse_chunk_key(area->job->meta, name, area->cell) ? zarri_clear_slabs(area) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_run_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer,
                                            zarri_step step) {
    zarri_clearing area = {job, inner, outer, step, zarri_own_update(job), NULL, 0};
    area.update.only_kept_units = true;
    job->box.user = zarri_unconst(job->fill);
    for (uint32_t along = 0; along < job->rank; along++) {
        zarri_select_slab(&area, along);
        area.patience = zarri_add(area.patience, zarri_box_cells(job, &job->box, &job->meta->top));
    }
    if (area.patience <= ZARRI_MAX_PROBES || job->call->store->driver.list == NULL) return zarri_clear_slabs(&area);
    area.cell = (uint64_t *)zarri_allocate(job->call, job->rank * sizeof *area.cell);
    if (area.cell == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zarri_list(job->call, job->array->path, ZARR_LIST_DEEP | ZARR_LIST_TIDY, zarri_clear_listed, &area);
    zarri_release(job->call->allocator, area.cell);
    if (area.patience > 0) return status;
    area.cell = NULL;
    zarri_error_clear(job->call->error);
    return zarri_clear_slabs(&area);
}

#endif

/* ---- src/engine/converted.c ---- */
/* Reads into and writes from another type of number, a chunk's selection at a time. */
#if ZARRI_CONVERSION

/* Gives the box's selection a dense place of the array's type. An axis along which a write repeats values stays so. */
static zarr_status zarri_box_in_own_type(zarri_worker *worker, const zarri_box *box, zarri_box *own) {
    size_t size = worker->job->meta->value_size;
    for (uint32_t i = worker->job->rank; i-- > 0;) {
        own->axes[i] = box->axes[i];
        if (box->axes[i].stride == 0) continue;
        own->axes[i].stride = size;
        size *= (size_t)box->axes[i].count;
    }
    ZARRI_TRY(zarri_buffer_presize(&worker->work.call, &worker->converted, zarri_chunk_level(worker->job->meta)->size));
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->converted, size));
    own->user = worker->converted.data;
    return ZARR_OK;
}

static zarr_status zarri_convert_box(zarri_worker *worker, const zarri_box *box, bool to_user) {
    const zarri_job *job = worker->job;
    const uint32_t own_type = job->meta->dtype, overflow = job->options->overflow;
    uint8_t *own = worker->converted.data;
    zarri_walk walk;
    zarri_box_walk(job, box, NULL, job->user_size, worker->loops, &walk);
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);) {
        const size_t count = rows.size / job->user_size;
        for (size_t i = 0; i < rows.count; i++, own += count * job->meta->value_size) {
            uint8_t *user = rows.user + i * rows.user_pitch;
            ZARRI_TRY(to_user ? zarri_convert(&worker->work.call, job->as_dtype, user, own_type, own, count, overflow)
                              : zarri_convert(&worker->work.call, own_type, own, job->as_dtype, user, count, overflow));
        }
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_fill_converted(zarri_worker *worker, const zarri_box *box) {
    const zarri_job *job = worker->job;
    uint8_t fill[ZARRI_MAX_NUMBER_SIZE];
    zarri_walk walk;
    ZARRI_TRY(
        zarri_convert(&worker->work.call, job->as_dtype, fill, job->meta->dtype, job->fill, 1, job->options->overflow));
    zarri_box_walk(job, box, NULL, job->user_size, worker->loops, &walk);
    zarri_walk_fill(&walk, fill, job->user_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_read_converted(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box own = {axes, NULL};
    ZARRI_TRY(zarri_box_in_own_type(worker, box, &own));
    ZARRI_TRY(zarri_read_chunk(worker, source, &own));
    return zarri_convert_box(worker, box, true);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_write_converted(zarri_worker *worker, const zarri_update *update,
                                                const zarri_source *old, const zarri_box *box, zarri_sink *sink) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_box own = {axes, NULL};
    ZARRI_TRY(zarri_box_in_own_type(worker, box, &own));
    ZARRI_TRY(zarri_convert_box(worker, box, false));
    return zarri_write_chunk(worker, update, old, &own, sink);
}
#endif

ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype) {
    if (dtype == 0 || dtype == job->meta->dtype) return ZARR_OK;
    ZARRI_TRY(zarri_check_conversion(job->call, dtype, job->meta->dtype, job->options->overflow));
    job->as_dtype = dtype;
    job->user_size = zarr_dtype_size(dtype);
    return ZARR_OK;
}

#else
ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype) {
    if (dtype == 0 || dtype == job->meta->dtype) return ZARR_OK;
    return ZARRI_FAIL(job->call, ZARR_ERR_UNSUPPORTED, "as_dtype needs ZARR_WITH_CONVERSION");
}
#endif

/* ---- src/engine/dry_run.c ---- */
/* Reads what a write would have to keep, and changes nothing. */
#ifndef ZARR_NO_WRITE

static zarr_status zarri_try_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source);

/* A write copies every chunk, so every entry of the index must be valid. */
static zarr_status zarri_try_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    zarri_shard shard;
    zarri_source part;
    const zarri_source *found;
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    for (size_t number = 0; number < shard.entries; number++)
        ZARRI_TRY(zarri_shard_find(worker, &shard, number, &part, &found));
    for (uint64_t n = zarri_box_cells(worker->job, shard.box, shard.level->inner); n > 0; n--) {
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, n - 1), &part, &found));
        if (found != NULL) ZARRI_TRY(zarri_try_unit(worker, depth + 1, found));
    }
    return ZARR_OK;
}

static zarr_status zarri_try_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    const zarri_tier *tier = &worker->tiers[depth];
    zarri_walk whole;
    if (zarri_box_is_whole(worker->job, &tier->box)) return ZARR_OK;
    if (zarri_is_shard(tier->level)) return zarri_try_shard(worker, depth, source);
    return ZARRI_IS_VARIABLE(worker->job->meta) ? zarri_load_items(worker, source)
                                                : zarri_load_chunk(worker, source, &whole);
}

ZARRI_PRIVATE zarr_status zarri_try_object(zarri_worker *worker, const void *context, uint64_t index) {
    zarri_reader reader;
    (void)context;
    (void)index;
    if (zarri_box_is_whole(worker->job, &worker->tiers->box)) return ZARR_OK;
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    const zarr_status status = reader.found ? zarri_try_unit(worker, 0, &reader.source) : ZARR_OK;
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_dry_run(zarri_job *job) {
    if (zarri_box_cells(job, &job->box, &job->meta->top) <= 1 || zarri_box_is_whole(job, &job->box)) return ZARR_OK;
    const zarr_status status = zarri_job_run(job, zarri_try_object, NULL);
    zarri_job_stop_workers(job);
    return status;
}

#endif

/* ---- src/engine/fence.c ---- */
/* Fences off a lease's earlier holders. Versions may follow content, so a holder changes the metadata's bytes before it
 * touches an object: it ends them with a line of white space that spells its token. The line stays when the shape is
 * published, so that a holder who lost the answer can tell its own text from another's with the same shape. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_fenced_text {
    const char *root;
    uint64_t token;
} zarri_fenced_text;

static void zarri_build_fenced(zarri_text *text, const void *context) {
    const zarri_fenced_text *fenced = (const zarri_fenced_text *)context;
    zarri_json_add_value(text, fenced->root);
    zarri_add_commit_mark_of(text, fenced->root);
    zarri_add_bit_line(text, fenced->token, ZARRI_TOKEN_BITS);
}

static char *zarri_with_token(zarri_call *call, const char *root) {
    const zarri_fenced_text fenced = {root, call->batch.lease->token};
    return zarri_text_build(call, zarri_build_fenced, &fenced);
}

ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_member *member) {
    zarri_call *call = member->job->call;
    const char *key = call->blamed = member->job->array->key;
    char *text = zarri_with_token(call, member->document.root);
    if (text == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_barrier(call, zarri_put_text(call, key, text));
    zarri_release(call->allocator, text);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(call, ZARR_ERR_IO) : status; /* Nobody could tell. */
}

ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease) {
    char spelled[ZARRI_TOKEN_BITS + 2], *stored;
    zarri_text line = zarri_text_over(spelled, sizeof spelled);
    size_t size = 0;
    zarri_add_bit_line(&line, lease->token, ZARRI_TOKEN_BITS);
    ZARRI_TRY(zarri_load_text(call, key, &stored, &size));
    const bool stands =
        stored != NULL && size > line.size && memcmp(stored + size - line.size, spelled, line.size) == 0;
    zarri_release(call->allocator, stored);
    return stands ? ZARR_OK : zarri_lease_lost(call);
}

ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_member *member, char **text) {
    zarri_call *call = member->job->call;
    const char *key = member->job->array->key;
    char *fenced = zarri_with_token(call, *text);
    if (fenced == NULL) return ZARR_ERR_MEMORY;
    zarri_release(call->allocator, *text);
    *text = fenced;
    ZARRI_TRY(zarri_check_fence(call, key, call->batch.lease));
    return zarri_put_text(call, key, fenced);
}

#endif

/* ---- src/engine/handle.c ---- */
/* Makes an array's handle, and compares it with what is stored now. */

static zarr_status zarri_array_fill_in(zarri_call *call, const char *path, const zarri_document *document,
                                       zarr_array *array) {
    const size_t path_size = strlen(path) + 1, key_size = strlen(document->key) + 1;
    array->store = call->store;
    array->meta.lasting = true;
    array->text_size = document->size;
    array->text_hash = zarri_hash(0, document->text, document->size);
    char *names = (char *)zarri_meta_allocate(call, &array->meta, path_size + key_size);
    if (names == NULL) return ZARR_ERR_MEMORY;
    array->path = (const char *)memcpy(names, path, path_size);
    array->key = (const char *)memcpy(names + path_size, document->key, key_size);
    ZARRI_TRY(zarri_meta_parse(call, &array->meta, document->format, document->root));
    const size_t shape_size = array->meta.rank * sizeof *array->text_shape;
    array->text_shape = (uint64_t *)zarri_meta_allocate(call, &array->meta, shape_size);
    if (array->text_shape == NULL) return ZARR_ERR_MEMORY;
    memcpy(array->text_shape, array->meta.shape, shape_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_array_from(zarri_call *call, const char *path, const zarri_document *document,
                                           zarr_array **array) {
    *array = (zarr_array *)zarri_allocate_zeroed(call, sizeof **array, true);
    if (*array == NULL) return ZARR_ERR_MEMORY;
    return zarri_array_fill_in(call, path, document, *array);
}

ZARRI_OWN_FRAME static zarr_status zarri_take_shape(zarri_job *job, zarri_document *document) {
    zarri_call *call = job->call;
    zarri_meta stored;
    ZARRI_TRY(zarri_document_check(call, document));
    memset(&stored, 0, sizeof stored);
    zarr_status status = document->kind == ZARR_NODE_ARRAY
                             ? zarri_meta_parse(call, &stored, document->format, document->root)
                             : ZARR_ERR_STALE;
    if (status == ZARR_ERR_STALE || status == ZARR_ERR_UNSUPPORTED ||
        (status == ZARR_OK && stored.layout != job->meta->layout))
        status = ZARRI_FAIL(call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced");
    if (status == ZARR_OK) {
        memcpy(job->shape, stored.shape, job->rank * sizeof *job->shape);
        zarri_job_note_text(job, document->text, document->size);
    }
    zarri_meta_free(call->allocator, &stored);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_reload(zarri_job *job, zarri_document *document) {
    const zarr_array *array = job->array;
    memset(document, 0, sizeof *document);
    document->format = array->meta.format;
    document->kind = ZARR_NODE_ARRAY;
    ZARRI_TRY(zarri_load_text(job->call, array->key, &document->text, &document->size));
    if (document->text == NULL)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "deleted");
    const uint64_t hash = zarri_hash(0, document->text, document->size);
    zarri_enter(array->store);
    const bool unchanged = hash == array->text_hash;
    if (unchanged) memcpy(job->shape, array->text_shape, job->rank * sizeof *job->shape);
    zarri_leave(array->store);
    document->root = zarri_json_root(document->text);
    return unchanged ? ZARR_OK : zarri_take_shape(job, document);
}

ZARRI_PRIVATE void zarri_job_note_text(const zarri_job *job, const char *text, size_t size) {
    zarr_array *array = job->array;
    const uint64_t hash = zarri_hash(0, text, size);
    zarri_enter(array->store);
    memcpy(array->text_shape, job->shape, job->rank * sizeof *job->shape);
    array->text_hash = hash;
    array->text_size = size;
    zarri_leave(array->store);
}

ZARRI_PRIVATE bool zarri_job_adopt_shape(const zarri_job *job, const uint64_t *changes) {
    zarr_array *array = job->array;
    const size_t size = job->rank * sizeof *job->shape;
    zarri_enter(array->store);
    const bool same = memcmp(array->meta.shape, job->shape, size) == 0;
    const bool adopts = changes == NULL || *changes == array->changes || same;
    if (adopts) memcpy(array->meta.shape, job->shape, size);
    array->changes += changes == NULL || (adopts && !same);
    zarri_leave(array->store);
    return adopts;
}

/* ---- src/engine/items.c ---- */
/* Chunks of variable-length items: a count, then each item's size and bytes, with 32-bit little-endian numbers.
 * The rest of the engine sees an item as a zarri_bytes, a value of fixed size. */

/* The bytes of the items that one chunk gave to a read follow this. */
typedef struct zarri_item_block {
    struct zarri_item_block *next;
} zarri_item_block;

ZARRI_PRIVATE zarr_status zarri_load_items(zarri_worker *worker, const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    const size_t count = zarri_chunk_size(worker) / sizeof(zarri_bytes);
    zarri_bytes in;
    zarri_walk whole;
    if (source == NULL) return zarri_load_chunk(worker, NULL, &whole);
    ZARRI_TRY(zarri_chain_decode(&worker->work, &worker->chunk_tier->level->chain, 0, source, &in));
    zarri_keep_stage(&worker->work, in, &worker->chunk_tier->decoded);
    if (in.size / 4 <= count || zarri_load32(in.data) != count)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the chunk does not hold this array's %zu items", count);
    ZARRI_TRY(zarri_buffer_reset(call, &worker->chunk, zarri_chunk_size(worker)));
    zarri_bytes *items = (zarri_bytes *)(void *)worker->chunk.data;
    size_t at = 4;
    for (size_t i = 0; i < count; i++) {
        if (in.size - at < 4 || zarri_load32(in.data + at) > in.size - at - 4)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "item %zu runs past the end of the chunk", i);
        items[i] = zarri_bytes_of(in.data + at + 4, zarri_load32(in.data + at));
        at += 4 + items[i].size;
    }
    return at == in.size ? ZARR_OK
                         : ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "%zu bytes follow the chunk's last item", in.size - at);
}

/* Counts the bytes of the selected items. With `to`, also moves them there. */
static size_t zarri_gather_items(zarri_walk *walk, uint8_t *chunk, uint8_t *to) {
    size_t total = 0;
    for (zarri_rows rows; zarri_walk_next(walk, ZARRI_WALK_DONE, &rows);) {
        for (size_t row = 0; row < rows.count; row++) {
            zarri_bytes *items = (zarri_bytes *)(void *)(chunk + rows.offset + row * rows.pitch);
            for (size_t i = 0; i < rows.size / sizeof *items; total += items[i++].size)
                if (to != NULL) items[i].data = (const uint8_t *)memcpy(to + total, items[i].data, items[i].size);
        }
    }
    zarri_walk_rewind(walk);
    return total;
}

ZARRI_PRIVATE zarr_status zarri_read_items(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_walk walk;
    ZARRI_TRY(zarri_load_items(worker, source));
    zarri_chunk_walk(worker, box, &walk);
    const size_t size = zarri_gather_items(&walk, worker->chunk.data, NULL);
    zarri_item_block *block = (zarri_item_block *)zarri_allocate(&worker->work.call, (uint64_t)size + sizeof *block);
    if (block == NULL) return ZARR_ERR_MEMORY;
    block->next = (zarri_item_block *)worker->item_blocks;
    worker->item_blocks = block;
    zarri_gather_items(&walk, worker->chunk.data, (uint8_t *)(block + 1));
    zarri_walk_to_user(&walk, worker->chunk.data, 0, zarri_chunk_size(worker));
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_free_item_blocks(zarri_job *job) {
    for (uint32_t i = 0; i < job->worker_count; i++) {
        for (zarri_item_block *block = (zarri_item_block *)job->workers[i].item_blocks, *next; block != NULL;
             block = next) {
            next = block->next;
            zarri_release(job->call->allocator, block);
        }
    }
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_write_items(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink) {
    const zarri_job *job = worker->job;
    zarri_call *call = &worker->work.call;
    const size_t count = zarri_chunk_size(worker) / sizeof(zarri_bytes),
                 limit = ZARRI_MIN(call->store->options.max_chunk_bytes, UINT32_MAX);
    const zarri_bytes fill = job->meta->fill;
    zarri_buffer *built = &worker->chunk_tier->built;
    zarri_walk walk;
    ZARRI_TRY(zarri_load_items(worker, old));
    zarri_chunk_walk(worker, box, &walk);
    zarri_walk_from_user(&walk, worker->chunk.data, 0, zarri_chunk_size(worker));
    const zarri_bytes *items = (const zarri_bytes *)(void *)worker->chunk.data;
    uint64_t size = 4;
    bool all_fill = !update->keeps_fill;
    for (size_t i = 0; i < count; i++) {
        size = zarri_add(size, 4 + (uint64_t)items[i].size);
        all_fill = all_fill && items[i].size == fill.size && memcmp(items[i].data, fill.data, fill.size) == 0;
    }
    if (all_fill) return ZARR_OK;
    if (size > limit)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "the chunk exceeds max_chunk_bytes, %llu", ZARRI_ULL(limit));
    ZARRI_TRY(zarri_buffer_reset(call, built, size));
    zarri_store32(built->data, count);
    for (size_t i = 0, at = 4; i < count; at += 4 + items[i++].size) {
        zarri_store32(built->data + at, items[i].size);
        memcpy(built->data + at + 4, items[i].data, items[i].size);
    }
    zarri_walk_begin(&walk, built->data, (size_t)size, NULL);
    return zarri_chain_write(&worker->work, &worker->chunk_tier->level->chain, &walk, sink);
}
#endif

/* ---- src/engine/job.c ---- */
/* A job's region and buffer. */

ZARRI_PRIVATE size_t zarri_job_memory(uint32_t rank) {
    return rank * (sizeof(uint64_t) + sizeof(zarri_axis));
}

ZARRI_PRIVATE zarr_status zarri_job_join(zarri_job *job, zarri_call *call, zarr_array *array,
                                         const zarr_options *options) {
    static const zarr_options defaults = ZARR_ZERO_INIT;
    memset(job, 0, sizeof *job);
    job->call = call;
    if (array == NULL || call->store == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array");
    const zarri_meta *meta = job->meta = &array->meta;
    call->blamed = array->key;
    job->array = array;
    job->options = options != NULL ? options : &defaults;
    job->rank = meta->rank;
    job->user_size = meta->value_size;
    job->fill = ZARRI_IS_VARIABLE(meta) ? (const uint8_t *)&meta->fill : meta->fill.data;
    job->shape = (uint64_t *)zarri_allocate_zeroed(call, zarri_job_memory(meta->rank), false);
    if (job->shape == NULL) return ZARR_ERR_MEMORY;
    job->box.axes = (zarri_axis *)(void *)(job->shape + meta->rank);
    zarri_enter(array->store);
    memcpy(job->shape, meta->shape, meta->rank * sizeof *job->shape);
    zarri_leave(array->store);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, zarr_array *array,
                                          const zarr_options *options, zarr_error *error) {
    zarri_call_begin(call, array != NULL ? array->store : NULL, options, error);
    return zarri_job_join(job, call, array, options);
}

ZARRI_PRIVATE void zarri_job_end(zarri_job *job) {
    zarri_job_stop_workers(job);
    zarri_release(job->call->allocator, job->shape);
}

ZARRI_PRIVATE void zarri_job_select_box(zarri_job *job, const uint64_t *start, const uint64_t *count,
                                        const uint64_t *step) {
    for (uint32_t i = 0; i < job->rank; i++) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t length = job->shape[i];
        axis->start = start != NULL ? start[i] : 0;
        axis->count = count != NULL ? count[i] : length;
        axis->step = step != NULL && step[i] > 0 ? step[i] : 1;
        if (ZARRI_MORE_OPTIONS && axis->count == ZARR_TO_END)
            axis->count = axis->start < length ? zarri_divide(length - axis->start - 1, axis->step) + 1 : 0;
        if (axis->count <= 1) axis->step = 1;
    }
}

ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region) {
    if (region != NULL) zarri_job_select_box(job, region->start, region->count, region->step);
    else zarri_job_select_box(job, NULL, NULL, NULL);
}

ZARRI_PRIVATE zarr_status zarri_job_check_bounds(zarri_job *job, zarr_status status) {
    for (uint32_t i = 0; i < job->rank; i++) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t span = axis->count > 0 ? zarri_add(zarri_multiply(axis->count - 1, axis->step), 1) : 0;
        const uint64_t end = zarri_add(axis->start, span);
        axis->live = job->shape[i];
        if (end <= axis->live) continue;
        return ZARRI_FAIL(job->call, status,
                          "the region is out of bounds: it reaches %llu on axis %u, whose length is %s%llu",
                          ZARRI_ULL(end), (unsigned)i, status == ZARR_ERR_STALE ? "now " : "", ZARRI_ULL(axis->live));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE uint64_t zarri_job_values(const zarri_job *job) {
    uint64_t values = 1;
    for (uint32_t i = 0; i < job->rank; i++) values = zarri_multiply(values, job->box.axes[i].count);
    return values;
}

ZARRI_PRIVATE zarr_status zarri_job_bind(zarri_job *job, const void *buffer, size_t size, const uint64_t *strides,
                                         bool reading) {
    uint64_t dense = job->user_size, needed = zarri_job_values(job) > 0 ? dense : 0;
    job->box.user = zarri_unconst(buffer);
    if (buffer == NULL) size = 0;
    for (uint32_t i = job->rank; needed > 0 && i-- > 0;) {
        zarri_axis *axis = &job->box.axes[i];
        const uint64_t stride = strides != NULL ? strides[i] : dense;
        if ((reading || stride > 0) && axis->count > 1 && stride < job->user_size)
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the stride of axis %u makes values overlap", (unsigned)i);
        axis->stride = (size_t)stride;
        needed = zarri_add(needed, zarri_multiply(axis->count - 1, stride));
        dense = zarri_multiply(dense, axis->count);
    }
    /* Values to spare mean that the writer has another type or shape in mind. */
    if (needed == size || (needed < size && (reading || strides != NULL))) return ZARR_OK;
    (void)ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; the region needs %llu", size,
                     ZARRI_ULL(needed));
    zarri_note_needed(job->call, needed);
    return ZARR_ERR_BUFFER;
}

/* ---- src/engine/objects.c ---- */
/* Runs a step over the objects that a job's box touches, and reports progress. */

ZARRI_PRIVATE bool zarri_seek_object(zarri_worker *worker, uint64_t n) {
    const zarri_job *job = worker->job;
    zarri_text key = zarri_text_over(worker->own_key, zarri_key_capacity(job->meta, job->array->path));
    zarri_box_cell(job, &job->box, &job->meta->top, n, worker->tiers);
    zarri_chunk_key(&key, job->meta, job->array->path, worker->tiers->cell);
    worker->work.call.blamed = worker->key = worker->own_key;
    return !zarri_is_irregular(&job->meta->top) || zarri_shape_own_level(worker);
}

/* An object that changes under a step starts over. */
static zarr_status zarri_run_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_objects *objects = (const zarri_objects *)context;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++)
        status = zarri_seek_object(worker, objects->first + index) ? objects->step(worker, objects->context, index)
                                                                   : ZARR_OK;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel) {
    ZARRI_TRY(zarri_job_start_workers(job));
    return zarri_job_spread(job, parallel, objects->count, zarri_run_object, objects);
}

/* Few shards would leave some workers idle, so all of them then work on the chunks of one shard at a time. */
static bool zarri_shares_shards(const zarri_job *job, uint64_t objects) {
    if (!ZARRI_THREADS || !zarri_is_shard(&job->meta->top) || job->worker_count == 1) return false;
    if (zarri_is_remote(job->call->store) && objects > 1) return false;
    return objects < 4 * (uint64_t)job->worker_count && objects % job->worker_count != 0;
}

ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step, const void *context) {
    const zarri_objects objects = {step, context, 0, zarri_box_cells(job, &job->box, &job->meta->top)};
    if (objects.count == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_start_workers(job));
    job->workers->helpers = zarri_shares_shards(job, objects.count) ? job->worker_count - 1 : 0;
    return zarri_job_spread(job, !zarri_has_helpers(job->workers), objects.count, zarri_run_object, &objects);
}

/* Under the store's mutex. */
typedef struct zarri_progress {
    uint64_t done;
    bool reporting;
} zarri_progress;

typedef struct zarri_counted_step {
    zarri_step step;
    const void *context;
    uint64_t total;
    zarri_progress *progress;
} zarri_counted_step;

static zarr_status zarri_report_progress(zarri_call *call, const zarr_options *options, uint64_t done, uint64_t total) {
    return options->progress(options->progress_context, done, total)
               ? ZARR_OK
               : ZARRI_FAIL(call, ZARR_ERR_CANCELLED, "cancelled");
}

/* Whichever worker finds the callback free reports; it runs outside the mutex, so that it may call the library. The
 * end is reported once all have finished. */
static zarr_status zarri_step_and_count(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_counted_step *counted = (const zarri_counted_step *)context;
    zarri_progress *progress = counted->progress;
    zarri_call *call = &worker->work.call;
    ZARRI_TRY(counted->step(worker, counted->context, index));
    zarri_enter(call->store);
    const uint64_t done = ++progress->done;
    const bool reports = !progress->reporting && done < counted->total;
    progress->reporting |= reports;
    zarri_leave(call->store);
    if (!reports) return ZARR_OK;
    const zarr_status status = zarri_report_progress(call, worker->job->options, done, counted->total);
    zarri_enter(call->store);
    progress->reporting = false;
    zarri_leave(call->store);
    return status;
}

static zarr_status zarri_job_run_reporting(zarri_job *job, zarri_step step, const void *context) {
    zarri_progress progress = {0, false};
    const zarri_counted_step counted = {step, context, zarri_box_cells(job, &job->box, &job->meta->top), &progress};
    if (counted.total == 0) return ZARR_OK;
    ZARRI_TRY(zarri_job_run(job, zarri_step_and_count, &counted));
    return zarri_report_progress(job->call, job->options, counted.total, counted.total);
}

ZARRI_PRIVATE zarr_status zarri_job_run_counted(zarri_job *job, zarri_step step, const void *context) {
    return ZARRI_MORE_OPTIONS && job->options->progress != NULL ? zarri_job_run_reporting(job, step, context)
                                                                : zarri_job_run(job, step, context);
}

/* ---- src/engine/protocol.c ---- */
/* Chooses between locks and leases, and holds the steps of a store with locks. Those for leases are in unlocked.c and
 * fence.c. */
#ifndef ZARR_NO_WRITE

/* The shared lock keeps the shape as it is, and each object has a lock of its own. Nothing is published. */
static zarr_status zarri_write_locked(zarri_job *job, bool seemed_within) {
    const zarri_update update = zarri_user_update(job);
    zarri_transaction transaction;
    zarri_member member;
    zarri_transaction_of_one(&transaction, &member, job);
    zarr_status status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_SHARED);
    if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
    zarri_transaction_unload(&transaction);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, seemed_within ? ZARR_ERR_STALE : ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_dry_run(job);
    if (status == ZARR_OK)
        status =
            zarri_barrier(job->call, zarri_job_staged(job, zarri_job_run_counted(job, zarri_replace_locked, &update)));
    zarri_transaction_release(&transaction, status);
    return status;
}

/* A lock has no earlier holder who is still at work. */
static zarr_status zarri_need_no_fence(zarri_member *member) {
    (void)member;
    return ZARR_OK;
}

static zarr_status zarri_put_locked(zarri_member *member, char **text) {
    return zarri_put_text(member->job->call, member->job->array->key, *text);
}

ZARRI_PRIVATE const zarri_protocol *zarri_protocol_of(const zarr_store *store) {
    static const zarri_protocol locks = {zarri_write_locked, zarri_replace_locked, zarri_need_no_fence,
                                         zarri_put_locked};
    static const zarri_protocol leases = {zarri_write_unlocked, zarri_replace_unlocked, zarri_raise_fence,
                                          zarri_put_fenced};
    return zarri_has_leases(store) ? &leases : &locks;
}

ZARRI_PRIVATE zarr_status zarri_write(zarri_job *job) {
    const bool seemed_within = zarri_job_check_bounds(job, ZARR_ERR_RANGE) == ZARR_OK;
    zarri_error_clear(job->call->error);
    return zarri_protocol_of(job->call->store)->write(job, seemed_within);
}

#endif

/* ---- src/engine/read.c ---- */
/* Reads objects and chunks. */

/* With a buffer this large, its start would be out of the CPU's caches by the end anyway. */
enum { ZARRI_CACHES_HOLD = 1 << 25 };

ZARRI_PRIVATE bool zarri_needs_swap(const zarri_worker *worker) {
    return worker->chunk_tier->level->big_endian != zarri_host_is_big_endian() &&
           zarri_swap_width(worker->job->meta) > 1;
}

static zarr_status zarri_decode_into(zarri_worker *worker, const zarri_source *source, zarri_walk *walk) {
    const zarri_job *job = worker->job;
    const zarri_level *level = worker->chunk_tier->level;
    if (source == NULL) {
        zarri_walk_fill(walk, job->fill, job->meta->value_size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_chain_read(&worker->work, &level->chain, source, level->size, walk));
    if (zarri_needs_swap(worker)) zarri_walk_swap(walk, zarri_swap_width(job->meta));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole) {
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, &worker->chunk, zarri_chunk_size(worker)));
    zarri_walk_begin(whole, worker->chunk.data, zarri_chunk_size(worker), NULL);
    const zarr_status status = zarri_decode_into(worker, source, whole);
    zarri_walk_rewind(whole);
    return status;
}

static zarr_status zarri_decode_for_cache(zarri_worker *worker, const void *source, uint8_t *into) {
    zarri_walk whole;
    zarri_walk_begin(&whole, into, zarri_chunk_size(worker), NULL);
    return zarri_decode_into(worker, (const zarri_source *)source, &whole);
}

/* Starts the walk over the box, and serves it from the cache if it can. */
ZARRI_INLINE zarr_status zarri_begin_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box,
                                           zarri_walk *walk, bool *served) {
    const zarri_job *job = worker->job;
    zarri_box_walk(job, box, source != NULL ? worker->chunk_tier->level : NULL, job->meta->value_size, worker->loops,
                   walk);
    *served = false;
    if (source == NULL || !zarri_uses_cache(worker) || zarri_box_is_whole(job, box)) return ZARR_OK;
    return zarri_through_cache(worker, job->meta->depth - 1, zarri_chunk_size(worker), zarri_decode_for_cache, source,
                               walk, served);
}

ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box) {
    zarri_walk walk;
    bool served;
    ZARRI_TRY(zarri_begin_chunk(worker, source, box, &walk, &served));
    return served ? ZARR_OK : zarri_decode_into(worker, source, &walk);
}

static zarr_status zarri_read_chunk_past_caches(zarri_worker *worker, const zarri_source *source,
                                                const zarri_box *box) {
    zarri_walk walk;
    bool served;
    ZARRI_TRY(zarri_begin_chunk(worker, source, box, &walk, &served));
    if (served) return ZARR_OK;
    if (!zarri_needs_swap(worker)) zarri_walk_begin_streaming(&walk);
    const zarr_status status = zarri_decode_into(worker, source, &walk);
    zarri_walk_end_streaming(&walk);
    return status;
}

ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job) {
    const zarri_meta *meta = job->meta;
    const bool undeclared = ZARRI_IS_V2(meta->format) && !meta->separator_declared && meta->separator != '/';
    return ZARRI_MORE_CHECKS && undeclared && meta->rank >= 2 && job->call->store->driver.list == NULL;
}

ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker) {
    zarri_call *call = &worker->work.call;
    if (!zarri_keys_in_doubt(worker->job)) return ZARR_OK;
    char *const name = worker->own_key + strlen(worker->job->array->path) + 1;
    bool nested = false;
    for (char *dot = name; (dot = strchr(dot, '.')) != NULL;) *dot = '/';
    zarr_status status = zarri_exists(call, worker->own_key, &nested);
    if (status == ZARR_OK && nested)
        status =
            ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunks are nested, but .zarray has no dimension_separator to say so");
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) *slash = '.';
    return status;
}

static zarr_status zarri_read_absent(zarri_worker *worker, uint32_t depth) {
    const zarri_box *box = &worker->tiers[depth].box;
    ZARRI_TRY(zarri_confirm_absent(worker));
    if (ZARRI_MORE_OPTIONS && worker->job->options->fail_on_missing)
        return ZARRI_FAIL(&worker->work.call, ZARR_ERR_NOT_FOUND,
                          depth == 0 ? "nothing is stored here" : "a chunk of this shard is not stored");
    return zarri_converts(worker->job) ? zarri_fill_converted(worker, box) : zarri_read_chunk(worker, NULL, box);
}

ZARRI_PRIVATE zarr_status zarri_read_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    const zarri_tier *tier = &worker->tiers[depth];
    if (source == NULL) return zarri_read_absent(worker, depth);
    return zarri_is_shard(tier->level) ? zarri_read_shard(worker, depth, source)
                                       : worker->job->read_chunk(worker, source, &tier->box);
}

ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole) {
    const zarri_level *top = worker->tiers->level;
    zarri_call *call = &worker->work.call;
    if (whole || top->chain.count > 0) return zarri_reader_open(call, reader, worker->key, UINT64_MAX, false);
    return zarri_reader_open(call, reader, worker->key, zarri_is_shard(top) ? top->size : 0,
                             zarri_is_shard(top) && !top->index_first);
}

ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader) {
    const bool versioned = reader->found && reader->value.version_size > 0 && !reader->value.weak_version;
    const bool cacheable = zarri_has_cache(worker->job->call->store) && versioned;
    worker->cacheable = cacheable ? &reader->value : NULL;
    const zarr_status status = zarri_read_unit(worker, 0, reader->found ? &reader->source : NULL);
    worker->cacheable = NULL;
    return status;
}

static zarr_status zarri_read_object(zarri_worker *worker, const void *context, uint64_t index) {
    const bool whole = zarri_box_is_whole(worker->job, &worker->tiers->box);
    zarri_reader reader;
    (void)context;
    (void)index;
    if (zarri_is_remote(worker->job->call->store)) return zarri_read_remote(worker, whole);
    ZARRI_TRY(zarri_open_object(worker, &reader, whole && !zarri_is_shard(worker->tiers->level)));
    const zarr_status status = zarri_read_opened(worker, &reader);
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

static zarri_chunk_reader zarri_choose_reader(const zarri_job *job) {
    if (ZARRI_IS_VARIABLE(job->meta)) return zarri_read_items;
    if (zarri_converts(job)) return zarri_read_converted;
    const bool large = ZARRI_FOR_SPEED && zarri_multiply(zarri_job_values(job), job->user_size) >= ZARRI_CACHES_HOLD;
    return large ? zarri_read_chunk_past_caches : zarri_read_chunk;
}

ZARRI_PRIVATE zarr_status zarri_read(zarri_job *job) {
    job->read_chunk = zarri_choose_reader(job);
    return zarri_job_run_counted(job, zarri_read_object, NULL);
}

/* ---- src/engine/rectilinear.c ---- */
/* Selections on a rectilinear grid, whose objects each have a shape of their own. */

ZARRI_PRIVATE uint64_t zarri_axis_cut(zarri_axis *axis, uint64_t origin, uint64_t length) {
    const uint64_t end = zarri_add(origin, length);
    const uint64_t before = origin > axis->start ? zarri_divide(origin - axis->start - 1, axis->step) + 1 : 0;
    const uint64_t below_end = end > axis->start ? zarri_divide(end - axis->start - 1, axis->step) + 1 : 0;
    if (before >= ZARRI_MIN(below_end, axis->count)) return axis->count = 0;
    axis->count = ZARRI_MIN(below_end, axis->count) - before;
    axis->start += before * axis->step;
    return before;
}

/* A part for each cell from the first to the last or, if they are fewer, for each position. */
ZARRI_PRIVATE uint64_t zarri_irregular_cells(const zarri_axis *axis, const zarri_level *level, uint32_t which) {
    if (axis->count <= 1) return axis->count;
    const uint64_t last = zarri_cell_at(level, which, axis->start + (axis->count - 1) * axis->step);
    return ZARRI_MIN(last - zarri_cell_at(level, which, axis->start) + 1, axis->count);
}

ZARRI_PRIVATE uint64_t zarri_irregular_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                              uint64_t *cell) {
    const bool by_position = zarri_irregular_cells(axis, level, which) == axis->count;
    uint64_t length;
    *cell = by_position ? zarri_cell_at(level, which, axis->start + k * axis->step)
                        : zarri_cell_at(level, which, axis->start) + k;
    const uint64_t origin = zarri_cell_origin(level, which, *cell, &length),
                   before = zarri_axis_cut(axis, origin, length);
    if (by_position && before != k) axis->count = 0; /* The cell's first position stands for it. */
    axis->start -= origin;
    axis->live = ZARRI_MIN(axis->live - origin, length);
    return before;
}

/* Its shape and its sides follow it. */
ZARRI_PRIVATE size_t zarri_own_level_size(uint32_t rank) {
    return (sizeof(zarri_level) + 7) / 8 * 8 + 2 * sizeof(uint64_t) * rank;
}

ZARRI_PRIVATE bool zarri_shape_own_level(zarri_worker *worker) {
    const zarri_meta *meta = worker->job->meta;
    const zarri_level *largest = &meta->top;
    zarri_level *own = worker->own_level;
    *own = *largest;
    own->shape = (uint64_t *)(void *)((uint8_t *)own + zarri_own_level_size(0));
    own->sides = own->shape + meta->rank;
    own->size = zarri_is_shard(own) ? (size_t)ZARRI_INDEX_ENTRY : meta->value_size;
    worker->tiers->level = own;
    for (uint32_t i = 0; i < meta->rank; i++) {
        if (worker->tiers->box.axes[i].count == 0) return false;
        zarri_cell_origin(largest, i, worker->tiers->cell[i], &own->shape[i]);
        own->sides[i] = zarri_is_shard(own) ? zarri_divide(own->shape[i], own->inner->shape[i]) : own->shape[i];
        own->size *= (size_t)own->sides[i];
    }
    own->size += (size_t)ZARRI_CRC_SIZE * own->index_checksums;
    return true;
}

/* ---- src/engine/removal.c ---- */
/* Removes listed keys: those of a remote store side by side, since each takes a round trip. */
#ifndef ZARR_NO_WRITE

enum { ZARRI_REMOVALS_AT_ONCE = 512 };

typedef struct zarri_removal {
    zarri_call *call;
    zarri_key_filter picks;
    const void *context;
    char **keys; /* NULL: each is removed at once. */
    size_t count;
    zarr_error *first; /* The first failure among the collected keys. Under the store's mutex. */
} zarri_removal;

static void zarri_remove_one(void *argument, uint64_t index, uint32_t worker) {
    zarri_removal *removal = (zarri_removal *)argument;
    zarri_call call = *removal->call;
    zarr_error error = ZARR_ZERO_INIT;
    (void)worker;
    call.error = &error;
    call.batch.state = NULL;
    zarri_enter(call.store);
    const bool too_late = removal->first->status != ZARR_OK;
    zarri_leave(call.store);
    if (too_late || zarri_barrier(&call, zarri_remove(&call, removal->keys[index])) == ZARR_OK) return;
    zarri_enter(call.store);
    if (removal->first->status == ZARR_OK) *removal->first = error;
    zarri_leave(call.store);
}

/* Removes the collected keys if `status` is ZARR_OK, and frees them. */
static zarr_status zarri_remove_collected(zarri_removal *removal, zarr_status status) {
    zarri_call *call = removal->call;
    const zarr_store_options *options = &call->store->options;
    const uint32_t threads = (uint32_t)ZARRI_MIN(zarri_threads_allowed(call->store, NULL), removal->count);
    if (status == ZARR_OK && threads > 1)
        options->parallel_for(options->parallel_context, threads, removal->count, zarri_remove_one, removal);
    for (size_t i = 0; i < removal->count; i++) {
        if (status == ZARR_OK && threads == 1) zarri_remove_one(removal, i, 0);
        zarri_release(call->allocator, removal->keys[i]);
    }
    removal->count = 0;
    if (status != ZARR_OK || removal->first->status == ZARR_OK) return status;
    if (call->error != NULL) *call->error = *removal->first;
    return removal->first->status;
}

static zarr_status zarri_take_key(zarri_call *call, void *context, const char *key, const char *name, bool is_prefix) {
    zarri_removal *removal = (zarri_removal *)context;
    if (is_prefix || (removal->picks != NULL && !removal->picks(removal->context, name))) return ZARR_OK;
    if (!ZARRI_FULL || removal->keys == NULL) return zarri_remove(call, key);
    removal->keys[removal->count] = zarri_join(call, "", key);
    if (removal->keys[removal->count] == NULL) return ZARR_ERR_MEMORY;
    return ++removal->count == ZARRI_REMOVALS_AT_ONCE ? zarri_remove_collected(removal, ZARR_OK) : ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_remove_keys(zarri_call *call, const char *path, uint32_t flags, zarri_key_filter picks,
                                            const void *context) {
    zarri_removal removal = {call, picks, context, NULL, 0, NULL};
    if (!zarri_is_remote(call->store)) return zarri_list(call, path, flags, zarri_take_key, &removal);
    zarr_error first = ZARR_ZERO_INIT;
    removal.first = &first;
    removal.keys = (char **)zarri_allocate(call, ZARRI_REMOVALS_AT_ONCE * sizeof *removal.keys);
    if (removal.keys == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zarri_remove_collected(&removal, zarri_list(call, path, flags, zarri_take_key, &removal));
    zarri_release(call->allocator, removal.keys);
    return status;
}

#endif

/* ---- src/engine/replace.c ---- */
/* Replaces one stored object, a chunk or a shard, under that object's lock. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_replace_locked(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_update *update = (const zarri_update *)context;
    zarri_call *call = &worker->work.call;
    const bool whole = zarri_box_is_whole(worker->job, &worker->tiers->box);
    zarri_reader old;
    zarri_sink sink;
    bool stored = true;
    (void)index;
    if (update->only_kept_units) ZARRI_TRY(zarri_exists(call, worker->key, &stored));
    if (!stored) return ZARR_OK;
    ZARRI_TRY(
        zarri_sink_open(call, &sink, worker->key, zarri_is_shard(worker->tiers->level) ? &worker->waiting : NULL));
    old.found = false;
    zarr_status status = whole ? ZARR_OK : zarri_open_object(worker, &old, true);
    if (status == ZARR_OK) status = zarri_write_unit(worker, update, 0, old.found ? &old.source : NULL, &sink, &stored);
    /* Not every file system can replace an open file, but a condition points into the open value. */
    const bool conditional = !whole && zarri_has_conditions(call->store);
    if (!conditional) zarri_reader_close(call, &old);
    status = zarri_sink_close(call, &sink, status, stored, conditional ? &old : NULL);
    if (conditional) zarri_reader_close(call, &old);
    return status;
}

#endif

/* ---- src/engine/resize.c ---- */
/* Gives an array another shape. What it gains is cleared before the shape is published, and what it loses after. */
#ifndef ZARR_NO_WRITE

static zarr_status zarri_clear_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer) {
    return zarri_job_staged(job, zarri_run_between(job, inner, outer, zarri_protocol_of(job->call->store)->replace));
}

/* `old` and `both` have room for a shape each. `both` becomes the smallest shape that holds the old and the new. */
static zarr_status zarri_resize_loaded(zarri_transaction *transaction, const uint64_t *shape, uint64_t *old,
                                       uint64_t *both) {
    zarri_job *job = transaction->members->job;
    const size_t size = job->rank * sizeof *shape;
    memcpy(old, job->shape, size);
    if (memcmp(old, shape, size) == 0) {
        zarri_job_adopt_shape(job, NULL);
        return ZARR_OK;
    }
    for (uint32_t i = 0; i < job->rank; i++) {
        ZARRI_TRY(zarri_check_length(job, i, shape[i]));
        both[i] = ZARRI_MAX(old[i], shape[i]);
    }
    ZARRI_TRY(zarri_run_between(job, shape, both, zarri_try_object));
    ZARRI_TRY(zarri_transaction_fence(transaction));
    ZARRI_TRY(zarri_transaction_barrier(transaction, zarri_clear_between(job, old, both)));
    memcpy(job->shape, shape, size);
    ZARRI_TRY(zarri_transaction_publish(transaction));
    return zarri_outcome_unknown(job->call, zarri_barrier(job->call, zarri_clear_between(job, shape, both)));
}

ZARRI_PRIVATE zarr_status zarri_resize(zarri_job *job, const uint64_t *shape) {
    zarri_transaction transaction;
    zarri_member member;
    zarr_status status;
    uint64_t *shapes = (uint64_t *)zarri_allocate(job->call, 2 * sizeof *shape * job->rank);
    if (shapes == NULL) return ZARR_ERR_MEMORY;
    zarri_transaction_of_one(&transaction, &member, job);
    do {
        status = zarri_transaction_lock(&transaction, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_transaction_load(&transaction);
        if (status == ZARR_OK) status = zarri_resize_loaded(&transaction, shape, shapes, shapes + job->rank);
    } while (zarri_transaction_release(&transaction, status));
    zarri_release(job->call->allocator, shapes);
    return status;
}

#endif

/* ---- src/engine/shard_index.c ---- */
/* A shard's index. Chunks are numbered in C order of the array's axes, however the index itself is laid out. */

static zarr_status zarri_load_index(zarri_worker *worker, const void *context, uint8_t *into) {
    const zarri_shard *shard = (const zarri_shard *)context;
    zarri_call *call = &worker->work.call;
    zarri_bytes index = zarri_bytes_of(into, shard->level->size);
    ZARRI_TRY(zarri_source_read(call, &shard->source, shard->level->index_first ? 0 : shard->source.size - index.size,
                                index.size, into));
    for (unsigned i = 0; i < shard->level->index_checksums; i++)
        if (zarri_crc32c_check(call, &index) != ZARR_OK)
            return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the shard index's crc32c checksum does not match");
    return ZARR_OK;
}

static zarr_status zarri_load_cached_index(zarri_worker *worker, const zarri_shard *shard, bool *served) {
    zarri_walk whole;
    zarri_walk_begin(&whole, shard->index, shard->level->size, NULL);
    return zarri_through_cache(worker, shard->depth, shard->level->size, zarri_load_index, shard, &whole, served);
}

/* Undoes the codecs that apply to a whole shard. */
static zarr_status zarri_decode_shard(zarri_worker *worker, zarri_tier *tier, zarri_source *source) {
    zarri_bytes bytes;
    ZARRI_TRY(zarri_chain_decode(&worker->work, &tier->level->chain, 0, source, &bytes));
    zarri_keep_stage(&worker->work, bytes, &tier->decoded);
    zarri_source_over(source, bytes);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_shard_open(zarri_worker *worker, zarri_shard *shard, uint32_t depth,
                                           const zarri_source *source) {
    zarri_call *call = &worker->work.call;
    zarri_tier *tier = &worker->tiers[depth];
    const zarri_level *level = tier->level;
    memset(shard, 0, sizeof *shard);
    shard->level = level;
    shard->box = &tier->box;
    shard->depth = depth;
    shard->entries = (shard->level->size - (size_t)ZARRI_CRC_SIZE * level->index_checksums) / ZARRI_INDEX_ENTRY;
    ZARRI_TRY(zarri_buffer_reset(call, &tier->index, shard->level->size));
    shard->index = tier->index.data;
    if (source == NULL) {
        memset(shard->index, 0xff, shard->level->size);
        return ZARR_OK;
    }
    shard->source = *source;
    if (ZARRI_MORE_CODECS && level->chain.count > 0) ZARRI_TRY(zarri_decode_shard(worker, tier, &shard->source));
    if (shard->source.size < shard->level->size)
        return ZARRI_FAIL(call, ZARR_ERR_CORRUPT, "the shard has %llu bytes; its index alone needs %zu",
                          ZARRI_ULL(shard->source.size), shard->level->size);
    bool served = false;
    if (zarri_uses_cache(worker)) ZARRI_TRY(zarri_load_cached_index(worker, shard, &served));
    return served ? ZARR_OK : zarri_load_index(worker, shard, shard->index);
}

ZARRI_PRIVATE size_t zarri_shard_seek(zarri_worker *worker, const zarri_shard *shard, uint64_t n) {
    zarri_tier *tier = &worker->tiers[shard->depth + 1];
    size_t number = 0;
    zarri_box_cell(worker->job, shard->box, shard->level->inner, n, tier);
    for (uint32_t i = 0; i < worker->job->rank; i++)
        number = number * (size_t)shard->level->sides[i] + (size_t)tier->cell[i];
    return number;
}

ZARRI_PRIVATE uint8_t *zarri_shard_field(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field) {
    const zarri_level *level = shard->level;
    uint32_t in_place = 0;
    while (in_place <= job->rank && level->order[in_place] == in_place) in_place++;
    if (ZARRI_FOR_SPEED && in_place > job->rank) return shard->index + 8 * (2 * number + field);
    size_t position = 0;
    for (uint32_t i = 0; i <= job->rank; i++) {
        const uint32_t axis = level->order[i];
        size_t rest = number;
        for (uint32_t later = axis + 1; later < job->rank; later++) rest /= (size_t)level->sides[later];
        const size_t side = axis < job->rank ? (size_t)level->sides[axis] : 2;
        position = position * side + (axis < job->rank ? rest % side : field);
    }
    return shard->index + 8 * position;
}

ZARRI_PRIVATE zarr_status zarri_shard_find(zarri_worker *worker, const zarri_shard *shard, size_t number,
                                           zarri_source *part, const zarri_source **found) {
    const uint64_t offset = zarri_load(zarri_shard_field(worker->job, shard, number, 0), 8, shard->level->big_endian);
    const uint64_t size = zarri_load(zarri_shard_field(worker->job, shard, number, 1), 8, shard->level->big_endian);
    const uint64_t first = shard->level->index_first ? shard->level->size : 0;
    *found = NULL;
    if ((offset & size) == UINT64_MAX) return ZARR_OK;
    if (size == 0 || offset < first || zarri_add(offset - first, size) > shard->source.size - shard->level->size)
        return ZARRI_FAIL(&worker->work.call, ZARR_ERR_CORRUPT, "the shard's index has no valid place for chunk %zu",
                          number);
    zarri_source_slice(part, &shard->source, offset, size);
    *found = part;
    return ZARR_OK;
}

/* ---- src/engine/shard_read.c ---- */
/* Reads the chunks of a shard, several to a request. */

enum { ZARRI_MAX_RANGES = 32, ZARRI_SLICES_PER_WORKER = 8 };

typedef struct zarri_fetch {
    zarr_range ranges[ZARRI_MAX_RANGES];
    size_t count;
    size_t size;
    uint64_t end; /* The first of the touched chunks that is not in this fetch. */
} zarri_fetch;

/* As much as keeps a worker within two chunks' worth of memory, or as makes up for the cost of a request. */
ZARRI_PRIVATE size_t zarri_fetch_size(const zarr_driver *driver, size_t chunk_size) {
    if (!ZARRI_REMOTE || driver->request_bytes <= ZARRI_MIN_REQUEST) return 0;
    return ZARRI_MIN(driver->request_bytes, ZARRI_MAX(chunk_size / 4, 2 * driver->gap_bytes));
}

/* Plans a fetch of the chunks from the n-th on. It stops at one that is better read in parts. */
static zarr_status zarri_plan_fetch(zarri_worker *worker, const zarri_shard *shard, uint64_t n, uint64_t end,
                                    zarri_fetch *fetch) {
    const zarr_driver *driver = &worker->work.call.store->driver;
    const size_t most = zarri_fetch_size(driver, zarri_chunk_size(worker));
    fetch->count = fetch->size = 0;
    for (fetch->end = n; fetch->end < end; fetch->end++) {
        zarri_source part;
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, shard, zarri_shard_seek(worker, shard, fetch->end), &part, &found));
        if (found == NULL) continue;
        const bool whole = zarri_box_is_whole(worker->job, &worker->tiers[shard->depth + 1].box);
        if (!whole && zarri_uses_cache(worker)) break;
        if (part.size > most / 2 || part.size > most - fetch->size || (!whole && part.size > driver->gap_bytes)) break;
        zarr_range *last = fetch->count > 0 ? &fetch->ranges[fetch->count - 1] : NULL;
        if (last == NULL || last->offset + last->size != part.offset) {
            if (fetch->count == ZARRI_MAX_RANGES) break;
            last = &fetch->ranges[fetch->count++];
            last->offset = part.offset;
            last->size = 0;
        }
        last->size += (size_t)part.size;
        fetch->size += (size_t)part.size;
    }
    return ZARR_OK;
}

/* Afterwards the tier's `fetched` holds the chunks from the n-th to the one before `*fetched_end`, end to end. */
ZARRI_OWN_FRAME static zarr_status zarri_fetch_chunks(zarri_worker *worker, const zarri_shard *shard, uint64_t n,
                                                      uint64_t end, uint64_t *fetched_end) {
    zarri_buffer *buffer = &worker->tiers[shard->depth].fetched;
    zarri_fetch fetch;
    ZARRI_TRY(zarri_plan_fetch(worker, shard, n, end, &fetch));
    *fetched_end = fetch.end;
    if (fetch.count == 0) return ZARR_OK;
    const size_t most = zarri_fetch_size(&worker->work.call.store->driver, zarri_chunk_size(worker));
    ZARRI_TRY(zarri_buffer_reset(&worker->work.call, buffer, most));
    for (size_t i = 0, at = 0; i < fetch.count; at += fetch.ranges[i++].size) fetch.ranges[i].into = buffer->data + at;
    return zarri_read_ranges(&worker->work.call, shard->source.value, fetch.ranges, fetch.count);
}

static zarr_status zarri_read_chunks(zarri_worker *worker, const zarri_shard *shard, uint64_t n, uint64_t end) {
    const bool fetches =
        shard->source.bytes == NULL && zarri_fetch_size(&worker->work.call.store->driver, zarri_chunk_size(worker)) > 0;
    zarri_buffer *fetched = &worker->tiers[shard->depth].fetched;
    for (uint64_t fetched_end = n; n < end; n++) {
        zarri_source part;
        const zarri_source *found;
        if (fetches && n >= fetched_end) ZARRI_TRY(zarri_fetch_chunks(worker, shard, n, end, &fetched_end));
        ZARRI_TRY(zarri_shard_find(worker, shard, zarri_shard_seek(worker, shard, n), &part, &found));
        if (found != NULL && n < fetched_end) {
            part.bytes = fetched->data + fetched->size;
            fetched->size += (size_t)part.size;
        }
        ZARRI_TRY(zarri_read_unit(worker, shard->depth + 1, found));
    }
    return ZARR_OK;
}

typedef struct zarri_slices {
    const zarri_shard *shard;
    uint64_t chunks;
    uint64_t each;
} zarri_slices;

static zarr_status zarri_read_slice(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_slices *slices = (const zarri_slices *)context;
    return zarri_read_chunks(worker, slices->shard, index * slices->each,
                             ZARRI_MIN((index + 1) * slices->each, slices->chunks));
}

ZARRI_PRIVATE zarr_status zarri_read_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source) {
    zarri_job *job = worker->job;
    zarri_shard shard;
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    const uint64_t chunks = zarri_box_cells(job, shard.box, shard.level->inner);
    if (depth > 0 || !zarri_has_helpers(worker)) return zarri_read_chunks(worker, &shard, 0, chunks);
    const uint64_t each_worker = zarri_is_remote(job->call->store) ? 1 : +ZARRI_SLICES_PER_WORKER;
    const zarri_slices slices = {&shard, chunks, (chunks - 1) / (each_worker * job->worker_count) + 1};
    return zarri_share_object(worker, (chunks - 1) / slices.each + 1, zarri_read_slice, &slices);
}

/* ---- src/engine/shard_write.c ---- */
/* Streams a new shard: touched chunks are encoded, and the others are copied as they are. The old index becomes the
 * new one, entry by entry. Chunks that lie before the first replaced one keep their offsets, so that a reader who has
 * the old index and opens the new shard, as zarr-python may, still finds them. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_shard {
    zarri_shard old;
    const zarri_update *update;
    zarri_sink *sink;
    uint64_t kept_end; /* The old bytes up to here stay where they are. */
    size_t next;       /* The first chunk that has no new entry yet. */
    bool holds_chunks;
} zarri_new_shard;

/* Enters the next chunk in the index. A size of 0 means that it is absent. */
static void zarri_enter_chunk(const zarri_job *job, zarri_new_shard *shard, uint64_t offset, uint64_t size) {
    const bool big_endian = shard->old.level->big_endian;
    zarri_store(zarri_shard_field(job, &shard->old, shard->next, 0), 8, big_endian, size > 0 ? offset : UINT64_MAX);
    zarri_store(zarri_shard_field(job, &shard->old, shard->next, 1), 8, big_endian, size > 0 ? size : UINT64_MAX);
    shard->holds_chunks |= size > 0;
    shard->next++;
}

static zarr_status zarri_copy_bytes(zarri_worker *worker, const zarri_source *source, zarri_sink *sink) {
    zarri_call *call = &worker->work.call;
    for (uint64_t done = 0; done < source->size;) {
        zarri_bytes piece;
        ZARRI_TRY(zarri_source_view(call, source, done,
                                    ZARRI_MIN(source->size - done, call->store->driver.request_bytes),
                                    worker->work.stages, &piece));
        ZARRI_TRY(zarri_sink_write(call, sink, piece));
        done += piece.size;
    }
    return ZARR_OK;
}

static uint64_t zarri_old_field(const zarri_worker *worker, const zarri_shard *old, size_t number, size_t field) {
    return zarri_load(zarri_shard_field(worker->job, old, number, field), 8, old->level->big_endian);
}

/* Copies the old shard's start, as far as the last chunk that ends before any touched one begins. The offset of an
 * absent chunk is the largest there is, and a damaged entry is found when its turn comes. */
ZARRI_OWN_FRAME static zarr_status zarri_keep_start(zarri_worker *worker, zarri_new_shard *shard, uint64_t touched) {
    const zarri_shard *old = &shard->old;
    const uint64_t start = shard->sink->size;
    zarri_source kept;
    if (old->source.size == 0) return ZARR_OK;
    uint64_t limit = old->source.size - old->level->size + start;
    for (uint64_t n = 0; n < touched; n++) {
        const uint64_t offset = zarri_old_field(worker, old, zarri_shard_seek(worker, old, n), 0);
        limit = ZARRI_MIN(limit, offset);
    }
    shard->kept_end = start;
    for (size_t number = 0; number < old->entries; number++) {
        const uint64_t end =
            zarri_add(zarri_old_field(worker, old, number, 0), zarri_old_field(worker, old, number, 1));
        if (end <= limit) shard->kept_end = ZARRI_MAX(shard->kept_end, end);
    }
    zarri_source_slice(&kept, &old->source, start, shard->kept_end - start);
    return zarri_copy_bytes(worker, &kept, shard->sink);
}

/* Copies the chunks before the one numbered `end`, and neighbours among them as one. */
ZARRI_OWN_FRAME static zarr_status zarri_copy_untouched(zarri_worker *worker, zarri_new_shard *shard, size_t end) {
    zarri_source run = ZARR_ZERO_INIT, part;
    while (shard->next < end) {
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, &shard->old, shard->next, &part, &found));
        if (found == NULL || part.offset - shard->old.source.offset + part.size <= shard->kept_end) {
            shard->holds_chunks |= found != NULL;
            shard->next++;
            continue;
        }
        if (run.size == 0 || run.offset + run.size != part.offset) {
            ZARRI_TRY(zarri_copy_bytes(worker, &run, shard->sink));
            run = part;
            run.size = 0;
        }
        zarri_enter_chunk(worker->job, shard, shard->sink->size + run.size, part.size);
        run.size += part.size;
    }
    return zarri_copy_bytes(worker, &run, shard->sink);
}

/* Encodes the chunk that the worker's next tier is set to. */
static zarr_status zarri_encode_touched(zarri_worker *worker, const zarri_new_shard *shard, size_t number,
                                        zarri_sink *sink) {
    const zarri_shard *old = &shard->old;
    zarri_source part;
    const zarri_source *found = NULL;
    bool stored;
    if (!zarri_box_is_whole(worker->job, &worker->tiers[old->depth + 1].box))
        ZARRI_TRY(zarri_shard_find(worker, old, number, &part, &found));
    return zarri_write_unit(worker, shard->update, old->depth + 1, found, sink, &stored);
}

typedef struct zarri_round {
    const zarri_new_shard *shard;
    zarri_buffer *encoded;
    uint64_t first;
} zarri_round;

static zarr_status zarri_encode_ahead(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_round *round = (const zarri_round *)context;
    zarri_sink sink;
    zarri_sink_over(&sink, &round->encoded[index]);
    return zarri_encode_touched(worker, round->shard,
                                zarri_shard_seek(worker, &round->shard->old, round->first + index), &sink);
}

/* Places the n-th touched chunk, which is encoded now unless `encoded` holds it. */
static zarr_status zarri_place_touched(zarri_worker *worker, zarri_new_shard *shard, uint64_t n,
                                       const zarri_buffer *encoded) {
    const size_t number = zarri_shard_seek(worker, &shard->old, n);
    ZARRI_TRY(zarri_copy_untouched(worker, shard, number));
    const uint64_t offset = shard->sink->size;
    ZARRI_TRY(encoded != NULL
                  ? zarri_sink_write(&worker->work.call, shard->sink, zarri_bytes_of(encoded->data, encoded->size))
                  : zarri_encode_touched(worker, shard, number, shard->sink));
    zarri_enter_chunk(worker->job, shard, offset, shard->sink->size - offset);
    return ZARR_OK;
}

static zarr_status zarri_place_in_rounds(zarri_worker *worker, zarri_new_shard *shard, uint64_t touched) {
    zarri_job *job = worker->job;
    const size_t each = zarri_round_chunks(zarri_chunk_size(worker));
    const size_t slots = (size_t)ZARRI_MIN(touched, (uint64_t)each * job->worker_count);
    zarri_round round = {
        shard, (zarri_buffer *)zarri_allocate_zeroed(&worker->work.call, slots * sizeof(zarri_buffer), false), 0};
    if (round.encoded == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = ZARR_OK;
    for (; status == ZARR_OK && round.first < touched; round.first += slots) {
        const size_t count = (size_t)ZARRI_MIN(slots, touched - round.first);
        status = zarri_share_object(worker, count, zarri_encode_ahead, &round);
        for (size_t i = 0; status == ZARR_OK && i < count; i++)
            status = zarri_place_touched(worker, shard, round.first + i, &round.encoded[i]);
    }
    for (size_t i = 0; i < slots; i++) zarri_buffer_free(&worker->work.call, &round.encoded[i]);
    zarri_release(worker->work.call.allocator, round.encoded);
    return status;
}

static zarr_status zarri_build_shard(zarri_worker *worker, zarri_new_shard *shard) {
    zarri_call *call = &worker->work.call;
    const zarri_shard *old = &shard->old;
    const zarri_bytes index = zarri_bytes_of(old->index, old->level->size);
    const uint64_t touched = zarri_box_cells(worker->job, old->box, old->level->inner);
    if (old->level->index_first) ZARRI_TRY(zarri_sink_write(call, shard->sink, index));
    ZARRI_TRY(zarri_keep_start(worker, shard, touched));
    if (old->depth == 0 && zarri_has_helpers(worker)) ZARRI_TRY(zarri_place_in_rounds(worker, shard, touched));
    else
        for (uint64_t n = 0; n < touched; n++) ZARRI_TRY(zarri_place_touched(worker, shard, n, NULL));
    ZARRI_TRY(zarri_copy_untouched(worker, shard, old->entries));
    if (!shard->holds_chunks) return ZARR_OK;
    for (size_t size = old->entries * ZARRI_INDEX_ENTRY; size < index.size; size += ZARRI_CRC_SIZE)
        zarri_store32(old->index + size, call->store->kernels.crc32c(old->index, size));
    return old->level->index_first ? zarri_sink_patch_start(call, shard->sink, index)
                                   : zarri_sink_write(call, shard->sink, index);
}

ZARRI_OWN_FRAME static zarr_status zarri_send_built(zarri_worker *worker, const zarri_level *level,
                                                    const zarri_buffer *built, zarri_sink *sink) {
    zarri_walk walk;
    zarri_walk_begin(&walk, built->data, built->size, NULL);
    return zarri_chain_write(&worker->work, &level->chain, &walk, sink);
}

ZARRI_PRIVATE zarr_status zarri_write_shard(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                            const zarri_source *old, zarri_sink *sink, bool *stored) {
    const zarri_level *level = worker->tiers[depth].level;
    zarri_buffer *built = &worker->tiers[depth].built;
    zarri_new_shard shard;
    zarri_sink in_memory;
    ZARRI_TRY(zarri_shard_open(worker, &shard.old, depth, old));
    zarri_sink_over(&in_memory, built);
    const bool streams = zarri_level_streams(worker->work.call.store, level, depth);
    shard.sink = streams ? sink : &in_memory;
    shard.update = update;
    shard.kept_end = 0;
    shard.next = 0;
    shard.holds_chunks = false;
    ZARRI_TRY(zarri_build_shard(worker, &shard));
    *stored = shard.holds_chunks;
    return *stored && !streams ? zarri_send_built(worker, level, built, sink) : ZARR_OK;
}

ZARRI_PRIVATE bool zarri_level_streams(const zarr_store *store, const zarri_level *level, uint32_t depth) {
    return depth == 0 && level->chain.count == 0 && (!level->index_first || store->driver.patch != NULL);
}

#endif

/* ---- src/engine/transaction.c ---- */
/* The order of locks, barriers and shapes that keeps arrays whole through races and crashes. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE void zarri_transaction_of_one(zarri_transaction *transaction, zarri_member *member, zarri_job *job) {
    memset(transaction, 0, sizeof *transaction);
    memset(member, 0, sizeof *member);
    transaction->call = job->call;
    transaction->members = member;
    transaction->count = 1;
    member->job = job;
    member->axis = job->options->axis;
}

/* Every change is made under the first lock's lease, if the store has leases. */
ZARRI_PRIVATE zarr_status zarri_transaction_lock(zarri_transaction *transaction, uint32_t mode) {
    zarri_call *call = transaction->call;
    zarri_member *member = transaction->members;
    if (transaction->group == NULL) return zarri_lock_take(call, &member->lock, member->job->array->path, mode);
    ZARRI_TRY(zarri_lock_take(call, &transaction->group_lock, transaction->group, mode));
    zarri_lease_cover_children(call);
    for (; member < transaction->members + transaction->count; member++)
        ZARRI_TRY(zarri_lock_acquire(call, &member->lock, member->job->array->path, mode));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_transaction_load(zarri_transaction *transaction) {
    for (size_t i = 0; i < transaction->count; i++)
        ZARRI_TRY(zarri_job_reload(transaction->members[i].job, &transaction->members[i].document));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_transaction_fence(zarri_transaction *transaction) {
    for (size_t i = 0; i < transaction->count; i++)
        ZARRI_TRY(zarri_protocol_of(transaction->call->store)->fence(&transaction->members[i]));
    return ZARR_OK;
}

/* The first worker's changes are in the batch of the job's own call. Each of the others has a batch to end. */
ZARRI_PRIVATE zarr_status zarri_job_staged(zarri_job *job, zarr_status status) {
    for (uint32_t i = 1; ZARRI_THREADS && i < job->worker_count; i++) {
        zarri_call *call = &job->workers[i].work.call;
        call->error = job->call->error;
        call->blamed = job->array->path;
        status = zarri_barrier(call, status);
    }
    zarri_job_stop_workers(job);
    job->call->blamed = job->array->path;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_transaction_barrier(zarri_transaction *transaction, zarr_status status) {
    status = zarri_barrier(transaction->call, status);
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? zarri_restate(transaction->call, ZARR_ERR_IO) : status;
}

static zarr_status zarri_publish_shape(zarri_transaction *transaction, zarri_member *member) {
    zarri_call *call = transaction->call;
    const zarri_job *job = member->job;
    call->blamed = job->array->key;
    char *text = zarri_with_shape(call, member->document.root, job->shape, job->rank);
    if (text == NULL) return ZARR_ERR_MEMORY;
    zarri_document_free(call, &member->document);
    zarri_drop_commit_mark(text);
    zarr_status status =
        transaction->mark != NULL ? transaction->mark(call, &text, member->axis, job->shape[member->axis]) : ZARR_OK;
    if (status == ZARR_OK) status = zarri_protocol_of(call->store)->put_metadata(member, &text);
    if (status == ZARR_OK) {
        transaction->published = true;
        zarri_job_note_text(job, text, strlen(text));
        zarri_job_adopt_shape(job, NULL);
    }
    zarri_release(call->allocator, text);
    return status;
}

/* A shape that is visible cannot be taken back, so any failure after the first leaves the outcome open. */
ZARRI_PRIVATE zarr_status zarri_transaction_publish(zarri_transaction *transaction) {
    zarr_status status = ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && i < transaction->count; i++)
        status = zarri_publish_shape(transaction, &transaction->members[i]);
    status = zarri_barrier(transaction->call, status);
    return transaction->published ? zarri_outcome_unknown(transaction->call, status) : status;
}

ZARRI_PRIVATE void zarri_transaction_unload(zarri_transaction *transaction) {
    for (size_t i = 0; i < transaction->count; i++) {
        zarri_job_stop_workers(transaction->members[i].job); /* They know the lease. */
        zarri_document_free(transaction->call, &transaction->members[i].document);
    }
}

ZARRI_PRIVATE bool zarri_transaction_release(zarri_transaction *transaction, zarr_status status) {
    zarri_call *call = transaction->call;
    const zarri_lock *first = transaction->group != NULL ? &transaction->group_lock : &transaction->members->lock;
    zarri_transaction_unload(transaction);
    for (size_t i = transaction->count; i > 0; i--) zarri_lock_drop(call, &transaction->members[i - 1].lock);
    zarri_lock_drop(call, &transaction->group_lock);
    return zarri_starts_over(call, first, status, &transaction->attempts);
}

#endif

/* ---- src/engine/tree.c ---- */
/* Deletes nodes. An array loses its metadata first, so that nobody reads its missing chunks as fill. A group loses its
 * metadata last, so that an interrupted deletion can be repeated. */
#ifndef ZARR_NO_WRITE

enum { ZARRI_DELETING = ZARR_LIST_TIDY | ZARR_LIST_TO_DELETE };

ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text) {
    call->blamed = path;
    char *key = zarri_join(call, path, name);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = text != NULL ? zarri_put_text(call, key, text) : zarri_remove(call, key);
    if (zarri_holds_lease(call) && text == NULL) zarri_lease_note_removal(call, key);
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

/* v2's first: zarr.json hides it, and must not uncover it for a moment. */
static zarr_status zarri_remove_metadata(zarri_call *call, const char *path) {
    zarr_status status = zarri_put_below(call, path, ZARRI_V2_ARRAY_NAME, NULL);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V2_GROUP_NAME, NULL);
    status = zarri_barrier(call, status);
    if (status == ZARR_OK) status = zarri_put_below(call, path, ZARRI_V3_NAME, NULL);
    return zarri_barrier(call, status);
}

static zarr_status zarri_delete_child(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    zarri_lock lock;
    (void)name;
    if (!is_prefix) return ZARR_OK;
    ZARRI_TRY(zarri_lock_take(call, &lock, key, ZARR_LOCK_NODE_EXCLUSIVE));
    const zarr_status status = zarri_delete_node(call, key, *(const unsigned *)context + 1);
    zarri_lock_drop(call, &lock);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, unsigned depth) {
    zarri_document document;
    if (call->store->driver.list == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "this store cannot list its keys");
    ZARRI_TRY(zarri_check_group_depth(call, depth));
    zarr_status status = zarri_document_find(call, &document, path);
    /* A folder with no metadata, or with damaged metadata, may still hold arrays that are in use. */
    const bool is_array =
        status == ZARR_OK && zarri_document_check(call, &document) == ZARR_OK && document.kind == ZARR_NODE_ARRAY;
    const bool is_node = document.text != NULL;
    zarri_document_free(call, &document);
    if (status != ZARR_OK) return status;
    zarri_error_clear(call->error);
    if (!is_array) status = zarri_list(call, path, ZARRI_DELETING, zarri_delete_child, &depth);
    if (status == ZARR_OK && is_node) status = zarri_remove_metadata(call, path);
    /* A child that was created meanwhile is not locked, so it stays whole. */
    const uint32_t flags = is_array ? +ZARRI_DELETING | ZARR_LIST_DEEP : +ZARRI_DELETING;
    if (status == ZARR_OK) status = zarri_remove_keys(call, path, flags, NULL, NULL);
    return zarri_barrier(call, status);
}

static zarr_status zarri_refuse_nodes(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    const char *last = name;
    (void)key;
    (void)is_prefix;
    *(bool *)context = true;
    for (const char *slash; (slash = strchr(last, '/')) != NULL;) last = slash + 1; /* strrchr would cost flash. */
    if (last == name || !zarri_is_metadata_name(last, strlen(last))) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "this node would lie inside the new array");
}

/* Chunks of another rank would be in the way too. But without the "c", numbers could be someone's dates or versions. */
static bool zarri_is_orphan(const void *context, const char *name) {
    const zarri_meta *meta = (const zarri_meta *)context;
    return zarri_is_chunk_key(name, meta->prefixed_keys, meta->separator,
                              meta->prefixed_keys ? 0 : ZARRI_MAX(meta->rank, 1));
}

ZARRI_PRIVATE zarr_status zarri_sweep_orphans(zarri_call *call, const char *path, const zarri_meta *meta) {
    const uint32_t flags = ZARR_LIST_DEEP | ZARR_LIST_TO_DELETE;
    bool holds_keys = false;
    if (call->store->driver.list != NULL) ZARRI_TRY(zarri_list(call, path, flags, zarri_refuse_nodes, &holds_keys));
    return holds_keys ? zarri_remove_keys(call, path, flags, zarri_is_orphan, meta) : ZARR_OK;
}

#endif

/* ---- src/engine/unlocked.c ---- */
/* Replaces objects on a store with leases, where nothing locks an object and a plain write locks nothing at all.
 * For each object: read it, check the metadata again, and commit onto the version that was read. */
#ifndef ZARR_NO_WRITE

enum { ZARRI_OBJECTS_PER_CHECK = 64, ZARRI_MAX_LOST_ANSWERS = 4, ZARRI_CHECK_POLL_US = 2000 };
enum { ZARRI_UNCHECKED, ZARRI_CHECKING, ZARRI_CHECKED };

/* Checks that the array is still the job's. With `bounds`, also that the job's box lies within it. */
static zarr_status zarri_check_again(const zarri_job *job, zarr_error *error, bool bounds) {
    zarri_call call;
    zarri_job now;
    zarri_document document;
    if (job->array->store->options.unchanging) return ZARR_OK;
    ZARRI_TRY(zarri_job_begin(&now, &call, job->array, NULL, error));
    zarr_status status = zarri_job_reload(&now, &document);
    zarri_document_free(&call, &document);
    memcpy(now.box.axes, job->box.axes, job->rank * sizeof *job->box.axes);
    if (status == ZARR_OK && bounds) status = zarri_job_check_bounds(&now, ZARR_ERR_STALE);
    zarri_job_end(&now);
    return status;
}

static zarr_status zarri_check_before_commit(zarri_worker *worker) {
    zarri_call look = worker->work.call;
    const zarr_lease *lease = look.batch.lease;
    look.batch.lease = NULL; /* Its notes are for one thread. */
    return lease != NULL ? zarri_check_fence(&look, worker->job->array->key, lease)
                         : zarri_check_again(worker->job, look.error, true);
}

/* A plain write commits nothing before one check has passed. The first worker to come makes it, while the others
 * encode. With `waits`, this returns when it has. */
static zarr_status zarri_share_first_check(zarri_worker *worker, uint32_t *progress, bool waits) {
    const zarr_store *store = worker->work.call.store;
    for (;;) {
        zarri_enter(store);
        const uint32_t found = *progress;
        if (found == ZARRI_UNCHECKED) *progress = ZARRI_CHECKING;
        zarri_leave(store);
        if (found == ZARRI_CHECKED || (found == ZARRI_CHECKING && !waits)) return ZARR_OK;
        if (found == ZARRI_UNCHECKED) break;
#ifdef ZARR_NO_OS
        return zarri_check_before_commit(worker);
#else
        zarri_sleep_us(ZARRI_CHECK_POLL_US);
#endif
    }
    const zarr_status status = zarri_check_before_commit(worker);
    zarri_enter(store);
    *progress = status == ZARR_OK ? +ZARRI_CHECKED : +ZARRI_UNCHECKED;
    zarri_leave(store);
    return status;
}

/* Stores an object that reads as nothing but fill: one fill value written to an absent object, and kept. */
static zarr_status zarri_store_fill(zarri_worker *worker, const zarri_reader *old) {
    const zarri_axis first_value = {0, 1, 1, 1, 0};
    zarri_update update = zarri_own_update(worker->job);
    zarri_call *call = &worker->work.call;
    zarri_box *box = &worker->tiers->box;
    zarri_sink sink;
    bool stored;
    update.keeps_fill = true;
    box->user = zarri_unconst(worker->job->fill);
    for (uint32_t i = 0; i < worker->job->rank; i++) box->axes[i] = first_value;
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    return zarri_sink_close(call, &sink, zarri_write_unit(worker, &update, 0, NULL, &sink, &stored), true, old);
}

/* Where a removal cannot be made safely, an object of fill values takes the old one's place. */
static zarr_status zarri_make_absent(zarri_worker *worker, const zarri_reader *old) {
    zarri_call *call = &worker->work.call;
    zarri_sink sink;
    if (!old->found) return ZARR_OK;
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    const zarr_status status = zarri_sink_close(call, &sink, ZARR_OK, false, old);
    return status != ZARR_ERR_UNSUPPORTED ? status : zarri_store_fill(worker, old);
}

static zarr_status zarri_replace_once(zarri_worker *worker, const zarri_update *update, uint64_t index,
                                      zarri_reader *old) {
    const zarri_job *job = worker->job;
    zarri_call *call = &worker->work.call;
    const bool whole = zarri_box_is_whole(job, &worker->tiers->box);
    /* What a plain write covers wholly depends on nothing. An occasional check stops it if the array has gone. */
    const bool blind = whole && call->batch.lease == NULL;
    zarri_sink sink;
    bool stored = true;
    if (!blind) ZARRI_TRY(zarri_reader_open(call, old, worker->key, whole ? 0 : UINT64_MAX, false));
    if (update->only_kept_units && !old->found) return ZARR_OK;
    if (!blind || (index > 0 && index % ZARRI_OBJECTS_PER_CHECK == 0)) ZARRI_TRY(zarri_check_before_commit(worker));
    if (blind) ZARRI_TRY(zarri_share_first_check(worker, update->first_check, false));
    ZARRI_TRY(zarri_sink_open(call, &sink, worker->key, NULL));
    zarr_status status = zarri_write_unit(worker, update, 0, old->found ? &old->source : NULL, &sink, &stored);
    if (status == ZARR_OK && blind) status = zarri_share_first_check(worker, update->first_check, true);
    if (status != ZARR_OK || stored) return zarri_sink_close(call, &sink, status, true, blind ? NULL : old);
    zarri_sink_close(call, &sink, ZARR_ERR_CANCELLED, true, NULL);
    if (blind) ZARRI_TRY(zarri_reader_open(call, old, worker->key, 0, false));
    return zarri_make_absent(worker, old);
}

/* Writing the same values again does no harm, so a lost answer needs no finding out. */
ZARRI_PRIVATE zarr_status zarri_replace_unlocked(zarri_worker *worker, const void *update, uint64_t index) {
    zarr_status status = ZARR_ERR_OUTCOME_UNKNOWN;
    for (int attempt = 0; status == ZARR_ERR_OUTCOME_UNKNOWN && attempt < ZARRI_MAX_LOST_ANSWERS; attempt++) {
        zarri_reader old;
        old.found = false;
        if (attempt > 0) zarri_seek_object(worker, index);
        status = zarri_replace_once(worker, (const zarri_update *)update, index, &old);
        zarri_reader_close(&worker->work.call, &old);
    }
    return status;
}

/* Takes up the stored shape, in which the region may lie after all. */
static zarr_status zarri_look_for_room(zarri_job *job) {
    zarri_document document;
    const zarr_status status = zarri_job_reload(job, &document);
    zarri_document_free(job->call, &document);
    return status == ZARR_OK ? zarri_job_check_bounds(job, ZARR_ERR_RANGE) : status;
}

static zarr_status zarri_write_objects(zarri_job *job, bool seemed_within) {
    uint32_t first_check = seemed_within ? +ZARRI_UNCHECKED : +ZARRI_CHECKED;
    if (!seemed_within) ZARRI_TRY(zarri_look_for_room(job));
    const zarr_status status = zarri_dry_run(job);
    /* What looks like damage may be another array's object. */
    if (status == ZARR_ERR_CORRUPT && zarri_check_again(job, NULL, true) == ZARR_ERR_STALE)
        return ZARRI_FAIL(job->call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced");
    if (status != ZARR_OK) return status;
    /* An append may be filling the rest of an edge object, so none counts as whole. */
    for (uint32_t i = 0; i < job->rank; i++) job->box.axes[i].live = UINT64_MAX;
    zarri_update update = zarri_user_update(job);
    update.first_check = &first_check;
    return zarri_barrier(job->call, zarri_job_staged(job, zarri_job_run_counted(job, zarri_replace_unlocked, &update)));
}

/* The lock excludes nobody, but the store may refuse it. Since nothing kept the array from being replaced meanwhile,
 * the last check says if it was. */
ZARRI_PRIVATE zarr_status zarri_write_unlocked(zarri_job *job, bool seemed_within) {
    zarri_lock lock;
    ZARRI_TRY(zarri_lock_take(job->call, &lock, job->array->path, ZARR_LOCK_NODE_SHARED));
    const zarr_status status = zarri_write_objects(job, seemed_within);
    zarri_lock_drop(job->call, &lock);
    return status == ZARR_OK ? zarri_check_again(job, job->call->error, false) : status;
}

#endif

/* ---- src/engine/workers.c ---- */
/* A job's workers, and the spreading of steps over them. */

/* Below this much for each, another thread costs more than it saves. */
enum { ZARRI_BYTES_PER_WORKER = 1 << 16 };

static size_t zarri_round_up8(size_t size) {
    return (size + 7) / 8 * 8;
}

/* The parts of a worker's memory, in their order. What holds 64-bit numbers comes first, for their alignment. */
static size_t zarri_tier_lists_size(const zarri_meta *meta) {
    return meta->rank * (sizeof(zarri_axis) + sizeof(uint64_t));
}

static size_t zarri_own_level_room(const zarri_meta *meta) {
    return zarri_is_irregular(&meta->top) ? zarri_own_level_size(meta->rank) : 0;
}

static size_t zarri_own_error_room(uint32_t workers) {
    return workers > 1 ? sizeof(zarr_error) : 0;
}

ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array, uint32_t workers) {
    const zarri_meta *meta = &array->meta;
    return zarri_round_up8(sizeof(zarri_worker)) +
           zarri_round_up8(zarri_own_error_room(workers) + zarri_own_level_room(meta) +
                           meta->depth * (zarri_tier_lists_size(meta) + sizeof(zarri_tier)) +
                           meta->rank * sizeof(zarri_loop) + zarri_key_capacity(meta, array->path));
}

/* The first worker stands for the caller: it has the caller's error and batch. The others have their own. */
static void zarri_worker_init(zarri_job *job, uint32_t number, uint8_t *memory) {
    const zarri_meta *meta = job->meta;
    zarri_worker *worker = &job->workers[number];
    zarri_call *call = &worker->work.call;
    worker->job = job;
    *call = *job->call;
    call->batch.state = NULL;
    if (number == 0) call->lent_batch = &job->call->batch;
    else call->error = (zarr_error *)(void *)memory;
    memory += zarri_own_error_room(job->worker_count);
    worker->own_level = (zarri_level *)(void *)memory;
    memory += zarri_own_level_room(meta);
    zarri_tier *tier = worker->tiers = (zarri_tier *)(void *)(memory + meta->depth * zarri_tier_lists_size(meta));
    for (const zarri_level *level = &meta->top; level != NULL; level = level->inner, tier++) {
        tier->level = level;
        tier->cell = (uint64_t *)(void *)memory;
        tier->box.axes = (zarri_axis *)(void *)(tier->cell + job->rank);
        memory += zarri_tier_lists_size(meta);
    }
    worker->chunk_tier = tier - 1;
    worker->loops = (zarri_loop *)(void *)tier;
    worker->own_key = (char *)(worker->loops + job->rank);
}

ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options) {
    uint32_t threads = options != NULL && options->threads != 0 ? options->threads : store->options.threads;
    if (threads == ZARR_ALL_CORES) threads = store->cores;
    if (!ZARRI_THREADS || threads <= 1 || store->options.parallel_for == NULL) return 1;
    return ZARRI_MIN(threads, ZARR_MAX_THREADS);
}

static uint32_t zarri_workers_wanted(const zarri_job *job) {
    const uint32_t threads = zarri_threads_allowed(job->call->store, job->options);
    if (threads == 1) return 1;
    const zarri_level *leaf = zarri_chunk_level(job->meta);
    const uint64_t chunks = zarri_box_cells(job, &job->box, leaf);
    const uint64_t objects = zarri_box_cells(job, &job->box, &job->meta->top);
    const uint64_t worth = zarri_multiply(chunks, leaf->size) / ZARRI_BYTES_PER_WORKER + objects / 4;
    uint64_t wanted = ZARRI_MIN(chunks, worth);
    if (zarri_is_remote(job->call->store)) wanted = objects > 1 ? objects : ZARRI_MIN(wanted, job->call->store->cores);
    return (uint32_t)ZARRI_MAX(ZARRI_MIN(wanted, threads), 1);
}

ZARRI_PRIVATE zarr_status zarri_job_start_workers(zarri_job *job) {
    if (job->workers != NULL) return ZARR_OK;
    const uint32_t count = zarri_workers_wanted(job);
    const size_t each = zarri_worker_memory(job->array, count), head = zarri_round_up8(sizeof(zarri_worker));
    uint8_t *memory = (uint8_t *)zarri_allocate_zeroed(job->call, (uint64_t)count * each, false);
    if (memory == NULL) return ZARR_ERR_MEMORY;
    job->workers = (zarri_worker *)(void *)memory;
    job->worker_count = count;
    for (uint32_t i = 0; i < count; i++) zarri_worker_init(job, i, memory + count * head + i * (each - head));
    return ZARR_OK;
}

ZARRI_PRIVATE void zarri_job_stop_workers(zarri_job *job) {
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_worker *worker = &job->workers[i];
        zarri_work_free(&worker->work);
        zarri_buffer_free(job->call, &worker->chunk);
        zarri_buffer_free(job->call, &worker->converted);
        zarri_buffer_free(job->call, &worker->waiting);
        for (zarri_tier *tier = worker->tiers; tier <= worker->chunk_tier; tier++) {
            zarri_buffer_free(job->call, &tier->index);
            zarri_buffer_free(job->call, &tier->decoded);
            zarri_buffer_free(job->call, &tier->fetched);
            zarri_buffer_free(job->call, &tier->built);
        }
    }
    zarri_release(job->call->allocator, job->workers);
    job->workers = NULL;
    job->worker_count = 0;
}

typedef struct zarri_steps {
    zarri_job *job;
    zarri_step step;
    const void *context;
    bool failed; /* Under the store's mutex. */
} zarri_steps;

static void zarri_run_task(void *argument, uint64_t index, uint32_t number) {
    zarri_steps *steps = (zarri_steps *)argument;
    const zarr_store *store = steps->job->call->store;
    zarri_worker *worker = &steps->job->workers[number];
    zarri_enter(store);
    const bool too_late = steps->failed;
    zarri_leave(store);
    if (too_late || (worker->status = steps->step(worker, steps->context, index)) == ZARR_OK) return;
    zarri_enter(store);
    steps->failed = true;
    zarri_leave(store);
}

static zarr_status zarri_run_in_parallel(zarri_job *job, uint64_t count, zarri_step step, const void *context) {
    const zarr_store_options *store = &job->call->store->options;
    zarri_steps steps = {job, step, context, false};
    zarr_status status = ZARR_OK;
    store->parallel_for(store->parallel_context, (uint32_t)ZARRI_MIN(job->worker_count, count), count, zarri_run_task,
                        &steps);
    for (uint32_t i = 0; i < job->worker_count; i++) {
        zarri_worker *worker = &job->workers[i];
        if (status == ZARR_OK && worker->status != ZARR_OK && i > 0 && job->call->error != NULL)
            *job->call->error = *worker->work.call.error;
        if (status == ZARR_OK) status = worker->status;
        worker->status = ZARR_OK;
    }
    return status;
}

ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context) {
    if (ZARRI_THREADS && parallel && job->worker_count > 1 && count > 1)
        return zarri_run_in_parallel(job, count, step, context);
    for (uint64_t index = 0; index < count; index++) ZARRI_TRY(step(job->workers, context, index));
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_share_object(zarri_worker *worker, uint64_t count, zarri_step step,
                                             const void *context) {
    for (zarri_worker *helper = worker + 1; helper <= worker + worker->helpers; helper++) {
        helper->work.call.blamed = helper->key = worker->key;
        helper->cacheable = worker->cacheable;
    }
    return zarri_job_spread(worker->job, true, count, step, context);
}

/* ---- src/engine/write.c ---- */
/* Encodes chunks. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarri_update zarri_own_update(const zarri_job *job) {
    const zarri_update update = {ZARRI_IS_VARIABLE(job->meta) ? zarri_write_items : zarri_write_chunk,
                                 !job->meta->has_fill, false, NULL};
    return update;
}

ZARRI_PRIVATE zarri_update zarri_user_update(const zarri_job *job) {
    zarri_update update = zarri_own_update(job);
    if (zarri_converts(job)) update.write_chunk = zarri_write_converted;
    update.keeps_fill |= job->options->store_fill;
    return update;
}

ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink) {
    const zarri_job *job = worker->job;
    const zarri_chain *chain = &worker->chunk_tier->level->chain;
    const size_t size = zarri_chunk_size(worker);
    zarri_walk walk, whole, *values = &walk;
    zarri_chunk_walk(worker, box, &walk);
    if (walk.selected < size || zarri_needs_swap(worker)) {
        /* Decoding takes less of this stage than encoding will. */
        if (chain->count > 0)
            ZARRI_TRY(zarri_buffer_reset(&worker->work.call, worker->work.stages, zarri_encoded_room(size)));
        ZARRI_TRY(zarri_load_chunk(worker, old, &whole));
        zarri_walk_from_user(&walk, worker->chunk.data, 0, size);
        values = &whole;
    }
    if (!update->keeps_fill && zarri_walk_holds_only(values, job->fill, job->meta->value_size)) return ZARR_OK;
    if (zarri_needs_swap(worker)) zarri_walk_swap(values, zarri_swap_width(job->meta));
    return zarri_chain_write(&worker->work, chain, values, sink);
}

ZARRI_PRIVATE zarr_status zarri_write_unit(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                           const zarri_source *old, zarri_sink *sink, bool *stored) {
    const zarri_tier *tier = &worker->tiers[depth];
    const uint64_t before = sink->size;
    if (zarri_box_is_whole(worker->job, &tier->box)) old = NULL;
    *stored = false;
    if (update->only_kept_units && old == NULL) return ZARR_OK;
    if (zarri_is_shard(tier->level)) return zarri_write_shard(worker, update, depth, old, sink, stored);
    const zarr_status status = update->write_chunk(worker, update, old, &tier->box, sink);
    *stored = sink->size > before;
    return status;
}

#endif

/* ---- src/api/appender.c ---- */
/* The streaming appender. It commits at the ends of chunks or shards, so that each is encoded once. */

/* ---- src/api/api.h ---- */
/* What the public functions share. */
#ifndef ZARRI_API_H
#define ZARRI_API_H

/* Makes a handle from a checked document, and frees that. After a failure `*array` is NULL. */
ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array);
/* Fails unless the array's values are of variable length exactly if `variable`. */
ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable);
/* Sets the box to `count` whole rows from `first` on. */
ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, uint32_t axis, uint64_t first, uint64_t count);
/* After a read that ended with `status`, checks that the array is still the one that was opened. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status);

#ifndef ZARR_NO_WRITE
/* Fails unless there is metadata at `path`, and gives its format. Damaged metadata will do. */
ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format);

enum { ZARRI_SHAPE_CHANGED, ZARRI_ATTRIBUTES_CHANGED, ZARRI_TREE_CHANGED };
/* If `status` is ZARR_OK, brings a change of the node at `path` into the consolidated metadata above it. */
ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options);

ZARRI_INLINE zarr_status zarri_after_reshaping(zarri_job *job, zarr_status status) {
    if (!ZARRI_CONSOLIDATION) return status;
    return zarri_refresh_consolidated(job->call, status, job->array->path, job->meta->format, ZARRI_SHAPE_CHANGED,
                                      job->options);
}
/* Refuses the values in the job's box if one of them could not be stored, before any is. */
ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job);
/* Whether that check can refuse nothing. */
ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job);
/* Sets the box to the rows along `axis` that `size` units make up, where a value takes `value_size` of them. */
ZARRI_PRIVATE zarr_status zarri_select_new_rows(zarri_job *job, uint32_t axis, size_t size, size_t value_size);
/* Ties the box to the rows of fixed-size values that an append is given. */
ZARRI_PRIVATE zarr_status zarri_bind_new_rows(zarri_job *job, const void *data, size_t size);
/* Checks a caller's items, and ties the job's box to a new list of them, which the caller frees. */
ZARRI_PRIVATE zarr_status zarri_expect_items(zarri_job *job, const zarr_items *items);
ZARRI_PRIVATE zarr_status zarri_unpack_items(zarri_job *job, const zarr_items *items, zarri_bytes **list);
#endif

/* A folder below a group, which may be a node. Its path follows. */
typedef struct zarri_child {
    struct zarri_child *next;
    bool is_known; /* Then these two say what it is; a kind of 0 is no node. */
    uint8_t kind;
    uint8_t format;
} zarri_child;

ZARRI_INLINE const char *zarri_child_path(const zarri_child *child) {
    return (const char *)(child + 1);
}

/* In the order of their paths. `*children` starts as NULL; free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, zarri_child **children);
ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children);

/* Whether xarray expects this attribute as the base64 of a little-endian double. */
ZARRI_PRIVATE bool zarri_is_coded_fill(const zarri_document *node, const char *name);

#ifndef ZARR_NO_WRITE
enum { ZARRI_CODED_FILL_SIZE = sizeof "\"AAAAAAAAAAA=\"" };
/* Writes that JSON string for a JSON number. */
ZARRI_PRIVATE bool zarri_code_fill(char coded[ZARRI_CODED_FILL_SIZE], const char *number);
#endif

/* Finds the attributes of a loaded node. For v2 that loads `extra`, which starts zeroed. `*object` may be NULL. */
ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object);

#endif
#ifndef ZARR_NO_WRITE

struct zarr_appender {
    zarr_array *array;
    zarr_options options;
    zarr_appender_state state;
    uint64_t max_rows;
    size_t row_size; /* In the caller's type, in which the rows wait. */
    bool one_object; /* Commits at the end of each, however short it is. */
    bool takes_all_values;
    uint8_t *rows;
};

static uint64_t zarri_row_size(const zarri_job *job) {
    uint64_t size = job->user_size;
    for (uint32_t axis = 1; axis < job->rank; axis++) size = zarri_multiply(size, job->shape[axis]);
    return size;
}

static zarr_status zarri_appender_make(zarri_job *job, zarr_array *array, uint64_t rows_wanted, zarr_appender **made) {
    ZARRI_TRY(zarri_check_writable(job->call));
    ZARRI_TRY(zarri_expect_values(job, false));
    ZARRI_TRY(zarri_select_rows(job, 0, 0, 0));
    const uint64_t row_size = zarri_row_size(job);
    const uint64_t max_rows = rows_wanted != 0 ? rows_wanted : job->meta->top.shape[0];
    if (row_size == 0) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the array's rows are empty");
    zarr_appender *appender = (zarr_appender *)zarri_allocate_zeroed(
        job->call, zarri_add(zarri_multiply(max_rows, row_size), sizeof *appender), true);
    if (appender == NULL) return ZARR_ERR_MEMORY;
    appender->array = array;
    appender->options = *job->options;
    appender->state.length = job->shape[0];
    appender->max_rows = max_rows;
    appender->row_size = (size_t)row_size;
    appender->one_object = rows_wanted == 0;
    appender->takes_all_values = zarri_takes_all_values(job);
    appender->rows = (uint8_t *)(appender + 1);
    *made = appender;
    return ZARR_OK;
}

static zarr_status zarri_refuse_null_appender(zarr_error *error) {
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the appender is NULL");
}

ZARR_API zarr_status zarr_appender_open(zarr_appender **appender, zarr_array *array,
                                        const zarr_appender_options *options, zarr_error *error) {
    zarr_options each_call = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_job job;
    if (appender == NULL) return zarri_refuse_null_appender(error);
    *appender = NULL;
    if (options != NULL) {
        each_call.threads = options->threads;
        each_call.lock_timeout_ms = options->lock_timeout_ms;
        each_call.no_sync = options->no_sync;
        each_call.defer_consolidated = options->defer_consolidated;
        each_call.as_dtype = options->as_dtype;
        each_call.overflow = options->overflow;
        each_call.store_fill = options->store_fill;
    }
    ZARRI_TRY(zarr_refresh(array, NULL, error));
    ZARRI_TRY(zarri_job_begin(&job, &call, array, &each_call, error));
    const zarr_status status = zarri_appender_make(&job, array, options != NULL ? options->max_rows : 0, appender);
    zarri_job_end(&job);
    return status;
}

/* One half of zarr_append: without `position` it checks the rows' values, and with it stores rows that have passed. */
static zarr_status zarri_appender_run(zarr_appender *appender, const uint8_t *rows, size_t size, uint64_t *position,
                                      zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, appender->array, &appender->options, error));
    zarr_status status = zarri_bind_new_rows(&job, rows, size);
    if (zarri_row_size(&job) != appender->row_size)
        status = ZARRI_FAIL(&call, ZARR_ERR_STALE, "the array was resized across its rows");
    if (status == ZARR_OK && position == NULL) status = zarri_check_values(&job);
    if (status == ZARR_OK && position != NULL) status = zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_job_end(&job);
    return status;
}

/* `rows` are the pending ones if there are any, and else the caller's. */
static zarr_status zarri_appender_commit(zarr_appender *appender, const uint8_t *rows, uint64_t count,
                                         zarr_error *error) {
    uint64_t position = 0;
    const zarr_status status = zarri_appender_run(appender, rows, (size_t)count * appender->row_size, &position, error);
    if (status != ZARR_OK && status != ZARR_ERR_OUTCOME_UNKNOWN) return status;
    appender->state.length = position + count;
    appender->state.committed += count;
    appender->state.pending = 0;
    return status;
}

/* The most rows, up to `available`, that end where a chunk or shard does. `*to_next` ends the one after those. */
static uint64_t zarri_rows_to_boundary(const zarr_appender *appender, uint64_t available, uint64_t *to_next) {
    const zarri_level *top = &appender->array->meta.top;
    const uint64_t length = appender->state.length;
    const uint64_t edge = zarri_cell_origin(top, 0, zarri_cell_at(top, 0, length + available), to_next);
    *to_next += edge - length;
    return edge > length ? edge - length : 0;
}

/* How many rows the next commit of pending ones takes. */
static uint64_t zarri_appender_goal(const zarr_appender *appender) {
    uint64_t to_next;
    const uint64_t aligned = zarri_rows_to_boundary(appender, appender->one_object ? 0 : appender->max_rows, &to_next);
    return ZARRI_MAX(aligned > 0 ? aligned : ZARRI_MIN(to_next, appender->max_rows), appender->state.pending);
}

ZARR_API zarr_status zarr_appender_write(zarr_appender *appender, const void *rows, size_t size, zarr_error *error) {
    if (appender == NULL) return zarri_refuse_null_appender(error);
    zarr_appender_state *state = &appender->state;
    const uint8_t *next = (const uint8_t *)rows;
    zarri_error_clear(error);
    if (size % appender->row_size != 0 || (rows == NULL && size > 0))
        return zarr_error_set(error, ZARR_ERR_BUFFER, appender->array->key, "the size is no whole number of rows");
    /* Now, since a bad row that waited would block the good ones. */
    if (!appender->takes_all_values) ZARRI_TRY(zarri_appender_run(appender, next, size, NULL, error));
    for (size_t left = size / appender->row_size; left > 0;) {
        const uint64_t goal = zarri_appender_goal(appender);
        uint64_t unused;
        size_t taken =
            state->pending == 0 && left >= goal ? (size_t)zarri_rows_to_boundary(appender, left, &unused) : 0;
        if (taken > 0) { /* Whole chunks need no copy. */
            ZARRI_TRY(zarri_appender_commit(appender, next, taken, error));
        } else {
            taken = (size_t)ZARRI_MIN(left, goal - state->pending);
            memcpy(appender->rows + (size_t)state->pending * appender->row_size, next, taken * appender->row_size);
            state->pending += taken;
            if (state->pending == goal) ZARRI_TRY(zarr_appender_flush(appender, error));
        }
        next += taken * appender->row_size;
        left -= taken;
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_appender_flush(zarr_appender *appender, zarr_error *error) {
    if (appender == NULL) return zarri_refuse_null_appender(error);
    zarri_error_clear(error);
    return appender->state.pending > 0 ? zarri_appender_commit(appender, appender->rows, appender->state.pending, error)
                                       : ZARR_OK;
}

ZARR_API zarr_appender_state zarr_appender_get_state(const zarr_appender *appender) {
    return appender->state;
}

ZARR_API zarr_status zarr_appender_close(zarr_appender *appender, zarr_error *error) {
    zarri_error_clear(error);
    if (appender == NULL) return ZARR_OK;
    const zarr_status status = zarr_appender_flush(appender, error);
    zarri_release(&appender->array->store->allocator, appender);
    return status;
}

#endif

/* ---- src/api/arrays.c ---- */
/* Opens arrays and says what they are. */

ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array) {
    zarr_status status = zarri_array_from(call, path, document, array);
    zarri_document_free(call, document);
#ifndef ZARR_NO_V2
    if (status == ZARR_OK && (*array)->meta.format == 2) status = zarri_complete_v2(call, &(*array)->meta, path);
#endif
    if (status == ZARR_OK) return ZARR_OK;
    zarr_array_close(*array);
    *array = NULL;
    return status;
}

ZARR_API zarr_status zarr_array_open(zarr_array **array, zarr_store *store, const char *path,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_document document = ZARR_ZERO_INIT;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    if (array == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array");
    *array = NULL;
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_catalog_consult(&call, clean);
    if (status == ZARR_OK) status = zarri_document_open(&call, &document, clean, ZARR_NODE_ARRAY);
    if (status == ZARR_OK) status = zarri_array_open_document(&call, clean, &document, array);
    zarri_document_free(&call, &document);
    zarri_release(call.allocator, clean);
    return status;
}

ZARR_API void zarr_array_close(zarr_array *array) {
    if (array == NULL) return;
    zarri_meta_free(&array->store->allocator, &array->meta);
    zarri_release(&array->store->allocator, array);
}

ZARR_API zarr_status zarr_refresh(zarr_array *array, const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_status status = zarri_job_begin(&job, &call, array, options, error);
    for (bool adopted = false; status == ZARR_OK && !adopted;) { /* Another thread may have brought a newer shape. */
        zarri_document document;
        zarri_enter(array->store);
        const uint64_t changes = array->changes;
        zarri_leave(array->store);
        status = zarri_job_reload(&job, &document);
        adopted = status == ZARR_OK && zarri_job_adopt_shape(&job, &changes);
        zarri_document_free(&call, &document);
    }
    zarri_job_end(&job);
    return status;
}

ZARR_API void zarr_array_get_info(const zarr_array *array, zarr_array_info *info) {
    const zarri_meta *meta = &array->meta;
    memset(info, 0, sizeof *info);
    info->path = array->path;
    info->format = meta->format;
    info->dtype = meta->dtype;
    info->rank = meta->rank;
    info->value_size = ZARRI_IS_VARIABLE(meta) ? 0 : meta->value_size;
    info->fill = meta->fill.data;
    info->fill_size = meta->fill.size;
    info->has_fill = meta->has_fill;
    info->rectilinear = ZARRI_GRID(&meta->top) != NULL;
    info->time_unit = meta->type.time_unit;
    info->fields = meta->type.fields;
    info->field_count = meta->type.field_count;
    zarri_enter(array->store);
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        info->shape[axis] = meta->shape[axis];
        zarri_cell_origin(zarri_chunk_level(meta), axis, 0, &info->chunks[axis]);
        if (meta->top.inner != NULL) zarri_cell_origin(&meta->top, axis, 0, &info->shards[axis]);
        info->dims[axis] = meta->dims[axis];
    }
    zarri_leave(array->store);
}

ZARR_API uint64_t zarr_array_length(const zarr_array *array, uint32_t axis) {
    zarri_enter(array->store);
    const uint64_t length = axis < array->meta.rank ? array->meta.shape[axis] : 0;
    zarri_leave(array->store);
    return length;
}

/* Names a chunk's filters and the codec that makes its bytes. Returns how many of its chain's codecs that covers. */
static size_t zarri_name_values(zarri_text *text, const zarri_meta *meta, const zarri_level *level) {
    bool transposed = false, big_endian = level->big_endian;
    size_t named = 0;
    for (uint32_t axis = 0; axis < meta->rank; axis++) transposed |= level->order[axis] != axis;
    if (transposed) zarri_text_print(text, "transpose, ");
    for (; !meta->variable && named < level->chain.count && level->chain.codecs[named].filter != NULL; named++) {
        const zarri_codec *codec = &level->chain.codecs[named];
        big_endian = codec->filter->stored.big_endian;
        if (codec->filter->id != ZARRI_TRANSLATE) zarri_text_print(text, "%s, ", codec->kind->name);
    }
    if (named < level->chain.count && zarri_codec_can(&level->chain.codecs[named], ZARRI_ENCODES_ARRAYS)) {
        zarri_add_codec_name(text, &level->chain.codecs[named]);
        return named + 1;
    }
    const char *serialiser = meta->dtype == ZARR_STRING ? "vlen-utf8"
                             : ZARRI_IS_VARIABLE(meta)  ? "vlen-bytes"
                                                        : "bytes";
    zarri_text_print(text, "%s%s", serialiser, big_endian ? "(big)" : "");
    return named;
}

static void zarri_name_codecs(zarri_text *text, const zarri_meta *meta, const zarri_level *level) {
    if (level->inner != NULL) {
        zarri_text_print(text, "sharding_indexed(");
        zarri_name_codecs(text, meta, level->inner);
        zarri_text_print(text, ")");
    }
    for (size_t i = level->inner != NULL ? 0 : zarri_name_values(text, meta, level); i < level->chain.count; i++) {
        zarri_text_print(text, ", ");
        zarri_add_codec_name(text, &level->chain.codecs[i]);
    }
}

ZARR_API size_t zarr_array_describe_codecs(const zarr_array *array, char *out, size_t capacity) {
    zarri_text text = zarri_text_over(out, capacity);
    zarri_name_codecs(&text, &array->meta, &array->meta.top);
    return text.size;
}

/* ---- src/api/attributes.c ---- */
/* Changes attributes, under the node's lock. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_edit zarri_edit;

/* Returns the new attributes. `old` may be NULL. */
typedef char *(*zarri_editor)(zarri_edit *edit, const char *old);

struct zarri_edit {
    zarri_call call;
    const zarr_options *options;
    char *path;
    zarri_editor apply; /* NULL: `value` replaces them all, even if they are damaged. */
    const char *name;
    const char *value; /* NULL: the attribute goes. */
    zarri_document node;
    zarri_document extra;
    char *attributes;
    char *metadata;
};

ZARRI_PRIVATE bool zarri_code_fill(char coded[ZARRI_CODED_FILL_SIZE], const char *number) {
    zarri_text text = zarri_text_over(coded, ZARRI_CODED_FILL_SIZE);
    uint8_t bytes[8];
    uint64_t bits = 0;
    if (!zarri_json_float(number, zarri_float_format_of(sizeof bits), &bits)) return false;
    zarri_store(bytes, sizeof bytes, false, bits);
    zarri_add_base64(&text, zarri_bytes_of(bytes, sizeof bytes));
    return true;
}

static char *zarri_edit_member(zarri_edit *edit, const char *old) {
    return zarri_json_edit(&edit->call, old, edit->name, edit->value);
}

/* For a value that came as a number, and not as JSON. */
static char *zarri_edit_number(zarri_edit *edit, const char *old) {
    char coded[ZARRI_CODED_FILL_SIZE];
    const bool is_coded = zarri_is_coded_fill(&edit->node, edit->name) && zarri_code_fill(coded, edit->value);
    return zarri_json_edit(&edit->call, old, edit->name, is_coded ? coded : edit->value);
}

/* A commit mark stays, since a dataset's commit may be unfinished. */
static void zarri_build_edited_node(zarri_text *text, const void *context) {
    const zarri_edit *edit = (const zarri_edit *)context;
    zarri_json_add_edited(text, edit->node.root, "attributes", edit->attributes);
    zarri_add_commit_mark_of(text, edit->node.root);
}

static zarr_status zarri_edit_text(zarri_edit *edit, const char **text) {
    zarri_call *call = &edit->call;
    const char *old = NULL, *root;
    ZARRI_TRY(zarri_document_open(call, &edit->node, edit->path, 0));
    if (edit->apply != NULL) ZARRI_TRY(zarri_find_attributes(call, edit->path, &edit->node, &edit->extra, &old));
    if (edit->value == NULL && zarri_json_member(old, edit->name) == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "there is no attribute \"%s\"", edit->name);
    edit->attributes = edit->apply != NULL ? edit->apply(edit, old) : zarri_join(call, "", edit->value);
    if (ZARRI_IS_V2(edit->node.format)) ZARRI_TRY(zarri_json_make_ascii(call, &edit->attributes));
    *text = edit->attributes;
    if (*text != NULL && !ZARRI_IS_V2(edit->node.format))
        *text = edit->metadata = zarri_text_build(call, zarri_build_edited_node, edit);
    if (*text == NULL) return ZARR_ERR_MEMORY;
    return zarri_json_check(call, *text, strlen(*text), true, &root); /* The value now lies deeper than it did. */
}

static zarr_status zarri_edit_locked(zarri_edit *edit) {
    zarri_call *call = &edit->call;
    const char *text = NULL;
    ZARRI_TRY(zarri_edit_text(edit, &text));
    const zarr_status status = zarri_put_below(
        call, edit->path, ZARRI_IS_V2(edit->node.format) ? ZARRI_V2_ATTRIBUTES_NAME : ZARRI_V3_NAME, text);
    const zarr_status synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

static zarr_status zarri_edit_once(zarri_edit *edit, zarri_lock *lock) {
    zarri_call *call = &edit->call;
    zarr_status status = zarri_lock_take(call, lock, edit->path, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_edit_locked(edit);
    zarri_lock_drop(call, lock);
    zarri_document_free(call, &edit->node);
    zarri_document_free(call, &edit->extra);
    zarri_release(call->allocator, edit->attributes);
    zarri_release(call->allocator, edit->metadata);
    edit->attributes = edit->metadata = NULL;
    return status;
}

static zarr_status zarri_edit_begin(zarri_edit *edit, zarr_store *store, const char *path, const char *name,
                                    const zarr_options *options, zarr_error *error) {
    memset(edit, 0, sizeof *edit);
    zarri_call_begin(&edit->call, store, options, error);
    edit->options = options;
    edit->apply = zarri_edit_member;
    edit->name = name;
    ZARRI_TRY(zarri_clean_path(&edit->call, path, false, &edit->path));
    if (name != NULL && zarri_is_utf8(name, strlen(name))) return ZARR_OK;
    return ZARRI_FAIL(&edit->call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", "an attribute's name");
}

/* Applies the edit if `status` is ZARR_OK. Locking a path where no node is would make folders there. */
static zarr_status zarri_edit_end(zarri_edit *edit, zarr_status status, const char *value) {
    zarri_call *call = &edit->call;
    zarri_lock lock;
    unsigned attempts = 0;
    if (status == ZARR_OK && value != NULL) edit->value = zarri_json_root(value);
    uint32_t format = 0;
    if (status == ZARR_OK) status = zarri_expect_node(call, edit->path, &format);
    if (status == ZARR_OK) {
        do status = zarri_edit_once(edit, &lock);
        while (zarri_starts_over(call, &lock, status, &attempts));
    }
    if (ZARRI_CONSOLIDATION)
        status = zarri_refresh_consolidated(call, status, edit->path, format, ZARRI_ATTRIBUTES_CHANGED, edit->options);
    zarri_release(call->allocator, edit->path);
    return status;
}

static zarr_status zarri_edit_end_built(zarri_edit *edit, zarr_status status, zarri_text_builder build,
                                        const void *context) {
    char *value = status == ZARR_OK ? zarri_text_build(&edit->call, build, context) : NULL;
    status = zarri_edit_end(edit, status == ZARR_OK && value == NULL ? ZARR_ERR_MEMORY : status, value);
    zarri_release(edit->call.allocator, value);
    return status;
}

ZARR_API zarr_status zarr_attr_set_json(zarr_store *store, const char *path, const char *name, const char *json,
                                        const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "an attribute's value", json, 0);
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_replace_all(zarr_store *store, const char *path, const char *json,
                                           const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, "", options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "attributes", json, '{');
    edit.apply = NULL;
    return zarri_edit_end(&edit, status, json);
}

static char *zarri_edit_many(zarri_edit *edit, const char *old) {
    return zarri_json_merge(&edit->call, old, edit->value);
}

ZARR_API zarr_status zarr_attr_set_many(zarr_store *store, const char *path, const char *json,
                                        const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, "", options, error);
    if (status == ZARR_OK) status = zarri_json_check_argument(&edit.call, "attributes", json, '{');
    edit.apply = zarri_edit_many;
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_delete(zarr_store *store, const char *path, const char *name,
                                      const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    return zarri_edit_end(&edit, zarri_edit_begin(&edit, store, path, name, options, error), NULL);
}

static void zarri_build_string(zarri_text *text, const void *string) {
    zarri_json_add_string(text, (const char *)string, strlen((const char *)string));
}

ZARR_API zarr_status zarr_attr_set_string(zarr_store *store, const char *path, const char *name, const char *value,
                                          const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK && (value == NULL || !zarri_is_utf8(value, strlen(value))))
        status = ZARRI_FAIL(&edit.call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", "an attribute's value");
    return zarri_edit_end_built(&edit, status, zarri_build_string, value);
}

ZARR_API zarr_status zarr_attr_set_bool(zarr_store *store, const char *path, const char *name, bool value,
                                        const zarr_options *options, zarr_error *error) {
    return zarr_attr_set_json(store, path, name, value ? "true" : "false", options, error);
}

static zarr_status zarri_set_whole(zarr_store *store, const char *path, const char *name, const char *json,
                                   const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    const zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    edit.apply = zarri_edit_number;
    return zarri_edit_end(&edit, status, json);
}

ZARR_API zarr_status zarr_attr_set_int(zarr_store *store, const char *path, const char *name, int64_t value,
                                       const zarr_options *options, zarr_error *error) {
    char json[24];
    zarri_text text = zarri_text_over(json, sizeof json);
    zarri_text_print(&text, "%s%llu", value < 0 ? "-" : "", value < 0 ? 0 - ZARRI_ULL(value) : ZARRI_ULL(value));
    return zarri_set_whole(store, path, name, json, options, error);
}

ZARR_API zarr_status zarr_attr_set_uint(zarr_store *store, const char *path, const char *name, uint64_t value,
                                        const zarr_options *options, zarr_error *error) {
    char json[24];
    zarri_text text = zarri_text_over(json, sizeof json);
    zarri_text_print(&text, "%llu", ZARRI_ULL(value));
    return zarri_set_whole(store, path, name, json, options, error);
}

static void zarri_build_double(zarri_text *text, const void *value) {
    uint64_t bits = 0;
    memcpy(&bits, value, sizeof(double));
    zarri_json_add_float(text, zarri_float_format_of(sizeof(double)), bits);
}

ZARR_API zarr_status zarr_attr_set_double(zarr_store *store, const char *path, const char *name, double value,
                                          const zarr_options *options, zarr_error *error) {
    zarri_edit edit;
    const zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    edit.apply = zarri_edit_number;
    return zarri_edit_end_built(&edit, status, zarri_build_double, &value);
}

static void zarri_build_doubles(zarri_text *text, const void *context) {
    const zarri_bytes *values = (const zarri_bytes *)context;
    zarri_text_add(text, "[", 1);
    for (size_t at = 0; at < values->size; at += sizeof(double)) {
        if (at > 0) zarri_text_add(text, ", ", 2);
        zarri_build_double(text, values->data + at);
    }
    zarri_text_add(text, "]", 1);
}

ZARR_API zarr_status zarr_attr_set_doubles(zarr_store *store, const char *path, const char *name, const double *values,
                                           size_t count, const zarr_options *options, zarr_error *error) {
    const zarri_bytes list = zarri_bytes_of(values, count * sizeof *values);
    zarri_edit edit;
    zarr_status status = zarri_edit_begin(&edit, store, path, name, options, error);
    if (status == ZARR_OK && values == NULL && count > 0)
        status = ZARRI_FAIL(&edit.call, ZARR_ERR_ARGUMENT, "%s is NULL", "values");
    return zarri_edit_end_built(&edit, status, zarri_build_doubles, &list);
}

#endif

/* ---- src/api/check_values.c ---- */
/* Checks a caller's values before the first of them is stored. */
#ifndef ZARR_NO_WRITE

#if ZARRI_FILTERS
/* Follows a value through the filters that treat each by itself. */
static zarr_status zarri_check_filtered(const zarri_job *job, const uint8_t *given) {
    const zarri_chain *chain = &zarri_chunk_level(job->meta)->chain;
    uint8_t value[ZARRI_MAX_NUMBER_SIZE], stored[ZARRI_MAX_NUMBER_SIZE];
    zarri_value_for_filters(job->meta, value, given);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_filter *filter = chain->codecs[i].filter;
        if (filter == NULL || filter->is_unforeseen || filter->id == ZARRI_DELTA || filter->id == ZARRI_TRANSLATE)
            break;
        const bool packs = filter->id == ZARRI_PACKBITS;
        if (packs ? !zarri_packbits_holds(filter, value) : !zarri_filter_value(filter, stored, value, true)) {
            char what[32];
            zarri_text text = zarri_text_over(what, sizeof what);
            zarri_text_print(&text, "the %s filter", chain->codecs[i].kind->name);
            return zarri_does_not_fit(job->call, job->meta->dtype, given, what);
        }
        if (packs) break;
        memcpy(value, stored, filter->stored_size);
    }
    return ZARR_OK;
}
#else
#define zarri_check_filtered(job, given) ZARR_OK
#endif

static bool zarri_is_filtered(const zarri_job *job) {
    return zarri_first_filter(job->meta) != NULL && zarri_is_number(job->meta->dtype);
}

/* Values of the array's own type. */
static zarr_status zarri_check_own_values(const zarri_job *job, const uint8_t *values, size_t count) {
    const size_t size = job->meta->value_size;
    const char *fault = zarri_find_invalid(&job->meta->type, values, count, size);
    if (fault != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s", fault);
    for (size_t i = 0; zarri_is_filtered(job) && i < count; i++)
        ZARRI_TRY(zarri_check_filtered(job, values + i * size));
    return ZARR_OK;
}

#if ZARRI_CONVERSION
static zarr_status zarri_check_run(const zarri_job *job, const uint8_t *values, size_t count) {
    const zarri_meta *meta = job->meta;
    uint8_t converted[32 * ZARRI_MAX_NUMBER_SIZE];
    if (job->as_dtype == 0) return zarri_check_own_values(job, values, count);
    ZARRI_TRY(zarri_check_convertible(job->call, job->as_dtype, values, count));
    for (size_t done = 0, some; done < count; done += some) {
        some = ZARRI_MIN(count - done, sizeof converted / meta->value_size);
        ZARRI_TRY(zarri_convert(job->call, meta->dtype, converted, job->as_dtype, values + done * job->user_size, some,
                                job->options->overflow));
        if (zarri_is_filtered(job)) ZARRI_TRY(zarri_check_own_values(job, converted, some));
    }
    return ZARR_OK;
}

static bool zarri_takes_all_given(const zarri_job *job) {
    if (job->as_dtype == 0) return zarri_takes_all_bits(&job->meta->type);
    return job->options->overflow == ZARR_OVERFLOW_CLAMP && !zarri_is_narrow(job->as_dtype);
}
#else
#define zarri_check_run zarri_check_own_values
#define zarri_takes_all_given(job) zarri_takes_all_bits(&(job)->meta->type)
#endif

ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job) {
    return !zarri_is_filtered(job) && zarri_takes_all_given(job);
}

ZARRI_OWN_FRAME ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job) {
    zarri_loop loops[ZARR_MAX_RANK];
    zarri_walk walk;
    if (zarri_takes_all_values(job) || zarri_job_values(job) == 0) return ZARR_OK;
    zarri_box_walk(job, &job->box, NULL, job->user_size, loops, &walk);
    for (zarri_rows rows; zarri_walk_next(&walk, ZARRI_WALK_DONE, &rows);)
        for (size_t i = 0; i < rows.count; i++)
            ZARRI_TRY(zarri_check_run(job, rows.user + i * rows.user_pitch, rows.size / job->user_size));
    return ZARR_OK;
}

#endif

/* ---- src/api/children.c ---- */
/* Finds the folders below a group, which may be its children. */

static zarr_status zarri_collect_child(zarri_call *call, void *context, const char *key, const char *name,
                                       bool is_prefix) {
    zarri_child **first = (zarri_child **)context;
    if (!is_prefix || zarri_is_hidden_name(name, strlen(name))) return ZARR_OK;
    zarri_child *child = (zarri_child *)zarri_allocate_zeroed(call, sizeof *child + strlen(key) + 1, false);
    if (child == NULL) return ZARR_ERR_MEMORY;
    memcpy(child + 1, key, strlen(key) + 1);
    child->next = *first;
    *first = child;
    return ZARR_OK;
}

static zarri_child *zarri_merge_children(zarri_child *a, zarri_child *b) {
    zarri_child *merged = NULL, **end = &merged;
    while (a != NULL && b != NULL) {
        zarri_child **smaller = strcmp(zarri_child_path(a), zarri_child_path(b)) <= 0 ? &a : &b;
        *end = *smaller;
        end = &(*smaller)->next;
        *smaller = *end;
    }
    *end = a != NULL ? a : b;
    return merged;
}

/* A merge sort: runs[i] is empty or holds 2^i children. */
static zarri_child *zarri_sort_children(zarri_child *rest) {
    zarri_child *runs[8 * sizeof(size_t)] = {NULL}, *sorted = NULL;
    while (rest != NULL) {
        zarri_child *run = rest, **slot = runs;
        rest = rest->next;
        for (run->next = NULL; *slot != NULL; *slot++ = NULL) run = zarri_merge_children(*slot, run);
        *slot = run;
    }
    for (size_t i = 0; i < ZARRI_COUNT(runs); i++) sorted = zarri_merge_children(runs[i], sorted);
    return sorted;
}

static zarr_status zarri_list_folders(zarri_call *call, const char *path, zarri_child **children) {
#ifndef ZARR_TINY
    if (call->catalog != NULL) return zarri_catalog_list(call, path, zarri_collect_child, children);
#endif
    return zarri_list(call, path, 0, zarri_collect_child, children);
}

ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, zarri_child **children) {
    const zarr_status status = zarri_list_folders(call, path, children);
    *children = zarri_sort_children(*children);
    return status;
}

ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children) {
    for (zarri_child *next; children != NULL; children = next) {
        next = children->next;
        zarri_release(call->allocator, children);
    }
}

/* ---- src/api/chunks.c ---- */
/* Says where an array's chunks lie, and which of them are stored. */
#if ZARRI_WALKS

ZARR_API uint64_t zarr_region_values(const zarr_array *array, const zarr_region *region) {
    zarri_axis axes[ZARR_MAX_RANK];
    zarri_job job = ZARR_ZERO_INIT;
    job.rank = array->meta.rank;
    job.shape = array->meta.shape;
    job.box.axes = axes;
    zarri_enter(array->store);
    zarri_job_select(&job, region);
    zarri_leave(array->store);
    return zarri_job_values(&job);
}

ZARR_API zarr_status zarr_array_object_at(const zarr_array *array, const uint64_t *position, zarr_region *region,
                                          zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, array != NULL ? array->store : NULL, NULL, error);
    if (array == NULL || region == NULL || (position == NULL && array->meta.rank > 0))
        return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the array, the position or the region");
    const zarri_level *top = &array->meta.top;
    zarr_region found = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < array->meta.rank; i++) {
        found.start[i] = zarri_cell_origin(top, i, zarri_cell_at(top, i, position[i]), &found.count[i]);
        found.step[i] = 1;
    }
    *region = found;
    return ZARR_OK;
}

enum { ZARRI_PROBES_AT_ONCE = 256 };

typedef struct zarri_chunk_listing {
    zarri_job *job;
    const zarr_region *selected;
    zarr_chunk_visitor visit;
    void *context;
    uint32_t depth; /* Of the units to visit. */
    bool *stored;   /* For each object of the round at hand. NULL: all are visited. */
    bool *stopped;
} zarri_chunk_listing;

static zarr_status zarri_visit_unit(zarri_worker *worker, const zarri_chunk_listing *listing, uint32_t depth) {
    zarr_region region = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < worker->job->rank; i++) {
        const zarri_level *level = &worker->job->array->meta.top;
        for (uint32_t tier = 0; tier <= depth; tier++, level = level->inner)
            region.start[i] += zarri_cell_origin(level, i, worker->tiers[tier].cell[i], &region.count[i]);
        region.count[i] = worker->tiers[depth].box.axes[i].live;
        region.step[i] = 1;
    }
    *listing->stopped = !listing->visit(listing->context, worker->key, &region);
    return *listing->stopped ? ZARR_ERR_CANCELLED : ZARR_OK;
}

static zarr_status zarri_visit_within(zarri_worker *worker, const zarri_chunk_listing *listing, uint32_t depth,
                                      const zarri_source *source) {
    zarri_shard shard;
    if (depth == listing->depth) return zarri_visit_unit(worker, listing, depth);
    ZARRI_TRY(zarri_shard_open(worker, &shard, depth, source));
    for (uint64_t n = 0, touched = zarri_box_cells(worker->job, shard.box, shard.level->inner); n < touched; n++) {
        zarri_source part;
        const zarri_source *found;
        ZARRI_TRY(zarri_shard_find(worker, &shard, zarri_shard_seek(worker, &shard, n), &part, &found));
        if (found != NULL) ZARRI_TRY(zarri_visit_within(worker, listing, depth + 1, found));
    }
    return ZARR_OK;
}

static zarr_status zarri_visit_object(zarri_worker *worker, const void *context, uint64_t index) {
    const zarri_chunk_listing *listing = (const zarri_chunk_listing *)context;
    zarri_reader reader;
    if (listing->stored != NULL && !listing->stored[index]) return ZARR_OK;
    if (listing->depth == 0) return zarri_visit_unit(worker, listing, 0);
    ZARRI_TRY(zarri_open_object(worker, &reader, false));
    const zarr_status status = reader.found ? zarri_visit_within(worker, listing, 0, &reader.source) : ZARR_OK;
    zarri_reader_close(&worker->work.call, &reader);
    return status;
}

/* Visits `count` of the objects that the box touches. */
static zarr_status zarri_visit_objects(const zarri_chunk_listing *listing, uint64_t first, uint64_t count) {
    const zarri_objects objects = {zarri_visit_object, listing, first, count};
    return zarri_job_run_some(listing->job, &objects, false);
}

static zarr_status zarri_probe_object(zarri_worker *worker, const void *context, uint64_t index) {
    bool *stored = &((const zarri_chunk_listing *)context)->stored[index];
    ZARRI_TRY(zarri_exists(&worker->work.call, worker->key, stored));
    return *stored ? ZARR_OK : zarri_confirm_absent(worker);
}

/* Rounds start small, for a visitor that stops at the first. With `presumes`, they end when one has found an object,
 * which shows how the keys are spelled. */
static zarr_status zarri_visit_probed(zarri_chunk_listing listing, uint64_t objects, bool presumes) {
    bool stored[ZARRI_PROBES_AT_ONCE];
    zarri_objects round = {zarri_probe_object, &listing, 0, 0};
    listing.stored = stored;
    for (bool found = false; !(presumes && found) && round.first < objects; round.first += round.count) {
        round.count = ZARRI_MIN(ZARRI_MIN(3 * round.first + 1, ZARRI_PROBES_AT_ONCE), objects - round.first);
        memset(stored, 0, sizeof stored);
        ZARRI_TRY(zarri_job_run_some(listing.job, &round, true));
        ZARRI_TRY(zarri_visit_objects(&listing, round.first, round.count));
        found = memchr(stored, true, sizeof stored) != NULL;
    }
    listing.stored = NULL;
    return zarri_visit_objects(&listing, round.first, objects - round.first);
}

/* A key where a folder of chunks should be: the store knows whether it hides them. */
static zarr_status zarri_look_below(zarri_call *call, const char *key) {
    char *below = zarri_join(call, key, "0");
    bool exists;
    if (below == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarri_exists(call, below, &exists);
    call->blamed = key;
    zarri_release(call->allocator, below);
    return status;
}

static zarr_status zarri_visit_listed(zarri_call *call, void *context, const char *key, const char *name,
                                      bool is_prefix) {
    const zarri_chunk_listing *listing = (const zarri_chunk_listing *)context;
    zarri_job *job = listing->job;
    uint64_t cell[ZARR_MAX_RANK], length;
    (void)is_prefix;
    if (!zarri_parse_chunk_key(job->meta, name, cell))
        return job->meta->separator == '/' && zarri_is_chunk_key(name, job->meta->prefixed_keys, '/', 0)
                   ? zarri_look_below(call, key)
                   : ZARR_OK;
    zarri_job_select(job, listing->selected);
    for (uint32_t i = 0; i < job->rank; i++) {
        const uint64_t origin = zarri_cell_origin(&job->meta->top, i, cell[i], &length);
        zarri_axis_cut(&job->box.axes[i], origin, length);
    }
    return zarri_visit_objects(listing, 0, zarri_box_cells(job, &job->box, &job->meta->top));
}

static zarr_status zarri_visit_stored(zarri_chunk_listing *listing, uint32_t flags) {
    zarri_job *job = listing->job;
    const uint64_t objects = zarri_box_cells(job, &job->box, &job->meta->top);
    const bool lists = job->call->store->driver.list != NULL, presumes = !lists && (flags & ZARR_CHUNKS_PRESUMED) != 0;
    if (lists && (objects > ZARRI_MAX_PROBES || (objects > 1 && zarri_box_is_whole(job, &job->box)))) {
        const zarr_status status = zarri_list(job->call, job->array->path, ZARR_LIST_DEEP, zarri_visit_listed, listing);
        zarri_job_select(job, listing->selected);
        return status;
    }
    if (listing->depth > 0 || (presumes && !zarri_keys_in_doubt(job))) return zarri_visit_objects(listing, 0, objects);
    return zarri_visit_probed(*listing, objects, presumes);
}

ZARR_API zarr_status zarr_list_chunks(zarr_array *array, const zarr_region *region, uint32_t flags,
                                      zarr_chunk_visitor visit, void *context, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarr_options only_threads = ZARR_ZERO_INIT;
    bool stopped = false;
    if (options != NULL) only_threads.threads = options->threads;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, &only_threads, error));
    const uint32_t depth = (flags & ZARR_CHUNKS_WHOLE_SHARDS) != 0 ? 0 : job.meta->depth - 1;
    zarri_chunk_listing listing = {&job, region, visit, context, depth, NULL, &stopped};
    job.box.user = zarri_unconst(job.fill);
    zarri_job_select(&job, region);
    zarr_status status = visit != NULL ? zarri_job_check_bounds(&job, ZARR_ERR_RANGE)
                                       : ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "the visitor");
    if (status == ZARR_OK) status = zarri_check_current(&job, zarri_visit_stored(&listing, flags));
    if (stopped) zarri_error_clear(error);
    zarri_job_end(&job);
    return stopped ? ZARR_OK : status;
}

#endif

/* ---- src/api/consolidate.c ---- */
/* Consolidated metadata: a group's copy of the metadata below it. No change trusts it, but xarray prefers it, so
 * every change refreshes it. That happens after the node's own lock is dropped, since locks are taken from the root
 * down, and it copies what is stored by then, so the last of several refreshes is right whichever that is. */
#ifndef ZARR_NO_WRITE

#define ZARRI_EMPTY_CONSOLIDATED "{\"kind\": \"inline\", \"must_understand\": false, \"metadata\": {}}"

typedef struct zarri_copy {
    zarri_call *call;
    const char *group;
    uint32_t format;
    zarri_document holder; /* The group's zarr.json, or its .zmetadata. */
    const char *old;       /* The object in it whose "metadata" holds the entries, or NULL. */
    zarri_buffer entries;  /* The new entries' text, with a NUL after it once it is complete. */
    bool in_place;         /* Entries replace those of their name, rather than follow each other. */
    bool is_torn;          /* A .zmetadata that is no JSON, and that a listing can make anew. */
    bool is_unowned;       /* The group itself is damaged, gone or of the other format, so its copy stays as it is. */
} zarri_copy;

static zarr_status zarri_copy_load(zarri_copy *copy) {
    zarri_document *holder = &copy->holder;
    const bool v2 = ZARRI_IS_V2(copy->format);
    zarri_document_free(copy->call, holder);
    copy->old = NULL;
    copy->is_torn = false;
    ZARRI_TRY(zarri_document_load(copy->call, holder, copy->group, v2 ? ZARRI_V2_CONSOLIDATED_NAME : ZARRI_V3_NAME));
    if (holder->text == NULL) return ZARR_OK;
    holder->root = zarri_json_root(holder->text);
    if (!v2 && strstr(holder->text, ZARRI_CONSOLIDATED) == NULL && strstr(holder->text, "\\u00") == NULL)
        return ZARR_OK; /* Its name is not there, not even with an escape. */
    const zarr_status status = zarri_json_check(copy->call, holder->text, holder->size, true, &holder->root);
    copy->is_torn = v2 && status == ZARR_ERR_METADATA && copy->call->store->driver.list != NULL;
    if (status != ZARR_OK) return copy->is_torn ? zarri_called_back(copy->call, ZARR_OK, "") : status;
    const char *old = v2 ? holder->root : zarri_json_get(holder->root, ZARRI_CONSOLIDATED);
    if (zarri_json_opens(zarri_json_get(old, "metadata"), '{')) copy->old = old;
    return ZARR_OK;
}

static void zarri_build_entry(zarri_text *text, const void *context) {
    const char *const *parts = (const char *const *)context;
    zarri_text_print(text, "%s\n    ", parts[0]);
    zarri_json_add_string(text, parts[1], strlen(parts[1]));
    zarri_text_add(text, ": ", 2);
    zarri_json_add_value(text, parts[2]);
}

/* Enters `value` for the key or path `absolute`. */
static zarr_status zarri_copy_enter(zarri_copy *copy, const char *absolute, const char *value) {
    zarri_buffer *entries = &copy->entries;
    const char *name = absolute + strlen(copy->group) + (*copy->group != '\0');
    const char *parts[] = {entries->size > 1 ? "," : "", name, value};
    char *text = copy->in_place ? zarri_json_edit(copy->call, (const char *)entries->data, name, value)
                                : zarri_text_build(copy->call, zarri_build_entry, parts);
    if (text == NULL) return ZARR_ERR_MEMORY;
    if (copy->in_place) entries->size = 0;
    const zarr_status status = zarri_buffer_append(copy->call, entries, text, strlen(text) + copy->in_place);
    zarri_release(copy->call->allocator, text);
    return status;
}

static zarr_status zarri_copy_document(zarri_copy *copy, const char *path, const zarri_document *node) {
    zarri_call *call = copy->call;
    zarr_status status = ZARR_OK;
    if (ZARRI_IS_V2(copy->format)) {
        zarri_document attributes;
        ZARRI_TRY(zarri_copy_enter(copy, node->key, node->root));
        status = zarri_document_open_attributes(call, &attributes, path);
        if (status == ZARR_OK && attributes.root != NULL)
            status = zarri_copy_enter(copy, attributes.key, attributes.root);
        if (status == ZARR_ERR_METADATA) status = zarri_called_back(call, ZARR_OK, "");
        zarri_document_free(call, &attributes);
    } else if (node->kind == ZARR_NODE_ARRAY) {
        status = zarri_copy_enter(copy, path, node->root);
    } else if (strcmp(path, copy->group) != 0) { /* Its children have entries of their own. */
        char *childless = zarri_json_edit(call, node->root, ZARRI_CONSOLIDATED, ZARRI_EMPTY_CONSOLIDATED);
        status = childless != NULL ? zarri_copy_enter(copy, path, childless) : ZARR_ERR_MEMORY;
        zarri_release(call->allocator, childless);
    }
    return status;
}

static zarr_status zarri_copy_node(zarri_copy *copy, const char *path, unsigned depth) {
    zarri_call *call = copy->call;
    zarri_document node;
    zarri_child *children = NULL;
    call->blamed = path;
    ZARRI_TRY(zarri_check_group_depth(call, depth));
    zarr_status status = zarri_document_find(call, &node, path);
    /* What is damaged, or has a name that JSON cannot hold, is left out, or it would fail every change near it. */
    const char *name = path + strlen(copy->group);
    const bool belongs = status == ZARR_OK && node.format == copy->format && zarri_is_utf8(name, strlen(name)) &&
                         zarri_document_check(call, &node) == ZARR_OK;
    if (*name == '\0') copy->is_unowned = !belongs;
    if (status == ZARR_OK) zarri_error_clear(call->error);
    if (belongs) status = zarri_copy_document(copy, path, &node);
    const bool descends = belongs && node.kind == ZARR_NODE_GROUP && !copy->in_place;
    zarri_document_free(call, &node);
    if (status == ZARR_OK && descends) status = zarri_collect_children(call, path, &children);
    for (const zarri_child *child = children; status == ZARR_OK && child != NULL; child = child->next)
        status = zarri_copy_node(copy, zarri_child_path(child), depth + 1);
    call->blamed = path;
    zarri_free_children(call, children);
    return status;
}

static zarr_status zarri_copy_has_entry(zarri_copy *copy, const char *path, bool *has_entry) {
    static const char v2_names[][8] = {ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};
    const char *entries = zarri_json_get(copy->old, "metadata"), *name = path + strlen(copy->group);
    name += *name == '/';
    *has_entry = zarri_json_get(entries, name) != NULL;
    for (size_t i = 0; ZARRI_IS_V2(copy->format) && !*has_entry && i < ZARRI_COUNT(v2_names); i++) {
        char *key = zarri_join(copy->call, name, v2_names[i]);
        if (key == NULL) return ZARR_ERR_MEMORY;
        *has_entry = zarri_json_get(entries, key) != NULL;
        zarri_release(copy->call->allocator, key);
    }
    return ZARR_OK;
}

/* An entry is of no use to other readers unless the groups above it have theirs. */
static zarr_status zarri_copy_with_parents(zarri_copy *copy, const char *path) {
    char *parent = zarri_join(copy->call, "", path);
    zarr_status status = parent != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
    for (size_t at = strlen(copy->group) + 1; status == ZARR_OK && at < strlen(path); at++) {
        if (path[at] != '/') continue;
        parent[at] = '\0';
        status = zarri_copy_node(copy, parent, 0);
        parent[at] = '/';
    }
    zarri_release(copy->call->allocator, parent);
    return status == ZARR_OK ? zarri_copy_node(copy, path, 0) : status;
}

/* With `changed`, if that is in the copy already or the store cannot list, only that node's entries are made anew. */
static zarr_status zarri_copy_make_entries(zarri_copy *copy, const char *changed) {
    const char *old = zarri_json_get(copy->old, "metadata");
    bool has_entry = false;
    if (changed != NULL) ZARRI_TRY(zarri_copy_has_entry(copy, changed, &has_entry));
    copy->in_place = changed != NULL && (has_entry || copy->call->store->driver.list == NULL);
    if (copy->in_place) {
        ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, old, (size_t)(zarri_json_end(old) - old)));
        ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, "", 1));
        return has_entry ? zarri_copy_node(copy, changed, 0) : zarri_copy_with_parents(copy, changed);
    }
    ZARRI_TRY(zarri_buffer_append(copy->call, &copy->entries, "{", 1));
    ZARRI_TRY(zarri_copy_node(copy, copy->group, 0));
    return zarri_buffer_append(copy->call, &copy->entries, "\n  }", sizeof "\n  }");
}

static zarr_status zarri_copy_publish(zarri_copy *copy) {
    zarri_call *call = copy->call;
    const bool v2 = ZARRI_IS_V2(copy->format);
    const char *empty = v2 ? "{\"zarr_consolidated_format\": 1}" : ZARRI_EMPTY_CONSOLIDATED, *root;
    char *made =
        zarri_json_edit(call, copy->old != NULL ? copy->old : empty, "metadata", (const char *)copy->entries.data);
    char *group = made != NULL && !v2 ? zarri_json_edit(call, copy->holder.root, ZARRI_CONSOLIDATED, made) : NULL;
    call->blamed = copy->holder.key;
    zarr_status status = v2 ? zarri_json_make_ascii(call, &made) : ZARR_OK;
    const char *text = v2 ? made : group;
    if (status == ZARR_OK)
        status = text != NULL ? zarri_json_check(call, text, strlen(text), true, &root) : ZARR_ERR_MEMORY;
    if (status == ZARR_OK) status = zarri_put_text(call, copy->holder.key, text);
    zarri_release(call->allocator, group);
    zarri_release(call->allocator, made);
    return zarri_barrier(call, status);
}

/* Gives the format of the group at `path`. */
static zarr_status zarri_expect_group(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document group;
    const zarr_status status = zarri_document_open(call, &group, path, ZARR_NODE_GROUP);
    *format = group.format;
    zarri_document_free(call, &group);
    return status;
}

/* A `format` of 0 makes the copy; otherwise one that is there in that format is refreshed. */
static zarr_status zarri_consolidate_from(zarri_call *call, const char *group, uint32_t format, const char *changed,
                                          unsigned attempts) {
    zarri_copy copy = {call, group, format, ZARR_ZERO_INIT, NULL, ZARR_ZERO_INIT, false, false, false};
    zarri_lock lock = ZARR_ZERO_INIT;
    bool is_new = false;
    zarr_status status = format != 0 ? zarri_copy_load(&copy) : ZARR_OK;
    if (status == ZARR_OK && (format == 0 || copy.old != NULL || copy.is_torn)) {
        status = zarri_lock_take(call, &lock, group, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK && format == 0) status = zarri_expect_group(call, group, &copy.format);
        if (status == ZARR_OK) status = zarri_copy_load(&copy);
    }
    if (status == ZARR_OK && (format == 0 || copy.old != NULL || copy.is_torn)) {
        status = zarri_copy_make_entries(&copy, changed);
        if (status == ZARR_OK && !copy.is_unowned) status = zarri_copy_publish(&copy);
        is_new = status == ZARR_OK && copy.old == NULL;
    }
    zarri_lock_drop(call, &lock);
    zarri_buffer_free(call, &copy.entries);
    zarri_document_free(call, &copy.holder);
    if (zarri_starts_over(call, &lock, status, &attempts))
        return zarri_consolidate_from(call, group, format, changed, attempts);
    /* A change during the walk found no copy to refresh. */
    return is_new ? zarri_consolidate_from(call, group, copy.format, NULL, 0) : status;
}

static zarr_status zarri_consolidate(zarri_call *call, const char *group, uint32_t format, const char *changed) {
    return zarri_consolidate_from(call, group, format, changed, 0);
}

ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options) {
    zarri_catalog_retire(call->store);
    if (status != ZARR_OK || call->store->options.defer_consolidated ||
        (options != NULL && options->defer_consolidated))
        return status;
    const char *changed = change != ZARRI_TREE_CHANGED || call->store->driver.list == NULL ? path : NULL;
    /* In v2, a group's own attributes are in its copy. */
    if (change == ZARRI_ATTRIBUTES_CHANGED && ZARRI_IS_V2(format)) status = zarri_consolidate(call, path, format, path);
    if (*path == '\0' || status != ZARR_OK) return zarri_outcome_unknown(call, status);
    char *group = zarri_join(call, "", path);
    if (group == NULL) return zarri_outcome_unknown(call, ZARR_ERR_MEMORY);
    while (status == ZARR_OK && *group != '\0') {
        char *slash = strrchr(group, '/');
        *(slash != NULL ? slash : group) = '\0';
        status = zarri_consolidate(call, group, format, changed);
    }
    zarri_release(call->allocator, group);
    return zarri_outcome_unknown(call, status);
}

ZARR_API zarr_status zarr_consolidate(zarr_store *store, const char *path, const zarr_options *options,
                                      zarr_error *error) {
    zarri_call call;
    uint32_t format;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_expect_group(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_consolidate(&call, clean, 0, NULL);
    zarri_catalog_retire(store);
    zarri_release(call.allocator, clean);
    return status;
}

#endif

/* ---- src/api/create.c ---- */
/* Creates arrays and groups. All that can be refused is checked before the store is touched. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_new_node {
    char *path;
    uint32_t if_exists;
    const zarr_options *options;
    zarri_document document; /* The metadata to be. */
    char *v2_attributes;
    zarr_array *array; /* NULL for a group. */
#ifndef ZARR_TINY
    uint32_t replaced_format; /* Of the node that was overwritten, or 0. */
#endif
} zarri_new_node;

static const char *zarri_metadata_name(uint32_t format, uint32_t kind) {
    return !ZARRI_IS_V2(format) ? ZARRI_V3_NAME : kind == ZARR_NODE_ARRAY ? ZARRI_V2_ARRAY_NAME : ZARRI_V2_GROUP_NAME;
}

/* Gives the kind and format of the node at `path`, or 0 for both. */
static zarr_status zarri_probe(zarri_call *call, const char *path, uint32_t *kind, uint32_t *format) {
    zarri_document found;
    zarr_status status = zarri_document_find(call, &found, path);
    if (status == ZARR_OK && found.text != NULL) status = zarri_document_check(call, &found);
    *kind = found.text != NULL ? found.kind : 0;
    *format = found.text != NULL ? found.format : 0;
    zarri_document_free(call, &found);
    call->blamed = path;
    return status;
}

typedef zarr_status (*zarri_ancestor_step)(zarri_call *call, const char *path, uint32_t *format);

/* From the root down. `path` is cut short for each and then mended. */
static zarr_status zarri_each_ancestor(zarri_call *call, char *path, zarri_ancestor_step step, uint32_t *format) {
    for (char *end = *path != '\0' ? path : NULL; end != NULL; end = strchr(end + 1, '/')) {
        const char kept = *end;
        *end = '\0';
        const zarr_status status = step(call, path, format);
        *end = kept;
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

static zarr_status zarri_inspect_ancestor(zarri_call *call, const char *path, uint32_t *format) {
    uint32_t kind, own_format;
    ZARRI_TRY(zarri_probe(call, path, &kind, &own_format));
    if (kind == ZARR_NODE_ARRAY) return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is an array, not a group");
    if (kind != 0) *format = own_format;
    return ZARR_OK;
}

static void zarri_build_group(zarri_text *text, const void *attributes) {
    zarri_text_print(text, "{\n  \"zarr_format\": 3,\n  \"node_type\": \"group\",\n  \"attributes\": ");
    zarri_json_add_value(text, (const char *)attributes);
    zarri_text_print(text, "\n}\n");
}

static char *zarri_group_metadata(zarri_call *call, uint32_t format, const char *attributes) {
    if (ZARRI_IS_V2(format)) return zarri_join(call, "", "{\n  \"zarr_format\": 2\n}\n");
    return zarri_text_build(call, zarri_build_group, attributes != NULL ? zarri_json_root(attributes) : "{}");
}

static zarr_status zarri_make_group(zarri_call *call, const char *path, uint32_t format, zarri_lock *lock) {
    uint32_t found = 0;
    ZARRI_TRY(zarri_lock_take(call, lock, path, ZARR_LOCK_NODE_EXCLUSIVE));
    zarr_status status = zarri_inspect_ancestor(call, path, &found);
    if (status == ZARR_OK && found == 0) {
        char *text = zarri_group_metadata(call, format, NULL);
        status = text != NULL ? zarri_put_below(call, path, zarri_metadata_name(format, ZARR_NODE_GROUP), text)
                              : ZARR_ERR_MEMORY;
        status = zarri_barrier(call, status);
        zarri_release(call->allocator, text);
    }
    zarri_lock_drop(call, lock);
    return status;
}

static zarr_status zarri_ensure_group(zarri_call *call, const char *path, uint32_t *format) {
    uint32_t found = 0;
    zarri_lock lock;
    unsigned attempts = 0;
    zarr_status status = zarri_inspect_ancestor(call, path, &found);
    if (status != ZARR_OK || found != 0) return status;
    do status = zarri_make_group(call, path, *format, &lock);
    while (ZARRI_FULL && zarri_starts_over(call, &lock, status, &attempts));
    return status;
}

static zarr_status zarri_begin_node(zarri_call *call, zarri_new_node *node, const char *path, uint32_t format) {
    uint32_t enclosing = 3;
    ZARRI_TRY(zarri_clean_path(call, path, true, &node->path));
    if (node->if_exists > ZARR_OPEN_ANY_SHAPE || (format != 0 && format != 3 && !ZARRI_IS_V2(format)))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", "format or if_exists is not valid");
    if (!ZARRI_FULL && node->if_exists == ZARR_OVERWRITE)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "use zarr_delete");
    ZARRI_TRY(zarri_each_ancestor(call, node->path, zarri_inspect_ancestor, &enclosing));
    node->document.format = format != 0 ? format : enclosing;
    call->blamed = node->path;
    return ZARR_OK;
}

/* Parses the new metadata as if it had been stored. */
static zarr_status zarri_check_node(zarri_call *call, zarri_new_node *node, uint32_t kind) {
    zarri_document *document = &node->document;
    if (document->text == NULL) return ZARR_ERR_MEMORY;
    document->key = zarri_join(call, node->path, zarri_metadata_name(document->format, kind));
    if (document->key == NULL) return ZARR_ERR_MEMORY;
    call->blamed = document->key;
    ZARRI_TRY(zarri_json_make_ascii(call, &node->v2_attributes));
    document->size = strlen(document->text);
    document->kind = kind;
    const size_t largest = ZARRI_MAX(document->size, node->v2_attributes != NULL ? strlen(node->v2_attributes) : 0);
    ZARRI_TRY(zarri_check_metadata_size(call, largest));
    ZARRI_TRY(zarri_document_check(call, document));
    if (document->kind != kind) return ZARRI_FAIL(call, ZARR_ERR_TYPE, "this is a group, not an array");
    return kind == ZARR_NODE_ARRAY ? zarri_array_from(call, node->path, document, &node->array) : ZARR_OK;
}

/* Takes the node that is there in place of the new one, if that is allowed. */
static zarr_status zarri_accept_existing(zarri_call *call, zarri_new_node *node, zarri_document *existing) {
    if (node->if_exists == ZARR_FAIL_IF_EXISTS)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "an array or group already exists here");
    ZARRI_TRY(zarri_document_check(call, existing));
    if (existing->kind != node->document.kind)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "%s already exists here",
                          node->array != NULL ? "a group" : "an array");
    if (node->array == NULL) return ZARR_OK;
    const uint32_t dtype = node->array->meta.dtype, rank = node->array->meta.rank;
#ifndef ZARR_TINY
    const uint64_t details = zarri_hash_type(0, &node->array->meta.type, false);
#endif
    uint64_t shape[ZARR_MAX_RANK];
    memcpy(shape, node->array->meta.shape, rank * sizeof *shape);
    zarr_array_close(node->array);
    ZARRI_TRY(zarri_array_open_document(call, node->path, existing, &node->array));
    const zarri_meta *meta = &node->array->meta;
    call->blamed = node->array->key;
#ifndef ZARR_TINY
    if (meta->dtype == dtype && zarri_hash_type(0, &meta->type, false) != details)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's %s has another size, unit or field",
                          zarr_dtype_name(dtype));
#endif
    if (meta->dtype != dtype || meta->rank != rank)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array is %s of rank %u, not %s of rank %u",
                          zarr_dtype_name(meta->dtype), (unsigned)meta->rank, zarr_dtype_name(dtype), (unsigned)rank);
    /* Appended rows of another width would be cut up silently. */
    for (uint32_t axis = 1; node->if_exists == ZARR_OPEN_EXISTING && axis < rank; axis++)
        if (shape[axis] != 0 && shape[axis] != meta->shape[axis])
            return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's axis %u has length %llu, not %llu",
                              (unsigned)axis, ZARRI_ULL(meta->shape[axis]), ZARRI_ULL(shape[axis]));
    return ZARR_OK;
}

/* Sets `*vacant` if the way is clear for the new node. */
static zarr_status zarri_settle_existing(zarri_call *call, zarri_new_node *node, bool *vacant) {
    zarri_document existing;
    zarr_status status = zarri_document_find(call, &existing, node->path);
    const bool found = existing.text != NULL;
    *vacant = !found || node->if_exists == ZARR_OVERWRITE;
#ifndef ZARR_TINY
    if (found) node->replaced_format = existing.format;
#endif
    if (status == ZARR_OK && !*vacant) status = zarri_accept_existing(call, node, &existing);
    zarri_document_free(call, &existing);
    call->blamed = node->path;
    return ZARRI_FULL && status == ZARR_OK && found && *vacant ? zarri_delete_node(call, node->path, 0) : status;
}

static zarr_status zarri_publish_node(zarri_call *call, zarri_new_node *node) {
    zarr_status status = node->array != NULL ? zarri_sweep_orphans(call, node->path, &node->array->meta) : ZARR_OK;
    const bool v2 = ZARRI_IS_V2(node->document.format);
    if (status == ZARR_OK && v2)
        status = zarri_put_below(call, node->path, ZARRI_V2_ATTRIBUTES_NAME, node->v2_attributes);
#ifndef ZARR_NO_V2
    if (status == ZARR_OK && v2 && node->array != NULL)
        status = zarri_complete_v2(call, &node->array->meta, node->path);
#endif
    call->blamed = node->document.key;
    ZARRI_TRY(zarri_barrier(call, status));
    status = zarri_put_text(call, node->document.key, node->document.text);
    const zarr_status synced = zarri_barrier(call, status);
    return status != ZARR_OK ? status : zarri_outcome_unknown(call, synced);
}

static zarr_status zarri_store_node(zarri_call *call, zarri_new_node *node) {
    zarri_lock lock;
    bool vacant = true;
    if (node->if_exists != ZARR_OVERWRITE) ZARRI_TRY(zarri_settle_existing(call, node, &vacant));
    if (!vacant) return ZARR_OK;
    ZARRI_TRY(zarri_each_ancestor(call, node->path, zarri_ensure_group, &node->document.format));
    zarr_status status;
    unsigned attempts = 0;
    do {
        ZARRI_TRY(zarri_lock_take(call, &lock, node->path, ZARR_LOCK_NODE_EXCLUSIVE));
        status = zarri_settle_existing(call, node, &vacant);
        if (status == ZARR_OK && vacant) status = zarri_publish_node(call, node);
        zarri_lock_drop(call, &lock);
    } while (ZARRI_FULL && node->if_exists != ZARR_OVERWRITE && zarri_starts_over(call, &lock, status, &attempts));
    if (!ZARRI_FULL || !vacant) return status;
#ifndef ZARR_TINY
    if (node->replaced_format != 0 && node->replaced_format != node->document.format)
        status = zarri_refresh_consolidated(call, status, node->path, node->replaced_format, ZARRI_TREE_CHANGED,
                                            node->options);
#endif
    return zarri_refresh_consolidated(call, status, node->path, node->document.format, ZARRI_TREE_CHANGED,
                                      node->options);
}

static zarr_status zarri_end_node(zarri_call *call, zarri_new_node *node, zarr_status status, zarr_array **array) {
    if (status == ZARR_OK && array != NULL) *array = node->array;
    else zarr_array_close(node->array);
    zarri_release(call->allocator, node->v2_attributes);
    zarri_document_free(call, &node->document);
    zarri_release(call->allocator, node->path);
    return status;
}

static zarr_status zarri_take_metadata(zarri_call *call, zarri_new_node *node, const char *text) {
    const char *root;
    uint64_t format = 0;
    ZARRI_TRY(zarri_json_check(call, text, strlen(text), true, &root));
    node->document.format = zarri_json_unsigned(zarri_json_get(root, "zarr_format"), 3, &format) && format == 2 ? 2 : 3;
    node->document.text = zarri_join(call, "", root);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_array_create(zarr_array **array, zarr_store *store, const char *path,
                                       const zarr_array_desc *desc, zarr_error *error) {
    zarri_call call;
    zarri_new_node node = ZARR_ZERO_INIT;
    zarri_call_begin(&call, store, desc != NULL ? desc->options : NULL, error);
    if (array != NULL) *array = NULL;
    if (desc == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "desc");
    node.if_exists = desc->if_exists;
    node.options = desc->options;
    zarr_status status = zarri_begin_node(&call, &node, path, desc->format);
    if (status == ZARR_OK && desc->metadata_json != NULL)
        status = zarri_take_metadata(&call, &node, desc->metadata_json);
    else if (status == ZARR_OK)
        status = zarri_describe(&call, desc, node.document.format, &node.document.text, &node.v2_attributes);
    if (status == ZARR_OK) status = zarri_check_node(&call, &node, ZARR_NODE_ARRAY);
#ifndef ZARR_TINY
    if (status == ZARR_OK && desc->metadata_json == NULL && desc->filters_json != NULL)
        status = zarri_check_filter_types(&call, desc->filters_json, node.document.format);
#endif
    if (status == ZARR_OK) status = zarri_store_node(&call, &node);
    return zarri_end_node(&call, &node, status, array);
}

static zarr_status zarri_describe_group(zarri_call *call, zarri_new_node *node, const char *attributes) {
    if (attributes != NULL) ZARRI_TRY(zarri_json_check_argument(call, "attributes", attributes, '{'));
    if (attributes != NULL && ZARRI_IS_V2(node->document.format)) {
        node->v2_attributes = zarri_join(call, "", zarri_json_root(attributes));
        if (node->v2_attributes == NULL) return ZARR_ERR_MEMORY;
    }
    node->document.text = zarri_group_metadata(call, node->document.format, attributes);
    return zarri_check_node(call, node, ZARR_NODE_GROUP);
}

ZARR_API zarr_status zarr_group_create(zarr_store *store, const char *path, const zarr_group_desc *desc,
                                       zarr_error *error) {
    static const zarr_group_desc defaults = ZARR_ZERO_INIT;
    zarri_call call;
    zarri_new_node node = ZARR_ZERO_INIT;
    if (desc == NULL) desc = &defaults;
    zarri_call_begin(&call, store, desc->options, error);
    node.if_exists = desc->if_exists;
    node.options = desc->options;
    zarr_status status = zarri_begin_node(&call, &node, path, desc->format);
    if (status == ZARR_OK) status = zarri_describe_group(&call, &node, desc->attributes);
    if (status == ZARR_OK) status = zarri_store_node(&call, &node);
    return zarri_end_node(&call, &node, status, NULL);
}

#endif

/* ---- src/api/delete.c ---- */
/* Deletes arrays and groups. */
#ifndef ZARR_NO_WRITE

ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format) {
    zarri_document found;
    zarr_status status = zarri_document_find(call, &found, path);
    if (status == ZARR_OK && found.text == NULL) status = zarri_document_check(call, &found);
    *format = found.format;
    zarri_document_free(call, &found);
    call->blamed = path;
    return status;
}

ZARR_API zarr_status zarr_delete(zarr_store *store, const char *path, const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_lock lock = ZARR_ZERO_INIT;
    uint32_t format = 0;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    if (status == ZARR_OK) status = zarri_expect_node(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_lock_take(&call, &lock, clean, ZARR_LOCK_NODE_EXCLUSIVE);
    if (status == ZARR_OK) status = zarri_expect_node(&call, clean, &format);
    if (status == ZARR_OK) status = zarri_delete_node(&call, clean, 0);
    zarri_lock_drop(&call, &lock);
    if (ZARRI_FULL) status = zarri_refresh_consolidated(&call, status, clean, format, ZARRI_TREE_CHANGED, options);
    zarri_release(call.allocator, clean);
    return status;
}

#endif

/* ---- src/api/items.c ---- */
/* Reads, writes and appends values of variable length. The engine gets a list of where each item is. */

/* Ties the job's box to a new list, which the caller frees. */
static zarr_status zarri_bind_item_list(zarri_job *job, zarri_bytes **list) {
    const uint64_t size = zarri_multiply(zarri_job_values(job), sizeof **list);
    if (job->options->strides != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "items cannot have strides");
    *list = (zarri_bytes *)zarri_allocate(job->call, size);
    if (*list == NULL) return ZARR_ERR_MEMORY;
    return zarri_job_bind(job, *list, (size_t)size, NULL, false);
}

/* The offsets and the bytes share one allocation. */
static zarr_status zarri_pack_items(zarri_call *call, const zarri_bytes *list, size_t count, zarr_items *items) {
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) size = zarri_add(size, list[i].size);
    uint64_t *offsets = (uint64_t *)zarri_allocate(call, zarri_add(size, ((uint64_t)count + 1) * sizeof *offsets));
    if (offsets == NULL) return ZARR_ERR_MEMORY;
    uint8_t *data = (uint8_t *)(offsets + count + 1);
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(data + (size_t)offsets[i], list[i].data, list[i].size);
        offsets[i + 1] = offsets[i] + list[i].size;
    }
    const zarr_items packed = {data, (size_t)size, offsets, count};
    *items = packed;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_read_items(zarr_array *array, const zarr_region *region, zarr_items *items,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    if (items != NULL) memset(items, 0, sizeof *items);
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    zarr_status status =
        items != NULL ? zarri_expect_values(&job, true) : ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "items");
    if (status == ZARR_OK) status = zarri_job_check_bounds(&job, ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_bind_item_list(&job, &list);
    if (status == ZARR_OK) status = zarri_check_current(&job, zarri_read(&job));
    if (status == ZARR_OK) status = zarri_pack_items(&call, list, (size_t)zarri_job_values(&job), items);
    zarri_free_item_blocks(&job);
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}

ZARR_API void zarr_items_free(zarr_array *array, zarr_items *items) {
    if (array == NULL || items == NULL) return;
    zarri_release(&array->store->allocator, items->offsets);
    memset(items, 0, sizeof *items);
}

#ifndef ZARR_NO_WRITE
ZARRI_PRIVATE zarr_status zarri_expect_items(zarri_job *job, const zarr_items *items) {
    if (items == NULL || (items->count > 0 && items->offsets == NULL) || (items->data_size > 0 && items->data == NULL))
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "items, or a pointer in it,");
    return zarri_expect_values(job, true);
}

ZARRI_PRIVATE zarr_status zarri_unpack_items(zarri_job *job, const zarr_items *items, zarri_bytes **list) {
    const uint8_t *data = items->data != NULL ? (const uint8_t *)items->data : (const uint8_t *)"";
    if (items->count != zarri_job_values(job))
        return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "there are %zu items; the region has %llu", items->count,
                          ZARRI_ULL(zarri_job_values(job)));
    ZARRI_TRY(zarri_bind_item_list(job, list));
    for (size_t i = 0; i < items->count; i++) {
        const uint64_t start = items->offsets[i], end = items->offsets[i + 1];
        if (start > end || end > items->data_size)
            return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "item %zu lies outside the data", i);
        (*list)[i] = zarri_bytes_of(data + (size_t)start, (size_t)(end - start));
        if (job->meta->dtype == ZARR_STRING && !zarri_is_utf8((*list)[i].data, (*list)[i].size))
            return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "item %zu is not UTF-8", i);
    }
    return ZARR_OK;
}

ZARR_API zarr_status zarr_write_items(zarr_array *array, const zarr_region *region, const zarr_items *items,
                                      const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    zarr_status status = zarri_expect_items(&job, items);
    if (status == ZARR_OK) status = zarri_unpack_items(&job, items, &list);
    if (status == ZARR_OK) status = zarri_write(&job);
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}

ZARR_API zarr_status zarr_append_items(zarr_array *array, const zarr_items *items, uint64_t *position,
                                       const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    zarri_bytes *list = NULL;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = zarri_expect_items(&job, items);
    if (status == ZARR_OK) status = zarri_select_new_rows(&job, job.options->axis, items->count, 1);
    if (status == ZARR_OK) status = zarri_unpack_items(&job, items, &list);
    if (status == ZARR_OK) status = zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_release(call.allocator, list);
    zarri_job_end(&job);
    return status;
}
#endif

/* ---- src/api/json.c ---- */
/* The public face of the JSON reader. */

ZARR_API zarr_status zarr_json_check(const char *text, size_t size, uint32_t flags, const char **value,
                                     zarr_error *error) {
    zarri_call call;
    const char *root = NULL;
    zarri_call_begin(&call, NULL, NULL, error);
    if (value != NULL) *value = NULL;
    if (text == NULL || text[size] != '\0') return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "a NUL must follow the text");
    const zarr_status status = zarri_json_check(&call, text, size, (flags & ZARR_JSON_ALLOW_NAN) != 0, &root);
    if (status == ZARR_OK && value != NULL) *value = root;
    return status == ZARR_ERR_ARGUMENT ? zarri_restate(&call, ZARR_ERR_METADATA) : status;
}

ZARR_API uint32_t zarr_json_type(const char *value) {
    if (value == NULL) return ZARR_JSON_ABSENT;
    switch (*value) {
    case 'n': return ZARR_JSON_NULL;
    case 'f': return ZARR_JSON_FALSE;
    case 't': return ZARR_JSON_TRUE;
    case '"': return ZARR_JSON_STRING;
    case '[': return ZARR_JSON_LIST;
    case '{': return ZARR_JSON_OBJECT;
    default: return ZARR_JSON_NUMBER;
    }
}

ZARR_API size_t zarr_json_size(const char *value) {
    return value != NULL ? (size_t)(zarri_json_end(value) - value) : 0;
}

ZARR_API const char *zarr_json_member(const char *object, const char *name) {
    return name != NULL ? zarri_json_member(object, name) : NULL;
}

ZARR_API const char *zarr_json_first(const char *container) {
    return zarri_json_first(container);
}

ZARR_API const char *zarr_json_value_of(const char *name) {
    if (!zarri_json_opens(name, '"')) return NULL;
    const char *after = zarri_json_skip_space(zarri_json_end(name));
    return *after == ':' ? zarri_json_skip_space(after + 1) : NULL;
}

ZARR_API const char *zarr_json_next(const char *item) {
    const char *value = zarr_json_value_of(item);
    return zarri_json_next(value != NULL ? value : item);
}

ZARR_API bool zarr_json_equals(const char *value, const char *text) {
    return text != NULL && zarri_json_is(value, text);
}

ZARR_API bool zarr_json_get_string(const char *value, char *out, size_t capacity, size_t *length) {
    if (!zarri_json_opens(value, '"')) return false;
    zarri_text text = zarri_text_over(out, capacity);
    zarri_json_unescape(&text, value);
    if (length != NULL) *length = text.size;
    return text.size < capacity;
}

ZARR_API bool zarr_json_get_int(const char *value, int64_t *out) {
    uint64_t magnitude = 0;
    bool negative = false;
    if (value == NULL || *value == '"' || !zarri_json_integer(value, &magnitude, &negative)) return false;
    if (magnitude - negative > INT64_MAX) return false;
    *out = negative ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

ZARR_API bool zarr_json_get_uint(const char *value, uint64_t *out) {
    uint64_t number = 0;
    if (value == NULL || *value == '"' || !zarri_json_unsigned(value, UINT64_MAX, &number)) return false;
    *out = number;
    return true;
}

ZARR_API bool zarr_json_get_double(const char *value, double *out) {
    uint64_t bits = 0;
    if (value == NULL || (*value == '"' && zarri_json_choice(value, "NaN\0Infinity\0-Infinity\0") < 0)) return false;
    if (!zarri_json_float(value, zarri_float_format_of(sizeof bits), &bits)) return false;
    memcpy(out, &bits, sizeof *out);
    return true;
}

#ifndef ZARR_NO_WRITE
ZARR_API size_t zarr_json_write_string(char *out, size_t capacity, const char *text, size_t size) {
    zarri_text json = zarri_text_over(out, capacity);
    zarri_json_add_string(&json, text, text != NULL ? size : 0);
    return json.size;
}

ZARR_API size_t zarr_json_write_double(char *out, size_t capacity, double number) {
    zarri_text json = zarri_text_over(out, capacity);
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof number);
    zarri_json_add_float(&json, zarri_float_format_of(sizeof number), bits);
    return json.size;
}

ZARR_API size_t zarr_json_write_edited(char *out, size_t capacity, const char *object, const char *name,
                                       const char *value) {
    zarri_text json = zarri_text_over(out, capacity);
    if (!zarri_json_opens(object, '{')) object = "{}";
    if (name != NULL) zarri_json_add_edited(&json, object, name, value);
    else zarri_json_add_value(&json, object);
    return json.size;
}
#endif

/* ---- src/api/memory.c ---- */
/* The most working memory that a call takes: the sum of the buffers that the engine keeps until the call ends.
 * A buffer that is replaced by a larger one can leave a hole in a pool, so each size that it can have counts. */

/* What a level's unit can take before its own codecs. */
static uint64_t zarri_unencoded_size(const zarri_level *level) {
    if (!zarri_is_shard(level)) return level->size;
    const uint64_t unit = zarri_chain_room(&level->inner->chain, zarri_unencoded_size(level->inner));
    return zarri_add(level->size, zarri_multiply(level->size / ZARRI_INDEX_ENTRY, unit));
}

/* What a shard's bytes pass through, between the store and the codecs. */
static uint64_t zarri_transit_memory(const zarr_store *store, const zarri_level *level, uint64_t shard_size,
                                     bool writing) {
    while (zarri_is_shard(level)) level = level->inner;
    const uint64_t request = store->driver.request_bytes;
    const uint64_t gathered = zarri_allocation_memory(
        ZARRI_MAX(zarri_fetch_size(&store->driver, level->size), zarri_gather_size(&store->driver)));
    /* The stage that copies untouched chunks grows with their runs. */
    const uint64_t copied = zarri_multiply(zarri_allocation_memory(ZARRI_MIN(request, shard_size)), 3);
    return zarri_add(gathered, writing ? copied : 0);
}

static uint64_t zarri_level_memory(const zarr_store *store, const zarri_level *level, uint32_t depth, bool writing) {
    const uint64_t unencoded = zarri_unencoded_size(level);
    uint64_t total = zarri_add(zarri_chain_memory(store, &level->chain, unencoded, !zarri_is_shard(level), writing),
                               zarri_is_shard(level) || writing ? zarri_allocation_memory(level->size) : 0);
    if (!zarri_is_shard(level)) return total;
    total = zarri_add(total, zarri_transit_memory(store, level, unencoded, writing));
#ifndef ZARR_NO_WRITE
    if (writing && !zarri_level_streams(store, level, depth)) total = zarri_add(total, zarri_growing_memory(unencoded));
#endif
    return zarri_add(total, zarri_level_memory(store, level->inner, depth + 1, writing));
}

ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options) {
    const zarr_store *store = array->store;
    const zarri_meta *meta = &array->meta;
    const bool writing = purpose != ZARR_TO_READ;
    const uint32_t threads = zarri_threads_allowed(store, options);
    if (ZARRI_IS_VARIABLE(meta) || ZARRI_GRID(&meta->top) != NULL) return UINT64_MAX;
    zarri_enter(store);
    const uint64_t text = zarri_allocation_memory(array->text_size + meta->rank * sizeof ", 9223372036854775807");
    zarri_leave(store);
    /* Drivers and locks may copy keys: one for a value, two for a writer, and one for each lock and its hole. */
    const uint64_t key = zarri_allocation_memory(zarri_key_capacity(meta, array->path));
    const bool locks = writing && !store->options.single_writer;
    const uint64_t driver = store->driver.memory_bytes + (writing ? 3 : 1) * key + (locks ? 3 * (key + 32) : 0);
    uint64_t worker = zarri_allocation_memory(zarri_worker_memory(array, threads)) + driver;
    worker = zarri_add(worker, zarri_level_memory(store, &meta->top, 0, writing));
    if (options != NULL && options->as_dtype != 0)
        worker = zarri_add(worker, zarri_allocation_memory(zarri_chunk_level(meta)->size));
    if (threads > 1 && writing && zarri_is_shard(&meta->top)) {
        const size_t chunks = zarri_round_chunks(zarri_chunk_level(meta)->size);
        worker = zarri_add(worker, zarri_multiply(zarri_growing_memory(zarri_chain_room(
                                                      &meta->top.inner->chain, zarri_unencoded_size(meta->top.inner))),
                                                  chunks));
    }
    /* Workers are stopped before the metadata is parsed or rewritten. */
    uint64_t metadata = text + driver + meta->allocated;
    /* Parsing a record indexes its fields, and parsing a fill value of bytes copies its text. */
    if (zarri_is_record(meta->dtype) || zarri_is_sized(meta->dtype)) metadata += text + meta->allocated;
    const uint64_t job = zarri_allocation_memory(zarri_job_memory(meta->rank));
    return zarri_add(job + (writing ? text : 0), ZARRI_MAX(metadata, zarri_multiply(worker, threads)));
}

/* ---- src/api/node.c ---- */
/* Snapshots of a node's metadata, and the getters for its attributes. */

struct zarr_node {
    zarr_store *store;
    zarri_document document;
    char *attributes;
    zarri_json_index index; /* Of large attributes, so that getting each in turn is not quadratic. */
};

enum { ZARRI_LARGE_ATTRIBUTES = 2048 };

ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object) {
    if (ZARRI_IS_V2(node->format)) ZARRI_TRY(zarri_document_open_attributes(call, extra, path));
    *object = ZARRI_IS_V2(node->format) ? extra->root : zarri_json_get(node->root, "attributes");
    return *object == NULL || **object == '{'
               ? ZARR_OK
               : ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "attributes", *object, "expected an object");
}

ZARRI_PRIVATE bool zarri_is_coded_fill(const zarri_document *node, const char *name) {
    return node->format == 3 && strcmp(name, "_FillValue") == 0 &&
           zarri_json_choice(zarri_json_get(node->root, "data_type"), "float16\0float32\0float64\0") >= 0;
}

static zarr_status zarri_node_load(zarri_call *call, zarr_node *node, const char *path) {
    zarri_document extra = ZARR_ZERO_INIT;
    const char *object = NULL;
    ZARRI_TRY(zarri_catalog_consult(call, path));
    ZARRI_TRY(zarri_document_open(call, &node->document, path, 0));
    zarr_status status = zarri_find_attributes(call, path, &node->document, &extra, &object);
    if (status == ZARR_OK) {
        if (object == NULL) object = "{}";
        const size_t size = (size_t)(zarri_json_end(object) - object);
        node->attributes = (char *)zarri_allocate_zeroed(call, size + 1, true);
        if (node->attributes != NULL) memcpy(node->attributes, object, size);
        else status = ZARR_ERR_MEMORY;
        if (ZARRI_FULL && status == ZARR_OK && size > ZARRI_LARGE_ATTRIBUTES)
            status = zarri_json_index_build(call, &node->index, node->attributes, true);
    }
    zarri_document_free(call, &extra);
    return status;
}

ZARR_API zarr_status zarr_node_open(zarr_node **node, zarr_store *store, const char *path, const zarr_options *options,
                                    zarr_error *error) {
    zarri_call call;
    char *clean;
    zarri_call_begin(&call, store, options, error);
    if (node == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "node");
    zarr_status status = zarri_clean_path(&call, path, false, &clean);
    *node = status == ZARR_OK ? (zarr_node *)zarri_allocate_zeroed(&call, sizeof **node, true) : NULL;
    if (*node != NULL) (*node)->store = store;
    if (status == ZARR_OK) status = *node != NULL ? zarri_node_load(&call, *node, clean) : ZARR_ERR_MEMORY;
    zarri_release(call.allocator, clean);
    if (status == ZARR_OK) return ZARR_OK;
    zarr_node_close(*node);
    *node = NULL;
    return status;
}

ZARR_API void zarr_node_close(zarr_node *node) {
    zarri_call call;
    if (node == NULL) return;
    zarri_call_begin(&call, node->store, NULL, NULL);
    zarri_document_free(&call, &node->document);
    if (ZARRI_FULL) zarri_release(call.allocator, node->index.entries);
    zarri_release(call.allocator, node->attributes);
    zarri_release(call.allocator, node);
}

ZARR_API uint32_t zarr_node_kind(const zarr_node *node) {
    return node->document.kind;
}

ZARR_API uint32_t zarr_node_format(const zarr_node *node) {
    return node->document.format;
}

ZARR_API const char *zarr_node_metadata(const zarr_node *node) {
    return node->document.root;
}

ZARR_API const char *zarr_node_attributes(const zarr_node *node) {
    return node->attributes;
}

typedef struct zarri_lookup {
    zarri_call call;
    const char *name;
    const char *value;
} zarri_lookup;

static zarr_status zarri_look_up(zarri_lookup *lookup, const zarr_node *node, const char *name, const void *out,
                                 zarr_error *error) {
    zarri_call_begin(&lookup->call, NULL, NULL, error);
    if (node == NULL || name == NULL || out == NULL)
        return ZARRI_FAIL(&lookup->call, ZARR_ERR_ARGUMENT, "%s is NULL", "an argument");
    lookup->call.blamed = node->document.key;
    lookup->name = name;
    lookup->value = ZARRI_FULL && node->index.count > 0 ? zarri_json_index_find(&node->index, name)
                                                        : zarri_json_member(node->attributes, name);
    return lookup->value != NULL ? ZARR_OK
                                 : ZARRI_FAIL(&lookup->call, ZARR_ERR_NOT_FOUND, "there is no attribute \"%s\"", name);
}

static zarr_status zarri_expect(zarri_lookup *lookup, bool matches, const char *expected) {
    return matches ? ZARR_OK : ZARRI_JSON_FAIL(&lookup->call, ZARR_ERR_TYPE, lookup->name, lookup->value, expected);
}

static zarr_status zarri_expect_room(zarri_lookup *lookup, size_t needed, size_t available) {
    if (needed <= available) return ZARR_OK;
    zarri_report(&lookup->call, ZARR_ERR_BUFFER, "the buffer has %zu bytes; \"%s\" needs %zu", available, lookup->name,
                 needed);
    zarri_note_needed(&lookup->call, needed);
    return ZARR_ERR_BUFFER;
}

ZARR_API zarr_status zarr_attr_get_json(const zarr_node *node, const char *name, const char **json, size_t *size,
                                        zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, size != NULL ? json : NULL, error));
    *json = lookup.value;
    *size = (size_t)(zarri_json_end(lookup.value) - lookup.value);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_attr_get_string(const zarr_node *node, const char *name, char *out, size_t capacity,
                                          size_t *length, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, capacity > 0 ? out : "", error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == '"', "expected a string"));
    zarri_text text = zarri_text_over(out, capacity);
    zarri_json_unescape(&text, lookup.value);
    if (length != NULL) *length = text.size;
    return zarri_expect_room(&lookup, text.size + 1, capacity);
}

ZARR_API zarr_status zarr_attr_get_bool(const zarr_node *node, const char *name, bool *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == 't' || *lookup.value == 'f', "expected true or false"));
    *value = *lookup.value == 't';
    return ZARR_OK;
}

ZARR_API zarr_status zarr_attr_get_int(const zarr_node *node, const char *name, int64_t *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    return zarri_expect(&lookup, zarr_json_get_int(lookup.value, value), "expected a whole number that fits int64");
}

ZARR_API zarr_status zarr_attr_get_uint(const zarr_node *node, const char *name, uint64_t *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
    return zarri_expect(&lookup, zarr_json_get_uint(lookup.value, value), "expected a whole number that fits uint64");
}

#ifndef ZARR_TINY
static bool zarri_take_coded_double(const char *json, double *value) {
    char digits[sizeof "AAAAAAAAAAA="];
    zarri_text text = zarri_text_over(digits, sizeof digits);
    if (*json == '"') zarri_json_unescape(&text, json);
    zarri_bytes bytes = zarri_bytes_of(digits, text.size);
    if (text.size != sizeof digits - 1 || !zarri_decode_base64(&bytes) || bytes.size != sizeof *value) return false;
    const uint64_t bits = zarri_load(bytes.data, bytes.size, false);
    memcpy(value, &bits, sizeof *value);
    return true;
}
#endif

ZARR_API zarr_status zarr_attr_get_double(const zarr_node *node, const char *name, double *value, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, value, error));
#ifndef ZARR_TINY
    if (zarri_is_coded_fill(&node->document, name) && zarri_take_coded_double(lookup.value, value)) return ZARR_OK;
#endif
    return zarri_expect(&lookup, zarr_json_get_double(lookup.value, value), "expected a number");
}

ZARR_API zarr_status zarr_attr_get_doubles(const zarr_node *node, const char *name, double *values, size_t capacity,
                                           size_t *count, zarr_error *error) {
    zarri_lookup lookup;
    ZARRI_TRY(zarri_look_up(&lookup, node, name, values != NULL || capacity == 0 ? count : NULL, error));
    ZARRI_TRY(zarri_expect(&lookup, *lookup.value == '[', "expected a list of numbers"));
    *count = zarri_json_count(lookup.value);
    ZARRI_TRY(zarri_expect_room(&lookup, *count * sizeof *values, ZARRI_MIN(capacity, *count) * sizeof *values));
    const char *element = zarri_json_first(lookup.value);
    for (size_t i = 0; i < *count && i < capacity; i++, element = zarri_json_next(element))
        ZARRI_TRY(zarri_expect(&lookup, zarr_json_get_double(element, &values[i]), "expected a list of numbers"));
    return ZARR_OK;
}

static void zarri_build_name(zarri_text *text, const void *name) {
    zarri_json_unescape(text, (const char *)name);
}

ZARR_API zarr_status zarr_attr_each(const zarr_node *node, zarr_attr_visitor visit, void *context, zarr_error *error) {
    zarri_call call;
    zarri_call_begin(&call, node != NULL ? node->store : NULL, NULL, error);
    if (node == NULL || visit == NULL) return ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "%s is NULL", "an argument");
    call.blamed = node->document.key;
    for (const char *member = zarri_json_first(node->attributes); member != NULL;) {
        const char *value = zarri_json_next(member);
        char *name = zarri_text_build(&call, zarri_build_name, member);
        if (name == NULL) return ZARR_ERR_MEMORY;
        member = visit(context, name, value, (size_t)(zarri_json_end(value) - value)) ? zarri_json_next(value) : NULL;
        zarri_release(call.allocator, name);
    }
    return ZARR_OK;
}

/* ---- src/api/values.c ---- */
/* Reads, writes and appends values of a fixed size. */

ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable) {
    const zarr_options *options = job->options;
    if (ZARRI_IS_VARIABLE(job->meta) != variable)
        return ZARRI_FAIL(job->call, ZARR_ERR_TYPE, "%s values need %s", zarr_dtype_name(job->meta->dtype),
                          variable ? "zarr_read, zarr_write or zarr_append" : "the functions that end in _items");
    if (!ZARRI_MORE_OPTIONS && (options->fail_on_missing || options->store_fill))
        return ZARRI_FAIL(job->call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY lacks fail_on_missing and store_fill");
    return zarri_job_convert(job, options->as_dtype);
}

ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, uint32_t axis, uint64_t first, uint64_t count) {
    if (axis >= job->rank)
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the array has no axis %u for rows", (unsigned)axis);
    zarri_job_select_box(job, NULL, NULL, NULL);
    job->box.axes[axis].start = first;
    job->box.axes[axis].count = count;
    return ZARR_OK;
}

/* For a caller's count, which may be ZARR_TO_END. */
static zarr_status zarri_select_given_rows(zarri_job *job, uint64_t first, uint64_t count) {
    const uint32_t axis = job->options->axis;
    if (count == ZARR_TO_END && axis < job->rank) count = job->shape[axis] - ZARRI_MIN(first, job->shape[axis]);
    return zarri_select_rows(job, axis, first, count);
}

static zarr_status zarri_select_given_box(zarri_job *job, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                          const uint64_t *step) {
    if (rank != job->rank)
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "the box has %u axes; the array has %u", (unsigned)rank,
                          (unsigned)job->rank);
    if (rank > 0 && (start == NULL || count == NULL))
        return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "%s is NULL", "start or count");
    zarri_job_select_box(job, start, count, step);
    return ZARR_OK;
}

static bool zarri_blames_chunk(zarr_status status) {
    return status == ZARR_ERR_CORRUPT || status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_OVERFLOW;
}

/* The check comes last so that it covers the whole read. If it fails, it explains a damaged or missing chunk too. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status) {
    zarri_call *call = job->call;
    zarr_error *error = call->error;
    zarri_document document;
    if (!ZARRI_IS_VARIABLE(job->meta)) zarri_job_stop_workers(job);
    if (call->store->options.unchanging || (status != ZARR_OK && !zarri_blames_chunk(status))) return status;
    if (status != ZARR_OK) call->error = NULL;
    zarr_status current = zarri_job_reload(job, &document);
    zarri_document_free(call, &document);
    if (current == ZARR_OK) current = zarri_job_check_bounds(job, ZARR_ERR_STALE);
    call->error = error;
    if (status == ZARR_OK) return current;
    return current == ZARR_ERR_STALE
               ? ZARRI_FAIL(call, ZARR_ERR_STALE, "the array was %s since it was opened", "replaced")
               : status;
}

/* Reads the box, if selecting it gave ZARR_OK, and ends the job. */
static zarr_status zarri_finish_read(zarri_job *job, zarr_status status, void *out, size_t out_size) {
    if (status == ZARR_OK) status = zarri_expect_values(job, false);
    if (status == ZARR_OK) status = zarri_job_check_bounds(job, ZARR_ERR_RANGE);
    if (status == ZARR_OK) status = zarri_job_bind(job, out, out_size, job->options->strides, true);
    if (status == ZARR_OK) status = zarri_check_current(job, zarri_read(job));
    zarri_job_end(job);
    return status;
}

ZARR_API zarr_status zarr_read(zarr_array *array, const zarr_region *region, void *out, size_t out_size,
                               const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    return zarri_finish_read(&job, ZARR_OK, out, out_size);
}

ZARR_API zarr_status zarr_read_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                   const uint64_t *step, void *out, size_t out_size, const zarr_options *options,
                                   zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_read(&job, zarri_select_given_box(&job, rank, start, count, step), out, out_size);
}

ZARR_API zarr_status zarr_read_rows(zarr_array *array, uint64_t first, uint64_t count, void *out, size_t out_size,
                                    const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_read(&job, zarri_select_given_rows(&job, first, count), out, out_size);
}

#ifndef ZARR_NO_WRITE
/* Writes the box, if selecting it gave ZARR_OK, and ends the job. */
static zarr_status zarri_finish_write(zarri_job *job, zarr_status status, const void *data, size_t size) {
    if (status == ZARR_OK) status = zarri_expect_values(job, false);
    if (status == ZARR_OK) status = zarri_job_bind(job, data, size, job->options->strides, false);
    /* A region that is too large for the array is usually too large for the buffer as well. */
    if (status == ZARR_ERR_BUFFER && zarri_job_check_bounds(job, ZARR_ERR_RANGE) != ZARR_OK) status = ZARR_ERR_RANGE;
    if (status == ZARR_OK) status = zarri_check_values(job);
    if (status == ZARR_OK) status = zarri_write(job);
    zarri_job_end(job);
    return status;
}

ZARR_API zarr_status zarr_write(zarr_array *array, const zarr_region *region, const void *data, size_t size,
                                const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarri_job_select(&job, region);
    return zarri_finish_write(&job, ZARR_OK, data, size);
}

ZARR_API zarr_status zarr_write_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                    const uint64_t *step, const void *data, size_t size, const zarr_options *options,
                                    zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_write(&job, zarri_select_given_box(&job, rank, start, count, step), data, size);
}

ZARR_API zarr_status zarr_write_rows(zarr_array *array, uint64_t first, uint64_t count, const void *data, size_t size,
                                     const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    return zarri_finish_write(&job, zarri_select_given_rows(&job, first, count), data, size);
}

ZARRI_PRIVATE zarr_status zarri_select_new_rows(zarri_job *job, uint32_t axis, size_t size, size_t value_size) {
    const zarr_options *options = job->options;
    ZARRI_TRY(zarri_select_rows(job, axis, 0, 1));
    zarri_axis *rows = &job->box.axes[axis];
    const uint64_t row_size = zarri_multiply(zarri_job_values(job), value_size);
    rows->count = options->rows;
    if (options->rows != 0 || size == 0) return ZARR_OK;
    if (options->strides != NULL) return ZARRI_FAIL(job->call, ZARR_ERR_ARGUMENT, "an append with strides needs rows");
    if (row_size == 0 || row_size > size || size % (size_t)row_size != 0)
        return ZARRI_FAIL(job->call, ZARR_ERR_BUFFER, "%zu %s are no whole number of rows of %llu", size,
                          ZARRI_IS_VARIABLE(job->meta) ? "items" : "bytes", ZARRI_ULL(row_size));
    rows->count = size / (size_t)row_size;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_bind_new_rows(zarri_job *job, const void *data, size_t size) {
    ZARRI_TRY(zarri_expect_values(job, false));
    ZARRI_TRY(zarri_select_new_rows(job, job->options->axis, size, job->user_size));
    return zarri_job_bind(job, data, size, job->options->strides, false);
}

ZARR_API zarr_status zarr_append(zarr_array *array, const void *data, size_t size, uint64_t *position,
                                 const zarr_options *options, zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = zarri_bind_new_rows(&job, data, size);
    if (status == ZARR_OK) status = zarri_check_values(&job);
    if (status == ZARR_OK) status = zarri_after_reshaping(&job, zarri_append(&job, position));
    zarri_job_end(&job);
    return status;
}

ZARR_API zarr_status zarr_resize(zarr_array *array, const uint64_t *shape, uint32_t rank, const zarr_options *options,
                                 zarr_error *error) {
    zarri_call call;
    zarri_job job;
    ZARRI_TRY(zarri_job_begin(&job, &call, array, options, error));
    zarr_status status = ZARR_OK;
    if (rank != job.rank || (shape == NULL && rank > 0))
        status = ZARRI_FAIL(&call, ZARR_ERR_ARGUMENT, "the new shape has %u axes; the array has %u",
                            shape != NULL ? (unsigned)rank : 0U, (unsigned)job.rank);
    else if (rank > 0) status = zarri_after_reshaping(&job, zarri_resize(&job, shape));
    zarri_job_end(&job);
    return status;
}
#endif

/* ---- src/api/version.c ---- */
/* The version, for programs that load the library at run time. */

ZARR_API const char *zarr_version(void) {
    return ZARR_VERSION;
}

/* ---- src/api/walk.c ---- */
/* Lists a group's children, and walks trees. */

static zarr_status zarri_classify(zarri_call *call, zarri_child *child) {
    zarri_document document;
    const zarr_status status = zarri_document_find(call, &document, zarri_child_path(child));
    child->is_known = status == ZARR_OK;
    child->format = (uint8_t)document.format;
    if (document.text != NULL) {
        const bool sound = zarri_document_check(call, &document) == ZARR_OK &&
                           (document.kind != ZARR_NODE_GROUP || document.format != 3 ||
                            zarri_check_v3_members(call, document.root, "") == ZARR_OK);
        child->kind = (uint8_t)(sound ? document.kind : (uint32_t)ZARR_NODE_DAMAGED);
        zarri_error_clear(call->error);
    }
    zarri_document_free(call, &document);
    return status;
}

#ifndef ZARR_TINY
enum { ZARRI_CHILDREN_AT_ONCE = 64 };

typedef struct zarri_siblings {
    const zarri_call *call;
    zarri_child *children[ZARRI_CHILDREN_AT_ONCE];
} zarri_siblings;

static void zarri_classify_quietly(void *argument, uint64_t index, uint32_t worker) {
    const zarri_siblings *siblings = (const zarri_siblings *)argument;
    zarri_call call = *siblings->call;
    (void)worker;
    call.error = NULL;
    zarri_classify(&call, siblings->children[index]);
}

/* On a remote store each child takes a round trip, so those next in line are asked for together. One that fails stays
 * unknown, and fails again with a message when its turn comes. */
ZARRI_OWN_FRAME static void zarri_classify_ahead(const zarri_call *call, const zarr_options *options,
                                                 zarri_child *child) {
    const zarr_store_options *settings = &call->store->options;
    zarri_siblings siblings = {call, {NULL}};
    uint32_t count = 0;
    for (; child != NULL && !child->is_known && count < ZARRI_CHILDREN_AT_ONCE; child = child->next)
        siblings.children[count++] = child;
    const uint32_t threads = ZARRI_MIN(zarri_threads_allowed(call->store, options), count);
    if (threads > 1)
        settings->parallel_for(settings->parallel_context, threads, count, zarri_classify_quietly, &siblings);
}
#endif

static const char *zarri_last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

typedef struct zarri_tour {
    zarri_call call;
    const zarr_options *options;
    char *path;
    zarri_document start;
    zarri_catalog *catalog; /* One that was read for this call alone. */
    zarri_child *pending;
} zarri_tour;

/* Opens the node where it starts, which must be of `kind` unless that is 0. End it also after a failure. */
static zarr_status zarri_tour_begin(zarri_tour *tour, const char *path, uint32_t kind) {
    ZARRI_TRY(zarri_clean_path(&tour->call, path, false, &tour->path));
    ZARRI_TRY(zarri_catalog_consult(&tour->call, tour->path));
    return zarri_document_open(&tour->call, &tour->start, tour->path, kind);
}

/* Makes the children of the group where it starts pending. */
static zarr_status zarri_tour_enter(zarri_tour *tour) {
    zarri_call *call = &tour->call;
#ifndef ZARR_TINY
    if (call->catalog == NULL && call->store->driver.list == NULL)
        ZARRI_TRY(zarri_catalog_search(call, tour->path, &tour->start, &tour->catalog));
#endif
    zarri_document_free(call, &tour->start);
    return zarri_collect_children(call, tour->path, &tour->pending);
}

/* Finds out what a pending child is. */
static zarr_status zarri_tour_meet(zarri_tour *tour, zarri_child *child) {
#ifndef ZARR_TINY
    if (zarri_is_remote(tour->call.store) && tour->call.catalog == NULL)
        zarri_classify_ahead(&tour->call, tour->options, child);
#endif
    return child->is_known ? ZARR_OK : zarri_classify(&tour->call, child);
}

static zarr_status zarri_tour_end(zarri_tour *tour, zarr_status status) {
    zarri_free_children(&tour->call, tour->pending);
    zarri_document_free(&tour->call, &tour->start);
    if (ZARRI_FULL) zarri_catalog_free(tour->call.allocator, tour->catalog);
    zarri_release(tour->call.allocator, tour->path);
    return status;
}

ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_tour tour = ZARR_ZERO_INIT;
    zarri_call_begin(&tour.call, store, options, error);
    tour.options = options;
    if (visit == NULL) return ZARRI_FAIL(&tour.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_tour_begin(&tour, path, ZARR_NODE_GROUP);
    if (status == ZARR_OK) status = zarri_tour_enter(&tour);
    for (zarri_child *child = tour.pending; status == ZARR_OK && child != NULL; child = child->next) {
        status = zarri_tour_meet(&tour, child);
        if (child->kind != 0 && !visit(context, zarri_last_name(zarri_child_path(child)), child->kind)) break;
    }
    return zarri_tour_end(&tour, status);
}

#ifndef ZARR_TINY
/* Visits the first pending child. Its own children take its place, so the walk needs no recursion. */
static zarr_status zarri_tour_step(zarri_tour *tour, zarr_walk_visitor visit, void *context, uint32_t *answer) {
    zarri_call *call = &tour->call;
    zarri_child *child = tour->pending, *below = NULL, **end = &below;
    const char *path = zarri_child_path(child);
    const size_t depth = zarri_path_depth(path) - zarri_path_depth(tour->path);
    ZARRI_TRY(zarri_tour_meet(tour, child));
    const zarr_walk_entry entry = {path, zarri_last_name(path), child->kind, child->format, (uint32_t)depth};
    call->blamed = path;
    if (entry.kind != 0) ZARRI_TRY(zarri_check_group_depth(call, depth));
    *answer = entry.kind != 0 ? visit(context, &entry) : (uint32_t)ZARR_WALK_SKIP;
    const bool descends = entry.kind == ZARR_NODE_GROUP && *answer == ZARR_WALK_CONTINUE;
    const zarr_status status = descends ? zarri_collect_children(call, path, &below) : ZARR_OK;
    while (*end != NULL) end = &(*end)->next;
    *end = child->next;
    tour->pending = below;
    call->blamed = NULL;
    zarri_release(call->allocator, child);
    return status;
}

ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error) {
    zarri_tour tour = ZARR_ZERO_INIT;
    zarri_call_begin(&tour.call, store, options, error);
    tour.options = options;
    if (visit == NULL) return ZARRI_FAIL(&tour.call, ZARR_ERR_ARGUMENT, "%s is NULL", "visit");
    zarr_status status = zarri_tour_begin(&tour, path, 0);
    if (status != ZARR_OK) return zarri_tour_end(&tour, status);
    const zarr_walk_entry start = {tour.path, zarri_last_name(tour.path), tour.start.kind, tour.start.format, 0};
    uint32_t answer = visit(context, &start);
    if (start.kind == ZARR_NODE_GROUP && answer == ZARR_WALK_CONTINUE) status = zarri_tour_enter(&tour);
    while (status == ZARR_OK && answer != ZARR_WALK_STOP && tour.pending != NULL)
        status = zarri_tour_step(&tour, visit, context, &answer);
    return zarri_tour_end(&tour, status);
}
#endif
#endif
