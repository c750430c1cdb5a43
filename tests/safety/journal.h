/* A store as a user might write it, with locks of its own. It is a journal of changes, and knows which of them no
 * barrier covers, so it can show every state that a power cut could leave. */
#ifndef ZARR_TESTS_JOURNAL_H
#define ZARR_TESTS_JOURNAL_H
#include "zarr.h"

/* With `conditions` it acts as an object store does: a value that is replaced can no longer be read. */
zarr_status journal_open(zarr_store **store, bool conditions, const zarr_store_options *options, zarr_error *error);

/* How a store with leases behaves. Its versions follow content, as ETags do. */
enum {
    LEASES = 1,
    LAX_REMOVALS = 2, /* As on MinIO: a removal has no condition, and a removed key matches any version. */
    SHORT_LEASES = 4, /* Whoever finds a lease held takes it, as if its holder had stalled. */
    LATE_CHANGES = 8, /* A change with a condition lands even after its lease is lost. */
    NO_CONDITIONS = 16
};
zarr_status journal_open_leased(zarr_store **store, unsigned manners, const zarr_store_options *options,
                                zarr_error *error);

unsigned journal_unsynced(const zarr_store *store);

/* Opens a copy that has lost every unsynced change but those whose bit is set in `kept`. */
zarr_status journal_open_after_cut(zarr_store **copy, const zarr_store *store, uint64_t kept, zarr_error *error);

#endif
