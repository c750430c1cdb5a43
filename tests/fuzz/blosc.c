/* Blosc frames, with the BloscLZ, LZ4 and Snappy decoders inside. An input is four bytes of choices and a frame.
 * What both zarr.h and c-blosc accept must be the same bytes, and c-blosc must decode what we make of the input. */
#include "harness.h"

#include <blosc.h>

enum { HEAD = 4, SEED_SIZE = 1500 };

/* Bytes 1 to 3 choose the shuffle, the type size and the block size. */
static zarr_array *create(zarr_store *store, size_t length, const uint8_t *choices) {
    static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
    char codecs[256];
    snprintf(codecs, sizeof codecs,
             "[\"bytes\", {\"name\": \"blosc\", \"configuration\": {\"cname\": \"lz4\", \"clevel\": 5, \"shuffle\": "
             "\"%s\", \"typesize\": %d, \"blocksize\": %d}}]",
             shuffles[choices[1] % 3], choices[2] != 0 ? choices[2] : 1, 8 * choices[3]);
    return create_line(store, ZARR_UINT8, length, codecs);
}

static bool c_blosc_decodes(const uint8_t *frame, size_t size, uint8_t *out, size_t length) {
    size_t declared = 0;
    return blosc_cbuffer_validate(frame, size, &declared) == 0 &&
           blosc_decompress_ctx(frame, out, length, 1) == (int)length;
}

static void check_decoder(zarr_store *store, const uint8_t *choices, const uint8_t *frame, size_t size) {
    const size_t length = size >= 8 ? load32(frame + 4) : 1;
    if (length == 0 || length > MAX_BYTES) return;
    zarr_array *array = create(store, length, choices);
    uint8_t *ours = allocate(length), *theirs = allocate(length), *mended = memcpy(allocate(size), frame, size);
    /* Most changes of length would otherwise end at the first check. */
    for (size_t i = 0; choices[0] % 16 < 14 && size >= 16 && i < 4; i++) mended[12 + i] = (uint8_t)(size >> 8 * i);
    put(store, "c/0", mended, size);
    const bool read = succeeded(zarr_read(array, NULL, ours, length, NULL, &last_error));
    if (read && c_blosc_decodes(mended, size, theirs, length)) EXPECT(memcmp(ours, theirs, length) == 0);
    check_part(array, choices + 1, read ? ours : NULL);
    free(mended);
    free(theirs);
    free(ours);
    zarr_array_close(array);
}

static void check_encoder(zarr_store *store, const uint8_t *choices, const uint8_t *values, size_t length) {
    zarr_array *array = create(store, length, choices);
    size_t size;
    EXPECT_OK(zarr_write(array, NULL, values, length, NULL, &last_error));
    uint8_t *frame = get(store, "c/0", &size), *theirs = allocate(length);
    EXPECT(frame == NULL || (c_blosc_decodes(frame, size, theirs, length) && memcmp(theirs, values, length) == 0));
    check_part(array, choices + 1, values);
    free(theirs);
    free(frame);
    zarr_array_close(array);
}

void fuzz(const uint8_t *data, size_t size) {
    if (size <= HEAD || size > MAX_BYTES) return;
    const zarr_store_options options = {.kernels = (data[0] & 2) != 0 ? ZARR_KERNELS_SCALAR : ZARR_KERNELS_BEST};
    zarr_store *store = open_store(data[0] & READ_BY_RANGES, options);
    (data[0] < 0xe0 ? check_decoder : check_encoder)(store, data, data + HEAD, size - HEAD);
    zarr_store_close(store, NULL);
}

/* zarr.h writes no BloscLZ or Snappy, so c-blosc makes the other compressors' seeds. */
void make_seeds(void) {
    static const char *const compressors[] = {"blosclz", "snappy", "zlib", "zstd"};
    static const uint8_t type_sizes[] = {1, 4, 8, 3};
    uint8_t frame[SEED_SIZE + BLOSC_MAX_OVERHEAD];
    for (uint8_t i = 0; i < 12; i++) {
        uint8_t choices[HEAD] = {i % 4, i % 3, type_sizes[i % 4], 64 * (i % 2)};
        zarr_store *store = open_store(0, (zarr_store_options){0});
        check_encoder(store, choices, sample_bytes(), SEED_SIZE);
        add_stored_seed(choices, HEAD, store, "c/0");
        zarr_store_close(store, NULL);
        for (size_t which = 0; which < (i < 2 ? COUNT(compressors) : 2); which++) {
            const int size = blosc_compress_ctx(5, choices[1], choices[2], SEED_SIZE, sample_bytes(), frame,
                                                sizeof frame, compressors[which], 8 * (size_t)choices[3], 1);
            EXPECT(size > 0);
            add_seed(choices, HEAD, frame, (size_t)size);
        }
        choices[0] |= 0xe0;
        add_seed(choices, HEAD, sample_bytes(), SEED_SIZE / 2);
    }
}
