/* An empty store of any kind, with a spy in front of it. Directories are made below TMPDIR. */
#ifndef ZARR_TESTS_FIXTURE_H
#define ZARR_TESTS_FIXTURE_H
#include "check.h"
#include "spy.h"

typedef enum store_kind { IN_DIRECTORY, IN_MEMORY, IN_OWN_STORE, IN_CONDITIONAL_STORE, STORE_KINDS } store_kind;
extern const char *const store_names[STORE_KINDS];

typedef struct fixture {
    zarr_store *direct;
    zarr_store *spied;
    spy spy;
    char path[256]; /* Empty unless it is a directory. */
} fixture;

void fixture_open(fixture *self, store_kind kind, const zarr_store_options *options);
/* With the journal's manners. */
void fixture_open_leased(fixture *self, unsigned manners, const zarr_store_options *options);
void fixture_close(fixture *self);
/* Lock files and temporaries. */
int count_lock_files(const fixture *self);
/* Stores a value past the engine. */
void put_raw(zarr_store *store, const char *key, const void *bytes, size_t size);

/* An allocator that counts, and fails its requests from number `first_failure` to `last_failure`. For one thread. */
typedef struct metered_heap {
    long requests, first_failure, last_failure;
    size_t live_bytes, peak_bytes;
} metered_heap;

zarr_allocator metered_allocator(metered_heap *heap);

#endif
