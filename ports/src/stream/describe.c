/* From a stream's description to those of its arrays. */
#include "stream.h"

enum { ZARRI_STREAM_TILE = 1024, ZARRI_STREAM_VALUES_PER_CHUNK = 1024 };

static zarr_status zarri_stream_check_shape(const zarr_stream *stream, const zarr_stream_desc *desc,
                                            zarr_error *error) {
    const zarr_array_desc *array = &desc->array;
    if (array->metadata_json != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a stream cannot be described by metadata_json");
    if (array->rank > ZARR_MAX_RANK || array->rank <= desc->frame_rank)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the rank is %u, but must be from %u to %u",
                                 (unsigned)array->rank, (unsigned)desc->frame_rank + 1, (unsigned)ZARR_MAX_RANK);
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        if ((array->shape[axis] == 0) != (axis == 0))
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT,
                                     "the first axis grows, so its length must be 0, and no other's");
        if (array->dims[axis] == NULL && zarri_stream_is_group(desc))
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "axis %u needs a name", (unsigned)axis);
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_check_values(const zarr_stream *stream, const zarr_stream_desc *desc,
                                             zarr_error *error) {
    if (desc->value_count > 0 && (desc->values == NULL || !zarri_stream_is_group(desc)))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "values need a list, and either levels or a name");
    for (size_t i = 0; i < desc->value_count; i++) {
        const zarr_stream_value *value = &desc->values[i];
        const size_t size = zarr_dtype_size(value->dtype);
        const char *fault = NULL;
        if (value->name == NULL) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a value has no name");
        if (size == 0) fault = "is not of a number's type";
        else if (value->size != 0 && value->size != size) fault = "does not have the size of its type";
        else if (size > desc->values_size || value->offset > desc->values_size - size) fault = "ends past values_size";
        if (fault != NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the value \"%s\" %s", value->name, fault);
    }
    return ZARR_OK;
}

static void zarri_stream_name_axes(zarr_array_desc *array) {
    static const char *const names[3][5] = {{"t", "y", "x"}, {"t", "z", "y", "x"}, {"t", "c", "z", "y", "x"}};
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++)
        if (array->dims[axis] != NULL) return;
    if (array->rank >= 3 && array->rank <= 5)
        for (uint32_t axis = 0; axis < array->rank; axis++) array->dims[axis] = names[array->rank - 3][axis];
}

/* Equal tiles waste least at the edge. In a shard they must divide it; if only slivers do, it is one tile. */
static uint64_t zarri_stream_choose_tile(uint64_t length, uint64_t shard) {
    if (shard == 0) return zarri_stream_divide_up(length, zarri_stream_divide_up(length, ZARRI_STREAM_TILE));
    for (uint64_t tile = ZARRI_STREAM_TILE; tile >= ZARRI_STREAM_TILE / 8; tile--)
        if (shard % tile == 0) return tile;
    return shard;
}

static void zarri_stream_choose_chunks(zarr_array_desc *array, uint32_t outer_rank) {
    for (uint32_t axis = 0; axis < array->rank; axis++)
        if (array->chunks[axis] != 0) return;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        array->chunks[axis] = axis < outer_rank ? 1 : zarri_stream_choose_tile(array->shape[axis], array->shards[axis]);
}

/* As in a dataset's layout: where a shard has no length, it holds the whole axis. */
static void zarri_stream_complete_shards(zarr_array_desc *array) {
    for (uint32_t axis = 1; array->shards[0] != 0 && axis < array->rank; axis++) {
        const uint64_t chunk = array->chunks[axis];
        if (array->shards[axis] == 0 && chunk != 0)
            array->shards[axis] = zarri_stream_multiply(zarri_stream_divide_up(array->shape[axis], chunk), chunk);
    }
}

/* The format of the group that is resumed, or else of the nearest one above. */
static zarr_status zarri_stream_find_format(const zarr_stream *stream, zarr_array_desc *array, zarr_error *error) {
    size_t size = strlen(stream->path);
    char *path = (char *)zarri_stream_allocate(stream, size + 1, error);
    if (path == NULL) return ZARR_ERR_MEMORY;
    memcpy(path, stream->path, size + 1);
    zarr_node *node = NULL;
    zarr_status status = ZARR_ERR_NOT_FOUND;
    if (array->if_exists == ZARR_OPEN_EXISTING)
        status = zarr_node_open(&node, stream->store, path, array->options, error);
    while (status == ZARR_ERR_NOT_FOUND && size > 0) {
        while (--size > 0 && path[size] != '/') continue;
        path[size] = '\0';
        status = zarr_node_open(&node, stream->store, path, array->options, error);
    }
    array->format = node != NULL ? zarr_node_format(node) : 3;
    zarr_node_close(node);
    zarri_stream_release(stream, path);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_complete(zarr_stream *stream, zarr_stream_desc *desc, zarr_error *error) {
    zarr_array_desc *array = &desc->array;
    const zarr_options *options = &stream->options;
    if (options->axis != 0 || options->as_dtype != 0 || options->strides != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a stream takes no axis, as_dtype or strides");
    if (desc->frame_rank == 0) desc->frame_rank = array->rank > 2 ? 2 : 1;
    if (desc->levels > 0) zarri_stream_name_axes(array);
    ZARRI_STREAM_TRY(zarri_stream_check_shape(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_check_values(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_check_image(stream, desc, error));
    stream->outer_rank = array->rank - desc->frame_rank;
    stream->frames_per_step = 1;
    for (uint32_t axis = 1; axis < stream->outer_rank; axis++)
        stream->frames_per_step = zarri_stream_multiply(stream->frames_per_step, array->shape[axis]);
    if (stream->frames_per_step > UINT32_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "a step has 2^32 frames or more");
    zarri_stream_choose_chunks(array, stream->outer_rank);
    zarri_stream_complete_shards(array);
    if (array->if_exists == ZARR_OPEN_ANY_SHAPE) array->if_exists = ZARR_OPEN_EXISTING;
    return array->format == 0 ? zarri_stream_find_format(stream, array, error) : ZARR_OK;
}

/* Chunks keep their shape, and shards their number of chunks, as far as the smaller image has room. */
static void zarri_stream_describe_level(zarr_array_desc *array, size_t level) {
    for (uint32_t axis = array->rank - 2; level > 0 && axis < array->rank; axis++) {
        const uint64_t length = zarri_stream_divide_up(array->shape[axis], UINT64_C(1) << level);
        const uint64_t chunk = array->chunks[axis];
        array->shape[axis] = length;
        if (chunk == 0) continue;
        array->chunks[axis] = zarri_stream_min(chunk, length);
        array->shards[axis] =
            zarri_stream_min(array->shards[axis] / chunk, zarri_stream_divide_up(length, chunk)) * array->chunks[axis];
    }
    if (array->fill == NULL && array->fill_json == NULL) array->fill_json = "0";
    if (array->separator == 0 && array->format == 2) array->separator = '/'; /* OME-Zarr 0.4 asks for it. */
}

static void zarri_stream_describe_value(const zarr_stream *stream, const zarr_array_desc *frames, uint32_t dtype,
                                        zarr_array_desc *array) {
    memset(array, 0, sizeof *array);
    array->dtype = dtype;
    array->rank = stream->outer_rank;
    array->format = frames->format;
    array->options = frames->options;
    array->fill_json = dtype == ZARR_FLOAT32 || dtype == ZARR_FLOAT64 ? "\"NaN\"" : NULL;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = array->chunks[axis] = frames->shape[axis];
        array->dims[axis] = frames->dims[axis];
    }
    array->chunks[0] = zarri_stream_divide_up(ZARRI_STREAM_VALUES_PER_CHUNK, stream->frames_per_step);
}

ZARRI_STREAM_PRIVATE void zarri_stream_describe_track(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                      size_t track, zarr_array_desc *array) {
    *array = desc->array;
    array->attributes = NULL;
    if (track >= stream->level_count)
        zarri_stream_describe_value(stream, &desc->array, desc->values[track - stream->level_count].dtype, array);
    else if (desc->levels > 0) zarri_stream_describe_level(array, track);
}
