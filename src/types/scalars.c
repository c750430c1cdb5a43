/* Single numbers, as fill values spell them in JSON. */
#include "types.h"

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

ZARRI_PRIVATE bool zarri_parse_core_scalar(const char *value, char kind, size_t size, uint8_t *out) {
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

static bool zarri_parse_small_float(const char *value, zarri_numeric type, uint8_t *out) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    uint64_t bits;
    double real;
    if (value != NULL && zarri_parse_hex(value, zarr_dtype_size(type.dtype), &bits)) {
        zarri_put_bits(type, out, bits);
        return true;
    }
    if (!zarri_parse_core_scalar(value, 'f', sizeof real, (uint8_t *)&real)) return false;
    /* Writers give 0 as every type's default, even where there is none. */
    return zarri_put_real(type, out, real, nearest) != ZARRI_NO_SUCH_VALUE;
}

ZARRI_PRIVATE bool zarri_parse_scalar(const char *value, uint32_t dtype, uint8_t *out) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    const zarri_numeric native = zarri_in_memory(dtype);
    if (type->kind == 'c') {
        const size_t size = type->size / 2U;
        const char *real = zarri_json_opens(value, '[') ? zarri_json_first(value) : value;
        if (real != value && zarri_json_count(value) != 2) return false;
        return zarri_parse_core_scalar(real, 'f', size, out) &&
               zarri_parse_core_scalar(real != value ? zarri_json_next(real) : "0", 'f', size, out + size);
    }
    if (dtype <= ZARR_FLOAT64) return zarri_parse_core_scalar(value, type->kind, type->size, out);
    if (type->kind == 'f') return zarri_parse_small_float(value, native, out);
    if (type->size == 8 && zarri_json_is(value, "NaT")) value = "-9223372036854775808";
    return zarri_parse_core_scalar(value, zarri_is_signed(type) ? 'i' : 'u', type->size, out) &&
           (uint8_t)zarri_get_bits(native, out) == out[type->size == 8 && native.big_endian ? 7 : 0];
}

#ifndef ZARR_NO_WRITE
static void zarri_add_hex(zarri_text *text, size_t size, uint64_t bits) {
    zarri_text_add(text, "\"0x", 3);
    for (size_t digit = 2 * size; digit-- > 0;) zarri_text_add(text, &"0123456789abcdef"[bits >> 4 * digit & 15], 1);
    zarri_text_add(text, "\"", 1);
}

ZARRI_PRIVATE void zarri_add_core_scalar(zarri_text *text, char kind, size_t size, const uint8_t *value, bool v2) {
    const uint64_t bits = zarri_load(value, size, zarri_host_is_big_endian()), sign = UINT64_C(1) << (8 * size - 1);
    if (kind == 'b') {
        zarri_text_print(text, bits != 0 ? "true" : "false");
    } else if (kind == 'i' || kind == 'u') {
        const bool negative = kind == 'i' && bits >= sign;
        zarri_text_print(text, "%s%llu", negative ? "-" : "", ZARRI_ULL(negative ? 2 * sign - bits : bits));
    } else {
        const zarri_float_format format = zarri_float_format_of(size);
        const uint64_t one = UINT64_C(1) << format.fraction_bits, infinity = sign - one;
        const bool usual_nan = bits == infinity + one / 2;
        /* For less flash, ZARR_TINY spells all but two values as their bits. */
        if (v2 || (ZARRI_FULL && ((bits & ~sign) <= infinity || usual_nan))) zarri_json_add_float(text, format, bits);
        else if (!ZARRI_FULL && (bits == 0 || usual_nan)) zarri_text_print(text, bits == 0 ? "0.0" : "\"NaN\"");
        else zarri_add_hex(text, size, bits);
    }
}

ZARRI_PRIVATE void zarri_add_scalar(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2) {
    const zarri_dtype *type = zarri_dtype_of(dtype);
    if (type->kind == 'c') {
        for (size_t part = 0; part < 2; part++) {
            zarri_text_print(text, part == 0 ? "[" : ", ");
            zarri_add_core_scalar(text, 'f', type->size / 2U, value + part * type->size / 2, v2);
        }
        zarri_text_add(text, "]", 1);
    } else if (type->kind != 'f' || dtype <= ZARR_FLOAT64) {
        zarri_add_core_scalar(text, (char)(zarri_is_signed(type) ? 'i' : type->kind), type->size, value, v2);
    } else {
        const double real = zarri_get_real(zarri_in_memory(dtype), value);
        uint8_t usual_nan[2];
        const bool is_nan = zarri_get_number(zarri_in_memory(dtype), value).sort == ZARRI_NAN;
        if (is_nan && !v2 && zarri_parse_scalar("NaN", dtype, usual_nan) && memcmp(value, usual_nan, type->size) != 0)
            zarri_add_hex(text, type->size, zarri_get_bits(zarri_in_memory(dtype), value));
        else zarri_add_core_scalar(text, 'f', sizeof real, (const uint8_t *)&real, true);
    }
}
#endif
