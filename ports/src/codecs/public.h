#ifndef ZARR_CODECS_INCLUDED
#define ZARR_CODECS_INCLUDED
#include "zarr.h"

/* The codecs that were switched on, for zarr_store_options.codecs. The table is static, and `*count` receives its
 * length, which may be 0. Their working memory comes from the store's allocator, but for a few small blocks that libzfp
 * takes from malloc. Lossy zfp refuses what it would garble, with ZARR_ERR_OVERFLOW: NaN, the infinities, and integers
 * that need their type's two highest bits. */
ZARR_API const zarr_codec *zarr_codecs_get(size_t *count);

#endif
