/* zarr create, zarr resize and zarr consolidate. */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void parse_grid(const invocation *run, option_id option, uint32_t rank, uint64_t *lengths) {
    if (run->options[option] == NULL) return;
    const uint32_t count = parse_lengths(run, option, lengths);
    if (count != rank) fail(run, "--%s has %" PRIu32 " axes; --shape has %" PRIu32, option_name(option), count, rank);
    for (uint32_t axis = 0; axis < rank; axis++)
        if (lengths[axis] == 0) fail(run, "--%s has a length of 0", option_name(option));
}

/* Returns the memory that the names lie in. */
static char *parse_dims(const invocation *run, zarr_array_desc *desc) {
    const char *given = run->options[OPTION_DIMS];
    if (given == NULL || (*given == '\0' && desc->rank == 0)) return NULL;
    char *names = memcpy(resize_or_fail(run, NULL, strlen(given) + 1, 1), given, strlen(given) + 1), *rest = names;
    uint32_t count = 0;
    for (const char *name; (name = strsep(&rest, ",")) != NULL; count++)
        if (count < desc->rank) desc->dims[count] = *name != '\0' ? name : NULL;
    if (count != desc->rank) fail(run, "--dims has %" PRIu32 " names; --shape has %" PRIu32 " axes", count, desc->rank);
    return names;
}

/* Spells one number as JSON. Quotes let the library take hexadecimal bits, and name whatever else it is given. */
static void spell_number(FILE *json, const char *text, size_t size) {
    static const char *const words[][2] = {
        {"nan", "\"NaN\""},        {"inf", "\"Infinity\""},        {"infinity", "\"Infinity\""},
        {"-inf", "\"-Infinity\""}, {"-infinity", "\"-Infinity\""}, {"true", "true"},
        {"false", "false"}};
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

/* Returns the memory that the value lies in. */
static char *parse_fill(const invocation *run, zarr_array_desc *desc) {
    const char *text = run->options[OPTION_FILL];
    char *spelt = NULL;
    size_t size = 0;
    if (text == NULL) return NULL;
    if (zarr_dtype_size(desc->dtype) == 0) {
        desc->fill = text;
        desc->fill_size = strlen(text);
        return NULL;
    }
    FILE *json = open_memstream(&spelt, &size);
    const char *comma = strchr(text, ',');
    if (json == NULL) fail(run, "out of memory");
    if (comma != NULL) {
        fputc('[', json);
        spell_number(json, text, (size_t)(comma - text));
        fputc(',', json);
        text = comma + 1;
    }
    spell_number(json, text, strlen(text));
    if (comma != NULL) fputc(']', json);
    if (fclose(json) != 0) fail(run, "out of memory");
    desc->fill_json = spelt;
    return spelt;
}

void run_create(invocation *run) {
    /* In the order of the library's numbers. */
    static const char *const codecs[] = {"blosc-lz4",   "none",       "zstd", "gzip", "blosc-zstd",
                                         "blosc-lz4hc", "blosc-zlib", "zlib", "lz4",  NULL};
    static const char *const shuffles[] = {"byte", "none", "bit", NULL};
    const bool overwrite = run->options[OPTION_OVERWRITE] != NULL, if_missing = run->options[OPTION_IF_MISSING] != NULL;
    if (run->options[OPTION_SHAPE] == NULL || run->options[OPTION_DTYPE] == NULL)
        fail_usage(run, "--shape and --dtype are needed");
    if (overwrite && if_missing) fail_usage(run, "--overwrite and --if-missing exclude each other");
    zarr_array_desc desc = {
        .dtype = zarr_dtype_from_name(run->options[OPTION_DTYPE]),
        .if_exists = overwrite    ? ZARR_OVERWRITE
                     : if_missing ? ZARR_OPEN_EXISTING
                                  : ZARR_FAIL_IF_EXISTS,
        .format = (uint32_t)parse_number(run, OPTION_FORMAT, 2, 3, 0),
        .codec = parse_word(run, OPTION_CODEC, codecs),
        .level = (int32_t)parse_number(run, OPTION_LEVEL, -131072, 22, 0),
        .shuffle = parse_word(run, OPTION_SHUFFLE, shuffles),
    };
    if (desc.dtype == 0) fail_usage(run, "unknown --dtype \"%s\"", run->options[OPTION_DTYPE]);
    desc.rank = parse_lengths(run, OPTION_SHAPE, desc.shape);
    parse_grid(run, OPTION_CHUNKS, desc.rank, desc.chunks);
    parse_grid(run, OPTION_SHARDS, desc.rank, desc.shards);
    char *names = parse_dims(run, &desc), *fill = parse_fill(run, &desc);
    open_store(run);
    const zarr_status status = zarr_array_create(NULL, run->store, run->node, &desc, &run->error);
    free(names);
    free(fill);
    check(run, status);
}

void run_resize(invocation *run) {
    uint64_t shape[ZARR_MAX_RANK];
    if (run->options[OPTION_SHAPE] == NULL) fail_usage(run, "--shape is needed");
    const uint32_t rank = parse_lengths(run, OPTION_SHAPE, shape);
    open_array(run);
    check(run, zarr_resize(run->array, shape, rank, NULL, &run->error));
}

void run_consolidate(invocation *run) {
    open_store(run);
    check(run, zarr_consolidate(run->store, run->node, NULL, &run->error));
}
