/* Takes frames and bytes. */
#include "stream.h"

static zarr_status zarri_stream_advance_track(zarr_stream *stream, zarri_track *track, const zarri_picture *lent,
                                              zarr_error *error) {
    const uint64_t slot = zarri_track_slot(stream, track);
    zarri_picture layer = lent != NULL ? *lent : zarri_picture_of(track->layer, track->row_size);
    if (stream->stage == NULL) {
        layer.data += (size_t)slot * track->frame_size;
        return zarri_track_store(stream, track, stream->frames, 1, layer, error);
    }
    if (slot + 1 < zarri_track_layer_frames(stream, track)) return ZARR_OK;
    return zarri_track_store(stream, track, stream->frames - slot, slot + 1, layer, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_advance(zarr_stream *stream, const zarri_picture *lent,
                                                      zarr_error *error) {
    for (size_t i = 0; i < stream->track_count; i++)
        ZARRI_STREAM_TRY(zarri_stream_advance_track(stream, &stream->tracks[i], i == 0 ? lent : NULL, error));
    stream->frames++;
    return ZARR_OK;
}

static zarr_status zarri_stream_take(zarr_stream *stream, zarri_picture frame, uint8_t *copy,
                                     const zarri_picture *lent) {
    zarri_stream_make_levels(stream, frame, copy);
    ZARRI_STREAM_TRY(zarri_stream_advance(stream, lent, &stream->failure));
    return zarri_stream_publish_if_due(stream, &stream->failure);
}

/* Work reports into stream->failure, where a failure stays. */
static zarr_status zarri_stream_answer(zarr_stream *stream, zarr_status status, zarr_error *error) {
    if (stream == NULL) return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the stream is NULL");
    stream->failure.status = status;
    if (status != ZARR_OK && error != NULL) *error = stream->failure;
    return zarri_stream_finish(status, error);
}

static bool zarri_stream_is_usable(const zarr_stream *stream) {
    return stream != NULL && stream->failure.status == ZARR_OK;
}

static zarr_status zarri_stream_refuse(zarr_stream *stream, zarr_error *error) {
    return zarri_stream_answer(stream, stream != NULL ? stream->failure.status : ZARR_OK, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_frame(const zarr_stream *stream, const zarr_frame *frame,
                                                          zarr_error *error) {
    const zarri_track *track = stream->tracks;
    if (frame == NULL || frame->data == NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the frame or its data is NULL");
    if ((frame->values != NULL) != (stream->values_size > 0))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a frame has values if and only if its stream does");
    if (frame->row_stride != 0 && frame->row_stride < track->row_size)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "row_stride is less than a row's %llu bytes",
                                 (unsigned long long)track->row_size);
    const uint64_t before_last = zarri_stream_multiply(frame->row_stride, track->rows - 1);
    const uint64_t needed = frame->row_stride == 0
                                ? track->frame_size
                                : zarri_stream_min(before_last, UINT64_MAX - track->row_size) + track->row_size;
    if (frame->row_stride == 0 ? frame->size == needed : frame->size >= needed) return ZARR_OK;
    zarri_stream_explain(
        stream, error, ZARR_ERR_BUFFER, "the frame has %llu bytes, but needs %llu, as frame_rank is %u",
        (unsigned long long)frame->size, (unsigned long long)needed, (unsigned)(track->info.rank - stream->outer_rank));
    if (error != NULL) error->needed = needed;
    return ZARR_ERR_BUFFER;
}

static void zarri_stream_take_values(const zarr_stream *stream, const uint8_t *values) {
    for (size_t i = stream->level_count; i < stream->track_count; i++) {
        const zarri_track *track = &stream->tracks[i];
        memcpy(zarri_track_place(stream, track), values + track->value_offset, track->frame_size);
    }
}

ZARR_API zarr_status zarr_stream_add(zarr_stream *stream, const zarr_frame *frame, zarr_error *error) {
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    ZARRI_STREAM_TRY(zarri_stream_check_frame(stream, frame, error));
    if (stream->partial_size > 0)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "zarr_stream_write has left a frame unfinished");
    const zarri_track *first = stream->tracks;
    const zarri_picture pixels = zarri_picture_of_frame(first, frame);
    if (frame->values != NULL) zarri_stream_take_values(stream, (const uint8_t *)frame->values);
    zarr_status status = zarri_track_layer_frames(stream, first) == 1
                             ? zarri_stream_take(stream, pixels, NULL, &pixels)
                             : zarri_stream_take(stream, pixels, zarri_track_place(stream, first), NULL);
    if (status == ZARR_OK && frame->flush) status = zarri_stream_publish(stream, &stream->failure);
    return zarri_stream_answer(stream, status, error);
}

/* Takes the next layer, frame or part of a frame from `bytes`. A whole layer is encoded where it lies. */
static zarr_status zarri_stream_take_bytes(zarr_stream *stream, const uint8_t *bytes, size_t size, size_t *taken) {
    zarri_track *track = stream->tracks;
    const zarri_picture given = zarri_picture_of(bytes, track->row_size);
    const uint64_t layer_frames = zarri_track_layer_frames(stream, track);
    if (stream->partial_size == 0 && zarri_track_slot(stream, track) == 0 && size / track->frame_size >= layer_frames) {
        for (*taken = 0; *taken < layer_frames * track->frame_size; *taken += track->frame_size)
            ZARRI_STREAM_TRY(zarri_stream_take(stream, zarri_picture_of(bytes + *taken, given.stride), NULL, &given));
        return ZARR_OK;
    }
    ZARRI_STREAM_TRY(zarri_track_need_layer(stream, track, &stream->failure));
    uint8_t *place = zarri_track_place(stream, track);
    *taken = (size_t)zarri_stream_min(size, track->frame_size - stream->partial_size);
    if (*taken == track->frame_size) return zarri_stream_take(stream, given, place, NULL);
    memcpy(place + stream->partial_size, bytes, *taken);
    stream->partial_size = (stream->partial_size + *taken) % track->frame_size;
    return stream->partial_size > 0 ? ZARR_OK
                                    : zarri_stream_take(stream, zarri_picture_of(place, given.stride), NULL, NULL);
}

ZARR_API zarr_status zarr_stream_write(zarr_stream *stream, const void *data, size_t size, zarr_error *error) {
    zarr_status status = ZARR_OK;
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    if (data == NULL && size > 0) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the data is NULL");
    if (stream->values_size > 0)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "its frames have values: use zarr_stream_add");
    for (size_t done = 0, taken = 0; status == ZARR_OK && done < size; done += taken)
        status = zarri_stream_take_bytes(stream, (const uint8_t *)data + done, size - done, &taken);
    return zarri_stream_answer(stream, status, error);
}

ZARR_API zarr_status zarr_stream_flush(zarr_stream *stream, zarr_error *error) {
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    return zarri_stream_answer(stream, zarri_stream_publish(stream, &stream->failure), error);
}
