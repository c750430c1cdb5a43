/* A zarr.h store in a zip archive. In one file, define ZARR_ZIP_IMPLEMENTATION before including this header. Link zlib.
 *
 *     zarr_store_open_zip(&store, "survey.zarr.zip", NULL, NULL, &error);
 *
 *     zarr_store_open_zip(&store, "new.zip", &(zarr_zip_options){.mode = ZARR_ZIP_UPDATE}, NULL, &error);
 *     ...
 *     zarr_store_close(store, &error);    <- only now is the archive written
 *
 * It reads stored and deflated entries, and ZIP64. A store that only reads may be used from any thread, and on both
 * sides of a fork. It keeps the archive open, and so goes on reading the one that it opened.
 *
 * Changes wait in the folder NAME.__staged.partial beside the archive. zarr_store_close writes a whole new archive and
 * puts it in the old one's place atomically: until that has returned ZARR_OK, nothing is durable and nothing is lost.
 * Another writer of the archive waits in its open. If a program that does not wait has changed an archive that is
 * being updated, the close is ZARR_ERR_STALE and leaves that version.
 * After a fork, the child can do nothing with the store but close it. */
#ifndef ZARR_ZIP_INCLUDED
#define ZARR_ZIP_INCLUDED
#include "zarr.h"

enum {
    ZARR_ZIP_READ = 0,
    ZARR_ZIP_UPDATE = 1, /* Keeps what the archive holds, or makes a new one. */
    ZARR_ZIP_REPLACE = 2 /* Starts empty. */
};

typedef struct zarr_zip_options {
    uint32_t mode; /* A ZARR_ZIP_ value. */
    /* The folder in the archive that is the store's root; "" is the top. NULL: the top, unless that holds no Zarr
     * metadata and a single folder, in which case the same rule is applied to that folder. */
    const char *root;
    /* A deflated entry is inflated whole; a larger one is ZARR_ERR_LIMIT. 0: ZARR_DEFAULT_MAX_CHUNK_BYTES. */
    size_t max_inflated_bytes;
} zarr_zip_options;

/* The three ways to open an archive return ZARR_ERR_NOT_FOUND, ZARR_ERR_CORRUPT for what is not a whole zip archive,
 * and ZARR_ERR_UNSUPPORTED for one in several parts. An entry's own faults are reported when it is read. */

#ifndef ZARR_NO_OS
/* The archive is the file at `path`. */
ZARR_API zarr_status zarr_store_open_zip(zarr_store **store, const char *path, const zarr_zip_options *zip_options,
                                         const zarr_store_options *options, zarr_error *error);
#endif

/* For reading only. `bytes` must outlive the store; stored entries are decoded from where they lie. */
ZARR_API zarr_status zarr_store_open_zip_memory(zarr_store **store, const void *bytes, size_t size,
                                                const zarr_zip_options *zip_options, const zarr_store_options *options,
                                                zarr_error *error);

/* The archive is the value of `key` in `outer`, which must outlive the store. Only the ranges that are needed are
 * fetched. Writing needs ZARR_STORE_BEGIN_LOCKS, which a directory has; else it is ZARR_ERR_UNSUPPORTED. */
ZARR_API zarr_status zarr_store_open_zip_in(zarr_store **store, zarr_store *outer, const char *key,
                                            const zarr_zip_options *zip_options, const zarr_store_options *options,
                                            zarr_error *error);

/* The folder that is the store's root: "", or ending with '/'. It belongs to the store. NULL for another kind. */
ZARR_API const char *zarr_zip_root(const zarr_store *store);

/* Makes zarr_store_close drop all changes and leave the archive as it was. Ignores NULL, and other kinds of store. */
ZARR_API void zarr_zip_discard(zarr_store *store);

#endif

#if defined(ZARR_ZIP_IMPLEMENTATION) && !defined(ZARR_ZIP_IMPLEMENTED)
#define ZARR_ZIP_IMPLEMENTED
#define ZARRI_ZIP_PRIVATE static

/* ---- ports/src/zip/zip.h ---- */
/* What the sources of the zip store share. */
#ifndef ZARRI_ZIP_H
#define ZARRI_ZIP_H

#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#if defined(ZARR_NO_OS) || defined(_WIN32) || defined(__wasi__)
#define ZARRI_ZIP_PROCESS() 0L
#else
#include <unistd.h>
#define ZARRI_ZIP_PROCESS() ((long)getpid())
#endif

#ifndef ZARRI_ZIP_PRIVATE
#define ZARRI_ZIP_PRIVATE extern
#endif

#define ZARRI_ZIP_TRY(call)                                                                                            \
    do {                                                                                                               \
        const zarr_status tried = (call);                                                                              \
        if (tried != ZARR_OK) return tried;                                                                            \
    } while (0)

enum { /* The records' signatures, and their sizes without names and extras. */
       ZARRI_ZIP_LOCAL = 0x04034b50,
       ZARRI_ZIP_CENTRAL = 0x02014b50,
       ZARRI_ZIP_END64 = 0x06064b50,
       ZARRI_ZIP_LOCATOR = 0x07064b50,
       ZARRI_ZIP_END = 0x06054b50,
       ZARRI_ZIP_LOCAL_SIZE = 30,
       ZARRI_ZIP_CENTRAL_SIZE = 46,
       ZARRI_ZIP_END64_SIZE = 56,
       ZARRI_ZIP_LOCATOR_SIZE = 20,
       ZARRI_ZIP_END_SIZE = 22,
       ZARRI_ZIP_TAIL_SIZE = ZARRI_ZIP_LOCATOR_SIZE + ZARRI_ZIP_END_SIZE + UINT16_MAX
};
enum { ZARRI_ZIP_STORED = 0, ZARRI_ZIP_DEFLATED = 8, ZARRI_ZIP_FROM_DOS = 0, ZARRI_ZIP_FROM_UNIX = 3 };
enum { ZARRI_ZIP_ENCRYPTED = 1, ZARRI_ZIP_DESCRIPTOR = 8, ZARRI_ZIP_UTF8 = 0x800 };
enum { ZARRI_ZIP_ZIP64_FIELD = 1, ZARRI_ZIP_UNICODE_FIELD = 0x7075 };
enum {
    ZARRI_ZIP_PIECE = 1 << 20,        /* What is moved at a time, and the largest entry whose CRC is always checked. */
    ZARRI_ZIP_REMOTE_PIECE = 1 << 24, /* What is fetched from a server at a time. */
    ZARRI_ZIP_HELD = 1 << 24,         /* The largest stored entry that is kept in memory after that check. */
    ZARRI_ZIP_BEST_RATIO = 1032       /* Of deflate. */
};

typedef struct zarri_zip_entry {
    char *name;
    const char *raw_name; /* As in its local header, which a Unicode field overrides. */
    uint64_t header, packed_size, size;
    uint32_t crc, modified, attributes;
    uint16_t method, flags, raw_name_size; /* The name's size in the archive. */
    uint8_t system;
    bool staged;
    /* These change, under the mutex. */
    bool checked, gone;
    uint64_t data; /* 0 until the local header has been read. */
} zarri_zip_entry;

typedef struct zarri_zip {
    zarr_allocator allocator;
    zarr_locks mutex;
    zarr_store *own_outer;
    const zarr_driver *outer;
    char *key;
    zarr_value archive;
    bool archive_is_open;
    size_t max_inflated_bytes;
    size_t piece; /* What is read at a time. In a store that writes, ZARRI_ZIP_PIECE. */

    uint64_t directory_offset;
    uint64_t first_header; /* The lowest offset in any record. */
    char *names, *comment;
    bool has_code_page; /* Some name is not UTF-8. */
    size_t comment_size;
    zarri_zip_entry *entries; /* In strcmp's order. */
    size_t count;
    char *root;
    size_t root_size, first, end; /* The entries below the root. */

    char *staging; /* The prefix of changed values in the outer store. NULL in a store that only reads. */
    zarr_batch batch;
    void *writer; /* Of the new archive. It holds the lock. */
    long process;
    bool changed, discarded;
    bool updates;         /* The new archive stands on the old one, which must not have changed. */
    uint32_t fingerprint; /* Of the old one. */
} zarri_zip;

typedef zarr_status (*zarri_zip_consumer)(void *context, const uint8_t *bytes, size_t size, zarr_error *error);

/* ---- memory.c ---- */

ZARRI_ZIP_PRIVATE void *zarri_zip_allocate(const zarri_zip *zip, uint64_t size, zarr_error *error);
ZARRI_ZIP_PRIVATE void zarri_zip_release(const zarri_zip *zip, void *memory);
/* The first `size` bytes of `a`, then `b` and `c`. */
ZARRI_ZIP_PRIVATE char *zarri_zip_join(const zarri_zip *zip, const char *a, size_t size, const char *b, const char *c,
                                       zarr_error *error);
ZARRI_ZIP_PRIVATE void zarri_zip_enter(const zarri_zip *zip);
ZARRI_ZIP_PRIVATE void zarri_zip_leave(const zarri_zip *zip);

/* ---- bytes.c ---- */

ZARRI_ZIP_PRIVATE uint64_t zarri_zip_number(const uint8_t *at, size_t width);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_read_outer(const zarri_zip *zip, const zarr_value *value,
                                                   const zarr_range *ranges, size_t count, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_fetch(const zarri_zip *zip, uint64_t offset, size_t size, void *into,
                                              zarr_error *error);
ZARRI_ZIP_PRIVATE void zarri_zip_close_outer(const zarri_zip *zip, zarr_value *value);
/* Hands a part of a value to `consume`, piece by piece. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_stream(const zarri_zip *zip, const zarr_value *value, uint64_t offset,
                                               uint64_t size, zarri_zip_consumer consume, void *context,
                                               zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_add_to_crc(void *context, const uint8_t *bytes, size_t size, zarr_error *error);
ZARRI_ZIP_PRIVATE void zarri_zip_close_archive(zarri_zip *zip);

/* ---- directory.c ---- */

/* Writes the key that an entry's name stands for, which is no longer: without "./" and empty segments, and with '/'
 * for the '\' of some Windows programs. `key` may lie at or before `name`. */
ZARRI_ZIP_PRIVATE size_t zarri_zip_normalize_name(char *key, const uint8_t *name, size_t size, uint8_t system);
ZARRI_ZIP_PRIVATE bool zarri_zip_looks_like_utf8(const char *name);
/* Raw names lie in the directory's order, so of equal names the last comes last. */
ZARRI_ZIP_PRIVATE int zarri_zip_order(const void *left, const void *right);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_load(zarri_zip *zip, zarr_error *error);

/* ---- keys.c ---- */

/* The first entry still in use whose key starts so, or NULL. A `size` that takes in the NUL asks for that very key. */
ZARRI_ZIP_PRIVATE zarri_zip_entry *zarri_zip_find(const zarri_zip *zip, const char *text, size_t size);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_choose_root(zarri_zip *zip, const char *given, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list_archive(const zarri_zip *zip, const char *prefix, zarr_key_visitor visit,
                                                     void *context, zarr_error *error);

/* ---- entries.c ---- */

/* Finds an entry's data behind its local header, whose name must agree with the directory's. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_locate(const zarri_zip *zip, zarri_zip_entry *entry, const char *key,
                                               zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open_entry(zarri_zip *zip, zarri_zip_entry *shared, const zarr_read_hint *hint,
                                                   zarr_value *value, zarr_error *error);

/* ---- read.c ---- */

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_staged_key(const zarri_zip *zip, const char *key, char **staged,
                                                   zarr_error *error);
/* A staged value has the outer store's in `handle`, and 0 in room[0]. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open_staged(const zarri_zip *zip, const char *key, const zarr_read_hint *hint,
                                                    zarr_value *value, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open(void *context, const char *key, const zarr_read_hint *hint,
                                             zarr_value *value, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_read(void *context, const zarr_value *value, const zarr_range *ranges,
                                             size_t count, zarr_error *error);
ZARRI_ZIP_PRIVATE void zarri_zip_close(void *context, zarr_value *value);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                             void *visit_context, zarr_error *error);

#ifndef ZARR_NO_WRITE

/* ---- guards.c ---- */

/* Staging begins by emptying its folder, so that must not be a link to another. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_staging(const zarri_zip *zip, char *staging, zarr_error *error);
/* Whether a new archive can hold all that the loaded one does. Takes the fingerprint. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_updatable(zarri_zip *zip, zarr_error *error);
/* Other programs do not take our lock. ZARR_ERR_STALE if one has written the archive since it was opened. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_check_unchanged(const zarri_zip *zip, zarr_error *error);

/* ---- ome.c ---- */

/* Orders entries for writing: each zarr.json, breadth first, and then the rest by name. */
ZARRI_ZIP_PRIVATE int zarri_zip_metadata_first(const void *left, const void *right);
ZARRI_ZIP_PRIVATE bool zarri_zip_is_ozx(const zarri_zip *zip);
/* Gives an .ozx archive that has no comment one with the OME-Zarr version of its root, if that has one. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_add_ome_comment(zarri_zip *zip, zarr_error *error);

/* ---- staging.c ---- */

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_remove_staged(const zarri_zip *zip, const char *staged, zarr_error *error);
/* The staged values go first: once the lock is free, their place is the next writer's. */
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_finish(zarri_zip *zip, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_start_writing(zarri_zip *zip, const zarr_store_options *options,
                                                      zarr_driver *driver, zarr_error *error);

/* ---- pack.c ---- */

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_clear_staged(zarri_zip *zip, zarr_error *error);
ZARRI_ZIP_PRIVATE zarr_status zarri_zip_pack(zarri_zip *zip, zarr_error *error);

#endif

#endif

/* ---- ports/src/zip/bytes.c ---- */
/* Reads from the outer store, which holds the archive and what is staged. */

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

/* ---- ports/src/zip/directory.c ---- */
/* Finds and loads the central directory. */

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

/* ---- ports/src/zip/entries.c ---- */
/* Reads, inflates and checks one entry. */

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

/* ---- ports/src/zip/guards.c ---- */
/* Refuses a change that would destroy what is not ours. */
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

/* ---- ports/src/zip/keys.c ---- */
/* Looks keys up in the directory, and chooses the store's root. */

static const char *zarri_zip_key(const zarri_zip *zip, size_t index) {
    return zip->entries[index].name + zip->root_size;
}

/* The first entry whose key starts with `size` bytes of `text` or sorts after them; with `past`, only the latter. */
static size_t zarri_zip_bound(const zarri_zip *zip, const char *text, size_t size, bool past) {
    size_t low = zip->first;
    for (size_t high = zip->end; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strncmp(zarri_zip_key(zip, middle), text, size) < (int)past) low = middle + 1;
        else high = middle;
    }
    return low;
}

ZARRI_ZIP_PRIVATE zarri_zip_entry *zarri_zip_find(const zarri_zip *zip, const char *text, size_t size) {
    const size_t end = zarri_zip_bound(zip, text, size, true);
    size_t at = zarri_zip_bound(zip, text, size, false);
    zarri_zip_enter(zip);
    while (at < end && zip->entries[at].gone) at++;
    zarri_zip_leave(zip);
    return at < end ? &zip->entries[at] : NULL;
}

/* The size of the one folder directly below the root, with its '/', if there is no metadata beside it. Else 0. */
static size_t zarri_zip_enclosing(const zarri_zip *zip, const char **folder) {
    size_t found = 0;
    for (size_t at = zip->first; at < zip->end;) {
        const char *key = zarri_zip_key(zip, at), *slash = strchr(key, '/');
        const size_t size = slash != NULL ? (size_t)(slash - key) + 1 : strlen(key) + 1;
        if (strcmp(key, "zarr.json") == 0 || strcmp(key, ".zgroup") == 0 || strcmp(key, ".zarray") == 0) return 0;
        if (slash != NULL && strncmp(key, "__MACOSX/", strlen("__MACOSX/")) != 0) {
            if (found != 0) return 0;
            found = size;
            *folder = key;
        }
        at = zarri_zip_bound(zip, key, size, true);
    }
    return found;
}

static void zarri_zip_descend(zarri_zip *zip, const char *folder, size_t size) {
    const size_t first = zarri_zip_bound(zip, folder, size, false);
    zip->end = zarri_zip_bound(zip, folder, size, true);
    zip->first = first;
    zip->root_size += size;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_choose_root(zarri_zip *zip, const char *given, zarr_error *error) {
    const char *folder = "";
    zip->end = zip->count;
    if (given == NULL && zip->entries != NULL) {
        for (size_t size; (size = zarri_zip_enclosing(zip, &folder)) > 0;) zarri_zip_descend(zip, folder, size);
        folder = zip->root_size > 0 ? zip->entries[zip->first].name : "";
    }
    zip->root = zarri_zip_join(zip, folder, zip->root_size, given != NULL ? given : "", "/", error);
    if (zip->root == NULL) return ZARR_ERR_MEMORY;
    const size_t size =
        zarri_zip_normalize_name(zip->root, (const uint8_t *)zip->root, strlen(zip->root), ZARRI_ZIP_FROM_UNIX);
    if (given != NULL) zarri_zip_descend(zip, zip->root, size);
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list_archive(const zarri_zip *zip, const char *prefix, zarr_key_visitor visit,
                                                     void *context, zarr_error *error) {
    const size_t skip = strlen(prefix), end = zarri_zip_bound(zip, prefix, skip, true);
    zarr_status status = ZARR_OK;
    for (size_t at = zarri_zip_bound(zip, prefix, skip, false); status == ZARR_OK && at < end;) {
        const char *key = zarri_zip_key(zip, at);
        const size_t length = strcspn(key + skip, "/"), size = skip + length + 1;
        at = zarri_zip_bound(zip, key, size, true);
        /* No listed key may lead out of a directory that it is copied to. */
        if ((length <= 2 && strspn(key + skip, ".") == length) || zarri_zip_find(zip, key, size) == NULL) continue;
        char *name = zarri_zip_join(zip, key + skip, length, "", "", error);
        status = name != NULL ? visit(context, name, key[size - 1] == '/') : ZARR_ERR_MEMORY;
        zarri_zip_release(zip, name);
    }
    return status;
}

/* ---- ports/src/zip/memory.c ---- */
/* The store's allocator and mutex. */

ZARRI_ZIP_PRIVATE void *zarri_zip_allocate(const zarri_zip *zip, uint64_t size, zarr_error *error) {
    void *memory = size < SIZE_MAX ? zip->allocator.allocate(zip->allocator.context, (size_t)size + (size == 0)) : NULL;
    if (memory == NULL) zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    if (memory == NULL && error != NULL) error->needed = size;
    return memory;
}

ZARRI_ZIP_PRIVATE void zarri_zip_release(const zarri_zip *zip, void *memory) {
    if (memory != NULL) zip->allocator.release(zip->allocator.context, memory);
}

ZARRI_ZIP_PRIVATE char *zarri_zip_join(const zarri_zip *zip, const char *a, size_t size, const char *b, const char *c,
                                       zarr_error *error) {
    char *joined = (char *)zarri_zip_allocate(zip, (uint64_t)size + strlen(b) + strlen(c) + 1, error);
    if (joined == NULL) return NULL;
    memcpy(joined, a, size);
    memcpy(joined + size, b, strlen(b) + 1);
    memcpy(joined + size + strlen(b), c, strlen(c) + 1);
    return joined;
}

ZARRI_ZIP_PRIVATE void zarri_zip_enter(const zarri_zip *zip) {
    if (zip->mutex.enter != NULL) zip->mutex.enter(zip->mutex.context);
}

ZARRI_ZIP_PRIVATE void zarri_zip_leave(const zarri_zip *zip) {
    if (zip->mutex.enter != NULL) zip->mutex.leave(zip->mutex.context);
}

/* ---- ports/src/zip/ome.c ---- */
/* What OME's RFC-9 recommends for a zipped OME-Zarr: the order of entries, and the archive's comment. */
#ifndef ZARR_NO_WRITE

/* The depth of a node's zarr.json. SIZE_MAX for any other entry. */
static size_t zarri_zip_metadata_depth(const char *name) {
    size_t depth = 0;
    for (const char *slash; (slash = strchr(name, '/')) != NULL; name = slash + 1) depth++;
    return strcmp(name, "zarr.json") == 0 ? depth : SIZE_MAX;
}

ZARRI_ZIP_PRIVATE int zarri_zip_metadata_first(const void *left, const void *right) {
    const size_t a = zarri_zip_metadata_depth(((const zarri_zip_entry *)left)->name);
    const size_t b = zarri_zip_metadata_depth(((const zarri_zip_entry *)right)->name);
    return a != b ? (a > b) - (a < b) : zarri_zip_order(left, right);
}

ZARRI_ZIP_PRIVATE bool zarri_zip_is_ozx(const zarri_zip *zip) {
    const char *extension = strrchr(zip->key, '.');
    return extension != NULL && (strcmp(extension, ".ozx") == 0 || strcmp(extension, ".OZX") == 0);
}

/* Sets `*text` to the root's metadata with a NUL after it, which the caller releases. */
static zarr_status zarri_zip_load_root(zarri_zip *zip, char **text, size_t *size, zarr_error *error) {
    const zarr_read_hint whole = {UINT64_MAX, false};
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_ZIP_TRY(zarri_zip_open(zip, "zarr.json", &whole, &value, error));
    zarr_status status = ZARR_ERR_MEMORY;
    *text = (char *)zarri_zip_allocate(zip, value.size + 1, error);
    *size = (size_t)value.size;
    if (*text != NULL) {
        const zarr_range all = {0, *size, *text};
        if (value.bytes != NULL) memcpy(*text, value.bytes, *size);
        status = value.bytes != NULL ? ZARR_OK : zarri_zip_read(zip, &value, &all, 1, error);
        (*text)[*size] = '\0';
    }
    zarri_zip_close(zip, &value);
    return status;
}

static zarr_status zarri_zip_set_ome_comment(zarri_zip *zip, const char *version, zarr_error *error) {
    char start[64] = "{\"ome\":{\"version\":";
    const size_t size = strlen(start) + zarr_json_size(version);
    if (zarr_json_type(version) != ZARR_JSON_STRING || size > sizeof start) return ZARR_OK;
    memcpy(start + strlen(start), version, zarr_json_size(version));
    zarri_zip_release(zip, zip->comment);
    zip->comment =
        zarri_zip_join(zip, start, size, ",\"zipFile\":{\"centralDirectory\":{\"jsonFirst\":true}}}}", "", error);
    if (zip->comment == NULL) return ZARR_ERR_MEMORY;
    zip->comment_size = strlen(zip->comment);
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_add_ome_comment(zarri_zip *zip, zarr_error *error) {
    const char *root = NULL;
    char *text = NULL;
    size_t size = 0;
    if (!zarri_zip_is_ozx(zip) || zip->comment_size > 0 || zip->root_size > 0) return ZARR_OK;
    zarr_status status = zarri_zip_load_root(zip, &text, &size, error);
    if (status == ZARR_OK && zarr_json_check(text, size, ZARR_JSON_ALLOW_NAN, &root, NULL) == ZARR_OK) {
        const char *ome = zarr_json_member(zarr_json_member(root, "attributes"), "ome");
        status = zarri_zip_set_ome_comment(zip, zarr_json_member(ome, "version"), error);
    }
    zarri_zip_release(zip, text);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

#endif

/* ---- ports/src/zip/pack.c ---- */
/* Writes a new archive from the old entries and the staged values. */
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

/* ---- ports/src/zip/read.c ---- */
/* The driver's open, read and list. A value in the archive counts until its entry is gone; then the staged one does. */

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_staged_key(const zarri_zip *zip, const char *key, char **staged,
                                                   zarr_error *error) {
    *staged = NULL;
    if (zip->process != ZARRI_ZIP_PROCESS())
        return zarr_error_set(error, ZARR_ERR_PERMISSION, zip->key,
                              "an archive that is being written belongs to the process that opened it");
    *staged = zarri_zip_join(zip, "", 0, zip->staging, key, error);
    return *staged != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open_staged(const zarri_zip *zip, const char *key, const zarr_read_hint *hint,
                                                    zarr_value *value, zarr_error *error) {
    char *staged;
    ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, key, &staged, error));
    zarr_value *inner = (zarr_value *)zarri_zip_allocate(zip, sizeof *inner, error);
    zarr_status status = ZARR_ERR_MEMORY;
    if (inner != NULL) {
        memset(inner, 0, sizeof *inner);
        status = zip->outer->open(zip->outer->context, staged, hint, inner, error);
        *value = *inner;
        value->handle = inner;
        value->room[0] = 0;
    }
    if (status != ZARR_OK) zarri_zip_release(zip, inner);
    zarri_zip_release(zip, staged);
    return status;
}

/* Whether an absent key may be there in a code page: its first name beyond ASCII is one that no entry has. */
static bool zarri_zip_may_be_in_code_page(const zarri_zip *zip, const char *key) {
    size_t size = 0;
    if (!zip->has_code_page) return false;
    while (key[size] != '\0' && (uint8_t)key[size] < 0x80) size++;
    return key[size] != '\0' && zarri_zip_find(zip, key, size + strcspn(key + size, "/") + 1) == NULL;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_open(void *context, const char *key, const zarr_read_hint *hint,
                                             zarr_value *value, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarri_zip_entry *entry = zarri_zip_find(zip, key, strlen(key) + 1);
    if (entry != NULL) return zarri_zip_open_entry(zip, entry, hint, value, error);
    if (zarri_zip_may_be_in_code_page(zip, key))
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL,
                              "the archive has names in a code page that it does not state; zip it again as UTF-8");
    return zip->staging != NULL ? zarri_zip_open_staged(zip, key, hint, value, error) : ZARR_ERR_NOT_FOUND;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_read(void *context, const zarr_value *value, const zarr_range *ranges,
                                             size_t count, zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zarr_range moved[32];
    if (value->room[0] == 0) return zarri_zip_read_outer(zip, (const zarr_value *)value->handle, ranges, count, error);
    while (count > 0) {
        size_t taken = 0;
        for (; taken < sizeof moved / sizeof moved[0] && count > 0; taken++, count--) {
            moved[taken] = *ranges++;
            moved[taken].offset += value->room[0];
        }
        ZARRI_ZIP_TRY(zarri_zip_read_outer(zip, &zip->archive, moved, taken, error));
    }
    return ZARR_OK;
}

ZARRI_ZIP_PRIVATE void zarri_zip_close(void *context, zarr_value *value) {
    const zarri_zip *zip = (const zarri_zip *)context;
    if (value->room[0] == 0) zarri_zip_close_outer(zip, (zarr_value *)value->handle);
    zarri_zip_release(zip, value->handle);
}

typedef struct zarri_zip_listing {
    const zarri_zip *zip;
    const char *prefix;
    zarr_key_visitor visit;
    void *context;
    zarr_error *error;
} zarri_zip_listing;

/* Leaves out what the archive will list. */
static zarr_status zarri_zip_visit_staged(void *context, const char *name, bool is_prefix) {
    const zarri_zip_listing *listing = (const zarri_zip_listing *)context;
    const zarri_zip *zip = listing->zip;
    char *key =
        zarri_zip_join(zip, listing->prefix, strlen(listing->prefix), name, is_prefix ? "/" : "", listing->error);
    if (key == NULL) return ZARR_ERR_MEMORY;
    const bool archived = zarri_zip_find(zip, key, strlen(key) + !is_prefix) != NULL;
    zarri_zip_release(zip, key);
    return archived ? ZARR_OK : listing->visit(listing->context, name, is_prefix);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                             void *visit_context, zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zarri_zip_listing listing = {zip, prefix, visit, visit_context, error};
    char *staged;
    (void)flags;
    if (zip->staging != NULL) {
        ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, prefix, &staged, error));
        const zarr_status status =
            zip->outer->list(zip->outer->context, staged, 0, zarri_zip_visit_staged, &listing, error);
        zarri_zip_release(zip, staged);
        if (status != ZARR_OK) return status;
    }
    return zarri_zip_list_archive(zip, prefix, visit, visit_context, error);
}

/* ---- ports/src/zip/staging.c ---- */
/* Keeps changes beside the archive until the store closes. They are never synced: after a crash they are of no use. */
#ifndef ZARR_NO_WRITE

typedef struct zarri_zip_writer {
    zarr_batch batch;
    char *staged;
    void *inner;
} zarri_zip_writer;

static zarr_status zarri_zip_end_batch(const zarri_zip *zip, zarr_batch *batch, zarr_status status, zarr_error *error) {
    if (zip->outer->barrier == NULL) return status;
    const zarr_status synced = zip->outer->barrier(zip->outer->context, batch, status == ZARR_OK ? error : NULL);
    return status != ZARR_OK ? status : synced;
}

static void zarri_zip_supersede(zarri_zip *zip, const char *key, bool is_new) {
    zarri_zip_entry *entry = zarri_zip_find(zip, key, strlen(key) + 1);
    zarri_zip_enter(zip);
    if (entry != NULL) entry->gone = true;
    zip->changed = zip->changed || is_new || entry != NULL;
    zarri_zip_leave(zip);
}

static zarr_status zarri_zip_end_writer(const zarri_zip *zip, zarri_zip_writer *writer, zarr_status status,
                                        zarr_error *error) {
    status = zarri_zip_end_batch(zip, &writer->batch, status, error);
    zarri_zip_release(zip, writer->staged);
    zarri_zip_release(zip, writer);
    return status;
}

static zarr_status zarri_zip_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                   zarr_error *error) {
    const zarri_zip *zip = (const zarri_zip *)context;
    if (zip->root_size + strlen(key) > UINT16_MAX)
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "a name in a zip archive has at most 65535 bytes");
    zarri_zip_writer *writer = (zarri_zip_writer *)zarri_zip_allocate(zip, sizeof *writer, error);
    if (writer == NULL) return ZARR_ERR_MEMORY;
    memset(writer, 0, sizeof *writer);
    writer->batch.lock_timeout_ms = batch->lock_timeout_ms;
    zarr_status status = zarri_zip_staged_key(zip, key, &writer->staged, error);
    if (status == ZARR_OK)
        status = zip->outer->begin(zip->outer->context, &writer->batch, writer->staged, &writer->inner, error);
    if (status != ZARR_OK) return zarri_zip_end_writer(zip, writer, status, error);
    *handle = writer;
    return ZARR_OK;
}

static zarr_status zarri_zip_write(void *context, void *writer, const void *data, size_t size, zarr_error *error) {
    const zarr_driver *outer = ((const zarri_zip *)context)->outer;
    return outer->write(outer->context, ((zarri_zip_writer *)writer)->inner, data, size, error);
}

static zarr_status zarri_zip_patch(void *context, void *writer, uint64_t offset, const void *data, size_t size,
                                   zarr_error *error) {
    const zarr_driver *outer = ((const zarri_zip *)context)->outer;
    return outer->patch(outer->context, ((zarri_zip_writer *)writer)->inner, offset, data, size, error);
}

static zarr_status zarri_zip_commit(void *context, void *handle, const zarr_condition *condition, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarri_zip_writer *writer = (zarri_zip_writer *)handle;
    const zarr_status status = zip->outer->commit(zip->outer->context, writer->inner, NULL, error);
    (void)condition;
    if (status == ZARR_OK) zarri_zip_supersede(zip, writer->staged + strlen(zip->staging), true);
    return zarri_zip_end_writer(zip, writer, status, error);
}

static void zarri_zip_abort(void *context, void *handle) {
    const zarri_zip *zip = (const zarri_zip *)context;
    zip->outer->abort(zip->outer->context, ((zarri_zip_writer *)handle)->inner);
    zarri_zip_end_writer(zip, (zarri_zip_writer *)handle, ZARR_OK, NULL);
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_remove_staged(const zarri_zip *zip, const char *staged, zarr_error *error) {
    zarr_batch batch = ZARR_ZERO_INIT;
    return zarri_zip_end_batch(zip, &batch, zip->outer->remove(zip->outer->context, &batch, staged, NULL, error),
                               error);
}

static zarr_status zarri_zip_remove(void *context, zarr_batch *batch, const char *key, const zarr_condition *condition,
                                    zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    char *staged;
    (void)batch;
    (void)condition;
    ZARRI_ZIP_TRY(zarri_zip_staged_key(zip, key, &staged, error));
    const zarr_status status = zarri_zip_remove_staged(zip, staged, error);
    if (status == ZARR_OK) zarri_zip_supersede(zip, key, false);
    zarri_zip_release(zip, staged);
    return status;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_finish(zarri_zip *zip, zarr_error *error) {
    const bool publishes = zip->changed && !zip->discarded;
    zarr_status status = publishes ? zarri_zip_pack(zip, error) : ZARR_OK;
    zarri_zip_clear_staged(zip, NULL);
    if (publishes && status == ZARR_OK && zip->updates) status = zarri_zip_check_unchanged(zip, error);
    zarri_zip_close_archive(zip); /* Not every system can replace an open file. */
    if (publishes && status == ZARR_OK) status = zip->outer->commit(zip->outer->context, zip->writer, NULL, error);
    else zip->outer->abort(zip->outer->context, zip->writer);
    const zarr_status synced = zarri_zip_end_batch(zip, &zip->batch, status, error);
    if (synced == status) return status;
    if (error != NULL) error->status = ZARR_ERR_OUTCOME_UNKNOWN;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

ZARRI_ZIP_PRIVATE zarr_status zarri_zip_start_writing(zarri_zip *zip, const zarr_store_options *options,
                                                      zarr_driver *driver, zarr_error *error) {
    const zarr_driver *outer = zip->outer;
    if (outer == NULL || outer->begin == NULL || outer->list == NULL || (outer->promises & ZARR_STORE_BEGIN_LOCKS) == 0)
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key,
                              "a zip archive can be written only in a directory that is not read_only");
    char *staging = zarri_zip_join(zip, "", 0, zip->key, ".__staged.partial/", error);
    if (staging == NULL) return ZARR_ERR_MEMORY;
    zip->batch.durable = !options->no_sync;
    zip->batch.lock_timeout_ms = options->lock_timeout_ms;
    zarr_status status = zarri_zip_check_staging(zip, staging, error);
    if (status == ZARR_OK) status = outer->begin(outer->context, &zip->batch, zip->key, &zip->writer, error);
    if (status != ZARR_OK) {
        zarri_zip_release(zip, staging);
        return zarri_zip_end_batch(zip, &zip->batch, status, error);
    }
    zip->staging = staging;
    zip->process = ZARRI_ZIP_PROCESS();
    driver->begin = zarri_zip_begin;
    driver->write = zarri_zip_write;
    driver->patch = outer->patch != NULL ? zarri_zip_patch : NULL;
    driver->commit = zarri_zip_commit;
    driver->abort = zarri_zip_abort;
    driver->remove = zarri_zip_remove;
    return zarri_zip_clear_staged(zip, error);
}

#endif

/* ---- ports/src/zip/store.c ---- */
/* Opens and closes the store. */

#ifndef ZARR_NO_OS
static void *zarri_zip_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_zip_free(void *context, void *memory) {
    (void)context;
    free(memory);
}
#endif

/* A forked child leaves the writer alone, since ending it would remove its parent's file. */
static zarr_status zarri_zip_destroy(void *context, zarr_error *error) {
    zarri_zip *zip = (zarri_zip *)context;
    zarr_status status = ZARR_OK;
    (void)error;
#ifndef ZARR_NO_WRITE
    if (zip->staging != NULL && zip->process == ZARRI_ZIP_PROCESS()) status = zarri_zip_finish(zip, error);
#endif
    zarri_zip_close_archive(zip);
    zarr_store_close(zip->own_outer, NULL);
    void *const owned[] = {zip->key, zip->names, zip->comment, zip->entries, zip->root, zip->staging, zip};
    for (size_t i = 0; i < sizeof owned / sizeof owned[0]; i++) zarri_zip_release(zip, owned[i]);
    return status;
}

static zarr_status zarri_zip_open_archive(zarri_zip *zip, uint32_t mode, zarr_error *error) {
    const zarr_read_hint tail = {ZARRI_ZIP_TAIL_SIZE, true};
    if (zip->outer == NULL) return zarri_zip_load(zip, error);
    const zarr_status status = zip->outer->open(zip->outer->context, zip->key, &tail, &zip->archive, error);
    zip->archive_is_open = status == ZARR_OK;
    if (mode == ZARR_ZIP_UPDATE && (status == ZARR_ERR_NOT_FOUND || (status == ZARR_OK && zip->archive.size == 0)))
        return ZARR_OK;
    if (status == ZARR_ERR_NOT_FOUND) return zarr_error_set(error, status, zip->key, "there is no such zip archive");
    ZARRI_ZIP_TRY(status);
    ZARRI_ZIP_TRY(zarri_zip_load(zip, error));
#ifndef ZARR_NO_WRITE
    if (mode == ZARR_ZIP_UPDATE) return zarri_zip_check_updatable(zip, error);
#endif
    return ZARR_OK;
}

static zarr_status zarri_zip_set_up(zarr_store **store, zarri_zip *zip, const zarr_zip_options *zip_options,
                                    zarr_store_options *options, zarr_error *error) {
    const uint32_t mode = zip_options->mode;
    zarr_driver driver = ZARR_ZERO_INIT;
    const bool remote = zip->outer != NULL && (zip->outer->promises & ZARR_STORE_REMOTE) != 0;
    zip->piece = remote && mode == ZARR_ZIP_READ ? +ZARRI_ZIP_REMOTE_PIECE : +ZARRI_ZIP_PIECE;
    if (mode > ZARR_ZIP_REPLACE || (mode != ZARR_ZIP_READ && options->read_only))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, zip->key, "the mode is not valid, or contradicts read_only");
#ifndef ZARR_NO_WRITE
    if (mode != ZARR_ZIP_READ) ZARRI_ZIP_TRY(zarri_zip_start_writing(zip, options, &driver, error));
#else
    if (mode != ZARR_ZIP_READ) return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, zip->key, "built with ZARR_NO_WRITE");
#endif
    if (mode != ZARR_ZIP_REPLACE) ZARRI_ZIP_TRY(zarri_zip_open_archive(zip, mode, error));
    ZARRI_ZIP_TRY(zarri_zip_choose_root(zip, zip_options->root, error));
    zip->max_inflated_bytes =
        zip_options->max_inflated_bytes != 0 ? zip_options->max_inflated_bytes : ZARR_DEFAULT_MAX_CHUNK_BYTES;
    options->unchanging = options->unchanging || mode == ZARR_ZIP_READ;
#ifndef ZARR_NO_OS
    options->locks = NULL; /* The built-in ones bring the mutex. */
#endif
    driver.context = zip;
    driver.promises = ZARR_STORE_IN_PROCESS;
    driver.request_bytes = zip->outer != NULL ? zip->outer->request_bytes : 0;
    driver.gap_bytes = zip->outer != NULL ? zip->outer->gap_bytes : 0;
    driver.open = zarri_zip_open;
    driver.read = zarri_zip_read;
    driver.close = zarri_zip_close;
    driver.list = zarri_zip_list;
    driver.destroy = zarri_zip_destroy;
    ZARRI_ZIP_TRY(zarr_store_open(store, &driver, options, error));
    zip->mutex = zarr_store_driver(*store)->locks;
    zip->changed = mode == ZARR_ZIP_REPLACE;
    zip->updates = mode == ZARR_ZIP_UPDATE;
    return ZARR_OK;
}

/* `start` has the outer store or the archive's bytes. */
static zarr_status zarri_zip_open_store(zarr_store **store, zarri_zip start, const char *key,
                                        const zarr_zip_options *zip_options, const zarr_store_options *options,
                                        zarr_error *error) {
    const zarr_zip_options defaults = ZARR_ZERO_INIT;
    zarr_store_options settled = ZARR_ZERO_INIT;
    if (options != NULL) settled = *options;
#ifndef ZARR_NO_OS
    start.allocator.allocate = zarri_zip_malloc;
    start.allocator.release = zarri_zip_free;
#endif
    if (settled.allocator != NULL) start.allocator = *settled.allocator;
    if (store != NULL) *store = NULL;
    if (store == NULL || key == NULL || (start.outer == NULL && start.archive.bytes == NULL) ||
        start.allocator.allocate == NULL || start.allocator.release == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the store, the archive or the allocator is NULL");
    zarri_zip *zip = (zarri_zip *)zarri_zip_allocate(&start, sizeof *zip, error);
    if (zip == NULL) return ZARR_ERR_MEMORY;
    *zip = start;
    zip->key = zarri_zip_join(zip, "", 0, key, "", error);
    const zarr_status status =
        zip->key != NULL ? zarri_zip_set_up(store, zip, zip_options != NULL ? zip_options : &defaults, &settled, error)
                         : ZARR_ERR_MEMORY;
    if (status != ZARR_OK) zarri_zip_destroy(zip, NULL);
    return status;
}

ZARR_API zarr_status zarr_store_open_zip_memory(zarr_store **store, const void *bytes, size_t size,
                                                const zarr_zip_options *zip_options, const zarr_store_options *options,
                                                zarr_error *error) {
    zarri_zip start = ZARR_ZERO_INIT;
    start.archive.bytes = bytes;
    start.archive.size = size;
    return zarri_zip_open_store(store, start, "zip", zip_options, options, error);
}

ZARR_API zarr_status zarr_store_open_zip_in(zarr_store **store, zarr_store *outer, const char *key,
                                            const zarr_zip_options *zip_options, const zarr_store_options *options,
                                            zarr_error *error) {
    zarri_zip start = ZARR_ZERO_INIT;
    if (outer != NULL) start.outer = zarr_store_driver(outer);
    return zarri_zip_open_store(store, start, key, zip_options, options, error);
}

static zarri_zip *zarri_zip_of(const zarr_store *store) {
    const zarr_driver *driver = store != NULL ? zarr_store_driver(store) : NULL;
    return driver != NULL && driver->open == zarri_zip_open ? (zarri_zip *)driver->context : NULL;
}

#ifndef ZARR_NO_OS
ZARR_API zarr_status zarr_store_open_zip(zarr_store **store, const char *path, const zarr_zip_options *zip_options,
                                         const zarr_store_options *options, zarr_error *error) {
    zarr_store_options outer_options = ZARR_ZERO_INIT;
    zarr_store *outer;
    char folder[4096] = ".";
    const char *name = path != NULL ? path : "";
    for (const char *at = name; *at != '\0'; at++) {
#ifdef _WIN32
        if (*at == '\\') name = at + 1;
#endif
        if (*at == '/') name = at + 1;
    }
    if (store != NULL) *store = NULL;
    if (store == NULL || *name == '\0')
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, path, "a store and the path of a file are needed");
    if (name - path >= (ptrdiff_t)sizeof folder)
        return zarr_error_set(error, ZARR_ERR_LIMIT, path, "the path exceeds 4095 bytes");
    if (name != path) memcpy(folder, path, (size_t)(name - path));
    if (options != NULL) outer_options.allocator = options->allocator;
    ZARRI_ZIP_TRY(zarr_store_open_dir(&outer, folder, &outer_options, error));
    const zarr_status status = zarr_store_open_zip_in(store, outer, name, zip_options, options, error);
    if (status == ZARR_OK) ((zarri_zip *)zarr_store_driver(*store)->context)->own_outer = outer;
    else zarr_store_close(outer, NULL);
    return status;
}
#endif

ZARR_API const char *zarr_zip_root(const zarr_store *store) {
    const zarri_zip *zip = zarri_zip_of(store);
    return zip != NULL ? zip->root : NULL;
}

ZARR_API void zarr_zip_discard(zarr_store *store) {
    zarri_zip *zip = zarri_zip_of(store);
    if (zip != NULL) zip->discarded = true;
}
#endif
