/* Where a frame lies in an array, and in the layer of chunks that is being filled. */
#include "stream.h"

ZARRI_STREAM_PRIVATE zarr_status zarri_track_need_layer(zarr_stream *stream, zarri_track *track, zarr_error *error) {
    const uint64_t size =
        zarri_stream_multiply(zarri_stream_multiply(track->depth, track->slice_frames), track->frame_size);
    if (track->layer == NULL) track->layer = (uint8_t *)zarri_stream_allocate(stream, size, error);
    return track->layer != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

static uint64_t zarri_track_depth(const zarri_track *track, uint32_t axis) {
    return axis == 0 ? track->info.chunks[0] : zarri_stream_min(track->info.chunks[axis], track->info.shape[axis]);
}

static uint64_t zarri_track_values(const zarri_track *track, uint32_t first_axis, uint32_t end_axis) {
    uint64_t count = 1;
    for (uint32_t axis = first_axis; axis < end_axis; axis++)
        count = zarri_stream_multiply(count, track->info.shape[axis]);
    return count;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_track_lay_out(zarr_stream *stream, zarri_track *track, zarr_error *error) {
    const zarr_array_info *info = &track->info;
    const uint32_t outer_rank = stream->outer_rank;
    zarr_array_get_info(track->array, &track->info);
    const uint64_t size = zarri_stream_multiply(zarri_track_values(track, outer_rank, info->rank), info->value_size);
    if (size > SIZE_MAX / 2) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "a frame is larger than memory");
    track->frame_size = (size_t)size;
    track->rows = info->rank >= outer_rank + 2 ? (size_t)info->shape[outer_rank] : 1;
    track->row_size = track->frame_size / track->rows;
    while (track->axis + 1 < outer_rank && zarri_track_depth(track, track->axis) == 1) track->axis++;
    track->depth = zarri_track_depth(track, track->axis);
    track->slice_frames = zarri_track_values(track, track->axis + 1, outer_rank);
    return track == stream->tracks && track->depth == 1 ? ZARR_OK : zarri_track_need_layer(stream, track, error);
}

/* Along the layer's axis. */
static uint64_t zarri_track_index(const zarr_stream *stream, const zarri_track *track) {
    const uint64_t slice = stream->frames / track->slice_frames;
    return track->axis == 0 ? slice : slice % track->info.shape[track->axis];
}

ZARRI_STREAM_PRIVATE uint64_t zarri_track_slot(const zarr_stream *stream, const zarri_track *track) {
    return zarri_track_index(stream, track) % track->depth * track->slice_frames + stream->frames % track->slice_frames;
}

ZARRI_STREAM_PRIVATE uint64_t zarri_track_layer_frames(const zarr_stream *stream, const zarri_track *track) {
    const uint64_t first = zarri_track_index(stream, track) / track->depth * track->depth;
    const uint64_t left = track->axis == 0 ? UINT64_MAX : track->info.shape[track->axis] - first;
    return zarri_stream_min(track->depth, left) * track->slice_frames;
}

ZARRI_STREAM_PRIVATE uint8_t *zarri_track_place(const zarr_stream *stream, const zarri_track *track) {
    return track->layer + (size_t)zarri_track_slot(stream, track) * track->frame_size;
}

ZARRI_STREAM_PRIVATE void zarri_track_copy_rows(const zarri_track *track, uint8_t *to, zarri_picture from, size_t first,
                                                size_t end) {
    end = (size_t)zarri_stream_min(end, track->rows);
    const size_t at_once = from.stride == track->row_size ? end - first : 1;
    for (size_t row = first; row < end; row += at_once)
        memcpy(to + row * track->row_size, from.data + row * from.stride, at_once * track->row_size);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_track_store(zarr_stream *stream, zarri_track *track, uint64_t first,
                                                   uint64_t count, zarri_picture frames, zarr_error *error) {
    const zarr_array_info *info = &track->info;
    const size_t size = ((size_t)count * track->rows - 1) * frames.stride + track->row_size;
    uint64_t start[ZARR_MAX_RANK], lengths[ZARR_MAX_RANK], strides[ZARR_MAX_RANK], stride = info->value_size;
    for (uint32_t axis = info->rank; axis-- > 0;) {
        const uint64_t whole = axis > 0 ? info->shape[axis] : UINT64_MAX;
        const bool is_outer = axis < stream->outer_rank;
        start[axis] = is_outer ? first % whole : 0;
        lengths[axis] = is_outer ? zarri_stream_min(count, whole) : whole;
        if (axis == stream->outer_rank && track->rows > 1) stride = frames.stride;
        strides[axis] = stride;
        stride *= lengths[axis];
        if (is_outer) first /= whole;
        if (is_outer) count /= lengths[axis];
    }
    if (stream->stage != NULL)
        return zarr_stage_write(stream->stage, track->array, start, lengths, strides, frames.data, size, error);
    zarr_options options = stream->options;
    options.strides = strides;
    return zarr_write_box(track->array, info->rank, start, lengths, NULL, frames.data, size, &options, error);
}
