#include "log.h"

static int16_t sample(uint32_t time, uint32_t channel) {
    return (int16_t)(1 + 1000 * channel + time % 500 + time * time % 13);
}

zarr_array_desc log_layout(void) {
    return (zarr_array_desc){.dtype = ZARR_INT16,
                             .rank = 2,
                             .shape = {0, CHANNELS},
                             .chunks = {CHUNK_ROWS, CHANNELS},
                             .dims = {"time", "channel"},
                             .separator = '.',
                             .if_exists = ZARR_OPEN_EXISTING};
}

zarr_status log_open(sensor_log *log, const zarr_array_desc *layout, zarr_error *error) {
    medium_mount("log.zarr", NULL);
    log->pool = zarr_pool(log->memory, sizeof log->memory);
    const zarr_status status = medium_open(
        &log->store, &(zarr_store_options){.allocator = &log->pool, .max_block_bytes = 1024, .single_writer = true},
        error);
    if (status != ZARR_OK) return status;
    return layout != NULL ? zarr_array_create(&log->array, log->store, "samples", layout, error)
                          : zarr_array_open(&log->array, log->store, "samples", NULL, error);
}

uint32_t log_length(const sensor_log *log) {
    return (uint32_t)zarr_array_length(log->array, 0);
}

zarr_status log_append(sensor_log *log, uint32_t rows, zarr_error *error) {
    int16_t batch[MAX_BATCH * CHANNELS];
    const uint32_t first = log_length(log);
    for (uint32_t i = 0; i < rows * CHANNELS; i++) batch[i] = sample(first + i / CHANNELS, i % CHANNELS);
    return zarr_append(log->array, batch, (size_t)rows * ROW_BYTES, NULL, NULL, error);
}

bool log_is_right(sensor_log *log, zarr_error *error) {
    int16_t batch[MAX_BATCH * CHANNELS];
    for (uint32_t first = 0, length = log_length(log); first < length; first += MAX_BATCH) {
        const uint32_t rows = length - first < MAX_BATCH ? length - first : MAX_BATCH;
        const zarr_region region = {.start = {first, 0}, .count = {rows, CHANNELS}};
        if (zarr_read(log->array, &region, batch, sizeof batch, NULL, error) != ZARR_OK) return false;
        for (uint32_t i = 0; i < rows * CHANNELS; i++)
            if (batch[i] != sample(first + i / CHANNELS, i % CHANNELS)) return false;
    }
    return true;
}
