/* Moves through checked JSON, and reads its strings. */
#include "json.h"

enum { ZARRI_MAX_VALUE_IN_MESSAGE = 60 };

ZARRI_PRIVATE const char *zarri_json_skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
    return at;
}

ZARRI_PRIVATE const char *zarri_json_root(const char *text) {
    const char *unmarked = zarri_after(text, "\xef\xbb\xbf");
    return zarri_json_skip_space(unmarked != NULL ? unmarked : text);
}

#if ZARRI_FOR_SPEED
/* Most of the time of reading metadata goes into passing over strings, and strchr is the quickest way. */
static const char *zarri_json_closing_quote(const char *quote) {
    for (;;) {
        const char *escapes = quote = strchr(quote + 1, '"');
        while (escapes[-1] == '\\') escapes--;
        if ((quote - escapes) % 2 == 0) return quote;
    }
}
#else
static const char *zarri_json_closing_quote(const char *quote) {
    for (quote++; *quote != '"'; quote++)
        if (*quote == '\\') quote++;
    return quote;
}
#endif

ZARRI_PRIVATE const char *zarri_json_end(const char *value) {
    if (*value != '"' && *value != '{' && *value != '[') {
        while (*value > ' ' && *value != ',' && *value != ']' && *value != '}') value++;
        return value;
    }
    size_t depth = 0;
    do {
        if (*value == '"') value = zarri_json_closing_quote(value);
        else if (*value == '{' || *value == '[') depth++;
        else if (*value == '}' || *value == ']') depth--;
        value++;
    } while (depth > 0);
    return value;
}

ZARRI_PRIVATE const char *zarri_json_first(const char *container) {
    if (!zarri_json_opens(container, '{') && !zarri_json_opens(container, '[')) return NULL;
    const char *first = zarri_json_skip_space(container + 1);
    return *first == '}' || *first == ']' ? NULL : first;
}

ZARRI_PRIVATE const char *zarri_json_next(const char *value) {
    if (value == NULL) return NULL;
    const char *after = zarri_json_skip_space(zarri_json_end(value));
    return *after == ',' || *after == ':' ? zarri_json_skip_space(after + 1) : NULL;
}

ZARRI_PRIVATE size_t zarri_json_count(const char *list) {
    size_t count = 0;
    for (const char *element = zarri_json_first(list); element != NULL; element = zarri_json_next(element)) count++;
    return count;
}

ZARRI_PRIVATE const char *zarri_json_element(const char *list, size_t index) {
    const char *element = zarri_json_opens(list, '[') ? zarri_json_first(list) : NULL;
    for (; index > 0; index--) element = zarri_json_next(element);
    return element;
}

ZARRI_PRIVATE bool zarri_json_holds(const char *list, const char *string) {
    const char *element = zarri_json_element(list, 0);
    while (element != NULL && !zarri_json_is(element, string)) element = zarri_json_next(element);
    return element != NULL;
}

ZARRI_PRIVATE const char *zarri_json_member(const char *object, const char *name) {
    const char *found = NULL;
    if (!zarri_json_opens(object, '{')) return NULL;
    for (const char *member = zarri_json_first(object); member != NULL;) {
        const char *value = zarri_json_next(member);
        if (zarri_json_is(member, name)) found = value;
        member = zarri_json_next(value);
    }
    return found;
}

ZARRI_PRIVATE const char *zarri_json_get(const char *object, const char *name) {
    const char *value = zarri_json_member(object, name);
    return zarri_json_opens(value, 'n') ? NULL : value;
}

static uint32_t zarri_json_hex4(const char *at) {
    uint32_t code = 0;
    for (int i = 0; i < 4; i++) code = code << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return code;
}

/* Decodes the byte or the escape at `*at` into UTF-8, moves past it, and returns its size. */
static size_t zarri_json_decode(const char **at, char out[4]) {
    static const char escapes[] = "b\bf\fn\nr\rt\t\"\"\\\\//";
    out[0] = *(*at)++;
    if (out[0] != '\\') return 1;
    const char escape = *(*at)++;
    if (escape != 'u') {
        out[0] = strchr(escapes, escape)[1];
        return 1;
    }
    uint32_t code = zarri_json_hex4(*at);
    *at += 4;
    if (code >> 10 == 0x36 && zarri_after(*at, "\\u") != NULL && zarri_json_hex4(*at + 2) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (zarri_json_hex4(*at + 2) & 0x3ff));
        *at += 6;
    }
    const size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(size > 1 ? (0xf00U >> size | code) & 0xff : code);
    return size;
}

ZARRI_PRIVATE bool zarri_json_is(const char *value, const char *string) {
    if (!zarri_json_opens(value, '"')) return false;
    for (value++; *value != '"';) {
        char bytes[4];
        const size_t size = zarri_json_decode(&value, bytes);
        for (size_t i = 0; i < size; i++)
            if (*string == '\0' || *string++ != bytes[i]) return false;
    }
    return *string == '\0';
}

ZARRI_PRIVATE int zarri_json_choice(const char *value, const char *choices) {
    for (int position = 0; *choices != '\0'; position++, choices += strlen(choices) + 1)
        if (zarri_json_is(value, choices)) return position;
    return -1;
}

ZARRI_PRIVATE void zarri_json_unescape(zarri_text *text, const char *string) {
    for (string++; *string != '"';) {
        char bytes[4];
        const size_t size = zarri_json_decode(&string, bytes);
        zarri_text_add(text, bytes, size);
    }
}

ZARRI_PRIVATE char *zarri_json_string_copy(zarri_call *call, const char *string) {
    const size_t capacity = (size_t)(zarri_json_end(string) - string);
    char *copy = (char *)zarri_allocate(call, capacity);
    if (copy == NULL) return NULL;
    zarri_text text = zarri_text_over(copy, capacity);
    zarri_json_unescape(&text, string);
    return copy;
}

ZARRI_PRIVATE void zarri_json_report(zarri_call *call, zarr_status status, const char *what, const char *value,
                                     const char *expected) {
    char shown[ZARRI_MAX_VALUE_IN_MESSAGE + 4];
    zarri_text text = zarri_text_over(shown, sizeof shown);
    const char *end = value != NULL ? zarri_json_end(value) : NULL;
    if (value == NULL) zarri_text_print(&text, "missing");
    for (; value != end && text.size < ZARRI_MAX_VALUE_IN_MESSAGE; value++)
        if ((uint8_t)*value > ' ' || (uint8_t)value[-1] > ' ') zarri_text_add(&text, value, 1);
    while (value != end && (*value & 0xc0) == 0x80 && text.size < sizeof shown - 1) zarri_text_add(&text, value++, 1);
    zarri_report(call, status, "%s is %s%s; %s", what, shown, value != end ? "..." : "", expected);
}
