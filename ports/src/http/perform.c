/* Runs requests, and repeats those that fail for a while. */
#include "http.h"

static void zarri_http_start(zarri_http_session *session, size_t index, zarri_http_request *request) {
    memset(&request->answer, 0, sizeof request->answer);
    request->attempts++;
    request->body.size = request->uploaded = 0;
    request->sent = false;
    request->moved_at = zarri_http_now_ms();
    if (session->handles[index] == NULL) session->handles[index] = zarri_http_new_handle(request->http);
    request->easy = session->handles[index];
    request->running = request->easy != NULL && zarri_http_configure(request) &&
                       curl_multi_add_handle(session->multi, request->easy) == CURLM_OK;
    if (request->running) return;
    request->answer.result = CURLE_FAILED_INIT;
    curl_slist_free_all(request->headers);
    request->headers = NULL;
}

static void zarri_http_finish(zarri_http_session *session, zarri_http_request *request, CURLcode result) {
    zarri_http_answer *answer = &request->answer;
    if (result == CURLE_OK && !answer->has_headers) zarri_http_read_headers(request);
    if (request->body.failed) answer->result = CURLE_OUT_OF_MEMORY;
    else if (answer->too_large) answer->result = CURLE_FILESIZE_EXCEEDED;
    else if (answer->withheld) answer->result = CURLE_ABORTED_BY_CALLBACK;
    else if (answer->result == CURLE_OK && !answer->cut_short && !answer->changed) answer->result = result;
    if (answer->result == CURLE_OK && zarri_http_fell_short(request)) answer->result = CURLE_PARTIAL_FILE;
    answer->transient = zarri_http_is_transient(answer);
    if (answer->result == CURLE_OK && request->http->find_reason != NULL) request->http->find_reason(request);
    if (request->sent && (answer->transient || answer->result != CURLE_OK)) request->in_doubt = true;
    curl_multi_remove_handle(session->multi, request->easy);
    curl_slist_free_all(request->headers);
    request->headers = NULL;
    request->running = false;
}

/* On a slow link that many requests share, libcurl's buffer takes longer than the time-out to drain. */
static bool zarri_http_is_stalled(zarri_http_request *request, uint64_t now) {
    const curl_off_t before = request->departed;
    curl_easy_getinfo(request->easy, CURLINFO_SIZE_UPLOAD_T, &request->departed);
    if (request->departed != before) request->moved_at = zarri_http_now_ms();
    return now > request->moved_at + request->http->timeout_ms;
}

/* Moves the running requests on. Returns whether any still is. */
static bool zarri_http_advance(zarri_http_session *session, zarri_http_request *requests, size_t count) {
    int left = 0;
    bool running = false;
    const uint64_t now = zarri_http_now_ms(); /* Taken first, so that a stopped process blames no server. */
    const bool broken = curl_multi_perform(session->multi, &left) != CURLM_OK;
    for (const CURLMsg *message; (message = curl_multi_info_read(session->multi, &left)) != NULL;) {
        zarri_http_request *done = requests;
        while (done->easy != message->easy_handle) done++;
        zarri_http_finish(session, done, message->data.result);
    }
    for (zarri_http_request *request = requests; request < requests + count; request++) {
        if (request->running && (broken || zarri_http_is_stalled(request, now)))
            zarri_http_finish(session, request, broken ? CURLE_FAILED_INIT : CURLE_OPERATION_TIMEDOUT);
        running = running || request->running;
    }
    return running;
}

/* Doubles with each attempt, unless the server names a time. */
static uint64_t zarri_http_back_off(const zarri_http_request *request) {
    curl_off_t asked_s = 0;
    uint64_t pause = (uint64_t)ZARRI_HTTP_FIRST_PAUSE_MS << (request->attempts < 16 ? request->attempts - 1 : 15);
    if (request->answer.code != 0) curl_easy_getinfo(request->easy, CURLINFO_RETRY_AFTER, &asked_s);
    if (pause > ZARRI_HTTP_LAST_PAUSE_MS) pause = ZARRI_HTTP_LAST_PAUSE_MS;
    if (asked_s > 0)
        return asked_s < ZARRI_HTTP_LAST_PAUSE_MS / 1000 ? (uint64_t)asked_s * 1000 : +ZARRI_HTTP_LAST_PAUSE_MS;
    return pause / 2 + zarri_http_jitter(pause / 2);
}

static bool zarri_http_will_repeat(const zarri_http_request *request) {
    return request->answer.transient && !request->once && request->attempts < request->http->attempts;
}

ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count) {
    zarri_http *http = requests->http;
    const bool calls_on_wait = http->on_wait != NULL && !requests->is_renewal;
    zarri_http_session *session = zarri_http_take_session(http);
    for (size_t i = 0; session == NULL && i < count; i++) requests[i].answer.result = CURLE_OUT_OF_MEMORY;
    if (session == NULL) return;
    for (uint64_t pause = 0, round = 0; round == 0 || pause > 0; round++) {
        zarri_http_pause(http, pause, calls_on_wait);
        if (calls_on_wait) http->on_wait(http);
        for (size_t i = 0; i < count; i++)
            if (round == 0 || zarri_http_will_repeat(&requests[i])) zarri_http_start(session, i, &requests[i]);
        while (zarri_http_advance(session, requests, count)) {
            curl_multi_poll(session->multi, NULL, 0, ZARRI_HTTP_POLL_MS, NULL);
            if (calls_on_wait) http->on_wait(http);
        }
        pause = 0;
        for (size_t i = 0; i < count; i++)
            if (zarri_http_will_repeat(&requests[i])) pause = zarri_http_back_off(&requests[i]);
    }
    zarri_http_return_session(http, session);
}
