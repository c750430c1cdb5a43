/* Opens a group as a dataset, by the name of a dimension. */
#include "dataset.h"

/* An array of the group. Its name follows. */
typedef struct zarri_candidate {
    struct zarri_candidate *next;
    zarr_node *node;
    const char *dims; /* The JSON list of its axes' names, or NULL. */
} zarri_candidate;

typedef struct zarri_search {
    zarri_call call;
    const zarr_options *options;
    char *path;
    zarri_candidate *arrays;
    char *dim; /* If it had to be inferred. */
    zarr_status status;
} zarri_search;

static const char *zarri_candidate_name(const zarri_candidate *array) {
    return (const char *)(array + 1);
}

static zarr_status zarri_add_candidate(zarri_search *search, const char *name) {
    zarri_call *call = &search->call;
    zarri_candidate *array = (zarri_candidate *)zarri_allocate_zeroed(call, sizeof *array + strlen(name) + 1, false);
    if (array == NULL) return ZARR_ERR_MEMORY;
    memcpy(array + 1, name, strlen(name) + 1);
    array->next = search->arrays;
    search->arrays = array;
    char *path = zarri_join(call, search->path, name);
    if (path == NULL) return ZARR_ERR_MEMORY;
    const zarr_status status = zarr_node_open(&array->node, call->store, path, search->options, call->error);
    zarri_release(call->allocator, path);
    if (status != ZARR_OK) return status;
    array->dims = zarr_node_format(array->node) == 2
                      ? zarri_json_get(zarr_node_attributes(array->node), ZARRI_V2_DIMS)
                      : zarri_json_get(zarr_node_metadata(array->node), "dimension_names");
    return ZARR_OK;
}

/* A damaged child fails the search, since it may be a variable. */
static bool zarri_visit_candidate(void *context, const char *name, uint32_t kind) {
    zarri_search *search = (zarri_search *)context;
    if (kind != ZARR_NODE_GROUP) search->status = zarri_add_candidate(search, name);
    return search->status == ZARR_OK;
}

static bool zarri_holds_times(const zarr_node *node) {
    const char *settings, *root = zarr_node_metadata(node),
                          *units = zarri_json_get(zarr_node_attributes(node), "units");
    const char *v2_type = zarri_json_get(root, "dtype");
    if (zarri_json_is(zarri_extension(zarri_json_get(root, "data_type"), &settings), "numpy.datetime64")) return true;
    if (zarri_json_opens(v2_type, '"') && v2_type[1] != '"' && zarri_after(v2_type + 2, "M8") != NULL) return true;
    for (const char *at = units, *end = units != NULL ? zarri_json_end(units) : NULL; at != end; at++)
        if (zarri_after(at, " since ") != NULL) return true;
    return false;
}

/* How strongly an array suggests that the dimension `name`, on one of its axes, is the one that grows. */
enum { ZARRI_NO_HINT, ZARRI_HAS_COORDINATE, ZARRI_FIRST_AXIS, ZARRI_HOLDS_TIMES, ZARRI_NAMED_TIME, ZARRI_HAS_GROWN };

static int zarri_growth_hint(const zarri_candidate *array, const char *name, uint32_t axis) {
    uint32_t marked_axis;
    if (*name != '"') return ZARRI_NO_HINT;
    if (zarr_node_in_dataset(array->node, &marked_axis) && marked_axis == axis) return ZARRI_HAS_GROWN;
    if (zarri_json_is(name, "time")) return ZARRI_NAMED_TIME;
    if (!zarri_json_is(name, zarri_candidate_name(array))) return axis == 0 ? ZARRI_FIRST_AXIS : ZARRI_NO_HINT;
    return zarri_holds_times(array->node) ? ZARRI_HOLDS_TIMES : ZARRI_HAS_COORDINATE;
}

static zarr_status zarri_infer_dim(zarri_search *search) {
    zarri_call *call = &search->call;
    const char *rival = NULL;
    int best = ZARRI_NO_HINT;
    for (const zarri_candidate *array = search->arrays; array != NULL; array = array->next) {
        uint32_t axis = 0;
        for (const char *name = zarri_json_first(array->dims); name != NULL; name = zarri_json_next(name), axis++) {
            const int hint = zarri_growth_hint(array, name, axis);
            if (hint == best && best != ZARRI_NO_HINT && !zarri_json_is(name, search->dim)) rival = name;
            if (hint <= best) continue;
            zarri_release(call->allocator, search->dim);
            search->dim = zarri_json_string_copy(call, name);
            if (search->dim == NULL) return ZARR_ERR_MEMORY;
            best = hint;
            rival = NULL;
        }
    }
    if (search->dim == NULL)
        return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "no array of this group has a named dimension");
    if (rival == NULL) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "both \"%s\" and %.*s could be the dimension that grows; name one",
                      search->dim, (int)ZARRI_MIN(zarri_json_end(rival) - rival, 64), rival);
}

static bool zarri_is_variable(const zarri_candidate *array, const char *dim, uint32_t format) {
    return zarr_node_format(array->node) == format && zarri_json_holds(array->dims, dim);
}

static zarr_status zarri_open_variables(zarri_search *search, zarr_dataset *dataset) {
    zarri_call *call = &search->call;
    for (zarri_variable *variable = dataset->variables; variable < dataset->variables + dataset->count; variable++) {
        char *path = zarri_join(call, dataset->path, variable->name);
        if (path == NULL) return ZARR_ERR_MEMORY;
        const zarr_status status = zarr_array_open(&variable->array, call->store, path, search->options, call->error);
        zarri_release(call->allocator, path);
        if (status != ZARR_OK) return status;
        ZARRI_TRY(zarri_take_variable(call, dataset, variable, NULL));
    }
    return ZARR_OK;
}

static zarr_status zarri_gather_variables(zarri_search *search, const char *dim, uint32_t format,
                                          zarr_dataset **dataset) {
    zarri_call *call = &search->call;
    size_t count = 0, names_size = 0;
    for (const zarri_candidate *array = search->arrays; array != NULL; array = array->next) {
        if (!zarri_is_variable(array, dim, format)) continue;
        count++;
        names_size += strlen(zarri_candidate_name(array)) + 1;
    }
    if (count == 0) return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "no array of this group has the dimension \"%s\"", dim);
    ZARRI_TRY(zarri_dataset_make(call, search->path, dim, format, count, names_size, dataset));
    for (const zarri_candidate *array = search->arrays; array != NULL; array = array->next)
        if (zarri_is_variable(array, dim, format))
            ZARRI_TRY(zarri_dataset_add(call, *dataset, zarri_candidate_name(array)));
    return zarri_open_variables(search, *dataset);
}

static zarr_status zarri_place_variables(zarri_call *call, zarr_dataset *dataset, const zarr_dataset_desc *desc) {
    dataset->row_size = desc->row_size;
    dataset->increasing |= desc->increasing;
    for (size_t i = 0; i < desc->variable_count; i++) {
        zarri_variable *variable = zarri_find_variable(dataset, desc->variables[i].name);
        call->blamed = dataset->path;
        if (variable == NULL)
            return ZARRI_FAIL(call, ZARR_ERR_NOT_FOUND, "there is no variable \"%s\" along \"%s\"",
                              desc->variables[i].name, dataset->dim);
        ZARRI_TRY(zarri_place_variable(call, variable, &desc->variables[i], desc->row_size));
    }
    return zarri_check_coordinate(call, dataset);
}

static zarr_status zarri_search_group(zarri_search *search, const zarr_dataset_desc *desc, zarr_dataset **dataset) {
    zarri_call *call = &search->call;
    zarr_error *error = call->error, cause = ZARR_ZERO_INIT;
    zarr_node *group;
    const char *dim;
    ZARRI_TRY(zarri_check_names(call, desc, &dim));
    ZARRI_TRY(zarr_node_open(&group, call->store, search->path, search->options, error));
    const uint32_t format = zarr_node_format(group);
    zarr_node_close(group);
    call->error = &cause; /* The listing would clear it. */
    const zarr_status listed =
        zarr_list(call->store, search->path, zarri_visit_candidate, search, search->options, error);
    call->error = error;
    if (search->status != ZARR_OK && error != NULL) *error = cause;
    ZARRI_TRY(search->status != ZARR_OK ? search->status : listed);
    if (dim == NULL) ZARRI_TRY(zarri_infer_dim(search));
    ZARRI_TRY(zarri_gather_variables(search, dim != NULL ? dim : search->dim, format, dataset));
    return zarri_place_variables(call, *dataset, desc);
}

ZARRI_PRIVATE zarr_status zarri_dataset_find(zarr_dataset **dataset, zarr_store *store, const char *path,
                                             const zarr_dataset_desc *desc, zarr_error *error) {
    zarri_search search = ZARR_ZERO_INIT;
    zarri_call *call = &search.call;
    zarri_call_begin(call, store, desc->options, error);
    if (dataset == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the dataset");
    *dataset = NULL;
    search.options = desc->options;
    zarr_status status = zarri_clean_path(call, path, false, &search.path);
    if (status == ZARR_OK) status = zarri_search_group(&search, desc, dataset);
    for (zarri_candidate *array = search.arrays, *next; array != NULL; array = next) {
        next = array->next;
        zarr_node_close(array->node);
        zarri_release(call->allocator, array);
    }
    zarri_release(call->allocator, search.dim);
    zarri_release(call->allocator, search.path);
    return status;
}

ZARR_API zarr_status zarr_dataset_open(zarr_dataset **dataset, zarr_store *store, const char *path,
                                       const zarr_dataset_desc *desc, zarr_error *error) {
    static const zarr_dataset_desc defaults = ZARR_ZERO_INIT;
    if (desc == NULL) desc = &defaults;
    zarr_status status = zarri_dataset_find(dataset, store, path, desc, error);
    if (status == ZARR_OK) status = zarr_dataset_refresh(*dataset, desc->options, error);
    if (status == ZARR_OK || dataset == NULL) return status;
    zarr_dataset_close(*dataset);
    *dataset = NULL;
    return status;
}

ZARR_API bool zarr_node_in_dataset(const zarr_node *node, uint32_t *axis) {
    uint32_t unused;
    return zarr_node_kind(node) == ZARR_NODE_ARRAY &&
           zarri_is_marked(zarr_node_metadata(node), axis != NULL ? axis : &unused);
}
