/* Lets a test program link a ZARR_TINY build. It tells the checks so, and stands in for the functions that are left
 * out, which no test may then call. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

extern bool library_is_tiny;

__attribute__((constructor)) static void note_the_build(void) {
    library_is_tiny = true;
}

#define LEFT_OUT(function)                                                                                             \
    void function(void);                                                                                               \
    void function(void) {                                                                                              \
        puts("FAILED: a test called " #function ", which ZARR_TINY lacks");                                            \
        exit(EXIT_FAILURE);                                                                                            \
    }

LEFT_OUT(zarr_array_object_at)
LEFT_OUT(zarr_convert)
LEFT_OUT(zarr_list_chunks)
LEFT_OUT(zarr_read_many)
LEFT_OUT(zarr_read_indexed)
LEFT_OUT(zarr_read_points)
LEFT_OUT(zarr_region_values)
LEFT_OUT(zarr_walk)
LEFT_OUT(zarr_write_indexed)
LEFT_OUT(zarr_write_points)
