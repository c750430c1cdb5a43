/* Turns a request into libcurl's options, and feeds its upload. */
#include "http.h"

ZARRI_HTTP_PRIVATE zarri_http_request zarri_http_new_request(zarri_http *http, const char *method, const char *url) {
    zarri_http_request request;
    memset(&request, 0, sizeof request);
    request.http = http;
    request.subject = request.method = method;
    request.url = url;
    request.advice = "";
    request.body = zarri_http_new_text(&http->allocator);
    return request;
}

static bool zarri_http_may_continue(zarri_http_request *request) {
    request->moved_at = zarri_http_now_ms();
    request->answer.withheld = request->may_send != NULL && !request->may_send(request);
    return !request->answer.withheld;
}

static size_t zarri_http_on_upload(char *into, size_t one, size_t capacity, void *context) {
    zarri_http_request *request = (zarri_http_request *)context;
    const size_t left = request->upload_size - request->uploaded, size = left < capacity ? left : capacity;
    (void)one;
    if (size == 0) return 0;
    memcpy(into, request->upload + request->uploaded, size);
    if (!zarri_http_may_continue(request)) return CURL_READFUNC_ABORT;
    request->uploaded += size;
    request->sent = size == left;
    return size;
}

static int zarri_http_on_rewind(void *context, curl_off_t offset, int origin) {
    ((zarri_http_request *)context)->uploaded = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

/* libcurl repeats a request by itself when a kept connection dies without an answer. Only this call shows that. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's. */
static int zarri_http_on_send(void *context, char *server, char *local, int server_port, int local_port) {
    zarri_http_request *request = (zarri_http_request *)context;
    (void)server, (void)local, (void)server_port, (void)local_port;
    request->in_doubt = request->in_doubt || request->sent;
    if ((request->once && request->sent) || !zarri_http_may_continue(request)) return CURL_PREREQFUNC_ABORT;
    request->sent = request->upload_size == 0;
    return CURL_PREREQFUNC_OK;
}

static int zarri_http_on_socket(void *context, curl_socket_t descriptor, curlsocktype purpose) {
    (void)context, (void)purpose;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

ZARRI_HTTP_PRIVATE bool zarri_http_add_header(struct curl_slist **headers, const char *line) {
    struct curl_slist *longer = curl_slist_append(*headers, line);
    if (longer != NULL) *headers = longer;
    return longer != NULL;
}

/* libcurl parses a CA bundle anew for each connection, unless the bundle is its only source. So the folder that some
 * systems set beside it, with the same certificates, is dropped. */
static bool zarri_http_set_certificates(CURL *easy, const zarri_http *http) {
    char *system_bundle = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &system_bundle);
    if (http->ca_file.size > 0 || system_bundle != NULL) curl_easy_setopt(easy, CURLOPT_CAPATH, (char *)NULL);
    return http->ca_file.size == 0 || curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca_file.data) == CURLE_OK;
}

ZARRI_HTTP_PRIVATE CURL *zarri_http_new_handle(const zarri_http *http) {
    CURL *easy = curl_easy_init();
    const bool secure = strncmp(http->base.data, "https:", 6) == 0;
    const bool failed =
        easy == NULL || curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) || curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 1L << 17) ||
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 1L << 18) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "zarr.h/" ZARR_VERSION) ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https") ||
        curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)!http->is_s3) ||
        curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L) || curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, zarri_http_on_body) ||
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, zarri_http_on_upload) ||
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, zarri_http_on_rewind) ||
        curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, zarri_http_on_send) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, zarri_http_on_socket) ||
        !zarri_http_set_certificates(easy, http);
    if (failed) curl_easy_cleanup(easy);
    return failed ? NULL : easy;
}

ZARRI_HTTP_PRIVATE bool zarri_http_uploads(const zarri_http_request *request) {
    return strcmp(request->method, "PUT") == 0 || strcmp(request->method, "POST") == 0;
}

ZARRI_HTTP_PRIVATE bool zarri_http_configure(zarri_http_request *request) {
    CURL *easy = request->easy;
    const zarri_http *http = request->http;
    const bool gets = strcmp(request->method, "GET") == 0, uploads = zarri_http_uploads(request);
    if (http->is_s3 && !http->add_headers(request)) return false;
    /* Uploads go as libcurl's POST, under their own name. Its PUT would always ask for "100 Continue". */
    return !(curl_easy_setopt(easy, CURLOPT_URL, request->url) || curl_easy_setopt(easy, CURLOPT_POST, (long)uploads) ||
             curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->upload_size) ||
             curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, gets ? NULL : request->method) ||
             curl_easy_setopt(easy, CURLOPT_RANGE, *request->range != '\0' ? request->range : NULL) ||
             curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, request->decodes ? "" : NULL) ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->is_s3 ? request->headers : http->headers) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_READDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_SEEKDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_PREREQDATA, (void *)request));
}
