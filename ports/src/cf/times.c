/* Arithmetic on times. A unit is in nanoseconds: whole seconds, or else less than nine seconds. */
#include "private.h"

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
