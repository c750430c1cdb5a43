/* The description of an array: its memory, and the parts that v3 and v2 spell alike. */
#include "format.h"

typedef union zarri_link {
    void *next;
    uint64_t aligned;
} zarri_link;

ZARRI_PRIVATE void *zarri_meta_allocate(zarri_call *call, zarri_meta *meta, uint64_t size) {
    zarri_link *link = (zarri_link *)zarri_allocate_zeroed(call, zarri_add(size, sizeof *link), meta->lasting);
    if (link == NULL) return NULL;
    link->next = meta->allocations;
    meta->allocations = link;
    meta->allocated += (size_t)size + sizeof *link + ZARRI_ALLOCATION_OVERHEAD;
    return link + 1;
}

ZARRI_PRIVATE void zarri_meta_free(const zarr_allocator *allocator, zarri_meta *meta) {
    while (meta->allocations != NULL) {
        zarri_link *link = (zarri_link *)meta->allocations;
        meta->allocations = link->next;
        zarri_release(allocator, link);
    }
}

ZARRI_PRIVATE zarr_status zarri_meta_copy_string(zarri_call *call, zarri_meta *meta, const char *string,
                                                 zarri_bytes *copy) {
    const size_t capacity = (size_t)(zarri_json_end(string) - string);
    char *data = (char *)zarri_meta_allocate(call, meta, capacity);
    if (data == NULL) return ZARR_ERR_MEMORY;
    zarri_text text = zarri_text_over(data, capacity);
    zarri_json_unescape(&text, string);
    *copy = zarri_bytes_of(data, text.size);
    return ZARR_OK;
}

#if ZARRI_MORE_CHECKS
/* R writes a list of one number as that number. */
static bool zarri_is_bare_length(const char *json) {
    return json != NULL && *json >= '0' && *json <= '9';
}
#else
#define zarri_is_bare_length(json) false
#endif

ZARRI_PRIVATE zarr_status zarri_parse_lengths(zarri_call *call, const char *what, const char *list, uint32_t rank,
                                              uint64_t *lengths) {
    const char *length = zarri_json_first(list);
    uint32_t axis = 0;
    if (rank == 1 && zarri_is_bare_length(list) && zarri_json_unsigned(list, ZARRI_MAX_LENGTH, lengths)) return ZARR_OK;
    for (; axis < rank && zarri_json_unsigned(length, ZARRI_MAX_LENGTH, &lengths[axis]); axis++)
        length = zarri_json_next(length);
    if (zarri_json_opens(list, '[') && axis == rank && length == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, list, "expected a number from 0 to 2^63-1 for each axis");
}

ZARRI_PRIVATE zarr_status zarri_parse_chunk_shape(zarri_call *call, zarri_meta *meta, const char *what,
                                                  const char *list) {
    ZARRI_TRY(zarri_parse_lengths(call, what, list, meta->rank, meta->top.shape));
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if (meta->top.shape[axis] != 0) continue;
        if (meta->shape[axis] != 0)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, list, "only an empty axis may have 0");
        meta->chunkless_axes |= 1U << axis;
        meta->top.shape[axis] = 1;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_separator(zarri_call *call, zarri_meta *meta, const char *separator) {
    const int choice = separator != NULL ? zarri_json_choice(separator, ".\0/\0") : meta->prefixed_keys;
    if (choice < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the separator", separator, "expected \"/\" or \".\"");
    meta->separator = choice == 0 ? '.' : '/';
    meta->separator_declared = separator != NULL;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_dims(zarri_call *call, zarri_meta *meta, const char *list) {
    const char *name = zarri_json_first(list);
    if (list == NULL || (*list == '[' && name == NULL)) return ZARR_OK;
    uint32_t axis = 0;
    for (; axis < meta->rank && name != NULL && (*name == '"' || *name == 'n'); axis++, name = zarri_json_next(name)) {
        zarri_bytes copy = ZARR_ZERO_INIT;
        if (*name == '"') ZARRI_TRY(zarri_meta_copy_string(call, meta, name, &copy));
        meta->dims[axis] = (const char *)copy.data;
    }
    if (*list == '[' && axis == meta->rank && name == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "dimension_names", list, "expected a name or null for each axis");
}

ZARRI_PRIVATE zarr_status zarri_level_init(zarri_call *call, zarri_meta *meta, zarri_level *level) {
    level->sides = level->shape = (uint64_t *)zarri_meta_allocate(call, meta, meta->rank * (sizeof(uint64_t) + 1) + 1);
    if (level->shape == NULL) return ZARR_ERR_MEMORY;
    level->order = (uint8_t *)(level->shape + meta->rank);
    for (uint32_t axis = 0; axis <= meta->rank; axis++) level->order[axis] = (uint8_t)axis;
    meta->depth++;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_grow(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                           zarri_codec **codec) {
    zarri_chain *chain = &level->chain;
    if (most > ZARRI_MAX_CODECS || chain->count == ZARRI_MAX_CODECS)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_CODECS, "codecs in a list");
    if (chain->codecs == NULL)
        chain->codecs = (zarri_codec *)zarri_meta_allocate(call, meta, most * sizeof(zarri_codec));
    if (chain->codecs == NULL) return ZARR_ERR_MEMORY;
    *codec = &chain->codecs[chain->count++];
    return ZARR_OK;
}

#if ZARRI_CHAINS
static zarr_status zarri_parse_last_codec(zarri_call *call, const zarri_meta *meta, const zarri_level *level,
                                          zarri_codec *codec, const char *name, const char *settings) {
    const bool gets_values = level->chain.count == 1 && level->inner == NULL && !meta->variable;
    size_t value_size = gets_values ? meta->value_size : 1;
    if (level->chain.count > 1 && codec[-1].filter != NULL) value_size = codec[-1].filter->stored_size;
    /* netCDF, which writes v2, shuffles whole values and gives their size as 0. To numcodecs that is no shuffle. */
    codec->element_size = ZARRI_IS_V2(meta->format) && !meta->variable ? (uint32_t)meta->value_size : 1;
    ZARRI_TRY(zarri_codec_parse(call, codec, name, settings, value_size));
    if (ZARRI_MORE_CODECS || level->inner == NULL) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY takes no codec over a whole shard");
}
#else
static zarr_status zarri_parse_last_codec(zarri_call *call, const zarri_meta *meta, const zarri_level *level,
                                          zarri_codec *codec, const char *name, const char *settings) {
    ZARRI_TRY(zarri_codec_parse(call, codec, name, settings, meta->value_size));
    if (ZARRI_INNER(level) == NULL && (level->chain.count == 1 || zarri_codec_can(codec, ZARRI_IS_TRAILER)))
        return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "ZARR_TINY takes one compressor, and checksums after it");
}
#endif

ZARRI_PRIVATE zarr_status zarri_level_add_codec(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                                const char *name, const char *settings) {
    const zarr_codec *extra = zarri_find_extra_codec(call->store, name);
    zarri_codec *codec;
    ZARRI_TRY(zarri_level_grow(call, meta, level, most, &codec));
    return extra != NULL ? zarri_bind_extra_codec(call, meta, level, extra, settings)
                         : zarri_parse_last_codec(call, meta, level, codec, name, settings);
}

#if ZARRI_SHARDS
ZARRI_PRIVATE const zarri_level *zarri_chunk_level(const zarri_meta *meta) {
    const zarri_level *level = &meta->top;
    while (level->inner != NULL) level = level->inner;
    return level;
}
#endif

static zarr_status zarri_level_measure(zarri_call *call, const zarri_meta *meta, zarri_level *level) {
    const size_t limit = call->store->options.max_chunk_bytes;
    const bool is_shard = ZARRI_INNER(level) != NULL;
    uint64_t size = is_shard ? (size_t)ZARRI_INDEX_ENTRY : meta->value_size;
    for (uint32_t axis = 0; axis < meta->rank; axis++) size = zarri_multiply(size, level->sides[axis]);
    level->size = (size_t)size + (is_shard ? (size_t)ZARRI_CRC_SIZE * level->index_checksums : 0);
    if (!is_shard && zarri_swap_width(meta) == 1) level->big_endian = false;
    if (size <= limit) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "a %s of %llu bytes exceeds max_chunk_bytes, %zu",
                      is_shard ? "shard index" : "chunk", ZARRI_ULL(size), limit);
}

ZARRI_PRIVATE zarr_status zarri_meta_parse(zarri_call *call, zarri_meta *meta, uint32_t format, const char *root) {
    const char *shape = zarri_json_get(root, "shape");
    const size_t rank = zarri_is_bare_length(shape) ? 1 : zarri_json_count(shape);
    if (rank > ZARR_MAX_RANK) return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARR_MAX_RANK, "axes");
    meta->format = format;
    meta->rank = (uint32_t)rank;
    meta->shape = (uint64_t *)zarri_meta_allocate(call, meta, rank * (sizeof *meta->shape + sizeof *meta->dims));
    if (meta->shape == NULL) return ZARR_ERR_MEMORY;
    meta->dims = (const char **)(void *)(meta->shape + rank);
    ZARRI_TRY(zarri_parse_lengths(call, "shape", shape, meta->rank, meta->shape));
    ZARRI_TRY(zarri_level_init(call, meta, &meta->top));
#ifndef ZARR_NO_V2
    if (format == 2) ZARRI_TRY(zarri_parse_v2(call, meta, root));
#endif
    if (format == 3) ZARRI_TRY(zarri_parse_v3(call, meta, root));
    ZARRI_TRY(zarri_parse_fill(call, meta, zarri_json_member(root, "fill_value"), false));
    for (zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level))
        ZARRI_TRY(zarri_level_measure(call, meta, level));
    meta->layout = zarri_hash_layout(meta);
    return zarri_check_filtered_fill(call, meta);
}
