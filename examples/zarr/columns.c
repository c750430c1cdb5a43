/* zarr create --columns: a dataset's declaration, from the options. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

static const char *spell_string(const invocation *run, const char *text) {
    const size_t size = zarr_json_write_string(NULL, 0, text, strlen(text)) + 1;
    char *json = allocate_zeroed(run, size, 1);
    zarr_json_write_string(json, size, text, strlen(text));
    return json;
}

/* JSON keeps 64-bit integers exact. What is no value of the type goes as a string, which the library refuses. */
static const char *spell_missing(const invocation *run, uint32_t dtype, const char *text) {
    char number[32], *end;
    if (zarr_dtype_size(dtype) == 0) return spell_string(run, text);
    if (zarr_json_check(text, strlen(text), 0, NULL, NULL) == ZARR_OK) return text;
    const double value = strtod(text, &end);
    if (end == text || *end != '\0') return spell_string(run, text);
    zarr_json_write_double(number, sizeof number, value);
    return format_text(run, "%s", number);
}

/* Finds the column whose name and '=' start the text. */
static zarr_variable *find_assigned(zarr_variable *variables, size_t count, const char *text) {
    text += strspn(text, " ");
    for (size_t i = 0; i < count; i++) {
        const size_t size = strlen(variables[i].name);
        if (strncmp(text, variables[i].name, size) == 0 && text[size] == '=') return &variables[i];
    }
    return NULL;
}

/* A value may hold commas, so one separates only where a name and '=' follow. */
static const char *end_of_assignment(const char *text) {
    const char *comma = strchr(text, ',');
    while (comma != NULL && comma[1 + strcspn(comma + 1, ",=")] != '=') comma = strchr(comma + 1, ',');
    return comma != NULL ? comma : text + strlen(text);
}

static void assign(const invocation *run, given_option given, zarr_variable *variables, size_t count) {
    for (const char *at = given.value, *end; at != NULL; at = *end != '\0' ? end + 1 : NULL) {
        zarr_variable *one = find_assigned(variables, count, at);
        end = end_of_assignment(at);
        if (one == NULL)
            fail_usage(run, "--%s has \"%.*s\"; expected a name from --columns, '=' and a value", option_name(given.id),
                       (int)(end - at), at);
        const char *value = at + strspn(at, " ") + strlen(one->name) + 1;
        const char **field = given.id == OPTION_UNITS ? &one->units : &one->missing;
        if (*field != NULL) fail_usage(run, "--%s is given twice for %s", option_name(given.id), one->name);
        value = format_text(run, "%.*s", (int)(end - value), value);
        *field = given.id == OPTION_UNITS ? value : spell_missing(run, one->dtype, value);
    }
}

/* xarray refuses a whole dataset for one time whose units it cannot read. They are tried on an array in memory. */
static void check_units(const invocation *run, const zarr_variable *one) {
    if (one->units == NULL || strstr(one->units, "since") == NULL) return;
    const zarr_array_desc desc = {.dtype = ZARR_INT64,
                                  .attributes = format_text(run, "{\"units\": %s}", spell_string(run, one->units))};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_cf *cf = NULL;
    zarr_cf_info info = {0};
    zarr_error error;
    const bool failed = zarr_store_open_memory(&store, NULL, &error) ||
                        zarr_array_create(&array, store, one->name, &desc, &error) ||
                        zarr_cf_open(&cf, store, array, NULL, &error);
    if (!failed) zarr_cf_get_info(cf, &info);
    zarr_cf_close(cf);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    if (failed) fail(run, "%s", error.message);
    if (info.kind != ZARR_CF_TIMES || !is_number(one->dtype))
        fail(run, "%s: units with \"since\" need a number type and a date, as in \"seconds since 1970-01-01\"",
             one->name);
}

static zarr_variable declare(const invocation *run, const zarr_field *field) {
    const char **dims = allocate_zeroed(run, field->rank, sizeof *dims);
    zarr_array_desc type = {0};
    if (field->dtype == ZARR_RECORD)
        fail_usage(run, "the column %s is a record; give each field a column", field->name);
    set_type(&type, field);
    for (uint32_t axis = 0; axis < field->rank; axis++) dims[axis] = format_text(run, "%s_%u", field->name, axis + 1);
    return (zarr_variable){.name = field->name,
                           .dtype = type.dtype,
                           .value_size = type.value_size,
                           .time_unit = type.time_unit,
                           .rank = field->rank,
                           .shape = field->shape,
                           .dims = dims};
}

/* A group keeps no order of its own, so one that is not that of the names becomes an attribute. */
static const char *spell_order(const invocation *run, const zarr_field *row) {
    text_builder builder;
    FILE *json = start_text(run, &builder);
    bool is_sorted = true;
    fputs("{\"" COLUMN_ORDER "\": [", json);
    for (size_t i = 0; i < row->field_count; i++) {
        is_sorted &= i < 2 || strcmp(row->fields[i - 1].name, row->fields[i].name) < 0;
        fprintf(json, "%s%s", i > 0 ? ", " : "", spell_string(run, row->fields[i].name));
    }
    fputs("]}", json);
    const char *attributes = finish_text(run, &builder);
    return is_sorted ? NULL : attributes;
}

zarr_dataset_desc parse_columns(const invocation *run) {
    static zarr_array_desc layout;
    const zarr_field row = parse_dtype(run);
    zarr_variable *variables = allocate_zeroed(run, row.field_count, sizeof *variables);
    zarr_dataset_desc desc = {.variables = variables, .variable_count = row.field_count, .layout = &layout};
    bool has_strings = false;
    for (size_t i = 0; i < row.field_count; i++) {
        variables[i] = declare(run, &row.fields[i]);
        variables[i].offset = desc.row_size;
        desc.row_size += size_of_type(&row.fields[i]) * count_of_type(&row.fields[i]);
        has_strings |= size_of_type(&row.fields[i]) == 0;
    }
    if (has_strings) desc.row_size = 0;
    for (size_t i = 0; i < run->given_count; i++)
        if (run->given[i].id == OPTION_UNITS || run->given[i].id == OPTION_FILL)
            assign(run, run->given[i], variables, row.field_count);
    for (size_t i = 0; i < row.field_count; i++) check_units(run, &variables[i]);
    parse_codec(run, &layout);
    desc.attributes = spell_order(run, &row);
    desc.format = layout.format;
    desc.chunk_rows = (uint64_t)parse_number(run, OPTION_CHUNKS, 1, INT64_MAX, 0);
    desc.increasing = run->options[OPTION_INCREASING] != NULL;
    desc.if_exists = run->options[OPTION_IF_MISSING] != NULL ? ZARR_OPEN_EXISTING : ZARR_FAIL_IF_EXISTS;
    return desc;
}

void create_dataset(invocation *run) {
    static const option_id for_arrays[] = {OPTION_SHAPE, OPTION_DTYPE, OPTION_DIMS, OPTION_SHARDS, OPTION_OVERWRITE};
    zarr_dataset *dataset;
    for (size_t i = 0; i < sizeof for_arrays / sizeof for_arrays[0]; i++)
        refuse_together(run, OPTION_COLUMNS, for_arrays[i]);
    const zarr_dataset_desc desc = parse_columns(run);
    run->changes = run->creates = true;
    open_store(run);
    check(run, zarr_dataset_create(&dataset, run->store, run->node, &desc, &run->error));
    zarr_dataset_close(dataset);
}
