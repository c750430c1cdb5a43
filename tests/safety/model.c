#include "model.h"
#include "fixture.h"

enum { PREPARED_ROWS = 8, LEFTOVER_ROWS = 7 };

const layout layouts[LAYOUTS] = {
    {"chunked", 3, 2, {.chunks = {3, 2}}},
    {"sharded", 6, 4, {.chunks = {3, 2}, .shards = {6, 4}, .codec = ZARR_CODEC_ZSTD}},
    {"index first", 6, 2, {.chunks = {2, 1}, .shards = {6, 2}, .codec = ZARR_CODEC_NONE, .index_first = true}},
    {"v2", 3, 4, {.chunks = {3, 4}, .format = 2, .codec = ZARR_CODEC_ZLIB}},
};

const operation samples[SAMPLES] = {
    {"append", APPEND, .rows = 5, .value = 1000},
    {"append of fill", APPEND, .rows = 5, .value = FILL},
    {"write", WRITE, .column = 0, .start = 1, .rows = 7, .value = 2000},
    {"write beside it", WRITE, .column = 1, .start = 2, .rows = 5, .value = 3000},
    {"grow", RESIZE, .rows = 14},
    {"shrink", RESIZE, .rows = 2},
    {"attribute", SET_ATTRIBUTE, .column = 0, .value = 7},
    {"another attribute", SET_ATTRIBUTE, .column = 1, .value = 8},
    {"open or create", OPEN_OR_CREATE, .rows = 7},
    {"overwrite", OVERWRITE, .rows = 5},
    {"delete", DELETE_ARRAY, .rows = 0},
};

static int32_t value_at(const operation *op, uint64_t index) {
    return op->value == FILL ? FILL : op->value + (int32_t)index;
}

static void set_length(model *state, uint64_t length) {
    if (length > MAX_ROWS) abort();
    state->length = length;
    for (uint64_t row = length; row < MAX_ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) state->values[row][column] = FILL;
}

model absent_array(void) {
    model state = {0};
    set_length(&state, 0);
    return state;
}

bool apply_to_model(model *state, const operation *op) {
    const uint64_t length = state->length;
    if (op->verb == CONSOLIDATE) return true;
    if (op->verb == OVERWRITE || (op->verb == OPEN_OR_CREATE && !state->exists)) {
        *state = absent_array();
        state->exists = true;
        state->length = op->rows;
    }
    if (!state->exists || (op->verb == WRITE && op->start + op->rows > length)) return false;
    switch (op->verb) {
    case APPEND:
        set_length(state, length + op->rows);
        for (uint64_t i = 0; i < op->rows * COLUMNS; i++)
            state->values[length + i / COLUMNS][i % COLUMNS] = value_at(op, i);
        break;
    case WRITE:
        for (uint64_t i = 0; i < op->rows; i++) state->values[op->start + i][op->column] = value_at(op, i);
        break;
    case RESIZE: set_length(state, op->rows); break;
    case SET_ATTRIBUTE: state->attributes[op->column] = op->value; break;
    case DELETE_ARRAY: *state = absent_array(); break;
    default: break;
    }
    return true;
}

static zarr_status create(zarr_store *store, const layout *shape, const operation *op, zarr_error *error) {
    static const int32_t fill = FILL;
    zarr_array_desc desc = shape->desc;
    desc.codec = available_codec(desc.codec);
    desc.dtype = ZARR_INT32;
    desc.rank = 2;
    desc.shape[0] = op->rows;
    desc.shape[1] = COLUMNS;
    desc.fill = &fill;
    desc.fill_size = sizeof fill;
    desc.if_exists = op->verb == OVERWRITE ? ZARR_OVERWRITE : ZARR_OPEN_EXISTING;
    return zarr_array_create(NULL, store, ARRAY_PATH, &desc, error);
}

zarr_status apply_to_store(zarr_store *store, zarr_array *array, const layout *shape, const operation *op,
                           uint64_t *position, zarr_error *error) {
    const zarr_region region = {.start = {op->start, op->column}, .count = {op->rows, 1}};
    const uint64_t new_shape[] = {op->rows, COLUMNS};
    const char name[] = {(char)('0' + op->column), '\0'};
    int32_t run[MAX_ROWS * COLUMNS];
    for (size_t i = 0; i < COUNT(run); i++) run[i] = value_at(op, i);
    switch (op->verb) {
    case APPEND: return zarr_append(array, run, op->rows * COLUMNS * sizeof *run, position, NULL, error);
    case WRITE: return zarr_write(array, &region, run, op->rows * sizeof *run, NULL, error);
    case RESIZE: return zarr_resize(array, new_shape, 2, NULL, error);
    case SET_ATTRIBUTE: return zarr_attr_set_int(store, ARRAY_PATH, name, op->value, NULL, error);
    case DELETE_ARRAY: return zarr_delete(store, ARRAY_PATH, NULL, error);
    case CONSOLIDATE: return zarr_consolidate(store, "", NULL, error);
    default: return create(store, shape, op, error);
    }
}

model prepare_array(zarr_store *store, const layout *shape) {
    const operation empty = {.verb = OPEN_OR_CREATE}, rows = {.verb = APPEND, .rows = PREPARED_ROWS, .value = 100};
    const operation leftovers = {.verb = APPEND, .rows = LEFTOVER_ROWS, .value = 666000};
    model state = absent_array();
    zarr_array *array;
    zarr_node *earlier;
    REQUIRE(create(store, shape, &empty, &last_error));
    REQUIRE(zarr_array_open(&array, store, ARRAY_PATH, NULL, &last_error));
    REQUIRE(apply_to_store(store, array, shape, &rows, NULL, &last_error));
    REQUIRE(zarr_node_open(&earlier, store, ARRAY_PATH, NULL, &last_error));
    REQUIRE(apply_to_store(store, array, shape, &leftovers, NULL, &last_error));
    const char *metadata = zarr_node_metadata(earlier);
    put_raw(store, shape->desc.format == 2 ? ARRAY_PATH "/.zarray" : ARRAY_PATH "/zarr.json", metadata,
            strlen(metadata));
    zarr_node_close(earlier);
    zarr_array_close(array);
    apply_to_model(&state, &empty);
    apply_to_model(&state, &rows);
    return state;
}

zarr_status observe(zarr_store *store, model *seen, zarr_error *error) {
    zarr_array *array;
    zarr_node *node = NULL;
    *seen = absent_array();
    zarr_status status = zarr_array_open(&array, store, ARRAY_PATH, NULL, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    seen->exists = true;
    set_length(seen, zarr_array_length(array, 0));
    status = zarr_read(array, NULL, seen->values, seen->length * sizeof *seen->values, NULL, error);
    if (status == ZARR_OK) status = zarr_node_open(&node, store, ARRAY_PATH, NULL, error);
    for (char name[] = "0"; status == ZARR_OK && *name < '0' + COLUMNS; ++*name)
        zarr_attr_get_int(node, name, &seen->attributes[*name - '0'], NULL);
    zarr_node_close(node);
    zarr_array_close(array);
    return status;
}

static zarr_status hide_the_array(void *context, store_call call, const char *key) {
    (void)context;
    return call == CALL_OPEN && strchr(key, '/') != NULL ? ZARR_ERR_NOT_FOUND : ZARR_OK;
}

bool copy_tells(zarr_store *store, const model *state) {
    spy blind = {.before = hide_the_array};
    zarr_store *copy;
    model told;
    REQUIRE(spy_open(&copy, &blind, store, &(zarr_store_options){.use_consolidated = true, .unchanging = true},
                     &last_error));
    const bool readable = observe(copy, &told, NULL) == ZARR_OK;
    REQUIRE(zarr_store_close(copy, &last_error));
    memcpy(told.values, state->values, sizeof told.values);
    return readable && same_state(&told, state);
}

bool same_state(const model *one, const model *other) {
    return one->exists == other->exists && one->length == other->length &&
           memcmp(one->values, other->values, sizeof one->values) == 0 &&
           memcmp(one->attributes, other->attributes, sizeof one->attributes) == 0;
}

static void copy_object(model *to, const model *from, const layout *shape, uint64_t top, uint64_t left) {
    for (uint64_t row = top; row < top + shape->object_rows; row++)
        memcpy(&to->values[row][left], &from->values[row][left], shape->object_columns * sizeof(int32_t));
}

bool allowed_midway(const model *seen, const model *before, const layout *shape, const operation *op) {
    model after = *before, undone = *seen;
    apply_to_model(&after, op);
    if (same_state(seen, &after) || (op->verb == OVERWRITE && !seen->exists)) return true;
    /* A write is atomic for each object: taking back those that are wholly new must give the old state. */
    for (uint64_t top = 0; op->verb == WRITE && top < before->length; top += shape->object_rows) {
        for (uint64_t left = 0; left < COLUMNS; left += shape->object_columns) {
            model renewed = *seen;
            copy_object(&renewed, &after, shape, top, left);
            if (same_state(&renewed, seen)) copy_object(&undone, before, shape, top, left);
        }
    }
    return same_state(&undone, before);
}

bool grows_clean(zarr_store *store, const layout *shape, const model *seen, uint64_t rows) {
    const operation grow = {.verb = seen->exists ? RESIZE : OPEN_OR_CREATE, .rows = rows};
    model want = *seen, got;
    zarr_array *array = NULL;
    apply_to_model(&want, &grow);
    const bool failed = (seen->exists && zarr_array_open(&array, store, ARRAY_PATH, NULL, &last_error)) ||
                        apply_to_store(store, array, shape, &grow, NULL, &last_error) ||
                        observe(store, &got, &last_error);
    zarr_array_close(array);
    return !failed && same_state(&got, &want);
}
