/* Publishes steps, and finds the place to resume.
 *
 * A step that was padded is published, so a stage cannot take its other frames. Those are written in place, one by one,
 * and the attribute that counts the real frames goes when the step is complete. */
#include "stream.h"

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_open_stage(zarr_stream *stream, zarr_error *error) {
    return stream->dataset != NULL ? zarr_stage_open_dataset(&stream->stage, stream->dataset, &stream->options, error)
                                   : zarr_stage_open(&stream->stage, stream->tracks->array, &stream->options, error);
}

/* The steps before `length` that share the track's unfinished layer. */
static uint64_t zarri_track_unfinished_steps(const zarri_track *track, uint64_t length) {
    return track->axis == 0 ? length % track->depth : 0;
}

/* Chunks are staged whole, so the layers need their published steps again. */
static zarr_status zarri_stream_reload_layers(zarr_stream *stream, zarr_error *error) {
    const uint64_t length = zarr_stage_length(stream->stage);
    zarr_options options = stream->options;
    options.fail_on_missing = false;
    stream->frames = stream->published = length * stream->frames_per_step;
    for (zarri_track *track = stream->tracks; track < stream->tracks + stream->track_count; track++) {
        const uint64_t steps = zarri_track_unfinished_steps(track, length);
        const size_t size = (size_t)(steps * stream->frames_per_step) * track->frame_size;
        if (steps > 0)
            ZARRI_STREAM_TRY(zarr_read_rows(track->array, length - steps, steps, track->layer, size, &options, error));
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_record(zarr_stream *stream, zarr_error *error) {
    return zarr_attr_set_uint(stream->store, stream->path, ZARRI_STREAM_RECORDED, stream->frames, &stream->options,
                              error);
}

static zarr_status zarri_stream_forget_record(zarr_stream *stream, zarr_error *error) {
    const zarr_status status =
        zarr_attr_delete(stream->store, stream->path, ZARRI_STREAM_RECORDED, &stream->options, error);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_resume(zarr_stream *stream, zarr_error *error) {
    zarr_node *node;
    uint64_t recorded = 0;
    ZARRI_STREAM_TRY(zarri_stream_open_stage(stream, error));
    const uint64_t length = zarr_stage_length(stream->stage);
    if (zarri_stream_multiply(length, stream->frames_per_step) > INT64_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "the array has 2^63 frames or more");
    ZARRI_STREAM_TRY(zarr_node_open(&node, stream->store, stream->path, &stream->options, error));
    zarr_attr_get_uint(node, ZARRI_STREAM_RECORDED, &recorded, NULL);
    zarr_node_close(node);
    const bool is_padded = recorded % stream->frames_per_step != 0;
    const uint64_t padded_step = recorded / stream->frames_per_step;
    if (is_padded && padded_step + 1 == length) {
        zarr_stage_close(stream->stage);
        stream->stage = NULL;
        stream->frames = stream->published = recorded;
        return ZARR_OK;
    }
    /* A crash came between the attribute and its step. */
    if (is_padded && padded_step == length) ZARRI_STREAM_TRY(zarri_stream_forget_record(stream, error));
    return zarri_stream_reload_layers(stream, error);
}

static zarr_status zarri_stream_finish_padded_step(zarr_stream *stream, zarr_error *error) {
    ZARRI_STREAM_TRY(zarri_stream_forget_record(stream, error));
    ZARRI_STREAM_TRY(zarri_stream_open_stage(stream, error));
    if (zarr_stage_length(stream->stage) != stream->frames / stream->frames_per_step)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_CONDITION, "someone else has changed its length");
    return zarri_stream_reload_layers(stream, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish(zarr_stream *stream, zarr_error *error) {
    const uint64_t per_step = stream->frames_per_step, length = stream->frames / per_step;
    const uint64_t frames = stream->stage != NULL ? length * per_step : stream->frames;
    if (frames == stream->published) return ZARR_OK;
    for (size_t i = 0; stream->stage != NULL && i < stream->track_count; i++) {
        zarri_track *track = &stream->tracks[i];
        const uint64_t count = zarri_track_unfinished_steps(track, length) * per_step;
        const zarri_picture layer = zarri_picture_of(track->layer, track->row_size);
        if (count > 0) ZARRI_STREAM_TRY(zarri_track_store(stream, track, frames - count, count, layer, error));
    }
    ZARRI_STREAM_TRY(stream->stage != NULL ? zarr_stage_publish(stream->stage, length, NULL, error)
                                           : zarri_stream_record(stream, error));
    stream->published = frames;
    return ZARR_OK;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_if_due(zarr_stream *stream, zarr_error *error) {
    if (stream->frames % stream->frames_per_step != 0) return ZARR_OK;
    if (stream->stage == NULL) return zarri_stream_finish_padded_step(stream, error);
    const bool is_due = stream->frames / stream->frames_per_step % stream->publish_steps == 0;
    return is_due && !stream->defers ? zarri_stream_publish(stream, error) : ZARR_OK;
}

static void zarri_track_fill_frame(const zarr_stream *stream, const zarri_track *track) {
    uint8_t *place = zarri_track_place(stream, track);
    memcpy(place, track->info.fill, track->info.value_size);
    for (size_t done = track->info.value_size; done < track->frame_size; done *= 2)
        memcpy(place + done, place, (size_t)zarri_stream_min(done, track->frame_size - done));
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_padded(zarr_stream *stream, zarr_error *error) {
    if (stream->stage != NULL && stream->frames % stream->frames_per_step != 0) {
        /* The whole steps go first, since the attribute must never be more than a step ahead. */
        ZARRI_STREAM_TRY(zarri_stream_publish(stream, error));
        ZARRI_STREAM_TRY(zarri_track_need_layer(stream, stream->tracks, error));
        ZARRI_STREAM_TRY(zarri_stream_record(stream, error));
    }
    while (stream->stage != NULL && stream->frames % stream->frames_per_step != 0) {
        for (size_t i = 0; i < stream->track_count; i++) zarri_track_fill_frame(stream, &stream->tracks[i]);
        ZARRI_STREAM_TRY(zarri_stream_advance(stream, NULL, error));
    }
    return zarri_stream_publish(stream, error);
}
