/* Turns a region into objects, shards and chunks, and moves their values. An object is what one key holds: a shard, or
 * without shards a chunk. A unit is an object, or a shard or chunk inside one. */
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
    uint64_t changes; /* Counts the times that the handle's shape was set. */
    /* The metadata that was last found to be this array's. While it stays the same, it needs no parsing. */
    uint64_t text_hash;
    size_t text_size;
    uint64_t *text_shape;
    bool from_copy; /* It was opened from consolidated metadata. */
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

/* The unit that a worker is at, on one level. The first tier holds the object, and the last one the chunk. */
typedef struct zarri_tier {
    const zarri_level *level;
    zarri_box box;
    uint64_t *cell; /* The unit's place in the grid of the level above. */
    zarri_buffer index;
    zarri_buffer decoded; /* A whole shard, if codecs apply to it; or a whole old chunk of items. */
    zarri_buffer fetched; /* Several chunks of a shard, read at once. */
    zarri_buffer built;   /* A new shard that cannot be streamed. */
} zarri_tier;

/* Reads an open object in place of the job's box. */
struct zarri_worker;
typedef struct zarri_object_reader {
    zarr_status (*read)(struct zarri_worker *worker, const void *context, const zarri_source *source);
    const void *context;
} zarri_object_reader;

typedef struct zarri_worker {
    zarri_work work;
    struct zarri_job *job;
    zarri_tier *tiers;
    zarri_tier *chunk_tier;
    zarri_loop *loops;
    const char *key; /* Of the object. It is another worker's while they share that. */
    char *own_key;
    zarri_level *own_level;      /* On a rectilinear grid: the object's, whose shape no other need have. */
    const zarr_value *cacheable; /* The object being read, if the cache may serve it. */
    zarri_buffer chunk;          /* A whole decoded chunk, to change a part of. */
    zarri_buffer converted;      /* A chunk's selected values in the array's type, if the user's is another. */
    zarri_buffer waiting;        /* A write's small pieces; in a read, a cache entry's name. */
    void *item_blocks;           /* Copies of the items that were read. */
    uint32_t helpers;            /* The other workers, if they have no objects of their own and share this one's. */
    zarr_status status;
    const zarri_object_reader *object_reader; /* In a read of many boxes, */
    const uint8_t *decoded;                   /* and there the chunk, while several are served from it. */
} zarri_worker;

/* `source` is NULL if nothing is stored. */
typedef zarr_status (*zarri_chunk_reader)(zarri_worker *worker, const zarri_source *source, const zarri_box *box);

/* What a write by index lists or points touches. The job's box then only says how far it reaches. */
typedef struct zarri_scatter {
    uint64_t object_count;
    /* Sets the worker's first tier to an object, with a box around all that changes there. */
    void (*seek)(zarri_worker *worker, uint64_t object);
    bool (*touches_chunk)(const zarri_worker *worker);
    /* Puts the user's values into worker->chunk. */
    zarr_status (*overlay)(zarri_worker *worker);
    const void *context;
} zarri_scatter;

/* One call's work on one array. */
typedef struct zarri_job {
    zarri_call *call;
    zarr_array *array;
    const zarri_meta *meta;
    const zarr_options *options; /* Never NULL. */
    zarri_box box;
    uint64_t *shape; /* The array's, as this call knows it. */
    uint32_t rank;
    uint32_t as_dtype; /* The type in the user's buffer, if it is not the array's. */
    size_t user_size;  /* Of a value there. */
    const uint8_t *fill;
    zarri_chunk_reader read_chunk; /* In a read. */
    zarri_worker *workers;
    uint32_t worker_count;
#if ZARRI_BATCHES
    const zarri_scatter *scatter;
#endif
} zarri_job;

#if ZARRI_BATCHES
#define ZARRI_SCATTER(job) ((job)->scatter)
#else
#define ZARRI_SCATTER(job) ((const zarri_scatter *)NULL)
#endif

/* An open shard. */
typedef struct zarri_shard {
    const zarri_level *level;
    const zarri_box *box;
    uint32_t depth;
    zarri_source source;
    uint8_t *index;
    size_t entries;
} zarri_shard;

ZARRI_INLINE bool zarri_is_shard(const zarri_level *level) {
    return ZARRI_SHARDS && level->inner != NULL;
}

ZARRI_INLINE bool zarri_has_helpers(const zarri_worker *worker) {
    return ZARRI_THREADS && worker->helpers > 0;
}

/* The bytes of the worker's chunk, decoded. */
ZARRI_INLINE size_t zarri_chunk_size(const zarri_worker *worker) {
    return worker->chunk_tier->level->size;
}

/* box.c */
ZARRI_INLINE uint64_t zarri_cells_covering(uint64_t length, uint64_t side) {
    return length > 0 ? zarri_divide(length - 1, side) + 1 : 0;
}
ZARRI_PRIVATE uint64_t zarri_box_cells(const zarri_job *job, const zarri_box *box, const zarri_level *level);
ZARRI_INLINE uint64_t zarri_job_objects(const zarri_job *job) {
    const zarri_scatter *scatter = ZARRI_SCATTER(job);
    return scatter != NULL ? scatter->object_count : zarri_box_cells(job, &job->box, &job->meta->top);
}
/* Sets a tier to the part of `box` in the n-th of the cells that it touches, in C order. */
ZARRI_PRIVATE void zarri_box_cell(const zarri_job *job, const zarri_box *box, const zarri_level *level, uint64_t n,
                                  zarri_tier *tier);
/* Whether the box holds all of its unit that lies within the array. */
ZARRI_PRIVATE bool zarri_box_is_whole(const zarri_job *job, const zarri_box *box);
/* A walk over a box of values of `size` bytes, within a chunk. With no `level`, only the user's side means anything. */
ZARRI_PRIVATE void zarri_box_walk(const zarri_job *job, const zarri_box *box, const zarri_level *level, size_t size,
                                  zarri_loop *loops, zarri_walk *walk);

/* The same within the worker's chunk, in the array's own type. */
ZARRI_INLINE void zarri_chunk_walk(const zarri_worker *worker, const zarri_box *box, zarri_walk *walk) {
    zarri_box_walk(worker->job, box, worker->chunk_tier->level, worker->job->meta->value_size, worker->loops, walk);
}

/* job.c */
ZARRI_PRIVATE size_t zarri_job_memory(uint32_t rank);
/* Starts a job with the handle's shape, as a part of a call that has begun. End it also after a failure. */
ZARRI_PRIVATE zarr_status zarri_job_join(zarri_job *job, zarri_call *call, zarr_array *array,
                                         const zarr_options *options);
/* Begins the call too. */
ZARRI_PRIVATE zarr_status zarri_job_begin(zarri_job *job, zarri_call *call, zarr_array *array,
                                          const zarr_options *options, zarr_error *error);
ZARRI_PRIVATE void zarri_job_end(zarri_job *job);
/* Sets the box. Each list may be NULL, which stands for 0, job->shape and 1 on every axis. */
ZARRI_PRIVATE void zarri_job_select_box(zarri_job *job, const uint64_t *start, const uint64_t *count,
                                        const uint64_t *step);
/* Sets the box to a region, or to all of job->shape. */
ZARRI_PRIVATE void zarri_job_select(zarri_job *job, const zarr_region *region);
/* Fails with `status` if the box leaves job->shape. */
ZARRI_PRIVATE zarr_status zarri_job_check_bounds(zarri_job *job, zarr_status status);
ZARRI_PRIVATE uint64_t zarri_job_values(const zarri_job *job);
/* Ties the box to the user's buffer. */
ZARRI_PRIVATE zarr_status zarri_job_bind(zarri_job *job, const void *buffer, size_t size, const uint64_t *strides,
                                         bool reading);

/* workers.c */
typedef zarr_status (*zarri_step)(zarri_worker *worker, const void *context, uint64_t index);
#if ZARRI_THREADS
ZARRI_PRIVATE uint32_t zarri_threads_allowed(const zarr_store *store, const zarr_options *options);
#define zarri_has_several_workers(job) ((job)->worker_count > 1)
#else
#define zarri_threads_allowed(store, options) ((void)(store), (void)(options), 1U)
#define zarri_has_several_workers(job) false
#endif
/* What each worker takes, beside its buffers. */
ZARRI_PRIVATE size_t zarri_worker_memory(const zarr_array *array, uint32_t workers);
/* For decoding or encoding so many bytes. */
ZARRI_PRIVATE uint32_t zarri_workers_worth(const zarri_job *job, uint64_t bytes, uint64_t chunks, uint64_t objects);
/* Makes as many workers as the job's box is worth, unless it has some. They run on threads only in zarri_job_spread. */
ZARRI_PRIVATE zarr_status zarri_job_start_workers(zarri_job *job);
ZARRI_PRIVATE zarr_status zarri_job_start_some_workers(zarri_job *job, uint32_t count);
/* Frees the workers, and their memory with them. */
ZARRI_PRIVATE void zarri_job_stop_workers(zarri_job *job);
#if ZARRI_MORE_OPTIONS
/* Runs one step, unless the store's should_stop cancels it. */
ZARRI_PRIVATE zarr_status zarri_run_step(zarri_step step, zarri_worker *worker, const void *context, uint64_t index);
#else
#define zarri_run_step(step, worker, context, index) (step)(worker, context, index)
#endif
/* Runs `count` steps, on all workers if `parallel` and else on the first. The first failure stops them. */
ZARRI_PRIVATE zarr_status zarri_job_spread(zarri_job *job, bool parallel, uint64_t count, zarri_step step,
                                           const void *context);
/* Runs steps on the object that `worker` has open, on it and its helpers. */
ZARRI_PRIVATE zarr_status zarri_share_object(zarri_worker *worker, uint64_t count, zarri_step step,
                                             const void *context);

/* objects.c. These run `step` for each object that the box touches, with the worker set to that object. */
ZARRI_PRIVATE zarr_status zarri_job_run(zarri_job *job, zarri_step step, const void *context);
#if ZARRI_MORE_OPTIONS
/* The same, and it tells the caller's progress callback. */
ZARRI_PRIVATE zarr_status zarri_job_run_counted(zarri_job *job, zarri_step step, const void *context);
#else
#define zarri_job_run_counted zarri_job_run
#endif
#if ZARRI_BATCHES
/* The same for `count` objects that the steps find themselves, on workers that were started. */
ZARRI_PRIVATE zarr_status zarri_job_run_listed(zarri_job *job, uint64_t count, zarri_step step, const void *context);
#endif
/* The same for `count` of those objects from the `first` on. Steps are numbered from 0. */
typedef struct zarri_objects {
    zarri_step step;
    const void *context;
    uint64_t first;
    uint64_t count;
} zarri_objects;
ZARRI_PRIVATE zarr_status zarri_job_run_some(zarri_job *job, const zarri_objects *objects, bool parallel);
/* Sets the worker to the n-th object that the box touches. Returns false if none of the box lies there after all. */
ZARRI_PRIVATE bool zarri_seek_object(zarri_worker *worker, uint64_t n);
/* The same for the object in its first tier. */
ZARRI_PRIVATE bool zarri_name_object(zarri_worker *worker);

/* read.c */
ZARRI_PRIVATE zarr_status zarri_open_object(zarri_worker *worker, zarri_reader *reader, bool whole);
ZARRI_PRIVATE zarr_status zarri_read_opened(zarri_worker *worker, const zarri_reader *reader);
/* A step that opens and reads the worker's object. */
ZARRI_PRIVATE zarr_status zarri_read_object(zarri_worker *worker, const void *context, uint64_t index);
/* Fails if a unit at `depth` may not be absent. */
ZARRI_PRIVATE zarr_status zarri_accept_absent(zarri_worker *worker, uint32_t depth);
ZARRI_PRIVATE zarr_status zarri_fill_box(zarri_worker *worker, const zarri_box *box);
ZARRI_PRIVATE zarr_status zarri_read_unit(zarri_worker *worker, uint32_t depth, const zarri_source *source);
ZARRI_PRIVATE zarr_status zarri_read_chunk(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Reads the job's box into the user's buffer. */
ZARRI_PRIVATE zarr_status zarri_read(zarri_job *job);
/* Decodes a whole chunk into worker->chunk, in the host's byte order. With no source, fills it. */
ZARRI_PRIVATE zarr_status zarri_load_chunk(zarri_worker *worker, const zarri_source *source, zarri_walk *whole);
/* The same for its bytes from `first` to `end`, which go to their places. */
ZARRI_PRIVATE zarr_status zarri_load_span(zarri_worker *worker, const zarri_source *source, size_t first, size_t end);
#if ZARRI_TYPED_LOOPS
/* A transposition is quick only if it has all of the selection in one buffer. A pool may not be sized for that. */
ZARRI_INLINE bool zarri_transposes_whole(const zarri_job *job, const zarri_walk *walk) {
    return zarri_transposed_loop(walk) != NULL && job->call->allocator->allocate_lasting == NULL;
}
/* Whether a read may decode chunks into the worker's own buffer, to transpose them from there. */
ZARRI_PRIVATE bool zarri_may_buffer_reads(const zarr_array *array, const zarr_options *options);
#else
#define zarri_transposes_whole(job, walk) false
#define zarri_may_buffer_reads(array, options) false
#endif
ZARRI_PRIVATE bool zarri_needs_swap(const zarri_worker *worker);
/* Leaves the swapping of a walk's values to the chunk's codec, if they need it and it can. */
ZARRI_INLINE void zarri_let_codec_swap(const zarri_worker *worker, zarri_walk *walk) {
    if (ZARRI_SHORTCUTS && zarri_needs_swap(worker))
        zarri_chain_ask_flip(worker->work.call.store, &worker->chunk_tier->level->chain,
                             zarri_swap_width(worker->job->meta), walk);
}
#define zarri_left_to_swap(worker, walk) (zarri_needs_swap(worker) && zarri_walk_flip(walk) == 0)
/* Without a listing, only the first chunk tells how a v2 array that declares no separator names its chunks. If that one
 * is absent too, a chunk that seems so may lie under its nested key. */
ZARRI_PRIVATE bool zarri_keys_in_doubt(const zarri_job *job);
/* Fails if the worker's object, which seems absent, does. */
ZARRI_PRIVATE zarr_status zarri_confirm_absent(zarri_worker *worker);

/* shard_index.c. With no source, the shard is empty. */
ZARRI_PRIVATE zarr_status zarri_shard_open(zarri_worker *worker, zarri_shard *shard, uint32_t depth,
                                           const zarri_source *source);
ZARRI_PRIVATE size_t zarri_number_in_shard(const zarri_job *job, const zarri_level *shard, const uint64_t *cell);
/* Sets the worker's next tier to the n-th chunk that the box touches, and gives that chunk's number in the shard. */
ZARRI_PRIVATE size_t zarri_shard_seek(zarri_worker *worker, const zarri_shard *shard, uint64_t n);
/* Finds a chunk's bytes. `*found` is NULL, or `part`. */
ZARRI_PRIVATE zarr_status zarri_shard_find(zarri_worker *worker, const zarri_shard *shard, size_t number,
                                           zarri_source *part, const zarri_source **found);
/* A chunk's offset (field 0) or size (field 1), unchecked. Both are UINT64_MAX if it is absent. */
ZARRI_PRIVATE uint64_t zarri_shard_get(const zarri_job *job, const zarri_shard *shard, size_t number, size_t field);
/* Enters a chunk in the index. A size of 0 means that it is absent. */
ZARRI_PRIVATE void zarri_shard_enter(const zarri_job *job, const zarri_shard *shard, size_t number, uint64_t offset,
                                     uint64_t size);

ZARRI_INLINE size_t zarri_shard_entries(const zarri_level *level) {
    return (level->size - (size_t)ZARRI_CRC_SIZE * level->index_checksums) / ZARRI_INDEX_ENTRY;
}

/* shard_read.c */
ZARRI_PRIVATE zarr_status zarri_read_shard(zarri_worker *worker, uint32_t depth, const zarri_source *source);

/* buffers.c */
enum {
    ZARRI_UNIT_BUFFER,      /* A shard's index, or a whole decoded chunk: the level's size. */
    ZARRI_CONVERTED_BUFFER, /* A chunk's values in the array's type. */
    ZARRI_COPY_BUFFER,      /* Untouched chunks on their way into a new shard. */
    ZARRI_FETCH_BUFFER      /* Chunks of a shard that are read at once. A size of 0: they are read one by one. */
};
ZARRI_PRIVATE size_t zarri_buffer_size(const zarr_store *store, const zarri_level *level, unsigned which);
/* The most that one of so many workers takes, with its buffers and its codecs. */
ZARRI_PRIVATE uint64_t zarri_worker_peak(const zarr_array *array, uint32_t workers, bool writing, bool converts);
/* Whether a new shard goes straight to the store, or must be built in memory. */
ZARRI_PRIVATE bool zarri_level_streams(const zarr_store *store, const zarri_level *level, uint32_t depth);

/* How many of a shard's chunks each worker encodes before they are written in order. */
ZARRI_INLINE size_t zarri_round_chunks(size_t chunk_size) {
    return ZARRI_MIN(((size_t)1 << 21) / chunk_size + 1, 256);
}

/* cached.c */
typedef zarr_status (*zarri_loader)(zarri_worker *worker, const void *context, uint8_t *into);
ZARRI_INLINE bool zarri_uses_cache(const zarri_worker *worker) {
    return ZARRI_CACHE && worker->cacheable != NULL;
}
/* Serves `walk` from the cached bytes of the unit at `depth`, which `load` makes the first time, unless they do not
 * fit. */
ZARRI_PRIVATE zarr_status zarri_through_cache(zarri_worker *worker, uint32_t depth, size_t size, zarri_loader load,
                                              const void *context, zarri_walk *walk, bool *served);
/* Reads the worker's object from a remote store, in as few requests as can be. */
ZARRI_PRIVATE zarr_status zarri_read_remote(zarri_worker *worker, bool whole);

/* converted.c. Takes the user's values to be of `dtype`; 0 is the array's own. */
ZARRI_PRIVATE zarr_status zarri_job_convert(zarri_job *job, uint32_t dtype);
ZARRI_INLINE bool zarri_converts(const zarri_job *job) {
    return ZARRI_CONVERSION && job->as_dtype != 0;
}
#if ZARRI_CONVERSION
ZARRI_PRIVATE zarr_status zarri_read_converted(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
ZARRI_PRIVATE zarr_status zarri_fill_converted(zarri_worker *worker, const zarri_box *box);
/* One of the user's values. */
ZARRI_PRIVATE zarr_status zarri_convert_one(const zarri_job *job, uint8_t *own, const uint8_t *user);
#else
#define zarri_convert_one(job, own, user) ZARR_ERR_UNSUPPORTED
#define zarri_read_converted zarri_read_chunk
#define zarri_fill_converted(worker, box) ZARR_ERR_UNSUPPORTED
#endif

/* rectilinear.c */
ZARRI_INLINE bool zarri_is_irregular(const zarri_level *level) {
    return ZARRI_GRID(level) != NULL;
}
/* The size of worker->own_level, with its lists. */
ZARRI_PRIVATE size_t zarri_own_level_size(uint32_t rank);
/* Makes worker->own_level that of the object in its first tier. Returns false if none of the box lies there. */
ZARRI_PRIVATE bool zarri_shape_own_level(zarri_worker *worker);
/* As on a regular grid, but where steps leap over cells, some of the parts that these count and give are empty. */
ZARRI_PRIVATE uint64_t zarri_irregular_cells(const zarri_axis *axis, const zarri_level *level, uint32_t which);
ZARRI_PRIVATE uint64_t zarri_irregular_narrow(zarri_axis *axis, const zarri_level *level, uint32_t which, uint64_t k,
                                              uint64_t *cell);
/* Cuts a selection to the positions from `origin` to `origin + length`. Returns how many of them lay before. */
ZARRI_PRIVATE uint64_t zarri_axis_cut(zarri_axis *axis, uint64_t origin, uint64_t length);

/* items.c */
ZARRI_PRIVATE zarr_status zarri_read_items(zarri_worker *worker, const zarri_source *source, const zarri_box *box);
/* Fills worker->chunk with items that point into the decoded bytes. */
ZARRI_PRIVATE zarr_status zarri_load_items(zarri_worker *worker, const zarri_source *source);
ZARRI_PRIVATE void zarri_free_item_blocks(zarri_job *job);

/* handle.c */
/* Makes a handle from checked metadata. */
ZARRI_PRIVATE zarr_status zarri_array_from(zarri_call *call, const char *path, const zarri_document *document,
                                           zarr_array **array);
/* Loads the metadata that is stored now, checks that it is still this array's, and gives its shape to the job. */
ZARRI_PRIVATE zarr_status zarri_job_reload(zarri_job *job, zarri_document *document);
/* The same for a call that changes nothing, to which an array's entry in consolidated metadata may do as well. */
ZARRI_PRIVATE zarr_status zarri_job_reload_to_read(zarri_job *job, zarri_document *document);
/* Notes that `text` is the array's metadata with the job's shape. */
ZARRI_PRIVATE void zarri_job_note_text(const zarri_job *job, const char *text, size_t size);
/* Gives the job's shape to the handle, unless that has changed since `*changes` was read. NULL: regardless. */
ZARRI_PRIVATE bool zarri_job_adopt_shape(const zarri_job *job, const uint64_t *changes);

#ifndef ZARR_NO_WRITE
/* tree.c. Replaces or, with no text, removes the key `name` below `path`. */
ZARRI_PRIVATE zarr_status zarri_put_below(zarri_call *call, const char *path, const char *name, const char *text);
#endif

#endif
