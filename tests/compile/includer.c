/* The header after the system's, which is too late for feature macros, and twice. */
#ifndef ZARR_NO_OS
#include <math.h>
#include <stdio.h>
#include <time.h>
#endif

#include "zarr.h"
#define ZARR_IMPLEMENTATION
#include "zarr.h"
