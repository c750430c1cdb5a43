/* The public Blosc functions on plain buffers. They run the codec that arrays use, with the workspace as its allocator.
 */
#include "blosc.h"

enum { ZARRI_WORKSPACE_OVERHEAD = 128 }; /* For the pool's own state, and alignment. */

/* Of a store, Blosc needs only the kernels and the limit on blocks. */
typedef struct zarri_buffer_job {
    zarr_store store;
    zarri_work work;
    uint8_t *unused; /* Of the workspace. */
    size_t unused_size;
} zarri_buffer_job;

#if defined(ZARR_USE_ZSTD) || defined(ZARR_USE_ZLIB)
/* These libraries free memory and take it again. */
static void zarri_use_workspace(zarri_buffer_job *job, void *workspace, size_t size) {
    job->store.allocator = zarr_pool(workspace, size);
}
#else
static void *zarri_take_workspace(void *context, size_t size) {
    zarri_buffer_job *job = (zarri_buffer_job *)context;
    const size_t padding = (size_t)(0 - (uintptr_t)job->unused) % 8;
    if (job->unused == NULL || padding + size > job->unused_size) return NULL;
    job->unused += padding + size;
    job->unused_size -= padding + size;
    return job->unused - size;
}

static void zarri_leave_workspace(void *context, void *memory) {
    (void)context;
    (void)memory;
}

/* LZ4 takes each buffer once or twice, so nothing needs to be reused, and a pool's code stays out of the program. */
static void zarri_use_workspace(zarri_buffer_job *job, void *workspace, size_t size) {
    job->unused = (uint8_t *)workspace;
    job->unused_size = size;
    job->store.allocator.context = job;
    job->store.allocator.allocate = zarri_take_workspace;
    job->store.allocator.release = zarri_leave_workspace;
}
#endif

static zarri_call *zarri_buffer_job_begin(zarri_buffer_job *job, void *workspace, size_t workspace_size,
                                          zarr_error *error) {
    zarri_call *call = &job->work.call;
    memset(job, 0, sizeof *job);
    zarri_use_workspace(job, workspace, workspace_size);
    call->allocator = &job->store.allocator;
    call->store = &job->store;
    call->error = error;
    zarri_error_clear(error);
    return call;
}

/* Passes a codec's result on. There is nothing to free, since all that it took lies in the workspace. */
static zarr_status zarri_buffer_job_end(zarri_call *call, zarr_status status, const zarri_transfer *transfer,
                                        size_t *size) {
    if (status == ZARR_OK) *size = transfer->size;
    if (status != ZARR_ERR_BUFFER) return status;
    (void)ZARRI_FAIL(call, ZARR_ERR_BUFFER, "the output does not fit %zu bytes", transfer->capacity);
    zarri_note_needed(call, transfer->size);
    return ZARR_ERR_BUFFER;
}

static zarr_status zarri_check_buffers(zarri_call *call, const zarri_transfer *transfer, const size_t *size) {
    const bool lacks_input = transfer->in.data == NULL && transfer->in.size > 0;
    const bool lacks_output = transfer->out == NULL && transfer->capacity > 0;
    if (size != NULL && !lacks_input && !lacks_output) return ZARR_OK;
    return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a buffer or the size");
}

/* Returns false if the options are not valid. */
static bool zarri_codec_of_options(zarri_codec *codec, const zarr_blosc_options *options) {
    memset(codec, 0, sizeof *codec);
    codec->compressor = ZARRI_BLOSC_LZ4;
    codec->level = 5;
    codec->type_size = 1;
    if (options == NULL) return true;
    if (options->level != 0) codec->level = options->level;
    if (options->value_size - 1 < UINT8_MAX) codec->type_size = (uint8_t)options->value_size;
    if (options->codec == ZARR_CODEC_BLOSC_ZSTD) codec->compressor = ZARRI_BLOSC_ZSTD;
    if (options->codec == ZARR_CODEC_BLOSC_ZLIB) codec->compressor = ZARRI_BLOSC_ZLIB;
    codec->high_compression = options->codec == ZARR_CODEC_BLOSC_LZ4HC;
    codec->shuffle = (uint8_t)options->shuffle;
    codec->block_size = options->block_size;
    const bool is_blosc = options->codec == ZARR_CODEC_BLOSC_LZ4 || options->codec - ZARR_CODEC_BLOSC_ZSTD <= 2;
    return is_blosc && (uint32_t)options->level <= 9 && options->shuffle <= ZARR_SHUFFLE_BITS;
}

ZARR_API uint64_t zarr_blosc_memory(size_t size, uint32_t purpose, const zarr_blosc_options *options) {
    const zarri_memory_case input = {size, false, purpose != ZARR_TO_READ};
    zarr_store store;
    zarri_codec codec;
    if (!zarri_codec_of_options(&codec, options)) return 0;
    memset(&store, 0, sizeof store);
    store.options.max_block_bytes = zarri_blosc_block_limit(&codec, size);
    return zarri_blosc_memory(&store, &codec, &input) + ZARRI_WORKSPACE_OVERHEAD;
}

#ifndef ZARR_NO_WRITE
ZARR_API zarr_status zarr_blosc_compress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                         const zarr_blosc_options *options, void *workspace, size_t workspace_size,
                                         zarr_error *error) {
    zarri_transfer transfer = {{(const uint8_t *)in, in_size}, (uint8_t *)out, capacity, SIZE_MAX, 0, NULL};
    zarri_buffer_job job;
    zarri_codec codec;
    zarri_call *call = zarri_buffer_job_begin(&job, workspace, workspace_size, error);
    zarri_kernels_scalar_to_write(&job.store.kernels);
    zarri_kernels_vectorise_for(&job.store.kernels, in_size);
    ZARRI_TRY(zarri_check_buffers(call, &transfer, size));
    if (!zarri_codec_of_options(&codec, options))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "Blosc's codec, level or shuffle is not valid");
    ZARRI_TRY(zarri_blosc_check_compressor(call, codec.compressor));
    return zarri_buffer_job_end(call, zarri_blosc_encode(&job.work, &codec, &transfer), &transfer, size);
}
#endif

ZARR_API zarr_status zarr_blosc_describe(size_t *size, zarr_blosc_options *options, const void *in, size_t in_size,
                                         zarr_error *error) {
    zarri_buffer_job job;
    zarri_frame frame;
    zarri_call *call = zarri_buffer_job_begin(&job, NULL, 0, error);
    if (size == NULL || options == NULL || (in == NULL && in_size > 0))
        return ZARRI_FAIL(call, ZARR_ERR_ARGUMENT, "%s is NULL", "a pointer");
    ZARRI_TRY(zarri_blosc_check_header(call, (const uint8_t *)in, in_size, &frame));
    const bool is_copy = frame.size == 0 || (frame.flags & ZARRI_BLOSC_PLAIN_COPY) != 0;
    const unsigned compressor = is_copy ? +ZARRI_BLOSC_LZ4 : frame.flags >> ZARRI_BLOSC_COMPRESSOR_SHIFT;
    memset(options, 0, sizeof *options);
    if (compressor == ZARRI_BLOSC_ZSTD) options->codec = ZARR_CODEC_BLOSC_ZSTD;
    if (compressor == ZARRI_BLOSC_ZLIB) options->codec = ZARR_CODEC_BLOSC_ZLIB;
    if ((frame.flags & ZARRI_BLOSC_BIT_SHUFFLE) != 0) options->shuffle = ZARR_SHUFFLE_BITS;
    else if ((frame.flags & ZARRI_BLOSC_BYTE_SHUFFLE) == 0) options->shuffle = ZARR_SHUFFLE_NONE;
    options->value_size = (uint32_t)frame.width;
    options->block_size = (uint32_t)frame.block_size;
    *size = frame.size;
    return ZARR_OK;
}

ZARR_API zarr_status zarr_blosc_decompress(void *out, size_t capacity, size_t *size, const void *in, size_t in_size,
                                           void *workspace, size_t workspace_size, zarr_error *error) {
    zarri_transfer transfer = {{(const uint8_t *)in, in_size}, (uint8_t *)out, capacity, SIZE_MAX, 0, NULL};
    zarri_buffer_job job;
    zarri_frame frame;
    zarri_call *call = zarri_buffer_job_begin(&job, workspace, workspace_size, error);
    zarri_kernels_scalar(&job.store.kernels);
    zarri_kernels_vectorise_for(&job.store.kernels, capacity);
    ZARRI_TRY(zarri_check_buffers(call, &transfer, size));
    /* First, so that a damaged header is not taken for a lack of room. */
    ZARRI_TRY(zarri_blosc_check_header(call, transfer.in.data, in_size, &frame));
    return zarri_buffer_job_end(call, zarri_blosc_decode(&job.work, NULL, &transfer), &transfer, size);
}
