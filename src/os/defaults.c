/* The allocator and the parallel-for that a store has unless it is given others. */
#include "../public/stores.h"
#include "os.h"
#ifndef ZARR_NO_OS
#include <stdlib.h>

static void *zarri_heap_allocate(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_heap_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

ZARRI_PRIVATE zarr_allocator zarri_heap(void) {
    const zarr_allocator heap = {NULL, zarri_heap_allocate, zarri_heap_release, NULL};
    return heap;
}

typedef struct zarri_span {
    uint64_t next;
    uint64_t end;
} zarri_span;

typedef struct zarri_task_list {
    zarr_task task;
    void *argument;
    zarri_span *spans; /* What is left to each worker. */
    uint32_t workers;
    zarri_monitor monitor;
    uint32_t next_worker, finished;
} zarri_task_list;

enum { ZARRI_RUNS_PER_WORKER = 8, ZARRI_LONGEST_RUN = 64, ZARRI_ASK_EVERY_US = 25000 };

/* Takes over the far half of the longest span. Returns false if no task is left. */
static bool zarri_steal_tasks(const zarri_task_list *list, zarri_span *own) {
    zarri_span *longest = own;
    for (zarri_span *span = list->spans; span < list->spans + list->workers; span++)
        if (span->end - span->next > longest->end - longest->next) longest = span;
    own->end = longest->end;
    own->next = longest->end = longest->next + (longest->end - longest->next) / 2;
    return own->next < own->end;
}

/* Neighbouring chunks share a folder, and cache lines and pages of the user's buffer: two threads that fault in one
 * page both clear it. So workers start far apart. Runs shrink as the work runs out, so that all finish together. */
static void zarri_take_tasks(void *argument) {
    zarri_task_list *list = (zarri_task_list *)argument;
    zarri_monitor_enter(&list->monitor);
    const uint32_t worker = list->next_worker++;
    zarri_span *own = &list->spans[worker];
    while (own->next < own->end || zarri_steal_tasks(list, own)) {
        const uint64_t first = own->next, share = (own->end - first) / ZARRI_RUNS_PER_WORKER;
        const uint64_t end = own->next += ZARRI_MIN(share + 1, ZARRI_LONGEST_RUN);
        zarri_monitor_leave(&list->monitor);
        for (uint64_t index = first; index < end; index++) list->task(list->argument, index, worker);
        zarri_monitor_enter(&list->monitor);
    }
    list->finished++;
    zarri_monitor_wake_all(&list->monitor);
    zarri_monitor_leave(&list->monitor);
}

/* In some programs only the calling thread can notice Ctrl-C, and must then tell the workers. */
static void zarri_wait_and_ask(zarri_task_list *list, uint32_t workers, const zarr_store_options *options) {
    for (;; options->should_stop(options->stop_context)) {
        zarri_monitor_enter(&list->monitor);
        if (list->finished < workers) zarri_monitor_wait(&list->monitor, zarri_now_us() + ZARRI_ASK_EVERY_US);
        const bool are_finished = list->finished == workers;
        zarri_monitor_leave(&list->monitor);
        if (are_finished) return;
    }
}

/* The caller is a worker too, so the work gets done even if no thread can be started. */
ZARRI_PRIVATE void zarri_run_on_threads(void *context, uint32_t workers, uint64_t count, zarr_task task,
                                        void *argument) {
    zarri_span spans[ZARR_MAX_THREADS];
    zarri_task_list list = {task, argument, spans, workers, {{0}}, 0, 0};
    zarri_thread threads[ZARR_MAX_THREADS - 1];
    uint32_t started = 0;
    if (!zarri_monitor_init(&list.monitor)) {
        for (uint64_t index = 0; index < count; index++) task(argument, index, 0);
        return;
    }
    for (uint32_t i = 0; i < workers; i++) {
        spans[i].next = i > 0 ? spans[i - 1].end : 0;
        spans[i].end = spans[i].next + count / workers + (i < count % workers);
    }
    for (; started + 1 < workers; started++) {
        threads[started].run = zarri_take_tasks;
        threads[started].argument = &list;
        if (!zarri_thread_start(&threads[started])) break;
    }
    zarri_take_tasks(&list);
    if (context != NULL) zarri_wait_and_ask(&list, started + 1, (const zarr_store_options *)context);
    while (started > 0) zarri_thread_join(&threads[--started]);
    zarri_monitor_destroy(&list.monitor);
}

#endif
