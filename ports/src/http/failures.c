/* What a failed request means, and its message. */
#include "http.h"

static zarr_status zarri_http_status(const zarri_http_request *request) {
    const zarri_http_answer *answer = &request->answer;
    const long code = zarri_http_code(request);
    if (request->stopping && answer->transient) return ZARR_ERR_CANCELLED;
    if (answer->too_large) return ZARR_ERR_LIMIT;
    if (*answer->unsent != '\0') return ZARR_ERR_PERMISSION;
    if (answer->result == CURLE_OUT_OF_MEMORY) return ZARR_ERR_MEMORY;
    /* Amazon answers 400 to a session token that is bad or has expired. */
    if (code == 401 || code == 403 || (code == 400 && strstr(answer->reason, "Token") != NULL))
        return ZARR_ERR_PERMISSION;
    /* Azure's answers to an anonymous request for what is not public. */
    if (strcmp(answer->reason, "ResourceNotFound") == 0 || strcmp(answer->reason, "PublicAccessNotPermitted") == 0)
        return ZARR_ERR_PERMISSION;
    return code == 507 ? +ZARR_ERR_NO_SPACE : +ZARR_ERR_IO;
}

/* libcurl blames the server, its name or a certificate for this. */
static bool zarri_http_lacks_descriptors(void) {
    int ends[2];
    if (pipe(ends) != 0) return errno == EMFILE || errno == ENFILE;
    close(ends[0]);
    close(ends[1]);
    return false;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_fail(const zarri_http_request *request, zarr_error *error) {
    const zarri_http_answer *answer = &request->answer;
    const long code = zarri_http_code(request);
    const bool elsewhere = (code / 100 == 3 || code == 400) && zarri_http_is_word(answer->region);
    const zarr_status status = zarri_http_status(request);
    char what[160], attempts[32] = "", cause[272];
    if (answer->too_large) snprintf(what, sizeof what, "the server sends no ranges, and the value is over 2 GiB");
    else if (code == 0)
        snprintf(what, sizeof what, "%s%s", curl_easy_strerror(answer->result),
                 zarri_http_lacks_descriptors() ? "; too many open files: lower threads, or raise ulimit -n" : "");
    else
        snprintf(what, sizeof what, "HTTP %ld%s%s%s%s", code, *answer->reason != '\0' ? " " : "", answer->reason,
                 elsewhere ? "; the bucket's region is " : request->advice, elsewhere ? answer->region : "");
    if (request->attempts > 1) snprintf(attempts, sizeof attempts, " (%u attempts)", (unsigned)request->attempts);
    snprintf(cause, sizeof cause, "%.20s at %.48s: %s%s", request->subject, request->http->host.data, what, attempts);
    zarr_error_set(error, status, NULL, *answer->unsent != '\0' ? answer->unsent : cause);
    return status;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_denied(const zarri_http_request *request) {
    return zarri_http_code(request) == 403 &&
           (request->http->absent_reason == NULL || strcmp(request->answer.reason, "AccessDenied") == 0);
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_absent(const zarri_http_request *request) {
    const long code = zarri_http_code(request);
    if (zarri_http_is_denied(request)) return request->http->forbidden_is_absent;
    if (request->http->absent_reason == NULL) return code == 404 || code == 410;
    return code == 404 && strcmp(request->answer.reason, request->http->absent_reason) == 0;
}
