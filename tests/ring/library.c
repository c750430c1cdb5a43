/* zarr_ring.h itself, for the tests to link. */
#define ZARR_RING_IMPLEMENTATION
#include "zarr_ring.h"
