/* Numbers as text, without printf, and the attributes that record a ring's progress. */
#include "datasets.h"
#ifndef ZARR_RING_NO_DATASETS

ZARRI_RING_PRIVATE char *zarri_ring_spell_text(char *out, const char *text) {
    const size_t size = strlen(text);
    memcpy(out, text, size + 1);
    return out + size;
}

ZARRI_RING_PRIVATE char *zarri_ring_spell_number(char *out, uint64_t number) {
    char digits[21], *first = digits + sizeof digits - 1;
    *first = '\0';
    do *--first = (char)('0' + number % 10);
    while ((number /= 10) != 0);
    return zarri_ring_spell_text(out, first);
}

ZARRI_RING_PRIVATE char *zarri_ring_spell_hex(char *out, uint64_t number, unsigned digits) {
    while (digits-- > 0) *out++ = "0123456789abcdef"[number >> 4 * digits & 15];
    *out = '\0';
    return out;
}

ZARRI_RING_PRIVATE uint64_t zarri_ring_identity_of(const zarri_ring_buffer *introduction) {
    return zarri_ring_load(introduction->bytes + introduction->size - sizeof(uint64_t), sizeof(uint64_t));
}

/* They are flat, since netCDF has no nested attributes. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_spell_attributes(const zarr_allocator *allocator, zarri_ring_buffer *json,
                                                           const zarri_ring_buffer *introduction, uint64_t next_row,
                                                           uint64_t lost_rows, const char *extra, zarr_error *error) {
    enum { NAMES_AND_NUMBERS = 192 };
    json->size = 0;
    ZARRI_RING_TRY(
        zarri_ring_reserve(allocator, json, NAMES_AND_NUMBERS + 2 * introduction->size + strlen(extra), error));
    char *at = zarri_ring_spell_text((char *)json->bytes, "{\"ring_identity\":\"");
    at = zarri_ring_spell_hex(at, zarri_ring_identity_of(introduction), 16);
    at = zarri_ring_spell_number(zarri_ring_spell_text(at, "\",\"ring_next_row\":"), next_row);
    at = zarri_ring_spell_number(zarri_ring_spell_text(at, ",\"ring_lost_rows\":"), lost_rows);
    at = zarri_ring_spell_text(at, ",\"ring_declaration\":\"1:");
    for (size_t i = 0; i < introduction->size; i++) at = zarri_ring_spell_hex(at, introduction->bytes[i], 2);
    zarri_ring_spell_text(zarri_ring_spell_text(zarri_ring_spell_text(at, "\""), extra), "}");
    return ZARR_OK;
}

#endif
