/* The registry's zfp, and numcodecs' zfpy, whose chunks start with a header. libzfp never checks for the end of its
 * input, so it reads from a copy that is as long as any input could make it go. */
#include "private.h"
#ifdef ZARR_CODECS_USE_ZFP

enum { ZARRI_CODECS_ZFP_WORD = 8, ZARRI_CODECS_ZFP_HEADER = 32 };

/* The most bytes that libzfp reads or writes. A block has a few words about itself, and then for each bit plane a bit
 * from each value; finding the values that matter takes two more bits from each. */
static uint64_t zarri_codecs_zfp_most(const zfp_field *field, uint least_bits) {
    const uint64_t values = UINT64_C(1) << 2 * zfp_field_dimensionality(field);
    const uint64_t bits = 128 + values * (zfp_field_precision(field) + 2);
    return zfp_field_blocks(field) * ((bits > least_bits ? bits : least_bits) / 8 + 1) +
           2 * (uint64_t)ZARRI_CODECS_ZFP_HEADER;
}

/* Gives the stream `size` bytes: the first `copied` of the call's input, and then zeros. */
static zarr_status zarri_codecs_zfp_attach(zarri_codecs_zfp *job, uint64_t size, size_t copied, zarr_error *error) {
    if (job->stream->stream != NULL) stream_close(job->stream->stream);
    zarri_codecs_release(job->call, job->words);
    job->words = size < SIZE_MAX / 2 ? zarri_codecs_allocate(job->call, 1, (size_t)size) : NULL;
    zfp_stream_set_bit_stream(job->stream, job->words != NULL ? stream_open(job->words, (size_t)size) : NULL);
    if (job->words == NULL || job->stream->stream == NULL)
        return zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (copied > 0) memcpy(job->words, job->call->input, copied);
    memset((uint8_t *)job->words + copied, 0, (size_t)size - copied);
    return ZARR_OK;
}

/* After a filter, numcodecs compresses a chunk as one row. */
static zfp_field zarri_codecs_zfp_flattened(zfp_field field) {
    zfp_field_set_size_1d(&field, zfp_field_size(&field, NULL));
    return field;
}

static zarr_status zarri_codecs_zfp_read_header(zarri_codecs_zfp *job, zarr_error *error) {
    const size_t size =
        job->call->input_size < ZARRI_CODECS_ZFP_HEADER ? job->call->input_size : +ZARRI_CODECS_ZFP_HEADER;
    const zfp_field flat = zarri_codecs_zfp_flattened(job->field);
    zfp_field found = job->field;
    const zarr_status status = zarri_codecs_zfp_attach(job, ZARRI_CODECS_ZFP_HEADER, size, error);
    if (status != ZARR_OK) return status;
    if (zfp_read_header(job->stream, &found, ZFP_HEADER_FULL) == 0)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "damaged header");
    if (zfp_field_metadata(&found) == zfp_field_metadata(&flat)) job->field = flat;
    if (zfp_field_metadata(&found) == zfp_field_metadata(&job->field)) return ZARR_OK;
    return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "the header names another type or shape than the array's");
}

static zarr_status zarri_codecs_zfp_take_settings(zarri_codecs_zfp *job, zarr_error *error) {
    if (zarri_codecs_zfp_configure(job->call->settings, job->has_header, &job->field, job->stream)) return ZARR_OK;
    return zarri_codecs_fail(error, ZARR_ERR_METADATA, "the mode, or a setting that it needs, is missing or not valid");
}

static zarr_status zarri_codecs_zfp_decompress(zarri_codecs_zfp *job, zarr_error *error) {
    zarr_codec_call *call = job->call;
    const size_t size = call->input_size;
    call->output_size = zfp_field_size(&job->field, NULL) * call->value_size;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    zarr_status status = (job->has_header ? zarri_codecs_zfp_read_header : zarri_codecs_zfp_take_settings)(job, error);
    if (status != ZARR_OK) return status;
    const uint64_t header_bits = job->has_header ? stream_rtell(job->stream->stream) : 0;
    const uint64_t most = zarri_codecs_zfp_most(&job->field, job->stream->minbits);
    if ((uint64_t)zfp_field_blocks(&job->field) * job->stream->minbits / 8 > size)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, "the data ends early");
    status = zarri_codecs_zfp_attach(job, most, size < most ? size : (size_t)most, error);
    if (status != ZARR_OK) return status;
    stream_rseek(job->stream->stream, header_bits);
    const size_t used = zfp_decompress(job->stream, &job->field);
    if (used == 0 || used > size || size - used >= ZARRI_CODECS_ZFP_WORD)
        return zarri_codecs_fail(error, ZARR_ERR_CORRUPT, used > size ? "the data ends early" : "damaged data");
    zarri_codecs_zfp_demote(job);
    return ZARR_OK;
}

/* The output is whole words of 8 bytes, which a libzfp with words of any size can read. */
static zarr_status zarri_codecs_zfp_compress(zarri_codecs_zfp *job, zarr_error *error) {
    zarr_codec_call *call = job->call;
    zarr_status status = zarri_codecs_zfp_take_settings(job, error);
    if (status == ZARR_OK)
        status = zarri_codecs_zfp_attach(job, zarri_codecs_zfp_most(&job->field, job->stream->minbits), 0, error);
    if (status != ZARR_OK) return status;
    const char *fault = zarri_codecs_zfp_promote(job);
    if (fault != NULL) return zarri_codecs_fail(error, ZARR_ERR_OVERFLOW, fault);
    if (job->has_header && zfp_write_header(job->stream, &job->field, ZFP_HEADER_FULL) == 0)
        return zarri_codecs_fail(error, ZARR_ERR_LIMIT, "an axis of the chunk is too long for the header");
    const size_t size = zfp_compress(job->stream, &job->field);
    if (size == 0) return zarri_codecs_fail(error, ZARR_ERR_UNSUPPORTED, "libzfp refuses the chunk");
    call->output_size = (size + ZARRI_CODECS_ZFP_WORD - 1) / ZARRI_CODECS_ZFP_WORD * ZARRI_CODECS_ZFP_WORD;
    if (call->output_size > call->output_capacity) return ZARR_ERR_BUFFER;
    memcpy(call->output, job->words, call->output_size);
    return ZARR_OK;
}

static zarr_status zarri_codecs_zfp_run(zarr_codec_call *call, bool has_header,
                                        zarr_status (*work)(zarri_codecs_zfp *job, zarr_error *error),
                                        zarr_error *error) {
    zarri_codecs_zfp job;
    const char *fault = zarri_codecs_zfp_describe(call, has_header, &job.field);
    if (fault != NULL) return zarri_codecs_fail(error, ZARR_ERR_UNSUPPORTED, fault);
    job.call = call;
    job.has_header = has_header;
    job.words = NULL;
    job.stream = zfp_stream_open(NULL);
    job.field.data = zarri_codecs_allocate(call, zfp_field_size(&job.field, NULL), zfp_type_size(job.field.type));
    const zarr_status status = job.stream != NULL && job.field.data != NULL
                                   ? work(&job, error)
                                   : zarri_codecs_fail(error, ZARR_ERR_MEMORY, "out of memory");
    if (job.stream != NULL && job.stream->stream != NULL) stream_close(job.stream->stream);
    if (job.stream != NULL) zfp_stream_close(job.stream);
    zarri_codecs_release(call, job.words);
    zarri_codecs_release(call, job.field.data);
    return status;
}

static void zarri_codecs_zfp_fill_bounds(const zarr_codec_call *call, bool has_header, zarr_codec_bounds *bounds) {
    zfp_field field;
    zfp_stream stream;
    memset(&stream, 0, sizeof stream);
    if (zarri_codecs_zfp_describe(call, has_header, &field) != NULL) return;
    zarri_codecs_zfp_configure(call->settings, has_header, &field, &stream);
    const zfp_field flat = zarri_codecs_zfp_flattened(field);
    const uint64_t values = (uint64_t)zfp_field_size(&field, NULL) * zfp_type_size(field.type);
    const uint64_t as_row = has_header ? zarri_codecs_zfp_most(&flat, stream.minbits) : 0;
    bounds->encoded_size = zarri_codecs_zfp_most(&field, stream.minbits);
    bounds->encode_memory = values + bounds->encoded_size + 32;
    bounds->decode_memory = values + (as_row > bounds->encoded_size ? as_row : bounds->encoded_size) + 32;
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, false, zarri_codecs_zfp_decompress, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfp_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, false, zarri_codecs_zfp_compress, error);
}

ZARRI_CODECS_PRIVATE void zarri_codecs_zfp_bounds(void *context, const zarr_codec_call *call,
                                                  zarr_codec_bounds *bounds) {
    (void)context;
    zarri_codecs_zfp_fill_bounds(call, false, bounds);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_decode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, true, zarri_codecs_zfp_decompress, error);
}

ZARRI_CODECS_PRIVATE zarr_status zarri_codecs_zfpy_encode(void *context, zarr_codec_call *call, zarr_error *error) {
    (void)context;
    return zarri_codecs_zfp_run(call, true, zarri_codecs_zfp_compress, error);
}

ZARRI_CODECS_PRIVATE void zarri_codecs_zfpy_bounds(void *context, const zarr_codec_call *call,
                                                   zarr_codec_bounds *bounds) {
    (void)context;
    zarri_codecs_zfp_fill_bounds(call, true, bounds);
}

#endif
