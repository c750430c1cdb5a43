/* Times as text. */
#include "private.h"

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
