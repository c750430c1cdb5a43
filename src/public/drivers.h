/* The store contract. Only someone who writes a store or locks of their own needs this section.
 *
 * A store maps keys (UTF-8, with '/' between segments) to immutable values. Callbacks may be called from several
 * threads at once. They report a failure through zarr_error_set, or by their status alone. */
#ifndef ZARRI_PUBLIC_DRIVERS_H
#define ZARRI_PUBLIC_DRIVERS_H
#include "errors.h"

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
    /* Its writers outlive calls and barriers. They are begun and written without a lock, by any thread, and committed
     * under the node's exclusive one. A `write` of no bytes says that one rests for now. A store whose writers hold
     * locks or open files should then let go of those; if the value is lost meanwhile, that is ZARR_ERR_CONFLICT. */
    bool staging;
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
    ZARR_LIST_DEEP = 1,      /* The caller wants every key below the prefix. The store may report them at once. */
    ZARR_LIST_TIDY = 2,      /* The caller holds the node exclusively: temporaries that a crash left may be removed. */
    ZARR_LIST_TO_DELETE = 4, /* Report a link as a key, so that what it points to is not deleted. */
    ZARR_LIST_KEEP_FOREIGN = 8 /* The deletion spares what is not Zarr's, so tidy only what is named as Zarr's. */
};

/* Receives a name relative to the listed prefix. `is_prefix` marks a folder; its name has no final '/'.
 * It may call the store. Any status but ZARR_OK ends the listing and becomes its result. */
typedef zarr_status (*zarr_key_visitor)(void *context, const char *name, bool is_prefix);
/* Receives a key's name, as above, and the `size` and `version` that `open` would give. */
typedef zarr_status (*zarr_version_visitor)(void *context, const char *name, const zarr_value *value);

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

    /* Optional, where `open` is costly: as `list`, for every key at any depth below `prefix`. Only a sync calls it. */
    zarr_status (*list_versions)(void *context, const char *prefix, zarr_version_visitor visit, void *visit_context,
                                 zarr_error *error);
} zarr_driver;

#endif
