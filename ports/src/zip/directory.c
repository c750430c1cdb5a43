/* Finds and loads the central directory. */
#include "zip.h"

static zarr_status zarri_zip_damaged(const zarri_zip *zip, zarr_error *error) {
    return zarr_error_set(error, ZARR_ERR_CORRUPT, zip->key, "the zip archive's directory is damaged");
}

ZARRI_ZIP_PRIVATE size_t zarri_zip_normalize_name(char *key, const uint8_t *name, size_t size, uint8_t system) {
    size_t length = 0, segment = 0;
    for (size_t i = 0; i < size; i++) {
        const bool parts = name[i] == '/' || (name[i] == '\\' && system == ZARRI_ZIP_FROM_DOS);
        if (!parts) key[length++] = (char)name[i];
        else if (length == segment || (length == segment + 1 && key[segment] == '.')) length = segment;
        else key[length] = '/', segment = ++length;
    }
    key[length] = '\0';
    return length;
}

/* The data of one of an entry's extra fields, or NULL. `*size` goes in as that of them all. */
static const uint8_t *zarri_zip_find_field(const uint8_t *extra, size_t *size, uint16_t kind) {
    for (size_t left = *size; left >= 4; extra += 4 + *size, left -= 4 + *size) {
        *size = (size_t)zarri_zip_number(extra + 2, 2);
        if (*size > left - 4) break;
        if (zarri_zip_number(extra, 2) == kind) return extra + 4;
    }
    return NULL;
}

/* Takes the sizes and the offset that did not fit their fields from the ZIP64 extra field. */
static bool zarri_zip_read_zip64_field(zarri_zip_entry *entry, const uint8_t *extra, size_t size) {
    uint64_t *const fields[] = {&entry->size, &entry->packed_size, &entry->header};
    const uint8_t *wide = zarri_zip_find_field(extra, &size, ZARRI_ZIP_ZIP64_FIELD);
    for (size_t i = 0, at = 0; wide != NULL && i < 3; i++) {
        if (*fields[i] != UINT32_MAX) continue;
        if (at + 8 > size) return false;
        *fields[i] = zarri_zip_number(wide + at, 8);
        at += 8;
    }
    return true;
}

ZARRI_ZIP_PRIVATE bool zarri_zip_looks_like_utf8(const char *name) {
    for (const uint8_t *at = (const uint8_t *)name; *at != 0;) {
        const uint8_t lead = *at++;
        if (lead >= 0x80 && (lead < 0xc2 || lead > 0xf4)) return false;
        for (int more = (lead >= 0xc2) + (lead >= 0xe0) + (lead >= 0xf0); more > 0; more--)
            if ((*at++ & 0xc0) != 0x80) return false;
    }
    return true;
}

/* Writes an entry's name at `to`, which lies at or before its record, and returns the end of that. Finder leaves UTF-8
 * unmarked. Windows programs use a code page, and some add UTF-8 in an extra field, after a version and a CRC. */
static char *zarri_zip_take_name(zarri_zip_entry *entry, char *to, const uint8_t *raw_name, size_t extra_size) {
    size_t size = extra_size;
    const uint8_t *field = zarri_zip_find_field(raw_name + entry->raw_name_size, &size, ZARRI_ZIP_UNICODE_FIELD);
    const bool has_unicode = field != NULL && size > 5 && *field == 1 && memchr(field + 5, 0, size - 5) == NULL &&
                             zarri_zip_number(field + 1, 4) == crc32(0, raw_name, entry->raw_name_size);
    entry->raw_name = entry->name = to;
    to += zarri_zip_normalize_name(to, raw_name, entry->raw_name_size, entry->system) + 1;
    if (has_unicode) {
        entry->name = to;
        to += zarri_zip_normalize_name(to, field + 5, size - 5, entry->system) + 1;
    }
    if (has_unicode || zarri_zip_looks_like_utf8(entry->name)) entry->flags |= ZARRI_ZIP_UTF8;
    return to;
}

ZARRI_ZIP_PRIVATE int zarri_zip_order(const void *left, const void *right) {
    const zarri_zip_entry *a = (const zarri_zip_entry *)left, *b = (const zarri_zip_entry *)right;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->raw_name > b->raw_name) - (a->raw_name < b->raw_name);
}

/* The names are packed at the start of the directory's own memory. Folders' entries are dropped. */
static bool zarri_zip_parse_directory(zarri_zip *zip, size_t size, uint64_t *records) {
    char *name = zip->names;
    zip->first_header = zip->directory_offset;
    for (const uint8_t *at = (const uint8_t *)zip->names; size > 0; ++*records) {
        zarri_zip_entry entry = ZARR_ZERO_INIT;
        if (size < ZARRI_ZIP_CENTRAL_SIZE || zarri_zip_number(at, 4) != ZARRI_ZIP_CENTRAL) return false;
        entry.system = at[5];
        entry.flags = (uint16_t)zarri_zip_number(at + 8, 2);
        entry.method = (uint16_t)zarri_zip_number(at + 10, 2);
        entry.modified = (uint32_t)zarri_zip_number(at + 12, 4);
        entry.crc = (uint32_t)zarri_zip_number(at + 16, 4);
        entry.packed_size = zarri_zip_number(at + 20, 4);
        entry.size = zarri_zip_number(at + 24, 4);
        entry.raw_name_size = (uint16_t)zarri_zip_number(at + 28, 2);
        entry.attributes = (uint32_t)zarri_zip_number(at + 38, 4);
        entry.header = zarri_zip_number(at + 42, 4);
        const uint8_t *raw_name = at + ZARRI_ZIP_CENTRAL_SIZE;
        const size_t extra_size = (size_t)zarri_zip_number(at + 30, 2), whole = ZARRI_ZIP_CENTRAL_SIZE +
                                                                                (size_t)zarri_zip_number(at + 32, 2) +
                                                                                entry.raw_name_size + extra_size;
        if (whole > size || memchr(raw_name, 0, entry.raw_name_size) != NULL ||
            !zarri_zip_read_zip64_field(&entry, raw_name + entry.raw_name_size, extra_size))
            return false;
        if (entry.header < zip->first_header) zip->first_header = entry.header;
        name = zarri_zip_take_name(&entry, name, raw_name, extra_size);
        zip->has_code_page = zip->has_code_page || (entry.flags & ZARRI_ZIP_UTF8) == 0;
        if (*entry.name != '\0' && name[-2] != '/') zip->entries[zip->count++] = entry;
        at += whole;
        size -= whole;
    }
    return true;
}

static zarr_status zarri_zip_load_directory(zarri_zip *zip, uint64_t size, uint64_t declared, zarr_error *error) {
    uint64_t records = 0;
    size_t kept = 0;
    zip->names = (char *)zarri_zip_allocate(zip, size, error);
    if (zip->names == NULL) return ZARR_ERR_MEMORY;
    zip->entries =
        (zarri_zip_entry *)zarri_zip_allocate(zip, size / ZARRI_ZIP_CENTRAL_SIZE * sizeof *zip->entries, error);
    if (zip->entries == NULL) return ZARR_ERR_MEMORY;
    ZARRI_ZIP_TRY(zarri_zip_fetch(zip, zip->directory_offset, (size_t)size, zip->names, error));
    if (!zarri_zip_parse_directory(zip, (size_t)size, &records)) return zarri_zip_damaged(zip, error);
    /* Some writers let a 16-bit count wrap, and some let it stick. */
    if (records < declared || (declared != UINT16_MAX && (uint16_t)records != (uint16_t)declared))
        return zarri_zip_damaged(zip, error);
    qsort(zip->entries, zip->count, sizeof *zip->entries, zarri_zip_order);
    for (size_t i = 0; i < zip->count; i++)
        if (i + 1 == zip->count || strcmp(zip->entries[i].name, zip->entries[i + 1].name) != 0)
            zip->entries[kept++] = zip->entries[i];
    zip->count = kept;
    return ZARR_OK;
}

/* The end record is the one whose comment ends the file, or else, with padding after it, the last that fits. */
static const uint8_t *zarri_zip_find_end(const uint8_t *tail, size_t size) {
    const uint8_t *found = NULL;
    for (size_t back = ZARRI_ZIP_END_SIZE; back <= size; back++) {
        const uint8_t *at = tail + size - back;
        if (*at != 'P' || zarri_zip_number(at, 4) != ZARRI_ZIP_END) continue;
        const uint64_t whole = ZARRI_ZIP_END_SIZE + zarri_zip_number(at + 20, 2);
        if (whole == back) return at;
        if (whole < back && found == NULL) found = at;
    }
    return found;
}

static zarr_status zarri_zip_parse_tail(zarri_zip *zip, const uint8_t *tail, size_t tail_size, zarr_error *error) {
    const uint8_t *end = zarri_zip_find_end(tail, tail_size);
    if (end == NULL)
        return zarr_error_set(error, ZARR_ERR_CORRUPT, zip->key, "this is not a zip archive, or its end is missing");
    uint64_t limit = zip->archive.size - tail_size + (uint64_t)(end - tail), disk = zarri_zip_number(end + 4, 2),
             declared = zarri_zip_number(end + 10, 2), size = zarri_zip_number(end + 12, 4);
    zip->directory_offset = zarri_zip_number(end + 16, 4);
    if (end - tail >= ZARRI_ZIP_LOCATOR_SIZE &&
        zarri_zip_number(end - ZARRI_ZIP_LOCATOR_SIZE, 4) == ZARRI_ZIP_LOCATOR) {
        uint8_t wide[ZARRI_ZIP_END64_SIZE];
        const uint64_t offset = zarri_zip_number(end - ZARRI_ZIP_LOCATOR_SIZE + 8, 8);
        if (limit < sizeof wide || offset > limit - sizeof wide) return zarri_zip_damaged(zip, error);
        ZARRI_ZIP_TRY(zarri_zip_fetch(zip, limit = offset, sizeof wide, wide, error));
        if (zarri_zip_number(wide, 4) != ZARRI_ZIP_END64) return zarri_zip_damaged(zip, error);
        disk = zarri_zip_number(wide + 16, 4);
        declared = zarri_zip_number(wide + 32, 8);
        size = zarri_zip_number(wide + 40, 8);
        zip->directory_offset = zarri_zip_number(wide + 48, 8);
    }
    if (disk != 0) return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key, "the zip archive is in several parts");
    if (size > limit || zip->directory_offset > limit - size) return zarri_zip_damaged(zip, error);
    zip->comment_size = (size_t)zarri_zip_number(end + 20, 2);
    zip->comment = zarri_zip_join(zip, (const char *)end + ZARRI_ZIP_END_SIZE, zip->comment_size, "", "", error);
    const zarr_status status =
        zip->comment != NULL ? zarri_zip_load_directory(zip, size, declared, error) : ZARR_ERR_MEMORY;
    if (status != ZARR_ERR_CORRUPT || zip->directory_offset + size == limit) return status;
    return zarr_error_set(error, status, zip->key,
                          "the zip archive's directory is not in its place: something comes before the archive, or it "
                          "passes 4 GiB without ZIP64");
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_load(zarri_zip *zip, zarr_error *error) {
    const size_t size = zip->archive.size < ZARRI_ZIP_TAIL_SIZE ? (size_t)zip->archive.size : +ZARRI_ZIP_TAIL_SIZE;
    uint8_t *tail = (uint8_t *)zarri_zip_allocate(zip, size, error);
    if (tail == NULL) return ZARR_ERR_MEMORY;
    zarr_status status = zarri_zip_fetch(zip, zip->archive.size - size, size, tail, error);
    if (status == ZARR_OK) status = zarri_zip_parse_tail(zip, tail, size, error);
    zarri_zip_release(zip, tail);
    return status;
}
