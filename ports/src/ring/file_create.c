/* Makes a file that holds an empty ring. */
#include "file.h"
#if ZARRI_RING_FILES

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
