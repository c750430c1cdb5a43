/* The port, for the programs of this folder. */
#define ZARR_STREAM_IMPLEMENTATION
#include "zarr_stream.h"
