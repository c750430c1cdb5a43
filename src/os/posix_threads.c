/* Threads and time on POSIX. */
#include "posix.h"
#if !defined(ZARR_NO_OS) && !defined(_WIN32)

typedef struct zarri_posix_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} zarri_posix_monitor;

typedef char
    zarri_posix_types_fit[sizeof(zarri_posix_monitor) <= sizeof(zarri_monitor) && sizeof(pthread_t) <= 16 ? 1 : -1];

static zarri_posix_monitor *zarri_native(zarri_monitor *monitor) {
    return (zarri_posix_monitor *)(void *)monitor;
}

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor) {
    if (pthread_mutex_init(&zarri_native(monitor)->mutex, NULL) != 0) return false;
    if (pthread_cond_init(&zarri_native(monitor)->condition, NULL) == 0) return true;
    pthread_mutex_destroy(&zarri_native(monitor)->mutex);
    return false;
}

ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor) {
    pthread_cond_destroy(&zarri_native(monitor)->condition);
    pthread_mutex_destroy(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor) {
    pthread_mutex_lock(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor) {
    pthread_mutex_unlock(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline) {
    struct timespec until = ZARR_ZERO_INIT;
    until.tv_sec = (time_t)(deadline / 1000000);
    until.tv_nsec = (long)(deadline % 1000000 * 1000);
    if (deadline == 0) pthread_cond_wait(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex);
    else pthread_cond_timedwait(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex, &until);
}

ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor) {
    pthread_cond_broadcast(&zarri_native(monitor)->condition);
}

static void *zarri_thread_main(void *argument) {
    const zarri_thread *thread = (const zarri_thread *)argument;
    thread->run(thread->argument);
    return NULL;
}

ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread) {
    pthread_t native;
    if (pthread_create(&native, NULL, zarri_thread_main, thread) != 0) return false;
    memcpy(thread->handle, &native, sizeof(pthread_t));
    return true;
}

ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread) {
    pthread_t native;
    memcpy(&native, thread->handle, sizeof(pthread_t));
    pthread_join(native, NULL);
}

ZARRI_PRIVATE uint32_t zarri_core_count(void) {
    const long cores = sysconf(ZARRI_ONLINE_CORES);
    return cores > 0 ? (uint32_t)cores : 1;
}

ZARRI_PRIVATE uint64_t zarri_now_us(void) {
    struct timeval now;
    zarri_gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec;
}

ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds) {
    struct timeval pause = ZARR_ZERO_INIT;
    pause.tv_usec = (int)ZARRI_MIN(microseconds, 999999);
    select(0, NULL, NULL, NULL, &pause);
}

#endif
