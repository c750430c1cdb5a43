/* Keys that lie in a folder without metadata, and the evidence that an interrupted change of ours left them. */
#ifndef ZARRI_LEFTOVERS_H
#define ZARRI_LEFTOVERS_H
#include "format.h"

/* A key in a node's folder, from before a change could first leave something behind until it no longer can. The number
 * is its version. It holds the form of the chunk keys that it vouches for, and always vouches for .zattrs. */
#define ZARRI_MARKER_NAME ".unfinished.1"

/* Whether a store's locks may be keys: those of the directory store, or leases. */
#if ZARRI_REMOTE || !defined(ZARR_NO_OS)
#define ZARRI_LOCK_KEYS 1
#else
#define ZARRI_LOCK_KEYS 0
#endif

/* The form of an array's chunk keys, with either separator. A form up to ZARR_MAX_RANK is that many bare numbers. */
enum { ZARRI_FORM_NONE = 0, ZARRI_FORM_PREFIXED = ZARR_MAX_RANK + 1, ZARRI_FORM_ANY, ZARRI_NO_MARKER };

/* `sound` says whether the document passed its check. A group has ZARRI_FORM_NONE. */
ZARRI_PRIVATE uint32_t zarri_form_of(const zarri_document *document, bool sound);
ZARRI_PRIVATE bool zarri_has_form(const char *name, uint32_t form);

/* Gives the form that the marker at `path` vouches for, or ZARRI_NO_MARKER. */
ZARRI_PRIVATE zarr_status zarri_read_marker(zarri_call *call, const char *path, uint32_t *form);

/* Release 1.0 wrote no marker. All that its killed deletions left is their lock, which later releases spell otherwise.
 */
enum { ZARRI_NO_LOCK_KEY, ZARRI_OLD_LOCK_KEY, ZARRI_NEW_LOCK_KEY };
ZARRI_PRIVATE zarr_status zarri_read_lock_key(zarri_call *call, const char *path, uint32_t *found);

/* Whether there is evidence of an unfinished change at `path`, which has no metadata. */
ZARRI_PRIVATE zarr_status zarri_is_unfinished(zarri_call *call, const char *path, bool *unfinished);

enum {
    ZARRI_HOLDS_CHUNKS = 1, /* Of the given form. */
    ZARRI_HOLDS_NODES = 2,  /* Metadata in a folder further down. */
    ZARRI_HOLDS_OTHERS = 4  /* What is neither, nor the folder's own metadata. */
};
/* Gives ZARRI_HOLDS_ flags for the keys below `path`. It stops at the first key that sets one of `enough`. */
ZARRI_PRIVATE zarr_status zarri_survey(zarri_call *call, const char *path, uint32_t form, uint32_t enough,
                                       uint32_t *found);

#endif
