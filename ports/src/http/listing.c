/* Lists a bucket, page by page. */
#include "listing.h"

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
