/* Turns v3's lists of codecs into levels. A list is transposes and filters, then one codec that makes bytes, then the
 * others. */
#include "format.h"

enum { ZARRI_BYTES, ZARRI_ENDIAN, ZARRI_VLEN_UTF8, ZARRI_VLEN_BYTES };
static const char zarri_serialisers[] = "bytes\0endian\0vlen-utf8\0vlen-bytes\0";

static zarr_status zarri_parse_transpose(zarri_call *call, const char *list, uint8_t *order, uint32_t rank) {
    const int letter = zarri_json_choice(list, "C\0F\0");
    const char *element = zarri_json_first(list);
    uint8_t old[ZARR_MAX_RANK + 1];
    uint32_t i = 0;
    memcpy(old, order, rank);
    for (; i < rank; i++, element = zarri_json_next(element)) {
        uint64_t axis = letter == 0 ? i : rank - 1 - i;
        if ((letter < 0 && !zarri_json_unsigned(element, rank - 1, &axis)) || old[axis] == UINT8_MAX) break;
        order[i] = old[axis];
        old[axis] = UINT8_MAX;
    }
    if (i == rank && element == NULL) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a transpose's order", list, "expected each axis once");
}

/* Applies the transposes at the start of `list`, and finds the codec after them. */
static zarr_status zarri_parse_transposes(zarri_call *call, const char *list, uint8_t *order, uint32_t rank,
                                          const char **rest) {
    const char *settings;
    if (!zarri_json_opens(list, '['))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "codecs", list, "expected a list");
    for (*rest = zarri_json_first(list); zarri_json_is(zarri_extension(*rest, &settings), "transpose");
         *rest = zarri_json_next(*rest))
        ZARRI_TRY(zarri_parse_transpose(call, zarri_json_get(settings, "order"), order, rank));
    return ZARR_OK;
}

/* Reads a setting that is the first of two words unless it says otherwise. */
static zarr_status zarri_parse_either(zarri_call *call, const char *settings, const char *what, const char *words,
                                      bool *second) {
    const char *value = zarri_json_get(settings, what);
    const int choice = value != NULL ? zarri_json_choice(value, words) : 0;
    *second = choice == 1;
    return choice >= 0 ? ZARR_OK : ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, what, value, "that is not valid");
}

#if ZARRI_SHARDS
#define zarri_is_shard_codec(name) zarri_json_is(name, "sharding_indexed")

static zarr_status zarri_parse_index(zarri_call *call, uint32_t rank, zarri_level *level, const char *shard_settings) {
    const char *list = zarri_json_get(shard_settings, "index_codecs"), *codec, *settings;
    ZARRI_TRY(zarri_parse_either(call, shard_settings, "index_location", "end\0start\0", &level->index_first));
    ZARRI_TRY(zarri_parse_transposes(call, list, level->order, rank + 1, &codec));
    if (zarri_json_choice(zarri_extension(codec, &settings), "bytes\0endian\0") >= 0) {
        ZARRI_TRY(zarri_parse_either(call, settings, "endian", "little\0big\0", &level->big_endian));
        for (codec = zarri_json_next(codec);
             zarri_json_is(zarri_extension(codec, &settings), "crc32c") && level->index_checksums < ZARRI_MAX_CODECS;
             codec = zarri_json_next(codec))
            level->index_checksums++;
        if (codec == NULL) return ZARR_OK;
    }
    return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "index_codecs", list, "expected bytes, then crc32c or nothing");
}

/* Sets `*codecs` to the inner list. The filters so far move down to the chunks. */
static zarr_status zarri_parse_shard(zarri_call *call, zarri_meta *meta, zarri_level *level, const char *settings,
                                     const char **codecs) {
    if (meta->depth > ZARRI_MAX_SHARD_NESTING)
        return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_SHARD_NESTING, "nested shards");
    zarri_level *inner = level->inner = (zarri_level *)zarri_meta_allocate(call, meta, sizeof *inner);
    if (inner == NULL) return ZARR_ERR_MEMORY;
    ZARRI_TRY(zarri_level_init(call, meta, inner));
    memcpy(inner->order, level->order, meta->rank);
    inner->chain = level->chain;
    memset(&level->chain, 0, sizeof level->chain);
    *codecs = zarri_json_get(settings, "codecs");
    const char *list = zarri_json_get(settings, "chunk_shape");
    uint64_t *sides = level->sides = (uint64_t *)zarri_meta_allocate(call, meta, meta->rank * sizeof *sides);
    if (sides == NULL) return ZARR_ERR_MEMORY;
    ZARRI_TRY(zarri_parse_lengths(call, "chunk_shape", list, meta->rank, sides));
    for (uint32_t i = 0; i < meta->rank; i++) inner->shape[level->order[i]] = sides[i];
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if ((meta->chunkless_axes >> axis & 1) != 0) inner->shape[axis] = 1;
        sides[axis] = inner->shape[axis] != 0 ? zarri_divide(level->shape[axis], inner->shape[axis]) : 0;
        if (sides[axis] * inner->shape[axis] != level->shape[axis] ||
            !zarri_divides_cells(level, axis, inner->shape[axis]))
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "chunk_shape", list, "it must divide the shard's shape");
    }
    return zarri_parse_index(call, meta->rank, level, settings);
}
#else
/* It is then refused like any other codec that the build lacks. */
#define zarri_is_shard_codec(name) false
#define zarri_parse_shard(call, meta, level, settings, codecs) ZARR_ERR_UNSUPPORTED
#endif

#if ZARRI_FILTERS
/* Transposes and shards are folded in ahead of all filters, which changes nothing for those that treat each value by
 * itself. */
static zarr_status zarri_check_reordering(zarri_call *call, const zarri_level *level, const char *name) {
    for (size_t i = 0; i < level->chain.count; i++)
        if (level->chain.codecs[i].filter->id >= ZARRI_DELTA)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec after delta or packbits", name,
                                   "that is not supported");
    return ZARR_OK;
}

#if ZARRI_MORE_CODECS
#define zarri_is_reshape_codec(name) zarri_json_is(name, "reshape")
#define zarri_is_reshaped(level) ((level)->reshaped != NULL)

static zarr_status zarri_reorder_reshaped(zarri_call *call, const zarri_meta *meta, zarri_level *level, bool transposes,
                                          const char *settings) {
    uint8_t order[ZARR_MAX_RANK];
    if (!transposes)
        return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "a reshape is supported inside a shard, but not before one");
    for (uint8_t i = 0; i < level->reshaped_rank; i++) order[i] = i;
    ZARRI_TRY(zarri_parse_transpose(call, zarri_json_get(settings, "order"), order, level->reshaped_rank));
    return zarri_transpose_reshaped(call, meta, level, order);
}
#else
#define zarri_is_reshape_codec(name) false
#define zarri_is_reshaped(level) false
#define zarri_parse_reshape(call, meta, level, settings) ZARR_OK
#define zarri_reorder_reshaped(call, meta, level, transposes, settings) ZARR_OK
#endif

/* Takes the filters from `*codec` on, and the transposes and reshapes among them. */
static zarr_status zarri_parse_filters(zarri_call *call, zarri_meta *meta, zarri_level *level, const char **codec) {
    for (const char *settings;; *codec = zarri_json_next(*codec)) {
        const char *name = zarri_extension(*codec, &settings);
        const bool transposes = zarri_json_is(name, "transpose");
        const bool reorders = transposes || zarri_json_is(name, "sharding_indexed");
        if (reorders) ZARRI_TRY(zarri_check_reordering(call, level, name));
        if (zarri_is_reshape_codec(name)) ZARRI_TRY(zarri_parse_reshape(call, meta, level, settings));
        else if (reorders && zarri_is_reshaped(level))
            ZARRI_TRY(zarri_reorder_reshaped(call, meta, level, transposes, settings));
        else if (transposes)
            ZARRI_TRY(zarri_parse_transpose(call, zarri_json_get(settings, "order"), level->order, meta->rank));
        else if (zarri_filter_named(name) < 0 || zarri_json_is(name, "packbits")) return ZARR_OK;
        else ZARRI_TRY(zarri_level_add_filter(call, meta, level, name, settings));
    }
}
#else
#define zarri_parse_filters(call, meta, level, codec) ZARR_OK
#endif

static bool zarri_encodes_arrays(const zarr_codec *extra) {
    return extra != NULL && extra->encodes_arrays;
}

/* Reports what stands where the codec that makes bytes should. */
static zarr_status zarri_bad_serialiser(zarri_call *call, const zarri_meta *meta, const char *name,
                                        const char *settings, bool is_known) {
    zarri_codec misplaced = ZARR_ZERO_INIT;
    if (name != NULL && !is_known && zarri_find_extra_codec(call->store, name) == NULL)
        ZARRI_TRY(zarri_codec_parse(call, &misplaced, name, settings, 1));
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "the codec that makes bytes", name,
                           ZARRI_IS_VARIABLE(meta) ? "expected vlen-utf8 or vlen-bytes" : "expected bytes");
}

/* Reads the codec that makes a chunk's bytes. `most` counts the codecs after it. */
static zarr_status zarri_parse_serialiser(zarri_call *call, zarri_meta *meta, zarri_level *level, size_t most,
                                          const char *name, const char *settings) {
    const int serialiser = zarri_json_choice(name, zarri_serialisers);
    if (zarri_filter_named(name) == ZARRI_PACKBITS) return zarri_level_add_filter(call, meta, level, name, settings);
    if (serialiser < 0 && zarri_encodes_arrays(zarri_find_extra_codec(call->store, name))) {
        level->big_endian = zarri_host_is_big_endian();
        ZARRI_TRY(zarri_level_fix_byte_order(call, meta, level));
        return zarri_level_add_codec(call, meta, level, most + 1, name, settings);
    }
    if (serialiser < 0 || (serialiser >= ZARRI_VLEN_UTF8) != ZARRI_IS_VARIABLE(meta))
        return zarri_bad_serialiser(call, meta, name, settings, serialiser >= 0);
    ZARRI_TRY(zarri_parse_either(call, settings, "endian", "little\0big\0", &level->big_endian));
    return zarri_level_fix_byte_order(call, meta, level);
}

/* Fills one level. For a shard, `*list` becomes the inner list. */
static zarr_status zarri_parse_level(zarri_call *call, zarri_meta *meta, zarri_level *level, const char **list) {
    const char *codec, *settings;
    size_t most = 0;
    ZARRI_TRY(zarri_parse_transposes(call, *list, level->order, meta->rank, &codec));
    ZARRI_TRY(zarri_parse_filters(call, meta, level, &codec));
    for (const char *later = zarri_json_next(codec); later != NULL; later = zarri_json_next(later)) most++;
    const char *name = zarri_extension(codec, &settings);
    if (zarri_is_shard_codec(name)) ZARRI_TRY(zarri_parse_shard(call, meta, level, settings, list));
    else ZARRI_TRY(zarri_parse_serialiser(call, meta, level, most, name, settings));
    while ((codec = zarri_json_next(codec)) != NULL) {
        name = zarri_extension(codec, &settings);
        if (zarri_json_choice(name, zarri_serialisers) >= 0 || zarri_json_is(name, "transpose") ||
            zarri_is_shard_codec(name) || zarri_filter_named(name) >= 0)
            return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "a codec", name, "it comes after the one that makes bytes");
        ZARRI_TRY(zarri_level_add_codec(call, meta, level, most, name, settings));
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_parse_v3_codecs(zarri_call *call, zarri_meta *meta, const char *list) {
    for (zarri_level *level = &meta->top; level != NULL; level = ZARRI_INNER(level))
        ZARRI_TRY(zarri_parse_level(call, meta, level, &list));
    return ZARR_OK;
}
