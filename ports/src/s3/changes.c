/* Sends a change under its lease and its condition; removals. */
#include "s3.h"

/* No condition guards a plain removal, so it also needs a lease that nobody else can have had in between. */
static bool zarri_s3_never_lapsed(const zarri_http_request *request) {
    pthread_mutex_lock(&request->http->mutex);
    const bool lapsed = ((const zarri_s3_lease *)request->context)->lapsed;
    pthread_mutex_unlock(&request->http->mutex);
    return !lapsed && zarri_s3_is_fresh(request);
}

static bool zarri_s3_may_recover(const zarri_http_request *request) {
    const zarri_s3_lease *lease = (const zarri_s3_lease *)request->context;
    pthread_mutex_lock(&request->http->mutex);
    const bool may = !lease->lost && (!lease->lapsed || request->may_send != zarri_s3_never_lapsed);
    pthread_mutex_unlock(&request->http->mutex);
    return may;
}

/* Those who lost a race wait for a few requests' time, or they would all meet again. */
static void zarri_s3_back_off(zarri_s3 *s3, bool lost, uint64_t request_ms) {
    pthread_mutex_lock(&s3->http.mutex);
    if (lost && s3->contention < ZARRI_S3_MAX_CONTENTION) s3->contention++;
    if (!lost && s3->contention > 0) s3->contention--;
    const uint64_t most = (request_ms + 1) << s3->contention;
    pthread_mutex_unlock(&s3->http.mutex);
    if (!lost) return;
    zarri_http_pause(
        &s3->http, zarri_http_jitter(most < ZARRI_S3_LONGEST_BACK_OFF_MS ? most : +ZARRI_S3_LONGEST_BACK_OFF_MS), true);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_change(zarri_s3 *s3, zarri_http_request *request, zarr_lease *lease,
                                             zarr_error *error) {
    const bool guarded = *request->condition != '\0' || strcmp(request->method, "DELETE") != 0;
    const uint64_t began = zarri_http_now_ms();
    request->context = lease;
    if (lease != NULL) {
        request->may_send = guarded ? zarri_s3_is_fresh : zarri_s3_never_lapsed;
        pthread_mutex_lock(&s3->http.mutex);
        ((zarri_s3_lease *)lease)->guards_changes = true;
        pthread_mutex_unlock(&s3->http.mutex);
    }
    while (!zarri_s3_send(request) && request->answer.withheld && request->attempts < s3->http.attempts &&
           !request->stopping && zarri_s3_may_recover(request))
        zarri_http_pause(&s3->http, (uint64_t)s3->lease_ms / 16, true);
    const bool conflicted = zarri_s3_conflicted(request);
    if (*request->condition != '\0') zarri_s3_back_off(s3, conflicted, zarri_http_now_ms() - began);
    if (zarri_http_succeeded(request)) return ZARR_OK;
    zarr_status status = ZARR_ERR_CONFLICT;
    if (request->answer.withheld) status = zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lease ran out");
    else if (conflicted)
        zarr_error_set(error, status, NULL,
                       request->in_doubt ? "an answer was lost, and the value has changed since"
                                         : "the value keeps changing");
    else status = zarri_http_fail(request, error);
    if (!request->in_doubt) return status;
    if (error != NULL) error->status = ZARR_ERR_OUTCOME_UNKNOWN;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_remove(void *context, zarr_batch *batch, const char *key,
                                             const zarr_condition *condition, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    if (zarri_http_has_dots(key)) return zarri_http_refuse_dots(error);
    zarr_status status = condition != NULL ? zarri_s3_need_beside(s3, ZARRI_S3_SAFE_REMOVAL, key, error) : +ZARR_OK;
    if (status != ZARR_OK) return status;
    if (condition != NULL && condition->version == NULL)
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, "a removal cannot depend on absence");
    zarri_http_text url = zarri_http_url(&s3->http, key);
    zarri_http_request request = zarri_http_new_request(&s3->http, "DELETE", url.data);
    zarri_s3_require_version(&request, condition);
    status = url.failed ? zarri_http_no_memory(error) : zarri_s3_change(s3, &request, batch->lease, error);
    zarri_http_free_text(&url);
    const bool absent = zarri_http_code(&request) == 404 && zarri_http_is_absent(&request);
    return condition == NULL && absent ? +ZARR_OK : status;
}
