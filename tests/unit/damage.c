/* Damaged chunks are errors that name their key: never fill values, and never a wild read or write. */
#include "unit.h"

enum { LENGTH = 1200, OBJECT = 600 };

static const zarr_array_desc layouts[] = {
    {.codec = ZARR_CODEC_NONE},
    {.codec = ZARR_CODEC_BLOSC_LZ4},
    {.block_size = 512, .shuffle = ZARR_SHUFFLE_BITS},
    {.codec = ZARR_CODEC_LZ4},
    {.codec = ZARR_CODEC_NONE, .checksum = true},
    {.shards = {OBJECT}},
    {.shards = {OBJECT}, .checksum = true, .index_first = true},
#ifdef ZARR_USE_ZSTD
    {.codec = ZARR_CODEC_ZSTD},
    {.codec = ZARR_CODEC_BLOSC_ZSTD},
#endif
#ifdef ZARR_USE_ZLIB
    {.codec = ZARR_CODEC_GZIP},
    {.codec = ZARR_CODEC_ZLIB},
    {.codec = ZARR_CODEC_BLOSC_ZLIB},
#endif
};

static zarr_store *store;
static zarr_array *array;
static uint16_t values[LENGTH], out[LENGTH];
static uint8_t good[4096], bad[sizeof good];
static size_t good_size;

static void set_up(zarr_store *opened, zarr_array_desc desc) {
    store = opened;
    desc.codec = available_codec(desc.codec);
    desc.dtype = ZARR_UINT16;
    desc.rank = 1;
    desc.shape[0] = LENGTH;
    desc.chunks[0] = desc.shards[0] != 0 ? OBJECT / 3 : OBJECT;
    for (size_t i = 0; i < LENGTH; i++) values[i] = (uint16_t)(i / 7 % 19 * 300);
    REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    good_size = (size_t)get_key(store, "a/c/1", good, sizeof good);
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

/* Bytes after a shard's last chunk are a gap, and other readers ignore those after a Blosc frame. */
static bool may_be_longer(const zarr_array_desc *layout) {
    const uint32_t codec = available_codec(layout->codec);
    const bool blosc =
        codec == ZARR_CODEC_BLOSC_LZ4 || codec == ZARR_CODEC_BLOSC_ZSTD || codec == ZARR_CODEC_BLOSC_ZLIB;
    return layout->shards[0] != 0 ? layout->index_first : blosc;
}

static void test_a_chunk_of_the_wrong_length_is_an_error(void) {
    for (size_t i = 0; i < 2 * COUNT(layouts); i++) {
        set_up((i % 2 == 0 ? open_memory : open_scratch)((zarr_store_options){0}), layouts[i / 2]);
        for (size_t size = 0; size <= good_size + (may_be_longer(&layouts[i / 2]) ? 0 : 2);
             size += size < 40 || size + 40 > good_size ? 1 : 13) {
            if (size == good_size) continue;
            put_key(store, "a/c/1", good, size);
            CHECK_FAILS("length", zarr_read(array, NULL, out, sizeof out, NULL, &last_error), ZARR_ERR_CORRUPT,
                        "a/c/1: ");
        }
        tear_down();
    }
}

static void test_a_chunk_of_another_array_is_an_error(void) {
    for (size_t i = 0; i < 2 * COUNT(layouts); i++) {
        zarr_array_desc desc = layouts[i / 2];
        zarr_array *other;
        set_up(open_memory((zarr_store_options){0}), desc);
        desc.codec = available_codec(desc.codec);
        desc.dtype = i % 2 == 0 ? ZARR_UINT8 : ZARR_UINT32;
        desc.rank = 1;
        desc.shape[0] = OBJECT;
        desc.chunks[0] = desc.shards[0] != 0 ? OBJECT / 3 : OBJECT;
        REQUIRE(zarr_array_create(&other, store, "b", &desc, &last_error));
        put_key(store, "b/c/0", good, good_size);
        CHECK_FAILS("whole", zarr_read(other, NULL, out, sizeof out, NULL, &last_error), ZARR_ERR_CORRUPT,
                    "b/c/0: the chunk");
        CHECK_FAILS("part", zarr_read(other, &(zarr_region){.count = {1}}, out, sizeof out, NULL, &last_error),
                    ZARR_ERR_CORRUPT, "b/c/0: the chunk");
        zarr_array_close(other);
        tear_down();
    }
}

/* Without a checksum other values may come out. The sanitizers judge the rest. */
static void test_changed_bytes_are_survived_and_checksums_find_them(void) {
    uint64_t seed = 4;
    for (size_t i = 0; i < COUNT(layouts); i++) {
        set_up(open_memory((zarr_store_options){0}), layouts[i]);
        for (size_t n = 0; n < 1500; n++) {
            memcpy(bad, good, good_size);
            bad[n % good_size] ^= (uint8_t)(1 + next_random(&seed) % 255);
            put_key(store, "a/c/1", bad, good_size);
            const zarr_region part = {.start = {OBJECT + n % 300}, .count = {n % 100}, .step = {3}};
            const zarr_status partly = zarr_read(array, &part, out, sizeof out, NULL, NULL);
            const zarr_status status = zarr_read(array, NULL, out, sizeof out, NULL, &last_error);
            CHECK("a part", partly == ZARR_OK || partly == ZARR_ERR_CORRUPT || partly == ZARR_ERR_UNSUPPORTED);
            CHECK(last_error.message,
                  status == ZARR_ERR_CORRUPT ||
                      (!layouts[i].checksum && (status == ZARR_OK || status == ZARR_ERR_UNSUPPORTED)));
        }
        tear_down();
    }
}

static void test_damage_stops_a_change_before_it_begins(void) {
    for (size_t i = 0; i < COUNT(layouts); i++) {
        set_up(open_memory((zarr_store_options){0}), layouts[i]);
        put_key(store, "a/c/1", good, good_size / 2);
        const uint64_t before = digest(store);
        memset(out, 1, sizeof out);
        CHECK_FAILS("write",
                    zarr_write(array, &(zarr_region){.count = {OBJECT + 1}}, out, (OBJECT + 1) * sizeof *out, NULL,
                               &last_error),
                    ZARR_ERR_CORRUPT, "a/c/1: ");
        CHECK_FAILS("shrink", zarr_resize(array, (uint64_t[]){OBJECT + 1}, 1, NULL, &last_error), ZARR_ERR_CORRUPT,
                    "a/c/1: ");
        CHECK_EQUAL("unchanged", digest(store), before);
        CHECK_OK("other chunks",
                 zarr_read(array, &(zarr_region){.count = {OBJECT}}, out, sizeof out, NULL, &last_error));
        CHECK_OK("a whole write mends it", zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK_OK("mended", zarr_read(array, NULL, out, sizeof out, NULL, &last_error));
        CHECK("values", memcmp(out, values, sizeof out) == 0);
        tear_down();
    }
}

/* Two chunks of two bytes, out of order and with gaps, behind a big-endian index with no checksum. */
static void test_a_shard_is_read_by_its_index_and_no_further(void) {
    static const struct {
        uint8_t offset, size, high_bytes;
        const char *want;
    } cases[] = {{36, 2, 0, "abcd"}, {255, 255, 255, "--cd"}, {33, 2, 0, "cdcd"}, {37, 2, 0, NULL},
                 {31, 2, 0, NULL},   {36, 0, 0, NULL},        {255, 2, 255, NULL}};
    store = open_memory((zarr_store_options){0});
    const char *codecs = json("[{'name': 'sharding_indexed', 'configuration': {'chunk_shape': [2], 'codecs': "
                              "['bytes'], 'index_location': 'start',"
                              "'index_codecs': [{'name': 'bytes', 'configuration': {'endian': 'big'}}]}}]");
    const zarr_array_desc desc = {.dtype = ZARR_UINT8,
                                  .rank = 1,
                                  .shape = {4},
                                  .chunks = {4},
                                  .fill = "-",
                                  .fill_size = 1,
                                  .codecs_json = codecs};
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint8_t shard[38] = {[23] = 33, [31] = 2, '.', 'c', 'd', '.', 'a', 'b'};
        char text[5] = "";
        memset(shard, cases[i].high_bytes, 16);
        shard[7] = cases[i].offset;
        shard[15] = cases[i].size;
        put_key(store, "c/0", shard, sizeof shard);
        CHECK_FAILS("read", zarr_read(array, NULL, text, 4, NULL, &last_error),
                    cases[i].want != NULL ? ZARR_OK : ZARR_ERR_CORRUPT, "c/0: ");
        if (cases[i].want != NULL) CHECK_TEXT("values", text, cases[i].want);
    }
    tear_down();
}

void run_damage_tests(void) {
    RUN(test_a_chunk_of_the_wrong_length_is_an_error);
    RUN(test_a_chunk_of_another_array_is_an_error);
    RUN(test_changed_bytes_are_survived_and_checksums_find_them);
    RUN(test_damage_stops_a_change_before_it_begins);
    RUN(test_a_shard_is_read_by_its_index_and_no_further);
}
