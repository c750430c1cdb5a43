/* pyramids KERNELS: makes the levels of the frames on standard input, and prints them. Before each frame come five
 * 32-bit numbers: its type, the method, its height and width, and the number of levels. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "zarr_stream.h"

typedef struct request {
    uint32_t dtype, method, height, width, levels;
} request;

static void print_level(zarr_store *store, unsigned level, uint8_t *buffer, size_t capacity) {
    char path[16];
    zarr_array *array;
    zarr_array_info info;
    snprintf(path, sizeof path, "%u", level);
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    zarr_array_get_info(array, &info);
    REQUIRE(zarr_read(array, NULL, buffer, capacity, NULL, &last_error));
    fwrite(buffer, info.value_size, (size_t)(info.shape[1] * info.shape[2]), stdout);
    zarr_array_close(array);
}

int main(int count, char **arguments) {
    const zarr_store_options options = {.kernels = count > 1 ? (uint32_t)strtoul(arguments[1], NULL, 10) : 0,
                                        .threads = 2};
    for (request next; fread(&next, sizeof next, 1, stdin) == 1;) {
        const zarr_stream_desc desc = {
            .array = {.dtype = next.dtype, .rank = 3, .shape = {0, next.height, next.width}, .codec = ZARR_CODEC_NONE},
            .levels = next.levels,
            .method = next.method};
        const size_t size = zarr_dtype_size(next.dtype) * next.height * next.width;
        uint8_t *memory = malloc(size + 1);
        zarr_store *store;
        zarr_stream *stream;
        if (memory == NULL || fread(memory + 1, size, 1, stdin) != 1) abort();
        REQUIRE(zarr_store_open_memory(&store, &options, &last_error));
        REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
        REQUIRE(zarr_stream_write(stream, memory + 1, size, &last_error)); /* Not aligned. */
        REQUIRE(zarr_stream_close(stream, &last_error));
        for (unsigned level = 0; level < next.levels; level++) print_level(store, level, memory, size);
        zarr_store_close(store, NULL);
        free(memory);
    }
    return EXIT_SUCCESS;
}
