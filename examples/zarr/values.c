/* Single values, as text and in little-endian order. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t part_size(uint32_t dtype) {
    return zarr_dtype_size(dtype) / (dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128 ? 2 : 1);
}

void swap_if_big_endian(uint32_t dtype, void *values, size_t size) {
    const size_t width = part_size(dtype);
    if (width < 2 || __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) return;
    for (uint8_t *part = values; size >= width; part += width, size -= width) {
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t kept = part[i];
            part[i] = part[width - 1 - i];
            part[width - 1 - i] = kept;
        }
    }
}

static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double special = fraction != 0 ? (double)NAN : (double)INFINITY;
    const double magnitude = exponent == 31  ? special
                             : exponent == 0 ? ldexp(fraction, -24)
                                             : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* With the fewest digits that read back the same. */
static void print_float(FILE *out, const uint8_t *bytes, size_t size, bool with_sign) {
    union {
        uint16_t half;
        float single;
        double twice;
    } stored;
    char text[32];
    memcpy(&stored, bytes, size);
    const double value = size == 2 ? from_half(stored.half) : size == 4 ? (double)stored.single : stored.twice;
    if (!isfinite(value)) {
        fprintf(out, "%s%s", value < 0 ? "-" : with_sign ? "+" : "", isnan(value) ? "NaN" : "Infinity");
        return;
    }
    for (int digits = size == 2 ? 5 : size == 4 ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, with_sign ? "%+.*g" : "%.*g", digits, value);
        if (size == 2 || (size == 4 ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    fputs(text, out);
}

static void print_integer(FILE *out, uint32_t dtype, const void *bytes, size_t size) {
    uint8_t little[8];
    uint64_t bits = 0;
    swap_if_big_endian(dtype, memcpy(little, bytes, size), size);
    const bool negative = dtype <= ZARR_INT64 && little[size - 1] >= 0x80;
    for (size_t i = sizeof little; i-- > 0;) bits = bits << 8 | (i < size ? little[i] : negative ? 0xffU : 0U);
    fprintf(out, "%s%" PRIu64, negative ? "-" : "", negative ? 0 - bits : bits);
}

/* Text comes out as a JSON string. */
void print_quoted(FILE *out, const char *text, size_t size, bool is_text) {
    fputc('"', out);
    for (size_t i = 0; i < size; i++) {
        const uint8_t letter = (uint8_t)text[i];
        if (letter == '"' || letter == '\\' || letter == '\n') fprintf(out, "\\%c", letter == '\n' ? 'n' : letter);
        else if (letter < ' ' || letter == 0x7f || (letter > 0x7f && !is_text))
            fprintf(out, is_text ? "\\u%04x" : "\\x%02x", letter);
        else fputc(letter, out);
    }
    fputc('"', out);
}

void print_value(FILE *out, uint32_t dtype, const void *value, size_t size) {
    const uint8_t *bytes = value;
    switch (dtype) {
    case ZARR_BOOL: fputs(*bytes != 0 ? "true" : "false", out); break;
    case ZARR_STRING:
    case ZARR_BYTES: print_quoted(out, value, size, dtype == ZARR_STRING); break;
    case ZARR_FLOAT16:
    case ZARR_FLOAT32:
    case ZARR_FLOAT64: print_float(out, bytes, size, false); break;
    case ZARR_COMPLEX64:
    case ZARR_COMPLEX128:
        print_float(out, bytes, size / 2, false);
        print_float(out, bytes + size / 2, size / 2, true);
        fputc('j', out);
        break;
    default: print_integer(out, dtype, value, size);
    }
}
