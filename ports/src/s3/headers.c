/* Chooses the headers of each request. */
#include "s3.h"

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
