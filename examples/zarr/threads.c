/* Threads for the work that the command shares out itself. */
#include "command.h"

#include <pthread.h>
#include <unistd.h>

unsigned count_threads(const invocation *run, unsigned least) {
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const long usual = cores < (long)least ? (long)least : cores < 16 ? cores : 16;
    return (unsigned)parse_number(run, OPTION_THREADS, 1, ZARR_MAX_THREADS, usual);
}

void run_on_threads(size_t wanted, void *(*task)(void *context), void *context) {
    pthread_t threads[ZARR_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, task, context) == 0) started++;
    task(context);
    while (started > 0) pthread_join(threads[--started], NULL);
}
