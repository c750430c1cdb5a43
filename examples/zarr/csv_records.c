/* Splits text into rows and cells. */
#include "csv_input.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(csv_text text, const char *start) {
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* Spreadsheets save "Unicode text" as UTF-16, with a byte-order mark. */
static csv_text from_utf16(const invocation *run, input in) {
    const size_t capacity = in.size / 2 * 3;
    char *text = allocate_zeroed(run, capacity, 1), *from = (char *)in.data, *to = text;
    size_t room = capacity;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1 || iconv(converter, &from, &in.size, &to, &room) == (size_t)-1)
        fail(run, "the input is UTF-16, and cannot be decoded (%s); save it as UTF-8", strerror(errno));
    iconv_close(converter);
    return (csv_text){text, capacity - room, 1};
}

csv_text read_text(const invocation *run) {
    static input in;
    static const char mark[] = "\xef\xbb\xbf";
    in = read_input(run, UINT64_MAX);
    csv_text text = {(const char *)in.data, in.size, 1};
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff")) text = from_utf16(run, in);
    if (starts_with(text, "PK\3\4") || starts_with(text, "\xd0\xcf\x11\xe0"))
        fail(run, "the input is a workbook or an archive; save it as CSV");
    if (text.size >= 2 && (text.data[0] == '\0' || text.data[1] == '\0'))
        fail(run, "line 1: the input is not UTF-8 text; save it as that");
    while (starts_with(text, mark)) text.data += strlen(mark), text.size -= strlen(mark);
    while (text.size > 0 && text.data[text.size - 1] == '\x1a') text.size--; /* DOS marks a file's end so. */
    return text;
}

csv_text take_line(csv_text *text) {
    csv_text line = {text->data, 0, text->line++};
    while (line.size < text->size && line.data[line.size] != '\n' && line.data[line.size] != '\r') line.size++;
    if (line.size < text->size && line.data[line.size] == '\r') line.size++;
    if (line.size < text->size && line.data[line.size] == '\n') line.size++;
    text->data += line.size;
    text->size -= line.size;
    return line;
}

cell trimmed(cell given) {
    static const char *const spaces[] = {" ", "\t", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b", "\xef\xbb\xbf"};
    if (given.size > 0 && isgraph((uint8_t)given.text[0]) && isgraph((uint8_t)given.text[given.size - 1])) return given;
    for (size_t i = 0; given.size > 0 && i < sizeof spaces / sizeof spaces[0];) {
        const size_t size = strlen(spaces[i]);
        const bool leads = given.size >= size && memcmp(given.text, spaces[i], size) == 0;
        const bool trails = given.size >= size && memcmp(given.text + given.size - size, spaces[i], size) == 0;
        given.text += leads ? size : 0;
        given.size -= leads || trails ? size : 0;
        i = leads || trails ? 0 : i + 1;
    }
    return given;
}

#ifdef WITH_CSV
#include <csv.h>

typedef struct splitter {
    const invocation *run;
    record_visitor visit;
    void *context;
    cell *cells;
    size_t count, most_cells;
    char *bytes; /* The cells' texts, one after the other. */
    size_t size, capacity;
    size_t line; /* Where the row began; 0 between rows. */
} splitter;

static void add_cell(void *text, size_t size, void *context) {
    splitter *row = context;
    if (row->count == row->most_cells)
        row->cells = resize_or_fail(row->run, row->cells, row->most_cells = 2 * row->count + 16, sizeof *row->cells);
    if (row->capacity - row->size <= size)
        row->bytes = resize_or_fail(row->run, row->bytes, row->capacity = 2 * (row->size + size + 1), 1);
    if (size > 0) memcpy(row->bytes + row->size, text, size);
    row->size += size;
    row->bytes[row->size++] = '\0';
    row->cells[row->count++] = (cell){NULL, size, text != NULL && size == 0};
}

/* One "" among empty cells is how a row of missing values is printed. Writers that quote everything have more. */
static void end_row(int terminator, void *context) {
    splitter *row = context;
    size_t filled = 0, quoted = 0;
    (void)terminator;
    for (size_t i = 0, at = 0; i < row->count; at += row->cells[i++].size + 1) {
        row->cells[i].text = row->bytes + at;
        filled += row->cells[i].size > 0;
        quoted += row->cells[i].is_quoted_empty;
    }
    if (filled > 0 || quoted == 1) row->visit(row->context, &(record){row->cells, row->count, row->line});
    row->count = row->size = row->line = 0;
}

/* The parser is fed a line at a time, to know where each row starts. */
void each_record(const invocation *run, csv_text text, char delimiter, bool is_trial, record_visitor visit,
                 void *context) {
    splitter row = {.run = run, .visit = visit, .context = context};
    struct csv_parser parser;
    bool failed = false;
    csv_init(&parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL | (is_trial ? 0 : CSV_STRICT | CSV_STRICT_FINI));
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    while (!failed && text.size > 0) {
        const csv_text line = take_line(&text);
        if (row.line == 0) row.line = line.line;
        failed = csv_parse(&parser, line.data, line.size, add_cell, end_row, &row) != line.size;
    }
    if (failed && csv_error(&parser) != CSV_EPARSE) fail(run, "out of memory");
    if (failed)
        fail(run, "line %zu: a quote is out of place; quote the whole cell, and double the quotes in it", row.line);
    if (csv_fini(&parser, add_cell, end_row, &row) != 0) fail(run, "line %zu: a quote is never closed", row.line);
    csv_free(&parser);
    free(row.cells);
    free(row.bytes);
}
#else
void each_record(const invocation *run, csv_text text, char delimiter, bool is_trial, record_visitor visit,
                 void *context) {
    (void)text, (void)delimiter, (void)is_trial, (void)visit, (void)context;
    fail(run, "this build cannot read CSV; install libcsv and build it again");
}
#endif
