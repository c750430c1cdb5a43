/* append, write, cat and tail with CSV; and zarr trim. */
#include "table.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void append_csv(invocation *run, zarr_options *options) {
    const table target = open_table(run);
    const csv_rows rows = read_csv(run, &target);
    const zarr_column *values = rows.columns;
    options->progress = report_progress;
    start_progress(run, false);
    zarr_status status;
    if (target.dataset != NULL) {
        const zarr_commit commit = {.columns = rows.columns, .column_count = rows.column_count};
        status = zarr_dataset_commit(target.dataset, &commit, NULL, options, &run->error);
        if (status == ZARR_ERR_ARGUMENT && target.has_coordinate && target.variables->meaning.increasing)
            fail(run, "line %zu: %s", rows.first_line, run->error.message);
    } else {
        options->axis = target.variables->axis;
        status = values->items != NULL
                     ? zarr_append_items(run->array, values->items, NULL, options, &run->error)
                     : zarr_append(run->array, values->data, values->size, NULL, options, &run->error);
    }
    check(run, status);
    close_table(&target);
}

void write_csv(invocation *run, const zarr_region *region, zarr_options *options) {
    const table target = table_of_region(run, region);
    const csv_rows rows = read_csv(run, &target);
    const zarr_column *values = rows.columns;
    if (rows.count != target.length)
        fail(run, "the input has %zu rows; the region holds %" PRIu64, rows.count, target.length);
    options->progress = report_progress;
    start_progress(run, false);
    check(run, values->items != NULL
                   ? zarr_write_items(run->array, region, values->items, options, &run->error)
                   : zarr_write(run->array, region, values->data, values->size, options, &run->error));
    close_table(&target);
}

typedef struct bound {
    zarr_cf_bound given;
    bool is_date;
    union {
        zarr_cf_time time;
        int64_t whole;
        uint64_t large;
        double real;
    } value;
} bound;

static bool parse_number_bound(const char *text, bound *end) {
    char *rest;
    errno = 0;
    if (*text == '-') end->value.whole = strtoll(text, &rest, 10);
    else end->value.large = strtoull(text, &rest, 10);
    end->given.as_dtype = *text == '-' ? ZARR_INT64 : ZARR_UINT64;
    if (errno == 0 && rest != text && *rest == '\0') return true;
    end->value.real = strtod(text, &rest);
    end->given.as_dtype = ZARR_FLOAT64;
    return rest != text && *rest == '\0' && !isnan(end->value.real);
}

static bool could_be_year(const bound *end) {
    return end->given.as_dtype == ZARR_UINT64 && end->value.large >= 1900 && end->value.large <= 2100;
}

/* A date stands for its whole period, as in xarray: --to 2024-03-05 includes that day. Returns NULL for no bound. */
static const zarr_cf_bound *parse_bound(invocation *run, option_id option, const variable *coordinate, bound *end) {
    const char *text = run->options[option];
    const bool shows_dates = run->options[OPTION_DECODE] != NULL || coordinate->info.dtype == ZARR_DATETIME64;
    zarr_cf_time *time = &end->value.time;
    if (text == NULL) return NULL;
    text += strspn(text, " ");
    end->given.value = &end->value;
    if (parse_number_bound(text, end)) {
        if (shows_dates && coordinate->meaning.kind == ZARR_CF_TIMES && could_be_year(end))
            fail(run, "--%s %s is ambiguous; write %s-%s for the year, or %s.0 for a count", option_name(option), text,
                 text, option == OPTION_FROM ? "01" : "12", text);
        return &end->given;
    }
    if (zarr_cf_parse_time(text, coordinate->meaning.calendar, option == OPTION_FROM ? time : NULL,
                           option == OPTION_TO ? time : NULL, NULL) != ZARR_OK)
        fail_usage(run, "--%s is \"%s\"; expected a number, or a date such as 2024-03-05T06:30", option_name(option),
                   text);
    if (coordinate->cf == NULL) fail(run, "%s", coordinate->fault.message);
    if (coordinate->meaning.kind != ZARR_CF_TIMES)
        fail(run, "--%s is a date, but %s has no units such as \"seconds since 1970-01-01\"", option_name(option),
             coordinate->name);
    end->is_date = true;
    end->given.as_dtype = ZARR_CF_TIME;
    return &end->given;
}

typedef struct selection {
    invocation *run;
    const table *source;
    bool has_header;
} selection;

/* The header waits for the first run, so that a refusal prints nothing. */
static bool print_run(void *context, uint64_t first, uint64_t count) {
    selection *rows = context;
    if (!rows->has_header) print_csv_header(rows->run, rows->source);
    rows->has_header = true;
    check(rows->run, print_csv_rows(rows->run, rows->source, first, count));
    return true;
}

/* A number is compared with the coordinate as that would be printed, but for a time it is a count. */
static void print_selected(selection *rows) {
    invocation *run = rows->run;
    const variable *coordinate = rows->source->variables;
    const zarr_cf_options as_printed = {.no_times = true, .no_unpacking = run->options[OPTION_DECODE] == NULL};
    bound ends[2] = {0};
    zarr_cf *numbers = NULL;
    if (!rows->source->has_coordinate && rows->source->dataset != NULL)
        fail(run, "--from and --to need a coordinate, and no array is named %s", rows->source->dim);
    if (rows->source->dataset == NULL) fail(run, "--from and --to need a dataset; an array takes --region");
    const zarr_cf_bound *from = parse_bound(run, OPTION_FROM, coordinate, &ends[0]);
    const zarr_cf_bound *to = parse_bound(run, OPTION_TO, coordinate, &ends[1]);
    if (from != NULL && to != NULL && ends[0].is_date != ends[1].is_date)
        fail_usage(run, "--from and --to must both be dates, or both be numbers");
    if (!ends[0].is_date && !ends[1].is_date)
        check(run, zarr_cf_open(&numbers, run->store, coordinate->array, &as_printed, &run->error));
    check(run,
          zarr_cf_select(numbers != NULL ? numbers : coordinate->cf, from, to, print_run, rows, NULL, &run->error));
    zarr_cf_close(numbers);
    if (!rows->has_header) print_run(rows, 0, 0);
}

/* For a table, a region is a range of rows. */
static zarr_region parse_row_range(const invocation *run, const table *source) {
    zarr_region rows = {0};
    const char *given = run->options[OPTION_REGION];
    const bool has_more_axes = given != NULL && strchr(given, ',') != NULL;
    if (!has_more_axes) parse_region_of(run, &(zarr_array_info){.rank = 1, .shape = {source->length}}, &rows);
    if (has_more_axes || rows.step[0] > 1) fail_usage(run, "with --csv, --region is a range of rows, as in 100:200");
    return rows;
}

void cat_csv(invocation *run) {
    refuse_together(run, OPTION_REGION, OPTION_FROM);
    refuse_together(run, OPTION_REGION, OPTION_TO);
    open_store(run);
    const table source = open_table(run);
    selection rows = {run, &source, false};
    const zarr_region range = parse_row_range(run, &source);
    if (run->options[OPTION_FROM] != NULL || run->options[OPTION_TO] != NULL) print_selected(&rows);
    else print_run(&rows, range.start[0], range.count[0]);
    close_table(&source);
}

static uint64_t refresh_length(invocation *run, const table *source) {
    if (source->dataset == NULL) check(run, zarr_refresh(run->array, NULL, &run->error));
    else check(run, zarr_dataset_refresh(source->dataset, NULL, &run->error));
    return zarr_array_length(source->variables->array, source->variables->axis);
}

void tail_csv(invocation *run, uint64_t rows) {
    const table source = open_table(run);
    const uint64_t first = source.length > rows ? source.length - rows : 0;
    print_csv_header(run, &source);
    check(run, print_csv_rows(run, &source, first, source.length - first));
    for (uint64_t printed = source.length, length; run->options[OPTION_FOLLOW] != NULL && pause_while_read(run);
         printed = length) {
        length = refresh_length(run, &source);
        if (length < printed) print_warning(run, "it shrank to %" PRIu64 " rows", length);
        else check(run, print_csv_rows(run, &source, printed, length - printed));
    }
    close_table(&source);
}

void print_all_csv_rows(invocation *run) {
    const table source = open_table(run);
    check(run, print_csv_rows(run, &source, 0, source.length));
    close_table(&source);
}

void run_trim(invocation *run) {
    if (run->options[OPTION_KEEP] == NULL) fail_usage(run, "--keep is needed");
    const uint64_t keep = (uint64_t)parse_number(run, OPTION_KEEP, 0, INT64_MAX, 0);
    run->changes = true;
    open_store(run);
    zarr_dataset *dataset = open_dataset(run);
    check(run, zarr_dataset_trim(dataset, keep, NULL, &run->error));
    zarr_dataset_close(dataset);
}
