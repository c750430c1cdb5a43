/* The tests' rows: six variables in 15 bytes, in a struct that has padding and another order. */
#ifndef ZARR_TESTS_READINGS_H
#define ZARR_TESTS_READINGS_H
#include "zarr.h"

typedef struct reading { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    uint8_t battery;
    float pressure;
    uint32_t time;
    int16_t temperature;
    uint16_t humidity;
    uint16_t wind;
} reading;

enum { READING_BYTES = 15 };

static const zarr_variable reading_variables[] = {
    {ZARR_MEMBER(reading, time), .dtype = ZARR_UINT32, .units = "seconds since 2020-01-01"},
    {ZARR_MEMBER(reading, temperature), .dtype = ZARR_INT16, .units = "degC", .missing = "-32768",
     .attributes = "{\"scale_factor\":0.01}"},
    {ZARR_MEMBER(reading, humidity), .dtype = ZARR_UINT16, .units = "%"},
    {ZARR_MEMBER(reading, pressure), .dtype = ZARR_FLOAT32, .units = "hPa"},
    {ZARR_MEMBER(reading, wind), .dtype = ZARR_UINT16, .units = "cm/s"},
    {ZARR_MEMBER(reading, battery), .dtype = ZARR_UINT8}};
static const zarr_dataset_desc readings = {
    .variables = reading_variables, .variable_count = 6, .row_size = sizeof(reading)};

/* Some end with bytes that look blank. */
static inline reading reading_at(uint32_t time) {
    return (reading){.time = time,
                     .temperature = (int16_t)(2000 + time / 7 % 50),
                     .humidity = (uint16_t)(40 + time / 30 % 9),
                     .pressure = 1000.0F + (float)(time / 16 % 8),
                     .wind = time % 5 == 0 ? 0xffff : 300,
                     .battery = time % 5 == 0 ? 0xff : 90};
}

static inline bool is_reading_at(const reading *row, uint32_t time) {
    const reading want = reading_at(time);
    const bool has_weather = row->temperature == want.temperature && row->humidity == want.humidity &&
                             row->pressure == want.pressure && row->wind == want.wind;
    return has_weather && row->time == time && row->battery == want.battery;
}

#endif
