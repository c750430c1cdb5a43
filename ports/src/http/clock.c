/* Time, jitter and pauses. */
#include "http.h"

/* Where it can, the clock counts a machine's sleep too. */
static uint64_t zarri_http_now_ns(void) {
    struct timespec now = ZARR_ZERO_INIT;
#ifdef CLOCK_BOOTTIME
    clock_gettime(CLOCK_BOOTTIME, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_now_ms(void) {
    return zarri_http_now_ns() / 1000000;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_jitter(uint64_t limit) {
    return (zarri_http_now_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 32) % limit;
}

ZARRI_HTTP_PRIVATE bool zarri_http_should_stop(const zarri_http *http) {
    return http->should_stop != NULL && http->should_stop(http->stop_context);
}

ZARRI_HTTP_PRIVATE void zarri_http_pause(zarri_http *http, uint64_t milliseconds, bool calls_on_wait) {
    for (uint64_t now = zarri_http_now_ms(), end = now + milliseconds; now < end; now = zarri_http_now_ms()) {
        poll(NULL, 0, end - now < ZARRI_HTTP_POLL_MS ? (int)(end - now) : +ZARRI_HTTP_POLL_MS);
        if (calls_on_wait) http->on_wait(http);
        if (zarri_http_should_stop(http)) return;
    }
}
