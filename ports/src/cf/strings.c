/* Strings of a fixed length, which xarray sizes for the longest that it first wrote. */
#include "private.h"

/* Returns the size of the character, or 0 if it is not UTF-8. */
static size_t zarri_cf_take_character(const uint8_t *bytes, size_t size, uint32_t *character) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = 0;
    while (length < 5 && (bytes[0] << length & 0x80) != 0) length++;
    *character = bytes[0] & 0x7fu >> length;
    if (length == 0) return 1;
    if (length == 1 || length == 5 || length > size) return 0;
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2) return 0;
        *character = *character << 6 | (bytes[i] & 0x3fu);
    }
    const bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character >= least[length] && *character <= 0x10ffff && !is_surrogate ? length : 0;
}

static zarr_status zarri_cf_refuse_length(const zarr_cf *cf, size_t most, const char *unit, zarr_error *error) {
    char number[24];
    zarri_cf_text text = {number, sizeof number, 0};
    zarri_cf_put_number(&text, most, 1);
    return zarri_cf_fail(cf, error, ZARR_ERR_OVERFLOW, "the text is longer than the type's ", number, unit);
}

ZARR_API zarr_status zarr_cf_encode_text(const zarr_cf *cf, void *stored, size_t stored_size, const char *text,
                                         size_t size, zarr_error *error) {
    if (cf == NULL || stored == NULL || text == NULL)
        return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "an argument is NULL", "", "");
    if (cf->info.dtype != ZARR_FIXED_BYTES && cf->info.dtype != ZARR_FIXED_UTF32)
        return zarri_cf_fail(cf, error, ZARR_ERR_TYPE, "the values are no strings of a fixed length", "", "");
    if (stored_size < cf->value_size) return zarri_cf_fail_size(cf, error, cf->value_size);
    if (size > 0 && text[size - 1] == '\0')
        return zarri_cf_fail(cf, error, ZARR_ERR_OVERFLOW, "the text ends with a NUL, which would be lost", "", "");
    memset(stored, 0, cf->value_size);
    if (cf->info.dtype == ZARR_FIXED_BYTES) {
        if (size > cf->value_size) return zarri_cf_refuse_length(cf, cf->value_size, " bytes", error);
        memcpy(stored, text, size);
        return zarri_cf_succeed(error);
    }
    for (size_t at = 0, made = 0, length; at < size; at += length, made += sizeof(uint32_t)) {
        uint32_t character;
        length = zarri_cf_take_character((const uint8_t *)text + at, size - at, &character);
        if (length == 0) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "the text is not UTF-8", "", "");
        if (made == cf->value_size) return zarri_cf_refuse_length(cf, made / sizeof character, " characters", error);
        memcpy((uint8_t *)stored + made, &character, sizeof character);
    }
    return zarri_cf_succeed(error);
}
