/* JSON without a tree. A document is checked once; after that a value is a pointer to its first character, and NULL
 * is a value that is absent. Changes splice the text, so everything else keeps its spelling. */
#ifndef ZARRI_JSON_H
#define ZARRI_JSON_H
#include "base.h"

/* Checks `size` bytes, which a NUL follows, and finds their value. Stored text may hold what Python writes (bare NaN
 * and Infinity) and fails as ZARR_ERR_METADATA. A caller's text must be strict and fails as ZARR_ERR_ARGUMENT. */
ZARRI_PRIVATE zarr_status zarri_json_check(zarri_call *call, const char *text, size_t size, bool stored,
                                           const char **root);
/* Checks a caller's strict JSON, whose first character must be `opener` unless that is 0. */
ZARRI_PRIVATE zarr_status zarri_json_check_argument(zarri_call *call, const char *what, const char *text, char opener);
/* The value of a checked document. */
ZARRI_PRIVATE const char *zarri_json_root(const char *text);
ZARRI_PRIVATE const char *zarri_json_skip_space(const char *at);
ZARRI_PRIVATE const char *zarri_json_end(const char *value);
/* A list's first element or an object's first name. */
ZARRI_PRIVATE const char *zarri_json_first(const char *container);
/* The next element; in an object, names and values alternate. */
ZARRI_PRIVATE const char *zarri_json_next(const char *value);
ZARRI_PRIVATE size_t zarri_json_count(const char *list);
ZARRI_PRIVATE const char *zarri_json_element(const char *list, size_t index);
/* Whether a list has that string among its elements. */
ZARRI_PRIVATE bool zarri_json_holds(const char *list, const char *string);
/* A member's value; of two with one name, the last. */
ZARRI_PRIVATE const char *zarri_json_member(const char *object, const char *name);
/* The same, with null taken as absent. */
ZARRI_PRIVATE const char *zarri_json_get(const char *object, const char *name);
ZARRI_PRIVATE bool zarri_json_is(const char *value, const char *string);
/* The position of a string among `choices`, which each end with a NUL, or -1. */
ZARRI_PRIVATE int zarri_json_choice(const char *value, const char *choices);
ZARRI_PRIVATE void zarri_json_unescape(zarri_text *text, const char *string);
/* Returns a string's text in new memory. */
ZARRI_PRIVATE char *zarri_json_string_copy(zarri_call *call, const char *string);
/* Fails with "`what` is `value`; `expected`". */
ZARRI_PRIVATE void zarri_json_report(zarri_call *call, zarr_status status, const char *what, const char *value,
                                     const char *expected);
#if ZARRI_MESSAGES
#define ZARRI_JSON_FAIL(call, status, what, value, expected)                                                           \
    (zarri_json_report(call, status, what, value, expected), (zarr_status)(status))
#else
#define ZARRI_JSON_FAIL(call, status, what, value, expected)                                                           \
    ZARRI_FAIL(call, status, "%s%c%s", what, *(value), expected)
#endif

ZARRI_INLINE bool zarri_json_opens(const char *value, char opener) {
    return value != NULL && *value == opener;
}

typedef struct zarri_json_entry {
    const char *name; /* Unescaped. */
    const char *value;
} zarri_json_entry;

/* An object's members in the order of their names' bytes, for objects too large to search from the start each time.
 * Of two with one name, the object's last comes first. A name that holds a NUL is left out. */
typedef struct zarri_json_index {
    zarri_json_entry *entries; /* One allocation, with the names. The values stay in the document. */
    size_t count;
} zarri_json_index;

ZARRI_PRIVATE zarr_status zarri_json_index_build(zarri_call *call, zarri_json_index *index, const char *object,
                                                 bool lasting);
/* Counts the entries that come before all names that start with these `size` bytes, and if `past` those names too. */
ZARRI_PRIVATE size_t zarri_json_index_seek(const zarri_json_index *index, const char *start, size_t size, bool past);
ZARRI_PRIVATE const char *zarri_json_index_find(const zarri_json_index *index, const char *name);

/* The widths of an IEEE binary format's fields. */
typedef struct zarri_float_format {
    uint8_t exponent_bits;
    uint8_t fraction_bits;
} zarri_float_format;

ZARRI_PRIVATE zarri_float_format zarri_float_format_of(size_t size);
/* These take a number or a string that holds one. A whole number is exact however it is spelt: 7, 7.0, 0.7e1. */
ZARRI_PRIVATE bool zarri_json_integer(const char *value, uint64_t *magnitude, bool *negative);
ZARRI_PRIVATE bool zarri_json_unsigned(const char *value, uint64_t limit, uint64_t *result);
/* Rounds to nearest, ties to even. Takes NaN and the infinities. A finite number that is too large becomes an
 * infinity, unless it `must_fit`. */
ZARRI_PRIVATE bool zarri_json_float_within(const char *value, zarri_float_format format, bool must_fit, uint64_t *bits);
#define zarri_json_float(value, format, bits) zarri_json_float_within(value, format, false, bits)

/* The punctuation of new metadata. Small builds leave the white space out, since littlefs keeps a short file in its
 * folder's block, and gives a longer one a block of its own. */
#if ZARRI_READABLE_JSON
#define ZARRI_SPACE(white) white
#else
#define ZARRI_SPACE(white) ""
#endif
#define ZARRI_COMMA "," ZARRI_SPACE(" ")
#define ZARRI_KEY(name) "\"" name "\":" ZARRI_SPACE(" ")
#define ZARRI_NEXT_KEY(name) ZARRI_COMMA ZARRI_KEY(name)
#define ZARRI_NEXT_LINE(name) "," ZARRI_SPACE("\n  ") ZARRI_KEY(name)

#ifndef ZARR_NO_WRITE
/* Writes the shortest decimal that reads back as the same double, or the string for NaN or an infinity. */
ZARRI_PRIVATE void zarri_json_add_float(zarri_text *text, zarri_float_format format, uint64_t bits);
ZARRI_PRIVATE void zarri_json_add_string(zarri_text *text, const char *string, size_t size);
ZARRI_PRIVATE void zarri_json_add_value(zarri_text *text, const char *value);
ZARRI_PRIVATE void zarri_json_add_lengths(zarri_text *text, const uint64_t *lengths, uint32_t count);
/* Writes `object` (NULL: an empty one) with the member `name` set to `value`, or left out if that is NULL. */
ZARRI_PRIVATE void zarri_json_add_edited(zarri_text *text, const char *object, const char *name, const char *value);
/* Returns the text from `root` on, with the value `old` in it replaced by `value`. */
ZARRI_PRIVATE char *zarri_json_splice(zarri_call *call, const char *root, const char *old, const char *value);
/* Returns a whole document made of `object` (NULL: an empty one) with every member of the object `changes` set. */
ZARRI_PRIVATE char *zarri_json_merge(zarri_call *call, const char *object, const char *changes);
/* Returns a whole document made of what zarri_json_add_edited writes. */
ZARRI_PRIVATE char *zarri_json_edit(zarri_call *call, const char *object, const char *name, const char *value);
/* Writes one character of a string as an escape, or as two beyond 16 bits. */
ZARRI_PRIVATE void zarri_json_add_escaped(zarri_text *text, uint32_t code);
#if ZARRI_READABLE_JSON
/* Replaces a document of ours, which may be NULL, with one in which all beyond ASCII is escaped. zarr-python 2.13 reads
 * no other metadata. */
ZARRI_PRIVATE zarr_status zarri_json_make_ascii(zarri_call *call, char **document);
#else
#define zarri_json_make_ascii(call, document) ZARR_OK
#endif
#endif

#endif
