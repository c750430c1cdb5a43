/* A zarr.h store on S3 and servers like it. In one file, define ZARR_S3_IMPLEMENTATION before including this header,
 * which brings zarr_http.h's store with it; link libcurl (7.87 or later) and Expat, with -pthread.
 *
 *     zarr_store_open_s3(&store, "s3://bucket/station.zarr", NULL, NULL, &error);
 *
 * Many processes and machines may change one array. The first change checks that the server honours conditional
 * writes; where it does not, changes need `single_writer`. Handles work after fork, in parent and child,
 * except on macOS: there the system may kill a child that uses libcurl, unless it calls exec first. */
#if defined(ZARR_S3_IMPLEMENTATION) && !defined(ZARR_HTTP_IMPLEMENTATION)
#define ZARR_HTTP_IMPLEMENTATION
#endif
#if defined(ZARR_S3_IMPLEMENTATION) && !defined(ZARR_HTTP_USE_EXPAT)
#define ZARR_HTTP_USE_EXPAT
#endif
#include "zarr_http.h"
#ifndef ZARR_S3_INCLUDED
#define ZARR_S3_INCLUDED
#include "zarr_http.h"

enum {
    ZARR_S3_AUTOMATIC = 0,   /* The bucket goes in the path with an endpoint, or if it is no fit for a host name. */
    ZARR_S3_PATH_STYLE = 1,  /* https://host/bucket/key */
    ZARR_S3_VIRTUAL_HOST = 2 /* https://bucket.host/key */
};

/* The store copies the strings as soon as the callback has returned them. */
typedef struct zarr_s3_credentials {
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* May be NULL. */
    int64_t expires;           /* In seconds since 1970. 0: never. */
} zarr_s3_credentials;

/* Strings are copied. One that is NULL or "" comes from the environment variable named beside it. The two keys come
 * from there together or not at all. No file is read, and no metadata service is asked. */
typedef struct zarr_s3_options {
    const char *endpoint;      /* AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL; else Amazon's for the region. */
    const char *region;        /* AWS_REGION, AWS_DEFAULT_REGION; else us-east-1. */
    const char *access_key;    /* AWS_ACCESS_KEY_ID. With no keys at all, requests are anonymous. */
    const char *secret_key;    /* AWS_SECRET_ACCESS_KEY. */
    const char *session_token; /* AWS_SESSION_TOKEN, if the keys too come from the environment. */
    bool anonymous;            /* Signs nothing, whatever keys there are. */
    uint32_t addressing;       /* A ZARR_S3_ value. */
    size_t part_bytes;         /* Larger values are uploaded in parts of this size, at least 5 MiB. 0: 16 MiB. */
    uint32_t lease_ms;         /* How long a writer that has died holds others up. At least 100. 0: 20 seconds. */
    /* `ca_file`: AWS_CA_BUNDLE. Of `headers`, those that describe a new object go only with requests that make one. */
    zarr_http_options http;
    /* Each value that is being written holds one part. This much more, for the whole store, lets up to six parts of a
     * value go up side by side. 0: 256 MiB, but nothing with a zarr_pool. */
    size_t upload_memory;
    /* Optional: fills `credentials`, which start zeroed and take the place of the keys above. It is called before the
     * first request, five minutes before they expire or halfway there, and when the server rejects them, after which
     * that request is repeated once. Any thread may call it, but one at a time for each store, and it must not use the
     * store. If it fails, the old credentials serve while they last; then calls return ZARR_ERR_PERMISSION with its
     * message, until it succeeds again. */
    zarr_status (*get_credentials)(void *context, zarr_s3_credentials *credentials, zarr_error *error);
    void *credentials_context;
} zarr_s3_options;

/* Opens the store at "s3://bucket/prefix". The prefix is plain text, with no escapes. Makes no connection yet,
 * so it fails only with ZARR_ERR_ARGUMENT or ZARR_ERR_MEMORY. Close it with zarr_store_close. */
ZARR_API zarr_status zarr_store_open_s3(zarr_store **store, const char *url, const zarr_s3_options *s3,
                                        const zarr_store_options *options, zarr_error *error);

#endif

#if defined(ZARR_S3_IMPLEMENTATION) && !defined(ZARR_S3_IMPLEMENTED)
#define ZARR_S3_IMPLEMENTED
#define ZARRI_S3_PRIVATE static

/* ---- ports/src/s3/s3.h ---- */
/* What the sources of the S3 store share. */
#ifndef ZARRI_S3_H
#define ZARRI_S3_H

#ifndef ZARR_HTTP_IMPLEMENTED /* A source that is compiled alone, with -Iports. */
#include <src/http/listing.h>
#endif

#ifndef ZARRI_S3_PRIVATE
#define ZARRI_S3_PRIVATE extern
#endif

enum {
    ZARRI_S3_MIN_PART = 5 << 20,
    ZARRI_S3_MAX_PART = 1 << 30,
    ZARRI_S3_MAX_PARTS = 10000,
    ZARRI_S3_MAX_REGION = 48,
    ZARRI_S3_MAX_SIGNED = 256, /* The room for a string to sign, with its NUL. */
    ZARRI_S3_MIN_LEASE_MS = 100,
    ZARRI_S3_LONGEST_POLL_MS = 400,
    ZARRI_S3_LONGEST_BACK_OFF_MS = 2000,
    ZARRI_S3_KEY_MARGIN_MS = 5 * 60 * 1000, /* Keys are renewed this long before they expire. */
    ZARRI_S3_KEY_RETRY_MS = 1000,
    ZARRI_S3_MAX_CONTENTION = 5,
    ZARRI_S3_PROBE_LIFE_S = 24 * 60 * 60
};
#define ZARRI_S3_TEMPORARY ".__lock"
#define ZARRI_S3_PROBE ".probe."
#define ZARRI_S3_UNSIGNED "UNSIGNED-PAYLOAD"
#define ZARRI_S3_NO_SUCH_TAG "\"00000000000000000000000000000000\""

/* What a server may do or not, and has to be asked. */
enum { ZARRI_S3_CONDITIONAL_PUT, ZARRI_S3_CONDITIONAL_PARTS, ZARRI_S3_SAFE_REMOVAL, ZARRI_S3_CAPABILITIES };

typedef struct zarri_s3_lease {
    zarr_lease lease;
    struct zarri_s3_lease *next;
    zarri_http_text url;
    char text[96];
    char tag[ZARRI_HTTP_TAG]; /* Of the last claim that is known to have landed. */
    unsigned renewals;
    pid_t process; /* A forked child does not renew its parent's leases. */
    /* Under the client's mutex. */
    uint64_t since;      /* When the request began that last gave it a full term. */
    uint64_t tried_at;   /* Likewise, or when a renewal last failed. */
    bool guards_changes; /* A change has been made under it. */
    bool renewing;
    bool lapsed; /* For a while, someone else could have taken it. */
    bool lost;
} zarri_s3_lease;

typedef struct zarri_s3_keys {
    zarri_http_text access_key, token;
    zarri_http_text secret; /* "AWS4" and the secret key. */
} zarri_s3_keys;

typedef struct zarri_s3_key_renewal {
    zarr_status (*callback)(void *context, zarr_s3_credentials *credentials, zarr_error *error); /* Or NULL. */
    void *context;
    uint64_t due_at, expires_at; /* Both are 0 at first, and once the server has rejected the keys. */
    unsigned count;              /* Of the renewals that succeeded. */
    pid_t process; /* In which a thread is running the callback, or 0. A forked child has no such thread. */
    char failure[ZARRI_HTTP_UNSENT]; /* Of the last renewal, or "". */
} zarri_s3_key_renewal;

typedef struct zarri_s3 {
    zarri_http http;
    bool signs;
    char region[ZARRI_S3_MAX_REGION + 1];
    size_t part_bytes;
    uint32_t lease_ms;
    /* Under the client's mutex. */
    zarri_s3_keys keys;
    zarri_s3_key_renewal renewal;
    zarri_s3_lease *leases;
    size_t spare_parts;   /* What is left of `upload_memory`. */
    unsigned contention;  /* Rises with each conflict, and falls with each success. */
    bool needs_checksums; /* The bucket has refused an upload without one. */
    bool refuses_conditional_removals;
    bool probing, asked[ZARRI_S3_CAPABILITIES], has[ZARRI_S3_CAPABILITIES];
} zarri_s3;

typedef struct zarri_s3_writer {
    zarr_batch *batch;
    const char *key;
    zarri_http_text url;
    zarri_http_text upload;   /* The escaped ID of a multipart upload, once there is one. */
    zarri_http_text manifest; /* Of its parts. */
    unsigned parts;           /* That were sent. */
    /* What is not yet sent. All but the first buffer are spare parts of the store's, and those before `filling` are
     * full. */
    zarri_http_text buffers[ZARRI_HTTP_PARALLEL];
    size_t buffer_count, filling;
} zarri_s3_writer;

typedef struct zarri_s3_digest {
    uint8_t bytes[32];
} zarri_s3_digest;

/* What a lease's key holds. */
typedef struct zarri_s3_holder {
    bool known; /* Otherwise the request failed. */
    bool found, is_us;
    uint64_t term_ms;
} zarri_s3_holder;

/* ---- digests.c ---- */

ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_sha256(const void *data, size_t size);
/* `text` has fewer than ZARRI_S3_MAX_SIGNED bytes. */
ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_hmac(const void *key, size_t key_size, const char *text);
ZARRI_S3_PRIVATE void zarri_s3_md5_base64(char out[25], const void *data, size_t size);

/* ---- credentials.c ---- */

ZARRI_S3_PRIVATE void zarri_s3_free_keys(zarri_s3_keys *keys);
/* Checks and copies them. After a failure `keys` is empty. */
ZARRI_S3_PRIVATE zarr_status zarri_s3_copy_keys(const zarri_s3 *s3, zarri_s3_keys *keys,
                                                const zarr_s3_credentials *given, zarr_error *error);
/* Renews the keys if that is due, and returns true with the client's mutex held. Otherwise the answer says why not. */
ZARRI_S3_PRIVATE bool zarri_s3_lock_keys(zarri_http_request *request);
/* If the answer rejects keys that can be renewed, it has the request repeated with new ones, once. */
ZARRI_S3_PRIVATE void zarri_s3_note_rejected_keys(zarri_http_request *request);

/* ---- headers.c and signing.c. Those that add return false for lack of memory or of keys. ---- */

ZARRI_S3_PRIVATE bool zarri_s3_add_headers(zarri_http_request *request);
/* Adds nothing if the request has a header of that name. */
ZARRI_S3_PRIVATE bool zarri_s3_add_default_header(zarri_http_request *request, const char *name, const char *value);
/* Orders two headers by their names, as strcmp would in lower case. */
ZARRI_S3_PRIVATE int zarri_s3_compare_names(const char *left, const char *right);
/* Adds the headers of a signature, which covers all that the request has. */
ZARRI_S3_PRIVATE bool zarri_s3_sign(zarri_http_request *request);

/* ---- reasons.c ---- */

/* A POST can fail after its 200 has been sent. */
ZARRI_S3_PRIVATE void zarri_s3_find_reason(zarri_http_request *request);

/* ---- requests.c ---- */

ZARRI_S3_PRIVATE zarri_http_request zarri_s3_new_put(zarri_s3 *s3, const char *url, const char *bytes, size_t size);
/* A `tag` of "" asks that the key be absent. */
ZARRI_S3_PRIVATE void zarri_s3_require(zarri_http_request *request, const char *tag);
ZARRI_S3_PRIVATE void zarri_s3_require_version(zarri_http_request *request, const zarr_condition *condition);
/* For a request whose answer has no body worth keeping. Returns whether it succeeded. */
ZARRI_S3_PRIVATE bool zarri_s3_send(zarri_http_request *request);
/* The same for up to ZARRI_HTTP_PARALLEL requests in parallel. Each keeps its own outcome. */
ZARRI_S3_PRIVATE void zarri_s3_send_all(zarri_http_request *requests, size_t count);
ZARRI_S3_PRIVATE bool zarri_s3_conflicted(const zarri_http_request *request);

/* ---- renewal.c ---- */

/* A change goes out only in the first half of a term, so that it has the second to land in. The lease is the
 * request's context. */
ZARRI_S3_PRIVATE bool zarri_s3_is_fresh(const zarri_http_request *request);
/* Renews up to ZARRI_HTTP_PARALLEL leases in parallel. No other thread may be renewing them. */
ZARRI_S3_PRIVATE void zarri_s3_renew(zarri_s3 *s3, zarri_s3_lease *const *leases, size_t count);
ZARRI_S3_PRIVATE void zarri_s3_renew_due(zarri_http *http);

/* ---- leases.c ---- */

/* The request that writes the lease anew, if its key has this ETag. */
ZARRI_S3_PRIVATE zarri_http_request zarri_s3_new_claim(zarri_s3 *s3, zarri_s3_lease *lease, const char *tag);
/* Takes the answer to a GET of the lease's key, and frees its body. */
ZARRI_S3_PRIVATE zarri_s3_holder zarri_s3_parse_holder(zarri_http_request *request, const zarri_s3_lease *lease);
ZARRI_S3_PRIVATE void zarri_s3_release(void *context, void *held);
ZARRI_S3_PRIVATE zarr_status zarri_s3_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                              void **held, zarr_error *error);

/* ---- changes.c ---- */

/* Sends a change under `lease`, which may be NULL. One that was withheld gets a moment for a renewal. */
ZARRI_S3_PRIVATE zarr_status zarri_s3_change(zarri_s3 *s3, zarri_http_request *request, zarr_lease *lease,
                                             zarr_error *error);
ZARRI_S3_PRIVATE zarr_status zarri_s3_remove(void *context, zarr_batch *batch, const char *key,
                                             const zarr_condition *condition, zarr_error *error);

/* ---- uploads.c ---- */

ZARRI_S3_PRIVATE zarr_status zarri_s3_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                            zarr_error *error);
ZARRI_S3_PRIVATE void zarri_s3_abort(void *context, void *handle);
ZARRI_S3_PRIVATE zarr_status zarri_s3_write(void *context, void *handle, const void *data, size_t size,
                                            zarr_error *error);
/* Sends the last parts, and joins them all. */
ZARRI_S3_PRIVATE zarr_status zarri_s3_complete(zarri_s3 *s3, zarri_s3_writer *writer, const zarr_condition *condition,
                                               zarr_error *error);
ZARRI_S3_PRIVATE zarr_status zarri_s3_commit(void *context, void *handle, const zarr_condition *condition,
                                             zarr_error *error);

/* ---- probes.c ---- */

ZARRI_S3_PRIVATE zarr_status zarri_s3_random(uint64_t *number, zarr_error *error);
/* Fails with ZARR_ERR_UNSUPPORTED unless the server has the capability. One thread asks, once. */
ZARRI_S3_PRIVATE zarr_status zarri_s3_need(zarri_s3 *s3, int capability, const char *folder, size_t folder_size,
                                           zarr_error *error);
ZARRI_S3_PRIVATE zarr_status zarri_s3_need_beside(zarri_s3 *s3, int capability, const char *key, zarr_error *error);

/* ---- list.c ---- */

ZARRI_S3_PRIVATE zarr_status zarri_s3_list_versions(void *context, const char *below, zarr_version_visitor visit,
                                                    void *visit_context, zarr_error *error);
ZARRI_S3_PRIVATE zarr_status zarri_s3_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                           void *visit_context, zarr_error *error);

/* ---- settings.c ---- */

ZARRI_S3_PRIVATE zarr_status zarri_s3_refuse(zarr_error *error, const char *cause);
ZARRI_S3_PRIVATE zarr_status zarri_s3_take_options(zarri_s3 *s3, const char *place, zarr_s3_options options,
                                                   zarr_error *error);

#endif

/* ---- ports/src/s3/changes.c ---- */
/* Sends a change under its lease and its condition; removals. */

/* No condition guards a plain removal, so it also needs a lease that nobody else can have had in between. */
static bool zarri_s3_never_lapsed(const zarri_http_request *request) {
    pthread_mutex_lock(&request->http->mutex);
    const bool lapsed = ((const zarri_s3_lease *)request->context)->lapsed;
    pthread_mutex_unlock(&request->http->mutex);
    return !lapsed && zarri_s3_is_fresh(request);
}

static bool zarri_s3_may_recover(const zarri_http_request *request) {
    const zarri_s3_lease *lease = (const zarri_s3_lease *)request->context;
    pthread_mutex_lock(&request->http->mutex);
    const bool may = !lease->lost && (!lease->lapsed || request->may_send != zarri_s3_never_lapsed);
    pthread_mutex_unlock(&request->http->mutex);
    return may;
}

/* Those who lost a race wait for a few requests' time, or they would all meet again. */
static void zarri_s3_back_off(zarri_s3 *s3, bool lost, uint64_t request_ms) {
    pthread_mutex_lock(&s3->http.mutex);
    if (lost && s3->contention < ZARRI_S3_MAX_CONTENTION) s3->contention++;
    if (!lost && s3->contention > 0) s3->contention--;
    const uint64_t most = (request_ms + 1) << s3->contention;
    pthread_mutex_unlock(&s3->http.mutex);
    if (!lost) return;
    zarri_http_pause(
        &s3->http, zarri_http_jitter(most < ZARRI_S3_LONGEST_BACK_OFF_MS ? most : +ZARRI_S3_LONGEST_BACK_OFF_MS), true);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_change(zarri_s3 *s3, zarri_http_request *request, zarr_lease *lease,
                                             zarr_error *error) {
    const bool guarded = *request->condition != '\0' || strcmp(request->method, "DELETE") != 0;
    const uint64_t began = zarri_http_now_ms();
    request->context = lease;
    if (lease != NULL) {
        request->may_send = guarded ? zarri_s3_is_fresh : zarri_s3_never_lapsed;
        pthread_mutex_lock(&s3->http.mutex);
        ((zarri_s3_lease *)lease)->guards_changes = true;
        pthread_mutex_unlock(&s3->http.mutex);
    }
    while (!zarri_s3_send(request) && request->answer.withheld && request->attempts < s3->http.attempts &&
           !request->stopping && zarri_s3_may_recover(request))
        zarri_http_pause(&s3->http, (uint64_t)s3->lease_ms / 16, true);
    const bool conflicted = zarri_s3_conflicted(request);
    if (*request->condition != '\0') zarri_s3_back_off(s3, conflicted, zarri_http_now_ms() - began);
    if (zarri_http_succeeded(request)) return ZARR_OK;
    zarr_status status = ZARR_ERR_CONFLICT;
    if (request->answer.withheld) status = zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lease ran out");
    else if (conflicted)
        zarr_error_set(error, status, NULL,
                       request->in_doubt ? "an answer was lost, and the value has changed since"
                                         : "the value keeps changing");
    else status = zarri_http_fail(request, error);
    if (!request->in_doubt) return status;
    if (error != NULL) error->status = ZARR_ERR_OUTCOME_UNKNOWN;
    return ZARR_ERR_OUTCOME_UNKNOWN;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_remove(void *context, zarr_batch *batch, const char *key,
                                             const zarr_condition *condition, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    if (zarri_http_has_dots(key)) return zarri_http_refuse_dots(error);
    zarr_status status = condition != NULL ? zarri_s3_need_beside(s3, ZARRI_S3_SAFE_REMOVAL, key, error) : +ZARR_OK;
    if (status != ZARR_OK) return status;
    if (condition != NULL && condition->version == NULL)
        return zarr_error_set(error, ZARR_ERR_UNSUPPORTED, NULL, "a removal cannot depend on absence");
    zarri_http_text url = zarri_http_url(&s3->http, key);
    zarri_http_request request = zarri_http_new_request(&s3->http, "DELETE", url.data);
    zarri_s3_require_version(&request, condition);
    status = url.failed ? zarri_http_no_memory(error) : zarri_s3_change(s3, &request, batch->lease, error);
    zarri_http_free_text(&url);
    const bool absent = zarri_http_code(&request) == 404 && zarri_http_is_absent(&request);
    return condition == NULL && absent ? +ZARR_OK : status;
}

/* ---- ports/src/s3/credentials.c ---- */
/* The keys that requests are signed with, and their renewal through the caller's callback. */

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

/* ---- ports/src/s3/digests.c ---- */
/* SHA-256 (FIPS 180-4), HMAC (RFC 2104) and MD5 (RFC 1321). libcurl exports none of them, and the port links no
 * other library that has them. */

enum { ZARRI_S3_BLOCK = 64 };

static uint32_t zarri_s3_rotate_right(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

static void zarri_s3_sha256_block(uint32_t *state, const uint8_t *block) {
    static const uint32_t cube_roots[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t w[64], v[8];
    for (size_t i = 0; i < 16; i++, block += 4)
        w[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (size_t i = 16; i < 64; i++) {
        const uint32_t x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (zarri_s3_rotate_right(x, 7) ^ zarri_s3_rotate_right(x, 18) ^ x >> 3) + w[i - 7] +
               (zarri_s3_rotate_right(y, 17) ^ zarri_s3_rotate_right(y, 19) ^ y >> 10);
    }
    memcpy(v, state, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        const uint32_t a = v[0], e = v[4];
        const uint32_t sum0 = zarri_s3_rotate_right(a, 2) ^ zarri_s3_rotate_right(a, 13) ^ zarri_s3_rotate_right(a, 22);
        const uint32_t sum1 = zarri_s3_rotate_right(e, 6) ^ zarri_s3_rotate_right(e, 11) ^ zarri_s3_rotate_right(e, 25);
        const uint32_t choice = (e & v[5]) ^ (~e & v[6]), majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
        const uint32_t mixed = v[7] + sum1 + choice + cube_roots[i] + w[i];
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += mixed;
        v[0] = mixed + sum0 + majority;
    }
    for (size_t i = 0; i < 8; i++) state[i] += v[i];
}

static void zarri_s3_md5_block(uint32_t *state, const uint8_t *block) {
    static const uint32_t sines[64] = {
        0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
        0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
        0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
        0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
        0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
        0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
        0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
        0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};
    static const uint8_t left_by[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t first_word[4] = {0, 1, 5, 0}, word_step[4] = {1, 5, 3, 7};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (size_t i = 0; i < 64; i++) {
        const size_t round = i / 16;
        const uint8_t *at = block + (first_word[round] + word_step[round] * i) % 16 * 4;
        const uint32_t word = (uint32_t)at[3] << 24 | (uint32_t)at[2] << 16 | (uint32_t)at[1] << 8 | at[0];
        const uint32_t mixed = round == 0   ? (b & c) | (~b & d)
                               : round == 1 ? (d & b) | (~d & c)
                               : round == 2 ? b ^ c ^ d
                                            : c ^ (b | ~d);
        const uint32_t next = b + zarri_s3_rotate_right(a + mixed + sines[i] + word, 32U - left_by[round][i % 4]);
        a = d, d = c, c = b, b = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

/* Both hashes pad alike: a set bit, zeros, and the length in bits. Only the byte order differs. */
static void zarri_s3_hash(void (*add_block)(uint32_t *state, const uint8_t *block), uint32_t *state, const void *data,
                          size_t size, bool big_endian) {
    uint8_t tail[2 * ZARRI_S3_BLOCK] = {0};
    const size_t rest = size % ZARRI_S3_BLOCK, tail_size = rest + 9 <= ZARRI_S3_BLOCK ? +ZARRI_S3_BLOCK : sizeof tail;
    for (size_t at = 0; at < size - rest; at += ZARRI_S3_BLOCK) add_block(state, (const uint8_t *)data + at);
    if (rest > 0) memcpy(tail, (const uint8_t *)data + size - rest, rest);
    tail[rest] = 0x80;
    for (size_t i = 0; i < 8; i++)
        tail[tail_size - 8 + (big_endian ? 7 - i : i)] = (uint8_t)((uint64_t)size * 8 >> 8 * i);
    for (size_t at = 0; at < tail_size; at += ZARRI_S3_BLOCK) add_block(state, tail + at);
}

ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_sha256(const void *data, size_t size) {
    uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    zarri_s3_digest digest;
    zarri_s3_hash(zarri_s3_sha256_block, state, data, size, true);
    for (size_t i = 0; i < sizeof digest.bytes; i++) digest.bytes[i] = (uint8_t)(state[i / 4] >> (24 - i % 4 * 8));
    return digest;
}

ZARRI_S3_PRIVATE zarri_s3_digest zarri_s3_hmac(const void *key, size_t key_size, const char *text) {
    uint8_t inner[(size_t)ZARRI_S3_BLOCK + ZARRI_S3_MAX_SIGNED] = {0}, outer[ZARRI_S3_BLOCK + sizeof(zarri_s3_digest)];
    if (key_size > ZARRI_S3_BLOCK) {
        const zarri_s3_digest short_key = zarri_s3_sha256(key, key_size);
        memcpy(inner, short_key.bytes, sizeof short_key.bytes);
    } else {
        memcpy(inner, key, key_size);
    }
    for (size_t i = 0; i < ZARRI_S3_BLOCK; i++) {
        outer[i] = (uint8_t)(inner[i] ^ 0x5c);
        inner[i] ^= 0x36;
    }
    memcpy(inner + ZARRI_S3_BLOCK, text, strlen(text) + 1);
    const zarri_s3_digest first = zarri_s3_sha256(inner, ZARRI_S3_BLOCK + strlen(text));
    memcpy(outer + ZARRI_S3_BLOCK, first.bytes, sizeof first.bytes);
    return zarri_s3_sha256(outer, sizeof outer);
}

ZARRI_S3_PRIVATE void zarri_s3_md5_base64(char out[25], const void *data, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    uint8_t bytes[17] = {0};
    zarri_s3_hash(zarri_s3_md5_block, state, data, size, false);
    for (size_t i = 0; i < 16; i++) bytes[i] = (uint8_t)(state[i / 4] >> i % 4 * 8);
    for (size_t bit = 0; bit < 128; bit += 6)
        *out++ = digits[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63];
    memcpy(out, "==", 3);
}

/* ---- ports/src/s3/headers.c ---- */
/* Chooses the headers of each request. */

/* PutObject or CreateMultipartUpload. A '?' in a key is escaped. */
static bool zarri_s3_creates_object(const zarri_http_request *request) {
    const char *query = strchr(request->url, '?');
    return query != NULL ? strcmp(query, "?uploads=") == 0 : strcmp(request->method, "PUT") == 0;
}

static bool zarri_s3_starts_with(const char *line, const char *start) {
    return curl_strnequal(line, start, strlen(start)) != 0;
}

/* Amazon refuses some of its headers on the operations that they are not meant for. */
static bool zarri_s3_header_suits(const zarri_http_request *request, const char *line) {
    static const char *const for_new_objects[] = {"x-amz-acl:",
                                                  "x-amz-grant-",
                                                  "x-amz-meta-",
                                                  "x-amz-object-lock-",
                                                  "x-amz-server-side-encryption",
                                                  "x-amz-storage-class:",
                                                  "x-amz-tagging:",
                                                  "x-amz-website-redirect-location:"};
    if (zarri_s3_starts_with(line, "x-amz-server-side-encryption-customer-")) { /* Needed wherever data moves. */
        const bool lists = strcmp(request->method, "GET") == 0 && strchr(request->url, '?') != NULL;
        return !lists && strcmp(request->method, "DELETE") != 0;
    }
    for (size_t i = 0; i < sizeof for_new_objects / sizeof *for_new_objects; i++)
        if (zarri_s3_starts_with(line, for_new_objects[i])) return zarri_s3_creates_object(request);
    return true;
}

ZARRI_S3_PRIVATE bool zarri_s3_add_default_header(zarri_http_request *request, const char *name, const char *value) {
    for (const struct curl_slist *given = request->headers; given != NULL; given = given->next)
        if (zarri_s3_compare_names(given->data, name) == 0) return true;
    zarri_http_text line = zarri_http_new_text(&request->http->allocator);
    zarri_http_add(&line, name);
    zarri_http_add(&line, ": ");
    zarri_http_add(&line, value);
    const bool added = !line.failed && zarri_http_add_header(&request->headers, line.data);
    zarri_http_free_text(&line);
    return added;
}

/* A checksum costs more CPU than the rest of an upload, so a first attempt has none unless the bucket demands it. */
static bool zarri_s3_add_checksum(zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    char checksum[25];
    pthread_mutex_lock(&s3->http.mutex);
    request->has_checksum = s3->needs_checksums || request->attempts > 1;
    pthread_mutex_unlock(&s3->http.mutex);
    if (!request->has_checksum) return true;
    zarri_s3_md5_base64(checksum, request->upload, request->upload_size);
    return zarri_s3_add_default_header(request, "Content-MD5", checksum);
}

ZARRI_S3_PRIVATE bool zarri_s3_add_headers(zarri_http_request *request) {
    const zarri_s3 *s3 = (const zarri_s3 *)request->http;
    bool added = *request->condition == '\0' || zarri_http_add_header(&request->headers, request->condition);
    for (const struct curl_slist *line = s3->http.headers; added && line != NULL; line = line->next)
        if (zarri_s3_header_suits(request, line->data)) added = zarri_http_add_header(&request->headers, line->data);
    if (added && zarri_http_uploads(request))
        added = zarri_s3_add_default_header(request, "Content-Type", "application/octet-stream");
    if (added && strcmp(request->method, "PUT") == 0) added = zarri_s3_add_checksum(request);
    return added && (!s3->signs || zarri_s3_sign(request));
}

/* ---- ports/src/s3/leases.c ---- */
/* Takes and releases leases. docs/on-disk.md has the protocol. */

/* The token comes first. The count gives each renewal an ETag of its own. */
ZARRI_S3_PRIVATE zarri_http_request zarri_s3_new_claim(zarri_s3 *s3, zarri_s3_lease *lease, const char *tag) {
    snprintf(lease->text, sizeof lease->text, "holder %016llx\nterm_ms %u\nrenewals %u\nversion 2\n",
             (unsigned long long)lease->lease.token, (unsigned)s3->lease_ms, lease->renewals++);
    zarri_http_request request = zarri_s3_new_put(s3, lease->url.data, lease->text, strlen(lease->text));
    zarri_s3_require(&request, tag);
    return request;
}

ZARRI_S3_PRIVATE zarri_s3_holder zarri_s3_parse_holder(zarri_http_request *request, const zarri_s3_lease *lease) {
    const char *text = zarri_http_string(&request->body);
    zarri_s3_holder holder;
    holder.found = zarri_http_succeeded(request);
    holder.known = holder.found || zarri_http_is_absent(request);
    holder.is_us = holder.found && strncmp(text, lease->text, strcspn(lease->text, "\n")) == 0;
    if (zarri_http_scan(strchr(text, '\n'), "\nterm_ms ", &holder.term_ms) == NULL)
        holder.term_ms = ((const zarri_s3 *)request->http)->lease_ms;
    zarri_http_free_text(&request->body);
    return holder;
}

/* Reads the lease's key with `*request`. If it is ours, notes its ETag. */
static zarri_s3_holder zarri_s3_find_holder(zarri_s3 *s3, zarri_s3_lease *lease, zarri_http_request *request) {
    *request = zarri_http_new_request(&s3->http, "GET", lease->url.data);
    zarri_http_perform(request, 1);
    const zarri_s3_holder holder = zarri_s3_parse_holder(request, lease);
    if (holder.is_us) memcpy(lease->tag, request->answer.tag, sizeof lease->tag);
    return holder;
}

/* The same lease as it was seen at one time. */
typedef struct zarri_s3_observation {
    char tag[ZARRI_HTTP_TAG];
    uint64_t at;
} zarri_s3_observation;

/* A lease has run out when it has not changed for a term: by this clock, or by the server's, which tells seconds. */
static bool zarri_s3_has_expired(const zarri_http_answer *answer, uint64_t term_ms, uint64_t asked_at,
                                 zarri_s3_observation *first) {
    if (strcmp(first->tag, answer->tag) != 0) {
        memcpy(first->tag, answer->tag, sizeof first->tag);
        first->at = zarri_http_now_ms();
    }
    return asked_at >= first->at + term_ms || answer->age_s > term_ms / 1000 + 2;
}

/* Polls with the claim itself: after a look, a busy holder would always be back first. */
static zarr_status zarri_s3_claim(zarri_s3 *s3, zarri_s3_lease *lease, uint32_t timeout_ms, zarr_error *error) {
    const uint64_t began = zarri_http_now_ms();
    zarri_s3_observation first = {"", 0};
    bool breaks = false, in_doubt = false;
    for (uint64_t look_at = 0, poll_ms = 8, tried_at = began;; tried_at = zarri_http_now_ms()) {
        zarri_http_request claim = zarri_s3_new_claim(s3, lease, breaks ? first.tag : "");
        const bool claimed = zarri_s3_send(&claim);
        if (claimed || !in_doubt) lease->since = tried_at; /* A claim in doubt may have landed at any time since. */
        memcpy(lease->tag, claim.answer.tag, sizeof lease->tag);
        if (claimed) return ZARR_OK;
        const bool throttled = zarri_http_is_throttled(&claim); /* Perhaps for the holder's own writes. */
        if (!zarri_s3_conflicted(&claim) && !throttled) return zarri_http_fail(&claim, error);
        const uint64_t now = zarri_http_now_ms();
        const bool late = timeout_ms != 0 && now - began >= timeout_ms, broke = breaks;
        in_doubt = in_doubt || claim.in_doubt;
        breaks = false;
        if (now >= look_at || claim.in_doubt || late || throttled) {
            zarri_http_request read;
            const zarri_s3_holder holder = zarri_s3_find_holder(s3, lease, &read);
            if (!holder.known) return zarri_http_fail(&read, error);
            if (holder.is_us) return ZARR_OK;
            breaks = holder.found && zarri_s3_has_expired(&read.answer, holder.term_ms, now, &first) && !broke;
            if (throttled && (!holder.found || broke)) return zarri_http_fail(&claim, error);
            look_at = now + s3->lease_ms / 8;
        }
        if (breaks) continue;
        if (late) return zarr_error_set(error, ZARR_ERR_TIMEOUT, NULL, "the lease was not free in time");
        if (zarri_http_should_stop(&s3->http))
            return zarr_error_set(error, ZARR_ERR_CANCELLED, NULL, "cancelled while waiting for the lease");
        zarri_http_pause(&s3->http, poll_ms / 4 + zarri_http_jitter(poll_ms), true);
        if (poll_ms < ZARRI_S3_LONGEST_POLL_MS) poll_ms += poll_ms / 2;
    }
}

static void zarri_s3_free_lease(zarri_s3 *s3, zarri_s3_lease *lease) {
    zarri_http_free_text(&lease->url);
    zarri_http_release(&s3->http, lease);
}

/* Takes the lease off the store's list, once no other thread is renewing it. */
static void zarri_s3_stop_renewing(zarri_s3 *s3, const zarri_s3_lease *lease) {
    for (bool renewing = true; renewing;) {
        pthread_mutex_lock(&s3->http.mutex);
        zarri_s3_lease **link = &s3->leases;
        while (*link != lease) link = &(*link)->next;
        renewing = lease->renewing;
        if (!renewing) *link = lease->next;
        pthread_mutex_unlock(&s3->http.mutex);
        if (renewing) poll(NULL, 0, 1);
    }
}

/* Sends one DELETE of a lease that is ours and fresh. Where the server honours the condition, even a request that
 * is held up on its way spares the next holder. Returns false if the lease cannot be made fresh. */
static bool zarri_s3_send_release(zarri_s3 *s3, zarri_s3_lease *lease, bool conditional, zarri_http_request *removal) {
    *removal = zarri_http_new_request(&s3->http, "DELETE", lease->url.data);
    removal->once = true;
    removal->may_send = zarri_s3_is_fresh;
    removal->context = lease;
    if (!zarri_s3_is_fresh(removal)) zarri_s3_renew(s3, &lease, 1);
    if (!zarri_s3_is_fresh(removal)) return false;
    if (conditional && *lease->tag != '\0') zarri_s3_require(removal, lease->tag);
    zarri_s3_send(removal);
    return true;
}

/* Whether a release may carry a condition. `refused` notes that the server does not implement that. */
static bool zarri_s3_takes_conditional_removals(zarri_s3 *s3, bool refused) {
    pthread_mutex_lock(&s3->http.mutex);
    s3->refuses_conditional_removals = s3->refuses_conditional_removals || refused;
    const bool takes = !s3->refuses_conditional_removals;
    pthread_mutex_unlock(&s3->http.mutex);
    return takes;
}

/* A removal is never repeated blindly: by then the key may be the next holder's. A lease that stays holds everyone up
 * for its term, so one that meets a rate limit is tried again for up to half that long. */
static void zarri_s3_remove_lease(zarri_s3 *s3, zarri_s3_lease *lease) {
    const uint64_t patient_until = zarri_http_now_ms() + s3->lease_ms / 2;
    bool conditional = zarri_s3_takes_conditional_removals(s3, false);
    zarri_http_request removal, read;
    for (uint32_t attempts = 1; zarri_s3_send_release(s3, lease, conditional, &removal); attempts++) {
        if (zarri_http_succeeded(&removal)) return;
        if (removal.answer.transient || removal.answer.withheld) {
            const bool patient = zarri_http_is_throttled(&removal) && zarri_http_now_ms() < patient_until;
            if (removal.stopping || (attempts >= s3->http.attempts && !patient)) return;
            zarri_http_pause(&s3->http, zarri_http_back_off(&removal.answer, attempts), true);
        } else {
            if (!conditional) return;
            conditional = false;
            zarri_s3_takes_conditional_removals(s3, zarri_http_code(&removal) == 501);
        }
        if (!zarri_s3_find_holder(s3, lease, &read).is_us) return;
    }
}

ZARRI_S3_PRIVATE void zarri_s3_release(void *context, void *held) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_lease *lease = (zarri_s3_lease *)held;
    if (lease == NULL) return;
    zarri_s3_stop_renewing(s3, lease);
    zarri_s3_remove_lease(s3, lease);
    zarri_s3_free_lease(s3, lease);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_acquire(void *context, const char *name, uint32_t mode, uint32_t timeout_ms,
                                              void **held, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    *held = NULL;
    if (mode == ZARR_LOCK_OBJECT) return ZARR_OK;
    zarr_status status = zarri_s3_need(s3, ZARRI_S3_CONDITIONAL_PUT, name, strlen(name), error);
    if (status != ZARR_OK || mode == ZARR_LOCK_NODE_SHARED) return status;
    zarri_s3_lease *lease = (zarri_s3_lease *)zarri_http_allocate(&s3->http, sizeof *lease);
    if (lease == NULL) return zarri_http_no_memory(error);
    lease->url = zarri_http_url(&s3->http, name);
    zarri_http_add(&lease->url, *name != '\0' ? "/.node" ZARRI_S3_TEMPORARY : ".node" ZARRI_S3_TEMPORARY);
    status = lease->url.failed ? zarri_http_no_memory(error) : zarri_s3_random(&lease->lease.token, error);
    if (status == ZARR_OK) status = zarri_s3_claim(s3, lease, timeout_ms, error);
    if (status != ZARR_OK) {
        zarri_s3_free_lease(s3, lease);
        return status;
    }
    lease->tried_at = lease->since;
    lease->process = getpid();
    pthread_mutex_lock(&s3->http.mutex);
    lease->next = s3->leases;
    *held = s3->leases = lease;
    pthread_mutex_unlock(&s3->http.mutex);
    return ZARR_OK;
}

/* ---- ports/src/s3/list.c ---- */
/* Listings, without the store's own temporary keys. */

typedef struct zarri_s3_listing {
    zarri_s3 *s3;
    const char *below;
    uint32_t flags;
    zarr_key_visitor visit;
    zarr_version_visitor visit_version;
    void *context;
    zarr_error *error;
} zarri_s3_listing;

/* Removes a probe that a killed process left long ago. */
static zarr_status zarri_s3_remove_old_probe(const zarri_s3_listing *listing, const char *name, zarr_error *error) {
    const char *slash = strrchr(name, '/');
    uint64_t made = 0;
    const char *random = zarri_http_scan(slash != NULL ? slash + 1 : name, ZARRI_S3_PROBE, &made);
    if (random == NULL || *random++ != '.') return ZARR_OK;
    const bool is_probe = strcmp(random + strspn(random, "0123456789abcdef"), ZARRI_S3_TEMPORARY) == 0;
    if (!is_probe || made + ZARRI_S3_PROBE_LIFE_S > (uint64_t)time(NULL)) return ZARR_OK;
    zarr_batch batch = ZARR_ZERO_INIT;
    zarri_http_text key = zarri_http_new_text(&listing->s3->http.allocator);
    zarri_http_add(&key, listing->below);
    zarri_http_add(&key, name);
    const zarr_status status =
        key.failed ? zarri_http_no_memory(error) : zarri_s3_remove(listing->s3, &batch, key.data, NULL, error);
    zarri_http_free_text(&key);
    return status;
}

static bool zarri_s3_is_temporary(const char *name) {
    const size_t suffix = sizeof ZARRI_S3_TEMPORARY - 1, size = strlen(name);
    return size >= suffix && strcmp(name + size - suffix, ZARRI_S3_TEMPORARY) == 0;
}

static zarr_status zarri_s3_visit_version(void *context, const char *name, const zarr_value *value) {
    const zarri_s3_listing *listing = (const zarri_s3_listing *)context;
    return zarri_s3_is_temporary(name) ? +ZARR_OK : listing->visit_version(listing->context, name, value);
}

static zarr_status zarri_s3_visit(void *context, const char *name, bool is_prefix) {
    const zarri_s3_listing *listing = (const zarri_s3_listing *)context;
    if (!zarri_s3_is_temporary(name)) return listing->visit(listing->context, name, is_prefix);
    return (listing->flags & ZARR_LIST_TIDY) != 0 ? zarri_s3_remove_old_probe(listing, name, listing->error) : +ZARR_OK;
}

static const zarri_http_listing_form zarri_s3_listing_form =
    ZARRI_HTTP_S3_LISTING("encoding-type=url&", "; it needs s3:ListBucket");

ZARRI_S3_PRIVATE zarr_status zarri_s3_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                           void *visit_context, zarr_error *error) {
    zarri_s3_listing listing = {(zarri_s3 *)context, below, flags, visit, NULL, visit_context, error};
    return zarri_http_list_as(&listing.s3->http, &zarri_s3_listing_form, below, flags, zarri_s3_visit, NULL, &listing,
                              error);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_list_versions(void *context, const char *below, zarr_version_visitor visit,
                                                    void *visit_context, zarr_error *error) {
    zarri_s3_listing listing = {(zarri_s3 *)context, below, ZARR_LIST_DEEP, NULL, visit, visit_context, error};
    return zarri_http_list_as(&listing.s3->http, &zarri_s3_listing_form, below, listing.flags, NULL,
                              zarri_s3_visit_version, &listing, error);
}

/* ---- ports/src/s3/probes.c ---- */
/* Finds out which conditions the server honours. */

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

/* ---- ports/src/s3/reasons.c ---- */
/* Finds the reason for a failure in the server's XML. */

static void zarri_s3_note_reason(void *context, const char *path, const char *text) {
    zarri_http_answer *answer = (zarri_http_answer *)context;
    if (strcmp(path, "/Error/Code") == 0 && zarri_http_is_word(text))
        zarri_http_copy(answer->reason, sizeof answer->reason, text);
    if (strcmp(path, "/Error/Region") == 0) zarri_http_copy(answer->region, sizeof answer->region, text);
}

ZARRI_S3_PRIVATE void zarri_s3_find_reason(zarri_http_request *request) {
    zarri_http_answer *answer = &request->answer;
    const bool posts = strcmp(request->method, "POST") == 0, fine = answer->code / 100 == 2;
    if (fine && !posts) return;
    const bool whole = zarri_http_parse_xml(request, zarri_s3_note_reason, answer);
    if (answer->result != CURLE_OK) return;
    if (fine && !whole) answer->result = CURLE_PARTIAL_FILE;
    if (fine && strcmp(answer->reason, "PreconditionFailed") == 0) answer->code = 412;
    else if (fine) answer->transient = !whole || *answer->reason != '\0';
    else if (strcmp(answer->reason, "RequestTimeout") == 0) answer->transient = true;
    else zarri_s3_note_rejected_keys(request);
}

/* ---- ports/src/s3/renewal.c ---- */
/* Keeps leases alive. There is no thread for that: any thread that waits for the server renews those that are due. */

ZARRI_S3_PRIVATE bool zarri_s3_is_fresh(const zarri_http_request *request) {
    zarri_s3 *s3 = (zarri_s3 *)request->http;
    const zarri_s3_lease *lease = (const zarri_s3_lease *)request->context;
    pthread_mutex_lock(&s3->http.mutex);
    const bool fresh = !lease->lost && zarri_http_now_ms() - lease->since < s3->lease_ms / 2;
    pthread_mutex_unlock(&s3->http.mutex);
    return fresh;
}

/* It reads first, since If-Match alone does not notice a missing key everywhere. */
ZARRI_S3_PRIVATE void zarri_s3_renew(zarri_s3 *s3, zarri_s3_lease *const *leases, size_t count) {
    const uint64_t began = zarri_http_now_ms();
    zarri_http_request reads[ZARRI_HTTP_PARALLEL], claims[ZARRI_HTTP_PARALLEL];
    zarri_s3_holder holders[ZARRI_HTTP_PARALLEL];
    size_t claimed = 0;
    for (size_t i = 0; i < count; i++) {
        reads[i] = zarri_http_new_request(&s3->http, "GET", leases[i]->url.data);
        reads[i].is_renewal = true;
    }
    zarri_http_perform(reads, count);
    for (size_t i = 0; i < count; i++) {
        holders[i] = zarri_s3_parse_holder(&reads[i], leases[i]);
        if (!holders[i].is_us) continue;
        claims[claimed] = zarri_s3_new_claim(s3, leases[i], reads[i].answer.tag);
        claims[claimed++].is_renewal = true;
    }
    if (claimed > 0) zarri_http_perform(claims, claimed);
    for (size_t i = 0; i < claimed; i++) zarri_http_free_text(&claims[i].body);
    pthread_mutex_lock(&s3->http.mutex);
    for (size_t i = 0, next_claim = 0; i < count; i++) {
        zarri_s3_lease *lease = leases[i];
        const zarri_http_request *claim = holders[i].is_us ? &claims[next_claim++] : NULL;
        lease->tried_at = zarri_http_now_ms();
        lease->lapsed = lease->lapsed || lease->tried_at - lease->since >= s3->lease_ms;
        lease->lost = holders[i].known ? !holders[i].is_us : lease->lapsed;
        lease->renewing = false;
        if (claim == NULL || !zarri_http_succeeded(claim)) continue;
        lease->since = lease->tried_at = began;
        memcpy(lease->tag, claim->answer.tag, sizeof lease->tag);
    }
    pthread_mutex_unlock(&s3->http.mutex);
}

/* A lease is due after a quarter of its term. One whose renewal has failed waits a little, and lets the others go. */
static bool zarri_s3_is_due(const zarri_s3 *s3, const zarri_s3_lease *lease, uint64_t now) {
    if (lease->renewing || lease->lost) return false;
    return now - lease->since >= s3->lease_ms / 4 && now - lease->tried_at >= s3->lease_ms / 16;
}

/* On a slow link not all can be kept. Then those that changes wait for come first, and the others take turns. */
static bool zarri_s3_is_more_urgent(const zarri_s3_lease *lease, const zarri_s3_lease *other) {
    return lease->guards_changes != other->guards_changes ? lease->guards_changes : lease->tried_at < other->tried_at;
}

static zarri_s3_lease *zarri_s3_most_urgent(const zarri_s3 *s3) {
    const uint64_t now = zarri_http_now_ms();
    zarri_s3_lease *chosen = NULL;
    for (zarri_s3_lease *lease = s3->leases; lease != NULL; lease = lease->next) {
        if (!zarri_s3_is_due(s3, lease, now) || lease->process != getpid()) continue;
        if (chosen == NULL || zarri_s3_is_more_urgent(lease, chosen)) chosen = lease;
    }
    return chosen;
}

ZARRI_S3_PRIVATE void zarri_s3_renew_due(zarri_http *http) {
    zarri_s3 *s3 = (zarri_s3 *)http;
    zarri_s3_lease *due[ZARRI_HTTP_PARALLEL];
    size_t count = 0;
    pthread_mutex_lock(&http->mutex);
    while (count < ZARRI_HTTP_PARALLEL && (due[count] = zarri_s3_most_urgent(s3)) != NULL)
        due[count++]->renewing = true;
    pthread_mutex_unlock(&http->mutex);
    if (count > 0) zarri_s3_renew(s3, due, count);
}

/* ---- ports/src/s3/requests.c ---- */
/* Requests with conditions. */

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

/* ---- ports/src/s3/settings.c ---- */
/* Takes the options and the environment. */

/* Fills what is not set from the environment. */
static zarr_status zarri_s3_read_environment(zarr_s3_options *options, zarr_error *error) {
    const bool has_keys = zarri_http_is_set(options->access_key) || zarri_http_is_set(options->secret_key);
    const bool takes_keys = !options->anonymous && !has_keys && options->get_credentials == NULL;
    const struct {
        const char **setting, *variable;
    } sources[] = {{&options->endpoint, "AWS_ENDPOINT_URL_S3"},
                   {&options->endpoint, "AWS_ENDPOINT_URL"},
                   {&options->region, "AWS_REGION"},
                   {&options->region, "AWS_DEFAULT_REGION"},
                   {&options->http.ca_file, "AWS_CA_BUNDLE"},
                   {takes_keys ? &options->access_key : NULL, "AWS_ACCESS_KEY_ID"},
                   {takes_keys ? &options->secret_key : NULL, "AWS_SECRET_ACCESS_KEY"},
                   {takes_keys ? &options->session_token : NULL, "AWS_SESSION_TOKEN"}};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const zarr_status status = sources[i].setting != NULL
                                       ? zarri_http_read_variable(sources[i].setting, sources[i].variable, error)
                                       : +ZARR_OK;
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_refuse(zarr_error *error, const char *cause) {
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, cause);
}

static zarr_status zarri_s3_take_keys(zarri_s3 *s3, const zarr_s3_options *options, zarr_error *error) {
    const zarr_s3_credentials given = {options->access_key, options->secret_key, options->session_token, 0};
    const bool has_keys = given.access_key != NULL || given.secret_key != NULL;
    s3->signs = !options->anonymous && (has_keys || options->get_credentials != NULL);
    if (!s3->signs) return ZARR_OK;
    s3->renewal.callback = options->get_credentials;
    s3->renewal.context = options->credentials_context;
    return options->get_credentials == NULL ? zarri_s3_copy_keys(s3, &s3->keys, &given, error) : +ZARR_OK;
}

/* Takes "bucket/prefix". */
static zarr_status zarri_s3_take_place(zarri_s3 *s3, const char *place, const zarr_s3_options *options,
                                       zarr_error *error) {
    zarri_http *http = &s3->http;
    const char *endpoint = options->endpoint, *region = options->region;
    char bucket[ZARRI_HTTP_BUCKET], subdomain[sizeof bucket + 1], amazon[96];
    zarr_status status = zarri_http_take_bucket(bucket, place, error);
    if (status != ZARR_OK) return status;
    /* Amazon's certificates cover one label, so a name with dots stays in the path. */
    const bool fits = endpoint == NULL && bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0';
    const bool in_host = options->addressing == ZARR_S3_AUTOMATIC ? fits : options->addressing == ZARR_S3_VIRTUAL_HOST;
    snprintf(subdomain, sizeof subdomain, "%s.", bucket);
    snprintf(amazon, sizeof amazon, "https://s3.%.48s.amazonaws.com%s", region,
             zarri_http_after(region, "cn-") != NULL ? ".cn" : "");
    status = zarri_http_take_url(http, endpoint != NULL ? endpoint : amazon, in_host ? subdomain : "", error);
    if (status != ZARR_OK) return status;
    if (http->query.size > 0) return zarri_s3_refuse(error, "an endpoint has no query");
    return zarri_http_enter_bucket(http, in_host ? "" : bucket, place + strlen(bucket), error);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_take_options(zarri_s3 *s3, const char *place, zarr_s3_options options,
                                                   zarr_error *error) {
    zarr_status status = zarri_s3_read_environment(&options, error);
    if (status != ZARR_OK) return status;
    if (options.region == NULL) options.region = "us-east-1";
    s3->part_bytes = options.part_bytes != 0 ? options.part_bytes : (size_t)16 << 20;
    s3->lease_ms = options.lease_ms != 0 ? options.lease_ms : 20000;
    if (!zarri_http_is_word(options.region) || !zarri_http_copy(s3->region, sizeof s3->region, options.region))
        return zarri_s3_refuse(error, "a region has up to 48 letters, digits and dashes, and no line break");
    if (s3->part_bytes < ZARRI_S3_MIN_PART || s3->part_bytes > ZARRI_S3_MAX_PART)
        return zarri_s3_refuse(error, "part_bytes must be from 5 MiB to 1 GiB");
    if (options.upload_memory == 0 && s3->http.allocator.allocate_lasting == NULL) options.upload_memory = 256 << 20;
    s3->spare_parts = options.upload_memory / s3->part_bytes;
    if (s3->lease_ms < ZARRI_S3_MIN_LEASE_MS) return zarri_s3_refuse(error, "lease_ms must be at least 100");
    if (options.addressing > ZARR_S3_VIRTUAL_HOST) return zarri_s3_refuse(error, "addressing is not valid");
    status = zarri_http_take_options(&s3->http, &options.http, error);
    if (status == ZARR_OK) status = zarri_s3_take_keys(s3, &options, error);
    return status == ZARR_OK ? zarri_s3_take_place(s3, place, &options, error) : status;
}

/* ---- ports/src/s3/signing.c ---- */
/* Signs a request with AWS Signature Version 4. libcurl's own signing is not used: 8.14 to 8.18 sign a '+' in a query
 * as a space, and those before 8.10 sort headers wrongly when one's name starts with another's. */

typedef struct zarri_s3_hex {
    char text[2 * sizeof(zarri_s3_digest) + 1];
} zarri_s3_hex;

static zarri_s3_hex zarri_s3_to_hex(zarri_s3_digest digest) {
    zarri_s3_hex hex = ZARR_ZERO_INIT;
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        hex.text[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
    return hex;
}

/* A character of a header's name, in lower case in any locale. NUL at the name's end. */
static char zarri_s3_name_character(char character) {
    if (character == ':') return '\0';
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

ZARRI_S3_PRIVATE int zarri_s3_compare_names(const char *left, const char *right) {
    for (;; left++, right++) {
        const char a = zarri_s3_name_character(*left), b = zarri_s3_name_character(*right);
        if (a != b || a == '\0') return (uint8_t)a - (uint8_t)b;
    }
}

/* libcurl does not send a header whose value is "". */
static const char *zarri_s3_header_value(const char *line) {
    const char *value = line + strcspn(line, ":") + 1;
    return value + strspn(value, " \t");
}

/* A header with the first name that sorts after that of `previous`, or NULL. */
static const char *zarri_s3_next_header(const struct curl_slist *headers, const char *previous) {
    const char *next = NULL;
    for (; headers != NULL; headers = headers->next) {
        const char *line = headers->data;
        if (*zarri_s3_header_value(line) == '\0' || zarri_s3_compare_names(line, previous) <= 0) continue;
        if (next == NULL || zarri_s3_compare_names(line, next) < 0) next = line;
    }
    return next;
}

static void zarri_s3_add_name(zarri_http_text *text, const char *line) {
    for (char character; (character = zarri_s3_name_character(*line)) != '\0'; line++)
        zarri_http_add_bytes(text, &character, 1);
}

/* Adds the values of all headers of one name, with commas between them and single spaces in them. */
static void zarri_s3_add_values(zarri_http_text *text, const struct curl_slist *headers, const char *name) {
    for (const char *separator = ""; headers != NULL; headers = headers->next) {
        const char *word = zarri_s3_header_value(headers->data);
        if (*word == '\0' || zarri_s3_compare_names(headers->data, name) != 0) continue;
        for (; *word != '\0'; separator = " ") {
            const size_t size = strcspn(word, " \t");
            zarri_http_add(text, separator);
            zarri_http_add_bytes(text, word, size);
            word += size + strspn(word + size, " \t");
        }
        separator = ",";
    }
}

/* The port's URLs are canonical already: escaped once, with a query's names in order and each with its '='. */
static void zarri_s3_add_canonical_request(zarri_http_text *text, zarri_http_text *names,
                                           const zarri_http_request *request) {
    const char *server = request->url + strcspn(request->url, "/") + 2, *path = server + strcspn(server, "/");
    const size_t path_size = strcspn(path, "?");
    zarri_http_add(text, request->method);
    zarri_http_add(text, "\n");
    zarri_http_add_bytes(text, path, path_size);
    zarri_http_add(text, "\n");
    zarri_http_add(text, path + path_size + (path[path_size] == '?'));
    zarri_http_add(text, "\n");
    for (const char *line = ""; (line = zarri_s3_next_header(request->headers, line)) != NULL;) {
        zarri_http_add(names, names->size > 0 ? ";" : "");
        zarri_s3_add_name(names, line);
        zarri_s3_add_name(text, line);
        zarri_http_add(text, ":");
        zarri_s3_add_values(text, request->headers, line);
        zarri_http_add(text, "\n");
    }
    zarri_http_add(text, "\n");
    zarri_http_add(text, zarri_http_string(names));
    zarri_http_add(text, "\n" ZARRI_S3_UNSIGNED);
}

/* What one request needs of the keys, which another thread may replace at any time. */
typedef struct zarri_s3_signer {
    char moment[17], day[9];
    zarri_http_text access_key;
    zarri_s3_digest day_key;
} zarri_s3_signer;

/* Adds the session token too. It reads the clock after any renewal, which may have waited for a person. */
static bool zarri_s3_take_signer(zarri_http_request *request, zarri_s3_signer *signer) {
    const zarri_s3_keys *keys = &((const zarri_s3 *)request->http)->keys;
    signer->access_key = zarri_http_new_text(&request->http->allocator);
    if (!zarri_s3_lock_keys(request)) return false;
    const time_t now = time(NULL);
    struct tm utc;
    bool ready =
        gmtime_r(&now, &utc) != NULL && strftime(signer->moment, sizeof signer->moment, "%Y%m%dT%H%M%SZ", &utc) > 0;
    memcpy(signer->day, signer->moment, sizeof signer->day - 1);
    signer->day_key = zarri_s3_hmac(keys->secret.data, keys->secret.size, signer->day);
    if (keys->token.size > 0)
        ready = ready && zarri_s3_add_default_header(request, "x-amz-security-token", keys->token.data);
    if (ready) zarri_http_add(&signer->access_key, keys->access_key.data);
    pthread_mutex_unlock(&request->http->mutex);
    return signer->access_key.size > 0;
}

/* The signing key is the secret, hashed in turn with each part of the scope. */
static zarri_s3_hex zarri_s3_signature(const zarri_s3 *s3, zarri_s3_digest digest, const char *signed_text) {
    const char *const steps[] = {s3->region, "s3", "aws4_request", signed_text};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        digest = zarri_s3_hmac(digest.bytes, sizeof digest.bytes, steps[i]);
    return zarri_s3_to_hex(digest);
}

ZARRI_S3_PRIVATE bool zarri_s3_sign(zarri_http_request *request) {
    const zarri_s3 *s3 = (const zarri_s3 *)request->http;
    char scope[sizeof s3->region + 32], signed_text[ZARRI_S3_MAX_SIGNED];
    zarri_s3_signer signer = ZARR_ZERO_INIT;
    if (!zarri_s3_take_signer(request, &signer) ||
        !zarri_s3_add_default_header(request, "Host", s3->http.authority.data) ||
        !zarri_s3_add_default_header(request, "x-amz-content-sha256", ZARRI_S3_UNSIGNED) ||
        !zarri_s3_add_default_header(request, "x-amz-date", signer.moment)) {
        zarri_http_free_text(&signer.access_key);
        return false;
    }
    zarri_http_text text = zarri_http_new_text(&s3->http.allocator), names = text;
    zarri_s3_add_canonical_request(&text, &names, request);
    const zarri_s3_hex request_hash = zarri_s3_to_hex(zarri_s3_sha256(text.data, text.size));
    snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", signer.day, s3->region);
    snprintf(signed_text, sizeof signed_text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", signer.moment, scope, request_hash.text);
    const zarri_s3_hex signature = zarri_s3_signature(s3, signer.day_key, signed_text);
    const char *const pieces[] = {
        "AWS4-HMAC-SHA256 Credential=", signer.access_key.data, "/",           scope, ", SignedHeaders=",
        zarri_http_string(&names),      ", Signature=",         signature.text};
    text.size = 0;
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) zarri_http_add(&text, pieces[i]);
    const bool added =
        !text.failed && !names.failed && zarri_s3_add_default_header(request, "Authorization", text.data);
    zarri_http_free_text(&text);
    zarri_http_free_text(&names);
    zarri_http_free_text(&signer.access_key);
    return added;
}

/* ---- ports/src/s3/store.c ---- */
/* Opens and closes the store. */

static zarr_status zarri_s3_destroy(void *context, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_free_keys(&s3->keys);
    return zarri_http_destroy(context, error);
}

static void zarri_s3_warn_of_profile(const char *url, const zarr_store_options *options) {
    zarr_error warning;
    if (options == NULL || options->warn == NULL || !zarri_http_is_set(getenv("AWS_PROFILE"))) return;
    zarr_error_set(&warning, ZARR_OK, url, "requests are anonymous: AWS_PROFILE has no effect without get_credentials");
    options->warn(options->warn_context, warning.message);
}

ZARR_API zarr_status zarr_store_open_s3(zarr_store **store, const char *url, const zarr_s3_options *s3,
                                        const zarr_store_options *options, zarr_error *error) {
    static const zarr_s3_options defaults = ZARR_ZERO_INIT;
    const char *place = url != NULL ? zarri_http_after(url, "s3://") : NULL;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarri_http *http;
    if (store != NULL) *store = NULL;
    if (place == NULL) return zarri_s3_refuse(error, "the URL must be s3://bucket or s3://bucket/prefix");
    zarr_status status = zarri_http_create(&http, sizeof(zarri_s3), options, error);
    if (status != ZARR_OK) return status;
    zarri_s3 *client = (zarri_s3 *)http;
    http->is_s3 = true;
    http->absent_reason = "NoSuchKey";
    http->add_headers = zarri_s3_add_headers;
    http->find_reason = zarri_s3_find_reason;
    http->on_wait = zarri_s3_renew_due;
    driver.begin = zarri_s3_begin;
    driver.write = zarri_s3_write;
    driver.commit = zarri_s3_commit;
    driver.abort = zarri_s3_abort;
    driver.remove = zarri_s3_remove;
    driver.list = zarri_s3_list;
    driver.list_versions = zarri_s3_list_versions;
    driver.destroy = zarri_s3_destroy;
    if (options == NULL || (!options->single_writer && options->locks == NULL)) {
        driver.promises = ZARR_STORE_CONDITIONS | ZARR_STORE_LEASES;
        driver.locks.context = http;
        driver.locks.acquire = zarri_s3_acquire;
        driver.locks.release = zarri_s3_release;
    }
    status = zarri_s3_take_options(client, place, s3 != NULL ? *s3 : defaults, error);
    if (status == ZARR_OK && !client->signs && (s3 == NULL || !s3->anonymous)) zarri_s3_warn_of_profile(url, options);
    return zarri_http_open_store(store, http, &driver, status, options, error);
}

/* ---- ports/src/s3/uploads.c ---- */
/* Writes a value, in one request or in parts. */

ZARRI_S3_PRIVATE zarr_status zarri_s3_begin(void *context, zarr_batch *batch, const char *key, void **handle,
                                            zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    if (zarri_http_has_dots(key)) return zarri_http_refuse_dots(error);
    zarri_s3_writer *writer = (zarri_s3_writer *)zarri_http_allocate(http, sizeof *writer);
    if (writer == NULL) return zarri_http_no_memory(error);
    writer->batch = batch;
    writer->key = key;
    writer->url = zarri_http_url(http, key);
    writer->buffers[0] = writer->upload = writer->manifest = zarri_http_new_text(&http->allocator);
    writer->buffer_count = 1;
    *handle = writer;
    if (!writer->url.failed) return ZARR_OK;
    zarri_http_free_text(&writer->url);
    zarri_http_release(http, writer);
    return zarri_http_no_memory(error);
}

/* Signing needs a query's names in order, each with its '='. */
static zarri_http_text zarri_s3_upload_url(const zarri_s3_writer *writer, const char *query) {
    zarri_http_text url = zarri_http_new_text(writer->url.allocator);
    zarri_http_add(&url, writer->url.data);
    zarri_http_add(&url, query);
    zarri_http_add(&url, zarri_http_string(&writer->upload));
    return url;
}

static void zarri_s3_return_spare_parts(zarri_s3 *s3, size_t count) {
    pthread_mutex_lock(&s3->http.mutex);
    s3->spare_parts += count;
    pthread_mutex_unlock(&s3->http.mutex);
}

/* A writer that outlives its call gets no spare part, since a stream may have very many of those open. */
static bool zarri_s3_add_buffer(zarri_s3 *s3, zarri_s3_writer *writer) {
    if (writer->batch->staging || writer->buffer_count == ZARRI_HTTP_PARALLEL) return false;
    pthread_mutex_lock(&s3->http.mutex);
    const bool granted = s3->spare_parts > 0;
    if (granted) s3->spare_parts--;
    pthread_mutex_unlock(&s3->http.mutex);
    if (!granted) return false;
    zarri_http_text buffer = zarri_http_new_text(&s3->http.allocator);
    if (zarri_http_reserve(&buffer, s3->part_bytes)) writer->buffers[writer->buffer_count++] = buffer;
    else zarri_s3_return_spare_parts(s3, 1);
    return !buffer.failed;
}

ZARRI_S3_PRIVATE void zarri_s3_abort(void *context, void *handle) {
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    if (writer->upload.size > 0) {
        zarri_http_text url = zarri_s3_upload_url(writer, "?uploadId=");
        zarri_http_request request = zarri_http_new_request((zarri_http *)context, "DELETE", url.data);
        if (!url.failed) zarri_s3_send(&request);
        zarri_http_free_text(&url);
    }
    zarri_http_free_text(&writer->url);
    for (size_t i = 0; i < writer->buffer_count; i++) zarri_http_free_text(&writer->buffers[i]);
    if (writer->buffer_count > 1) zarri_s3_return_spare_parts((zarri_s3 *)context, writer->buffer_count - 1);
    zarri_http_free_text(&writer->upload);
    zarri_http_free_text(&writer->manifest);
    zarri_http_release((zarri_http *)context, writer);
}

static void zarri_s3_note_upload(void *context, const char *path, const char *text) {
    if (strcmp(path, "/InitiateMultipartUploadResult/UploadId") == 0)
        zarri_http_add_escaped((zarri_http_text *)context, text, "");
}

static zarr_status zarri_s3_start_upload(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    zarri_http_text url = zarri_s3_upload_url(writer, "?uploads=");
    zarri_http_request request = zarri_http_new_request(&s3->http, "POST", url.data);
    if (!url.failed) zarri_http_perform(&request, 1);
    const bool started = zarri_http_succeeded(&request) &&
                         zarri_http_parse_xml(&request, zarri_s3_note_upload, &writer->upload) &&
                         writer->upload.size > 0;
    const zarr_status status = url.failed || writer->upload.failed ? zarri_http_no_memory(error)
                               : started                           ? +ZARR_OK
                                                                   : zarri_http_fail(&request, error);
    zarri_http_add(&writer->manifest, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    zarri_http_free_text(&request.body);
    zarri_http_free_text(&url);
    return status;
}

/* Enters the next part in the manifest, if its request succeeded. */
static zarr_status zarri_s3_record_part(zarri_s3_writer *writer, const zarri_http_request *request, zarr_error *error) {
    char line[ZARRI_HTTP_TAG + 80];
    if (!zarri_http_succeeded(request)) return zarri_http_fail(request, error);
    if (!request->answer.is_etag || strpbrk(request->answer.tag, "<&") != NULL)
        return zarr_error_set(error, ZARR_ERR_IO, NULL, "the server gave a part no valid ETag");
    snprintf(line, sizeof line, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", ++writer->parts,
             request->answer.tag);
    zarri_http_add(&writer->manifest, line);
    return ZARR_OK;
}

/* Sends what the buffers hold, side by side, and empties them. */
static zarr_status zarri_s3_send_parts(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    const size_t count = writer->filling + 1;
    zarri_http_request requests[ZARRI_HTTP_PARALLEL];
    zarri_http_text urls[ZARRI_HTTP_PARALLEL];
    if (writer->parts + count > ZARRI_S3_MAX_PARTS)
        return zarr_error_set(error, ZARR_ERR_LIMIT, NULL, "the value needs over 10000 parts; raise part_bytes");
    zarr_status status = writer->upload.size == 0 ? zarri_s3_start_upload(s3, writer, error) : +ZARR_OK;
    if (status != ZARR_OK) return status;
    for (size_t i = 0; i < count; i++) {
        char query[48];
        snprintf(query, sizeof query, "?partNumber=%u&uploadId=", writer->parts + (unsigned)i + 1);
        urls[i] = zarri_s3_upload_url(writer, query);
        requests[i] = zarri_s3_new_put(s3, urls[i].data, writer->buffers[i].data, writer->buffers[i].size);
        if (urls[i].failed) status = zarri_http_no_memory(error);
    }
    if (status == ZARR_OK) zarri_s3_send_all(requests, count);
    for (size_t i = 0; i < count; i++) {
        if (status == ZARR_OK) status = zarri_s3_record_part(writer, &requests[i], error);
        zarri_http_free_text(&urls[i]);
        writer->buffers[i].size = 0;
    }
    writer->filling = 0;
    return status;
}

/* Goes on to an empty buffer. If there is none to be had, the full ones are sent. */
static zarr_status zarri_s3_next_buffer(zarri_s3 *s3, zarri_s3_writer *writer, zarr_error *error) {
    if (writer->filling + 1 == writer->buffer_count && !zarri_s3_add_buffer(s3, writer))
        return zarri_s3_send_parts(s3, writer, error);
    writer->filling++;
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_write(void *context, void *handle, const void *data, size_t size,
                                            zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    for (size_t done = 0, piece; done < size; done += piece) {
        const bool is_full = writer->buffers[writer->filling].size == s3->part_bytes;
        const zarr_status status = is_full ? zarri_s3_next_buffer(s3, writer, error) : +ZARR_OK;
        if (status != ZARR_OK) return status;
        zarri_http_text *buffer = &writer->buffers[writer->filling];
        piece = s3->part_bytes - buffer->size < size - done ? s3->part_bytes - buffer->size : size - done;
        if (!zarri_http_reserve_within(buffer, piece, s3->part_bytes)) return zarri_http_no_memory(error);
        zarri_http_add_bytes(buffer, (const char *)data + done, piece);
    }
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_complete(zarri_s3 *s3, zarri_s3_writer *writer, const zarr_condition *condition,
                                               zarr_error *error) {
    zarr_status status = zarri_s3_send_parts(s3, writer, error);
    if (status != ZARR_OK) return status;
    zarri_http_add(&writer->manifest, "</CompleteMultipartUpload>");
    zarri_http_text url = zarri_s3_upload_url(writer, "?uploadId=");
    zarri_http_request request = zarri_s3_new_put(s3, url.data, writer->manifest.data, writer->manifest.size);
    request.subject = request.method = "POST";
    zarri_s3_require_version(&request, condition);
    status = url.failed || writer->manifest.failed ? zarri_http_no_memory(error)
                                                   : zarri_s3_change(s3, &request, writer->batch->lease, error);
    if (status == ZARR_OK) writer->upload.size = 0;
    zarri_http_free_text(&url);
    return status;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_commit(void *context, void *handle, const zarr_condition *condition,
                                             zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_writer *writer = (zarri_s3_writer *)handle;
    const bool in_parts = writer->parts > 0 || writer->filling > 0;
    zarri_http_request request = zarri_s3_new_put(s3, writer->url.data, writer->buffers->data, writer->buffers->size);
    const int capability = in_parts ? ZARRI_S3_CONDITIONAL_PARTS : ZARRI_S3_CONDITIONAL_PUT;
    zarr_status status = condition != NULL ? zarri_s3_need_beside(s3, capability, writer->key, error) : +ZARR_OK;
    zarri_s3_require_version(&request, condition);
    if (status == ZARR_OK)
        status = in_parts ? zarri_s3_complete(s3, writer, condition, error)
                          : zarri_s3_change(s3, &request, writer->batch->lease, error);
    zarri_s3_abort(s3, writer);
    return status;
}
#endif
