/* Files on POSIX. */
#include "posix.h"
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
    const bool within_step =
        coarse && (uint32_t)(zarri_now_us() / 1000000 - (identity->changed >> 32)) <= coarsest_step_s;
    value->weak_version = within_step || identity->inode == 0; /* NuttX numbers no file, and may have no clock. */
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

ZARRI_PRIVATE int zarri_fs_folder_id(const char *path, uint64_t id[2]) {
    zarri_identity identity = ZARR_ZERO_INIT;
    const int code = zarri_identify(-1, path, &identity);
    id[0] = identity.device;
    id[1] = identity.inode;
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

ZARRI_PRIVATE int zarri_fs_create_new(const char *path, zarri_file *file) {
    return zarri_open_path(path, O_RDWR | O_CREAT | O_EXCL, file);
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
    const int operation = mode == ZARRI_SHARED      ? ZARRI_FLOCK_SHARED
                          : mode == ZARRI_EXCLUSIVE ? ZARRI_FLOCK_EXCLUSIVE
                                                    : ZARRI_FLOCK_END;
    while (zarri_flock((int)file, waits ? operation : operation | ZARRI_FLOCK_NOW) != 0)
        if (errno != EINTR) return errno == EWOULDBLOCK ? ZARRI_FS_BUSY : errno;
#else
    struct flock range;
    memset(&range, 0, sizeof range);
    range.l_type = (short)(mode == ZARRI_SHARED ? F_RDLCK : mode == ZARRI_EXCLUSIVE ? F_WRLCK : F_UNLCK);
    range.l_start = slot == ZARRI_SLOT_HOLD ? 1 : 0;
    range.l_len = slot == ZARRI_SLOT_BOTH ? 2 : 1;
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
    if (fcntl((int)file, ZARRI_SYNC_TO_MEDIA) == 0) return 0;
    if (errno != ENOTSUP && errno != EINVAL && errno != ENOTTY) return errno;
#endif
    while (fsync((int)file) != 0)
        if (errno != EINTR) return errno;
    return 0;
}

ZARRI_PRIVATE int zarri_fs_sync_folder(const char *path) {
#ifdef __NuttX__ /* An open folder has no sync there, and the root of its tmpfs cannot be opened. */
    (void)path;
    return 0;
#else
    zarri_file folder;
    int code = zarri_open_path(path, O_RDONLY, &folder);
    if (code != 0) return code;
    code = zarri_fs_sync(folder);
    zarri_fs_close(folder);
    return code == EINVAL ? 0 : code; /* The file system has no such thing. */
#endif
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
#ifdef __NuttX__ /* Its FAT and littlefs would write what is pending under the file's old name. */
    if (fsync((int)file) != 0) return errno;
#endif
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
