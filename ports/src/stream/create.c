/* Makes a stream's nodes, or opens them. The image's metadata comes last, so a viewer never finds a level missing. */
#include "stream.h"

typedef struct zarri_stream_making {
    zarr_stream *stream;
    zarr_store *store;
    const zarr_stream_desc *desc;
    const char *name; /* The track's that is being made. */
    char number[24];
    bool has_frames; /* The group is a dataset with rows already. */
} zarri_stream_making;

static const char *zarri_stream_track_name(zarri_stream_making *making, size_t track) {
    const zarr_stream_desc *desc = making->desc;
    if (track >= making->stream->level_count) return desc->values[track - making->stream->level_count].name;
    snprintf(making->number, sizeof making->number, "%u", (unsigned)track);
    return desc->levels > 0 ? making->number : desc->name;
}

static void zarri_stream_spell_path(zarri_stream_text *text, const void *context) {
    const zarri_stream_making *making = (const zarri_stream_making *)context;
    const char *group = making->stream->path;
    zarri_stream_print(text, "%s%s%s", group, *group != '\0' ? "/" : "", making->name);
}

static void zarri_stream_spell_units(zarri_stream_text *text, const void *units) {
    zarri_stream_print(text, "{\"units\": ");
    zarri_stream_print_string(text, (const char *)units);
    zarri_stream_print(text, "}");
}

static zarr_status zarri_stream_make_track(zarri_stream_making *making, size_t track, zarr_error *error) {
    zarr_stream *stream = making->stream;
    const char *units = track >= stream->level_count ? making->desc->values[track - stream->level_count].units : NULL;
    char *path = NULL, *attributes = NULL;
    zarr_array *array = NULL;
    zarr_array_desc desc;
    making->name = zarri_stream_track_name(making, track);
    if (*making->name == '\0' || strchr(making->name, '/') != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "\"%s\" cannot name an array", making->name);
    zarri_stream_describe_track(stream, making->desc, track, &desc);
    const bool is_dry_run = making->store != stream->store;
    desc.if_exists = is_dry_run ? +ZARR_FAIL_IF_EXISTS : +ZARR_OPEN_EXISTING;
    zarr_status status = zarri_stream_spell(stream, zarri_stream_spell_path, making, &path, error);
    if (status == ZARR_OK && units != NULL)
        status = zarri_stream_spell(stream, zarri_stream_spell_units, units, &attributes, error);
    desc.attributes = attributes;
    if (status == ZARR_OK) status = zarr_array_create(&array, making->store, path, &desc, error);
    if (status == ZARR_ERR_EXISTS && is_dry_run)
        status = ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "two arrays are named \"%s\"", making->name);
    if (status == ZARR_OK && stream->dataset == NULL && zarr_array_length(array, 0) > 0)
        status = ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS, "the existing array \"%s\" has no dimension \"%s\"",
                                   making->name, desc.dims[0]);
    zarr_array_close(array);
    zarri_stream_release(stream, attributes);
    zarri_stream_release(stream, path);
    return status;
}

/* Opens the dataset, and gives each track its array, or NULL. */
static zarr_status zarri_stream_open_dataset(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    zarr_dataset_desc desc = ZARR_ZERO_INIT;
    const char *name;
    zarr_array *array;
    desc.dim = making->desc->array.dims[0];
    desc.options = &stream->options;
    zarri_stream_close_arrays(stream);
    ZARRI_STREAM_TRY(zarr_dataset_open(&stream->dataset, making->store, stream->path, &desc, error));
    for (size_t i = 0; (array = zarr_dataset_variable(stream->dataset, i, &name, NULL)) != NULL; i++) {
        size_t track = 0;
        while (track < stream->track_count && strcmp(zarri_stream_track_name(making, track), name) != 0) track++;
        if (track == stream->track_count)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                     "the existing group has the array \"%s\", which this stream would not fill", name);
        stream->tracks[track].array = array;
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_check_complete(zarri_stream_making *making, zarr_error *error) {
    const zarr_stream *stream = making->stream;
    for (size_t track = 0; track < stream->track_count; track++)
        if (stream->tracks[track].array == NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                     "the existing group has no array \"%s\" along \"%s\"",
                                     zarri_stream_track_name(making, track), making->desc->array.dims[0]);
    return ZARR_OK;
}

/* Refuses a group that cannot be resumed, before anything is added to it. */
static zarr_status zarri_stream_survey(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    zarr_node *group;
    const zarr_status status = zarri_stream_open_dataset(making, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    making->has_frames = zarr_dataset_length(stream->dataset) > 0;
    if (!making->has_frames) return ZARR_OK;
    ZARRI_STREAM_TRY(zarri_stream_check_complete(making, error));
    ZARRI_STREAM_TRY(zarr_node_open(&group, making->store, stream->path, &stream->options, error));
    const bool matches = zarri_stream_image_matches(zarr_node_attributes(group), making->desc);
    zarr_node_close(group);
    return matches ? ZARR_OK
                   : ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                       "the existing group is not a pyramid that was made by the same method");
}

static zarr_status zarri_stream_mark_image(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    char *attributes;
    ZARRI_STREAM_TRY(zarri_stream_spell(stream, zarri_stream_spell_image, making->desc, &attributes, error));
    const zarr_status status = zarr_attr_set_many(making->store, stream->path, attributes, &stream->options, error);
    zarri_stream_release(stream, attributes);
    return status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_create(zarr_stream *stream, zarr_store *store,
                                                     const zarr_stream_desc *desc, zarr_error *error) {
    const zarr_array_desc *array = &desc->array;
    const zarr_group_desc group = {array->attributes, array->if_exists, array->format, array->options};
    zarri_stream_making making = {stream, store, desc, NULL, "", false};
    if (!zarri_stream_is_group(desc))
        return zarr_array_create(&stream->tracks->array, store, stream->path, array, error);
    ZARRI_STREAM_TRY(zarr_group_create(store, stream->path, &group, error));
    if (array->if_exists == ZARR_OPEN_EXISTING) ZARRI_STREAM_TRY(zarri_stream_survey(&making, error));
    for (size_t track = 0; track < stream->track_count; track++)
        ZARRI_STREAM_TRY(zarri_stream_make_track(&making, track, error));
    if (making.has_frames) return ZARR_OK;
    if (desc->levels > 0) ZARRI_STREAM_TRY(zarri_stream_mark_image(&making, error));
    ZARRI_STREAM_TRY(zarr_consolidate(store, stream->path, array->options, error));
    ZARRI_STREAM_TRY(zarri_stream_open_dataset(&making, error));
    return zarri_stream_check_complete(&making, error);
}

ZARRI_STREAM_PRIVATE void zarri_stream_close_arrays(zarr_stream *stream) {
    zarr_stage_close(stream->stage);
    if (stream->dataset == NULL && stream->track_count > 0) zarr_array_close(stream->tracks->array);
    zarr_dataset_close(stream->dataset);
    stream->stage = NULL;
    stream->dataset = NULL;
    for (size_t track = 0; track < stream->track_count; track++) stream->tracks[track].array = NULL;
}
