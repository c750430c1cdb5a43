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
