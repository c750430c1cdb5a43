/* What the directory store removes without being told to: the temporaries that a crash left, and empty folders. */
#include "dir.h"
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
    static const char *const names[] = {".node.",   "zarr.json.",  ".zarray.",    ".zgroup.",
                                        ".zattrs.", ".zmetadata.", ".unfinished."};
    const char *name = strrchr(path, '/') + 1;
    for (size_t i = 0; i < ZARRI_COUNT(names); i++)
        if (zarri_after(name, names[i]) != NULL) return true;
    return zarri_is_chunk_name(name, strlen(name) - strlen(ZARRI_LOCK_SUFFIX));
}

ZARRI_PRIVATE bool zarri_deletes_everything(uint32_t list_flags) {
    return (list_flags & (ZARR_LIST_TO_DELETE | ZARR_LIST_KEEP_FOREIGN)) == ZARR_LIST_TO_DELETE;
}

ZARRI_PRIVATE void zarri_dir_tidy_file(const zarri_dir *dir, const char *path, uint32_t list_flags) {
    const bool deleting = (list_flags & ZARR_LIST_TO_DELETE) != 0;
    if (!zarri_deletes_everything(list_flags) && !zarri_is_own_lock(path)) return;
    if (!deleting && zarri_is_kept(path)) return;
    if (dir->locking) zarri_lock_file_reap(path, deleting);
    else zarri_fs_remove(path);
}

#endif
