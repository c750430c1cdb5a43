/* Takes, renews and releases leases. docs/on-disk.md has the protocol. */
#include "s3.h"

static uint64_t zarri_s3_age(zarri_s3 *s3, const zarri_s3_lease *lease) {
    pthread_mutex_lock(&s3->http.mutex);
    const uint64_t age = lease->lost ? UINT64_MAX : zarri_http_now_ms() - lease->since;
    pthread_mutex_unlock(&s3->http.mutex);
    return age;
}

ZARRI_S3_PRIVATE bool zarri_s3_is_fresh(const zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    return zarri_s3_age(s3, (const zarri_s3_lease *)request->context) < s3->lease_ms / 2;
}

ZARRI_S3_PRIVATE bool zarri_s3_never_lapsed(const zarri_http_request *request) {
    pthread_mutex_lock(&request->http->mutex);
    const bool lapsed = ((const zarri_s3_lease *)request->context)->lapsed;
    pthread_mutex_unlock(&request->http->mutex);
    return !lapsed && zarri_s3_is_fresh(request);
}

ZARRI_S3_PRIVATE bool zarri_s3_may_recover(const zarri_http_request *request) {
    const zarri_s3_lease *lease = (const zarri_s3_lease *)request->context;
    pthread_mutex_lock(&request->http->mutex);
    const bool may = !lease->lost && (!lease->lapsed || request->may_send != zarri_s3_never_lapsed);
    pthread_mutex_unlock(&request->http->mutex);
    return may;
}

/* The token comes first. The count gives each renewal an ETag of its own. */
static zarri_http_request zarri_s3_new_claim(zarri_s3 *s3, zarri_s3_lease *lease, const char *tag) {
    snprintf(lease->text, sizeof lease->text, "holder %016llx\nterm_ms %u\nrenewals %u\nversion 2\n",
             (unsigned long long)lease->lease.token, (unsigned)s3->lease_ms, lease->renewals++);
    zarri_http_request request = zarri_s3_new_put(s3, lease->url.data, lease->text, strlen(lease->text));
    zarri_s3_require(&request, tag);
    return request;
}

/* What a lease's key holds. */
typedef struct zarri_s3_holder {
    zarri_http_request request;
    bool found, is_us;
    uint64_t term_ms;
} zarri_s3_holder;

/* Returns false if that could not be found out. */
static bool zarri_s3_find_holder(zarri_s3 *s3, const zarri_s3_lease *lease, bool is_renewal, zarri_s3_holder *holder) {
    zarri_http_request *request = &holder->request;
    *request = zarri_http_new_request(&s3->http, "GET", lease->url.data);
    request->is_renewal = is_renewal;
    zarri_http_perform(request, 1);
    const char *text = zarri_http_string(&request->body);
    holder->found = zarri_http_succeeded(request);
    holder->is_us = holder->found && strncmp(text, lease->text, strcspn(lease->text, "\n")) == 0;
    if (zarri_http_scan(strchr(text, '\n'), "\nterm_ms ", &holder->term_ms) == NULL) holder->term_ms = s3->lease_ms;
    zarri_http_free_text(&request->body);
    return holder->found || zarri_http_is_absent(request);
}

/* The caller has set `renewing`. It looks first, since If-Match alone does not notice a missing key everywhere. */
static bool zarri_s3_renew(zarri_s3 *s3, zarri_s3_lease *lease) {
    const uint64_t began = zarri_http_now_ms();
    zarri_s3_holder holder;
    bool renewed = false;
    const bool known = zarri_s3_find_holder(s3, lease, true, &holder);
    if (holder.is_us) {
        zarri_http_request claim = zarri_s3_new_claim(s3, lease, holder.request.answer.tag);
        claim.is_renewal = true;
        renewed = zarri_s3_send(&claim);
    }
    pthread_mutex_lock(&s3->http.mutex);
    lease->lapsed = lease->lapsed || zarri_http_now_ms() - lease->since >= s3->lease_ms;
    lease->lost = known ? !holder.is_us : lease->lapsed;
    if (renewed) lease->since = began;
    lease->renewing = false;
    pthread_mutex_unlock(&s3->http.mutex);
    return renewed;
}

ZARRI_S3_PRIVATE void zarri_s3_renew_due(zarri_http *http) {
    zarri_s3 *s3 = (zarri_s3 *)http;
    pthread_mutex_lock(&http->mutex);
    zarri_s3_lease *due = s3->leases;
    while (due != NULL && (due->renewing || due->lost || zarri_http_now_ms() - due->since < s3->lease_ms / 4))
        due = due->next;
    if (due != NULL) due->renewing = true;
    pthread_mutex_unlock(&http->mutex);
    if (due != NULL) zarri_s3_renew(s3, due);
}

/* The same lease as it was seen at one time. */
typedef struct zarri_s3_observation {
    char tag[ZARRI_HTTP_TAG];
    uint64_t at;
} zarri_s3_observation;

/* A lease has run out when it has not changed for a term: by this clock, or by the server's, which tells seconds. */
static bool zarri_s3_has_expired(const zarri_s3_holder *holder, uint64_t asked_at, zarri_s3_observation *first) {
    const zarri_http_answer *answer = &holder->request.answer;
    if (strcmp(first->tag, answer->tag) != 0) {
        memcpy(first->tag, answer->tag, sizeof first->tag);
        first->at = zarri_http_now_ms();
    }
    return asked_at >= first->at + holder->term_ms || answer->age_s > holder->term_ms / 1000 + 2;
}

/* Polls with the claim itself: after a look, a busy holder would always be back first. */
static zarr_status zarri_s3_claim(zarri_s3 *s3, zarri_s3_lease *lease, uint32_t timeout_ms, zarr_error *error) {
    const uint64_t began = zarri_http_now_ms();
    zarri_s3_observation first = {"", 0};
    zarri_s3_holder holder;
    bool breaks = false, in_doubt = false;
    for (uint64_t look_at = 0, poll_ms = 8, tried_at = began;; tried_at = zarri_http_now_ms()) {
        zarri_http_request claim = zarri_s3_new_claim(s3, lease, breaks ? first.tag : "");
        const bool claimed = zarri_s3_send(&claim);
        if (claimed || !in_doubt) lease->since = tried_at; /* A claim in doubt may have landed at any time since. */
        if (claimed) return ZARR_OK;
        if (!zarri_s3_conflicted(&claim)) return zarri_http_fail(&claim, error);
        const uint64_t now = zarri_http_now_ms();
        const bool late = timeout_ms != 0 && now - began >= timeout_ms, broke = breaks;
        in_doubt = in_doubt || claim.in_doubt;
        breaks = false;
        if (now >= look_at || claim.in_doubt || late) {
            if (!zarri_s3_find_holder(s3, lease, false, &holder)) return zarri_http_fail(&holder.request, error);
            if (holder.is_us) return ZARR_OK;
            breaks = holder.found && zarri_s3_has_expired(&holder, now, &first) && !broke;
            look_at = now + s3->lease_ms / 8;
        }
        if (breaks) continue;
        if (late) return zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lease was not free in time");
        zarri_http_pause(&s3->http, poll_ms / 4 + zarri_http_jitter(poll_ms), true);
        if (poll_ms < ZARRI_S3_LONGEST_POLL_MS) poll_ms += poll_ms / 2;
    }
}

static void zarri_s3_free_lease(zarri_s3 *s3, zarri_s3_lease *lease) {
    zarri_http_free_text(&lease->url);
    zarri_http_release(&s3->http, lease);
}

ZARRI_S3_PRIVATE void zarri_s3_release(void *context, void *held) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_lease *lease = (zarri_s3_lease *)held;
    for (bool renewing = lease != NULL; renewing;) {
        pthread_mutex_lock(&s3->http.mutex);
        zarri_s3_lease **link = &s3->leases;
        while (*link != lease) link = &(*link)->next;
        renewing = lease->renewing;
        if (!renewing) *link = lease->next;
        pthread_mutex_unlock(&s3->http.mutex);
        if (renewing) poll(NULL, 0, 1);
    }
    if (lease == NULL) return;
    for (uint32_t attempt = 0; attempt < s3->http.attempts; attempt++) {
        zarri_http_request removal = zarri_http_new_request(&s3->http, "DELETE", lease->url.data);
        removal.once = true;
        removal.may_send = zarri_s3_is_fresh;
        removal.context = lease;
        if ((attempt > 0 || !zarri_s3_is_fresh(&removal)) && !zarri_s3_renew(s3, lease)) break;
        if (zarri_s3_send(&removal) || zarri_http_code(&removal) == 403) break;
    }
    zarri_s3_free_lease(s3, lease);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                              void **held, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    *held = NULL;
    if (mode == ZARR_LOCK_OBJECT) return ZARR_OK;
    zarr_status status = zarri_s3_need(s3, ZARRI_S3_CONDITIONAL_PUT, name, strlen(name), error);
    if (status != ZARR_OK || mode == ZARR_LOCK_NODE_SHARED) return status;
    zarri_s3_lease *lease = (zarri_s3_lease *)zarri_http_allocate(&s3->http, sizeof *lease);
    if (lease == NULL) return zarri_http_no_memory(error);
    lease->url = zarri_http_url(&s3->http, name);
    zarri_http_add(&lease->url, *name != '\0' ? "/.node" ZARRI_S3_TEMPORARY : ".node" ZARRI_S3_TEMPORARY);
    status = lease->url.failed ? zarri_http_no_memory(error) : zarri_s3_random(&lease->lease.token, error);
    if (status == ZARR_OK) status = zarri_s3_claim(s3, lease, timeout_ms, error);
    if (status != ZARR_OK) {
        zarri_s3_free_lease(s3, lease);
        return status;
    }
    pthread_mutex_lock(&s3->http.mutex);
    lease->next = s3->leases;
    *held = s3->leases = lease;
    pthread_mutex_unlock(&s3->http.mutex);
    return ZARR_OK;
}
