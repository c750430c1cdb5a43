/* The appender, which collects rows for an array or a dataset. */
#ifndef ZARRI_APPENDER_H
#define ZARRI_APPENDER_H
#include "api.h"
#ifndef ZARR_NO_WRITE

/* Where an appender's rows go. */
typedef struct zarri_appender_target {
    /* Refuses rows that could not be stored. */
    zarr_status (*check)(zarr_appender *appender, const uint8_t *rows, size_t size, zarr_error *error);
    zarr_status (*store)(zarr_appender *appender, const uint8_t *rows, size_t size, uint64_t *position,
                         zarr_error *error);
    /* Optional: called when rows have become pending, and when they no longer are. */
    zarr_status (*hold)(zarr_appender *appender, uint8_t *rows, size_t size, zarr_error *error);
    void (*let_go)(zarr_appender *appender, uint8_t *rows, size_t size);
} zarri_appender_target;

struct zarr_appender {
    const zarri_appender_target *target;
    zarr_array *array; /* Commits end where its objects do, along `axis`. */
    uint32_t axis;
    bool one_object; /* Commits at the end of each, however short it is. */
    bool takes_all_values;
    zarr_options options;
    zarr_appender_state state;
    uint64_t max_rows;
    size_t row_size; /* In the caller's type, in which the rows wait. */
    uint8_t *rows;
};

typedef struct zarri_appender_plan {
    const zarri_appender_target *target;
    size_t size; /* Of the struct, which starts with a zarr_appender. */
    zarr_array *array;
    uint32_t axis;
    uint64_t row_size;
} zarri_appender_plan;

ZARRI_PRIVATE zarr_options zarri_options_of_appender(const zarr_appender_options *options);
ZARRI_PRIVATE zarr_status zarri_refuse_null_appender(zarr_error *error);
ZARRI_PRIVATE zarr_status zarri_appender_make(zarri_call *call, const zarri_appender_plan *plan,
                                              const zarr_appender_options *options, zarr_appender **appender);

#endif
#endif
