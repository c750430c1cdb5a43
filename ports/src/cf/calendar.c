/* Between dates and days. Here a year starts in March, which puts the leap day last. */
#include "private.h"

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
