/* Opens and closes a stream. */
#include "stream.h"

static void zarri_stream_clear_tracks(zarr_stream *stream) {
    zarri_stream_close_arrays(stream);
    for (size_t track = 0; track < stream->track_count; track++) {
        zarri_stream_release(stream, stream->tracks[track].layer);
        memset(&stream->tracks[track], 0, sizeof *stream->tracks);
    }
}

static zarr_status zarri_stream_open_tracks(zarr_stream *stream, zarr_store *store, const zarr_stream_desc *desc,
                                            zarr_error *error) {
    ZARRI_STREAM_TRY(zarri_stream_create(stream, store, desc, error));
    for (size_t track = 0; track < stream->track_count; track++)
        ZARRI_STREAM_TRY(zarri_track_lay_out(stream, &stream->tracks[track], error));
    for (size_t i = 0; desc->values != NULL && i < desc->value_count; i++)
        stream->tracks[stream->level_count + i].value_offset = desc->values[i].offset;
    return ZARR_OK;
}

static void zarri_stream_free(zarr_stream *stream) {
    zarri_stream_clear_tracks(stream);
    zarri_stream_release(stream, stream->tracks);
    zarri_stream_release(stream, stream);
}

/* Makes everything in memory first, so that a description that will be refused deletes and leaves nothing. */
static zarr_status zarri_stream_dry_run(zarr_stream *stream, const zarr_stream_desc *desc, zarr_error *error) {
    zarr_store_options real, options = ZARR_ZERO_INIT;
    zarr_store *store;
    zarr_store_get_options(stream->store, &real);
    options.allocator = real.allocator;
    options.codecs = real.codecs;
    options.codec_count = real.codec_count;
    options.max_metadata_bytes = real.max_metadata_bytes;
    options.max_chunk_bytes = real.max_chunk_bytes;
    options.max_json_depth = real.max_json_depth;
    options.max_group_depth = real.max_group_depth;
    ZARRI_STREAM_TRY(zarr_store_open_memory(&store, &options, error));
    zarr_status status = zarri_stream_open_tracks(stream, store, desc, error);
    if (status == ZARR_OK) status = zarri_stream_open_stage(stream, error);
    zarri_stream_clear_tracks(stream);
    zarr_store_close(store, NULL);
    return status;
}

static zarr_status zarri_stream_start(zarr_stream *stream, zarr_stream_desc *desc, zarr_error *error) {
    if (desc->array.options != NULL) stream->options = *desc->array.options;
    stream->options.if_length = NULL;
    desc->array.options = &stream->options;
    ZARRI_STREAM_TRY(zarri_stream_complete(stream, desc, error));
    stream->level_count = desc->levels > 0 ? desc->levels : 1;
    stream->method = desc->method;
    stream->values_size = desc->value_count > 0 ? desc->values_size : 0;
    const size_t count = stream->level_count + desc->value_count;
    stream->tracks = (zarri_track *)zarri_stream_allocate(stream, (uint64_t)count * sizeof(zarri_track), error);
    if (stream->tracks == NULL) return ZARR_ERR_MEMORY;
    memset(stream->tracks, 0, count * sizeof(zarri_track));
    stream->track_count = count;
    ZARRI_STREAM_TRY(zarri_stream_dry_run(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_open_tracks(stream, stream->store, desc, error));
    const zarr_array_info *info = &stream->tracks->info;
    const uint64_t row = info->shards[0] != 0 ? info->shards[0] : info->chunks[0];
    stream->publish_steps =
        desc->publish_steps > row ? zarri_stream_multiply(zarri_stream_divide_up(desc->publish_steps, row), row) : row;
    return zarri_stream_resume(stream, error);
}

ZARR_API zarr_status zarr_stream_open(zarr_stream **stream, zarr_store *store, const char *path,
                                      const zarr_stream_desc *desc, zarr_error *error) {
    zarr_stream first = ZARR_ZERO_INIT;
    if (stream != NULL) *stream = NULL;
    if (stream == NULL || store == NULL || desc == NULL)
        return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the stream, the store or the description is NULL");
    size_t path_size = path != NULL ? strlen(path) : 0;
    while (path_size > 0 && path[path_size - 1] == '/') path_size--;
    first.allocator = *zarr_store_allocator(store);
    first.store = store;
    zarr_stream *made = (zarr_stream *)zarri_stream_allocate(&first, (uint64_t)sizeof first + path_size + 1, error);
    if (made == NULL) return ZARR_ERR_MEMORY;
    *made = first;
    made->path = (char *)(made + 1);
    if (path_size > 0) memcpy(made->path, path, path_size);
    made->path[path_size] = '\0';
    zarr_stream_desc completed = *desc;
    const zarr_status status = zarri_stream_start(made, &completed, error);
    if (status == ZARR_OK) *stream = made;
    else zarri_stream_free(made);
    return zarri_stream_finish(status, error);
}

ZARR_API void zarr_stream_get_info(const zarr_stream *stream, zarr_stream_info *info) {
    memset(info, 0, sizeof *info);
    info->frame_size = stream->tracks->frame_size;
    info->frames_per_step = stream->frames_per_step;
    info->frames = stream->frames;
    info->published = stream->published;
}

static zarr_status zarri_stream_report_ending(const zarr_stream *stream, uint64_t frames, zarr_error *error) {
    char cause[sizeof error->message];
    zarri_stream_text text = {cause, sizeof cause, 0};
    const unsigned long long in_step = frames % stream->frames_per_step;
    if (stream->partial_size == 0 && in_step == 0) return ZARR_OK;
    zarri_stream_print(&text, "the input ended early; %llu whole frames are stored", (unsigned long long)frames);
    if (stream->partial_size > 0)
        zarri_stream_print(&text, ", but not the %llu bytes after them", (unsigned long long)stream->partial_size);
    if (in_step > 0)
        zarri_stream_print(&text, "; the last step has %llu of %llu frames, and is padded", in_step,
                           (unsigned long long)stream->frames_per_step);
    return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_BUFFER, "%s", cause);
}

ZARR_API zarr_status zarr_stream_close(zarr_stream *stream, zarr_error *error) {
    if (stream == NULL) return ZARR_OK;
    const uint64_t frames = stream->frames;
    zarr_status status = stream->failure.status;
    if (status == ZARR_OK) status = zarri_stream_publish_padded(stream, &stream->failure);
    if (status == ZARR_OK) status = zarri_stream_report_ending(stream, frames, &stream->failure);
    if (status != ZARR_OK && error != NULL) *error = stream->failure;
    zarri_stream_free(stream);
    return status;
}
