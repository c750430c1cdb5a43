/* The zstd codec, on libzstd. */
#include "codecs.h"
#ifdef ZARR_USE_ZSTD
#ifndef ZSTD_STATIC_LINKING_ONLY
#define ZSTD_STATIC_LINKING_ONLY /* For custom allocators. */
#endif
#include <zstd.h>
#include <zstd_errors.h>
#if ZSTD_VERSION_NUMBER < 10407
#error "ZARR_USE_ZSTD needs zstd 1.4.7 or later"
#endif

static void *zarri_zstd_allocate(void *context, size_t size) {
    return zarri_allocate((zarri_call *)context, size);
}

static void zarri_zstd_release(void *context, void *memory) {
    zarri_release(((zarri_call *)context)->allocator, memory);
}

static ZSTD_customMem zarri_zstd_allocator(zarri_work *work) {
    const ZSTD_customMem memory = {zarri_zstd_allocate, zarri_zstd_release, &work->call};
    return memory;
}

ZARRI_PRIVATE void zarri_zstd_free(zarri_work *work) {
    ZSTD_freeDCtx((ZSTD_DCtx *)work->zstd_decoder);
#ifndef ZARR_NO_WRITE
    ZSTD_freeCCtx((ZSTD_CCtx *)work->zstd_encoder);
#endif
}

static uint64_t zarri_zstd_memory_needed(int level, uint64_t size, bool writing) {
    const size_t streamed = size >= ZARRI_LARGE_INPUT ? ZSTD_CStreamOutSize() + 64 : 0;
    const uint64_t to_encode =
        writing ? ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, size, 0)) + streamed : 0;
    return to_encode + ZSTD_estimateDCtxSize() + 3 * ZARRI_ALLOCATION_OVERHEAD;
}

ZARRI_PRIVATE uint64_t zarri_zstd_memory(const zarr_store *store, const zarri_codec *codec,
                                         const zarri_memory_case *input) {
    uint64_t most = zarri_zstd_memory_needed(codec->level, input->size, input->writing);
    (void)store;
    if (input->exact || !input->writing) return most;
    /* libzstd changes its settings at 16, 128 and 256 KiB, so a smaller input can take more than a larger one. */
    for (size_t step = 16 << 10; step < input->size && step <= 256 << 10; step *= 2)
        most = ZARRI_MAX(most, zarri_zstd_memory_needed(codec->level, step, true));
    return 3 * most; /* The encoder replaces its workspace when inputs differ. */
}

ZARRI_PRIVATE zarr_status zarri_zstd_parse(zarri_call *call, zarri_codec *codec, const char *settings) {
    codec->checksum = zarri_json_opens(zarri_json_get(settings, "checksum"), 't');
    return zarri_codec_setting(call, settings, "level", -131072, 22, &codec->level);
}

static zarr_status zarri_zstd_result(zarri_work *work, size_t result, zarri_transfer *transfer) {
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error: transfer->size = result; return ZARR_OK;
    case ZSTD_error_dstSize_tooSmall: return ZARR_ERR_BUFFER;
    case ZSTD_error_memory_allocation: return ZARR_ERR_MEMORY;
    default: return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged zstd data: %s", ZSTD_getErrorName(result));
    }
}

/* Stopping early skips no check if the value is one whole frame of the right size, with no checksum. */
static bool zarri_zstd_can_stop_early(const zarri_transfer *transfer) {
    ZSTD_frameHeader header;
    const zarri_bytes in = transfer->in;
    return transfer->wanted < transfer->capacity && ZSTD_getFrameHeader(&header, in.data, in.size) == 0 &&
           header.frameType == ZSTD_frame && header.checksumFlag == 0 &&
           header.frameContentSize == transfer->capacity && ZSTD_findFrameCompressedSize(in.data, in.size) == in.size;
}

static size_t zarri_zstd_decode_start(ZSTD_DCtx *decoder, const zarri_transfer *transfer) {
    size_t result = ZSTD_decompressBegin(decoder), taken = 0, made = 0;
    while (!ZSTD_isError(result) && made < transfer->wanted) {
        const size_t next = ZSTD_nextSrcSizeToDecompress(decoder);
        if (next == 0 || next > transfer->in.size - taken) return made;
        result = ZSTD_decompressContinue(decoder, transfer->out + made, transfer->capacity - made,
                                         transfer->in.data + taken, next);
        taken += next;
        made += result;
    }
    return ZSTD_isError(result) ? result : transfer->capacity;
}

ZARRI_PRIVATE zarr_status zarri_zstd_decode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    const zarri_bytes in = transfer->in;
    (void)codec;
    if (in.size == 0) return ZARRI_FAIL(&work->call, ZARR_ERR_CORRUPT, "damaged zstd data: %s", "it is empty");
    if (work->zstd_decoder == NULL) work->zstd_decoder = ZSTD_createDCtx_advanced(zarri_zstd_allocator(work));
    ZSTD_DCtx *decoder = (ZSTD_DCtx *)work->zstd_decoder;
    if (decoder == NULL) return ZARR_ERR_MEMORY;
    if (zarri_zstd_can_stop_early(transfer))
        return zarri_zstd_result(work, zarri_zstd_decode_start(decoder, transfer), transfer);
    const unsigned long long declared = ZSTD_getFrameContentSize(in.data, in.size);
    if (declared < ZSTD_CONTENTSIZE_ERROR && declared > transfer->capacity) {
        transfer->size = (size_t)ZARRI_MIN(declared, SIZE_MAX);
        return ZARR_ERR_BUFFER;
    }
    return zarri_zstd_result(work, ZSTD_decompressDCtx(decoder, transfer->out, transfer->capacity, in.data, in.size),
                             transfer);
}

#ifndef ZARR_NO_WRITE
/* A new context compresses a large input faster than one whose tables hold an earlier input's positions. */
static ZSTD_CCtx *zarri_zstd_encoder(zarri_work *work, const zarri_codec *codec, size_t size) {
    if (size >= ZARRI_LARGE_INPUT) {
        ZSTD_freeCCtx((ZSTD_CCtx *)work->zstd_encoder);
        work->zstd_encoder = NULL;
    }
    if (work->zstd_encoder == NULL) work->zstd_encoder = ZSTD_createCCtx_advanced(zarri_zstd_allocator(work));
    ZSTD_CCtx *encoder = (ZSTD_CCtx *)work->zstd_encoder;
    if (encoder == NULL) return NULL;
    ZSTD_CCtx_reset(encoder, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, codec->level);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, codec->checksum);
    return encoder;
}

ZARRI_PRIVATE zarr_status zarri_zstd_encode(zarri_work *work, const zarri_codec *codec, zarri_transfer *transfer) {
    ZSTD_CCtx *encoder = zarri_zstd_encoder(work, codec, transfer->in.size);
    if (encoder == NULL) return ZARR_ERR_MEMORY;
    return zarri_zstd_result(
        work, ZSTD_compress2(encoder, transfer->out, transfer->capacity, transfer->in.data, transfer->in.size),
        transfer);
}

ZARRI_PRIVATE zarr_status zarri_zstd_write(zarri_work *work, const zarri_codec *codec, zarri_bytes bytes,
                                           zarri_sink *sink) {
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    zarri_transfer left = ZARR_ZERO_INIT;
    const size_t room = ZSTD_CStreamOutSize();
    uint8_t *window;
    ZARRI_TRY(zarri_next_stage(work, room, &window));
    ZSTD_CCtx *encoder = zarri_zstd_encoder(work, codec, bytes.size);
    if (encoder == NULL) return ZARR_ERR_MEMORY;
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_stableInBuffer, 1);
    do {
        ZSTD_outBuffer out = {window, room, 0};
        ZARRI_TRY(zarri_zstd_result(work, ZSTD_compressStream2(encoder, &out, &in, ZSTD_e_end), &left));
        ZARRI_TRY(zarri_sink_write(&work->call, sink, zarri_bytes_of(window, out.pos)));
    } while (left.size > 0);
    return ZARR_OK;
}
#endif

#endif
