/* The description that the options of zarr stream give. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An option that has a word for each axis. */
static void split_by_axis(const invocation *run, option_id option, uint32_t rank, const char **words) {
    const char *given = run->options[option];
    uint32_t count = 0;
    if (given == NULL) return;
    refuse_without(run, option, OPTION_LEVELS);
    do {
        const char *word = take_word(run, &given, ",");
        if (count < rank) words[count] = *word != '\0' ? word : NULL;
        count++;
    } while (*given++ == ',');
    if (count != rank)
        fail(run, "--%s has %" PRIu32 " entries; the shape has %" PRIu32 " axes", option_name(option), count, rank);
}

static void parse_image_axes(const invocation *run, uint32_t rank, zarr_stream_axis *axes) {
    const char *scales[ZARR_MAX_RANK] = {NULL}, *units[ZARR_MAX_RANK] = {NULL};
    split_by_axis(run, OPTION_SCALES, rank, scales);
    split_by_axis(run, OPTION_AXIS_UNITS, rank, units);
    for (uint32_t axis = 0; axis < rank; axis++) {
        char *end;
        axes[axis].unit = units[axis];
        axes[axis].scale = strtod(scales[axis] != NULL ? scales[axis] : "1", &end);
        if (*end != '\0' || axes[axis].scale <= 0 || !isfinite(axes[axis].scale))
            fail_usage(run, "--scales has \"%s\"; expected a number above 0", scales[axis]);
    }
}

zarr_field parse_stream(const invocation *run, zarr_stream_desc *desc, zarr_stream_axis *axes) {
    static const char *const methods[] = {"mean", "nearest", "min", "max", NULL}; /* In the library's order. */
    zarr_array_desc *array = &desc->array;
    if (run->options[OPTION_SHAPE] == NULL || run->options[OPTION_DTYPE] == NULL)
        fail_usage(run, "--shape and --dtype are needed");
    refuse_together(run, OPTION_OVERWRITE, OPTION_RESUME);
    refuse_without(run, OPTION_FROM, OPTION_RESUME);
    refuse_without(run, OPTION_METHOD, OPTION_LEVELS);
    const zarr_field type = parse_array(run, array);
    if (run->options[OPTION_RESUME] != NULL) array->if_exists = ZARR_OPEN_EXISTING;
    desc->levels = (uint32_t)parse_number(run, OPTION_LEVELS, 1, ZARR_STREAM_MAX_LEVELS, 0);
    desc->method = parse_word(run, OPTION_METHOD, methods, ZARR_STREAM_MEAN);
    parse_image_axes(run, array->rank, axes);
    desc->axes = desc->levels > 0 ? axes : NULL;
    return type;
}
