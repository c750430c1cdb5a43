/* A dataset is a group whose arrays share one growing dimension: usually a time and the variables measured at it. A row
 * is one step along that dimension, in all of those arrays. A commit adds rows to all of them or to none, and xarray
 * opens the group at any moment and sees whole commits. */
#ifndef ZARRI_PUBLIC_DATASETS_H
#define ZARRI_PUBLIC_DATASETS_H
#include "appender.h"
#include "attributes.h"

/* One array of a dataset, and its place in your struct for a row. */
typedef struct zarr_variable {
    const char *name;
    size_t offset;     /* Of its member in the row. */
    size_t size;       /* Of that member, to catch a wrong type or shape. 0: not checked. */
    uint32_t dtype;    /* Of the member. A ZARR_STRING is a `const char *`, ended by a NUL. */
    const char *units; /* Text for the attribute of that name, such as "K" or "seconds since 1970-01-01". */
    /* As JSON, the value that stands for "missing", such as "-32768". It becomes the fill value, and is declared so
     * that xarray masks it. NULL: NaN for a float and NaT for a time. Other types then have none. */
    const char *missing;
    const char *attributes; /* More of them, as a JSON object. */
    /* The axes after the growing one, if a row holds an array: how many, their lengths and their names. */
    uint32_t rank;
    const uint64_t *shape;
    const char *const *dims;
    size_t value_size;     /* As in zarr_array_desc. */
    const char *time_unit; /* As in zarr_array_desc. */
    /* For a new array: its chunks, shards, codecs, filters and fields, in place of the dataset's `layout`. What the
     * fields above say wins. */
    const zarr_array_desc *layout;
} zarr_variable;

/* Names a variable after a member of your struct, in C or C++20: {ZARR_MEMBER(reading, wind), .dtype = ZARR_FLOAT32} */
#define ZARR_MEMBER(type, member) .name = #member, .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

typedef struct zarr_dataset_desc {
    const zarr_variable *variables;
    size_t variable_count;
    size_t row_size; /* The size of your struct. 0: rows come as columns only. */
    /* The growing dimension. The variable of that name, if there is one, is its coordinate. NULL: the first variable's
     * name. */
    const char *dim;
    const char *attributes; /* Of a new group, as a JSON object. */
    uint64_t chunk_rows;    /* The rows in a chunk, unless a layout gives chunks. 0: automatic. */
    uint32_t format;        /* 2 or 3. 0: the enclosing group's, or else 3. */
    uint32_t if_exists;     /* ZARR_FAIL_IF_EXISTS, ZARR_OPEN_EXISTING or ZARR_ADD_VARIABLES. */
    /* Refuses rows whose coordinate is not greater than the one before. A new dataset records this, for all writers. */
    bool increasing;
    const zarr_array_desc *layout; /* For new arrays: their codec, separator and so on. NULL: the defaults. */
    const zarr_options *options;   /* Of this call, or NULL. */
} zarr_dataset_desc;

#endif
