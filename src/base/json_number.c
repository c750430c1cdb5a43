/* Exact conversion between JSON numbers and binary ones, with no floating-point arithmetic: a decimal number is
 * halved or doubled, digit by digit, until its bits can be read off. */
#include "json.h"

/* The tie between two neighbouring doubles has at most 768 significant digits. */
enum { ZARRI_DECIMAL_DIGITS = 784, ZARRI_MAX_SHIFT = 27, ZARRI_MAX_DECIMAL_EXPONENT = 400 };

/* A number as it is spelt: 0.DIGITS x 10^point. */
typedef struct zarri_numeral {
    const char *digits; /* From the first that is not zero; a '.' may be among them. */
    size_t count;       /* Up to the last that is not zero. */
    int point;
    bool negative;
} zarri_numeral;

typedef struct zarri_decimal {
    int count;
    int point;
    bool inexact; /* Digits that were not zero fell off the end. */
    uint8_t digits[ZARRI_DECIMAL_DIGITS];
} zarri_decimal;

static bool zarri_is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool zarri_numeral_parse(const char *value, zarri_numeral *numeral) {
    if (value == NULL) return false;
    const bool quoted = *value == '"';
    const char *at = value + quoted;
    ptrdiff_t point = 0;
    size_t seen = 0;
    bool fraction = false;
    memset(numeral, 0, sizeof *numeral);
    numeral->negative = *at == '-';
    at += numeral->negative;
    if (!zarri_is_digit(*at)) return false;
    for (; zarri_is_digit(*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
        } else if (seen == 0 && *at == '0') {
            point -= fraction;
        } else {
            if (seen++ == 0) numeral->digits = at;
            if (*at != '0') numeral->count = seen;
            point += !fraction;
        }
    }
    if ((*at | 0x20) == 'e') {
        const bool downwards = *++at == '-';
        ptrdiff_t exponent = 0;
        if (*at == '-' || *at == '+') at++;
        if (!zarri_is_digit(*at)) return false;
        for (; zarri_is_digit(*at); at++)
            exponent = exponent < PTRDIFF_MAX / 40 ? exponent * 10 + (*at - '0') : PTRDIFF_MAX / 2;
        point += downwards ? -exponent : exponent;
    }
    if (numeral->count > 0)
        numeral->point = (int)ZARRI_MAX(ZARRI_MIN(point, ZARRI_MAX_DECIMAL_EXPONENT), -ZARRI_MAX_DECIMAL_EXPONENT);
    return !quoted || *at == '"';
}

static uint8_t zarri_numeral_take(zarri_numeral *numeral) {
    if (numeral->count == 0) return 0;
    numeral->count--;
    if (*numeral->digits == '.') numeral->digits++;
    return (uint8_t)(*numeral->digits++ - '0');
}

ZARRI_PRIVATE bool zarri_json_integer(const char *value, uint64_t *magnitude, bool *negative) {
    zarri_numeral numeral;
    if (!zarri_numeral_parse(value, &numeral)) return false;
    *magnitude = 0;
    *negative = numeral.negative && numeral.count > 0;
    for (int i = 0; i < numeral.point; i++) {
        const uint8_t digit = zarri_numeral_take(&numeral);
        if (*magnitude > UINT64_MAX / 10 || *magnitude * 10 > UINT64_MAX - digit) return false;
        *magnitude = *magnitude * 10 + digit;
    }
    return numeral.count == 0;
}

ZARRI_PRIVATE bool zarri_json_unsigned(const char *value, uint64_t limit, uint64_t *result) {
    bool negative = false;
    return zarri_json_integer(value, result, &negative) && !negative && *result <= limit;
}

/* Multiplies by 2^bits. */
static void zarri_decimal_double(zarri_decimal *number, int bits) {
    uint32_t carry = 0;
    for (int i = number->count - 1; i >= 0; i--) {
        carry += (uint32_t)number->digits[i] << bits;
        number->digits[i] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    for (; carry > 0; carry /= 10, number->point++) {
        if (number->count == ZARRI_DECIMAL_DIGITS) number->inexact |= number->digits[--number->count] != 0;
        memmove(number->digits + 1, number->digits, (size_t)number->count++);
        number->digits[0] = (uint8_t)(carry % 10);
    }
}

/* Divides by 2^bits. */
static void zarri_decimal_halve(zarri_decimal *number, int bits) {
    uint32_t rest = 0;
    int written = 0;
    for (int i = 0; (i < number->count || rest > 0) && written < ZARRI_DECIMAL_DIGITS; i++) {
        rest = rest * 10 + (i < number->count ? number->digits[i] : 0U);
        if (written == 0 && rest >> bits == 0) number->point--;
        else number->digits[written++] = (uint8_t)(rest >> bits);
        rest &= (1U << bits) - 1;
    }
    number->inexact |= rest > 0;
    number->count = written;
}

static void zarri_decimal_shift(zarri_decimal *number, int bits) {
    for (int step; bits != 0; bits -= step) {
        step = ZARRI_MAX(ZARRI_MIN(bits, ZARRI_MAX_SHIFT), -ZARRI_MAX_SHIFT);
        if (step > 0) zarri_decimal_double(number, step);
        else zarri_decimal_halve(number, -step);
    }
    while (number->count > 0 && number->digits[number->count - 1] == 0) number->count--;
}

/* The first `places` digits as a whole number, rounded to nearest and ties to even. */
static uint64_t zarri_decimal_round(const zarri_decimal *number, int places) {
    uint64_t whole = 0;
    for (int i = 0; i < places; i++) whole = whole * 10 + (i < number->count ? number->digits[i] : 0U);
    if (places < 0 || places >= number->count) return whole;
    const bool tie = number->digits[places] == 5 && places + 1 == number->count && !number->inexact;
    return whole + (tie ? whole & 1 : number->digits[places] >= 5);
}

ZARRI_PRIVATE zarri_float_format zarri_float_format_of(size_t size) {
    zarri_float_format format;
    format.exponent_bits = size == 2 ? 5 : size == 4 ? 8 : 11;
    format.fraction_bits = (uint8_t)(8 * size - 1 - format.exponent_bits);
    return format;
}

ZARRI_ONE_COPY static uint64_t zarri_float_infinity(zarri_float_format format) {
    return (uint64_t)((1U << format.exponent_bits) - 1) << format.fraction_bits;
}

ZARRI_OWN_FRAME static uint64_t zarri_numeral_to_float(zarri_numeral *numeral, zarri_float_format format) {
    const int bias = (1 << (format.exponent_bits - 1)) - 1;
    zarri_decimal number;
    if (numeral->count == 0) return 0;
    number.point = numeral->point;
    for (number.count = 0; numeral->count > 0 && number.count < ZARRI_DECIMAL_DIGITS; number.count++)
        number.digits[number.count] = zarri_numeral_take(numeral);
    number.inexact = numeral->count > 0;
    int exponent = 0; /* Brings the number into [1, 2). */
    while (number.point != 1 || number.digits[0] != 1) {
        const int step = number.point == 1 || number.point == 0
                             ? 1 - 2 * number.point
                             : 3 * (number.point < 0 ? -number.point : 1 - number.point);
        zarri_decimal_shift(&number, step);
        exponent -= step;
    }
    if (exponent > bias) return zarri_float_infinity(format);
    const int normal = ZARRI_MAX(exponent, 1 - bias);
    zarri_decimal_shift(&number, format.fraction_bits + exponent - normal);
    /* The leading bit, and a carry out of it, add themselves to the exponent. */
    return ((uint64_t)(normal + bias - 1) << format.fraction_bits) + zarri_decimal_round(&number, number.point);
}

ZARRI_PRIVATE bool zarri_json_float_within(const char *value, zarri_float_format format, bool must_fit,
                                           uint64_t *bits) {
    zarri_numeral numeral;
    if (value == NULL) return false;
    const uint64_t infinity = zarri_float_infinity(format);
    const int word = zarri_json_choice(value, "NaN\0Infinity\0+Infinity\0-Infinity\0");
    const bool negative = word == 3 || value[*value == '"'] == '-';
    uint64_t magnitude = infinity;
    if (zarri_numeral_parse(value, &numeral)) {
        magnitude = zarri_numeral_to_float(&numeral, format);
        if (must_fit && magnitude == infinity) return false;
    } else if (word == 0 || *value == 'N') {
        magnitude |= infinity >> 1;
    } else if (word < 0 && value[negative] != 'I') {
        return false;
    }
    /* The sign is the bit just above the exponent's. */
    *bits = negative ? magnitude | (infinity << 1 & ~infinity) : magnitude;
    return true;
}

#ifndef ZARR_NO_WRITE
/* Gives the first 18 digits of significand x 2^exponent, rounded, and where the point stands. */
ZARRI_OWN_FRAME static uint64_t zarri_leading_digits(uint64_t significand, int exponent, int *point) {
    zarri_decimal number;
    zarri_text text = zarri_text_over((char *)number.digits, sizeof number.digits);
    zarri_text_print(&text, "%llu", ZARRI_ULL(significand));
    number.count = number.point = (int)text.size;
    number.inexact = false;
    for (int i = 0; i < number.count; i++) number.digits[i] &= 15;
    zarri_decimal_shift(&number, exponent);
    *point = number.point;
    return zarri_decimal_round(&number, 18);
}

/* Spells digits x 10^exponent as a person would, and so that Python takes it for a float. */
static void zarri_add_decimal(zarri_text *text, uint64_t digits, int exponent) {
    char spelt[24];
    for (; digits % 10 == 0; digits /= 10) exponent++;
    zarri_text inner = zarri_text_over(spelt, sizeof spelt);
    zarri_text_print(&inner, "%llu", ZARRI_ULL(digits));
    const int count = (int)inner.size, point = count + exponent;
    if (point > 16 || point < -3)
        zarri_text_print(text, "%c%s%se%d", spelt[0], count > 1 ? "." : "", spelt + 1, point - 1);
    else if (point <= 0) zarri_text_print(text, "0.%.*s%s", -point, "000", spelt);
    else if (point < count) zarri_text_print(text, "%.*s.%s", point, spelt, spelt + point);
    else zarri_text_print(text, "%s%.*s.0", spelt, exponent, "000000000000000");
}

static uint64_t zarri_parse_double(const char *spelt) {
    uint64_t bits = 0;
    zarri_json_float(spelt, zarri_float_format_of(8), &bits);
    return bits;
}

ZARRI_PRIVATE void zarri_json_add_float(zarri_text *text, zarri_float_format format, uint64_t bits) {
    const uint64_t one = UINT64_C(1) << format.fraction_bits, infinity = zarri_float_infinity(format);
    const uint64_t magnitude = bits & (infinity | (one - 1));
    const char *sign = bits != magnitude ? "-" : "";
    if (magnitude >= infinity || magnitude == 0) {
        if (magnitude > infinity) zarri_text_print(text, "\"NaN\"");
        else zarri_text_print(text, magnitude == 0 ? "%s0.0" : "\"%sInfinity\"", sign);
        return;
    }
    const int biased = (int)(magnitude >> format.fraction_bits);
    const int exponent = ZARRI_MAX(biased, 1) - ((1 << (format.exponent_bits - 1)) - 1) - format.fraction_bits;
    int point = 0;
    const uint64_t digits = zarri_leading_digits((magnitude & (one - 1)) | (biased > 0 ? one : 0), exponent, &point);
    char spelt[32];
    zarri_text attempt = zarri_text_over(spelt, sizeof spelt);
    zarri_add_decimal(&attempt, digits, point - 18);
    const uint64_t wanted = zarri_parse_double(spelt);
    for (uint64_t unit = UINT64_C(100000000000000000); unit > 0; unit /= 10) {
        attempt = zarri_text_over(spelt, sizeof spelt);
        zarri_add_decimal(&attempt, (digits + unit / 2) / unit * unit, point - 18);
        if (zarri_parse_double(spelt) == wanted) break;
    }
    zarri_text_print(text, "%s%s", sign, spelt);
}
#endif
