#ifndef ZARRI_PUBLIC_ATTRIBUTES_H
#define ZARRI_PUBLIC_ATTRIBUTES_H
#include "groups.h"

/* The metadata and attributes of an array or a group, as they were when it was opened. */
typedef struct zarr_node zarr_node;

/* Reads the node at `path`. Works on arrays whose codecs or data type this build cannot read, too. */
ZARR_API zarr_status zarr_node_open(zarr_node **node, zarr_store *store, const char *path, const zarr_options *options,
                                    zarr_error *error);
ZARR_API void zarr_node_close(zarr_node *node); /* NULL is allowed. */

ZARR_API uint32_t zarr_node_kind(const zarr_node *node);   /* A ZARR_NODE_ value. */
ZARR_API uint32_t zarr_node_format(const zarr_node *node); /* 2 or 3. */
/* The text of zarr.json, .zarray or .zgroup. It belongs to the node. With use_consolidated it is the copy's text, in
 * which no group has consolidated entries of its own. */
ZARR_API const char *zarr_node_metadata(const zarr_node *node);
/* The attributes as one JSON object, "{}" if there are none. The text belongs to the node. */
ZARR_API const char *zarr_node_attributes(const zarr_node *node);

/* Getters return ZARR_ERR_NOT_FOUND, or ZARR_ERR_TYPE if the value is of another type or does not fit. */

/* `*json` belongs to the node, and does not end with a NUL. */
ZARR_API zarr_status zarr_attr_get_json(const zarr_node *node, const char *name, const char **json, size_t *size,
                                        zarr_error *error);
/* Copies the text and a NUL. `length` may be NULL; it is set also when the result is ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_attr_get_string(const zarr_node *node, const char *name, char *out, size_t capacity,
                                          size_t *length, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_bool(const zarr_node *node, const char *name, bool *value, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_int(const zarr_node *node, const char *name, int64_t *value, zarr_error *error);
ZARR_API zarr_status zarr_attr_get_uint(const zarr_node *node, const char *name, uint64_t *value, zarr_error *error);
/* Takes NaN, Infinity and -Infinity too, bare or as strings; and _FillValue as zarr_attr_set_double writes it. */
ZARR_API zarr_status zarr_attr_get_double(const zarr_node *node, const char *name, double *value, zarr_error *error);
/* Reads a list of numbers. `*count` is set also when the result is ZARR_ERR_BUFFER. */
ZARR_API zarr_status zarr_attr_get_doubles(const zarr_node *node, const char *name, double *values, size_t capacity,
                                           size_t *count, zarr_error *error);

/* Receives an attribute's name and its value as JSON, both valid during the call. Return false to stop early. */
typedef bool (*zarr_attr_visitor)(void *context, const char *name, const char *json, size_t size);
/* Visits the attributes in the order in which they are stored. */
ZARR_API zarr_status zarr_attr_each(const zarr_node *node, zarr_attr_visitor visit, void *context, zarr_error *error);

#ifndef ZARR_NO_WRITE
/* Setters change one attribute atomically. Concurrent changes to others survive, and the rest of the metadata keeps
 * its spelling. Text that is not valid UTF-8, or not strict JSON where JSON is due, is ZARR_ERR_ARGUMENT. */
ZARR_API zarr_status zarr_attr_set_json(zarr_store *store, const char *path, const char *name, const char *json,
                                        const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_string(zarr_store *store, const char *path, const char *name, const char *value,
                                          const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_bool(zarr_store *store, const char *path, const char *name, bool value,
                                        const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_int(zarr_store *store, const char *path, const char *name, int64_t value,
                                       const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_uint(zarr_store *store, const char *path, const char *name, uint64_t value,
                                        const zarr_options *options, zarr_error *error);
/* JSON has no NaN or infinity, so those are written as the strings "NaN", "Infinity" and "-Infinity". The
 * _FillValue of a v3 float array is written as xarray needs it, in base64, by the two setters above as well. */
ZARR_API zarr_status zarr_attr_set_double(zarr_store *store, const char *path, const char *name, double value,
                                          const zarr_options *options, zarr_error *error);
ZARR_API zarr_status zarr_attr_set_doubles(zarr_store *store, const char *path, const char *name, const double *values,
                                           size_t count, const zarr_options *options, zarr_error *error);
/* Returns ZARR_ERR_NOT_FOUND if there is no such attribute. */
ZARR_API zarr_status zarr_attr_delete(zarr_store *store, const char *path, const char *name,
                                      const zarr_options *options, zarr_error *error);
/* Sets each member of the JSON object `json` as an attribute, all in one change. The others stay. */
ZARR_API zarr_status zarr_attr_set_many(zarr_store *store, const char *path, const char *json,
                                        const zarr_options *options, zarr_error *error);
/* Replaces all attributes with the JSON object `json`. In v2 the dimension names are among them. */
ZARR_API zarr_status zarr_attr_replace_all(zarr_store *store, const char *path, const char *json,
                                           const zarr_options *options, zarr_error *error);
#endif

#endif
