/* The keys that requests are signed with, and their renewal through the caller's callback. */
#include "s3.h"

ZARRI_S3_PRIVATE void zarri_s3_free_keys(zarri_s3_keys *keys) {
    zarri_http_free_text(&keys->access_key);
    zarri_http_free_text(&keys->secret);
    zarri_http_free_text(&keys->token);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_copy_keys(const zarri_s3 *s3, zarri_s3_keys *keys,
                                                const zarr_s3_credentials *given, zarr_error *error) {
    const char *token = given->session_token != NULL ? given->session_token : "";
    keys->access_key = keys->secret = keys->token = zarri_http_new_text(&s3->http.allocator);
    if (!zarri_http_is_set(given->access_key) || !zarri_http_is_set(given->secret_key))
        return zarri_s3_refuse(error, "an access key and a secret key are needed together");
    if (!zarri_http_is_one_line(given->access_key) || !zarri_http_is_one_line(given->secret_key) ||
        !zarri_http_is_one_line(token))
        return zarri_s3_refuse(error, "a key or the session token holds a line break or another control character");
    zarri_http_add(&keys->access_key, given->access_key);
    zarri_http_add(&keys->secret, "AWS4");
    zarri_http_add(&keys->secret, given->secret_key);
    zarri_http_add(&keys->token, token);
    if (!keys->access_key.failed && !keys->secret.failed && !keys->token.failed) return ZARR_OK;
    zarri_s3_free_keys(keys);
    return zarri_http_no_memory(error);
}

/* Keys that seem to have expired still get a second, since the server's clock is the one that counts. */
static uint64_t zarri_s3_lifetime_ms(int64_t expires) {
    const int64_t now = (int64_t)time(NULL);
    if (expires == 0 || expires > now + INT32_MAX) return UINT64_MAX / 2;
    return expires > now ? (uint64_t)(expires - now) * 1000 : 1000;
}

/* Runs the callback. It is entered and left with the mutex held, but lets go of it meanwhile. */
static void zarri_s3_renew_keys(zarri_s3 *s3) {
    zarri_s3_key_renewal *renewal = &s3->renewal;
    zarr_s3_credentials given = ZARR_ZERO_INIT;
    zarri_s3_keys keys;
    zarr_error failure;
    renewal->process = getpid();
    pthread_mutex_unlock(&s3->http.mutex);
    zarr_error_set(&failure, ZARR_ERR_PERMISSION, NULL, "the callback failed");
    const bool renewed = renewal->callback(renewal->context, &given, &failure) == ZARR_OK &&
                         zarri_s3_copy_keys(s3, &keys, &given, &failure) == ZARR_OK;
    const uint64_t now = zarri_http_now_ms(), lifetime = zarri_s3_lifetime_ms(given.expires);
    pthread_mutex_lock(&s3->http.mutex);
    renewal->process = 0;
    if (!renewed) {
        const uint64_t left = renewal->expires_at > now ? renewal->expires_at - now : 0;
        snprintf(renewal->failure, sizeof renewal->failure, "no credentials: %.200s", failure.message);
        renewal->due_at = now + ZARRI_S3_KEY_RETRY_MS + left / 8;
        return;
    }
    zarri_s3_free_keys(&s3->keys);
    s3->keys = keys;
    renewal->count++;
    renewal->expires_at = now + lifetime;
    renewal->due_at =
        renewal->expires_at - (lifetime / 2 < ZARRI_S3_KEY_MARGIN_MS ? lifetime / 2 : +ZARRI_S3_KEY_MARGIN_MS);
    *renewal->failure = '\0';
}

/* One thread renews. The others go on with the old keys while those last, and only then wait for it. */
ZARRI_S3_PRIVATE bool zarri_s3_lock_keys(zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    zarri_s3_key_renewal *renewal = &s3->renewal;
    pthread_mutex_lock(&s3->http.mutex);
    if (renewal->callback == NULL) return true;
    while (renewal->process == getpid() && zarri_http_now_ms() >= renewal->expires_at) {
        pthread_mutex_unlock(&s3->http.mutex);
        zarri_http_pause(&s3->http, ZARRI_HTTP_POLL_MS, false);
        pthread_mutex_lock(&s3->http.mutex);
    }
    if (renewal->process != getpid() && zarri_http_now_ms() >= renewal->due_at) zarri_s3_renew_keys(s3);
    request->key_number = renewal->count;
    if (*renewal->failure == '\0' || zarri_http_now_ms() < renewal->expires_at) return true;
    memcpy(request->answer.unsent, renewal->failure, sizeof renewal->failure);
    pthread_mutex_unlock(&s3->http.mutex);
    return false;
}

/* Amazon says ExpiredToken. MinIO forgets an expired key, and then says that it knows none such. */
static bool zarri_s3_rejects_keys(const zarri_http_answer *answer) {
    static const char *const reasons[] = {"ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId",
                                          "InvalidAccessKeyId"};
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        if (strcmp(answer->reason, reasons[i]) == 0) return answer->code / 100 == 4;
    return false;
}

ZARRI_S3_PRIVATE void zarri_s3_note_rejected_keys(zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    zarri_s3_key_renewal *renewal = &s3->renewal;
    if (renewal->callback == NULL || request->keys_were_rejected || !zarri_s3_rejects_keys(&request->answer)) return;
    request->keys_were_rejected = request->answer.needs_new_keys = true;
    pthread_mutex_lock(&s3->http.mutex);
    if (request->key_number == renewal->count && renewal->expires_at != 0) renewal->expires_at = renewal->due_at = 0;
    pthread_mutex_unlock(&s3->http.mutex);
}
