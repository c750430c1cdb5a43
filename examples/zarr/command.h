/* The zarr command, on the library's public API alone. */
#ifndef ZARR_COMMAND_H
#define ZARR_COMMAND_H
#include "zarr.h"
#include "zarr_ring.h"
#include "zarr_stream.h"

#include <stdio.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

typedef enum option_id {
    OPTION_SHAPE,
    OPTION_DTYPE,
    OPTION_CHUNKS,
    OPTION_SHARDS,
    OPTION_FILL,
    OPTION_CODEC,
    OPTION_LEVEL,
    OPTION_SHUFFLE,
    OPTION_FORMAT,
    OPTION_DIMS,
    OPTION_OVERWRITE,
    OPTION_IF_MISSING,
    OPTION_REGION,
    OPTION_AXIS,
    OPTION_RAW,
    OPTION_NPY,
    OPTION_PNG,
    OPTION_RANGE,
    OPTION_JSON,
    OPTION_SET,
    OPTION_DELETE,
    OPTION_ROWS,
    OPTION_FOLLOW,
    OPTION_COLUMNS,
    OPTION_UNITS,
    OPTION_INCREASING,
    OPTION_CSV,
    OPTION_DIM,
    OPTION_AT,
    OPTION_STORED,
    OPTION_DECIMAL,
    OPTION_DATES,
    OPTION_DECODE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_KEEP,
    OPTION_REPAIR,
    OPTION_LENGTH,
    OPTION_RING,
    OPTION_SECTOR,
    OPTION_SIZE,
    OPTION_NEW_RING,
    OPTION_REPLY,
    OPTION_LEVELS,
    OPTION_METHOD,
    OPTION_SCALES,
    OPTION_AXIS_UNITS,
    OPTION_RESUME,
    OPTION_FLUSH,
    OPTION_BUFFER,
    OPTION_DELETE_LOST,
    OPTION_ADOPT,
    OPTION_CHECKSUM,
    OPTION_MEMORY,
    OPTION_TEMP,
    OPTION_THREADS,
    OPTION_NO_SYNC,
    OPTION_LOCK_TIMEOUT,
    OPTION_SINGLE_WRITER,
    OPTION_ANONYMOUS,
    OPTION_FORBIDDEN_IS_ABSENT,
    OPTION_QUIET,
    OPTION_COUNT
} option_id;

typedef struct given_option {
    option_id id;
    const char *value;
} given_option;

/* One run of the command, on one path. A copy has one for each side. */
typedef struct invocation {
    const char *command;
    const char *path;
    const char *second_path;
    const char *options[OPTION_COUNT]; /* NULL if absent, and "" for a flag. */
    const char *set_value;
    given_option *given; /* All options in their order, for those that may be repeated. */
    size_t given_count;
    bool changes;       /* Whether the store is opened to be changed. */
    bool creates;       /* Whether the path may be absent. */
    const char *output; /* The file that stands in for standard output, or NULL. */

    const char *place;  /* The path in a form that is the same however it was spelt. */
    const char *opened; /* A local path as the store reaches it: absolute, with the links within a group kept. */
    const char *file;   /* The local zip archive, if the store is one. */
    const char *node;   /* The path within the store. */
    bool is_remote;
    zarr_store *store;
    zarr_store *outer;             /* That a remote zip archive lies in. */
    zarr_ring *ring;               /* If the path lies in one. */
    uint64_t gap_count, lost_rows; /* Of that ring, or of one that is received. */

    zarr_array *array;
    zarr_array_info info;
    zarr_error error;
    const char *hint; /* Ends the message of a failure, unless NULL. */
} invocation;

/* failure.c. The first two print one line and end the process. */
#define FORMATS(at) __attribute__((format(printf, at, (at) + 1)))
__attribute__((noreturn)) void fail(const invocation *run, const char *format, ...) FORMATS(2);
__attribute__((noreturn)) void fail_usage(const invocation *run, const char *format, ...) FORMATS(2);
/* Leaves out a URL's password and query, which may be secrets. */
void print_path(FILE *out, const char *subject);
void print_warning(const invocation *run, const char *format, ...) FORMATS(2);
/* For a store's warnings, which may repeat. */
void warn_once(void *run, const char *message);
/* Fails with the library's message. */
void check(const invocation *run, zarr_status status);
void finish_output(const invocation *run);

/* escape.c. Text from a store or an argument reaches the output only through these. */
/* Returns the size of the first character. A byte that is not UTF-8 counts as one, from U+DC80 to U+DCFF. */
size_t take_character(const char *text, size_t size, uint32_t *character);
bool is_utf8(const char *text, size_t size);
bool must_escape(uint32_t character);
/* Spells controls as JSON does, except those in `kept`. Puts a backslash before the characters in `backslashed`. */
void print_escaped(FILE *out, const char *text, size_t size, const char *kept, const char *backslashed);
void print_on_one_line(FILE *out, const char *text);
void print_json(FILE *out, const char *json, size_t size);

/* checksums.c. A codec, and what these return, are JSON values of either format. */
const char *codec_name(const char *codec);
const char *codec_setting(const char *codec, const char *name);
bool is_codec_named(const char *codec, const char *wanted);
bool values_have_checksums(const zarr_node *array);

/* check_object.c. For a chunk or shard of the array in hand. Any thread may call it. */
zarr_status decode_object(const invocation *run, const char *key, const zarr_region *region, zarr_error *error);

/* info_unreadable.c */
void describe_unreadable(FILE *out, const zarr_node *node, const char *reason);
void describe_unreadable_briefly(FILE *out, const zarr_node *node);
void describe_unreadable_as_json(FILE *out, const zarr_node *node);

/* memory.c. What all but the first two return lasts until the process ends. */
void *resize_or_fail(const invocation *run, void *memory, size_t count, size_t size);
/* Makes room for one more element in a list that has only ever grown through this. */
void *grow_list(const invocation *run, void *list, size_t count, size_t size);
void *allocate_zeroed(const invocation *run, size_t count, size_t size);
void *keep_copy(const invocation *run, const void *memory, size_t size);
char *format_text(const invocation *run, const char *format, ...) FORMATS(2);
typedef struct text_builder {
    FILE *out;
    char *text;
    size_t size;
} text_builder;
FILE *start_text(const invocation *run, text_builder *builder);
char *finish_text(const invocation *run, text_builder *builder);

/* Faulting in a large buffer 4 KiB at a time can take longer than filling it. free takes this memory too. */
extern const zarr_allocator large_pages;

/* main.c and parse.c */
const char *option_name(option_id option);
/* Moves up to one of `ends`, and returns what it passed, without the spaces around it. */
char *take_word(const invocation *run, const char **at, const char *ends);
void refuse_together(const invocation *run, option_id one, option_id other);
void refuse_without(const invocation *run, option_id option, option_id needed);
int64_t parse_number(const invocation *run, option_id option, int64_t least, int64_t most, int64_t otherwise);
/* Bytes, or with K, M or G powers of 1024. */
uint64_t parse_size(const invocation *run, option_id option, uint64_t least, uint64_t most, uint64_t otherwise);
/* Returns how many there are. */
uint32_t parse_lengths(const invocation *run, option_id option, uint64_t *lengths);
/* Returns the position of the option's value among `words`, which a NULL ends. */
uint32_t parse_word(const invocation *run, option_id option, const char *const *words, uint32_t otherwise);
/* Reads --region against the array's shape; a step of 0 marks an index. Before the array is open, it only checks
 * the syntax. */
void parse_region(const invocation *run, zarr_region *region);
/* The same for an array that is not in hand. */
void parse_region_of(const invocation *run, const zarr_array_info *array, zarr_region *region);
/* From --axis or --dim, for the array in hand. */
uint32_t parse_row_axis(const invocation *run);
bool parse_raw_value(const char *text, uint8_t *value, size_t size);
/* Each overrides what `desc` has with the options that were given. */
void parse_codec(const invocation *run, zarr_array_desc *desc);
void parse_axes(const invocation *run, zarr_array_desc *desc);

/* location.c and remote.c */
bool ends_with(const char *text, size_t size, const char *suffix);
/* The size of `path` up to the end of its first segment that is named like a zip archive, or 0. */
size_t find_zip_name(const char *path);
const char *join_path(const invocation *run, const char *path, const char *name);
/* Drops empty segments and ".", as the library does the former. */
const char *tidy_path(const invocation *run, const char *path);
void open_store(invocation *run);
/* Returns the path that is left within the store, or within the archive. */
const char *open_remote(invocation *run, const zarr_store_options *options);
/* Reopens an HTTP store at a group above, if only that one's consolidated metadata can list the node's children. */
void reach_listing(invocation *run, const zarr_store_options *options);
void open_tree(invocation *run);
void open_array(invocation *run);
/* Makes the array at `path` the one in hand. */
zarr_status take_array(invocation *run, const char *path);
void close_all(invocation *run);
/* Drops the changes to a zip archive that is being written. */
void abandon_archive(void);

/* tree.c. The node and all below it: a group, then its children's trees. */
typedef struct tree {
    zarr_walk_entry *nodes;
    size_t count;
} tree;
tree collect_tree(invocation *run);
/* Then also the trees that a walk passes over: those below a folder that is no group, as tensorstore writes them. */
tree collect_with_strays(invocation *run);
/* What follows the path of the run's node in a path or key below it. */
const char *name_below(const invocation *run, const char *path);
int compare_texts(const void *one, const void *other);

/* objects.c. Visits the chunks or shards of the array in hand. Where the store cannot list, absent ones too. */
zarr_status list_objects(invocation *run, zarr_chunk_visitor visit, void *context);

/* keys.c. Raw values, through a store's driver. */
zarr_status has_key(zarr_store *store, const char *key, bool *found, zarr_error *error);
zarr_status measure_key(zarr_store *store, const char *key, uint64_t *size, zarr_error *error);
bool read_key_range(zarr_store *store, const char *key, zarr_range range);
/* Opens a value with a hint of its first `size` bytes, and closes it again. Adds its version to `*sum`, unless NULL. */
zarr_status touch_key(zarr_store *store, const char *key, uint64_t size, uint64_t *sum, zarr_error *error);
/* Visits every key below a node. Return false to stop early. */
typedef bool (*key_visitor)(void *context, const char *key);
void each_key(invocation *run, zarr_store *store, const char *path, uint32_t flags, key_visitor visit, void *context);

/* threads.c. Runs `task` once for each of up to `wanted` threads, which share the work among themselves. */
unsigned count_threads(const invocation *run, unsigned least);
void run_on_threads(size_t wanted, void *(*task)(void *context), void *context);

/* progress.c. A bar on standard error, if that is a terminal. One thread at a time may report. */
void start_progress(const invocation *run, bool at_once);
bool report_progress(void *unused, uint64_t done, uint64_t total);
void end_progress(bool keep);

/* dtypes.c. A data type is described as a record's field would be. */
zarr_field type_of(const zarr_array_info *info);
void set_type(zarr_array_desc *desc, const zarr_field *type);
/* Of one value, whatever the count; 0 if that varies. */
size_t size_of_type(const zarr_field *type);
size_t count_of_type(const zarr_field *type);
bool is_number(uint32_t dtype);
bool is_float(uint32_t dtype);
/* The type that C and NumPy have for a small float or integer; any other is its own. */
uint32_t widened(uint32_t dtype);
/* Reads a v3 name or a NumPy type string without its byte order, but not a record. */
bool parse_plain_type(const invocation *run, const char *text, zarr_field *type);
/* Reads --columns, or else --dtype. */
zarr_field parse_dtype(const invocation *run);
/* As --dtype takes it. */
const char *name_type(const invocation *run, const zarr_field *type);
/* NumPy's letter and size, such as "f4" and "M8[s]". */
void print_numpy_type(FILE *out, const zarr_field *type);
/* The bytes that a change of byte order reverses at a time. */
size_t swap_width(const zarr_field *type);
/* Between the host's byte order and little-endian. */
void swap_if_big_endian(const zarr_field *type, void *values, size_t size);

/* values.c and unicode.c */
void print_value(FILE *out, const zarr_field *type, const void *value, size_t size);
void print_quoted(FILE *out, const char *text, size_t size, bool is_text);
/* These two as a JSON list. */
void print_lengths(FILE *out, const char *label, const uint64_t *lengths, uint32_t rank);
void print_dims(FILE *out, const char *label, const char *const *dims, uint32_t rank);
/* Returns false, and prints nothing, for a number that is no character. */
bool print_character(FILE *out, uint32_t character);
/* Returns how many characters there are, or SIZE_MAX if they are not UTF-8 or do not fit. */
size_t decode_utf8(const char *text, size_t size, uint32_t *characters, size_t capacity);

/* slabs.c. Reads a region in C order, piece by piece. Stops at the first failure, and returns that. Visits come one
 * after another, but not always on the calling thread. */
typedef struct slab {
    size_t count;
    uint8_t *values; /* Of a fixed size; the visitor may change them. */
    zarr_items items;
} slab;
typedef void (*slab_visitor)(void *context, const slab *values);
typedef struct slab_options {
    uint32_t as_dtype;
    unsigned pass, passes; /* For the progress bar. */
} slab_options;
zarr_status each_slab(invocation *run, const zarr_region *region, slab_options options, slab_visitor visit,
                      void *context);
/* For a shape that is no array's region. UINT64_MAX if it is more. */
uint64_t product_of(const uint64_t *lengths, uint32_t rank);
uint64_t step_of(const zarr_region *region, uint32_t axis);
/* The most of a region's positions along an axis that one chunk holds. */
uint64_t count_in_chunk(const invocation *run, const zarr_region *region, uint32_t axis);
/* What a value is taken to need in memory. */
size_t planned_size(size_t value_size);
/* The same for the array in hand, whose variable-length values it samples at a region's start, middle and end. */
size_t sampled_size(const invocation *run, const zarr_region *region);
/* Moves `box` to the next part of `whole` that starts at a multiple of `lengths` from its start. */
bool next_box(const zarr_region *whole, const uint64_t *lengths, uint32_t rank, zarr_region *box, bool first);
/* Multiplies `lengths` up, from the last axis or from the first, while they hold at most `most` values. */
void grow_box(uint64_t *lengths, const uint64_t *limits, uint32_t rank, uint64_t most, bool first_axis_first);

/* blosc_layers.c. The first gives 0 unless a part of a chunk can be read for a part of the cost. */
uint32_t find_blosc_block_size(const invocation *run, const zarr_region *region);
/* How many of a chunk's positions along an axis a slab should take at once, so that little is decoded twice. */
uint64_t layers_decoded_together(const zarr_array_info *info, uint32_t axis, uint32_t block_size);

/* band.c */
typedef struct band {
    FILE *file; /* NULL unless it is open. */
    zarr_region region;
    size_t value_size;
    uint64_t lengths[ZARR_MAX_RANK]; /* A box's. */
    uint8_t *buffer;
} band;
/* Leaves it closed after a failure, if its chunks are too large for memory, or if there is no room for the file. */
zarr_status open_band(invocation *run, band *kept, const zarr_region *region, size_t value_size,
                      const zarr_options *options);
/* The slab's values must follow each other in the band's C order. */
void read_band(const invocation *run, const band *kept, const zarr_region *slab_region, uint8_t *out);
void close_band(band *kept);

/* cat.c, npy_write.c and png.c */
/* Takes the array at the path, for a command that could have taken a dataset with --csv. */
void take_plain_array(invocation *run);
zarr_status print_region(invocation *run, const zarr_region *region);
void print_npy(invocation *run, const zarr_region *region);
void print_png(invocation *run, const zarr_region *region);

/* npy_read.c */
typedef struct npy_header {
    zarr_field type;
    uint32_t rank;
    uint64_t shape[ZARR_MAX_RANK];
    bool order_f;
    uint64_t data_offset;
    size_t stored_size; /* Of a value in the file, with any padding. */
    uint32_t *sources;  /* For each byte of a value in memory, its place in the file's. NULL: the same place. */
} npy_header;
/* Checks that the data that follows is whole. */
npy_header parse_npy(const invocation *run, const uint8_t *bytes, size_t size, uint64_t file_size);
/* Turns the file's values into the host's, in place. */
void unpack_npy(const invocation *run, const npy_header *header, uint8_t *values, size_t count);
/* Of dense values in the file's order. */
void npy_strides(const npy_header *header, const uint64_t *lengths, uint64_t *strides);
enum { MAX_NPY_HEADER = 1 << 22 };

/* input.c */
typedef struct input {
    uint8_t *data;
    size_t size;
    size_t mapped_offset; /* SIZE_MAX if `data` is from the heap. */
} input;
/* Takes in all of standard input, but stops soon after `limit` bytes. */
input read_input(const invocation *run, uint64_t limit);
const char *temporary_folder(void);
void free_input(const invocation *run, const input *in);
/* One that has no name, in TMPDIR. NULL if that fails. */
FILE *open_temporary(const invocation *run);
/* Returns a temporary file with `size` bytes of `buffer`, which it then uses, and the rest of `from`. */
FILE *spool(const invocation *run, FILE *from, uint8_t *buffer, size_t size, uint64_t limit);
enum { SPOOL_BYTES = 1 << 25 };

/* table.c, columns.c and rows.c: the forms of the commands for datasets and CSV. table.h has their parts. */
bool is_group(invocation *run);
void create_dataset(invocation *run);
void append_csv(invocation *run, zarr_options *options);
void write_csv(invocation *run, const zarr_region *region, zarr_options *options);
void cat_csv(invocation *run);
void tail_csv(invocation *run, uint64_t rows);
void print_all_csv_rows(invocation *run); /* Without a header. */
void run_trim(invocation *run);

/* tail.c. Waits a moment. Returns false if nobody reads the output any more. */
bool pause_while_read(const invocation *run);

/* lengths.c. Prints a line for each dimension along which a group's arrays disagree, and with --repair mends it.
 * Returns how many faults are left, and describes the first. */
size_t check_lengths(invocation *run, const tree *nodes, const char **summary);

/* info_dataset.c */
typedef struct dataset_summary {
    const char *dim;   /* NULL unless the group is a sound dataset. */
    const char *fault; /* Set if its arrays are of unequal lengths. */
    uint64_t length, first_kept_row;
    bool increasing;
    const char *first, *last; /* The coordinate's values, or NULL. */
} dataset_summary;
dataset_summary summarize_dataset(invocation *run, const tree *nodes);
void describe_dataset(FILE *out, const dataset_summary *summary);
void describe_dataset_as_json(FILE *out, const dataset_summary *summary);

/* ring_path.c. The first two return false unless the file holds a ring. The first only opens run->ring, to be read. */
bool find_ring(invocation *run, const char *file);
bool open_ring_store(invocation *run, const char *file, const zarr_store_options *options);
/* Waits for more rows, and makes them the store. Returns false if the reader of the output is gone. */
bool await_ring_rows(invocation *run);
/* A text that changes with the ring's rows. */
const char *name_ring_state(const invocation *run);
void describe_ring(FILE *out, const invocation *run);
/* Fails if opening its store met damage. */
void check_ring(invocation *run);

/* ring_log.c and ring_link.c. The last two need run->ring, and a sync the target's store too. */
void create_ring(invocation *run);
void append_to_ring(invocation *run);
void sync_ring(invocation *from, invocation *to);

/* create.c and stream_options.c. Both return the type. `axes` has room for every axis. */
zarr_field parse_array(const invocation *run, zarr_array_desc *desc);
zarr_field parse_stream(const invocation *run, zarr_stream_desc *desc, zarr_stream_axis *axes);

void run_stream(invocation *run);
void run_packets(invocation *run);
void run_ingest(invocation *run);
void run_create(invocation *run);
void run_resize(invocation *run);
void run_consolidate(invocation *run);
void run_write(invocation *run);
void run_append(invocation *run);
void run_cat(invocation *run);
void run_tail(invocation *run);
void run_info(invocation *run);
void run_attrs(invocation *run);
void run_copy(invocation *run);
void run_sync(invocation *run);
void run_check(invocation *run);
void run_stats(invocation *run);
void run_diff(invocation *run);
void run_group(invocation *run);
void run_rm(invocation *run);

#endif
