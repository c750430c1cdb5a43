/* A spreadsheet keeps a date as a number of days, and saves that if the cell has lost its format. As a count of the
 * coordinate's units such a number is valid, but it lands decades from where it belongs. */
#include "csv_input.h"

/* The years 2000 to 2050, as a spreadsheet's days and as seconds since 1970. */
#define IS_SERIAL(days) ((days) >= 36526 && (days) < 55154)
#define IS_OF_THOSE_YEARS(seconds) ((seconds) >= 946684800. && (seconds) < 2556144000.)
#define YEAR_SECONDS (366 * 86400.)

static bool decode_one(const zarr_cf *cf, const variable *time, const zarr_column *values, size_t row, double *number) {
    const uint8_t *stored = (const uint8_t *)values->data + row * time->info.value_size;
    return zarr_cf_decode(cf, ZARR_FLOAT64, number, sizeof *number, stored, time->info.value_size, NULL) == ZARR_OK;
}

void check_for_serials(const invocation *run, const table *target, const csv_rows *rows) {
    static const char cause[] = "the times look like a spreadsheet's day numbers";
    const variable *time = target->variables;
    double count, seconds = 0, last_seconds;
    if (!target->has_coordinate || time->meaning.kind != ZARR_CF_TIMES || run->options[OPTION_STORED] != NULL) return;
    for (size_t row = 0; row < rows->count; row++) {
        if (!decode_one(time->counts, time, rows->columns, row, &count) || !IS_SERIAL(count)) return;
        if (!decode_one(time->cf, time, rows->columns, row, &seconds) || IS_OF_THOSE_YEARS(seconds)) return;
    }
    if (target->length == 0) {
        print_warning(run, "warning: %s, but are taken as counts of the units of %s", cause, time->name);
        return;
    }
    const zarr_region last = {.start = {target->length - 1}, .count = {1}};
    if (zarr_cf_read(time->cf, &last, ZARR_FLOAT64, &last_seconds, sizeof last_seconds, NULL, NULL) != ZARR_OK) return;
    if (seconds < last_seconds - YEAR_SECONDS || seconds > last_seconds + YEAR_SECONDS)
        fail(run, "line %zu: %s; save them as dates, or use --stored if they count the units of %s", rows->first_line,
             cause, time->name);
}
