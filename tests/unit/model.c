/* Random arrays and operations against a model that moves one value at a time. */
#include "unit.h"

enum { MAX_VALUES = 1 << 17, MAX_SIZE = 16, ARRAYS = 300, OPERATIONS = 10 };

static uint64_t seed;
static zarr_array_desc desc; /* Its shape is the model's. */
static size_t size;
static uint8_t fill[MAX_SIZE], model[MAX_VALUES * MAX_SIZE], other[sizeof model], buffer[4 * sizeof model];
static char name[64];

static uint32_t below(uint64_t limit) {
    return (uint32_t)(next_random(&seed) * limit >> 32);
}

static size_t product(const uint64_t *lengths) {
    size_t count = 1;
    for (uint32_t axis = 0; axis < desc.rank; axis++) count *= (size_t)lengths[axis];
    return count;
}

/* The longest that an axis may be. */
static uint64_t reach(uint32_t axis) {
    static const uint64_t by_rank[] = {1, 40000, 200, 36, 13};
    return desc.rank < COUNT(by_rank) ? by_rank[desc.rank] : axis % 4 == 3 ? 3 : 1;
}

static void choose_codecs(void) {
    static const uint32_t codecs[] = {
        ZARR_CODEC_NONE, ZARR_CODEC_BLOSC_LZ4,  ZARR_CODEC_BLOSC_LZ4, ZARR_CODEC_BLOSC_LZ4HC, ZARR_CODEC_LZ4,
#ifdef ZARR_USE_ZSTD
        ZARR_CODEC_ZSTD, ZARR_CODEC_BLOSC_ZSTD,
#endif
#ifdef ZARR_USE_ZLIB
        ZARR_CODEC_GZIP, ZARR_CODEC_BLOSC_ZLIB,
#endif
    };
    static const char *const odd[] = {
        "['bytes', 'crc32c', 'numcodecs.lz4', 'blosc']",
        "['bytes', {'name': 'blosc', 'configuration': {'typesize': 3, 'shuffle': 2, 'blocksize': 500}}]",
        "['bytes', {'name': 'blosc', 'configuration': {'typesize': 7, 'shuffle': 1, 'blocksize': 1000}}, 'crc32c']",
    };
    desc.codec = available_codec(codecs[below(COUNT(codecs))]);
    desc.level = (int32_t)below(4);
    desc.shuffle = below(3);
    desc.block_size = below(2) * below(3000);
    desc.checksum = desc.format == 3 && below(4) == 0;
    desc.big_endian = below(4) == 0;
    desc.order_f = below(4) == 0;
    desc.index_first = below(2);
    const uint32_t first_odd = library_is_tiny ? 1 : 0;
    if (desc.format == 3 && below(6) == 0) desc.codecs_json = json(odd[first_odd + below(COUNT(odd) - first_odd)]);
}

static void choose_array(void) {
    desc = (zarr_array_desc){.dtype = ZARR_INT8 + below(ZARR_COMPLEX128 - ZARR_BOOL), .fill = fill};
    desc.rank = below(20) == 0 ? ZARR_MAX_RANK : below(5);
    desc.format = below(4) == 0 ? 2 : 3;
    desc.fill_size = size = zarr_dtype_size(desc.dtype);
    memset(fill, (int)below(2), size);
    fill[0] = (uint8_t)below(3);
    const bool sharded = desc.format == 3 && below(2);
    for (uint32_t axis = 0; axis < desc.rank; axis++) {
        desc.shape[axis] = desc.rank == ZARR_MAX_RANK ? reach(axis) : below(reach(axis) + 1);
        desc.chunks[axis] = 1 + reach(axis) / 6 + below(reach(axis) / 2 + 1) * (reach(axis) > 1);
        desc.shards[axis] = sharded ? desc.chunks[axis] * (1 + below(3) * (reach(axis) > 1)) : 0;
    }
    choose_codecs();
    for (size_t i = 0; i < product(desc.shape); i++) memcpy(model + i * size, fill, size);
}

static zarr_region choose_region(void) {
    zarr_region region = {0};
    const bool whole = below(4) == 0;
    for (uint32_t axis = 0; axis < desc.rank; axis++) {
        const uint64_t length = desc.shape[axis],
                       step = whole || below(3) > 0 ? 1 : 1 + below(1 + length / (1 + below(9)));
        region.start[axis] = whole || length == 0 ? 0 : below(length) / (1 + below(3));
        const uint64_t most = (length - region.start[axis] + step - 1) / step;
        region.count[axis] = whole || most == 0 ? most : most - below(most) / (1 + below(3));
        region.step[axis] = step;
    }
    return region;
}

/* Dense, padded or with the axes reversed. Returns the buffer's size. */
static size_t choose_strides(const zarr_region *region, uint64_t *strides) {
    const uint32_t kind = below(4);
    size_t stride = size;
    for (uint32_t i = 0; i < desc.rank; i++) {
        const uint32_t axis = kind == 0 ? i : desc.rank - 1 - i;
        strides[axis] = stride += kind == 1 && i < 2 ? below(2) : 0;
        stride *= (size_t)region->count[axis];
    }
    return stride;
}

/* Moves the region's values between `array`, of `shape`, and the strided `values`. */
static void exchange(uint8_t *array, const uint64_t *shape, const zarr_region *region, uint8_t *values,
                     const uint64_t *strides, bool to_array) {
    const size_t count = product(region->count);
    for (size_t n = 0; n < count; n++) {
        size_t rest = n, at = 0, in_values = 0, pitch = size;
        for (uint32_t axis = desc.rank; axis-- > 0;) {
            const size_t index = rest % (size_t)region->count[axis];
            rest /= (size_t)region->count[axis];
            at += (size_t)(region->start[axis] + index * region->step[axis]) * pitch;
            in_values += index * (size_t)strides[axis];
            pitch *= (size_t)shape[axis];
        }
        memcpy(to_array ? array + at : values + in_values, to_array ? values + in_values : array + at, size);
    }
}

static void reshape_model(const uint64_t *shape) {
    zarr_region kept = {0};
    uint64_t strides[ZARR_MAX_RANK], stride = size;
    for (uint32_t axis = desc.rank; axis-- > 0; stride *= desc.shape[axis]) {
        kept.count[axis] = shape[axis] < desc.shape[axis] ? shape[axis] : desc.shape[axis];
        kept.step[axis] = 1;
        strides[axis] = stride;
    }
    memcpy(other, model, product(desc.shape) * size);
    for (size_t i = 0; i < product(shape); i++) memcpy(model + i * size, fill, size);
    exchange(model, shape, &kept, other, strides, true);
    memcpy(desc.shape, shape, sizeof desc.shape);
}

/* Noise, something that compresses, or the fill value. */
static size_t make_values(const zarr_region *region, uint64_t *strides) {
    const size_t total = choose_strides(region, strides);
    const uint32_t kind = below(5), period = 1 + below(40);
    for (size_t i = 0; i < total; i++)
        buffer[i] = (uint8_t)(kind == 0 ? fill[i % size] : kind == 1 || below(50) == 0 ? below(256) : i % period);
    if (desc.rank > 0 && below(8) == 0) strides[below(desc.rank)] = 0;
    return total;
}

static void check_read(zarr_array *array, const zarr_region *region) {
    static uint8_t want[sizeof buffer];
    uint64_t strides[ZARR_MAX_RANK];
    const size_t total = choose_strides(region, strides);
    memset(buffer, 0xcc, total + 1);
    memset(want, 0xcc, total + 1);
    exchange(model, desc.shape, region, want, strides, false);
    CHECK_OK(name, zarr_read(array, region, buffer, total, &(zarr_options){.strides = strides, .threads = 1 + below(3)},
                             &last_error));
    CHECK(name, memcmp(buffer, want, total + 1) == 0);
}

/* Boxes that overlap, so that chunks have several parts. Most are small. */
static void check_many(zarr_array *array) {
    enum { MOST = 24 };
    static zarr_region regions[MOST];
    zarr_request requests[MOST];
    size_t count = 0, used = 0;
    for (const size_t wanted = 1 + below(MOST); count < wanted; count++) {
        zarr_region *region = &regions[count];
        uint64_t strides[ZARR_MAX_RANK];
        size_t total = size;
        *region = choose_region();
        for (uint32_t axis = desc.rank; axis-- > 0; total *= (size_t)region->count[axis]) {
            if (below(3) > 0 && region->count[axis] > 3) region->count[axis] = 1 + below(3);
            strides[axis] = total;
        }
        if (used + total >= sizeof other) break;
        exchange(model, desc.shape, region, other + used, strides, false);
        requests[count] = (zarr_request){array, region->start, region->count, region->step, buffer + used, total};
        used += total;
    }
    memset(buffer, other[used] = 0xcc, used + 1);
    CHECK_OK(name, zarr_read_many(requests, count, &(zarr_options){.threads = 1 + below(3)}, &last_error));
    CHECK(name, memcmp(buffer, other, used + 1) == 0);
}

/* The values of an index list's combinations are those of the same points. */
static void check_lists_and_points(zarr_array *array) {
    enum { MOST = 2000, LONGEST = 40 };
    static uint64_t lists[ZARR_MAX_RANK][LONGEST], points[MOST * ZARR_MAX_RANK];
    const zarr_region region = choose_region();
    const zarr_options options = {.threads = 1 + below(3)};
    zarr_positions axes[ZARR_MAX_RANK];
    size_t count = 1;
    for (uint32_t axis = 0; axis < desc.rank; count *= (size_t)axes[axis++].count) {
        axes[axis] = (zarr_positions){NULL, region.start[axis], region.count[axis], region.step[axis]};
        if (desc.shape[axis] > 0 && below(2)) axes[axis].list = lists[axis], axes[axis].count = 1 + below(LONGEST);
        for (size_t i = 0; i < LONGEST; i++) lists[axis][i] = below(desc.shape[axis]);
        if (count * axes[axis].count > MOST) axes[axis].count = MOST / count;
    }
    for (size_t n = 0; n < count; n++) {
        size_t rest = n, at = 0, pitch = size;
        for (uint32_t axis = desc.rank; axis-- > 0; pitch *= (size_t)desc.shape[axis]) {
            const zarr_positions *along = &axes[axis];
            const size_t i = rest % (size_t)along->count;
            rest /= (size_t)along->count;
            points[n * desc.rank + axis] = along->list != NULL ? along->list[i] : along->start + i * along->step;
            at += (size_t)points[n * desc.rank + axis] * pitch;
        }
        memcpy(other + n * size, model + at, size);
    }
    memset(buffer, other[count * size] = 0xcc, count * size + 1);
    CHECK_OK(name, zarr_read_indexed(array, desc.rank, axes, buffer, count * size, &options, &last_error));
    CHECK(name, memcmp(buffer, other, count * size + 1) == 0);
    memset(buffer, 0xcc, count * size);
    CHECK_OK(name, zarr_read_points(array, desc.rank, points, count, buffer, count * size, &options, &last_error));
    CHECK(name, memcmp(buffer, other, count * size + 1) == 0);
}

static void change(zarr_array *array) {
    uint64_t strides[ZARR_MAX_RANK], shape[ZARR_MAX_RANK], position = 0;
    zarr_options options = {.strides = strides, .threads = 1 + below(3)};
    zarr_region region = choose_region();
    const uint32_t kind = desc.rank > 0 ? below(4) : 2, along = options.axis = desc.rank > 0 ? below(desc.rank) : 0;
    memcpy(shape, desc.shape, sizeof shape);
    if (kind == 0) {
        for (uint32_t axis = 0; axis < desc.rank; axis++)
            shape[axis] = reach(axis) > 1 && below(2) ? below(reach(axis) + 1) : shape[axis];
        CHECK_OK(name, zarr_resize(array, shape, desc.rank, &options, &last_error));
        reshape_model(shape);
        return;
    }
    if (kind == 1 && shape[along] < reach(along)) {
        for (uint32_t axis = 0; axis < desc.rank; axis++)
            region.start[axis] = 0, region.count[axis] = shape[axis], region.step[axis] = 1;
        region.start[along] = shape[along];
        shape[along] += options.rows = region.count[along] = 1 + below(reach(along) - shape[along]);
        CHECK_OK(name, zarr_append(array, buffer, make_values(&region, strides), &position, &options, &last_error));
        CHECK_EQUAL(name, position, region.start[along]);
        reshape_model(shape);
    } else {
        CHECK_OK(name, zarr_write(array, &region, buffer, make_values(&region, strides), &options, &last_error));
    }
    exchange(model, desc.shape, &region, buffer, strides, true);
}

/* The same store, as a driver that wants nothing buffered, lends nothing and cannot patch. */
static zarr_store *open_frugal(zarr_store *inner, const zarr_allocator *allocator) {
    zarr_driver driver = *zarr_store_driver(inner);
    zarr_store *store;
    driver.request_bytes = driver.gap_bytes = 0;
    driver.patch = NULL;
    driver.destroy = NULL;
    const zarr_store_options options = {.allocator = allocator, .single_writer = true, .no_sync = true};
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static void test_random_arrays_match_the_model(void) {
    const char *fewer = getenv("MODEL_ARRAYS"); /* For slow builds and emulators. */
    const uint64_t arrays = fewer != NULL ? strtoul(fewer, NULL, 10) : ARRAYS;
    for (uint64_t number = 0; number < arrays; number++) {
        zarr_array *array;
        seed = number;
        snprintf(name, sizeof name, "array %u", (unsigned)number);
        const zarr_store_options options = {.kernels = number % 5 == 0 ? ZARR_KERNELS_SCALAR : ZARR_KERNELS_BEST,
                                            .cache_bytes = number % 4 == 0 ? 100000 : 0};
        zarr_store *inner = number % 3 == 0 ? open_memory(options) : open_scratch(options);
        zarr_store *store = number % 3 == 1 ? open_frugal(inner, heap_allocator()) : inner;
        choose_array();
        REQUIRE(zarr_array_create(&array, store, "a", &desc, &last_error));
        for (int i = 0; i < OPERATIONS; i++) {
            change(array);
            if (!library_is_tiny && i % 3 == 0) check_many(array), check_lists_and_points(array);
            const zarr_region region = choose_region();
            check_read(array, &region);
        }
        zarr_array_close(array);
        REQUIRE(zarr_array_open(&array, inner, "a", NULL, &last_error));
        CHECK_OK(name, zarr_read(array, NULL, buffer, sizeof buffer, NULL, &last_error));
        CHECK(name, memcmp(buffer, model, product(desc.shape) * size) == 0);
        zarr_array_close(array);
        CHECK_OK(name, zarr_delete(store, "", NULL, &last_error));
        if (store != inner) close_store(store);
        close_store(inner);
    }
}

void run_model_tests(void) {
    RUN(test_random_arrays_match_the_model);
}
