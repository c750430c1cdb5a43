/* Blosc frames both ways against c-blosc, for every type size, shuffle and compressor, and awkward lengths. */
#define CHECK_IMPLEMENTATION
#include "check.h"

#include <blosc.h>

enum { MAX_SIZE = 700000, FRAMES = 1500 };

static const char *const compressors[] = {"blosclz", "lz4", "lz4hc", "zlib", "zstd"};
static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
static uint8_t values[MAX_SIZE], frame[MAX_SIZE + BLOSC_MAX_OVERHEAD], out[MAX_SIZE];
static uint64_t seed = 5;

static struct {
    const char *compressor;
    int level, shuffle;
    size_t size, type_size, block_size;
    char codecs[256];
    zarr_store *store;
    zarr_array *array;
} trial;

static size_t below(size_t limit) {
    return (size_t)((uint64_t)next_random(&seed) * limit >> 32);
}

/* Stretches of noise, of runs, and of copies from near and far. */
static void make_values(void) {
    const size_t noisiness = 1 + below(8);
    for (size_t at = 0; at < trial.size;) {
        const size_t distance = below(3) == 0 ? 1 + below(20) : 1 + below(70000),
                     end = at + 1 + below(below(4) == 0 ? 2000 : 30);
        const bool noise = below(noisiness) == 0;
        for (; at < end && at < trial.size; at++)
            values[at] = (uint8_t)(noise ? below(256) : at >= distance ? values[at - distance] : at % 3);
    }
    values[0] = 1;
}

static void choose_trial(void) {
    trial.compressor = compressors[below(COUNT(compressors))];
    trial.level = (int)below(below(10) == 0 ? 9 : 6);
    trial.shuffle = (int)below(3);
    trial.type_size = below(2) ? (size_t)1 << below(5) : 1 + below(below(4) == 0 ? 300 : 20);
    trial.size = 1 + below(below(25) == 0 ? MAX_SIZE - 3000 : below(3) == 0 ? 300 : 30000);
    if (below(2)) trial.size += 8 * trial.type_size - trial.size % (8 * trial.type_size);
    trial.block_size = below(2) * below(9000);
}

/* The array's values are `width` bytes each, and big-endian. */
static void create_array(uint32_t dtype, size_t width) {
    const size_t length = trial.size / width;
    snprintf(trial.codecs, sizeof trial.codecs,
             "[{\"name\": \"bytes\", \"configuration\": {\"endian\": \"big\"}}, "
             "{\"name\": \"blosc\", \"configuration\": {\"cname\": \"%s\", \"clevel\": %d, \"shuffle\": "
             "\"%s\", \"typesize\": %zu, \"blocksize\": %zu}}]",
             trial.compressor, trial.level, shuffles[trial.shuffle], trial.type_size, trial.block_size);
    const zarr_array_desc desc = {
        .dtype = dtype, .rank = 1, .shape = {length}, .chunks = {length}, .codecs_json = trial.codecs};
    REQUIRE(zarr_store_open_memory(&trial.store, NULL, &last_error));
    REQUIRE(zarr_array_create(&trial.array, trial.store, "", &desc, &last_error));
    make_values();
}

static void begin_trial(void) {
    choose_trial();
    create_array(ZARR_UINT8, 1);
}

static void store_frame(size_t size) {
    const zarr_driver *driver = zarr_store_driver(trial.store);
    zarr_batch batch = {0};
    void *writer;
    REQUIRE(driver->begin(driver->context, &batch, "c/0", &writer, &last_error));
    REQUIRE(driver->write(driver->context, writer, frame, size, &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
}

static void end_trial(void) {
    zarr_array_close(trial.array);
    zarr_store_close(trial.store, NULL);
}

static void test_c_blosc_reads_our_frames(void) {
    for (int i = 0; i < FRAMES; i++) {
        zarr_value stored = {0};
        size_t size = 0;
        begin_trial();
        const zarr_driver *driver = zarr_store_driver(trial.store);
        REQUIRE(zarr_write(trial.array, NULL, values, trial.size, NULL, &last_error));
        REQUIRE(driver->open(driver->context, "c/0", &(zarr_read_hint){0}, &stored, &last_error));
        CHECK_EQUAL(trial.codecs, blosc_cbuffer_validate(stored.bytes, (size_t)stored.size, &size), 0);
        CHECK(trial.codecs, stored.size <= trial.size + BLOSC_MAX_OVERHEAD);
        CHECK_EQUAL(trial.codecs, blosc_decompress_ctx(stored.bytes, out, trial.size, 1), trial.size);
        CHECK(trial.codecs, memcmp(out, values, trial.size) == 0);
        driver->close(driver->context, &stored);
        end_trial();
    }
}

/* On several threads, c-blosc stores blocks in the order in which they finish. */
static void test_we_read_c_blosc_frames(void) {
    for (int i = 0; i < FRAMES; i++) {
        begin_trial();
        const int size = blosc_compress_ctx(trial.level, trial.shuffle, trial.type_size, trial.size, values, frame,
                                            trial.size + BLOSC_MAX_OVERHEAD, trial.compressor, trial.block_size,
                                            i % 10 == 0 ? 3 : 1);
        store_frame((size_t)size);
        CHECK_OK(trial.codecs, zarr_read(trial.array, NULL, out, trial.size, NULL, &last_error));
        CHECK(trial.codecs, memcmp(out, values, trial.size) == 0);
        const size_t start = below(trial.size), count = 1 + below(trial.size - start);
        CHECK_OK(trial.codecs, zarr_read(trial.array, &(zarr_region){.start = {start}, .count = {count}}, out, count,
                                         NULL, &last_error));
        CHECK(trial.codecs, memcmp(out, values + start, count) == 0);
        end_trial();
    }
}

/* Where a frame's planes allow it, they change places and no value is swapped. A frame need not follow the settings. */
static void test_big_endian_values_go_both_ways(void) {
    static const struct {
        uint32_t dtype;
        size_t width, part;
    } types[] = {{ZARR_UINT16, 2, 2}, {ZARR_UINT32, 4, 4}, {ZARR_UINT64, 8, 8}, {ZARR_COMPLEX64, 8, 4}};
    static uint8_t swapped[MAX_SIZE];
    const uint16_t one = 1;
    for (size_t i = 0; i < FRAMES / 3; i++) {
        const size_t width = types[i % 4].width, flip = *(const uint8_t *)&one == 1 ? types[i % 4].part - 1 : 0;
        zarr_value stored = {0};
        choose_trial();
        trial.size += width - trial.size % width;
        if (below(4) != 0) trial.shuffle = BLOSC_SHUFFLE;
        if (below(2) != 0) trial.type_size = width;
        create_array(types[i % 4].dtype, width);
        for (size_t at = 0; at < trial.size; at++) swapped[at] = values[at ^ flip];
        const zarr_driver *driver = zarr_store_driver(trial.store);
        REQUIRE(zarr_write(trial.array, NULL, values, trial.size, NULL, &last_error));
        REQUIRE(driver->open(driver->context, "c/0", &(zarr_read_hint){0}, &stored, &last_error));
        CHECK_EQUAL(trial.codecs, blosc_decompress_ctx(stored.bytes, out, trial.size, 1), trial.size);
        CHECK(trial.codecs, memcmp(out, swapped, trial.size) == 0);
        driver->close(driver->context, &stored);

        if (below(3) == 0) trial.type_size = 1 + below(16);
        if (below(6) == 0) trial.shuffle = (int)below(3);
        store_frame((size_t)blosc_compress_ctx(trial.level, trial.shuffle, trial.type_size, trial.size, swapped, frame,
                                               sizeof frame, trial.compressor, trial.block_size, 1));
        const size_t start = below(2) * below(trial.size / width), size = trial.size - start * width;
        CHECK_OK(trial.codecs, zarr_read_rows(trial.array, start, size / width, out, size, NULL, &last_error));
        CHECK(trial.codecs, memcmp(out, values + start * width, size) == 0);
        end_trial();
    }
}

static zarr_blosc_options trial_options(void) {
    static const uint32_t ours[] = {ZARR_SHUFFLE_NONE, ZARR_SHUFFLE_BYTES, ZARR_SHUFFLE_BITS};
    zarr_blosc_options options = {ZARR_CODEC_BLOSC_LZ4, trial.level, ours[trial.shuffle], (uint32_t)trial.type_size,
                                  (uint32_t)trial.block_size};
    if (strcmp(trial.compressor, "lz4hc") == 0) options.codec = ZARR_CODEC_BLOSC_LZ4HC;
    if (strcmp(trial.compressor, "zlib") == 0) options.codec = ZARR_CODEC_BLOSC_ZLIB;
    if (strcmp(trial.compressor, "zstd") == 0) options.codec = ZARR_CODEC_BLOSC_ZSTD;
    return options;
}

/* Workspaces and outputs have just the stated size, so the sanitiser sees any step beyond them. */
static void test_c_blosc_reads_our_buffers(void) {
    for (int i = 0; i < FRAMES / 3; i++) {
        size_t size = 0, again = 0, declared = 0;
        begin_trial();
        const zarr_blosc_options options = trial_options();
        const size_t skew = below(8),
                     room = (size_t)zarr_blosc_memory(trial.size + below(2) * below(9000), ZARR_TO_WRITE, &options);
        uint8_t *workspace = malloc(room + skew);
        CHECK_OK(trial.codecs, zarr_blosc_compress(frame, trial.size + ZARR_BLOSC_OVERHEAD, &size, values, trial.size,
                                                   &options, workspace + skew, room, &last_error));
        CHECK_EQUAL(trial.codecs, blosc_cbuffer_validate(frame, size, &declared), 0);
        CHECK_EQUAL(trial.codecs, blosc_decompress_ctx(frame, out, trial.size, 1), trial.size);
        CHECK(trial.codecs, memcmp(out, values, trial.size) == 0);
        const size_t capacity = 1 + below(size);
        uint8_t *tight = malloc(capacity);
        if (zarr_blosc_compress(tight, capacity, &again, values, trial.size, &options, workspace + skew, room,
                                &last_error) == ZARR_OK)
            CHECK(trial.codecs,
                  again <= capacity && blosc_decompress_ctx(tight, out, trial.size, 1) == (int)trial.size);
        else CHECK(trial.codecs, last_error.status == ZARR_ERR_BUFFER && last_error.needed >= size);
        free(tight);
        free(workspace);
        end_trial();
    }
}

static void test_we_read_c_blosc_buffers(void) {
    for (int i = 0; i < FRAMES / 3; i++) {
        zarr_blosc_options options;
        size_t size = 0;
        begin_trial();
        const size_t stored =
            (size_t)blosc_compress_ctx(trial.level, trial.shuffle, trial.type_size, trial.size, values, frame,
                                       trial.size + BLOSC_MAX_OVERHEAD, trial.compressor, trial.block_size, 1);
        CHECK_OK(trial.codecs, zarr_blosc_describe(&size, &options, frame, stored, &last_error));
        CHECK_EQUAL(trial.codecs, size, trial.size);
        const size_t room = (size_t)zarr_blosc_memory(size, ZARR_TO_READ, &options);
        uint8_t *workspace = malloc(room), *decoded = malloc(trial.size);
        size = 0;
        CHECK_OK(trial.codecs,
                 zarr_blosc_decompress(decoded, trial.size, &size, frame, stored, workspace, room, &last_error));
        CHECK(trial.codecs, size == trial.size && memcmp(decoded, values, size) == 0);
        free(decoded);
        free(workspace);
        end_trial();
    }
}

/* Series of the kinds whose short matches a hasty search would miss. */
static uint64_t next_of_series(size_t kind, uint64_t last) {
    uint64_t count = 0;
    switch (kind) {
    case 0: /* Photon counts. */
        for (int i = 0; i < 16; i++) count += below(8) == 0;
        return count;
    case 1: return last + below(3) - 1;          /* A random walk. */
    case 2: return last + 995 + below(10);       /* Time stamps with jitter. */
    default: return below(40) ? last : below(9); /* Labels. */
    }
}

static void test_lz4_stores_little_more_than_c_blosc(void) {
    static const struct {
        const char *name;
        size_t width;
    } series[] = {{"counts", 2}, {"walk", 4}, {"times", 8}, {"labels", 1}};
    const size_t size = 1 << 20, capacity = size + ZARR_BLOSC_OVERHEAD;
    uint8_t *in = malloc(size), *encoded = malloc(capacity);
    for (size_t kind = 0; kind < COUNT(series); kind++) {
        const size_t width = series[kind].width;
        const zarr_blosc_options options = {.level = 5, .shuffle = ZARR_SHUFFLE_BYTES, .value_size = (uint32_t)width};
        const size_t room = (size_t)zarr_blosc_memory(size, ZARR_TO_WRITE, &options);
        void *workspace = malloc(room);
        size_t ours = 0;
        for (uint64_t at = 0, value = 0; at < size; at++) {
            if (at % width == 0) value = next_of_series(kind, value);
            in[at] = (uint8_t)(value >> at % width * 8);
        }
        const int theirs = blosc_compress_ctx(5, BLOSC_SHUFFLE, width, size, in, encoded, capacity, "lz4", 0, 1);
        REQUIRE(zarr_blosc_compress(encoded, capacity, &ours, in, size, &options, workspace, room, &last_error));
        CHECK(series[kind].name, (double)ours <= 1.03 * theirs);
        free(workspace);
    }
    free(encoded);
    free(in);
}

/* The encoder's window slides over a stream of more than 64 KiB, also by more than its own size at once. */
static void test_c_blosc_reads_our_long_streams(void) {
    for (int i = 0; i < 20; i++) {
        const zarr_blosc_options options = {.level = 1 + i % 9, .block_size = MAX_SIZE};
        size_t size = 0;
        trial.size = i < 10 ? 65520 + 3 * (size_t)i : MAX_SIZE - below(MAX_SIZE / 2);
        make_values();
        memset(values + below(trial.size / 2), 7, below(trial.size / 2));
        const size_t room = (size_t)zarr_blosc_memory(trial.size, ZARR_TO_WRITE, &options);
        void *workspace = malloc(room);
        REQUIRE(zarr_blosc_compress(frame, sizeof frame, &size, values, trial.size, &options, workspace, room,
                                    &last_error));
        CHECK_EQUAL("size", blosc_decompress_ctx(frame, out, trial.size, 1), trial.size);
        CHECK("values", memcmp(out, values, trial.size) == 0);
        free(workspace);
    }
}

int main(void) {
    RUN(test_lz4_stores_little_more_than_c_blosc);
    RUN(test_c_blosc_reads_our_long_streams);
    RUN(test_c_blosc_reads_our_buffers);
    RUN(test_we_read_c_blosc_buffers);
    RUN(test_c_blosc_reads_our_frames);
    RUN(test_we_read_c_blosc_frames);
    RUN(test_big_endian_values_go_both_ways);
    return finish_tests();
}
