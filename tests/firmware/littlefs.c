/* littlefs on NOR flash in RAM. */
#include "medium.h"
#define ZARR_LITTLEFS_IMPLEMENTATION
#include "zarr_littlefs.h"

#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_SIZE = 4096, MAX_BYTES = 2 << 20, CACHE_SIZE = 256 };

const size_t medium_usual_size = 192 << 10;
medium_counts medium_wear;
void (*medium_on_cut)(const char *kind);
unsigned medium_failing_write;
bool medium_failure_lands;

static uint8_t flash[MAX_BYTES];
static lfs_t lfs;
static zarr_littlefs volume;

static int flash_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *into,
                      lfs_size_t size) {
    memcpy(into, flash + block * config->block_size + offset, size);
    return 0;
}

static int flash_program(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, const void *data,
                         lfs_size_t size) {
    uint8_t *target = flash + block * config->block_size + offset;
    const bool fails = medium_failing_write > 0 && --medium_failing_write == 0;
    if (fails && !medium_failure_lands) return LFS_ERR_IO;
    for (lfs_size_t i = 0; i < size; i++) {
        if (medium_on_cut != NULL && (i == 0 || i == size / 2)) medium_on_cut(i == 0 ? "program" : "midprogram");
        target[i] &= ((const uint8_t *)data)[i];
    }
    medium_wear.written += size;
    return fails ? LFS_ERR_IO : 0;
}

static int flash_erase(const struct lfs_config *config, lfs_block_t block) {
    uint8_t *target = flash + block * config->block_size;
    if (medium_on_cut != NULL) {
        medium_on_cut("erase");
        for (size_t i = 0; i < BLOCK_SIZE; i++) target[i] |= (uint8_t)(i * i * 167 >> 3);
        medium_on_cut("miderase");
    }
    memset(target, 0xff, BLOCK_SIZE);
    medium_wear.erased += BLOCK_SIZE;
    return 0;
}

static int flash_sync(const struct lfs_config *config) {
    (void)config;
    return 0;
}

static uint32_t read_cache[CACHE_SIZE / 4], program_cache[CACHE_SIZE / 4], lookahead[16];
static struct lfs_config device = {.read = flash_read,
                                   .prog = flash_program,
                                   .erase = flash_erase,
                                   .sync = flash_sync,
                                   .read_size = 16,
                                   .prog_size = 16,
                                   .block_size = BLOCK_SIZE,
                                   .block_cycles = 500,
                                   .cache_size = CACHE_SIZE,
                                   .lookahead_size = sizeof lookahead,
                                   .read_buffer = read_cache,
                                   .prog_buffer = program_cache,
                                   .lookahead_buffer = lookahead};

void medium_format(size_t bytes) {
    device.block_count = (lfs_size_t)((bytes < MAX_BYTES ? bytes : MAX_BYTES) / BLOCK_SIZE);
    memset(flash, 0xff, (size_t)device.block_count * BLOCK_SIZE);
    if (lfs_format(&lfs, &device) != 0) abort();
}

void medium_mount(const char *root, const zarr_locks *locks) {
    volume = (zarr_littlefs){.lfs = &lfs, .root = root, .locks = locks};
    if (lfs_mount(&lfs, &device) != 0) abort();
}

zarr_status medium_open(zarr_store **store, const zarr_store_options *options, zarr_error *error) {
    return zarr_store_open_littlefs(store, &volume, options, error);
}

void medium_save(const char *path) {
    FILE *file = fopen(path, "wb");
    if (file == NULL || fwrite(flash, BLOCK_SIZE, device.block_count, file) != device.block_count || fclose(file) != 0)
        abort();
}
