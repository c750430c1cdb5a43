/* A program of release 1.1, on zarr_codecs.h and the small complex types: codecs check FOLDER */
#define CHECK_IMPLEMENTATION
#define ZARR_CODECS_IMPLEMENTATION
#define ZARR_CODECS_USE_BZ2
#define ZARR_CODECS_USE_LZMA
#define ZARR_CODECS_USE_ZFP
#include "check.h"
#include "zarr_codecs.h"

enum { SIDE = 100 };

static size_t allocations_left, in_use, most_in_use;

static void *allocate(void *context, size_t size) {
    size_t *block = allocations_left-- != 0 ? malloc(size + 16) : NULL;
    (void)context;
    if (block == NULL) return NULL;
    in_use += *block = size + 16;
    if (in_use > most_in_use) most_in_use = in_use;
    return (char *)block + 16;
}

static void release(void *context, void *memory) {
    size_t *block = (size_t *)(void *)((char *)memory - 16);
    (void)context;
    in_use -= *block;
    free(block);
}

/* Fails each allocation in turn, and then checks the memory against the codec's bound. */
static size_t run(zarr_status (*coder)(void *, zarr_codec_call *, zarr_error *), zarr_codec_call call, uint64_t bound) {
    zarr_status status = ZARR_ERR_MEMORY;
    most_in_use = 0;
    for (size_t allowed = 0; status == ZARR_ERR_MEMORY; allowed++) {
        allocations_left = allowed;
        status = coder(NULL, &call, &last_error);
        CHECK("all is released", in_use == 0);
    }
    CHECK_OK("run", status);
    CHECK("the bound holds", most_in_use > 0 && most_in_use <= bound);
    return call.output_size;
}

static void test_each_codec_keeps_its_bounds_on_noise(void) {
    static const zarr_allocator allocator = {.allocate = allocate, .release = release};
    static const uint64_t shape[] = {SIDE, SIDE};
    static uint32_t values[SIDE * SIDE], back[SIDE * SIDE];
    for (size_t i = 1; i < sizeof values / sizeof *values; i++) values[i] = values[i - 1] * 1664525 + 1013904223;
    size_t count = 0;
    const zarr_codec *codecs = zarr_codecs_get(&count);
    CHECK("count", count == 4);
    for (const zarr_codec *codec = codecs; codec < codecs + count; codec++) {
        zarr_codec_call call = {.settings =
                                    strcmp(codec->name, "zfp") == 0 ? "{\"mode\": \"reversible\"}" : "{\"level\": 9}",
                                .allocator = &allocator,
                                .input = values,
                                .input_size = sizeof values,
                                .dtype = ZARR_FLOAT32,
                                .value_size = sizeof *values,
                                .big_endian = *(const char *)&(int){1} == 0,
                                .rank = 2,
                                .shape = shape};
        zarr_codec_bounds bounds = {0};
        codec->get_bounds(NULL, &call, &bounds);
        void *encoded = call.output = malloc(call.output_capacity = (size_t)bounds.encoded_size);
        call.input_size = run(codec->encode, call, bounds.encode_memory);
        call.input = encoded;
        call.output = memset(back, 0, call.output_capacity = sizeof back);
        CHECK(codec->name,
              run(codec->decode, call, bounds.decode_memory) == sizeof back && memcmp(values, back, sizeof back) == 0);
        free(encoded);
    }
}

static void test_complex_parts(void) {
    uint16_t parts[2];
    CHECK("part", zarr_dtype_part(ZARR_COMPLEX_BFLOAT16) == ZARR_BFLOAT16 && zarr_dtype_part(ZARR_INT8) == ZARR_INT8);
    CHECK_OK("convert", zarr_convert(ZARR_COMPLEX_FLOAT16, parts, sizeof parts, ZARR_COMPLEX64, (float[]){1, -2},
                                     2 * sizeof(float), ZARR_OVERFLOW_FAIL, &last_error));
    CHECK("bits", parts[0] == 0x3c00 && parts[1] == 0xc000);
}

int main(void) {
    RUN(test_each_codec_keeps_its_bounds_on_noise);
    RUN(test_complex_parts);
    return finish_tests();
}
