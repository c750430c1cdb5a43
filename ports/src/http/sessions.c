/* libcurl's handles, which are kept between calls and abandoned after a fork. */
#include "http.h"

ZARRI_HTTP_PRIVATE void zarri_http_free_handles(zarri_http *http) {
    const bool inherited = http->owner != getpid();
    while (http->idle != NULL) {
        zarri_http_session *session = http->idle;
        http->idle = session->next;
        for (size_t i = 0; !inherited && i < ZARRI_HTTP_PARALLEL; i++) curl_easy_cleanup(session->handles[i]);
        zarri_http_release(http, session);
    }
    while (http->loops != NULL) {
        zarri_http_loop *loop = http->loops;
        http->loops = loop->next;
        if (!inherited) curl_multi_cleanup(loop->multi);
        if (!inherited) pthread_cond_destroy(&loop->progressed);
        zarri_http_release(http, loop);
    }
}

static zarri_http_loop *zarri_http_new_loop(const zarri_http *http) {
    zarri_http_loop *loop = (zarri_http_loop *)zarri_http_allocate(http, sizeof *loop);
    if (loop == NULL) return NULL;
    loop->multi = curl_multi_init();
    if (loop->multi != NULL && pthread_cond_init(&loop->progressed, NULL) == 0) return loop;
    curl_multi_cleanup(loop->multi);
    zarri_http_release(http, loop);
    return NULL;
}

/* Without TLS each thread gets a loop of its own. With it they share a few, since each parses the CA bundle. */
static zarri_http_loop *zarri_http_choose_loop(zarri_http *http) {
    zarri_http_loop **end = &http->loops, *least_used = NULL;
    size_t count = 0;
    for (; *end != NULL; end = &(*end)->next, count++)
        if (least_used == NULL || (*end)->users < least_used->users) least_used = *end;
    const bool at_limit = http->uses_tls && count >= ZARRI_HTTP_TLS_LOOPS;
    if (least_used != NULL && (least_used->users == 0 || at_limit)) return least_used;
    *end = zarri_http_new_loop(http);
    return *end;
}

ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http) {
    const pid_t self = getpid();
    pthread_mutex_lock(&http->mutex);
    if (http->owner != self) zarri_http_free_handles(http);
    http->owner = self;
    if (http->idle == NULL) http->idle = (zarri_http_session *)zarri_http_allocate(http, sizeof *http->idle);
    zarri_http_loop *loop = http->idle != NULL ? zarri_http_choose_loop(http) : NULL;
    zarri_http_session *session = loop != NULL ? http->idle : NULL;
    if (session != NULL) {
        http->idle = session->next;
        session->loop = loop;
        if (++loop->users > loop->most_users) loop->most_users = loop->users;
    }
    pthread_mutex_unlock(&http->mutex);
    return session;
}

ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session) {
    char *scheme = NULL; /* After any redirects. */
    curl_easy_getinfo(session->handles[0], CURLINFO_SCHEME, &scheme);
    pthread_mutex_lock(&http->mutex);
    http->uses_tls = http->uses_tls || (scheme != NULL && curl_strequal(scheme, "https"));
    session->loop->users--;
    session->next = http->idle;
    http->idle = session;
    pthread_mutex_unlock(&http->mutex);
}
