/* A dataset's declaration, and its rows, as the ring stores them. */
#include "ring.h"

/* The bytes in a value. It is 0 where that varies, and -1 where it is the variable's to say. The types after these, up
 * to ZARR_UINT4, take one byte. */
static const int8_t zarri_ring_sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16, 0, 0, -1, -1, 8, 8, 0, -1, 2};
typedef char zarri_ring_sizes_are_complete[sizeof zarri_ring_sizes == ZARR_BFLOAT16 + 1 ? 1 : -1];

static bool zarri_ring_has_value_size(uint32_t dtype) {
    return dtype < sizeof zarri_ring_sizes && zarri_ring_sizes[dtype] < 0;
}

static size_t zarri_ring_value_size(const zarr_variable *variable) {
    const uint32_t dtype = variable->dtype;
    if (zarri_ring_has_value_size(dtype)) return variable->value_size;
    return dtype < sizeof zarri_ring_sizes ? (size_t)zarri_ring_sizes[dtype] : dtype <= ZARR_UINT4;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_width(const zarr_variable *variable) {
    const uint32_t dtype = variable->dtype, size = (uint32_t)zarri_ring_value_size(variable);
    if (zarri_ring_has_value_size(dtype)) return dtype == ZARR_FIXED_UTF32 && size % 4 == 0 ? 4 : 1;
    return dtype == ZARR_COMPLEX64 || dtype == ZARR_COMPLEX128 ? size / 2 : size;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_size_of(const zarr_variable *variable) {
    size_t size = zarri_ring_value_size(variable);
    for (uint32_t axis = 0; axis < variable->rank; axis++) {
        if (size == 0 || variable->shape == NULL || variable->shape[axis] > ZARR_RING_MAX_SECTOR / size) return 0;
        size *= (size_t)variable->shape[axis];
    }
    return size <= ZARR_RING_MAX_SECTOR ? (uint32_t)size : 0;
}

/* Seven bits in each byte, the lowest first. */
static void zarri_ring_put_number(zarri_ring_sink *sink, size_t number) {
    do {
        const size_t rest = number >> 7;
        zarri_ring_put_byte(sink, (uint8_t)(rest != 0 ? number | 128 : number));
        number = rest;
    } while (number != 0);
}

static void zarri_ring_put_text(zarri_ring_sink *sink, const char *text) {
    uint8_t next;
    do {
        next = text != NULL ? (uint8_t)*text++ : 0;
        zarri_ring_put_byte(sink, next);
    } while (next != 0);
}

static bool zarri_ring_fits_struct(const zarr_variable *variable, size_t size, size_t row_size) {
    return (variable->size == 0 || variable->size == size) && size <= row_size && variable->offset <= row_size - size;
}

ZARRI_RING_PRIVATE uint32_t zarri_ring_put_declaration(zarri_ring_sink *sink, const zarr_dataset_desc *desc) {
    const zarr_variable *variable = desc->variables;
    uint32_t row_size = 0;
    if (variable == NULL || desc->variable_count == 0 || desc->increasing) return 0;
    zarri_ring_put_number(sink, desc->variable_count);
    zarri_ring_put_text(sink, desc->dim != NULL ? desc->dim : variable->name);
    zarri_ring_put_text(sink, desc->attributes);
    for (size_t left = desc->variable_count; left > 0; left--, variable++) {
        const uint32_t size = zarri_ring_size_of(variable);
        if (size == 0 || variable->name == NULL || !zarri_ring_fits_struct(variable, size, desc->row_size)) return 0;
        if ((row_size += size) > ZARR_RING_MAX_SECTOR) break;
        zarri_ring_put_text(sink, variable->name);
        zarri_ring_put_number(sink, variable->dtype);
        zarri_ring_put_number(sink, zarri_ring_value_size(variable));
        zarri_ring_put_text(sink, variable->time_unit);
        zarri_ring_put_text(sink, variable->units);
        zarri_ring_put_text(sink, variable->missing);
        zarri_ring_put_text(sink, variable->attributes);
        zarri_ring_put_number(sink, variable->rank);
        for (uint32_t axis = 0; axis < variable->rank; axis++) {
            zarri_ring_put_number(sink, (size_t)variable->shape[axis]);
            zarri_ring_put_text(sink, variable->dims != NULL ? variable->dims[axis] : NULL);
        }
    }
    return row_size;
}

ZARRI_RING_PRIVATE void zarri_ring_put_rows(zarri_ring_sink *sink, const zarr_dataset_desc *desc, const void *rows,
                                            uint32_t count) {
    for (const uint8_t *row = (const uint8_t *)rows; count > 0; count--, row += desc->row_size) {
        const zarr_variable *variable = desc->variables;
        for (size_t left = desc->variable_count; left > 0; left--, variable++) {
            const uint32_t size = zarri_ring_size_of(variable);
            zarri_ring_put_values(sink, row + variable->offset, size, zarri_ring_width(variable));
        }
    }
}
