/* What the parts of a copy share.
 *
 * A copy first takes an inventory of the source, and lays the target's metadata out in a draft, which is a memory
 * store. Then it moves the chunks. Those that are encoded anew pass through the draft too. The metadata goes last. A
 * "name" is a key or path below the root of the copy. It is the same in the source, the draft and the target. */
#ifndef ZARRI_COPIER_H
#define ZARRI_COPIER_H
#include "public.h"
#include "sync_public.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ZARRI_COPIER_PRIVATE
#define ZARRI_COPIER_PRIVATE extern
#endif
#if (defined(__GNUC__) || defined(__clang__)) && !defined(_WIN32)
#define ZARRI_COPIER_FORMAT(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define ZARRI_COPIER_FORMAT(at)
#endif

#define ZARRI_COPIER_TRY(expression)                                                                                   \
    do {                                                                                                               \
        const zarr_status zarri_tried = (expression);                                                                  \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)
#define ZARRI_COPIER_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ZARRI_COPIER_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ZARRI_COPIER_MAX(a, b) ((a) > (b) ? (a) : (b))

#define ZARRI_COPIER_PLAN "zarr-copy.plan.partial"
#define ZARRI_COPIER_UNFINISHED ".unfinished.1" /* The library's mark of an interrupted deletion. */

/* A list that grows. Lists that are sorted or searched have items that start with their name. */
typedef struct zarri_copier_list {
    void *items;
    size_t count, capacity;
} zarri_copier_list;

/* How an array's chunks or shards are named. */
typedef struct zarri_copier_grid {
    bool is_known;
    bool prefixed;  /* With "c". */
    char separator; /* 0: '.' or '/', since v2 need not declare it. */
    uint32_t rank;
    const uint64_t *cells;   /* Along each axis, the most that there can be. */
    const uint64_t *lengths; /* Of each cell. NULL unless the grid is regular. */
} zarri_copier_grid;

/* Sums of hashes over a set of stored objects, in any order. */
typedef struct zarri_copier_tally {
    uint64_t count, names, versions;
} zarri_copier_tally;

/* The stored objects of one array of the source, at one time. An append may change those that reach past the shape. */
typedef struct zarri_copier_survey {
    uint64_t count;
    uint64_t all, past_any_axis; /* Sums of hashes. */
    uint64_t *past_axis;         /* The same for each axis. */
    double bytes;
} zarri_copier_survey;

/* Where the copied region lies in an array of the source. */
typedef struct zarri_copier_window {
    const uint64_t *source_shape;
    uint64_t start[ZARR_MAX_RANK], step[ZARR_MAX_RANK];
} zarri_copier_window;

typedef struct zarri_copier_node {
    const char *name;
    uint32_t kind, source_format;
    bool is_behind_link;
    uint64_t version; /* Of its metadata, from before that was read. */
    zarr_node *source;
    zarr_node *commit;     /* For a dataset: the group as of the commit that is copied. */
    const char *tried_dim; /* Along which that commit was last looked for. */

    /* The rest of the source is for arrays. */
    zarr_array *array;      /* NULL if this build cannot decode it. */
    const char *unreadable; /* Why not. */
    uint32_t rank;
    uint64_t *shape; /* What is copied. */
    bool has_other_shape, is_in_dataset;
    const zarri_copier_window *window; /* NULL unless that is a region. */
    uint32_t source_dtype, source_codec, source_shuffle;
    const void *source_fill; /* In the target's type. */
    zarri_copier_grid source_grid;
    zarri_copier_survey survey;

    uint32_t format; /* In the target, like all that follows. */
    bool is_consolidated;
    bool is_recoded;   /* Else its chunks are moved as they are. */
    bool skips_absent; /* Both sides read an absent chunk alike. */
    zarri_copier_grid grid;
    uint32_t dtype;     /* 0: the source's. */
    uint64_t box_bytes; /* The most values that memory allows in a box. */
    size_t value_size;  /* What one is taken to need in memory. */
    uint64_t *block;    /* The lengths of what is encoded between two checkpoints: whole chunks or shards. */
    uint64_t found;     /* The objects that an interrupted copy left after its last checkpoint. */
} zarri_copier_node;

typedef struct zarri_copier_file {
    const char *name;
    uint64_t sample; /* A hash of its size and its start. */
} zarri_copier_file;

typedef struct zarri_copier_omission {
    const char *name, *reason;
} zarri_copier_omission;

/* What is below a node. */
typedef struct zarri_copier_tree {
    zarr_store *store;
    const char *root;
    bool lists;
    zarri_copier_list nodes, files; /* Sorted, so a group comes before its children. */
    zarri_copier_list omissions;
} zarri_copier_tree;

typedef struct zarri_copier_claim {
    const char *name;
    zarri_copier_grid grid;
    const uint64_t *block; /* In cells. */
} zarri_copier_claim;

/* All that one copy is going to write. */
typedef struct zarri_copier_plan {
    zarri_copier_list arrays; /* Claims. */
    zarri_copier_list files;  /* Metadata too. */
} zarri_copier_plan;

/* How far that copy has come. docs/on-disk.md has the format. */
typedef struct zarri_copier_marker {
    uint32_t version; /* 0: there is none. */
    uint64_t fingerprint;
    bool is_publishing, is_clearing;
    uint64_t finished, begun; /* Counts of the plan's arrays. */
    uint32_t rank;            /* Of `cell`. */
    /* Where the first unfinished block of the first unfinished array starts. */
    uint64_t cell[ZARR_MAX_RANK];
    zarri_copier_tally written; /* The objects before that. */
} zarri_copier_marker;

typedef struct zarri_copier {
    zarr_copy_options options;
    zarr_store_options settings; /* The target's. */
    zarr_copy_result result;
    zarr_error *error; /* Never NULL. */
    void *kept;        /* The last of the allocations that end with the copy. */
    bool lacked_memory;

    zarri_copier_tree source;
    const zarr_copy_reader *reader; /* In place of a store. */
    zarr_store *target, *draft, *scratch;
    const char *root; /* In the target. */

    uint64_t fingerprint; /* Of the source and the plan. */
    zarri_copier_plan plan;
    zarri_copier_list plan_text;
    zarri_copier_marker marker;
    zarri_copier_tally written;
    zarri_copier_list moves; /* Those that wait for the next round. */
    uint64_t already_there;  /* Counts the moves that found a value in their way. */
    double bytes, bytes_done;
} zarri_copier;

/* ---- memory.c ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fail(zarri_copier *copier, zarr_status status, const char *key,
                                                   const char *format, ...) ZARRI_COPIER_FORMAT(4);
/* Any failure to allocate makes this fail from then on, and nothing is written after it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_memory(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void *zarri_copier_allocate(zarri_copier *copier, uint64_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_release(const zarri_copier *copier, void *memory);
/* Zeroed, and freed at the end of the copy. */
ZARRI_COPIER_PRIVATE void *zarri_copier_keep(zarri_copier *copier, uint64_t size);
ZARRI_COPIER_PRIVATE uint64_t *zarri_copier_keep_lengths(zarri_copier *copier, const uint64_t *lengths, uint32_t rank);
ZARRI_COPIER_PRIVATE void zarri_copier_release_kept(zarri_copier *copier);
/* These three keep their text likewise. They return "" if memory is lacking. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_print(zarri_copier *copier, const char *format, ...)
    ZARRI_COPIER_FORMAT(2);
ZARRI_COPIER_PRIVATE const char *zarri_copier_join(zarri_copier *copier, const char *path, const char *name);
ZARRI_COPIER_PRIVATE const char *zarri_copier_edit(zarri_copier *copier, const char *object, const char *name,
                                                   const char *value);
/* For the keys of chunks, which are too many to keep. Release it. */
ZARRI_COPIER_PRIVATE char *zarri_copier_new_key(zarri_copier *copier, const char *path, const char *name);
/* Adds `count` zeroed items, and returns the first. */
ZARRI_COPIER_PRIVATE void *zarri_copier_push(zarri_copier *copier, zarri_copier_list *list, size_t count, size_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_sort(void *items, size_t count, size_t size);
/* The first item whose name is `length` bytes of `name`, and then `end`: '\0' for itself, or '/' for what is below. */
ZARRI_COPIER_PRIVATE void *zarri_copier_find(const zarri_copier_list *list, size_t size, const char *name,
                                             size_t length, char end);
/* The item whose folder holds `name`, at any depth; of several, the innermost. */
ZARRI_COPIER_PRIVATE void *zarri_copier_find_owner(const zarri_copier_list *list, size_t size, const char *name);

/* ---- names.c ---- */

/* What follows the folder `path` in `key`, which must lie there; "" for the folder itself. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_below(const char *key, const char *path);
ZARRI_COPIER_PRIVATE const char *zarri_copier_last_part(const char *key);
ZARRI_COPIER_PRIVATE size_t zarri_copier_folder_length(const char *key);
ZARRI_COPIER_PRIVATE const char *zarri_copier_parent(zarri_copier *copier, const char *path);
ZARRI_COPIER_PRIVATE bool zarri_copier_ends_with(const char *text, const char *suffix);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_metadata(const char *key);
/* zarr.json, .zarray or .zgroup. */
ZARRI_COPIER_PRIVATE const char *zarri_copier_document(uint32_t format, uint32_t kind);
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash(uint64_t hash, const void *bytes, size_t size);
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_hash_text(uint64_t hash, const char *text);

/* ---- keys.c: raw values, through a store's driver ---- */

ZARRI_COPIER_PRIVATE bool zarri_copier_is_remote(const zarr_store *store);
/* Whether the version of each object can be had for next to nothing. */
ZARRI_COPIER_PRIVATE bool zarri_copier_has_cheap_versions(const zarr_store *store);
/* A hash of a value's size and version. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_version(zarr_store *store, const char *key, uint64_t *version,
                                                      zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_key(zarr_store *store, const char *key, bool *found,
                                                      zarr_error *error);
enum { ZARRI_COPIER_SAMPLE_BYTES = 1 << 16, ZARRI_COPIER_PIECE_BYTES = 1 << 23 /* A transfer holds as much. */ };
/* A hash of a value's size, and of up to `most` bytes of it. Any thread may call it. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_sample(const zarri_copier *copier, zarr_store *store, const char *key,
                                                     uint64_t most, uint64_t *sample, zarr_error *error);
/* Keeps up to `most` bytes of a value, and a NUL. `*text` is NULL if it is absent. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load(zarri_copier *copier, zarr_store *store, const char *key,
                                                   size_t most, const char **text, size_t *size);
/* The same for a value that is open. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_value(zarri_copier *copier, const zarr_driver *driver,
                                                         const zarr_value *value, size_t most, const char **text,
                                                         size_t *size);
/* With NULL bytes it removes the key. Durable on return. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put(zarri_copier *copier, zarr_store *store, const char *key,
                                                  const char *bytes, size_t size);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_put_text(zarri_copier *copier, zarr_store *store, const char *key,
                                                       const char *text);
ZARRI_COPIER_PRIVATE zarr_batch zarri_copier_new_batch(const zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_end_batch(zarr_store *store, zarr_batch *batch, zarr_status status,
                                                        zarr_error *error);
/* One thread's changes to the target. */
typedef struct zarri_copier_worker {
    zarr_batch batch;
    const zarr_condition *condition; /* Of the value that is being written, or NULL. */
    zarr_error error;
    zarr_status status;
    bool source_failed;
} zarri_copier_worker;
/* Copies a value to the target. Without `from`, it removes the target's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_transfer(const zarri_copier *copier, zarri_copier_worker *worker,
                                                       zarr_store *from, const char *from_key, const char *to_key);
/* Visits the name of every key below the folder `path`, counted from that folder. */
typedef zarr_status (*zarri_copier_visitor)(void *context, const char *name);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_key(zarri_copier *copier, zarr_store *store, const char *path,
                                                       uint32_t flags, zarri_copier_visitor visit, void *context);

/* ---- The steps of api.c, plan.c, keys.c and compare.c that a sync takes too ---- */

typedef zarr_status (*zarri_copier_taker)(void *context, const void *bytes, size_t size, zarr_error *error);
ZARRI_COPIER_PRIVATE const char *zarri_copier_clean_path(zarri_copier *copier, const char *path);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_target(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void zarri_copier_choose_threads(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_drafts(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_source(zarri_copier *copier);
ZARRI_COPIER_PRIVATE void zarri_copier_close(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_plan_files(zarri_copier *copier, bool changes_metadata);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_name_key(zarr_status status, const char *key, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_value(const zarr_driver *driver, const char *key, uint64_t wanted,
                                                         zarr_value *value, zarr_error *error);
ZARRI_COPIER_PRIVATE void zarri_copier_close_value(const zarr_driver *driver, zarr_value *value);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_stream(const zarri_copier *copier, const zarr_driver *driver,
                                                     const zarr_value *value, uint64_t size, zarri_copier_taker take,
                                                     void *context, bool *read_failed, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_into_hash(void *hash, const void *bytes, size_t size,
                                                             zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_write_value(const zarri_copier *copier, zarri_copier_worker *worker,
                                                          const zarr_driver *from, const zarr_value *value,
                                                          zarr_store *store, const char *key);
/* Returns ZARR_ERR_EXISTS if the arrays, which have one type, differ in the region. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_region(zarri_copier *copier, zarr_array *one, zarr_array *other,
                                                             const zarr_region *region);

/* ---- grid.c ---- */

/* Returns false unless `list` holds up to ZARR_MAX_RANK lengths. */
ZARRI_COPIER_PRIVATE bool zarri_copier_read_lengths(const char *list, uint64_t *lengths, uint32_t *rank);
/* For the node's shape. */
ZARRI_COPIER_PRIVATE zarri_copier_grid zarri_copier_read_grid(zarri_copier *copier, const zarri_copier_node *node,
                                                              const char *metadata, uint32_t format);
enum { ZARRI_COPIER_NO_CHUNK, ZARRI_COPIER_CHUNK, ZARRI_COPIER_FOLDER_OF_CHUNKS, ZARRI_COPIER_BELOW_A_CHUNK };
/* Says what a name within the array's folder is. For a chunk it sets `cell`, which may lie outside the grid. */
ZARRI_COPIER_PRIVATE int zarri_copier_match(const zarri_copier_grid *grid, const char *name, uint64_t *cell);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_in_grid(const zarri_copier_grid *grid, const char *name, uint64_t *cell);
/* At most UINT64_MAX. */
ZARRI_COPIER_PRIVATE uint64_t zarri_copier_product(const uint64_t *lengths, uint32_t rank);
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_whole(const uint64_t *shape, uint32_t rank);
/* Moves `box` to the next part of `whole` that starts at a multiple of `lengths` from its start. */
ZARRI_COPIER_PRIVATE bool zarri_copier_next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank,
                                                zarr_region *box, bool first);

/* ---- inventory.c, datasets.c and survey.c: the source ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_inventory(zarri_copier *copier, zarri_copier_tree *tree);
/* Reads the node, or reads it again. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_node(zarri_copier *copier, zarri_copier_tree *tree,
                                                        zarri_copier_node *node);
ZARRI_COPIER_PRIVATE void zarri_copier_close_tree(const zarri_copier *copier, zarri_copier_tree *tree);
ZARRI_COPIER_PRIVATE void zarri_copier_omit(zarri_copier *copier, zarri_copier_tree *tree, const char *name,
                                            const char *reason);
/* The source's node of that name, or NULL. */
ZARRI_COPIER_PRIVATE zarri_copier_node *zarri_copier_node_named(const zarri_copier *copier, const char *name);
/* Sets each dataset's shapes and attributes to those of its last whole commit. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_take_commits(zarri_copier *copier);

typedef zarr_status (*zarri_copier_object_visitor)(void *context, const char *key, const zarr_region *region);
/* Visits the stored objects of `array`, or their chunks, within the node's shape. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_chunk(zarri_copier *copier, const zarri_copier_node *node,
                                                         zarr_array *array, uint32_t flags,
                                                         zarri_copier_object_visitor visit, void *context);
/* Visits the source's chunks or shards. Where the store cannot list, absent ones too. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_object(zarri_copier *copier, const zarri_copier_node *node,
                                                          zarri_copier_object_visitor visit, void *context);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_survey_source(zarri_copier *copier, zarri_copier_node *node);
/* Fails if the array has lost or replaced values since its survey. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_confirm_source(zarri_copier *copier, const zarri_copier_node *node);
/* Passes a status on, and notes that a failure is the source's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_from_source(zarri_copier *copier, zarr_status status);

/* ---- layout.c, conventions.c, draft.c and plan.c: what the target is to hold ---- */

/* Decides whether the array is recoded. If so, `desc` describes the new one, but for its attributes. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_layout(zarri_copier *copier, zarri_copier_node *node,
                                                            zarr_array_info *info, zarr_array_desc *desc);
/* Names the axes as NCZarr does, if nothing else names them. */
ZARRI_COPIER_PRIVATE void zarri_copier_read_nczarr_dims(zarri_copier *copier, const zarri_copier_node *node,
                                                        zarr_array_info *info);
/* The first may change the fill value. The second edits the drafted array, which has the source's attributes. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_fill(zarri_copier *copier, const zarri_copier_node *node,
                                                             const zarr_array_info *info, zarr_array_desc *desc,
                                                             bool *fill_marks_missing);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_translate_attributes(zarri_copier *copier, const zarri_copier_node *node,
                                                                   const zarr_array_info *info,
                                                                   const zarr_array_desc *desc,
                                                                   bool fill_marks_missing);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_has_consolidated(zarri_copier *copier, zarr_store *store,
                                                               const char *path, const zarr_node *group, bool *found);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_draft_node(zarri_copier *copier, zarri_copier_node *node);
/* `format` is the one that all nodes get, or 0. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_make_plan(zarri_copier *copier, uint32_t format);

/* ---- selection.c: a region, or another type ---- */

/* Takes both from the layout, and makes the node's shape and `info` describe the result. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_select(zarri_copier *copier, zarri_copier_node *node,
                                                     const zarr_copy_layout *layout, zarr_array_info *info);
ZARRI_COPIER_PRIVATE const uint64_t *zarri_copier_source_shape(const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_source(const zarri_copier_node *node, const zarr_region *box);
/* It may be empty. */
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_in_target(const zarri_copier_node *node, const zarr_region *stored);
/* The most of the target's positions that a chunk of the source holds, along each axis. */
ZARRI_COPIER_PRIVATE void zarri_copier_source_chunk(const zarri_copier_node *node, uint64_t *lengths);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const zarr_region *box, void *out, size_t size);

/* ---- budget.c and intermediate.c: rechunking within the caller's memory ---- */

/* Sets the node's box_bytes, and raises the result's least_memory. */
ZARRI_COPIER_PRIVATE void zarri_copier_share_memory(zarri_copier *copier, zarri_copier_node *node,
                                                    const zarr_array *drafted);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_budget(zarri_copier *copier);
typedef struct zarri_copier_intermediate zarri_copier_intermediate;
/* Makes the first pass for boxes of these lengths, or sets `*opened` to NULL if one pass will do. Close it even after a
 * failure. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_open_intermediate(zarri_copier *copier, const zarri_copier_node *node,
                                                                const uint64_t *lengths,
                                                                zarri_copier_intermediate **opened);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_read_intermediate(const zarri_copier_intermediate *kept,
                                                                const zarr_region *box, void *out, size_t size);
ZARRI_COPIER_PRIVATE void zarri_copier_close_intermediate(zarri_copier_intermediate *kept);

/* ---- marker.c ---- */

/* Sets plan_text and plan, and adds them to the fingerprint. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_spell_plan(zarri_copier *copier, const zarri_copier_list *files);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_plan(zarri_copier *copier);
/* The plan that the marker belongs to. It is empty if there is none. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_plan(zarri_copier *copier, zarri_copier_plan *plan);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_load_marker(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_store_marker(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_remove_marker(zarri_copier *copier);
enum { ZARRI_COPIER_MARKER_OF_1_0 = 1, ZARRI_COPIER_MARKER_VERSION = 2 };
/* Whether the block that starts at `cell` comes before the marker's. */
ZARRI_COPIER_PRIVATE bool zarri_copier_is_before_checkpoint(const zarri_copier_marker *marker, const uint64_t *cell);

/* ---- target.c, place.c, overwrite.c, leftovers.c and compare.c: the target ---- */

ZARRI_COPIER_PRIVATE zarr_status zarri_copier_fill_target(zarri_copier *copier);
/* Sets `*kind` to 0 where there is no node. It is ZARR_NODE_DAMAGED where the metadata is not valid, and may be someone
 * else's file, or where only a group's consolidated metadata speaks of the node. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_probe(zarri_copier *copier, const char *path, uint32_t *kind,
                                                    uint32_t *format);
ZARRI_COPIER_PRIVATE bool zarri_copier_is_sound(uint32_t kind);
/* Deletes what a node at the target holds of Zarr, if there is one. `kind` is as probed. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_overwrite(zarri_copier *copier, uint32_t kind);
/* Checks the target's path. Gives the format of the group around it, or 0. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_place(zarri_copier *copier, uint32_t *enclosing_format);
/* Fails if the source is the target's node, or a part of it, or holds it, under whatever name. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_distinct(zarri_copier *copier, const zarri_copier_tree *old);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_create_parents(zarri_copier *copier);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_refresh_parents(zarri_copier *copier);

/* Fails if the copy cannot be made around this file of someone else's. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_check_spared(zarri_copier *copier, const char *name);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_expect_empty(zarri_copier *copier);
/* Decides from the marker whether to resume, and removes what an earlier copy wrote that is of no use. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_settle_leftovers(zarri_copier *copier);
/* But for the space between their parts. Either may be NULL. */
ZARRI_COPIER_PRIVATE bool zarri_copier_is_same_json(const char *one, const char *other);
/* Whether the target's document says of its node what the draft's does. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare_metadata(zarri_copier *copier, const char *name, bool *equal);
/* Whether the target has this array with the source's values. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_compare(zarri_copier *copier, const zarri_copier_node *node, bool *equal);

/* ---- move.c, blocks.c, recode.c and report.c: the values ---- */

enum {
    ZARRI_COPIER_IS_OBJECT = 1,    /* It counts among what is written. */
    ZARRI_COPIER_MAY_BE_THERE = 2, /* It is not sent if the target has it. */
    ZARRI_COPIER_MAY_BE_ABSENT = 4,
    ZARRI_COPIER_MAY_VANISH = 8 /* It is then named as left out. */
};
/* Queues the move of `name` from the source or the draft. Without `from`, it is removed from the target. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move(zarri_copier *copier, zarr_store *from, const char *name,
                                                   uint32_t flags);
/* Makes the queued moves durable if `status` is ZARR_OK, and forgets them. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_flush(zarri_copier *copier, zarr_status status);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_add_to_tally(const zarri_copier *copier, zarri_copier_tally *tally,
                                                           const char *key, zarr_error *error);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_move_array(zarri_copier *copier, const zarri_copier_node *node);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_progress(zarri_copier *copier, const zarri_copier_node *node,
                                                              uint64_t done, uint64_t total);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_report_omissions(zarri_copier *copier);

/* Sets the node's value_size, box_bytes and block. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_block(zarri_copier *copier, zarri_copier_node *node,
                                                           const zarr_array *drafted);
/* Gives the lengths of a box. `target` describes the drafted array. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_choose_box(zarri_copier *copier, const zarri_copier_node *node,
                                                         const zarr_array_info *target, uint64_t *lengths);
/* Multiplies `lengths` up to `limits`, the fastest axis first, while they hold at most `most` values. */
ZARRI_COPIER_PRIVATE void zarri_copier_grow(const zarri_copier *copier, uint64_t *lengths, const uint64_t *limits,
                                            uint32_t rank, uint64_t most);
/* What `outer` and `stored` share, with its start moved back to a multiple of `lengths` from that of `outer`. */
ZARRI_COPIER_PRIVATE zarr_region zarri_copier_touched(const zarr_region *outer, const zarr_region *stored,
                                                      const uint64_t *lengths, uint32_t rank);
/* Receives a box to copy, and the start of its block. The boxes of a block follow each other. */
typedef zarr_status (*zarri_copier_box_visitor)(void *context, const uint64_t *block, const zarr_region *box,
                                                uint64_t done, uint64_t total);
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_each_box(zarri_copier *copier, const zarri_copier_node *node,
                                                       const uint64_t *block, const uint64_t *lengths,
                                                       zarri_copier_box_visitor visit, void *context);
/* `index` is the array's place in the plan. */
ZARRI_COPIER_PRIVATE zarr_status zarri_copier_recode_array(zarri_copier *copier, const zarri_copier_node *node,
                                                           uint64_t index);

#endif
