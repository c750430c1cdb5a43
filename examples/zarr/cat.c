/* zarr cat. It prints a region slab by slab, in bounded memory. */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A slab grows past the first size only to end where chunks do, so that each is decoded once. */
enum { SLAB_BYTES = 1 << 23, MAX_SLAB_BYTES = 1 << 26, TYPICAL_ITEM_BYTES = 256, NPY_ALIGNMENT = 64 };

typedef struct printer {
    invocation *run;
    zarr_status status;
    bool binary;
    uint64_t line_values;
    uint64_t printed;
    uint8_t *buffer;
    size_t capacity;
    char header[1024]; /* Held back until there are values to follow it. */
    size_t header_size;
} printer;

static void prepare_npy_header(printer *out, const zarr_region *region) {
    const zarr_array_info *info = &out->run->info;
    const size_t preamble = 10;
    if (info->value_size == 0)
        fail(out->run, "a .npy file cannot hold %s values; use --raw", zarr_dtype_name(info->dtype));
    char *end = out->header + preamble;
    end += snprintf(end, NPY_ALIGNMENT, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                    info->value_size > 1 ? '<' : '|', *zarr_dtype_name(info->dtype), info->value_size);
    for (uint32_t axis = 0; axis < info->rank; axis++)
        if (region->step[axis] != 0) end += snprintf(end, NPY_ALIGNMENT, "%" PRIu64 ", ", region->count[axis]);
    *end++ = ')';
    *end++ = '}';
    while ((end + 1 - out->header) % NPY_ALIGNMENT != 0) *end++ = ' ';
    *end++ = '\n';
    out->header_size = (size_t)(end - out->header);
    const size_t size = out->header_size - preamble;
    const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)size, (uint8_t)(size >> 8)};
    memcpy(out->header, start, preamble);
}

static void release_header(printer *out) {
    fwrite(out->header, 1, out->header_size, stdout);
    out->header_size = 0;
}

static void print_as_text(printer *out, const void *value, size_t size) {
    print_value(stdout, out->run->info.dtype, value, size);
    putchar(++out->printed % out->line_values == 0 ? '\n' : ' ');
}

static void print_items(printer *out, const zarr_region *slab) {
    invocation *run = out->run;
    zarr_items items;
    out->status = zarr_read_items(run->array, slab, &items, NULL, &run->error);
    for (size_t i = 0; i < items.count; i++) {
        const char *item = (const char *)items.data + items.offsets[i];
        const size_t size = (size_t)(items.offsets[i + 1] - items.offsets[i]);
        for (size_t b = 0; out->binary && b < 4; b++) putchar((uint8_t)(size >> 8 * b));
        if (out->binary) fwrite(item, 1, size, stdout);
        else print_as_text(out, item, size);
    }
    zarr_items_free(run->array, &items);
}

static void print_numbers(printer *out, const zarr_region *slab) {
    invocation *run = out->run;
    const size_t value_size = run->info.value_size, size = (size_t)count_values(slab, run->info.rank) * value_size;
    if (size > out->capacity) out->buffer = resize_or_fail(run, out->buffer, out->capacity = size, 1);
    out->status = zarr_read(run->array, slab, out->buffer, size, NULL, &run->error);
    if (out->status != ZARR_OK) return;
    release_header(out);
    for (size_t at = 0; !out->binary && at < size; at += value_size) print_as_text(out, out->buffer + at, value_size);
    if (!out->binary) return;
    swap_if_big_endian(run->info.dtype, out->buffer, size);
    fwrite(out->buffer, 1, size, stdout);
}

/* Prints `region`, whose axes before `axis` have a count of 1. */
static void print_slabs(printer *out, const zarr_region *region, uint32_t axis) {
    const zarr_array_info *info = &out->run->info;
    const size_t value_size = info->value_size > 0 ? info->value_size : TYPICAL_ITEM_BYTES;
    if (count_values(region, info->rank) <= SLAB_BYTES / value_size || axis == info->rank) {
        (info->value_size > 0 ? print_numbers : print_items)(out, region);
        finish_output(out->run);
        return;
    }
    zarr_region slab = *region;
    slab.count[axis] = 1;
    const uint64_t step = region->step[axis] > 0 ? region->step[axis] : 1, row = count_values(&slab, info->rank);
    const uint64_t usual = SLAB_BYTES / value_size / row, most = MAX_SLAB_BYTES / value_size / row,
                   chunk = info->chunks[axis];
    for (uint64_t done = 0; out->status == ZARR_OK && done < region->count[axis]; done += slab.count[axis]) {
        const uint64_t start = slab.start[axis] = region->start[axis] + done * step, left = region->count[axis] - done;
        uint64_t count = usual < 1 ? 1 : usual < left ? usual : left;
        count += (chunk - 1 - (start + (count - 1) * step) % chunk) / step;
        if (count > most) count = most > 0 ? most : 1;
        slab.count[axis] = count < left ? count : left;
        print_slabs(out, &slab, most > 0 ? info->rank : axis + 1);
    }
}

zarr_status print_region(invocation *run, const zarr_region *region) {
    static printer out;
    const uint32_t rank = run->info.rank;
    out = (printer){.run = run, .binary = run->options[OPTION_RAW] != NULL || run->options[OPTION_NPY] != NULL};
    out.line_values = rank > 1 ? region->count[rank - 1] : 1;
    if (run->options[OPTION_NPY] != NULL) prepare_npy_header(&out, region);
    if (count_values(region, rank) > 0) print_slabs(&out, region, 0);
    if (out.status == ZARR_OK) release_header(&out);
    free(out.buffer);
    return out.status;
}

void run_cat(invocation *run) {
    zarr_region region = {0};
    if (run->options[OPTION_RAW] != NULL && run->options[OPTION_NPY] != NULL)
        fail_usage(run, "--raw and --npy exclude each other");
    parse_region(run, &region);
    open_array(run);
    parse_region(run, &region);
    check(run, print_region(run, &region));
}
