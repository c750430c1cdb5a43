/* A zarr.h store on littlefs 2.2 or later. In one file, define ZARR_LITTLEFS_IMPLEMENTATION before including this
 * header. It needs zarr_volume.h beside it.
 *
 *     zarr_littlefs volume = {.lfs = &lfs, .root = "log.zarr"};
 *     zarr_store_open_littlefs(&store, &volume, &(zarr_store_options){.allocator = &pool}, &error);
 *
 * A value is written as KEY.__new and renamed, which littlefs does atomically and durably. So after a power cut each
 * key has its old value or its new one, and nothing needs repair. A leftover temporary is invisible, and goes when its
 * key is next written or its array is deleted. There is no static RAM, and littlefs may be built with LFS_NO_MALLOC. */
#ifndef ZARR_LITTLEFS_INCLUDED
#define ZARR_LITTLEFS_INCLUDED
#include "lfs.h"
#include "zarr.h"

/* A folder of a mounted file system. All stores on that folder must share one of these, which must outlive them.
 * Start from zero, and name the fields that you set. */
typedef struct zarr_littlefs {
    lfs_t *lfs;
    const char *root; /* With no final '/'; the first change creates it. NULL: the file system's root. */
    /* NULL if only one task uses the stores, which implies `single_writer`. Otherwise these are the stores' own locks,
     * and `enter` and `leave` are also held around each use of littlefs, so they must be a mutex and not a critical
     * section. */
    const zarr_locks *locks;
    size_t request_bytes;              /* The size of the buffer that copies a shard. 0: 256. */
    struct zarri_volume_entry *in_use; /* Private. */
} zarr_littlefs;

/* Opens a store that zarr_store_close frees. `options` must name an allocator: open files and their caches come from
 * it. Touches no flash. Returns ZARR_ERR_ARGUMENT or ZARR_ERR_MEMORY, and then sets `*store` to NULL. */
ZARR_API zarr_status zarr_store_open_littlefs(zarr_store **store, zarr_littlefs *volume,
                                              const zarr_store_options *options, zarr_error *error);

#endif

#if defined(ZARR_LITTLEFS_IMPLEMENTATION) && !defined(ZARR_LITTLEFS_IMPLEMENTED)
#define ZARR_LITTLEFS_IMPLEMENTED
#include "zarr_volume.h"

#if LFS_VERSION < 0x00020002
#error "zarr_littlefs.h needs littlefs 2.2 or later: earlier ones can lose a file after a failed write to the flash"
#endif

typedef struct zarri_lfs_file {
    zarri_volume_entry entry;
    lfs_file_t file;
    struct lfs_file_config config;
} zarri_lfs_file; /* Its cache follows. */

typedef struct zarri_lfs_folder {
    zarri_volume_entry entry;
    lfs_dir_t dir;
    struct lfs_info info;
} zarri_lfs_folder;

static lfs_t *zarri_lfs_of(const zarri_volume *store) {
    return (lfs_t *)store->file_system;
}

static lfs_t *zarri_lfs_enter(const zarri_volume *store) {
    zarri_volume_enter(store);
    return zarri_lfs_of(store);
}

static bool zarri_lfs_is_absent(int result) {
    return result == LFS_ERR_NOENT || result == LFS_ERR_NOTDIR || result == LFS_ERR_ISDIR;
}

static zarr_status zarri_lfs_status(int result, zarr_error *error) {
    if (result >= 0) return ZARR_OK;
    switch (result) {
    case LFS_ERR_NOSPC: return zarr_error_set(error, ZARR_ERR_NO_SPACE, NULL, "the flash is full");
    case LFS_ERR_FBIG:
    case LFS_ERR_NAMETOOLONG: return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "too long for littlefs");
    case LFS_ERR_NOTDIR:
    case LFS_ERR_ISDIR: return zarr_error_set(error, ZARR_ERR_EXISTS, NULL, "a file or folder is in the way");
    case LFS_ERR_CORRUPT: return zarr_error_set(error, ZARR_ERR_IO, NULL, "littlefs found damage");
    default: return zarr_error_set(error, ZARR_ERR_IO, NULL, "littlefs failed");
    }
}

static size_t zarri_lfs_file_size(const zarri_volume *store) {
    return sizeof(zarri_lfs_file) + zarri_lfs_of(store)->cfg->cache_size;
}

static int zarri_lfs_open_file(lfs_t *lfs, zarri_lfs_file *file, int flags) {
    file->config.buffer = file + 1;
    return lfs_file_opencfg(lfs, &file->file, file->entry.path, flags, &file->config);
}

static zarr_status zarri_lfs_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_lfs_file *file = (zarri_lfs_file *)zarri_volume_make(store, zarri_lfs_file_size(store), key, 0, error);
    (void)hint;
    if (file == NULL) return ZARR_ERR_MEMORY;
    lfs_t *lfs = zarri_lfs_enter(store);
    const int result = zarri_lfs_open_file(lfs, file, LFS_O_RDONLY);
    if (result < 0) {
        zarri_volume_finish(store, &file->entry);
        if (zarri_lfs_is_absent(result)) return ZARR_ERR_NOT_FOUND;
        return zarri_lfs_status(result, error);
    }
    value->handle = file;
    value->size = (uint64_t)lfs_file_size(lfs, &file->file);
    zarri_volume_track(store, &file->entry);
    zarri_volume_leave(store);
    return ZARR_OK;
}

static zarr_status zarri_lfs_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                  zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_lfs_file *file = (zarri_lfs_file *)value->handle;
    lfs_t *lfs = zarri_lfs_enter(store);
    const bool gone = file->entry.gone;
    int result = 0;
    for (size_t i = 0; !gone && result >= 0 && i < count; i++) {
        result = (int)lfs_file_seek(lfs, &file->file, (lfs_soff_t)ranges[i].offset, LFS_SEEK_SET);
        if (result >= 0) result = (int)lfs_file_read(lfs, &file->file, ranges[i].into, (lfs_size_t)ranges[i].size);
        if (result >= 0 && (size_t)result != ranges[i].size) result = LFS_ERR_CORRUPT;
    }
    zarri_volume_leave(store);
    if (gone) return zarr_error_set(error, ZARR_ERR_CONFLICT, NULL, "the value was replaced while it was read");
    return zarri_lfs_status(result, error);
}

static void zarri_lfs_close(void *context, zarr_value *value) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_lfs_file *file = (zarri_lfs_file *)value->handle;
    lfs_file_close(zarri_lfs_enter(store), &file->file);
    zarri_volume_finish(store, &file->entry);
}

#ifndef LFS_READONLY
static void zarri_lfs_mark_gone(const zarri_volume *store, const char *path) {
    for (zarri_volume_entry *entry = *store->in_use; entry != NULL; entry = entry->next)
        if (strcmp(entry->path, path) == 0) entry->gone = true;
}

/* Removes `path`, then the folders that this empties: each holds two blocks. It cuts `path` short as it goes. */
static int zarri_lfs_unlink(const zarri_volume *store, char *path) {
    const int result = lfs_remove(zarri_lfs_of(store), path);
    if (zarri_lfs_is_absent(result) || result == LFS_ERR_NOTEMPTY) return 0;
    do {
        zarri_lfs_mark_gone(store, path);
        *strrchr(path, '/') = '\0';
    } while (result == 0 && strlen(path) > store->root_size && lfs_remove(zarri_lfs_of(store), path) == 0);
    return result;
}

static int zarri_lfs_make_folders(lfs_t *lfs, char *path) {
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const int result = lfs_mkdir(lfs, path);
        *slash = '/';
        if (result < 0 && result != LFS_ERR_EXIST) return result;
    }
    return 0;
}

static zarr_status zarri_lfs_begin(void *context, zarr_batch *batch, const char *key, void **writer,
                                   zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    const int flags = LFS_O_WRONLY | LFS_O_CREAT | LFS_O_TRUNC;
    zarri_lfs_file *file = (zarri_lfs_file *)zarri_volume_make_writer(store, zarri_lfs_file_size(store), key, error);
    (void)batch;
    if (file == NULL) return ZARR_ERR_MEMORY;
    char *path = file->entry.path;
    lfs_t *lfs = zarri_lfs_enter(store);
    int result = zarri_lfs_open_file(lfs, file, flags);
    if (result == LFS_ERR_NOENT && (result = zarri_lfs_make_folders(lfs, path)) == 0)
        result = zarri_lfs_open_file(lfs, file, flags);
    if (result < 0) {
        zarri_volume_finish(store, &file->entry);
        return zarri_lfs_status(result, error);
    }
    zarri_volume_track(store, &file->entry);
    zarri_volume_leave(store);
    *writer = file;
    return ZARR_OK;
}

static zarr_status zarri_lfs_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    if (size > LFS_FILE_MAX) return zarri_lfs_status(LFS_ERR_FBIG, error);
    lfs_t *lfs = zarri_lfs_enter(store);
    const int result = (int)lfs_file_write(lfs, &((zarri_lfs_file *)writer)->file, data, (lfs_size_t)size);
    zarri_volume_leave(store);
    return zarri_lfs_status(result, error);
}

static zarr_status zarri_lfs_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    lfs_file_t *file = &((zarri_lfs_file *)writer)->file;
    lfs_t *lfs = zarri_lfs_enter(store);
    int result = (int)lfs_file_seek(lfs, file, (lfs_soff_t)offset, LFS_SEEK_SET);
    if (result >= 0) result = (int)lfs_file_write(lfs, file, data, (lfs_size_t)size);
    if (result >= 0) result = (int)lfs_file_seek(lfs, file, 0, LFS_SEEK_END);
    zarri_volume_leave(store);
    return zarri_lfs_status(result, error);
}

static zarr_status zarri_lfs_commit(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_lfs_file *file = (zarri_lfs_file *)writer;
    const char *target = zarri_volume_target(&file->entry);
    lfs_t *lfs = zarri_lfs_enter(store);
    int result = lfs_file_close(lfs, &file->file);
    bool unknown = false;
    (void)condition;
    if (result == 0) {
        zarri_lfs_mark_gone(store, target);
        result = lfs_rename(lfs, file->entry.path, target);
        /* A rename can take two commits, and a program that reports failure may have landed. */
        unknown = result < 0 && result != LFS_ERR_ISDIR;
    }
    if (result == LFS_ERR_NOSPC && unknown && zarri_lfs_open_file(lfs, file, LFS_O_RDONLY) == 0)
        unknown = lfs_file_close(lfs, &file->file) != 0;
    if (result < 0) zarri_lfs_unlink(store, file->entry.path);
    zarri_volume_finish(store, &file->entry);
    return unknown ? zarr_error_set(error, ZARR_ERR_OUTCOME_UNKNOWN, NULL, "littlefs failed while renaming")
                   : zarri_lfs_status(result, error);
}

static void zarri_lfs_abort(void *context, void *writer) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_lfs_file *file = (zarri_lfs_file *)writer;
    lfs_file_close(zarri_lfs_enter(store), &file->file);
    zarri_lfs_unlink(store, file->entry.path);
    zarri_volume_finish(store, &file->entry);
}

static zarr_status zarri_lfs_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_volume_entry *entry = (zarri_volume_entry *)zarri_volume_make(store, sizeof *entry, key, 0, error);
    (void)batch;
    (void)condition;
    if (entry == NULL) return ZARR_ERR_MEMORY;
    zarri_lfs_enter(store);
    const int result = zarri_lfs_unlink(store, entry->path);
    zarri_volume_finish(store, entry);
    return zarri_lfs_status(result, error);
}

static void zarri_lfs_remove_file(const zarri_volume *store, const char *path) {
    lfs_remove(zarri_lfs_of(store), path);
}
#endif

/* Moves to the next key or folder. Returns 0 at the end. */
static int zarri_lfs_next(const zarri_volume *store, zarri_lfs_folder *folder, bool tidy) {
    const char *name = folder->info.name;
    int result = 0;
    while (!folder->entry.gone && (result = lfs_dir_read(zarri_lfs_of(store), &folder->dir, &folder->info)) > 0) {
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) continue;
        if (folder->info.type == LFS_TYPE_DIR || !zarri_volume_is_temporary(name)) break;
#ifndef LFS_READONLY
        if (tidy) zarri_volume_tidy(store, &folder->entry, name, zarri_lfs_remove_file);
#endif
    }
    (void)tidy;
    return result;
}

static zarr_status zarri_lfs_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                  void *visit_context, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    const bool tidy = zarri_volume_may_tidy(flags);
    zarri_lfs_folder *folder = (zarri_lfs_folder *)zarri_volume_make(store, sizeof *folder, prefix,
                                                                     tidy ? sizeof folder->info.name : 0, error);
    if (folder == NULL) return ZARR_ERR_MEMORY;
    char *path = folder->entry.path;
    path[strlen(path) - 1] = '\0';
    lfs_t *lfs = zarri_lfs_enter(store);
    zarr_status status = ZARR_OK;
    int result = lfs_dir_open(lfs, &folder->dir, *path != '\0' ? path : "/");
    if (result == 0) {
        zarri_volume_track(store, &folder->entry);
        while (status == ZARR_OK && (result = zarri_lfs_next(store, folder, tidy)) > 0) {
            zarri_volume_leave(store);
            status = visit(visit_context, folder->info.name, folder->info.type == LFS_TYPE_DIR);
            zarri_lfs_enter(store);
        }
        lfs_dir_close(lfs, &folder->dir);
#ifndef LFS_READONLY
        if (tidy && *prefix != '\0' && !folder->entry.gone) zarri_lfs_unlink(store, path);
#endif
    }
    zarri_volume_finish(store, &folder->entry);
    return status != ZARR_OK || zarri_lfs_is_absent(result) ? status : zarri_lfs_status(result, error);
}

ZARR_API zarr_status zarr_store_open_littlefs(zarr_store **store, zarr_littlefs *volume,
                                              const zarr_store_options *options, zarr_error *error) {
    zarri_volume own = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    if (store != NULL) *store = NULL;
    if (volume == NULL || volume->lfs == NULL || volume->lfs->cfg == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "a mounted littlefs is needed");
    own.file_system = volume->lfs;
    own.root = volume->root;
    own.locks = volume->locks;
    own.in_use = &volume->in_use;
    driver.request_bytes = volume->request_bytes;
    driver.gap_bytes = volume->lfs->cfg->cache_size;
    driver.open = zarri_lfs_open;
    driver.read = zarri_lfs_read;
    driver.close = zarri_lfs_close;
#ifndef LFS_READONLY
    driver.begin = zarri_lfs_begin;
    driver.write = zarri_lfs_write;
    driver.patch = zarri_lfs_patch;
    driver.commit = zarri_lfs_commit;
    driver.abort = zarri_lfs_abort;
    driver.remove = zarri_lfs_remove;
#endif
    driver.list = zarri_lfs_list;
    return zarri_volume_open(store, &own, &driver, zarri_lfs_file_size(&own), options, error);
}

#endif
