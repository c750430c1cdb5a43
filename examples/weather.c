/* Keeps a weather dataset that xarray and GDAL read: weather [PATH [2|3]]. Each run adds a day of hourly maps.
 *
 * xarray needs a name for each axis, an array of that name for its coordinates, and one length for each name. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { HOURS = 24, ROWS = 19, COLUMNS = 36, NO_READING = INT16_MIN };

typedef struct dataset {
    zarr_store *store;
    zarr_array *time, *temperature, *rain;
    zarr_error error;
} dataset;

static zarr_status write_coordinate(dataset *weather, const char *name, const char *attributes, size_t count,
                                    double first) {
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
    zarr_status status = zarr_array_create(&array, weather->store, name, &desc, &weather->error);
    if (status == ZARR_OK) status = zarr_write(array, NULL, degrees, count * sizeof *degrees, NULL, &weather->error);
    zarr_array_close(array);
    return status;
}

static zarr_status open_maps(dataset *weather, zarr_array **array, const char *name, uint32_t dtype, const char *fill,
                             const char *attributes) {
    const zarr_array_desc desc = {.dtype = dtype,
                                  .rank = 3,
                                  .shape = {0, ROWS, COLUMNS},
                                  .chunks = {HOURS, ROWS, COLUMNS},
                                  .dims = {"time", "lat", "lon"},
                                  .fill_json = fill,
                                  .attributes = attributes,
                                  .if_exists = ZARR_OPEN_EXISTING};
    return zarr_array_create(array, weather->store, name, &desc, &weather->error);
}

/* The arrays take their format from the group. What marks a missing value is the fill value in v2, and the attribute
 * _FillValue in v3; so the time, whose 0 is a real hour, is given neither. */
static bool open_dataset(dataset *weather, const char *path, uint32_t format) {
    const zarr_store_options options = {.defer_consolidated = true};
    const zarr_group_desc root = {.format = format,
                                  .attributes = "{\"Conventions\": \"CF-1.8\", \"title\": \"Made-up weather\"}",
                                  .if_exists = ZARR_OPEN_EXISTING};
    const zarr_array_desc time = {
        .dtype = ZARR_INT32,
        .rank = 1,
        .dims = {"time"},
        .attributes =
            "{\"standard_name\": \"time\", \"units\": \"hours since 2025-01-01\", \"calendar\": \"standard\"}",
        .if_exists = ZARR_OPEN_EXISTING};
    return !(zarr_store_open_dir(&weather->store, path, &options, &weather->error) ||
             zarr_group_create(weather->store, "", &root, &weather->error) ||
             zarr_array_create(&weather->time, weather->store, "time", &time, &weather->error) ||
             write_coordinate(weather, "lat", "{\"units\": \"degrees_north\"}", ROWS, -90) ||
             write_coordinate(weather, "lon", "{\"units\": \"degrees_east\"}", COLUMNS, 0) ||
             open_maps(weather, &weather->temperature, "temperature", ZARR_FLOAT32, "\"NaN\"",
                       "{\"standard_name\": \"air_temperature\", \"units\": \"K\"}") ||
             open_maps(weather, &weather->rain, "rain", ZARR_INT16, "-32768",
                       "{\"units\": \"mm\", \"scale_factor\": 0.25, \"_FillValue\": -32768}"));
}

/* The time goes last, so the maps can be cut back to it if an earlier run was interrupted. Readers see nothing until
 * zarr_consolidate, which shows them all three arrays longer at once. */
static bool add_day(dataset *weather) {
    static float temperature[HOURS][ROWS][COLUMNS];
    static int16_t rain[HOURS][ROWS][COLUMNS];
    const uint64_t shape[] = {zarr_array_length(weather->time, 0), ROWS, COLUMNS};
    int32_t hours[HOURS];
    for (int hour = 0; hour < HOURS; hour++) {
        hours[hour] = (int32_t)shape[0] + hour;
        for (int y = 0; y < ROWS; y++) {
            for (int x = 0; x < COLUMNS; x++) {
                const int kelvin = 240 + y * (ROWS - y) / 2 + (hours[hour] + x) % 7;
                temperature[hour][y][x] = y == 0 ? NAN : (float)kelvin;
                rain[hour][y][x] = (int16_t)(y == 0 ? NO_READING : hours[hour] * x % 11);
            }
        }
    }
    return !(zarr_resize(weather->temperature, shape, 3, NULL, &weather->error) ||
             zarr_resize(weather->rain, shape, 3, NULL, &weather->error) ||
             zarr_append(weather->temperature, temperature, sizeof temperature, NULL, NULL, &weather->error) ||
             zarr_append(weather->rain, rain, sizeof rain, NULL, NULL, &weather->error) ||
             zarr_append(weather->time, hours, sizeof hours, NULL, NULL, &weather->error) ||
             zarr_consolidate(weather->store, "", NULL, &weather->error));
}

int main(int argc, char **argv) {
    dataset weather = {0};
    const uint32_t format = argc > 2 && strcmp(argv[2], "2") == 0 ? 2 : 3;
    const bool done = open_dataset(&weather, argc > 1 ? argv[1] : "weather.zarr", format) && add_day(&weather);
    if (done) printf("%llu hours\n", (unsigned long long)zarr_array_length(weather.time, 0));
    else fprintf(stderr, "%s\n", weather.error.message);
    zarr_array_close(weather.time);
    zarr_array_close(weather.temperature);
    zarr_array_close(weather.rain);
    zarr_store_close(weather.store, NULL);
    return !done;
}
