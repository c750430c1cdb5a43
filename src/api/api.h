/* What the public functions share. */
#ifndef ZARRI_API_H
#define ZARRI_API_H
#include "../engine/engine.h"
#include "../format/consolidated.h"
#include "../public/appender.h"

/* Makes a handle from a checked document, and frees that. After a failure `*array` is NULL. */
ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array);
/* Fails unless the array's values are of variable length exactly if `variable`. */
ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable);
/* After a read that ended with `status`, checks that the array is still the one that was opened. */
ZARRI_PRIVATE zarr_status zarri_check_current(zarri_job *job, zarr_status status);

ZARRI_INLINE zarr_status zarri_checked_read(zarri_job *job) {
    return zarri_check_current(job, zarri_job_run(job, zarri_read_object));
}
#ifndef ZARR_NO_WRITE
/* Fails unless there is metadata at `path`, and gives its format. Damaged metadata will do. */
ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path, uint32_t *format);

enum { ZARRI_SHAPE_CHANGED, ZARRI_ATTRIBUTES_CHANGED, ZARRI_TREE_CHANGED };
/* If `status` is ZARR_OK, brings a change of the node at `path` into the consolidated metadata above it. */
ZARRI_PRIVATE zarr_status zarri_refresh_consolidated(zarri_call *call, zarr_status status, const char *path,
                                                     uint32_t format, uint32_t change, const zarr_options *options);

ZARRI_INLINE zarr_status zarri_after_reshaping(zarri_job *job, zarr_status status) {
    if (!ZARRI_FULL) return status;
    zarri_job_dismiss(job);
    return zarri_refresh_consolidated(job->call, status, job->array->path, job->meta->format, ZARRI_SHAPE_CHANGED,
                                      job->options);
}
/* Refuses the values in the job's box if one of them could not be stored, before any is. */
ZARRI_PRIVATE zarr_status zarri_check_values(zarri_job *job);
/* Whether that check can refuse nothing. */
ZARRI_PRIVATE bool zarri_takes_all_values(const zarri_job *job);
/* Sets the box to the rows that `size` units make up, where a value takes `value_size` of them. */
ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, size_t size, size_t value_size);
#endif

/* A folder below a group, which may be a node. Its path follows. */
typedef struct zarri_child {
    struct zarri_child *next;
    bool is_known; /* Then these two say what it is; a kind of 0 is no node. */
    uint8_t kind;
    uint8_t format;
} zarri_child;

ZARRI_INLINE const char *zarri_child_path(const zarri_child *child) {
    return (const char *)(child + 1);
}

/* In the order of their paths. `*children` starts as NULL; free it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_collect_children(zarri_call *call, const char *path, zarri_child **children);
ZARRI_PRIVATE void zarri_free_children(zarri_call *call, zarri_child *children);

/* Whether xarray expects this attribute as the base64 of a little-endian double. */
ZARRI_PRIVATE bool zarri_is_coded_fill(const zarri_document *node, const char *name);

/* Finds the attributes of a loaded node. For v2 that loads `extra`, which starts zeroed. `*object` may be NULL. */
ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object);

#endif
