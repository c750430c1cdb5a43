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
    bool acknowledged;
    int violations;
} trial;

static long states_tried;

static bool survives(const trial *self, uint64_t kept) {
    zarr_store *store;
    model seen, after = self->before;
    apply_to_model(&after, self->op);
    REQUIRE(journal_open_after_cut(&store, self->stores.direct, kept, &last_error));
    const bool valid = observe(store, &seen, &last_error) == ZARR_OK &&
                       (self->acknowledged ? same_state(&seen, &after)
                                           : allowed_midway(&seen, &self->before, self->shape, self->op)) &&
                       grows_clean(store, self->shape, &seen, GROWN_ROWS);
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

static int count_violations(const layout *shape, const operation *op, bool no_sync) {
    trial self = {.shape = shape, .op = op};
    zarr_store *store;
    zarr_array *array;
    fixture_open(&self.stores, IN_OWN_STORE, NULL);
    self.before = prepare_array(self.stores.direct, shape);
    REQUIRE(
        spy_open(&store, &self.stores.spy, self.stores.direct, &(zarr_store_options){.no_sync = no_sync}, &last_error));
    REQUIRE(zarr_array_open(&array, store, ARRAY_PATH, NULL, &last_error));
    if (op->verb == OPEN_OR_CREATE) { /* Over the orphans of an interrupted deletion. */
        const zarr_driver *driver = zarr_store_driver(self.stores.direct);
        zarr_batch batch = {.durable = true};
        driver->remove(driver->context, &batch, ARRAY_PATH "/zarr.json", NULL, NULL);
        driver->remove(driver->context, &batch, ARRAY_PATH "/.zarray", NULL, NULL);
        driver->barrier(driver->context, &batch, NULL);
        self.before = absent_array();
    }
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
            if (!CHECK_EQUAL(op->name, count_violations(shape, op, false), 0)) printf("  in %s\n", shape->name);
    printf("%ld states after a power cut\n", states_tried);
}

static void test_control_without_syncs_every_operation_can_be_damaged(void) {
    for (const operation *op = samples; op < samples + SAMPLES; op++)
        CHECK(op->name, count_violations(&layouts[SHARDED], op, true) > 0);
}

int main(void) {
    RUN(test_every_cut_leaves_a_state_that_the_guarantees_allow);
    RUN(test_control_without_syncs_every_operation_can_be_damaged);
    return finish_tests();
}
