/* What the sources of the HTTP store share. */
#ifndef ZARRI_HTTP_H
#define ZARRI_HTTP_H
#include "public.h"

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
