/* Opens a dataset or an array as a table. */
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_COLUMNS = 1 << 24 };

/* Attributes that are beyond us matter only once a value needs them. */
static void open_coding(invocation *run, variable *one) {
    zarr_cf_options options = {.no_unpacking = run->options[OPTION_STORED] != NULL};
    if (one->info.dtype == ZARR_RECORD) fail(run, "%s holds records, which have no form in CSV", one->name);
    const zarr_status status = zarr_cf_open(&one->cf, run->store, one->array, &options, &one->fault);
    if (status != ZARR_OK && status != ZARR_ERR_UNSUPPORTED && status != ZARR_ERR_METADATA)
        fail(run, "%s", one->fault.message);
    options.no_times = true;
    if (zarr_cf_open(&one->counts, run->store, one->array, &options, &run->error) != ZARR_OK && one->cf != NULL)
        check(run, run->error.status);
    if (one->counts != NULL) zarr_cf_get_info(one->cf != NULL ? one->cf : one->counts, &one->meaning);
}

static void add_variable(invocation *run, table *rows, const char *name, zarr_array *array, uint32_t axis) {
    variable *one = &rows->variables[rows->count++];
    *one = (variable){.name = name, .array = array, .axis = axis, .first_column = rows->column_count};
    zarr_array_get_info(array, &one->info);
    const uint64_t *shape = one->info.shape, inner = product_of(shape + axis + 1, one->info.rank - axis - 1);
    const uint64_t width = product_of((uint64_t[]){product_of(shape, axis), inner}, 2);
    if (width > MAX_COLUMNS - rows->column_count) fail(run, "a row has more than %d values", MAX_COLUMNS);
    one->width = (size_t)width;
    one->inner = (size_t)inner;
    rows->column_count += one->width;
    open_coding(run, one);
}

typedef struct member {
    const char *name;
    zarr_array *array; /* NULL once it is in the table. */
    uint32_t axis;
} member;

static int compare_members(const void *one, const void *other) {
    return strcmp(((const member *)one)->name, ((const member *)other)->name);
}

static void add_member(invocation *run, table *rows, member *one) {
    if (one == NULL || one->array == NULL) return;
    add_variable(run, rows, one->name, one->array, one->axis);
    one->array = NULL;
}

/* After the coordinate come the variables that the group lists, and then the others by name. */
table table_of_dataset(invocation *run, zarr_dataset *dataset) {
    zarr_dataset_info info;
    zarr_node *group;
    check(run, zarr_dataset_snapshot(dataset, &group, NULL, &run->error));
    zarr_dataset_get_info(dataset, &info);
    const size_t count = info.variable_count;
    table rows = {.dataset = dataset,
                  .dim = info.dim,
                  .has_coordinate = info.has_coordinate,
                  .length = zarr_dataset_length(dataset)};
    member *members = allocate_zeroed(run, count, sizeof *members);
    rows.variables = allocate_zeroed(run, count, sizeof *rows.variables);
    for (size_t i = 0; i < count; i++)
        members[i].array = zarr_dataset_variable(dataset, i, &members[i].name, &members[i].axis);
    if (info.has_coordinate) add_member(run, &rows, members);
    qsort(members, count, sizeof *members, compare_members);
    const char *order = zarr_json_member(zarr_node_attributes(group), COLUMN_ORDER);
    for (const char *listed = zarr_json_first(order); listed != NULL; listed = zarr_json_next(listed)) {
        char *name = allocate_zeroed(run, zarr_json_size(listed), 1);
        if (zarr_json_get_string(listed, name, zarr_json_size(listed), NULL))
            add_member(run, &rows, bsearch(&(member){.name = name}, members, count, sizeof *members, compare_members));
    }
    for (size_t i = 0; i < count; i++) add_member(run, &rows, &members[i]);
    zarr_node_close(group);
    return rows;
}

static table table_of_array(invocation *run) {
    table rows = {.variables = allocate_zeroed(run, 1, sizeof *rows.variables)};
    check(run, take_array(run, run->node));
    const uint32_t axis = parse_row_axis(run);
    if (run->info.rank < 1 || run->info.rank > 2)
        fail(run, "CSV needs an array of one or two axes, and this one has %" PRIu32, run->info.rank);
    if (axis >= run->info.rank) fail(run, "the array has no axis %" PRIu32, axis);
    add_variable(run, &rows, "the array", run->array, axis);
    rows.length = run->info.shape[axis];
    return rows;
}

table table_of_region(invocation *run, const zarr_region *region) {
    table rows = {.variables = allocate_zeroed(run, 1, sizeof *rows.variables), .count = 1, .length = 1};
    variable *one = rows.variables;
    uint32_t ranges = 0;
    *one = (variable){.name = "the array", .array = run->array, .info = run->info, .width = 1};
    for (uint32_t axis = 0; axis < run->info.rank; axis++) {
        if (region->step[axis] == 0) continue; /* An index. */
        if (ranges++ == 0) rows.length = region->count[axis];
        else one->width = region->count[axis] <= MAX_COLUMNS ? (size_t)region->count[axis] : 0;
    }
    if (ranges > 2 || one->width == 0)
        fail(run, "CSV needs a region of one or two axes, with 1 to %d columns", MAX_COLUMNS);
    rows.column_count = one->inner = one->width;
    open_coding(run, one);
    return rows;
}

bool is_group(invocation *run) {
    zarr_node *node;
    if (zarr_node_open(&node, run->store, run->node, NULL, NULL) != ZARR_OK)
        return false; /* An array's open says why. */
    const bool found = zarr_node_kind(node) == ZARR_NODE_GROUP;
    zarr_node_close(node);
    return found;
}

zarr_dataset *open_dataset(invocation *run) {
    const zarr_dataset_desc desc = {.dim = run->options[OPTION_DIM]};
    zarr_dataset *dataset;
    check(run, zarr_dataset_open(&dataset, run->store, run->node, &desc, &run->error));
    return dataset;
}

table open_table(invocation *run) {
    if (!is_group(run)) return table_of_array(run);
    if (run->options[OPTION_AXIS] != NULL) fail(run, "a dataset takes --dim, not --axis");
    return table_of_dataset(run, open_dataset(run));
}

void close_table(const table *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        zarr_cf_close(rows->variables[i].cf);
        zarr_cf_close(rows->variables[i].counts);
    }
    zarr_dataset_close(rows->dataset);
}

size_t place_of_value(const variable *one, size_t row_count, size_t row, size_t column) {
    return (column / one->inner * row_count + row) * one->inner + column % one->inner;
}

char *name_column(const invocation *run, const variable *one, size_t column) {
    const size_t capacity = strlen(one->name) + one->info.rank * sizeof "[16777216]";
    char *name = resize_or_fail(run, NULL, capacity, 1), *end = stpcpy(name, one->name);
    for (size_t axis = 0, span = one->width; axis < one->info.rank; axis++) {
        if (axis == one->axis) continue;
        span /= (size_t)one->info.shape[axis];
        end += snprintf(end, capacity - (size_t)(end - name), "[%zu]", column / span);
        column %= span;
    }
    return name;
}

bool needs_apostrophe(const char *text, size_t size) {
    bool has_digit = false;
    while (size > 0 && *text == '\'') text++, size--;
    while (size > 0 && *text == ' ') text++, size--;
    if (size > 0 && *text != '\0' && strchr("=+-@\t\r", *text) != NULL) return true;
    if ((size == 4 && strncasecmp(text, "true", size) == 0) || (size == 5 && strncasecmp(text, "false", size) == 0))
        return true;
    for (size_t i = 0; i < size; i++) {
        const bool is_digit = text[i] >= '0' && text[i] <= '9';
        if (!is_digit && strchr(has_digit ? " .,:/+-%()eE" : ".,$(", text[i]) == NULL) return false;
        has_digit |= is_digit;
    }
    return has_digit;
}
