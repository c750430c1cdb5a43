/* One process of a scenario, for POSIX and Windows: worker ROLE DIRECTORY [NAME=VALUE]...
 * Built with ON_S3, it takes an s3:// URL for the directory.
 *
 *     index=N     which worker this is
 *     no_sync=1
 *     lease_ms=N, attempts=N  as in zarr_s3_options
 *     peak=1      prints the peak resident memory of the largest forked worker, in KiB
 *     unlocked=1  the protection is off: single_writer
 *     in_place=1  the protection is off: a write empties the file that it replaces
 *     hold=TEXT   prints "held" and waits for a line, once, in the midst of changing a key that contains TEXT
 *     hold_read=TEXT  the same, with such a key open for reading */
#ifndef ZARR_TESTS_WORKER_H
#define ZARR_TESTS_WORKER_H
#include "../spy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char *directory;
extern zarr_error error;

/* Ends the process with `error` unless the status is ZARR_OK. */
void must(zarr_status status);
void expect(bool holds, const char *what);
void *allocate(size_t size);
const char *text_setting(const char *name); /* NULL if it is not given. */
int setting(const char *name);              /* 0 if it is not given. */
/* Prints `word` and waits for a line. */
void pause_at(const char *word);
/* The directory, as the settings ask for it. */
zarr_store *open_store(zarr_store_options options);
zarr_array *open_array(zarr_store *store, const char *path);
/* Runs `job` in `count` forked children; with a count of 0, here, for this worker's index. */
void run_workers(int count, void (*job)(void *context, int index), void *context);

void append_batches(void);
void append_to_many(void);
void commit_batches(void);
void write_chunks(void);
void hand_over_shards(void);
void receive_shards(void);
void print_array(void);
void live_writer(void);
void live_reader(void);
void write_planes(void);
void read_ranges(void);

#endif
