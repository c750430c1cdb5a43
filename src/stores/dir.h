/* The directory store. A key is a file. It is replaced by locking KEY.__lock, filling that, and renaming it onto KEY,
 * as tensorstore does. A node's lock is a file in its folder, which the last holder removes. */
#ifndef ZARRI_DIR_H
#define ZARRI_DIR_H
#include "stores.h"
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
    bool (*should_stop)(void *context); /* The store's option. */
    void *stop_context;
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
    const zarri_dir *dir;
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
/* Removes the lock file at `path` if it is a leftover of ours. Any is, if the listing deletes everything. */
ZARRI_PRIVATE void zarri_dir_tidy_file(const zarri_dir *dir, const char *path, uint32_t list_flags);
ZARRI_PRIVATE bool zarri_deletes_everything(uint32_t list_flags);

/* dir_replace.c */
typedef struct zarri_dir_writer {
    zarri_lock_file temporary;
    const char *key;               /* Within the same allocation. */
    struct zarri_dir_batch *batch; /* NULL without syncing. */
    uint64_t size;
    bool replaces;       /* The key had a file when the writer began. */
    zarri_access access; /* Of that file. */
    bool grouped;
    zarr_batch *staging;  /* Its batch, if it may be paused. Then `batch` is set only when it is committed. */
    uint64_t fingerprint; /* Of the temporary, when it was paused. */
    bool is_paused;
    bool is_lost;
} zarri_dir_writer;

/* Locks a new, empty temporary for `key`. */
ZARRI_PRIVATE zarr_status zarri_writer_open(zarri_call *call, const zarri_dir *dir, const char *key,
                                            uint32_t timeout_ms, zarri_dir_writer **writer);
/* Renames the temporary onto its key, and unlocks it whether or not that works. */
ZARRI_PRIVATE zarr_status zarri_writer_rename(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer);
ZARRI_PRIVATE void zarri_remove_temporary(const zarri_dir *dir, zarri_dir_writer *writer);
/* Removes the temporary, unlocks it, and frees the writer. */
ZARRI_PRIVATE void zarri_writer_discard(const zarri_dir *dir, zarri_dir_writer *writer);

/* dir_pause.c. Both do nothing to a writer that is in that state already. */
ZARRI_PRIVATE zarr_status zarri_writer_pause(zarri_call *call, zarri_dir_writer *writer);
ZARRI_PRIVATE zarr_status zarri_writer_resume(zarri_call *call, const zarri_dir *dir, zarri_dir_writer *writer);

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
