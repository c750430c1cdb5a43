/* Listings, without the store's own temporary keys. */
#include "s3.h"

typedef struct zarri_s3_listing {
    zarri_s3 *s3;
    const char *below;
    uint32_t flags;
    zarr_key_visitor visit;
    zarr_version_visitor visit_version;
    void *context;
    zarr_error *error;
} zarri_s3_listing;

/* Removes a probe that a killed process left long ago. */
static zarr_status zarri_s3_remove_old_probe(const zarri_s3_listing *listing, const char *name, zarr_error *error) {
    const char *slash = strrchr(name, '/');
    uint64_t made = 0;
    const char *random = zarri_http_scan(slash != NULL ? slash + 1 : name, ZARRI_S3_PROBE, &made);
    if (random == NULL || *random++ != '.') return ZARR_OK;
    const bool is_probe = strcmp(random + strspn(random, "0123456789abcdef"), ZARRI_S3_TEMPORARY) == 0;
    if (!is_probe || made + ZARRI_S3_PROBE_LIFE_S > (uint64_t)time(NULL)) return ZARR_OK;
    zarr_batch batch = ZARR_ZERO_INIT;
    zarri_http_text key = zarri_http_new_text(&listing->s3->http.allocator);
    zarri_http_add(&key, listing->below);
    zarri_http_add(&key, name);
    const zarr_status status =
        key.failed ? zarri_http_no_memory(error) : zarri_s3_remove(listing->s3, &batch, key.data, NULL, error);
    zarri_http_free_text(&key);
    return status;
}

static bool zarri_s3_is_temporary(const char *name) {
    const size_t suffix = sizeof ZARRI_S3_TEMPORARY - 1, size = strlen(name);
    return size >= suffix && strcmp(name + size - suffix, ZARRI_S3_TEMPORARY) == 0;
}

static zarr_status zarri_s3_visit_version(void *context, const char *name, const zarr_value *value) {
    const zarri_s3_listing *listing = (const zarri_s3_listing *)context;
    return zarri_s3_is_temporary(name) ? +ZARR_OK : listing->visit_version(listing->context, name, value);
}

static zarr_status zarri_s3_visit(void *context, const char *name, bool is_prefix) {
    const zarri_s3_listing *listing = (const zarri_s3_listing *)context;
    if (!zarri_s3_is_temporary(name)) return listing->visit(listing->context, name, is_prefix);
    return (listing->flags & ZARR_LIST_TIDY) != 0 ? zarri_s3_remove_old_probe(listing, name, listing->error) : +ZARR_OK;
}

static const zarri_http_listing_form zarri_s3_listing_form =
    ZARRI_HTTP_S3_LISTING("encoding-type=url&", "; it needs s3:ListBucket");

ZARRI_S3_PRIVATE zarr_status zarri_s3_list(void *context, const char *below, uint32_t flags, zarr_key_visitor visit,
                                           void *visit_context, zarr_error *error) {
    zarri_s3_listing listing = {(zarri_s3 *)context, below, flags, visit, NULL, visit_context, error};
    return zarri_http_list_as(&listing.s3->http, &zarri_s3_listing_form, below, flags, zarri_s3_visit, NULL, &listing,
                              error);
}

ZARRI_S3_PRIVATE zarr_status zarri_s3_list_versions(void *context, const char *below, zarr_version_visitor visit,
                                                    void *visit_context, zarr_error *error) {
    zarri_s3_listing listing = {(zarri_s3 *)context, below, ZARR_LIST_DEEP, NULL, visit, visit_context, error};
    return zarri_http_list_as(&listing.s3->http, &zarri_s3_listing_form, below, listing.flags, NULL,
                              zarri_s3_visit_version, &listing, error);
}
