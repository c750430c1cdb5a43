/* Takes in an answer's headers and body. */
#include "http.h"

ZARRI_HTTP_PRIVATE bool zarri_http_succeeded(const zarri_http_request *request) {
    const zarri_http_answer *answer = &request->answer;
    return answer->result == CURLE_OK && answer->code / 100 == 2 && !answer->transient && *answer->reason == '\0';
}

ZARRI_HTTP_PRIVATE long zarri_http_code(const zarri_http_request *request) {
    return request->answer.result == CURLE_OK ? request->answer.code : 0;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_throttled(const zarri_http_request *request) {
    return zarri_http_code(request) == 429;
}

static const char *zarri_http_header(const zarri_http_request *request, const char *name) {
    struct curl_header *header = NULL;
    return curl_easy_header(request->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

/* Finds where a body lies in its value. Returns false if the answer does not say. */
static bool zarri_http_locate(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    curl_off_t length = -1;
    curl_easy_getinfo(request->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    answer->end = answer->total = length >= 0 ? (uint64_t)length : ZARRI_HTTP_UNKNOWN;
    if (answer->code != 206) return true;
    const char *at = zarri_http_scan(zarri_http_header(request, "Content-Range"), "bytes ", &answer->first);
    at = zarri_http_scan(at, "-", &answer->end);
    if (at == NULL || answer->end++ < answer->first) return false;
    answer->position = answer->first;
    answer->total = ZARRI_HTTP_UNKNOWN;
    return strcmp(at, "/*") == 0 || (zarri_http_scan(at, "/", &answer->total) != NULL && answer->end <= answer->total);
}

/* Uploaders also put "utf-8" or "aws-chunked" in this header. On S3 a value is always the bytes that were put. */
static bool zarri_http_is_encoded(const zarri_http_request *request) {
    static const char codings[][8] = {"gzip", "x-gzip", "deflate", "br", "zstd"};
    const char *coding = !request->http->is_s3 ? zarri_http_header(request, "Content-Encoding") : "";
    for (size_t i = 0; i < sizeof codings / sizeof *codings; i++)
        if (curl_strequal(coding, codings[i])) return true;
    return false;
}

/* Azure Blob Storage has ranges, but answers a suffix with the whole value. A small one is taken as it is. */
static bool zarri_http_overshoots_suffix(const zarri_http_request *request) {
    const uint64_t size = request->answer.total;
    if (request->suffix_size == 0 || request->answer.code != 200) return false;
    return size > request->suffix_size && size - request->suffix_size > ZARRI_HTTP_JOINED_GAP;
}

ZARRI_HTTP_PRIVATE void zarri_http_read_headers(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    curl_off_t retry_after_s = 0;
    answer->has_headers = true;
    curl_easy_getinfo(request->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    if (retry_after_s > 0) answer->retry_after_s = (uint64_t)retry_after_s;
    curl_easy_getinfo(request->easy, CURLINFO_RESPONSE_CODE, &answer->code);
    zarri_http_copy(answer->region, sizeof answer->region, zarri_http_header(request, "x-amz-bucket-region"));
    if (answer->code / 100 != 2) return;
    answer->is_etag = zarri_http_copy(answer->tag, sizeof answer->tag, zarri_http_header(request, "ETag"));
    if (!answer->is_etag) zarri_http_copy(answer->tag, sizeof answer->tag, zarri_http_header(request, "Last-Modified"));
    const time_t changed = curl_getdate(zarri_http_header(request, "Last-Modified"), NULL);
    const time_t now = curl_getdate(zarri_http_header(request, "Date"), NULL);
    if (changed > 0 && now > changed) answer->age_s = (uint64_t)(now - changed);
    const bool located = zarri_http_locate(request);
    answer->encoded = zarri_http_is_encoded(request);
    if (!located || answer->encoded) answer->end = answer->total = ZARRI_HTTP_UNKNOWN;
    if (request->value != NULL) {
        if (!located || answer->first > request->ranges->offset) answer->result = CURLE_RANGE_ERROR;
        answer->changed = answer->encoded || strcmp(answer->tag, request->value->tag) != 0 ||
                          (answer->total != ZARRI_HTTP_UNKNOWN && answer->total != request->value->size);
    } else if (answer->encoded) {
        answer->cut_short = !request->decodes;
    } else if (zarri_http_overshoots_suffix(request)) {
        answer->cut_short = true;
    } else if (answer->end != ZARRI_HTTP_UNKNOWN) {
        const uint64_t size = answer->end - answer->first;
        answer->cut_short = request->may_be_partial && size > ZARRI_HTTP_WHOLE &&
                            strcmp(zarri_http_header(request, "Accept-Ranges"), "bytes") == 0;
        answer->too_large = !answer->cut_short && size > ZARRI_HTTP_MAX_BODY;
        if (!answer->cut_short && !answer->too_large && size > 0) zarri_http_reserve(&request->body, (size_t)size);
    }
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_ranges_end(const zarri_http_request *request) {
    const zarr_range *last = &request->ranges[request->range_count - 1];
    return last->offset + last->size;
}

/* A server that ignores Range sends all, so bytes before, between and after the ranges are dropped. */
static void zarri_http_scatter(zarri_http_request *request, const char *data, size_t size) {
    const uint64_t start = request->answer.position, end = start + size;
    request->answer.cut_short = start >= zarri_http_ranges_end(request);
    for (const zarr_range *range = request->ranges; range < request->ranges + request->range_count; range++) {
        const uint64_t from = range->offset > start ? range->offset : start;
        const uint64_t to = range->offset + range->size < end ? range->offset + range->size : end;
        if (from < to) memcpy((char *)range->into + (from - range->offset), data + (from - start), (size_t)(to - from));
    }
}

ZARRI_HTTP_PRIVATE size_t zarri_http_on_body(char *data, size_t one, size_t size, void *context) {
    zarri_http_request *request = (zarri_http_request *)context;
    zarri_http_answer *answer = &request->answer;
    (void)one;
    request->moved_at = zarri_http_now_ms();
    if (!answer->has_headers) zarri_http_read_headers(request);
    if (answer->result != CURLE_OK || answer->changed || answer->cut_short || answer->too_large) return 0;
    if (answer->code / 100 != 2) answer->cut_short = request->body.size > ZARRI_HTTP_MAX_ERROR;
    else answer->too_large = size > ZARRI_HTTP_MAX_BODY - request->body.size;
    if (answer->code / 100 == 2 && request->value != NULL) zarri_http_scatter(request, data, size);
    else if (!answer->too_large) zarri_http_add_bytes(&request->body, data, size);
    answer->position += size;
    return answer->cut_short || answer->too_large || request->body.failed ? 0 : size;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_transient(const zarri_http_answer *answer) {
    static const CURLcode permanent[] = {
        CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE,  CURLE_URL_MALFORMAT,     CURLE_UNSUPPORTED_PROTOCOL,
        CURLE_TOO_MANY_REDIRECTS,       CURLE_OUT_OF_MEMORY,       CURLE_FILESIZE_EXCEEDED, CURLE_ABORTED_BY_CALLBACK,
        CURLE_BAD_FUNCTION_ARGUMENT,    CURLE_BAD_CONTENT_ENCODING};
    const long code = answer->code;
    for (size_t i = 0; i < sizeof permanent / sizeof *permanent; i++)
        if (answer->result == permanent[i]) return false;
    return answer->result != CURLE_OK || code == 408 || code == 429 || (code >= 500 && code != 501 && code != 507);
}

ZARRI_HTTP_PRIVATE bool zarri_http_fell_short(const zarri_http_request *request) {
    const zarri_http_answer *answer = &request->answer;
    if (answer->code / 100 != 2 || answer->changed || answer->cut_short) return false;
    if (request->value != NULL) return answer->position < zarri_http_ranges_end(request);
    return answer->code == 206 && answer->end != ZARRI_HTTP_UNKNOWN && answer->position != answer->end;
}
