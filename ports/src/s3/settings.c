/* Takes the options and the environment. */
#include "s3.h"

/* Fills what is not set from the environment. */
static zarr_status zarri_s3_read_environment(zarr_s3_options *options, zarr_error *error) {
    const bool has_keys = zarri_http_is_set(options->access_key) || zarri_http_is_set(options->secret_key);
    const bool takes_keys = !options->anonymous && !has_keys && options->get_credentials == NULL;
    const struct {
        const char **setting, *variable;
    } sources[] = {{&options->endpoint, "AWS_ENDPOINT_URL_S3"},
                   {&options->endpoint, "AWS_ENDPOINT_URL"},
                   {&options->region, "AWS_REGION"},
                   {&options->region, "AWS_DEFAULT_REGION"},
                   {&options->http.ca_file, "AWS_CA_BUNDLE"},
                   {takes_keys ? &options->access_key : NULL, "AWS_ACCESS_KEY_ID"},
                   {takes_keys ? &options->secret_key : NULL, "AWS_SECRET_ACCESS_KEY"},
                   {takes_keys ? &options->session_token : NULL, "AWS_SESSION_TOKEN"}};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const zarr_status status = sources[i].setting != NULL
                                       ? zarri_http_read_variable(sources[i].setting, sources[i].variable, error)
                                       : +ZARR_OK;
        if (status != ZARR_OK) return status;
    }
    return ZARR_OK;
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_refuse(zarr_error *error, const char *cause) {
    return zarr_error_set(error, ZARR_ERR_ARGUMENT, NULL, cause);
}

static zarr_status zarri_s3_take_keys(zarri_s3 *s3, const zarr_s3_options *options, zarr_error *error) {
    const zarr_s3_credentials given = {options->access_key, options->secret_key, options->session_token, 0};
    const bool has_keys = given.access_key != NULL || given.secret_key != NULL;
    s3->signs = !options->anonymous && (has_keys || options->get_credentials != NULL);
    if (!s3->signs) return ZARR_OK;
    s3->renewal.callback = options->get_credentials;
    s3->renewal.context = options->credentials_context;
    return options->get_credentials == NULL ? zarri_s3_copy_keys(s3, &s3->keys, &given, error) : +ZARR_OK;
}

/* Takes "bucket/prefix". */
static zarr_status zarri_s3_take_place(zarri_s3 *s3, const char *place, const zarr_s3_options *options,
                                       zarr_error *error) {
    zarri_http *http = &s3->http;
    const char *endpoint = options->endpoint, *region = options->region;
    char bucket[ZARRI_HTTP_BUCKET], subdomain[sizeof bucket + 1], amazon[96];
    zarr_status status = zarri_http_take_bucket(bucket, place, error);
    if (status != ZARR_OK) return status;
    /* Amazon's certificates cover one label, so a name with dots stays in the path. */
    const bool fits = endpoint == NULL && bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0';
    const bool in_host = options->addressing == ZARR_S3_AUTOMATIC ? fits : options->addressing == ZARR_S3_VIRTUAL_HOST;
    snprintf(subdomain, sizeof subdomain, "%s.", bucket);
    snprintf(amazon, sizeof amazon, "https://s3.%.48s.amazonaws.com%s", region,
             zarri_http_after(region, "cn-") != NULL ? ".cn" : "");
    status = zarri_http_take_url(http, endpoint != NULL ? endpoint : amazon, in_host ? subdomain : "", error);
    if (status != ZARR_OK) return status;
    if (http->query.size > 0) return zarri_s3_refuse(error, "an endpoint has no query");
    return zarri_http_enter_bucket(http, in_host ? "" : bucket, place + strlen(bucket), error);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_take_options(zarri_s3 *s3, const char *place, zarr_s3_options options,
                                                   zarr_error *error) {
    zarr_status status = zarri_s3_read_environment(&options, error);
    if (status != ZARR_OK) return status;
    if (options.region == NULL) options.region = "us-east-1";
    s3->part_bytes = options.part_bytes != 0 ? options.part_bytes : (size_t)16 << 20;
    s3->lease_ms = options.lease_ms != 0 ? options.lease_ms : 20000;
    if (!zarri_http_is_word(options.region) || !zarri_http_copy(s3->region, sizeof s3->region, options.region))
        return zarri_s3_refuse(error, "a region has up to 48 letters, digits and dashes, and no line break");
    if (s3->part_bytes < ZARRI_S3_MIN_PART || s3->part_bytes > ZARRI_S3_MAX_PART)
        return zarri_s3_refuse(error, "part_bytes must be from 5 MiB to 1 GiB");
    if (options.upload_memory == 0 && s3->http.allocator.allocate_lasting == NULL) options.upload_memory = 256 << 20;
    s3->spare_parts = options.upload_memory / s3->part_bytes;
    if (s3->lease_ms < ZARRI_S3_MIN_LEASE_MS) return zarri_s3_refuse(error, "lease_ms must be at least 100");
    if (options.addressing > ZARR_S3_VIRTUAL_HOST) return zarri_s3_refuse(error, "addressing is not valid");
    status = zarri_http_take_options(&s3->http, &options.http, error);
    if (status == ZARR_OK) status = zarri_s3_take_keys(s3, &options, error);
    return status == ZARR_OK ? zarri_s3_take_place(s3, place, &options, error) : status;
}
