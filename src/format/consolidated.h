/* Reading from consolidated metadata. While call->catalog is set, documents and children come from it and not from the
 * store. No change is made while it is set. */
#ifndef ZARRI_CONSOLIDATED_H
#define ZARRI_CONSOLIDATED_H
#include "../io/catalog.h"
#include "format.h"

#define ZARRI_V2_CONSOLIDATED_NAME ".zmetadata"
/* Not a literal, which would share a section with others that firmware links. */
static const char ZARRI_CONSOLIDATED[] ZARRI_MAYBE_UNUSED = "consolidated_metadata";

#define zarri_catalog_in_use(call) (ZARRI_CONSOLIDATION ? (call)->catalog : NULL)

#if ZARRI_CONSOLIDATION
/* With use_consolidated, sets call->catalog to the store's if that has the node at `path`. */
ZARRI_PRIVATE zarr_status zarri_catalog_consult(zarri_call *call, const char *path);
/* Ends the use of the store's catalog, which a change has outdated. `store` may be NULL. */
ZARRI_PRIVATE void zarri_catalog_retire(zarr_store *store);
#else
#define zarri_catalog_consult(call, path) ZARR_OK
#define zarri_catalog_retire(store) ((void)0)
#endif

/* Takes the text of a group's checked zarr.json or .zmetadata, if it has entries, and adds a catalog to `*loaded`. */
ZARRI_PRIVATE zarr_status zarri_catalog_make(zarri_call *call, const char *group, zarri_document *holder,
                                             zarri_catalog **loaded);
/* Adds the group's copy to `*loaded`, if it has one. Free that also after a failure. */
ZARRI_PRIVATE zarr_status zarri_catalog_load(zarri_call *call, const char *group, uint32_t format,
                                             zarri_catalog **loaded);
/* Finds the nearest catalog at or above `path` that has its node, or NULL. A `format` of 0 is either. What it has to
 * read joins the list `*loaded`, which the caller frees and may pass again. */
ZARRI_PRIVATE zarr_status zarri_catalog_nearest(zarri_call *call, const char *path, uint32_t format,
                                                zarri_catalog **loaded, const zarri_catalog **nearest);
/* As zarri_document_load and zarri_document_find, from a catalog. The document holds no text yet. */
ZARRI_PRIVATE zarr_status zarri_catalog_load_key(zarri_call *call, const zarri_catalog *catalog,
                                                 zarri_document *document, const char *path, const char *name);
ZARRI_PRIVATE zarr_status zarri_catalog_node(zarri_call *call, const zarri_catalog *catalog, zarri_document *document,
                                             const char *path);
/* Visits the folders directly below `path`, as zarri_list would. */
ZARRI_PRIVATE zarr_status zarri_catalog_list(zarri_call *call, const zarri_catalog *catalog, const char *path,
                                             zarri_visitor visit, void *context);

/* described.c. Whether nodes that only consolidated metadata describes can be opened. */
#define ZARRI_DESCRIBED_NODES (ZARRI_CONSOLIDATION && ZARRI_MORE_CHECKS)
#define zarri_is_described(document) (ZARRI_DESCRIBED_NODES && (document)->catalogs != NULL)

/* These two load nothing. */
ZARRI_PRIVATE zarr_status zarri_has_metadata(zarri_call *call, const char *path, bool *found);
ZARRI_PRIVATE zarr_status zarri_holds_keys(zarri_call *call, const char *path, bool *found);
/* Whether a .zmetadata lies above `path`, with no group's own metadata beside it or in between. */
ZARRI_PRIVATE zarr_status zarri_has_only_zmetadata(zarri_call *call, const char *path, bool *only);
/* Whether the checked entry of a node that has no metadata stands for a node, and not for a deleted one. */
ZARRI_PRIVATE zarr_status zarri_entry_counts(zarri_call *call, const char *path, const zarri_document *entry,
                                             bool *counts);
/* Loads and checks such an entry into a zeroed document, and gives its catalog, or NULL if there is none.
 * `loaded` is as for zarri_catalog_nearest. */
ZARRI_PRIVATE zarr_status zarri_find_entry(zarri_call *call, zarri_document *entry, const char *path,
                                           zarri_catalog **loaded, const zarri_catalog **catalog);
/* The same for a document that was not found. If there is an entry, call->catalog is set until the document is freed.
 */
ZARRI_PRIVATE zarr_status zarri_document_describe(zarri_call *call, zarri_document *document, const char *path);

/* zarri_document_find, or else zarri_document_describe. */
ZARRI_INLINE zarr_status zarri_document_find_or_describe(zarri_call *call, zarri_document *document, const char *path) {
    const zarr_status status = zarri_document_find(call, document, path);
    const bool is_missing = ZARRI_DESCRIBED_NODES && status == ZARR_OK && document->text == NULL;
    return is_missing && call->catalog == NULL ? zarri_document_describe(call, document, path) : status;
}

#endif
