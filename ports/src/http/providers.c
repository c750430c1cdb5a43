/* The clouds that have a scheme of their own. A new one is a row of the table. */
#include "http.h"

static const zarri_http_provider zarri_http_providers[] = {
    /* Google Cloud Storage, by its XML API. */
    {"gs://",
     "storage.googleapis.com",
     {"STORAGE_EMULATOR_HOST", NULL},
     "http://",
     {NULL, NULL},
     NULL,
     {"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"},
     NULL,
     "NoSuchKey",
     false,
     ZARRI_HTTP_S3_LISTING("", "; it needs storage.objects.list")},
    /* Azure Blob Storage. Without a version it answers as in 2009, and later ones may escape the names in a listing. */
    {"az://",
     ".blob.core.windows.net",
     {"AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"},
     "https://",
     {"AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"},
     "AZURE_STORAGE_SAS_TOKEN",
     {NULL, NULL},
     "x-ms-version: 2020-10-02",
     "BlobNotFound",
     true,
     {"comp=list&restype=container", "marker=", "/EnumerationResults", "/Blobs/Blob/Name", "/Blobs/BlobPrefix/Name",
      "/NextMarker", false, ""}},
};

ZARRI_HTTP_PRIVATE const zarri_http_provider *zarri_http_find_provider(const char *url) {
    for (size_t i = 0; i < sizeof zarri_http_providers / sizeof *zarri_http_providers; i++)
        if (zarri_http_after(url, zarri_http_providers[i].scheme) != NULL) return &zarri_http_providers[i];
    return NULL;
}

static zarr_status zarri_http_read_either(const char **setting, const char *const variables[2], zarr_error *error) {
    const zarr_status status = zarri_http_read_variable(setting, variables[0], error);
    return status == ZARR_OK ? zarri_http_read_variable(setting, variables[1], error) : status;
}

static zarr_status zarri_http_take_endpoint(zarri_http *http, const char *endpoint, zarr_error *error) {
    const zarri_http_provider *provider = http->provider;
    const char *account = NULL;
    zarr_status status = zarri_http_read_either(&endpoint, provider->endpoint_variables, error);
    if (status == ZARR_OK && endpoint == NULL)
        status = zarri_http_read_either(&account, provider->account_variables, error);
    if (status != ZARR_OK) return status;
    if (endpoint == NULL && *provider->host == '.' && (account == NULL || !zarri_http_is_word(account)))
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, *provider->account_variables, "set it to the account's name");
    zarri_http_text url = zarri_http_new_text(&http->allocator);
    if (endpoint == NULL) zarri_http_add(&url, "https://");
    else if (strstr(endpoint, "://") == NULL) zarri_http_add(&url, provider->endpoint_scheme);
    zarri_http_add(&url, account != NULL ? account : "");
    zarri_http_add(&url, endpoint != NULL ? endpoint : provider->host);
    status = url.failed ? zarri_http_no_memory(error) : zarri_http_take_url(http, url.data, "", error);
    zarri_http_free_text(&url);
    return status;
}

/* The URL's own query comes first, then the endpoint's, then the environment's. Each is escaped already. */
static zarr_status zarri_http_take_signature(zarri_http *http, const char *query, zarr_error *error) {
    const zarr_status status =
        http->query.size == 0 ? zarri_http_read_variable(&query, http->provider->query_variable, error) : +ZARR_OK;
    if (status != ZARR_OK || query == NULL) return status;
    if (!zarri_http_is_one_line(query) || strpbrk(query, " \t#") != NULL)
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, "the signature holds white space or a '#'");
    http->query.size = 0;
    if (*query == '\0' || strcmp(query, "?") == 0) return ZARR_OK;
    zarri_http_add(&http->query, "?");
    zarri_http_add(&http->query, query + (*query == '?'));
    return ZARR_OK;
}

static bool zarri_http_has_header(const zarri_http *http, const char *line) {
    for (const struct curl_slist *given = http->headers; given != NULL; given = given->next)
        if (curl_strnequal(given->data, line, strcspn(line, ":") + 1)) return true;
    return false;
}

/* The caller's own headers win, and a signed URL needs no token. */
static zarr_status zarri_http_take_provider_headers(zarri_http *http, bool anonymous, zarr_error *error) {
    const char *token = NULL, *header = http->provider->header;
    if (header != NULL && !zarri_http_has_header(http, header) && !zarri_http_add_header(&http->headers, header))
        return zarri_http_no_memory(error);
    if (anonymous || http->query.size > 0 || zarri_http_has_header(http, "Authorization:")) return ZARR_OK;
    const zarr_status status = zarri_http_read_either(&token, http->provider->token_variables, error);
    if (status != ZARR_OK || token == NULL) return status;
    zarri_http_text line = zarri_http_new_text(&http->allocator);
    zarri_http_add(&line, "Authorization: Bearer ");
    zarri_http_add(&line, token);
    const bool added = !line.failed && zarri_http_add_header(&http->headers, line.data);
    zarri_http_free_text(&line);
    return added ? +ZARR_OK : zarri_http_no_memory(error);
}

/* The first <Code> of an error document is all that is needed of it, so reading works without Expat. */
static void zarri_http_find_code(zarri_http_request *request) {
    static const char tag[] = "<Code>";
    char *reason = request->answer.reason;
    const char *code = request->answer.code / 100 != 2 ? strstr(zarri_http_string(&request->body), tag) : NULL;
    if (code == NULL) return;
    code += sizeof tag - 1;
    snprintf(reason, sizeof request->answer.reason, "%.*s", (int)strcspn(code, "<"), code);
    if (!zarri_http_is_word(reason)) *reason = '\0';
}

ZARRI_HTTP_PRIVATE zarr_status zarri_http_take_cloud_url(zarri_http *http, const char *url,
                                                         const zarr_http_options *options, zarr_error *error) {
    const char *rest = url + strlen(http->provider->scheme), *query = strchr(rest, '?');
    char bucket[ZARRI_HTTP_BUCKET];
    zarri_http_text place = zarri_http_new_text(&http->allocator);
    zarri_http_add_bytes(&place, rest, strcspn(rest, "?"));
    http->absent_reason = http->provider->absent_reason;
    http->ignores_suffixes = http->provider->ignores_suffixes;
    http->find_reason = zarri_http_find_code;
    zarr_status status =
        place.failed ? zarri_http_no_memory(error) : zarri_http_take_bucket(bucket, zarri_http_string(&place), error);
    if (status == ZARR_OK) status = zarri_http_take_endpoint(http, options->cloud_endpoint, error);
    if (status == ZARR_OK) status = zarri_http_enter_bucket(http, bucket, place.data + strlen(bucket), error);
    if (status == ZARR_OK && (query != NULL || !options->cloud_anonymous))
        status = zarri_http_take_signature(http, query, error);
    if (status == ZARR_OK) status = zarri_http_take_provider_headers(http, options->cloud_anonymous, error);
    zarri_http_free_text(&place);
    return status;
}
