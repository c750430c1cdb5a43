/* Files on POSIX. */
#include "posix.h"
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

enum { ZARRI_MAX_TRANSFER = 1 << 30 };

typedef struct zarri_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified;
    unsigned mode;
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

/* Of `path`, or without one of the open file. */
static int zarri_identify(int file, const char *path, zarri_identity *identity) {
#ifdef ZARRI_STATX
    const int empty_path = 0x1000, type_time_inode_and_size = 0x341;
    zarri_statx found;
    if (zarri_call_statx(file, path != NULL ? path : "", empty_path, type_time_inode_and_size, &found) != 0)
        return errno;
    const zarri_identity result = {found.device, found.inode, found.size, found.seconds << 32 | found.nanoseconds,
                                   found.mode};
#else
    struct stat found;
    if ((path != NULL ? stat(path, &found) : fstat(file, &found)) != 0) return errno;
    const zarri_identity result = {(uint64_t)found.st_dev, (uint64_t)found.st_ino, (uint64_t)found.st_size,
                                   (uint64_t)found.st_mtime << 32 | (uint64_t)ZARRI_NANOSECONDS(found), found.st_mode};
#endif
    *identity = result;
    return 0;
}

static int zarri_open_path(const char *path, int flags, zarri_file *file) {
    do *file = open(path, flags | ZARRI_OPEN_FLAGS, 0666);
    while (*file < 0 && errno == EINTR);
    return *file < 0 ? errno : 0;
}

/* A link to nothing is data that is out of reach, not a chunk that was never written. A pipe must not hang us. */
ZARRI_PRIVATE int zarri_fs_open(const char *path, zarri_file *file, uint64_t *size, uint64_t version[2]) {
    zarri_identity identity = ZARR_ZERO_INIT;
    int code = zarri_open_path(path, O_RDONLY | O_NONBLOCK | ZARRI_NO_FOLLOW, file);
    if (code == ELOOP || code == EMLINK) {
        code = zarri_open_path(path, O_RDONLY | O_NONBLOCK, file);
        if (code == ENOENT) return ZARRI_FS_BROKEN_LINK;
    }
    if (code != 0) return code;
    code = zarri_identify((int)*file, NULL, &identity);
    if (code == 0 && !S_ISREG(identity.mode)) code = ZARRI_FS_NOT_A_FILE;
    if (code != 0) zarri_fs_close(*file);
    *size = identity.size;
    version[0] = identity.inode;
    version[1] = identity.modified;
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
    *kind = S_ISDIR(identity.mode) ? ZARRI_ENTRY_FOLDER : ZARRI_ENTRY_FILE;
    return code;
}

ZARRI_PRIVATE int zarri_folder_open(zarri_folder *folder, const char *path) {
    folder->handle = opendir(path);
    return folder->handle == NULL ? errno : 0;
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
ZARRI_PRIVATE int zarri_fs_create(const char *path, zarri_file *file) {
    return zarri_open_path(path, O_RDWR | O_CREAT | ZARRI_NO_FOLLOW, file);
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

ZARRI_PRIVATE int zarri_fs_empty(zarri_file file) {
    return zarri_ftruncate((int)file, 0) != 0 ? errno : 0;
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

ZARRI_PRIVATE int zarri_fs_is_at(zarri_file file, const char *path, bool *is_at, uint64_t *size) {
    zarri_identity opened = ZARR_ZERO_INIT, named = ZARR_ZERO_INIT;
    int code = zarri_identify((int)file, NULL, &opened);
    if (code == 0) code = zarri_identify(-1, path, &named);
    *is_at = code == 0 && opened.device == named.device && opened.inode == named.inode;
    *size = opened.size;
    return code == ENOENT || code == ESTALE ? 0 : code;
}

ZARRI_PRIVATE void zarri_fs_stamp(zarri_file file) {
    const uint64_t now = zarri_now_us();
    const zarri_time time = {(long)(now / 1000000), (long)(now % 1000000 * 1000)}, both[2] = {time, time};
    zarri_futimens((int)file, both);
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

ZARRI_PRIVATE int zarri_fs_replace(zarri_file file, const char *from, const char *to) {
    (void)file;
    return rename(from, to) != 0 ? errno : 0;
}

ZARRI_PRIVATE int zarri_fs_remove(const char *path) {
    return unlink(path) != 0 ? errno : 0;
}

ZARRI_PRIVATE int zarri_fs_make_folder(const char *path) {
    return mkdir(path, 0777) != 0 && errno != EEXIST ? errno : 0;
}

ZARRI_PRIVATE int zarri_fs_remove_folder(const char *path) {
    return rmdir(path) != 0 ? errno : 0;
}
#endif

#endif
