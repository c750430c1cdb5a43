/* Writes an image of two channels as a pyramid of three levels: ome_image [PATH [2|3]].
 * In Zarr v3 that is OME-Zarr 0.5, with shards, and in v2 it is OME-Zarr 0.4. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdio.h>
#include <string.h>

enum { CHANNELS = 2, HEIGHT = 600, WIDTH = 800, LEVELS = 3, TILE = 128 };
#define MICRONS_PER_PIXEL 0.5

/* Each level in turn, packed at the start. */
static uint16_t pixels[CHANNELS * HEIGHT * WIDTH];

/* Each pixel becomes the mean of four. */
static void halve(size_t height, size_t width) {
    uint16_t *out = pixels;
    for (size_t y = 0; y < CHANNELS * height; y += 2)
        for (const uint16_t *in = pixels + y * width, *end = in + width; in < end; in += 2)
            *out++ = (uint16_t)((in[0] + in[1] + in[width] + in[width + 1]) / 4);
}

static zarr_status write_level(zarr_store *store, uint32_t format, int level, zarr_error *error) {
    zarr_array_desc desc = {.dtype = ZARR_UINT16,
                            .rank = 3,
                            .shape = {CHANNELS, HEIGHT >> level, WIDTH >> level},
                            .chunks = {1, TILE, TILE},
                            .dims = {"c", "y", "x"},
                            .fill_json = "0",
                            .separator = '/'}; /* 0.4 asks for nested keys. */
    if (format == 3) memcpy(desc.shards, (uint64_t[]){1, 4 * TILE, 4 * TILE}, sizeof(uint64_t[3]));
    const char path[] = {(char)('0' + level), '\0'};
    zarr_array *array = NULL;
    zarr_status status = zarr_array_create(&array, store, path, &desc, error);
    if (status == ZARR_OK) status = zarr_write(array, NULL, pixels, sizeof pixels >> 2 * level, NULL, error);
    zarr_array_close(array);
    return status;
}

/* A smaller level's pixel lies at the centre of those that it was made from. */
static void spell_datasets(char *out, size_t capacity) {
    for (int level = 0, size = 0; level < LEVELS; level++) {
        const double scale = MICRONS_PER_PIXEL * (1 << level), shift = (scale - MICRONS_PER_PIXEL) / 2;
        size +=
            snprintf(out + size, capacity - (size_t)size,
                     "%s{\"path\": \"%d\", \"coordinateTransformations\": [{\"type\": \"scale\", \"scale\": [1, %g, "
                     "%g]}, {\"type\": \"translation\", \"translation\": [0, %g, %g]}]}",
                     level > 0 ? ", " : "", level, scale, scale, shift, shift);
    }
}

/* 0.5 keeps all this under "ome", with one version for it. */
static zarr_status describe_image(zarr_store *store, uint32_t format, zarr_error *error) {
    static const char axes[] = "{\"name\": \"c\", \"type\": \"channel\"}, "
                               "{\"name\": \"y\", \"type\": \"space\", \"unit\": \"micrometer\"}, "
                               "{\"name\": \"x\", \"type\": \"space\", \"unit\": \"micrometer\"}";
    static const char window[] =
        "\"active\": true, \"window\": {\"min\": 0, \"max\": 65535, \"start\": 0, \"end\": 4095}";
    char datasets[1024], attributes[2048];
    spell_datasets(datasets, sizeof datasets);
    snprintf(
        attributes, sizeof attributes,
        "{%s\"multiscales\": [{%s\"name\": \"pattern\", \"axes\": [%s], \"datasets\": [%s], \"type\": \"mean\", "
        "\"metadata\": {\"description\": \"the mean of 2 x 2 pixels, rounded down\"}}], \"omero\": {\"channels\": "
        "[{\"label\": \"rings\", \"color\": \"00FF00\", %s}, {\"label\": \"ramp\", \"color\": \"FF00FF\", %s}]}}%s",
        format == 3 ? "\"ome\": {\"version\": \"0.5\", " : "", format == 3 ? "" : "\"version\": \"0.4\", ", axes,
        datasets, window, window, format == 3 ? "}" : "");
    return zarr_attr_replace_all(store, "", attributes, NULL, error);
}

int main(int argc, char **argv) {
    const zarr_group_desc image = {.format = argc > 2 && strcmp(argv[2], "2") == 0 ? 2 : 3,
                                   .if_exists = ZARR_OVERWRITE};
    zarr_store *store = NULL;
    zarr_error error;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            pixels[y * WIDTH + x] = (uint16_t)((x * x + y * y) / 8 % 4096);
            pixels[(HEIGHT + y) * WIDTH + x] = (uint16_t)(2 * x + 4 * y);
        }
    }
    bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "image.ome.zarr", NULL, &error) ||
                  zarr_group_create(store, "", &image, &error);
    for (int level = 0; !failed && level < LEVELS; level++) {
        if (level > 0) halve(HEIGHT >> (level - 1), WIDTH >> (level - 1));
        failed = write_level(store, image.format, level, &error);
    }
    /* Last, so that a viewer never finds an image with a level missing. */
    failed = failed || describe_image(store, image.format, &error) || zarr_consolidate(store, "", NULL, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    zarr_store_close(store, NULL);
    return failed;
}
