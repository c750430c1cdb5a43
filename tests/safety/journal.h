/* A store as a user might write it, with locks of its own. It is a journal of changes, and knows which of them no
 * barrier covers, so it can show every state that a power cut could leave. */
#ifndef ZARR_TESTS_JOURNAL_H
#define ZARR_TESTS_JOURNAL_H
#include "zarr.h"

/* With `conditions` it acts as an object store does: a value that is replaced can no longer be read. */
zarr_status journal_open(zarr_store **store, bool conditions, const zarr_store_options *options, zarr_error *error);

unsigned journal_unsynced(const zarr_store *store);

/* Opens a copy that has lost every unsynced change but those whose bit is set in `kept`. */
zarr_status journal_open_after_cut(zarr_store **copy, const zarr_store *store, uint64_t kept, zarr_error *error);

#endif
