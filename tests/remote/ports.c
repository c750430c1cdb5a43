/* The ports that the remote tests link. */
#define ZARR_S3_IMPLEMENTATION
#define ZARR_CONFORMANCE_IMPLEMENTATION
#include "zarr_conformance.h"
#include "zarr_s3.h"
