/* A read-only zarr.h store on an HTTP or HTTPS server, Google Cloud Storage or Azure Blob Storage. In one file, define
 * ZARR_HTTP_IMPLEMENTATION before including this header; link libcurl (7.87 or later), with -pthread. It needs POSIX.
 * To list gs:// and az://, define ZARR_HTTP_USE_EXPAT too and link Expat. zarr_s3.h builds on it, and does so itself.
 *
 *     zarr_store_open_http(&store, "https://example.org/era5.zarr", NULL, NULL, &error);
 *     zarr_store_open_http(&store, "gs://bucket/era5.zarr", NULL, NULL, &error);
 *
 * A web server cannot list, so groups are listed through their consolidated metadata, or OME-Zarr's attributes. Handles
 * work after fork, in parent and child, except on macOS: there the system may kill a child that uses libcurl, unless it
 * calls exec first. */
#ifndef ZARR_HTTP_INCLUDED
#define ZARR_HTTP_INCLUDED
#include "zarr.h"

/* What zarr_store_options.threads is for a remote store, unless it is set. With a zarr_pool, or another
 * allocator that has `allocate_lasting`, it is 1. */
#define ZARR_REMOTE_THREADS 64

/* Strings are copied. */
typedef struct zarr_http_options {
    const char *ca_file;        /* The only certificates to trust, as PEM. NULL: the system's. */
    const char *const *headers; /* "Name: value" for each request, up to a NULL. */
    uint32_t timeout_ms;        /* How long a request may go on without moving a byte. 0: 30 seconds. */
    uint32_t attempts;          /* For each request. 0: 8. */
    bool forbidden_is_absent;   /* Takes 403 for "no such key", as a bucket that may not be listed means it. */
    /* For gs:// and az://: the server, in Azure with the account. NULL: the environment's, or else the provider's. */
    const char *cloud_endpoint;
    bool cloud_anonymous; /* For those too: takes no token or signature from the environment. */
} zarr_http_options;

/* Opens the store below `url`. A query in it goes with every request. Makes no connection yet, so it fails only
 * with ZARR_ERR_ARGUMENT or ZARR_ERR_MEMORY. Close it with zarr_store_close.
 *
 * In "gs://bucket/prefix" and "az://container/prefix" the prefix is plain text, with no escapes, up to any '?'.
 * Google's takes a token from GOOGLE_OAUTH_ACCESS_TOKEN. Azure's takes the account from AZURE_STORAGE_ACCOUNT, and a
 * shared access signature from the query or from AZURE_STORAGE_SAS_TOKEN. Without those, requests are anonymous. */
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
#if LIBCURL_VERSION_NUM < 0x075700 /* Older ones cannot keep a parsed CA bundle. */
#error "zarr_http.h and zarr_s3.h need libcurl 7.87 or later"
#endif

#ifndef ZARRI_HTTP_PRIVATE
#define ZARRI_HTTP_PRIVATE extern
#endif

enum {
    ZARRI_HTTP_PARALLEL = 6,         /* Requests of one thread that run in parallel. */
    ZARRI_HTTP_TLS_LOOPS = 4,        /* The event loops that all threads share, with TLS. */
    ZARRI_HTTP_JOINED_GAP = 1 << 18, /* Ranges with less between them share a request. */
    ZARRI_HTTP_GAP = 1 << 22,        /* These two are the driver's gap_bytes and request_bytes. */
    ZARRI_HTTP_REQUEST = 1 << 24,
    ZARRI_HTTP_WHOLE = 1 << 26,       /* A larger value is read in ranges, if the server has them. */
    ZARRI_HTTP_MAX_BODY = 0x7fffffff, /* The most that is held of one answer. */
    ZARRI_HTTP_MAX_ERROR = 1 << 16,
    ZARRI_HTTP_TAG = 256,
    ZARRI_HTTP_BUCKET = 256,
    ZARRI_HTTP_UNSENT = 224,
    ZARRI_HTTP_POLL_MS = 25,               /* The longest that a thread waits without a look at the clock. */
    ZARRI_HTTP_STOPPING_TIMEOUT_MS = 1000, /* After should_stop. A server that answers still gets its lease back. */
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

typedef struct zarri_http_request zarri_http_request;

/* An event loop: a multi handle, whose connections and parsed CA bundle last between calls. */
typedef struct zarri_http_loop {
    struct zarri_http_loop *next;
    CURLM *multi;
    zarri_http_request *running;
    /* Under the client's mutex. */
    zarri_http_request *queued;
    size_t users, most_users;
    bool driven;               /* A thread is working the multi handle. */
    pthread_cond_t progressed; /* A request has ended, or a thread has stopped driving. */
} zarri_http_loop;

/* What one thread needs to make requests. */
typedef struct zarri_http_session {
    struct zarri_http_session *next;
    zarri_http_loop *loop;
    CURL *handles[ZARRI_HTTP_PARALLEL];
} zarri_http_session;

/* How a server is asked for a page of a listing, and where its XML has the answers. */
typedef struct zarri_http_listing_form {
    const char *query, *token_query;
    const char *root;
    const char *key, *folder, *next_token; /* Paths below the root. */
    bool says_truncated;                   /* Otherwise a token alone tells of another page. */
    const char *advice;                    /* For when it is denied. */
} zarri_http_listing_form;
#define ZARRI_HTTP_S3_LISTING(query, advice)                                                                           \
    {                                                                                                                  \
        query "list-type=2", "continuation-token=", "/ListBucketResult", "/Contents/Key", "/CommonPrefixes/Prefix",    \
            "/NextContinuationToken", true, advice                                                                     \
    }

/* A cloud with a scheme of its own. What it lacks is NULL. Of two variables, the first that is set counts. */
typedef struct zarri_http_provider {
    const char *scheme;
    const char *host; /* If it starts with '.', the account's name comes before it. */
    const char *endpoint_variables[2];
    const char *endpoint_scheme; /* For an endpoint that has none. */
    const char *account_variables[2];
    const char *query_variable;     /* A signature for every URL. */
    const char *token_variables[2]; /* A bearer token. */
    const char *header;             /* For every request. */
    const char *absent_reason;
    bool ignores_suffixes;
    zarri_http_listing_form listing;
} zarri_http_provider;

/* The client: the context of the HTTP store, and the start of the S3 store's. */
typedef struct zarri_http {
    zarr_allocator allocator;
    zarri_http_text base, query; /* What comes before and after a key in its URL. */
    zarri_http_text host;        /* All that a message tells of the URL, since the rest may hold secrets. */
    zarri_http_text authority;   /* The host, with its port unless that is the scheme's. */
    zarri_http_text ca_file;
    const zarri_http_provider *provider; /* Or NULL. */
    const char *absent_reason;           /* In a bucket: the server's name for a missing key. */
    zarri_http_text prefix;              /* In a bucket: "" or ends with '/'. */
    size_t bucket_url_size;              /* In a bucket: how much of the base leads to it. */
    struct curl_slist *headers;
    uint32_t timeout_ms, attempts;
    bool forbidden_is_absent;
    bool (*should_stop)(void *context); /* The store's option. */
    void *stop_context;
    bool is_s3;                                       /* Then these three are set; for a provider, the second. */
    bool (*add_headers)(zarri_http_request *request); /* For each attempt. Returns false if it cannot be sent. */
    void (*find_reason)(zarri_http_request *request); /* Sets an answer's `reason`. */
    void (*on_wait)(struct zarri_http *http);         /* Runs now and then while a thread waits. */
    pthread_mutex_t mutex;                            /* For the rest. */
    pid_t owner;                                      /* Of the sessions and loops. */
    zarri_http_session *idle;
    zarri_http_loop *loops;
    bool uses_tls;
    bool ignores_suffixes; /* The server has answered a suffix range with a whole value. */
} zarri_http;

/* What one attempt brought. */
typedef struct zarri_http_answer {
    CURLcode result;
    long code;
    char tag[ZARRI_HTTP_TAG]; /* The ETag, or else the time of the last change, or "". */
    bool is_etag;
    uint64_t first, end, total;     /* The body's place in the value. The last two may be ZARRI_HTTP_UNKNOWN. */
    uint64_t position;              /* In the value, of the next byte to come. */
    uint64_t age_s;                 /* Since the last change, by the server's clock. */
    uint64_t retry_after_s;         /* Or 0. */
    char reason[48];                /* A cloud's name for a failure. */
    char region[32];                /* Where S3 says that the bucket is. */
    char unsent[ZARRI_HTTP_UNSENT]; /* Why there were no keys to sign the request with, or "". */
    bool needs_new_keys;            /* The server did nothing, and other keys may get another answer. */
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
    /* Optional: asked at the last moment. If it says no, the request ends as `withheld`. */
    bool (*may_send)(const zarri_http_request *request);
    void *context;
    uint64_t suffix_size; /* If the range is a suffix. A much larger body is not wanted in its place. */
    bool may_be_partial;  /* A very large body is not wanted, if ranges of it can be had. */
    bool decodes;         /* An encoded body is wanted. */
    bool once;            /* It must not be repeated. */
    bool is_renewal;      /* It is made by `on_wait`. */

    uint32_t attempts;
    zarri_http_answer answer;
    zarri_http_text body;
    const char *subject, *advice; /* These start and end the message of a failure. */
    bool in_doubt;                /* An attempt went out whole, and no answer says what became of it. */
    bool keys_were_rejected;
    bool stopping; /* Under the client's mutex. Its call was told to stop, so it is not repeated. */

    /* The rest is for the attempt under way. */
    bool running; /* Under the client's mutex. While it is set, the request belongs to its loop. */
    bool sent, has_checksum;
    unsigned key_number; /* Which of the store's successive keys signed it. */
    CURLcode outcome;
    zarri_http_request *next; /* In that loop. */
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
/* The same, for a text that will never pass `limit` bytes. */
ZARRI_HTTP_PRIVATE bool zarri_http_reserve_within(zarri_http_text *text, size_t more, size_t limit);
ZARRI_HTTP_PRIVATE void zarri_http_add_bytes(zarri_http_text *text, const void *bytes, size_t size);
ZARRI_HTTP_PRIVATE void zarri_http_add(zarri_http_text *text, const char *string);
/* Percent-encodes all of `string` but the characters in `kept`. */
ZARRI_HTTP_PRIVATE void zarri_http_add_escaped(zarri_http_text *text, const char *string, const char *kept);
/* Neither NULL nor "". */
ZARRI_HTTP_PRIVATE bool zarri_http_is_set(const char *string);
ZARRI_HTTP_PRIVATE bool zarri_http_is_one_line(const char *string);
ZARRI_HTTP_PRIVATE bool zarri_http_copy(char *to, size_t capacity, const char *string);
/* Moves past `before` and a number. Returns NULL if they are not there. */
ZARRI_HTTP_PRIVATE const char *zarri_http_scan(const char *at, const char *before, uint64_t *number);
ZARRI_HTTP_PRIVATE bool zarri_http_is_word(const char *string);
/* What follows `start`, or NULL if `text` does not start so. */
ZARRI_HTTP_PRIVATE const char *zarri_http_after(const char *text, const char *start);
/* Fills a setting that is NULL or "" from the environment, or with NULL. `variable` may be NULL. What a file with CRLF
 * or stray spaces has left in it is refused. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_read_variable(const char **setting, const char *variable, zarr_error *error);

/* ---- clock.c ---- */

ZARRI_HTTP_PRIVATE uint64_t zarri_http_now_ms(void);
/* A number below `limit`, scattered enough to keep contenders out of step. */
ZARRI_HTTP_PRIVATE uint64_t zarri_http_jitter(uint64_t limit);
ZARRI_HTTP_PRIVATE bool zarri_http_should_stop(const zarri_http *http);
/* It ends early if the call should stop. */
ZARRI_HTTP_PRIVATE void zarri_http_pause(zarri_http *http, uint64_t milliseconds, bool calls_on_wait);

/* ---- memory.c ---- */

/* Inline, so that analysers see which status it is. */
static inline zarr_status zarri_http_no_memory(zarr_error *error) {
    zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    return ZARR_ERR_MEMORY;
}

ZARRI_HTTP_PRIVATE void *zarri_http_allocate(const zarri_http *http, size_t size);
ZARRI_HTTP_PRIVATE void zarri_http_release(const zarri_http *http, void *memory);

/* ---- sessions.c ---- */

/* Handles from before a fork are abandoned: closing them would write to the connections of the parent. */
ZARRI_HTTP_PRIVATE void zarri_http_free_handles(zarri_http *http);
ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http);
ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session);

/* ---- loop.c ---- */

ZARRI_HTTP_PRIVATE void zarri_http_submit(zarri_http_loop *loop, zarri_http_request *request);
/* Waits a short while for submitted requests. Returns whether any of them is still running. */
ZARRI_HTTP_PRIVATE bool zarri_http_advance(zarri_http_loop *loop, const zarri_http_request *requests, size_t count);

/* ---- requests.c ---- */

ZARRI_HTTP_PRIVATE zarri_http_request zarri_http_new_request(zarri_http *http, const char *method, const char *url);
ZARRI_HTTP_PRIVATE bool zarri_http_add_header(struct curl_slist **headers, const char *line);
ZARRI_HTTP_PRIVATE bool zarri_http_uploads(const zarri_http_request *request);
/* Sets what is the same for every request of a store. */
ZARRI_HTTP_PRIVATE CURL *zarri_http_new_handle(const zarri_http *http);
ZARRI_HTTP_PRIVATE bool zarri_http_configure(zarri_http_request *request);

/* ---- answers.c ---- */

ZARRI_HTTP_PRIVATE bool zarri_http_succeeded(const zarri_http_request *request);
/* The status of a whole answer, or 0. */
ZARRI_HTTP_PRIVATE long zarri_http_code(const zarri_http_request *request);
/* Whether the server refused the request for its rate, and so did nothing. */
ZARRI_HTTP_PRIVATE bool zarri_http_is_throttled(const zarri_http_request *request);
/* Reads the headers, before the body's first byte. */
ZARRI_HTTP_PRIVATE void zarri_http_read_headers(zarri_http_request *request);
ZARRI_HTTP_PRIVATE uint64_t zarri_http_ranges_end(const zarri_http_request *request);
ZARRI_HTTP_PRIVATE size_t zarri_http_on_body(char *data, size_t one, size_t size, void *context);
ZARRI_HTTP_PRIVATE bool zarri_http_is_transient(const zarri_http_answer *answer);
/* Whether a body stopped short of what was asked for or announced. */
ZARRI_HTTP_PRIVATE bool zarri_http_fell_short(const zarri_http_request *request);

/* ---- perform.c ---- */

/* The pause after so many attempts. It doubles with each, unless the server names a time. */
ZARRI_HTTP_PRIVATE uint64_t zarri_http_back_off(const zarri_http_answer *answer, uint32_t attempts);
/* Runs up to ZARRI_HTTP_PARALLEL requests in parallel, each until it has an answer that stands, or no attempts left. */
ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count);

/* ---- failures.c ---- */

/* Reports a request's failure. It quotes nothing of the request, and only single words of the answer. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_fail(const zarri_http_request *request, zarr_error *error);
/* How a server may answer for a missing key, to someone who may not list. */
ZARRI_HTTP_PRIVATE bool zarri_http_is_denied(const zarri_http_request *request);
/* A cloud names its reason, so there a missing bucket, a wrong key or a gateway's own 404 is never taken for absence.
 */
ZARRI_HTTP_PRIVATE bool zarri_http_is_absent(const zarri_http_request *request);

/* ---- urls.c ---- */

/* In a URL, a name of one or two dots would lead to another key. */
ZARRI_HTTP_PRIVATE bool zarri_http_has_dots(const char *key);
ZARRI_HTTP_PRIVATE zarr_status zarri_http_refuse_dots(zarr_error *error);
ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_url(const zarri_http *http, const char *key);
/* Sets the base, which ends with one '/', the query, the host and the authority. `subdomain` is "" or ends with '.'. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_url(zarri_http *http, const char *url, const char *subdomain,
                                                   zarr_error *error);
/* Checks "bucket/prefix", and copies the bucket's name. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_bucket(char bucket[ZARRI_HTTP_BUCKET], const char *place,
                                                      zarr_error *error);
/* Extends the base by the bucket, which is "" if the host names it, and by `path`, which is "" or starts with '/'.
 * Empty names between slashes are dropped. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_enter_bucket(zarri_http *http, const char *bucket, const char *path,
                                                       zarr_error *error);

/* ---- providers.c and listing.c ---- */

ZARRI_HTTP_PRIVATE const zarri_http_provider *zarri_http_find_provider(const char *url);
/* For a client whose `provider` is set. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_cloud_url(zarri_http *http, const char *url,
                                                         const zarr_http_options *options, zarr_error *error);
#ifdef ZARR_HTTP_USE_EXPAT
#define ZARRI_HTTP_LISTS /* The store does. A later zarr_s3.h may still add listing.c for itself. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                               void *visit_context, zarr_error *error);
#endif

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

ZARRI_HTTP_PRIVATE bool zarri_http_should_stop(const zarri_http *http) {
    return http->should_stop != NULL && http->should_stop(http->stop_context);
}

ZARRI_HTTP_PRIVATE void zarri_http_pause(zarri_http *http, uint64_t milliseconds, bool calls_on_wait) {
    for (uint64_t now = zarri_http_now_ms(), end = now + milliseconds; now < end; now = zarri_http_now_ms()) {
        poll(NULL, 0, end - now < ZARRI_HTTP_POLL_MS ? (int)(end - now) : +ZARRI_HTTP_POLL_MS);
        if (calls_on_wait) http->on_wait(http);
        if (zarri_http_should_stop(http)) return;
    }
}

/* ---- ports/src/http/failures.c ---- */
/* What a failed request means, and its message. */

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

/* ---- ports/src/http/loop.c ---- */
/* Moves the requests of one multi handle. The threads that wait for them take turns to drive it, so it needs no thread
 * of its own. Only the driving thread touches the multi handle, or a request that is running. */

ZARRI_HTTP_PRIVATE void zarri_http_submit(zarri_http_loop *loop, zarri_http_request *request) {
    pthread_mutex_lock(&request->http->mutex);
    request->running = true;
    request->next = loop->queued;
    loop->queued = request;
    const bool driven = loop->driven;
    pthread_mutex_unlock(&request->http->mutex);
    if (driven) curl_multi_wakeup(loop->multi);
}

/* Hands the request at `*link` back to its thread. */
static void zarri_http_retire(zarri_http_loop *loop, zarri_http_request **link, CURLcode outcome) {
    zarri_http_request *request = *link;
    zarri_http *http = request->http;
    *link = request->next;
    curl_multi_remove_handle(loop->multi, request->easy);
    request->outcome = outcome;
    pthread_mutex_lock(&http->mutex);
    request->running = false;
    pthread_cond_broadcast(&loop->progressed);
    pthread_mutex_unlock(&http->mutex);
}

/* Starts the queued requests. Returns whether there were any. */
static bool zarri_http_start_queued(zarri_http *http, zarri_http_loop *loop) {
    pthread_mutex_lock(&http->mutex);
    zarri_http_request *next = loop->queued;
    const long connections = (long)loop->most_users * ZARRI_HTTP_PARALLEL;
    loop->queued = NULL;
    pthread_mutex_unlock(&http->mutex);
    if (next == NULL) return false;
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, connections);
    while (next != NULL) {
        zarri_http_request *request = next;
        next = request->next;
        request->next = loop->running;
        loop->running = request;
        request->moved_at = zarri_http_now_ms();
        if (curl_multi_add_handle(loop->multi, request->easy) != CURLM_OK)
            zarri_http_retire(loop, &loop->running, CURLE_FAILED_INIT);
    }
    return true;
}

/* On a slow link that many requests share, libcurl's buffer takes longer than the time-out to drain. */
static bool zarri_http_is_stalled(zarri_http_request *request, uint64_t now) {
    const curl_off_t before = request->departed;
    curl_easy_getinfo(request->easy, CURLINFO_SIZE_UPLOAD_T, &request->departed);
    if (request->departed != before) request->moved_at = zarri_http_now_ms();
    if (now > request->moved_at + request->http->timeout_ms) return true;
    if (now <= request->moved_at + ZARRI_HTTP_STOPPING_TIMEOUT_MS) return false;
    pthread_mutex_lock(&request->http->mutex);
    const bool stopping = request->stopping;
    pthread_mutex_unlock(&request->http->mutex);
    return stopping;
}

/* Does the I/O that is ready, and retires the requests that have ended. */
static void zarri_http_transfer(zarri_http_loop *loop) {
    int left = 0;
    const uint64_t now = zarri_http_now_ms(); /* Taken first, so that a stopped process blames no server. */
    const bool broken = curl_multi_perform(loop->multi, &left) != CURLM_OK;
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &left)) != NULL;) {
        zarri_http_request **link = &loop->running;
        while (*link != NULL && (*link)->easy != message->easy_handle) link = &(*link)->next;
        if (*link != NULL) zarri_http_retire(loop, link, message->data.result);
    }
    for (zarri_http_request **link = &loop->running; *link != NULL;) {
        if (broken) zarri_http_retire(loop, link, CURLE_FAILED_INIT);
        else if (zarri_http_is_stalled(*link, now)) zarri_http_retire(loop, link, CURLE_OPERATION_TIMEDOUT);
        else link = &(*link)->next;
    }
}

static bool zarri_http_any_running(const zarri_http_request *requests, size_t count) {
    while (count > 0 && !requests[count - 1].running) count--;
    return count > 0;
}

/* Drives all of the loop's requests, until the caller's own have ended or its turn is over. */
static void zarri_http_drive(zarri_http_loop *loop, const zarri_http_request *requests, size_t count) {
    const uint64_t end = zarri_http_now_ms() + ZARRI_HTTP_POLL_MS;
    zarri_http_start_queued(requests->http, loop);
    for (;;) {
        zarri_http_transfer(loop);
        if (!zarri_http_any_running(requests, count) || zarri_http_now_ms() >= end) return;
        if (zarri_http_start_queued(requests->http, loop)) continue;
        curl_multi_poll(loop->multi, NULL, 0, ZARRI_HTTP_POLL_MS, NULL);
    }
}

ZARRI_HTTP_PRIVATE bool zarri_http_advance(zarri_http_loop *loop, const zarri_http_request *requests, size_t count) {
    pthread_mutex_t *mutex = &requests->http->mutex;
    pthread_mutex_lock(mutex);
    const bool waits = zarri_http_any_running(requests, count);
    if (waits && loop->driven) {
        pthread_cond_wait(&loop->progressed, mutex);
    } else if (waits) {
        loop->driven = true;
        pthread_mutex_unlock(mutex);
        zarri_http_drive(loop, requests, count);
        pthread_mutex_lock(mutex);
        loop->driven = false;
        pthread_cond_broadcast(&loop->progressed);
    }
    const bool running = zarri_http_any_running(requests, count);
    pthread_mutex_unlock(mutex);
    return running;
}

/* ---- ports/src/http/memory.c ---- */
/* The store's allocator. */

ZARRI_HTTP_PRIVATE void *zarri_http_allocate(const zarri_http *http, size_t size) {
    void *memory = http->allocator.allocate(http->allocator.context, size);
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

ZARRI_HTTP_PRIVATE void zarri_http_release(const zarri_http *http, void *memory) {
    http->allocator.release(http->allocator.context, memory);
}

/* ---- ports/src/http/perform.c ---- */
/* Runs requests, and repeats those whose failure is transient. */

static void zarri_http_start(zarri_http_session *session, size_t index, zarri_http_request *request) {
    memset(&request->answer, 0, sizeof request->answer);
    request->attempts++;
    request->body.size = request->uploaded = 0;
    request->sent = false;
    request->outcome = CURLE_OUT_OF_MEMORY;
    if (session->handles[index] == NULL) session->handles[index] = zarri_http_new_handle(request->http);
    request->easy = session->handles[index];
    if (request->easy != NULL && zarri_http_configure(request)) zarri_http_submit(session->loop, request);
}

static void zarri_http_finish(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    if (request->outcome == CURLE_OK && !answer->has_headers) zarri_http_read_headers(request);
    if (request->body.failed) answer->result = CURLE_OUT_OF_MEMORY;
    else if (answer->too_large) answer->result = CURLE_FILESIZE_EXCEEDED;
    else if (answer->withheld || *answer->unsent != '\0') answer->result = CURLE_ABORTED_BY_CALLBACK;
    else if (answer->result == CURLE_OK && !answer->cut_short && !answer->changed) answer->result = request->outcome;
    if (answer->result == CURLE_OK && zarri_http_fell_short(request)) answer->result = CURLE_PARTIAL_FILE;
    answer->transient = zarri_http_is_transient(answer);
    if (answer->result == CURLE_OK && request->http->find_reason != NULL) request->http->find_reason(request);
    const bool undecided = answer->result != CURLE_OK || (answer->transient && !zarri_http_is_throttled(request));
    if (request->sent && undecided) request->in_doubt = true;
    curl_slist_free_all(request->headers);
    request->headers = NULL;
}

ZARRI_HTTP_PRIVATE uint64_t zarri_http_back_off(const zarri_http_answer *answer, uint32_t attempts) {
    const uint64_t longest = ZARRI_HTTP_LAST_PAUSE_MS;
    if (answer->retry_after_s > 0)
        return answer->retry_after_s < longest / 1000 ? answer->retry_after_s * 1000 : longest;
    uint64_t pause = (uint64_t)ZARRI_HTTP_FIRST_PAUSE_MS << (attempts < 16 ? attempts - 1 : 15);
    if (pause > longest) pause = longest;
    return pause / 2 + zarri_http_jitter(pause / 2);
}

static bool zarri_http_will_repeat(const zarri_http_request *request) {
    if (request->answer.needs_new_keys) return true;
    if (request->stopping) return false;
    return request->answer.transient && !request->once && request->attempts < request->http->attempts;
}

static void zarri_http_note_stop(zarri_http_request *requests, size_t count) {
    if (!zarri_http_should_stop(requests->http)) return;
    pthread_mutex_lock(&requests->http->mutex);
    for (size_t i = 0; i < count; i++) requests[i].stopping = true;
    pthread_mutex_unlock(&requests->http->mutex);
}

ZARRI_HTTP_PRIVATE void zarri_http_perform(zarri_http_request *requests, size_t count) {
    zarri_http *http = requests->http;
    const bool calls_on_wait = http->is_s3 && !requests->is_renewal;
    zarri_http_session *session = zarri_http_take_session(http);
    for (size_t i = 0; session == NULL && i < count; i++) requests[i].answer.result = CURLE_OUT_OF_MEMORY;
    if (session == NULL) return;
    for (uint64_t pause = 0, round = 0; round == 0 || pause > 0; round++) {
        bool started[ZARRI_HTTP_PARALLEL];
        zarri_http_pause(http, pause, calls_on_wait);
        if (calls_on_wait) http->on_wait(http);
        zarri_http_note_stop(requests, count);
        for (size_t i = 0; i < count; i++) {
            started[i] = round == 0 || zarri_http_will_repeat(&requests[i]);
            if (started[i]) zarri_http_start(session, i, &requests[i]);
        }
        while (zarri_http_advance(session->loop, requests, count)) {
            if (calls_on_wait) http->on_wait(http);
            zarri_http_note_stop(requests, count);
        }
        pause = 0;
        for (size_t i = 0; i < count; i++) {
            if (started[i]) zarri_http_finish(&requests[i]);
            if (zarri_http_will_repeat(&requests[i]))
                pause = zarri_http_back_off(&requests[i].answer, requests[i].attempts);
        }
    }
    zarri_http_return_session(http, session);
}

/* ---- ports/src/http/providers.c ---- */
/* The clouds that have a scheme of their own. A new one is a row of the table. */

static const zarri_http_provider zarri_http_providers[] = {
    /* Google Cloud Storage, by its XML API. */
    {"gs://",
     "storage.googleapis.com",
     {"STORAGE_EMULATOR_HOST", NULL},
     "http://",
     {NULL, NULL},
     NULL,
     {"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"},
     NULL,
     "NoSuchKey",
     false,
     ZARRI_HTTP_S3_LISTING("", "; it needs storage.objects.list")},
    /* Azure Blob Storage. Without a version it answers as in 2009, and later ones may escape the names in a listing. */
    {"az://",
     ".blob.core.windows.net",
     {"AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"},
     "https://",
     {"AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"},
     "AZURE_STORAGE_SAS_TOKEN",
     {NULL, NULL},
     "x-ms-version: 2020-10-02",
     "BlobNotFound",
     true,
     {"comp=list&restype=container", "marker=", "/EnumerationResults", "/Blobs/Blob/Name", "/Blobs/BlobPrefix/Name",
      "/NextMarker", false, ""}},
};

ZARRI_HTTP_PRIVATE const zarri_http_provider *zarri_http_find_provider(const char *url) {
    for (size_t i = 0; i < sizeof zarri_http_providers / sizeof *zarri_http_providers; i++)
        if (zarri_http_after(url, zarri_http_providers[i].scheme) != NULL) return &zarri_http_providers[i];
    return NULL;
}

static zarr_status zarri_http_read_either(const char **setting, const char *const variables[2], zarr_error *error) {
    const zarr_status status = zarri_http_read_variable(setting, variables[0], error);
    return status == ZARR_OK ? zarri_http_read_variable(setting, variables[1], error) : status;
}

static zarr_status zarri_http_take_endpoint(zarri_http *http, const char *endpoint, zarr_error *error) {
    const zarri_http_provider *provider = http->provider;
    const char *account = NULL;
    zarr_status status = zarri_http_read_either(&endpoint, provider->endpoint_variables, error);
    if (status == ZARR_OK && endpoint == NULL)
        status = zarri_http_read_either(&account, provider->account_variables, error);
    if (status != ZARR_OK) return status;
    if (endpoint == NULL && *provider->host == '.' && (account == NULL || !zarri_http_is_word(account)))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, *provider->account_variables, "set it to the account's name");
    zarri_http_text url = zarri_http_new_text(&http->allocator);
    if (endpoint == NULL) zarri_http_add(&url, "https://");
    else if (strstr(endpoint, "://") == NULL) zarri_http_add(&url, provider->endpoint_scheme);
    zarri_http_add(&url, account != NULL ? account : "");
    zarri_http_add(&url, endpoint != NULL ? endpoint : provider->host);
    status = url.failed ? zarri_http_no_memory(error) : zarri_http_take_url(http, url.data, "", error);
    zarri_http_free_text(&url);
    return status;
}

/* The URL's own query comes first, then the endpoint's, then the environment's. Each is escaped already. */
static zarr_status zarri_http_take_signature(zarri_http *http, const char *query, zarr_error *error) {
    const zarr_status status =
        http->query.size == 0 ? zarri_http_read_variable(&query, http->provider->query_variable, error) : +ZARR_OK;
    if (status != ZARR_OK || query == NULL) return status;
    if (!zarri_http_is_one_line(query) || strpbrk(query, " \t#") != NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the signature holds white space or a '#'");
    http->query.size = 0;
    if (*query == '\0' || strcmp(query, "?") == 0) return ZARR_OK;
    zarri_http_add(&http->query, "?");
    zarri_http_add(&http->query, query + (*query == '?'));
    return ZARR_OK;
}

static bool zarri_http_has_header(const zarri_http *http, const char *line) {
    for (const struct curl_slist *given = http->headers; given != NULL; given = given->next)
        if (curl_strnequal(given->data, line, strcspn(line, ":") + 1)) return true;
    return false;
}

/* The caller's own headers win, and a signed URL needs no token. */
static zarr_status zarri_http_take_provider_headers(zarri_http *http, bool anonymous, zarr_error *error) {
    const char *token = NULL, *header = http->provider->header;
    if (header != NULL && !zarri_http_has_header(http, header) && !zarri_http_add_header(&http->headers, header))
        return zarri_http_no_memory(error);
    if (anonymous || http->query.size > 0 || zarri_http_has_header(http, "Authorization:")) return ZARR_OK;
    const zarr_status status = zarri_http_read_either(&token, http->provider->token_variables, error);
    if (status != ZARR_OK || token == NULL) return status;
    zarri_http_text line = zarri_http_new_text(&http->allocator);
    zarri_http_add(&line, "Authorization: Bearer ");
    zarri_http_add(&line, token);
    const bool added = !line.failed && zarri_http_add_header(&http->headers, line.data);
    zarri_http_free_text(&line);
    return added ? +ZARR_OK : zarri_http_no_memory(error);
}

/* The first <Code> of an error document is all that is needed of it, so reading works without Expat. */
static void zarri_http_find_code(zarri_http_request *request) {
    static const char tag[] = "<Code>";
    char *reason = request->answer.reason;
    const char *code = request->answer.code / 100 != 2 ? strstr(zarri_http_string(&request->body), tag) : NULL;
    if (code == NULL) return;
    code += sizeof tag - 1;
    snprintf(reason, sizeof request->answer.reason, "%.*s", (int)strcspn(code, "<"), code);
    if (!zarri_http_is_word(reason)) *reason = '\0';
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_cloud_url(zarri_http *http, const char *url,
                                                         const zarr_http_options *options, zarr_error *error) {
    const char *rest = url + strlen(http->provider->scheme), *query = strchr(rest, '?');
    char bucket[ZARRI_HTTP_BUCKET];
    zarri_http_text place = zarri_http_new_text(&http->allocator);
    zarri_http_add_bytes(&place, rest, strcspn(rest, "?"));
    http->absent_reason = http->provider->absent_reason;
    http->ignores_suffixes = http->provider->ignores_suffixes;
    http->find_reason = zarri_http_find_code;
    zarr_status status =
        place.failed ? zarri_http_no_memory(error) : zarri_http_take_bucket(bucket, zarri_http_string(&place), error);
    if (status == ZARR_OK) status = zarri_http_take_endpoint(http, options->cloud_endpoint, error);
    if (status == ZARR_OK) status = zarri_http_enter_bucket(http, bucket, place.data + strlen(bucket), error);
    if (status == ZARR_OK && (query != NULL || !options->cloud_anonymous))
        status = zarri_http_take_signature(http, query, error);
    if (status == ZARR_OK) status = zarri_http_take_provider_headers(http, options->cloud_anonymous, error);
    zarri_http_free_text(&place);
    return status;
}

/* ---- ports/src/http/read.c ---- */
/* The driver's open, read and close. */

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

/* ---- ports/src/http/requests.c ---- */
/* Turns a request into libcurl's options, and feeds its upload. */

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

/* ---- ports/src/http/sessions.c ---- */
/* libcurl's handles, which are kept between calls and abandoned after a fork. */

ZARRI_HTTP_PRIVATE void zarri_http_free_handles(zarri_http *http) {
    const bool inherited = http->owner != getpid();
    while (http->idle != NULL) {
        zarri_http_session *session = http->idle;
        http->idle = session->next;
        for (size_t i = 0; !inherited && i < ZARRI_HTTP_PARALLEL; i++) curl_easy_cleanup(session->handles[i]);
        zarri_http_release(http, session);
    }
    while (http->loops != NULL) {
        zarri_http_loop *loop = http->loops;
        http->loops = loop->next;
        if (!inherited) curl_multi_cleanup(loop->multi);
        if (!inherited) pthread_cond_destroy(&loop->progressed);
        zarri_http_release(http, loop);
    }
}

static zarri_http_loop *zarri_http_new_loop(const zarri_http *http) {
    zarri_http_loop *loop = (zarri_http_loop *)zarri_http_allocate(http, sizeof *loop);
    if (loop == NULL) return NULL;
    loop->multi = curl_multi_init();
    if (loop->multi != NULL && pthread_cond_init(&loop->progressed, NULL) == 0) return loop;
    curl_multi_cleanup(loop->multi);
    zarri_http_release(http, loop);
    return NULL;
}

/* Without TLS each thread gets a loop of its own. With it they share a few, since each parses the CA bundle. */
static zarri_http_loop *zarri_http_choose_loop(zarri_http *http) {
    zarri_http_loop **end = &http->loops, *least_used = NULL;
    size_t count = 0;
    for (; *end != NULL; end = &(*end)->next, count++)
        if (least_used == NULL || (*end)->users < least_used->users) least_used = *end;
    const bool at_limit = http->uses_tls && count >= ZARRI_HTTP_TLS_LOOPS;
    if (least_used != NULL && (least_used->users == 0 || at_limit)) return least_used;
    *end = zarri_http_new_loop(http);
    return *end;
}

ZARRI_HTTP_PRIVATE zarri_http_session *zarri_http_take_session(zarri_http *http) {
    const pid_t self = getpid();
    pthread_mutex_lock(&http->mutex);
    if (http->owner != self) zarri_http_free_handles(http);
    http->owner = self;
    if (http->idle == NULL) http->idle = (zarri_http_session *)zarri_http_allocate(http, sizeof *http->idle);
    zarri_http_loop *loop = http->idle != NULL ? zarri_http_choose_loop(http) : NULL;
    zarri_http_session *session = loop != NULL ? http->idle : NULL;
    if (session != NULL) {
        http->idle = session->next;
        session->loop = loop;
        if (++loop->users > loop->most_users) loop->most_users = loop->users;
    }
    pthread_mutex_unlock(&http->mutex);
    return session;
}

ZARRI_HTTP_PRIVATE void zarri_http_return_session(zarri_http *http, zarri_http_session *session) {
    char *scheme = NULL; /* After any redirects. */
    curl_easy_getinfo(session->handles[0], CURLINFO_SCHEME, &scheme);
    pthread_mutex_lock(&http->mutex);
    http->uses_tls = http->uses_tls || (scheme != NULL && curl_strequal(scheme, "https"));
    session->loop->users--;
    session->next = http->idle;
    http->idle = session;
    pthread_mutex_unlock(&http->mutex);
}

/* ---- ports/src/http/store.c ---- */
/* Opens and closes the store. */

ZARRI_HTTP_PRIVATE zarr_status zarri_http_destroy(void *context, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    zarri_http_text *texts[] = {&http->base,      &http->query,   &http->host,
                                &http->authority, &http->ca_file, &http->prefix};
    (void)error;
    zarri_http_free_handles(http);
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
    http->authority = http->prefix = http->base;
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
    /* Each thread holds objects in memory, which a pool was not sized for. */
    const bool is_pool = http->allocator.allocate_lasting != NULL;
    if (chosen.threads == 0) chosen.threads = is_pool ? 1 : ZARR_REMOTE_THREADS;
    http->should_stop = chosen.should_stop;
    http->stop_context = chosen.stop_context;
    driver->context = http;
    driver->promises |= ZARR_STORE_REMOTE;
    driver->request_bytes = ZARRI_HTTP_REQUEST;
    driver->gap_bytes = ZARRI_HTTP_GAP;
    driver->open = zarri_http_open;
    driver->read = zarri_http_read;
    driver->close = zarri_http_close;
    if (status == ZARR_OK && (http->base.failed || http->query.failed || http->ca_file.failed))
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
    if (http == NULL) http = &defaults;
    client->provider = zarri_http_find_provider(url);
#ifdef ZARRI_HTTP_LISTS
    if (client->provider != NULL) driver.list = zarri_http_list;
#endif
    status = zarri_http_take_options(client, http, error);
    if (status == ZARR_OK)
        status = client->provider != NULL ? zarri_http_take_cloud_url(client, url, http, error)
                                          : zarri_http_take_url(client, url, "", error);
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
    return zarri_http_reserve_within(text, more, SIZE_MAX / 2);
}

ZARRI_HTTP_PRIVATE bool zarri_http_reserve_within(zarri_http_text *text, size_t more, size_t limit) {
    text->failed = text->failed || more > limit - text->size;
    if (text->failed || text->size + more < text->capacity) return !text->failed;
    const size_t doubled = text->size + (more > text->size ? more : text->size);
    const size_t capacity = (doubled < limit ? doubled : limit) + 64;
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

ZARRI_HTTP_PRIVATE bool zarri_http_is_set(const char *string) {
    return string != NULL && *string != '\0';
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

ZARRI_HTTP_PRIVATE const char *zarri_http_after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_read_variable(const char **setting, const char *variable, zarr_error *error) {
    if (zarri_http_is_set(*setting)) return ZARR_OK;
    const char *value = variable != NULL ? getenv(variable) : NULL;
    *setting = zarri_http_is_set(value) ? value : NULL;
    if (value == NULL || *value == '\0') return ZARR_OK;
    const bool is_padded = strchr(" \t", *value) != NULL || strchr(" \t", value[strlen(value) - 1]) != NULL;
    if (zarri_http_is_one_line(value) && !is_padded) return ZARR_OK;
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, variable,
                          "the value holds a line break, or starts or ends with white space");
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
    const CURLUcode result = curl_url_get(parts, which, &part, which == CURLUPART_PORT ? CURLU_NO_DEFAULT_PORT : 0);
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
    zarri_http_add(&http->authority, zarri_http_string(&http->host));
    zarri_http_add_part(&http->authority, parts, CURLUPART_PORT, ":");
    zarri_http_add_part(&http->query, parts, CURLUPART_QUERY, "?");
    if (valid && *subdomain != '\0')
        valid = curl_url_set(parts, CURLUPART_HOST, zarri_http_string(&http->host), 0) == CURLUE_OK;
    curl_url_set(parts, CURLUPART_QUERY, NULL, 0);
    curl_url_set(parts, CURLUPART_FRAGMENT, NULL, 0);
    zarri_http_add_part(&http->base, parts, CURLUPART_URL, "");
    curl_url_cleanup(parts);
    if (http->base.failed || http->host.failed || http->authority.failed) return zarri_http_no_memory(error);
    const char *base = zarri_http_string(&http->base);
    if (!valid || (strncmp(base, "http://", 7) != 0 && strncmp(base, "https://", 8) != 0))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the server's address is no http:// or https:// URL");
    http->uses_tls = strncmp(base, "https://", 8) == 0;
    while (base[http->base.size - 1] == '/') http->base.size--;
    zarri_http_add(&http->base, "/");
    return ZARR_OK;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_bucket(char bucket[ZARRI_HTTP_BUCKET], const char *place,
                                                      zarr_error *error) {
    const int size = snprintf(bucket, ZARRI_HTTP_BUCKET, "%.*s", (int)strcspn(place, "/"), place);
    const bool is_azure_special = *bucket == '$'; /* Such as $web. */
    if (size >= ZARRI_HTTP_BUCKET || !zarri_http_is_word(bucket + is_azure_special) || *bucket == '.')
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the URL names no valid bucket");
    return zarri_http_has_dots(place) ? zarri_http_refuse_dots(error) : +ZARR_OK;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_enter_bucket(zarri_http *http, const char *bucket, const char *path,
                                                       zarr_error *error) {
    zarri_http_add(&http->base, bucket);
    http->bucket_url_size = http->base.size;
    zarri_http_add(&http->base, *bucket != '\0' ? "/" : "");
    while (*path != '\0') {
        const size_t size = strcspn(++path, "/");
        zarri_http_add_bytes(&http->prefix, path, size);
        zarri_http_add(&http->prefix, size > 0 ? "/" : "");
        path += size;
    }
    zarri_http_add_escaped(&http->base, zarri_http_string(&http->prefix), "/");
    return http->prefix.failed ? zarri_http_no_memory(error) : +ZARR_OK;
}
#endif

/* Apart from the rest, since zarr_s3.h needs it also where this header came first. */
#if defined(ZARR_HTTP_IMPLEMENTED) && defined(ZARR_HTTP_USE_EXPAT) && !defined(ZARRI_HTTP_LISTING_IMPLEMENTED)
#define ZARRI_HTTP_LISTING_IMPLEMENTED

/* ---- ports/src/http/listing.c ---- */
/* Lists a bucket, page by page. */

/* ---- ports/src/http/listing.h ---- */
/* What needs Expat. */
#ifndef ZARRI_HTTP_LISTING_H
#define ZARRI_HTTP_LISTING_H

#include <expat.h>

/* Receives each element's path, such as "/Error/Code", and the text before its end. */
typedef void (*zarri_http_element_visitor)(void *context, const char *path, const char *text);

/* Returns whether the body was one whole document. */
ZARRI_HTTP_PRIVATE bool zarri_http_parse_xml(zarri_http_request *request, zarri_http_element_visitor visit,
                                             void *context);
/* The driver's `list`, for a server that speaks `form`. */
/* Calls `visit` or, if that is NULL, `visit_version`. Only listings in the form of S3 have versions. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_list_as(zarri_http *http, const zarri_http_listing_form *form,
                                                  const char *below, uint32_t flags, zarr_key_visitor visit,
                                                  zarr_version_visitor visit_version, void *context, zarr_error *error);

#endif

enum { ZARRI_HTTP_KEY = 'k', ZARRI_HTTP_FOLDER = 'f', ZARRI_HTTP_NO_ENTRY = '-', ZARRI_HTTP_VERSION = 'v' };

typedef struct zarri_http_page {
    const zarri_http_listing_form *form;
    /* For each, its kind, its text and a NUL. A version follows its key, and is a size, a space and an ETag. */
    zarri_http_text entries;
    zarri_http_text token;
    size_t last_entry;
    bool is_listing, truncated, escaped;
    char size[24], etag[128]; /* Of the key in hand. */
} zarri_http_page;

typedef struct zarri_http_listing {
    zarri_http *http;
    zarri_http_text prefix; /* In the bucket. */
    uint32_t flags;
    zarr_key_visitor visit;
    zarr_version_visitor visit_version; /* In place of `visit`. */
    void *context;
} zarri_http_listing;

static void zarri_http_note_version(zarri_http_page *page, const char *name, const char *text) {
    char entry[sizeof page->size + sizeof page->etag + 2];
    if (strcmp(name, "/Contents/Size") == 0) snprintf(page->size, sizeof page->size, "%s", text);
    if (strcmp(name, "/Contents/ETag") == 0) snprintf(page->etag, sizeof page->etag, "%s", text);
    if (strcmp(name, "/Contents") != 0) return;
    snprintf(entry, sizeof entry, "%c%s %s", ZARRI_HTTP_VERSION, page->size, page->etag);
    zarri_http_add_bytes(&page->entries, entry, strlen(entry) + 1);
    *page->size = *page->etag = '\0';
}

static void zarri_http_note_entry(void *context, const char *path, const char *text) {
    zarri_http_page *page = (zarri_http_page *)context;
    const char *name = zarri_http_after(path, page->form->root);
    if (name == NULL) return;
    const char kind = strcmp(name, page->form->key) == 0 ? ZARRI_HTTP_KEY : ZARRI_HTTP_FOLDER;
    if (kind == ZARRI_HTTP_KEY || strcmp(name, page->form->folder) == 0) {
        page->last_entry = page->entries.size;
        zarri_http_add_bytes(&page->entries, &kind, 1);
        zarri_http_add_bytes(&page->entries, text, strlen(text) + 1);
    }
    zarri_http_note_version(page, name, text);
    /* An Azure account with a hierarchical namespace lists its directories among the keys. */
    const bool is_directory =
        strcmp(name, "/Blobs/Blob/Properties/ResourceType") == 0 && strcmp(text, "directory") == 0;
    if (is_directory && page->last_entry < page->entries.size)
        page->entries.data[page->last_entry] = ZARRI_HTTP_NO_ENTRY;
    if (*name == '\0') page->is_listing = true;
    if (strcmp(name, "/IsTruncated") == 0) page->truncated = strcmp(text, "true") == 0;
    if (strcmp(name, "/EncodingType") == 0) page->escaped = strcmp(text, "url") == 0;
    if (strcmp(name, page->form->next_token) == 0) zarri_http_add(&page->token, text);
}

/* S3's signing needs the query's names in order. */
static zarri_http_text zarri_http_page_url(const zarri_http_listing *listing, const zarri_http_listing_form *form,
                                           const char *token) {
    const zarri_http *http = listing->http;
    zarri_http_text url = zarri_http_new_text(&http->allocator);
    zarri_http_add_bytes(&url, http->base.data, http->bucket_url_size);
    zarri_http_add(&url, "?");
    zarri_http_add(&url, *token != '\0' ? form->token_query : "");
    zarri_http_add_escaped(&url, token, "");
    zarri_http_add(&url, *token != '\0' ? "&" : "");
    zarri_http_add(&url, (listing->flags & ZARR_LIST_DEEP) == 0 ? "delimiter=%2F&" : "");
    zarri_http_add(&url, form->query);
    zarri_http_add(&url, "&prefix=");
    zarri_http_add_escaped(&url, zarri_http_string(&listing->prefix), "");
    if (http->query.size > 0) {
        zarri_http_add(&url, "&");
        zarri_http_add(&url, http->query.data + 1);
    }
    return url;
}

static zarr_status zarri_http_fetch_page(const zarri_http_listing *listing, const char *token, zarri_http_page *page,
                                         zarr_error *error) {
    zarri_http_text url = zarri_http_page_url(listing, page->form, token);
    zarri_http_request request = zarri_http_new_request(listing->http, "GET", url.data);
    zarr_status status = ZARR_OK;
    request.subject = "the listing failed";
    if (!url.failed) zarri_http_perform(&request, 1);
    if (zarri_http_is_denied(&request)) request.advice = page->form->advice;
    const bool whole = zarri_http_succeeded(&request) && zarri_http_parse_xml(&request, zarri_http_note_entry, page);
    const char *next = zarri_http_string(&page->token);
    if (!page->form->says_truncated) page->truncated = *next != '\0';
    const bool is_stuck = page->truncated && (*next == '\0' || strcmp(next, token) == 0);
    if (url.failed || page->entries.failed || page->token.failed) status = zarri_http_no_memory(error);
    else if (!zarri_http_succeeded(&request)) status = zarri_http_fail(&request, error);
    else if (!whole || !page->is_listing || is_stuck)
        status = zarr_error_set(error, ZARR_ERR_IO, NULL, "the server's answer is no valid listing");
    zarri_http_free_text(&request.body);
    zarri_http_free_text(&url);
    return status;
}

/* A key that ends with '/' only marks a folder, but goes with a deletion. */
static zarr_status zarri_http_visit(const zarri_http_listing *listing, char *key, bool is_prefix,
                                    const zarr_value *value, zarr_error *error) {
    if (zarri_http_after(key, zarri_http_string(&listing->prefix)) == NULL)
        return zarr_error_set(error, ZARR_ERR_IO, NULL, "the server lists a key outside the prefix");
    char *name = key + listing->prefix.size;
    size_t size = strlen(name);
    if (zarri_http_has_dots(name)) return ZARR_OK;
    if (is_prefix && size > 0) name[--size] = '\0';
    const bool is_marker = size == 0 || name[size - 1] == '/';
    if (is_marker && (is_prefix || (listing->flags & ZARR_LIST_TO_DELETE) == 0)) return ZARR_OK;
    if (listing->visit != NULL) return listing->visit(listing->context, name, is_prefix);
    return is_prefix ? +ZARR_OK : listing->visit_version(listing->context, name, value);
}

static zarr_status zarri_http_visit_page(const zarri_http_listing *listing, zarri_http_page *page, zarr_error *error) {
    zarr_status status = ZARR_OK;
    for (size_t at = 0; status == ZARR_OK && at < page->entries.size;) {
        char *entry = page->entries.data + at;
        zarr_value value = ZARR_ZERO_INIT;
        at += strlen(entry) + 1;
        if (*entry == ZARRI_HTTP_NO_ENTRY || *entry == ZARRI_HTTP_VERSION) continue;
        if (at < page->entries.size && page->entries.data[at] == ZARRI_HTTP_VERSION) {
            const char *etag = strchr(page->entries.data + at, ' ') + 1;
            value.size = strtoull(page->entries.data + at + 1, NULL, 10);
            value.version = etag;
            value.version_size = strlen(etag);
        }
        for (char *plus = entry; page->escaped && (plus = strchr(plus, '+')) != NULL;) *plus = ' ';
        char *plain = page->escaped ? curl_easy_unescape(NULL, entry, 0, NULL) : entry;
        status = plain != NULL ? zarri_http_visit(listing, plain + 1, *plain == ZARRI_HTTP_FOLDER, &value, error)
                               : zarri_http_no_memory(error);
        if (page->escaped) curl_free(plain);
    }
    return status;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_list_as(zarri_http *http, const zarri_http_listing_form *form,
                                                  const char *below, uint32_t flags, zarr_key_visitor visit,
                                                  zarr_version_visitor visit_version, void *context,
                                                  zarr_error *error) {
    const zarri_http_text empty = zarri_http_new_text(&http->allocator);
    zarri_http_listing listing = {http, empty, flags, visit, visit_version, context};
    zarri_http_text token = empty;
    zarri_http_add(&listing.prefix, zarri_http_string(&http->prefix));
    zarri_http_add(&listing.prefix, below);
    zarr_status status = listing.prefix.failed ? zarri_http_no_memory(error) : +ZARR_OK;
    for (bool more = true; status == ZARR_OK && more;) {
        zarri_http_page page = {form, empty, empty, 0, false, false, false, "", ""};
        status = zarri_http_fetch_page(&listing, zarri_http_string(&token), &page, error);
        if (status == ZARR_OK) status = zarri_http_visit_page(&listing, &page, error);
        zarri_http_free_text(&page.entries);
        zarri_http_free_text(&token);
        token = page.token;
        more = page.truncated;
    }
    zarri_http_free_text(&token);
    zarri_http_free_text(&listing.prefix);
    return status;
}

#ifdef ZARRI_HTTP_LISTS
ZARRI_HTTP_PRIVATE zarr_status zarri_http_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                               void *visit_context, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    return zarri_http_list_as(http, &http->provider->listing, below, flags, visit, NULL, visit_context, error);
}
#endif

/* ---- ports/src/http/xml.c ---- */
/* Reads a server's XML. */

typedef struct zarri_http_xml {
    zarri_http_text path, text;
    zarri_http_element_visitor visit;
    void *context;
} zarri_http_xml;

static void XMLCALL zarri_http_on_xml_start(void *context, const XML_Char *name, const XML_Char **attributes) {
    zarri_http_xml *xml = (zarri_http_xml *)context;
    (void)attributes;
    zarri_http_add(&xml->path, "/");
    zarri_http_add(&xml->path, name);
    xml->text.size = 0;
}

static void XMLCALL zarri_http_on_xml_text(void *context, const XML_Char *text, int size) {
    zarri_http_add_bytes(&((zarri_http_xml *)context)->text, text, (size_t)size);
}

static void XMLCALL zarri_http_on_xml_end(void *context, const XML_Char *name) {
    zarri_http_xml *xml = (zarri_http_xml *)context;
    if (xml->path.failed || xml->text.failed) return;
    xml->visit(xml->context, xml->path.data, zarri_http_string(&xml->text));
    xml->path.size -= strlen(name) + 1;
    xml->path.data[xml->path.size] = '\0';
    xml->text.size = 0;
}

ZARRI_HTTP_PRIVATE bool zarri_http_parse_xml(zarri_http_request *request, zarri_http_element_visitor visit,
                                             void *context) {
    const zarri_http_text *body = &request->body;
    zarri_http_xml xml = {zarri_http_new_text(body->allocator), zarri_http_new_text(body->allocator), visit, context};
    const size_t space = strspn(zarri_http_string(body), " \r\n"); /* What keeps a slow answer's connection alive. */
    XML_Parser parser = XML_ParserCreate(NULL);
    if (parser == NULL) request->answer.result = CURLE_OUT_OF_MEMORY;
    if (parser == NULL) return false;
    XML_SetUserData(parser, &xml);
    XML_SetElementHandler(parser, zarri_http_on_xml_start, zarri_http_on_xml_end);
    XML_SetCharacterDataHandler(parser, zarri_http_on_xml_text);
    const bool whole =
        XML_Parse(parser, zarri_http_string(body) + space, (int)(body->size - space), 1) == XML_STATUS_OK;
    if (xml.path.failed || xml.text.failed) request->answer.result = CURLE_OUT_OF_MEMORY;
    XML_ParserFree(parser);
    zarri_http_free_text(&xml.path);
    zarri_http_free_text(&xml.text);
    return whole && request->answer.result == CURLE_OK;
}
#endif
