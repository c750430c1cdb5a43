/* libcurl's handles, which are kept between calls and abandoned after a fork. */
#include "http.h"

ZARRI_HTTP_PRIVATE void zarri_http_free_sessions(const zarri_http *http, zarri_http_session *session, bool inherited) {
    for (zarri_http_session *next; session != NULL; session = next) {
        next = session->next;
        for (size_t i = 0; !inherited && i < ZARRI_HTTP_PARALLEL; i++) curl_easy_cleanup(session->handles[i]);
        if (!inherited) curl_multi_cleanup(session->multi);
        zarri_http_release(http, session);
    }
}

ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http) {
    const pid_t self = getpid();
    pthread_mutex_lock(&http->mutex);
    zarri_http_session *inherited = http->owner != self ? http->idle : NULL;
    zarri_http_session *session = http->owner == self ? http->idle : NULL;
    http->idle = session != NULL ? session->next : NULL;
    http->owner = self;
    pthread_mutex_unlock(&http->mutex);
    zarri_http_free_sessions(http, inherited, true);
    if (session != NULL) return session;
    session = (zarri_http_session *)zarri_http_allocate(http, sizeof *session);
    if (session == NULL) return NULL;
    session->multi = curl_multi_init();
    if (curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)ZARRI_HTTP_PARALLEL) == CURLM_OK) return session;
    zarri_http_free_sessions(http, session, false);
    return NULL;
}

ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session) {
    pthread_mutex_lock(&http->mutex);
    session->next = http->idle;
    http->idle = session;
    pthread_mutex_unlock(&http->mutex);
}
