/* Runs the unit tests: unit SCRATCH_DIRECTORY [KERNELS], where KERNELS is the set that must be in use by default. */
#define CHECK_IMPLEMENTATION
#include "unit.h"

#include <stdarg.h>

static const char *scratch_directory;
static const char *expected_kernels;
char scratch_path[1024];

int allocations_left = -1, allocations_held;

static void *allocate_some(void *context, size_t size) {
    (void)context;
    if (allocations_left-- == 0) return NULL;
    allocations_held++;
    return malloc(size);
}

static void release_counted(void *context, void *memory) {
    (void)context;
    allocations_held--;
    free(memory);
}

const zarr_allocator *scarce_allocator(void) {
    static const zarr_allocator scarce = {NULL, allocate_some, release_counted, NULL};
    return &scarce;
}

zarr_store *open_memory(zarr_store_options options) {
    zarr_store *store;
    if (options.allocator == NULL) options.allocator = heap_allocator();
#ifdef ZARR_NO_OS
    options.single_writer = true;
#endif
    REQUIRE(zarr_store_open_memory(&store, &options, &last_error));
    return store;
}

zarr_store *open_scratch(zarr_store_options options) {
#ifdef ZARR_NO_OS
    return open_memory(options);
#else
    static unsigned serial;
    zarr_store *store;
    snprintf(scratch_path, sizeof scratch_path, "%s/unit/%u", scratch_directory, serial++);
    options.no_sync = true;
    REQUIRE(zarr_store_open_dir(&store, scratch_path, &options, &last_error));
    zarr_delete(store, "", NULL, NULL);
    return store;
#endif
}

int view_requests;
static const zarr_driver *viewed;

static zarr_status view_open(void *context, const char *key, const zarr_read_hint *hint, zarr_value *value,
                             zarr_error *error) {
    view_requests++;
    return viewed->open(context, key, hint, value, error);
}

static zarr_status view_list(void *context, const char *prefix, uint32_t flags, zarr_key_visitor visit,
                             void *visit_context, zarr_error *error) {
    view_requests++;
    return viewed->list(context, prefix, flags, visit, visit_context, error);
}

zarr_store *open_view(zarr_store *store, bool can_list, zarr_store_options options) {
    zarr_driver driver = *(viewed = zarr_store_driver(store));
    driver.open = view_open;
    driver.list = can_list ? view_list : NULL;
    driver.destroy = NULL;
    if (options.allocator == NULL) options.allocator = heap_allocator();
    options.single_writer = true;
    view_requests = 0;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    return store;
}

static char walked_paths[1024];

static uint32_t note_path(void *context, const zarr_walk_entry *entry) {
    const size_t size = strlen(walked_paths);
    (void)context;
    snprintf(walked_paths + size, sizeof walked_paths - size, "%s%s ", entry->path,
             entry->kind == ZARR_NODE_GROUP     ? "/"
             : entry->kind == ZARR_NODE_DAMAGED ? "?"
                                                : "");
    return strcmp(entry->name, "skip") == 0   ? ZARR_WALK_SKIP
           : strcmp(entry->name, "stop") == 0 ? ZARR_WALK_STOP
                                              : ZARR_WALK_CONTINUE;
}

const char *walked(zarr_store *store, const char *path) {
    walked_paths[0] = '\0';
    return zarr_walk(store, path, note_path, NULL, NULL, &last_error) == ZARR_OK ? walked_paths : last_error.message;
}

zarr_status create_anew(zarr_array **array, zarr_store *store, const char *path, zarr_array_desc desc) {
    if (library_is_tiny) zarr_delete(store, path, NULL, NULL);
    else desc.if_exists = ZARR_OVERWRITE;
    return zarr_array_create(array, store, path, &desc, &last_error);
}

void close_store(zarr_store *store) {
    REQUIRE(zarr_store_close(store, &last_error));
}

void put_key(zarr_store *store, const char *key, const void *data, size_t size) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    void *writer;
    REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
    REQUIRE(driver->write(driver->context, writer, data, size, &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
}

void put_text(zarr_store *store, const char *key, const char *text) {
    put_key(store, key, text, strlen(text));
}

long get_key(zarr_store *store, const char *key, void *out, size_t capacity) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_value value = {0};
    if (driver->open(driver->context, key, &(zarr_read_hint){0}, &value, NULL) != ZARR_OK) return -1;
    if (value.size < capacity) {
        REQUIRE(driver->read(driver->context, &value, &(zarr_range){0, (size_t)value.size, out}, 1, &last_error));
        ((char *)out)[value.size] = '\0';
    }
    driver->close(driver->context, &value);
    return (long)value.size;
}

const char *hex_of_key(zarr_store *store, const char *key) {
    static char text[129];
    uint8_t bytes[sizeof text / 2 + 1] = {0};
    const long size = get_key(store, key, bytes, sizeof bytes);
    if (size < 0 || (size_t)size >= sizeof bytes) return size < 0 ? "absent" : "too long";
    text[0] = '\0';
    for (long i = 0; i < size; i++) snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

bool has_key(zarr_store *store, const char *key) {
    char nothing;
    return get_key(store, key, &nothing, 0) >= 0;
}

const char *json(const char *format, ...) {
    static char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;) *quote = '"';
    return text;
}

uint64_t digest(zarr_store *store) {
    static uint8_t image[1 << 16];
    size_t size = 0;
    uint64_t sum = 0;
    REQUIRE(zarr_store_to_bytes(store, image, sizeof image, &size, &last_error));
    for (size_t i = 0; i < size; i++) sum = sum * 1099511628211U + image[i];
    return sum;
}

static void test_the_best_kernels_are_in_use(void) {
    static const char *const names[] = {"", "scalar", "sse2", "avx2", "neon"};
    zarr_store *store = open_memory((zarr_store_options){0});
    CHECK_TEXT("kernels", names[zarr_store_kernels(store)], expected_kernels);
    close_store(store);
}

static void run_tests_of_optional_features(void) {
    run_extra_codec_tests();
    run_conversion_tests();
    run_filter_tests();
    run_strip_tests();
    run_transpose_tests();
    run_deflate_tests();
    run_grid_tests();
    run_consolidated_tests();
    run_described_tests();
    run_item_tests();
    run_cache_tests();
}

int main(int argc, char **argv) {
    scratch_directory = argc > 1 ? argv[1] : ".";
    expected_kernels = argc > 2 ? argv[2] : NULL;
    if (expected_kernels != NULL) RUN(test_the_best_kernels_are_in_use);
    run_kernel_tests();
    run_number_tests();
    run_json_tests();
    run_metadata_tests();
    run_saved_tests();
    run_chunk_tests();
    run_blosc_tests();
    run_type_tests();
    run_range_tests();
    run_scarcity_tests();
    run_refusal_tests();
    run_argument_tests();
    run_directory_tests();
    run_damage_tests();
    run_attribute_tests();
    run_group_tests();
    run_leftover_tests();
    run_limit_tests();
    run_callback_tests();
    run_dataset_tests();
    run_request_tests();
    run_stage_tests();
    run_batch_tests();
    run_scattered_tests();
    run_short_call_tests();
    run_view_tests();
    run_model_tests();
    if (!library_is_tiny) run_tests_of_optional_features();
    return finish_tests();
}
