/* A transaction's staging, kept open between calls. Objects are written to the store's temporaries chunk by chunk, and
 * committed under the array's lock when their rows are published. */
#ifndef ZARRI_STAGE_H
#define ZARRI_STAGE_H
#include "../dataset/dataset.h"
#include "../public/stages.h"
#ifndef ZARR_NO_WRITE

/* About how many files a stage has open at once. A write that touches more objects keeps none open between its runs. */
enum { ZARRI_OPEN_OBJECTS = 32 };

/* Encoded chunks that wait for their turn to be written to their shard. */
typedef struct zarri_chunk_run {
    struct zarri_chunk_run *next;
    zarri_buffer bytes;
} zarri_chunk_run;

/* One chunk of a staged object. */
typedef struct zarri_staged_chunk {
    uint32_t rows; /* How many of its rows were staged. */
    bool in_old;   /* Its entry in the index still refers to the stored shard. */
} zarri_staged_chunk;

/* It is one allocation, with its index, its chunks and its key. */
typedef struct zarri_staged_object {
    zarri_shard shard; /* Only its level, index and entries. Without shards it has one entry and no index. */
    zarri_staged_chunk *chunks;
    const char *key;
    zarri_sink sink;
    uint64_t end;      /* The shard's size once all runs are written. */
    uint64_t basis;    /* Tells the stored shard that this one continues from others. 0: it continues none. */
    uint64_t unfilled; /* How many of its chunks within the array are not whole yet. */
    uint64_t reach;    /* The furthest end of the boxes that were staged in it. */
    uint64_t kept;  /* As `basis`, for what the stage committed with rows that are not published. 0: there is none. */
    uint32_t batch; /* The number of the batch in which it is written. */
    bool is_open;   /* It has chunks that are not committed. */
    bool was_stored;
    /* Within one write, and under the store's mutex. */
    bool is_busy;
    uint64_t chunks_due;
    zarri_chunk_run *waiting;
} zarri_staged_object;

/* The objects that share a place along the growing axis. Pointers to them follow, in C order. */
typedef struct zarri_object_row {
    struct zarri_object_row *next;
    uint64_t cell;
} zarri_object_row;

typedef struct zarri_staged_array {
    zarr_array *array;
    uint32_t axis;
    uint64_t *shape;    /* As the stage found it. Only the other axes count. */
    size_t row_objects; /* In each row. */
    zarri_object_row *rows;
    uint64_t finished_bytes; /* Of whole objects that are not committed. */
    bool has_early;          /* Some chunks may be committed, but not published. */
    uint64_t tokens[2];      /* Of the last two leases under which the stage raised a fence. */
} zarri_staged_array;

struct zarr_stage {
    zarr_store *store;
    zarr_dataset *dataset; /* Or NULL. */
    zarr_options options;
    zarri_staged_array *arrays; /* In the order of the dataset's variables. */
    size_t count;
    zarr_batch *batches; /* One for each worker. */
    uint32_t batch_count;
    uint64_t length;
    zarri_chunk_run *spare; /* Buffers for the next runs. Within a write, under the store's mutex. */
    zarr_error failure;     /* The one that lost staged chunks, if its status is not ZARR_OK. */
};

ZARRI_INLINE zarri_staged_object **zarri_objects_of(zarri_object_row *row) {
    return (zarri_staged_object **)(void *)(row + 1);
}

/* The level of the chunks: the object's own, or the one inside it. */
ZARRI_INLINE const zarri_level *zarri_staged_level(const zarri_staged_array *staged) {
    return zarri_chunk_level(&staged->array->meta);
}

/* open.c. Repeats the stage's failure, if it has one. */
ZARRI_PRIVATE zarr_status zarri_stage_check(const zarr_stage *stage, zarr_error *error);
/* Keeps the failure in `cause` as the stage's if `is_lasting`, and passes it on to the caller. */
ZARRI_PRIVATE zarr_status zarri_stage_end(zarr_stage *stage, zarr_status status, bool is_lasting,
                                          const zarr_error *cause, zarr_error *error);

/* objects.c */
/* The object at a cell of the array's grid, or NULL if nothing of it is staged. */
ZARRI_PRIVATE zarri_staged_object *zarri_staged_object_at(const zarri_staged_array *staged, const uint64_t *cell);
ZARRI_PRIVATE zarr_status zarri_add_staged_object(zarri_call *call, zarri_staged_array *staged, const uint64_t *cell,
                                                  zarri_staged_object **object);
/* The object of the chunk at a cell of the chunks' grid, and that chunk's number in it. */
ZARRI_PRIVATE zarri_staged_object *zarri_locate_chunk(const zarri_staged_array *staged, const uint64_t *cell,
                                                      size_t *number);
/* Tells a stored object, or its absence, from others. It is never 0. */
ZARRI_PRIVATE uint64_t zarri_basis_of(const zarri_reader *reader);
/* Fails with ZARR_ERR_CONFLICT unless `basis` is 0 or that of `stored`. */
ZARRI_PRIVATE zarr_status zarri_expect_basis(zarri_call *call, uint64_t basis, const zarri_reader *stored);
/* Starts an object's new value, in the worker's batch. */
ZARRI_PRIVATE void zarri_open_staged(zarr_stage *stage, const zarri_worker *worker, zarri_staged_object *object);
/* Drops what an object has not committed. */
ZARRI_PRIVATE void zarri_drop_staged(zarri_call *call, zarri_staged_object *object);
/* Forgets the rows of objects that end at or before `length`. */
ZARRI_PRIVATE void zarri_free_object_rows(zarri_call *call, zarri_staged_array *staged, uint64_t length);

/* shards.c. The worker's first tier is set to the object. */
/* Starts a shard's temporary, with what it keeps of the stored one. */
ZARRI_PRIVATE zarr_status zarri_begin_staged_shard(zarri_worker *worker, zarr_stage *stage,
                                                   const zarri_staged_array *staged, zarri_staged_object *object);
/* Adds the chunks that are still in the stored shard, and the index. Then commits it. */
ZARRI_PRIVATE zarr_status zarri_commit_staged_shard(zarri_worker *worker, zarri_staged_object *object);

/* write.c */
ZARRI_PRIVATE void zarri_free_spare_runs(zarri_call *call, zarr_stage *stage);

/* publish.c. Commits an array's whole objects before their rows are published, which frees their memory. */
ZARRI_PRIVATE zarr_status zarri_commit_early(zarr_stage *stage, zarri_staged_array *staged, zarri_job *job);

#endif
#endif
