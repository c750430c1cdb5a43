/* The upper half of the micro:bit's flash (an nRF51822), as a littlefs device. */
#include "board.h"

#include <string.h>

enum { FLASH_START = 0x20000, PAGE_SIZE = 1024, PAGES = 128, CACHE_SIZE = 64 };
enum { NVMC_READY = 0x4001e400, NVMC_CONFIG = 0x4001e504, NVMC_ERASE_PAGE = 0x4001e508 };
enum { MAY_READ = 0, MAY_WRITE = 1, MAY_ERASE = 2 };

static uintptr_t address_of(lfs_block_t block, lfs_off_t offset) {
    return FLASH_START + block * PAGE_SIZE + offset;
}

static void store_word(uintptr_t address, uint32_t word) {
    *(volatile uint32_t *)address = word;
    while (*(volatile uint32_t *)NVMC_READY == 0) continue;
}

static int flash_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *into,
                      lfs_size_t size) {
    (void)config;
    memcpy(into, (const void *)address_of(block, offset), size);
    return 0;
}

static int flash_program(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, const void *data,
                         lfs_size_t size) {
    (void)config;
    store_word(NVMC_CONFIG, MAY_WRITE);
    for (lfs_size_t at = 0; at < size; at += 4) {
        uint32_t word;
        memcpy(&word, (const uint8_t *)data + at, sizeof word);
        store_word(address_of(block, offset + at), word);
    }
    store_word(NVMC_CONFIG, MAY_READ);
    return 0;
}

static int flash_erase(const struct lfs_config *config, lfs_block_t block) {
    (void)config;
    store_word(NVMC_CONFIG, MAY_ERASE);
    store_word(NVMC_ERASE_PAGE, (uint32_t)address_of(block, 0));
    store_word(NVMC_CONFIG, MAY_READ);
    return 0;
}

static int flash_sync(const struct lfs_config *config) {
    (void)config;
    return 0;
}

static uint32_t read_cache[CACHE_SIZE / 4], program_cache[CACHE_SIZE / 4], lookahead[PAGES / 32];

const struct lfs_config board_flash = {.read = flash_read,
                                       .prog = flash_program,
                                       .erase = flash_erase,
                                       .sync = flash_sync,
                                       .read_size = 4,
                                       .prog_size = 4,
                                       .block_size = PAGE_SIZE,
                                       .block_count = PAGES,
                                       .block_cycles = 500,
                                       .cache_size = CACHE_SIZE,
                                       .lookahead_size = sizeof lookahead,
                                       .read_buffer = read_cache,
                                       .prog_buffer = program_cache,
                                       .lookahead_buffer = lookahead};
