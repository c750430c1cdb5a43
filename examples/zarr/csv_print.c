/* Prints a table's rows as CSV. */
#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_BYTES = 1 << 25 };

/* A variable's values in some rows. */
typedef struct batch {
    uint8_t *values;
    zarr_items items;
} batch;

typedef struct printer {
    invocation *run;
    bool decodes, to_terminal;
} printer;

static bool needs_quotes(const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)text[i] < ' ' || strchr(",;|\"", text[i]) != NULL) return true;
    return size > 0 && (*text == ' ' || text[size - 1] == ' ');
}

/* Controls are escaped only for a terminal, since a file must read back as the same text. */
static void print_text(const printer *out, const char *text, size_t size) {
    const bool is_quoted = needs_quotes(text, size);
    if (is_quoted) putchar('"');
    if (needs_apostrophe(text, size)) putchar('\'');
    for (size_t at = 0, length; at < size; at += length) {
        const char *quote = memchr(text + at, '"', size - at);
        length = quote != NULL ? (size_t)(quote - text) + 1 - at : size - at;
        if (out->to_terminal) print_escaped(stdout, text + at, length, "\n\t", "");
        else fwrite(text + at, 1, length, stdout);
        if (quote != NULL) putchar('"');
    }
    if (is_quoted) putchar('"');
}

/* These return whether they printed anything. */

static bool print_fixed_text(const printer *out, const variable *one, const uint8_t *value) {
    size_t size = one->info.value_size, text_size = 0;
    char *text = NULL;
    while (size > 0 && value[size - 1] == 0) size--;
    if (one->info.dtype == ZARR_FIXED_BYTES) {
        print_text(out, (const char *)value, size);
        return size > 0;
    }
    FILE *utf8 = open_memstream(&text, &text_size);
    for (size_t at = 0; utf8 != NULL && at < size; at += sizeof(uint32_t)) {
        uint32_t character;
        memcpy(&character, value + at, sizeof character);
        if (!print_character(utf8, character)) fail(out->run, "%s holds a number that is no character", one->name);
    }
    if (utf8 == NULL || fclose(utf8) != 0) fail(out->run, "out of memory");
    print_text(out, text, text_size);
    free(text);
    return size > 0;
}

static bool print_decoded(const printer *out, const variable *one, const uint8_t *value) {
    const size_t size = one->info.value_size;
    invocation *run = out->run;
    if (zarr_cf_is_missing(one->cf, value)) return false;
    if (one->meaning.kind == ZARR_CF_TIMES) {
        char text[ZARR_CF_TIME_TEXT_SIZE];
        zarr_cf_time time;
        check(run, zarr_cf_decode(one->cf, ZARR_CF_TIME, &time, sizeof time, value, size, &run->error));
        zarr_cf_format_time(text, sizeof text, time, one->meaning.calendar);
        fputs(text, stdout);
    } else if (one->meaning.packed || one->meaning.kind == ZARR_CF_BOOLS) {
        double number;
        check(run, zarr_cf_decode(one->counts, ZARR_FLOAT64, &number, sizeof number, value, size, &run->error));
        if (one->meaning.packed) print_value(stdout, &(zarr_field){.dtype = ZARR_FLOAT64}, &number, sizeof number);
        else fputs(number != 0 ? "true" : "false", stdout);
    } else {
        const uint32_t dtype = one->meaning.dtype == ZARR_TIMEDELTA64 ? ZARR_INT64 : one->meaning.dtype;
        print_value(stdout, &(zarr_field){.dtype = dtype}, value, size);
    }
    return true;
}

static bool print_cell(const printer *out, const variable *one, const batch *got, size_t place) {
    const size_t size = one->info.value_size;
    const uint32_t dtype = one->info.dtype;
    if (size == 0) {
        const uint64_t *ends = got->items.offsets + place;
        if (ends[1] > ends[0]) print_text(out, (const char *)got->items.data + ends[0], (size_t)(ends[1] - ends[0]));
        return ends[1] > ends[0];
    }
    const uint8_t *value = got->values + place * size;
    if (dtype == ZARR_FIXED_BYTES || dtype == ZARR_FIXED_UTF32) return print_fixed_text(out, one, value);
    const bool is_numpy_time = one->info.time_unit != NULL && one->cf != NULL; /* Its count would tell nobody much. */
    if ((out->decodes || is_numpy_time) && one->meaning.kind != ZARR_CF_OTHER) return print_decoded(out, one, value);
    const zarr_field type = type_of(&one->info);
    print_value(stdout, &type, value, size);
    return true;
}

/* A row without a value ends with "", or it would pass for an empty line. */
static void print_row(const printer *out, const table *source, const batch *got, size_t row_count, size_t row) {
    bool is_empty = true;
    for (size_t i = 0, printed = 0; i < source->count; i++) {
        const variable *one = &source->variables[i];
        for (size_t column = 0; column < one->width; column++) {
            if (printed++ > 0) putchar(',');
            is_empty &= !print_cell(out, one, &got[i], place_of_value(one, row_count, row, column));
        }
    }
    puts(is_empty ? "\"\"" : "");
}

static zarr_status read_batch(invocation *run, const variable *one, uint64_t first, size_t count, batch *got) {
    zarr_region region = {0};
    memcpy(region.count, one->info.shape, sizeof region.count);
    region.start[one->axis] = first;
    region.count[one->axis] = count;
    if (one->info.value_size == 0) return zarr_read_items(one->array, &region, &got->items, NULL, &run->error);
    got->values = resize_or_fail(run, NULL, count * one->width, one->info.value_size);
    return zarr_read(one->array, &region, got->values, count * one->width * one->info.value_size, NULL, &run->error);
}

static zarr_status print_batch(const printer *out, const table *source, uint64_t first, size_t count) {
    batch *got = memset(resize_or_fail(out->run, NULL, source->count, sizeof *got), 0, source->count * sizeof *got);
    zarr_status status = ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && i < source->count; i++)
        status = read_batch(out->run, &source->variables[i], first, count, &got[i]);
    for (size_t row = 0; status == ZARR_OK && row < count; row++) print_row(out, source, got, count, row);
    for (size_t i = 0; i < source->count; i++) {
        free(got[i].values);
        if (source->variables[i].info.value_size == 0) zarr_items_free(source->variables[i].array, &got[i].items);
    }
    free(got);
    return status;
}

/* Whole chunks where they fit, so that each is decoded once. */
static uint64_t rows_in_batch(const table *source) {
    uint64_t row_size = 1, chunk = 1;
    for (const variable *one = source->variables; one < source->variables + source->count; one++) {
        row_size += (uint64_t)one->width * planned_size(one->info.value_size);
        if (one->info.chunks[one->axis] > chunk) chunk = one->info.chunks[one->axis];
    }
    const uint64_t most = row_size < BATCH_BYTES ? BATCH_BYTES / row_size : 1;
    return chunk > 1 && chunk < most ? most - most % chunk : most;
}

static printer start_printer(invocation *run) {
    return (printer){run, run->options[OPTION_DECODE] != NULL, isatty(STDOUT_FILENO)};
}

zarr_status print_csv_rows(invocation *run, const table *source, uint64_t first, uint64_t count) {
    const printer out = start_printer(run);
    const uint64_t most = rows_in_batch(source), end = first + count;
    zarr_status status = ZARR_OK;
    for (uint64_t rows; status == ZARR_OK && first < end; first += rows) {
        rows = most - first % most < end - first ? most - first % most : end - first;
        status = print_batch(&out, source, first, (size_t)rows);
        finish_output(run);
    }
    return status;
}

/* Nothing in the CSV tells a packed number from a whole physical value, so only its printer can warn. With --stored, no
 * variable counts as packed. */
static void warn_of_packing(const invocation *run, const table *source) {
    const char *first = NULL;
    size_t count = 0;
    for (const variable *one = source->variables; one < source->variables + source->count; one++)
        if (one->meaning.packed && count++ == 0) first = one->name;
    if (count == 0) return;
    print_warning(run,
                  "warning: the numbers of %s%s are printed packed, and append would pack them again; give --decode, "
                  "or --stored to both commands",
                  first, count > 1 ? format_text(run, " and %zu more", count - 1) : "");
}

void print_csv_header(invocation *run, const table *source) {
    const printer out = start_printer(run);
    for (const variable *one = source->variables; one < source->variables + source->count; one++)
        if (out.decodes && one->cf == NULL) fail(run, "%s", one->fault.message);
    if (!out.decodes) warn_of_packing(run, source);
    if (source->dataset == NULL) return;
    for (const variable *one = source->variables; one < source->variables + source->count; one++) {
        for (size_t column = 0; column < one->width; column++) {
            char *name = name_column(run, one, column);
            if (one->first_column + column > 0) putchar(',');
            print_text(&out, name, strlen(name));
            free(name);
        }
    }
    putchar('\n');
    finish_output(run);
}
