/* Finds out which conditions the server honours. */
#include "s3.h"

ZARRI_S3_PRIVATE zarr_status zarri_s3_random(uint64_t *number, zarr_error *error) {
    FILE *source = fopen("/dev/urandom", "rb");
    const bool got =
        source != NULL && setvbuf(source, NULL, _IONBF, 0) == 0 && fread(number, sizeof *number, 1, source) == 1;
    if (source != NULL) fclose(source);
    return got ? +ZARR_OK : zarr_error_set(error, ZARR_ERR_IO, NULL, "cannot read /dev/urandom");
}

/* Sends a request that must fail for its condition. Clears `*honoured` if it does not. */
static zarr_status zarri_s3_expect_conflict(zarri_http_request request, const char *tag, bool *honoured,
                                            zarr_error *error) {
    if (!*honoured) return ZARR_OK;
    zarri_s3_require(&request, tag);
    const bool ignored = zarri_s3_send(&request) || zarri_http_code(&request) == 501;
    *honoured = !ignored;
    return ignored || zarri_s3_conflicted(&request) ? +ZARR_OK : zarri_http_fail(&request, error);
}

static zarr_status zarri_s3_try_puts(zarri_http_request put, const char *tag, bool *honoured, zarr_error *error) {
    zarr_status status = zarri_s3_expect_conflict(put, "", honoured, error);
    if (status == ZARR_OK) status = zarri_s3_expect_conflict(put, ZARRI_S3_NO_SUCH_TAG, honoured, error);
    if (status != ZARR_OK || !*honoured) return status;
    zarri_s3_require(&put, tag);
    if (zarri_s3_send(&put)) return ZARR_OK;
    *honoured = put.in_doubt;
    return zarri_s3_conflicted(&put) ? +ZARR_OK : zarri_http_fail(&put, error);
}

static zarr_status zarri_s3_try_parts(zarri_s3 *s3, const char *key, bool *honoured, zarr_error *error) {
    const zarr_condition wrong[] = {{NULL, 0}, {ZARRI_S3_NO_SUCH_TAG, sizeof ZARRI_S3_NO_SUCH_TAG - 1}};
    zarr_batch batch = ZARR_ZERO_INIT;
    zarr_status status = ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && *honoured && i < sizeof wrong / sizeof *wrong; i++) {
        void *writer = NULL;
        status = zarri_s3_begin(s3, &batch, key, &writer, error);
        if (status != ZARR_OK) break;
        status = zarri_s3_write(s3, writer, "?", 1, error);
        if (status == ZARR_OK) status = zarri_s3_complete(s3, (zarri_s3_writer *)writer, &wrong[i], error);
        zarri_s3_abort(s3, writer);
        *honoured = status != ZARR_OK;
        if (status == ZARR_ERR_CONFLICT) status = ZARR_OK;
    }
    return status;
}

/* A removal is safe if it honours its condition, and nobody who read the value can then put it back. */
static zarr_status zarri_s3_try_removals(zarri_http_request put, const char *tag, bool *honoured, zarr_error *error) {
    zarri_http_request removal = zarri_http_new_request(put.http, "DELETE", put.url);
    const zarr_status status = zarri_s3_expect_conflict(removal, ZARRI_S3_NO_SUCH_TAG, honoured, error);
    if (status != ZARR_OK || !*honoured) return status;
    return zarri_s3_send(&removal) ? zarri_s3_expect_conflict(put, tag, honoured, error)
                                   : zarri_http_fail(&removal, error);
}

/* Tries a capability on a key of its own, in the first `folder_size` bytes of `folder`. */
static zarr_status zarri_s3_probe(zarri_s3 *s3, int capability, const char *folder, size_t folder_size, bool *has,
                                  zarr_error *error) {
    char name[80];
    uint64_t number = 0;
    zarr_status status = zarri_s3_random(&number, error);
    if (status != ZARR_OK) return status;
    snprintf(name, sizeof name, "%s" ZARRI_S3_PROBE "%llu.%016llx" ZARRI_S3_TEMPORARY, folder_size > 0 ? "/" : "",
             (unsigned long long)time(NULL), (unsigned long long)number);
    zarri_http_text key = zarri_http_new_text(&s3->http.allocator);
    zarri_http_add_bytes(&key, folder, folder_size);
    zarri_http_add(&key, name);
    zarri_http_text url = zarri_http_url(&s3->http, zarri_http_string(&key));
    const zarri_http_request put = zarri_s3_new_put(s3, url.data, "probe\n", 6);
    zarri_http_request made = put, removal = zarri_http_new_request(&s3->http, "DELETE", url.data);
    *has = true;
    if (key.failed || url.failed) status = zarri_http_no_memory(error);
    else if (!zarri_s3_send(&made)) status = zarri_http_fail(&made, error);
    else if (capability == ZARRI_S3_CONDITIONAL_PUT) status = zarri_s3_try_puts(put, made.answer.tag, has, error);
    else if (capability == ZARRI_S3_CONDITIONAL_PARTS) status = zarri_s3_try_parts(s3, key.data, has, error);
    else status = zarri_s3_try_removals(put, made.answer.tag, has, error);
    if (zarri_http_succeeded(&made) && !zarri_s3_send(&removal) && status == ZARR_OK)
        status = zarri_http_fail(&removal, error);
    zarri_http_free_text(&url);
    zarri_http_free_text(&key);
    if (status == ZARR_ERR_OUTCOME_UNKNOWN && error != NULL) error->status = ZARR_ERR_IO;
    return status == ZARR_ERR_OUTCOME_UNKNOWN ? +ZARR_ERR_IO : status;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_need(zarri_s3 *s3, int capability, const char *folder, size_t folder_size,
                                           zarr_error *error) {
    static const char *const lacks[] = {
        "the server does not honour conditional writes, so writers could lose each other's changes; if there is only "
        "one, set single_writer",
        "the server ignores conditions on multipart uploads; raise part_bytes above this value's size, or set "
        "single_writer",
        "the server cannot remove a value on a condition"};
    zarr_status status = ZARR_OK;
    bool asked = false, has = false;
    while (status == ZARR_OK && !asked) {
        pthread_mutex_lock(&s3->http.mutex);
        asked = s3->asked[capability];
        has = s3->has[capability];
        const bool probes = !asked && !s3->probing;
        s3->probing = s3->probing || probes;
        pthread_mutex_unlock(&s3->http.mutex);
        if (!asked && !probes) zarri_http_pause(&s3->http, 5, true);
        if (!probes) continue;
        status = zarri_s3_probe(s3, capability, folder, folder_size, &has, error);
        pthread_mutex_lock(&s3->http.mutex);
        s3->asked[capability] = status == ZARR_OK;
        s3->has[capability] = has;
        s3->probing = false;
        pthread_mutex_unlock(&s3->http.mutex);
    }
    return status != ZARR_OK || has ? status : zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, lacks[capability]);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_need_beside(zarri_s3 *s3, int capability, const char *key, zarr_error *error) {
    const char *slash = strrchr(key, '/');
    return zarri_s3_need(s3, capability, key, slash != NULL ? (size_t)(slash - key) : 0, error);
}
