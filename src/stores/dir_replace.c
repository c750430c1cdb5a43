/* The temporary file through which the directory store replaces one key. */
#include "dir.h"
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
ZARRI_PRIVATE void zarri_remove_temporary(const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_lock_file *temporary = &writer->temporary;
    const uint32_t own_levels = ZARRI_MAX(temporary->folders_made, zarri_chunk_levels(temporary->path));
    zarri_fs_remove(temporary->path);
    zarri_lock_file_close(temporary);
    zarri_dir_prune(dir, temporary->path, writer->replaces ? +ZARRI_ALL_LEVELS : own_levels);
}

ZARRI_PRIVATE void zarri_writer_discard(const zarri_dir *dir, zarri_dir_writer *writer) {
    zarri_call quiet = zarri_driver_call(&dir->allocator, NULL, NULL);
    if (zarri_writer_resume(&quiet, dir, writer) == ZARR_OK) zarri_remove_temporary(dir, writer);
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
