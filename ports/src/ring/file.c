/* A ring in an ordinary file. Programs and erases gather in memory, and a sync writes them at once. */
#include "datasets.h"
#if ZARRI_RING_FILES

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* In strict C glibc hides these, and on a 32-bit CPU it would give them 32-bit offsets. */
#ifdef __GLIBC__
#define ZARRI_RING_OPEN_FLAGS (__O_CLOEXEC | __O_LARGEFILE)
#ifdef __cplusplus
extern "C" {
#endif
extern ssize_t zarri_ring_pread(int, void *, size_t, int64_t) __asm__("pread64");
extern ssize_t zarri_ring_pwrite(int, const void *, size_t, int64_t) __asm__("pwrite64");
extern int64_t zarri_ring_lseek(int, int64_t, int) __asm__("lseek64");
extern int zarri_ring_ftruncate(int, int64_t) __asm__("ftruncate64");
extern int zarri_ring_fdatasync(int) __asm__("fdatasync");
#ifdef __cplusplus
}
#endif
#else
#define ZARRI_RING_OPEN_FLAGS O_CLOEXEC
#define zarri_ring_pread(file, into, size, at) pread(file, into, size, (off_t)(at))
#define zarri_ring_pwrite(file, data, size, at) pwrite(file, data, size, (off_t)(at))
#define zarri_ring_lseek lseek
#define zarri_ring_ftruncate(file, size) ftruncate(file, (off_t)(size))
#ifdef F_FULLFSYNC
#define zarri_ring_fdatasync(file) (fcntl(file, F_FULLFSYNC) == 0 ? 0 : fsync(file))
#else
#define zarri_ring_fdatasync fsync
#endif
#endif

enum { ZARRI_RING_FILE_SECTOR = 4096, ZARRI_RING_LOCK_PAUSE_MS = 5 };

typedef struct zarri_ring_file {
    zarri_ring_image image;
    int descriptor;
    int write_failure; /* An errno, until a sync succeeds. */
    bool no_sync, is_unsynced;
    uint8_t *pending; /* Room for a sector. */
    uint32_t pending_address, pending_size;
} zarri_ring_file;

static zarr_status zarri_ring_system_failure(const char *path, zarr_error *error) {
    const int number = errno;
    const bool is_denied = number == EACCES || number == EPERM || number == EROFS;
    const zarr_status status = number == ENOENT                      ? ZARR_ERR_NOT_FOUND
                               : number == ENOSPC || number == EFBIG ? ZARR_ERR_NO_SPACE
                               : is_denied                           ? ZARR_ERR_PERMISSION
                                                                     : ZARR_ERR_IO;
    return zarr_error_set(error, status, path, strerror(number));
}

static int zarri_ring_open_path(const char *path, int flags) {
    return open(path, flags | ZARRI_RING_OPEN_FLAGS, 0666);
}

static bool zarri_ring_write_all(int descriptor, const uint8_t *bytes, size_t size, int64_t at) {
    while (size > 0) {
        const ssize_t written = zarri_ring_pwrite(descriptor, bytes, size, at);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return false;
        bytes += written;
        size -= (size_t)written;
        at += written;
    }
    return true;
}

static bool zarri_ring_write_pending(zarri_ring_file *file) {
    const uint32_t size = file->pending_size;
    file->pending_size = 0;
    file->is_unsynced |= size > 0;
    const int64_t at = (int64_t)file->image.start + file->pending_address;
    if (zarri_ring_write_all(file->descriptor, file->pending, size, at)) return true;
    file->write_failure = errno;
    return false;
}

/* A failure of the file is never that of one place, so all of them cancel the call. */
static zarr_status zarri_ring_file_read(void *context, uint32_t address, void *into, size_t size) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    const uint32_t start = file->pending_address, end = start + file->pending_size;
    if (address >= start && address + size <= end) {
        memcpy(into, file->pending + (address - start), size);
        return ZARR_OK;
    }
    if (file->pending_size > 0 && address < end && address + size > start && !zarri_ring_write_pending(file))
        return ZARR_ERR_CANCELLED;
    ssize_t got;
    do got = zarri_ring_pread(file->descriptor, into, size, (int64_t)file->image.start + address);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)size ? ZARR_OK : ZARR_ERR_CANCELLED;
}

static zarr_status zarri_ring_file_program(void *context, uint32_t address, const void *data, size_t size) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    const uint32_t sector_size = file->image.flash.sector_size, start = file->pending_address;
    const bool joins =
        address >= start && address <= start + file->pending_size && address / sector_size == start / sector_size;
    if (file->pending_size == 0 || !joins) {
        if (!zarri_ring_write_pending(file)) return ZARR_ERR_CANCELLED;
        file->pending_address = address;
    }
    const uint32_t offset = address - file->pending_address;
    memcpy(file->pending + offset, data, size);
    file->pending_size = ZARRI_RING_MAX(file->pending_size, offset + (uint32_t)size);
    return ZARR_OK;
}

static zarr_status zarri_ring_file_erase(void *context, uint32_t address) {
    zarri_ring_file *file = (zarri_ring_file *)context;
    if (!zarri_ring_write_pending(file)) return ZARR_ERR_CANCELLED;
    file->pending_address = address;
    file->pending_size = file->image.flash.sector_size;
    memset(file->pending, file->image.flash.erases_to_zero ? 0 : 0xff, file->pending_size);
    /* It is written at once, so that no reader finds the new header over old records. */
    return zarri_ring_write_pending(file) ? ZARR_OK : ZARR_ERR_CANCELLED;
}

ZARRI_RING_PRIVATE bool zarri_ring_sync(zarr_ring *ring) {
    if (ring->flash.program != zarri_ring_file_program) return true;
    zarri_ring_file *file = (zarri_ring_file *)ring->flash.context;
    const bool synced = zarri_ring_write_pending(file) &&
                        (!file->is_unsynced || file->no_sync || zarri_ring_fdatasync(file->descriptor) == 0);
    file->is_unsynced = !synced;
    if (!synced || !ring->halted) file->write_failure = synced ? 0 : errno;
    ring->halted |= !synced;
    return synced;
}

ZARRI_RING_PRIVATE const char *zarri_ring_file_failure(const zarr_ring *ring) {
    if (ring->flash.program != zarri_ring_file_program) return NULL;
    const int number = ((const zarri_ring_file *)ring->flash.context)->write_failure;
    return number != 0 ? strerror(number) : NULL;
}

/* A reader may have seen a row that its writer has not synced yet. Once it is durable, its number cannot recur. */
static zarr_status zarri_ring_file_settle(zarri_ring_image *image, zarr_error *error) {
    const zarri_ring_file *file = (const zarri_ring_file *)image;
    if (file->no_sync || zarri_ring_fdatasync(file->descriptor) == 0 || errno != EIO) return ZARR_OK;
    return zarri_ring_system_failure(NULL, error);
}

static void zarri_ring_file_close(zarri_ring_image *image) {
    zarri_ring_file *file = (zarri_ring_file *)image;
    if (file->descriptor >= 0) close(file->descriptor);
    zarri_ring_release(&image->allocator, file->pending);
}

static zarr_status zarri_ring_file_lock(int descriptor, const char *path, uint32_t timeout_ms, zarr_error *error) {
    for (uint64_t waited = 0; flock(descriptor, timeout_ms > 0 ? LOCK_EX | LOCK_NB : LOCK_EX) != 0;) {
        if (errno == EINTR) continue;
        if (errno != EWOULDBLOCK) return zarri_ring_system_failure(path, error);
        if (waited >= timeout_ms)
            return zarr_error_set(error, ZARR_ERR_TIMEOUT, path, "another writer has the ring open");
        poll(NULL, 0, ZARRI_RING_LOCK_PAUSE_MS);
        waited += ZARRI_RING_LOCK_PAUSE_MS;
    }
    return ZARR_OK;
}

static zarr_status zarri_ring_file_open(zarri_ring_file *file, const char *path, int flags,
                                        const zarr_ring_file_options *options, zarr_error *error) {
    zarri_ring_image *image = &file->image;
    image->close = zarri_ring_file_close;
    image->flash.read = zarri_ring_file_read;
    image->options.refuse_when_full = options->refuse_when_full;
    file->no_sync = options->no_sync;
    flags |= options->read_only ? O_RDONLY : O_RDWR;
    if ((file->descriptor = zarri_ring_open_path(path, flags)) < 0) return zarri_ring_system_failure(path, error);
    if (options->read_only) {
        image->settle = zarri_ring_file_settle;
    } else {
        image->flash.program = zarri_ring_file_program;
        image->flash.erase = zarri_ring_file_erase;
        ZARRI_RING_TRY(zarri_ring_file_lock(file->descriptor, path, options->lock_timeout_ms, error));
        file->pending = (uint8_t *)zarri_ring_allocate(&image->allocator, ZARR_RING_MAX_SECTOR, error);
        if (file->pending == NULL) return ZARR_ERR_MEMORY;
    }
    const int64_t size = zarri_ring_lseek(file->descriptor, 0, SEEK_END);
    if (size < 0) return zarri_ring_system_failure(path, error);
    image->size = (uint32_t)ZARRI_RING_MIN(size, (int64_t)UINT32_MAX);
    return ZARR_OK;
}

ZARR_API zarr_status zarr_ring_open_file(zarr_ring **ring, const char *path, const zarr_dataset_desc *desc,
                                         const zarr_ring_file_options *options, zarr_error *error) {
    const zarr_ring_file_options defaults = ZARR_ZERO_INIT;
    zarri_ring_image *image = NULL;
    if (ring != NULL) *ring = NULL;
    if (ring == NULL || path == NULL) return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (options == NULL) options = &defaults;
    ZARRI_RING_TRY(zarri_ring_new_image(&image, sizeof(zarri_ring_file), options->allocator, error));
    zarr_status status = zarri_ring_file_open((zarri_ring_file *)image, path, 0, options, error);
    if (status == ZARR_OK) status = zarri_ring_mount_image(image, desc, error);
    return zarri_ring_hand_over(ring, image, status);
}

static zarr_status zarri_ring_random_identity(uint64_t *identity, zarr_error *error) {
    const char *const source = "/dev/urandom";
    const int descriptor = zarri_ring_open_path(source, O_RDONLY);
    const bool got = descriptor >= 0 && read(descriptor, identity, sizeof *identity) == (ssize_t)sizeof *identity;
    const zarr_status status = got ? ZARR_OK : zarri_ring_system_failure(source, error);
    if (descriptor >= 0) close(descriptor);
    return status;
}

/* Makes the file's name durable. `pending` is free to hold its folder's. */
static bool zarri_ring_sync_folder(zarri_ring_file *file, const char *path) {
    const char *slash = strrchr(path, '/');
    const size_t size = slash != NULL ? (size_t)(slash - path) + 1 : 0;
    zarri_ring_spell_text((char *)memcpy(file->pending, path, size) + size, ".");
    const int folder = zarri_ring_open_path((const char *)file->pending, O_RDONLY);
    const bool synced = folder < 0 || fsync(folder) == 0 || errno != EIO;
    if (folder >= 0) close(folder);
    return synced;
}

/* Every byte is written now, so that a later append needs no space, and its sync no change to the inode. */
static zarr_status zarri_ring_file_format(zarri_ring_file *file, const char *path, const zarr_dataset_desc *desc,
                                          uint64_t identity, zarr_error *error) {
    zarri_ring_image *image = &file->image;
    const uint32_t size = image->size = image->flash.sector_size * image->flash.sector_count;
    if (identity == 0) ZARRI_RING_TRY(zarri_ring_random_identity(&identity, error));
    ZARRI_RING_TRY(zarri_ring_allocate_work(image, error));
    if (zarri_ring_ftruncate(file->descriptor, 0) != 0) return zarri_ring_system_failure(path, error);
    memset(file->pending, 0xff, ZARR_RING_MAX_SECTOR);
    for (uint64_t at = 0; at < size; at += ZARR_RING_MAX_SECTOR) {
        const size_t part = (size_t)ZARRI_RING_MIN(size - at, (uint64_t)ZARR_RING_MAX_SECTOR);
        if (!zarri_ring_write_all(file->descriptor, file->pending, part, (int64_t)at))
            return zarri_ring_system_failure(path, error);
    }
    if (!file->no_sync && !zarri_ring_sync_folder(file, path)) return zarri_ring_system_failure(path, error);
    zarr_ring *ring = &image->ring;
    const zarr_status status = zarri_ring_plan(ring, &image->flash, desc, &image->options);
    ring->allocated = true;
    return zarri_ring_conclude(ring, status == ZARR_OK ? zarri_ring_start(ring, identity, false) : status, error);
}

/* Refuses what a format would, before there is a file. */
static zarr_status zarri_ring_plan_file(zarr_flash *flash, uint64_t size, const zarr_dataset_desc *desc,
                                        const zarr_ring_file_options *options, zarr_error *error) {
    flash->sector_size = options->sector_size != 0 ? options->sector_size : (uint32_t)ZARRI_RING_FILE_SECTOR;
    if (flash->sector_size % ZARR_RING_MIN_SECTOR != 0 || flash->sector_size > ZARR_RING_MAX_SECTOR)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "a sector must be a multiple of 256 bytes, up to 256 KiB");
    if (size % flash->sector_size != 0 || size / flash->sector_size < 2 || size > UINT32_MAX)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT,
                               "a ring must be two or more whole sectors, and less than 4 GiB");
    if (options->read_only) return zarri_ring_fail(error, ZARR_ERR_PERMISSION, "the ring is read-only");
    flash->sector_count = (uint32_t)(size / flash->sector_size);
    flash->read = zarri_ring_file_read;
    zarr_ring ring;
    zarr_ring_options ring_options = ZARR_ZERO_INIT;
    ring_options.refuse_when_full = options->refuse_when_full;
    ZARRI_RING_TRY(zarri_ring_end(&ring, zarri_ring_plan(&ring, flash, desc, &ring_options), error));
    return zarri_ring_try_dataset(desc, error);
}

static zarr_status zarri_ring_file_create(zarri_ring_file *file, const char *path, const zarr_flash *geometry,
                                          const zarr_dataset_desc *desc, const zarr_ring_file_options *options,
                                          zarr_error *error) {
    zarri_ring_image *image = &file->image;
    zarri_ring_header header;
    ZARRI_RING_TRY(zarri_ring_file_open(file, path, O_CREAT, options, error));
    if (image->size > 0) {
        const zarr_status found = zarri_ring_find_geometry(image, &header, error);
        if (found == ZARR_ERR_NOT_FOUND)
            return zarr_error_set(error, ZARR_ERR_EXISTS, path, "a file that holds no ring is there");
        if (found != ZARR_OK) return found;
        const bool is_embedded = image->size != image->flash.sector_size * image->flash.sector_count;
        if (desc->if_exists == ZARR_OVERWRITE && is_embedded)
            return zarr_error_set(error, ZARR_ERR_EXISTS, path, "the file holds more than a ring");
        image->start = 0;
        if (desc->if_exists == ZARR_OPEN_EXISTING) return zarri_ring_mount_image(image, desc, error);
        if (desc->if_exists != ZARR_OVERWRITE) return zarr_error_set(error, ZARR_ERR_EXISTS, path, "a ring is there");
    }
    image->flash.sector_size = geometry->sector_size;
    image->flash.sector_count = geometry->sector_count;
    image->flash.program_size = 1;
    image->flash.erases_to_zero = false;
    const zarr_status status = zarri_ring_file_format(file, path, desc, options->identity, error);
    /* It is emptied, not removed: another creator may have it open. An empty file is in nobody's way. */
    if (status != ZARR_OK && zarri_ring_ftruncate(file->descriptor, 0) != 0)
        return zarri_ring_system_failure(path, error);
    return status;
}

ZARR_API zarr_status zarr_ring_create_file(zarr_ring **ring, const char *path, uint64_t size,
                                           const zarr_dataset_desc *desc, const zarr_ring_file_options *options,
                                           zarr_error *error) {
    const zarr_ring_file_options defaults = ZARR_ZERO_INIT;
    zarr_flash geometry = ZARR_ZERO_INIT;
    zarri_ring_image *image = NULL;
    if (ring != NULL) *ring = NULL;
    if (ring == NULL || path == NULL || desc == NULL)
        return zarri_ring_fail(error, ZARR_ERR_ARGUMENT, "an argument is NULL");
    if (options == NULL) options = &defaults;
    ZARRI_RING_TRY(zarri_ring_plan_file(&geometry, size, desc, options, error));
    ZARRI_RING_TRY(zarri_ring_new_image(&image, sizeof(zarri_ring_file), options->allocator, error));
    return zarri_ring_hand_over(
        ring, image, zarri_ring_file_create((zarri_ring_file *)image, path, &geometry, desc, options, error));
}

#endif
