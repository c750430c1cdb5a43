/* Finds a file's delimiter and its header, and matches the header's names with the table's columns. */
#include "csv_input.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_TITLE_LINES = 100, MAX_NAMES_SHOWN = 20 };

typedef struct matcher {
    const invocation *run;
    const table *target;
    const variable **sorted; /* By name, in any letter case. */
    size_t found;            /* In the row that was last tried: the names that match, or an array's cells. */
    size_t cell_count;
    bool is_data; /* Whether that row is mostly numbers, and as long as the table's. */
    csv_layout layout;
} matcher;

static int compare_names(const void *one, const void *other) {
    return strcasecmp((*(const variable *const *)one)->name, (*(const variable *const *)other)->name);
}

/* In another letter case too, unless two names differ only in that. */
static const variable *find_variable(const matcher *all, const char *name, size_t size) {
    size_t low = 0, high = all->target->count, similar = 0;
    const variable *found = NULL;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strncasecmp(all->sorted[middle]->name, name, size) < 0) low = middle + 1;
        else high = middle;
    }
    for (; low < all->target->count; low++, similar++) {
        const variable *one = all->sorted[low];
        if (strlen(one->name) != size || strncasecmp(one->name, name, size) != 0) break;
        if (memcmp(one->name, name, size) == 0) return one;
        found = one;
    }
    return similar == 1 ? found : NULL;
}

/* Reads "[1][2]", which must give a position on each of the variable's other axes. */
static bool parse_position(const variable *one, const char *at, const char *end, size_t *column) {
    *column = 0;
    for (uint32_t axis = 0; axis < one->info.rank; axis++) {
        char *after;
        if (axis == one->axis) continue;
        if (at == end || *at != '[' || !isdigit((uint8_t)at[1])) return false;
        const unsigned long long index = strtoull(at + 1, &after, 10);
        if (*after != ']' || index >= one->info.shape[axis]) return false;
        *column = *column * (size_t)one->info.shape[axis] + (size_t)index;
        at = after + 1;
    }
    return at == end;
}

static csv_slot find_slot(const matcher *all, cell given) {
    const cell name = trimmed(unguarded(given));
    csv_slot slot = {NULL, 0};
    size_t size = name.size;
    for (uint32_t axes = 0; size > 0 && axes < ZARR_MAX_RANK; axes++) {
        slot.target = find_variable(all, name.text, size);
        if (slot.target != NULL && parse_position(slot.target, name.text + size, name.text + name.size, &slot.column))
            return slot;
        while (size > 0 && name.text[--size] != '[') continue;
    }
    return (csv_slot){NULL, 0};
}

static size_t count_filled(const record *row) {
    size_t count = row->count;
    while (count > 0 && row->cells[count - 1].size == 0) count--;
    return count;
}

static void try_as_header(void *context, const record *row) {
    matcher *all = context;
    size_t numbers = 0;
    for (size_t i = 0; i < row->count; i++) {
        all->found += find_slot(all, row->cells[i]).target != NULL;
        numbers += strchr("0123456789+-", row->cells[i].text[0]) != NULL && row->cells[i].size > 0;
    }
    all->cell_count = count_filled(row);
    all->is_data = all->cell_count == all->target->column_count && 2 * numbers > all->cell_count;
}

static void try_line(matcher *all, csv_text line, char delimiter, record_visitor visit) {
    all->found = all->cell_count = 0;
    all->is_data = false;
    each_record(all->run, line, delimiter, true, visit, all);
}

static const char *list_names(const matcher *all) {
    const char *text = "";
    for (size_t i = 0; i < all->target->count && i <= MAX_NAMES_SHOWN; i++) {
        const variable *one = &all->target->variables[i];
        char *first = name_column(all->run, one, 0);
        text = format_text(all->run, "%s%s%s%s", text, i > 0 ? ", " : "", i < MAX_NAMES_SHOWN ? first : "...",
                           one->width > 1 ? " and so on" : "");
        free(first);
    }
    return text;
}

static void refuse_missing(const matcher *all, const bool *is_named, size_t line) {
    for (const variable *one = all->target->variables; one < all->target->variables + all->target->count; one++)
        for (size_t column = 0; column < one->width; column++)
            if (!is_named[one->first_column + column])
                fail(all->run, "line %zu: the column \"%s\" is missing", line, name_column(all->run, one, column));
}

static void take_header(void *context, const record *row) {
    matcher *all = context;
    csv_layout *layout = &all->layout;
    bool *is_named = allocate_zeroed(all->run, all->target->column_count, sizeof *is_named);
    layout->slots = allocate_zeroed(all->run, row->count, sizeof *layout->slots);
    layout->header = allocate_zeroed(all->run, row->count, sizeof *layout->header);
    for (size_t i = 0; i < row->count; i++) {
        const cell name = row->cells[i];
        const csv_slot slot = layout->slots[i] = find_slot(all, name);
        layout->header[i] = (cell){keep_copy(all->run, name.text, name.size + 1), name.size, false};
        if (trimmed(name).size == 0) continue;
        if (slot.target == NULL)
            fail(all->run, "line %zu: the column \"%.200s\" is unknown%s; the dataset has %s", row->line, name.text,
                 is_utf8(name.text, name.size) ? "" : ", and not UTF-8", list_names(all));
        if (is_named[slot.target->first_column + slot.column])
            fail(all->run, "line %zu: the column \"%s\" is there twice", row->line, name.text);
        is_named[slot.target->first_column + slot.column] = true;
        layout->slot_count = i + 1;
    }
    refuse_missing(all, is_named, row->line);
}

/* What stands above the header is a title, unless it looks like a row of values. */
static void refuse_rows_above(matcher *all, csv_text text, size_t header_line) {
    while (text.line < header_line) {
        const csv_text line = take_line(&text);
        try_line(all, line, all->layout.delimiter, try_as_header);
        if (all->is_data)
            fail(all->run, "line %zu: there are values above the header, which is on line %zu", line.line, header_line);
    }
}

/* The header is the first line that names the most columns, with the delimiter that makes it do so. */
static void find_header(matcher *all, const csv_text text) {
    csv_text rest = text, header = {0};
    size_t most = 0, first_filled = 0;
    while (rest.size > 0 && rest.line <= MAX_TITLE_LINES + 1 && most < all->target->column_count) {
        const csv_text line = take_line(&rest);
        for (const char *delimiter = ",;\t|"; *delimiter != '\0'; delimiter++) {
            try_line(all, line, *delimiter, try_as_header);
            if (first_filled == 0 && all->cell_count > 0) first_filled = line.line;
            if (all->found <= most) continue;
            most = all->found;
            header = line;
            all->layout.delimiter = *delimiter;
            all->layout.body = rest;
        }
    }
    if (first_filled == 0 && rest.size == 0)
        fail(all->run, "the input is empty; expected a header with %s", list_names(all));
    if (most == 0) fail(all->run, "line %zu: expected a header with %s", first_filled + !first_filled, list_names(all));
    each_record(all->run, header, all->layout.delimiter, false, take_header, all);
    refuse_rows_above(all, text, header.line);
}

static void count_cells(void *context, const record *row) {
    matcher *all = context;
    all->found = row->count;
    all->cell_count = count_filled(row);
}

/* Excel's way to name the delimiter. Above a header, it is skipped as a title. */
static bool take_sep_line(csv_layout *layout) {
    static const char start[] = "sep=";
    if (layout->body.size <= strlen(start) || strncasecmp(layout->body.data, start, strlen(start)) != 0) return false;
    layout->delimiter = layout->body.data[strlen(start)];
    if (strchr(",;\t|", layout->delimiter) == NULL || layout->delimiter == '\0') return false;
    take_line(&layout->body);
    return true;
}

/* Plain rows have no names to go by. Their delimiter is the one that gives the first row enough cells, and no more. */
static char find_plain_delimiter(matcher *all, csv_text text) {
    const size_t width = all->target->column_count;
    const char *decimal = all->run->options[OPTION_DECIMAL];
    if (width == 1) return decimal != NULL && strcmp(decimal, "comma") == 0 ? ';' : ',';
    for (bool is_blank = true; is_blank && text.size > 0;) {
        const csv_text line = take_line(&text);
        is_blank = false;
        for (const char *delimiter = "\t;,|"; *delimiter != '\0'; delimiter++) {
            try_line(all, line, *delimiter, count_cells);
            if (all->found >= width && all->cell_count <= width) return *delimiter;
            is_blank |= all->found == 0;
        }
    }
    return ',';
}

csv_layout find_layout(const invocation *run, const table *target, csv_text text) {
    matcher all = {.run = run, .target = target, .layout = {.body = text}};
    if (target->column_count == 0) fail(run, "a row holds no values");
    if (target->dataset == NULL) {
        if (!take_sep_line(&all.layout)) all.layout.delimiter = find_plain_delimiter(&all, text);
        all.layout.slot_count = target->column_count;
        all.layout.slots = allocate_zeroed(run, target->column_count, sizeof *all.layout.slots);
        for (size_t i = 0; i < target->column_count; i++) all.layout.slots[i] = (csv_slot){target->variables, i};
        return all.layout;
    }
    all.sorted = allocate_zeroed(run, target->count, sizeof(const variable *));
    for (size_t i = 0; i < target->count; i++) all.sorted[i] = &target->variables[i];
    qsort(all.sorted, target->count, sizeof(const variable *), compare_names);
    find_header(&all, text);
    return all.layout;
}
