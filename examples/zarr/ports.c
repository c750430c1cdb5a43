/* The ports that this build has. */
#define ZARR_COPY_IMPLEMENTATION
#include "zarr_copy.h"
#define ZARR_CODECS_IMPLEMENTATION
#include "zarr_codecs.h"
#define ZARR_CF_IMPLEMENTATION
#include "zarr_cf.h"
#define ZARR_STREAM_IMPLEMENTATION
#include "zarr_stream.h"
#define ZARR_RING_IMPLEMENTATION
#include "zarr_ring.h"

#define ZARR_ZIP_IMPLEMENTATION
#include "zarr_zip.h"

#ifdef WITH_CURL
#include "libcurl.h"
#define ZARR_S3_IMPLEMENTATION
#include "zarr_s3.h"
#endif
