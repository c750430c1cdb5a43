/* Reads the settings of filters. Each takes the type that the one before it makes. */
#include "format.h"
#if ZARRI_FILTERS

typedef struct zarri_new_filter {
    zarri_call *call;
    zarri_meta *meta;
    const char *name;
    const char *settings;
    zarri_filter *filter;
} zarri_new_filter;

ZARRI_PRIVATE int zarri_filter_named(const char *name) {
    const int bare = zarri_json_choice(name, ZARRI_FILTER_NAMES(""));
    return bare >= 0 ? bare : zarri_json_choice(name, ZARRI_FILTER_NAMES("numcodecs."));
}

static zarr_status zarri_bad_setting(const zarri_new_filter *made, const char *what, const char *expected) {
    return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, what, zarri_json_get(made->settings, what), expected);
}

/* `kinds` has NumPy's letters. */
static zarr_status zarri_expect_kinds(const zarri_new_filter *made, const char *kinds) {
    const uint32_t both[] = {made->filter->plain.dtype, made->filter->stored.dtype};
    for (size_t i = 0; i < 2; i++)
        if (strchr(kinds, zarri_dtype_of(both[i])->kind) == NULL)
            return ZARRI_FAIL(made->call, ZARR_ERR_UNSUPPORTED, "the %s filter does not take %s",
                              zarri_filter_kind(made->filter->id)->name, zarr_dtype_name(both[i]));
    return ZARR_OK;
}

/* numcodecs names both types, and views the bytes as the first whatever they were. An absent one changes nothing. */
static zarr_status zarri_read_types(const zarri_new_filter *made, const char *plain_name, const char *stored_name) {
    const char *given[] = {zarri_json_get(made->settings, plain_name), zarri_json_get(made->settings, stored_name)};
    zarri_numeric *types[] = {&made->filter->plain, &made->filter->stored};
    const char *units[] = {NULL, NULL};
    for (size_t i = 0; i < 2; i++) {
        zarr_field type;
        *types[i] = *types[0];
        if (given[i] == NULL) continue;
        ZARRI_TRY(zarri_parse_type(made->call, made->meta, given[i], made->filter->id == ZARRI_CAST_VALUE, &type));
        types[i]->dtype = (uint8_t)type.dtype;
        types[i]->big_endian = type.big_endian;
        units[i] = type.time_unit;
    }
    if (units[0] == NULL || units[1] == NULL || strcmp(units[0], units[1]) == 0) return ZARR_OK;
    return ZARRI_JSON_FAIL(made->call, ZARR_ERR_UNSUPPORTED, stored_name, given[1],
                           "a change of unit is not supported");
}

/* An optional word; the first of `words` is the default. */
static zarr_status zarri_read_word(const zarri_new_filter *made, const char *what, const char *words, uint8_t *choice) {
    const char *word = zarri_json_get(made->settings, what);
    const int found = word != NULL ? zarri_json_choice(word, words) : 0;
    *choice = (uint8_t)found;
    return found >= 0 ? ZARR_OK : zarri_bad_setting(made, what, "that is not valid");
}

static zarr_status zarri_read_finite(const zarri_new_filter *made, const char *what, const char *absent, uint32_t dtype,
                                     double *real, uint64_t *bits) {
    const char *given = zarri_json_get(made->settings, what);
    uint8_t value[8];
    if (!zarri_parse_scalar(given != NULL ? given : absent, dtype, false, value) ||
        !zarri_is_finite(*real = zarri_get_real(zarri_in_memory(dtype), value)))
        return zarri_bad_setting(made, what, "expected a finite number of the values' type");
    *bits = zarri_get_bits(zarri_in_memory(dtype), value);
    return ZARR_OK;
}

static zarr_status zarri_read_scaling(const zarri_new_filter *made, bool optional, uint32_t dtype) {
    zarri_filter *filter = made->filter;
    ZARRI_TRY(zarri_read_finite(made, "offset", optional ? "0" : NULL, dtype, &filter->offset, &filter->whole_offset));
    ZARRI_TRY(zarri_read_finite(made, "scale", optional ? "1" : NULL, dtype, &filter->scale, &filter->whole_scale));
    return filter->scale > 0 || filter->scale < 0 ? ZARR_OK : zarri_bad_setting(made, "scale", "it must not be 0");
}

/* The scale is the least power of two that tells so many decimal digits apart. */
static zarr_status zarri_read_digits(const zarri_new_filter *made) {
    int32_t digits = 0;
    double decimal = 1, binary = 1;
    if (zarri_json_get(made->settings, "digits") == NULL)
        return zarri_bad_setting(made, "digits", "expected a whole number");
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "digits", -300, 300, &digits));
    for (int32_t i = 0; i < ZARRI_MAX(digits, -digits); i++) decimal *= 10;
    while (binary * (digits < 0 ? 2 : 1) < decimal) binary *= 2;
    made->filter->scale = digits < 0 ? 1 / binary : binary;
    return ZARR_OK;
}

static zarr_status zarri_read_keepbits(const zarri_new_filter *made) {
    uint64_t bits;
    if (!zarri_json_unsigned(zarri_json_get(made->settings, "keepbits"), UINT64_MAX, &bits) ||
        (bits == 0 && zarri_is_integer(made->filter->plain.dtype)))
        return zarri_bad_setting(made, "keepbits", "expected a number of bits");
    made->filter->bits = (uint8_t)ZARRI_MIN(bits, 64);
    return ZARR_OK;
}

static zarr_status zarri_read_scalar_map(const zarri_new_filter *made, bool decoding) {
    const char *list = zarri_json_get(zarri_json_get(made->settings, "scalar_map"), decoding ? "decode" : "encode");
    const uint32_t types[] = {made->filter->plain.dtype, made->filter->stored.dtype};
    const size_t count = zarri_json_count(list);
    zarri_scalar_map *map = &made->filter->maps[decoding];
    if (count > ZARRI_MAX_SCALAR_MAP)
        return ZARRI_FAIL(made->call, ZARR_ERR_LIMIT, "more than %d %s", ZARRI_MAX_SCALAR_MAP, "pairs in a scalar_map");
    map->pairs = (uint8_t(*)[2][8])zarri_meta_allocate(made->call, made->meta, count * sizeof *map->pairs);
    if (map->pairs == NULL) return ZARR_ERR_MEMORY;
    for (const char *pair = zarri_json_first(list); map->count < count; pair = zarri_json_next(pair), map->count++) {
        const char *from = zarri_json_first(pair);
        if (*pair != '[' || zarri_json_count(pair) != 2 ||
            !zarri_parse_scalar(from, types[decoding], false, map->pairs[map->count][0]) ||
            !zarri_parse_scalar(zarri_json_next(from), types[!decoding], false, map->pairs[map->count][1]))
            return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, "a pair in scalar_map", pair,
                                   "expected a value of each type");
    }
    return ZARR_OK;
}

/* The filters of v3 reserve all other settings. */
static zarr_status zarri_refuse_others(const zarri_new_filter *made, const char *known) {
    const char *name = zarri_json_opens(made->settings, '{') ? zarri_json_first(made->settings) : NULL;
    for (; name != NULL; name = zarri_json_next(zarri_json_next(name)))
        if (zarri_json_choice(name, known) < 0)
            return ZARRI_JSON_FAIL(made->call, ZARR_ERR_UNSUPPORTED, "a filter's setting", name,
                                   "that is not supported");
    return ZARR_OK;
}

static zarr_status zarri_read_cast_value(const zarri_new_filter *made) {
    zarri_filter *filter = made->filter;
    uint8_t wraps;
    ZARRI_TRY(zarri_refuse_others(made, "id\0data_type\0rounding\0out_of_range\0scalar_map\0"));
    if (zarri_json_get(made->settings, "data_type") == NULL)
        return zarri_bad_setting(made, "data_type", "expected a name");
    ZARRI_TRY(zarri_read_types(made, "", "data_type"));
    ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
    ZARRI_TRY(zarri_read_word(made, "rounding",
                              "nearest-even\0towards-zero\0towards-positive\0towards-negative\0nearest-away\0",
                              &filter->rules.rounding));
    ZARRI_TRY(zarri_read_word(made, "out_of_range", "clamp\0wrap\0", &wraps));
    if (wraps != 0 && !zarri_is_integer(filter->stored.dtype))
        return zarri_bad_setting(made, "out_of_range", "that needs an integer type");
    filter->rules.beyond = wraps != 0 ? ZARRI_WRAP : ZARRI_SPILL;
    filter->checks_range = zarri_json_get(made->settings, "out_of_range") == NULL;
    ZARRI_TRY(zarri_read_scalar_map(made, false));
    return zarri_read_scalar_map(made, true);
}

static zarr_status zarri_read_packbits(const zarri_new_filter *made) {
    zarri_filter *filter = made->filter;
    filter->highest_bit_first = made->meta->format == 2 || !zarri_json_is(made->name, "packbits");
    filter->stored.dtype = ZARR_UINT8;
    if (filter->highest_bit_first) {
        filter->padding = ZARRI_PADDING_BYTE_FIRST;
        filter->bits = 1;
        return zarr_dtype_size(filter->plain.dtype) == 1 ? ZARR_OK : zarri_expect_kinds(made, "b");
    }
    ZARRI_TRY(zarri_refuse_others(made, "first_bit\0last_bit\0padding_encoding\0"));
    ZARRI_TRY(zarri_expect_kinds(made, "biufcMm"));
    const int32_t all = filter->plain.dtype == ZARR_BOOL ? 1 : zarri_dtype_of(filter->plain.dtype)->bits;
    int32_t first = 0, last = all - 1;
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "first_bit", -1, all, &first));
    ZARRI_TRY(zarri_codec_setting(made->call, made->settings, "last_bit", -1, all, &last));
    if (first < 0 || last < first || last >= all)
        return ZARRI_JSON_FAIL(made->call, ZARR_ERR_METADATA, "packbits' configuration", made->settings,
                               "expected bits that the type has");
    filter->first_bit = (uint8_t)first;
    filter->bits = (uint8_t)(last - first + 1);
    return zarri_read_word(made, "padding_encoding", "none\0first_byte\0last_byte\0", &filter->padding);
}

static zarr_status zarri_read_filter(const zarri_new_filter *made) {
    switch (made->filter->id) {
    case ZARRI_ASTYPE:
        ZARRI_TRY(zarri_read_types(made, "decode_dtype", "encode_dtype"));
        return zarri_expect_kinds(made, "biufcMm");
    case ZARRI_BITROUND: ZARRI_TRY(zarri_expect_kinds(made, "iufcMm")); return zarri_read_keepbits(made);
    case ZARRI_QUANTIZE:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        ZARRI_TRY(zarri_expect_kinds(made, "f"));
        return zarri_read_digits(made);
    case ZARRI_FIXED_SCALE:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
        return zarri_read_scaling(made, false, ZARR_FLOAT64);
    case ZARRI_SCALE_OFFSET:
        ZARRI_TRY(zarri_refuse_others(made, "id\0offset\0scale\0"));
        ZARRI_TRY(zarri_expect_kinds(made, "iuf"));
        return zarri_read_scaling(made, true, made->filter->plain.dtype);
    case ZARRI_CAST_VALUE: return zarri_read_cast_value(made);
    case ZARRI_DELTA:
        ZARRI_TRY(zarri_read_types(made, "dtype", "astype"));
        return zarri_expect_kinds(made, zarri_is_integer(made->filter->plain.dtype) ? "iuMm" : "iuf");
    default: return zarri_read_packbits(made);
    }
}

/* Adds a filter that so far changes nothing. */
static zarr_status zarri_begin_filter(zarri_call *call, zarri_meta *meta, zarri_level *level, int id,
                                      zarri_filter **filter) {
    const zarri_filter *before = level->chain.count > 0 ? level->chain.codecs[level->chain.count - 1].filter : NULL;
    zarri_numeric type = {(uint8_t)(level->chain.count == 0 && !meta->variable ? meta->dtype : +ZARR_UINT8),
                          level->big_endian};
    zarri_codec *codec;
    ZARRI_TRY(zarri_level_grow(call, meta, level, ZARRI_MAX_CODECS, &codec));
    if ((*filter = (zarri_filter *)zarri_meta_allocate(call, meta, sizeof **filter)) == NULL) return ZARR_ERR_MEMORY;
    codec->kind = zarri_filter_kind((unsigned)id);
    codec->filter = *filter;
    (*filter)->id = (uint8_t)id;
    (*filter)->plain = (*filter)->stored = before != NULL ? before->stored : type;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_add_filter(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const char *name, const char *settings) {
    zarri_new_filter made = {call, meta, name, settings, NULL};
    if (meta->variable && meta->format == 3)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "a codec", name, "it needs values of a fixed size");
    ZARRI_TRY(zarri_begin_filter(call, meta, level, zarri_filter_named(name), &made.filter));
    ZARRI_TRY(zarri_read_filter(&made));
    made.filter->plain_size = zarr_dtype_size(made.filter->plain.dtype);
    made.filter->stored_size = zarr_dtype_size(made.filter->stored.dtype);
    const bool first = level->chain.count == 1;
    const zarri_filter *before = first ? NULL : level->chain.codecs[level->chain.count - 2].filter;
    made.filter->first_plain_size = before != NULL ? before->first_plain_size : made.filter->plain_size;
    const bool follows_values = first ? zarri_is_number(meta->dtype) && meta->value_size == made.filter->plain_size
                                      : before != NULL && before->id < ZARRI_DELTA && !before->is_unforeseen &&
                                            before->stored_size == made.filter->plain_size;
    made.filter->is_unforeseen = !follows_values;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_level_fix_byte_order(zarri_call *call, zarri_meta *meta, zarri_level *level) {
    zarri_filter *filter;
    if (level->chain.count > 0) {
        filter = (zarri_filter *)(void *)zarri_unconst(level->chain.codecs[level->chain.count - 1].filter);
        filter->stored.big_endian = level->big_endian && filter->stored_size > 1;
        level->big_endian = false;
    } else if (zarri_differs_on_disk(&meta->type, level->big_endian)) {
        ZARRI_TRY(zarri_begin_filter(call, meta, level, ZARRI_TRANSLATE, &filter));
        filter->first_plain_size = filter->plain_size = filter->stored_size = meta->value_size;
        filter->type = meta->type;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE const zarri_filter *zarri_first_filter(const zarri_meta *meta) {
    const zarri_chain *chain = &zarri_chunk_level(meta)->chain;
    return chain->count > 0 ? chain->codecs->filter : NULL;
}

ZARRI_PRIVATE void zarri_value_for_filters(const zarri_meta *meta, uint8_t *out, const uint8_t *value) {
    memcpy(out, value, meta->value_size);
    if (zarri_chunk_level(meta)->big_endian != zarri_host_is_big_endian())
        zarri_swap_bytes(out, meta->value_size, zarri_swap_width(meta));
}

ZARRI_PRIVATE zarr_status zarri_check_filtered_fill(zarri_call *call, const zarri_meta *meta) {
    const zarri_chain *chain = &zarri_chunk_level(meta)->chain;
    uint8_t value[ZARRI_MAX_NUMBER_SIZE], stored[ZARRI_MAX_NUMBER_SIZE], back[ZARRI_MAX_NUMBER_SIZE];
    if (!zarri_is_number(meta->dtype)) return ZARR_OK;
    zarri_value_for_filters(meta, value, meta->fill.data);
    for (size_t i = 0; i < chain->count; i++) {
        const zarri_filter *filter = chain->codecs[i].filter;
        if (filter == NULL || filter->id >= ZARRI_DELTA || filter->is_unforeseen) break;
        const bool fits = zarri_filter_value(filter, stored, value, true);
        if (filter->id == ZARRI_CAST_VALUE &&
            !(fits && zarri_filter_value(filter, back, stored, false) &&
              zarri_same_number(zarri_get_number(filter->plain, value), zarri_get_number(filter->plain, back))))
            return ZARRI_FAIL(call, ZARR_ERR_METADATA,
                              "fill_value does not come back from the cast_value filter as it went in");
        memcpy(value, stored, filter->stored_size);
    }
    return ZARR_OK;
}

#endif
