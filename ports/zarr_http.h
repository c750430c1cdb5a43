/* A read-only zarr.h store on an HTTP or HTTPS server. In one file, define ZARR_HTTP_IMPLEMENTATION before including
 * this header; link libcurl. zarr_s3.h builds on it.
 *
 *     zarr_store_open_http(&store, "https://example.org/era5.zarr", NULL, NULL, &error);
 *
 * A server cannot list, so groups are listed through their consolidated metadata. Handles work after fork, in parent
 * and child. */
#ifndef ZARR_HTTP_INCLUDED
#define ZARR_HTTP_INCLUDED
#include "zarr.h"

/* Strings are copied. */
typedef struct zarr_http_options {
    const char *ca_file;        /* The certificates to trust, as PEM. NULL: the system's. */
    const char *const *headers; /* "Name: value" for each request, up to a NULL. */
    uint32_t timeout_ms;        /* How long a request may go on without moving a byte. 0: 30 seconds. */
    uint32_t attempts;          /* For each request. 0: 8. */
    bool forbidden_is_absent;   /* Takes 403 for "no such key", as a bucket that may not be listed means it. */
} zarr_http_options;

/* Opens the store below `url`. A query in it goes with every request. Makes no connection yet. */
ZARR_API zarr_status zarr_store_open_http(zarr_store **store, const char *url, const zarr_http_options *http,
                                          const zarr_store_options *options, zarr_error *error);

#endif
