/* numcodecs' bz2: one bzip2 stream, or several in a row. */
#include "private.h"
#ifdef ZARR_CODECS_USE_BZ2
#include <bzlib.h>

static void *zarri_codecs_bz2_allocate(void *context, int count, int size) {
    return zarri_codecs_allocate(context, (size_t)count, (size_t)size);
}

/* A `level` of 0 decodes. */
static zarr_status zarri_codecs_bz2_run(zarr_codec_call *call, int level, zarr_error *error) {
    bz_stream stream;
    int result;
    if (call->input_size > UINT_MAX) return zarri_codecs_fail(error, ZARR_ERR_LIMIT, "the chunk has 4 GiB or more");
    memset(&stream, 0, sizeof stream);
    memcpy((void *)&stream.next_in, (const void *)&call->input, sizeof stream.next_in); /* libbz2 lacks the const. */
    stream.avail_in = (unsigned)call->input_size;
    stream.next_out = (char *)call->output;
    stream.avail_out = call->output_capacity < UINT_MAX ? (unsigned)call->output_capacity : UINT_MAX;
    stream.bzalloc = zarri_codecs_bz2_allocate;
    stream.bzfree = zarri_codecs_release;
    stream.opaque = call;
    do {
        result = level > 0 ? BZ2_bzCompressInit(&stream, level, 0, 0) : BZ2_bzDecompressInit(&stream, 0, 0);
        if (result != BZ_OK) break;
        result = level > 0 ? BZ2_bzCompress(&stream, BZ_FINISH) : BZ2_bzDecompress(&stream);
        (level > 0 ? BZ2_bzCompressEnd : BZ2_bzDecompressEnd)(&stream);
    } while (result == BZ_STREAM_END && stream.avail_in > 0);
    call->output_size = (size_t)(stream.next_out - (char *)call->output);
    if (result == BZ_STREAM_END) return ZARR_OK;
    if (result == BZ_MEM_ERROR) return zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    const bool was_cut = level == 0 && result == BZ_OK && stream.avail_in == 0;
    if (result >= BZ_OK && !was_cut) return ZARR_ERR_BUFFER;
    return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, was_cut ? "the data ends early" : "damaged data");
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_bz2_run(call, 0, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_bz2_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    int64_t level = 1;
    (void)context;
    if (!zarri_codecs_setting(call->settings, "level", 1, 9, &level))
        return zarri_codecs_fail(error, ZARR_ERR_METADATA, "level must be from 1 to 9");
    return zarri_codecs_bz2_run(call, (int)level, error);
}

/* By bzip2's manual, at level 9. */
ZARRI_CODECS_PRIVATE void zarri_codecs_bz2_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds) {
    const uint64_t block = 900000;
    (void)context;
    bounds->encoded_size = (uint64_t)call->input_size * 101 / 100 + 600;
    bounds->decode_memory = 100000 + 4 * block;
    bounds->encode_memory = 400000 + 8 * block;
}

#endif
