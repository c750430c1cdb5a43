/* The library, and the ports that this build has. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"
#define ZARR_CF_IMPLEMENTATION
#include "zarr_cf.h"
#define ZARR_CODECS_IMPLEMENTATION
#include "zarr_codecs.h"

#ifdef ZARR_USE_ZLIB
#define ZARR_ZIP_IMPLEMENTATION
#include "zarr_zip.h"
#endif

#ifdef WITH_CURL
#define ZARR_S3_IMPLEMENTATION
#include "zarr_s3.h"
#endif
