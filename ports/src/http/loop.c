/* Moves the requests of one multi handle. The threads that wait for them take turns to drive it, so it needs no thread
 * of its own. Only the driving thread touches the multi handle, or a request that is running. */
#include "http.h"

ZARRI_HTTP_PRIVATE void zarri_http_submit(zarri_http_loop *loop, zarri_http_request *request) {
    pthread_mutex_lock(&request->http->mutex);
    request->running = true;
    request->next = loop->queued;
    loop->queued = request;
    const bool driven = loop->driven;
    pthread_mutex_unlock(&request->http->mutex);
    if (driven) curl_multi_wakeup(loop->multi);
}

/* Hands the request at `*link` back to its thread. */
static void zarri_http_retire(zarri_http_loop *loop, zarri_http_request **link, CURLcode outcome) {
    zarri_http_request *request = *link;
    zarri_http *http = request->http;
    *link = request->next;
    curl_multi_remove_handle(loop->multi, request->easy);
    request->outcome = outcome;
    pthread_mutex_lock(&http->mutex);
    request->running = false;
    pthread_cond_broadcast(&loop->progressed);
    pthread_mutex_unlock(&http->mutex);
}

/* Starts the queued requests. Returns whether there were any. */
static bool zarri_http_start_queued(zarri_http *http, zarri_http_loop *loop) {
    pthread_mutex_lock(&http->mutex);
    zarri_http_request *next = loop->queued;
    const long connections = (long)loop->most_users * ZARRI_HTTP_PARALLEL;
    loop->queued = NULL;
    pthread_mutex_unlock(&http->mutex);
    if (next == NULL) return false;
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, connections);
    while (next != NULL) {
        zarri_http_request *request = next;
        next = request->next;
        request->next = loop->running;
        loop->running = request;
        request->moved_at = zarri_http_now_ms();
        if (curl_multi_add_handle(loop->multi, request->easy) != CURLM_OK)
            zarri_http_retire(loop, &loop->running, CURLE_FAILED_INIT);
    }
    return true;
}

/* On a slow link that many requests share, libcurl's buffer takes longer than the time-out to drain. */
static bool zarri_http_is_stalled(zarri_http_request *request, uint64_t now) {
    const curl_off_t before = request->departed;
    curl_easy_getinfo(request->easy, CURLINFO_SIZE_UPLOAD_T, &request->departed);
    if (request->departed != before) request->moved_at = zarri_http_now_ms();
    if (now > request->moved_at + request->http->timeout_ms) return true;
    if (now <= request->moved_at + ZARRI_HTTP_STOPPING_TIMEOUT_MS) return false;
    pthread_mutex_lock(&request->http->mutex);
    const bool stopping = request->stopping;
    pthread_mutex_unlock(&request->http->mutex);
    return stopping;
}

/* Does the I/O that is ready, and retires the requests that have ended. */
static void zarri_http_transfer(zarri_http_loop *loop) {
    int left = 0;
    const uint64_t now = zarri_http_now_ms(); /* Taken first, so that a stopped process blames no server. */
    const bool broken = curl_multi_perform(loop->multi, &left) != CURLM_OK;
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &left)) != NULL;) {
        zarri_http_request **link = &loop->running;
        while (*link != NULL && (*link)->easy != message->easy_handle) link = &(*link)->next;
        if (*link != NULL) zarri_http_retire(loop, link, message->data.result);
    }
    for (zarri_http_request **link = &loop->running; *link != NULL;) {
        if (broken) zarri_http_retire(loop, link, CURLE_FAILED_INIT);
        else if (zarri_http_is_stalled(*link, now)) zarri_http_retire(loop, link, CURLE_OPERATION_TIMEDOUT);
        else link = &(*link)->next;
    }
}

static bool zarri_http_any_running(const zarri_http_request *requests, size_t count) {
    while (count > 0 && !requests[count - 1].running) count--;
    return count > 0;
}

/* Drives all of the loop's requests, until the caller's own have ended or its turn is over. */
static void zarri_http_drive(zarri_http_loop *loop, const zarri_http_request *requests, size_t count) {
    const uint64_t end = zarri_http_now_ms() + ZARRI_HTTP_POLL_MS;
    zarri_http_start_queued(requests->http, loop);
    for (;;) {
        zarri_http_transfer(loop);
        if (!zarri_http_any_running(requests, count) || zarri_http_now_ms() >= end) return;
        if (zarri_http_start_queued(requests->http, loop)) continue;
        curl_multi_poll(loop->multi, NULL, 0, ZARRI_HTTP_POLL_MS, NULL);
    }
}

ZARRI_HTTP_PRIVATE bool zarri_http_advance(zarri_http_loop *loop, const zarri_http_request *requests, size_t count) {
    pthread_mutex_t *mutex = &requests->http->mutex;
    pthread_mutex_lock(mutex);
    const bool waits = zarri_http_any_running(requests, count);
    if (waits && loop->driven) {
        pthread_cond_wait(&loop->progressed, mutex);
    } else if (waits) {
        loop->driven = true;
        pthread_mutex_unlock(mutex);
        zarri_http_drive(loop, requests, count);
        pthread_mutex_lock(mutex);
        loop->driven = false;
        pthread_cond_broadcast(&loop->progressed);
    }
    const bool running = zarri_http_any_running(requests, count);
    pthread_mutex_unlock(mutex);
    return running;
}
