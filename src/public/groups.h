#ifndef ZARRI_PUBLIC_GROUPS_H
#define ZARRI_PUBLIC_GROUPS_H
#include "arrays.h"

enum {
    ZARR_NODE_ARRAY = 1,
    ZARR_NODE_GROUP = 2,
    ZARR_NODE_DAMAGED = 3 /* Only in a listing or a walk: opening it says what is wrong with its metadata. */
};

typedef struct zarr_group_desc {
    const char *attributes; /* A JSON object. NULL: none. */
    uint32_t if_exists;
    uint32_t format;             /* 2 or 3. 0: that of the enclosing group, or else 3. */
    const zarr_options *options; /* Of this call, or NULL. */
} zarr_group_desc;

#ifndef ZARR_NO_WRITE
/* Creates a group, and the groups above it. Returns ZARR_ERR_EXISTS as zarr_array_create does. With
 * ZARR_OPEN_EXISTING a group keeps its attributes, even one that was made only as a parent. */
ZARR_API zarr_status zarr_group_create(zarr_store *store, const char *path, const zarr_group_desc *desc,
                                       zarr_error *error);

/* Deletes an array or a group with all that is below it: other files too, unless keep_foreign is set. Where there is no
 * node, or only another program's file with the name of metadata, it returns ZARR_ERR_NOT_FOUND and touches nothing. If
 * it is interrupted, each array is whole or gone. The store must be able to list. */
ZARR_API zarr_status zarr_delete(zarr_store *store, const char *path, const zarr_options *options, zarr_error *error);

/* Gives a group consolidated metadata: a copy of all the metadata below it, which xarray reads in its place. Every
 * later change refreshes the copies above it; if only that part fails, the change returns ZARR_ERR_OUTCOME_UNKNOWN. The
 * store must be able to list. */
ZARR_API zarr_status zarr_consolidate(zarr_store *store, const char *path, const zarr_options *options,
                                      zarr_error *error);
#endif

/* Receives a child's name and its ZARR_NODE_ kind. It may call the library. Return false to stop early. */
typedef bool (*zarr_child_visitor)(void *context, const char *name, uint32_t kind);

/* Visits a group's children in the order of their names' bytes. What is not a Zarr node is skipped. In a store that
 * cannot list, such as a web server, it reads the nearest consolidated metadata at or above the group, anew in each
 * call; without any it returns ZARR_ERR_UNSUPPORTED, or ZARR_ERR_PERMISSION if the store denies listings. */
ZARR_API zarr_status zarr_list(zarr_store *store, const char *path, zarr_child_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error);

#ifndef ZARR_TINY
/* A node that a walk has reached. Its pointers last for the visit. */
typedef struct zarr_walk_entry {
    const char *path; /* From the store's root. */
    const char *name; /* The path's last part; "" for the root. */
    uint32_t kind;    /* A ZARR_NODE_ value. */
    uint32_t format;  /* 2 or 3. */
    uint32_t depth;   /* 0 for the node where the walk began. */
} zarr_walk_entry;

enum {
    ZARR_WALK_STOP = 0, /* The walk returns ZARR_OK. */
    ZARR_WALK_CONTINUE = 1,
    ZARR_WALK_SKIP = 2 /* Goes on, but not below this node. */
};

/* Returns a ZARR_WALK_ value; false and true mean what they do for other visitors. It may call the library. */
typedef uint32_t (*zarr_walk_visitor)(void *context, const zarr_walk_entry *entry);

/* Visits the array or group at `path` and every node below it: a group, then each child's tree in zarr_list's order.
 * It finds children as zarr_list does, and reads consolidated metadata at most once. It takes no lock, so a node that
 * comes or goes meanwhile may be missed. */
ZARR_API zarr_status zarr_walk(zarr_store *store, const char *path, zarr_walk_visitor visit, void *context,
                               const zarr_options *options, zarr_error *error);
#endif

#endif
