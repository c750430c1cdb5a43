/* Each set of kernels against a plain model. They are private, so it takes them out of a store. */
#include "unit.h"

#include "src/io/io.h"

enum { MOST_VALUES = 100, ROWS = 2, ALIGNMENTS = 32, SLACK = 64 };

static zarri_kernels kernels;
static uint8_t noise[ROWS * (MOST_VALUES + 3) * 255 + 2 * SLACK], got[sizeof noise], want[sizeof noise];

/* Two rows, with gaps between them on both sides. The bytes around them must stay as they are. */
static bool shuffle_matches(size_t width, size_t count, size_t shift, bool to_planes) {
    const size_t plane_size = ROWS * (count + 2), user_pitch = count * width + 3, size = plane_size * width + 2 * SLACK;
    uint8_t *planes[255], *user = (to_planes ? noise : got) + shift;
    const size_t plane_shift = shift * 7 % ALIGNMENTS;
    for (size_t b = 0; b < width; b++) planes[b] = (to_planes ? got : noise) + plane_shift + b * plane_size;
    memset(got, 0xaa, size);
    memset(want, 0xaa, size);
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t b = 0; b < width; b++) {
            const size_t in_user = shift + row * user_pitch + b;
            const size_t in_planes = plane_shift + b * plane_size + 1 + row * (count + 1);
            for (size_t i = 0; to_planes && i < count; i++) want[in_planes + i] = noise[in_user + i * width];
            for (size_t i = 0; !to_planes && i < count; i++) want[in_user + i * width] = noise[in_planes + i];
        }
    }
    const zarri_rows rows = {user, user_pitch, width, (count + 1) * width, count * width, ROWS};
    (to_planes ? kernels.shuffle : kernels.unshuffle)(&rows, planes, width);
    return memcmp(got, want, size) == 0;
}

/* Vector code exists up to a width of 16; scalar code takes every length, but only one alignment each. */
static void test_shuffles_match_the_model(void) {
    const size_t widest = kernels.id == ZARR_KERNELS_SCALAR ? 0 : 17;
    for (size_t width = 1; width <= 255; width++)
        for (size_t count = 0; count <= (width <= 17 ? MOST_VALUES : 34); count++)
            for (size_t shift = width <= widest ? 0 : count % ALIGNMENTS; shift < ALIGNMENTS;
                 shift += width <= widest ? 1 : ALIGNMENTS)
                if (!CHECK("both ways",
                           shuffle_matches(width, count, shift, true) && shuffle_matches(width, count, shift, false)))
                    printf("kernels %u, width %zu, count %zu, alignment %zu\n", (unsigned)kernels.id, width, count,
                           shift);
}

static bool bits_match(size_t count, size_t shift, bool packing) {
    const size_t stride = count + 5, size = 8 * stride + SLACK, bits_shift = shift * 7 % ALIGNMENTS;
    memset(got, 0, size);
    memset(want, 0, size);
    for (size_t i = 0; i < 8 * count; i++) {
        for (size_t k = 0; k < 8; k++) {
            const size_t in_bits = bits_shift + k * stride + i / 8;
            if (packing) want[in_bits] |= (uint8_t)((noise[shift + i] >> k & 1) << i % 8);
            else want[shift + i] |= (uint8_t)((noise[in_bits] >> i % 8 & 1) << k);
        }
    }
    if (packing) kernels.pack_bits(noise + shift, got + bits_shift, stride, count);
    else kernels.unpack_bits(got + shift, noise + bits_shift, stride, count);
    return memcmp(got, want, size) == 0;
}

static void test_bit_shuffles_match_the_model(void) {
    for (size_t count = 0; count <= MOST_VALUES; count++)
        for (size_t shift = 0; shift < ALIGNMENTS; shift++)
            CHECK("both ways", bits_match(count, shift, true) && bits_match(count, shift, false));
}

static void test_crc32c_matches_its_definition(void) {
    CHECK_EQUAL("the catalogue's check value", kernels.crc32c((const uint8_t *)"123456789", 9), 0xe3069283);
    for (size_t shift = 0; shift < ALIGNMENTS; shift++) {
        uint32_t crc = UINT32_MAX;
        for (size_t size = 0; size < 300; size++) {
            CHECK_EQUAL("bit by bit", kernels.crc32c(noise + shift, size), (uint32_t)~crc);
            crc ^= noise[shift + size];
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0x82f63b78 : 0);
        }
    }
}

void run_kernel_tests(void) {
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++) noise[i] = (uint8_t)next_random(&seed);
    for (uint32_t id = ZARR_KERNELS_SCALAR; id <= ZARR_KERNELS_NEON; id++) {
        zarr_store *store;
        const zarr_store_options options = {.allocator = heap_allocator(), .kernels = id};
        const zarr_status status = zarr_store_open_memory(&store, &options, &last_error);
        if (status == ZARR_ERR_UNSUPPORTED && id != ZARR_KERNELS_SCALAR) continue;
        REQUIRE(status);
        kernels = store->kernels;
        close_store(store);
        RUN(test_shuffles_match_the_model);
        RUN(test_bit_shuffles_match_the_model);
        RUN(test_crc32c_matches_its_definition);
    }
}
