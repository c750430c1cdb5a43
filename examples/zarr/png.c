/* Prints a region as a PNG picture, through libpng. */
#include "command.h"

#ifdef WITH_PNG
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SIDE = 1000000 }; /* What libpng reads by default. */

typedef struct picture {
    invocation *run;
    uint32_t width, height, channels;
    double low, high;
    bool has_gaps; /* Pixels without a value, which become transparent. */
    png_structp png;
    uint8_t *row;
    size_t filled, row_size;
} picture;

/* The axes longer than 1 are the picture's; with fewer than two, so are the last others that are no index. */
static void find_sides(picture *image, const zarr_region *region) {
    const uint32_t rank = image->run->info.rank;
    uint64_t sides[ZARR_MAX_RANK] = {0};
    uint32_t longer = 0, count = 0;
    for (uint32_t axis = 0; axis < rank; axis++) longer += region->count[axis] != 1;
    for (uint32_t axis = rank, spare = longer < 2 ? 2 - longer : 0; axis-- > 0;) {
        const bool is_thin = region->count[axis] == 1;
        if (is_thin && (spare == 0 || region->step[axis] == 0)) continue;
        spare -= is_thin;
        sides[count++] = region->count[axis];
    }
    const bool has_colours = count == 3 && (sides[0] == 3 || sides[0] == 4);
    if (count != 2 && !has_colours)
        fail(image->run,
             "a picture needs 2 axes, or 3 with the colours last, and the region has %u; choose with --region",
             (unsigned)count);
    const uint64_t width = sides[has_colours], height = sides[has_colours + 1];
    if (width < 1 || height < 1 || width > MAX_SIDE || height > MAX_SIDE)
        fail(image->run, "a picture's sides are 1 to %d pixels; choose a step with --region", MAX_SIDE);
    image->width = (uint32_t)width;
    image->height = (uint32_t)height;
    image->channels = has_colours ? (uint32_t)sides[0] : 1;
}

static double value_at(const picture *image, const slab *got, size_t index) {
    double value;
    memcpy(&value, got->values + index * sizeof value, sizeof value);
    return image->run->info.time_unit != NULL && value == (double)INT64_MIN ? (double)NAN : value;
}

static void survey_slab(void *context, const slab *got) {
    picture *image = context;
    for (size_t i = 0; i < got->count; i++) {
        const double value = value_at(image, got, i);
        image->has_gaps = image->has_gaps || (isnan(value) && image->channels == 1);
        if (isfinite(value) && value < image->low) image->low = value;
        if (isfinite(value) && value > image->high) image->high = value;
    }
}

/* Halving first keeps the differences finite. */
static void draw_slab(void *context, const slab *got) {
    picture *image = context;
    for (size_t i = 0; i < got->count; i++) {
        const double value = value_at(image, got, i),
                     part = (value / 2 - image->low / 2) / (image->high / 2 - image->low / 2);
        image->row[image->filled++] = part >= 1 ? 255 : part > 0 ? (uint8_t)lround(part * 255) : 0;
        if (image->has_gaps) image->row[image->filled++] = isnan(value) ? 0 : 255;
        if (image->filled < image->row_size) continue;
        png_write_row(image->png, image->row);
        image->filled = 0;
    }
}

static bool parse_range(const invocation *run, double *low, double *high) {
    const char *given = run->options[OPTION_RANGE];
    char *comma, *end = NULL;
    if (given == NULL) return false;
    *low = strtod(given, &comma);
    if (comma != given && *comma == ',') *high = strtod(comma + 1, &end);
    if (end == NULL || end == comma + 1 || *end != '\0' || !isfinite(*low) || !isfinite(*high) || *low == *high)
        fail_usage(run, "--range is \"%s\"; expected two different numbers with a comma between", given);
    return true;
}

static void fail_in_libpng(png_structp png, png_const_charp message) {
    finish_output(png_get_error_ptr(png));
    fail(png_get_error_ptr(png), "cannot write the picture: %s", message);
}

void print_png(invocation *run, const zarr_region *region) {
    const uint32_t dtype = run->info.dtype;
    picture image = {.run = run, .low = INFINITY, .high = -INFINITY};
    double low = 0, high = dtype == ZARR_BOOL ? 1 : 255;
    const bool has_range = parse_range(run, &low, &high) || dtype == ZARR_BOOL || dtype == ZARR_UINT8;
    if (zarr_dtype_size(dtype) == 0 || zarr_dtype_part(dtype) != dtype)
        fail(run, "a picture needs real numbers, not %s", zarr_dtype_name(dtype));
    if (isatty(STDOUT_FILENO)) fail(run, "a picture is not for a terminal; send it to a file with >");
    find_sides(&image, region);
    check(run, each_slab(run, region, (slab_options){ZARR_FLOAT64, 0, 2}, survey_slab, &image));
    if (has_range || image.low > image.high) image.low = low, image.high = high;
    const int colours = image.channels == 4   ? PNG_COLOR_TYPE_RGBA
                        : image.channels == 3 ? PNG_COLOR_TYPE_RGB
                        : image.has_gaps      ? PNG_COLOR_TYPE_GRAY_ALPHA
                                              : PNG_COLOR_TYPE_GRAY;
    image.row_size = (size_t)image.width * (image.channels + image.has_gaps);
    image.row = allocate_zeroed(run, image.row_size, 1);
    image.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, run, fail_in_libpng, NULL);
    png_infop info = png_create_info_struct(image.png);
    if (info == NULL) fail(run, "out of memory");
    png_init_io(image.png, stdout);
    png_set_IHDR(image.png, info, image.width, image.height, 8, colours, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(image.png, info);
    check(run, each_slab(run, region, (slab_options){ZARR_FLOAT64, 1, 2}, draw_slab, &image));
    png_write_end(image.png, NULL);
    png_destroy_write_struct(&image.png, &info);
}

#else

void print_png(invocation *run, const zarr_region *region) {
    (void)region;
    fail(run, "this build makes no pictures; install libpng with its headers, and build it again");
}

#endif
