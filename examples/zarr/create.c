/* zarr create, zarr resize and zarr consolidate. */
#include "command.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Spells one number as JSON. Quotes let the library take hexadecimal bits, and name whatever else it is given. */
static void spell_number(FILE *json, const char *text, size_t size) {
    static const char *const words[][2] = {{"nan", "\"NaN\""},
                                           {"inf", "\"Infinity\""},
                                           {"infinity", "\"Infinity\""},
                                           {"-inf", "\"-Infinity\""},
                                           {"-infinity", "\"-Infinity\""},
                                           {"true", "true"},
                                           {"false", "false"},
                                           {"nat", "\"NaT\""}};
    while (size > 0 && strchr(" +[\"", *text) != NULL) text++, size--;
    while (size > 0 && strchr(" ]\"", text[size - 1]) != NULL) size--;
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        if (strlen(words[i][0]) != size || strncasecmp(words[i][0], text, size) != 0) continue;
        fputs(words[i][1], json);
        return;
    }
    const size_t sign = *text == '-';
    if (size > sign && text[sign] == '.' && strspn(text + sign + 1, "0123456789eE+-") == size - sign - 1)
        fprintf(json, "\"%s0%.*s\"", sign ? "-" : "", (int)(size - sign), text + sign);
    else print_quoted(json, text, size, true);
}

static const char *spell_fill(const invocation *run, const char *text) {
    text_builder builder;
    FILE *json = start_text(run, &builder);
    const char *comma = strchr(text, ',');
    if (comma != NULL) {
        fputc('[', json);
        spell_number(json, text, (size_t)(comma - text));
        fputc(',', json);
        text = comma + 1;
    }
    spell_number(json, text, strlen(text));
    if (comma != NULL) fputc(']', json);
    return finish_text(run, &builder);
}

static void parse_fill(const invocation *run, zarr_array_desc *desc) {
    const char *text = run->options[OPTION_FILL];
    const size_t size = desc->value_size;
    if (text == NULL) return;
    if (desc->dtype == ZARR_STRING || desc->dtype == ZARR_BYTES) {
        desc->fill = text;
        desc->fill_size = strlen(text);
    } else if (desc->dtype == ZARR_FIXED_BYTES || desc->dtype == ZARR_FIXED_UTF32 || desc->dtype == ZARR_RAW) {
        void *value = allocate_zeroed(run, size + 1, 1);
        const bool fits = desc->dtype == ZARR_RAW ? parse_raw_value(text, value, size)
                          : desc->dtype == ZARR_FIXED_UTF32
                              ? decode_utf8(text, strlen(text), value, size / 4) != SIZE_MAX
                              : strlen(text) <= size && memcpy(value, text, strlen(text) + 1) != NULL;
        if (!fits)
            fail(run, "--fill \"%s\" is not a value of %s%s", text, run->options[OPTION_DTYPE],
                 desc->dtype == ZARR_RAW ? ", which is 0x and two digits for each byte" : "");
        desc->fill = value;
        desc->fill_size = size;
    } else {
        desc->fill_json = desc->dtype == ZARR_RECORD ? text : spell_fill(run, text);
    }
}

zarr_field parse_array(const invocation *run, zarr_array_desc *desc) {
    const zarr_field type = parse_dtype(run);
    desc->if_exists = run->options[OPTION_OVERWRITE] != NULL ? ZARR_OVERWRITE : ZARR_FAIL_IF_EXISTS;
    set_type(desc, &type);
    parse_codec(run, desc);
    desc->rank = parse_lengths(run, OPTION_SHAPE, desc->shape);
    parse_axes(run, desc);
    parse_fill(run, desc);
    return type;
}

void run_create(invocation *run) {
    if (run->options[OPTION_COLUMNS] != NULL) {
        (run->options[OPTION_RING] != NULL ? create_ring : create_dataset)(run);
        return;
    }
    if (run->options[OPTION_SHAPE] == NULL || run->options[OPTION_DTYPE] == NULL)
        fail_usage(run, "--shape and --dtype are needed, or --columns");
    refuse_together(run, OPTION_OVERWRITE, OPTION_IF_MISSING);
    zarr_array_desc desc = {.options = &(zarr_options){.keep_foreign = true}};
    parse_array(run, &desc);
    if (run->options[OPTION_IF_MISSING] != NULL) desc.if_exists = ZARR_OPEN_ANY_SHAPE;
    run->changes = run->creates = true;
    open_store(run);
    check(run, zarr_array_create(NULL, run->store, run->node, &desc, &run->error));
}

void run_resize(invocation *run) {
    uint64_t shape[ZARR_MAX_RANK];
    if (run->options[OPTION_SHAPE] == NULL) fail_usage(run, "--shape is needed");
    const uint32_t rank = parse_lengths(run, OPTION_SHAPE, shape);
    run->changes = true;
    open_array(run);
    start_progress(run, false);
    check(run, zarr_resize(run->array, shape, rank, &(zarr_options){.progress = report_progress}, &run->error));
}

void run_consolidate(invocation *run) {
    run->changes = true;
    open_store(run);
    check(run, zarr_consolidate(run->store, run->node, NULL, &run->error));
}
