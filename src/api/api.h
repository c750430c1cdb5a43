/* What the public functions share. */
#ifndef ZARRI_API_H
#define ZARRI_API_H
#include "../engine/tree.h"
#include "../engine/writing.h"
#include "../public/appender.h"

/* Makes a handle from a checked document, and frees that. After a failure `*array` is NULL. */
ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array);
/* What the array's metadata takes in memory, at any shape. */
ZARRI_PRIVATE uint64_t zarri_array_text_memory(const zarr_array *array);
/* Fails unless the array's values are of variable length exactly if `variable`. */
ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable);
/* Sets the box to `count` whole rows from `first` on. */
ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, uint32_t axis, uint64_t first, uint64_t count);
/* After a read that ended with `status`, checks that the array is still the one that was opened. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status);

#ifndef ZARR_NO_WRITE
/* Fails unless there is metadata at `path`, and gives its format. Damaged metadata will do. */
ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format);

enum { ZARRI_ARRAY_CHANGED, ZARRI_GROUP_ATTRIBUTES_CHANGED, ZARRI_TREE_CHANGED };
/* If `status` is ZARR_OK, brings a change of the node at `path` into the consolidated metadata above it. */
ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options);
/* The same, in a build whose changes do that. */
#if ZARRI_CONSOLIDATION
#define zarri_after_change zarri_refresh_consolidated
#else
#define zarri_after_change(call, status, path, format, change, options) ((void)(call), (void)(path), (status))
#endif
/* Makes a group's copy anew. The caller holds its lock. */
ZARRI_PRIVATE zarr_status zarri_consolidate_locked(zarri_call *call, const char *group, uint32_t format);
/* Gives the root a copy, if it is a group of that format. */
ZARRI_PRIVATE zarr_status zarri_consolidate_root(zarri_call *call, uint32_t format);
/* zarr_array_create as far as it goes before it changes the store. The handle is good only for its description. */
ZARRI_PRIVATE zarr_status zarri_array_try(zarr_array **array, zarr_store *store, const char *path,
                                          const zarr_array_desc *desc, zarr_error *error);
/* The format that the group will have once zarr_group_create has made or accepted it. */
ZARRI_PRIVATE zarr_status zarri_group_format_to_be(zarri_call *call, const char *path, const zarr_group_desc *desc,
                                                   uint32_t *format);
/* Before a deletion: takes a group out of the copies above it, so that no reader of theirs finds its chunks gone. */
ZARRI_PRIVATE zarr_status zarri_withdraw_consolidated(zarri_call *call, const char *path, zarri_deletion *deletion,
                                                      const zarr_options *options);
/* After one: refreshes them, even after a failure, which may have left withdrawn nodes whole. */
ZARRI_PRIVATE zarr_status zarri_refresh_after_deletion(zarri_call *call, zarr_status status, const char *path,
                                                       const zarri_deletion *deletion, const zarr_options *options);
/* Before the lock is taken: inspects the node and withdraws it. If there is none, deletion->format stays 0. */
ZARRI_PRIVATE zarr_status zarri_begin_deletion(zarri_call *call, const char *path, const zarr_options *options,
                                               zarri_deletion *deletion);

ZARRI_INLINE bool zarri_defers_consolidated(const zarri_call *call, const zarr_options *options) {
    return call->store->options.defer_consolidated || (options != NULL && options->defer_consolidated);
}

ZARRI_INLINE zarr_status zarri_after_reshaping(zarri_job *job, zarr_status status) {
    return zarri_after_change(job->call, status, job->array->path, job->meta->format, ZARRI_ARRAY_CHANGED,
                              job->options);
}
/* Refuses the values in the job's box if one of them could not be stored, before any is. */
ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job);
/* The same for values that lie side by side, whatever the box is. */
ZARRI_PRIVATE zarr_status zarri_check_dense_values(const zarri_job *job, const uint8_t *values, size_t count);
/* Whether that check can refuse nothing. */
ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job);
/* Sets the box to the rows along `axis` that `size` units make up, where a value takes `value_size` of them. */
ZARRI_PRIVATE zarr_status zarri_select_new_rows(zarri_job *job, uint32_t axis, size_t size, size_t value_size);
/* Ties the box to the rows of fixed-size values that an append is given. */
ZARRI_PRIVATE zarr_status zarri_bind_new_rows(zarri_job *job, const void *data, size_t size);
/* Checks a caller's items, and ties the job's box to a new list of them, which the caller frees. */
ZARRI_PRIVATE zarr_status zarri_expect_items(zarri_job *job, const zarr_items *items);
ZARRI_PRIVATE zarr_status zarri_unpack_items(zarri_job *job, const zarr_items *items, zarri_bytes **list);
#endif

/* A folder below a group, which may be a node. Its path follows. */
typedef struct zarri_child {
    struct zarri_child *next;
    const zarri_catalog *catalog; /* The copy that alone describes it, or NULL. */
    bool is_known; /* Then these two say what it is. A kind of 0 is no node, and a format of 0 no metadata. */
    uint8_t kind;
    uint8_t format;
} zarri_child;

ZARRI_INLINE const char *zarri_child_path(const zarri_child *child) {
    return (const char *)(child + 1);
}

/* Those that the store lists, if `lists`, and those that `catalog` has, unless NULL: each once, in the order of their
 * paths. `*children` starts as NULL; free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, bool lists,
                                                 const zarri_catalog *catalog, zarri_child **children);
#if ZARRI_REMOTE
/* Likewise those that the OME-Zarr attributes of the group name, or else of the nearest group above that names any. */
ZARRI_PRIVATE zarr_status zarri_collect_ome_children(zarri_call *call, const char *path, zarri_child **children);
#else
#define zarri_collect_ome_children(call, path, children) ((void)(path), ZARR_OK)
#endif
ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children);

/* Whether xarray expects this attribute as the base64 of a little-endian double. */
ZARRI_PRIVATE bool zarri_is_coded_fill(const zarri_document *node, const char *name);

#ifndef ZARR_NO_WRITE
enum { ZARRI_CODED_DOUBLE_SIZE = sizeof "\"AAAAAAAAAAA=\"" };
/* Writes that JSON string for a double's bits. */
ZARRI_PRIVATE void zarri_add_coded_double(zarri_text *text, uint64_t bits);
#endif

/* Gives a node a copy of other attributes. NULL: none. */
ZARRI_PRIVATE zarr_status zarri_node_set_attributes(zarri_call *call, zarr_node *node, const char *object);
/* Finds the attributes of a loaded node. For v2 that loads `extra`, which starts zeroed. `*object` may be NULL. */
ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object);

#endif
