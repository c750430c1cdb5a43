/* Reads from the outer store, which holds the archive and what is staged. */
#include "zip.h"

ZARRI_ZIP_PRIVATE uint64_t zarri_zip_number(const uint8_t *at, size_t width) {
    uint64_t number = 0;
    while (width-- > 0) number = number << 8 | at[width];
    return number;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_read_outer(const zarri_zip *zip, const zarr_value *value,
                                                   const zarr_range *ranges, size_t count, zarr_error *error) {
    for (size_t i = 0; value->bytes != NULL && i < count; i++)
        memcpy(ranges[i].into, (const uint8_t *)value->bytes + ranges[i].offset, ranges[i].size);
    const zarr_status status =
        value->bytes != NULL ? ZARR_OK : zip->outer->read(zip->outer->context, value, ranges, count, error);
    if (status != ZARR_ERR_CONFLICT || value != &zip->archive) return status;
    return zarr_error_set(error, ZARR_ERR_STALE, zip->key, "the archive has changed; open it again");
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_fetch(const zarri_zip *zip, uint64_t offset, size_t size, void *into,
                                              zarr_error *error) {
    const zarr_range range = {offset, size, into};
    return size > 0 ? zarri_zip_read_outer(zip, &zip->archive, &range, 1, error) : ZARR_OK;
}

ZARRI_ZIP_PRIVATE void zarri_zip_close_outer(const zarri_zip *zip, zarr_value *value) {
    if (zip->outer->close != NULL) zip->outer->close(zip->outer->context, value);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_stream(const zarri_zip *zip, const zarr_value *value, uint64_t offset,
                                               uint64_t size, zarri_zip_consumer consume, void *context,
                                               zarr_error *error) {
    const size_t most = size < zip->piece ? (size_t)size : zip->piece;
    const uint8_t *lent = (const uint8_t *)value->bytes;
    uint8_t *piece = lent == NULL ? (uint8_t *)zarri_zip_allocate(zip, most, error) : NULL;
    zarr_status status = lent == NULL && piece == NULL ? ZARR_ERR_MEMORY : ZARR_OK;
    for (uint64_t done = 0; status == ZARR_OK && done < size; done += most) {
        const zarr_range range = {offset + done, size - done < most ? (size_t)(size - done) : most, piece};
        if (lent == NULL) status = zarri_zip_read_outer(zip, value, &range, 1, error);
        if (status == ZARR_OK) status = consume(context, lent != NULL ? lent + range.offset : piece, range.size, error);
    }
    zarri_zip_release(zip, piece);
    return status;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_add_to_crc(void *context, const uint8_t *bytes, size_t size,
                                                   zarr_error *error) {
    (void)error;
    *(uint32_t *)context = (uint32_t)crc32(*(uint32_t *)context, bytes, (uInt)size);
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE void zarri_zip_close_archive(zarri_zip *zip) {
    if (zip->archive_is_open) zarri_zip_close_outer(zip, &zip->archive);
    zip->archive_is_open = false;
}
