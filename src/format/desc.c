/* Checks the description of a new array, and chooses its chunks. */
#include "format.h"
#ifndef ZARR_NO_WRITE

/* An append rewrites the last chunk, so an axis that grows is given less than one that is there already. */
#ifdef ZARR_NO_OS
enum { ZARRI_CHUNK_BYTES = 1024, ZARRI_GROWING_CHUNK_BYTES = 1024 };
#else
enum { ZARRI_CHUNK_BYTES = 1 << 20, ZARRI_GROWING_CHUNK_BYTES = 1 << 16 };
#endif

ZARRI_PRIVATE bool zarri_any_length(const uint64_t *lengths, uint32_t rank) {
    for (uint32_t axis = 0; axis < rank; axis++)
        if (lengths[axis] != 0) return true;
    return false;
}

static uint64_t zarri_chunk_bytes(const zarr_array_desc *desc, const zarri_meta *meta, const uint64_t *chunks) {
    const size_t typical_item = 32;
    uint64_t bytes = ZARRI_IS_VARIABLE(meta) ? typical_item : meta->value_size;
    for (uint32_t axis = 0; axis < desc->rank; axis++) bytes = zarri_multiply(bytes, chunks[axis]);
    return bytes;
}

ZARRI_PRIVATE void zarri_choose_chunks(const zarr_array_desc *desc, const zarri_meta *meta, uint64_t *chunks) {
    const bool given = zarri_any_length(desc->chunks, desc->rank), sharded = zarri_desc_has_shards(desc);
    const uint64_t *start = given ? desc->chunks : sharded ? desc->shards : desc->shape;
    for (uint32_t axis = 0; axis < desc->rank; axis++) chunks[axis] = ZARRI_MAX(start[axis], 1);
    while (!given && zarri_chunk_bytes(desc, meta, chunks) > ZARRI_CHUNK_BYTES) {
        uint64_t *longest = NULL;
        for (uint64_t *length = chunks; length < chunks + desc->rank; length++)
            if ((!sharded || *length % 2 == 0) && (longest == NULL || *length > *longest)) longest = length;
        if (longest == NULL || *longest == 1) break;
        *longest -= *longest / 2;
    }
    for (uint32_t axis = 0;
         zarri_chunk_bytes(desc, meta, chunks) <= ZARRI_GROWING_CHUNK_BYTES / 2 && axis < 16 * desc->rank; axis++)
        if (start[axis % desc->rank] == 0) chunks[axis % desc->rank] *= 2;
}

static const char *zarri_check_axes(const zarr_array_desc *desc, uint32_t format) {
    const bool chunked = zarri_any_length(desc->chunks, desc->rank), sharded = zarri_desc_has_shards(desc);
    if (ZARRI_IS_V2(format) && (sharded || desc->checksum)) return "shards and checksums need format 3";
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        const char *name = desc->dims[axis];
        if ((chunked && desc->chunks[axis] == 0) || (sharded && desc->shards[axis] == 0))
            return "a chunk or shard length is 0";
        if (name != NULL && !zarri_is_utf8(name, strlen(name))) return "a dimension name is not UTF-8";
        if (ZARRI_IS_V2(format) && (name == NULL) != (desc->dims[0] == NULL))
            return "format 2 needs all dimension names or none";
    }
    return NULL;
}

#if ZARRI_MORE_CHECKS
/* Fields that contradict each other or would be ignored, and faults that reading the metadata names less well. */
static const char *zarri_find_contradiction(const zarr_array_desc *desc, uint32_t format) {
    if (format == 2 && zarri_is_small_complex(desc->dtype)) return "a complex type of small floats needs format 3";
    if (format == 2 && desc->dtype == ZARR_BFLOAT16 && desc->big_endian) return "a big-endian bfloat16 needs format 3";
    if (desc->grid_json != NULL && (format == 2 || zarri_any_length(desc->shards, ZARR_MAX_RANK)))
        return "grid_json needs format 3, and takes the place of shards";
    if (desc->fill != NULL && desc->fill_json != NULL) return "fill_json takes the place of fill";
    if (desc->time_unit != NULL && !zarri_is_time(desc->dtype)) return "time_unit needs one of the two times as dtype";
    for (uint32_t axis = desc->rank; axis < ZARR_MAX_RANK; axis++)
        if (desc->shape[axis] != 0 || desc->chunks[axis] != 0 || desc->shards[axis] != 0 || desc->dims[axis] != NULL)
            return "shape, chunks, shards or dims has more axes than rank says";
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++)
        if (desc->chunks[axis] != 0 && desc->shards[axis] % desc->chunks[axis] != 0)
            return "each chunk length must divide the shard's";
    return NULL;
}
#else
#define zarri_find_contradiction(desc, format) ((const char *)NULL)
#endif

/* What the description asks for and this build lacks, or NULL. */
static const char *zarri_find_left_out(const zarr_array_desc *desc) {
    if (desc->filters_json != NULL && !zarri_desc_has_filters(desc)) return "filters need ZARR_WITH_FILTERS";
    if (desc->grid_json != NULL && !zarri_desc_has_grid(desc)) return "ZARR_TINY left rectilinear grids out";
    if (zarri_any_length(desc->shards, desc->rank) && !zarri_desc_has_shards(desc))
        return "ZARR_NO_SHARDS left shards out";
    return NULL;
}

static const char *zarri_find_fault(const zarr_array_desc *desc, uint32_t format) {
    const char *fault = zarri_find_contradiction(desc, format);
    if (fault != NULL) return fault;
    if (zarri_desc_has_filters(desc) && desc->codecs_json != NULL && format == 3)
        return "codecs_json must hold the filters itself";
    if (desc->rank > ZARR_MAX_RANK) return "rank exceeds 32";
    if (desc->codec > ZARR_CODEC_LZ4 || desc->shuffle > ZARR_SHUFFLE_BITS) return "codec or shuffle is not valid";
    if (desc->codec == ZARR_CODEC_ZSTD ? desc->level > 22 || desc->level < -131072 : desc->level > 9 || desc->level < 0)
        return "level is out of the codec's range";
    if (desc->block_size > 1 << 28) return "block_size exceeds 256 MiB";
    if (desc->separator != 0 && desc->separator != '/' && desc->separator != '.') return "separator is not valid";
    if (zarri_is_item(desc->dtype) && desc->dtype == ZARR_STRING && desc->fill != NULL &&
        !zarri_is_utf8(desc->fill, desc->fill_size))
        return "fill is not UTF-8";
    return zarri_check_axes(desc, format);
}

ZARRI_PRIVATE zarr_status zarri_check_desc(zarri_call *call, const zarr_array_desc *desc, uint32_t format) {
    const zarr_field type = zarri_type_of_desc(desc);
    ZARRI_TRY(zarri_check_type(call, &type, format, 0));
    const char *fault = zarri_find_fault(desc, format);
    if (fault != NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s", fault);
    fault = zarri_find_left_out(desc);
    if (fault != NULL) return ZARRI_FAIL(call, ZARR_ERR_UNSUPPORTED, "%s", fault);
    if (desc->attributes != NULL) ZARRI_TRY(zarri_json_check_argument(call, "attributes", desc->attributes, '{'));
    if (desc->fill_json != NULL) ZARRI_TRY(zarri_json_check_argument(call, "fill_json", desc->fill_json, 0));
    if (zarri_desc_has_filters(desc))
        ZARRI_TRY(zarri_json_check_argument(call, "filters_json", desc->filters_json, '['));
    if (zarri_desc_has_grid(desc)) ZARRI_TRY(zarri_json_check_argument(call, "grid_json", desc->grid_json, '['));
    if (desc->codecs_json == NULL) return ZARR_OK;
    return zarri_json_check_argument(call, "codecs_json", desc->codecs_json, ZARRI_IS_V2(format) ? '{' : '[');
}

#endif
