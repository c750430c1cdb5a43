#ifndef ZARRI_PUBLIC_VALUES_H
#define ZARRI_PUBLIC_VALUES_H
#include "arrays.h"

/* As a count: up to the end of the axis, in the handle's shape. Not with ZARR_TINY. */
#define ZARR_TO_END (UINT64_C(1) << 63)

/* Along each axis, `count` positions from `start`, `step` apart. A count of 0 is empty; a step of 0 means 1.
 * Axes beyond the array's rank are ignored. A NULL region is the whole array, in the handle's shape. */
typedef struct zarr_region {
    uint64_t start[ZARR_MAX_RANK];
    uint64_t count[ZARR_MAX_RANK];
    uint64_t step[ZARR_MAX_RANK];
} zarr_region;

#ifndef ZARR_TINY
/* How many values a region holds, whether or not it lies within the array. At most UINT64_MAX. */
ZARR_API uint64_t zarr_region_values(const zarr_array *array, const zarr_region *region);

/* Sets `*region` to what the stored object that holds `position` covers: a shard, or without shards a chunk. Neither
 * need lie within the array's shape. Fails only for a NULL argument. */
ZARR_API zarr_status zarr_array_object_at(const zarr_array *array, const uint64_t *position, zarr_region *region,
                                          zarr_error *error);

/* Receives a key in the store, and the part of the array that lies there; both last for the call. It may call the
 * library. Return false to stop early. */
typedef bool (*zarr_chunk_visitor)(void *context, const char *key, const zarr_region *region);

enum {
    ZARR_CHUNKS_WHOLE_SHARDS = 1, /* Visits shards, rather than the chunks inside them. */
    /* Where the store cannot list, visits absent objects too rather than ask for each, which suits a visitor that
     * fetches them anyway. Shards whose chunks are visited are still opened. */
    ZARR_CHUNKS_PRESUMED = 2
};

/* Visits the stored chunks that touch `region`, in no set order and on the calling thread. The rest reads as the fill
 * value. A chunk inside a shard comes with the shard's key. `flags` are ZARR_CHUNKS_ values. It lists the store where
 * that is possible and cheaper than asking for each key, which it does on the call's threads. Fails as zarr_read does.
 */
ZARR_API zarr_status zarr_list_chunks(zarr_array *array, const zarr_region *region, uint32_t flags,
                                      zarr_chunk_visitor visit, void *context, const zarr_options *options,
                                      zarr_error *error);
#endif

/* Variable-length values in C order: item i is the bytes of `data` from offsets[i] to offsets[i + 1]. */
typedef struct zarr_items {
    const void *data;
    size_t data_size;
    const uint64_t *offsets; /* count + 1 of them. */
    size_t count;
} zarr_items;

/* Reads a region into `out`, which may be larger than it needs to be. Absent chunks read as the fill value. Takes no
 * lock and needs no write permission. Returns ZARR_ERR_RANGE or ZARR_ERR_BUFFER before touching `out`, ZARR_ERR_CORRUPT
 * for a damaged chunk, ZARR_ERR_STALE if the array changed under the handle, ZARR_ERR_NOT_FOUND with fail_on_missing,
 * and ZARR_ERR_OVERFLOW with as_dtype. After those four, `out` is unspecified. */
ZARR_API zarr_status zarr_read(zarr_array *array, const zarr_region *region, void *out, size_t out_size,
                               const zarr_options *options, zarr_error *error);

/* zarr_read without a zarr_region, which is large for a small stack. The lists have `rank` numbers each, and that must
 * be the array's rank. `step` may be NULL. */
ZARR_API zarr_status zarr_read_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                   const uint64_t *step, void *out, size_t out_size, const zarr_options *options,
                                   zarr_error *error);
/* zarr_read for `count` whole rows from `first` on, along options->axis. */
ZARR_API zarr_status zarr_read_rows(zarr_array *array, uint64_t first, uint64_t count, void *out, size_t out_size,
                                    const zarr_options *options, zarr_error *error);

/* Copies nothing: points `*values` at the chunk that holds `position`, where it lies in ROM, and sets `*size` to its
 * bytes. `position` has `rank` numbers. The values are aligned, in C order and in the chunk's full shape, so those of
 * an edge chunk that lie beyond the array may be anything. They stay valid until the store closes.
 * Returns ZARR_ERR_RANGE, ZARR_ERR_CORRUPT, or ZARR_ERR_NOT_FOUND for a chunk that is not stored. It is
 * ZARR_ERR_UNSUPPORTED if the chunk would need decoding or is not aligned, or unless the store lends its values and
 * has no `close`, as that of zarr_rom.h. After a failure `*values` is NULL. */
ZARR_API zarr_status zarr_view_chunk(zarr_array *array, uint32_t rank, const uint64_t *position, const void **values,
                                     size_t *size, zarr_error *error);

/* zarr_read for ZARR_STRING and ZARR_BYTES. Free `*items` with zarr_items_free; after a failure it is empty. */
ZARR_API zarr_status zarr_read_items(zarr_array *array, const zarr_region *region, zarr_items *items,
                                     const zarr_options *options, zarr_error *error);
/* Frees what zarr_read_items gave for that array, which must still be open, and empties `*items`. */
ZARR_API void zarr_items_free(zarr_array *array, zarr_items *items);

#ifndef ZARR_NO_WRITE
/* Writes a region, which must lie within the shape that is stored now: else ZARR_ERR_RANGE or, if the array has shrunk
 * or been replaced, ZARR_ERR_STALE. Without strides, `size` must be exactly the region's: else ZARR_ERR_BUFFER.
 * Concurrent writes to other elements survive, in the same chunk too. When it returns ZARR_OK the values are durable.
 * Bad arguments, and a damaged chunk that the write would have to keep a part of, change nothing. Nor does
 * ZARR_ERR_OVERFLOW, for a value that as_dtype or a filter would lose, unless it arises in or after delta or a filter
 * that views the values as another type. After that, a failure of the store or a cancellation, each chunk or shard is
 * wholly old or wholly new. */
ZARR_API zarr_status zarr_write(zarr_array *array, const zarr_region *region, const void *data, size_t size,
                                const zarr_options *options, zarr_error *error);

/* zarr_write for what zarr_read_box and zarr_read_rows select. */
ZARR_API zarr_status zarr_write_box(zarr_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                                    const uint64_t *step, const void *data, size_t size, const zarr_options *options,
                                    zarr_error *error);
ZARR_API zarr_status zarr_write_rows(zarr_array *array, uint64_t first, uint64_t count, const void *data, size_t size,
                                     const zarr_options *options, zarr_error *error);

/* zarr_write for ZARR_STRING, whose items must be valid UTF-8, and ZARR_BYTES. */
ZARR_API zarr_status zarr_write_items(zarr_array *array, const zarr_region *region, const zarr_items *items,
                                      const zarr_options *options, zarr_error *error);

/* Adds whole rows at the stored end of options->axis. They land once, whole and contiguous, whoever else appends.
 * `position`, unless NULL, receives the index of the first. After any failure but ZARR_ERR_OUTCOME_UNKNOWN the array
 * is as it was. Returns ZARR_ERR_BUFFER if `size` is no whole number of rows, or not that of options->rows,
 * ZARR_ERR_STALE if another axis no longer has the handle's length, and ZARR_ERR_CONDITION with if_length. */
ZARR_API zarr_status zarr_append(zarr_array *array, const void *data, size_t size, uint64_t *position,
                                 const zarr_options *options, zarr_error *error);

/* zarr_append for ZARR_STRING and ZARR_BYTES. */
ZARR_API zarr_status zarr_append_items(zarr_array *array, const zarr_items *items, uint64_t *position,
                                       const zarr_options *options, zarr_error *error);

/* Gives the array a new shape; `rank` must be the array's. What is gained reads as the fill value, and what is cut
 * off is deleted. After ZARR_ERR_OUTCOME_UNKNOWN the new shape may stand; after any other failure the old one does.
 * Returns ZARR_ERR_STALE if the array was deleted or replaced. */
ZARR_API zarr_status zarr_resize(zarr_array *array, const uint64_t *shape, uint32_t rank, const zarr_options *options,
                                 zarr_error *error);
#endif

#endif
