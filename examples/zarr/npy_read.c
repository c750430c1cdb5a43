/* Reads a NumPy .npy file's header, which is a Python literal, and unpacks its values. */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32, MAX_VALUE_BYTES = 1 << 24 };

typedef struct parser {
    const invocation *run;
    const char *at;
    bool is_utf8; /* Otherwise Latin-1. */
    npy_header header;
    size_t size; /* Of the value in memory, so far. */
} parser;

__attribute__((noreturn)) static void refuse(const parser *in) {
    fail(in->run, "the .npy header is damaged at \"%.20s\"", in->at);
}

static bool take(parser *in, const char *token) {
    in->at += strspn(in->at, " \t\r\n");
    const bool found = strncmp(in->at, token, strlen(token)) == 0;
    in->at += found ? strlen(token) : 0;
    return found;
}

static void expect(parser *in, const char *token) {
    if (!take(in, token)) refuse(in);
}

/* Whether a tuple, list or dict has one more element. A comma may follow the last. */
static bool has_more(parser *in, const char *end, bool first) {
    if (first || take(in, ",")) return !take(in, end);
    expect(in, end);
    return false;
}

static uint32_t take_escape(parser *in) {
    if (*in->at == '\0') refuse(in);
    const char kind = *in->at++;
    const size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    char number[9] = "";
    if (strchr("\\'\"nrt", kind) != NULL)
        return kind == 'n' ? '\n' : kind == 'r' ? '\r' : kind == 't' ? '\t' : (uint8_t)kind;
    if (digits == 0 || strspn(in->at, "0123456789abcdefABCDEF") < digits) refuse(in);
    in->at += digits;
    return (uint32_t)strtoul(memcpy(number, in->at - digits, digits), NULL, 16);
}

static const char *take_string(parser *in) {
    text_builder builder;
    take(in, "u"); /* As Python 2 wrote it. */
    if (!take(in, "'")) expect(in, "\"");
    FILE *out = start_text(in->run, &builder);
    for (const char quote = in->at[-1]; *in->at != quote;) {
        if (*in->at == '\0') refuse(in);
        const uint8_t letter = (uint8_t)*in->at++;
        const uint32_t character = letter == '\\' ? take_escape(in) : letter;
        if (letter != '\\' && in->is_utf8) fputc(letter, out);
        else if (character == 0 || !print_character(out, character)) refuse(in);
    }
    in->at++;
    return finish_text(in->run, &builder);
}

/* Returns the rank. */
static uint32_t take_shape(parser *in, uint64_t *shape) {
    uint32_t rank = 0;
    for (expect(in, "("); has_more(in, ")", rank == 0); take(in, "L")) {
        char *end;
        if (rank == ZARR_MAX_RANK) fail(in->run, "the .npy file has more than %d axes", ZARR_MAX_RANK);
        if (*in->at < '0' || *in->at > '9' || (shape[rank++] = strtoull(in->at, &end, 10)) > INT64_MAX) refuse(in);
        in->at = end;
    }
    return rank;
}

/* Adds `stored` bytes to the file's value, and `size` to the one in memory. */
static void make_room(parser *in, uint64_t size, uint64_t stored) {
    if (stored > MAX_VALUE_BYTES - in->header.stored_size)
        fail(in->run, "a value in the .npy file exceeds %d bytes", MAX_VALUE_BYTES);
    in->header.stored_size += (size_t)stored;
    in->size += (size_t)size;
    in->header.sources = resize_or_fail(in->run, in->header.sources, in->size, sizeof *in->header.sources);
}

static void take_plain_type(parser *in, zarr_field *type, bool is_padding) {
    const char *text = take_string(in), *code = text + (*text != '\0' && strchr("<>|=", *text) != NULL);
    const bool is_generic = strcmp(code, "M8") == 0 || strcmp(code, "m8") == 0;
    if (*code == 'O') fail(in->run, "the .npy file holds pickled Python objects; save it with a type such as U or S");
    if (!parse_plain_type(in->run, is_generic ? format_text(in->run, "%s[generic]", code) : code, type) ||
        size_of_type(type) == 0)
        fail(in->run, "Zarr has no data type for NumPy's \"%s\"", text);
    const size_t size = size_of_type(type), first = in->size, stored = in->header.stored_size;
    const size_t width = *text == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<') ? swap_width(type) : 1;
    make_room(in, is_padding ? 0 : size, size);
    for (size_t i = 0; !is_padding && i < size; i++)
        in->header.sources[first + i] = (uint32_t)(stored + i / width * width + width - 1 - i % width);
}

static void take_type(parser *in, zarr_field *type, unsigned depth);

/* Takes (name, type) or (name, type, shape). A name may be (title, name), and padding has none. */
static void take_field(parser *in, zarr_field *field, unsigned depth) {
    const size_t first = in->size, first_stored = in->header.stored_size;
    uint64_t shape[ZARR_MAX_RANK] = {0};
    expect(in, "(");
    const bool has_title = take(in, "(");
    field->name = take_string(in);
    if (has_title) {
        expect(in, ",");
        field->name = take_string(in);
        expect(in, ")");
    }
    expect(in, ",");
    if (*field->name == '\0') take_plain_type(in, field, true);
    else take_type(in, field, depth + 1);
    if (!has_more(in, ")", false)) return;
    field->rank = take_shape(in, shape);
    field->shape = keep_copy(in->run, shape, field->rank * sizeof *shape);
    const uint64_t count = product_of(shape, field->rank);
    const size_t size = in->size - first, stored = in->header.stored_size - first_stored;
    if (has_more(in, ")", false)) refuse(in);
    if (count == 0 || count > MAX_VALUE_BYTES) fail(in->run, "the field \"%s\" is empty or too large", field->name);
    make_room(in, size * (count - 1), stored * (count - 1));
    for (size_t i = first + size; i < in->size; i++)
        in->header.sources[i] = in->header.sources[i - size] + (uint32_t)stored;
    field->count = field->rank > 0 ? (size_t)count : 0;
}

static void take_type(parser *in, zarr_field *type, unsigned depth) {
    zarr_field *fields = NULL;
    if (depth == MAX_DEPTH) fail(in->run, "the .npy file's records nest deeper than %d levels", MAX_DEPTH);
    if (!take(in, "[")) {
        take_plain_type(in, type, false);
        return;
    }
    for (bool first = true; has_more(in, "]", first); first = false) {
        zarr_field field = {0};
        take_field(in, &field, depth);
        if (*field.name == '\0') continue;
        fields = grow_list(in->run, fields, type->field_count, sizeof field);
        fields[type->field_count++] = field;
    }
    if (fields == NULL) fail(in->run, "the .npy file has a record with no fields");
    type->dtype = ZARR_RECORD;
    type->fields = keep_copy(in->run, fields, type->field_count * sizeof *fields);
    free(fields);
}

static void take_header(parser *in) {
    unsigned seen = 0;
    for (expect(in, "{"); has_more(in, "}", seen == 0);) {
        const char *key = take_string(in);
        const unsigned which = strcmp(key, "descr") == 0           ? 1
                               : strcmp(key, "shape") == 0         ? 2
                               : strcmp(key, "fortran_order") == 0 ? 4
                                                                   : 0;
        expect(in, ":");
        if (which == 0 || (seen & which) != 0) refuse(in);
        seen |= which;
        if (which == 1) take_type(in, &in->header.type, 0);
        else if (which == 2) in->header.rank = take_shape(in, in->header.shape);
        else if (!(in->header.order_f = take(in, "True"))) expect(in, "False");
    }
    if (seen != 7) refuse(in);
}

npy_header parse_npy(const invocation *run, const uint8_t *bytes, size_t size, uint64_t file_size) {
    parser in = {.run = run};
    uint64_t length = 0, data_size;
    if (size < 12 || memcmp(bytes, "\x93NUMPY", 6) != 0) fail(run, "the input is not a .npy file");
    if (bytes[6] < 1 || bytes[6] > 3) fail(run, "the .npy file has the unknown version %d", bytes[6]);
    const size_t start = bytes[6] == 1 ? 10 : 12;
    for (size_t at = start; at-- > 8;) length = length << 8 | bytes[at];
    if (length > MAX_NPY_HEADER - start) fail(run, "the .npy header exceeds %d bytes", MAX_NPY_HEADER);
    if (length > size - start) fail(run, "the .npy file ends within its header");
    in.is_utf8 = bytes[6] == 3;
    in.at = format_text(run, "%.*s", (int)length, (const char *)bytes + start);
    in.header.data_offset = start + length;
    take_header(&in);
    uint32_t *sources = in.header.sources;
    bool moves = in.size != in.header.stored_size;
    for (size_t i = 0; i < in.size; i++) moves = moves || sources[i] != i;
    in.header.sources = moves ? keep_copy(run, sources, in.size * sizeof *sources) : NULL;
    free(sources);
    if (__builtin_mul_overflow(product_of(in.header.shape, in.header.rank), in.header.stored_size, &data_size))
        data_size = UINT64_MAX;
    if (data_size != file_size - in.header.data_offset)
        fail(run, "the .npy file has %" PRIu64 " bytes of values; its header declares %" PRIu64,
             file_size - in.header.data_offset, data_size);
    return in.header;
}

void unpack_npy(const invocation *run, const npy_header *header, uint8_t *values, size_t count) {
    const size_t size = size_of_type(&header->type);
    if (header->sources == NULL) return;
    uint8_t *stored = resize_or_fail(run, NULL, header->stored_size, 1);
    for (size_t i = 0; i < count; i++) {
        memcpy(stored, values + i * header->stored_size, header->stored_size);
        for (size_t b = 0; b < size; b++) values[i * size + b] = stored[header->sources[b]];
    }
    free(stored);
}

void npy_strides(const npy_header *header, const uint64_t *lengths, uint64_t *strides) {
    uint64_t stride = size_of_type(&header->type);
    for (uint32_t i = 0; i < header->rank; i++) {
        const uint32_t axis = header->order_f ? i : header->rank - 1 - i;
        strides[axis] = stride;
        stride *= lengths[axis];
    }
}
