/* Finds the codecs of a store's options, and tells each what it will get. */
#include "format.h"
#if ZARRI_MORE_CODECS

ZARRI_PRIVATE const zarr_codec *zarri_find_extra_codec(const zarr_store *store, const char *name) {
    for (size_t i = 0; i < store->options.codec_count; i++)
        if (zarri_names_codec(name, store->options.codecs[i].name)) return &store->options.codecs[i];
    return NULL;
}

/* Whether the level's last codec gets a chunk of known shape, with one value for each of the caller's. */
static bool zarri_last_codec_gets_values(const zarri_meta *meta, const zarri_level *level) {
    size_t value_size = meta->value_size;
    for (size_t i = 0; i + 1 < level->chain.count; i++) {
        const zarri_filter *filter = level->chain.codecs[i].filter;
        if (filter == NULL || filter->id == ZARRI_PACKBITS || filter->plain_size != value_size) return false;
        value_size = filter->stored_size;
    }
    return level->inner == NULL && ZARRI_GRID(level) == NULL && !meta->variable;
}

static zarr_status zarri_describe_values(zarri_call *call, zarri_meta *meta, const zarri_level *level,
                                         zarr_codec_call *values) {
    const zarri_filter *filter = level->chain.count > 1 ? level->chain.codecs[level->chain.count - 2].filter : NULL;
    const size_t rank = level->reshaped != NULL ? level->reshaped_rank : meta->rank;
    uint64_t *shape = (uint64_t *)zarri_meta_allocate(call, meta, rank * sizeof *shape);
    if (shape == NULL) return ZARR_ERR_MEMORY;
    values->rank = zarri_get_coded_shape(meta, level, shape);
    values->shape = shape;
    values->dtype = filter != NULL ? filter->stored.dtype : meta->dtype;
    values->value_size = filter != NULL ? filter->stored_size : meta->value_size;
    values->big_endian = filter != NULL ? filter->stored.big_endian : level->big_endian;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_bind_extra_codec(zarri_call *call, zarri_meta *meta, zarri_level *level,
                                                 const zarr_codec *callbacks, const char *settings) {
    if (settings == NULL) settings = "{}";
    const size_t size = (size_t)(zarri_json_end(settings) - settings);
    zarri_extra_codec *extra = (zarri_extra_codec *)zarri_meta_allocate(call, meta, (uint64_t)size + sizeof *extra + 1);
    if (extra == NULL) return ZARR_ERR_MEMORY;
    zarri_extra_codec_init(extra, callbacks);
    extra->constants.settings = (const char *)memcpy(extra + 1, settings, size);
    level->chain.codecs[level->chain.count - 1].kind = &extra->kind;
    if (zarri_last_codec_gets_values(meta, level)) return zarri_describe_values(call, meta, level, &extra->constants);
    if (!callbacks->encodes_arrays) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "the %s codec needs chunks of values, all of one shape",
                      callbacks->name);
}

#endif
