/* Reads a v2 array, which from here on is a chain of codecs like any other. */
#include "format.h"
#ifndef ZARR_NO_V2

#if ZARRI_STRINGS
/* Takes an object codec off the front of the filters, since it is what says which type the objects have. Some writers
 * declare those as fixed strings: of length 0 or, in zarr-python 3.0, of any. */
static zarr_status zarri_parse_v2_dtype(zarri_call *call, zarri_meta *meta, const char *dtype, const char **filter) {
    const char *id = zarri_json_get(*filter, "id");
    const int codec = zarri_json_choice(id, "vlen-utf8\0vlen-bytes\0");
    if (zarri_json_choice(dtype, "|O\0O\0<O\0>O\0|S0\0<U0\0") < 0) {
        ZARRI_TRY(zarri_parse_dtype(call, meta, dtype));
        if (codec < 0 || (meta->dtype != ZARR_FIXED_BYTES && meta->dtype != ZARR_FIXED_UTF32)) return ZARR_OK;
        meta->top.big_endian = false;
    }
    if (codec < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_UNSUPPORTED, "the object codec", id, "expected vlen-utf8 or vlen-bytes");
    zarri_meta_set_dtype(meta, codec == 0 ? ZARR_STRING : ZARR_BYTES);
    *filter = zarri_json_next(*filter);
    return ZARR_OK;
}
#else
#define zarri_parse_v2_dtype(call, meta, dtype, filter) zarri_parse_dtype(call, meta, dtype)
#endif

#if ZARRI_MORE_CHECKS
/* netCDF 4.9.0 declares its characters as "<U1", but stores one byte of each. Only in its own dialect does it leave
 * a member by which to know that. */
static void zarri_allow_for_netcdf(zarri_meta *meta, const char *root) {
    if (meta->dtype != ZARR_FIXED_UTF32 || meta->value_size != 4) return;
    if (zarri_json_get(root, "_NCZARR_ARRAY") != NULL) {
        meta->dtype = meta->type.dtype = ZARR_FIXED_BYTES;
        meta->value_size = meta->type.value_size = 1;
        meta->top.big_endian = meta->type.big_endian = false;
    } else {
        meta->top.chain.may_be_netcdf_characters = true;
    }
}
#else
#define zarri_allow_for_netcdf(meta, root) ((void)0)
#endif

/* Any codec may be a filter or the compressor. */
static zarr_status zarri_add_v2_codec(zarri_call *call, zarri_meta *meta, size_t most, const char *codec) {
    const char *id = zarri_json_get(codec, "id");
    if (zarri_filter_named(id) >= 0) return zarri_level_add_filter(call, meta, &meta->top, id, codec);
    return zarri_level_add_codec(call, meta, &meta->top, most, id, codec);
}

ZARRI_PRIVATE zarr_status zarri_parse_v2(zarri_call *call, zarri_meta *meta, const char *root) {
    const char *filters = zarri_json_get(root, "filters"), *filter = zarri_json_first(filters);
    const char *compressor = zarri_json_get(root, "compressor"), *order = zarri_json_get(root, "order");
    const size_t most = zarri_json_count(filters) + 1;
    if (filters != NULL && *filters != '[')
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "filters", filters, "expected a list");
    ZARRI_TRY(zarri_parse_v2_dtype(call, meta, zarri_json_get(root, "dtype"), &filter));
    zarri_allow_for_netcdf(meta, root);
    ZARRI_TRY(zarri_parse_chunk_shape(call, meta, "chunks", zarri_json_get(root, "chunks")));
    ZARRI_TRY(zarri_parse_separator(call, meta, zarri_json_get(root, "dimension_separator")));
    if (zarri_json_choice(order, "C\0F\0") < 0)
        return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "order", order, "expected \"C\" or \"F\"");
    for (uint32_t i = 0; i < meta->rank && zarri_json_is(order, "F"); i++)
        meta->top.order[i] = (uint8_t)(meta->rank - 1 - i);
    ZARRI_TRY(zarri_level_fix_byte_order(call, meta, &meta->top));
    for (; filter != NULL; filter = zarri_json_next(filter)) ZARRI_TRY(zarri_add_v2_codec(call, meta, most, filter));
    return compressor != NULL ? zarri_add_v2_codec(call, meta, most, compressor) : ZARR_OK;
}

/* Stops at the first key of a chunk with the description's separator. */
static zarr_status zarri_sniff_separator(zarri_call *call, void *context, const char *key, const char *name,
                                         bool is_prefix) {
    const zarri_meta *meta = (const zarri_meta *)context;
    (void)call;
    (void)key;
    return !is_prefix && zarri_is_chunk_key(name, false, meta->separator, meta->rank) ? ZARR_ERR_CANCELLED : ZARR_OK;
}

static zarr_status zarri_has_nested_origin(zarri_call *call, const zarri_meta *meta, const char *path, bool *nested) {
    char name[2 * ZARR_MAX_RANK];
    for (size_t i = 0; i < sizeof name; i++) name[i] = i % 2 == 0 ? '0' : '/';
    name[2 * meta->rank - 1] = '\0';
    char *key = zarri_join(call, path, name);
    const zarr_status status = key != NULL ? zarri_exists(call, key, nested) : ZARR_ERR_MEMORY;
    call->blamed = path;
    zarri_release(call->allocator, key);
    return status;
}

/* Sets `*flat` if a chunk is named like 0.0, and else the separator by whether one is named like 0/0. */
static zarr_status zarri_list_separator(zarri_call *call, zarri_meta *meta, const char *path, bool *flat) {
    zarr_status status = zarri_list(call, path, 0, zarri_sniff_separator, meta);
    *flat = status == ZARR_ERR_CANCELLED;
    if (status == ZARR_OK) {
        meta->separator = '/';
        status = zarri_list(call, path, ZARR_LIST_DEEP, zarri_sniff_separator, meta);
        if (status != ZARR_ERR_CANCELLED) meta->separator = '.';
    }
    return status == ZARR_ERR_CANCELLED ? zarri_forgive(call) : status;
}

/* Older writers nested their chunks without saying so, and a later one may have added flat chunks beside them. */
static zarr_status zarri_find_separator(zarri_call *call, zarri_meta *meta, const char *path) {
    bool flat = false, nested = false;
    const zarr_status status = zarri_list_separator(call, meta, path, &flat);
    const bool lists = !zarri_cannot_list(call, status);
    ZARRI_TRY(lists ? status : zarri_forgive(call));
    if (flat || !lists) ZARRI_TRY(zarri_has_nested_origin(call, meta, path, &nested));
    meta->separator_guessed = !lists && !nested;
    if (flat && nested)
        return ZARRI_FAIL(call, ZARR_ERR_METADATA, "chunks are named both like 0.0 and like 0/0; %s",
                          "declare dimension_separator");
    if (nested) meta->separator = '/';
    return ZARR_OK;
}

/* Values stay readable when the attributes are damaged, or name the dimensions wrongly. */
ZARRI_PRIVATE zarr_status zarri_complete_v2(zarri_call *call, zarri_meta *meta, const char *path) {
    zarri_document attributes;
    zarr_status status = zarri_document_open_attributes(call, &attributes, path);
    if (status == ZARR_OK) status = zarri_parse_dims(call, meta, zarri_json_get(attributes.root, ZARRI_V2_DIMS));
    zarri_document_free(call, &attributes);
    if (status == ZARR_ERR_METADATA) {
        memset((void *)meta->dims, 0, meta->rank * sizeof *meta->dims);
        zarri_error_clear(call->error);
    } else if (status != ZARR_OK) {
        return status;
    }
    return meta->separator_declared || meta->rank < 2 ? ZARR_OK : zarri_find_separator(call, meta, path);
}

#endif
