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
