/* Reads, inflates and checks one entry. */
#include "zip.h"

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_locate(const zarri_zip *zip, zarri_zip_entry *entry, const char *key,
                                               zarr_error *error) {
    const size_t size = ZARRI_ZIP_LOCAL_SIZE + (size_t)entry->raw_name_size;
    const uint64_t limit = zip->directory_offset;
    if (entry->data != 0) return ZARR_OK;
    bool sound = size <= limit && entry->header <= limit - size;
    uint8_t *header = (uint8_t *)zarri_zip_allocate(zip, size, error);
    if (header == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = sound ? zarri_zip_fetch(zip, entry->header, size, header, error) : ZARR_OK;
    if (status == ZARR_OK && sound) {
        entry->data = entry->header + size + zarri_zip_number(header + 28, 2);
        sound = zarri_zip_number(header, 4) == ZARRI_ZIP_LOCAL &&
                zarri_zip_number(header + 26, 2) == entry->raw_name_size && entry->data <= limit &&
                entry->packed_size <= limit - entry->data;
        zarri_zip_normalize_name((char *)header, header + ZARRI_ZIP_LOCAL_SIZE, entry->raw_name_size, entry->system);
        sound = sound && strcmp((const char *)header, entry->raw_name) == 0;
    }
    zarri_zip_release(zip, header);
    return sound ? status : zarr_error_set(error, ZARR_ERR_CORRUPT, key, "the zip entry's header is damaged");
}

static zarr_status zarri_zip_check_kind(const zarri_zip *zip, const zarri_zip_entry *entry, zarr_error *error) {
    const char *unsupported = NULL;
    if ((entry->flags & ZARRI_ZIP_ENCRYPTED) != 0) unsupported = "the zip entry is encrypted";
    else if (entry->system == ZARRI_ZIP_FROM_UNIX && entry->attributes >> 28 == 0xa)
        unsupported = "the zip entry is a symbolic link";
    else if (entry->method != ZARRI_ZIP_STORED && entry->method != ZARRI_ZIP_DEFLATED)
        unsupported = entry->method == 9    ? "the zip entry is compressed with Deflate64; only deflate is read"
                      : entry->method == 12 ? "the zip entry is compressed with bzip2; only deflate is read"
                      : entry->method == 14 ? "the zip entry is compressed with LZMA; only deflate is read"
                                            : "the zip entry is compressed with another method than deflate";
    if (unsupported != NULL) return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, unsupported);
    if (entry->method == ZARRI_ZIP_STORED ? entry->size != entry->packed_size
                                          : entry->size / ZARRI_ZIP_BEST_RATIO > entry->packed_size)
        return zarr_error_set(error, ZARR_ERR_CORRUPT, NULL, "the zip entry's sizes contradict each other");
    if (entry->method == ZARRI_ZIP_DEFLATED && entry->size > zip->max_inflated_bytes)
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "the deflated zip entry exceeds max_inflated_bytes");
    return ZARR_OK;
}

typedef struct zarri_zip_inflater {
    z_stream stream;
    const uint8_t *end;
    int result;
} zarri_zip_inflater;

static voidpf zarri_zip_zalloc(voidpf zip, uInt count, uInt size) {
    return zarri_zip_allocate((const zarri_zip *)zip, (uint64_t)count * size, NULL);
}

static void zarri_zip_zfree(voidpf zip, voidpf memory) {
    zarri_zip_release((const zarri_zip *)zip, memory);
}

static zarr_status zarri_zip_inflate_piece(void *context, const uint8_t *bytes, size_t size, zarr_error *error) {
    zarri_zip_inflater *inflater = (zarri_zip_inflater *)context;
    z_stream *stream = &inflater->stream;
    (void)error;
    stream->next_in = (Bytef *)(uintptr_t)bytes;
    stream->avail_in = (uInt)size;
    while (inflater->result == Z_OK && stream->avail_in > 0) {
        const size_t room = (size_t)(inflater->end - stream->next_out);
        stream->avail_out = room < INT32_MAX ? (uInt)room : INT32_MAX;
        inflater->result = inflate(stream, Z_NO_FLUSH);
    }
    return ZARR_OK;
}

static zarr_status zarri_zip_inflate(zarri_zip *zip, const zarri_zip_entry *entry, uint8_t *out, zarr_error *error) {
    zarri_zip_inflater inflater;
    memset(&inflater, 0, sizeof inflater);
    inflater.stream.zalloc = zarri_zip_zalloc;
    inflater.stream.zfree = zarri_zip_zfree;
    inflater.stream.opaque = zip;
    inflater.stream.next_out = out;
    inflater.end = out + entry->size;
    inflater.result = inflateInit2(&inflater.stream, -MAX_WBITS);
    const zarr_status status = zarri_zip_stream(zip, &zip->archive, entry->data, entry->packed_size,
                                                zarri_zip_inflate_piece, &inflater, error);
    inflateEnd(&inflater.stream);
    if (status != ZARR_OK) return status;
    if (inflater.result == Z_MEM_ERROR) return zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    if ((inflater.result == Z_STREAM_END || entry->packed_size == 0) && inflater.stream.next_out == inflater.end)
        return ZARR_OK;
    return zarr_error_set(error, ZARR_ERR_CORRUPT, NULL, "the zip entry's deflate stream is damaged");
}

/* An open value has its bytes in `handle`, or else starts at room[0] in the archive. That is its version too. */
static zarr_status zarri_zip_read_entry(zarri_zip *zip, zarri_zip_entry *entry, bool wants_all, zarr_value *value,
                                        zarr_error *error) {
    const bool deflated = entry->method == ZARRI_ZIP_DEFLATED,
               checks = !entry->checked && (deflated || wants_all || entry->size <= ZARRI_ZIP_PIECE);
    uint32_t crc = 0;
    value->size = entry->size;
    value->room[0] = entry->data;
    value->version = value->room;
    value->version_size = sizeof value->room[0];
    if (zip->archive.bytes != NULL) value->bytes = (const uint8_t *)zip->archive.bytes + entry->data;
    if (deflated || (checks && value->bytes == NULL && entry->size <= ZARRI_ZIP_HELD)) {
        value->bytes = value->handle = zarri_zip_allocate(zip, entry->size, error);
        if (value->handle == NULL) return ZARR_ERR_MEMORY;
        ZARRI_ZIP_TRY(deflated ? zarri_zip_inflate(zip, entry, (uint8_t *)value->handle, error)
                               : zarri_zip_fetch(zip, entry->data, (size_t)entry->size, value->handle, error));
    }
    if (!checks) return ZARR_OK;
    const bool held = value->handle != NULL;
    ZARRI_ZIP_TRY(zarri_zip_stream(zip, held ? value : &zip->archive, held ? 0 : entry->data, entry->size,
                                   zarri_zip_add_to_crc, &crc, error));
    entry->checked = crc == entry->crc;
    return entry->checked ? ZARR_OK : zarr_error_set(error, ZARR_ERR_CORRUPT, NULL, "the zip entry fails its CRC");
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open_entry(zarri_zip *zip, zarri_zip_entry *shared, const zarr_read_hint *hint,
                                                   zarr_value *value, zarr_error *error) {
    zarri_zip_enter(zip);
    zarri_zip_entry entry = *shared;
    zarri_zip_leave(zip);
    ZARRI_ZIP_TRY(zarri_zip_check_kind(zip, &entry, error));
    ZARRI_ZIP_TRY(zarri_zip_locate(zip, &entry, NULL, error));
    const zarr_status status = zarri_zip_read_entry(zip, &entry, hint->size >= entry.size, value, error);
    if (status != ZARR_OK) zarri_zip_release(zip, value->handle);
    zarri_zip_enter(zip);
    shared->data = entry.data;
    shared->checked = shared->checked || entry.checked;
    zarri_zip_leave(zip);
    return status;
}
