/* Numbers as people write them: with a decimal comma, or with their digits in groups. */
#include "csv_input.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
const char not_a_number[] = "is not a number";

/* The significant digits that a spreadsheet shows, in place of a whole number too long for its column. */
enum { SPREADSHEET_DIGITS = 6, SPREADSHEET_LEAST_LENGTH = 12 };

typedef struct numeral {
    char text[MAX_SPELT]; /* Every kind of space or apostrophe between digits is '_'. */
    size_t start, end;    /* Of the digits and marks, between the sign and the exponent. */
} numeral;

static bool take_numeral(cell given, numeral *number) {
    static const char *const signs[][2] = {
        {"\xe2\x88\x92", "-"}, {" ", "_"},           {"'", "_"}, {"\xc2\xa0", "_"}, {"\xe2\x80\xaf", "_"},
        {"\xe2\x80\x89", "_"}, {"\xe2\x80\x99", "_"}};
    size_t size = 0;
    if (given.size >= MAX_SPELT) return false;
    for (size_t at = 0, length; at < given.size; at += length, size++) {
        number->text[size] = given.text[at];
        length = 1;
        for (size_t i = 0; (given.text[at] < '+' || given.text[at] > 'z') && i < sizeof signs / sizeof signs[0]; i++) {
            if (strncmp(given.text + at, signs[i][0], strlen(signs[i][0])) != 0) continue;
            number->text[size] = *signs[i][1];
            length = strlen(signs[i][0]);
        }
    }
    number->text[size] = '\0';
    number->start = number->text[0] == '-' || number->text[0] == '+';
    number->end = number->start + strspn(number->text + number->start, DIGITS ".,_");
    const char *rest = number->text + number->end;
    if (strcspn(number->text, DIGITS) >= number->end) return false;
    if (*rest == 'e' || *rest == 'E') {
        rest += 1 + (rest[1] == '-' || rest[1] == '+');
        if (strspn(rest, DIGITS) == 0) return false;
        rest += strspn(rest, DIGITS);
    }
    return rest == number->text + size;
}

/* Which decimal mark the number shows by itself: 0 if it has none, and both if it could be read either way. */
static unsigned shown_decimal(const numeral *number) {
    const char *digits = number->text + number->start, *last = NULL;
    for (const char *at = digits; *at != '\0'; at++)
        if (*at == '.' || *at == ',') last = at;
    if (last == NULL) return 0;
    const unsigned own = *last == '.' ? DECIMAL_POINT : DECIMAL_COMMA, both = DECIMAL_POINT | DECIMAL_COMMA;
    if (strchr(digits, *last) != last) return both - own;
    const size_t before = strspn(digits, DIGITS);
    const bool could_group = digits + before == last && before >= 1 && before <= 3 && *digits != '0';
    return could_group && strspn(last + 1, DIGITS) == 3 && last[4] == '\0' ? both : own;
}

/* Writes the number without its groups, which must be of three digits. */
static bool write_plain(const numeral *number, char mark, char *out) {
    const char *at = number->text + number->start;
    size_t digits = strspn(at, DIGITS);
    const char separator = at[digits];
    const bool has_groups = separator != mark && at + digits < number->text + number->end;
    if (has_groups && (digits < 1 || digits > 3 || *at == '0')) return false;
    if (number->text[0] == '-') *out++ = '-';
    for (;; at++) {
        out = (char *)memcpy(out, at, digits) + digits;
        at += digits;
        if (!has_groups || *at != separator) break;
        if ((digits = strspn(at + 1, DIGITS)) != 3) return false;
    }
    if (*at == mark) *out++ = '.', at++;
    memcpy(out, at, strlen(at) + 1);
    return at + strspn(at, DIGITS) == number->text + number->end;
}

static char mark_of(unsigned decimal) {
    return decimal == DECIMAL_COMMA ? ',' : '.';
}

bool survey_number(spelling *style, cell given) {
    char plain[MAX_SPELT];
    numeral number;
    if (!take_numeral(given, &number)) return false;
    const unsigned shown = shown_decimal(&number);
    const bool is_news = (shown == DECIMAL_POINT || shown == DECIMAL_COMMA) && (style->decimal_seen & shown) == 0;
    if (is_news && write_plain(&number, mark_of(shown), plain)) style->decimal_seen |= shown;
    return true;
}

const char *respell_number(const spelling *style, cell given, char out[MAX_SPELT]) {
    const unsigned both = DECIMAL_POINT | DECIMAL_COMMA;
    numeral number;
    if (!take_numeral(given, &number)) return not_a_number;
    unsigned decimal = style->decimal_given != 0 ? style->decimal_given : shown_decimal(&number);
    if (decimal == both && style->decimal_seen != 0) decimal = style->decimal_seen;
    else if (decimal == both && style->point_is_usual && strchr(number.text, '.') != NULL) decimal = DECIMAL_POINT;
    if (decimal == both)
        return "is ambiguous: its mark may set off decimals or thousands; use --decimal point or comma";
    return write_plain(&number, mark_of(decimal), out) ? NULL : not_a_number;
}

const char *parse_whole(const char *number, bool *is_negative, uint64_t *magnitude) {
    *is_negative = *number == '-';
    number += *is_negative;
    const char *end = number + strspn(number, DIGITS ".");
    const long exponent = *end != '\0' ? strtol(end + 1, NULL, 10) : 0;
    const long shift = exponent > 2L * MAX_SPELT ? 2L * MAX_SPELT : exponent < -MAX_SPELT ? -MAX_SPELT : exponent;
    const long length = (long)strspn(number, DIGITS) + shift;
    long given = 0;
    *magnitude = 0;
    for (long place = 0; place < length || number < end; place++) {
        number += *number == '.';
        given += number < end;
        const unsigned digit = number < end ? (unsigned)(*number++ - '0') : 0;
        if (place >= length && digit != 0) return "is not a whole number";
        if (place < length &&
            (__builtin_mul_overflow(*magnitude, 10, magnitude) || __builtin_add_overflow(*magnitude, digit, magnitude)))
            return "is beyond 64 bits";
    }
    if (*end == 'E' && given <= SPREADSHEET_DIGITS && length >= SPREADSHEET_LEAST_LENGTH)
        return "has lost digits, as in a spreadsheet's narrow column; save it as a number without an exponent";
    return NULL;
}
