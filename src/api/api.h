/* What the public functions share. */
#ifndef ZARRI_API_H
#define ZARRI_API_H
#include "../engine/engine.h"
#include "../public/appender.h"

/* Makes a handle from a checked document, and frees that. After a failure `*array` is NULL. */
ZARRI_PRIVATE zarr_status zarri_array_open_document(zarri_call *call, const char *path, zarri_document *document,
                                                    zarr_array **array);
/* Fails unless the array's values are of variable length exactly if `variable`. */
ZARRI_PRIVATE zarr_status zarri_expect_values(zarri_job *job, bool variable);
/* Reads the job's box, and then checks that the array is still the one that was opened. */
ZARRI_PRIVATE zarr_status zarri_checked_read(zarri_job *job);
#ifndef ZARR_NO_WRITE
/* Fails unless there is metadata at `path`. Damaged metadata will do. */
ZARRI_PRIVATE zarr_status zarri_expect_node(zarri_call *call, const char *path);
/* Sets the box to the rows that `size` units make up, where a value takes `value_size` of them. */
ZARRI_PRIVATE zarr_status zarri_select_rows(zarri_job *job, size_t size, size_t value_size);
#endif

/* Finds the attributes of a loaded node. For v2 that loads `extra`, which starts zeroed. `*object` may be NULL. */
ZARRI_PRIVATE zarr_status zarri_find_attributes(zarri_call *call, const char *path, const zarri_document *node,
                                                zarri_document *extra, const char **object);

#endif
