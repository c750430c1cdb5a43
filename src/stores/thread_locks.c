/* Named locks among threads. Requests queue in the order of their arrival, and one is granted once nothing before it
 * conflicts with it, so nobody starves. */
#include "stores.h"
#ifndef ZARR_NO_OS

typedef struct zarri_request {
    struct zarri_request *next;
    uint32_t mode;
} zarri_request; /* Its name follows. */

typedef struct zarri_thread_locks {
    zarri_monitor queue;
    zarri_monitor handles;
    const zarr_allocator *allocator;
    zarri_request *first;
} zarri_thread_locks;

static bool zarri_must_wait(const zarri_thread_locks *table, const zarri_request *request) {
    for (const zarri_request *earlier = table->first; earlier != request; earlier = earlier->next) {
        if ((earlier->mode == ZARR_LOCK_OBJECT) != (request->mode == ZARR_LOCK_OBJECT)) continue;
        if (earlier->mode == ZARR_LOCK_NODE_SHARED && request->mode == ZARR_LOCK_NODE_SHARED) continue;
        if (strcmp((const char *)(earlier + 1), (const char *)(request + 1)) == 0) return true;
    }
    return false;
}

/* The link that points to `request`; for NULL, the end of the queue. */
static zarri_request **zarri_link_to(zarri_thread_locks *table, const zarri_request *request) {
    zarri_request **link = &table->first;
    while (*link != request) link = &(*link)->next;
    return link;
}

static void zarri_thread_unlock(void *context, void *held) {
    zarri_thread_locks *table = (zarri_thread_locks *)context;
    const zarri_request *request = (const zarri_request *)held;
    zarri_monitor_enter(&table->queue);
    *zarri_link_to(table, request) = request->next;
    zarri_monitor_wake_all(&table->queue);
    zarri_monitor_leave(&table->queue);
    zarri_release(table->allocator, request);
}

static zarr_status zarri_thread_lock(void *context, const char *name, uint32_t mode, uint32_t timeout_ms, void **held,
                                     zarr_error *error) {
    zarri_thread_locks *table = (zarri_thread_locks *)context;
    zarri_call call = zarri_driver_call(table->allocator, name, error);
    const uint64_t deadline = timeout_ms != 0 ? zarri_now_us() + (uint64_t)timeout_ms * 1000 : 0;
    zarri_request *request = (zarri_request *)zarri_allocate_zeroed(&call, sizeof *request + strlen(name) + 1, false);
    if (request == NULL) return ZARR_ERR_MEMORY;
    request->mode = mode;
    memcpy(request + 1, name, strlen(name) + 1);
    zarri_monitor_enter(&table->queue);
    *zarri_link_to(table, NULL) = request;
    while (zarri_must_wait(table, request) && (deadline == 0 || zarri_now_us() < deadline))
        zarri_monitor_wait(&table->queue, deadline);
    const bool granted = !zarri_must_wait(table, request);
    zarri_monitor_leave(&table->queue);
    *held = request;
    if (granted) return ZARR_OK;
    zarri_thread_unlock(table, request);
    return ZARRI_FAIL(&call, ZARR_ERR_TIMEOUT, "the lock was not free within %u ms", (unsigned)timeout_ms);
}

static void zarri_thread_enter(void *context) {
    zarri_monitor_enter(&((zarri_thread_locks *)context)->handles);
}

static void zarri_thread_leave(void *context) {
    zarri_monitor_leave(&((zarri_thread_locks *)context)->handles);
}

ZARRI_PRIVATE zarr_status zarri_thread_locks_create(zarri_call *call, zarri_thread_locks **table, zarr_locks *locks) {
    zarri_thread_locks *made = (zarri_thread_locks *)zarri_allocate_zeroed(call, sizeof *made, true);
    if (made == NULL) return ZARR_ERR_MEMORY;
    const zarr_locks callbacks = {made, zarri_thread_lock, zarri_thread_unlock, zarri_thread_enter, zarri_thread_leave};
    made->allocator = call->allocator;
    if (zarri_monitor_init(&made->queue)) {
        if (zarri_monitor_init(&made->handles)) {
            *table = made;
            *locks = callbacks;
            return ZARR_OK;
        }
        zarri_monitor_destroy(&made->queue);
    }
    zarri_release(call->allocator, made);
    return ZARRI_FAIL(call, ZARR_ERR_MEMORY, "cannot make a mutex");
}

ZARRI_PRIVATE void zarri_thread_locks_destroy(zarri_thread_locks *table) {
    if (table == NULL) return;
    zarri_monitor_destroy(&table->handles);
    zarri_monitor_destroy(&table->queue);
    zarri_release(table->allocator, table);
}

#endif
