/* What 1.1 promised of zarr_copy.h. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_COPY_IMPLEMENTATION
#include "zarr_copy.h"

enum { LENGTH = 64 };
static int allocations_left = -1, allocations_held;
static char omitted[64];

static void *allocate(void *context, size_t size) {
    (void)context;
    if (allocations_left-- == 0) return NULL;
    allocations_held++;
    return malloc(size);
}

static void release(void *context, void *memory) {
    (void)context;
    allocations_held--;
    free(memory);
}

static zarr_store *open_store(void) {
    static const zarr_allocator counting = {NULL, allocate, release, NULL};
    zarr_store *store;
    REQUIRE(zarr_store_open_memory(&store, &(zarr_store_options){.allocator = &counting}, &last_error));
    return store;
}

static void put(zarr_store *store, const char *key) {
    const zarr_driver *driver = zarr_store_driver(store);
    zarr_batch batch = {0};
    void *writer;
    REQUIRE(driver->begin(driver->context, &batch, key, &writer, &last_error));
    REQUIRE(driver->commit(driver->context, writer, NULL, &last_error));
}

/* A group "g" with a file of notes and the array "a", which counts from 1. */
static zarr_store *open_source(void) {
    zarr_store *store = open_store();
    zarr_array *array;
    int32_t values[LENGTH];
    const zarr_array_desc desc = {.dtype = ZARR_INT32, .rank = 1, .shape = {LENGTH}, .chunks = {8}, .dims = {"x"}};
    for (int32_t i = 0; i < LENGTH; i++) values[i] = i + 1;
    REQUIRE(zarr_array_create(&array, store, "g/a", &desc, &last_error));
    REQUIRE(zarr_write(array, NULL, values, sizeof values, NULL, &last_error));
    REQUIRE(zarr_consolidate(store, "g", NULL, &last_error));
    zarr_array_close(array);
    put(store, "g/notes");
    return store;
}

static bool counts_from_one(zarr_store *store, const char *path) {
    zarr_array *array;
    int32_t values[LENGTH];
    bool counts = zarr_array_open(&array, store, path, NULL, NULL) == ZARR_OK &&
                  zarr_read(array, NULL, values, sizeof values, NULL, NULL) == ZARR_OK;
    for (int32_t i = 0; counts && i < LENGTH; i++) counts = values[i] == i + 1;
    zarr_array_close(array);
    return counts;
}

static zarr_status halve_chunks(void *context, const char *path, const zarr_array_info *array, zarr_copy_layout *layout,
                                zarr_error *error) {
    (void)context, (void)path, (void)error;
    layout->chunks[0] = array->chunks[0] / 2;
    return ZARR_OK;
}

static zarr_status select_floats(void *context, const char *path, const zarr_array_info *array,
                                 zarr_copy_layout *layout, zarr_error *error) {
    (void)context, (void)path, (void)array, (void)error;
    layout->dtype = ZARR_FLOAT32;
    layout->region = (zarr_region){.start = {5}, .count = {2}, .step = {10}};
    return ZARR_OK;
}

static void test_a_region_is_copied_in_the_least_memory(void) {
    zarr_store *from = open_source(), *to = open_store();
    zarr_copy_options options = {.choose_layout = select_floats, .memory = 1, .temporary = NULL};
    zarr_copy_result result;
    zarr_array *array;
    float values[2];
    CHECK("too little", zarr_copy(from, "g/a", to, "", &options, &result, NULL) == ZARR_ERR_LIMIT);
    options.memory = result.least_memory;
    REQUIRE(zarr_copy(from, "g/a", to, "", &options, &result, &last_error));
    REQUIRE(zarr_array_open(&array, to, "", NULL, &last_error));
    REQUIRE(zarr_read(array, NULL, values, sizeof values, NULL, &last_error));
    CHECK("values", values[0] == 6 && values[1] == 16);
    zarr_array_close(array);
    zarr_store_close(from, NULL);
    zarr_store_close(to, NULL);
}

static bool note_omission(void *context, const char *key, const char *reason) {
    (void)context, (void)reason;
    snprintf(omitted, sizeof omitted, "%s", key);
    return true;
}

static bool stop_halfway(void *context, uint64_t done, uint64_t total) {
    (void)context;
    return done < total / 3;
}

static void test_a_tree_is_copied(void) {
    zarr_store *store = open_source();
    zarr_copy_result result;
    zarr_store_options settings;
    zarr_store_get_options(store, &settings);
    CHECK_EQUAL("threads", settings.threads, 1);
    CHECK_OK("copy", zarr_copy(store, "g", store, "/new//h", NULL, &result, &last_error));
    CHECK("result", result.nodes == 2 && result.objects == 8 && result.files == 1 && !result.resumed);
    CHECK_FAILS("again", zarr_copy(store, "g", store, "new/h", NULL, NULL, &last_error), ZARR_ERR_EXISTS, "exists");
    const zarr_copy_options options = {.if_exists = ZARR_OVERWRITE, .format = 2, .choose_layout = halve_chunks};
    CHECK_FAILS("itself", zarr_copy(store, "g/a", store, "g", &options, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "within");
    CHECK_OK("recode", zarr_copy(store, "g", store, "new/h", &options, &result, &last_error));
    CHECK("values", result.objects == 16 && counts_from_one(store, "new/h/a"));
    CHECK_FAILS("absent", zarr_copy(store, "x", store, "y", NULL, &result, &last_error), ZARR_ERR_NOT_FOUND, "x");
    CHECK("whose fault", result.source_failed);
    CHECK_FAILS("NULL", zarr_copy(NULL, "", store, "y", NULL, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    zarr_store_close(store, NULL);
}

static void test_nothing_is_left_out_in_silence(void) {
    zarr_store *from = open_source(), *to = open_store();
    put(from, "g/" ZARR_COPY_MARKER);
    CHECK_FAILS("unheard", zarr_copy(from, "g", to, "", NULL, NULL, &last_error), ZARR_ERR_UNSUPPORTED,
                ZARR_COPY_MARKER);
    CHECK_OK("heard", zarr_copy(from, "g", to, "", &(zarr_copy_options){.left_out = note_omission}, NULL, &last_error));
    CHECK_TEXT("named", omitted, "g/" ZARR_COPY_MARKER);
    zarr_store_close(from, NULL);
    zarr_store_close(to, NULL);
}

static void test_a_cancelled_copy_resumes(void) {
    zarr_store *from = open_source(), *to = open_store();
    zarr_copy_options options = {.progress = stop_halfway, .source_name = "memory"};
    zarr_copy_result result;
    CHECK_FAILS("stopped", zarr_copy(from, "g", to, "", &options, NULL, &last_error), ZARR_ERR_CANCELLED, "cancelled");
    options.progress = NULL;
    CHECK_OK("resumed", zarr_copy(from, "g", to, "", &options, &result, &last_error));
    CHECK("resumed", result.resumed && result.objects == 8 && counts_from_one(to, "a"));
    zarr_store_close(from, NULL);
    zarr_store_close(to, NULL);
}

static zarr_status count_up(void *context, const zarr_region *region, void *out, size_t size, zarr_error *error) {
    (void)context, (void)error;
    for (size_t i = 0; i < size / sizeof(int32_t); i++) ((int32_t *)out)[i] = (int32_t)(region->start[0] + i + 1);
    return ZARR_OK;
}

static void test_a_reader_is_copied(void) {
    zarr_store *store = open_store();
    const zarr_array_desc desc = {.dtype = ZARR_INT32, .rank = 1, .shape = {LENGTH}, .chunks = {5}};
    const zarr_copy_reader reader = {.desc = &desc, .read = count_up};
    CHECK_OK("copy", zarr_copy_from_reader(&reader, store, "a", NULL, NULL, &last_error));
    CHECK("values", counts_from_one(store, "a"));
    zarr_store_close(store, NULL);
}

/* Each allocation fails in turn. Nothing leaks, and the next copy succeeds. */
static void test_a_copy_without_memory_fails_cleanly(void) {
    zarr_store *from = open_source();
    const zarr_copy_options options = {.if_exists = ZARR_OVERWRITE, .format = 2, .source_name = "memory"};
    const int held = allocations_held;
    for (int allowed = 0, has_failed = 1; has_failed; allowed++) {
        zarr_store *to = open_store();
        REQUIRE(zarr_copy(from, "g", to, "h", NULL, NULL, &last_error));
        allocations_left = allowed;
        const zarr_status status = zarr_copy(from, "g", to, "h", &options, NULL, &last_error);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        if (status != ZARR_OK) CHECK("cause", strstr(last_error.message, "out of memory") != NULL);
        if (status != ZARR_OK) CHECK_OK("again", zarr_copy(from, "g", to, "h", &options, NULL, &last_error));
        CHECK("values", counts_from_one(to, "h/a"));
        zarr_store_close(to, NULL);
        CHECK_EQUAL("leaks", allocations_held, held);
    }
    zarr_store_close(from, NULL);
}

int main(void) {
    RUN(test_a_region_is_copied_in_the_least_memory);
    RUN(test_a_tree_is_copied);
    RUN(test_nothing_is_left_out_in_silence);
    RUN(test_a_cancelled_copy_resumes);
    RUN(test_a_reader_is_copied);
    RUN(test_a_copy_without_memory_fails_cleanly);
    return finish_tests();
}
