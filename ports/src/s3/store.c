/* Opens and closes the store. */
#include "s3.h"

static zarr_status zarri_s3_destroy(void *context, zarr_error *error) {
    zarri_s3 *s3 = (zarri_s3 *)context;
    zarri_s3_free_keys(&s3->keys);
    return zarri_http_destroy(context, error);
}

static void zarri_s3_warn_of_profile(const char *url, const zarr_store_options *options) {
    zarr_error warning;
    if (options == NULL || options->warn == NULL || !zarri_http_is_set(getenv("AWS_PROFILE"))) return;
    zarr_error_set(&warning, ZARR_OK, url, "requests are anonymous: AWS_PROFILE has no effect without get_credentials");
    options->warn(options->warn_context, warning.message);
}

ZARR_API zarr_status zarr_store_open_s3(zarr_store **store, const char *url, const zarr_s3_options *s3,
                                        const zarr_store_options *options, zarr_error *error) {
    static const zarr_s3_options defaults = ZARR_ZERO_INIT;
    const char *place = url != NULL ? zarri_http_after(url, "s3://") : NULL;
    zarr_driver driver = ZARR_ZERO_INIT;
    zarri_http *http;
    if (store != NULL) *store = NULL;
    if (place == NULL) return zarri_s3_refuse(error, "the URL must be s3://bucket or s3://bucket/prefix");
    zarr_status status = zarri_http_create(&http, sizeof(zarri_s3), options, error);
    if (status != ZARR_OK) return status;
    zarri_s3 *client = (zarri_s3 *)http;
    http->is_s3 = true;
    http->absent_reason = "NoSuchKey";
    http->add_headers = zarri_s3_add_headers;
    http->find_reason = zarri_s3_find_reason;
    http->on_wait = zarri_s3_renew_due;
    driver.begin = zarri_s3_begin;
    driver.write = zarri_s3_write;
    driver.commit = zarri_s3_commit;
    driver.abort = zarri_s3_abort;
    driver.remove = zarri_s3_remove;
    driver.list = zarri_s3_list;
    driver.list_versions = zarri_s3_list_versions;
    driver.destroy = zarri_s3_destroy;
    if (options == NULL || (!options->single_writer && options->locks == NULL)) {
        driver.promises = ZARR_STORE_CONDITIONS | ZARR_STORE_LEASES;
        driver.locks.context = http;
        driver.locks.acquire = zarri_s3_acquire;
        driver.locks.release = zarri_s3_release;
    }
    status = zarri_s3_take_options(client, place, s3 != NULL ? *s3 : defaults, error);
    if (status == ZARR_OK && !client->signs && (s3 == NULL || !s3->anonymous)) zarri_s3_warn_of_profile(url, options);
    return zarri_http_open_store(store, http, &driver, status, options, error);
}
