/* What 1.1 promised of zarr_sync. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_COPY_IMPLEMENTATION
#include "zarr_copy.h"

enum { FIRST_LENGTH = 6, MOST = 32 };
static int allocations_left = -1, allocations_held;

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

/* Appends to the dataset "log", whose rows count from `first`. */
static void append(zarr_store *store, double first, int count) {
    const zarr_variable variables[] = {{.name = "time", .dtype = ZARR_FLOAT64},
                                       {.name = "level", .offset = sizeof(double), .dtype = ZARR_FLOAT64}};
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = 2,
                                    .row_size = 2 * sizeof(double),
                                    .chunk_rows = 4,
                                    .if_exists = ZARR_OPEN_EXISTING};
    zarr_dataset *dataset;
    REQUIRE(zarr_dataset_create(&dataset, store, "log", &desc, &last_error));
    for (int i = 0; i < count; i++) {
        const double value = first + (double)zarr_dataset_length(dataset), row[] = {value, value};
        REQUIRE(zarr_dataset_append(dataset, row, sizeof row, NULL, NULL, &last_error));
    }
    zarr_dataset_close(dataset);
}

static bool counts(zarr_store *store, int first, int length) {
    zarr_dataset *dataset;
    double values[MOST];
    REQUIRE(zarr_dataset_open(&dataset, store, "up", NULL, &last_error));
    REQUIRE(zarr_read(zarr_dataset_variable(dataset, 1, NULL, NULL), NULL, values, sizeof values, NULL, &last_error));
    bool is_right = zarr_dataset_length(dataset) == (uint64_t)length;
    for (int i = 0; is_right && i < length; i++) is_right = (int)values[i] == first + i;
    zarr_dataset_close(dataset);
    return is_right;
}

static bool cancel(void *context, uint64_t done, uint64_t total) {
    (void)context;
    return done == total;
}

static void test_only_what_differs_is_sent(void) {
    zarr_store *from = open_store(), *to = open_store();
    zarr_sync_options options = {.source_name = "edge", .progress = cancel, .transfers = 1};
    zarr_sync_result result;
    append(from, 1, FIRST_LENGTH);
    CHECK_EQUAL("cancelled", zarr_sync(from, "log", to, "up", &options, NULL, NULL), ZARR_ERR_CANCELLED);
    options.progress = NULL;
    CHECK_OK("resumed", zarr_sync(from, "log", to, "up", &options, &result, &last_error));
    CHECK("resumed", result.compared > 0 && result.bytes > 0 && counts(to, 1, FIRST_LENGTH));
    CHECK_OK("idle", zarr_sync(from, "log", to, "up", &options, &result, &last_error));
    CHECK_EQUAL("idle", result.sent + result.removed + result.compared, 0);
    append(from, 1, 1);
    CHECK_OK("a row", zarr_sync(from, "log", to, "up", &options, &result, &last_error));
    CHECK_EQUAL("two chunks, two shapes and the group", result.sent, 5);
    CHECK_EQUAL("no source", zarr_sync(from, "gone", to, "up", &options, &result, NULL), ZARR_ERR_NOT_FOUND);
    CHECK("no source", result.source_failed && counts(to, 1, FIRST_LENGTH + 1));
    zarr_store_close(from, NULL);
    zarr_store_close(to, NULL);
}

static void test_other_data_is_refused_unless_adopted(void) {
    zarr_store *from = open_store(), *other = open_store(), *to = open_store();
    const zarr_sync_options options = {.adopt = true, .delete_lost = true};
    append(from, 1, FIRST_LENGTH);
    append(other, 100, FIRST_LENGTH);
    REQUIRE(zarr_sync(from, "log", to, "up", NULL, NULL, &last_error));
    CHECK_EQUAL("refused", zarr_sync(other, "log", to, "up", NULL, NULL, NULL), ZARR_ERR_EXISTS);
    CHECK("refused", counts(to, 1, FIRST_LENGTH));
    CHECK_OK("adopted", zarr_sync(other, "log", to, "up", &options, NULL, &last_error));
    CHECK("adopted", counts(to, 100, FIRST_LENGTH));
    CHECK_TEXT("the manifest", ZARR_SYNC_MANIFEST, ".zsync");
    zarr_store_close(from, NULL);
    zarr_store_close(other, NULL);
    zarr_store_close(to, NULL);
}

static int passes;

static bool append_and_go_on(void *from, const zarr_sync_result *pass, const zarr_error *error) {
    CHECK("pass", error->status == ZARR_OK && pass->sent > 0);
    if (++passes == 4) return false;
    append(from, 1, 1);
    return true;
}

static void test_a_sync_follows(void) {
    zarr_store *from = open_store(), *to = open_store();
    const zarr_sync_options options = {
        .context = from, .again = append_and_go_on, .left_out = NULL, .check_source = NULL};
    append(from, 1, FIRST_LENGTH);
    CHECK_OK("follow", zarr_sync(from, "log", to, "up", &options, NULL, &last_error));
    CHECK("rows", counts(to, 1, FIRST_LENGTH + 3));
    zarr_store_close(from, NULL);
    zarr_store_close(to, NULL);
}

/* Each allocation fails in turn. Nothing leaks, the target keeps whole commits, and the next sync succeeds. */
static void test_a_sync_without_memory_fails_cleanly(void) {
    zarr_store *before = open_store(), *from = open_store();
    const zarr_sync_options options = {.source_name = "edge"};
    append(before, 1, FIRST_LENGTH);
    append(from, 1, FIRST_LENGTH + 3);
    const int held = allocations_held;
    for (int allowed = 0, has_failed = 1; has_failed; allowed++) {
        zarr_store *to = open_store();
        REQUIRE(zarr_sync(before, "log", to, "up", &options, NULL, &last_error));
        allocations_left = allowed;
        const zarr_status status = zarr_sync(from, "log", to, "up", &options, NULL, &last_error);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        CHECK("whole commits", counts(to, 1, FIRST_LENGTH + 3) || (status != ZARR_OK && counts(to, 1, FIRST_LENGTH)));
        if (status != ZARR_OK) CHECK_OK("again", zarr_sync(from, "log", to, "up", &options, NULL, &last_error));
        CHECK("values", counts(to, 1, FIRST_LENGTH + 3));
        zarr_store_close(to, NULL);
        CHECK_EQUAL("leaks", allocations_held, held);
    }
    zarr_store_close(before, NULL);
    zarr_store_close(from, NULL);
}

int main(void) {
    RUN(test_only_what_differs_is_sent);
    RUN(test_other_data_is_refused_unless_adopted);
    RUN(test_a_sync_follows);
    RUN(test_a_sync_without_memory_fails_cleanly);
    return finish_tests();
}
