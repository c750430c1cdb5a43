/* Reads the values of options. */
#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Reads a number and the spaces around it, if there is one. */
static bool take_number(const invocation *run, option_id option, const char **at, int64_t *number) {
    char *end;
    errno = 0;
    *at += strspn(*at, " ");
    const intmax_t value = strtoimax(*at, &end, 10);
    if (errno == ERANGE) fail_usage(run, "a number in --%s is too large", option_name(option));
    if (end == *at) return false;
    *number = value;
    *at = end + strspn(end, " ");
    return true;
}

char *take_word(const invocation *run, const char **at, const char *ends) {
    *at += strspn(*at, " ");
    size_t size = strcspn(*at, ends);
    char *word = format_text(run, "%.*s", (int)size, *at);
    for (*at += size; size > 0 && word[size - 1] == ' ';) word[--size] = '\0';
    return word;
}

void refuse_together(const invocation *run, option_id one, option_id other) {
    if (run->options[one] != NULL && run->options[other] != NULL)
        fail_usage(run, "--%s and --%s exclude each other", option_name(one), option_name(other));
}

void refuse_without(const invocation *run, option_id option, option_id needed) {
    if (run->options[option] != NULL && run->options[needed] == NULL)
        fail_usage(run, "--%s needs --%s", option_name(option), option_name(needed));
}

int64_t parse_number(const invocation *run, option_id option, int64_t least, int64_t most, int64_t otherwise) {
    const char *at = run->options[option];
    int64_t number = otherwise;
    if (at == NULL || (take_number(run, option, &at, &number) && *at == '\0' && number >= least && number <= most))
        return number;
    fail_usage(run, "--%s is \"%s\"; expected a number from %" PRId64 " to %" PRId64, option_name(option),
               run->options[option], least, most);
}

uint64_t parse_size(const invocation *run, option_id option, uint64_t least, uint64_t most, uint64_t otherwise) {
    const char *text = run->options[option], *const units = "KkMmGg";
    char *end;
    if (text == NULL) return otherwise;
    const uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end != '\0' ? strchr(units, *end) : NULL;
    const int shift = unit != NULL ? 10 * (1 + (int)(unit - units) / 2) : 0;
    const bool is_size = *text >= '0' && *text <= '9' && end[unit != NULL] == '\0';
    if (!is_size || number > most >> shift || number << shift < least)
        fail_usage(run, "--%s is \"%s\"; expected %llu to %llu bytes, as a whole number with K, M, G or nothing",
                   option_name(option), text, (unsigned long long)least, (unsigned long long)most);
    return number << shift;
}

uint32_t parse_lengths(const invocation *run, option_id option, uint64_t *lengths) {
    const char *at = run->options[option];
    uint32_t count = 0;
    for (int64_t length; take_number(run, option, &at, &length); at += *at == ',') {
        if (count == ZARR_MAX_RANK) fail(run, "--%s has more than %d axes", option_name(option), ZARR_MAX_RANK);
        if (length < 0 || (*at != ',' && *at != '\0')) at = "?";
        lengths[count++] = (uint64_t)length;
    }
    if (*at != '\0')
        fail_usage(run, "--%s is \"%s\"; expected lengths with commas between", option_name(option),
                   run->options[option]);
    return count;
}

uint32_t parse_word(const invocation *run, option_id option, const char *const *words, uint32_t otherwise) {
    if (run->options[option] == NULL) return otherwise;
    for (uint32_t i = 0; words[i] != NULL; i++)
        if (strcmp(words[i], run->options[option]) == 0) return i;
    fail_usage(run, "unknown --%s \"%s\"", option_name(option), run->options[option]);
}

typedef struct slice {
    int64_t start, stop, step;
    bool is_index;
} slice;

static slice take_slice(const invocation *run, const char **at, int64_t length) {
    slice taken = {0, length, 1, false};
    const bool has_start = take_number(run, OPTION_REGION, at, &taken.start);
    taken.is_index = **at != ':';
    for (int64_t *part = &taken.stop; part != NULL && **at == ':'; part = part == &taken.stop ? &taken.step : NULL) {
        ++*at;
        take_number(run, OPTION_REGION, at, part);
    }
    if ((taken.is_index && !has_start) || taken.step < 1 || (**at != ',' && **at != '\0'))
        fail_usage(run, "--region is \"%s\"; expected start:stop[:step] for each axis, with steps above 0",
                   run->options[OPTION_REGION]);
    *at += **at == ',';
    return taken;
}

/* Negative positions count from the end. Unlike in NumPy, one beyond the array is refused and not clipped. */
static void apply_slice(const invocation *run, slice taken, uint32_t axis, int64_t length, zarr_region *region) {
    const int64_t start = taken.start < 0 ? taken.start + length : taken.start;
    const int64_t stop = taken.is_index ? start + (start < length) : taken.stop < 0 ? taken.stop + length : taken.stop;
    if (start < 0 || stop < 0 || start > length - taken.is_index || stop > length)
        fail(run, "the region %s is out of bounds: axis %" PRIu32 " has length %" PRId64, run->options[OPTION_REGION],
             axis, length);
    region->start[axis] = (uint64_t)start;
    region->count[axis] = stop > start ? (uint64_t)((stop - start - 1) / taken.step + 1) : 0;
    region->step[axis] = taken.is_index ? 0 : (uint64_t)taken.step;
}

void parse_region_of(const invocation *run, const zarr_array_info *array, zarr_region *region) {
    const char *at = run->options[OPTION_REGION] != NULL ? run->options[OPTION_REGION] : "";
    const uint32_t rank = array != NULL ? array->rank : 0;
    for (uint32_t axis = 0; *at != '\0' || axis < rank; axis++) {
        const int64_t length = axis < rank ? (int64_t)array->shape[axis] : 0;
        const slice taken = *at != '\0' ? take_slice(run, &at, length) : (slice){0, length, 1, false};
        if (axis < rank) apply_slice(run, taken, axis, length, region);
        else if (array != NULL) fail(run, "the region has more axes than the array's %" PRIu32, rank);
    }
}

void parse_region(const invocation *run, zarr_region *region) {
    parse_region_of(run, run->array != NULL ? &run->info : NULL, region);
}

uint32_t parse_row_axis(const invocation *run) {
    const char *dim = run->options[OPTION_DIM];
    if (dim == NULL) return (uint32_t)parse_number(run, OPTION_AXIS, 0, ZARR_MAX_RANK - 1, 0);
    for (uint32_t axis = 0; axis < run->info.rank; axis++)
        if (run->info.dims[axis] != NULL && strcmp(run->info.dims[axis], dim) == 0) return axis;
    fail(run, "the array has no dimension \"%s\"", dim);
}

/* Takes two hexadecimal digits for each byte, as cat prints them. */
bool parse_raw_value(const char *text, uint8_t *value, size_t size) {
    if (strncasecmp(text, "0x", 2) != 0 || strlen(text) != 2 + 2 * size) return false;
    for (size_t i = 0; i < size; i++)
        value[i] = (uint8_t)strtoul((char[]){text[2 + 2 * i], text[3 + 2 * i], 0}, NULL, 16);
    return strspn(text + 2, "0123456789abcdefABCDEF") == 2 * size;
}

void parse_codec(const invocation *run, zarr_array_desc *desc) {
    /* In the order of the library's numbers. */
    static const char *const codecs[] = {"blosc-lz4",   "none",       "zstd", "gzip", "blosc-zstd",
                                         "blosc-lz4hc", "blosc-zlib", "zlib", "lz4",  NULL};
    static const char *const shuffles[] = {"byte", "none", "bit", NULL};
    const uint32_t codec = parse_word(run, OPTION_CODEC, codecs, desc->codec);
    if (codec != desc->codec) desc->level = 0, desc->shuffle = ZARR_SHUFFLE_BYTES;
    desc->codec = codec;
    desc->level = (int32_t)parse_number(run, OPTION_LEVEL, -131072, 22, desc->level);
    desc->shuffle = parse_word(run, OPTION_SHUFFLE, shuffles, desc->shuffle);
    if (run->options[OPTION_CODEC] != NULL && strncmp(codecs[codec], "blosc", strlen("blosc")) != 0 &&
        desc->shuffle != ZARR_SHUFFLE_NONE && run->options[OPTION_SHUFFLE] != NULL)
        fail_usage(run, "only Blosc shuffles, and --codec is %s", codecs[codec]);
    desc->format = (uint32_t)parse_number(run, OPTION_FORMAT, 2, 3, desc->format);
}

static void parse_grid(const invocation *run, option_id option, uint32_t rank, uint64_t *lengths) {
    if (run->options[option] == NULL) return;
    memset(lengths, 0, ZARR_MAX_RANK * sizeof *lengths);
    if (option == OPTION_SHARDS && strcmp(run->options[option], "none") == 0) return;
    const uint32_t count = parse_lengths(run, option, lengths);
    if (count != rank) fail(run, "--%s has %" PRIu32 " axes; the shape has %" PRIu32, option_name(option), count, rank);
    for (uint32_t axis = 0; axis < rank; axis++)
        if (lengths[axis] == 0) fail(run, "--%s has a length of 0", option_name(option));
}

void parse_axes(const invocation *run, zarr_array_desc *desc) {
    const char *given = run->options[OPTION_DIMS];
    parse_grid(run, OPTION_CHUNKS, desc->rank, desc->chunks);
    parse_grid(run, OPTION_SHARDS, desc->rank, desc->shards);
    if (given == NULL || (*given == '\0' && desc->rank == 0)) return;
    uint32_t count = 0;
    do {
        const char *name = take_word(run, &given, ",");
        if (count < desc->rank) desc->dims[count] = *name != '\0' ? name : NULL;
        count++;
    } while (*given++ == ',');
    if (count != desc->rank)
        fail(run, "--dims has %" PRIu32 " names; the shape has %" PRIu32 " axes", count, desc->rank);
}
