/* Stops one operation before each of its store calls in turn, and runs a whole second one there. No luck is involved:
 * the second either gets through, or times out on a lock and runs afterwards. */
#include "fixture.h"
#include "model.h"

typedef struct setting {
    store_kind kind;
    int layout;
    bool unlocked;
    bool starts_absent;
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

static bool outcome_is_right(const trial *self, const model *before) {
    const party *first = &self->first, *second = &self->second;
    model end;
    if (first->op == NULL) return reader_is_right(self, first, second, before);
    if (second->op == NULL) return reader_is_right(self, second, first, before);
    return observe(second->store, &end, NULL) == ZARR_OK &&
           (explains(*before, first, second, &end) || explains(*before, second, first, &end));
}

/* Returns the first store call at which the outcome is wrong, or -1. */
static int first_wrong_call(setting where, const operation *first, const operation *second) {
    for (int call = 0;; call++) {
        fixture stores;
        fixture_open(&stores, where.kind, &(zarr_store_options){.lock_timeout_ms = 1, .single_writer = where.unlocked});
        trial self = {
            &layouts[where.layout], {.op = first, .store = stores.spied}, {.op = second, .store = stores.direct}, call};
        const model before = where.starts_absent ? absent_array() : prepare_array(stores.direct, self.shape);
        zarr_array_open(&self.first.array, stores.spied, ARRAY_PATH, NULL, NULL);
        zarr_array_open(&self.second.array, stores.direct, ARRAY_PATH, NULL, NULL);
        stores.spy.context = &self;
        stores.spy.before = interrupt;
        act(&self, &self.first);
        const bool interrupted = self.calls_left < 0;
        /* Halfway through an overwrite there is no array to find. */
        const bool missed = first != NULL && first->verb == OVERWRITE && self.second.status == ZARR_ERR_NOT_FOUND;
        if (second != NULL && (self.second.status == ZARR_ERR_TIMEOUT || missed)) act(&self, &self.second);
        const bool right = !interrupted || (outcome_is_right(&self, &before) && count_lock_files(&stores) == 0);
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
    snprintf(name, sizeof name, "%s: %s during %s", store_names[where.kind], second != NULL ? second->name : "read",
             first != NULL ? first->name : "read");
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
    check_pair((setting){IN_CONDITIONAL_STORE, CHUNKED, true, false}, &left_write, &right_write);
    check_pair((setting){IN_CONDITIONAL_STORE, SHARDED, true, false}, &left_write, &right_write);
}

static void test_control_without_locks_changes_are_lost(void) {
    const operation append = {.verb = APPEND, .rows = 2, .value = 30}, label = {.verb = SET_ATTRIBUTE, .value = 1};
    for (int kind = IN_DIRECTORY; kind <= IN_OWN_STORE; kind++) {
        const setting unlocked = {(store_kind)kind, SHARDED, true, false};
        CHECK(store_names[kind], first_wrong_call(unlocked, &left_write, &right_write) >= 0);
        CHECK(store_names[kind], first_wrong_call(unlocked, &append, &append) >= 0);
        CHECK(store_names[kind], first_wrong_call(unlocked, &label, &append) >= 0);
    }
}

int main(void) {
    RUN(test_two_changes_act_as_one_after_the_other);
    RUN(test_a_reader_sees_only_whole_states);
    RUN(test_racing_creators_leave_one_array);
    RUN(test_conditions_alone_keep_both_writes);
    printf("%ld interleavings\n", trials_run);
    RUN(test_control_without_locks_changes_are_lost);
    return finish_tests();
}
