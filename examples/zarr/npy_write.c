/* Prints a region as a NumPy .npy file. */
#include "command.h"

#include <inttypes.h>
#include <string.h>

enum { ALIGNMENT = 64 };

typedef struct writer {
    invocation *run;
    zarr_field type;
    const char *header; /* Held back until there are values to follow it. */
    uint8_t *item;      /* One variable-length item, padded. */
} writer;

static void print_descr(FILE *out, const zarr_field *type) {
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        fputs(i == 0 ? "[(" : "), (", out);
        print_quoted(out, field->name, strlen(field->name), true);
        fputs(", ", out);
        print_descr(out, field);
        for (uint32_t axis = 0; axis < field->rank; axis++)
            fprintf(out, "%s%" PRIu64 ",%s", axis == 0 ? ", (" : "", field->shape[axis],
                    axis + 1 == field->rank ? ")" : "");
    }
    if (type->dtype == ZARR_RECORD) {
        fputs(")]", out);
        return;
    }
    fprintf(out, "'%c", swap_width(type) > 1 && widened(type->dtype) == type->dtype ? '<' : '|');
    print_numpy_type(out, type);
    fputc('\'', out);
}

static const char *build_header(const writer *file, const zarr_region *region) {
    text_builder builder;
    FILE *out = start_text(file->run, &builder);
    fputs("{'descr': ", out);
    print_descr(out, &file->type);
    fputs(", 'fortran_order': False, 'shape': (", out);
    for (uint32_t axis = 0; axis < file->run->info.rank; axis++)
        if (region->step[axis] != 0) fprintf(out, "%" PRIu64 ", ", region->count[axis]);
    fputs(")}", out);
    return finish_text(file->run, &builder);
}

/* Version 1 has Latin-1 and a 16-bit length, and version 3 has UTF-8 and 32 bits. */
static void release_header(writer *file) {
    if (file->header == NULL) return;
    const size_t length = strlen(file->header);
    bool is_plain = length < UINT16_MAX - ALIGNMENT;
    for (size_t i = 0; i < length; i++) is_plain = is_plain && (uint8_t)file->header[i] < 0x80;
    const size_t width = is_plain ? 2 : 4, size = (8 + width + length) / ALIGNMENT * ALIGNMENT + ALIGNMENT - 8 - width;
    printf("\x93NUMPY%c%c", is_plain ? 1 : 3, 0);
    for (size_t b = 0; b < width; b++) putchar((uint8_t)(size >> 8 * b));
    printf("%-*s\n", (int)size - 1, file->header);
    file->header = NULL;
}

/* NumPy keeps only strings of one length in a .npy file, and pads them with NULs. */
static void measure_items(void *context, const slab *got) {
    writer *file = context;
    const bool is_text = file->type.dtype == ZARR_FIXED_UTF32;
    const uint8_t *bytes = got->items.data;
    for (size_t i = 0; i < got->count; i++) {
        const uint64_t start = got->items.offsets[i], end = got->items.offsets[i + 1];
        size_t size = 0;
        for (uint64_t at = start; at < end; at++) size += !is_text ? 1 : (bytes[at] & 0xc0) != 0x80 ? 4 : 0;
        if (end > start && bytes[end - 1] == 0)
            fail(file->run, "an item ends with a NUL, which a .npy file would lose; use --raw");
        if (size > file->type.value_size) file->type.value_size = size;
    }
}

static void print_slab(void *context, const slab *got) {
    writer *file = context;
    const size_t size = size_of_type(&file->type);
    release_header(file);
    if (file->item == NULL) {
        swap_if_big_endian(&file->type, got->values, got->count * size);
        fwrite(got->values, size, got->count, stdout);
    }
    for (size_t i = 0; file->item != NULL && i < got->count; i++) {
        const char *text = (const char *)got->items.data + got->items.offsets[i];
        const size_t length = (size_t)(got->items.offsets[i + 1] - got->items.offsets[i]);
        memset(file->item, 0, size);
        if (file->type.dtype == ZARR_FIXED_UTF32 ? decode_utf8(text, length, (void *)file->item, size / 4) == SIZE_MAX
                                                 : length > size)
            fail(file->run, "an item is not UTF-8, or changed while it was read");
        if (file->type.dtype == ZARR_FIXED_BYTES && length > 0) memcpy(file->item, text, length);
        swap_if_big_endian(&file->type, file->item, size);
        fwrite(file->item, 1, size, stdout);
    }
}

void print_npy(invocation *run, const zarr_region *region) {
    writer file = {.run = run, .type = type_of(&run->info)};
    slab_options options = {.as_dtype = file.type.dtype = widened(run->info.dtype)};
    if (run->info.value_size == 0) {
        file.type.dtype = run->info.dtype == ZARR_STRING ? ZARR_FIXED_UTF32 : ZARR_FIXED_BYTES;
        file.type.value_size = swap_width(&file.type);
        options.passes = 2;
        check(run, each_slab(run, region, options, measure_items, &file));
        options.pass++;
        file.item = allocate_zeroed(run, file.type.value_size, 1);
    }
    file.header = build_header(&file, region);
    check(run, each_slab(run, region, options, print_slab, &file));
    release_header(&file);
}
