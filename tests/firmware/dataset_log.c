/* The log of log.h as a dataset of a time, a level and a flow. The environment's DATASET_LOG says how rows are added:
 * "plain"; "labelled", where each commit sets the attribute "rows" to the new length; or "control", array by array. */
#include "log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct row {
    uint32_t time, level, flow;
} row;

static const zarr_variable variables[] = {{ZARR_MEMBER(row, time), .dtype = ZARR_UINT32},
                                          {ZARR_MEMBER(row, flow), .dtype = ZARR_UINT32, .missing = "0"},
                                          {ZARR_MEMBER(row, level), .dtype = ZARR_UINT32, .units = "mm"}};
enum { VARIABLES = sizeof variables / sizeof *variables };

static row row_at(uint32_t time) {
    return (row){time, 1000 + time % 50, 1 + time % 7};
}

static bool runs_as(const char *mode) {
    const char *given = getenv("DATASET_LOG");
    return given != NULL && strcmp(given, mode) == 0;
}

zarr_array_desc log_layout(void) {
    return (zarr_array_desc){.separator = '.'};
}

/* Without a layout the dataset must open as it is, before anything is completed. */
zarr_status log_open(sensor_log *log, const zarr_array_desc *layout, zarr_error *error) {
    const zarr_store_options options = {.allocator = &log->pool, .max_block_bytes = 1024, .single_writer = true};
    const zarr_dataset_desc desc = {variables, VARIABLES, sizeof(row), .layout = layout,
                                    .if_exists = ZARR_OPEN_EXISTING};
    medium_mount("log.zarr", NULL);
    log->pool = zarr_pool(log->memory, sizeof log->memory);
    zarr_status status = medium_open(&log->store, &options, error);
    if (status == ZARR_OK && layout == NULL) {
        status = zarr_dataset_open(&log->dataset, log->store, "", &desc, error);
        if (status == ZARR_OK && !log_is_right(log, error)) status = ZARR_ERR_CORRUPT;
        zarr_dataset_close(log->dataset);
    }
    return status == ZARR_OK ? zarr_dataset_create(&log->dataset, log->store, "", &desc, error) : status;
}

uint32_t log_length(const sensor_log *log) {
    return (uint32_t)zarr_dataset_length(log->dataset);
}

static zarr_status append_array_by_array(sensor_log *log, const row *batch, uint32_t rows, zarr_error *error) {
    zarr_status status = ZARR_OK;
    for (size_t i = 0; status == ZARR_OK && i < VARIABLES; i++) {
        uint32_t column[MAX_BATCH];
        for (uint32_t at = 0; at < rows; at++)
            memcpy(&column[at], (const char *)&batch[at] + variables[i].offset, sizeof *column);
        zarr_array *array = zarr_dataset_variable(log->dataset, i, NULL, NULL);
        status = zarr_append(array, column, rows * sizeof *column, NULL, NULL, error);
        if (status == ZARR_OK) status = zarr_consolidate(log->store, "", NULL, error);
    }
    return status;
}

zarr_status log_append(sensor_log *log, uint32_t rows, zarr_error *error) {
    row batch[MAX_BATCH];
    char label[32];
    const uint32_t first = log_length(log);
    const zarr_commit commit = {batch, rows * sizeof *batch, .attributes = runs_as("labelled") ? label : NULL};
    for (uint32_t i = 0; i < rows; i++) batch[i] = row_at(first + i);
    snprintf(label, sizeof label, "{\"rows\": %u}", (unsigned)(first + rows));
    return runs_as("control") ? append_array_by_array(log, batch, rows, error)
                              : zarr_dataset_commit(log->dataset, &commit, NULL, NULL, error);
}

static bool label_is_right(sensor_log *log, zarr_error *error) {
    zarr_node *group;
    int64_t rows = 0;
    if (zarr_dataset_snapshot(log->dataset, &group, NULL, error) != ZARR_OK) return false;
    zarr_attr_get_int(group, "rows", &rows, NULL);
    zarr_node_close(group);
    return rows == log_length(log);
}

bool log_is_right(sensor_log *log, zarr_error *error) {
    row batch[MAX_BATCH];
    for (uint32_t first = 0, length = log_length(log); first < length; first += MAX_BATCH) {
        const uint32_t rows = length - first < MAX_BATCH ? length - first : MAX_BATCH;
        if (zarr_dataset_read(log->dataset, first, rows, batch, sizeof batch, NULL, error) != ZARR_OK) return false;
        for (uint32_t i = 0; i < rows; i++) {
            const row want = row_at(first + i);
            if (memcmp(&batch[i], &want, sizeof want) != 0) return false;
        }
    }
    return !runs_as("labelled") || label_is_right(log, error);
}
