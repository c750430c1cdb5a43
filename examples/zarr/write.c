/* zarr write and zarr append. All of the input is at hand before anything changes, so a wrong size is a refusal. */
#include "command.h"

#include <inttypes.h>
#include <string.h>

enum { LENGTH_SIZE = 4, SAMPLE_BYTES = 4096 };

/* Squeezes the lengths out from between the items. */
static zarr_items split_items(const invocation *run, const input *in) {
    uint64_t *offsets = allocate_zeroed(run, in->size / LENGTH_SIZE + 1, sizeof *offsets);
    size_t count = 0, size = 0;
    for (size_t at = 0; at < in->size;) {
        uint32_t length = 0;
        if (in->size - at >= LENGTH_SIZE) memcpy(&length, in->data + at, LENGTH_SIZE);
        swap_if_big_endian(&(zarr_field){.dtype = ZARR_UINT32}, &length, LENGTH_SIZE);
        if ((uint64_t)length + LENGTH_SIZE > in->size - at) fail(run, "the input ends within item %zu", count);
        memmove(in->data + size, in->data + at + LENGTH_SIZE, length);
        at += LENGTH_SIZE + (size_t)length;
        offsets[++count] = size += length;
    }
    return (zarr_items){in->data, size, offsets, count};
}

static const char *name_shape(const invocation *run, const uint64_t *lengths, uint32_t rank) {
    const char *text = "";
    for (uint32_t axis = 0; axis < rank; axis++)
        text = format_text(run, "%s%s%" PRIu64, text, axis > 0 ? ", " : "", lengths[axis]);
    return text;
}

/* Gives each of the region's axes the stride of the file's. Axes of length 1 may be missing on either side. */
static void match_axes(const invocation *run, const npy_header *file, const zarr_region *region, uint64_t *strides) {
    uint64_t in_file[ZARR_MAX_RANK];
    uint32_t next = 0, axis = 0;
    npy_strides(file, file->shape, in_file);
    for (;; axis++, next++) {
        while (next < file->rank && file->shape[next] == 1) next++;
        while (axis < run->info.rank && region->count[axis] == 1) strides[axis++] = size_of_type(&file->type);
        if (next == file->rank || axis == run->info.rank || file->shape[next] != region->count[axis]) break;
        strides[axis] = in_file[next];
    }
    if (next != file->rank || axis != run->info.rank)
        fail(run, "the input has the shape (%s), where (%s) is needed", name_shape(run, file->shape, file->rank),
             name_shape(run, region->count, run->info.rank));
}

/* Returns the values in a .npy file, and sets the options that describe them. `region` has a free length along
 * options->axis if it `appends`. */
static input take_npy(const invocation *run, const input *in, zarr_region *region, bool appends,
                      zarr_options *options) {
    const npy_header file = parse_npy(run, in->data, in->size, in->size);
    const zarr_field type = type_of(&run->info);
    const size_t count = (size_t)(in->size - file.data_offset) / file.stored_size;
    uint64_t *strides = allocate_zeroed(run, ZARR_MAX_RANK, sizeof *strides);
    if (strcmp(name_type(run, &file.type), name_type(run, &type)) != 0) {
        if (!is_number(file.type.dtype) || !is_number(type.dtype))
            fail(run, "the input is %s; the array is %s", name_type(run, &file.type), name_type(run, &type));
        options->as_dtype = file.type.dtype;
    }
    if (appends)
        options->rows = region->count[options->axis] = file.rank == run->info.rank ? file.shape[options->axis] : 1;
    match_axes(run, &file, region, strides);
    if (file.order_f && count > 0) options->strides = strides;
    unpack_npy(run, &file, in->data + file.data_offset, count);
    return (input){in->data + file.data_offset, count * size_of_type(&file.type), 0};
}

/* Raw numbers are seldom all printable, with a digit and a separator among them. */
static bool looks_like_csv(const input *in) {
    const char *text = (const char *)in->data;
    const size_t size = in->size < SAMPLE_BYTES ? in->size : SAMPLE_BYTES;
    bool has_digit = false, has_separator = false;
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t character;
        length = take_character(text + at, in->size - at, &character);
        const bool separates = character != 0 && character < 0x80 && strchr(",; \t\r\n", text[at]) != NULL;
        if (must_escape(character) && !separates) return false;
        has_digit |= character >= '0' && character <= '9';
        has_separator |= separates;
    }
    return has_digit && has_separator;
}

static void store_input(invocation *run, zarr_region *region, bool appends, zarr_options *options) {
    static input in;
    const zarr_field type = type_of(&run->info);
    const bool is_npy = run->options[OPTION_NPY] != NULL, is_counted = !appends && !is_npy && run->info.value_size > 0;
    uint64_t expected = UINT64_MAX;
    if (is_counted && __builtin_mul_overflow(zarr_region_values(run->array, region), run->info.value_size, &expected))
        fail(run, "the region is too large");
    in = read_input(run, expected);
    if (!is_npy && in.size != expected && in.size > 8 && memcmp(in.data, "\x93NUMPY", 6) == 0 && in.data[7] == 0)
        fail(run, "the input is a .npy file; use --npy");
    const bool is_text = !is_npy && type.dtype != ZARR_FIXED_BYTES && looks_like_csv(&in);
    if (is_text) run->hint = "; the input looks like text, which needs --csv";
    if (is_counted && in.size > expected)
        fail(run, "the input has more than the %" PRIu64 " bytes that the region holds", expected);
    if (is_counted && in.size < expected)
        fail(run, "the input has %zu bytes; the region holds %" PRIu64, in.size, expected);
    const input values = is_npy ? take_npy(run, &in, region, appends, options) : in;
    options->progress = report_progress;
    start_progress(run, false);
    if (run->info.value_size == 0) {
        const zarr_items items = split_items(run, &in);
        check(run, appends ? zarr_append_items(run->array, &items, NULL, options, &run->error)
                           : zarr_write_items(run->array, region, &items, options, &run->error));
    } else {
        if (!is_npy) swap_if_big_endian(&type, values.data, values.size);
        check(run, appends ? zarr_append(run->array, values.data, values.size, NULL, options, &run->error)
                           : zarr_write(run->array, region, values.data, values.size, options, &run->error));
    }
    free_input(run, &in);
    run->hint = NULL;
    if (is_text)
        print_warning(run, "warning: the input looks like text, but was stored as raw bytes; text needs --csv");
}

void run_write(invocation *run) {
    zarr_region region = {0};
    refuse_without(run, OPTION_STORED, OPTION_CSV);
    parse_region(run, &region);
    run->changes = true;
    open_array(run);
    parse_region(run, &region);
    if (run->options[OPTION_CSV] != NULL) write_csv(run, &region, &(zarr_options){0});
    else store_input(run, &region, false, &(zarr_options){0});
}

void run_append(invocation *run) {
    zarr_options options = {.axis = (uint32_t)parse_number(run, OPTION_AXIS, 0, ZARR_MAX_RANK - 1, 0)};
    const uint64_t length = (uint64_t)parse_number(run, OPTION_AT, 0, INT64_MAX, 0);
    zarr_region region = {0};
    refuse_without(run, OPTION_STORED, OPTION_CSV);
    if (run->options[OPTION_AT] != NULL) options.if_length = &length;
    if (find_ring(run, run->path)) {
        append_to_ring(run);
        return;
    }
    run->changes = true;
    open_store(run);
    if (run->options[OPTION_CSV] != NULL) {
        append_csv(run, &options);
        return;
    }
    take_plain_array(run);
    options.axis = parse_row_axis(run);
    parse_region(run, &region);
    store_input(run, &region, true, &options);
}
