/* An input is a zip archive. It must read the same from memory and by ranges, and an update must keep the rest. */
#include "harness.h"

#define ZARR_ZIP_IMPLEMENTATION
#include "zarr_zip.h"

enum { MAX_DEPTH = 16 };
static const char added[] = "added by the update";

typedef struct survey {
    const zarr_driver *driver;
    const char *prefix;
    unsigned depth;
    uint64_t sum; /* Of each key with its value or its failure, in any order. */
} survey;

static uint32_t sum_of_value(const zarr_driver *driver, const char *key) {
    zarr_value value = {0};
    const zarr_status status = driver->open(driver->context, key, &(zarr_read_hint){0}, &value, &last_error);
    EXPECT(status != ZARR_ERR_NOT_FOUND);
    if (!succeeded(status)) return (uint32_t)status;
    uint8_t *bytes = allocate((size_t)value.size);
    const zarr_range range = {0, (size_t)value.size, bytes};
    if (value.bytes != NULL) memcpy(bytes, value.bytes, range.size);
    else EXPECT_OK(driver->read(driver->context, &value, &range, 1, &last_error));
    const uint32_t sum = (uint32_t)crc32(0, bytes, (uInt)range.size);
    free(bytes);
    driver->close(driver->context, &value);
    return sum;
}

static zarr_status survey_name(void *context, const char *name, bool is_prefix) {
    survey *outer = context;
    const size_t size = strlen(outer->prefix) + strlen(name) + 2;
    char *key = (char *)allocate(size);
    snprintf(key, size, "%s%s%s", outer->prefix, name, is_prefix ? "/" : "");
    EXPECT(*name != '\0' && strchr(name, '/') == NULL && strcmp(name, "..") != 0);
    survey inner = {outer->driver, key, outer->depth + 1, 0};
    if (is_prefix && inner.depth < MAX_DEPTH)
        EXPECT_OK(inner.driver->list(inner.driver->context, key, 0, survey_name, &inner, &last_error));
    if (!is_prefix && strcmp(key, added) != 0)
        inner.sum = crc32(sum_of_value(inner.driver, key), (const Bytef *)key, (uInt)strlen(key));
    outer->sum += inner.sum;
    free(key);
    return ZARR_OK;
}

static uint64_t survey_store(zarr_store *store) {
    survey top = {zarr_store_driver(store), "", 0, 0};
    EXPECT_OK(top.driver->list(top.driver->context, "", 0, survey_name, &top, &last_error));
    return top.sum;
}

/* With one thread, a memory store can make the promise that writing an archive needs. */
static zarr_store *open_outer(void) {
    static zarr_store *values;
    zarr_store *outer;
    if (values == NULL) values = open_store(READ_BY_RANGES, (zarr_store_options){0});
    zarr_driver driver = *zarr_store_driver(values);
    driver.promises |= ZARR_STORE_BEGIN_LOCKS;
    driver.destroy = NULL;
    EXPECT_OK(zarr_store_open(&outer, &driver, NULL, &last_error));
    return outer;
}

static zarr_status open_zip(zarr_store **store, zarr_store *outer, uint32_t mode, const char *root) {
    const zarr_zip_options options = {.mode = mode, .root = root, .max_inflated_bytes = MAX_BYTES};
    return zarr_store_open_zip_in(store, outer, "a.zip", &options, NULL, &last_error);
}

static void update(zarr_store *outer, const char *root, uint64_t sum) {
    zarr_store *store;
    if (!succeeded(open_zip(&store, outer, ZARR_ZIP_UPDATE, root))) return;
    put(store, added, "new", 3);
    EXPECT(survey_store(store) == sum);
    const bool updated = succeeded(zarr_store_close(store, &last_error));
    EXPECT_OK(open_zip(&store, outer, ZARR_ZIP_READ, root));
    EXPECT(survey_store(store) == sum);
    EXPECT(!updated || sum_of_value(zarr_store_driver(store), added) == crc32(0, (const Bytef *)"new", 3));
    zarr_store_close(store, NULL);
}

void fuzz(const uint8_t *data, size_t size) {
    const zarr_zip_options limited = {.max_inflated_bytes = MAX_BYTES};
    zarr_store *outer = open_outer(), *whole, *ranged;
    put(outer, "a.zip", data, size);
    const zarr_status status = zarr_store_open_zip_memory(&whole, data, size, &limited, NULL, &last_error);
    EXPECT(open_zip(&ranged, outer, ZARR_ZIP_READ, NULL) == status);
    if (succeeded(status)) {
        const uint64_t sum = survey_store(whole);
        EXPECT(survey_store(ranged) == sum);
        update(outer, zarr_zip_root(whole), sum);
    }
    zarr_store_close(whole, NULL);
    zarr_store_close(ranged, NULL);
    zarr_store_close(outer, NULL);
}

/* The writer never deflates, and needs 4 GiB for ZIP64. So one of its archives is made over, whose one entry holds a
 * deflate stream: it gets a directory that says so, with every number in a ZIP64 field. */
static void add_wide_seed(zarr_store *outer) {
    enum { PLAIN = 200 };
    uint8_t packed[2 * PLAIN], wide[1024] = {0};
    uLongf packed_size = sizeof packed;
    zarr_store *store;
    size_t size;
    EXPECT(compress(packed, &packed_size, sample_bytes(), PLAIN) == Z_OK);
    packed_size -= 6; /* zlib's header and checksum. */
    EXPECT_OK(open_zip(&store, outer, ZARR_ZIP_REPLACE, NULL));
    put(store, "k", packed + 2, packed_size);
    EXPECT_OK(zarr_store_close(store, &last_error));
    uint8_t *narrow = get(outer, "a.zip", &size);
    const size_t start = ZARRI_ZIP_LOCAL_SIZE + 1 + packed_size, end = start + ZARRI_ZIP_CENTRAL_SIZE + 1 + 28;
    const uint64_t fields[][3] = {{start + 10, ZARRI_ZIP_DEFLATED, 2},
                                  {start + 16, crc32(0, sample_bytes(), PLAIN), 4},
                                  {start + 20, UINT64_MAX, 8},
                                  {start + 30, 28, 2},
                                  {start + 42, UINT32_MAX, 4},
                                  {end - 28, 1 | 24 << 16, 4},
                                  {end - 24, PLAIN, 8},
                                  {end - 16, packed_size, 8},
                                  {end, ZARRI_ZIP_END64, 4},
                                  {end + 32, 1, 8},
                                  {end + 40, end - start, 8},
                                  {end + 48, start, 8},
                                  {end + 56, ZARRI_ZIP_LOCATOR, 4},
                                  {end + 64, end, 8},
                                  {end + 76, ZARRI_ZIP_END, 4}};
    memcpy(wide, narrow, end - 28);
    for (size_t i = 0; i < COUNT(fields); i++) zarri_zip_put(wide + fields[i][0], fields[i][1], (size_t)fields[i][2]);
    free(narrow);
    EXPECT_OK(zarr_store_open_zip_memory(&store, wide, end + 98, NULL, NULL, &last_error));
    EXPECT(sum_of_value(zarr_store_driver(store), "k") == fields[1][1]);
    zarr_store_close(store, NULL);
    add_seed("", 0, wide, end + 98);
}

void make_seeds(void) {
    static const char *const roots[] = {"", "a.zarr", "__MACOSX/x"};
    zarr_store *outer = open_outer(), *store;
    for (size_t i = 0; i < COUNT(roots); i++) {
        EXPECT_OK(open_zip(&store, outer, i < 2 ? ZARR_ZIP_REPLACE : ZARR_ZIP_UPDATE, roots[i]));
        put(store, i == 0 ? "zarr.json" : ".zgroup", "{}", 2);
        put(store, "a/c/0", sample_bytes(), 20);
        put(store, "a/c/1", "", 0);
        EXPECT_OK(zarr_store_close(store, &last_error));
        add_stored_seed("", 0, outer, "a.zip");
    }
    add_wide_seed(outer);
    zarr_store_close(outer, NULL);
}
