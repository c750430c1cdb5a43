/* Reads CSV into a column for each variable. The first pass counts the rows and surveys their spelling; the second
 * encodes them. */
#include "csv_input.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A variable's values. Strings are collected in the order in which they come, and put in their places at the end. */
typedef struct collected {
    uint8_t *values;
    text_builder texts;
    uint64_t *spans; /* Where each string starts and ends in `texts`. */
} collected;

typedef struct reader {
    const invocation *run;
    const table *target;
    csv_layout layout;
    spelling style;
    collected *columns;
    size_t row_count, row, first_line, last_line;
    bool has_numbers, has_dates;
} reader;

__attribute__((noreturn)) static void refuse_cell(const reader *in, const record *row, size_t index,
                                                  const char *cause) {
    const csv_slot slot = in->layout.slots[index];
    const char *column = in->layout.header != NULL ? name_column(in->run, slot.target, slot.column)
                                                   : format_text(in->run, "column %zu", index + 1);
    const cell given = row->cells[index];
    const bool may_be_header =
        in->layout.header == NULL && in->row == 0 && cause == not_a_number && isalpha((uint8_t)*given.text);
    fail(in->run, "line %zu: %s: \"%.80s%s\" %s%s", row->line, column, given.text, given.size > 80 ? "..." : "", cause,
         may_be_header ? "; an array's rows have no header" : "");
}

/* Files that were joined have their header again. Among strings alone, that could be a row. */
static bool repeats_header(const reader *in, const record *row) {
    if (in->layout.header == NULL || !in->has_numbers || row->count < in->layout.slot_count) return false;
    for (size_t i = 0; i < in->layout.slot_count; i++) {
        const cell given = trimmed(row->cells[i]), name = trimmed(in->layout.header[i]);
        if (given.size != name.size || memcmp(given.text, name.text, name.size) != 0) return false;
    }
    return true;
}

static void survey_row(void *context, const record *row) {
    reader *in = context;
    const size_t needed = in->layout.slot_count;
    if (repeats_header(in, row)) return;
    if (row->count < needed)
        fail(in->run, "line %zu: the row has %zu %s, where %zu are needed", row->line, row->count,
             row->count == 1 ? "cell" : "cells", needed);
    for (size_t i = 0; i < row->count; i++) {
        const variable *one = i < needed ? in->layout.slots[i].target : NULL;
        if (one != NULL && holds_text(one)) continue;
        const cell given = trimmed(unguarded(row->cells[i]));
        if (one == NULL && given.size > 0)
            fail(in->run, "line %zu: cell %zu, \"%.80s\", is in no column%s", row->line, i + 1, row->cells[i].text,
                 i >= needed && in->layout.delimiter == ',' ? "; a comma within a cell needs quotes" : "");
        if (one == NULL) continue;
        const bool is_numeral = survey_number(&in->style, given);
        if (one->meaning.kind != ZARR_CF_TIMES) continue;
        survey_date(&in->style, given);
        in->has_dates |= !is_numeral && one == in->target->variables;
    }
    if (in->row_count++ == 0) in->first_line = row->line;
}

static bool is_greater(uint32_t dtype, const uint8_t *value, const uint8_t *before) {
    const size_t size = zarr_dtype_size(dtype);
    const bool is_real = is_float(dtype);
    const uint32_t wide = is_real ? ZARR_FLOAT64 : dtype == ZARR_UINT64 ? ZARR_UINT64 : ZARR_INT64;
    union {
        double real;
        int64_t whole;
        uint64_t bits;
    } one = {0}, other = {0};
    zarr_convert(wide, &one, sizeof one, dtype, value, size, ZARR_OVERFLOW_CLAMP, NULL);
    zarr_convert(wide, &other, sizeof other, dtype, before, size, ZARR_OVERFLOW_CLAMP, NULL);
    return is_real ? one.real > other.real : wide == ZARR_UINT64 ? one.bits > other.bits : one.whole > other.whole;
}

/* The commit would refuse a coordinate that does not increase too, but could not name the line. */
static const char *check_coordinate(const reader *in, const variable *one, const uint8_t *value) {
    if (one->meaning.kind == ZARR_CF_OTHER) return NULL;
    if (zarr_cf_is_missing(one->cf != NULL ? one->cf : one->counts, value))
        return "is missing, which a coordinate cannot be";
    if (!one->meaning.increasing || in->row == 0 || is_greater(one->info.dtype, value, value - one->info.value_size))
        return NULL;
    return format_text(in->run, "is not after that of line %zu, and the coordinate must increase", in->last_line);
}

static const char *store_cell(reader *in, csv_slot slot, cell given) {
    const variable *one = slot.target;
    collected *column = &in->columns[one - in->target->variables];
    if (one->info.value_size == 0) {
        const cell text = unguarded(given);
        uint64_t *span = column->spans + 2 * place_of_value(one, in->row_count, in->row, slot.column);
        if (one->info.dtype == ZARR_STRING && !is_utf8(text.text, text.size))
            return "is not UTF-8; save the file as that";
        span[0] = (uint64_t)ftello(column->texts.out);
        span[1] = span[0] + fwrite(text.text, 1, text.size, column->texts.out);
        return NULL;
    }
    uint8_t *value = column->values + place_of_value(one, in->row_count, in->row, slot.column) * one->info.value_size;
    const bool is_coordinate = in->target->has_coordinate && one == in->target->variables;
    if (is_coordinate && !holds_text(one) && given.size == 0) return "is missing, which a coordinate cannot be";
    const char *fault = encode_cell(in->run, &in->style, one, given, value);
    return fault == NULL && is_coordinate ? check_coordinate(in, one, value) : fault;
}

static void encode_row(void *context, const record *row) {
    reader *in = context;
    if (repeats_header(in, row)) return;
    if (in->row == in->row_count) fail(in->run, "the input changed while it was read");
    for (size_t i = 0; i < in->layout.slot_count; i++) {
        if (in->layout.slots[i].target == NULL) continue;
        if (i == row->count) fail(in->run, "the input changed while it was read");
        const char *fault = store_cell(in, in->layout.slots[i], row->cells[i]);
        if (fault != NULL) refuse_cell(in, row, i, fault);
    }
    in->last_line = row->line;
    in->row++;
}

static void start_column(const reader *in, const variable *one, collected *column) {
    const size_t count = in->row_count * one->width;
    if (one->info.value_size > 0) {
        column->values = allocate_zeroed(in->run, count, one->info.value_size);
        return;
    }
    column->spans = allocate_zeroed(in->run, count, 2 * sizeof *column->spans);
    start_text(in->run, &column->texts);
}

static zarr_column finish_column(const reader *in, const variable *one, collected *column) {
    const size_t count = in->row_count * one->width;
    if (one->info.value_size > 0)
        return (zarr_column){.name = one->name, .data = column->values, .size = count * one->info.value_size};
    const char *texts = finish_text(in->run, &column->texts);
    char *data = allocate_zeroed(in->run, column->texts.size, 1);
    uint64_t *offsets = allocate_zeroed(in->run, count + 1, sizeof *offsets);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *span = column->spans + 2 * i;
        memcpy(data + offsets[i], texts + span[0], (size_t)(span[1] - span[0]));
        offsets[i + 1] = offsets[i] + span[1] - span[0];
    }
    const zarr_items items = {data, column->texts.size, offsets, count};
    return (zarr_column){.name = one->name, .items = keep_copy(in->run, &items, sizeof items)};
}

csv_rows read_csv(invocation *run, const table *target) {
    static const char *const decimals[] = {"point", "comma", NULL}, *const orders[] = {"dmy", "mdy", NULL};
    reader in = {.run = run, .target = target, .columns = allocate_zeroed(run, target->count, sizeof *in.columns)};
    if (run->options[OPTION_DECIMAL] != NULL)
        in.style.decimal_given = DECIMAL_POINT + parse_word(run, OPTION_DECIMAL, decimals, 0);
    if (run->options[OPTION_DATES] != NULL) in.style.order_given = DAY_FIRST + parse_word(run, OPTION_DATES, orders, 0);
    for (size_t i = 0; i < target->count; i++) in.has_numbers |= !holds_text(&target->variables[i]);
    in.layout = find_layout(run, target, read_text(run));
    in.style.point_is_usual = in.layout.delimiter != ';';
    each_record(run, in.layout.body, in.layout.delimiter, false, survey_row, &in);
    for (size_t i = 0; i < target->count; i++) start_column(&in, &target->variables[i], &in.columns[i]);
    each_record(run, in.layout.body, in.layout.delimiter, false, encode_row, &in);
    if (in.row != in.row_count) fail(run, "the input changed while it was read");
    zarr_column *columns = allocate_zeroed(run, target->count, sizeof *columns);
    for (size_t i = 0; i < target->count; i++) columns[i] = finish_column(&in, &target->variables[i], &in.columns[i]);
    const csv_rows rows = {columns, target->count, in.row_count, in.first_line};
    if (rows.count > 0 && !in.has_dates) check_for_serials(run, target, &rows);
    return rows;
}
