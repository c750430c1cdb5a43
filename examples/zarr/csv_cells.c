/* Turns one cell into a stored value. */
#include "csv_input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct encoder {
    const invocation *run;
    const spelling *style;
    const variable *target;
    void *stored;
} encoder;

bool holds_text(const variable *one) {
    return one->info.value_size == 0 || one->info.dtype == ZARR_FIXED_BYTES || one->info.dtype == ZARR_FIXED_UTF32;
}

cell unguarded(cell given) {
    if (given.size == 0 || *given.text != '\'' || !needs_apostrophe(given.text, given.size)) return given;
    return (cell){given.text + 1, given.size - 1, false};
}

static bool is_one_of(cell given, const char *const *words) {
    for (; *words != NULL; words++)
        if (strlen(*words) == given.size && strncasecmp(given.text, *words, given.size) == 0) return true;
    return false;
}
#define IS_ONE_OF(given, ...) is_one_of(given, (const char *const[]){__VA_ARGS__, NULL})

/* The library's message, without the array's name and its word for the value. */
static const char *cause_of(const encoder *job, const zarr_error *error) {
    static const char *const subjects[] = {"the value ", "the text "};
    for (size_t i = 0; i < sizeof subjects / sizeof subjects[0]; i++) {
        const char *found = strstr(error->message, subjects[i]);
        if (found != NULL) return format_text(job->run, "%s", found + strlen(subjects[i]));
    }
    return format_text(job->run, "cannot be stored: %s", error->message);
}

static const char *encode_with(const encoder *job, const zarr_cf *cf, uint32_t as_dtype, const void *value,
                               size_t size) {
    zarr_error error;
    if (zarr_cf_encode(cf, job->stored, job->target->info.value_size, as_dtype, value, size, &error) == ZARR_OK)
        return NULL;
    return cause_of(job, &error);
}

static const char *encode_double(const encoder *job, double value) {
    return encode_with(job, job->target->counts, ZARR_FLOAT64, &value, sizeof value);
}

static const char *encode_missing(const encoder *job) {
    const variable *one = job->target;
    return encode_with(job, one->cf != NULL ? one->cf : one->counts, ZARR_FLOAT64, &(double){NAN}, sizeof(double));
}

static const char *beyond_range(const encoder *job, uint32_t dtype) {
    return format_text(job->run, "is beyond the range of %s", zarr_dtype_name(dtype));
}

static const char *convert(const encoder *job, uint32_t dtype, uint32_t from_dtype, const void *value) {
    const zarr_status status = zarr_convert(dtype, job->stored, job->target->info.value_size, from_dtype, value,
                                            zarr_dtype_size(from_dtype), ZARR_OVERFLOW_FAIL, NULL);
    return status == ZARR_OK ? NULL : beyond_range(job, dtype);
}

static const char *encode_whole(const encoder *job, const char *number) {
    const variable *one = job->target;
    const uint32_t dtype = job->run->options[OPTION_STORED] != NULL ? one->info.dtype : one->meaning.dtype;
    bool is_negative;
    uint64_t bits;
    const char *fault = parse_whole(number, &is_negative, &bits);
    if (fault != NULL) return fault;
    if (is_negative && bits > (uint64_t)INT64_MAX + 1) return beyond_range(job, dtype);
    if (is_negative) bits = 0 - bits;
    return convert(job, dtype, is_negative ? ZARR_INT64 : ZARR_UINT64, &bits);
}

static const char *encode_number(const encoder *job, const char *number) {
    const variable *one = job->target;
    const uint32_t dtype = one->info.dtype;
    if (!one->meaning.packed && !is_float(dtype) && dtype != ZARR_BOOL) return encode_whole(job, number);
    /* A float32 that went through a double would be rounded twice. */
    const double value = dtype == ZARR_FLOAT32 && !one->meaning.packed ? strtof(number, NULL) : strtod(number, NULL);
    return isinf(value) ? beyond_range(job, dtype) : encode_double(job, value);
}

static const char *parse_date(const encoder *job, cell given, zarr_cf_time *time) {
    const uint32_t calendar = job->target->meaning.calendar;
    char iso[MAX_SPELT];
    if (given.size >= sizeof iso || memchr(given.text, '\0', given.size) != NULL) return not_a_date;
    snprintf(iso, sizeof iso, "%.*s", (int)given.size, given.text);
    if (zarr_cf_parse_time(iso, calendar, time, NULL, NULL) == ZARR_OK) return NULL;
    const char *fault = respell_date(job->style, given, iso);
    return fault != NULL || zarr_cf_parse_time(iso, calendar, time, NULL, NULL) == ZARR_OK ? fault : not_a_date;
}

static const char *encode_date(const encoder *job, cell given) {
    const variable *one = job->target;
    zarr_cf_time time;
    const char *fault = parse_date(job, given, &time);
    if (one->cf == NULL) return cause_of(job, &one->fault);
    if (one->meaning.kind != ZARR_CF_TIMES)
        return fault != NULL ? not_a_number
                             : "is a date, but the array has no units such as \"seconds since 1970-01-01\"";
    return fault != NULL ? fault : encode_with(job, one->cf, ZARR_CF_TIME, &time, sizeof time);
}

/* As it is printed: 1.5-2j. */
static const char *encode_complex(const encoder *job, cell given) {
    double parts[2] = {NAN, NAN};
    char *end;
    if (given.size == 0) return convert(job, job->target->info.dtype, ZARR_COMPLEX128, parts);
    parts[0] = strtod(given.text, &end);
    parts[1] = 0;
    if (*end == '+' || *end == '-') {
        parts[1] = strtod(end, &end);
        if (*end++ != 'j') return not_a_number;
    }
    if (end != given.text + given.size) return not_a_number;
    return convert(job, job->target->info.dtype, ZARR_COMPLEX128, parts);
}

static const char *encode_raw(const encoder *job, cell given) {
    char *text = strndup(given.text, given.size);
    const bool fits = text != NULL && parse_raw_value(text, job->stored, job->target->info.value_size);
    free(text);
    return fits ? NULL : "is not 0x and two hexadecimal digits for each byte";
}

static const char *encode_word(const encoder *job, cell given) {
    const variable *one = job->target;
    if (one->meaning.kind != ZARR_CF_BOOLS && given.size > 0 && *given.text >= '0' && *given.text <= '9')
        return encode_date(job, given);
    if (IS_ONE_OF(given, "nan", "-nan") && is_float(one->info.dtype) && !one->meaning.packed)
        return convert(job, one->info.dtype, ZARR_FLOAT64, &(double){NAN});
    if (IS_ONE_OF(given, "", "nan", "nat", "na", "n/a", "#n/a", "null", "none")) return encode_missing(job);
    if (IS_ONE_OF(given, "inf", "+inf", "infinity", "+infinity")) return encode_double(job, INFINITY);
    if (IS_ONE_OF(given, "-inf", "-infinity")) return encode_double(job, -INFINITY);
    if (one->meaning.kind == ZARR_CF_BOOLS) {
        if (!IS_ONE_OF(given, "true", "yes", "false", "no")) return "is not true or false";
        return encode_double(job, IS_ONE_OF(given, "true", "yes"));
    }
    return encode_date(job, given);
}

const char *encode_cell(const invocation *run, const spelling *style, const variable *one, cell given, void *stored) {
    const encoder job = {run, style, one, stored};
    char number[MAX_SPELT];
    zarr_error error;
    given = unguarded(given);
    if (one->counts == NULL || (one->cf == NULL && one->info.time_unit != NULL)) return cause_of(&job, &one->fault);
    if (holds_text(one)) {
        const zarr_status status =
            zarr_cf_encode_text(one->counts, stored, one->info.value_size, given.text, given.size, &error);
        return status == ZARR_OK ? NULL : cause_of(&job, &error);
    }
    given = trimmed(given);
    if (one->info.dtype == ZARR_RAW) return encode_raw(&job, given);
    if (one->meaning.kind == ZARR_CF_OTHER) return encode_complex(&job, given);
    const char *fault = respell_number(style, given, number);
    if (fault == not_a_number) return encode_word(&job, given);
    return fault != NULL ? fault : encode_number(&job, number);
}
