/* Writes a new archive from the old entries and the staged values. */
#include "zip.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_zip_packer {
    zarri_zip *zip;
    zarr_error *error;
    const char *folder; /* That is being listed. */
    bool collects;      /* Otherwise the walk removes what is staged. */
    zarri_zip_entry *entries;
    size_t count, capacity;
    uint8_t *buffer; /* Of ZARRI_ZIP_PIECE bytes. */
    size_t waiting;
    uint64_t size;
} zarri_zip_packer;

static zarr_status zarri_zip_collect(zarri_zip_packer *packer, const zarri_zip_entry *entry) {
    if (packer->count == packer->capacity) {
        const uint64_t capacity = 2 * (uint64_t)packer->capacity + 64;
        void *grown = zarri_zip_allocate(packer->zip, capacity * sizeof *entry, packer->error);
        if (grown == NULL) return ZARR_ERR_MEMORY;
        if (packer->count > 0) memcpy(grown, packer->entries, packer->count * sizeof *entry);
        zarri_zip_release(packer->zip, packer->entries);
        packer->entries = (zarri_zip_entry *)grown;
        packer->capacity = (size_t)capacity;
    }
    packer->entries[packer->count++] = *entry;
    return ZARR_OK;
}

/* The time is always the format's first, 1980-01-01, so that the same values give the same archive. */
static zarr_status zarri_zip_collect_staged(zarri_zip_packer *packer, const char *staged) {
    const zarri_zip *zip = packer->zip;
    zarri_zip_entry entry = ZARR_ZERO_INIT;
    entry.raw_name = entry.name = zarri_zip_join(zip, "", 0, zip->root, staged + strlen(zip->staging), packer->error);
    entry.staged = true;
    entry.flags = entry.name != NULL && zarri_zip_looks_like_utf8(entry.name) ? +ZARRI_ZIP_UTF8 : 0;
    entry.system = ZARRI_ZIP_FROM_UNIX;
    entry.attributes = UINT32_C(0100644) << 16;
    entry.modified = UINT32_C(0x21) << 16;
    const zarr_status status = entry.name != NULL ? zarri_zip_collect(packer, &entry) : ZARR_ERR_MEMORY;
    if (status != ZARR_OK) zarri_zip_release(zip, entry.name);
    return status;
}

static zarr_status zarri_zip_walk_staged(zarri_zip_packer *packer, const char *folder);

static zarr_status zarri_zip_walk_name(void *context, const char *name, bool is_prefix) {
    zarri_zip_packer *packer = (zarri_zip_packer *)context;
    const char *folder = packer->folder;
    char *staged = zarri_zip_join(packer->zip, folder, strlen(folder), name, is_prefix ? "/" : "", packer->error);
    const zarr_status status = staged == NULL     ? ZARR_ERR_MEMORY
                               : is_prefix        ? zarri_zip_walk_staged(packer, staged)
                               : packer->collects ? zarri_zip_collect_staged(packer, staged)
                                                  : zarri_zip_remove_staged(packer->zip, staged, packer->error);
    packer->folder = folder;
    zarri_zip_release(packer->zip, staged);
    return status;
}

static zarr_status zarri_zip_walk_staged(zarri_zip_packer *packer, const char *folder) {
    const zarr_driver *outer = packer->zip->outer;
    packer->folder = folder;
    return outer->list(outer->context, folder, ZARR_LIST_TIDY | ZARR_LIST_TO_DELETE, zarri_zip_walk_name, packer,
                       packer->error);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_clear_staged(zarri_zip *zip, zarr_error *error) {
    zarri_zip_packer packer = ZARR_ZERO_INIT;
    packer.zip = zip;
    packer.error = error;
    return zarri_zip_walk_staged(&packer, zip->staging);
}

static zarr_status zarri_zip_flush(zarri_zip_packer *packer) {
    const zarr_driver *outer = packer->zip->outer;
    const size_t size = packer->waiting;
    packer->waiting = 0;
    return size > 0 ? outer->write(outer->context, packer->zip->writer, packer->buffer, size, packer->error) : ZARR_OK;
}

/* `size` is at most ZARRI_ZIP_PIECE. */
static zarr_status zarri_zip_emit(void *context, const uint8_t *bytes, size_t size, zarr_error *error) {
    zarri_zip_packer *packer = (zarri_zip_packer *)context;
    (void)error;
    if (size > ZARRI_ZIP_PIECE - packer->waiting) ZARRI_ZIP_TRY(zarri_zip_flush(packer));
    if (size > 0) memcpy(packer->buffer + packer->waiting, bytes, size);
    packer->waiting += size;
    packer->size += size;
    return ZARR_OK;
}

/* A number too large for its field becomes all ones, which sends a reader to ZIP64. */
static uint8_t *zarri_zip_put(uint8_t *at, uint64_t number, size_t width) {
    if (width < 8 && number >> 8 * width != 0) number = UINT64_MAX;
    for (; width > 0; width--, number >>= 8) *at++ = (uint8_t)number;
    return at;
}

/* An entry's local header, or its record in the directory. */
static zarr_status zarri_zip_emit_header(zarri_zip_packer *packer, const zarri_zip_entry *entry, bool central) {
    const bool large = entry->size >= UINT32_MAX || entry->packed_size >= UINT32_MAX,
               far_in = entry->header >= UINT32_MAX;
    const uint64_t version = large || far_in ? 45 : 20, wide_size = (large ? 16U : 0U) + (central && far_in ? 8U : 0U);
    uint8_t header[ZARRI_ZIP_CENTRAL_SIZE] = {0}, extra[28];
    uint8_t *at = zarri_zip_put(zarri_zip_put(extra, 1, 2), wide_size, 2);
    if (large) at = zarri_zip_put(zarri_zip_put(at, entry->size, 8), entry->packed_size, 8);
    zarri_zip_put(at, entry->header, 8);
    const size_t extra_size = wide_size > 0 ? 4 + (size_t)wide_size : 0;
    at = zarri_zip_put(header, central ? ZARRI_ZIP_CENTRAL : ZARRI_ZIP_LOCAL, 4);
    if (central) at = zarri_zip_put(at, (uint64_t)entry->system << 8 | version, 2);
    at = zarri_zip_put(at, version, 2);
    at = zarri_zip_put(at, entry->flags & ~(uint64_t)ZARRI_ZIP_DESCRIPTOR, 2);
    at = zarri_zip_put(at, entry->method, 2);
    at = zarri_zip_put(at, entry->modified, 4);
    at = zarri_zip_put(at, entry->crc, 4);
    at = zarri_zip_put(at, large ? UINT32_MAX : entry->packed_size, 4);
    at = zarri_zip_put(at, large ? UINT32_MAX : entry->size, 4);
    at = zarri_zip_put(at, strlen(entry->name), 2);
    at = zarri_zip_put(at, extra_size, 2);
    if (central) at = zarri_zip_put(zarri_zip_put(at + 6, entry->attributes, 4), entry->header, 4);
    ZARRI_ZIP_TRY(zarri_zip_emit(packer, header, (size_t)(at - header), NULL));
    ZARRI_ZIP_TRY(zarri_zip_emit(packer, (const uint8_t *)entry->name, strlen(entry->name), NULL));
    return zarri_zip_emit(packer, extra, extra_size, NULL);
}

static zarr_status zarri_zip_emit_data(zarri_zip_packer *packer, zarri_zip_entry *entry, const zarr_value *from) {
    entry->header = packer->size;
    ZARRI_ZIP_TRY(zarri_zip_emit_header(packer, entry, false));
    return zarri_zip_stream(packer->zip, from, entry->data, entry->packed_size, zarri_zip_emit, packer, packer->error);
}

/* An old entry is copied as it is. A new one is stored, since its codecs have compressed it already. */
static zarr_status zarri_zip_emit_entry(zarri_zip_packer *packer, zarri_zip_entry *entry) {
    const zarr_read_hint whole = {UINT64_MAX, false};
    zarri_zip *zip = packer->zip;
    zarr_value value = ZARR_ZERO_INIT;
    if (!entry->staged) {
        ZARRI_ZIP_TRY(zarri_zip_locate(zip, entry, entry->name, packer->error));
        return zarri_zip_emit_data(packer, entry, &zip->archive);
    }
    ZARRI_ZIP_TRY(zarri_zip_open_staged(zip, entry->name + zip->root_size, &whole, &value, packer->error));
    const zarr_value *inner = (const zarr_value *)value.handle;
    entry->size = entry->packed_size = value.size;
    zarr_status status = zarri_zip_stream(zip, inner, 0, value.size, zarri_zip_add_to_crc, &entry->crc, packer->error);
    if (status == ZARR_OK) status = zarri_zip_emit_data(packer, entry, inner);
    zarri_zip_close(zip, &value);
    return status;
}

static zarr_status zarri_zip_emit_directory(zarri_zip_packer *packer) {
    const uint64_t offset = packer->size, count = packer->count;
    uint8_t end[ZARRI_ZIP_END64_SIZE + ZARRI_ZIP_LOCATOR_SIZE + ZARRI_ZIP_END_SIZE] = {0}, *at = end;
    for (size_t i = 0; i < count; i++) ZARRI_ZIP_TRY(zarri_zip_emit_header(packer, &packer->entries[i], true));
    const uint64_t size = packer->size - offset;
    if (count >= UINT16_MAX || packer->size >= UINT32_MAX || zarri_zip_is_ozx(packer->zip)) {
        at = zarri_zip_put(zarri_zip_put(at, ZARRI_ZIP_END64, 4), ZARRI_ZIP_END64_SIZE - 12, 8);
        at = zarri_zip_put(zarri_zip_put(at, 45, 2), 45, 2) + 8;
        at = zarri_zip_put(zarri_zip_put(at, count, 8), count, 8);
        at = zarri_zip_put(zarri_zip_put(at, size, 8), offset, 8);
        at = zarri_zip_put(at, ZARRI_ZIP_LOCATOR, 4) + 4;
        at = zarri_zip_put(zarri_zip_put(at, packer->size, 8), 1, 4);
    }
    at = zarri_zip_put(at, ZARRI_ZIP_END, 4) + 4;
    at = zarri_zip_put(zarri_zip_put(at, count, 2), count, 2);
    at = zarri_zip_put(zarri_zip_put(at, size, 4), offset, 4);
    at = zarri_zip_put(at, packer->zip->comment_size, 2);
    ZARRI_ZIP_TRY(zarri_zip_emit(packer, end, (size_t)(at - end), NULL));
    ZARRI_ZIP_TRY(zarri_zip_emit(packer, (const uint8_t *)packer->zip->comment, packer->zip->comment_size, NULL));
    return zarri_zip_flush(packer);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_pack(zarri_zip *zip, zarr_error *error) {
    zarri_zip_packer packer = ZARR_ZERO_INIT;
    ZARRI_ZIP_TRY(zarri_zip_add_ome_comment(zip, error));
    packer.zip = zip;
    packer.error = error;
    packer.collects = true;
    packer.buffer = (uint8_t *)zarri_zip_allocate(zip, ZARRI_ZIP_PIECE, error);
    zarr_status status = packer.buffer != NULL ? zarri_zip_walk_staged(&packer, zip->staging) : ZARR_ERR_MEMORY;
    for (size_t i = 0; status == ZARR_OK && i < zip->count; i++)
        if (!zip->entries[i].gone) status = zarri_zip_collect(&packer, &zip->entries[i]);
    if (packer.count > 0) qsort(packer.entries, packer.count, sizeof *packer.entries, zarri_zip_metadata_first);
    for (size_t i = 0; status == ZARR_OK && i < packer.count; i++)
        status = zarri_zip_emit_entry(&packer, &packer.entries[i]);
    if (status == ZARR_OK) status = zarri_zip_emit_directory(&packer);
    for (size_t i = 0; i < packer.count; i++)
        if (packer.entries[i].staged) zarri_zip_release(zip, packer.entries[i].name);
    zarri_zip_release(zip, packer.entries);
    zarri_zip_release(zip, packer.buffer);
    return status;
}

#endif
