/* Runs requests, and repeats those whose failure is transient. */
#include "http.h"

static void zarri_http_start(zarri_http_session *session, size_t index, zarri_http_request *request) {
    memset(&request->answer, 0, sizeof request->answer);
    request->attempts++;
    request->body.size = request->uploaded = 0;
    request->sent = false;
    request->outcome = CURLE_OUT_OF_MEMORY;
    if (session->handles[index] == NULL) session->handles[index] = zarri_http_new_handle(request->http);
    request->easy = session->handles[index];
    if (request->easy != NULL && zarri_http_configure(request)) zarri_http_submit(session->loop, request);
}

static void zarri_http_finish(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    if (request->outcome == CURLE_OK && !answer->has_headers) zarri_http_read_headers(request);
    if (request->body.failed) answer->result = CURLE_OUT_OF_MEMORY;
    else if (answer->too_large) answer->result = CURLE_FILESIZE_EXCEEDED;
    else if (answer->withheld || *answer->unsent != '\0') answer->result = CURLE_ABORTED_BY_CALLBACK;
    else if (answer->result == CURLE_OK && !answer->cut_short && !answer->changed) answer->result = request->outcome;
    if (answer->result == CURLE_OK && zarri_http_fell_short(request)) answer->result = CURLE_PARTIAL_FILE;
    answer->transient = zarri_http_is_transient(answer);
    if (answer->result == CURLE_OK && request->http->find_reason != NULL) request->http->find_reason(request);
    const bool undecided = answer->result != CURLE_OK || (answer->transient && !zarri_http_is_throttled(request));
    if (request->sent && undecided) request->in_doubt = true;
    curl_slist_free_all(request->headers);
    request->headers = NULL;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_back_off(const zarri_http_answer *answer, uint32_t attempts) {
    const uint64_t longest = ZARRI_HTTP_LAST_PAUSE_MS;
    if (answer->retry_after_s > 0)
        return answer->retry_after_s < longest / 1000 ? answer->retry_after_s * 1000 : longest;
    uint64_t pause = (uint64_t)ZARRI_HTTP_FIRST_PAUSE_MS << (attempts < 16 ? attempts - 1 : 15);
    if (pause > longest) pause = longest;
    return pause / 2 + zarri_http_jitter(pause / 2);
}

static bool zarri_http_will_repeat(const zarri_http_request *request) {
    if (request->answer.needs_new_keys) return true;
    if (request->stopping) return false;
    return request->answer.transient && !request->once && request->attempts < request->http->attempts;
}

static void zarri_http_note_stop(zarri_http_request *requests, size_t count) {
    if (!zarri_http_should_stop(requests->http)) return;
    pthread_mutex_lock(&requests->http->mutex);
    for (size_t i = 0; i < count; i++) requests[i].stopping = true;
    pthread_mutex_unlock(&requests->http->mutex);
}

ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count) {
    zarri_http *http = requests->http;
    const bool calls_on_wait = http->is_s3 && !requests->is_renewal;
    zarri_http_session *session = zarri_http_take_session(http);
    for (size_t i = 0; session == NULL && i < count; i++) requests[i].answer.result = CURLE_OUT_OF_MEMORY;
    if (session == NULL) return;
    for (uint64_t pause = 0, round = 0; round == 0 || pause > 0; round++) {
        bool started[ZARRI_HTTP_PARALLEL];
        zarri_http_pause(http, pause, calls_on_wait);
        if (calls_on_wait) http->on_wait(http);
        zarri_http_note_stop(requests, count);
        for (size_t i = 0; i < count; i++) {
            started[i] = round == 0 || zarri_http_will_repeat(&requests[i]);
            if (started[i]) zarri_http_start(session, i, &requests[i]);
        }
        while (zarri_http_advance(session->loop, requests, count)) {
            if (calls_on_wait) http->on_wait(http);
            zarri_http_note_stop(requests, count);
        }
        pause = 0;
        for (size_t i = 0; i < count; i++) {
            if (started[i]) zarri_http_finish(&requests[i]);
            if (zarri_http_will_repeat(&requests[i]))
                pause = zarri_http_back_off(&requests[i].answer, requests[i].attempts);
        }
    }
    zarri_http_return_session(http, session);
}
