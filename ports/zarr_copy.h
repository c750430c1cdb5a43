/* Copies an array or a tree between zarr.h stores, as it is or into another layout. In one file, define
 * ZARR_COPY_IMPLEMENTATION before including this header. It needs a build without ZARR_TINY and ZARR_NO_WRITE.
 *
 *     zarr_copy(card, "station", bucket, "2031/station", NULL, NULL, &error);
 *
 * A copy gives all of the source, or names what it left out. Files that are no part of Zarr are copied too.
 * All that can be refused is refused before the target changes, and no node appears there until all values have
 * arrived. After an interruption the same call resumes. docs/copy.md has the details.
 *
 * Memory comes from the target's allocator. Syncing, locks and threads follow the target's options. */
#ifndef ZARR_COPY_INCLUDED
#define ZARR_COPY_INCLUDED
#include "zarr.h"

#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)

/* This key is in the target's folder while a copy is unfinished. */
#define ZARR_COPY_MARKER "zarr-copy.partial"

/* How one array is stored. The fields up to `checksum` are as in zarr_array_desc. */
typedef struct zarr_copy_layout {
    uint64_t chunks[ZARR_MAX_RANK];
    uint64_t shards[ZARR_MAX_RANK];
    const char *dims[ZARR_MAX_RANK]; /* They must last until the copy returns. */
    uint32_t codec;
    int32_t level;
    uint32_t shuffle;
    bool checksum;
    /* The source's shards are dropped if the new chunks or the format do not allow them. This refuses instead. */
    bool exact_shards;
    /* The source's compressor stays if its codecs are more than these fields can say, and v3 gets gzip for zlib and
     * Blosc for lz4. This insists on `codec`, even where it is what the source has. */
    bool exact_codec;
    /* Another type for numbers, which are converted as by zarr_convert. The fill value and the mark for missing values
     * are too. One that does not fit is ZARR_ERR_OVERFLOW. 0: the source's. */
    uint32_t dtype;
    zarr_region region; /* The part to copy, which starts as the whole array. Its counts become the shape. */
} zarr_copy_layout;

/* Storage for a rechunk's intermediate, such as a file without a name. It needs about the stored size of one array.
 * Each array's writes start at offset 0 and follow each other. Nothing in it is of use after the call. */
typedef struct zarr_copy_temporary {
    void *context;
    zarr_status (*write)(void *context, uint64_t offset, const void *bytes, size_t size, zarr_error *error);
    zarr_status (*read)(void *context, uint64_t offset, void *out, size_t size, zarr_error *error);
} zarr_copy_temporary;

/* The callbacks run on the calling thread. */
typedef struct zarr_copy_options {
    /* ZARR_FAIL_IF_EXISTS, or ZARR_OVERWRITE: deletes the array or group at the target first. Other files in it stay,
     * unless the source has one of the same name. */
    uint32_t if_exists;
    uint32_t format; /* 2 or 3. 0: that of the group around the target, or else each node's own. */
    void *context;   /* For the callbacks. */
    /* Called for each array, with its path in the source and its present layout. If that or the format changes, the
     * values are encoded anew. Otherwise chunks are moved byte for byte, which also works without their codecs. */
    zarr_status (*choose_layout)(void *context, const char *path, const zarr_array_info *array,
                                 zarr_copy_layout *layout, zarr_error *error);
    /* Receives a key of the source that is not copied, or not all of it, and the reason. Return false to stop with
     * ZARR_ERR_CANCELLED. NULL: the copy fails with ZARR_ERR_UNSUPPORTED rather than leave anything out. */
    bool (*left_out)(void *context, const char *key, const char *reason);
    /* Sees each key that will be read, before the target changes. Any status but ZARR_OK becomes the copy's. */
    zarr_status (*check_source)(void *context, const char *key, zarr_error *error);
    /* `done` of `total` equal steps are made. Return false to stop with ZARR_ERR_CANCELLED. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
    /* Says which source this is, such as its URL: a copy is resumed only under the same name. Changed files of a
     * directory are noticed. For any other source, change the name when its chunks change, or leave it NULL to start
     * over. */
    const char *source_name;
    uint32_t threads;   /* That encode. 0: the target's setting. */
    uint32_t transfers; /* The objects that are moved at once. 0: as `threads`. */
    /* The most bytes that the copy's buffers take. Less than it needs is ZARR_ERR_LIMIT, before the target changes.
     * 0: boxes of up to 64 MiB, or as large as the layouts need. */
    uint64_t memory;
    /* With it, chunks that cross (maps into time series) take two passes. NULL: one pass for each box. */
    const zarr_copy_temporary *temporary;
} zarr_copy_options;

typedef struct zarr_copy_result {
    uint64_t nodes;        /* Arrays and groups. */
    uint64_t objects;      /* Chunks and shards in the target. */
    uint64_t files;        /* That are no part of Zarr. */
    bool resumed;          /* It went on from an interrupted copy. */
    bool source_failed;    /* The error's key is one of the source, not of the target. */
    uint64_t least_memory; /* If `memory` was set: the least that will do, also after a refusal. */
} zarr_copy_result;

/* Copies the node at `from_path`, with all that is below it. The groups above `to_path` are created. The two stores may
 * be the same. A source that only grows meanwhile is copied as it was at the start, and a dataset as of its last whole
 * commit. `options` and `result` may be NULL.
 * Returns ZARR_ERR_EXISTS if the target holds what is not the copy's to remove, ZARR_ERR_ARGUMENT if one path lies in
 * the other, and ZARR_ERR_STALE if an array of the source was shrunk or replaced meanwhile. The target must be able to
 * list. */
ZARR_API zarr_status zarr_copy(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_copy_options *options, zarr_copy_result *result, zarr_error *error);

/* An array that is not in a Zarr store, such as a file of another format. */
typedef struct zarr_copy_reader {
    void *context;
    const zarr_array_desc *desc; /* Of the array to make. Its type must have a fixed size. */
    /* Fills `out` with all of the region's values, which are `size` bytes. */
    zarr_status (*read)(void *context, const zarr_region *region, void *out, size_t size, zarr_error *error);
    bool order_f; /* In `out`, and where the values come from, the first axis varies fastest. */
} zarr_copy_reader;

/* zarr_copy from a reader. It does not call choose_layout. */
ZARR_API zarr_status zarr_copy_from_reader(const zarr_copy_reader *reader, zarr_store *to, const char *to_path,
                                           const zarr_copy_options *options, zarr_copy_result *result,
                                           zarr_error *error);

#endif
#endif

/* ---- ports/src/copy/sync_public.h ---- */
/* A sync brings a target up to date, and sends only what differs. It is an upload, not a mirror: rows that the source
 * has trimmed stay in the target, and so do nodes and files that it has lost. docs/sync.md has the details. */
#ifndef ZARR_SYNC_INCLUDED
#define ZARR_SYNC_INCLUDED

#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)

/* This key in the target's folder says what has been sent. Losing it costs a comparison. */
#define ZARR_SYNC_MANIFEST ".zsync"

/* Of one pass. Objects are chunks, shards, metadata and other files, but not the manifest. */
typedef struct zarr_sync_result {
    uint64_t sent;      /* Objects written to the target, */
    uint64_t bytes;     /* and their size. */
    uint64_t removed;   /* Objects removed from it. A whole node counts as one. */
    uint64_t compared;  /* Objects read from it, since the manifest did not know them. */
    bool source_failed; /* The error's key is one of the source, not of the target. */
} zarr_sync_result;

/* The callbacks run on the calling thread. */
typedef struct zarr_sync_options {
    void *context; /* For the callbacks. */
    /* As in zarr_copy_options. The second sees metadata and other files, but no chunks. */
    bool (*left_out)(void *context, const char *key, const char *reason);
    zarr_status (*check_source)(void *context, const char *key, zarr_error *error);
    /* `done` of `total` objects are compared, and then sent. Return false to stop with ZARR_ERR_CANCELLED. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
    /* Called after each pass, also one that failed. Wait, and return true for another. A pass that follows a good one
     * does not list the target, and asks nothing of it unless the source has changed. NULL: one pass. */
    bool (*again)(void *context, const zarr_sync_result *pass, const zarr_error *error);
    /* Says which source this is, such as its URL. A target that was last synced under another name, or never, must
     * prove by its values that it holds the same data. With NULL it must always do so. */
    const char *source_name;
    uint32_t transfers; /* The objects that are moved at once. 0: the target's threads. */
    bool delete_lost;   /* Also removes the rows and nodes that the source lacks, and files that a sync has sent. */
    bool adopt;         /* Takes the target for the same data even if its values or coordinates disagree. */
} zarr_sync_options;

/* Makes the node at `to_path` hold all that the one at `from_path` does, in the same layout. The target may be absent,
 * or the work of an earlier sync or copy. Chunks go before metadata, so the target opens at every moment, and a dataset
 * shows whole commits. After an interruption the same call goes on. `options` and `result` may be NULL. The status and
 * the result are the last pass's.
 * Returns ZARR_ERR_EXISTS, before anything is written, if the target holds other data: another layout, more rows, other
 * coordinates, or mostly other values. Returns ZARR_ERR_STALE if an array of the source was shrunk or replaced
 * meanwhile, and ZARR_ERR_CONFLICT if another sync got in between; then call it again. The target must be able to list,
 * and on S3 must honour conditions unless it has single_writer.
 * Memory, from the target's allocator, grows with the number of objects. */
ZARR_API zarr_status zarr_sync(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_sync_options *options, zarr_sync_result *result, zarr_error *error);

#endif
#endif

#if defined(ZARR_COPY_IMPLEMENTATION) && !defined(ZARR_COPY_IMPLEMENTED)
#define ZARR_COPY_IMPLEMENTED
#if !defined(ZARR_TINY) && !defined(ZARR_NO_WRITE)
#define ZARRI_COPIER_PRIVATE static

/* ---- ports/src/copy/api.c ---- */
/* The public functions. */

/* ---- ports/src/copy/copier.h ---- */
/* What the parts of a copy share.
 *
 * A copy first takes an inventory of the source, and lays the target's metadata out in a draft, which is a memory
 * store. Then it moves the chunks. Those that are encoded anew pass through the draft too. The metadata goes last. A
 * "name" is a key or path below the root of the copy. It is the same in the source, the draft and the target. */
#ifndef ZARRI_COPIER_H
#define ZARRI_COPIER_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ZARRI_COPIER_PRIVATE
#define ZARRI_COPIER_PRIVATE extern
#endif
#if (defined(__GNUC__) || defined(__clang__)) && !defined(_WIN32)
#define ZARRI_COPIER_FORMAT(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define ZARRI_COPIER_FORMAT(at)
#endif

#define ZARRI_COPIER_TRY(expression)                                                                                   \
    do {                                                                                                               \
        const zarr_status zarri_tried = (expression);                                                                  \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)
#define ZARRI_COPIER_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ZARRI_COPIER_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ZARRI_COPIER_MAX(a, b) ((a) > (b) ? (a) : (b))

#define ZARRI_COPIER_PLAN "zarr-copy.plan.partial"
#define ZARRI_COPIER_UNFINISHED ".unfinished.1" /* The library's mark of an interrupted deletion. */

/* A list that grows. Lists that are sorted or searched have items that start with their name. */
typedef struct zarri_copier_list {
    void *items;
    size_t count, capacity;
} zarri_copier_list;

/* How an array's chunks or shards are named. */
typedef struct zarri_copier_grid {
    bool is_known;
    bool prefixed;  /* With "c". */
    char separator; /* 0: '.' or '/', since v2 need not declare it. */
    uint32_t rank;
    const uint64_t *cells;   /* Along each axis, the most that there can be. */
    const uint64_t *lengths; /* Of each cell. NULL unless the grid is regular. */
} zarri_copier_grid;

/* Sums of hashes over a set of stored objects, in any order. */
typedef struct zarri_copier_tally {
    uint64_t count, names, versions;
} zarri_copier_tally;

/* The stored objects of one array of the source, at one time. An append may change those that reach past the shape. */
typedef struct zarri_copier_survey {
    uint64_t count;
    uint64_t all, past_any_axis; /* Sums of hashes. */
    uint64_t *past_axis;         /* The same for each axis. */
    double bytes;
} zarri_copier_survey;

/* Where the copied region lies in an array of the source. */
typedef struct zarri_copier_window {
    const uint64_t *source_shape;
    uint64_t start[ZARR_MAX_RANK], step[ZARR_MAX_RANK];
} zarri_copier_window;

typedef struct zarri_copier_node {
    const char *name;
    uint32_t kind, source_format;
    bool is_behind_link;
    uint64_t version; /* Of its metadata, from before that was read. */
    zarr_node *source;
    zarr_node *commit;     /* For a dataset: the group as of the commit that is copied. */
    const char *tried_dim; /* Along which that commit was last looked for. */

    /* The rest of the source is for arrays. */
    zarr_array *array;      /* NULL if this build cannot decode it. */
    const char *unreadable; /* Why not. */
    uint32_t rank;
    uint64_t *shape; /* What is copied. */
    bool has_other_shape, is_in_dataset;
    const zarri_copier_window *window; /* NULL unless that is a region. */
    uint32_t source_dtype, source_codec, source_shuffle;
    const void *source_fill; /* In the target's type. */
    zarri_copier_grid source_grid;
    zarri_copier_survey survey;

    uint32_t format; /* In the target, like all that follows. */
    bool is_consolidated;
    bool is_recoded;   /* Else its chunks are moved as they are. */
    bool skips_absent; /* Both sides read an absent chunk alike. */
    zarri_copier_grid grid;
    uint32_t dtype;     /* 0: the source's. */
    uint64_t box_bytes; /* The most values that memory allows in a box. */
    size_t value_size;  /* What one is taken to need in memory. */
    uint64_t *block;    /* The lengths of what is encoded between two checkpoints: whole chunks or shards. */
    uint64_t found;     /* The objects that an interrupted copy left after its last checkpoint. */
} zarri_copier_node;

typedef struct zarri_copier_file {
    const char *name;
    uint64_t sample; /* A hash of its size and its start. */
} zarri_copier_file;

typedef struct zarri_copier_omission {
    const char *name, *reason;
} zarri_copier_omission;

/* What is below a node. */
typedef struct zarri_copier_tree {
    zarr_store *store;
    const char *root;
    bool lists;
    zarri_copier_list nodes, files; /* Sorted, so a group comes before its children. */
    zarri_copier_list omissions;
} zarri_copier_tree;

typedef struct zarri_copier_claim {
    const char *name;
    zarri_copier_grid grid;
    const uint64_t *block; /* In cells. */
} zarri_copier_claim;

/* All that one copy is going to write. */
typedef struct zarri_copier_plan {
    zarri_copier_list arrays; /* Claims. */
    zarri_copier_list files;  /* Metadata too. */
} zarri_copier_plan;

/* How far that copy has come. docs/on-disk.md has the format. */
typedef struct zarri_copier_marker {
    uint32_t version; /* 0: there is none. */
    uint64_t fingerprint;
    bool is_publishing, is_clearing;
    uint64_t finished, begun; /* Counts of the plan's arrays. */
    uint32_t rank;            /* Of `cell`. */
    /* Where the first unfinished block of the first unfinished array starts. */
    uint64_t cell[ZARR_MAX_RANK];
    zarri_copier_tally written; /* The objects before that. */
} zarri_copier_marker;

typedef struct zarri_copier {
    zarr_copy_options options;
    zarr_store_options settings; /* The target's. */
    zarr_copy_result result;
    zarr_error *error; /* Never NULL. */
    void *kept;        /* The last of the allocations that end with the copy. */
    bool lacked_memory;

    zarri_copier_tree source;
    const zarr_copy_reader *reader; /* In place of a store. */
    zarr_store *target, *draft, *scratch;
    const char *root; /* In the target. */

    uint64_t fingerprint; /* Of the source and the plan. */
    zarri_copier_plan plan;
    zarri_copier_list plan_text;
    zarri_copier_marker marker;
    zarri_copier_tally written;
    zarri_copier_list moves; /* Those that wait for the next round. */
    uint64_t already_there;  /* Counts the moves that found a value in their way. */
    double bytes, bytes_done;
} zarri_copier;

/* ---- memory.c ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fail(zarri_copier *copier, zarr_status status, const char *key,
                                                   const char *format, ...) ZARRI_COPIER_FORMAT(4);
/* Any failure to allocate makes this fail from then on, and nothing is written after it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_memory(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void *zarri_copier_allocate(zarri_copier *copier, uint64_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_release(const zarri_copier *copier, void *memory);
/* Zeroed, and freed at the end of the copy. */
ZARRI_COPIER_PRIVATE void *zarri_copier_keep(zarri_copier *copier, uint64_t size);
ZARRI_COPIER_PRIVATE uint64_t *zarri_copier_keep_lengths(zarri_copier *copier, const uint64_t *lengths, uint32_t rank);
ZARRI_COPIER_PRIVATE void zarri_copier_release_kept(zarri_copier *copier);
/* These three keep their text likewise. They return "" if memory is lacking. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_print(zarri_copier *copier, const char *format, ...)
    ZARRI_COPIER_FORMAT(2);
ZARRI_COPIER_PRIVATE const char *zarri_copier_join(zarri_copier *copier, const char *path, const char *name);
ZARRI_COPIER_PRIVATE const char *zarri_copier_edit(zarri_copier *copier, const char *object, const char *name,
                                                   const char *value);
/* For the keys of chunks, which are too many to keep. Release it. */
ZARRI_COPIER_PRIVATE char *zarri_copier_new_key(zarri_copier *copier, const char *path, const char *name);
/* Adds `count` zeroed items, and returns the first. */
ZARRI_COPIER_PRIVATE void *zarri_copier_push(zarri_copier *copier, zarri_copier_list *list, size_t count, size_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_sort(void *items, size_t count, size_t size);
/* The first item whose name is `length` bytes of `name`, and then `end`: '\0' for itself, or '/' for what is below. */
ZARRI_COPIER_PRIVATE void *zarri_copier_find(const zarri_copier_list *list, size_t size, const char *name,
                                             size_t length, char end);
/* The item whose folder holds `name`, at any depth; of several, the innermost. */
ZARRI_COPIER_PRIVATE void *zarri_copier_find_owner(const zarri_copier_list *list, size_t size, const char *name);

/* ---- names.c ---- */

/* What follows the folder `path` in `key`, which must lie there; "" for the folder itself. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_below(const char *key, const char *path);
ZARRI_COPIER_PRIVATE const char *zarri_copier_last_part(const char *key);
ZARRI_COPIER_PRIVATE size_t zarri_copier_folder_length(const char *key);
ZARRI_COPIER_PRIVATE const char *zarri_copier_parent(zarri_copier *copier, const char *path);
ZARRI_COPIER_PRIVATE bool zarri_copier_ends_with(const char *text, const char *suffix);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_metadata(const char *key);
/* zarr.json, .zarray or .zgroup. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_document(uint32_t format, uint32_t kind);
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash(uint64_t hash, const void *bytes, size_t size);
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash_text(uint64_t hash, const char *text);

/* ---- keys.c: raw values, through a store's driver ---- */

ZARRI_COPIER_PRIVATE bool zarri_copier_is_remote(const zarr_store *store);
/* Whether the version of each object can be had for next to nothing. */
ZARRI_COPIER_PRIVATE bool zarri_copier_has_cheap_versions(const zarr_store *store);
/* A hash of a value's size and version. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_version(zarr_store *store, const char *key, uint64_t *version,
                                                      zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_key(zarr_store *store, const char *key, bool *found,
                                                      zarr_error *error);
enum { ZARRI_COPIER_SAMPLE_BYTES = 1 << 16, ZARRI_COPIER_PIECE_BYTES = 1 << 23 /* A transfer holds as much. */ };
/* A hash of a value's size, and of up to `most` bytes of it. Any thread may call it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_sample(const zarri_copier *copier, zarr_store *store, const char *key,
                                                     uint64_t most, uint64_t *sample, zarr_error *error);
/* Keeps up to `most` bytes of a value, and a NUL. `*text` is NULL if it is absent. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load(zarri_copier *copier, zarr_store *store, const char *key,
                                                   size_t most, const char **text, size_t *size);
/* The same for a value that is open. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_value(zarri_copier *copier, const zarr_driver *driver,
                                                         const zarr_value *value, size_t most, const char **text,
                                                         size_t *size);
/* With NULL bytes it removes the key. Durable on return. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put(zarri_copier *copier, zarr_store *store, const char *key,
                                                  const char *bytes, size_t size);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put_text(zarri_copier *copier, zarr_store *store, const char *key,
                                                       const char *text);
ZARRI_COPIER_PRIVATE zarr_batch zarri_copier_new_batch(const zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_end_batch(zarr_store *store, zarr_batch *batch, zarr_status status,
                                                        zarr_error *error);
/* One thread's changes to the target. */
typedef struct zarri_copier_worker {
    zarr_batch batch;
    const zarr_condition *condition; /* Of the value that is being written, or NULL. */
    zarr_error error;
    zarr_status status;
    bool source_failed;
} zarri_copier_worker;
/* Copies a value to the target. Without `from`, it removes the target's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_transfer(const zarri_copier *copier, zarri_copier_worker *worker,
                                                       zarr_store *from, const char *from_key, const char *to_key);
/* Visits the name of every key below the folder `path`, counted from that folder. */
typedef zarr_status (*zarri_copier_visitor)(void *context, const char *name);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_key(zarri_copier *copier, zarr_store *store, const char *path,
                                                       uint32_t flags, zarri_copier_visitor visit, void *context);

/* ---- The steps of api.c, plan.c, keys.c and compare.c that a sync takes too ---- */

typedef zarr_status (*zarri_copier_taker)(void *context, const void *bytes, size_t size, zarr_error *error);
ZARRI_COPIER_PRIVATE const char *zarri_copier_clean_path(zarri_copier *copier, const char *path);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_target(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void zarri_copier_choose_threads(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_drafts(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_source(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void zarri_copier_close(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_plan_files(zarri_copier *copier, bool changes_metadata);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_name_key(zarr_status status, const char *key, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_value(const zarr_driver *driver, const char *key, uint64_t wanted,
                                                         zarr_value *value, zarr_error *error);
ZARRI_COPIER_PRIVATE void zarri_copier_close_value(const zarr_driver *driver, zarr_value *value);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_stream(const zarri_copier *copier, const zarr_driver *driver,
                                                     const zarr_value *value, uint64_t size, zarri_copier_taker take,
                                                     void *context, bool *read_failed, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_into_hash(void *hash, const void *bytes, size_t size,
                                                             zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_write_value(const zarri_copier *copier, zarri_copier_worker *worker,
                                                          const zarr_driver *from, const zarr_value *value,
                                                          zarr_store *store, const char *key);
/* Returns ZARR_ERR_EXISTS if the arrays, which have one type, differ in the region. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_region(zarri_copier *copier, zarr_array *one, zarr_array *other,
                                                             const zarr_region *region);

/* ---- grid.c ---- */

/* Returns false unless `list` holds up to ZARR_MAX_RANK lengths. */
ZARRI_COPIER_PRIVATE bool zarri_copier_read_lengths(const char *list, uint64_t *lengths, uint32_t *rank);
/* For the node's shape. */
ZARRI_COPIER_PRIVATE zarri_copier_grid zarri_copier_read_grid(zarri_copier *copier, const zarri_copier_node *node,
                                                              const char *metadata, uint32_t format);
enum { ZARRI_COPIER_NO_CHUNK, ZARRI_COPIER_CHUNK, ZARRI_COPIER_FOLDER_OF_CHUNKS, ZARRI_COPIER_BELOW_A_CHUNK };
/* Says what a name within the array's folder is. For a chunk it sets `cell`, which may lie outside the grid. */
ZARRI_COPIER_PRIVATE int zarri_copier_match(const zarri_copier_grid *grid, const char *name, uint64_t *cell);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_in_grid(const zarri_copier_grid *grid, const char *name, uint64_t *cell);
/* At most UINT64_MAX. */
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_product(const uint64_t *lengths, uint32_t rank);
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_whole(const uint64_t *shape, uint32_t rank);
/* Moves `box` to the next part of `whole` that starts at a multiple of `lengths` from its start. */
ZARRI_COPIER_PRIVATE bool zarri_copier_next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank,
                                                zarr_region *box, bool first);

/* ---- inventory.c, datasets.c and survey.c: the source ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_inventory(zarri_copier *copier, zarri_copier_tree *tree);
/* Reads the node, or reads it again. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_node(zarri_copier *copier, zarri_copier_tree *tree,
                                                        zarri_copier_node *node);
ZARRI_COPIER_PRIVATE void zarri_copier_close_tree(const zarri_copier *copier, zarri_copier_tree *tree);
ZARRI_COPIER_PRIVATE void zarri_copier_omit(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                            const char *reason);
/* The source's node of that name, or NULL. */
ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_copier_node_named(const zarri_copier *copier, const char *name);
/* Sets each dataset's shapes and attributes to those of its last whole commit. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_commits(zarri_copier *copier);

typedef zarr_status (*zarri_copier_object_visitor)(void *context, const char *key, const zarr_region *region);
/* Visits the stored objects of `array`, or their chunks, within the node's shape. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_chunk(zarri_copier *copier, const zarri_copier_node *node,
                                                         zarr_array *array, uint32_t flags,
                                                         zarri_copier_object_visitor visit, void *context);
/* Visits the source's chunks or shards. Where the store cannot list, absent ones too. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_object(zarri_copier *copier, const zarri_copier_node *node,
                                                          zarri_copier_object_visitor visit, void *context);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_survey_source(zarri_copier *copier, zarri_copier_node *node);
/* Fails if the array has lost or replaced values since its survey. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_confirm_source(zarri_copier *copier, const zarri_copier_node *node);
/* Passes a status on, and notes that a failure is the source's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_from_source(zarri_copier *copier, zarr_status status);

/* ---- layout.c, conventions.c, draft.c and plan.c: what the target is to hold ---- */

/* Decides whether the array is recoded. If so, `desc` describes the new one, but for its attributes. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_layout(zarri_copier *copier, zarri_copier_node *node,
                                                            zarr_array_info *info, zarr_array_desc *desc);
/* Names the axes as NCZarr does, if nothing else names them. */
ZARRI_COPIER_PRIVATE void zarri_copier_read_nczarr_dims(zarri_copier *copier, const zarri_copier_node *node,
                                                        zarr_array_info *info);
/* The first may change the fill value. The second edits the drafted array, which has the source's attributes. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_fill(zarri_copier *copier, const zarri_copier_node *node,
                                                             const zarr_array_info *info, zarr_array_desc *desc,
                                                             bool *fill_marks_missing);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_attributes(zarri_copier *copier, const zarri_copier_node *node,
                                                                   const zarr_array_info *info,
                                                                   const zarr_array_desc *desc,
                                                                   bool fill_marks_missing);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_consolidated(zarri_copier *copier, zarr_store *store,
                                                               const char *path, const zarr_node *group, bool *found);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_draft_node(zarri_copier *copier, zarri_copier_node *node);
/* `format` is the one that all nodes get, or 0. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_make_plan(zarri_copier *copier, uint32_t format);

/* ---- selection.c: a region, or another type ---- */

/* Takes both from the layout, and makes the node's shape and `info` describe the result. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_select(zarri_copier *copier, zarri_copier_node *node,
                                                     const zarr_copy_layout *layout, zarr_array_info *info);
ZARRI_COPIER_PRIVATE const uint64_t *zarri_copier_source_shape(const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_source(const zarri_copier_node *node, const zarr_region *box);
/* It may be empty. */
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_target(const zarri_copier_node *node, const zarr_region *stored);
/* The most of the target's positions that a chunk of the source holds, along each axis. */
ZARRI_COPIER_PRIVATE void zarri_copier_source_chunk(const zarri_copier_node *node, uint64_t *lengths);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const zarr_region *box, void *out, size_t size);

/* ---- budget.c and intermediate.c: rechunking within the caller's memory ---- */

/* Sets the node's box_bytes, and raises the result's least_memory. */
ZARRI_COPIER_PRIVATE void zarri_copier_share_memory(zarri_copier *copier, zarri_copier_node *node,
                                                    const zarr_array *drafted);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_budget(zarri_copier *copier);
typedef struct zarri_copier_intermediate zarri_copier_intermediate;
/* Makes the first pass for boxes of these lengths, or sets `*opened` to NULL if one pass will do. Close it even after a
 * failure. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_intermediate(zarri_copier *copier, const zarri_copier_node *node,
                                                                const uint64_t *lengths,
                                                                zarri_copier_intermediate **opened);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_intermediate(const zarri_copier_intermediate *kept,
                                                                const zarr_region *box, void *out, size_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_close_intermediate(zarri_copier_intermediate *kept);

/* ---- marker.c ---- */

/* Sets plan_text and plan, and adds them to the fingerprint. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_spell_plan(zarri_copier *copier, const zarri_copier_list *files);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_plan(zarri_copier *copier);
/* The plan that the marker belongs to. It is empty if there is none. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_plan(zarri_copier *copier, zarri_copier_plan *plan);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_marker(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_marker(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_remove_marker(zarri_copier *copier);
enum { ZARRI_COPIER_MARKER_OF_1_0 = 1, ZARRI_COPIER_MARKER_VERSION = 2 };
/* Whether the block that starts at `cell` comes before the marker's. */
ZARRI_COPIER_PRIVATE bool zarri_copier_is_before_checkpoint(const zarri_copier_marker *marker, const uint64_t *cell);

/* ---- target.c, place.c, overwrite.c, leftovers.c and compare.c: the target ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fill_target(zarri_copier *copier);
/* Sets `*kind` to 0 where there is no node. It is ZARR_NODE_DAMAGED where the metadata is not valid, and may be someone
 * else's file, or where only a group's consolidated metadata speaks of the node. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_probe(zarri_copier *copier, const char *path, uint32_t *kind,
                                                    uint32_t *format);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_sound(uint32_t kind);
/* Deletes what a node at the target holds of Zarr, if there is one. `kind` is as probed. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_overwrite(zarri_copier *copier, uint32_t kind);
/* Checks the target's path. Gives the format of the group around it, or 0. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_place(zarri_copier *copier, uint32_t *enclosing_format);
/* Fails if the source is the target's node, or a part of it, or holds it, under whatever name. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_distinct(zarri_copier *copier, const zarri_copier_tree *old);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_create_parents(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_refresh_parents(zarri_copier *copier);

/* Fails if the copy cannot be made around this file of someone else's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_spared(zarri_copier *copier, const char *name);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_expect_empty(zarri_copier *copier);
/* Decides from the marker whether to resume, and removes what an earlier copy wrote that is of no use. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_settle_leftovers(zarri_copier *copier);
/* But for the space between their parts. Either may be NULL. */
ZARRI_COPIER_PRIVATE bool zarri_copier_is_same_json(const char *one, const char *other);
/* Whether the target's document says of its node what the draft's does. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_metadata(zarri_copier *copier, const char *name, bool *equal);
/* Whether the target has this array with the source's values. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare(zarri_copier *copier, const zarri_copier_node *node, bool *equal);

/* ---- move.c, blocks.c, recode.c and report.c: the values ---- */

enum {
    ZARRI_COPIER_IS_OBJECT = 1,    /* It counts among what is written. */
    ZARRI_COPIER_MAY_BE_THERE = 2, /* It is not sent if the target has it. */
    ZARRI_COPIER_MAY_BE_ABSENT = 4,
    ZARRI_COPIER_MAY_VANISH = 8 /* It is then named as left out. */
};
/* Queues the move of `name` from the source or the draft. Without `from`, it is removed from the target. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move(zarri_copier *copier, zarr_store *from, const char *name,
                                                   uint32_t flags);
/* Makes the queued moves durable if `status` is ZARR_OK, and forgets them. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_flush(zarri_copier *copier, zarr_status status);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_add_to_tally(const zarri_copier *copier, zarri_copier_tally *tally,
                                                           const char *key, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move_array(zarri_copier *copier, const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_progress(zarri_copier *copier, const zarri_copier_node *node,
                                                              uint64_t done, uint64_t total);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_omissions(zarri_copier *copier);

/* Sets the node's value_size, box_bytes and block. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_block(zarri_copier *copier, zarri_copier_node *node,
                                                           const zarr_array *drafted);
/* Gives the lengths of a box. `target` describes the drafted array. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_box(zarri_copier *copier, const zarri_copier_node *node,
                                                         const zarr_array_info *target, uint64_t *lengths);
/* Multiplies `lengths` up to `limits`, the fastest axis first, while they hold at most `most` values. */
ZARRI_COPIER_PRIVATE void zarri_copier_grow(const zarri_copier *copier, uint64_t *lengths, const uint64_t *limits,
                                            uint32_t rank, uint64_t most);
/* What `outer` and `stored` share, with its start moved back to a multiple of `lengths` from that of `outer`. */
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_touched(const zarr_region *outer, const zarr_region *stored,
                                                      const uint64_t *lengths, uint32_t rank);
/* Receives a box to copy, and the start of its block. The boxes of a block follow each other. */
typedef zarr_status (*zarri_copier_box_visitor)(void *context, const uint64_t *block, const zarr_region *box,
                                                uint64_t done, uint64_t total);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const uint64_t *block, const uint64_t *lengths,
                                                       zarri_copier_box_visitor visit, void *context);
/* `index` is the array's place in the plan. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_recode_array(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint64_t index);

#endif

/* Drops empty parts, as the library does. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_clean_path(zarri_copier *copier, const char *path) {
    const char *clean = "";
    for (size_t length = 0; path != NULL && *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        clean = zarri_copier_join(copier, clean, zarri_copier_print(copier, "%.*s", (int)length, path));
    }
    return clean;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_target(zarri_copier *copier) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const zarr_copy_options *options = &copier->options;
    if (options->if_exists != ZARR_FAIL_IF_EXISTS && options->if_exists != ZARR_OVERWRITE)
        return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "if_exists is not valid for a copy");
    if (options->format != 0 && options->format != 2 && options->format != 3)
        return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "format is not valid");
    if (driver->begin == NULL) return zarri_copier_fail(copier, ZARR_ERR_PERMISSION, NULL, "the target is read-only");
    if (driver->list == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "the target cannot list its keys");
    if (driver->locks.acquire == NULL && !copier->settings.single_writer)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "the target has no locks; it needs single_writer");
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE void zarri_copier_choose_threads(zarri_copier *copier) {
    zarr_copy_options *options = &copier->options;
    zarr_store_options source = copier->settings;
    if (copier->source.store != NULL) zarr_store_get_options(copier->source.store, &source);
    if (options->threads == 0) options->threads = copier->settings.threads;
    if (options->transfers == 0 && options->threads != ZARR_ALL_CORES) options->transfers = options->threads;
    if (options->transfers == 0) options->transfers = copier->settings.threads;
    options->transfers = ZARRI_COPIER_MIN(options->transfers, ZARR_MAX_THREADS);
    if (options->memory != 0 && options->memory / ZARRI_COPIER_PIECE_BYTES < options->transfers)
        options->transfers = (uint32_t)ZARRI_COPIER_MAX(options->memory / ZARRI_COPIER_PIECE_BYTES, 1);
    if (copier->settings.parallel_for == NULL || source.parallel_for == NULL) options->transfers = 1;
}

/* They have the target's codecs and limits, and only this thread changes them. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_drafts(zarri_copier *copier) {
    zarr_store_options options = copier->settings;
    zarr_locks mutex = zarr_store_driver(copier->target)->locks;
    mutex.acquire = NULL;
    options.locks = &mutex;
    options.threads = copier->options.threads;
    options.single_writer = options.defer_consolidated = true;
    options.use_consolidated = false;
    options.cache_bytes = 0;
    ZARRI_COPIER_TRY(zarr_store_open_memory(&copier->draft, &options, copier->error));
    return zarr_store_open_memory(&copier->scratch, &options, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_source(zarri_copier *copier) {
    zarri_copier_tree *source = &copier->source;
    if (copier->reader != NULL) {
        zarri_copier_node *node = (zarri_copier_node *)zarri_copier_push(copier, &source->nodes, 1, sizeof *node);
        if (node == NULL) return zarri_copier_check_memory(copier);
        node->name = "";
        node->kind = ZARR_NODE_ARRAY;
        node->source_format = copier->reader->desc->format;
        return ZARR_OK;
    }
    ZARRI_COPIER_TRY(zarri_copier_take_inventory(copier, source));
    for (int is_plan = 0; is_plan < 2; is_plan++) {
        const char *name = is_plan ? ZARRI_COPIER_PLAN : ZARR_COPY_MARKER;
        if (zarri_copier_find(&source->nodes, sizeof(zarri_copier_node), name, strlen(name), '\0') != NULL)
            return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, name, "a copy needs that name for itself");
    }
    return zarri_copier_take_commits(copier);
}

static zarr_status zarri_copier_run(zarri_copier *copier) {
    uint32_t format;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_target(copier));
    zarri_copier_choose_threads(copier);
    ZARRI_COPIER_TRY(zarri_copier_open_drafts(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_place(copier, &format));
    if (copier->options.format != 0) format = copier->options.format;
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_read_source(copier)));
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_make_plan(copier, format)));
    ZARRI_COPIER_TRY(zarri_copier_check_budget(copier));
    ZARRI_COPIER_TRY(zarri_copier_fill_target(copier));
    copier->result.nodes = copier->source.nodes.count;
    copier->result.objects = copier->written.count;
    copier->result.files = copier->source.files.count;
    return zarri_copier_report_progress(copier, NULL, 0, 0);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close(zarri_copier *copier) {
    zarri_copier_close_tree(copier, &copier->source);
    zarr_store_close(copier->draft, NULL);
    zarr_store_close(copier->scratch, NULL);
    zarri_copier_release(copier, copier->plan.arrays.items);
    zarri_copier_release(copier, copier->plan.files.items);
    zarri_copier_release(copier, copier->plan_text.items);
    zarri_copier_release(copier, copier->moves.items);
    zarri_copier_release_kept(copier);
}

/* `copier` has its stores or its reader, and is otherwise zeroed. */
static zarr_status zarri_copier_call(zarri_copier *copier, const char *from_path, const char *to_path,
                                     const zarr_copy_options *options, zarr_copy_result *result, zarr_error *error) {
    zarr_error failure = ZARR_ZERO_INIT;
    zarr_status status;
    copier->error = &failure;
    if (options != NULL) copier->options = *options;
    if (copier->target == NULL || (copier->source.store == NULL && copier->reader == NULL)) {
        status = zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL, "the source or the target is NULL");
    } else {
        zarr_store_get_options(copier->target, &copier->settings);
        copier->source.root = zarri_copier_clean_path(copier, from_path);
        copier->root = zarri_copier_clean_path(copier, to_path);
        status = zarri_copier_run(copier);
        if (status != ZARR_OK && copier->lacked_memory) status = zarri_copier_check_memory(copier);
        zarri_copier_close(copier);
    }
    if (status == ZARR_OK) memset(&failure, 0, sizeof failure);
    else if (failure.status != status) zarr_error_set(&failure, status, NULL, zarr_status_name(status));
    if (error != NULL) *error = failure;
    if (result != NULL) *result = copier->result;
    copier->error = NULL;
    return status;
}

ZARR_API zarr_status zarr_copy(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_copy_options *options, zarr_copy_result *result, zarr_error *error) {
    zarri_copier copier = ZARR_ZERO_INIT;
    copier.source.store = from;
    copier.target = to;
    return zarri_copier_call(&copier, from_path, to_path, options, result, error);
}

ZARR_API zarr_status zarr_copy_from_reader(const zarr_copy_reader *reader, zarr_store *to, const char *to_path,
                                           const zarr_copy_options *options, zarr_copy_result *result,
                                           zarr_error *error) {
    zarri_copier copier = ZARR_ZERO_INIT;
    if (reader != NULL && reader->desc != NULL && reader->read != NULL) copier.reader = reader;
    copier.target = to;
    return zarri_copier_call(&copier, NULL, to_path, options, result, error);
}

/* ---- ports/src/copy/blocks.c ---- */
/* Cuts an array that is encoded anew into blocks and boxes.
 *
 * A block is a number of whole chunks or shards of the target, which are sent together. A box is what is read and
 * encoded at a time: a whole block, or a part of one large shard. Where absent chunks can be skipped, a box shrinks to
 * the bounds of what the source stores in it, so that the work follows what is stored. */

/* A box grows past this size only to hold a chunk of the source, or one chunk of the target. */
enum { ZARRI_COPIER_BOX_BYTES = 1 << 24, ZARRI_COPIER_BLOCK_OBJECTS = 1 << 12 };
/* Each box rewrites its shard in memory, so a well-filled one is given only about this many. */
enum { ZARRI_COPIER_BOXES_IN_A_SHARD = 8 };
enum { ZARRI_COPIER_TYPICAL_ITEM_BYTES = 256, ZARRI_COPIER_SMALL_SHARD_BYTES = 1 << 20 };

static void zarri_copier_clip(uint64_t *clipped, const uint64_t *lengths, const zarri_copier_node *node) {
    for (uint32_t axis = 0; axis < node->rank; axis++)
        clipped[axis] = ZARRI_COPIER_MAX(ZARRI_COPIER_MIN(lengths[axis], node->shape[axis]), 1);
}

ZARRI_COPIER_PRIVATE void zarri_copier_grow(const zarri_copier *copier, uint64_t *lengths, const uint64_t *limits,
                                            uint32_t rank, uint64_t most) {
    const bool order_f = copier->reader != NULL && copier->reader->order_f;
    most /= zarri_copier_product(lengths, rank);
    for (uint32_t i = 0; i < rank && most > 1; i++) {
        const uint32_t axis = order_f ? i : rank - 1 - i;
        const uint64_t needed = limits[axis] > lengths[axis] ? (limits[axis] - 1) / lengths[axis] + 1 : 1;
        const uint64_t factor = ZARRI_COPIER_MIN(needed, most);
        lengths[axis] *= factor;
        most /= factor;
    }
}

/* First so that each chunk of the source is decoded once, and then up to `usual` bytes. */
static void zarri_copier_grow_box(const zarri_copier *copier, const zarri_copier_node *node, uint64_t *lengths,
                                  const uint64_t *limits, uint64_t usual, uint64_t most_values) {
    if (copier->options.memory != 0) usual = ZARRI_COPIER_MIN(usual, node->box_bytes);
    const uint64_t wide = ZARRI_COPIER_MAX(usual, node->box_bytes);
    if (node->array != NULL) {
        uint64_t covered[ZARR_MAX_RANK];
        zarri_copier_source_chunk(node, covered);
        for (uint32_t axis = 0; axis < node->rank; axis++)
            covered[axis] = ZARRI_COPIER_MIN(covered[axis], limits[axis]);
        zarri_copier_grow(copier, lengths, covered, node->rank, ZARRI_COPIER_MIN(wide / node->value_size, most_values));
    }
    zarri_copier_grow(copier, lengths, limits, node->rank, ZARRI_COPIER_MIN(usual / node->value_size, most_values));
}

/* From a chunk at the array's start, in its middle and at its end. */
static size_t zarri_copier_sample_item_size(const zarri_copier_node *node) {
    size_t size = ZARRI_COPIER_TYPICAL_ITEM_BYTES;
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    for (uint64_t halves = 0; halves <= 2; halves++) {
        zarr_region sample = ZARR_ZERO_INIT;
        zarr_items items;
        for (uint32_t axis = 0; axis < node->rank; axis++) {
            sample.count[axis] = ZARRI_COPIER_MIN(source.chunks[axis], node->shape[axis]);
            sample.start[axis] = (node->shape[axis] - sample.count[axis]) / 2 * halves;
        }
        if (zarri_copier_product(sample.count, node->rank) == zarri_copier_product(node->shape, node->rank)) break;
        if (zarri_copier_product(sample.count, node->rank) == 0) break;
        sample = zarri_copier_in_source(node, &sample);
        if (zarr_read_items(node->array, &sample, &items, NULL, NULL) != ZARR_OK) continue; /* Its turn will tell. */
        size = ZARRI_COPIER_MAX(size, items.data_size / items.count);
        zarr_items_free(node->array, &items);
    }
    return size;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_block(zarri_copier *copier, zarri_copier_node *node,
                                                           const zarr_array *drafted) {
    uint64_t block[ZARR_MAX_RANK] = {0};
    zarr_array_info target;
    zarr_array_get_info(drafted, &target);
    if (target.value_size == 0 && node->array == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_TYPE, NULL, "a reader's values must have a fixed size");
    node->value_size = target.value_size > 0 ? target.value_size : zarri_copier_sample_item_size(node);
    zarri_copier_share_memory(copier, node, drafted);
    zarri_copier_clip(block, target.shards[0] != 0 ? target.shards : target.chunks, node);
    const uint64_t factors[] = {zarri_copier_product(block, node->rank), ZARRI_COPIER_BLOCK_OBJECTS};
    zarri_copier_grow_box(copier, node, block, node->shape, ZARRI_COPIER_BOX_BYTES, zarri_copier_product(factors, 2));
    node->block = zarri_copier_keep_lengths(copier, block, node->rank);
    return zarri_copier_check_memory(copier);
}

typedef struct zarri_copier_boxes {
    zarri_copier *copier;
    const zarri_copier_node *node;
    const uint64_t *block, *lengths; /* A block's and a box's. */
    uint64_t stored_values;
    /* The boxes that hold any of the source's chunks. Each has the rank, for the comparison to know. Then come, for
     * each axis in turn, the start of its block, its own start, and the start and the end of what is stored in it. */
    zarri_copier_list stored;
    size_t merged_count;
} zarri_copier_boxes;

static size_t zarri_copier_entry_width(uint32_t rank) {
    return 1 + 4 * (size_t)rank;
}

static int zarri_copier_compare_entries(const void *one, const void *other) {
    const uint64_t *a = (const uint64_t *)one, *b = (const uint64_t *)other;
    for (uint64_t i = 1; i <= 2 * a[0]; i++)
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    return 0;
}

static void zarri_copier_merge_entries(zarri_copier_boxes *boxes) {
    const size_t rank = boxes->node->rank, width = zarri_copier_entry_width(boxes->node->rank);
    uint64_t *entries = (uint64_t *)boxes->stored.items;
    size_t kept = 0;
    if (boxes->stored.count > 1)
        qsort(entries, boxes->stored.count, width * sizeof *entries, zarri_copier_compare_entries);
    for (size_t i = 0; i < boxes->stored.count; i++) {
        const uint64_t *entry = entries + i * width;
        if (kept == 0 || zarri_copier_compare_entries(entries + (kept - 1) * width, entry) != 0)
            memmove(entries + kept++ * width, entry, width * sizeof *entry);
        uint64_t *merged = entries + (kept - 1) * width;
        for (size_t start = 1 + 2 * rank, end = start + rank; end < width; start++, end++) {
            merged[start] = ZARRI_COPIER_MIN(merged[start], entry[start]);
            merged[end] = ZARRI_COPIER_MAX(merged[end], entry[end]);
        }
    }
    boxes->merged_count = boxes->stored.count = kept;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_touched(const zarr_region *outer, const zarr_region *stored,
                                                      const uint64_t *lengths, uint32_t rank) {
    zarr_region touched = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t start = ZARRI_COPIER_MAX(stored->start[axis], outer->start[axis]);
        const uint64_t end =
            ZARRI_COPIER_MIN(stored->start[axis] + stored->count[axis], outer->start[axis] + outer->count[axis]);
        touched.start[axis] = start - (start - outer->start[axis]) % lengths[axis];
        touched.count[axis] = end > start ? end - touched.start[axis] : 0;
    }
    return touched;
}

static zarr_status zarri_copier_note_boxes(zarri_copier_boxes *boxes, const zarr_region *block,
                                           const zarr_region *stored) {
    const uint32_t rank = boxes->node->rank;
    const zarr_region touched = zarri_copier_touched(block, stored, boxes->lengths, rank);
    zarr_region box;
    for (bool first = true; zarri_copier_next_box(&touched, boxes->lengths, rank, &box, first); first = false) {
        uint64_t *entry = (uint64_t *)zarri_copier_push(boxes->copier, &boxes->stored, 1,
                                                        zarri_copier_entry_width(rank) * sizeof *entry);
        if (entry == NULL) return zarri_copier_check_memory(boxes->copier);
        *entry++ = rank;
        for (uint32_t axis = 0; axis < rank; axis++) {
            entry[axis] = block->start[axis];
            entry[rank + axis] = box.start[axis];
            entry[2 * rank + axis] = ZARRI_COPIER_MAX(box.start[axis], stored->start[axis]);
            entry[3 * rank + axis] = box.start[axis] + box.count[axis];
        }
    }
    if (boxes->stored.count > 2 * boxes->merged_count + 1024) zarri_copier_merge_entries(boxes);
    return ZARR_OK;
}

static zarr_status zarri_copier_note_stored(void *context, const char *key, const zarr_region *chunk) {
    zarri_copier_boxes *boxes = (zarri_copier_boxes *)context;
    const zarri_copier_node *node = boxes->node;
    const zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    const zarr_region stored = zarri_copier_in_target(node, chunk);
    const zarr_region touched = zarri_copier_touched(&whole, &stored, boxes->block, node->rank);
    zarr_region block;
    (void)key;
    for (bool first = true; zarri_copier_next_box(&touched, boxes->block, node->rank, &block, first); first = false)
        ZARRI_COPIER_TRY(zarri_copier_note_boxes(boxes, &block, &stored));
    return ZARR_OK;
}

static zarr_status zarri_copier_count_stored(void *context, const char *key, const zarr_region *chunk) {
    zarri_copier_boxes *boxes = (zarri_copier_boxes *)context;
    const zarr_region stored = zarri_copier_in_target(boxes->node, chunk);
    const uint64_t values = zarri_copier_product(stored.count, boxes->node->rank);
    (void)key;
    boxes->stored_values += ZARRI_COPIER_MIN(values, UINT64_MAX - boxes->stored_values);
    return ZARR_OK;
}

/* Asking a small shard which chunks it has costs more than reading its fill values. */
static zarr_status zarri_copier_each_stored(zarri_copier_boxes *boxes, zarri_copier_object_visitor visit) {
    const zarri_copier_node *node = boxes->node;
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    const bool is_small =
        zarri_copier_product(source.shards, node->rank) <= ZARRI_COPIER_SMALL_SHARD_BYTES / node->value_size;
    const uint32_t flags = is_small ? ZARR_CHUNKS_WHOLE_SHARDS : 0;
    return zarri_copier_each_chunk(boxes->copier, node, node->array, flags, visit, boxes);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_box(zarri_copier *copier, const zarri_copier_node *node,
                                                         const zarr_array_info *target, uint64_t *lengths) {
    zarri_copier_boxes boxes = ZARR_ZERO_INIT;
    boxes.copier = copier;
    boxes.node = node;
    uint64_t values = zarri_copier_product(node->block, node->rank);
    memcpy(lengths, node->block, node->rank * sizeof *lengths);
    if (target->shards[0] == 0 || values <= node->box_bytes / node->value_size) return ZARR_OK;
    if (node->skips_absent) {
        ZARRI_COPIER_TRY(zarri_copier_each_stored(&boxes, zarri_copier_count_stored));
        values = ZARRI_COPIER_MIN(values, boxes.stored_values);
    }
    const uint64_t share[] = {values / ZARRI_COPIER_BOXES_IN_A_SHARD, node->value_size};
    const uint64_t usual = ZARRI_COPIER_MAX(zarri_copier_product(share, 2), (uint64_t)ZARRI_COPIER_BOX_BYTES);
    zarri_copier_clip(lengths, target->chunks, node);
    zarri_copier_grow_box(copier, node, lengths, node->block, usual, UINT64_MAX);
    return ZARR_OK;
}

static zarr_status zarri_copier_each_stored_box(zarri_copier_boxes *boxes, zarri_copier_box_visitor visit,
                                                void *context) {
    const uint32_t rank = boxes->node->rank;
    ZARRI_COPIER_TRY(zarri_copier_each_stored(boxes, zarri_copier_note_stored));
    zarri_copier_merge_entries(boxes);
    for (size_t i = 0; i < boxes->stored.count; i++) {
        const uint64_t *entry = (const uint64_t *)boxes->stored.items + i * zarri_copier_entry_width(rank) + 1;
        zarr_region box = ZARR_ZERO_INIT;
        for (uint32_t axis = 0; axis < rank; axis++) {
            box.start[axis] = entry[2 * rank + axis];
            box.count[axis] = entry[3 * rank + axis] - box.start[axis];
        }
        ZARRI_COPIER_TRY(visit(context, entry, &box, i, boxes->stored.count));
    }
    return ZARR_OK;
}

static zarr_status zarri_copier_each_box_of_all(const zarri_copier_boxes *boxes, zarri_copier_box_visitor visit,
                                                void *context) {
    const zarri_copier_node *node = boxes->node;
    const uint32_t rank = node->rank;
    const zarr_region whole = zarri_copier_whole(node->shape, rank);
    zarr_region block, box;
    uint64_t done = 0;
    for (bool is_first = true; zarri_copier_next_box(&whole, boxes->block, rank, &block, is_first); is_first = false) {
        for (bool first = true; zarri_copier_next_box(&block, boxes->lengths, rank, &box, first); first = false) {
            ZARRI_COPIER_TRY(visit(context, block.start, &box, done, zarri_copier_product(node->shape, rank)));
            done += zarri_copier_product(box.count, rank);
        }
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const uint64_t *block, const uint64_t *lengths,
                                                       zarri_copier_box_visitor visit, void *context) {
    zarri_copier_boxes boxes = ZARR_ZERO_INIT;
    boxes.copier = copier;
    boxes.node = node;
    boxes.block = block;
    boxes.lengths = lengths;
    const zarr_status status = node->skips_absent ? zarri_copier_each_stored_box(&boxes, visit, context)
                                                  : zarri_copier_each_box_of_all(&boxes, visit, context);
    zarri_copier_release(copier, boxes.stored.items);
    return status;
}

/* ---- ports/src/copy/budget.c ---- */
/* Shares the caller's memory among the buffers that encode an array anew. */

enum { ZARRI_COPIER_DEFAULT_BOX_BYTES = 1 << 26, ZARRI_COPIER_LEAST_BOX_BYTES = 1 << 20 };
/* For the inventory, the lists of boxes, and the pieces of an intermediate with their workspace. */
enum { ZARRI_COPIER_FIXED_BYTES = 1 << 23 };
/* A box's values, and its encoded form: that is held twice in a buffer that grows, and once more while it does. */
enum { ZARRI_COPIER_BOXES_IN_MEMORY = 4 };

static double zarri_copier_bytes_of(const zarri_copier_node *node, const uint64_t *lengths) {
    return (double)zarri_copier_product(lengths, node->rank) * (double)node->value_size;
}

/* Where the data decides, each thread is taken to hold a few chunks. */
static double zarri_copier_working_bytes(const zarri_copier *copier, const zarri_copier_node *node,
                                         const zarr_array *array, uint32_t purpose) {
    zarr_options options = ZARR_ZERO_INIT;
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    options.as_dtype = purpose == ZARR_TO_READ ? node->dtype : 0;
    const uint64_t bytes = zarr_array_memory(array, purpose, &options);
    const uint32_t threads = copier->options.threads != ZARR_ALL_CORES ? copier->options.threads : 1;
    return bytes != UINT64_MAX ? (double)bytes : 3 * zarri_copier_bytes_of(node, info.chunks) * threads;
}

ZARRI_COPIER_PRIVATE void zarri_copier_share_memory(zarri_copier *copier, zarri_copier_node *node,
                                                    const zarr_array *drafted) {
    const uint64_t memory = copier->options.memory;
    zarr_array_info info;
    node->box_bytes = ZARRI_COPIER_DEFAULT_BOX_BYTES;
    if (memory == 0) return;
    zarr_array_get_info(drafted, &info);
    double box = zarri_copier_bytes_of(node, info.shards[0] != 0 ? info.shards : info.chunks);
    double working = zarri_copier_working_bytes(copier, node, drafted, ZARR_TO_WRITE);
    if (node->array != NULL) { /* Reading and encoding take turns. A first pass reads two boxes' worth at a time. */
        const double reading = zarri_copier_working_bytes(copier, node, node->array, ZARR_TO_READ);
        zarr_array_get_info(node->array, &info);
        working = ZARRI_COPIER_MAX(working, reading);
        box = ZARRI_COPIER_MAX(box, zarri_copier_bytes_of(node, info.chunks) / 2);
    }
    box = ZARRI_COPIER_MAX(box, (double)ZARRI_COPIER_LEAST_BOX_BYTES);
    working += (double)ZARRI_COPIER_FIXED_BYTES;
    const double needed = working + box * (double)ZARRI_COPIER_BOXES_IN_MEMORY;
    const uint64_t least = (uint64_t)ZARRI_COPIER_MIN(needed, 1e19);
    copier->result.least_memory = ZARRI_COPIER_MAX(copier->result.least_memory, least);
    if (least <= memory) node->box_bytes = (memory - (uint64_t)working) / ZARRI_COPIER_BOXES_IN_MEMORY;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_budget(zarri_copier *copier) {
    if (copier->result.least_memory <= copier->options.memory) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_LIMIT, NULL, "this copy needs at least %" PRIu64 " bytes of memory",
                             copier->result.least_memory);
}

/* ---- ports/src/copy/compare.c ---- */
/* Compares metadata, and the values of an array in the source and in the target. */

ZARRI_COPIER_PRIVATE bool zarri_copier_is_same_json(const char *one, const char *other) {
    const uint32_t type = zarr_json_type(one);
    const size_t size = zarr_json_size(one);
    if (one == NULL || other == NULL) return one == other;
    if (type != zarr_json_type(other)) return false;
    if (type != ZARR_JSON_LIST && type != ZARR_JSON_OBJECT)
        return size == zarr_json_size(other) && memcmp(one, other, size) == 0;
    for (one = zarr_json_first(one), other = zarr_json_first(other); one != NULL || other != NULL;
         one = zarr_json_next(one), other = zarr_json_next(other)) {
        if (!zarri_copier_is_same_json(one, other)) return false;
        if (type == ZARR_JSON_OBJECT && !zarri_copier_is_same_json(zarr_json_value_of(one), zarr_json_value_of(other)))
            return false;
    }
    return true;
}

/* Without what a group says of the nodes below it. NULL if the text is no JSON. */
static zarr_status zarri_copier_load_own_part(zarri_copier *copier, zarr_store *store, const char *key,
                                              const char **json) {
    const bool is_v2_copy = strcmp(zarri_copier_last_part(key), ".zmetadata") == 0;
    const char *text;
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_load(copier, store, key, copier->settings.max_metadata_bytes, &text, &size));
    if (zarr_json_check(text, size, ZARR_JSON_ALLOW_NAN, json, NULL) == ZARR_OK)
        *json = zarri_copier_edit(copier, *json, is_v2_copy ? "metadata" : "consolidated_metadata", NULL);
    return zarri_copier_check_memory(copier);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_metadata(zarri_copier *copier, const char *name, bool *equal) {
    const char *drafted, *stored;
    ZARRI_COPIER_TRY(zarri_copier_load_own_part(copier, copier->draft, name, &drafted));
    ZARRI_COPIER_TRY(
        zarri_copier_load_own_part(copier, copier->target, zarri_copier_join(copier, copier->root, name), &stored));
    *equal = drafted != NULL && zarri_copier_is_same_json(drafted, stored);
    return ZARR_OK;
}

typedef struct zarri_copier_comparison {
    zarri_copier *copier;
    zarr_array *arrays[2];
    size_t value_size;
} zarri_copier_comparison;

static bool zarri_copier_has_same_items(const zarr_items *one, const zarr_items *other) {
    return one->data_size == other->data_size && one->count == other->count &&
           memcmp(one->offsets, other->offsets, (one->count + 1) * sizeof *one->offsets) == 0 &&
           (one->data_size == 0 || memcmp(one->data, other->data, one->data_size) == 0);
}

/* These return ZARR_ERR_EXISTS at a difference. */
static zarr_status zarri_copier_compare_items(const zarri_copier_comparison *comparison, const zarr_region *region) {
    zarr_items items[2];
    zarr_status status = ZARR_OK;
    memset(items, 0, sizeof items);
    for (int side = 0; status == ZARR_OK && side < 2; side++)
        status = zarr_read_items(comparison->arrays[side], region, &items[side], NULL, comparison->copier->error);
    if (status == ZARR_OK && !zarri_copier_has_same_items(&items[0], &items[1])) status = ZARR_ERR_EXISTS;
    for (int side = 0; side < 2; side++) zarr_items_free(comparison->arrays[side], &items[side]);
    return status;
}

static zarr_status zarri_copier_compare_chunk(void *context, const char *key, const zarr_region *region) {
    const zarri_copier_comparison *comparison = (const zarri_copier_comparison *)context;
    zarri_copier *copier = comparison->copier;
    (void)key;
    if (comparison->value_size == 0) return zarri_copier_compare_items(comparison, region);
    const size_t size = (size_t)zarr_region_values(comparison->arrays[0], region) * comparison->value_size;
    char *values = (char *)zarri_copier_allocate(copier, 2 * (uint64_t)size);
    if (values == NULL) return zarri_copier_check_memory(copier);
    zarr_status status = zarr_read(comparison->arrays[0], region, values, size, NULL, copier->error);
    if (status == ZARR_OK) status = zarr_read(comparison->arrays[1], region, values + size, size, NULL, copier->error);
    if (status == ZARR_OK && memcmp(values, values + size, size) != 0) status = ZARR_ERR_EXISTS;
    zarri_copier_release(copier, values);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_region(zarri_copier *copier, zarr_array *one, zarr_array *other,
                                                             const zarr_region *region) {
    zarr_array_info info;
    zarr_array_get_info(one, &info);
    zarri_copier_comparison comparison = {copier, {one, other}, info.value_size};
    return zarri_copier_compare_chunk(&comparison, NULL, region);
}

/* The target's metadata must be the draft's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare(zarri_copier *copier, const zarri_copier_node *node,
                                                      bool *equal) {
    zarri_copier_comparison comparison = {copier, {node->array, NULL}, 0};
    zarr_array_info info;
    zarr_array_get_info(node->array, &info);
    comparison.value_size = info.value_size;
    zarr_status status = zarr_array_open(&comparison.arrays[1], copier->target,
                                         zarri_copier_join(copier, copier->root, node->name), NULL, copier->error);
    for (int side = 0; status == ZARR_OK && side < 2; side++)
        status =
            zarri_copier_each_chunk(copier, node, comparison.arrays[side], 0, zarri_copier_compare_chunk, &comparison);
    zarr_array_close(comparison.arrays[1]);
    *equal = status == ZARR_OK;
    return status == ZARR_ERR_EXISTS ? ZARR_OK : status;
}

/* ---- ports/src/copy/conventions.c ---- */
/* Carries xarray's two conventions from one format to the other.
 *
 * The axes' names are the attribute _ARRAY_DIMENSIONS in v2, and a part of the metadata in v3.
 * The value that means "missing" is v2's fill value or, where that is null, the attribute _FillValue. In v3 it is only
 * the attribute, with floats in base64. */

#define ZARRI_COPIER_DIMS "_ARRAY_DIMENSIONS"
#define ZARRI_COPIER_MISSING "_FillValue"

/* A number, in the widest type of its kind. */
typedef union zarri_copier_number {
    double parts[2];
    int64_t integer;
    uint64_t natural;
} zarri_copier_number;

static bool zarri_copier_is_complex(uint32_t dtype) {
    return dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128;
}

static bool zarri_copier_is_inexact(uint32_t dtype) {
    return dtype >= ZARR_FLOAT16 && dtype <= ZARR_COMPLEX128;
}

/* The types for which xarray reads a _FillValue in v3. */
static bool zarri_copier_can_mark_missing(uint32_t dtype) {
    return dtype >= ZARR_BOOL && dtype <= ZARR_COMPLEX128;
}

static const char *zarri_copier_attribute(const zarri_copier_node *node, const char *name) {
    return zarr_json_member(zarr_node_attributes(node->source), name);
}

ZARRI_COPIER_PRIVATE void zarri_copier_read_nczarr_dims(zarri_copier *copier, const zarri_copier_node *node,
                                                        zarr_array_info *info) {
    const char *metadata = zarr_node_metadata(node->source), *nczarr = zarr_json_member(metadata, "_NCZARR_ARRAY");
    const char *paths =
        zarr_json_member(nczarr != NULL ? nczarr : zarr_json_member(metadata, "_nczarr_array"), "dimrefs");
    const char *names[ZARR_MAX_RANK] = {NULL}, *path = zarr_json_first(paths);
    if (info->format != 2 || node->format != 3 || info->dims[0] != NULL) return;
    for (uint32_t axis = 0; axis < info->rank; axis++, path = zarr_json_next(path)) {
        char *text = (char *)zarri_copier_keep(copier, zarr_json_size(path));
        if (text == NULL || !zarr_json_get_string(path, text, zarr_json_size(path), NULL)) return;
        names[axis] = zarri_copier_last_part(text);
    }
    memcpy((void *)info->dims, (const void *)names, sizeof names);
}

/* The library codes the _FillValue of a v3 float array, so one in the scratch store does that for any number. */
static zarr_status zarri_copier_make_float_array(zarri_copier *copier) {
    zarr_array_desc desc = ZARR_ZERO_INIT;
    desc.dtype = ZARR_FLOAT64;
    desc.format = 3;
    desc.if_exists = ZARR_OVERWRITE;
    return zarr_array_create(NULL, copier->scratch, "", &desc, copier->error);
}

static zarr_status zarri_copier_code_float(zarri_copier *copier, double number, const char **json) {
    zarr_node *node;
    ZARRI_COPIER_TRY(zarri_copier_make_float_array(copier));
    ZARRI_COPIER_TRY(zarr_attr_set_double(copier->scratch, "", ZARRI_COPIER_MISSING, number, NULL, copier->error));
    ZARRI_COPIER_TRY(zarr_node_open(&node, copier->scratch, "", NULL, copier->error));
    const char *coded = zarr_json_member(zarr_node_attributes(node), ZARRI_COPIER_MISSING);
    *json = zarri_copier_print(copier, "%.*s", (int)zarr_json_size(coded), coded);
    zarr_node_close(node);
    return ZARR_OK;
}

/* Takes a plain number too. Returns ZARR_ERR_TYPE for anything else. */
static zarr_status zarri_copier_decode_float(zarri_copier *copier, const char *json, double *number) {
    zarr_node *node;
    if (zarr_json_get_double(json, number)) return ZARR_OK;
    if (zarr_json_type(json) != ZARR_JSON_STRING) return ZARR_ERR_TYPE;
    const char *text = zarri_copier_print(copier, "%.*s", (int)zarr_json_size(json), json);
    ZARRI_COPIER_TRY(zarri_copier_make_float_array(copier));
    ZARRI_COPIER_TRY(zarr_attr_set_json(copier->scratch, "", ZARRI_COPIER_MISSING, text, NULL, copier->error));
    ZARRI_COPIER_TRY(zarr_node_open(&node, copier->scratch, "", NULL, copier->error));
    const zarr_status status = zarr_attr_get_double(node, ZARRI_COPIER_MISSING, number, copier->error);
    zarr_node_close(node);
    return status;
}

static zarr_status zarri_copier_decode_number(zarri_copier *copier, const char *json, uint32_t dtype,
                                              zarri_copier_number *number, uint32_t *widest) {
    const uint32_t type = zarr_json_type(json);
    memset(number, 0, sizeof *number);
    *widest = zarri_copier_is_inexact(dtype) ? ZARR_COMPLEX128 : ZARR_INT64;
    if (zarri_copier_is_complex(dtype) && type == ZARR_JSON_LIST) {
        ZARRI_COPIER_TRY(zarri_copier_decode_float(copier, zarr_json_first(json), &number->parts[0]));
        return zarri_copier_decode_float(copier, zarr_json_next(zarr_json_first(json)), &number->parts[1]);
    }
    if (zarri_copier_is_inexact(dtype)) return zarri_copier_decode_float(copier, json, &number->parts[0]);
    number->integer = type == ZARR_JSON_TRUE;
    if (type == ZARR_JSON_TRUE || type == ZARR_JSON_FALSE || zarr_json_get_int(json, &number->integer)) return ZARR_OK;
    *widest = ZARR_UINT64;
    return zarr_json_get_uint(json, &number->natural) ? ZARR_OK : ZARR_ERR_TYPE;
}

/* Gives the attribute as a value of the array's type. That is NULL if it is absent, or no such value. */
static zarr_status zarri_copier_get_missing(zarri_copier *copier, const zarri_copier_node *node,
                                            const zarr_array_info *info, const void **missing) {
    zarri_copier_number number;
    uint32_t widest;
    *missing = NULL;
    if (!zarri_copier_can_mark_missing(info->dtype)) return ZARR_OK;
    const zarr_status status = zarri_copier_decode_number(copier, zarri_copier_attribute(node, ZARRI_COPIER_MISSING),
                                                          node->source_dtype, &number, &widest);
    if (status != ZARR_OK) return status == ZARR_ERR_TYPE ? ZARR_OK : status;
    void *value = zarri_copier_keep(copier, info->value_size);
    if (value != NULL && zarr_convert(info->dtype, value, info->value_size, widest, &number, zarr_dtype_size(widest),
                                      ZARR_OVERFLOW_FAIL, NULL) == ZARR_OK)
        *missing = memcmp(value, info->fill, info->value_size) == 0 ? info->fill : value;
    return zarri_copier_check_memory(copier);
}

/* NaN and NaT mean missing without being declared. */
static bool zarri_copier_is_missing_anyway(const zarr_array_info *info, const void *value) {
    const int64_t not_a_time = INT64_MIN;
    uint64_t bits = 0;
    if (info->dtype == ZARR_DATETIME64 || info->dtype == ZARR_TIMEDELTA64)
        return memcmp(value, &not_a_time, sizeof not_a_time) == 0;
    const bool is_float = zarri_copier_is_inexact(info->dtype) && !zarri_copier_is_complex(info->dtype);
    return is_float &&
           zarr_convert(ZARR_FLOAT64, &bits, sizeof bits, info->dtype, value, info->value_size, 0, NULL) == ZARR_OK &&
           bits << 1 > UINT64_C(0x7ff) << 53;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_fill(zarri_copier *copier, const zarri_copier_node *node,
                                                             const zarr_array_info *info, zarr_array_desc *desc,
                                                             bool *fill_marks_missing) {
    const void *missing;
    *fill_marks_missing = false;
    if (info->format != 3 || desc->format != 2 || (desc->rank > 0 && desc->dims[0] == NULL)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &missing));
    *fill_marks_missing = missing != NULL;
    if (missing == NULL && zarri_copier_is_missing_anyway(info, info->fill)) return ZARR_OK;
    desc->fill = missing;
    desc->fill_size = missing != NULL ? info->value_size : 0;
    return ZARR_OK;
}

/* As xarray spells the attribute in v3. */
static zarr_status zarri_copier_spell_missing(zarri_copier *copier, const zarr_array_info *info, const void *value,
                                              const char **json) {
    const bool is_signed = info->dtype >= ZARR_INT8 && info->dtype <= ZARR_INT64;
    const uint32_t widest = zarri_copier_is_inexact(info->dtype) ? ZARR_COMPLEX128
                            : is_signed                          ? ZARR_INT64
                                                                 : ZARR_UINT64;
    zarri_copier_number number;
    const char *imaginary;
    ZARRI_COPIER_TRY(
        zarr_convert(widest, &number, zarr_dtype_size(widest), info->dtype, value, info->value_size, 0, copier->error));
    if (info->dtype == ZARR_BOOL) *json = number.natural != 0 ? "true" : "false";
    else if (widest == ZARR_INT64) *json = zarri_copier_print(copier, "%" PRId64, number.integer);
    else if (widest == ZARR_UINT64) *json = zarri_copier_print(copier, "%" PRIu64, number.natural);
    else ZARRI_COPIER_TRY(zarri_copier_code_float(copier, number.parts[0], json));
    if (!zarri_copier_is_complex(info->dtype)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_code_float(copier, number.parts[1], &imaginary));
    *json = zarri_copier_print(copier, "[%s, %s]", *json, imaginary);
    return ZARR_OK;
}

/* From v2 to v3. `fill_counts` says whether xarray took the source's fill value for missing. */
static zarr_status zarri_copier_declare_missing(zarri_copier *copier, const zarri_copier_node *node,
                                                const zarr_array_info *info, bool fill_counts) {
    const bool has_attribute = zarri_copier_attribute(node, ZARRI_COPIER_MISSING) != NULL;
    const bool can_mark = zarri_copier_can_mark_missing(info->dtype);
    const bool fill_needs_mark = fill_counts && !zarri_copier_is_missing_anyway(info, info->fill);
    const char *json = NULL;
    const void *declared;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &declared));
    const void *missing = fill_counts ? info->fill : declared;
    const bool both_are_nan = declared != NULL && !fill_needs_mark && zarri_copier_is_missing_anyway(info, declared);
    if (has_attribute && (declared == NULL || (declared != missing && !both_are_nan)))
        zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, ".zattrs"),
                          declared == NULL ? "its _FillValue, which xarray cannot read in v3 for this type"
                                           : "its _FillValue, since xarray took the other fill value for missing");
    if (fill_needs_mark && !can_mark)
        zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, ".zarray"),
                          "that its fill value means missing to xarray, which v3 cannot say for this type");
    if (can_mark && missing != NULL && (has_attribute || fill_needs_mark)) {
        ZARRI_COPIER_TRY(zarri_copier_spell_missing(copier, info, missing, &json));
        return zarr_attr_set_json(copier->draft, node->name, ZARRI_COPIER_MISSING, json, NULL, copier->error);
    }
    return has_attribute ? zarr_attr_delete(copier->draft, node->name, ZARRI_COPIER_MISSING, NULL, copier->error)
                         : ZARR_OK;
}

/* Within a format, the attribute follows a new type. */
static zarr_status zarri_copier_convert_missing(zarri_copier *copier, const zarri_copier_node *node,
                                                const zarr_array_info *info, const zarr_array_desc *desc) {
    const void *missing;
    const char *json = NULL;
    if (node->dtype == 0 || zarri_copier_attribute(node, ZARRI_COPIER_MISSING) == NULL) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_get_missing(copier, node, info, &missing));
    if (missing == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_OVERFLOW, info->path, "its _FillValue is no %s",
                                 zarr_dtype_name(info->dtype));
    if (info->format != 3 || desc->format != 3) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_spell_missing(copier, info, missing, &json));
    return zarr_attr_set_json(copier->draft, node->name, ZARRI_COPIER_MISSING, json, NULL, copier->error);
}

static const char *zarri_copier_spell_dims(zarri_copier *copier, const zarr_array_desc *desc) {
    const char *list = "";
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        const size_t capacity = zarr_json_write_string(NULL, 0, name, strlen(name)) + 1;
        char *quoted = (char *)zarri_copier_keep(copier, capacity);
        if (quoted == NULL) break;
        zarr_json_write_string(quoted, capacity, name, strlen(name));
        list = zarri_copier_print(copier, "%s%s%s", list, axis > 0 ? ", " : "", quoted);
    }
    return zarri_copier_print(copier, "[%s]", list);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_attributes(zarri_copier *copier, const zarri_copier_node *node,
                                                                   const zarr_array_info *info,
                                                                   const zarr_array_desc *desc,
                                                                   bool fill_marks_missing) {
    zarr_store *draft = copier->draft;
    const bool is_listed = zarri_copier_attribute(node, ZARRI_COPIER_DIMS) != NULL, has_names = desc->dims[0] != NULL;
    const bool was_for_xarray = info->rank > 0 ? info->dims[0] != NULL : is_listed;
    if (node->dtype != 0 && zarri_copier_attribute(node, "_Unsigned") != NULL)
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, info->path,
                                 "its _Unsigned holds only for its present type");
    ZARRI_COPIER_TRY(zarri_copier_convert_missing(copier, node, info, desc));
    if (info->format == 3 && desc->format == 3) return ZARR_OK;
    if (info->format == desc->format &&
        memcmp((const void *)info->dims, (const void *)desc->dims, sizeof info->dims) == 0)
        return ZARR_OK;
    if (fill_marks_missing)
        ZARRI_COPIER_TRY(zarr_attr_delete(draft, node->name, ZARRI_COPIER_MISSING, NULL, copier->error));
    if (desc->format == 2 && (has_names || desc->rank == 0)) /* xarray needs the list even for a single value. */
        return zarr_attr_set_json(draft, node->name, ZARRI_COPIER_DIMS, zarri_copier_spell_dims(copier, desc), NULL,
                                  copier->error);
    if (is_listed && (was_for_xarray || has_names))
        ZARRI_COPIER_TRY(zarr_attr_delete(draft, node->name, ZARRI_COPIER_DIMS, NULL, copier->error));
    if (desc->format == 2 || !(was_for_xarray || has_names)) return ZARR_OK;
    return zarri_copier_declare_missing(copier, node, info, was_for_xarray && info->has_fill);
}

/* ---- ports/src/copy/datasets.c ---- */
/* A dataset is copied as of its last whole commit. Its arrays may be ahead of that, during a commit or after a crash.
 */

ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_copier_node_named(const zarri_copier *copier, const char *name) {
    return (zarri_copier_node *)zarri_copier_find(&copier->source.nodes, sizeof(zarri_copier_node), name, strlen(name),
                                                  '\0');
}

/* The array is opened again, since the commit may be newer than the inventory. */
static zarr_status zarri_copier_set_length(zarri_copier *copier, zarri_copier_node *node, uint32_t axis,
                                           uint64_t length) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    if (node->kind == ZARR_NODE_ARRAY && axis < node->rank && node->shape[axis] < length)
        ZARRI_COPIER_TRY(zarri_copier_open_node(copier, &copier->source, node));
    if (node->kind != ZARR_NODE_ARRAY || axis >= node->rank || node->shape[axis] < length)
        return zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the copy");
    node->is_in_dataset = true;
    node->has_other_shape = node->has_other_shape || node->shape[axis] != length;
    node->shape[axis] = length;
    node->source_grid = zarri_copier_read_grid(copier, node, zarr_node_metadata(node->source), node->source_format);
    return ZARR_OK;
}

static zarr_status zarri_copier_take_snapshot(zarri_copier *copier, zarri_copier_node *group, zarr_dataset *dataset) {
    const char *name;
    uint32_t axis;
    zarr_node_close(group->commit);
    group->commit = NULL;
    ZARRI_COPIER_TRY(zarr_dataset_snapshot(dataset, &group->commit, NULL, copier->error));
    for (size_t i = 0; zarr_dataset_variable(dataset, i, &name, &axis) != NULL; i++) {
        zarri_copier_node *node = zarri_copier_node_named(copier, zarri_copier_join(copier, group->name, name));
        if (node != NULL) ZARRI_COPIER_TRY(zarri_copier_set_length(copier, node, axis, zarr_dataset_length(dataset)));
    }
    return ZARR_OK;
}

/* Arrays that another library has left unequal have no last commit, and are copied as they are. */
static zarr_status zarri_copier_take_commit(zarri_copier *copier, zarri_copier_node *group, const char *dim) {
    zarr_dataset_desc desc = ZARR_ZERO_INIT;
    zarr_dataset *dataset;
    desc.dim = dim;
    zarr_status status =
        zarr_dataset_open(&dataset, copier->source.store, zarri_copier_join(copier, copier->source.root, group->name),
                          &desc, copier->error);
    if (status == ZARR_OK) status = zarri_copier_take_snapshot(copier, group, dataset);
    zarr_dataset_close(dataset);
    if (status == ZARR_ERR_UNSUPPORTED)
        zarri_copier_omit(copier, &copier->source, group->name,
                          "the search for the last whole commit, since a variable cannot be decoded");
    return status == ZARR_ERR_UNEQUAL || status == ZARR_ERR_UNSUPPORTED ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_commits(zarri_copier *copier) {
    for (size_t i = 1; i < copier->source.nodes.count; i++) {
        const zarri_copier_node *node = (const zarri_copier_node *)copier->source.nodes.items + i;
        zarr_array_info info;
        uint32_t axis;
        if (node->array == NULL || !zarr_node_in_dataset(node->source, &axis)) continue;
        zarri_copier_node *group = zarri_copier_node_named(copier, zarri_copier_parent(copier, node->name));
        zarr_array_get_info(node->array, &info);
        if (group == NULL || axis >= info.rank || info.dims[axis] == NULL) continue;
        if (group->tried_dim != NULL && strcmp(group->tried_dim, info.dims[axis]) == 0) continue;
        group->tried_dim = zarri_copier_print(copier, "%s", info.dims[axis]);
        ZARRI_COPIER_TRY(zarri_copier_take_commit(copier, group, group->tried_dim));
    }
    return zarri_copier_check_memory(copier);
}

/* ---- ports/src/copy/draft.c ---- */
/* Writes one node's metadata into the draft. New metadata is made at the root of a scratch store, so that the rules for
 * new names do not bind a node that someone else named. */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_consolidated(zarri_copier *copier, zarr_store *store,
                                                               const char *path, const zarr_node *group, bool *found) {
    if (zarr_node_format(group) == 2)
        return zarri_copier_has_key(store, zarri_copier_join(copier, path, ".zmetadata"), found, copier->error);
    *found = zarr_json_type(zarr_json_member(zarr_node_metadata(group), "consolidated_metadata")) == ZARR_JSON_OBJECT;
    return ZARR_OK;
}

static const char *zarri_copier_attributes(const zarri_copier_node *node) {
    return zarr_node_attributes(node->commit != NULL ? node->commit : node->source);
}

/* A v2 source's own file is kept as it is, unless the attributes come from elsewhere. */
static zarr_status zarri_copier_put_v2_attributes(zarri_copier *copier, const zarri_copier_node *node) {
    const char *attributes = zarri_copier_attributes(node);
    const char *name = zarri_copier_join(copier, node->name, ".zattrs"), *stored = NULL, *value = NULL;
    size_t size = 0;
    if (node->source_format == 2)
        ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->source.store,
                                           zarri_copier_join(copier, copier->source.root, name),
                                           copier->settings.max_metadata_bytes, &stored, &size));
    if (stored != NULL) zarr_json_check(stored, size, ZARR_JSON_ALLOW_NAN, &value, NULL);
    if (value != NULL && strncmp(value, attributes, strlen(attributes)) == 0) attributes = stored;
    else if (strcmp(attributes, "{}") == 0) return ZARR_OK;
    return zarri_copier_put_text(copier, copier->draft, name, attributes);
}

static zarr_status zarri_copier_put_metadata(zarri_copier *copier, const zarri_copier_node *node, const char *text) {
    const char *name = zarri_copier_join(copier, node->name, zarri_copier_document(node->format, node->kind));
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, text));
    return node->format == 2 && node->source != NULL ? zarri_copier_put_v2_attributes(copier, node) : ZARR_OK;
}

static zarr_status zarri_copier_draft_unchanged(zarri_copier *copier, zarri_copier_node *node) {
    const char *text = zarr_node_metadata(node->source), *shape = "";
    node->grid = node->source_grid;
    if (node->commit != NULL && node->format == 3) { /* Its consolidated metadata is made anew, to match. */
        text = zarri_copier_edit(copier, text, "consolidated_metadata", NULL);
        text = zarri_copier_edit(copier, text, "attributes", zarri_copier_attributes(node));
    }
    for (uint32_t axis = 0; node->has_other_shape && axis < node->rank; axis++)
        shape = zarri_copier_print(copier, "%s%s%" PRIu64, shape, axis > 0 ? ", " : "", node->shape[axis]);
    if (node->has_other_shape)
        text = zarri_copier_edit(copier, text, "shape", zarri_copier_print(copier, "[%s]", shape));
    return zarri_copier_put_metadata(copier, node, text);
}

static bool zarri_copier_is_standard_member(const char *member, uint32_t format) {
    const char *names = format == 2
                            ? "zarr_format\0consolidated_metadata\0shape\0fill_value\0chunks\0dtype\0compressor\0"
                              "order\0filters\0dimension_separator\0"
                            : "zarr_format\0consolidated_metadata\0shape\0fill_value\0node_type\0attributes\0"
                              "data_type\0chunk_grid\0chunk_key_encoding\0codecs\0dimension_names\0"
                              "storage_transformers\0";
    for (; *names != '\0'; names += strlen(names) + 1)
        if (zarr_json_equals(member, names)) return true;
    return false;
}

/* Members of other software, such as NCZarr's, stay within a format. The other format has no place for them. */
static const char *zarri_copier_add_extra_members(zarri_copier *copier, const zarri_copier_node *node,
                                                  const char *text) {
    const char *document = zarri_copier_document(node->source_format, node->kind);
    const char *member = zarr_json_first(zarr_node_metadata(node->source));
    for (; member != NULL; member = zarr_json_next(member)) {
        const char *value = zarr_json_value_of(member);
        if (zarri_copier_is_standard_member(member, node->source_format)) continue;
        if (node->format == node->source_format) {
            const char *closer = strrchr(text, '}');
            while (closer != NULL && closer > text && strchr(" \n", closer[-1]) != NULL) closer--;
            text = zarri_copier_print(copier, "%.*s,\n  %.*s\n}\n", (int)(closer != NULL ? closer - text : 0), text,
                                      (int)((size_t)(value - member) + zarr_json_size(value)), member);
        } else {
            zarri_copier_omit(copier, &copier->source, zarri_copier_join(copier, node->name, document),
                              zarri_copier_print(copier, "its member %.*s, which format %u has no place for",
                                                 (int)zarr_json_size(member), member, (unsigned)node->format));
        }
    }
    return text;
}

/* Takes the metadata of the scratch store's root. Attributes are put in afterwards, since they may hold a bare NaN,
 * which the library does not take from a caller. */
static zarr_status zarri_copier_draft_from_scratch(zarri_copier *copier, zarri_copier_node *node) {
    zarr_node *made;
    ZARRI_COPIER_TRY(zarr_node_open(&made, copier->scratch, "", NULL, copier->error));
    const char *text = zarr_node_metadata(made);
    if (node->kind == ZARR_NODE_ARRAY) node->grid = zarri_copier_read_grid(copier, node, text, node->format);
    if (node->format == 3) text = zarri_copier_edit(copier, text, "attributes", zarri_copier_attributes(node));
    const zarr_status status =
        zarri_copier_put_metadata(copier, node, zarri_copier_add_extra_members(copier, node, text));
    zarr_node_close(made);
    return status;
}

static zarr_status zarri_copier_draft_group(zarri_copier *copier, zarri_copier_node *node) {
    zarr_group_desc desc = ZARR_ZERO_INIT;
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    ZARRI_COPIER_TRY(
        zarri_copier_has_consolidated(copier, copier->source.store, path, node->source, &node->is_consolidated));
    if (node->format == node->source_format) return zarri_copier_draft_unchanged(copier, node);
    desc.format = node->format;
    desc.if_exists = ZARR_OVERWRITE;
    ZARRI_COPIER_TRY(zarr_group_create(copier->scratch, "", &desc, copier->error));
    return zarri_copier_draft_from_scratch(copier, node);
}

/* Leaves the array in `store`, and chooses the node's block for it. */
static zarr_status zarri_copier_create_array(zarri_copier *copier, zarri_copier_node *node, zarr_store *store,
                                             zarr_array_desc *desc) {
    zarr_array *array;
    zarr_array_info info;
    zarr_error error;
    desc->if_exists = ZARR_OVERWRITE;
    zarr_status status = zarr_array_create(&array, store, "", desc, &error);
    if (status != ZARR_OK) { /* The key in the message is the scratch store's. */
        const char *cause = error.names_key ? strstr(error.message, ": ") : NULL;
        return zarri_copier_fail(copier, status, node->name, "%s", cause != NULL ? cause + 2 : error.message);
    }
    zarr_array_get_info(array, &info);
    if (node->shape == NULL) node->shape = zarri_copier_keep_lengths(copier, info.shape, node->rank = info.rank);
    status = node->shape != NULL ? zarri_copier_choose_block(copier, node, array) : zarri_copier_check_memory(copier);
    zarr_array_close(array);
    return status;
}

static zarr_status zarri_copier_draft_array(zarri_copier *copier, zarri_copier_node *node) {
    zarr_array_info info;
    zarr_array_desc desc;
    bool fill_marks_missing;
    node->value_size = 1;
    if (node->array == NULL && (node->format != node->source_format || copier->options.choose_layout != NULL))
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "%s", node->unreadable);
    if (node->array == NULL) return zarri_copier_draft_unchanged(copier, node);
    zarr_array_get_info(node->array, &info);
    memcpy(info.shape, node->shape, node->rank * sizeof *info.shape);
    node->value_size = ZARRI_COPIER_MAX(info.value_size, 1);
    zarri_copier_read_nczarr_dims(copier, node, &info);
    ZARRI_COPIER_TRY(zarri_copier_choose_layout(copier, node, &info, &desc));
    if (!node->is_recoded) return zarri_copier_draft_unchanged(copier, node);
    const void *old_fill = desc.fill;
    ZARRI_COPIER_TRY(zarri_copier_translate_fill(copier, node, &info, &desc, &fill_marks_missing));
    /* Without a fill value, what other readers make of an absent chunk is their own affair. */
    node->skips_absent = desc.fill == old_fill && (desc.fill != NULL || info.format == 2);
    ZARRI_COPIER_TRY(zarri_copier_create_array(copier, node, copier->scratch, &desc));
    ZARRI_COPIER_TRY(zarri_copier_draft_from_scratch(copier, node));
    return zarri_copier_translate_attributes(copier, node, &info, &desc, fill_marks_missing);
}

static zarr_status zarri_copier_draft_readers_array(zarri_copier *copier, zarri_copier_node *node) {
    zarr_array_desc desc = *copier->reader->desc;
    zarr_node *made;
    desc.format = node->format;
    node->is_recoded = true;
    ZARRI_COPIER_TRY(zarri_copier_create_array(copier, node, copier->draft, &desc));
    ZARRI_COPIER_TRY(zarr_node_open(&made, copier->draft, "", NULL, copier->error));
    node->format = zarr_node_format(made);
    node->grid = zarri_copier_read_grid(copier, node, zarr_node_metadata(made), node->format);
    zarr_node_close(made);
    if (node->grid.lengths != NULL || copier->lacked_memory) return zarri_copier_check_memory(copier);
    return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "a reader's array needs a regular grid");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_draft_node(zarri_copier *copier, zarri_copier_node *node) {
    if (copier->reader != NULL) return zarri_copier_draft_readers_array(copier, node);
    return node->kind == ZARR_NODE_ARRAY ? zarri_copier_draft_array(copier, node)
                                         : zarri_copier_draft_group(copier, node);
}

/* ---- ports/src/copy/grid.c ---- */
/* The names of chunks, read from the metadata alone, so that an array need not be decodable; and boxes of a region. */

ZARRI_COPIER_PRIVATE bool zarri_copier_read_lengths(const char *list, uint64_t *lengths, uint32_t *rank) {
    *rank = 0;
    if (zarr_json_type(list) != ZARR_JSON_LIST) return false;
    for (const char *length = zarr_json_first(list); length != NULL; length = zarr_json_next(length))
        if (*rank == ZARR_MAX_RANK || !zarr_json_get_uint(length, &lengths[(*rank)++])) return false;
    return true;
}

static bool zarri_copier_is_extension(const char *extension, const char *name) {
    return zarr_json_equals(extension, name) || zarr_json_equals(zarr_json_member(extension, "name"), name);
}

static const char *zarri_copier_setting(const char *extension, const char *name) {
    return zarr_json_member(zarr_json_member(extension, "configuration"), name);
}

static void zarri_copier_read_key_encoding(zarri_copier_grid *grid, const char *metadata, uint32_t format) {
    const char *encoding = zarr_json_member(metadata, "chunk_key_encoding");
    const char *separator =
        format == 2 ? zarr_json_member(metadata, "dimension_separator") : zarri_copier_setting(encoding, "separator");
    const bool is_transformed = zarr_json_first(zarr_json_member(metadata, "storage_transformers")) != NULL;
    grid->prefixed = format == 3 && zarri_copier_is_extension(encoding, "default");
    grid->is_known = format == 2 || (!is_transformed && (grid->prefixed || zarri_copier_is_extension(encoding, "v2")));
    if (zarr_json_equals(separator, "/")) grid->separator = '/';
    else if (zarr_json_equals(separator, ".")) grid->separator = '.';
    else if (format == 3) grid->separator = grid->prefixed ? '/' : '.';
}

ZARRI_COPIER_PRIVATE zarri_copier_grid zarri_copier_read_grid(zarri_copier *copier, const zarri_copier_node *node,
                                                              const char *metadata, uint32_t format) {
    zarri_copier_grid grid = ZARR_ZERO_INIT;
    uint64_t lengths[ZARR_MAX_RANK], cells[ZARR_MAX_RANK] = {0};
    uint32_t rank;
    const char *chunk_grid = zarr_json_member(metadata, "chunk_grid");
    const char *list =
        format == 2 ? zarr_json_member(metadata, "chunks") : zarri_copier_setting(chunk_grid, "chunk_shape");
    const bool is_regular = (format == 2 || zarri_copier_is_extension(chunk_grid, "regular")) &&
                            zarri_copier_read_lengths(list, lengths, &rank) && rank == node->rank &&
                            zarri_copier_product(lengths, rank) != 0;
    zarri_copier_read_key_encoding(&grid, metadata, format);
    for (uint32_t axis = 0; axis < node->rank; axis++)
        cells[axis] =
            is_regular && node->shape[axis] > 0 ? (node->shape[axis] - 1) / lengths[axis] + 1 : node->shape[axis];
    grid.rank = node->rank;
    grid.cells = zarri_copier_keep_lengths(copier, cells, node->rank);
    grid.lengths = is_regular ? zarri_copier_keep_lengths(copier, lengths, node->rank) : NULL;
    grid.is_known = grid.is_known && grid.cells != NULL;
    return grid;
}

/* Moves past an index, which has no leading zero. Returns NULL if none is there. */
static const char *zarri_copier_take_index(const char *at, uint64_t *index) {
    if (*at < '0' || *at > '9') return NULL;
    *index = 0;
    if (*at == '0') return at + 1;
    for (; *at >= '0' && *at <= '9'; at++)
        *index = *index < UINT64_MAX / 10 ? *index * 10 + (uint64_t)(*at - '0') : UINT64_MAX;
    return at;
}

ZARRI_COPIER_PRIVATE int zarri_copier_match(const zarri_copier_grid *grid, const char *name, uint64_t *cell) {
    const bool starts_with_letter = grid->prefixed || grid->rank == 0;
    char separator = grid->separator;
    if (!grid->is_known || (starts_with_letter && *name++ != (grid->prefixed ? 'c' : '0')))
        return ZARRI_COPIER_NO_CHUNK;
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        if (axis > 0 || grid->prefixed) {
            if (*name == '\0') return separator != '.' ? ZARRI_COPIER_FOLDER_OF_CHUNKS : ZARRI_COPIER_NO_CHUNK;
            if (separator == 0) separator = *name == '/' ? '/' : '.';
            if (*name++ != separator) return ZARRI_COPIER_NO_CHUNK;
        }
        name = zarri_copier_take_index(name, &cell[axis]);
        if (name == NULL) return ZARRI_COPIER_NO_CHUNK;
    }
    return *name == '\0' ? ZARRI_COPIER_CHUNK : *name == '/' ? ZARRI_COPIER_BELOW_A_CHUNK : ZARRI_COPIER_NO_CHUNK;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_in_grid(const zarri_copier_grid *grid, const char *name, uint64_t *cell) {
    if (zarri_copier_match(grid, name, cell) != ZARRI_COPIER_CHUNK) return false;
    for (uint32_t axis = 0; axis < grid->rank; axis++)
        if (cell[axis] >= grid->cells[axis]) return false;
    return true;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_copier_product(const uint64_t *lengths, uint32_t rank) {
    uint64_t product = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        product = lengths[axis] == 0 || product <= UINT64_MAX / lengths[axis] ? product * lengths[axis] : UINT64_MAX;
    return product;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_whole(const uint64_t *shape, uint32_t rank) {
    zarr_region whole = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) whole.count[axis] = shape[axis];
    return whole;
}

/* Returns false after the last box. */
static bool zarri_copier_advance(const zarr_region *whole, const uint64_t *lengths, uint32_t rank, uint64_t *start) {
    for (uint32_t axis = rank; axis-- > 0;) {
        const bool has_more = whole->start[axis] + whole->count[axis] - start[axis] > lengths[axis];
        start[axis] = has_more ? start[axis] + lengths[axis] : whole->start[axis];
        if (has_more) return true;
    }
    return false;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank,
                                                zarr_region *box, bool first) {
    if (first) *box = *whole;
    if (first ? zarri_copier_product(whole->count, rank) == 0 : !zarri_copier_advance(whole, lengths, rank, box->start))
        return false;
    for (uint32_t axis = 0; axis < rank; axis++)
        box->count[axis] = ZARRI_COPIER_MIN(whole->start[axis] + whole->count[axis] - box->start[axis], lengths[axis]);
    return true;
}

/* ---- ports/src/copy/intermediate.c ---- */
/* Rechunks in two passes, where each box of the target needs a little of very many chunks of the source.
 *
 * The first pass reads the source once, in slabs of whole chunks. It cuts each slab along the target's boxes, and
 * appends the pieces to the caller's temporary storage, compressed. Each piece links to the one before it in the same
 * box, so memory holds only a link for each box. The second pass follows a box's links. */

enum { ZARRI_COPIER_MAX_PIECE_BYTES = 1 << 20, ZARRI_COPIER_MAX_LINKS = 1 << 18 };
/* Decoding each chunk so often costs more than the way through an intermediate. */
enum { ZARRI_COPIER_CROSSING_DECODINGS = 3 };

typedef struct zarri_copier_link {
    uint64_t offset, size; /* 0 bytes: there is no such piece. */
} zarri_copier_link;

/* A Blosc frame follows it. Only the process that wrote it reads it. */
typedef struct zarri_copier_piece {
    zarri_copier_link earlier;
    uint64_t start[ZARR_MAX_RANK], count[ZARR_MAX_RANK];
} zarri_copier_piece;

struct zarri_copier_intermediate {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint64_t lengths[ZARR_MAX_RANK]; /* A box's. */
    zarri_copier_link *last;         /* For each box. */
    uint64_t size;
    zarr_blosc_options codec;
    uint8_t *slab, *values, *record, *workspace;
    size_t piece_bytes, record_bytes, workspace_bytes;
};

static uint64_t zarri_copier_parts(uint64_t length, uint64_t part) {
    return length > 0 ? (length - 1) / part + 1 : 0;
}

static void zarri_copier_count_boxes(const zarri_copier_node *node, const uint64_t *lengths, uint64_t *counts) {
    for (uint32_t axis = 0; axis < node->rank; axis++)
        counts[axis] = zarri_copier_parts(node->shape[axis], node->block[axis]) *
                       zarri_copier_parts(node->block[axis], lengths[axis]);
}

static zarri_copier_link *zarri_copier_last_piece(const zarri_copier_intermediate *kept, const uint64_t *position) {
    const zarri_copier_node *node = kept->node;
    uint64_t counts[ZARR_MAX_RANK], index = 0;
    zarri_copier_count_boxes(node, kept->lengths, counts);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t block = node->block[axis], length = kept->lengths[axis];
        index = index * counts[axis] + position[axis] / block * zarri_copier_parts(block, length) +
                position[axis] % block / length;
    }
    return &kept->last[index];
}

static zarr_region zarri_copier_overlap(const zarr_region *one, const zarr_region *other, uint32_t rank) {
    zarr_region both = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t end =
            ZARRI_COPIER_MIN(one->start[axis] + one->count[axis], other->start[axis] + other->count[axis]);
        both.start[axis] = ZARRI_COPIER_MAX(one->start[axis], other->start[axis]);
        both.count[axis] = end > both.start[axis] ? end - both.start[axis] : 0;
    }
    return both;
}

static size_t zarri_copier_offset_in(const zarri_copier_node *node, const zarr_region *box, const uint64_t *position) {
    uint64_t index = 0;
    for (uint32_t axis = 0; axis < node->rank; axis++)
        index = index * box->count[axis] + position[axis] - box->start[axis];
    return (size_t)index * node->value_size;
}

/* Copies the values that two dense boxes have in common. */
static void zarri_copier_copy_overlap(const zarri_copier_node *node, uint8_t *out, const zarr_region *to,
                                      const uint8_t *in, const zarr_region *from) {
    const zarr_region both = zarri_copier_overlap(to, from, node->rank);
    uint64_t run[ZARR_MAX_RANK];
    zarr_region part;
    bool is_dense = true;
    for (uint32_t axis = node->rank; axis-- > 0;) {
        run[axis] = is_dense ? both.count[axis] : 1;
        is_dense = is_dense && both.count[axis] == to->count[axis] && both.count[axis] == from->count[axis];
    }
    const size_t size = (size_t)zarri_copier_product(run, node->rank) * node->value_size;
    for (bool first = true; zarri_copier_next_box(&both, run, node->rank, &part, first); first = false)
        memcpy(out + zarri_copier_offset_in(node, to, part.start), in + zarri_copier_offset_in(node, from, part.start),
               size);
}

static zarr_status zarri_copier_append_piece(zarri_copier_intermediate *kept, const zarr_region *slab,
                                             const zarr_region *region) {
    zarri_copier *copier = kept->copier;
    const zarr_copy_temporary *temporary = copier->options.temporary;
    const size_t bytes = (size_t)zarri_copier_product(region->count, kept->node->rank) * kept->node->value_size;
    zarri_copier_link *last = zarri_copier_last_piece(kept, region->start);
    zarri_copier_piece piece;
    size_t size;
    piece.earlier = *last;
    memcpy(piece.start, region->start, sizeof piece.start);
    memcpy(piece.count, region->count, sizeof piece.count);
    memcpy(kept->record, &piece, sizeof piece);
    zarri_copier_copy_overlap(kept->node, kept->values, region, kept->slab, slab);
    ZARRI_COPIER_TRY(zarr_blosc_compress(kept->record + sizeof piece, kept->record_bytes - sizeof piece, &size,
                                         kept->values, bytes, &kept->codec, kept->workspace, kept->workspace_bytes,
                                         copier->error));
    last->offset = kept->size;
    last->size = size += sizeof piece;
    kept->size += size;
    return temporary->write(temporary->context, last->offset, kept->record, size, copier->error);
}

static zarr_status zarri_copier_cut_block(zarri_copier_intermediate *kept, const zarr_region *slab,
                                          const zarr_region *block) {
    const uint32_t rank = kept->node->rank;
    const zarr_region touched = zarri_copier_touched(block, slab, kept->lengths, rank);
    zarr_region box, piece;
    for (bool is_first = true; zarri_copier_next_box(&touched, kept->lengths, rank, &box, is_first); is_first = false) {
        const zarr_region both = zarri_copier_overlap(&box, slab, rank);
        uint64_t lengths[ZARR_MAX_RANK];
        for (uint32_t axis = 0; axis < rank; axis++) lengths[axis] = 1;
        zarri_copier_grow(kept->copier, lengths, both.count, rank, kept->piece_bytes / kept->node->value_size);
        for (bool first = true; zarri_copier_next_box(&both, lengths, rank, &piece, first); first = false)
            ZARRI_COPIER_TRY(zarri_copier_append_piece(kept, slab, &piece));
    }
    return ZARR_OK;
}

static zarr_status zarri_copier_cut_slab(void *context, const uint64_t *start, const zarr_region *slab, uint64_t done,
                                         uint64_t total) {
    zarri_copier_intermediate *kept = (zarri_copier_intermediate *)context;
    const zarri_copier_node *node = kept->node;
    const zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    const zarr_region touched = zarri_copier_touched(&whole, slab, node->block, node->rank);
    const size_t size = (size_t)zarri_copier_product(slab->count, node->rank) * node->value_size;
    zarr_region block;
    (void)start;
    ZARRI_COPIER_TRY(zarri_copier_report_progress(kept->copier, node, done / 2, total));
    ZARRI_COPIER_TRY(zarri_copier_read_box(kept->copier, node, slab, kept->slab, size));
    for (bool first = true; zarri_copier_next_box(&touched, node->block, node->rank, &block, first); first = false)
        ZARRI_COPIER_TRY(zarri_copier_cut_block(kept, slab, &block));
    return ZARR_OK;
}

static zarr_status zarri_copier_run_first_pass(zarri_copier_intermediate *kept) {
    const zarri_copier_node *node = kept->node;
    uint64_t slab[ZARR_MAX_RANK] = {0};
    zarri_copier_source_chunk(node, slab);
    zarri_copier_grow(kept->copier, slab, node->shape, node->rank, node->box_bytes / node->value_size * 2);
    kept->slab =
        (uint8_t *)zarri_copier_allocate(kept->copier, zarri_copier_product(slab, node->rank) * node->value_size);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(kept->copier));
    const zarr_status status = zarri_copier_each_box(kept->copier, node, slab, slab, zarri_copier_cut_slab, kept);
    zarri_copier_release(kept->copier, kept->slab);
    return status;
}

/* Like the source's, so that the pieces are about as small as its chunks, and the build has it. */
static zarr_blosc_options zarri_copier_choose_piece_codec(const zarri_copier_node *node) {
    zarr_blosc_options codec = ZARR_ZERO_INIT;
    const uint32_t source = node->source_codec;
    codec.value_size = (uint32_t)node->value_size;
    if (source == ZARR_CODEC_ZSTD || source == ZARR_CODEC_BLOSC_ZSTD) codec.codec = ZARR_CODEC_BLOSC_ZSTD;
    if (source == ZARR_CODEC_GZIP || source == ZARR_CODEC_ZLIB || source == ZARR_CODEC_BLOSC_ZLIB)
        codec.codec = ZARR_CODEC_BLOSC_ZLIB;
    if (codec.codec != ZARR_CODEC_BLOSC_LZ4) codec.level = 2;
    codec.shuffle = node->source_shuffle;
    codec.block_size = ZARRI_COPIER_MAX_PIECE_BYTES / 4;
    return codec;
}

static bool zarri_copier_chunks_cross(const zarri_copier_node *node, const uint64_t *lengths) {
    uint64_t chunk[ZARR_MAX_RANK];
    double decodings = 1;
    zarri_copier_source_chunk(node, chunk);
    for (uint32_t axis = 0; axis < node->rank; axis++)
        decodings *= (double)zarri_copier_parts(chunk[axis], lengths[axis]);
    return decodings >= (double)ZARRI_COPIER_CROSSING_DECODINGS;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_intermediate(zarri_copier *copier, const zarri_copier_node *node,
                                                                const uint64_t *lengths,
                                                                zarri_copier_intermediate **opened) {
    uint64_t counts[ZARR_MAX_RANK] = {0};
    zarri_copier_count_boxes(node, lengths, counts);
    const uint64_t boxes = zarri_copier_product(counts, node->rank);
    /* A vast array that stores little has more boxes than links would fit. */
    const bool links_fit =
        boxes <= ZARRI_COPIER_MAX(node->box_bytes / 4 / sizeof(zarri_copier_link), (uint64_t)ZARRI_COPIER_MAX_LINKS);
    *opened = NULL;
    if (copier->options.temporary == NULL || !links_fit || !zarri_copier_chunks_cross(node, lengths)) return ZARR_OK;
    zarri_copier_intermediate *kept = (zarri_copier_intermediate *)zarri_copier_keep(copier, sizeof *kept);
    if (kept == NULL) return zarri_copier_check_memory(copier);
    *opened = kept;
    kept->copier = copier;
    kept->node = node;
    memcpy(kept->lengths, lengths, node->rank * sizeof *lengths);
    kept->codec = zarri_copier_choose_piece_codec(node);
    kept->piece_bytes = ZARRI_COPIER_MAX(node->value_size, (size_t)ZARRI_COPIER_MAX_PIECE_BYTES);
    kept->record_bytes = sizeof(zarri_copier_piece) + kept->piece_bytes + ZARR_BLOSC_OVERHEAD;
    kept->workspace_bytes = (size_t)zarr_blosc_memory(kept->piece_bytes, ZARR_TO_WRITE, &kept->codec);
    kept->values = (uint8_t *)zarri_copier_allocate(copier, kept->piece_bytes);
    kept->record = (uint8_t *)zarri_copier_allocate(copier, kept->record_bytes);
    kept->workspace = (uint8_t *)zarri_copier_allocate(copier, kept->workspace_bytes);
    kept->last = (zarri_copier_link *)zarri_copier_allocate(copier, boxes * sizeof *kept->last);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    memset(kept->last, 0, (size_t)boxes * sizeof *kept->last);
    return zarri_copier_run_first_pass(kept);
}

static void zarri_copier_repeat_fill(const zarri_copier_node *node, uint8_t *out, size_t size) {
    memcpy(out, node->source_fill, node->value_size);
    for (size_t done = node->value_size; done < size; done *= 2)
        memcpy(out + done, out, ZARRI_COPIER_MIN(done, size - done));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_intermediate(const zarri_copier_intermediate *kept,
                                                                const zarr_region *box, void *out, size_t size) {
    zarri_copier *copier = kept->copier;
    const zarr_copy_temporary *temporary = copier->options.temporary;
    zarri_copier_piece piece;
    zarri_copier_repeat_fill(kept->node, (uint8_t *)out, size);
    for (zarri_copier_link link = *zarri_copier_last_piece(kept, box->start); link.size > 0; link = piece.earlier) {
        zarr_region region = ZARR_ZERO_INIT;
        size_t decoded;
        ZARRI_COPIER_TRY(
            temporary->read(temporary->context, link.offset, kept->record, (size_t)link.size, copier->error));
        memcpy(&piece, kept->record, sizeof piece);
        memcpy(region.start, piece.start, sizeof piece.start);
        memcpy(region.count, piece.count, sizeof piece.count);
        ZARRI_COPIER_TRY(zarr_blosc_decompress(kept->values, kept->piece_bytes, &decoded, kept->record + sizeof piece,
                                               (size_t)link.size - sizeof piece, kept->workspace, kept->workspace_bytes,
                                               copier->error));
        const bool is_sound = piece.earlier.size <= kept->record_bytes &&
                              piece.earlier.offset + piece.earlier.size <= link.offset &&
                              decoded == zarri_copier_product(piece.count, kept->node->rank) * kept->node->value_size;
        if (!is_sound) return zarri_copier_fail(copier, ZARR_ERR_CORRUPT, NULL, "the intermediate is damaged");
        zarri_copier_copy_overlap(kept->node, (uint8_t *)out, box, kept->values, &region);
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_intermediate(zarri_copier_intermediate *kept) {
    if (kept == NULL) return;
    zarri_copier_release(kept->copier, kept->values);
    zarri_copier_release(kept->copier, kept->record);
    zarri_copier_release(kept->copier, kept->workspace);
    zarri_copier_release(kept->copier, kept->last);
}

/* ---- ports/src/copy/inventory.c ---- */
/* Finds all that is below a node: the arrays and groups, those in plain folders too, and every other file. */

enum { ZARRI_COPIER_MAX_FOLDER_DEPTH = 64 };

/* The listing of one folder. */
typedef struct zarri_copier_scan {
    zarri_copier *copier;
    zarri_copier_tree *tree;
    zarri_copier_list known; /* The nodes of the walk that found the owner, in order. */
    const zarri_copier_node *owner;
    const char *folder; /* Its name. */
    unsigned depth;     /* Below the owner. */
    /* The link to a plain folder that this one lies behind. It becomes NULL once it has been named as left out. */
    const char **link;
    zarri_copier_list folders;
} zarri_copier_scan;

ZARRI_COPIER_PRIVATE void zarri_copier_omit(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                            const char *reason) {
    zarri_copier_omission *omission =
        (zarri_copier_omission *)zarri_copier_push(copier, &tree->omissions, 1, sizeof *omission);
    if (omission == NULL) return;
    omission->name = zarri_copier_print(copier, "%s", name);
    omission->reason = zarri_copier_print(copier, "%s", reason);
}

static zarr_status zarri_copier_open_array(zarri_copier *copier, zarri_copier_tree *tree, zarri_copier_node *node,
                                           const char *path) {
    const char *metadata = zarr_node_metadata(node->source);
    uint64_t shape[ZARR_MAX_RANK] = {0};
    zarr_array_info info;
    const bool has_shape = zarri_copier_read_lengths(zarr_json_member(metadata, "shape"), shape, &node->rank);
    const zarr_status status = zarr_array_open(&node->array, tree->store, path, NULL, copier->error);
    if (status != ZARR_OK && status != ZARR_ERR_UNSUPPORTED) return status;
    if (status != ZARR_OK) {
        node->unreadable = zarri_copier_print(copier, "%s", copier->error->message);
    } else { /* The array is opened second, so it is at least as long as the metadata that is copied. */
        zarr_array_get_info(node->array, &info);
        if (!has_shape) memcpy(shape, info.shape, sizeof shape);
        if (has_shape && node->rank != info.rank)
            return zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was replaced during the copy");
        node->rank = info.rank;
    }
    node->shape = zarri_copier_keep_lengths(copier, shape, node->rank);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    node->source_grid = zarri_copier_read_grid(copier, node, metadata, node->source_format);
    node->source_grid.is_known = node->source_grid.is_known && (has_shape || node->array != NULL);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_node(zarri_copier *copier, zarri_copier_tree *tree,
                                                        zarri_copier_node *node) {
    const char *path = zarri_copier_join(copier, tree->root, node->name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarr_array_close(node->array);
    zarr_node_close(node->source);
    node->array = NULL;
    node->source = NULL;
    if (node->kind == ZARR_NODE_ARRAY) { /* It has no key of its own if only consolidated metadata describes it. */
        const char *key = zarri_copier_join(copier, path, zarri_copier_document(node->source_format, node->kind));
        const zarr_status status = zarri_copier_version(tree->store, key, &node->version, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
    }
    ZARRI_COPIER_TRY(zarr_node_open(&node->source, tree->store, path, NULL, copier->error));
    node->kind = zarr_node_kind(node->source);
    node->source_format = zarr_node_format(node->source);
    node->is_in_dataset = zarr_node_in_dataset(node->source, NULL);
    return node->kind == ZARR_NODE_ARRAY ? zarri_copier_open_array(copier, tree, node, path) : ZARR_OK;
}

static bool zarri_copier_is_own_metadata(const zarri_copier_node *node, const char *name) {
    if (strcmp(name, zarri_copier_document(node->source_format, node->kind)) == 0) return true;
    if (node->source_format == 3) return false;
    return strcmp(name, ".zattrs") == 0 || (node->kind == ZARR_NODE_GROUP && strcmp(name, ".zmetadata") == 0);
}

/* Locks and the notes of a change in progress mean nothing in another place. Nor does a bucket's mark for a folder. */
static bool zarri_copier_is_bookkeeping(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return *last == '\0' || zarri_copier_ends_with(last, ".__lock") || strcmp(last, ".zcommit") == 0 ||
           strcmp(last, ZARRI_COPIER_UNFINISHED) == 0 || strcmp(last, ZARR_SYNC_MANIFEST) == 0;
}

static bool zarri_copier_is_marker(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return strcmp(last, ZARR_COPY_MARKER) == 0 || strcmp(last, ZARRI_COPIER_PLAN) == 0;
}

/* What lies beyond the shape is no part of an array. But a bare number could as well be someone's year or version. */
static bool zarri_copier_may_be_no_chunk(const zarri_copier_node *node, const uint64_t *cell) {
    const zarri_copier_grid *grid = &node->source_grid;
    return !grid->prefixed && grid->rank == 1 && cell[0] >= grid->cells[0] && !node->is_in_dataset;
}

static void zarri_copier_take_file(zarri_copier_scan *scan, const char *name) {
    zarri_copier *copier = scan->copier;
    const char *within = zarri_copier_below(name, scan->owner->name);
    uint64_t cell[ZARR_MAX_RANK] = {0};
    if (zarri_copier_is_own_metadata(scan->owner, within) || zarri_copier_is_bookkeeping(name)) return;
    if (zarri_copier_match(&scan->owner->source_grid, within, cell) == ZARRI_COPIER_CHUNK) {
        if (zarri_copier_may_be_no_chunk(scan->owner, cell))
            zarri_copier_omit(copier, scan->tree, name, "it is named like a chunk beyond the array's shape");
    } else if (scan->link != NULL) {
        if (*scan->link != NULL)
            zarri_copier_omit(copier, scan->tree, *scan->link,
                              "it is a link to a folder, of which only arrays and groups are copied");
        *scan->link = NULL;
    } else if (zarri_copier_is_marker(name)) {
        zarri_copier_omit(copier, scan->tree, name, "that name marks an unfinished copy");
    } else {
        zarri_copier_file *file = (zarri_copier_file *)zarri_copier_push(copier, &scan->tree->files, 1, sizeof *file);
        if (file != NULL) file->name = zarri_copier_print(copier, "%s", name);
    }
}

/* The name is the list's to release. */
static void zarri_copier_note_folder(zarri_copier *copier, zarri_copier_list *folders, char *name) {
    char **item = (char **)zarri_copier_push(copier, folders, 1, sizeof *item);
    if (item != NULL) *item = name;
    else zarri_copier_release(copier, name);
}

static void zarri_copier_release_folders(const zarri_copier *copier, zarri_copier_list *folders) {
    for (size_t i = 0; i < folders->count; i++) zarri_copier_release(copier, ((char **)folders->items)[i]);
    zarri_copier_release(copier, folders->items);
}

static zarr_status zarri_copier_take_entry(void *context, const char *part, bool is_prefix) {
    zarri_copier_scan *scan = (zarri_copier_scan *)context;
    char *name = *part != '\0' ? zarri_copier_new_key(scan->copier, scan->folder, part) : NULL;
    if (name != NULL && is_prefix) {
        zarri_copier_note_folder(scan->copier, &scan->folders, name);
    } else if (name != NULL) {
        zarri_copier_take_file(scan, name);
        zarri_copier_release(scan->copier, name);
    }
    return zarri_copier_check_memory(scan->copier);
}

static zarr_status zarri_copier_take_only_folder(void *scan, const char *part, bool is_prefix) {
    return is_prefix ? zarri_copier_take_entry(scan, part, true) : ZARR_OK;
}

static zarr_status zarri_copier_list_folder(zarri_copier_scan *scan, uint32_t flags, zarr_key_visitor visit) {
    zarri_copier *copier = scan->copier;
    const zarr_driver *driver = zarr_store_driver(scan->tree->store);
    const size_t capacity = strlen(scan->tree->root) + strlen(scan->folder) + 3;
    char *prefix = (char *)zarri_copier_allocate(copier, capacity);
    if (prefix == NULL) return zarri_copier_check_memory(copier);
    snprintf(prefix, capacity, "%s%s%s%s", scan->tree->root, *scan->tree->root != '\0' ? "/" : "", scan->folder,
             *scan->folder != '\0' ? "/" : "");
    zarr_error_set(copier->error, ZARR_ERR_IO, prefix, "it cannot be listed");
    const zarr_status status = driver->list(driver->context, prefix, flags, visit, scan, copier->error);
    zarri_copier_release(copier, prefix);
    zarri_copier_sort(scan->folders.items, scan->folders.count, sizeof(char *));
    return status;
}

static zarr_status zarri_copier_scan_folder(const zarri_copier_scan *parent, const char *name, const char **link);
static zarr_status zarri_copier_add_nodes(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                          bool is_behind_link, bool *found);

/* A folder that no walk has entered. One link on a path is followed, so that links in a circle end. */
static zarr_status zarri_copier_take_plain_folder(const zarri_copier_scan *scan, const char *name, bool is_link) {
    zarri_copier *copier = scan->copier;
    const bool is_behind_link = scan->link != NULL || scan->owner->is_behind_link;
    const char *link = name;
    bool is_node = false;
    if (zarri_copier_ends_with(name, ".__staged.partial")) {
        zarri_copier_omit(copier, scan->tree, name, "it holds unfinished changes to a zip archive");
        return ZARR_OK;
    }
    if (is_link && is_behind_link) {
        zarri_copier_omit(copier, scan->tree, name, "it is a link to a folder, behind another such link");
        return ZARR_OK;
    }
    zarr_status status = ZARR_OK;
    if (scan->owner->kind == ZARR_NODE_GROUP)
        status = zarri_copier_add_nodes(copier, scan->tree, name, is_link || is_behind_link, &is_node);
    if (is_node) return status;
    const size_t nodes_before = scan->tree->nodes.count;
    if (status == ZARR_OK) status = zarri_copier_scan_folder(scan, name, is_link ? &link : scan->link);
    const bool is_out_of_reach = status == ZARR_ERR_PERMISSION || (is_link && status != ZARR_ERR_MEMORY);
    if (status == ZARR_OK || !is_out_of_reach || scan->tree->nodes.count > nodes_before) return status;
    zarri_copier_omit(copier, scan->tree, name, copier->error->message);
    return ZARR_OK;
}

static zarr_status zarri_copier_take_folders(const zarri_copier_scan *scan) {
    zarri_copier_scan real = *scan; /* Its folders are those that are no links. */
    const bool may_have_links = zarri_copier_has_cheap_versions(scan->tree->store);
    bool knows_links = false;
    uint64_t cell[ZARR_MAX_RANK];
    zarr_status status = ZARR_OK;
    memset(&real.folders, 0, sizeof real.folders);
    for (size_t i = 0; status == ZARR_OK && i < scan->folders.count; i++) {
        const char *name = ((char **)scan->folders.items)[i], *within = zarri_copier_below(name, scan->owner->name);
        if (zarri_copier_find(&scan->known, sizeof(zarri_copier_node), name, strlen(name), '\0') != NULL) continue;
        if (zarri_copier_match(&scan->owner->source_grid, within, cell) == ZARRI_COPIER_FOLDER_OF_CHUNKS) {
            status = zarri_copier_scan_folder(scan, name, NULL);
            continue;
        }
        if (may_have_links && !knows_links)
            status = zarri_copier_list_folder(&real, ZARR_LIST_TO_DELETE, zarri_copier_take_only_folder);
        knows_links = true;
        const bool is_link =
            may_have_links && zarri_copier_find(&real.folders, sizeof name, name, strlen(name), '\0') == NULL;
        if (status == ZARR_OK) status = zarri_copier_take_plain_folder(scan, name, is_link);
    }
    zarri_copier_release_folders(scan->copier, &real.folders);
    return status;
}

static zarr_status zarri_copier_scan_folder(const zarri_copier_scan *parent, const char *name, const char **link) {
    zarri_copier_scan scan = *parent;
    memset(&scan.folders, 0, sizeof scan.folders);
    scan.folder = name;
    scan.link = link;
    if (++scan.depth > ZARRI_COPIER_MAX_FOLDER_DEPTH)
        return zarri_copier_fail(scan.copier, ZARR_ERR_LIMIT, scan.owner->name, "folders nest too deep");
    const uint32_t flags = scan.owner->kind == ZARR_NODE_ARRAY ? ZARR_LIST_DEEP : 0;
    zarr_status status = zarri_copier_list_folder(&scan, flags, zarri_copier_take_entry);
    if (status == ZARR_OK) status = zarri_copier_take_folders(&scan);
    zarri_copier_release_folders(scan.copier, &scan.folders);
    return status;
}

static zarr_status zarri_copier_scan_node(zarri_copier_scan *scan, const zarri_copier_node *node) {
    zarri_copier_tree *tree = scan->tree;
    scan->owner = node;
    const zarr_status status = tree->lists ? zarri_copier_scan_folder(scan, node->name, NULL) : ZARR_OK;
    if (status != ZARR_ERR_PERMISSION || !zarri_copier_is_remote(tree->store)) return status;
    tree->lists = false;
    zarri_copier_omit(scan->copier, tree, "", "any files that are no part of Zarr, since the store refuses a listing");
    return ZARR_OK;
}

static uint32_t zarri_copier_note_node(void *context, const zarr_walk_entry *entry) {
    zarri_copier_scan *scan = (zarri_copier_scan *)context;
    zarri_copier_node *node = (zarri_copier_node *)zarri_copier_push(scan->copier, &scan->known, 1, sizeof *node);
    if (node == NULL) return ZARR_WALK_STOP;
    node->name = zarri_copier_print(scan->copier, "%s", zarri_copier_below(entry->path, scan->tree->root));
    node->kind = entry->kind;
    node->source_format = entry->format;
    return ZARR_WALK_CONTINUE;
}

/* Adds the node `name`, if there is one, and all that is below it. */
static zarr_status zarri_copier_add_nodes(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                          bool is_behind_link, bool *found) {
    zarri_copier_scan scan = ZARR_ZERO_INIT;
    scan.copier = copier;
    scan.tree = tree;
    const char *path = zarri_copier_join(copier, tree->root, name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarr_status status = zarr_walk(tree->store, path, zarri_copier_note_node, &scan, NULL, copier->error);
    zarri_copier_node *nodes = (zarri_copier_node *)scan.known.items;
    const size_t count = scan.known.count;
    *found = count > 0;
    if (status == ZARR_OK) status = zarri_copier_check_memory(copier);
    if (count == 0) return status == ZARR_ERR_NOT_FOUND && *name != '\0' ? ZARR_OK : status;
    zarri_copier_sort(nodes, count, sizeof *nodes);
    /* The tree takes the handles, also after a failure. */
    const size_t first = tree->nodes.count;
    if (zarri_copier_push(copier, &tree->nodes, count, sizeof *nodes) == NULL)
        status = zarri_copier_check_memory(copier);
    for (size_t i = 0; status == ZARR_OK && i < count; i++) {
        nodes[i].is_behind_link = is_behind_link;
        status = zarri_copier_open_node(copier, tree, &nodes[i]);
        ((zarri_copier_node *)tree->nodes.items)[first + i] = nodes[i];
    }
    for (size_t i = 0; status == ZARR_OK && i < count; i++) status = zarri_copier_scan_node(&scan, &nodes[i]);
    zarri_copier_release(copier, nodes);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_inventory(zarri_copier *copier, zarri_copier_tree *tree) {
    bool found;
    tree->lists = zarr_store_driver(tree->store)->list != NULL;
    ZARRI_COPIER_TRY(zarri_copier_add_nodes(copier, tree, "", false, &found));
    zarri_copier_sort(tree->nodes.items, tree->nodes.count, sizeof(zarri_copier_node));
    zarri_copier_sort(tree->files.items, tree->files.count, sizeof(zarri_copier_file));
    return zarri_copier_check_memory(copier);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_tree(const zarri_copier *copier, zarri_copier_tree *tree) {
    for (size_t i = 0; i < tree->nodes.count; i++) {
        zarri_copier_node *node = (zarri_copier_node *)tree->nodes.items + i;
        zarr_array_close(node->array);
        zarr_node_close(node->source);
        zarr_node_close(node->commit);
    }
    zarri_copier_release(copier, tree->nodes.items);
    zarri_copier_release(copier, tree->files.items);
    zarri_copier_release(copier, tree->omissions.items);
}

/* ---- ports/src/copy/keys.c ---- */
/* Raw keys and values, through a store's driver. */

enum { ZARRI_COPIER_ATTEMPTS = 4, ZARRI_COPIER_MAX_KEY_DEPTH = 256 };

ZARRI_COPIER_PRIVATE bool zarri_copier_is_remote(const zarr_store *store) {
    return (zarr_store_driver(store)->promises & ZARR_STORE_REMOTE) != 0;
}

/* A server's versions cost a request each, and an archive inflates what is opened. */
ZARRI_COPIER_PRIVATE bool zarri_copier_has_cheap_versions(const zarr_store *store) {
    return (zarr_store_driver(store)->promises & (ZARR_STORE_REMOTE | ZARR_STORE_IN_PROCESS)) == 0;
}

/* A driver may leave the key, or all of the message, to its caller. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_name_key(zarr_status status, const char *key, zarr_error *error) {
    if (status == ZARR_OK || (error->status == status && error->names_key)) return status;
    const zarr_error cause = *error;
    zarr_error_set(error, status, key, cause.status == status ? cause.message : zarr_status_name(status));
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_value(const zarr_driver *driver, const char *key, uint64_t wanted,
                                                         zarr_value *value, zarr_error *error) {
    const zarr_read_hint hint = {wanted, false};
    memset(value, 0, sizeof *value);
    error->status = ZARR_OK;
    return zarri_copier_name_key(driver->open(driver->context, key, &hint, value, error), key, error);
}

ZARRI_COPIER_PRIVATE void zarri_copier_close_value(const zarr_driver *driver, zarr_value *value) {
    if (driver->close != NULL) driver->close(driver->context, value);
}

/* Hands the first `size` bytes of a value to `take`, piece by piece. Sets `*read_failed` if the fault is not its. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_stream(const zarri_copier *copier, const zarr_driver *driver,
                                                     const zarr_value *value, uint64_t size, zarri_copier_taker take,
                                                     void *context, bool *read_failed, zarr_error *error) {
    const zarr_allocator *allocator = copier->settings.allocator;
    const size_t most = (size_t)ZARRI_COPIER_MIN(size, (uint64_t)ZARRI_COPIER_PIECE_BYTES);
    const bool is_lent = value->bytes != NULL || size == 0;
    void *buffer = is_lent ? NULL : allocator->allocate(allocator->context, most);
    if (!is_lent && buffer == NULL) return zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    zarr_status status = ZARR_OK;
    for (uint64_t done = 0; status == ZARR_OK && done < size; done += most) {
        const zarr_range range = {done, (size_t)ZARRI_COPIER_MIN(size - done, most), buffer};
        if (!is_lent) status = driver->read(driver->context, value, &range, 1, error);
        *read_failed = status != ZARR_OK;
        if (status == ZARR_OK)
            status = take(context, is_lent ? (const char *)value->bytes + done : (char *)buffer, range.size, error);
    }
    zarri_copier_release(copier, buffer);
    return status;
}

/* As text, so that a marker means the same on a machine of the other byte order. */
static uint64_t zarri_copier_hash_size(uint64_t size) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, size);
    return zarri_copier_hash_text(0, digits);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_version(zarr_store *store, const char *key, uint64_t *version,
                                                      zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    *version = 0;
    ZARRI_COPIER_TRY(zarri_copier_open_value(driver, key, 0, &value, error));
    *version = zarri_copier_hash(zarri_copier_hash_size(value.size), value.version, value.version_size);
    zarri_copier_close_value(driver, &value);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_key(zarr_store *store, const char *key, bool *found,
                                                      zarr_error *error) {
    uint64_t version;
    const zarr_status status = zarri_copier_version(store, key, &version, error);
    *found = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_into_hash(void *hash, const void *bytes, size_t size,
                                                             zarr_error *error) {
    (void)error;
    *(uint64_t *)hash = zarri_copier_hash(*(uint64_t *)hash, bytes, size);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_sample(const zarri_copier *copier, zarr_store *store, const char *key,
                                                     uint64_t most, uint64_t *sample, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    bool read_failed;
    ZARRI_COPIER_TRY(zarri_copier_open_value(driver, key, most, &value, error));
    *sample = zarri_copier_hash_size(value.size);
    const zarr_status status = zarri_copier_stream(copier, driver, &value, ZARRI_COPIER_MIN(value.size, most),
                                                   zarri_copier_take_into_hash, sample, &read_failed, error);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, error);
}

static zarr_status zarri_copier_take_into_memory(void *end, const void *bytes, size_t size, zarr_error *error) {
    (void)error;
    memcpy(*(char **)end, bytes, size);
    *(char **)end += size;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_value(zarri_copier *copier, const zarr_driver *driver,
                                                         const zarr_value *value, size_t most, const char **text,
                                                         size_t *size) {
    bool read_failed;
    *size = (size_t)ZARRI_COPIER_MIN(value->size, most);
    char *end = (char *)zarri_copier_keep(copier, (uint64_t)*size + 1);
    *text = end;
    if (end == NULL) return zarri_copier_check_memory(copier);
    return zarri_copier_stream(copier, driver, value, *size, zarri_copier_take_into_memory, &end, &read_failed,
                               copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load(zarri_copier *copier, zarr_store *store, const char *key,
                                                   size_t most, const char **text, size_t *size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value;
    *text = NULL;
    *size = 0;
    zarr_status status = zarri_copier_open_value(driver, key, most, &value, copier->error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_copier_load_value(copier, driver, &value, most, text, size);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_batch zarri_copier_new_batch(const zarri_copier *copier) {
    zarr_batch batch = ZARR_ZERO_INIT;
    batch.lock_timeout_ms = copier->settings.lock_timeout_ms;
    batch.durable = !copier->settings.no_sync;
    return batch;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_end_batch(zarr_store *store, zarr_batch *batch, zarr_status status,
                                                        zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_error ignored;
    if (driver->barrier == NULL) return status;
    const zarr_status synced = driver->barrier(driver->context, batch, status == ZARR_OK ? error : &ignored);
    return status != ZARR_OK ? status : synced;
}

typedef struct zarri_copier_sink {
    const zarr_driver *driver;
    void *writer;
} zarri_copier_sink;

static zarr_status zarri_copier_take_into_sink(void *context, const void *bytes, size_t size, zarr_error *error) {
    const zarri_copier_sink *sink = (const zarri_copier_sink *)context;
    return sink->driver->write(sink->driver->context, sink->writer, bytes, size, error);
}

/* `value` belongs to `from`, unless its bytes are lent. NULL removes the key. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_write_value(const zarri_copier *copier, zarri_copier_worker *worker,
                                                          const zarr_driver *from, const zarr_value *value,
                                                          zarr_store *store, const char *key) {
    const zarr_driver *to = zarr_store_driver(store);
    zarr_error *error = &worker->error;
    zarri_copier_sink sink = {to, NULL};
    error->status = ZARR_OK;
    if (value == NULL) return to->remove(to->context, &worker->batch, key, NULL, error);
    ZARRI_COPIER_TRY(to->begin(to->context, &worker->batch, key, &sink.writer, error));
    const zarr_status status = zarri_copier_stream(copier, from, value, value->size, zarri_copier_take_into_sink, &sink,
                                                   &worker->source_failed, error);
    if (status == ZARR_OK) return to->commit(to->context, sink.writer, worker->condition, error);
    to->abort(to->context, sink.writer);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put(zarri_copier *copier, zarr_store *store, const char *key,
                                                  const char *bytes, size_t size) {
    zarri_copier_worker worker = ZARR_ZERO_INIT;
    zarr_value value = ZARR_ZERO_INIT;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    worker.batch = zarri_copier_new_batch(copier);
    value.bytes = bytes;
    value.size = size;
    zarr_status status = zarri_copier_write_value(copier, &worker, NULL, bytes != NULL ? &value : NULL, store, key);
    status = zarri_copier_end_batch(store, &worker.batch, status, &worker.error);
    *copier->error = worker.error;
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put_text(zarri_copier *copier, zarr_store *store, const char *key,
                                                       const char *text) {
    return zarri_copier_put(copier, store, key, text, text != NULL ? strlen(text) : 0);
}

static zarr_status zarri_copier_transfer_once(const zarri_copier *copier, zarri_copier_worker *worker,
                                              const zarr_driver *from, const char *from_key, const char *to_key) {
    /* A server would send all that the hint asks for at once. An archive checks a CRC only if asked for all. */
    const uint64_t wanted =
        (from->promises & ZARR_STORE_IN_PROCESS) != 0 ? UINT64_MAX : (uint64_t)ZARRI_COPIER_PIECE_BYTES;
    zarr_value value;
    zarr_status status = zarri_copier_open_value(from, from_key, wanted, &value, &worker->error);
    worker->source_failed = status != ZARR_OK;
    if (status != ZARR_OK) return status;
    status = zarri_copier_write_value(copier, worker, from, &value, copier->target, to_key);
    zarri_copier_close_value(from, &value);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_transfer(const zarri_copier *copier, zarri_copier_worker *worker,
                                                       zarr_store *from, const char *from_key, const char *to_key) {
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_COPIER_ATTEMPTS; attempt++)
        status = from != NULL ? zarri_copier_transfer_once(copier, worker, zarr_store_driver(from), from_key, to_key)
                              : zarri_copier_write_value(copier, worker, NULL, NULL, copier->target, to_key);
    return zarri_copier_name_key(status, worker->source_failed ? from_key : to_key, &worker->error);
}

typedef struct zarri_copier_key_walk {
    zarri_copier *copier;
    const zarr_driver *driver;
    const char *path, *prefix;
    uint32_t flags;
    unsigned depth;
    zarri_copier_visitor visit;
    void *context;
} zarri_copier_key_walk;

static zarr_status zarri_copier_visit_name(void *context, const char *name, bool is_prefix) {
    zarri_copier_key_walk walk = *(const zarri_copier_key_walk *)context;
    zarri_copier *copier = walk.copier;
    if (++walk.depth > ZARRI_COPIER_MAX_KEY_DEPTH)
        return zarri_copier_fail(copier, ZARR_ERR_LIMIT, walk.path, "folders nest too deep");
    const size_t capacity = strlen(walk.prefix) + strlen(name) + 2;
    char *key = (char *)zarri_copier_allocate(copier, capacity);
    if (key == NULL) return zarri_copier_check_memory(copier);
    snprintf(key, capacity, "%s%s%s", walk.prefix, name, is_prefix && *name != '\0' ? "/" : "");
    walk.prefix = key;
    const zarr_status status = is_prefix ? walk.driver->list(walk.driver->context, key, walk.flags,
                                                             zarri_copier_visit_name, &walk, copier->error)
                                         : walk.visit(walk.context, zarri_copier_below(key, walk.path));
    zarri_copier_release(copier, key);
    /* The root of a file system has one, which holds nothing of ours. */
    return status == ZARR_ERR_PERMISSION && is_prefix && strcmp(name, "lost+found") == 0 ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_key(zarri_copier *copier, zarr_store *store, const char *path,
                                                       uint32_t flags, zarri_copier_visitor visit, void *context) {
    zarri_copier_key_walk walk = {copier, zarr_store_driver(store), path, "", flags | ZARR_LIST_DEEP, 0, visit,
                                  context};
    return zarri_copier_name_key(zarri_copier_visit_name(&walk, path, true), path, copier->error);
}

/* ---- ports/src/copy/layout.c ---- */
/* Finds an array's layout in its metadata, and settles that of its copy. */

static int32_t zarri_copier_level(const char *settings, const char *name) {
    const char *value = zarr_json_member(settings, name);
    char digits[16];
    int64_t level = 0;
    const bool is_quoted = zarr_json_get_string(value, digits, sizeof digits, NULL);
    if (is_quoted) level = strtol(digits, NULL, 10);
    else zarr_json_get_int(value, &level);
    return level >= INT32_MIN && level <= INT32_MAX ? (int32_t)level : 0;
}

static bool zarri_copier_read_blosc(const char *settings, zarr_copy_layout *layout) {
    const char *name = zarr_json_member(settings, "cname"), *shuffle = zarr_json_member(settings, "shuffle");
    int64_t number = -1;
    layout->codec = zarr_json_equals(name, "zstd")    ? ZARR_CODEC_BLOSC_ZSTD
                    : zarr_json_equals(name, "lz4hc") ? ZARR_CODEC_BLOSC_LZ4HC
                    : zarr_json_equals(name, "zlib")  ? ZARR_CODEC_BLOSC_ZLIB
                                                      : ZARR_CODEC_BLOSC_LZ4;
    layout->level = zarri_copier_level(settings, "clevel");
    zarr_json_get_int(shuffle, &number);
    if (zarr_json_equals(shuffle, "noshuffle") || number == 0) layout->shuffle = ZARR_SHUFFLE_NONE;
    if (zarr_json_equals(shuffle, "bitshuffle") || number == 2) layout->shuffle = ZARR_SHUFFLE_BITS;
    return layout->codec != ZARR_CODEC_BLOSC_LZ4 || zarr_json_equals(name, "lz4");
}

static bool zarri_copier_read_codecs(const char *list, zarr_copy_layout *layout);

/* Returns false if there is more to the codec than a layout can say. */
static bool zarri_copier_read_codec(const char *quoted, const char *settings, zarr_copy_layout *layout) {
    static const struct {
        const char *name;
        uint32_t codec;
    } compressors[] = {
        {"zstd", ZARR_CODEC_ZSTD}, {"gzip", ZARR_CODEC_GZIP}, {"zlib", ZARR_CODEC_ZLIB}, {"lz4", ZARR_CODEC_LZ4}};
    static const char prefix[] = "numcodecs.";
    char spelt[32];
    if (!zarr_json_get_string(quoted, spelt, sizeof spelt, NULL)) return false;
    const char *name = spelt + (strncmp(spelt, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    if (strcmp(name, "blosc") == 0) return zarri_copier_read_blosc(settings, layout);
    if (strcmp(name, "sharding_indexed") == 0)
        return zarri_copier_read_codecs(zarr_json_member(settings, "codecs"), layout);
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(compressors); i++) {
        if (strcmp(name, compressors[i].name) != 0) continue;
        layout->codec = compressors[i].codec;
        layout->level = zarri_copier_level(settings, "level");
        if (layout->level < 0 && layout->codec != ZARR_CODEC_ZSTD) layout->level = 0;
        return true;
    }
    if (strcmp(name, "crc32c") == 0) return layout->checksum = true;
    return strcmp(name, "bytes") == 0 || strcmp(name, "vlen-utf8") == 0 || strcmp(name, "vlen-bytes") == 0;
}

static bool zarri_copier_read_codecs(const char *list, zarr_copy_layout *layout) {
    bool is_plain = true;
    for (const char *codec = zarr_json_first(list); codec != NULL; codec = zarr_json_next(codec)) {
        const char *name = zarr_json_type(codec) == ZARR_JSON_STRING ? codec : zarr_json_member(codec, "name");
        if (!zarri_copier_read_codec(name, zarr_json_member(codec, "configuration"), layout)) is_plain = false;
    }
    return is_plain;
}

static bool zarri_copier_read_layout(const zarri_copier_node *node, const zarr_array_info *info,
                                     zarr_copy_layout *layout) {
    const char *metadata = zarr_node_metadata(node->source), *compressor = zarr_json_member(metadata, "compressor");
    memset(layout, 0, sizeof *layout);
    memcpy((void *)layout->dims, (const void *)info->dims, sizeof layout->dims);
    if (!info->rectilinear) memcpy(layout->chunks, info->chunks, sizeof layout->chunks);
    if (!info->rectilinear) memcpy(layout->shards, info->shards, sizeof layout->shards);
    layout->codec = ZARR_CODEC_NONE;
    if (info->format == 3) return zarri_copier_read_codecs(zarr_json_member(metadata, "codecs"), layout);
    return zarr_json_type(compressor) != ZARR_JSON_OBJECT ||
           zarri_copier_read_codec(zarr_json_member(compressor, "id"), compressor, layout);
}

static bool zarri_copier_is_same_layout(const zarr_copy_layout *a, const zarr_copy_layout *b, uint32_t rank) {
    for (uint32_t axis = 0; axis < rank; axis++) {
        const char *name = a->dims[axis], *other = b->dims[axis];
        if (name != NULL && other != NULL ? strcmp(name, other) != 0 : name != other) return false;
        if (a->chunks[axis] != b->chunks[axis] || a->shards[axis] != b->shards[axis]) return false;
    }
    return a->codec == b->codec && a->level == b->level && a->shuffle == b->shuffle && a->checksum == b->checksum;
}

/* What was kept from the source gives way to what was asked for. */
static void zarri_copier_reconcile(const zarri_copier_node *node, const zarr_copy_layout *old,
                                   zarr_copy_layout *layout) {
    const bool kept_shards = !layout->exact_shards && memcmp(layout->shards, old->shards, sizeof old->shards) == 0;
    bool shards_fit = node->format == 3;
    for (uint32_t axis = 0; axis < node->rank; axis++)
        shards_fit = shards_fit && layout->chunks[axis] != 0 && layout->shards[axis] % layout->chunks[axis] == 0;
    if (kept_shards && !shards_fit) memset(layout->shards, 0, sizeof layout->shards);
    if (old->checksum && node->format == 2) layout->checksum = false;
    if (node->format == 2 || layout->exact_codec || layout->codec != old->codec) return;
    if (layout->codec == ZARR_CODEC_ZLIB) layout->codec = ZARR_CODEC_GZIP;
    if (layout->codec == ZARR_CODEC_LZ4) layout->codec = ZARR_CODEC_BLOSC_LZ4;
}

/* v3 has no byte order for each field. */
static const zarr_field *zarri_copier_little_endian(zarri_copier *copier, const zarr_field *fields, size_t count) {
    zarr_field *changed = count > 0 ? (zarr_field *)zarri_copier_keep(copier, count * sizeof *fields) : NULL;
    for (size_t i = 0; changed != NULL && i < count; i++) {
        changed[i] = fields[i];
        changed[i].big_endian = false;
        changed[i].fields = zarri_copier_little_endian(copier, fields[i].fields, fields[i].field_count);
    }
    return changed;
}

static void zarri_copier_describe(zarri_copier *copier, const zarri_copier_node *node, const zarr_array_info *info,
                                  const zarr_copy_layout *layout, zarr_array_desc *desc) {
    const bool has_own_size =
        info->dtype == ZARR_FIXED_BYTES || info->dtype == ZARR_FIXED_UTF32 || info->dtype == ZARR_RAW;
    memset(desc, 0, sizeof *desc);
    desc->format = node->format;
    desc->attributes = "{}"; /* Their place in the text. */
    desc->dtype = info->dtype;
    desc->value_size = has_own_size ? info->value_size : 0;
    desc->time_unit = info->time_unit;
    desc->fields = zarri_copier_little_endian(copier, info->fields, info->field_count);
    desc->field_count = info->field_count;
    desc->rank = node->rank;
    memcpy(desc->shape, node->shape, node->rank * sizeof *desc->shape);
    memcpy(desc->chunks, layout->chunks, sizeof desc->chunks);
    memcpy(desc->shards, layout->shards, sizeof desc->shards);
    memcpy((void *)desc->dims, (const void *)layout->dims, sizeof desc->dims);
    desc->codec = layout->codec;
    desc->level = layout->level;
    desc->shuffle = layout->shuffle;
    desc->checksum = layout->checksum;
    /* v3 always has a fill value: where v2 has none, it is what an absent chunk reads as. */
    if (!info->has_fill && node->format == 2) return;
    desc->fill = info->fill_size > 0 ? info->fill : "";
    desc->fill_size = info->fill_size;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_layout(zarri_copier *copier, zarri_copier_node *node,
                                                            zarr_array_info *info, zarr_array_desc *desc) {
    const zarr_copy_options *options = &copier->options;
    zarr_copy_layout old;
    const bool is_plain = zarri_copier_read_layout(node, info, &old);
    const bool is_blosc =
        old.codec == ZARR_CODEC_BLOSC_LZ4 || (old.codec >= ZARR_CODEC_BLOSC_ZSTD && old.codec <= ZARR_CODEC_BLOSC_ZLIB);
    zarr_copy_layout layout = old;
    layout.region = zarri_copier_whole(node->shape, node->rank);
    node->source_codec = old.codec;
    node->source_shuffle = is_blosc || old.codec == ZARR_CODEC_NONE ? old.shuffle : (uint32_t)ZARR_SHUFFLE_NONE;
    if (options->choose_layout != NULL)
        ZARRI_COPIER_TRY(options->choose_layout(options->context, info->path, info, &layout, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_select(copier, node, &layout, info));
    const bool has_other_values = node->window != NULL || node->dtype != 0;
    node->is_recoded = has_other_values || node->format != info->format ||
                       !zarri_copier_is_same_layout(&layout, &old, node->rank) || (layout.exact_codec && !is_plain);
    zarri_copier_reconcile(node, &old, &layout);
    zarri_copier_describe(copier, node, info, &layout, desc);
    return zarri_copier_check_memory(copier);
}

/* ---- ports/src/copy/leftovers.c ---- */
/* Decides what becomes of the keys in a target that holds no node.
 *
 * A key is an earlier copy's only if that copy's plan names it, and its marker says that it had come that far. Nothing
 * else is removed. Other files stay, and are refused if they are nodes or in the way. */

enum { ZARRI_COPIER_FOREIGN, ZARRI_COPIER_FINISHED_OBJECT, ZARRI_COPIER_UNFINISHED_OBJECT, ZARRI_COPIER_PUBLISHED };

typedef struct zarri_copier_leftovers {
    zarri_copier *copier;
    const zarri_copier_plan *plan; /* The earlier copy's. */
    zarri_copier_marker marker;
    zarri_copier_tally finished;
    bool has_published;
    bool removes_objects; /* In this round of a sweep. */
} zarri_copier_leftovers;

static bool zarri_copier_is_own_key(const char *name) {
    return strcmp(name, ZARR_COPY_MARKER) == 0 || strcmp(name, ZARRI_COPIER_PLAN) == 0;
}

static zarr_status zarri_copier_refuse_any(void *context, const char *name) {
    zarri_copier *copier = (zarri_copier *)context;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root,
                             "this is not empty, and is no array or group: it holds %s", name);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_expect_empty(zarri_copier *copier) {
    return zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE, zarri_copier_refuse_any,
                                 copier);
}

static bool zarri_copier_is_in_the_way(const zarri_copier *copier, const char *name) {
    const zarri_copier_list *files = &copier->plan.files, *nodes = &copier->source.nodes;
    const zarri_copier_node *owner = (const zarri_copier_node *)zarri_copier_find_owner(nodes, sizeof *owner, name);
    const char *within = zarri_copier_below(name, owner != NULL ? owner->name : "");
    const size_t size = sizeof(zarri_copier_file);
    uint64_t cell[ZARR_MAX_RANK];
    if (owner == NULL) return false;
    if (zarri_copier_find(&copier->source.files, size, name, strlen(name), '\0') != NULL)
        return copier->options.if_exists != ZARR_OVERWRITE;
    if (strchr(within, '/') == NULL && zarri_copier_is_metadata(within)) return true;
    if (zarri_copier_match(&owner->grid, within, cell) != ZARRI_COPIER_NO_CHUNK) return true;
    /* A file where a folder is needed, or the reverse. */
    return zarri_copier_find(files, size, name, strlen(name), '/') != NULL ||
           zarri_copier_find_owner(files, size, name) != NULL;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_spared(zarri_copier *copier, const char *name) {
    if (!zarri_copier_is_in_the_way(copier, name)) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                             "this is in the way of the copy, and is not the copy's to remove");
}

static zarri_copier_node *zarri_copier_owner_of(const zarri_copier *copier, const char *name) {
    return (zarri_copier_node *)zarri_copier_find_owner(&copier->source.nodes, sizeof(zarri_copier_node), name);
}

/* The listing gives a link as a key. One that leads to a node would become a child of the group that it lies in. */
static bool zarri_copier_may_link_to_child(const zarri_copier *copier, const char *name) {
    const zarri_copier_node *owner = zarri_copier_owner_of(copier, name);
    return zarri_copier_has_cheap_versions(copier->target) && owner != NULL && owner->kind == ZARR_NODE_GROUP &&
           strchr(zarri_copier_below(name, owner->name), '/') == NULL;
}

static zarr_status zarri_copier_check_foreign(zarri_copier *copier, const char *name) {
    uint32_t kind = 0, format;
    if (zarri_copier_is_metadata(name)) {
        const char *folder = zarri_copier_parent(copier, name);
        ZARRI_COPIER_TRY(zarri_copier_probe(copier, zarri_copier_join(copier, copier->root, folder), &kind, &format));
    }
    if (kind == 0 && zarri_copier_may_link_to_child(copier, name)) { /* Any failure is that of a link to no node. */
        const char *path = zarri_copier_join(copier, copier->root, name);
        if (zarri_copier_probe(copier, path, &kind, &format) == ZARR_ERR_MEMORY) return ZARR_ERR_MEMORY;
    }
    if (!zarri_copier_is_sound(kind)) return zarri_copier_check_spared(copier, name);
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                             "the unfinished copy did not write this %s; move it away",
                             kind == ZARR_NODE_ARRAY ? "array" : "group");
}

static int zarri_copier_classify_object(const zarri_copier_leftovers *leftovers, const char *name) {
    const zarri_copier_list *arrays = &leftovers->plan->arrays;
    const zarri_copier_claim *claim = (const zarri_copier_claim *)zarri_copier_find_owner(arrays, sizeof *claim, name);
    const zarri_copier_marker *marker = &leftovers->marker;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    if (claim == NULL || !zarri_copier_is_in_grid(&claim->grid, zarri_copier_below(name, claim->name), cell))
        return ZARRI_COPIER_FOREIGN;
    const uint64_t index = (uint64_t)(claim - (const zarri_copier_claim *)arrays->items);
    for (uint32_t axis = 0; axis < claim->grid.rank; axis++)
        if (claim->block[axis] != 0) cell[axis] -= cell[axis] % claim->block[axis];
    if (index < marker->finished || (index == marker->finished && zarri_copier_is_before_checkpoint(marker, cell)))
        return ZARRI_COPIER_FINISHED_OBJECT;
    return index < marker->begun ? ZARRI_COPIER_UNFINISHED_OBJECT : ZARRI_COPIER_FOREIGN;
}

static zarr_status zarri_copier_classify(const zarri_copier_leftovers *leftovers, const char *name, int *kind) {
    zarri_copier *copier = leftovers->copier;
    const zarri_copier_file *file =
        (const zarri_copier_file *)zarri_copier_find(&leftovers->plan->files, sizeof *file, name, strlen(name), '\0');
    uint64_t sample = 0;
    *kind = zarri_copier_classify_object(leftovers, name);
    if (file == NULL || !leftovers->marker.is_publishing) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_sample(copier, copier->target, zarri_copier_join(copier, copier->root, name),
                                         ZARRI_COPIER_SAMPLE_BYTES, &sample, copier->error));
    bool is_equal = sample == file->sample;
    if (!is_equal && leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0 && zarri_copier_is_metadata(name))
        ZARRI_COPIER_TRY(zarri_copier_compare_metadata(copier, name, &is_equal)); /* It spaced its text otherwise. */
    if (is_equal) *kind = ZARRI_COPIER_PUBLISHED;
    return ZARR_OK;
}

/* 1.0's marker does not say whether an array that it finished was written to since, so its values must tell. */
static zarr_status zarri_copier_check_array_of_1_0(zarri_copier *copier, const char *name) {
    const zarri_copier_node *node = zarri_copier_owner_of(copier, name);
    bool is_equal = false;
    if (node->kind != ZARR_NODE_ARRAY || copier->options.if_exists == ZARR_OVERWRITE ||
        strcmp(zarri_copier_below(name, node->name), zarri_copier_document(node->format, node->kind)) != 0)
        return ZARR_OK;
    if (node->array != NULL) ZARRI_COPIER_TRY(zarri_copier_compare(copier, node, &is_equal));
    return is_equal ? ZARR_OK : zarri_copier_check_foreign(copier, name);
}

static zarr_status zarri_copier_inspect_key(void *context, const char *name) {
    zarri_copier_leftovers *leftovers = (zarri_copier_leftovers *)context;
    zarri_copier *copier = leftovers->copier;
    int kind;
    if (zarri_copier_is_own_key(name)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_classify(leftovers, name, &kind));
    if (kind == ZARRI_COPIER_FOREIGN) return zarri_copier_check_foreign(copier, name);
    if (kind == ZARRI_COPIER_UNFINISHED_OBJECT) {
        zarri_copier_owner_of(copier, name)->found++;
        return ZARR_OK;
    }
    if (kind == ZARRI_COPIER_PUBLISHED) {
        leftovers->has_published = true;
        return leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0 ? zarri_copier_check_array_of_1_0(copier, name)
                                                                       : ZARR_OK;
    }
    char *key = zarri_copier_new_key(copier, copier->root, name);
    const zarr_status status = key != NULL ? zarri_copier_add_to_tally(copier, &leftovers->finished, key, copier->error)
                                           : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, key);
    return status;
}

/* A copy that resumes drops only the objects that it had encoded since its checkpoint. It compares moved ones. */
static zarr_status zarri_copier_sweep_key(void *context, const char *name) {
    const zarri_copier_leftovers *leftovers = (const zarri_copier_leftovers *)context;
    zarri_copier *copier = leftovers->copier;
    int kind = zarri_copier_classify_object(leftovers, name);
    bool is_removed = kind != ZARRI_COPIER_FOREIGN;
    if (!leftovers->removes_objects) {
        ZARRI_COPIER_TRY(zarri_copier_classify(leftovers, name, &kind));
        is_removed = kind == ZARRI_COPIER_PUBLISHED;
    } else if (copier->result.resumed) {
        is_removed = kind == ZARRI_COPIER_UNFINISHED_OBJECT && zarri_copier_owner_of(copier, name)->is_recoded;
    }
    return is_removed ? zarri_copier_move(copier, NULL, name, 0) : ZARR_OK;
}

static zarr_status zarri_copier_sweep(zarri_copier_leftovers *leftovers, bool removes_objects) {
    zarri_copier *copier = leftovers->copier;
    leftovers->removes_objects = removes_objects;
    return zarri_copier_flush(copier,
                              zarri_copier_each_key(copier, copier->target, copier->root,
                                                    ZARR_LIST_TO_DELETE | ZARR_LIST_TIDY | ZARR_LIST_KEEP_FOREIGN,
                                                    zarri_copier_sweep_key, leftovers));
}

/* Sets `*is_intact` if the finished objects are as they were written. Fewer, or the same names with other versions, is
 * what deleting or moving the folder leaves. More names, or any change to a node that could be opened, is someone's
 * work. */
static zarr_status zarri_copier_check_tally(const zarri_copier_leftovers *leftovers, bool *is_intact) {
    zarri_copier *copier = leftovers->copier;
    const zarri_copier_tally *found = &leftovers->finished, *written = &leftovers->marker.written;
    const bool has_same_names = found->count == written->count && found->names == written->names;
    *is_intact = has_same_names && found->versions == written->versions && !leftovers->marker.is_clearing;
    if (*is_intact || leftovers->marker.is_clearing || copier->options.if_exists == ZARR_OVERWRITE) return ZARR_OK;
    if (!leftovers->has_published && (has_same_names || found->count < written->count)) return ZARR_OK;
    return zarri_copier_fail(
        copier, ZARR_ERR_EXISTS, copier->root,
        "the chunks of an unfinished copy have been changed since, and only overwriting drops them");
}

static bool zarri_copier_knows_source(const zarri_copier *copier) {
    return copier->options.source_name != NULL ||
           (copier->reader == NULL && zarri_copier_has_cheap_versions(copier->source.store));
}

static zarr_status zarri_copier_resume_or_clear(zarri_copier_leftovers *leftovers) {
    zarri_copier *copier = leftovers->copier;
    const bool is_of_1_0 = leftovers->marker.version == ZARRI_COPIER_MARKER_OF_1_0;
    bool is_intact;
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE,
                                           zarri_copier_inspect_key, leftovers));
    ZARRI_COPIER_TRY(zarri_copier_check_tally(leftovers, &is_intact));
    copier->result.resumed = is_intact && leftovers->plan == &copier->plan && zarri_copier_knows_source(copier);
    if (copier->result.resumed) return zarri_copier_sweep(leftovers, true);
    copier->marker.is_clearing = true; /* The tally is about to be wrong, and the sweep may be interrupted. */
    if (!is_of_1_0 && !leftovers->marker.is_clearing) ZARRI_COPIER_TRY(zarri_copier_store_marker(copier));
    /* Metadata goes first, so that no array is seen without its chunks. */
    if (leftovers->has_published) ZARRI_COPIER_TRY(zarri_copier_sweep(leftovers, false));
    return zarri_copier_sweep(leftovers, true);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_settle_leftovers(zarri_copier *copier) {
    zarri_copier_leftovers leftovers = ZARR_ZERO_INIT;
    zarri_copier_plan stored = ZARR_ZERO_INIT;
    leftovers.copier = copier;
    leftovers.marker = copier->marker;
    leftovers.plan = copier->marker.fingerprint == copier->fingerprint ? &copier->plan : &stored;
    if (copier->marker.version == ZARRI_COPIER_MARKER_OF_1_0) { /* It vouches for what this copy would write too. */
        leftovers.plan = &copier->plan;
        leftovers.marker.begun = copier->plan.arrays.count;
        leftovers.marker.is_publishing = leftovers.marker.is_clearing = true;
    }
    zarr_status status = zarri_copier_load_plan(copier, &stored);
    if (status == ZARR_OK) status = zarri_copier_resume_or_clear(&leftovers);
    zarri_copier_release(copier, stored.arrays.items);
    zarri_copier_release(copier, stored.files.items);
    return status;
}

/* ---- ports/src/copy/marker.c ---- */
/* The two keys that an unfinished copy has in its target. The plan says what it is going to write, and the marker how
 * far it has come. docs/on-disk.md has their formats. */

#define ZARRI_COPIER_PLAN_START "zarr-copy plan 1 "
enum { ZARRI_COPIER_MARKER_BYTES = 1024 };

/* Reads a number and the space or line break after it. `*at` becomes NULL if that fails, and then stays so. */
static uint64_t zarri_copier_take_number(const char **at, int base) {
    char *end = NULL;
    const bool is_digit = *at != NULL && **at != '\0' && strchr("0123456789abcdef", **at) != NULL;
    const uint64_t number = is_digit ? strtoull(*at, &end, base) : 0;
    *at = is_digit && (*end == ' ' || *end == '\n') ? end + 1 : NULL;
    return number;
}

static const char *zarri_copier_after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static const uint64_t *zarri_copier_take_lengths(zarri_copier *copier, const char **at, uint32_t rank) {
    uint64_t *lengths = zarri_copier_keep_lengths(copier, NULL, rank);
    for (uint32_t axis = 0; lengths != NULL && axis < rank; axis++) lengths[axis] = zarri_copier_take_number(at, 10);
    return lengths;
}

static bool zarri_copier_parse_claim(zarri_copier *copier, const char *at, zarri_copier_plan *plan) {
    zarri_copier_claim claim = ZARR_ZERO_INIT;
    if (at == NULL || strlen(at) < 3) return false;
    claim.grid.is_known = at[0] != '?';
    claim.grid.prefixed = at[0] == 'c';
    if (at[1] != '?') claim.grid.separator = at[1];
    at += 3;
    const uint64_t rank = zarri_copier_take_number(&at, 10);
    if (rank > ZARR_MAX_RANK) return false;
    claim.grid.rank = (uint32_t)rank;
    claim.grid.cells = zarri_copier_take_lengths(copier, &at, claim.grid.rank);
    claim.block = zarri_copier_take_lengths(copier, &at, claim.grid.rank);
    claim.name = at;
    void *item = at != NULL ? zarri_copier_push(copier, &plan->arrays, 1, sizeof claim) : NULL;
    if (item != NULL) memcpy(item, &claim, sizeof claim);
    return item != NULL;
}

static bool zarri_copier_parse_file(zarri_copier *copier, const char *at, zarri_copier_plan *plan) {
    zarri_copier_file file;
    file.sample = zarri_copier_take_number(&at, 16);
    file.name = at;
    void *item = at != NULL ? zarri_copier_push(copier, &plan->files, 1, sizeof file) : NULL;
    if (item != NULL) memcpy(item, &file, sizeof file);
    return item != NULL;
}

/* Each record ends with a NUL, which no name holds. The plan points into the text. */
static zarr_status zarri_copier_parse_plan(zarri_copier *copier, const char *text, size_t size,
                                           zarri_copier_plan *plan) {
    for (const char *record = text; record < text + size; record += strlen(record) + 1) {
        const bool is_sound = zarri_copier_parse_claim(copier, zarri_copier_after(record, "array "), plan) ||
                              zarri_copier_parse_file(copier, zarri_copier_after(record, "file "), plan);
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
        if (!is_sound)
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS,
                                     zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN),
                                     "the plan of an unfinished copy is damaged; remove the folder");
    }
    return ZARR_OK;
}

static void zarri_copier_add_to_plan(zarri_copier *copier, const char *text, size_t size) {
    void *room = zarri_copier_push(copier, &copier->plan_text, size, 1);
    if (room != NULL) memcpy(room, text, size);
}

static void zarri_copier_spell_length(zarri_copier *copier, uint64_t length) {
    char text[24];
    zarri_copier_add_to_plan(copier, text, (size_t)snprintf(text, sizeof text, "%" PRIu64 " ", length));
}

static void zarri_copier_spell_claim(zarri_copier *copier, const zarri_copier_node *node) {
    const zarri_copier_grid *grid = &node->grid;
    const uint32_t rank = grid->is_known ? grid->rank : 0;
    char start[] = "array ?? ";
    if (grid->is_known) start[strlen("array ")] = grid->prefixed ? 'c' : '-';
    if (grid->separator != 0) start[strlen("array ?")] = grid->separator;
    zarri_copier_add_to_plan(copier, start, strlen(start));
    zarri_copier_spell_length(copier, rank);
    for (uint32_t axis = 0; axis < rank; axis++) zarri_copier_spell_length(copier, grid->cells[axis]);
    for (uint32_t axis = 0; axis < rank; axis++)
        zarri_copier_spell_length(copier, node->is_recoded ? (node->block[axis] - 1) / grid->lengths[axis] + 1 : 0);
    zarri_copier_add_to_plan(copier, node->name, strlen(node->name) + 1);
}

static void zarri_copier_spell_plan_start(char *start, size_t capacity, uint64_t fingerprint) {
    snprintf(start, capacity, ZARRI_COPIER_PLAN_START "%016" PRIx64, fingerprint);
}

enum { ZARRI_COPIER_PLAN_START_SIZE = sizeof ZARRI_COPIER_PLAN_START + 16 };

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_spell_plan(zarri_copier *copier, const zarri_copier_list *files) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    zarri_copier_push(copier, &copier->plan_text, ZARRI_COPIER_PLAN_START_SIZE, 1);
    for (size_t i = 0; i < copier->source.nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY) zarri_copier_spell_claim(copier, &nodes[i]);
    for (size_t i = 0; i < files->count; i++) {
        const zarri_copier_file *file = (const zarri_copier_file *)files->items + i;
        char start[32];
        zarri_copier_add_to_plan(copier, start,
                                 (size_t)snprintf(start, sizeof start, "file %016" PRIx64 " ", file->sample));
        zarri_copier_add_to_plan(copier, file->name, strlen(file->name) + 1);
    }
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    char *text = (char *)copier->plan_text.items;
    copier->fingerprint = zarri_copier_hash(copier->fingerprint, text, copier->plan_text.count);
    zarri_copier_spell_plan_start(text, ZARRI_COPIER_PLAN_START_SIZE, copier->fingerprint);
    return zarri_copier_parse_plan(copier, text + ZARRI_COPIER_PLAN_START_SIZE,
                                   copier->plan_text.count - ZARRI_COPIER_PLAN_START_SIZE, &copier->plan);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_plan(zarri_copier *copier) {
    return zarri_copier_put(copier, copier->target, zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN),
                            (const char *)copier->plan_text.items, copier->plan_text.count);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_plan(zarri_copier *copier, zarri_copier_plan *plan) {
    const char *key = zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN), *text;
    char start[ZARRI_COPIER_PLAN_START_SIZE];
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->target, key, SIZE_MAX / 4, &text, &size));
    if (text == NULL) return ZARR_OK;
    if (zarri_copier_after(text, ZARRI_COPIER_PLAN_START) == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, key, "this file is in the way, and no copy wrote it");
    zarri_copier_spell_plan_start(start, sizeof start, copier->marker.fingerprint);
    if (size < sizeof start || strcmp(text, start) != 0) return ZARR_OK;
    return zarri_copier_parse_plan(copier, text + sizeof start, size - sizeof start, plan);
}

/* Release 1.0 wrote a fingerprint and two numbers, which say nothing of the keys. */
static bool zarri_copier_is_marker_of_1_0(const char *at) {
    if (strspn(at, "0123456789abcdef") != 16) return false;
    zarri_copier_take_number(&at, 16);
    zarri_copier_take_number(&at, 10);
    zarri_copier_take_number(&at, 10);
    return at != NULL && *at == '\0';
}

static bool zarri_copier_parse_marker(const char *at, zarri_copier_marker *marker) {
    if (zarri_copier_take_number(&at, 10) != ZARRI_COPIER_MARKER_VERSION) return false;
    marker->fingerprint = zarri_copier_take_number(&at, 16);
    marker->is_publishing = zarri_copier_take_number(&at, 10) != 0;
    marker->is_clearing = zarri_copier_take_number(&at, 10) != 0;
    marker->finished = zarri_copier_take_number(&at, 10);
    marker->begun = zarri_copier_take_number(&at, 10);
    marker->written.count = zarri_copier_take_number(&at, 10);
    marker->written.names = zarri_copier_take_number(&at, 16);
    marker->written.versions = zarri_copier_take_number(&at, 16);
    while (at != NULL && *at != '\0' && marker->rank < ZARR_MAX_RANK)
        marker->cell[marker->rank++] = zarri_copier_take_number(&at, 10);
    return at != NULL && *at == '\0';
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_marker(zarri_copier *copier) {
    const char *key = zarri_copier_join(copier, copier->root, ZARR_COPY_MARKER), *text;
    zarri_copier_marker *marker = &copier->marker;
    size_t size;
    memset(marker, 0, sizeof *marker);
    ZARRI_COPIER_TRY(zarri_copier_load(copier, copier->target, key, ZARRI_COPIER_MARKER_BYTES, &text, &size));
    if (text == NULL) return ZARR_OK;
    if (zarri_copier_is_marker_of_1_0(text)) marker->version = ZARRI_COPIER_MARKER_OF_1_0;
    else if (zarri_copier_parse_marker(zarri_copier_after(text, "zarr-copy "), marker))
        marker->version = ZARRI_COPIER_MARKER_VERSION;
    if (marker->version != 0) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, key,
                             "this file is in the way, and no copy of this release wrote it");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_marker(zarri_copier *copier) {
    zarri_copier_marker *marker = &copier->marker;
    char text[ZARRI_COPIER_MARKER_BYTES];
    marker->version = ZARRI_COPIER_MARKER_VERSION;
    int size = snprintf(
        text, sizeof text,
        "zarr-copy %d\n%016" PRIx64 " %d %d\n%" PRIu64 " %" PRIu64 "\n%" PRIu64 " %016" PRIx64 " %016" PRIx64 "\n",
        ZARRI_COPIER_MARKER_VERSION, marker->fingerprint, marker->is_publishing, marker->is_clearing, marker->finished,
        marker->begun, marker->written.count, marker->written.names, marker->written.versions);
    for (uint32_t axis = 0; axis < marker->rank; axis++)
        size += snprintf(text + size, sizeof text - (size_t)size, "%" PRIu64 "%c", marker->cell[axis],
                         axis + 1 < marker->rank ? ' ' : '\n');
    char *key = zarri_copier_new_key(copier, copier->root, ZARR_COPY_MARKER);
    const zarr_status status = zarri_copier_put_text(copier, copier->target, key, text);
    zarri_copier_release(copier, key);
    return status;
}

/* The plan goes first, so that it is never there without a marker. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_remove_marker(zarri_copier *copier) {
    const char *plan = zarri_copier_join(copier, copier->root, ZARRI_COPIER_PLAN);
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, plan, NULL));
    return zarri_copier_put_text(copier, copier->target, zarri_copier_join(copier, copier->root, ZARR_COPY_MARKER),
                                 NULL);
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_before_checkpoint(const zarri_copier_marker *marker, const uint64_t *cell) {
    for (uint32_t axis = 0; axis < marker->rank; axis++)
        if (cell[axis] != marker->cell[axis]) return cell[axis] < marker->cell[axis];
    return false;
}

/* ---- ports/src/copy/memory.c ---- */
/* Failures, memory, text and lists. */

/* Links an allocation that lasts to the one before it. */
typedef union zarri_copier_kept {
    void *earlier;
    uint64_t alignment;
} zarri_copier_kept;

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fail(zarri_copier *copier, zarr_status status, const char *key,
                                                   const char *format, ...) {
    char cause[sizeof copier->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    zarr_error_set(copier->error, status, key != NULL && *key != '\0' ? key : NULL, cause);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_memory(zarri_copier *copier) {
    if (!copier->lacked_memory) return ZARR_OK;
    zarr_error_set(copier->error, ZARR_ERR_MEMORY, NULL, "out of memory");
    return ZARR_ERR_MEMORY;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_allocate(zarri_copier *copier, uint64_t size) {
    const zarr_allocator *allocator = copier->settings.allocator;
    void *memory = size < SIZE_MAX / 2 ? allocator->allocate(allocator->context, size > 0 ? (size_t)size : 1) : NULL;
    if (memory == NULL) copier->lacked_memory = true;
    return memory;
}

ZARRI_COPIER_PRIVATE void zarri_copier_release(const zarri_copier *copier, void *memory) {
    if (memory != NULL) copier->settings.allocator->release(copier->settings.allocator->context, memory);
}

ZARRI_COPIER_PRIVATE void *zarri_copier_keep(zarri_copier *copier, uint64_t size) {
    zarri_copier_kept *kept = (zarri_copier_kept *)zarri_copier_allocate(copier, sizeof *kept + size);
    if (kept == NULL) return NULL;
    kept->earlier = copier->kept;
    copier->kept = kept;
    return memset(kept + 1, 0, (size_t)size);
}

ZARRI_COPIER_PRIVATE uint64_t *zarri_copier_keep_lengths(zarri_copier *copier, const uint64_t *lengths, uint32_t rank) {
    uint64_t *kept = (uint64_t *)zarri_copier_keep(copier, rank * sizeof *lengths);
    if (kept != NULL && lengths != NULL) memcpy(kept, lengths, rank * sizeof *lengths);
    return kept;
}

ZARRI_COPIER_PRIVATE void zarri_copier_release_kept(zarri_copier *copier) {
    while (copier->kept != NULL) {
        zarri_copier_kept *kept = (zarri_copier_kept *)copier->kept;
        copier->kept = kept->earlier;
        zarri_copier_release(copier, kept);
    }
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_print(zarri_copier *copier, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = (char *)zarri_copier_keep(copier, length >= 0 ? (size_t)length + 1 : SIZE_MAX / 2);
    if (text == NULL) return "";
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

static const char *zarri_copier_slash_between(const char *path, const char *name) {
    return *path != '\0' && *name != '\0' ? "/" : "";
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_join(zarri_copier *copier, const char *path, const char *name) {
    return zarri_copier_print(copier, "%s%s%s", path, zarri_copier_slash_between(path, name), name);
}

ZARRI_COPIER_PRIVATE char *zarri_copier_new_key(zarri_copier *copier, const char *path, const char *name) {
    const size_t capacity = strlen(path) + strlen(name) + 2;
    char *key = (char *)zarri_copier_allocate(copier, capacity);
    if (key != NULL) snprintf(key, capacity, "%s%s%s", path, zarri_copier_slash_between(path, name), name);
    return key;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_edit(zarri_copier *copier, const char *object, const char *name,
                                                   const char *value) {
    const size_t capacity = zarr_json_write_edited(NULL, 0, object, name, value) + sizeof "\n";
    char *text = (char *)zarri_copier_keep(copier, capacity);
    if (text == NULL) return "";
    text[zarr_json_write_edited(text, capacity, object, name, value)] = '\n';
    return text;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_push(zarri_copier *copier, zarri_copier_list *list, size_t count, size_t size) {
    if (list->items == NULL || count > list->capacity - list->count) {
        const size_t capacity = 2 * (list->count + count);
        void *items = zarri_copier_allocate(copier, (uint64_t)capacity * size);
        if (items == NULL) return NULL;
        if (list->items != NULL) memcpy(items, list->items, list->count * size);
        zarri_copier_release(copier, list->items);
        list->items = items;
        list->capacity = capacity;
    }
    list->count += count;
    return memset((char *)list->items + (list->count - count) * size, 0, count * size);
}

static int zarri_copier_compare_names(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

ZARRI_COPIER_PRIVATE void zarri_copier_sort(void *items, size_t count, size_t size) {
    if (count > 1) qsort(items, count, size, zarri_copier_compare_names);
}

ZARRI_COPIER_PRIVATE void *zarri_copier_find(const zarri_copier_list *list, size_t size, const char *name,
                                             size_t length, char end) {
    void *found = NULL;
    for (size_t low = 0, high = list->items != NULL ? list->count : 0; low < high;) {
        const size_t middle = low + (high - low) / 2;
        void *item = (char *)list->items + middle * size;
        const char *other = *(const char **)item;
        int order = strncmp(other, name, length);
        if (order == 0) order = (uint8_t)other[length] - (uint8_t)end;
        if (order == 0) found = item;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return found;
}

ZARRI_COPIER_PRIVATE void *zarri_copier_find_owner(const zarri_copier_list *list, size_t size, const char *name) {
    for (size_t length = strlen(name); length-- > 0;) {
        void *owner = length == 0 || name[length] == '/' ? zarri_copier_find(list, size, name, length, '\0') : NULL;
        if (owner != NULL) return owner;
    }
    return NULL;
}

/* ---- ports/src/copy/move.c ---- */
/* Moves values to the target as they are, in rounds of several at a time. */

enum { ZARRI_COPIER_MAX_ROUND = 1024, ZARRI_COPIER_ROUNDS = 100 };

typedef struct zarri_copier_job {
    zarr_store *from;
    char *from_key, *to_key;
    uint32_t flags;
    bool was_absent, was_there;
    zarri_copier_tally tally;
} zarri_copier_job;

typedef struct zarri_copier_round {
    const zarri_copier *copier;
    zarri_copier_worker *workers;
} zarri_copier_round;

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_add_to_tally(const zarri_copier *copier, zarri_copier_tally *tally,
                                                           const char *key, zarr_error *error) {
    const uint64_t name = zarri_copier_hash_text(0, zarri_copier_below(key, copier->root));
    uint64_t version = 0;
    if (zarri_copier_has_cheap_versions(copier->target))
        ZARRI_COPIER_TRY(zarri_copier_version(copier->target, key, &version, error));
    tally->count++;
    tally->names += name;
    tally->versions += version;
    return ZARR_OK;
}

/* Fetching an object to compare it would cost as much as sending it, so across a network its size must do. */
static zarr_status zarri_copier_has_arrived(const zarri_copier *copier, zarri_copier_job *job, bool *has_arrived,
                                            zarr_error *error) {
    const uint64_t most = zarri_copier_is_remote(job->from) || zarri_copier_is_remote(copier->target) ? 0 : UINT64_MAX;
    uint64_t there = 0, here = 0;
    const zarr_status status = zarri_copier_sample(copier, copier->target, job->to_key, most, &there, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    job->was_there = true;
    *has_arrived =
        zarri_copier_sample(copier, job->from, job->from_key, most, &here, error) == ZARR_OK && here == there;
    return ZARR_OK;
}

static zarr_status zarri_copier_run_job(const zarri_copier *copier, zarri_copier_job *job,
                                        zarri_copier_worker *worker) {
    bool has_arrived = false;
    if ((job->flags & ZARRI_COPIER_MAY_BE_THERE) != 0)
        ZARRI_COPIER_TRY(zarri_copier_has_arrived(copier, job, &has_arrived, &worker->error));
    const zarr_status status =
        has_arrived ? ZARR_OK : zarri_copier_transfer(copier, worker, job->from, job->from_key, job->to_key);
    job->was_absent = status == ZARR_ERR_NOT_FOUND && worker->source_failed;
    if (job->was_absent && (job->flags & (ZARRI_COPIER_MAY_BE_ABSENT | ZARRI_COPIER_MAY_VANISH)) != 0) {
        worker->source_failed = job->was_there = false;
        return ZARR_OK;
    }
    if (job->was_absent)
        return zarr_error_set(&worker->error, ZARR_ERR_STALE, job->from_key,
                              "it is gone: the array was shrunk, replaced or cleared during the copy");
    if (status != ZARR_OK || (job->flags & ZARRI_COPIER_IS_OBJECT) == 0) return status;
    return zarri_copier_add_to_tally(copier, &job->tally, job->to_key, &worker->error);
}

/* A worker that has failed passes over the jobs that it is given, which soon ends the round. */
static void zarri_copier_run_task(void *argument, uint64_t index, uint32_t worker_index) {
    const zarri_copier_round *round = (const zarri_copier_round *)argument;
    zarri_copier_worker *worker = &round->workers[worker_index];
    zarri_copier_job *job = (zarri_copier_job *)round->copier->moves.items + index;
    if (worker->status == ZARR_OK) worker->status = zarri_copier_run_job(round->copier, job, worker);
}

static zarr_status zarri_copier_run_round(zarri_copier *copier) {
    const size_t jobs = copier->moves.count;
    const uint32_t count = (uint32_t)ZARRI_COPIER_MIN(copier->options.transfers, jobs);
    zarri_copier_round round = {copier, NULL};
    round.workers = (zarri_copier_worker *)zarri_copier_allocate(copier, count * sizeof *round.workers);
    if (round.workers == NULL) return zarri_copier_check_memory(copier);
    memset(round.workers, 0, count * sizeof *round.workers);
    for (uint32_t i = 0; i < count; i++) round.workers[i].batch = zarri_copier_new_batch(copier);
    if (count > 1)
        copier->settings.parallel_for(copier->settings.parallel_context, count, jobs, zarri_copier_run_task, &round);
    for (size_t i = 0; count == 1 && i < jobs; i++) zarri_copier_run_task(&round, i, 0);
    zarr_status status = ZARR_OK;
    for (uint32_t i = 0; i < count; i++) {
        zarri_copier_worker *worker = &round.workers[i];
        worker->status = zarri_copier_end_batch(copier->target, &worker->batch, worker->status, &worker->error);
        if (worker->status == ZARR_OK || status != ZARR_OK) continue;
        status = worker->status;
        *copier->error = worker->error;
        copier->result.source_failed = worker->source_failed;
    }
    zarri_copier_release(copier, round.workers);
    return status;
}

static zarr_status zarri_copier_account_for(zarri_copier *copier, const zarri_copier_job *job) {
    copier->written.count += job->tally.count;
    copier->written.names += job->tally.names;
    copier->written.versions += job->tally.versions;
    copier->already_there += job->was_there;
    if (job->was_absent && (job->flags & ZARRI_COPIER_MAY_VANISH) != 0) {
        zarri_copier_omit(copier, &copier->source, zarri_copier_below(job->to_key, copier->root), "it is gone");
        return zarri_copier_report_omissions(copier);
    }
    const bool frees_draft = job->from == copier->draft && (job->flags & ZARRI_COPIER_IS_OBJECT) != 0;
    return frees_draft ? zarri_copier_put_text(copier, copier->draft, job->from_key, NULL) : ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_flush(zarri_copier *copier, zarr_status status) {
    if (status == ZARR_OK) status = zarri_copier_check_memory(copier);
    if (status == ZARR_OK && copier->moves.count > 0) status = zarri_copier_run_round(copier);
    for (size_t i = 0; i < copier->moves.count; i++) {
        const zarri_copier_job *job = (const zarri_copier_job *)copier->moves.items + i;
        if (status == ZARR_OK) status = zarri_copier_account_for(copier, job);
        zarri_copier_release(copier, job->from_key);
        zarri_copier_release(copier, job->to_key);
    }
    copier->moves.count = 0;
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move(zarri_copier *copier, zarr_store *from, const char *name,
                                                   uint32_t flags) {
    zarri_copier_job *job = (zarri_copier_job *)zarri_copier_push(copier, &copier->moves, 1, sizeof *job);
    if (job == NULL) return zarri_copier_check_memory(copier);
    job->from = from;
    job->flags = flags;
    job->from_key =
        zarri_copier_new_key(copier, from == copier->draft || from == NULL ? "" : copier->source.root, name);
    job->to_key = zarri_copier_new_key(copier, copier->root, name);
    return copier->moves.count == ZARRI_COPIER_MAX_ROUND ? zarri_copier_flush(copier, ZARR_OK) : ZARR_OK;
}

typedef struct zarri_copier_mover {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint32_t flags;
    uint64_t queued;
} zarri_copier_mover;

/* Rounds are short where objects are few, so that progress shows. */
static zarr_status zarri_copier_move_object(void *context, const char *key, const zarr_region *region) {
    zarri_copier_mover *mover = (zarri_copier_mover *)context;
    zarri_copier *copier = mover->copier;
    const uint64_t total = mover->node->survey.count;
    const uint64_t round = ZARRI_COPIER_MAX(total / ZARRI_COPIER_ROUNDS, 2 * (uint64_t)copier->options.transfers);
    (void)region;
    ZARRI_COPIER_TRY(
        zarri_copier_move(copier, copier->source.store, zarri_copier_below(key, copier->source.root), mover->flags));
    if (++mover->queued % round != 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    return zarri_copier_report_progress(copier, mover->node, mover->queued, total);
}

static zarr_status zarri_copier_refuse_extra_chunk(void *context, const char *within) {
    const zarri_copier_mover *mover = (const zarri_copier_mover *)context;
    zarri_copier *copier = mover->copier;
    uint64_t cell[ZARR_MAX_RANK];
    bool is_in_source = false;
    if (!zarri_copier_is_in_grid(&mover->node->grid, within, cell)) return ZARR_OK;
    const char *name = zarri_copier_join(copier, mover->node->name, within);
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->source.store, zarri_copier_join(copier, copier->source.root, name),
                                          &is_in_source, copier->error));
    return is_in_source ? ZARR_OK : zarri_copier_check_spared(copier, name);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move_array(zarri_copier *copier, const zarri_copier_node *node) {
    const bool resumes = copier->result.resumed && node->found > 0;
    zarri_copier_mover mover = {copier, node, ZARRI_COPIER_IS_OBJECT, 0};
    if (!copier->source.lists) mover.flags |= ZARRI_COPIER_MAY_BE_ABSENT;
    if (resumes) mover.flags |= ZARRI_COPIER_MAY_BE_THERE;
    copier->already_there = 0;
    ZARRI_COPIER_TRY(
        zarri_copier_flush(copier, zarri_copier_each_object(copier, node, zarri_copier_move_object, &mover)));
    if (!resumes || copier->already_there >= node->found) return ZARR_OK;
    /* The target has a chunk that the source lacks, so the interrupted copy did not write it. */
    return zarri_copier_each_key(copier, copier->target, zarri_copier_join(copier, copier->root, node->name),
                                 ZARR_LIST_TO_DELETE, zarri_copier_refuse_extra_chunk, &mover);
}

/* ---- ports/src/copy/names.c ---- */
/* The parts of keys, and hashes. */

ZARRI_COPIER_PRIVATE const char *zarri_copier_below(const char *key, const char *path) {
    const size_t length = strlen(path);
    return key + length + (length > 0 && key[length] == '/');
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_last_part(const char *key) {
    const char *slash = strrchr(key, '/');
    return slash != NULL ? slash + 1 : key;
}

ZARRI_COPIER_PRIVATE size_t zarri_copier_folder_length(const char *key) {
    const char *slash = strrchr(key, '/');
    return slash != NULL ? (size_t)(slash - key) : 0;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_parent(zarri_copier *copier, const char *path) {
    return zarri_copier_print(copier, "%.*s", (int)zarri_copier_folder_length(path), path);
}

ZARRI_COPIER_PRIVATE bool zarri_copier_ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_metadata(const char *key) {
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"};
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(names); i++)
        if (strcmp(zarri_copier_last_part(key), names[i]) == 0) return true;
    return false;
}

ZARRI_COPIER_PRIVATE const char *zarri_copier_document(uint32_t format, uint32_t kind) {
    return format == 3 ? "zarr.json" : kind == ZARR_NODE_GROUP ? ".zgroup" : ".zarray";
}

/* FNV-1a, and then SplitMix64's finisher, so that sums of the hashes of similar names differ too. */
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash_text(uint64_t hash, const char *text) {
    return zarri_copier_hash(hash, text, strlen(text));
}

/* ---- ports/src/copy/overwrite.c ---- */
/* Deletes the node at the target. The library decides which keys are Zarr's, and all others stay. */

typedef struct zarri_copier_old_node {
    zarri_copier *copier;
    zarri_copier_tree tree;
    zarri_copier_list strays; /* The names of nodes that are no children of a group. */
} zarri_copier_old_node;

static zarr_status zarri_copier_delete(zarri_copier *copier, const char *path, bool *was_there) {
    zarr_options options = ZARR_ZERO_INIT;
    options.keep_foreign = true;
    options.defer_consolidated = path != copier->root;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    const zarr_status status = zarr_delete(copier->target, path, &options, copier->error);
    *was_there = status == ZARR_OK;
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

/* An inventory that fails, for a damaged child say, leaves more to the checks that follow the deletion. */
static zarr_status zarri_copier_check_old_node(zarri_copier_old_node *old) {
    zarri_copier *copier = old->copier;
    if (zarri_copier_take_inventory(copier, &old->tree) == ZARR_ERR_MEMORY) return ZARR_ERR_MEMORY;
    ZARRI_COPIER_TRY(zarri_copier_check_distinct(copier, &old->tree));
    for (size_t i = 0; copier->marker.version == 0 && i < old->tree.files.count; i++) {
        const char *name = ((const zarri_copier_file *)old->tree.files.items)[i].name;
        if (!zarri_copier_is_metadata(name)) ZARRI_COPIER_TRY(zarri_copier_check_spared(copier, name));
    }
    return zarri_copier_report_omissions(copier);
}

static zarr_status zarri_copier_note_stray(void *context, const char *name) {
    zarri_copier_old_node *old = (zarri_copier_old_node *)context;
    if (!zarri_copier_is_metadata(name) || strchr(name, '/') == NULL) return ZARR_OK;
    const char *folder = zarri_copier_parent(old->copier, name);
    const zarri_copier_node *parent = (const zarri_copier_node *)zarri_copier_find(
        &old->tree.nodes, sizeof *parent, folder, zarri_copier_folder_length(folder), '\0');
    if (parent != NULL && parent->kind == ZARR_NODE_GROUP) return ZARR_OK;
    const char **stray = (const char **)zarri_copier_push(old->copier, &old->strays, 1, sizeof *stray);
    if (stray != NULL) *stray = folder;
    return zarri_copier_check_memory(old->copier);
}

/* A copy takes arrays in plain folders for a part of their group, so it replaces them too. This listing follows no
 * link, unlike the inventory. */
static zarr_status zarri_copier_delete_strays(zarri_copier_old_node *old) {
    zarri_copier *copier = old->copier;
    bool was_there;
    ZARRI_COPIER_TRY(
        zarri_copier_each_key(copier, copier->target, copier->root, ZARR_LIST_TO_DELETE, zarri_copier_note_stray, old));
    for (size_t i = 0; i < old->strays.count; i++) {
        const char *path = zarri_copier_join(copier, copier->root, ((const char **)old->strays.items)[i]);
        ZARRI_COPIER_TRY(zarri_copier_delete(copier, path, &was_there));
    }
    return ZARR_OK;
}

/* With a marker, the copy can go on among the files that a deletion spares, also after an interruption. */
static zarr_status zarri_copier_mark_clearing(zarri_copier *copier) {
    copier->marker.is_clearing = true;
    return copier->marker.version != ZARRI_COPIER_MARKER_OF_1_0 ? zarri_copier_store_marker(copier) : ZARR_OK;
}

/* No marker may be left in a folder that turns out to be someone else's. */
static zarr_status zarri_copier_delete_old_node(zarri_copier_old_node *old, uint32_t kind) {
    zarri_copier *copier = old->copier;
    bool was_there;
    ZARRI_COPIER_TRY(zarri_copier_check_old_node(old));
    if (zarri_copier_is_sound(kind)) {
        ZARRI_COPIER_TRY(zarri_copier_mark_clearing(copier));
        ZARRI_COPIER_TRY(zarri_copier_delete_strays(old));
    }
    ZARRI_COPIER_TRY(zarri_copier_delete(copier, copier->root, &was_there));
    return was_there && !zarri_copier_is_sound(kind) ? zarri_copier_mark_clearing(copier) : ZARR_OK;
}

/* Creating an array removes what an interrupted deletion has left in its place. */
static zarr_status zarri_copier_finish_deletion(zarri_copier *copier) {
    zarr_array_desc desc = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    bool found;
    const char *key = zarri_copier_join(copier, copier->root, ZARRI_COPIER_UNFINISHED);
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->target, key, &found, copier->error));
    if (!found) return ZARR_OK;
    options.any_name = options.defer_consolidated = true;
    desc.options = &options;
    desc.dtype = ZARR_UINT8;
    desc.format = 3;
    ZARRI_COPIER_TRY(zarri_copier_mark_clearing(copier));
    ZARRI_COPIER_TRY(zarr_array_create(NULL, copier->target, copier->root, &desc, copier->error));
    return zarri_copier_delete(copier, copier->root, &found);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_overwrite(zarri_copier *copier, uint32_t kind) {
    zarri_copier_old_node old = ZARR_ZERO_INIT;
    if (kind == 0) return zarri_copier_finish_deletion(copier);
    old.copier = copier;
    old.tree.store = copier->target;
    old.tree.root = copier->root;
    const zarr_status status = zarri_copier_delete_old_node(&old, kind);
    zarri_copier_close_tree(copier, &old.tree);
    zarri_copier_release(copier, old.strays.items);
    return status;
}

/* ---- ports/src/copy/place.c ---- */
/* Where the target lies: apart from the source, under a name that is allowed, and within which groups. */

#define ZARRI_COPIER_PROBE "zarr-copy.__lock"

static zarr_status zarri_copier_refuse_overlap(zarri_copier *copier) {
    return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, NULL,
                             "the source and the target must not lie within each other");
}

static bool zarri_copier_lies_in(const char *inner, const char *outer) {
    const size_t length = strlen(outer);
    return length == 0 || (strncmp(inner, outer, length) == 0 && (inner[length] == '\0' || inner[length] == '/'));
}

static uint32_t zarri_copier_note_start(void *start, const zarr_walk_entry *entry) {
    *(zarr_walk_entry *)start = *entry;
    return ZARR_WALK_STOP;
}

/* A walk does not read the attributes, which may be damaged in a node that is otherwise sound. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_probe(zarri_copier *copier, const char *path, uint32_t *kind,
                                                    uint32_t *format) {
    zarr_walk_entry start = ZARR_ZERO_INIT;
    const zarr_status status = zarr_walk(copier->target, path, zarri_copier_note_start, &start, NULL, copier->error);
    bool has_metadata = false;
    *kind = status == ZARR_ERR_METADATA ? ZARR_NODE_DAMAGED : 0;
    *format = 0;
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_METADATA ? ZARR_OK : status;
    const char *key = zarri_copier_join(copier, path, zarri_copier_document(start.format, start.kind));
    ZARRI_COPIER_TRY(zarri_copier_has_key(copier->target, key, &has_metadata, copier->error));
    *kind = has_metadata ? start.kind : (uint32_t)ZARR_NODE_DAMAGED;
    *format = start.format;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE bool zarri_copier_is_sound(uint32_t kind) {
    return kind == ZARR_NODE_ARRAY || kind == ZARR_NODE_GROUP;
}

/* A name that exists, or that the source has, is not ours to judge. */
static zarr_status zarri_copier_check_new_name(zarri_copier *copier, const char *path) {
    const char *name = zarri_copier_last_part(path);
    const bool is_sources = copier->reader == NULL && strcmp(name, zarri_copier_last_part(copier->source.root)) == 0;
    if (*name == '\0' || (is_sources && path == copier->root)) return ZARR_OK;
    ZARRI_COPIER_TRY(zarr_group_create(copier->scratch, name, NULL, copier->error));
    return zarr_delete(copier->scratch, "", NULL, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_place(zarri_copier *copier, uint32_t *enclosing_format) {
    const char *from = copier->source.root, *path = copier->root;
    uint32_t kind, format;
    *enclosing_format = 0;
    if (copier->source.store == copier->target &&
        (zarri_copier_lies_in(from, path) || zarri_copier_lies_in(path, from)))
        return zarri_copier_refuse_overlap(copier);
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, path, &kind, &format));
    while (*path != '\0') {
        if (kind == 0 && *enclosing_format == 0) ZARRI_COPIER_TRY(zarri_copier_check_new_name(copier, path));
        path = zarri_copier_parent(copier, path);
        ZARRI_COPIER_TRY(zarri_copier_probe(copier, path, &kind, &format));
        if (kind == ZARR_NODE_DAMAGED && format == 0) return ZARR_ERR_METADATA; /* The probe has said why. */
        if (*enclosing_format == 0) *enclosing_format = format;
        if (kind == ZARR_NODE_ARRAY) return zarri_copier_fail(copier, ZARR_ERR_TYPE, NULL, "this lies within an array");
    }
    return zarri_copier_check_memory(copier);
}

static bool zarri_copier_look_alike(const zarri_copier_node *one, const zarri_copier_node *other) {
    return strcmp(zarr_node_metadata(one->source), zarr_node_metadata(other->source)) == 0;
}

/* Puts a key into the target's node, and looks for it in the source's. */
static zarr_status zarri_copier_try_node(zarri_copier *copier, const char *in_target, const char *in_source) {
    const char *put = zarri_copier_join(copier, zarri_copier_join(copier, copier->root, in_target), ZARRI_COPIER_PROBE);
    const char *sought =
        zarri_copier_join(copier, zarri_copier_join(copier, copier->source.root, in_source), ZARRI_COPIER_PROBE);
    const char *token = zarri_copier_print(copier, "zarr-copy probe 1 %016" PRIx64 "\n", copier->fingerprint), *seen;
    size_t size;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, put, token));
    zarr_error error;
    const zarr_status status = zarri_copier_load(copier, copier->source.store, sought, strlen(token), &seen, &size);
    error = *copier->error;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->target, put, NULL));
    if (status == ZARR_OK)
        return seen != NULL && strcmp(seen, token) == 0 ? zarri_copier_refuse_overlap(copier) : ZARR_OK;
    *copier->error = error;
    /* Some servers say "forbidden" of any key that is absent. */
    return status == ZARR_ERR_PERMISSION ? ZARR_OK : zarri_copier_from_source(copier, status);
}

/* No spelling shows that a bucket and a web server, or two handles, hold the same keys. Only nodes with equal metadata
 * can be the same, so only those are tried. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_distinct(zarri_copier *copier, const zarri_copier_tree *old) {
    const zarri_copier_node *sources = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_node *targets = (const zarri_copier_node *)old->nodes.items;
    if (copier->reader != NULL || (zarr_store_driver(copier->target)->promises & ZARR_STORE_IN_PROCESS) != 0)
        return ZARR_OK;
    if (old->nodes.count == 0 || targets->source == NULL) return zarri_copier_try_node(copier, "", "");
    for (size_t i = 0; i < old->nodes.count; i++)
        if (targets[i].source != NULL && zarri_copier_look_alike(&targets[i], sources))
            ZARRI_COPIER_TRY(zarri_copier_try_node(copier, targets[i].name, ""));
    for (size_t i = 1; i < copier->source.nodes.count; i++)
        if (zarri_copier_look_alike(targets, &sources[i]))
            ZARRI_COPIER_TRY(zarri_copier_try_node(copier, "", sources[i].name));
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_create_parents(zarri_copier *copier) {
    zarr_group_desc desc = ZARR_ZERO_INIT;
    zarr_options options = ZARR_ZERO_INIT;
    const char *parent = zarri_copier_parent(copier, copier->root);
    if (*copier->root == '\0') return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    options.any_name = true; /* Those that are new have been checked. */
    desc.options = &options;
    desc.if_exists = ZARR_OPEN_EXISTING;
    desc.format = ((const zarri_copier_node *)copier->source.nodes.items)->format;
    return zarr_group_create(copier->target, parent, &desc, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_refresh_parents(zarri_copier *copier) {
    for (const char *path = copier->root; *path != '\0' && !copier->settings.defer_consolidated;) {
        zarr_node *group;
        bool is_consolidated = false;
        path = zarri_copier_parent(copier, path);
        zarr_status status = zarr_node_open(&group, copier->target, path, NULL, copier->error);
        if (status == ZARR_OK)
            status = zarri_copier_has_consolidated(copier, copier->target, path, group, &is_consolidated);
        zarr_node_close(group);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
        if (is_consolidated) ZARRI_COPIER_TRY(zarr_consolidate(copier->target, path, NULL, copier->error));
    }
    return zarri_copier_check_memory(copier);
}

/* ---- ports/src/copy/plan.c ---- */
/* Settles all that the target is to hold, and a fingerprint of that and of the source. */

static void zarri_copier_add_number(zarri_copier *copier, uint64_t number) {
    copier->fingerprint = zarri_copier_hash(copier->fingerprint, &number, sizeof number);
}

static zarr_status zarri_copier_show_key(zarri_copier *copier, const char *name) {
    const zarr_copy_options *options = &copier->options;
    if (options->check_source == NULL) return ZARR_OK;
    return options->check_source(options->context, zarri_copier_join(copier, copier->source.root, name), copier->error);
}

static zarr_status zarri_copier_plan_node(zarri_copier *copier, zarri_copier_node *node, uint32_t format) {
    node->format = format != 0 ? format : node->source_format;
    ZARRI_COPIER_TRY(zarri_copier_draft_node(copier, node));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    if (node->source != NULL) {
        const char *document = zarri_copier_document(node->source_format, node->kind);
        ZARRI_COPIER_TRY(zarri_copier_show_key(copier, zarri_copier_join(copier, node->name, document)));
        if (node->source_format == 2)
            ZARRI_COPIER_TRY(zarri_copier_show_key(copier, zarri_copier_join(copier, node->name, ".zattrs")));
        if (node->kind == ZARR_NODE_ARRAY) ZARRI_COPIER_TRY(zarri_copier_survey_source(copier, node));
        copier->fingerprint = zarri_copier_hash_text(copier->fingerprint, zarr_node_metadata(node->source));
        zarri_copier_add_number(copier, node->survey.all);
        for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
            zarri_copier_add_number(copier, node->window->start[axis]);
            zarri_copier_add_number(copier, node->window->step[axis]);
        }
    }
    if (node->is_recoded && !node->skips_absent)
        node->survey.bytes = (double)zarri_copier_product(node->shape, node->rank) * (double)node->value_size;
    copier->bytes += node->survey.bytes;
    return ZARR_OK;
}

static bool zarri_copier_changes_metadata(const zarri_copier_node *node) {
    return node->is_recoded || node->has_other_shape || node->format != node->source_format;
}

static bool zarri_copier_has_odd_part(const char *name) {
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        const size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length) return true;
        if (part[length] == '\0') return false;
    }
}

/* Why a file cannot lie beside what the copy writes, or NULL. */
static const char *zarri_copier_find_clash(const zarri_copier *copier, const char *name, bool changes_metadata) {
    const zarri_copier_list *nodes = &copier->source.nodes, *files = &copier->source.files;
    const zarri_copier_node *owner = (const zarri_copier_node *)zarri_copier_find_owner(nodes, sizeof *owner, name);
    const char *within = zarri_copier_below(name, owner->name);
    const size_t length = strlen(name);
    uint64_t cell[ZARR_MAX_RANK];
    if (zarri_copier_has_odd_part(name)) return "its name is no path";
    if (zarri_copier_find(nodes, sizeof *owner, name, length, '\0') != NULL ||
        zarri_copier_find(nodes, sizeof *owner, name, length, '/') != NULL ||
        zarri_copier_find(files, sizeof(zarri_copier_file), name, length, '/') != NULL)
        return "a folder has the same name";
    if (changes_metadata && strchr(within, '/') == NULL && zarri_copier_is_metadata(within))
        return "it is a second set of metadata, which would not describe the copy";
    if (owner->is_recoded && zarri_copier_match(&owner->grid, within, cell) != ZARRI_COPIER_NO_CHUNK)
        return "the new layout needs that name for a chunk";
    return NULL;
}

/* A link to nothing, a pipe, or a file that is gone or not ours to read. A server that fails may recover. */
static bool zarri_copier_is_out_of_reach(const zarri_copier *copier, zarr_status status) {
    if (status == ZARR_ERR_IO) return !zarri_copier_is_remote(copier->source.store);
    return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_PERMISSION || status == ZARR_ERR_UNSUPPORTED;
}

/* Sets `*reason` if the file is left out. */
static zarr_status zarri_copier_plan_file(zarri_copier *copier, zarri_copier_file *file, const char **reason) {
    const zarri_copier_tree *source = &copier->source;
    const zarri_copier_node *owner =
        (const zarri_copier_node *)zarri_copier_find_owner(&source->nodes, sizeof *owner, file->name);
    const bool may_be_chunk = owner->kind == ZARR_NODE_ARRAY && !owner->source_grid.is_known;
    const char *key = zarri_copier_join(copier, source->root, file->name);
    uint64_t version = 0;
    zarr_status status =
        zarri_copier_sample(copier, source->store, key, ZARRI_COPIER_SAMPLE_BYTES, &file->sample, copier->error);
    if (status == ZARR_OK && zarri_copier_has_cheap_versions(source->store))
        status = zarri_copier_version(source->store, key, &version, copier->error);
    zarri_copier_add_number(copier, version);
    if (status == ZARR_OK) return zarri_copier_show_key(copier, file->name);
    if (may_be_chunk || !zarri_copier_is_out_of_reach(copier, status)) return status;
    *reason = status == ZARR_ERR_NOT_FOUND ? "it is gone" : copier->error->message;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_plan_files(zarri_copier *copier, bool changes_metadata) {
    zarri_copier_list *list = &copier->source.files;
    zarri_copier_file *files = (zarri_copier_file *)list->items;
    size_t kept = 0;
    bool *is_left_out = (bool *)zarri_copier_keep(copier, list->count * sizeof(bool));
    if (is_left_out == NULL) return zarri_copier_check_memory(copier);
    for (size_t i = 0; i < list->count; i++) {
        const char *reason = zarri_copier_find_clash(copier, files[i].name, changes_metadata);
        if (reason == NULL) ZARRI_COPIER_TRY(zarri_copier_plan_file(copier, &files[i], &reason));
        is_left_out[i] = reason != NULL;
        if (reason != NULL) zarri_copier_omit(copier, &copier->source, files[i].name, reason);
    }
    for (size_t i = 0; i < list->count; i++)
        if (!is_left_out[i]) files[kept++] = files[i];
    list->count = kept;
    return ZARR_OK;
}

typedef struct zarri_copier_planner {
    zarri_copier *copier;
    zarri_copier_list files; /* The source's, and the draft's metadata. */
} zarri_copier_planner;

static zarr_status zarri_copier_plan_document(void *context, const char *name) {
    zarri_copier_planner *planner = (zarri_copier_planner *)context;
    zarri_copier *copier = planner->copier;
    zarri_copier_file *file = (zarri_copier_file *)zarri_copier_push(copier, &planner->files, 1, sizeof *file);
    if (file == NULL) return zarri_copier_check_memory(copier);
    file->name = zarri_copier_print(copier, "%s", name);
    return zarri_copier_sample(copier, copier->draft, name, ZARRI_COPIER_SAMPLE_BYTES, &file->sample, copier->error);
}

static zarr_status zarri_copier_list_all_files(zarri_copier_planner *planner) {
    zarri_copier *copier = planner->copier;
    const zarri_copier_list *others = &copier->source.files;
    void *room = zarri_copier_push(copier, &planner->files, others->count, sizeof(zarri_copier_file));
    if (room != NULL && others->count > 0) memcpy(room, others->items, others->count * sizeof(zarri_copier_file));
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->draft, "", 0, zarri_copier_plan_document, planner));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_sort(planner->files.items, planner->files.count, sizeof(zarri_copier_file));
    return zarri_copier_spell_plan(copier, &planner->files);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_make_plan(zarri_copier *copier, uint32_t format) {
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    const size_t count = copier->source.nodes.count;
    zarri_copier_planner planner = {copier, ZARR_ZERO_INIT};
    bool changes_metadata = false;
    if (copier->options.source_name != NULL)
        copier->fingerprint = zarri_copier_hash_text(0, copier->options.source_name);
    for (size_t i = 0; i < count; i++) {
        ZARRI_COPIER_TRY(zarri_copier_plan_node(copier, &nodes[i], format));
        changes_metadata = changes_metadata || zarri_copier_changes_metadata(&nodes[i]);
    }
    for (size_t i = count; i-- > 0;)
        if (nodes[i].is_consolidated)
            ZARRI_COPIER_TRY(zarr_consolidate(copier->draft, nodes[i].name, NULL, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_plan_files(copier, changes_metadata));
    const zarr_status status = zarri_copier_list_all_files(&planner);
    zarri_copier_release(copier, planner.files.items);
    return status;
}

/* ---- ports/src/copy/recode.c ---- */
/* Copies an array into another layout. Each block is encoded into the draft, and moved from there. */

typedef struct zarri_copier_recoder {
    zarri_copier *copier;
    const zarri_copier_node *node;
    uint64_t index; /* In the plan. */
    zarr_array *drafted;
    zarr_array_info info;
    uint64_t lengths[ZARR_MAX_RANK];         /* A box's. */
    zarri_copier_intermediate *intermediate; /* NULL: boxes are read from the source. */
    bool has_block;
    uint64_t cell[ZARR_MAX_RANK]; /* Where the block in the draft starts. */
    void *buffer;
    size_t capacity;
} zarri_copier_recoder;

static zarr_status zarri_copier_encode_items(const zarri_copier_recoder *recoder, const zarr_region *box) {
    zarri_copier *copier = recoder->copier;
    const zarr_region region = zarri_copier_in_source(recoder->node, box);
    zarr_items items;
    ZARRI_COPIER_TRY(
        zarri_copier_from_source(copier, zarr_read_items(recoder->node->array, &region, &items, NULL, copier->error)));
    const zarr_status status = zarr_write_items(recoder->drafted, box, &items, NULL, copier->error);
    zarr_items_free(recoder->node->array, &items);
    return status;
}

static zarr_status zarri_copier_fetch_values(const zarri_copier_recoder *recoder, const zarr_region *box, size_t size) {
    zarri_copier *copier = recoder->copier;
    const zarr_copy_reader *reader = copier->reader;
    if (recoder->intermediate != NULL)
        return zarri_copier_read_intermediate(recoder->intermediate, box, recoder->buffer, size);
    if (reader == NULL) return zarri_copier_read_box(copier, recoder->node, box, recoder->buffer, size);
    return zarri_copier_from_source(copier, reader->read(reader->context, box, recoder->buffer, size, copier->error));
}

static zarr_status zarri_copier_encode_values(zarri_copier_recoder *recoder, const zarr_region *box) {
    zarri_copier *copier = recoder->copier;
    const zarr_copy_reader *reader = copier->reader;
    const uint64_t factors[] = {zarr_region_values(recoder->drafted, box), recoder->info.value_size};
    const uint64_t needed = zarri_copier_product(factors, 2);
    uint64_t strides[ZARR_MAX_RANK];
    zarr_options options = ZARR_ZERO_INIT;
    if (needed > recoder->capacity) {
        zarri_copier_release(copier, recoder->buffer);
        recoder->buffer = zarri_copier_allocate(copier, needed);
        recoder->capacity = (size_t)needed;
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    }
    const size_t size = (size_t)needed;
    ZARRI_COPIER_TRY(zarri_copier_fetch_values(recoder, box, size));
    for (uint32_t axis = 0; axis < recoder->info.rank; axis++)
        strides[axis] = axis == 0 ? recoder->info.value_size : strides[axis - 1] * box->count[axis - 1];
    if (reader != NULL && reader->order_f) options.strides = strides;
    return zarr_write(recoder->drafted, box, recoder->buffer, size, &options, copier->error);
}

static zarr_status zarri_copier_send_object(void *context, const char *within) {
    const zarri_copier_recoder *recoder = (const zarri_copier_recoder *)context;
    zarri_copier *copier = recoder->copier;
    if (zarri_copier_is_metadata(within)) return ZARR_OK;
    char *name = zarri_copier_new_key(copier, recoder->node->name, within);
    const zarr_status status = name != NULL ? zarri_copier_move(copier, copier->draft, name, ZARRI_COPIER_IS_OBJECT)
                                            : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, name);
    return status;
}

static zarr_status zarri_copier_send_block(zarri_copier_recoder *recoder) {
    zarri_copier *copier = recoder->copier;
    return zarri_copier_flush(copier, zarri_copier_each_key(copier, copier->draft, recoder->node->name, 0,
                                                            zarri_copier_send_object, recoder));
}

static zarr_status zarri_copier_note_checkpoint(const zarri_copier_recoder *recoder, const uint64_t *cell) {
    zarri_copier_marker *marker = &recoder->copier->marker;
    marker->finished = recoder->index;
    marker->rank = recoder->info.rank;
    memcpy(marker->cell, cell, sizeof marker->cell);
    marker->written = recoder->copier->written;
    return zarri_copier_store_marker(recoder->copier);
}

static zarr_status zarri_copier_recode_box(void *context, const uint64_t *block, const zarr_region *box, uint64_t done,
                                           uint64_t total) {
    zarri_copier_recoder *recoder = (zarri_copier_recoder *)context;
    zarri_copier *copier = recoder->copier;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < recoder->info.rank; axis++)
        cell[axis] = block[axis] / recoder->node->grid.lengths[axis];
    if (copier->marker.finished == recoder->index && zarri_copier_is_before_checkpoint(&copier->marker, cell))
        return ZARR_OK;
    if (recoder->has_block && memcmp(cell, recoder->cell, sizeof cell) != 0) {
        ZARRI_COPIER_TRY(zarri_copier_send_block(recoder));
        ZARRI_COPIER_TRY(zarri_copier_note_checkpoint(recoder, cell));
    }
    recoder->has_block = true;
    memcpy(recoder->cell, cell, sizeof cell);
    if (recoder->intermediate != NULL) done += (total - done) / 2; /* The first pass was the first half. */
    ZARRI_COPIER_TRY(zarri_copier_report_progress(copier, recoder->node, done, total));
    return recoder->info.value_size > 0 ? zarri_copier_encode_values(recoder, box)
                                        : zarri_copier_encode_items(recoder, box);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_recode_array(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint64_t index) {
    zarri_copier_recoder recoder = ZARR_ZERO_INIT;
    recoder.copier = copier;
    recoder.node = node;
    recoder.index = index;
    ZARRI_COPIER_TRY(zarr_array_open(&recoder.drafted, copier->draft, node->name, NULL, copier->error));
    zarr_array_get_info(recoder.drafted, &recoder.info);
    zarr_status status = zarri_copier_choose_box(copier, node, &recoder.info, recoder.lengths);
    if (status == ZARR_OK && node->array != NULL && recoder.info.value_size > 0)
        status = zarri_copier_open_intermediate(copier, node, recoder.lengths, &recoder.intermediate);
    if (status == ZARR_OK)
        status = zarri_copier_each_box(copier, node, node->block, recoder.lengths, zarri_copier_recode_box, &recoder);
    zarri_copier_close_intermediate(recoder.intermediate);
    zarri_copier_release(copier, recoder.buffer);
    if (status == ZARR_OK) status = zarri_copier_send_block(&recoder);
    zarr_array_close(recoder.drafted);
    return status;
}

/* ---- ports/src/copy/report.c ---- */
/* What the caller hears during a copy. */

enum { ZARRI_COPIER_STEPS = 1 << 20 };

/* The last step is for the metadata. Without a node, that is done too. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_progress(zarri_copier *copier, const zarri_copier_node *node,
                                                              uint64_t done, uint64_t total) {
    const zarr_copy_options *options = &copier->options;
    if (options->progress == NULL) return ZARR_OK;
    if (node == NULL) {
        options->progress(options->context, ZARRI_COPIER_STEPS, ZARRI_COPIER_STEPS);
        return ZARR_OK;
    }
    const double bytes = copier->bytes_done + node->survey.bytes * (done < total ? (double)done / (double)total : 1);
    const double share = ZARRI_COPIER_MIN(bytes / (copier->bytes + 1), 1);
    if (options->progress(options->context, (uint64_t)(share * (ZARRI_COPIER_STEPS - 1)), ZARRI_COPIER_STEPS))
        return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_CANCELLED, copier->root, "the copy was cancelled");
}

/* Reports those that have not been reported yet. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_omissions(zarri_copier *copier) {
    const zarr_copy_options *options = &copier->options;
    zarri_copier_list *list = &copier->source.omissions;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_sort(list->items, list->count, sizeof(zarri_copier_omission));
    for (size_t i = 0; i < list->count; i++) {
        const zarri_copier_omission *omission = (const zarri_copier_omission *)list->items + i;
        const char *key = zarri_copier_join(copier, copier->source.root, omission->name), *reason = omission->reason;
        /* A store's own message starts with the key, or with one below it. */
        if (*key != '\0' && strncmp(reason, key, strlen(key)) == 0 && strchr(":/", reason[strlen(key)]) != NULL)
            reason = strstr(reason + strlen(key), ": ") != NULL ? strstr(reason + strlen(key), ": ") + 2 : reason;
        if (options->left_out != NULL && options->left_out(options->context, key, reason)) continue;
        const zarr_status status = options->left_out != NULL ? ZARR_ERR_CANCELLED : ZARR_ERR_UNSUPPORTED;
        return zarri_copier_from_source(copier,
                                        zarri_copier_fail(copier, status, key, "would be left out: %s", reason));
    }
    list->count = 0;
    return ZARR_OK;
}

/* ---- ports/src/copy/selection.c ---- */
/* Copies a region of an array, or its values in another type. */

ZARRI_COPIER_PRIVATE const uint64_t *zarri_copier_source_shape(const zarri_copier_node *node) {
    return node->window != NULL ? node->window->source_shape : node->shape;
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_source(const zarri_copier_node *node, const zarr_region *box) {
    zarr_region region = *box;
    for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
        region.step[axis] = node->window->step[axis];
        region.start[axis] = node->window->start[axis] + box->start[axis] * region.step[axis];
    }
    return region;
}

/* How many of the window's positions come before one of the source. */
static uint64_t zarri_copier_count_before(const zarri_copier_node *node, uint32_t axis, uint64_t position) {
    const uint64_t start = node->window->start[axis];
    const uint64_t count = position > start ? (position - start - 1) / node->window->step[axis] + 1 : 0;
    return ZARRI_COPIER_MIN(count, node->shape[axis]);
}

ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_target(const zarri_copier_node *node, const zarr_region *stored) {
    zarr_region box = *stored;
    for (uint32_t axis = 0; node->window != NULL && axis < node->rank; axis++) {
        box.start[axis] = zarri_copier_count_before(node, axis, stored->start[axis]);
        box.count[axis] = zarri_copier_count_before(node, axis, stored->start[axis] + stored->count[axis]);
        box.count[axis] -= box.start[axis];
    }
    return box;
}

ZARRI_COPIER_PRIVATE void zarri_copier_source_chunk(const zarri_copier_node *node, uint64_t *lengths) {
    zarr_array_info source;
    zarr_array_get_info(node->array, &source);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t length = (source.chunks[axis] - 1) / (node->window != NULL ? node->window->step[axis] : 1) + 1;
        lengths[axis] = ZARRI_COPIER_MAX(ZARRI_COPIER_MIN(length, node->shape[axis]), 1);
    }
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const zarr_region *box, void *out, size_t size) {
    const zarr_region region = zarri_copier_in_source(node, box);
    zarr_options options = ZARR_ZERO_INIT;
    options.as_dtype = node->dtype;
    return zarri_copier_from_source(copier, zarr_read(node->array, &region, out, size, &options, copier->error));
}

/* The number of a trimmed dataset's first kept row would be wrong if rows were numbered anew. */
static bool zarri_copier_counts_trimmed_rows(zarri_copier *copier, const zarri_copier_node *node) {
    const zarri_copier_node *group =
        (const zarri_copier_node *)zarri_copier_find_owner(&copier->source.nodes, sizeof *group, node->name);
    return node->is_in_dataset && node->rank == 1 && group != NULL &&
           zarr_json_member(zarr_node_attributes(group->source), "first_kept_row") != NULL;
}

static zarr_status zarri_copier_select_region(zarri_copier *copier, zarri_copier_node *node, const zarr_region *region,
                                              zarr_array_info *info) {
    zarri_copier_window window = ZARR_ZERO_INIT;
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t start = region->start[axis], count = region->count[axis], length = node->shape[axis];
        window.start[axis] = start;
        window.step[axis] = ZARRI_COPIER_MAX(region->step[axis], 1);
        if (start > length || (count > 0 && (start == length || count - 1 > (length - start - 1) / window.step[axis])))
            return zarri_copier_fail(copier, ZARR_ERR_RANGE, info->path, "the region leaves the array");
    }
    if (memcmp(region->count, node->shape, node->rank * sizeof *node->shape) == 0) return ZARR_OK;
    if ((window.start[0] > 0 || window.step[0] > 1) && zarri_copier_counts_trimmed_rows(copier, node))
        return zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, info->path,
                                 "the rows of a trimmed dataset cannot be numbered anew");
    window.source_shape = zarri_copier_keep_lengths(copier, node->shape, node->rank);
    void *kept = zarri_copier_keep(copier, sizeof window);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    node->window = (const zarri_copier_window *)memcpy(kept, &window, sizeof window);
    memcpy(node->shape, region->count, node->rank * sizeof *node->shape);
    memcpy(info->shape, region->count, node->rank * sizeof *node->shape);
    return ZARR_OK;
}

static zarr_status zarri_copier_select_type(zarri_copier *copier, zarri_copier_node *node, uint32_t dtype,
                                            zarr_array_info *info) {
    const size_t size = zarr_dtype_size(dtype);
    if (size == 0 || zarr_dtype_size(info->dtype) == 0 || info->time_unit != NULL)
        return zarri_copier_fail(copier, ZARR_ERR_TYPE, info->path, "only numbers can get another type");
    void *fill = zarri_copier_keep(copier, size);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    const zarr_status status = zarr_convert(dtype, fill, size, info->dtype, info->fill, info->fill_size, 0, NULL);
    if (status != ZARR_OK)
        return zarri_copier_fail(copier, status, info->path, "its fill value is no %s", zarr_dtype_name(dtype));
    node->dtype = info->dtype = dtype;
    info->value_size = info->fill_size = size;
    info->fill = fill;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_select(zarri_copier *copier, zarri_copier_node *node,
                                                     const zarr_copy_layout *layout, zarr_array_info *info) {
    node->source_dtype = info->dtype;
    if (layout->dtype != 0 && layout->dtype != info->dtype)
        ZARRI_COPIER_TRY(zarri_copier_select_type(copier, node, layout->dtype, info));
    node->source_fill = info->fill;
    return zarri_copier_select_region(copier, node, &layout->region, info);
}

/* ---- ports/src/copy/survey.c ---- */
/* Lists the stored objects of the source's arrays, before they are copied and again after. */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_from_source(zarri_copier *copier, zarr_status status) {
    if (status != ZARR_OK) copier->result.source_failed = true;
    return status;
}

typedef struct zarri_copier_listing {
    zarri_copier *copier;
    const zarri_copier_node *node;
    const char *path;
    zarri_copier_object_visitor visit;
    void *context;
    zarr_status status; /* The visitor's. */
} zarri_copier_listing;

static bool zarri_copier_visit_chunk(void *context, const char *key, const zarr_region *region) {
    zarri_copier_listing *listing = (zarri_copier_listing *)context;
    listing->status = listing->visit(listing->context, key, region);
    return listing->status == ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_chunk(zarri_copier *copier, const zarri_copier_node *node,
                                                         zarr_array *array, uint32_t flags,
                                                         zarri_copier_object_visitor visit, void *context) {
    zarri_copier_listing listing = {copier, node, NULL, visit, context, ZARR_OK};
    zarr_region whole = zarri_copier_whole(node->shape, node->rank);
    for (uint32_t axis = 0; node->window != NULL && array == node->array && axis < node->rank; axis++) {
        whole.start[axis] = node->window->start[axis];
        if (whole.count[axis] > 0) whole.count[axis] = (whole.count[axis] - 1) * node->window->step[axis] + 1;
    }
    zarr_error error;
    const zarr_status status =
        zarr_list_chunks(array, &whole, flags | ZARR_CHUNKS_PRESUMED, zarri_copier_visit_chunk, &listing, NULL, &error);
    if (listing.status != ZARR_OK || status == ZARR_OK) return listing.status;
    *copier->error = error;
    return array == node->array ? zarri_copier_from_source(copier, status) : status;
}

static zarr_status zarri_copier_visit_undecoded(void *context, const char *name) {
    zarri_copier_listing *listing = (zarri_copier_listing *)context;
    const zarri_copier_grid *grid = &listing->node->source_grid;
    zarr_region region = ZARR_ZERO_INIT;
    if (!zarri_copier_is_in_grid(grid, name, region.start)) return ZARR_OK;
    for (uint32_t axis = 0; axis < grid->rank; axis++) {
        region.count[axis] = grid->lengths != NULL ? grid->lengths[axis] : 1;
        region.start[axis] *= region.count[axis];
    }
    char *key = zarri_copier_new_key(listing->copier, listing->path, name);
    listing->status =
        key != NULL ? listing->visit(listing->context, key, &region) : zarri_copier_check_memory(listing->copier);
    zarri_copier_release(listing->copier, key);
    return listing->status;
}

static zarr_status zarri_copier_visit_every_cell(zarri_copier_listing *listing) {
    const zarri_copier_grid *grid = &listing->node->source_grid;
    const zarr_region whole = zarri_copier_whole(grid->cells, grid->rank);
    uint64_t ones[ZARR_MAX_RANK];
    zarr_region cell;
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++) ones[axis] = 1;
    for (bool first = true; zarri_copier_next_box(&whole, ones, grid->rank, &cell, first); first = false) {
        char name[sizeof "c" + ZARR_MAX_RANK * sizeof "18446744073709551615"];
        int length = snprintf(name, sizeof name, "%s", grid->prefixed ? "c" : grid->rank == 0 ? "0" : "");
        for (uint32_t axis = 0; axis < grid->rank; axis++) {
            if (length > 0) name[length++] = grid->separator == '/' ? '/' : '.';
            length += snprintf(name + length, sizeof name - (size_t)length, "%" PRIu64, cell.start[axis]);
        }
        ZARRI_COPIER_TRY(zarri_copier_visit_undecoded(listing, name));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_object(zarri_copier *copier, const zarri_copier_node *node,
                                                          zarri_copier_object_visitor visit, void *context) {
    if (node->array != NULL)
        return zarri_copier_each_chunk(copier, node, node->array, ZARR_CHUNKS_WHOLE_SHARDS, visit, context);
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    zarri_copier_listing listing = {copier, node, path, visit, context, ZARR_OK};
    zarr_status status = ZARR_OK; /* Where the names of chunks are unknown, the inventory has them as files. */
    if (copier->source.lists && node->source_grid.is_known)
        status = zarri_copier_each_key(copier, copier->source.store, path, 0, zarri_copier_visit_undecoded, &listing);
    else if (node->source_grid.is_known && node->source_grid.lengths != NULL)
        status = zarri_copier_visit_every_cell(&listing);
    else if (!copier->source.lists)
        status = zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, NULL, "%s", node->unreadable);
    return listing.status != ZARR_OK ? listing.status : zarri_copier_from_source(copier, status);
}

typedef struct zarri_copier_surveyor {
    zarri_copier *copier;
    const zarri_copier_node *node;
    zarri_copier_survey *survey;
    bool takes_versions;
} zarri_copier_surveyor;

static zarr_status zarri_copier_survey_object(void *context, const char *key, const zarr_region *region) {
    const zarri_copier_surveyor *surveyor = (const zarri_copier_surveyor *)context;
    zarri_copier *copier = surveyor->copier;
    const zarri_copier_node *node = surveyor->node;
    zarri_copier_survey *survey = surveyor->survey;
    zarr_region object = *region;
    uint64_t version = 0;
    if (surveyor->takes_versions && zarri_copier_has_cheap_versions(copier->source.store)) {
        const zarr_status status = zarri_copier_version(copier->source.store, key, &version, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
    }
    if (survey == &node->survey && copier->options.check_source != NULL)
        ZARRI_COPIER_TRY(copier->options.check_source(copier->options.context, key, copier->error));
    if (node->array != NULL) zarr_array_object_at(node->array, region->start, &object, NULL);
    const uint64_t hash = zarri_copier_hash_text(version, zarri_copier_below(key, copier->source.root));
    bool is_past_any_axis = false;
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        if (object.count[axis] <= zarri_copier_source_shape(node)[axis] - object.start[axis]) continue;
        survey->past_axis[axis] += hash;
        is_past_any_axis = true;
    }
    survey->past_any_axis += is_past_any_axis ? hash : 0;
    survey->all += hash;
    survey->count++;
    survey->bytes += (double)zarri_copier_product(region->count, node->rank) * (double)node->value_size;
    return ZARR_OK;
}

static zarr_status zarri_copier_take_survey(zarri_copier *copier, const zarri_copier_node *node,
                                            zarri_copier_survey *survey, bool takes_versions) {
    zarri_copier_surveyor surveyor = {copier, node, survey, takes_versions};
    survey->past_axis = zarri_copier_keep_lengths(copier, NULL, node->rank);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    return zarri_copier_each_object(copier, node, zarri_copier_survey_object, &surveyor);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_survey_source(zarri_copier *copier, zarri_copier_node *node) {
    return zarri_copier_take_survey(copier, node, &node->survey, true);
}

/* The library compares the layout of an array that it can decode, each time that its chunks are listed. */
static bool zarri_copier_has_same_layout(const zarri_copier_node *node, const zarr_node *now) {
    static const char *const members[] = {"data_type", "dtype",   "chunks", "chunk_grid", "chunk_key_encoding",
                                          "codecs",    "filters", "order",  "compressor", "fill_value"};
    if (zarr_node_kind(now) != node->kind || zarr_node_format(now) != node->source_format) return false;
    for (size_t i = 0; node->array == NULL && i < ZARRI_COPIER_COUNT(members); i++)
        if (!zarri_copier_is_same_json(zarr_json_member(zarr_node_metadata(node->source), members[i]),
                                       zarr_json_member(zarr_node_metadata(now), members[i])))
            return false;
    return true;
}

/* Whether the array at `now` still holds the values that were surveyed. While its metadata stays untouched, others may
 * write to its chunks. Once that is rewritten, only an append or an attribute explains it, and those change no object
 * but the ones that reach past the old shape. */
static bool zarri_copier_is_intact(const zarri_copier_node *node, const zarr_node *now, uint64_t version,
                                   const zarri_copier_survey *after) {
    const zarri_copier_survey *before = &node->survey;
    uint64_t shape[ZARR_MAX_RANK], ignored_before = before->past_any_axis, ignored_after = after->past_any_axis;
    uint32_t rank, grown = 0;
    const bool has_same_text = strcmp(zarr_node_metadata(node->source), zarr_node_metadata(now)) == 0;
    if (after->count < before->count) return false;
    if (has_same_text && version == node->version) return true;
    if (has_same_text && !node->is_in_dataset) return before->all == after->all;
    if (!zarri_copier_has_same_layout(node, now) ||
        !zarri_copier_read_lengths(zarr_json_member(zarr_node_metadata(now), "shape"), shape, &rank) ||
        rank != node->rank)
        return false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (shape[axis] < zarri_copier_source_shape(node)[axis]) return false;
        if (shape[axis] == zarri_copier_source_shape(node)[axis]) continue;
        ignored_before = ++grown == 1 ? before->past_axis[axis] : before->past_any_axis;
        ignored_after = grown == 1 ? after->past_axis[axis] : after->past_any_axis;
    }
    return before->all - ignored_before == after->all - ignored_after;
}

/* The metadata is read last, since other writers delete chunks before they change it. */
static zarr_status zarri_copier_look_again(zarri_copier *copier, const zarri_copier_node *node, const char *path,
                                           bool takes_versions, bool *is_intact) {
    zarr_store *store = copier->source.store;
    const char *key = zarri_copier_join(copier, path, zarri_copier_document(node->source_format, node->kind));
    zarri_copier_survey after = ZARR_ZERO_INIT;
    zarr_node *now;
    uint64_t version = 0;
    ZARRI_COPIER_TRY(zarri_copier_take_survey(copier, node, &after, takes_versions));
    ZARRI_COPIER_TRY(zarr_node_open(&now, store, path, NULL, copier->error));
    zarr_status status = zarri_copier_version(store, key, &version, copier->error);
    if (status == ZARR_ERR_NOT_FOUND && node->version == 0) status = ZARR_OK;
    *is_intact = status == ZARR_OK && zarri_copier_is_intact(node, now, version, &after);
    zarr_node_close(now);
    return status;
}

/* Versions cost an open each, and are needed only if the metadata has been rewritten. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_confirm_source(zarri_copier *copier, const zarri_copier_node *node) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    bool is_intact = false;
    zarr_status status = zarri_copier_look_again(copier, node, path, false, &is_intact);
    if (status == ZARR_OK && !is_intact) status = zarri_copier_look_again(copier, node, path, true, &is_intact);
    if (is_intact) return ZARR_OK;
    if (status == ZARR_OK || status == ZARR_ERR_NOT_FOUND)
        status = zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the copy");
    return zarri_copier_from_source(copier, status);
}

/* ---- ports/src/copy/sync_api.c ---- */
/* zarr_sync, and the steps of one pass. */

/* ---- ports/src/copy/sync.h ---- */
/* What the parts of a sync share.
 *
 * A pass reads the source's metadata into the draft, as a copy does. It finds the objects that differ, and decides
 * whether the target holds the same data. Only then does it write: chunks first, and the draft last. What is known of
 * each object is in a table, which lasts from pass to pass. The manifest is the stored form of that table. */
#ifndef ZARRI_SYNC_H
#define ZARRI_SYNC_H

#define ZARRI_SYNC_FIRST_KEPT "first_kept_row"

enum {
    ZARRI_SYNC_IN_TARGET = 1,
    ZARRI_SYNC_IN_MANIFEST = 2, /* The stored manifest gives its content, so it must not change before that does. */
    ZARRI_SYNC_WAS_SENT = 4,    /* Or is about to be. */
    ZARRI_SYNC_WAS_CHANGED = 8, /* In the target, by someone else. */
    ZARRI_SYNC_LASTING = ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_IN_MANIFEST | ZARRI_SYNC_WAS_SENT |
                         ZARRI_SYNC_WAS_CHANGED, /* The other flags are for one pass. */
    ZARRI_SYNC_IN_SOURCE = 1 << 4,
    ZARRI_SYNC_IN_DRAFT = 1 << 5, /* It is metadata, which comes from there. */
    ZARRI_SYNC_IS_CHUNK = 1 << 6, /* Within the source's shape. */
    ZARRI_SYNC_IS_TRIMMED = 1 << 7,
    ZARRI_SYNC_IS_UNCHANGED = 1 << 8, /* By the source's listing. */
    ZARRI_SYNC_TO_SEND = 1 << 9,
    ZARRI_SYNC_TO_REMOVE = 1 << 10,
    ZARRI_SYNC_WAS_COMPARED = 1 << 11
};

/* Its name follows it in memory. */
typedef struct zarri_sync_object {
    uint64_t content;                /* A hash of what the target holds. 0: unknown. */
    uint64_t version;                /* A hash of the source's version that had this content. 0: unknown. */
    uint64_t target_version;         /* Likewise. */
    const zarr_condition *condition; /* That version itself, if this pass has listed or read it, and uses conditions. */
    uint32_t flags;
} zarri_sync_object;

/* Objects that both sides have, by whether their values agree. */
typedef struct zarri_sync_evidence {
    uint64_t agreeing, differing;
    const char *example; /* Of an object that differs. */
} zarri_sync_evidence;

/* What a pass knows of one of the source's nodes, beside its zarri_copier_node. */
typedef struct zarri_sync_node {
    const uint64_t *target_shape;   /* NULL unless the target has this array. */
    const char *target_metadata;    /* Likewise. */
    zarr_array *target_array;       /* Opened to compare values. */
    bool is_foreign;                /* The target has it, but no sync has sent it. */
    uint64_t first_kept;            /* The rows before this one may have been trimmed. */
    bool is_in_group;               /* Else that row is an upper bound. */
    uint32_t trimmed_axes;          /* A bit for each axis that those rows may lie along. */
    bool has_other_units;           /* It is a coordinate, and has other units in the target. */
    zarri_sync_evidence rows;       /* Of this array's chunks, or this dataset's. */
    zarri_sync_evidence *counts_in; /* Where its chunks count, if it has rows but no coordinate. Else NULL. */
} zarri_sync_node;

typedef struct zarri_sync {
    zarr_sync_options options;
    zarri_sync_object **slots; /* A hash table, at most half full. */
    size_t capacity, count;
    uint64_t manifest_version; /* As last seen. 0: there was none. */
    bool knows_source;         /* The manifest was written for this source. */
    bool follows;              /* The last pass succeeded, so the table is current. */
    uint64_t metadata_hash;    /* Of the source at that pass. */

    /* The rest is for one pass. */
    zarri_copier copier;
    zarr_sync_result result;
    zarri_sync_node *nodes;
    zarri_copier_list extras; /* The names of the metadata of nodes that only the target has. */
    uint64_t done, total;
} zarri_sync;

/* ---- sync_table.c ---- */

ZARRI_COPIER_PRIVATE const char *zarri_sync_name(const zarri_sync_object *object);
/* Takes NULL for an object without flags. */
ZARRI_COPIER_PRIVATE bool zarri_sync_has(const zarri_sync_object *object, uint32_t flags);
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_find(const zarri_sync *sync, const char *name);
/* Finds or adds the object, and sets these flags. NULL if memory is lacking. */
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_note(zarri_sync *sync, const char *name, uint32_t flags);
/* The next object that has one of `flags`, from the slot `*at` on. */
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_next(const zarri_sync *sync, size_t *at, uint32_t flags);
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count(const zarri_sync *sync, uint32_t flags);
ZARRI_COPIER_PRIVATE void zarri_sync_forget_all(zarri_sync *sync);
/* The innermost of the source's nodes that holds the object, and the sync's notes on a node. */
ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_sync_owner(const zarri_sync *sync, const zarri_sync_object *object);
ZARRI_COPIER_PRIVATE zarri_sync_node *zarri_sync_notes(const zarri_sync *sync, const zarri_copier_node *node);

#define ZARRI_SYNC_EACH(object, sync, flags)                                                                           \
    for (size_t zarri_slot = 0; ((object) = zarri_sync_next(sync, &zarri_slot, flags)) != NULL;)

/* ---- sync_manifest.c ---- */

/* Fills the table from the manifest and a listing of the target. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_read_target(zarri_sync *sync);
/* Fails if someone else has written or removed the manifest. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_manifest(zarri_sync *sync);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_store_manifest(zarri_sync *sync);
/* How many objects the table knows better than the manifest does. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count_unrecorded(const zarri_sync *sync);

/* ---- sync_source.c ---- */

ZARRI_COPIER_PRIVATE bool zarri_sync_is_coordinate(const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE bool zarri_sync_has_same_layout(const char *metadata, const char *other);
/* Notes the source's chunks and files, and the target's chunks that the source would have. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_source(zarri_sync *sync);
/* Fails if an array was shrunk or replaced since the inventory. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_confirm_source(zarri_sync *sync);
/* Makes the pass read the chunks that an append has reached, whatever their versions say. */
ZARRI_COPIER_PRIVATE void zarri_sync_doubt_last_chunks(zarri_sync *sync);
/* Decides which of the chunks that the source lacks are to be removed, and spares those that it has trimmed. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_spare_trimmed(zarri_sync *sync);

/* ---- sync_draft.c and sync_extras.c ---- */

/* Drafts the target's metadata. Fails if a node that is there has another layout or more rows. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft(zarri_sync *sync);
/* Reads metadata of the target. `*json` is NULL if it is absent or no JSON. `text` may be NULL. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_load_document(zarri_sync *sync, const char *name, const char **json,
                                                          const char **text);
/* Ends a drafted array's metadata with a commit mark. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_mark_commit(zarri_sync *sync, const char *name, uint32_t axis,
                                                        uint64_t length);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft_extras(zarri_sync *sync);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_delete_extras(zarri_sync *sync);

/* ---- sync_identity.c ---- */

/* Fails unless the target holds the source's data, or nothing. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_identity(zarri_sync *sync);

/* ---- sync_objects.c ---- */

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_text(const char *text, size_t size);
/* 0 where a later value could have the same version. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_version(const zarr_driver *driver, const zarr_value *value);
/* Of the target's value, or 0. Any thread may call it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_get_target_version(const zarri_copier *copier, const char *key,
                                                               uint64_t *version, zarr_error *error);
/* Visits the keys below the folder `path`, with a store that has list_versions. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_versions(zarri_sync *sync, zarr_store *store, const char *path,
                                                          zarr_version_visitor visit);
/* Whether each write to the target has a condition, in place of a lock. */
ZARRI_COPIER_PRIVATE bool zarri_sync_uses_conditions(const zarri_copier *copier);
/* Keeps the target's version for such a condition, which saves asking for it again. */
ZARRI_COPIER_PRIVATE void zarri_sync_keep_version(zarri_copier *copier, zarri_sync_object *object,
                                                  const zarr_value *value);
/* Sets ZARRI_SYNC_TO_SEND on the objects with one of `flags` that differ. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_examine(zarri_sync *sync, uint32_t flags);
/* Sends or removes the objects, as their flags say, in any order. Durable on return. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_apply(zarri_sync *sync, zarri_sync_object **objects, size_t count);
enum { ZARRI_SYNC_ROUND = 128 };

/* ---- sync_send.c ---- */

/* Makes all the changes that were decided. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_update_target(zarri_sync *sync);

#endif

/* A sync changes no format, and a group holds only its own. */
static zarr_status zarri_sync_check_format(zarri_copier *copier, uint32_t enclosing_format) {
    const uint32_t format = ((const zarri_copier_node *)copier->source.nodes.items)->source_format;
    if (enclosing_format == 0 || enclosing_format == format) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_ARGUMENT, copier->root,
                             "a v%u group cannot take the source, which is v%u", (unsigned)enclosing_format,
                             (unsigned)format);
}

/* Gives a hash of all its metadata, and of the names of its other files. */
static zarr_status zarri_sync_read_source(zarri_sync *sync, uint64_t *hash) {
    zarri_copier *copier = &sync->copier;
    ZARRI_COPIER_TRY(zarri_copier_read_source(copier));
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    sync->nodes =
        (zarri_sync_node *)zarri_copier_keep(copier, (uint64_t)copier->source.nodes.count * sizeof *sync->nodes);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    *hash = copier->source.files.count;
    for (zarri_copier_node *node = nodes; node < nodes + copier->source.nodes.count; node++) {
        const char *name =
            zarri_copier_join(copier, node->name, zarri_copier_document(node->source_format, node->kind));
        if (sync->options.check_source != NULL)
            ZARRI_COPIER_TRY(sync->options.check_source(
                sync->options.context, zarri_copier_join(copier, copier->source.root, name), copier->error));
        node->format = node->source_format;
        *hash = zarri_copier_hash_text(zarri_copier_hash_text(*hash, node->name), zarr_node_metadata(node->source));
        *hash = zarri_copier_hash_text(*hash, zarr_node_attributes(node->commit != NULL ? node->commit : node->source));
        if (node->rank > 0) *hash = zarri_copier_hash(*hash, node->shape, node->rank * sizeof *node->shape);
    }
    return zarri_copier_plan_files(copier, false);
}

static zarr_status zarri_sync_report_omissions(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    if (!sync->options.delete_lost || copier->source.omissions.count == 0) return zarri_copier_report_omissions(copier);
    const zarri_copier_omission *first = (const zarri_copier_omission *)copier->source.omissions.items;
    return zarri_copier_from_source(
        copier,
        zarri_copier_fail(copier, ZARR_ERR_UNSUPPORTED, zarri_copier_join(copier, copier->source.root, first->name),
                          "nothing is deleted while a part of the source is left out: %s", first->reason));
}

static zarr_status zarri_sync_find_changes(zarri_sync *sync) {
    zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK) {
        object->flags &= ~(uint32_t)(ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
    }
    ZARRI_COPIER_TRY(zarri_sync_examine(sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK));
    return zarri_sync_spare_trimmed(sync);
}

static zarr_status zarri_sync_bring_up_to_date(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object;
    uint32_t enclosing_format = 0;
    uint64_t metadata_hash = 0;
    if (!sync->follows) ZARRI_COPIER_TRY(zarri_copier_check_place(copier, &enclosing_format));
    /* The target is read first, so that the source cannot be older than what another sync has sent. */
    if (!sync->follows) ZARRI_COPIER_TRY(zarri_sync_read_target(sync));
    ZARRI_SYNC_EACH(object, sync, UINT32_MAX) {
        object->flags &= ZARRI_SYNC_LASTING;
        if (sync->follows) object->condition = NULL;
    }
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_sync_read_source(sync, &metadata_hash)));
    ZARRI_COPIER_TRY(zarri_sync_check_format(copier, enclosing_format));
    ZARRI_COPIER_TRY(zarri_sync_report_omissions(sync));
    ZARRI_COPIER_TRY(zarri_sync_list_source(sync));
    if (sync->follows && metadata_hash == sync->metadata_hash) { /* Drafting would ask the target. */
        ZARRI_COPIER_TRY(zarri_sync_find_changes(sync));
        if (zarri_sync_count(sync, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE) == 0) return ZARR_OK;
    }
    ZARRI_COPIER_TRY(zarri_sync_draft(sync));
    zarri_sync_doubt_last_chunks(sync);
    ZARRI_COPIER_TRY(zarri_sync_find_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_source(sync));
    ZARRI_COPIER_TRY(zarri_sync_check_identity(sync));
    sync->metadata_hash = metadata_hash;
    return zarri_sync_update_target(sync);
}

static zarr_status zarri_sync_run_pass(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    ZARRI_COPIER_TRY(zarri_copier_check_target(copier));
    zarri_copier_choose_threads(copier);
    ZARRI_COPIER_TRY(zarri_copier_open_drafts(copier));
    return zarri_sync_bring_up_to_date(sync);
}

static void zarri_sync_end_pass(zarri_sync *sync, zarr_status status) {
    zarri_copier *copier = &sync->copier;
    if (status == ZARR_OK) memset(copier->error, 0, sizeof *copier->error);
    else if (copier->error->status != status) zarr_error_set(copier->error, status, NULL, zarr_status_name(status));
    sync->result.source_failed = copier->result.source_failed;
    /* The table does not know which keys went with a deleted node. */
    sync->follows = status == ZARR_OK && !(sync->options.delete_lost && sync->extras.count > 0);
    for (size_t i = 0; sync->nodes != NULL && i < copier->source.nodes.count; i++)
        zarr_array_close(sync->nodes[i].target_array);
    zarri_copier_release(copier, sync->extras.items);
    zarri_copier_close(copier);
}

static void zarri_sync_start_pass(zarri_sync *sync, const zarri_copier *start, const char *from_path,
                                  const char *to_path) {
    sync->copier = *start;
    sync->nodes = NULL;
    memset(&sync->extras, 0, sizeof sync->extras);
    sync->copier.source.root = zarri_copier_clean_path(&sync->copier, from_path);
    sync->copier.root = zarri_copier_clean_path(&sync->copier, to_path);
}

ZARR_API zarr_status zarr_sync(zarr_store *from, const char *from_path, zarr_store *to, const char *to_path,
                               const zarr_sync_options *options, zarr_sync_result *result, zarr_error *error) {
    zarri_sync sync = ZARR_ZERO_INIT;
    zarri_copier start = ZARR_ZERO_INIT;
    zarr_error failure = ZARR_ZERO_INIT;
    zarr_status status;
    if (result != NULL) *result = sync.result;
    if (from == NULL || to == NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the source or the target is NULL");
    if (options != NULL) sync.options = *options;
    start.options.context = sync.options.context;
    start.options.left_out = sync.options.left_out;
    start.options.check_source = sync.options.check_source;
    start.options.transfers = sync.options.transfers;
    start.source.store = from;
    start.target = to;
    start.error = &failure;
    zarr_store_get_options(to, &start.settings);
    do {
        memset(&sync.result, 0, sizeof sync.result);
        zarri_sync_start_pass(&sync, &start, from_path, to_path);
        status = zarri_sync_run_pass(&sync);
        if (status != ZARR_OK && sync.copier.lacked_memory) status = zarri_copier_check_memory(&sync.copier);
        zarri_sync_end_pass(&sync, status);
    } while (sync.options.again != NULL && sync.options.again(sync.options.context, &sync.result, &failure));
    if (status == ZARR_OK && zarri_sync_count_unrecorded(&sync) > 0) {
        zarri_sync_start_pass(&sync, &start, from_path, to_path);
        status = zarri_sync_store_manifest(&sync);
        zarri_sync_end_pass(&sync, status);
    }
    zarri_sync_forget_all(&sync);
    if (error != NULL) *error = failure;
    if (result != NULL) *result = sync.result;
    return status;
}

/* ---- ports/src/copy/sync_draft.c ---- */
/* Drafts the metadata that a sync publishes, and holds it against what the target has. */

enum { ZARRI_SYNC_MARK_BITS = 48 };

static zarr_status zarri_sync_load_object(zarri_copier *copier, zarri_sync_object *object, const char **text,
                                          size_t *size) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const char *key = zarri_copier_join(copier, copier->root, zarri_sync_name(object));
    const size_t most = copier->settings.max_metadata_bytes;
    zarr_value value;
    zarr_status status = zarri_copier_open_value(driver, key, most, &value, copier->error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_copier_load_value(copier, driver, &value, most, text, size);
    zarri_sync_keep_version(copier, object, &value);
    zarri_copier_close_value(driver, &value);
    return zarri_copier_name_key(status, key, copier->error);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_load_document(zarri_sync *sync, const char *name, const char **json,
                                                          const char **text) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object = zarri_sync_find(sync, name);
    const char *loaded = NULL;
    size_t size = 0;
    *json = NULL;
    if (zarri_sync_has(object, ZARRI_SYNC_IN_TARGET))
        ZARRI_COPIER_TRY(zarri_sync_load_object(copier, object, &loaded, &size));
    if (text != NULL) *text = loaded;
    if (object == NULL) return ZARR_OK;
    const uint64_t content = loaded != NULL ? zarri_sync_hash_text(loaded, size) : 0;
    object->content = content;
    if (loaded == NULL) object->flags &= ~(uint32_t)ZARRI_SYNC_IN_TARGET;
    else if (zarr_json_check(loaded, size, ZARR_JSON_ALLOW_NAN, json, NULL) != ZARR_OK) *json = NULL;
    return ZARR_OK;
}

static zarr_status zarri_sync_load_drafted(zarri_copier *copier, const char *name, const char **text) {
    size_t size;
    return zarri_copier_load(copier, copier->draft, name, SIZE_MAX / 4, text, &size);
}

/* With the mark, this library too reads the target's last whole commit while the arrays' shapes are being sent. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_mark_commit(zarri_sync *sync, const char *name, uint32_t axis,
                                                        uint64_t length) {
    zarri_copier *copier = &sync->copier;
    const uint64_t bits = 1 | (uint64_t)axis << 8 | length << 16;
    char mark[ZARRI_SYNC_MARK_BITS + 1] = "";
    const char *text;
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(copier, name, &text));
    const char *closer = text != NULL ? strrchr(text, '}') : NULL;
    if (closer == NULL) return ZARR_OK;
    for (int bit = 0; bit < ZARRI_SYNC_MARK_BITS; bit++) mark[bit] = (bits >> bit & 1) != 0 ? '\t' : ' ';
    return zarri_copier_put_text(copier, copier->draft, name,
                                 zarri_copier_print(copier, "%.*s}\n%s\n", (int)(closer - text), text, mark));
}

/* A server is not asked for an array's metadata that the manifest knows to be the same as the draft's. */
static zarr_status zarri_sync_load_targets_node(zarri_sync *sync, const zarri_copier_node *node, const char *name,
                                                const char **json) {
    const zarri_sync_object *object = zarri_sync_find(sync, name);
    const char *drafted;
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(&sync->copier, name, &drafted));
    const bool is_known = object != NULL && drafted != NULL && *node->name != '\0' &&
                          object->content == zarri_sync_hash_text(drafted, strlen(drafted));
    if (is_known && zarri_copier_is_remote(sync->copier.target))
        return zarr_json_check(drafted, strlen(drafted), ZARR_JSON_ALLOW_NAN, json, sync->copier.error);
    return zarri_sync_load_document(sync, name, json, NULL);
}

static zarr_status zarri_sync_check_node(zarri_sync *sync, zarri_copier_node *node, const char *name) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_join(copier, copier->root, node->name), *json;
    uint64_t shape[ZARR_MAX_RANK];
    uint32_t rank;
    ZARRI_COPIER_TRY(zarri_sync_load_targets_node(sync, node, name, &json));
    if (!zarri_sync_has(zarri_sync_find(sync, name), ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    if (zarr_json_member(json, "zarr_format") == NULL)
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                                 "this is in the way, and is no valid metadata");
    zarri_copier_read_lengths(zarr_json_member(json, "shape"), shape, &rank);
    if (rank != node->rank || !zarri_sync_has_same_layout(zarr_node_metadata(node->source), json))
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, path,
                                 "the target holds other data: its type, chunks, codecs or fill value differ");
    for (uint32_t axis = 0; axis < rank && !sync->options.delete_lost; axis++)
        if (shape[axis] > node->shape[axis])
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, path,
                                     "the target is longer than the source: %" PRIu64 " against %" PRIu64
                                     " along axis %u",
                                     shape[axis], node->shape[axis], (unsigned)axis);
    if (node->kind == ZARR_NODE_ARRAY) {
        zarri_sync_notes(sync, node)->is_foreign = !zarri_sync_has(zarri_sync_find(sync, name), ZARRI_SYNC_WAS_SENT);
        zarri_sync_notes(sync, node)->target_metadata = json;
        zarri_sync_notes(sync, node)->target_shape = zarri_copier_keep_lengths(copier, shape, rank);
    } else if (node->format == 3) { /* Consolidated metadata that only the target has must stay current too. */
        node->is_consolidated |= zarr_json_type(zarr_json_member(json, "consolidated_metadata")) == ZARR_JSON_OBJECT;
    } else {
        node->is_consolidated |= zarri_sync_has(
            zarri_sync_find(sync, zarri_copier_join(copier, node->name, ".zmetadata")), ZARRI_SYNC_IN_TARGET);
    }
    return zarri_copier_check_memory(copier);
}

static zarr_status zarri_sync_draft_node(zarri_sync *sync, zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    const char *name = zarri_copier_join(copier, node->name, zarri_copier_document(node->format, node->kind));
    uint32_t axis;
    ZARRI_COPIER_TRY(zarri_copier_from_source(copier, zarri_copier_draft_node(copier, node)));
    if (node->kind == ZARR_NODE_ARRAY && zarr_node_in_dataset(node->source, &axis))
        ZARRI_COPIER_TRY(zarri_sync_mark_commit(sync, name, axis, node->shape[axis]));
    return zarri_sync_check_node(sync, node, name);
}

/* Whether the target already has all the rows of the group's variables before `row`. */
static bool zarri_sync_has_rows_before(zarri_sync *sync, const zarri_copier_node *group, uint64_t row) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    bool has_variable = false;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++) {
        const uint64_t *shape = sync->nodes[i].target_shape;
        uint32_t axis = 0;
        if (shape == NULL || strcmp(zarri_copier_parent(&sync->copier, nodes[i].name), group->name) != 0) continue;
        if (!zarr_node_in_dataset(nodes[i].source, &axis)) continue;
        if (shape[axis] < row) return false;
        has_variable = true;
    }
    return has_variable;
}

/* The target is not said to be trimmed where it has kept the rows. */
static zarr_status zarri_sync_draft_first_kept(zarri_sync *sync, const zarri_copier_node *group) {
    zarri_copier *copier = &sync->copier;
    const char *name = zarri_copier_join(copier, group->name, group->format == 3 ? "zarr.json" : ".zattrs");
    const char *attributes = zarr_node_attributes(group->commit != NULL ? group->commit : group->source), *json, *text;
    uint64_t in_source = 0, in_target = 0;
    zarr_json_get_uint(zarr_json_member(attributes, ZARRI_SYNC_FIRST_KEPT), &in_source);
    if (in_source == 0 || sync->options.delete_lost || !zarri_sync_has_rows_before(sync, group, in_source))
        return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, name, &json, NULL));
    if (group->format == 3) json = zarr_json_member(json, "attributes");
    zarr_json_get_uint(zarr_json_member(json, ZARRI_SYNC_FIRST_KEPT), &in_target);
    if (in_target >= in_source) return ZARR_OK;
    attributes = zarri_copier_edit(copier, attributes, ZARRI_SYNC_FIRST_KEPT,
                                   in_target > 0 ? zarri_copier_print(copier, "%" PRIu64, in_target) : NULL);
    if (group->format == 2) return zarri_copier_put_text(copier, copier->draft, name, attributes);
    ZARRI_COPIER_TRY(zarri_sync_load_drafted(copier, name, &text));
    ZARRI_COPIER_TRY(zarr_json_check(text, strlen(text), ZARR_JSON_ALLOW_NAN, &json, copier->error));
    return zarri_copier_put_text(copier, copier->draft, name,
                                 zarri_copier_edit(copier, json, "attributes", attributes));
}

static zarr_status zarri_sync_note_drafted(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    zarri_sync_note(sync, name, ZARRI_SYNC_IN_DRAFT | ZARRI_SYNC_IN_SOURCE);
    return zarri_copier_check_memory(&sync->copier);
}

/* In v2, a node that has lost all its attributes has no file for them. */
static void zarri_sync_drop_old_attributes(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_join(&sync->copier, node->name, ".zattrs"));
    if (node->format == 2 && zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) &&
        !zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT))
        object->flags |= ZARRI_SYNC_IN_DRAFT | ZARRI_SYNC_TO_REMOVE;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_copier_node *nodes = (zarri_copier_node *)copier->source.nodes.items;
    const size_t count = copier->source.nodes.count;
    for (size_t i = 0; i < count; i++) ZARRI_COPIER_TRY(zarri_sync_draft_node(sync, &nodes[i]));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].kind == ZARR_NODE_GROUP) ZARRI_COPIER_TRY(zarri_sync_draft_first_kept(sync, &nodes[i]));
    ZARRI_COPIER_TRY(zarri_sync_draft_extras(sync));
    for (size_t i = count; i-- > 0;)
        if (nodes[i].is_consolidated)
            ZARRI_COPIER_TRY(zarr_consolidate(copier->draft, nodes[i].name, NULL, copier->error));
    ZARRI_COPIER_TRY(zarri_copier_each_key(copier, copier->draft, "", 0, zarri_sync_note_drafted, sync));
    for (size_t i = 0; i < count; i++) zarri_sync_drop_old_attributes(sync, &nodes[i]);
    return zarri_copier_check_memory(copier);
}

/* ---- ports/src/copy/sync_extras.c ---- */
/* The nodes that only the target has. They stay in it, and in its consolidated metadata, unless they are to be deleted.
 */

static bool zarri_sync_makes_a_node(const char *name) {
    const char *last = zarri_copier_last_part(name);
    return strcmp(last, "zarr.json") == 0 || strcmp(last, ".zarray") == 0 || strcmp(last, ".zgroup") == 0;
}

static zarr_status zarri_sync_find_extras(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        const char *name = zarri_sync_name(object);
        if (!zarri_sync_makes_a_node(name) || zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) continue;
        const zarri_copier_node *owner = zarri_sync_owner(sync, object);
        const char *within = zarri_copier_below(name, owner->name);
        if (strcmp(within, zarri_copier_document(owner->format, owner->kind)) == 0) continue;
        if (strchr(within, '/') == NULL || owner->kind == ZARR_NODE_ARRAY)
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, name),
                                     "the target holds other data: the source has a v%u %s here",
                                     (unsigned)owner->format, owner->kind == ZARR_NODE_ARRAY ? "array" : "group");
        const char **extra = (const char **)zarri_copier_push(copier, &sync->extras, 1, sizeof *extra);
        if (extra != NULL) *extra = name;
    }
    zarri_copier_sort(sync->extras.items, sync->extras.count, sizeof(const char *));
    return zarri_copier_check_memory(copier);
}

/* The length of the dimension in the source's datasets within `group`, or 0. */
static uint64_t zarri_sync_length_of_dim(zarri_sync *sync, const char *group, const char *dim) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    for (size_t i = 0; dim != NULL && i < sync->copier.source.nodes.count; i++) {
        zarr_array_info info;
        if (nodes[i].array == NULL || strcmp(zarri_copier_parent(&sync->copier, nodes[i].name), group) != 0) continue;
        zarr_array_get_info(nodes[i].array, &info);
        for (uint32_t axis = 0; axis < info.rank; axis++)
            if (info.dims[axis] != NULL && strcmp(info.dims[axis], dim) == 0) return nodes[i].shape[axis];
    }
    return 0;
}

static bool zarri_sync_fill_reads_as_missing(const char *metadata) {
    const char *fill = zarr_json_member(metadata, "fill_value"), *attributes = zarr_json_member(metadata, "attributes");
    if (zarr_json_member(metadata, "node_type") == NULL) return zarr_json_type(fill) > ZARR_JSON_NULL;
    return zarr_json_equals(fill, "NaN") || zarr_json_equals(fill, "NaT") ||
           zarri_copier_is_same_json(fill, zarr_json_member(attributes, "_FillValue")) ||
           zarri_copier_is_same_json(fill, zarr_json_member(attributes, "missing_value"));
}

/* xarray refuses a group whose arrays disagree on a dimension, so a variable that the source has dropped grows on. */
static zarr_status zarri_sync_grow_extra(zarri_sync *sync, const char *name, const char *json,
                                         const zarr_array *array) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_parent(copier, name), *shape = "";
    uint32_t grown = ZARR_MAX_RANK;
    zarr_array_info info;
    zarr_array_get_info(array, &info);
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        const uint64_t length = zarri_sync_length_of_dim(sync, zarri_copier_parent(copier, path), info.dims[axis]);
        if (length > info.shape[axis]) grown = axis;
        info.shape[axis] = ZARRI_COPIER_MAX(info.shape[axis], length);
        shape = zarri_copier_print(copier, "%s%s%" PRIu64, shape, axis > 0 ? ", " : "", info.shape[axis]);
    }
    if (grown == ZARR_MAX_RANK) return ZARR_OK;
    if (!zarri_sync_fill_reads_as_missing(json))
        return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, path),
                                 "the source lacks this variable, and it has no missing value to fill new rows with; "
                                 "move or delete it");
    json = zarri_copier_edit(copier, json, "shape", zarri_copier_print(copier, "[%s]", shape));
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, json));
    return zarri_sync_mark_commit(sync, name, grown, info.shape[grown]);
}

static zarr_status zarri_sync_draft_extra(zarri_sync *sync, const char *name) {
    zarri_copier *copier = &sync->copier;
    const char *path = zarri_copier_parent(copier, name), *attributes = zarri_copier_join(copier, path, ".zattrs");
    const char *json, *text, *ignored;
    zarr_array *array;
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, name, &json, &text));
    if (zarr_json_member(json, "zarr_format") == NULL) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, name, text));
    ZARRI_COPIER_TRY(zarri_sync_load_document(sync, attributes, &ignored, &text));
    if (text != NULL) ZARRI_COPIER_TRY(zarri_copier_put_text(copier, copier->draft, attributes, text));
    if (zarr_json_member(json, "shape") == NULL) return ZARR_OK;
    zarr_status status = zarr_array_open(&array, copier->draft, path, NULL, copier->error);
    if (status == ZARR_OK) status = zarri_sync_grow_extra(sync, name, json, array);
    zarr_array_close(array);
    return status == ZARR_ERR_UNSUPPORTED ? ZARR_OK : status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft_extras(zarri_sync *sync) {
    ZARRI_COPIER_TRY(zarri_sync_find_extras(sync));
    for (size_t i = 0; i < sync->extras.count && !sync->options.delete_lost; i++)
        ZARRI_COPIER_TRY(zarri_sync_draft_extra(sync, ((const char **)sync->extras.items)[i]));
    return ZARR_OK;
}

/* The library decides which keys are Zarr's, and all others stay. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_delete_extras(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarr_options options = ZARR_ZERO_INIT;
    options.keep_foreign = options.defer_consolidated = true;
    for (size_t i = 0; i < sync->extras.count; i++) {
        const char *name = zarri_copier_parent(copier, ((const char **)sync->extras.items)[i]);
        const char *path = zarri_copier_join(copier, copier->root, name);
        ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
        const zarr_status status = zarr_delete(copier->target, path, &options, copier->error);
        if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(status);
        sync->result.removed += status == ZARR_OK;
    }
    return ZARR_OK;
}

/* ---- ports/src/copy/sync_identity.c ---- */
/* Decides whether the target holds the source's data, before a sync changes any of it.
 *
 * Coordinates must always agree in the rows that both sides have. Other values may differ, since they can be changed in
 * place. But unless the manifest was written for this source, most of them must agree. The same holds where
 * someone else has changed the target, and for rows that have no coordinate. */

/* The part of a chunk that both sides have. Returns false if there is none. */
static bool zarri_sync_shared_region(const zarri_copier_node *node, const uint64_t *target_shape, const char *name,
                                     zarr_region *region) {
    const uint64_t *lengths = node->source_grid.lengths;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    zarri_copier_match(&node->source_grid, zarri_copier_below(name, node->name), cell);
    memset(region, 0, sizeof *region);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const uint64_t end = ZARRI_COPIER_MIN(node->shape[axis], target_shape[axis]);
        region->start[axis] = lengths != NULL ? cell[axis] * lengths[axis] : 0;
        if (region->start[axis] >= end) return false;
        region->count[axis] = ZARRI_COPIER_MIN(end - region->start[axis], lengths != NULL ? lengths[axis] : end);
    }
    return true;
}

/* Returns ZARR_ERR_EXISTS at a difference. */
static zarr_status zarri_sync_compare_values(zarri_sync *sync, const zarri_copier_node *node,
                                             const zarr_region *region) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    if (node->array == NULL || (node->source_grid.lengths == NULL && node->rank > 1)) return ZARR_ERR_EXISTS;
    if (notes->target_array == NULL)
        ZARRI_COPIER_TRY(zarr_array_open(&notes->target_array, copier->target,
                                         zarri_copier_join(copier, copier->root, node->name), NULL, copier->error));
    return zarri_copier_compare_region(copier, node->array, notes->target_array, region);
}

static zarr_status zarri_sync_weigh(zarri_sync *sync, const zarri_sync_object *object, zarri_sync_evidence *evidence) {
    const zarri_copier_node *node = zarri_sync_owner(sync, object);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *name = zarri_sync_name(object);
    const bool changes = zarri_sync_has(object, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
    const bool is_published = zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK) && notes->target_shape != NULL;
    const bool is_foreign =
        zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK) ? notes->is_foreign : !zarri_sync_has(object, ZARRI_SYNC_WAS_SENT);
    const bool is_trusted = sync->knows_source && !is_foreign && !zarri_sync_has(object, ZARRI_SYNC_WAS_CHANGED);
    zarr_region region;
    if (!changes && !zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return ZARR_OK;
    if (is_published && !zarri_sync_shared_region(node, notes->target_shape, name, &region)) return ZARR_OK;
    const bool is_coordinate = is_published && zarri_sync_is_coordinate(node);
    /* What the target lacks can be sent without loss. */
    if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    if (changes && is_trusted && !is_coordinate) return ZARR_OK;
    zarr_status status = changes ? ZARR_ERR_EXISTS : ZARR_OK;
    if (changes && is_published) status = zarri_sync_compare_values(sync, node, &region);
    if (status == ZARR_ERR_EXISTS && is_coordinate)
        return zarri_copier_fail(&sync->copier, status, zarri_copier_join(&sync->copier, sync->copier.root, name),
                                 "the target holds other data: its coordinate disagrees with the source's");
    if (status != ZARR_OK && status != ZARR_ERR_EXISTS && status != ZARR_ERR_CORRUPT) return status;
    if (status != ZARR_OK && is_foreign && sync->knows_source)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_EXISTS,
                                 zarri_copier_join(&sync->copier, sync->copier.root, name),
                                 "no sync has sent this, and it disagrees with the source's");
    if (status != ZARR_OK) evidence->example = name;
    evidence->differing += status != ZARR_OK;
    evidence->agreeing += status == ZARR_OK && !is_coordinate;
    return ZARR_OK;
}

static zarr_status zarri_sync_check_majority(zarri_copier *copier, const zarri_sync_evidence *evidence) {
    if (evidence->differing <= evidence->agreeing) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, evidence->example),
                             "the target holds other data: this and %" PRIu64 " more objects differ, and %" PRIu64
                             " agree",
                             evidence->differing - 1, evidence->agreeing);
}

/* The coordinate beside the array for this axis, or NULL. */
static const zarri_copier_node *zarri_sync_find_coordinate(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint32_t axis) {
    zarr_array_info info;
    zarr_array_get_info(node->array, &info);
    if (info.dims[axis] == NULL) return NULL;
    const char *name = zarri_copier_join(copier, zarri_copier_parent(copier, node->name), info.dims[axis]);
    const zarri_copier_node *coordinate = zarri_copier_node_named(copier, name);
    return coordinate != NULL && zarri_sync_is_coordinate(coordinate) ? coordinate : NULL;
}

/* A dataset's variables count together. Any other array is taken to have rows once it has grown. A coordinate with
 * other units proves nothing: xarray counts each new dataset's times from 0. */
static zarri_sync_evidence *zarri_sync_find_evidence(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    uint32_t row_axis = 0;
    if (node->array == NULL || notes->target_shape == NULL || zarri_sync_is_coordinate(node)) return NULL;
    const zarri_copier_node *group = zarri_copier_node_named(copier, zarri_copier_parent(copier, node->name));
    zarri_sync_evidence *together = group != NULL ? &zarri_sync_notes(sync, group)->rows : &notes->rows;
    const bool is_variable = zarr_node_in_dataset(node->source, &row_axis);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        const zarri_copier_node *coordinate = zarri_sync_find_coordinate(copier, node, axis);
        if (coordinate != NULL && zarri_sync_notes(sync, coordinate)->has_other_units) return together;
        if (coordinate == NULL && is_variable && axis == row_axis) return together;
        if (coordinate == NULL && node->shape[axis] > notes->target_shape[axis]) return &notes->rows;
    }
    return NULL;
}

/* Where a chunk counts, and the part of it that both sides have. NULL if it does not count. */
static zarri_sync_evidence *zarri_sync_evidence_for(zarri_sync *sync, const zarri_sync_object *chunk,
                                                    zarr_region *region) {
    const zarri_copier_node *node = zarri_sync_owner(sync, chunk);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const bool is_in_both = zarri_sync_has(chunk, ZARRI_SYNC_IN_SOURCE) && zarri_sync_has(chunk, ZARRI_SYNC_IN_TARGET);
    if (notes->counts_in == NULL || !is_in_both) return NULL;
    return zarri_sync_shared_region(node, notes->target_shape, zarri_sync_name(chunk), region) ? notes->counts_in
                                                                                               : NULL;
}

/* A recording that was deleted and begun again has the old one's name and layout. Without a coordinate only its values
 * tell. A chunk that is to be sent may just have more rows, so those are compared until most chunks agree. */
static zarr_status zarri_sync_check_rows(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    const size_t count = sync->copier.source.nodes.count;
    const zarri_sync_object *chunk;
    zarr_region region;
    for (size_t i = 0; i < count; i++) sync->nodes[i].counts_in = zarri_sync_find_evidence(sync, &nodes[i]);
    ZARRI_SYNC_EACH(chunk, sync, ZARRI_SYNC_IS_CHUNK) {
        zarri_sync_evidence *evidence = zarri_sync_evidence_for(sync, chunk, &region);
        if (evidence == NULL) continue;
        evidence->differing += zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND);
        evidence->agreeing += !zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND);
    }
    ZARRI_SYNC_EACH(chunk, sync, ZARRI_SYNC_IS_CHUNK) {
        zarri_sync_evidence *evidence =
            zarri_sync_has(chunk, ZARRI_SYNC_TO_SEND) ? zarri_sync_evidence_for(sync, chunk, &region) : NULL;
        if (evidence == NULL || evidence->differing <= evidence->agreeing) continue;
        const zarr_status status = zarri_sync_compare_values(sync, zarri_sync_owner(sync, chunk), &region);
        if (status != ZARR_OK && status != ZARR_ERR_EXISTS && status != ZARR_ERR_CORRUPT) return status;
        if (status != ZARR_OK) evidence->example = zarri_sync_name(chunk);
        evidence->differing -= status == ZARR_OK;
        evidence->agreeing += status == ZARR_OK;
    }
    for (size_t i = 0; i < count; i++) ZARRI_COPIER_TRY(zarri_sync_check_majority(&sync->copier, &sync->nodes[i].rows));
    return zarri_copier_check_memory(&sync->copier);
}

/* The same numbers from another start are other times. */
static zarr_status zarri_sync_check_units(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *attributes = zarr_json_member(notes->target_metadata, "attributes");
    const char *document = zarri_copier_join(copier, node->name, ".zattrs");
    if (node->format == 2 && zarri_sync_has(zarri_sync_find(sync, document), ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE))
        ZARRI_COPIER_TRY(zarri_sync_load_document(sync, document, &attributes, NULL));
    const char *units = zarr_json_member(attributes, "units");
    notes->has_other_units = units != NULL && !zarri_copier_is_same_json(
                                                  units, zarr_json_member(zarr_node_attributes(node->source), "units"));
    if (!notes->has_other_units || sync->knows_source) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, zarri_copier_join(copier, copier->root, node->name),
                             "the target holds other data: its coordinate has other units");
}

/* A folder that is no node may hold only what an interrupted sync has sent. */
static zarr_status zarri_sync_check_folder(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_node *root = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_document(root->format, root->kind));
    if (zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) return ZARR_OK;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK | ZARRI_SYNC_IS_TRIMMED))
            return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root,
                                     "this is not empty, and is no array or group: it holds %s",
                                     zarri_sync_name(object));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_identity(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    zarri_sync_evidence evidence = ZARR_ZERO_INIT;
    const zarri_sync_object *object;
    if (sync->options.adopt) return ZARR_OK;
    if (!sync->knows_source) ZARRI_COPIER_TRY(zarri_sync_check_folder(sync));
    for (size_t i = 0; i < copier->source.nodes.count; i++)
        if (sync->nodes[i].target_shape != NULL && zarri_sync_is_coordinate(&nodes[i]))
            ZARRI_COPIER_TRY(zarri_sync_check_units(sync, &nodes[i]));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT)) ZARRI_COPIER_TRY(zarri_sync_weigh(sync, object, &evidence));
    }
    ZARRI_COPIER_TRY(zarri_sync_check_majority(copier, &evidence));
    ZARRI_COPIER_TRY(zarri_sync_check_rows(sync));
    if (sync->knows_source || sync->extras.count == 0 || evidence.agreeing > 0) return ZARR_OK;
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS,
                             zarri_copier_join(copier, copier->root, *(const char **)sync->extras.items),
                             "the target holds other data: the source lacks this node, and they share no values");
}

/* ---- ports/src/copy/sync_manifest.c ---- */
/* The manifest, which says what the target holds. docs/on-disk.md has its format.
 *
 * It may know too little, but is never wrong: an object is taken out of it before that object changes. */

#define ZARRI_SYNC_MAGIC "zarr-sync "
#define ZARRI_SYNC_START ZARRI_SYNC_MAGIC "1\n"
enum { ZARRI_SYNC_START_SIZE = sizeof ZARRI_SYNC_START - 1, ZARRI_SYNC_NUMBER_SIZE = 8 };
enum { ZARRI_SYNC_RECORD_SIZE = 3 * ZARRI_SYNC_NUMBER_SIZE }; /* Before the name. */
enum { ZARRI_SYNC_EMPTY_SIZE = ZARRI_SYNC_START_SIZE + 2 * ZARRI_SYNC_NUMBER_SIZE };

static uint64_t zarri_sync_get_number(const char *at) {
    uint64_t number = 0;
    for (int i = 0; i < ZARRI_SYNC_NUMBER_SIZE; i++) number |= (uint64_t)(uint8_t)at[i] << 8 * i;
    return number;
}

static char *zarri_sync_put_number(char *at, uint64_t number) {
    for (int i = 0; i < ZARRI_SYNC_NUMBER_SIZE; i++) *at++ = (char)(uint8_t)(number >> 8 * i);
    return at;
}

static const char *zarri_sync_manifest_key(zarri_sync *sync) {
    return zarri_copier_join(&sync->copier, sync->copier.root, ZARR_SYNC_MANIFEST);
}

static uint64_t zarri_sync_hash_source_name(const zarri_sync *sync) {
    return sync->options.source_name != NULL ? zarri_copier_hash_text(0, sync->options.source_name) : 0;
}

/* One that is damaged counts as lost. */
static zarr_status zarri_sync_parse_manifest(zarri_sync *sync, const char *text, size_t size) {
    const size_t magic_size = strlen(ZARRI_SYNC_MAGIC);
    if (size < ZARRI_SYNC_EMPTY_SIZE || memcmp(text, ZARRI_SYNC_MAGIC, magic_size) != 0) return ZARR_OK;
    if (memcmp(text, ZARRI_SYNC_START, ZARRI_SYNC_START_SIZE) != 0)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_UNSUPPORTED, zarri_sync_manifest_key(sync),
                                 "a later release wrote this manifest; use that release, or remove it");
    const char *at = text + ZARRI_SYNC_START_SIZE, *end = text + size - ZARRI_SYNC_NUMBER_SIZE;
    if (zarri_sync_get_number(end) != zarri_copier_hash(0, text, (size_t)(end - text))) return ZARR_OK;
    sync->knows_source =
        sync->options.source_name != NULL && zarri_sync_get_number(at) == zarri_sync_hash_source_name(sync);
    for (at += ZARRI_SYNC_NUMBER_SIZE; end - at > ZARRI_SYNC_RECORD_SIZE;) {
        const char *name = at + ZARRI_SYNC_RECORD_SIZE;
        const uint64_t content = zarri_sync_get_number(at);
        zarri_sync_object *object = zarri_sync_note(sync, name, content != 0 ? ZARRI_SYNC_IN_MANIFEST : 0);
        if (object == NULL) return zarri_copier_check_memory(&sync->copier);
        if (sync->knows_source) object->version = zarri_sync_get_number(at + ZARRI_SYNC_NUMBER_SIZE);
        object->flags |= ZARRI_SYNC_WAS_SENT;
        object->content = content;
        object->target_version = zarri_sync_get_number(name - ZARRI_SYNC_NUMBER_SIZE);
        at = name + strlen(name) + 1;
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_get_manifest_version(zarri_sync *sync, uint64_t *version) {
    const zarr_status status =
        zarri_copier_version(sync->copier.target, zarri_sync_manifest_key(sync), version, sync->copier.error);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

static zarr_status zarri_sync_note_in_target(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    if (strcmp(name, ZARR_COPY_MARKER) == 0)
        return zarri_copier_fail(&sync->copier, ZARR_ERR_EXISTS, sync->copier.root,
                                 "a copy to this place is unfinished; run it again first");
    if (strcmp(name, ZARR_SYNC_MANIFEST) != 0) zarri_sync_note(sync, name, ZARRI_SYNC_IN_TARGET);
    return zarri_copier_check_memory(&sync->copier);
}

/* A record holds only while the target has the version that it names. */
static void zarri_sync_check_record(zarri_sync_object *object, uint64_t target_version) {
    if (object->content != 0 && object->target_version != 0 && object->target_version != target_version) {
        object->content = 0;
        object->flags = (object->flags | ZARRI_SYNC_WAS_CHANGED) & ~(uint32_t)ZARRI_SYNC_IN_MANIFEST;
    }
    object->target_version = target_version;
}

static zarr_status zarri_sync_note_listed_version(void *context, const char *name, const zarr_value *value) {
    zarri_sync *sync = (zarri_sync *)context;
    ZARRI_COPIER_TRY(zarri_sync_note_in_target(sync, name));
    zarri_sync_object *object = zarri_sync_find(sync, name);
    if (object == NULL) return ZARR_OK;
    zarri_sync_check_record(object, zarri_sync_hash_version(zarr_store_driver(sync->copier.target), value));
    zarri_sync_keep_version(&sync->copier, object, value);
    return zarri_copier_check_memory(&sync->copier);
}

static zarr_status zarri_sync_note_and_open(void *context, const char *name) {
    zarri_sync *sync = (zarri_sync *)context;
    zarri_copier *copier = &sync->copier;
    uint64_t version = 0;
    ZARRI_COPIER_TRY(zarri_sync_note_in_target(sync, name));
    zarri_sync_object *object = zarri_sync_find(sync, name);
    if (!zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) && !zarri_copier_is_metadata(name)) return ZARR_OK;
    char *key = zarri_copier_new_key(copier, copier->root, name);
    const zarr_status status = key != NULL ? zarri_sync_get_target_version(copier, key, &version, copier->error)
                                           : zarri_copier_check_memory(copier);
    zarri_copier_release(copier, key);
    zarri_sync_check_record(object, version);
    return status;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_read_target(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_object *object;
    const char *text = NULL;
    size_t size = 0;
    zarri_sync_forget_all(sync);
    sync->knows_source = false;
    ZARRI_COPIER_TRY(zarri_sync_get_manifest_version(sync, &sync->manifest_version));
    if (sync->manifest_version != 0)
        ZARRI_COPIER_TRY(
            zarri_copier_load(copier, copier->target, zarri_sync_manifest_key(sync), SIZE_MAX / 4, &text, &size));
    if (text != NULL) ZARRI_COPIER_TRY(zarri_sync_parse_manifest(sync, text, size));
    ZARRI_COPIER_TRY(
        zarr_store_driver(copier->target)->list_versions != NULL
            ? zarri_sync_list_versions(sync, copier->target, copier->root, zarri_sync_note_listed_version)
            : zarri_copier_each_key(copier, copier->target, copier->root, 0, zarri_sync_note_and_open, sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_MANIFEST) {
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) object->content = 0;
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_manifest(zarri_sync *sync) {
    uint64_t version;
    ZARRI_COPIER_TRY(zarri_sync_get_manifest_version(sync, &version));
    if (version == sync->manifest_version) return ZARR_OK;
    return zarri_copier_fail(&sync->copier, ZARR_ERR_CONFLICT, zarri_sync_manifest_key(sync),
                             "someone else has changed it meanwhile; is another sync running?");
}

static bool zarri_sync_is_recorded(const zarri_sync_object *object) {
    return zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) &&
           zarri_sync_has(object, ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_TO_SEND);
}

static bool zarri_sync_is_settled(const zarri_sync_object *object) {
    return zarri_sync_is_recorded(object) && object->content != 0 &&
           !zarri_sync_has(object, ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE);
}

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count_unrecorded(const zarri_sync *sync) {
    const zarri_sync_object *object;
    uint64_t count = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_LASTING) {
        count += zarri_sync_is_settled(object) != zarri_sync_has(object, ZARRI_SYNC_IN_MANIFEST);
    }
    return count;
}

static void zarri_sync_spell_manifest(zarri_sync *sync, char *text) {
    zarri_sync_object *object;
    memcpy(text, ZARRI_SYNC_START, ZARRI_SYNC_START_SIZE);
    char *at = zarri_sync_put_number(text + ZARRI_SYNC_START_SIZE, zarri_sync_hash_source_name(sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_LASTING) {
        const bool is_settled = zarri_sync_is_settled(object);
        const size_t name_size = strlen(zarri_sync_name(object)) + 1;
        object->flags &= ~(uint32_t)ZARRI_SYNC_IN_MANIFEST;
        if (is_settled) object->flags |= ZARRI_SYNC_IN_MANIFEST;
        if (!zarri_sync_is_recorded(object)) continue;
        at = zarri_sync_put_number(at, is_settled ? object->content : 0);
        at = zarri_sync_put_number(at, is_settled ? object->version : 0);
        at = zarri_sync_put_number(at, is_settled ? object->target_version : 0);
        memcpy(at, zarri_sync_name(object), name_size);
        at += name_size;
    }
    zarri_sync_put_number(at, zarri_copier_hash(0, text, (size_t)(at - text)));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_store_manifest(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_sync_object *object;
    size_t size = ZARRI_SYNC_EMPTY_SIZE;
    ZARRI_COPIER_TRY(zarri_sync_check_manifest(sync));
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_WAS_SENT) {
        if (zarri_sync_is_recorded(object)) size += ZARRI_SYNC_RECORD_SIZE + strlen(zarri_sync_name(object)) + 1;
    }
    char *text = (char *)zarri_copier_allocate(copier, size);
    if (text == NULL) return zarri_copier_check_memory(copier);
    zarri_sync_spell_manifest(sync, text);
    const zarr_status status = zarri_copier_put(copier, copier->target, zarri_sync_manifest_key(sync), text, size);
    zarri_copier_release(copier, text);
    ZARRI_COPIER_TRY(status);
    sync->knows_source = true;
    return zarri_sync_get_manifest_version(sync, &sync->manifest_version);
}

/* ---- ports/src/copy/sync_objects.c ---- */
/* Compares and sends objects, in rounds of several at a time. */

enum { ZARRI_SYNC_FIRST_READ_BYTES = 1 << 23, ZARRI_SYNC_ATTEMPTS = 4 };

typedef struct zarri_sync_job {
    zarri_sync_object *object;
    zarr_store *from;
    char *from_key, *to_key;
    uint64_t sent_bytes;
    bool was_sent;
    bool was_tried; /* The target may have changed since it was listed. */
} zarri_sync_job;

typedef zarr_status (*zarri_sync_action)(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker);

typedef struct zarri_sync_round {
    const zarri_copier *copier;
    zarri_sync_action act;
    zarri_sync_job *jobs;
    zarri_copier_worker *workers;
} zarri_sync_round;

/* It equals the hash of a value of up to one piece, which is all that metadata needs. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_text(const char *text, size_t size) {
    return (size > 0 ? zarri_copier_hash(0, text, size) : 0) | 1;
}

static zarr_status zarri_sync_hash_value(const zarri_copier *copier, const zarr_driver *driver, const zarr_value *value,
                                         uint64_t *content, zarr_error *error) {
    bool read_failed;
    uint64_t hash = 0;
    ZARRI_COPIER_TRY(zarri_copier_stream(copier, driver, value, value->size, zarri_copier_take_into_hash, &hash,
                                         &read_failed, error));
    *content = hash | 1;
    return ZARR_OK;
}

/* A store in this process counts its versions from the start. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_version(const zarr_driver *driver, const zarr_value *value) {
    if (value->weak_version || value->version_size == 0 || (driver->promises & ZARR_STORE_IN_PROCESS) != 0) return 0;
    return zarri_copier_hash(value->size, value->version, value->version_size) | 1;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_get_target_version(const zarri_copier *copier, const char *key,
                                                               uint64_t *version, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    zarr_value value;
    *version = 0;
    if (driver->list_versions == NULL && !zarri_copier_has_cheap_versions(copier->target)) return ZARR_OK;
    const zarr_status status = zarri_copier_open_value(driver, key, 0, &value, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    value.weak_version = false; /* It only has to show what others have done, as far as it can. */
    *version = zarri_sync_hash_version(driver, &value);
    zarri_copier_close_value(driver, &value);
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_versions(zarri_sync *sync, zarr_store *store, const char *path,
                                                          zarr_version_visitor visit) {
    zarri_copier *copier = &sync->copier;
    const zarr_driver *driver = zarr_store_driver(store);
    const char *prefix = zarri_copier_print(copier, "%s%s", path, *path != '\0' ? "/" : "");
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    return driver->list_versions(driver->context, prefix, visit, sync, copier->error);
}

/* An archive checks a CRC only if it is asked for all of a value. */
static zarr_status zarri_sync_open(const zarr_driver *driver, const char *key, bool will_read, zarr_value *value,
                                   zarr_error *error) {
    const uint64_t wanted = will_read ? ZARRI_SYNC_FIRST_READ_BYTES : 0;
    return zarri_copier_open_value(driver, key, (driver->promises & ZARR_STORE_IN_PROCESS) != 0 ? UINT64_MAX : wanted,
                                   value, error);
}

static zarr_status zarri_sync_hash_target(const zarri_copier *copier, const zarri_sync_job *job, zarr_error *error) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    zarr_value value;
    zarr_status status = zarri_sync_open(driver, job->to_key, true, &value, error);
    if (status == ZARR_ERR_NOT_FOUND) job->object->flags &= ~(uint32_t)ZARRI_SYNC_IN_TARGET;
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    status = zarri_sync_hash_value(copier, driver, &value, &job->object->content, error);
    value.weak_version = false;
    /* Metadata may replace only the version from before the source was read. */
    if (job->object->target_version == 0 || !zarri_sync_has(job->object, ZARRI_SYNC_IN_DRAFT))
        job->object->target_version = zarri_sync_hash_version(driver, &value);
    zarri_copier_close_value(driver, &value);
    job->object->flags |= ZARRI_SYNC_WAS_COMPARED;
    job->object->version = 0;
    return status;
}

static zarr_status zarri_sync_examine_one(const zarri_copier *copier, zarri_sync_job *job,
                                          zarri_copier_worker *worker) {
    const zarr_driver *driver = zarr_store_driver(job->from);
    zarri_sync_object *object = job->object;
    const bool is_in_target = zarri_sync_has(object, ZARRI_SYNC_IN_TARGET);
    zarr_value value;
    if (!is_in_target && zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE) && copier->source.lists) {
        object->flags |= ZARRI_SYNC_TO_SEND;
        return ZARR_OK;
    }
    if (zarri_sync_has(object, ZARRI_SYNC_IS_UNCHANGED) && object->content != 0) return ZARR_OK;
    zarr_status status =
        zarri_sync_open(driver, job->from_key, is_in_target && object->version == 0, &value, &worker->error);
    if (status == ZARR_ERR_NOT_FOUND) object->flags &= ~(uint32_t)ZARRI_SYNC_IN_SOURCE;
    worker->source_failed = status != ZARR_OK && status != ZARR_ERR_NOT_FOUND;
    if (status != ZARR_OK) return worker->source_failed ? status : ZARR_OK;
    const uint64_t version = zarri_sync_hash_version(driver, &value);
    uint64_t content = version != 0 && version == object->version ? object->content : 0;
    if (is_in_target && content == 0) status = zarri_sync_hash_value(copier, driver, &value, &content, &worker->error);
    zarri_copier_close_value(driver, &value);
    worker->source_failed = status != ZARR_OK;
    ZARRI_COPIER_TRY(status);
    if (is_in_target && object->content == 0) ZARRI_COPIER_TRY(zarri_sync_hash_target(copier, job, &worker->error));
    const bool is_equal = zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) && content == object->content;
    if (is_equal) object->version = version;
    if (is_equal) object->flags &= ~(uint32_t)ZARRI_SYNC_WAS_CHANGED;
    object->flags |= ZARRI_SYNC_IN_SOURCE | (is_equal ? ZARRI_SYNC_WAS_SENT : ZARRI_SYNC_TO_SEND);
    return ZARR_OK;
}

/* What has vanished since the listing is left to the next pass, which can tell a trim from a change. */
static zarr_status zarri_sync_send_one(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker) {
    const zarr_driver *driver = zarr_store_driver(job->from);
    zarri_sync_object *object = job->object;
    zarr_value value;
    zarr_status status = zarri_sync_open(driver, job->from_key, true, &value, &worker->error);
    worker->source_failed = status != ZARR_OK && status != ZARR_ERR_NOT_FOUND;
    if (status != ZARR_OK) return worker->source_failed ? status : ZARR_OK;
    status = zarri_sync_hash_value(copier, driver, &value, &object->content, &worker->error);
    worker->source_failed = status != ZARR_OK;
    if (status == ZARR_OK)
        status = zarri_copier_write_value(copier, worker, driver, &value, copier->target, job->to_key);
    object->version = zarri_sync_hash_version(driver, &value);
    job->sent_bytes = value.size;
    job->was_sent = status == ZARR_OK;
    zarri_copier_close_value(driver, &value);
    ZARRI_COPIER_TRY(status);
    return zarri_sync_get_target_version(copier, job->to_key, &object->target_version, &worker->error);
}

ZARRI_COPIER_PRIVATE bool zarri_sync_uses_conditions(const zarri_copier *copier) {
    return !copier->settings.single_writer && (zarr_store_driver(copier->target)->promises & ZARR_STORE_LEASES) != 0;
}

ZARRI_COPIER_PRIVATE void zarri_sync_keep_version(zarri_copier *copier, zarri_sync_object *object,
                                                  const zarr_value *value) {
    if (!zarri_sync_uses_conditions(copier) || object->condition != NULL) return;
    if (zarri_sync_hash_version(zarr_store_driver(copier->target), value) != object->target_version) return;
    zarr_condition *kept = (zarr_condition *)zarri_copier_keep(copier, (uint64_t)sizeof *kept + value->version_size);
    if (kept == NULL || value->version_size == 0) return;
    kept->version = memcpy(kept + 1, value->version, value->version_size);
    kept->version_size = value->version_size;
    object->condition = kept;
}

/* A write whose answer was lost is tried again, as one that met a conflict is. */
static zarr_status zarri_sync_send_if(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker,
                                      const void *version, size_t version_size) {
    const zarr_condition condition = {version, version_size};
    worker->condition = &condition;
    const zarr_status status = zarri_sync_send_one(copier, job, worker);
    worker->condition = NULL;
    job->was_tried = true;
    if (status != ZARR_ERR_OUTCOME_UNKNOWN) return status;
    worker->error.status = ZARR_ERR_CONFLICT;
    return ZARR_ERR_CONFLICT;
}

/* Metadata that has changed in the target since the source was read may be newer than the draft. */
static zarr_status zarri_sync_check_draft_is_current(const zarri_copier *copier, const zarri_sync_job *job,
                                                     const zarr_value *there, zarr_error *error) {
    const zarr_driver *target = zarr_store_driver(copier->target), *draft = zarr_store_driver(job->from);
    uint64_t content = 0, drafted_content = 0;
    zarr_value drafted;
    if (zarri_sync_has(job->object, ZARRI_SYNC_IN_TARGET) &&
        zarri_sync_hash_version(target, there) == job->object->target_version)
        return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_hash_value(copier, target, there, &content, error));
    ZARRI_COPIER_TRY(zarri_sync_open(draft, job->from_key, true, &drafted, error));
    const zarr_status status = zarri_sync_hash_value(copier, draft, &drafted, &drafted_content, error);
    zarri_copier_close_value(draft, &drafted);
    if (status != ZARR_OK || content == drafted_content) return status;
    return zarr_error_set(error, ZARR_ERR_CONFLICT, job->to_key,
                          "someone else has changed it meanwhile; is another sync running?");
}

/* The condition is a version that the target had before the source's value was read. So a write that is held up on its
 * way cannot undo what another sync has sent since. */
static zarr_status zarri_sync_send_conditionally(const zarri_copier *copier, zarri_sync_job *job,
                                                 zarri_copier_worker *worker) {
    const zarr_driver *target = zarr_store_driver(copier->target);
    const zarri_sync_object *object = job->object;
    zarr_value there;
    worker->source_failed = false;
    if (!job->was_tried && !zarri_sync_has(object, ZARRI_SYNC_IN_TARGET))
        return zarri_sync_send_if(copier, job, worker, NULL, 0);
    if (!job->was_tried && object->condition != NULL)
        return zarri_sync_send_if(copier, job, worker, object->condition->version, object->condition->version_size);
    zarr_status status = zarri_copier_open_value(target, job->to_key, 0, &there, &worker->error);
    if (status == ZARR_ERR_NOT_FOUND) return zarri_sync_send_if(copier, job, worker, NULL, 0);
    ZARRI_COPIER_TRY(status);
    if (zarri_sync_has(object, ZARRI_SYNC_IN_DRAFT))
        status = zarri_sync_check_draft_is_current(copier, job, &there, &worker->error);
    if (status == ZARR_OK) status = zarri_sync_send_if(copier, job, worker, there.version, there.version_size);
    zarri_copier_close_value(target, &there);
    return status;
}

static zarr_status zarri_sync_apply_one(const zarri_copier *copier, zarri_sync_job *job, zarri_copier_worker *worker) {
    if (zarri_sync_has(job->object, ZARRI_SYNC_TO_REMOVE))
        return zarri_copier_write_value(copier, worker, NULL, NULL, copier->target, job->to_key);
    return zarri_sync_uses_conditions(copier) ? zarri_sync_send_conditionally(copier, job, worker)
                                              : zarri_sync_send_one(copier, job, worker);
}

/* A worker that has failed passes over the jobs that it is given, which soon ends the round. */
static void zarri_sync_run_task(void *argument, uint64_t index, uint32_t worker_index) {
    const zarri_sync_round *round = (const zarri_sync_round *)argument;
    zarri_copier_worker *worker = &round->workers[worker_index];
    zarri_sync_job *job = &round->jobs[index];
    if (worker->status != ZARR_OK) return;
    zarr_status status = ZARR_ERR_CONFLICT;
    for (int attempt = 0; status == ZARR_ERR_CONFLICT && attempt < ZARRI_SYNC_ATTEMPTS; attempt++)
        status = round->act(round->copier, job, worker);
    worker->status = zarri_copier_name_key(status, worker->source_failed ? job->from_key : job->to_key, &worker->error);
}

static zarr_status zarri_sync_run_jobs(zarri_copier *copier, zarri_sync_round *round, size_t jobs, uint32_t threads) {
    zarr_status status = ZARR_OK;
    memset(round->workers, 0, threads * sizeof *round->workers);
    for (uint32_t i = 0; i < threads; i++) round->workers[i].batch = zarri_copier_new_batch(copier);
    if (threads > 1)
        copier->settings.parallel_for(copier->settings.parallel_context, threads, jobs, zarri_sync_run_task, round);
    for (size_t i = 0; threads == 1 && i < jobs; i++) zarri_sync_run_task(round, i, 0);
    for (zarri_copier_worker *worker = round->workers; worker < round->workers + threads; worker++) {
        worker->status = zarri_copier_end_batch(copier->target, &worker->batch, worker->status, &worker->error);
        if (worker->status == ZARR_OK || status != ZARR_OK) continue;
        status = worker->status;
        *copier->error = worker->error;
        copier->result.source_failed = worker->source_failed;
    }
    return status;
}

static void zarri_sync_account_for(zarri_sync *sync, const zarri_sync_job *job) {
    zarri_sync_object *object = job->object;
    if (zarri_sync_has(object, ZARRI_SYNC_TO_REMOVE)) {
        memset(object, 0, sizeof *object);
        sync->result.removed++;
    } else if (job->was_sent) {
        object->flags |= ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_WAS_SENT;
        object->flags &= ~(uint32_t)ZARRI_SYNC_WAS_CHANGED;
        sync->result.sent++;
        sync->result.bytes += job->sent_bytes;
    }
    object->flags &= ~(uint32_t)ZARRI_SYNC_TO_SEND;
}

static zarr_status zarri_sync_run_round(zarri_sync *sync, zarri_sync_action act, zarri_sync_object **objects,
                                        size_t count) {
    zarri_copier *copier = &sync->copier;
    const uint32_t threads = (uint32_t)ZARRI_COPIER_MIN(copier->options.transfers, count);
    zarri_sync_round round = {copier, act, NULL, NULL};
    if (count == 0) return ZARR_OK;
    round.jobs = (zarri_sync_job *)zarri_copier_allocate(copier, (uint64_t)count * sizeof *round.jobs);
    if (round.jobs == NULL) return zarri_copier_check_memory(copier);
    round.workers = (zarri_copier_worker *)zarri_copier_allocate(copier, threads * sizeof *round.workers);
    memset(round.jobs, 0, count * sizeof *round.jobs);
    for (size_t i = 0; i < count; i++) {
        zarri_sync_job *job = &round.jobs[i];
        const bool is_drafted = zarri_sync_has(objects[i], ZARRI_SYNC_IN_DRAFT);
        job->object = objects[i];
        job->from = is_drafted ? copier->draft : copier->source.store;
        job->from_key =
            zarri_copier_new_key(copier, is_drafted ? "" : copier->source.root, zarri_sync_name(objects[i]));
        job->to_key = zarri_copier_new_key(copier, copier->root, zarri_sync_name(objects[i]));
    }
    zarr_status status = zarri_copier_check_memory(copier);
    if (status == ZARR_OK && round.workers != NULL) status = zarri_sync_run_jobs(copier, &round, count, threads);
    for (size_t i = 0; i < count; i++) {
        if (status == ZARR_OK && act == zarri_sync_apply_one) zarri_sync_account_for(sync, &round.jobs[i]);
        zarri_copier_release(copier, round.jobs[i].from_key);
        zarri_copier_release(copier, round.jobs[i].to_key);
    }
    zarri_copier_release(copier, round.jobs);
    zarri_copier_release(copier, round.workers);
    return status;
}

static zarr_status zarri_sync_report(zarri_sync *sync) {
    const zarr_sync_options *options = &sync->options;
    if (options->progress == NULL || options->progress(options->context, sync->done, sync->total)) return ZARR_OK;
    return zarri_copier_fail(&sync->copier, ZARR_ERR_CANCELLED, sync->copier.root, "the sync was cancelled");
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_examine(zarri_sync *sync, uint32_t flags) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    sync->done = 0;
    sync->total = zarri_sync_count(sync, flags);
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        bool has_compared = false;
        while (count < ZARRI_SYNC_ROUND && (objects[count] = zarri_sync_next(sync, &at, flags)) != NULL) count++;
        ZARRI_COPIER_TRY(zarri_sync_run_round(sync, zarri_sync_examine_one, objects, count));
        for (size_t i = 0; i < count; i++) {
            has_compared = has_compared || zarri_sync_has(objects[i], ZARRI_SYNC_WAS_COMPARED);
            sync->result.compared += zarri_sync_has(objects[i], ZARRI_SYNC_WAS_COMPARED);
        }
        sync->done += count;
        if (has_compared) ZARRI_COPIER_TRY(zarri_sync_report(sync));
    }
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_apply(zarri_sync *sync, zarri_sync_object **objects, size_t count) {
    if (count == 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_run_round(sync, zarri_sync_apply_one, objects, count));
    sync->done += count;
    return zarri_sync_report(sync);
}

/* ---- ports/src/copy/sync_send.c ---- */
/* The order in which a sync changes its target. */

enum { ZARRI_SYNC_CHANGES = ZARRI_SYNC_TO_SEND | ZARRI_SYNC_TO_REMOVE };
enum { ZARRI_SYNC_CHECKPOINT_OBJECTS = 256, ZARRI_SYNC_CHECKPOINT_BYTES = 1 << 26 };

/* The manifest is written whole, so a large one is written less often. */
static bool zarri_sync_is_checkpoint_due(const zarri_sync *sync, uint64_t objects, uint64_t bytes) {
    return objects >= ZARRI_SYNC_CHECKPOINT_OBJECTS + sync->count / 32 ||
           bytes >= ZARRI_SYNC_CHECKPOINT_BYTES + (uint64_t)sync->count * 1024;
}

/* Applies the changes to all but metadata. */
static zarr_status zarri_sync_send_values(zarri_sync *sync) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    uint64_t done_before = sync->done, bytes_before = sync->result.bytes;
    const size_t share = (size_t)ZARRI_COPIER_MAX(sync->total / 100, 2 * (uint64_t)sync->copier.options.transfers);
    const size_t most = ZARRI_COPIER_MIN(share, (size_t)ZARRI_SYNC_ROUND);
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        while (count < most && (objects[count] = zarri_sync_next(sync, &at, ZARRI_SYNC_CHANGES)) != NULL)
            count += !zarri_sync_has(objects[count], ZARRI_SYNC_IN_DRAFT);
        ZARRI_COPIER_TRY(zarri_sync_apply(sync, objects, count));
        if (!zarri_sync_is_checkpoint_due(sync, sync->done - done_before, sync->result.bytes - bytes_before)) continue;
        ZARRI_COPIER_TRY(zarri_sync_store_manifest(sync));
        done_before = sync->done;
        bytes_before = sync->result.bytes;
    }
    return ZARR_OK;
}

static bool zarri_sync_is_attributes(const zarri_sync *sync, const zarri_sync_object *object) {
    (void)sync;
    return strcmp(zarri_copier_last_part(zarri_sync_name(object)), ".zattrs") == 0;
}

static bool zarri_sync_is_no_groups_own(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *owner = zarri_sync_owner(sync, object);
    return owner->kind == ZARR_NODE_ARRAY ||
           strchr(zarri_copier_below(zarri_sync_name(object), owner->name), '/') != NULL;
}

static zarr_status zarri_sync_send_picked(zarri_sync *sync,
                                          bool (*picks)(const zarri_sync *, const zarri_sync_object *)) {
    zarri_sync_object *objects[ZARRI_SYNC_ROUND];
    for (size_t at = 0; at < sync->capacity;) {
        size_t count = 0;
        while (count < ZARRI_SYNC_ROUND && (objects[count] = zarri_sync_next(sync, &at, ZARRI_SYNC_CHANGES)) != NULL)
            count += picks(sync, objects[count]);
        ZARRI_COPIER_TRY(zarri_sync_apply(sync, objects, count));
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_send_document(zarri_sync *sync, const zarri_copier_node *group, const char *document) {
    zarri_sync_object *object = zarri_sync_find(sync, zarri_copier_join(&sync->copier, group->name, document));
    ZARRI_COPIER_TRY(zarri_copier_check_memory(&sync->copier));
    return zarri_sync_apply(sync, &object, zarri_sync_has(object, ZARRI_SYNC_CHANGES));
}

/* What makes a folder a node comes after all else in it, and a group after its children. A dataset's consolidated
 * metadata thus comes after its arrays' shapes, as in a commit. */
static zarr_status zarri_sync_publish(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    ZARRI_COPIER_TRY(zarri_sync_send_picked(sync, zarri_sync_is_attributes));
    ZARRI_COPIER_TRY(zarri_sync_send_picked(sync, zarri_sync_is_no_groups_own));
    for (size_t i = sync->copier.source.nodes.count; i-- > 0;) {
        if (nodes[i].kind != ZARR_NODE_GROUP) continue;
        ZARRI_COPIER_TRY(zarri_sync_send_document(sync, &nodes[i], ".zmetadata"));
        ZARRI_COPIER_TRY(
            zarri_sync_send_document(sync, &nodes[i], zarri_copier_document(nodes[i].format, nodes[i].kind)));
    }
    return ZARR_OK;
}

/* Whether the source has lost the object. Others' files in the target are not the sync's to remove, and a source that
 * cannot list does not show its own. */
static bool zarri_sync_is_lost(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *owner = zarri_sync_owner(sync, object);
    const char *name = zarri_sync_name(object);
    uint64_t cell[ZARR_MAX_RANK];
    if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET) || zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return false;
    return (zarri_sync_has(object, ZARRI_SYNC_WAS_SENT) && sync->copier.source.lists) ||
           zarri_copier_match(&owner->source_grid, zarri_copier_below(name, owner->name), cell) == ZARRI_COPIER_CHUNK;
}

/* The sync may be killed at any point. So the manifest first stops speaking for what is about to change, and names the
 * new nodes and files, which could otherwise be taken for someone else's. */
static zarr_status zarri_sync_begin_changes(zarri_sync *sync) {
    zarri_sync_object *object;
    bool must_store = !sync->knows_source;
    sync->done = sync->total = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_CHANGES) {
        const bool is_new = !zarri_sync_has(object, ZARRI_SYNC_IS_CHUNK | ZARRI_SYNC_WAS_SENT);
        if (is_new) object->flags |= ZARRI_SYNC_WAS_SENT;
        must_store = must_store || is_new || zarri_sync_has(object, ZARRI_SYNC_IN_MANIFEST | ZARRI_SYNC_WAS_CHANGED);
        sync->total++;
    }
    return must_store ? zarri_sync_store_manifest(sync) : zarri_sync_check_manifest(sync);
}

static zarr_status zarri_sync_send_all(zarri_sync *sync) {
    ZARRI_COPIER_TRY(zarri_sync_begin_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_send_values(sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_source(sync));
    return zarri_sync_publish(sync);
}

/* A lease is not taken, or else a killed sync would keep the next one waiting. The writes have conditions instead. */
static zarr_status zarri_sync_send_locked(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarr_driver *driver = zarr_store_driver(copier->target);
    void *held = NULL;
    if (copier->settings.single_writer || zarri_sync_uses_conditions(copier)) return zarri_sync_send_all(sync);
    ZARRI_COPIER_TRY(driver->locks.acquire(driver->locks.context, copier->root, ZARR_LOCK_NODE_EXCLUSIVE,
                                           copier->settings.lock_timeout_ms, &held, copier->error));
    const zarr_status status = zarri_sync_send_all(sync);
    driver->locks.release(driver->locks.context, held);
    return status;
}

/* This comes after the metadata, which no longer leads to any of it. What was left out of the source is not lost. */
static zarr_status zarri_sync_delete_lost(zarri_sync *sync) {
    zarri_sync_object *object;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (zarri_sync_is_lost(sync, object)) object->flags |= ZARRI_SYNC_TO_REMOVE;
    }
    if (sync->extras.count == 0 && zarri_sync_count(sync, ZARRI_SYNC_CHANGES) == 0) return ZARR_OK;
    ZARRI_COPIER_TRY(zarri_sync_begin_changes(sync));
    ZARRI_COPIER_TRY(zarri_sync_delete_extras(sync));
    for (size_t i = 0; i < sync->extras.count; i++)
        zarri_sync_find(sync, ((const char **)sync->extras.items)[i])->flags = 0;
    return zarri_sync_send_values(sync);
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_update_target(zarri_sync *sync) {
    const bool has_changes = zarri_sync_count(sync, ZARRI_SYNC_CHANGES) > 0;
    if (has_changes && !sync->knows_source) ZARRI_COPIER_TRY(zarri_copier_create_parents(&sync->copier));
    if (has_changes) ZARRI_COPIER_TRY(zarri_sync_send_locked(sync));
    if (sync->options.delete_lost) ZARRI_COPIER_TRY(zarri_sync_delete_lost(sync));
    const uint64_t unrecorded = zarri_sync_count_unrecorded(sync);
    if (has_changes || unrecorded > 0) ZARRI_COPIER_TRY(zarri_copier_refresh_parents(&sync->copier));
    /* While it follows, the last chunks and the metadata change with each pass, and are best left out. */
    const bool is_due = sync->follows ? zarri_sync_is_checkpoint_due(sync, unrecorded, 0) : unrecorded > 0;
    return is_due || !sync->knows_source ? zarri_sync_store_manifest(sync) : ZARR_OK;
}

/* ---- ports/src/copy/sync_source.c ---- */
/* What a sync finds in its source: which chunks are there, and why others are not. */

ZARRI_COPIER_PRIVATE bool zarri_sync_is_coordinate(const zarri_copier_node *node) {
    zarr_array_info info;
    if (node->array == NULL || node->rank != 1) return false;
    zarr_array_get_info(node->array, &info);
    return info.dims[0] != NULL && strcmp(info.dims[0], zarri_copier_last_part(info.path)) == 0;
}

/* Members may come in any order, and numbers in any spelling, since another library may have rewritten one side. */
static bool zarri_sync_means_the_same(const char *one, const char *other) {
    const uint32_t type = zarr_json_type(one);
    double numbers[2];
    if (type <= ZARR_JSON_NULL && zarr_json_type(other) <= ZARR_JSON_NULL) return true;
    if (zarri_copier_is_same_json(one, other)) return true;
    if (type != zarr_json_type(other)) return false;
    if (type == ZARR_JSON_NUMBER) {
        const double exact_below = 9007199254740992.0;
        return zarr_json_get_double(one, &numbers[0]) && zarr_json_get_double(other, &numbers[1]) &&
               numbers[0] >= numbers[1] && numbers[0] <= numbers[1] &&
               numbers[0] * numbers[0] < exact_below * exact_below;
    }
    const char *item = zarr_json_first(one), *paired = zarr_json_first(other);
    for (; item != NULL && paired != NULL; item = zarr_json_next(item), paired = zarr_json_next(paired)) {
        char name[64];
        const bool is_same = type == ZARR_JSON_LIST ? zarri_sync_means_the_same(item, paired)
                                                    : zarr_json_get_string(item, name, sizeof name, NULL) &&
                                                          zarri_sync_means_the_same(zarr_json_value_of(item),
                                                                                    zarr_json_member(other, name));
        if (!is_same) return false;
    }
    return type >= ZARR_JSON_LIST && item == NULL && paired == NULL;
}

static bool zarri_sync_nests_chunks(const char *metadata) {
    return zarr_json_equals(zarr_json_member(metadata, "dimension_separator"), "/");
}

ZARRI_COPIER_PRIVATE bool zarri_sync_has_same_layout(const char *metadata, const char *other) {
    static const char *const members[] = {"node_type",  "data_type",          "dtype",     "chunks",
                                          "chunk_grid", "compressor",         "codecs",    "filters",
                                          "order",      "chunk_key_encoding", "fill_value"};
    for (size_t i = 0; i < ZARRI_COPIER_COUNT(members); i++)
        if (!zarri_sync_means_the_same(zarr_json_member(metadata, members[i]), zarr_json_member(other, members[i])))
            return false;
    return zarri_sync_nests_chunks(metadata) == zarri_sync_nests_chunks(other);
}

static zarr_status zarri_sync_note_chunk(void *context, const char *key, const zarr_region *region) {
    zarri_sync *sync = (zarri_sync *)context;
    (void)region;
    zarri_sync_note(sync, zarri_copier_below(key, sync->copier.source.root),
                    ZARRI_SYNC_IN_SOURCE | ZARRI_SYNC_IS_CHUNK);
    return zarri_copier_check_memory(&sync->copier);
}

static zarr_status zarri_sync_confirm_array(zarri_copier *copier, const zarri_copier_node *node, bool *is_busy) {
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    const char *before = zarr_node_metadata(node->source);
    uint64_t shape[ZARR_MAX_RANK];
    uint32_t rank;
    zarr_node *now;
    ZARRI_COPIER_TRY(
        zarri_copier_from_source(copier, zarr_node_open(&now, copier->source.store, path, NULL, copier->error)));
    const bool has_shape = zarri_copier_read_lengths(zarr_json_member(zarr_node_metadata(now), "shape"), shape, &rank);
    *is_busy = strcmp(before, zarr_node_metadata(now)) != 0;
    bool is_intact = has_shape && rank == node->rank && zarri_sync_has_same_layout(before, zarr_node_metadata(now));
    for (uint32_t axis = 0; is_intact && axis < rank; axis++) is_intact = shape[axis] >= node->shape[axis];
    zarr_node_close(now);
    if (is_intact || !*is_busy) return ZARR_OK;
    return zarri_copier_from_source(
        copier, zarri_copier_fail(copier, ZARR_ERR_STALE, path, "the array was shrunk or replaced during the sync"));
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_confirm_source(zarri_sync *sync) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)sync->copier.source.nodes.items;
    bool is_busy;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY)
            ZARRI_COPIER_TRY(zarri_sync_confirm_array(&sync->copier, &nodes[i], &is_busy));
    return ZARR_OK;
}

/* A listing may miss a key that is replaced meanwhile, as an append replaces the last chunks. So an array that
 * is in use is listed twice. */
static zarr_status zarri_sync_list_array(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    bool is_busy;
    ZARRI_COPIER_TRY(zarri_copier_each_object(copier, node, zarri_sync_note_chunk, sync));
    ZARRI_COPIER_TRY(zarri_sync_confirm_array(copier, node, &is_busy));
    return is_busy || node->is_in_dataset ? zarri_copier_each_object(copier, node, zarri_sync_note_chunk, sync)
                                          : ZARR_OK;
}

/* For an array that another library wrote, and that no commit has marked. In doubt, any axis may be the one. */
static uint32_t zarri_sync_find_trimmed_axes(zarri_copier *copier, const zarri_copier_node *node, const char *group) {
    zarr_dataset *dataset;
    const char *name;
    uint32_t axis, axes = UINT32_MAX;
    if (zarr_dataset_open(&dataset, copier->source.store, group, NULL, NULL) != ZARR_OK) return axes;
    for (size_t i = 0; zarr_dataset_variable(dataset, i, &name, &axis) != NULL; i++)
        if (strcmp(name, zarri_copier_last_part(node->name)) == 0) axes = UINT32_C(1) << axis;
    zarr_dataset_close(dataset);
    return axes;
}

/* A trim raises the attribute before it removes a chunk, so this is read after the chunks were found to be absent. A
 * variable whose group is out of reach may have been trimmed to any row. */
static zarr_status zarri_sync_read_first_kept(zarri_sync *sync, const zarri_copier_node *node) {
    zarri_copier *copier = &sync->copier;
    zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const char *path = zarri_copier_join(copier, copier->source.root, node->name);
    const char *parent = zarri_copier_parent(copier, path);
    uint32_t axis = 0;
    const bool is_marked = zarr_node_in_dataset(node->source, &axis);
    zarr_node *group = NULL;
    const zarr_status status =
        *path != '\0' ? zarr_node_open(&group, copier->source.store, parent, NULL, copier->error) : +ZARR_ERR_NOT_FOUND;
    if (status != ZARR_ERR_NOT_FOUND) ZARRI_COPIER_TRY(zarri_copier_from_source(copier, status));
    if (group != NULL)
        zarr_json_get_uint(zarr_json_member(zarr_node_attributes(group), ZARRI_SYNC_FIRST_KEPT), &notes->first_kept);
    else if (is_marked) notes->first_kept = node->shape[axis];
    notes->is_in_group = group != NULL;
    zarr_node_close(group);
    notes->trimmed_axes = UINT32_C(1) << axis;
    if (!is_marked && notes->first_kept > 0) notes->trimmed_axes = zarri_sync_find_trimmed_axes(copier, node, parent);
    return ZARR_OK;
}

/* Whether the chunk ends at or before `row`. Where chunks vary in length, any that starts before it may. */
static bool zarri_sync_ends_before(const zarri_copier_grid *grid, const uint64_t *cell, uint32_t axis, uint64_t row) {
    return cell[axis] < (grid->lengths != NULL ? row / grid->lengths[axis] : row);
}

/* A version can miss a change: a web server's may count whole seconds, and a logger without a clock gives all its files
 * one time. The new rows would then be published without their values. */
ZARRI_COPIER_PRIVATE void zarri_sync_doubt_last_chunks(zarri_sync *sync) {
    zarri_sync_object *object;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IS_CHUNK) {
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        const uint64_t *before = zarri_sync_notes(sync, node)->target_shape;
        if (before == NULL || node->source_grid.lengths == NULL) continue;
        zarri_copier_match(&node->source_grid, zarri_copier_below(zarri_sync_name(object), node->name), cell);
        for (uint32_t axis = 0; axis < node->rank; axis++) {
            if (node->shape[axis] <= before[axis] || cell[axis] != before[axis] / node->source_grid.lengths[axis])
                continue;
            object->version = 0;
            object->flags &= ~(uint32_t)ZARRI_SYNC_IS_UNCHANGED;
        }
    }
}

/* A write to a trimmed row makes its chunk anew, without the other rows. That must not replace the target's. */
static bool zarri_sync_holds_trimmed_rows(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_node *node = zarri_sync_owner(sync, object);
    const zarri_sync_node *notes = zarri_sync_notes(sync, node);
    const zarri_copier_grid *grid = &node->source_grid;
    uint64_t cell[ZARR_MAX_RANK] = {0};
    zarri_copier_match(grid, zarri_copier_below(zarri_sync_name(object), node->name), cell);
    for (uint32_t axis = 0; axis < node->rank; axis++) {
        if ((notes->trimmed_axes >> axis & 1) == 0 || !zarri_sync_ends_before(grid, cell, axis, notes->first_kept))
            continue;
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) return true;
        const bool is_whole_in_target = notes->target_shape != NULL && grid->lengths != NULL &&
                                        zarri_sync_ends_before(grid, cell, axis, notes->target_shape[axis]);
        if (is_whole_in_target && notes->is_in_group && !zarri_sync_is_coordinate(node)) return true;
    }
    return false;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_spare_trimmed(zarri_sync *sync) {
    zarri_sync_object *object;
    for (size_t i = 0; i < sync->copier.source.nodes.count; i++) sync->nodes[i].trimmed_axes = 0;
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IS_CHUNK) {
        const bool is_in_source = zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE);
        if (!zarri_sync_has(object, ZARRI_SYNC_IN_TARGET)) continue;
        if (is_in_source && !zarri_sync_has(object, ZARRI_SYNC_TO_SEND)) continue;
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        if (zarri_sync_notes(sync, node)->trimmed_axes == 0) ZARRI_COPIER_TRY(zarri_sync_read_first_kept(sync, node));
        if (!zarri_sync_holds_trimmed_rows(sync, object)) {
            if (!is_in_source) object->flags |= ZARRI_SYNC_TO_REMOVE;
        } else if (!sync->options.delete_lost) {
            object->flags &= ~(uint32_t)ZARRI_SYNC_TO_SEND;
        }
    }
    return ZARR_OK;
}

/* Those that are trimmed need not be asked for. */
static zarr_status zarri_sync_note_unlisted_chunks(zarri_sync *sync) {
    zarri_sync_object *object;
    uint64_t cell[ZARR_MAX_RANK];
    ZARRI_SYNC_EACH(object, sync, ZARRI_SYNC_IN_TARGET) {
        if (zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE)) continue;
        const zarri_copier_node *node = zarri_sync_owner(sync, object);
        if (!zarri_copier_is_in_grid(&node->source_grid, zarri_copier_below(zarri_sync_name(object), node->name), cell))
            continue;
        if (zarri_sync_notes(sync, node)->trimmed_axes == 0) ZARRI_COPIER_TRY(zarri_sync_read_first_kept(sync, node));
        const bool is_trimmed = !sync->options.delete_lost && zarri_sync_holds_trimmed_rows(sync, object);
        object->flags |= is_trimmed ? ZARRI_SYNC_IS_TRIMMED : ZARRI_SYNC_IS_CHUNK;
    }
    return ZARR_OK;
}

static zarr_status zarri_sync_note_source_version(void *context, const char *name, const zarr_value *value) {
    const zarri_sync *sync = (const zarri_sync *)context;
    zarri_sync_object *object = zarri_sync_find(sync, name);
    const uint64_t version = zarri_sync_hash_version(zarr_store_driver(sync->copier.source.store), value);
    if (zarri_sync_has(object, ZARRI_SYNC_IN_SOURCE) && version != 0 && version == object->version)
        object->flags |= ZARRI_SYNC_IS_UNCHANGED;
    return ZARR_OK;
}

ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_source(zarri_sync *sync) {
    zarri_copier *copier = &sync->copier;
    const zarri_copier_tree *source = &copier->source;
    const zarri_copier_node *nodes = (const zarri_copier_node *)source->nodes.items;
    for (size_t i = 0; i < source->nodes.count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY) ZARRI_COPIER_TRY(zarri_sync_list_array(sync, &nodes[i]));
    for (size_t i = 0; i < source->files.count; i++)
        zarri_sync_note(sync, ((const zarri_copier_file *)source->files.items)[i].name, ZARRI_SYNC_IN_SOURCE);
    ZARRI_COPIER_TRY(zarri_copier_check_memory(copier));
    if (source->lists && zarr_store_driver(source->store)->list_versions != NULL)
        ZARRI_COPIER_TRY(zarri_copier_from_source(
            copier, zarri_sync_list_versions(sync, source->store, source->root, zarri_sync_note_source_version)));
    return zarri_sync_note_unlisted_chunks(sync);
}

/* ---- ports/src/copy/sync_table.c ---- */
/* The table of what a sync knows of each object. */

ZARRI_COPIER_PRIVATE const char *zarri_sync_name(const zarri_sync_object *object) {
    return (const char *)(object + 1);
}

ZARRI_COPIER_PRIVATE bool zarri_sync_has(const zarri_sync_object *object, uint32_t flags) {
    return object != NULL && (object->flags & flags) != 0;
}

/* `capacity` is a power of two. */
static zarri_sync_object **zarri_sync_slot(zarri_sync_object **slots, size_t capacity, const char *name) {
    const uint64_t hash = zarri_copier_hash_text(0, name);
    size_t at = (size_t)(hash ^ hash >> 32) & (capacity - 1);
    while (slots[at] != NULL && strcmp(zarri_sync_name(slots[at]), name) != 0) at = (at + 1) & (capacity - 1);
    return &slots[at];
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_find(const zarri_sync *sync, const char *name) {
    return sync->capacity > 0 ? *zarri_sync_slot(sync->slots, sync->capacity, name) : NULL;
}

static bool zarri_sync_grow_table(zarri_sync *sync) {
    const size_t capacity = sync->capacity > 0 ? 2 * sync->capacity : 64;
    zarri_sync_object **slots =
        (zarri_sync_object **)zarri_copier_allocate(&sync->copier, (uint64_t)capacity * sizeof(zarri_sync_object *));
    if (slots == NULL) return false;
    for (size_t i = 0; i < capacity; i++) slots[i] = NULL;
    for (size_t i = 0; i < sync->capacity; i++)
        if (sync->slots[i] != NULL) *zarri_sync_slot(slots, capacity, zarri_sync_name(sync->slots[i])) = sync->slots[i];
    zarri_copier_release(&sync->copier, (void *)sync->slots);
    sync->slots = slots;
    sync->capacity = capacity;
    return true;
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_note(zarri_sync *sync, const char *name, uint32_t flags) {
    if (sync->count >= sync->capacity / 2 && !zarri_sync_grow_table(sync)) return NULL;
    zarri_sync_object **slot = zarri_sync_slot(sync->slots, sync->capacity, name);
    if (*slot == NULL) {
        *slot = (zarri_sync_object *)zarri_copier_allocate(&sync->copier, sizeof **slot + strlen(name) + 1);
        if (*slot == NULL) return NULL;
        memset(*slot, 0, sizeof **slot);
        memcpy(*slot + 1, name, strlen(name) + 1);
        sync->count++;
    }
    if ((*slot)->flags == 0) (*slot)->condition = NULL; /* Only objects with flags are reset between passes. */
    (*slot)->flags |= flags;
    return *slot;
}

ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_next(const zarri_sync *sync, size_t *at, uint32_t flags) {
    while (*at < sync->capacity)
        if (zarri_sync_has(sync->slots[(*at)++], flags)) return sync->slots[*at - 1];
    return NULL;
}

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count(const zarri_sync *sync, uint32_t flags) {
    uint64_t count = 0;
    for (size_t i = 0; i < sync->capacity; i++) count += zarri_sync_has(sync->slots[i], flags);
    return count;
}

ZARRI_COPIER_PRIVATE void zarri_sync_forget_all(zarri_sync *sync) {
    for (size_t i = 0; i < sync->capacity; i++) zarri_copier_release(&sync->copier, sync->slots[i]);
    zarri_copier_release(&sync->copier, (void *)sync->slots);
    sync->slots = NULL;
    sync->capacity = sync->count = 0;
}

ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_sync_owner(const zarri_sync *sync, const zarri_sync_object *object) {
    const zarri_copier_list *nodes = &sync->copier.source.nodes;
    void *owner = zarri_copier_find_owner(nodes, sizeof(zarri_copier_node), zarri_sync_name(object));
    return (zarri_copier_node *)(owner != NULL ? owner : nodes->items);
}

ZARRI_COPIER_PRIVATE zarri_sync_node *zarri_sync_notes(const zarri_sync *sync, const zarri_copier_node *node) {
    return sync->nodes + (node - (const zarri_copier_node *)sync->copier.source.nodes.items);
}

/* ---- ports/src/copy/target.c ---- */
/* The order in which the target changes. */

/* Small arrays share a checkpoint, up to this much. */
enum { ZARRI_COPIER_CHECKPOINT_OBJECTS = 256, ZARRI_COPIER_CHECKPOINT_BYTES = 1 << 24 };

static zarr_status zarri_copier_refuse_node(zarri_copier *copier) {
    return zarri_copier_fail(copier, ZARR_ERR_EXISTS, copier->root, "an array or group already exists here");
}

/* Refuses what it can without a lock, since taking one makes the target's folder. */
static zarr_status zarri_copier_make_room(zarri_copier *copier) {
    uint32_t kind, format;
    ZARRI_COPIER_TRY(zarri_copier_load_marker(copier));
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, copier->root, &kind, &format));
    if (copier->options.if_exists == ZARR_OVERWRITE) ZARRI_COPIER_TRY(zarri_copier_overwrite(copier, kind));
    else if (zarri_copier_is_sound(kind) && copier->marker.version == 0) return zarri_copier_refuse_node(copier);
    if (copier->marker.version == 0) ZARRI_COPIER_TRY(zarri_copier_expect_empty(copier));
    ZARRI_COPIER_TRY(zarri_copier_report_omissions(copier));
    return zarri_copier_create_parents(copier);
}

/* Under the node's lock. A node is in the way unless this very copy was interrupted just after it had made it. */
static zarr_status zarri_copier_claim_target(zarri_copier *copier) {
    zarri_copier_marker *marker = &copier->marker;
    uint32_t kind, format;
    ZARRI_COPIER_TRY(zarri_copier_load_marker(copier));
    ZARRI_COPIER_TRY(zarri_copier_probe(copier, copier->root, &kind, &format));
    const bool may_have_made_it = marker->version == ZARRI_COPIER_MARKER_OF_1_0 ||
                                  (marker->is_publishing && marker->fingerprint == copier->fingerprint);
    if (zarri_copier_is_sound(kind) && !may_have_made_it) return zarri_copier_refuse_node(copier);
    ZARRI_COPIER_TRY(marker->version != 0 ? zarri_copier_settle_leftovers(copier) : zarri_copier_expect_empty(copier));
    if (!copier->result.resumed) {
        memset(marker, 0, sizeof *marker);
        marker->fingerprint = copier->fingerprint;
        ZARRI_COPIER_TRY(zarri_copier_store_marker(copier));
    }
    copier->written = marker->written;
    return zarri_copier_store_plan(copier);
}

/* Notes that the arrays before `index` are finished, and that the next few, from `node` on, may be written to. */
static zarr_status zarri_copier_begin_arrays(zarri_copier *copier, const zarri_copier_node *node, uint64_t index) {
    const zarri_copier_node *end = (const zarri_copier_node *)copier->source.nodes.items + copier->source.nodes.count;
    zarri_copier_marker *marker = &copier->marker;
    uint64_t objects = 0;
    double bytes = 0;
    marker->finished = marker->begun = index;
    marker->rank = 0;
    marker->written = copier->written;
    for (; node < end && objects < ZARRI_COPIER_CHECKPOINT_OBJECTS && bytes < (double)ZARRI_COPIER_CHECKPOINT_BYTES;
         node++) {
        marker->begun += node->kind == ZARR_NODE_ARRAY;
        objects += node->survey.count;
        bytes += node->survey.bytes;
    }
    marker->is_publishing = marker->begun == index;
    return zarri_copier_store_marker(copier);
}

static zarr_status zarri_copier_copy_arrays(zarri_copier *copier) {
    const zarri_copier_node *node = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_node *end = node + copier->source.nodes.count;
    uint64_t index = 0;
    for (; node < end; node++) {
        if (node->kind != ZARR_NODE_ARRAY) continue;
        ZARRI_COPIER_TRY(zarri_copier_report_progress(copier, node, 0, 1));
        if (index >= copier->marker.begun) ZARRI_COPIER_TRY(zarri_copier_begin_arrays(copier, node, index));
        if (index >= copier->marker.finished) {
            ZARRI_COPIER_TRY(node->is_recoded ? zarri_copier_recode_array(copier, node, index)
                                              : zarri_copier_move_array(copier, node));
            if (copier->reader == NULL) ZARRI_COPIER_TRY(zarri_copier_confirm_source(copier, node));
        }
        copier->bytes_done += node->survey.bytes;
        index++;
    }
    return zarri_copier_begin_arrays(copier, end, index);
}

static zarr_status zarri_copier_move_document(zarri_copier *copier, const zarri_copier_node *node,
                                              const char *document) {
    return zarri_copier_move(copier, copier->draft, zarri_copier_join(copier, node->name, document),
                             ZARRI_COPIER_MAY_BE_ABSENT);
}

/* What makes a folder a node comes after all else in it, and a group after its children. */
static zarr_status zarri_copier_publish(zarri_copier *copier) {
    const zarri_copier_node *nodes = (const zarri_copier_node *)copier->source.nodes.items;
    const zarri_copier_file *files = (const zarri_copier_file *)copier->source.files.items;
    const size_t count = copier->source.nodes.count;
    for (size_t i = 0; i < copier->source.files.count; i++)
        ZARRI_COPIER_TRY(zarri_copier_move(copier, copier->source.store, files[i].name, ZARRI_COPIER_MAY_VANISH));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].format == 2) ZARRI_COPIER_TRY(zarri_copier_move_document(copier, &nodes[i], ".zattrs"));
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].kind == ZARR_NODE_ARRAY)
            ZARRI_COPIER_TRY(
                zarri_copier_move_document(copier, &nodes[i], zarri_copier_document(nodes[i].format, ZARR_NODE_ARRAY)));
    ZARRI_COPIER_TRY(zarri_copier_flush(copier, ZARR_OK));
    for (size_t i = count; i-- > 0;) {
        const char *document = zarri_copier_document(nodes[i].format, ZARR_NODE_GROUP);
        if (nodes[i].kind != ZARR_NODE_GROUP) continue;
        if (nodes[i].format == 2)
            ZARRI_COPIER_TRY(zarri_copier_flush(copier, zarri_copier_move_document(copier, &nodes[i], ".zmetadata")));
        ZARRI_COPIER_TRY(zarri_copier_flush(copier, zarri_copier_move_document(copier, &nodes[i], document)));
    }
    return ZARR_OK;
}

/* The node's lock keeps others from making it meanwhile. A lease is held only while the marker is set, or else a killed
 * copy would keep the next one waiting. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fill_target(zarri_copier *copier) {
    const zarr_driver *driver = zarr_store_driver(copier->target);
    const zarr_locks *locks = &driver->locks;
    const bool takes_lock = !copier->settings.single_writer, is_lease = (driver->promises & ZARR_STORE_LEASES) != 0;
    void *held = NULL;
    ZARRI_COPIER_TRY(zarri_copier_make_room(copier));
    if (takes_lock)
        ZARRI_COPIER_TRY(locks->acquire(locks->context, copier->root, ZARR_LOCK_NODE_EXCLUSIVE,
                                        copier->settings.lock_timeout_ms, &held, copier->error));
    zarr_status status = zarri_copier_claim_target(copier);
    if (takes_lock && is_lease) locks->release(locks->context, held);
    if (status == ZARR_OK) status = zarri_copier_copy_arrays(copier);
    if (status == ZARR_OK) status = zarri_copier_publish(copier);
    status = zarri_copier_flush(copier, status);
    if (takes_lock && !is_lease) locks->release(locks->context, held);
    ZARRI_COPIER_TRY(status);
    ZARRI_COPIER_TRY(zarri_copier_refresh_parents(copier));
    return zarri_copier_remove_marker(copier);
}
#endif
#endif
