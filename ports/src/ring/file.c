/* A file as a ring's flash. Programs gather in memory, and a sync writes them at once. */
#include "file.h"
#if ZARRI_RING_FILES

ZARRI_RING_PRIVATE zarr_status zarri_ring_system_failure(const char *path, zarr_error *error) {
    const int number = errno;
    const bool is_denied = number == EACCES || number == EPERM || number == EROFS;
    const zarr_status status = number == ENOENT                      ? ZARR_ERR_NOT_FOUND
                               : number == ENOSPC || number == EFBIG ? ZARR_ERR_NO_SPACE
                               : is_denied                           ? ZARR_ERR_PERMISSION
                                                                     : ZARR_ERR_IO;
    return zarr_error_set(error, status, path, strerror(number));
}

ZARRI_RING_PRIVATE int zarri_ring_open_path(const char *path, int flags) {
    return open(path, flags | ZARRI_RING_OPEN_FLAGS, 0666);
}

ZARRI_RING_PRIVATE bool zarri_ring_write_all(int descriptor, const uint8_t *bytes, size_t size, int64_t at) {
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
ZARRI_RING_PRIVATE zarr_status zarri_ring_file_read(void *context, uint32_t address, void *into, size_t size) {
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

ZARRI_RING_PRIVATE zarr_status zarri_ring_file_open(zarri_ring_file *file, const char *path, int flags,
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

#endif
