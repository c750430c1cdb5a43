/* Listings, page by page. */
#include "s3.h"

/* One page of a listing. */
typedef struct zarri_s3_page {
    zarri_http_text entries; /* For each, 'k' for a key or 'p' for a prefix, its text and a NUL. */
    zarri_http_text token;
    bool is_listing, truncated, escaped;
} zarri_s3_page;

static void zarri_s3_note_entry(void *context, const char *path, const char *text) {
    zarri_s3_page *page = (zarri_s3_page *)context;
    const char *name = zarri_s3_after(path, "/ListBucketResult");
    if (name == NULL) return;
    const bool is_key = strcmp(name, "/Contents/Key") == 0;
    if (is_key || strcmp(name, "/CommonPrefixes/Prefix") == 0) {
        zarri_http_add(&page->entries, is_key ? "k" : "p");
        zarri_http_add_bytes(&page->entries, text, strlen(text) + 1);
    }
    if (*name == '\0') page->is_listing = true;
    if (strcmp(name, "/IsTruncated") == 0) page->truncated = strcmp(text, "true") == 0;
    if (strcmp(name, "/EncodingType") == 0) page->escaped = strcmp(text, "url") == 0;
    if (strcmp(name, "/NextContinuationToken") == 0) zarri_http_add(&page->token, text);
}

typedef struct zarri_s3_listing {
    zarri_s3 *s3;
    const char *below;
    zarri_http_text prefix; /* In the bucket. */
    uint32_t flags;
    zarr_key_visitor visit;
    void *context;
} zarri_s3_listing;

static zarr_status zarri_s3_fetch_page(const zarri_s3_listing *listing, const char *token, zarri_s3_page *page,
                                       zarr_error *error) {
    zarri_http *http = &listing->s3->http;
    zarri_http_text url = zarri_http_new_text(&http->allocator);
    zarr_status status = ZARR_OK;
    zarri_http_add_bytes(&url, http->base.data, listing->s3->bucket_url_size);
    zarri_http_add(&url, *token != '\0' ? "?continuation-token=" : "?");
    zarri_http_add_escaped(&url, token, "");
    zarri_http_add(&url, *token != '\0' ? "&" : "");
    zarri_http_add(&url, (listing->flags & ZARR_LIST_DEEP) == 0 ? "delimiter=%2F&" : "");
    zarri_http_add(&url, "encoding-type=url&list-type=2&prefix=");
    zarri_http_add_escaped(&url, zarri_http_string(&listing->prefix), "");
    zarri_http_request request = zarri_http_new_request(http, "GET", url.data);
    request.subject = "the listing failed";
    if (!url.failed) zarri_http_perform(&request, 1);
    if (zarri_http_is_denied(&request)) request.advice = "; it needs s3:ListBucket";
    const bool whole = zarri_http_succeeded(&request) && zarri_s3_parse(&request, zarri_s3_note_entry, page);
    const char *next = zarri_http_string(&page->token);
    if (url.failed || page->entries.failed || page->token.failed) status = zarri_http_no_memory(error);
    else if (!zarri_http_succeeded(&request)) status = zarri_http_fail(&request, error);
    else if (!whole || !page->is_listing || (page->truncated && (*next == '\0' || strcmp(next, token) == 0)))
        status = zarr_error_set(error, ZARR_ERR_IO, NULL, "the server's answer is no valid listing");
    zarri_http_free_text(&request.body);
    zarri_http_free_text(&url);
    return status;
}

/* Removes a probe that a killed process left long ago. */
static zarr_status zarri_s3_remove_old_probe(const zarri_s3_listing *listing, const char *name, zarr_error *error) {
    const char *slash = strrchr(name, '/');
    uint64_t made = 0;
    const char *random = zarri_http_scan(slash != NULL ? slash + 1 : name, ZARRI_S3_PROBE, &made);
    if (random == NULL || *random++ != '.') return ZARR_OK;
    const bool is_probe = strcmp(random + strspn(random, "0123456789abcdef"), ZARRI_S3_TEMPORARY) == 0;
    if (!is_probe || made + ZARRI_S3_PROBE_LIFE_S > (uint64_t)time(NULL)) return ZARR_OK;
    zarr_batch batch = ZARR_ZERO_INIT;
    zarri_http_text key = zarri_http_new_text(listing->prefix.allocator);
    zarri_http_add(&key, listing->below);
    zarri_http_add(&key, name);
    const zarr_status status =
        key.failed ? zarri_http_no_memory(error) : zarri_s3_remove(listing->s3, &batch, key.data, NULL, error);
    zarri_http_free_text(&key);
    return status;
}

/* A key that ends with '/' only marks a folder, but goes with a deletion. */
static zarr_status zarri_s3_visit(const zarri_s3_listing *listing, char *key, bool is_prefix, zarr_error *error) {
    const size_t suffix = sizeof ZARRI_S3_TEMPORARY - 1;
    if (zarri_s3_after(key, zarri_http_string(&listing->prefix)) == NULL)
        return zarr_error_set(error, ZARR_ERR_IO, NULL, "the server lists a key outside the prefix");
    char *name = key + listing->prefix.size;
    size_t size = strlen(name);
    if (zarri_http_has_dots(name)) return ZARR_OK;
    if (is_prefix && size > 0) name[--size] = '\0';
    if (size == 0 || name[size - 1] == '/') {
        if (is_prefix || (listing->flags & ZARR_LIST_TO_DELETE) == 0) return ZARR_OK;
    } else if (size >= suffix && strcmp(name + size - suffix, ZARRI_S3_TEMPORARY) == 0) {
        return (listing->flags & ZARR_LIST_TIDY) != 0 ? zarri_s3_remove_old_probe(listing, name, error) : +ZARR_OK;
    }
    return listing->visit(listing->context, name, is_prefix);
}

static zarr_status zarri_s3_visit_page(const zarri_s3_listing *listing, zarri_s3_page *page, zarr_error *error) {
    zarr_status status = ZARR_OK;
    for (size_t at = 0; status == ZARR_OK && at < page->entries.size;) {
        char *entry = page->entries.data + at;
        at += strlen(entry) + 1;
        for (char *plus = entry; page->escaped && (plus = strchr(plus, '+')) != NULL;) *plus = ' ';
        char *plain = page->escaped ? curl_easy_unescape(NULL, entry, 0, NULL) : entry;
        status = plain != NULL ? zarri_s3_visit(listing, plain + 1, *plain == 'p', error) : zarri_http_no_memory(error);
        if (page->escaped) curl_free(plain);
    }
    return status;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                           void *visit_context, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    const zarri_http_text empty = zarri_http_new_text(&s3->http.allocator);
    zarri_s3_listing listing = {s3, below, empty, flags, visit, visit_context};
    zarri_http_text token = empty;
    zarri_http_add(&listing.prefix, zarri_http_string(&s3->prefix));
    zarri_http_add(&listing.prefix, below);
    zarr_status status = listing.prefix.failed ? zarri_http_no_memory(error) : +ZARR_OK;
    for (bool more = true; status == ZARR_OK && more;) {
        zarri_s3_page page = {empty, empty, false, false, false};
        status = zarri_s3_fetch_page(&listing, zarri_http_string(&token), &page, error);
        if (status == ZARR_OK) status = zarri_s3_visit_page(&listing, &page, error);
        zarri_http_free_text(&page.entries);
        zarri_http_free_text(&token);
        token = page.token;
        more = page.truncated;
    }
    zarri_http_free_text(&token);
    zarri_http_free_text(&listing.prefix);
    return status;
}
