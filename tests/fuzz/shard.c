/* Shard indexes. An input is four bytes of choices and a shard of uncompressed chunks. The reader must agree with a
 * plain one, also on what is damaged, and a write must change its own values alone. */
#include "harness.h"

enum { HEAD = 4, LENGTH = 24, INNER_SHARD = 12, CHUNK = 4 };
enum { INDEX_FIRST = 2, BIG_ENDIAN_INDEX = 4, CHECKSUM = 8, NESTED = 16, MEND_CHECKSUM = 32, CACHED = 64 };

static void spell_shard(char *out, size_t capacity, unsigned layout, int inner_length, const char *inner_codecs) {
    snprintf(out, capacity,
             "[{\"name\": \"sharding_indexed\", \"configuration\": {\"chunk_shape\": [%d], \"codecs\": %s, "
             "\"index_location\": \"%s\", \"index_codecs\": [{\"name\": \"bytes\", \"configuration\": {\"endian\": "
             "\"%s\"}}%s]}}]",
             inner_length, inner_codecs, (layout & INDEX_FIRST) != 0 ? "start" : "end",
             (layout & BIG_ENDIAN_INDEX) != 0 ? "big" : "little", (layout & CHECKSUM) != 0 ? ", \"crc32c\"" : "");
}

static zarr_array *create(zarr_store *store, unsigned layout) {
    char inner[300], outer[600];
    spell_shard(inner, sizeof inner, layout, CHUNK, "[\"bytes\"]");
    spell_shard(outer, sizeof outer, layout, INNER_SHARD, inner);
    return create_line(store, ZARR_UINT8, LENGTH, (layout & NESTED) != 0 ? outer : inner);
}

static uint32_t crc32c(const uint8_t *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++) crc = crc >> 1 ^ ((crc ^ data[bit / 8] >> bit % 8) & 1) * 0x82f63b78U;
    return ~crc;
}

static uint64_t load64(const uint8_t *from, unsigned layout) {
    uint64_t value = 0;
    for (size_t i = 0; i < 8; i++) value = value << 8 | from[(layout & BIG_ENDIAN_INDEX) != 0 ? i : 7 - i];
    return value;
}

/* With `mend` it writes the right checksums, which the fuzzer could hardly guess. */
static bool decode_plainly(uint8_t *in, size_t size, unsigned layout, bool mend, uint8_t *out, size_t length) {
    if (length == CHUNK) return size == CHUNK && memcpy(out, in, CHUNK) != NULL;
    const size_t inner = length == LENGTH && (layout & NESTED) != 0 ? INNER_SHARD : CHUNK, count = length / inner;
    const size_t index_size = 16 * count + ((layout & CHECKSUM) != 0 ? 4 : 0);
    if (size < index_size) return false;
    const size_t first = (layout & INDEX_FIRST) != 0 ? index_size : 0, end = first + size - index_size;
    uint8_t *index = first > 0 ? in : in + end;
    if ((layout & CHECKSUM) != 0) {
        const uint32_t crc = crc32c(index, 16 * count);
        for (size_t i = 0; mend && i < 4; i++) index[16 * count + i] = (uint8_t)(crc >> 8 * i);
        if (load32(index + 16 * count) != crc) return false;
    }
    for (size_t i = 0; i < count; i++, out += inner) {
        const uint64_t offset = load64(index + 16 * i, layout), bytes = load64(index + 16 * i + 8, layout);
        memset(out, 0, inner);
        if (offset == UINT64_MAX && bytes == UINT64_MAX) continue;
        if (offset < first || offset > end || bytes > end - offset) return false;
        if (!decode_plainly(in + offset, (size_t)bytes, layout, mend, out, inner)) return false;
    }
    return true;
}

static void check_write(zarr_store *store, zarr_array *array, const uint8_t *choices, uint8_t *want) {
    const size_t start = choices[1] % LENGTH, count = 1 + choices[2] % (LENGTH - start);
    uint8_t values[LENGTH];
    size_t size = 0;
    memset(values, choices[3] % 2, sizeof values);
    const zarr_region region = {.start = {start}, .count = {count}};
    const bool written = succeeded(zarr_write(array, &region, values, count, NULL, &last_error));
    if (want == NULL) return;
    EXPECT(written);
    memcpy(want + start, values, count);
    uint8_t *shard = get(store, "c/0", &size);
    memset(values, 0, sizeof values);
    EXPECT(shard == NULL || decode_plainly(shard, size, choices[0], false, values, LENGTH));
    EXPECT(memcmp(values, want, LENGTH) == 0);
    free(shard);
}

void fuzz(const uint8_t *data, size_t size) {
    if (size < HEAD) return;
    const unsigned layout = data[0];
    zarr_store *store =
        open_store(layout & READ_BY_RANGES, (zarr_store_options){.cache_bytes = (layout & CACHED) * 64});
    zarr_array *array = create(store, layout);
    uint8_t ours[LENGTH], want[LENGTH], *shard = memcpy(allocate(size - HEAD), data + HEAD, size - HEAD);
    if ((layout & MEND_CHECKSUM) != 0) decode_plainly(shard, size - HEAD, layout, true, want, LENGTH);
    const bool valid = decode_plainly(shard, size - HEAD, layout, false, want, LENGTH);
    put(store, "c/0", shard, size - HEAD);
    EXPECT(succeeded(zarr_read(array, NULL, ours, LENGTH, NULL, &last_error)) == valid);
    EXPECT(!valid || memcmp(ours, want, LENGTH) == 0);
    check_part(array, data + 1, valid ? want : NULL);
    check_write(store, array, data, valid ? want : NULL);
    free(shard);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

void make_seeds(void) {
    for (unsigned layout = 0; layout < MEND_CHECKSUM; layout++) {
        zarr_store *store = open_store(0, (zarr_store_options){0});
        zarr_array *array = create(store, layout);
        EXPECT_OK(zarr_write(array, &(zarr_region){.count = {17}}, "seventeen letters", 17, NULL, &last_error));
        add_stored_seed((uint8_t[]){(uint8_t)(layout | MEND_CHECKSUM), (uint8_t)(3 * layout), 5, 1}, HEAD, store,
                        "c/0");
        zarr_array_close(array);
        zarr_store_close(store, NULL);
    }
}
