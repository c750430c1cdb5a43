/* Films two channels into a pyramid of three levels, which viewers can open meanwhile: ome_image [PATH [2|3]].
 * In Zarr v3 that is OME-Zarr 0.5, with shards, and in v2 it is OME-Zarr 0.4. */
#define ZARR_IMPLEMENTATION
#define ZARR_STREAM_IMPLEMENTATION
#include "ports/zarr_stream.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 6, CHANNELS = 2, HEIGHT = 600, WIDTH = 800, TILE = 128 };
#define WINDOW "\"active\": true, \"window\": {\"min\": 0, \"max\": 65535, \"start\": 0, \"end\": 4095}"

static uint16_t pixels[HEIGHT][WIDTH];

/* Stands in for a camera. */
static void expose(int step, int channel) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            pixels[y][x] = (uint16_t)(((channel == 0 ? (x * x + y * y) / 8 : 2 * x + 4 * y) + 100 * step) % 4096);
}

int main(int argc, char **argv) {
    const zarr_stream_axis axes[] = {{.unit = "second", .scale = 0.1},
                                     {.type = "channel"},
                                     {.unit = "micrometer", .scale = 0.5},
                                     {.unit = "micrometer", .scale = 0.5}};
    zarr_stream_desc image = {.array = {.dtype = ZARR_UINT16,
                                        .rank = 4,
                                        .shape = {0, CHANNELS, HEIGHT, WIDTH},
                                        .chunks = {1, 1, TILE, TILE},
                                        .dims = {"t", "c", "y", "x"},
                                        .format = argc > 2 && strcmp(argv[2], "2") == 0 ? 2 : 3,
                                        .if_exists = ZARR_OVERWRITE},
                              .levels = 3,
                              .axes = axes,
                              .name = "pattern",
                              .omero = "{\"channels\": [{\"label\": \"rings\", \"color\": \"00FF00\", " WINDOW "}, "
                                       "{\"label\": \"ramp\", \"color\": \"FF00FF\", " WINDOW "}]}"};
    if (image.array.format == 3) memcpy(image.array.shards, (uint64_t[]){4, 1, 512, 512}, sizeof(uint64_t[4]));
    zarr_store *store = NULL;
    zarr_stream *stream = NULL;
    zarr_error error;
    bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "image.ome.zarr", NULL, &error) ||
                  zarr_stream_open(&stream, store, "", &image, &error);
    for (int frame = 0; !failed && frame < STEPS * CHANNELS; frame++) {
        expose(frame / CHANNELS, frame % CHANNELS);
        failed = zarr_stream_add(stream, &(zarr_frame){.data = pixels, .size = sizeof pixels}, &error);
    }
    if (stream != NULL) failed = zarr_stream_close(stream, &error); /* It repeats an earlier failure. */
    if (failed) fprintf(stderr, "%s\n", error.message);
    zarr_store_close(store, NULL);
    return failed;
}
