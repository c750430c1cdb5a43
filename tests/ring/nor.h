/* A simulated NOR flash. It refuses a second program of a unit, and a power cut tears what it was doing. */
#ifndef ZARR_TESTS_NOR_H
#define ZARR_TESTS_NOR_H
#include "zarr_ring.h"

/* What a cut leaves of a program, and of an erase. */
typedef enum nor_tear {
    TEAR_NOTHING,    /* It has not begun. */
    TEAR_PREFIX,     /* Its first units are done, and the next has any bits. */
    TEAR_SUFFIX,     /* Only its last units are done. */
    TEAR_ANY_BITS,   /* All of it has any bits. */
    TEAR_BLANK,      /* It reads as blank, and refuses a program. */
    TEAR_UNREADABLE, /* Reading it fails. */
    TEAR_WEAK,       /* A program reads as whole at some times only. An erase has left all but a few bits. */
    TEAR_WEAK_BLANK, /* A program reads as whole or as blank. An erase leaves zeros. */
    TEAR_COMPLETE,   /* It is done, but does not return. */
    TEAR_COUNT
} nor_tear;

typedef enum nor_fault {
    FAULT_NONE,
    FAULT_ERASE_FAILS,
    FAULT_ERASE_IS_IGNORED, /* It reports success. */
    FAULT_ERASE_LEAVES_ANY_BITS,
    FAULT_PROGRAM_FAILS,
    FAULT_PROGRAM_IS_IGNORED,
    FAULT_READ_FAILS
} nor_fault;

typedef enum nor_weakness { WEAK_READS_WHOLE, WEAK_READS_TORN, WEAK_BY_BOOT, WEAK_BY_READ, WEAK_COUNT } nor_weakness;

typedef struct nor_sector {
    uint32_t erases; /* Those that failed or were cut too. */
    uint32_t epoch;  /* The chip's count of erases, at its last. */
    nor_fault fault;
} nor_sector;

typedef struct nor {
    zarr_flash flash;
    uint8_t *bytes;
    uint8_t *states; /* One for each byte, and the same throughout a unit. */
    nor_sector *sectors;
    uint64_t random;

    uint32_t cut_in; /* The cut hits this program or erase from now, counted from 1. 0: none. */
    nor_tear tear;
    bool is_dead;
    nor_weakness weakness;
    uint32_t boot;
    uint32_t glitch_odds; /* One in this many programs tears and fails, with the power on. 0: none. */

    uint64_t read_bytes, programmed_bytes, reads, programs, erases, failures;
    uint32_t last_program; /* Its address. */
    uint32_t violations;   /* Programs of a unit that was finished, or of the start of a half-erased sector. */
} nor;

/* Makes a blank chip. */
void nor_open(nor *chip, uint32_t sector_size, uint32_t sector_count, uint32_t program_size, uint32_t page_size);
/* Between chips of one geometry. */
void nor_copy(nor *to, const nor *from);
void nor_power_on(nor *chip);
size_t nor_size(const nor *chip);
/* How many units of the sector at `address` would take a program, from there on. */
uint32_t nor_erased_units(const nor *chip, uint32_t address);
void nor_close(nor *chip);

#endif
