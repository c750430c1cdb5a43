/* What an extra codec is told of its input, and what it tells of its memory. */
#include "unit.h"

enum { ROWS = 6, COLUMNS = 40, STATE_BYTES = 3000 };

static zarr_codec_call seen;
static uint64_t seen_shape[2];
static int encodings;

/* Stores each byte three times, which no built-in codec's room would hold. */
static zarr_status run_tripling(zarr_codec_call *call, bool encoding) {
    const uint8_t *in = call->input;
    uint8_t *out = call->output;
    seen = *call;
    for (uint32_t i = 0; i < call->rank; i++) seen_shape[i] = call->shape[i];
    encodings += encoding;
    call->output_size = encoding ? 3 * call->input_size : call->input_size / 3;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    void *state = call->allocator->allocate(call->allocator->context, STATE_BYTES);
    if (state == NULL) return ZARR_ERR_MEMORY;
    for (size_t i = 0; i < call->output_size; i++) out[i] = in[encoding ? i / 3 : 3 * i];
    call->allocator->release(call->allocator->context, state);
    return ZARR_OK;
}

static zarr_status decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context, (void)error;
    return run_tripling(call, false);
}

static zarr_status encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context, (void)error;
    return run_tripling(call, true);
}

static void get_bounds(void *context, const zarr_codec_call *call, zarr_codec_bounds *bounds) {
    (void)context;
    bounds->encoded_size = 3 * (uint64_t)call->input_size;
    bounds->decode_memory = bounds->encode_memory = STATE_BYTES + 16;
}

static const zarr_codec codecs[] = {
    {.name = "triple", .decode = decode, .encode = encode, .get_bounds = get_bounds},
    {.name = "arrays", .decode = decode, .encode = encode, .get_bounds = get_bounds, .encodes_arrays = true},
    {.name = "unbounded", .decode = decode, .encode = encode}};

static zarr_store *store;
static zarr_array *array;
static int16_t values[ROWS][COLUMNS], out[ROWS][COLUMNS];

static zarr_status create(zarr_array_desc desc, const char *codecs_json) {
    desc.dtype = ZARR_INT16;
    desc.rank = 2;
    desc.shape[0] = ROWS;
    desc.shape[1] = COLUMNS;
    if (desc.grid_json == NULL) desc.chunks[0] = ROWS / 2, desc.chunks[1] = COLUMNS;
    desc.codecs_json = json("%s", codecs_json);
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i / COLUMNS][i % COLUMNS] = (int16_t)(7 * i + 1);
    store = open_memory((zarr_store_options){.codecs = codecs, .codec_count = COUNT(codecs)});
    encodings = 0;
    return zarr_array_create(&array, store, "a", &desc, &last_error);
}

static void tear_down(void) {
    zarr_array_close(array);
    close_store(store);
}

static void test_a_codec_learns_the_type_and_shape(void) {
    static const struct {
        const char *codecs;
        uint32_t format, dtype;
        size_t value_size;
        uint64_t shape[2];
        bool sharded;
    } cases[] = {
        {"['bytes', 'triple']", 3, ZARR_INT16, 2, {3, COLUMNS}, false},
        {"['arrays']", 3, ZARR_INT16, 2, {3, COLUMNS}, true},
        {"{'id': 'arrays'}", 2, ZARR_INT16, 2, {3, COLUMNS}, false},
        {"[{'name': 'transpose', 'configuration': {'order': [1, 0]}}, 'arrays', 'crc32c']",
         3,
         ZARR_INT16,
         2,
         {COLUMNS, 3},
         false},
        {"[{'name': 'cast_value', 'configuration': {'data_type': 'int32'}}, 'arrays']",
         3,
         ZARR_INT32,
         4,
         {3, COLUMNS},
         false},
        {"['bytes', 'blosc', 'triple']", 3, 0, 0, {0}, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *name = cases[i].codecs;
        const uint64_t sharded = cases[i].sharded;
        REQUIRE(
            create((zarr_array_desc){.format = cases[i].format, .shards = {sharded * ROWS, sharded * COLUMNS}}, name));
        CHECK_OK(name, zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
        CHECK_EQUAL(name, encodings, 2);
        memset(&seen, 0, sizeof seen);
        CHECK_OK(name, zarr_read(array, NULL, out, sizeof out, NULL, &last_error));
        CHECK(name, memcmp(out, values, sizeof out) == 0);
        CHECK_EQUAL(name, seen.dtype, cases[i].dtype);
        CHECK_EQUAL(name, seen.value_size, cases[i].value_size);
        CHECK_EQUAL(name, seen.rank, cases[i].dtype != 0 ? 2 : 0);
        CHECK(name, seen.rank == 0 || memcmp(seen_shape, cases[i].shape, sizeof seen_shape) == 0);
        tear_down();
    }
    REQUIRE(create((zarr_array_desc){0}, "[{'name': 'bytes', 'configuration': {'endian': 'big'}}, 'triple']"));
    CHECK_OK("order", zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    CHECK("order", seen.big_endian);
    tear_down();
}

static void test_a_codec_of_arrays_needs_values(void) {
    CHECK_FAILS("late", create((zarr_array_desc){0}, "['bytes', 'blosc', 'arrays']"), ZARR_ERR_UNSUPPORTED,
                "needs chunks of values");
    tear_down();
    CHECK_FAILS("grid", create((zarr_array_desc){.grid_json = "[[2, 4], 40]"}, "['arrays']"), ZARR_ERR_UNSUPPORTED,
                "all of one shape");
    tear_down();
}

/* The store under the view holds the bytes, so the pool has only handles and working memory. */
static void test_stated_bounds_are_enough(void) {
    static uint64_t buffer[1 << 14];
    static const char *const chains[] = {"['bytes', 'triple']", "['arrays', 'crc32c']", "['bytes', 'blosc', 'triple']"};
    const zarr_region part = {.start = {1, 3}, .count = {4, 20}};
    for (size_t i = 0; i < COUNT(chains); i++) {
        zarr_array *pooled;
        REQUIRE(create((zarr_array_desc){0}, chains[i]));
        REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
        const zarr_allocator pool = zarr_pool(buffer, sizeof buffer);
        zarr_store *view = open_view(
            store, true, (zarr_store_options){.allocator = &pool, .codecs = codecs, .codec_count = COUNT(codecs)});
        REQUIRE(zarr_array_open(&pooled, view, "a", NULL, &last_error));
        const uint64_t bound = zarr_array_memory(pooled, ZARR_TO_WRITE, NULL);
        const size_t free_bytes = zarr_pool_get_usage(&pool).largest_free;
        if (CHECK(chains[i], bound < free_bytes - 32)) {
            CHECK(chains[i], pool.allocate_lasting(pool.context, free_bytes - (size_t)bound - 16) != NULL);
            CHECK_OK(chains[i], zarr_write(pooled, &part, values, 4 * 20 * sizeof **values, NULL, &last_error));
            CHECK_OK(chains[i], zarr_read(pooled, NULL, out, sizeof out, NULL, &last_error));
        }
        zarr_array_close(pooled);
        close_store(view);
        tear_down();
    }
    REQUIRE(create((zarr_array_desc){0}, "['bytes', 'unbounded']"));
    CHECK("unbounded", zarr_array_memory(array, ZARR_TO_READ, NULL) == UINT64_MAX);
    tear_down();
}

void run_extra_codec_tests(void) {
    RUN(test_a_codec_learns_the_type_and_shape);
    RUN(test_a_codec_of_arrays_needs_values);
    RUN(test_stated_bounds_are_enough);
}
