/* What the engine does differently on remote stores, and on those whose only locks are leases. */
#ifndef ZARRI_REMOTE_H
#define ZARRI_REMOTE_H
#include "engine.h"

/* cached.c. Reads the worker's object in as few requests as can be. */
ZARRI_PRIVATE zarr_status zarri_read_remote(zarri_worker *worker, bool whole);

#ifndef ZARR_NO_WRITE
/* fence.c. The call holds the array's lease. */
/* Marks the metadata as this holder's, so that no earlier holder can publish any more. */
ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_job *job, const char *root);
/* Fails with ZARR_ERR_TIMEOUT unless `key` still has the mark of `lease`. */
ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease);
/* Replaces call->blamed if the fence stands. `*text` is replaced by what was stored. */
ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_call *call, char **text);

/* protocol.c */
ZARRI_PRIVATE zarr_status zarri_rehearse(zarri_job *job);

#ifndef ZARR_TINY
/* unlocked.c. `seemed_within`: the box lies within the handle's shape. */
ZARRI_PRIVATE zarr_status zarri_write_unlocked(zarri_job *job, bool seemed_within);
ZARRI_PRIVATE zarr_status zarri_replace_unlocked(zarri_worker *worker, uint64_t index);
#endif
#endif

#endif
