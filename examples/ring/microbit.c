/* The micro:bit (an nRF51822): the last 16 KiB of its flash, its serial line, a timer and its random numbers. */
#include "board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

enum { FLASH_START = 0x3c000, PAGE_SIZE = 1024, PAGES = 16 };
enum { NVMC_READY = 0x4001e400, NVMC_CONFIG = 0x4001e504, NVMC_ERASE_PAGE = 0x4001e508 };
enum { MAY_READ = 0, MAY_WRITE = 1, MAY_ERASE = 2 };
enum { UART = 0x40002000, START_RX = 0, START_TX = 8, RX_READY = 0x108, TX_READY = 0x11c, ENABLE = 0x500 };
enum { TX_PIN = 0x50c, RX_PIN = 0x514, RXD = 0x518, TXD = 0x51c, BAUD_RATE = 0x524, BAUD_115200 = 0x1d7e000 };
enum { TIMER = 0x40008000, START = 0, CAPTURE = 0x40, BIT_MODE = 0x508, PRESCALER = 0x510, CAPTURED = 0x540 };
enum { RNG = 0x4000d000, STOP = 4, VALUE_READY = 0x100, VALUE = 0x508 };

static void store_word(uint32_t address, uint32_t word) {
    REGISTER(address) = word;
    while (REGISTER(NVMC_READY) == 0) continue;
}

static zarr_status flash_read(void *context, uint32_t address, void *into, size_t size) {
    (void)context;
    memcpy(into, (const void *)(uintptr_t)(FLASH_START + address), size);
    return ZARR_OK;
}

static zarr_status flash_program(void *context, uint32_t address, const void *data, size_t size) {
    (void)context;
    store_word(NVMC_CONFIG, MAY_WRITE);
    for (uint32_t i = 0; i < size / 4; i++) store_word(FLASH_START + address + 4 * i, ((const uint32_t *)data)[i]);
    store_word(NVMC_CONFIG, MAY_READ);
    return ZARR_OK;
}

static zarr_status flash_erase(void *context, uint32_t address) {
    (void)context;
    store_word(NVMC_CONFIG, MAY_ERASE);
    store_word(NVMC_ERASE_PAGE, FLASH_START + address);
    store_word(NVMC_CONFIG, MAY_READ);
    return ZARR_OK;
}

const zarr_flash board_flash = {.read = flash_read,
                                .program = flash_program,
                                .erase = flash_erase,
                                .sector_size = PAGE_SIZE,
                                .sector_count = PAGES,
                                .program_size = 4};

void board_start(void) {
    REGISTER(UART + ENABLE) = 4;
    REGISTER(UART + TX_PIN) = 24;
    REGISTER(UART + RX_PIN) = 25;
    REGISTER(UART + BAUD_RATE) = BAUD_115200;
    REGISTER(UART + START_RX) = REGISTER(UART + START_TX) = 1;
    REGISTER(TIMER + BIT_MODE) = 3;  /* 32 bits, */
    REGISTER(TIMER + PRESCALER) = 4; /* of microseconds. */
    REGISTER(TIMER + START) = 1;
}

/* It must be called once an hour, before the timer comes round. */
uint32_t board_milliseconds(void) {
    static uint32_t counted_us, milliseconds;
    REGISTER(TIMER + CAPTURE) = 1;
    const uint32_t passed = (REGISTER(TIMER + CAPTURED) - counted_us) / 1000;
    counted_us += passed * 1000;
    return milliseconds += passed;
}

uint64_t board_random(void) {
    uint64_t number = 0;
    REGISTER(RNG + START) = 1;
    for (size_t i = 0; i < sizeof number; i++) {
        while (REGISTER(RNG + VALUE_READY) == 0) continue;
        number = number << 8 | REGISTER(RNG + VALUE);
        REGISTER(RNG + VALUE_READY) = 0;
    }
    REGISTER(RNG + STOP) = 1;
    return number;
}

void board_send(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        REGISTER(UART + TX_READY) = 0;
        REGISTER(UART + TXD) = ((const uint8_t *)bytes)[i];
        while (REGISTER(UART + TX_READY) == 0) continue;
    }
}

int board_receive(void) {
    if (REGISTER(UART + RX_READY) == 0) return -1;
    REGISTER(UART + RX_READY) = 0;
    return (int)(REGISTER(UART + RXD) & 0xff);
}
