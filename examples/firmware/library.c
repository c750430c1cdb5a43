/* zarr.h itself. All of a program's files are built with the same switches. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"
