/* A file system on a simulated device. littlefs.c and fatfs.c each provide one, so that a test runs on both. */
#ifndef ZARR_TESTS_MEDIUM_H
#define ZARR_TESTS_MEDIUM_H
#include "zarr.h"

typedef struct medium_counts {
    uint64_t written; /* Bytes. */
    uint64_t erased;
} medium_counts;

/* Of a small flash chip, or of the smallest card with FAT32. */
extern const size_t medium_usual_size;
extern medium_counts medium_wear;
/* If set, called wherever the power could fail, with the device as it would be left. */
extern void (*medium_on_cut)(const char *kind);
/* The write that fails, counting down; 0: none. */
extern unsigned medium_failing_write;
/* Whether that write's data is stored all the same. */
extern bool medium_failure_lands;

/* These end the program if they fail. */
void medium_format(size_t bytes);
void medium_mount(const char *root, const zarr_locks *locks);

zarr_status medium_open(zarr_store **store, const zarr_store_options *options, zarr_error *error);
/* Copies the device's image into a file. */
void medium_save(const char *path);

#endif
