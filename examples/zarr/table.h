/* The command's view of a dataset, or of one array, as rows and columns. */
#ifndef ZARR_COMMAND_TABLE_H
#define ZARR_COMMAND_TABLE_H
#include "command.h"
#include "zarr_cf.h"

/* The group's attribute that lists its variables in the order in which they are printed. */
#define COLUMN_ORDER "column_order"

/* One array. It has a column for each value in a row, in C order. */
typedef struct variable {
    const char *name;
    zarr_array *array;
    zarr_array_info info;
    uint32_t axis;       /* Along which its rows lie. */
    size_t width;        /* The values in a row. */
    size_t inner;        /* Those of them that lie together, after `axis`. */
    size_t first_column; /* In the table. */
    zarr_cf *cf;         /* NULL if its attributes are beyond us; `fault` then says why. */
    zarr_error fault;
    zarr_cf *counts; /* The same, but times are counts of their unit. NULL likewise. */
    zarr_cf_info meaning;
} variable;

typedef struct table {
    zarr_dataset *dataset; /* NULL for one array, whose rows have no header. */
    const char *dim;
    variable *variables; /* The coordinate comes first. */
    size_t count, column_count;
    bool has_coordinate;
    uint64_t length;
} table;

/* table.c */
/* Along --dim, if that is given. The store must be open. */
zarr_dataset *open_dataset(invocation *run);
/* The dataset or array at the path, whose store must be open. */
table open_table(invocation *run);
table table_of_dataset(invocation *run, zarr_dataset *dataset);
/* A region of the array in hand. Its first range counts the rows, and its second the columns. */
table table_of_region(invocation *run, const zarr_region *region);
/* Closes the dataset too. */
void close_table(const table *rows);
/* Where a row's value lies in a buffer of `row_count` rows, counted in values. */
size_t place_of_value(const variable *one, size_t row_count, size_t row, size_t column);
/* "wind" or, where a row has more axes, "wind[2]". It is yours to free. */
char *name_column(const invocation *run, const variable *one, size_t column);
/* Whether a spreadsheet would take text for a formula or a number, apart from any apostrophes before it. */
bool needs_apostrophe(const char *text, size_t size);

/* columns.c. What --columns and the options beside it declare. Unless there are strings, a row is its values, packed.
 */
zarr_dataset_desc parse_columns(const invocation *run);

/* csv_read.c. All of standard input, encoded for the table. Any fault ends the command. */
typedef struct csv_rows {
    zarr_column *columns; /* One for each of the table's variables, in their order. */
    size_t column_count;
    size_t count;
    size_t first_line;
} csv_rows;
csv_rows read_csv(invocation *run, const table *target);

/* csv_print.c. With --decode they apply CF. */
void print_csv_header(invocation *run, const table *source);
zarr_status print_csv_rows(invocation *run, const table *source, uint64_t first, uint64_t count);

#endif
