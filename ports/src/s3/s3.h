/* What the sources of the S3 store share. */
#ifndef ZARRI_S3_H
#define ZARRI_S3_H
#include "public.h"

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
