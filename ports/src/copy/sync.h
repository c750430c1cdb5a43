/* What the parts of a sync share.
 *
 * A pass reads the source's metadata into the draft, as a copy does. It finds the objects that differ, and decides
 * whether the target holds the same data. Only then does it write: chunks first, and the draft last. What is known of
 * each object is in a table, which lasts from pass to pass. The manifest is the stored form of that table. */
#ifndef ZARRI_SYNC_H
#define ZARRI_SYNC_H
#include "copier.h"

#define ZARRI_SYNC_FIRST_KEPT "first_kept_row"

enum {
    ZARRI_SYNC_IN_TARGET = 1,
    ZARRI_SYNC_IN_MANIFEST = 2, /* The stored manifest gives its content, so it must not change before that does. */
    ZARRI_SYNC_WAS_SENT = 4,    /* Or is about to be. */
    ZARRI_SYNC_WAS_CHANGED = 8, /* In the target, by someone else. */
    ZARRI_SYNC_LASTING = ZARRI_SYNC_IN_TARGET | ZARRI_SYNC_IN_MANIFEST | ZARRI_SYNC_WAS_SENT |
                         ZARRI_SYNC_WAS_CHANGED, /* The other flags are for one pass. */
    ZARRI_SYNC_IN_SOURCE = 1 << 4,
    ZARRI_SYNC_IN_DRAFT = 1 << 5, /* It is metadata, which comes from there. */
    ZARRI_SYNC_IS_CHUNK = 1 << 6, /* Within the source's shape. */
    ZARRI_SYNC_IS_TRIMMED = 1 << 7,
    ZARRI_SYNC_IS_UNCHANGED = 1 << 8, /* By the source's listing. */
    ZARRI_SYNC_TO_SEND = 1 << 9,
    ZARRI_SYNC_TO_REMOVE = 1 << 10,
    ZARRI_SYNC_WAS_COMPARED = 1 << 11
};

/* Its name follows it in memory. */
typedef struct zarri_sync_object {
    uint64_t content;                /* A hash of what the target holds. 0: unknown. */
    uint64_t version;                /* A hash of the source's version that had this content. 0: unknown. */
    uint64_t target_version;         /* Likewise. */
    const zarr_condition *condition; /* That version itself, if this pass has listed or read it, and uses conditions. */
    uint32_t flags;
} zarri_sync_object;

/* Objects that both sides have, by whether their values agree. */
typedef struct zarri_sync_evidence {
    uint64_t agreeing, differing;
    const char *example; /* Of an object that differs. */
} zarri_sync_evidence;

/* What a pass knows of one of the source's nodes, beside its zarri_copier_node. */
typedef struct zarri_sync_node {
    const uint64_t *target_shape;   /* NULL unless the target has this array. */
    const char *target_metadata;    /* Likewise. */
    zarr_array *target_array;       /* Opened to compare values. */
    bool is_foreign;                /* The target has it, but no sync has sent it. */
    uint64_t first_kept;            /* The rows before this one may have been trimmed. */
    bool is_in_group;               /* Else that row is an upper bound. */
    uint32_t trimmed_axes;          /* A bit for each axis that those rows may lie along. */
    bool has_other_units;           /* It is a coordinate, and has other units in the target. */
    zarri_sync_evidence rows;       /* Of this array's chunks, or this dataset's. */
    zarri_sync_evidence *counts_in; /* Where its chunks count, if it has rows but no coordinate. Else NULL. */
} zarri_sync_node;

typedef struct zarri_sync {
    zarr_sync_options options;
    zarri_sync_object **slots; /* A hash table, at most half full. */
    size_t capacity, count;
    uint64_t manifest_version; /* As last seen. 0: there was none. */
    bool knows_source;         /* The manifest was written for this source. */
    bool follows;              /* The last pass succeeded, so the table is current. */
    uint64_t metadata_hash;    /* Of the source at that pass. */

    /* The rest is for one pass. */
    zarri_copier copier;
    zarr_sync_result result;
    zarri_sync_node *nodes;
    zarri_copier_list extras; /* The names of the metadata of nodes that only the target has. */
    uint64_t done, total;
} zarri_sync;

/* ---- sync_table.c ---- */

ZARRI_COPIER_PRIVATE const char *zarri_sync_name(const zarri_sync_object *object);
/* Takes NULL for an object without flags. */
ZARRI_COPIER_PRIVATE bool zarri_sync_has(const zarri_sync_object *object, uint32_t flags);
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_find(const zarri_sync *sync, const char *name);
/* Finds or adds the object, and sets these flags. NULL if memory is lacking. */
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_note(zarri_sync *sync, const char *name, uint32_t flags);
/* The next object that has one of `flags`, from the slot `*at` on. */
ZARRI_COPIER_PRIVATE zarri_sync_object *zarri_sync_next(const zarri_sync *sync, size_t *at, uint32_t flags);
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count(const zarri_sync *sync, uint32_t flags);
ZARRI_COPIER_PRIVATE void zarri_sync_forget_all(zarri_sync *sync);
/* The innermost of the source's nodes that holds the object, and the sync's notes on a node. */
ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_sync_owner(const zarri_sync *sync, const zarri_sync_object *object);
ZARRI_COPIER_PRIVATE zarri_sync_node *zarri_sync_notes(const zarri_sync *sync, const zarri_copier_node *node);

#define ZARRI_SYNC_EACH(object, sync, flags)                                                                           \
    for (size_t zarri_slot = 0; ((object) = zarri_sync_next(sync, &zarri_slot, flags)) != NULL;)

/* ---- sync_manifest.c ---- */

/* Fills the table from the manifest and a listing of the target. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_read_target(zarri_sync *sync);
/* Fails if someone else has written or removed the manifest. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_manifest(zarri_sync *sync);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_store_manifest(zarri_sync *sync);
/* How many objects the table knows better than the manifest does. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_count_unrecorded(const zarri_sync *sync);

/* ---- sync_source.c ---- */

ZARRI_COPIER_PRIVATE bool zarri_sync_is_coordinate(const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE bool zarri_sync_has_same_layout(const char *metadata, const char *other);
/* Notes the source's chunks and files, and the target's chunks that the source would have. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_source(zarri_sync *sync);
/* Fails if an array was shrunk or replaced since the inventory. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_confirm_source(zarri_sync *sync);
/* Makes the pass read the chunks that an append has reached, whatever their versions say. */
ZARRI_COPIER_PRIVATE void zarri_sync_doubt_last_chunks(zarri_sync *sync);
/* Decides which of the chunks that the source lacks are to be removed, and spares those that it has trimmed. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_spare_trimmed(zarri_sync *sync);

/* ---- sync_draft.c and sync_extras.c ---- */

/* Drafts the target's metadata. Fails if a node that is there has another layout or more rows. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft(zarri_sync *sync);
/* Reads metadata of the target. `*json` is NULL if it is absent or no JSON. `text` may be NULL. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_load_document(zarri_sync *sync, const char *name, const char **json,
                                                          const char **text);
/* Ends a drafted array's metadata with a commit mark. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_mark_commit(zarri_sync *sync, const char *name, uint32_t axis,
                                                        uint64_t length);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_draft_extras(zarri_sync *sync);
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_delete_extras(zarri_sync *sync);

/* ---- sync_identity.c ---- */

/* Fails unless the target holds the source's data, or nothing. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_check_identity(zarri_sync *sync);

/* ---- sync_objects.c ---- */

ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_text(const char *text, size_t size);
/* 0 where a later value could have the same version. */
ZARRI_COPIER_PRIVATE uint64_t zarri_sync_hash_version(const zarr_driver *driver, const zarr_value *value);
/* Of the target's value, or 0. Any thread may call it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_get_target_version(const zarri_copier *copier, const char *key,
                                                               uint64_t *version, zarr_error *error);
/* Visits the keys below the folder `path`, with a store that has list_versions. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_list_versions(zarri_sync *sync, zarr_store *store, const char *path,
                                                          zarr_version_visitor visit);
/* Whether each write to the target has a condition, in place of a lock. */
ZARRI_COPIER_PRIVATE bool zarri_sync_uses_conditions(const zarri_copier *copier);
/* Keeps the target's version for such a condition, which saves asking for it again. */
ZARRI_COPIER_PRIVATE void zarri_sync_keep_version(zarri_copier *copier, zarri_sync_object *object,
                                                  const zarr_value *value);
/* Sets ZARRI_SYNC_TO_SEND on the objects with one of `flags` that differ. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_examine(zarri_sync *sync, uint32_t flags);
/* Sends or removes the objects, as their flags say, in any order. Durable on return. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_apply(zarri_sync *sync, zarri_sync_object **objects, size_t count);
enum { ZARRI_SYNC_ROUND = 128 };

/* ---- sync_send.c ---- */

/* Makes all the changes that were decided. */
ZARRI_COPIER_PRIVATE zarr_status zarri_sync_update_target(zarri_sync *sync);

#endif
