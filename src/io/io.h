/* The library's side of the store contract: every callback of a driver is called from this layer. A function that
 * takes a key blames failures on it from then on. */
#ifndef ZARRI_IO_H
#define ZARRI_IO_H
#include "../kernels/kernels.h"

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
    /* Set by a store with links. Gives what tells the folder at `path` from all others, or returns false. */
    bool (*identify)(const zarr_store *store, const char *path, bool only_if_link, uint64_t id[2]);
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

/* Forgets a failure that turned out not to be one. */
ZARRI_INLINE zarr_status zarri_forgive(zarri_call *call) {
    zarri_error_clear(call->error);
    return ZARR_OK;
}

/* What a driver and its locks take for one thread's value, writer and locks, with keys of up to `key_size` bytes. */
ZARRI_PRIVATE uint64_t zarri_driver_memory(const zarr_store *store, size_t key_size, bool writing);
/* What one more lock takes. */
ZARRI_PRIVATE uint64_t zarri_lock_memory(const zarr_store *store, size_t key_size);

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
#define zarri_load_text(call, key, text, size) zarri_load_text_with_room(call, key, 0, text, size)
/* The same, with room for `spare` more bytes. */
ZARRI_PRIVATE zarr_status zarri_load_text_with_room(zarri_call *call, const char *key, size_t spare, char **text,
                                                    size_t *size);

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
/* Whether a listing ended with `status` because the store has none, or denies it. */
ZARRI_INLINE bool zarri_cannot_list(const zarri_call *call, zarr_status status) {
    return status == ZARR_ERR_PERMISSION || (status == ZARR_ERR_UNSUPPORTED && call->store->driver.list == NULL);
}
/* Returns `status`, unless it says that the folder at `path` is a file system's lost+found that we may not enter. */
ZARRI_PRIVATE zarr_status zarri_skip_lost_and_found(zarri_call *call, const char *path, zarr_status status);
ZARRI_PRIVATE const char *zarri_last_name(const char *path);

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
#if ZARRI_REMOTE
/* Whether a change that ended with `status` lost its lease, and should start over. `*attempts` starts at 0. */
ZARRI_PRIVATE bool zarri_starts_over(zarri_call *call, const zarri_lock *lock, zarr_status status, unsigned *attempts);
#else
#define zarri_starts_over(call, lock, status, attempts)                                                                \
    ((void)(call), (void)(lock), (void)(status), (void)(attempts), false)
#endif

/* The replacement of a key, under its object lock. Without zarri_sink_open it collects bytes in `buffer`. */
struct zarri_sink {
    zarri_buffer *buffer; /* In a store's sink: small writes that wait for company. May be NULL there. */
    const char *key;      /* NULL if the bytes go to `buffer`. */
    zarr_batch *batch;
    uint64_t size;
    void *writer;
    zarri_lock lock;
    bool begun;
};

ZARRI_PRIVATE void zarri_sink_over(zarri_sink *sink, zarri_buffer *buffer);
ZARRI_PRIVATE zarr_status zarri_sink_open(zarri_call *call, zarri_sink *sink, const char *key, zarri_buffer *buffer);
/* A sink that outlives the call. It takes no lock, and `batch` is a staging one. */
ZARRI_PRIVATE void zarri_sink_stage(zarri_sink *sink, zarr_batch *batch, const char *key);
/* Tells the store that such a sink rests for now. */
ZARRI_PRIVATE zarr_status zarri_sink_pause(zarri_call *call, const zarri_sink *sink);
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
