/* The built-in LZ4 coder. An input is four bytes of choices and a chunk of the lz4 codec. The decoder must agree with
 * a plain one, also on what is damaged; and liblz4 must decode what the encoder makes of the same bytes. */
#include "harness.h"

#include <lz4.h>

#define CODECS "[\"bytes\", \"numcodecs.lz4\"]"
enum { HEAD = 4 };

static bool take_length(const uint8_t **in, const uint8_t *end, size_t *length) {
    for (bool more = *length == 15; more; more = *(*in)++ == 255) {
        if (*in == end) return false;
        *length += **in;
    }
    return true;
}

static bool decode_plainly(const uint8_t *in, const uint8_t *end, uint8_t *out, size_t size) {
    for (size_t made = 0; in < end;) {
        size_t literals = *in >> 4, match = *in & 15;
        in++;
        if (!take_length(&in, end, &literals) || literals > (size_t)(end - in) || literals > size - made) return false;
        memcpy(out + made, in, literals);
        made += literals;
        in += literals;
        if (end - in < 2) return in == end && made == size;
        const size_t distance = (size_t)(in[0] | in[1] << 8);
        in += 2;
        if (distance == 0 || distance > made || !take_length(&in, end, &match) || match + 4 > size - made) return false;
        for (match += 4; match > 0; match--, made++) out[made] = out[made - distance];
    }
    return false;
}

static void check_decoder(const uint8_t *choices, const uint8_t *chunk, size_t size) {
    const size_t length = load32(chunk);
    if (length == 0 || length > MAX_BYTES) return;
    zarr_store *store = open_store(choices[0] & READ_BY_RANGES, (zarr_store_options){0});
    zarr_array *array = create_line(store, ZARR_UINT8, length, CODECS);
    uint8_t *ours = allocate(length), *want = allocate(length);
    put(store, "c/0", chunk, size);
    const bool valid = decode_plainly(chunk + 4, chunk + size, want, length);
    EXPECT(succeeded(zarr_read(array, NULL, ours, length, NULL, &last_error)) == valid);
    EXPECT(!valid || memcmp(ours, want, length) == 0);
    check_part(array, choices + 1, valid ? want : NULL);
    free(ours);
    free(want);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

/* Returns the stored chunk, to free; or NULL if the values are all fill. */
static uint8_t *encode(const uint8_t *values, size_t length, size_t *size) {
    zarr_store *store = open_store(0, (zarr_store_options){0});
    zarr_array *array = create_line(store, ZARR_UINT8, length, CODECS);
    EXPECT_OK(zarr_write(array, NULL, values, length, NULL, &last_error));
    uint8_t *chunk = get(store, "c/0", size);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return chunk;
}

static void check_encoder(const uint8_t *values, size_t length) {
    size_t size;
    uint8_t *chunk = encode(values, length, &size), *theirs = allocate(length);
    if (chunk != NULL) {
        EXPECT(LZ4_decompress_safe((char *)chunk + 4, (char *)theirs, (int)size - 4, (int)length) == (int)length);
        EXPECT(load32(chunk) == length && memcmp(theirs, values, length) == 0);
    }
    free(theirs);
    free(chunk);
}

void fuzz(const uint8_t *data, size_t size) {
    if (size < HEAD + 4 || size > MAX_BYTES) return;
    if (data[0] < 0xe0) check_decoder(data, data + HEAD, size - HEAD);
    else check_encoder(data + HEAD, size - HEAD);
}

void make_seeds(void) {
    for (size_t length = 5, size; length < 9000; length *= 3) {
        uint8_t *chunk = encode(sample_bytes(), length, &size);
        add_seed("\x01\x40\x00\x80", HEAD, chunk, size);
        add_seed("\xff\x00\x00\x00", HEAD, sample_bytes(), length);
        free(chunk);
    }
}
