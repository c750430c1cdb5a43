/* Blosc on plain buffers. tests/peers/blosc_frames.c sets it against c-blosc. */
#include "unit.h"

enum { VALUES = 256 };

static uint32_t values[VALUES], out[VALUES];
static uint8_t frame[sizeof values + 2 * ZARR_BLOSC_OVERHEAD], workspace[20000]; /* liblz4 takes 16 KiB of it. */
static size_t frame_size, size;

static zarr_status compress(size_t capacity, zarr_blosc_options options, size_t workspace_size) {
    for (uint32_t i = 0; i < VALUES; i++) values[i] = 70000 + i / 32;
    return zarr_blosc_compress(frame, capacity, &frame_size, values, sizeof values, &options, workspace, workspace_size,
                               &last_error);
}

static zarr_status decompress(size_t capacity, size_t stored, size_t workspace_size) {
    memset(out, 0, sizeof out);
    return zarr_blosc_decompress(out, capacity, &size, frame, stored, workspace, workspace_size, &last_error);
}

static void test_buffers_come_back_with_each_shuffle(void) {
    for (uint32_t shuffle = 0; shuffle <= ZARR_SHUFFLE_BITS; shuffle++) {
        const zarr_blosc_options options = {.shuffle = shuffle, .value_size = 4, .block_size = 1024};
        zarr_blosc_options found;
        CHECK_OK("compress", compress(sizeof frame, options, sizeof workspace));
        CHECK("smaller", frame_size < sizeof values);
        CHECK_OK("describe", zarr_blosc_describe(&size, &found, frame, frame_size, &last_error));
        CHECK("described", size == sizeof values && memcmp(&found, &options, sizeof found) == 0);
        CHECK_OK("decompress", decompress(sizeof out, frame_size, sizeof workspace));
        CHECK("values", size == sizeof values && memcmp(out, values, size) == 0);
    }
    CHECK_OK("empty", zarr_blosc_compress(frame, sizeof frame, &frame_size, NULL, 0, NULL, NULL, 0, &last_error));
    CHECK_OK("empty", zarr_blosc_decompress(NULL, 0, &size, frame, frame_size, NULL, 0, &last_error));
    CHECK("empty", frame_size == ZARR_BLOSC_OVERHEAD && size == 0);
}

static void test_buffers_that_cannot_work_are_refused(void) {
    const zarr_blosc_options options = {.value_size = 4};
    CHECK_FAILS("codec", compress(sizeof frame, (zarr_blosc_options){.codec = ZARR_CODEC_GZIP}, sizeof workspace),
                ZARR_ERR_ARGUMENT, "not valid");
    CHECK_FAILS("level", compress(sizeof frame, (zarr_blosc_options){.level = -1}, sizeof workspace), ZARR_ERR_ARGUMENT,
                "not valid");
    CHECK_FAILS("no size", zarr_blosc_compress(frame, sizeof frame, NULL, values, 1, NULL, NULL, 0, &last_error),
                ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("workspace", compress(sizeof frame, options, 200), ZARR_ERR_MEMORY, "out of memory");
    CHECK_FAILS("capacity", compress(30, options, sizeof workspace), ZARR_ERR_BUFFER, "30 bytes");
    CHECK_EQUAL("needed", last_error.needed, sizeof values + ZARR_BLOSC_OVERHEAD);
    REQUIRE(compress(sizeof frame, options, sizeof workspace));
    CHECK_FAILS("output", decompress(sizeof out - 1, frame_size, sizeof workspace), ZARR_ERR_BUFFER, "");
    CHECK_EQUAL("needed", last_error.needed, sizeof values);
    CHECK_FAILS("workspace", decompress(sizeof out, frame_size, 200), ZARR_ERR_MEMORY, "out of memory");
    for (size_t cut = 0; cut < frame_size; cut++)
        CHECK_FAILS("cut", decompress(sizeof out, cut, sizeof workspace), ZARR_ERR_CORRUPT, "damaged blosc");
}

static zarr_status read_as_chunk(zarr_store *store, size_t stored) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {sizeof out}, .chunks = {sizeof out}};
    zarr_array *array;
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    put_key(store, "a/c/0", frame, stored);
    memset(out, 0, sizeof out);
    const zarr_status status = zarr_read(array, NULL, out, sizeof out, NULL, &last_error);
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, NULL));
    return status;
}

/* Old versions of z5py padded each frame, which c-blosc and so zarr-python ignore. */
static void test_bytes_after_a_frame_are_ignored(void) {
    for (size_t i = 0; i < 8; i++) {
        memset(frame, 0, sizeof frame);
        REQUIRE(compress(sizeof frame, (zarr_blosc_options){.value_size = i % 2 == 0 ? 4 : 7, .block_size = 128},
                         sizeof workspace));
        const size_t padding = i / 2 % 2 == 0 ? ZARR_BLOSC_OVERHEAD : 1;
        CHECK_OK("padded",
                 read_as_chunk((i < 4 ? open_memory : open_scratch)((zarr_store_options){0}), frame_size + padding));
        CHECK("padded", memcmp(out, values, sizeof out) == 0);
    }
}

#ifndef ZARR_USE_ZSTD
static void test_a_missing_compressor_is_named(void) {
    const char *words = "lacks blosc's zstd compressor; define ZARR_USE_ZSTD";
    CHECK_FAILS("compress",
                compress(sizeof frame, (zarr_blosc_options){.codec = ZARR_CODEC_BLOSC_ZSTD}, sizeof workspace),
                ZARR_ERR_UNSUPPORTED, words);
    REQUIRE(compress(sizeof frame, (zarr_blosc_options){.value_size = 4}, sizeof workspace));
    frame[2] = (uint8_t)((frame[2] & 0x1f) | 4 << 5);
    CHECK_FAILS("read", read_as_chunk(open_memory((zarr_store_options){0}), frame_size), ZARR_ERR_UNSUPPORTED, words);
}
#endif

void run_blosc_tests(void) {
    RUN(test_buffers_come_back_with_each_shuffle);
    RUN(test_buffers_that_cannot_work_are_refused);
    RUN(test_bytes_after_a_frame_are_ignored);
#ifndef ZARR_USE_ZSTD
    RUN(test_a_missing_compressor_is_named);
#endif
}
