/* The store's address, and a key's URL below it. */
#include "http.h"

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
