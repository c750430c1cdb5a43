/* Growing strings, and the scanning of text. */
#include "http.h"

ZARRI_HTTP_PRIVATE zarri_http_text zarri_http_new_text(const zarr_allocator *allocator) {
    const zarri_http_text text = {allocator, NULL, 0, 0, false};
    return text;
}

ZARRI_HTTP_PRIVATE void zarri_http_free_text(zarri_http_text *text) {
    if (text->data != NULL) text->allocator->release(text->allocator->context, text->data);
    *text = zarri_http_new_text(text->allocator);
}

ZARRI_HTTP_PRIVATE const char *zarri_http_string(const zarri_http_text *text) {
    return text->size > 0 ? text->data : "";
}

ZARRI_HTTP_PRIVATE bool zarri_http_reserve(zarri_http_text *text, size_t more) {
    return zarri_http_reserve_within(text, more, SIZE_MAX / 2);
}

ZARRI_HTTP_PRIVATE bool zarri_http_reserve_within(zarri_http_text *text, size_t more, size_t limit) {
    text->failed = text->failed || more > limit - text->size;
    if (text->failed || text->size + more < text->capacity) return !text->failed;
    const size_t doubled = text->size + (more > text->size ? more : text->size);
    const size_t capacity = (doubled < limit ? doubled : limit) + 64;
    char *data = (char *)text->allocator->allocate(text->allocator->context, capacity);
    text->failed = data == NULL;
    if (data == NULL) return false;
    if (text->data != NULL) {
        memcpy(data, text->data, text->size + 1);
        text->allocator->release(text->allocator->context, text->data);
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

ZARRI_HTTP_PRIVATE void zarri_http_add_bytes(zarri_http_text *text, const void *bytes, size_t size) {
    if (size == 0 || !zarri_http_reserve(text, size)) return;
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

ZARRI_HTTP_PRIVATE void zarri_http_add(zarri_http_text *text, const char *string) {
    zarri_http_add_bytes(text, string, strlen(string));
}

ZARRI_HTTP_PRIVATE void zarri_http_add_escaped(zarri_http_text *text, const char *string, const char *kept) {
    while (*string != '\0') {
        const size_t size = strcspn(string, kept);
        char *escaped = size > 0 ? curl_easy_escape(NULL, string, (int)size) : NULL;
        text->failed = text->failed || (size > 0 && escaped == NULL);
        if (escaped != NULL) zarri_http_add(text, escaped);
        else zarri_http_add_bytes(text, string, 1);
        curl_free(escaped);
        string += size > 0 ? size : 1;
    }
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_set(const char *string) {
    return string != NULL && *string != '\0';
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_one_line(const char *string) {
    while ((unsigned char)*string >= ' ' || *string == '\t') string++;
    return *string == '\0';
}

ZARRI_HTTP_PRIVATE bool zarri_http_copy(char *to, size_t capacity, const char *string) {
    const size_t size = strlen(string);
    if (size < capacity) memcpy(to, string, size + 1);
    return size > 0 && size < capacity;
}

ZARRI_HTTP_PRIVATE const char *zarri_http_scan(const char *at, const char *before, uint64_t *number) {
    char *end;
    if (at == NULL || strncmp(at, before, strlen(before)) != 0) return NULL;
    at += strlen(before);
    if (*at < '0' || *at > '9') return NULL;
    *number = strtoull(at, &end, 10);
    return *number <= INT64_MAX ? end : NULL;
}

ZARRI_HTTP_PRIVATE bool zarri_http_is_word(const char *string) {
    return *string != '\0' &&
           string[strspn(string, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")] == '\0';
}

ZARRI_HTTP_PRIVATE const char *zarri_http_after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_read_variable(const char **setting, const char *variable, zarr_error *error) {
    if (zarri_http_is_set(*setting)) return ZARR_OK;
    const char *value = variable != NULL ? getenv(variable) : NULL;
    *setting = zarri_http_is_set(value) ? value : NULL;
    if (value == NULL || *value == '\0') return ZARR_OK;
    const bool is_padded = strchr(" \t", *value) != NULL || strchr(" \t", value[strlen(value) - 1]) != NULL;
    if (zarri_http_is_one_line(value) && !is_padded) return ZARR_OK;
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, variable,
                          "the value holds a line break, or starts or ends with white space");
}
