/* The directory store's lock files. Each acquisition opens its own, so a lock excludes threads as it does processes,
 * and dies with its holder. A node's has a gate that all must pass, or shared holders would starve an exclusive one. */
#include "dir.h"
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
static void zarri_grow_lock_file(zarri_file file, const zarri_file_info *info, uint32_t levels) {
    if (info->size <= levels && !info->is_linked) zarri_fs_resize(file, 1 + levels);
}

static void zarri_ask_to_prune(zarri_file file, uint32_t levels) {
    zarri_file_info info;
    if (zarri_fs_inspect_open(file, &info) == 0) zarri_grow_lock_file(file, &info, levels);
}

static bool zarri_is_past(uint64_t deadline) {
    return deadline != 0 && zarri_now_us() >= deadline;
}

/* The system's wait cannot be cut short, so with a deadline or should_stop it polls. */
static int zarri_lock_by(const zarri_lock_file *lock, int slot, int mode, uint64_t deadline) {
    const zarri_dir *dir = lock->dir;
    for (uint32_t pause = ZARRI_FIRST_PAUSE_US;; pause = ZARRI_MIN(2 * pause, ZARRI_LONGEST_PAUSE_US)) {
        const int code = zarri_fs_lock(lock->file, slot, mode, deadline == 0 && dir->should_stop == NULL);
        if (code != ZARRI_FS_BUSY || zarri_is_past(deadline)) return code;
        if (dir->should_stop != NULL && dir->should_stop(dir->stop_context)) return code;
        zarri_sleep_us(pause);
    }
}

/* Whoever `created` the file is first in its queue, and needs the gate only if another was quicker all the same. */
static int zarri_pass_gate(const zarri_lock_file *lock, bool created, uint64_t deadline) {
    if (created && zarri_fs_lock(lock->file, ZARRI_SLOT_HOLD, lock->mode, false) == 0) return 0;
    int code = zarri_lock_by(lock, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, deadline);
    if (code == 0) code = zarri_lock_by(lock, ZARRI_SLOT_HOLD, lock->mode, deadline);
    zarri_fs_lock(lock->file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
    return code;
}

/* Closing would not do: a child that was forked meanwhile may share the open file. */
static void zarri_unlock_both_and_close(zarri_file file) {
    if (!ZARRI_HAS_SLOT_BOTH) zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_UNLOCKED, false);
    zarri_fs_lock(file, ZARRI_HAS_SLOT_BOTH ? ZARRI_SLOT_BOTH : ZARRI_SLOT_HOLD, ZARRI_UNLOCKED, false);
    zarri_fs_close(file);
}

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
    (*lock)->dir = dir;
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
        const bool created = gated && zarri_fs_create_new(lock->path, &lock->file) == 0;
        if (!created) ZARRI_TRY(zarri_check_lock_file(call, "write", zarri_create_with_folders(lock)));
        if (gated && lock->folders_made > 0) zarri_ask_to_prune(lock->file, lock->folders_made);
        int code = 0;
        if (gated) code = zarri_pass_gate(lock, created, deadline);
        else if (lock->mode != ZARRI_UNLOCKED) code = zarri_lock_by(lock, ZARRI_SLOT_HOLD, lock->mode, deadline);
        const int checked = code == 0 ? zarri_fs_is_at(lock->file, lock->path, &is_current, &lock->info) : 0;
        if (is_current) return ZARR_OK;
        zarri_lock_file_close(lock);
        if (code == ZARRI_FS_BUSY && !zarri_is_past(deadline))
            return ZARRI_FAIL(call, ZARR_ERR_CANCELLED, "cancelled while waiting for the lock");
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

/* Removes a lock file that nobody else holds or waits at the gate of. `holds` says that it is ours alone already.
 * It may leave both slots locked. */
static bool zarri_remove_if_idle(zarri_file file, const char *path, bool holds) {
    zarri_file_info info;
    if (!holds && zarri_fs_lock(file, ZARRI_SLOT_HOLD, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (zarri_fs_lock(file, ZARRI_SLOT_GATE, ZARRI_EXCLUSIVE, false) != 0) return false;
    if (!holds) zarri_fs_is_at(file, path, &holds, &info);
    return holds && zarri_fs_remove(path) == 0;
}

ZARRI_PRIVATE void zarri_lock_file_reap(const char *path, bool deleting) {
    zarri_file file;
    if (zarri_fs_create(path, &file) != 0) return;
    if (!zarri_remove_if_idle(file, path, false) && deleting && zarri_has_suffix(path, "/" ZARRI_NODE_LOCK))
        zarri_ask_to_prune(file, ZARRI_ALL_LEVELS);
    zarri_unlock_both_and_close(file);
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
    /* An empty one is release 1.0's, which a create takes as evidence of an unfinished deletion. */
    else if (status == ZARR_OK) zarri_grow_lock_file(lock->file, &lock->info, 0);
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
    zarri_unlock_both_and_close(lock->file);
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
