/* The names, sizes and byte order of data types. */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RECORD_DEPTH = 32 };

/* NumPy's letters. A type that needs more than its name takes that after the letter, or in brackets after its name. */
static const struct {
    uint32_t dtype;
    const char *code;
} numpy_codes[] = {{ZARR_BOOL, "b1"},      {ZARR_INT8, "i1"},        {ZARR_INT16, "i2"},      {ZARR_INT32, "i4"},
                   {ZARR_INT64, "i8"},     {ZARR_UINT8, "u1"},       {ZARR_UINT16, "u2"},     {ZARR_UINT32, "u4"},
                   {ZARR_UINT64, "u8"},    {ZARR_FLOAT16, "f2"},     {ZARR_FLOAT32, "f4"},    {ZARR_FLOAT64, "f8"},
                   {ZARR_COMPLEX64, "c8"}, {ZARR_COMPLEX128, "c16"}, {ZARR_FIXED_BYTES, "S"}, {ZARR_FIXED_UTF32, "U"},
                   {ZARR_RAW, "V"},        {ZARR_DATETIME64, "M8"},  {ZARR_TIMEDELTA64, "m8"}};
enum { CODE_COUNT = sizeof numpy_codes / sizeof numpy_codes[0] };

static bool is_time(uint32_t dtype) {
    return dtype == ZARR_DATETIME64 || dtype == ZARR_TIMEDELTA64;
}

/* The bytes that each counted unit has, in a type whose length is the array's to say. */
static size_t length_unit(uint32_t dtype) {
    return dtype == ZARR_FIXED_UTF32 ? 4 : dtype == ZARR_FIXED_BYTES || dtype == ZARR_RAW;
}

zarr_field type_of(const zarr_array_info *info) {
    return (zarr_field){.dtype = info->dtype,
                        .value_size = info->value_size,
                        .time_unit = info->time_unit,
                        .fields = info->fields,
                        .field_count = info->field_count};
}

void set_type(zarr_array_desc *desc, const zarr_field *type) {
    desc->dtype = type->dtype;
    desc->value_size = length_unit(type->dtype) > 0 ? type->value_size : 0;
    desc->time_unit = type->time_unit;
    desc->fields = type->fields;
    desc->field_count = type->field_count;
}

size_t count_of_type(const zarr_field *type) {
    return type->count > 0 ? type->count : 1;
}

size_t size_of_type(const zarr_field *type) {
    size_t size = length_unit(type->dtype) > 0 ? type->value_size : zarr_dtype_size(type->dtype);
    for (size_t i = 0; i < type->field_count; i++)
        size += size_of_type(&type->fields[i]) * count_of_type(&type->fields[i]);
    return size;
}

bool is_number(uint32_t dtype) {
    return zarr_dtype_size(dtype) > 0 && !is_time(dtype);
}

uint32_t widened(uint32_t dtype) {
    if (dtype >= ZARR_COMPLEX_FLOAT16 && dtype <= ZARR_COMPLEX_FLOAT4_E2M1FN) return ZARR_COMPLEX64;
    if (dtype >= ZARR_BFLOAT16 && dtype <= ZARR_FLOAT4_E2M1FN) return ZARR_FLOAT32;
    return dtype == ZARR_INT2 || dtype == ZARR_INT4     ? ZARR_INT8
           : dtype == ZARR_UINT2 || dtype == ZARR_UINT4 ? ZARR_UINT8
                                                        : dtype;
}

bool is_float(uint32_t dtype) {
    return widened(dtype) >= ZARR_FLOAT16 && widened(dtype) <= ZARR_FLOAT64;
}

/* Takes digits alone, for a number from 1 to INT32_MAX / 4. */
static size_t parse_count(const char *text) {
    const unsigned long long count = strtoull(text, NULL, 10);
    return text[strspn(text, "0123456789")] == '\0' && count <= INT32_MAX / 4 ? (size_t)count : 0;
}

bool parse_plain_type(const invocation *run, const char *text, zarr_field *type) {
    char *name = format_text(run, "%s", text), *detail = strchr(name, '[');
    if (detail != NULL) {
        char *last = name + strlen(name) - 1;
        if (*last != ']') return false;
        *last = *detail++ = '\0';
    }
    type->dtype = zarr_dtype_from_name(name);
    if (type->dtype == 0) type->dtype = zarr_dtype_from_name(format_text(run, "numpy.%s", name));
    for (size_t i = 0; type->dtype == 0 && i < CODE_COUNT; i++) {
        const bool counted = length_unit(numpy_codes[i].dtype) > 0 && detail == NULL;
        if (counted ? *name != *numpy_codes[i].code : strcmp(name, numpy_codes[i].code) != 0) continue;
        type->dtype = numpy_codes[i].dtype;
        if (counted) detail = name + 1;
    }
    if (type->dtype == 0 && *name == 'r' && detail == NULL && parse_count(name + 1) % 8 == 0) { /* v3 counts bits. */
        type->dtype = ZARR_RAW;
        detail = format_text(run, "%zu", parse_count(name + 1) / 8);
    }
    if (is_time(type->dtype)) return (type->time_unit = detail) != NULL;
    if (length_unit(type->dtype) == 0) return type->dtype != 0 && type->dtype != ZARR_RECORD && detail == NULL;
    type->value_size = detail != NULL ? parse_count(detail) * length_unit(type->dtype) : 0;
    return type->value_size > 0;
}

__attribute__((noreturn)) static void refuse_dtype(const invocation *run) {
    const option_id option = run->options[OPTION_COLUMNS] != NULL ? OPTION_COLUMNS : OPTION_DTYPE;
    fail_usage(run,
               "unknown --%s \"%s\"; a time needs its unit and a fixed string its length, as in datetime64[s] and U8",
               option_name(option), run->options[option]);
}

/* In a list of columns, the fault may be in any of them. */
__attribute__((noreturn)) static void refuse_column(const invocation *run, const char *name, const char *cause) {
    if (run->options[OPTION_COLUMNS] == NULL || name == NULL) refuse_dtype(run);
    fail_usage(run, "the column \"%s\" %s", name, cause);
}

static void take_field_shape(const invocation *run, const char **at, zarr_field *field) {
    uint64_t shape[ZARR_MAX_RANK] = {0};
    for (; (*at)[strspn(*at, " 0123456789")] == '*'; ++*at) {
        if (field->rank == ZARR_MAX_RANK) refuse_dtype(run);
        shape[field->rank++] = parse_count(take_word(run, at, "*"));
    }
    const uint64_t count = product_of(shape, field->rank);
    if (count == 0 || count > INT32_MAX) refuse_dtype(run);
    field->count = field->rank > 0 ? (size_t)count : 0;
    field->shape = keep_copy(run, shape, field->rank * sizeof *shape);
}

/* fields: NAME:[LENGTH*]...TYPE with commas between, where a TYPE may be fields in parentheses. */
static void take_type(const invocation *run, const char **at, zarr_field *type, unsigned depth) {
    *at += strspn(*at, " ");
    const bool enclosed = **at == '(';
    if (!enclosed && (depth > 0 || (strchr(*at, ':') == NULL && run->options[OPTION_COLUMNS] == NULL))) {
        const char *word = take_word(run, at, ",)");
        if (!parse_plain_type(run, word + (*word == '<' || *word == '|' || *word == '='), type))
            refuse_column(
                run, type->name,
                format_text(
                    run,
                    "has the unknown type \"%s\"; expected one such as int32, float64, string, U8 or datetime64[s]",
                    word));
        return;
    }
    if (depth == MAX_RECORD_DEPTH) refuse_dtype(run);
    size_t most = 1;
    for (const char *comma = *at; (comma = strchr(comma + 1, ',')) != NULL;) most++;
    zarr_field *fields = allocate_zeroed(run, most, sizeof *fields);
    type->dtype = ZARR_RECORD;
    type->fields = fields;
    for (*at += enclosed; type->field_count == 0 || **at == ',';) {
        zarr_field *field = &fields[type->field_count];
        *at += type->field_count++ > 0;
        field->name = take_word(run, at, run->options[OPTION_COLUMNS] != NULL ? ":," : ":,()"); /* "Temp (K)" */
        if (*(*at)++ != ':') refuse_column(run, field->name, "needs a type, as in temp:float32");
        take_field_shape(run, at, field);
        take_type(run, at, field, depth + 1);
    }
    if (enclosed && *(*at)++ != ')') refuse_dtype(run);
}

zarr_field parse_dtype(const invocation *run) {
    const char *at = run->options[run->options[OPTION_COLUMNS] != NULL ? OPTION_COLUMNS : OPTION_DTYPE];
    zarr_field type = {0};
    take_type(run, &at, &type, 0);
    if (*at != '\0') refuse_dtype(run);
    return type;
}

void print_numpy_type(FILE *out, const zarr_field *type) {
    size_t i = 0;
    while (i < CODE_COUNT && numpy_codes[i].dtype != type->dtype) i++;
    if (i == CODE_COUNT) fprintf(out, "V%zu", size_of_type(type));
    else fputs(numpy_codes[i].code, out);
    if (length_unit(type->dtype) > 0) fprintf(out, "%zu", type->value_size / length_unit(type->dtype));
    if (is_time(type->dtype) && strcmp(type->time_unit, "generic") != 0) fprintf(out, "[%s]", type->time_unit);
}

static void print_type(FILE *out, const zarr_field *type) {
    for (size_t i = 0; i < type->field_count; i++) {
        fputc(i == 0 ? '(' : ',', out);
        print_on_one_line(out, type->fields[i].name);
        fputc(':', out);
        for (uint32_t axis = 0; axis < type->fields[i].rank; axis++)
            fprintf(out, "%" PRIu64 "*", type->fields[i].shape[axis]);
        print_type(out, &type->fields[i]);
    }
    if (type->dtype == ZARR_RECORD) fputc(')', out);
    else if (length_unit(type->dtype) > 0) print_numpy_type(out, type);
    else if (is_time(type->dtype))
        fprintf(out, "%s64[%s]", type->dtype == ZARR_DATETIME64 ? "datetime" : "timedelta", type->time_unit);
    else fputs(zarr_dtype_name(type->dtype), out);
}

const char *name_type(const invocation *run, const zarr_field *type) {
    text_builder builder;
    print_type(start_text(run, &builder), type);
    return finish_text(run, &builder);
}

size_t swap_width(const zarr_field *type) {
    if (length_unit(type->dtype) > 0) return length_unit(type->dtype);
    return zarr_dtype_size(zarr_dtype_part(type->dtype));
}

void swap_if_big_endian(const zarr_field *type, void *values, size_t size) {
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) return;
    const size_t width = swap_width(type);
    uint8_t *at = values;
    for (size_t i = 0; type->field_count > 0 && size > 0; i = (i + 1) % type->field_count) {
        const size_t field_size = size_of_type(&type->fields[i]) * count_of_type(&type->fields[i]);
        if (field_size > size) return;
        swap_if_big_endian(&type->fields[i], at, field_size);
        at += field_size;
        size -= field_size;
    }
    for (; width > 1 && size >= width; at += width, size -= width) {
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t kept = at[i];
            at[i] = at[width - 1 - i];
            at[width - 1 - i] = kept;
        }
    }
}
