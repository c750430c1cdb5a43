/* The allocator and the parallel-for that a store has unless it is given others. */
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

typedef struct zarri_crew {
    zarr_task task;
    void *argument;
    uint64_t count;
    zarri_monitor monitor;
    uint64_t next_task;
    uint32_t next_worker;
} zarri_crew;

static void zarri_crew_work(void *argument) {
    zarri_crew *crew = (zarri_crew *)argument;
    zarri_monitor_enter(&crew->monitor);
    const uint32_t worker = crew->next_worker++;
    while (crew->next_task < crew->count) {
        const uint64_t index = crew->next_task++;
        zarri_monitor_leave(&crew->monitor);
        crew->task(crew->argument, index, worker);
        zarri_monitor_enter(&crew->monitor);
    }
    zarri_monitor_leave(&crew->monitor);
}

/* The caller is a worker too, so the work gets done even if no thread can be started. */
ZARRI_PRIVATE void zarri_run_on_threads(void *context, uint32_t workers, uint64_t count, zarr_task task,
                                        void *argument) {
    zarri_crew crew = {task, argument, count, {{0}}, 0, 0};
    zarri_thread threads[ZARR_MAX_THREADS - 1];
    uint32_t started = 0;
    (void)context;
    if (!zarri_monitor_init(&crew.monitor)) {
        for (uint64_t index = 0; index < count; index++) task(argument, index, 0);
        return;
    }
    for (; started + 1 < workers; started++) {
        threads[started].run = zarri_crew_work;
        threads[started].argument = &crew;
        if (!zarri_thread_start(&threads[started])) break;
    }
    zarri_crew_work(&crew);
    while (started > 0) zarri_thread_join(&threads[--started]);
    zarri_monitor_destroy(&crew.monitor);
}

#endif
