/* The metadata of OME-Zarr 0.5 and 0.4. */
#include "stream.h"

#include <float.h>

static const char *const zarri_stream_methods[] = {"mean", "nearest", "min", "max"};

static zarr_stream_axis zarri_stream_axis_of(const zarr_stream_desc *desc, uint32_t index) {
    static const char *const types[][2] = {{"t", "time"},  {"time", "time"}, {"c", "channel"}, {"channel", "channel"},
                                           {"z", "space"}, {"y", "space"},   {"x", "space"}};
    zarr_stream_axis axis = {NULL, NULL, 0, 0};
    if (desc->axes != NULL) axis = desc->axes[index];
    if (axis.scale == 0) axis.scale = 1;
    for (size_t i = 0; axis.type == NULL && i < sizeof types / sizeof types[0]; i++)
        if (strcmp(desc->array.dims[index], types[i][0]) == 0) axis.type = types[i][1];
    return axis;
}

/* Axes come in this order. The first two kinds come once at most. */
enum { ZARRI_AXIS_TIME, ZARRI_AXIS_OTHER, ZARRI_AXIS_SPACE };

static int zarri_stream_axis_kind(const char *type) {
    if (type != NULL && strcmp(type, "time") == 0) return ZARRI_AXIS_TIME;
    return type != NULL && strcmp(type, "space") == 0 ? ZARRI_AXIS_SPACE : ZARRI_AXIS_OTHER;
}

static bool zarri_stream_is_moderate(double number) {
    const double limit = DBL_MAX / (1 << ZARR_STREAM_MAX_LEVELS);
    return number >= -limit && number <= limit;
}

static const char *zarri_stream_find_axis_fault(const zarr_stream_desc *desc, uint32_t index) {
    const zarr_stream_axis axis = zarri_stream_axis_of(desc, index);
    const int kind = zarri_stream_axis_kind(axis.type);
    const int before = index > 0 ? zarri_stream_axis_kind(zarri_stream_axis_of(desc, index - 1).type) : -1;
    const uint32_t from_end = desc->array.rank - index;
    if (!zarri_stream_is_moderate(axis.scale) || !zarri_stream_is_moderate(axis.origin))
        return "needs a finite scale and origin";
    for (uint32_t other = 0; other < index; other++)
        if (strcmp(desc->array.dims[other], desc->array.dims[index]) == 0) return "comes twice";
    if (kind == ZARRI_AXIS_SPACE ? from_end > 3 : from_end <= 2 || kind <= before)
        return "is out of OME-Zarr's order: a time, one channel or other axis, then two or three of space";
    return NULL;
}

static bool zarri_stream_can_reduce(uint32_t dtype) {
    return (dtype >= ZARR_INT8 && dtype <= ZARR_UINT64) || dtype == ZARR_FLOAT32 || dtype == ZARR_FLOAT64;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_image(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                          zarr_error *error) {
    const char *omero = NULL;
    if (desc->levels == 0)
        return desc->axes == NULL && desc->omero == NULL
                   ? ZARR_OK
                   : ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "axes and omero need at least one level");
    if (desc->levels > ZARR_STREAM_MAX_LEVELS)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "there are more than %d levels",
                                 ZARR_STREAM_MAX_LEVELS);
    if (desc->method > ZARR_STREAM_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "%u is no method", (unsigned)desc->method);
    if (desc->frame_rank != 2)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "an image needs 3 to 5 axes, and frames of two");
    if (!zarri_stream_can_reduce(desc->array.dtype))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_TYPE, "an image holds integers, float32 or float64");
    for (uint32_t axis = 0; axis < desc->array.rank; axis++) {
        const char *fault = zarri_stream_find_axis_fault(desc, axis), *name = desc->array.dims[axis];
        if (fault != NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the axis \"%s\" %s", name, fault);
    }
    if (desc->omero != NULL) zarr_json_check(desc->omero, strlen(desc->omero), 0, &omero, NULL);
    if (desc->omero != NULL && zarr_json_type(omero) != ZARR_JSON_OBJECT)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "omero is not a JSON object");
    return ZARR_OK;
}

static void zarri_stream_print_member(zarri_stream_text *text, const char *name, const char *string) {
    if (string == NULL) return;
    zarri_stream_print(text, ", \"%s\": ", name);
    zarri_stream_print_string(text, string);
}

/* A pixel that is made from several lies at their centre. */
static void zarri_stream_print_transform(zarri_stream_text *text, const zarr_stream_desc *desc, uint32_t level,
                                         bool is_scale) {
    const char *type = is_scale ? "scale" : "translation";
    zarri_stream_print(text, "{\"type\": \"%s\", \"%s\": [", type, type);
    for (uint32_t i = 0; i < desc->array.rank; i++) {
        const zarr_stream_axis axis = zarri_stream_axis_of(desc, i);
        const double factor = i + 2 >= desc->array.rank ? (double)(UINT32_C(1) << level) : 1;
        const double shift = desc->method == ZARR_STREAM_NEAREST ? 0 : (factor - 1) / 2;
        zarri_stream_print(text, "%s", i > 0 ? ", " : "");
        zarri_stream_print_double(text, is_scale ? axis.scale * factor : axis.origin + axis.scale * shift);
    }
    zarri_stream_print(text, "]}");
}

static void zarri_stream_print_multiscale(zarri_stream_text *text, const zarr_stream_desc *desc) {
    const char *method = zarri_stream_methods[desc->method];
    zarri_stream_print(text, "{\"axes\": [");
    for (uint32_t i = 0; i < desc->array.rank; i++) {
        const zarr_stream_axis axis = zarri_stream_axis_of(desc, i);
        zarri_stream_print(text, "%s{\"name\": ", i > 0 ? ", " : "");
        zarri_stream_print_string(text, desc->array.dims[i]);
        zarri_stream_print_member(text, "type", axis.type);
        zarri_stream_print_member(text, "unit", axis.unit);
        zarri_stream_print(text, "}");
    }
    zarri_stream_print(text, "], \"datasets\": [");
    for (unsigned level = 0; level < desc->levels; level++) {
        zarri_stream_print(text, "%s{\"path\": \"%u\", \"coordinateTransformations\": [", level > 0 ? ", " : "", level);
        zarri_stream_print_transform(text, desc, level, true);
        zarri_stream_print(text, ", ");
        zarri_stream_print_transform(text, desc, level, false);
        zarri_stream_print(text, "]}");
    }
    zarri_stream_print(text, "]");
    zarri_stream_print_member(text, "version", desc->array.format == 2 ? "0.4" : NULL);
    zarri_stream_print_member(text, "name", desc->name != NULL ? desc->name : "image");
    zarri_stream_print_member(text, "type", method);
    zarri_stream_print(text, ", \"metadata\": {\"description\": \"the %s of 2 x 2 pixels of the level before\"}}",
                       method);
}

ZARRI_STREAM_PRIVATE void zarri_stream_spell_image(zarri_stream_text *text, const void *desc) {
    const zarr_stream_desc *image = (const zarr_stream_desc *)desc;
    const bool is_nested = image->array.format != 2;
    const char *omero = NULL;
    zarri_stream_print(text, "%s\"multiscales\": [", is_nested ? "{\"ome\": {\"version\": \"0.5\", " : "{");
    zarri_stream_print_multiscale(text, image);
    zarri_stream_print(text, "]");
    if (image->omero != NULL) zarr_json_check(image->omero, strlen(image->omero), 0, &omero, NULL);
    if (omero != NULL) zarri_stream_print(text, ", \"omero\": %s", omero);
    zarri_stream_print(text, "%s", is_nested ? "}}" : "}");
}

ZARRI_STREAM_PRIVATE bool zarri_stream_image_matches(const char *attributes, const zarr_stream_desc *desc) {
    const char *ome = desc->array.format != 2 ? zarr_json_member(attributes, "ome") : attributes;
    const char *multiscale = zarr_json_first(zarr_json_member(ome, "multiscales"));
    if (desc->levels == 0) return multiscale == NULL;
    return multiscale != NULL && (desc->levels == 1 || zarr_json_equals(zarr_json_member(multiscale, "type"),
                                                                        zarri_stream_methods[desc->method]));
}
