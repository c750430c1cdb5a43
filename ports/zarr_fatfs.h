/* A zarr.h store on FatFs R0.12c or later, also as ESP-IDF and STM32Cube ship it, for FAT12, FAT16 and FAT32.
 * From R0.13c on it writes exFAT too. In one file, define ZARR_FATFS_IMPLEMENTATION before including this header. On a
 * POSIX system that cannot be the file with ZARR_IMPLEMENTATION: both have a DIR. It needs zarr_volume.h beside it.
 *
 *     zarr_fatfs volume = {.root = "0:/log.zarr"};
 *     zarr_store_open_fatfs(&store, &volume, &(zarr_store_options){.allocator = &pool}, &error);
 *
 * f_rename cannot replace a file, and removing the old one first would leave a moment in which a PC finds no chunk and
 * reads fill values. So nothing is renamed. A new value's clusters are written through KEY.__new, whose own directory
 * entry stays empty; then KEY's entry is pointed at them, in one sector write; then the old clusters are freed. This
 * sets three fields of FIL: `obj.sclust`, `obj.objsize` and `obj.stat`.
 *
 * After a power cut between two calls of FatFs, each key has its old value or its new one, here and on a PC, with no
 * repair. The clusters of the value in flight may stay allocated until a disk check frees them. A KEY.__new may be
 * left; it is invisible, and goes when its key is next written or its array is deleted. FAT has no journal, so nothing
 * is promised for a cut inside a call. Nor is it on exFAT for a file whose directory entry lies across two sectors.
 * docs/firmware.md says what was seen.
 *
 * FAT does not tell "a" from "A". Names beyond ASCII need FF_LFN_UNICODE 2. With FF_FS_LOCK the port needs one free
 * place in its table, and other code is not kept from the store's open files. There is no static RAM. */
#ifndef ZARR_FATFS_INCLUDED
#define ZARR_FATFS_INCLUDED
#include "ff.h"
#include "zarr.h"

/* A folder of a mounted volume. All stores on that folder must share one of these, which must outlive them.
 * Start from zero, and name the fields that you set. */
typedef struct zarr_fatfs {
    const char *root; /* May start with a drive; the first change creates it. NULL: the current drive's root. */
    /* NULL if only one task uses the stores, which implies `single_writer`. Otherwise these are the stores' own locks,
     * and `enter` and `leave` are also held around each use of FatFs, so they must be a mutex and not a critical
     * section. Other users of the volume must hold that mutex too. */
    const zarr_locks *locks;
    size_t request_bytes;              /* The size of the buffer that copies a shard. 0: 256. */
    struct zarri_volume_entry *in_use; /* Private. */
} zarr_fatfs;

/* Opens a store that zarr_store_close frees. `options` must name an allocator: open files come from it. Touches no
 * card. Returns ZARR_ERR_ARGUMENT or ZARR_ERR_MEMORY, and then sets `*store` to NULL. */
ZARR_API zarr_status zarr_store_open_fatfs(zarr_store **store, zarr_fatfs *volume, const zarr_store_options *options,
                                           zarr_error *error);

#endif

#if defined(ZARR_FATFS_IMPLEMENTATION) && !defined(ZARR_FATFS_IMPLEMENTED)
#define ZARR_FATFS_IMPLEMENTED
#include "zarr_volume.h"

/* Before R0.13, which STM32Cube ships, the options had no prefix. */
#ifdef _FATFS
#define ZARRI_FAT_OPTION(name) _##name
#else
#define ZARRI_FAT_OPTION(name) FF_##name
#endif

#if defined(_FATFS) && _FATFS != 68300
#error "zarr_fatfs.h needs FatFs R0.12c or later"
#elif !ZARRI_FAT_OPTION(USE_LFN)
#error "zarr_fatfs.h needs long file names: set FF_USE_LFN, STM32Cube's USE_LFN or ESP-IDF's CONFIG_FATFS_LFN_HEAP"
#elif ZARRI_FAT_OPTION(LFN_UNICODE) != 0 && ZARRI_FAT_OPTION(LFN_UNICODE) != 2
#error "zarr_fatfs.h needs paths of char: set FF_LFN_UNICODE to 0 or 2"
#elif ZARRI_FAT_OPTION(FS_MINIMIZE) != 0
#error "zarr_fatfs.h needs FF_FS_MINIMIZE 0"
#endif

#if defined(ESP_PLATFORM) || defined(FF_SS_SDCARD) /* The second is in ESP-IDF's ffconf.h alone. */
typedef FF_DIR zarri_fat_dir;
#else
typedef DIR zarri_fat_dir;
#endif

/* FF_FS_LOCK's table is small, and a deletion lists a folder for each level. So whatever stays open gives its place
 * there back, by closing a copy of itself. The volume's own list keeps it from being read after it is removed. */
#if ZARRI_FAT_OPTION(FS_LOCK)
#define ZARRI_FAT_UNLOCK(object)                                                                                       \
    do {                                                                                                               \
        zarri_fat_dir copy;                                                                                            \
        copy.obj = (object).obj;                                                                                       \
        (object).obj.lockid = 0;                                                                                       \
        f_closedir(&copy);                                                                                             \
    } while (0)
#else
#define ZARRI_FAT_UNLOCK(object) ((void)0)
#endif

typedef struct zarri_fat_file {
    zarri_volume_entry entry;
    FIL file;
} zarri_fat_file;

typedef struct zarri_fat_folder {
    zarri_volume_entry entry;
    zarri_fat_dir dir;
    FILINFO info;
} zarri_fat_folder;

static bool zarri_fat_is_absent(FRESULT result) {
    return result == FR_NO_FILE || result == FR_NO_PATH || result == FR_INVALID_NAME;
}

/* FatFs would take these for a drive or a separator, or spell them otherwise than a PC does. */
static bool zarri_fat_can_name(const char *key) {
    for (; *key != '\0'; key++)
        if (*key == ':' || *key == '\\' || (unsigned char)*key < ' ' ||
            (ZARRI_FAT_OPTION(LFN_UNICODE) == 0 && (unsigned char)*key > '~') ||
            ((*key == '.' || *key == ' ') && (key[1] == '/' || key[1] == '\0')))
            return false;
    return true;
}

static zarr_status zarri_fat_status(FRESULT result, zarr_error *error) {
    switch (result) {
    case FR_OK: return ZARR_OK;
    case FR_DENIED: return zarr_error_set(error, ZARR_ERR_NO_SPACE, NULL, "the card or the folder is full");
    case FR_WRITE_PROTECTED: return zarr_error_set(error, ZARR_ERR_PERMISSION, NULL, "write-protected");
    case FR_INVALID_NAME: return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, "FAT cannot hold this name");
    case FR_NO_PATH:
    case FR_EXIST: return zarr_error_set(error, ZARR_ERR_EXISTS, NULL, "a file or folder is in the way");
    case FR_NOT_READY:
    case FR_NOT_ENABLED:
    case FR_NO_FILESYSTEM: return zarr_error_set(error, ZARR_ERR_IO, NULL, "no FAT volume is mounted");
#if ZARRI_FAT_OPTION(FS_LOCK)
    case FR_LOCKED: return zarr_error_set(error, ZARR_ERR_IO, NULL, "other code has the file open");
    case FR_TOO_MANY_OPEN_FILES:
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "too many open files for FF_FS_LOCK");
#endif
    default: return zarr_error_set(error, ZARR_ERR_IO, NULL, "FatFs failed");
    }
}

/* Whoever replaces or removes an open file or folder closes it first. */
static void zarri_fat_shut(zarri_volume_entry *entry) {
    if (entry->gone) return;
    entry->gone = true;
    if (entry->is_folder) f_closedir(&((zarri_fat_folder *)(void *)entry)->dir);
    else f_close(&((zarri_fat_file *)(void *)entry)->file);
}

static zarr_status zarri_fat_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    (void)hint;
    if (!zarri_fat_can_name(key)) return zarri_fat_status(FR_INVALID_NAME, error);
    zarri_fat_file *file = (zarri_fat_file *)zarri_volume_make(store, sizeof *file, key, 0, error);
    if (file == NULL) return ZARR_ERR_MEMORY;
    zarri_volume_enter(store);
    const FRESULT result = f_open(&file->file, file->entry.path, FA_READ);
    if (result != FR_OK) {
        zarri_volume_finish(store, &file->entry);
        if (zarri_fat_is_absent(result)) return ZARR_ERR_NOT_FOUND;
        return zarri_fat_status(result, error);
    }
    ZARRI_FAT_UNLOCK(file->file);
    value->handle = file;
    value->size = f_size(&file->file);
    zarri_volume_track(store, &file->entry);
    zarri_volume_leave(store);
    return ZARR_OK;
}

static zarr_status zarri_fat_read(void *context, const zarr_value *value, const zarr_range *ranges, size_t count,
                                  zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_fat_file *file = (zarri_fat_file *)value->handle;
    FRESULT result = FR_OK;
    zarri_volume_enter(store);
    const bool gone = file->entry.gone;
    for (size_t i = 0; !gone && result == FR_OK && i < count; i++) {
        UINT got = 0;
        result = f_lseek(&file->file, (FSIZE_t)ranges[i].offset);
        if (result == FR_OK) result = f_read(&file->file, ranges[i].into, (UINT)ranges[i].size, &got);
        if (result == FR_OK && got != ranges[i].size) result = FR_INT_ERR;
    }
    zarri_volume_leave(store);
    if (gone) return zarr_error_set(error, ZARR_ERR_CONFLICT, NULL, "the value was replaced while it was read");
    return zarri_fat_status(result, error);
}

static void zarri_fat_close(void *context, zarr_value *value) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_volume_enter(store);
    zarri_fat_shut((zarri_volume_entry *)value->handle);
    zarri_volume_finish(store, (zarri_volume_entry *)value->handle);
}

#if !ZARRI_FAT_OPTION(FS_READONLY)
/* A file's clusters, and the bytes in them. */
typedef struct zarri_fat_chain {
    DWORD first;
    FSIZE_t size;
    BYTE layout; /* On exFAT: whether they are contiguous, and so not in the FAT. */
} zarri_fat_chain;

enum { ZARRI_FAT_CONTIGUOUS = 2 };

/* Gives an open file other clusters, which its directory entry takes up when it is closed. Returns those it had. */
static zarri_fat_chain zarri_fat_exchange(FIL *file, zarri_fat_chain chain) {
    const zarri_fat_chain had = {file->obj.sclust, file->obj.objsize, file->obj.stat};
    file->obj.sclust = chain.first;
    file->obj.objsize = chain.size;
    file->obj.stat = chain.layout;
    return had;
}

static FRESULT zarri_fat_put(FIL *file, const void *data, size_t size) {
    UINT written = 0;
    const FRESULT result = f_write(file, data, (UINT)size, &written);
    return result == FR_OK && written != size ? FR_DENIED : result;
}

static FRESULT zarri_fat_mark_changed(FIL *file) {
    return zarri_fat_put(file, "", 0);
}

/* Closes a temporary as an empty file, and gives the clusters that were written, which are then durable. */
static FRESULT zarri_fat_detach(FIL *file, zarri_fat_chain *written) {
    const zarri_fat_chain none = {0, 0, 0};
#if ZARRI_FAT_OPTION(FS_EXFAT)
    /* Only a sync puts scattered clusters into exFAT's FAT, and it gives them to the temporary's entry too. If they
     * cannot be taken from that, they stay there, and go when it is removed. */
    if (file->obj.fs->fs_type == FS_EXFAT && file->obj.sclust != 0 && file->obj.stat != ZARRI_FAT_CONTIGUOUS) {
        FRESULT result = f_sync(file);
        if (result == FR_OK) result = zarri_fat_mark_changed(file);
        if (result != FR_OK) {
            *written = none;
            f_close(file);
            return result;
        }
    }
#endif
    *written = zarri_fat_exchange(file, none);
    const FRESULT synced = f_sync(file);
    f_close(file); /* Its result would be that of the lock which it has given back. */
    return synced;
}

static void zarri_fat_shut_all(const zarri_volume *store, const char *path, bool folders) {
    for (zarri_volume_entry *entry = *store->in_use; entry != NULL; entry = entry->next)
        if (entry->is_folder == folders && strcmp(entry->path, path) == 0) zarri_fat_shut(entry);
}

/* On exFAT, f_unlink can take a scattered folder for empty if its first cluster is, and remove it with all its files.
 */
static FRESULT zarri_fat_unlink_one(const char *path) {
#if ZARRI_FAT_OPTION(FS_EXFAT)
    zarri_fat_dir dir;
    FILINFO first;
    FRESULT result = f_opendir(&dir, path);
    if (result == FR_OK) {
        result = f_readdir(&dir, &first);
        f_closedir(&dir);
        if (result == FR_OK && first.fname[0] != '\0') return FR_DENIED;
    }
    if (result != FR_OK && !zarri_fat_is_absent(result)) return result;
#endif
    return f_unlink(path);
}

/* Removes `path`, then the folders that this empties. It cuts `path` short as it goes. */
static FRESULT zarri_fat_unlink(const zarri_volume *store, char *path) {
    zarri_fat_shut_all(store, path, false);
    const FRESULT result = zarri_fat_unlink_one(path);
    for (FRESULT last = result; last == FR_OK; last = zarri_fat_unlink_one(path)) {
        zarri_fat_shut_all(store, path, true);
        *strrchr(path, '/') = '\0';
        if (strlen(path) <= store->root_size) break;
    }
    return result;
}

static FRESULT zarri_fat_make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        if (slash[-1] == ':') continue;
        *slash = '\0';
        const FRESULT result = f_mkdir(path);
        *slash = '/';
        if (result != FR_OK && result != FR_EXIST) return result;
    }
    return FR_OK;
}

/* Frees clusters that no entry owns, through the writer's closed temporary, and removes that. A failure costs only
 * space. */
static void zarri_fat_discard(const zarri_volume *store, zarri_fat_file *writer, zarri_fat_chain chain) {
    if (chain.first != 0 && f_open(&writer->file, writer->entry.path, FA_WRITE) == FR_OK) {
        zarri_fat_exchange(&writer->file, chain);
        f_truncate(&writer->file);
        f_close(&writer->file);
    }
    writer->entry.gone = true;
    zarri_fat_unlink(store, writer->entry.path);
    zarri_volume_finish(store, &writer->entry);
}

static zarr_status zarri_fat_begin(void *context, zarr_batch *batch, const char *key, void **writer,
                                   zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    (void)batch;
    if (!zarri_fat_can_name(key)) return zarri_fat_status(FR_INVALID_NAME, error);
    zarri_fat_file *file = (zarri_fat_file *)zarri_volume_make_writer(store, sizeof *file, key, error);
    if (file == NULL) return ZARR_ERR_MEMORY;
    char *path = file->entry.path;
    zarri_volume_enter(store);
    FRESULT result = f_open(&file->file, path, FA_WRITE | FA_CREATE_ALWAYS);
    if (result == FR_NO_PATH && (result = zarri_fat_make_folders(path)) == FR_OK)
        result = f_open(&file->file, path, FA_WRITE | FA_CREATE_ALWAYS);
    if (result != FR_OK) {
        zarri_volume_finish(store, &file->entry);
        return zarri_fat_status(result, error);
    }
#if ZARRI_FAT_OPTION(FS_EXFAT) && (defined(_FATFS) || defined(FF_INTEGER)) /* R0.13c dropped FF_INTEGER. */
    if (file->file.obj.fs->fs_type == FS_EXFAT) {
        const zarri_fat_chain none = {0, 0, 0};
        f_close(&file->file);
        zarri_fat_discard(store, file, none);
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, "FatFs before R0.13c can damage exFAT; use FAT32");
    }
#endif
    ZARRI_FAT_UNLOCK(file->file);
    zarri_volume_track(store, &file->entry);
    zarri_volume_leave(store);
    *writer = file;
    return ZARR_OK;
}

static zarr_status zarri_fat_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_volume_enter(store);
    const FRESULT result = zarri_fat_put(&((zarri_fat_file *)writer)->file, data, size);
    zarri_volume_leave(store);
    return zarri_fat_status(result, error);
}

static zarr_status zarri_fat_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    FIL *file = &((zarri_fat_file *)writer)->file;
    zarri_volume_enter(store);
    FRESULT result = f_lseek(file, (FSIZE_t)offset);
    if (result == FR_OK) result = zarri_fat_put(file, data, size);
    if (result == FR_OK) result = f_lseek(file, f_size(file));
    zarri_volume_leave(store);
    return zarri_fat_status(result, error);
}

static zarr_status zarri_fat_commit(void *context, void *writer, const zarr_condition *condition, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    const zarri_fat_chain none = {0, 0, 0};
    zarri_fat_chain surplus;
    zarri_fat_file *file = (zarri_fat_file *)writer;
    const char *target = zarri_volume_target(&file->entry);
    bool unknown = false;
    (void)condition;
    zarri_volume_enter(store);
    FRESULT result = zarri_fat_detach(&file->file, &surplus);
    zarri_fat_shut_all(store, target, false);
    if (result == FR_OK) result = f_open(&file->file, target, FA_WRITE);
    if (result == FR_DENIED) result = FR_WRITE_PROTECTED;
    /* A new entry waits in FatFs's window, so it reaches the card only with its clusters. */
    if (result == FR_NO_FILE) result = f_open(&file->file, target, FA_WRITE | FA_CREATE_NEW);
    if (result == FR_OK) {
        surplus = zarri_fat_exchange(&file->file, surplus);
        unknown = zarri_fat_mark_changed(&file->file) != FR_OK;
        unknown |= f_close(&file->file) != FR_OK;
    }
    zarri_fat_discard(store, file, unknown ? none : surplus);
    return unknown ? zarr_error_set(error, ZARR_ERR_OUTCOME_UNKNOWN, NULL, "FatFs failed to write a directory entry")
                   : zarri_fat_status(result, error);
}

static void zarri_fat_abort(void *context, void *writer) {
    const zarri_volume *store = (const zarri_volume *)context;
    zarri_fat_chain written;
    zarri_fat_file *file = (zarri_fat_file *)writer;
    zarri_volume_enter(store);
    zarri_fat_detach(&file->file, &written);
    zarri_fat_discard(store, file, written);
}

static zarr_status zarri_fat_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    (void)batch;
    (void)condition;
    if (!zarri_fat_can_name(key)) return zarri_fat_status(FR_INVALID_NAME, error);
    zarri_volume_entry *entry = (zarri_volume_entry *)zarri_volume_make(store, sizeof *entry, key, 0, error);
    if (entry == NULL) return ZARR_ERR_MEMORY;
    zarri_volume_enter(store);
    zarri_fat_dir dir;
    FRESULT result = zarri_fat_unlink(store, entry->path);
    if (result == FR_DENIED) /* A read-only file, or a folder, which is no key. */
        result = f_opendir(&dir, entry->path) == FR_OK ? f_closedir(&dir) : FR_WRITE_PROTECTED;
    zarri_volume_finish(store, entry);
    return zarri_fat_status(zarri_fat_is_absent(result) ? FR_OK : result, error);
}

static void zarri_fat_remove_file(const zarri_volume *store, const char *path) {
    (void)store;
    f_unlink(path);
}
#endif

/* Moves to the next key or folder. Returns FR_NO_FILE at the end. */
static FRESULT zarri_fat_next(const zarri_volume *store, zarri_fat_folder *folder, bool tidy) {
    const char *name = folder->info.fname;
    while (!folder->entry.gone) {
        const FRESULT result = f_readdir(&folder->dir, &folder->info);
        if (result != FR_OK) return result;
        if (*name == '\0') break;
        if ((folder->info.fattrib & AM_DIR) != 0 || !zarri_volume_is_temporary(name)) return FR_OK;
#if !ZARRI_FAT_OPTION(FS_READONLY)
        if (tidy) zarri_volume_tidy(store, &folder->entry, name, zarri_fat_remove_file);
#endif
    }
    (void)store;
    (void)tidy;
    return FR_NO_FILE;
}

static zarr_status zarri_fat_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                  void *visit_context, zarr_error *error) {
    const zarri_volume *store = (const zarri_volume *)context;
    const bool tidy = zarri_volume_may_tidy(flags);
    if (!zarri_fat_can_name(prefix)) return zarri_fat_status(FR_INVALID_NAME, error);
    zarri_fat_folder *folder = (zarri_fat_folder *)zarri_volume_make(store, sizeof *folder, prefix,
                                                                     tidy ? sizeof folder->info.fname + 1 : 0, error);
    if (folder == NULL) return ZARR_ERR_MEMORY;
    char *path = folder->entry.path;
    const size_t length = strlen(path);
    if (length > 1 && path[length - 2] != ':') path[length - 1] = '\0'; /* A drive's root keeps its '/'. */
    folder->entry.is_folder = true;
    zarri_volume_enter(store);
    zarr_status status = ZARR_OK;
    FRESULT result = f_opendir(&folder->dir, path);
    if (result == FR_OK) {
        ZARRI_FAT_UNLOCK(folder->dir);
        zarri_volume_track(store, &folder->entry);
        while (status == ZARR_OK && (result = zarri_fat_next(store, folder, tidy)) == FR_OK) {
            zarri_volume_leave(store);
            status = visit(visit_context, folder->info.fname, (folder->info.fattrib & AM_DIR) != 0);
            zarri_volume_enter(store);
        }
        zarri_fat_shut(&folder->entry);
#if !ZARRI_FAT_OPTION(FS_READONLY)
        if (tidy && *prefix != '\0') zarri_fat_unlink(store, path);
#endif
    }
    zarri_volume_finish(store, &folder->entry);
    return status != ZARR_OK || zarri_fat_is_absent(result) ? status : zarri_fat_status(result, error);
}

ZARR_API zarr_status zarr_store_open_fatfs(zarr_store **store, zarr_fatfs *volume, const zarr_store_options *options,
                                           zarr_error *error) {
    zarri_volume own = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    if (store != NULL) *store = NULL;
    if (volume == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the volume is NULL");
    own.root = volume->root;
    own.locks = volume->locks;
    own.in_use = &volume->in_use;
    driver.request_bytes = volume->request_bytes;
    driver.gap_bytes = ZARRI_FAT_OPTION(MIN_SS) / 2;
    driver.open = zarri_fat_open;
    driver.read = zarri_fat_read;
    driver.close = zarri_fat_close;
#if !ZARRI_FAT_OPTION(FS_READONLY)
    driver.begin = zarri_fat_begin;
    driver.write = zarri_fat_write;
    driver.patch = zarri_fat_patch;
    driver.commit = zarri_fat_commit;
    driver.abort = zarri_fat_abort;
    driver.remove = zarri_fat_remove;
#endif
    driver.list = zarri_fat_list;
    return zarri_volume_open(store, &own, &driver, sizeof(zarri_fat_file), options, error);
}

#endif
