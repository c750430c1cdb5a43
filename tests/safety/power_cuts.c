/* Cuts the power before every store call of every operation, and after the last, and tries every subset of the changes
 * that no barrier covers. */
#include "fixture.h"
#include "journal.h"
#include "model.h"

enum { MAX_EXHAUSTIVE = 10, GROWN_ROWS = 20 };

typedef struct trial {
    fixture stores;
    const layout *shape;
    const operation *op;
    model before;
    bool consolidated, acknowledged;
    int violations;
} trial;

static const zarr_store_options defaults;
static long states_tried;

/* The copy may lag, but never runs ahead, and the node's next change brings it up to date. */
static bool copy_survives(const trial *self, zarr_store *store, const model *seen) {
    const operation label = {.verb = seen->exists ? SET_ATTRIBUTE : OPEN_OR_CREATE, .column = 3, .value = 9};
    model labelled = *seen;
    if (copy_tells(store, seen)) return true;
    apply_to_model(&labelled, &label);
    return !self->acknowledged && copy_tells(store, &self->before) &&
           apply_to_store(store, NULL, self->shape, &label, NULL, &last_error) == ZARR_OK &&
           copy_tells(store, &labelled);
}

static bool survives(const trial *self, uint64_t kept) {
    zarr_store *store;
    model seen, after = self->before;
    apply_to_model(&after, self->op);
    REQUIRE(journal_open_after_cut(&store, self->stores.direct, kept, &last_error));
    const bool valid =
        observe(store, &seen, &last_error) == ZARR_OK &&
        (self->acknowledged ? same_state(&seen, &after)
                            : allowed_midway(&seen, &self->before, self->shape, self->op)) &&
        (self->consolidated ? copy_survives(self, store, &seen) : grows_clean(store, self->shape, &seen, GROWN_ROWS));
    REQUIRE(zarr_store_close(store, &last_error));
    states_tried++;
    return valid;
}

/* Only commits, removals and barriers change what a cut can leave, so a cut before any other call repeats a state. */
static zarr_status cut_power(void *context, store_call call, const char *key) {
    trial *self = context;
    const unsigned unsynced = journal_unsynced(self->stores.direct);
    uint64_t seed = unsynced;
    (void)key;
    if (call != CALL_COMMIT && call != CALL_REMOVE && call != CALL_BARRIER) return ZARR_OK;
    for (uint64_t i = 0; self->violations == 0 && i < 1U << (unsynced < MAX_EXHAUSTIVE ? unsynced : MAX_EXHAUSTIVE);
         i++)
        self->violations += !survives(self, unsynced <= MAX_EXHAUSTIVE ? i : next_random(&seed));
    return ZARR_OK;
}

static int count_violations(const layout *shape, const operation *op, bool consolidated, zarr_store_options options) {
    trial self = {.shape = shape, .op = op, .consolidated = consolidated};
    zarr_store *store;
    zarr_array *array;
    fixture_open(&self.stores, IN_OWN_STORE, NULL);
    self.before = prepare_array(self.stores.direct, shape);
    REQUIRE(spy_open(&store, &self.stores.spy, self.stores.direct, &options, &last_error));
    REQUIRE(zarr_array_open(&array, store, ARRAY_PATH, NULL, &last_error));
    if (op->verb == OPEN_OR_CREATE) { /* Over the orphans of an interrupted deletion. */
        const zarr_driver *driver = zarr_store_driver(self.stores.direct);
        zarr_batch batch = {.durable = true};
        put_raw(self.stores.direct, ARRAY_PATH "/.unfinished.1", "*\n", 2);
        driver->remove(driver->context, &batch, ARRAY_PATH "/zarr.json", NULL, NULL);
        driver->remove(driver->context, &batch, ARRAY_PATH "/.zarray", NULL, NULL);
        driver->barrier(driver->context, &batch, NULL);
        self.before = absent_array();
    }
    if (consolidated) REQUIRE(zarr_consolidate(self.stores.direct, "", NULL, &last_error));
    self.stores.spy.context = &self;
    self.stores.spy.before = cut_power;
    CHECK_OK(op->name, apply_to_store(store, array, shape, op, NULL, &last_error));
    self.acknowledged = true;
    cut_power(&self, CALL_BARRIER, "");
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, &last_error));
    fixture_close(&self.stores);
    return self.violations;
}

static void test_every_cut_leaves_a_state_that_the_guarantees_allow(void) {
    for (const layout *shape = layouts; shape < layouts + LAYOUTS; shape++)
        for (const operation *op = samples; op < samples + SAMPLES; op++)
            if (!IS_LEFT_OUT(op) && !CHECK_EQUAL(op->name, count_violations(shape, op, false, defaults), 0))
                printf("  in %s\n", shape->name);
    printf("%ld states after a power cut\n", states_tried);
}

static void test_control_without_syncs_every_operation_can_be_damaged(void) {
    for (const operation *op = samples; op < samples + SAMPLES; op++)
        if (!IS_LEFT_OUT(op))
            CHECK(op->name, count_violations(&layouts[SHARDED], op, false, (zarr_store_options){.no_sync = true}) > 0);
}

static void test_consolidated_metadata_survives_every_cut(void) {
    for (const operation *op = samples; op < samples + SAMPLES; op++) {
        if (op->verb == WRITE) continue;
        CHECK_EQUAL(op->name, count_violations(&layouts[SHARDED], op, true, defaults), 0);
        CHECK_EQUAL(op->name, count_violations(&layouts[VERSION_2], op, true, defaults), 0);
        CHECK("control",
              count_violations(&layouts[SHARDED], op, true, (zarr_store_options){.defer_consolidated = true}) > 0);
    }
}

int main(void) {
    RUN(test_every_cut_leaves_a_state_that_the_guarantees_allow);
    RUN(test_control_without_syncs_every_operation_can_be_damaged);
    RUN_UNLESS_TINY(test_consolidated_metadata_survives_every_cut);
    return finish_tests();
}
