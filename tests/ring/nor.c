#include "nor.h"
#include "check.h"

enum { ERASED, PROGRAMMED, TORN, HALF_ERASED, UNREADABLE, WEAK, WEAK_BLANK };

size_t nor_size(const nor *chip) {
    return (size_t)chip->flash.sector_size * chip->flash.sector_count;
}

static uint8_t blank_of(const nor *chip) {
    return chip->flash.erases_to_zero ? 0 : 0xff;
}

static nor_sector *sector_of(const nor *chip, uint32_t address) {
    return &chip->sectors[address / chip->flash.sector_size];
}

static bool reads_whole(nor *chip, uint32_t address) {
    uint64_t by_boot = (uint64_t)chip->boot << 32 | address / chip->flash.program_size;
    by_boot = (by_boot ^ by_boot >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    if (chip->weakness == WEAK_BY_BOOT) return next_random(&by_boot) % 2;
    return chip->weakness == WEAK_BY_READ ? next_random(&chip->random) % 4 != 0 : chip->weakness == WEAK_READS_WHOLE;
}

static zarr_status nor_read(void *context, uint32_t address, void *into, size_t size) {
    nor *chip = context;
    uint8_t *out = into;
    if (chip->is_dead) return ZARR_ERR_CANCELLED;
    if (address + size > nor_size(chip)) abort();
    chip->reads++;
    chip->read_bytes += size;
    if (sector_of(chip, address)->fault == FAULT_READ_FAILS) return ZARR_ERR_IO;
    memcpy(out, chip->bytes + address, size);
    bool whole = true;
    for (uint32_t i = 0; i < size; i++) {
        const uint8_t state = chip->states[address + i];
        if (state < UNREADABLE) continue;
        if (state == UNREADABLE) return ZARR_ERR_IO;
        if (i == 0 || chip->states[address + i - 1] != state) whole = reads_whole(chip, address + i);
        if (!whole) out[i] = state == WEAK_BLANK ? blank_of(chip) : out[i] ^ (out[i] != blank_of(chip) ? 0x10 : 0);
    }
    return ZARR_OK;
}

static void set(nor *chip, uint32_t address, const uint8_t *data, size_t size, uint8_t state) {
    if (data != NULL) memcpy(chip->bytes + address, data, size);
    else memset(chip->bytes + address, blank_of(chip), size);
    memset(chip->states + address, state, size);
}

static void scramble(nor *chip, uint32_t address, size_t size, uint8_t state) {
    for (size_t i = 0; i < size; i++) chip->bytes[address + i] = (uint8_t)next_random(&chip->random);
    memset(chip->states + address, state, size);
}

static void tear_program(nor *chip, uint32_t address, const uint8_t *data, uint32_t size, nor_tear tear) {
    const uint32_t unit = chip->flash.program_size, done = next_random(&chip->random) % (size / unit) * unit;
    switch (tear) {
    case TEAR_PREFIX:
        set(chip, address, data, done, TORN);
        scramble(chip, address + done, unit, TORN);
        break;
    case TEAR_SUFFIX: set(chip, address + done, data + done, size - done, TORN); break;
    case TEAR_ANY_BITS: scramble(chip, address, size, TORN); break;
    case TEAR_BLANK: set(chip, address + done, NULL, size - done, TORN); break;
    case TEAR_UNREADABLE:
        set(chip, address, data, done, TORN);
        scramble(chip, address + done, unit, UNREADABLE);
        break;
    case TEAR_WEAK: set(chip, address, data, size, WEAK); break;
    case TEAR_WEAK_BLANK: set(chip, address, data, size, WEAK_BLANK); break;
    case TEAR_COMPLETE: set(chip, address, data, size, PROGRAMMED); break;
    default: break;
    }
}

static bool is_cut_now(nor *chip) {
    return chip->is_dead = chip->cut_in > 0 && --chip->cut_in == 0;
}

static bool keeps_contract(const nor *chip, uint32_t address, const void *data, size_t size) {
    const zarr_flash *flash = &chip->flash;
    const uint32_t page = flash->page_size != 0 ? flash->page_size : flash->sector_size;
    const bool is_whole_units = address % flash->program_size == 0 && size % flash->program_size == 0;
    return is_whole_units && size > 0 && size <= 64 && address % page + size <= page && (uintptr_t)data % 8 == 0;
}

static zarr_status nor_program(void *context, uint32_t address, const void *data, size_t size) {
    nor *chip = context;
    const nor_fault fault = sector_of(chip, address)->fault;
    bool is_refused = fault == FAULT_PROGRAM_FAILS || fault == FAULT_PROGRAM_IS_IGNORED;
    if (chip->is_dead) return ZARR_ERR_CANCELLED;
    const bool starts_sector = address % chip->flash.sector_size == 0;
    if (!keeps_contract(chip, address, data, size)) abort();
    chip->programs++;
    chip->programmed_bytes += size;
    chip->last_program = address;
    for (size_t i = 0; i < size; i++) {
        const uint8_t state = chip->states[address + i];
        chip->violations += fault == FAULT_NONE && (state == PROGRAMMED || (state == HALF_ERASED && starts_sector));
        is_refused |= state != ERASED;
    }
    chip->failures += is_refused;
    if (is_cut_now(chip)) {
        if (!is_refused) tear_program(chip, address, data, (uint32_t)size, chip->tear);
        return ZARR_ERR_CANCELLED;
    }
    if (is_refused) return fault == FAULT_PROGRAM_IS_IGNORED ? ZARR_OK : ZARR_ERR_IO;
    if (chip->glitch_odds > 0 && next_random(&chip->random) % chip->glitch_odds == 0) {
        tear_program(chip, address, data, (uint32_t)size, (nor_tear)(next_random(&chip->random) % TEAR_COUNT));
        chip->failures++;
        return ZARR_ERR_IO;
    }
    set(chip, address, data, size, PROGRAMMED);
    return ZARR_OK;
}

static void tear_erase(nor *chip, uint32_t address) {
    const uint32_t size = chip->flash.sector_size, unit = chip->flash.program_size;
    const uint32_t done = next_random(&chip->random) % (size / unit) * unit;
    if (chip->tear == TEAR_NOTHING) return;
    /* An erase takes charge away, so what was weak does not read as whole again. */
    for (uint32_t at = address; at < address + size; at++)
        if (chip->states[at] >= WEAK) chip->bytes[at] = blank_of(chip);
    memset(chip->states + address, HALF_ERASED, size);
    switch (chip->tear) {
    case TEAR_PREFIX: set(chip, address, NULL, done, HALF_ERASED); break;
    case TEAR_SUFFIX: set(chip, address + done, NULL, size - done, HALF_ERASED); break;
    case TEAR_ANY_BITS: scramble(chip, address, size, HALF_ERASED); break;
    case TEAR_BLANK: set(chip, address, NULL, size, HALF_ERASED); break;
    case TEAR_UNREADABLE: scramble(chip, address, size, UNREADABLE); break;
    case TEAR_WEAK: scramble(chip, address + done, 1, HALF_ERASED); break;
    case TEAR_WEAK_BLANK: memset(chip->bytes + address, ~blank_of(chip), size); break;
    default: set(chip, address, NULL, size, ERASED); break;
    }
}

static zarr_status nor_erase(void *context, uint32_t address) {
    nor *chip = context;
    nor_sector *sector = sector_of(chip, address);
    if (chip->is_dead) return ZARR_ERR_CANCELLED;
    if (address % chip->flash.sector_size != 0 || address >= nor_size(chip)) abort();
    sector->erases++;
    sector->epoch = (uint32_t)++chip->erases;
    const bool is_stuck = sector->fault == FAULT_ERASE_FAILS || sector->fault == FAULT_ERASE_IS_IGNORED;
    chip->failures += sector->fault != FAULT_NONE;
    if (is_cut_now(chip)) {
        if (!is_stuck) tear_erase(chip, address);
        return ZARR_ERR_CANCELLED;
    }
    if (sector->fault == FAULT_ERASE_LEAVES_ANY_BITS) scramble(chip, address, chip->flash.sector_size, ERASED);
    else if (!is_stuck) set(chip, address, NULL, chip->flash.sector_size, ERASED);
    return sector->fault == FAULT_ERASE_FAILS ? ZARR_ERR_IO : ZARR_OK;
}

void nor_open(nor *chip, uint32_t sector_size, uint32_t sector_count, uint32_t program_size, uint32_t page_size) {
    *chip = (nor){
        .flash = {chip, nor_read, nor_program, nor_erase, sector_size, sector_count, program_size, page_size, false}};
    chip->bytes = malloc(nor_size(chip));
    chip->states = malloc(nor_size(chip));
    chip->sectors = calloc(sector_count, sizeof *chip->sectors);
    if (chip->bytes == NULL || chip->states == NULL || chip->sectors == NULL) abort();
    set(chip, 0, NULL, nor_size(chip), ERASED);
}

void nor_copy(nor *to, const nor *from) {
    const nor own = *to;
    *to = *from;
    to->flash.context = to;
    to->bytes = memcpy(own.bytes, from->bytes, nor_size(from));
    to->states = memcpy(own.states, from->states, nor_size(from));
    to->sectors = memcpy(own.sectors, from->sectors, from->flash.sector_count * sizeof *from->sectors);
}

void nor_power_on(nor *chip) {
    chip->is_dead = false;
    chip->cut_in = 0;
    chip->boot++;
}

uint32_t nor_erased_units(const nor *chip, uint32_t address) {
    uint32_t count = 0;
    do count += chip->states[address] == ERASED;
    while ((address += chip->flash.program_size) % chip->flash.sector_size != 0);
    return count;
}

void nor_close(nor *chip) {
    free(chip->bytes);
    free(chip->states);
    free(chip->sectors);
}
