/* A read-only zarr.h store in ROM. In one file, define ZARR_ROM_IMPLEMENTATION before including this header.
 *
 *     $ python3 ports/zarr_rom_table.py calibration.zarr calibration > calibration_rom.c
 *
 *     extern const zarr_rom calibration;
 *     zarr_store_open_rom(&store, &calibration, &options, &error);
 *
 * Chunks are decoded from where they lie, with no copy in RAM, and zarr_view_chunk points straight at an uncompressed
 * one. It works with ZARR_NO_WRITE, and from any task. */
#ifndef ZARR_ROM_INCLUDED
#define ZARR_ROM_INCLUDED
#include "zarr.h"

typedef struct zarr_rom_entry {
    const char *key;   /* Such as "gain/c/0". No folder's name may pass 255 bytes. */
    const void *bytes; /* At any alignment, but zarr_view_chunk needs that of the values. */
    size_t size;
} zarr_rom_entry;

typedef struct zarr_rom {
    const zarr_rom_entry *entries; /* In strcmp's order of their keys. */
    size_t count;
} zarr_rom;

/* `rom` must outlive the store. Returns ZARR_ERR_ARGUMENT if its keys are out of order. */
ZARR_API zarr_status zarr_store_open_rom(zarr_store **store, const zarr_rom *rom, const zarr_store_options *options,
                                         zarr_error *error);

#endif

#if defined(ZARR_ROM_IMPLEMENTATION) && !defined(ZARR_ROM_IMPLEMENTED)
#define ZARR_ROM_IMPLEMENTED
#include <string.h>

/* The first entry whose key is not before `key`. */
static size_t zarri_rom_find(const zarr_rom *rom, const char *key) {
    size_t low = 0;
    for (size_t high = rom->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(rom->entries[middle].key, key) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static zarr_status zarri_rom_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                  zarr_error *error) {
    const zarr_rom *rom = (const zarr_rom *)context;
    const size_t at = zarri_rom_find(rom, key);
    (void)hint;
    (void)error;
    if (at == rom->count || strcmp(rom->entries[at].key, key) != 0) return ZARR_ERR_NOT_FOUND;
    value->size = rom->entries[at].size;
    value->bytes = value->size > 0 ? rom->entries[at].bytes : "";
    return ZARR_OK;
}

static zarr_status zarri_rom_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                                  void *visit_context, zarr_error *error) {
    const zarr_rom *rom = (const zarr_rom *)context;
    const size_t skip = strlen(prefix), first = zarri_rom_find(rom, prefix);
    zarr_status status = ZARR_OK;
    char folder[256];
    for (size_t i = first; status == ZARR_OK && i < rom->count && strncmp(rom->entries[i].key, prefix, skip) == 0;
         i++) {
        const char *name = rom->entries[i].key + skip, *slash = strchr(name, '/');
        if (slash == NULL || (flags & ZARR_LIST_DEEP) != 0) {
            status = visit(visit_context, name, false);
            continue;
        }
        const size_t length = (size_t)(slash - name);
        if (i > first && strncmp(rom->entries[i - 1].key + skip, name, length + 1) == 0) continue;
        if (length >= sizeof folder) return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "a folder's name is too long");
        memcpy(folder, name, length);
        folder[length] = '\0';
        status = visit(visit_context, folder, true);
    }
    return status;
}

ZARR_API zarr_status zarr_store_open_rom(zarr_store **store, const zarr_rom *rom, const zarr_store_options *options,
                                         zarr_error *error) {
    zarr_driver driver = ZARR_ZERO_INIT;
    zarr_store_options fixed = ZARR_ZERO_INIT;
    if (store != NULL) *store = NULL;
    if (rom == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the table is NULL");
    for (size_t i = 1; i < rom->count; i++)
        if (strcmp(rom->entries[i - 1].key, rom->entries[i].key) >= 0)
            return zarr_error_set(error, ZARR_ERR_ARGUMENT, rom->entries[i].key, "this key is out of order");
    if (options != NULL) fixed = *options;
    fixed.unchanging = true;
    driver.context = (void *)(uintptr_t)rom;
    driver.open = zarri_rom_open;
    driver.list = zarri_rom_list;
    return zarr_store_open(store, &driver, &fixed, error);
}

#endif
