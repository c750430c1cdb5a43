/* Checks JSON's grammar, without recursion. */
#include "json.h"

static bool zarri_json_scan_digits(const char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9') ++*at;
    return *at > start;
}

static bool zarri_json_scan_number(const char **at) {
    if (**at == '-') ++*at;
    if (**at == '0') ++*at;
    else if (!zarri_json_scan_digits(at)) return false;
    if (**at == '.') {
        ++*at;
        if (!zarri_json_scan_digits(at)) return false;
    }
    if ((**at | 0x20) != 'e') return true;
    ++*at;
    if (**at == '+' || **at == '-') ++*at;
    return zarri_json_scan_digits(at);
}

static bool zarri_json_scan_string(const char **at) {
    if (**at != '"') return false;
    for (++*at; **at != '"'; ++*at) {
        if ((uint8_t) * *at < ' ') return false;
        if (**at != '\\') continue;
        if (*++*at == '\0' || strchr("\"\\/bfnrtu", **at) == NULL) return false;
        for (int digits = **at == 'u' ? 4 : 0; digits > 0; digits--)
            if (*++*at == '\0' || strchr("0123456789abcdefABCDEF", **at) == NULL) return false;
    }
    ++*at;
    return true;
}

static bool zarri_json_scan_scalar(const char **at, bool stored) {
    if (**at == '"') return zarri_json_scan_string(at);
    static const char words[] = "NaN\0Infinity\0-Infinity\0true\0false\0null\0";
    const char *word = stored ? words : words + sizeof "NaN\0Infinity\0-Infinity";
    for (; *word != '\0'; word += strlen(word) + 1) {
        const char *rest = **at == *word ? zarri_after(*at, word) : NULL;
        if (rest == NULL) continue;
        *at = rest;
        return true;
    }
    return zarri_json_scan_number(at);
}

static bool zarri_json_scan_name(const char **at) {
    if (!zarri_json_scan_string(at)) return false;
    *at = zarri_json_skip_space(*at);
    if (**at != ':') return false;
    *at = zarri_json_skip_space(*at + 1);
    return true;
}

/* Moves past one value and the space after it, or stops at the fault. Sets `*depth` to the nesting there.
 * `in_object` has a zeroed bit for each depth up to `limit`. */
static bool zarri_json_scan(const char **at, bool stored, size_t *depth, size_t limit, uint8_t *in_object) {
    bool wants_value = true;
    for (;;) {
        *at = zarri_json_skip_space(*at);
        const bool object = (in_object[*depth / 8] >> *depth % 8 & 1) != 0;
        if (!wants_value) {
            if (*depth == 0) return true;
            if (**at == ',') wants_value = true;
            else if (**at == (object ? '}' : ']')) --*depth;
            else return false;
            ++*at;
        } else if (object && !zarri_json_scan_name(at)) {
            return false;
        } else if (**at == '{' || **at == '[') {
            if (++*depth > limit) return false;
            const unsigned bit = 1U << *depth % 8;
            in_object[*depth / 8] = (uint8_t)((in_object[*depth / 8] & ~bit) | (**at == '{' ? bit : 0));
            const char closer = **at == '{' ? '}' : ']';
            wants_value = *zarri_json_skip_space(++*at) != closer;
        } else {
            if (!zarri_json_scan_scalar(at, stored)) return false;
            wants_value = false;
        }
    }
}

static bool zarri_json_scan_shallow(const char **at, bool stored, size_t *depth, size_t limit) {
    uint8_t in_object[ZARR_DEFAULT_MAX_JSON_DEPTH / 8 + 1] = {0};
    return zarri_json_scan(at, stored, depth, limit, in_object);
}

#if ZARRI_MORE_OPTIONS
static size_t zarri_json_depth_limit(const zarri_call *call) {
    return call->max_json_depth != 0 ? call->max_json_depth : ZARR_DEFAULT_MAX_JSON_DEPTH;
}

ZARRI_OWN_FRAME static bool zarri_json_scan_deep(const char **at, bool stored, size_t *depth, size_t limit) {
    uint8_t in_object[ZARR_MAX_JSON_DEPTH / 8 + 1] = {0};
    return zarri_json_scan(at, stored, depth, limit, in_object);
}
#else
#define zarri_json_depth_limit(call) ((size_t)ZARR_DEFAULT_MAX_JSON_DEPTH)
#define zarri_json_scan_deep(at, stored, depth, limit) false
#endif

#if ZARRI_MESSAGES
static zarr_status zarri_json_fail_at(zarri_call *call, zarr_status failure, const char *text, const char *at,
                                      const char *cause) {
    size_t line = 1;
    const char *line_start = text;
    for (const char *letter = text; letter < at; letter++) {
        if (*letter != '\n') continue;
        line++;
        line_start = letter + 1;
    }
    return ZARRI_FAIL(call, failure, "not valid JSON: %s at line %zu, column %zu", cause, line,
                      (size_t)(at - line_start) + 1);
}

static zarr_status zarri_json_fail_syntax(zarri_call *call, zarr_status failure, const char *text, size_t size,
                                          const char *at) {
    if (size >= 2 && ((uint8_t)text[0] >= 0xfe || (text[0] == '\0') != (text[1] == '\0')))
        return ZARRI_FAIL(call, failure, "not JSON: it looks like UTF-16; save it as UTF-8");
    return zarri_json_fail_at(call, failure, text, at, at == text + size ? "unexpected end" : "unexpected character");
}
#else
#define zarri_json_fail_syntax(call, failure, text, size, at) ZARRI_FAIL(call, failure, "not valid JSON")
#endif

#if ZARRI_MORE_CHECKS
/* The first character that is not UTF-8, in a text that has one. */
static const char *zarri_find_bad_character(const char *at, const char *end) {
    for (size_t size = 1; size <= 4 && size <= (size_t)(end - at); size++) {
        if (!zarri_is_utf8(at, size)) continue;
        at += size;
        size = 0;
    }
    return at;
}

static zarr_status zarri_json_check_encoding(zarri_call *call, zarr_status failure, const char *text, size_t size) {
    if (zarri_is_utf8(text, size)) return ZARR_OK;
    return zarri_json_fail_at(call, failure, text, zarri_find_bad_character(text, text + size),
                              "text that is not UTF-8");
}
#else
#define zarri_json_check_encoding(call, failure, text, size) ZARR_OK
#endif

ZARRI_PRIVATE zarr_status zarri_json_check(zarri_call *call, const char *text, size_t size, bool stored,
                                           const char **root) {
    const zarr_status failure = stored ? ZARR_ERR_METADATA : ZARR_ERR_ARGUMENT;
    const char *at = *root = zarri_json_root(text);
    const size_t limit = zarri_json_depth_limit(call);
    size_t depth = 0;
    const bool scanned = limit > ZARR_DEFAULT_MAX_JSON_DEPTH ? zarri_json_scan_deep(&at, stored, &depth, limit)
                                                             : zarri_json_scan_shallow(&at, stored, &depth, limit);
    if (scanned && at == text + size) return zarri_json_check_encoding(call, failure, text, size);
    if (depth > limit) return ZARRI_FAIL(call, ZARR_ERR_LIMIT, "JSON nests deeper than max_json_depth, %zu", limit);
    return zarri_json_fail_syntax(call, failure, text, size, at);
}

ZARRI_PRIVATE zarr_status zarri_json_check_argument(zarri_call *call, const char *what, const char *text, char opener) {
    const char *root = NULL;
    if (text == NULL || !zarri_is_utf8(text, strlen(text)))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s must be UTF-8 text", what);
    ZARRI_TRY(zarri_json_check(call, text, strlen(text), false, &root));
    if (opener == 0 || *root == opener) return ZARR_OK;
    return ZARRI_JSON_FAIL(call, ZARR_ERR_ARGUMENT, what, root,
                           opener == '{' ? "expected an object" : "expected a list");
}
