/* zarr write and zarr append. All of the input is at hand before anything changes, so a wrong size is a refusal. */
#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than this from a pipe goes to a temporary file. */
enum { MAX_INPUT_IN_MEMORY = 1 << 25, LENGTH_SIZE = 4 };

typedef struct input {
    uint8_t *data;
    size_t size;
    size_t mapped_offset; /* SIZE_MAX if `data` is from the heap. */
    uint64_t *offsets;
} input;

static input map_file(const invocation *run, int file, uint64_t offset, uint64_t end) {
    if (end > SIZE_MAX / 2) fail(run, "the input is too large for this machine");
    uint8_t *data = mmap(NULL, (size_t)end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
    if (data == MAP_FAILED) fail(run, "cannot map the input: %s", strerror(errno));
    return (input){data + offset, (size_t)(end - offset), (size_t)offset, NULL};
}

/* Stops soon after `limit` bytes. */
static input spool(const invocation *run, uint8_t *buffer, uint64_t limit) {
    FILE *file = tmpfile();
    uint64_t total = 0;
    for (size_t size = MAX_INPUT_IN_MEMORY; size > 0 && total <= limit;
         size = fread(buffer, 1, MAX_INPUT_IN_MEMORY, stdin)) {
        if (file == NULL || fwrite(buffer, 1, size, file) != size || fflush(file) != 0)
            fail(run, "cannot keep the input in a temporary file: %s", strerror(errno));
        total += size;
    }
    free(buffer);
    const input mapped = map_file(run, fileno(file), 0, total);
    fclose(file);
    return mapped;
}

static input read_input(const invocation *run, uint64_t limit) {
    struct stat status;
    const off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) && offset >= 0 && status.st_size > offset)
        return map_file(run, STDIN_FILENO, (uint64_t)offset, (uint64_t)status.st_size);
    input in = {resize_or_fail(run, NULL, MAX_INPUT_IN_MEMORY, 1), 0, SIZE_MAX, NULL};
    in.size = fread(in.data, 1, MAX_INPUT_IN_MEMORY, stdin);
    if (in.size == MAX_INPUT_IN_MEMORY && in.size <= limit) in = spool(run, in.data, limit);
    if (ferror(stdin)) fail(run, "cannot read standard input: %s", strerror(errno));
    return in;
}

static void free_input(const input *in) {
    if (in->mapped_offset == SIZE_MAX) free(in->data);
    else munmap(in->data - in->mapped_offset, in->mapped_offset + in->size);
    free(in->offsets);
}

/* Squeezes the lengths out from between the items. */
static zarr_items split_items(const invocation *run, input *in) {
    size_t count = 0, size = 0;
    in->offsets = resize_or_fail(run, NULL, in->size / LENGTH_SIZE + 1, sizeof *in->offsets);
    in->offsets[0] = 0;
    for (size_t at = 0; at < in->size;) {
        uint32_t length = 0;
        if (in->size - at >= LENGTH_SIZE) memcpy(&length, in->data + at, LENGTH_SIZE);
        swap_if_big_endian(ZARR_UINT32, &length, LENGTH_SIZE);
        if ((uint64_t)length + LENGTH_SIZE > in->size - at) fail(run, "the input ends within item %zu", count);
        memmove(in->data + size, in->data + at + LENGTH_SIZE, length);
        at += LENGTH_SIZE + (size_t)length;
        in->offsets[++count] = size += length;
    }
    return (zarr_items){in->data, size, in->offsets, count};
}

void run_write(invocation *run) {
    static input in;
    zarr_region region = {0};
    uint64_t expected = UINT64_MAX;
    parse_region(run, &region);
    open_array(run);
    parse_region(run, &region);
    const size_t value_size = run->info.value_size;
    if (value_size > 0 && __builtin_mul_overflow(count_values(&region, run->info.rank), value_size, &expected))
        fail(run, "the region is too large");
    in = read_input(run, expected);
    if (value_size == 0) {
        const zarr_items items = split_items(run, &in);
        check(run, zarr_write_items(run->array, &region, &items, NULL, &run->error));
    } else {
        if (in.size > expected)
            fail(run, "the input has more than the %" PRIu64 " bytes that the region holds", expected);
        if (in.size < expected) fail(run, "the input has %zu bytes; the region holds %" PRIu64, in.size, expected);
        swap_if_big_endian(run->info.dtype, in.data, in.size);
        check(run, zarr_write(run->array, &region, in.data, in.size, NULL, &run->error));
    }
    free_input(&in);
}

void run_append(invocation *run) {
    static input in;
    const zarr_options options = {.axis = (uint32_t)parse_number(run, OPTION_AXIS, 0, ZARR_MAX_RANK - 1, 0)};
    open_array(run);
    in = read_input(run, UINT64_MAX);
    if (run->info.value_size == 0) {
        const zarr_items items = split_items(run, &in);
        check(run, zarr_append_items(run->array, &items, NULL, &options, &run->error));
    } else {
        swap_if_big_endian(run->info.dtype, in.data, in.size);
        check(run, zarr_append(run->array, in.data, in.size, NULL, &options, &run->error));
    }
    free_input(&in);
}
