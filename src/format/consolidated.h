/* Reading from consolidated metadata. While call->catalog is set, documents and children come from it and not from the
 * store. Only the calls that open, list and walk ever set it. */
#ifndef ZARRI_CONSOLIDATED_H
#define ZARRI_CONSOLIDATED_H
#include "../io/catalog.h"
#include "format.h"

#define ZARRI_V2_CONSOLIDATED_NAME ".zmetadata"
/* Not a literal, which would share a section with others that firmware links. */
static const char ZARRI_CONSOLIDATED[] ZARRI_MAYBE_UNUSED = "consolidated_metadata";

#ifdef ZARR_TINY
#define zarri_catalog_consult(call, path) ZARR_OK
#define zarri_catalog_retire(store) ((void)0)
#else
/* With use_consolidated, sets call->catalog to the store's if that has the node at `path`. */
ZARRI_PRIVATE zarr_status zarri_catalog_consult(zarri_call *call, const char *path);
/* Ends the use of the store's catalog, which a change has outdated. `store` may be NULL. */
ZARRI_PRIVATE void zarri_catalog_retire(zarr_store *store);
/* Sets call->catalog and `*catalog`, which the caller frees, to the nearest one that has the group at `path`. It may
 * take the text of `group`, that group's document. */
ZARRI_PRIVATE zarr_status zarri_catalog_search(zarri_call *call, const char *path, zarri_document *group,
                                               zarri_catalog **catalog);
/* Gives a document, whose key is set, the catalog's text for `name` below `path`, if there is any. */
ZARRI_PRIVATE zarr_status zarri_catalog_copy_out(zarri_call *call, zarri_document *document, const char *path,
                                                 const char *name);
/* Visits the folders directly below `path`, as zarri_list would. */
ZARRI_PRIVATE zarr_status zarri_catalog_list(zarri_call *call, const char *path, zarri_visitor visit, void *context);
#endif

#endif
