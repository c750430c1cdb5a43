/* Single values as text. None has a space outside quotes, so that a line splits into its values. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A float32 or float64 has the fewest digits that read back the same. Five are enough for any smaller float. */
static void print_float(FILE *out, uint32_t dtype, const uint8_t *bytes, bool with_sign) {
    char text[32];
    double value = 0;
    zarr_convert(ZARR_FLOAT64, &value, sizeof value, dtype, bytes, zarr_dtype_size(dtype), ZARR_OVERFLOW_CLAMP, NULL);
    if (!isfinite(value)) {
        fprintf(out, "%s%s", value < 0 ? "-" : with_sign ? "+" : "", isnan(value) ? "NaN" : "Infinity");
        return;
    }
    const bool is_single = dtype == ZARR_FLOAT32, is_small = !is_single && dtype != ZARR_FLOAT64;
    for (int digits = is_small ? 5 : is_single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, with_sign ? "%+.*g" : "%.*g", digits, value);
        if (is_small || (is_single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    fputs(text, out);
}

static void print_integer(FILE *out, uint32_t dtype, const void *bytes) {
    uint64_t bits = 0;
    zarr_convert(dtype == ZARR_UINT64 ? ZARR_UINT64 : ZARR_INT64, &bits, sizeof bits, dtype, bytes,
                 zarr_dtype_size(dtype), ZARR_OVERFLOW_CLAMP, NULL);
    if (dtype == ZARR_UINT64) fprintf(out, "%" PRIu64, bits);
    else fprintf(out, "%" PRId64, (int64_t)bits);
}

/* Rounds down, and leaves the remainder in `*count`. */
static int64_t split_off(int64_t *count, int64_t divisor) {
    const int64_t quotient = *count / divisor - (*count % divisor < 0);
    *count = *count % divisor + (*count % divisor < 0 ? divisor : 0);
    return quotient;
}

/* ISO 8601, to the unit's precision. Returns false for what the calendar cannot hold. */
static bool print_date(FILE *out, int64_t count, const char *unit) {
    static const struct {
        const char *name;
        int seconds, decimals;
    } units[] = {{"W", 7 * 86400, 0}, {"D", 86400, 0}, {"h", 3600, 0}, {"m", 60, 0},  {"s", 1, 0},  {"ms", 1, 3},
                 {"us", 1, 6},        {"ns", 1, 9},    {"ps", 1, 12},  {"fs", 1, 15}, {"as", 1, 18}};
    if (strcmp(unit, "Y") == 0 || strcmp(unit, "M") == 0) {
        int64_t year = split_off(&count, *unit == 'M' ? 12 : 1);
        if (__builtin_add_overflow(year, 1970, &year)) return false;
        fprintf(out, "%04" PRId64, year);
        if (*unit == 'M') fprintf(out, "-%02" PRId64, count + 1);
        return true;
    }
    for (size_t i = 0; i < sizeof units / sizeof units[0]; i++) {
        int64_t per_second = 1;
        time_t seconds;
        struct tm parts;
        if (strcmp(unit, units[i].name) != 0) continue;
        for (int digit = 0; digit < units[i].decimals; digit++) per_second *= 10;
        if (__builtin_mul_overflow(split_off(&count, per_second), units[i].seconds, &seconds) ||
            gmtime_r(&seconds, &parts) == NULL)
            return false;
        fprintf(out, "%04" PRId64 "-%02d-%02d", (int64_t)parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
        if (units[i].seconds <= 3600) fprintf(out, "T%02d", parts.tm_hour);
        if (units[i].seconds <= 60) fprintf(out, ":%02d", parts.tm_min);
        if (units[i].seconds == 1) fprintf(out, ":%02d", parts.tm_sec);
        if (units[i].decimals > 0) fprintf(out, ".%0*" PRId64, units[i].decimals, count);
        return true;
    }
    return false;
}

/* A duration, or a date beyond the calendar, is a count and its unit. */
static void print_time(FILE *out, const zarr_field *type, const void *bytes) {
    int64_t stored, count;
    char *unit;
    const char *given = type->time_unit != NULL && strcmp(type->time_unit, "generic") != 0 ? type->time_unit : "";
    const long scale = strtol(given, &unit, 10);
    memcpy(&stored, bytes, sizeof stored);
    if (stored == INT64_MIN) fputs("NaT", out);
    else if (__builtin_mul_overflow(stored, unit != given ? scale : 1, &count))
        fprintf(out, "%" PRId64 "*%s", stored, given);
    else if (type->dtype == ZARR_TIMEDELTA64 || !print_date(out, count, unit))
        fprintf(out, "%" PRId64 "%s", count, unit);
}

static void print_byte(FILE *out, uint8_t byte) {
    if (byte == '"' || byte == '\\' || byte == '\n') fprintf(out, "\\%c", byte == '\n' ? 'n' : byte);
    else if (byte < ' ' || byte >= 0x7f) fprintf(out, "\\x%02x", byte);
    else fputc(byte, out);
}

/* Text comes out as a JSON string. */
void print_quoted(FILE *out, const char *text, size_t size, bool is_text) {
    fputc('"', out);
    if (is_text) print_escaped(out, text, size, "", "\"\\\n");
    for (size_t i = 0; !is_text && i < size; i++) print_byte(out, (uint8_t)text[i]);
    fputc('"', out);
}

void print_lengths(FILE *out, const char *label, const uint64_t *lengths, uint32_t rank) {
    fprintf(out, "%s[", label);
    for (uint32_t axis = 0; axis < rank; axis++) fprintf(out, "%s%" PRIu64, axis > 0 ? ", " : "", lengths[axis]);
    fputc(']', out);
}

void print_dims(FILE *out, const char *label, const char *const *dims, uint32_t rank) {
    fprintf(out, "%s[", label);
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (axis > 0) fputs(", ", out);
        if (dims[axis] != NULL) print_quoted(out, dims[axis], strlen(dims[axis]), true);
        else fputs("null", out);
    }
    fputc(']', out);
}

static size_t without_padding(const uint8_t *bytes, size_t size) {
    while (size > 0 && bytes[size - 1] == 0) size--;
    return size;
}

static void print_utf32(FILE *out, const uint8_t *bytes, size_t size) {
    fputc('"', out);
    for (size_t at = 0, end = without_padding(bytes, size); at < end; at += sizeof(uint32_t)) {
        uint32_t character;
        memcpy(&character, bytes + at, sizeof character);
        if (character < 0x80) print_escaped(out, &(char){(char)character}, 1, "", "\"\\\n");
        else if (must_escape(character) || !print_character(out, character))
            fprintf(out, character <= UINT16_MAX ? "\\u%04" PRIx32 : "\\U%08" PRIx32, character);
    }
    fputc('"', out);
}

static void print_record(FILE *out, const zarr_field *type, const uint8_t *bytes) {
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        const size_t size = size_of_type(field), count = count_of_type(field);
        fprintf(out, "%c%s", i == 0 ? '(' : ',', field->count > 0 ? "[" : "");
        for (size_t k = 0; k < count; k++, bytes += size) {
            print_value(out, field, bytes, size);
            if (field->count > 0) fputc(k + 1 < count ? ',' : ']', out);
        }
    }
    fputc(')', out);
}

void print_value(FILE *out, const zarr_field *type, const void *value, size_t size) {
    const uint8_t *bytes = value;
    const uint32_t part = zarr_dtype_part(type->dtype);
    switch (widened(type->dtype)) {
    case ZARR_BOOL: fputs(*bytes != 0 ? "true" : "false", out); break;
    case ZARR_STRING:
    case ZARR_BYTES: print_quoted(out, value, size, type->dtype == ZARR_STRING); break;
    case ZARR_FIXED_BYTES: print_quoted(out, value, without_padding(bytes, size), false); break;
    case ZARR_FIXED_UTF32: print_utf32(out, bytes, size); break;
    case ZARR_DATETIME64:
    case ZARR_TIMEDELTA64: print_time(out, type, value); break;
    case ZARR_RECORD: print_record(out, type, bytes); break;
    case ZARR_RAW:
        fputs("0x", out);
        for (size_t i = 0; i < size; i++) fprintf(out, "%02x", bytes[i]);
        break;
    case ZARR_FLOAT16:
    case ZARR_FLOAT32:
    case ZARR_FLOAT64: print_float(out, type->dtype, bytes, false); break;
    case ZARR_COMPLEX64:
    case ZARR_COMPLEX128:
        print_float(out, part, bytes, false);
        print_float(out, part, bytes + size / 2, true);
        fputc('j', out);
        break;
    default: print_integer(out, type->dtype, value);
    }
}
