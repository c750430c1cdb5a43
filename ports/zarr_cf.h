/* The CF conventions for zarr.h, as xarray applies them: packed numbers, missing values, times, and selecting rows by
 * a coordinate. In one file, define ZARR_CF_IMPLEMENTATION before including this header. It needs no operating system
 * and no locale, but does not work with ZARR_TINY.
 *
 *     zarr_cf *cf;
 *     zarr_cf_open(&cf, store, array, NULL, &error);
 *     zarr_cf_read(cf, &region, ZARR_FLOAT64, kelvins, sizeof kelvins, NULL, &error);
 *     zarr_cf_close(cf);
 *
 * Decoded values come in one of these forms, which `as_dtype` chooses:
 *
 *     ZARR_FLOAT64      a double, NaN if missing. Times are seconds since 1970, and durations are seconds.
 *     ZARR_DATETIME64   for times: an int64_t of nanoseconds since 1970, INT64_MIN if missing. Years 1678 to 2261.
 *     ZARR_TIMEDELTA64  the same for durations.
 *     ZARR_CF_TIME      for both: a zarr_cf_time, which holds any year.
 */
#ifndef ZARR_CF_INCLUDED
#define ZARR_CF_INCLUDED
#include "zarr.h"

enum { ZARR_CF_TIME = 256 };

/* A moment in UTC, without leap seconds; or a duration. */
typedef struct zarr_cf_time {
    int64_t seconds;      /* Since 1970, rounded down. INT64_MIN: missing. */
    uint32_t nanoseconds; /* Below 1000000000. */
} zarr_cf_time;

enum {
    ZARR_CF_PROLEPTIC = 0, /* Gregorian in all years, as in ISO 8601 and NumPy. */
    ZARR_CF_STANDARD = 1   /* Julian before 1582-10-15, and without a year 0. */
};

/* Reads an ISO 8601 date such as "2024", "2024-03-05", "2024-03-05 06:30" or "2024-03-05T06:30:00.25+01:00". Without a
 * zone it is UTC. `first` and `last` receive the ends of the period that it names, so "2024-03" lasts to the end of
 * March. Either may be NULL. Returns ZARR_ERR_ARGUMENT for other text, and for a day that the calendar lacks. */
ZARR_API zarr_status zarr_cf_parse_time(const char *text, uint32_t calendar, zarr_cf_time *first, zarr_cf_time *last,
                                        zarr_error *error);

enum { ZARR_CF_TIME_TEXT_SIZE = 40 }; /* Holds any time as text, and its NUL. */

/* Writes "2024-03-05T06:30:00", with 3, 6 or 9 decimals if it needs them, or "NaT". Like snprintf it cuts the text to
 * `capacity`, and returns the full length. */
ZARR_API size_t zarr_cf_format_time(char *out, size_t capacity, zarr_cf_time time, uint32_t calendar);

/* What one array's stored values mean. Any number of threads may use it at once. */
typedef struct zarr_cf zarr_cf;

typedef struct zarr_cf_options {
    bool no_times;               /* Times and durations stay counts of their unit, whatever the calendar. */
    bool no_unpacking;           /* Ignores scale_factor and add_offset. */
    const zarr_options *options; /* Of this call, or NULL. */
} zarr_cf_options;

/* Reads the attributes of `array`, which belongs to `store` and must outlive the handle. Returns ZARR_ERR_METADATA for
 * an attribute that makes no sense, and ZARR_ERR_UNSUPPORTED for another calendar or a unit of no fixed length. */
ZARR_API zarr_status zarr_cf_open(zarr_cf **cf, zarr_store *store, zarr_array *array, const zarr_cf_options *options,
                                  zarr_error *error);
ZARR_API void zarr_cf_close(zarr_cf *cf); /* NULL is allowed. */

enum {
    ZARR_CF_OTHER = 0, /* Text, complex numbers and records, which CF leaves as they are. */
    ZARR_CF_NUMBERS = 1,
    ZARR_CF_BOOLS = 2, /* They decode to 0 and 1. */
    ZARR_CF_TIMES = 3,
    ZARR_CF_DURATIONS = 4
};

typedef struct zarr_cf_info {
    uint32_t kind;     /* One of the values above. */
    uint32_t dtype;    /* Of the stored values, with the sign that _Unsigned gives them. */
    uint32_t calendar; /* Of times. */
    bool packed;       /* Whether scale_factor or add_offset applies. */
    bool increasing;   /* Whether the attribute "monotonic" is "increasing". */
} zarr_cf_info;

/* Cannot fail. */
ZARR_API void zarr_cf_get_info(const zarr_cf *cf, zarr_cf_info *info);

/* Whether one stored value stands for "missing". With it, 64-bit integers need not pass through a double. */
ZARR_API bool zarr_cf_is_missing(const zarr_cf *cf, const void *stored);

/* Decodes stored values into `out`, which may be larger than it needs to be and must not overlap them. A time that is
 * stored as a float becomes the whole second, millisecond or microsecond that the float stands for, if there is one.
 * Returns ZARR_ERR_TYPE if the values have no such form, ZARR_ERR_BUFFER, or ZARR_ERR_OVERFLOW for a time beyond the
 * form's range. */
ZARR_API zarr_status zarr_cf_decode(const zarr_cf *cf, uint32_t as_dtype, void *out, size_t out_size,
                                    const void *stored, size_t stored_size, zarr_error *error);

/* zarr_read and zarr_cf_decode in one, without a second buffer. It refuses the options `strides` and `as_dtype`. */
ZARR_API zarr_status zarr_cf_read(const zarr_cf *cf, const zarr_region *region, uint32_t as_dtype, void *out,
                                  size_t out_size, const zarr_options *options, zarr_error *error);

/* Encodes values for a write, an append or a commit. Packing rounds to the nearest step. Whatever else would not read
 * back is ZARR_ERR_OVERFLOW, and leaves `stored` unspecified: a value beyond the type's range, a fraction for an
 * integer, a time between two steps of its unit, a value that packs onto the mark for "missing", and a missing value
 * where there is no mark. Otherwise it fails as zarr_cf_decode does. */
ZARR_API zarr_status zarr_cf_encode(const zarr_cf *cf, void *stored, size_t stored_size, uint32_t as_dtype,
                                    const void *values, size_t size, zarr_error *error);

/* Encodes UTF-8 as one padded value of a ZARR_FIXED_BYTES or ZARR_FIXED_UTF32 array; the first takes any bytes. Returns
 * ZARR_ERR_OVERFLOW for text that is too long or ends with a NUL, ZARR_ERR_TYPE or ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_cf_encode_text(const zarr_cf *cf, void *stored, size_t stored_size, const char *text,
                                         size_t size, zarr_error *error);

/* One end of a range of decoded values. */
typedef struct zarr_cf_bound {
    uint32_t as_dtype; /* As for decoding. For numbers also ZARR_INT64 or ZARR_UINT64, which are compared exactly. */
    const void *value;
} zarr_cf_bound;

/* Receives `count` neighbouring rows. It may call the library. Return false to stop early. */
typedef bool (*zarr_cf_run_visitor)(void *context, uint64_t first, uint64_t count);

/* Visits, in order, each run of rows whose value lies between the bounds, both included. A NULL bound is no limit, and
 * a missing value lies in no range. The array must have one axis, whose length is the handle's. An increasing one is
 * bisected, and has at most one run. Any other is read whole, since clocks are reset. Fails as zarr_cf_read does. */
ZARR_API zarr_status zarr_cf_select(const zarr_cf *cf, const zarr_cf_bound *from, const zarr_cf_bound *to,
                                    zarr_cf_run_visitor visit, void *context, const zarr_options *options,
                                    zarr_error *error);

#endif

#if defined(ZARR_CF_IMPLEMENTATION) && !defined(ZARR_CF_IMPLEMENTED)
#define ZARR_CF_IMPLEMENTED
#define ZARRI_CF_PRIVATE static

/* ---- ports/src/cf/calendar.c ---- */
/* Between dates and days. Here a year starts in March, which puts the leap day last. */

/* ---- ports/src/cf/private.h ---- */
#ifndef ZARRI_CF_PRIVATE_H
#define ZARRI_CF_PRIVATE_H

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

enum {
    ZARRI_CF_REFORM_DAY = -141427,       /* 1582-10-15, the first Gregorian day. */
    ZARRI_CF_GREGORIAN_ORIGIN = -719468, /* The first of March in the year 0. */
    ZARRI_CF_JULIAN_ORIGIN = -719470,
    ZARRI_CF_FOUR_YEARS = 1461,
    ZARRI_CF_FOUR_CENTURIES = 146097
};

ZARRI_CF_PRIVATE int64_t zarri_cf_split(int64_t *number, int64_t divisor) {
    const int64_t rest = *number % divisor, quotient = *number / divisor - (rest < 0);
    *number = rest < 0 ? rest + divisor : rest;
    return quotient;
}

static int64_t zarri_cf_floor(int64_t number, int64_t divisor) {
    return zarri_cf_split(&number, divisor);
}

/* From March on, each five months have 153 days. */
static int64_t zarri_cf_days_before(int64_t months_since_march) {
    return (153 * months_since_march + 2) / 5;
}

static int64_t zarri_cf_count_days(zarri_cf_date date, bool is_julian) {
    const int64_t year = date.year - (date.month < 3);
    const int64_t days =
        365 * year + zarri_cf_floor(year, 4) + zarri_cf_days_before((date.month + 9) % 12) + date.day - 1;
    if (is_julian) return ZARRI_CF_JULIAN_ORIGIN + days;
    return ZARRI_CF_GREGORIAN_ORIGIN + days - zarri_cf_floor(year, 100) + zarri_cf_floor(year, 400);
}

ZARRI_CF_PRIVATE zarri_cf_date zarri_cf_date_of(int64_t day, uint32_t calendar) {
    const bool is_julian = calendar == ZARR_CF_STANDARD && day < ZARRI_CF_REFORM_DAY;
    int64_t left = day - (is_julian ? ZARRI_CF_JULIAN_ORIGIN : ZARRI_CF_GREGORIAN_ORIGIN);
    zarri_cf_date date = {0, 0, 0};
    /* In quarters of a day all centuries are equally long, and so are all years. */
    if (!is_julian) {
        left = 4 * left + 3;
        date.year = 100 * zarri_cf_split(&left, ZARRI_CF_FOUR_CENTURIES);
        left /= 4;
    }
    left = 4 * left + 3;
    date.year += zarri_cf_split(&left, ZARRI_CF_FOUR_YEARS);
    left /= 4;
    const int64_t months = (5 * left + 2) / 153;
    date.day = left - zarri_cf_days_before(months) + 1;
    date.month = (months + 2) % 12 + 1;
    date.year += date.month < 3;
    date.year -= is_julian && date.year < 1;
    return date;
}

ZARRI_CF_PRIVATE bool zarri_cf_day_of(zarri_cf_date date, uint32_t calendar, int64_t *day) {
    zarri_cf_date counted = date;
    *day = zarri_cf_count_days(date, false);
    if (calendar == ZARR_CF_STANDARD && *day < ZARRI_CF_REFORM_DAY) {
        counted.year += date.year < 0;
        *day = zarri_cf_count_days(counted, true);
    }
    const zarri_cf_date back = zarri_cf_date_of(*day, calendar);
    return back.year == date.year && back.month == date.month && back.day == date.day;
}

/* ---- ports/src/cf/decode.c ---- */
/* From stored values to what they mean, a block at a time. */

ZARRI_CF_PRIVATE zarr_status zarri_cf_check_form(const zarr_cf *cf, uint32_t as_dtype, zarr_error *error) {
    static const char *const forms[] = {"no numbers, so CF does not code them", "numbers, which need ZARR_FLOAT64",
                                        "bools, which need ZARR_FLOAT64",
                                        "times, which need ZARR_CF_TIME, ZARR_DATETIME64 or ZARR_FLOAT64",
                                        "durations, which need ZARR_CF_TIME, ZARR_TIMEDELTA64 or ZARR_FLOAT64"};
    if (cf == NULL) return zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "the handle is NULL", "", "");
    if (as_dtype == ZARR_FLOAT64 && cf->info.kind != ZARR_CF_OTHER) return ZARR_OK;
    if (as_dtype == ZARR_CF_TIME && zarri_cf_has_times(cf)) return ZARR_OK;
    if (as_dtype == ZARR_DATETIME64 && cf->info.kind == ZARR_CF_TIMES) return ZARR_OK;
    if (as_dtype == ZARR_TIMEDELTA64 && cf->info.kind == ZARR_CF_DURATIONS) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_TYPE, "the values are ", forms[cf->info.kind], "");
}

ZARRI_CF_PRIVATE void zarri_cf_widen(const zarr_cf *cf, zarri_cf_number *block, const void *stored, size_t count) {
    if (cf->value_size == sizeof *block) memcpy(block, stored, count * sizeof *block);
    else
        zarr_convert(cf->wide_dtype, block, count * sizeof *block, cf->info.dtype, stored, count * cf->value_size,
                     ZARR_OVERFLOW_CLAMP, NULL);
}

ZARRI_CF_PRIVATE void zarri_cf_unpack(const zarr_cf *cf, zarri_cf_number *block, size_t count) {
    const double nan = zarri_cf_nan(), scale = cf->scale, offset = cf->offset;
    const uint32_t wide_dtype = cf->wide_dtype;
    for (size_t i = 0; i < count; i++) {
        if (zarri_cf_marks_missing(cf, block[i])) block[i].real = nan;
        else if (wide_dtype == ZARR_INT64) block[i].real = (double)block[i].whole;
        else if (wide_dtype == ZARR_UINT64) block[i].real = (double)block[i].bits;
    }
    for (size_t i = 0; cf->info.kind == ZARR_CF_BOOLS && i < count; i++)
        if (!zarri_cf_is_nan(block[i].real)) block[i].real = block[i].real != 0;
    if (!cf->info.packed) return;
    /* Two loops, because a fused multiply-add would round otherwise than NumPy does. */
    for (size_t i = 0; i < count; i++) block[i].real *= scale;
    for (size_t i = 0; offset != 0 && i < count; i++) block[i].real += offset;
}

ZARRI_CF_PRIVATE bool zarri_cf_decode_time(const zarr_cf *cf, zarri_cf_number number, zarr_cf_time *time) {
    *time = zarri_cf_at(INT64_MIN, 0);
    if (zarri_cf_marks_missing(cf, number)) return true;
    if (zarri_cf_is_whole(cf))
        return (cf->wide_dtype == ZARR_INT64 || number.whole >= 0) &&
               zarri_cf_time_of_count(number.whole, cf->unit, cf->epoch, time);
    const bool is_single = cf->info.dtype == ZARR_FLOAT32;
    zarri_cf_unpack(cf, &number, 1);
    return zarri_cf_time_of_real(number.real, is_single ? (double)FLT_EPSILON : DBL_EPSILON, cf->unit, cf->epoch, time);
}

/* Whole counts become nanoseconds in one multiply-add, which may wrap on the way. That is right if the block's least
 * and greatest times fit. */
static bool zarri_cf_decode_counts(const zarr_cf *cf, zarri_cf_number *block, size_t count) {
    const uint64_t unit = (uint64_t)cf->unit;
    const uint64_t epoch = (uint64_t)cf->epoch.seconds * (uint64_t)ZARRI_CF_BILLION + cf->epoch.nanoseconds;
    int64_t ends[2] = {INT64_MAX, INT64_MIN}, nanoseconds;
    zarr_cf_time time;
    if (!zarri_cf_is_whole(cf) || cf->wide_dtype != ZARR_INT64) return false;
    for (size_t i = 0; i < count; i++) {
        ends[0] = block[i].whole < ends[0] ? block[i].whole : ends[0];
        ends[1] = block[i].whole > ends[1] ? block[i].whole : ends[1];
    }
    for (size_t i = 0; i < cf->mark_count; i++)
        if (cf->marks[i].whole >= ends[0] && cf->marks[i].whole <= ends[1]) return false;
    for (size_t i = 0; i < 2; i++)
        if (!zarri_cf_time_of_count(ends[i], cf->unit, cf->epoch, &time) ||
            !zarri_cf_give_time(time, ZARR_DATETIME64, &nanoseconds))
            return false;
    for (size_t i = 0; i < count; i++) block[i].bits = block[i].bits * unit + epoch;
    return true;
}

/* Each block is copied before it is decoded, so `stored` may also lie at the very end of `out`. */
static zarr_status zarri_cf_decode_all(const zarr_cf *cf, uint32_t as_dtype, uint8_t *out, const uint8_t *stored,
                                       size_t total, zarr_error *error) {
    const bool as_nanoseconds = as_dtype == ZARR_DATETIME64 || as_dtype == ZARR_TIMEDELTA64;
    const size_t size = zarri_cf_form_size(as_dtype);
    zarri_cf_number block[ZARRI_CF_BLOCK];
    for (size_t done = 0, count; done < total; done += count) {
        count = zarri_cf_block_size(total - done);
        zarri_cf_widen(cf, block, stored + done * cf->value_size, count);
        if (!zarri_cf_has_times(cf)) zarri_cf_unpack(cf, block, count);
        if (!zarri_cf_has_times(cf) || (as_nanoseconds && zarri_cf_decode_counts(cf, block, count))) {
            memcpy(out + done * size, block, count * size);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            zarr_cf_time time;
            if (!zarri_cf_decode_time(cf, block[i], &time))
                return zarri_cf_fail_value(cf, error, done + i, total, "is too large for a count of ", cf->units);
            if (!zarri_cf_give_time(time, as_dtype, out + (done + i) * size))
                return zarri_cf_fail_value(cf, error, done + i, total,
                                           "is too far off for 64 bits of nanoseconds; use ", "ZARR_CF_TIME");
        }
    }
    return zarri_cf_succeed(error);
}

static zarr_status zarri_cf_check_room(const zarr_cf *cf, uint64_t count, uint32_t as_dtype, const void *out,
                                       size_t out_size, zarr_error *error) {
    const size_t size = zarri_cf_form_size(as_dtype);
    if (count <= (out != NULL ? out_size / size : 0)) return ZARR_OK;
    return zarri_cf_fail_size(cf, error, count < UINT64_MAX / size ? count * size : UINT64_MAX);
}

ZARR_API zarr_status zarr_cf_decode(const zarr_cf *cf, uint32_t as_dtype, void *out, size_t out_size,
                                    const void *stored, size_t stored_size, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    const size_t count = stored_size / cf->value_size;
    if (stored_size % cf->value_size != 0 || (stored == NULL && count > 0))
        return zarri_cf_fail_size(cf, error, count * cf->value_size);
    ZARRI_CF_TRY(zarri_cf_check_room(cf, count, as_dtype, out, out_size, error));
    return zarri_cf_decode_all(cf, as_dtype, (uint8_t *)out, (const uint8_t *)stored, count, error);
}

ZARR_API zarr_status zarr_cf_read(const zarr_cf *cf, const zarr_region *region, uint32_t as_dtype, void *out,
                                  size_t out_size, const zarr_options *options, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    ZARRI_CF_TRY(zarri_cf_check_options(cf, options, error));
    const uint64_t values = zarr_region_values(cf->array, region);
    ZARRI_CF_TRY(zarri_cf_check_room(cf, values, as_dtype, out, out_size, error));
    const size_t count = (size_t)values;
    if (count == 0) return zarr_read(cf->array, region, out, 0, options, error);
    uint8_t *stored = (uint8_t *)out + count * (zarri_cf_form_size(as_dtype) - cf->value_size);
    ZARRI_CF_TRY(zarr_read(cf->array, region, stored, count * cf->value_size, options, error));
    return zarri_cf_decode_all(cf, as_dtype, (uint8_t *)out, stored, count, error);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_check_options(const zarr_cf *cf, const zarr_options *options, zarr_error *error) {
    if (options == NULL || (options->strides == NULL && options->as_dtype == 0)) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "decoding takes neither the option strides nor as_dtype", "",
                         "");
}

ZARR_API bool zarr_cf_is_missing(const zarr_cf *cf, const void *stored) {
    zarri_cf_number number;
    if (cf->info.kind == ZARR_CF_OTHER) return false;
    zarri_cf_widen(cf, &number, stored, 1);
    return zarri_cf_marks_missing(cf, number);
}

/* ---- ports/src/cf/encode.c ---- */
/* From values to their stored form, a block at a time. What was stored is read back, to see that nothing was lost. */

typedef struct zarri_cf_encoder {
    const zarr_cf *cf;
    uint32_t as_dtype;
    const uint8_t *values;
    size_t total;
    zarr_error *error;
} zarri_cf_encoder;

/* One of the caller's values. */
typedef struct zarri_cf_given {
    bool is_missing;
    double real;
    zarr_cf_time time;
} zarri_cf_given;

static zarr_status zarri_cf_refuse(const zarri_cf_encoder *job, size_t index, const char *cause, const char *name) {
    return zarri_cf_fail_value(job->cf, job->error, index, job->total, cause, name);
}

static zarr_status zarri_cf_refuse_range(const zarri_cf_encoder *job, size_t index) {
    const zarr_cf *cf = job->cf;
    const char *cause = cf->info.packed          ? "packs to a number beyond the range of "
                        : zarri_cf_has_times(cf) ? "is a count beyond the range of "
                                                 : "is beyond the range of ";
    return zarri_cf_refuse(job, index, cause, zarr_dtype_name(cf->info.dtype));
}

static zarr_status zarri_cf_take_given(const zarri_cf_encoder *job, size_t index, zarri_cf_given *given) {
    const uint8_t *value = job->values + index * zarri_cf_form_size(job->as_dtype);
    memset(given, 0, sizeof *given);
    if (!zarri_cf_has_times(job->cf)) memcpy(&given->real, value, sizeof given->real);
    else if (!zarri_cf_take_time(value, job->as_dtype, &given->time))
        return zarri_cf_refuse(job, index, "is no time", "");
    given->is_missing = zarri_cf_is_nan(given->real) || given->time.seconds == INT64_MIN;
    return ZARR_OK;
}

/* To the nearest whole number, and of two the even one. From 2^52 on, all doubles are whole. */
static double zarri_cf_round(double number) {
    if (!(number > -1 / DBL_EPSILON && number < 1 / DBL_EPSILON)) return number;
    const int64_t whole = (int64_t)number, away = number < 0 ? -1 : 1;
    const double rest = (number - (double)whole) * (double)away;
    return (double)(whole + (rest > 0.5 || (rest == 0.5 && whole % 2 != 0) ? away : 0));
}

static zarr_status zarri_cf_encode_real(const zarri_cf_encoder *job, size_t index, double real, zarri_cf_number *out) {
    const zarr_cf *cf = job->cf;
    const bool was_finite = real >= -DBL_MAX && real <= DBL_MAX, is_signed = cf->wide_dtype == ZARR_INT64;
    if (cf->info.kind == ZARR_CF_BOOLS && real != 0 && real != 1)
        return zarri_cf_refuse(job, index, "is not 0 or 1", "");
    if (cf->info.packed) real = (real - cf->offset) / cf->scale;
    out->real = real;
    if (was_finite && !(real >= -DBL_MAX && real <= DBL_MAX)) return zarri_cf_refuse_range(job, index);
    if (cf->wide_dtype == ZARR_FLOAT64) return ZARR_OK;
    const double whole = zarri_cf_round(real), least = is_signed ? -ZARRI_CF_TWO_TO_63 : 0;
    if (!(whole >= least && whole < least + 2 * ZARRI_CF_TWO_TO_63)) return zarri_cf_refuse_range(job, index);
    if (whole != real && !cf->info.packed)
        return zarri_cf_refuse(job, index, "is not whole, and the type is ", zarr_dtype_name(cf->info.dtype));
    out->bits = is_signed ? (uint64_t)(int64_t)whole : (uint64_t)whole;
    return ZARR_OK;
}

static zarr_status zarri_cf_encode_one(const zarri_cf_encoder *job, size_t index, zarri_cf_number *out) {
    const zarr_cf *cf = job->cf;
    zarri_cf_given given;
    ZARRI_CF_TRY(zarri_cf_take_given(job, index, &given));
    if (given.is_missing) {
        if (cf->mark_count > 0) *out = cf->marks[0];
        else if (cf->wide_dtype == ZARR_FLOAT64) out->real = zarri_cf_nan();
        else return zarri_cf_refuse(job, index, "is missing, and the array has no _FillValue to mark that", "");
        return ZARR_OK;
    }
    if (!zarri_cf_has_times(cf)) return zarri_cf_encode_real(job, index, given.real, out);
    if (!zarri_cf_is_whole(cf))
        return zarri_cf_encode_real(job, index, zarri_cf_real_of_time(given.time, cf->unit, cf->epoch), out);
    if (!zarri_cf_count_of_time(given.time, cf->unit, cf->epoch, &out->whole))
        return zarri_cf_refuse(job, index, "is no whole 64-bit count of the units, ", cf->units);
    return cf->wide_dtype == ZARR_UINT64 && out->whole < 0 ? zarri_cf_refuse_range(job, index) : (zarr_status)ZARR_OK;
}

static zarr_status zarri_cf_narrow(const zarri_cf_encoder *job, size_t first, const zarri_cf_number *block,
                                   size_t count, uint8_t *stored) {
    const zarr_cf *cf = job->cf;
    const size_t size = cf->value_size;
    if (zarr_convert(cf->info.dtype, stored, count * size, cf->wide_dtype, block, count * sizeof *block,
                     ZARR_OVERFLOW_FAIL, NULL) == ZARR_OK)
        return ZARR_OK;
    for (size_t i = 0; count > 1 && i < count; i++)
        ZARRI_CF_TRY(zarri_cf_narrow(job, first + i, block + i, 1, stored + i * size));
    return zarri_cf_refuse_range(job, first);
}

/* A float may be a little off, but a time must not move by a millisecond. */
static bool zarri_cf_reads_back(const zarr_cf *cf, zarri_cf_number number, zarr_cf_time time) {
    zarr_cf_time back;
    if (!zarri_cf_decode_time(cf, number, &back)) return false;
    const double off = zarri_cf_real_of_time(back, 1000000, time);
    return off > -1 && off < 1;
}

static zarr_status zarri_cf_verify(const zarri_cf_encoder *job, size_t index, zarri_cf_number number) {
    const zarr_cf *cf = job->cf;
    const bool is_rounded_time = zarri_cf_has_times(cf) && !zarri_cf_is_whole(cf);
    const bool is_marked = zarri_cf_marks_missing(cf, number);
    zarri_cf_given given;
    if (!is_marked && !is_rounded_time) return ZARR_OK;
    ZARRI_CF_TRY(zarri_cf_take_given(job, index, &given));
    if (given.is_missing) return ZARR_OK;
    if (is_marked) return zarri_cf_refuse(job, index, "would be stored as the _FillValue, and read as missing", "");
    if (zarri_cf_reads_back(cf, number, given.time)) return ZARR_OK;
    return zarri_cf_refuse(job, index, "would be rounded: the type is too coarse for it in ", cf->units);
}

ZARR_API zarr_status zarr_cf_encode(const zarr_cf *cf, void *stored, size_t stored_size, uint32_t as_dtype,
                                    const void *values, size_t size, zarr_error *error) {
    ZARRI_CF_TRY(zarri_cf_check_form(cf, as_dtype, error));
    const size_t form_size = zarri_cf_form_size(as_dtype);
    const zarri_cf_encoder job = {cf, as_dtype, (const uint8_t *)values, size / form_size, error};
    zarri_cf_number block[ZARRI_CF_BLOCK];
    if (size % form_size != 0 || (values == NULL && size > 0))
        return zarri_cf_fail_size(cf, error, job.total * form_size);
    if (job.total * cf->value_size > (stored != NULL ? stored_size : 0))
        return zarri_cf_fail_size(cf, error, job.total * cf->value_size);
    for (size_t done = 0, count; done < job.total; done += count) {
        uint8_t *out = (uint8_t *)stored + done * cf->value_size;
        count = zarri_cf_block_size(job.total - done);
        for (size_t i = 0; i < count; i++) ZARRI_CF_TRY(zarri_cf_encode_one(&job, done + i, &block[i]));
        ZARRI_CF_TRY(zarri_cf_narrow(&job, done, block, count, out));
        /* A plain number that equals the mark is the caller's way to say "missing". */
        if (!cf->info.packed && !zarri_cf_has_times(cf)) continue;
        zarri_cf_widen(cf, block, out, count);
        for (size_t i = 0; i < count; i++) ZARRI_CF_TRY(zarri_cf_verify(&job, done + i, block[i]));
    }
    return zarri_cf_succeed(error);
}

/* ---- ports/src/cf/iso.c ---- */
/* Times as text. */

typedef struct zarri_cf_stamp {
    zarri_cf_date date;
    unsigned date_parts;
    int64_t second, nanosecond; /* Within the day. */
    int64_t period;             /* The last part's unit in nanoseconds, unless that is a month or a year. */
    int64_t zone;               /* Seconds ahead of UTC. */
} zarri_cf_stamp;

static size_t zarri_cf_count_digits(const char *at) {
    return strspn(at, "0123456789");
}

static int64_t zarri_cf_take_digits(const char **at, size_t count) {
    int64_t number = 0;
    while (count-- > 0) number = number * 10 + (*(*at)++ - '0');
    return number;
}

/* Takes a separator and one or two digits, if they are there. */
static bool zarri_cf_take_part(const char **at, char separator, int64_t *number) {
    const size_t digits = **at == separator ? zarri_cf_count_digits(*at + 1) : 0;
    if (digits < 1 || digits > 2) return false;
    ++*at;
    *number = zarri_cf_take_digits(at, digits);
    return true;
}

static bool zarri_cf_take_date(const char **at, bool is_epoch, zarri_cf_stamp *stamp) {
    const int sign = **at == '-' ? -1 : 1;
    *at += **at == '-' || **at == '+';
    const size_t digits = zarri_cf_count_digits(*at);
    const bool has_month = (*at)[digits] == '-';
    stamp->date.month = stamp->date.day = 1;
    stamp->date_parts = 3;
    if (digits == 8 && !has_month) {
        stamp->date.year = sign * zarri_cf_take_digits(at, 4);
        stamp->date.month = zarri_cf_take_digits(at, 2);
        stamp->date.day = zarri_cf_take_digits(at, 2);
        return true;
    }
    if (digits < (is_epoch ? 1u : 4u) || digits > (has_month ? 11u : 4u)) return false;
    stamp->date.year = sign * zarri_cf_take_digits(at, digits);
    if (!zarri_cf_take_part(at, '-', &stamp->date.month)) stamp->date_parts = 1;
    else if (!zarri_cf_take_part(at, '-', &stamp->date.day)) stamp->date_parts = 2;
    return true;
}

/* Takes H, H:M, H:M:S, HHMM or HHMMSS as seconds, and gives the last part's unit in seconds. */
static bool zarri_cf_take_clock(const char **at, int64_t *seconds, int64_t *unit) {
    const size_t digits = zarri_cf_count_digits(*at);
    int64_t part = 0;
    if (digits != 1 && digits != 2 && digits != 4 && digits != 6) return false;
    *unit = 3600;
    *seconds = *unit * zarri_cf_take_digits(at, digits < 2 ? 1 : 2);
    for (size_t taken = 2; *unit > 1; taken += 2) {
        if (taken < digits) part = zarri_cf_take_digits(at, 2);
        else if (digits > 2 || !zarri_cf_take_part(at, ':', &part)) break;
        if (part >= 60) return false;
        *unit /= 60;
        *seconds += part * *unit;
    }
    return *seconds <= ZARRI_CF_DAY;
}

static bool zarri_cf_take_time_of_day(const char **at, zarri_cf_stamp *stamp) {
    int64_t unit;
    if (!zarri_cf_take_clock(at, &stamp->second, &unit)) return false;
    stamp->period = unit * ZARRI_CF_BILLION;
    if (unit != 1 || (**at != '.' && **at != ',')) return true;
    const size_t given = zarri_cf_count_digits(++*at), digits = given < 9 ? given : 9;
    stamp->nanosecond = zarri_cf_take_digits(at, digits);
    for (size_t i = digits; i < 9; i++) stamp->nanosecond *= 10;
    for (size_t i = 0; i < digits; i += 3) stamp->period /= 1000;
    *at += strspn(*at, "0");
    return zarri_cf_count_digits(*at) == 0 && (stamp->second < ZARRI_CF_DAY || stamp->nanosecond == 0);
}

static bool zarri_cf_take_zone(const char **at, bool is_epoch, zarri_cf_stamp *stamp) {
    static const char *const names[] = {"Z", "z", "UTC", "utc", "GMT", "gmt"};
    int64_t unit;
    for (size_t i = 0; i < ZARRI_CF_COUNT(names); i++) {
        if (strncmp(*at, names[i], strlen(names[i])) != 0) continue;
        *at += strlen(names[i]);
        return true;
    }
    const bool is_behind = **at == '-', is_signed = is_behind || **at == '+';
    if (**at == '\0' || !(is_signed || is_epoch)) return true;
    *at += is_signed;
    if (!zarri_cf_take_clock(at, &stamp->zone, &unit) || stamp->zone == ZARRI_CF_DAY) return false;
    if (is_behind) stamp->zone = -stamp->zone;
    return true;
}

static bool zarri_cf_take_stamp(const char *at, bool is_epoch, zarri_cf_stamp *stamp) {
    memset(stamp, 0, sizeof *stamp);
    stamp->period = ZARRI_CF_DAY * ZARRI_CF_BILLION;
    at += strspn(at, " ");
    if (!zarri_cf_take_date(&at, is_epoch, stamp)) return false;
    if (stamp->date_parts == 3) {
        const bool has_letter = *at == 'T' || *at == 't';
        const size_t gap = has_letter ? 1 : strspn(at, " ");
        const bool has_time = has_letter || (gap > 0 && zarri_cf_count_digits(at + gap) > 0);
        if (gap == 0 && *at == '-') return false; /* More likely an hour than a zone. */
        at += gap;
        if (has_time && !zarri_cf_take_time_of_day(&at, stamp)) return false;
        at += strspn(at, " ");
        if (!zarri_cf_take_zone(&at, is_epoch, stamp)) return false;
    }
    return at[strspn(at, " ")] == '\0';
}

/* The days in the month or year that starts on `day`. */
static int64_t zarri_cf_days_in_period(const zarri_cf_stamp *stamp, uint32_t calendar, int64_t day) {
    zarri_cf_date next = stamp->date;
    int64_t next_day;
    next.month = stamp->date_parts == 2 ? next.month % 12 + 1 : 1;
    next.year += next.month == 1;
    next.year += next.year == 0 && calendar == ZARR_CF_STANDARD;
    zarri_cf_day_of(next, calendar, &next_day);
    return next_day - day;
}

ZARRI_CF_PRIVATE const char *zarri_cf_read_date(const char *text, uint32_t calendar, bool is_epoch, zarr_cf_time *first,
                                                zarr_cf_time *last) {
    zarri_cf_stamp stamp;
    int64_t day;
    if (!zarri_cf_take_stamp(text, is_epoch, &stamp)) return "\" has no valid date in the form 2024-03-05T06:30:00";
    if (!zarri_cf_day_of(stamp.date, calendar, &day)) return "\" has a day that the calendar lacks";
    const int64_t seconds = day * ZARRI_CF_DAY + stamp.second - stamp.zone;
    if (stamp.date_parts < 3) stamp.period *= zarri_cf_days_in_period(&stamp, calendar, day);
    int64_t rest = stamp.nanosecond + stamp.period - 1;
    const int64_t last_second = seconds + zarri_cf_split(&rest, ZARRI_CF_BILLION);
    if (first != NULL) *first = zarri_cf_at(seconds, stamp.nanosecond);
    if (last != NULL) *last = zarri_cf_at(last_second, rest);
    return NULL;
}

ZARR_API zarr_status zarr_cf_parse_time(const char *text, uint32_t calendar, zarr_cf_time *first, zarr_cf_time *last,
                                        zarr_error *error) {
    if (text == NULL || calendar > ZARR_CF_STANDARD)
        return zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "the text is NULL, or the calendar is unknown", "", "");
    const char *fault = zarri_cf_read_date(text, calendar, false, first, last);
    return fault == NULL ? zarri_cf_succeed(error) : zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "\"", text, fault);
}

static void zarri_cf_put_part(zarri_cf_text *text, const char *before, int64_t number, unsigned digits) {
    zarri_cf_put(text, before);
    zarri_cf_put_number(text, (uint64_t)(number < 0 ? -number : number), digits);
}

ZARR_API size_t zarr_cf_format_time(char *out, size_t capacity, zarr_cf_time time, uint32_t calendar) {
    zarri_cf_text text = {out, capacity, 0};
    int64_t second = time.seconds, decimals = time.nanoseconds;
    unsigned digits = 9;
    if (time.seconds == INT64_MIN) {
        zarri_cf_put(&text, "NaT");
        return text.length;
    }
    const zarri_cf_date date = zarri_cf_date_of(zarri_cf_split(&second, ZARRI_CF_DAY), calendar);
    zarri_cf_put_part(&text, date.year < 0 ? "-" : "", date.year, 4);
    zarri_cf_put_part(&text, "-", date.month, 2);
    zarri_cf_put_part(&text, "-", date.day, 2);
    zarri_cf_put_part(&text, "T", second / 3600, 2);
    zarri_cf_put_part(&text, ":", second / 60 % 60, 2);
    zarri_cf_put_part(&text, ":", second % 60, 2);
    for (; digits > 0 && decimals % 1000 == 0; digits -= 3) decimals /= 1000;
    if (digits > 0) zarri_cf_put_part(&text, ".", decimals, digits);
    return text.length;
}

/* ---- ports/src/cf/messages.c ---- */
/* Text and errors, without stdio. */

ZARRI_CF_PRIVATE void zarri_cf_put(zarri_cf_text *text, const char *part) {
    for (; *part != '\0'; part++, text->length++)
        if (text->length + 1 < text->capacity) text->out[text->length] = *part;
    if (text->capacity > 0) text->out[text->length < text->capacity ? text->length : text->capacity - 1] = '\0';
}

ZARRI_CF_PRIVATE void zarri_cf_put_number(zarri_cf_text *text, uint64_t number, unsigned least_digits) {
    char digits[21] = "", *first = digits + sizeof digits - 1;
    for (unsigned made = 0; number > 0 || made < least_digits; made++, number /= 10)
        *--first = (char)('0' + number % 10);
    zarri_cf_put(text, first);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail(const zarr_cf *cf, zarr_error *error, zarr_status status, const char *before,
                                           const char *name, const char *after) {
    char cause[sizeof error->message];
    zarri_cf_text text = {cause, sizeof cause, 0};
    zarri_cf_put(&text, before);
    zarri_cf_put(&text, name);
    zarri_cf_put(&text, after);
    zarri_cf_succeed(error);
    zarr_error_set(error, status, cf != NULL ? cf->path : NULL, cause);
    return status;
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_value(const zarr_cf *cf, zarr_error *error, size_t index, size_t count,
                                                 const char *cause, const char *name) {
    char subject[32];
    zarri_cf_text text = {subject, sizeof subject, 0};
    zarri_cf_put(&text, count > 1 ? "value " : "the value");
    if (count > 1) zarri_cf_put_number(&text, index, 1);
    zarri_cf_put(&text, " ");
    return zarri_cf_fail(cf, error, ZARR_ERR_OVERFLOW, subject, cause, name);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_fail_size(const zarr_cf *cf, zarr_error *error, uint64_t needed) {
    char number[24];
    zarri_cf_text text = {number, sizeof number, 0};
    zarri_cf_put_number(&text, needed, 1);
    zarri_cf_fail(cf, error, ZARR_ERR_BUFFER, "a buffer has the wrong size; it needs ", number, " bytes");
    if (error != NULL) error->needed = needed;
    return ZARR_ERR_BUFFER;
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_succeed(zarr_error *error) {
    if (error == NULL) return ZARR_OK;
    error->status = ZARR_OK;
    error->names_key = false;
    error->needed = 0;
    error->message[0] = '\0';
    return ZARR_OK;
}

/* ---- ports/src/cf/open.c ---- */
/* Makes a handle from an array's type and attributes. */

/* The type that holds all values of `dtype`, or 0 if those are no real numbers. */
static uint32_t zarri_cf_wide_dtype(uint32_t dtype) {
    if (dtype == ZARR_UINT64) return ZARR_UINT64;
    if ((dtype >= ZARR_BOOL && dtype <= ZARR_UINT32) || (dtype >= ZARR_INT2 && dtype <= ZARR_UINT4)) return ZARR_INT64;
    if (dtype == ZARR_DATETIME64 || dtype == ZARR_TIMEDELTA64) return ZARR_INT64;
    if (dtype >= ZARR_FLOAT16 && dtype <= ZARR_FLOAT64) return ZARR_FLOAT64;
    return dtype >= ZARR_BFLOAT16 && dtype <= ZARR_FLOAT4_E2M1FN ? (uint32_t)ZARR_FLOAT64 : 0;
}

/* Classic netCDF has only signed integers, and OPeNDAP only unsigned bytes. */
static uint32_t zarri_cf_apply_sign(uint32_t dtype, const char *is_unsigned) {
    const uint32_t distance = ZARR_UINT8 - ZARR_INT8;
    if (dtype >= ZARR_INT8 && dtype <= ZARR_INT64 && zarr_json_equals(is_unsigned, "true")) return dtype + distance;
    if (dtype >= ZARR_UINT8 && dtype <= ZARR_UINT64 && zarr_json_equals(is_unsigned, "false")) return dtype - distance;
    return dtype;
}

static zarr_status zarri_cf_add_stored_mark(zarr_cf *cf, const void *stored, zarr_error *error) {
    zarri_cf_number mark;
    zarri_cf_widen(cf, &mark, stored, 1);
    if (zarri_cf_marks_missing(cf, mark)) return ZARR_OK;
    if (cf->mark_count == ZARRI_CF_MAX_MARKS)
        return zarri_cf_fail(cf, error, ZARR_ERR_LIMIT, "more than 16 values stand for \"missing\"", "", "");
    cf->marks[cf->mark_count++] = mark;
    return ZARR_OK;
}

static bool zarri_cf_narrows_exactly(uint32_t dtype, zarri_cf_number *stored, uint32_t wide_dtype,
                                     zarri_cf_number number) {
    const size_t size = zarr_dtype_size(dtype);
    zarri_cf_number back;
    return zarr_convert(dtype, stored, size, wide_dtype, &number, sizeof number, 0, NULL) == ZARR_OK &&
           zarr_convert(wide_dtype, &back, sizeof back, dtype, stored, size, 0, NULL) == ZARR_OK &&
           (wide_dtype == ZARR_FLOAT64 ? back.real == number.real : back.bits == number.bits);
}

/* As in xarray, a number that the type cannot hold exactly marks nothing. With _Unsigned it may have either sign. */
static zarr_status zarri_cf_add_mark(zarr_cf *cf, uint32_t own_dtype, uint32_t wide_dtype, zarri_cf_number number,
                                     zarr_error *error) {
    zarri_cf_number stored;
    const bool fits = zarri_cf_narrows_exactly(own_dtype, &stored, wide_dtype, number) ||
                      zarri_cf_narrows_exactly(cf->info.dtype, &stored, wide_dtype, number);
    return fits ? zarri_cf_add_stored_mark(cf, &stored, error) : (zarr_status)ZARR_OK;
}

static zarr_status zarri_cf_add_json_mark(zarr_cf *cf, uint32_t own_dtype, const char *value, zarr_error *error) {
    const bool is_integer = cf->wide_dtype != ZARR_FLOAT64;
    zarri_cf_number number;
    if (is_integer && zarr_json_get_int(value, &number.whole))
        return zarri_cf_add_mark(cf, own_dtype, ZARR_INT64, number, error);
    if (is_integer && zarr_json_get_uint(value, &number.bits))
        return zarri_cf_add_mark(cf, own_dtype, ZARR_UINT64, number, error);
    if (zarr_json_get_double(value, &number.real)) return zarri_cf_add_mark(cf, own_dtype, ZARR_FLOAT64, number, error);
    return ZARR_OK;
}

/* In v2 the array's fill value, if it has one, takes the place of _FillValue. */
static zarr_status zarri_cf_read_marks(zarr_cf *cf, const zarr_array_info *array, const zarr_node *node,
                                       zarr_error *error) {
    const char *fill = zarr_json_member(zarr_node_attributes(node), "_FillValue");
    const char *missing = zarr_json_member(zarr_node_attributes(node), "missing_value");
    zarri_cf_number coded;
    if (array->format == 2 && array->has_fill) {
        ZARRI_CF_TRY(zarri_cf_add_stored_mark(cf, array->fill, error));
    } else if (zarr_json_type(fill) == ZARR_JSON_STRING && cf->wide_dtype == ZARR_FLOAT64) {
        if (zarr_attr_get_double(node, "_FillValue", &coded.real, NULL) != ZARR_OK)
            return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute _FillValue is not a number", "", "");
        ZARRI_CF_TRY(zarri_cf_add_mark(cf, array->dtype, ZARR_FLOAT64, coded, error));
    } else {
        ZARRI_CF_TRY(zarri_cf_add_json_mark(cf, array->dtype, fill, error));
    }
    if (zarr_json_type(missing) != ZARR_JSON_LIST) return zarri_cf_add_json_mark(cf, array->dtype, missing, error);
    for (const char *one = zarr_json_first(missing); one != NULL; one = zarr_json_next(one))
        ZARRI_CF_TRY(zarri_cf_add_json_mark(cf, array->dtype, one, error));
    return ZARR_OK;
}

/* netCDF's attributes are lists, and some writers keep that for a single number. */
static zarr_status zarri_cf_read_packing(zarr_cf *cf, const char *attributes, const char *name, double *number,
                                         zarr_error *error) {
    const char *value = zarr_json_member(attributes, name);
    if (zarr_json_type(value) <= ZARR_JSON_NULL) return ZARR_OK;
    if (zarr_json_type(value) == ZARR_JSON_LIST && zarr_json_next(zarr_json_first(value)) == NULL)
        value = zarr_json_first(value);
    if (!zarr_json_get_double(value, number) || !(*number >= -DBL_MAX && *number <= DBL_MAX))
        return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute ", name, " is not a finite number");
    cf->info.packed = true;
    return ZARR_OK;
}

/* An array of a time's bounds has that time's units. It lies beside the time, and its last axis is the two ends. */
static zarr_status zarri_cf_open_bounded(const zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                         const zarr_options *options, zarr_node **bounded, zarr_error *error) {
    if (array->rank != 2 || array->shape[1] != 2 || array->dims[0] == NULL || *array->path == '\0') return ZARR_OK;
    const char *slash = strrchr(array->path, '/'), *name = slash != NULL ? slash + 1 : array->path;
    const size_t folder_size = (size_t)(name - array->path), dim_size = strlen(array->dims[0]) + 1;
    char *path = (char *)cf->allocator.allocate(cf->allocator.context, folder_size + dim_size);
    if (path == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_MEMORY, "out of memory", "", "");
    memcpy(path, array->path, folder_size);
    memcpy(path + folder_size, array->dims[0], dim_size);
    const zarr_status status = zarr_node_open(bounded, store, path, options, error);
    cf->allocator.release(cf->allocator.context, path);
    if (status != ZARR_OK)
        return status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_ARGUMENT ? (zarr_status)ZARR_OK : status;
    if (zarr_json_equals(zarr_json_member(zarr_node_attributes(*bounded), "bounds"), name)) return ZARR_OK;
    zarr_node_close(*bounded);
    *bounded = NULL;
    return ZARR_OK;
}

static zarr_status zarri_cf_read_times(zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                       const char *attributes, const zarr_options *options, zarr_error *error) {
    zarr_node *bounded = NULL;
    ZARRI_CF_TRY(zarri_cf_open_bounded(cf, store, array, options, &bounded, error));
    const zarr_status status =
        zarri_cf_read_units(cf, attributes, bounded != NULL ? zarr_node_attributes(bounded) : NULL, error);
    zarr_node_close(bounded);
    return status;
}

static zarr_status zarri_cf_describe(zarr_cf *cf, zarr_store *store, const zarr_array_info *array,
                                     const zarr_node *node, const zarr_cf_options *options, zarr_error *error) {
    const char *attributes = zarr_node_attributes(node);
    cf->info.increasing = zarr_json_equals(zarr_json_member(attributes, "monotonic"), "increasing");
    cf->info.dtype = zarri_cf_apply_sign(array->dtype, zarr_json_member(attributes, "_Unsigned"));
    cf->wide_dtype = zarri_cf_wide_dtype(cf->info.dtype);
    if (cf->wide_dtype == 0) return ZARR_OK;
    cf->info.kind = ZARR_CF_NUMBERS;
    if (array->time_unit != NULL) { /* NumPy's own times take no attributes. */
        cf->marks[cf->mark_count++].whole = INT64_MIN;
        if (options->no_times) return ZARR_OK;
        cf->info.kind = array->dtype == ZARR_DATETIME64 ? ZARR_CF_TIMES : ZARR_CF_DURATIONS;
        return zarri_cf_read_numpy_unit(cf, array->time_unit, error);
    }
    ZARRI_CF_TRY(zarri_cf_read_marks(cf, array, node, error));
    if (array->dtype == ZARR_BOOL || zarr_json_equals(zarr_json_member(attributes, "dtype"), "bool")) {
        cf->info.kind = ZARR_CF_BOOLS;
        return ZARR_OK;
    }
    if (!options->no_unpacking) {
        ZARRI_CF_TRY(zarri_cf_read_packing(cf, attributes, "scale_factor", &cf->scale, error));
        ZARRI_CF_TRY(zarri_cf_read_packing(cf, attributes, "add_offset", &cf->offset, error));
    }
    if (!options->no_times) ZARRI_CF_TRY(zarri_cf_read_times(cf, store, array, attributes, options->options, error));
    if (zarri_cf_has_times(cf) && cf->info.dtype == ZARR_INT64) cf->marks[cf->mark_count++].whole = INT64_MIN;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_cf_open(zarr_cf **cf, zarr_store *store, zarr_array *array, const zarr_cf_options *options,
                                  zarr_error *error) {
    const zarr_cf_options defaults = ZARR_ZERO_INIT;
    zarr_array_info info;
    zarr_node *node;
    if (cf != NULL) *cf = NULL;
    if (cf == NULL || store == NULL || array == NULL)
        return zarri_cf_fail(NULL, error, ZARR_ERR_ARGUMENT, "an argument is NULL", "", "");
    if (options == NULL) options = &defaults;
    const zarr_allocator *heap = zarr_store_allocator(store);
    zarr_cf *made = (zarr_cf *)(heap->allocate_lasting != NULL ? heap->allocate_lasting : heap->allocate)(heap->context,
                                                                                                          sizeof *made);
    if (made == NULL) return zarri_cf_fail(NULL, error, ZARR_ERR_MEMORY, "out of memory", "", "");
    zarr_array_get_info(array, &info);
    memset(made, 0, sizeof *made);
    made->allocator = *heap;
    made->array = array;
    made->path = info.path;
    made->value_size = info.value_size;
    made->scale = 1;
    zarr_status status = zarr_node_open(&node, store, info.path, options->options, error);
    if (status == ZARR_OK) status = zarri_cf_describe(made, store, &info, node, options, error);
    zarr_node_close(node);
    if (status != ZARR_OK) {
        zarr_cf_close(made);
        return status;
    }
    *cf = made;
    return zarri_cf_succeed(error);
}

ZARR_API void zarr_cf_close(zarr_cf *cf) {
    if (cf != NULL) cf->allocator.release(cf->allocator.context, cf);
}

ZARR_API void zarr_cf_get_info(const zarr_cf *cf, zarr_cf_info *info) {
    *info = cf->info;
}

/* ---- ports/src/cf/select.c ---- */
/* Finds the rows whose coordinate lies in a range. */

/* The most rows that a scan holds, and the fewest that it asks for. */
enum { ZARRI_CF_SCAN_ROWS = 1 << 20, ZARRI_CF_LEAST_SCAN_ROWS = 1 << 14 };

/* Values of every kind are compared as these. Integers have a `minor` of 1, which leaves room for a bound between two
 * of them, or beyond all. */
typedef struct zarri_cf_key {
    int64_t major;
    uint32_t minor;
} zarri_cf_key;

typedef struct zarri_cf_search {
    const zarr_cf *cf;
    zarri_cf_key from, to;
    uint64_t length, chunk_rows;
    const zarr_options *options;
    zarr_error *error;
} zarri_cf_search;

enum { ZARRI_CF_BELOW, ZARRI_CF_WITHIN, ZARRI_CF_ABOVE, ZARRI_CF_MISSING };

static zarri_cf_key zarri_cf_make_key(int64_t major, uint32_t minor) {
    const zarri_cf_key key = {major, minor};
    return key;
}

static bool zarri_cf_precedes(zarri_cf_key one, zarri_cf_key other) {
    return one.major < other.major || (one.major == other.major && one.minor < other.minor);
}

/* Apart from the sign, doubles sort as their bits do. */
static zarri_cf_key zarri_cf_key_of_real(zarri_cf_number number) {
    return zarri_cf_make_key(number.whole < 0 ? -(number.whole & INT64_MAX) : number.whole, 0);
}

static zarri_cf_key zarri_cf_key_of_whole(const zarr_cf *cf, zarri_cf_number number, uint32_t minor) {
    if (cf->wide_dtype == ZARR_UINT64) number.bits ^= UINT64_C(1) << 63;
    return zarri_cf_make_key(number.whole, minor);
}

static zarri_cf_key zarri_cf_bound_among_integers(const zarr_cf *cf, uint32_t dtype, zarri_cf_number given) {
    zarri_cf_number nearest;
    double back = 0;
    if (zarr_convert(cf->wide_dtype, &nearest, sizeof nearest, dtype, &given, sizeof given, 0, NULL) != ZARR_OK) {
        const bool is_negative = dtype != ZARR_UINT64 && given.whole < 0;
        return is_negative ? zarri_cf_make_key(INT64_MIN, 0) : zarri_cf_make_key(INT64_MAX, 2);
    }
    if (dtype != ZARR_FLOAT64) return zarri_cf_key_of_whole(cf, nearest, 1);
    zarr_convert(ZARR_FLOAT64, &back, sizeof back, cf->wide_dtype, &nearest, sizeof nearest, 0, NULL);
    return zarri_cf_key_of_whole(cf, nearest, given.real < back ? 0 : given.real > back ? 2 : 1);
}

/* The bound is rounded as the values were, so that 0.1 finds the float32 that prints as 0.1. */
static zarri_cf_key zarri_cf_bound_among_reals(const zarr_cf *cf, uint32_t dtype, zarri_cf_number given) {
    zarri_cf_number real, stored;
    zarr_convert(ZARR_FLOAT64, &real, sizeof real, dtype, &given, sizeof given, 0, NULL);
    if (!cf->info.packed &&
        zarr_convert(cf->info.dtype, &stored, cf->value_size, ZARR_FLOAT64, &real, sizeof real, 0, NULL) == ZARR_OK)
        zarri_cf_widen(cf, &real, &stored, 1);
    return zarri_cf_key_of_real(real);
}

static zarr_status zarri_cf_take_bound(const zarr_cf *cf, const zarr_cf_bound *bound, zarri_cf_key *key,
                                       zarr_error *error) {
    static const char fault[] = "a bound is NULL, missing or out of range";
    zarri_cf_number given;
    zarr_cf_time time;
    if (bound == NULL) return ZARR_OK;
    const bool is_integer = bound->as_dtype == ZARR_INT64 || bound->as_dtype == ZARR_UINT64;
    if (!is_integer || zarri_cf_has_times(cf)) ZARRI_CF_TRY(zarri_cf_check_form(cf, bound->as_dtype, error));
    if (bound->value == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
    if (zarri_cf_has_times(cf)) {
        if (!zarri_cf_take_time(bound->value, bound->as_dtype, &time) || time.seconds == INT64_MIN)
            return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
        *key = zarri_cf_make_key(time.seconds, time.nanoseconds);
        return ZARR_OK;
    }
    memcpy(&given, bound->value, sizeof given);
    if (!is_integer && zarri_cf_is_nan(given.real)) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, fault, "", "");
    *key = zarri_cf_is_whole(cf) ? zarri_cf_bound_among_integers(cf, bound->as_dtype, given)
                                 : zarri_cf_bound_among_reals(cf, bound->as_dtype, given);
    return ZARR_OK;
}

static int zarri_cf_place(const zarri_cf_search *search, zarri_cf_number number) {
    const zarr_cf *cf = search->cf;
    zarri_cf_key key;
    zarr_cf_time time;
    if (zarri_cf_marks_missing(cf, number)) return ZARRI_CF_MISSING;
    if (zarri_cf_has_times(cf)) {
        if (!zarri_cf_decode_time(cf, number, &time)) return ZARRI_CF_MISSING; /* No bound reaches that far. */
        key = zarri_cf_make_key(time.seconds, time.nanoseconds);
    } else if (zarri_cf_is_whole(cf)) {
        key = zarri_cf_key_of_whole(cf, number, 1);
    } else {
        zarri_cf_unpack(cf, &number, 1);
        key = zarri_cf_key_of_real(number);
    }
    if (zarri_cf_precedes(key, search->from)) return ZARRI_CF_BELOW;
    return zarri_cf_precedes(search->to, key) ? ZARRI_CF_ABOVE : ZARRI_CF_WITHIN;
}

static zarr_status zarri_cf_read_rows(const zarri_cf_search *search, uint64_t first, size_t count, void *out) {
    zarr_region region = ZARR_ZERO_INIT;
    region.start[0] = first;
    region.count[0] = count;
    return zarr_read(search->cf->array, &region, out, count * search->cf->value_size, search->options, search->error);
}

/* Narrows the rows from `*low` to `*high` to two chunks' worth, around the first row whose place is at least `place`.
 * `*is_sound` becomes false if it meets a missing value, which says nothing of its neighbours. */
static zarr_status zarri_cf_bisect(const zarri_cf_search *search, int place, uint64_t *low, uint64_t *high,
                                   bool *is_sound) {
    while (*is_sound && (*high - *low) / 2 > search->chunk_rows) {
        const uint64_t middle = *low + (*high - *low) / 2;
        zarri_cf_number stored, number;
        ZARRI_CF_TRY(zarri_cf_read_rows(search, middle, 1, &stored));
        zarri_cf_widen(search->cf, &number, &stored, 1);
        const int found = zarri_cf_place(search, number);
        *is_sound = found != ZARRI_CF_MISSING;
        if (found < place) *low = middle + 1;
        else *high = middle;
    }
    return ZARR_OK;
}

/* Joins neighbouring rows into runs. */
typedef struct zarri_cf_runs {
    zarr_cf_run_visitor visit;
    void *context;
    uint64_t first, count;
    bool stopped;
} zarri_cf_runs;

static void zarri_cf_end_run(zarri_cf_runs *runs) {
    if (runs->count > 0 && !runs->stopped) runs->stopped = !runs->visit(runs->context, runs->first, runs->count);
    runs->count = 0;
}

static void zarri_cf_add_rows(zarri_cf_runs *runs, uint64_t first, uint64_t count) {
    if (first != runs->first + runs->count) zarri_cf_end_run(runs);
    if (runs->count == 0) runs->first = first;
    runs->count += count;
}

static void zarri_cf_sift(const zarri_cf_search *search, uint64_t first, const uint8_t *stored, size_t total,
                          zarri_cf_runs *runs) {
    zarri_cf_number block[ZARRI_CF_BLOCK];
    for (size_t done = 0, count; done < total; done += count) {
        count = zarri_cf_block_size(total - done);
        zarri_cf_widen(search->cf, block, stored + done * search->cf->value_size, count);
        for (size_t i = 0; i < count; i++)
            if (zarri_cf_place(search, block[i]) == ZARRI_CF_WITHIN) zarri_cf_add_rows(runs, first + done + i, 1);
    }
}

/* Short chunks are read several at a time, so that threads can fetch them; but a pool gets by with one. */
static zarr_status zarri_cf_scan(const zarri_cf_search *search, uint64_t first, uint64_t end, zarri_cf_runs *runs) {
    const zarr_allocator *heap = &search->cf->allocator;
    const uint64_t chunks =
        heap->allocate_lasting != NULL ? 1 : (ZARRI_CF_LEAST_SCAN_ROWS - 1) / search->chunk_rows + 1;
    const size_t most = (size_t)(chunks * search->chunk_rows);
    zarr_status status = ZARR_OK;
    if (first == end) return ZARR_OK;
    uint8_t *stored = (uint8_t *)heap->allocate(heap->context, most * search->cf->value_size);
    if (stored == NULL) return zarri_cf_fail(search->cf, search->error, ZARR_ERR_MEMORY, "out of memory", "", "");
    for (size_t count; status == ZARR_OK && !runs->stopped && first < end; first += count) {
        count = most - (size_t)(first % most);
        if (count > end - first) count = (size_t)(end - first);
        status = zarri_cf_read_rows(search, first, count, stored);
        if (status == ZARR_OK) zarri_cf_sift(search, first, stored, count, runs);
    }
    heap->release(heap->context, stored);
    return status;
}

/* Bisection leaves a few rows at each end of the range to scan. Those between are not read. */
static zarr_status zarri_cf_find_runs(const zarri_cf_search *search, zarri_cf_runs *runs) {
    uint64_t start_low = 0, start_high = search->length, end_high = search->length;
    bool is_sound = search->cf->info.increasing;
    ZARRI_CF_TRY(zarri_cf_bisect(search, ZARRI_CF_WITHIN, &start_low, &start_high, &is_sound));
    uint64_t end_low = start_high;
    ZARRI_CF_TRY(zarri_cf_bisect(search, ZARRI_CF_ABOVE, &end_low, &end_high, &is_sound));
    if (!is_sound) return zarri_cf_scan(search, 0, search->length, runs);
    ZARRI_CF_TRY(zarri_cf_scan(search, start_low, start_high, runs));
    zarri_cf_add_rows(runs, start_high, end_low - start_high);
    return zarri_cf_scan(search, end_low, end_high, runs);
}

ZARR_API zarr_status zarr_cf_select(const zarr_cf *cf, const zarr_cf_bound *from, const zarr_cf_bound *to,
                                    zarr_cf_run_visitor visit, void *context, const zarr_options *options,
                                    zarr_error *error) {
    zarri_cf_search search = {cf, {INT64_MIN, 0}, {INT64_MAX, UINT32_MAX}, 0, 0, options, error};
    zarri_cf_runs runs = {visit, context, 0, 0, false};
    zarr_array_info info;
    ZARRI_CF_TRY(zarri_cf_check_form(cf, ZARR_FLOAT64, error));
    ZARRI_CF_TRY(zarri_cf_check_options(cf, options, error));
    if (visit == NULL) return zarri_cf_fail(cf, error, ZARR_ERR_ARGUMENT, "the visitor is NULL", "", "");
    zarr_array_get_info(cf->array, &info);
    if (info.rank != 1) return zarri_cf_fail(cf, error, ZARR_ERR_TYPE, "a coordinate must have one axis", "", "");
    ZARRI_CF_TRY(zarri_cf_take_bound(cf, from, &search.from, error));
    ZARRI_CF_TRY(zarri_cf_take_bound(cf, to, &search.to, error));
    if (info.shape[0] == 0) return zarri_cf_succeed(error);
    search.length = info.shape[0];
    search.chunk_rows = info.chunks[0] < ZARRI_CF_SCAN_ROWS ? info.chunks[0] : (uint64_t)ZARRI_CF_SCAN_ROWS;
    ZARRI_CF_TRY(zarri_cf_find_runs(&search, &runs));
    zarri_cf_end_run(&runs);
    return zarri_cf_succeed(error);
}

/* ---- ports/src/cf/strings.c ---- */
/* Strings of a fixed length, which xarray sizes for the longest that it first wrote. */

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

/* ---- ports/src/cf/times.c ---- */
/* Arithmetic on times. A unit is in nanoseconds: whole seconds, or else less than nine seconds. */

/* Here INT64_MIN, which stands for "missing", counts as an overflow. */
static bool zarri_cf_add(int64_t *sum, int64_t more) {
    if (more > 0 ? *sum > INT64_MAX - more : *sum <= INT64_MIN - more) return false;
    *sum += more;
    return true;
}

/* For a positive factor. */
static bool zarri_cf_multiply(int64_t *product, int64_t factor) {
    if (*product > INT64_MAX / factor || *product < -(INT64_MAX / factor)) return false;
    *product *= factor;
    return true;
}

/* Gives quotient * divisor + rest, for a rest below the divisor, without an overflow on the way. */
static bool zarri_cf_join(int64_t quotient, int64_t divisor, int64_t rest, int64_t *number) {
    *number = quotient + (quotient < 0);
    return zarri_cf_multiply(number, divisor) && zarri_cf_add(number, quotient < 0 ? rest - divisor : rest);
}

static bool zarri_cf_shift(zarr_cf_time start, int64_t seconds, int64_t nanoseconds, zarr_cf_time *time) {
    nanoseconds += start.nanoseconds;
    const int64_t carried = zarri_cf_split(&nanoseconds, ZARRI_CF_BILLION);
    const bool fits = zarri_cf_add(&seconds, start.seconds) && zarri_cf_add(&seconds, carried);
    *time = zarri_cf_at(seconds, nanoseconds);
    return fits;
}

static bool zarri_cf_since(zarr_cf_time time, zarr_cf_time epoch, zarr_cf_time *since) {
    return zarri_cf_shift(time, -epoch.seconds, -(int64_t)epoch.nanoseconds, since);
}

ZARRI_CF_PRIVATE bool zarri_cf_time_of_count(int64_t count, int64_t unit, zarr_cf_time epoch, zarr_cf_time *time) {
    if (unit % ZARRI_CF_BILLION == 0)
        return zarri_cf_multiply(&count, unit / ZARRI_CF_BILLION) && zarri_cf_shift(epoch, count, 0, time);
    int64_t seconds = zarri_cf_split(&count, ZARRI_CF_BILLION);
    return zarri_cf_multiply(&seconds, unit) && zarri_cf_shift(epoch, seconds, count * unit, time);
}

ZARRI_CF_PRIVATE bool zarri_cf_count_of_time(zarr_cf_time time, int64_t unit, zarr_cf_time epoch, int64_t *count) {
    zarr_cf_time since;
    if (!zarri_cf_since(time, epoch, &since)) return false;
    if (unit % ZARRI_CF_BILLION == 0) {
        *count = zarri_cf_split(&since.seconds, unit / ZARRI_CF_BILLION);
        return since.seconds == 0 && since.nanoseconds == 0;
    }
    const int64_t billions = zarri_cf_split(&since.seconds, unit);
    const int64_t rest = since.seconds * ZARRI_CF_BILLION + since.nanoseconds;
    return rest % unit == 0 && zarri_cf_join(billions, ZARRI_CF_BILLION, rest / unit, count);
}

/* The power of two at or below a number's magnitude. */
static double zarri_cf_leading_power(double value) {
    zarri_cf_number number;
    number.real = value;
    number.bits &= UINT64_C(0x7ff) << 52;
    return number.real;
}

/* A float stands for any time within half of its gap to the next. A little arithmetic leaves it up to two gaps off,
 * which is allowed for while that is below a microsecond. */
static int64_t zarri_cf_slack(double count, double precision, int64_t unit) {
    const double gap = zarri_cf_leading_power(count) * precision * (double)unit;
    const double computed = 2 * gap < 999 ? 2 * gap : 999, slack = gap / 2 > computed ? gap / 2 : computed;
    return slack < 1e9 ? (int64_t)(slack + 0.5) : ZARRI_CF_BILLION;
}

ZARRI_CF_PRIVATE bool zarri_cf_time_of_real(double count, double precision, int64_t unit, zarr_cf_time epoch,
                                            zarr_cf_time *time) {
    if (!(count > -ZARRI_CF_TWO_TO_63 && count < ZARRI_CF_TWO_TO_63)) return false;
    const int64_t whole = (int64_t)count, slack = zarri_cf_slack(count, precision, unit);
    const double part = (count - (double)whole) * (double)unit;
    if (!zarri_cf_time_of_count(whole, unit, epoch, time)) return false;
    if (!zarri_cf_shift(*time, 0, (int64_t)(part < 0 ? part - 0.5 : part + 0.5), time)) return false;
    for (int64_t step = ZARRI_CF_BILLION; step > 1; step /= 1000) {
        const int64_t past = time->nanoseconds % step, move = past < step / 2 ? -past : step - past;
        if (move >= -slack && move <= slack) return zarri_cf_shift(*time, 0, move, time);
    }
    return true;
}

/* One division of exact numbers gives the nearest double. Where they would not be exact, whole units and their
 * fraction are kept apart until the end. */
ZARRI_CF_PRIVATE double zarri_cf_real_of_time(zarr_cf_time time, int64_t unit, zarr_cf_time epoch) {
    zarr_cf_time since;
    if (!zarri_cf_since(time, epoch, &since)) since = time;
    const bool is_seconds = unit % ZARRI_CF_BILLION == 0;
    const int64_t exact_seconds = (INT64_C(1) << DBL_MANT_DIG) / ZARRI_CF_BILLION;
    if (is_seconds && since.nanoseconds == 0) return (double)since.seconds / ((double)unit / 1e9);
    if (since.seconds > -exact_seconds && since.seconds < exact_seconds)
        return (double)(since.seconds * ZARRI_CF_BILLION + since.nanoseconds) / (double)unit;
    const int64_t quotient = zarri_cf_split(&since.seconds, is_seconds ? unit / ZARRI_CF_BILLION : unit);
    const double rest = (double)(since.seconds * ZARRI_CF_BILLION + since.nanoseconds) / (double)unit;
    return (double)quotient * (is_seconds ? 1 : 1e9) + rest;
}

ZARRI_CF_PRIVATE bool zarri_cf_give_time(zarr_cf_time time, uint32_t as_dtype, void *out) {
    const bool is_missing = time.seconds == INT64_MIN;
    zarri_cf_number number;
    if (as_dtype == ZARR_CF_TIME) {
        memcpy(out, &time, sizeof time);
        return true;
    }
    if (as_dtype == ZARR_FLOAT64)
        number.real = is_missing ? zarri_cf_nan() : (double)time.seconds + time.nanoseconds / 1e9;
    else if (is_missing) number.whole = INT64_MIN;
    else if (!zarri_cf_join(time.seconds, ZARRI_CF_BILLION, time.nanoseconds, &number.whole)) return false;
    memcpy(out, &number, sizeof number);
    return true;
}

ZARRI_CF_PRIVATE bool zarri_cf_take_time(const void *value, uint32_t as_dtype, zarr_cf_time *time) {
    zarri_cf_number number;
    if (as_dtype == ZARR_CF_TIME) {
        memcpy(time, value, sizeof *time);
        return time->seconds == INT64_MIN || time->nanoseconds < ZARRI_CF_BILLION;
    }
    memcpy(&number, value, sizeof number);
    *time = zarri_cf_at(INT64_MIN, 0);
    if (as_dtype == ZARR_FLOAT64 ? zarri_cf_is_nan(number.real) : number.whole == INT64_MIN) return true;
    if (as_dtype != ZARR_FLOAT64) return zarri_cf_time_of_count(number.whole, 1, zarri_cf_at(0, 0), time);
    return zarri_cf_time_of_real(number.real, DBL_EPSILON, ZARRI_CF_BILLION, zarri_cf_at(0, 0), time);
}

/* ---- ports/src/cf/units.c ---- */
/* The attributes that make numbers times: units, calendar and dtype. */

/* In nanoseconds, or 0. The names may have an s at their end. */
static int64_t zarri_cf_find_unit(const char *name, bool is_numpy) {
    static const struct {
        int64_t length;
        const char *numpy, *names[4];
    } units[] = {
        {1, "ns", {"nanosecond", "nanosec", "nsec", "ns"}},
        {1000, "us", {"microsecond", "microsec", "usec", "us"}},
        {1000000, "ms", {"millisecond", "millisec", "msec", "ms"}},
        {ZARRI_CF_BILLION, "s", {"second", "sec", "s", NULL}},
        {60 * ZARRI_CF_BILLION, "m", {"minute", "min", NULL, NULL}},
        {3600 * ZARRI_CF_BILLION, "h", {"hour", "hr", "h", NULL}},
        {ZARRI_CF_DAY * ZARRI_CF_BILLION, "D", {"day", "d", NULL, NULL}},
        {ZARRI_CF_DAY * ZARRI_CF_BILLION * 7, "W", {NULL, NULL, NULL, NULL}},
    };
    for (size_t i = 0; i < ZARRI_CF_COUNT(units); i++) {
        if (is_numpy && strcmp(name, units[i].numpy) == 0) return units[i].length;
        for (size_t k = 0; !is_numpy && k < ZARRI_CF_COUNT(units[i].names) && units[i].names[k] != NULL; k++) {
            const size_t size = strlen(units[i].names[k]);
            if (strncmp(name, units[i].names[k], size) == 0 && name[size + (name[size] == 's')] == '\0')
                return units[i].length;
        }
    }
    return 0;
}

static zarr_status zarri_cf_refuse_unit(const zarr_cf *cf, zarr_error *error) {
    return zarri_cf_fail(cf, error, ZARR_ERR_UNSUPPORTED, "the units \"", cf->units,
                         "\" are not supported; times must count nanoseconds up to days");
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_read_numpy_unit(zarr_cf *cf, const char *unit, zarr_error *error) {
    zarri_cf_text text = {cf->units, sizeof cf->units, 0};
    int64_t factor = 0;
    zarri_cf_put(&text, unit);
    for (; *unit >= '0' && *unit <= '9' && factor < ZARRI_CF_BILLION; unit++) factor = factor * 10 + (*unit - '0');
    if (factor == 0) factor = 1;
    const int64_t length = zarri_cf_find_unit(unit, true);
    if (length == 0 || factor > INT64_MAX / 2 / length) return zarri_cf_refuse_unit(cf, error);
    cf->unit = length * factor;
    return cf->unit % ZARRI_CF_BILLION == 0 || cf->unit < 9 * ZARRI_CF_BILLION ? (zarr_status)ZARR_OK
                                                                               : zarri_cf_refuse_unit(cf, error);
}

static void zarri_cf_lower(char *text) {
    for (; *text != '\0'; text++)
        if (*text >= 'A' && *text <= 'Z') *text = (char)(*text - 'A' + 'a');
}

static zarr_status zarri_cf_read_calendar(zarr_cf *cf, const char *value, zarr_error *error) {
    char name[32] = "standard";
    if (zarr_json_type(value) > ZARR_JSON_NULL && !zarr_json_get_string(value, name, sizeof name, NULL))
        return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the attribute calendar is no calendar's name", "", "");
    zarri_cf_lower(name);
    if (strcmp(name, "standard") == 0 || strcmp(name, "gregorian") == 0) cf->info.calendar = ZARR_CF_STANDARD;
    else if (strcmp(name, "proleptic_gregorian") != 0)
        return zarri_cf_fail(cf, error, ZARR_ERR_UNSUPPORTED, "the calendar \"", name,
                             "\" is not supported; only standard, gregorian and proleptic_gregorian are");
    return ZARR_OK;
}

/* As in xarray, units such as "seconds" alone do not make a duration. */
static bool zarri_cf_is_duration(const char *attributes) {
    static const char type[] = "timedelta64";
    char name[32];
    return zarr_json_get_string(zarr_json_member(attributes, "dtype"), name, sizeof name, NULL) &&
           strncmp(name, type, strlen(type)) == 0;
}

static const char *zarri_cf_own_or_inherited(const char *attributes, const char *inherited, const char *name) {
    const char *own = zarr_json_member(attributes, name);
    return own != NULL ? own : zarr_json_member(inherited, name);
}

ZARRI_CF_PRIVATE zarr_status zarri_cf_read_units(zarr_cf *cf, const char *attributes, const char *inherited,
                                                 zarr_error *error) {
    static const char between[] = " since ";
    char words[sizeof cf->units];
    const char *units = zarri_cf_own_or_inherited(attributes, inherited, "units");
    if (!zarr_json_get_string(units, words, sizeof words, NULL)) return ZARR_OK;
    memcpy(cf->units, words, strlen(words) + 1);
    zarri_cf_lower(words);
    char *since = strstr(words, between), *name = words + strspn(words, " ");
    if (since == NULL) {
        cf->unit = zarri_cf_is_duration(attributes) ? zarri_cf_find_unit(name, false) : 0;
        if (cf->unit != 0) cf->info.kind = ZARR_CF_DURATIONS;
        return ZARR_OK;
    }
    const char *epoch = since + strlen(between) + strspn(since + strlen(between), " ");
    if (*epoch == '\0' || strchr("+-0123456789", *epoch) == NULL) return ZARR_OK; /* Such as "seconds since boot". */
    for (*since = '\0'; since > name && since[-1] == ' ';) *--since = '\0';
    ZARRI_CF_TRY(zarri_cf_read_calendar(cf, zarri_cf_own_or_inherited(attributes, inherited, "calendar"), error));
    cf->info.kind = ZARR_CF_TIMES;
    cf->unit = zarri_cf_find_unit(name, false);
    if (cf->unit == 0) return zarri_cf_refuse_unit(cf, error);
    const char *fault = zarri_cf_read_date(epoch, cf->info.calendar, true, &cf->epoch, NULL);
    if (fault == NULL) return ZARR_OK;
    return zarri_cf_fail(cf, error, ZARR_ERR_METADATA, "the epoch of \"", cf->units, fault);
}
#endif
