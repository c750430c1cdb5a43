/* 16 processes each write one tile of an image that is stored as a single shard. Every tile survives. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TILE = 64, ACROSS = 4, SIDE = TILE * ACROSS };

/* Needs nothing from its parent: whichever process comes first creates the array. */
static int write_tile(const char *path, unsigned tile) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8,
                                  .rank = 2,
                                  .shape = {SIDE, SIDE},
                                  .chunks = {TILE, TILE},
                                  .shards = {SIDE, SIDE},
                                  .if_exists = ZARR_OPEN_EXISTING};
    const zarr_region region = {.start = {tile / ACROSS * TILE, tile % ACROSS * TILE}, .count = {TILE, TILE}};
    uint8_t pixels[TILE][TILE];
    zarr_store *store = NULL;
    zarr_array *mosaic = NULL;
    zarr_error error;
    memset(pixels, (int)tile + 1, sizeof pixels);
    const bool failed = zarr_store_open_dir(&store, path, NULL, &error) ||
                        zarr_array_create(&mosaic, store, "mosaic", &desc, &error) ||
                        zarr_write(mosaic, &region, pixels, sizeof pixels, NULL, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    zarr_array_close(mosaic);
    zarr_store_close(store, NULL);
    return failed;
}

int main(int argc, char **argv) {
    bool failed = false;
    for (unsigned tile = 0; !failed && tile < ACROSS * ACROSS; tile++) {
        const pid_t child = fork();
        if (child == 0) return write_tile(argc > 1 ? argv[1] : "mosaic.zarr", tile);
        failed = child < 0;
    }
    for (int status; wait(&status) > 0;) failed = failed || status != 0;
    return failed;
}
