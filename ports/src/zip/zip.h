/* What the sources of the zip store share. */
#ifndef ZARRI_ZIP_H
#define ZARRI_ZIP_H
#include "public.h"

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
