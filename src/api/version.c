/* The version, for programs that load the library at run time. */
#include "api.h"

ZARR_API const char *zarr_version(void) {
    return ZARR_VERSION;
}
