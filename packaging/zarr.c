/* The library as one source file, for build systems that need one. */
#ifndef ZARR_IMPLEMENTATION
#define ZARR_IMPLEMENTATION
#endif
#include "../zarr.h"
