/* Roles whose forked workers use the parent's handle. With helper=1 the protection is off: the store or the thread
 * pool depends on a lasting thread, which a child does not inherit. */
#include "worker.h"
#ifndef _WIN32

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { WORKERS = 5, SIDE = 1024, ROWS = 10000, COLUMNS = 20, RANGES = 99, THREADS = 20 };

static sem_t asked, answered;

static void *keep_answering(void *unused) {
    while (sem_wait(&asked) == 0) sem_post(&answered);
    return unused;
}

static void start_helper(void) {
    pthread_t helper;
    expect(sem_init(&asked, 0, 0) == 0 && sem_init(&answered, 0, 0) == 0 &&
               pthread_create(&helper, NULL, keep_answering, NULL) == 0,
           "cannot start the helper");
}

static void ask_helper(void) {
    sem_post(&asked);
    sem_wait(&answered);
}

static zarr_status store_with_helper(void *context, store_call call, const char *key) {
    (void)context, (void)call, (void)key;
    ask_helper();
    return ZARR_OK;
}

static void pool_with_helper(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    (void)context, (void)workers;
    ask_helper();
    for (uint64_t index = 0; index < count; index++) task(argument, index, 0);
}

static void write_plane(void *array, int plane) {
    static float values[SIDE * SIDE];
    const zarr_region region = {.start = {(uint64_t)plane}, .count = {1, SIDE, SIDE}};
    alarm((unsigned)setting("helper"));
    for (int i = 0; i < SIDE * SIDE; i++) values[i] = (float)(plane * SIDE * SIDE + i);
    must(zarr_write(array, &region, values, sizeof values, NULL, &error));
}

void write_planes(void) {
    const zarr_array_desc desc = {
        .dtype = ZARR_FLOAT32, .rank = 3, .shape = {WORKERS, SIDE, SIDE}, .chunks = {1, SIDE, SIDE}};
    zarr_store *store = open_store((zarr_store_options){0});
    spy client = {.before = store_with_helper};
    zarr_array *array;
    if (setting("helper")) {
        start_helper();
        must(spy_open(&store, &client, store, NULL, &error));
    }
    must(zarr_group_create(store, "group", NULL, &error));
    must(zarr_array_create(&array, store, "group/planes", &desc, &error));
    run_workers(WORKERS, write_plane, array);
    must(zarr_attr_set_bool(store, "group/planes", "parent_still_works", true, NULL, &error));
}

static double table[ROWS][COLUMNS];

static void check_rows(zarr_array *array, uint64_t first, uint64_t count) {
    static double rows[ROWS][COLUMNS];
    const zarr_region region = {.start = {first}, .count = {count, COLUMNS}};
    must(zarr_read(array, &region, rows, count * sizeof *rows, NULL, &error));
    for (uint64_t row = 0; row < count; row++)
        for (int column = 0; column < COLUMNS; column++)
            expect(rows[row][column] == table[first + row][column], "a value is wrong");
}

/* The ranges are long enough to span chunks, so that the children use threads too. */
static void read_own_ranges(void *array, int index) {
    alarm((unsigned)setting("helper"));
    if (setting("reopen")) array = open_array(open_store((zarr_store_options){.threads = THREADS}), "group/table");
    for (uint64_t range = (uint64_t)index; range < RANGES; range += WORKERS) {
        check_rows(array, range * 50, ROWS - range * 100);
        puts("right");
    }
}

void read_ranges(void) {
    const zarr_array_desc desc = {.dtype = ZARR_FLOAT64,
                                  .rank = 2,
                                  .shape = {ROWS, COLUMNS},
                                  .chunks = {(uint64_t)setting("chunk"), setting("chunk") ? COLUMNS : 0}};
    const zarr_store_options options = {.threads = THREADS,
                                        .parallel_for = setting("helper") ? pool_with_helper : NULL};
    zarr_array *array;
    if (setting("helper")) start_helper();
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) table[row][column] = (row * COLUMNS + column) / 4.0;
    must(zarr_array_create(&array, open_store(options), "group/table", &desc, &error));
    must(zarr_write(array, NULL, table, sizeof table, NULL, &error));
    run_workers(WORKERS, read_own_ranges, array);
    check_rows(array, 0, ROWS);
}

#endif
