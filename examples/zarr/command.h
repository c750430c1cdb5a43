/* The zarr command, on the library's public API alone. */
#ifndef ZARR_COMMAND_H
#define ZARR_COMMAND_H
#include "zarr.h"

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
    OPTION_JSON,
    OPTION_SET,
    OPTION_DELETE,
    OPTION_ROWS,
    OPTION_FOLLOW,
    OPTION_THREADS,
    OPTION_NO_SYNC,
    OPTION_LOCK_TIMEOUT,
    OPTION_SINGLE_WRITER,
    OPTION_COUNT
} option_id;

/* One run of the command. */
typedef struct invocation {
    const char *command;
    const char *path;
    const char *options[OPTION_COUNT]; /* NULL if absent, and "" for a flag. */
    const char *set_value;
    char *root; /* The store's directory, */
    char *node; /* and the path within it. */
    zarr_store *store;
    zarr_array *array;
    zarr_array_info info;
    zarr_error error;
} invocation;

/* These print one line and end the process. */
#define FAILS(at) __attribute__((noreturn, format(printf, at, (at) + 1)))
void fail(const invocation *run, const char *format, ...) FAILS(2);
void fail_usage(const invocation *run, const char *format, ...) FAILS(2);
/* Fails with the library's message. */
void check(const invocation *run, zarr_status status);
void *resize_or_fail(const invocation *run, void *memory, size_t count, size_t size);
void finish_output(const invocation *run);

const char *option_name(option_id option);
int64_t parse_number(const invocation *run, option_id option, int64_t least, int64_t most, int64_t otherwise);
/* Returns how many there are. */
uint32_t parse_lengths(const invocation *run, option_id option, uint64_t *lengths);
/* Returns the position of the option's value among `words`, which a NULL ends; 0 without the option. */
uint32_t parse_word(const invocation *run, option_id option, const char *const *words);
/* Reads --region against the array's shape; a step of 0 marks an index. Before the array is open, it only checks
 * the syntax. */
void parse_region(const invocation *run, zarr_region *region);
uint64_t count_values(const zarr_region *region, uint32_t rank);

void open_store(invocation *run);
void open_array(invocation *run);
void close_all(invocation *run);

/* Between the host's byte order and little-endian. */
void swap_if_big_endian(uint32_t dtype, void *values, size_t size);
void print_value(FILE *out, uint32_t dtype, const void *value, size_t size);
void print_quoted(FILE *out, const char *text, size_t size, bool is_text);
/* Stops at the first failure, and returns that. */
zarr_status print_region(invocation *run, const zarr_region *region);

void run_create(invocation *run);
void run_resize(invocation *run);
void run_consolidate(invocation *run);
void run_write(invocation *run);
void run_append(invocation *run);
void run_cat(invocation *run);
void run_tail(invocation *run);
void run_info(invocation *run);
void run_attrs(invocation *run);

#endif
