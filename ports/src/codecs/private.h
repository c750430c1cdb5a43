/* What the sources of the codecs share. */
#ifndef ZARRI_CODECS_PORT_H
#define ZARRI_CODECS_PORT_H
#include "public.h"

#include <limits.h>
#include <string.h>

#ifndef ZARRI_CODECS_PRIVATE
#define ZARRI_CODECS_PRIVATE extern
#endif

static inline zarr_status zarri_codecs_fail(zarr_error *error, zarr_status status, const char *cause) {
    zarr_error_set(error, status, NULL, cause);
    return status;
}

/* For these two, the context is the codec's call. */
static inline void *zarri_codecs_allocate(void *context, size_t count, size_t size) {
    const zarr_allocator *allocator = ((const zarr_codec_call *)context)->allocator;
    return size == 0 || count <= SIZE_MAX / size ? allocator->allocate(allocator->context, count * size) : NULL;
}

static inline void zarri_codecs_release(void *context, void *memory) {
    const zarr_allocator *allocator = ((const zarr_codec_call *)context)->allocator;
    if (memory != NULL) allocator->release(allocator->context, memory);
}

/* Leaves `*number` alone if the setting is absent or null. Returns false if it is no whole number in the range. */
static inline bool zarri_codecs_setting(const char *settings, const char *name, int64_t least, int64_t most,
                                        int64_t *number) {
    const char *value = zarr_json_member(settings, name);
    return zarr_json_type(value) <= ZARR_JSON_NULL ||
           (zarr_json_get_int(value, number) && *number >= least && *number <= most);
}

#ifdef ZARR_CODECS_USE_BZ2
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_bz2_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds);
#endif

#ifdef ZARR_CODECS_USE_LZMA
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_lzma_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_lzma_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds);
#endif

#ifdef ZARR_CODECS_USE_ZFP
#include <zfp.h>

/* A chunk as libzfp sees it. */
typedef struct zarri_codecs_zfp {
    zarr_codec_call *call;
    bool has_header; /* The codec is numcodecs'. */
    zfp_field field;
    zfp_stream *stream;
    void *words; /* The compressed bits, aligned and with room to spare. */
} zarri_codecs_zfp;

/* Sets the field's type and shape. Returns why zfp cannot take the chunk, or NULL. */
ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_describe(const zarr_codec_call *call, bool has_header,
                                                           zfp_field *field);
/* Returns false if the settings are not valid. */
ZARRI_CODECS_PRIVATE bool zarri_codecs_zfp_configure(const char *settings, bool has_header, const zfp_field *field,
                                                     zfp_stream *stream);
/* Fills the field from the call's input. Returns why a value cannot be stored, or NULL. */
ZARRI_CODECS_PRIVATE const char *zarri_codecs_zfp_promote(const zarri_codecs_zfp *job);
/* Fills the call's output from the field. */
ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_demote(const zarri_codecs_zfp *job);

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_decode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_encode(void *context, zarr_codec_call *call, zarr_error *error);
ZARRI_CODECS_PRIVATE void zarri_codecs_zfpy_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds);
#endif

#endif
