/* Zarr's metadata, v3 and v2, and the one description of an array that both become. */
#ifndef ZARRI_FORMAT_H
#define ZARRI_FORMAT_H
#include "../codecs/filters.h"

#define ZARRI_V3_NAME "zarr.json"
#define ZARRI_V2_ARRAY_NAME ".zarray"
#define ZARRI_V2_GROUP_NAME ".zgroup"
#define ZARRI_V2_ATTRIBUTES_NAME ".zattrs"
#define ZARRI_V2_DIMS "_ARRAY_DIMENSIONS"
#define ZARRI_MAX_LENGTH ((uint64_t)INT64_MAX)

#ifdef ZARR_NO_V2
#define ZARRI_IS_V2(format) ((void)(format), false)
#else
#define ZARRI_IS_V2(format) ((format) == 2)
#endif

#define ZARRI_IS_VARIABLE(meta) (ZARRI_STRINGS && (meta)->variable)

enum { ZARRI_MAX_SHARD_NESTING = 8, ZARRI_MAX_RECORD_NESTING = 16, ZARRI_MAX_SCALAR_MAP = 256, ZARRI_INDEX_ENTRY = 16 };

/* Cells of one length along an axis of a rectilinear grid. */
typedef struct zarri_run {
    uint64_t origin;
    uint64_t first_cell;
    uint64_t length;
} zarri_run;

/* The last run goes on for ever, so an array that we grow keeps its geometry. */
typedef struct zarri_edges {
    zarri_run *runs;
    size_t count;
} zarri_edges;

/* One way of storing a box of values: as a chunk, or as a shard of smaller boxes. Transposes are folded in, so shapes
 * are always in the array's own order of axes. */
typedef struct zarri_level {
    uint64_t *shape;
    uint64_t *sides;   /* How many inner units, or in a chunk values, lie along each axis. */
    size_t size;       /* The bytes of a decoded chunk, or of a shard's index. */
    uint8_t *order;    /* Axes as stored, outermost first. In a shard: the index's, where `rank` is offset or size. */
    zarri_chain chain; /* Applied to the chunk's values, or to the whole shard. */
    struct zarri_level *inner; /* NULL for a chunk. */
    bool big_endian;           /* Of the values, or of the index. */
    bool index_first;
    uint8_t index_checksums;
#if ZARRI_MORE_CODECS
    uint8_t reshaped_rank;
    uint64_t *reshaped; /* What the reshape codec has made of a chunk's shape, or NULL. */
#endif
#if ZARRI_GRIDS
    zarri_edges *grid; /* For each axis, if the units differ in shape. The fields above are then the largest's. */
#endif
} zarri_level;

#if ZARRI_GRIDS
#define ZARRI_GRID(level) ((level)->grid)
#else
#define ZARRI_GRID(level) ((void)(level), (const zarri_edges *)NULL)
#endif
/* The level inside a shard; NULL for a chunk. */
#define ZARRI_INNER(level) (ZARRI_SHARDS ? (level)->inner : NULL)

typedef struct zarri_meta {
    void *allocations; /* A list of everything that the fields below point to. */
    size_t allocated;
    bool lasting; /* For a handle. */
    uint32_t format;
    uint32_t rank;
    uint32_t dtype;
    uint64_t *shape;
    const char **dims;
    size_t value_size; /* In memory: a variable-length value is a zarri_bytes there. */
    zarri_bytes fill;
    bool has_fill;
    bool variable;
    bool prefixed_keys;
    bool separator_declared;
    bool separator_guessed; /* It is not declared, the store could not list, and the first chunk is not nested. */
    char separator;
    uint32_t chunkless_axes; /* A bit for each axis whose chunk length is 0, and which so cannot grow. */
    uint32_t depth;          /* The number of levels. */
    zarri_level top;
    uint64_t layout; /* A hash of all that decoding depends on. */
    zarr_field type; /* All of the data type. */
} zarri_meta;

/* A node's metadata, as stored. */
typedef struct zarri_document {
    char *key;
    char *text; /* NULL if there is no node. */
    size_t size;
    const char *root;
    uint32_t format;
    uint32_t kind;
    struct zarri_catalog *catalogs; /* If only consolidated metadata describes the node: what was read to find it. */
} zarri_document;

#define ZARRI_NO_NODE_HERE "no array or group here (no zarr.json, .zarray or .zgroup)"

/* The keys that make a folder a node, in the order in which they count. */
static const char zarri_node_names[][10] ZARRI_MAYBE_UNUSED = {ZARRI_V3_NAME, ZARRI_V2_ARRAY_NAME, ZARRI_V2_GROUP_NAME};

/* Sets what a document is by which of those names it has. Only its check tells a v3 group from an array. */
ZARRI_INLINE void zarri_document_presume(zarri_document *document, uint32_t name) {
    document->format = name == 0 ? 3 : 2;
    document->kind = name == 2 ? ZARR_NODE_GROUP : ZARR_NODE_ARRAY;
}

/* Gives a document the key `name` below `path`. */
ZARRI_INLINE zarr_status zarri_document_name(zarri_call *call, zarri_document *document, const char *path,
                                             const char *name) {
    zarri_release(call->allocator, document->key);
    call->blamed = path;
    document->key = zarri_join(call, path, name);
    if (document->key == NULL) return ZARR_ERR_MEMORY;
    call->blamed = document->key;
    return ZARR_OK;
}

/* For a type that needs no more than its number. */
ZARRI_PRIVATE void zarri_meta_set_dtype(zarri_meta *meta, uint32_t dtype);
/* Reads the data type as meta->format spells it. */
ZARRI_PRIVATE zarr_status zarri_parse_dtype(zarri_call *call, zarri_meta *meta, const char *dtype);
/* The size of the parts of a value whose bytes change places with the byte order. */
ZARRI_PRIVATE size_t zarri_swap_width(const zarri_meta *meta);

/* Fills `*meta`, which starts zeroed but for `lasting`. Free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_meta_parse(zarri_call *call, zarri_meta *meta, uint32_t format, const char *root);
ZARRI_PRIVATE uint64_t zarri_hash_layout(const zarri_meta *meta);
ZARRI_PRIVATE void zarri_meta_free(const zarr_allocator *allocator, zarri_meta *meta);
/* Zeroed memory that lives as long as `meta`. */
ZARRI_PRIVATE void *zarri_meta_allocate(zarri_call *call, zarri_meta *meta, uint64_t size);
/* Copies a JSON string's text. */
ZARRI_PRIVATE zarr_status zarri_meta_copy_string(zarri_call *call, zarri_meta *meta, const char *string,
                                                 zarri_bytes *copy);
ZARRI_PRIVATE zarr_status zarri_parse_lengths(zarri_call *call, const char *what, const char *list, uint32_t rank,
                                              uint64_t *lengths);
ZARRI_PRIVATE zarr_status zarri_parse_chunk_shape(zarri_call *call, zarri_meta *meta, const char *what,
                                                  const char *list);
ZARRI_PRIVATE zarr_status zarri_parse_separator(zarri_call *call, zarri_meta *meta, const char *separator);
ZARRI_PRIVATE zarr_status zarri_parse_dims(zarri_call *call, zarri_meta *meta, const char *list);
/* A caller's value `must_fit` its type. Other writers store floats that do not, and mean an infinity. */
ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value, bool must_fit);
/* Gives a level room for its shape and order, and the order of C. */
ZARRI_PRIVATE zarr_status zarri_level_init(zarri_call *call, zarri_meta *meta, zarri_level *level);
/* Adds an empty codec to a level, which has no more than `most`. */
ZARRI_PRIVATE zarr_status zarri_level_grow(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                           zarri_codec **codec);
/* The same with a bytes-to-bytes codec. */
ZARRI_PRIVATE zarr_status zarri_level_add_codec(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                                const char *name, const char *settings);
#if ZARRI_SHARDS
ZARRI_PRIVATE const zarri_level *zarri_chunk_level(const zarri_meta *meta);
#else
ZARRI_INLINE const zarri_level *zarri_chunk_level(const zarri_meta *meta) {
    return &meta->top;
}
#endif

#if ZARRI_MORE_CODECS
/* The codec of the store's options that `name` names, or NULL. */
/* Fills in the shape that a level's next codec gets, after its transposes and reshapes so far. Returns its rank. */
ZARRI_PRIVATE uint32_t zarri_get_coded_shape(const zarri_meta *meta, const zarri_level *level, uint64_t *sides);
ZARRI_PRIVATE zarr_status zarri_parse_reshape(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                              const char *settings);
/* `order` has each of the reshaped axes once. */
ZARRI_PRIVATE zarr_status zarri_transpose_reshaped(zarri_call *call, const zarri_meta *meta, zarri_level *level,
                                                   const uint8_t *order);
ZARRI_PRIVATE const zarr_codec *zarri_find_extra_codec(const zarr_store *store, const char *name);
/* Makes that the last codec of a level, which is still empty. */
ZARRI_PRIVATE zarr_status zarri_bind_extra_codec(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const zarr_codec *callbacks, const char *settings);
#else
#define zarri_find_extra_codec(store, name) ((const zarr_codec *)NULL)
#define zarri_bind_extra_codec(call, meta, level, callbacks, settings) ZARR_OK
#endif

/* Reads a type as NumPy or, if `v3`, as v3 spells it. */
ZARRI_PRIVATE zarr_status zarri_parse_type(zarri_call *call, zarri_meta *meta, const char *json, bool v3,
                                           zarr_field *type);

#if ZARRI_FILTERS
/* The ZARRI_ number of the filter that `name` names, or -1. */
ZARRI_PRIVATE int zarri_filter_named(const char *name);
/* Adds a filter to a level. v3's own packbits is one too. */
ZARRI_PRIVATE zarr_status zarri_level_add_filter(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const char *name, const char *settings);
/* Once a chunk's byte order is known, hands that to its last filter, or adds the one that records need. */
ZARRI_PRIVATE zarr_status zarri_level_fix_byte_order(zarri_call *call, zarri_meta *meta, zarri_level *level);
/* cast_value must give the fill value back. */
ZARRI_PRIVATE zarr_status zarri_check_filtered_fill(zarri_call *call, const zarri_meta *meta);
/* Puts a value into the byte order that the chunk's first filter takes. */
ZARRI_PRIVATE void zarri_value_for_filters(const zarri_meta *meta, uint8_t *out, const uint8_t *value);
/* That filter, or NULL. */
ZARRI_PRIVATE const zarri_filter *zarri_first_filter(const zarri_meta *meta);
#else
#define zarri_filter_named(name) (-1)
#define zarri_level_add_filter(call, meta, level, name, settings) ZARR_ERR_UNSUPPORTED
#define zarri_check_filtered_fill(call, meta) ZARR_OK
#define zarri_first_filter(meta) ((void)(meta), (const zarri_filter *)NULL)

ZARRI_INLINE zarr_status zarri_level_fix_byte_order(zarri_call *call, const zarri_meta *meta,
                                                    const zarri_level *level) {
    if (!zarri_is_record(meta->dtype) || !zarri_differs_on_disk(&meta->type, level->big_endian)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "a record in the other byte order needs ZARR_WITH_FILTERS");
}
#endif

#if ZARRI_GRIDS
ZARRI_PRIVATE zarr_status zarri_parse_grid(zarri_call *call, zarri_meta *meta, const char *settings);
/* An entry of chunk_shapes is a length, or a list of a length and how often it repeats. */
ZARRI_PRIVATE bool zarri_parse_run(const char *entry, uint64_t *length, uint64_t *count);
/* Whether `length` divides every cell of a rectilinear grid along the axis. */
ZARRI_PRIVATE bool zarri_divides_cells(const zarri_level *level, uint32_t axis, uint64_t length);
/* Where the cell numbered `cell` starts along an axis, and how long it is. */
ZARRI_PRIVATE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length);
ZARRI_PRIVATE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position);
#else
#define zarri_divides_cells(level, axis, length) true
#define zarri_parse_grid(call, meta, settings) ZARR_OK

ZARRI_INLINE uint64_t zarri_cell_origin(const zarri_level *level, uint32_t axis, uint64_t cell, uint64_t *length) {
    return zarri_multiply(cell, *length = level->shape[axis]);
}

ZARRI_INLINE uint64_t zarri_cell_at(const zarri_level *level, uint32_t axis, uint64_t position) {
    return zarri_divide(position, level->shape[axis]);
}
#endif

ZARRI_PRIVATE zarr_status zarri_parse_v3(zarri_call *call, zarri_meta *meta, const char *root);
ZARRI_PRIVATE zarr_status zarri_parse_v3_codecs(zarri_call *call, zarri_meta *meta, const char *list);
/* Refuses a member that is not among `known` and does not say that it may be ignored. */
ZARRI_PRIVATE zarr_status zarri_check_v3_members(zarri_call *call, const char *root, const char *known);
/* The name and the settings of an extension, which is an object or a bare name. */
ZARRI_PRIVATE const char *zarri_extension(const char *extension, const char **settings);
#ifndef ZARR_NO_V2
ZARRI_PRIVATE zarr_status zarri_parse_v2(zarri_call *call, zarri_meta *meta, const char *root);
/* Takes up what v2 keeps outside .zarray: the dimension names, and a separator that is not declared. */
ZARRI_PRIVATE zarr_status zarri_complete_v2(zarri_call *call, zarri_meta *meta, const char *path);
#else
#define zarri_complete_v2(call, meta, path) ZARR_OK
#endif

/* Loads the key `name` below `path` into a document that holds no text yet. */
ZARRI_PRIVATE zarr_status zarri_document_load(zarri_call *call, zarri_document *document, const char *path,
                                              const char *name);
/* Loads whichever metadata is at `path`, unchecked. Free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_document_find(zarri_call *call, zarri_document *document, const char *path);
/* Checks its syntax and version, and finds its kind. Without a node: ZARR_ERR_NOT_FOUND. */
ZARRI_PRIVATE zarr_status zarri_document_check(zarri_call *call, zarri_document *document);
/* Both, also for a node that only consolidated metadata describes. Unless `kind` is 0, it must be of that kind. */
ZARRI_PRIVATE zarr_status zarri_document_open(zarri_call *call, zarri_document *document, const char *path,
                                              uint32_t kind);
ZARRI_PRIVATE void zarri_document_free(zarri_call *call, zarri_document *document);
/* Whether the start of a large zarr.json shows a group with consolidated metadata, which then need not be loaded. */
ZARRI_PRIVATE zarr_status zarri_glance_at_group(zarri_call *call, const char *path, bool *is_group);
/* Loads v2's .zattrs as a document, whose root is NULL if there is none. */
ZARRI_PRIVATE zarr_status zarri_document_open_attributes(zarri_call *call, zarri_document *document, const char *path);

/* Gives `path` without needless slashes, in new memory. `creating` refuses the names that no node can have,
 * and without ZARRI_MORE_CHECKS those of zarri_check_new_name too. */
ZARRI_PRIVATE zarr_status zarri_clean_path(zarri_call *call, const char *path, bool creating, char **clean);
/* Counts the names in a clean path. */
ZARRI_PRIVATE size_t zarri_path_depth(const char *path);
ZARRI_PRIVATE zarr_status zarri_check_group_depth(zarri_call *call, size_t depth);
ZARRI_PRIVATE size_t zarri_key_capacity(const zarri_meta *meta, const char *path);
ZARRI_PRIVATE void zarri_chunk_key(zarri_text *key, const zarri_meta *meta, const char *path, const uint64_t *cell);
/* Whether `name` is a chunk's key within its array, and if so of which cell. */
ZARRI_PRIVATE bool zarri_parse_chunk_key(const zarri_meta *meta, const char *name, uint64_t *cell);
/* Whether it has the form of one, with so many parts between separators; 0 is any number. */
ZARRI_PRIVATE bool zarri_is_chunk_key(const char *name, bool prefixed, char separator, uint32_t parts);
ZARRI_PRIVATE bool zarri_is_metadata_name(const char *name, size_t size);
/* What macOS and unfinished copies leave in a group. Listings skip it unless it is a sound node. */
ZARRI_PRIVATE bool zarri_is_scratch_name(const char *name, size_t size);
/* Fails if the path's last name is one that other writers may give a node, but that would trouble some readers. */
ZARRI_PRIVATE zarr_status zarri_check_new_name(zarri_call *call, const char *path);
/* Cuts the last name off a clean path. Returns false if it was the root's. */
ZARRI_PRIVATE bool zarri_go_up(char *path);

#ifndef ZARR_NO_WRITE
/* Writes the metadata for `desc`, and for v2 its attributes, into new memory. `*attributes` may stay NULL. */
ZARRI_PRIVATE zarr_status zarri_describe(zarri_call *call, const zarr_array_desc *desc, uint32_t format,
                                         char **metadata, char **attributes);
#if ZARRI_FILTERS
/* Writes the elements of a caller's checked list, which may be NULL. */
ZARRI_PRIVATE void zarri_add_v3_codecs(zarri_text *text, const char *list, const char *after_last);
/* Refuses a caller's filter that leaves out a type which we could infer, but numcodecs cannot. */
ZARRI_PRIVATE zarr_status zarri_check_filter_types(zarri_call *call, const char *list, uint32_t format);
#else
#define zarri_check_filter_types(call, list, format) ZARR_OK
#endif
ZARRI_PRIVATE zarr_status zarri_check_desc(zarri_call *call, const zarr_array_desc *desc, uint32_t format);
ZARRI_PRIVATE void zarri_choose_chunks(const zarr_array_desc *desc, const zarri_meta *meta, uint64_t *chunks);
ZARRI_PRIVATE bool zarri_any_length(const uint64_t *lengths, uint32_t rank);
/* For a description that zarri_check_desc has passed. */
#define zarri_desc_has_shards(desc) (ZARRI_SHARDS && zarri_any_length((desc)->shards, (desc)->rank))
#define zarri_desc_has_grid(desc) (ZARRI_GRIDS && (desc)->grid_json != NULL)
#define zarri_desc_has_filters(desc) (ZARRI_FILTERS && (desc)->filters_json != NULL)
ZARRI_PRIVATE void zarri_add_fill(zarri_text *text, const zarri_meta *meta);
ZARRI_PRIVATE zarr_field zarri_type_of_desc(const zarr_array_desc *desc);
/* Checks a caller's type. */
ZARRI_PRIVATE zarr_status zarri_check_type(zarri_call *call, const zarr_field *type, uint32_t format, unsigned depth);
ZARRI_PRIVATE void zarri_add_type(zarri_text *text, const zarr_field *type, uint32_t format, bool big_endian);
/* Returns the document with another shape. */
ZARRI_PRIVATE char *zarri_with_shape(zarri_call *call, const char *root, const uint64_t *shape, uint32_t rank);
#endif

#endif
