/* What needs Expat. */
#ifndef ZARRI_HTTP_LISTING_H
#define ZARRI_HTTP_LISTING_H
#include "http.h"

#include <expat.h>

/* Receives each element's path, such as "/Error/Code", and the text before its end. */
typedef void (*zarri_http_element_visitor)(void *context, const char *path, const char *text);

/* Returns whether the body was one whole document. */
ZARRI_HTTP_PRIVATE bool zarri_http_parse_xml(zarri_http_request *request, zarri_http_element_visitor visit,
                                             void *context);
/* The driver's `list`, for a server that speaks `form`. */
/* Calls `visit` or, if that is NULL, `visit_version`. Only listings in the form of S3 have versions. */
ZARRI_HTTP_PRIVATE zarr_status zarri_http_list_as(zarri_http *http, const zarri_http_listing_form *form,
                                                  const char *below, uint32_t flags, zarr_key_visitor visit,
                                                  zarr_version_visitor visit_version, void *context, zarr_error *error);

#endif
