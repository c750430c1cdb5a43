/* Fails the Nth allocation or store call, for every N: once, and from then on. */
#include "fixture.h"
#include "model.h"

#include <limits.h>

enum { GROWN_ROWS = 20 };

typedef struct fault {
    bool in_store; /* Otherwise in the allocator. */
    bool lasting;
    long number;
} fault;

typedef struct rig {
    fixture stores;
    metered_heap heap;
    fault fault;
    long calls;
    char name[128];
} rig;

static long faults_injected;

static zarr_status fail_in_turn(void *context, store_call call, const char *key) {
    rig *self = context;
    (void)call, (void)key;
    self->calls++;
    return self->calls == self->fault.number || (self->fault.lasting && self->calls > self->fault.number) ? ZARR_ERR_IO
                                                                                                          : ZARR_OK;
}

/* A lock that a failure leaves held shows as a time-out. */
static void rig_open(rig *self, store_kind kind, fault planned, const char *where, const char *what) {
    *self = (rig){.fault = planned};
    const zarr_allocator allocator = metered_allocator(&self->heap);
    fixture_open(&self->stores, kind, &(zarr_store_options){.allocator = &allocator, .lock_timeout_ms = 1});
    snprintf(self->name, sizeof self->name, "%s, %s, %s: %s %ld%s", store_names[kind], where, what,
             planned.in_store ? "call" : "allocation", planned.number, planned.lasting ? " on" : "");
}

static void arm(rig *self) {
    self->heap.requests = 0;
    self->heap.first_failure = self->fault.number;
    self->heap.last_failure = self->fault.in_store ? 0 : self->fault.lasting ? LONG_MAX : self->fault.number;
    self->stores.spy.context = self;
    self->stores.spy.before = self->fault.in_store ? fail_in_turn : NULL;
}

/* Checks the status, and returns whether the fault was reached. */
static bool disarm(rig *self, zarr_status status) {
    const bool struck = (self->fault.in_store ? self->calls : self->heap.requests) >= self->fault.number;
    const zarr_status failure = self->fault.in_store ? ZARR_ERR_IO : ZARR_ERR_MEMORY;
    self->heap.last_failure = 0;
    self->stores.spy.before = NULL;
    CHECK_FAILS(self->name, status,
                !struck                              ? ZARR_OK
                : status == ZARR_ERR_OUTCOME_UNKNOWN ? status
                                                     : failure,
                self->fault.in_store ? "injected failure" : " ");
    faults_injected += struck;
    return struck;
}

static void rig_close(rig *self) {
    CHECK_EQUAL(self->name, count_lock_files(&self->stores), 0);
    fixture_close(&self->stores);
    CHECK_EQUAL(self->name, self->heap.live_bytes, 0);
}

static bool try_change(store_kind kind, const layout *shape, const operation *op, fault planned) {
    rig self;
    zarr_array *array = NULL;
    rig_open(&self, kind, planned, shape->name, op->name);
    model before = op->verb == OPEN_OR_CREATE ? absent_array() : prepare_array(self.stores.direct, shape), seen;
    if (before.exists) REQUIRE(zarr_array_open(&array, self.stores.spied, ARRAY_PATH, NULL, &last_error));
    arm(&self);
    const zarr_status status = apply_to_store(self.stores.spied, array, shape, op, NULL, &last_error);
    const bool struck = disarm(&self, status);
    const bool all_or_nothing = op->verb != WRITE && op->verb != OVERWRITE && op->verb != DELETE_ARRAY;
    CHECK_OK(self.name, observe(self.stores.direct, &seen, &last_error));
    if (status == ZARR_OK) apply_to_model(&before, op);
    if (status == ZARR_OK || (all_or_nothing && status != ZARR_ERR_OUTCOME_UNKNOWN))
        CHECK(self.name, same_state(&seen, &before));
    else CHECK(self.name, allowed_midway(&seen, &before, shape, op));
    CHECK(self.name, grows_clean(self.stores.direct, shape, &seen, GROWN_ROWS));
    zarr_array_close(array);
    rig_close(&self);
    return struck;
}

static bool try_read(store_kind kind, const layout *shape, fault planned) {
    rig self;
    model seen;
    rig_open(&self, kind, planned, shape->name, "read");
    const model stored = prepare_array(self.stores.direct, shape);
    arm(&self);
    const bool struck = disarm(&self, observe(self.stores.spied, &seen, &last_error));
    if (!struck) CHECK(self.name, same_state(&seen, &stored));
    rig_close(&self);
    return struck;
}

static bool count_child(void *context, const char *name, uint32_t kind) {
    (void)name, (void)kind;
    ++*(int *)context;
    return true;
}

static zarr_status tour_strings(zarr_store *store, uint32_t codec, zarr_error *error) {
    const zarr_items words = {"onetwosix", 9, (const uint64_t[]){0, 3, 6, 9}, 3};
    const zarr_array_desc text = {.dtype = ZARR_STRING, .rank = 1, .chunks = {2}, .shards = {4}, .codec = codec};
    zarr_array *strings = NULL;
    zarr_items got = {0};
    const bool failed = zarr_array_create(&strings, store, "a/b/text", &text, error) ||
                        zarr_append_items(strings, &words, NULL, NULL, error) ||
                        zarr_write_items(strings, NULL, &words, NULL, error) ||
                        zarr_read_items(strings, NULL, &got, NULL, error);
    if (!failed) CHECK("tour", got.count == 3 && memcmp(got.data, words.data, 9) == 0);
    if (got.count > 0) zarr_items_free(strings, &got);
    zarr_array_close(strings);
    return failed ? error->status : ZARR_OK;
}

/* The calls that the model does not reach. */
static zarr_status tour(zarr_store *store, uint32_t codec, zarr_error *error) {
    const zarr_array_desc bytes = {.dtype = ZARR_UINT8, .rank = 1, .chunks = {256}, .codec = codec, .checksum = true};
    const uint64_t vast = 1000000;
    uint8_t rows[300] = {1};
    zarr_array *numbers = NULL;
    zarr_appender *appender = NULL;
    int children = 0;
    const bool failed =
        zarr_group_create(store, "a/b", &(zarr_group_desc){.attributes = "{\"x\": 1}"}, error) ||
        (!library_is_tiny && tour_strings(store, codec, error)) ||
        zarr_array_create(&numbers, store, "a/bytes", &bytes, error) ||
        zarr_appender_open(&appender, numbers, NULL, error) ||
        zarr_appender_write(appender, rows, sizeof rows, error) || zarr_appender_flush(appender, error) ||
        zarr_read(numbers, NULL, rows, sizeof rows, NULL, error) || zarr_resize(numbers, &vast, 1, NULL, error) ||
        zarr_attr_delete(store, "a/b", "x", NULL, error) ||
        zarr_list(store, "a", count_child, &children, NULL, error) || zarr_delete(store, "a", NULL, error);
    if (!failed) CHECK("tour", children == 2);
    zarr_appender_close(appender, NULL);
    zarr_array_close(numbers);
    return failed ? error->status : ZARR_OK;
}

static bool try_tour(store_kind kind, uint32_t codec, fault planned) {
    rig self;
    rig_open(&self, kind, planned, codec == ZARR_CODEC_GZIP ? "gzip" : "blosc", "tour");
    arm(&self);
    const bool struck = disarm(&self, tour(self.stores.spied, available_codec(codec), &last_error));
    rig_close(&self);
    return struck;
}

static void sweep(bool in_store, bool lasting) {
    for (int i = 0; i < LAYOUTS; i++) {
        const store_kind kind = (i + lasting) % 2 == 0 ? IN_MEMORY : IN_DIRECTORY;
        fault planned = {in_store, lasting, 1};
        while (try_read(kind, &layouts[i], planned)) planned.number++;
        for (const operation *op = samples; op < samples + SAMPLES; op++) {
            if (IS_LEFT_OUT(op)) continue;
            for (planned.number = 1; try_change(kind, &layouts[i], op, planned);) planned.number++;
            CHECK(op->name, planned.number > 1);
        }
    }
    for (fault planned = {in_store, lasting, 1}; try_tour(IN_MEMORY, ZARR_CODEC_GZIP, planned);) planned.number++;
    for (fault planned = {in_store, lasting, 1}; try_tour(IN_DIRECTORY, ZARR_CODEC_BLOSC_ZSTD, planned);)
        planned.number++;
}

static void test_one_allocation_fails(void) {
    sweep(false, false);
}

static void test_memory_runs_out_for_good(void) {
    sweep(false, true);
}

static void test_one_store_call_fails(void) {
    sweep(true, false);
}

static void test_the_store_breaks_for_good(void) {
    sweep(true, true);
}

int main(void) {
    RUN(test_one_allocation_fails);
    RUN(test_memory_runs_out_for_good);
    RUN(test_one_store_call_fails);
    RUN(test_the_store_breaks_for_good);
    printf("%ld faults injected\n", faults_injected);
    return finish_tests();
}
