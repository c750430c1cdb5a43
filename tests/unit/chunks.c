/* Chunks as other writers store them, spelt out byte by byte from the formats' descriptions. */
#include "unit.h"

static zarr_store *store;
static zarr_array *array;

/* `members` complete a v2 array of one axis. */
static void set_up(const char *members) {
    store = open_memory((zarr_store_options){0});
    put_text(store, ".zarray", json("{'zarr_format': 2, 'order': 'C', 'dtype': '|u1', 'fill_value': 45, %s}", members));
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

static const char *letters(void) {
    static char text[300];
    memset(text, 0, sizeof text);
    return zarr_read(array, NULL, text, sizeof text - 1, NULL, &last_error) == ZARR_OK ? text : last_error.message;
}

static void test_an_edge_chunk_is_whole_and_its_overhang_never_shows(void) {
    char stored[8];
    set_up("'shape': [2], 'chunks': [5]");
    put_text(store, "0", "ab???");
    CHECK_TEXT("read", letters(), "ab");
    REQUIRE(zarr_append(array, "c", 1, NULL, NULL, &last_error));
    CHECK_EQUAL("stored whole", get_key(store, "0", stored, sizeof stored), 5);
    put_text(store, "0", "abc??");
    REQUIRE(zarr_resize(array, (uint64_t[]){6}, 1, NULL, &last_error));
    CHECK_TEXT("grown", letters(), "abc---");
    tear_down();
}

/* The settings are quoted, stray and at odds with every frame. A stream as long as its block is not compressed. */
#define BLOSC "'compressor': {'id': 'blosc', 'cname': 'blosclz', 'clevel': '5', 'shuffle': -1, 'stray': true}"

static void test_a_blosc_frame_is_read_by_its_own_header(void) {
    static const struct {
        const char *name;
        uint8_t flags;
        const char *block;
    } cases[] = {{"no shuffle", 0x30, "abcde"},
                 {"the byte after the last value stays", 0x31, "acbde"},
                 {"two values are too few for a bit shuffle", 0x34, "abcde"}};
    set_up("'shape': [5], 'chunks': [5], " BLOSC);
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint8_t frame[29] = {2, 1, cases[i].flags, 2, [4] = 5, [8] = 5, [12] = sizeof frame, [16] = 20, [20] = 5};
        memcpy(frame + 24, cases[i].block, 5);
        put_key(store, "0", frame, sizeof frame);
        CHECK_TEXT(cases[i].name, letters(), "abcde");
    }
    tear_down();
}

static void test_a_short_last_blosc_block_is_not_split(void) {
    /* 260 bytes in blocks of 256: two streams of 128 at offset 24, and one of 4 at offset 288. */
    uint8_t frame[296] = {
        2,         1, 0x21,       2,           [4] = 4,   1,           [9] = 1, [12] = 40, 1,  [16] = 24,
        [20] = 32, 1, [24] = 128, [156] = 128, [288] = 4, [292] = 'w', 'y',     'x',       'z'};
    char want[261] = {[256] = 'w', 'x', 'y', 'z'};
    memset(frame + 28, 'a', 128);
    memset(frame + 160, 'b', 128);
    for (size_t i = 0; i < 256; i++) want[i] = "ab"[i % 2];
    set_up("'shape': [260], 'chunks': [260], " BLOSC);
    put_key(store, "0", frame, sizeof frame);
    CHECK_TEXT("values", letters(), want);
    tear_down();
}

static void test_snappy_inside_blosc(void) {
#define STREAM(bytes) (bytes), sizeof(bytes) - 1
    static const struct {
        const char *name, *stream;
        uint8_t size;
        const char *want;
    } cases[] = {
        {"a near copy", STREAM("\12\4ab\21\2"), "ababababab"},
        {"a far copy", STREAM("\12\10abc\32\3\0"), "abcabcabca"},
        {"the farthest copy", STREAM("\12\0a\43\1\0\0\0"), "aaaaaaaaaa"},
        {"a literal's length in a byte of its own", STREAM("\x8a\0\xf0\1ab\21\1"), "abbbbbbbbb"},
        {"another size", STREAM("\13\4ab\21\2"), NULL},
        {"a size without end", STREAM("\x8a\x80\x80\x80\x80\x80"), NULL},
        {"a copy from before the start", STREAM("\12\4ab\21\3"), NULL},
        {"a distance of 0", STREAM("\12\4ab\21\0"), NULL},
        {"a copy past the end", STREAM("\12\4ab\25\2"), NULL},
        {"a literal past the end", STREAM("\12\4ab\21\2\0a"), NULL},
        {"a literal cut short", STREAM("\12\44ab"), NULL},
        {"a copy cut short", STREAM("\12\4ab\32\2"), NULL},
        {"too little", STREAM("\12\4ab"), NULL},
    };
    set_up("'shape': [10], 'chunks': [10], " BLOSC);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const uint8_t size = (uint8_t)(24 + cases[i].size);
        uint8_t frame[40] = {2, 1, 0x50, 1, [4] = 10, [8] = 10, [12] = size, [16] = 20, [20] = cases[i].size};
        memcpy(frame + 24, cases[i].stream, cases[i].size);
        put_key(store, "0", frame, size);
        CHECK_TEXT(cases[i].name, letters(),
                   cases[i].want != NULL ? cases[i].want : "0: damaged blosc data: bad block");
    }
    tear_down();
}

#define TRANSPOSE(order) "{'name': 'transpose', 'configuration': {'order': " order "}}"
#define SHARD(shape, codecs, index)                                                                                    \
    "{'name': 'sharding_indexed', 'configuration': {'chunk_shape': " shape ", 'codecs': [" codecs                      \
    "], 'index_codecs': [" index "]}}"
#define ENTRY(number) number "00000000000000"

/* The values 1 to 4 of a 2 x 2 array. */
static void test_codecs_around_a_shard_are_not_skipped(void) {
    static const struct {
        const char *codecs, *stored;
    } cases[] = {
        {TRANSPOSE("[1, 0]") ", " SHARD("[2, 2]", "'bytes'", "'bytes'"), "01030204" ENTRY("00") ENTRY("04")},
        {SHARD("[1, 2]", "'bytes'", TRANSPOSE("[2, 0, 1]") ", 'bytes'"),
         "01020304" ENTRY("00") ENTRY("02") ENTRY("02") ENTRY("02")},
        {SHARD("[2, 2]", SHARD("[2, 2]", "'bytes'", "'bytes'"), "'bytes'"),
         "01020304" ENTRY("00") ENTRY("04") ENTRY("00") ENTRY("14")},
        {SHARD("[2, 2]", "'bytes'", "'bytes'") ", {'name': 'numcodecs.shuffle', 'configuration': {'elementsize': 10}}",
         "0100020003040400000000000000000000000000"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const zarr_array_desc desc = {.dtype = ZARR_UINT8,
                                      .rank = 2,
                                      .shape = {2, 2},
                                      .chunks = {2, 2},
                                      .codecs_json = json("[%s]", cases[i].codecs)};
        uint8_t value = 0;
        store = open_memory((zarr_store_options){0});
        REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
        CHECK_OK("write", zarr_write(array, NULL, "\1\2\3\4", 4, NULL, &last_error));
        CHECK_TEXT(cases[i].codecs, hex_of_key(store, "c/0/0"), cases[i].stored);
        CHECK_TEXT(cases[i].codecs, letters(), "\1\2\3\4");
        CHECK_OK("part",
                 zarr_read(array, &(zarr_region){.start = {1, 0}, .count = {1, 1}}, &value, 1, NULL, &last_error));
        CHECK_EQUAL(cases[i].codecs, value, 3);
        tear_down();
    }
}

#ifdef ZARR_USE_ZSTD
static void test_zstd_frames_may_be_several_and_lack_their_size(void) {
    static const uint8_t frames[] = {0x28, 0xb5, 0x2f, 0xfd, 0, 0, 2 << 3 | 1, 0, 0,   'a', 'b', /* A raw block. */
                                     0x50, 0x2a, 0x4d, 0x18, 1, 0, 0,          0, '?',           /* To be skipped. */
                                     0x28, 0xb5, 0x2f, 0xfd, 0, 0, 3 << 3 | 3, 0, 0,   'c'};     /* A run. */
    set_up("'shape': [5], 'chunks': [5], 'compressor': {'id': 'zstd', 'level': '1', 'checksum': false}");
    put_key(store, "0", frames, sizeof frames);
    CHECK_TEXT("values", letters(), "abccc");
    tear_down();
}

static void test_our_zstd_frames_have_their_size(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .shape = {5}, .format = 2, .codec = ZARR_CODEC_ZSTD};
    char text[512];
    store = open_memory((zarr_store_options){0});
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, "abcde", 5, NULL, &last_error));
    get_key(store, "0", text, sizeof text);
    CHECK("one segment, then its size", (text[4] & 0xe3) == 0x20 && text[5] == 5);
    get_key(store, ".zarray", text, sizeof text);
    CHECK("older numcodecs knows no checksum", strstr(text, "zstd") != NULL && strstr(text, "checksum") == NULL);
    tear_down();
}
#endif

void run_chunk_tests(void) {
    RUN(test_an_edge_chunk_is_whole_and_its_overhang_never_shows);
    RUN(test_a_blosc_frame_is_read_by_its_own_header);
    RUN(test_a_short_last_blosc_block_is_not_split);
    RUN_UNLESS_TINY(test_snappy_inside_blosc);
    RUN_UNLESS_TINY(test_codecs_around_a_shard_are_not_skipped);
#ifdef ZARR_USE_ZSTD
    RUN(test_zstd_frames_may_be_several_and_lack_their_size);
    RUN(test_our_zstd_frames_have_their_size);
#endif
}
