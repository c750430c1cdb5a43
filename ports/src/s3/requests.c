/* Requests with conditions. */
#include "s3.h"

ZARRI_S3_PRIVATE zarri_http_request zarri_s3_new_put(zarri_s3 *s3, const char *url, const char *bytes, size_t size) {
    zarri_http_request request = zarri_http_new_request(&s3->http, "PUT", url);
    request.upload = bytes;
    request.upload_size = size;
    return request;
}

ZARRI_S3_PRIVATE void zarri_s3_require(zarri_http_request *request, const char *tag) {
    snprintf(request->condition, sizeof request->condition, *tag != '\0' ? "If-Match: %s" : "If-None-Match: *%s", tag);
}

ZARRI_S3_PRIVATE void zarri_s3_require_version(zarri_http_request *request, const zarr_condition *condition) {
    char tag[ZARRI_HTTP_TAG] = "";
    if (condition == NULL) return;
    if (condition->version != NULL && condition->version_size < sizeof tag)
        memcpy(tag, condition->version, condition->version_size);
    const bool valid = condition->version == NULL || (*tag != '\0' && zarri_http_is_one_line(tag));
    zarri_s3_require(request, valid ? tag : ZARRI_S3_NO_SUCH_TAG);
}

/* A bucket with Object Lock refuses an upload without a checksum. Servers differ in the reason that they give. */
static void zarri_s3_repeat_with_checksum(zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    zarri_http_perform(request, 1);
    pthread_mutex_lock(&s3->http.mutex);
    s3->needs_checksums = s3->needs_checksums || zarri_http_code(request) != 400;
    pthread_mutex_unlock(&s3->http.mutex);
}

ZARRI_S3_PRIVATE void zarri_s3_send_all(zarri_http_request *requests, size_t count) {
    zarri_http_perform(requests, count);
    for (zarri_http_request *request = requests; request < requests + count; request++) {
        if (zarri_http_code(request) == 400 && strcmp(request->method, "PUT") == 0 && !request->has_checksum)
            zarri_s3_repeat_with_checksum(request);
        zarri_http_free_text(&request->body);
    }
}

ZARRI_S3_PRIVATE bool zarri_s3_send(zarri_http_request *request) {
    zarri_s3_send_all(request, 1);
    return zarri_http_succeeded(request);
}

ZARRI_S3_PRIVATE bool zarri_s3_conflicted(const zarri_http_request *request) {
    const long code = zarri_http_code(request);
    return *request->condition != '\0' &&
           (code == 409 || code == 412 || (code == 404 && strcmp(request->answer.reason, "NoSuchKey") == 0));
}
