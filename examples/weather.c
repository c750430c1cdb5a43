/* Keeps a weather dataset that xarray and GDAL read: weather [PATH [2|3]]. Each run adds a day of hourly maps, also
 * when runs overlap or are killed. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { HOURS = 24, ROWS = 19, COLUMNS = 36, NO_READING = INT16_MIN };

typedef struct hour {
    int32_t time;
    float temperature[ROWS][COLUMNS];
    int16_t rain[ROWS][COLUMNS];
} hour;

static const uint64_t map_shape[] = {ROWS, COLUMNS};
static const char *const map_dims[] = {"lat", "lon"};
#define A_MAP .rank = 2, .shape = map_shape, .dims = map_dims

static const zarr_variable variables[] = {
    {ZARR_MEMBER(hour, time), .dtype = ZARR_INT32, .units = "hours since 2025-01-01"},
    {ZARR_MEMBER(hour, temperature), .dtype = ZARR_FLOAT32, .units = "K", A_MAP,
     .attributes = "{\"standard_name\": \"air_temperature\"}"},
    {ZARR_MEMBER(hour, rain), .dtype = ZARR_INT16, .units = "mm", A_MAP, .missing = "-32768",
     .attributes = "{\"scale_factor\": 0.25}"},
};

static zarr_error error;

/* A coordinate that does not grow is an ordinary array, named after its dimension. */
static zarr_status write_degrees(zarr_store *store, const char *name, const char *attributes, size_t count, int first) {
    const zarr_array_desc desc = {.dtype = ZARR_FLOAT64,
                                  .rank = 1,
                                  .shape = {count},
                                  .dims = {name},
                                  .fill_json = "\"NaN\"",
                                  .attributes = attributes,
                                  .if_exists = ZARR_OPEN_EXISTING};
    double degrees[COLUMNS];
    zarr_array *array = NULL;
    for (size_t i = 0; i < count; i++) degrees[i] = first + 10.0 * (double)i;
    zarr_status status = zarr_array_create(&array, store, name, &desc, &error);
    if (status == ZARR_OK) status = zarr_write(array, NULL, degrees, count * sizeof *degrees, NULL, &error);
    zarr_array_close(array);
    return status;
}

static void make_up_weather(hour *row, int32_t time) {
    row->time = time;
    for (int y = 0; y < ROWS; y++) {
        for (int x = 0; x < COLUMNS; x++) {
            const int kelvin = 240 + y * (ROWS - y) / 2 + (time + x) % 7;
            row->temperature[y][x] = y == 0 ? NAN : (float)kelvin;
            row->rain[y][x] = (int16_t)(y == 0 ? NO_READING : time * x % 11);
        }
    }
}

/* These times follow from the length, so the rows are right only at that length. If another run gets there first, the
 * append is refused and gives the new length. Rows that carry a clock's time need no such condition. */
static zarr_status add_day(zarr_dataset *weather) {
    static hour day[HOURS];
    uint64_t length = zarr_dataset_length(weather);
    const zarr_options at_that_length = {.if_length = &length};
    zarr_status status;
    do {
        for (int32_t i = 0; i < HOURS; i++) make_up_weather(&day[i], (int32_t)length + i);
        status = zarr_dataset_append(weather, day, sizeof day, &length, &at_that_length, &error);
    } while (status == ZARR_ERR_CONDITION);
    return status;
}

int main(int argc, char **argv) {
    const zarr_group_desc root = {.format = argc > 2 && strcmp(argv[2], "2") == 0 ? 2 : 3,
                                  .attributes = "{\"Conventions\": \"CF-1.8\", \"title\": \"Made-up weather\"}",
                                  .if_exists = ZARR_OPEN_EXISTING};
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = sizeof variables / sizeof *variables,
                                    .row_size = sizeof(hour),
                                    .chunk_rows = HOURS,
                                    .if_exists = ZARR_OPEN_EXISTING};
    zarr_store *store = NULL;
    zarr_dataset *weather = NULL;
    const bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "weather.zarr", NULL, &error) ||
                        zarr_group_create(store, "", &root, &error) ||
                        write_degrees(store, "lat", "{\"units\": \"degrees_north\"}", ROWS, -90) ||
                        write_degrees(store, "lon", "{\"units\": \"degrees_east\"}", COLUMNS, 0) ||
                        zarr_dataset_create(&weather, store, "", &desc, &error) || add_day(weather);
    if (failed) fprintf(stderr, "%s\n", error.message);
    else printf("%llu hours\n", (unsigned long long)zarr_dataset_length(weather));
    zarr_dataset_close(weather);
    zarr_store_close(store, NULL);
    return failed;
}
