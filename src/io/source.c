/* Reads values. */
#include "io.h"

static zarr_status zarri_reader_start(zarri_call *call, zarri_reader *reader, const char *key, uint64_t first_bytes,
                                      bool from_end) {
    const zarr_driver *driver = &call->store->driver;
    const zarr_read_hint hint = {first_bytes, from_end};
    call->blamed = key;
    const zarr_status status = driver->open(driver->context, key, &hint, &reader->value, call->error);
    reader->found = status == ZARR_OK;
    reader->source.bytes = (const uint8_t *)reader->value.bytes;
    reader->source.value = &reader->value;
    reader->source.size = reader->value.size;
    return zarri_called_back(call, status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status, "open");
}

ZARRI_PRIVATE zarr_status zarri_reader_open(zarri_call *call, zarri_reader *reader, const char *key,
                                            uint64_t first_bytes, bool from_end) {
    memset(reader, 0, sizeof *reader);
    return zarri_reader_start(call, reader, key, first_bytes, from_end);
}

ZARRI_PRIVATE zarr_status zarri_reader_presume(zarri_call *call, zarri_reader *reader, const char *key, uint64_t size,
                                               zarri_bytes version) {
    memset(reader, 0, sizeof *reader);
    reader->value.size = size;
    reader->value.version = version.data;
    reader->value.version_size = version.size;
    return zarri_reader_start(call, reader, key, 0, false);
}

ZARRI_PRIVATE void zarri_reader_close(zarri_call *call, zarri_reader *reader) {
    const zarr_driver *driver = &call->store->driver;
    if (reader->found && driver->close != NULL) driver->close(driver->context, &reader->value);
}

ZARRI_PRIVATE zarr_status zarri_exists(zarri_call *call, const char *key, bool *exists) {
    zarri_reader reader;
    const zarr_status status = zarri_reader_open(call, &reader, key, 0, false);
    *exists = reader.found;
    zarri_reader_close(call, &reader);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_check_metadata_size(zarri_call *call, uint64_t size) {
    const size_t limit = call->store->options.max_metadata_bytes;
    if (size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "%llu bytes exceed max_metadata_bytes, %zu", ZARRI_ULL(size), limit);
}

static zarr_status zarri_read_text(zarri_call *call, const zarri_source *source, size_t spare, char **text,
                                   size_t *size) {
    ZARRI_TRY(zarri_check_metadata_size(call, source->size));
    *text = (char *)zarri_allocate(call, source->size + 1 + spare);
    if (*text == NULL) return ZARR_ERR_MEMORY;
    *size = (size_t)source->size;
    (*text)[*size] = '\0';
    const zarr_status status = zarri_source_read(call, source, 0, *size, *text);
    if (status == ZARR_OK) return ZARR_OK;
    zarri_release(call->allocator, *text);
    *text = NULL;
    return status;
}

ZARRI_PRIVATE zarr_status zarri_load_text_with_room(zarri_call *call, const char *key, size_t spare, char **text,
                                                    size_t *size) {
    zarr_status status = ZARR_ERR_CONFLICT;
    *text = NULL;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_MAX_CONFLICTS; attempt++) {
        zarri_reader reader;
        status = zarri_reader_open(call, &reader, key, UINT64_MAX, false);
        if (status == ZARR_OK) status = zarri_lease_note(call, key, &reader);
        if (status == ZARR_OK && reader.found) status = zarri_read_text(call, &reader.source, spare, text, size);
        zarri_reader_close(call, &reader);
    }
    return status;
}

ZARRI_PRIVATE void zarri_source_over(zarri_source *source, zarri_bytes bytes) {
    memset(source, 0, sizeof *source);
    source->bytes = bytes.data;
    source->size = bytes.size;
}

ZARRI_PRIVATE void zarri_source_slice(zarri_source *slice, const zarri_source *source, uint64_t offset, uint64_t size) {
    *slice = *source;
    if (slice->bytes != NULL) slice->bytes += (size_t)offset;
    slice->offset += offset;
    slice->size = size;
}

ZARRI_PRIVATE zarr_status zarri_read_ranges(zarri_call *call, const zarr_value *value, const zarr_range *ranges,
                                            size_t count) {
    const zarr_driver *driver = &call->store->driver;
    return zarri_called_back(call, driver->read(driver->context, value, ranges, count, call->error), "read");
}

ZARRI_PRIVATE zarr_status zarri_source_read(zarri_call *call, const zarri_source *source, uint64_t offset, size_t size,
                                            void *into) {
    const zarr_range range = {source->offset + offset, size, into};
    if (size == 0) return ZARR_OK;
    if (source->bytes == NULL) return zarri_read_ranges(call, source->value, &range, 1);
    memcpy(into, source->bytes + (size_t)offset, size);
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_source_view(zarri_call *call, const zarri_source *source, uint64_t offset,
                                            uint64_t size, zarri_buffer *buffer, zarri_bytes *bytes) {
    if (source->bytes != NULL) {
        *bytes = zarri_bytes_of(source->bytes + (size_t)offset, (size_t)size);
        return ZARR_OK;
    }
    ZARRI_TRY(zarri_buffer_reset(call, buffer, size));
    *bytes = zarri_bytes_of(buffer->data, (size_t)size);
    return zarri_source_read(call, source, offset, bytes->size, buffer->data);
}
