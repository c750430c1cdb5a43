/* Stops one operation before each of its store calls in turn, and runs a whole second one there. No luck is involved:
 * the second either gets through, or times out on a lock and runs afterwards. */
#include "fixture.h"
#include "journal.h"
#include "model.h"

typedef struct setting {
    store_kind kind;
    int layout;
    bool unlocked;
    bool starts_absent;
    bool consolidated;
    unsigned manners; /* Unless 0, the store is one with leases. */
} setting;

typedef struct party {
    const operation *op; /* NULL: a reader. */
    zarr_store *store;
    zarr_array *array;
    zarr_status status;
    uint64_t position;
    model seen;
} party;

typedef struct trial {
    const layout *shape;
    party first, second;
    int calls_left;
} trial;

static const setting settings[] = {{.kind = IN_DIRECTORY, .layout = SHARDED},
                                   {.kind = IN_MEMORY, .layout = CHUNKED},
                                   {.kind = IN_OWN_STORE, .layout = VERSION_2},
                                   {.kind = IN_CONDITIONAL_STORE, .layout = INDEX_FIRST}};
static long trials_run;

static void act(const trial *self, party *who) {
    who->status = who->op == NULL ? observe(who->store, &who->seen, NULL)
                                  : apply_to_store(who->store, who->array, self->shape, who->op, &who->position, NULL);
}

static zarr_status interrupt(void *context, store_call call, const char *key) {
    trial *self = context;
    (void)call, (void)key;
    if (self->calls_left-- == 0) act(self, &self->second);
    return ZARR_OK;
}

static bool explains(model state, const party *earlier, const party *later, const model *end) {
    const party *order[] = {earlier, later};
    for (size_t i = 0; i < COUNT(order); i++) {
        const uint64_t length = state.length;
        const bool succeeds = apply_to_model(&state, order[i]->op);
        if (succeeds != (order[i]->status == ZARR_OK)) return false;
        if (succeeds && order[i]->op->verb == APPEND && order[i]->position != length) return false;
    }
    return same_state(&state, end);
}

static bool reader_is_right(const trial *self, const party *reader, const party *writer, const model *before) {
    model after = *before;
    apply_to_model(&after, writer->op);
    if (writer->status != ZARR_OK) return false;
    if (reader->status == ZARR_ERR_STALE || reader->status == ZARR_ERR_NOT_FOUND) return after.length < before->length;
    return reader->status == ZARR_OK && allowed_midway(&reader->seen, before, self->shape, writer->op);
}

static bool cuts_off(const party *who, const party *writer) {
    return writer->op->verb == WRITE &&
           (who->op->verb == DELETE_ARRAY ||
            (who->op->verb == RESIZE && who->op->rows < writer->op->start + writer->op->rows));
}

/* Without a lock, a write may find its region gone when it has done a part. What it did must stay within the array. */
static bool cut_write_is_right(const trial *self, model state, const party *cutter, const party *writer,
                               const model *end) {
    model written = state;
    apply_to_model(&written, writer->op);
    apply_to_model(&written, cutter->op);
    apply_to_model(&state, cutter->op);
    const bool whole = same_state(end, &written) && (writer->status == ZARR_OK || writer->status == ZARR_ERR_STALE);
    for (uint64_t row = 0; row < end->length; row++)
        if (end->values[row][writer->op->column] == written.values[row][writer->op->column])
            state.values[row][writer->op->column] = end->values[row][writer->op->column];
    return cutter->status == ZARR_OK && (whole || (writer->status == ZARR_ERR_STALE && same_state(end, &state))) &&
           grows_clean(writer->store, self->shape, end, 14);
}

/* A deletion or an overwrite whose lease is taken away stops, before or after the array has gone. */
static bool stopped_deletion_is_right(const model *before, const party *second, const model *end) {
    const operation nothing = {.verb = CONSOLIDATE};
    const party stopped = {.op = &nothing};
    return explains(*before, &stopped, second, end) || explains(absent_array(), &stopped, second, end);
}

static bool outcome_is_right(const trial *self, setting where, const model *before) {
    const party *first = &self->first, *second = &self->second;
    model end;
    if (first->op == NULL) return reader_is_right(self, first, second, before);
    if (second->op == NULL) return reader_is_right(self, second, first, before);
    if (observe(second->store, &end, NULL) != ZARR_OK) return false;
    if (where.manners != 0 && cuts_off(second, first)) return cut_write_is_right(self, *before, second, first, &end);
    /* One that is left with nothing to remove does not notice. */
    const bool stopped =
        first->status == ZARR_ERR_TIMEOUT || (first->op == second->op && first->op->verb == DELETE_ARRAY);
    if (where.manners != 0 && stopped && (first->op->verb == OVERWRITE || first->op->verb == DELETE_ARRAY))
        return stopped_deletion_is_right(before, second, &end);
    if ((where.consolidated || first->op->verb == CONSOLIDATE) && !copy_tells(second->store, &end)) return false;
    return explains(*before, first, second, &end) || explains(*before, second, first, &end);
}

/* Does what the second would have done had it waited for its lock. */
static void finish_waiting(trial *self) {
    const operation *first = self->first.op;
    party *second = &self->second;
    /* Halfway through an overwrite there is no array to find. */
    const bool missed = first != NULL && first->verb == OVERWRITE && second->status == ZARR_ERR_NOT_FOUND;
    if (second->status == ZARR_ERR_TIMEOUT || missed) act(self, second);
    if (second->status == ZARR_ERR_OUTCOME_UNKNOWN) second->status = zarr_consolidate(second->store, "", NULL, NULL);
}

/* Returns the first store call at which the outcome is wrong, or -1. */
static int first_wrong_call(setting where, const operation *first, const operation *second) {
    for (int call = 0;; call++) {
        fixture stores;
        const zarr_store_options options = {.lock_timeout_ms = 1, .single_writer = where.unlocked};
        if (where.manners != 0) fixture_open_leased(&stores, where.manners, &options);
        else fixture_open(&stores, where.kind, &options);
        trial self = {
            &layouts[where.layout], {.op = first, .store = stores.spied}, {.op = second, .store = stores.direct}, call};
        const model before = where.starts_absent ? absent_array() : prepare_array(stores.direct, self.shape);
        if (where.consolidated) REQUIRE(zarr_consolidate(stores.direct, "", NULL, &last_error));
        zarr_array_open(&self.first.array, stores.spied, ARRAY_PATH, NULL, NULL);
        zarr_array_open(&self.second.array, stores.direct, ARRAY_PATH, NULL, NULL);
        stores.spy.context = &self;
        stores.spy.before = interrupt;
        act(&self, &self.first);
        const bool interrupted = self.calls_left < 0;
        /* A shrink that loses its lease after it has published cannot clear, and says so. */
        const bool shrank = first != NULL && first->verb == RESIZE && first->rows < before.length;
        if (where.manners != 0 && shrank && self.first.status == ZARR_ERR_OUTCOME_UNKNOWN) self.first.status = ZARR_OK;
        if (second != NULL) finish_waiting(&self);
        const bool right = !interrupted || (outcome_is_right(&self, where, &before) && count_lock_files(&stores) == 0);
        zarr_array_close(self.first.array);
        zarr_array_close(self.second.array);
        fixture_close(&stores);
        trials_run += interrupted;
        if (!right) return call;
        if (!interrupted) return -1;
    }
}

static void check_pair(setting where, const operation *first, const operation *second) {
    char name[128];
    snprintf(name, sizeof name, "%s %u: %s during %s", where.manners != 0 ? "leases" : store_names[where.kind],
             where.manners, second != NULL ? second->name : "read", first != NULL ? first->name : "read");
    CHECK_EQUAL(name, first_wrong_call(where, first, second), -1);
}

static void test_two_changes_act_as_one_after_the_other(void) {
    for (size_t i = 0; i < COUNT(settings); i++)
        for (const operation *first = samples; first < samples + SAMPLES; first++)
            for (const operation *second = samples; second < samples + SAMPLES; second++)
                if (first->value != FILL && second->value != FILL) check_pair(settings[i], first, second);
}

static void test_a_reader_sees_only_whole_states(void) {
    for (size_t i = 0; i < COUNT(settings); i++) {
        for (const operation *op = samples; op < samples + SAMPLES; op++) {
            check_pair(settings[i], op, NULL);
            check_pair(settings[i], NULL, op);
        }
    }
}

static const operation create_short = {"create short", OPEN_OR_CREATE, .rows = 3};
static const operation create_long = {"create long", OPEN_OR_CREATE, .rows = 9};

static void test_racing_creators_leave_one_array(void) {
    for (size_t i = 0; i < COUNT(settings); i++) {
        setting where = settings[i];
        where.starts_absent = true;
        check_pair(where, &create_short, &create_long);
    }
}

static const operation left_write = {"left write", WRITE, .column = 0, .rows = 8, .value = 10};
static const operation right_write = {"right write", WRITE, .column = 1, .rows = 8, .value = 20};

static void test_conditions_alone_keep_both_writes(void) {
    check_pair((setting){.kind = IN_CONDITIONAL_STORE, .layout = CHUNKED, .unlocked = true}, &left_write, &right_write);
    check_pair((setting){.kind = IN_CONDITIONAL_STORE, .layout = SHARDED, .unlocked = true}, &left_write, &right_write);
}

static void test_control_without_locks_changes_are_lost(void) {
    const operation append = {.verb = APPEND, .rows = 2, .value = 30}, label = {.verb = SET_ATTRIBUTE, .value = 1};
    for (int kind = IN_DIRECTORY; kind <= IN_OWN_STORE; kind++) {
        const setting unlocked = {.kind = (store_kind)kind, .layout = SHARDED, .unlocked = true};
        CHECK(store_names[kind], first_wrong_call(unlocked, &left_write, &right_write) >= 0);
        CHECK(store_names[kind], first_wrong_call(unlocked, &append, &append) >= 0);
        CHECK(store_names[kind], first_wrong_call(unlocked, &label, &append) >= 0);
    }
}

static const operation more_rows = {"append", APPEND, .rows = 2, .value = 30};
static const operation new_label = {"attribute", SET_ATTRIBUTE, .column = 2, .value = 1};

static bool races_with_a_replacement(const operation *first, const operation *second) {
    return first->verb == WRITE && second->verb == OVERWRITE;
}

static void test_leases_keep_the_guarantees(void) {
    static const setting leased[] = {{.layout = SHARDED, .manners = LEASES | LAX_REMOVALS | SHORT_LEASES},
                                     {.layout = VERSION_2, .manners = LEASES | SHORT_LEASES}};
    for (size_t i = 0; i < COUNT(leased); i++) {
        setting where = leased[i];
        for (const operation *first = samples; first < samples + SAMPLES; first++) {
            if (first->column > 0) continue; /* Its twin will do. */
            for (const operation *second = samples; second < samples + SAMPLES; second++)
                if (!races_with_a_replacement(first, second)) check_pair(where, first, second);
            check_pair(where, first, NULL);
            check_pair(where, NULL, first);
        }
        where.starts_absent = true;
        check_pair(where, &create_short, &create_long);
    }
}

static void test_conditions_stop_changes_that_land_after_their_lease(void) {
    const setting late = {.layout = SHARDED, .manners = LEASES | LAX_REMOVALS | SHORT_LEASES | LATE_CHANGES};
    setting control = late;
    control.manners |= NO_CONDITIONS;
    const operation *const pairs[][2] = {{samples, &more_rows}, {samples, &new_label}, {&new_label, samples}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        check_pair(late, pairs[i][0], pairs[i][1]);
        CHECK("control", first_wrong_call(control, pairs[i][0], pairs[i][1]) >= 0);
    }
}

static void test_the_last_refresh_of_consolidated_metadata_is_right(void) {
    static const operation consolidate = {"consolidate", CONSOLIDATE, .rows = 0};
    static const setting stores[] = {{.kind = IN_MEMORY, .layout = VERSION_2, .consolidated = true},
                                     {.layout = SHARDED, .consolidated = true, .manners = LEASES | SHORT_LEASES}};
    for (size_t i = 0; i < COUNT(stores); i++) {
        setting bare = stores[i],
                unlocked = {.kind = IN_MEMORY, .layout = stores[i].layout, .unlocked = true, .consolidated = true};
        bare.consolidated = false;
        for (const operation *op = samples; op < samples + SAMPLES; op++) {
            if (op->verb == WRITE || op->verb == OPEN_OR_CREATE || op->value == FILL || op->column > 0) continue;
            check_pair(stores[i], op, &more_rows);
            check_pair(stores[i], &new_label, op);
            check_pair(bare, &consolidate, op);
        }
        CHECK("control", first_wrong_call(unlocked, &consolidate, &more_rows) >= 0);
    }
}

int main(void) {
    RUN(test_two_changes_act_as_one_after_the_other);
    RUN(test_a_reader_sees_only_whole_states);
    RUN(test_racing_creators_leave_one_array);
    RUN(test_conditions_alone_keep_both_writes);
    RUN(test_leases_keep_the_guarantees);
    RUN(test_conditions_stop_changes_that_land_after_their_lease);
    RUN(test_the_last_refresh_of_consolidated_metadata_is_right);
    printf("%ld interleavings\n", trials_run);
    RUN(test_control_without_locks_changes_are_lost);
    return finish_tests();
}
