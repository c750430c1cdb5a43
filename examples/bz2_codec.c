/* Adds numcodecs' bz2 through the codec callback: bz2_codec PATH [2|3]. Link with -lbz2.
 * It prints the array at PATH, one value a line. Given a format, it first writes an array there. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <bzlib.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *context, int count, int size) {
    const zarr_allocator *allocator = ((zarr_codec_call *)context)->allocator;
    return allocator->allocate(allocator->context, (size_t)count * (size_t)size);
}

static void release(void *context, void *memory) {
    const zarr_allocator *allocator = ((zarr_codec_call *)context)->allocator;
    if (memory != NULL) allocator->release(allocator->context, memory);
}

static bz_stream stream_over(zarr_codec_call *call) {
    bz_stream stream = {.next_out = call->output, .bzalloc = allocate, .bzfree = release, .opaque = call};
    memcpy(&stream.next_in, &call->input, sizeof stream.next_in); /* bzlib lacks the const, but only reads. */
    stream.avail_in = (unsigned)call->input_size;
    stream.avail_out = call->output_capacity < UINT_MAX ? (unsigned)call->output_capacity : UINT_MAX;
    return stream;
}

static zarr_status finish(zarr_codec_call *call, const bz_stream *stream, int result, zarr_error *error) {
    call->output_size = (size_t)(stream->next_out - (char *)call->output);
    if (call->input_size > UINT_MAX) return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "the chunk is too large");
    if (result == BZ_STREAM_END) return ZARR_OK;
    if (result == BZ_MEM_ERROR) return zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    if (result >= BZ_OK && stream->avail_out == 0) return ZARR_ERR_BUFFER;
    return zarr_error_set(error, ZARR_ERR_CORRUPT, NULL, "damaged data");
}

/* Like Python's bz2, it takes several streams in a row. */
static zarr_status decode(void *context, zarr_codec_call *call, zarr_error *error) {
    bz_stream stream = stream_over(call);
    int result;
    (void)context;
    do {
        result = BZ2_bzDecompressInit(&stream, 0, 0);
        if (result == BZ_OK) result = BZ2_bzDecompress(&stream);
        BZ2_bzDecompressEnd(&stream);
    } while (result == BZ_STREAM_END && stream.avail_in > 0);
    return finish(call, &stream, result, error);
}

/* The level is the only number in the settings. */
static zarr_status encode(void *context, zarr_codec_call *call, zarr_error *error) {
    const char *name = strstr(call->settings, "\"level\""), *level = name != NULL ? strpbrk(name, "123456789") : NULL;
    bz_stream stream = stream_over(call);
    (void)context;
    int result = BZ2_bzCompressInit(&stream, level != NULL ? *level - '0' : 1, 0, 0);
    if (result == BZ_OK) result = BZ2_bzCompress(&stream, BZ_FINISH);
    BZ2_bzCompressEnd(&stream);
    return finish(call, &stream, result, error);
}

/* From bzip2's manual, for its largest blocks. */
static void get_bounds(void *context, const zarr_codec_call *call, zarr_codec_bounds *bounds) {
    (void)context;
    bounds->encoded_size = (uint64_t)call->input_size + call->input_size / 100 + 600;
    bounds->decode_memory = 3700000;
    bounds->encode_memory = 7600000;
}

static zarr_status write_squares(zarr_store *store, uint32_t format, zarr_error *error) {
    const zarr_array_desc desc = {
        .dtype = ZARR_INT32,
        .rank = 1,
        .shape = {1000},
        .chunks = {400},
        .format = format,
        .codecs_json = format == 2 ? "{\"id\": \"bz2\", \"level\": 9}"
                                   : "[{\"name\": \"bytes\", \"configuration\": {\"endian\": \"little\"}}, "
                                     "{\"name\": \"numcodecs.bz2\", \"configuration\": {\"level\": 9}}]"};
    int32_t squares[1000];
    zarr_array *array = NULL;
    for (int32_t i = 0; i < 1000; i++) squares[i] = i * i;
    zarr_status status = zarr_array_create(&array, store, "", &desc, error);
    if (status == ZARR_OK) status = zarr_write(array, NULL, squares, sizeof squares, NULL, error);
    zarr_array_close(array);
    return status;
}

static zarr_status print_values(zarr_array *array, zarr_error *error) {
    const zarr_options as_doubles = {.as_dtype = ZARR_FLOAT64};
    const size_t count = (size_t)zarr_region_values(array, NULL);
    double *values = calloc(count, sizeof *values);
    if (values == NULL && count > 0) return zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    const zarr_status status = zarr_read(array, NULL, values, count * sizeof *values, &as_doubles, error);
    for (size_t i = 0; status == ZARR_OK && i < count; i++) printf("%.17g\n", values[i]);
    free(values);
    return status;
}

int main(int argc, char **argv) {
    const zarr_codec bz2 = {.name = "bz2", .decode = decode, .encode = encode, .get_bounds = get_bounds};
    const zarr_store_options options = {.codecs = &bz2, .codec_count = 1};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_error error = {.message = "usage: bz2_codec PATH [2|3]"};
    const bool failed = argc < 2 || zarr_store_open_dir(&store, argv[1], &options, &error) ||
                        (argc > 2 && write_squares(store, strcmp(argv[2], "2") == 0 ? 2 : 3, &error)) ||
                        zarr_array_open(&array, store, "", NULL, &error) || print_values(array, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return failed;
}
