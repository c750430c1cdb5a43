/* A read-only zarr.h store on an HTTP or HTTPS server. In one file, define ZARR_HTTP_IMPLEMENTATION before including
 * this header; link libcurl (7.87 or later), with -pthread. It needs POSIX. zarr_s3.h builds on it.
 *
 *     zarr_store_open_http(&store, "https://example.org/era5.zarr", NULL, NULL, &error);
 *
 * A server cannot list, so groups are listed through their consolidated metadata. Handles work after fork, in parent
 * and child. */
#ifndef ZARR_HTTP_INCLUDED
#define ZARR_HTTP_INCLUDED
#include "zarr.h"

/* What zarr_store_options.threads is for a remote store, unless it is set. */
#define ZARR_REMOTE_THREADS 64

/* Strings are copied. */
typedef struct zarr_http_options {
    const char *ca_file;        /* The certificates to trust, as PEM. NULL: the system's. */
    const char *const *headers; /* "Name: value" for each request, up to a NULL. */
    uint32_t timeout_ms;        /* How long a request may go on without moving a byte. 0: 30 seconds. */
    uint32_t attempts;          /* For each request. 0: 8. */
    bool forbidden_is_absent;   /* Takes 403 for "no such key", as a bucket that may not be listed means it. */
} zarr_http_options;

/* Opens the store below `url`. A query in it goes with every request. Makes no connection yet, so it fails only
 * with ZARR_ERR_ARGUMENT or ZARR_ERR_MEMORY. Close it with zarr_store_close. */
ZARR_API zarr_status zarr_store_open_http(zarr_store **store, const char *url, const zarr_http_options *http,
                                          const zarr_store_options *options, zarr_error *error);

#endif

#if defined(ZARR_HTTP_IMPLEMENTATION) && !defined(ZARR_HTTP_IMPLEMENTED)
#define ZARR_HTTP_IMPLEMENTED
#define ZARRI_HTTP_PRIVATE static

/* ---- ports/src/http/http.h ---- */
/* What the sources of the HTTP store share. */
#ifndef ZARRI_HTTP_H
#define ZARRI_HTTP_H

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#if LIBCURL_VERSION_NUM < 0x075700 /* Older ones sign S3's requests wrongly. */
#error "zarr_http.h and zarr_s3.h need libcurl 7.87 or later"
#endif

#ifndef ZARRI_HTTP_PRIVATE
#define ZARRI_HTTP_PRIVATE extern
#endif

enum {
    ZARRI_HTTP_PARALLEL = 6,         /* Requests of one thread that run in parallel. */
    ZARRI_HTTP_JOINED_GAP = 1 << 18, /* Ranges with less between them share a request. */
    ZARRI_HTTP_GAP = 1 << 22,        /* These two are the driver's gap_bytes and request_bytes. */
    ZARRI_HTTP_REQUEST = 1 << 24,
    ZARRI_HTTP_WHOLE = 1 << 26,       /* A larger value is read in ranges, if the server has them. */
    ZARRI_HTTP_MAX_BODY = 0x7fffffff, /* The most that is held of one answer. */
    ZARRI_HTTP_MAX_ERROR = 1 << 16,
    ZARRI_HTTP_TAG = 256,
    ZARRI_HTTP_POLL_MS = 25, /* The longest that a thread waits without a look at the clock. */
    ZARRI_HTTP_FIRST_PAUSE_MS = 50,
    ZARRI_HTTP_LAST_PAUSE_MS = 10000
};
#define ZARRI_HTTP_UNKNOWN UINT64_MAX

/* Bytes with a NUL after them. After a failed allocation it takes no more, so one check at the end will do. */
typedef struct zarri_http_text {
    const zarr_allocator *allocator;
    char *data;
    size_t size, capacity;
    bool failed;
} zarri_http_text;

/* Connections that stay open between calls. One thread uses them at a time. */
typedef struct zarri_http_session {
    struct zarri_http_session *next;
    CURLM *multi;
    CURL *handles[ZARRI_HTTP_PARALLEL];
} zarri_http_session;

typedef struct zarri_http_request zarri_http_request;

typedef struct zarri_http {
    zarr_allocator allocator;
    zarri_http_text base, query; /* What comes before and after a key in its URL. */
    zarri_http_text host;        /* All that a message tells of the URL, since the rest may hold secrets. */
    zarri_http_text ca_file, signing, user, password;
    struct curl_slist *headers;
    uint32_t timeout_ms, attempts;
    bool forbidden_is_absent;
    /* The S3 store sets these two. The first finds an answer's `reason`; the second runs while a thread waits. */
    void (*find_reason)(zarri_http_request *request);
    void (*on_wait)(struct zarri_http *http);
    pthread_mutex_t mutex;
    pid_t owner; /* Of the idle sessions. */
    zarri_http_session *idle;
} zarri_http;

/* What one attempt brought. */
typedef struct zarri_http_answer {
    CURLcode result;
    long code;
    char tag[ZARRI_HTTP_TAG]; /* The ETag, or else the time of the last change, or "". */
    bool is_etag;
    uint64_t first, end, total; /* The body's place in the value. The last two may be ZARRI_HTTP_UNKNOWN. */
    uint64_t position;          /* In the value, of the next byte to come. */
    uint64_t age_s;             /* Since the last change, by the server's clock. */
    char reason[48];            /* S3's name for a failure. */
    char region[32];            /* Where S3 says that the bucket is. */
    bool has_headers;
    bool encoded;   /* The server has compressed the body, so its sizes and ranges are not the value's. */
    bool cut_short; /* On purpose. */
    bool too_large; /* To hold. */
    bool changed;   /* It is of another version than the one that was opened. */
    bool withheld;  /* `may_send` said no. */
    bool transient; /* A failure that may not recur. */
} zarri_http_answer;

/* One version of a value, and the part of it that came when it was opened. */
typedef struct zarri_http_value {
    zarri_http_text url, prefetched;
    uint64_t prefetched_at, size;
    char tag[ZARRI_HTTP_TAG];
    bool confirmed; /* Under the mutex. An answer has shown this version. */
} zarri_http_value;

struct zarri_http_request {
    zarri_http *http;
    const char *method, *url;
    char range[48];                      /* Or "". */
    char condition[ZARRI_HTTP_TAG + 16]; /* A header, or "". */
    const char *upload;
    size_t upload_size;
    /* With these, the body goes into ranges that ascend. Otherwise it is collected. */
    const zarri_http_value *value;
    const zarr_range *ranges;
    size_t range_count;
    bool may_be_partial; /* A very large body is not wanted, if ranges of it can be had. */
    bool decodes;        /* An encoded body is wanted. */
    bool once;           /* It must not be repeated. */
    bool is_renewal;     /* It is made by `on_wait`. */
    /* Optional: asked at the last moment. If it says no, the request ends as `withheld`. */
    bool (*may_send)(const zarri_http_request *request);
    void *context;

    zarri_http_answer answer;
    zarri_http_text body;
    const char *advice; /* Ends the message of a failure. */
    uint32_t attempts;
    bool in_doubt; /* An attempt went out whole, and no answer says what became of it. */

    bool sent, running; /* The rest is for the attempt under way. */
    CURL *easy;
    struct curl_slist *headers;
    size_t uploaded;     /* Into libcurl's buffer. */
    curl_off_t departed; /* Out of it. */
    uint64_t moved_at;
};

/* ---- text.c ---- */

ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_new_text(const zarr_allocator *allocator);
ZARRI_HTTP_PRIVATE void zarri_http_free_text(zarri_http_text *text);
ZARRI_HTTP_PRIVATE const char *zarri_http_string(const zarri_http_text *text);
ZARRI_HTTP_PRIVATE bool zarri_http_reserve(zarri_http_text *text, size_t more);
ZARRI_HTTP_PRIVATE void zarri_http_add_bytes(zarri_http_text *text, const void *bytes, size_t size);
ZARRI_HTTP_PRIVATE void zarri_http_add(zarri_http_text *text, const char *string);
/* Percent-encodes all of `string` but the characters in `kept`. */
ZARRI_HTTP_PRIVATE void zarri_http_add_escaped(zarri_http_text *text, const char *string, const char *kept);
ZARRI_HTTP_PRIVATE bool zarri_http_is_one_line(const char *string);
ZARRI_HTTP_PRIVATE bool zarri_http_copy(char *to, size_t capacity, const char *string);
/* Moves past `before` and a number. Returns NULL if they are not there. */
ZARRI_HTTP_PRIVATE const char *zarri_http_scan(const char *at, const char *before, uint64_t *number);
ZARRI_HTTP_PRIVATE bool zarri_http_is_word(const char *string);

/* ---- clock.c ---- */

ZARRI_HTTP_PRIVATE uint64_t zarri_http_now_ms(void);
/* A number below `limit`, scattered enough to keep contenders out of step. */
ZARRI_HTTP_PRIVATE uint64_t zarri_http_jitter(uint64_t limit);
ZARRI_HTTP_PRIVATE void zarri_http_pause(zarri_http *http, uint64_t milliseconds, bool calls_on_wait);

/* ---- memory.c ---- */

ZARRI_HTTP_PRIVATE zarr_status zarri_http_no_memory(zarr_error *error);
ZARRI_HTTP_PRIVATE void *zarri_http_allocate(const zarri_http *http, size_t size);
ZARRI_HTTP_PRIVATE void zarri_http_release(const zarri_http *http, void *memory);

/* ---- sessions.c ---- */

/* Inherited handles are abandoned: closing them would write to the connections of the parent. */
ZARRI_HTTP_PRIVATE void zarri_http_free_sessions(const zarri_http *http, zarri_http_session *session, bool inherited);
ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http);
ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session);

/* ---- requests.c ---- */

ZARRI_HTTP_PRIVATE zarri_http_request zarri_http_new_request(zarri_http *http, const char *method, const char *url);
ZARRI_HTTP_PRIVATE bool zarri_http_add_header(struct curl_slist **headers, const char *line);
/* Sets what is the same for every request of a store. */
ZARRI_HTTP_PRIVATE CURL *zarri_http_new_handle(const zarri_http *http);
ZARRI_HTTP_PRIVATE bool zarri_http_configure(zarri_http_request *request);

/* ---- answers.c ---- */

ZARRI_HTTP_PRIVATE bool zarri_http_succeeded(const zarri_http_request *request);
/* The status of a whole answer, or 0. */
ZARRI_HTTP_PRIVATE long zarri_http_code(const zarri_http_request *request);
/* Reads the headers, before the body's first byte. */
ZARRI_HTTP_PRIVATE void zarri_http_read_headers(zarri_http_request *request);
ZARRI_HTTP_PRIVATE uint64_t zarri_http_ranges_end(const zarri_http_request *request);
ZARRI_HTTP_PRIVATE size_t zarri_http_on_body(char *data, size_t one, size_t size, void *context);
ZARRI_HTTP_PRIVATE bool zarri_http_is_transient(const zarri_http_answer *answer);
/* Whether a body stopped short of what was asked for or announced. */
ZARRI_HTTP_PRIVATE bool zarri_http_fell_short(const zarri_http_request *request);

/* ---- perform.c ---- */

/* Runs up to ZARRI_HTTP_PARALLEL requests in parallel, each until it has an answer that stands, or no attempts left. */
ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count);

/* ---- failures.c ---- */

/* Reports a request's failure. It quotes nothing of the request, and only single words of the answer. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_fail(const zarri_http_request *request, zarr_error *error);
/* How a server may answer for a missing key, to someone who may not list. */
ZARRI_HTTP_PRIVATE bool zarri_http_is_denied(const zarri_http_request *request);
/* S3 names its reason, so there a missing bucket, a wrong key or a gateway's own 404 is never taken for absence. */
ZARRI_HTTP_PRIVATE bool zarri_http_is_absent(const zarri_http_request *request);

/* ---- urls.c ---- */

/* In a URL, a name of one or two dots would lead to another key. */
ZARRI_HTTP_PRIVATE bool zarri_http_has_dots(const char *key);
ZARRI_HTTP_PRIVATE zarr_status zarri_http_refuse_dots(zarr_error *error);
ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_url(const zarri_http *http, const char *key);
/* Sets the base, which ends with one '/', the query and the host. `subdomain` is "" or ends with '.'. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_url(zarri_http *http, const char *url, const char *subdomain,
                                                   zarr_error *error);

/* ---- read.c ---- */

ZARRI_HTTP_PRIVATE void zarri_http_close(void *context, zarr_value *value);
ZARRI_HTTP_PRIVATE zarr_status zarri_http_open(void *context, const char *key, const zarr_read_hint *hint,
                                               zarr_value *value, zarr_error *error);
ZARRI_HTTP_PRIVATE zarr_status zarri_http_read(void *context, const zarr_value *value, const zarr_range *ranges,
                                               size_t count, zarr_error *error);

/* ---- store.c ---- */

ZARRI_HTTP_PRIVATE zarr_status zarri_http_destroy(void *context, zarr_error *error);
/* Makes a client at the start of `size` zeroed bytes. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_create(zarri_http **made, size_t size, const zarr_store_options *options,
                                                 zarr_error *error);
ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_options(zarri_http *http, const zarr_http_options *options,
                                                       zarr_error *error);
/* Completes `driver` and opens a store over it, if `status` is ZARR_OK. After a failure it destroys the client. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_open_store(zarr_store **store, zarri_http *http, zarr_driver *driver,
                                                     zarr_status status, const zarr_store_options *options,
                                                     zarr_error *error);

#endif

/* ---- ports/src/http/answers.c ---- */
/* Takes in an answer's headers and body. */

ZARRI_HTTP_PRIVATE bool zarri_http_succeeded(const zarri_http_request *request) {
    const zarri_http_answer *answer = &request->answer;
    return answer->result == CURLE_OK && answer->code / 100 == 2 && !answer->transient && *answer->reason == '\0';
}

ZARRI_HTTP_PRIVATE long zarri_http_code(const zarri_http_request *request) {
    return request->answer.result == CURLE_OK ? request->answer.code : 0;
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
    const char *coding = request->http->find_reason == NULL ? zarri_http_header(request, "Content-Encoding") : "";
    for (size_t i = 0; i < sizeof codings / sizeof *codings; i++)
        if (curl_strequal(coding, codings[i])) return true;
    return false;
}

ZARRI_HTTP_PRIVATE void zarri_http_read_headers(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    answer->has_headers = true;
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

/* ---- ports/src/http/clock.c ---- */
/* Time, jitter and pauses. */

/* Where it can, the clock counts a machine's sleep too. */
static uint64_t zarri_http_now_ns(void) {
    struct timespec now = ZARR_ZERO_INIT;
#ifdef CLOCK_BOOTTIME
    clock_gettime(CLOCK_BOOTTIME, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_now_ms(void) {
    return zarri_http_now_ns() / 1000000;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_jitter(uint64_t limit) {
    return (zarri_http_now_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 32) % limit;
}

ZARRI_HTTP_PRIVATE void zarri_http_pause(zarri_http *http, uint64_t milliseconds, bool calls_on_wait) {
    for (uint64_t now = zarri_http_now_ms(), end = now + milliseconds; now < end; now = zarri_http_now_ms()) {
        poll(NULL, 0, end - now < ZARRI_HTTP_POLL_MS ? (int)(end - now) : +ZARRI_HTTP_POLL_MS);
        if (calls_on_wait && http->on_wait != NULL) http->on_wait(http);
    }
}

/* ---- ports/src/http/failures.c ---- */
/* What a failed request means, and its message. */

static zarr_status zarri_http_status(const zarri_http_request *request) {
    const zarri_http_answer *answer = &request->answer;
    const long code = zarri_http_code(request);
    if (answer->too_large) return ZARR_ERR_LIMIT;
    if (answer->result == CURLE_OUT_OF_MEMORY) return ZARR_ERR_MEMORY;
    /* Amazon answers 400 to a session token that is bad or has expired. */
    if (code == 401 || code == 403 || (code == 400 && strstr(answer->reason, "Token") != NULL))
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
    char what[160], attempts[32] = "", cause[256];
    if (answer->too_large) snprintf(what, sizeof what, "the server sends no ranges, and the value is over 2 GiB");
    else if (code == 0)
        snprintf(what, sizeof what, "%s%s", curl_easy_strerror(answer->result),
                 zarri_http_lacks_descriptors() ? "; too many open files: lower threads, or raise ulimit -n" : "");
    else
        snprintf(what, sizeof what, "HTTP %ld%s%s%s%s", code, *answer->reason != '\0' ? " " : "", answer->reason,
                 elsewhere ? "; the bucket's region is " : request->advice, elsewhere ? answer->region : "");
    if (request->attempts > 1) snprintf(attempts, sizeof attempts, " (%u attempts)", (unsigned)request->attempts);
    snprintf(cause, sizeof cause, "%.6s at %.48s: %s%s", request->method, request->http->host.data, what, attempts);
    zarr_error_set(error, status, NULL, cause);
    return status;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_denied(const zarri_http_request *request) {
    return zarri_http_code(request) == 403 &&
           (request->http->find_reason == NULL || strcmp(request->answer.reason, "AccessDenied") == 0);
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_absent(const zarri_http_request *request) {
    const long code = zarri_http_code(request);
    if (zarri_http_is_denied(request)) return request->http->forbidden_is_absent;
    if (request->http->find_reason == NULL) return code == 404 || code == 410;
    return code == 404 && strcmp(request->answer.reason, "NoSuchKey") == 0;
}

/* ---- ports/src/http/memory.c ---- */
/* The store's allocator. */

ZARRI_HTTP_PRIVATE zarr_status zarri_http_no_memory(zarr_error *error) {
    zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    return ZARR_ERR_MEMORY;
}

ZARRI_HTTP_PRIVATE void *zarri_http_allocate(const zarri_http *http, size_t size) {
    void *memory = http->allocator.allocate(http->allocator.context, size);
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

ZARRI_HTTP_PRIVATE void zarri_http_release(const zarri_http *http, void *memory) {
    http->allocator.release(http->allocator.context, memory);
}

/* ---- ports/src/http/perform.c ---- */
/* Runs requests, and repeats those that fail for a while. */

static void zarri_http_start(zarri_http_session *session, size_t index, zarri_http_request *request) {
    memset(&request->answer, 0, sizeof request->answer);
    request->attempts++;
    request->body.size = request->uploaded = 0;
    request->sent = false;
    request->moved_at = zarri_http_now_ms();
    if (session->handles[index] == NULL) session->handles[index] = zarri_http_new_handle(request->http);
    request->easy = session->handles[index];
    request->running = request->easy != NULL && zarri_http_configure(request) &&
                       curl_multi_add_handle(session->multi, request->easy) == CURLM_OK;
    if (request->running) return;
    request->answer.result = CURLE_FAILED_INIT;
    curl_slist_free_all(request->headers);
    request->headers = NULL;
}

static void zarri_http_finish(zarri_http_session *session, zarri_http_request *request, CURLcode result) {
    zarri_http_answer *answer = &request->answer;
    if (result == CURLE_OK && !answer->has_headers) zarri_http_read_headers(request);
    if (request->body.failed) answer->result = CURLE_OUT_OF_MEMORY;
    else if (answer->too_large) answer->result = CURLE_FILESIZE_EXCEEDED;
    else if (answer->withheld) answer->result = CURLE_ABORTED_BY_CALLBACK;
    else if (answer->result == CURLE_OK && !answer->cut_short && !answer->changed) answer->result = result;
    if (answer->result == CURLE_OK && zarri_http_fell_short(request)) answer->result = CURLE_PARTIAL_FILE;
    answer->transient = zarri_http_is_transient(answer);
    if (answer->result == CURLE_OK && request->http->find_reason != NULL) request->http->find_reason(request);
    if (request->sent && (answer->transient || answer->result != CURLE_OK)) request->in_doubt = true;
    curl_multi_remove_handle(session->multi, request->easy);
    curl_slist_free_all(request->headers);
    request->headers = NULL;
    request->running = false;
}

/* On a slow link that many requests share, libcurl's buffer takes longer than the time-out to drain. */
static bool zarri_http_is_stalled(zarri_http_request *request, uint64_t now) {
    const curl_off_t before = request->departed;
    curl_easy_getinfo(request->easy, CURLINFO_SIZE_UPLOAD_T, &request->departed);
    if (request->departed != before) request->moved_at = zarri_http_now_ms();
    return now > request->moved_at + request->http->timeout_ms;
}

/* Moves the running requests on. Returns whether any still is. */
static bool zarri_http_advance(zarri_http_session *session, zarri_http_request *requests, size_t count) {
    int left = 0;
    bool running = false;
    const uint64_t now = zarri_http_now_ms(); /* Taken first, so that a stopped process blames no server. */
    const bool broken = curl_multi_perform(session->multi, &left) != CURLM_OK;
    for (const CURLMsg *message; (message = curl_multi_info_read(session->multi, &left)) != NULL;) {
        zarri_http_request *done = requests;
        while (done->easy != message->easy_handle) done++;
        zarri_http_finish(session, done, message->data.result);
    }
    for (zarri_http_request *request = requests; request < requests + count; request++) {
        if (request->running && (broken || zarri_http_is_stalled(request, now)))
            zarri_http_finish(session, request, broken ? CURLE_FAILED_INIT : CURLE_OPERATION_TIMEDOUT);
        running = running || request->running;
    }
    return running;
}

/* Doubles with each attempt, unless the server names a time. */
static uint64_t zarri_http_back_off(const zarri_http_request *request) {
    curl_off_t asked_s = 0;
    uint64_t pause = (uint64_t)ZARRI_HTTP_FIRST_PAUSE_MS << (request->attempts < 16 ? request->attempts - 1 : 15);
    if (request->answer.code != 0) curl_easy_getinfo(request->easy, CURLINFO_RETRY_AFTER, &asked_s);
    if (pause > ZARRI_HTTP_LAST_PAUSE_MS) pause = ZARRI_HTTP_LAST_PAUSE_MS;
    if (asked_s > 0)
        return asked_s < ZARRI_HTTP_LAST_PAUSE_MS / 1000 ? (uint64_t)asked_s * 1000 : +ZARRI_HTTP_LAST_PAUSE_MS;
    return pause / 2 + zarri_http_jitter(pause / 2);
}

static bool zarri_http_will_repeat(const zarri_http_request *request) {
    return request->answer.transient && !request->once && request->attempts < request->http->attempts;
}

ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count) {
    zarri_http *http = requests->http;
    const bool calls_on_wait = http->on_wait != NULL && !requests->is_renewal;
    zarri_http_session *session = zarri_http_take_session(http);
    for (size_t i = 0; session == NULL && i < count; i++) requests[i].answer.result = CURLE_OUT_OF_MEMORY;
    if (session == NULL) return;
    for (uint64_t pause = 0, round = 0; round == 0 || pause > 0; round++) {
        zarri_http_pause(http, pause, calls_on_wait);
        if (calls_on_wait) http->on_wait(http);
        for (size_t i = 0; i < count; i++)
            if (round == 0 || zarri_http_will_repeat(&requests[i])) zarri_http_start(session, i, &requests[i]);
        while (zarri_http_advance(session, requests, count)) {
            curl_multi_poll(session->multi, NULL, 0, ZARRI_HTTP_POLL_MS, NULL);
            if (calls_on_wait) http->on_wait(http);
        }
        pause = 0;
        for (size_t i = 0; i < count; i++)
            if (zarri_http_will_repeat(&requests[i])) pause = zarri_http_back_off(&requests[i]);
    }
    zarri_http_return_session(http, session);
}

/* ---- ports/src/http/read.c ---- */
/* The driver's open, read and close. */

ZARRI_HTTP_PRIVATE void zarri_http_close(void *context, zarr_value *value) {
    zarri_http_value *opened = (zarri_http_value *)value->handle;
    zarri_http_free_text(&opened->url);
    zarri_http_free_text(&opened->prefetched);
    zarri_http_release((const zarri_http *)context, opened);
}

/* An empty value has no ranges. Some servers have no suffixes, and some do not tell a valid size. */
static bool zarri_http_range_failed(const zarri_http_request *request) {
    const long code = zarri_http_code(request);
    return code == 416 || ((code == 400 || code == 501) && request->http->find_reason == NULL) ||
           (code == 206 && request->answer.total == ZARRI_HTTP_UNKNOWN);
}

/* Asks for what the hint names. Where that fails, asks for the first byte, and then for all. An encoded
 * value is asked for again, whole. */
static void zarri_http_fetch_first(zarri_http_request *request, zarr_read_hint hint) {
    for (;;) {
        const unsigned long long size = hint.size > 0 ? hint.size : 1;
        request->may_be_partial = hint.size > INT64_MAX;
        if (request->may_be_partial) *request->range = '\0';
        else snprintf(request->range, sizeof request->range, hint.from_end ? "-%llu" : "0-%llu", size - !hint.from_end);
        request->attempts = 0;
        zarri_http_perform(request, 1);
        if (request->answer.encoded && !request->decodes) request->decodes = true;
        else if (request->may_be_partial || !zarri_http_range_failed(request)) return;
        hint.size = hint.from_end && !request->decodes ? 0 : UINT64_MAX;
        hint.from_end = false;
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
    if (http->find_reason != NULL && !answer->is_etag)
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

/* ---- ports/src/http/requests.c ---- */
/* Turns a request into libcurl's options, and feeds its upload. */

ZARRI_HTTP_PRIVATE zarri_http_request zarri_http_new_request(zarri_http *http, const char *method, const char *url) {
    zarri_http_request request;
    memset(&request, 0, sizeof request);
    request.http = http;
    request.method = method;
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

ZARRI_HTTP_PRIVATE CURL *zarri_http_new_handle(const zarri_http *http) {
    CURL *easy = curl_easy_init();
    const bool secure = strncmp(http->base.data, "https:", 6) == 0, signs = http->signing.size > 0;
    const bool failed =
        easy == NULL || curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) || curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 1L << 17) ||
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 1L << 18) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "zarr.h/" ZARR_VERSION) ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https") ||
        curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)(http->find_reason == NULL)) ||
        curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L) || curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, zarri_http_on_body) ||
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, zarri_http_on_upload) ||
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, zarri_http_on_rewind) ||
        curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, zarri_http_on_send) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, zarri_http_on_socket) ||
        (http->ca_file.size > 0 && curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca_file.data)) ||
        (signs && (curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, http->signing.data) ||
                   curl_easy_setopt(easy, CURLOPT_USERNAME, http->user.data) ||
                   curl_easy_setopt(easy, CURLOPT_PASSWORD, http->password.data)));
    if (failed) curl_easy_cleanup(easy);
    return failed ? NULL : easy;
}

ZARRI_HTTP_PRIVATE bool zarri_http_configure(zarri_http_request *request) {
    CURL *easy = request->easy;
    const bool gets = strcmp(request->method, "GET") == 0, uploads = *request->method == 'P';
    bool listed = *request->condition == '\0' || zarri_http_add_header(&request->headers, request->condition);
    for (const struct curl_slist *line = request->http->headers; listed && line != NULL; line = line->next)
        listed = zarri_http_add_header(&request->headers, line->data);
    if (!listed || (uploads && !zarri_http_add_header(&request->headers, "Content-Type: application/octet-stream")))
        return false;
    /* Uploads go as libcurl's POST, under their own name. Its PUT would always wait for "100 Continue", and the header
     * that switches that off spoils its signature. */
    return !(curl_easy_setopt(easy, CURLOPT_URL, request->url) || curl_easy_setopt(easy, CURLOPT_POST, (long)uploads) ||
             curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->upload_size) ||
             curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, gets ? NULL : request->method) ||
             curl_easy_setopt(easy, CURLOPT_RANGE, *request->range != '\0' ? request->range : NULL) ||
             curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, request->decodes ? "" : NULL) ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_READDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_SEEKDATA, (void *)request) ||
             curl_easy_setopt(easy, CURLOPT_PREREQDATA, (void *)request));
}

/* ---- ports/src/http/sessions.c ---- */
/* libcurl's handles, which are kept between calls and abandoned after a fork. */

ZARRI_HTTP_PRIVATE void zarri_http_free_sessions(const zarri_http *http, zarri_http_session *session, bool inherited) {
    for (zarri_http_session *next; session != NULL; session = next) {
        next = session->next;
        for (size_t i = 0; !inherited && i < ZARRI_HTTP_PARALLEL; i++) curl_easy_cleanup(session->handles[i]);
        if (!inherited) curl_multi_cleanup(session->multi);
        zarri_http_release(http, session);
    }
}

ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http) {
    const pid_t self = getpid();
    pthread_mutex_lock(&http->mutex);
    zarri_http_session *inherited = http->owner != self ? http->idle : NULL;
    zarri_http_session *session = http->owner == self ? http->idle : NULL;
    http->idle = session != NULL ? session->next : NULL;
    http->owner = self;
    pthread_mutex_unlock(&http->mutex);
    zarri_http_free_sessions(http, inherited, true);
    if (session != NULL) return session;
    session = (zarri_http_session *)zarri_http_allocate(http, sizeof *session);
    if (session == NULL) return NULL;
    session->multi = curl_multi_init();
    if (curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)ZARRI_HTTP_PARALLEL) == CURLM_OK) return session;
    zarri_http_free_sessions(http, session, false);
    return NULL;
}

ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session) {
    pthread_mutex_lock(&http->mutex);
    session->next = http->idle;
    http->idle = session;
    pthread_mutex_unlock(&http->mutex);
}

/* ---- ports/src/http/store.c ---- */
/* Opens and closes the store. */

ZARRI_HTTP_PRIVATE zarr_status zarri_http_destroy(void *context, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    zarri_http_text *texts[] = {&http->base,    &http->query, &http->host,    &http->ca_file,
                                &http->signing, &http->user,  &http->password};
    (void)error;
    zarri_http_free_sessions(http, http->idle, http->owner != getpid());
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) zarri_http_free_text(texts[i]);
    curl_slist_free_all(http->headers);
    pthread_mutex_destroy(&http->mutex);
    zarri_http_release(http, http);
    curl_global_cleanup();
    return ZARR_OK;
}

static void *zarri_http_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_http_free(void *context, void *memory) {
    (void)context;
    free(memory);
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_create(zarri_http **made, size_t size, const zarr_store_options *options,
                                                 zarr_error *error) {
    const zarr_allocator heap = {NULL, zarri_http_malloc, zarri_http_free, NULL};
    const zarr_allocator *allocator = options != NULL && options->allocator != NULL ? options->allocator : &heap;
    *made = NULL;
    if (allocator->allocate == NULL || allocator->release == NULL) {
        zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the allocator is NULL");
        return ZARR_ERR_ARGUMENT;
    }
    zarri_http *http = (zarri_http *)allocator->allocate(allocator->context, size);
    if (http == NULL) return zarri_http_no_memory(error);
    memset(http, 0, size);
    http->allocator = *allocator;
    http->base = http->query = http->host = http->ca_file = zarri_http_new_text(&http->allocator);
    http->signing = http->user = http->password = http->base;
    if (pthread_mutex_init(&http->mutex, NULL) == 0) {
        if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
            *made = http;
            return ZARR_OK;
        }
        pthread_mutex_destroy(&http->mutex);
    }
    zarri_http_release(http, http);
    return zarri_http_no_memory(error);
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_options(zarri_http *http, const zarr_http_options *options,
                                                       zarr_error *error) {
    http->timeout_ms = options->timeout_ms != 0 ? options->timeout_ms : 30000;
    http->attempts = options->attempts != 0 ? options->attempts : 8;
    http->forbidden_is_absent = options->forbidden_is_absent;
    if (options->ca_file != NULL) zarri_http_add(&http->ca_file, options->ca_file);
    for (const char *const *line = options->headers; line != NULL && *line != NULL; line++) {
        if (!zarri_http_is_one_line(*line) || strchr(*line, ':') == NULL)
            return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "a header must be one line, \"Name: value\"");
        if (!zarri_http_add_header(&http->headers, *line)) return zarri_http_no_memory(error);
    }
    return ZARR_OK;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_open_store(zarr_store **store, zarri_http *http, zarr_driver *driver,
                                                     zarr_status status, const zarr_store_options *options,
                                                     zarr_error *error) {
    zarr_store_options chosen = ZARR_ZERO_INIT;
    if (options != NULL) chosen = *options;
    if (chosen.threads == 0) chosen.threads = ZARR_REMOTE_THREADS;
    driver->context = http;
    driver->promises |= ZARR_STORE_REMOTE;
    driver->request_bytes = ZARRI_HTTP_REQUEST;
    driver->gap_bytes = ZARRI_HTTP_GAP;
    driver->open = zarri_http_open;
    driver->read = zarri_http_read;
    driver->close = zarri_http_close;
    if (status == ZARR_OK && (http->base.failed || http->query.failed || http->ca_file.failed || http->signing.failed ||
                              http->user.failed || http->password.failed))
        status = zarri_http_no_memory(error);
    if (status == ZARR_OK) status = zarr_store_open(store, driver, &chosen, error);
    if (status != ZARR_OK) driver->destroy(http, NULL);
    return status;
}

ZARR_API zarr_status zarr_store_open_http(zarr_store **store, const char *url, const zarr_http_options *http,
                                          const zarr_store_options *options, zarr_error *error) {
    static const zarr_http_options defaults = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarri_http *client;
    if (store != NULL) *store = NULL;
    if (url == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the URL is NULL");
    zarr_status status = zarri_http_create(&client, sizeof *client, options, error);
    if (status != ZARR_OK) return status;
    driver.destroy = zarri_http_destroy;
    status = zarri_http_take_options(client, http != NULL ? http : &defaults, error);
    if (status == ZARR_OK) status = zarri_http_take_url(client, url, "", error);
    return zarri_http_open_store(store, client, &driver, status, options, error);
}

/* ---- ports/src/http/text.c ---- */
/* Growing strings, and the scanning of text. */

ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_new_text(const zarr_allocator *allocator) {
    const zarri_http_text text = {allocator, NULL, 0, 0, false};
    return text;
}

ZARRI_HTTP_PRIVATE void zarri_http_free_text(zarri_http_text *text) {
    if (text->data != NULL) text->allocator->release(text->allocator->context, text->data);
    *text = zarri_http_new_text(text->allocator);
}

ZARRI_HTTP_PRIVATE const char *zarri_http_string(const zarri_http_text *text) {
    return text->size > 0 ? text->data : "";
}

ZARRI_HTTP_PRIVATE bool zarri_http_reserve(zarri_http_text *text, size_t more) {
    text->failed = text->failed || more > SIZE_MAX / 2 - text->size;
    if (text->failed || text->size + more < text->capacity) return !text->failed;
    const size_t capacity = text->size + (more > text->size ? more : text->size) + 64;
    char *data = (char *)text->allocator->allocate(text->allocator->context, capacity);
    text->failed = data == NULL;
    if (data == NULL) return false;
    if (text->data != NULL) {
        memcpy(data, text->data, text->size + 1);
        text->allocator->release(text->allocator->context, text->data);
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

ZARRI_HTTP_PRIVATE void zarri_http_add_bytes(zarri_http_text *text, const void *bytes, size_t size) {
    if (size == 0 || !zarri_http_reserve(text, size)) return;
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

ZARRI_HTTP_PRIVATE void zarri_http_add(zarri_http_text *text, const char *string) {
    zarri_http_add_bytes(text, string, strlen(string));
}

ZARRI_HTTP_PRIVATE void zarri_http_add_escaped(zarri_http_text *text, const char *string, const char *kept) {
    while (*string != '\0') {
        const size_t size = strcspn(string, kept);
        char *escaped = size > 0 ? curl_easy_escape(NULL, string, (int)size) : NULL;
        text->failed = text->failed || (size > 0 && escaped == NULL);
        if (escaped != NULL) zarri_http_add(text, escaped);
        else zarri_http_add_bytes(text, string, 1);
        curl_free(escaped);
        string += size > 0 ? size : 1;
    }
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_one_line(const char *string) {
    while ((unsigned char)*string >= ' ' || *string == '\t') string++;
    return *string == '\0';
}

ZARRI_HTTP_PRIVATE bool zarri_http_copy(char *to, size_t capacity, const char *string) {
    const size_t size = strlen(string);
    if (size < capacity) memcpy(to, string, size + 1);
    return size > 0 && size < capacity;
}

ZARRI_HTTP_PRIVATE const char *zarri_http_scan(const char *at, const char *before, uint64_t *number) {
    char *end;
    if (at == NULL || strncmp(at, before, strlen(before)) != 0) return NULL;
    at += strlen(before);
    if (*at < '0' || *at > '9') return NULL;
    *number = strtoull(at, &end, 10);
    return *number <= INT64_MAX ? end : NULL;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_word(const char *string) {
    return *string != '\0' &&
           string[strspn(string, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")] == '\0';
}

/* ---- ports/src/http/urls.c ---- */
/* The store's address, and a key's URL below it. */

ZARRI_HTTP_PRIVATE bool zarri_http_has_dots(const char *key) {
    for (size_t size = 0; *key != '\0'; key += size + (key[size] == '/')) {
        size = strcspn(key, "/");
        if (size > 0 && size <= 2 && strspn(key, ".") >= size) return true;
    }
    return false;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_refuse_dots(zarr_error *error) {
    zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "a key cannot hold the name \".\" or \"..\"");
    return ZARR_ERR_ARGUMENT;
}

ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_url(const zarri_http *http, const char *key) {
    zarri_http_text url = zarri_http_new_text(&http->allocator);
    zarri_http_add(&url, http->base.data);
    zarri_http_add_escaped(&url, key, "/");
    zarri_http_add(&url, zarri_http_string(&http->query));
    return url;
}

static void zarri_http_add_part(zarri_http_text *text, CURLU *parts, CURLUPart which, const char *before) {
    char *part = NULL;
    const CURLUcode result = curl_url_get(parts, which, &part, 0);
    text->failed = text->failed || result == CURLUE_OUT_OF_MEMORY;
    if (result == CURLUE_OK) zarri_http_add(text, before);
    if (result == CURLUE_OK) zarri_http_add(text, part);
    curl_free(part);
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_url(zarri_http *http, const char *url, const char *subdomain,
                                                   zarr_error *error) {
    CURLU *parts = curl_url();
    if (parts == NULL) return zarri_http_no_memory(error);
    bool valid = curl_url_set(parts, CURLUPART_URL, url, CURLU_URLENCODE | CURLU_ALLOW_SPACE) == CURLUE_OK;
    zarri_http_add_part(&http->host, parts, CURLUPART_HOST, subdomain);
    zarri_http_add_part(&http->query, parts, CURLUPART_QUERY, "?");
    if (valid && *subdomain != '\0')
        valid = curl_url_set(parts, CURLUPART_HOST, zarri_http_string(&http->host), 0) == CURLUE_OK;
    curl_url_set(parts, CURLUPART_QUERY, NULL, 0);
    curl_url_set(parts, CURLUPART_FRAGMENT, NULL, 0);
    zarri_http_add_part(&http->base, parts, CURLUPART_URL, "");
    curl_url_cleanup(parts);
    if (http->base.failed || http->host.failed) return zarri_http_no_memory(error);
    const char *base = zarri_http_string(&http->base);
    if (!valid || (strncmp(base, "http://", 7) != 0 && strncmp(base, "https://", 8) != 0))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the server's address is no http:// or https:// URL");
    while (base[http->base.size - 1] == '/') http->base.size--;
    zarri_http_add(&http->base, "/");
    return ZARR_OK;
}
#endif
