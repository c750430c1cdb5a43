/* The log that the firmware tests keep on a medium: the example's layout and its made-up sensor. */
#ifndef ZARR_TESTS_LOG_H
#define ZARR_TESTS_LOG_H
#include "medium.h"

enum { CHANNELS = 4, CHUNK_ROWS = 128, ROW_BYTES = 2 * CHANNELS, MAX_BATCH = 1024 };

/* More than on a board, as pointers are wider. */
#ifndef LOG_POOL_BYTES
#define LOG_POOL_BYTES 10240
#endif

typedef struct sensor_log {
    uint64_t memory[LOG_POOL_BYTES / 8];
    zarr_allocator pool;
    zarr_store *store;
    zarr_array *array;
    zarr_dataset *dataset; /* In dataset_log.c, in place of the array. */
} sensor_log;

zarr_array_desc log_layout(void);
/* Mounts the medium, as after a reset. With no layout the array must exist. */
zarr_status log_open(sensor_log *log, const zarr_array_desc *layout, zarr_error *error);
uint32_t log_length(const sensor_log *log);
zarr_status log_append(sensor_log *log, uint32_t rows, zarr_error *error);
/* Whether every row reads as the sensor gave it. */
bool log_is_right(sensor_log *log, zarr_error *error);

#endif
