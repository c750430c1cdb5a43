/* Creates a dataset from its description, or opens the one that matches it. */
#include "dataset.h"
#ifndef ZARR_NO_WRITE

/* Every commit rewrites each variable's last chunk, and every open reads all of the coordinate's. On flash, a folder
 * for the chunks would cost each variable two erase blocks. */
#ifdef ZARR_NO_OS
enum { ZARRI_DATASET_CHUNK_ROWS = 128, ZARRI_DATASET_CHUNK_BYTES = 1024, ZARRI_DATASET_SEPARATOR = '.' };
#else
enum { ZARRI_DATASET_CHUNK_ROWS = 4096, ZARRI_DATASET_CHUNK_BYTES = 1 << 18, ZARRI_DATASET_SEPARATOR = 0 };
#endif

typedef struct zarri_declaration {
    zarri_call call;
    const zarr_dataset_desc *desc;
    zarr_options deferring; /* The copies are refreshed once, for all new arrays. */
    char *path;
    const char *dim;
    uint32_t format;
    zarr_dataset *dataset;
} zarri_declaration;

typedef struct zarri_new_variable {
    const zarri_declaration *declaration;
    const zarr_variable *variable;
    zarr_array_desc desc;
} zarri_new_variable;

static bool zarri_is_coordinate(const zarri_declaration *declaration, const zarr_variable *variable) {
    return strcmp(variable->name, declaration->dim) == 0;
}

/* The attribute by which xarray masks a v3 array's fill value, or NULL. It refuses to open a dataset in which anything
 * but a real number has a _FillValue in plain JSON. */
static const char *zarri_masking_attribute(uint32_t dtype) {
    if (dtype <= ZARR_FLOAT64) return "_FillValue";
    const bool is_text = (ZARRI_STRINGS && dtype == ZARR_STRING) || (ZARRI_RECORDS && dtype == ZARR_FIXED_UTF32);
    return is_text ? "missing_value" : NULL;
}

static void zarri_build_own_attributes(zarri_text *text, const void *context) {
    const zarri_new_variable *made = (const zarri_new_variable *)context;
    const zarr_variable *variable = made->variable;
    const char *mask = zarri_masking_attribute(variable->dtype);
    zarri_text_add(text, "{", 1);
    if (variable->units != NULL) {
        zarri_text_print(text, "\"units\": ");
        zarri_json_add_string(text, variable->units, strlen(variable->units));
    }
    if (variable->missing != NULL && mask != NULL && !ZARRI_IS_V2(made->desc.format)) {
        zarri_text_print(text, "%s\"%s\": ", text->size > 1 ? ", " : "", mask);
        zarri_add_fill_attribute(text, variable->dtype, zarri_json_root(variable->missing));
    }
    if (made->declaration->desc->increasing && zarri_is_coordinate(made->declaration, variable))
        zarri_text_print(text, "%s\"" ZARRI_MONOTONIC "\": \"" ZARRI_INCREASING "\"", text->size > 1 ? ", " : "");
    zarri_text_add(text, "}", 1);
}

#if ZARRI_MORE_CHECKS
/* xarray takes any units with "since" for a time's, and opens no dataset in which no date follows that word. */
static bool zarri_lacks_epoch(const char *units) {
    for (const char *at = units; at != NULL && *at != '\0'; at++) {
        const char *epoch = zarri_after(at, "since");
        if (epoch == NULL) continue;
        epoch += strspn(epoch, " +-");
        return *epoch < '0' || *epoch > '9';
    }
    return false;
}
#else
#define zarri_lacks_epoch(units) false
#endif

/* A syntax error gives only a position, and a variable has two such texts. */
static zarr_status zarri_check_json_field(zarri_call *call, const char *text, char opener) {
    const char *name = opener != 0 ? "attributes" : "missing";
    const zarr_status status = text != NULL ? zarri_json_check_argument(call, name, text, opener) : ZARR_OK;
    if (!ZARRI_MESSAGES || status != ZARR_ERR_ARGUMENT) return status;
    return ZARRI_FAIL(call, status, "%s must be JSON, such as %s", name,
                      opener != 0 ? "{\"long_name\": \"Wind\"}" : "-1, or \"NaN\" with its quotes");
}

static zarr_status zarri_describe_attributes(zarri_call *call, const zarri_new_variable *made, char **attributes) {
    const zarr_variable *variable = made->variable;
    ZARRI_TRY(zarri_check_json_field(call, variable->missing, 0));
    ZARRI_TRY(zarri_check_json_field(call, variable->attributes, '{'));
    if (zarri_lacks_epoch(variable->units))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT,
                          "xarray would not open units that have no date after \"since\"; write \"after\" instead");
    char *own = *attributes = zarri_text_build(call, zarri_build_own_attributes, made);
    if (own != NULL && variable->attributes != NULL) {
        *attributes = zarri_json_merge(call, zarri_json_root(variable->attributes), own);
        zarri_release(call->allocator, own);
    }
    return *attributes != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

static uint64_t zarri_choose_chunk_rows(const zarr_array_desc *desc) {
    const size_t size = zarr_dtype_size(desc->dtype), typical_size = 8;
    uint64_t rows = ZARRI_DATASET_CHUNK_ROWS, row_size = size != 0 ? size : ZARRI_MAX(desc->value_size, typical_size);
    for (uint32_t axis = 1; axis < desc->rank; axis++) row_size = zarri_multiply(row_size, desc->chunks[axis]);
    while (rows > 1 && zarri_multiply(rows, row_size) > ZARRI_DATASET_CHUNK_BYTES) rows /= 2;
    return rows;
}

/* A layout may serve variables of any rank: where it gives no length, a chunk or shard holds the whole axis. */
static void zarri_describe_axes(const zarri_declaration *declaration, const zarr_variable *variable, uint64_t length,
                                zarr_array_desc *desc) {
    desc->rank = variable->rank + 1;
    desc->shape[0] = length;
    desc->dims[0] = declaration->dim;
    for (uint32_t axis = 1; axis < ZARR_MAX_RANK; axis++) {
        const bool exists = axis < desc->rank;
        const uint64_t whole = desc->shape[axis] = exists ? variable->shape[axis - 1] : 0;
        desc->dims[axis] = exists ? variable->dims[axis - 1] : NULL;
        if (!exists || desc->chunks[axis] == 0) desc->chunks[axis] = whole;
        if (!exists || desc->shards[axis] == 0) desc->shards[axis] = desc->shards[0] != 0 ? whole : 0;
    }
    if (desc->chunks[0] == 0) desc->chunks[0] = declaration->desc->chunk_rows;
    if (desc->chunks[0] == 0) desc->chunks[0] = zarri_choose_chunk_rows(desc);
}

static void zarri_describe_variable(zarri_new_variable *made, uint64_t length) {
    const zarri_declaration *declaration = made->declaration;
    const zarr_variable *variable = made->variable;
    const zarr_array_desc *layout = variable->layout != NULL ? variable->layout : declaration->desc->layout;
    zarr_array_desc *desc = &made->desc;
    if (layout != NULL) *desc = *layout;
    else desc->separator = ZARRI_DATASET_SEPARATOR;
    desc->dtype = variable->dtype;
    if (variable->value_size != 0) desc->value_size = variable->value_size;
    if (variable->time_unit != NULL) desc->time_unit = variable->time_unit;
    desc->fill = NULL;
    desc->fill_json = variable->missing != NULL           ? variable->missing
                      : zarri_is_plain_float(desc->dtype) ? "\"NaN\""
                      : desc->time_unit != NULL           ? "\"NaT\""
                                                          : NULL;
    desc->metadata_json = NULL;
    desc->format = declaration->format;
    desc->if_exists = ZARR_OPEN_EXISTING;
    desc->options = &declaration->deferring;
    zarri_describe_axes(declaration, variable, length, desc);
}

typedef zarr_status (*zarri_array_maker)(zarr_array **array, zarr_store *store, const char *path,
                                         const zarr_array_desc *desc, zarr_error *error);

/* The description is too large for a small stack. */
static zarr_status zarri_make_variable(zarri_declaration *declaration, const zarr_variable *variable, uint64_t length,
                                       zarri_array_maker make, zarr_array **array) {
    zarri_call *call = &declaration->call;
    char *attributes = NULL, *path = zarri_join(call, declaration->path, variable->name);
    zarri_new_variable *made =
        path != NULL ? (zarri_new_variable *)zarri_allocate_zeroed(call, sizeof *made, false) : NULL;
    zarr_status status = ZARR_ERR_MEMORY;
    if (made != NULL) {
        call->blamed = path;
        made->declaration = declaration;
        made->variable = variable;
        zarri_describe_variable(made, length);
        status = zarri_describe_attributes(call, made, &attributes);
        made->desc.attributes = attributes;
    }
    if (status == ZARR_OK) status = make(array, call->store, path, &made->desc, call->error);
    call->blamed = declaration->path;
    zarri_release(call->allocator, attributes);
    zarri_release(call->allocator, made);
    zarri_release(call->allocator, path);
    return status;
}

/* xarray needs every axis named, and one length for each name. */
static const char *zarri_find_axis_fault(const zarri_declaration *declaration, const zarr_variable *variable) {
    if (variable->rank >= ZARR_MAX_RANK) return "has too many axes";
    if (variable->rank > 0 && zarri_is_coordinate(declaration, variable)) return "is the coordinate, and has more axes";
    for (uint32_t axis = 0; axis < variable->rank; axis++) {
        const char *dim = variable->dims != NULL ? variable->dims[axis] : NULL;
        if (dim == NULL || variable->shape == NULL || variable->shape[axis] == 0)
            return "lacks an axis's name or length";
        if (strcmp(dim, declaration->dim) == 0) return "has the growing dimension twice";
        for (const zarr_variable *other = declaration->desc->variables; other <= variable; other++)
            for (uint32_t i = 0; i < (other < variable ? other->rank : axis); i++)
                if (strcmp(other->dims[i], dim) == 0 && other->shape[i] != variable->shape[axis])
                    return "gives a dimension a second length";
    }
    return NULL;
}

/* Makes a handle whose arrays are described but not stored, which tries all of the description. */
static zarr_status zarri_try_declaration(zarri_declaration *declaration) {
    const zarr_dataset_desc *desc = declaration->desc;
    const zarr_variable *const end = desc->variables + desc->variable_count;
    zarri_call *call = &declaration->call;
    size_t names_size = 0;
    for (const zarr_variable *given = desc->variables; given < end; given++) names_size += strlen(given->name) + 1;
    ZARRI_TRY(zarri_dataset_make(call, declaration->path, declaration->dim, declaration->format, desc->variable_count,
                                 names_size, &declaration->dataset));
    zarr_dataset *dataset = declaration->dataset;
    dataset->row_size = desc->row_size;
    dataset->increasing = desc->increasing;
    for (const zarr_variable *given = desc->variables; given < end; given++) {
        const char *fault = zarri_find_axis_fault(declaration, given);
        if (fault != NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "the variable \"%s\" %s", given->name, fault);
        ZARRI_TRY(zarri_dataset_add(call, dataset, given->name));
    }
    for (const zarr_variable *given = desc->variables; given < end; given++) {
        zarri_variable *variable = zarri_find_variable(dataset, given->name);
        ZARRI_TRY(zarri_make_variable(declaration, given, 0, zarri_array_try, &variable->array));
        ZARRI_TRY(zarri_place_variable(call, variable, given, desc->row_size));
        if (zarri_is_coordinate(declaration, given)) dataset->coordinate = variable;
    }
    return zarri_check_coordinate(call, dataset);
}

/* Replaces a variable's array with the stored one. Unless `creates`, one that is absent is left NULL. */
static zarr_status zarri_open_declared(zarri_declaration *declaration, const zarr_variable *given, uint64_t length,
                                       bool creates) {
    zarri_call *call = &declaration->call;
    zarri_variable *variable = zarri_find_variable(declaration->dataset, given->name);
    bool exists = creates;
    if (!creates) {
        const zarr_status status = zarri_exists(call, variable->array->key, &exists);
        call->blamed = declaration->path;
        zarr_array_close(variable->array);
        variable->array = NULL;
        if (status != ZARR_OK) return status;
    }
    if (!exists || variable->array != NULL) return ZARR_OK;
    ZARRI_TRY(zarri_make_variable(declaration, given, length, zarr_array_create, &variable->array));
    ZARRI_TRY(zarri_take_variable(call, declaration->dataset, variable, given));
    return variable->axis == 0 ? ZARR_OK
                               : ZARRI_FAIL(call, ZARR_ERR_EXISTS, "the existing array grows along another axis");
}

/* Reads the copy. `*length` is that of the last commit, and `*complete` whether the copy has just our variables. */
static zarr_status zarri_look_at_copy(zarri_declaration *declaration, bool refuses_strangers, uint64_t *length,
                                      bool *complete) {
    zarri_dataset_call on;
    zarr_status status = zarri_dataset_begin(&on, declaration->dataset, NULL, declaration->call.error);
    if (status == ZARR_OK) status = zarri_read_copy(&on, NULL);
    *length = 0;
    *complete = status == ZARR_OK && zarri_copy_is_complete(&on);
    for (size_t i = 0; status == ZARR_OK && i < declaration->dataset->count; i++)
        if (on.parts[i].in_copy != ZARRI_NOT_IN_COPY) *length = ZARRI_MAX(*length, on.parts[i].in_copy);
    if (status == ZARR_OK && refuses_strangers && on.stranger != NULL)
        status = ZARRI_FAIL(&declaration->call, ZARR_ERR_EXISTS,
                            "the existing dataset has the variable \"%s\", which is not declared", on.stranger);
    return zarri_dataset_end(&on, status);
}

static zarr_status zarri_check_additions(zarri_declaration *declaration) {
    const zarr_dataset_desc *desc = declaration->desc;
    for (const zarr_variable *given = desc->variables; given < desc->variables + desc->variable_count; given++) {
        const bool has_missing =
            given->missing != NULL || zarri_is_plain_float(given->dtype) || given->time_unit != NULL;
        const bool can_add = desc->if_exists == ZARR_ADD_VARIABLES && !zarri_is_coordinate(declaration, given);
        if (zarri_find_variable(declaration->dataset, given->name)->array != NULL || (can_add && has_missing)) continue;
        return ZARRI_FAIL(&declaration->call, ZARR_ERR_EXISTS,
                          "the existing dataset has rows, but no variable \"%s\"; %s", given->name,
                          can_add ? "give it a missing value" : "see ZARR_ADD_VARIABLES");
    }
    return ZARR_OK;
}

/* Under the group's lock, so that no commit comes between a new array and its entry in the copy. */
static zarr_status zarri_add_absent_variables(zarri_declaration *declaration) {
    const zarr_dataset_desc *desc = declaration->desc;
    zarri_call *call = &declaration->call;
    uint64_t length;
    bool complete;
    ZARRI_TRY(zarri_consolidate_locked(call, declaration->path, declaration->format));
    ZARRI_TRY(zarri_look_at_copy(declaration, true, &length, &complete));
    if (length > 0 && !complete) ZARRI_TRY(zarri_check_additions(declaration));
    for (size_t i = 0; i < desc->variable_count; i++)
        ZARRI_TRY(zarri_open_declared(declaration, &desc->variables[i], length, true));
    return complete ? ZARR_OK : zarri_consolidate_locked(call, declaration->path, declaration->format);
}

static zarr_status zarri_complete_dataset(zarri_declaration *declaration) {
    zarri_call *call = &declaration->call;
    zarri_lock lock;
    unsigned attempts = 0;
    uint64_t length;
    bool complete;
    zarr_status status = zarri_look_at_copy(declaration, false, &length, &complete);
    for (size_t i = 0; i < declaration->dataset->count; i++)
        complete &= declaration->dataset->variables[i].array != NULL;
    if (status != ZARR_OK || complete) return status;
    do {
        status = zarri_lock_take(call, &lock, declaration->path, ZARR_LOCK_NODE_EXCLUSIVE);
        if (status == ZARR_OK) status = zarri_add_absent_variables(declaration);
        zarri_lock_drop(call, &lock);
    } while (zarri_starts_over(call, &lock, status, &attempts));
    return status;
}

static zarr_status zarri_declare(zarri_declaration *declaration) {
    const zarr_dataset_desc *desc = declaration->desc;
    zarri_call *call = &declaration->call;
    const uint32_t if_exists = desc->if_exists == ZARR_ADD_VARIABLES ? +ZARR_OPEN_EXISTING : desc->if_exists;
    zarr_group_desc group = {desc->attributes, if_exists, desc->format, desc->options};
    ZARRI_TRY(zarri_check_names(call, desc, &declaration->dim));
    if (desc->variable_count == 0) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "a dataset needs a variable");
    ZARRI_TRY(zarri_group_format_to_be(call, declaration->path, &group, &declaration->format));
    ZARRI_TRY(zarri_try_declaration(declaration));
    ZARRI_TRY(zarr_group_create(call->store, declaration->path, &group, call->error));
    for (size_t i = 0; i < desc->variable_count; i++)
        ZARRI_TRY(zarri_open_declared(declaration, &desc->variables[i], 0, false));
    ZARRI_TRY(zarri_complete_dataset(declaration));
    return zarri_resume_dataset(declaration->dataset, desc->options, call->error);
}

ZARR_API zarr_status zarr_dataset_create(zarr_dataset **dataset, zarr_store *store, const char *path,
                                         const zarr_dataset_desc *desc, zarr_error *error) {
    zarri_declaration declaration = ZARR_ZERO_INIT;
    zarri_call *call = &declaration.call;
    zarri_call_begin(call, store, desc != NULL ? desc->options : NULL, error);
    if (dataset != NULL) *dataset = NULL;
    if (desc == NULL) return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "desc");
    declaration.desc = desc;
    if (desc->options != NULL) declaration.deferring = *desc->options;
    declaration.deferring.defer_consolidated = true;
    zarr_status status = zarri_clean_path(call, path, false, &declaration.path);
    if (status == ZARR_OK) status = zarri_declare(&declaration);
    if (status == ZARR_OK && dataset != NULL) *dataset = declaration.dataset;
    else zarr_dataset_close(declaration.dataset);
    zarri_release(call->allocator, declaration.path);
    return status;
}

#endif
