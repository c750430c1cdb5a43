/* JSON, read in place. A value is a pointer to its first character in a checked text, and NULL is a value that is
 * absent. Every function takes NULL, so calls can be chained. Nothing is allocated.
 *
 *     const char *codecs = zarr_json_member(zarr_node_metadata(node), "codecs");
 *     for (const char *codec = zarr_json_first(codecs); codec != NULL; codec = zarr_json_next(codec))
 *         if (zarr_json_equals(zarr_json_member(codec, "name"), "crc32c")) puts("has checksums");
 *
 * The metadata and attributes that a node gives are values. Any other text must pass zarr_json_check first. */
#ifndef ZARRI_PUBLIC_JSON_H
#define ZARRI_PUBLIC_JSON_H
#include "errors.h"

enum { ZARR_JSON_ALLOW_NAN = 1 /* Takes the bare NaN, Infinity and -Infinity that Python writes. */ };

/* Checks the `size` bytes of `text`, which a NUL must follow, and sets `*value`, unless that is NULL. A byte-order mark
 * and space around the value are skipped. `flags` is 0 or ZARR_JSON_ALLOW_NAN. Returns ZARR_ERR_METADATA with the line
 * and column of a fault, and ZARR_ERR_LIMIT for nesting deeper than ZARR_DEFAULT_MAX_JSON_DEPTH. */
ZARR_API zarr_status zarr_json_check(const char *text, size_t size, uint32_t flags, const char **value,
                                     zarr_error *error);

enum {
    ZARR_JSON_ABSENT = 0,
    ZARR_JSON_NULL = 1,
    ZARR_JSON_FALSE = 2,
    ZARR_JSON_TRUE = 3,
    ZARR_JSON_NUMBER = 4,
    ZARR_JSON_STRING = 5,
    ZARR_JSON_LIST = 6,
    ZARR_JSON_OBJECT = 7
};
/* One of the values above. */
ZARR_API uint32_t zarr_json_type(const char *value);
/* The bytes of the value's text. No NUL need follow them. */
ZARR_API size_t zarr_json_size(const char *value);

/* The value of an object's member; of two with one name, the last. It reads the whole object, so visit the members of
 * a large one in turn. */
ZARR_API const char *zarr_json_member(const char *object, const char *name);
/* A list's first element, or the name of an object's first member, which is a string value. */
ZARR_API const char *zarr_json_first(const char *container);
/* The element or the name after one that zarr_json_first or zarr_json_next gave. NULL after the last. */
ZARR_API const char *zarr_json_next(const char *item);
/* The value of the member that has this name. */
ZARR_API const char *zarr_json_value_of(const char *name);

/* Whether the value is a string that holds `text`, however it is escaped. */
ZARR_API bool zarr_json_equals(const char *value, const char *text);
/* Copies a string's text and a NUL. Returns false if the value is no string, or needs more than `capacity` bytes.
 * `length` may be NULL; for a string it is set even then. zarr_json_size(value) bytes always suffice. */
ZARR_API bool zarr_json_get_string(const char *value, char *out, size_t capacity, size_t *length);
/* These return false, and leave `*out` alone, unless the value is a whole number that fits. 7.0 and 0.7e1 are whole. */
ZARR_API bool zarr_json_get_int(const char *value, int64_t *out);
ZARR_API bool zarr_json_get_uint(const char *value, uint64_t *out);
/* Gives the nearest double, in any locale. Takes NaN, Infinity and -Infinity too, bare or as strings. */
ZARR_API bool zarr_json_get_double(const char *value, double *out);

#ifndef ZARR_NO_WRITE
/* These write a value as snprintf would: cut to `capacity`, which may be 0, and returning the full length. */

/* The string that holds `size` bytes of UTF-8. */
ZARR_API size_t zarr_json_write_string(char *out, size_t capacity, const char *text, size_t size);
/* The shortest number that reads back the same, or the string "NaN", "Infinity" or "-Infinity". */
ZARR_API size_t zarr_json_write_double(char *out, size_t capacity, double number);
/* `object` with its member `name` set to `value`, or left out if that is NULL. The rest keeps its order and spelling.
 * What is no object counts as an empty one. `out` must not overlap the others. */
ZARR_API size_t zarr_json_write_edited(char *out, size_t capacity, const char *object, const char *name,
                                       const char *value);
#endif

#endif
