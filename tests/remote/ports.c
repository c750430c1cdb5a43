/* The ports that the remote tests link, with a clock that a test can stop. See Clock in client.py. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int clock_file = -1;
static uint64_t paused_ns; /* How long the ports have paused since the clock was stopped. */
static pthread_mutex_t pause_mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void open_clock_file(void) {
    const char *path = getenv("TEST_CLOCK");
    if (path != NULL && (clock_file = open(path, O_RDONLY)) < 0) abort();
}

/* 0 while the clock runs. */
static uint64_t stopped_at_ns(void) {
    uint64_t at = 0;
    return clock_file >= 0 && pread(clock_file, &at, sizeof at, 0) == sizeof at ? at : 0;
}

static uint64_t raise_paused_ns(uint64_t least) {
    pthread_mutex_lock(&pause_mutex);
    if (paused_ns < least) paused_ns = least;
    const uint64_t paused = paused_ns;
    pthread_mutex_unlock(&pause_mutex);
    return paused;
}

static int read_test_clock(clockid_t clock, struct timespec *now) {
    const uint64_t stopped_at = stopped_at_ns();
    if (stopped_at == 0) return clock_gettime(clock, now);
    const uint64_t ns = stopped_at + raise_paused_ns(0);
    *now = (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
    return 0;
}

/* The ports call poll only to pause. Pauses that overlap count once. */
static int pause_on_test_clock(struct pollfd *files, nfds_t count, int milliseconds) {
    if (stopped_at_ns() == 0) return poll(files, count, milliseconds);
    const uint64_t end = raise_paused_ns(0) + (uint64_t)milliseconds * 1000000;
    const int ready = poll(files, count, milliseconds);
    raise_paused_ns(end);
    return ready;
}

#define clock_gettime read_test_clock
#define poll pause_on_test_clock
#define ZARR_S3_IMPLEMENTATION
#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"
#include "zarr_s3.h"
