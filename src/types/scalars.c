/* Single numbers, as fill values spell them in JSON. */
#include "types.h"

static const char zarri_hex_digits[] = "0123456789abcdef";

static bool zarri_parse_hex(const char *value, size_t size, uint64_t *bits) {
    const char *at = zarri_after(value, "\"0x");
    *bits = 0;
    for (size_t i = 0; at != NULL && i < 2 * size; i++) {
        const char *digit = strchr(zarri_hex_digits, *at++ | 0x20);
        if (digit == NULL) return false;
        *bits = *bits << 4 | (uint64_t)(digit - zarri_hex_digits);
    }
    return at != NULL && *at == '"';
}

/* A bool, an integer, or an IEEE float of `size` bytes. */
static bool zarri_parse_core_scalar(const char *value, char kind, size_t size, bool must_fit, uint8_t *out) {
    uint64_t bits = zarri_json_opens(value, 't');
    bool negative = false;
    if (value == NULL) return false;
    if (kind == 'f' || kind == 'c') {
        if (!zarri_parse_hex(value, size, &bits) &&
            !zarri_json_float_within(value, zarri_float_format_of(size), must_fit, &bits))
            return false;
    } else if (kind != 'b' || (*value != 't' && *value != 'f')) {
        const uint64_t most = kind == 'b' ? 1 : UINT64_MAX >> (64 - 8 * size + (kind == 'i'));
        if (!zarri_json_integer(value, &bits, &negative) || bits - negative > most || (negative && kind != 'i'))
            return false;
    }
    zarri_store(out, size, zarri_host_is_big_endian(), negative ? 0 - bits : bits);
    return true;
}

static bool zarri_parse_small_float(const char *value, zarri_numeric type, bool must_fit, uint8_t *out) {
    const zarri_rules nearest = {ZARRI_TO_EVEN, ZARRI_SPILL};
    uint64_t bits;
    double real;
    if (value != NULL && zarri_parse_hex(value, zarr_dtype_size(type.dtype), &bits)) {
        zarri_put_bits(type, out, bits);
        return !must_fit || bits >> zarri_dtype_of(type.dtype)->bits == 0;
    }
    if (!zarri_parse_core_scalar(value, 'f', sizeof real, must_fit, (uint8_t *)&real)) return false;
    const int fit = zarri_put_real(type, out, real, nearest);
    /* Writers give 0 as every type's default, even where there is none. */
    if (fit == ZARRI_OUT_OF_RANGE) return !must_fit || !(real > 0 || real < 0);
    return fit == ZARRI_FITS;
}

static bool zarri_parse_small_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out) {
    const char kind = zarri_dtype_of(dtype)->kind;
    if (kind == 'f') return zarri_parse_small_float(value, zarri_in_memory(dtype), must_fit, out);
    return zarri_parse_core_scalar(value, kind, 1, must_fit, out) &&
           (uint8_t)zarri_get_bits(zarri_in_memory(dtype), out) == *out;
}

static bool zarri_parse_small_complex(const char *value, uint32_t dtype, bool must_fit, uint8_t *out) {
    const zarri_numeric part = zarri_part_of(zarri_in_memory(dtype));
    const bool is_pair = zarri_json_opens(value, '[');
    if (is_pair && zarri_json_count(value) != 2) return false;
    const char *real = is_pair ? zarri_json_first(value) : value, *imaginary = is_pair ? zarri_json_next(real) : "0";
    return zarri_parse_small_float(real, part, must_fit, out) &&
           zarri_parse_small_float(imaginary, part, must_fit, out + zarr_dtype_size(part.dtype));
}

ZARRI_PRIVATE bool zarri_parse_scalar(const char *value, uint32_t dtype, bool must_fit, uint8_t *out) {
    if (zarri_is_small_complex(dtype)) return zarri_parse_small_complex(value, dtype, must_fit, out);
    if (zarri_is_small(dtype)) return zarri_parse_small_scalar(value, dtype, must_fit, out);
    if (zarri_is_time(dtype) && zarri_json_is(value, "NaT")) value = "-9223372036854775808";
    const zarri_dtype *type = zarri_dtype_of(zarri_is_time(dtype) ? +ZARR_INT64 : dtype);
    const size_t size = type->bits / 8U;
    const char *imaginary = "0";
    if (type->kind == 'c' && zarri_json_opens(value, '[')) {
        if (zarri_json_count(value) != 2) return false;
        value = zarri_json_first(value);
        imaginary = zarri_json_next(value);
    }
    return zarri_parse_core_scalar(value, type->kind, size, must_fit, out) &&
           (type->kind != 'c' || zarri_parse_core_scalar(imaginary, 'f', size, must_fit, out + size));
}

#ifndef ZARR_NO_WRITE
static void zarri_add_hex(zarri_text *text, size_t size, const uint8_t *value) {
    zarri_text_put(text, "\"0x");
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = value[zarri_host_is_big_endian() ? i : size - 1 - i];
        zarri_text_print(text, "%c%c", zarri_hex_digits[byte >> 4], zarri_hex_digits[byte & 15]);
    }
    zarri_text_put(text, "\"");
}

static bool zarri_is_usual_nan(size_t size, uint64_t bits) {
    return bits == (size == 2 ? 0x7e00 : size == 4 ? 0x7fc00000 : UINT64_C(0x7ff8000000000000));
}

#if ZARRI_READABLE_JSON
/* Only a NaN with a payload is spelt as its bits. */
static bool zarri_add_float_as_number(zarri_text *text, size_t size, uint64_t bits) {
    const zarri_float_format format = zarri_float_format_of(size);
    const uint64_t magnitude = bits & zarri_low_bits(8 * (unsigned)size - 1);
    const uint64_t infinity = zarri_low_bits(format.exponent_bits) << format.fraction_bits;
    if (magnitude > infinity && !zarri_is_usual_nan(size, bits)) return false;
    zarri_json_add_float(text, format, bits);
    return true;
}
#else
/* For less flash, all but two values are spelt as their bits. */
static bool zarri_add_float_as_number(zarri_text *text, size_t size, uint64_t bits) {
    static const char usual_nan[] = "\"NaN\"";
    if (bits != 0 && !zarri_is_usual_nan(size, bits)) return false;
    zarri_text_put(text, bits == 0 ? "0.0" : usual_nan);
    return true;
}
#endif

static void zarri_add_core_scalar(zarri_text *text, char kind, size_t size, const uint8_t *value, bool v2) {
    const bool big_endian = zarri_host_is_big_endian();
    uint64_t bits = zarri_load(value, size, big_endian);
    if (kind == 'b') {
        zarri_text_put(text, bits != 0 ? "true" : "false");
    } else if (kind == 'i' || kind == 'u') {
        if (kind == 'i' && value[big_endian ? 0 : size - 1] >= 0x80) {
            zarri_text_put(text, "-");
            bits = ((uint64_t)256 << 8 * (size - 1)) - bits;
        }
        zarri_text_add_number(text, bits);
    } else if (v2) {
        zarri_json_add_float(text, zarri_float_format_of(size), bits);
    } else if (!zarri_add_float_as_number(text, size, bits)) {
        zarri_add_hex(text, size, value);
    }
}

static void zarri_add_small_float(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2) {
    const zarri_numeric type = zarri_in_memory(dtype);
    const double real = zarri_get_real(type, value);
    const size_t size = zarr_dtype_size(dtype);
    const bool is_nan = zarri_get_number(type, value).sort == ZARRI_NAN;
    uint8_t usual_nan[2];
    if (is_nan && !v2 && zarri_parse_small_float("NaN", type, false, usual_nan) && memcmp(value, usual_nan, size) != 0)
        zarri_add_hex(text, size, value);
    else zarri_add_core_scalar(text, 'f', sizeof real, (const uint8_t *)&real, true);
}

ZARRI_PRIVATE void zarri_add_scalar(zarri_text *text, uint32_t dtype, const uint8_t *value, bool v2) {
    const zarri_dtype *type = zarri_dtype_of(zarri_is_time(dtype) ? +ZARR_INT64 : dtype);
    const bool is_complex = type->kind == 'c';
    const size_t size = is_complex ? type->size / 2U : type->size;
    if (zarri_is_small(dtype) && type->kind == 'f') {
        zarri_add_small_float(text, dtype, value, v2);
        return;
    }
    for (size_t at = 0; at < type->size; at += size) {
        if (is_complex) zarri_text_print(text, at == 0 ? "[" : ", ");
        if (zarri_is_small_complex(dtype)) zarri_add_small_float(text, zarr_dtype_part(dtype), value + at, v2);
        else zarri_add_core_scalar(text, type->kind, size, value + at, v2);
    }
    if (is_complex) zarri_text_print(text, "]");
}
#endif
