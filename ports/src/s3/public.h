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
