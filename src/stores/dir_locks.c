/* The directory store's lock files. Each acquisition opens its own, so a lock excludes threads as it does processes,
 * and dies with its holder. A node's has a gate that all must pass, or shared holders would starve an exclusive one. */
#include "dir.h"
#if !defined(ZARR_NO_OS) && !defined(ZARR_NO_WRITE)

enum { ZARRI_FOLDER_ATTEMPTS = 200, ZARRI_FIRST_PAUSE_US = 50, ZARRI_LONGEST_PAUSE_US = 2000 };

static int zarri_make_folders(const char *file) {
    zarri_path path;
    memcpy(path.text, file, strlen(file) + 1);
    const size_t wanted = zarri_path_up(path.text);
    int code = zarri_fs_make_folder(path.text);
    while (zarri_fs_status(code) == ZARR_ERR_NOT_FOUND && zarri_path_up(path.text) > 0)
        code = zarri_fs_make_folder(path.text);
    for (size_t size = strlen(path.text); code == 0 && size < wanted; size = strlen(path.text)) {
        path.text[size] = '/';
        code = zarri_fs_make_folder(path.text);
    }
    return code;
}

/* Someone else may prune a new folder before the file is in it. */
static int zarri_create_with_folders(const char *path, zarri_file *file) {
    int code = zarri_fs_create(path, file);
    for (int attempt = 0; zarri_fs_status(code) == ZARR_ERR_NOT_FOUND && attempt < ZARRI_FOLDER_ATTEMPTS; attempt++) {
        code = zarri_make_folders(path);
        if (code == 0) code = zarri_fs_create(path, file);
    }
    return code;
}

ZARRI_PRIVATE void zarri_dir_prune(const zarri_dir *dir, char *path) {
    while (zarri_path_up(path) > dir->root_size && zarri_fs_remove_folder(path) == 0) continue;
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

ZARRI_PRIVATE zarr_status zarri_lock_file_make(zarri_call *call, const zarri_dir *dir, const char *suffix, size_t size,
                                               zarri_lock_file **lock) {
    zarri_path path;
    ZARRI_TRY(zarri_dir_path(call, dir, suffix, &path));
    const size_t path_size = strlen(path.text) + 1;
    *lock = (zarri_lock_file *)zarri_allocate(call, size + path_size);
    if (*lock == NULL) return ZARR_ERR_MEMORY;
    (*lock)->path = (char *)memcpy((char *)*lock + size, path.text, path_size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_lock_file_take(zarri_call *call, zarri_lock_file *lock, bool gated,
                                               uint32_t timeout_ms) {
    const uint64_t deadline = timeout_ms != 0 ? zarri_now_us() + (uint64_t)timeout_ms * 1000 : 0;
    for (;;) { /* The holder before us may have renamed or removed the file that we waited on. */
        bool is_current = false;
        ZARRI_TRY(zarri_dir_check(call, "write", zarri_create_with_folders(lock->path, &lock->file)));
        int code = gated ? zarri_lock_by(lock->file, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, deadline) : 0;
        if (code == 0 && lock->mode != ZARRI_UNLOCKED)
            code = zarri_lock_by(lock->file, ZARRI_SLOT_HOLD, lock->mode, deadline);
        if (gated) zarri_fs_lock(lock->file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
        const int checked = code == 0 ? zarri_fs_is_at(lock->file, lock->path, &is_current, &lock->size) : 0;
        if (is_current) return ZARR_OK;
        zarri_lock_file_close(lock);
        if (code == ZARRI_FS_BUSY)
            return ZARRI_FAIL(call, ZARR_ERR_TIMEOUT, "the lock was not free within %u ms", (unsigned)timeout_ms);
        ZARRI_TRY(zarri_dir_check(call, "lock (a file system without locks needs single_writer)", code));
        ZARRI_TRY(zarri_dir_check(call, "lock", checked));
    }
}

/* Removes a lock file that nobody else holds or waits at the gate of. `holds` says that it is ours alone already. */
static bool zarri_remove_if_idle(zarri_file file, const char *path, bool holds) {
    uint64_t size;
    if (!holds && zarri_fs_lock(file, ZARRI_SLOT_HOLD, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (!holds) zarri_fs_is_at(file, path, &holds, &size);
    const bool removed = holds && zarri_fs_remove(path) == 0;
    zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
    return removed;
}

ZARRI_PRIVATE void zarri_lock_file_reap(const char *path) {
    zarri_file file;
    if (zarri_fs_create(path, &file) != 0) return;
    zarri_remove_if_idle(file, path, false);
    zarri_fs_lock(file, ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    zarri_fs_close(file);
}

static zarr_status zarri_dir_lock(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                  zarr_error *error) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_call call = zarri_driver_call(&dir->allocator, name, error);
    zarri_lock_file *lock;
    ZARRI_TRY(zarri_lock_file_make(&call, dir, mode == ZARR_LOCK_OBJECT ? ZARRI_LOCK_SUFFIX : "/" ZARRI_NODE_LOCK,
                                   sizeof *lock, &lock));
    lock->mode = mode == ZARR_LOCK_NODE_SHARED ? ZARRI_SHARED : ZARRI_EXCLUSIVE;
    const zarr_status status = zarri_lock_file_take(&call, lock, mode != ZARR_LOCK_OBJECT, timeout_ms);
    if (status == ZARR_OK) *held = lock;
    else zarri_release(&dir->allocator, lock);
    return status;
}

static void zarri_dir_unlock(void *context, void *held) {
    const zarri_dir *dir = (const zarri_dir *)context;
    zarri_lock_file *lock = (zarri_lock_file *)held;
    if (lock->mode == ZARRI_SHARED) zarri_fs_lock(lock->file, ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    const bool removed = zarri_remove_if_idle(lock->file, lock->path, lock->mode == ZARRI_EXCLUSIVE);
    zarri_lock_file_close(lock);
    if (removed) zarri_dir_prune(dir, lock->path);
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
