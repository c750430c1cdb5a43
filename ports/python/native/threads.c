/* Runs a call's tasks. Unlike the library's own threads, these know their call, so that Ctrl-C reaches them. Only the
 * calling thread can look for that, so it keeps looking while it waits for the others. */
#include "native.h"

#include <time.h>

enum { WAIT_NS = 25000000, SECOND_NS = 1000000000 };

typedef struct team {
    call *caller;
    zarr_task task;
    void *argument;
    uint64_t count;
    atomic_uint_fast64_t next_index;
    atomic_uint next_worker;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint32_t finished; /* Under the mutex. */
} team;

static void take_tasks(team *self, uint32_t worker) {
    for (uint64_t index; (index = self->next_index++) < self->count;) self->task(self->argument, index, worker);
}

static void *run_worker(void *argument) {
    team *self = argument;
    current_call = self->caller;
    take_tasks(self, self->next_worker++);
    pthread_mutex_lock(&self->mutex);
    self->finished++;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

/* Waits a little, and returns whether so many workers have finished. */
static bool have_finished(team *self, uint32_t workers) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + WAIT_NS) % SECOND_NS;
    pthread_mutex_lock(&self->mutex);
    if (self->finished < workers) pthread_cond_timedwait(&self->changed, &self->mutex, &until);
    const bool finished = self->finished == workers;
    pthread_mutex_unlock(&self->mutex);
    return finished;
}

void run_in_parallel(void *context, uint32_t workers, uint64_t count, zarr_task task, void *argument) {
    team self = {current_call, task, argument, count, 0, 1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    pthread_t threads[ZARR_MAX_THREADS];
    uint32_t started = 0;
    while (started + 1 < workers && started < ZARR_MAX_THREADS &&
           pthread_create(&threads[started], NULL, run_worker, &self) == 0)
        started++;
    take_tasks(&self, 0);
    while (!have_finished(&self, started)) should_stop(context);
    while (started > 0) pthread_join(threads[--started], NULL);
    pthread_cond_destroy(&self.changed);
    pthread_mutex_destroy(&self.mutex);
}
