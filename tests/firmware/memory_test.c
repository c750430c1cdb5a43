/* usage: memory_test SCRATCH LAYOUTS APPENDS. zarr_array_memory against what calls take from a pool. */
#define CHECK_IMPLEMENTATION
#include "check.h"

enum { POOL_BYTES = 1 << 28, MAX_VALUE_BYTES = 1 << 22 };

#ifdef ZARR_TINY
enum { IS_TINY = 1 };
#else
enum { IS_TINY = 0 };
#endif

static const char *scratch;
static unsigned long layouts, appends;
static uint8_t *buffer, *values, *read_back;
static uint64_t seed;

/* A pool that notes how far its working memory reaches. */
static zarr_allocator pool;
static uint8_t *lowest, *highest;

static void *noting_allocate(void *context, size_t size) {
    uint8_t *memory = pool.allocate(context, size);
    if (memory != NULL && (lowest == NULL || memory < lowest)) lowest = memory;
    if (memory != NULL && (highest == NULL || memory + size > highest)) highest = memory + size;
    return memory;
}

static size_t take_peak(void) {
    const size_t peak = (size_t)(highest - lowest);
    lowest = highest = NULL;
    return peak;
}

/* The values live in a memory store on the heap, behind a driver that can pose as other kinds of store. */
static zarr_store *backing;

static zarr_status open_without_lending(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                                        zarr_error *error) {
    const zarr_status status = zarr_store_driver(backing)->open(context, key, hint, value, error);
    value->bytes = NULL;
    return status;
}

/* Gives every worker its turn on one thread, as a pool requires. */
static void take_turns(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    (void)context;
    for (uint64_t i = 0; i < count; i++) task(argument, i, (uint32_t)(i % workers));
}

static void do_nothing(void *context) {
    (void)context;
}

typedef struct store_kind {
    size_t pool_bytes, request_bytes, gap_bytes, max_block_bytes;
    uint32_t threads;
    bool lends, patches, directory;
} store_kind;

static zarr_store *open_store(store_kind kind) {
    const zarr_locks mutex = {NULL, NULL, NULL, do_nothing, do_nothing};
    zarr_store *store = NULL;
    zarr_store_close(backing, NULL);
    REQUIRE(zarr_store_open_memory(&backing, &(zarr_store_options){.allocator = heap_allocator()}, &last_error));
    zarr_driver driver = *zarr_store_driver(backing);
    zarr_allocator noting = pool = zarr_pool(buffer, kind.pool_bytes != 0 ? kind.pool_bytes : POOL_BYTES);
    noting.allocate = noting_allocate;
    zarr_store_options options = {.allocator = &noting,
                                  .parallel_for = take_turns,
                                  .threads = kind.threads,
                                  .max_block_bytes = kind.max_block_bytes,
                                  .no_sync = true};
#ifndef ZARR_NO_OS
    if (kind.directory) {
        REQUIRE(zarr_store_open_dir(&store, scratch, &options, &last_error));
        return store;
    }
#endif
    options.locks = &mutex;
    options.single_writer = true;
    driver.request_bytes = kind.request_bytes;
    driver.gap_bytes = kind.gap_bytes;
    driver.destroy = NULL;
    if (!kind.lends) driver.open = open_without_lending;
    if (!kind.patches) driver.patch = NULL;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static uint32_t below(uint64_t limit) {
    return (uint32_t)(next_random(&seed) % limit);
}

/* Noise that thickens along the buffer makes each chunk larger than the last, which is the worst case for reuse. */
static void make_values(size_t size) {
    const uint32_t kind = below(4);
    for (size_t i = 0; i < size; i++)
        values[i] = kind == 0 || (kind > 1 && below(size) < i / (kind == 2 ? 1 : 8)) ? (uint8_t)below(256) : 1;
}

#define BYTES "{\"name\":\"bytes\",\"configuration\":{\"endian\":\"little\"}}"
#define CRC "{\"name\":\"crc32c\"}"
#define BLOSC                                                                                                          \
    "{\"name\":\"blosc\",\"configuration\":{\"cname\":\"lz4\",\"clevel\":5,\"shuffle\":\"shuffle\",\"typesize\":4,"    \
    "\"blocksize\":0}}"
#define ZSTD "{\"name\":\"zstd\",\"configuration\":{\"level\":1,\"checksum\":true}}"
#define SHARD(codecs)                                                                                                  \
    "{\"name\":\"sharding_indexed\",\"configuration\":{\"chunk_shape\":[4,4],\"codecs\":[" codecs                      \
    "],\"index_codecs\":[" BYTES "," CRC "]}}"

static zarr_array_desc random_layout(void) {
    static const char *const chains[] = {
        "[" BYTES "," CRC "," BLOSC "]",  "[" BYTES "," BLOSC "," BLOSC "," CRC "]",
        "[" SHARD(BYTES "," BLOSC) "]",   "[" SHARD(BYTES) "," BLOSC "]",
        "[" SHARD(BYTES) "," CRC "]",
#ifdef ZARR_USE_ZSTD
        "[" BYTES "," BLOSC "," ZSTD "]", "[" SHARD(BYTES) "," ZSTD "]",
#endif
    };
#ifdef ZARR_USE_ZSTD
    const uint32_t codec = below(9);
#else
    const uint32_t codec = (uint32_t[]){ZARR_CODEC_BLOSC_LZ4, ZARR_CODEC_NONE, ZARR_CODEC_LZ4}[below(IS_TINY ? 2 : 3)];
#endif
    zarr_array_desc desc = {.dtype = ZARR_INT8 + below(ZARR_COMPLEX128 - 1), .rank = 1 + below(3)};
    const bool sharded = below(2), odd_chain = !IS_TINY && below(5) == 0;
    if (odd_chain) desc.rank = 2;
    const uint32_t side =
        (uint32_t[]){0, 3000, 40, 7}[desc.rank] / (below(2) ? 1 : 4) * (desc.rank == 1 && below(30) == 0 ? 10 : 1);
    for (uint32_t i = 0; i < desc.rank; i++) {
        desc.chunks[i] = 1 + below(side);
        if (odd_chain) desc.chunks[i] = (desc.chunks[i] + 3) / 4 * 4;
        desc.shards[i] = sharded ? desc.chunks[i] * (1 + below(4)) : 0;
        desc.shape[i] = 1 + below(desc.chunks[i] * 6);
    }
    if (odd_chain) {
        desc.codecs_json = chains[below(COUNT(chains))];
        return desc;
    }
    desc.format = !sharded && below(4) == 0 ? 2 : 3;
    desc.codec = codec;
    desc.level = codec != ZARR_CODEC_NONE && below(2) ? 1 + (int32_t)below(codec == ZARR_CODEC_BLOSC_ZSTD ? 5 : 9) : 0;
    if (codec == ZARR_CODEC_BLOSC_LZ4 || (codec >= ZARR_CODEC_BLOSC_ZSTD && codec <= ZARR_CODEC_BLOSC_ZLIB)) {
        desc.shuffle = below(3);
        desc.block_size = below(2) ? 128 + below(4000) : 0;
    }
    desc.checksum = desc.format == 3 && below(4) == 0;
    desc.big_endian = below(4) == 0;
    desc.order_f = below(4) == 0;
    desc.index_first = sharded && below(2);
    return desc;
}

static zarr_region random_region(const zarr_array_desc *desc) {
    zarr_region region = ZARR_ZERO_INIT;
    for (uint32_t i = 0; i < desc->rank; i++) {
        region.start[i] = below(desc->shape[i]);
        region.step[i] = below(3) ? 1 : 2 + below(3);
        region.count[i] = 1 + below((desc->shape[i] - region.start[i] - 1) / region.step[i] + 1);
    }
    return region;
}

/* Leaves the pool exactly what the query asks for. Returns the block that takes the rest. */
static void *squeeze(size_t query) {
    take_peak();
    return pool.allocate_lasting(pool.context, zarr_pool_get_usage(&pool).largest_free - (query + 7) / 8 * 8 - 8);
}

static zarr_status write_values(zarr_array *array, const zarr_array_desc *desc, const zarr_region *region) {
    size_t size = zarr_dtype_size(desc->dtype);
    for (uint32_t i = 0; i < desc->rank; i++) size *= (size_t)(region != NULL ? region->count : desc->shape)[i];
    return zarr_write(array, region, values, size, NULL, &last_error);
}

/* Rewrites the first rows as a writer with smaller Blosc blocks would. */
static void mix_block_sizes(const zarr_array_desc *desc) {
    zarr_driver driver = *zarr_store_driver(backing);
    zarr_region first_rows = ZARR_ZERO_INIT;
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    size_t chunk_size = zarr_dtype_size(desc->dtype);
    for (uint32_t i = 0; i < desc->rank; i++) chunk_size *= (size_t)desc->chunks[i];
    memcpy(first_rows.count, desc->shape, sizeof first_rows.count);
    first_rows.count[0] = desc->shape[0] / desc->chunks[0] / 2 * desc->chunks[0];
    driver.destroy = NULL;
    const zarr_store_options options = {
        .allocator = heap_allocator(), .single_writer = true, .max_block_bytes = 128 + below(chunk_size)};
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    REQUIRE(zarr_array_open(&array, store, "group/array", NULL, &last_error));
    REQUIRE(write_values(array, desc, &first_rows));
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

/* Returns the query's ratio to the peak. */
static double exercise(const char *name, zarr_store *store, zarr_array *array, const zarr_array_desc *desc, bool mixed,
                       bool writing) {
    size_t size = zarr_dtype_size(desc->dtype);
    zarr_array *other = NULL;
    for (uint32_t i = 0; i < desc->rank; i++) size *= (size_t)desc->shape[i];
    const size_t row_size = size / (size_t)desc->shape[0];
    REQUIRE(zarr_array_open(&other, store, "group/array", NULL, &last_error));
    make_values(size);
    if (!writing || mixed) REQUIRE(write_values(array, desc, NULL));
    if (mixed) mix_block_sizes(desc);
    if (!writing) REQUIRE(zarr_append(other, values, row_size, NULL, NULL, &last_error));
    const size_t query = (size_t)zarr_array_memory(array, writing ? ZARR_TO_WRITE : ZARR_TO_READ, NULL);
    void *rest = squeeze(query);
    if (!CHECK(name, rest != NULL)) return 0;
    for (int i = 0; i < 6; i++) {
        const zarr_region region = random_region(desc);
        if (writing) CHECK_OK(name, write_values(array, desc, i == 2 ? NULL : &region));
        else CHECK_OK(name, zarr_read(array, i == 5 ? NULL : &region, read_back, size, NULL, &last_error));
    }
    if (!writing) CHECK(name, memcmp(values, read_back, size) == 0);
    if (!writing) CHECK_OK(name, zarr_refresh(array, NULL, &last_error));
    for (int i = 0; writing && i < 2; i++) /* The second handle finds metadata that it has not seen. */
        CHECK_OK(name, zarr_append(i == 0 ? array : other, values, row_size * (1 + below(desc->shape[0])), NULL, NULL,
                                   &last_error));
    const double ratio = (double)query / (double)take_peak();
    pool.release(pool.context, rest);
    zarr_array_close(other);
    return ratio;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void test_a_pool_of_the_query_suffices(void) {
    double *ratios = calloc(2 * layouts, sizeof *ratios);
    for (unsigned long i = 0; ratios != NULL && i < 2 * layouts; i++) {
        char name[96], codecs[200];
        seed = i / 2 * UINT64_C(0x9e3779b97f4a7c15);
        const zarr_array_desc desc = random_layout();
        store_kind kind = {.request_bytes = (size_t)256 << 2 * below(5)};
        kind.gap_bytes = below(2) ? 0 : (size_t)64 << 3 * below(3);
        kind.max_block_bytes = below(3) ? 0 : (size_t)256 << below(6);
        kind.threads = below(5) ? 1 : 3;
        kind.lends = below(4) == 0;
        kind.patches = below(2);
        kind.directory = below(16) == 0;
        zarr_store *store = open_store(kind);
        zarr_array *array = NULL;
        REQUIRE(zarr_array_create(&array, store, "group/array", &desc, &last_error));
        zarr_array_describe_codecs(array, codecs, sizeof codecs);
        snprintf(name, sizeof name, "%s %lu, %.40s", i % 2 ? "writing" : "reading", i / 2, codecs);
        const bool mixed = kind.max_block_bytes == 0 && !kind.directory && desc.codecs_json == NULL && below(2);
        ratios[i] = exercise(name, store, array, &desc, mixed, i % 2 != 0);
        zarr_array_close(array);
        REQUIRE(zarr_delete(store, "", NULL, &last_error));
        zarr_store_close(store, NULL);
    }
    if (ratios == NULL) return;
    qsort(ratios, 2 * layouts, sizeof *ratios, by_size);
    printf("query / peak: least %.2f, median %.2f, ninth decile %.2f, most %.1f\n", ratios[0], ratios[layouts],
           ratios[2 * layouts * 9 / 10], ratios[2 * layouts - 1]);
    CHECK("the query is of use", ratios[layouts] < 3);
    free(ratios);
}

/* Checks both the peak and the query of one operation on a 4 MiB object. */
static void expect_small(const char *name, zarr_array_desc desc, bool writing, size_t limit) {
    const zarr_region most = {.start = {100}, .count = {MAX_VALUE_BYTES / 4 - 200}};
    zarr_store *store = open_store((store_kind){.max_block_bytes = 1024, .patches = true});
    zarr_array *array = NULL;
    desc.dtype = ZARR_INT32;
    desc.rank = 1;
    desc.shape[0] = MAX_VALUE_BYTES / 4;
    for (size_t i = 0; i < MAX_VALUE_BYTES; i++) values[i] = (uint8_t)(i % 4 == 0 ? below(256) : i >> 12);
    REQUIRE(zarr_array_create(&array, store, "array", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, MAX_VALUE_BYTES, NULL, &last_error));
    take_peak();
    if (writing) CHECK_OK(name, zarr_write(array, &most, values + 400, MAX_VALUE_BYTES - 800, NULL, &last_error));
    else CHECK_OK(name, zarr_read(array, &most, read_back, MAX_VALUE_BYTES, NULL, &last_error));
    const size_t peak = take_peak(),
                 query = (size_t)zarr_array_memory(array, writing ? ZARR_TO_WRITE : ZARR_TO_READ, NULL);
    printf("%s: peak %zu, query %zu\n", name, peak, query);
    CHECK(name, peak <= query && query <= limit);
    CHECK(name, writing || memcmp(read_back, values + 400, MAX_VALUE_BYTES - 800) == 0);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

static void test_memory_follows_the_block_and_not_the_object(void) {
    const uint64_t whole = MAX_VALUE_BYTES / 4;
    const size_t index = 1024 * 16, chunk = 4096, lz4_state = 17 << 10;
    expect_small("reading 4 MiB of Blosc in 1 KiB blocks", (zarr_array_desc){.chunks = {whole}}, false, 8192);
    expect_small("reading 4 MiB uncompressed", (zarr_array_desc){.chunks = {whole}, .codec = ZARR_CODEC_NONE}, false,
                 4096);
    for (int first = 0; first < 2; first++)
        expect_small("writing a 4 MiB shard of 4 KiB chunks",
                     (zarr_array_desc){.chunks = {chunk / 4}, .shards = {whole}, .index_first = first}, true,
                     index + 5 * chunk + lz4_state);
}

static void test_appends_leave_the_pool_as_it_was(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT16, .rank = 2, .shape = {0, 4}, .chunks = {128, 4}};
    zarr_store *store = open_store((store_kind){.pool_bytes = 32 << 10});
    zarr_array *array = NULL;
    zarr_pool_usage first = ZARR_ZERO_INIT;
    REQUIRE(zarr_array_create(&array, store, "log", &desc, &last_error));
    for (unsigned long i = 0; i < appends; i++) {
        const int16_t row[4] = {(int16_t)(i % 30000), (int16_t)below(100), 2, 3};
        REQUIRE(zarr_append(array, row, sizeof row, NULL, NULL, &last_error));
        const zarr_pool_usage now = zarr_pool_get_usage(&pool);
        if (i == 0) first = now;
        if (!CHECK("usage", now.used == first.used && now.largest_free == first.largest_free)) break;
    }
    CHECK_EQUAL("rows", zarr_array_length(array, 0), appends);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    scratch = argv[1];
    layouts = strtoul(argv[2], NULL, 10);
    appends = strtoul(argv[3], NULL, 10);
    buffer = malloc(POOL_BYTES);
    values = malloc(MAX_VALUE_BYTES + 400);
    read_back = malloc(MAX_VALUE_BYTES);
    RUN(test_a_pool_of_the_query_suffices);
    RUN(test_memory_follows_the_block_and_not_the_object);
    RUN(test_appends_leave_the_pool_as_it_was);
    return finish_tests();
}
