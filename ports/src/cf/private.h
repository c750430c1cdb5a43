#ifndef ZARRI_CF_PRIVATE_H
#define ZARRI_CF_PRIVATE_H
#include "api.h"

#include <float.h>
#include <string.h>

#ifndef ZARRI_CF_PRIVATE
#define ZARRI_CF_PRIVATE extern
#endif

#define ZARRI_CF_TRY(call)                                                                                             \
    do {                                                                                                               \
        const zarr_status zarri_tried = (call);                                                                        \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)
#define ZARRI_CF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ZARRI_CF_BILLION INT64_C(1000000000)
#define ZARRI_CF_TWO_TO_63 9223372036854775808.0

enum { ZARRI_CF_DAY = 86400, ZARRI_CF_MAX_MARKS = 16, ZARRI_CF_BLOCK = 128, ZARRI_CF_UNITS_SIZE = 96 };

/* A stored value, widened to the handle's `wide_dtype`. */
typedef union zarri_cf_number {
    int64_t whole;
    uint64_t bits;
    double real;
} zarri_cf_number;

struct zarr_cf {
    zarr_allocator allocator;
    zarr_array *array;
    const char *path; /* The array's. */
    zarr_cf_info info;
    size_t value_size;
    uint32_t wide_dtype;                           /* ZARR_INT64, ZARR_UINT64 or ZARR_FLOAT64. */
    zarri_cf_number marks[ZARRI_CF_MAX_MARKS + 1]; /* For "missing". The first is written. One more is for NaT. */
    size_t mark_count;
    double scale, offset;
    int64_t unit; /* In nanoseconds. */
    zarr_cf_time epoch;
    char units[ZARRI_CF_UNITS_SIZE];
};

/* messages.c */
typedef struct zarri_cf_text {
    char *out;
    size_t capacity, length;
} zarri_cf_text;
ZARRI_CF_PRIVATE void zarri_cf_put(zarri_cf_text *text, const char *part);
ZARRI_CF_PRIVATE void zarri_cf_put_number(zarri_cf_text *text, uint64_t number, unsigned least_digits);
/* The cause is the three parts in a row. `cf` may be NULL. */
ZARRI_CF_PRIVATE zarr_status zarri_cf_fail(const zarr_cf *cf, zarr_error *error, zarr_status status, const char *before,
                                           const char *name, const char *after);
/* ZARR_ERR_OVERFLOW for one of `count` values. */
ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_value(const zarr_cf *cf, zarr_error *error, size_t index, size_t count,
                                                 const char *cause, const char *name);
ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_size(const zarr_cf *cf, zarr_error *error, uint64_t needed);
ZARRI_CF_PRIVATE zarr_status zarri_cf_succeed(zarr_error *error);

/* calendar.c. Days count from 1970-01-01. */
typedef struct zarri_cf_date {
    int64_t year, month, day;
} zarri_cf_date;
/* Rounds down, and leaves the remainder in `*number`. */
ZARRI_CF_PRIVATE int64_t zarri_cf_split(int64_t *number, int64_t divisor);
/* Returns false if the calendar lacks that day. */
ZARRI_CF_PRIVATE bool zarri_cf_day_of(zarri_cf_date date, uint32_t calendar, int64_t *day);
ZARRI_CF_PRIVATE zarri_cf_date zarri_cf_date_of(int64_t day, uint32_t calendar);

/* iso.c. Returns NULL, or what is wrong. An epoch may have a short year, as in "1-1-1". */
ZARRI_CF_PRIVATE const char *zarri_cf_read_date(const char *text, uint32_t calendar, bool is_epoch, zarr_cf_time *first,
                                                zarr_cf_time *last);

/* times.c. Each returns false if the result does not fit, or would not be exact. */
ZARRI_CF_PRIVATE bool zarri_cf_time_of_count(int64_t count, int64_t unit, zarr_cf_time epoch, zarr_cf_time *time);
ZARRI_CF_PRIVATE bool zarri_cf_count_of_time(zarr_cf_time time, int64_t unit, zarr_cf_time epoch, int64_t *count);
/* `precision` is the gap between neighbouring floats, relative to 1. */
ZARRI_CF_PRIVATE bool zarri_cf_time_of_real(double count, double precision, int64_t unit, zarr_cf_time epoch,
                                            zarr_cf_time *time);
ZARRI_CF_PRIVATE double zarri_cf_real_of_time(zarr_cf_time time, int64_t unit, zarr_cf_time epoch);
/* Between a time and the caller's form of it. */
ZARRI_CF_PRIVATE bool zarri_cf_give_time(zarr_cf_time time, uint32_t as_dtype, void *out);
ZARRI_CF_PRIVATE bool zarri_cf_take_time(const void *value, uint32_t as_dtype, zarr_cf_time *time);

/* units.c */
ZARRI_CF_PRIVATE zarr_status zarri_cf_read_units(zarr_cf *cf, const char *attributes, const char *inherited,
                                                 zarr_error *error);
ZARRI_CF_PRIVATE zarr_status zarri_cf_read_numpy_unit(zarr_cf *cf, const char *unit, zarr_error *error);

/* decode.c. Blocks have up to ZARRI_CF_BLOCK values. */
ZARRI_CF_PRIVATE zarr_status zarri_cf_check_form(const zarr_cf *cf, uint32_t as_dtype, zarr_error *error);
ZARRI_CF_PRIVATE zarr_status zarri_cf_check_options(const zarr_cf *cf, const zarr_options *options, zarr_error *error);
ZARRI_CF_PRIVATE void zarri_cf_widen(const zarr_cf *cf, zarri_cf_number *block, const void *stored, size_t count);
/* Turns a block into real numbers, unpacked, and NaN where they are missing. */
ZARRI_CF_PRIVATE void zarri_cf_unpack(const zarr_cf *cf, zarri_cf_number *block, size_t count);
ZARRI_CF_PRIVATE bool zarri_cf_decode_time(const zarr_cf *cf, zarri_cf_number number, zarr_cf_time *time);

static inline bool zarri_cf_is_nan(double number) {
    return number != number;
}

static inline double zarri_cf_nan(void) {
    zarri_cf_number number;
    number.bits = UINT64_C(0x7ff8) << 48;
    return number.real;
}

static inline zarr_cf_time zarri_cf_at(int64_t seconds, int64_t nanoseconds) {
    const zarr_cf_time time = {seconds, (uint32_t)nanoseconds};
    return time;
}

static inline size_t zarri_cf_form_size(uint32_t as_dtype) {
    return as_dtype == ZARR_CF_TIME ? sizeof(zarr_cf_time) : sizeof(double);
}

static inline size_t zarri_cf_block_size(size_t left) {
    return left < ZARRI_CF_BLOCK ? left : (size_t)ZARRI_CF_BLOCK;
}

static inline bool zarri_cf_has_times(const zarr_cf *cf) {
    return cf->info.kind == ZARR_CF_TIMES || cf->info.kind == ZARR_CF_DURATIONS;
}

/* Whether the stored integers are the values, or counts of a time's unit. */
static inline bool zarri_cf_is_whole(const zarr_cf *cf) {
    return cf->wide_dtype != ZARR_FLOAT64 && !cf->info.packed;
}

static inline bool zarri_cf_marks_missing(const zarr_cf *cf, zarri_cf_number number) {
    const bool is_real = cf->wide_dtype == ZARR_FLOAT64;
    for (size_t i = 0; i < cf->mark_count; i++)
        if (is_real ? number.real == cf->marks[i].real : number.bits == cf->marks[i].bits) return true;
    return is_real && zarri_cf_is_nan(number.real);
}

#endif
