/* The codecs of this build. */
#include "private.h"

#define ZARRI_CODECS_ROW(name, encodes_arrays)                                                                         \
    {                                                                                                                  \
#name, NULL, zarri_codecs_##name##_decode, zarri_codecs_##name##_encode, zarri_codecs_##name##_bounds,         \
            encodes_arrays                                                                                             \
    }

ZARR_API const zarr_codec *zarr_codecs_get(size_t *count) {
    static const zarr_codec codecs[] = {
#ifdef ZARR_CODECS_USE_BZ2
        ZARRI_CODECS_ROW(bz2, false),
#endif
#ifdef ZARR_CODECS_USE_LZMA
        ZARRI_CODECS_ROW(lzma, false),
#endif
#ifdef ZARR_CODECS_USE_ZFP
        ZARRI_CODECS_ROW(zfp, true),           ZARRI_CODECS_ROW(zfpy, true),
#endif
        {NULL, NULL, NULL, NULL, NULL, false}, /* C has no empty arrays. */
    };
    *count = sizeof codecs / sizeof *codecs - 1;
    return codecs;
}
