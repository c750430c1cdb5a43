/* Keeps leases alive. There is no thread for that: any thread that waits for the server renews those that are due. */
#include "s3.h"

ZARRI_S3_PRIVATE bool zarri_s3_is_fresh(const zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    const zarri_s3_lease *lease = (const zarri_s3_lease *)request->context;
    pthread_mutex_lock(&s3->http.mutex);
    const bool fresh = !lease->lost && zarri_http_now_ms() - lease->since < s3->lease_ms / 2;
    pthread_mutex_unlock(&s3->http.mutex);
    return fresh;
}

/* It reads first, since If-Match alone does not notice a missing key everywhere. */
ZARRI_S3_PRIVATE void zarri_s3_renew(zarri_s3 *s3, zarri_s3_lease *const *leases, size_t count) {
    const uint64_t began = zarri_http_now_ms();
    zarri_http_request reads[ZARRI_HTTP_PARALLEL], claims[ZARRI_HTTP_PARALLEL];
    zarri_s3_holder holders[ZARRI_HTTP_PARALLEL];
    size_t claimed = 0;
    for (size_t i = 0; i < count; i++) {
        reads[i] = zarri_http_new_request(&s3->http, "GET", leases[i]->url.data);
        reads[i].is_renewal = true;
    }
    zarri_http_perform(reads, count);
    for (size_t i = 0; i < count; i++) {
        holders[i] = zarri_s3_parse_holder(&reads[i], leases[i]);
        if (!holders[i].is_us) continue;
        claims[claimed] = zarri_s3_new_claim(s3, leases[i], reads[i].answer.tag);
        claims[claimed++].is_renewal = true;
    }
    if (claimed > 0) zarri_http_perform(claims, claimed);
    for (size_t i = 0; i < claimed; i++) zarri_http_free_text(&claims[i].body);
    pthread_mutex_lock(&s3->http.mutex);
    for (size_t i = 0, next_claim = 0; i < count; i++) {
        zarri_s3_lease *lease = leases[i];
        const zarri_http_request *claim = holders[i].is_us ? &claims[next_claim++] : NULL;
        lease->tried_at = zarri_http_now_ms();
        lease->lapsed = lease->lapsed || lease->tried_at - lease->since >= s3->lease_ms;
        lease->lost = holders[i].known ? !holders[i].is_us : lease->lapsed;
        lease->renewing = false;
        if (claim == NULL || !zarri_http_succeeded(claim)) continue;
        lease->since = lease->tried_at = began;
        memcpy(lease->tag, claim->answer.tag, sizeof lease->tag);
    }
    pthread_mutex_unlock(&s3->http.mutex);
}

/* A lease is due after a quarter of its term. One whose renewal has failed waits a little, and lets the others go. */
static bool zarri_s3_is_due(const zarri_s3 *s3, const zarri_s3_lease *lease, uint64_t now) {
    if (lease->renewing || lease->lost) return false;
    return now - lease->since >= s3->lease_ms / 4 && now - lease->tried_at >= s3->lease_ms / 16;
}

/* On a slow link not all can be kept. Then those that changes wait for come first, and the others take turns. */
static bool zarri_s3_is_more_urgent(const zarri_s3_lease *lease, const zarri_s3_lease *other) {
    return lease->guards_changes != other->guards_changes ? lease->guards_changes : lease->tried_at < other->tried_at;
}

static zarri_s3_lease *zarri_s3_most_urgent(const zarri_s3 *s3) {
    const uint64_t now = zarri_http_now_ms();
    zarri_s3_lease *chosen = NULL;
    for (zarri_s3_lease *lease = s3->leases; lease != NULL; lease = lease->next) {
        if (!zarri_s3_is_due(s3, lease, now) || lease->process != getpid()) continue;
        if (chosen == NULL || zarri_s3_is_more_urgent(lease, chosen)) chosen = lease;
    }
    return chosen;
}

ZARRI_S3_PRIVATE void zarri_s3_renew_due(zarri_http *http) {
    zarri_s3 *s3 = (zarri_s3 *)http;
    zarri_s3_lease *due[ZARRI_HTTP_PARALLEL];
    size_t count = 0;
    pthread_mutex_lock(&http->mutex);
    while (count < ZARRI_HTTP_PARALLEL && (due[count] = zarri_s3_most_urgent(s3)) != NULL)
        due[count++]->renewing = true;
    pthread_mutex_unlock(&http->mutex);
    if (count > 0) zarri_s3_renew(s3, due, count);
}
