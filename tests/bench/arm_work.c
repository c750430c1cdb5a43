/* The aarch64 program whose instructions are counted. It repeats one piece of work, then prints the result.
 *     arm_work ours|blosc REPEATS shuffle|unshuffle|bitshuffle|bitunshuffle FILE WIDTH
 *     arm_work ours|blosc REPEATS chunk ARRAY SIZE */
#include "bench.h"
#include <blosc.h>
#include <string.h>

enum { MAX_BYTES = 1 << 23 };

static uint8_t in[MAX_BYTES], out[MAX_BYTES];

static size_t load(const char *path) {
    FILE *file = fopen(path, "rb");
    bench_require(file != NULL, path);
    const size_t size = fread(in, 1, sizeof in, file);
    fclose(file);
    return size;
}

static void read_with_ours(const char *path, size_t size, size_t repeats) {
    bench_array *array = bench_open(path, 1, false, false);
    for (size_t i = 0; i < repeats; i++) bench_read(array, out, size);
    bench_close(array);
}

static void read_with_blosc(const char *path, size_t size, size_t repeats) {
    char chunk[4096];
    snprintf(chunk, sizeof chunk, "%s/c/0/0/0", path);
    for (size_t i = 0; i < repeats; i++) {
        load(chunk);
        blosc_decompress_ctx(in, out, size, 1);
    }
}

int main(int count, char **arguments) {
    bench_require(count == 6, "five arguments are needed");
    const bool ours = strcmp(arguments[1], "ours") == 0;
    const char *work = arguments[3], *path = arguments[4];
    const size_t repeats = strtoul(arguments[2], NULL, 10), number = strtoul(arguments[5], NULL, 10);
    size_t size = number;
    if (strcmp(work, "chunk") == 0) {
        bench_require(size <= sizeof out, "the chunk is too large");
        (ours ? read_with_ours : read_with_blosc)(path, size, repeats);
    } else {
        size = load(path);
        const bench_block block = {in, out, size, number, strstr(work, "bit") != NULL, strstr(work, "un") != NULL};
        (ours ? bench_shuffle_ours : bench_shuffle_blosc)(&block, repeats);
    }
    return fwrite(out, 1, size, stdout) == size ? 0 : 1;
}
