/* A path names a node from the store's root, with '/' between names. "" and NULL are the root. */
#ifndef ZARRI_PUBLIC_ARRAYS_H
#define ZARRI_PUBLIC_ARRAYS_H
#include "dtypes.h"
#include "stores.h"

typedef struct zarr_array zarr_array;

enum {
    ZARR_CODEC_BLOSC_LZ4 = 0,
    ZARR_CODEC_NONE = 1,
    ZARR_CODEC_ZSTD = 2,        /* Needs ZARR_USE_ZSTD. */
    ZARR_CODEC_GZIP = 3,        /* Needs ZARR_USE_ZLIB. */
    ZARR_CODEC_BLOSC_ZSTD = 4,  /* Needs ZARR_USE_ZSTD. */
    ZARR_CODEC_BLOSC_LZ4HC = 5, /* Without ZARR_USE_LZ4 it compresses as plain LZ4. */
    ZARR_CODEC_BLOSC_ZLIB = 6,  /* Needs ZARR_USE_ZLIB. */
    ZARR_CODEC_ZLIB = 7,        /* Needs ZARR_USE_ZLIB. In v3 it is numcodecs.zlib, which not every reader has. */
    ZARR_CODEC_LZ4 = 8          /* In v3 it is numcodecs.lz4, which not every reader has. */
};
enum { ZARR_SHUFFLE_BYTES = 0, ZARR_SHUFFLE_NONE = 1, ZARR_SHUFFLE_BITS = 2 };
enum {
    ZARR_FAIL_IF_EXISTS = 0,
    ZARR_OPEN_EXISTING = 1, /* Of processes that race, one creates the node and all get that one. */
    ZARR_OVERWRITE = 2,     /* Deletes the array or group at that path first, as zarr_delete does. */
    ZARR_OPEN_ANY_SHAPE = 3 /* ZARR_OPEN_EXISTING for an array whose other axes are resized too. */
};

typedef struct zarr_array_desc {
    uint32_t dtype;
    uint32_t rank;
    uint64_t shape[ZARR_MAX_RANK];
    uint64_t chunks[ZARR_MAX_RANK];  /* All 0: chosen from the shape; a length of 0 is taken to grow. */
    uint64_t shards[ZARR_MAX_RANK];  /* All 0: none. Otherwise multiples of `chunks`. v3 only. */
    const char *dims[ZARR_MAX_RANK]; /* Dimension names, which xarray needs. In v2, all or none. */
    const void *fill;                /* One value. NULL: zero or empty, which v2 declares as no fill value. */
    size_t fill_size;                /* In bytes, for a string too. */
    const char *attributes;          /* A JSON object. NULL: none. */
    uint32_t if_exists;
    uint32_t format;       /* 2 or 3. 0: the enclosing group's, or else 3. Other readers list only that one. */
    uint32_t codec;        /* A ZARR_CODEC_ value. */
    int32_t level;         /* The compression level. 0: the codec's default. */
    uint32_t shuffle;      /* For Blosc: a ZARR_SHUFFLE_ value. */
    uint32_t block_size;   /* For Blosc: the bytes in a block, the least that a read decodes. 0: automatic. */
    char separator;        /* In chunk keys: '/' or '.'. 0: the usual one of the key encoding. */
    bool v2_keys;          /* In v3: keys such as "0.1" rather than "c/0/1". */
    bool checksum;         /* Ends each chunk with a CRC32C. v3 only. */
    bool big_endian;       /* On disk. */
    bool order_f;          /* On disk, the first axis varies fastest. */
    bool index_first;      /* A shard's index comes before its chunks. */
    const char *fill_json; /* In place of `fill`: the value as v3 metadata spells it, such as "\"NaN\"". */
    /* In place of the fields from `codec` to `block_size`, and in v3 of `checksum` to `order_f`: a JSON list of v3
     * codecs for each chunk, or a v2 compressor object. This is how extra codecs, transposes and nested shards are
     * asked for. */
    const char *codecs_json;
    /* In place of everything but `if_exists`: a whole zarr.json or .zarray, stored as it is. */
    const char *metadata_json;
    const zarr_options *options; /* Of this call, or NULL. */
    size_t value_size;     /* In bytes: for ZARR_FIXED_BYTES, ZARR_FIXED_UTF32 (4 for each character) and ZARR_RAW. */
    const char *time_unit; /* For the two times, as NumPy spells it: "s", "ns", "D", "10ms". */
    const zarr_field *fields; /* For ZARR_RECORD. */
    size_t field_count;
    /* A JSON list of filters, which come before the other codecs: v3's array-to-array codecs, or v2's filters. */
    const char *filters_json;
    /* A rectilinear grid, as the JSON list of its chunk_shapes: "[[31, 28, [31, 2]], 100]". An axis is a list of
     * lengths and [length, count] runs, or one length. The last length repeats as the array grows. Its cells are chunks
     * or, if `chunks` is set, shards of those. v3 only. */
    const char *grid_json;
} zarr_array_desc;

#ifndef ZARR_NO_WRITE
/* Creates an array, and the groups above it. `array` may be NULL if no handle is wanted.
 * Returns ZARR_ERR_EXISTS if a node is in the way; with ZARR_OPEN_EXISTING, only if that is not an array of this
 * data type and rank, with the described lengths after the first. There 0 matches any length. A description
 * that is refused changes nothing. Files that the array would take for its chunks or attributes are ZARR_ERR_EXISTS
 * too, unless an interrupted change left them; ZARR_OVERWRITE removes them. */
ZARR_API zarr_status zarr_array_create(zarr_array **array, zarr_store *store, const char *path,
                                       const zarr_array_desc *desc, zarr_error *error);
#endif

/* Opens a v3 or v2 array; if both are there, v3 wins. Returns ZARR_ERR_NOT_FOUND, ZARR_ERR_TYPE for a group,
 * ZARR_ERR_METADATA or ZARR_ERR_UNSUPPORTED, and then sets `*array` to NULL. */
ZARR_API zarr_status zarr_array_open(zarr_array **array, zarr_store *store, const char *path,
                                     const zarr_options *options, zarr_error *error);

/* Frees the handle. It holds nothing unwritten, so this cannot fail. NULL is allowed. */
ZARR_API void zarr_array_close(zarr_array *array);

/* Takes up the shape that is stored now. Otherwise a handle's shape moves only with its own appends and resizes.
 * Returns ZARR_ERR_STALE if the array was deleted, or replaced by one of another layout: open it again. */
ZARR_API zarr_status zarr_refresh(zarr_array *array, const zarr_options *options, zarr_error *error);

/* Its pointers belong to the array. */
typedef struct zarr_array_info {
    const char *path;
    uint32_t format;
    uint32_t dtype;
    uint32_t rank;
    size_t value_size; /* 0 for a variable-length type. */
    uint64_t shape[ZARR_MAX_RANK];
    uint64_t chunks[ZARR_MAX_RANK];  /* The first chunk's shape; with shards, that of the chunks inside them. */
    uint64_t shards[ZARR_MAX_RANK];  /* The first shard's shape; all 0 without shards. */
    const char *dims[ZARR_MAX_RANK]; /* NULL where an axis has no name. */
    const void *fill;                /* What an absent chunk reads as. */
    size_t fill_size;
    bool has_fill;            /* False for v2's null, or a number for strings. Those read as zeros, times as NaT. */
    bool rectilinear;         /* The stored objects differ in shape; see zarr_array_object_at. */
    const char *time_unit;    /* NULL unless the type is one of the two times. */
    const zarr_field *fields; /* NULL unless the type is ZARR_RECORD. */
    size_t field_count;
} zarr_array_info;

/* Describes the array, in the handle's shape. Cannot fail. */
ZARR_API void zarr_array_get_info(const zarr_array *array, zarr_array_info *info);

/* The handle's length along one axis; 0 if there is no such axis. */
ZARR_API uint64_t zarr_array_length(const zarr_array *array, uint32_t axis);

enum { ZARR_TO_READ = 1, ZARR_TO_WRITE = 2 };

/* The most working memory that one call on this array takes from the allocator: zarr_read and zarr_refresh, or with
 * ZARR_TO_WRITE also zarr_write and zarr_append. A zarr_pool whose largest_free is this much suffices, for metadata of
 * the present size. Another library's Blosc blocks count as large as the store's max_block_bytes, or else as a whole
 * chunk. Returns UINT64_MAX where the data decides: for variable-length values, rectilinear grids, and extra codecs
 * that have no get_bounds. The cache comes on top, and so does the metadata of the groups above an append, unless
 * defer_consolidated is set. */
ZARR_API uint64_t zarr_array_memory(const zarr_array *array, uint32_t purpose, const zarr_options *options);

/* Writes the codecs' names in encoding order, such as "bytes, blosc(lz4)", as snprintf would: cut to `capacity`,
 * and returning the full length. The text is for people; zarr_node_metadata has the exact settings. */
ZARR_API size_t zarr_array_describe_codecs(const zarr_array *array, char *out, size_t capacity);

#endif
