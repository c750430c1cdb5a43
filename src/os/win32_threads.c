/* Threads and time on Windows. */
#include "win32.h"
#if !defined(ZARR_NO_OS) && defined(_WIN32)

typedef struct zarri_win32_monitor {
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
} zarri_win32_monitor;

static zarri_win32_monitor *zarri_native(zarri_monitor *monitor) {
    return (zarri_win32_monitor *)(void *)monitor;
}

ZARRI_PRIVATE bool zarri_monitor_init(zarri_monitor *monitor) {
    InitializeSRWLock(&zarri_native(monitor)->mutex);
    InitializeConditionVariable(&zarri_native(monitor)->condition);
    return true;
}

ZARRI_PRIVATE void zarri_monitor_destroy(zarri_monitor *monitor) {
    (void)monitor;
}

ZARRI_PRIVATE void zarri_monitor_enter(zarri_monitor *monitor) {
    AcquireSRWLockExclusive(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_leave(zarri_monitor *monitor) {
    ReleaseSRWLockExclusive(&zarri_native(monitor)->mutex);
}

ZARRI_PRIVATE void zarri_monitor_wait(zarri_monitor *monitor, uint64_t deadline) {
    const uint64_t now = zarri_now_us(), left = deadline > now ? (deadline - now) / 1000 : 0;
    SleepConditionVariableSRW(&zarri_native(monitor)->condition, &zarri_native(monitor)->mutex,
                              deadline == 0 ? INFINITE : (DWORD)ZARRI_MIN(left + 1, INT32_MAX), 0);
}

ZARRI_PRIVATE void zarri_monitor_wake_all(zarri_monitor *monitor) {
    WakeAllConditionVariable(&zarri_native(monitor)->condition);
}

static unsigned __stdcall zarri_thread_main(void *argument) {
    const zarri_thread *thread = (const zarri_thread *)argument;
    thread->run(thread->argument);
    return 0;
}

ZARRI_PRIVATE bool zarri_thread_start(zarri_thread *thread) {
    thread->handle[0] = _beginthreadex(NULL, 0, zarri_thread_main, thread, 0, NULL);
    return thread->handle[0] != 0;
}

ZARRI_PRIVATE void zarri_thread_join(zarri_thread *thread) {
    WaitForSingleObject((HANDLE)(uintptr_t)thread->handle[0], INFINITE);
    CloseHandle((HANDLE)(uintptr_t)thread->handle[0]);
}

ZARRI_PRIVATE uint32_t zarri_core_count(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

ZARRI_PRIVATE uint64_t zarri_now_us(void) {
    return GetTickCount64() * 1000;
}

ZARRI_PRIVATE void zarri_sleep_us(uint32_t microseconds) {
    Sleep((microseconds + 999) / 1000);
}

#endif
