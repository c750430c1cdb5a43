/* The driver's open, read and close. */
#include "http.h"

ZARRI_HTTP_PRIVATE void zarri_http_close(void *context, zarr_value *value) {
    zarri_http_value *opened = (zarri_http_value *)value->handle;
    zarri_http_free_text(&opened->url);
    zarri_http_free_text(&opened->prefetched);
    zarri_http_release((const zarri_http *)context, opened);
}

/* An empty value has no ranges. Some servers refuse suffixes, and some do not tell a valid size. */
static bool zarri_http_range_failed(const zarri_http_request *request) {
    const long code = zarri_http_code(request);
    if (code == 400 || code == 501) return !request->http->is_s3;
    return code == 416 || (code == 206 && request->answer.total == ZARRI_HTTP_UNKNOWN);
}

/* Whether the server is known to ignore suffix ranges. `found_out` makes that so. */
static bool zarri_http_ignores_suffixes(zarri_http *http, bool found_out) {
    pthread_mutex_lock(&http->mutex);
    http->ignores_suffixes = http->ignores_suffixes || found_out;
    const bool ignores = http->ignores_suffixes;
    pthread_mutex_unlock(&http->mutex);
    return ignores;
}

static void zarri_http_fetch_hinted(zarri_http_request *request, zarr_read_hint hint) {
    const unsigned long long size = hint.size > 0 ? hint.size : 1;
    request->may_be_partial = hint.size > INT64_MAX;
    request->suffix_size = hint.from_end && !request->may_be_partial ? size : 0;
    if (request->may_be_partial) *request->range = '\0';
    else snprintf(request->range, sizeof request->range, hint.from_end ? "-%llu" : "0-%llu", size - !hint.from_end);
    request->attempts = 0;
    zarri_http_perform(request, 1);
}

/* Asks for what the hint names. Where that fails, asks for the first byte, which tells the size, and then for all. An
 * encoded value is asked for again, whole. */
static void zarri_http_fetch_first(zarri_http_request *request, zarr_read_hint hint) {
    const zarr_read_hint first_byte = {1, false}, whole = {UINT64_MAX, false};
    if (hint.from_end && hint.size <= INT64_MAX && zarri_http_ignores_suffixes(request->http, false)) hint = first_byte;
    for (;;) {
        zarri_http_fetch_hinted(request, hint);
        if (request->answer.encoded && !request->decodes) {
            request->decodes = true;
            hint = whole;
        } else if (request->suffix_size > 0 && request->answer.cut_short && request->answer.code == 200) {
            zarri_http_ignores_suffixes(request->http, true);
            hint = first_byte;
        } else if (!request->may_be_partial && zarri_http_range_failed(request)) {
            hint = hint.from_end ? first_byte : whole;
        } else {
            return;
        }
    }
}

static zarr_status zarri_http_fetch_value(zarri_http *http, const zarr_read_hint *hint, zarr_value *value,
                                          zarr_error *error) {
    zarri_http_value *opened = (zarri_http_value *)value->handle;
    zarri_http_request request = zarri_http_new_request(http, "GET", opened->url.data);
    const zarri_http_answer *answer = &request.answer;
    zarri_http_fetch_first(&request, *hint);
    opened->prefetched = request.body;
    if (zarri_http_is_absent(&request)) return ZARR_ERR_NOT_FOUND;
    if (zarri_http_is_denied(&request)) request.advice = "; if the key is only missing, set forbidden_is_absent";
    if (zarri_http_code(&request) != 200 && (zarri_http_code(&request) != 206 || answer->total == ZARRI_HTTP_UNKNOWN))
        return zarri_http_fail(&request, error);
    if (http->is_s3 && !answer->is_etag)
        return zarr_error_set(error, ZARR_ERR_IO, NULL, "the server's answer has no ETag");
    opened->prefetched_at = answer->first;
    opened->confirmed = true;
    memcpy(opened->tag, answer->tag, sizeof opened->tag);
    value->size = answer->total != ZARRI_HTTP_UNKNOWN ? answer->total : opened->prefetched.size;
    value->bytes = opened->prefetched.size == value->size ? zarri_http_string(&opened->prefetched) : NULL;
    value->version_size = answer->is_etag && !answer->encoded ? strlen(opened->tag) : 0;
    return ZARR_OK;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_open(void *context, const char *key, const zarr_read_hint *hint,
                                               zarr_value *value, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    if (zarri_http_has_dots(key)) return zarri_http_refuse_dots(error);
    zarri_http_value *opened = (zarri_http_value *)zarri_http_allocate(http, sizeof *opened);
    if (opened == NULL) return zarri_http_no_memory(error);
    value->handle = opened;
    opened->url = zarri_http_url(http, key);
    const bool presumed = value->version_size > 0 && value->version_size < sizeof opened->tag && value->size > 0;
    if (presumed) memcpy(opened->tag, value->version, value->version_size);
    const zarr_status status = opened->url.failed ? zarri_http_no_memory(error)
                               : presumed         ? +ZARR_OK
                                                  : zarri_http_fetch_value(http, hint, value, error);
    opened->size = value->size;
    value->version = value->version_size > 0 ? opened->tag : NULL;
    if (status == ZARR_OK) return ZARR_OK;
    zarri_http_close(http, value);
    memset(value, 0, sizeof *value);
    return status;
}

/* Serves a range from what came with the opening, if that holds it. */
static bool zarri_http_serve_prefetched(const zarri_http_value *opened, const zarr_range *range) {
    if (range->size == 0) return true;
    if (range->offset < opened->prefetched_at ||
        range->offset + range->size > opened->prefetched_at + opened->prefetched.size)
        return false;
    memcpy(range->into, opened->prefetched.data + (range->offset - opened->prefetched_at), range->size);
    return true;
}

/* Makes one request of the first range and of those that follow it closely. */
static zarri_http_request zarri_http_plan(zarri_http *http, const zarri_http_value *opened, const zarr_range *ranges,
                                          size_t count) {
    zarri_http_request request = zarri_http_new_request(http, "GET", opened->url.data);
    request.value = opened;
    request.ranges = ranges;
    for (request.range_count = 1; request.range_count < count; request.range_count++) {
        const uint64_t end = zarri_http_ranges_end(&request), next = ranges[request.range_count].offset;
        if (next < end || next - end > ZARRI_HTTP_JOINED_GAP) break;
    }
    snprintf(request.range, sizeof request.range, "%llu-%llu", (unsigned long long)ranges->offset,
             (unsigned long long)zarri_http_ranges_end(&request) - 1);
    return request;
}

/* The answer's ETag is compared here, which works also where If-Match is ignored, or fails for a weak ETag. */
static zarr_status zarri_http_fetch_ranges(zarri_http_request *requests, size_t count, zarr_error *error) {
    zarr_status status = ZARR_OK;
    zarri_http_perform(requests, count);
    for (zarri_http_request *request = requests; request < requests + count; request++) {
        const bool gone = request->answer.changed || zarri_http_code(request) == 416 || zarri_http_is_absent(request);
        if (status == ZARR_OK && gone)
            status = zarr_error_set(error, ZARR_ERR_CONFLICT, NULL, "the value changed while it was read");
        else if (status == ZARR_OK && !zarri_http_succeeded(request)) status = zarri_http_fail(request, error);
        zarri_http_free_text(&request->body);
    }
    return status;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_read(void *context, const zarr_value *value, const zarr_range *ranges,
                                               size_t count, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    zarri_http_value *opened = (zarri_http_value *)value->handle;
    zarri_http_request requests[ZARRI_HTTP_PARALLEL];
    char byte;
    const zarr_range first = {0, 1, &byte};
    pthread_mutex_lock(&http->mutex);
    const bool asks = count == 0 && !opened->confirmed;
    pthread_mutex_unlock(&http->mutex);
    if (asks) ranges = &first;
    for (size_t next = 0, total = count + asks; next < total;) {
        size_t planned = 0;
        while (next < total && planned < ZARRI_HTTP_PARALLEL) {
            const bool served = zarri_http_serve_prefetched(opened, &ranges[next]);
            if (!served) requests[planned] = zarri_http_plan(http, opened, ranges + next, total - next);
            next += served ? 1 : requests[planned++].range_count;
        }
        if (planned == 0) break;
        const zarr_status status = zarri_http_fetch_ranges(requests, planned, error);
        if (status != ZARR_OK) return status;
        pthread_mutex_lock(&http->mutex);
        opened->confirmed = true;
        pthread_mutex_unlock(&http->mutex);
    }
    return ZARR_OK;
}
