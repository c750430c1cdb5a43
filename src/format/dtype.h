/* What the readers of data types share. dtype.c reads the plain ones, and each other family has a file. */
#ifndef ZARRI_DTYPE_H
#define ZARRI_DTYPE_H
#include "format.h"

enum { ZARRI_MAX_TYPE_NAME = 40 };

typedef struct zarri_type_reader {
    zarri_call *call;
    zarri_meta *meta;
    bool v3;
    unsigned depth; /* Of records. */
} zarri_type_reader;

/* Fills `*type`, which starts zeroed. */
ZARRI_PRIVATE zarr_status zarri_read_type(const zarri_type_reader *reader, const char *json, zarr_field *type);
/* What is no string, or too long to be a type's name, comes out empty. */
ZARRI_PRIVATE void zarri_spell_type(const char *json, char spelt[ZARRI_MAX_TYPE_NAME]);
/* Moves past the digits at `*at`, if there are any and they make a number from 1 to 2^31-1. */
ZARRI_PRIVATE bool zarri_take_count(const char **at, uint32_t *count);

#define ZARRI_BAD_TYPE(reader, json, expected)                                                                         \
    ZARRI_JSON_FAIL((reader)->call, ZARR_ERR_METADATA, (reader)->v3 ? "data_type" : "dtype", json, expected)

/* Reads a time's unit, such as "10ms", that ends at `end`. `*unit` is one of NumPy's, or "generic". */
ZARRI_PRIVATE bool zarri_parse_time_unit(const char *text, const char *end, uint32_t *scale, const char **unit);
ZARRI_PRIVATE zarr_status zarri_read_v3_time(const zarri_type_reader *reader, const char *settings, zarr_field *type);
/* `rest` is what follows "M" or "m". If that is no time's, it leaves `*type` without a size. */
ZARRI_PRIVATE zarr_status zarri_read_numpy_time(const zarri_type_reader *reader, const char *rest, zarr_field *type);

#if ZARRI_RECORDS
ZARRI_PRIVATE zarr_status zarri_read_record(const zarri_type_reader *reader, const char *list, zarr_field *type);
#else
#define zarri_read_record(reader, list, type)                                                                          \
    ZARRI_FAIL((reader)->call, ZARR_ERR_UNSUPPORTED, "records need ZARR_WITH_RECORDS")
#endif

#endif
