/* A dataset's handle and its variables, and the start and end of a call on it. */
#include "dataset.h"

static const char *zarri_keep_name(zarri_text *names, const char *first, const char *second) {
    const char *kept = names->data + names->size;
    zarri_text_print(names, "%s%s%s", first, *first != '\0' && *second != '\0' ? "/" : "", second);
    names->size++; /* Past its NUL. */
    return kept;
}

/* One allocation holds the handle, its variables, its own names, and then the variables'. */
ZARRI_PRIVATE zarr_status zarri_dataset_make(zarri_call *call, const char *path, const char *dim, uint32_t format,
                                             size_t count, size_t names_size, zarr_dataset **made) {
    const size_t own_size = 2 * strlen(path) + strlen(dim) + sizeof "//" ZARRI_V2_CONSOLIDATED_NAME + 1;
    const uint64_t size = zarri_add(zarri_multiply(count, sizeof(zarri_variable)), own_size + names_size);
    zarr_dataset *dataset = *made = (zarr_dataset *)zarri_allocate_zeroed(call, zarri_add(size, sizeof **made), true);
    if (dataset == NULL) return ZARR_ERR_MEMORY;
    dataset->store = call->store;
    dataset->format = format;
    dataset->variables = (zarri_variable *)(void *)(dataset + 1);
    zarri_text names = zarri_text_over((char *)(dataset->variables + count), own_size);
    dataset->path = zarri_keep_name(&names, path, "");
    dataset->copy_key = zarri_keep_name(&names, path, ZARRI_IS_V2(format) ? ZARRI_V2_CONSOLIDATED_NAME : ZARRI_V3_NAME);
    dataset->dim = zarri_keep_name(&names, dim, "");
    dataset->free_name = names.data + names.size;
    return ZARR_OK;
}

/* How many variables come before that name. */
static size_t zarri_variable_place(const zarr_dataset *dataset, const char *name) {
    size_t low = 0;
    for (size_t high = dataset->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(dataset->variables[middle].name, name) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

ZARRI_PRIVATE zarri_variable *zarri_find_variable(const zarr_dataset *dataset, const char *name) {
    const size_t place = zarri_variable_place(dataset, name);
    const bool found = place < dataset->count && strcmp(dataset->variables[place].name, name) == 0;
    return found ? &dataset->variables[place] : NULL;
}

ZARRI_PRIVATE zarr_status zarri_dataset_add(zarri_call *call, zarr_dataset *dataset, const char *name) {
    const size_t place = zarri_variable_place(dataset, name), size = strlen(name) + 1;
    zarri_variable *variable = &dataset->variables[place];
    if (zarri_find_variable(dataset, name) != NULL)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the variable \"%s\" is given twice", name);
    memmove(variable + 1, variable, (dataset->count++ - place) * sizeof *variable);
    memset(variable, 0, sizeof *variable);
    variable->name = (const char *)memcpy(dataset->free_name, name, size);
    dataset->free_name += size;
    return ZARR_OK;
}

static zarr_status zarri_find_growing_axis(zarri_call *call, zarr_dataset *dataset, zarri_variable *variable) {
    const zarri_meta *meta = &variable->array->meta;
    uint32_t found = 0;
    for (uint32_t axis = 0; axis < meta->rank; axis++) {
        if (meta->dims[axis] == NULL || strcmp(meta->dims[axis], dataset->dim) != 0) continue;
        variable->axis = axis;
        found++;
    }
    if (found != 1)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE, "%u of its axes are named \"%s\"", (unsigned)found, dataset->dim);
    if (meta->rank == 1 && strcmp(variable->name, dataset->dim) == 0) dataset->coordinate = variable;
    return ZARR_OK;
}

/* Values that were logged in other units, or with another mark for missing ones, would be misread. */
static zarr_status zarri_check_meaning(zarri_call *call, const zarri_meta *meta, const char *attributes,
                                       const zarr_variable *declared) {
    const char *units = zarri_json_get(attributes, "units");
    uint8_t missing[8];
    if (declared->units != NULL && !zarri_json_is(units, declared->units))
        return ZARRI_JSON_FAIL(call, ZARR_ERR_EXISTS, "the existing array's units", units, "others are declared");
    const bool comparable = declared->missing != NULL && meta->dtype <= ZARR_FLOAT64 &&
                            zarri_parse_scalar(zarri_json_root(declared->missing), meta->dtype, true, missing);
    if (comparable && memcmp(missing, meta->fill.data, meta->value_size) != 0)
        return ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array's fill value is not %s", declared->missing);
    return ZARR_OK;
}

static bool zarri_is_ordered(uint32_t dtype) {
    return (dtype >= ZARR_INT8 && dtype <= ZARR_FLOAT64) || dtype == ZARR_DATETIME64 || dtype == ZARR_TIMEDELTA64;
}

/* On a coordinate of another type, such as text, "monotonic" is only someone's remark. */
static zarr_status zarri_read_variable_attributes(zarri_call *call, zarr_dataset *dataset,
                                                  const zarri_variable *variable, const zarr_variable *declared) {
    const zarr_array *array = variable->array;
    zarri_document document, extra = ZARR_ZERO_INIT;
    const char *attributes = NULL;
    zarr_status status = zarri_document_open(call, &document, array->path, ZARR_NODE_ARRAY);
    if (status == ZARR_OK) status = zarri_find_attributes(call, array->path, &document, &extra, &attributes);
    if (status == ZARR_OK && declared != NULL) status = zarri_check_meaning(call, &array->meta, attributes, declared);
    if (variable == dataset->coordinate && zarri_is_ordered(array->meta.dtype))
        dataset->increasing |= zarri_json_is(zarri_json_get(attributes, ZARRI_MONOTONIC), ZARRI_INCREASING);
    zarri_document_free(call, &extra);
    zarri_document_free(call, &document);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_take_variable(zarri_call *call, zarr_dataset *dataset, zarri_variable *variable,
                                              const zarr_variable *declared) {
    call->blamed = variable->array->key;
    ZARRI_TRY(zarri_find_growing_axis(call, dataset, variable));
    if (declared == NULL && variable != dataset->coordinate) return ZARR_OK;
    return zarri_read_variable_attributes(call, dataset, variable, declared);
}

ZARRI_PRIVATE size_t zarri_member_value_size(const zarri_variable *variable) {
    const zarri_meta *meta = &variable->array->meta;
    if (variable->row_dtype != meta->dtype) return zarr_dtype_size(variable->row_dtype);
    return ZARRI_IS_VARIABLE(meta) ? sizeof(const char *) : meta->value_size;
}

ZARRI_PRIVATE uint64_t zarri_row_values(const zarri_variable *variable) {
    uint64_t values = 1;
    for (uint32_t axis = 0; axis < variable->array->meta.rank; axis++)
        if (axis != variable->axis) values = zarri_multiply(values, zarr_array_length(variable->array, axis));
    return values;
}

ZARRI_PRIVATE zarr_status zarri_place_variable(zarri_call *call, zarri_variable *variable, const zarr_variable *given,
                                               size_t row_size) {
    if (row_size == 0) return ZARR_OK;
    variable->row_dtype = given->dtype != 0 ? given->dtype : variable->array->meta.dtype;
    variable->offset = given->offset;
    const uint64_t size = variable->member_size =
        (size_t)ZARRI_MIN(zarri_multiply(zarri_row_values(variable), zarri_member_value_size(variable)), SIZE_MAX);
    call->blamed = variable->array->path;
    if (variable->row_dtype == ZARR_BYTES)
        return ZARRI_FAIL(call, ZARR_ERR_TYPE, "bytes of variable length cannot come in a struct; use columns");
    if (given->size != 0 && given->size != size)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "its member has %zu bytes, but its type and shape take %llu",
                          given->size, ZARRI_ULL(size));
    if (zarri_add(given->offset, size) <= row_size) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "its member does not lie within row_size, %zu", row_size);
}

ZARR_API void zarr_dataset_close(zarr_dataset *dataset) {
    if (dataset == NULL) return;
    for (size_t i = 0; i < dataset->count; i++) zarr_array_close(dataset->variables[i].array);
    zarri_release(&dataset->store->allocator, dataset);
}

/* The arrays differ only while another thread commits, or after a commit whose outcome is unknown. */
ZARR_API uint64_t zarr_dataset_length(const zarr_dataset *dataset) {
    uint64_t shortest = UINT64_MAX;
    for (size_t i = 0; i < dataset->count; i++) {
        const uint64_t length = zarr_array_length(dataset->variables[i].array, dataset->variables[i].axis);
        shortest = ZARRI_MIN(shortest, length);
    }
    return shortest;
}

ZARR_API void zarr_dataset_get_info(const zarr_dataset *dataset, zarr_dataset_info *info) {
    memset(info, 0, sizeof *info);
    info->path = dataset->path;
    info->dim = dataset->dim;
    info->format = dataset->format;
    info->variable_count = dataset->count;
    info->has_coordinate = dataset->coordinate != NULL;
    info->increasing = dataset->increasing;
}

ZARR_API zarr_array *zarr_dataset_variable(const zarr_dataset *dataset, size_t index, const char **name,
                                           uint32_t *axis) {
    if (index >= dataset->count) return NULL;
    const zarri_variable *variable = &dataset->variables[index];
    if (dataset->coordinate != NULL && variable <= dataset->coordinate)
        variable = index == 0 ? dataset->coordinate : variable - 1;
    if (name != NULL) *name = variable->name;
    if (axis != NULL) *axis = variable->axis;
    return variable->array;
}

ZARRI_PRIVATE zarr_status zarri_dataset_begin(zarri_dataset_call *on, zarr_dataset *dataset,
                                              const zarr_options *options, zarr_error *error) {
    zarri_call *call = &on->call;
    memset(on, 0, sizeof *on);
    zarri_call_begin(call, dataset != NULL ? dataset->store : NULL, options, error);
    if (dataset == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "the dataset");
    call->blamed = dataset->path;
    on->dataset = dataset;
    if (options != NULL) on->options = *options;
    if (on->options.strides != NULL || on->options.rows != 0 || on->options.axis != 0 || on->options.as_dtype != 0)
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "strides, axis, rows and as_dtype are not for datasets");
    on->parts = (zarri_part *)zarri_allocate_zeroed(call, (uint64_t)dataset->count * sizeof *on->parts, false);
    if (on->parts == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < dataset->count; i++) {
        zarr_array *array = dataset->variables[i].array;
        if (array != NULL) ZARRI_TRY(zarri_job_join(&on->parts[i].job, call, array, &on->options));
    }
    call->blamed = dataset->path;
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_dataset_end(zarri_dataset_call *on, zarr_status status) {
    for (size_t i = 0; on->parts != NULL && i < on->dataset->count; i++) {
        if (on->parts[i].job.call != NULL) zarri_job_end(&on->parts[i].job);
        zarri_release(on->call.allocator, on->parts[i].items);
    }
    zarri_release(on->call.allocator, on->parts);
    zarri_release(on->call.allocator, on->stranger);
    return status;
}

ZARRI_PRIVATE zarr_status zarri_check_names(zarri_call *call, const zarr_dataset_desc *desc, const char **dim) {
    *dim = desc->dim;
    for (size_t i = 0; i < desc->variable_count; i++) {
        const char *name = desc->variables != NULL ? desc->variables[i].name : NULL;
        if (name == NULL || *name == '\0' || strchr(name, '/') != NULL)
            return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "variable %zu needs a name, without a slash", i);
        if (*dim == NULL) *dim = name;
    }
    return ZARR_OK;
}

ZARRI_PRIVATE zarr_status zarri_check_coordinate(zarri_call *call, const zarr_dataset *dataset) {
    const uint32_t dtype = dataset->coordinate != NULL ? dataset->coordinate->array->meta.dtype : 0;
    call->blamed = dataset->path;
    if (!dataset->increasing || zarri_is_ordered(dtype)) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_TYPE, "`increasing` needs a coordinate \"%s\" of numbers or times", dataset->dim);
}
