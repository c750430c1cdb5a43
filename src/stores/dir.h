/* The directory store. A key is a file. It is replaced by locking KEY.__lock, filling that, and renaming it onto KEY,
 * as tensorstore does. A node's lock is a file in its folder, which the last holder removes. */
#ifndef ZARRI_DIR_H
#define ZARRI_DIR_H
#include "stores.h"
#ifndef ZARR_NO_OS

#define ZARRI_LOCK_SUFFIX ".__lock"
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

ZARRI_PRIVATE zarr_status zarri_dir_path(zarri_call *call, const zarri_dir *dir, const char *suffix, zarri_path *path);
/* Cuts the last name off. Returns the size that is left. */
ZARRI_PRIVATE size_t zarri_path_up(char *path);
/* Turns a system's error code into a failure, in which nothing counts as merely missing. */
ZARRI_PRIVATE zarr_status zarri_dir_check(zarri_call *call, const char *action, int code);

#ifndef ZARR_NO_WRITE
typedef struct zarri_lock_file {
    zarri_file file;
    uint64_t size; /* What a crashed writer left in it. */
    int mode;
    char *path;
} zarri_lock_file;

/* Allocates `size` bytes that start with the lock file of the call's key and `suffix`. Its path follows them. */
ZARRI_PRIVATE zarr_status zarri_lock_file_make(zarri_call *call, const zarri_dir *dir, const char *suffix, size_t size,
                                               zarri_lock_file **lock);
/* Opens the file at lock->path and takes it in lock->mode, past the gate if `gated`. */
ZARRI_PRIVATE zarr_status zarri_lock_file_take(zarri_call *call, zarri_lock_file *lock, bool gated,
                                               uint32_t timeout_ms);
ZARRI_PRIVATE void zarri_lock_file_close(const zarri_lock_file *lock);
/* Removes the lock file at `path` if nobody holds it. */
ZARRI_PRIVATE void zarri_lock_file_reap(const char *path);
/* Removes the folders above `path` that are empty, short of the root. It cuts `path` as it goes. */
ZARRI_PRIVATE void zarri_dir_prune(const zarri_dir *dir, char *path);
ZARRI_PRIVATE void zarri_dir_add_locks(zarr_driver *driver);
ZARRI_PRIVATE void zarri_dir_add_writing(zarr_driver *driver);
#endif

#endif
#endif
