/* Opens and closes the store. */
#include "http.h"

ZARRI_HTTP_PRIVATE zarr_status zarri_http_destroy(void *context, zarr_error *error) {
    zarri_http *http = (zarri_http *)context;
    zarri_http_text *texts[] = {&http->base,      &http->query,   &http->host,
                                &http->authority, &http->ca_file, &http->prefix};
    (void)error;
    zarri_http_free_handles(http);
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) zarri_http_free_text(texts[i]);
    curl_slist_free_all(http->headers);
    pthread_mutex_destroy(&http->mutex);
    zarri_http_release(http, http);
    curl_global_cleanup();
    return ZARR_OK;
}

static void *zarri_http_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void zarri_http_free(void *context, void *memory) {
    (void)context;
    free(memory);
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_create(zarri_http **made, size_t size, const zarr_store_options *options,
                                                 zarr_error *error) {
    const zarr_allocator heap = {NULL, zarri_http_malloc, zarri_http_free, NULL};
    const zarr_allocator *allocator = options != NULL && options->allocator != NULL ? options->allocator : &heap;
    *made = NULL;
    if (allocator->allocate == NULL || allocator->release == NULL) {
        zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the allocator is NULL");
        return ZARR_ERR_ARGUMENT;
    }
    zarri_http *http = (zarri_http *)allocator->allocate(allocator->context, size);
    if (http == NULL) return zarri_http_no_memory(error);
    memset(http, 0, size);
    http->allocator = *allocator;
    http->base = http->query = http->host = http->ca_file = zarri_http_new_text(&http->allocator);
    http->authority = http->prefix = http->base;
    if (pthread_mutex_init(&http->mutex, NULL) == 0) {
        if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
            *made = http;
            return ZARR_OK;
        }
        pthread_mutex_destroy(&http->mutex);
    }
    zarri_http_release(http, http);
    return zarri_http_no_memory(error);
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_options(zarri_http *http, const zarr_http_options *options,
                                                       zarr_error *error) {
    http->timeout_ms = options->timeout_ms != 0 ? options->timeout_ms : 30000;
    http->attempts = options->attempts != 0 ? options->attempts : 8;
    http->forbidden_is_absent = options->forbidden_is_absent;
    if (options->ca_file != NULL) zarri_http_add(&http->ca_file, options->ca_file);
    for (const char *const *line = options->headers; line != NULL && *line != NULL; line++) {
        if (!zarri_http_is_one_line(*line) || strchr(*line, ':') == NULL)
            return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "a header must be one line, \"Name: value\"");
        if (!zarri_http_add_header(&http->headers, *line)) return zarri_http_no_memory(error);
    }
    return ZARR_OK;
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_open_store(zarr_store **store, zarri_http *http, zarr_driver *driver,
                                                     zarr_status status, const zarr_store_options *options,
                                                     zarr_error *error) {
    zarr_store_options chosen = ZARR_ZERO_INIT;
    if (options != NULL) chosen = *options;
    /* Each thread holds objects in memory, which a pool was not sized for. */
    const bool is_pool = http->allocator.allocate_lasting != NULL;
    if (chosen.threads == 0) chosen.threads = is_pool ? 1 : ZARR_REMOTE_THREADS;
    http->should_stop = chosen.should_stop;
    http->stop_context = chosen.stop_context;
    driver->context = http;
    driver->promises |= ZARR_STORE_REMOTE;
    driver->request_bytes = ZARRI_HTTP_REQUEST;
    driver->gap_bytes = ZARRI_HTTP_GAP;
    driver->open = zarri_http_open;
    driver->read = zarri_http_read;
    driver->close = zarri_http_close;
    if (status == ZARR_OK && (http->base.failed || http->query.failed || http->ca_file.failed))
        status = zarri_http_no_memory(error);
    if (status == ZARR_OK) status = zarr_store_open(store, driver, &chosen, error);
    if (status != ZARR_OK) driver->destroy(http, NULL);
    return status;
}

ZARR_API zarr_status zarr_store_open_http(zarr_store **store, const char *url, const zarr_http_options *http,
                                          const zarr_store_options *options, zarr_error *error) {
    static const zarr_http_options defaults = ZARR_ZERO_INIT;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarri_http *client;
    if (store != NULL) *store = NULL;
    if (url == NULL) return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the URL is NULL");
    zarr_status status = zarri_http_create(&client, sizeof *client, options, error);
    if (status != ZARR_OK) return status;
    driver.destroy = zarri_http_destroy;
    if (http == NULL) http = &defaults;
    client->provider = zarri_http_find_provider(url);
#ifdef ZARRI_HTTP_LISTS
    if (client->provider != NULL) driver.list = zarri_http_list;
#endif
    status = zarri_http_take_options(client, http, error);
    if (status == ZARR_OK)
        status = client->provider != NULL ? zarri_http_take_cloud_url(client, url, http, error)
                                          : zarri_http_take_url(client, url, "", error);
    return zarri_http_open_store(store, client, &driver, status, options, error);
}
