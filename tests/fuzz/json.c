/* JSON. An input is a text, taken as a stored .zattrs, as an attribute's value and as a string. What is accepted must
 * be what a plain parser accepts, numbers must be the C library's, and text must come back unchanged. */
#include "harness.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>

enum { MAX_DEPTH = 24 };

static bool is_utf8(char *text, size_t size) {
    static iconv_t to_utf16;
    static char room[2 * MAX_BYTES];
    char *out = room;
    size_t left = sizeof room;
    if (to_utf16 == NULL) to_utf16 = iconv_open("UTF-16LE", "UTF-8");
    return iconv(to_utf16, &text, &size, &out, &left) == 0;
}

static bool take(const char **at, const char *word) {
    const bool matches = strncmp(*at, word, strlen(word)) == 0;
    if (matches) *at += strlen(word);
    return matches;
}

static size_t take_any(const char **at, const char *letters) {
    const size_t count = strspn(*at, letters);
    *at += count;
    return count;
}

static bool take_mark(const char **at, const char *mark) {
    take_any(at, " \t\r\n");
    return take(at, mark);
}

static bool take_number(const char **at) {
    static const char digits[] = "0123456789";
    take(at, "-");
    if (!take(at, "0") && take_any(at, digits) == 0) return false;
    if (take(at, ".") && take_any(at, digits) == 0) return false;
    if (!take(at, "e") && !take(at, "E")) return true;
    if (!take(at, "+")) take(at, "-");
    return take_any(at, digits) > 0;
}

/* After the opening quote. */
static bool take_string(const char **at) {
    for (; !take(at, "\""); ++*at) {
        if (take(at, "\\u")) {
            if (strspn(*at, "0123456789abcdefABCDEF") < 4) return false;
        } else if (take(at, "\\") ? strspn(*at, "\"\\/bfnrt") == 0 : (unsigned char)**at < ' ') {
            return false;
        }
    }
    return true;
}

static bool take_value(const char **at, bool as_python, int depth) {
    if (take_mark(at, "\"")) return take_string(at);
    if (take(at, "true") || take(at, "false") || take(at, "null")) return true;
    if (as_python && (take(at, "NaN") || take(at, "Infinity") || take(at, "-Infinity"))) return true;
    const bool object = take(at, "{");
    if (!object && !take(at, "[")) return take_number(at);
    if (depth == MAX_DEPTH) return false;
    if (take_mark(at, object ? "}" : "]")) return true;
    do {
        if (object && !(take_mark(at, "\"") && take_string(at) && take_mark(at, ":"))) return false;
        if (!take_value(at, as_python, depth + 1)) return false;
    } while (take_mark(at, ","));
    return take(at, object ? "}" : "]");
}

/* Returns the value's first character, or 0 if the text is not JSON that fits below `depth`. */
static char parse_plainly(char *text, size_t size, bool as_python, int depth) {
    const char *at = text;
    take(&at, "\xef\xbb\xbf");
    take_any(&at, " \t\r\n");
    const char first = *at;
    const bool valid = take_value(&at, as_python, depth) && take_mark(&at, "") && at == text + size;
    return (char)(valid && is_utf8(text, size) ? first : 0);
}

static void check_number(zarr_store *store, const zarr_node *node, const char *name, const char *spelt) {
    const double want = strtod(spelt, NULL);
    double ours = 0;
    int64_t whole = 0;
    char *end;
    zarr_node *again;
    EXPECT_OK(zarr_attr_get_double(node, name, &ours, &last_error));
    EXPECT(ours == want && !signbit(ours) == !signbit(want));
    const bool fits = succeeded(zarr_attr_get_int(node, name, &whole, &last_error));
    EXPECT(!fits || (double)whole == want);
    errno = 0;
    const long long plain = strtoll(spelt, &end, 10);
    if (*end == '\0') EXPECT(fits == (errno == 0) && (!fits || whole == plain));

    EXPECT_OK(zarr_attr_set_double(store, "numbers", "x", want, NULL, &last_error));
    EXPECT_OK(zarr_node_open(&again, store, "numbers", NULL, &last_error));
    EXPECT(!isfinite(want) || strtod(strchr(zarr_node_attributes(again), ':') + 1, NULL) == want);
    zarr_node_close(again);
}

typedef struct inspection {
    zarr_store *store;
    const zarr_node *node;
    int numbers_left; /* Writing one takes long. */
} inspection;

/* A name finds this value or a later one, unless an escaped NUL has cut it short. */
static bool inspect(void *context, const char *name, const char *json, size_t size) {
    inspection *state = context;
    const char *found_json = NULL;
    char *spelt = text_of(json, size), *string = (char *)allocate(size);
    size_t found_size, length;
    EXPECT(parse_plainly(spelt, size, true, 1) != 0);
    const bool named = succeeded(zarr_attr_get_json(state->node, name, &found_json, &found_size, &last_error));
    EXPECT((named && found_json >= json) || strstr(zarr_node_attributes(state->node), "\\u0000") != NULL);
    if (found_json == json && *json == '"')
        EXPECT_OK(zarr_attr_get_string(state->node, name, string, size, &length, &last_error));
    if (found_json == json && isdigit((unsigned char)json[*json == '-']) && state->numbers_left-- > 0)
        check_number(state->store, state->node, name, spelt);
    free(string);
    free(spelt);
    return true;
}

static void check_stored(zarr_store *store, char *text, size_t size) {
    zarr_node *node;
    put(store, ".zattrs", text, size);
    const bool opened = succeeded(zarr_node_open(&node, store, "", NULL, &last_error));
    EXPECT(opened == (parse_plainly(text, size, true, 0) == '{'));
    if (opened) EXPECT_OK(zarr_attr_each(node, inspect, &(inspection){store, node, 2}, &last_error));
    else put(store, ".zattrs", "{}", 2);
    zarr_node_close(node);
}

/* Into whatever attributes check_stored left. */
static void check_edits(zarr_store *store, char *text) {
    const size_t size = strlen(text);
    char *back = (char *)allocate(size + 1);
    zarr_node *node;
    const bool valid = parse_plainly(text, size, false, 1) != 0, is_text = is_utf8(text, size);
    EXPECT(succeeded(zarr_attr_set_json(store, "", "a", text, NULL, &last_error)) == valid);
    EXPECT(succeeded(zarr_attr_set_string(store, "", text, text, NULL, &last_error)) == is_text);
    EXPECT_OK(zarr_node_open(&node, store, "", NULL, &last_error));
    if (is_text) {
        EXPECT_OK(zarr_attr_get_string(node, text, back, size + 1, NULL, &last_error));
        EXPECT(strcmp(back, text) == 0);
        EXPECT_OK(zarr_attr_delete(store, "", text, NULL, &last_error));
    }
    size_t edited_size;
    char *edited = (char *)get(store, ".zattrs", &edited_size);
    EXPECT(edited != NULL && parse_plainly(edited, edited_size, true, 0) == '{');
    free(edited);
    zarr_node_close(node);
    free(back);
}

static zarr_store *open_groups(void) {
    static const char group[] = "{\"zarr_format\": 2}";
    zarr_store *store = open_store(0, (zarr_store_options){.max_json_depth = MAX_DEPTH, .defer_consolidated = true});
    put(store, ".zgroup", group, sizeof group - 1);
    put(store, "numbers/.zgroup", group, sizeof group - 1);
    return store;
}

void fuzz(const uint8_t *data, size_t size) {
    if (size > MAX_BYTES / 8) return;
    zarr_store *store = open_groups();
    char *text = text_of(data, size);
    check_stored(store, text, size);
    check_edits(store, text);
    free(text);
    zarr_store_close(store, NULL);
}

void make_seeds(void) {
    static const double numbers[] = {0.1, -0.0, 5e-324, 1.7976931348623157e308, 9007199254740993.0, 1e23};
    zarr_store *store = open_groups();
    for (size_t i = 0; i < COUNT(numbers); i++) {
        EXPECT_OK(zarr_attr_set_double(store, "", "x", numbers[i], NULL, &last_error));
        add_stored_seed("", 0, store, ".zattrs");
    }
    EXPECT_OK(zarr_attr_set_int(store, "", "i", INT64_MIN, NULL, &last_error));
    EXPECT_OK(zarr_attr_set_string(store, "", "\xc3\xa9\n", "\"\\\t\xf0\x9f\x8c\x8d", NULL, &last_error));
    EXPECT_OK(zarr_attr_set_json(store, "", "a", "[true, null, {\"\\ud83c\\udf0d\": []}]", NULL, &last_error));
    add_stored_seed("\xef\xbb\xbf\r\n", 5, store, ".zattrs");
    for (char name[] = "name A"; name[5] < 'z'; name[5]++) /* Enough for the node to index them. */
        EXPECT_OK(zarr_attr_set_string(store, "", name, "a value of some length", NULL, &last_error));
    add_stored_seed("", 0, store, ".zattrs");
    add_seed("", 0, "{\"a\": [NaN, -Infinity]}", 23);
    zarr_store_close(store, NULL);
}
