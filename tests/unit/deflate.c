/* With ZARR_USE_LIBDEFLATE, a store on malloc uses that library, and one with its own allocator zlib. They must agree.
 */
#include "unit.h"

#if defined(ZARR_USE_ZLIB) && !defined(ZARR_NO_OS)
enum { LENGTH = 3000 };

static zarr_store *stores[2];
static zarr_array *arrays[2];
static uint8_t values[LENGTH], stored[2 * LENGTH];

static void set_up(uint32_t codec, uint64_t length) {
    const zarr_array_desc desc = {
        .dtype = ZARR_UINT8, .rank = 1, .shape = {length}, .chunks = {length}, .codec = codec};
    for (size_t i = 0; i < LENGTH; i++) values[i] = (uint8_t)(i * i / 701 % 13);
    REQUIRE(zarr_store_open_memory(&stores[0], NULL, &last_error));
    stores[1] = open_memory((zarr_store_options){0});
    for (size_t i = 0; i < 2; i++) REQUIRE(zarr_array_create(&arrays[i], stores[i], "", &desc, &last_error));
}

static void tear_down(void) {
    for (size_t i = 0; i < 2; i++) {
        zarr_array_close(arrays[i]);
        close_store(stores[i]);
    }
}

static size_t encode(size_t writer, const uint8_t *given, size_t length, uint8_t *out) {
    REQUIRE(zarr_write(arrays[writer], NULL, given, length, NULL, &last_error));
    return (size_t)get_key(stores[writer], "c/0", out, LENGTH);
}

/* Both read the chunk, and succeed only with the right values. */
static void check_reads(const char *name, size_t size, bool is_sound) {
    for (size_t reader = 0; reader < 2; reader++) {
        uint8_t out[LENGTH] = {0};
        put_key(stores[reader], "c/0", stored, size);
        const zarr_status status = zarr_read(arrays[reader], NULL, out, sizeof out, NULL, &last_error);
        CHECK_EQUAL(name, status, is_sound ? ZARR_OK : ZARR_ERR_CORRUPT);
        CHECK(name, is_sound ? memcmp(out, values, LENGTH) == 0 : strstr(last_error.message, "c/0") != NULL);
    }
}

static void test_each_library_reads_the_other_and_refuses_damage(void) {
    static const uint32_t codecs[] = {ZARR_CODEC_GZIP, ZARR_CODEC_ZLIB, ZARR_CODEC_BLOSC_ZLIB};
    for (size_t i = 0; i < 2 * COUNT(codecs); i++) {
        set_up(codecs[i / 2], LENGTH);
        const size_t size = encode(i % 2, values, LENGTH, stored);
        check_reads("whole", size, true);
        for (size_t shorter = 0; shorter < size; shorter += 3) check_reads("cut short", shorter, false);
        const size_t flipped[] = {size / 2, size - 4, size - 1};
        for (size_t at = 0; at < COUNT(flipped); at++) {
            stored[flipped[at]] ^= 0x10;
            check_reads("a flipped bit", size, false);
            stored[flipped[at]] ^= 0x10;
        }
        tear_down();
    }
}

static void test_gzip_members_make_one_value(void) {
    enum { PART = LENGTH / 3 };
    size_t ends[4];
    set_up(ZARR_CODEC_GZIP, PART);
    for (size_t i = 0, size = 0; i < 4; i++)
        ends[i] = size += encode(i % 2, values + i % 3 * PART, PART, stored + size);
    tear_down();
    set_up(ZARR_CODEC_GZIP, LENGTH);
    check_reads("three members", ends[2], true);
    check_reads("one too few", ends[1], false);
    check_reads("one too many", ends[3], false);
    check_reads("part of another", ends[2] + 5, false);
    tear_down();
}

void run_deflate_tests(void) {
    RUN(test_each_library_reads_the_other_and_refuses_damage);
    RUN(test_gzip_members_make_one_value);
}
#else
void run_deflate_tests(void) {
}
#endif
