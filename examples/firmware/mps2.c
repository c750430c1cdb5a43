/* Arm's MPS2 board with a Cortex-M4 has no flash to spare, so 128 KiB of its code memory stand in for it. */
#include "board.h"

#include <string.h>

enum { START = 0x20000, BLOCK_SIZE = 1024, BLOCKS = 128, CACHE_SIZE = 64 };

static void *place_of(lfs_block_t block, lfs_off_t offset) {
    return (void *)(uintptr_t)(START + block * BLOCK_SIZE + offset);
}

static int read_block(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *into,
                      lfs_size_t size) {
    (void)config;
    memcpy(into, place_of(block, offset), size);
    return 0;
}

static int program_block(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, const void *data,
                         lfs_size_t size) {
    (void)config;
    memcpy(place_of(block, offset), data, size);
    return 0;
}

static int erase_block(const struct lfs_config *config, lfs_block_t block) {
    memset(place_of(block, 0), 0xff, config->block_size);
    return 0;
}

static int do_nothing(const struct lfs_config *config) {
    (void)config;
    return 0;
}

static uint32_t caches[2][CACHE_SIZE / 4], lookahead[BLOCKS / 32];

const struct lfs_config board_flash = {.read = read_block,
                                       .prog = program_block,
                                       .erase = erase_block,
                                       .sync = do_nothing,
                                       .read_size = 1,
                                       .prog_size = 1,
                                       .block_size = BLOCK_SIZE,
                                       .block_count = BLOCKS,
                                       .block_cycles = -1,
                                       .cache_size = CACHE_SIZE,
                                       .lookahead_size = sizeof lookahead,
                                       .read_buffer = caches[0],
                                       .prog_buffer = caches[1],
                                       .lookahead_buffer = lookahead};
