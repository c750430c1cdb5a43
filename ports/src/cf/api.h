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
