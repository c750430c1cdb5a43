/* zarr.h locks for FreeRTOS. In one file, define ZARR_FREERTOS_IMPLEMENTATION before including this header.
 *
 *     static zarr_freertos mutexes;
 *     zarr_locks locks = zarr_freertos_locks(&mutexes);
 *
 * Give the same locks to every store on a volume. A zarr_pool serves one task, so each task opens a store of its own.
 * One mutex stands for all nodes and one for all objects, so changes take turns, with priority inheritance; reads take
 * neither. Not for interrupt handlers. FreeRTOS does not free a deleted task's mutexes: never delete a task that is
 * inside a call. */
#ifndef ZARR_FREERTOS_INCLUDED
#define ZARR_FREERTOS_INCLUDED
#include "FreeRTOS.h"
#include "semphr.h"
#include "zarr.h"

#if !configSUPPORT_STATIC_ALLOCATION || !configUSE_MUTEXES || !configUSE_RECURSIVE_MUTEXES
#error "zarr_freertos.h needs configSUPPORT_STATIC_ALLOCATION, configUSE_MUTEXES and configUSE_RECURSIVE_MUTEXES"
#endif

/* Its fields are private. */
typedef struct zarr_freertos {
    SemaphoreHandle_t nodes, objects, plain;
    StaticSemaphore_t memory[3];
} zarr_freertos;

/* Makes the mutexes in `mutexes`, which must outlive the stores. Call it once, before the tasks that use them run. */
ZARR_API zarr_locks zarr_freertos_locks(zarr_freertos *mutexes);

#endif

#if defined(ZARR_FREERTOS_IMPLEMENTATION) && !defined(ZARR_FREERTOS_IMPLEMENTED)
#define ZARR_FREERTOS_IMPLEMENTED

static bool zarri_freertos_take(SemaphoreHandle_t mutex, uint32_t timeout_ms) {
    /* One tick more, as the first may be about to end. A long wait comes in parts, as a tick count may have 16 bits. */
    uint64_t left = ((uint64_t)timeout_ms * configTICK_RATE_HZ + 999) / 1000 + 1;
    while (timeout_ms == 0 || left > 0) {
        const TickType_t ticks = (TickType_t)(timeout_ms != 0 && left < portMAX_DELAY ? left : portMAX_DELAY - 1);
        if (xSemaphoreTakeRecursive(mutex, ticks) == pdTRUE) return true;
        left -= ticks;
    }
    return false;
}

static zarr_status zarri_freertos_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                          void **held, zarr_error *error) {
    const zarr_freertos *mutexes = (const zarr_freertos *)context;
    SemaphoreHandle_t mutex = mode == ZARR_LOCK_OBJECT ? mutexes->objects : mutexes->nodes;
    (void)name;
    *held = mutex;
    if (zarri_freertos_take(mutex, timeout_ms)) return ZARR_OK;
    return zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lock was not free in time");
}

static void zarri_freertos_release(void *context, void *held) {
    (void)context;
    xSemaphoreGiveRecursive((SemaphoreHandle_t)held);
}

static void zarri_freertos_enter(void *context) {
    zarri_freertos_take(((zarr_freertos *)context)->plain, 0);
}

static void zarri_freertos_leave(void *context) {
    xSemaphoreGiveRecursive(((zarr_freertos *)context)->plain);
}

ZARR_API zarr_locks zarr_freertos_locks(zarr_freertos *mutexes) {
    zarr_locks locks = ZARR_ZERO_INIT;
    mutexes->nodes = xSemaphoreCreateRecursiveMutexStatic(&mutexes->memory[0]);
    mutexes->objects = xSemaphoreCreateRecursiveMutexStatic(&mutexes->memory[1]);
    mutexes->plain = xSemaphoreCreateRecursiveMutexStatic(&mutexes->memory[2]);
    locks.context = mutexes;
    locks.acquire = zarri_freertos_acquire;
    locks.release = zarri_freertos_release;
    locks.enter = zarri_freertos_enter;
    locks.leave = zarri_freertos_leave;
    return locks;
}

#endif
