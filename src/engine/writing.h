/* Changes arrays: how a unit is made anew, and the transaction that orders locks, objects and shapes. */
#ifndef ZARRI_WRITING_H
#define ZARRI_WRITING_H
#include "engine.h"
#ifndef ZARR_NO_WRITE

typedef struct zarri_update zarri_update;

/* Writes nothing to `sink` if the chunk need not be stored. */
typedef zarr_status (*zarri_chunk_writer)(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                          const zarri_box *box, zarri_sink *sink);

/* How the values of a box are put into the units that it touches. */
struct zarri_update {
    zarri_chunk_writer write_chunk;
    bool keeps_fill;       /* Stores even a chunk that holds only the fill value. */
    bool only_kept_units;  /* Makes only units of which old values remain. The others end up absent. */
    uint32_t *first_check; /* For a write that holds no lock: how far its check of the metadata is. */
};

/* write.c. The update for the user's values, and the one for values of the array's own type. */
ZARRI_PRIVATE zarri_update zarri_user_update(const zarri_job *job);
ZARRI_PRIVATE zarri_update zarri_own_update(const zarri_job *job);
/* Sets `*stored` to false if all is fill. Then a shard may have written to a store's sink, which must be dropped. */
ZARRI_PRIVATE zarr_status zarri_write_unit(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                           const zarri_source *old, zarri_sink *sink, bool *stored);
ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_write_items(zarri_worker *worker, const zarri_update *update, const zarri_source *old,
                                            const zarri_box *box, zarri_sink *sink);
#if ZARRI_CONVERSION
ZARRI_PRIVATE zarr_status zarri_write_converted(zarri_worker *worker, const zarri_update *update,
                                                const zarri_source *old, const zarri_box *box, zarri_sink *sink);
#else
#define zarri_write_converted zarri_write_chunk
#endif

/* shard_write.c */
ZARRI_PRIVATE zarr_status zarri_copy_bytes(zarri_worker *worker, const zarri_source *source, zarri_sink *sink);
/* Gives the index its checksums, and writes it: at the end, or over the room that was left at the start. */
ZARRI_PRIVATE zarr_status zarri_write_index(zarri_call *call, const zarri_shard *shard, zarri_sink *sink);
ZARRI_PRIVATE zarr_status zarri_write_shard(zarri_worker *worker, const zarri_update *update, uint32_t depth,
                                            const zarri_source *old, zarri_sink *sink, bool *stored);

/* dry_run.c. A step that decodes what a write would have to keep of an object, and changes nothing. */
ZARRI_PRIVATE zarr_status zarri_try_object(zarri_worker *worker, const void *context, uint64_t index);
/* Finds a damaged chunk before the first object is replaced, so that a refusal changes nothing. */
ZARRI_PRIVATE zarr_status zarri_dry_run(zarri_job *job);

/* clear.c. Runs `step` over what lies within `outer` but not within `inner`, with the update that makes it fill. */
ZARRI_PRIVATE zarr_status zarri_run_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer,
                                            zarri_step step);

/* One array's part in a transaction. */
typedef struct zarri_member {
    zarri_job *job;
    zarri_lock lock;
    zarri_document document; /* As stored, once it is loaded. */
    uint32_t axis;           /* Along which rows are added. */
} zarri_member;

/* What differs between a store with locks and one with leases. */
typedef struct zarri_protocol {
    /* Changes values within the shape. `seemed_within`: the box lies within the handle's. */
    zarr_status (*write)(zarri_job *job, bool seemed_within);
    /* Replaces one object, under an exclusive lock. Its context is a zarri_update. */
    zarri_step replace;
    /* Makes sure that no earlier holder of the lock can still publish. */
    zarr_status (*fence)(zarri_member *member);
    /* Replaces the member's metadata. It may replace `*text` with what it stored. */
    zarr_status (*put_metadata)(zarri_member *member, char **text);
} zarri_protocol;

/* protocol.c. The one place where the two are told apart. */
ZARRI_PRIVATE const zarri_protocol *zarri_protocol_of(const zarr_store *store);
ZARRI_PRIVATE zarr_status zarri_write(zarri_job *job);

/* replace.c */
ZARRI_PRIVATE zarr_status zarri_replace_locked(zarri_worker *worker, const void *update, uint64_t index);

/* unlocked.c and fence.c, for leases. */
ZARRI_PRIVATE zarr_status zarri_write_unlocked(zarri_job *job, bool seemed_within);
ZARRI_PRIVATE zarr_status zarri_replace_unlocked(zarri_worker *worker, const void *update, uint64_t index);
ZARRI_PRIVATE zarr_status zarri_raise_fence(zarri_member *member);
/* Fails with ZARR_ERR_TIMEOUT unless `key` still ends with the token of `lease`. */
ZARRI_PRIVATE zarr_status zarri_check_fence(zarri_call *call, const char *key, const zarr_lease *lease);
ZARRI_PRIVATE zarr_status zarri_put_fenced(zarri_member *member, char **text);

/* A change of one or more arrays. Its steps are, in this order: lock; load; fence; stage objects, as often as need be;
 * one barrier; publish the shapes; release. No reader sees what is staged beyond a shape until that is published. */
typedef struct zarri_transaction {
    zarri_call *call;
    zarri_member *members; /* In the order of their paths, which is that of their locks. */
    size_t count;
    const char *group; /* The dataset that they make up, which is locked first. NULL for one array by itself. */
    zarri_lock group_lock;
    /* For a dataset: zarri_put_commit_mark, which other programs then need not link. */
    zarr_status (*mark)(zarri_call *call, char **document, uint32_t axis, uint64_t length);
    unsigned attempts;
    bool published; /* A shape is visible, so the change can no longer be taken back. */
} zarri_transaction;

/* members.c. A step makes its calls through member->job->call, and changes nothing of the transaction's. */
typedef zarr_status (*zarri_member_step)(const zarri_transaction *transaction, zarri_member *member);

/* For the members from the `first` on, up to a failure. Inlining makes the call direct, so the stack can be bounded. */
ZARRI_ALWAYS_INLINE zarr_status zarri_step_members_in_turn(const zarri_transaction *transaction, size_t first,
                                                           zarri_member_step step) {
    zarr_status status = ZARR_OK;
    for (size_t i = first; status == ZARR_OK && i < transaction->count; i++)
        status = step(transaction, &transaction->members[i]);
    return status;
}

#if ZARRI_THREADS
/* The same, but in parallel if zarri_threads_for_members allows. After a failure, any of the others may have run. */
ZARRI_PRIVATE zarr_status zarri_step_members(const zarri_transaction *transaction, size_t first,
                                             zarri_member_step step);
ZARRI_PRIVATE uint32_t zarri_threads_for_members(const zarr_store *store, const zarr_options *options);
#else
#define zarri_step_members zarri_step_members_in_turn
#define zarri_threads_for_members(store, options) 1U
#endif

/* transaction.c */
ZARRI_PRIVATE void zarri_transaction_of_one(zarri_transaction *transaction, zarri_member *member, zarri_job *job);
ZARRI_PRIVATE zarr_status zarri_transaction_lock(zarri_transaction *transaction, uint32_t mode);
/* Gives each job the stored shape. A handle's may be old, and with it the belief that a box covers an edge chunk. */
ZARRI_PRIVATE zarr_status zarri_transaction_load(zarri_transaction *transaction);
ZARRI_PRIVATE zarr_status zarri_transaction_fence(zarri_transaction *transaction);
/* Ends a job's run over objects, which gave `status`. The barrier of job->call then covers all that it changed. */
ZARRI_PRIVATE zarr_status zarri_job_staged(zarri_job *job, zarr_status status);
/* Makes the staged objects durable. They lie beyond the shapes, so no failure leaves the outcome open. */
ZARRI_PRIVATE zarr_status zarri_transaction_barrier(zarri_transaction *transaction, zarr_status status);
/* Stores each job's shape, and makes that durable. It frees the documents as it goes. */
ZARRI_PRIVATE zarr_status zarri_transaction_publish(zarri_transaction *transaction);
ZARRI_PRIVATE void zarri_transaction_unload(zarri_transaction *transaction);
/* Unloads and unlocks. Returns whether the change lost its lease, and should start over. */
ZARRI_PRIVATE bool zarri_transaction_release(zarri_transaction *transaction, zarr_status status);

/* append.c. Moves each box to the stored end of its axis, and each job's shape past it. With the option if_length,
 * that must be where the end is. */
ZARRI_PRIVATE zarr_status zarri_transaction_place_rows(zarri_transaction *transaction, uint64_t *position);
/* Stages the placed rows, and publishes them. */
ZARRI_PRIVATE zarr_status zarri_transaction_add_rows(zarri_transaction *transaction);
ZARRI_PRIVATE zarr_status zarri_check_length(zarri_job *job, uint32_t axis, uint64_t length);
/* The whole transaction for one array. The job's box is bound. */
ZARRI_PRIVATE zarr_status zarri_append(zarri_job *job, uint64_t *position);

/* resize.c */
ZARRI_PRIVATE zarr_status zarri_resize(zarri_job *job, const uint64_t *shape);

#endif
#endif
