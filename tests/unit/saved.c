/* Metadata as editors and Windows save it reads as the clean text does, or is refused by its cause. And any text that
 * is given as a name or an attribute comes back unchanged. */
#include "unit.h"

#define DEGREES "\xc2\xb0"

enum { MARK = 1, CRLF = 2, TABS = 4, ESCAPES = 8, LATIN_1 = 16, WIDE = 32, WIDE_BIG = 64, CUT = 128 };

/* The text may hold no character above U+00FF. */
static void save_again(zarr_store *store, const char *key, unsigned way) {
    char clean[1024], saved[4096], *out = saved;
    CHECK(key, get_key(store, key, clean, sizeof clean) > 0);
    if ((way & MARK) != 0)
        out += sprintf(out, (way & WIDE_BIG) ? "\xfe\xff" : (way & WIDE) ? "\xff\xfe" : "\xef\xbb\xbf");
    for (char *escape; (escape = strstr(clean, "\\u00b0")) != NULL;) /* As v2's are stored. */
        memmove((char *)memcpy(escape, DEGREES, 2) + 2, escape + 6, strlen(escape + 6) + 1);
    for (const char *in = clean; *in != '\0'; in++) {
        if ((way & WIDE_BIG) != 0) *out++ = '\0';
        if (*in == DEGREES[0] && (way & (LATIN_1 | WIDE | WIDE_BIG | ESCAPES)) != 0) in++;
        if (*in == '\n' && (way & CRLF) != 0) *out++ = '\r';
        if ((way & ESCAPES) != 0 && (*in == '_' || *in == DEGREES[1])) out += sprintf(out, "\\u%04X", (uint8_t)*in);
        else *out++ = (char)(*in == ' ' && (way & TABS) != 0 ? '\t' : *in);
        if ((way & WIDE) != 0) *out++ = '\0';
    }
    put_key(store, key, saved, (size_t)(out - saved) / ((way & CUT) != 0 ? 2 : 1));
}

static zarr_store *make_store(uint32_t format) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8,
                                  .rank = 1,
                                  .dims = {DEGREES "N"},
                                  .attributes = "{\"the_unit\": \"" DEGREES "C\"}",
                                  .format = format};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    REQUIRE(zarr_append(array, "ab", 2, NULL, NULL, &last_error));
    REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
    zarr_array_close(array);
    return store;
}

static void check_contents(zarr_store *store, const char *values) {
    zarr_array *array;
    zarr_array_info info;
    zarr_node *node;
    char text[8] = "";
    if (!library_is_tiny) CHECK_TEXT("tree", walked(store, ""), "/ a ");
    REQUIRE(zarr_array_open(&array, store, "a", NULL, &last_error));
    REQUIRE(zarr_node_open(&node, store, "a", NULL, &last_error));
    zarr_array_get_info(array, &info);
    CHECK_TEXT("dimension", info.dims[0], DEGREES "N");
    CHECK_OK("read", zarr_read(array, NULL, text, sizeof text, NULL, &last_error));
    CHECK_TEXT("values", text, values);
    CHECK_OK("get", zarr_attr_get_string(node, "the_unit", text, sizeof text, NULL, &last_error));
    CHECK_TEXT("attribute", text, DEGREES "C");
    zarr_node_close(node);
    zarr_array_close(array);
}

static void test_other_ways_of_saving_read_and_change_alike(void) {
    static const char *const keys[] = {"zarr.json", "a/zarr.json", ".zgroup", ".zmetadata", "a/.zarray", "a/.zattrs"};
    static const unsigned ways[] = {MARK, CRLF, TABS, ESCAPES, MARK | CRLF | TABS | ESCAPES};
    for (size_t i = 0; i < 2 * COUNT(ways); i++) {
        zarr_store *store = make_store(2 + i % 2);
        zarr_array *array;
        for (size_t k = 0; k < COUNT(keys); k++)
            if (has_key(store, keys[k])) save_again(store, keys[k], ways[i / 2]);
        for (int changed = 0; changed < 2; changed++) {
            zarr_store *view = open_view(store, false, (zarr_store_options){.use_consolidated = true});
            check_contents(store, changed ? "abc" : "ab");
            check_contents(view, changed ? "abc" : "ab");
            close_store(view);
            REQUIRE(zarr_array_open(&array, store, "a", NULL, &last_error));
            CHECK_OK("append", zarr_append(array, "c", 1, NULL, NULL, &last_error));
            CHECK_OK("set", zarr_attr_set_int(store, "a", "n", changed, NULL, &last_error));
            zarr_array_close(array);
        }
        close_store(store);
    }
}

static void test_other_encodings_are_refused_by_their_cause(void) {
    static const struct {
        unsigned way;
        const char *words;
    } cases[] = {{WIDE, "looks like UTF-16"},     {WIDE | MARK, "looks like UTF-16"},
                 {WIDE_BIG, "looks like UTF-16"}, {WIDE_BIG | MARK, "looks like UTF-16"},
                 {LATIN_1, "not UTF-8 at line"},  {CUT, "unexpected end at line"}};
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        const char *key = i % 2 == 0 ? "a/.zattrs" : "a/zarr.json", *words = cases[i / 2].words;
        zarr_store *store = make_store(2 + i % 2);
        zarr_node *node;
        save_again(store, key, cases[i / 2].way);
        const uint64_t before = digest(store);
        CHECK_FAILS(key, zarr_node_open(&node, store, "a", NULL, &last_error), ZARR_ERR_METADATA, words);
        CHECK(last_error.message, strstr(last_error.message, key) == last_error.message);
        CHECK_FAILS(key, zarr_attr_set_int(store, "a", "n", 1, NULL, &last_error), ZARR_ERR_METADATA, words);
        CHECK_EQUAL("unchanged", digest(store), before);
        close_store(store);
    }
}

static void test_text_that_is_not_utf8_is_found_to_the_column(void) {
    zarr_store *store = make_store(2);
    zarr_node *node;
    put_text(store, ".zattrs", "{\n\"\xf0\x9f\x8c\x8d\": \"" DEGREES "\xe9\"}");
    CHECK_FAILS("open", zarr_node_open(&node, store, "", NULL, &last_error), ZARR_ERR_METADATA, "line 2, column 12");
    close_store(store);
}

static bool match_name(void *wanted, const char *name, uint32_t kind) {
    CHECK(name, kind == ZARR_NODE_ARRAY);
    CHECK_TEXT("listed", name, wanted);
    return true;
}

static void check_text_comes_back(zarr_store *store, char *path, const char *text) {
    char back[256];
    zarr_array *array;
    zarr_array_info info;
    zarr_node *node;
    CHECK_OK(text, zarr_list(store, "", match_name, path, NULL, &last_error));
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    REQUIRE(zarr_node_open(&node, store, path, NULL, &last_error));
    zarr_array_get_info(array, &info);
    CHECK_TEXT("dimension", info.dims[0], text);
    CHECK_OK(text, zarr_attr_get_string(node, text, back, sizeof back, NULL, &last_error));
    CHECK_TEXT("attribute", back, text);
    zarr_node_close(node);
    zarr_array_close(array);
}

static void test_any_text_comes_back(void) {
    char ascii[127] = "";
    for (char letter = 1, *out = ascii; letter < 127; letter++)
        if (letter != '/') *out++ = letter;
    /* Among them é in both normal forms, a byte-order mark, a line separator and the last character there is. */
    const char *const texts[] = {ascii,          " a ",          "\\u0041\\",       "%s%n%2F",  "\", \"shape\": [",
                                 "NaN",          "null",         "metadata",        "\xc3\xa9", "e\xcc\x81",
                                 "\xef\xbb\xbf", "\xe2\x80\xa8", "\xf4\x8f\xbf\xbf"};
    for (size_t i = 0; i < 2 * COUNT(texts); i++) {
        const char *text = texts[i / 2];
        char path[sizeof ascii];
        snprintf(path, sizeof path, "%s", text);
        for (char *barred; (barred = strchr(path, '\\')) != NULL;) *barred = '|';
        const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .dims = {text}, .format = 2 + i % 2};
        zarr_store *store = open_memory((zarr_store_options){0});
        REQUIRE(zarr_array_create(NULL, store, path, &desc, &last_error));
        REQUIRE(zarr_consolidate(store, "", NULL, &last_error));
        REQUIRE(zarr_attr_set_string(store, path, text, text, NULL, &last_error));
        zarr_store *view = open_view(store, false, (zarr_store_options){.use_consolidated = true});
        check_text_comes_back(store, path, text);
        if (!library_is_tiny) check_text_comes_back(view, path, text);
        close_store(view);
        close_store(store);
    }
}

void run_saved_tests(void) {
    RUN(test_other_ways_of_saving_read_and_change_alike);
    RUN_UNLESS_TINY(test_other_encodings_are_refused_by_their_cause);
    RUN_UNLESS_TINY(test_text_that_is_not_utf8_is_found_to_the_column);
    RUN(test_any_text_comes_back);
}
