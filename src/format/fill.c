/* Reads and writes fill values. */
#include "format.h"

static int zarri_base64_digit(char letter) {
    if (letter >= 'A' && letter <= 'Z') return letter - 'A';
    if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9') return letter - '0' + 52;
    return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

/* Decodes in place, unless the text is not base64. */
static bool zarri_decode_base64(zarri_bytes *text) {
    uint8_t *data = zarri_unconst(text->data);
    size_t digits = 0, size = 0;
    while (digits < text->size && zarri_base64_digit((char)data[digits]) >= 0) digits++;
    if (text->size % 4 != 0 || text->size - digits > 2 || memcmp(data + digits, "==", text->size - digits) != 0)
        return false;
    for (uint32_t i = 0, bits = 0; i < digits; i++) {
        bits = bits << 6 | (uint32_t)zarri_base64_digit((char)data[i]);
        if (i % 4 != 0) data[size++] = (uint8_t)(bits >> (6 - i % 4 * 2));
    }
    text->size = size;
    return true;
}

static bool zarri_parse_hex(const char *value, size_t size, uint64_t *bits) {
    static const char digits[] = "0123456789abcdef";
    const char *at = zarri_after(value, "\"0x");
    *bits = 0;
    for (size_t i = 0; at != NULL && i < 2 * size; i++) {
        const char *digit = strchr(digits, *at++ | 0x20);
        if (digit == NULL) return false;
        *bits = *bits << 4 | (uint64_t)(digit - digits);
    }
    return at != NULL && *at == '"';
}

static bool zarri_parse_number(const char *value, char kind, size_t size, uint8_t *out) {
    uint64_t bits = zarri_json_opens(value, 't');
    bool negative = false;
    if (value == NULL) return false;
    if (kind == 'f' || kind == 'c') {
        if (!zarri_parse_hex(value, size, &bits) && !zarri_json_float(value, zarri_float_format_of(size), &bits))
            return false;
    } else if (kind != 'b' || (*value != 't' && *value != 'f')) {
        const uint64_t most = kind == 'b' ? 1 : UINT64_MAX >> (64 - 8 * size + (kind == 'i'));
        if (!zarri_json_integer(value, &bits, &negative) || bits - negative > most || (negative && kind != 'i'))
            return false;
    }
    zarri_store(out, size, zarri_host_is_big_endian(), negative ? 0 - bits : bits);
    return true;
}

/* A complex number is a list of two, and a byte string may be a list of bytes. */
static bool zarri_parse_parts(const char *list, char kind, size_t size, zarri_bytes out) {
    const char *part = zarri_json_first(list);
    for (size_t at = 0; at < out.size; at += size, part = zarri_json_next(part))
        if (!zarri_parse_number(part, kind, size, zarri_unconst(out.data) + at)) return false;
    return part == NULL;
}

ZARRI_PRIVATE zarr_status zarri_parse_fill(zarri_call *call, zarri_meta *meta, const char *value) {
    const zarri_dtype *type = zarri_dtype_of(meta->dtype);
    const bool v2 = ZARRI_IS_V2(meta->format), listed = zarri_json_opens(value, '[');
    bool valid = value != NULL || v2;
    meta->has_fill = value != NULL && *value != 'n';
    if (ZARRI_IS_VARIABLE(meta) && zarri_json_opens(value, '"')) {
        ZARRI_TRY(zarri_meta_copy_string(call, meta, value, &meta->fill));
        if (meta->dtype == ZARR_BYTES) valid = zarri_decode_base64(&meta->fill) || v2;
    } else {
        meta->fill.size = ZARRI_IS_VARIABLE(meta) ? zarri_json_count(value) : type->size;
        uint8_t *fill = (uint8_t *)zarri_meta_allocate(call, meta, meta->fill.size);
        if ((meta->fill.data = fill) == NULL) return ZARR_ERR_MEMORY;
        if (listed && ZARRI_IS_VARIABLE(meta) && meta->dtype == ZARR_BYTES)
            valid = zarri_parse_parts(value, 'u', 1, meta->fill);
        else if (listed && type->kind == 'c') valid = zarri_parse_parts(value, 'c', type->size / 2U, meta->fill);
        else if (meta->has_fill && ZARRI_IS_VARIABLE(meta)) valid = *value == '0';
        else if (meta->has_fill) valid = zarri_parse_number(value, type->kind, zarri_swap_width(meta), fill);
    }
    if (valid) return ZARR_OK;
    char expected[48];
    zarri_text text = {expected, sizeof expected, 0};
    if (ZARRI_FULL) zarri_text_print(&text, "expected a value of type %s", type->name);
    return ZARRI_JSON_FAIL(call, ZARR_ERR_METADATA, "fill_value", value, expected);
}

#ifndef ZARR_NO_WRITE
static void zarri_add_base64(zarri_text *text, zarri_bytes bytes) {
    zarri_text_add(text, "\"", 1);
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t count = ZARRI_MIN(bytes.size - at, 3);
        const uint32_t bits = (uint32_t)zarri_load(bytes.data + at, count, true) << 8 * (3 - count);
        for (size_t i = 0; i < 4; i++) {
            char letter = '+';
            while (zarri_base64_digit(letter) != (int)(bits >> (18 - 6 * i) & 63)) letter++;
            zarri_text_add(text, i <= count ? &letter : "=", 1);
        }
    }
    zarri_text_add(text, "\"", 1);
}

static void zarri_add_number(zarri_text *text, const zarri_meta *meta, const uint8_t *value) {
    const size_t size = zarri_swap_width(meta);
    const char kind = zarri_dtype_of(meta->dtype)->kind;
    const uint64_t bits = zarri_load(value, size, zarri_host_is_big_endian()), sign = UINT64_C(1) << (8 * size - 1);
    if (kind == 'b') {
        zarri_text_print(text, bits != 0 ? "true" : "false");
    } else if (kind == 'i' || kind == 'u') {
        const bool negative = kind == 'i' && bits >= sign;
        zarri_text_print(text, "%s%llu", negative ? "-" : "", ZARRI_ULL(negative ? 2 * sign - bits : bits));
    } else {
        const zarri_float_format format = zarri_float_format_of(size);
        const uint64_t one = UINT64_C(1) << format.fraction_bits, infinity = sign - one;
        const bool unusual_nan = (bits & ~sign) > infinity && bits != infinity + one / 2;
        if ((ZARRI_FULL && !unusual_nan) || ZARRI_IS_V2(meta->format)) {
            zarri_json_add_float(text, format, bits);
            return;
        }
        if (!ZARRI_FULL &&
            (bits == 0 || bits == infinity + one / 2)) { /* For less flash, all other values are spelt as their bits. */
            zarri_text_print(text, bits == 0 ? "0.0" : "\"NaN\"");
            return;
        }
        zarri_text_add(text, "\"0x", 3);
        for (size_t digit = 2 * size; digit-- > 0;)
            zarri_text_add(text, &"0123456789abcdef"[bits >> 4 * digit & 15], 1);
        zarri_text_add(text, "\"", 1);
    }
}

ZARRI_PRIVATE void zarri_add_fill(zarri_text *text, const zarri_meta *meta) {
    if (ZARRI_IS_V2(meta->format) && !meta->has_fill) {
        zarri_text_print(text, "null");
    } else if (ZARRI_IS_VARIABLE(meta) && meta->dtype == ZARR_STRING) {
        zarri_json_add_string(text, (const char *)meta->fill.data, meta->fill.size);
    } else if (ZARRI_IS_VARIABLE(meta)) {
        zarri_add_base64(text, meta->fill);
    } else {
        const bool complex_number = zarri_dtype_of(meta->dtype)->kind == 'c';
        if (complex_number) zarri_text_add(text, "[", 1);
        zarri_add_number(text, meta, meta->fill.data);
        if (!complex_number) return;
        zarri_text_add(text, ", ", 2);
        zarri_add_number(text, meta, meta->fill.data + meta->fill.size / 2);
        zarri_text_add(text, "]", 1);
    }
}
#endif
