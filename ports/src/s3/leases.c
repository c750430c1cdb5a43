/* Takes and releases leases. docs/on-disk.md has the protocol. */
#include "s3.h"

/* The token comes first. The count gives each renewal an ETag of its own. */
ZARRI_S3_PRIVATE zarri_http_request zarri_s3_new_claim(zarri_s3 *s3, zarri_s3_lease *lease, const char *tag) {
    snprintf(lease->text, sizeof lease->text, "holder %016llx\nterm_ms %u\nrenewals %u\nversion 2\n",
             (unsigned long long)lease->lease.token, (unsigned)s3->lease_ms, lease->renewals++);
    zarri_http_request request = zarri_s3_new_put(s3, lease->url.data, lease->text, strlen(lease->text));
    zarri_s3_require(&request, tag);
    return request;
}

ZARRI_S3_PRIVATE zarri_s3_holder zarri_s3_parse_holder(zarri_http_request *request, const zarri_s3_lease *lease) {
    const char *text = zarri_http_string(&request->body);
    zarri_s3_holder holder;
    holder.found = zarri_http_succeeded(request);
    holder.known = holder.found || zarri_http_is_absent(request);
    holder.is_us = holder.found && strncmp(text, lease->text, strcspn(lease->text, "\n")) == 0;
    if (zarri_http_scan(strchr(text, '\n'), "\nterm_ms ", &holder.term_ms) == NULL)
        holder.term_ms = ((const zarri_s3 *)request->http)->lease_ms;
    zarri_http_free_text(&request->body);
    return holder;
}

/* Reads the lease's key with `*request`. If it is ours, notes its ETag. */
static zarri_s3_holder zarri_s3_find_holder(zarri_s3 *s3, zarri_s3_lease *lease, zarri_http_request *request) {
    *request = zarri_http_new_request(&s3->http, "GET", lease->url.data);
    zarri_http_perform(request, 1);
    const zarri_s3_holder holder = zarri_s3_parse_holder(request, lease);
    if (holder.is_us) memcpy(lease->tag, request->answer.tag, sizeof lease->tag);
    return holder;
}

/* The same lease as it was seen at one time. */
typedef struct zarri_s3_observation {
    char tag[ZARRI_HTTP_TAG];
    uint64_t at;
} zarri_s3_observation;

/* A lease has run out when it has not changed for a term: by this clock, or by the server's, which tells seconds. */
static bool zarri_s3_has_expired(const zarri_http_answer *answer, uint64_t term_ms, uint64_t asked_at,
                                 zarri_s3_observation *first) {
    if (strcmp(first->tag, answer->tag) != 0) {
        memcpy(first->tag, answer->tag, sizeof first->tag);
        first->at = zarri_http_now_ms();
    }
    return asked_at >= first->at + term_ms || answer->age_s > term_ms / 1000 + 2;
}

/* Polls with the claim itself: after a look, a busy holder would always be back first. */
static zarr_status zarri_s3_claim(zarri_s3 *s3, zarri_s3_lease *lease, uint32_t timeout_ms, zarr_error *error) {
    const uint64_t began = zarri_http_now_ms();
    zarri_s3_observation first = {"", 0};
    bool breaks = false, in_doubt = false;
    for (uint64_t look_at = 0, poll_ms = 8, tried_at = began;; tried_at = zarri_http_now_ms()) {
        zarri_http_request claim = zarri_s3_new_claim(s3, lease, breaks ? first.tag : "");
        const bool claimed = zarri_s3_send(&claim);
        if (claimed || !in_doubt) lease->since = tried_at; /* A claim in doubt may have landed at any time since. */
        memcpy(lease->tag, claim.answer.tag, sizeof lease->tag);
        if (claimed) return ZARR_OK;
        const bool throttled = zarri_http_is_throttled(&claim); /* Perhaps for the holder's own writes. */
        if (!zarri_s3_conflicted(&claim) && !throttled) return zarri_http_fail(&claim, error);
        const uint64_t now = zarri_http_now_ms();
        const bool late = timeout_ms != 0 && now - began >= timeout_ms, broke = breaks;
        in_doubt = in_doubt || claim.in_doubt;
        breaks = false;
        if (now >= look_at || claim.in_doubt || late || throttled) {
            zarri_http_request read;
            const zarri_s3_holder holder = zarri_s3_find_holder(s3, lease, &read);
            if (!holder.known) return zarri_http_fail(&read, error);
            if (holder.is_us) return ZARR_OK;
            breaks = holder.found && zarri_s3_has_expired(&read.answer, holder.term_ms, now, &first) && !broke;
            if (throttled && (!holder.found || broke)) return zarri_http_fail(&claim, error);
            look_at = now + s3->lease_ms / 8;
        }
        if (breaks) continue;
        if (late) return zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lease was not free in time");
        if (zarri_http_should_stop(&s3->http))
            return zarr_error_set(error, ZARR_ERR_CANCELLED, NULL, "cancelled while waiting for the lease");
        zarri_http_pause(&s3->http, poll_ms / 4 + zarri_http_jitter(poll_ms), true);
        if (poll_ms < ZARRI_S3_LONGEST_POLL_MS) poll_ms += poll_ms / 2;
    }
}

static void zarri_s3_free_lease(zarri_s3 *s3, zarri_s3_lease *lease) {
    zarri_http_free_text(&lease->url);
    zarri_http_release(&s3->http, lease);
}

/* Takes the lease off the store's list, once no other thread is renewing it. */
static void zarri_s3_stop_renewing(zarri_s3 *s3, const zarri_s3_lease *lease) {
    for (bool renewing = true; renewing;) {
        pthread_mutex_lock(&s3->http.mutex);
        zarri_s3_lease **link = &s3->leases;
        while (*link != lease) link = &(*link)->next;
        renewing = lease->renewing;
        if (!renewing) *link = lease->next;
        pthread_mutex_unlock(&s3->http.mutex);
        if (renewing) poll(NULL, 0, 1);
    }
}

/* Sends one DELETE of a lease that is ours and fresh. Where the server honours the condition, even a request that
 * is held up on its way spares the next holder. Returns false if the lease cannot be made fresh. */
static bool zarri_s3_send_release(zarri_s3 *s3, zarri_s3_lease *lease, bool conditional, zarri_http_request *removal) {
    *removal = zarri_http_new_request(&s3->http, "DELETE", lease->url.data);
    removal->once = true;
    removal->may_send = zarri_s3_is_fresh;
    removal->context = lease;
    if (!zarri_s3_is_fresh(removal)) zarri_s3_renew(s3, &lease, 1);
    if (!zarri_s3_is_fresh(removal)) return false;
    if (conditional && *lease->tag != '\0') zarri_s3_require(removal, lease->tag);
    zarri_s3_send(removal);
    return true;
}

/* Whether a release may carry a condition. `refused` notes that the server does not implement that. */
static bool zarri_s3_takes_conditional_removals(zarri_s3 *s3, bool refused) {
    pthread_mutex_lock(&s3->http.mutex);
    s3->refuses_conditional_removals = s3->refuses_conditional_removals || refused;
    const bool takes = !s3->refuses_conditional_removals;
    pthread_mutex_unlock(&s3->http.mutex);
    return takes;
}

/* A removal is never repeated blindly: by then the key may be the next holder's. A lease that stays holds everyone up
 * for its term, so one that meets a rate limit is tried again for up to half that long. */
static void zarri_s3_remove_lease(zarri_s3 *s3, zarri_s3_lease *lease) {
    const uint64_t patient_until = zarri_http_now_ms() + s3->lease_ms / 2;
    bool conditional = zarri_s3_takes_conditional_removals(s3, false);
    zarri_http_request removal, read;
    for (uint32_t attempts = 1; zarri_s3_send_release(s3, lease, conditional, &removal); attempts++) {
        if (zarri_http_succeeded(&removal)) return;
        if (removal.answer.transient || removal.answer.withheld) {
            const bool patient = zarri_http_is_throttled(&removal) && zarri_http_now_ms() < patient_until;
            if (removal.stopping || (attempts >= s3->http.attempts && !patient)) return;
            zarri_http_pause(&s3->http, zarri_http_back_off(&removal.answer, attempts), true);
        } else {
            if (!conditional) return;
            conditional = false;
            zarri_s3_takes_conditional_removals(s3, zarri_http_code(&removal) == 501);
        }
        if (!zarri_s3_find_holder(s3, lease, &read).is_us) return;
    }
}

ZARRI_S3_PRIVATE void zarri_s3_release(void *context, void *held) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_lease *lease = (zarri_s3_lease *)held;
    if (lease == NULL) return;
    zarri_s3_stop_renewing(s3, lease);
    zarri_s3_remove_lease(s3, lease);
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
    lease->tried_at = lease->since;
    lease->process = getpid();
    pthread_mutex_lock(&s3->http.mutex);
    lease->next = s3->leases;
    *held = s3->leases = lease;
    pthread_mutex_unlock(&s3->http.mutex);
    return ZARR_OK;
}
