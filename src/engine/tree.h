/* Deletes nodes, and clears the place of a new one. */
#ifndef ZARRI_TREE_H
#define ZARRI_TREE_H
#include "../format/consolidated.h"
#include "../format/leftovers.h"
#include "engine.h"
#ifndef ZARR_NO_WRITE

/* removal.c. Removes the listed keys for which `pick` sets `*picked`. It gets each key, and its name below `path`. */
typedef zarr_status (*zarri_key_filter)(zarri_call *call, const void *context, const char *key, const char *name,
                                        bool *picked);
ZARRI_PRIVATE zarr_status zarri_remove_keys(zarri_call *call, const char *path, uint32_t flags, zarri_key_filter pick,
                                            const void *context);

/* The deletion of one node. It starts zeroed but for `keep_foreign`. */
typedef struct zarri_deletion {
    uint32_t format;
    uint32_t form;  /* Of its chunk keys. */
    unsigned depth; /* Below the node that the caller named. */
    bool is_array;  /* With sound metadata, so that no other node lies below it. */
    bool is_described;
    bool keep_foreign;
    bool leaves_chunks; /* Of an array, the caller removes the remains. */
    bool is_withdrawn;  /* From the consolidated copies above it. */
    bool was_node;      /* Set by zarri_delete_node. */
} zarri_deletion;

/* tree.c. Fills in `deletion` from the node's metadata. Returns ZARR_ERR_NOT_FOUND if that file is someone else's. */
ZARRI_PRIVATE zarr_status zarri_inspect_doomed(zarri_call *call, const char *path, zarri_document *document,
                                               zarri_deletion *deletion);
/* The caller holds the node's lock exclusively. Where no node is, it touches nothing. */
ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, zarri_deletion *deletion);
/* Removes what is left in a deleted node's folder, and last of all the marker. */
ZARRI_PRIVATE zarr_status zarri_remove_remains(zarri_call *call, const char *path, const zarri_deletion *deletion);
/* Ends with a barrier. */
ZARRI_PRIVATE zarr_status zarri_put_marker(zarri_call *call, const char *path, uint32_t form);

/* The folder where a new node is to be, which has no metadata. */
typedef struct zarri_site {
    const char *path;
    const zarri_meta *array; /* NULL for a group. */
    const char *v2_attributes;
    bool is_v2;
    bool overwrites;   /* The caller said that what is in the way may go. */
    bool was_node;     /* What lies there now is what a deletion spared. */
    bool had_old_lock; /* Set by zarri_site_inspect. */
} zarri_site;

/* site.c. Before the lock is taken: refuses early, and notes evidence that taking the lock would erase. */
ZARRI_PRIVATE zarr_status zarri_site_inspect(zarri_call *call, zarri_site *site);
/* Under the lock: removes or refuses what the new node would take for its own, and stores v2's attributes. */
ZARRI_PRIVATE zarr_status zarri_site_prepare(zarri_call *call, const zarri_site *site);
/* Once the metadata is durable. */
ZARRI_PRIVATE zarr_status zarri_site_finish(zarri_call *call, const zarri_site *site);
/* After a write without a lock has found its array gone: vouches for the chunks that landed after the deletion. It
 * reports nothing, since the write has failed already. */
ZARRI_PRIVATE void zarri_mark_orphans(zarri_call call, const char *path, const zarri_meta *meta);

#endif
#endif
