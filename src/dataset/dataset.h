/* Datasets. A commit stages the chunks of all arrays, publishes their shapes, each with a commit mark, and then patches
 * the group's consolidated metadata, which is called its copy here. The copy shows the last whole commit. A marked
 * array that is longer than the copy says belongs to a commit that is unfinished, and that the next writer completes.
 */
#ifndef ZARRI_DATASET_H
#define ZARRI_DATASET_H
#include "../api/api.h"
#include "../format/trailer.h"
#include "../public/datasets.h"

#define ZARRI_NOT_IN_COPY UINT64_MAX
#define ZARRI_MONOTONIC "monotonic"
#define ZARRI_INCREASING "increasing"

typedef struct zarri_variable {
    const char *name;
    zarr_array *array;
    uint32_t axis;
    uint32_t row_dtype; /* Of its member in the caller's row. 0: it has none. */
    size_t offset;
    size_t member_size;
} zarri_variable;

struct zarr_dataset {
    zarr_store *store;
    const char *path;
    const char *dim;
    const char *copy_key;
    zarri_variable *variables; /* In the order of their names. */
    size_t count;
    char *free_name;                  /* Where the next variable's name goes. */
    const zarri_variable *coordinate; /* May be NULL. */
    size_t row_size;
    uint32_t format;
    bool increasing;
    /* Under the store's mutex: the copy that was last found to be valid JSON. */
    uint64_t copy_hash;
    size_t copy_size;
};

/* What a call knows of one variable. */
typedef struct zarri_part {
    zarri_job job;
    zarri_bytes *items; /* The list of its new strings. */
    uint64_t in_copy;   /* Its length there, or ZARRI_NOT_IN_COPY. */
    uint64_t changes;   /* The handle's count, before a refresh. */
    bool marked;
} zarri_part;

/* One public call on a dataset. */
typedef struct zarri_dataset_call {
    zarri_call call;
    zarr_dataset *dataset;
    zarr_options options;
    zarri_part *parts; /* One for each variable. */
    char *stranger;    /* An array in the copy that has the dimension, but that the handle lacks. */
#ifndef ZARR_NO_WRITE
    zarri_transaction transaction;
    bool other_intent; /* The group holds the intent of a commit along another dimension. */
#endif
} zarri_dataset_call;

/* A copy as it is stored. */
typedef struct zarri_group_copy {
    char *text; /* NULL if the key is absent. */
    const char *root;
    const char *entries; /* NULL if there are none, or if a .zmetadata is torn. */
} zarri_group_copy;

/* handle.c */
/* Makes a handle with room for `count` variables, whose names take `names_size` bytes. */
ZARRI_PRIVATE zarr_status zarri_dataset_make(zarri_call *call, const char *path, const char *dim, uint32_t format,
                                             size_t count, size_t names_size, zarr_dataset **dataset);
/* Adds a variable that has no array yet. */
ZARRI_PRIVATE zarr_status zarri_dataset_add(zarri_call *call, zarr_dataset *dataset, const char *name);
ZARRI_PRIVATE zarri_variable *zarri_find_variable(const zarr_dataset *dataset, const char *name);
/* Completes a variable whose array was just opened, once all are added. `declared`, unless NULL, is what it must agree
 * with. */
ZARRI_PRIVATE zarr_status zarri_take_variable(zarri_call *call, zarr_dataset *dataset, zarri_variable *variable,
                                              const zarr_variable *declared);
/* Gives a variable its place in the caller's row. */
ZARRI_PRIVATE zarr_status zarri_place_variable(zarri_call *call, zarri_variable *variable, const zarr_variable *given,
                                               size_t row_size);
/* Checks the names of a description's variables, and gives its dimension, which may be NULL. */
ZARRI_PRIVATE zarr_status zarri_check_names(zarri_call *call, const zarr_dataset_desc *desc, const char **dim);
/* Fails if the coordinate must increase, but cannot. */
ZARRI_PRIVATE zarr_status zarri_check_coordinate(zarri_call *call, const zarr_dataset *dataset);
/* The size of one value, and the number of values, of a variable's member in the caller's row. */
ZARRI_PRIVATE size_t zarri_member_value_size(const zarri_variable *variable);
ZARRI_PRIVATE uint64_t zarri_row_values(const zarri_variable *variable);
/* Starts a call, with a job for each array that is open. End it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_dataset_begin(zarri_dataset_call *on, zarr_dataset *dataset,
                                              const zarr_options *options, zarr_error *error);
ZARRI_PRIVATE zarr_status zarri_dataset_end(zarri_dataset_call *on, zarr_status status);

/* The length in a variable's job. */
ZARRI_INLINE uint64_t *zarri_length_of(const zarri_dataset_call *on, size_t i) {
    return &on->parts[i].job.shape[on->dataset->variables[i].axis];
}

/* open.c. Opens the arrays, whatever their lengths are. */
ZARRI_PRIVATE zarr_status zarri_dataset_find(zarr_dataset **dataset, zarr_store *store, const char *path,
                                             const zarr_dataset_desc *desc, zarr_error *error);

/* copy.c */
/* Loads the copy at `key`, with `spare` bytes after it. Free its text also after a failure. */
ZARRI_PRIVATE zarr_status zarri_load_copy(zarri_dataset_call *on, const char *key, size_t spare,
                                          zarri_group_copy *copy);
#if ZARRI_FOR_SPEED
/* Notes that the dataset's own copy is `text`, which is valid JSON. */
ZARRI_PRIVATE void zarri_note_copy(zarr_dataset *dataset, const char *text);
#else
#define zarri_note_copy(dataset, text) ((void)0)
#endif
/* Receives the number in a variable's entry that is its length. */
typedef void (*zarri_length_visitor)(zarri_part *part, const char *number, void *context);
/* Visits the entries of the variables, whose names there start with `prefix`, and notes a stranger. */
ZARRI_PRIVATE zarr_status zarri_visit_lengths(zarri_dataset_call *on, const zarri_group_copy *copy, const char *prefix,
                                              zarri_length_visitor visit, void *context);
/* Sets each part's `in_copy` from the dataset's own copy. `*kept`, unless that is NULL, receives the copy. */
ZARRI_PRIVATE zarr_status zarri_read_copy(zarri_dataset_call *on, zarri_group_copy *kept);
/* The group's attributes in its own copy, or NULL. */
ZARRI_PRIVATE const char *zarri_attributes_in_copy(const zarr_dataset *dataset, const zarri_group_copy *copy);
/* Whether the copy has an entry for each variable, and no stranger. */
ZARRI_PRIVATE bool zarri_copy_is_complete(const zarri_dataset_call *on);

/* refresh.c */
/* Notes whether a variable's loaded metadata has a commit mark for this dimension. */
ZARRI_PRIVATE void zarri_note_mark(zarri_dataset_call *on, size_t i, const char *root);
/* Whether a variable's shape is that of a commit which the copy does not show. */
ZARRI_PRIVATE bool zarri_is_ahead(const zarri_dataset_call *on, size_t i);
/* Fails with ZARR_ERR_UNEQUAL unless all jobs have one length. */
ZARRI_PRIVATE zarr_status zarri_expect_equal(zarri_dataset_call *on);

/* rows.c. Fails unless the description placed the variables in a row. */
ZARRI_PRIVATE zarr_status zarri_expect_structs(zarri_dataset_call *on);

#ifndef ZARR_NO_WRITE
/* These tie every job to the new rows, and check the values. */
ZARRI_PRIVATE zarr_status zarri_bind_structs(zarri_dataset_call *on, const void *rows, size_t size);
ZARRI_PRIVATE zarr_status zarri_bind_columns(zarri_dataset_call *on, const zarr_column *columns, size_t count);

/* increasing.c */
enum { ZARRI_MEMBER_ROOM = 16 }; /* For the largest number. */

typedef struct zarri_last_value {
    uint64_t key; /* Grows with the value. */
    bool exists;
} zarri_last_value;

/* Takes a coordinate's value, in the user's type, as the last. */
ZARRI_PRIVATE zarr_status zarri_take_last_value(zarri_job *job, const uint8_t *value, zarri_last_value *last);
ZARRI_PRIVATE zarr_status zarri_read_last_value(zarri_call *call, zarr_array *array, uint64_t length,
                                                zarri_last_value *last);
/* Refuses the coordinate's bound rows unless each value is greater than the one before, starting with `*last`. */
ZARRI_PRIVATE zarr_status zarri_check_increasing(zarri_job *job, zarri_last_value *last);

/* missing.c */
ZARRI_INLINE bool zarri_is_plain_float(uint32_t dtype) {
    return dtype >= ZARR_FLOAT16 && dtype <= ZARR_FLOAT64;
}
/* Writes the value of the attribute _FillValue, or missing_value, for a variable whose missing value is the JSON
 * `missing`. */
ZARRI_PRIVATE void zarri_add_fill_attribute(zarri_text *text, uint32_t dtype, const char *missing);
/* Fails with ZARR_ERR_TYPE unless xarray reads an absent chunk of this array as missing. */
ZARRI_PRIVATE zarr_status zarri_expect_masked_fill(zarri_call *call, const zarr_array *array);

/* copy_write.c. Gives every variable that length in the dataset's copy, and sets `attributes` unless NULL. */
ZARRI_PRIVATE zarr_status zarri_publish_copy(zarri_dataset_call *on, uint64_t length, const char *attributes);
/* Brings the dataset's last commit into the copies above it. No lock is held. */
ZARRI_PRIVATE zarr_status zarri_publish_above(zarri_dataset_call *on);

/* intent.c. The attributes of a commit, kept until the copy has them. */
ZARRI_PRIVATE zarr_status zarri_put_intent(zarri_dataset_call *on, uint64_t length, const char *attributes);
/* Loads this dimension's intent, if there is one. `*attributes` is NULL unless it is for `length`. */
ZARRI_PRIVATE zarr_status zarri_load_intent(zarri_dataset_call *on, zarri_document *intent, uint64_t length,
                                            const char **attributes);
ZARRI_PRIVATE zarr_status zarri_drop_intent(zarri_dataset_call *on);

/* commit.c. Checks a caller's attributes. */
ZARRI_PRIVATE zarr_status zarri_check_commit_attributes(zarri_dataset_call *on, const char *attributes);
/* Stores what must be durable before the first shape of a commit from `before` to `length` rows. */
ZARRI_PRIVATE zarr_status zarri_announce_commit(zarri_dataset_call *on, uint64_t before, uint64_t length,
                                                const char *attributes);
/* Takes back the intent of a commit that failed with `status` before its first shape. Returns `status`. */
ZARRI_PRIVATE zarr_status zarri_withdraw_intent(zarri_dataset_call *on, zarr_status status);

/* change.c. Runs `body` with the group and its arrays locked and loaded, at a whole commit that the copy shows. */
typedef zarr_status (*zarri_dataset_body)(zarri_dataset_call *on, const void *context);
ZARRI_PRIVATE zarr_status zarri_change_dataset(zarri_dataset_call *on, zarri_dataset_body body, const void *context);
/* A call of its own with no body. A writer starts with it, so that the length is where its rows will go. */
ZARRI_PRIVATE zarr_status zarri_resume_dataset(zarr_dataset *dataset, const zarr_options *options, zarr_error *error);
#endif

#endif
