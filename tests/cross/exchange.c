/* usage: exchange write|check FOLDER... Writes one array of each data type and layout, or checks what another machine
 * wrote. test_exchange.py has the same values. Under WASI it reaches the files through stdio. */
#define CHECK_IMPLEMENTATION
#include "check.h"

enum { ROWS = 37, COLUMNS = 50, VALUES = ROWS * COLUMNS };

static const struct {
    const char *name;
    zarr_array_desc desc;
} layouts[] = {
    {"blosc", {.codec = ZARR_CODEC_BLOSC_LZ4}},
    {"bits", {.shuffle = ZARR_SHUFFLE_BITS, .checksum = true}},
    {"raw-big", {.codec = ZARR_CODEC_NONE, .big_endian = true}},
    {"sharded", {.shards = {32, 64}, .order_f = true}},
    {"v2", {.format = 2, .big_endian = true}},
};

#ifdef ZARR_NO_OS
#include "stdio_store.h"
#else
static zarr_store *open_folder(const char *folder) {
    zarr_store *store = NULL;
    REQUIRE(zarr_store_open_dir(&store, folder, &(zarr_store_options){.no_sync = true}, &last_error));
    return store;
}
#endif

static union {
    uint8_t u8[VALUES];
    int16_t i16[VALUES];
    uint32_t u32[VALUES];
    int64_t i64[VALUES];
    float f32[2 * VALUES];
    double f64[2 * VALUES];
} want, got;

/* Every byte of a value differs from its neighbours, so a wrong byte order shows. The last rows are the fill value. */
static void make_values(uint32_t dtype) {
    for (int i = 0; i < 2 * VALUES; i++) {
        const bool pairs = dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128;
        const int n = i < (pairs ? 2 : 1) * 32 * COLUMNS ? i : 7;
        if (dtype == ZARR_FLOAT32 || dtype == ZARR_COMPLEX64) want.f32[i] = (float)n * 1.25F - 300.5F;
        if (dtype == ZARR_FLOAT64 || dtype == ZARR_COMPLEX128) want.f64[i] = n * 1.25 - 300.5;
        if (i >= VALUES) continue;
        if (dtype == ZARR_UINT8) want.u8[i] = (uint8_t)(n % 251);
        if (dtype == ZARR_INT16) want.i16[i] = (int16_t)(n * 13 - 9000);
        if (dtype == ZARR_UINT32) want.u32[i] = 0x81020304U + (uint32_t)n;
        if (dtype == ZARR_INT64) want.i64[i] = INT64_C(-0x0102030405060708) + n;
    }
}

static void write_array(zarr_store *store, const char *path, zarr_array_desc desc, uint32_t dtype) {
    const size_t size = zarr_dtype_size(dtype), first = 20 * size * COLUMNS;
    zarr_array *array = NULL;
    desc.dtype = dtype;
    desc.rank = 2;
    desc.shape[1] = COLUMNS;
    desc.chunks[0] = 16;
    desc.chunks[1] = 32;
    desc.fill = (const uint8_t *)&want + (VALUES - 1) * size;
    desc.fill_size = size;
    REQUIRE(zarr_array_create(&array, store, "", &desc, &last_error));
    CHECK_OK(path, zarr_append(array, &want, first, NULL, NULL, &last_error));
    CHECK_OK(path, zarr_append(array, (const uint8_t *)&want + first, VALUES * size - first, NULL, NULL, &last_error));
    zarr_array_close(array);
}

static void check_array(zarr_store *store, const char *path, uint32_t dtype) {
    zarr_array *array = NULL;
    memset(&got, 0xee, sizeof got);
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    CHECK_OK(path, zarr_read(array, NULL, &got, sizeof got, NULL, &last_error));
    CHECK(path, memcmp(&got, &want, VALUES * zarr_dtype_size(dtype)) == 0);
    zarr_array_close(array);
}

static const char *folder;
static bool writing;

/* Each array is a store of its own, as no group can hold both versions. */
static void test_every_array(void) {
    static const uint32_t dtypes[] = {ZARR_UINT8,   ZARR_INT16,   ZARR_UINT32,    ZARR_INT64,
                                      ZARR_FLOAT32, ZARR_FLOAT64, ZARR_COMPLEX64, ZARR_COMPLEX128};
    for (size_t i = 0; i < COUNT(layouts) * COUNT(dtypes); i++) {
        const uint32_t dtype = dtypes[i % COUNT(dtypes)];
        char path[512];
        snprintf(path, sizeof path, "%s/%s-%s", folder, layouts[i / COUNT(dtypes)].name, zarr_dtype_name(dtype));
        zarr_store *store = open_folder(path);
        make_values(dtype);
        if (writing) write_array(store, path, layouts[i / COUNT(dtypes)].desc, dtype);
        else check_array(store, path, dtype);
        zarr_store_close(store, NULL);
    }
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        writing = strcmp(argv[1], "write") == 0;
        folder = argv[i];
        run_test(folder, test_every_array);
    }
    return finish_tests();
}
