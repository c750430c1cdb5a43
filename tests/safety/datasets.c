/* A nested dataset under power cuts, interleaved calls and injected failures. Every row holds one tag in all of its
 * variables, and every commit sets the attribute "last" to its tag. */
#include "fixture.h"
#include "journal.h"

#include <limits.h>

#define PATH "site/mast"
enum { MAX_ROWS = 16, FIRST_ROWS = 3, BATCH_ROWS = 2, MAX_EXHAUSTIVE = 5 };

typedef struct row {
    int32_t time, a, z;
} row;

static const zarr_variable variables[] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT32},
                                          {ZARR_MEMBER(row, a), .dtype = ZARR_INT32, .missing = "-1"},
                                          {ZARR_MEMBER(row, z), .dtype = ZARR_INT32, .missing = "-1"}};
static const char *const paths[] = {PATH "/a", PATH "/time", PATH "/z"};

/* The tags, a digit for each row, such as "11122". Empty if the arrays differ. */
typedef struct view {
    char tags[MAX_ROWS + 1];
    int64_t last;
} view;

static zarr_status open_dataset(zarr_dataset **dataset, zarr_store *store, uint32_t format) {
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = COUNT(variables),
                                    .row_size = sizeof(row),
                                    .chunk_rows = 4,
                                    .format = format,
                                    .if_exists = ZARR_OPEN_EXISTING};
    return zarr_dataset_create(dataset, store, PATH, &desc, &last_error);
}

static zarr_status commit(zarr_dataset *dataset, int32_t tag, size_t count) {
    const row rows[] = {{tag, tag, tag}, {tag, tag, tag}, {tag, tag, tag}};
    char attributes[32];
    snprintf(attributes, sizeof attributes, "{\"last\": %d}", (int)tag);
    const zarr_commit what = {.rows = rows, .size = count * sizeof *rows, .attributes = attributes};
    return zarr_dataset_commit(dataset, &what, NULL, NULL, &last_error);
}

static void prepare(zarr_store *store, uint32_t format) {
    zarr_dataset *dataset;
    REQUIRE(open_dataset(&dataset, store, format));
    REQUIRE(commit(dataset, 1, FIRST_ROWS));
    zarr_dataset_close(dataset);
}

static void read_tags(zarr_store *store, const char *path, char *tags) {
    int32_t values[MAX_ROWS];
    zarr_array *array;
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    REQUIRE(zarr_read(array, NULL, values, sizeof values, NULL, &last_error));
    memset(tags, 0, MAX_ROWS + 1);
    for (uint64_t i = 0; i < zarr_array_length(array, 0); i++) tags[i] = (char)('0' + values[i]);
    zarr_array_close(array);
}

/* As xarray sees it: by the root's copy alone. */
static view through_root(zarr_store *store) {
    const zarr_store_options options = {.use_consolidated = true, .unchanging = true, .read_only = true};
    zarr_driver driver = *zarr_store_driver(store);
    view seen = {"", 0};
    zarr_node *group;
    char other[MAX_ROWS + 1];
    driver.destroy = NULL;
    REQUIRE(zarr_store_open(&store, &driver, &options, &last_error));
    read_tags(store, paths[0], seen.tags);
    for (size_t i = 1; i < COUNT(paths); i++) {
        read_tags(store, paths[i], other);
        if (strcmp(other, seen.tags) != 0) seen.tags[0] = '\0';
    }
    REQUIRE(zarr_node_open(&group, store, PATH, NULL, &last_error));
    zarr_attr_get_int(group, "last", &seen.last, NULL);
    zarr_node_close(group);
    REQUIRE(zarr_store_close(store, &last_error));
    return seen;
}

static view through_snapshot(zarr_store *store) {
    view seen = {"", 0};
    int32_t values[MAX_ROWS];
    zarr_dataset *dataset = NULL;
    zarr_node *group = NULL;
    if (zarr_dataset_open(&dataset, store, PATH, NULL, NULL) || zarr_dataset_snapshot(dataset, &group, NULL, NULL) ||
        zarr_read(zarr_dataset_variable(dataset, 2, NULL, NULL), NULL, values, sizeof values, NULL, NULL))
        seen.last = -1;
    for (uint64_t i = 0; seen.last == 0 && i < zarr_dataset_length(dataset); i++)
        seen.tags[i] = (char)('0' + values[i]);
    if (group != NULL) zarr_attr_get_int(group, "last", &seen.last, NULL);
    zarr_node_close(group);
    zarr_dataset_close(dataset);
    return seen;
}

/* Whether it is one of the states in `allowed`, such as "111 11122", with the attribute of its last commit. */
static bool is_among(view seen, const char *allowed) {
    char word[MAX_ROWS + 3], words[128];
    snprintf(word, sizeof word, " %s ", seen.tags);
    snprintf(words, sizeof words, " %s ", allowed);
    return strstr(words, word) != NULL && seen.last == seen.tags[strlen(seen.tags) - 1] - '0';
}

static bool a_shape_shows(zarr_store *store, uint64_t length) {
    char tags[MAX_ROWS + 1];
    for (size_t i = 0; i < COUNT(paths); i++) {
        read_tags(store, paths[i], tags);
        if (strlen(tags) == length) return true;
    }
    return false;
}

typedef enum action {
    COMMIT,
    LABEL_FIRST,
    LABEL_LAST,
    LABEL_GROUP,
    CONSOLIDATE_OWN,
    CONSOLIDATE_ROOT,
    ADD_SIBLING,
    ACTIONS
} action;
static const char *const action_names[] = {"commit",          "label first",      "label last",   "label group",
                                           "consolidate own", "consolidate root", "add a sibling"};

static zarr_status act(action what, zarr_store *store, zarr_dataset *dataset, int32_t tag) {
    switch (what) {
    case COMMIT: return commit(dataset, tag, BATCH_ROWS);
    case LABEL_FIRST: return zarr_attr_set_int(store, paths[0], "label", tag, NULL, &last_error);
    case LABEL_LAST: return zarr_attr_set_int(store, paths[2], "label", tag, NULL, &last_error);
    case LABEL_GROUP: return zarr_attr_set_int(store, PATH, "label", tag, NULL, &last_error);
    case CONSOLIDATE_OWN: return zarr_consolidate(store, PATH, NULL, &last_error);
    case CONSOLIDATE_ROOT: return zarr_consolidate(store, "", NULL, &last_error);
    default:
        return zarr_group_create(store, "site/other", &(zarr_group_desc){.if_exists = ZARR_OPEN_EXISTING}, &last_error);
    }
}

/* After a commit of 2s was interrupted: whatever comes next shows whole commits, and a shape that was visible stays. */
static bool recovers(zarr_store *store, uint32_t format, action next, bool acknowledged) {
    const char *allowed = acknowledged ? "11122" : "111 11122";
    const bool decided = a_shape_shows(store, FIRST_ROWS + BATCH_ROWS);
    const size_t shown = strlen(through_root(store).tags);
    zarr_dataset *dataset;
    bool right = is_among(through_root(store), allowed) && is_among(through_snapshot(store), allowed);
    if (next != COMMIT) right = right && act(next, store, NULL, 9) == ZARR_OK && is_among(through_root(store), allowed);
    right = right && strlen(through_root(store).tags) >= shown && open_dataset(&dataset, store, format) == ZARR_OK;
    if (!right) return false;
    right = zarr_dataset_append(dataset, NULL, 0, NULL, NULL, &last_error) == ZARR_OK &&
            is_among(through_root(store), decided ? "11122" : "111") && commit(dataset, 3, 1) == ZARR_OK;
    zarr_dataset_close(dataset);
    return right && is_among(through_root(store), decided ? "111223" : "1113");
}

typedef struct cuts {
    fixture stores;
    uint32_t format;
    bool acknowledged;
    int violations;
    long states;
} cuts;

static zarr_status cut_power(void *context, store_call call, const char *key) {
    cuts *self = context;
    const unsigned unsynced = journal_unsynced(self->stores.direct);
    uint64_t seed = unsynced;
    (void)key;
    if (call != CALL_COMMIT && call != CALL_REMOVE && call != CALL_BARRIER) return ZARR_OK;
    for (uint64_t i = 0; self->violations == 0 && i < 1U << (unsynced < MAX_EXHAUSTIVE ? unsynced : MAX_EXHAUSTIVE);
         i++) {
        const uint64_t kept = unsynced <= MAX_EXHAUSTIVE ? i : next_random(&seed);
        for (int next = 0; next < (call == CALL_BARRIER ? ACTIONS : 1); next++, self->states++) {
            zarr_store *store;
            REQUIRE(journal_open_after_cut(&store, self->stores.direct, kept, &last_error));
            self->violations += !recovers(store, self->format, (action)next, self->acknowledged);
            REQUIRE(zarr_store_close(store, &last_error));
        }
    }
    return ZARR_OK;
}

static zarr_status append_one_by_one(zarr_store *store) {
    const int32_t values[BATCH_ROWS] = {2, 2};
    for (size_t i = 0; i < COUNT(paths); i++) {
        zarr_array *array;
        REQUIRE(zarr_array_open(&array, store, paths[i], NULL, &last_error));
        REQUIRE(zarr_append(array, values, sizeof values, NULL, NULL, &last_error));
        zarr_array_close(array);
    }
    return zarr_attr_set_int(store, PATH, "last", 2, NULL, &last_error);
}

static int count_violations(uint32_t format, bool with_protocol) {
    cuts self = {.format = format};
    zarr_dataset *dataset;
    fixture_open(&self.stores, IN_OWN_STORE, NULL);
    prepare(self.stores.direct, format);
    REQUIRE(open_dataset(&dataset, self.stores.spied, format));
    self.stores.spy.context = &self;
    self.stores.spy.before = cut_power;
    CHECK_OK("commit", with_protocol ? commit(dataset, 2, BATCH_ROWS) : append_one_by_one(self.stores.spied));
    self.acknowledged = true;
    cut_power(&self, CALL_BARRIER, "");
    zarr_dataset_close(dataset);
    fixture_close(&self.stores);
    if (with_protocol) printf("%ld states after a power cut in v%u\n", self.states, (unsigned)format);
    return self.violations;
}

static void test_every_power_cut_leaves_whole_commits(void) {
    for (uint32_t format = 2; format <= 3; format++) {
        CHECK_EQUAL("a commit", count_violations(format, true), 0);
        CHECK("control: array by array", count_violations(format, false) > 0);
    }
}

typedef struct race {
    fixture stores;
    zarr_dataset *other;
    action second;
    zarr_status status;
    int calls_left;
    bool whole;
} race;

static zarr_status interrupt(void *context, store_call call, const char *key) {
    static const char any[] = "111 11122 11133 1112233 1113322";
    race *self = context;
    (void)call, (void)key;
    if (self->calls_left-- != 0) return ZARR_OK;
    self->status = act(self->second, self->stores.direct, self->other, 3);
    self->whole =
        is_among(through_root(self->stores.direct), any) && is_among(through_snapshot(self->stores.direct), any);
    return ZARR_OK;
}

/* A call that gave up waiting for a lock does what is left of its work. A commit lacks only the copies above by then.
 */
static zarr_status finish_waiting(race *self) {
    if (self->status == ZARR_ERR_OUTCOME_UNKNOWN && self->second == COMMIT)
        return zarr_dataset_append(self->other, NULL, 0, NULL, NULL, &last_error);
    const bool waited = self->status == ZARR_ERR_TIMEOUT || self->status == ZARR_ERR_OUTCOME_UNKNOWN;
    return waited ? act(self->second, self->stores.direct, self->other, 3) : self->status;
}

/* Returns the first store call of `first` at which running `second` gives a wrong result, or -1. */
static int first_wrong_call(uint32_t format, unsigned manners, bool unlocked, action first, action second) {
    const zarr_store_options options = {.lock_timeout_ms = 1, .single_writer = unlocked};
    const char *end = first != COMMIT ? "11133" : second != COMMIT ? "11122" : "1112233 1113322";
    for (int call = 0;; call++) {
        race self = {.second = second, .calls_left = call};
        zarr_dataset *dataset;
        if (manners != 0) fixture_open_leased(&self.stores, manners, &options);
        else fixture_open(&self.stores, IN_OWN_STORE, &options);
        prepare(self.stores.direct, format);
        REQUIRE(open_dataset(&dataset, self.stores.spied, format));
        REQUIRE(open_dataset(&self.other, self.stores.direct, format));
        self.stores.spy.context = &self;
        self.stores.spy.before = interrupt;
        const zarr_status status = act(first, self.stores.spied, dataset, 2);
        const bool interrupted = self.calls_left < 0;
        const bool right = !interrupted || (status == ZARR_OK && self.whole && finish_waiting(&self) == ZARR_OK &&
                                            is_among(through_root(self.stores.direct), end));
        zarr_dataset_close(dataset);
        zarr_dataset_close(self.other);
        fixture_close(&self.stores);
        if (!right) return call;
        if (!interrupted) return -1;
    }
}

static void test_any_change_at_any_point_of_a_commit_and_the_reverse(void) {
    static const unsigned manners[] = {0, LEASES | LAX_REMOVALS | SHORT_LEASES};
    for (uint32_t format = 2; format <= 3; format++) {
        for (size_t i = 0; i < COUNT(manners); i++) {
            for (int other = 0; other < ACTIONS; other++) {
                char name[64];
                snprintf(name, sizeof name, "v%u, manners %u: %s", (unsigned)format, manners[i], action_names[other]);
                CHECK_EQUAL(name, first_wrong_call(format, manners[i], false, COMMIT, (action)other), -1);
                if (other != COMMIT)
                    CHECK_EQUAL(name, first_wrong_call(format, manners[i], false, (action)other, COMMIT), -1);
            }
        }
        CHECK("control: no locks", first_wrong_call(format, 0, true, COMMIT, COMMIT) >= 0);
    }
}

typedef struct failing {
    long calls, first, last;
} failing;

static zarr_status fail_in_turn(void *context, store_call call, const char *key) {
    failing *self = context;
    (void)call, (void)key;
    self->calls++;
    return self->calls >= self->first && self->calls <= self->last ? ZARR_ERR_NO_SPACE : ZARR_OK;
}

/* Returns whether the fault was reached. */
static bool try_failure(uint32_t format, bool in_store, long number, bool lasting) {
    metered_heap heap = {0};
    failing calls = {0, number, lasting ? LONG_MAX : number};
    const zarr_allocator allocator = metered_allocator(&heap);
    fixture stores;
    zarr_dataset *dataset;
    char name[64];
    snprintf(name, sizeof name, "v%u: %s %ld%s", (unsigned)format, in_store ? "call" : "allocation", number,
             lasting ? " on" : "");
    fixture_open(&stores, IN_OWN_STORE, &(zarr_store_options){.allocator = &allocator, .lock_timeout_ms = 1});
    prepare(stores.direct, format);
    REQUIRE(open_dataset(&dataset, stores.spied, format));
    heap = (metered_heap){0, number, in_store ? 0 : calls.last, heap.live_bytes, 0};
    stores.spy.context = &calls;
    stores.spy.before = in_store ? fail_in_turn : NULL;
    const zarr_status status = commit(dataset, 2, BATCH_ROWS);
    const bool struck = (in_store ? calls.calls : heap.requests) >= number;
    heap.last_failure = 0;
    CHECK(name, struck == (status != ZARR_OK) && (status == ZARR_OK || last_error.status == status));
    if (struck && status != ZARR_ERR_OUTCOME_UNKNOWN)
        CHECK(name, !a_shape_shows(stores.direct, FIRST_ROWS + BATCH_ROWS));
    CHECK(name, recovers(stores.direct, format, COMMIT, !struck));
    zarr_dataset_close(dataset);
    fixture_close(&stores);
    CHECK_EQUAL(name, heap.live_bytes, 0);
    return struck;
}

static void test_a_failure_changes_nothing_or_says_that_it_may_have(void) {
    for (uint32_t format = 2; format <= 3; format++)
        for (int kind = 0; kind < 4; kind++)
            for (long number = 1; try_failure(format, kind % 2 == 0, number, kind >= 2); number++) continue;
}

/* Creating, opening, trimming and repairing leak nothing, and an interrupted creation can be completed. */
static void test_every_allocation_of_the_other_calls_can_fail(void) {
    for (long number = 1;; number++) {
        metered_heap heap = {0};
        const zarr_allocator allocator = metered_allocator(&heap);
        zarr_dataset *dataset = NULL, *other = NULL;
        fixture stores;
        fixture_open(&stores, IN_OWN_STORE, &(zarr_store_options){.allocator = &allocator, .lock_timeout_ms = 1});
        heap = (metered_heap){0, number, number, heap.live_bytes, 0};
        const bool failed = open_dataset(&dataset, stores.direct, 3) ||
                            zarr_dataset_open(&other, stores.direct, PATH, NULL, &last_error) ||
                            zarr_dataset_trim(other, 0, NULL, &last_error) ||
                            zarr_dataset_repair(stores.direct, PATH, NULL, NULL, NULL, NULL, &last_error);
        const bool struck = heap.requests >= number;
        heap.last_failure = 0;
        CHECK_EQUAL("reported", failed, struck);
        zarr_dataset_close(other);
        zarr_dataset_close(dataset);
        prepare(stores.direct, 3);
        CHECK("completed", is_among(through_root(stores.direct), "111"));
        fixture_close(&stores);
        CHECK_EQUAL("freed", heap.live_bytes, 0);
        if (!struck) return;
    }
}

static zarr_status fail_root_copy(void *context, store_call call, const char *key) {
    (void)context;
    return call == CALL_BEGIN && strcmp(key, "zarr.json") == 0 ? ZARR_ERR_IO : ZARR_OK;
}

/* As after another library has written their metadata. */
static void drop_marks(zarr_store *store) {
    for (size_t i = 0; i < COUNT(paths); i++) {
        zarr_array *array;
        REQUIRE(zarr_array_open(&array, store, paths[i], NULL, &last_error));
        REQUIRE(zarr_resize(array, (uint64_t[]){FIRST_ROWS + 1}, 1, NULL, &last_error));
        REQUIRE(zarr_resize(array, (uint64_t[]){FIRST_ROWS}, 1, NULL, &last_error));
        zarr_array_close(array);
    }
}

/* Lets the staged chunk of "z" through, and fails its new shape. */
static zarr_status fail_last_shape(void *context, store_call call, const char *key) {
    bool *staged = context;
    *staged |= call == CALL_BEGIN && strcmp(key, PATH "/z/c/0") == 0;
    return *staged && call == CALL_BEGIN && strcmp(key, PATH "/z/zarr.json") == 0 ? ZARR_ERR_IO : ZARR_OK;
}

static void test_a_write_spares_the_rows_of_an_unfinished_commit(void) {
    for (int marked = 0; marked < 2; marked++) {
        const int32_t ones[FIRST_ROWS] = {1, 1, 1};
        fixture stores;
        zarr_dataset *dataset;
        bool staged = false;
        fixture_open(&stores, IN_OWN_STORE, NULL);
        prepare(stores.direct, 3);
        if (!marked) drop_marks(stores.direct);
        REQUIRE(open_dataset(&dataset, stores.spied, 3));
        stores.spy.context = &staged;
        stores.spy.before = fail_last_shape;
        CHECK_EQUAL("interrupted", commit(dataset, 2, 1), ZARR_ERR_OUTCOME_UNKNOWN);
        stores.spy.before = NULL;
        zarr_array *z = zarr_dataset_variable(dataset, 2, NULL, NULL);
        CHECK_OK("write", zarr_write_rows(z, 0, FIRST_ROWS, ones, sizeof ones, NULL, &last_error));
        CHECK_OK("complete", zarr_dataset_append(dataset, NULL, 0, NULL, NULL, &last_error));
        CHECK("whole", is_among(through_root(stores.direct), "1112"));
        zarr_dataset_close(dataset);
        fixture_close(&stores);
    }
}

static void test_a_refused_repetition_shows_the_commit_in_the_root(void) {
    const zarr_options where_it_was = {.if_length = &(uint64_t){FIRST_ROWS}};
    fixture stores;
    zarr_dataset *dataset;
    fixture_open(&stores, IN_OWN_STORE, NULL);
    prepare(stores.direct, 3);
    REQUIRE(open_dataset(&dataset, stores.spied, 3));
    stores.spy.before = fail_root_copy;
    CHECK_EQUAL("interrupted", commit(dataset, 2, 1), ZARR_ERR_OUTCOME_UNKNOWN);
    stores.spy.before = NULL;
    CHECK("before", is_among(through_root(stores.direct), "111"));
    CHECK_FAILS("again", zarr_dataset_append(dataset, &(row){2, 2, 2}, sizeof(row), NULL, &where_it_was, &last_error),
                ZARR_ERR_CONDITION, "the length is 4");
    CHECK("after", is_among(through_root(stores.direct), "1112"));
    zarr_dataset_close(dataset);
    fixture_close(&stores);
}

int main(void) {
    RUN(test_every_power_cut_leaves_whole_commits);
    RUN(test_any_change_at_any_point_of_a_commit_and_the_reverse);
    RUN(test_a_failure_changes_nothing_or_says_that_it_may_have);
    RUN(test_every_allocation_of_the_other_calls_can_fail);
    RUN(test_a_write_spares_the_rows_of_an_unfinished_commit);
    RUN(test_a_refused_repetition_shows_the_commit_in_the_root);
    return finish_tests();
}
