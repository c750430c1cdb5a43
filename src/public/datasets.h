/* A dataset is a group whose arrays share one growing dimension: usually a time and the variables measured at it. A row
 * is one step along that dimension, in all of those arrays. A commit adds rows to all of them or to none, and xarray
 * opens the group at any moment and sees whole commits. */
#ifndef ZARRI_PUBLIC_DATASETS_H
#define ZARRI_PUBLIC_DATASETS_H
#include "appender.h"
#include "attributes.h"

typedef struct zarr_dataset zarr_dataset;

/* One array of a dataset, and its place in your struct for a row. */
typedef struct zarr_variable {
    const char *name;
    size_t offset;     /* Of its member in the row. */
    size_t size;       /* Of that member, to catch a wrong type or shape. 0: not checked. */
    uint32_t dtype;    /* Of the member. A ZARR_STRING is a `const char *`, ended by a NUL. */
    const char *units; /* That attribute, such as "K" or "seconds since 1970-01-01". A date must follow "since". */
    /* As JSON, the value that stands for "missing", such as "-32768". It becomes the fill value, and xarray masks it
     * in real numbers, times and text. NULL: NaN for a float and NaT for a time. Other types then have none. */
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

/* The same, and takes `dtype` from the member's type, so that the two cannot disagree: {ZARR_NUMBER(reading, wind)}
 * The member is one bool, integer, float or double; any other does not compile. It needs C11, GCC or Clang. In C++, use
 * zarr.hpp. */
#define ZARR_NUMBER(type, member) ZARR_MEMBER(type, member), .dtype = ZARRI_DTYPE_OF(((type *)0)->member)
#ifdef __GNUC__
#define ZARRI_GENERIC __extension__ _Generic
#else
#define ZARRI_GENERIC _Generic
#endif
/* clang-format off */
#define ZARRI_DTYPE_OF(value) ZARRI_GENERIC((value),                                                                   \
    bool: ZARR_BOOL, float: ZARR_FLOAT32, double: ZARR_FLOAT64,                                                        \
    signed char: ZARR_INT8, short: ZARR_INT16, int: sizeof(int) == 2 ? ZARR_INT16 : ZARR_INT32,                        \
    long: sizeof(long) == 4 ? ZARR_INT32 : ZARR_INT64, long long: ZARR_INT64,                                          \
    unsigned char: ZARR_UINT8, unsigned short: ZARR_UINT16, unsigned: sizeof(int) == 2 ? ZARR_UINT16 : ZARR_UINT32,    \
    unsigned long: sizeof(long) == 4 ? ZARR_UINT32 : ZARR_UINT64, unsigned long long: ZARR_UINT64)
/* clang-format on */

/* As a dataset's `if_exists`: ZARR_OPEN_EXISTING, and a variable that the dataset lacks is added even if there are rows
 * already. It must have a missing value, which those rows then hold. */
enum { ZARR_ADD_VARIABLES = 4 };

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
    uint32_t if_exists;     /* As for the group, or ZARR_ADD_VARIABLES. */
    /* Refuses rows whose coordinate is not greater than the one before. A new dataset records this, for all writers. */
    bool increasing;
    const zarr_array_desc *layout; /* For new arrays: their codec, separator and so on. NULL: the defaults. */
    const zarr_options *options;   /* Of this call, or NULL. */
} zarr_dataset_desc;

#ifndef ZARR_NO_WRITE
/* Creates a dataset without rows: the group, an array for each variable, and consolidated metadata. A creation that was
 * interrupted is completed by the next with ZARR_OPEN_EXISTING, and so is a commit. Returns ZARR_ERR_EXISTS if the
 * dataset that is there has other variables, types, shapes, units or missing values. A description that is refused
 * changes nothing. */
ZARR_API zarr_status zarr_dataset_create(zarr_dataset **dataset, zarr_store *store, const char *path,
                                         const zarr_dataset_desc *desc, zarr_error *error);
#endif

/* Opens the arrays of a group that have the dimension desc->dim, on any axis, whoever wrote them. It changes nothing.
 * `desc` may be NULL. Without a dimension or variables it takes the one that has grown by commits, or else the time, or
 * else the first of the variables; if that leaves two, it returns ZARR_ERR_ARGUMENT. Of desc->variables it uses only
 * the names, places and types, which are converted where they differ from the arrays'. Returns ZARR_ERR_NOT_FOUND if no
 * array has the dimension, and ZARR_ERR_UNEQUAL if their lengths along it differ. */
ZARR_API zarr_status zarr_dataset_open(zarr_dataset **dataset, zarr_store *store, const char *path,
                                       const zarr_dataset_desc *desc, zarr_error *error);

/* Frees the handle and its arrays. NULL is allowed. */
ZARR_API void zarr_dataset_close(zarr_dataset *dataset);

/* Takes up the last whole commit. Otherwise the length moves only with the handle's own commits. It takes no lock, and
 * fails as zarr_refresh and zarr_dataset_open do. */
ZARR_API zarr_status zarr_dataset_refresh(zarr_dataset *dataset, const zarr_options *options, zarr_error *error);
/* The same, and opens the group with the attributes that it had at that commit. Close it with zarr_node_close. */
ZARR_API zarr_status zarr_dataset_snapshot(zarr_dataset *dataset, zarr_node **group, const zarr_options *options,
                                           zarr_error *error);

/* The handle's number of rows. */
ZARR_API uint64_t zarr_dataset_length(const zarr_dataset *dataset);

/* Its pointers belong to the dataset. */
typedef struct zarr_dataset_info {
    const char *path;
    const char *dim;
    uint32_t format;
    size_t variable_count;
    bool has_coordinate; /* Then it is variable 0. */
    bool increasing;     /* The handle refuses a coordinate that does not increase. */
} zarr_dataset_info;

/* Describes the dataset. Cannot fail. */
ZARR_API void zarr_dataset_get_info(const zarr_dataset *dataset, zarr_dataset_info *info);

/* A variable's array, its name and its growing axis; `name` and `axis` may be NULL. The coordinate comes first, then
 * the others by name, and then NULL. The array belongs to the dataset: read or write it, but leave its shape alone. */
ZARR_API zarr_array *zarr_dataset_variable(const zarr_dataset *dataset, size_t index, const char **name,
                                           uint32_t *axis);

/* Reads `count` rows from `first` on into structs, for the variables that the description placed. `size` may be larger
 * than they need. Fails as zarr_read does; strings, which need zarr_read_items, are ZARR_ERR_TYPE. */
ZARR_API zarr_status zarr_dataset_read(zarr_dataset *dataset, uint64_t first, uint64_t count, void *rows, size_t size,
                                       const zarr_options *options, zarr_error *error);

/* Whether a dataset's commit gave this array its length, and along which axis; `axis` may be NULL. During a commit, or
 * after a crash in one, that length can be ahead of the other arrays'. zarr_dataset_open finds the last whole one. */
ZARR_API bool zarr_node_in_dataset(const zarr_node *node, uint32_t *axis);

#ifndef ZARR_NO_WRITE
/* Appends structs as one commit. They land once, at the same rows of every array, whoever else appends. `position`,
 * unless NULL, receives the index of the first. After any failure but ZARR_ERR_OUTCOME_UNKNOWN the dataset is as it
 * was; after that one, repeat the call with the option if_length. Returns ZARR_ERR_BUFFER if `size` is no whole number
 * of rows, ZARR_ERR_ARGUMENT for a coordinate that must increase and does not, ZARR_ERR_UNEQUAL, ZARR_ERR_CONDITION,
 * and ZARR_ERR_STALE if a variable was added, replaced or deleted. */
ZARR_API zarr_status zarr_dataset_append(zarr_dataset *dataset, const void *rows, size_t size, uint64_t *position,
                                         const zarr_options *options, zarr_error *error);

/* One variable's new rows, laid out as for zarr_append along its growing axis. */
typedef struct zarr_column {
    const char *name;
    const void *data;
    size_t size;
    const zarr_items *items; /* In place of `data`, for ZARR_STRING and ZARR_BYTES. */
    uint32_t as_dtype;       /* As in zarr_options. */
} zarr_column;

typedef struct zarr_commit {
    const void *rows; /* Structs, as for zarr_dataset_append; */
    size_t size;
    const zarr_column *columns; /* or a column for each variable, in any order. */
    size_t column_count;
    const char *attributes; /* A JSON object, whose members are set on the group with the rows. NULL: none. */
} zarr_commit;

/* zarr_dataset_append in full. A missing, unknown or repeated column is ZARR_ERR_ARGUMENT, and one of another length
 * ZARR_ERR_BUFFER. Without rows it sets only the attributes. Every commit first completes one that was interrupted. */
ZARR_API zarr_status zarr_dataset_commit(zarr_dataset *dataset, const zarr_commit *commit, uint64_t *position,
                                         const zarr_options *options, zarr_error *error);

/* Opens an appender that takes structs, copies their strings, and commits them a chunk at a time; where the variables'
 * chunks differ, the shortest. It first completes a commit that was interrupted. `dataset` must outlive it. */
ZARR_API zarr_status zarr_appender_open_dataset(zarr_appender **appender, zarr_dataset *dataset,
                                                const zarr_appender_options *options, zarr_error *error);

/* As zarr_array_memory, for zarr_dataset_append while the consolidated metadata is of its present size and in order. */
ZARR_API uint64_t zarr_dataset_memory(const zarr_dataset *dataset, const zarr_options *options);

/* Frees the variables' chunks that lie wholly before the last `keep_rows` rows. Rows keep their numbers, freed values
 * read as missing, and the coordinate stays whole, so it grows for ever. The group's attribute "first_kept_row" is set
 * first. Returns ZARR_ERR_TYPE, and changes nothing, if a variable's fill value is not one that xarray masks. The store
 * must be able to list. */
ZARR_API zarr_status zarr_dataset_trim(zarr_dataset *dataset, uint64_t keep_rows, const zarr_options *options,
                                       zarr_error *error);

/* Mends a group that zarr_dataset_open refuses with ZARR_ERR_UNEQUAL, by resizing its arrays along `dim`, which may be
 * NULL. They get the length `*wanted`. If that is NULL they get the coordinate's, or without one the longest; a shorter
 * array that has no missing value is then ZARR_ERR_TYPE, and nothing changes. `length`, unless NULL, receives the
 * result. Arrays that agree are left as they are. */
ZARR_API zarr_status zarr_dataset_repair(zarr_store *store, const char *path, const char *dim, const uint64_t *wanted,
                                         uint64_t *length, const zarr_options *options, zarr_error *error);
#endif

#endif
