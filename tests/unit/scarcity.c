/* With each allocation failing in turn, a call says so, holds no memory afterwards, and leaves a store that works. */
#include "unit.h"

static const zarr_field fields[] = {{.name = "t", .dtype = ZARR_DATETIME64, .time_unit = "s"},
                                    {.name = "n", .dtype = ZARR_FIXED_UTF32, .value_size = 4}};
static const zarr_field listed[] = {{.name = "v", .dtype = ZARR_INT16, .count = 2}};
static const zarr_array_desc layouts[] = {
    {.dtype = ZARR_RECORD,
     .fields = fields,
     .field_count = 2,
     .big_endian = true,
     .fill_json = "{\"t\": 1, \"n\": \"a\"}"},
    {.dtype = ZARR_RECORD,
     .fields = listed,
     .field_count = 1,
     .big_endian = true,
     .format = 2,
     .fill = "abcd",
     .fill_size = 4},
    {.dtype = ZARR_INT16,
     .grid_json = "[[2, 4]]",
     .filters_json = "[{\"name\": \"cast_value\", \"configuration\": {\"data_type\": \"int32\"}}]"},
    {.dtype = ZARR_INT32,
     .format = 2,
     .filters_json = "[{\"id\": \"delta\", \"dtype\": \"<i4\"}, {\"id\": \"shuffle\"}, {\"id\": \"fletcher32\"}]"},
    {.dtype = ZARR_UINT8, .shards = {4}, .codecs_json = "[\"bytes\", \"numcodecs.lz4\", \"blosc\"]"},
};

static bool see_chunk(void *context, const char *key, const zarr_region *region) {
    return context == NULL && key != NULL && region != NULL;
}

static bool see_attribute(void *context, const char *name, const char *value, size_t size) {
    return context == NULL && name != NULL && value != NULL && size > 0;
}

/* Returns whether all of it succeeded. */
static bool use_array(zarr_store *store, zarr_array_desc desc) {
    static uint8_t values[6 * 12] = {0, 1, 0, 0, 0, 1}, got[sizeof values];
    const uint64_t stride = desc.dtype != ZARR_RECORD ? 1 : 12;
    const zarr_options options = {.as_dtype = desc.dtype != ZARR_RECORD ? ZARR_UINT8 : 0, .strides = &stride};
    const zarr_region part = {.start = {1}, .count = {2}};
    zarr_array *array = NULL;
    zarr_node *node = NULL;
    desc.rank = 1;
    desc.shape[0] = 6;
    desc.chunks[0] = 2;
    desc.if_exists = ZARR_OVERWRITE;
    const bool failed = zarr_array_create(&array, store, "g/a", &desc, &last_error) ||
                        zarr_consolidate(store, "", NULL, &last_error) ||
                        zarr_write(array, &part, values, sizeof values, &options, &last_error) ||
                        zarr_resize(array, (uint64_t[]){9}, 1, NULL, &last_error) ||
                        zarr_read(array, &part, got, sizeof got, &options, &last_error) ||
                        zarr_list_chunks(array, NULL, 0, see_chunk, NULL, NULL, &last_error) ||
                        zarr_attr_set_double(store, "g/a", "_FillValue", 1, NULL, &last_error) ||
                        zarr_node_open(&node, store, "g/a", NULL, &last_error) ||
                        zarr_attr_each(node, see_attribute, NULL, &last_error);
    if (!failed) CHECK("values", memcmp(got, values, 2) == 0);
    zarr_node_close(node);
    zarr_array_close(array);
    return !failed;
}

static void test_each_allocation_may_fail(void) {
    for (size_t i = 0; i < COUNT(layouts); i++) {
        bool ran_out = true;
        for (int n = 0; ran_out; n++) {
            zarr_store *inner = open_memory((zarr_store_options){0});
            zarr_store *store =
                open_view(inner, true, (zarr_store_options){.allocator = scarce_allocator(), .cache_bytes = 4096});
            allocations_left = n;
            const bool done = use_array(store, layouts[i]);
            ran_out = allocations_left < 0;
            allocations_left = -1;
            CHECK(last_error.message, done || (ran_out && strstr(last_error.message, "out of memory") != NULL));
            if (n % 8 == 0) CHECK(last_error.message, use_array(store, layouts[i]));
            close_store(store);
            close_store(inner);
            CHECK_EQUAL("held", allocations_held, 0);
        }
    }
}

void run_scarcity_tests(void) {
    RUN_UNLESS_TINY(test_each_allocation_may_fail);
}
