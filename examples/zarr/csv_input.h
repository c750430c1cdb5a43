/* What the files that read CSV share. */
#ifndef ZARR_COMMAND_CSV_INPUT_H
#define ZARR_COMMAND_CSV_INPUT_H
#include "table.h"

/* csv_records.c: the syntax, through libcsv. */
typedef struct csv_text {
    const char *data;
    size_t size;
    size_t line; /* Where it starts, from 1. */
} csv_text;

typedef struct cell {
    const char *text; /* A NUL follows it. */
    size_t size;
    bool is_quoted_empty;
} cell;

typedef struct record {
    const cell *cells;
    size_t count, line;
} record;

typedef void (*record_visitor)(void *context, const record *row);
/* All of standard input as UTF-8, without a byte-order mark. */
csv_text read_text(const invocation *run);
/* Cuts the first line, with its end, off the text. */
csv_text take_line(csv_text *text);
/* Skips empty rows. A misplaced quote ends the command, unless `is_trial`. */
void each_record(const invocation *run, csv_text text, char delimiter, bool is_trial, record_visitor visit,
                 void *context);
/* Without the spaces around it, of any kind. A NUL need not follow the result. */
cell trimmed(cell given);

/* csv_header.c: which cell of a row goes where. */
typedef struct csv_slot {
    const variable *target; /* NULL for a column without a name, which must be empty. */
    size_t column;          /* Of that variable. */
} csv_slot;

typedef struct csv_layout {
    char delimiter;
    csv_text body; /* What follows the header. */
    csv_slot *slots;
    size_t slot_count; /* Up to the last that has a target. */
    cell *header;      /* NULL for an array. */
} csv_layout;

csv_layout find_layout(const invocation *run, const table *target, csv_text text);

/* csv_numbers.c and csv_dates.c. "1,234" and "01/02/2024" have two readings, so all cells are surveyed first for one
 * that tells how the file is spelt. */
enum { DECIMAL_POINT = 1, DECIMAL_COMMA = 2 };
enum { DAY_FIRST = 1, MONTH_FIRST = 2 };
typedef struct spelling {
    unsigned decimal_seen, order_seen;
    unsigned decimal_given, order_given; /* By an option, or 0. */
    bool point_is_usual;                 /* False for files with semicolons, which come from where it is not. */
} spelling;

enum { MAX_SPELT = 512 };
/* Returns whether the cell looks like a number. */
bool survey_number(spelling *style, cell given);
void survey_date(spelling *style, cell given);
/* These write a number as C spells it, and a date as ISO 8601 does. They return NULL, or what is wrong. */
const char *respell_number(const spelling *style, cell given, char out[MAX_SPELT]);
const char *respell_date(const spelling *style, cell given, char out[MAX_SPELT]);
/* For what respell_number wrote. It is exact, also for "12.0" and "1.5e3". */
const char *parse_whole(const char *number, bool *is_negative, uint64_t *magnitude);
extern const char not_a_number[], not_a_date[];

/* csv_serials.c. For rows whose times were all given as numbers. */
void check_for_serials(const invocation *run, const table *target, const csv_rows *rows);

/* csv_cells.c */
bool holds_text(const variable *one);
/* Without the apostrophe that keeps it text in a spreadsheet. */
cell unguarded(cell given);
/* For a type of a fixed size. Returns NULL, or what is wrong. */
const char *encode_cell(const invocation *run, const spelling *style, const variable *one, cell given, void *stored);

#endif
