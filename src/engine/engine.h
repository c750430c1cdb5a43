/* Turns a region into objects, shards and chunks, and moves their values. */
#ifndef ZARRI_ENGINE_H
#define ZARRI_ENGINE_H
#include "../format/format.h"
#include "../public/values.h"

/* Up to here it is cheaper to ask for each object than to list what is stored, however little that is. */
enum { ZARRI_MAX_PROBES = 1024 };

struct zarr_array {
    zarr_store *store;
    const char *path;
    const char *key; /* Of the metadata. */
    /* Nothing in it changes but `shape`, which with the fields below is under the store's mutex. */
    zarri_meta meta;
    uint64_t text_hash; /* Of the metadata that `shape` came from. */
    uint64_t changes;
    size_t text_size;
};

/* A selection along one axis of the array, a shard or a chunk, counted from that unit's start. */
typedef struct zarri_axis {
    uint64_t start;
    uint64_t count;
    uint64_t step;
    uint64_t live; /* How much of the unit lies within the array. */
    size_t stride; /* In the user's buffer. */
} zarri_axis;

typedef struct zarri_box {
    zarri_axis *axes;
    uint8_t *user;
} zarri_box;

/* A worker's state for one level. */
typedef struct zarri_tier {
    zarri_box box;
    uint64_t *cell; /* The box's place in the grid of the level above. */
    zarri_buffer index;
    zarri_buffer decoded; /* A whole shard, if codecs apply to it; or a whole old chunk of items. */
    zarri_buffer fetched; /* Several chunks of a shard, read at once. */
    zarri_buffer built;   /* A new shard that cannot be streamed. */
} zarri_tier;

typedef struct zarri_worker {
    zarri_work work;
    struct zarri_job *job;
    zarri_tier *tiers;
    zarri_loop *loops;
    char *key;
    zarri_buffer chunk; /* A whole decoded chunk, to change a part of. */
#ifndef ZARR_TINY
    zarri_buffer converted; /* A chunk's selected values in the array's type, if the user's is another. */
#endif
    zarri_buffer waiting;        /* A write's small pieces; in a read, a cache entry's name. */
    const zarr_value *cacheable; /* The object being read, if the cache may serve it. */
    void *item_blocks;           /* Copies of the items that were read. */
    zarr_status status;
} zarri_worker;

/* `source` is NULL if nothing is stored. */
typedef zarr_status (*zarri_chunk_reader)(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Writes nothing to `sink` if the chunk need not be stored. */
typedef zarr_status (*zarri_chunk_writer)(zarri_worker *worker, const zarri_source *old, const zarri_box *box,
                                          zarri_sink *sink);

/* One pass over a region. */
typedef struct zarri_job {
    zarri_call *call;
    const zarr_array *array;
    const zarri_meta *meta;
    const zarri_level *leaf;
    const zarr_options *options; /* Never NULL. */
    zarri_box box;
    uint64_t *shape; /* The array's, as this call knows it. */
    uint32_t rank;
    size_t chunk_size;
    const uint8_t *fill;
    zarri_chunk_reader read_chunk;
    zarri_chunk_writer write_chunk;
#ifndef ZARR_TINY
    uint32_t as_dtype;     /* The type in the user's buffer, if it is not the array's. */
    uint32_t *first_check; /* In a write without a lock: how far its check of the metadata is. Under the mutex. */
#endif
    bool clearing;        /* Writes the fill value, so what is absent can stay so. */
    bool rehearsing;      /* Reads only what a write would have to keep. */
    bool outgrows_caches; /* The start of the user's buffer would be out of the caches by the end anyway. */

    zarri_worker *workers;
    uint32_t worker_count;
    bool within_shards; /* The tasks are the chunks of one shard at a time, rather than objects. */
    /* Under the store's mutex. */
    bool failed;
    bool reporting;
    uint64_t done;
} zarri_job;

/* An open shard. */
typedef struct zarri_shard {
    const zarri_level *level;
    const zarri_box *box;
    uint32_t depth;
    zarri_source source;
    uint8_t *index;
    size_t index_size;
    size_t entries;
} zarri_shard;

/* box.c */
ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level);
/* Sets a tier to the part of `box` in the n-th of the cells that it touches, in C order. */
ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier);
/* Whether the box holds all of its unit that lies within the array. */
ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box);
/* A walk over the box within a chunk. With no `level`, only the user's side of it means anything. */
ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level,
                                  zarri_loop *loops, zarri_walk *walk);
#ifndef ZARR_TINY
/* Walks the user's side of a box, whatever type that has. */
ZARRI_PRIVATE void zarri_user_walk(const zarri_job *job, const zarri_box *box, zarri_loop *loops, zarri_walk *walk);
#endif

/* The size of a value in the user's buffer. */
ZARRI_INLINE size_t zarri_user_size(const zarri_job *job) {
#ifndef ZARR_TINY
    if (job->as_dtype != 0) return zarr_dtype_size(job->as_dtype);
#endif
    return job->meta->value_size;
}

/* job.c */
typedef zarr_status (*zarri_step)(zarri_worker *worker, const void *context, uint64_t index);
/* Starts a call on an array, with the handle's shape. End it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, const zarr_array *array,
                                          const zarr_options *options, zarr_error *error);
ZARRI_PRIVATE void zarri_job_end(zarri_job *job);
/* Sets the box to a region, or to all of job->shape. */
ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region);
/* Fails with `status` if the box leaves job->shape. */
ZARRI_PRIVATE zarr_status zarri_job_check_bounds(zarri_job *job, zarr_status status);
ZARRI_PRIVATE uint64_t zarri_job_values(const zarri_job *job);
/* Ties the box to the user's buffer. */
ZARRI_PRIVATE zarr_status zarri_job_bind(zarri_job *job, const void *buffer, size_t size, const uint64_t *strides,
                                         bool reading);

/* workers.c */
ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options);
/* How many of a shard's chunks each worker encodes before they are written in order. */
ZARRI_INLINE size_t zarri_round_chunks(size_t chunk_size) {
    return ZARRI_MIN(((size_t)1 << 21) / chunk_size + 1, 256);
}
ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array);
/* Runs `step` for each object that the box touches. Their key and box are in the worker's key and first tier. */
ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step);
/* The same for `count` of those objects from the `first` on. */
typedef struct zarri_objects {
    zarri_step step;
    const void *context;
    uint64_t first;
    uint64_t count;
} zarri_objects;
#ifndef ZARR_TINY
ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel);
#endif
/* Runs `count` steps, on all workers if `parallel` and else on the first. The first failure stops them. */
ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context);
/* Frees the workers, and their memory with them. */
ZARRI_PRIVATE void zarri_job_dismiss(zarri_job *job);

/* read.c */
ZARRI_PRIVATE zarr_status zarri_read_object(zarri_worker *worker, const void *context, uint64_t index);
ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole);
ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader);
ZARRI_PRIVATE zarr_status zarri_read_box(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                         const zarri_source *source);
ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Decodes a whole chunk into worker->chunk, in the host's byte order. With no source, fills it. */
ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole);
ZARRI_PRIVATE bool zarri_needs_swap(const zarri_job *job);
#ifndef ZARR_TINY
/* Without a listing, only the first chunk tells how a v2 array that declares no separator names its chunks. If that one
 * is absent too, a chunk that seems so may lie under its nested key. */
ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job);
/* Fails if the worker's object, which seems absent, does. */
ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker);
#endif

/* shard_index.c. With no source, the shard is empty. */
ZARRI_PRIVATE zarr_status zarri_shard_open(zarri_worker *worker, zarri_shard *shard, const zarri_level *level,
                                           uint32_t depth, const zarri_source *source);
/* Sets the worker's next tier to the n-th chunk that the box touches, and gives that chunk's number in the shard. */
ZARRI_PRIVATE size_t zarri_shard_seek(zarri_worker *worker, const zarri_shard *shard, uint64_t n);
/* Finds a chunk's bytes. `*found` is NULL, or `part`. */
ZARRI_PRIVATE zarr_status zarri_shard_find(zarri_worker *worker, const zarri_shard *shard, size_t number,
                                           zarri_source *part, const zarri_source **found);
/* Where the index holds a chunk's offset (field 0) or size (field 1). */
ZARRI_PRIVATE uint8_t *zarri_shard_field(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field);

/* shard_read.c. The most that is read at once of a shard's chunks. */
ZARRI_PRIVATE size_t zarri_fetch_size(const zarr_driver *driver, size_t chunk_size);
ZARRI_PRIVATE zarr_status zarri_read_shard(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                           const zarri_source *source);

/* cached.c */
typedef zarr_status (*zarri_loader)(zarri_worker *worker, const void *context, uint8_t *into);
ZARRI_PRIVATE bool zarri_uses_cache(const zarri_worker *worker);
/* Serves `walk` from the cached bytes of the unit at `depth`, which `load` makes the first time, unless they do not
 * fit. */
ZARRI_PRIVATE zarr_status zarri_through_cache(zarri_worker *worker, uint32_t depth, size_t size, zarri_loader load,
                                              const void *context, zarri_walk *walk, bool *served);

#ifndef ZARR_TINY
/* converted.c. Takes up the option as_dtype. */
ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job);
ZARRI_PRIVATE zarr_status zarri_fill_converted(zarri_worker *worker, const zarri_box *box);

/* rectilinear.c. Runs a step on the object that the worker's first tier is set to, as if all had its shape. */
ZARRI_PRIVATE zarr_status zarri_step_irregular(zarri_worker *worker, const zarri_objects *objects, uint64_t index);
/* As on a regular grid, but where steps leap over cells, some of the parts that these count and give are empty. */
ZARRI_PRIVATE uint64_t zarri_irregular_cells(const zarri_axis *axis, const zarri_level *level, uint32_t which);
ZARRI_PRIVATE uint64_t zarri_irregular_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                              uint64_t *cell);
/* Cuts a selection to the positions from `origin` to `origin + length`. Returns how many of them lay before. */
ZARRI_PRIVATE uint64_t zarri_axis_cut(zarri_axis *axis, uint64_t origin, uint64_t length);
#endif

/* items.c */
ZARRI_PRIVATE void zarri_job_use_items(zarri_job *job);
ZARRI_PRIVATE void zarri_free_item_blocks(zarri_job *job);

/* handle.c */
/* Makes a handle from checked metadata. */
ZARRI_PRIVATE zarr_status zarri_array_from(zarri_call *call, const char *path, const zarri_document *document,
                                           zarr_array **array);
/* Loads the metadata that is stored now, checks that it is still this array's, and gives its shape to the job. */
ZARRI_PRIVATE zarr_status zarri_job_reload(zarri_job *job, zarri_document *document);
/* Gives the job's shape to the handle, unless that has changed since `*changes` was read. NULL: regardless. */
ZARRI_PRIVATE bool zarri_array_adopt(zarr_array *array, const zarri_job *job, const char *text,
                                     const uint64_t *changes);

#ifndef ZARR_NO_WRITE
/* replace.c */
ZARRI_PRIVATE zarr_status zarri_write_object(zarri_worker *worker, const void *context, uint64_t index);

/* write.c */
ZARRI_INLINE bool zarri_drops_fill(const zarri_job *job) {
    return job->meta->has_fill && !(ZARRI_FULL && job->options->store_fill && !job->clearing);
}
/* Sets `*stored` to false if all is fill. Then a shard may have written to a store's sink, which must be dropped. */
ZARRI_PRIVATE zarr_status zarri_write_box(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                          const zarri_source *old, zarri_sink *sink, bool *stored);
ZARRI_PRIVATE zarr_status zarri_write_chunk(zarri_worker *worker, const zarri_source *old, const zarri_box *box,
                                            zarri_sink *sink);

/* shard_write.c */
ZARRI_PRIVATE zarr_status zarri_write_shard(zarri_worker *worker, const zarri_level *level, uint32_t depth,
                                            const zarri_source *old, zarri_sink *sink, bool *stored);
/* Whether a new shard goes straight to the store, or must be built in memory. */
ZARRI_PRIVATE bool zarri_level_streams(const zarr_store *store, const zarri_level *level, uint32_t depth);

/* workers.c. Ends every worker's batch. */
ZARRI_PRIVATE zarr_status zarri_job_barrier(zarri_job *job, zarr_status status);

/* protocol.c. These take the array's lock. The job's box is bound. */
ZARRI_PRIVATE zarr_status zarri_locked_write(zarri_job *job);
ZARRI_PRIVATE zarr_status zarri_locked_append(zarri_job *job, zarr_array *array, uint64_t *position);
ZARRI_PRIVATE zarr_status zarri_locked_resize(zarri_job *job, zarr_array *array, const uint64_t *shape);
/* clear.c. Makes what lies within `outer` but not within `inner` read as the fill value. */
ZARRI_PRIVATE zarr_status zarri_clear_between(zarri_job *job, const uint64_t *inner, const uint64_t *outer);

/* removal.c. Removes the listed keys that `picks`, unless NULL, accepts. It gets their names below `path`. */
typedef bool (*zarri_key_filter)(const void *context, const char *name);
ZARRI_PRIVATE zarr_status zarri_remove_keys(zarri_call *call, const char *path, uint32_t flags, zarri_key_filter picks,
                                            const void *context);

/* tree.c. The caller holds the node's lock exclusively. */
ZARRI_PRIVATE zarr_status zarri_delete_node(zarri_call *call, const char *path, unsigned depth);
/* Removes chunks that an interrupted deletion left, and that a new array would take for its own. */
ZARRI_PRIVATE zarr_status zarri_sweep_orphans(zarri_call *call, const char *path, const zarri_meta *meta);
/* Replaces or, with no text, removes the key `name` below `path`. */
ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text);
#endif

#endif
