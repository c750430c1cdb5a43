/* Workers append, write, resize and set attributes at random, and the result must match the model. An operation draws
 * a ticket once it holds the array's lock, which gives the order to replay in; writes that share the lock go to
 * different columns.
 *
 *     mixed threads | processes [FOLDER] | kills COUNT [FOLDER]
 *
 * FOLDER receives each last store, with the model's values beside it, for a peer to compare. */
#include "fixture.h"
#include "model.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = COLUMNS, MAX_STEPS = 4000, STEPS = 12, ROUNDS = 15, PATIENCE_MS = 120000 };
/* Each worker resizes after so many appends, which keeps the array within MAX_ROWS. */
enum { MAX_RESIZE = 24, MAX_RUN = 5, MAX_APPENDS = 3, MAX_KILL_DELAY_US = 3000 };

typedef struct record {
    operation op;
    uint64_t position;
    zarr_status status;
    int ticket; /* From 1. 0: it never held the lock. */
    bool returned;
} record;

/* In memory that processes share. */
typedef struct logbook {
    int tickets;
    bool stop;
    int started[WORKERS];
    record records[WORKERS][MAX_STEPS];
} logbook;

typedef struct arena {
    fixture stores;
    const layout *shape;
    zarr_array *array; /* Opened once, before any worker starts. */
    model state;
    uint64_t seed;
} arena;

typedef struct worker {
    const arena *arena;
    uint32_t column;
    int steps;
    uint64_t seed;
} worker;

static logbook *book;
static __thread record *current;
static const char *export_folder;
static int kills_wanted;

static void draw_ticket(void) {
    if (current != NULL) current->ticket = __atomic_add_fetch(&book->tickets, 1, __ATOMIC_SEQ_CST);
}

/* A write takes one object, so that a killed one is whole or absent. */
static operation choose(worker *self, int *appends) {
    static const verb verbs[] = {APPEND, APPEND, APPEND, WRITE, WRITE, WRITE, WRITE, SET_ATTRIBUTE, RESIZE};
    const uint64_t object_rows = self->arena->shape->object_rows;
    operation op = {.verb = verbs[next_random(&self->seed) % COUNT(verbs)], .column = self->column};
    if (op.verb == APPEND && ++*appends > MAX_APPENDS) op.verb = RESIZE;
    if (op.verb == RESIZE) *appends = 0;
    op.value = next_random(&self->seed) % 8 == 0 ? FILL : (int32_t)(next_random(&self->seed) >> 8) + 1;
    op.start = next_random(&self->seed) % MAX_RESIZE;
    const uint64_t most = op.verb == RESIZE  ? MAX_RESIZE
                          : op.verb == WRITE ? object_rows - op.start % object_rows
                                             : MAX_RUN;
    op.rows = 1 + next_random(&self->seed) % most;
    return op;
}

static void *work(void *argument) {
    worker *self = argument;
    const arena *site = self->arena;
    int appends = 0;
    for (int step = 0; step < self->steps && !__atomic_load_n(&book->stop, __ATOMIC_SEQ_CST); step++) {
        record *entry = current = &book->records[self->column][step];
        *entry = (record){.op = choose(self, &appends)};
        __atomic_store_n(&book->started[self->column], step + 1, __ATOMIC_SEQ_CST);
        entry->status =
            apply_to_store(site->stores.spied, site->array, site->shape, &entry->op, &entry->position, NULL);
        __atomic_store_n(&entry->returned, true, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

/* Reads beside the writers, through their handle. Returns non-NULL after a failure that no shrink explains. */
static void *keep_reading(void *argument) {
    const arena *site = argument;
    int32_t values[MAX_ROWS][COLUMNS];
    while (!__atomic_load_n(&book->stop, __ATOMIC_SEQ_CST)) {
        zarr_status status = zarr_refresh(site->array, NULL, NULL);
        const zarr_region all = {.count = {zarr_array_length(site->array, 0), COLUMNS}};
        if (status == ZARR_OK) status = zarr_read(site->array, &all, values, all.count[0] * sizeof *values, NULL, NULL);
        if (status != ZARR_OK && status != ZARR_ERR_STALE && status != ZARR_ERR_RANGE && status != ZARR_ERR_CONFLICT)
            return argument;
        usleep(200);
    }
    return NULL;
}

/* Bit N of `landed` says whether the operation that worker N was killed in took effect. */
static bool replays_to(model state, unsigned landed, const model *seen) {
    int next[WORKERS] = {0};
    for (;;) {
        const record *entry = NULL;
        int owner = 0;
        for (int i = 0; i < WORKERS; i++) {
            const record *head = &book->records[i][next[i]];
            if (next[i] == book->started[i] || (entry != NULL && head->ticket >= entry->ticket)) continue;
            entry = head;
            owner = i;
        }
        if (entry == NULL) return same_state(&state, seen);
        next[owner]++;
        if (!entry->returned && (entry->ticket == 0 || (landed >> owner & 1) == 0)) continue;
        const uint64_t length = state.length;
        if (entry->op.verb == APPEND && length + entry->op.rows > MAX_ROWS) return false;
        const bool succeeds = apply_to_model(&state, &entry->op);
        if (!entry->returned) continue;
        const bool refused = entry->status == ZARR_ERR_RANGE || entry->status == ZARR_ERR_STALE;
        if (succeeds ? entry->status != ZARR_OK : !refused) return false;
        if (entry->op.verb == APPEND && entry->position != length) return false;
    }
}

/* Checks the round that has just ended, and gets ready for the next. */
static bool round_matches(arena *self) {
    const operation shrink = {.verb = RESIZE, .rows = MAX_RESIZE / 2};
    model seen;
    bool matches = false;
    if (observe(self->stores.direct, &seen, &last_error) != ZARR_OK) return false;
    for (unsigned landed = 0; landed < 1U << WORKERS && !matches; landed++)
        matches = replays_to(self->state, landed, &seen);
    matches = matches && grows_clean(self->stores.direct, self->shape, &seen, MAX_ROWS);
    REQUIRE(apply_to_store(self->stores.spied, self->array, self->shape, &shrink, NULL, &last_error));
    apply_to_model(&seen, &shrink);
    self->state = seen;
    return matches;
}

static void arena_open(arena *self, store_kind kind, const layout *shape, uint32_t threads) {
    fixture_open(&self->stores, kind, &(zarr_store_options){.threads = threads, .lock_timeout_ms = PATIENCE_MS});
    self->shape = shape;
    self->seed = (uint64_t)kind * LAYOUTS + (uint64_t)(shape - layouts);
    self->state = prepare_array(self->stores.direct, shape);
    self->stores.spy.node_locked = draw_ticket;
    REQUIRE(zarr_array_open(&self->array, self->stores.spied, ARRAY_PATH, NULL, &last_error));
}

static void export_for_peer(arena *self) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s.values", export_folder, self->shape->name);
    FILE *file = fopen(path, "wb");
    if (file == NULL) abort();
    CHECK_EQUAL(path, fwrite(self->state.values, sizeof *self->state.values, self->state.length, file),
                self->state.length);
    fclose(file);
    snprintf(path, sizeof path, "%s/%s.zarr", export_folder, self->shape->name);
    CHECK_EQUAL(path, rename(self->stores.path, path), 0);
}

static void arena_close(arena *self, bool exports) {
    if (exports && export_folder != NULL) export_for_peer(self);
    zarr_array_close(self->array);
    fixture_close(&self->stores);
}

static void begin_round(arena *self, worker *workers, int steps) {
    book->stop = false;
    for (uint32_t i = 0; i < WORKERS; i++) {
        book->started[i] = 0;
        workers[i] = (worker){self, i, steps, next_random(&self->seed)};
    }
}

static void fork_workers(arena *self, int steps, pid_t *children) {
    worker workers[WORKERS];
    begin_round(self, workers, steps);
    for (int i = 0; i < WORKERS; i++) {
        children[i] = fork();
        if (children[i] < 0) abort();
        if (children[i] == 0) _exit(work(&workers[i]) != NULL);
    }
}

static int wait_for(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

static void test_threads_on_one_handle_match_the_model(void) {
    for (int i = 0; i < STORE_KINDS * LAYOUTS; i++) {
        arena site;
        arena_open(&site, (store_kind)(i / LAYOUTS), &layouts[i % LAYOUTS], 1 + (uint32_t)(i + i / LAYOUTS) % 2);
        for (int round = 0; round < ROUNDS / 3; round++) {
            worker workers[WORKERS];
            pthread_t threads[WORKERS], reader;
            void *read_failure;
            begin_round(&site, workers, STEPS);
            if (pthread_create(&reader, NULL, keep_reading, &site) != 0) abort();
            for (int w = 0; w < WORKERS; w++)
                if (pthread_create(&threads[w], NULL, work, &workers[w]) != 0) abort();
            for (int w = 0; w < WORKERS; w++) pthread_join(threads[w], NULL);
            __atomic_store_n(&book->stop, true, __ATOMIC_SEQ_CST);
            pthread_join(reader, &read_failure);
            CHECK(store_names[i / LAYOUTS], read_failure == NULL);
            CHECK(store_names[i / LAYOUTS], round_matches(&site));
        }
        arena_close(&site, false);
    }
}

static void test_processes_match_the_model(void) {
    for (const layout *shape = layouts; shape < layouts + LAYOUTS; shape++) {
        arena site;
        arena_open(&site, IN_DIRECTORY, shape, 1);
        for (int round = 0; round < ROUNDS; round++) {
            pid_t children[WORKERS];
            fork_workers(&site, STEPS, children);
            for (int i = 0; i < WORKERS; i++) CHECK_EQUAL(shape->name, wait_for(children[i]), 0);
            CHECK_EQUAL(shape->name, count_lock_files(&site.stores), 0);
            CHECK(shape->name, round_matches(&site));
        }
        arena_close(&site, true);
    }
}

/* Kills all workers but one, which must get on with their locks. Returns how many died holding the array's. */
static int kill_round(arena *self, int *kills) {
    pid_t children[WORKERS];
    int holders = 0;
    fork_workers(self, MAX_STEPS, children);
    for (int i = 1; i < WORKERS; i++) {
        while (__atomic_load_n(&book->started[i], __ATOMIC_SEQ_CST) == 0) usleep(100);
        usleep(next_random(&self->seed) % MAX_KILL_DELAY_US);
        kill(children[i], SIGKILL);
        wait_for(children[i]);
        const record *last = &book->records[i][book->started[i] - 1];
        *kills += !last->returned;
        holders += !last->returned && last->ticket != 0;
    }
    __atomic_store_n(&book->stop, true, __ATOMIC_SEQ_CST);
    CHECK_EQUAL(self->shape->name, wait_for(children[0]), 0);
    return holders;
}

/* Writes every key that a worker can have written. */
static void rewrite_everything(arena *self) {
    const operation steps[] = {{.verb = RESIZE, .rows = 0},
                               {.verb = APPEND, .rows = MAX_ROWS, .value = 1},
                               {.verb = SET_ATTRIBUTE, .value = 1}};
    for (const operation *op = steps; op < steps + COUNT(steps); op++) {
        REQUIRE(apply_to_store(self->stores.spied, self->array, self->shape, op, NULL, &last_error));
        apply_to_model(&self->state, op);
    }
}

/* Only kills that land on a holder of the lock count towards the goal. */
static void test_kills_lose_and_tear_nothing(void) {
    int kills = 0, holders = 0, most_files = 0;
    for (int i = 0; i < LAYOUTS; i++) {
        arena site;
        arena_open(&site, IN_DIRECTORY, &layouts[i], 1);
        for (bool matches = true; matches && holders < kills_wanted * (i + 1) / LAYOUTS;) {
            holders += kill_round(&site, &kills);
            const int files = count_lock_files(&site.stores);
            if (files > most_files) most_files = files;
            matches = CHECK(layouts[i].name, round_matches(&site));
        }
        rewrite_everything(&site);
        CHECK_EQUAL(layouts[i].name, count_lock_files(&site.stores), 0);
        arena_close(&site, true);
    }
    printf("%d kills inside a call, %d of them with the lock held; at most %d lock files at once\n", kills, holders,
           most_files);
}

/* What a store that writes in place leaves when it is killed after opening the file. */
static zarr_status truncate_and_die(void *context, store_call call, const char *key) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", (const char *)context, key);
    if (call == CALL_WRITE && strstr(key, "zarr.json") != NULL && truncate(path, 0) == 0) raise(SIGKILL);
    return ZARR_OK;
}

static void test_control_a_kill_tears_a_store_that_writes_in_place(void) {
    arena site;
    pid_t children[WORKERS];
    arena_open(&site, IN_DIRECTORY, &layouts[SHARDED], 1);
    site.stores.spy.context = site.stores.path;
    site.stores.spy.before = truncate_and_die;
    fork_workers(&site, STEPS, children);
    for (int i = 0; i < WORKERS; i++) wait_for(children[i]);
    CHECK("in place", !round_matches(&site));
    arena_close(&site, false);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    book = mmap(NULL, sizeof *book, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (book == MAP_FAILED) abort();
    if (strcmp(mode, "threads") == 0) {
        RUN(test_threads_on_one_handle_match_the_model);
    } else if (strcmp(mode, "processes") == 0) {
        export_folder = argv[2];
        RUN(test_processes_match_the_model);
    } else if (strcmp(mode, "kills") == 0 && argc > 2) {
        kills_wanted = (int)strtol(argv[2], NULL, 10);
        export_folder = argv[3];
        RUN(test_kills_lose_and_tear_nothing);
        RUN(test_control_a_kill_tears_a_store_that_writes_in_place);
    }
    return finish_tests();
}
