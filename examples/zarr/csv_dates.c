/* Dates as spreadsheets save them, such as 05.03.2024 06:30, 3/5/2024 6:30 AM and 5 Mar 2024. */
#include "csv_input.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

const char not_a_date[] = "is not a date such as 2024-03-05 or 2024-03-05T06:30:00";

typedef struct date_part {
    int number;
    size_t digits; /* 0 for a month's name. */
} date_part;

typedef struct local_date {
    char text[MAX_SPELT];
    date_part parts[3];
    char separator;
    const char *time; /* What follows the date. */
} local_date;

static const char *take_part(const char *at, date_part *part) {
    struct tm named = {0};
    part->digits = strspn(at, "0123456789");
    if (part->digits > 4) return NULL;
    part->number = (int)strtol(at, NULL, 10);
    if (part->digits > 0) return at + part->digits;
    at = isalpha((uint8_t)*at) ? strptime(at, "%b", &named) : NULL;
    part->number = named.tm_mon + 1;
    return at;
}

static bool take_date(cell given, local_date *date) {
    struct tm weekday;
    if (given.size >= MAX_SPELT / 2 || memchr(given.text, '\0', given.size) != NULL) return false;
    memcpy(date->text, given.text, given.size);
    date->text[given.size] = '\0';
    const char *at = isalpha((uint8_t)*date->text) ? strptime(date->text, "%a", &weekday) : NULL;
    at = at != NULL ? at + strspn(at, ", ") : date->text;
    for (size_t i = 0; i < 3; i++) {
        at = take_part(at, &date->parts[i]);
        if (at == NULL) return false;
        if (i == 0) date->separator = *at;
        const size_t gap = strspn(at, i < 2 ? "./-, " : ", T");
        if (gap == 0 && (i < 2 || *at != '\0')) return false;
        at += gap;
    }
    date->time = at;
    return true;
}

/* Which order the date shows by itself: both if it could be read either way. */
static unsigned shown_order(const local_date *date) {
    const date_part first = date->parts[0], second = date->parts[1];
    if (first.digits == 0 || second.digits == 0) return first.digits == 0 ? MONTH_FIRST : DAY_FIRST;
    return first.number > 12 ? DAY_FIRST : second.number > 12 ? MONTH_FIRST : DAY_FIRST | MONTH_FIRST;
}

static bool has_numbers_before_year(const local_date *date) {
    return date->parts[0].digits > 0 && date->parts[0].digits <= 2 && date->parts[1].digits > 0;
}

void survey_date(spelling *style, cell given) {
    local_date date;
    if (!take_date(given, &date) || !has_numbers_before_year(&date)) return;
    if (shown_order(&date) != (DAY_FIRST | MONTH_FIRST)) style->order_seen |= shown_order(&date);
}

/* Returns 0 if nothing tells. Where dates have dots, the day comes first. */
static unsigned choose_order(const spelling *style, const local_date *date) {
    if (!has_numbers_before_year(date)) return shown_order(date);
    if (style->order_given != 0) return style->order_given;
    if (style->order_seen != 0) return style->order_seen != (DAY_FIRST | MONTH_FIRST) ? style->order_seen : 0;
    return date->separator == '.' || date->parts[0].number == date->parts[1].number ? DAY_FIRST : 0;
}

/* Turns a time with AM or PM into one of 24 hours. Any other is copied. */
static bool write_time(const char *time, char *out, size_t capacity) {
    char *minutes;
    const char *letter = time + strcspn(time, "AaPp");
    if (*letter == '\0' || tolower((uint8_t)letter[1]) != 'm')
        return snprintf(out, capacity, "%s%s", *time != '\0' ? "T" : "", time) >= 0;
    const long hour = strtol(time, &minutes, 10), added = tolower((uint8_t)*letter) == 'p' ? 12 : 0;
    const size_t size = strspn(minutes, "0123456789:.");
    const size_t gap = strspn(minutes + size, " \xc2\xa0\xe2\x80\xaf");
    if (hour < 1 || hour > 12 || minutes + size + gap != letter) return false;
    return snprintf(out, capacity, "T%ld%.*s%s", hour % 12 + added, (int)size, minutes, letter + 2) >= 0;
}

const char *respell_date(const spelling *style, cell given, char out[MAX_SPELT]) {
    local_date date;
    if (!take_date(given, &date)) return not_a_date;
    const date_part *parts = date.parts;
    int year = parts[0].number, month = parts[1].number, day = parts[2].number;
    if (parts[0].digits < 4) {
        if (parts[2].digits < 4) return "is ambiguous: a year needs four digits";
        const unsigned order = choose_order(style, &date);
        if (order == 0) return "is ambiguous: the day or the month may come first; use --dates dmy or mdy";
        year = parts[2].number;
        month = parts[order == DAY_FIRST].number;
        day = parts[order != DAY_FIRST].number;
    }
    const int size = snprintf(out, MAX_SPELT, "%04d-%02d-%02d", year, month, day);
    return write_time(date.time, out + size, MAX_SPELT - (size_t)size) ? NULL : not_a_date;
}
