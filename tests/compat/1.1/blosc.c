/* Blosc on plain buffers, as release 1.1 offered it. */
#define CHECK_IMPLEMENTATION
#include "check.h"

static void test_a_buffer_comes_back(void) {
    const zarr_blosc_options options = {
        .codec = ZARR_CODEC_BLOSC_LZ4, .level = 5, .shuffle = ZARR_SHUFFLE_BYTES, .value_size = 2, .block_size = 1024};
    zarr_blosc_options found;
    uint16_t values[512], out[512];
    static uint8_t frame[sizeof values + ZARR_BLOSC_OVERHEAD], workspace[65536];
    size_t frame_size = 0, size = 0;
    for (size_t i = 0; i < COUNT(values); i++) values[i] = (uint16_t)(1000 + i / 8);
    CHECK("workspace", zarr_blosc_memory(sizeof values, ZARR_TO_WRITE, &options) <= sizeof workspace);
    REQUIRE(zarr_blosc_compress(frame, sizeof frame, &frame_size, values, sizeof values, &options, workspace,
                                sizeof workspace, &last_error));
    CHECK("smaller", frame_size < sizeof values);
    REQUIRE(zarr_blosc_describe(&size, &found, frame, frame_size, &last_error));
    CHECK("described", size == sizeof values && found.value_size == 2);
    REQUIRE(zarr_blosc_decompress(out, sizeof out, &size, frame, frame_size, workspace, sizeof workspace, &last_error));
    CHECK("values", size == sizeof values && memcmp(out, values, size) == 0);
}

int main(void) {
    RUN(test_a_buffer_comes_back);
    return finish_tests();
}
