/* Runs a call's tasks on the library's own threads, and tells each whose call it is in, so that Ctrl-C reaches it. */
#include "native.h"

static zarr_store_options plain; /* Of a store that has the library's parallel_for. It is never closed. */

int prepare_threads(void) {
    zarr_store *store;
    if (zarr_store_open_memory(&store, &(zarr_store_options){.should_stop = should_stop}, NULL) != ZARR_OK) {
        PyErr_NoMemory();
        return -1;
    }
    zarr_store_get_options(store, &plain);
    return 0;
}

typedef struct tasks {
    call *caller;
    zarr_task task;
    void *argument;
} tasks;

static void run_task(void *argument, uint64_t index, uint32_t worker) {
    const tasks *self = argument;
    current_call = self->caller;
    self->task(self->argument, index, worker);
}

void run_in_parallel(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    tasks self = {current_call, task, argument};
    (void)context;
    plain.parallel_for(plain.parallel_context, workers, count, run_task, &self);
}
