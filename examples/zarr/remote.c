/* Stores at http://, https://, s3://, gs:// and az:// paths, and zip archives in them. */
#include "command.h"

#ifdef WITH_CURL
#include "credentials.h"
#include "libcurl.h"
#include "zarr_zip.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct url {
    bool is_s3, in_bucket;
    const char *text; /* Without the query, or a final '/'. In a bucket, in the one spelling that the place has. */
    const char *query;
    size_t host_end;
} url;

static url split_url(const invocation *run) {
    const char *path = run->path, *host = strstr(path, "://") + strlen("://");
    url parts = {.is_s3 = strncasecmp(path, "s3://", 5) == 0};
    parts.in_bucket = parts.is_s3 || strncasecmp(path, "gs://", 5) == 0 || strncasecmp(path, "az://", 5) == 0;
    if (!parts.in_bucket && strncasecmp(path, "http://", 7) != 0 && strncasecmp(path, "https://", 8) != 0)
        fail(run, "a URL must start with http://, https://, s3://, gs:// or az://");
    size_t size = strcspn(path, parts.is_s3 ? "" : "?");
    parts.query = path + size;
    if (parts.in_bucket && *host != '/') {
        const char *place = tidy_path(run, format_text(run, "%.*s", (int)(parts.query - host), host));
        path = format_text(run, "%c%c://%s", tolower(path[0]), tolower(path[1]), place);
        host = path + strlen("s3://");
        size = strlen(path);
    }
    while (path + size > host && path[size - 1] == '/') size--;
    parts.text = format_text(run, "%.*s", (int)size, path);
    parts.host_end = (size_t)(host - path) + strcspn(parts.text + (host - path), "/");
    return parts;
}

/* The part of the URL's path from `start` to `end`, as a key. */
static const char *key_between(const invocation *run, const url *parts, size_t start, size_t end) {
    start += start < end;
    const char *part = format_text(run, "%.*s", (int)(end - start), parts->text + start);
    if (parts->in_bucket) return part;
    char *plain = curl_easy_unescape(NULL, part, 0, NULL);
    if (plain == NULL) fail(run, "out of memory");
    part = format_text(run, "%s", plain);
    curl_free(plain);
    return part;
}

static size_t parent_end(const url *parts, size_t end) {
    while (parts->text[--end] != '/') continue;
    return end;
}

static zarr_store *open_at(invocation *run, const url *parts, size_t end, const zarr_store_options *options) {
    zarr_s3_options s3 = {.anonymous = run->options[OPTION_ANONYMOUS] != NULL,
                          .http.forbidden_is_absent = run->options[OPTION_FORBIDDEN_IS_ABSENT] != NULL,
                          .http.cloud_anonymous = run->options[OPTION_ANONYMOUS] != NULL};
    const char *root = format_text(run, "%.*s%s", (int)end, parts->text, parts->query);
    zarr_store *store;
    if (parts->is_s3) choose_credentials(run, &s3);
    else s3.http.ca_file = getenv("CURL_CA_BUNDLE");
    check(run, parts->is_s3 ? zarr_store_open_s3(&store, root, &s3, options, &run->error)
                            : zarr_store_open_http(&store, root, &s3.http, options, &run->error));
    return store;
}

/* A key that we may not read is no part of our store. */
static bool is_node_at(invocation *run, const url *parts, size_t end, const zarr_store_options *options) {
    zarr_store *store = open_at(run, parts, end, options);
    zarr_node *node;
    const zarr_status status = zarr_node_open(&node, store, "", NULL, &run->error);
    zarr_node_close(node);
    zarr_store_close(store, NULL);
    if (status == ZARR_ERR_NOT_FOUND || status == ZARR_ERR_PERMISSION || status == ZARR_ERR_METADATA) return false;
    check(run, status);
    return true;
}

/* Only a change needs the groups above its node, so only a change spends requests on them. */
const char *open_remote(invocation *run, const zarr_store_options *options) {
    const url parts = split_url(run);
    const size_t size = strlen(parts.text), zip_size = find_zip_name(parts.text + parts.host_end);
    size_t end = zip_size > 0 ? parts.host_end + zip_size : run->changes && parts.is_s3 ? parts.host_end : size;
    run->place = parts.text;
    if (run->changes && (zip_size > 0 || !parts.is_s3))
        fail(run, "%s can only be read",
             zip_size > 0      ? "a zip archive on a server"
             : parts.in_bucket ? "a gs:// or az:// store"
                               : "an HTTP store");
    load_libcurl(run);
    if (zip_size > 0) {
        const size_t folder_end = parent_end(&parts, end);
        run->outer = open_at(run, &parts, folder_end, options);
        zarr_store_options inner = *options;
        if (inner.threads == 0) inner.threads = count_threads(run, 8);
        check(run, zarr_store_open_zip_in(&run->store, run->outer, key_between(run, &parts, folder_end, end), NULL,
                                          &inner, &run->error));
    } else {
        while (end < size && !is_node_at(run, &parts, end, options)) end += 1 + strcspn(parts.text + end + 1, "/");
        run->store = open_at(run, &parts, end, options);
    }
    return key_between(run, &parts, end, size);
}

static uint32_t stop_at_a_child(void *context, const zarr_walk_entry *entry) {
    (void)context;
    return entry->depth == 0 ? ZARR_WALK_CONTINUE : ZARR_WALK_STOP;
}

void reach_listing(invocation *run, const zarr_store_options *options) {
    const url parts = split_url(run);
    size_t end = strlen(parts.text);
    while (zarr_walk(run->store, run->node, stop_at_a_child, NULL, NULL, &run->error) == ZARR_ERR_UNSUPPORTED &&
           end > parts.host_end && is_node_at(run, &parts, end = parent_end(&parts, end), options)) {
        zarr_store_close(run->store, NULL);
        run->store = open_at(run, &parts, end, options);
        run->node = key_between(run, &parts, end, strlen(parts.text));
    }
}

#else

const char *open_remote(invocation *run, const zarr_store_options *options) {
    (void)options;
    fail(run, "this build opens no URLs; install libcurl and Expat with their headers, and build it again");
}

void reach_listing(invocation *run, const zarr_store_options *options) {
    open_remote(run, options);
}

#endif
