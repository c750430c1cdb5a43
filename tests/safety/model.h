/* A plain model of one array, and operations that apply to it and to the real thing alike. */
#ifndef ZARR_TESTS_MODEL_H
#define ZARR_TESTS_MODEL_H
#include "check.h"

#define ARRAY_PATH "group/array"
enum { MAX_ROWS = 96, COLUMNS = 4, FILL = -1 };

typedef struct model {
    bool exists;
    uint64_t length;
    int32_t values[MAX_ROWS][COLUMNS]; /* FILL beyond the length. */
    int64_t attributes[COLUMNS];       /* Named "0" to "3". 0 where there is none. */
} model;

typedef struct layout {
    const char *name;
    uint64_t object_rows, object_columns;
    zarr_array_desc desc;
} layout;

enum { CHUNKED, SHARDED, INDEX_FIRST, VERSION_2, LAYOUTS };
extern const layout layouts[LAYOUTS];

typedef enum verb { APPEND, WRITE, RESIZE, SET_ATTRIBUTE, OPEN_OR_CREATE, OVERWRITE, DELETE_ARRAY, CONSOLIDATE } verb;

typedef struct operation {
    const char *name;
    verb verb;
    uint32_t column; /* Of a write, or the attribute's name. */
    uint64_t start;  /* Of a write. */
    uint64_t rows;   /* Those appended or written, or the new length. */
    int32_t value;   /* The first of a run. FILL gives nothing but FILL. */
} operation;

/* One or more of each verb, for the array that prepare_array makes. */
enum { SAMPLES = 11 };
extern const operation samples[SAMPLES];
/* ZARR_TINY lacks ZARR_OVERWRITE. */
#define IS_LEFT_OUT(op) (library_is_tiny && (op)->verb == OVERWRITE)

model absent_array(void);
/* Returns whether the operation should succeed. */
bool apply_to_model(model *state, const operation *op);
zarr_status apply_to_store(zarr_store *store, zarr_array *array, const layout *shape, const operation *op,
                           uint64_t *position, zarr_error *error);
/* Makes an array that ends inside an object and has leftovers beyond that, as after a crashed append. */
model prepare_array(zarr_store *store, const layout *shape);

/* Reads what is stored, through new handles. */
zarr_status observe(zarr_store *store, model *seen, zarr_error *error);
/* Whether the root's consolidated metadata tells the array's existence, length and attributes as in `state`. */
bool copy_tells(zarr_store *store, const model *state);
bool same_state(const model *one, const model *other);
/* Whether the guarantees allow `seen` while `op` is under way, or after it was cut short. */
bool allowed_midway(const model *seen, const model *before, const layout *shape, const operation *op);
/* Whether growing the array, or else creating it anew, brings nothing but FILL to light. */
bool grows_clean(zarr_store *store, const layout *shape, const model *seen, uint64_t rows);

#endif
