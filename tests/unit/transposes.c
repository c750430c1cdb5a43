/* Chunks and buffers whose axes are in different orders, against a plain model. The lengths lie around those of the
 * squares and tiles in which a transposition works. */
#include "unit.h"

enum { MOST_VALUES = 3 * 131 * 70, WIDEST = 16 };

static const uint32_t dtypes[] = {ZARR_UINT8, ZARR_UINT16, ZARR_UINT32, ZARR_UINT64, ZARR_COMPLEX128};
static const uint64_t shapes[][3] = {{1, 8, 8}, {3, 131, 70}, {17, 2, 33}, {65, 5, 16}, {130, 66, 3}};
static const uint32_t orders[][3] = {{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {2, 0, 1}, {0, 2, 1}};

static uint8_t values[MOST_VALUES * WIDEST + 1], wanted[sizeof values], got[sizeof values];

/* Packs a box of `values` into `wanted`, with its axes in the given order, and gives the strides that it has there. */
static size_t arrange(const uint64_t *shape, size_t width, const zarr_region *box, const uint32_t *order,
                      uint64_t *strides) {
    size_t size = width;
    for (size_t i = 3; i-- > 0; size *= (size_t)box->count[order[i]]) strides[order[i]] = size;
    for (uint64_t z = 0; z < box->count[0]; z++) {
        for (uint64_t y = 0; y < box->count[1]; y++) {
            const uint64_t row = ((box->start[0] + z) * shape[1] + box->start[1] + y) * shape[2] + box->start[2];
            for (uint64_t x = 0; x < box->count[2]; x++)
                memcpy(wanted + z * strides[0] + y * strides[1] + x * strides[2], values + (row + x) * width, width);
        }
    }
    return size;
}

static zarr_array *create_transposed(zarr_store *store, uint32_t dtype, const uint64_t *shape, const uint32_t *order) {
    zarr_array_desc desc = {.dtype = dtype, .rank = 3};
    zarr_array *array;
    for (size_t i = 0; i < 3; i++) desc.shape[i] = desc.chunks[i] = shape[i];
    desc.codecs_json = json("[{'name': 'transpose', 'configuration': {'order': [%u, %u, %u]}},"
                            " {'name': 'bytes', 'configuration': {'endian': 'little'}}]",
                            (unsigned)order[0], (unsigned)order[1], (unsigned)order[2]);
    REQUIRE(create_anew(&array, store, "", desc));
    return array;
}

/* Each byte of a value is the same, so that the host's byte order does not matter. */
static void draw_values(size_t width) {
    for (uint32_t i = 0; i < MOST_VALUES; i++) memset(values + i * width, (int)(i * 2654435761U >> 24), width);
}

static void check_orders(uint32_t dtype, const uint64_t *shape, const uint32_t *stored, const uint32_t *in_memory) {
    const size_t width = zarr_dtype_size(dtype);
    const zarr_region whole = {.count = {shape[0], shape[1], shape[2]}};
    const zarr_region part = {.start = {shape[0] / 9, 1, 1},
                              .count = {shape[0] - shape[0] / 9, shape[1] - 1, shape[2] - 2}};
    uint64_t strides[3];
    const zarr_options options = {.strides = strides};
    zarr_store *store = open_memory((zarr_store_options){0});
    zarr_array *array = create_transposed(store, dtype, shape, stored);
    size_t size = arrange(shape, width, &whole, in_memory, strides);
    REQUIRE(zarr_write(array, &whole, wanted, size, &options, &last_error));
    arrange(shape, width, &whole, stored, strides);
    CHECK_EQUAL("the chunk's size", get_key(store, "c/0/0/0", got, sizeof got), (long)size);
    CHECK("the stored chunk", memcmp(got, wanted, size) == 0);
    for (int i = 0; i < 2; i++) {
        size = arrange(shape, width, i == 0 ? &whole : &part, in_memory, strides);
        memset(got, 0x5a, size + 1);
        REQUIRE(zarr_read(array, i == 0 ? &whole : &part, got, size, &options, &last_error));
        CHECK("what is read", memcmp(got, wanted, size) == 0 && got[size] == 0x5a);
    }
    zarr_array_close(array);
    close_store(store);
}

static void test_every_order_of_chunk_meets_other_orders_of_buffer(void) {
    for (size_t type = 0; type < COUNT(dtypes); type++) {
        draw_values(zarr_dtype_size(dtypes[type]));
        for (size_t shape = 0; shape < COUNT(shapes); shape++)
            for (size_t order = 0; order < COUNT(orders); order++)
                check_orders(dtypes[type], shapes[shape], orders[order],
                             orders[order == 0 ? 1 : (type + shape) % 2 * 3]);
    }
}

typedef struct meter {
    size_t held, peak;
} meter;

static void *allocate_metered(void *context, size_t size) {
    meter *used = context;
    size_t *memory = malloc(size + 16);
    if (memory == NULL) return NULL;
    used->held += *memory = size;
    if (used->held > used->peak) used->peak = used->held;
    return (uint8_t *)memory + 16;
}

static void release_metered(void *context, void *given) {
    size_t *memory = (size_t *)(void *)((uint8_t *)given - 16);
    ((meter *)context)->held -= *memory;
    free(memory);
}

static void test_a_transposed_read_stays_within_its_stated_memory(void) {
    const uint64_t *shape = shapes[1];
    const size_t size = MOST_VALUES * sizeof(uint64_t);
    meter used = {0, 0};
    const zarr_allocator metered = {.context = &used, .allocate = allocate_metered, .release = release_metered};
    zarr_store *store = open_memory((zarr_store_options){.allocator = &metered});
    zarr_array *array = create_transposed(store, ZARR_UINT64, shape, orders[1]);
    draw_values(sizeof(uint64_t));
    REQUIRE(zarr_write(array, NULL, values, size, NULL, &last_error));
    const size_t before = used.peak = used.held;
    REQUIRE(zarr_read(array, NULL, got, size, NULL, &last_error));
    CHECK("the values", memcmp(got, values, size) == 0);
    CHECK("the memory", used.peak - before <= zarr_array_memory(array, ZARR_TO_READ, NULL));
    zarr_array_close(array);
    close_store(store);
}

void run_transpose_tests(void) {
    RUN_UNLESS_TINY(test_every_order_of_chunk_meets_other_orders_of_buffer);
    RUN_UNLESS_TINY(test_a_transposed_read_stays_within_its_stated_memory);
}
