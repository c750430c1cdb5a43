/* Two preempting FreeRTOS tasks append to one array on littlefs while a third reads it. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "medium.h"
#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"
#define ZARR_FREERTOS_IMPLEMENTATION
#include "zarr_freertos.h"

#include "task.h"

enum { WRITERS = 2, BATCHES = 40, BATCH_ROWS = 5, ALL_ROWS = WRITERS * BATCHES * BATCH_ROWS, STACK_WORDS = 2048 };

typedef struct worker {
    StaticTask_t control;
    StackType_t stack[STACK_WORDS];
    void (*task)(void *);
    void *argument;
    volatile bool finished;
    uint64_t memory[1024];
    uint64_t positions[BATCHES];
    volatile bool appending;
    int overlaps, failures;
} worker;

static worker workers[WRITERS + 1];
static zarr_freertos mutexes;
static zarr_locks locks;

static void run_worker(void *argument) {
    worker *self = argument;
    self->task(self->argument);
    self->finished = true;
    vTaskSuspend(NULL);
}

static void start(worker *self, void (*task)(void *), void *argument) {
    memset(self, 0, sizeof *self);
    self->task = task;
    self->argument = argument;
    xTaskCreateStatic(run_worker, "worker", STACK_WORDS, self, 1, self->stack, &self->control);
}

static void join(worker *self) {
    while (!self->finished) vTaskDelay(3);
    vTaskDelete((TaskHandle_t)&self->control);
}

static void on_another_task(void *context, void (*task)(void *), void *argument) {
    start(context, task, argument);
    join(context);
}

static zarr_store *open_store(worker *self) {
    const zarr_allocator pool = zarr_pool(self->memory, sizeof self->memory);
    zarr_store *store = NULL;
    if (medium_open(&store, &(zarr_store_options){.allocator = &pool}, NULL)) abort();
    return store;
}

/* The tasks race to create it. */
static zarr_array *open_log(worker *self) {
    static const zarr_array_desc layout = {
        .dtype = ZARR_INT32, .rank = 1, .chunks = {128}, .if_exists = ZARR_OPEN_EXISTING};
    zarr_array *array = NULL;
    if (zarr_array_create(&array, open_store(self), "log", &layout, NULL) != ZARR_OK) self->failures++;
    return array;
}

static int32_t value_of(int writer, int batch, int row) {
    return ((writer + 1) * 1000 + batch) * 10 + row;
}

static void append_batches(void *argument) {
    worker *self = argument;
    const int writer = (int)(self - workers);
    zarr_array *array = open_log(self);
    for (int batch = 0; batch < BATCHES; batch++) {
        int32_t rows[BATCH_ROWS];
        for (int row = 0; row < BATCH_ROWS; row++) rows[row] = value_of(writer, batch, row);
        self->appending = true;
        self->overlaps += workers[1 - writer].appending;
        self->failures += zarr_append(array, rows, sizeof rows, &self->positions[batch], NULL, NULL) != ZARR_OK;
        self->appending = false;
        vTaskDelay(1); /* Lets the other in: FreeRTOS does not hand a mutex to a waiter of the same priority. */
    }
}

/* Whenever it looks, the last batch must be whole. */
static void follow_the_log(void *argument) {
    worker *self = argument;
    zarr_array *array = open_log(self);
    while (!workers[0].finished || !workers[1].finished) {
        int32_t rows[BATCH_ROWS] = {0};
        self->failures += zarr_refresh(array, NULL, NULL) != ZARR_OK;
        if (zarr_array_length(array, 0) == 0) continue;
        const zarr_region last = {.start = {zarr_array_length(array, 0) - BATCH_ROWS}, .count = {BATCH_ROWS}};
        self->failures += zarr_read(array, &last, rows, sizeof rows, NULL, NULL) != ZARR_OK;
        for (int row = 0; row < BATCH_ROWS; row++) self->failures += rows[0] == 0 || rows[row] != rows[0] + row;
        self->overlaps++;
    }
}

/* Returns how many rows are not where their append said. */
static int race(void) {
    static int32_t stored[ALL_ROWS];
    static worker judge;
    int misplaced = 0;
    medium_format(128 << 10);
    medium_mount("log.zarr", &locks);
    for (int i = 0; i <= WRITERS; i++) start(&workers[i], i < WRITERS ? append_batches : follow_the_log, &workers[i]);
    for (int i = 0; i <= WRITERS; i++) join(&workers[i]);
    medium_mount("log.zarr", &locks);
    memset(stored, 0, sizeof stored);
    if (zarr_read(open_log(&judge), NULL, stored, sizeof stored, NULL, NULL) != ZARR_OK) return ALL_ROWS;
    for (int i = 0; i < ALL_ROWS; i++) {
        const int writer = i / BATCH_ROWS / BATCHES, batch = i / BATCH_ROWS % BATCHES, row = i % BATCH_ROWS;
        const uint64_t at = workers[writer].positions[batch] + (uint64_t)row;
        misplaced += at >= ALL_ROWS || stored[at] != value_of(writer, batch, row);
    }
    return misplaced;
}

static void test_two_tasks_lose_nothing(void) {
    CHECK_EQUAL("misplaced rows", race(), 0);
    for (int i = 0; i <= WRITERS; i++) {
        CHECK_EQUAL("failures", workers[i].failures, 0);
        CHECK("the tasks overlap", workers[i].overlaps > BATCHES / 4);
    }
    printf("%d appends began inside another; %d reads\n", workers[0].overlaps + workers[1].overlaps,
           workers[2].overlaps);
}

static zarr_locks sound;

static zarr_status acquire_no_node(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                   zarr_error *error) {
    *held = NULL;
    return mode == ZARR_LOCK_OBJECT ? sound.acquire(context, name, mode, timeout_ms, held, error) : ZARR_OK;
}

static void release_if_held(void *context, void *held) {
    if (held != NULL) sound.release(context, held);
}

static void test_the_race_loses_rows_without_node_locks(void) {
    sound = locks;
    locks.acquire = acquire_no_node;
    locks.release = release_if_held;
    CHECK("misplaced rows", race() > 0);
    locks = sound;
}

static void expect_pass(void *context, const char *check, uint32_t outcome, const char *detail) {
    (void)context;
    if (strcmp(check, "conditions") != 0) CHECK_EQUAL(detail, outcome, ZARR_CONFORMANCE_PASSED);
}

static void test_the_locks_conform(void) {
    const zarr_conformance_options options = {NULL, &workers[1], expect_pass, on_another_task};
    medium_format(128 << 10);
    medium_mount(NULL, &locks);
    CHECK_OK("conformance", zarr_conformance_run(open_store(&workers[0]), &options, &last_error));
}

static void run_tests(void *argument) {
    (void)argument;
    RUN(test_the_locks_conform);
    RUN(test_two_tasks_lose_nothing);
    RUN(test_the_race_loses_rows_without_node_locks);
    exit(finish_tests());
}

void vApplicationGetIdleTaskMemory(StaticTask_t **control, StackType_t **stack, uint32_t *words);
void vApplicationGetIdleTaskMemory(StaticTask_t **control, StackType_t **stack, uint32_t *words) {
    static worker idle;
    *control = &idle.control;
    *stack = idle.stack;
    *words = STACK_WORDS;
}

int main(void) {
    static worker tester;
    locks = zarr_freertos_locks(&mutexes);
    xTaskCreateStatic(run_tests, "tests", STACK_WORDS, NULL, 2, tester.stack, &tester.control);
    vTaskStartScheduler();
    return EXIT_FAILURE;
}
