/* What the unit tests share. They need no peer, so they run on every target. */
#ifndef ZARR_TESTS_UNIT_H
#define ZARR_TESTS_UNIT_H
#include "check.h"

/* Fails once, when `allocations_left` has counted down to 0. */
const zarr_allocator *scarce_allocator(void);
extern int allocations_left, allocations_held;
zarr_store *open_memory(zarr_store_options options);
void close_store(zarr_store *store);
/* An empty directory store where there is an OS, and else a memory store. */
zarr_store *open_scratch(zarr_store_options options);
extern char scratch_path[1024]; /* Of the last such directory. */
/* Another handle on a store's keys, which counts what is asked of it. One is open at a time. */
zarr_store *open_view(zarr_store *store, bool can_list, zarr_store_options options);
extern int view_requests;
/* The nodes that a walk visits, such as "/ a/ a/x b? ". It skips below any "skip", and stops at any "stop". */
const char *walked(zarr_store *store, const char *path);
/* With ZARR_OVERWRITE, or in ZARR_TINY after a deletion. */
zarr_status create_anew(zarr_array **array, zarr_store *store, const char *path, zarr_array_desc desc);
void put_key(zarr_store *store, const char *key, const void *data, size_t size);
void put_text(zarr_store *store, const char *key, const char *text);
/* Copies a value, with a NUL after it, and returns its size; or -1 if it is absent. */
long get_key(zarr_store *store, const char *key, void *out, size_t capacity);
/* A short value in hexadecimal, or "absent". The text lasts until the next call. */
const char *hex_of_key(zarr_store *store, const char *key);
bool has_key(zarr_store *store, const char *key);
/* Turns ' into ", which keeps JSON readable in C. The text lasts until the next call. */
const char *json(const char *format, ...);
/* Of all of a memory store's keys and values. */
uint64_t digest(zarr_store *store);

void run_kernel_tests(void);
void run_number_tests(void);
void run_json_tests(void);
void run_metadata_tests(void);
void run_saved_tests(void);
void run_chunk_tests(void);
void run_blosc_tests(void);
void run_extra_codec_tests(void);
void run_type_tests(void);
void run_range_tests(void);
void run_conversion_tests(void);
void run_filter_tests(void);
void run_strip_tests(void);
void run_transpose_tests(void);
void run_deflate_tests(void);
void run_grid_tests(void);
void run_scarcity_tests(void);
void run_model_tests(void);
void run_refusal_tests(void);
void run_argument_tests(void);
void run_directory_tests(void);
void run_damage_tests(void);
void run_attribute_tests(void);
void run_group_tests(void);
void run_leftover_tests(void);
void run_consolidated_tests(void);
void run_described_tests(void);
void run_limit_tests(void);
void run_item_tests(void);
void run_callback_tests(void);
void run_cache_tests(void);
void run_dataset_tests(void);
void run_request_tests(void);
void run_stage_tests(void);
void run_batch_tests(void);
void run_scattered_tests(void);
void run_short_call_tests(void);
void run_view_tests(void);

#endif
