/* What the ring's unit tests share. */
#ifndef ZARR_TESTS_RING_UNIT_H
#define ZARR_TESTS_RING_UNIT_H
#include "check.h"
#include "nor.h"
#include "readings.h"

extern const char *scratch_folder;
extern const zarr_ring_options refusing, compressing;

zarr_ring_info info_of(const zarr_ring *ring);
/* Makes a chip with an empty ring of readings. */
void start_ring(nor *chip, zarr_ring *ring, uint32_t sector_size, uint32_t sector_count,
                const zarr_ring_options *options);
/* Logs `count` rows in one call, each the reading at its own number. */
zarr_status log_batch(zarr_ring *ring, uint32_t count);
void log_singly(zarr_ring *ring, uint32_t count);
/* Reads all that a cursor gives, checks each row against its number, and returns how many there were. */
uint64_t count_true_rows(zarr_ring *ring);
/* Checks that the dataset holds the readings from `first` up to `end`, and nothing else. */
void check_dataset(zarr_store *store, const char *path, uint32_t first, uint32_t end);

void run_log_tests(void);
void run_dump_tests(void);
void run_link_tests(void);

#endif
