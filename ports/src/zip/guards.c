/* Refuses a change that would destroy what is not ours. */
#include "zip.h"
#ifndef ZARR_NO_WRITE

/* Some writers put a marker of this size before the first entry. */
enum { ZARRI_ZIP_MARKER_SIZE = 4 };

static zarr_status zarri_zip_refuse_key(void *staging_name, const char *name, bool is_prefix) {
    const char *wanted = (const char *)staging_name;
    const size_t size = strlen(name);
    const bool is_wanted = strncmp(name, wanted, size) == 0 && strcmp(wanted + size, "/") == 0;
    return is_wanted && !is_prefix ? ZARR_ERR_EXISTS : ZARR_OK;
}

/* Only a listing of the folder around it tells a link from a folder. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_staging(const zarri_zip *zip, char *staging, zarr_error *error) {
    const char *slash = strrchr(zip->key, '/');
    const size_t size = slash != NULL ? (size_t)(slash - zip->key) + 1 : 0;
    char *folder = zarri_zip_join(zip, zip->key, size, "", "", error);
    if (folder == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status =
        zip->outer->list(zip->outer->context, folder, ZARR_LIST_TO_DELETE, zarri_zip_refuse_key, staging + size, error);
    zarri_zip_release(zip, folder);
    if (status != ZARR_ERR_EXISTS) return status;
    return zarr_error_set(error, status, staging,
                          "a link or a file is in the place of the folder for changes; move it");
}

/* The CRC of all from the directory on, which covers each entry's name, place and CRC. */
static zarr_status zarri_zip_fingerprint(const zarri_zip *zip, const zarr_value *archive, uint32_t *crc,
                                         zarr_error *error) {
    *crc = 0;
    return zarri_zip_stream(zip, archive, zip->directory_offset, archive->size - zip->directory_offset,
                            zarri_zip_add_to_crc, crc, error);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_updatable(zarri_zip *zip, zarr_error *error) {
    for (size_t i = 0; i < zip->count; i++)
        if ((zip->entries[i].flags & ZARRI_ZIP_ENCRYPTED) != 0)
            return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key, "an encrypted zip archive cannot be changed");
    if (zip->first_header > ZARRI_ZIP_MARKER_SIZE)
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key,
                              "something comes before the archive's first entry, which a change would drop");
    return zarri_zip_fingerprint(zip, &zip->archive, &zip->fingerprint, error);
}

/* Contents are compared, since a file's version also changes with its owner or its links. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_unchanged(const zarri_zip *zip, zarr_error *error) {
    const zarr_read_hint nothing = {0, false};
    zarr_value now = ZARR_ZERO_INIT;
    uint32_t fingerprint = 0;
    zarr_status status = zip->outer->open(zip->outer->context, zip->key, &nothing, &now, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    const bool same_size = now.size == zip->archive.size;
    if (same_size) status = zarri_zip_fingerprint(zip, &now, &fingerprint, error);
    zarri_zip_close_outer(zip, &now);
    if (status != ZARR_OK || (same_size && fingerprint == zip->fingerprint)) return status;
    return zarr_error_set(
        error, ZARR_ERR_STALE, zip->key,
        "another program changed the archive while it was open; its changes are kept, and ours are not");
}

#endif
